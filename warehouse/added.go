package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// missingValues finds what retired rows hold in a column for which they have no
// value. It never guesses: either the server knows, or the user is asked.
type missingValues struct {
	source books.Books
	live   *conn.Table
}

// addition is what the server remembers of how a column was added.
type addition struct {
	// value is the plain one that the live rows got.
	value string
	// isOlder is true of the rows that were last written before the column was added, or altered since.
	isOlder string
}

// remembered returns the addition of each column where the server has kept it.
func (m missingValues) remembered(ctx context.Context) (map[string]addition, error) {
	c := m.source.Conn
	rows, err := c.Query(ctx, c.Catalog.About(m.live.Name).AddedValues)
	additions := map[string]addition{}
	for _, row := range rows {
		additions[row[0]] = addition{value: row[1], isOlder: fmt.Sprintf(c.Dialect.WrittenBefore, conn.Bind(row[2]))}
	}
	return additions, err
}

// unlessBackfilled returns the value that a column was added with, or asks if most live rows have lost it.
// Where some rows are older than the column, only they count, since the application may have set it in the others.
func (m missingValues) unlessBackfilled(ctx context.Context, column conn.Column, added addition) (value string, hasValue bool, err error) {
	c := m.source.Conn
	vote := "CASE WHEN " + sameValue(c, c.SQL.Quote(column.Name), c.Engine.Value(added.value, column), column) + " THEN 1 ELSE -1 END"
	row, err := c.Row(ctx, fmt.Sprintf("SELECT COALESCE(SUM(CASE WHEN %s THEN %s END), SUM(%[2]s), 0) FROM %s", added.isOlder, vote, c.SQL.Name(m.live.Name)))
	if err != nil {
		return "", false, err
	}
	if row.Int(0) >= 0 {
		return added.value, true, nil
	}
	return m.ask(ctx, column, fmt.Sprintf("was added with the value %q, but most live rows have another now, as after a backfill", added.value))
}

// inNewColumn returns, as plain text, what the retired rows would hold in a new
// column had they stayed. It reports false if they are to be null.
func (m missingValues) inNewColumn(ctx context.Context, column conn.Column) (value string, hasValue bool, err error) {
	switch {
	case column.Generated && column.Expression != "":
		return "", false, m.refuseFormula(ctx, column)
	case column.Generated || column.Identity:
		return "", false, nil
	}
	remembered, err := m.remembered(ctx)
	if err != nil {
		return "", false, err
	}
	if added, found := remembered[column.Name]; found {
		return m.unlessBackfilled(ctx, column, added)
	}
	if isNull, err := m.cameAsNull(ctx, column); err != nil || isNull {
		return "", false, err
	}
	return m.ask(ctx, column, "is new, and the server does not say which value the rows got when it was added")
}

// refuseFormula fails until the user has agreed that a new computed column is null in
// the rows that are kept outside the source. Its sums would be too low without a sign.
func (m missingValues) refuseFormula(ctx context.Context, column conn.Column) error {
	answer := m.source.Answer(m.live, column)
	if given, err := answer.Read(ctx); err != nil || given.IsNull {
		return err
	}
	return fmt.Errorf("column %s of %s is new, and its formula cannot be computed for the rows that have left the source until they are restored; "+
		"to have them stay null until then, run this in the source:%s", column.Name, m.live.Name, conn.Offer(answer.GiveNull()...))
}

// cameAsNull reports whether a column has no default and is null in a live row, or is null in all of them.
func (m missingValues) cameAsNull(ctx context.Context, column conn.Column) (bool, error) {
	if column.Required {
		return false, nil
	}
	c := m.source.Conn
	some := func(condition string) string {
		return conn.Exists(c.SQL.Name(m.live.Name), c.SQL.Quote(column.Name)+condition)
	}
	someNull, noValue := some(" IS NULL"), "NOT "+some(" IS NOT NULL")
	if column.Expression == "" {
		return c.Holds(ctx, conn.Or(someNull, noValue))
	}
	return c.Holds(ctx, conn.And(someNull, noValue))
}

// ask returns the user's answer for a column, which is a plain value or null.
// Without one it fails with the question, of which why is the reason.
func (m missingValues) ask(ctx context.Context, column conn.Column, why string) (value string, hasValue bool, err error) {
	c := m.source.Conn
	answer, err := m.source.Answer(m.live, column).Read(ctx)
	switch {
	case err != nil || answer.IsNull:
		return "", false, err
	case !answer.IsGiven:
		return "", false, m.question(column, why)
	}
	row, err := c.Row(ctx, "SELECT "+c.Engine.Text(c.Engine.Value(answer.Value, column), column))
	if err != nil {
		return "", false, fmt.Errorf("%w; %w", err, m.question(column, "cannot take the value that was given for it"))
	}
	return c.Engine.Plain(row[0], column), true, nil
}

func (m missingValues) question(column conn.Column, why string) error {
	answer := m.source.Answer(m.live, column)
	text := fmt.Sprintf("column %s of %s %s; to give one value to the retired rows that lack one, run this in the source, with that value in quotes:%s",
		column.Name, m.live.Name, why, conn.Offer(answer.GiveValue()...))
	switch {
	case !column.Required:
		text += "or, to have them stay null:" + conn.Offer(answer.GiveNull()...)
	case column.Expression != "":
		text += "or, to have them stay null, and get the default " + column.Expression + " when they are restored:" + conn.Offer(answer.GiveNull()...)
	}
	return errors.New(text)
}

