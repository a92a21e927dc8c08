package consolidate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
)

// resetAll checks that opts are refused with the advice to reset all companies, and follows it.
// It returns the run of the rebuild.
func (b *books) resetAll(c *clock, opts Options, companies ...[]row) string {
	b.t.Helper()
	since := c.now.Add(time.Nanosecond)
	b.wantRefusal(c.after(0, opts), "for every company", "--rebuild --since "+exactTime(since))
	for i, rows := range companies {
		b.exportLater(c, fmt.Sprintf("reset %d of %d.csv", i, since.Unix()), rows...)
	}
	rebuild := Options{Rebuild: true, Since: since, KeepDeltas: true}
	run := b.consolidate(c.after(0, rebuild)).Outcome.Record.Run
	b.consolidate(c.after(0, rebuild))
	b.consolidate(c.after(0, Options{}))
	return run
}

// ledgerOf returns three old and three recent entries of a company, numbered from 1.
func ledgerOf(company string, first int) (rows []row) {
	for i, r := range slices.Concat(series(first, first+2, oldDay), series(first+3, first+5, newDay)) {
		rows = append(rows, with(r, entries().Columns[0].Name, fmt.Sprint(i+1)))
	}
	return named(company, rows)
}

func forEachWindow(t *testing.T, test func(t *testing.T, b *books, c *clock, first, second []row)) {
	t.Helper()
	for _, window := range []Window{{}, {Months: 12}} {
		t.Run(fmt.Sprint(window), func(t *testing.T) {
			first, second := ledgerOf("North", 1), ledgerOf("South", 11)
			b := newBooks(t, entries(), first, second)
			c := b.clock()
			b.consolidate(c.after(0, Options{Window: &window}))
			test(t, b, c, first, second)
		})
	}
}

func TestSwapOfTwoNamesTakesOneRebuildOfAll(t *testing.T) {
	t.Parallel()
	forEachWindow(t, func(_ *testing.T, b *books, c *clock, first, second []row) {
		first, second = named("South", first), named("North", second)
		b.exportLater(c, "a.csv", first...)
		b.exportLater(c, "b.csv", second...)
		for _, partial := range []Options{dropping("North"), {Rebuild: true, Company: "South"}, rebuilding()} {
			b.wantRefusal(c.after(0, partial), "for every company")
		}
		first[0] = newer(first[0])
		b.restore(b.resetAll(c, Options{}, first, second))
		b.want(slices.Concat(first, second)...)
	})
}

func TestRebuildAfterASwapNeedsTheResetOfBoth(t *testing.T) {
	t.Parallel()
	forEachWindow(t, func(_ *testing.T, b *books, c *clock, first, second []row) {
		b.exportLater(c, "a.csv", named("South", first)...)
		b.exportLater(c, "b.csv", named("North", second)...)
		b.exportLater(c, "reset.csv", named("North", second)...)
		b.wantRefusal(c.after(0, Options{Rebuild: true, Since: c.now}), `has not sent 6 rows of "South"`)
	})
}

func TestRenameThatIsUndoneLeavesNoRowUnderTheAbandonedName(t *testing.T) {
	t.Parallel()
	forEachWindow(t, func(_ *testing.T, b *books, c *clock, first, second []row) {
		b.exportLater(c, "a.csv", named("West", second)...)
		b.exportLater(c, "b.csv", second...)
		b.resetAll(c, Options{}, first, second)
		b.want(slices.Concat(first, second)...)
	})
}

func TestNoQuestionComesBeforeARenameOntoAFormerName(t *testing.T) {
	t.Parallel()
	first, second := ledgerOf("North", 1), founded("South", 6)
	b := newBooks(t, entries(), first, second)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	b.exportLater(c, "old.csv", named("Old", first[2:])...)
	b.consolidate(c.after(day, dropping("North")))
	b.exportLater(c, "taken.csv", named("North", second)...)
	b.resetAll(c, Options{AllowLate: true}, named("Old", first[2:]), named("North", second))
	b.want(slices.Concat(first[:2], named("Old", first[2:]), named("North", second))...)
}

func TestRestoreLeavesOutWhatANameInBetweenHasOrDeleted(t *testing.T) {
	t.Parallel()
	forEachWindow(t, func(_ *testing.T, b *books, c *clock, first, second []row) {
		between := named("West", second)
		b.exportLater(c, "west.csv", between...)
		run := b.consolidate(c.after(day, dropping("South"))).Outcome.Record.Run
		b.exportLater(c, "gone.csv", b.Deletion(between[0]), b.Deletion(between[5]))
		purged := b.consolidate(c.after(0, Options{})).Purged
		b.exportLater(c, "back.csv", second[1:5]...)
		b.resetAll(c, Options{}, first, second[1:5])
		b.restore(run)
		b.want(slices.Concat(first, between[:purged], second[1:5])...)
	})
}

