package retain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// rebuildWith loads rows as a reset, and returns the run that has set the stored ones aside.
func rebuildWith(t *testing.T, st lake.Store, rows ...row) string {
	t.Helper()
	opts := consolidate.Options{Rebuild: true, Since: time.Now()}
	return exportWith(t, st, opts, rows...).Outcome.Record.Run
}

// restoreAnswering restores a run. If asks is set, it first checks that the restore needs the answer "same".
func restoreAnswering(t *testing.T, st lake.Store, run string, asks bool) consolidate.Result {
	t.Helper()
	result, err := consolidate.RestoreRemoved(t.Context(), st, name, run, consolidate.Common{})
	if asks {
		if err == nil || !strings.Contains(err.Error(), "--lookalikes") {
			t.Fatalf("the restore gave %v", err)
		}
		// The migrated rows are backdated, and no summaries.
		answers := consolidate.Common{Lookalikes: consolidate.Answers{"": true}, Backdated: consolidate.Answers{"": false}}
		result, err = consolidate.RestoreRemoved(t.Context(), st, name, run, answers)
	}
	must(t, err)
	return result
}

func erase(t *testing.T, st lake.Store, columns []string, texts ...string) *retain.Result {
	t.Helper()
	result, err := retain.Erase(t.Context(), st, name, guards(t, texts...), columns, confirmed())
	must(t, err)
	return result
}

func TestNoAnswerDestroysARowThatHasUsedAnErasedNumberAgain(t *testing.T) {
	st := exported(t, entries(1, 8))
	erase(t, st, nil, "EntryNo >= 7")
	reused := with(entry(9), entryNo, "8")
	exportAndAnswer(t, st, "North=different", reused)
	moved := migrated("A", append(entries(1, 7), reused)...)
	exportAndAllow(t, st, consolidate.Options{Rebuild: true, Since: time.Now()}, "stored rows that were not", moved...)
	wantStored(t, st, where(moved, isOthers))
}

func TestRowsThatWereBlankedAndThenErasedStayOutAfterAMigration(t *testing.T) {
	st := exported(t, entries(1, 8))
	_, err := eraseCustomer(t.Context(), st, customer)
	must(t, err)
	erase(t, st, nil, "CustomerNo is null")
	exportAndAnswerWith(t, st, afterAReset(), "North=same", migrated("A", entries(1, 8)...)...)
	wantNowhere(t, st, secret)
}

func TestErasureReachesARowFromBeforeAMigration(t *testing.T) {
	for _, columns := range [][]string{nil, {person}} {
		st, moved := exported(t, entries(1, 8)), rekeyed(entries(1, 8))
		rebuildWith(t, st, moved...)
		if result := erase(t, st, columns, "systemId = "+moved[6][fixtures.SystemID]); result.RemovedRows != 1 {
			t.Errorf("it took %d rows from removed/", result.RemovedRows)
		}
		wantNowhere(t, st, secret)
	}
}

func TestErasureSparesARowThatOnlySharesItsPrimaryKey(t *testing.T) {
	st, moved := exported(t, entries(1, 8)), migrated("A", entries(1, 8)...)
	run := rebuildWith(t, st, moved...)
	result := erase(t, st, nil, "systemId = "+moved[6][fixtures.SystemID])
	if result.RemovedRows != 0 || !strings.Contains(strings.Join(result.Notes, " "), "removed/ (1)") {
		t.Errorf("it took %d rows from removed/, with the notes %q", result.RemovedRows, result.Notes)
	}
	restoreAnswering(t, st, run, true)
	wantStored(t, st, where(moved, isOthers))
}

func TestErasureReachesARowFromBeforeARename(t *testing.T) {
	st, renamed := exported(t, entries(1, 14)), inCompany("South", entries(1, 14)...)
	must(t, table().WriteDelta(t.Context(), st, "renamed.csv", renamed))
	run := dropNorth(t, st)
	export(t, st, with(renamed[13], fixtures.Timestamp, "999")) // which no longer proves the rename
	if result := erase(t, st, nil, "CustomerNo = "+wanted, "Company = South"); result.RemovedRows != 1 || len(result.Notes) != 1 {
		t.Errorf("it took %d rows from removed/, with the notes %q", result.RemovedRows, result.Notes)
	}
	restoreAnswering(t, st, run, true)
	wantStored(t, st, where(renamed, isOthers))
}

