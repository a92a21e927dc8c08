package warehouse_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/warehouse"
)

// eachRestorableRule gives test eight orders, and a rule of each kind that retires the odd ones.
func eachRestorableRule(t *testing.T, test func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule)) {
	t.Parallel()
	for kind, change := range map[string]func(*warehouse.Rule){
		"mark":     func(r *warehouse.Rule) { r.Mode = warehouse.ModeMark },
		"marked":   func(*warehouse.Rule) {},
		"move":     func(r *warehouse.Rule) { r.Mode, r.Children = warehouse.ModeMove, true },
		"one_pass": func(r *warehouse.Rule) { r.PurgeAfter = 0 },
	} {
		t.Run(kind, func(t *testing.T) {
			onEachPair(t, func(t *testing.T, source, target *database) {
				rule := source.orders(8)
				change(&rule)
				test(t, source, source.warehouse(target), rule)
			})
		})
	}
}

// wantLive checks which of the odd orders are live, and that just their lines are.
func (db *database) wantLive(ids ...string) {
	db.t.Helper()
	db.want("SELECT id FROM orders WHERE id % 2 = 1 AND archived_at IS NULL", ids...)
	db.want("SELECT order_id FROM lines WHERE order_id % 2 = 1 AND archived_at IS NULL", append(ids, ids...)...)
}

func TestRestoreTakesRowsByCondition(t *testing.T) {
	eachRestorableRule(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		run(t, w, rule)
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{Period: period("2023-02"), Where: "orders.id = 5 OR id = 3 -- either"})
		must(t, err)
		db.wantLive("5")
		wantProven(t, w)
		restore(t, w, rule, "")
		db.wantLive("1", "3", "5", "7")
	})
}

func TestRestoreKeepsToItsOwnRulesRows(t *testing.T) {
	eachRestorableRule(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		low, high := rule, rule
		low.Name, low.Where, high.Name, high.Where = "low", "id < 4", "high", "id >= 4"
		for range 2 {
			run(t, w, low)
			run(t, w, high)
		}
		db.wantLive()
		restore(t, w, low, "2023")
		db.wantLive("1", "3")

		// A rule is known by its condition too.
		high.Name = "renamed"
		restore(t, w, high, "")
		db.wantLive("1", "3", "5", "7")
	})
}

func TestRestoreFindsItsRowsAfterItsConditionHasChanged(t *testing.T) {
	eachRestorableRule(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		run(t, w, rule)
		rule.Where = "id = 1"
		restore(t, w, rule, "")
		db.wantLive("1", "3", "5", "7")
	})
}

func TestRestoreThatCannotReachItsRowsFails(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		w, rule := purgedOrders(t, db)
		stranger, moving := rule, rule
		stranger.Name, stranger.Where, moving.Mode, moving.Children = "other", "id > 0", warehouse.ModeMove, true
		_, err := w.Restore(t.Context(), stranger, warehouse.Choice{})
		wantError(t, err, "retired by rule orders, and this rule has retired none")
		_, err = w.Restore(t.Context(), moving, warehouse.Choice{})
		wantError(t, err, "are in silver.orders_archive, which it no longer uses")
		db.wantCount("orders", 3)
	})
}

func TestRestoreOfMovedRowsNeverShowsAParentWithoutItsChildren(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(12), db.warehouse()
		rule.Mode, rule.Children, rule.BatchSize = warehouse.ModeMove, true, 2
		run(t, w, rule)
		batches := 0
		w.Progress = func(string, int64, int64) {
			batches++
			db.wantCount("orders WHERE (SELECT COUNT(*) FROM lines WHERE order_id = id) <> 2", 0)
		}
		restore(t, w, rule, "")
		wantEqual(t, "batches", batches >= 3, true)
	})
}

func TestRestoreBringsBothParentsOfAChildFromTheirPeriods(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		db.exec("CREATE TABLE entries (id int PRIMARY KEY, dated date NULL)",
			"CREATE TABLE matches (id int PRIMARY KEY, debit int NULL REFERENCES entries (id), credit int NULL REFERENCES entries (id))",
			"INSERT INTO entries VALUES (1, '2022-01-01'), (2, '2023-01-01'), (3, '2023-06-01')", "INSERT INTO matches VALUES (1, 1, 2)")
		rule := warehouse.Rule{Name: "entries", Mode: warehouse.ModeMove, Table: name("entries"), DateColumn: "dated", Before: day("2025-01-01"), Children: true}
		run(t, db.warehouse(), rule)
		restore(t, db.warehouse(), rule, "2022")
		db.want("SELECT id FROM entries", "1", "2")
		db.want("SELECT * FROM matches", "1|1|2")
	})
}

