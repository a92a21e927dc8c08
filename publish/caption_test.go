package publish_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
)

// Synapse writes the live side again under the new caption, and the archive keeps the old one.
func TestAFieldUnderTwoCaptionsIsOneColumnInTheTableAndTheReceipt(t *testing.T) {
	const earlier, present = "Amount-17", "AmountLCY-17"
	recaptioned := func(rows []fixtures.Row) (renamed []fixtures.Row) {
		for _, row := range rows {
			row = maps.Clone(row)
			row[present] = row[earlier]
			delete(row, earlier)
			renamed = append(renamed, row)
		}
		return renamed
	}
	l := newLedger(t)
	l.opts.KeepSynapse = new(true)
	l.split()
	l.publish()
	before, err := audit.Examine(t.Context(), l.st, name, audit.Options{})
	must(t, err)

	source := l.source.Entity
	source.Columns = slices.Clone(source.Columns)
	source.Columns[slices.IndexFunc(source.Columns, func(c fixtures.Column) bool { return c.Name == earlier })].Name = present
	must(t, source.WriteDefinition(t.Context(), l.st))
	live := readback.Tree(t, l.st, root+"/data")
	laketest.Delete(t, l.st, root+"/data/")
	must(t, source.WriteData(t.Context(), l.st, "data/part-00000-synapse.snappy.parquet", recaptioned(live)))
	l.publish()

	readback.WantRows(t, "the table", readback.Delta(t, l.st, folder).Rows(), recaptioned(l.source.Rows()))
	wantProblems(t, l.st)
	after, err := audit.Examine(t.Context(), l.st, name, audit.Options{})
	must(t, err)
	if got, want := after.Figures.Total.Sums, before.Figures.Total.Sums; got[present] != want[earlier] || len(got) != len(want) {
		t.Errorf("the sums went from %v to %v", want, got)
	}
}
