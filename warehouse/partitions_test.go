package warehouse_test

import (
	"bytes"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/pgtest"
	"github.com/lakearchive/lakearchive/warehouse"
)

// partitionedSales has three rows in each year from 2022 to 2025, and a rule whose cutoff splits 2024.
func (db *database) partitionedSales() ([]string, warehouse.Rule) {
	db.exec(`CREATE TABLE sales (id int, sold_on date NOT NULL, amount numeric CHECK (amount > 0), PRIMARY KEY (id, sold_on)) PARTITION BY RANGE (sold_on);
		CREATE TABLE sales_old PARTITION OF sales FOR VALUES FROM (MINVALUE) TO ('2023-01-01');
		CREATE TABLE sales_2023 PARTITION OF sales FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
		CREATE TABLE sales_2024 PARTITION OF sales FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
		CREATE TABLE sales_2025 PARTITION OF sales FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
		INSERT INTO sales SELECT i, date '2022-02-01' + (i - 1) * interval '4 months', i FROM generate_series(1, 12) AS i`)
	return db.rows("SELECT * FROM sales"),
		warehouse.Rule{Name: "sales", Mode: warehouse.ModeMove, Table: name("sales"), DateColumn: "sold_on", Before: day("2024-07-01")}
}

func (db *database) wantPartitions(names ...string) {
	db.t.Helper()
	db.want("SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'sales'::regclass", names...)
}

func TestWhollyDuePartitionsAreDetachedAndAttachedAgain(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.partitionedSales()
	w, dry := db.warehouse(), db.warehouse()
	dry.DryRun = true
	const versions = "SELECT xmin::text FROM sales_2023"
	untouched := db.rows(versions)
	wantEqual(t, "partitions of a dry run", fmt.Sprint(run(t, dry, rule).Estimate.Partitions), "[public.sales_2023 public.sales_old]")

	wantEqual(t, "rows", run(t, w, rule).Rows.Retired, 8)
	db.wantPartitions("sales_2024", "sales_2025")
	db.want("SELECT id FROM sales_2024_moved", "7", "8")
	db.want("SELECT * FROM sales_all", all...)
	wantProven(t, w)

	wantEqual(t, "rows of a dry restore", restore(t, dry, rule, "2023").Rows.Restored, 3)
	wantEqual(t, "rows", restore(t, w, rule, "2023").Rows.Restored, 3)
	db.want("SELECT * FROM sales_all", all...)
	restore(t, w, rule, "")
	db.wantPartitions("sales_old", "sales_2023", "sales_2024", "sales_2025")
	db.want("SELECT * FROM sales", all...)
	db.want(versions, untouched...)
	db.exec("INSERT INTO sales VALUES (99, '1900-01-01', 1)")
}

func TestWhollyDuePartitionsAreDropped(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	rule.Mode = warehouse.ModeDelete
	db.exec("CREATE VIEW report AS TABLE sales_2023")
	result := run(t, db.warehouse(), rule)
	wantEqual(t, "rows", result.Rows.Retired, 8)
	wantNote(t, result.Notes, "sales_2023 goes row by row", "view report depends on")
	db.wantPartitions("sales_2023", "sales_2024", "sales_2025")
	db.want("SELECT id FROM sales", "9", "10", "11", "12")
}

func TestPartitionGoesRowByRowUnlessAllOfItMayLeaveUnseen(t *testing.T) {
	t.Parallel()
	for what, test := range map[string]struct {
		setUp, where string
		left         int
	}{
		"blank date":  {"INSERT INTO sales VALUES (99, '1900-01-01', 1)", "", 5},
		"where":       {"SELECT", "id > 1", 5},
		"publication": {"CREATE PUBLICATION feed FOR TABLE sales", "", 4},
		"cascade":     {"CREATE TABLE shops (id int PRIMARY KEY); ALTER TABLE sales ADD shop int REFERENCES shops ON DELETE CASCADE", "", 4},
	} {
		t.Run(what, func(t *testing.T) {
			db := onlyPostgres(t)
			_, rule := db.partitionedSales()
			db.exec(test.setUp)
			rule.Where, rule.Before = test.where, day("2023-01-01")
			db.wantRoundTrip(rule, map[string]int{"sales": test.left + 5})
			db.wantCount("lakearchive.account WHERE event = 'detached'", 0)
		})
	}
}

