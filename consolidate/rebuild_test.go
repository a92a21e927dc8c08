package consolidate

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/split"
)

func rebuilding() Options { return Options{Rebuild: true} }

func TestRebuildReplacesOnlyTheCompaniesOfItsDeltas(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{newer(entry(1, oldDay)), entry(2, newDay), entry(3, oldDay), south(entry(4, newDay)), south(entry(2, newDay))}).split()
	b.export("a.csv", b.Deletion(entry(2, newDay)), b.Deletion(south(entry(2, newDay))))
	b.consolidate(Options{})

	// North comes back from a backup, with lower timestamps and the deleted row.
	b.export("b.csv", entry(1, oldDay), entry(2, newDay))
	b.wantRefusal(Options{Rebuild: true, Company: "East"}, `"East"`)
	b.wantRefusal(Options{Company: "North"}, "only for a rebuild")
	result := b.consolidate(rebuilding())
	b.want(entry(1, oldDay), entry(2, newDay), south(entry(4, newDay)))
	wantBalance(t, result, entity.Balance{
		Before: entity.Rows{Live: 1, Archive: 2}, After: entity.Rows{Live: 2, Archive: 1},
		In: entity.Flow{entity.Rebuilt: {Live: 1, Archive: 1}}, Out: entity.Flow{entity.Rebuilt: {Archive: 2}},
	})

	// South's tombstone still holds, and North's does not.
	b.export("c.csv", south(entry(2, newDay)), with(entry(2, newDay), text, "Tied"))
	wantCounts(t, b.consolidate(Options{}), counts{updated: 1, ignored: 1})
	wantCounts(t, b.restore(result.Outcome.Record.Run), counts{inserted: 1, ignored: 1, late: 1})
	b.want(entry(1, oldDay), with(entry(2, newDay), text, "Tied"), entry(3, oldDay), south(entry(4, newDay)))
}

func TestRebuildRunAgainLosesNothing(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]Options{
		"deltas deleted": rebuilding(),
		"deltas kept":    {Rebuild: true, KeepDeltas: true},
		"may shrink":     {Rebuild: true, AllowShrink: true, Company: "North"},
	} {
		t.Run(name, func(t *testing.T) {
			rows := series(1, 2, newDay)
			b := newBooks(t, entries(), each(rows, newer))
			b.export("a.csv", rows...)
			b.consolidate(opts)
			wantNote(t, b.consolidate(opts), "done already")
			b.export("b.csv", entry(3, newDay), entry(4, newDay))
			b.consolidate(Options{KeepDeltas: opts.KeepDeltas})
			b.export("c.csv", series(5, 9, newDay)...)
			wantNote(t, b.consolidate(opts), "done already")
			b.want(series(1, 9, newDay)...)
			b.wantRemoved(each(rows, newer)...)

			// A second reset is not skipped.
			laketest.Delete(t, b, waiting)
			b.export("d.csv", series(1, 7, newDay)...)
			b.consolidate(opts)
			b.want(series(1, 7, newDay)...)
		})
	}
}

func TestRebuildOfOneCompanyAfterAnother(t *testing.T) {
	t.Parallel()
	both := slices.Concat(series(1, 12, newDay), each(series(13, 24, newDay), south))
	for _, stored := range [][]row{each(both, newer), both} {
		b := newBooks(t, entries(), append(slices.Clone(stored), entry(50, newDay), south(entry(51, newDay))))
		b.export("a.csv", both...)
		b.consolidate(Options{Rebuild: true, Company: "north"})
		b.consolidate(Options{Rebuild: true, Company: " SOUTH"})
		b.want(both...)
		b.wantWaiting()
	}
}

func TestRebuildLeavesACompanyThatWasNotReset(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{newer(entry(1, newDay)), south(entry(3, newDay))})
	b.export("a.csv", entry(1, newDay), south(entry(2, newDay)))
	b.wantRefusal(rebuilding(), `"South"`, "--company")
	b.consolidate(Options{Rebuild: true, Company: "North"})
	b.want(entry(1, newDay), south(entry(3, newDay)), south(entry(2, newDay)))
}

func TestRebuildNamesTheCompaniesThatTheResetLacks(t *testing.T) {
	t.Parallel()
	north := series(1, 2, newDay)
	b := newBooks(t, entries(), each(north, newer), []row{south(entry(3, newDay))})
	b.export("a.csv", north...)
	if r := b.consolidate(Options{Rebuild: true, Company: "North", Common: Common{DryRun: true}}); len(r.Notes) > 0 {
		t.Errorf("a rebuild of one company says %q", r.Notes)
	}
	wantNote(t, b.consolidate(rebuilding()), `--rebuild --company "South" --allow-shrink`)
	b.consolidate(Options{Rebuild: true, Company: "South", AllowShrink: true})
	b.want(north...)
}

