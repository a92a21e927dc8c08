package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// StoredRow is one row with all its values, and where it lies.
type StoredRow struct {
	// Place is live, archive or removed.
	Place string `json:"place"`
	// Side, Run and Reason say from where a row was set aside, by whom and why.
	// Format 1 kept no reason.
	Side   string        `json:"side,omitempty"`
	Run    string        `json:"run,omitempty"`
	Reason entity.Reason `json:"reason,omitempty"`
	File   string        `json:"file"`
	// Values holds the exact text of each value, or nil for a null. Nested columns
	// are left out.
	Values map[string]*string `json:"values"`
	// Columns holds the keys of Values in the file's order.
	Columns []string `json:"-"`
}

// Text returns a column's value, which is empty for a null.
func (r StoredRow) Text(column string) string {
	if value := r.Values[column]; value != nil {
		return *value
	}
	return ""
}

// ReadRows reads rows of a file by their numbers, which ascend from 0. Of each
// row group it reads only as far as the last row that is wanted.
func ReadRows(ctx context.Context, file entity.File, f *columnar.File, numbers []int64) ([]StoredRow, error) {
	f, release, err := f.HoldIfRemote(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	var columns []int
	for i, c := range f.Schema.Columns {
		if shown, _ := f.Schema.Index(c.Name); shown == i && !c.Nested {
			columns = append(columns, i)
		}
	}
	values := make([][]*string, len(columns))
	err = work.Tasks(ctx, len(columns), work.Holding(1<<20), func(ctx context.Context, i int) (err error) {
		values[i], err = readValues(ctx, f, columns[i], numbers)
		return err
	})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = f.Schema.Columns[column].Name
	}
	shown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return file.RolledUp() && entity.IsRollUpColumn(name) })
	rows := make([]StoredRow, len(numbers))
	for n := range rows {
		rows[n] = StoredRow{Place: file.Side.String(), File: file.Name, Values: make(map[string]*string, len(names)), Columns: shown}
		for i, name := range names {
			rows[n].Values[name] = values[i][n]
		}
		if file.RemovedBy != "" {
			rows[n].noteRemoval(file)
		}
	}
	return rows, nil
}

func (r *StoredRow) noteRemoval(file entity.File) {
	r.Place, r.Side, r.Run, r.Reason = "removed", file.Side.String(), file.RemovedBy, file.Reason
	if file.RolledUp() {
		r.Run, r.Reason = r.Text(entity.RunColumn), entity.Reason(r.Text(entity.ReasonColumn))
		delete(r.Values, entity.RunColumn)
		delete(r.Values, entity.ReasonColumn)
	}
}

func readValues(ctx context.Context, f *columnar.File, column int, numbers []int64) ([]*string, error) {
	values, t := make([]*string, 0, len(numbers)), f.Schema.Columns[column].Type
	wantedBefore := func(end int64) bool { return len(values) < len(numbers) && numbers[len(values)] < end }
	var groupEnd int64
	for group, g := range f.Groups {
		first := groupEnd
		groupEnd += g.Rows
		if !wantedBefore(groupEnd) {
			continue
		}
		err := f.Scan(ctx, group, []int{column}, func(batch []columnar.Vector) error {
			v := &batch[0]
			for wantedBefore(first + int64(v.Len())) {
				var text *string
				if row := int(numbers[len(values)] - first); !v.IsNull(row) {
					text = new(Text(t, v.Bytes(row)))
				}
				values = append(values, text)
			}
			first += int64(v.Len())
			if !wantedBefore(groupEnd) {
				return errFound
			}
			return nil
		})
		if !errors.Is(err, errFound) {
			return nil, cmp.Or(err, fmt.Errorf("read %s: it has fewer rows than its footer says", f.Entry.Name))
		}
	}
	return values, nil
}

// EachValue calls fn at least once with every value that a column has in a row group.
func EachValue(ctx context.Context, f *columnar.File, group, column int, fn func(value []byte)) error {
	return f.Scan(ctx, group, []int{column}, func(batch []columnar.Vector) error {
		v := &batch[0]
		used := make([]bool, v.Values.Len()+1)
		for _, code := range v.Codes {
			used[min(code, uint32(len(used)-1))] = true
		}
		for code := range v.Values.Len() {
			if used[code] {
				fn(v.Values.At(uint32(code)))
			}
		}
		return nil
	})
}
