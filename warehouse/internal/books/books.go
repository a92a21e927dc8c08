// Package books keeps lakearchive's own tables in a database, in the schema
// lakearchive.
//
//	history  every attempt and its counts                       source
//	account  the rows that went into and out of each archive    source
//	marks    the values that we have written to mark columns    source
//	objects  the tables and views that we made                  both
//	layouts  which source column each archive column copies     both
//	         and what users have answered about missing values  source
//	         and the enum labels of each table                  source
//	pending  writes whose other database may not have committed both
//
// The source also has transfers, which says what became of rows that were in both a table and the lake.
//
// Format 1 had only history and objects. It is read as it is, and Open migrates it.
package books

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

const (
	// Schema holds our tables.
	Schema = "lakearchive"
	// Format covers our tables, the names of our constraints and columns, and how rows are hashed.
	Format = 2
	// NameChars is the room for a name, that of a rule included.
	NameChars = 128
)

func table(name string) conn.Name { return conn.Name{Schema: Schema, Object: name} }

// Books are our tables as one connection sees them.
type Books struct {
	Conn *conn.Conn
	// Format is 0 while there are none. What a format lacks reads as empty.
	Format int
}

// Read finds the books, and refuses those of a later format.
func Read(ctx context.Context, c *conn.Conn) (Books, error) {
	b := Books{Conn: c}
	if found, err := c.Catalog.Find(ctx, table("format")); err != nil || found == nil {
		return b, err
	}
	row, err := c.Row(ctx, "SELECT "+c.SQL.Quote("version")+" FROM "+b.name("format"))
	if err != nil {
		return b, fmt.Errorf("read %s: %w", table("format"), err)
	}
	if b.Format = int(row.Int(0)); b.Format < 1 || b.Format > Format {
		return b, fmt.Errorf("the %s database holds our tables in format %s, and this build reads up to format %d; upgrade lakearchive",
			c.Role, row[0], Format)
	}
	return b, nil
}

// Open makes the books if they are missing, and migrates those of format 1, in
// one transaction. In a dry run it returns them as they are.
func Open(ctx context.Context, c *conn.Conn) (Books, error) {
	b, err := Read(ctx, c)
	if err != nil || b.Format == Format {
		return b, err
	}
	if err := c.Catalog.RefusePublished(ctx, Schema); err != nil {
		return b, err
	}
	err = c.Locks.Alone(ctx, func() (err error) {
		if b, err = Read(ctx, c); err != nil || b.Format == Format {
			return err
		}
		return c.Transact(ctx, func() error { return b.upgrade(ctx) })
	})
	if err != nil {
		return b, fmt.Errorf("create the tables of schema %s in the %s database: %w", Schema, c.Role, err)
	}
	if !c.DryRun() {
		b.Format = Format
	}
	return b, nil
}

// On returns the same books over another connection to their database.
func (b Books) On(c *conn.Conn) Books { return Books{Conn: c, Format: b.Format} }

// History returns the attempts.
func (b Books) History() History { return History{b} }

// Account returns the account of rows.
func (b Books) Account() Account { return Account{b} }

// Marks returns the record of marks.
func (b Books) Marks() Marks { return Marks{b} }

// Objects returns the record of tables and views.
func (b Books) Objects() Objects { return Objects{b} }

// Pending returns the writes that are still to be settled.
func (b Books) Pending() PendingWrites { return PendingWrites{b} }

// Transfers returns the record of rows on their way to or from the lake.
func (b Books) Transfers() Transfers { return Transfers{b} }

func (b Books) name(own string) string { return b.Conn.SQL.Name(table(own)) }

// insert adds one row. The values are SQL.
func (b Books) insert(own, columns string, values ...string) string {
	return "INSERT INTO " + b.name(own) + " (" + columns + ") VALUES (" + strings.Join(values, ", ") + ")"
}