func TestRebuildNeedsToKnowWhichDeltasFollowTheReset(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	for shape, before := range map[string][]row{
		"an update":  {newer(rows[0])},
		"a new row":  {entry(7, newDay)},
		"a deletion": {entries().Deletion(rows[1])},
	} {
		for _, merged := range []bool{false, true} {
			t.Run(fmt.Sprint(shape, merged), func(t *testing.T) {
				b := newBooks(t, entries(), append(slices.Clone(rows), south(entry(4, newDay))))
				c := b.clock()
				b.export("before.csv", append(slices.Clone(before), south(entry(8, newDay)))...)
				if merged {
					b.consolidate(Options{KeepDeltas: true})
				}
				c.now = c.now.Add(time.Hour)
				b.export("reset.csv", rows...)
				b.wantRefusal(Options{Rebuild: true, Company: "North"}, "before.csv", "--since", "written at 2026-06-01T13:00:00Z")
				b.wantRefusal(Options{Rebuild: true, Since: c.now.Add(time.Second)}, "no row to rebuild from")

				opts := Options{Rebuild: true, Since: c.now, KeepDeltas: true}
				b.consolidate(opts)
				want := append(slices.Clone(rows), south(entry(4, newDay)), south(entry(8, newDay)))
				b.want(want...)
				if removed := readback.Tree(t, b, home+"/removed"); !isDeletion(before[0]) && len(readback.Missing(removed, before)) > 0 {
					t.Errorf("the row from before the reset is not among %v", removed)
				}
				// Nothing brings the old history back.
				b.Store = laketest.Copy(t, b, laketest.Copying)
				b.consolidate(opts)
				b.consolidate(Options{})
				b.want(want...)
				b.wantWaiting()
			})
		}
	}
}

func TestRebuildRefusesPartOfAReset(t *testing.T) {
	t.Parallel()
	rows := series(1, 6, newDay)
	b := newBooks(t, entries(), append(slices.Clone(rows[:2]), each(rows[2:], newer)...))
	c := b.clock()
	b.export("a.csv", rows[:2]...)
	c.now = c.now.Add(time.Hour)
	b.export("b.csv", rows[2:]...)
	b.wantRefusal(Options{Rebuild: true, Since: c.now}, "a.csv", "--since 2026-06-01T12:00:00Z")

	// A scheduled run takes the first part as a harmless repeat, before the second is there.
	laketest.Delete(t, b, waiting+"b.csv")
	b.consolidate(Options{})
	b.export("b.csv", rows[2:]...)
	b.wantRefusal(rebuilding(), "merged and deleted")
}

func TestRebuildRefusesToShrink(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), series(1, 5, newDay))
	b.wantRefusal(rebuilding(), "no row to rebuild from")
	b.export("a.csv", series(1, 2, newDay)...)
	b.wantRefusal(rebuilding(), "set 5 rows", "only 2", "--allow-shrink")
	b.consolidate(Options{Rebuild: true, AllowShrink: true})
	b.want(series(1, 2, newDay)...)
}

func TestRebuildKeepsRowsThatAreOlderThanTheWindow(t *testing.T) {
	t.Parallel()
	purged, resent := entry(1, oldDay), entry(2, oldDay)
	recent := func(n int) row { return entry(n, time.Now().Format(time.DateOnly)) }
	b := newBooks(t, entries(), []row{purged, newer(resent), recent(3), recent(4)}).split()
	b.export("a.csv", resent, recent(3))
	result := b.consolidate(Options{Rebuild: true, Window: &Window{Months: 12}})
	if result.KeptOld != 1 || result.SetAside != 3 {
		t.Errorf("%+v", result)
	}
	b.want(purged, resent, recent(3))
}

func TestRenamedCompanyShedsItsOldName(t *testing.T) {
	t.Parallel()
	nord := func(r row) row { return with(r, fixtures.Company, "Nord") }
	purged, rows := entry(1, oldDay), []row{entry(2, oldDay), entry(3, time.Now().Format(time.DateOnly))}
	b := newBooks(t, entries(), append([]row{purged, south(entry(9, oldDay))}, rows...)).split()
	b.export("a.csv", each(rows, nord)...)
	b.consolidate(keepingBoth(Options{Window: &Window{Months: 12}}))
	b.wantRefusal(Options{Rebuild: true, Company: "North"}, "--allow-shrink")
	for range 2 {
		b.consolidate(Options{Rebuild: true, Company: "North", AllowShrink: true})
		b.want(append(each(rows, nord), purged, south(entry(9, oldDay)))...)
	}
}

