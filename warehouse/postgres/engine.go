// Package postgres holds the catalogue queries and statements for PostgreSQL.
package postgres

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lakearchive/lakearchive/internal/redact"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

const (
	minVersion   = 130000
	maxNameBytes = 63
	// temporarySchema stands for that of the connection, which has another name in the catalogue.
	temporarySchema = "pg_temp"
)

// Engine is a PostgreSQL database.
type Engine struct {
	connector driver.Connector
	address   string
}

// New reads a postgres:// URL. It does not connect, and its errors hold no part of the URL.
func New(address string) (*Engine, error) {
	config, err := parseConfig(address)
	if err != nil {
		return nil, err
	}
	// A batch's plan must follow its values, so nothing is prepared for reuse.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "lakearchive"
	}
	return &Engine{connector: redact.Connector(stdlib.GetConnector(*config), address), address: fmt.Sprintf("%s:%d", strings.ToLower(config.Host), config.Port)}, nil
}

// parseConfig spells the address so that it can be read in only one way. The
// driver ends a password at the first @, and would look up and print the rest as a host.
func parseConfig(address string) (*pgx.ConnConfig, error) {
	parsed, err := redact.ParseURL(address)
	switch {
	case err != nil:
		return nil, err
	case parsed.User != nil:
		address = parsed.String()
	case parsed.Path == "" && strings.Contains(parsed.RawQuery, "@"):
		return nil, errors.New("the address can be read in two ways; in a password write ? as %3F, and in an option write @ as %40")
	}
	config, err := pgx.ParseConfig(parsed.Scheme + address[len(parsed.Scheme):])
	if err != nil {
		return nil, fmt.Errorf("the address is not valid: %w", cmp.Or(redact.Address(errors.Unwrap(err), address), errors.New("check its options")))
	}
	return config, nil
}

// Connector implements conn.Server.
func (e *Engine) Connector() driver.Connector { return e.connector }

// Address implements conn.Server.
func (e *Engine) Address() string { return e.address }

// Dialect implements conn.Server.
func (e *Engine) Dialect() conn.Dialect {
	return conn.Dialect{
		Name:     "PostgreSQL",
		Identify: "SELECT current_database(), version(), (SELECT setting FROM pg_settings WHERE name = 'server_version_num')",
		// Each statement must see what was committed before it, whatever the server's default.
		Begin:          "BEGIN ISOLATION LEVEL READ COMMITTED",
		Rollback:       "ROLLBACK",
		Parameter:      "$",
		Temporary:      temporarySchema + ".",
		EnterZone:      enterZone,
		InUTC:          inUTC,
		AsShown:        "CAST(%s AS text)",
		Count:          "count(*)",
		Serial:         "bigint GENERATED ALWAYS AS IDENTITY",
		LockClause:     "FOR UPDATE",
		Address:        conn.Column{Name: "ctid", Type: "tid"},
		AtAddresses:    "ctid = ANY (ARRAY(%s))",
		OnPages:        "ctid >= '(%d,0)' AND ctid < '(%d,0)'",
		SeeksPages:     "current_setting('server_version_num')::int >= 140000",
		OldestWriter:   "SELECT pg_snapshot_xmin(pg_current_snapshot())::xid",
		WrittenBefore:  "age(xmin) > (SELECT age(CAST(%s AS xid)))",
		Analyze:        "ANALYZE (SKIP_LOCKED)",
		AddIndex:       "CREATE INDEX ON %s (%s)",
		Hash:           e.hash,
		SeekByKey:      []string{"SET LOCAL enable_seqscan = off", "SET LOCAL enable_hashjoin = off", "SET LOCAL enable_mergejoin = off"},
		PlanFreely:     []string{"SET LOCAL enable_seqscan TO DEFAULT", "SET LOCAL enable_hashjoin TO DEFAULT", "SET LOCAL enable_mergejoin TO DEFAULT"},
		FireDeferred:   []string{"SET CONSTRAINTS ALL IMMEDIATE"},
		RowsWritten:    rowsWrittenQuery,
		BeforeAlter:    beforeAlter,
		GrantSchema:    "GRANT USAGE ON SCHEMA %s TO %s",
		TrialView:      conn.Name{Schema: temporarySchema, Object: "la_trial"},
		Revoke:         "REVOKE ALL ON %s FROM %s CASCADE",
		ReplicateWhole: "REPLICA IDENTITY FULL",
		Pipeline:       pipeline,
		Reclaim:        "VACUUM frees it for new rows; pg_repack, or VACUUM FULL, which locks the table, gives it back to the disk",
		ComparesRows:   true,
		Fits:           func(identifier string) bool { return len(identifier) <= maxNameBytes },
		Advice:         e.advice,
		Workers:        2,
		MaxTunedRows:   50_000,

		MayQuoteRow:      mayQuoteRow,
		BreaksForeignKey: breaksForeignKey,
		BreaksCheck:      breaksCheck,
		BreaksUnique:     breaksUnique,
	}
}

