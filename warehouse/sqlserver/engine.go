// Package sqlserver holds the catalogue queries and statements for SQL Server
// and Azure SQL.
package sqlserver

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf16"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/azuread"

	"github.com/lakearchive/lakearchive/internal/redact"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

const (
	maxNameUnits = 128
	defaultPort  = "1433"
)

// Engine is a SQL Server database.
type Engine struct {
	connector driver.Connector
	address   string
}

// New reads a sqlserver:// URL. It does not connect, and its errors hold no
// password. The option fedauth chooses a way to sign in with Entra.
func New(address string) (*Engine, error) {
	parsed, err := redact.ParseURL(address)
	if err != nil {
		return nil, err
	}
	complete := withDefaults(parsed)
	if options := complete.Query(); options.Get("database") == "" && options.Get("initial catalog") == "" {
		return nil, errors.New("the address names no database, and the server would choose one such as master; add ?database=NAME, since a path names an instance")
	}
	connector, err := azuread.NewConnector(complete.String())
	if err != nil {
		return nil, fmt.Errorf("the address is not valid: %w", redact.Address(err, address))
	}
	// The path names an instance.
	port := cmp.Or(parsed.Port(), parsed.Query().Get("port"), defaultPort)
	return &Engine{connector: redact.Connector(connector, address), address: strings.ToLower(parsed.Hostname() + ":" + port + strings.TrimSuffix(parsed.Path, "/"))}, nil
}

// withDefaults turns encryption on. Left to itself, the driver sends rows in
// the clear and checks no certificate.
func withDefaults(address *url.URL) *url.URL {
	options := url.Values{"encrypt": {"true"}, "app name": {"lakearchive"}}
	for key, values := range address.Query() {
		options[strings.ToLower(key)] = values
	}
	changed := *address
	changed.RawQuery = options.Encode()
	return &changed
}

// Connector implements conn.Server.
func (e *Engine) Connector() driver.Connector { return e.connector }

// Address implements conn.Server.
func (e *Engine) Address() string { return e.address }

// Dialect implements conn.Server.
func (*Engine) Dialect() conn.Dialect {
	return conn.Dialect{
		Name:             "SQL Server",
		Identify:         "SELECT DB_NAME(), CAST(SERVERPROPERTY('EngineEdition') AS int), CASE WHEN SERVERPROPERTY('Babelfish') IS NULL THEN 0 ELSE 1 END",
		Begin:            "BEGIN TRANSACTION",
		Rollback:         "IF @@TRANCOUNT > 0 ROLLBACK",
		Parameter:        "@p",
		Temporary:        "#",
		TextLiteral:      "N",
		OwnRows:          ";\nSELECT @@ROWCOUNT",
		AsShown:          "%s",
		InUTC:            "SWITCHOFFSET(%s, '+00:00')",
		Count:            "COUNT_BIG(*)",
		Serial:           "bigint IDENTITY(1, 1)",
		ExactCollation:   "COLLATE Latin1_General_BIN2",
		SharesParameters: true,
		Replan:           "OPTION (RECOMPILE)",
		Top:              "TOP (%d)",
		// A user who signs in through a group cannot own a schema, and a view
		// reads without further grants only from tables of its own owner.
		SchemaOwner: "AUTHORIZATION dbo",
		// There are no temporary views.
		TrialView: conn.Name{Schema: "lakearchive", Object: "la_trial"},
		// Without CASCADE, revoking fails on a grant with the grant option.
		Revoke: "REVOKE SELECT ON %s FROM %s CASCADE",
		// A grant on the schema or the database cannot be revoked for one table.
		Deny: "DENY SELECT ON %s TO %s",
		// An update lock lets readers pass. It also lets the check of a foreign key
		// pass, so new children are kept out by locking their range. ROWLOCK would
		// be error 651 on a clustered columnstore.
		RowLock:   "WITH (UPDLOCK)",
		RangeLock: "WITH (UPDLOCK, HOLDLOCK)",
		// An error skips SET IDENTITY_INSERT OFF, and a rollback does not undo the ON.
		IdentitySticks:     true,
		MovesThroughStage:  true,
		SharesCollations:   true,
		CheckBlocksWriters: true,
		Advice:             advice,
		Reclaim:            "ALTER INDEX ... REORGANIZE, or ALTER TABLE ... REBUILD for a heap, frees it for the database",
		Fits:               func(identifier string) bool { return len(utf16.Encode([]rune(identifier))) <= maxNameUnits },
		// Range and page locks would make neighbouring batches wait for each other.
		Workers: 1,
		// A statement that takes 5,000 locks gets the whole table instead.
		MaxTunedRows: 4000,
		Escalates:    true,

		MayQuoteRow:      mayQuoteRow,
		BreaksForeignKey: breaksForeignKey,
		BreaksCheck:      breaksCheck,
		BreaksUnique:     breaksUnique,
	}
}

