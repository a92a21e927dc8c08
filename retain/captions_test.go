package retain_test

import (
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
)

// Lake format 1 stored a new caption as a second column.
func TestRowsAreFoundUnderEitherCaptionOfAFile(t *testing.T) {
	const client, number = "Client-3", "Number-1"
	now := table()
	now.Columns = slices.Clone(now.Columns)
	for i, c := range now.Columns {
		if present, ok := map[string]string{customer: client, entryNo: number}[c.Name]; ok {
			now.Columns[i].Name = present
		}
	}
	both := now
	both.Columns = append(slices.Clone(now.Columns), fixtures.Column{Name: customer, Type: fixtures.Text}, fixtures.Column{Name: entryNo, Type: fixtures.Int32})
	others := []row{entry(1), with(entry(21), client, "C1", number, "21")}
	st := laketest.NewMemory(laketest.Copying)
	must(t, fixtures.WriteSchema(t.Context(), st, now))
	must(t, both.WriteData(t.Context(), st, "part-0.parquet", append(slices.Clone(others), entry(7), with(entry(14), customer, "", client, wanted))))

	// Rows that have their primary key only under the earlier caption do not share a blank one.
	repaired, err := audit.Repair(t.Context(), st, name, audit.Options{}, entity.Options{})
	must(t, err)
	if repaired.SetAside > 0 || len(repaired.Problems) > 0 {
		t.Errorf("the repair set %d rows aside, and left %+v", repaired.SetAside, repaired.Problems)
	}

	guards := []rule.Guard{{Column: "Client", Op: rule.Equal, Value: wanted}}
	_, err = retain.Erase(t.Context(), st, name, guards, nil, retain.Options{Reason: "case 1", Confirmed: true})
	must(t, err)
	readback.WantRows(t, "stored", readback.Entity(t, st, name), others)
}