func TestNothingFromBeforeARebuildOverridesIt(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	b := newBooks(t, entries(), []row{newer(rows[0]), rows[1], rows[2], entry(4, newDay), south(entry(5, newDay))})
	c, backup := b.clock(), laketest.Read(t, b, root+"/part-0.parquet")
	before := c.now
	c.now = c.now.Add(time.Hour)
	b.export("reset.csv", rows...)
	b.consolidate(rebuilding())
	want := append(slices.Clone(rows), south(entry(5, newDay)))

	laketest.Write(t, b, root+"/backup.parquet", backup)
	wantNote(t, b.consolidate(Options{}), "4 rows", "before the last rebuild")
	b.want(want...)

	c.now = before
	b.export("old.csv", newer(rows[0]), b.Deletion(rows[1]), entry(7, newDay))
	for range 2 {
		wantNote(t, b.consolidate(Options{}), "old.csv", "before the reset")
		b.want(want...)
		b.wantWaiting("old.csv")
		b.Store = laketest.Copy(t, b, laketest.Copying)
	}
}

func TestFilesThatSynapseWroteAfterARebuildAreNotOutdated(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{newer(entry(1, newDay))})
	b.export("reset.csv", entry(1, newDay))
	b.consolidate(rebuilding())
	_, err := split.Restore(t.Context(), b, name, split.Options{})
	b.must(err)
	laketest.Delete(t, b, root+"/")
	b.must(b.WriteData(t.Context(), b, "synapse.parquet", series(1, 2, newDay)))
	b.split().export("a.csv", entry(3, newDay))
	b.consolidate(Options{})
	b.want(series(1, 3, newDay)...)
}

func TestRebuildRefusesWhatContinuesAnEarlierOne(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), series(1, 8, newDay))
	b.export("a.csv", series(1, 8, newDay)...)
	b.consolidate(rebuilding())
	b.export("b.csv", series(8, 20, newDay)...) // one row is sent twice
	b.wantRefusal(rebuilding(), "merged and deleted")
}

func TestResetThatLacksTheLatestRowsWaitsForItsRebuild(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries())
	c, scheduled := b.clock(), Options{Settle: time.Hour}
	b.export("a.csv", series(1, 10, newDay)...)
	b.consolidate(c.after(0, rebuilding()))
	c.now = c.now.Add(day)
	b.export("reset.csv", series(1, 8, newDay)...) // a restore has undone two postings
	b.consolidate(c.after(0, scheduled))
	b.consolidate(c.after(day, scheduled))
	b.wantWaiting("reset.csv")

	// Had it been deleted all the same, the rebuild would not pass for done.
	hasty := &books{Store: laketest.Copy(t, b, laketest.Copying), Entity: b.Entity, t: t}
	hasty.consolidate(Options{})
	hasty.wantRefusal(rebuilding(), "no row to rebuild from")

	b.consolidate(rebuilding())
	b.want(series(1, 8, newDay)...)
}

func TestFirstRebuildOfAnotherCompanyIsNotSkipped(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, newDay), south(entry(2, newDay))})
	b.export("a.csv", entry(1, newDay))
	b.consolidate(rebuilding())
	b.export("b.csv", south(entry(3, newDay)))
	b.wantRefusal(rebuilding(), `"South"`, "--company")
	b.wantRefusal(Options{Rebuild: true, Company: "South"}, "--since")
	b.consolidate(Options{Rebuild: true, Company: "South", Since: laketest.List(t, b, waiting)[0].Modified})
	b.want(entry(1, newDay), south(entry(3, newDay)))
}

func TestDroppingACompanyTakesOnlyThatOne(t *testing.T) {
	t.Parallel()
	drop := Options{Rebuild: true, Company: "North", AllowShrink: true}
	as := func(name string) func(row) row { return func(r row) row { return with(r, fixtures.Company, name) } }
	rows := series(1, 4, oldDay)

	t.Run("the new name differs in case", func(t *testing.T) {
		b := newBooks(t, entries(), rows)
		b.export("a.csv", each(rows, as("NORTH"))...)
		b.consolidate(keepingBoth(Options{}))
		b.wantRefusal(Options{Rebuild: true, Company: "north", AllowShrink: true}, "exactly")
		for range 2 {
			b.consolidate(drop)
			b.want(each(rows, as("NORTH"))...)
		}
	})
	t.Run("a last delta of the old name waits", func(t *testing.T) {
		b := newBooks(t, entries(), rows[:3])
		c := b.clock()
		b.export("a.csv", rows[3])
		c.now = c.now.Add(time.Hour)
		b.export("b.csv", each(rows, as("Nord"))...)
		b.wantRefusal(drop, "a.csv", "--since")
		b.consolidate(Options{Rebuild: true, Company: "North", AllowShrink: true, Since: c.now})
		b.want(each(rows, as("Nord"))...)
	})
	t.Run("in mid-export, beside a copy of the company", func(t *testing.T) {
		copied := each(each(rows, newer), as("Test"))
		b := newBooks(t, entries(), rows, copied)
		b.consolidate(Options{Window: &Window{Months: 12}})
		for n := 1; n < len(rows); n++ {
			b.export(fmt.Sprint(n, ".csv"), as("Nord")(rows[n]))
			b.consolidate(drop)
		}
		b.want(slices.Concat(rows[:1], each(rows[1:], as("Nord")), copied)...)
	})
}

