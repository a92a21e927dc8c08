package conn

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Catalog reads what a database holds, and makes room in it for new tables.
type Catalog struct{ conn *Conn }

// Find returns the table or view of that name, without its definition, or nil.
// A name in another case counts if it is the only one.
func (c Catalog) Find(ctx context.Context, name Name) (*Table, error) {
	rows, err := c.conn.Query(ctx, c.conn.Engine.Find(name))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	found := list.Map(rows, func(row Row) *Table { return &Table{Name: row.Name(0), IsView: row.Bool(2)} })
	if exact := slices.IndexFunc(found, func(t *Table) bool { return name.In(t.Name.Schema) == t.Name }); exact >= 0 {
		return found[exact], nil
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%s could be %s or %s; write the name in its exact case", name, found[0].Name, found[1].Name)
	}
	return found[0], nil
}

// Lookup is Find with the definition.
func (c Catalog) Lookup(ctx context.Context, name Name) (*Table, error) {
	table, err := c.Find(ctx, name)
	if err != nil || table == nil {
		return nil, err
	}
	return c.Describe(ctx, table)
}

// Require is Lookup for a table that must exist.
func (c Catalog) Require(ctx context.Context, name Name) (*Table, error) {
	table, err := c.Lookup(ctx, name)
	if err == nil && table == nil {
		err = fmt.Errorf("the %s database has no table %s, or this user may not see it", c.conn.Role, name)
	}
	return table, err
}

// Describe reads the definition of a table afresh.
func (c Catalog) Describe(ctx context.Context, found *Table) (*Table, error) {
	described, err := c.describe(ctx, found)
	if err != nil {
		return nil, err
	}
	return described[0], nil
}

// part is a query about a table, and what to make of its rows.
type part struct {
	query string
	read  func([]Row)
}

func (c Catalog) describe(ctx context.Context, found ...*Table) ([]*Table, error) {
	tables := list.Map(found, func(t *Table) *Table { return &Table{Name: t.Name, IsView: t.IsView, Checks: map[string]bool{}} })
	var parts []part
	for _, t := range tables {
		parts = append(parts, list.Filter(c.parts(t), func(p part) bool { return p.query != "" })...)
	}
	answers, err := c.conn.send(ctx, list.Map(parts, func(p part) string { return p.query }), c.conn.read)
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", found[0].Name, err)
	}
	for i, p := range parts {
		p.read(answers[i].Rows)
	}
	return tables, nil
}

// parts returns the queries that fill in t.
func (c Catalog) parts(t *Table) []part {
	engine, queries := c.conn.Engine, c.About(t.Name)
	each := func(query string, read func(Row)) part {
		return part{query, func(rows []Row) {
			for _, row := range rows {
				read(row)
			}
		}}
	}
	columns := part{queries.Columns, func(rows []Row) { t.Columns = list.Map(rows, engine.Column) }}
	if t.IsView {
		return []part{
			columns,
			{queries.ViewSettings, func(rows []Row) { t.ViewSettings = rows }},
			each(queries.ViewSources, func(row Row) { t.ViewSources = append(t.ViewSources, row.Name(0)) }),
		}
	}
	return []part{
		columns,
		each(queries.Facts, func(row Row) {
			t.ID, t.Partitioned, t.IsPartition, t.Storage = row[0], row.Bool(1), row.Bool(2), row[3]
		}),
		each(queries.Masks, func(row Row) {
			if i := slices.Index(Names(t.Columns), row[0]); i >= 0 {
				t.Columns[i].Mask = row[1]
			}
		}),
		{queries.Indexes, func(rows []Row) { t.setIndexes(engine.Indexes(rows)) }},
		each(queries.References, t.addReference),
		each(queries.Triggers, func(row Row) {
			t.Triggers = append(t.Triggers, Trigger{Name: row[0], OnInsert: row.Bool(1), OnUpdate: row.Bool(2), OnDelete: row.Bool(3)})
		}),
		each(queries.Checks, func(row Row) { t.Checks[row[0]] = row.Bool(1) }),
		each(queries.Relatives, func(row Row) { t.Relatives = append(t.Relatives, row.Name(0)) }),
		each(queries.Obstacles, func(row Row) { t.Obstacles = append(t.Obstacles, row[0]) }),
	}
}

// About returns the queries about a table.
func (c Catalog) About(table Name) TableQueries { return c.conn.Engine.Describe(table) }

