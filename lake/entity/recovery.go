package entity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// foundFile is what the store holds under one of a commit's names.
type foundFile struct {
	lake.Entry      // zero if nothing
	whole      bool // it has the content that the commit recorded
	// old says that it has the content which the commit is to overwrite.
	old bool
}

// remainingSteps finds out how far the pending commit has come.
func (r *lockedRun) remainingSteps(ctx context.Context) (steps, error) {
	p := r.state.Pending
	seen, err := r.lookUp(ctx, p)
	if err != nil {
		return steps{}, err
	}
	s := steps{published: map[string]lake.Version{}}
	var lost []Transfer
	for i, t := range p.transfers() {
		source, target := seen[t.From.Name], seen[t.To]
		switch staged := i < len(p.Publish); {
		case target.whole:
			s.published[t.To] = target.Version
			r.deleteIfUnchanged(&s, source)
		case t.Over != nil && target.Size > 0 && !target.old:
			// Its producer has written it again since, and that is the later version.
			r.deleteIfUnchanged(&s, source)
		case source.whole:
			// A target that is there is a copy that never finished.
			s.add(staged, step{source.Entry, lake.Target{Name: t.To, Prev: target.Version, Tier: t.Tier}})
		case staged:
			return r.withdraw(ctx, seen, t)
		default:
			lost = append(lost, t)
		}
	}
	if len(lost) > 0 {
		r.skipMoves(&s, lost, seen)
	}
	for _, f := range p.Delete {
		r.deleteIfUnchanged(&s, seen[f.Name])
	}
	return s, nil
}

// skipMoves gives up on files that are in neither place. The commit has no other
// copy of their rows, so it takes none away by going on. The state keeps their
// records, so that their loss stops the next run.
func (r *lockedRun) skipMoves(s *steps, lost []Transfer, seen map[string]foundFile) {
	r.Warn(fmt.Sprintf("something else deleted or replaced %d of the files that run %s was moving, such as %s",
		len(lost), r.state.Pending.Run, lost[0].From.Name))
	records := index(r.state.Files)
	for _, t := range lost {
		target := seen[t.To]
		if target.Size > 0 {
			continue // damaged after the move, and so reported under its new name
		}
		if target.Name != "" {
			s.deletes = append(s.deletes, target.Entry)
		}
		record, isData := records[t.To]
		if !isData {
			continue
		}
		delete(records, t.To)
		t.From.Placed, t.From.Side = false, record.Side
		records[t.From.Name] = t.From
	}
	r.state.Files = slices.SortedFunc(maps.Values(records), byName)
}

// deleteIfUnchanged deletes a source, unless it is gone or holds what the commit never read.
func (r *lockedRun) deleteIfUnchanged(s *steps, source foundFile) {
	switch {
	case source.whole || path.Dir(source.Name) == r.layout.Staging():
		s.deletes = append(s.deletes, source.Entry)
	case source.Name != "":
		r.Warn(source.Name + " was overwritten by something else after it had been replaced, so it was kept; " +
			"run verify to see whether rows are stored twice")
	}
}

// lookUp looks up every name of the commit.
func (r *lockedRun) lookUp(ctx context.Context, p *Pending) (map[string]foundFile, error) {
	recorded := index(slices.Concat(p.Delete, p.Deltas))
	overwritten := map[string]*File{}
	for _, t := range p.transfers() {
		recorded[t.From.Name], recorded[t.To] = t.From, t.From
		if t.Over != nil {
			overwritten[t.To] = t.Over
		}
	}
	entries, err := r.layout.lookUp(ctx, r.st, recorded)
	if err != nil {
		return nil, err
	}
	found := make([]foundFile, len(entries))
	for i, e := range entries {
		found[i].Entry = e
	}
	// The store vouched for the new files, but not for a copy of the lake: there,
	// they are read in full before their sources go.
	copied := slices.ContainsFunc(found, func(s foundFile) bool {
		f := recorded[s.Name]
		return within(s.Name, r.layout.Root()) && s.Name == f.Name && s.Version != f.Version
	})
	err = work.Requests(ctx, len(found), func(ctx context.Context, i int) (err error) {
		s, f := &found[i], recorded[found[i].Name]
		s.whole, err = f.isAt(ctx, r.st, s.Entry)
		if s.whole && copied && within(f.Name, r.layout.Staging()) {
			var hash string
			hash, err = File{Name: s.Name, Version: s.Version}.ReadHash(ctx, r.st)
			s.whole = hash == f.Hash
		}
		if over := overwritten[s.Name]; over != nil && !s.whole && err == nil {
			s.old, err = over.isAt(ctx, r.st, s.Entry)
		}
		return err
	})
	// What a successor has done since would look like damage.
	if err := cmp.Or(r.confirm(ctx), err); err != nil {
		return nil, err
	}
	seen := make(map[string]foundFile, len(found))
	for _, s := range found {
		seen[s.Name] = s
	}
	return seen, nil
}

