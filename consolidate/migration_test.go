package consolidate

import (
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
)

func TestMigrationIsNotMergedBesideTheStoredRows(t *testing.T) {
	t.Parallel()
	rows := series(1, 40, newDay)
	moved := each(each(rows, migrated), func(r row) row { return edited(r) })
	for shape, e := range map[string]fixtures.Entity{"with a primary key": entries(), "without one": withoutPrimaryKey(entries())} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, e, rows).split()
			c := b.clock()
			b.export("reset.csv", moved[:15]...)
			b.wantRefusal(c.after(0, Options{}), `15 stored rows of company "North"`, "--rebuild")
			b.export("reset.csv", moved...)
			b.wantRefusal(c.after(0, Options{}), "40 stored rows")
			b.consolidate(c.after(day, Options{Rebuild: true, Since: c.now}))
			b.want(moved...)
		})
	}
}

func TestOnlyAMigrationStopsALargeMerge(t *testing.T) {
	t.Parallel()
	rows := series(1, 40, newDay)
	again := each(each(rows, migrated), newer)
	for shape, c := range map[string]struct{ export, want []row }{
		"a new company":       {each(again, south), slices.Concat(rows, each(again, south))},
		"rows made anew":      {slices.Concat(again, each(rows, entries().Deletion)), again},
		"a deadlock's repeat": {slices.Concat(again[:10], series(41, 80, newDay)), slices.Concat(rows, again[:10], series(41, 80, newDay))},
	} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(), rows)
			b.export("a.csv", c.export...)
			b.consolidate(Options{})
			b.want(c.want...)
		})
	}
}

func TestNewCompanyDoesNotHideTheMigrationOfAnother(t *testing.T) {
	t.Parallel()
	rows := series(1, 20, newDay)
	b := newBooks(t, entries(), rows)
	b.export("north.csv", each(each(rows, migrated), newer)...)
	b.export("south.csv", each(series(1, 60, newDay), south)...)
	b.wantRefusal(Options{}, `20 stored rows of company "North"`, "--rebuild")
}
