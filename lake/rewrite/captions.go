package rewrite

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// Lake format 1 took a new caption for a new column. A row that it updated got its
// value under the caption that the delta had, and kept the earlier value under the
// other. Nothing records which caption that was: a reset sends old timestamps under
// the new caption, and a caption may be changed back.
//
// So the captions of a field become one column only if every row shows what its
// value is. Otherwise each stays a column with the values that it has, and a row
// that arrives gets its value in all of them, which ends the doubt about that row.

// captionValues is the values that a batch of rows has under one caption of a field.
type captionValues struct {
	columnar.Vector
	stored columnar.Type
}

// provenValue returns the value that a row has whichever caption it was last sent
// under. If that depends on the caption, proven is false.
func provenValue(captions []captionValues, row int) (value []byte, isNull, proven bool) {
	isNull = true
	mayBeCleared := false
	for _, c := range captions {
		switch {
		case c.IsNull(row):
			mayBeCleared = mayBeCleared || !isNeverBlank(c.stored)
		case isNull:
			value, isNull = c.Bytes(row), false
		case !bytes.Equal(value, c.Bytes(row)):
			return nil, true, false
		}
	}
	if mayBeCleared && !isNull {
		return nil, true, false
	}
	return value, isNull, true
}

// isNeverBlank reports whether the exporter always sends a value of this type, so
// that a null shows that the row was never sent under the column's caption.
func isNeverBlank(t columnar.Type) bool {
	return t.Kind == columnar.KindInt || t.Kind == columnar.KindDecimal || t.Kind == columnar.KindBool
}

// provenValues gives each row its proven value, and a null if it has none.
func provenValues(captions []captionValues) columnar.Vector {
	if len(captions) == 1 {
		return captions[0].Vector
	}
	var joined columnar.Builder
	for row := range captions[0].Len() {
		if value, isNull, _ := provenValue(captions, row); isNull {
			joined.AppendNull()
		} else {
			joined.Append(value)
		}
	}
	return joined.Vector()
}

// keepDoubtfulCaptions gives the table a column for each caption of a field whose
// value some row of files leaves in doubt. lists holds the columns of files.
func (r *Reader) keepDoubtfulCaptions(ctx context.Context, files []*File, lists []*storedColumns) error {
	// captions holds, by the table's name, the captions that files have side by side.
	captions := map[string][]string{}
	for _, list := range lists {
		for name, sources := range r.matched(list).sources {
			for _, column := range sources {
				if caption := list.own[column].Name; len(sources) > 1 && caption != name {
					captions[name] = append(captions[name], caption)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(captions)) {
		doubtful, err := r.InDoubt(ctx, files, name)
		if err != nil {
			return err
		}
		if doubtful {
			slices.Sort(captions[name])
			r.Table.addCaptions(name, slices.Compact(captions[name]))
		}
	}
	r.forgetMatches()
	return nil
}

// captionsIn returns the columns of f that hold the field of one of the table's columns.
func (r *Reader) captionsIn(f *File, name string) (columns []int) {
	list := r.columnsOf(f)
	for _, caption := range r.Table.Captions(name) {
		columns = append(columns, list.sources[caption]...)
	}
	return columns
}

// InDoubt reports whether a row of files that stays has no proven value for the
// field of the named column. It reads only files with several captions of that field.
func (r *Reader) InDoubt(ctx context.Context, files []*File, name string) (bool, error) {
	errInDoubt := errors.New("a row is in doubt")
	to := *r.Table.Column(name)
	files = Where(files, func(f *File) bool { return f.Rows > 0 && len(r.captionsIn(f, name)) > 1 && f.Tally().Staying() > 0 })
	err := Each(ctx, files, func(ctx context.Context, f *File) error {
		groups, err := f.Groups(ctx)
		if err != nil {
			return err
		}
		columns := r.captionsIn(f, name)
		captions := make([]captionValues, len(columns))
		for _, g := range groups {
			first := g.First
			err := g.Opened.Scan(ctx, g.Index, columns, func(batch []columnar.Vector) error {
				stays := func(row int) bool { return f.Action(first + uint32(row)).Stays() }
				for i, column := range columns {
					converted, misfits := convert(g.Opened, column, batch[i], to)
					if to.mixed || firstValue(misfits, stays) != nil {
						return errInDoubt // such values cannot be compared
					}
					captions[i] = captionValues{converted, g.Opened.Schema.Columns[column].Type}
				}
				for row := range batch[0].Len() {
					if _, _, proven := provenValue(captions, row); !proven && stays(row) {
						return errInDoubt
					}
				}
				first += uint32(batch[0].Len())
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, errInDoubt) {
		return true, nil
	}
	return false, err
}

// Scan is [Reader.ScanExactly] for values that rows are judged by, and that are never
// stored. A row that has none under one caption gives that of another, since a row that
// seemed to have no date or no primary key could be taken out.
func (r *Reader) Scan(ctx context.Context, f *File, names []string, fn func(first uint32, batch []columnar.Vector) error) error {
	var all []string
	for _, name := range names {
		all = append(all, r.Table.Captions(name)...)
	}
	out := make([]columnar.Vector, len(names))
	return r.ScanExactly(ctx, f, all, func(first uint32, batch []columnar.Vector) error {
		for n, name := range names {
			count := max(len(r.Table.Column(name).captions), 1)
			out[n], batch = FirstOf(batch[0].Len(), batch[:count]...), batch[count:]
		}
		return fn(first, out)
	})
}
