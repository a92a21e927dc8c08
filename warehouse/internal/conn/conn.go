// Package conn talks to one database, and knows nothing of rules. A Conn sends
// statements, a Syntax spells them, a Catalog reads the definitions of tables,
// and Locks keeps runs apart. An Engine supplies what differs between databases.
package conn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

const (
	connectTimeout = 30 * time.Second
	// maxLockWait is the longest that a statement waits for a lock. Writers queue
	// behind it meanwhile, so it gives up soon, and its step is tried again.
	maxLockWait = 400 * time.Millisecond
)

// Options say how a Conn behaves.
type Options struct {
	// Role is "source" or "target".
	Role        string
	LockTimeout time.Duration
	// TimeZone names the zone in which the server reads a user's SQL, if it has such a setting.
	// Connecting fills in an empty one with the server's own. Our SQL means the same in every zone.
	TimeZone string
	// AllowPublications lets us make tables that a publication would take in.
	AllowPublications bool
	// Script, if set, takes every write in place of the server.
	Script *Script
}

// Conn is one connection, with the locks and temporary tables that live and die
// with it. It connects again after it was lost.
type Conn struct {
	Options
	Engine  Engine
	Dialect Dialect
	SQL     Syntax
	Catalog Catalog
	Locks   *Locks
	// Database is the name of the database, and is set once the server has accepted us.
	Database string

	pool *sql.DB
	conn *sql.Conn // nil until connected, and after the connection is lost
	// temps names the temporary tables of this connection by purpose and definition.
	temps map[string]string
	// realTemps are those that exist while temps are only in the script.
	realTemps map[string]string
	sessions  int
	// trips counts the requests so far, of which the quickest took fastestTrip.
	trips       int
	fastestTrip time.Duration
}

// New returns a Conn that is not connected yet.
func New(engine Engine, options Options) *Conn {
	c := &Conn{Options: options, Engine: engine, Dialect: engine.Dialect()}
	c.SQL, c.Catalog, c.Locks = Syntax{engine: engine, dialect: &c.Dialect}, Catalog{conn: c}, &Locks{conn: c}
	return c
}

// DryRun reports whether writes go to a script.
func (c *Conn) DryRun() bool { return c.Script != nil }

// StartScript sends all later writes to a script.
func (c *Conn) StartScript(script *Script) {
	if c.Script == nil {
		c.realTemps = c.temps
	}
	c.Script, c.temps = script, map[string]string{}
}

// WithoutScript runs work, which writes only to temporary tables, for real even in a dry run.
func (c *Conn) WithoutScript(work func() error) error {
	script, temps := c.Script, c.temps
	if script == nil {
		return work()
	}
	c.Script, c.temps = nil, c.realTemps
	defer func() { c.Script, c.temps, c.realTemps = script, temps, c.temps }()
	return work()
}

// Connect does nothing while the connection stands.
func (c *Conn) Connect(ctx context.Context) error {
	if c.conn != nil {
		return nil
	}
	if err := c.open(ctx); err != nil {
		c.Close()
		return fmt.Errorf("connect to the %s database: %w", c.Role, err)
	}
	return nil
}

func (c *Conn) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	c.sessions++
	c.pool, c.temps, c.realTemps = sql.OpenDB(c.Engine.Connector()), map[string]string{}, map[string]string{}
	if c.conn, err = c.pool.Conn(ctx); err != nil {
		return c.advise(err, "")
	}
	identity, err := c.Row(ctx, c.Dialect.Identify)
	if err != nil {
		return err
	}
	if reason := c.Engine.Refusal(identity); reason != "" {
		return errors.New(reason)
	}
	c.Database = identity[0]
	if _, err := c.conn.ExecContext(ctx, c.Engine.Setup(identity, c.lockWait())); err != nil {
		return err
	}
	if err := c.enterZone(ctx); err != nil {
		return err
	}
	return c.Locks.retake(ctx)
}

func (c *Conn) enterZone(ctx context.Context) error {
	if c.Dialect.EnterZone == "" {
		return nil
	}
	row, err := c.Row(ctx, fmt.Sprintf(c.Dialect.EnterZone, Bind(c.TimeZone)))
	if err != nil {
		return fmt.Errorf("set the rule's time_zone, or else the source's: %w", err)
	}
	if c.TimeZone == "" {
		c.TimeZone = row[0]
	}
	return nil
}

