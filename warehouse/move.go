package warehouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

const (
	// fewPeriods are cheaper to offer every batch than to look for in it.
	fewPeriods = 4
	// periodsPerStatement keeps within SQL Server's 2,100 parameters.
	periodsPerStatement = 200
)

// mover moves the due rows of one rule into period tables.
type mover struct {
	plan *plan
	due  []Period
	// tables has each member's table for each due period.
	tables []map[Period]*archiveTable
}

// move is ModeMove.
func (j *job) move(ctx context.Context) error {
	p := j.plan
	if err := j.checkAccount(ctx, j.books, ""); err != nil {
		return err
	}
	if err := j.building.refuseShortViews(ctx, nil); err != nil {
		return err
	}
	if err := j.building.openSchemas(ctx, p.conn, p.periodView(0)); err != nil {
		return err
	}
	rest, err := j.partitions.takePartitions(ctx, j.partitions.detachPartition)
	if err != nil {
		return err
	}
	var counts map[Period]int64
	err = j.main.retry(ctx, func() (err error) {
		counts, err = p.dating.countByPeriod(ctx, p.conn, conn.And(p.dated(p.removable()), rest), j.rule.Period)
		return err
	})
	if err != nil {
		return err
	}
	m := &mover{plan: p, due: sortedPeriods(counts)}
	if m.tables, err = j.building.openPeriods(ctx, m.due); err != nil {
		return err
	}
	if err := j.refuseKeysOfLostParents(ctx, p.conn, books.KindPeriod); err != nil {
		return err
	}
	if err := j.moveRows(ctx, m, counts); err != nil {
		return err
	}
	if root := p.family.root(); !j.rule.CloseLive && j.sharesRoot() && len(dropChecks(p.conn, root, closedCheck)) > 0 {
		j.result().note(fmt.Sprintf("%s keeps its constraint of close_live, which may be another rule's; if none asks for it, drop it yourself", root.Name))
		return nil
	}
	return j.main.retry(ctx, func() error { return j.closeLive(ctx) })
}

// sharesRoot reports whether another rule has moved rows of the rule's table.
func (j *job) sharesRoot() bool {
	owner := j.plan.owner()
	return slices.ContainsFunc(j.account.entries, func(e books.Entry) bool {
		return e.Kind == books.KindPeriod && e.Owner.Root == owner.Root && !owner.Includes(e.Owner)
	})
}

func (j *job) moveRows(ctx context.Context, m *mover, counts map[Period]int64) error {
	var rows int64
	for _, period := range m.due {
		rows += counts[period]
		j.result().addArchive(m.tables[0][period].Name)
	}
	if err := j.prepareRemoval(ctx, conn.Always, rows); err != nil {
		return err
	}
	root := j.plan.family.root()
	err := j.walker.walk(ctx, walk{
		step: "move rows of " + root.Name.String(), table: root, filter: m.datedIn(m.due),
		batch: func(w *worker, s stretch) (*batch, error) { return m.batch(ctx, w, s) },
	}, rows)
	if j.plan.conn.Dialect.BreaksUnique(err) {
		return fmt.Errorf("%w; a due row has the key of one that has already moved to its period; "+
			"delete the live row if it is the same one loaded again, and if not, give it another key or leave it out with where", err)
	}
	return err
}

// closeLive puts the constraint on the live table, or takes it off if the rule
// no longer asks for it. While held rows would break it, the one that stands is left.
func (j *job) closeLive(ctx context.Context) error {
	p, root := j.plan, j.plan.family.root()
	condition, err := p.closedCondition(ctx)
	if err != nil {
		return err
	}
	if condition != "" && !p.family.isAlone() && !p.conn.DryRun() { // only children hold rows, and a dry run has moved none
		old, err := p.conn.Count(ctx, root, "NOT ("+condition+")")
		if err != nil {
			return err
		}
		if old > 0 {
			j.result().note(p.closeLiveWaits())
			return nil
		}
	}
	return setCheck(ctx, p.conn, root.Name, closedCheck, condition)
}

