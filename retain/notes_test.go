package retain_test

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/retain"
)

func TestEraseEmptiesFooterMetadataThatQuotesAnErasedValue(t *testing.T) {
	type stored struct {
		ID       string `parquet:"id"`
		Name     string `parquet:"name"`
		Currency string `parquet:"currency"`
	}
	const attrs = `{"top": {"name": "Qu\u00efxote}"}, "mean": NaN}`
	before := map[string]string{
		"PANDAS_ATTRS": attrs, "pandas": `{"attributes": ` + attrs + `, "creator": {}}`, "for": "Don Quïxote", "unit": "EUR",
	}
	after := map[string]string{"PANDAS_ATTRS": "{}", "pandas": `{"attributes": {}, "creator": {}}`, "for": "", "unit": "EUR"}
	for _, guard := range []string{"name = Quïxote", "id = a0"} {
		for _, columns := range [][]string{nil, {"name"}} {
			st := laketest.NewMemory(laketest.Copying)
			for file, rows := range map[string][]stored{"a": {{"a0", "Quïxote", "EUR"}, {"a1", "Panza", "EUR"}}, "b": {{"b0", "Panza", "EUR"}}} {
				var schema, data bytes.Buffer
				must(t, ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema(nil, new(arrow.MetadataFrom(before))))).Close())
				options := []parquet.WriterOption{parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema.Bytes()))}
				for key, value := range before {
					options = append(options, parquet.KeyValueMetadata(key, value))
				}
				must(t, parquet.Write(&data, rows, options...))
				laketest.Write(t, st, "data/"+name+"/"+file+".parquet", data.Bytes())
			}
			_, err := retain.Erase(t.Context(), st, name, guards(t, guard), columns, confirmed())
			must(t, err)

			for _, e := range laketest.List(t, st, "data/"+name+"/") {
				data := laketest.Read(t, st, e.Name)
				file, schema, message := readFooter(t, data)
				for key, want := range after {
					inFooter, _ := file.Lookup(key)
					if inSchema, _ := schema.Metadata().GetValue(key); inFooter != want || inSchema != want {
						t.Errorf("%s of %s is %q, and %q in Arrow's schema, want %q", key, e.Name, inFooter, inSchema, want)
					}
				}
				if bytes.Contains(slices.Concat(data, message), []byte("xote")) {
					t.Errorf("%s has a trace of the erased value", e.Name)
				}
			}
		}
	}
}
