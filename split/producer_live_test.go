package split_test

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func TestAFileThatWasWrittenAgainOutlastsACommitBeforeTheSplit(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Replace, intake.ReplaceLive} {
		s, a, b := withJobInData(t, "2024-12")
		added, erased := withID(a, "9"), s.month("2023-04")[:1]
		s.produceInData(t, "a.parquet", a)
		s.produceInData(t, "c.parquet", added)
		s.recordFiles(t, choice)
		mustSplit(t, s, split.Options{Rewritten: choice})
		must(t, s.erase(t, erased[0]["id"]))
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

func TestArchivedRowsAreNotHandedToAJobThatWritesLiveOnes(t *testing.T) {
	const stop = "it would delete the archived ones"
	for _, choice := range []intake.Choice{intake.ReplaceLive, ""} {
		s, a, b := withJobInData(t, "2024-12")
		s.rows = append(s.rows, a, b)
		_, err := split.Restore(t.Context(), s, name, split.Options{Rewritten: choice, NewNames: true})
		wantText(t, fmt.Sprint(err), stop)
		earlier := by("sold", "2024-01-01")
		earlier.Unarchive, earlier.Rewritten = true, choice
		_, err = split.Run(t.Context(), s, name, earlier)
		wantText(t, fmt.Sprint(err), stop, "--rewritten add")
		s.wantBefore(t, midDecember)

		earlier.Rewritten = intake.Add
		mustSplit(t, s, earlier)
		s.wantBefore(t, "2024-01-01")
		must(t, restoring(t.Context(), s))
	}
}

func TestReplaceLiveDoesNotStoreAReopenedRowTwice(t *testing.T) {
	s := salesInMemory(t)
	guarded := by("sold", midDecember)
	guarded.Rule.Where, guarded.Rewritten = guards(t, "id != 9"), intake.ReplaceLive
	_, err := split.Run(t.Context(), s, name, guarded)
	wantText(t, fmt.Sprint(err), "leave the guard out")

	guarded.Rewritten = ""
	mustSplit(t, s, guarded)
	reopened := withID(s.month("2023-04")[0], "9")
	reopened["region"] = "US"
	s.emptyData(t)
	s.produceInData(t, "a.parquet", reopened)
	s.wantKeptOut(t, intake.ReplaceLive, "a.parquet holds rows from before the cutoff", "--rewritten replace,")
}

func TestAJobThatWritesLiveRowsMayReuseTheNameOfADividedFile(t *testing.T) {
	s := splitSales(t)
	live := slices.DeleteFunc(s.month("2024-12"), func(r row) bool { return r["sold"] < midDecember })
	corrected := withID(live[0], "9")
	must(t, s.Delete(t.Context(), laketest.List(t, s, root+"/data/year=2024/")[0].Name, lake.AnyVersion))
	s.produceInData(t, "data_0.parquet", corrected)
	s.recordFiles(t, intake.ReplaceLive)
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
	opts := retain.Options{Reason: "too old", Confirmed: true}
	_, err := retain.Expire(saying(t, intake.ReplaceLive), s, name, "2023-05-01", opts)
	must(t, err)
	s.replaceRows(live, []row{corrected})
	s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r["sold"] != "" && r["sold"] < "2023-05-01" })
	s.wantBefore(t, midDecember)
}

func TestACommitBeforeTheSplitLetsNoNewVersionOfAnErasedRowIn(t *testing.T) {
	for _, choice := range []intake.Choice{"", intake.Add, intake.ReplaceLive} {
		s, a, _ := withJobInData(t, "2025-01")
		erased := withID(a, "9")
		s.produceInData(t, "a.parquet", a, erased)
		mustSplit(t, s, split.Options{})
		must(t, s.erase(t, "9"))
		erased["sold"] = "2025-01-31"
		s.produceInData(t, "a.parquet", a, erased)
		s.recordFiles(t, choice)
		s.wantKeptOut(t, choice, "may be a new version of a partition in which rows were erased", "only copy of the live rows")
	}
}