func (p *plan) closeLiveWaits() string {
	return fmt.Sprintf("close_live waits while held rows of %s would break its constraint, so the table stays as open to old rows as it was", p.family.root().Name)
}

// closedCondition returns the constraint of close_live, or "" if there is to be none.
func (p *plan) closedCondition(ctx context.Context) (string, error) {
	if !p.rule.CloseLive {
		return "", nil
	}
	day := p.removable().before
	// A cutoff that moves daily must not stop the writers daily.
	if p.conn.Dialect.CheckBlocksWriters {
		day = periodOf(day, p.rule.Period).start
	}
	return p.dating.closedBefore(ctx, day)
}

// datedIn is true of the due rows of some periods, which are in order. A late
// row of any other period has no table yet, and waits for the next run.
func (m *mover) datedIn(periods []Period) string {
	var spans []span
	for _, period := range periods {
		days := period.days().within(m.plan.removable())
		if last := len(spans) - 1; last >= 0 && spans[last].before.Equal(days.from) {
			spans[last].before = days.before
		} else {
			spans = append(spans, days)
		}
	}
	return conn.And(conn.Or(list.Map(spans, m.plan.dating.in)...), bracketed(m.plan.rule.Where))
}

// periodsAmong narrows the due periods to those with rows in a stretch.
func (m *mover) periodsAmong(ctx context.Context, c *conn.Conn, s stretch) ([]Period, error) {
	if len(m.due) <= fewPeriods || s.top != "" {
		return m.due, nil
	}
	p := m.plan
	counts, err := p.dating.countByPeriod(ctx, c, s.and(p.dated(p.removable())), p.rule.Period)
	return list.Filter(m.due, func(period Period) bool { return counts[period] > 0 }), err
}

func (m *mover) batch(ctx context.Context, w *worker, s stretch) (*batch, error) {
	periods, err := m.periodsAmong(ctx, w.source, s)
	switch {
	case err != nil || len(periods) == 0:
		return &batch{}, err
	case m.plan.family.isAlone():
		return m.batchWithoutChildren(ctx, w, s, periods)
	case m.plan.family.hasGroups():
		return m.batchOfGroups(ctx, w, s)
	}
	// Each child goes to the period of its parent.
	return w.retireBatch(ctx, list.Map(periods, func(period Period) portion {
		return portion{s.and(m.datedIn([]Period{period})), m.copierFor(period)}
	})...)
}

func (m *mover) copierFor(period Period) *periodCopier {
	tables := list.Map(m.tables, func(tables map[Period]*archiveTable) *archiveTable { return tables[period] })
	return &periodCopier{tables: tables, stored: make([]int64, len(tables))}
}

// batchOfGroups locks whole groups, and moves them a period at a time, the latest first. A row of the root must
// go to its own period, whose table has a CHECK on its dates. A child goes to the latest of its parents.
func (m *mover) batchOfGroups(ctx context.Context, w *worker, s stretch) (*batch, error) {
	p, due := m.plan, m.datedIn(m.due)
	h, err := w.findHoldsOf(ctx, p.removalHolds(due))
	if err != nil {
		return nil, err
	}
	x, err := newLockedSelection(ctx, w.source, p.family)
	if err != nil {
		return nil, err
	}
	part, err := x.newPart(ctx)
	if err != nil {
		return nil, err
	}
	return w.inBatch(ctx, func(b *batch) error {
		if err := h.lockRemovable(ctx, b, x, s.and(due)); err != nil {
			return err
		}
		left := slices.Clone(x.rows)
		err := p.splitByLatestDate(ctx, x, part, s.and(due), nil, func(period Period) error {
			if !slices.Contains(m.due, period) {
				return nil
			}
			for member, rows := range part.rows {
				left[member] -= rows
			}
			return b.retire(ctx, part, m.copierFor(period))
		})
		if err != nil {
			return err
		}
		if slices.Max(left) > 0 { // a time dimension is not locked
			return fmt.Errorf("the dates of rows of %s changed while they moved: %w", p.family.root().Name, conn.ErrTryAgain)
		}
		return w.source.Catalog.Confirm(ctx, p.family.members...)
	})
}

