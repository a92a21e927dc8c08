package split_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/split"
)

// withTwoFilesInJanuary returns a split dataset, and the row of the second file that its producer wrote for January 2025.
func withTwoFilesInJanuary(t *testing.T) (*sales, row) {
	t.Helper()
	s := splitSales(t)
	later := withID(s.month("2025-01")[0], "7")
	later["sold"] = "2025-01-30"
	s.produce(t, "later.parquet", later)
	s.rows = append(s.rows, later)
	mustSplit(t, s, split.Options{})
	return s, later
}

func TestAFileThatAProducerLeavesOutDoesNotStayUnasked(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Add, intake.Replace, intake.ReplaceFiles} {
		t.Run(string(choice), func(t *testing.T) {
			s, later := withTwoFilesInJanuary(t)
			s.produce(t, "later.parquet", later)
			s.wantStopped(t, "later.parquet was written again unchanged, but 2 other stored rows")
			mustSplit(t, s, split.Options{Rewritten: choice})
			switch choice {
			case intake.Replace:
				s.replaceRows(s.month("2025-01"), []row{later})
			case intake.Add:
				s.produce(t, "later.parquet", later)
				mustSplit(t, s, split.Options{})
			}
			s.wantBefore(t, midDecember)
		})
	}
}

func TestANewFileDoesNotExcuseALiveOneThatVanished(t *testing.T) {
	for label, produce := range map[string]func(*sales, *testing.T, string, ...row){"old place": (*sales).produce, "data": (*sales).produceInData} {
		t.Run(label, func(t *testing.T) {
			s, later := withTwoFilesInJanuary(t)
			lost := laketest.List(t, s, root+"/data/year=2025/")[0].Name
			content := laketest.Read(t, s, lost)
			must(t, s.Delete(t.Context(), lost, lake.AnyVersion))
			last := withID(later, "8")
			last["sold"] = "2025-01-31"
			produce(s, t, "last.parquet", last)
			_, err := split.Run(t.Context(), s, name, split.Options{})
			wantText(t, fmt.Sprint(err), lost+" has vanished")

			laketest.Write(t, s, lost, nil)
			_, err = split.Run(t.Context(), s, name, split.Options{})
			wantText(t, fmt.Sprint(err), lost+" was overwritten or damaged")

			laketest.Write(t, s, lost, content)
			mustSplit(t, s, split.Options{})
			s.rows = append(s.rows, last)
			s.wantBefore(t, midDecember)
		})
	}
}

func TestNoRecoveryTakesInAFileFromABackup(t *testing.T) {
	for _, hasTable := range []bool{false, true} {
		t.Run(fmt.Sprint("table ", hasTable), func(t *testing.T) {
			s := splitSales(t)
			old := laketest.List(t, s, root+"/archive/year=2023/")[0].Name
			content, erased := laketest.Read(t, s, old), s.month("2023-04")[:1]
			must(t, s.erase(t, erased[0]["id"]))
			s.replaceRows(erased, nil)
			mend := func() error {
				_, err := audit.AcceptLoss(t.Context(), s, name, "gone", audit.Options{}, entity.Options{})
				return err
			}
			if hasTable {
				var asTable publish.Options
				asTable.Table.Publish = new(true)
				plan, err := publish.NewPlan(t.Context(), s, name, asTable)
				must(t, err)
				_, err = plan.Apply(t.Context(), s)
				must(t, err)
				mend = func() error {
					_, err := audit.Repair(t.Context(), s, name, audit.Options{}, entity.Options{})
					return err
				}
			} else {
				s.replaceRows(s.month("2023-04"), nil)
			}
			must(t, s.Delete(t.Context(), laketest.List(t, s, path.Dir(old)+"/")[0].Name, lake.AnyVersion))
			laketest.Write(t, s, old, content)
			wantText(t, fmt.Sprint(mend()), old+" was put back")

			must(t, s.Delete(t.Context(), old, lake.AnyVersion))
			must(t, mend())
			readback.WantPartitionedSides(t, s, root, s.rows, readback.Before("sold", midDecember))
		})
	}
}

// A split in format 1 left no record of the names that it took.
func TestRestoreAsksAboutNamesThatNoRegisterHolds(t *testing.T) {
	s := splitSales(t)
	for _, e := range laketest.List(t, s, entity.LayoutOf(name).Home()+"/taken/") {
		laketest.Write(t, s, e.Name, nil)
	}
	_, err := split.Restore(t.Context(), s, name, split.Options{})
	wantText(t, fmt.Sprint(err), "--new-names")
}

// withJobInData returns a split dataset whose only live rows are in the two files a.parquet and b.parquet,
// which its job wrote to data/. It also returns the row of each.
func withJobInData(t *testing.T, monthOfB string) (s *sales, a, b row) {
	t.Helper()
	s = splitSales(t)
	a, b = withID(s.month("2025-01")[0], "7"), withID(s.month(monthOfB)[0], "8")
	b["sold"] = monthOfB + "-30"
	s.emptyData(t)
	s.produceInData(t, "a.parquet", a)
	s.produceInData(t, "b.parquet", b)
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
	s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r["sold"] == "" || r["sold"] >= midDecember })
	return s, a, b
}

func (s *sales) emptyData(t *testing.T) {
	t.Helper()
	for _, e := range laketest.List(t, s, root+"/data/") {
		must(t, s.Delete(t.Context(), e.Name, lake.AnyVersion))
	}
}

