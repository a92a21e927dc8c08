package split_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/split"
)

func TestAFileThatWasWrittenAgainOutlastsACommitBeforeTheSplit(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Replace, intake.ReplaceLive} {
		s, a, b := withJobInData(t, "2024-12")
		added, erased := withID(a, "9"), s.month("2023-04")[:1]
		s.produceInData(t, "a.parquet", a)
		s.produceInData(t, "c.parquet", added)
		must(t, s.erase(t, erased[0]["id"]))
		mustSplit(t, s, split.Options{Rewritten: choice})
		s.replaceRows(erased, []row{a, b, added})
		s.wantBefore(t, midDecember)

		last := withID(a, "10")
		s.produceInData(t, "d.parquet", last)
		mustSplit(t, s, split.Options{Rewritten: intake.Replace})
		s.replaceRows([]row{a, added}, []row{last})
		s.wantBefore(t, midDecember)
	}
}

func TestReplaceSetsAsideAFileThatWasOnlyTouched(t *testing.T) {
	s, a, b := withJobInData(t, "2024-12")
	s.produceInData(t, "a.parquet", a)
	corrected := withID(a, "9")
	s.produce(t, "c.parquet", corrected)
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.rows = append(s.rows, b, corrected)
	s.wantBefore(t, midDecember)
}

func TestReplaceLiveRefusesArchivedRowsBesideOtherFiles(t *testing.T) {
	s := splitAppendedSales(t)
	archived := slices.DeleteFunc(s.month("2024-12"), func(r row) bool { return r["sold"] >= midDecember })[0]
	s.produceInData(t, "c.parquet", withID(archived, "9"))
	s.produce(t, "late.parquet", withID(archived, "10"))
	s.wantKeptOut(t, intake.ReplaceLive, "c.parquet holds rows that belong in the archive")
}

func TestReplaceLiveDoesNotGoByAnEarlierAdd(t *testing.T) {
	s := splitAppendedSales(t)
	s.produce(t, "c.parquet", withID(s.month("2025-01")[0], "9"))
	s.wantKeptOut(t, intake.ReplaceLive, "c.parquet may add to the stored rows of its folder or replace them")
}

func TestAnErasureStopsAJobThatWritesLiveRowsOnlyOnce(t *testing.T) {
	s, a, b := withJobInData(t, "2024-12")
	writeAnew := func(rows ...row) {
		s.emptyData(t)
		s.produceInData(t, fmt.Sprint(len(rows), ".parquet"), rows...)
	}
	const stop = "may be a new version of a partition in which rows were erased"
	rows := []row{a, withID(b, "20"), withID(b, "21")}
	writeAnew(a, b, rows[1])
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
	must(t, s.erase(t, b["id"]))
	writeAnew(rows[:2]...)
	s.wantKeptOut(t, intake.ReplaceLive, stop)
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive, AllowDestroyed: true})
	writeAnew(rows...)
	s.wantKeptOut(t, intake.Replace, stop)
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
	s.rows = append(s.rows, rows...)
	s.wantBefore(t, midDecember)

	must(t, s.erase(t, "21"))
	writeAnew(rows[:2]...)
	s.wantKeptOut(t, intake.ReplaceLive, stop)
}

func TestArchivedRowsAreNotHandedToAJobThatWritesLiveOnesUnsaid(t *testing.T) {
	s, _, _ := withJobInData(t, "2024-12")
	_, err := split.Restore(t.Context(), s, name, split.Options{Rewritten: intake.ReplaceLive, NewNames: true})
	wantText(t, fmt.Sprint(err), "it would delete the archived ones")
	if len(laketest.List(t, s, root+"/archive/")) == 0 {
		t.Fatal("the archive is gone")
	}
	earlier := by("sold", "2024-01-01")
	earlier.Unarchive, earlier.Rewritten = true, intake.ReplaceLive
	wantText(t, fmt.Sprint(mustSplit(t, s, earlier).Notes), "the job must write the")
}
