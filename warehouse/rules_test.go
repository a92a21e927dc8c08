package warehouse_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

func TestEditedWhereDoesNotRestoreAnotherRulesRows(t *testing.T) {
	db := onlyPostgres(t)
	_, even := db.sales(40)
	w, odd := db.warehouse(), even
	even.Where, odd.Name, odd.Where = "id % 2 = 0", "odd", "id % 2 = 1"
	run(t, w, even)
	run(t, w, odd)
	live := db.rows("SELECT * FROM sales")
	even.Where = "id = 1"
	_, err := w.Restore(t.Context(), even, warehouse.Choice{Period: period("2023")})
	wantError(t, err, "also holds rows of rule odd")
	db.want("SELECT * FROM sales", live...)
}

func TestPeriodIsRestoredByThePresentDateColumn(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(40)
	db.exec("ALTER TABLE sales ADD ordered_on date", "UPDATE sales SET ordered_on = sold_on - 200")
	wanted := db.rows("SELECT id FROM sales WHERE sold_on >= '2025-01-01' OR extract(year FROM ordered_on) = 2022")
	run(t, db.warehouse(), rule)
	rule.DateColumn = "ordered_on"
	restore(t, db.warehouse(), rule, "2022")
	db.want("SELECT id FROM sales", wanted...)
}

func TestRestoreInModeMarkNamesTheRowsThatWerePurged(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(4)
	rule.PurgeAfter = 0
	run(t, db.warehouse(), rule)
	rule.Mode, rule.Purges = warehouse.ModeMark, false
	_, err := db.warehouse().Restore(t.Context(), rule, warehouse.Choice{})
	wantError(t, err, "2 rows of this rule are in silver.orders_archive")
}

func TestSecondRuleLeavesTheLiveTableClosed(t *testing.T) {
	db := onlyPostgres(t)
	_, closing := db.sales(20)
	other := closing
	closing.CloseLive, other.Name, other.Where = true, "other", "amount < 0"
	run(t, db.warehouse(), closing)
	run(t, db.warehouse(), other)
	_, err := db.ExecContext(t.Context(), "INSERT INTO sales VALUES (99, '2022-02-02', 1)")
	wantError(t, err, "lakearchive_closed")
}

func TestChildWithARuleOfItsOwnStillGoesAlong(t *testing.T) {
	db := onlyPostgres(t)
	orders := db.orders(4)
	db.exec("ALTER TABLE lines ADD shipped_on date", "UPDATE lines SET shipped_on = date '2023-06-01' + line_no * 900")
	all := db.rows("SELECT * FROM lines")
	orders.Mode, orders.Children, orders.Purges, orders.PurgeAfter = warehouse.ModeMove, true, false, 0
	run(t, db.warehouse(), warehouse.Rule{Name: "lines", Mode: warehouse.ModeMove, Table: name("lines"), DateColumn: "shipped_on", Before: orders.Before})
	run(t, db.warehouse(), orders)
	db.wantCount("lines", 2)
	db.want("SELECT * FROM lines_all", all...)
	wantProven(t, db.warehouse())
}

func TestChildThatTheTargetCouldNotMatchIsNotPurged(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE EXTENSION citext", "CREATE TABLE orders (no citext PRIMARY KEY, closed_on date)",
		"CREATE TABLE lines (id int PRIMARY KEY, order_no citext REFERENCES orders ON DELETE CASCADE)",
		"INSERT INTO orders VALUES ('A1', '2022-01-05')", "INSERT INTO lines VALUES (1, 'a1'), (2, 'A1')")
	w := db.warehouse(newDatabase(t, onPostgres))
	rule := warehouse.Rule{Name: "orders", Table: name("orders"), DateColumn: "closed_on", Before: day("2025-01-01"), Purges: true}
	wantRefusal(t, w, rule, "order_no of public.lines spells some values otherwise")
	db.exec("UPDATE lines SET order_no = 'A1'")
	run(t, w, rule)
	restore(t, w, rule, "2022")
	db.wantCount("lines", 2)
}

func TestLargeObjectInACompositeTypeIsRefused(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec("CREATE TYPE document AS (title text, content oid)", "ALTER TABLE sales ADD papers document[]")
	wantRefusal(t, db.warehouse(), rule, "papers", "large object")
}

func TestTableWhoseRowsACascadeCouldDeleteIsNotAdopted(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec("CREATE TABLE shops (id int PRIMARY KEY)", "CREATE TABLE sales_2019 (LIKE sales, FOREIGN KEY (id) REFERENCES shops ON DELETE CASCADE)")
	wantRefusal(t, db.warehouse(), rule, "cannot adopt it", "sales_2019_id_fkey")
}

