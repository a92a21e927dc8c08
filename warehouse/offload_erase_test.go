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
(2, '2021-01-01', 'C100', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'), (3, '2021-01-01', 'c10', gen_random_uuid()),
(4, '2021-01-01', 'D', 'b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'), (5, '2021-01-01', 'E', 'c0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11')`)
	w, st := db.offloading()
	run(t, w, offloadT())
	db.erase(st, "t", "code = C10")
	wantLines(t, "after the code", db.inLake(st, "t", "id"), "2", "3", "4", "5")
	for _, person := range []string{"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "{B0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}", "c0eebc999c0b4ef8bb6d6bb9bd380a11"} {
		db.erase(st, "t", "person = "+person)
	}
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