func (b Books) upgrade(ctx context.Context) error {
	c := b.Conn
	if b.Format == 0 {
		if err := c.Catalog.CreateSchema(ctx, Schema); err != nil {
			return err
		}
		if err := c.Exec(ctx, b.tablesOfFormat1()...); err != nil {
			return err
		}
		// Its messages may quote the keys and values of any table.
		if err := c.Catalog.Restrict(ctx, table("history"), conn.Name{}); err != nil {
			return err
		}
	}
	if err := c.Exec(ctx, b.tablesOfFormat2()...); err != nil {
		return err
	}
	// Its answers are the values of columns.
	if err := c.Catalog.Restrict(ctx, table("layouts"), conn.Name{}); err != nil {
		return err
	}
	version := strconv.Itoa(Format)
	if b.Format == 0 {
		return c.Exec(ctx, "INSERT INTO "+b.name("format")+" VALUES ("+version+")")
	}
	// All that format 1 knows of rows and marks stands in its history.
	claims, err := b.Account().claims(ctx)
	if err != nil {
		return err
	}
	return c.Exec(ctx, append(b.Account().Add(claims...),
		"INSERT INTO "+b.name("marks")+" (source_table, rule_name, selection, marked_at) "+b.Marks().inHistory(),
		"UPDATE "+b.name("format")+" SET "+c.SQL.Quote("version")+" = "+version)...)
}

func (b Books) required(name string, shape conn.Shape) string {
	return b.Conn.SQL.Define(b.Conn.SQL.OwnColumn(name, shape), true)
}

func (b Books) optional(name string, shape conn.Shape) string {
	return b.Conn.SQL.Define(b.Conn.SQL.OwnColumn(name, shape), false)
}

func (b Books) serialKey() string {
	return b.Conn.SQL.Quote("id") + " " + b.Conn.Dialect.Serial + " PRIMARY KEY"
}

func (b Books) tablesOfFormat1() []string {
	q, required, optional := b.Conn.SQL, b.required, b.optional
	name, word, number := conn.Text(NameChars), conn.Text(16), conn.Integer()
	return []string{
		q.CreateTable(table("history"), b.serialKey(), required("token", conn.Text(36))+" UNIQUE",
			required("rule_name", name), required("action", word), required("mode", word),
			required("source_table", conn.Text(0)), optional("cutoff", conn.Shape{Kind: conn.KindDate}), required("scheduled", conn.Shape{Kind: conn.KindBool}),
			required("status", word), required("started_at", conn.Instant()), optional("finished_at", conn.Instant()),
			required("batches", number), required("rows_retired", number), required("rows_purged", number),
			required("rows_restored", number), required("rows_held", number), optional("message", conn.Text(0))),
		q.CreateTable(table("objects"), required("id", conn.Text(64))+" PRIMARY KEY", required("kind", word),
			required("schema_name", name), required("object_name", name),
			required("source_database", name), required("source_schema", name), required("source_table", name),
			required("detail", conn.Text(64))),
		q.CreateTable(table("format"), required("version", number)+" PRIMARY KEY"),
	}
}

func (b Books) tablesOfFormat2() []string {
	q, required := b.Conn.SQL, b.required
	name, word, number, token := conn.Text(NameChars), conn.Text(16), conn.Integer(), conn.Text(36)
	return []string{
		q.CreateTable(table("account"), b.serialKey(), required("attempt", token), required("batch", number), required("event", word),
			required("kind", word), required("archive_schema", name), required("archive_name", name),
			required("source_schema", name), required("source_table", name), required("root_schema", name), required("root_table", name),
			required("rule_name", name), required("selection", word), required("row_count", number), required("row_hash", number)),
		q.CreateTable(table("marks"), b.serialKey(), required("source_table", conn.Text(0)),
			required("rule_name", name), required("selection", word), required("marked_at", conn.Instant())),
		q.CreateTable(table("transfers"), required("transfer", number), required("batch", number), required("detail", conn.Text(0)),
			"PRIMARY KEY (transfer, batch)"),
		q.CreateTable(table("layouts"), required("id", conn.Text(64))+" PRIMARY KEY", required("layout", conn.Text(0))),
		q.CreateTable(table("pending"), b.serialKey(), required("attempt", token), required("batch", number), required("event", word),
			required("archive_schema", name), required("archive_name", name), required("row_hash", number)),
	}
}
