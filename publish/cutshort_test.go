package publish_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func TestAFileThatIsCutShortComesBackUnderItsName(t *testing.T) {
	for _, before := range []func(lake.Store){
		func(lake.Store) {},
		func(st lake.Store) { laketest.Delete(t, st, "data/sales/") },
		func(st lake.Store) { writeSales(t, st, "b.parquet", sale{2, closedDay + 1}) },
	} {
		st := twoSales(t)
		must(t, publishSales(t.Context(), st, false))
		before(st)
		laketest.Write(t, st, "data/sales/a.parquet", []byte("PAR1 and no footer"))
		if _, err := audit.AcceptLoss(t.Context(), st, "sales", "torn", audit.Options{}, entity.Options{}); err == nil {
			t.Fatal("the loss of a file that the table holds was accepted")
		}
		_, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
		must(t, err)
		wantSalesProblems(t, st, 0)
		wantSalesInTable(t, st, 2)

		writeSales(t, st, "a.parquet", sale{1, openDay + 1})
		must(t, publishSales(t.Context(), st, false))
		wantSalesInTable(t, st, 2)
	}
}

func TestTheRowsOfAFileThatIsCutShortAreBookedAsLost(t *testing.T) {
	st := twoSales(t)
	holdSales(t, st, "audit")
	laketest.Write(t, st, "data/sales/a.parquet", nil)
	accepted, err := audit.AcceptLoss(t.Context(), st, "sales", "torn", audit.Options{}, entity.Options{})
	must(t, err)
	if a := accepted.Account; len(a.Losses) != 1 || a.Losses[0].Rows.Live != 1 || a.Out[entity.Replaced].Total() != 0 {
		t.Errorf("the account is %+v", a)
	}
}
