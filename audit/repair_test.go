package audit_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

const removedFolder = "_lakearchive/" + name + "/removed"

// deadlocked returns a split lake with doubles of each kind, and the rows that
// a repair must keep and must set aside.
func deadlocked(t *testing.T) (st *laketest.Memory, kept, aside []row) {
	rows := entries(1, 30)
	reposted := func(old row, n int) row { return with(entries(n, 1)[0], entryNo, old[entryNo]) }
	// Entry 29 was renumbered, and an older row has its number by right.
	renumbered, heir := with(rows[28], entryNo, "500", fixtures.Timestamp, "5000"), with(reposted(rows[28], 105), fixtures.Timestamp, "7")
	aside = []row{rows[0], rows[17], rows[20], reposted(rows[20], 103), rows[28], rows[4]}
	later := []row{reposted(rows[0], 101), reposted(rows[17], 107), reposted(rows[20], 103), reposted(rows[20], 104), renumbered, heir, rows[4]}
	st = splitLake(t, rows, later)
	return st, readback.Missing(aside, slices.Concat(rows, later)), aside
}

func repair(t *testing.T, st lake.Store) *audit.Repaired {
	t.Helper()
	repaired, err := audit.Repair(t.Context(), st, name, audit.Options{}, entity.Options{})
	must(t, err)
	return repaired
}

func wantRepaired(t *testing.T, st lake.Store, kept, aside []row) {
	t.Helper()
	live, archive := readback.Partition(kept, readback.Before(fixtures.PostingDate, fixtures.Cutoff))
	readback.WantSides(t, st, name, live, archive)
	readback.WantRows(t, "removed rows", readback.Tree(t, st, removedFolder), aside)
}

func TestRepairKeepsTheNewerRowAndCanBeUndone(t *testing.T) {
	st, kept, aside := deadlocked(t)
	before := verify(t, st)
	wantProblems(t, before, audit.DoubledKey, audit.DoubledPrimaryKey)

	repaired := repair(t, st)
	wantProblems(t, repaired.Verdict)
	wantRepaired(t, st, kept, aside)
	if want := int64(len(aside)); repaired.SetAside != want || before.Repairable() != want {
		t.Errorf("foretold %d rows and set %d aside, want %d", before.Repairable(), repaired.SetAside, want)
	}

	counted := laketest.Count(st)
	if repair(t, counted); len(counted.Writes("")) > 0 {
		t.Errorf("a second repair wrote: %v", counted.Writes(""))
	}

	// The last two rows have a systemId that is still stored.
	_, err := consolidate.RestoreRemoved(t.Context(), st, name, repaired.Outcome.Record.Run, consolidate.Common{})
	must(t, err)
	readback.WantRows(t, "restored", readback.Entity(t, st, name), slices.Concat(kept, aside[:4]))
}

func TestRepairOutlastsAnOldDelta(t *testing.T) {
	st, kept, aside := deadlocked(t)
	repair(t, st)
	created := func(r row) row { return with(r, fixtures.CreatedAt, "2024-01-01T00:00:00Z") }
	export := func(file string, rows ...row) {
		must(t, smallEntity().WriteDelta(t.Context(), st, file, rows))
		_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{})
		must(t, err)
	}
	export("old.csv", created(aside[0]), created(aside[1]), created(aside[2]), created(aside[3]))
	wantRepaired(t, st, kept, aside)

	// A row that the source does have comes back with its next change.
	changed := with(created(aside[0]), entryNo, "600", fixtures.Timestamp, "9000")
	export("new.csv", changed)
	wantRepaired(t, st, append(kept, changed), aside)
}

func TestRepairKeepsAPurgedRowWhoseNumberWasUsedAgain(t *testing.T) {
	for _, shape := range []string{"its deletion was exported, and the window is off now", "no deletion was"} {
		t.Run(shape, func(t *testing.T) {
			rows := entries(1, 40)
			for _, r := range rows {
				r[fixtures.CreatedAt] = "2020-01-01T00:00:00Z"
			}
			reposted := func(n int, created string) row {
				return with(entries(100+n, 1)[0], entryNo, strconv.Itoa(n), fixtures.CreatedAt, created)
			}
			st := flatLake(t, smallEntity(), rows)
			export := func(window consolidate.Window, rows ...row) {
				must(t, smallEntity().WriteDelta(t.Context(), st, window.String()+".csv", rows))
				_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{Window: &window})
				must(t, err)
			}
			window := consolidate.Window{Months: 24}
			if shape != "no deletion was" {
				export(window, smallEntity().Deletion(rows[0]))
				window = consolidate.Window{}
			}
			reused, afterDeadlock := reposted(1, "2024-01-01T00:00:00Z"), reposted(2, "2020-01-01T00:00:05Z")
			export(window, reused, afterDeadlock)

			wantProblems(t, repair(t, st).Verdict)
			readback.WantRows(t, "stored", readback.Entity(t, st, name), slices.Concat(rows[:1], rows[2:], []row{reused, afterDeadlock}))
		})
	}
}

