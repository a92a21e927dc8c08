package consolidate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/consolidate/deltacsv"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// parsedRows is a batch, and the version that each of its rows is.
type parsedRows struct {
	*deltacsv.Batch
	delta *delta
	// repeats says that the rows are expected to repeat stored ones. They have digests
	// then, and span says where they can be read again.
	repeats bool
	span    deltacsv.Span
	// delivered is the $DeliveredDateTime of the first row, if it has one.
	delivered time.Time
	*keyedRows
}

// keyedRows is memory that goes from one batch to the next.
type keyedRows struct {
	keys     keyindex.Batch
	versions []spill.Item[version]
	digester digester
}

// intake gathers parsed rows until they fill a file, and writes one file while
// it gathers the next.
type intake struct {
	entity *storedEntity
	in     *incoming
	memory memory
	// asText names the columns that are read as text in early deltas.
	asText    map[string]bool
	fileBytes int64
	// firstLoad says that nearly every row will stay as it is, so files are staged at once.
	firstLoad bool
	withAges  bool
	// repeatsUpTo is as the function of that name gives it.
	repeatsUpTo int64
	reader      *deltacsv.Reader[*delta, parsedRows]

	filling *parsedFile
	writing *parsedFile // or empty, once wait has returned
	files   uint32      // how many have been begun
	spare   sync.Pool   // of *keyedRows
	written chan error  // of the file being written, or nil
}

// readDeltas turns deltas into incoming files and versions. If they must be read
// otherwise, it adds to hints and returns errReadAgain.
func readDeltas(ctx context.Context, e *storedEntity, entries []lake.Entry, m memory, opts Options, hints *readHints) (*incoming, error) {
	in := &incoming{versions: spill.NewSorter[version](e.Space), vanished: map[string]bool{}, companies: &companies{numbers: map[string]uint16{}}}
	byName := make(map[string]*delta, len(entries))
	var bytes int64
	for i, entry := range entries {
		d := &delta{Entry: entry, number: uint32(i), early: entry.Modified.Before(opts.Since), predating: map[string]bool{}}
		d.before, _ = m.of(entry)
		in.byNumber, byName[entry.Name], bytes = append(in.byNumber, d), d, bytes+entry.Size
	}
	work.Begin(ctx, 0.85*float64(bytes)/float64(1+bytes+rewrite.SizeOf(e.stored)), bytes)

	take := &intake{
		entity: e, in: in, memory: m, asText: hints.asText, fileBytes: opts.sizes.newFile,
		firstLoad: e.Run != nil && len(e.stored) == 0 && e.rule == nil && !opts.Rebuild,
		withAges:  e.window.isOn() || !e.tombstones.Empty(), repeatsUpTo: repeatsUpTo(e, m, bytes, opts),
		filling: &parsedFile{}, writing: &parsedFile{}, spare: sync.Pool{New: func() any { return new(keyedRows) }},
	}
	bound := headers{entity: e, byText: map[headerKey]*header{}, owner: newOwnerCheck(e)}
	take.reader = &deltacsv.Reader[*delta, parsedRows]{
		Store: e.Store, Workers: work.Cores(ctx), Prepare: take.versionsOf,
		Bind: func(file lake.Entry, names []string) (fields []deltacsv.Field, d *delta, err error) {
			d = byName[file.Name]
			wasMerged := d.before.Rows > 0 && d.before.Size == d.Size
			if d.header, err = bound.bind(ctx, names, take.textColumns(d), wasMerged); err != nil {
				return nil, nil, err
			}
			return d.header.fields, d, nil
		},
		Emit:     func(rows parsedRows) error { return take.add(ctx, rows) },
		Progress: func(bytes int64) { work.Advance(ctx, bytes) },
	}
	vanished, err := take.reader.Read(ctx, entries)
	if err == nil {
		err = take.flush(ctx, true)
	}
	if err := cmp.Or(err, take.wait()); err != nil {
		return nil, hints.learn(e, byName, opts, err)
	}
	for _, name := range vanished {
		in.vanished[name] = true
	}
	in.deltas = slices.DeleteFunc(slices.Clone(in.byNumber), func(d *delta) bool { return in.vanished[d.Name] })
	in.headers = bound.all
	return in, nil
}

// learn returns errReadAgain if it can mend the cause of err, and otherwise err.
func (h *readHints) learn(e *storedEntity, deltas map[string]*delta, opts Options, err error) error {
	fault, inDelta := errors.AsType[*deltacsv.Error](err)
	if !inDelta || fault.Column == "" {
		return err
	}
	t := e.Table
	place := t.Match([]string{fault.Column})[0]
	if place < 0 {
		return err
	}
	name := t.Columns[place].Name
	_, tooLarge := errors.AsType[*deltacsv.TooLargeError](err)
	hasRole := slices.Contains([]string{t.ID, t.Timestamp, t.CreatedAt, t.Company, e.ages.column.name, e.ages.fallback.name}, name)
	switch {
	case tooLarge && t.Widen(name):
		h.widen[name] = true
	case deltas[fault.File].early && !hasRole && !h.asText[name]:
		for _, caption := range t.Captions(name) {
			h.asText[caption] = true
		}
	case opts.Rebuild && opts.Since.IsZero():
		return fmt.Errorf("%w; if this delta is from before the reset, say with --since TIME when the reset was", err)
	default:
		return err
	}
	return errReadAgain
}

func (t *intake) textColumns(d *delta) map[string]bool {
	if d.early {
		return t.asText
	}
	return nil
}

