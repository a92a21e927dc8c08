package entity_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/frozen"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func TestStoredFieldsStay(t *testing.T) {
	frozen.WantFields[entity.State](t, "testdata/state.fields")
}
