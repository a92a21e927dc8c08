package warehouse_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/warehouse"
)

// pair makes the due rows 1 of 2016 and 3 of 2022, which share a child and have one more each, and row 2 between them.
func (db *database) pair(mode warehouse.Mode, action string) warehouse.Rule {
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, archived_at timestamp)",
		"CREATE TABLE pairs (id int PRIMARY KEY, a int CONSTRAINT a_fk REFERENCES t "+action+", b int CONSTRAINT b_fk REFERENCES t "+action+", archived_at timestamp)",
		"INSERT INTO t VALUES (1, '2016-03-01'), (2, '2016-03-01'), (3, '2022-03-01')", "INSERT INTO pairs VALUES (10, 1, NULL), (13, 1, 3), (30, 3, NULL)")
	rule := offloadT()
	rule.Mode, rule.Purges, rule.Children, rule.BatchSize = mode, mode == warehouse.ModeArchive, true, 1
	return rule
}

func (db *database) wantUnretired(rows ...string) {
	db.t.Helper()
	db.want("SELECT id FROM t WHERE archived_at IS NULL UNION ALL SELECT id FROM pairs WHERE archived_at IS NULL", rows...)
}

func inEachMode(t *testing.T, test func(t *testing.T, mode warehouse.Mode)) {
	t.Parallel()
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMove, warehouse.ModeOffload, warehouse.ModeDelete, warehouse.ModeMark} {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

func TestGroupLeavesInOneBatch(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode warehouse.Mode) {
		db := onlyPostgres(t)
		rule := db.pair(mode, "")
		rule.TimeLimit = time.Nanosecond
		w, _ := db.offloading()
		w.Now = nil
		run(t, dryRunOf(w), rule)
		wantEqual(t, "batches", run(t, w, rule).Batches, 1)
		db.wantUnretired("2")
	})
}

func TestGroupWaitsForItsLastRowThoughItsLinksCascade(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode warehouse.Mode) {
		db := onlyPostgres(t)
		rule := db.pair(mode, "ON DELETE CASCADE")
		w, st := db.offloading()
		early := rule
		early.Before = day("2018-01-01")
		estimate, err := w.Estimate(t.Context(), early)
		must(t, err)
		wantHeld(t, estimate.Held, "pairs parent 2", "t referenced a_fk 1")
		wantHeld(t, run(t, w, early).Held, "pairs parent 2", "t referenced a_fk 1")
		db.wantUnretired("1", "3", "10", "13", "30")
		wantHeld(t, run(t, w, rule).Held)
		db.wantUnretired()
		switch mode {
		case warehouse.ModeDelete:
			return
		case warehouse.ModeOffload:
			wantLines(t, "parents", db.inFolders(st, "t"), "1|2022", "2|2016", "3|2022")
			wantLines(t, "children", db.inFolders(st, "pairs"), "10|2022", "13|2022", "30|2022")
		case warehouse.ModeMove:
			db.want("SELECT id FROM t_2016 UNION ALL SELECT id FROM pairs_2016", "1", "2", "10")
			db.want("SELECT id FROM t_2022 UNION ALL SELECT id FROM pairs_2022", "3", "13", "30")
		default:
		}
		restore(t, w, rule, "2022")
		db.wantUnretired("1", "3", "10", "13", "30")
		run(t, w, rule)
		restore(t, w, rule, "2016")
		db.wantUnretired("1", "2", "3", "10", "13", "30")
	})
}

func TestReopenedRowUnmarksItsGroup(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.pair(warehouse.ModeArchive, ""), db.warehouse()
	rule.PurgeAfter = thirtyDays
	run(t, w, rule)
	db.exec("UPDATE t SET day = '2026-01-01' WHERE id = 3")
	run(t, w, rule)
	db.wantUnretired("1", "3", "10", "13", "30")
}

func TestLateChildIsMarkedWithItsLastParent(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.pair(warehouse.ModeMark, ""), db.warehouse()
	run(t, w, rule)
	db.exec("INSERT INTO t VALUES (4, '2026-01-01')", "INSERT INTO pairs VALUES (24, 2, 4), (12, 1, 2)")
	run(t, w, rule)
	db.wantUnretired("4", "24")
	db.exec("UPDATE t SET day = '2020-01-01' WHERE id = 4")
	wantHeld(t, run(t, w, rule).Held)
	db.wantUnretired()
}