// versionsOf reads the system columns of a batch. It gives rows no place yet.
func (t *intake) versionsOf(b *deltacsv.Batch, d *delta) (parsedRows, error) {
	h := d.header
	var failure error
	vector := func(field int) *columnar.Vector {
		if field < 0 {
			return nil
		}
		v, err := b.Vector(field)
		failure = cmp.Or(failure, err)
		return &v
	}
	ids, companies, timestamps, createdAt := vector(h.key), vector(h.company), vector(h.timestamp), vector(h.createdAt)
	ages, fallbackAges, deliveries := vector(h.age), vector(h.fallbackAge), vector(h.deliveredAt)
	if failure != nil {
		return parsedRows{}, failure
	}
	if deliveries != nil && h.fields[h.deliveredAt].Type.Kind != columnar.KindTimestamp {
		deliveries = nil
	}
	rows := parsedRows{Batch: b, delta: d, keyedRows: t.spare.Get().(*keyedRows)}
	rows.versions = slices.Grow(rows.versions[:0], b.Rows)[:b.Rows]
	if deliveries != nil && b.Rows > 0 && !deliveries.IsNull(0) {
		rows.delivered = h.fields[h.deliveredAt].Type.Time(deliveries.Bytes(0))
	}
	rows.keys.Read(ids, companies)
	numbers := companyNumbers{all: t.in.companies, names: companies}
	rows.repeats = true
	for row, key := range rows.keys.Keys {
		if !rows.keys.Keyed[row] {
			return rows, b.Reject(row, h.key, "the row has no id, so it can be matched with no other")
		}
		if timestamps.IsNull(row) {
			return rows, b.Reject(row, h.timestamp, "the row has no timestamp, so its age is unknown")
		}
		company, err := numbers.of(row)
		if err != nil {
			return rows, err
		}
		v := version{lo: key.Lo, timestamp: timestamps.Int(row), age: unknownAge, delta: d.number, company: company, origin: fromDelta}
		switch {
		case createdAt.IsNull(row):
			exported := d.Modified
			if deliveries != nil && !deliveries.IsNull(row) {
				exported = h.fields[h.deliveredAt].Type.Time(deliveries.Bytes(row))
			}
			v.origin, v.age = fromDeletion, t.entity.window.purgeBefore(exported)
		case t.withAges:
			v.age = t.entity.ages.of(ages, fallbackAges, row)
		}
		rows.versions[row] = spill.Item[version]{Hash: key.Hi, Value: v}
		rows.repeats = rows.repeats && v.timestamp <= t.repeatsUpTo
	}
	if !rows.repeats {
		return rows, nil
	}
	compared := make([]columnar.Vector, len(h.compared))
	for i, field := range h.compared {
		compared[i] = *vector(field)
	}
	if failure != nil {
		return rows, failure
	}
	for row, digest := range rows.digester.digests(h.comparedNames, compared) {
		rows.versions[row].Value.digest = digest
	}
	rows.span = b.Span()
	return rows, nil
}

// companyNumbers numbers the companies of one batch, whose rows nearly always
// share theirs with the row before.
type companyNumbers struct {
	all   *companies
	names *columnar.Vector // nil if there is no such column

	known  bool
	last   []byte
	number uint16
}

func (c *companyNumbers) of(row int) (_ uint16, err error) {
	var name []byte
	if c.names != nil {
		name = c.names.Bytes(row)
	}
	if !c.known || !bytes.Equal(name, c.last) {
		c.number, err = c.all.number(name)
		c.known, c.last = true, name
	}
	return c.number, err
}

// add counts the rows, and gives them their places in the file that is filling.
func (t *intake) add(ctx context.Context, rows parsedRows) error {
	d := rows.delta
	d.delivered = cmp.Or(d.delivered, rows.delivered)
	if f := t.filling; len(f.batches) > 0 && f.batches[0].delta.early != d.early {
		if err := t.flush(ctx, true); err != nil {
			return err
		}
	}
	f, kept := t.filling, rows.versions[:0]
	source := uint32(len(t.entity.stored)) + t.files
	lastCompany, predates := -1, false
	for row, item := range rows.versions {
		v := &item.Value
		if int(v.company) != lastCompany {
			key := t.in.companies.keyOf(v.company)
			lastCompany, predates = int(v.company), t.memory.predatesRebuild(d, key)
			if predates {
				d.predating[key] = true
			}
		}
		if predates {
			continue
		}
		v.isNew = d.rows+int64(row) >= d.before.Rows
		share := d.share(v.company)
		share.present = true
		if v.isRow() {
			share.count(v)
			v.at = place{source: source, row: uint32(len(f.picks))}
			f.picks, f.hashes = append(f.picks, columnar.Pick{Batch: uint32(len(f.batches)), Row: uint32(row)}), append(f.hashes, item.Hash)
		}
		kept = append(kept, item)
	}
	if err := t.in.versions.Add(kept); err != nil {
		return err
	}
	t.spare.Put(rows.keyedRows)
	rows.keyedRows = nil
	d.rows, t.in.rows, t.in.rounded = d.rows+int64(rows.Rows), t.in.rows+int64(rows.Rows), t.in.rounded+rows.Rounded
	f.batches, f.bytes = append(f.batches, rows), f.bytes+int64(rows.Bytes())
	if f.bytes < t.fileBytes {
		return nil
	}
	return t.flush(ctx, false)
}

func (s *companyShare) count(v *version) {
	if s.rows == 0 || v.timestamp < s.low {
		s.low = v.timestamp
	}
	s.rows, s.high = s.rows+1, max(s.high, v.timestamp)
	if !v.isNew {
		return
	}
	if s.newRows == 0 || v.timestamp < s.newLow {
		s.newLow = v.timestamp
	}
	s.newRows++
}
