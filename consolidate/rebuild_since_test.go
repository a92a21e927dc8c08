package consolidate

import (
	"slices"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
)

// afterAnEarlierReset returns books that have merged and kept a reset and then a posting, and the time of that reset.
func afterAnEarlierReset(t *testing.T, e fixtures.Entity, rows []row) (*books, *clock, time.Time) {
	t.Helper()
	b := newBooks(t, e, rows[:len(rows)-1])
	c := b.clock()
	earlier := c.now
	b.export("earlier.csv", rows[:len(rows)-1]...)
	b.consolidate(c.after(time.Hour, Options{KeepDeltas: true}))
	b.export("posted.csv", rows[len(rows)-1])
	b.consolidate(c.after(time.Hour, Options{KeepDeltas: true}))
	return b, c, earlier
}

func TestARebuildDoesNotLoadTwoResets(t *testing.T) {
	t.Parallel()
	rows := series(1, 12, newDay)
	moved := each(rows, upgradedAndRekeyed)
	for label, test := range map[string]struct {
		entity     fixtures.Entity
		last       []row
		givesSince bool
	}{
		"a backup":                      {entries(), rows[:11], true},
		"a migration":                   {entries(), moved, true},
		"a migration and no marked key": {withoutPrimaryKey(entries()), moved, false},
	} {
		t.Run(label, func(t *testing.T) {
			b, c, earlier := afterAnEarlierReset(t, test.entity, rows)
			b.export("last.csv", test.last...)
			opts := rebuilding()
			if test.givesSince {
				opts.Since = earlier
			}
			b.wantRefusal(opts, "a mix of before and after", "--since TIME")
			b.consolidate(Options{Rebuild: true, Since: c.now})
			b.want(test.last...)
		})
	}
}

func TestSinceMayNotFallBetweenTheExportsOfTwoCompanies(t *testing.T) {
	t.Parallel()
	north, other := series(1, 12, newDay), each(series(13, 24, newDay), south)
	for label, change := range map[string]func(row) row{"a backup": func(r row) row { return r }, "a migration": upgradedAndRekeyed} {
		t.Run(label, func(t *testing.T) {
			b := newBooks(t, entries(), north, other)
			c := b.clock()
			reset, first, second := c.now, each(north, change), each(other, change)
			b.export("north.csv", first...)
			c.now = c.now.Add(time.Minute)
			b.export("south.csv", second...)
			b.wantRefusal(Options{Rebuild: true, Since: c.now}, `every delta of company "North"`)
			b.consolidate(Options{Rebuild: true, Since: reset})
			b.want(append(first, second...)...)
		})
	}
}

func TestRebuildOfAllTellsAMigratedCompanyFromAChangedOne(t *testing.T) {
	t.Parallel()
	north, other := series(1, 20, newDay), each(series(21, 60, newDay), south)
	moved := each(other, upgradedAndRekeyed)
	for label, test := range map[string]struct {
		entity  fixtures.Entity
		sent    []row
		isWhole bool
	}{
		"no marked key":               {withoutPrimaryKey(entries()), moved, true},
		"a discarded deletion":        {entries(), moved[1:], true},
		"a new company with its name": {entries(), each(moved[:12], newer), true},
		"many changes":                {entries(), each(other[1:], newer), false},
		"many postings":               {withoutPrimaryKey(entries()), each(series(101, 200, newDay), south), false},
		"many rows made anew":         {entries(), slices.Concat(moved[5:], each(other[5:], entries().Deletion)), false},
		"a deadlock":                  {entries(), moved[37:], false},
	} {
		t.Run(label, func(t *testing.T) {
			b := newBooks(t, test.entity, north, other)
			opts := Options{Rebuild: true, Since: b.clock().now, AllowShrink: true}
			b.export("north.csv", north...)
			b.export("south.csv", test.sent...)
			if !test.isWhole {
				b.wantRefusal(opts, `no reset of "South"`)
				return
			}
			b.wantRefusal(rebuilding(), "--since TIME")
			b.consolidate(opts)
			b.want(slices.Concat(north, test.sent)...)
		})
	}
}

func TestRebuildAdvisesToResetACompanyThatItLeaves(t *testing.T) {
	t.Parallel()
	north := series(1, 12, newDay)
	b := newBooks(t, entries(), north, each(series(13, 24, newDay), south))
	b.export("north.csv", north...)
	wantNote(t, b.consolidate(rebuilding()), "restored or migrated, reset the table for that company too", `--rebuild --company "South";`, "--allow-shrink")
}