func TestPurgedRowsComeBackToATableThatAnotherRuleClosed(t *testing.T) {
	db := onlyPostgres(t)
	_, closing := db.sales(20)
	closing.CloseLive = true
	purging := warehouse.Rule{Name: "old", Table: closing.Table, DateColumn: "sold_on", Before: day("2023-01-01"), Purges: true}
	wanted := db.rows("SELECT * FROM sales WHERE sold_on < '2023-01-01' OR sold_on >= '2025-01-01'")
	run(t, db.warehouse(), purging)
	run(t, db.warehouse(), closing)
	restore(t, db.warehouse(), purging, "")
	db.want("SELECT * FROM sales", wanted...)
}

func TestPublishedPeriodTableWithoutAKeyIsRestored(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.sales(4)
	db.exec("ALTER TABLE sales DROP CONSTRAINT sales_pkey, REPLICA IDENTITY FULL", "CREATE PUBLICATION feed FOR ALL TABLES")
	w := db.warehouse()
	w.AllowPublications = true
	run(t, w, rule)
	restore(t, w, rule, "")
	db.want("SELECT * FROM sales", all...)
}

// bySoldDay makes rows that a time dimension dates, of which 1 to 3 are due, and returns a rule for them.
func (db *database) bySoldDay(mode warehouse.Mode) warehouse.Rule {
	db.exec("CREATE TABLE d (id int PRIMARY KEY, day date)", "CREATE TABLE t (id int PRIMARY KEY, sold int, archived_at timestamptz)",
		"INSERT INTO d VALUES (1, '2020-01-01'), (2, '2021-01-01'), (3, '2022-01-01'), (4, '2026-01-01')", "INSERT INTO t SELECT id, id FROM d")
	rule := offloadT()
	rule.Mode, rule.Via.Table = mode, name("d")
	must(db.t, rule.Via.On.UnmarshalText([]byte("sold = id")))
	return rule
}

func TestRenamedRuleKeepsRowsThatWereRecordedWithoutItsVia(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeMove, warehouse.ModeOffload, warehouse.ModeArchive, warehouse.ModeMark} {
		t.Log(mode)
		db.empty()
		rule := db.bySoldDay(mode)
		rule.Purges = mode == warehouse.ModeArchive
		w, _ := db.offloading()
		run(t, w, rule)
		earliest := conn.HexHash(string(mode) + "\nday\n")
		db.exec("UPDATE lakearchive.account SET selection = '"+earliest+"'", "UPDATE lakearchive.marks SET selection = '"+conn.HexHash("public.t"+earliest)+"'")
		rule.Name = "renamed"
		restore(t, w, rule, "")
		db.wantCount("t WHERE archived_at IS NULL", 4)
	}
}

func TestCloseLiveThatCannotBeSetMovesNoRow(t *testing.T) {
	db := onlyPostgres(t)
	for change, words := range map[string]string{
		"UPDATE d SET day = '2026-02-02' WHERE id = 2": "not in date order", "DELETE FROM d WHERE id = 2": "public.d lacks their old keys",
	} {
		db.empty()
		rule := db.bySoldDay(warehouse.ModeMove)
		rule.CloseLive = true
		db.exec(change)
		wantRefusal(t, db.warehouse(), rule, words, "remove close_live")
		db.wantCount("t", 4)
	}
}

func TestRenamedRuleUnmarksItsReopenedRows(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.orders(6), db.warehouse()
	rule.Where = "status = 'Closed'"
	run(t, w, rule)
	const marked = "SELECT id FROM orders WHERE archived_at IS NOT NULL"

	earlier := rule
	earlier.Name, earlier.Before = "earlier", day("2020-01-01")
	run(t, w, earlier)
	db.want(marked, "1", "3", "5")

	db.exec("UPDATE orders SET status = 'Open' WHERE id = 1", "UPDATE orders SET closed_on = '2026-01-01' WHERE id = 3")
	rule.Name = "renamed"
	run(t, w, rule)
	db.want(marked, "5")
	db.wantCount("lines WHERE archived_at IS NOT NULL", 2)
}

func TestRestoreOfAPeriodTellsOfRowsThatStayMarked(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.bySoldDay(warehouse.ModeMark)
	run(t, db.warehouse(), rule)
	rule.Name, rule.Where = "other", "id > 0"
	wantNote(t, restore(t, db.warehouse(), rule, "2021").Notes, "1 rows of public.t stay marked")
}

func TestChildThatLeavesItsMarkedParentIsUnmarked(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMark} {
		db.empty()
		rule, w := db.orders(4), db.warehouse()
		rule.Mode, rule.Purges = mode, mode == warehouse.ModeArchive
		run(t, w, rule)
		db.exec("UPDATE lines SET order_id = 2, line_no = 9 WHERE order_id = 1 AND line_no = 0")
		run(t, later(w, 1), rule)
		db.wantCount("lines WHERE archived_at IS NOT NULL", map[warehouse.Mode]int{warehouse.ModeArchive: 3, warehouse.ModeMark: 4}[mode])

		db.exec("UPDATE lines SET order_id = 4, line_no = 9 WHERE order_id = 3 AND line_no = 0")
		restore(t, w, rule, "")
		db.wantCount("lines WHERE archived_at IS NULL", 8)
	}
}

