package conn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"strconv"
	"time"
)

// Engine is one database, and the SQL in which it differs from others. Its
// methods return statements and run none; values in them come from Bind.
type Engine interface {
	Server
	LockStatements
	CatalogQueries
	Values
	RowStatements
	TableStatements
}

// Server reaches a database.
type Server interface {
	Connector() driver.Connector
	// Address is the server's host and port, as given.
	Address() string
	Dialect() Dialect
	// Refusal says why the server that gave this answer to Dialect.Identify
	// cannot be used safely, or returns "".
	Refusal(identity Row) string
	// Setup prepares a new connection, on which no statement waits longer than lockWait for a lock.
	Setup(identity Row, lockWait time.Duration) string
	// Outlook says whether an error may pass by itself.
	Outlook(err error) Outlook
}

// Outlook says whether another try may succeed after an error.
type Outlook int

// The outlooks.
const (
	// Lasting errors are not tried again.
	Lasting Outlook = iota
	// Contended is a deadlock or a lock timeout.
	Contended
	// Unavailable is a server that is failing over, starting or full.
	Unavailable
)

// LockStatements take and give back named locks that end with their connection.
type LockStatements interface {
	// TryLock answers whether it got the lock within wait.
	TryLock(name string, wait time.Duration) string
	Unlock(name string) string
}

// CatalogQueries read the definitions of tables.
type CatalogQueries interface {
	// Find lists schema, name and "is a view" for whatever has this name, in any
	// case. A bare name is looked for where the server would look.
	Find(name Name) string
	// InSchema asks about a schema, and about a name in it.
	InSchema(name Name) SchemaQueries
	Describe(table Name) TableQueries
	// Outsiders asks who must be kept from a table or view of ours.
	Outsiders(made, source Name) OutsiderQueries
	// Column reads one row of TableQueries.Columns.
	Column(row Row) Column
	// Indexes reads all rows of TableQueries.Indexes.
	Indexes(rows []Row) []Index
}

// OutsiderQueries list users and roles, as a GRANT names them.
type OutsiderQueries struct {
	// Ungranted have a grant on what we made, but may not read all of its source. Nobody may read a zero source.
	// Each comes with its id, which outlasts a new name.
	Ungranted string
	// Writers have rights on what we made that no rule needs them to have. Each comes with
	// those rights, as a REVOKE lists them. It is empty if the engine grants nothing on a new table.
	Writers string
	// Denied are denied something of the source. It is empty for a zero source, and if the engine has no denials.
	Denied string
}

// Values carries values in and out as text. The plain form of a value is the
// one that PostgreSQL prints, in UTC and with ISO dates.
type Values interface {
	// Text selects expression, which has the type of column, so that Plain can read it.
	Text(expression string, column Column) string
	Plain(selected string, column Column) string
	// Value binds a plain value as the type of column.
	Value(plain string, column Column) string
	// Declare returns a type that holds every value of a shape, or "" if there is none.
	Declare(shape Shape, inKey bool) string
	// Export writes rows to w, in the text format of PostgreSQL's COPY. From is
	// the query after the word FROM, and binds no values.
	Export(columns []Column, from string, w io.Writer) Transfer
	// Load replaces the rows of a temporary table with rows of that format.
	Load(table string, columns []Column, r io.Reader) Transfer
}

// RowStatements are the writes of rows that have no common spelling.
type RowStatements interface {
	Quote(identifier string) string
	// Insert answers one row: how many rows it inserted and, if the Dialect has
	// a Hash, the sum of their hashes. It answers nothing if there is nothing to
	// sum up and the driver's own count will do.
	Insert(insert Insert, from string) string
	// Move answers one row: how many rows it deleted, and then Insert's answer for each insert.
	Move(move Move) string
}

// TableStatements are the changes of definitions that have no common spelling.
type TableStatements interface {
	// AddCheck adds a constraint that the planner trusts. Each statement commits by itself.
	AddCheck(table, name, condition string) []string
	// AddColumn adds a column without a default, in which the rows that are
	// there already get a constant.
	AddColumn(table Name, column Column, definition, constant string) []string
	// RetypeColumn gives a column of a table the type and collation of wanted.
	RetypeColumn(table *Table, wanted Column) []string
	RenameColumn(table Name, from, to string) string
	// ReplaceView gives the view old a new query, and keeps its grants.
	ReplaceView(old *Table, columns []string, query string) []string
}

