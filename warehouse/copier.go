package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// purpose is what copies are made for.
type purpose int

const (
	// toMark copies bear the mark that their rows are about to get.
	toMark purpose = iota
	// toRefresh copies replace those of marked rows.
	toRefresh
	// toPurge copies are sealed, and are entered in the account.
	toPurge
)

// copier is the destination of ModeArchive. It serves one batch.
type copier struct {
	job     *job
	target  *conn.Conn
	purpose purpose
	members []*memberCopy
}

// memberCopy is one member's rows on their way into its archive table.
type memberCopy struct {
	live   *conn.Table
	copies *archiveTable
	// given are the columns that are sent, and stage takes them in the target.
	given []conn.Column
	stage conn.RowSet
	// mark is the index of the mark among both, or -1.
	mark int

	sent conn.Digest
	// stored is how many of the rows the batch has written.
	stored int64
}

// newCopier must be called outside a transaction.
func (a *archive) newCopier(ctx context.Context, w *worker, p purpose) (*copier, error) {
	c, plan := &copier{job: a.job, target: w.target, purpose: p}, a.job.plan
	for member, copies := range a.tables {
		m := &memberCopy{live: plan.family.members[member], copies: copies, mark: -1}
		m.given = copies.givenBy(m.live)
		if plan.marks.has(member) {
			m.mark = slices.Index(m.given, plan.marks.columns[member])
		}
		var err error
		if m.stage, err = w.target.Temp(ctx, "stage "+strconv.Itoa(member), copies.dataColumns(), nil); err != nil {
			return nil, err
		}
		c.members = append(c.members, m)
	}
	return c, nil
}

func (c *copier) copy(ctx context.Context, b *batch, x *selection) error {
	if err := c.refuseLooseLinks(ctx, x); err != nil {
		return err
	}
	if err := b.beginInTarget(ctx, c.target.Dialect.SeekByKey...); err != nil {
		return err
	}
	for _, member := range x.filled() {
		if err := c.send(ctx, x, member); err != nil {
			return err
		}
		sum, err := c.store(ctx, b, c.members[member])
		if err != nil {
			return fmt.Errorf("write to %s: %w", c.members[member].copies.Name, err)
		}
		c.members[member].stored = sum.Rows
		if c.purpose == toPurge {
			b.enter(books.Retired, c.members[member].copies.object, sum)
		}
	}
	return nil
}

// refuseLooseLinks fails if a child spells its parent's key in a way that only the source
// takes for the same, as in another case. A restore of the parent would leave it behind.
func (c *copier) refuseLooseLinks(ctx context.Context, x *selection) error {
	if c.purpose != toPurge || x.conn.DryRun() {
		return nil
	}
	q := x.conn.SQL
	for _, l := range x.family.links {
		pairs := x.keys[l.child] + " AS la_child JOIN " + x.keys[l.parent] + " AS la_parent ON " + q.Equal("la_parent", l.Referenced, "la_child", l.Columns)
		sum := func(alias string, column conn.Column) (conn.Sum, error) {
			from := "(SELECT " + alias + "." + q.Quote(column.Name) + " FROM " + pairs + ") AS la_pair"
			return conn.RowSet{Conn: x.conn, Columns: []conn.Column{column}, From: from}.Sum(ctx)
		}
		child, parent := c.members[l.child], c.members[l.parent]
		referenced := parent.live.Pick(l.Referenced)
		for i, column := range child.live.Pick(l.Columns) {
			if child.comparesAlike(column) && parent.comparesAlike(referenced[i]) {
				continue
			}
			inChild, err := sum("la_child", column)
			if err != nil {
				return err
			}
			inParent, err := sum("la_parent", referenced[i])
			if err != nil {
				return err
			}
			if inChild != inParent {
				return fmt.Errorf("column %s of %s spells some values otherwise than column %s of %s, as in another case, "+
					"and the target could not match them for a restore; update the children to their parents' spelling",
					column.Name, child.live.Name, referenced[i].Name, parent.live.Name)
			}
		}
	}
	return nil
}

