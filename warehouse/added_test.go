package warehouse_test

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

// withNull comes before the statements by which a user says that retired rows have no value in a column.
const withNull = "stay null"

// answerWith fills in and pastes the statements by which a user gives retired rows a value.
func (db *database) answerWith(question error, value string) {
	db.t.Helper()
	wantError(db.t, question, "<value>")
	db.exec(strings.Replace(statementAfter(question, "one value"), "<value>", "'"+value+"'", 1))
}

// question runs a rule, which must ask about a column.
func question(t *testing.T, w *warehouse.Warehouse, rule warehouse.Rule, column string) error {
	t.Helper()
	_, err := w.Run(t.Context(), rule, warehouse.ByName)
	wantError(t, err, "column "+column, "\nnothing was retired")
	return err
}

func TestValueThatTheServerHasForgottenIsAskedFor(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2022-01-01'), (3, '2026-01-01')")
		run(t, w, rule)
		// Most live rows hold today's default, and the old ones would not.
		db.exec("ALTER TABLE t ADD currency text NOT NULL DEFAULT 'EUR'", "ALTER TABLE t ALTER currency SET DEFAULT 'USD'",
			"INSERT INTO t VALUES (4, '2026-01-01'), (5, '2026-01-01')", "VACUUM FULL t")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "column currency", "nothing was restored")
		db.answerWith(err, "EUR")
		restore(t, w, rule, "")
		db.want("SELECT id FROM t WHERE currency = 'EUR'", "1", "2", "3")
	})
}

func TestNullIsNotTakenForAForgottenDefault(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2026-01-01')")
		run(t, w, rule)
		db.exec("ALTER TABLE t ADD void boolean DEFAULT false", "INSERT INTO t VALUES (3, '2026-01-01', NULL)", "VACUUM FULL t")
		db.answerWith(question(t, w, rule, "void"), "neither")
		err := question(t, w, rule, "void")
		wantError(t, err, "invalid input syntax")
		db.answerWith(err, "false")
		restore(t, w, rule, "")
		db.want("SELECT id FROM t WHERE NOT void", "1", "2")
	})
}

func TestRestoredRowsGetTodaysDefaultOnlyIfTheUserSaysSo(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, tax int, unit text)", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01')")
		run(t, w, rule)
		db.exec("ALTER TABLE t ALTER tax SET DEFAULT 5, ALTER tax SET NOT NULL, ALTER unit SET NOT NULL")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "column tax", "column unit", "nothing was restored")
		db.paste(err, withNull)
		_, err = w.Restore(t.Context(), rule, warehouse.Choice{})
		db.answerWith(err, "kg")
		restore(t, w, rule, "")
		db.wantCount("t WHERE tax = 5 AND unit = 'kg'", 2)
	})
}

// An archive of format 1 has no layout, and holds null in the columns that it gained.
func TestColumnsThatFormat1AddedAsNull(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	rule.Before = day("2023-01-01")
	run(t, db.warehouse(), rule)
	db.exec("ALTER TABLE sales ADD currency text NOT NULL DEFAULT 'EUR', ADD void boolean DEFAULT false, ADD remark text",
		"ALTER TABLE sales_2022 ADD currency text, ADD void boolean, ADD remark text", "DELETE FROM lakearchive.layouts")
	db.answerWith(question(t, db.warehouse(), rule, "void"), "false")
	run(t, db.warehouse(), rule)
	db.wantCount("sales_all WHERE currency = 'EUR' AND NOT void AND remark IS NULL", 4)
	wantProven(t, db.warehouse())
}

func TestDroppedColumnOfADomainThatRejectsNull(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE DOMAIN code AS varchar(5) NOT NULL", "CREATE DOMAIN qty AS int CHECK (VALUE IS NOT NULL)",
			"CREATE TABLE t (id int PRIMARY KEY, day date, code code, qty qty)", "INSERT INTO t VALUES (1, '2021-01-01', 'a', 1)")
		run(t, w, rule)
		db.exec("ALTER TABLE t DROP code CASCADE, DROP qty CASCADE", "INSERT INTO t VALUES (2, '2021-01-01')")
		wantEqual(t, "rows", run(t, w, rule).Rows.Retired, 1)
		wantProven(t, w)
	})
}

func TestBackfillOverADefaultIsAskedAbout(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, total int)",
			"INSERT INTO t VALUES (1, '2021-01-01', 5), (2, '2026-01-01', 0), (3, '2026-01-01', 6), (4, '2026-01-01', 7)")
		run(t, w, rule)
		for _, migration := range [][]string{
			{"ALTER TABLE t ADD net int NOT NULL DEFAULT 0", "UPDATE t SET net = total"},
			{"ALTER TABLE t ADD net2 int DEFAULT 0", "UPDATE t SET net2 = total", "ALTER TABLE t ALTER net2 DROP DEFAULT"},
		} {
			db.exec(migration...)
			db.answerWith(question(t, w, rule, "net"), "5")
			run(t, w, rule)
		}
		restore(t, w, rule, "")
		db.wantCount("t WHERE net = total AND net2 = total", 4)
	})
}

func TestDefaultThatOldRowsKeptIsNotAskedAbout(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2026-01-01'), (3, '2026-01-01')")
		run(t, w, rule)
		db.exec("ALTER TABLE t ADD unit text NOT NULL DEFAULT 'kg', ADD tags json DEFAULT '[]', ADD paid boolean DEFAULT false",
			"UPDATE t SET unit = 'g', paid = true WHERE id = 3", "INSERT INTO t VALUES (4, '2026-01-01', 'g'), (5, '2026-01-01', 'g')")
		run(t, w, rule)
		db.exec("ALTER TABLE t ADD void boolean DEFAULT false", "UPDATE t SET day = day + 1", "UPDATE t SET void = true WHERE id = 5")
		restore(t, w, rule, "")
		db.want("SELECT id FROM t WHERE unit = 'kg' AND NOT paid AND NOT void", "1", "2")
	})
}
