package conn

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Conditions that every row meets, and that none does.
const (
	Always = "1 = 1"
	Never  = "1 = 0"
)

// Syntax puts statements together for one engine. It sends nothing.
//
// A statement gives the table that it is about no alias, so that a user's
// condition reads as it would in their own query. Other tables get aliases
// that start with la_.
type Syntax struct {
	engine  Engine
	dialect *Dialect
}

// Quote spells an identifier.
func (q Syntax) Quote(identifier string) string { return q.engine.Quote(identifier) }

// Name spells the name of a table or view.
func (q Syntax) Name(name Name) string {
	if name.Schema == "" { // only a temporary table has none
		return q.Quote(name.Object)
	}
	return q.Quote(name.Schema) + "." + q.Quote(name.Object)
}

// TemporaryName names a table that Conn.Temp has made.
func (q Syntax) TemporaryName(from string) Name {
	if schema, object, qualified := strings.Cut(from, "."); qualified {
		return Name{Schema: schema, Object: object}
	}
	return Name{Object: from}
}

// Alias is what qualifies the columns of t.
func (q Syntax) Alias(t *Table) string { return q.Quote(t.Name.Object) }

// List spells column names with commas between them. An empty name gives NULL.
func (q Syntax) List(columns []string) string {
	return strings.Join(list.Map(columns, func(name string) string {
		if name == "" {
			return "NULL"
		}
		return q.Quote(name)
	}), ", ")
}

// Ref spells a column of t.
func (q Syntax) Ref(t *Table, column Column) string { return q.Alias(t) + "." + q.Quote(column.Name) }

// Refs is Ref for several columns.
func (q Syntax) Refs(t *Table, columns []Column) string {
	return strings.Join(list.Map(columns, func(column Column) string { return q.Ref(t, column) }), ", ")
}

// Equal pairs the columns of two tables.
func (q Syntax) Equal(left string, leftColumns []string, right string, rightColumns []string) string {
	pairs := make([]string, len(leftColumns))
	for i := range pairs {
		pairs[i] = left + "." + q.Quote(leftColumns[i]) + " = " + right + "." + q.Quote(rightColumns[i])
	}
	return And(pairs...)
}

// KeyIn is true of the rows of t whose key is in another table.
func (q Syntax) KeyIn(t *Table, other string) string {
	return Exists(other+" AS la_key", q.Equal("la_key", t.Key.Columns, q.Alias(t), t.Key.Columns))
}

// Where selects the rows of t that meet a condition, after the word FROM.
func (q Syntax) Where(t *Table, condition string) string {
	return q.Name(t.Name) + " WHERE " + condition
}

// Update sets one column in the rows that meet a condition.
func (q Syntax) Update(t *Table, column Column, value, where string) string {
	return fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", q.Name(t.Name), q.Quote(column.Name), value, where)
}

// Define declares a plain column.
func (q Syntax) Define(column Column, required bool) string {
	nulls := "NULL"
	if required {
		nulls = "NOT NULL"
	}
	return Words(q.Quote(column.Name), column.Type, column.Collation, column.Mask, nulls)
}

// CreateTable makes a table of these columns and constraints.
func (q Syntax) CreateTable(name Name, definitions ...string) string {
	return "CREATE TABLE " + q.Name(name) + " (\n  " + strings.Join(definitions, ",\n  ") + "\n)"
}

// AddColumn adds a nullable column.
func (q Syntax) AddColumn(table Name, column Column) string {
	return "ALTER TABLE " + q.Name(table) + " ADD " + q.Define(column, false)
}

// DropConstraint drops a constraint of a table.
func (q Syntax) DropConstraint(table Name, constraint string) string {
	return "ALTER TABLE " + q.Name(table) + " DROP CONSTRAINT " + q.Quote(constraint)
}

// OwnColumn declares a column of one of our own tables.
func (q Syntax) OwnColumn(name string, shape Shape) Column {
	return Column{Name: name, Shape: shape, Type: q.engine.Declare(shape, false)}
}

// BindTime binds an instant, to the second, as the type of column.
func (q Syntax) BindTime(t time.Time, column Column) string {
	plain := t.UTC().Format(time.DateTime)
	if column.Shape.Kind == KindInstant {
		plain += "+00"
	}
	return q.engine.Value(plain, column)
}

// BindBool binds a boolean.
func (q Syntax) BindBool(b bool) string {
	return q.engine.Value(strconv.FormatBool(b)[:1], q.OwnColumn("", Shape{Kind: KindBool}))
}

// Inline spells the bound values in text as quoted strings, for a definition,
// which can bind nothing, or for a statement that the user is to run.
func (q Syntax) Inline(text string) string {
	return replaceBound(text, func(value string) string {
		return q.dialect.TextLiteral + "'" + strings.ReplaceAll(value, "'", "''") + "'"
	})
}

// Offer spells statements for a message, each on a line of its own, so that they can be pasted.
func Offer(statements ...string) string { return "\n  " + strings.Join(statements, ";\n  ") + ";\n" }

// Literal spells a plain value for a definition.
func (q Syntax) Literal(plain string, column Column) string {
	if _, err := strconv.ParseInt(plain, 10, 64); err == nil && column.Shape.Kind == KindInt {
		return plain
	}
	return q.Inline(q.engine.Value(plain, column))
}

// Words joins the parts that are not empty.
func Words(parts ...string) string {
	return strings.Join(list.Filter(parts, func(part string) bool { return part != "" }), " ")
}

// And joins conditions, none of which may have an OR outside brackets.
func And(conditions ...string) string {
	conditions = list.Filter(conditions, func(condition string) bool { return condition != "" && condition != Always })
	if len(conditions) == 0 {
		return Always
	}
	return strings.Join(conditions, " AND ")
}

// Or is true where any of the conditions is.
func Or(conditions ...string) string {
	switch len(conditions) {
	case 0:
		return Never
	case 1:
		return conditions[0]
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// Exists is true if from has a row that meets a condition.
func Exists(from, where string) string {
	return "EXISTS (SELECT 1 FROM " + from + " WHERE " + where + ")"
}

// Unmet is true where a condition is false or null.
func Unmet(condition string) string { return "CASE WHEN " + condition + " THEN 1 ELSE 0 END = 0" }

// Opaque hides a condition from the planner. Within a batch's range of keys, an
// index on anything else would make every batch read all due rows.
func Opaque(condition string) string {
	if condition == Always {
		return Always
	}
	return "CASE WHEN " + condition + " THEN 1 ELSE 0 END = 1"
}
