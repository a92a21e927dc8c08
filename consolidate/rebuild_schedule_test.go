package consolidate

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/split"
)

// These tests are about rebuilds that follow scheduled runs, which keep some deltas
// and delete others.

// withAdvisedSince returns opts with the --since that their refusal advises.
func (b *books) withAdvisedSince(opts Options) Options {
	b.t.Helper()
	_, err := Run(b.t.Context(), b, b.Name, opts)
	if err == nil {
		b.t.Fatal("the consolidation succeeded")
	}
	advice := regexp.MustCompile(`add --since (\S+Z)`).FindStringSubmatch(err.Error())
	if advice == nil {
		b.t.Fatalf("the message advises no time: %v", err)
	}
	opts.Since, err = time.Parse(time.RFC3339Nano, advice[1])
	b.must(err)
	return opts
}

func TestDropAfterARenameNeverLoadsTheOldNameAgain(t *testing.T) {
	t.Parallel()
	rows, keep := series(1, 4, newDay), Options{KeepDeltas: true}
	drop := Options{Rebuild: true, Company: "North", AllowShrink: true}
	for before, opts := range map[string]Options{
		"a reset":                       keep,
		"a rebuild":                     {Rebuild: true, KeepDeltas: true},
		"a rebuild with the same flags": drop,
	} {
		t.Run(before, func(t *testing.T) {
			b := newBooks(t, entries(), rows)
			c := b.clock()
			b.export("reset.csv", rows...)
			b.consolidate(c.after(time.Hour, opts))
			b.export("renamed.csv", each(rows, south)...)
			b.consolidate(keepingBoth(c.after(time.Hour, keep)))
			advised := b.withAdvisedSince(c.after(0, drop))
			advised.KeepDeltas = true
			b.consolidate(advised)
			b.want(each(rows, south)...)

			b.export("renamed back.csv", rows...)
			b.resetAll(c, Options{Rebuild: true, Company: "South", AllowShrink: true}, rows)
			b.want(rows...)
		})
	}
}

func TestRebuildRefusesAResetWithHigherTimestampsThatLostItsStart(t *testing.T) {
	t.Parallel()
	rows := series(1, 10, newDay)
	upgraded := each(rows, newer)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	reset := c.now
	b.export("a.csv", upgraded[:3]...)
	b.consolidate(c.after(time.Hour, Options{}))
	b.export("b.csv", upgraded[3:]...)
	b.wantRefusal(Options{Rebuild: true, Since: reset}, "merged and deleted")

	b.consolidate(c.after(time.Hour, Options{}))
	b.export("again.csv", upgraded[:9]...)
	b.consolidate(Options{Rebuild: true, Since: reset})
	b.want(upgraded[:9]...)
}

func TestEarlierRebuildDoesNotBlockAWholeResetWithHigherTimestamps(t *testing.T) {
	t.Parallel()
	rows := series(1, 10, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("first.csv", rows...)
	b.consolidate(c.after(time.Hour, rebuilding()))
	upgraded := each(rows, newer)
	b.export("upgrade.csv", upgraded...)
	b.consolidate(c.after(time.Hour, Options{}))
	b.export("again.csv", upgraded[:9]...)
	b.consolidate(rebuilding())
	b.want(upgraded[:9]...)
}

func TestResetsOfAllCompaniesAreKeptOnceOneHasGoneBack(t *testing.T) {
	t.Parallel()
	north, others := series(1, 4, newDay), each(series(5, 8, newDay), south)
	b := newBooks(t, entries())
	b.export("first.csv", slices.Concat(north[1:], []row{newer(north[0])}, others)...)
	b.consolidate(Options{})

	// The restore has undone a change in North, and a posting in South, whose number is taken again.
	sent := append(others[:3:3], with(south(entry(9, newDay)), "EntryNo-1", "8", fixtures.Timestamp, "999999"))
	b.export("north.csv", north...)
	b.export("south.csv", sent...)
	b.consolidate(Options{Settle: time.Nanosecond})
	b.consolidate(Options{})
	b.wantWaiting("north.csv", "south.csv")
	b.consolidate(rebuilding())
	b.want(slices.Concat(north, sent)...)
}

func TestRebuildAfterAMergedResetWithNewIDsDoublesNoOldRow(t *testing.T) {
	t.Parallel()
	rows, purged := series(1, 6, oldDay), entry(7, oldDay)
	moved := each(each(rows, newer), rekeyed)
	b := newBooks(t, entries(), append(slices.Clone(rows), purged)).split()
	c := b.clock()
	opts := Options{Rebuild: true, Since: c.now}
	b.export("a.csv", moved[:2]...)
	b.consolidate(c.after(time.Hour, Options{Window: &Window{Months: 12}}))
	b.export("b.csv", moved[2:]...)
	b.wantRefusal(c.after(0, opts), "merged and deleted")

	b.consolidate(c.after(time.Hour, Options{}))
	b.export("again.csv", moved...)
	b.consolidate(c.after(time.Hour, Options{KeepDeltas: true}))
	b.consolidate(c.after(0, opts))
	b.want(append(moved, purged)...)
}

func TestRebuildDoesNotLoadAnEarlierResetBesideOneWithNewIDs(t *testing.T) {
	t.Parallel()
	rows := series(1, 6, newDay)
	moved := each(each(rows, newer), rekeyed)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("earlier.csv", rows...)
	b.consolidate(c.after(day, Options{KeepDeltas: true}))
	b.export("moved.csv", moved...)
	b.wantRefusal(rebuilding(), "more than one systemId", "--since")
	b.consolidate(Options{Rebuild: true, Since: c.now})
	b.want(moved...)
}

func TestUndeletedDeltaDoesNotBringADroppedCompanyBack(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, newDay)
	b := newBooks(t, entries())
	c := b.clock()
	first := c.now
	b.export("first.csv", rows...)
	b.consolidate(c.after(day, Options{}))
	b.export("renamed.csv", each(rows, south)...)
	b.consolidate(c.after(day, Options{Rebuild: true, Company: "North", AllowShrink: true}))

	c.now = first
	b.export("first.csv", rows...)
	wantNote(t, b.consolidate(c.after(3*day, Options{})), "first.csv", "not applied")
	b.want(each(rows, south)...)
}

func TestFileFromBeforeARebuildIsNotMovedBeforeItIsChecked(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, newDay)
	b := newBooks(t, entries(), rows).split()
	b.export("a.csv", entry(5, newDay))
	b.consolidate(Options{})
	backup := laketest.Copy(t, b, laketest.Copying)
	renamed := each(series(1, 5, newDay), south)
	b.export("renamed.csv", renamed...)
	b.consolidate(Options{Rebuild: true, Company: "North", AllowShrink: true})
	for _, e := range laketest.List(t, backup, root+"/data/") {
		laketest.Write(t, b, e.Name, laketest.Read(t, backup, e.Name))
	}

	_, compacted := compact.Run(t.Context(), b, name, compact.Options{})
	_, restored := split.Restore(t.Context(), b, name, split.Options{})
	_, previewed := compact.Run(t.Context(), b, name, compact.Options{DryRun: true})
	_, planned := split.Run(t.Context(), b, name, split.Options{DryRun: true})
	for _, err := range []error{compacted, previewed, planned, restored, splitAt(t.Context(), b, name, "2027-01-01")} {
		if err == nil || !strings.Contains(err.Error(), "run consolidate first") {
			t.Errorf("got %v", err)
		}
	}
	b.consolidate(Options{})
	_, err := compact.Run(t.Context(), b, name, compact.Options{})
	b.must(err)
	b.want(renamed...)
}
