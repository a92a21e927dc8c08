package retain

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// UpkeepOptions says how to look after an entity's removed/.
type UpkeepOptions struct {
	entity.Options
	// KeepRemoved is how long rows stay there. Nil keeps them for ever.
	KeepRemoved *calendar.Span
	DryRun      bool
}

// Kept says what [Upkeep] did, or would do.
type Kept struct {
	Entity string `json:"entity"`
	// RowsPruned were destroyed, since they had been set aside before PrunedBefore.
	RowsPruned   int64     `json:"rows_pruned"`
	PrunedBefore time.Time `json:"pruned_before,omitzero"`
	// FilesRolledUp were joined with others.
	FilesRolledUp int `json:"files_rolled_up"`
	// Outcome is zero if nothing was written.
	Outcome entity.Outcome `json:"outcome,omitzero"`
}

// Upkeep stores the entity's hold and retention period, prunes removed/ unless it
// is on hold, and joins the small files there once they are many. With nothing to
// do it takes no lock. Its errors are those of [entity.Update], but an entity that no
// commit may change is given its hold and retention period all the same.
func Upkeep(ctx context.Context, st lake.Store, name string, opts UpkeepOptions) (Kept, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return Kept{}, err
	}
	old, err := findOld(ctx, st, s, opts)
	if err != nil {
		return Kept{}, err
	}
	kept := Kept{Entity: name, RowsPruned: old.rows, PrunedBefore: old.before}
	idle := old.isEmpty() && !s.State.RollUpDue() && opts.RetentionOf(s) == s.State.Retention && s.State.Pending == nil
	if idle || opts.DryRun {
		return kept, nil
	}

	opts.Command = "upkeep"
	kept.Outcome, err = entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) error {
		if err := intake.CheckNonePutBack(ctx, st, r.Snapshot, opts.Options); err != nil {
			return err
		}
		if err := intake.CheckOverwriteTakenIn(ctx, st, r.Snapshot, opts.Options, ""); err != nil {
			return err
		}
		old, err := findOld(ctx, st, r.Snapshot, opts)
		if err != nil {
			return err
		}
		kept.RowsPruned, kept.PrunedBefore = old.rows, old.before
		return rewrite.Do(st, r.Snapshot, r, rewrite.SpillBytes, func(j *rewrite.Job) (err error) {
			if err := old.prune(ctx, j, opts); err != nil || !r.Snapshot.State.RollUpDue() {
				return err
			}
			kept.FilesRolledUp, err = j.RollUpRemoved(ctx, old.files)
			r.Count("files_rolled_up", int64(kept.FilesRolledUp))
			return err
		})
	})
	if err != nil && opts.RetentionOf(s) != s.State.Retention {
		_ = entity.ProtectAlone(ctx, st, name, opts.Options) // if this fails too, the first error says more
	}
	return kept, err
}

// oldRows is what has been in removed/ or damaged/ for longer than keep_removed.
type oldRows struct {
	before time.Time
	rows   int64
	// files gives the old rows the action Drop.
	files   []*rewrite.File
	damaged []lake.Entry
}

func (o oldRows) isEmpty() bool { return len(o.files)+len(o.damaged) == 0 }

func findOld(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts UpkeepOptions) (old oldRows, err error) {
	if opts.KeepRemoved == nil || opts.RetentionOf(s).Hold != "" || s.State.Pending != nil {
		return old, nil
	}
	old.before = opts.Time()
	if *opts.KeepRemoved != (calendar.Span{}) {
		// Whole days, so that frequent runs prune only once a day.
		old.before = opts.KeepRemoved.Before(old.before).Truncate(24 * time.Hour)
	}
	isOld := func(run string) bool {
		start, isRun := entity.StartOf(run)
		return isRun && start.Before(old.before)
	}
	removed, err := entity.ListRemoved(ctx, st, s.Name, "")
	if err != nil {
		return old, err
	}
	for _, f := range removed {
		if f.RolledUp() || isOld(f.RemovedBy) {
			old.files = append(old.files, rewrite.NewFile(st, f))
		}
	}
	err = eachOpened(ctx, old.files, func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		if !f.RolledUp() {
			f.SetAll(rewrite.Drop)
			return nil
		}
		return f.MarkRuns(ctx, opened, isOld, rewrite.Drop)
	})
	if err != nil {
		return old, err
	}
	old.files = rewrite.Where(old.files, func(f *rewrite.File) bool { return f.Tally()[rewrite.Drop] > 0 })
	for _, f := range old.files {
		old.rows += f.Tally()[rewrite.Drop]
	}
	old.damaged, err = lake.ListAll(ctx, st, s.Layout.Damaged()+"/")
	old.damaged = slices.DeleteFunc(old.damaged, func(e lake.Entry) bool { return !isOld(path.Base(e.Name)) })
	return old, err
}

func (o oldRows) prune(ctx context.Context, j *rewrite.Job, opts UpkeepOptions) error {
	if o.isEmpty() {
		return nil
	}
	for _, e := range o.damaged {
		j.Run.Discard(e)
	}
	j.Run.RecordDestruction(entity.Destruction{
		Reason: "keep_removed: " + opts.KeepRemoved.String(), RemovedRows: o.rows,
		Rule: "set aside before " + o.before.Format(time.RFC3339),
	})
	return rewrite.Each(ctx, o.files, func(ctx context.Context, f *rewrite.File) error {
		_, err := j.Take(ctx, f, true)
		return err
	})
}
