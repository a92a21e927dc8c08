package warehouse_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

// runReusingKeys runs a rule that must first ask about the keys of destroyed rows.
func (db *database) runReusingKeys(w *warehouse.Warehouse, r warehouse.Rule) {
	db.t.Helper()
	_, err := w.Run(db.t.Context(), r, warehouse.ByName)
	wantError(db.t, err, "keys of rows that were expired or erased")
	db.paste(err, "if they are other rows")
	run(db.t, w, r)
}

func TestOffloadedValuesGoIntoANewColumnOfTheirNameOnlyIfTheUserSaysSo(t *testing.T) {
	db := onlyPostgres(t)
	for answer, want := range map[string]string{"belong in it": "1.5|NULL", "they do not": "NULL|1.5"} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, total numeric(9,1))", "INSERT INTO t VALUES (1, '2021-01-01', 1.5)")
		w, st := db.offloading()
		run(t, w, offloadT())
		db.exec("ALTER TABLE t ADD cents numeric(9,1)", "ALTER TABLE t DROP total", "ALTER TABLE t RENAME cents TO total")
		_, err := w.Restore(t.Context(), offloadT(), warehouse.Choice{})
		wantError(t, err, "column total of public.t is not the one", "nothing was restored")
		db.paste(question(t, w, offloadT(), "total"), answer)
		run(t, w, offloadT())
		wantLines(t, answer, db.inLake(st, "t", "total", "lakearchive_dropped_3_total"), want)
		db.exec("DELETE FROM lakearchive.layouts") // the entity has taken the answer in
		run(t, w, offloadT())
	}
}

func TestARunWithoutDueRowsLearnsTheIDsOfAReloadedTable(t *testing.T) {
	db := onlyPostgres(t)
	const create = "CREATE TABLE t (id int PRIMARY KEY, day date, who text)"
	db.exec(create, "INSERT INTO t VALUES (1, '2021-01-01', 'a')")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("DROP TABLE t", create)
	run(t, w, offloadT())
	db.exec("ALTER TABLE t RENAME who TO person")
	run(t, w, offloadT())
	wantLines(t, "lake", db.inLake(st, "t", "person", "who"), "a|NULL")
}

func TestAFormulaIsNullOutsideTheSourceOnlyIfTheUserAgrees(t *testing.T) {
	db := onlyPostgres(t)
	inLake, _ := db.offloading()
	archives := offloadT()
	archives.Mode, archives.Purges = warehouse.ModeArchive, true
	for w, r := range map[*warehouse.Warehouse]warehouse.Rule{inLake: offloadT(), db.warehouse(newDatabase(t, onPostgres)): archives} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (4, '2021-01-01')")
		run(t, w, r)
		db.exec("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * id) STORED")
		db.paste(question(t, w, r, "twice"), "stay null")
		run(t, w, r)
		restore(t, w, r, "")
		db.want("SELECT twice FROM t", "8")
	}
}

func TestRowsThatWereOffloadedWithoutAKeyAreNumberedByANewOne(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (day date, amount int)", "INSERT INTO t VALUES ('2021-01-01', 1), ('2021-01-01', 1), ('2026-01-01', 2)")
	w, _ := db.offloading()
	run(t, w, offloadT())
	db.exec("ALTER TABLE t ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
	restore(t, w, offloadT(), "")
	db.want("SELECT id, amount FROM t", "1|2", "2|1", "3|1")
}

func TestAnOrderThatIsLoadedAgainDoesNotGetTwoSetsOfLines(t *testing.T) {
	db := onlyPostgres(t)
	for _, replaces := range []bool{true, false} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id bigint REFERENCES t)",
			"INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01')", "INSERT INTO l VALUES (10, 1), (20, 2), (21, 2)")
		w, st := db.offloading()
		r := offloadT()
		r.Children = true
		run(t, w, r)
		db.exec("INSERT INTO t VALUES (3, '2020-01-01'), (2, '2021-01-01')", "INSERT INTO l VALUES (30, 3), (20, 2), (22, 2)")
		wantRefusal(t, w, r, "(id) = (2), but with other children in public.l", "nothing was retired")
		wantLines(t, "lines after the refusal", db.inLake(st, "l", "id"), "10", "20", "21")

		want := []string{"10", "20", "22", "30"}
		if replaces {
			db.erase(st, "l", "t_id = 2")
			db.runReusingKeys(w, r)
		} else {
			_, err := w.Restore(t.Context(), r, warehouse.Choice{Where: "id = 2"})
			must(t, err)
			want = append(want, "21")
			run(t, w, r)
		}
		wantLines(t, "lines", db.inLake(st, "l", "id"), want...)
		wantLines(t, "orders", db.inLake(st, "t", "id"), "1", "2", "3")
		wantProven(t, w)
	}
}