func TestCompanyThatTakesTheNameOfItsCopyKeepsItsRows(t *testing.T) {
	t.Parallel()
	rows := series(1, 12, newDay)
	copied := each(rows, func(r row) row { return with(r, fixtures.Timestamp, fmt.Sprint(stamp(r)+1000)) })
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.exportLater(c, "copy.csv", named("South", copied)...)
	b.consolidate(keepingBoth(c.after(0, Options{})))
	b.exportLater(c, "a.csv", named("South", rows)...)
	b.exportLater(c, "b.csv", named("West", copied)...)
	b.wantRefusal(c.after(0, dropping("North")), "for every company")
	b.resetAll(c, Options{}, named("South", rows), named("West", copied))
	b.want(slices.Concat(named("South", rows), named("West", copied))...)
}

func TestOnlyARenameIsOfferedADropAsOne(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	b := newBooks(t, entries(), rows)
	b.wantRefusal(Options{Rebuild: true, Company: "North"}, "no delta shows a rename")
	b.export("renamed.csv", each(rows, south)...)
	b.wantRefusal(Options{Rebuild: true, Company: "North"}, `as those of "South"`, "add --allow-shrink to drop the old name")
}

func TestRestoreAsksAboutRowsMigratedAfterASwap(t *testing.T) {
	t.Parallel()
	forEachWindow(t, func(_ *testing.T, b *books, c *clock, first, second []row) {
		first, second = named("South", first), named("North", second)
		b.exportLater(c, "a.csv", first...)
		b.exportLater(c, "b.csv", second...)
		run := b.resetAll(c, Options{}, first, second)
		moved := each(slices.Concat(first, second), upgradedAndRekeyed)
		b.exportLater(c, "moved.csv", moved...)
		b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
		b.wantRestoreToAsk(run, "--lookalikes", Common{Lookalikes: Answers{"": true}})
		b.want(moved...)
	})
}

// summaryOf returns a row that a date compression of a company's old entries has left.
func summaryOf(company string) []row {
	return named(company, []row{with(entry(9, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")})
}

func TestRestoreFindsSummariesAfterASwap(t *testing.T) {
	t.Parallel()
	first, second := ledgerOf("North", 1), ledgerOf("South", 11)[3:]
	second = each(second, func(r row) row { return with(r, entries().Columns[0].Name, "10"+r[entries().Columns[0].Name]) })
	b := newBooks(t, entries(), first, second)
	c := b.clock()
	b.exportLater(c, "compression.csv", b.Deletion(first[0]), b.Deletion(first[1]), summaryOf("North")[0])
	run := b.consolidate(c.after(0, Options{})).Outcome.Record.Run
	first, second = slices.Concat(named("South", first[2:]), summaryOf("South")), named("North", second)
	b.exportLater(c, "a.csv", first...)
	b.exportLater(c, "b.csv", second...)
	b.resetAll(c, Options{}, first, second)
	b.wantRestoreToAsk(run, `--backdated "North=summaries"`, Common{Backdated: Answers{"": true}})
	b.want(slices.Concat(first, second)...)
}

func TestRebuildAfterASwapAsksAboutSummariesUnderTheNewName(t *testing.T) {
	t.Parallel()
	first, second := ledgerOf("North", 1), ledgerOf("South", 11)
	b := newBooks(t, entries(), first, second)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	purged := second[0]
	b.exportLater(c, "purge.csv", b.Deletion(purged))
	b.consolidate(c.after(0, Options{}))
	later := c.after(10*day, Options{})
	second[5] = newer(second[5])
	b.exportLater(c, "later.csv", second[5])
	b.consolidate(later)

	first, second = slices.Concat(named("South", first[3:]), summaryOf("South")), named("North", second[1:])
	b.exportLater(c, "a.csv", first...)
	rebuild := Options{Rebuild: true, Since: c.now}
	b.exportLater(c, "b.csv", second...)
	b.wantRefusal(c.after(0, rebuild), `--backdated "North=summaries"`)
	rebuild.Backdated = Answers{"": true}
	b.consolidate(c.after(0, rebuild))
	b.want(slices.Concat(first, second, []row{purged})...)
}
