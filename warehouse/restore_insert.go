package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// inserter makes the rows of one batch live again, and verifies them. Every restore of copies ends in it.
type inserter struct {
	batch *batch
	conn  *conn.Conn
	plan  *plan
	// last has the rows of each member that were inserted last.
	last map[int]staged
}

// staged is rows of one member in a temporary table of the source. Origin names the place that they came from.
type staged struct {
	conn.RowSet
	member int
	origin string
}

// stagedColumns are those that a restore writes, and the key by which it finds its rows, even if that is generated.
func stagedColumns(live *conn.Table) []conn.Column {
	return list.Filter(live.Columns, func(column conn.Column) bool { return !column.Generated || live.InKey(column) })
}

func newInserter(b *batch) *inserter {
	return &inserter{batch: b, conn: b.worker.source, plan: b.worker.job.plan, last: map[int]staged{}}
}

// hasTriggers reports whether an insert can do anything but store its rows as they are.
func (n *inserter) hasTriggers() bool {
	return !n.conn.DryRun() && n.plan.family.hasTrigger(func(g conn.Trigger) bool { return g.OnInsert })
}

// restore makes staged rows live, and returns how many of them the table did not have.
func (n *inserter) restore(ctx context.Context, rows staged) (inserted int64, err error) {
	if err := n.complete(ctx, rows); err != nil {
		return 0, err
	}
	if !n.plan.family.members[rows.member].HasKey() {
		return n.insertWithoutKey(ctx, rows)
	}
	if inserted, err = n.insert(ctx, rows); err != nil {
		return 0, err
	}
	n.last[rows.member] = rows
	if err := n.verify(ctx, rows); err != nil {
		return 0, err
	}
	return inserted, n.refuseSharedChildren(ctx, rows)
}

// finish comes before the commit. A child's trigger may have changed its parent, so the rows are then verified again.
func (n *inserter) finish(ctx context.Context) error {
	if n.hasTriggers() {
		if err := n.conn.Exec(ctx, n.conn.Dialect.FireDeferred...); err != nil {
			return err
		}
		for _, rows := range n.last {
			if err := n.verify(ctx, rows); err != nil {
				return err
			}
		}
	}
	return n.conn.Catalog.Confirm(ctx, n.plan.family.members...)
}

// complete takes our mark off the staged rows, and fills the required columns in which they are null.
func (n *inserter) complete(ctx context.Context, rows staged) error {
	p := n.plan
	missing := missingValues{source: p.books.On(n.conn), live: p.family.members[rows.member]}
	statements, err := missing.fillRequired(ctx, rows.RowSet)
	if err != nil {
		return err
	}
	if mark := p.marks.columns[rows.member]; p.marks.has(rows.member) {
		name := n.conn.SQL.Quote(mark.Name)
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = NULL WHERE %s", rows.From, name, p.books.Marks().Include(name, mark, conn.Always)))
	}
	return n.conn.Exec(ctx, statements...)
}

// insert adds the staged rows to their table, unless their keys are there.
func (n *inserter) insert(ctx context.Context, rows staged) (int64, error) {
	q, live := n.conn.SQL, n.plan.family.members[rows.member]
	columns := writable(live.Columns)
	insert := conn.Insert{
		Table: q.Name(live.Name), Columns: q.List(conn.Names(columns)), Values: q.List(conn.Names(columns)), Where: conn.Always,
		Identity: slices.ContainsFunc(columns, func(column conn.Column) bool { return column.Identity }),
	}
	if live.HasKey() {
		insert.Where = "NOT " + isLive(q, live, rows.From, conn.Always)
	}
	inserted, err := n.conn.Insert(ctx, insert, rows.From)
	n.batch.change(Restored, live.Name, inserted.Rows)
	return inserted.Rows, err
}

// insertWithoutKey cannot look its rows up. So where a trigger could change them,
// the table's rows of the same dates must grow by just the staged ones, in count and content.
func (n *inserter) insertWithoutKey(ctx context.Context, rows staged) (int64, error) {
	if !n.hasTriggers() {
		return n.insert(ctx, rows)
	}
	q, live, d := n.conn.SQL, n.plan.family.root(), n.plan.dating
	date, sameDates := d.column, conn.Always
	if d.dimension != nil {
		date, _ = live.Column(d.on.Columns[0])
	}
	if !date.Generated {
		sameDates = fmt.Sprintf("(%s IN (SELECT %[1]s FROM %s) OR %[1]s IS NULL)", q.Quote(date.Name), rows.From)
	}
	rows.Columns = writable(live.Columns)
	table := conn.RowSet{Conn: n.conn, Columns: rows.Columns, From: q.Where(live, sameDates)}
	wanted, err := rows.Sum(ctx)
	if err != nil {
		return 0, err
	}
	before, err := table.Sum(ctx)
	if err != nil {
		return 0, err
	}
	inserted, err := n.insert(ctx, rows)
	if err != nil {
		return 0, err
	}
	if err := n.conn.Exec(ctx, n.conn.Dialect.FireDeferred...); err != nil {
		return 0, err
	}
	after, err := table.Sum(ctx)
	if err == nil && after != before.Plus(wanted) {
		err = fmt.Errorf("the live rows differ from their copies in %s, which stay; disable the trigger that changes them for the restore, "+
			"or run it again if another writer was changing rows of the same dates", rows.origin)
	}
	return inserted, err
}

