package warehouse_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

// Children are found through their parents' copies, so none could follow later.
func TestRestoreLeavesNoFormerChildBehind(t *testing.T) {
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMove} {
		t.Run(string(mode), func(t *testing.T) {
			db := onlyPostgres(t)
			rule, w := db.orders(4), db.warehouse()
			if rule.PurgeAfter = 0; mode == warehouse.ModeMove {
				rule.Mode, rule.Children, rule.Purges = mode, true, false
			}
			lines := db.rows(allLines)
			const link = "ALTER TABLE lines ADD CONSTRAINT lines_fk FOREIGN KEY (order_id) REFERENCES orders ON DELETE CASCADE"
			const unlink = "ALTER TABLE lines DROP CONSTRAINT lines_fk"
			refused := func() error {
				run(t, w, rule)
				db.exec(unlink)
				_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
				wantError(t, err, "public.lines", "nothing was restored")
				return err
			}
			wantError(t, refused(), "name it under children")
			db.exec(link)
			restore(t, w, rule, "")
			db.want(allLines, lines...)

			db.paste(refused(), "to restore without them")
			wantEqual(t, "rows", restore(t, w, rule, "").Rows.Restored, 2)
		})
	}
}

func TestDryRunOfARestoreCountsThoughAChildIsNew(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(4), db.warehouse()
		run(t, w, rule)
		db.exec("CREATE TABLE notes (id int PRIMARY KEY REFERENCES orders (id) ON DELETE CASCADE, archived_at {timestamp} NULL)")
		w.DryRun = true
		wantEqual(t, "rows", restore(t, w, rule, "").Rows.Restored, 2)
	})
}

// inEachModeThatKeepsRows gives test an empty database, and a rule of each such mode for its table t.
func inEachModeThatKeepsRows(t *testing.T, test func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule)) {
	t.Parallel()
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMove, warehouse.ModeOffload} {
		t.Run(string(mode), func(t *testing.T) {
			db, rule := onlyPostgres(t), offloadT()
			rule.Mode, rule.Purges = mode, mode == warehouse.ModeArchive
			w, _ := db.offloading()
			test(t, db, w, rule)
		})
	}
}

func TestChildrenNeverComeBackUnderAnotherParentWithTheSameNumber(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, no int)", "CREATE TABLE l (id int PRIMARY KEY, t_no int)",
			"INSERT INTO t VALUES (1, '2021-01-01', 7), (2, '2021-01-01', 8), (3, '2021-01-01', 9)", "INSERT INTO l VALUES (10, 7), (20, 8), (30, 9)")
		rule.ChildTables = []warehouse.Child{{Table: name("l")}}
		must(t, rule.ChildTables[0].On.UnmarshalText([]byte("t_no = no")))
		run(t, w, rule)
		db.exec("INSERT INTO t VALUES (4, '2021-06-01', 7), (5, '2026-01-01', 8)", "INSERT INTO l VALUES (40, 7), (50, 8)")
		// The other parent of number 7 is retired, and that of number 8 is live.
		refusals := map[string]string{"id = 1": "(no) = (7)", "id = 2": "(no) = (8)"}
		if rule.Mode == warehouse.ModeOffload { // which lets no two such parents into a period
			wantRefusal(t, w, rule, "(no) = (7)", "nothing was retired")
			db.exec("UPDATE t SET day = '2022-06-01' WHERE id = 4")
			delete(refusals, "id = 1")
		}
		run(t, w, rule)
		const pairs = "SELECT t.id, l.id FROM t FULL JOIN l ON t_no = no"

		for where, words := range refusals {
			_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: where})
			wantError(t, err, words, "nothing was restored")
			db.want(pairs, "5|50")
		}
		db.exec("UPDATE t SET no = 88", "UPDATE l SET t_no = 88")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "no <> 7"})
		must(t, err)
		db.want(pairs, "2|20", "3|30", "5|50")
		wantProven(t, w)
	})
}

func TestRestoreNoticesAChildsTriggerThatChangesItsParent(t *testing.T) {
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, total int)", "CREATE TABLE l (id int PRIMARY KEY REFERENCES t)",
			"INSERT INTO t VALUES (1, '2021-01-01', 5)", "INSERT INTO l VALUES (1)")
		rule.Children, rule.AllowTriggers = true, true
		run(t, w, rule)
		db.trigger("AFTER INSERT", "l", "UPDATE t SET total = total + 5; RETURN NULL")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "differ from their copies", "nothing was restored")
	})
}

func TestChildOfALiveParentHoldsItsDueOne(t *testing.T) {
	t.Parallel()
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMove, warehouse.ModeOffload, warehouse.ModeDelete} {
		t.Run(string(mode), func(t *testing.T) {
			db, rule := onlyPostgres(t), offloadT()
			db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id int REFERENCES t)",
				"CREATE TABLE pairs (id int PRIMARY KEY, t_id int REFERENCES t, l_id int REFERENCES l)",
				"INSERT INTO t SELECT generate_series(1, 5), '2021-01-01'", "INSERT INTO t VALUES (6, '2026-01-01')", "INSERT INTO l SELECT id, id FROM t",
				// The parents of pair 3 are both due, in different batches.
				"INSERT INTO pairs VALUES (1, 1, 6), (2, 6, 2), (3, 3, 4), (4, 5, NULL)")
			rule.Mode, rule.Purges, rule.Children, rule.BatchSize = mode, mode == warehouse.ModeArchive, true, 1
			w, _ := db.offloading()
			estimate, err := w.Estimate(t.Context(), rule)
			must(t, err)
			run(t, w, rule)
			db.want("SELECT id FROM pairs", "1", "2")
			db.want("SELECT id FROM t", "1", "2", "6")
			db.want("SELECT id FROM l", "1", "2", "6")
			wantHeld(t, estimate.Held, "pairs parent 2", "l parent 1", "l referenced pairs_l_id_fk 1", "t referenced l_t_id_fk 1", "t referenced pairs_t_id_fk 1")
			wantProven(t, w)
		})
	}
}

func TestEstimateTellsOfRowsThatGoAlongWithinTheirTable(t *testing.T) {
	db, rule := onlyPostgres(t), offloadT()
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, parent int REFERENCES t ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1, '2015-01-01', NULL), (2, '2026-01-01', 1), (3, '2026-01-02', 2), (4, '2026-01-03', NULL)")
	rule.Mode = warehouse.ModeDelete
	estimate, err := db.warehouse().Estimate(t.Context(), rule)
	must(t, err)
	wantNote(t, estimate.Notes, "rows that are not due (2) go along")
	wantEqual(t, "samples that stay", len(estimate.Samples.Kept), 1)
	run(t, db.warehouse(), rule)
	db.want("SELECT id FROM t", estimate.Samples.Kept[0][0])
}
