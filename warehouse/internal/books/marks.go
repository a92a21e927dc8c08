package books

import (
	"context"
	"fmt"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Marks is the table of the values that we have written to mark columns. It
// tells them from an application's own, and one rule's from another's.
type Marks struct{ books Books }

// Add returns the statements that record a mark, before it is written to these tables.
func (m Marks) Add(tables []conn.Name, owner Owner, at time.Time) []string {
	q := m.books.Conn.SQL
	return list.Map(tables, func(name conn.Name) string {
		return m.books.insert("marks", "source_table, rule_name, selection, marked_at",
			conn.Bind(name.String()), conn.Bind(owner.Rule), conn.Bind(selectionOf(owner.Root, owner.Selection)), q.BindTime(at, q.OwnColumn("", conn.Instant())))
	})
}

// Claim returns the statement by which the user records the values of a column as
// marks of format 1, whose rule is not known. It does not depend on the user's time zone.
func (m Marks) Claim(t *conn.Table, column conn.Column) string {
	q := m.books.Conn.SQL
	value, instant := q.Ref(t, column), q.Ref(t, column)
	if column.Shape.Kind == conn.KindTimestamp {
		instant += " AT TIME ZONE 'UTC'"
	}
	isNew := conn.And(value+" IS NOT NULL", "NOT "+conn.Exists(m.books.name("marks")+" AS la_marks", "la_marks.marked_at = "+instant))
	return q.Inline(fmt.Sprintf("INSERT INTO %s (source_table, rule_name, selection, marked_at) SELECT DISTINCT %s, '', '', %s FROM %s",
		m.books.name("marks"), conn.Bind(t.Name.String()), instant, q.Where(t, isNew)))
}

// selectionOf covers the rule's table too, which a mark does not name.
func selectionOf(root conn.Name, selection string) string {
	return conn.HexHash(root.String() + selection)
}

// inHistory selects the marks of format 1, each of which is the start of a run.
func (m Marks) inHistory() string {
	return "SELECT source_table, rule_name, '' AS selection, started_at AS marked_at FROM " + m.books.name("history") +
		" WHERE mode IN ('archive', 'mark') AND action = 'run'"
}

func (m Marks) from() string {
	if m.books.Format < Format {
		return "(" + m.inHistory() + ") AS la_marks"
	}
	return m.books.name("marks") + " AS la_marks"
}

// Include is true where value, which has the type of column, is one of the
// marks that meet a condition.
func (m Marks) Include(value string, column conn.Column, condition string) string {
	if m.books.Format == 0 {
		return conn.Never
	}
	mark := "la_marks.marked_at"
	if column.Shape.Kind == conn.KindTimestamp {
		mark = fmt.Sprintf(m.books.Conn.Dialect.InUTC, mark)
	}
	return value + " IN (SELECT CAST(" + mark + " AS " + column.Type + ") FROM " + m.from() + " WHERE " + condition + ")"
}

// Any reports whether some mark meets a condition.
func (m Marks) Any(ctx context.Context, condition string) (bool, error) {
	if m.books.Format == 0 {
		return false, nil
	}
	return m.books.Conn.Holds(ctx, conn.Exists(m.from(), condition))
}

// InRunsOn is true of the marks that a rule has set in its runs on root. Own is true of all its marks.
func (m Marks) InRunsOn(root conn.Name, own string) string {
	return conn.And(own, "la_marks.marked_at IN (SELECT la_marks.marked_at FROM "+m.from()+" WHERE "+conn.And(own, MarksOn(root))+")")
}

// Tables lists those that were given a mark which meets a condition. Format 1 did not record them.
func (m Marks) Tables(ctx context.Context, condition string) (tables []conn.Name, err error) {
	if m.books.Format < Format {
		return nil, nil
	}
	rows, err := m.books.Conn.Query(ctx, "SELECT DISTINCT la_marks.source_table FROM "+m.from()+" WHERE "+condition+" ORDER BY 1")
	if err != nil {
		return nil, conn.Wrap(err, "read "+table("marks").String())
	}
	for _, row := range rows {
		name, err := conn.ParseName(row[0])
		if err != nil {
			return nil, conn.Wrap(err, "read "+table("marks").String())
		}
		tables = append(tables, name)
	}
	return tables, nil
}

// MarksOfFormat1 is true of the marks whose rule is known only by the name that it had then.
const MarksOfFormat1 = "la_marks.selection = ''"

// MarksOn is true of the marks that were written to a table.
func MarksOn(table conn.Name) string { return "la_marks.source_table = " + conn.Bind(table.String()) }

// MarksOfRule is true of the marks of the rule with this name.
func MarksOfRule(name string) string {
	return "LOWER(la_marks.rule_name) = LOWER(" + conn.Bind(name) + ")"
}

// MarksOf is true of the marks of a rule, under any name that it has had.
func MarksOf(owner Owner) string {
	chosenAlike := list.Map(owner.selections(), func(selection string) string {
		return "la_marks.selection = " + conn.Bind(selectionOf(owner.Root, selection))
	})
	return conn.Or(append([]string{MarksOfRule(owner.Rule)}, chosenAlike...)...)
}