func TestErasureReachesAPurgedRowUnderTheFormerNameOfItsCompany(t *testing.T) {
	st, others := exported(t, entries(1, 8)), copiedTo("West", entry(7))
	exportWith(t, st, consolidate.Options{Window: &consolidate.Window{Days: 90}}, append(others, table().Deletion(entry(7)))...)
	renamed := inCompany("South", where(entries(1, 8), isOthers)...)
	exportWith(t, st, consolidate.Options{Rebuild: true, Company: "North", AllowShrink: true}, renamed...)
	erase(t, st, nil, "CustomerNo = "+wanted, "Company = South")
	readback.WantRows(t, "stored", readback.Entity(t, st, name), append(renamed, others...))

	// A later company of the old name is another one.
	later := copiedTo("North", entry(14))
	export(t, st, append(later, inCompany("South", entry(21))...)...)
	erase(t, st, nil, "CustomerNo = "+wanted, "Company = South")
	readback.WantRows(t, "stored", readback.Entity(t, st, name), slices.Concat(renamed, others, later))
}

func TestErasureInOneCompanySparesItsCopy(t *testing.T) {
	rows := slices.Concat(entries(1, 8), copiedTo("South", entries(1, 8)...))
	st := exported(t, rows)
	rebuildWith(t, st, rows...)
	if result := erase(t, st, nil, "CustomerNo = "+wanted, "Company = South"); result.RemovedRows != 1 || len(result.Notes) > 0 {
		t.Errorf("it took %d rows from removed/, with the notes %q", result.RemovedRows, result.Notes)
	}
	readback.WantRows(t, "stored", readback.Entity(t, st, name), slices.Delete(rows, 14, 15))
}

func TestRestoreLeavesOutARowThatWasDeletedAfterAMigration(t *testing.T) {
	for asks, moved := range map[bool][]row{false: rekeyed(entries(1, 8)), true: migrated("A", entries(1, 8)...)} {
		st := exported(t, entries(1, 9))
		run := rebuildWith(t, st, moved...)
		export(t, st, table().Deletion(moved[7]))
		if result := restoreAnswering(t, st, run, asks); result.DeletedSince != 1 || result.Inserted != 1 {
			t.Errorf("it brought back %d rows and left %d out as deleted", result.Inserted, result.DeletedSince)
		}
		wantStored(t, st, append(moved[:7], entry(9)))
	}
}

func TestRebuildOfFormat1IsKnownThoughItsFilesNameNoReason(t *testing.T) {
	st, moved := exported(t, entries(1, 9)), rekeyed(entries(1, 8))
	run := rebuildWith(t, st, moved...)
	files, err := lake.ListAll(t.Context(), st, removed+"/"+run+"/")
	must(t, err)
	for _, f := range files {
		laketest.Write(t, st, strings.Replace(f.Name, "-rebuilt-", "-", 1), laketest.Read(t, st, f.Name))
		must(t, st.Delete(t.Context(), f.Name, f.Version))
	}
	erase(t, st, nil, "systemId = "+moved[6][fixtures.SystemID])
	wantNowhere(t, st, secret)
	restoreAnswering(t, st, run, false)
	wantStored(t, st, append(where(moved, isOthers), entry(9)))
}

// dropNorth sets the old name of a renamed company aside, and returns that run.
func dropNorth(t *testing.T, st lake.Store) string {
	t.Helper()
	opts := consolidate.Options{Rebuild: true, Company: "North", AllowShrink: true}
	dropped, err := consolidate.Run(t.Context(), st, name, opts)
	must(t, err)
	return dropped.Outcome.Record.Run
}