// Ask runs several queries of the catalogue in as few round trips as it can.
func (c Catalog) Ask(ctx context.Context, queries ...string) ([][]Row, error) {
	answers, err := c.conn.send(ctx, list.Filter(queries, func(query string) bool { return query != "" }), c.conn.read)
	if err != nil {
		return nil, err
	}
	rows := make([][]Row, len(queries))
	for i, query := range queries {
		if query != "" {
			rows[i], answers = answers[0].Rows, answers[1:]
		}
	}
	return rows, nil
}

// Confirm fails if a table is no longer as it was planned with. Called after a
// write, whose lock keeps the definition still until the commit, it proves that
// no new column, cascade or trigger took anything unseen.
func (c Catalog) Confirm(ctx context.Context, tables ...*Table) error {
	if c.conn.DryRun() || len(tables) == 0 {
		return nil
	}
	described, err := c.describe(ctx, tables...)
	for i, now := range described {
		planned := tables[i]
		if now.ID != planned.ID || !slices.Equal(now.Columns, planned.Columns) || !slices.Equal(now.Key.Columns, planned.Key.Columns) ||
			!slices.Equal(now.Triggers, planned.Triggers) || !slices.Equal(now.Obstacles, planned.Obstacles) ||
			!reflect.DeepEqual(now.References, planned.References) {
			return fmt.Errorf("the definition of %s changed during the run", planned.Name)
		}
	}
	return err
}

// FreeName returns the wanted name, with a number after it if the schema uses it already.
func (c Catalog) FreeName(ctx context.Context, wanted Name) (Name, error) {
	name := wanted
	for n := 2; ; n++ {
		taken, err := c.conn.Query(ctx, c.conn.Engine.InSchema(name).Taken)
		if err != nil || len(taken) == 0 {
			return name, err
		}
		name = c.conn.Dialect.Derive(wanted, "_"+strconv.Itoa(n))
	}
}

func (c Catalog) hasSchema(ctx context.Context, schema string) (bool, error) {
	rows, err := c.conn.Query(ctx, c.conn.Engine.InSchema(Name{Schema: schema}).Exists)
	return len(rows) > 0, err
}

// EnsureSchema makes a schema if it is missing. Call it outside a transaction.
func (c Catalog) EnsureSchema(ctx context.Context, schema string) error {
	if found, err := c.hasSchema(ctx, schema); err != nil || found {
		return err
	}
	return c.conn.Locks.Alone(ctx, func() error { return c.CreateSchema(ctx, schema) })
}

// CreateSchema is EnsureSchema for a caller that is within Locks.Alone.
func (c Catalog) CreateSchema(ctx context.Context, schema string) error {
	if found, err := c.hasSchema(ctx, schema); err != nil || found {
		return err
	}
	create := Words("CREATE SCHEMA", c.conn.SQL.Quote(schema), c.conn.Dialect.SchemaOwner)
	if c.conn.DryRun() && c.conn.Script.has(c.conn.statement(create)) {
		return nil
	}
	return Wrap(c.conn.Exec(ctx, create), fmt.Sprintf("create schema %s in the %s database", schema, c.conn.Role))
}

// TablesReadBy asks the server which tables a query reads, directly or through views other than
// those to skip. It cannot see into functions. Call it outside a transaction, and Reset after an error.
func (c Catalog) TablesReadBy(ctx context.Context, query string, skip []Name) (tables []Name, err error) {
	d := c.conn.Dialect
	err = c.conn.WithoutScript(func() error {
		if err := c.conn.Exec(ctx, d.Begin, "CREATE VIEW "+c.conn.SQL.Name(d.TrialView)+" AS\n"+query); err != nil {
			return err
		}
		views := []Name{d.TrialView}
		for i := 0; i < len(views); i++ {
			rows, err := c.conn.Query(ctx, c.About(views[i]).Reads)
			if err != nil {
				return err
			}
			for _, row := range rows {
				if name := row.Name(0); !row.Bool(2) {
					tables = append(tables, name)
				} else if !slices.Contains(views, name) && !slices.Contains(skip, name) {
					views = append(views, name)
				}
			}
		}
		return c.conn.Exec(ctx, d.Rollback)
	})
	return tables, err
}