func TestChildKeepsTheMarkOfItsOwnRule(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.orders(4), db.warehouse()
	db.exec("ALTER TABLE lines ADD day date", "UPDATE lines SET day = '2020-01-01' WHERE order_id = 2")
	run(t, w, warehouse.Rule{Name: "lines", Mode: warehouse.ModeMark, Table: name("lines"), DateColumn: "day", Before: rule.Before})
	run(t, w, rule)
	restore(t, w, rule, "")
	db.want("SELECT order_id FROM lines WHERE archived_at IS NOT NULL", "2", "2")
}

func TestAcceptedLossIsChargedToTheRuleWhoseRowsAreGone(t *testing.T) {
	db := onlyPostgres(t)
	large, w := db.orders(14), db.warehouse()
	large.PurgeAfter = 0
	small := large
	large.Where, small.Name, small.Where = "id < 10", "small", "id > 10"
	run(t, w, large)
	run(t, w, small)
	db.exec("DELETE FROM silver.orders_archive WHERE id = 11", "DELETE FROM silver.lines_archive WHERE order_id = 11")
	acceptLoss(t, w)
	restore(t, w, small, "")
	db.want("SELECT id FROM orders WHERE id % 2 = 1", "13")
	restore(t, w, large, "")
	db.wantCount("orders", 13)
	wantProven(t, w)
}

func TestArchiveFromBeforeAPurgeSaysHowToKeepItsCopies(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.orders(4), db.warehouse()
	run(t, w, rule)
	db.exec("CREATE TABLE backup AS SELECT * FROM silver.orders_archive")
	run(t, later(w, 31), rule)
	db.exec("DELETE FROM silver.orders_archive", "INSERT INTO silver.orders_archive SELECT * FROM backup")
	wantRefusal(t, w, rule, "2 copies from before a purge", "set lakearchive_sealed_at")

	db.exec("UPDATE silver.orders_archive SET lakearchive_sealed_at = now()")
	wantProven(t, w)
	restore(t, w, rule, "")
	db.wantCount("orders WHERE archived_at IS NULL", 4)
}

func TestRestoreLeavesNoMarkOnAFormerChild(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMark} {
		db.empty()
		rule, w := db.orders(4), db.warehouse()
		rule.Mode, rule.Purges = mode, mode == warehouse.ModeArchive
		run(t, w, rule)
		db.exec("ALTER TABLE lines DROP CONSTRAINT lines_fk")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "4 rows of public.lines bear this rule's marks", "nothing was restored")
		db.paste(err, "un-mark them all")
		restore(t, w, rule, "")
		db.wantCount("lines WHERE archived_at IS NULL", 8)
	}
}

func TestRunLeavesNoMarkOnTheFormerChildOfAReopenedRow(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.orders(4), db.warehouse()
	run(t, w, rule)
	db.exec("ALTER TABLE lines DROP CONSTRAINT lines_fk")
	run(t, w, rule)

	db.exec("UPDATE orders SET closed_on = '2026-01-01' WHERE id = 1")
	_, err := w.Run(t.Context(), rule, warehouse.ByName)
	wantError(t, err, "4 rows of public.lines bear this rule's marks")
	db.wantCount("orders WHERE archived_at IS NULL", 2)
	db.paste(err, "un-mark them all")
	run(t, w, rule)
	db.wantCount("orders WHERE archived_at IS NULL", 3)
	db.wantCount("lines WHERE archived_at IS NULL", 8)
}

func TestRestoreLeavesNoMarkOnAFormerChildAfterARename(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMark} {
		db.empty()
		rule, w := db.orders(6), db.warehouse()
		rule.Mode, rule.Purges = mode, mode == warehouse.ModeArchive
		run(t, w, rule)
		db.exec("ALTER TABLE lines RENAME TO items")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "id = 1"})
		must(t, err)
		db.wantCount("items WHERE archived_at IS NULL", 8)

		db.exec("ALTER TABLE items DROP CONSTRAINT lines_fk")
		_, err = w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "marked rows of public.lines, which the database no longer has", "nothing was restored")
		db.exec("DROP TABLE items CASCADE")
		db.paste(err, "if there is no such table")
		restore(t, w, rule, "")
		db.wantCount("orders WHERE archived_at IS NULL", 6)
	}

	db.empty()
	rule, w := db.orders(4), db.warehouse()
	rule.Mode, rule.Purges = warehouse.ModeMark, false
	run(t, w, rule)
	db.exec("ALTER TABLE orders RENAME TO sales", "ALTER TABLE lines DROP CONSTRAINT lines_fk")
	rule.Table = name("sales")
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
	db.paste(err, "4 rows of public.lines bear this rule's marks")
	restore(t, w, rule, "")
	db.wantCount("sales JOIN lines ON id = order_id WHERE sales.archived_at IS NULL AND lines.archived_at IS NULL", 8)
}