func TestRestoreGoesOnWithoutAChildTableThatWasDropped(t *testing.T) {
	db := onlyPostgres(t)
	r := offloads(db.orders(4))
	w, _ := db.offloading()
	run(t, w, r)
	db.exec("DROP TABLE lines")
	_, err := w.Restore(t.Context(), r, warehouse.Choice{})
	db.paste(err, "to restore without them")
	restore(t, w, r, "")
	db.wantCount("orders", 4)
	wantEqual(t, "problems", problems(t, w, r), "")
}

func TestRestoreOfAPeriodGoesByTheRuleAsItIsNow(t *testing.T) {
	db := onlyPostgres(t)
	via := func(r *warehouse.Rule, column string) {
		r.DateColumn, r.Via.Table = "day", name("days")
		must(t, r.Via.On.UnmarshalText([]byte(column+" = id")))
	}
	for _, mode := range []warehouse.Mode{warehouse.ModeMove, warehouse.ModeOffload} {
		for _, change := range []struct{ before, after func(*warehouse.Rule) }{
			{func(*warehouse.Rule) {}, func(r *warehouse.Rule) { must(t, r.TimeZone.UnmarshalText([]byte("Europe/Berlin"))) }},
			{func(*warehouse.Rule) {}, func(r *warehouse.Rule) { r.DateColumn = "paid" }},
			{func(r *warehouse.Rule) { via(r, "day_id") }, func(r *warehouse.Rule) { via(r, "paid_id") }},
			// The dimension has lost a day, so the stored period tells.
			{func(r *warehouse.Rule) { via(r, "paid_id") }, func(*warehouse.Rule) { db.exec("DELETE FROM days WHERE id = 22") }},
		} {
			db.empty()
			db.exec("CREATE TABLE days (id int PRIMARY KEY, day date)", "INSERT INTO days VALUES (21, '2021-06-01'), (22, '2022-06-01'), (23, '2023-06-01')",
				"CREATE TABLE t (id int PRIMARY KEY, day timestamptz, paid date, day_id int, paid_id int)",
				"CREATE TABLE l (id int PRIMARY KEY REFERENCES t ON DELETE CASCADE)",
				`INSERT INTO t VALUES (1, '2021-06-01 12:00Z', '2021-06-01', 21, 21), (2, '2021-12-31 23:30Z', '2022-06-01', 21, 22),
(3, '2022-06-01 12:00Z', '2022-06-01', 22, 22), (4, '2022-12-31 23:30Z', '2023-06-01', 22, 23)`, "INSERT INTO l SELECT id FROM t")
			w, _ := db.offloading()
			r := offloadT()
			r.Mode, r.Children = mode, true
			change.before(&r)
			run(t, w, r)
			change.after(&r)
			restore(t, w, r, "2022")
			db.want("SELECT id FROM t", "2", "3")
			db.want("SELECT id FROM l", "2", "3")
			wantProven(t, w)
		}
	}
}

func TestRestoreNamesWhatARuleLeftInAnEarlierMode(t *testing.T) {
	db := onlyPostgres(t)
	for _, c := range []struct {
		was, is    warehouse.Mode
		name, says string
	}{
		{warehouse.ModeOffload, warehouse.ModeMove, "renamed", "entity public.t keeps rows that were retired by rule t"},
		{warehouse.ModeMove, warehouse.ModeOffload, "renamed", "public.t_2021 keeps rows that were retired by rule t"},
		{warehouse.ModeMark, warehouse.ModeMove, "t", "2 rows of public.t keep the marks"},
		{warehouse.ModeMark, warehouse.ModeOffload, "t", "2 rows of public.t keep the marks"},
	} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, archived_at timestamptz)", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-02')")
		w, _ := db.offloading()
		was, is := offloadT(), offloadT()
		was.Mode, is.Mode, is.Name = c.was, c.is, c.name
		run(t, w, was)
		_, err := w.Restore(t.Context(), is, warehouse.Choice{})
		wantError(t, err, c.says, "with the mode that it had")
		restore(t, w, was, "2021")
		db.wantCount("t WHERE archived_at IS NULL", 2)
		restore(t, w, is, "2021")
	}
}

func TestRestoreOfAPeriodFindsRowsThatWentAlongWithAParentOfAnother(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, parent int REFERENCES t ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1, '2021-01-01', NULL), (2, '2026-01-01', 1), (3, '2021-01-01', NULL)")
	w, _ := db.offloading()
	run(t, w, offloadT())
	restore(t, w, offloadT(), "2026")
	db.want("SELECT id FROM t", "1", "2")
}

