package publish_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/retain"
)

type sale struct {
	ID  int64 `parquet:"id"`
	Day int32 `parquet:"day,date"`
}

// A day in 2022 and one in 2026, as Parquet counts them.
const closedDay, openDay = 19000, 20500

func writeSales[T any](t *testing.T, st lake.Store, file string, rows ...T) {
	t.Helper()
	var data bytes.Buffer
	must(t, parquet.Write(&data, rows))
	laketest.Write(t, st, "data/sales/"+file, data.Bytes())
}

func publishSales(ctx context.Context, st lake.Store, dryRun bool) error {
	opts := publish.Options{DryRun: dryRun}
	opts.Table.Publish, opts.Table.Recheck = new(true), true
	plan, err := publish.NewPlan(ctx, st, "sales", opts)
	if err == nil {
		_, err = plan.Apply(ctx, st)
	}
	return err
}

func eraseSale(ctx context.Context, st lake.Store, id string) error {
	_, err := retain.Erase(ctx, st, "sales", []rule.Guard{{Column: "id", Op: rule.Equal, Value: id}}, nil, retain.Options{Reason: "asked for", Confirmed: true})
	return err
}

func wantSalesInTable(t *testing.T, st lake.Reader, want int) {
	t.Helper()
	if got := readback.Delta(t, st, "tables/sales").Rows(); len(got) != want {
		t.Fatalf("the table has the rows %v, want %d", got, want)
	}
}

func TestARefusedFirstPublishLeavesNothingBehind(t *testing.T) {
	type whole struct {
		ID int64 `parquet:"id"`
		N  int64 `parquet:"n"`
	}
	type fraction struct {
		ID int64   `parquet:"id"`
		N  float64 `parquet:"n"`
	}
	st := laketest.NewMemory(laketest.Renaming)
	writeSales(t, st, "a.parquet", whole{1, 1<<53 + 1}, whole{2, 2})
	writeSales(t, st, "b.parquet", fraction{3, 0.5})
	if err := publishSales(t.Context(), st, false); !errors.Is(err, table.ErrStopped) {
		t.Fatalf("got %v", err)
	}
	s, err := entity.Load(t.Context(), st, "sales")
	must(t, err)
	if left := names(t, st, "tables/"); s.State.Publish != (table.Settings{}) || len(left) > 0 {
		t.Errorf("the settings are %+v, and the table's folder holds %q", s.State.Publish, left)
	}
	if runs, err := s.History(t.Context(), st, 0); err != nil || len(runs) != 1 || runs[0].Error == "" {
		t.Errorf("history has %+v, %v", runs, err)
	}
	must(t, eraseSale(t.Context(), st, "2"))
}

func TestADryRunMeetsAFolderThatIsInUse(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	writeSales(t, st, "a.parquet", sale{1, openDay})
	must(t, publishSales(t.Context(), st, true))
	laketest.Write(t, st, "tables/sales/mine.parquet", []byte("rows"))
	if err := publishSales(t.Context(), st, true); !errors.Is(err, table.ErrStopped) {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatRepeatsRowsStaysOutOfTheTable(t *testing.T) {
	ctx, st := t.Context(), laketest.NewMemory(laketest.Renaming)
	writeSales(t, st, "a.parquet", sale{1, openDay})
	writeSales(t, st, "b.parquet", sale{2, closedDay})
	splitSales(t, st)
	must(t, publishSales(ctx, st, false))

	writeSales(t, st, "data/a.parquet", sale{1, openDay})
	_, compacted := compact.Run(ctx, st, "sales", compact.Options{Archive: true})
	for i, err := range []error{publishSales(ctx, st, true), publishSales(ctx, st, false), compacted, eraseSale(ctx, st, "2")} {
		if !errors.Is(err, intake.ErrRepeats) {
			t.Errorf("command %d gave %v", i, err)
		}
	}
	wantSalesInTable(t, st, 2)

	splitSales(t, st)
	writeSales(t, st, "data/c.parquet", sale{3, openDay + 1})
	must(t, publishSales(ctx, st, false))
	wantSalesInTable(t, st, 3)
}

func TestAFileThatWasPutBackWaitsForAConsolidation(t *testing.T) {
	l := publishedLedger(t)
	file := names(t, l.st, root+"/data/")[0]
	laketest.Write(t, l.st, root+"/data/backup.parquet", laketest.Read(t, l.st, file))
	_, published := l.publishIn(t.Context(), l.st, true)
	for _, err := range []error{published, l.splitIn(t.Context(), l.st)} {
		if err == nil || !strings.Contains(err.Error(), "run consolidate first") {
			t.Errorf("got %v", err)
		}
	}
	l.wantTable(t, l.st)
	_, err := l.consolidateIn(t.Context(), l.st)
	must(t, err)
	l.publish()
	l.wantSound(t, l.st)
}

func TestARepairedFileCanStillBeOverwrittenByItsProducer(t *testing.T) {
	for _, kind := range []laketest.Moves{laketest.Renaming, laketest.Copying} {
		st := laketest.NewMemory(kind)
		writeSales(t, st, "a.parquet", sale{1, openDay})
		writeSales(t, st, "b.parquet", sale{2, openDay})
		must(t, publishSales(t.Context(), st, false))
		laketest.Delete(t, st, "data/sales/b.parquet")
		repaired, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
		must(t, err)
		if repaired.PutBack != 1 || len(repaired.Problems) > 0 {
			t.Fatalf("got %+v", repaired.Verdict)
		}
		writeSales(t, st, "b.parquet", sale{2, openDay}, sale{3, openDay + 1})
		must(t, publishSales(t.Context(), st, false))
		wantSalesInTable(t, st, 3)
	}
}

func TestARepairUnderTheProducersNameSurvivesEveryCrash(t *testing.T) {
	start := laketest.NewMemory(laketest.Copying)
	writeSales(t, start, "a.parquet", sale{1, openDay})
	writeSales(t, start, "b.parquet", sale{2, openDay})
	must(t, publishSales(t.Context(), start, false))
	laketest.Delete(t, start, "data/sales/b.parquet")
	laketest.Sweep{
		New: func(t *testing.T) lake.Store { return laketest.Copy(t, start, laketest.Copying) },
		Run: func(ctx context.Context, st lake.Store) error {
			_, err := audit.Repair(ctx, st, "sales", audit.Options{}, entity.Options{})
			return err
		},
		Interrupted: func(t *testing.T, st lake.Store) { wantSalesInTable(t, st, 2) },
		Finished: func(t *testing.T, st lake.Store) {
			wantSalesInTable(t, st, 2)
			readback.WantRows(t, "the dataset", readback.Tree(t, st, "data/sales"), readback.Delta(t, st, "tables/sales").Rows())
			if got := strings.Join(names(t, st, "data/sales/"), " "); got != "data/sales/a.parquet data/sales/b.parquet" {
				t.Errorf("the files are %s", got)
			}
		},
	}.Crashes(t)
}
