package books

import (
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/frozen"
)

func TestStoredFieldsStay(t *testing.T) {
	frozen.WantFields[Layout](t, "testdata/layout.fields")
}
