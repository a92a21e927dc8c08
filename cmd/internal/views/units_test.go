package views

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func TestCountsOfTwoUnitsDoNotShareAColumn(t *testing.T) {
	type stored struct {
		Wait int64 `parquet:"wait"`
	}
	duration := func(unit arrow.TimeUnit) arrow.Field {
		return arrow.Field{Name: "wait", Type: &arrow.DurationType{Unit: unit}}
	}
	period := func(frequency string) arrow.Field {
		return arrow.Field{Name: "wait", Type: arrow.PrimitiveTypes.Int64, Metadata: arrow.MetadataFrom(map[string]string{
			"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": `{"freq": "` + frequency + `"}`,
		})}
	}
	for _, c := range []struct {
		first, second arrow.Field
		secondRows    int
		stops         bool
	}{
		{duration(arrow.Second), duration(arrow.Second), 2, false},
		{duration(arrow.Second), duration(arrow.Millisecond), 2, true},
		{duration(arrow.Second), duration(arrow.Millisecond), 0, false},
		{period("M"), period("M"), 2, false},
		{period("M"), period("D"), 2, true},
	} {
		st := laketest.NewMemory(laketest.Renaming)
		write := func(name string, field arrow.Field, rows int) {
			var schema, data bytes.Buffer
			err := ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema([]arrow.Field{field}, nil))).Close()
			described := parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema.Bytes()))
			if err := errors.Join(err, parquet.Write(&data, make([]stored, rows), described)); err != nil {
				t.Fatal(err)
			}
			laketest.Write(t, st, "data/sales/"+name, data.Bytes())
		}
		write("a.parquet", c.first, 1)
		write("b.parquet", c.second, c.secondRows)
		s, err := entity.Load(t.Context(), st, "sales")
		if err == nil {
			_, err = Describe(t.Context(), st, s, Options{Name: "sales"})
		}
		if (err != nil) != c.stops || c.stops && !strings.Contains(err.Error(), "one unit") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
