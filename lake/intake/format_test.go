package intake

import (
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/frozen"
)

func TestStoredFieldsStay(t *testing.T) {
	frozen.WantFields[memory](t, "testdata/memory.fields")
	frozen.WantFields[takenFile](t, "testdata/taken.fields")
}
