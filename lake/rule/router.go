package rule

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/manifest"
)

// CompanyColumn is the column that per-company cutoffs go by.
const CompanyColumn = string(manifest.Company)

// The sides, numbered as the entity and the row filter's outputs number them.
const (
	live byte = iota
	archive
)

// Router is a rule bound to one schema. It is the only place where a row gets
// its side, and is safe for concurrent use.
//
// A column that the schema lacks counts as null, as it does for a reader: files
// written before a column was added do not have it. So does one without a type.
type Router struct {
	columns []int // in the schema; the fields below index this, or are -1
	date    int
	company int
	guards  []boundGuard

	// folderDays dates every row if date is -1: it is what partition keys say,
	// or else blank.
	folderDays period

	dateColumn columnar.Column
	dayOf      func(value []byte) int32
	zoned      bool

	cutoff, earliest, latest int32
	companyCutoffs           map[string]int32
}

type boundGuard struct {
	column int
	// null is the verdict on a null, and on every row if column is -1.
	null bool
	test func(value []byte) bool
}

// Bind prepares the rule for rows of a schema. A column of the wrong type, or a
// guard's value that does not suit its column, matches [lake.ErrInvalid].
func (r Rule) Bind(schema *columnar.Schema) (*Router, error) {
	zone, err := r.Zone()
	if err != nil {
		return nil, err
	}
	rt := &Router{date: -1, company: -1, folderDays: blankPeriod()}
	if err := rt.setCutoffs(r); err != nil {
		return nil, err
	}
	if err := rt.bindDate(r, schema, zone); err != nil {
		return nil, err
	}
	if column, ok := CompanyIndex(schema); ok && len(r.CompanyBefore) > 0 {
		if key, isKey := schema.Constant(column); isKey {
			rt.cutoff = rt.cutoffOf([]byte(key.Value))
			rt.earliest, rt.latest = rt.cutoff, rt.cutoff
		} else {
			rt.company, _ = rt.use(schema, CompanyColumn)
		}
	}
	for _, g := range r.Where {
		bound, err := rt.bindGuard(g, schema, zone, r.Codes, r.Same)
		if err != nil {
			return nil, err
		}
		rt.guards = append(rt.guards, bound)
	}
	return rt, nil
}

func (rt *Router) bindDate(r Rule, schema *columnar.Schema, zone *time.Location) error {
	keys, err := r.dateKeys(schema)
	if err != nil {
		return err
	}
	if keys != nil {
		rt.folderDays, err = periodOf(keys, zone)
		return err
	}
	if rt.date, rt.dateColumn = rt.use(schema, r.Column); rt.date < 0 {
		return nil
	}
	rt.zoned = zone != time.UTC && rt.dateColumn.Type.Kind != columnar.KindDate
	rt.dayOf, err = DayReader(rt.dateColumn, zone)
	return err
}

// bindGuard judges a partition key at once, so that no row is read for it.
func (rt *Router) bindGuard(g Guard, schema *columnar.Schema, zone *time.Location, codes, same []string) (bound boundGuard, err error) {
	bound = boundGuard{column: -1, null: g.passesNull()}
	index, ok := FindColumn(schema, g.Column)
	if !ok || schema.Untyped(index) {
		return bound, nil
	}
	if bound.test, err = g.test(schema.Columns[index], zone); err != nil {
		return bound, err
	}
	key, isKey := schema.Constant(index)
	switch {
	case !isKey:
		bound.column, _ = rt.use(schema, g.Column)
	case g.isOn(same) && g.LooksLike(key.Value):
		bound.null = g.Op.holds(0)
	case key.Null, g.isOn(same) && CanonicalField(partition.Field{Value: key.Value}).Null:
	case g.namesCode(codes):
		bound.null = key.Value != "" && g.Op.holds(strings.Compare(key.Value, g.Value))
	case g.isOn(same):
		bound.null, err = bound.test([]byte(CanonicalNumber(key.Value))), g.suitsKey(key.Value)
	default:
		bound.null, err = bound.test([]byte(key.Value)), g.suitsKey(key.Value)
	}
	return bound, err
}

func (rt *Router) setCutoffs(r Rule) (err error) {
	if rt.cutoff, err = r.Before.Number(); err != nil {
		return err
	}
	rt.earliest, rt.latest, rt.companyCutoffs = rt.cutoff, rt.cutoff, map[string]int32{}
	for company, day := range r.CompanyBefore {
		cutoff, err := day.Number()
		if err != nil {
			return err
		}
		rt.companyCutoffs[CompanyKey(company)] = cutoff
		rt.earliest, rt.latest = min(rt.earliest, cutoff), max(rt.latest, cutoff)
	}
	return nil
}

