package warehouse_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/pgtest"
	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/postgres"
	"github.com/lakearchive/lakearchive/warehouse/sqlserver"
)

// The suite is engine-neutral. It always runs on a private PostgreSQL, and also
// on the SQL Server that this variable names, where it makes and drops databases.
const sqlServerVariable = "LAKEARCHIVE_TEST_SQLSERVER"

const (
	onPostgres  = "postgres"
	onSQLServer = "sqlserver"
)

var (
	server *pgtest.Server
	// creating has SQL Server make one database at a time, which is all that it can.
	creating sync.Mutex
)

func TestMain(m *testing.M) {
	var err error
	if server, err = pgtest.Start(context.Background(), "", pgtest.Fast()...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := server.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func engines() []string {
	if os.Getenv(sqlServerVariable) == "" {
		return []string{onPostgres}
	}
	return []string{onPostgres, onSQLServer}
}

// onEachEngine gives test an empty database of each engine.
func onEachEngine(t *testing.T, test func(t *testing.T, db *database)) {
	t.Parallel()
	for _, engine := range engines() {
		t.Run(engine, func(t *testing.T) { test(t, newDatabase(t, engine)) })
	}
}

// onEachPair gives test two empty databases, of each pair of engines.
func onEachPair(t *testing.T, test func(t *testing.T, source, target *database)) {
	t.Parallel()
	for _, from := range engines() {
		for _, to := range engines() {
			t.Run(from+"_to_"+to, func(t *testing.T) { test(t, newDatabase(t, from), newDatabase(t, to)) })
		}
	}
}

// onlyPostgres is for what other engines lack or spell differently.
func onlyPostgres(t *testing.T) *database {
	t.Parallel()
	return newDatabase(t, onPostgres)
}

// database reads and writes a test's database without the code under test.
type database struct {
	*sql.DB
	t           *testing.T
	engine, url string
}

func newDatabase(t *testing.T, engine string) *database {
	t.Helper()
	if engine == onPostgres {
		return connect(t, engine, server.Database(t))
	}
	address, err := url.Parse(os.Getenv(sqlServerVariable))
	must(t, err)
	admin, name := connect(t, engine, address.String()), "lakearchive_test_"+strings.ToLower(rand.Text()[:8])
	creating.Lock()
	defer creating.Unlock()
	admin.exec("CREATE DATABASE " + name)
	t.Cleanup(func() {
		// The server may not yet have noticed that a cut connection is gone.
		eventually(t, "the database is dropped", func() bool {
			_, err := admin.ExecContext(context.Background(), "DROP DATABASE "+name)
			return err == nil
		})
	})
	options := address.Query()
	options.Set("database", name)
	address.RawQuery = options.Encode()
	return connect(t, engine, address.String())
}

func connect(t *testing.T, engine, address string) *database {
	db := &database{t: t, engine: engine, url: address}
	db.DB = sql.OpenDB(db.at(address).Connector())
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// proxied is an engine whose connections take another way than its address says.
type proxied struct {
	warehouse.Engine
	way warehouse.Engine
}

func (p proxied) Connector() driver.Connector { return p.way.Connector() }

// at returns the engine for this database, connected through another address.
func (db *database) at(address string) warehouse.Engine {
	db.t.Helper()
	return proxied{Engine: db.open(db.url), way: db.open(address)}
}

func (db *database) open(address string) (engine warehouse.Engine) {
	db.t.Helper()
	var err error
	if db.engine == onPostgres {
		engine, err = postgres.New(address)
	} else {
		engine, err = sqlserver.New(address)
	}
	must(db.t, err)
	return engine
}

func (db *database) isBabelfish() bool {
	return db.engine == onSQLServer && db.rows("SELECT SERVERPROPERTY('Babelfish')")[0] != "NULL"
}

// either chooses by engine.
func (db *database) either(postgres, sqlServer string) string {
	if db.engine == onPostgres {
		return postgres
	}
	return sqlServer
}

// spell fills in the words in which the engines differ.
func (db *database) spell(statement string) string {
	return strings.NewReplacer(
		"{timestamp}", db.either("timestamp", "datetime2(6)"),
		"{identity}", db.either("GENERATED ALWAYS AS IDENTITY", "IDENTITY(1, 1)"),
		"{text}", db.either("varchar(100)", "nvarchar(100)"),
	).Replace(statement)
}

func (db *database) exec(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		if _, err := db.ExecContext(db.t.Context(), db.spell(statement)); err != nil {
			db.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// paste runs the statements that an error offers after some words.
func (db *database) paste(err error, words string) {
	db.t.Helper()
	wantError(db.t, err, words, "\n  ")
	db.exec(statementAfter(err, words))
}

// insert adds n rows, numbered from 1, whose values are given as SQL.
func (db *database) insert(table string, n int, row func(i int) string) {
	db.t.Helper()
	var rows []string
	for i := 1; i <= n; i++ {
		rows = append(rows, "("+row(i)+")")
	}
	for some := range slices.Chunk(rows, 1000) {
		db.exec("INSERT INTO " + table + " VALUES " + strings.Join(some, ", "))
	}
}

// rows returns the answer to a query as sorted lines.
func (db *database) rows(query string) []string {
	db.t.Helper()
	rows, err := db.QueryContext(db.t.Context(), db.spell(query))
	if err != nil {
		db.t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	must(db.t, err)
	lines := []string{}
	for rows.Next() {
		targets := make([]any, len(columns))
		for i := range targets {
			targets[i] = new(sql.Null[string])
		}
		must(db.t, rows.Scan(targets...))
		var fields []string
		for _, target := range targets {
			if value := target.(*sql.Null[string]); value.Valid {
				fields = append(fields, value.V)
			} else {
				fields = append(fields, "NULL")
			}
		}
		lines = append(lines, strings.Join(fields, "|"))
	}
	must(db.t, rows.Err())
	slices.Sort(lines)
	return lines
}

func (db *database) want(query string, want ...string) {
	db.t.Helper()
	if got := db.rows(query); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		db.t.Fatalf("%s\n got %d rows: %.600q\nwant %d rows: %.600q", query, len(got), got[:min(len(got), 12)], len(want), want[:min(len(want), 12)])
	}
}

func (db *database) wantCount(from string, want int) {
	db.t.Helper()
	db.want("SELECT COUNT(*) FROM "+from, fmt.Sprint(want))
}

func (db *database) has(table string) bool {
	_, err := db.ExecContext(db.t.Context(), "SELECT COUNT(*) FROM "+table)
	return err == nil
}

// today is the tests' clock, unless one moves it.
var today = day("2026-06-15").Add(12 * time.Hour)

// warehouse returns one with this source, and at most one target. No result may depend on the source's time zone, so it is not UTC.
func (db *database) warehouse(target ...*database) *warehouse.Warehouse {
	w := &warehouse.Warehouse{Source: db.at(db.url + db.either("&TimeZone=America/New_York", "")), RetryDelay: time.Millisecond, Now: func() time.Time { return today }}
	for _, other := range target {
		w.Target = other.at(other.url)
	}
	return w
}

// later moves a warehouse's clock on by some days.
func later(w *warehouse.Warehouse, days int) *warehouse.Warehouse {
	moved := *w
	moved.Now = func() time.Time { return w.Now().AddDate(0, 0, days) }
	return &moved
}

func day(text string) time.Time {
	t, _ := time.Parse(time.DateOnly, text)
	return t
}

func name(text string) warehouse.Name {
	parsed, _ := conn.ParseName(text)
	return parsed
}

func period(text string) warehouse.Period {
	parsed, _ := warehouse.ParsePeriod(text)
	return parsed
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, w *warehouse.Warehouse, rule warehouse.Rule) warehouse.Result {
	t.Helper()
	result, err := w.Run(t.Context(), rule, warehouse.ByName)
	must(t, err)
	return result
}

func restore(t *testing.T, w *warehouse.Warehouse, rule warehouse.Rule, within string) warehouse.Result {
	t.Helper()
	result, err := w.Restore(t.Context(), rule, warehouse.Choice{Period: period(within)})
	must(t, err)
	wantProven(t, w)
	return result
}

// problems verifies every archive, and returns a line for each that differs from the account.
func problems(t *testing.T, w *warehouse.Warehouse, rules ...warehouse.Rule) string {
	t.Helper()
	verification, err := w.Verify(t.Context(), warehouse.VerifyRequest{Rules: rules, Everything: true})
	must(t, err)
	var lines string
	for _, proof := range verification.Proofs {
		if proof.Failed() {
			lines += proof.Problem + "\n"
		}
	}
	return lines
}

func wantProven(t *testing.T, w *warehouse.Warehouse) {
	t.Helper()
	wantEqual(t, "problems", problems(t, w), "")
}

func acceptLoss(t *testing.T, w *warehouse.Warehouse, rules ...warehouse.Rule) {
	t.Helper()
	_, err := w.Verify(t.Context(), warehouse.VerifyRequest{Rules: rules, Everything: true, AcceptLoss: "on purpose"})
	must(t, err)
	wantEqual(t, "problems after accepting them", problems(t, w, rules...), "")
}

func wantNote(t *testing.T, notes []string, words ...string) {
	t.Helper()
	wantError(t, errors.New(strings.Join(notes, "\n")), words...)
}

// statementAfter returns the indented lines that follow some words of an error, whole, as a user would paste them.
func statementAfter(err error, words string) string {
	_, rest, _ := strings.Cut(err.Error(), words)
	return regexp.MustCompile(`(?m)(^  .*\n?)+`).FindString(rest)
}

// wantRefusal runs a rule, which must fail with all of these words.
func wantRefusal(t *testing.T, w *warehouse.Warehouse, rule warehouse.Rule, words ...string) warehouse.Result {
	t.Helper()
	result, err := w.Run(t.Context(), rule, warehouse.ByName)
	wantError(t, err, words...)
	return result
}

// dryRunOf returns the same warehouse for a dry run.
func dryRunOf(w *warehouse.Warehouse) *warehouse.Warehouse {
	dry := *w
	dry.DryRun = true
	return &dry
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one with %q", err, word)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// wantHeld compares with lines of "table reason [constraint] rows".
func wantHeld(t *testing.T, held []warehouse.Held, want ...string) {
	t.Helper()
	var got []string
	for _, h := range held {
		// Some servers add to the name of a constraint.
		constraint := regexp.MustCompile(`^[a-z_]+_fk`).FindString(h.Constraint)
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(h.Table.Object, " ", h.Reason, " ", constraint, " ", h.Rows)), " "))
	}
	slices.Sort(got)
	slices.Sort(want)
	wantEqual(t, "held", strings.Join(got, "; "), strings.Join(want, "; "))
}

func history(t *testing.T, w *warehouse.Warehouse) []warehouse.Attempt {
	t.Helper()
	attempts, err := w.History(t.Context(), warehouse.HistoryFilter{})
	must(t, err)
	slices.Reverse(attempts)
	return attempts
}

// eventually waits for the server to come round to something.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(time.Minute); !holds(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// mentions reports whether a request to either kind of server holds some text.
func mentions(request []byte, text string) bool {
	return strings.Contains(strings.ReplaceAll(string(request), "\x00", ""), text)
}

// before has act run once, just before the first request that mentions text.
func before(proxy *pgtest.Proxy, text string, act func()) {
	var once sync.Once
	proxy.Judge(func(request []byte) pgtest.Verdict {
		if mentions(request, text) {
			once.Do(act)
		}
		return pgtest.Pass
	})
}

// salesDay spreads rows over 2022 to 2025 in an order unrelated to their keys.
func salesDay(i int) string { return day("2022-01-01").AddDate(0, 0, i*389%1461).Format(time.DateOnly) }

// sales makes a fact table of n rows, and returns them and the rule that moves those before 2025.
func (db *database) sales(n int) ([]string, warehouse.Rule) {
	db.exec("CREATE TABLE sales (id int PRIMARY KEY, sold_on date NULL, amount decimal(12,2) NOT NULL, note {text} NULL)",
		"CREATE INDEX sales_by_day ON sales (sold_on)")
	db.insert("sales", n, func(i int) string { return fmt.Sprintf("%d, '%s', %d.25, 'note %[1]d'", i, salesDay(i), i*3) })
	return db.rows("SELECT * FROM sales"),
		warehouse.Rule{Name: "sales", Mode: warehouse.ModeMove, Table: name("sales"), DateColumn: "sold_on", Before: day("2025-01-01")}
}

const (
	orderColumns = "id, closed_on, status"
	lineColumns  = "order_id, line_no, amount"
	thirtyDays   = 30 * 24 * time.Hour
)

// orders makes n orders with two lines each, of which the odd ones are due, and
// returns the rule that archives them.
func (db *database) orders(n int) warehouse.Rule {
	db.exec("CREATE TABLE orders (id int PRIMARY KEY, closed_on date NULL, status {text} NULL, archived_at {timestamp} NULL)",
		`CREATE TABLE lines (order_id int NOT NULL, line_no int NOT NULL, amount decimal(12,2) NULL, archived_at {timestamp} NULL,
		PRIMARY KEY (order_id, line_no), CONSTRAINT lines_fk FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE)`)
	db.insert("orders", n, func(i int) string { return fmt.Sprintf("%d, '%d-%02d-10', 'Closed', NULL", i, 2026-i%2*3, 1+i%4) })
	db.insert("lines", 2*n, func(i int) string { return fmt.Sprintf("%d, %d, %d.50, NULL", (i+1)/2, i%2, i) })
	return warehouse.Rule{
		Name: "orders", Table: name("orders"), DateColumn: "closed_on", Before: day("2025-01-01"),
		Purges: true, PurgeAfter: thirtyDays,
	}
}
