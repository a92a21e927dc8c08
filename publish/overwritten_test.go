package publish_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/split"
)

func TestARepairPutsNoFileBesideThoseThatMayHaveReplacedIt(t *testing.T) {
	st := twoSales(t)
	must(t, publishSales(t.Context(), st, false))
	laketest.Delete(t, st, "data/sales/")
	writeSales(t, st, "c.parquet", sale{1, openDay + 1}, sale{2, closedDay + 1})
	refused, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
	must(t, err)
	if refused.Outcome != nil || refused.Spares() > 0 || len(refused.Problems) != 2 || !strings.Contains(refused.Problems[0].Remedy, "--rewritten replace-live") {
		t.Fatalf("%d files came back, with %+v", refused.PutBack, refused.Problems)
	}
	if _, err := audit.AcceptLoss(t.Context(), st, "sales", "gone", audit.Options{}, entity.Options{}); err == nil {
		t.Error("the loss of files that the table holds was accepted")
	}
	wantSalesInTable(t, st, 2)

	laketest.Delete(t, st, "data/sales/c.parquet")
	repaired, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
	must(t, err)
	if repaired.PutBack != 2 || len(repaired.Problems) > 0 {
		t.Errorf("%d files came back, with %+v", repaired.PutBack, repaired.Problems)
	}
}

func TestAnotherLossDoesNotLetARepairDoubleOverwrittenRows(t *testing.T) {
	st := twoSales(t)
	splitSales(t, st)
	must(t, publishSales(t.Context(), st, false))
	laketest.Delete(t, st, "data/sales/")
	writeSales(t, st, "data/c.parquet", sale{1, openDay + 1})
	refused, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
	must(t, err)
	if refused.Outcome != nil || !strings.Contains(refused.Problems[0].Remedy, "rewritten: replace-live") {
		t.Fatalf("%d files came back, with %+v", refused.PutBack, refused.Problems)
	}

	ctx := entity.WithOverwritingJobs(t.Context(), func(string) bool { return true })
	_, err = audit.Repair(ctx, st, "sales", audit.Options{Rewritten: intake.ReplaceLive}, entity.Options{})
	must(t, err)
	_, err = split.Run(ctx, st, "sales", split.Options{Rewritten: intake.ReplaceLive})
	must(t, err)
	wantSalesInTable(t, st, 2)
	wantSalesProblems(t, st, 0)
}

func TestAStrayCopyStaysOutOfTheTableOfADatasetThatIsNotSplit(t *testing.T) {
	for _, published := range []bool{true, false} {
		st := twoSales(t)
		if published {
			must(t, publishSales(t.Context(), st, false))
		}
		const stray = "data/sales/a - Copy.parquet"
		laketest.Write(t, st, stray, laketest.Read(t, st, "data/sales/a.parquet"))
		wantRefused := func() {
			t.Helper()
			for _, dryRun := range []bool{true, false} {
				if err := publishSales(t.Context(), st, dryRun); !errors.Is(err, intake.ErrRepeats) {
					t.Fatalf("publish gave %v", err)
				}
			}
		}
		wantRefused()
		laketest.Delete(t, st, stray)
		must(t, publishSales(t.Context(), st, false))
		wantSalesInTable(t, st, 2)

		laketest.Write(t, st, stray, laketest.Read(t, st, "data/sales/a.parquet"))
		holdSales(t, st, "audit")
		wantRefused()
		wantSalesInTable(t, st, 2)
		_, err := compact.Run(t.Context(), st, "sales", compact.Options{Rewritten: intake.Add})
		must(t, err)
		must(t, publishSales(t.Context(), st, false))
		wantSalesInTable(t, st, 3)
	}
}
