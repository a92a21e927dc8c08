package warehouse_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/warehouse"
)

func (db *database) erase(st lake.Store, table, where string) {
	db.t.Helper()
	guard, err := rule.ParseGuard(where)
	must(db.t, err)
	_, err = retain.Erase(db.t.Context(), st, db.entity(table), []rule.Guard{guard}, nil, retain.Options{Reason: "the law", Confirmed: true})
	must(db.t, err)
}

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

func TestRestoreFromASharedEntityAfterErasures(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t SELECT generate_series(1, 6), '2021-01-01'")
	odd, even := offloadT(), offloadT()
	odd.Name, odd.Where, even.Name, even.Where = "odd", "id % 2 = 1", "even", "id % 2 = 0"
	w, st := db.offloading()
	run(t, w, odd)
	run(t, w, even)
	db.erase(st, "t", "id = 1")
	restore(t, w, even, "")
	db.want("SELECT id FROM t", "2", "4", "6")

	run(t, w, even)
	db.erase(st, "t", "id = 2")
	_, err := w.Restore(t.Context(), even, warehouse.Choice{})
	db.paste(err, "expired or erased")
	_, err = w.Restore(t.Context(), even, warehouse.Choice{Where: even.Where})
	must(t, err)
	db.want("SELECT id FROM t", "4", "6")
}

func TestEraseFindsPaddedCodesAndUUIDsAsTheDatabaseWould(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, code char(8), person uuid)", `INSERT INTO t VALUES (1, '2021-01-01', 'C10', NULL),
(2, '2021-01-01', 'C100', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'), (3, '2021-01-01', 'c10', gen_random_uuid())`)
	w, st := db.offloading()
	run(t, w, offloadT())
	db.erase(st, "t", "code = C10")
	wantLines(t, "after the code", db.inLake(st, "t", "id"), "2", "3")
	db.erase(st, "t", "person = A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11")
	wantLines(t, "after the UUID", db.inLake(st, "t", "id"), "3")
}

func TestEraseComparesTextAsTheDatabaseWould(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE EXTENSION IF NOT EXISTS citext", "CREATE DOMAIN email AS citext",
		"CREATE TABLE t (id int PRIMARY KEY, day date, who email, note text, amount numeric, ends date, seen timestamptz, paid money)",
		`INSERT INTO t VALUES (1, '2021-01-01', 'Åsa@Example.com', 'x', 1), (2, '2021-01-01', 'b', 'X', 'NaN')`,
		`INSERT INTO t (id, day, amount) VALUES (3, '2021-01-01', 1.50), (4, '2021-01-01', 99), (5, '2021-01-01', 1000)`,
		`INSERT INTO t (id, day, ends, seen) VALUES (6, '2021-01-01', 'infinity', 'infinity'), (7, '2021-01-01', '2021-05-01', '2021-02-03 10:00+00')`,
		"UPDATE t SET paid = 1234.5 * (id - 3) WHERE id IN (2, 4)", "INSERT INTO t VALUES (8, '2021-01-01')")
	w, st := db.offloading()
	run(t, w, offloadT())
	// Plain text keeps its case, so this takes one of the rows that have "y" and "Y".
	db.exec("INSERT INTO t (id, day, note) VALUES (9, '2021-01-01', 'y'), (10, '2021-01-01', 'Y')")
	run(t, w, offloadT())
	db.erase(st, "t", "note = y")
	wantLines(t, "after plain text", db.inLake(st, "t", "id"), strings.Fields("1 2 3 4 5 6 7 8 10")...)
	db.erase(st, "t", "id = 10")
	for _, step := range [][2]string{
		{"who = åsa@example.COM", "2 3 4 5 6 7"}, {"amount = 1.5", "2 4 5 6 7"}, {"amount > 100", "2 4 6 7"},
		{"ends > 2030-01-01", "2 4 7"}, {"seen = 2021-02-03", "2 4"}, {"paid = 1234.5", "2"}, {"amount = NaN", ""},
	} {
		db.erase(st, "t", step[0])
		wantLines(t, "after "+step[0], db.inLake(st, "t", "id"), strings.Fields(step[1]+" 8")...)
		wantProven(t, w)
	}
}

