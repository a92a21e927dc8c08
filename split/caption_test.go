package split_test

import (
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	small "github.com/lakearchive/lakearchive/fixtures/entries"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/split"
)

// Synapse writes the live side under the new caption, and the archive keeps the old one.
func TestRuleDatesRowsUnderAnyCaption(t *testing.T) {
	const present = "Buchungsdatum-4"
	for _, typed := range []string{small.Date, "Buchungsdatum", present} {
		t.Run(typed, func(t *testing.T) {
			first := small.Row(1, "2022-03-01")
			st := small.NewLake(t, small.Entity(), []fixtures.Row{first})
			splitBy := func(column string) {
				opts := split.Options{Rule: rule.Rule{Column: column, Before: "2025-01-01"}}
				opts.KeepSynapse = new(true)
				_, err := split.Run(t.Context(), st, small.Name, opts)
				must(t, err)
			}
			splitBy(small.Date)

			now := small.Entity()
			now.Columns = slices.Clone(now.Columns)
			now.Columns[slices.IndexFunc(now.Columns, func(c fixtures.Column) bool { return c.Name == small.Date })].Name = present
			must(t, now.WriteDefinition(t.Context(), st))
			posted := func(n int, day string) fixtures.Row {
				return small.With(small.Row(n, day), small.Date, "", present, day)
			}
			late, recent := posted(2, "2022-04-01"), posted(3, "2026-04-01")
			must(t, now.WriteData(t.Context(), st, "data/part-synapse.parquet", []fixtures.Row{late, recent}))
			splitBy(typed)
			readback.WantSides(t, st, small.Name, []fixtures.Row{recent}, []fixtures.Row{first, late})

			receipt, err := audit.Examine(t.Context(), st, small.Name, audit.Options{})
			must(t, err)
			if years := receipt.Figures.Years; len(years) != 2 || years[0].Archived.Rows != 2 || years[1].Live.Rows != 1 {
				t.Errorf("the years are %+v", years)
			}
		})
	}
}
