package warehouse_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/pgtest"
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
				run(t, w, rule)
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
	db.exec("UPDATE t SET day = '2026-01-01' WHERE id = 6")
	run(t, w, rule)
	db.exec("UPDATE t SET day = '2021-01-01' WHERE id = 6")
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