func TestANewOrderDoesNotGetTheLinesOfAnErasedOne(t *testing.T) {
	db := onlyPostgres(t)
	for _, lines := range []string{"(11, 1), (20, 2)", "(20, 2)"} {
		db.empty()
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id bigint REFERENCES t)",
			"INSERT INTO t SELECT n, '2021-01-01' FROM unnest('{1,2,4}'::int[]) n", "INSERT INTO l VALUES (10, 1), (20, 2)")
		w, st := db.offloading()
		r := offloadT()
		r.Children = true
		run(t, w, r)
		db.erase(st, "t", "id < 3")
		db.exec("INSERT INTO t VALUES (3, '2021-01-01')")
		run(t, w, r)

		// Order 2 brings the line that the lake still has, so only order 1 is in the way.
		db.exec("INSERT INTO t VALUES (1, '2021-06-01'), (2, '2021-06-01')", "INSERT INTO l VALUES "+lines)
		wantRefusal(t, dryRunOf(w), r, "children of an earlier row of public.t with (id) = (1), which")
		wantRefusal(t, w, r, "children of an earlier row of public.t with (id) = (1)", "nothing was retired")
		db.erase(st, "l", "t_id = 1")
		db.runReusingKeys(w, r)
		_, err := w.Restore(t.Context(), r, warehouse.Choice{})
		must(t, err)
		db.wantCount("t", 4)
		db.want("SELECT count(*) FROM l WHERE id = 10", "0")
		db.want("SELECT id FROM l WHERE t_id = 2", "20")
	}
}

func TestTheLastRowsOfAChildAreErasedOnlyIfTheUserSaysSo(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "CREATE TABLE l (id int PRIMARY KEY, t_id int REFERENCES t ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01')", "INSERT INTO l VALUES (10, 1)")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.erase(st, "t", "id = 1")
	guard, err := rule.ParseGuard("t_id = 1")
	must(t, err)
	opts := retain.Options{Reason: "the law", Confirmed: true}
	_, err = retain.Erase(t.Context(), st, db.entity("l"), []rule.Guard{guard}, nil, opts)
	wantError(t, err, "--every-row")
	opts.EveryRow = true
	_, err = retain.Erase(t.Context(), st, db.entity("l"), []rule.Guard{guard}, nil, opts)
	must(t, err)
	wantProven(t, w)

	db.exec("INSERT INTO t VALUES (1, '2021-06-01')", "INSERT INTO l VALUES (11, 1)")
	db.runReusingKeys(w, offloadT())
	restore(t, w, offloadT(), "2021")
	db.want("SELECT id FROM t", "1", "2")
	db.want("SELECT id FROM l", "11")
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

