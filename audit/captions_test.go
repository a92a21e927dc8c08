package audit_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
)

func TestAPrimaryKeyUnderTwoCaptionsIsChecked(t *testing.T) {
	const earlier, present = "No-1", "Nr-1"
	// A code may have become blank, so only a number shows which rows a repair may take.
	for kind, setAside := range map[fixtures.Type]int64{fixtures.Int32: 1, fixtures.Text: 0} {
		now := fixtures.NewEntity(name, fixtures.Column{Name: present, Type: kind, PrimaryKey: true})
		both := now
		both.Columns = append(slices.Clone(now.Columns), fixtures.Column{Name: earlier, Type: kind})
		rows := entries(1, 4)
		st := flatLake(t, both, []row{
			with(rows[0], earlier, "1"), with(rows[1], earlier, "2"), with(rows[2], present, "3"), with(rows[3], present, "2"),
		})
		must(t, fixtures.WriteSchema(t.Context(), st, now))
		v := verify(t, st)
		wantProblems(t, v, audit.DoubledPrimaryKey)
		if got := repair(t, st).SetAside; v.Problems[0].Rows != 1 || got != setAside {
			t.Errorf("found %+v, and set %d rows aside, want %d", v.Problems[0], got, setAside)
		}
	}
}

// Lake format 1 stored a new caption as a second column.
func TestAnAmountUnderTwoCaptionsHasOneSum(t *testing.T) {
	const earlier, present = "Amount-17", "Betrag-17"
	now := smallEntity()
	now.Columns[slices.IndexFunc(now.Columns, func(c fixtures.Column) bool { return c.Name == earlier })].Name = present
	both := now
	both.Columns = append(slices.Clone(now.Columns), fixtures.Column{Name: earlier, Type: fixtures.Decimal})
	for updated, want := range map[string]struct {
		sum      string
		warnings int
	}{"2.5": {"12.00000", 0}, "102.5": {"112.00000", 1}} {
		rows := entries(1, 4)
		st := flatLake(t, both, []row{rows[0], with(rows[1], present, updated), with(rows[2], earlier, "", present, "3.5")})
		must(t, smallEntity().WriteData(t.Context(), st, "untouched.parquet", rows[3:]))
		must(t, fixtures.WriteSchema(t.Context(), st, now))
		b := totals(t, st, audit.Options{})
		if !maps.Equal(b.Total.Sums, map[string]string{present: want.sum}) || len(b.Warnings) != want.warnings {
			t.Errorf("got %v with the warnings %q, want %+v", b.Total.Sums, b.Warnings, want)
		}
	}
}

// Lake format 1 let a field change its type together with its caption.
func TestAnAmountHasAWholeSumOrNoneWhateverItsEarlierCaptionHolds(t *testing.T) {
	for kind, want := range map[fixtures.Type]map[string]string{fixtures.Int32: {"Quantity-5": "4.50000"}, fixtures.Text: {}} {
		now := fixtures.NewEntity(name, fixtures.Column{Name: "Quantity-5", Type: fixtures.Decimal})
		both := now
		both.Columns = append(slices.Clone(now.Columns), fixtures.Column{Name: "Count-5", Type: kind})
		rows := entries(1, 2)
		st := flatLake(t, both, []row{with(rows[0], "Count-5", "3"), with(rows[1], "Quantity-5", "1.5")})
		must(t, fixtures.WriteSchema(t.Context(), st, now))
		if got := totals(t, st, audit.Options{}).Total.Sums; !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