func TestAChildThatIsAddedLateIsNoticedAndGetsNoOtherParent(t *testing.T) {
	db := onlyPostgres(t)
	for _, mode := range []warehouse.Mode{warehouse.ModeOffload, warehouse.ModeMove, warehouse.ModeArchive} {
		t.Log(mode)
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, no int)", "CREATE TABLE l (id int PRIMARY KEY, no int)",
			"INSERT INTO t VALUES (1, '2021-01-01', 5), (2, '2022-01-01', 6)", "INSERT INTO l VALUES (10, 5), (0, NULL)")
		w, _ := db.offloading()
		r := offloadT()
		r.Mode, r.Purges, r.ChildTables = mode, mode == warehouse.ModeArchive, []warehouse.Child{{Table: name("l")}}
		must(t, r.ChildTables[0].On.UnmarshalText([]byte("no = no")))
		run(t, w, r)
		db.exec("INSERT INTO t VALUES (3, '2023-01-01', 5)")
		run(t, w, r)
		db.exec("INSERT INTO l VALUES (20, 6), (30, 5)")
		verification, err := w.Verify(t.Context(), warehouse.VerifyRequest{Rules: []warehouse.Rule{r}})
		must(t, err)
		wantNote(t, verification.Notes, "2 rows of public.l have no parent in public.t")

		restore(t, w, r, "2022")
		_, err = w.Restore(t.Context(), r, warehouse.Choice{Where: "id = 1"})
		wantError(t, err, "(no) = (5)")
		db.want("SELECT t.id, l.id FROM t JOIN l USING (no)", "2|20")
	}
}

func TestASecondRecoveryFromAnOlderBackupDoublesNoRow(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int, day date)", "INSERT INTO t VALUES (1, '2020-01-01')")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("INSERT INTO t VALUES (2, '2020-01-01')")
	recoverSource := db.backUp()
	run(t, w, offloadT())
	recoverSource()
	acceptLoss(t, w)
	db.exec("DELETE FROM lakearchive.account", "INSERT INTO t VALUES (1, '2020-01-01')")
	acceptLoss(t, w, offloadT())
	run(t, w, offloadT())
	wantLines(t, "lake", db.inLake(st, "t", "id"), "1", "2")
}

func TestRenamedChildKeepsItsEntity(t *testing.T) {
	db := onlyPostgres(t)
	r := offloads(db.orders(4))
	w, _ := db.offloading()
	run(t, w, r)
	db.exec("ALTER TABLE lines RENAME TO items", "UPDATE orders SET closed_on = '2023-01-01' WHERE id = 2")
	_, err := w.Run(t.Context(), r, warehouse.ByName)
	wantError(t, err, "nothing was retired")
	db.paste(err, "has become public.items")
	run(t, w, r)
	db.wantCount("items", 2)
	wantProven(t, w)
	restore(t, w, r, "")
	db.wantCount("items", 8)
}

func TestOrdersOfOnePeriodCannotShareTheNumberThatTheirLinesPointAt(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, no text UNIQUE, day date)", "CREATE TABLE l (id int PRIMARY KEY, no text REFERENCES t (no))")
	w, st := db.offloading()
	r := offloadT()
	r.Children = true
	load := func(orders, lines string) { db.exec("INSERT INTO t VALUES "+orders, "INSERT INTO l VALUES "+lines) }
	load("(1, 'A', '2021-02-01'), (2, 'B', '2021-02-01'), (3, 'C', '2021-02-01')", "(1, 'A'), (2, 'B')")
	run(t, w, r)
	// One is loaded again, one is of another period, and one has no lines to mix up.
	load("(1, 'A', '2021-02-01'), (4, 'B', '2022-02-01'), (5, 'C', '2021-10-01')", "(1, 'A'), (4, 'B')")
	run(t, w, r)

	load("(6, 'A', '2021-10-01')", "(6, 'A')")
	wantRefusal(t, w, r, "(no) = (A)", "children in public.l cannot be told apart", "nothing was retired")
	wantLines(t, "lines after the refusal", db.inLake(st, "l", "id"), "1", "2", "4")
	_, err := w.Restore(t.Context(), r, warehouse.Choice{Where: "id = 1"})
	wantError(t, err, "(no)=(A)", "give it a new value")

	db.exec("WITH o AS (UPDATE t SET no = 'D') UPDATE l SET no = 'D'")
	run(t, w, r)
	db.erase(st, "t", "id = 1")
	_, err = w.Restore(t.Context(), r, warehouse.Choice{Where: "id = 6"})
	must(t, err)
	db.want("SELECT id FROM l", "6")
}
