package consolidate

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
)

// enteredLately returns a row as one that was created on the test's first day.
func enteredLately(r row) row { return with(r, fixtures.CreatedAt, "2026-06-01T08:00:00Z") }

// windowed returns books under a delete window of two years.
func windowed(t *testing.T, column string, rows ...row) (*books, *clock) {
	t.Helper()
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}, WindowColumn: column}))
	return b, c
}

func TestPurgeByDateLosesNoRowThatWasEnteredLate(t *testing.T) {
	t.Parallel()
	old, late := entry(1, oldDay), with(entry(2, oldDay), fixtures.CreatedAt, "2025-06-01T08:00:00Z")
	for column, want := range map[string][]row{"Posting Date": {old, late}, "SystemCreatedAt": {old}} {
		b, c := windowed(t, "", old, late)
		b.export("purge.csv", b.Deletion(old), b.Deletion(late))
		b.wantRefusal(c.after(0, Options{}), "1 deleted rows", "--delete-window-column SystemCreatedAt")
		b.consolidate(c.after(0, Options{WindowColumn: column}))
		b.want(want...)
	}
}

func TestRebuildAsksAboutLackingRowsThatWereEnteredLate(t *testing.T) {
	t.Parallel()
	sent, late := series(1, 4, newDay), enteredLately(entry(50, oldDay))
	for _, column := range []string{"", "Posting Date"} {
		for _, isGone := range []bool{false, true} {
			b, c := windowed(t, column, append(slices.Clone(sent), late)...)
			b.export("reset.csv", sent...)
			opts := c.after(0, rebuilding())
			b.wantRefusal(opts, "1 rows", `--missing "North=replaced"`)
			opts.Missing = Answers{"north": isGone}
			want := sent
			if isGone && column == "" {
				b.wantRefusal(opts, "--delete-window-column")
				opts.WindowColumn = "Posting Date"
			}
			if isGone {
				want = append(slices.Clone(sent), late)
			}
			b.consolidate(opts)
			b.want(want...)
		}
	}
}

func TestResetThatLostTheDeletionsOfACompressionDoublesNoTotal(t *testing.T) {
	t.Parallel()
	details, recent, summary := series(1, 3, oldDay), series(4, 9, newDay), enteredLately(entry(50, oldDay))
	b := newBooks(t, entries(), details, recent)
	c := b.clock()
	b.export("reset.csv", append(slices.Clone(recent), summary)...)
	b.wantRefusal(c.after(0, Options{}), "--rebuild", `--backdated "North=postings"`)
	b.consolidate(c.after(0, rebuilding()))
	b.want(append(recent, summary)...)
}

func TestRebuildAsksAboutSummariesThatAreStoredAlready(t *testing.T) {
	t.Parallel()
	purged, details, recent := entry(1, "2022-04-01"), series(2, 4, oldDay), series(5, 9, newDay)
	summary := enteredLately(entry(50, oldDay))
	b, c := windowed(t, "", slices.Concat(details, recent, []row{purged})...)
	b.export("purge.csv", b.Deletion(purged))
	b.consolidate(c.after(7*day, Options{}))
	b.export("posting.csv", entry(10, newDay))
	b.consolidate(c.after(7*day, Options{}))
	b.export("summary.csv", summary)
	b.consolidate(c.after(800*day, Options{}))

	sent := append(recent, entry(10, newDay), summary)
	b.export("reset.csv", sent...)
	b.consolidate(b.answering(c.after(0, Options{Rebuild: true, Since: c.now}), "North=summaries"))
	b.want(append(sent, purged)...)
}

func TestDeletionsThatFollowTheirSummariesByWeeksDoubleNoTotal(t *testing.T) {
	t.Parallel()
	details, summary := series(1, 3, oldDay), enteredLately(entry(50, oldDay))
	b, c := windowed(t, "", details...)
	b.export("summary.csv", summary)
	b.consolidate(c.after(10*day, Options{}))
	b.export("posting.csv", entry(60, newDay))
	b.consolidate(c.after(10*day, Options{}))
	b.export("deletions.csv", each(details, b.Deletion)...)
	b.consolidate(b.answering(c.after(0, Options{}), "North=summaries"))
	b.want(summary, entry(60, newDay))
}

func TestRestoreAsksAboutSummariesOfAnyAge(t *testing.T) {
	t.Parallel()
	details, summary := series(1, 3, oldDay), enteredLately(entry(50, oldDay))
	b := newBooks(t, entries(), details)
	c := b.clock()
	b.export("compression.csv", append(each(details, b.Deletion), summary)...)
	c.after(40*day, Options{})
	run := b.consolidate(c.after(0, Options{})).Outcome.Record.Run
	if _, err := RestoreRemoved(t.Context(), b, name, run, c.after(day, Options{}).Common); err == nil || !strings.Contains(err.Error(), "--backdated") {
		t.Errorf("the restore ended with %v", err)
	}
}

