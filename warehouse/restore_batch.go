package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// restoreSet is some retired rows of the root in one archive, and where their relatives are.
type restoreSet struct {
	family *family
	// archives lists, by member, those that may hold rows of the set.
	archives [][]*archiveTable
	// The set starts with the rows of first that meet filter. First belongs to member, as a rule the root.
	first  *archiveTable
	member int
	filter string
	// along, if set, narrows the rows that are reached through a link.
	along func(link) string
	// chains is set by restoreRows.
	chains *chains
}

// tables lists the archives of each member as plain tables.
func (set restoreSet) tables() [][]*conn.Table {
	return list.Map(set.archives, func(archives []*archiveTable) []*conn.Table {
		return list.Map(archives, func(a *archiveTable) *conn.Table { return a.Table })
	})
}

// restoreRows brings a set back in batches. A dry run reports the rows of the root that it would take.
func (r *restorer) restoreRows(ctx context.Context, set restoreSet) error {
	j, live := r.job, r.job.plan.family.members[set.member]
	k := walk{
		step: "restore rows of " + set.first.Name.String(), table: set.first.Table, filter: set.filter,
		inTarget: set.first.object.Kind == books.KindCopy, alone: true,
	}
	if !j.warehouse.DryRun {
		set.family = &family{members: set.family.members, links: slices.Clone(set.family.links)}
		if err := j.main.retry(ctx, func() error { return j.plan.tieRivalParents(ctx, k.conn(j.main), set.family, set.tables()) }); err != nil {
			return err
		}
	}
	set.chains = newChains(j.plan)
	k.batch = func(w *worker, s stretch) (*batch, error) {
		if !live.HasKey() {
			return w.restoreWithoutKey(ctx, set.first, s, k.rowsIn(s))
		}
		return w.restoreBatch(ctx, k.conn(w), set, k.rowsIn(s))
	}
	rows, err := j.walker.count(ctx, k)
	if err != nil {
		return err
	}
	if j.warehouse.DryRun {
		j.result().addChanges(Change{Verb: Restored, Table: live.Name, Rows: rows})
	} else if rows > firstTunedRows {
		if err := r.indexLinks(ctx, k.conn(j.main), set); err != nil {
			return err
		}
		if err := r.analyze(ctx, k.conn(j.main), slices.Concat(set.tables()[1:]...)); err != nil {
			return err
		}
	}
	return j.walker.walk(ctx, k, rows)
}

// indexLinks lets each batch find its children in their archive tables, which are made with
// no index but the key's. Only a restore needs more, so runs do not pay for it before one.
func (r *restorer) indexLinks(ctx context.Context, c *conn.Conn, set restoreSet) error {
	for _, l := range r.job.plan.family.links {
		for _, archive := range set.archives[l.child] {
			if archive.object.Kind != books.KindCopy || c.Dialect.AddIndex == "" || archive.HasIndexOn(l.Columns) {
				continue
			}
			statement := fmt.Sprintf(c.Dialect.AddIndex, c.SQL.Name(archive.Name), c.SQL.List(l.Columns))
			if err := r.job.main.retry(ctx, func() error { return c.Exec(ctx, statement) }); err != nil {
				return fmt.Errorf("index %s: %w", archive.Name, err)
			}
		}
	}
	return nil
}

// analyze has the server gather statistics of the children's archives, once. Without
// them it would read a whole archive to find the children of each batch.
func (r *restorer) analyze(ctx context.Context, c *conn.Conn, archives []*conn.Table) error {
	for _, archive := range archives {
		if c.Dialect.Analyze == "" || slices.Contains(r.analyzed, archive.Name) {
			continue
		}
		if err := r.job.main.retry(ctx, func() error { return c.Exec(ctx, conn.Words(c.Dialect.Analyze, c.SQL.Name(archive.Name))) }); err != nil {
			return err
		}
		r.analyzed = append(r.analyzed, archive.Name)
	}
	return nil
}

// restoreBatch brings rows back with all their children, in one transaction of
// the source. Their copies leave the holder in that transaction too or, if that
// is another database, are tagged before it commits and deleted after.
func (w *worker) restoreBatch(ctx context.Context, holder *conn.Conn, set restoreSet, where string) (*batch, error) {
	members := w.job.plan.family.members
	x, err := newSelection(ctx, holder, set.family)
	if err != nil {
		return nil, err
	}
	x.tables = set.tables()
	stages := make([]conn.RowSet, len(members))
	for member, live := range members {
		if stages[member], err = w.source.Temp(ctx, "back "+strconv.Itoa(member), stagedColumns(live), nil); err != nil {
			return nil, err
		}
	}
	if err := set.chains.open(ctx, holder, set.family); err != nil {
		return nil, err
	}
	first := search{member: set.member, table: set.first.Table, where: where, chains: set.chains}
	if set.along != nil {
		first.along = func(l link, _ *conn.Table) string { return set.along(l) }
	}
	var deletes []string
	b, err := w.inBatch(ctx, func(b *batch) (err error) {
		if err := b.beginInTarget(ctx); err != nil {
			return err
		}
		if b.found, err = x.gather(ctx, first); err != nil {
			return err
		}
		back := newInserter(b)
		for _, member := range x.filled() {
			for _, archive := range set.archives[member] {
				rows := returning{batch: b, holder: holder, member: member, archive: archive, stage: stages[member]}
				rows.selected = conn.And(x.hasIn(member, archive.Table), archive.retired(holder.SQL))
				if err := rows.restore(ctx, back); err != nil {
					return conn.Wrap(err, members[member].Name.String())
				}
				deletes = append(deletes, "DELETE FROM "+holder.SQL.Where(archive.Table, conn.And(rows.selected, rows.isTagged())))
			}
		}
		return back.finish(ctx)
	})
	if err != nil || holder == w.source {
		return b, err
	}
	// From here on, a failure leaves the tagged copies for account.settle to delete.
	w.inDoubt = true
	if err := holder.Exec(ctx, append(deletes, list.Map(w.agreed, w.job.account.target.Pending().Clear)...)...); err != nil {
		return nil, err
	}
	w.inDoubt, w.agreed = false, nil
	return b, nil
}

