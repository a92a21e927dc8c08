package publish_test

import (
	"errors"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// twoSales returns a dataset with the open sale 1 in a.parquet and the closed sale 2 in b.parquet.
func twoSales(t *testing.T) lake.Store {
	st := laketest.NewMemory(laketest.Copying)
	writeSales(t, st, "a.parquet", sale{1, openDay})
	writeSales(t, st, "b.parquet", sale{2, closedDay})
	return st
}

func splitSales(t *testing.T, st lake.Store) {
	t.Helper()
	_, err := split.Run(t.Context(), st, "sales", split.Options{Rule: rule.Rule{Column: "day", Before: "2025-01-01"}})
	must(t, err)
}

func holdSales(t *testing.T, st lake.Store, reason string) {
	t.Helper()
	_, err := retain.Upkeep(t.Context(), st, "sales", retain.UpkeepOptions{Options: entity.Options{Hold: &reason}})
	must(t, err)
}

func TestACommitThatJudgesNoFileLeavesTheTableBehind(t *testing.T) {
	for name, commit := range map[string]func(*testing.T, lake.Store){
		"two holds": func(t *testing.T, st lake.Store) {
			holdSales(t, st, "audit")
			holdSales(t, st, "lawsuit")
		},
		"repair": func(t *testing.T, st lake.Store) {
			laketest.Delete(t, st, "data/sales/archive/")
			_, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
			must(t, err)
		},
		"accepted loss": func(t *testing.T, st lake.Store) {
			laketest.Write(t, st, "_lakearchive/sales/history/torn.json", []byte("{"))
			_, err := audit.AcceptLoss(t.Context(), st, "sales", "torn", audit.Options{}, entity.Options{})
			must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			st := twoSales(t)
			splitSales(t, st)
			must(t, publishSales(t.Context(), st, false))
			writeSales(t, st, "data/a.parquet", sale{1, openDay})
			commit(t, st)
			if err := publishSales(t.Context(), st, false); !errors.Is(err, intake.ErrRepeats) {
				t.Errorf("publish gave %v", err)
			}
			wantSalesInTable(t, st, 2)
			wantSalesProblems(t, st, 2) // the file that was written again, and the table
			splitSales(t, st)
			wantSalesInTable(t, st, 2)
			wantSalesProblems(t, st, 0)
		})
	}
}

func wantSalesProblems(t *testing.T, st lake.Reader, want int) {
	t.Helper()
	v, err := audit.Verify(t.Context(), st, "sales", audit.Options{})
	must(t, err)
	if len(v.Problems) != want {
		t.Errorf("got the problems %+v, want %d", v.Problems, want)
	}
}

func TestAFirstPublishJudgesAFileThatAHoldHasRecorded(t *testing.T) {
	st := twoSales(t)
	splitSales(t, st)
	writeSales(t, st, "data/a.parquet", sale{1, openDay})
	holdSales(t, st, "audit")
	if err := publishSales(t.Context(), st, false); !errors.Is(err, intake.ErrRepeats) {
		t.Errorf("got %v", err)
	}
}

func TestAnErasedRowThatAJobWritesAgainStaysOutOfTheTable(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writeSales(t, st, "b.parquet", sale{1, openDay}, sale{2, closedDay})
	must(t, publishSales(t.Context(), st, false))
	must(t, eraseSale(t.Context(), st, "2"))
	writeSales(t, st, "b.parquet", sale{1, openDay}, sale{2, closedDay}, sale{3, openDay})
	for _, reason := range []string{"audit", ""} {
		if err := publishSales(t.Context(), st, false); !errors.Is(err, intake.ErrDestroyed) {
			t.Errorf("got %v", err)
		}
		holdSales(t, st, reason)
		wantSalesInTable(t, st, 1)
	}
	for _, on := range []bool{true, false} {
		if !on {
			plan, err := publish.NewPlan(t.Context(), st, "sales", publish.Options{Options: entity.Options{Table: entity.TableOptions{Publish: &on}}})
			must(t, err)
			_, err = plan.Apply(t.Context(), st)
			must(t, err)
		}
		if err := eraseSale(t.Context(), st, "3"); !errors.Is(err, intake.ErrDestroyed) {
			t.Errorf("erasing another row gave %v", err)
		}
		wantSalesInTable(t, st, 1)
	}
	_, err := compact.Run(t.Context(), st, "sales", compact.Options{AllowDestroyed: true})
	must(t, err)
	must(t, eraseSale(t.Context(), st, "2"))
	wantSalesInTable(t, st, 2)
}

