package consolidate

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// fileCounts says what carrying out the actions did to files, or would do.
type fileCounts struct {
	rewritten, added, merged int
	rowsSetAside             int64
	// lateArrivals counts the new and live rows that the rule sent to the archive.
	lateArrivals int64
}

// write gives rows their sides by the rule, and stages all that the commit needs.
// Incoming rows are booked as arrival, unless the decisions say otherwise. void picks
// the tombstones that a rebuild puts out of use. A dry run only counts.
func write(ctx context.Context, st lake.Store, e *storedEntity, files sources, decided *decisions, arrival entity.Reason, void tombstoneTest) (counts fileCounts, err error) {
	if keys := decided.destroyedKeys; keys != nil {
		defer keys.Free()
		if err := e.StageDestroyed(ctx, e.destroyed, keys); err != nil {
			return counts, err
		}
	}
	incoming := files.all[len(e.stored):]
	// Rows that had their value only under the new caption counted as blank, and stayed live.
	ruleHasChanged := e.rule != nil && !e.rule.Equal(e.Snapshot.State.Rule)
	unplaced := rewrite.Where(e.stored, func(f *rewrite.File) bool {
		return e.rule != nil && f.Rows > 0 && (!f.Placed || ruleHasChanged && f.Side == entity.Live)
	})
	if err := rewrite.Each(ctx, unplaced, func(ctx context.Context, f *rewrite.File) error { return e.Route(ctx, f, *e.rule, nil) }); err != nil {
		return counts, err
	}
	// Incoming rows go first: where they land decides which sides are tidied.
	var late atomic.Int64
	err = rewriteAll(ctx, e, 0.1, incoming, func(ctx context.Context, f *rewrite.File) error {
		if e.rule == nil {
			return nil
		}
		var rows []uint32
		err := e.Route(ctx, f, *e.rule, func(row uint32, to rewrite.Action) {
			if to == rewrite.ToArchive && late.Add(1) <= entity.MaxLateRows {
				rows = append(rows, row)
			}
		})
		if err != nil || len(rows) == 0 || e.Run == nil || void != nil { // a rebuild loads the archive again
			return err
		}
		return recordLateRows(ctx, e, f, rows)
	})
	if err != nil {
		return counts, err
	}
	counts.lateArrivals = late.Load()
	keys := decided.counts
	changes := [2]bool{entity.Live: keys.inserted+keys.updated+keys.deleted > 0, entity.Archive: keys.archivedChanged+counts.lateArrivals > 0}
	joined, err := joinSmallFiles(ctx, e, changes)
	if err != nil {
		return counts, err
	}
	due := rewrite.Where(e.stored, func(f *rewrite.File) bool {
		return !joined[f] && e.Due(f) && (!e.onlySetsAside || f.LosesValues())
	})
	if err := rewriteAll(ctx, e, 0.95, due, nil); err != nil {
		return counts, err
	}

	counts.rewritten, counts.merged = len(due), len(joined)
	var rows rewrite.Tally
	for _, f := range files.all {
		for action, n := range f.Tally() {
			rows[action] += n
			if f.Incoming && n > 0 && rewrite.Action(action).Stays() {
				counts.added++
			}
		}
	}
	counts.rowsSetAside = rows.SetAside()
	if e.Run == nil {
		return counts, nil
	}

	book(e.Run, files, decided, arrival)
	e.Run.MarkChecked()
	if ruleHasChanged {
		e.Run.AmendRule(*e.rule)
	}
	if len(unplaced) > 0 {
		e.Run.SetRule(*e.rule) // every row is now known to be on its side
	}
	return counts, work.Together(
		func() error { return e.Finish(ctx, st) },
		func() error { return stageTombstones(ctx, e, decided.tombstones, void) },
		func() error { return renewEmptyFiles(ctx, e, rows) },
	)
}

// recordLateRows names rows of f, in ascending order, in the run's record.
func recordLateRows(ctx context.Context, e *storedEntity, f *rewrite.File, rows []uint32) error {
	return e.ScanKeys(ctx, f, nil, func(b *rewrite.KeyBatch) error {
		for ; len(rows) > 0 && int(rows[0]-b.First) < len(b.Keys); rows = rows[1:] {
			if i := rows[0] - b.First; b.Keyed[i] {
				e.Run.RecordLateRow(b.Keys[i].Hi)
			}
		}
		return nil
	})
}

// rewriteAll rewrites files, which is the given part of the work that is left.
// first, if set, is called with each before that.
func rewriteAll(ctx context.Context, e *storedEntity, part float64, files []*rewrite.File, first func(context.Context, *rewrite.File) error) error {
	work.Begin(ctx, part, rewrite.SizeOf(files))
	// Large files go first, so that the cores finish together.
	files = slices.SortedStableFunc(slices.Values(files), func(a, b *rewrite.File) int { return cmp.Compare(b.Size, a.Size) })
	return rewrite.Each(ctx, files, func(ctx context.Context, f *rewrite.File) error {
		defer work.Advance(ctx, f.Size)
		if first != nil {
			if err := first(ctx, f); err != nil {
				return err
			}
		}
		return e.Rewrite(ctx, f)
	})
}

// book enters the rows that come, go or change side in the account.
func book(run *entity.Run, files sources, decided *decisions, arrival entity.Reason) {
	var arriving [2]int64
	for _, f := range files.all {
		rows := f.Tally()
		for side := entity.Live; side <= entity.Archive; side++ {
			if f.Incoming {
				arriving[side] += rows[side]
			} else if side != f.Side {
				run.Move(f.Side, side, rows[side])
			}
		}
	}
	for why, set := range decided.arriving {
		var rows rewrite.Tally
		set.each(func(at place) { rows[files.at(at).Action(at.row)]++ })
		for side := entity.Live; side <= entity.Archive; side++ {
			run.In(side, why, rows[side])
			arriving[side] -= rows[side]
		}
	}
	for side := entity.Live; side <= entity.Archive; side++ {
		run.In(side, arrival, arriving[side])
		for why, rows := range decided.leaving[side] {
			run.Out(side, why, rows)
		}
	}
}

// renewEmptyFiles gives each side that has no rows a file with the table's columns,
// if those have changed. Readers take their schema from it.
func renewEmptyFiles(ctx context.Context, e *storedEntity, rows rewrite.Tally) error {
	differs := func(f *rewrite.File) bool {
		fit := e.FitOf(f)
		return fit.Renamed || fit.Retyped
	}
	added := func(c rewrite.Column) bool { return !c.Stored }
	if rows.Staying()+rows.SetAside() == 0 || !slices.ContainsFunc(e.Table.Columns, added) && !slices.ContainsFunc(e.stored, differs) {
		return nil
	}
	for side := entity.Live; side <= entity.Archive; side++ {
		if rows[side] > 0 || side == entity.Archive && !e.Snapshot.Split {
			continue
		}
		if _, err := e.Stage(ctx, entity.File{Side: side}, e.Gather(ctx, e.Table.NewSchema(), nil, nil)); err != nil {
			return err
		}
	}
	return nil
}