func TestANewVersionOfAnErasedRowStopsWhereNoStoredFileIsLeft(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Replace, intake.ReplaceLive} {
		s, a, b := withJobInData(t, "2025-01")
		must(t, s.erase(t, b["id"]))
		b["sold"] = "2025-01-31"
		laketest.Write(t, s, marker, nil)
		s.emptyPartitions(t)
		s.produceInData(t, "c.parquet", a, b)
		s.wantKeptOut(t, choice, "c.parquet may be a new version of a partition in which rows were erased")

		s.produceInData(t, "c.parquet", a)
		mustSplit(t, s, split.Options{Rewritten: choice, AllowDestroyed: true})
		s.emptyPartitions(t)
		s.produceInData(t, "d.parquet", a)
		mustSplit(t, s, split.Options{Rewritten: choice})
		s.rows = append(s.rows, a)
		s.wantBefore(t, midDecember)
	}
}

func TestAJobMayNotDropRowsThatTheNewCutoffWouldArchive(t *testing.T) {
	for _, meant := range []bool{false, true} {
		s, a, b := withJobInData(t, "2024-12")
		s.emptyData(t)
		s.produceInData(t, "c.parquet", a)
		later := by("sold", cutoff)
		later.Rewritten = intake.ReplaceLive
		_, err := split.Run(saying(t, intake.ReplaceLive), s, name, later)
		wantText(t, fmt.Sprint(err), "b.parquet, which had rows from before the new cutoff", "--before "+midDecember, "nothing was changed")

		s.rows = append(s.rows, a)
		if meant {
			mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
		} else {
			s.produceInData(t, "c.parquet", a, b)
			s.rows = append(s.rows, b)
		}
		mustSplit(t, s, later)
		s.wantBefore(t, cutoff)
	}
}

func TestReplaceWaitsForAJobThatIsHalfDone(t *testing.T) {
	for _, folder := range []string{root + "/data/_temporary", root + "/.spark-staging-1"} {
		s := splitSales(t)
		april := s.month("2023-04")
		first, second := withID(april[0], "8"), withID(april[0], "9")
		s.produceInData(t, "part-0.parquet", first)
		laketest.Write(t, s, folder+"/0/part-1.parquet", []byte("half written"))
		s.wantKeptOut(t, intake.Replace, folder+" holds files of a job that has not finished")

		must(t, s.Delete(t.Context(), folder+"/0/part-1.parquet", lake.AnyVersion))
		s.produceInData(t, "part-1.parquet", second)
		mustSplit(t, s, split.Options{Rewritten: intake.Replace})
		s.replaceRows(april, []row{first, second})
		s.wantBefore(t, midDecember)
	}
}

func TestReplaceLiveWaitsForAJobThatIsHalfDone(t *testing.T) {
	s, a, _ := withJobInData(t, "2025-01")
	s.emptyData(t)
	s.produceInData(t, "part-0.parquet", a)
	laketest.Write(t, s, root+"/data/_temporary/0/part-1.parquet", []byte("half written"))
	s.wantKeptOut(t, intake.ReplaceLive, "_temporary holds files of a job that has not finished")
}

func TestReplaceDoesNotGuessWhichFilesOfACopiedLakeWereWrittenAgain(t *testing.T) {
	for _, again := range []bool{true, false} {
		s, a, b := withJobInData(t, "2024-12")
		laketest.Write(t, s, marker, nil)
		for _, e := range laketest.List(t, s, root+"/") {
			laketest.Write(t, s, e.Name, laketest.Read(t, s, e.Name))
		}
		added, doubtful := withID(a, "9"), laketest.List(t, s, root+"/data/year=2025/")[0].Name
		s.produceInData(t, "c.parquet", added)
		s.wantKeptOut(t, intake.Replace, doubtful+" lies beside new files")

		s.rows = append(s.rows, b, added)
		if again {
			laketest.Write(t, s, path.Dir(doubtful)+"/copy.parquet", laketest.Read(t, s, doubtful))
			s.rows = append(s.rows, a)
		} else {
			must(t, s.Delete(t.Context(), doubtful, lake.AnyVersion))
		}
		mustSplit(t, s, split.Options{Rewritten: intake.Replace})
		s.wantBefore(t, midDecember)
	}
}

func TestAFileWithoutRowsEmptiesAnArchivedPartition(t *testing.T) {
	s := splitSales(t)
	april, archived := s.month("2023-04"), laketest.List(t, s, root+"/archive/year=2023/")[0].Name
	var empty bytes.Buffer
	must(t, parquet.Write(&empty, []struct {
		Sold int32 `parquet:"sold,date"`
	}{}))
	laketest.Write(t, s, strings.Replace(path.Dir(archived), "/archive/", "/data/", 1)+"/empty.parquet", empty.Bytes())
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.replaceRows(april, nil)
	s.wantBefore(t, midDecember)
}