func TestConflictInARestoreNamesTheKey(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec("CREATE UNIQUE INDEX ON sales (note)")
	run(t, db.warehouse(), rule)
	for row, want := range map[string]string{"4, '2026-01-01', 1, 'new'": "key (id) = (4)", "9, '2026-01-01', 1, 'note 4'": "Key (note)=(note 4) already exists"} {
		db.exec("INSERT INTO sales VALUES (" + row + ")")
		_, err := db.warehouse().Restore(t.Context(), rule, warehouse.Choice{Period: period("2022")})
		wantError(t, err, want, "nothing was restored")
		db.exec("DELETE FROM sales WHERE amount = 1")
	}
	db.want("SELECT message LIKE '%4)%', message LIKE '%...' FROM lakearchive.history WHERE status = 'failed'", "false|true", "false|true")
	wantProven(t, db.warehouse())
}

func TestRestoreStopsWhereItCannotTellItsRowsFromAnotherRules(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		all, narrow := db.sales(20)
		wide := narrow
		narrow.Where, wide.Name = "id % 2 = 0", "wide"
		run(t, db.warehouse(), narrow)
		run(t, db.warehouse(), wide)
		_, err := db.warehouse().Restore(t.Context(), wide, warehouse.Choice{})
		wantError(t, err, "also holds rows of rule sales", "nothing was restored")
		restore(t, db.warehouse(), narrow, "")
		restore(t, db.warehouse(), wide, "")
		db.want("SELECT * FROM sales", all...)
	})
}

// Format 1 brought all parents of a period back before any child.
func TestRestoreFinishesOneThatFormat1LeftHalfDone(t *testing.T) {
	db := onlyPostgres(t)
	fixture, err := os.ReadFile("testdata/format1_source.sql")
	must(t, err)
	db.exec(string(fixture), "INSERT INTO bills TABLE bills_2023; DELETE FROM bills_2023",
		"UPDATE lakearchive.history SET rows_restored = 1 WHERE mode = 'move' AND batches > 0")
	rule := warehouse.Rule{Name: "bills", Mode: warehouse.ModeMove, Table: name("bills"), DateColumn: "dated", Before: day("2025-01-01"), Children: true}
	_, err = db.warehouse().Restore(t.Context(), rule, warehouse.Choice{})
	must(t, err)
	db.want("SELECT bill FROM items", "1", "2", "3")
}

func TestRestoreIsRefusedWhereASubscriberStillHasTheRows(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec("CREATE PUBLICATION keeps FOR TABLE sales WITH (publish = 'insert, update')")
	w := db.warehouse()
	wantEqual(t, "notes", len(run(t, w, rule).Notes), 0)
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
	wantError(t, err, "publication keeps passes on inserts")
	w.AllowPublications = true
	wantEqual(t, "rows", restore(t, w, rule, "").Rows.Restored, 3)
}

func TestRestoreWithoutAKeyNoticesATriggerThatChangesValues(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeMove, warehouse.ModeOffload} {
		db.empty()
		db.exec("CREATE TABLE t (day date, amount int)", "INSERT INTO t VALUES ('2021-01-01', 1), ('2021-01-01', 1), ('2021-01-02', 2), ('2026-01-01', 3)")
		w, _ := db.offloading()
		rule := offloadT()
		rule.Mode, rule.AllowTriggers = mode, true
		run(t, w, rule)
		db.exec("INSERT INTO t VALUES ('2021-01-01', 1)")
		for _, trigger := range [][2]string{
			{"BEFORE INSERT", "NEW.amount = 2; RETURN NEW"},
			{"BEFORE INSERT", "NEW.day = '2026-02-02'; RETURN NEW"},
			{"AFTER INSERT", "UPDATE t SET amount = 9 WHERE amount = 2; RETURN NULL"},
		} {
			db.trigger(trigger[0], "t", trigger[1])
			_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
			wantError(t, err, "trigger", "nothing was restored")
			db.want("SELECT amount FROM t", "1", "3")
			db.exec("DROP FUNCTION act CASCADE")
		}
		db.trigger("BEFORE INSERT", "t", "RETURN NEW")
		restore(t, w, rule, "")
		db.want("SELECT amount FROM t", "1", "1", "1", "2", "3")
		db.exec("DROP FUNCTION act CASCADE")
	}
}

func TestRestoreByConditionTakesNoRowsOfAnotherRule(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeMove, warehouse.ModeOffload} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t SELECT i, '2021-01-01' FROM generate_series(1, 6) AS i")
		w, _ := db.offloading()
		wide := offloadT()
		wide.Mode = mode
		narrow := wide
		narrow.Name, narrow.Where = "even", "id % 2 = 0"
		run(t, w, narrow)
		run(t, w, wide)
		choice := warehouse.Choice{Where: "id < 3"}
		_, err := w.Restore(t.Context(), wide, choice)
		wantError(t, err, "also holds rows of rule even", "nothing was restored")
		db.want("SELECT id FROM t")

		db.paste(err, "make them all this rule's")
		_, err = w.Restore(t.Context(), wide, choice)
		must(t, err)
		db.want("SELECT id FROM t", "1", "2")
		restore(t, w, wide, "")
		db.wantCount("t", 6)
	}
}

