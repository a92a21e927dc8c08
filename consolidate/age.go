package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// A row's age is the time that the delete window goes by, in Unix seconds, or one
// of these.
const (
	blankAge   = math.MaxInt64     // of a row without a date, which is never purged
	unknownAge = math.MaxInt64 - 1 // of a row whose delta lacks the column
)

// migratedBefore is the start of 1901. Business Central gives a SystemCreatedAt of
// 1900 to every row that it took over from an older version.
const migratedBefore = -2_177_452_800

// ageReader reads the ages of rows.
type ageReader struct {
	column dateColumn
	// fallback is [storedEntity.datedBy], which stands in for the SystemCreatedAt of
	// a migrated row. It has no name if there is none.
	fallback dateColumn
	// isChosen says that the user has chosen the column. The fallback is then SystemCreatedAt,
	// and stands in for a null, which a row also has if it was stored before the column came.
	isChosen bool
}

type dateColumn struct {
	name  string
	typ   columnar.Type
	dayOf func(value []byte) int32
}

func newAgeReader(t *rewrite.Table, m memory, datedBy string) (a ageReader, err error) {
	name := t.CreatedAt
	if typed := cmp.Or(m.WindowField, m.WindowColumn); typed != "" {
		if place := t.Match([]string{typed})[0]; place >= 0 {
			typed = t.Columns[place].Name
		}
		if name, err = windowField(t, typed); err != nil && m.Window.isOn() {
			return a, fmt.Errorf("%w; give another with --delete-window-column", err)
		}
		name = cmp.Or(name, t.CreatedAt)
	}
	if a.column, err = newDateColumn(t, name); err != nil {
		return a, err
	}
	a.isChosen = name != t.CreatedAt
	if a.isChosen {
		datedBy = t.CreatedAt
	}
	if datedBy != name {
		a.fallback, _ = newDateColumn(t, datedBy) // a column that has gone, or is no date, cannot stand in
	}
	return a, nil
}

func newDateColumn(t *rewrite.Table, name string) (dateColumn, error) {
	place, ok := t.Index(name)
	if !ok {
		return dateColumn{}, fmt.Errorf("%s has no column %s", t.Entity, name)
	}
	typ := t.Columns[place].Type
	dayOf, err := rule.DayReader(columnar.Column{Name: name, Type: typ}, time.UTC)
	if err != nil {
		return dateColumn{}, err
	}
	return dateColumn{name: name, typ: typ, dayOf: dayOf}, nil
}

// names returns the columns to read: the window's, and then any fallback.
func (a ageReader) names() []string {
	if a.fallback.name == "" {
		return []string{a.column.name}
	}
	return []string{a.column.name, a.fallback.name}
}

// in returns the age of a row of vectors, which hold the columns of names.
func (a ageReader) in(vectors []columnar.Vector, row int) int64 {
	return a.of(&vectors[0], &vectors[len(vectors)-1], row)
}

// of returns the age of a row. A vector is nil if its delta lacks the column.
func (a ageReader) of(own, fallback *columnar.Vector, row int) int64 {
	age := a.column.read(own, row)
	isLacking := age < migratedBefore
	if a.isChosen {
		isLacking = own == nil || own.IsNull(row)
	}
	if isLacking && a.fallback.name != "" {
		return a.fallback.read(fallback, row)
	}
	return age
}

func (c dateColumn) read(v *columnar.Vector, row int) int64 {
	switch {
	case v == nil:
		return unknownAge
	case v.IsNull(row):
		return blankAge
	}
	switch day := c.dayOf(v.Bytes(row)); {
	case day == calendar.Blank || calendar.IsBlank(int64(day)):
		return blankAge
	case c.typ.Kind == columnar.KindTimestamp:
		return c.typ.Time(v.Bytes(row)).Unix()
	default:
		return int64(day+1)*secondsPerDay - 1 // the day itself is inside the window, as a cutoff is live
	}
}

// nanos returns the fraction of a second that read cuts off.
func (c dateColumn) nanos(v *columnar.Vector, row int) int32 {
	if c.typ.Kind != columnar.KindTimestamp || v.IsNull(row) {
		return 0
	}
	return int32(c.typ.Time(v.Bytes(row)).Nanosecond())
}

// countOld counts the deleted rows of files that were archived, or whose age lies before a Unix time.
func (a ageReader) countOld(ctx context.Context, j *rewrite.Job, files []*rewrite.File, beforeSeconds int64) (int64, error) {
	var old atomic.Int64
	err := rewrite.Each(ctx, files, func(ctx context.Context, f *rewrite.File) error {
		deleted := f.Tally()[rewrite.AsDeleted]
		if deleted == 0 || f.Side.Removed() == entity.RemovedArchive {
			old.Add(deleted)
			return nil
		}
		return j.Scan(ctx, f, a.names(), func(first uint32, batch []columnar.Vector) error {
			for row := range batch[0].Len() {
				if f.Action(first+uint32(row)) == rewrite.AsDeleted && a.in(batch, row) < beforeSeconds {
					old.Add(1)
				}
			}
			return nil
		})
	})
	return old.Load(), err
}
