package warehouse_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/warehouse"
)

// purgedOrders purges the odd ones of six orders in one pass.
func purgedOrders(t *testing.T, source *database, target ...*database) (*warehouse.Warehouse, warehouse.Rule) {
	rule, w := source.orders(6), source.warehouse(target...)
	rule.PurgeAfter = 0
	run(t, w, rule)
	wantProven(t, w)
	return w, rule
}

// wantStopped checks that neither a run nor a restore goes on.
func wantStopped(t *testing.T, w *warehouse.Warehouse, rule warehouse.Rule, words ...string) {
	t.Helper()
	wantRefusal(t, w, rule, append(words, "--accept-loss")...)
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
	wantError(t, err, append(words, "nothing was restored")...)
	wantError(t, errors.New(problems(t, w, rule)), words...)
}

func TestShortfallStopsWorkUntilItIsAccepted(t *testing.T) {
	for damage, want := range map[string]string{
		"DROP TABLE silver.lines_archive":                                                                         "has no silver.lines_archive, which should hold 6",
		"DELETE FROM silver.lines_archive WHERE order_id = 1":                                                     "should hold 6 retired rows",
		"UPDATE silver.lines_archive SET lakearchive_sealed_at = NULL WHERE line_no = 0":                          "but holds 3",
		"INSERT INTO silver.lines_archive (order_id, line_no, lakearchive_sealed_at) VALUES (1, 9, '2020-01-01')": "but holds 7",
	} {
		t.Run(strings.Fields(damage)[0], func(t *testing.T) {
			onEachPair(t, func(t *testing.T, source, target *database) {
				w, rule := purgedOrders(t, source, target)
				target.exec(damage)
				wantStopped(t, w, rule, want)
				acceptLoss(t, w, rule)
				attempts := history(t, w)
				wantNote(t, []string{attempts[len(attempts)-1].Reason}, "on purpose", want)
				restore(t, w, rule, "")
				source.wantCount("orders", 6)
			})
		})
	}
}

func TestVerifyNoticesEveryChangeOfContent(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		db.exec("CREATE TABLE entries (id int PRIMARY KEY, dated date NULL, debit decimal(9,2) NULL, credit decimal(9,2) NULL, note {text} NULL, stamp {timestamp} NULL)",
			"INSERT INTO entries VALUES (1, '2024-01-01', 5, NULL, 'a', '2024-01-01'), (2, '2024-01-02', 7, 9, '', NULL)")
		w := db.warehouse()
		run(t, w, warehouse.Rule{Name: "entries", Mode: warehouse.ModeMove, Table: name("entries"), DateColumn: "dated", Before: day("2025-01-01")})
		// Each of these is its own inverse.
		for _, change := range []string{
			"debit = -debit", "debit = CASE WHEN debit > 1000 THEN debit / 10000 ELSE debit * 10000 END", "debit = credit, credit = debit", "debit = 12 - debit", "id = CASE id WHEN 2 THEN 3 WHEN 3 THEN 2 ELSE id END",
			"note = CASE WHEN note = '' THEN NULL WHEN note IS NULL THEN '' ELSE note END",
			"note = CASE ASCII(note) WHEN 97 THEN 'A' WHEN 65 THEN 'a' ELSE note END",
			"dated = CAST(CASE WHEN dated = '2024-01-01' THEN '2024-01-02' ELSE '2024-01-01' END AS date)",
			"stamp = CASE WHEN stamp = '2024-01-01' THEN CAST('2024-01-01T00:00:00.000001' AS {timestamp}) WHEN stamp IS NOT NULL THEN '2024-01-01' END",
		} {
			db.exec("UPDATE entries_2024 SET " + change)
			wantError(t, errors.New(change+": "+problems(t, w)), "values have changed")
			db.exec("UPDATE entries_2024 SET " + change)
			wantProven(t, w)
		}
	})
}

// Sums are stored, so the hash of a row must never change.
func TestHashOfARowIsFixed(t *testing.T) {
	db := onlyPostgres(t)
	_, _, rule := db.typedTable(append(db.portableTypes(), db.ownTypes()...))
	rule.Mode = warehouse.ModeMove
	run(t, db.warehouse(), rule)
	db.want("SELECT row_count, row_hash FROM lakearchive.account", "3|-8298473486444267889")
}

func TestAnotherTargetLacksThePurgedRows(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		w, rule := purgedOrders(t, source, target)
		wantStopped(t, source.warehouse(newDatabase(t, target.engine)), rule, "has no silver.orders_archive")
		rule.ArchiveTable = name("other.orders_archive")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{Period: period("2023")})
		wantError(t, err, "3 rows of this rule are in silver.orders_archive")
	})
}

