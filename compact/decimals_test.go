package compact

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/intake"
)

func TestWideDecimalsKeepTheirScales(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	for file, scale := range map[string]int{"a": 2, "b": 2, "c": 4, "d": 4} {
		var data bytes.Buffer
		w := parquet.NewWriter(&data, parquet.NewSchema("row", parquet.Group{
			"amount": parquet.Decimal(scale, 50, parquet.FixedLenByteArrayType(21)), "day": parquet.Date(),
		}))
		digits := append(make([]byte, 20), file[0])
		_, err := w.WriteRows([]parquet.Row{{parquet.FixedLenByteArrayValue(digits).Level(0, 0, 0), parquet.Int32Value(1).Level(0, 0, 1)}})
		if err != nil || w.Close() != nil {
			t.Fatal("the file cannot be written:", err)
		}
		laketest.Write(t, st, "data/sales/"+file+".parquet", data.Bytes())
	}
	if _, err := Run(t.Context(), st, "sales", Options{DateColumn: "day", Rewritten: intake.Add}); err != nil {
		t.Fatal(err)
	}
	files, rowsByScale := laketest.List(t, st, "data/sales/"), map[int32]int64{}
	for _, e := range files {
		data := laketest.Read(t, st, e.Name)
		f, err := parquet.OpenFile(bytes.NewReader(data), e.Size)
		if err != nil {
			t.Fatal(err)
		}
		if decimal, ok := f.Metadata().Schema[1].LogicalType.Value.(*format.DecimalType); ok {
			rowsByScale[decimal.Scale] += f.NumRows()
		}
	}
	if len(files) != 2 || rowsByScale[2] != 2 || rowsByScale[4] != 2 {
		t.Errorf("%d files hold these rows by scale: %v", len(files), rowsByScale)
	}
}
