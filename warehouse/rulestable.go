package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// ErrNoRulesTable marks the error for a rules table that has not been made.
var ErrNoRulesTable = errors.New("does not exist")

// ChildrenListKey is the key under which a row of the rules table gives children as a list, in YAML.
const ChildrenListKey = "children_list"

// rulesColumn is a column of the rules table, and the config key that it stands for.
type rulesColumn struct {
	name, key string
	shape     conn.Shape
	// recent is set on a column that the rules table of format 1 lacks.
	recent bool
}

func rulesColumns() []rulesColumn {
	short, long, flag := conn.Text(2*books.NameChars+8), conn.Text(0), conn.Shape{Kind: conn.KindBool}
	named := func(name, key string, shape conn.Shape) rulesColumn {
		return rulesColumn{name: name, key: key, shape: shape}
	}
	same := func(name string, shape conn.Shape) rulesColumn { return named(name, name, shape) }
	return []rulesColumn{
		same("name", conn.Text(books.NameChars)), same("active", flag), same("schedule", short), same("mode", short),
		named("table_name", "table", short), same("date_column", short), named("via_table", "via.table", short), named("via_on", "via.on", long),
		same("before", short), same("before_sql", long), named("where_sql", "where", long),
		same("downstream_retention", short), same("allow_triggers", flag), named("view_name", "view", short),
		same("period", short), same("close_live", flag), same("children", flag),
		same("mark_column", short), same("archive_table", short), same("live_table", short), same("purge_after", short),
		same("batch_size", conn.Integer()), same("pause", short), same("time_limit", short), same("lock_timeout", short),
		{"time_zone", "time_zone", short, true}, {ChildrenListKey, ChildrenListKey, long, true},
	}
}

// Setup is what Init did.
type Setup struct {
	RulesTable Name `json:"rules_table"`
	// Created is false if the rules table was there already.
	Created bool `json:"created"`
	// Statements are those of a dry run.
	Statements []Statement `json:"statements,omitempty"`
}

// Init makes our tables and the rules table in the source, or brings them up to date.
// The rules table is lakearchive.rules by default, and a bare name stands in that schema.
func (w *Warehouse) Init(ctx context.Context, rulesTable Name) (Setup, error) {
	setup := Setup{RulesTable: cmp.Or(rulesTable, Name{Object: "rules"}).In(books.Schema)}
	script := new(conn.Script)
	err := w.visit(ctx, func(c *conn.Conn) error {
		if w.DryRun {
			c.StartScript(script)
		}
		if _, err := books.Open(ctx, c); err != nil {
			return err
		}
		table, err := c.Catalog.Lookup(ctx, setup.RulesTable)
		if err != nil {
			return err
		}
		if table != nil {
			return completeRulesTable(ctx, c, table)
		}
		setup.Created = true
		return createRulesTable(ctx, c, setup.RulesTable)
	})
	setup.Statements = script.Statements
	return setup, err
}

func createRulesTable(ctx context.Context, c *conn.Conn, name Name) error {
	if err := c.Catalog.RefusePublished(ctx, name.Schema); err != nil {
		return err
	}
	if err := c.Catalog.EnsureSchema(ctx, name.Schema); err != nil {
		return err
	}
	q := c.SQL
	definitions := list.Map(rulesColumns(), func(column rulesColumn) string {
		return q.Define(q.OwnColumn(column.name, column.shape), column.name == "name")
	})
	return conn.Wrap(c.Exec(ctx, q.CreateTable(name, append(definitions, "PRIMARY KEY ("+q.Quote("name")+")")...)), "create "+name.String())
}

// completeRulesTable adds the recent columns to a table that is a rules table.
func completeRulesTable(ctx context.Context, c *conn.Conn, table *conn.Table) error {
	if _, err := readRules(ctx, c, table); err != nil || table.IsView {
		return err
	}
	missing := list.Filter(rulesColumns(), func(column rulesColumn) bool { return len(table.Pick([]string{column.name})) == 0 })
	return conn.Wrap(c.Exec(ctx, list.Map(missing, func(column rulesColumn) string {
		return c.SQL.AddColumn(table.Name, c.SQL.OwnColumn(column.name, column.shape))
	})...), "add columns to "+table.Name.String())
}

// RuleRows reads the rules table. Each row has its values by config key, with
// via.table and via.on for the nested ones, and leaves out those that are blank.
func (w *Warehouse) RuleRows(ctx context.Context, rulesTable Name) (rules []map[string]string, err error) {
	name := rulesTable.In(books.Schema)
	err = w.visit(ctx, func(c *conn.Conn) error {
		table, err := c.Catalog.Lookup(ctx, name)
		if err != nil {
			return err
		}
		if table == nil {
			return fmt.Errorf("the rules table %s %w; make it with lakearchive sql init", name, ErrNoRulesTable)
		}
		rules, err = readRules(ctx, c, table)
		return err
	})
	return rules, err
}

func readRules(ctx context.Context, c *conn.Conn, table *conn.Table) ([]map[string]string, error) {
	// Other columns are the user's own, but to pass over a "where" would retire too many rows.
	for _, column := range rulesColumns() {
		if column.key != column.name && len(table.Pick([]string{column.key})) > 0 {
			return nil, fmt.Errorf("the rules table %s has a column %q, which no rule reads; move its values to %s, and drop or rename it",
				table.Name, column.key, column.name)
		}
	}
	columns := list.Filter(rulesColumns(), func(column rulesColumn) bool { return !column.recent || len(table.Pick([]string{column.name})) > 0 })
	names := list.Map(columns, func(column rulesColumn) string { return column.name })
	rows, err := c.Query(ctx, "SELECT "+c.SQL.List(names)+" FROM "+c.SQL.Name(table.Name)+" ORDER BY 1")
	return list.Map(rows, func(row conn.Row) map[string]string {
		rule := map[string]string{}
		for i, column := range columns {
			if value := strings.TrimSpace(row[i]); value != "" {
				rule[column.key] = value
			}
		}
		return rule
	}), conn.Wrap(err, "read the rules table "+table.Name.String())
}
