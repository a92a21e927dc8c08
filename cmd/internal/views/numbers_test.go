package views

import (
	"bytes"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func TestNoViewRoundsNumbersOfTwoTypes(t *testing.T) {
	decimal := func(precision, scale int) parquet.Node {
		return parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(16))
	}
	float, double := parquet.Leaf(parquet.FloatType), parquet.Leaf(parquet.DoubleType)
	for i, c := range []struct {
		types []parquet.Node
		stops bool
	}{
		{[]parquet.Node{decimal(38, 1), decimal(38, 2)}, true},
		{[]parquet.Node{decimal(38, 2), double}, true},
		{[]parquet.Node{parquet.Int(32), float}, true},
		{[]parquet.Node{decimal(38, 2), decimal(38, 2)}, false},
		{[]parquet.Node{decimal(10, 1), decimal(10, 2), parquet.Int(32)}, false},
		{[]parquet.Node{parquet.Int(32), float, double}, false},
		{[]parquet.Node{parquet.Int(32), parquet.String()}, false},
	} {
		st := laketest.NewMemory(laketest.Renaming)
		for n, node := range c.types {
			var data bytes.Buffer
			if err := parquet.NewWriter(&data, parquet.NewSchema("sale", parquet.Group{"amount": node})).Close(); err != nil {
				t.Fatal(err)
			}
			laketest.Write(t, st, "data/sales/"+string(rune('a'+n))+".parquet", data.Bytes())
		}
		s, err := entity.Load(t.Context(), st, "sales")
		if err != nil {
			t.Fatal(err)
		}
		_, err = Describe(t.Context(), st, s, Options{Name: "sales"})
		if (err != nil) != c.stops || c.stops && !strings.Contains(err.Error(), "one type") {
			t.Errorf("case %d: %v", i, err)
		}
		if _, err := Describe(t.Context(), st, s, Options{AnyNumbers: true}); err != nil {
			t.Errorf("case %d without views: %v", i, err)
		}
	}
}
