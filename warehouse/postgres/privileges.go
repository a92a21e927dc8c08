package postgres

import (
	"errors"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	checkViolation        = "23514"
	insufficientPrivilege = "42501"
)

var deniedPattern = regexp.MustCompile(`^permission denied (?:for (table|view|schema|database) (.+)|to create temporary tables)`)

// advice adds what the server's message leaves out: the key that broke a
// constraint, what depends on a table, or the partition or privilege that a statement lacked.
func (e *Engine) advice(err error, statement string) string {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return ""
	}
	if server.Code == checkViolation && server.Routine == "ExecFindPartition" {
		return "create a partition that takes these rows, or a default partition"
	}
	if server.Code != insufficientPrivilege {
		// Other details may quote whole rows.
		if strings.HasPrefix(server.Detail, "Key (") || strings.Contains(server.Detail, " depends on ") {
			return strings.TrimSuffix(strings.ReplaceAll(server.Detail, "\n", ", "), ".")
		}
		return ""
	}
	if strings.HasPrefix(server.Message, "must be owner of") {
		return "make this user its owner, or a member of the role that is"
	}
	match := deniedPattern.FindStringSubmatch(server.Message)
	if match == nil {
		return ""
	}
	return "grant this user " + e.lacking(match[1], match[2], statement)
}

func (e *Engine) lacking(kind, name, statement string) string {
	matches := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(statement) }
	quoted := regexp.QuoteMeta(e.Quote(name))
	switch {
	case kind == "":
		return "TEMPORARY on the database"
	case kind == "database":
		return "CREATE on the database"
	case kind == "schema" && matches(`^CREATE (.* ON|(OR REPLACE )?VIEW|TABLE) `+quoted+`\.`):
		return "USAGE and CREATE on schema " + name
	case kind == "schema":
		return "USAGE on schema " + name
	}
	table := ` "(?:[^"]|"")+"\.` + quoted
	switch {
	case matches("INSERT INTO" + table):
		return "SELECT and INSERT on " + name
	case matches("DELETE FROM" + table):
		return "SELECT and DELETE on " + name
	case matches("UPDATE" + table), matches("FOR UPDATE$"):
		return "SELECT and UPDATE on " + name
	}
	return "SELECT on " + name
}
