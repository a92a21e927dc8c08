package azure_test

import (
	"context"
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/split"
)

const (
	salesRoot = "raw/erp/sales"
	// salesCutoff divides one partition, so files are both rewritten and moved.
	salesCutoff = "2024-12-10"
)

func splitSales(ctx context.Context, st lake.Store) error {
	catalog, err := entity.ReadCatalog(ctx, st)
	if err != nil {
		return err
	}
	if err := catalog.Declare(ctx, st, "sales", salesRoot); err != nil {
		return err
	}
	_, err = split.Run(entity.WithPaths(ctx, catalog), st, "sales", split.Options{Rule: rule.Rule{Column: "sold", Before: salesCutoff}})
	return err
}

// The folders hold percent signs, spaces and other letters, which every request
// and every source of a copy must escape once more.
func TestPartitionsKeepTheirFolders(t *testing.T) {
	for name, kind := range map[string]accountKind{"flat": flat, "hierarchical": hierarchical} {
		for _, w := range fixtures.Writers()[:2] {
			t.Run(name+"/"+w.Name, func(t *testing.T) {
				t.Parallel()
				st := newRig(t, kind(t)).st
				d, rows := fixtures.Sales(salesRoot, w)
				for range 2 { // the second time, the producer only repeats itself
					must(t, d.Write(t.Context(), st, rows))
					must(t, splitSales(t.Context(), st))
					readback.WantPartitionedSides(t, st, salesRoot, rows, readback.Before("sold", salesCutoff))
				}
				if _, folders, err := st.Children(t.Context(), salesRoot); err != nil || !slices.Equal(folders, []string{"archive", "data"}) {
					t.Errorf("the folders are %q (%v)", folders, err)
				}
				_, err := split.Restore(t.Context(), st, "sales", split.Options{NewNames: true})
				must(t, err)
				readback.WantRows(t, "restored", readback.Partitioned(t, st, salesRoot), rows)
				if _, folders, err := st.Children(t.Context(), salesRoot); err != nil || len(folders) != 4 {
					t.Errorf("the folders are %q (%v), want those of the four years", folders, err)
				}
			})
		}
	}
}

func TestAFlatAccountLosesTheMarkersOfEmptyPartitions(t *testing.T) {
	t.Parallel()
	r := newRig(t, flat(t))
	for _, folder := range []string{"sales/who=Panza", "sales/who=Quixote"} {
		r.upload(folder, "", map[string]*string{"hdi_isfolder": new("true")})
	}
	r.write("sales/who=Panza/a.parquet", nil)
	r.write("sales/who=file", nil)
	for _, folder := range []string{"sales/who=Panza", "sales/who=Quixote", "sales/who=file", "sales/who=nobody"} {
		must(t, r.st.Prune(t.Context(), folder))
	}
	r.wantNames("sales/who=Panza/a.parquet", "sales/who=file")

	// Only its marker shows this folder once its file is gone.
	must(t, r.st.Delete(t.Context(), "sales/who=Panza/a.parquet", lake.AnyVersion))
	if _, folders, err := r.st.Children(t.Context(), "sales"); err != nil || !slices.Equal(folders, []string{"who=Panza"}) {
		t.Errorf("the folders are %q (%v)", folders, err)
	}
}

func TestCrashSweepOfPartitions(t *testing.T) {
	t.Parallel()
	d, rows := fixtures.Sales(salesRoot, fixtures.Writers()[0])
	laketest.Sweep{
		New: func(t *testing.T) lake.Store {
			st := newRig(t, flat(t)).st
			must(t, d.Write(t.Context(), st, rows))
			return st
		},
		Run: splitSales,
		Interrupted: func(t *testing.T, st lake.Store) {
			if lost := readback.Missing(readback.Partitioned(t, st, salesRoot), rows); len(lost) > 0 {
				t.Fatalf("rows are lost, or in another partition: %v", lost)
			}
		},
		Finished: func(t *testing.T, st lake.Store) {
			readback.WantPartitionedSides(t, st, salesRoot, rows, readback.Before("sold", salesCutoff))
		},
		Stride: 5,
	}.Crashes(t)
}
