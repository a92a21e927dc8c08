package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// What a view shows beside the retired rows: the source's own table, or the
// rule's live_table. Its detail in the record starts with this.
const (
	overSource    = "view"
	overLiveTable = "feed"
)

func (b *builder) isOverLiveTable(view books.Object) bool {
	return b.label != "" || strings.HasPrefix(view.Detail, conn.OwnPrefix(overLiveTable))
}

// viewPlan is a view as it should be.
type viewPlan struct {
	over string
	// live is the table whose rows it shows with the retired ones, and whose readers may read it.
	live     *conn.Table
	columns  []string
	branches []string
	// tables are those that the branches read.
	tables []Name
}

// isReadBy reports whether a view reads just the plan's tables, as far as the server
// tells. It does not once it has followed a renamed table, or was replaced by hand.
func (p viewPlan) isReadBy(view *conn.Table) bool {
	isOther := func(source Name) bool { return !slices.Contains(p.tables, source) }
	return len(view.ViewSources) == 0 || len(view.ViewSources) == len(p.tables) && !slices.ContainsFunc(view.ViewSources, isOther)
}

// refreshViews makes every view of ours over a table of the source show its live
// rows and those of all its archives here. It makes the wanted view if that is
// missing, unless the view could not show every row.
func (b *builder) refreshViews(ctx context.Context, live *conn.Table, wanted Name) error {
	q := b.conn.SQL
	columns := conn.Names(live.Columns)
	plan := viewPlan{
		over: overSource, live: live, columns: columns,
		branches: []string{"SELECT " + q.List(columns) + " FROM " + q.Name(live.Name)}, tables: []Name{live.Name},
	}
	for _, kind := range []books.Kind{books.KindPeriod, books.KindCopy} {
		archives, err := b.archives(ctx, kind, live)
		if err != nil {
			return err
		}
		for _, archive := range archives {
			branch := "SELECT " + q.List(columns) + " FROM " + q.Name(archive.Name)
			if kind == books.KindCopy {
				branch = b.purgedRows(live, archive)
			}
			plan.branches, plan.tables = append(plan.branches, branch), append(plan.tables, archive.Name)
		}
	}
	if len(plan.branches) == 1 {
		// The server would pass writes through a view of one table, with its owner's rights.
		plan.branches = append(plan.branches, plan.branches[0]+" WHERE "+conn.Never)
	}
	standing, err := b.standing(ctx, books.KindView, live)
	if err != nil {
		return err
	}
	var names []Name
	for _, view := range standing {
		if !b.isOverLiveTable(view) || view.Name == wanted {
			names = append(names, view.Name)
		}
	}
	if b.mayMake(wanted, standing, b.job.account.rowsOutOfSight(live)) {
		names = list.Distinct(append(names, wanted))
	}
	for _, name := range names {
		if err := b.view(ctx, name, b.origin(live), plan); err != nil {
			return err
		}
	}
	return nil
}

// mayMake reports whether the rule gets its view. Gap says which rows that would lack, if any.
func (b *builder) mayMake(view Name, standing []books.Object, gap string) bool {
	result := b.job.result()
	if view.IsZero() {
		return false
	}
	if gap != "" && !slices.ContainsFunc(standing, func(o books.Object) bool { return o.Name == view }) {
		result.note(fmt.Sprintf("view %s is not made, as it would lack %s", view, gap))
		return false
	}
	if gap == "" && result.View.IsZero() {
		result.View = view
	}
	return true
}

// purgedRows selects the sealed copies of an archive table. A live row that
// equals one, as after a reload, is the same row. Any other has only reused its key.
func (b *builder) purgedRows(live *conn.Table, copies *archiveTable) string {
	q, engine := b.conn.SQL, b.conn.Engine
	values := b.valuesOfCopies(live.Columns, copies)
	var same []string
	for i, column := range live.Columns {
		own := "la_live." + q.Quote(column.Name)
		switch {
		case live.InKey(column):
			same = append(same, own+" = "+values[i])
		case column.Generated || strings.EqualFold(column.Name, conn.Unquote(cmp.Or(b.job.rule.MarkColumn, DefaultMarkColumn))):
		default:
			// A restore fills a required column that is null. Values compare as text, since not every type has an equality.
			absent := values[i] + " IS NULL"
			if !column.Required {
				absent = conn.And(absent, own+" IS NULL")
			}
			same = append(same, conn.Or(engine.Text(own, column)+" = "+engine.Text(values[i], column), absent))
		}
	}
	return b.selectCopies(values, copies, "la_copy."+q.Quote(sealColumn)+" IS NOT NULL", live, same)
}