// As many rows left and came as the backup lacks, so only their content tells.
func TestTargetFromABackupIsNoticed(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	w, rule := purgedOrders(t, source, target)
	target.exec("CREATE TABLE old_orders AS TABLE silver.orders_archive; CREATE TABLE old_lines AS TABLE silver.lines_archive")
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "id = 1"})
	must(t, err)
	source.exec("UPDATE orders SET status = 'Corrected' WHERE id = 1")
	run(t, w, rule)
	target.exec("TRUNCATE silver.orders_archive, silver.lines_archive; INSERT INTO silver.orders_archive TABLE old_orders; INSERT INTO silver.lines_archive TABLE old_lines")
	wantError(t, errors.New(problems(t, w)), "silver.orders_archive holds 3", "values have changed")
	_, err = w.Restore(t.Context(), rule, warehouse.Choice{})
	wantError(t, err, "values have changed")
}

// Its rows are live again, and the archive has them too.
func TestSourceFromABackupDoublesNothing(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	w, rule := purgedOrders(t, source, target)
	source.exec("TRUNCATE lakearchive.account; INSERT INTO orders VALUES (1, '2023-02-10', 'Closed'); INSERT INTO lines VALUES (1, 1, 1.5), (1, 0, 2.5)")
	wantStopped(t, w, rule, "should hold 0 retired rows of public.orders, but holds 3")
	acceptLoss(t, w, rule)
	wantEqual(t, "purged", run(t, w, rule).Rows.Purged, 3)
	restore(t, w, rule, "")
	source.wantCount("lines", 12)
}

func TestRenamedTableKeepsItsRetiredRows(t *testing.T) {
	for _, mode := range []warehouse.Mode{warehouse.ModeMove, warehouse.ModeArchive} {
		t.Run(string(mode), func(t *testing.T) {
			source := onlyPostgres(t)
			target := newDatabase(t, onPostgres)
			all, rule := source.sales(20)
			w := source.warehouse(target)
			rule.Mode, rule.Purges = mode, true
			run(t, w, rule)
			source.exec("ALTER TABLE sales RENAME TO revenue", "CREATE TABLE sales (id int)")
			rule.Name, rule.Table = "revenue", name("revenue")
			wantStopped(t, w, rule, "public.sales has 15 retired rows, but seems to have become public.revenue")

			_, err := w.Run(t.Context(), rule, warehouse.ByName)
			source.paste(err, "run this in the source")
			if mode == warehouse.ModeArchive {
				target.paste(err, "this in the target")
			}
			run(t, w, rule)
			if mode == warehouse.ModeMove {
				source.want("SELECT * FROM revenue_all", all...)
			}
			restore(t, w, rule, "")
			source.want("SELECT * FROM revenue", all...)
		})
	}
}

func TestRenamedPeriodTableKeepsItsConstraintNames(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(20)
	w := db.warehouse()
	run(t, w, rule)
	db.exec("ALTER TABLE sales_2022 RENAME TO kept", "INSERT INTO sales VALUES (99, '2022-05-05', 1, NULL)")
	wantStopped(t, w, rule, "has no public.sales_2022")
	acceptLoss(t, w, rule)
	run(t, w, rule)
	db.want("SELECT id FROM sales_all WHERE sold_on < '2023-01-01'", "99")
}

func TestSourceThatLostItsBooksDoesNotVerify(t *testing.T) {
	source := onlyPostgres(t)
	w, rule := purgedOrders(t, source, newDatabase(t, onPostgres))
	source.exec("DROP SCHEMA lakearchive CASCADE")
	wantError(t, errors.New(problems(t, w, rule)), "silver.orders_archive belongs to")
	wantEqual(t, "verify made our tables", source.has("lakearchive.format"), false)
}

func TestFormat1ThatLacksRowsIsNoticed(t *testing.T) {
	db := onlyPostgres(t)
	fixture, err := os.ReadFile("testdata/format1.sql")
	must(t, err)
	db.exec(string(fixture), "DROP TABLE silver.orders_archive CASCADE", "DELETE FROM sales_2024 WHERE id = 1")
	w := db.warehouse()
	sales := warehouse.Rule{Name: "sales", Mode: warehouse.ModeMove, Table: name("sales"), DateColumn: "sold_on", Before: day("2025-01-01")}
	orders := warehouse.Rule{Name: "orders", Table: name("orders"), DateColumn: "closed_on", Before: day("2025-01-01")}
	wantError(t, errors.New(problems(t, w)), "2 rows of public.sales", "1 rows of public.orders")
	wantStopped(t, w, sales, "the history says that 2 rows of public.sales and its children are retired, but the source database holds 1")
	wantStopped(t, w, orders, "1 rows of public.orders")
	acceptLoss(t, w)
	restore(t, w, sales, "")
	db.want("SELECT id FROM sales", "2", "3")
}

