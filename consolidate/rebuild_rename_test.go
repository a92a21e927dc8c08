package consolidate

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
)

func dropping(company string) Options {
	return Options{Rebuild: true, Company: company, AllowShrink: true}
}

func named(company string, rows []row) []row {
	return each(rows, func(r row) row { return with(r, fixtures.Company, company) })
}

func upgradedAndRekeyed(r row) row { return rekeyed(edited(r)) }

func TestFileThatIsPutBackAfterAMoveAndARenameDoublesNoRow(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	moved := each(rows[1:], upgradedAndRekeyed)
	moved[0] = with(moved[0], text, "Changed since")
	for _, atOnce := range []bool{false, true} {
		b := newBooks(t, entries(), rows[1:])
		c := b.clock()
		b.consolidate(c.after(day, Options{Window: &Window{Months: 12}}))
		if !atOnce {
			b.export("moved.csv", moved...)
			b.consolidate(c.after(day, rebuilding()))
		}
		b.export("renamed.csv", each(moved, south)...)
		b.consolidate(c.after(day, dropping("North")))
		b.want(each(moved, south)...)

		b.must(b.WriteData(t.Context(), b, "backup.parquet", rows))
		b.consolidate(c.after(day, Options{}))
		b.want(append(each(moved, south), rows[0])...)
	}
}

func TestDropKeepsOldRowsThatOnlyAnEarlierCopyHas(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	copied := each(each(rows, upgradedAndRekeyed), south)
	b := newBooks(t, entries())
	c := b.clock()
	b.export("copy.csv", copied...)
	b.consolidate(c.after(day, Options{Window: &Window{Months: 12}}))
	b.export("north.csv", rows...)
	b.consolidate(c.after(day, Options{}))
	b.consolidate(c.after(day, dropping("North")))
	b.want(slices.Concat(rows, copied)...)
}

func TestDropKeepsOldRowsWhoseNumbersALaterCompanyHasToo(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	others := each(each(series(1, 4, oldDay, amount, "-1"), upgradedAndRekeyed), south)
	b := newBooks(t, entries(), rows)
	b.export("south.csv", others...)
	b.consolidate(Options{Window: &Window{Months: 12}})
	b.consolidate(dropping("North"))
	b.want(slices.Concat(rows, others)...)
}

func TestFileThatIsPutBackAfterTwoRenamesDoublesNoRow(t *testing.T) {
	t.Parallel()
	north, east := series(1, 3, oldDay), named("East", series(4, 6, oldDay))
	renamed := slices.Concat(named("South", north), named("West", east))
	b := newBooks(t, entries(), north, east)
	b.export("renamed.csv", renamed...)
	b.consolidate(Options{Window: &Window{Months: 12}})
	b.consolidate(dropping("North"))
	b.consolidate(dropping("East"))
	b.must(b.WriteData(t.Context(), b, "backup.parquet", slices.Concat(north, east)))
	b.consolidate(Options{})
	b.want(renamed...)
}

func TestRestoreOfADropLeavesOutWhatTheNewNameHasOrDeleted(t *testing.T) {
	t.Parallel()
	rows := series(1, 5, newDay)
	renamed := each(rows[1:], south)
	b := newBooks(t, entries(), rows).split()
	c := b.clock()
	b.export("renamed.csv", renamed...)
	run := b.consolidate(c.after(day, dropping("North"))).Outcome.Record.Run
	b.export("changes.csv", newer(renamed[0]), b.Deletion(renamed[3]))
	b.consolidate(c.after(day, Options{}))
	for _, inserted := range []int64{1, 0} {
		if result := b.restore(run); result.Inserted != inserted {
			t.Errorf("%d rows came back, want %d", result.Inserted, inserted)
		}
		b.want(rows[0], newer(renamed[0]), renamed[1], renamed[2])
	}
}

func TestRestoreUndoesTheDropOfTheNewName(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("renamed.csv", each(rows, south)...)
	b.consolidate(c.after(day, Options{}))
	b.restore(b.consolidate(c.after(day, dropping("South"))).Outcome.Record.Run)
	b.want(slices.Concat(rows, each(rows, south))...)
}

func TestRebuildIsNotDoneWhileAMoveHasDoubledTheRows(t *testing.T) {
	t.Parallel()
	rows := series(1, 10, "2026-12-01")
	moved := each(each(rows, newer), rekeyed)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("reset.csv", rows...)
	b.consolidate(c.after(day, rebuilding()))
	b.export("moved.csv", moved...)
	b.consolidate(c.after(day, Options{}))
	b.wantRefusal(c.after(day, rebuilding()), "10 primary keys", "reset the table")

	b.export("a.csv", moved[:4]...)
	b.export("b.csv", moved[4:8]...)
	b.consolidate(c.after(day, rebuilding()))
	b.want(moved[:8]...)
}

func TestNoCommandPassesAFileFromBeforeARebuildAsChecked(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	b := newBooks(t, entries(), each(rows, newer)).split()
	backup := laketest.Copy(t, b, laketest.Copying)
	b.export("reset.csv", rows[:3]...)
	run := b.consolidate(rebuilding()).Outcome.Record.Run
	for _, e := range laketest.List(t, backup, root+"/archive/") {
		laketest.Write(t, b, e.Name, laketest.Read(t, backup, e.Name))
	}

	_, restored := RestoreRemoved(t.Context(), b, name, run, Common{})
	_, repaired := audit.Repair(t.Context(), b, name, audit.Options{}, entity.Options{})
	_, expired := retain.Expire(t.Context(), b, name, "2023-01-01", retain.Options{Reason: "retention ended", Confirmed: true})
	for _, err := range []error{restored, repaired, expired} {
		if err == nil || !strings.Contains(err.Error(), "run consolidate first") {
			t.Errorf("got %v", err)
		}
	}
	b.consolidate(Options{})
	b.want(rows[:3]...)
}

func TestDeltaThatWasMergedIsNotTakenForAnotherEntitys(t *testing.T) {
	t.Parallel()
	rows, keep := series(1, 4, newDay), Options{KeepDeltas: true}
	b := newBooks(t, entries())
	c := b.clock()
	b.export("first.csv", rows...)
	b.consolidate(c.after(day, keep))

	changed := entries(fixtures.Column{Name: "Area-50", Type: fixtures.Text}, fixtures.Column{Name: "Project-51", Type: fixtures.Text})
	changed.Columns[slices.IndexFunc(changed.Columns, func(c fixtures.Column) bool { return c.Name == text })].Name = "Text-7"
	b.redefine(changed)
	renamed := each(rows, func(r row) row { return with(south(r), "Text-7", r[text], text, "") })
	b.export("renamed.csv", renamed...)
	b.consolidate(c.after(day, keep))
	b.consolidate(b.withAdvisedSince(c.after(day, dropping("North"))))
	b.want(renamed...)
}