func TestARepairPublishesAHarmlessNewFile(t *testing.T) {
	st := twoSales(t)
	splitSales(t, st)
	must(t, publishSales(t.Context(), st, false))
	writeSales(t, st, "data/c.parquet", sale{3, openDay + 1})
	laketest.Delete(t, st, "data/sales/archive/")
	repaired, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
	must(t, err)
	if repaired.PutBack != 1 || len(repaired.Problems)+len(repaired.Outcome.Warnings) > 0 {
		t.Errorf("%d files came back, with %+v and %q", repaired.PutBack, repaired.Problems, repaired.Outcome.Warnings)
	}
	wantSalesInTable(t, st, 3)
}

func TestARepairBesideARenamedFileDoublesNoRowOfTheTable(t *testing.T) {
	st := twoSales(t)
	must(t, publishSales(t.Context(), st, false))
	laketest.Delete(t, st, "data/sales/a.parquet")
	writeSales(t, st, "renamed.parquet", sale{1, openDay})
	_, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
	must(t, err)
	holdSales(t, st, "audit")
	if err := publishSales(t.Context(), st, false); !errors.Is(err, intake.ErrRepeats) {
		t.Errorf("publish gave %v", err)
	}
	wantSalesInTable(t, st, 2)
	splitSales(t, st)
	wantSalesInTable(t, st, 2)
	wantSalesProblems(t, st, 0)
}

func TestAQuestionAboutNewFilesHidesNoRowThatIsBack(t *testing.T) {
	for want, back := range map[error]sale{intake.ErrRepeats: {1, openDay}, intake.ErrDestroyed: {2, closedDay}} {
		st := twoSales(t)
		writeSales(t, st, "c.parquet", sale{3, openDay})
		splitSales(t, st)
		_, err := retain.Expire(t.Context(), st, "sales", "2025-01-01", retain.Options{Reason: "old", Confirmed: true})
		must(t, err)
		_, err = split.Restore(t.Context(), st, "sales", split.Options{NewNames: true})
		must(t, err)
		writeSales(t, st, "d.parquet", back, sale{4, openDay})
		if err := publishSales(t.Context(), st, false); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		wantSalesProblems(t, st, 1)
	}
}

func TestAnErasureDoublesNoRowOfACompactedDataset(t *testing.T) {
	st := twoSales(t)
	_, err := compact.Run(t.Context(), st, "sales", compact.Options{Rewritten: intake.Add})
	must(t, err)
	must(t, publishSales(t.Context(), st, false))
	writeSales(t, st, "a.parquet", sale{1, openDay})
	if err := eraseSale(t.Context(), st, "2"); !errors.Is(err, intake.ErrRepeats) {
		t.Errorf("got %v", err)
	}
	_, err = compact.Run(t.Context(), st, "sales", compact.Options{})
	must(t, err)
	must(t, eraseSale(t.Context(), st, "2"))
	wantSalesInTable(t, st, 1)
}

func TestARepairTakesErasedRowsOutOfARestoredTable(t *testing.T) {
	for _, inItsPlace := range []bool{true, false} {
		st := twoSales(t)
		must(t, publishSales(t.Context(), st, false))
		backup := laketest.Copy(t, st, laketest.Copying)
		must(t, eraseSale(t.Context(), st, "2"))
		if inItsPlace {
			laketest.Delete(t, st, "tables/")
		}
		for _, name := range names(t, backup, "tables/") {
			laketest.Write(t, st, name, laketest.Read(t, backup, name))
		}
		_, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
		must(t, err)
		wantSalesProblems(t, st, 0)
		wantSalesInTable(t, st, 1)
		if copies := names(t, st, "tables/sales/lakearchive_side="); len(copies) != 1 {
			t.Errorf("the table holds %q", copies)
		}
	}
}
