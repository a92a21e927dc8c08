package warehouse

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

func (part partition) inLake() offload.Partition {
	return offload.Partition{Name: part.table.Name, Bounds: part.declared}
}

// takePartition offloads a partition that is wholly due. If it cannot be dropped
// with its rows, they are deleted in batches, and it is dropped once it is empty.
func (o *offloader) takePartition(ctx context.Context, part partition) error {
	j, p := o.job, o.plan
	within := part.holds(p.conn.SQL.Ref(p.family.root(), p.dating.column))
	filter := conn.Always
	if part.hasRoomForBlanks {
		filter = p.dated(p.removable())
	}
	if err := o.take(ctx, scope{filter: conn.And(filter, within), partition: &part}); err != nil || j.warehouse.DryRun {
		return err
	}
	if err := o.archives[0].NotePartition(ctx, part.inLake()); err != nil {
		return err
	}
	empty := &round{offloader: o}
	return empty.tryToDrop(ctx, part)
}

// dropWhole drops the partition whose rows the round holds, and reports whether it could.
func (r *round) dropWhole(ctx context.Context, part partition) (bool, error) {
	err := r.tryToDrop(ctx, part)
	if errors.As(err, new(refusedError)) {
		r.job.result().note(fmt.Sprintf("partition %s goes row by row: %v", part.table.Name, err))
		return false, nil
	}
	return err == nil, err
}

// tryToDrop fails with a refusedError if the partition is certain to be still there, as behind a long reader.
func (r *round) tryToDrop(ctx context.Context, part partition) error {
	id := newBatchID(r.plan.conn)
	err := r.job.partitions.tryStep(ctx, func() error { return r.dropIfCopied(ctx, part, id) })
	if ctx.Err() == nil && r.plan.conn.Engine.Outlook(err) == conn.Contended {
		return refusedError{err}
	}
	return err
}

// dropIfCopied keeps writers out of a partition, and drops it if it holds just the rows of the round.
func (r *round) dropIfCopied(ctx context.Context, part partition, id int64) error {
	p, c, root := r.plan, r.plan.conn, r.plan.family.root()
	if found, err := c.Catalog.Find(ctx, part.table.Name); err != nil || found == nil {
		return err
	}
	var copies offload.Ranges
	for _, chunk := range r.chunks {
		copies = append(copies, chunk.copies[0].All()...)
	}
	_, err := r.job.main.inBatch(ctx, func(b *batch) error {
		b.id, b.wholeTables = id, true
		b.change(Offloaded, root.Name, copies.Rows())
		if err := c.Alter(ctx, root.Name, "LOCK TABLE ONLY "+c.SQL.Name(root.Name)+", "+c.SQL.Name(part.table.Name)+" IN EXCLUSIVE MODE"); err != nil {
			return err
		}
		if err := r.checkPartition(ctx, part, copies.Rows()); err != nil {
			return err
		}
		if err := c.Catalog.Confirm(ctx, root); err != nil {
			return err
		}
		if err := c.Exec(ctx, p.alterRoot("DETACH", part.table.Name), "DROP TABLE "+c.SQL.Name(part.table.Name)); err != nil {
			return err
		}
		return r.archives[0].record(ctx, b, books.Retired, copies)
	})
	return err
}

// checkPartition fails unless a locked partition has so many rows, all due and none written since they were read.
func (r *round) checkPartition(ctx context.Context, part partition, copied int64) error {
	c := r.plan.conn
	if c.DryRun() {
		return nil
	}
	asCopied := conn.Never
	if copied > 0 {
		asCopied = r.moment.unchanged
		if part.hasRoomForBlanks {
			asCopied = conn.And(asCopied, r.plan.isDue())
		}
	}
	rows, unchanged, err := r.plan.countLocked(ctx, part, asCopied)
	switch {
	case err != nil:
		return err
	case rows != copied || unchanged != copied:
		return errNotAsCopied
	case copied > 0:
		return r.moment.confirm(ctx, c)
	}
	return nil
}