// selectCopies selects the copies that count, and for which live has no row that is the same.
func (b *builder) selectCopies(values []string, copies *archiveTable, counts string, live *conn.Table, same []string) string {
	q := b.conn.SQL
	return "SELECT " + strings.Join(values, ", ") + " FROM " + q.Name(copies.Name) + " AS la_copy\nWHERE " +
		conn.And(counts, "NOT "+conn.Exists(q.Name(live.Name)+" AS la_live", conn.And(same...)))
}

// valuesOfCopies reads columns of an archive table, under the alias la_copy, as the types of others.
func (b *builder) valuesOfCopies(columns []conn.Column, copies *archiveTable) []string {
	return list.Map(columns, func(column conn.Column) string {
		kept, _ := copies.Column(column.Name)
		value := "la_copy." + b.conn.SQL.Quote(kept.Name)
		if kept.Shape.Kind != column.Shape.Kind || kept.Shape.Kind == conn.KindOther && kept.Type != column.Type {
			value = "CAST(" + value + " AS " + column.Type + ")"
		}
		if kept.Collation != column.Collation {
			value = conn.Words(value, column.Collation)
		}
		return value
	})
}

// view makes a view, or replaces it if its query has changed or it reads other tables than it should.
func (b *builder) view(ctx context.Context, name Name, from books.Origin, plan viewPlan) error {
	c, query := b.conn, strings.Join(plan.branches, "\nUNION ALL\n")
	wanted := books.Object{Kind: books.KindView, Name: name, Origin: from, Detail: conn.OwnName(plan.over, query)}
	recorded, _ := b.record.Find(name)
	wanted.Layout = recorded.Layout
	old, err := b.own(ctx, wanted)
	_, aside := b.setAside[name]
	switch {
	case err != nil:
		return err
	case old == nil || aside:
		err = b.createView(ctx, name, plan.live, query)
	case slices.Contains(b.record, wanted) && plan.isReadBy(old):
	default:
		err = c.Exec(ctx, c.Engine.ReplaceView(old, plan.columns, query)...)
	}
	if err == nil {
		wanted.Layout, err = b.viewLayout(ctx, wanted, plan.live.Name, old == nil && !aside)
	}
	if err != nil {
		return fmt.Errorf("build view %s: %w", name, err)
	}
	if c.DryRun() && old == nil {
		b.plannedViews[name] = &conn.Table{Name: name, IsView: true}
	}
	if slices.Contains(b.record, wanted) {
		return nil
	}
	return b.remember(ctx, wanted)
}

// viewLayout follows the rights on a view's table, and returns what the view is to have on record.
func (b *builder) viewLayout(ctx context.Context, view books.Object, live Name, isNew bool) (_ *books.Layout, err error) {
	last := cmp.Or(view.Layout, &books.Layout{}).Access
	var next books.Access
	if isNew {
		next, err = b.firstAccess(ctx, view.Name, live)
	} else {
		next, err = b.followAccess(ctx, view.Name, live, last)
	}
	if reflect.DeepEqual(next, last) {
		return view.Layout, err
	}
	return &books.Layout{Access: next}, err
}

// createView lets those read a new view who may read its table, or who could read it before it was set aside.
func (b *builder) createView(ctx context.Context, name Name, live *conn.Table, query string) (err error) {
	c := b.conn
	readers, aside := b.setAside[name]
	delete(b.setAside, name)
	if !aside {
		if readers, err = b.readers(ctx, live.Name); err != nil {
			return err
		}
		if _, existed := b.record.Find(name); existed {
			b.job.result().note(fmt.Sprintf("view %s had been dropped, and is made anew for those who may read %s; grant it to any others again", name, live.Name))
		}
	}
	if err := c.Exec(ctx, "CREATE VIEW "+c.SQL.Name(name)+" AS\n"+query); err != nil {
		return err
	}
	if err := c.Catalog.Restrict(ctx, name, live.Name); err != nil {
		return err
	}
	var statements []string
	if to := strings.Join(readers, ", "); to != "" {
		statements = append(statements, "GRANT SELECT ON "+c.SQL.Name(name)+" TO "+to)
		// A schema of the user's choice may hold other things, which are not ours to open up.
		if c.Dialect.GrantSchema != "" && name.Schema == DefaultSchema && live.Name.Schema != DefaultSchema {
			statements = append(statements, fmt.Sprintf(c.Dialect.GrantSchema, c.SQL.Quote(name.Schema), to))
		}
	}
	return c.Exec(ctx, statements...)
}

func (b *builder) readers(ctx context.Context, table Name) ([]string, error) {
	rows, err := b.conn.Query(ctx, b.conn.Catalog.About(table).Readers)
	return list.Map(rows, func(row conn.Row) string { return row[0] }), err
}