func TestErasureReachesARowFromBeforeAMigrationWithoutAPrimaryKey(t *testing.T) {
	for taken, moved := range [][]row{migrated("A", entries(1, 8)...), rekeyed(entries(1, 8))} {
		st, _ := unmarked(t, entries(1, 8))
		rebuildWith(t, st, moved...)
		result := erase(t, st, nil, "systemId = "+moved[6][fixtures.SystemID])
		if result.RemovedRows != int64(taken) || !strings.Contains(strings.Join(result.Notes, " "), "no primary key is marked") {
			t.Errorf("it took %d rows from removed/, with the notes %q", result.RemovedRows, result.Notes)
		}
		if taken > 0 {
			wantNowhere(t, st, secret)
		}
	}
}

// keepingBoth lets a merge store a company under its new name beside the old.
func keepingBoth() consolidate.Options {
	return consolidate.Options{Common: consolidate.Common{Lookalikes: consolidate.Answers{"": false}}}
}

func TestErasureReachesARowFromBeforeARenameAndALaterMigration(t *testing.T) {
	st, renamed := exported(t, entries(1, 8)), inCompany("South", entries(1, 8)...)
	exportWith(t, st, keepingBoth(), renamed...)
	dropNorth(t, st)
	moved := rekeyed(renamed)
	rebuildWith(t, st, moved...)
	erase(t, st, nil, "systemId = "+moved[6][fixtures.SystemID])
	wantNowhere(t, st, secret)
}

func TestRowsThatAnErasureSparedUnderTheirNewCompanyNameSurviveARebuild(t *testing.T) {
	for _, isDropped := range []bool{true, false} {
		for _, columns := range [][]string{nil, {person}} {
			st, renamed := exported(t, entries(1, 8)), inCompany("South", entries(1, 8)...)
			exportWith(t, st, keepingBoth(), renamed...)
			if isDropped {
				dropNorth(t, st)
			}
			result := erase(t, st, columns, "CustomerNo = "+wanted, "Company != South")
			if !strings.Contains(strings.Join(result.Notes, " "), "(1) are stored under another name") {
				t.Errorf("the notes are %q", result.Notes)
			}
			if !isDropped {
				dropNorth(t, st)
			}
			rebuildWith(t, st, renamed...)
			wantStored(t, st, renamed)
		}
	}
}

func TestRestoreLeavesOutRowsThatWentAfterAMigrationUnderANewName(t *testing.T) {
	st, moved := exported(t, entries(1, 9)), rekeyed(inCompany("South", entries(1, 8)...))
	export(t, st, moved...)
	run := dropNorth(t, st)
	export(t, st, table().Deletion(moved[7]))
	result := erase(t, st, nil, "CustomerNo = "+wanted, "Company = South")
	if !strings.Contains(strings.Join(result.Notes, " "), "removed/ (1)") {
		t.Errorf("the notes are %q", result.Notes)
	}
	restoreAnswering(t, st, run, true)
	wantStored(t, st, append(moved[:6], entry(9)))
}

func TestRowsThatStayLiveUnderTheirNewCompanyNameSurviveAnExpiryAndARebuild(t *testing.T) {
	st, renamed := exported(t, entries(1, 8)), inCompany("South", entries(1, 8)...)
	keepsSouth := rule.Rule{Column: fixtures.PostingDate, Before: "2025-01-01", Where: guards(t, "Company != South")}
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: keepsSouth})
	must(t, err)
	exportWith(t, st, keepingBoth(), renamed...)
	dropNorth(t, st)
	result, err := expire(t.Context(), st, "2023-01-01")
	must(t, err)
	if result.RemovedRows != 3 {
		t.Errorf("it took %d rows from removed/", result.RemovedRows)
	}
	rebuildWith(t, st, renamed...)
	readback.WantRows(t, "stored", readback.Entity(t, st, name), renamed)
}

func TestErasureDoesNotWarnOfAnotherCompanyThatWasRenamed(t *testing.T) {
	st := exported(t, append(entries(1, 14), migrated("B", inCompany("West", entries(1, 14)...)...)...))
	must(t, table().WriteDelta(t.Context(), st, "renamed.csv", inCompany("South", entries(1, 14)...)))
	dropNorth(t, st)
	if result := erase(t, st, nil, "CustomerNo = "+wanted, "Company = West"); result.Rows.Total() != 2 || result.RemovedRows != 0 || len(result.Notes) != 0 {
		t.Errorf("got %+v", result)
	}
}
