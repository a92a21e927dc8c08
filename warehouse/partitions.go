package warehouse

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Only PostgreSQL lists partitions for us, so the statements here are its own.

// attachTime bounds a statement that adds a partition while writers wait.
const attachTime = 800 * time.Millisecond

// lockedCountTime bounds the look at a partition's rows, for which the table's writers wait.
const lockedCountTime = 350 * time.Millisecond

// bounds are those of a partition by ranges of dates.
type bounds struct {
	// declared is the clause FOR VALUES, and low and high the two values in it.
	declared, low, high string
	// moments is the same range. It starts at the zero Time if it has no lower bound.
	moments span
}

var boundsPattern = regexp.MustCompile(`^FOR VALUES FROM \(('[-+:.\d a-z]+'|\d+|MINVALUE)\) TO \(('[-+:.\d ]+'|\d+)\)$`)

// parseBounds fails on a default partition, and on one that has no end.
func parseBounds(declared string) (b bounds, ok bool) {
	match := boundsPattern.FindStringSubmatch(declared)
	if match == nil {
		return b, false
	}
	read := func(value string) (time.Time, bool) {
		value = strings.Trim(value, "'")
		if day, err := time.Parse(numberLayout, value); err == nil {
			return day, true
		}
		moment, _, ok := calendar.ParseISO(value)
		return moment.UTC(), ok
	}
	b = bounds{declared: declared, low: match[1], high: match[2]}
	b.moments.from, _ = read(b.low)
	b.moments.before, ok = read(b.high)
	return b, ok
}

// holds is true of the dates within the bounds.
func (b bounds) holds(date string) string {
	condition := conn.And(date+" IS NOT NULL", date+" < "+b.high)
	if b.low == "MINVALUE" {
		return condition
	}
	return conn.And(condition, date+" >= "+b.low)
}

// partition is one of the root's that is wholly due.
type partition struct {
	table *conn.Table
	bounds
	// hasRoomForBlanks is set if its range takes in blank dates, though it held none when we looked.
	hasRoomForBlanks bool
}

// duePartitions returns the root's partitions whose rows are all due and may leave
// at once. There are none where something must hear of each row that is deleted.
func (p *plan) duePartitions(ctx context.Context) (due []partition, err error) {
	c, d, root := p.conn, p.dating, p.family.root()
	if !root.Partitioned || p.rule.Mode == ModeArchive || p.rule.Mode == ModeMark || p.rule.Where != "" || d.dimension != nil ||
		!p.family.isAlone() || p.family.hasTrigger(func(g conn.Trigger) bool { return g.OnDelete }) {
		return nil, nil
	}
	about := c.Catalog.About(root.Name)
	answers, err := c.Catalog.Ask(ctx, about.Partitions, about.Publications, about.ForeignKeys)
	if err != nil {
		return nil, fmt.Errorf("list the partitions of %s: %w", root.Name, err)
	}
	// A detached table keeps its foreign keys, and one that cascades would change retired rows.
	cascades := slices.ContainsFunc(answers[2], func(key conn.Row) bool { return key.Bool(3) })
	if len(answers[1]) > 0 || cascades && p.rule.Mode == ModeMove {
		return nil, nil
	}
	for _, row := range answers[0] {
		b, ok := parseBounds(row[3])
		if !ok || row[2] != d.column.Name || b.moments.before.After(d.start(p.removable().before)) {
			continue
		}
		part := partition{table: &conn.Table{Name: row.Name(0)}, bounds: b, hasRoomForBlanks: b.moments.from.Before(d.blankOf1900().before)}
		hasBlanks := false
		if part.hasRoomForBlanks {
			if hasBlanks, err = c.Holds(ctx, conn.Exists(c.SQL.Name(part.table.Name), conn.Unmet(p.isDue()))); err != nil {
				return nil, err
			}
		}
		if !hasBlanks {
			due = append(due, part)
		}
	}
	return due, nil
}

// isDue is true, in any partition of the root, of the rows that may leave.
func (p *plan) isDue() string {
	return p.dating.between(p.conn.SQL.Quote(p.dating.column.Name), p.removable())
}

// outsideOf is true of the root's rows that are in none of these partitions.
func (p *plan) outsideOf(partitions []partition) string {
	return conn.And(list.Map(partitions, func(part partition) string {
		return "NOT (" + part.holds(p.conn.SQL.Ref(p.family.root(), p.dating.column)) + ")"
	})...)
}

// partitionTaker takes whole partitions out of the root, and puts them back.
type partitionTaker struct{ job *job }

