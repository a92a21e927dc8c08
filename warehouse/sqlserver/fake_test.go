package sqlserver_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/sqlserver"
)

// fake stands in for a server, to see what is sent to it. It answers a query with
// the first of its answers that fits, and otherwise with no rows.
type fake struct {
	*sqlserver.Engine
	answers []answer
	heard   *[]string
}

// answer fits a query that holds some text and, if given, has a value.
type answer struct {
	text, value string
	rows        []string // with | between the columns
}

func (fake) Address() string                                { return "erp.example:1433" }
func (f fake) Connector() driver.Connector                  { return f }
func (f fake) Connect(context.Context) (driver.Conn, error) { return f, nil }
func (fake) Driver() driver.Driver                          { return nil }
func (fake) Close() error                                   { return nil }
func (fake) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (fake) Prepare(string) (driver.Stmt, error)            { return fakeBulk{}, nil }

// fakeBulk takes a bulk copy, which is all that is ever prepared.
type fakeBulk struct{}

func (fakeBulk) Close() error                               { return nil }
func (fakeBulk) NumInput() int                              { return -1 }
func (fakeBulk) Exec([]driver.Value) (driver.Result, error) { return driver.ResultNoRows, nil }
func (fakeBulk) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (f fake) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	*f.heard = append(*f.heard, query)
	if strings.HasPrefix(query, "DELETE FROM #la_keys") { // no row is held
		return driver.RowsAffected(0), nil
	}
	return driver.RowsAffected(1), nil
}

func (f fake) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	*f.heard = append(*f.heard, query)
	for _, a := range f.answers {
		if strings.Contains(query, a.text) &&
			(a.value == "" || slices.ContainsFunc(args, func(arg driver.NamedValue) bool { return fmt.Sprint(arg.Value) == a.value })) {
			return &fakeRows{a.rows}, nil
		}
	}
	return &fakeRows{}, nil
}

type fakeRows struct{ rows []string }

func (*fakeRows) Close() error { return nil }

func (r *fakeRows) Columns() []string {
	if len(r.rows) == 0 {
		return nil
	}
	return make([]string, 1+strings.Count(r.rows[0], "|"))
}

func (r *fakeRows) Next(values []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	for i, field := range strings.Split(r.rows[0], "|") {
		values[i] = field
	}
	r.rows = r.rows[1:]
	return nil
}
