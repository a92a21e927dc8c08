package consolidate

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// rekeyed returns a row as a new database has it: under another systemId.
func rekeyed(r row) row { return with(r, fixtures.SystemID, "{F"+r[fixtures.SystemID][2:]) }

// touch writes a delta again as it is, as a copy does.
func (b *books) touch(file string) {
	b.t.Helper()
	laketest.Write(b.t, b, waiting+file, laketest.Read(b.t, b, waiting+file))
}

func TestRestOfAnExportWithNewIDsDoublesNoRow(t *testing.T) {
	t.Parallel()
	rows, purged := series(1, 10, oldDay), entry(11, oldDay)
	for _, window := range []Window{{Months: 12}, {}} {
		b := newBooks(t, entries(), append(each(rows, newer), purged)).split()
		moved := each(rows, rekeyed)
		b.export("a.csv", moved[:6]...)
		b.restore(b.consolidate(Options{Rebuild: true, Window: &window}).Outcome.Record.Run)
		b.export("b.csv", moved[6:]...)
		wantNote(t, b.consolidate(Options{}), "4 rows")
		b.want(append(moved, purged)...)

		// A number that the source gives out again is a new row.
		reused := with(entry(200, time.Now().Add(day).Format(time.DateOnly)), "EntryNo-1", "11")
		b.export("c.csv", reused)
		b.consolidate(Options{})
		b.want(append(moved, purged, reused)...)
	}
}

func TestRestOfAnExportKeepsRowsThatShareAPartOfTheirKey(t *testing.T) {
	t.Parallel()
	var lines []row
	for n := 2; n < 10; n++ {
		lines = append(lines, with(entry(n, oldDay), "EntryNo-1", strconv.Itoa(n/2)))
	}
	b := newBooks(t, entries(), lines)
	b.export("a.csv", lines[:7]...)
	b.consolidate(rebuilding())
	b.export("b.csv", lines[7])
	b.consolidate(Options{})
	b.want(lines...)
}

func TestRebuildWithoutAResetIsRefused(t *testing.T) {
	t.Parallel()
	stored := series(1, 6, newDay)
	for shape, sent := range map[string][]row{
		"new rows":                   series(7, 20, newDay),
		"new rows and the last sent": series(6, 20, newDay),
		"new rows after a restore":   each(series(7, 12, newDay), func(r row) row { return with(r, fixtures.Timestamp, r["EntryNo-1"]) }),
		"most rows changed":          each(stored[:5], newer),
	} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(), stored)
			b.export("a.csv", sent...)
			for _, opts := range []Options{rebuilding(), {Rebuild: true, Company: "North"}, {Rebuild: true, AllowShrink: true}} {
				b.wantRefusal(opts, "no delta shows a reset", "--since")
			}
		})
	}
}

func TestResetWithHigherTimestampsIsToldFromEarlierDeltas(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, newDay)
	b := newBooks(t, entries(), rows[:3])
	c := b.clock()
	b.export("before.csv", rows[3])
	c.now = c.now.Add(time.Hour)
	moved := each(each(rows, newer), rekeyed)
	b.export("reset.csv", moved...)
	b.wantRefusal(rebuilding(), "2026-06-01T13:00:00Z", "--since")
	b.consolidate(Options{Rebuild: true, Since: c.now})
	b.want(moved...)
}

func TestDeltaThatIsCopiedBackAfterTheRebuildIsKnownByItsDeliveryTime(t *testing.T) {
	t.Parallel()
	const delivered = "$DeliveredDateTime"
	rows := series(1, 3, newDay)
	b := newBooks(t, entries(fixtures.Column{Name: delivered, Type: fixtures.DateTime}), rows)
	c := b.clock()
	now := func(r row) row { return with(r, delivered, c.now.Format(time.RFC3339)) }
	lost := each([]row{newer(rows[0]), entry(107, newDay)}, now)
	c.now = c.now.Add(time.Hour)
	want := each(rows, now)
	c.now = c.now.Add(time.Hour)
	posted := now(entry(4, newDay))
	c.now = c.now.Add(day) // the reset's delta is a copy too
	b.export("reset.csv", want...)
	b.consolidate(c.after(time.Hour, rebuilding()))

	b.export("copied.csv", lost...)
	b.export("later.csv", posted)
	wantNote(t, b.consolidate(c.after(0, Options{})), "copied.csv was written before the reset")
	b.want(append(want, posted)...)
	b.wantWaiting("copied.csv")
}

