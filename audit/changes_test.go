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
	"github.com/lakearchive/lakearchive/split"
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
	if c := evidence.Changes; len(c) != 2 || c[1].Kind != entity.Restored || len(evidence.ChangesUnknown) > 0 || evidence.ChangesLeftOut > 0 {
		t.Errorf("the changes are %+v, with the notes %q", c, evidence.ChangesUnknown)
	}
}

// merge exports rows and consolidates them.
func merge(t *testing.T, st lake.Store, delta string, rows ...row) {
	t.Helper()
	if len(rows) > 0 {
		must(t, smallEntity().WriteDelta(t.Context(), st, delta+".csv", rows))
	}
	_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{})
	must(t, err)
}

func examine(t *testing.T, st lake.Reader) *audit.Evidence {
	t.Helper()
	evidence, err := audit.Examine(t.Context(), st, name, audit.Options{})
	must(t, err)
	return evidence
}

// amended returns a version of r whose amount and timestamp are both n.
func amended(r row, n string) row {
	return with(r, "Amount-17", n, fixtures.Timestamp, n, fixtures.CreatedAt, "2024-01-01T00:00:00Z")
}

func newAmount(c audit.Change) string {
	for _, value := range c.Values {
		if value.Column == "Amount-17" && value.New != nil {
			whole, _, _ := strings.Cut(*value.New, ".")
			return whole
		}
	}
	return ""
}

func TestEditsInAReopenedYearDoNotPassForAnEarlierRuns(t *testing.T) {
	stored, late := entries(2, 1)[0], entries(4, 1)[0]
	earlier, later := usualRule(), usualRule()
	earlier.Before, later.Before = "2020-01-01", "2027-01-01"
	t.Run("by a split", func(t *testing.T) {
		st := splitLake(t, entries(2, 2))
		merge(t, st, "a", amended(stored, "100"), amended(late, "100"))
		_, err := split.Run(t.Context(), st, name, split.Options{Rule: earlier, Unarchive: true})
		must(t, err)
		merge(t, st, "b", amended(stored, "200"), amended(late, "200"))
		mustSplit(t, st, usualRule())
		if c := examine(t, st).Changes; len(c) != 2 || c[0].Caution == "" || c[1].Caution == "" {
			t.Errorf("the changes are %+v", c)
		}
	})
	t.Run("by the update", func(t *testing.T) {
		st, reopened := splitLake(t, entries(2, 2)), with(stored, fixtures.PostingDate, "2026-01-01")
		merge(t, st, "a", amended(reopened, "100"))
		merge(t, st, "b", amended(reopened, "200"))
		mustSplit(t, st, later)
		if c := examine(t, st).Changes; len(c) != 1 || c[0].Caution == "" {
			t.Errorf("the changes are %+v", c)
		}
	})
}

func TestACopyThatIsPutBackDoesNotPassForTheNewVersion(t *testing.T) {
	stored, late := entries(2, 1)[0], entries(4, 1)[0]
	st := splitLake(t, entries(2, 2))
	merge(t, st, "a", amended(stored, "100"), amended(late, "100"))
	must(t, smallEntity().WriteData(t.Context(), st, "archive/backup.parquet", []row{stored, late}))
	merge(t, st, "")
	check := func(lateIsProved bool) {
		t.Helper()
		c := examine(t, st).Changes
		if newAmount(c[0]) != "100" || newAmount(c[1]) != "100" || c[0].Caution != "" || (c[1].Caution == "") != lateIsProved {
			t.Errorf("the changes are %+v", c)
		}
	}
	check(true)
	merge(t, st, "b", amended(stored, "200"), amended(late, "200"))
	check(false)
}

func TestAChangeIsNotTracedAcrossAGapInHistory(t *testing.T) {
	stored := entries(2, 1)[0]
	st := splitLake(t, entries(2, 2))
	merge(t, st, "a", amended(stored, "100"))
	merge(t, st, "b", amended(stored, "200"))
	for _, e := range laketest.List(t, st, "_lakearchive/"+name+"/history/") {
		must(t, st.Delete(t.Context(), e.Name, e.Version))
	}
	if c := examine(t, st).Changes; !strings.Contains(c[0].Caution, "history lacks") || c[1].Caution != "" {
		t.Errorf("the changes are %+v", c)
	}
}

func TestTheRowsOfARenamedCompanyAreNotCalledTooManyToList(t *testing.T) {
	rows := entries(2, 2)
	st := splitLake(t, rows)
	renamed := []row{with(amended(rows[0], "20"), fixtures.Company, "South"), with(amended(rows[1], "30"), fixtures.Company, "South")}
	must(t, smallEntity().WriteDelta(t.Context(), st, "a.csv", renamed))
	_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{Rebuild: true, Company: "North", AllowShrink: true})
	must(t, err)
	if e := examine(t, st); e.ChangesLeftOut != 0 || !strings.Contains(strings.Join(e.ChangesUnknown, "; "), "1 row that entered the archive in a rebuild") {
		t.Errorf("%d changes are left out, with the notes %q", e.ChangesLeftOut, e.ChangesUnknown)
	}
}
