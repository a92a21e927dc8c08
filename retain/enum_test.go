package retain_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/retain"
)

func TestEraseSaysThatAnEnumKeepsItsValues(t *testing.T) {
	type stored struct {
		Name string `parquet:"name,dict"`
	}
	var schema, data bytes.Buffer
	values := arrow.MetadataFrom(map[string]string{"_PL_ENUM_VALUES2": "7;Quixote5;Panza"})
	fields := []arrow.Field{{Name: "name", Type: arrow.BinaryTypes.String, Metadata: values}}
	must(t, ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
	described := parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema.Bytes()))
	must(t, parquet.Write(&data, []stored{{"Quixote"}, {"Panza"}}, described))
	st := laketest.NewMemory(laketest.Copying)
	laketest.Write(t, st, "data/"+name+"/a.parquet", data.Bytes())

	result, err := retain.Erase(t.Context(), st, name, guards(t, "name = Quixote"), nil, confirmed())
	must(t, err)
	if !strings.Contains(strings.Join(result.OutOfReach, "\n"), "Enum") {
		t.Errorf("out of reach are only %q", result.OutOfReach)
	}
}
