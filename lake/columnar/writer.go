package columnar

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Pick names one row of one batch.
type Pick struct{ Batch, Row uint32 }

// Writer writes a new file of flat columns, compressed with Snappy unless the
// destination is [Zstd]. After an error, what it wrote must be thrown away.
type Writer struct {
	// LoadBytes is the memory that loading one column takes, if that is much. It
	// limits how many columns are written at once.
	LoadBytes int64

	out *output
	err error

	tamper func(*slotRun) // lets tests plant faults between gathering and encoding
}

// NewWriter starts a file.
func NewWriter(dst io.Writer, schema *Schema) *Writer {
	w := &Writer{out: newOutput(dst, schema), err: schema.err}
	if !schema.Flat() {
		w.err = errNested
	}
	if len(schema.constants) > 0 {
		w.err = errConstant
	}
	return w
}

// WriteGroup adds a row group of the picked rows, in that order, unless there
// are none. load returns a column's Vector in each batch. It is called once for
// each column and, while processors are idle, for a few columns at a time.
func (w *Writer) WriteGroup(ctx context.Context, rows []Pick, load func(column int) ([]Vector, error)) error {
	return w.writeColumns(ctx, len(rows), func(ctx context.Context, column int, turn <-chan struct{}, _ bool) error {
		batches, err := load(column)
		if err != nil {
			return err
		}
		return w.writeColumn(ctx, column, turn, batches, rows)
	})
}

// EditGroup adds a row group of src, which must have the writer's columns. edit
// returns what changes a column's values, or nil for one that stays. Where the schema
// is the very one of src, such a column is checked and copied as it is stored.
func (w *Writer) EditGroup(ctx context.Context, src *File, group int, edit func(column int) func(*Vector)) error {
	rows := make([]Pick, src.Groups[group].Rows)
	for i := range rows {
		rows[i].Row = uint32(i)
	}
	copies := w.out.schema == src.Schema.Stored() && w.out.takesAsStored(&src.groups[group])
	return w.writeColumns(ctx, len(rows), func(ctx context.Context, column int, turn <-chan struct{}, _ bool) error {
		change := edit(column)
		omits := src.Schema.HasCategories(column) && len(src.Schema.omitted) > 0
		if change == nil && copies && !omits {
			return w.copyColumn(ctx, src, group, column, turn)
		}
		v, err := src.ReadColumn(ctx, group, column)
		if err != nil {
			return err
		}
		if change != nil {
			change(&v)
		}
		return w.writeColumn(ctx, column, turn, []Vector{v}, rows)
	})
}

func (w *Writer) writeColumns(ctx context.Context, rows int, write columnJob) error {
	if w.err != nil || rows == 0 {
		return w.err
	}
	if rows > maxGroupRows {
		return fmt.Errorf("a row group of %d rows is over the limit of %d", rows, maxGroupRows)
	}
	w.out.startGroup(int64(rows), nil)
	w.err = eachColumn(ctx, len(w.out.schema.Columns), helperBytes+w.LoadBytes, write)
	return w.err
}

func (w *Writer) writeColumn(ctx context.Context, column int, turn <-chan struct{}, batches []Vector, rows []Pick) error {
	g := gatherPool.get()
	defer g.release()
	g.tamper = w.tamper
	if err := g.writeChunk(ctx, w.out, column, turn, batches, rows); err != nil {
		return fmt.Errorf("write column %q: %w", w.out.schema.Columns[column].Name, err)
	}
	return nil
}

func (w *Writer) copyColumn(ctx context.Context, src *File, group, column int, turn <-chan struct{}) error {
	select {
	case <-turn:
	case <-ctx.Done():
		return ctx.Err()
	}
	c := filterPool.get()
	defer c.release()
	c.reader.open(src, group, column, 0)
	if err := c.copyChunk(ctx, &groupFilter{file: src, group: group, targets: []target{{out: w.out}}}, column); err != nil {
		return src.columnError(column, err)
	}
	return nil
}

// Close writes the footer. It does not close the destination.
func (w *Writer) Close() (Summary, error) {
	if w.err != nil {
		return Summary{}, w.err
	}
	w.err = errors.New("the file is closed")
	return w.out.close()
}
