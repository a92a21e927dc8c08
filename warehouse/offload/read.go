package offload

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// reader reads one file in the columns of a definition.
type reader struct {
	file    *columnar.File
	columns []column
	// scanned are the file's columns that are read. For each of columns, place gives its
	// index among them, or -1 if the file lacks it, and stored says how the file holds it.
	scanned, place []int
	stored         []storage
	// scalePlace is like place, for the column with the scale of each value.
	scalePlace []int
}

func (d definition) open(ctx context.Context, st lake.Reader, f entity.File) (*reader, error) {
	file, err := columnar.Open(ctx, st, f.Entry())
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, columns: slices.Clone(d.Columns), place: make([]int, len(d.Columns)), stored: make([]storage, len(d.Columns))}
	r.scalePlace = slices.Repeat([]int{-1}, len(d.Columns))
	for i, c := range d.Columns {
		at, found := file.Schema.Index(c.storedName)
		r.place[i] = -1
		if !found {
			continue
		}
		if r.stored[i], err = storageOfParquet(file.Schema.Columns[at]); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		r.place[i], r.scanned = len(r.scanned), append(r.scanned, at)
		if at, found := file.Schema.Index(entity.ScalePrefix + c.storedName); found {
			r.scalePlace[i], r.scanned = len(r.scanned), append(r.scanned, at)
		}
	}
	if len(r.scanned) != len(file.Schema.Columns) {
		return nil, fmt.Errorf("%s has a column that its table never had, so something else wrote it; move it out of the entity", f.Name)
	}
	return r, nil
}

// only returns a reader of the columns at some places, which the file must have.
func (r *reader) only(places []int) *reader {
	some := &reader{file: r.file, scalePlace: slices.Repeat([]int{-1}, len(places))}
	for i, place := range places {
		some.columns, some.stored = append(some.columns, r.columns[place]), append(some.stored, r.stored[place])
		some.scanned, some.place = append(some.scanned, r.scanned[r.place[place]]), append(some.place, i)
	}
	return some
}

// appendValue appends the plain form of a value that is not null.
func (r *reader) appendValue(dst []byte, vectors []columnar.Vector, column, row int) []byte {
	c, physical := &r.columns[column], vectors[r.place[column]].Bytes(row)
	if at := r.scalePlace[column]; at >= 0 && !vectors[at].IsNull(row) && !c.hasFixedScale() {
		return printDecimal(dst, physical, r.stored[column].Scale, max(0, int(vectors[at].Int(row))))
	}
	return c.appendPlain(dst, physical, r.stored[column])
}

// eachRow calls fn with the plain values of every row, which are valid only in fn. A null is nil.
func (r *reader) eachRow(ctx context.Context, fn func(values [][]byte) error) error {
	values, texts := make([][]byte, len(r.columns)), make([][]byte, len(r.columns))
	for i := range texts {
		texts[i] = []byte{}
	}
	for group := range r.file.Groups {
		err := r.file.Scan(ctx, group, r.scanned, func(vectors []columnar.Vector) error {
			for row := range vectors[0].Len() {
				for i, place := range r.place {
					switch {
					case place < 0:
						values[i] = r.columns[i].oldValue
					case vectors[place].IsNull(row):
						values[i] = nil
					default:
						texts[i] = r.appendValue(texts[i][:0], vectors, i, row)
						values[i] = texts[i]
					}
				}
				if err := fn(values); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checksum prints every value of a row group that has all the columns, and sums up the rows as a spool does.
func (r *reader) checksum(ctx context.Context, group int, hashers rowHasher) (sum uint64, err error) {
	var (
		first        int64
		evaluator    columnar.Evaluator[uint64]
		rows, values []uint64
		text         = []byte{}
	)
	for _, earlier := range r.file.Groups[:group] {
		first += earlier.Rows
	}
	err = r.file.Scan(ctx, group, r.scanned, func(vectors []columnar.Vector) error {
		rows = slices.Grow(rows[:0], vectors[0].Len())[:vectors[0].Len()]
		clear(rows)
		for i, place := range r.place {
			values = evaluator.Evaluate(values, &vectors[place], nullHash, func(physical []byte) uint64 {
				text = r.columns[i].appendPlain(text[:0], physical, r.stored[i])
				return hashers[i].hash(text)
			})
			hasScales := r.scalePlace[i] >= 0
			for row, value := range values {
				if hasScales && !vectors[place].IsNull(row) { // equal values then print differently
					text = r.appendValue(text[:0], vectors, i, row)
					value = hashers[i].hash(text)
				}
				rows[row] = addValue(rows[row], value)
			}
		}
		for _, hash := range rows {
			sum += weighted(hash, first)
			first++
		}
		return nil
	})
	return sum, err
}

// readBack reads the spooled files from where they are now stored, and fails
// unless each gives the rows that the spool was given, value for value.
func (s *Spool) readBack(ctx context.Context, stored []entity.File) error {
	st, d := s.entity.store, s.definition.asStored()
	return work.Tasks(ctx, len(stored), work.Holding(0), func(ctx context.Context, i int) error {
		r, err := d.open(ctx, st, stored[i])
		if err != nil {
			return fmt.Errorf("read back: %w", err)
		}
		var sum atomic.Uint64
		held := func(group int) int64 { return columnar.FilterBytes(st, r.file.Groups[group].Bytes) }
		err = work.Tasks(ctx, len(r.file.Groups), held, func(ctx context.Context, group int) error {
			part, err := r.checksum(ctx, group, s.hasher)
			sum.Add(part)
			return err
		})
		if err != nil {
			return fmt.Errorf("read back: %w", err)
		}
		if want := s.files[i]; r.file.Rows != want.rows || sum.Load() != want.checksum {
			return fmt.Errorf("%s did not read back as the %d rows that were written to it", stored[i].Name, want.rows)
		}
		return nil
	})
}

// asStored returns the definition for files that were written with it.
func (d definition) asStored() definition {
	d.Columns = slices.Clone(d.Columns)
	for i, c := range d.Columns {
		d.Columns[i].storedName, d.Columns[i].oldValue, d.Columns[i].trims = c.Name, nil, false
	}
	return d
}

// checkBytes fails unless each file is, byte for byte, what was committed.
func checkBytes(ctx context.Context, st lake.Reader, files []entity.File) error {
	return work.Tasks(ctx, len(files), work.Holding(lake.ReadSizesOf(st).WindowBytes), func(ctx context.Context, i int) error {
		if files[i].Hash == "" {
			return nil // a person has accepted it as it is
		}
		hash, err := files[i].ReadHash(ctx, st)
		if err == nil && hash != files[i].Hash {
			return &damagedError{files[i].Name}
		}
		return err
	})
}

type damagedError struct{ name string }

func (e *damagedError) Error() string {
	return e.name + " is no longer what was written; put it back from soft delete or a backup"
}
