package compact

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/intake"
)

func TestFilesWithOtherLabelsAreNotJoined(t *testing.T) {
	const frame = `{"index_columns": [{"kind": "range", "stop": %d}], "attributes": {"currency": %q}, "pandas_version": "2.%[1]d"}`
	type footer struct{ key, value, unit string }
	for _, c := range []struct {
		a, b  footer
		files int
	}{
		{footer{"pandas", fmt.Sprintf(frame, 1, "EUR"), "t"}, footer{"pandas", fmt.Sprintf(frame, 2, "EUR"), "t"}, 1},
		{footer{"writer.version", "1", "t"}, footer{"writer.version", "2", "t"}, 1},
		{footer{"pandas", fmt.Sprintf(frame, 1, "EUR"), "t"}, footer{"pandas", fmt.Sprintf(frame, 1, "USD"), "t"}, 2},
		{footer{"geo", `{"crs": 4326}`, "t"}, footer{"geo", `{"crs": 3857}`, "t"}, 2},
		{footer{"from", "EUR", "t"}, footer{"to", "EUR", "t"}, 2},
		{footer{"from", "EUR", "t"}, footer{"from", "EUR", "kg"}, 2},
	} {
		b := &books{Store: laketest.NewMemory(laketest.Renaming), t: t}
		for i, f := range []footer{c.a, c.b} {
			type stored struct {
				Amount int64 `parquet:"amount"`
			}
			var schema, data bytes.Buffer
			field := arrow.Field{Name: "amount", Type: arrow.PrimitiveTypes.Int64, Metadata: arrow.MetadataFrom(map[string]string{"unit": f.unit})}
			b.must(ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema([]arrow.Field{field}, nil))).Close())
			b.must(parquet.Write(&data, []stored{{int64(i)}}, parquet.KeyValueMetadata(f.key, f.value),
				parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema.Bytes()))))
			laketest.Write(t, b, fmt.Sprintf("%s/%d.parquet", salesRoot, i), data.Bytes())
		}
		_, err := Run(t.Context(), b, name, Options{Rewritten: intake.Add})
		b.must(err)
		if got := laketest.List(t, b, salesRoot+"/"); len(got) != c.files {
			t.Errorf("%v and %v became %d files, want %d", c.a, c.b, len(got), c.files)
		}
	}
}
