package consolidate

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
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
	b.export("south.csv", each(series(101, 160, newDay), south)...)
	b.wantRefusal(Options{}, `20 stored rows of company "North"`, "--rebuild")
}

func TestMigrationOfASmallCompanyIsNotMerged(t *testing.T) {
	t.Parallel()
	var rows []row
	for month := 1; month <= 12; month++ {
		rows = append(rows, entry(month, fmt.Sprintf("2025-%02d-01", month)))
	}
	oneDay := series(1, 12, newDay)
	for shape, c := range map[string]struct{ stored, export []row }{
		"dated in many months": {rows, each(rows, migrated)},
		"marked as migrated":   {oneDay, each(oneDay, func(r row) row { return with(migrated(r), fixtures.CreatedAt, "1900-01-01T00:00:00Z") })},
	} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(), each(series(101, 500, newDay), south))
			b.export("first.csv", c.stored...)
			b.consolidate(Options{})
			b.export("reset.csv", c.export...)
			b.wantRefusal(Options{}, `12 stored rows of company "North"`, "--rebuild")
		})
	}
}

func TestRenamedCompanyIsNotMergedBesideItsOldName(t *testing.T) {
	t.Parallel()
	rows := series(1, 20, newDay)
	for _, newName := range []string{"South", "NORTH"} {
		for _, isRename := range []bool{true, false} {
			var others []row
			if newName == "South" {
				others = named("West", series(101, 600, newDay)) // a small company must be noticed too
			}
			b := newBooks(t, entries(), others)
			c := b.clock()
			b.export("first.csv", rows...)
			b.consolidate(c.after(0, Options{}))
			c.after(day, Options{})
			renamed := named(newName, rows)
			b.export("renamed.csv", renamed...)
			b.wantRefusal(c.after(0, Options{}), `20 stored rows of company "North"`, `--rebuild --company "North" --allow-shrink`)
			if isRename {
				drop := c.after(0, dropping("North"))
				if newName == "NORTH" {
					b.wantRefusal(drop, "--since")
					drop.Since = c.now
				}
				b.consolidate(drop)
				b.want(slices.Concat(renamed, others)...)
			} else {
				b.consolidate(b.answering(c.after(0, Options{}), newName+"=different"))
				b.want(slices.Concat(rows, renamed, others)...)
			}
		}
	}
}

func TestMigrationUnderANewNameIsNotMerged(t *testing.T) {
	t.Parallel()
	rows := series(1, 20, newDay)
	b := newBooks(t, entries())
	c := b.clock()
	b.export("first.csv", rows...)
	b.consolidate(c.after(0, Options{}))
	c.after(day, Options{})
	b.export("moved.csv", each(each(rows, upgradedAndRekeyed), south)...)
	b.wantRefusal(c.after(0, Options{}), `20 stored rows of company "North"`, `--rebuild --company "North"`)
}

func TestRebuildOfOneCompanyLeavesTheMigrationOfAnother(t *testing.T) {
	t.Parallel()
	north := series(1, 20, newDay)
	rows := slices.Concat(north, each(series(21, 40, newDay), south))
	moved := each(rows, migrated)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("north.csv", moved[:20]...)
	b.export("south.csv", moved[20:]...)
	opts := Options{Rebuild: true, Company: "South", Since: c.now}
	wantNote(t, b.consolidate(c.after(0, opts)), `company "North" were left for the next run`)
	b.want(slices.Concat(north, moved[20:])...)
	b.wantRefusal(c.after(0, Options{}), `20 stored rows of company "North"`)
	opts.Company = "North"
	b.consolidate(c.after(0, opts))
	b.want(moved...)
}

func TestRenameIsNoticedAfterItsFirstRowsWereMerged(t *testing.T) {
	t.Parallel()
	rows := series(1, 30, newDay)
	b := newBooks(t, entries())
	c := b.clock()
	b.export("first.csv", rows...)
	b.consolidate(c.after(0, Options{}))
	c.after(day, Options{})
	b.export("a.csv", each(rows[:3], south)...)
	b.consolidate(keepingBoth(c.after(0, Options{})))
	c.after(day, Options{})
	b.export("b.csv", each(rows[3:], south)...)
	b.wantRefusal(c.after(0, Options{}), `27 stored rows of company "North"`)
}

