package columnar

import (
	"bytes"
	"context"

	"github.com/parquet-go/parquet-go/format"
)

// columnFilter takes one column chunk after another to their outputs.
type columnFilter struct {
	reader  chunkReader
	outputs []*outputChunk

	// Memory that is reused.
	rows                  [Drop][]uint16 // for the positions of a row group's targets
	slotRoute, valueRoute []byte
	slotsAt, valuesAt     []uint16
	rep, def, codes       []uint32
	values                Values
	kept                  slotRun
	match                 sourceMatch
}

func (c *columnFilter) release() {
	c.reader.close()
	filterPool.put(c)
}

// copyChunk copies the stored bytes, after decoding them to see that they are sound.
func (c *columnFilter) copyChunk(ctx context.Context, g *groupFilter, column int) error {
	r, out := &c.reader, g.targets[0].out
	meta := g.file.groups[g.group].Chunks[column].Meta
	start := meta.start()
	r.onPage = out.write
	defer func() { r.onPage = nil }()
	var sum Sum
	summed := g.sums.summed(r.leaf.Column)
	err := r.each(ctx, func(b *slotRun) error {
		if summed {
			sum.addRun(r.leaf.Type, b)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if summed {
		g.sums.Read.add(r.leaf.Column, sum)
		g.sums.Written[g.targets[0].index].add(r.leaf.Column, sum)
	}
	meta.Bytes, meta.DataOffset = r.offset-start, meta.DataOffset-start
	out.place(column, meta)
	return nil
}

func (c *columnFilter) filterChunk(ctx context.Context, g *groupFilter, column int, turn <-chan struct{}) error {
	r := &c.reader
	for len(c.outputs) < len(g.targets) {
		c.outputs = append(c.outputs, new(outputChunk))
	}
	outputs, meta := c.outputs[:len(g.targets)], &g.file.groups[g.group].Chunks[column].Meta
	var read Sum
	summed := g.sums.summed(r.leaf.Column)
	for i, s := range outputs {
		s.summed, s.sum = summed, Sum{}
		s.target, s.recoded, s.origin, s.checked, s.sameCodes = g.targets[i], s.recoded[:0], s.origin[:0], 0, false
		s.open(s.out, column, turn, s.out.codecFor(r.codec))
		s.meta.Keys = meta.Keys
	}
	rows := 0
	err := r.each(ctx, func(b *slotRun) error {
		firstRow := rows
		route := c.routeSlots(b, g.route, &rows)
		c.match.use(b, r.leaf)
		if summed {
			read.addRun(r.leaf.Type, b)
		}
		if b.def != nil {
			c.valueRoute = keepWhere(c.valueRoute, route, b.def, r.leaf.maxDef)
		}
		// Where nearly every value is different, a dictionary only makes the file larger.
		mostlyUnique := int64(r.dictionary.Len())*10 > 9*meta.Slots
		for _, s := range outputs {
			if r.leaf.hasCategories() && b.indexed && !s.sealed && len(s.recoded) == 0 {
				s.recode(s.out.schema.keptCategories(b.values), b.values)
			}
			slots := c.selectSlots(s, b, route, firstRow)
			// Polars cannot read an enum without its dictionary.
			plain := !r.leaf.arrow.categorical && (mostlyUnique || s.compressesPlainBetter(&r.dictionary, meta.Slots))
			if err := c.filterRun(ctx, s, b, slots, plain, g.tamper); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, s := range outputs {
		if err := s.close(ctx); err != nil {
			return err
		}
		if summed {
			g.sums.Written[s.index].add(r.leaf.Column, s.sum)
		}
	}
	if summed {
		g.sums.Read.add(r.leaf.Column, read)
	}
	return nil
}

// routeSlots gives each slot the route of its row. rows counts those begun so far.
func (c *columnFilter) routeSlots(b *slotRun, route []byte, rows *int) []byte {
	if b.rep == nil {
		*rows += b.slots
		return route[*rows-b.slots : *rows]
	}
	c.slotRoute = resize(c.slotRoute, b.slots)
	for i, level := range b.rep {
		*rows += bit(level == 0)
		c.slotRoute[i] = route[*rows-1]
	}
	return c.slotRoute
}

// selectSlots returns the slots of b that go to s.
func (c *columnFilter) selectSlots(s *outputChunk, b *slotRun, route []byte, firstRow int) selection {
	if b.rep != nil {
		c.slotsAt = positionsOf(resize(c.slotsAt, b.slots), route, s.index)
		return selection{at: c.slotsAt}
	}
	n := bytes.Count(route, []byte{s.index})
	slots := selection{at: s.positions[:n], base: uint16(firstRow)}
	s.positions = s.positions[n:]
	return slots
}

func (c *columnFilter) filterRun(ctx context.Context, s *outputChunk, b *slotRun, slots selection, plain bool, tamper func(*slotRun)) error {
	r := &c.reader
	if len(slots.at) == 0 {
		return nil
	}
	wholePage := r.stored.Type == format.DataPage && len(slots.at) == int(r.stored.Data.V.Slots)
	if wholePage && !b.indexed && b.count() > 0 && s.meta.Codec == r.codec {
		s.count(b)
		return s.copyPage(ctx, &r.stored, r.body, b)
	}
	c.kept = slotRun{slots: len(slots.at)}
	values := slots
	if b.rep != nil {
		c.rep = pick(c.rep, b.rep, slots)
		c.kept.rep = c.rep
	}
	if b.def != nil {
		c.def = pick(c.def, b.def, slots)
		c.valuesAt = positionsOf(resize(c.valuesAt, len(c.valueRoute)), c.valueRoute, s.index)
		c.kept.def, values = c.def, selection{at: c.valuesAt}
	}
	// Once a plain page has been written, so has the dictionary, and it cannot grow.
	c.keepValues(s, b, values, plain || s.sealed)
	if tamper != nil {
		tamper(&c.kept)
	}
	encoding := r.encoding
	if isDictionary(encoding) {
		encoding = format.Plain // unless it is still indexed
	}
	return s.write(ctx, &c.kept, encoding, func(got *slotRun) bool {
		same := c.match.matches(got, slots, s)
		if same {
			s.count(got)
		}
		return same
	})
}

func (c *columnFilter) keepValues(s *outputChunk, b *slotRun, values selection, plain bool) {
	c.values.reset(b.values.width)
	c.kept.values = &c.values
	if !b.indexed {
		c.values.addSelected(b.values, values)
		return
	}
	c.codes = pick(c.codes, b.codes, values)
	switch {
	case s.leaf.Type.Physical == Boolean:
	case plain:
		addPicked(&c.values, b.values, c.codes, 0)
		return
	case s.sameCodes || s.takeWholeDictionary(c.codes, b.values):
	case uniform(c.codes):
		s.recode(c.codes[:1], b.values)
		fill(c.codes, c.codes[0])
	default:
		s.recode(c.codes, b.values)
	}
	c.kept.indexed, c.kept.codes = true, c.codes
}
