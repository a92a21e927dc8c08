package entity

import (
	"context"
	"errors"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// Spare is a checked copy of a data file that is missing or damaged.
type Spare struct {
	// Of is the state's record of that file.
	Of   File
	Copy lake.Entry
	// Hash is that of the copy.
	Hash string
}

// PutBack restores files from their spares, in one commit. What stands in their place moves to
// [Layout.Damaged], in an earlier commit if they need their names. Files that have no spare stay missing.
//
// If live files were lost from an entity that only lakearchive should write to,
// whatever deleted them has probably written the same rows again, as the Synapse
// consolidation or a restore from a backup does. The files that the state does not know
// then stay where they are if they [State.AwaitsCheck], since only that check knows which of
// their rows were deleted or destroyed. Before the first consolidation it could not tell them
// from the entity's own, so they go to removed/<run>/. Its errors are those of [Update].
func PutBack(ctx context.Context, st lake.Store, s *Snapshot, opts Options, spares []Spare) (Outcome, error) {
	if len(s.Doubts()) > 0 {
		return Outcome{}, unchanged(s.Shortfall())
	}
	// One commit cannot both free a name and give it to another file.
	nameIsTaken := func(spare Spare) bool {
		_, changed := find(s.Changed, spare.Of.Name)
		return changed && spare.Of.Side == Live && spare.Of.Rows > 0 && s.needsItsName(spare.Of.Name)
	}
	if slices.ContainsFunc(spares, nameIsTaken) {
		outcome, err := PutBack(ctx, st, s, opts, nil)
		if err != nil {
			return outcome, err
		}
		if s, err = LoadChecked(ctx, st, s.Name); err != nil {
			return outcome, err
		}
	}
	opts.acceptsLoss = true
	return Update(ctx, st, s, opts, func(ctx context.Context, r *Run) error {
		now := r.Snapshot
		if !s.SameAs(now) || s.State.Commit != now.State.Commit {
			return &ChangedError{Name: r.layout.Root()}
		}
		spared := map[string]bool{}
		for _, spare := range spares {
			spared[spare.Of.Name] = true
		}
		changed, missing := index(now.Changed), index(now.Missing)
		for _, f := range slices.Clone(now.Files) {
			if spared[f.Name] || changed[f.Name].Name != "" {
				r.moveToDamaged(f.Entry())
			}
		}

		lost := slices.Concat(now.Missing, now.Changed)
		now.Missing, now.Changed, now.returning = nil, nil, RowsOf(lost)
		for _, f := range lost {
			r.change.split = r.change.split || r.layout.isOnSide(f)
			if !spared[f.Name] && f.Rows > 0 {
				r.change.stillMissing = append(r.change.stillMissing, f)
			}
		}
		// If every row is archived, the live file that was lost is the one without rows.
		liveLost := slices.ContainsFunc(lost, func(f File) bool { return f.Side == Live })
		if now.State.Consolidated() && liveLost {
			if err := setAsideUnknown(ctx, r); err != nil {
				return err
			}
		}
		if err := r.takeOver(ctx); err != nil {
			return err
		}
		r.Count("files_put_back", int64(len(spares)))
		r.change.putBack = map[string]bool{}
		return work.Requests(ctx, len(spares), func(ctx context.Context, i int) error {
			name := spares[i].Of.Name
			return stageSpare(ctx, r, spares[i], missing[name].Name != "" && now.needsItsName(name))
		})
	})
}

// needsItsName reports whether a producer that writes the file again would double its
// rows if it came back under another name.
func (s *Snapshot) needsItsName(name string) bool {
	return !IsNamedByARun(name) && !s.State.Synapse.Claimed
}

func stageSpare(ctx context.Context, r *Run, spare Spare, keepName bool) error {
	staged, err := r.st.Copy(ctx, spare.Copy, lake.Target{Name: r.nextStagedName(), OwnBytes: keepName})
	if err != nil {
		return err
	}
	f := spare.Of
	f.Name, f.Version, f.Hash = staged.Name, staged.Version, spare.Hash
	r.edit(func(c *change) { c.staged, c.putBack[f.Name] = append(c.staged, f), true })
	if keepName {
		r.KeepName(f, spare.Of)
	}
	return nil
}

func setAsideUnknown(ctx context.Context, r *Run) error {
	for _, f := range slices.Clone(r.Snapshot.Files) {
		if !r.Snapshot.Unknown(f) {
			continue
		}
		opened, err := f.Open(ctx, r.st)
		if errors.Is(err, columnar.ErrCorrupt) {
			r.moveToDamaged(f.Entry())
			continue
		}
		if err != nil {
			return err
		}
		if r.Snapshot.State.AwaitsCheck(f) {
			r.Count("files_to_check", 1)
			continue
		}
		f = f.Identified(opened)
		f.Reason = Duplicate
		r.Out(f.Side, Duplicate, f.Rows)
		r.Count("set_aside", f.Rows)
		r.Place(f, f.Side.Removed())
	}
	return nil
}