// setViewsAside drops our views over a table, to be made again with the same readers.
func (b *builder) setViewsAside(ctx context.Context, live *conn.Table) error {
	views, err := b.standing(ctx, books.KindView, live)
	if err != nil {
		return err
	}
	for _, view := range views {
		if _, aside := b.setAside[view.Name]; aside {
			continue
		}
		if b.setAside[view.Name], err = b.readers(ctx, view.Name); err != nil {
			return err
		}
		if err := b.conn.Exec(ctx, "DROP VIEW "+b.conn.SQL.Name(view.Name)); err != nil {
			return fmt.Errorf("drop view %s, so that a column can be widened: %w", view.Name, err)
		}
	}
	return nil
}

// rowsOfRelatives describes the rows of a table that were retired from one of its
// partitions, or from the table of which it is one, or returns "".
func (a *account) rowsOfRelatives(live *conn.Table) string {
	for _, relative := range live.Relatives {
		if total(list.Filter(a.entries, func(e books.Entry) bool { return e.Table == relative })).Rows > 0 {
			return fmt.Sprintf("the rows of %s that were retired from %s", live.Name, relative)
		}
	}
	return ""
}

// rowsOutOfSight describes the retired rows of a table that its archives in the source do not hold, or returns "".
func (a *account) rowsOutOfSight(live *conn.Table) string {
	if gap := a.rowsOfRelatives(live); gap != "" {
		return gap
	}
	table := live.Name
	if total(a.entriesOf(a.lakeObject(table))).Rows > 0 {
		return rowsInLake(table)
	}
	local := a.sourceRecord.Of(books.KindCopy, books.Origin{Table: table})
	elsewhere := list.Filter(a.entries, func(e books.Entry) bool {
		isLocal := slices.ContainsFunc(local, func(o books.Object) bool { return o.Name == e.Archive || e.Archive.IsZero() })
		return e.Table == table && e.Kind == books.KindCopy && !isLocal
	})
	if total(elsewhere).Rows <= 0 {
		return ""
	}
	return fmt.Sprintf("the rows of %s that are archived in another database", table)
}

// refuseShortViews fails if a view of ours lacks rows of its table, or would after this run.
// Copies names each member's archive table, in ModeArchive.
func (building building) refuseShortViews(ctx context.Context, copies []Name) error {
	j := building.job
	a := j.account
	return j.main.retry(ctx, func() error {
		for member, live := range j.plan.family.members {
			inSource, overFeed := a.rowsOutOfSight(live), fmt.Sprintf("the rows of %s that are moved to period tables", live.Name)
			if j.rule.Mode == ModeArchive {
				overFeed = a.rowsBeside(live.Name, copies[member], member == 0 && !j.rule.LiveTable.IsZero())
			}
			if a.label != "" && j.rule.Purges {
				inSource = fmt.Sprintf("the rows of %s that this rule purges to another database", live.Name)
			}
			if j.rule.Mode == ModeOffload {
				inSource, overFeed = rowsInLake(live.Name), rowsInLake(live.Name)
			}
			for _, s := range []side{a.sideOf(books.KindPeriod), a.sideOf(books.KindCopy)} {
				if err := building.refuseViewsOfRelatives(ctx, s, live); err != nil {
					return err
				}
				for _, view := range s.record.Of(books.KindView, s.origin(live.Name)) {
					gap := inSource
					if s.label != "" || strings.HasPrefix(view.Detail, conn.OwnPrefix(overLiveTable)) {
						gap = overFeed
					}
					if err := refuseShortView(ctx, s.books.Conn, view.Name, gap); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
}

// refuseViewsOfRelatives fails if rows that leave a table would also leave a view
// over one of its partitions, or over the table of which it is one.
func (building building) refuseViewsOfRelatives(ctx context.Context, s side, live *conn.Table) error {
	if !building.job.rule.removes() {
		return nil
	}
	for _, relative := range live.Relatives {
		for _, view := range s.record.Of(books.KindView, s.origin(relative)) {
			if err := refuseShortView(ctx, s.books.Conn, view.Name, fmt.Sprintf("the rows of %s that this rule retires from %s", relative, live.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func refuseShortView(ctx context.Context, c *conn.Conn, view Name, gap string) error {
	if gap == "" {
		return nil
	}
	found, err := c.Catalog.Find(ctx, view)
	if err != nil || found == nil {
		return err
	}
	return fmt.Errorf("view %s in the %s database would lack %s; keep all retired rows of the table where the view can read them, or drop the view to go on without it",
		view, c.Role, gap)
}