// comparesAlike reports whether values that are equal in a live column are sure to be so in its copy.
func (m *memberCopy) comparesAlike(column conn.Column) bool {
	kept := counterpart(m.copies.Table, m.live, column)
	return column.Shape.Kind != conn.KindText || kept.Type == column.Type && kept.Collation == column.Collation
}

// send ships a member's selected rows to its stage, and digests them on the way.
func (c *copier) send(ctx context.Context, x *selection, member int) error {
	m := c.members[member]
	rows := x.rowSet(member, m.given)
	sent := conn.NewChecker(rows, m.stage)
	if err := rows.Ship(ctx, m.stage, sent); err != nil {
		return err
	}
	m.sent = sent.Digest
	if m.sent.Rows != x.rows[member] {
		return fmt.Errorf("%d rows of %s were locked, but %d were read", x.rows[member], m.live.Name, m.sent.Rows)
	}
	return nil
}

// store writes the staged rows in place of any copies that are not sealed, and sums up what it wrote.
func (c *copier) store(ctx context.Context, b *batch, m *memberCopy) (sum conn.Sum, err error) {
	q, table := c.target.SQL, m.copies.Table
	insert, staged := c.insert(b, m), m.stage.From+" AS la_new"
	// Marked rows have copies. Others have one only after a batch that failed halfway.
	expectsOld := c.purpose == toRefresh || c.purpose == toPurge && (c.job.rule.marks() || c.job.result().Action == ActionPurge)
	if !expectsOld {
		if sum, err = c.target.Insert(ctx, insert, staged); err != nil || sum.Rows == m.sent.Rows {
			return sum, err
		}
	}
	outdated := conn.And(q.Quote(sealColumn)+" IS NULL", conn.Unmet(q.Quote(batchColumn)+" = "+conn.BindInt(b.id)), q.KeyIn(table, m.stage.From))
	if err := c.target.Exec(ctx, "DELETE FROM "+q.Where(table, outdated)); err != nil {
		return sum, err
	}
	rest, err := c.target.Insert(ctx, insert, staged)
	return sum.Plus(rest), err
}

// insert copies the staged rows whose keys the archive table lacks.
func (c *copier) insert(b *batch, m *memberCopy) conn.Insert {
	q, data, key := c.target.SQL, m.stage.Columns, m.copies.Key.Columns
	values, seal := list.Map(conn.Names(data), q.Quote), "NULL"
	insert := conn.Insert{
		Table: q.Name(m.copies.Name), Columns: q.List(append(conn.Names(data), sealColumn, batchColumn, ruleColumn)),
		Where: "NOT " + conn.Exists(q.Name(m.copies.Name)+" AS la_old", q.Equal("la_old", key, "la_new", key)),
	}
	switch c.purpose {
	case toMark:
		values[m.mark] = q.BindTime(c.job.started, data[m.mark])
	case toPurge:
		seal, insert.Stored, insert.Given = q.BindTime(c.job.started, q.OwnColumn("", conn.Instant())), data, data
	case toRefresh:
	}
	insert.Values = strings.Join(append(values, seal, conn.BindInt(b.id), conn.Bind(c.job.rule.Name)), ", ")
	return insert
}

// verify reads the copies back, and compares them with what was sent.
func (c *copier) verify(ctx context.Context, b *batch, x *selection) error {
	for _, member := range x.filled() {
		m := c.members[member]
		equal := false
		if m.stored == m.sent.Rows {
			var err error
			if equal, err = c.readsBackEqual(ctx, x, member); err != nil {
				return err
			}
		}
		if !equal {
			if err := c.compareRowByRow(ctx, b, x, member); err != nil {
				return err
			}
		}
	}
	if b.inTarget {
		return nil
	}
	return c.target.Exec(ctx, c.target.Dialect.PlanFreely...) // the source's own statements follow
}

