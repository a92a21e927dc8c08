package split_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func TestAddingDoesNotUndoAnExpiry(t *testing.T) {
	// The first day takes one of the file's two rows, and the second both.
	for _, kept := range []int{1, 0} {
		s := splitSales(t)
		april := s.month("2023-04")
		slices.SortFunc(april, func(a, b row) int { return strings.Compare(a["sold"], b["sold"]) })
		before := []calendar.Day{"2023-05-01", calendar.Day(april[1]["sold"])}[kept]
		_, err := retain.Expire(t.Context(), s, name, before, retain.Options{Reason: "too old", Confirmed: true})
		must(t, err)
		s.produce(t, "data_0.parquet", s.month("2023-04")...)
		_, err = split.Run(t.Context(), s, name, split.Options{Rewritten: intake.Add})
		wantText(t, fmt.Sprint(err), "data_0.parquet was taken in before", "a new name")
	}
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
	wantText(t, fmt.Sprint(err), "more.parquet was taken in before")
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

func TestAddDoesNotBringBackBlankedValues(t *testing.T) {
	s := splitSales(t)
	april := s.month("2023-04")
	must(t, s.erase(t, april[0]["id"], "amount"))
	s.produce(t, "data_0.parquet", april...)
	s.wantStopped(t, "brings back any expired or erased rows")
	_, err := split.Run(t.Context(), s, name, split.Options{Rewritten: intake.Add})
	wantText(t, fmt.Sprint(err), "data_0.parquet was taken in before")
}

func TestACopyOfAnExpiredFileIsNotTakenIn(t *testing.T) {
	s := splitSales(t)
	april := s.month("2023-04")
	early, late := withID(april[0], "9001"), withID(april[0], "9002")
	early["sold"], late["sold"] = "2023-04-01", "2023-04-30"
	s.produce(t, "early.parquet", early)
	s.produce(t, "late.parquet", late)
	mustSplit(t, s, split.Options{})
	_, err := retain.Expire(t.Context(), s, name, "2023-04-30", retain.Options{Reason: "too old", Confirmed: true})
	must(t, err)

	s.produce(t, "again.parquet", early)
	_, err = split.Run(t.Context(), s, name, split.Options{})
	wantText(t, fmt.Sprint(err), "again.parquet is the same as a file that was taken in", "--rewritten add")
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
}
