package warehouse

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// batch is one transaction of the source, with that of a separate target if it
// has one. It collects what it does to rows, and records that as it commits.
type batch struct {
	worker *worker
	// id ties the batch's entries in the account to its copies in the target.
	id int64
	// found is how many rows of the walk's table it met, those held back included.
	found   int64
	changes []Change
	held    []Held
	entries []books.Entry
	// wholeTables is set if the changes took whole tables, which leaves no dead space.
	wholeTables bool
	inTarget    bool // whether a separate target's transaction has begun
}

// inBatch runs work as a batch. After an error the batch may have committed all
// the same; the worker's next batch, or the next run, finds out.
func (w *worker) inBatch(ctx context.Context, work func(*batch) error) (*batch, error) {
	if err := w.settleDoubt(ctx); err != nil {
		return nil, err
	}
	b := &batch{worker: w, id: newBatchID(w.source)}
	if err := w.source.Exec(ctx, w.source.Dialect.Begin); err != nil {
		return nil, err
	}
	if err := work(b); err != nil {
		return nil, err
	}
	return b, b.commit(ctx)
}

// newBatchID returns a number that no other batch has, or 0 in a dry run.
func newBatchID(c *conn.Conn) int64 {
	if c.DryRun() {
		return 0
	}
	return rand.Int64()
}

// settleDoubt makes the target agree with the source, if a batch of this worker failed between their commits.
func (w *worker) settleDoubt(ctx context.Context) error {
	if !w.inDoubt {
		return nil
	}
	if err := w.job.account.on(w).settle(ctx); err != nil {
		return err
	}
	w.inDoubt, w.agreed = false, nil
	return nil
}

// beginInTarget starts the target's transaction, unless that is the source's, and then runs some settings there.
func (b *batch) beginInTarget(ctx context.Context, settings ...string) error {
	w := b.worker
	if !b.inTarget && w.hasSeparateTarget() {
		b.inTarget = true
		settings = append([]string{w.target.Dialect.Begin}, settings...)
	}
	return cmp.Or(w.target, w.source).Exec(ctx, settings...)
}

// change counts rows to which something happened.
func (b *batch) change(verb Verb, table Name, rows int64) {
	b.changes = append(b.changes, Change{Verb: verb, Table: table, Rows: rows})
}

// enter adds to the account that an archive has gained sum, which is negative for rows that left it.
func (b *batch) enter(event books.Event, archive books.Object, sum conn.Sum) {
	if sum == (conn.Sum{}) && event != books.Detached {
		return
	}
	j := b.worker.job
	b.entries = append(b.entries, books.Entry{
		Attempt: j.token, Batch: b.id, Event: event, Kind: archive.Kind, Archive: archive.Name, Table: archive.Origin.Table,
		Owner: j.plan.owner(), Sum: sum,
	})
}

// largestChange returns the most rows that the batch changed in one table.
func (b *batch) largestChange() (rows int64) {
	for _, change := range b.changes {
		rows = max(rows, change.Rows)
	}
	return rows
}

// commit writes, in this order: the history's counts and the account's entries
// in the source, the target's commit, and the source's commit.
//
// The first of these locks the attempt's row in the history. So whoever sees the
// target's pending note can wait for that row, and then knows the outcome for good.
func (b *batch) commit(ctx context.Context) error {
	w, j := b.worker, b.worker.job
	source, tally := j.books.On(w.source), &j.tally
	// Workers commit in turn, so the history's count of batches tells which did.
	tally.mu.Lock()
	defer tally.mu.Unlock()
	counts := (b.largestChange() > 0 || len(b.entries) > 0) && !w.source.DryRun()
	if counts {
		if err := tally.resolve(ctx, source.History(), j.token); err != nil {
			return err
		}
		next := j.attempt()
		next.Batches, next.Rows = next.Batches+1, addUp(next.Rows, b.changes)
		if err := w.source.Exec(ctx, append([]string{source.History().CountBatch(next)}, source.Account().Add(b.entries...)...)...); err != nil {
			return err
		}
	}
	if err := b.commitTarget(ctx); err != nil {
		return err
	}
	if counts {
		tally.unanswered = b
	}
	if err := w.source.Exec(ctx, "COMMIT"); err != nil {
		return err
	}
	w.inDoubt = false
	if counts {
		tally.countUnanswered()
	}
	tally.result.addHeld(b.held...)
	return nil
}

// commitTarget commits a separate target, with a pending note of each write that the account counts.
func (b *batch) commitTarget(ctx context.Context) error {
	if !b.inTarget {
		return nil
	}
	w := b.worker
	pending := w.job.account.target.On(w.target).Pending()
	writes := list.Map(b.entries, func(e books.Entry) books.PendingWrite {
		return books.PendingWrite{Attempt: e.Attempt, Batch: e.Batch, Event: e.Event, Archive: e.Archive}
	})
	statements := slices.Concat(list.Map(w.agreed, pending.Clear), list.Map(writes, pending.Add), []string{"COMMIT"})
	// If the source does not commit, settleDoubt withdraws these.
	w.inDoubt, w.agreed = true, writes
	return w.target.Exec(ctx, statements...)
}
