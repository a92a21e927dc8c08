package publish_test

import (
	"bytes"
	"testing"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// Most writers give their pages no checksum, so a file with a changed value can still be read.
func TestRepairDoesNotGuessWhetherAnotherWritersFileOrItsCopyIsDamaged(t *testing.T) {
	const file = "data/sales/a.parquet"
	for _, wrongOne := range []string{"file", "copy"} {
		t.Run(wrongOne, func(t *testing.T) {
			st := laketest.NewMemory(laketest.Copying)
			good := withoutChecksums(t, "apple", "mango", "zebra")
			laketest.Write(t, st, file, good)
			must(t, publishSales(t.Context(), st, false))
			copied := names(t, st, "tables/sales/lakearchive_side=live/")[0]
			wrong, right := file, copied
			if wrongOne == "copy" {
				wrong, right = copied, file
			}
			laketest.Write(t, st, wrong, bytes.Replace(good, []byte("mango"), []byte("tango"), 1))

			repaired, err := audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
			must(t, err)
			if len(repaired.Problems) != 1 || repaired.Problems[0].Kind != audit.DifferingCopy || !bytes.Equal(laketest.Read(t, st, right), good) {
				t.Fatalf("the repair left %+v", repaired.Problems)
			}

			laketest.Delete(t, st, wrong)
			_, err = audit.Repair(t.Context(), st, "sales", audit.Options{}, entity.Options{})
			must(t, err)
			wantSalesProblems(t, st, 0)
			if rows := readback.Delta(t, st, "tables/sales").Rows(); len(rows) != 3 || !bytes.Equal(laketest.Read(t, st, file), good) {
				t.Errorf("the file is not the good one, or the table has %v", rows)
			}
		})
	}
}

func withoutChecksums(t *testing.T, items ...string) []byte {
	t.Helper()
	column, err := schema.NewPrimitiveNodeLogical("item", parquet.Repetitions.Required, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1)
	must(t, err)
	root, err := schema.NewGroupNode("sale", parquet.Repetitions.Required, schema.FieldList{column}, -1)
	must(t, err)
	var data bytes.Buffer
	w := file.NewParquetWriter(&data, root)
	chunk, err := w.AppendRowGroup().NextColumn()
	must(t, err)
	for _, item := range items {
		_, err := chunk.(*file.ByteArrayColumnChunkWriter).WriteBatch([]parquet.ByteArray{[]byte(item)}, nil, nil)
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}