func TestRestoreStopsIfItsConditionNowPicksAsManyRowsOfAnotherRule(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01')", "CREATE TABLE picks AS SELECT 1 AS id")
	rest := offloadT()
	rest.Mode = warehouse.ModeMove
	picked := rest
	picked.Name, picked.Where = "picked", "id IN (TABLE picks)"
	run(t, db.warehouse(), picked)
	run(t, db.warehouse(), rest)
	db.exec("UPDATE picks SET id = 2")
	_, err := db.warehouse().Restore(t.Context(), picked, warehouse.Choice{Where: "id > 0"})
	wantError(t, err, "also holds rows of rule t", "nothing was restored")
}

// Format 1 knew its marks only by the times in its history.
func TestRestoreLeavesNoMarksOfAPrunedHistoryUnsaid(t *testing.T) {
	for _, purgeAfter := range []time.Duration{0, thirtyDays} {
		t.Run(purgeAfter.String(), func(t *testing.T) {
			db := onlyPostgres(t)
			fixture, err := os.ReadFile("testdata/format1.sql")
			must(t, err)
			db.exec(string(fixture), "DELETE FROM lakearchive.history")
			rule := warehouse.Rule{Name: "orders", Table: name("orders"), DateColumn: "closed_on", Before: day("2025-01-01"), Purges: true, PurgeAfter: purgeAfter}
			_, err = db.warehouse().Restore(t.Context(), rule, warehouse.Choice{})
			wantError(t, err, "archived_at", "history")
			db.exec("SET TimeZone = 'Asia/Tokyo'; " + statementAfter(err, "history") + "RESET TimeZone")
			restore(t, db.warehouse(), rule, "")
			db.want("SELECT id FROM orders WHERE archived_at IS NULL", "1", "2")
		})
	}
}

func TestRestoreRefusesAConditionThatWouldMissRetiredRows(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY REFERENCES t)", "CREATE VIEW v AS TABLE l",
			"CREATE TABLE wanted AS SELECT 1 AS id", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01'), (3, '2021-01-01')", "INSERT INTO l VALUES (2)")
		rule.Children = true
		run(t, w, rule)
		choose := func(w *warehouse.Warehouse, where string) error {
			_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: where})
			return err
		}
		for where, table := range map[string]string{
			"id IN (SELECT id FROM l)": "public.l", "id NOT IN (TABLE public.v)": "public.l", "id = (SELECT max(id) FROM t)": "public.t",
		} {
			err := choose(w, where)
			wantError(t, err, "--where reads "+table)
			wantEqual(t, "outcomes in the error", strings.Count(err.Error(), "nothing was restored"), 1)
			wantError(t, choose(dryRunOf(w), where), "--where reads "+table)
		}
		db.want("SELECT id FROM t")
		must(t, choose(w, "t.id IN (SELECT id FROM wanted) -- by hand"))
		db.want("SELECT id FROM t", "1")
		if view := map[warehouse.Mode]string{warehouse.ModeMove: "l_all", warehouse.ModeArchive: "silver.l"}[rule.Mode]; view != "" {
			must(t, choose(w, "id IN (SELECT id FROM "+view+")"))
			db.want("SELECT id FROM t", "1", "2")
		}
	})
}

func TestRestoreByAGeneratedKey(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (code text, day date, id text GENERATED ALWAYS AS (lower(code)) STORED PRIMARY KEY)", "INSERT INTO t VALUES ('A', '2021-01-01')")
		run(t, w, rule)
		db.wantCount("t", 0)
		restore(t, w, rule, "")
		db.want("SELECT code, id FROM t", "A|a")
	})
}

func TestRestoreThatBreaksACheckSaysHowToGoOn(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, em text)", "INSERT INTO t VALUES (1, '2021-01-01', NULL)")
		run(t, w, rule)
		db.exec("ALTER TABLE t ADD CONSTRAINT has_em CHECK (em IS NOT NULL)")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "has_em", "drop that constraint for the restore")
		db.exec("ALTER TABLE t DROP CONSTRAINT has_em")
		restore(t, w, rule, "")
		db.wantCount("t", 1)
	})
}

func TestRestoreReportsOnlyDeletedRowsAsDeleted(t *testing.T) {
	onEachPair(t, func(t *testing.T, db, target *database) {
		w, rule := db.warehouse(target), db.orders(8)
		run(t, w, rule)
		db.exec("UPDATE orders SET archived_at = '2020-01-01' WHERE id IN (1, 3)", "DELETE FROM orders WHERE id = 5")
		result, err := w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "2 rows", "no record of")
		wantHeld(t, result.Held, "orders_archive deleted 1", "lines_archive deleted 2")
	})
}