func (c *copier) readsBackEqual(ctx context.Context, x *selection, member int) (bool, error) {
	m := c.members[member]
	columns := slices.Clone(m.stage.Columns)
	if c.purpose == toMark {
		columns[m.mark] = conn.Column{} // it was sent as null
	}
	copies := c.copiesOf(m, columns)
	landed := conn.NewChecker(x.rowSet(member, m.given), copies)
	err := copies.Export(ctx, landed)
	return landed.Digest == m.sent, err
}

// copiesOf returns the copies that have the staged keys. A join looks them up in
// the order in which they were written, where EXISTS would shuffle the keys.
func (c *copier) copiesOf(m *memberCopy, columns []conn.Column) conn.RowSet {
	q, key := c.target.SQL, m.copies.Key.Columns
	renamed, selected := make([]string, len(key)), make([]string, len(key))
	for i, column := range key {
		renamed[i] = "la_key_" + strconv.Itoa(i)
		selected[i] = q.Quote(column) + " AS " + renamed[i]
	}
	return conn.RowSet{Conn: c.target, Columns: columns, From: fmt.Sprintf("(SELECT %s FROM %s) AS la_key JOIN %s ON %s",
		strings.Join(selected, ", "), m.stage.From, q.Name(m.copies.Name), q.Equal("la_key", renamed, q.Alias(m.copies.Table), key))}
}

// compareRowByRow says why a member's copies are not simply those that were
// sent. It is no error if the rest are sealed copies that equal their rows.
func (c *copier) compareRowByRow(ctx context.Context, b *batch, x *selection, member int) error {
	m, q := c.members[member], c.target.SQL
	batchOf := q.Alias(m.copies.Table) + "." + q.Quote(batchColumn)
	older := conn.And(m.copies.retired(q), conn.Unmet(batchOf+" = "+conn.BindInt(b.id)), q.KeyIn(m.copies.Table, m.stage.From))
	sealed, err := c.target.Count(ctx, m.copies.Table, older)
	if err != nil {
		return err
	}
	// A commit that was given up for lost can still land after its batch was settled.
	unsettled, err := c.target.Count(ctx, m.copies.Table, conn.And(older, c.job.account.target.Pending().Includes(batchOf)))
	if err != nil {
		return err
	}
	if unsettled > 0 {
		b.worker.inDoubt = true
		return fmt.Errorf("%w on the same rows of %s", conn.ErrTryAgain, m.copies.Name)
	}
	columns := keyFirst(m.live, m.live.Columns, c.job.plan.marks.columns[member])
	difference, err := conn.Compare(ctx, x.rowSet(member, columns), c.copiesOf(m, m.copies.Pick(conn.Names(columns))), len(m.live.Key.Columns))
	if err != nil || difference.Example() == "" && sealed > 0 && m.stored+sealed == m.sent.Rows {
		return err
	}
	cause := "a trigger there may alter rows, or a value does not fit"
	if sealed > 0 {
		cause = "it holds the only copies of purged rows under the same keys; if they are the same rows, as in a source from a backup, " +
			"make the live rows equal to their copies, or delete the copies and accept that with sql verify --accept-loss REASON; " +
			"if they are not, give the new rows other keys, or leave them out with where"
	}
	return fmt.Errorf("the copies in %s did not verify (%d missing, %d different, such as key %s): %s",
		m.copies.Name, len(difference.Missing), len(difference.Different), difference.Example(), cause)
}

// keyFirst orders some columns of t for a comparison by key, and leaves out the mark.
func keyFirst(t *conn.Table, columns []conn.Column, mark conn.Column) []conn.Column {
	return append(t.KeyColumns(), list.Filter(columns, func(column conn.Column) bool { return !t.InKey(column) && column != mark })...)
}

func (c *copier) remove(ctx context.Context, b *batch, x *selection) error {
	if c.job.rule.purgesAtOnce() {
		for _, member := range x.filled() {
			b.change(Archived, x.family.members[member].Name, x.rows[member])
		}
	}
	return x.remove(ctx, b, Purged)
}