func TestDetachedPartitionGoesBackRowByRowWhereItCannotBeAttached(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	w := db.warehouse()
	run(t, w, rule)
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "id = 5"})
	must(t, err)
	db.want("SELECT id FROM sales WHERE id < 9", "5")

	db.exec("ALTER TABLE sales ADD unit int NOT NULL DEFAULT 7 CHECK (unit > 0)")
	wantNote(t, restore(t, w, rule, "").Notes, "sales_old goes back row by row", "sales_2023 goes back row by row")
	db.wantCount("sales WHERE unit = 7", 12)
	db.wantCount("sales_all", 12)
}

func TestLateRowsBesideADetachedPartition(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	db.exec("CREATE TABLE sales_rest PARTITION OF sales DEFAULT")
	run(t, db.warehouse(), rule)
	db.exec("INSERT INTO sales VALUES (98, '2023-03-03', 1)")
	run(t, db.warehouse(), rule)
	db.want("SELECT id FROM sales_2023_moved", "98")
	db.exec("INSERT INTO sales VALUES (99, '2023-03-03', 1)")
	restore(t, db.warehouse(), rule, "2023")
	db.want("SELECT id FROM sales WHERE sold_on < '2024-01-01'", "4", "5", "6", "98", "99")
}

func TestDetachAndAttachSurviveEveryCrash(t *testing.T) {
	for _, back := range []bool{false, true} {
		t.Run(fmt.Sprint("back=", back), func(t *testing.T) {
			sweepOn(t, []string{onPostgres}, func(t *testing.T, db, _ *database) trial {
				all, rule := db.partitionedSales()
				rule.Before = day("2023-01-01")
				tr := trial{
					act: func(w *warehouse.Warehouse) (warehouse.Result, error) {
						return w.Run(t.Context(), rule, warehouse.ByName)
					},
					safe: func() { db.wantEachSaleOnce(all) }, finished: func() { db.wantCount("sales", 9) }, rows: warehouse.Totals{Retired: 3},
				}
				if back {
					run(t, db.warehouse(), rule)
					tr.act = func(w *warehouse.Warehouse) (warehouse.Result, error) {
						return w.Restore(t.Context(), rule, warehouse.Choice{})
					}
					tr.finished, tr.rows = func() { db.wantCount("sales", 12) }, warehouse.Totals{Restored: 3}
				}
				return tr
			})
		})
	}
}

func TestPartitionIsAttachedAfterItsTableGainedARequiredColumn(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	run(t, db.warehouse(), rule)
	db.exec("ALTER TABLE sales ADD unit int NOT NULL DEFAULT 7")
	restore(t, db.warehouse(), rule, "")
	db.wantPartitions("sales_old", "sales_2023", "sales_2024", "sales_2025")
	db.wantCount("sales WHERE unit = 7", 12)
}

func TestPartitionThatWasAttachedByHandKeepsItsRows(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.partitionedSales()
	w := db.warehouse()
	run(t, w, rule)
	db.exec("ALTER TABLE sales ATTACH PARTITION sales_2023 FOR VALUES FROM ('2023-01-01') TO ('2024-01-01')")
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "id = 5"})
	wantError(t, err, "sales_2023 has been attached to public.sales")
	wantRefusal(t, w, rule, "sales_2023 has been attached")

	acceptLoss(t, w, rule)
	restore(t, w, rule, "2022")
	db.want("SELECT * FROM sales_all", all...)
	run(t, w, rule)
	db.want("SELECT * FROM sales_all", all...)
	restore(t, w, rule, "")
	db.want("SELECT * FROM sales", all...)
}

