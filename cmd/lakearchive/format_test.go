package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/local"
)

// testdata/format1 is never regenerated: if a test here fails, the build can no
// longer open the lakes that users have. Its lake went through four runs:
//
//  1. A split of the entries 1 to 12, with a guard and a company's own cutoff.
//  2. A consolidation with a delete window of two years. It added 13, kept the
//     purged 1, set the archived 4 aside and deleted 9.
//  3. One that added 14 and kept its delta.
//  4. One that added 15, corrected 10 and deleted 11. It died after publishing
//     one of its three files.
const (
	format1Folder = "testdata/format1"
	frozenEntity  = "GLEntry-17"
	frozenRemoval = "20260106T020000-000002-0f09"
	frozenPending = "20260108T020000-000004-d4ee"
)

func frozenNow() time.Time { return time.Date(2026, 1, 9, 0, 0, 0, 0, time.UTC) }

// frozenLake is a copy of the lake, and the rows that its last commit leads to.
type frozenLake struct {
	Live, Archive, Removed []readback.Row
	// Only format 2 has these: the rows of its dataset, the runs that set Removed
	// aside, and the run that died.
	Sales    []readback.Row
	Removals []string
	Pending  string

	t           *testing.T
	frozen, dir string
	st          lake.Store
}

func copyFrozenLake(t *testing.T, frozen string) *frozenLake {
	t.Helper()
	l := &frozenLake{t: t, frozen: frozen, dir: t.TempDir()}
	l.st = local.New(l.dir)
	l.check(os.CopyFS(l.dir, os.DirFS(l.frozen+"/lake")))
	l.check(json.Unmarshal(laketest.Read(t, local.New(l.frozen), "rows.json"), l))
	l.dateDeltas()
	return l
}

func (l *frozenLake) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// dateDeltas sets the only file times that have a meaning.
func (l *frozenLake) dateDeltas() {
	for _, delta := range laketest.List(l.t, l.st, "deltas/") {
		l.check(os.Chtimes(filepath.Join(l.dir, delta.Name), frozenNow(), frozenNow()))
	}
}

func (l *frozenLake) export(name string) {
	laketest.Write(l.t, l.st, "deltas/"+frozenEntity+"/"+name, laketest.Read(l.t, local.New(l.frozen), name))
	l.dateDeltas()
}

// run runs a command that must succeed, and checks fields of the entity's result.
func (l *frozenLake) run(want map[string]string, args ...string) {
	l.t.Helper()
	l.runOn(frozenEntity, want, args...)
}

func (l *frozenLake) runOn(name string, want map[string]string, args ...string) {
	l.t.Helper()
	var stdout, stderr bytes.Buffer
	line := slices.Concat([]string{"lakearchive"}, args, []string{"--lake", l.dir, "--entity", name, "--json"})
	if code := (process{stdout: &stdout, stderr: &stderr, now: frozenNow}).main(line); code != exitDone {
		l.t.Fatalf("%v exited with %d:\n%s%s", args, code, &stdout, &stderr)
	}
	for path, value := range want {
		if got := gjson.Get(stdout.String(), "entities.0."+path).String(); got != value {
			l.t.Fatalf("%v: %s is %s, want %s, in\n%s", args, path, got, value, &stdout)
		}
	}
}

func TestTheReceiptSaysWhatFormat1DidNotRecord(t *testing.T) {
	l := copyFrozenLake(t, format1Folder)
	l.run(nil, "consolidate", "--settle", "0s")
	receipt := filepath.Join(t.TempDir(), "receipt.html")
	l.run(map[string]string{"changes_unknown.#": "1", "splits.#": "0", "splits_without_totals.#": "1"}, "report", "--output", receipt)
	page, err := os.ReadFile(receipt)
	l.check(err)
	if !bytes.Contains(page, []byte("did not record these totals")) {
		t.Error("the receipt does not say that a split's totals are missing")
	}
}

func TestAnExportCountsThoughFormat1DeletedItsDelta(t *testing.T) {
	l := copyFrozenLake(t, format1Folder)
	l.check(os.RemoveAll(filepath.Join(l.dir, "deltas")))
	l.run(nil, "split")
	l.run(map[string]string{"last_export": "2026-01-08T02:00:00Z"}, "status", "--check", "--max-age", "3d")

	var stdout, stderr bytes.Buffer
	code := process{stdout: &stdout, stderr: &stderr, now: frozenNow}.main([]string{"lakearchive", "status", "--lake", l.dir, "--check", "--max-age", "2h"})
	if code != exitProblems || !bytes.Contains(stderr.Bytes(), []byte("nothing has been exported for 22h")) {
		t.Errorf("22 hours after the last export, the check exited with %d:\n%s", code, &stderr)
	}
}

func TestAFailureOfFormat1CountsUntilARunSucceeds(t *testing.T) {
	l := copyFrozenLake(t, format1Folder)
	l.check(os.RemoveAll(filepath.Join(l.dir, "deltas")))
	// The run that died becomes one that was finished, and a later one fails.
	layout := entity.LayoutOf(frozenEntity)
	s, err := entity.Load(t.Context(), l.st, frozenEntity)
	l.check(err)
	_, _ = entity.Update(t.Context(), l.st, s, entity.Options{Now: frozenNow}, func(context.Context, *entity.Run) error { return laketest.ErrFault })
	var state map[string]json.RawMessage
	l.check(json.Unmarshal(laketest.Read(t, l.st, layout.State()), &state))
	delete(state, "last_success")
	delete(state, "last_failure")
	delete(state, "checksum")
	text, err := json.Marshal(state)
	l.check(err)
	l.check(os.WriteFile(filepath.Join(l.dir, layout.State()), text, 0o600))

	var stdout, stderr bytes.Buffer
	code := process{stdout: &stdout, stderr: &stderr, now: frozenNow}.main([]string{"lakearchive", "status", "--lake", l.dir, "--check"})
	if code != exitProblems || !bytes.Contains(stderr.Bytes(), []byte("its last run failed: "+laketest.ErrFault.Error())) {
		t.Errorf("the check exited with %d:\n%s", code, &stderr)
	}
	l.run(nil, "run")
	l.run(map[string]string{"failing": "false"}, "status", "--check")
}

