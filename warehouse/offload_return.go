package warehouse

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// batch brings some fetched rows back with all their children, in one transaction.
func (l *lakeRestorer) batch(ctx context.Context, w *worker, fetched *family, first search) (*batch, error) {
	c, f := w.source, l.job.plan.family
	x, err := newSelection(ctx, c, fetched)
	if err != nil {
		return nil, err
	}
	stages := make([]conn.RowSet, len(f.members))
	for member, live := range f.members {
		if stages[member], err = c.Temp(ctx, "back "+strconv.Itoa(member), stagedColumns(live), nil); err != nil {
			return nil, err
		}
	}
	var notes []string
	done, err := w.inBatch(ctx, func(b *batch) (err error) {
		if b.found, err = x.gather(ctx, first); err != nil {
			return err
		}
		back := newInserter(b)
		for _, member := range x.filled() {
			name := f.members[member].Name
			inserted, err := l.restoreMember(ctx, back, x, member, stages[member])
			if err != nil {
				return conn.Wrap(err, name.String())
			}
			if inserted < x.rows[member] {
				notes = append(notes, fmt.Sprintf("%s had some of the rows already, with the same key and values, so it has each of them once", name))
			}
		}
		return back.finish(ctx)
	})
	if err == nil {
		l.job.result().note(notes...)
	}
	return done, err
}

// restoreMember brings a member's selected rows back, and returns how many of them the table did not have.
func (l *lakeRestorer) restoreMember(ctx context.Context, back *inserter, x *selection, member int, stage conn.RowSet) (inserted int64, err error) {
	c, a, live := x.conn, l.archives[member], l.job.plan.family.members[member]
	// Rows that share a key take turns, so that the later ones are compared with the first.
	next := c.SQL.Where(x.family.members[member], firstOfEachKey(x, member, live))
	for left, isFirst := x.rows[member], true; left > 0 || isFirst; isFirst = false {
		if err := (conn.RowSet{Conn: c, Columns: stage.Columns, From: next}).Ship(ctx, stage, nil); err != nil {
			return 0, err
		}
		added, err := back.restore(ctx, staged{stage, member, "the lake"})
		if !isFirst {
			err = conn.Wrap(err, "entity "+a.Name+" holds several rows with one key")
		}
		if err != nil {
			return 0, err
		}
		inserted += added
		// This also keeps a row with several parents from being found again.
		taken, err := c.Change(ctx, "DELETE FROM "+next)
		if err != nil {
			return 0, err
		}
		if taken[0] == 0 && left > 0 {
			return 0, fmt.Errorf("%d of the fetched rows were not found again, so the batch was rolled back", left)
		}
		left -= taken[0]
	}
	switch sent := x.rows[member]; {
	case inserted != sent && !live.HasKey():
		return 0, fmt.Errorf("%d rows were sent, but %d arrived, so the batch was rolled back", sent, inserted)
	case inserted != sent && a.HadNoKey():
		return 0, fmt.Errorf("it had no key when rows were offloaded, and its key (%s) does not let equal rows come back; drop the key for the restore",
			strings.Join(live.Key.Columns, ", "))
	}
	numbers, err := selectedNumbers(ctx, x, member)
	if err != nil {
		return 0, err
	}
	return inserted, a.record(ctx, back.batch, books.Restored, numbers)
}

// firstOfEachKey is true of the selected rows of a member that share the live table's key with no earlier one.
func firstOfEachKey(x *selection, member int, live *conn.Table) string {
	if !live.HasKey() {
		return x.has(member)
	}
	q := x.conn.SQL
	// A key that came after the rows had left is null in all of them, and is not shared.
	groups := []string{q.List(live.Key.Columns)}
	for _, column := range live.Key.Columns {
		groups = append(groups, fmt.Sprintf("CASE WHEN %s IS NULL THEN %s END", q.Quote(column), numberColumn))
	}
	return fmt.Sprintf("%s IN (SELECT min(%[1]s) FROM %s GROUP BY %s)", numberColumn, q.Where(x.family.members[member], x.has(member)), strings.Join(groups, ", "))
}

// selectedNumbers returns the numbers that a member's selected rows have in their transfer.
func selectedNumbers(ctx context.Context, x *selection, member int) (numbers offload.Ranges, err error) {
	if x.conn.DryRun() {
		return nil, nil
	}
	rows, err := x.conn.Query(ctx, "SELECT "+numberColumn+" FROM "+x.keys[member]+" ORDER BY 1")
	for _, row := range rows {
		numbers.Add(offload.Range{From: row.Int(0), To: row.Int(0) + 1})
	}
	return numbers, err
}
