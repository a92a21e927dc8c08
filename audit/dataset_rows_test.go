package audit_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
)

// writePlain writes a file of a dataset, which has no definition.
func writePlain(t *testing.T, st lake.Store, file string, columns []fixtures.Column, rows ...row) {
	t.Helper()
	must(t, fixtures.Entity{Name: name, Columns: columns}.WriteData(t.Context(), st, file, rows))
}

func TestADatasetMayRepeatASystemID(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writePlain(t, st, "events.parquet", []fixtures.Column{{Name: "systemId", Type: fixtures.Text}, {Name: "timestamp", Type: fixtures.Int64}},
		row{"systemId": guid(1), "timestamp": "1700000000"}, row{"systemId": guid(1), "timestamp": "1700000060"})
	wantProblems(t, verify(t, st))
	if repaired := repair(t, st); repaired.SetAside != 0 || repaired.Live.Rows != 2 {
		t.Errorf("the repair left %d rows", repaired.Live.Rows)
	}
}

func TestADatasetsAmountIsSummedOverAllItsFiles(t *testing.T) {
	for label, c := range map[string]struct {
		other    fixtures.Column
		sum      string
		warnings int
	}{
		"integer":      {fixtures.Column{Name: "amount", Type: fixtures.Int32}, "101.50000", 0},
		"another case": {fixtures.Column{Name: "Amount", Type: fixtures.Decimal}, "101.50000", 0},
		"both":         {fixtures.Column{Name: "AMOUNT", Type: fixtures.Int64}, "101.50000", 0},
		"text":         {fixtures.Column{Name: "amount", Type: fixtures.Text}, "", 1},
	} {
		st := laketest.NewMemory(laketest.Copying)
		writePlain(t, st, "a.parquet", []fixtures.Column{{Name: "amount", Type: fixtures.Decimal}}, row{"amount": "1.5"})
		writePlain(t, st, "b.parquet", []fixtures.Column{c.other, {Name: "id", Type: fixtures.Int32}}, row{c.other.Name: "100", "id": "7"})
		b := totals(t, st, audit.Options{})
		want := map[string]string{"amount": c.sum}
		if c.sum == "" {
			want = nil
		}
		if b.Total.Rows != 2 || !maps.Equal(b.Total.Sums, want) || len(b.Warnings) != c.warnings {
			t.Errorf("%s: got %+v with the warnings %q, want %s", label, b.Total, b.Warnings, c.sum)
		}
	}
}

func TestAFileWithoutValuesTakesNoSumAway(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writePlain(t, st, "a.parquet", []fixtures.Column{{Name: "amount", Type: fixtures.Decimal}}, row{"amount": "1.5"})
	writePlain(t, st, "b.parquet", []fixtures.Column{{Name: "amount", Type: fixtures.Text}, {Name: "id", Type: fixtures.Int32}}, row{"id": "7"})
	if b := totals(t, st, audit.Options{}); b.Total.Sums["amount"] != "1.50000" || len(b.Warnings) > 0 {
		t.Errorf("got %+v with the warnings %q", b.Total, b.Warnings)
	}
}

func TestAPartitionKeyIsNoAmount(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writePlain(t, st, "rate=0.25/a.parquet", []fixtures.Column{{Name: "rate", Type: fixtures.Decimal}}, row{"rate": "0.25"})
	if total := totals(t, st, audit.Options{}).Total; total.Rows != 1 || len(total.Sums) > 0 {
		t.Errorf("got %+v", total)
	}
}

func TestTheReceiptOfADatasetDoesNotDenyChanges(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writePlain(t, st, "a.parquet", []fixtures.Column{{Name: "id", Type: fixtures.Int32}}, row{"id": "1"})
	evidence, err := audit.Examine(t.Context(), st, name, audit.Options{})
	must(t, err)
	if !slices.ContainsFunc(evidence.ChangesUnknown, func(note string) bool { return strings.Contains(note, "not listed") }) {
		t.Errorf("the notes are %q", evidence.ChangesUnknown)
	}
}
