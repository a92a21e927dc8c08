package warehouse_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/retain"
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
		wantError(t, err, "public.d no longer dates some retired rows (1)", "nothing was restored")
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

func TestChildrenOfLostParentsComeBackOrAreGivenUp(t *testing.T) {
	db := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	for _, c := range []struct {
		mode            warehouse.Mode
		holder          *database
		parents, suffix string
	}{
		{warehouse.ModeMove, db, "DELETE FROM t_2021 WHERE id = 1", "_2021"},
		{warehouse.ModeMove, db, "DROP TABLE t_2021 CASCADE", "_2021"},
		{warehouse.ModeArchive, db, "DELETE FROM silver.t_archive WHERE id = 1", "_archive"},
		{warehouse.ModeArchive, target, "DELETE FROM silver.t_archive WHERE id = 1", "_archive"},
		{warehouse.ModeArchive, target, "DROP TABLE silver.t_archive", "_archive"},
		{mode: warehouse.ModeOffload, holder: db},
	} {
		for _, givesUp := range []bool{false, true} {
			t.Log(c.mode, c.parents, "gives up:", givesUp)
			db.empty()
			target.empty()
			db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id int REFERENCES t)",
				"CREATE TABLE n (id int PRIMARY KEY REFERENCES l)", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2022-01-01')",
				"INSERT INTO l VALUES (10, 1), (20, 2)", "INSERT INTO n VALUES (10), (20)")
			_, st := db.offloading()
			w := withLake(db.warehouse(c.holder), st)
			r := offloadT()
			r.Mode, r.Purges, r.Children, r.CloseLive = c.mode, c.mode == warehouse.ModeArchive, true, c.mode == warehouse.ModeMove
			run(t, w, r)
			if c.parents == "DROP TABLE silver.t_archive" {
				restore(t, w, r, "2022")
			}
			if c.mode == warehouse.ModeOffload {
				db.erase(st, "t", "id = 1")
			} else {
				c.holder.exec(c.parents)
				acceptLoss(t, w)
			}
			_, err := w.Restore(t.Context(), r, warehouse.Choice{})
			wantError(t, err, "their parents are gone")
			db.want("SELECT id FROM n", "20")

			want := []string{"20"}
			switch {
			case !givesUp:
				db.exec("INSERT INTO t VALUES (1, '2021-01-01')")
				_, err = w.Restore(t.Context(), r, warehouse.Choice{})
				db.paste(err, "bring them back")
				want = append(want, "10")
			case c.mode == warehouse.ModeOffload:
				for _, table := range []string{"l", "n"} {
					_, err := retain.Expire(t.Context(), st, db.entity(table), "2022-01-01", retain.Options{Reason: "the law", Confirmed: true, EveryRow: true})
					must(t, err)
				}
			default:
				schema := map[string]string{"_archive": "silver."}[c.suffix]
				c.holder.exec("DELETE FROM "+schema+"l"+c.suffix, "DELETE FROM "+schema+"n"+c.suffix)
				acceptLoss(t, w)
			}
			restore(t, w, r, "")
			db.want("SELECT id FROM l", want...)
			db.want("SELECT id FROM n", want...)
			restore(t, w, r, "")
		}
	}
}

func TestAMovedChildOfALostParentGoesToNoRowThatTookItsKey(t *testing.T) {
	db := onlyPostgres(t)
	r, w := db.orders(2), db.warehouse()
	r.Mode, r.Purges, r.PurgeAfter, r.Children = warehouse.ModeMove, false, 0, true
	run(t, w, r)
	db.exec("DELETE FROM orders_2023", "INSERT INTO orders VALUES (1, '2026-01-01')")
	acceptLoss(t, w)
	_, err := w.Restore(t.Context(), r, warehouse.Choice{})
	wantError(t, err, "their parents are gone")
	db.wantCount("lines WHERE order_id = 1", 0)
}

func TestChildrenAreNotStrandedWhileAnotherRuleHoldsTheirParents(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeMove, warehouse.ModeOffload} {
		db.empty()
		r := offloads(db.orders(2))
		r.Mode, r.Children = mode, true
		w, _ := db.offloading()
		run(t, w, r)
		db.exec("UPDATE lakearchive.account SET rule_name = 'other', selection = 'other' WHERE source_table = 'orders'")
		_, err := w.Restore(t.Context(), r, warehouse.Choice{})
		wantError(t, err, "restore the rule that holds those")
	}
}

func TestARetiredRowGetsNoChildrenOfALostOne(t *testing.T) {
	db := onlyPostgres(t)
	for mode, archive := range map[warehouse.Mode]string{warehouse.ModeMove: "orders_2023", warehouse.ModeArchive: "silver.orders_archive"} {
		db.empty()
		r, w := db.orders(4), db.warehouse()
		r.Mode, r.Purges, r.PurgeAfter, r.Children = mode, mode == warehouse.ModeArchive, 0, true
		run(t, w, r)
		db.exec("DELETE FROM "+archive+" WHERE id = 1", "INSERT INTO orders VALUES (1, '2026-01-01'), (5, '2023-01-01')")
		acceptLoss(t, w)
		run(t, w, r)

		db.exec("UPDATE orders SET closed_on = '2023-01-01' WHERE id = 1")
		wantRefusal(t, dryRunOf(w), r, "children of a lost row of public.orders with (id) = (1)")
		_, err := w.Run(t.Context(), r, warehouse.ByName)
		wantError(t, err, "children of a lost row of public.orders with (id) = (1)", "nothing was retired")
		db.paste(err, "belong to the present rows")
		run(t, dryRunOf(w), r)
		run(t, w, r)
		restore(t, w, r, "")
		db.wantCount("lines", 8)
	}
}

