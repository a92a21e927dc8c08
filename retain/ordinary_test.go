package retain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// postedLater returns rows that were created after those of entries.
func postedLater(rows []row) (later []row) {
	for _, r := range migrated("B", rows...) {
		later = append(later, with(r, fixtures.PostingDate, "2026-02-01"))
	}
	return later
}

func TestGrowthIsNoMigration(t *testing.T) {
	for label, added := range map[string][]row{
		"a growing table": entries(101, 130),
		"a new company":   inCompany("South", entries(1, 30)...),
	} {
		t.Run(label, func(t *testing.T) {
			st, _ := unmarked(t, entries(1, 8))
			_, err := eraseCustomer(t.Context(), st)
			must(t, err)
			export(t, st, postedLater(added)...)
			wantStored(t, st, slices.Concat(where(entries(1, 8), isOthers), postedLater(added)))
		})
	}
}

func TestNewCompanyMayRepeatTheNumberAndCustomerOfAnExpiredRow(t *testing.T) {
	st := exported(t, entries(1, 8))
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	_, err = expire(t.Context(), st, "2023-01-01")
	must(t, err)
	export(t, st, entries(1, 8)...) // a reset
	if result := export(t, st, postedLater(inCompany("South", entries(1, 6)...))...); result.Inserted != 6 {
		t.Errorf("got %+v", result)
	}
}

func TestRebuildDoesNotAskAgainAboutStoredLookalikes(t *testing.T) {
	st := exported(t, entries(1, 8))
	_, err := everyDestruction(t)["erase"].do(t.Context(), st)
	must(t, err)
	south := copiedTo("South", entries(1, 8)...)
	exportAndAnswer(t, st, "South=different", south...)
	exportWith(t, st, consolidate.Options{Rebuild: true}, south...)
	wantStored(t, st, append(where(entries(1, 8), isOthers), south...))
}

func TestMigrationDestroysNoOtherRowOfAPosting(t *testing.T) {
	rows := entries(1, 12) // 2, 7 and 12 were created together and have one date, and so do 5 and 10
	st, _ := unmarked(t, rows)
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: fixtures.PostingDate, Before: "2025-01-01", Where: guards(t, "EntryNo != 10")}, Unarchive: true})
	must(t, err)
	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	_, err = expire(t.Context(), st, "2022-01-01")
	must(t, err)
	export(t, st, rows...) // a reset
	opts := consolidate.Options{Rebuild: true, Since: time.Now(), AllowDestroyed: true}
	opts.Lookalikes = consolidate.Answers{"": true}
	changed := rekeyed(rows)
	for i, r := range changed {
		changed[i] = with(r, amount, "1.5")
	}
	exportWith(t, st, opts, changed...)
	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	_, err = expire(t.Context(), st, "2022-01-01")
	must(t, err)
	readback.WantRows(t, "data", readback.Tree(t, st, "data/"+name), where(changed, func(r row) bool { return isOthers(r) && r[entryNo] != "5" }))
}

func TestRowThatWasErasedByItsSystemIDStaysOutAfterAMigration(t *testing.T) {
	rows := entries(1, 8)
	st := exported(t, rows)
	_, err := retain.Erase(t.Context(), st, name, guards(t, "systemId = "+rows[6][fixtures.SystemID]), nil, confirmed())
	must(t, err)
	exportAndAnswerWith(t, st, afterAReset(), "North=same", migrated("A", rows...)...)
	wantNowhere(t, st, secret)
}

func TestMigrationDestroysNoRowThatOnlyAnotherCompanyLost(t *testing.T) {
	rows := slices.Concat(entries(1, 8), migrated("B", inCompany("South", entries(1, 8)...)...))
	st := exported(t, rows)
	for company, number := range map[string]string{"North": "3", "South": "4"} {
		_, err := retain.Erase(t.Context(), st, name, guards(t, "$Company = "+company, "EntryNo = "+number), nil, confirmed())
		must(t, err)
	}
	moved := migrated("A", rows...)
	exportAndAllow(t, st, consolidate.Options{Rebuild: true, Since: time.Now()}, "another company's", moved...)
	readback.WantRows(t, "data", readback.Tree(t, st, "data/"+name), slices.Concat(moved[:2], moved[3:11], moved[12:]))
}

func TestAMigratedRowDoesNotExpireByItsPlaceholderDate(t *testing.T) {
	rows := []row{with(entry(1), fixtures.CreatedAt, "1900-01-01T00:00:00Z"), with(entry(2), fixtures.CreatedAt, "2015-01-01T00:00:00Z"), entry(3)}
	st := exported(t, rows)
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: fixtures.CreatedAt, Before: "2025-01-01"}, Unarchive: true})
	must(t, err)
	result, err := expire(t.Context(), st, "2016-01-01")
	must(t, err)
	if left := readback.Entity(t, st, name); len(left) != 2 || len(where(left, func(r row) bool { return r[entryNo] == "2" })) > 0 {
		t.Errorf("the rows left are %v", left)
	}
	if notes := strings.Join(result.Notes, " "); !strings.Contains(notes, "were migrated") {
		t.Errorf("the notes are %q", notes)
	}
}
