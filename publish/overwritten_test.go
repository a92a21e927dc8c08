package publish_test

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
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
