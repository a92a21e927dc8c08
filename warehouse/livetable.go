package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// A view over live_table cannot look at the source. The feed that fills that
// table may leave marked rows out, so the view takes them from their copies, and
// each run brings those copies up to date.

// hasFedMarks reports whether a view depends on the copies of marked rows.
func (a *archive) hasFedMarks() bool {
	return !a.job.rule.LiveTable.IsZero() && a.job.plan.marks.has(0) && !a.job.warehouse.DryRun
}

// refreshLiveTableView shows the rows of live_table, and the copies whose keys that lacks.
func (a *archive) refreshLiveTableView(ctx context.Context, b *builder, name Name) error {
	j, q, copies := a.job, b.conn.SQL, a.tables[0]
	root := j.plan.family.root()
	feed, err := b.conn.Catalog.Require(ctx, j.rule.LiveTable)
	if err != nil {
		return err
	}
	shared := list.Filter(feed.Columns, func(column conn.Column) bool { return counterpart(copies.Table, feed, column).Name != "" })
	values := b.valuesOfCopies(shared, copies)
	var sameKey []string
	for i, column := range shared {
		if copies.InKey(counterpart(copies.Table, feed, column)) {
			sameKey = append(sameKey, "la_live."+q.Quote(column.Name)+" = "+values[i])
		}
	}
	if len(sameKey) != len(copies.Key.Columns) {
		return fmt.Errorf("live_table %s needs the key columns %s, so that the view can show each row once", feed.Name, strings.Join(copies.Key.Columns, ", "))
	}
	counts := "la_copy." + q.Quote(sealColumn) + " IS NOT NULL"
	if j.plan.marks.has(0) {
		counts = conn.Or(counts, "la_copy."+q.Quote(a.markOfCopies().Name)+" IS NOT NULL")
	}
	standing, err := b.standing(ctx, books.KindView, root)
	if err != nil || !b.mayMake(name, standing, cmp.Or(j.account.rowsOfRelatives(root), j.account.rowsBeside(root.Name, copies.Name, true))) {
		return err
	}
	columns := conn.Names(shared)
	return b.view(ctx, name, b.origin(root), viewPlan{over: overLiveTable, live: feed, columns: columns, tables: []Name{feed.Name, copies.Name}, branches: []string{
		"SELECT " + q.List(columns) + " FROM " + q.Name(feed.Name), b.selectCopies(values, copies, counts, feed, sameKey),
	}})
}

// rowsBeside describes the retired rows of a table that one archive table lacks, or returns "".
// OwnView is set if the view is the rule's own, and so reads that archive table.
func (a *account) rowsBeside(table, copies Name, ownView bool) string {
	s := a.sideOf(books.KindCopy)
	for _, o := range s.record.Of(books.KindCopy, s.origin(table)) {
		if !strings.EqualFold(o.Name.String(), copies.String()) && (total(a.entriesOf(o)).Rows > 0 || !ownView) {
			return fmt.Sprintf("rows of %s, which is archived in both %s and %s", table, o.Name, copies)
		}
	}
	if total(list.Filter(a.entries, func(e books.Entry) bool { return e.Table == table && e.Kind == books.KindPeriod })).Rows > 0 {
		return fmt.Sprintf("the rows of %s that are moved to period tables", table)
	}
	if total(a.entriesOf(a.lakeObject(table))).Rows > 0 {
		return rowsInLake(table)
	}
	return ""
}

func (a *archive) markOfCopies() conn.Column {
	mark, _ := a.tables[0].Column(a.job.plan.marks.columns[0].Name) // an archive has every column of its source
	return mark
}