const rowsWrittenQuery = `SELECT schemaname, relname, n_tup_ins, n_tup_upd + n_tup_del FROM pg_stat_xact_user_tables
WHERE n_tup_ins + n_tup_upd + n_tup_del > 0 AND schemaname !~ '^pg_temp_'`

// beforeAlter first takes a lock that readers and writers pass. Autovacuum gives
// way only to a statement that has waited a second, which no other of ours does.
func beforeAlter(table string, patience, lockWait time.Duration) []string {
	wait := func(d time.Duration) string { return fmt.Sprint("SET LOCAL lock_timeout = ", max(1, d.Milliseconds())) }
	return []string{wait(patience), "LOCK TABLE " + table + " IN SHARE UPDATE EXCLUSIVE MODE", wait(lockWait)}
}

// lookalikes speak the protocol, but differ in locks, constraints or transactional DDL.
var lookalikes = regexp.MustCompile(`Redshift|CockroachDB|Greenplum|Cloudberry|Materialize|CrateDB|QuestDB|RisingWave|-YB-`)

// Refusal implements conn.Server.
func (*Engine) Refusal(identity conn.Row) string {
	if name := lookalikes.FindString(identity[1]); name != "" {
		return fmt.Sprintf("the server is %s, which lacks the locks and transactions that keep rows safe", strings.ReplaceAll(name, "-YB-", "YugabyteDB"))
	}
	if identity.Int(2) < minVersion {
		return fmt.Sprintf("the server is older than PostgreSQL %d", minVersion/10000)
	}
	return ""
}

// Setup implements conn.Server. It pins how values print, makes row security
// an error instead of a filter, and has commits reach the disk. The planner is
// told that a batch's rows are cached, which they are once they have been locked.
func (*Engine) Setup(_ conn.Row, lockWait time.Duration) string {
	return fmt.Sprintf(`SET lock_timeout = %d; SET idle_in_transaction_session_timeout = '10min';
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3;
SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3;
SET bytea_output = 'hex'; SET lc_monetary = 'C'; SET xmloption = 'content'; SET standard_conforming_strings = on;
SET row_security = off; SET jit = off; SET random_page_cost = 1.1;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`,
		max(1, lockWait.Milliseconds()))
}

// Outlook implements conn.Server.
func (*Engine) Outlook(err error) conn.Outlook {
	server, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
	case slices.Contains([]string{"40001", "40P01", "55P03"}, server.Code): // serialization, deadlock, lock timeout
		return conn.Contended
	case slices.Contains([]string{"53300", "57P01", "57P02", "57P03"}, server.Code): // too many connections, stopping, starting
		return conn.Unavailable
	}
	return conn.Lasting
}

// plainCodes are the classes whose messages name only objects: of connections, features, constraints,
// transactions, sign-in, dependencies, databases, schemas, syntax and privileges, resources, states and operators.
var plainCodes = regexp.MustCompile(`^(08|0A|23|25|28|2B|3D|3F|40|42|53|55|57)`)

// mayQuoteRow trusts no code that comes with a context, since a function can raise any with words of its own.
func mayQuoteRow(err error) string {
	server, ok := err.(*pgconn.PgError) //nolint:errorlint // the caller unwraps
	if !ok {
		return ""
	}
	gaveUpWaiting := server.Routine == "ProcessInterrupts" || server.Routine == "DeadLockReport"
	if gaveUpWaiting || server.Where == "" && plainCodes.MatchString(server.Code) {
		return ""
	}
	return "SQLSTATE " + server.Code
}

func breaksForeignKey(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == "23503"
}

func breaksUnique(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == "23505"
}

// breaksCheck needs a constraint's name, since a row without a partition has the same code.
func breaksCheck(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == "23514" && server.ConstraintName != ""
}

// TryLock implements conn.LockStatements. It polls, since a wait that times out is an error.
func (*Engine) TryLock(name string, wait time.Duration) string {
	const pause = 10 * time.Millisecond
	return fmt.Sprintf("SELECT EXISTS (SELECT 1 FROM generate_series(%d, 0, -1) AS remaining WHERE CASE WHEN pg_try_advisory_lock(%s) THEN true "+
		"WHEN remaining > 0 THEN pg_sleep(%g) IS NULL END)", wait/pause, lockNumber(name), pause.Seconds())
}

// Unlock implements conn.LockStatements.
func (*Engine) Unlock(name string) string {
	return "SELECT pg_advisory_unlock(" + lockNumber(name) + ")"
}

func lockNumber(name string) string { return "hashtextextended(" + conn.Bind(name) + ", 0)" }
