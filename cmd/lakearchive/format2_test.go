package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/local"
)

// testdata/format2 is never regenerated either. Its ledger went through these runs:
//
//  1. A load of the entries 1 to 14, and a split with a guard, a company's own
//     cutoff, a delete window of two years and a retention period of four.
//  2. A publication, which keeps no older versions.
//  3. A consolidation that corrected the archived 6, and deleted 4 and 9.
//  4. An expiry of 1, an erasure of 12, and one of the description of 13.
//  5. 58 corrections of 8, which rolled up history and removed/ and gave the Delta
//     table a checkpoint. Then a deletion of 14.
//  6. A consolidation that added 15, corrected 3 and 10 and deleted 11. It died
//     after publishing some of its files.
//
// Its dataset, sales, has two partition keys, and was split and published.
const format2Folder = "testdata/format2"

func (l *frozenLake) wantLedger(live, archive []readback.Row) {
	l.t.Helper()
	readback.WantSides(l.t, l.st, frozenEntity, live, archive)
	table := readback.Delta(l.t, l.st, "tables/GLEntry_17")
	readback.WantRows(l.t, "live rows of the table", table.Live, live)
	readback.WantRows(l.t, "archived rows of the table", table.Archive, archive)
	l.run(map[string]string{"problems.#": "0"}, "verify")
}

func TestFormat2OpensWhole(t *testing.T) {
	l := copyFrozenLake(t, format2Folder)
	l.run(map[string]string{
		"live.rows": "5", "archive.rows": "4", "unfinished_commit": l.Pending, "due.retain": "4y",
		"rule|@ugly": `{"date_column":"PostingDate-4","before":"2025-01-01","company_before":{"DK":"2024-07-01"},"where":["Open-36 = false"]}`,
	}, "status")
	l.run(map[string]string{
		"runs.0.counts.inserted": "14", `runs.#(command=="expire").destruction.reason`: "retention is over",
		`runs.#(command=="erase")#.destruction.reason|@ugly`: `["request A","request B"]`, "runs|@reverse|0.status": "unfinished",
	}, "history", "--last", "all")

	l.run(map[string]string{"outcome.recovered": l.Pending, "inserted": "0", "updated": "0", "deleted": "0"}, "consolidate", "--settle", "0s")
	l.wantLedger(l.Live, l.Archive)
	l.run(map[string]string{
		"account.in.inserted.live": "15", "account.out.expired.archive": "1", "account.out.erased.live": "1",
		"account.out.deleted|@ugly": `{"live":3,"archive":1}`, "account.after|@ugly": `{"live":5,"archive":4}`,
	}, "verify")
	l.run(map[string]string{"matches": "59"}, "find", "--where", "EntryNo = 8")

	// Only the tombstones know of 9 and 11 now, only the destroyed keys of 1, 12
	// and 13, and only the state of the window that keeps 7.
	l.export("late.csv")
	l.run(map[string]string{"inserted": "0", "destroyed_before": "2", "purged": "1"}, "consolidate")
	l.wantLedger(l.Live, l.Archive)

	for _, run := range l.Removals {
		l.run(nil, "restore", "--removed", run)
	}
	live, archive := readback.Partition(l.Removed, func(row readback.Row) bool { return row["PostingDate-4"] < "2025" })
	l.wantLedger(slices.Concat(l.Live, live), slices.Concat(l.Archive, archive))
}

func TestFormat2KeepsItsRetentionPeriod(t *testing.T) {
	l := copyFrozenLake(t, format2Folder)
	var shown bytes.Buffer
	line := []string{"lakearchive", "expire", "--lake", l.dir, "--entity", frozenEntity, "--before", "2024-01-01", "--reason", "too soon", "--yes"}
	if code := (process{stdout: &shown, stderr: &shown, now: frozenNow}).main(line); code != exitUsage || !strings.Contains(shown.String(), "retains its rows for 4y") {
		t.Errorf("exit code %d:\n%s", code, &shown)
	}
}

func TestFormat2DatasetOpensWhole(t *testing.T) {
	l := copyFrozenLake(t, format2Folder)
	l.runOn("sales", map[string]string{"problems.#": "0", "account.after|@ugly": `{"live":2,"archive":4}`}, "verify")

	// Only the register knows this file's name, so it is deleted and not set aside.
	laketest.Write(t, l.st, "raw/sales/year=2023/region=EU/data_0.parquet", laketest.Read(t, local.New(l.frozen), "again.parquet"))
	l.runOn("sales", map[string]string{"repeated_files.#": "1", "rows_archived": "2"}, "split", "--before", "2026-01-01")
	if aside := laketest.List(t, l.st, "_lakearchive/sales/removed/"); len(aside) > 0 {
		t.Errorf("set aside: %v", aside)
	}
	readback.WantPartitionedSides(t, l.st, "raw/sales", l.Sales, func(readback.Row) bool { return true })
	if table := readback.Delta(t, l.st, "tables/sales"); table.Version != 1 || len(table.Archive) != len(l.Sales) || len(table.Live) > 0 {
		t.Errorf("the table is %+v", table)
	}
	l.runOn("sales", map[string]string{"problems.#": "0"}, "verify")
}