func TestRenamedCompanyIsNotTakenForOneWithTheSameValues(t *testing.T) {
	t.Parallel()
	rows := series(1, 20, newDay)
	west := named("West", each(rows, upgradedAndRekeyed))
	b := newBooks(t, entries())
	c := b.clock()
	b.export("first.csv", slices.Concat(rows, west)...)
	b.consolidate(c.after(0, Options{}))
	c.after(day, Options{})
	b.export("renamed.csv", each(rows, south)...)
	drop := c.after(0, dropping("North"))
	drop.Since = c.now
	b.consolidate(drop)
	b.want(slices.Concat(each(rows, south), west)...)
}

func TestRebuildBringsNoReplacedRowOfAnotherCompanyBack(t *testing.T) {
	t.Parallel()
	north, other, keep := series(1, 20, newDay), each(series(21, 40, newDay), south), Options{KeepDeltas: true}
	b := newBooks(t, entries(), north, other)
	c := b.clock()
	b.export("reset.csv", north...)
	b.consolidate(c.after(0, rebuilding()))
	c.after(day, Options{})
	b.export("changes.csv", each(north[:5], newer)...)
	b.consolidate(c.after(0, keep))

	c.after(day, Options{})
	moved := each(each(slices.Concat(north, other), newer), upgradedAndRekeyed)
	b.export("north.csv", moved[:20]...)
	b.export("south.csv", moved[20:]...)
	keep.Rebuild, keep.Lookalikes = true, Answers{"": true}
	for _, keep.Company = range []string{"South", "North"} {
		b.consolidate(c.after(0, keep))
	}
	b.want(moved...)
}

func TestRebuildThatLeavesACompanyForLaterKeepsAnErasure(t *testing.T) {
	t.Parallel()
	rows := slices.Concat(series(1, 20, newDay), each(series(21, 40, newDay), south))
	b := newBooks(t, entries(), rows)
	guard, err := rule.ParseGuard("EntryNo = 30")
	b.must(err)
	_, err = retain.Erase(t.Context(), b, name, []rule.Guard{guard}, []string{"Description"}, retain.Options{Reason: "request", Confirmed: true})
	b.must(err)
	c := b.clock()
	moved := each(rows, migrated)
	b.export("north.csv", moved[:20]...)
	b.export("south.csv", moved[20:]...)
	b.consolidate(c.after(0, Options{Rebuild: true, Company: "South", Since: c.now, Common: Common{Lookalikes: Answers{"south": true}}}))
	moved[29] = with(moved[29], text, "")
	b.want(slices.Concat(rows[:20], moved[20:])...)
}

func TestFirstDeltaOfAStoredCompanyReadsNoArchiveFile(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), series(1, 50, oldDay), each(series(51, 100, oldDay), south)).split()
	c := b.clock()
	b.export("north.csv", entry(101, newDay))
	b.consolidate(c.after(0, Options{}))
	opts := c.after(day, Options{})
	b.export("south.csv", south(entry(102, newDay)))
	counter := laketest.Count(b)
	_, err := Run(t.Context(), counter, name, opts)
	b.must(err)
	if calls := counter.Calls(root + "/archive"); len(calls) > 0 {
		t.Errorf("the run made these calls: %v", calls)
	}
}

func TestCompanyOfAFewRowsIsNotDoubled(t *testing.T) {
	t.Parallel()
	rows, others := series(1, 6, newDay), each(series(101, 120, newDay), south)
	moved := each(rows, upgradedAndRekeyed)
	b := newBooks(t, entries(), rows, others)
	c := b.clock()
	b.export("reset.csv", moved...)
	b.wantRefusal(c.after(0, Options{}), `6 stored rows of company "North"`, "--rebuild")
	b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
	b.want(slices.Concat(moved, others)...)

	b = newBooks(t, entries(), rows, others)
	b.export("deadlock.csv", moved[4:]...)
	b.consolidate(Options{})
	b.want(slices.Concat(rows, moved[4:], others)...)
}