// use adds a column to those that are read, and returns its place among them.
func (rt *Router) use(schema *columnar.Schema, name string) (int, columnar.Column) {
	column, ok := FindColumn(schema, name)
	if !ok || schema.Untyped(column) {
		return -1, columnar.Column{}
	}
	if !slices.Contains(rt.columns, column) {
		rt.columns = append(rt.columns, column)
	}
	return slices.Index(rt.columns, column), schema.Columns[column]
}

// Columns returns the schema's indexes of the stored columns that the rule reads,
// each once. Partition keys are not among them.
func (rt *Router) Columns() []int { return slices.Clone(rt.columns) }

// Routing is the verdict on one batch of rows. Reusing it reuses its memory.
type Routing struct {
	// Sides holds live or archive for each row.
	Sides []byte
	// Days holds each row's day in the rule's time zone, for [calendar.DayAt], or [calendar.Blank].
	// Where a folder gives only a month or a year, it is the last day of that.
	Days []int32

	cutoffs  []int32
	passes   []bool
	numbers  columnar.Evaluator[int32]
	verdicts columnar.Evaluator[bool]
}

// Route gives rows their sides. batch starts with one vector for each of
// [Router.Columns], and may go on with others. Text that is no date is an error.
func (rt *Router) Route(rows int, batch []columnar.Vector, out *Routing) error {
	out.Sides, out.Days = resize(out.Sides, rows), resize(out.Days, rows)
	days, sides := out.Days, out.Sides[:len(out.Days)]
	evaluate(days, &out.numbers, batch, rt.date, rt.folderDays.last, rt.dayOf)
	if rt.dateColumn.Type.IsText() {
		if row := slices.Index(days, notADate); row >= 0 {
			return lake.Invalidf("column %q holds the text %.60q, which is no ISO date like 2025-01-01; "+
				"name another column, or correct the value", rt.dateColumn.Name, batch[rt.date].Bytes(row))
		}
	}

	if rt.company < 0 {
		cutoff := rt.cutoff
		for i, day := range days {
			sides[i] = bit(day < cutoff)
		}
	} else {
		out.cutoffs = resize(out.cutoffs, rows)
		evaluate(out.cutoffs, &out.numbers, batch, rt.company, rt.cutoff, rt.cutoffOf)
		for i, cutoff := range out.cutoffs[:len(days)] {
			sides[i] = bit(days[i] < cutoff)
		}
	}
	for _, g := range rt.guards {
		out.passes = resize(out.passes, rows)
		evaluate(out.passes, &out.verdicts, batch, g.column, g.null, g.test)
		for i, passes := range out.passes[:len(sides)] {
			sides[i] &= bit(passes)
		}
	}
	return nil
}

func (rt *Router) cutoffOf(company []byte) int32 {
	if cutoff, ok := rt.companyCutoffs[CompanyKey(string(company))]; ok {
		return cutoff
	}
	return rt.cutoff
}

// evaluate sets dst to fn of each row of batch[column], or to null if the file lacks the column.
func evaluate[T bool | int32](dst []T, e *columnar.Evaluator[T], batch []columnar.Vector, column int, null T, fn func([]byte) T) {
	if column >= 0 {
		e.Evaluate(dst, &columnar.Vector{Codes: batch[column].Codes[:len(dst)], Values: batch[column].Values}, null, fn)
		return
	}
	for i := range dst {
		dst[i] = null
	}
}

