package consolidate

import (
	"context"
	"io"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// parsedFile is the rows of one file.
type parsedFile struct {
	batches []parsedRows
	picks   []columnar.Pick // the rows that are not deletions
	hashes  []uint64        // of their keys
	bytes   int64
}

// wait returns once the file that is being written is among the incoming ones.
func (t *intake) wait() error {
	if t.written == nil {
		return nil
	}
	err := <-t.written
	t.written = nil
	return err
}

// flush starts to write the gathered rows to a file, with nulls in the
// columns that their deltas lack.
func (t *intake) flush(ctx context.Context, last bool) error {
	if err := t.wait(); err != nil {
		return err
	}
	f := t.filling
	t.filling, t.writing = t.writing, f
	if len(f.picks) == 0 {
		f.release()
		return nil
	}
	types := map[string]columnar.Type{}
	for name := range t.textColumns(f.batches[0].delta) {
		types[name] = rewrite.Text()
	}
	// A full file is no increment, unless it is full only of the overhead of many batches.
	const fewRows = 200
	schema, increment := t.entity.Table.SchemaWith(types), last || len(f.picks) < fewRows*len(f.batches)
	t.files++
	t.written = make(chan error, 1)
	go func(written chan<- error) {
		err := t.write(ctx, f, schema, increment)
		f.release()
		written <- err
	}(t.written)
	return nil
}

func (t *intake) write(ctx context.Context, f *parsedFile, schema *columnar.Schema, increment bool) error {
	e := t.entity
	name := "the rows of " + e.Snapshot.Layout.Deltas()
	isNew := func(rows parsedRows) bool { return !rows.repeats }
	if !increment && !slices.ContainsFunc(f.batches, isNew) {
		return t.putOff(name, f, schema)
	}
	file, err := e.NewRows(ctx, name, schema, t.firstLoad, func(dst io.Writer) (columnar.Summary, error) { return f.writeTo(ctx, dst, schema) })
	if err != nil {
		return err
	}
	file.Increment, file.Hashes = increment, spill.NewList[uint64](e.Space)
	t.in.files = append(t.in.files, file)
	return file.Hashes.Append(f.hashes...)
}

// putOff adds a file whose rows are parsed again if they turn out to be needed.
func (t *intake) putOff(name string, f *parsedFile, schema *columnar.Schema) error {
	spans := make([]parsedRows, len(f.batches))
	for i, rows := range f.batches {
		spans[i] = parsedRows{delta: rows.delta, span: rows.span}
	}
	picks, reader := spill.NewList[columnar.Pick](t.entity.Space), t.reader
	write := func(ctx context.Context, dst io.Writer) (_ columnar.Summary, err error) {
		const batchBytes = 4 << 20
		again := &parsedFile{batches: spans}
		err = work.Tasks(ctx, len(spans), work.Holding(batchBytes), func(ctx context.Context, i int) (err error) {
			spans[i].Batch, err = reader.ReadAgain(ctx, spans[i].delta.Entry, spans[i].span)
			return err
		})
		if err != nil {
			return columnar.Summary{}, err
		}
		defer again.release()
		if again.picks, err = picks.Load(nil); err != nil {
			return columnar.Summary{}, err
		}
		return again.writeTo(ctx, dst, schema)
	}
	t.in.files = append(t.in.files, t.entity.DeferRows(name, schema, int64(len(f.picks)), write))
	return picks.Append(f.picks...)
}

// produceNeeded writes the files that were put off, unless all their rows are dropped.
// Reading them would do so too, but could not use every processor.
func (in *incoming) produceNeeded(ctx context.Context) error {
	for _, f := range in.files {
		if f.Tally()[rewrite.Drop] == f.Rows {
			continue
		}
		if err := f.Produce(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *parsedFile) writeTo(ctx context.Context, dst io.Writer, schema *columnar.Schema) (columnar.Summary, error) {
	w := columnar.NewWriter(dst, schema)
	if err := w.WriteGroup(ctx, f.picks, f.column); err != nil {
		return columnar.Summary{}, err
	}
	return w.Close()
}

func (f *parsedFile) release() {
	for _, b := range f.batches {
		b.Release()
	}
	clear(f.batches)
	*f = parsedFile{batches: f.batches[:0], picks: f.picks[:0], hashes: f.hashes[:0]}
}

func (f *parsedFile) column(column int) (vectors []columnar.Vector, err error) {
	vectors = make([]columnar.Vector, len(f.batches))
	for i, b := range f.batches {
		if field, ok := b.delta.header.fieldOf[column]; !ok {
			vectors[i] = columnar.Nulls(b.Rows)
		} else if vectors[i], err = b.Vector(field); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}
