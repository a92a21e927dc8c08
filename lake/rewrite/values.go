package rewrite

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/retype"
	"github.com/lakearchive/lakearchive/manifest"
)

// keptSuffix ends the name of the column that keeps, as text, the values that a
// column's new type cannot hold.
const keptSuffix = "_old"

// MisfitError reports a stored value that its column's type cannot hold exactly.
type MisfitError struct {
	File, Column, Value string
	From, To            columnar.Type
}

func (e *MisfitError) Error() string {
	return fmt.Sprintf("column %s is stored as %s in %s, and its value %.60q cannot become %s", e.Column, e.From, e.File, e.Value, e.To)
}

// ScanExactly passes the named columns of f to fn in batches, with the number of each
// batch's first row. A column that the file lacks is null. The vectors are
// valid only in the call.
func (r *Reader) ScanExactly(ctx context.Context, f *File, names []string, fn func(first uint32, batch []columnar.Vector) error) error {
	opened, err := f.Open(ctx)
	if err != nil {
		return err
	}
	r.keepFooter(f, opened)
	readers, out := make([]columnReader, len(names)), make([]columnar.Vector, len(names))
	var scanned []int
	position := map[int]int{}
	for n, name := range names {
		readers[n] = r.readerOf(f, opened, name, r.Table.Column(name).Type)
		for _, column := range slices.Concat(readers[n].sources, readers[n].misfitSources) {
			if _, listed := position[column]; !listed {
				position[column], scanned = len(scanned), append(scanned, column)
			}
		}
	}
	if len(scanned) == 0 {
		scanned = []int{0} // only to count the rows
	}
	var first uint32
	for group := range opened.Groups {
		err := opened.Scan(ctx, group, scanned, func(batch []columnar.Vector) (err error) {
			rows := batch[0].Len()
			load := func(column int) (columnar.Vector, error) { return batch[position[column]], nil }
			for n := range readers {
				if out[n], err = readers[n].read(rows, load); err != nil {
					return err
				}
			}
			first += uint32(rows)
			return fn(first-uint32(rows), out)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// columnReader turns the columns that one file stores into one of the table's.
type columnReader struct {
	file *columnar.File
	to   Column
	// sources hold its values. Of misfitSources, it takes the values that cannot
	// become those of the column kept.
	sources, misfitSources []int
	kept                   Column
}

func (r *Reader) readerOf(f *File, opened *columnar.File, name string, as columnar.Type) columnReader {
	list := r.columnsOf(f)
	column := columnReader{file: opened, to: Column{Name: name}, sources: list.sources[name]}
	if r.Table != nil {
		column.to = *r.Table.Column(name)
		if len(column.sources) == 0 {
			column.sources = r.captionsIn(f, name)
		}
	}
	column.to.Type = as
	if column.to.keeps != "" {
		column.kept, column.misfitSources = *r.Table.Column(column.to.keeps), list.sources[column.to.keeps]
	}
	return column
}

// read returns the column for so many rows. load gives a stored column of them.
func (r *columnReader) read(rows int, load func(column int) (columnar.Vector, error)) (columnar.Vector, error) {
	var captions []captionValues
	for _, column := range r.sources {
		stored, err := load(column)
		if err != nil {
			return stored, err
		}
		converted, misfits := convert(r.file, column, stored, r.to)
		if misfits.Len() > 0 && !r.to.lenient {
			return stored, misfitError(r.file, column, r.to, firstValue(misfits, func(int) bool { return true }))
		}
		captions = append(captions, captionValues{converted, r.file.Schema.Columns[column].Type})
	}
	var parts []columnar.Vector
	if len(captions) > 0 {
		parts = append(parts, provenValues(captions))
	}
	for _, column := range r.misfitSources {
		stored, err := load(column)
		if err != nil {
			return stored, err
		}
		if _, misfits := convert(r.file, column, stored, r.kept); misfits.Len() > 0 {
			parts = append(parts, misfits)
		}
	}
	if len(r.sources) == 0 && r.to.assumed != nil {
		var assumed columnar.Builder
		for range rows {
			assumed.Append(r.to.assumed)
		}
		parts = append(parts, assumed.Vector())
	}
	return FirstOf(rows, parts...), nil
}

func convert(f *columnar.File, column int, v columnar.Vector, to Column) (converted, misfits columnar.Vector) {
	from := f.Schema.Columns[column].Type
	if from == to.Type {
		return v, columnar.Vector{}
	}
	return retype.Convert(v, from, to.Type, retype.ConvertOptions{TimeOfDay: to.Format == manifest.Time, Calendar: f.Schema.Calendar()})
}

func misfitError(f *columnar.File, column int, to Column, value []byte) *MisfitError {
	stored := f.Schema.Columns[column]
	return &MisfitError{File: f.Entry.Name, Column: stored.Name, Value: string(value), From: stored.Type, To: to.Type}
}

// firstValue returns the first value among the rows that count, or nil.
func firstValue(v columnar.Vector, counts func(row int) bool) []byte {
	for row := range v.Len() {
		if !v.IsNull(row) && counts(row) {
			return append([]byte{}, v.Bytes(row)...)
		}
	}
	return nil
}

// FirstOf gives each row its value from the first of parts in which it has one.
func FirstOf(rows int, parts ...columnar.Vector) columnar.Vector {
	switch len(parts) {
	case 0:
		return columnar.Nulls(rows)
	case 1:
		return parts[0]
	}
	var joined columnar.Builder
	for row := range rows {
		if i := slices.IndexFunc(parts, func(v columnar.Vector) bool { return !v.IsNull(row) }); i >= 0 {
			joined.Append(parts[i].Bytes(row))
		} else {
			joined.AppendNull()
		}
	}
	return joined.Vector()
}

// CheckValues makes sure that the table's types hold every value of the rows of
// files that stay. If not, the error is a [*MisfitError].
func (r *Reader) CheckValues(ctx context.Context, files []*File) error {
	return r.checkValues(ctx, files, func(_ *Column, misfit *MisfitError) error { return misfit })
}

// KeepValues is CheckValues, except that values which do not convert go to a text
// column beside their own. It returns the names of such columns.
func (r *Reader) KeepValues(ctx context.Context, files []*File) (beside []string, err error) {
	err = r.checkValues(ctx, files, func(c *Column, _ *MisfitError) error {
		own, name := c.Name, c.Name+keptSuffix
		if _, exists := r.Table.Index(name); !exists {
			if _, err := r.Table.AddText(name); err != nil {
				return err
			}
		}
		r.Table.Column(name).keeps = own
		beside = append(beside, name)
		return nil
	})
	return beside, err
}

// Misfits names the columns whose type cannot hold some value of the rows of files that stay.
func (r *Reader) Misfits(ctx context.Context, files []*File) (names []string, err error) {
	files = r.retyped(files)
	for _, c := range r.Table.Columns {
		if misfit, err := r.findMisfit(ctx, files, c); err != nil {
			return nil, err
		} else if misfit != nil {
			names = append(names, c.Name)
		}
	}
	return names, nil
}

func (r *Reader) retyped(files []*File) []*File {
	return Where(files, func(f *File) bool { return f.Tally().Staying() > 0 && r.FitOf(f).Retyped })
}

func (r *Reader) checkValues(ctx context.Context, files []*File, onMisfit func(*Column, *MisfitError) error) error {
	if files = r.retyped(files); len(files) == 0 {
		return nil
	}
	for place := range len(r.Table.Columns) {
		c := &r.Table.Columns[place]
		if c.mixed {
			continue
		}
		misfit, err := r.findMisfit(ctx, files, *c)
		if err == nil && misfit != nil && c.Format == manifest.Decimal {
			misfit, err = r.tryMorePlaces(ctx, files, c, misfit)
		}
		if err != nil {
			return err
		}
		c.lenient = true // what is left are values of rows that do not stay
		if misfit != nil {
			if err := onMisfit(c, misfit); err != nil {
				return err
			}
		}
	}
	return nil
}

// tryMorePlaces gives a decimal column the type that Business Central's database
// has, if that holds values which have more places than the definition declares.
func (r *Reader) tryMorePlaces(ctx context.Context, files []*File, c *Column, misfit *MisfitError) (*MisfitError, error) {
	wider := *c
	var fits bool
	if wider.Type, fits = retype.Widest(c.Type, columnar.DecimalType(38, 20)); !fits {
		return misfit, nil
	}
	if still, err := r.findMisfit(ctx, files, wider); still != nil || err != nil {
		return still, err
	}
	c.Type = wider.Type
	return nil, nil
}

// findMisfit looks for a value that cannot become one of column c. Of several,
// it returns the one in the file whose name comes first.
func (r *Reader) findMisfit(ctx context.Context, files []*File, c Column) (first *MisfitError, err error) {
	alwaysFits := func(stored columnar.Type) bool {
		widest, ok := retype.Widest(stored, c.Type)
		return ok && retype.SameToReaders(widest, c.Type)
	}
	doubtful := func(f *File) []int {
		list := r.columnsOf(f)
		return slices.DeleteFunc(slices.Clone(list.sources[c.Name]), func(i int) bool { return alwaysFits(list.own[i].Type) })
	}
	var mu sync.Mutex
	err = Each(ctx, Where(files, func(f *File) bool { return len(doubtful(f)) > 0 }), func(ctx context.Context, f *File) error {
		misfit, err := findMisfitIn(ctx, f, doubtful(f), c)
		mu.Lock()
		defer mu.Unlock()
		if misfit != nil && (first == nil || misfit.File < first.File) {
			first = misfit
		}
		return err
	})
	return first, err
}

func findMisfitIn(ctx context.Context, f *File, columns []int, c Column) (found *MisfitError, err error) {
	groups, err := f.Groups(ctx)
	for _, g := range groups {
		first := g.First
		err = g.Opened.Scan(ctx, g.Index, columns, func(batch []columnar.Vector) error {
			stays := func(row int) bool { return f.Action(first + uint32(row)).Stays() }
			for i := 0; i < len(batch) && found == nil; i++ {
				_, misfits := convert(g.Opened, columns[i], batch[i], c)
				if value := firstValue(misfits, stays); value != nil {
					found = misfitError(g.Opened, columns[i], c, value)
				}
			}
			first += uint32(batch[0].Len())
			return nil
		})
		if found != nil || err != nil {
			break
		}
	}
	return found, err
}