// fillRequired returns the statements that give a value to the staged rows that are null in a column which the table now requires.
func (m missingValues) fillRequired(ctx context.Context, stage conn.RowSet) (statements []string, err error) {
	const why = "is NOT NULL, and some of the rows to restore are null in it"
	q := stage.Conn.SQL
	stage.Columns = list.Filter(writable(m.live.Columns), func(column conn.Column) bool { return column.Required })
	lacking, err := m.columnsToFill(ctx, stage)
	faults := []error{err}
	for _, column := range lacking {
		value, hasValue := "", false
		if !column.Identity || column.Expression == "" {
			if value, hasValue, err = m.ask(ctx, column, why); err != nil {
				faults = append(faults, err)
				continue
			}
		}
		fill := column.Expression
		if hasValue {
			fill = q.Literal(value, column)
		}
		if fill == "" {
			faults = append(faults, m.question(column, why))
		}
		// COALESCE would convert the values that are there to the type of the default.
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s IS NULL", stage.From, q.Quote(column.Name), fill))
	}
	return statements, errors.Join(faults...)
}

// columnsToFill returns the columns of a stage that have nulls. A dry run stages
// no rows, so it takes those that the user has given an answer for.
func (m missingValues) columnsToFill(ctx context.Context, stage conn.RowSet) (found []conn.Column, err error) {
	if !stage.Conn.DryRun() {
		return columnsWithNulls(ctx, stage)
	}
	for _, column := range stage.Columns {
		answer, err := m.source.Answer(m.live, column).Read(ctx)
		if err != nil {
			return nil, err
		}
		if answer.IsGiven {
			found = append(found, column)
		}
	}
	return found, nil
}

// columnsWithNulls returns those of the columns in which some row is null.
func columnsWithNulls(ctx context.Context, rows conn.RowSet) (found []conn.Column, err error) {
	if len(rows.Columns) == 0 {
		return nil, nil
	}
	flags := list.Map(rows.Columns, func(column conn.Column) string {
		return "MAX(CASE WHEN " + rows.Conn.SQL.Quote(column.Name) + " IS NULL THEN 1 ELSE 0 END)"
	})
	answer, err := rows.Conn.Query(ctx, "SELECT "+strings.Join(flags, ", ")+" FROM "+rows.From)
	for i, column := range rows.Columns {
		if len(answer) > 0 && answer[0].Bool(i) {
			found = append(found, column)
		}
	}
	return found, err
}

// fillFormat1 returns the statements that give a value to the columns which format 1
// added as null. Where a column may be null, only the user knows whether its nulls are of that kind.
func (m missingValues) fillFormat1(ctx context.Context, c *conn.Conn, archive *archiveTable) (statements []string, err error) {
	if archive.object.Layout != nil {
		return nil, nil
	}
	remembered, err := m.remembered(ctx)
	if err != nil {
		return nil, err
	}
	// In an archive table, the columns that were added later follow the seal.
	later := archive.Columns[slices.Index(conn.Names(archive.Columns), sealColumn)+1:]
	candidates := list.Filter(later, func(kept conn.Column) bool {
		column := counterpart(m.live, archive.Table, kept)
		_, isRemembered := remembered[column.Name]
		return !column.Generated && !column.Identity && (isRemembered || column.Required || column.Expression != "")
	})
	lacking, err := columnsWithNulls(ctx, conn.RowSet{Conn: c, Columns: candidates, From: c.SQL.Where(archive.Table, archive.retired(c.SQL))})
	faults := []error{err}
	for _, kept := range lacking {
		value, hasValue, err := m.inNullsOfFormat1(ctx, archive, counterpart(m.live, archive.Table, kept), remembered)
		faults = append(faults, err)
		if hasValue {
			statements = append(statements, c.SQL.Update(archive.Table, kept, c.SQL.Literal(value, kept), c.SQL.Quote(kept.Name)+" IS NULL"))
		}
	}
	return statements, errors.Join(faults...)
}

// inNullsOfFormat1 returns the plain value that the nulls in one column of an archive stand for, if any.
func (m missingValues) inNullsOfFormat1(ctx context.Context, archive *archiveTable, column conn.Column, remembered map[string]addition) (string, bool, error) {
	c := m.source.Conn
	why := fmt.Sprintf("is null in rows of %s, which may have been retired before it was added", archive.Name)
	added, isRemembered := remembered[column.Name]
	switch {
	case isRemembered && column.Required:
		return m.unlessBackfilled(ctx, column, added)
	case isRemembered:
		return m.ask(ctx, column, fmt.Sprintf("%s, when the live rows got %q", why, added.value))
	}
	// Nothing says that the column was added later, and nulls are usual in it.
	if usual, err := c.Holds(ctx, conn.Exists(c.SQL.Name(m.live.Name), c.SQL.Quote(column.Name)+" IS NULL")); err != nil || usual {
		return "", false, err
	}
	return m.ask(ctx, column, why)
}
