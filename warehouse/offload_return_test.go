package warehouse_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/warehouse"
)

func TestANewKeyMergesNoRowsThatWereOffloadedWithoutOne(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (day date, amount int)", "INSERT INTO t VALUES ('2021-01-01', 1), ('2021-01-01', 1)")
	w, st := db.offloading()
	r := offloadT()
	r.BatchSize = 1
	run(t, w, r)
	db.exec("ALTER TABLE t ADD PRIMARY KEY (day, amount)")
	_, err := w.Restore(t.Context(), r, warehouse.Choice{})
	wantError(t, err, "drop the key")
	wantLines(t, "lake", db.inLake(st, "t", "amount"), "1")
	db.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	restore(t, w, r, "")
	db.want("SELECT amount FROM t", "1", "1")
}

func TestRestoreOfAKeyThatIsTwiceInTheLakeOrLiveAgain(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int, day date, who text, PRIMARY KEY (id, day))",
		"INSERT INTO t VALUES (1, '2021-01-01', 'old'), (1, '2021-06-06', 'new'), (2, '2021-01-01', 'same')")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)", "INSERT INTO t VALUES (2, '2021-01-01', 'same')")
	_, err := w.Restore(t.Context(), offloadT(), warehouse.Choice{})
	wantError(t, err, "several rows with one key")

	result, err := w.Restore(t.Context(), offloadT(), warehouse.Choice{Where: "who <> 'old'"})
	must(t, err)
	wantNote(t, result.Notes, "public.t had some of the rows already")
	db.want("SELECT who FROM t", "new", "same")
	wantLines(t, "lake", db.inLake(st, "t", "who"), "old")
	wantProven(t, w)
}

func TestRowThatIsLoadedAgainIsInTheLakeOnce(t *testing.T) {
	db := onlyPostgres(t)
	for _, key := range []string{"int", "text"} {
		db.empty()
		db.exec("CREATE TABLE t (id "+key+" PRIMARY KEY, day date, who text)", "CREATE TABLE l (id "+key+" REFERENCES t, n int, PRIMARY KEY (id, n))",
			"INSERT INTO t VALUES (1, '2021-01-01', 'old'), (2, '2021-01-01', 'same'), (4, '2022-01-01', 'once')", "INSERT INTO l VALUES (1, 1), (2, 1), (4, 1)")
		w, st := db.offloading()
		r := offloadT()
		r.Children = true
		run(t, w, r)
		db.exec("INSERT INTO t VALUES (1, '2023-06-06', 'other'), (2, '2021-01-01', 'same'), (3, '2021-01-01', 'new')", "INSERT INTO l VALUES (1, 9), (2, 1), (2, 2)")

		// Another row under the key of an offloaded one stops the run.
		wantRefusal(t, w, r, "key (id) = (1)", "nothing was retired")
		wantLines(t, "parents after the refusal", db.inLake(st, "t", "who"), "old", "same", "once")
		db.exec("DELETE FROM l WHERE n = 9", "DELETE FROM t WHERE who = 'other'")

		result := run(t, w, r)
		wantNote(t, result.Notes, "the lake had 1 of the rows of public.t already")
		wantHeld(t, result.Held)
		db.wantCount("t", 0)
		wantLines(t, "parents", db.inLake(st, "t", "who"), "old", "same", "new", "once")
		wantLines(t, "children", db.inLake(st, "l", "id", "n"), "1|1", "2|1", "2|2", "4|1")
		wantProven(t, w)

		// Now a whole batch is in the lake already.
		db.exec("INSERT INTO t VALUES (4, '2022-01-01', 'once')")
		run(t, w, r)
		db.wantCount("t", 0)
		db.wantSoundLake(st, "t", "l")
		restore(t, w, r, "")
		db.want("SELECT id, who, n FROM t LEFT JOIN l USING (id)", "1|old|1", "2|same|1", "2|same|2", "3|new|NULL", "4|once|1")
	}
}

