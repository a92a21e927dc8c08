package columnar

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestNullableIntegersOfPandasAreNotJoinedWithPlainOnes(t *testing.T) {
	schemaOf := func(numpyType string) *Schema {
		var data bytes.Buffer
		frame := `{"columns": [{"field_name": "wait", "numpy_type": "` + numpyType + `"}]}`
		check(t, parquet.Write(&data, []describedRow{{}}, parquet.KeyValueMetadata(pandasKey, frame)))
		return mustOpen(t, data.Bytes()).Schema
	}
	plain, nullable := schemaOf("int64"), schemaOf("Int64")
	if plain.Equal(nullable) || !nullable.Equal(schemaOf("Int64")) {
		t.Error("files must be joined exactly if pandas reads them alike")
	}
	if plain.NeedsArrowSchema() || !nullable.NeedsArrowSchema() {
		t.Error("only the nullable integers need their footer")
	}
}
