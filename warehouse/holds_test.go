package warehouse_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/pgtest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/warehouse"
)

// chain makes six due rows, of which 1 to 4 are tied by shared children, and so are 5 and 6.
func (db *database) chain() warehouse.Rule {
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, reverses int, archived_at timestamp, CONSTRAINT t_fk FOREIGN KEY (reverses) REFERENCES t)",
		`CREATE TABLE pairs (id int PRIMARY KEY, a int, b int, archived_at timestamp,
		CONSTRAINT a_fk FOREIGN KEY (a) REFERENCES t, CONSTRAINT b_fk FOREIGN KEY (b) REFERENCES t)`,
		"INSERT INTO t SELECT n, make_date(2020 + n % 2, 1, 1) FROM generate_series(1, 6) n",
		"INSERT INTO pairs VALUES (12, 1, 2), (23, 2, 3), (34, 3, 4), (56, 5, 6)")
	rule := offloadT()
	rule.Children = true
	return rule
}

func TestHoldSpreadsAlongSharedChildren(t *testing.T) {
	t.Parallel()
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMove, warehouse.ModeOffload, warehouse.ModeDelete} {
		for _, size := range []int{1, 100} {
			t.Run(fmt.Sprint(mode, size), func(t *testing.T) {
				db := onlyPostgres(t)
				rule := db.chain()
				db.exec("INSERT INTO t VALUES (7, '2026-01-01', 4)")
				pairs, held := []string{"12", "23", "34"}, []string{"t referenced t_fk 1", "t referenced a_fk 3", "pairs parent 3"}
				if mode == warehouse.ModeMove { // which refuses a table that refers to itself
					db.exec("ALTER TABLE t DROP reverses", "INSERT INTO pairs VALUES (47, 4, 7)")
					pairs, held = append(pairs, "47"), []string{"t referenced a_fk 4", "pairs parent 4"}
				}
				rule.Mode, rule.Purges, rule.BatchSize = mode, mode == warehouse.ModeArchive, size
				w, _ := db.offloading()
				estimate, err := w.Estimate(t.Context(), rule)
				must(t, err)
				run(t, dryRunOf(w), rule)
				wantHeld(t, run(t, w, rule).Held, held...)
				db.want("SELECT id FROM pairs", pairs...)
				db.want("SELECT id FROM t", "1", "2", "3", "4", "7")
				wantHeld(t, estimate.Held, held...)
				wantProven(t, w)
			})
		}
	}
}

func TestHoldsOutlastALostConnection(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.chain(), db.warehouse()
	db.exec("INSERT INTO t VALUES (7, '2026-01-01', 4)")
	rule.Mode, rule.BatchSize = warehouse.ModeDelete, 1
	proxy := pgtest.NewProxy(t, db.url)
	w.Source = db.at(proxy.URL)
	before(proxy, "FOR UPDATE", func() {
		db.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'")
	})
	run(t, w, rule)
	db.want("SELECT id FROM pairs", "12", "23", "34")
}

func TestRowThatAwaitsItsPurgeKeepsItsChildren(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.chain(), db.warehouse()
	rule.Mode, rule.Purges, rule.PurgeAfter = warehouse.ModeArchive, true, thirtyDays
	db.exec("UPDATE t SET day = '2026-01-01' WHERE id = 6", "DELETE FROM pairs WHERE id = 56")
	run(t, w, rule)
	db.exec("UPDATE t SET day = '2021-01-01' WHERE id = 6", "INSERT INTO pairs VALUES (56, 5, 6)")
	run(t, later(w, 20), rule)
	estimate, err := later(w, 40).Estimate(t.Context(), rule)
	must(t, err)
	wantHeld(t, run(t, later(w, 40), rule).Held, "pairs parent 1", "t referenced a_fk 1")
	db.want("SELECT id FROM pairs", "56")
	wantHeld(t, estimate.Held, "pairs parent 1", "t referenced a_fk 1")
	run(t, later(w, 60), rule)
	db.wantCount("t", 0)
}

