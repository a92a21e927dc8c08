package columnar

import (
	"context"
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
)

// columnGather writes a column chunk from rows that are picked out of vectors.
type columnGather struct {
	chunkWriter
	sources []source
	index   valueIndex
	plain   bool // the dictionary is full, or does not pay
	tamper  func(*slotRun)

	// Memory that is reused.
	def, codes []uint32
	values     Values
	page       slotRun
}

// source is a vector. If its rows share values, each is looked up once, and
// compared once.
type source struct {
	Vector
	// Both hold a value's code in the output's dictionary plus one, or 0.
	recoded, checked []uint32
}

func (g *columnGather) release() {
	g.sources = nil
	gatherPool.put(g)
}

func (g *columnGather) writeChunk(ctx context.Context, out *output, column int, turn <-chan struct{}, batches []Vector, rows []Pick) error {
	g.open(out, column, turn, out.codecFor(format.Snappy))
	if err := g.useSources(batches, len(rows)); err != nil {
		return err
	}
	g.plain = false
	g.index.reset(&g.dictionary)
	if g.leaf.hasCategories() {
		for _, s := range g.sources {
			g.index.recode(out.schema.keptCategories(&s.Values), &s.Values)
		}
	}
	for len(rows) > 0 {
		picked := g.gatherPage(rows[:min(len(rows), pageRows)])
		if g.leaf.Required && g.page.def != nil {
			return errors.New("a row has no value, and the column requires one")
		}
		if g.tamper != nil {
			g.tamper(&g.page)
		}
		if err := g.write(ctx, &g.page, format.Plain, func(got *slotRun) bool { return matchesPicks(got, g.sources, picked) }); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		rows = rows[len(picked):]
	}
	return g.close(ctx)
}

func (g *columnGather) useSources(batches []Vector, rows int) error {
	g.sources = make([]source, len(batches))
	for i, v := range batches {
		if err := checkValues(&v.Values, g.leaf.Type); err != nil {
			return err
		}
		s := &g.sources[i]
		s.Vector = v
		if n := v.Values.Len(); 2*n <= v.Len() && n <= rows {
			s.recoded, s.checked = make([]uint32, n), make([]uint32, n)
		}
	}
	return nil
}

func checkValues(v *Values, t Type) error {
	width := t.width()
	if v.width == width && t.Physical != Boolean {
		return nil
	}
	for i := range uint32(v.Len()) {
		if value := v.At(i); width > 0 && len(value) != width || t.Physical == Boolean && value[0] > 1 {
			return fmt.Errorf("a value of %d bytes is no %s", len(value), t)
		}
	}
	return nil
}

// gatherPage makes g.page from the first rows, and returns those that it took.
func (g *columnGather) gatherPage(rows []Pick) []Pick {
	if g.leaf.Type.Physical == Boolean || g.leaf.hasCategories() {
		return g.gather(rows, true)
	}
	if !g.plain {
		first := g.dictionary.Len() == 0
		taken := g.gather(rows, true)
		g.plain = g.dictionaryIsFull()
		if !first || g.leaf.arrow.categorical || g.dictionaryPays() {
			return taken
		}
		g.dictionary.reset(g.dictionary.width)
		g.plain = true
	}
	return g.gather(rows, false)
}

// dictionaryRoom is the size at which the dictionary takes no more entries. Polars reads no plain
// page of a categorical column, so that one's dictionary grows while it safely fits in a page.
func (g *columnGather) dictionaryRoom() int {
	if g.leaf.arrow.categorical {
		return categoriesBytes
	}
	return dictionaryBytes
}

func (g *columnGather) dictionaryIsFull() bool {
	return len(g.dictionary.data) >= g.dictionaryRoom() || !g.leaf.arrow.categorical && g.dictionary.Len() >= dictionaryEntries
}

// dictionaryPays judges by the first page whether indexes and entries take
// clearly less room than plain values, which compress better, would.
func (g *columnGather) dictionaryPays() bool {
	entries, values, size := g.dictionary.Len(), len(g.page.codes), len(g.dictionary.data)
	if g.compressesPlainBetter(&g.dictionary, int64(values)) {
		return false
	}
	return entries == 0 || size+values*bits.Len(uint(entries))/8 < values*size/entries*3/4
}

// gather takes rows a run at a time, until the page or the dictionary is full.
func (g *columnGather) gather(rows []Pick, indexed bool) []Pick {
	g.def, g.codes = resize(g.def, len(rows)), resize(g.codes, len(rows))
	g.values.reset(g.dictionary.width)
	filling, room, taken, count := &g.values, pageBytes, 0, 0
	if indexed && !g.leaf.hasCategories() { // whose dictionary is complete already
		filling, room = &g.dictionary, g.dictionaryRoom()
	}
	for taken < len(rows) && len(filling.data) < room {
		run, s := firstRun(rows[taken:]), &g.sources[rows[taken].Batch]
		codes := presentCodes(g.codes[count:], g.def[taken:], s.Codes, run)
		switch {
		case g.leaf.Type.Physical == Boolean:
			for i, code := range codes {
				codes[i] = uint32(s.Values.At(code)[0])
			}
		case indexed:
			g.recode(codes, s)
		default:
			addPicked(&g.values, &s.Values, codes, 0)
		}
		taken, count = taken+len(run), count+len(codes)
	}
	g.page = slotRun{slots: taken, indexed: indexed, codes: g.codes[:count], values: &g.values}
	if count < taken {
		g.page.def = g.def[:taken]
	}
	return rows[:taken]
}

// firstRun returns some rows from the start that are of one batch: few enough
// that long texts cannot overfill a page by much.
func firstRun(rows []Pick) []Pick {
	const maxRows = 128
	rows = rows[:min(len(rows), maxRows)]
	for i, p := range rows {
		if p.Batch != rows[0].Batch {
			return rows[:i]
		}
	}
	return rows
}

// presentCodes puts the run's levels in def, and returns its codes that are
// not Null, in the memory of dst.
func presentCodes(dst, def, codes []uint32, run []Pick) []uint32 {
	n := 0
	def = def[:len(run)]
	for i, p := range run {
		code := codes[p.Row]
		present := bit(code != Null)
		dst[n], def[i] = code, uint32(present)
		n += present
	}
	return dst[:n]
}

func (g *columnGather) recode(codes []uint32, s *source) {
	recoded := s.recoded
	if recoded == nil {
		g.index.recode(codes, &s.Values)
		return
	}
	for i, code := range codes {
		if recoded[code] == 0 {
			g.index.recode(codes[i:i+1], &s.Values)
			recoded[code] = codes[i] + 1
		}
		codes[i] = recoded[code] - 1
	}
}
