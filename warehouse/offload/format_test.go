package offload

import (
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/frozen"
)

func TestStoredFieldsStay(t *testing.T) {
	frozen.WantFields[record](t, "testdata/record.fields")
}