func TestEraseBlanksNoColumnThatARestoreNeeds(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE DOMAIN code AS text NOT NULL", "CREATE TABLE t (id int PRIMARY KEY, day date, who text NOT NULL, code code, no int UNIQUE, note text)",
		"CREATE TABLE l (id int PRIMARY KEY, no int REFERENCES t (no))",
		"INSERT INTO t VALUES (1, '2021-01-01', 'a', 'a', 1, 'a'), (2, '2021-01-01', 'b', 'b', 2, 'b')", "INSERT INTO l VALUES (1, 1), (2, 2)")
	w, st := db.offloading()
	r := offloadT()
	r.Children = true
	run(t, w, r)
	guard, err := rule.ParseGuard("id=1")
	must(t, err)
	blank := func(table, column string) error {
		_, err := retain.Erase(t.Context(), st, db.entity(table), []rule.Guard{guard}, []string{column}, retain.Options{Reason: "the law", Confirmed: true})
		return err
	}
	for _, needed := range [][2]string{{"t", "who"}, {"t", "code"}, {"t", "no"}, {"l", "no"}} {
		wantError(t, blank(needed[0], needed[1]), "column "+needed[1]+" cannot be blanked")
	}
	must(t, blank("t", "note"))

	// A run tells the entity of a change, though no row is due.
	db.exec("ALTER TABLE t ALTER who DROP NOT NULL")
	run(t, w, r)
	must(t, blank("t", "who"))
	restore(t, w, r, "")
	db.want("SELECT who, note, l.id FROM t JOIN l USING (no)", "NULL|NULL|1", "b|b|2")
}

func TestABlankedNumberLeavesNoScaleBehind(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, pay numeric)", "INSERT INTO t VALUES (1, '2021-01-01', 1.250), (2, '2021-01-01', 1.5)")
	w, st := db.offloading()
	run(t, w, offloadT())
	guard, err := rule.ParseGuard("id=1")
	must(t, err)
	_, err = retain.Erase(t.Context(), st, "public.t", []rule.Guard{guard}, []string{"pay"}, retain.Options{Reason: "the law", Confirmed: true})
	must(t, err)
	wantLines(t, "scales", db.inLake(st, "t", "id", "lakearchive_scale_pay"), "1|NULL", "2|1")
	restore(t, w, offloadT(), "")
	db.want("SELECT id, pay::text FROM t", "1|NULL", "2|1.5")
}

func TestEraseBlanksWhatWasComputedFromAColumn(t *testing.T) {
	db := onlyPostgres(t)
	db.exec(`CREATE TABLE t (id int, day date, email text, code text, pay int, email_key text NOT NULL GENERATED ALWAYS AS (lower(coalesce(email, ''))) STORED,
		gone text GENERATED ALWAYS AS (upper(email)) STORED, twice int GENERATED ALWAYS AS (2 * pay) STORED, code_key text GENERATED ALWAYS AS (lower(code)) STORED PRIMARY KEY)`,
		"INSERT INTO t VALUES (1, '2021-01-01', 'Ann', 'A', 5), (2, '2021-01-01', NULL, 'B', 6)")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("ALTER TABLE t DROP gone", "ALTER TABLE t RENAME email TO mail")
	run(t, w, offloadT())
	guard, err := rule.ParseGuard("id = 1")
	must(t, err)
	erase := func(column string) error {
		_, err := retain.Erase(t.Context(), st, "public.t", []rule.Guard{guard}, []string{column}, retain.Options{Reason: "the law", Confirmed: true})
		return err
	}
	must(t, erase("mail"))
	wantLines(t, "rows in the lake", db.inLake(st, "t", "id", "mail", "email_key", "gone", "twice"), "1|NULL|NULL|NULL|10", "2|NULL||NULL|12")
	wantError(t, erase("code"), "code_key is computed from code", "primary key")
	restore(t, w, offloadT(), "")
	db.want("SELECT id, mail, email_key, twice FROM t", "1|NULL||10", "2|NULL||12")
}
