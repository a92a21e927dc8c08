package consolidate

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// exportLater writes a delta an hour after whatever came before.
func (b *books) exportLater(c *clock, file string, rows ...row) {
	b.t.Helper()
	c.now = c.now.Add(time.Hour)
	b.export(file, rows...)
}

func TestRenameOfAFewRowsWarns(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), series(1, 1, newDay))
	b.export("renamed.csv", south(entry(1, newDay)))
	wantNote(t, b.consolidate(Options{}), `--rebuild --company "North" --allow-shrink`)
	b.consolidate(dropping("North"))
	b.want(south(entry(1, newDay)))
}

func TestCompanyThatIsRenamedTwiceKeepsItsLastName(t *testing.T) {
	t.Parallel()
	rows := slices.Concat(series(1, 6, oldDay), series(7, 12, newDay))
	last := named("West", append(slices.Clone(rows[1:]), entry(13, newDay))) // the first row is purged in between
	for _, opts := range []Options{dropping("North"), rebuilding(), {Rebuild: true, Company: "West"}} {
		for _, window := range []Window{{}, {Months: 12}} {
			t.Run(fmt.Sprint(opts.Company, window), func(t *testing.T) {
				b := newBooks(t, entries(), rows)
				c := b.clock()
				b.consolidate(c.after(0, Options{Window: &window}))
				b.exportLater(c, "typo.csv", named("Wset", rows)...)
				b.exportLater(c, "west.csv", last...)
				opts, want := opts, last
				if opts.KeepDeltas = true; window.isOn() {
					want = slices.Concat(last, named("Wset", rows[:1]))
				}
				for _, opts := range []Options{opts, opts, {}} {
					b.consolidate(c.after(time.Hour, opts))
					b.want(want...)
				}
			})
		}
	}
}

func TestFirstLoadTakesNoCompanyUnderTwoNames(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	b := newBooks(t, entries())
	c := b.clock()
	b.exportLater(c, "north.csv", rows...)
	b.exportLater(c, "south.csv", each(rows, south)...)
	b.wantRefusal(c.after(0, Options{}), `--rebuild --company "South"`)
	b.consolidate(c.after(0, Options{Rebuild: true, Company: "South"}))
	b.want(each(rows, south)...)
}

func TestRebuildOfAllCompaniesFollowsTheRenameOfOne(t *testing.T) {
	t.Parallel()
	north, other := series(1, 12, newDay), series(13, 24, newDay)
	b := newBooks(t, entries(), north, each(other, south))
	c := b.clock()
	b.exportLater(c, "north.csv", north[:10]...)
	b.exportLater(c, "west.csv", named("West", other[:3])...)
	b.wantRefusal(c.after(0, rebuilding()), `12 rows of company "South" aside and load only 3`)
	b.exportLater(c, "west.csv", named("West", other)...)
	b.consolidate(c.after(0, rebuilding()))
	b.want(slices.Concat(north[:10], named("West", other))...)
}

func TestDropDoesNotPassForTheRebuildOfOtherCompanies(t *testing.T) {
	t.Parallel()
	rows := series(1, 12, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.exportLater(c, "south.csv", each(rows, south)...)
	b.consolidate(c.after(0, dropping("North")))
	b.wantRefusal(c.after(day, rebuilding()), "no row to rebuild from")

	moved := each(each(rows, migrated), south)
	b.exportLater(c, "moved.csv", moved...)
	b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
	b.want(moved...)
}

func TestRenameToAFormerNameCallsForAReset(t *testing.T) {
	t.Parallel()
	rows := series(1, 101, newDay)
	for shape, sent := range map[string][]row{"the last posting": rows[100:], "every row": rows} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(), rows[:100])
			c := b.clock()
			b.exportLater(c, "renamed.csv", each(rows, south)...)
			b.consolidate(c.after(day, dropping("North")))
			b.exportLater(c, "back.csv", sent...)
			b.resetAll(c, Options{}, rows)
			b.want(rows...)
		})
	}
}

func TestBackupFromBeforeAMigrationAndARenameDoublesNoCompany(t *testing.T) {
	t.Parallel()
	rows := series(1, 12, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.exportLater(c, "moved.csv", each(each(rows, migrated), south)...)
	b.consolidate(c.after(day, dropping("North")))
	b.exportLater(c, "backup.csv", rows...)
	b.consolidate(b.answering(c.after(0, rebuilding()), "North=same"))
	b.want(rows...)
}

func TestCompanyThatTakesAnOldNameKeepsItsRows(t *testing.T) {
	t.Parallel()
	rows, fresh := slices.Concat(series(1, 10, oldDay), series(11, 20, newDay)), series(31, 33, newDay)
	for _, window := range []Window{{}, {Months: 12}} {
		b := newBooks(t, entries(), rows)
		c := b.clock()
		b.consolidate(c.after(0, Options{Window: &window}))
		b.exportLater(c, "fresh.csv", fresh...)
		b.exportLater(c, "renamed.csv", each(rows, south)...)
		b.resetAll(c, Options{}, fresh, each(rows, south))
		b.want(slices.Concat(fresh, each(rows, south))...)
	}
}