func TestGroupThatIsTooLargeIsHeld(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode warehouse.Mode) {
		const rows = warehouse.MaxGroupRows + 1
		db := onlyPostgres(t)
		rule := db.pair(mode, "")
		db.exec("CREATE INDEX ON pairs (a)", "CREATE INDEX ON pairs (b)",
			fmt.Sprintf("INSERT INTO t SELECT 100 + n, '2020-01-01' FROM generate_series(1, %d) n", rows),
			fmt.Sprintf("INSERT INTO pairs SELECT 100 + n, 100 + n, 101 + n FROM generate_series(1, %d) n", rows-1))
		rule.BatchSize = 0
		w, _ := db.offloading()
		wantHeld(t, run(t, w, rule).Held, fmt.Sprint("t large_group ", rows), fmt.Sprint("pairs parent ", rows-1))
		db.want("SELECT count(*) FROM t WHERE archived_at IS NULL", fmt.Sprint(rows))
		rule.BatchSize = rows
		wantHeld(t, run(t, w, rule).Held)
		db.wantUnretired()
	})
}

func TestChainIsHeldAtOnce(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode warehouse.Mode) {
		const rows = 5000
		db := onlyPostgres(t)
		rule := db.pair(mode, "")
		db.exec("CREATE INDEX ON pairs (a)", "CREATE INDEX ON pairs (b)",
			fmt.Sprintf("INSERT INTO t SELECT 100 + n, '2020-01-01' FROM generate_series(1, %d) n", rows), "INSERT INTO t VALUES (100, '2026-01-01')",
			fmt.Sprintf("INSERT INTO pairs SELECT 100 + n, 99 + n, 100 + n FROM generate_series(1, %d) n", rows), "ANALYZE")
		rule.BatchSize = 0
		w, _ := db.offloading()
		// A round for each link takes minutes.
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		_, err := w.Estimate(ctx, rule)
		must(t, err)
		wantHeld(t, run(t, w, rule).Held, fmt.Sprint("pairs parent ", rows), "t referenced b_fk 2", fmt.Sprint("t referenced a_fk ", rows-2))
		db.want("SELECT count(*), min(id) FROM t WHERE archived_at IS NULL", fmt.Sprint(rows+1, "|100"))
	})
}

func TestHeldParentDoesNotHoldTheGroupOfItsDueChild(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.pair(warehouse.ModeDelete, "ON DELETE CASCADE")
	db.exec("ALTER TABLE t ADD parent int REFERENCES t ON DELETE CASCADE", "UPDATE t SET parent = 2 WHERE id = 1",
		"CREATE TABLE notes (id int PRIMARY KEY, t int REFERENCES t)", "INSERT INTO notes VALUES (1, 2)")
	rule.Children = false
	run(t, db.warehouse(), rule)
	db.wantUnretired("2")
}

func TestCloseLiveWaitsForHeldRows(t *testing.T) {
	const checks = "SELECT conname FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'c'"
	db := onlyPostgres(t)
	rule, w := db.pair(warehouse.ModeMove, ""), db.warehouse()
	rule.CloseLive, rule.Before = true, day("2015-01-01")
	run(t, w, rule)
	first := db.rows(checks)
	rule.Before = day("2018-01-01")
	estimate, err := w.Estimate(t.Context(), rule)
	must(t, err)
	wantNote(t, estimate.Notes, "close_live waits")
	wantNote(t, run(t, w, rule).Notes, "close_live waits")
	db.want(checks, first...)
	db.want("SELECT id FROM t", "1", "3")
	rule.Before = day("2024-01-01")
	run(t, w, rule)
	if _, err := db.Exec("INSERT INTO t VALUES (4, '2023-01-01')"); err == nil {
		t.Fatal("the closed table took an old row")
	}
}

func TestChainComesBackAtOnce(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode warehouse.Mode) {
		if mode == warehouse.ModeDelete {
			return
		}
		const rows = 5000
		db := onlyPostgres(t)
		rule := db.pair(mode, "")
		db.exec("CREATE INDEX ON pairs (a)", "CREATE INDEX ON pairs (b)",
			fmt.Sprintf("INSERT INTO t SELECT 100 + n, '2020-01-01' FROM generate_series(1, %d) n", rows), "INSERT INTO t VALUES (100, '2019-01-01')",
			fmt.Sprintf("INSERT INTO pairs SELECT 100 + n, 99 + n, 100 + n FROM generate_series(1, %d) n", rows), "ANALYZE")
		rule.BatchSize = 0
		w, _ := db.offloading()
		run(t, w, rule)
		started := time.Now()
		restore(t, w, rule, "2019")
		if took := time.Since(started); took > 30*time.Second {
			t.Errorf("the restore took %v", took)
		}
		db.want("SELECT count(*), min(id) FROM t WHERE archived_at IS NULL", fmt.Sprint(rows+1, "|100"))
		db.wantCount("pairs WHERE archived_at IS NULL", rows)
	})
}
