package rewrite

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/spill"
)

const (
	// SpillBytes is how much of a job's working data stays in memory.
	SpillBytes = 8 << 20
)

// Job is one command at work on the files of one entity. It stages and drops
// files itself. Its parts read them, hold scratch files, and keep the key index.
type Job struct {
	Store    lake.Reader
	Snapshot *entity.Snapshot
	// Run is nil in a dry run.
	Run *entity.Run
	*Workspace
	*Indexer

	// producing is held while a deferred file is written, which takes much memory.
	producing sync.Mutex

	mu sync.Mutex
	// pieces holds rows that wait to be joined into the files of removed/.
	pieces  []*File
	removed []*File
}

// Do calls fn with a job on the snapshot, and frees the job's temporary space.
// run is nil for a dry run.
func Do(st lake.Reader, s *entity.Snapshot, run *entity.Run, spillBytes int64, fn func(*Job) error) error {
	if run != nil {
		st = run.Reader()
	}
	reader := &Reader{}
	j := &Job{
		Store: st, Snapshot: s, Run: run,
		Workspace: &Workspace{Reader: reader, Space: spill.NewSpace(spillBytes)}, Indexer: &Indexer{reader: reader},
	}
	return errors.Join(fn(j), j.Space.Close())
}

// Files returns the entity's files that want accepts, with their rows and
// columns. It opens only those whose columns the index does not know.
func (j *Job) Files(ctx context.Context, want func(entity.File) bool) ([]*File, error) {
	var (
		files, unknown []*File
		listed         []*entity.File
	)
	ids := contentIDs(j.Snapshot.Files)
	for i, stored := range j.Snapshot.Files {
		if !want(stored) {
			continue
		}
		f := NewFile(j.Store, stored)
		f.id = ids[i]
		files = append(files, f)
		if known, covered := j.indexed(f); covered {
			f.columns = j.intern(known.Columns)
		} else if f.Rows > 0 || f.Fingerprint == "" {
			unknown, listed = append(unknown, f), append(listed, &j.Snapshot.Files[i])
		}
	}
	if err := j.Identify(ctx, unknown); err != nil {
		return nil, err
	}
	for i, f := range unknown {
		if listed[i].Fingerprint == "" {
			f.id = contentID(f.File)
		}
		*listed[i] = f.File // the commit need not open it again
	}
	return files, nil
}

// Each calls fn for as many files at once as the budget allows.
func Each(ctx context.Context, files []*File, fn func(context.Context, *File) error) error {
	held := func(i int) int64 { return columnar.FilterBytes(files[i].st, files[i].Size) }
	return work.Tasks(ctx, len(files), held, func(ctx context.Context, i int) error { return fn(ctx, files[i]) })
}

// Write produces one Parquet file.
type Write func(io.Writer) (columnar.Summary, error)

// Stage stages the file that write produces, in the folder and on the side of
// like, whose Increment and Reason it takes too.
func (j *Job) Stage(ctx context.Context, like entity.File, write Write) (entity.File, error) {
	staged, err := j.stage(ctx, like.Partition, []entity.File{like}, func(outs []io.Writer) ([]columnar.Summary, error) {
		summary, err := write(outs[0])
		return []columnar.Summary{summary}, err
	})
	if err != nil {
		return entity.File{}, err
	}
	return staged[0], nil
}

// stage is [Job.Stage] for several files that are written together.
func (j *Job) stage(ctx context.Context, in partition.Path, like []entity.File, fill func([]io.Writer) ([]columnar.Summary, error)) ([]entity.File, error) {
	sides := make([]entity.Side, len(like))
	for i, f := range like {
		sides[i] = f.Side
	}
	staged, err := j.Run.StageIn(ctx, in, fill, sides...)
	for i := range staged {
		staged[i].Increment, staged[i].Reason, staged[i].RemovedBy = like[i].Increment, like[i].Reason, like[i].RemovedBy
		j.Run.Place(staged[i], staged[i].Side)
	}
	return staged, err
}

// Finish stages the rows that still wait to go to removed/, and saves the index.
func (j *Job) Finish(ctx context.Context, st lake.Store) error {
	return work.Together(func() error { return j.stagePieces(ctx) }, func() error {
		if j.Index == nil {
			return nil
		}
		return j.Index.Save(ctx, st)
	})
}