func TestDeltaWithOnlyEarlierChangesStopsTheRunAfterARebuild(t *testing.T) {
	t.Parallel()
	const modified = "SystemModifiedAt-2000000003"
	rows := series(1, 4, newDay, modified, newDay+"T08:00:00Z")
	b := newBooks(t, entries(fixtures.Column{Name: modified, Type: fixtures.DateTime}), rows[:3])
	c := b.clock()
	b.export("reset.csv", rows[:3]...)
	b.consolidate(c.after(day, rebuilding()))

	b.export("copied.csv", newer(rows[0]))
	b.wantRefusal(c.after(day, Options{}), "copied.csv", "move it out")
	b.must(b.Delete(t.Context(), waiting+"copied.csv", lake.AnyVersion))

	b.export("rest.csv", rows[3])
	b.wantRefusal(c.after(day, Options{}), "rest.csv", "--allow-late")
	b.consolidate(c.after(day, Options{AllowLate: true}))

	// Neither another reset nor a later change is in doubt.
	changed := edited(rows[1], modified, c.now.Format(time.RFC3339))
	b.export("again.csv", rows...)
	b.export("later.csv", changed)
	b.consolidate(c.after(day, Options{}))
	b.want(rows[0], changed, rows[2], rows[3])
}

func TestTouchedDeltaIsStillFromBeforeTheReset(t *testing.T) {
	t.Parallel()
	const delivered = "$DeliveredDateTime"
	rows := series(1, 3, newDay)
	for _, evidence := range []string{"a run saw it", delivered, "the reset falls short"} {
		t.Run(evidence, func(t *testing.T) {
			e, stored := entries(), rows
			now := func(r row) row { return r }
			b := newBooks(t, e, stored)
			c := b.clock()
			switch evidence {
			case delivered:
				e.Columns = append(e.Columns, fixtures.Column{Name: delivered, Type: fixtures.DateTime})
				b.redefine(e)
				now = func(r row) row { return with(r, delivered, c.now.Format(time.RFC3339)) }
			case "the reset falls short":
				b.export("merged.csv", entry(4, newDay))
				b.consolidate(Options{})
			}
			b.export("before.csv", now(newer(rows[0])), now(entry(107, newDay)))
			if evidence == "a run saw it" {
				b.consolidate(Options{KeepDeltas: true})
			}
			c.now = c.now.Add(time.Hour)
			since, want := c.now, each(rows, now)
			b.export("reset.csv", want...)
			c.now = c.now.Add(time.Hour)
			b.touch("before.csv")

			b.wantRefusal(rebuilding(), "a mix", "before.csv")
			if evidence == "the reset falls short" {
				laketest.Delete(t, b, waiting+"before.csv")
			}
			b.consolidate(Options{Rebuild: true, Since: since})
			b.want(want...)
		})
	}
}

func TestUnreadDeltaMustShowThatItFollowsTheReset(t *testing.T) {
	t.Parallel()
	const modified = "SystemModifiedAt-2000000003"
	rows := series(1, 3, newDay) // the source goes back to just what the lake holds
	for shape, change := range map[string]row{
		"a change":                  with(newer(rows[0]), modified, "2026-06-01T11:00:00Z"),
		"a change without its time": newer(rows[0]),
		"a deletion":                entries().Deletion(rows[0]),
	} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(fixtures.Column{Name: modified, Type: fixtures.DateTime}), rows)
			c := b.clock()
			b.export("before.csv", change)
			c.now = c.now.Add(time.Hour)
			since := Options{Rebuild: true, Since: c.now}
			b.export("reset.csv", rows...)
			c.now = c.now.Add(time.Hour)
			b.touch("before.csv")
			b.wantRefusal(rebuilding(), "before.csv", "move it out")
			if shape == "a change" {
				b.wantRefusal(since, "before.csv", "move it out")
				b.consolidate(Options{KeepDeltas: true}) // to have been read since proves nothing
				b.wantRefusal(since, "before.csv", "move it out")
			}

			laketest.Delete(t, b, waiting+"before.csv")
			later := with(newer(rows[1]), modified, "2026-06-01T13:30:00Z")
			b.export("later.csv", later)
			b.consolidate(rebuilding())
			b.want(rows[0], later, rows[2])
		})
	}
}

