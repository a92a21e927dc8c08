package warehouse

import (
	"context"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// A destination takes the rows of one batch when they leave their tables. Its
// methods are called in this order, in the batch's transaction, with the rows
// locked. After an error nothing of the batch commits.
type destination interface {
	// copy stores the selected rows, and enters them in the account.
	copy(ctx context.Context, b *batch, x *selection) error
	// verify fails unless what was stored is the selected rows.
	verify(ctx context.Context, b *batch, x *selection) error
	// remove takes the rows out of the source, and counts them.
	remove(ctx context.Context, b *batch, x *selection) error
}

// portion is some rows of the root, and where they and their children go.
type portion struct {
	where string
	to    destination
}

// retireBatch takes rows out of the source for good.
func (w *worker) retireBatch(ctx context.Context, portions ...portion) (*batch, error) {
	p := w.job.plan
	h, err := w.findHolds(ctx)
	if err != nil {
		return nil, err
	}
	x, err := newLockedSelection(ctx, w.source, p.family)
	if err != nil {
		return nil, err
	}
	return w.inBatch(ctx, func(b *batch) error {
		for _, rows := range portions {
			if err := h.lockRemovable(ctx, b, x, rows.where); err != nil {
				return err
			}
			if err := b.retire(ctx, x, rows.to); err != nil {
				return err
			}
		}
		return w.source.Catalog.Confirm(ctx, p.family.members...)
	})
}

// retire is the one way in which a row with children, or a row with a copy in an archive table, leaves. The rows must be locked.
func (b *batch) retire(ctx context.Context, x *selection, to destination) error {
	if err := to.copy(ctx, b, x); err != nil {
		return err
	}
	if err := to.verify(ctx, b, x); err != nil {
		return err
	}
	return to.remove(ctx, b, x)
}

// prepareRemoval reports the due rows that meet a condition but are too young to
// leave, and measures the tables if any rows will.
func (j *job) prepareRemoval(ctx context.Context, condition string, total int64) error {
	var young Held
	err := j.main.retry(ctx, func() (err error) {
		if young, err = j.plan.retained(ctx, condition); err != nil || total == 0 {
			return err
		}
		return j.tally.measure(ctx, j.main.source, j.plan.family.members)
	})
	j.result().addHeld(young)
	return err
}

// removeDue walks the root's due rows that meet a condition and are old enough to leave.
func (j *job) removeDue(ctx context.Context, step, condition string, remove func(w *worker, s stretch, where string) (*batch, error)) error {
	p := j.plan
	root := p.family.root()
	k := walk{step: step + " rows of " + root.Name.String(), table: root, filter: conn.And(p.dated(p.removable()), condition)}
	k.batch = func(w *worker, s stretch) (*batch, error) { return remove(w, s, k.rowsIn(s)) }
	total, err := j.walker.count(ctx, k)
	if err == nil {
		err = j.prepareRemoval(ctx, condition, total)
	}
	if err != nil {
		return err
	}
	return j.walker.walk(ctx, k, total)
}

func (j *job) refuseNonDates(ctx context.Context, where string) error {
	return j.main.retry(ctx, func() error { return j.plan.dating.refuseNonDates(ctx, where) })
}

// delete is ModeDelete. It drops the partitions that are wholly due, and deletes the other due rows.
func (j *job) delete(ctx context.Context) error {
	p := j.plan
	if err := j.refuseNonDates(ctx, p.dated(p.removable())); err != nil {
		return err
	}
	rest, err := j.partitions.takePartitions(ctx, j.partitions.dropPartition)
	if err != nil {
		return err
	}
	root := p.family.root()
	return j.removeDue(ctx, "delete", rest, func(w *worker, s stretch, where string) (*batch, error) {
		if !p.family.isAlone() {
			return w.retireBatch(ctx, portion{where, nowhere{}})
		}
		return w.inBatch(ctx, func(b *batch) error {
			c := w.source
			deleted, err := c.ChangeOwn(ctx, conn.Words("DELETE", s.top, "FROM", c.SQL.Where(root, where), c.Dialect.Replan))
			if err != nil {
				return err
			}
			b.found = deleted[0]
			b.change(Deleted, root.Name, b.found)
			return c.Catalog.Confirm(ctx, root)
		})
	})
}

// nowhere is the destination of ModeDelete, which keeps no copy.
type nowhere struct{}

func (nowhere) copy(context.Context, *batch, *selection) error   { return nil }
func (nowhere) verify(context.Context, *batch, *selection) error { return nil }

func (nowhere) remove(ctx context.Context, b *batch, x *selection) error {
	return x.remove(ctx, b, Deleted)
}
