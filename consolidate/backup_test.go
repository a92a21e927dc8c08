package consolidate

import (
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
)

func TestPostingsAfterABackupDoNotJoinTheRowsThatItLost(t *testing.T) {
	t.Parallel()
	kept, lost := series(1, 5, newDay), series(6, 9, newDay)
	posted := with(rekeyed(entry(7, newDay)), "EntryNo-1", "70", fixtures.CreatedAt, "2026-06-03T08:00:00Z")
	for _, wasRestored := range []bool{true, false} {
		b := newBooks(t, entries())
		c := b.clock()
		b.export("first.csv", slices.Concat(kept, lost)...)
		b.consolidate(c.after(0, Options{}))
		c.after(3*day, Options{})
		b.export("posted.csv", posted)
		b.wantRefusal(c.after(0, Options{}), "1 new rows", "restored from a backup", "--allow-late")
		if !wasRestored {
			b.consolidate(c.after(0, Options{AllowLate: true}))
			b.want(slices.Concat(kept, lost, []row{posted})...)
			continue
		}
		opts := c.after(day, rebuilding())
		opts.Since = c.now
		b.export("reset.csv", append(slices.Clone(kept), posted)...)
		b.consolidate(opts)
		b.want(append(slices.Clone(kept), posted)...)
	}
}

func TestRowThatTheLastExportMissedIsNoSignOfABackup(t *testing.T) {
	t.Parallel()
	rows := series(1, 9, newDay)
	b := newBooks(t, entries())
	c := b.clock()
	b.export("first.csv", slices.Concat(rows[:4], rows[5:])...)
	b.consolidate(c.after(0, Options{}))
	c.after(3*day, Options{})
	b.export("late.csv", rows[4])
	b.consolidate(c.after(0, Options{}))
	b.want(rows...)
}

func TestLaterEditsHideNoRowThatWentBack(t *testing.T) {
	t.Parallel()
	rows := series(1, 5, newDay)
	b := newBooks(t, entries(), each(rows, newer))
	b.export("a.csv", rows...)
	b.export("b.csv", each(each(rows, newer), newer)...)
	wantNote(t, b.consolidate(Options{}), "--rebuild")
	b.wantWaiting("a.csv", "b.csv")
}
