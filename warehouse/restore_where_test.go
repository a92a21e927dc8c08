package warehouse_test

import (
	"fmt"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

func TestRestoreFromATargetChoosesAsTheSourceWould(t *testing.T) {
	db, target := onlyPostgres(t), newDatabase(t, onPostgres)
	db.exec("CREATE TYPE rank AS ENUM ('low', 'medium', 'high')", "CREATE TABLE t (id int PRIMARY KEY, day date, rank rank)",
		"INSERT INTO t VALUES (1, '2020-01-01', 'high'), (2, '2020-01-01', 'low'), (3, '2021-01-01', 'medium')",
		"CREATE TABLE vip AS SELECT 3 AS id")
	target.exec("CREATE TABLE vip (id int)")
	w := db.warehouse(target)
	rule := warehouse.Rule{Name: "t", Table: name("t"), DateColumn: "day", Before: day("2025-01-01"), Purges: true}
	for choice, ids := range map[warehouse.Choice][]string{
		{Where: "rank >= 'medium'"}:                         {"1", "3"},
		{Where: "RANK >= 'medium'", Period: period("2020")}: {"1"},
		{Where: "id IN (SELECT id FROM vip)"}:               {"3"},
		{Where: "t::text LIKE '%low%'"}:                     {"2"},
	} {
		run(t, w, rule)
		planned, err := dryRunOf(w).Restore(t.Context(), rule, choice)
		must(t, err)
		wantEqual(t, "rows of the dry run", planned.Rows.Restored, int64(len(ids)))
		_, err = w.Restore(t.Context(), rule, choice)
		must(t, err)
		db.want("SELECT id FROM t", ids...)
	}
	wantProven(t, w)
}

func TestRestoreFromATargetChoosesAmongManyRows(t *testing.T) {
	db, target := onlyPostgres(t), newDatabase(t, onPostgres)
	db.exec(
		"CREATE TABLE sales AS SELECT id, date '2020-01-01' AS day FROM generate_series(1, 25000) AS id", "ALTER TABLE sales ADD PRIMARY KEY (id)")
	w := db.warehouse(target)
	rule := warehouse.Rule{Name: "sales", Table: name("sales"), DateColumn: "day", Before: day("2025-01-01"), Purges: true}
	run(t, w, rule)
	_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "id % 10000 < 2"})
	must(t, err)
	db.want("SELECT id FROM sales", "1", "10000", "10001", "20000", "20001")
}

func TestRestoreChoosesByAColumnThatIsComputedSince(t *testing.T) {
	for _, mode := range []warehouse.Mode{warehouse.ModeOffload, warehouse.ModeArchive} {
		t.Run(fmt.Sprint(mode), func(t *testing.T) {
			db := onlyPostgres(t)
			db.exec("CREATE TABLE sales (id int PRIMARY KEY, day date, amount int)", "INSERT INTO sales VALUES (1, '2020-01-01', 5), (2, '2020-01-01', 50)")
			w := db.warehouse(newDatabase(t, onPostgres))
			rule := warehouse.Rule{Name: "sales", Mode: mode, Table: name("sales"), DateColumn: "day", Before: day("2025-01-01"), Purges: mode == warehouse.ModeArchive}
			if mode == warehouse.ModeOffload {
				w, _ = db.offloading()
			}
			run(t, w, rule)
			db.exec("ALTER TABLE sales ADD gross int GENERATED ALWAYS AS (amount * 2) STORED")
			_, err := w.Run(t.Context(), rule, warehouse.ByName)
			db.paste(err, "run this in the source")
			_, err = w.Restore(t.Context(), rule, warehouse.Choice{Where: "gross < 20"})
			must(t, err)
			db.want("SELECT id FROM sales", "1")
			wantProven(t, w)
		})
	}
}