// Restrict closes a new table or view to those who may not read all of source, or to all but its owner if source is zero,
// and lets only those write it who could run a rule, as far as Engine.Outsiders can. Call it in the transaction that made it.
func (c Catalog) Restrict(ctx context.Context, made, source Name) error {
	ungranted, err := c.Ungranted(ctx, made, source)
	if err != nil {
		return err
	}
	writers, err := c.Writers(ctx, made, source)
	if err != nil {
		return err
	}
	if err := c.RevokeWrites(ctx, made, writers); err != nil {
		return err
	}
	denied, err := c.Denied(ctx, source)
	if err != nil {
		return err
	}
	return c.KeepOut(ctx, made, list.Map(ungranted, func(g Grantee) string { return g.Name }), denied)
}

// Writer is a user or role, as a GRANT spells it, with some of its rights other than SELECT.
type Writer struct {
	Name   string
	Rights []string
}

// Writers answers that of OutsiderQueries.
func (c Catalog) Writers(ctx context.Context, made, source Name) ([]Writer, error) {
	answers, err := c.Ask(ctx, c.conn.Engine.Outsiders(made, source).Writers)
	if err != nil {
		return nil, fmt.Errorf("find who may write %s: %w", made, err)
	}
	return list.Map(answers[0], func(row Row) Writer { return Writer{Name: row[0], Rights: strings.Split(row[1], ", ")} }), nil
}

// RevokeWrites takes these rights on a table or view from their holders, and from those to whom they passed them on.
func (c Catalog) RevokeWrites(ctx context.Context, made Name, writers []Writer) error {
	revokes := list.Map(writers, func(w Writer) string {
		return Words("REVOKE", strings.Join(w.Rights, ", "), "ON", c.conn.SQL.Name(made), "FROM", w.Name, "CASCADE")
	})
	return Wrap(c.conn.Exec(ctx, revokes...), "restrict who may write "+made.String())
}

// Grantee is a user or role.
type Grantee struct {
	// Name is as a GRANT spells it.
	Name string
	// ID outlasts a new name, but not a dump and reload.
	ID string
}

// Ungranted answers that of OutsiderQueries.
func (c Catalog) Ungranted(ctx context.Context, made, source Name) ([]Grantee, error) {
	rows, err := c.conn.Query(ctx, c.conn.Engine.Outsiders(made, source).Ungranted)
	return list.Map(rows, func(row Row) Grantee { return Grantee{Name: row[0], ID: row[1]} }), Wrap(err, "find who may read "+made.String())
}

// Denied answers that of OutsiderQueries. It returns nil only if there is nothing to ask.
func (c Catalog) Denied(ctx context.Context, source Name) ([]string, error) {
	query := c.conn.Engine.Outsiders(Name{}, source).Denied
	if query == "" {
		return nil, nil
	}
	rows, err := c.conn.Query(ctx, query)
	return append([]string{}, list.Map(rows, func(row Row) string { return row[0] })...), Wrap(err, "find who may read "+source.String())
}

// KeepOut takes their grants on a table or view from some users and roles, and then denies it to some.
func (c Catalog) KeepOut(ctx context.Context, made Name, revoke, deny []string) error {
	var statements []string
	if len(revoke) > 0 {
		statements = append(statements, fmt.Sprintf(c.conn.Dialect.Revoke, c.conn.SQL.Name(made), strings.Join(revoke, ", ")))
	}
	if len(deny) > 0 {
		statements = append(statements, fmt.Sprintf(c.conn.Dialect.Deny, c.conn.SQL.Name(made), strings.Join(deny, ", ")))
	}
	return Wrap(c.conn.Exec(ctx, statements...), "restrict who may read "+made.String())
}

// ErrPublished marks the error of RefusePublished.
var ErrPublished = errors.New("replication would stall on a subscriber that lacks them")

// RefusePublished fails if a publication would take in a new table of the
// schema. A subscriber that lacks the table stops at its first row.
func (c Catalog) RefusePublished(ctx context.Context, schema string) error {
	if c.conn.AllowPublications {
		return nil
	}
	rows, err := c.conn.Query(ctx, c.conn.Engine.InSchema(Name{Schema: schema}).Publications)
	if err != nil || len(rows) == 0 {
		return err
	}
	return fmt.Errorf("publication %s of the %s database would take in the tables that lakearchive makes in schema %s, "+
		"and %w; publish a list of tables instead, "+
		"or, if your subscribers can take new tables, set allow_publications: true under warehouse",
		strings.Join(list.Map(rows, func(row Row) string { return row[0] }), " and "), c.conn.Role, schema, ErrPublished)
}
