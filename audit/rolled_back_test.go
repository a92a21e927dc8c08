package audit_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
)

// export merges one delta, and returns the name of the run.
func export(t *testing.T, st lake.Store, opts consolidate.Options, rows ...row) string {
	t.Helper()
	must(t, smallEntity().WriteDelta(t.Context(), st, fmt.Sprintf("%d.csv", time.Now().UnixNano()), rows))
	result, err := consolidate.Run(t.Context(), st, name, opts)
	must(t, err)
	return result.Outcome.Record.Run
}

func TestRepairTakesNoRowOfAnotherHistoryForRolledBack(t *testing.T) {
	hoursAgo := func(hours time.Duration) string { return time.Now().Add(-hours * time.Hour).UTC().Format(time.RFC3339) }
	// posted returns rows with the numbers from 1, whose systemIds and timestamps count from first.
	posted := func(first, count int, created string) []row {
		rows := entries(first, count)
		for i, r := range rows {
			r[entryNo], r[fixtures.PostingDate], r[fixtures.CreatedAt] = strconv.Itoa(i+1), "2020-01-01", created
		}
		return rows
	}
	const gone = 30 // too many for a deadlock
	rows := posted(1001, 100, hoursAgo(48))
	window := consolidate.Options{Window: &consolidate.Window{Months: 24}, WindowColumn: fixtures.PostingDate}
	window.Backdated = consolidate.Answers{"": false}
	rebuild := func(t *testing.T, st lake.Store) string {
		opts := consolidate.Options{Rebuild: true, Since: time.Now()}
		opts.Missing, opts.Backdated = consolidate.Answers{"": true}, consolidate.Answers{"": false}
		return export(t, st, opts, rows[gone:]...)
	}
	reuse := consolidate.Options{AllowLate: true}
	reuse.Lookalikes, reuse.Backdated = consolidate.Answers{"": false}, consolidate.Answers{"": false}
	purge := func(t *testing.T, st lake.Store) {
		var deletions []row
		for _, r := range rows[:gone] {
			deletions = append(deletions, smallEntity().Deletion(r))
		}
		export(t, st, window, deletions...)
	}

	for shape, keep := range map[string]func(*testing.T, lake.Store){
		"purged":             purge,
		"purged and rebuilt": func(t *testing.T, st lake.Store) { purge(t, st); rebuild(t, st) },
		"kept by a rebuild":  func(t *testing.T, st lake.Store) { export(t, st, window, rows[gone]); rebuild(t, st) },
		"restored after a rebuild": func(t *testing.T, st lake.Store) {
			_, err := consolidate.RestoreRemoved(t.Context(), st, name, rebuild(t, st), consolidate.Common{})
			must(t, err)
		},
	} {
		for timestamps, first := range map[string]int{"lower": 1, "higher": 5001} {
			t.Run(shape+", and then used again with "+timestamps+" timestamps", func(t *testing.T) {
				st, again := flatLake(t, smallEntity(), rows), posted(first, gone, hoursAgo(1))
				keep(t, st)
				export(t, st, reuse, again...)
				wantProblems(t, repair(t, st).Verdict)
				readback.WantRows(t, "stored", readback.Entity(t, st, name), slices.Concat(rows, again))

				// A deadlock is still found beside the row that was kept.
				reposted := posted(9001, 1, hoursAgo(0))
				export(t, st, reuse, reposted...)
				wantProblems(t, repair(t, st).Verdict)
				readback.WantRows(t, "repaired", readback.Entity(t, st, name), slices.Concat(rows, again[1:], reposted))
			})
		}
	}

	t.Run("a backup that nobody noticed", func(t *testing.T) {
		repaired := repair(t, flatLake(t, smallEntity(), rows, posted(1, 1, hoursAgo(1))))
		wantProblems(t, repaired.Verdict, audit.DoubledPrimaryKey)
		if repaired.SetAside > 0 {
			t.Errorf("set %d rows aside", repaired.SetAside)
		}
	})
}
