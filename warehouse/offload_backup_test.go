package warehouse_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/warehouse"
)

// backUp returns what takes table t and the account back to the present.
func (db *database) backUp() (recoverSource func()) {
	tables := []string{"public.t", "lakearchive.account", "lakearchive.transfers"}
	for i, table := range tables {
		db.exec(fmt.Sprintf("CREATE TABLE backup_%d AS TABLE %s", i, table))
	}
	return func() {
		for i, table := range tables {
			db.exec("TRUNCATE "+table, fmt.Sprintf("INSERT INTO %s OVERRIDING SYSTEM VALUE TABLE backup_%d", table, i))
		}
	}
}

func TestAcceptingASourceFromABackupDoublesNoRow(t *testing.T) {
	db := onlyPostgres(t)
	const oldRows = "INSERT INTO t VALUES ('2020-01-01', 'twice'), ('2020-01-01', 'twice'), ('2021-01-01', 'once')"
	db.exec("CREATE TABLE t (day date, note text)", oldRows, "INSERT INTO t VALUES ('2020-01-01', 'twice'), ('2021-01-01', 'after the backup')")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("DROP SCHEMA lakearchive CASCADE", oldRows)
	wantRefusal(t, w, offloadT(), "accept")
	acceptLoss(t, w, offloadT())
	wantLines(t, "lake after accepting", db.inLake(st, "t", "note"), "twice", "after the backup")
	run(t, w, offloadT())
	wantLines(t, "lake", db.inLake(st, "t", "note"), "twice", "twice", "twice", "once", "after the backup")
	db.wantSoundLake(st, "t")
	wantProven(t, w)
}

func TestARecoveredTableWithoutAKeyGetsNoSecondVersionOfARow(t *testing.T) {
	db := onlyPostgres(t)
	for _, since := range []string{"nothing", "a change", "a change and a restore"} {
		db.empty()
		db.exec("CREATE TABLE t (day date, note text)", "INSERT INTO t VALUES ('2020-01-01', 'early'), ('2021-01-01', 'early too')")
		w, st := db.offloading()
		run(t, w, offloadT())
		db.exec("INSERT INTO t VALUES ('2022-01-01', 'same'), (NULL, 'open')")
		recoverSource := db.backUp()
		want := []string{"early", "early too", "same"}
		if since != "nothing" {
			db.exec("UPDATE t SET day = '2022-02-02', note = 'closed' WHERE note = 'open'")
			want = append(want, "closed")
		}
		run(t, w, offloadT())
		if since == "a change and a restore" { // which makes the counts agree
			restore(t, w, offloadT(), "2020")
			want = want[1:]
		}
		recoverSource()
		if since != "nothing" {
			before := readback.Take(t, st, "data/")
			verification, err := w.Verify(t.Context(), warehouse.VerifyRequest{Everything: true, AcceptLoss: "recovered"})
			must(t, err)
			wantEqual(t, "stopped after "+since, verification.Proofs[0].Failed(), true)
			readback.WantUnchanged(t, st, "data/", before)
			wantRefusal(t, w, offloadT(), "accept")
			db.exec("DELETE FROM t WHERE note = 'open'")
			db.paste(errors.New(verification.Proofs[0].Problem), "has no key")
		}
		acceptLoss(t, w, offloadT())
		run(t, w, offloadT())
		wantLines(t, "lake after "+since, db.inLake(st, "t", "note"), want...)
		wantProven(t, w)
	}
}

func TestARecoveredRowWhoseColumnWasErasedLeavesOnceItIsBlankedToo(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, who text)", "INSERT INTO t VALUES (1, '2020-01-01', 'a')")
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("INSERT INTO t VALUES (2, '2020-01-01', 'b'), (3, '2020-01-01', 'c')")
	recoverSource := db.backUp()
	run(t, w, offloadT())
	guard, err := rule.ParseGuard("id = 2")
	must(t, err)
	_, err = retain.Erase(t.Context(), st, db.entity("t"), []rule.Guard{guard}, []string{"who"}, retain.Options{Reason: "the law", Confirmed: true})
	must(t, err)
	recoverSource()
	acceptLoss(t, w, offloadT())
	wantRefusal(t, w, offloadT(), "(id) = (2)", "erase has blanked (who)", "set to null in the table")

	db.exec("UPDATE t SET who = NULL WHERE id = 2")
	run(t, w, offloadT())
	db.want("SELECT id FROM t")
	db.wantSoundLake(st, "t")
	restore(t, w, offloadT(), "")
	db.want("SELECT id || COALESCE(who, '-') FROM t", "1a", "2-", "3c")
}