func TestOldRowsThatComeBackUnderNewIDsAreNotKept(t *testing.T) {
	t.Parallel()
	purged, keyless := entry(1, oldDay), with(entry(3, oldDay), fixtures.SystemID, "")
	b := newBooks(t, entries(), []row{purged, entry(2, oldDay), keyless})
	sent := []row{with(entry(102, oldDay), "EntryNo-1", "2"), entry(3, oldDay)}
	b.export("a.csv", sent...)
	b.consolidate(Options{Rebuild: true, Window: &Window{Months: 12}})
	b.want(append(sent, purged)...)
}

func TestRebuildDoesNotApplyARecordedPurge(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	b := newBooks(t, entries(), rows)
	b.export("a.csv", rows...)
	b.export("b.csv", b.Deletion(rows[0]))
	b.consolidate(Options{Window: &Window{Months: 12}, KeepDeltas: true})
	b.consolidate(Options{Window: &Window{}, Rebuild: true, KeepDeltas: true})
	b.Store = laketest.Copy(t, b, laketest.Copying)
	b.consolidate(Options{})
	b.want(rows...)
}

func TestRestOfTheExportReplacesRowsThatOutlivedTheRebuild(t *testing.T) {
	t.Parallel()
	rows := series(1, 30, oldDay)
	for _, window := range []Window{{Months: 12}, {}} {
		b := newBooks(t, entries(), each(rows, newer))
		b.export("a.csv", rows[:15]...)
		run := b.consolidate(Options{Rebuild: true, Window: &window}).Outcome.Record.Run
		b.restore(run)
		b.export("b.csv", append(slices.Clone(rows[15:29]), with(b.Deletion(rows[29]), fixtures.Timestamp, "301"))...)
		b.consolidate(Options{})
		if window.isOn() {
			b.want(append(slices.Clone(rows[:29]), newer(rows[29]))...) // a purge
		} else {
			b.want(rows[:29]...)
		}
	}
}

func TestRebuildChecksAFileThatWasPutBack(t *testing.T) {
	t.Parallel()
	rows := series(1, 2, oldDay)
	b := newBooks(t, entries(), rows)
	backup := laketest.Read(t, b, root+"/part-0.parquet")
	b.export("a.csv", b.Deletion(rows[1]))
	b.consolidate(Options{})
	laketest.Write(t, b, root+"/backup.parquet", backup)
	b.export("b.csv", rows[0])
	b.consolidate(Options{Rebuild: true, Window: &Window{Months: 12}})
	b.want(rows[0])
}

func TestRebuildOfSeveralCompaniesNeedsAResetOfEach(t *testing.T) {
	t.Parallel()
	north := series(1, 8, newDay)
	for shape, sent := range map[string][]row{
		"South repeats its last row":   append(each(series(8, 12, newDay), south), north...),
		"North's timestamps are newer": append(each(series(9, 13, newDay), south), each(north, newer)...),
	} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(), north, each(north, south))
			b.export("a.csv", sent...)
			b.wantRefusal(Options{Rebuild: true, AllowShrink: true}, `"South"`, "--company")
		})
	}
	b := newBooks(t, entries(), north, each(north, south))
	upgraded := each(append(each(north, south), north...), newer)
	b.export("a.csv", upgraded...)
	if r := b.consolidate(rebuilding()); !slices.Equal(r.Rebuilt, []string{"North", "South"}) {
		t.Errorf("rebuilt %v", r.Rebuilt)
	}
	b.want(upgraded...)
}

func TestResetWithNewIDsDoublesNoRow(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("a.csv", rows...)
	b.consolidate(rebuilding())
	var moved []row
	for n := 1; n <= 3; n++ {
		moved = append(moved, with(entry(100+n, newDay), "EntryNo-1", strconv.Itoa(n)))
	}
	c.now = c.now.Add(time.Hour)
	b.export("b.csv", moved...)
	b.wantRefusal(rebuilding(), "--since", "2026-06-01T13:00:00Z")
	run := b.consolidate(Options{Rebuild: true, Since: c.now}).Outcome.Record.Run
	wantCounts(t, b.restore(run), counts{inserted: 1, ignored: 3})
	b.want(append(moved, rows[3])...)
}
