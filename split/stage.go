package split

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// bundleBytes is what a join of tiny files takes, since it holds all their rows.
const bundleBytes = 32 << 20

// stager writes the new files of one split.
type stager struct {
	*Plan
	st  lake.Reader
	run *entity.Run
	// sums is of the rows that are rewritten, for the receipt.
	sums *columnar.FilterSums
}

// stage tells the run what becomes of every file.
func (p *Plan) stage(ctx context.Context, st lake.Reader, r *entity.Run) error {
	r.SetRule(p.Rule)
	r.Move(entity.Live, entity.Archive, p.Archived)
	r.Move(entity.Archive, entity.Live, p.Unarchived)
	r.Count("rows_archived", p.Archived)
	r.Count("rows_unarchived", p.Unarchived)
	r.Count("files_rewritten", int64(p.FilesRewritten))
	r.Count("files_moved", int64(p.FilesMoved))

	var nested []entity.File
	for _, src := range p.sources {
		if src.nested {
			nested = append(nested, src.file)
		}
	}
	if err := p.intake.RememberBytes(ctx, st, nested); err != nil {
		return err
	}
	taken := func(yield func(entity.File) bool) {
		for _, src := range p.sources {
			if !p.keepsName(src.file, src.tally) && !yield(src.file) {
				return
			}
		}
	}
	if err := p.intake.Stage(ctx, st, r, taken); err != nil {
		return err
	}

	var mixed []*source
	for i, src := range p.sources {
		if side, whole := wholeSide(src.file, src.tally); whole {
			src.file.Dates = src.tally[side].Dates
			r.Place(src.file, side)
			continue
		}
		r.Drop(src.file)
		mixed = append(mixed, &p.sources[i])
	}
	p.sources = nil // the commit needs the memory
	s := &stager{Plan: p, st: st, run: r, sums: &columnar.FilterSums{Written: make([]columnar.Sums, 2)}}
	if err := s.stageAll(ctx, tasksFor(mixed)); err != nil || len(mixed) == 0 {
		return err
	}
	rewritten := entity.Rewritten{Before: s.sums.Read.Texts(), Live: s.sums.Written[entity.Live].Texts(), Archive: s.sums.Written[entity.Archive].Texts()}
	for _, src := range mixed {
		rewritten.Rows += src.file.Rows
	}
	r.RecordRewritten(rewritten)
	return nil
}

func (s *stager) stageAll(ctx context.Context, tasks []task) error {
	var total int64
	for _, t := range tasks {
		total += t.bytes
	}
	work.Begin(ctx, 1, total)
	memory := func(i int) int64 {
		if len(tasks[i].sources) > 1 {
			return min(8*tasks[i].bytes, bundleBytes)
		}
		return columnar.FilterBytes(s.st, tasks[i].bytes)
	}
	return work.Tasks(ctx, len(tasks), memory, func(ctx context.Context, i int) error {
		return s.stageTask(ctx, tasks[i])
	})
}

// open returns the files of a task. Those of a bundle are held in memory.
func (s *stager) open(ctx context.Context, t task) ([]*columnar.File, func(), error) {
	open := func(ctx context.Context, i int) (*columnar.File, error) { return t.sources[i].open(ctx, s.st) }
	if len(t.sources) > 1 {
		return columnar.HoldEach(ctx, len(t.sources), open)
	}
	opened, err := open(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	held, release, err := opened.HoldIfRemote(ctx)
	return []*columnar.File{held}, release, err
}

func (s *stager) stageTask(ctx context.Context, t task) error {
	files, release, err := s.open(ctx, t)
	if err != nil {
		return err
	}
	defer release()
	router, err := s.Rule.Bind(files[0].Schema)
	if err != nil {
		return err
	}
	staged, err := s.run.StageIn(ctx, t.sources[0].file.Partition, func(outs []io.Writer) ([]columnar.Summary, error) {
		if len(files) > 1 {
			defer work.Advance(ctx, t.bytes)
			return s.filterBundle(ctx, router, files, outs)
		}
		return s.filterPiece(ctx, router, files[0], t.groups, outs)
	}, entity.Live, entity.Archive)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(t.sources, func(src *source) bool { return src.file.Unchecked }) {
		s.run.KeepChecked(staged...)
	}
	for _, f := range staged {
		planned := t.tally[f.Side]
		if f.Rows != planned.Rows {
			return fmt.Errorf("filter %s: it gave %d %s rows, and the plan has %d", files[0].Entry.Name, f.Rows, f.Side, planned.Rows)
		}
		f.Dates = planned.Dates
		s.run.Place(f, f.Side)
	}
	return nil
}

func (s *stager) filterPiece(ctx context.Context, router *rule.Router, f *columnar.File, groups columnar.GroupRange, outs []io.Writer) ([]columnar.Summary, error) {
	var underWay int64
	defer func() { work.Advance(ctx, underWay) }()
	return f.Filter(ctx, columnar.FilterOptions{Groups: groups, Sums: s.sums, Route: func(group int) ([]byte, error) {
		work.Advance(ctx, underWay)
		underWay = f.Groups[group].Bytes
		return router.Sides(ctx, f, group)
	}}, outs...)
}

func (s *stager) filterBundle(ctx context.Context, router *rule.Router, files []*columnar.File, outs []io.Writer) ([]columnar.Summary, error) {
	var route []byte
	for _, f := range files {
		for group := range f.Groups {
			sides, err := router.Sides(ctx, f, group)
			if err != nil {
				return nil, err
			}
			route = append(route, sides...)
		}
	}
	return columnar.FilterBundle(ctx, files, route, s.sums, outs...)
}
