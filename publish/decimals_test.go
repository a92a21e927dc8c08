package publish_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/publish"
)

func TestADecimalOfOver38DigitsBecomesText(t *testing.T) {
	type stored struct {
		Amount [32]byte `parquet:"amount,decimal(2:76)"`
	}
	type published struct {
		Amount string `parquet:"amount,optional"`
	}
	var data bytes.Buffer
	must(t, parquet.Write(&data, []stored{{[32]byte{15: 1, 31: 1}}, {[32]byte(bytes.Repeat([]byte{0xff}, 32))}}))
	st := laketest.NewMemory(laketest.Renaming)
	laketest.Write(t, st, "data/sales/a.parquet", data.Bytes())
	plan, err := publish.NewPlan(t.Context(), st, "sales", publish.Options{Options: entity.Options{Table: entity.TableOptions{Publish: new(true)}}})
	must(t, err)
	_, err = plan.Apply(t.Context(), st)
	must(t, err)
	copied := laketest.Read(t, st, names(t, st, "tables/sales/lakearchive_side=")[0])
	got, err := parquet.Read[published](bytes.NewReader(copied), int64(len(copied)))
	must(t, err)
	if want := []published{{"3402823669209384634633746074317682114.57"}, {"-0.01"}}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