// Sessions counts the connections so far. Temporary tables last while it stays the same.
func (c *Conn) Sessions() int { return c.sessions }

func (c *Conn) lockWait() time.Duration { return min(c.LockTimeout, maxLockWait) }

// Close ends the connection, which rolls back and unlocks.
func (c *Conn) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing uncommitted is wanted
	}
	if c.pool != nil {
		_ = c.pool.Close()
	}
	c.conn, c.pool = nil, nil
}

// Reset rolls back after an error, and reports whether the connection still stands.
func (c *Conn) Reset(ctx context.Context) bool {
	if c.conn == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if _, err := c.conn.ExecContext(ctx, c.Dialect.Rollback); err != nil {
		c.Close()
	}
	return c.conn != nil
}

// NetworkTime is how long so many requests would take if the server had nothing to do.
func (c *Conn) NetworkTime(trips int) time.Duration { return time.Duration(trips) * c.fastestTrip }

// Trips returns how many requests have been sent.
func (c *Conn) Trips() int { return c.trips }

// countTrip takes note of a request that began at start and has just ended.
func (c *Conn) countTrip(start time.Time) {
	if took := time.Since(start); c.trips == 0 || took < c.fastestTrip {
		c.fastestTrip = took
	}
	c.trips++
}

func (c *Conn) statement(text string) Statement {
	statement := c.Dialect.separate(text)
	statement.Database = c.Role
	return statement
}

func (c *Conn) addToScript(texts ...string) {
	c.Script.Statements = append(c.Script.Statements, list.Map(texts, c.statement)...)
}

// Exec runs writes in order, up to the first error. Outside a transaction, they
// may or may not commit together.
func (c *Conn) Exec(ctx context.Context, texts ...string) error {
	_, err := c.Change(ctx, texts...)
	return err
}

// Alter is Exec for statements that change the definition of a table. Call it in a transaction.
func (c *Conn) Alter(ctx context.Context, table Name, texts ...string) error {
	if c.Dialect.BeforeAlter != nil {
		texts = append(c.Dialect.BeforeAlter(c.SQL.Name(table), c.LockTimeout, c.lockWait()), texts...)
	}
	return c.Exec(ctx, texts...)
}

// Change is Exec, and returns the number of rows that each write touched.
func (c *Conn) Change(ctx context.Context, texts ...string) ([]int64, error) {
	if c.DryRun() {
		c.addToScript(texts...)
		return make([]int64, len(texts)), nil
	}
	answers, err := c.send(ctx, texts, c.write)
	return list.Map(answers, func(answer Answer) int64 { return answer.Changed }), err
}

// ChangeOwn is Change for a user's tables, where the counts must leave out the
// rows that triggers touch.
func (c *Conn) ChangeOwn(ctx context.Context, texts ...string) ([]int64, error) {
	if c.Dialect.OwnRows == "" {
		return c.Change(ctx, texts...)
	}
	var counts []int64
	for _, text := range texts {
		answer, err := c.writeAndRead(ctx, text+c.Dialect.OwnRows, 1)
		if err != nil {
			return counts, err
		}
		counts = append(counts, answer.Int(0))
	}
	return counts, nil
}

// writeAndRead runs a write that answers one row of so many numbers. In a dry run they are 0.
func (c *Conn) writeAndRead(ctx context.Context, text string, width int) (Row, error) {
	if c.DryRun() {
		c.addToScript(text)
		return make(Row, width), nil
	}
	return c.Row(ctx, text)
}

