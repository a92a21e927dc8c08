package warehouse

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// queryWords are those without which a condition has no subquery. They spare
// the others a question to the server, for which SQL Server wants CREATE VIEW.
var queryWords = regexp.MustCompile(`(?i)select|table`)

// checkChoice is checkCondition for a restore. It also refuses a subquery on a member
// that rows have left, which would see only the live ones and so choose wrongly.
func (p *plan) checkChoice(ctx context.Context, condition string) error {
	if err := p.checkCondition(ctx, condition); err != nil || !queryWords.MatchString(condition) {
		return err
	}
	incomplete, err := p.tablesLackingRows(ctx)
	if err != nil || len(incomplete) == 0 {
		return err
	}
	record, err := p.books.Objects().Read(ctx)
	if err != nil {
		return err
	}
	// Our views show the retired rows too.
	views := list.Map(list.Filter(record, func(o books.Object) bool { return o.Kind == books.KindView }), func(o books.Object) Name { return o.Name })
	// A row of nulls stands in for the root, so that only a subquery reads a table.
	q, root := p.conn.SQL, p.family.root()
	nulls := list.Map(root.Columns, func(c conn.Column) string { return "CAST(NULL AS " + c.Type + ") AS " + q.Quote(c.Name) })
	query := fmt.Sprintf("SELECT 1 AS la_chosen FROM (SELECT %s) AS %s WHERE %s", strings.Join(nulls, ", "), q.Alias(root), bracketed(condition))
	read, err := p.conn.Catalog.TablesReadBy(ctx, query, views)
	if err != nil {
		return fmt.Errorf("find the tables that it reads: %w", err)
	}
	for _, table := range incomplete {
		if slices.Contains(read, table) {
			return fmt.Errorf("--where reads %s, which lacks its retired rows, so it would choose wrongly; "+
				"read the view of its live and retired rows instead, if it has one, or look up the keys in its archive and list them", table)
		}
	}
	return nil
}

// tablesLackingRows lists the members that have rows in an archive, with the tables that share their partitions.
func (p *plan) tablesLackingRows(ctx context.Context) (tables []Name, err error) {
	entries, err := p.books.Account().Balances(ctx)
	for _, member := range p.family.members {
		// Format 1 counted the rows of children as the root's.
		own := list.Filter(entries, func(e books.Entry) bool {
			return e.Table == member.Name || e.Event == books.Claimed && e.Table == p.family.root().Name
		})
		if total(own).Rows > 0 {
			tables = slices.Concat(tables, []Name{member.Name}, member.Relatives)
		}
	}
	return tables, err
}

// askedRows is how many copies the source holds at a time to choose among them.
const askedRows = 10_000

// chosenCopies is true of the root's copies that meet the user's condition, as long as they are among some.
// A separate target has other types, collations and tables, so the copies are sent to the source, which chooses their keys.
func (r *restorer) chosenCopies(ctx context.Context, copies *archiveTable, among string) (string, error) {
	w, root := r.job.main, r.job.plan.family.root()
	source, target, q := w.source, w.target, w.source.SQL
	if r.choice.Where == "" || !w.hasSeparateTarget() {
		return r.onArchive(target, copies, r.choice.Where), nil
	}
	columns := list.Map(list.Filter(root.Columns, r.choiceNeeds), conn.Column.Plain)
	var picked conn.RowSet
	choose := func() error {
		asked, err := source.Temp(ctx, "asked", columns, nil)
		if err != nil {
			return err
		}
		keys, err := source.Temp(ctx, "chosen", root.KeyColumns(), nil)
		if err != nil {
			return err
		}
		if picked, err = target.Temp(ctx, "chosen", copies.KeyColumns(), copies.Key.Columns); err != nil {
			return err
		}
		if err := source.Exec(ctx, "TRUNCATE TABLE "+keys.From); err != nil {
			return err
		}
		fetched := &conn.Table{Name: q.TemporaryName(asked.From), Columns: columns}
		keep := fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s AS %s WHERE %s", keys.From, q.List(root.Key.Columns), asked.From, q.Alias(root), bracketed(r.choice.Where))
		cursor := keyCursor{table: copies.Table}
		for !cursor.ended {
			s, _, err := cursor.next(ctx, target, askedRows, false)
			if err != nil {
				return err
			}
			rows := conn.RowSet{Conn: target, Columns: copies.Pick(conn.Names(columns)), From: target.SQL.Inline(target.SQL.Where(copies.Table, s.and(among)))}
			if err := rows.Ship(ctx, asked, nil); err != nil {
				return err
			}
			if err := r.computeMissing(ctx, fetched); err != nil {
				return err
			}
			if err := source.Exec(ctx, keep); err != nil {
				return err
			}
		}
		return keys.Ship(ctx, picked, nil)
	}
	err := w.retry(ctx, func() error { return source.WithoutScript(func() error { return target.WithoutScript(choose) }) })
	return target.SQL.KeyIn(copies.Table, picked.From), err
}

// mayName reports whether the user's condition may hold a name.
func (r *restorer) mayName(name string) bool {
	return strings.Contains(strings.ToLower(r.choice.Where), strings.ToLower(name))
}

// choiceNeeds reports whether a column of the root may be needed to choose rows. The table's name can stand for a whole row.
func (r *restorer) choiceNeeds(column conn.Column) bool {
	root := r.job.plan.family.root()
	isInput := slices.ContainsFunc(root.Columns, func(c conn.Column) bool { return c.IsComputedFrom(column) && r.mayName(c.Name) })
	return root.InKey(column) || r.mayName(column.Name) || r.mayName(root.Name.Object) || isInput
}

// computeMissing fills the computed columns that the user's condition names, in a temporary
// table of the root's rows. They are null in rows that left the source before the column was added.
func (r *restorer) computeMissing(ctx context.Context, fetched *conn.Table) error {
	c := r.job.plan.conn
	named := list.Filter(r.job.plan.family.root().Columns, func(column conn.Column) bool {
		return column.Generated && column.Expression != "" && r.mayName(column.Name)
	})
	return c.Exec(ctx, list.Map(named, func(column conn.Column) string {
		return c.SQL.Update(fetched, column, column.Expression, c.SQL.Quote(column.Name)+" IS NULL")
	})...)
}