func TestDetachedPartitionLeavesTheConstraintOfCloseLiveBehind(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.partitionedSales()
	rule.CloseLive = true
	run(t, db.warehouse(), rule)
	rule.Before = day("2025-01-01")
	run(t, db.warehouse(), rule)
	restore(t, db.warehouse(), rule, "")
	db.want("SELECT * FROM sales", all...)
}

func TestRulesOnATableAndOnItsPartitionLeaveNoShortView(t *testing.T) {
	db := onlyPostgres(t)
	_, whole := db.partitionedSales()
	w, part := db.warehouse(), whole
	part.Name, part.Table = "part", name("sales_2024")
	run(t, w, part)
	wantRefusal(t, w, whole, "view public.sales_2024_all", "would lack")
	db.exec("DROP VIEW sales_2024_all")
	wantNote(t, run(t, w, whole).Notes, "view public.sales_all is not made")
}

func TestRuleTakesNoRowsOutOfAnArchive(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.partitionedSales()
	db.exec("CREATE TABLE shops (id int PRIMARY KEY, sold_on date)", "INSERT INTO shops SELECT id, '2020-01-01' FROM sales",
		"ALTER TABLE sales ADD FOREIGN KEY (id) REFERENCES shops")
	w := db.warehouse()
	run(t, w, rule)
	other := warehouse.Rule{Name: "other", Mode: warehouse.ModeDelete, DateColumn: "sold_on", Before: rule.Before, Children: true}
	for _, table := range []string{"sales_2024_moved", "shops"} {
		other.Table = name(table)
		wantRefusal(t, w, other, "holds retired rows of public.sales")
	}
	db.want("SELECT * FROM sales_all", all...)
}

func TestRowsThatLeftBeforeTheirPartitionComeBack(t *testing.T) {
	t.Parallel()
	for what, cutoff := range map[string]string{"some partitions are left": "2025-01-01", "none is left": "2026-01-01"} {
		t.Run(what, func(t *testing.T) {
			db := onlyPostgres(t)
			all, rule := db.partitionedSales()
			w := db.warehouse()
			run(t, w, rule)
			rule.Before = day(cutoff)
			run(t, w, rule)
			restore(t, w, rule, "2024-02")
			db.want("SELECT id, tableoid::regclass::text FROM sales WHERE id < 10", "7|sales_2024_restored")
			db.want("SELECT * FROM sales_all", all...)
			restore(t, w, rule, "")
			db.want("SELECT * FROM sales", all...)
			wantProven(t, w)
		})
	}
}

func TestEmptyDetachedPartitionOutlastsARestoreOfOtherRows(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.partitionedSales()
	w := db.warehouse()
	for _, cutoff := range []string{"2024-12-31", "2025-01-01"} {
		rule.Before = day(cutoff)
		run(t, w, rule)
	}
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "id = 1"})
	must(t, err)
	restore(t, w, rule, "")
	db.want("SELECT * FROM sales", all...)
}

func TestRestoreAsksForAPartitionThatTheUserDropped(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.partitionedSales()
	rule.Where = "amount > 0"
	w := db.warehouse()
	run(t, w, rule)
	db.exec("DROP TABLE sales_old")
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
	wantError(t, err, "create a partition", "or a default partition")
	db.exec("CREATE TABLE sales_rest PARTITION OF sales DEFAULT")
	restore(t, w, rule, "")
	db.want("SELECT * FROM sales", all...)
}

func TestDroppedPartitionIsCountedWithItsLatestWrites(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	rule.Mode, rule.Before = warehouse.ModeDelete, day("2023-01-01")
	proxy, w := pgtest.NewProxy(t, db.url), db.warehouse()
	w.Source = db.at(proxy.URL)
	var err error
	before(proxy, "DETACH", func() { _, err = db.Exec("UPDATE sales SET sold_on = '2025-01-01' WHERE id = 1") })
	wantEqual(t, "rows", run(t, w, rule).Rows.Retired, 2)
	must(t, err)
	db.wantCount("sales", 10)
}