func TestAJobThatAddsToDataDoesNotExcuseItsOwnLostFile(t *testing.T) {
	for _, copied := range []bool{false, true} {
		t.Run(fmt.Sprint("copied ", copied), func(t *testing.T) {
			s, a, b := withJobInData(t, "2025-01")
			if copied {
				for _, e := range laketest.List(t, s, root+"/") {
					laketest.Write(t, s, e.Name, laketest.Read(t, s, e.Name))
				}
			}
			lost := laketest.List(t, s, root+"/data/")[0].Name
			must(t, s.Delete(t.Context(), lost, lake.AnyVersion))
			c := withID(b, "9")
			s.produceInData(t, "c.parquet", c)
			_, err := split.Run(t.Context(), s, name, split.Options{})
			wantText(t, fmt.Sprint(err), lost+" has vanished")

			s.produceInData(t, "a.parquet", a)
			mustSplit(t, s, split.Options{})
			s.rows = append(s.rows, a, b, c)
			s.wantBefore(t, midDecember)
		})
	}
}

func TestAJobThatOverwritesDataMayRepeatOneFileAndDropAnother(t *testing.T) {
	for _, choice := range []intake.Choice{intake.ReplaceLive, intake.Replace} {
		s, a, _ := withJobInData(t, "2024-12")
		added := withID(a, "9")
		s.emptyData(t)
		laketest.Write(t, s, marker, nil)
		s.produceInData(t, "a.parquet", a)
		s.produceInData(t, "c.parquet", added)
		mustSplit(t, s, split.Options{Rewritten: choice})
		s.rows = append(s.rows, a, added)
		s.wantBefore(t, midDecember)
	}
}

func TestReplaceKeepsAFileThatWasWrittenAgainBesideANewOne(t *testing.T) {
	s, a, b := withJobInData(t, "2024-12")
	added := withID(a, "9")
	s.produceInData(t, "a.parquet", a)
	s.produceInData(t, "c.parquet", added)
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.rows = append(s.rows, a, b, added)
	s.wantBefore(t, midDecember)
}

func TestTheOnlyFileOfAFolderIsLostEvenIfAnotherFollows(t *testing.T) {
	for _, choice := range []intake.Choice{"", intake.Add, intake.ReplaceFiles} {
		s := splitSales(t)
		lost := laketest.List(t, s, root+"/data/year=2025/")[0].Name
		content := laketest.Read(t, s, lost)
		must(t, s.Delete(t.Context(), lost, lake.AnyVersion))
		later := withID(s.month("2025-01")[0], "7")
		later["sold"] = "2025-01-31"
		s.produceInData(t, "later.parquet", later)
		s.wantKeptOut(t, choice, lost+" has vanished", "--rewritten replace-live", "put it back", "--accept-loss")

		laketest.Write(t, s, lost, content)
		mustSplit(t, s, split.Options{Rewritten: choice})
		s.rows = append(s.rows, later)
		s.wantBefore(t, midDecember)
	}
}

func TestAddSaysHowManyRowsRepeatStoredOnes(t *testing.T) {
	s := splitSales(t)
	april := s.month("2023-04")
	again := append(april, withID(april[0], "9001"))
	s.produce(t, "again.parquet", again...)
	result := mustSplit(t, s, split.Options{Rewritten: intake.Add})
	wantText(t, fmt.Sprint(result.Notes), "2 of the new rows equal stored ones", "again.parquet")
	s.rows = append(s.rows, again...)
	s.wantBefore(t, midDecember)
}

func TestAJobInDataThatCorrectsADividedFileIsToldHowToGoOn(t *testing.T) {
	s := splitSales(t)
	live := slices.DeleteFunc(s.month("2024-12"), func(r row) bool { return r["sold"] < midDecember })
	corrected := withID(live[0], "9001")
	s.produceInData(t, "data_0.parquet", corrected)
	files := laketest.List(t, s, root+"/data/year=2024/")
	s.wantStopped(t, "all live rows of "+path.Dir(files[0].Name)+" and no archived ones, take the other files out")
	must(t, s.Delete(t.Context(), files[1].Name, lake.AnyVersion))
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive})
	s.replaceRows(live, []row{corrected})
	s.wantBefore(t, midDecember)
}

func TestAFileThatOverwroteLiveRowsIsNotToBeTakenAway(t *testing.T) {
	s, a, b := withJobInData(t, "2025-01")
	must(t, s.erase(t, a["id"]))
	s.emptyData(t)
	s.produceInData(t, "c.parquet", a, b)
	_, err := split.Run(saying(t, intake.ReplaceLive), s, name, split.Options{})
	wantText(t, fmt.Sprint(err), "only copy of the live rows that it has overwritten, so run split with --allow-destroyed")
}

func TestAddDoesNotReplaceAFileThatHasRowsOfItsOwn(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Add, ""} {
		s := splitAppendedSales(t)
		old := s.month("2025-01")
		s.produce(t, "data_0.parquet", old[0], withID(old[0], "8"))
		s.wantKeptOut(t, choice, "data_0.parquet was written again", "--rewritten replace-files")
	}
}

func TestAJobThatOverwritesTheRootIsNotToldToReplace(t *testing.T) {
	s := splitSales(t)
	laketest.Delete(t, s, root)
	s.produce(t, "data_0.parquet", s.rows...)
	_, err := split.Run(t.Context(), s, name, split.Options{})
	if err == nil || strings.Contains(err.Error(), "rewritten") {
		t.Fatalf("got %v", err)
	}
	wantText(t, err.Error(), "point the job at "+root+"/data", "--accept-loss")
}
