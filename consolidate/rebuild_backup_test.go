package consolidate

import (
	"slices"
	"testing"
	"time"
)

func TestBackupFromBeforeARenameLeavesNoRowUnderTheLaterName(t *testing.T) {
	t.Parallel()
	forEachWindow(t, func(_ *testing.T, b *books, c *clock, first, second []row) {
		renamed := named("West", second)
		b.exportLater(c, "west.csv", renamed...)
		b.consolidate(c.after(day, dropping("South")))
		b.exportLater(c, "change.csv", newer(renamed[0]))
		b.consolidate(c.after(0, Options{}))

		b.exportLater(c, "reset.csv", second...)
		rebuild := Options{Rebuild: true, Since: c.now.Add(time.Nanosecond)}
		b.exportLater(c, "north.csv", first...)
		b.exportLater(c, "south.csv", second...)
		b.wantRefusal(c.after(0, rebuild), `5 rows of company "West"`)
		b.consolidate(b.answering(c.after(0, rebuild), "West=replaced"))
		b.want(slices.Concat(first, second)...)
	})
}

func TestDropAsksAboutOldRowsWithoutAPurge(t *testing.T) {
	t.Parallel()
	rows := ledgerOf("North", 1)
	for answer, kept := range map[string][]row{"North=replaced": rows[:1], "North=gone": rows[:3]} {
		b := newBooks(t, entries(), rows)
		c := b.clock()
		b.exportLater(c, "purge.csv", b.Deletion(rows[0]))
		b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
		b.wantRefusal(c.after(day, dropping("North")), `2 old rows of company "North"`)
		drop := b.answering(c.after(0, dropping("North")), answer)
		for range 2 {
			b.consolidate(drop)
			b.want(kept...)
		}
	}
}

func TestDropIsNotTakenForTheRepeatOfAnotherRebuild(t *testing.T) {
	t.Parallel()
	first, second := ledgerOf("North", 1), ledgerOf("South", 11)
	b := newBooks(t, entries(), first, second)
	c := b.clock()
	b.exportLater(c, "north.csv", first...)
	b.exportLater(c, "south.csv", second...)
	b.consolidate(c.after(0, Options{Rebuild: true, KeepDeltas: true}))

	drop := c.after(0, dropping("South"))
	since := c.now.Add(time.Nanosecond)
	b.wantRefusal(drop, "to drop the company, add --since "+exactTime(since))
	drop.Since = since
	for range 2 {
		b.consolidate(c.after(day, drop))
		b.want(first...)
	}
}

func TestRebuildWithTheFlagsOfADropCanBeRepeated(t *testing.T) {
	t.Parallel()
	first, second := ledgerOf("North", 1), ledgerOf("South", 11)
	b := newBooks(t, entries(), first, second)
	c := b.clock()
	b.exportLater(c, "south.csv", second[:2]...)
	shrink := dropping("South")
	shrink.KeepDeltas = true
	for range 2 {
		b.consolidate(c.after(0, shrink))
		b.want(slices.Concat(first, second[:2])...)
	}
}