func TestEstimateCountsChildrenThatAreTooYoung(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(4)
	db.exec("ALTER TABLE lines ADD closed_on date", "UPDATE lines SET closed_on = '2026-01-01' WHERE order_id = 1 AND line_no = 0")
	rule.PurgeAfter, rule.Retention = 0, 730*24*time.Hour
	estimate, err := db.warehouse().Estimate(t.Context(), rule)
	must(t, err)
	wantEqual(t, "held", fmt.Sprint(estimate.Held), fmt.Sprint(run(t, db.warehouse(), rule).Held))
}

// Each database is retired in batches of one size, and must end as the estimate says, and as one batch leaves it.
func TestBatchesDoNotChangeWhatLeaves(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var want string
			for _, size := range []int{100, 1, 3} {
				db, rule := newDatabase(t, onPostgres), offloadT()
				db.tangle(rand.New(rand.NewPCG(seed, 0)))
				rule.Mode = []warehouse.Mode{warehouse.ModeOffload, warehouse.ModeArchive, warehouse.ModeOffload, warehouse.ModeDelete}[seed%4]
				rule.Purges, rule.Children, rule.BatchSize = rule.Mode == warehouse.ModeArchive, true, size
				w, st := db.offloading()
				estimate, err := w.Estimate(t.Context(), rule)
				must(t, err)
				wantEqual(t, "held", fmt.Sprint(run(t, w, rule).Held), fmt.Sprint(estimate.Held))
				got := fmt.Sprint(db.rows("SELECT id FROM t"), db.rows("SELECT id FROM pairs"))
				if rule.Mode == warehouse.ModeOffload {
					got += fmt.Sprint(db.inFolders(st, "t"), db.inFolders(st, "pairs"))
				}
				want = cmp.Or(want, got)
				wantEqual(t, fmt.Sprint("rows after batches of ", size), got, want)
				if rule.Mode != warehouse.ModeDelete {
					restore(t, w, rule, "")
					db.want("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM pairs)", "16|7")
				}
			}
		})
	}
}

// tangle makes rows, most of them due, that share children, refer to each other and cascade at random.
func (db *database) tangle(random *rand.Rand) {
	const rows = 16
	sometimes := func() string {
		if random.IntN(4) > 0 {
			return "NULL"
		}
		return fmt.Sprint(1 + random.IntN(rows))
	}
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, reverses int REFERENCES t, parent int REFERENCES t ON DELETE CASCADE)",
		"CREATE TABLE pairs (id int PRIMARY KEY, a int REFERENCES t, b int REFERENCES t)")
	db.insert("t", rows, func(i int) string {
		return fmt.Sprintf("%d, '%d-01-01', %s, %s", i, []int{2016, 2017, 2018, 2019, 2020, 2026}[random.IntN(6)], sometimes(), sometimes())
	})
	db.insert("pairs", 7, func(i int) string { return fmt.Sprintf("%d, %d, %d", i, 1+random.IntN(rows), 1+random.IntN(rows)) })
}

// inFolders returns "id|period" for each offloaded row of a table.
func (db *database) inFolders(st lake.Reader, table string) []string {
	return db.inLake(st, table, "id", "archive_period")
}

func TestGroupLiesInTheLatestPeriodOfItsRows(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 2, 100} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			db := onlyPostgres(t)
			rule := db.chain()
			db.exec("UPDATE t SET reverses = 3 WHERE id = 1")
			rule.BatchSize = size
			w, st := db.offloading()
			wantHeld(t, run(t, w, rule).Held)
			db.wantCount("t", 0)
			wantLines(t, "children", db.inFolders(st, "pairs"), "12|2021", "23|2021", "34|2021", "56|2021")
			wantLines(t, "parents", db.inFolders(st, "t"), "1|2021", "2|2021", "3|2021", "4|2021", "5|2021", "6|2021")
		})
	}
}

func TestEstimateNamesThePeriodsOfRowsThatCascade(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, parent int REFERENCES t ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1, '2015-01-01', NULL), (2, '2026-01-01', 1), (3, '2014-01-01', 1)")
	estimate, err := db.warehouse().Estimate(t.Context(), offloadT())
	must(t, err)
	wantEqual(t, "periods", fmt.Sprint(estimate.Periods), "[{2015 {public.t 2}} {2026 {public.t 1}}]")
}