// refreshMarkedCopies copies the marked rows of the root afresh where they have been edited.
func (a *archive) refreshMarkedCopies(ctx context.Context) error {
	if !a.hasFedMarks() {
		return nil
	}
	p := a.job.plan
	root := p.family.root()
	k := walk{step: "look for edited rows of " + root.Name.String(), table: root, filter: p.marks.ours(0), alone: true}
	k.batch = func(w *worker, s stretch) (*batch, error) {
		x, err := newLockedSelection(ctx, w.source, &family{members: []*conn.Table{root}})
		if err != nil {
			return nil, err
		}
		copies, err := a.newCopier(ctx, w, toRefresh)
		if err != nil {
			return nil, err
		}
		return w.inBatch(ctx, func(b *batch) (err error) {
			if b.found, err = x.gather(ctx, search{where: k.rowsIn(s)}); err != nil || b.found == 0 {
				return err
			}
			if err := copies.send(ctx, x, 0); err != nil {
				return err
			}
			if equal, err := copies.readsBackEqual(ctx, x, 0); err != nil || equal {
				return err
			}
			if err := copies.copy(ctx, b, x); err != nil {
				return err
			}
			return copies.verify(ctx, b, x)
		})
	}
	return a.job.walker.countAndWalk(ctx, k)
}

// noteDeletedRows takes the mark off each unsealed copy whose row has left the source, so that the view drops it.
func (a *archive) noteDeletedRows(ctx context.Context) error {
	if !a.hasFedMarks() {
		return nil
	}
	q, copies, mark := a.job.main.target.SQL, a.tables[0], a.markOfCopies()
	return a.sortOutCopies(ctx, copySort{
		step: "look for deleted rows", among: q.Ref(copies.Table, mark) + " IS NOT NULL",
		pick: isDeleted,
		handle: func(picked string) error {
			return a.job.main.target.Exec(ctx, q.Update(copies.Table, mark, "NULL", picked))
		},
	})
}

// isDeleted picks the copies whose rows have left the source.
func isDeleted(isLive func(condition string) string) string { return "NOT " + isLive(conn.Always) }

// copySort picks some unsealed copies of a member by what has become of their rows, and hands them on.
type copySort struct {
	step   string
	member int
	// among narrows the copies that are looked at.
	among string
	// pick returns a condition for the source. IsLive is true if the copy's row is live and meets a condition.
	pick func(isLive func(condition string) string) string
	// handle gets a condition for the target, once for each batch.
	handle func(picked string) error
}

func (a *archive) sortOutCopies(ctx context.Context, sort copySort) error {
	j := a.job
	live, copies, q := j.plan.family.members[sort.member], a.tables[sort.member].Table, j.main.target.SQL
	unsealed := conn.And(q.Alias(copies)+"."+q.Quote(sealColumn)+" IS NULL", sort.among)
	k := walk{step: sort.step + " of " + live.Name.String(), table: copies, filter: unsealed, inTarget: true, alone: true}
	k.batch = func(w *worker, s stretch) (*batch, error) {
		asked, err := w.source.Temp(ctx, "asked", live.KeyColumns(), nil)
		if err != nil {
			return nil, err
		}
		picked, err := w.target.Temp(ctx, "picked", copies.KeyColumns(), nil)
		if err != nil {
			return nil, err
		}
		x, err := newSelection(ctx, w.target, &family{members: []*conn.Table{copies}})
		if err != nil {
			return nil, err
		}
		found, err := x.gather(ctx, search{where: k.rowsIn(s), unlocked: true})
		if err != nil {
			return nil, err
		}
		if err := (conn.RowSet{Conn: w.target, Columns: picked.Columns, From: x.keys[0]}).Ship(ctx, asked, nil); err != nil {
			return nil, err
		}
		keys := asked
		keys.From += " WHERE " + sort.pick(func(condition string) string { return isLive(w.source.SQL, live, asked.From, condition) })
		if err := keys.Ship(ctx, picked, nil); err != nil {
			return nil, err
		}
		return &batch{found: found}, sort.handle(conn.And(unsealed, q.KeyIn(copies, picked.From)))
	}
	return j.walker.countAndWalk(ctx, k)
}

// isLive is true of the rows of a temporary table under whose key live has a row that meets a condition.
func isLive(q conn.Syntax, live *conn.Table, stage, condition string) string {
	return conn.Exists(q.Name(live.Name), conn.And(q.Equal(q.Alias(live), live.Key.Columns, stage, live.Key.Columns), condition))
}
