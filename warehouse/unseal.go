package warehouse

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// unsealLiveRows undoes, in an archive table, the purges that a source from a backup no longer knows of,
// and returns for how many rows. A copy that differs from the live row of its key stays sealed,
// since it may be a later version, or another row. It deletes nothing, and is safe to repeat.
func (a *account) unsealLiveRows(ctx context.Context, archive books.Object) (int64, error) {
	source, target, q := a.source.Conn, a.target.Conn, a.target.Conn.SQL
	live, err := source.Catalog.Lookup(ctx, archive.Origin.Table)
	if err != nil || live == nil {
		return 0, err
	}
	table, err := target.Catalog.Require(ctx, archive.Name)
	if err != nil {
		return 0, err
	}
	copies, own := &archiveTable{Table: table, object: archive}, table.Pick([]string{sealColumn, batchColumn})
	if len(own) < 2 || !live.HasKey() || !slices.EqualFunc(table.Key.Columns, live.Key.Columns, strings.EqualFold) {
		return 0, nil
	}
	seal, batch := own[0], own[1]
	known, err := shipKeys(ctx, a.source.Account().Batches(), target, "batches", []conn.Column{q.OwnColumn(batchColumn, conn.Integer())})
	if err != nil {
		return 0, err
	}
	forgotten := conn.And(copies.retired(q), q.Ref(table, batch)+" IS NOT NULL", "NOT "+hasMatch(q, table, []string{batchColumn}, known, []string{batchColumn}))
	keys, err := shipKeys(ctx, rowsOf(target, table, table.Key.Columns, forgotten), source, "forgotten", live.KeyColumns())
	if err != nil {
		return 0, err
	}
	rows := conn.RowSet{Conn: source, Columns: copies.givenBy(live), From: source.SQL.Where(live, source.SQL.KeyIn(live, source.SQL.Name(keys.Name)))}
	stage, err := shipKeys(ctx, rows, target, "live", copies.dataColumns())
	if err != nil {
		return 0, err
	}
	same := []string{q.Equal("la_live", table.Key.Columns, q.Alias(table), table.Key.Columns)}
	for _, column := range stage.Columns {
		// The backup may be from before the row was marked.
		if !strings.EqualFold(column.Name, conn.Unquote(cmp.Or(a.markColumns[live.Name], DefaultMarkColumn))) {
			same = append(same, sameValue(target, "la_live."+q.Quote(column.Name), q.Ref(table, column), column))
		}
	}
	isLiveAgain := conn.And(forgotten, conn.Exists(q.Name(stage.Name)+" AS la_live", conn.And(same...)))
	unsealed, err := target.ChangeOwn(ctx, q.Update(table, seal, "NULL", isLiveAgain))
	if err != nil {
		return 0, err
	}
	return unsealed[0], nil
}

// sameValue is true if two values of a column are alike, or both null. They compare as text, since not every type has an equality.
func sameValue(c *conn.Conn, left, right string, column conn.Column) string {
	text := c.Engine.Text(left, column)
	if column.Shape.Kind == conn.KindText {
		text = conn.Words(text, c.Dialect.ExactCollation)
	}
	return conn.Or(text+" = "+c.Engine.Text(right, column), conn.And(left+" IS NULL", right+" IS NULL"))
}