func TestStrandedChildrenDoNotPassForAnotherRulesDestroyedRows(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id int REFERENCES t, day date)",
		"INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01')", "INSERT INTO l VALUES (10, 1, NULL), (20, 2, NULL), (30, NULL, '2021-01-01')")
	w, st := db.offloading()
	parents, loose := offloadT(), offloadT()
	parents.Children, loose.Name, loose.Table = true, "loose", name("l")
	run(t, w, parents)
	run(t, w, loose)
	db.erase(st, "t", "id = 1")
	db.erase(st, "l", "id = 30")

	notes := strings.Join(restore(t, w, parents, "").Notes, "\n")
	db.paste(errors.New(notes), "cannot tell whether all are those of rule loose")
	db.exec("INSERT INTO t VALUES (1, '2021-01-01')")
	_, err := w.Restore(t.Context(), parents, warehouse.Choice{})
	db.paste(err, "bring them back")
	restore(t, w, parents, "")
	db.want("SELECT id FROM l", "10", "20")
}

// loseFirstOf runs a rule, and takes the row with id 1 out of the archive of one of its tables.
func (db *database) loseFirstOf(table string, r warehouse.Rule) *warehouse.Warehouse {
	w, st := db.offloading()
	run(db.t, w, r)
	switch r.Mode {
	case warehouse.ModeOffload:
		db.erase(st, table, "id = 1")
		return w
	case warehouse.ModeMove:
		db.exec("DELETE FROM " + table + "_2021 WHERE id = 1")
	default:
		db.exec("DELETE FROM silver." + table + "_archive WHERE id = 1")
	}
	acceptLoss(db.t, w)
	return w
}

func TestARetiredRowGetsNoFormerChildrenOfALostOne(t *testing.T) {
	db := onlyPostgres(t)
	for mode, answer := range map[warehouse.Mode]string{
		warehouse.ModeMove: "takes the key of a lost one", warehouse.ModeArchive: "takes the key of a lost one", warehouse.ModeOffload: "belong to the present rows",
	} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id int CONSTRAINT fk REFERENCES t)",
			"INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01')", "INSERT INTO l VALUES (10, 1), (20, 2)")
		r := offloadT()
		r.Mode, r.Purges, r.Children = mode, mode == warehouse.ModeArchive, true
		w := db.loseFirstOf("t", r)
		if mode == warehouse.ModeOffload { // the entity then remembers the link under both names
			db.exec("ALTER TABLE l RENAME t_id TO parent", "INSERT INTO t VALUES (3, '2021-01-01')")
			run(t, w, r)
		}
		db.exec("ALTER TABLE l DROP CONSTRAINT fk", "INSERT INTO t VALUES (1, '2021-06-06')")

		_, err := w.Run(t.Context(), r, warehouse.ByName)
		wantError(t, err, "would pass for those of", "nothing was retired")
		_, err = w.Restore(t.Context(), r, warehouse.Choice{})
		db.paste(err, "to restore without them")
		_, err = w.Run(t.Context(), r, warehouse.ByName)
		db.paste(err, answer)
		if mode == warehouse.ModeOffload {
			_, err = w.Run(t.Context(), r, warehouse.ByName)
			db.paste(err, "if they are other rows")
		}
		run(t, w, r)
		db.wantCount("t", 0)
	}
}

func TestRestoreSaysWhatToDoAboutARowThatPointsAtALostOne(t *testing.T) {
	db := onlyPostgres(t)
	for mode, timing := range map[warehouse.Mode]string{warehouse.ModeMove: "", warehouse.ModeArchive: "INITIALLY DEFERRED", warehouse.ModeOffload: ""} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id int REFERENCES t)",
			"CREATE TABLE p (id int PRIMARY KEY, t_id int REFERENCES t, l_id int CONSTRAINT fk REFERENCES l "+timing+")",
			"INSERT INTO t VALUES (1, '2021-01-01')", "INSERT INTO l VALUES (1, 1), (2, 1)", "INSERT INTO p VALUES (7, 1, 1)")
		r := offloadT()
		r.Mode, r.Purges, r.Children = mode, mode == warehouse.ModeArchive, true
		w := db.loseFirstOf("l", r)
		_, err := w.Restore(t.Context(), r, warehouse.Choice{})
		wantError(t, err, "Key (l_id)=(1)", "drop that constraint for the restore", "nothing was restored")
		db.exec("ALTER TABLE p DROP CONSTRAINT fk")
		restore(t, w, r, "")
		db.want("SELECT id FROM l UNION ALL SELECT id FROM p", "2", "7")
	}
}