// takePartitions has take deal with each partition that is wholly due. One that the
// server will not let go of, as when we do not own it, is left to go row by row.
// It returns a condition for the rows that a dry run is still to show.
func (taker partitionTaker) takePartitions(ctx context.Context, take func(context.Context, partition) error) (string, error) {
	j := taker.job
	p := j.plan
	var due []partition
	err := j.main.retry(ctx, func() (err error) {
		due, err = p.duePartitions(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	for _, part := range due {
		if j.isOutOfTime() {
			return "", errOutOfTime
		}
		err := take(ctx, part)
		if refused := (refusedError{}); errors.As(err, &refused) {
			j.result().note(fmt.Sprintf("partition %s goes row by row: %v", part.table.Name, err))
			// The constraint would keep blank dates out of it.
			if err := j.main.retry(ctx, func() error { return setCheck(ctx, p.conn, part.table.Name, rangeCheck, "") }); err != nil {
				return "", err
			}
		} else if err != nil {
			return "", fmt.Errorf("partition %s: %w", part.table.Name, err)
		} else {
			j.result().note(fmt.Sprintf("whole partitions have left %s, so it takes new rows of their dates only if it has a default partition", p.family.root().Name))
		}
	}
	if j.warehouse.DryRun {
		return p.outsideOf(due), nil
	}
	return conn.Always, nil
}

// refusedError is the server's lasting refusal of a step that has another way.
type refusedError struct{ error }

// tryStep is retry for such a step.
func (taker partitionTaker) tryStep(ctx context.Context, step func() error) error {
	j := taker.job
	err := j.main.retry(ctx, step)
	if err != nil && ctx.Err() == nil && j.main.rollBack(ctx, err) == conn.Lasting {
		return refusedError{err}
	}
	return err
}

// constrain has the server prove that a partition holds only due rows, and keep it so.
func (p *plan) constrain(ctx context.Context, part partition) error {
	condition := part.holds(p.conn.SQL.Quote(p.dating.column.Name))
	if part.hasRoomForBlanks {
		condition = conn.And(condition, p.conn.SQL.Inline(p.isDue()))
	}
	return setCheck(ctx, p.conn, part.table.Name, rangeCheck, condition)
}

// dropPartition deletes a partition's rows by dropping it, once it has counted them under the lock.
func (taker partitionTaker) dropPartition(ctx context.Context, part partition) error {
	j := taker.job
	p, c, root := j.plan, j.plan.conn, j.plan.family.root()
	return taker.tryStep(ctx, func() error {
		if found, err := c.Catalog.Find(ctx, part.table.Name); err != nil || found == nil {
			return err
		}
		_, err := j.main.inBatch(ctx, func(b *batch) error {
			if err := c.Catalog.Confirm(ctx, root); err != nil {
				return err
			}
			if err := c.Alter(ctx, root.Name, p.alterRoot("DETACH", part.table.Name)); err != nil {
				return err
			}
			rows, due, err := p.countLocked(ctx, part, p.isDue())
			if err != nil {
				return err
			}
			if due != rows {
				return errors.New("it has gained rows that are not due")
			}
			b.wholeTables = true
			b.change(Deleted, root.Name, rows)
			return c.Exec(ctx, "DROP TABLE "+c.SQL.Name(part.table.Name))
		})
		return err
	})
}

// countLocked counts the rows of a locked partition, and those of them that meet a condition.
// It fails if that takes longer than writers should wait. A dry run counts none.
func (p *plan) countLocked(ctx context.Context, part partition, condition string) (rows, meeting int64, err error) {
	c := p.conn
	if c.DryRun() {
		return 0, 0, nil
	}
	if err := c.Exec(ctx, fmt.Sprint("SET LOCAL statement_timeout = ", lockedCountTime.Milliseconds())); err != nil {
		return 0, 0, err
	}
	counts, err := c.Row(ctx, "SELECT count(*), count(*) FILTER (WHERE "+condition+") FROM "+c.SQL.Name(part.table.Name))
	if err != nil {
		return 0, 0, fmt.Errorf("check its rows within %v, while writers wait: %w", lockedCountTime, err)
	}
	return counts.Int(0), counts.Int(1), c.Exec(ctx, "SET LOCAL statement_timeout TO DEFAULT")
}

func (p *plan) alterRoot(verb string, part Name) string {
	return conn.Words("ALTER TABLE", p.conn.SQL.Name(p.family.root().Name), verb, "PARTITION", p.conn.SQL.Name(part))
}

// detachPartition makes a partition a period table. It constrains it; then detaches
// it, in one transaction with the view and a pending note; and then enters its
// rows in the account, as it may be read at leisure once no writer can reach it.
func (taker partitionTaker) detachPartition(ctx context.Context, part partition) error {
	j := taker.job
	p, c, root := j.plan, j.plan.conn, j.plan.family.root()
	object := books.Object{Kind: books.KindPeriod, Name: part.table.Name, Origin: books.Origin{Table: root.Name}, Layout: &books.Layout{Bounds: part.declared}}
	note := books.PendingWrite{Attempt: j.token, Batch: newBatchID(c), Event: books.Detached, Archive: object.Name}
	err := taker.tryStep(ctx, func() error {
		table, err := c.Catalog.Describe(ctx, part.table)
		if err != nil || !table.IsPartition {
			return err
		}
		if err := p.constrain(ctx, part); err != nil {
			return err
		}
		_, err = j.main.inBatch(ctx, func(b *batch) error {
			if err := taker.showDetached(ctx, &archiveTable{Table: table, object: object}); err != nil {
				return err
			}
			if err := c.Catalog.Confirm(ctx, root); err != nil {
				return err
			}
			b.enter(books.Detached, object, conn.Sum{})
			// It would keep the constraint of close_live, and reject its own dates once it is attached again.
			detach := []string{j.books.Pending().Add(note), p.alterRoot("DETACH", object.Name)}
			return c.Alter(ctx, root.Name, append(detach, dropChecks(c, table, closedCheck)...)...)
		})
		return err
	})
	if err != nil {
		return err
	}
	j.result().addArchive(object.Name)
	return j.main.retry(ctx, func() error {
		if err := taker.enterDetached(ctx, object, note); err != nil {
			return err
		}
		return j.account.refresh(ctx)
	})
}

// showDetached records a partition as a period table, and adds it to the views.
func (taker partitionTaker) showDetached(ctx context.Context, archive *archiveTable) error {
	j := taker.job
	root := j.plan.family.root()
	b, err := j.building.newBuilder(ctx, books.KindPeriod)
	if err != nil {
		return err
	}
	if err := b.adoptPeriods(ctx); err != nil {
		return err
	}
	if err := resetRights(ctx, b.conn, archive.Name, root.Name); err != nil {
		return err
	}
	if archive.object.Layout.Access, err = b.firstAccess(ctx, archive.Name, root.Name); err != nil {
		return err
	}
	if err := b.align(ctx, root, archive); err != nil {
		return err
	}
	return b.refreshViews(ctx, root, j.plan.periodView(0))
}

// resetRights gives a partition the rights of a new period table, apart from its owner's.
// Its own partitions keep none, as they are reached through it.
func resetRights(ctx context.Context, c *conn.Conn, part, root Name) error {
	about := c.Catalog.About(part)
	answers, err := c.Catalog.Ask(ctx, about.TreeGrantees, about.DefaultGrants)
	if err != nil {
		return fmt.Errorf("read the rights on %s: %w", part, err)
	}
	for _, row := range answers[0] {
		if err := c.Catalog.KeepOut(ctx, row.Name(0), []string{row[2]}, nil); err != nil {
			return err
		}
	}
	grants := list.Map(answers[1], func(row conn.Row) string {
		return conn.Words("GRANT", row[1], "ON", c.SQL.Name(part), "TO", row[0], row[2])
	})
	if err := c.Exec(ctx, grants...); err != nil {
		return fmt.Errorf("grant the default privileges on %s: %w", part, err)
	}
	return c.Catalog.Restrict(ctx, part, root)
}

func (taker partitionTaker) enterDetached(ctx context.Context, archive books.Object, note books.PendingWrite) error {
	j := taker.job
	c := j.main.source
	_, err := j.main.inBatch(ctx, func(b *batch) error {
		cleared, err := c.Change(ctx, j.books.Pending().Clear(note))
		if err != nil || cleared[0] == 0 { // an earlier try has done it
			return err
		}
		sum, _, err := sumArchive(ctx, c, archive, true)
		b.wholeTables = true
		b.enter(books.Retired, archive, sum)
		b.change(Moved, archive.Origin.Table, sum.Rows)
		return err
	})
	return err
}

// attachPartition restores a detached partition whole, in one transaction with
// the views and the account. It fails with a refusedError if the table no longer fits.
func (taker partitionTaker) attachPartition(ctx context.Context, archive *archiveTable, b bounds) error {
	j := taker.job
	p, c, root := j.plan, j.plan.conn, j.plan.family.root()
	return taker.tryStep(ctx, func() error {
		table, err := c.Catalog.Describe(ctx, archive.Table)
		if err != nil || table.IsPartition {
			return err
		}
		limit, err := p.beforeAttaching(ctx)
		if err != nil {
			return err
		}
		attach := []string{p.alterRoot("ATTACH", archive.Name) + " " + b.declared}
		statements := slices.Concat(p.requireLikeRoot(table), limit, attach, dropChecks(c, table, rangeCheck))
		sum := total(j.account.entriesOf(archive.object)) // it has just been proved
		_, err = j.main.inBatch(ctx, func(batch *batch) error {
			builder, err := j.building.newBuilder(ctx, books.KindPeriod)
			if err != nil {
				return err
			}
			if err := builder.forget(ctx, archive.object); err != nil {
				return err
			}
			if err := builder.refreshViews(ctx, root, p.periodView(0)); err != nil {
				return err
			}
			batch.enter(books.Restored, archive.object, conn.Sum{}.Minus(sum))
			batch.change(Restored, root.Name, sum.Rows)
			return c.Alter(ctx, root.Name, statements...)
		})
		if err == nil && c.DryRun() {
			j.result().addChanges(Change{Verb: Restored, Table: root.Name, Rows: sum.Rows})
		}
		return err
	})
}

// requireLikeRoot makes the columns of a detached partition NOT NULL that have become so in the root.
func (p *plan) requireLikeRoot(table *conn.Table) (statements []string) {
	q := p.conn.SQL
	for _, kept := range table.Columns {
		if !kept.Required && counterpart(p.family.root(), table, kept).Required {
			statements = append(statements, conn.Words("ALTER TABLE", q.Name(table.Name), "ALTER", q.Quote(kept.Name), "SET NOT NULL"))
		}
	}
	return statements
}

// beforeAttaching limits the time of the statement that adds a partition, if writers could wait
// for it: while it reads a default partition, or checks a foreign key.
func (p *plan) beforeAttaching(ctx context.Context) ([]string, error) {
	about := p.conn.Catalog.About(p.family.root().Name)
	answers, err := p.conn.Catalog.Ask(ctx, about.Partitions, about.ForeignKeys)
	if err != nil || len(answers[1]) == 0 && !slices.ContainsFunc(answers[0], func(row conn.Row) bool { return row[3] == "DEFAULT" }) {
		return nil, err
	}
	return []string{fmt.Sprint("SET LOCAL statement_timeout = ", attachTime.Milliseconds())}, nil
}

// anyBelongsIn reports whether some of the chosen rows would go to a partition of the root with these bounds.
// It goes by the column on which the root is partitioned, since the rule may now date rows by another.
func (p *plan) anyBelongsIn(ctx context.Context, b bounds, chosen []walk) (bool, error) {
	c := p.conn
	partitions, err := c.Query(ctx, c.Catalog.About(p.family.root().Name).Partitions)
	if err != nil || len(partitions) == 0 {
		return false, err
	}
	return c.Holds(ctx, conn.Or(list.Map(chosen, func(k walk) string {
		key, _ := k.table.Column(partitions[0][2]) // an archive has every column of its source
		return conn.Exists(c.SQL.Name(k.table.Name), conn.And(k.filter, b.holds(c.SQL.Ref(k.table, key))))
	})...))
}

// makeRoomFor gives the root a new partition in place of one that left, if some of the chosen rows belong in it.
// The server refuses where another partition takes those dates, which is as good.
func (taker partitionTaker) makeRoomFor(ctx context.Context, wanted Name, b bounds, chosen ...walk) error {
	j := taker.job
	p, c, root := j.plan, j.plan.conn, j.plan.family.root()
	err := taker.tryStep(ctx, func() error {
		if needed, err := p.anyBelongsIn(ctx, b, chosen); err != nil || !needed {
			return err
		}
		name, err := c.Catalog.FreeName(ctx, wanted)
		if err != nil {
			return err
		}
		if err := c.Catalog.RefusePublished(ctx, name.Schema); err != nil {
			return err
		}
		statements, err := p.beforeAttaching(ctx)
		if err != nil {
			return err
		}
		create := conn.Words("CREATE TABLE", c.SQL.Name(name), "PARTITION OF", c.SQL.Name(root.Name), b.declared)
		return c.Transact(ctx, func() error {
			if err := c.Alter(ctx, root.Name, append(statements, create)...); err != nil {
				return err
			}
			return c.Catalog.Restrict(ctx, name, root.Name)
		})
	})
	if errors.As(err, new(refusedError)) {
		return nil
	}
	return err
}