func TestPurgeOfTheRealEntryHidesNoDeadlock(t *testing.T) {
	rows := entries(1, 40)
	for _, r := range rows {
		r[fixtures.CreatedAt] = "2020-01-01T00:00:00Z"
	}
	reposted := with(entries(101, 1)[0], entryNo, "1", fixtures.CreatedAt, "2020-01-01T00:00:05Z")
	st := flatLake(t, smallEntity(), append(slices.Clone(rows), reposted))
	must(t, smallEntity().WriteDelta(t.Context(), st, "purge.csv", []row{smallEntity().Deletion(reposted)}))
	_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{Window: &consolidate.Window{Months: 24}})
	must(t, err)
	wantProblems(t, repair(t, st).Verdict)
	readback.WantRows(t, "stored", readback.Entity(t, st, name), append(rows[1:], reposted))
}

func TestRepairSurvivesEverything(t *testing.T) {
	t.Parallel()
	start, kept, aside := deadlocked(t)
	sweep := func(moves laketest.Moves, stride int) laketest.Sweep {
		return laketest.Sweep{
			New: func(t *testing.T) lake.Store { return laketest.Copy(t, start, moves) },
			Run: func(ctx context.Context, st lake.Store) error {
				_, err := audit.Repair(ctx, st, name, audit.Options{}, entity.Options{})
				return err
			},
			Interrupted: func(t *testing.T, st lake.Store) {
				readback.WantNoRowLost(t, st, name, kept)
				stored := slices.Concat(readback.Entity(t, st, name), readback.Tree(t, st, removedFolder))
				if lost := readback.Missing(stored, slices.Concat(kept, aside)); len(lost) > 0 {
					t.Fatalf("neither in the data nor in removed/: %v", lost)
				}
			},
			Stride:   stride,
			Finished: func(t *testing.T, st lake.Store) { wantRepaired(t, st, kept, aside) },
		}
	}
	t.Run("copying", sweep(laketest.Copying, 5).All)
	t.Run("renaming", sweep(laketest.Renaming, 1).Crashes)
}

func TestRepairLeavesWhatItCannotJudge(t *testing.T) {
	first := entries(1, 1)[0]
	rival := with(first, fixtures.SystemID, guid(2))
	partlyKeyed := entries(1, 1100)
	for _, r := range partlyKeyed {
		r[entryNo] = "1"
	}
	// Every key has three rows, in a small table and in a small company of a large one.
	inThrees := entries(3, 90)
	for i, r := range inThrees {
		r[entryNo], r[fixtures.Company] = strconv.Itoa(i/3), "South"
	}
	damaged, _, _ := deadlocked(t)
	must(t, smallEntity().WriteData(t.Context(), damaged, "data/a.parquet", entries(900, 1)))

	for label, c := range map[string]struct {
		st   lake.Store
		says string
	}{
		"equal timestamps":  {flatLake(t, smallEntity(), []row{first, rival}), "no timestamp tells"},
		"a null timestamp":  {flatLake(t, smallEntity(), []row{first, with(rival, fixtures.Timestamp, "")}), "no timestamp tells"},
		"an incomplete key": {flatLake(t, smallEntity(), partlyKeyed), "too many for a deadlock"},
		"a small table":     {flatLake(t, smallEntity(), inThrees), "too many for a deadlock"},
		"a tiny table":      {flatLake(t, smallEntity(), inThrees[:3]), "too many for a deadlock"},
		"a small company":   {flatLake(t, smallEntity(), inThrees, entries(100, 1500)), "too many for a deadlock"},
		"another problem":   {damaged, "mend the other problems first"},
	} {
		t.Run(label, func(t *testing.T) {
			counted := laketest.Count(c.st)
			repaired := repair(t, counted)
			if writes := counted.Writes(""); len(writes) > 0 || repaired.SetAside != 0 {
				t.Errorf("set %d rows aside, and wrote %v", repaired.SetAside, writes)
			}
			if text := repaired.Problems[0].Remedy + strings.Join(repaired.Notes, ";"); !strings.Contains(text, c.says) {
				t.Errorf("got %q, want %q", text, c.says)
			}
		})
	}
}

func TestTheRemedyNamesTheConsolidationThatARepairWaitsFor(t *testing.T) {
	st := splitLake(t, entries(1, 4))
	must(t, smallEntity().WriteDelta(t.Context(), st, "new.csv", entries(5, 1)))
	var opts consolidate.Options
	opts.Table.Publish = new(true)
	_, err := consolidate.Run(t.Context(), st, name, opts)
	must(t, err)
	must(t, smallEntity().WriteData(t.Context(), st, "data/old.parquet", entries(1, 1)))
	v := verify(t, st)
	wantProblems(t, v, audit.StaleTable, audit.UncheckedFile, audit.DoubledKey)
	for _, p := range v.Problems {
		if !strings.HasPrefix(p.Remedy, "run lakearchive consolidate ") {
			t.Errorf("the remedy is %q", p.Remedy)
		}
	}
}