// withdraw deals with a commit that has lost a staged file, as when someone
// empties split/ after a crash. If all that it was to replace is still there, a
// commit that deletes its new files takes its place.
func (r *lockedRun) withdraw(ctx context.Context, seen map[string]foundFile, lost Transfer) (steps, error) {
	p, state := r.state.Pending, r.state
	sources := slices.DeleteFunc(slices.Concat(p.Delete, p.Deltas), func(f File) bool { return within(f.Name, r.layout.Staging()) })
	for _, t := range p.Move {
		sources = append(sources, t.From)
	}
	records := index(state.Files)
	overwritten := map[string]bool{}
	for _, t := range p.transfers() {
		delete(records, t.To)
		if t.Over != nil {
			sources, overwritten[t.To] = append(sources, *t.Over), true
		}
	}
	for _, f := range sources {
		s := seen[f.Name]
		if isThere := s.old || s.whole && !overwritten[f.Name]; !isThere && (!within(f.Name, r.layout.Deltas()) || s.Size < f.Size) {
			if r.opts.acceptsLoss {
				return r.goOnWithout(ctx, seen)
			}
			return steps{}, fmt.Errorf("%s is missing or damaged, and so is %s, which it was to replace; "+
				"put either back from soft delete or a backup (the first was staged as %s); %s",
				lost.To, f.Name, lost.From.Name, AcceptLossAdvice(r.layout.Name()))
		}
		if within(f.Name, r.layout.Root()) {
			records[f.Name] = f
		}
	}

	undo := &Pending{Run: p.Run + "-undo", Split: p.WasSplit, WasSplit: p.Split, Before: p.Before}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		if strings.Contains(name, p.Run) {
			undo.Delete = append(undo.Delete, File{Name: name, Size: seen[name].Size, Version: seen[name].Version})
		}
	}
	state.Memory, state.Pending, state.Files = p.Before, undo, slices.SortedFunc(maps.Values(records), byName)
	if !state.Rule.Equal(r.state.Rule) {
		for i := range state.Files {
			state.Files[i].Placed, state.Files[i].Dates = false, calendar.Range{}
		}
	}
	state.Account.Removed = max(0, state.Account.Removed-r.setAsideBy(p).Rows)
	r.cancelEntry(&state, p.Run)
	if err := r.save(ctx, state); err != nil {
		return steps{}, err
	}
	if err := r.saveCopy(ctx); err != nil {
		return steps{}, err
	}
	r.Warn(fmt.Sprintf("run %s was withdrawn, since %s had gone; its sources were all still there", p.Run, lost.From.Name))
	return planned(undo), nil
}

// goOnWithout amends a commit that can be neither finished nor withdrawn. It no
// longer publishes the files that are lost, whose records stay and so count as
// missing. What it was to delete may hold some of their rows, so it keeps the
// deltas and sets the replaced files aside.
func (r *lockedRun) goOnWithout(ctx context.Context, seen map[string]foundFile) (steps, error) {
	p, state := *r.state.Pending, r.state
	p.Publish = slices.DeleteFunc(slices.Clone(p.Publish), func(t Transfer) bool { return !seen[t.From.Name].whole && !seen[t.To].whole })
	p.Move, p.Delete, p.Deltas = slices.Clone(p.Move), nil, nil
	for i, f := range r.state.Pending.Delete {
		if seen[f.Name].whole && within(f.Name, r.layout.Root()) && !within(f.Name, r.layout.Staging()) {
			aside := File{Side: f.Side.Removed(), Partition: f.Partition, Reason: Replaced}
			p.Move = append(p.Move, Transfer{From: f, To: r.layout.fileName(aside, p.Split, p.Run, i)})
		}
	}
	state.Pending = &p
	if err := r.save(ctx, state); err != nil {
		return steps{}, err
	}
	if err := r.saveCopy(ctx); err != nil {
		return steps{}, err
	}
	r.Warn(fmt.Sprintf("run %s had lost some of its new files; what is left of the files that they replaced is in %s",
		p.Run, r.layout.Removed(p.Run)))
	return r.remainingSteps(ctx)
}

// cancelEntry books a withdrawn run's changes back, in the account and in the
// run's own entry, so that both end at the rows of state.Files.
func (r *lockedRun) cancelEntry(state *State, run string) {
	rows := RowsOf(state.Files)
	state.Account.bookDifference(Withdrawn, rows)
	state.Attempts = slices.Clone(state.Attempts)
	for i, attempt := range state.Attempts {
		if attempt.Run != run || attempt.Account == nil {
			continue
		}
		entry := *attempt.Account
		entry.bookDifference(Withdrawn, rows)
		attempt.Account, attempt.Withdrawn = &entry, true
		attempt.LiveRows, attempt.ArchivedRows, attempt.Rule = rows.Live, rows.Archive, state.Rule
		state.Attempts[i] = attempt
		if run == r.ID {
			r.outcome.Record = state.Attempts[i]
		}
	}
}