// Dialect holds the words and limits of an engine.
type Dialect struct {
	Name string
	// Identify answers one row: the database's name, then what Refusal and Setup read.
	Identify string

	Begin, Rollback string
	// Parameter and Temporary start the names of parameters and temporary
	// tables, and TextLiteral a quoted string.
	Parameter, Temporary, TextLiteral string
	// SharesParameters is set if one parameter can stand for a value wherever it occurs.
	SharesParameters bool
	// EnterZone, if connections have a time zone, is a format that sets it, unless the name is empty, and answers it.
	EnterZone string
	// InUTC is a format that turns an instant into a value whose date and time are those in UTC.
	InUTC string
	// AsShown is a format that keeps the driver from taking a value out of the connection's time zone.
	AsShown string
	// OwnRows follows a write to answer how many rows it touched itself. It is
	// empty if the driver's count never includes the work of triggers.
	OwnRows string
	// Count counts rows as a bigint.
	Count string
	// Serial defines a bigint column that numbers its rows.
	Serial string
	// SchemaOwner ends a CREATE SCHEMA.
	SchemaOwner string
	// ExactCollation makes text compare byte by byte, where that is not the default.
	ExactCollation string
	// Hash returns a bigint that stands for the values of a row. Columns that are
	// null at the end of the row do not count. If Hash is nil, rows are read and hashed here.
	Hash func(columns []Column) string

	// RowLock follows a table's name, and LockClause ends the query, to lock the
	// rows that it reads against writers. RangeLock, in RowLock's place, also
	// keeps out new rows that would match.
	RowLock, RangeLock, LockClause string
	// SeekByKey, if set, makes the rest of a transaction look each row up in an
	// index, where the planner might read a table that has just grown. PlanFreely ends that.
	SeekByKey, PlanFreely []string
	// FireDeferred runs the triggers that would wait for the commit, if there can be any.
	FireDeferred []string
	// RowsWritten, if set, answers schema, table, rows inserted, and rows updated or deleted,
	// for each lasting table that this connection has lately written to. Triggers' writes count.
	RowsWritten string
	// Replan ends a statement whose plan must follow its values.
	Replan string
	// Address is a hidden column that finds a locked row faster than its key does,
	// if there is one. AtAddresses is a format that matches it against a query,
	// and OnPages one that is true of the rows from one page up to another.
	Address              Column
	AtAddresses, OnPages string
	// SeeksPages, if set, is true if the server finds the rows of OnPages without reading the other pages.
	SeeksPages string
	// OldestWriter, if set, answers a number from before every transaction that has
	// not ended. WrittenBefore is a format that is true of the rows last written before it.
	OldestWriter, WrittenBefore string
	// Analyze, if set, starts the statement that a table which has just been filled needs to be planned for well.
	Analyze string
	// AddIndex, if set, is a format that indexes a table on some columns without keeping them from being altered.
	AddIndex string
	// Top is a format that follows the word DELETE to limit its rows, where rows have no address.
	Top string
	// ComparesRows is set if (a, b) > (x, y) can seek in an index.
	ComparesRows bool
	// IdentitySticks is set if an Insert with Identity that fails can leave the
	// connection unable to make one into another table.
	IdentitySticks bool
	// MovesThroughStage is set if Move needs Move.Stage.
	MovesThroughStage bool
	// CheckBlocksWriters is set if writers must wait while AddCheck reads the table.
	CheckBlocksWriters bool
	// SharesCollations is set if every database of the engine knows the same collations.
	SharesCollations bool

	// BeforeAlter, if set, returns statements that wait up to patience for a
	// table's maintenance to give way, without holding up its writers.
	BeforeAlter func(table string, patience, lockWait time.Duration) []string
	// GrantSchema, if set, is a format that lets some users reach into a schema.
	GrantSchema string
	// TrialView names a view that is made only to be looked at, and is never committed.
	TrialView Name
	// Revoke and Deny are formats that close a table or view to some users.
	Revoke, Deny string
	// ReplicateWhole alters a table without a key so that its rows can be deleted even if it is published.
	ReplicateWhole string
	// Reclaim tells the user how to get back the space of a table's deleted rows.
	Reclaim string
	// Fits reports whether an identifier is short enough.
	Fits func(identifier string) bool
	// Advice says what to do about an error, or returns "". The statement is
	// empty if the error came from connecting.
	Advice func(err error, statement string) string
	// MayQuoteRow returns the code of an error that is itself a server's, unless its message is known to hold no value of a row. Otherwise it returns "".
	MayQuoteRow func(err error) string
	// BreaksForeignKey, BreaksCheck and BreaksUnique report whether the server refused a write because of such a constraint.
	BreaksForeignKey, BreaksCheck, BreaksUnique func(err error) bool
	// Pipeline, if set, sends several statements in one round trip. After an
	// error it returns the answers of those that came before it.
	Pipeline func(ctx context.Context, conn *sql.Conn, statements []Statement) ([]Answer, error)

	// Workers is how many batches run at once by default.
	Workers int
	// MaxTunedRows is the most rows that a tuned batch grows to. If Escalates is
	// set, the limit holds for each child too, as a table with more locked rows
	// than that would be locked whole.
	MaxTunedRows int
	Escalates    bool
}

