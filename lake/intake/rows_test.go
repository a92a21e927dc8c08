package intake

import (
	"bytes"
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
	err = hashRows(t.Context(), opened, "year=2024", columnsToHash(opened.Schema, "year=2024"), 0, func(rows []spill.Item[int]) error {
		got = rows[0].Hash
		return nil
	})
	if want := uint64(0x8f575c0c86923d6a); err != nil || got != want {
		t.Errorf("got %#x and %v, want %#x", got, err, want)
	}
}