func TestRebuildSetsEachRowAsideOnce(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, newDay)
	b := newBooks(t, entries(), rows[:2])
	c := b.clock()
	b.export("merged.csv", rows[2], newer(rows[2]))
	b.consolidate(Options{KeepDeltas: true})
	b.touch("merged.csv")
	b.export("unmerged.csv", rows[0], rows[1], rows[3])
	b.export("twice.csv", rows[3])
	c.now = c.now.Add(time.Hour)
	b.export("reset.csv", rows...)
	if result := b.consolidate(Options{Rebuild: true, Since: c.now}); result.SetAside != 4 {
		t.Errorf("%d rows were set aside", result.SetAside)
	}
	b.wantRemoved(rows[0], rows[1], newer(rows[2]), rows[3])
}

func TestEmptiedTableWithoutCompaniesCanBeRebuilt(t *testing.T) {
	t.Parallel()
	bare := func(r row) row { return with(r, fixtures.Company, "") }
	rows := each(series(1, 3, newDay), bare)
	b := newBooks(t, without(entries(), fixtures.Company), rows)
	b.wantRefusal(rebuilding(), "--allow-shrink")
	emptying := Options{Rebuild: true, AllowShrink: true}
	b.consolidate(emptying)
	b.want()
	b.wantRemoved(rows...)

	b.export("a.csv", rows[0])
	b.consolidate(Options{})
	wantNote(t, b.consolidate(emptying), "done already")
	b.want(rows[0])

	// A reset that runs have merged did not leave the table empty.
	b = newBooks(t, without(entries(), fixtures.Company), rows)
	b.export("a.csv", rows...)
	b.consolidate(Options{})
	b.wantRefusal(emptying, "no row to rebuild from")
}

func TestFileThatIsPutBackAfterARebuildKeepsItsPurgedRows(t *testing.T) {
	t.Parallel()
	purged, resent, moved, deletedBefore, deletedSince := entry(1, oldDay), entry(2, oldDay), entry(3, oldDay), entry(4, oldDay), entry(5, oldDay)
	undone, window := entry(6, time.Now().Format(time.DateOnly)), &Window{Months: 12}
	b := newBooks(t, entries(), each([]row{resent, deletedBefore}, newer))
	b.export("a.csv", b.Deletion(newer(deletedBefore)))
	b.consolidate(Options{})
	b.export("reset.csv", resent, rekeyed(moved), deletedSince)
	b.consolidate(rebuilding())
	b.export("b.csv", b.Deletion(deletedSince))
	b.consolidate(Options{})

	b.must(b.WriteData(t.Context(), b, "backup.parquet", each([]row{purged, resent, moved, deletedBefore, deletedSince, undone}, newer)))
	b.consolidate(Options{Window: window})
	b.want(newer(purged), resent, rekeyed(moved))
}

func TestFileThatIsPutBackAfterARenameDoublesNoRow(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	renamed := each(rows[1:], south)
	b := newBooks(t, entries(), rows[2:])
	b.export("a.csv", renamed...)
	b.consolidate(keepingBoth(Options{Window: &Window{Months: 12}}))
	b.consolidate(Options{Rebuild: true, Company: "North", AllowShrink: true})
	b.must(b.WriteData(t.Context(), b, "backup.parquet", rows))
	b.consolidate(Options{})
	b.want(append(renamed, rows[0])...)
}