func TestPartitionThatIsSlowToCountLosesNoRowUncounted(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	rule.Mode, rule.Before = warehouse.ModeDelete, day("2023-01-01")
	proxy, w := pgtest.NewProxy(t, db.url), db.warehouse()
	w.Source = db.at(proxy.URL)
	var once sync.Once
	var err error
	proxy.Judge(func(request []byte) pgtest.Verdict {
		if mentions(bytes.ToLower(request), "count(*)") && mentions(request, `"sales_old"`) {
			time.Sleep(400 * time.Millisecond) // as if the partition were large
		}
		if mentions(request, "DETACH") {
			once.Do(func() { _, err = db.Exec("INSERT INTO sales VALUES (99, '2022-05-05', 1)") })
		}
		return pgtest.Pass
	})
	wantEqual(t, "rows", run(t, w, rule).Rows.Retired, 4)
	must(t, err)
	db.wantCount("sales", 9)
}

func TestPartitionThatGainsABlankDateIsNotDropped(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	rule.Mode, rule.Before = warehouse.ModeDelete, day("2023-01-01")
	proxy, w := pgtest.NewProxy(t, db.url), db.warehouse()
	w.Source = db.at(proxy.URL)
	var err error
	before(proxy, "DETACH", func() { _, err = db.Exec("INSERT INTO sales VALUES (99, '1900-01-01', 1)") })
	result := run(t, w, rule)
	must(t, err)
	wantEqual(t, "rows", result.Rows.Retired, 3)
	wantNote(t, result.Notes, "sales_old goes row by row")
	db.want("SELECT id FROM sales_old", "99")
}

func TestChildAndItsPartitionDoNotBothGoAlong(t *testing.T) {
	db := onlyPostgres(t)
	db.exec(`CREATE TABLE orders (id int PRIMARY KEY, ordered_on date);
		CREATE TABLE lines (id int PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE) PARTITION BY RANGE (id);
		CREATE TABLE lines_rest PARTITION OF lines DEFAULT;
		ALTER TABLE lines_rest ADD CONSTRAINT own FOREIGN KEY (order_id) REFERENCES orders ON DELETE CASCADE;
		INSERT INTO orders VALUES (1, '2020-01-01'); INSERT INTO lines VALUES (1, 1)`)
	rule := warehouse.Rule{Name: "orders", Mode: warehouse.ModeDelete, Table: name("orders"), DateColumn: "ordered_on", Before: day("2024-01-01")}
	wantRefusal(t, db.warehouse(), rule, "both public.lines and its partition public.lines_rest")
	db.exec("ALTER TABLE lines_rest DROP CONSTRAINT own")
	run(t, db.warehouse(), rule)
	db.wantCount("lines", 0)
}

func TestOffloadRestoreMakesPartitionsAfterTheDateColumnChanged(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.partitionedSales()
	db.exec("ALTER TABLE sales ADD paid_on date; UPDATE sales SET paid_on = sold_on + interval '1 year'")
	all := db.rows("SELECT * FROM sales")
	rule.Mode = warehouse.ModeOffload
	w, _ := db.offloading()
	run(t, w, rule)
	db.wantPartitions("sales_2024", "sales_2025")

	rule.DateColumn = "paid_on"
	wantEqual(t, "rows", restore(t, w, rule, "2023").Rows.Restored, 3)
	db.want("SELECT id FROM sales_old", "1", "2", "3")
	db.wantPartitions("sales_old", "sales_2024", "sales_2025")
	restore(t, w, rule, "")
	db.want("SELECT * FROM sales", all...)
	wantProven(t, w)
}