// SchemaQueries are about a schema and a name. Each comment gives the columns of
// the answer. An empty query has no rows.
type SchemaQueries struct {
	// Exists answers a row if the schema exists.
	Exists string
	// Taken answers a row if a table, index or constraint of the schema has the name.
	Taken string
	// Tables: the name of each table that starts with the name, in any case, and is no partition.
	Tables string
	// Publications: the name of each one that would take in a new table of the schema.
	Publications string
}

// TableQueries describe one table. Each comment gives the columns of the answer.
// An empty query has no rows.
type TableQueries struct {
	// Facts: the table's id, whether it is partitioned, whether it is a
	// partition, and the clause that stores another table as this one is stored.
	Facts string
	// Columns and Indexes are for the engine's own Column and Indexes.
	Columns, Indexes string
	// References lists the enforced foreign keys that point at the table, a row
	// per column, in order: constraint, schema, table, column, referenced column, cascades.
	References string
	// Triggers: name, on insert, on update, on delete. Only enabled ones.
	Triggers string
	// Checks: name, trusted.
	Checks string
	// Obstacles: a reason why rows of the table cannot be read or removed faithfully.
	Obstacles string
	// Relatives: schema, table, for each that it is a partition of, and each of its partitions, at any depth.
	Relatives string
	// Masks: column, and the clause that masks it.
	Masks string
	// ViewSettings is for the engine's own ReplaceView.
	ViewSettings string
	// ViewSources: schema, table, for each that a view reads. It is empty if
	// views find their tables by name.
	ViewSources string

	// The rest are asked only when they are needed.

	// ForeignKeys lists the table's own: constraint, referenced schema and table,
	// and whether a change there changes rows here.
	ForeignKeys string
	// Publications: what replicates the table, as "publication x", whether replicas
	// could not tell its rows apart, and whether they hear of deletes.
	Publications string
	// Remarks: a sentence on what deleting from this kind of table does.
	Remarks string
	// Reads: schema, name and "is a view", for each table or view that a view's own query names.
	Reads string
	// Readers: each user or role that may read all of the table, as a GRANT names it.
	Readers string
	// Size: bytes with indexes, rows as last estimated, and pages in the largest partition.
	Size string
	// Files: one text that changes when the table is rewritten, or gains or loses a partition.
	Files string
	// AddedValues: column, the plain value that the rows got when it was added, and its last change, for Dialect.WrittenBefore.
	AddedValues string
	// Partitions lists those of a table that is partitioned by ranges of one
	// column: schema, name, that column, and the bounds as they were declared.
	// A table that has none gives one row, with only the column.
	Partitions string
	// TreeGrantees lists the table and its partitions: schema, name, and those but the owner who have a right
	// on it or on a column, as a REVOKE lists them. Only an engine that lists Partitions has it, and DefaultGrants.
	TreeGrantees string
	// DefaultGrants lists what others would get on a table that this user made beside this one:
	// the grantee, the rights and the closing clause, as a GRANT spells them.
	DefaultGrants string
}

// Transfer is a bulk read or write.
type Transfer struct {
	// SQL shows what Run sends.
	SQL string
	Run func(ctx context.Context, conn *sql.Conn) error
}

// Insert is an INSERT … SELECT without its FROM. Its strings are SQL.
type Insert struct {
	Table, Columns, Values, Where string
	// Identity is set if Columns includes an identity column.
	Identity bool
	// Stored are the columns to sum up, if any, as Table has them. Given are the
	// same as the inserted rows have them.
	Stored, Given []Column
}

// Move deletes rows from one table and inserts them into others. Its strings are SQL.
type Move struct {
	From, Where string
	// Top is the Dialect's, filled in, or empty.
	Top     string
	Columns []string
	// The inserts read the deleted rows under the name Alias.
	Alias string
	Into  []Insert
	// Stage is a temporary table with Columns.
	Stage string
	// InStage, if set, is true of the rows whose keys are in Stage. The rows are
	// then copied first and deleted by it, as the delete cannot return them.
	InStage string
}

// Answer is what one statement gave.
type Answer struct {
	Rows []Row
	// Changed is how many rows a write touched.
	Changed int64
}

// Row is one row of an answer. Null reads as "".
type Row []string

// Int reads a number; null is 0.
func (r Row) Int(column int) int64 {
	n, _ := strconv.ParseInt(r[column], 10, 64) // our own queries give numbers here
	return n
}

// Bool reads a boolean, or a 0 or 1; null is false.
func (r Row) Bool(column int) bool {
	b, _ := strconv.ParseBool(r[column]) // as in Int
	return b
}

// Time reads a date or timestamp that Conn.Query gave; null is the zero Time.
func (r Row) Time(column int) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, r[column]) // as in Int
	return t.UTC()
}

// Name reads a schema, and the object in the next column.
func (r Row) Name(column int) Name { return Name{Schema: r[column], Object: r[column+1]} }
