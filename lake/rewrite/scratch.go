package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Workspace holds a job's scratch files, which are Parquet files in temporary space.
type Workspace struct {
	*Reader
	Space *spill.Space
}

// scratchStore serves a Log as a file. Parquet is read with Get alone.
type scratchStore struct {
	lake.Reader
	log *spill.Log
}

func (s scratchStore) Get(_ context.Context, name string, v lake.Version, r lake.Range) (io.ReadCloser, lake.Entry, error) {
	body := io.NewSectionReader(s.log, r.Offset, cmp.Or(r.Length, s.log.Size()))
	return io.NopCloser(body), lake.Entry{Name: name, Size: s.log.Size(), Version: v}, nil
}

// Scratch returns the scratch file that write produces, whose columns are those
// of schema. name stands for it in messages.
func (w *Workspace) Scratch(name string, schema *columnar.Schema, write Write) (*File, error) {
	log := w.Space.NewLog()
	summary, err := write(log)
	if err != nil {
		return nil, err
	}
	return w.Written(name, schema, log, summary)
}

// Written returns the scratch file that was written to log.
func (w *Workspace) Written(name string, schema *columnar.Schema, log *spill.Log, summary columnar.Summary) (*File, error) {
	return scratchFile(name, w.intern(schema.Stored().Columns), log, summary)
}

func scratchFile(name string, columns *storedColumns, log *spill.Log, summary columnar.Summary) (*File, error) {
	f := NewFile(scratchStore{log: log}, entity.File{Name: name, Size: log.Size(), Rows: summary.Rows, Fingerprint: summary.Fingerprint})
	f.scratch, f.columns = log, columns
	return f, log.Seal()
}

// NewRows returns a file of incoming live rows. With early, it is staged at
// once, which saves a copy if all its rows then stay as they are.
func (j *Job) NewRows(ctx context.Context, name string, schema *columnar.Schema, early bool, write Write) (f *File, err error) {
	if early {
		var staged entity.File
		staged, err = j.Stage(ctx, entity.File{Side: entity.Live}, write)
		f = NewFile(j.Store, staged)
		f.staged, f.columns = true, j.intern(schema.Columns)
	} else {
		f, err = j.Scratch(name, schema, write)
	}
	if err != nil {
		return nil, err
	}
	f.Incoming = true
	return f, nil
}

// DeferRows is [Job.NewRows] for rows that will most likely all be dropped. write is
// called only if the file is read, and for one such file at a time. Until then, the
// file's size is 0.
func (j *Job) DeferRows(name string, schema *columnar.Schema, rows int64, write func(context.Context, io.Writer) (columnar.Summary, error)) *File {
	log := j.Space.NewLog()
	f := NewFile(scratchStore{log: log}, entity.File{Name: name, Rows: rows})
	f.scratch, f.columns, f.Incoming = log, j.intern(schema.Stored().Columns), true
	var (
		once    sync.Once
		failure error
	)
	f.produce = func(ctx context.Context) error {
		once.Do(func() {
			j.producing.Lock()
			defer j.producing.Unlock()
			summary, err := write(ctx, log)
			f.Size, f.Fingerprint, failure = summary.Bytes, summary.Fingerprint, cmp.Or(err, log.Seal())
		})
		return failure
	}
	return f
}

// Download returns a scratch copy of f. Reading a large file of the lake column by
// column would otherwise take a request for each.
func (w *Workspace) Download(ctx context.Context, f *File) (*File, error) {
	log := w.Space.NewLog()
	summary, err := f.copyTo(ctx, log)
	if err != nil {
		return nil, err
	}
	return scratchFile(f.Name, f.columns, log, summary)
}

// copyTo writes the file's bytes as they are.
func (f *File) copyTo(ctx context.Context, dst io.Writer) (columnar.Summary, error) {
	const bufferBytes = 256 << 10
	if f.blanked != nil {
		return f.blanked.copyTo(ctx, dst)
	}
	body, _, err := f.st.Get(ctx, f.Name, f.Version, lake.Range{})
	if err != nil {
		return columnar.Summary{}, err
	}
	defer body.Close()
	if _, err := io.CopyBuffer(dst, io.LimitReader(body, f.Size), make([]byte, min(f.Size, bufferBytes))); err != nil {
		return columnar.Summary{}, fmt.Errorf("copy %s: %w", f.Name, err)
	}
	summary := columnar.Summary{Rows: f.Rows, Bytes: f.Size, Fingerprint: f.Fingerprint}
	if f.scratch == nil {
		return summary, nil
	}
	// Reading the footer here spares the Delta table a request for it.
	opened, err := columnar.Open(ctx, f.st, f.Entry())
	if err != nil {
		return columnar.Summary{}, err
	}
	summary.Outline = opened.Outline()
	return summary, nil
}