func TestNoRowGetsTheChildrenOfAnErasedOneHoweverTheyLeft(t *testing.T) {
	db := onlyPostgres(t)
	for _, shape := range []string{"two links", "own rule", "same table"} {
		for _, key := range []string{"int", "text"} {
			t.Log(shape, key)
			db.empty()
			w, st := db.offloading()
			parents := offloadT()
			children, childTable := parents, "l"
			db.exec("CREATE TABLE t (id "+key+" PRIMARY KEY, day date, t_id "+key+")", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01'), (3, '2026-01-01')")
			switch shape {
			case "two links":
				db.exec("CREATE TABLE l (id "+key+" PRIMARY KEY, t_id "+key+" REFERENCES t ON DELETE CASCADE, other "+key+" REFERENCES t ON DELETE CASCADE)",
					"INSERT INTO l VALUES (10, 1, 2), (30, 3, 3)")
			case "own rule":
				db.exec("CREATE TABLE l (id "+key+" PRIMARY KEY, t_id "+key+" REFERENCES t, day date)", "INSERT INTO l VALUES (10, 1, '2021-01-01'), (30, 3, '2021-01-01')")
				children.Name, children.Table = "l", name("l")
				run(t, w, children)
			default:
				db.exec("ALTER TABLE t ADD FOREIGN KEY (t_id) REFERENCES t", "INSERT INTO t VALUES (10, '2021-01-01', 1), (30, '2021-01-01', 3)")
				childTable = "t"
			}
			run(t, w, parents)
			db.erase(st, "t", "id = 1")

			// Row 3 may follow a child that has left before it, which stops nothing.
			db.exec("UPDATE t SET day = '2022-01-01'")
			run(t, dryRunOf(w), parents)
			run(t, w, parents)
			db.wantCount("t", 0)

			db.exec("INSERT INTO t VALUES (1, '2023-01-01')")
			const words = "children of an earlier row of public.t with (id) = (1), which was expired or erased"
			wantRefusal(t, dryRunOf(w), parents, words)
			wantRefusal(t, w, parents, words, "nothing was retired")
			_, err := w.Restore(t.Context(), children, warehouse.Choice{})
			wantError(t, err, words, "nothing was restored")
			want := []string{"30"}
			if key == "int" {
				db.erase(st, childTable, "t_id = 1")
			} else {
				db.paste(err, "belong to the present rows")
				want = append(want, "10")
			}
			db.runReusingKeys(w, parents)
			restore(t, w, parents, "")
			restore(t, w, children, "")
			db.want("SELECT id FROM "+childTable+" WHERE t_id IS NOT NULL", want...)
			wantProven(t, w)
		}
	}
}

func TestChildrenAreAskedAboutOnceIfTheKeysOfErasedRowsWereNotKept(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int UNIQUE, day date, own serial PRIMARY KEY)", "CREATE TABLE l (id int PRIMARY KEY, t_id int, day date)",
		"INSERT INTO t VALUES (1, '2021-01-01'), (2, '2021-01-01'), (3, '2026-01-01'), (4, '2026-01-01')",
		"INSERT INTO l VALUES (30, 3, '2021-01-01'), (40, 4, '2021-01-01')")
	w, st := db.offloading()
	lines := offloadT()
	lines.Name, lines.Table = "l", name("l")
	run(t, w, lines)
	run(t, w, offloadT())
	db.erase(st, "t", "id = 1")
	db.exec("ALTER TABLE l ADD FOREIGN KEY (t_id) REFERENCES t (id)", "UPDATE t SET day = '2022-01-01' WHERE id = 3")
	_, err := dryRunOf(w).Run(t.Context(), offloadT(), warehouse.ByName)
	wantError(t, err, "keys the lake has not kept")
	wantRefusal(t, w, offloadT(), "keys the lake has not kept")
	db.paste(err, "belong to the present rows")
	run(t, w, offloadT())
	db.exec("UPDATE t SET day = '2022-01-01'")
	run(t, w, offloadT())
	db.wantCount("t", 0)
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

func TestExpireSaysWhatDatesOffloadedRowsAfterTheRuleHasChanged(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, paid date)", "INSERT INTO t VALUES (1, '2020-01-01', '2023-01-01')")
	w, st := db.offloading()
	r := offloadT()
	run(t, w, r)
	db.exec("INSERT INTO t VALUES (2, '2020-01-01', '2023-01-01')")
	r.DateColumn = "paid"
	run(t, w, r)
	result, err := retain.Expire(t.Context(), st, "public.t", "2022-01-01", retain.Options{Reason: "the law", Confirmed: true})
	must(t, err)
	wantNote(t, result.Notes, "as they were when they left", "by archive_period")
	wantLines(t, "lake", db.inLake(st, "t", "id"), "2")
}

func TestARunStopsAtAnErasedRowThatARecoveredSourceHasAgain(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (1, '2020-01-01')")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("INSERT INTO t VALUES (2, '2020-01-01')")
	recoverSource := db.backUp()
	run(t, w, offloadT())
	db.erase(st, "t", "id = 2")
	recoverSource()
	verification, err := w.Verify(t.Context(), warehouse.VerifyRequest{Everything: true, AcceptLoss: "recovered"})
	must(t, err)
	wantNote(t, verification.Notes, "delete them there")
	wantRefusal(t, dryRunOf(w), offloadT(), "expired or erased", "(id) = (2)")
	wantRefusal(t, w, offloadT(), "expired or erased", "(id) = (2)", "nothing was retired")
	wantLines(t, "lake", db.inLake(st, "t", "id"), "1")
	db.exec("UPDATE t SET id = 3")
	run(t, w, offloadT())

	// An answer holds until more rows are destroyed.
	for range 2 {
		db.exec("INSERT INTO t VALUES (2, '2021-01-01')")
		db.runReusingKeys(w, offloadT())
		wantLines(t, "lake", db.inLake(st, "t", "id"), "1", "2", "3")
		db.erase(st, "t", "id = 2")
	}
}

