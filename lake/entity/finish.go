package entity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// steps is what remains of a pending commit, at the versions that the store has.
type steps struct {
	publish, move []step
	deletes       []lake.Entry
	// published holds the versions of the targets that are already whole.
	published map[string]lake.Version
}

type step struct {
	from lake.Entry
	to   lake.Target
}

// finish applies the pending commit, or withdraws it, and leaves it in r.state
// for the caller to clear. A fresh commit is first tried as it was planned.
func (r *lockedRun) finish(ctx context.Context, fresh bool) error {
	if fresh {
		if err := r.apply(ctx, planned(r.state.Pending)); err == nil || ctx.Err() != nil {
			return err
		}
		// The failed write may have landed, so look.
	}
	remaining, err := r.remainingSteps(ctx)
	if err != nil {
		return err
	}
	return r.apply(ctx, remaining)
}

// planned returns the steps of a commit of which nothing has been applied.
func planned(p *Pending) steps {
	s := steps{
		publish: make([]step, 0, len(p.Publish)), move: make([]step, 0, len(p.Move)),
		deletes: make([]lake.Entry, 0, len(p.Publish)+len(p.Move)+len(p.Delete)), published: map[string]lake.Version{},
	}
	for i, t := range p.transfers() {
		s.add(i < len(p.Publish), step{t.From.Entry(), t.target()})
	}
	for _, f := range p.Delete {
		s.deletes = append(s.deletes, f.Entry())
	}
	return s
}

func (s *steps) add(staged bool, next step) {
	if staged {
		s.publish = append(s.publish, next)
	} else {
		s.move = append(s.move, next)
	}
	s.deletes = append(s.deletes, next.from) // a store that copies leaves it behind
}

// apply takes the steps, in the order that keeps every row stored.
func (r *lockedRun) apply(ctx context.Context, s steps) error {
	p := r.state.Pending
	// Moves come second: until the first of them, the commit can be withdrawn,
	// and a reader of the manifest still finds every row.
	renamed := map[string]bool{}
	for _, phase := range [][]step{s.publish, s.move} {
		moved := make([]lake.Entry, len(phase))
		err := work.Requests(ctx, len(phase), func(ctx context.Context, i int) error {
			entry, err := r.st.Move(ctx, phase[i].from, phase[i].to)
			if err == nil && entry.Size != phase[i].from.Size {
				err = fmt.Errorf("publish %s: it has %d bytes of %d", entry.Name, entry.Size, phase[i].from.Size)
			}
			moved[i] = entry
			return err
		})
		if err != nil {
			return err
		}
		for i, step := range phase {
			s.published[step.to.Name] = moved[i].Version
			renamed[step.from.Name] = moved[i].Renamed
		}
	}
	if p.Run != r.ID {
		r.state.Files = slices.Clone(r.state.Files) // the caller's snapshot shares them
	}
	for i, f := range r.state.Files {
		r.state.Files[i].Version = cmp.Or(s.published[f.Name], f.Version)
	}

	if err := r.showToReaders(ctx); err != nil {
		return err
	}
	// A data file is deleted all the same, since one that stayed would double its rows.
	s.deletes = slices.DeleteFunc(s.deletes, func(e lake.Entry) bool { return renamed[e.Name] && within(e.Name, r.layout.Staging()) })
	if err := r.deleteSources(ctx, s.deletes, p.Deltas); err != nil {
		return err
	}
	if err := r.deleteMarker(ctx, p); err != nil {
		return err
	}
	gone := slices.Clone(p.Delete)
	for _, t := range p.Move {
		gone = append(gone, t.From)
	}
	r.prunePartitions(ctx, gone, r.state.Files)
	r.prune(ctx, r.emptied(p)...)
	if p.HandBack {
		return r.handBack(ctx)
	}
	return nil
}

func (r *lockedRun) deleteSources(ctx context.Context, sources []lake.Entry, deltas []File) error {
	return work.Together(func() error {
		return work.Requests(ctx, len(sources), func(ctx context.Context, i int) error {
			return r.st.Delete(ctx, sources[i].Name, sources[i].Version)
		})
	}, func() error {
		// A delta that stays blocks nothing: the next consolidation knows that it has
		// been read, and tries again. One that has grown is no fault at all.
		var warn sync.Once
		return work.Requests(ctx, len(deltas), func(ctx context.Context, i int) error {
			if err := r.st.Delete(ctx, deltas[i].Name, deltas[i].Version); err != nil && !errors.Is(err, lake.ErrConflict) {
				warn.Do(func() { r.Warn(fmt.Sprintf("a delta has been merged, but could not be deleted: %v", err)) })
			}
			return nil
		})
	})
}

// emptied returns the folders that the commit may leave empty.
func (r *lockedRun) emptied(p *Pending) []string {
	folders := []string{r.layout.Staging()}
	if !p.Split && (p.WasSplit || p.HandBack) {
		folders = append(folders, r.layout.Folder(Live), r.layout.Folder(Archive))
	}
	for _, f := range p.Delete {
		if within(f.Name, r.layout.Removed("")) {
			folders = append(folders, r.layout.abovePartitions(f.Name))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// prune removes those of the folders that are empty. One that stays harms nobody.
func (r *lockedRun) prune(ctx context.Context, folders ...string) {
	_ = work.Requests(ctx, len(folders), func(ctx context.Context, i int) error {
		_ = r.st.Prune(ctx, folders[i])
		return nil
	})
}
