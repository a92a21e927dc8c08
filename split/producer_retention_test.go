package split_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// wantKeptOut checks that a split with this choice refuses the new files, and changes nothing.
func (s *sales) wantKeptOut(t *testing.T, choice intake.Choice, parts ...string) {
	t.Helper()
	files := readback.Take(t, s, root+"/")
	_, err := split.Run(t.Context(), s, name, split.Options{Rewritten: choice})
	wantText(t, fmt.Sprint(err), parts...)
	readback.WantUnchanged(t, s, root+"/", files)
}

func TestNoChoiceUndoesAnExpiry(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Add, intake.Replace} {
		// The first day takes both of the partition's rows, and the second only one.
		for kept := range 2 {
			s := splitSales(t)
			april := s.month("2023-04")
			slices.SortFunc(april, func(a, b row) int { return strings.Compare(a["sold"], b["sold"]) })
			before := []calendar.Day{"2023-05-01", calendar.Day(april[1]["sold"])}[kept]
			expire := func() {
				_, err := retain.Expire(t.Context(), s, name, before, retain.Options{Reason: "too old", Confirmed: true})
				must(t, err)
			}
			expire()
			left := readback.Partitioned(t, s, root+"/archive")
			s.produce(t, "again.parquet", withID(april[0], "9001"))
			s.wantKeptOut(t, choice, "again.parquet holds rows like those that have expired", "--allow-destroyed --rewritten "+string(choice))

			mustSplit(t, s, split.Options{Rewritten: intake.Add, AllowDestroyed: true})
			expire()
			readback.WantRows(t, "archived", readback.Partitioned(t, s, root+"/archive"), left)
		}
	}
}

func TestAnExpiryDoesNotKeepOutRowsThatAGuardKeepsLive(t *testing.T) {
	s := salesInMemory(t)
	opts := by("sold", midDecember)
	opts.Rule.Where, opts.Rewritten = guards(t, "id < 9000"), intake.Add
	mustSplit(t, s, opts)
	_, err := retain.Expire(t.Context(), s, name, "2024-01-01", retain.Options{Reason: "too old", Confirmed: true})
	must(t, err)
	s.produce(t, "open.parquet", withID(s.month("2023-04")[0], "9001"))
	if result := mustSplit(t, s, split.Options{}); result.FilesMoved != 1 || result.Archived != 0 {
		t.Errorf("got %+v", result.Summary)
	}
}

func TestNoChoiceUndoesAnErasure(t *testing.T) {
	for _, columns := range [][]string{nil, {"amount"}} {
		for _, choice := range []intake.Choice{intake.Add, intake.Replace} {
			s := splitSales(t)
			april := s.month("2023-04")
			must(t, s.erase(t, april[0]["id"], columns...))
			s.produce(t, "again.parquet", append(april, withID(april[0], "9001"))...)
			s.wantKeptOut(t, choice, "again.parquet may be a new version of a partition in which rows were erased")
		}
	}
}

func TestAnErasureStopsOneReplacementOfItsOwnPartition(t *testing.T) {
	s := splitSales(t)
	replace := func(month, id string) {
		old := s.month(month)
		fresh := []row{withID(old[0], id), withID(old[0], id+"0")}
		s.produce(t, id+".parquet", fresh...)
		s.replaceRows(old, fresh)
	}
	must(t, s.erase(t, s.month("2023-04")[0]["id"]))
	replace("2025-01", "91")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	replace("2023-04", "92")
	s.wantKeptOut(t, intake.Replace, "--allow-destroyed")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace, AllowDestroyed: true})
	replace("2023-04", "93")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.wantBefore(t, midDecember)
}

func TestAnErasureDoesNotStopAdditions(t *testing.T) {
	s := splitAppendedSales(t)
	april := s.month("2023-04")
	must(t, s.erase(t, april[0]["id"]))
	late := withID(april[0], "9001")
	s.produce(t, "late.parquet", late)
	mustSplit(t, s, split.Options{})
	must(t, s.erase(t, "9001"))
	s.replaceRows(april[:1], nil)
	s.wantBefore(t, midDecember)

	s.produce(t, "copy.parquet", late)
	s.wantKeptOut(t, intake.Add, "copy.parquet may be a new version")
}

func (s *sales) erase(t *testing.T, id string, columns ...string) error {
	t.Helper()
	guards := []rule.Guard{{Column: "id", Op: rule.Equal, Value: id}}
	_, err := retain.Erase(t.Context(), s, name, guards, columns, retain.Options{Reason: "request", Confirmed: true})
	return err
}

func TestAnErasureDoesNotTakeInAFileThatWasWrittenAgain(t *testing.T) {
	s := splitSales(t)
	april := s.month("2023-04")
	s.produce(t, "data_0.parquet", april...)
	wantText(t, fmt.Sprint(s.erase(t, april[0]["id"])), "data_0.parquet would have to be rewritten", "lakearchive split")

	// The new file does not hold this row, so it may wait.
	january := s.month("2025-01")
	must(t, s.erase(t, january[0]["id"]))
	mustSplit(t, s, split.Options{})
	must(t, s.erase(t, april[0]["id"]))
	s.replaceRows([]row{january[0], april[0]}, nil)
	s.wantBefore(t, midDecember)
}

func TestNoCommitHidesARepeatedFileOfADatasetThatIsNotSplit(t *testing.T) {
	s := splitSales(t)
	must(t, restoring(t.Context(), s))
	december, january := s.month("2024-12"), s.month("2025-01")
	s.produce(t, "data_0.parquet", december...)
	wantText(t, fmt.Sprint(s.erase(t, december[0]["id"])), "data_0.parquet would have to be rewritten", "lakearchive compact")

	must(t, s.erase(t, january[0]["id"]))
	_, err := compact.Run(t.Context(), s, name, compact.Options{})
	must(t, err)
	must(t, s.erase(t, december[0]["id"]))
	s.replaceRows([]row{january[0], december[0]}, nil)
	mustSplit(t, s, by("sold", midDecember))
	s.wantBefore(t, midDecember)
}

func TestAnErasureTakesInAdditionsToADatasetThatIsNotSplit(t *testing.T) {
	s := salesInMemory(t)
	april, january := s.month("2023-04"), s.month("2025-01")
	must(t, s.erase(t, january[0]["id"]))
	more := []row{withID(april[0], "9001"), withID(april[0], "9002")}
	s.produce(t, "more.parquet", more...)
	must(t, s.erase(t, "9001"))

	s.produce(t, "more.parquet", more...)
	opts := by("sold", midDecember)
	_, err := split.Run(t.Context(), s, name, opts)
	wantText(t, fmt.Sprint(err), "more.parquet was written again")
	opts.Rewritten = intake.Add
	_, err = split.Run(t.Context(), s, name, opts)
	wantText(t, fmt.Sprint(err), "more.parquet was written again")
}

func TestAProducerMayOverwriteADatasetThatIsNotSplitAfterAnErasure(t *testing.T) {
	s := salesInMemory(t)
	april, january := s.month("2023-04"), s.month("2025-01")
	must(t, s.erase(t, april[0]["id"]))
	for _, file := range laketest.List(t, s, root+"/") {
		if strings.Contains(file.Name, "year=2023/month=04/region=EU/") {
			must(t, s.Delete(t.Context(), file.Name, file.Version))
		}
	}
	fresh := []row{withID(april[0], "9001")}
	s.produce(t, "data_0.parquet", fresh...)
	must(t, s.erase(t, january[0]["id"]))
	s.replaceRows(append(april, january[0]), fresh)
	mustSplit(t, s, by("sold", midDecember))
	s.wantBefore(t, midDecember)
}