func TestARunAsksAfterARecoveryIfItCannotRecogniseErasedRows(t *testing.T) {
	db := onlyPostgres(t)
	const keyed = "ALTER TABLE t ADD PRIMARY KEY (id)"
	for _, c := range []struct{ before, after, erased string }{
		{"", "", "who = b"},
		{"", keyed, "who = b"},
		{keyed, "ALTER TABLE t RENAME id TO no", "who = b"},
		{keyed, "ALTER TABLE t ALTER id TYPE bigint", "who = b"},
		{keyed, "ALTER TABLE t DROP CONSTRAINT t_pkey", "who = b"},
		{keyed, "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, day)", "who = b"},
		{"", "", ""},
	} {
		t.Log(c)
		db.empty()
		db.exec("CREATE TABLE t (id int, day date, who text)", c.before)
		w, st := db.offloading()
		run(t, w, offloadT())
		db.exec("INSERT INTO t VALUES (1, '2020-01-01', 'a'), (2, '2020-01-01', 'b')")
		recoverSource := db.backUp()
		run(t, w, offloadT())
		if c.erased == "" {
			_, err := retain.Expire(t.Context(), st, "public.t", "2022-01-01", retain.Options{Reason: "the law", Confirmed: true, EveryRow: true})
			must(t, err)
		} else {
			db.erase(st, "t", c.erased)
		}
		recoverSource()
		acceptLoss(t, w, offloadT())
		db.exec(c.after)
		wantRefusal(t, dryRunOf(w), offloadT(), "cannot recognise them")
		_, err := w.Run(t.Context(), offloadT(), warehouse.ByName)
		wantError(t, err, "cannot recognise them", "nothing was retired")
		wantLines(t, "lake after the question", db.inLake(st, "t", "who"))

		db.exec("DELETE FROM t WHERE who = 'b'")
		db.paste(err, "once it has none")
		run(t, dryRunOf(w), offloadT())
		run(t, w, offloadT())
		wantLines(t, "lake", db.inLake(st, "t", "who"), "a")

		// Without another recovery, a further erasure raises no question.
		db.exec("INSERT INTO t VALUES (3, '2020-01-01', 'c')")
		run(t, w, offloadT())
		db.erase(st, "t", "who = c")
		db.exec("INSERT INTO t VALUES (4, '2020-01-01', 'd')")
		run(t, w, offloadT())
		wantProven(t, w)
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

func TestExpireKeepsAYoungRowThatWentAlongWithAnOldOne(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 100} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			db, r := onlyPostgres(t), offloadT()
			db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, parent int REFERENCES t ON DELETE CASCADE)",
				"CREATE TABLE l (id int PRIMARY KEY REFERENCES t ON DELETE CASCADE)",
				`INSERT INTO t VALUES (1, '2015-01-01', NULL), (2, '2026-01-01', 1), (3, NULL, 2), (4, '2023-01-01', 1), (5, NULL, 1),
(6, '9999-12-31', 1), (7, 'infinity', 1)`, "INSERT INTO l SELECT id FROM t")
			rows := db.rows("SELECT id, day::text, parent FROM t")
			w, st := db.offloading()
			r.BatchSize = size
			run(t, dryRunOf(w), r)
			run(t, w, r)
			restore(t, w, r, "2015")
			db.want("SELECT id, day::text, parent FROM t", rows...)
			wantEqual(t, "offloaded", run(t, w, r).Rows.Retired, 14)
			for _, table := range []string{"t", "l"} {
				_, err := retain.Expire(t.Context(), st, db.entity(table), "2022-01-01", retain.Options{Reason: "the law", Confirmed: true})
				must(t, err)
				wantLines(t, table, db.inLake(st, table, "id"), "2", "3", "4", "6", "7")
			}
			wantProven(t, w)
			db.wantSoundLake(st, "t", "l")
		})
	}
}