// The fixtures are dumps of what the first release wrote. They must never change.
func TestFormat1WithChildrenAndATargetOpensWhole(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	for file, db := range map[string]*database{"format1_source.sql": source, "format1_target.sql": target} {
		fixture, err := os.ReadFile("testdata/" + file)
		must(t, err)
		db.exec(string(fixture))
	}
	w := source.warehouse(target)
	w.Now = func() time.Time { return day("2030-01-01") }
	base := warehouse.Rule{Table: name("orders"), DateColumn: "closed_on", Before: day("2025-01-01"), Purges: true, PurgeAfter: thirtyDays}
	north, south := base, base
	north.Name, north.Where, south.Name, south.Where = "north", "id % 2 = 0", "south", "id % 2 = 1"
	bills := warehouse.Rule{Name: "bills", Mode: warehouse.ModeMove, Table: name("bills"), DateColumn: "dated", Before: day("2025-01-01"), Children: true}

	// The dump has another address, as any database that was moved.
	_, err := w.Run(t.Context(), north, warehouse.ByName)
	target.paste(err, "run this in the target")
	wantProven(t, w)

	restore(t, w, north, "")
	source.want("SELECT id FROM orders WHERE archived_at IS NULL", "2", "4", "6", "7")
	wantEqual(t, "the row that was only marked is purged", run(t, w, south).Rows.Purged, 2)
	restore(t, w, south, "")
	source.wantCount("orders JOIN lines ON order_id = id WHERE orders.archived_at IS NULL AND lines.archived_at IS NULL", 7)
	target.wantCount("silver.lines_archive", 0)
	restore(t, w, bills, "")
	source.wantCount("bills JOIN items ON bill = bills.id", 3)
}

func TestAddedColumnSurvivesEveryCrash(t *testing.T) {
	sweep(t, func(t *testing.T, source, target *database) trial {
		_, rule := purgedOrders(t, source, target)
		source.exec("ALTER TABLE orders ADD unit int NOT NULL DEFAULT 7")
		return trial{
			act: func(w *warehouse.Warehouse) (warehouse.Result, error) {
				return w.Run(t.Context(), rule, warehouse.ByName)
			},
			safe:     func() { wantProven(t, source.warehouse(target)) },
			finished: func() { target.wantCount("silver.orders_archive WHERE unit = 7", 3) },
		}
	})
}

func TestAcceptingARecoveredSourceUnsealsTheCopiesOfLiveRows(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	rule, w := source.orders(8), source.warehouse(target)
	source.exec("CREATE TABLE old_orders AS TABLE orders; CREATE TABLE old_lines AS TABLE lines")
	run(t, w, rule)
	source.exec("UPDATE orders SET status = 'Newer' WHERE id = 7")
	run(t, later(w, 31), rule)
	source.exec("TRUNCATE lakearchive.account, orders, lines; INSERT INTO orders TABLE old_orders; INSERT INTO lines TABLE old_lines")
	acceptLoss(t, w, rule)
	target.want("SELECT id, status FROM silver.orders_archive WHERE lakearchive_sealed_at IS NOT NULL", "7|Newer")

	source.exec("DELETE FROM orders WHERE id = 1", "UPDATE orders SET status = 'Edited' WHERE id = 3")
	rule.PurgeAfter = 0
	wantRefusal(t, w, rule, "such as key", "make the live rows equal to their copies")
	source.exec("UPDATE orders SET status = 'Newer' WHERE id = 7")
	run(t, w, rule)
	wantProven(t, w)
	restore(t, w, rule, "")
	source.want("SELECT id, status FROM orders WHERE id % 2 = 1", "3|Edited", "5|Closed", "7|Newer")
	source.wantCount("lines", 14)
}

func TestAcceptingALossKeepsAPurgedRowThatEqualsANewOne(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	w, rule := purgedOrders(t, source, target)
	source.exec("INSERT INTO orders VALUES (1, '2026-02-10', 'New'); INSERT INTO lines VALUES (1, 1, 1.5)")
	target.exec("DELETE FROM silver.lines_archive WHERE order_id = 5")
	acceptLoss(t, w, rule)
	target.wantCount("silver.lines_archive WHERE lakearchive_sealed_at IS NOT NULL", 4)
}
