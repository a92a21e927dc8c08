package intake

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Lakes store these hashes. With other ones, erased rows would no longer be recognised.
func TestTheHashOfARowStaysTheSame(t *testing.T) {
	type row struct {
		ID     int32
		Name   string
		Amount int64     `parquet:",decimal(2:12)"`
		Day    int32     `parquet:",date"`
		At     time.Time `parquet:",timestamp"`
		Share  float64
		Open   bool
	}
	var data bytes.Buffer
	if err := parquet.Write(&data, []row{{7, "Panza", 1250, 20000, time.Unix(1e9, 0), 0.5, true}}); err != nil {
		t.Fatal(err)
	}
	st := laketest.NewMemory(laketest.Copying)
	laketest.Write(t, st, "d/a.parquet", data.Bytes())
	opened, err := columnar.Open(t.Context(), st, laketest.List(t, st, "d/")[0])
	if err != nil {
		t.Fatal(err)
	}
	var got uint64
	err = hashRows(t.Context(), opened, "year=2024", columnsToHash(opened.Schema, "year=2024"), erasedValueHasher, 0, func(rows []spill.Item[int]) error {
		got = rows[0].Hash
		return nil
	})
	if want := uint64(0x1559c01f9a59eaa9); err != nil || got != want {
		t.Errorf("got %#x and %v, want %#x", got, err, want)
	}
}

func TestAnErasedValueHasOneHashInAllItsTypes(t *testing.T) {
	of := func(kind columnar.Kind, physical columnar.Physical, scale int, value any) uint64 {
		data, err := binary.Append(nil, binary.LittleEndian, value)
		if err != nil {
			t.Fatal(err)
		}
		typ := columnar.Type{Kind: kind, Physical: physical, Scale: scale, Unit: time.Second}
		return erasedValueHasher(columnar.Column{Name: "c", Type: typ})(data)
	}
	whole := func(n int64) uint64 { return of(columnar.KindInt, columnar.Int64, 0, n) }
	float := func(x float64) uint64 { return of(columnar.KindFloat, columnar.Double, 0, x) }
	decimal := func(n int64, scale int) uint64 { return of(columnar.KindDecimal, columnar.Int64, scale, n) }
	seen := map[uint64]bool{}
	for i, equal := range [][]uint64{
		{whole(120), float(120), decimal(12000, 2), of(columnar.KindUint, columnar.Int32, 0, uint32(120))},
		{whole(12), decimal(120, 1)},
		{whole(0), float(0), decimal(0, 3)},
		{float(-0.05), decimal(-5, 2), decimal(-500, 4), of(columnar.KindFloat, columnar.Float, 0, float32(-0.05))},
		{whole(1 << 60)},
		{whole(1<<60 + 1)},
		{of(columnar.KindDate, columnar.Int32, 0, int32(2)), of(columnar.KindTimestamp, columnar.Int64, 0, int64(2*86400))},
	} {
		if len(slices.Compact(equal)) != 1 || seen[equal[0]] {
			t.Errorf("the values of line %d have several hashes, or that of another line", i)
		}
		seen[equal[0]] = true
	}
}