// returning is the selected rows of one archive on their way back.
type returning struct {
	batch    *batch
	holder   *conn.Conn
	member   int
	archive  *archiveTable
	selected string
	// stage takes them in the source.
	stage conn.RowSet
}

func (r returning) isTagged() string {
	return r.holder.SQL.Quote(batchColumn) + " = " + conn.BindInt(r.batch.id)
}

// restore stages the rows, inserts and verifies them, and then lets their copies go.
func (r returning) restore(ctx context.Context, back *inserter) (err error) {
	q := r.holder.SQL
	copies := conn.RowSet{Conn: r.holder, Columns: r.archive.dataColumns(), From: q.Where(r.archive.Table, r.selected)}
	var sum conn.Sum
	if !r.holder.DryRun() {
		if sum, err = copies.Sum(ctx); err != nil || sum.Rows == 0 {
			return err
		}
	}
	copies.Columns = r.archive.Pick(conn.Names(r.stage.Columns))
	if err := r.stageCopies(ctx, copies); err != nil {
		return err
	}
	if _, err := back.restore(ctx, staged{r.stage, r.member, r.archive.Name.String()}); err != nil {
		return err
	}
	release := "DELETE FROM " + copies.From
	if r.holder != r.stage.Conn {
		release = "UPDATE " + q.Name(r.archive.Name) + " SET " + r.isTagged() + " WHERE " + r.selected
	}
	released, err := r.holder.ChangeOwn(ctx, release)
	if err != nil {
		return err
	}
	if released[0] != sum.Rows {
		return fmt.Errorf("%d rows of %s were read, but %d could be let go, so a trigger or rule interferes", sum.Rows, r.archive.Name, released[0])
	}
	r.batch.enter(books.Restored, r.archive.object, conn.Sum{}.Minus(sum))
	return nil
}

// stageCopies fills the stage, and fails if rows from another database do not arrive as they were sent.
func (r returning) stageCopies(ctx context.Context, copies conn.RowSet) error {
	if copies.Conn == r.stage.Conn {
		return copies.Ship(ctx, r.stage, nil)
	}
	sent, arrived := conn.NewChecker(r.stage, copies), conn.NewChecker(r.stage, copies)
	if err := copies.Ship(ctx, r.stage, sent); err != nil {
		return err
	}
	if err := r.stage.Export(ctx, arrived); err != nil || arrived.Digest == sent.Digest {
		return err
	}
	return fmt.Errorf("the rows that arrived differ from their copies in %s, which stay", r.archive.Name)
}

// restoreWithoutKey moves rows of a period table into a stage, and from there into a table that has no key.
func (w *worker) restoreWithoutKey(ctx context.Context, archive *archiveTable, s stretch, where string) (*batch, error) {
	c, columns := w.source, archive.dataColumns()
	stage, err := c.Temp(ctx, "back", columns, nil)
	if err != nil {
		return nil, err
	}
	move, err := newMove(ctx, c, archive.Table, s)
	if err != nil {
		return nil, err
	}
	names := c.SQL.List(conn.Names(columns))
	move.Where, move.Into = where, []conn.Insert{{Table: stage.From, Columns: names, Values: names, Where: conn.Always, Stored: columns, Given: columns}}
	return w.inBatch(ctx, func(b *batch) error {
		if err := c.Exec(ctx, "TRUNCATE TABLE "+stage.From); err != nil {
			return err
		}
		sums, err := c.Move(ctx, move)
		if err != nil {
			return err
		}
		b.found = sums[0].Rows
		b.enter(books.Restored, archive.object, conn.Sum{}.Minus(sums[0]))
		back := newInserter(b)
		arrived, err := back.restore(ctx, staged{RowSet: stage, origin: archive.Name.String()})
		if err != nil {
			return err
		}
		if arrived != b.found {
			return fmt.Errorf("%d rows left %s, but %d arrived, so the batch was rolled back", b.found, archive.Name, arrived)
		}
		return back.finish(ctx)
	})
}
