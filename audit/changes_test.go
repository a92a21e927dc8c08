package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
)

func TestAChangeSaysWhenItsNewValuesAreNotKnown(t *testing.T) {
	stored := with(entries(2, 1)[0], fixtures.CreatedAt, "2024-01-01T00:00:00Z")
	corrected, reopened := with(stored, "Amount-17", "9"), with(stored, fixtures.PostingDate, "2026-01-01")
	for label, c := range map[string]struct {
		versions []row
		lost     bool
		caution  string
	}{
		"corrected twice":    {versions: []row{corrected, stored}},
		"reopened":           {versions: []row{reopened, with(reopened, "Amount-17", "9")}, caution: "later changes"},
		"reopened, archived": {versions: []row{reopened, corrected}, caution: "later changes"},
		"lost":               {versions: []row{corrected}, lost: true, caution: "no longer has"},
	} {
		t.Run(label, func(t *testing.T) {
			st := splitLake(t, []row{stored})
			for n, version := range c.versions {
				must(t, smallEntity().WriteDelta(t.Context(), st, fmt.Sprint(n, ".csv"), []row{with(version, fixtures.Timestamp, fmt.Sprint(100+n))}))
				_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{})
				must(t, err)
			}
			if c.lost {
				loseArchive(t, st)
			}
			evidence, err := audit.Examine(t.Context(), st, name, audit.Options{})
			must(t, err)
			first := evidence.Changes[0]
			if !strings.Contains(first.Caution, c.caution) || (first.Caution == "") != (c.caution == "") || (len(first.Values) == 0) != c.lost {
				t.Errorf("the change is %+v", first)
			}
		})
	}
}

func TestAnErasureDoesNotPassForAChangeByTheSource(t *testing.T) {
	stored := with(entries(2, 1)[0], fixtures.CreatedAt, "2024-01-01T00:00:00Z")
	for caution, columns := range map[string][]string{"are gone": nil, "blanked": {"Amount-17"}} {
		st := splitLake(t, entries(3, 2), []row{stored})
		for _, amount := range []string{"100", "200"} {
			must(t, smallEntity().WriteDelta(t.Context(), st, amount+".csv", []row{with(stored, "Amount-17", amount, fixtures.Timestamp, amount)}))
			_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{})
			must(t, err)
		}
		middle := []rule.Guard{{Column: "Amount-17", Op: rule.Equal, Value: "100"}}
		_, err := retain.Erase(t.Context(), st, name, middle, columns, retain.Options{Reason: "asked for", Confirmed: true})
		must(t, err)
		evidence, err := audit.Examine(t.Context(), st, name, audit.Options{})
		must(t, err)
		if first := evidence.Changes[0]; !strings.Contains(first.Caution, caution) || len(evidence.ChangesUnknown) > 0 {
			t.Errorf("the change is %+v, with the notes %q; want the caution %q", first, evidence.ChangesUnknown, caution)
		}
	}
}

func loseArchive(t *testing.T, st lake.Store) {
	t.Helper()
	for _, e := range laketest.List(t, st, root+"/archive/") {
		must(t, st.Delete(t.Context(), e.Name, e.Version))
	}
	_, err := audit.AcceptLoss(t.Context(), st, name, "no backup", audit.Options{}, entity.Options{})
	must(t, err)
}

func TestTheReceiptSaysThatADeletedRowCameBackIntoTheArchive(t *testing.T) {
	stored := entries(2, 1)[0]
	st := splitLake(t, entries(3, 2), []row{stored})
	deletion := row{fixtures.SystemID: stored[fixtures.SystemID], fixtures.Company: stored[fixtures.Company], fixtures.Timestamp: "100"}
	must(t, smallEntity().WriteDelta(t.Context(), st, "deletion.csv", []row{deletion}))
	merged, err := consolidate.Run(t.Context(), st, name, consolidate.Options{})
	must(t, err)
	_, err = consolidate.RestoreRemoved(t.Context(), st, name, merged.Outcome.Record.Run, consolidate.Common{})
	must(t, err)
	evidence, err := audit.Examine(t.Context(), st, name, audit.Options{})
	must(t, err)
	if notes := strings.Join(evidence.ChangesUnknown, "; "); !strings.Contains(notes, "brought 1 row back into the archive") {
		t.Errorf("the notes are %q", notes)
	}
}
