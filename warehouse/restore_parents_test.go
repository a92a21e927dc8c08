package warehouse_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

func TestARestoredRowGetsNoParentThatOnlyTookTheKeyOfItsOwn(t *testing.T) {
	const inTarget = "archive in a target"
	modes := map[string]warehouse.Mode{
		"offload": warehouse.ModeOffload, "erased": warehouse.ModeOffload, "move": warehouse.ModeMove, "archive": warehouse.ModeArchive, inTarget: warehouse.ModeArchive,
	}
	db := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	for _, pair := range [][2]string{
		{"erased", "offload"}, {"erased", "move"}, {"erased", "archive"}, {"erased", inTarget},
		{"offload", "offload"}, {"offload", "move"}, {"move", "move"}, {"move", inTarget}, {"archive", "offload"}, {inTarget, inTarget},
		{inTarget, "move"}, {inTarget, "offload"},
	} {
		t.Log("customers:", pair[0], "orders:", pair[1])
		db.empty()
		target.empty()
		db.exec("CREATE TABLE c (id int PRIMARY KEY, day date)", "CREATE TABLE t (id int PRIMARY KEY, day date)",
			"CREATE TABLE l (id int PRIMARY KEY, t_id int REFERENCES t, c_id int REFERENCES c)",
			"INSERT INTO c VALUES (1, '2021-01-01'), (2, '2021-01-01'), (3, '2026-01-01')",
			"INSERT INTO t VALUES (1, '2021-01-01'), (3, '2021-01-01')", "INSERT INTO l VALUES (10, 1, 1), (30, 3, 3)")
		w, st := db.offloading()
		if pair[0] == inTarget || pair[1] == inTarget {
			w = withLake(db.warehouse(target), st)
		}
		rules := [2]warehouse.Rule{offloadT(), offloadT()}
		for i := range rules {
			rules[i].Mode, rules[i].Purges, rules[i].Children = modes[pair[i]], modes[pair[i]] == warehouse.ModeArchive, true
		}
		customers, orders := rules[0], rules[1]
		customers.Name, customers.Table, customers.Children = "c", name("c"), customers.Mode == warehouse.ModeMove
		run(t, w, orders)
		run(t, w, customers)
		if pair[0] == "erased" {
			db.erase(st, "c", "id = 1")
		}
		db.exec("ALTER TABLE l RENAME c_id TO customer", "INSERT INTO c VALUES (1, '2026-06-06')")
		key := "id"
		if customers.Mode != warehouse.ModeOffload {
			key = "no"
			db.exec("ALTER TABLE c RENAME id TO no")
		}
		if pair[0] == inTarget && pair[1] != inTarget {
			_, err := withLake(db.warehouse(), st).Restore(t.Context(), orders, warehouse.Choice{})
			wantError(t, err, "name the target that holds it", "nothing was restored")
		}

		_, err := w.Restore(t.Context(), orders, warehouse.Choice{})
		wantError(t, err, "children of an earlier row of public.c with ("+key+") = (1), which", "nothing was restored")
		_, err = w.Restore(t.Context(), orders, warehouse.Choice{Where: "id = 3"})
		must(t, err)
		db.want("SELECT id FROM l", "30")

		_, err = w.Restore(t.Context(), orders, warehouse.Choice{})
		db.paste(err, "belong to the present rows")
		restore(t, w, orders, "")
		db.want("SELECT id FROM l", "10", "30")
	}
}

func TestALargeRestoreIndexesTheLinksOfArchiveTablesOnce(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id int REFERENCES t ON DELETE CASCADE)",
		"CREATE INDEX ON l (t_id)", "INSERT INTO t SELECT n, '2021-01-01' FROM generate_series(1, 1100) n", "INSERT INTO l SELECT id, id FROM t")
	w, r := db.warehouse(), offloadT()
	r.Mode, r.Purges = warehouse.ModeArchive, true
	for range 2 {
		run(t, w, r)
		restore(t, w, r, "")
		db.wantCount("l", 1100)
		db.wantCount("pg_indexes WHERE tablename = 'l_archive' AND indexdef LIKE '%(t_id)'", 1)
	}
}

func TestRestoreOfAPeriodPassesOverNoRowThatItsDimensionHasLost(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMark, warehouse.ModeMove, warehouse.ModeOffload} {
		db.empty()
		db.exec("CREATE TABLE d (id int PRIMARY KEY, day date)", "CREATE TABLE t (id int PRIMARY KEY, archived_at timestamptz)",
			"INSERT INTO d VALUES (1, '2021-01-01'), (2, '2021-01-02')", "INSERT INTO t VALUES (1), (2)")
		w, _ := db.offloading()
		r := offloadT()
		r.Mode, r.Purges, r.Via.Table = mode, mode == warehouse.ModeArchive, name("d")
		must(t, r.Via.On.UnmarshalText([]byte("id = id")))
		run(t, w, r)
		db.exec("DELETE FROM d WHERE id = 1")
		_, err := w.Restore(t.Context(), r, warehouse.Choice{Period: period("2021-01")})
		wantError(t, err, "public.d no longer dates 1 retired rows", "nothing was restored")
		db.exec("INSERT INTO d VALUES (1, '2021-01-01')")
		restore(t, w, r, "2021-01")
		db.wantCount("t WHERE archived_at IS NULL", 2)
	}
}

func TestRestoreTellsRulesApartByTheirVia(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE d (id int PRIMARY KEY, day date)", "CREATE TABLE t (id int PRIMARY KEY, sold int, shipped int, day date)",
		"INSERT INTO d VALUES (1, '2020-01-01'), (2, '2021-01-01')", "INSERT INTO t VALUES (1, 1, NULL, '2022-01-01'), (2, NULL, 2, NULL)")
	w, rules := db.warehouse(), map[string]warehouse.Rule{}
	for _, column := range []string{"sold", "shipped"} {
		r := offloadT()
		r.Name, r.Mode, r.Via.Table = column, warehouse.ModeMove, name("d")
		must(t, r.Via.On.UnmarshalText([]byte(column+" = id")))
		run(t, w, r)
		rules[column] = r
	}
	restore(t, w, rules["shipped"], "")
	db.want("SELECT id FROM t", "2")

	byOwnDay := rules["sold"]
	byOwnDay.Via = warehouse.Via{}
	restore(t, w, byOwnDay, "2022")
	db.want("SELECT id FROM t", "1", "2")
}