func TestFormat1OpensWhole(t *testing.T) {
	l := copyFrozenLake(t, format1Folder)
	l.run(map[string]string{
		"live.rows": "9", "archive.rows": "3", "unfinished_commit": frozenPending,
		"rule|@ugly": `{"date_column":"PostingDate-4","before":"2025-01-01","company_before":{"DK":"2024-07-01"},"where":["Open-36 = false"]}`,
	}, "status")
	l.run(map[string]string{
		"runs.#.command|@ugly": `["split","consolidate","consolidate","consolidate"]`,
		"runs.#.status|@ugly":  `["done","done","done","unfinished"]`,
		"runs.1.run":           frozenRemoval, "runs.1.counts.set_aside": "1",
	}, "history")

	l.run(map[string]string{"outcome.recovered": frozenPending, "inserted": "0", "updated": "0", "deleted": "0"}, "consolidate", "--settle", "0s")
	readback.WantSides(t, l.st, frozenEntity, l.Live, l.Archive)
	if left := slices.Concat(laketest.List(t, l.st, "deltas/"), laketest.List(t, l.st, "data/"+frozenEntity+"/split/")); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
	l.run(map[string]string{"nothing_to_do": "true"}, "split")

	// Only the tombstones know of 9 and 11 now, and only the state of the window.
	l.export("late.csv")
	l.export("purge.csv")
	l.run(map[string]string{"ignored": "2", "purged": "1"}, "consolidate")
	readback.WantSides(t, l.st, frozenEntity, l.Live, l.Archive)

	l.run(map[string]string{"inserted": "1"}, "restore", "--removed", frozenRemoval)
	readback.WantSides(t, l.st, frozenEntity, l.Live, slices.Concat(l.Archive, l.Removed))
	l.run(map[string]string{"problems.#": "0"}, "verify")
}

func TestFormat1RemembersItsDeltas(t *testing.T) {
	l := copyFrozenLake(t, format1Folder)
	s, err := entity.Load(t.Context(), l.st, frozenEntity)
	l.check(err)
	// A copy has other versions, so this is the one that the state recorded.
	unread, err := consolidate.Unread(s, []lake.Entry{{Name: "deltas/" + frozenEntity + "/kept.csv", Version: "18885059b7454000-ed-a2a64a"}})
	if len(unread) > 0 || err != nil {
		t.Errorf("the applied delta counts as unread: %v, %v", unread, err)
	}
}

func TestFormat1KeyIndexIsBuiltAgainOnce(t *testing.T) {
	l := copyFrozenLake(t, format1Folder)
	archiveReads := func() []laketest.Call {
		l.export("late.csv")
		counted := laketest.Count(l.st)
		_, err := consolidate.Run(t.Context(), counted, frozenEntity, consolidate.Options{Common: consolidate.Common{Options: entity.Options{Now: frozenNow}}})
		l.check(err)
		readback.WantSides(t, l.st, frozenEntity, l.Live, l.Archive)
		return counted.Calls("data/"+frozenEntity+"/archive/", laketest.OpGet)
	}
	if len(archiveReads()) == 0 {
		t.Error("the first run did not index the archive")
	}
	if reads := archiveReads(); len(reads) > 0 {
		t.Errorf("the second run read the archive: %v", reads)
	}
}

func TestFormat1MigratesInsideACommit(t *testing.T) {
	l := copyFrozenLake(t, format1Folder)
	update := func(ctx context.Context, st lake.Store, failure error) error {
		s, err := entity.Load(ctx, st, frozenEntity)
		if err == nil {
			_, err = entity.Update(ctx, st, s, entity.Options{Now: frozenNow}, func(context.Context, *entity.Run) error { return failure })
		}
		return err
	}
	state := func(t *testing.T, st lake.Store) entity.State {
		s, err := entity.Load(t.Context(), st, frozenEntity)
		if err != nil {
			t.Fatal(err)
		}
		return s.State
	}
	rows := entity.Rows{Live: 9, Archive: 3}
	laketest.Sweep{
		New: func(t *testing.T) lake.Store { return laketest.Copy(t, l.st, laketest.Copying) },
		Run: func(ctx context.Context, st lake.Store) error { return update(ctx, st, nil) },
		Interrupted: func(t *testing.T, st lake.Store) {
			if s := state(t, st); (s.Format == 2) != (s.Commit > 0) || s.Account.After != rows {
				t.Fatalf("the state is %+v", s)
			}
		},
		Finished: func(t *testing.T, st lake.Store) {
			readback.WantSides(t, st, frozenEntity, l.Live, l.Archive)
			if s := state(t, st); s.Format != 2 || s.Account.Before != rows || s.Account.After != rows || s.Rule == nil || !s.Consolidated() {
				t.Fatalf("the state is %+v", s)
			}
		},
	}.Crashes(t)

	// A run that finishes the old commit and then fails leaves the entity to older programs.
	if err := update(t.Context(), l.st, laketest.ErrFault); err == nil || state(t, l.st).Format != 1 {
		t.Errorf("a failed run (%v) left format %d", err, state(t, l.st).Format)
	}
}
