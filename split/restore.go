package split

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// Restored says what undoing a split does.
type Restored struct {
	Entity string `json:"entity"`
	// NothingToDo says that the entity is neither split nor taken over.
	NothingToDo bool `json:"nothing_to_do"`
	// Rule is the rule that is forgotten.
	Rule *rule.Rule `json:"rule,omitempty"`
	// Rows counts all rows, and Unarchived those that were in the archive.
	Rows       int64    `json:"rows"`
	Unarchived int64    `json:"rows_unarchived"`
	FilesMoved int      `json:"files_moved"`
	Notes      []string `json:"notes,omitempty"`
	// Outcome is zero if nothing was written.
	Outcome entity.Outcome `json:"run,omitzero"`
}

// Restore undoes a split: every file moves, as it is, to the folder that it came from; the
// rule is forgotten; the manifests are as they were. Of opts it heeds DryRun,
// Rewritten, NewNames and the embedded Options. Its errors are those of [entity.Update].
func Restore(ctx context.Context, st lake.Store, name string, opts Options) (Restored, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return Restored{}, err
	}
	if err := s.CheckHasSides(); err != nil {
		return Restored{}, err
	}
	manifests, err := s.Check(ctx, st, opts.Options)
	if err != nil {
		return Restored{}, err
	}
	// Synapse knows of no purges, and would delete the only copy of the rows that a
	// delete window keeps.
	hasWindow, err := s.HasDeleteWindow()
	if err != nil {
		return Restored{}, err
	}
	if opts.DeleteWindow != nil {
		hasWindow = *opts.DeleteWindow != calendar.Span{}
	}
	withhold := hasWindow && !opts.KeepsSynapse(s)
	pointsAtSides := manifests.Data.Location(name) == manifest.Live || manifests.Misleads(name, cdm.Layout{})
	if idle := !hasSplitToUndo(s, withhold) && !s.Unfinished() && !pointsAtSides; idle || opts.DryRun {
		result, _, err := planRestore(ctx, st, s, manifests, opts, withhold)
		result.NothingToDo = idle
		return result, err
	}

	var result Restored
	opts.Command = cmp.Or(opts.Command, "restore")
	outcome, err := entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) (err error) {
		var arrivals *intake.Plan
		result, arrivals, err = planRestore(ctx, st, r.Snapshot, manifests, opts, withhold)
		if err != nil || !hasSplitToUndo(r.Snapshot, withhold) {
			return err
		}
		r.Unsplit(!withhold)
		r.Move(entity.Archive, entity.Live, result.Unarchived)
		r.Count("rows_unarchived", result.Unarchived)
		r.Count("files_moved", int64(result.FilesMoved))
		return arrivals.Stage(ctx, st, r, slices.Values([]entity.File{})) // new files stay where they are
	})
	result.Outcome = outcome
	return result, err
}

func hasSplitToUndo(s *entity.Snapshot, withhold bool) bool {
	return s.Split || s.State.Synapse.Listing != nil && !withhold
}

// planRestore also judges what a producer has written since the split, since the
// stored files are about to lie beside it.
func planRestore(ctx context.Context, st lake.Reader, s *entity.Snapshot, manifests cdm.Manifests, opts Options, withhold bool) (Restored, *intake.Plan, error) {
	if hasSplitToUndo(s, withhold) {
		if err := s.CheckPutBack(!withhold); err != nil {
			return Restored{}, nil, err
		}
	}
	if err := s.Identify(ctx, st); err != nil {
		return Restored{}, nil, err
	}
	arrivals := intake.None()
	files := s.Files
	if hasSplitToUndo(s, withhold) {
		var err error
		if arrivals, err = intake.NewPlan(ctx, st, s, manifests, opts.answers()); err != nil {
			return Restored{}, nil, err
		}
		if err := arrivals.CheckArchiveMayReturn("then restore without rewritten: replace-live in the config, and point the job at " + s.Layout.Root()); err != nil {
			return Restored{}, nil, err
		}
		if !opts.NewNames {
			if err := arrivals.CheckNamesMayGo(ctx, st); err != nil {
				return Restored{}, nil, err
			}
		}
		files = arrivals.Remaining()
	}
	rows := entity.RowsOf(files)
	result := Restored{Entity: s.Name, Rule: s.State.Rule, Rows: rows.Total(), Unarchived: rows.Archive, Notes: arrivals.Notes()}
	for _, f := range files {
		if s.Split && !s.Loose(f) && f.Rows > 0 {
			result.FilesMoved++
		}
	}
	if s.Split && s.State.Synapse.Keep {
		result.Notes = append(result.Notes, fmt.Sprintf("a Synapse pipeline that was repointed at %s must go back to %s",
			s.Layout.Folder(entity.Live), s.Layout.Root()))
	}
	if s.Split && opts.Rewritten == intake.Replace && !manifests.Data.Has(s.Name) {
		result.Notes = append(result.Notes, fmt.Sprintf("a job that was pointed at %s must go back to %s, or its rows will be stored twice",
			s.Layout.Folder(entity.Live), s.Layout.Root()))
	}
	if withhold {
		result.Notes = append(result.Notes, "it is not handed back to Synapse, which would delete the rows that its delete window keeps; "+
			"if that is meant, take delete_window out of the config, run consolidate --delete-window off, and restore again")
	}
	return result, arrivals, nil
}