// The values of SERVERPROPERTY('EngineEdition') that matter here.
const (
	synapseDedicated = 6
	synapseOrFabric  = 11
)

// Refusal implements conn.Server.
func (*Engine) Refusal(identity conn.Row) string {
	if edition := identity.Int(1); edition == synapseDedicated || edition == synapseOrFabric {
		return "the server is a Synapse pool or a Fabric warehouse, which lacks the OUTPUT clause, CHECK constraints and transactions that keep rows safe"
	}
	return ""
}

// Setup implements conn.Server. Any error ends its transaction, and in a
// deadlock we are the ones who yield. Babelfish ignores lock hints, so there a
// snapshot must make a batch fail if a writer has touched its rows.
func (*Engine) Setup(identity conn.Row, lockWait time.Duration) string {
	isolation := "READ COMMITTED"
	if identity.Bool(2) {
		isolation = "SNAPSHOT"
	}
	return fmt.Sprintf("SET TRANSACTION ISOLATION LEVEL %s; SET XACT_ABORT ON; SET NOCOUNT OFF; SET ARITHABORT ON; "+
		"SET DEADLOCK_PRIORITY LOW; SET LOCK_TIMEOUT %d", isolation, max(1, lockWait.Milliseconds()))
}

func hasNumber(err error, numbers ...int32) bool {
	server, ok := errors.AsType[mssql.Error](err)
	return ok && slices.ContainsFunc(append([]mssql.Error{server}, server.All...), func(e mssql.Error) bool {
		return slices.Contains(numbers, e.Number)
	})
}

// Outlook implements conn.Server. While Azure SQL reconfigures a database or
// resumes a serverless one, it asks for another try, drops the login or lets it time out.
func (*Engine) Outlook(err error) conn.Outlook {
	network, ok := errors.AsType[net.Error](err)
	switch {
	case hasNumber(err, 1205, 1222):
		return conn.Contended
	case hasNumber(err, 615, 926, 4060, 4221, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920),
		ok && network.Timeout(), errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return conn.Unavailable
	}
	return conn.Lasting
}

// mayQuoteRow trusts the errors of unknown names, permissions, nulls, constraints, space, locks and
// signing in, and the notes that a statement has ended. A trigger's own have numbers from 13000 on.
func mayQuoteRow(err error) string {
	server, ok := err.(mssql.Error) //nolint:errorlint // the caller unwraps
	if !ok {
		return ""
	}
	plain := []int32{207, 208, 229, 230, 262, 515, 547, 1105, 9002, 1205, 1222, 4060, 18456, 3609, 3621}
	for _, e := range append([]mssql.Error{server}, server.All...) {
		if !slices.Contains(plain, e.Number) {
			return fmt.Sprint("error ", e.Number)
		}
	}
	return ""
}

// breaksForeignKey reads the text too, as a CHECK fails with the same number.
func breaksForeignKey(err error) bool {
	return hasNumber(err, 547) && strings.Contains(err.Error(), "FOREIGN KEY")
}

func breaksCheck(err error) bool {
	return hasNumber(err, 547) && strings.Contains(err.Error(), "CHECK")
}

func breaksUnique(err error) bool { return hasNumber(err, 2601, 2627) }

func advice(err error, statement string) string {
	switch {
	// The driver keeps only the text of some errors of the handshake.
	case statement == "" && strings.Contains(err.Error(), "x509:"):
		return "to check the server against its own certificate add certificate=FILE to the address, or to encrypt without a check add TrustServerCertificate=true"
	case strings.HasPrefix(statement, "CREATE SCHEMA"):
		return "have an owner of the database make the schema with this statement, and grant this user CONTROL on it:" + conn.Offer(statement)
	}
	return ""
}

// TryLock implements conn.LockStatements. The procedure reports a held lock by its
// return code, not by an error.
func (*Engine) TryLock(name string, wait time.Duration) string {
	return fmt.Sprintf("DECLARE @code int;\nEXEC @code = sp_getapplock @Resource = %s, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = %d;\n"+
		"SELECT CASE WHEN @code >= 0 THEN 1 ELSE 0 END", conn.Bind(name), wait.Milliseconds())
}

// Unlock implements conn.LockStatements.
func (*Engine) Unlock(name string) string {
	return "EXEC sp_releaseapplock @Resource = " + conn.Bind(name) + ", @LockOwner = 'Session'"
}