// batchWithoutChildren deletes and inserts in one statement, which needs no key.
func (m *mover) batchWithoutChildren(ctx context.Context, w *worker, s stretch, periods []Period) (*batch, error) {
	c, root := w.source, m.plan.family.root()
	move, err := newMove(ctx, c, root, s)
	if err != nil {
		return nil, err
	}
	return w.inBatch(ctx, func(b *batch) error {
		for some := range slices.Chunk(periods, periodsPerStatement) {
			move.Where = s.and(m.datedIn(some))
			move.Into = list.Map(some, func(period Period) conn.Insert {
				return periodInsert(c.SQL, root, m.tables[0][period], m.plan.dating.in(period.days()))
			})
			if len(some) == 1 {
				move.Into[0].Where = conn.Always
			}
			sums, err := c.Move(ctx, move)
			if err != nil {
				return err
			}
			for i, sum := range sums {
				b.found += sum.Rows
				b.enter(books.Retired, m.tables[0][some[i]].object, sum)
			}
		}
		b.change(Moved, root.Name, b.found)
		return c.Catalog.Confirm(ctx, root)
	})
}

// newMove returns a move out of a stretch of a table, without its condition and
// inserts. It must be called outside a transaction.
func newMove(ctx context.Context, c *conn.Conn, from *conn.Table, s stretch) (conn.Move, error) {
	q := c.SQL
	move := conn.Move{From: q.Name(from.Name), Top: s.top, Columns: list.Map(conn.Names(from.Columns), q.Quote), Alias: q.Alias(from)}
	if !c.Dialect.MovesThroughStage {
		return move, nil
	}
	stage, err := c.Temp(ctx, "moved", from.Columns, nil)
	move.Stage = stage.From
	if slices.ContainsFunc(from.Columns, func(column conn.Column) bool { return column.CallsFunction }) {
		move.InStage = q.KeyIn(from, stage.From)
	}
	return move, err
}

func periodInsert(q conn.Syntax, live *conn.Table, period *archiveTable, where string) conn.Insert {
	stored, given := period.dataColumns(), period.givenBy(live)
	return conn.Insert{
		Table: q.Name(period.Name), Columns: q.List(conn.Names(stored)), Values: q.List(conn.Names(given)), Where: where, Stored: stored, Given: given,
	}
}

// periodCopier is the destination of ModeMove for the rows of one period that have children.
type periodCopier struct {
	tables []*archiveTable // by member, as is stored
	stored []int64
}

func (p *periodCopier) copy(ctx context.Context, b *batch, x *selection) error {
	c := x.conn
	for _, member := range x.filled() {
		live, table := x.family.members[member], p.tables[member]
		sum, err := c.Insert(ctx, periodInsert(c.SQL, live, table, x.has(member)), conn.Words(c.SQL.Name(live.Name), c.Dialect.RowLock))
		if err != nil {
			return fmt.Errorf("write to %s: %w", table.Name, err)
		}
		p.stored[member] = sum.Rows
		b.enter(books.Retired, table.object, sum)
	}
	return nil
}

// verify only counts. The values never left the server, and both tables have the same types.
func (p *periodCopier) verify(_ context.Context, _ *batch, x *selection) error {
	for member, locked := range x.rows {
		if p.stored[member] != locked {
			return fmt.Errorf("%d rows of %s were locked, but %d arrived in %s", locked, x.family.members[member].Name, p.stored[member], p.tables[member].Name)
		}
	}
	return nil
}

func (p *periodCopier) remove(ctx context.Context, b *batch, x *selection) error {
	return x.remove(ctx, b, Moved)
}