// send runs statements in one round trip if the engine can, and else each through alone.
func (c *Conn) send(ctx context.Context, texts []string, alone func(context.Context, Statement) (Answer, error)) (answers []Answer, err error) {
	statements := list.Map(texts, c.statement)
	if c.Dialect.Pipeline != nil && len(statements) > 1 {
		defer c.countTrip(time.Now())
		answers, err = c.Dialect.Pipeline(ctx, c.conn, statements)
		return answers, c.advise(err, statements[min(len(answers), len(statements)-1)].SQL)
	}
	for _, statement := range statements {
		answer, err := alone(ctx, statement)
		if err != nil {
			return answers, c.advise(err, statement.SQL)
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func (c *Conn) write(ctx context.Context, statement Statement) (Answer, error) {
	defer c.countTrip(time.Now())
	result, err := c.conn.ExecContext(ctx, statement.SQL, statement.args()...)
	if err != nil {
		return Answer{}, err
	}
	changed, err := result.RowsAffected()
	return Answer{Changed: changed}, err
}

func (c *Conn) read(ctx context.Context, statement Statement) (answer Answer, err error) {
	err = c.stream(ctx, statement, func(values []sql.NullString) error {
		answer.Rows = append(answer.Rows, list.Map(values, func(value sql.NullString) string { return value.String }))
		return nil
	})
	return answer, err
}

func (c *Conn) stream(ctx context.Context, statement Statement, visit func([]sql.NullString) error) error {
	defer c.countTrip(time.Now())
	rows, err := c.conn.QueryContext(ctx, statement.SQL, statement.args()...)
	if err != nil {
		return err
	}
	return EachRow(rows, visit)
}

func (c *Conn) transfer(ctx context.Context, transfer Transfer) error {
	if c.DryRun() {
		c.addToScript(transfer.SQL)
		return nil
	}
	defer c.countTrip(time.Now())
	return c.advise(transfer.Run(ctx, c.conn), transfer.SQL)
}

// Transact commits what work does. After an error the caller must Reset or
// Close, and the commit may have landed all the same.
func (c *Conn) Transact(ctx context.Context, work func() error) error {
	if err := c.Exec(ctx, c.Dialect.Begin); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return c.Exec(ctx, "COMMIT")
}

// Query runs a read whose answer is small. An empty query has no rows.
func (c *Conn) Query(ctx context.Context, text string) ([]Row, error) {
	if text == "" {
		return nil, nil
	}
	statement := c.statement(text)
	answer, err := c.read(ctx, statement)
	return answer.Rows, c.advise(err, statement.SQL)
}

// Row is Query for an answer of exactly one row.
func (c *Conn) Row(ctx context.Context, text string) (Row, error) {
	rows, err := c.Query(ctx, text)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, fmt.Errorf("got %d rows where one was expected", len(rows))
	}
	return rows[0], nil
}

// Holds reports whether a condition that needs no table is true.
func (c *Conn) Holds(ctx context.Context, condition string) (bool, error) {
	row, err := c.Row(ctx, "SELECT CASE WHEN "+condition+" THEN 1 ELSE 0 END")
	return err == nil && row.Bool(0), err
}

// Count counts the rows of t that meet a condition.
func (c *Conn) Count(ctx context.Context, t *Table, where string) (int64, error) {
	row, err := c.Row(ctx, "SELECT "+c.Dialect.Count+" FROM "+c.SQL.Where(t, where))
	if err != nil {
		return 0, fmt.Errorf("count rows of %s: %w", t.Name, err)
	}
	return row.Int(0), nil
}

// Values reads some columns of up to limit rows as plain text, after skipping some.
func (c *Conn) Values(ctx context.Context, t *Table, columns []Column, where, order string, skip, limit int) ([]Row, error) {
	selected := list.Map(columns, func(column Column) string { return c.Engine.Text(c.SQL.Ref(t, column), column) })
	rows, err := c.Query(ctx, Words(fmt.Sprintf("SELECT %s FROM %s ORDER BY %s OFFSET %s ROWS FETCH NEXT %d ROWS ONLY",
		strings.Join(selected, ", "), c.SQL.Where(t, where), order, BindInt(skip), limit), c.Dialect.Replan))
	for _, row := range rows {
		for i, column := range columns {
			if row[i] != "" {
				row[i] = c.Engine.Plain(row[i], column)
			}
		}
	}
	return rows, err
}

// advise adds the engine's advice to the error of a statement.
func (c *Conn) advise(err error, statement string) error {
	if err == nil {
		return nil
	}
	if advice := c.Dialect.Advice(err, statement); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

// EachRow visits every row as text, and closes rows. The slice is reused.
func EachRow(rows *sql.Rows, visit func([]sql.NullString) error) error {
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := visit(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Wrap puts a step's name before its error, if there is one.
func Wrap(err error, step string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}
