package split_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/split"
)

func TestOlderOutputInTheRootDoesNotReplaceNewerOutputInData(t *testing.T) {
	for _, choice := range []intake.Choice{"", intake.Replace, intake.ReplaceLive} {
		s := salesInMemory(t)
		january := s.month("2025-01")
		later := []row{january[0], withID(january[0], "9001")}
		s.produce(t, "more.parquet", later[1], withID(january[0], "9002"))
		s.rows = append(s.rows, later[1], withID(january[0], "9002"))
		s.produceInData(t, "later.parquet", later...)
		files, opts := readback.Take(t, s, root+"/"), by("sold", midDecember)
		opts.Rewritten = choice
		_, err := split.Run(saying(t, choice), s, name, opts)
		if !errors.Is(err, intake.ErrRepeats) {
			t.Fatalf("%q: got %v, want a stop", choice, err)
		}
		wantText(t, err.Error(), "later.parquet", "which output is the later one")
		readback.WantUnchanged(t, s, root+"/", files)

		laketest.Delete(t, s, root+"/data/")
		mustSplit(t, s, opts)
		s.emptyPartitions(t)
		s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r["sold"] == "" || r["sold"] >= midDecember })
		s.produceInData(t, "later.parquet", later...)
		s.rows = append(s.rows, later...)
		mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
		s.wantBefore(t, midDecember)
	}
}

// withNamedFiles returns a dataset whose job, under replace, has written two files to December 2024.
// The first is archived, and the second is live.
func withNamedFiles(t *testing.T) (s *sales, archived, live row) {
	t.Helper()
	s, _ = withReplacingJob(t)
	december := s.month("2024-12")
	archived, live = withID(december[0], "7"), withID(december[0], "8")
	archived["sold"], live["sold"] = "2024-12-01", "2024-12-30"
	s.produceInData(t, "early.parquet", archived)
	s.produceInData(t, "late.parquet", live)
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.replaceRows(december, []row{archived, live})
	s.wantBefore(t, midDecember)
	return s, archived, live
}

func TestAFileThatASyncHasSkippedIsNotSetAside(t *testing.T) {
	s, archived, live := withNamedFiles(t)
	added := withID(archived, "9")
	s.produceInData(t, "early.parquet", archived, added)
	s.wantKeptOut(t, intake.Replace, "late.parquet was not written again")

	s.produceInData(t, "late.parquet", live)
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.rows = append(s.rows, added)
	s.wantBefore(t, midDecember)
}

func TestAnUnchangedLiveFileDoesNotStandForTheArchivedRowsOfItsPartition(t *testing.T) {
	s, archived, live := withNamedFiles(t)
	others := readback.Missing([]row{archived, live}, s.rows)
	laketest.Delete(t, s, root+"/data/")
	s.produceInData(t, "all.parquet", append(others, withID(s.month("2025-01")[0], archived["id"]))...)
	s.produceInData(t, "late.parquet", live)
	s.wantKeptOut(t, intake.Replace, "no new file to "+root+"/data/year=2024/month=12")

	laketest.Write(t, s, marker, nil) // as when the job has emptied only its partitions
	s.wantKeptOut(t, intake.Replace, "month=12", "again without its archived rows")
}

func TestFilesThatComeBackFromRemovedSayNothingOfTheJob(t *testing.T) {
	s, _, _ := withNamedFiles(t)
	removed := entity.LayoutOf(name).Removed("")
	for _, e := range laketest.List(t, s, removed+"/") {
		_, inRun, _ := strings.Cut(strings.TrimPrefix(e.Name, removed+"/"), "/")
		laketest.Write(t, s, root+"/"+inRun, laketest.Read(t, s, e.Name))
	}
	s.rows = append(s.rows, s.removed(t)...)
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
	s.wantBefore(t, midDecember)

	s.produce(t, "next.parquet", withID(s.month("2023-04")[0], "9001"))
	s.wantKeptOut(t, "", "may add to the stored rows of its folder or replace them")
}

func TestAJobThatOnlyAddsMayNotOverwriteRowsUnnoticed(t *testing.T) {
	for label, days := range map[string][]int{"fewer rows": {10}, "other days": {11, 12}} {
		t.Run(label, func(t *testing.T) {
			s := splitAppendedSales(t)
			soldOn := func(days ...int) (rows []row) {
				for i, day := range days {
					r := withID(s.month("2025-01")[0], fmt.Sprint(9000+10*day+i))
					r["sold"] = fmt.Sprintf("2025-01-%d", day)
					rows = append(rows, r)
				}
				return rows
			}
			for _, rows := range [][]row{soldOn(10), soldOn(10, 10)} { // a file may grow
				s.produceInData(t, "today.parquet", rows...)
				mustSplit(t, s, split.Options{})
			}
			later := soldOn(days...)
			s.produceInData(t, "today.parquet", later...)
			s.wantKeptOut(t, "", "today.parquet, and some of its 2 rows are gone", "--rewritten replace-files")

			mustSplit(t, s, split.Options{Rewritten: intake.ReplaceFiles})
			s.rows = append(s.rows, later...)
			s.wantBefore(t, midDecember)
		})
	}
}

func TestARunSaysWhenAJobHasOverwrittenRows(t *testing.T) {
	s := splitSales(t)
	first := withID(s.month("2025-01")[0], "8")
	first["sold"] = "2025-01-31"
	s.produceInData(t, "today.parquet", first, withID(first, "9"))
	mustSplit(t, s, split.Options{})
	s.produceInData(t, "today.parquet", withID(first, "10"))
	wantText(t, fmt.Sprint(mustSplit(t, s, split.Options{}).Notes), "today.parquet, and some of their 2 rows are gone")
}

func TestTwoLiveFilesOfOneOutputMayShareARow(t *testing.T) {
	s, a, b := withJobInData(t, "2025-01")
	s.produceInData(t, "a.parquet", a)
	s.produceInData(t, "b.parquet", a, b)
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
	s.rows = append(s.rows, a, a, b)
	s.wantBefore(t, midDecember)
}

func TestUnderReplaceNoAdviceLeavesPartOfAPartition(t *testing.T) {
	s, _ := withReplacingJob(t)
	april := s.month("2023-04")
	must(t, otherCommits["expire"](t.Context(), s, intake.Replace))
	s.produceInData(t, "part-0.parquet", april...)
	s.wantKeptOut(t, intake.Replace, "have the job write its partition again without them")
}