func TestRestOfARenamedCompanyDoublesNoRow(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	renamed := each(rows[1:], south)
	b := newBooks(t, entries(), rows).split()
	b.export("a.csv", renamed[0])
	b.consolidate(keepingBoth(Options{Window: &Window{Months: 12}}))
	b.consolidate(Options{Rebuild: true, Company: "North", AllowShrink: true})
	b.export("b.csv", renamed[1:]...)
	b.consolidate(Options{})
	b.want(append(renamed, rows[0])...)

	// The company gets its first name back.
	c := b.clock()
	c.now = time.Now()
	b.exportLater(c, "c.csv", rows[1])
	b.resetAll(c, Options{}, rows[1:])
	b.want(rows...)
}

func TestPurgeThatFormat1KeptIsNeverApplied(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	for counts, want := range map[string][]row{`{"purged":1}`: slices.Delete(slices.Clone(rows), 1, 2), `{}`: rows[2:]} {
		b := newBooks(t, entries(), rows)
		b.export("read.csv", b.Deletion(rows[0]))
		b.export("new.csv", b.Deletion(rows[1]))
		// Without a purge in its history, format 1 can only have read the delta before it grew.
		const run = "20260101T000000-000001-0000"
		laketest.Write(t, b, home+"/history/"+run+".json", []byte(`{"run":"`+run+`","command":"consolidate","status":"done","counts":`+counts+`}`))
		state, err := json.Marshal(map[string]any{"format": 1, "epoch": 1, "settings": map[string]any{
			entity.ConsolidateSetting: map[string]any{"applied": map[string]string{"read.csv": "before the copy"}},
		}})
		b.must(err)
		laketest.Write(t, b, home+"/state.json", state)
		for range 2 {
			b.consolidate(Options{KeepDeltas: true})
			b.want(want...)
			b.Store = laketest.Copy(t, b, laketest.Copying)
		}
	}
}

func TestDeletionOfAVersionThatTheRebuildReplacedStopsTheRun(t *testing.T) {
	t.Parallel()
	rows := series(1, 5, newDay)
	for shape, lost := range map[string][]row{"changed after the backup": {newer(rows[0])}, "created after it": {rows[1], rows[4]}} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(), append([]row{newer(rows[0])}, rows[1:]...))
			b.export("reset.csv", rows[:4]...)
			b.consolidate(rebuilding())

			b.export("copied.csv", each(lost, b.Deletion)...)
			b.wantRefusal(Options{}, "copied.csv", "move it out", "keep any flags")
			laketest.Delete(t, b, waiting+"copied.csv")

			// The second row was changed and deleted between two exports.
			b.export("later.csv", b.Deletion(rows[2]), b.Deletion(newer(rows[3])))
			b.consolidate(Options{})
			b.want(rows[:2]...)
		})
	}
}

func TestRebuildAfterAMigrationPassesOverAnEarlierReset(t *testing.T) {
	t.Parallel()
	const modified = "SystemModifiedAt-2000000003"
	rows := series(1, 6, newDay, modified, newDay+"T08:00:00Z")
	moved := each(rows[:5], upgradedAndRekeyed) // its reset has discarded a deletion
	for _, hasKey := range []bool{true, false} {
		for _, merged := range []bool{false, true} {
			e := entries(fixtures.Column{Name: modified, Type: fixtures.DateTime})
			e.Columns[0].PrimaryKey = hasKey
			b := newBooks(t, e, rows)
			c := b.clock()
			earlier := c.now
			b.export("stale.csv", rows...)
			if merged {
				b.consolidate(Options{KeepDeltas: true})
			}
			c.now = c.now.Add(time.Hour)
			b.export("moved.csv", moved...)
			b.wantRefusal(Options{Rebuild: true, Since: earlier}, "--since", "2026-06-01T13:00:00Z")
			b.consolidate(Options{Rebuild: true, Since: c.now})
			b.want(moved...)
		}
	}
}