// verify fails unless each staged row is now in the live table, value for value.
func (n *inserter) verify(ctx context.Context, rows staged) error {
	c, p := n.conn, n.plan
	live := p.family.members[rows.member]
	rows.Columns = keyFirst(live, rows.Columns, p.marks.columns[rows.member])
	got := conn.RowSet{Conn: c, Columns: rows.Columns, From: c.SQL.Where(live, c.SQL.KeyIn(live, rows.From))}
	if equal, err := conn.Equal(ctx, rows.RowSet, got); err != nil || equal {
		return err
	}
	difference, err := conn.Compare(ctx, rows.RowSet, got, len(live.Key.Columns))
	if err != nil {
		return err
	}
	way := "if another row has taken that key, give it a new one, or leave the old row out with --where"
	if n.hasTriggers() {
		way += "; if a trigger changes it, disable that for the restore"
	}
	return fmt.Errorf("%d live rows differ from their copies in %s, which stay, such as key (%s) = (%s); %s",
		len(difference.Missing)+len(difference.Different), rows.origin, strings.Join(live.Key.Columns, ", "), difference.Example(), way)
}

// refuseSharedChildren fails if a row that has come back has, in the columns that its
// children point at, the values of another row. Each would seem to have the children of both.
func (n *inserter) refuseSharedChildren(ctx context.Context, rows staged) error {
	q, live := n.conn.SQL, n.plan.family.members[rows.member]
	for _, l := range n.plan.family.links {
		if l.parent != rows.member || live.IsUniqueIn(l.Referenced) || n.conn.DryRun() {
			continue
		}
		key := live.Key.Columns
		isBack := conn.Exists(rows.From+" AS la_key JOIN "+q.Name(live.Name)+" AS la_back ON "+q.Equal("la_key", key, "la_back", key),
			q.Equal("la_back", l.Referenced, q.Alias(live), l.Referenced))
		shared, err := n.conn.Values(ctx, live, live.Pick(l.Referenced), isBack+repeatedIn(q, l.Referenced), q.List(l.Referenced), 0, 1)
		if err != nil {
			return err
		}
		if len(shared) > 0 {
			return fmt.Errorf("two rows, live or retired, have (%s) = (%s), so their children in %s cannot be told apart; "+
				"give one row and its children another value, and if it is retired accept that with sql verify --accept-loss REASON; "+
				"or join children on more columns, or leave those rows out with --where", strings.Join(l.Referenced, ", "), strings.Join(shared[0], ", "), l.From)
		}
	}
	return nil
}

// repeatedIn follows a condition, and keeps one row for each value that several rows have in some columns.
func repeatedIn(q conn.Syntax, columns []string) string {
	return " GROUP BY " + q.List(columns) + " HAVING COUNT(*) > 1"
}

// hasRepeats reports whether two rows of from agree in some columns, none of which is null.
func hasRepeats(ctx context.Context, c *conn.Conn, from string, columns []string) (bool, error) {
	present := list.Map(columns, func(name string) string { return c.SQL.Quote(name) + " IS NOT NULL" })
	return c.Holds(ctx, conn.Exists(from, conn.And(present...)+repeatedIn(c.SQL, columns)))
}

// unionOf stands after FROM for some columns of the rows of all the tables.
func unionOf(q conn.Syntax, tables []*conn.Table, columns []string) string {
	selects := list.Map(tables, func(t *conn.Table) string { return "SELECT " + q.List(columns) + " FROM " + q.Name(t.Name) })
	return "(" + strings.Join(selects, " UNION ALL ") + ") AS la_parents"
}

// tieRivalParents links the retired parents that have the same values in the columns
// that their children point at, since nothing says whose those children are. Such
// parents are then selected together, and an inserter takes them only if they are one
// row. Tables lists where the retired rows of each member are.
func (p *plan) tieRivalParents(ctx context.Context, c *conn.Conn, retired *family, tables [][]*conn.Table) error {
	for _, down := range p.family.links {
		holders := tables[down.parent]
		if len(holders) == 0 || len(holders) == 1 && holders[0].IsUniqueIn(down.Referenced) {
			continue
		}
		repeats, err := hasRepeats(ctx, c, unionOf(c.SQL, holders, down.Referenced), down.Referenced)
		if err != nil {
			return err
		}
		if repeats {
			same := conn.Reference{Columns: down.Referenced, Referenced: down.Referenced}
			retired.links = append(retired.links, link{Reference: same, parent: down.parent, child: down.parent})
		}
	}
	return nil
}
