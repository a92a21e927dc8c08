package publish_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/publish"
)

func TestDurationsOfTwoUnitsDoNotShareAColumn(t *testing.T) {
	type stored struct {
		Wait int64 `parquet:"wait"`
	}
	for second, stops := range map[arrow.TimeUnit]bool{arrow.Second: false, arrow.Millisecond: true} {
		st := laketest.NewMemory(laketest.Renaming)
		for name, unit := range map[string]arrow.TimeUnit{"a": arrow.Second, "b": second} {
			var schema, data bytes.Buffer
			fields := []arrow.Field{{Name: "wait", Type: &arrow.DurationType{Unit: unit}}}
			must(t, ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
			described := parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema.Bytes()))
			must(t, parquet.Write(&data, []stored{{int64(name[0])}}, described))
			laketest.Write(t, st, "data/sales/"+name+".parquet", data.Bytes())
		}
		plan, err := publish.NewPlan(t.Context(), st, "sales", publish.Options{Options: entity.Options{Table: entity.TableOptions{Publish: new(true)}}})
		if err == nil {
			_, err = plan.Apply(t.Context(), st)
		}
		if (err != nil) != stops || stops && !strings.Contains(err.Error(), "one unit") {
			t.Errorf("seconds and %v: %v", second, err)
		}
	}
}