func resize[T bool | byte | int32](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// Share is the rows of a file, or of part of one, that go to one side.
type Share struct {
	Rows  int64
	Dates calendar.Range
}

// Tally holds the Share of live and of archive.
type Tally [2]Share

// Add counts other's rows too.
func (t *Tally) Add(other Tally) {
	for side, share := range other {
		if t[side].Rows == 0 {
			t[side] = share
		} else if share.Rows > 0 {
			t[side] = Share{Rows: t[side].Rows + share.Rows, Dates: t[side].Dates.Join(share.Dates)}
		}
	}
}

// Sides returns the side of each row of a row group, as the row filter takes
// them. f must have the router's schema.
func (rt *Router) Sides(ctx context.Context, f *columnar.File, group int) ([]byte, error) {
	if side, _, ok := rt.decide(f, group); ok {
		return bytes.Repeat([]byte{side}, int(f.Groups[group].Rows)), nil
	}
	const plausibleRows = 1 << 22 // what a footer claims past this has to be shown
	sides := make([]byte, 0, min(f.Groups[group].Rows, plausibleRows))
	err := rt.scan(ctx, f, group, func(r *Routing) { sides = append(sides, r.Sides...) })
	return sides, err
}

// Tally counts the rows of a row group by side. It reads them only if the
// statistics cannot decide.
func (rt *Router) Tally(ctx context.Context, f *columnar.File, group int) (Tally, error) {
	var tally Tally
	if side, dates, ok := rt.decide(f, group); ok {
		tally[side] = Share{Rows: f.Groups[group].Rows, Dates: dates}
		return tally, nil
	}
	// calendar.Blank+1 wraps round to the least number, so blanks win neither end.
	first, afterLast := [2]int32{calendar.Blank, calendar.Blank}, [2]int32{notADate, notADate}
	err := rt.scan(ctx, f, group, func(r *Routing) {
		archived := int64(bytes.Count(r.Sides, []byte{archive}))
		tally[archive].Rows += archived
		tally[live].Rows += int64(len(r.Sides)) - archived
		for i, day := range r.Days[:len(r.Sides)] {
			if side := r.Sides[i] & 1; day < first[side] || day+1 > afterLast[side] {
				first[side], afterLast[side] = min(first[side], day), max(afterLast[side], day+1)
			}
		}
	})
	for side := range tally {
		if tally[side].Dates.Known = true; first[side] != calendar.Blank {
			tally[side].Dates.First, tally[side].Dates.Last = calendar.DayAt(first[side]), calendar.DayAt(afterLast[side]-1)
		}
		if rt.date < 0 && tally[side].Rows > 0 {
			tally[side].Dates = rt.folderDays.dates()
		}
	}
	return tally, err
}

var routings = sync.Pool{New: func() any { return new(Routing) }}

func (rt *Router) scan(ctx context.Context, f *columnar.File, group int, fn func(*Routing)) error {
	routing := routings.Get().(*Routing)
	defer routings.Put(routing)
	return f.Scan(ctx, group, rt.columns, func(batch []columnar.Vector) error {
		if err := rt.Route(batch[0].Len(), batch, routing); err != nil {
			return fmt.Errorf("read %s: %w", f.Entry.Name, err)
		}
		fn(routing)
		return nil
	})
}

// decide returns the side of all rows of a row group, if its footer proves one.
func (rt *Router) decide(f *columnar.File, group int) (byte, calendar.Range, bool) {
	first, last, nulls, ok := rt.folderDays.last, rt.folderDays.last, int64(0), true
	dates := rt.folderDays.dates()
	if rt.date >= 0 {
		first, last, nulls, ok = rt.bounds(f, group)
		dates = calendar.Range{Known: true, First: calendar.DayAt(first), Last: calendar.DayAt(last)}
	}
	// Clocks that go back across midnight can put an earlier instant on a later day.
	margin := int32(bit(rt.zoned))
	allFail := slices.ContainsFunc(rt.guards, func(g boundGuard) bool { return g.column < 0 && !g.null })
	allPass := !allFail && !slices.ContainsFunc(rt.guards, func(g boundGuard) bool { return g.column >= 0 })
	switch {
	case ok && (allFail || first-margin >= rt.latest):
		return live, dates, true
	case ok && allPass && last < rt.earliest-margin && nulls == 0:
		return archive, dates, true
	}
	return live, calendar.Range{}, false
}

// bounds returns the first and last day of a row group from its statistics,
// unless they are doubtful or leave room for blank dates.
func (rt *Router) bounds(f *columnar.File, group int) (first, last int32, nulls int64, ok bool) {
	b, ok := f.Bounds(group, rt.columns[rt.date])
	if !ok {
		return 0, 0, 0, false
	}
	day := func(stored int64) int32 {
		value := binary.LittleEndian.AppendUint64(nil, uint64(stored))
		if rt.dateColumn.Type.Physical == columnar.Int32 {
			value = value[:4]
		}
		return rt.dayOf(value)
	}
	first, last = day(b.Min), day(b.Max)
	return first, last, b.Nulls, calendar.LastBlank+1 < first && first <= last && last != calendar.Blank
}

// FooterDates returns the span of a file's dates as far as its footer shows it.
func (rt *Router) FooterDates(f *columnar.File) calendar.Range {
	dates := rt.folderDays.dates()
	for group, g := range f.Groups {
		if g.Rows == 0 || rt.date < 0 {
			continue
		}
		first, last, _, ok := rt.bounds(f, group)
		if !ok {
			dates.Known = false
			continue
		}
		dates = dates.Join(calendar.Range{Known: true, First: calendar.DayAt(first), Last: calendar.DayAt(last)})
	}
	return dates
}
