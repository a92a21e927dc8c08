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
			return fmt.Errorf("--where reads %s, which lacks its retired rows, so it would choose wrongly; nothing was restored; "+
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