func TestCompressionLeavesThePurgeThatCameBeforeIt(t *testing.T) {
	t.Parallel()
	purged, details := entry(1, "2022-04-01"), series(2, 4, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-03T08:00:00Z")
	b, c := windowed(t, "", append(slices.Clone(details), purged)...)
	b.export("purge.csv", b.Deletion(purged))
	b.consolidate(c.after(0, Options{}))
	c.after(2*day, Options{})
	b.export("compression.csv", append(each(details, b.Deletion), summary)...)
	b.consolidate(b.answering(c.after(0, Options{}), "North=summaries"))
	b.want(purged, summary)
}

func TestRebuildAfterACompressionLeavesThePurgeThatCameBeforeIt(t *testing.T) {
	t.Parallel()
	purged, details, recent := entry(1, "2022-04-01"), series(2, 4, oldDay), series(5, 9, newDay)
	sent := append(slices.Clone(recent), with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-03T08:00:00Z"))
	b, c := windowed(t, "", slices.Concat(details, recent, []row{purged})...)
	b.export("purge.csv", b.Deletion(purged))
	b.consolidate(c.after(0, Options{}))
	opts := c.after(2*day, rebuilding())
	opts.Since = c.now
	b.export("reset.csv", sent...)
	b.consolidate(b.answering(opts, "North=summaries"))
	b.want(append(sent, purged)...)
}

func TestMigrationHidesNoSummary(t *testing.T) {
	t.Parallel()
	details, recent := series(1, 3, oldDay), series(5, 9, newDay)
	sent := each(append(slices.Clone(recent), entry(50, oldDay)), func(r row) row {
		return with(upgradedAndRekeyed(r), fixtures.CreatedAt, "1900-01-01T00:00:00Z")
	})
	b, c := windowed(t, "", slices.Concat(details, recent)...)
	b.export("reset.csv", sent...)
	b.consolidate(b.answering(c.after(0, Options{Rebuild: true, Since: c.now}), "North=summaries"))
	b.want(sent...)
}

func TestRestoreAsksAboutSummariesThatWerePurgedOrMigrated(t *testing.T) {
	t.Parallel()
	details, recent, summary := series(1, 3, oldDay), series(5, 9, newDay), enteredLately(entry(50, oldDay))
	for _, wasPurged := range []bool{true, false} {
		b := newBooks(t, entries(), details, recent)
		c := b.clock()
		b.export("compression.csv", append(each(details, b.Deletion), summary)...)
		run := b.consolidate(c.after(0, Options{})).Outcome.Record.Run
		opts := c.after(day, Options{})
		if wasPurged {
			b.export("purge.csv", b.Deletion(summary))
			purge := b.consolidate(opts).Outcome.Record.Run
			_, err := RestoreRemoved(t.Context(), b, name, run, opts.Common)
			b.must(err)
			run = purge
		} else {
			b.export("reset.csv", each(append(slices.Clone(recent), summary), func(r row) row {
				return with(upgradedAndRekeyed(r), fixtures.CreatedAt, "1900-01-01T00:00:00Z")
			})...)
			opts.Rebuild, opts.Since = true, c.now
			b.consolidate(opts)
		}
		if _, err := RestoreRemoved(t.Context(), b, name, run, opts.Common); err == nil || !strings.Contains(err.Error(), "--backdated") {
			t.Errorf("purged %t: the restore ended with %v", wasPurged, err)
		}
	}
}

func TestYearThatABackupBroughtBackCanBeCompressed(t *testing.T) {
	t.Parallel()
	details, recent := series(1, 3, oldDay), series(5, 9, newDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-08-01T08:00:00Z")
	for _, rebuilds := range []bool{false, true} {
		b, c := windowed(t, "", slices.Concat(details, recent)...)
		b.export("purge.csv", each(details, b.Deletion)...)
		b.consolidate(c.after(0, Options{}))
		opts := c.after(30*day, Options{})
		if rebuilds {
			b.export("backup.csv", slices.Concat(details, recent)...)
			b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
		}
		c.after(40*day, Options{})
		if rebuilds {
			opts.Rebuild, opts.Since = true, c.now
			b.export("reset.csv", append(slices.Clone(recent), summary)...)
		} else {
			b.export("compression.csv", append(each(details, b.Deletion), summary)...)
		}
		b.consolidate(b.answering(opts, "North=summaries"))
		b.want(append(slices.Clone(recent), summary)...)
	}
}

func TestRebuildDoesNotAskAboutALateRowThatAMigrationSendsAgain(t *testing.T) {
	t.Parallel()
	rows := append(series(1, 4, newDay), enteredLately(entry(50, oldDay)))
	moved := each(rows, upgradedAndRekeyed)
	b, c := windowed(t, "", rows...)
	b.export("moved.csv", moved...)
	b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
	b.want(moved...)
}

func TestCompressionLeavesAnEarlierPurgeThatWasJustRestored(t *testing.T) {
	t.Parallel()
	purged, details := entry(1, "2022-04-01"), series(2, 4, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-03T12:00:00Z")
	b := newBooks(t, entries(), details, []row{purged})
	c := b.clock()
	b.export("purge.csv", b.Deletion(purged))
	run := b.consolidate(c.after(0, Options{})).Outcome.Record.Run
	opts := c.after(2*day, Options{Window: &Window{Months: 24}})
	b.export("posting.csv", entry(10, newDay))
	b.consolidate(opts)
	_, err := RestoreRemoved(t.Context(), b, name, run, opts.Common)
	b.must(err)
	b.export("compression.csv", append(each(details, b.Deletion), summary)...)
	b.consolidate(b.answering(opts, "North=summaries"))
	b.want(purged, entry(10, newDay), summary)
}

func TestSummaryMayBeDatedAtTheEndOfItsPeriod(t *testing.T) {
	t.Parallel()
	purged, details := entry(1, "2021-12-31"), series(2, 4, oldDay)
	for dated, isSummary := range map[string]bool{"2022-03-31": true, "2022-12-31": true, "2022-12-30": false, "2023-01-31": false} {
		late := enteredLately(entry(50, dated))
		b, c := windowed(t, "", append(slices.Clone(details), purged)...)
		b.export("a.csv", append(each(details, b.Deletion), b.Deletion(purged), late)...)
		if isSummary {
			b.consolidate(b.answering(c.after(0, Options{}), "North=summaries"))
			b.want(purged, late)
		} else {
			b.consolidate(c.after(0, Options{}))
			b.want(append(slices.Clone(details), purged, late)...)
		}
	}
}
