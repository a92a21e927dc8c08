package publish_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/split"
)

func commitName(version int) string { return fmt.Sprintf("%s%020d.json", log, version) }

func TestEveryCommandCommitsOneVersion(t *testing.T) {
	l := newLedger(t)
	data := readback.Take(t, l.st, "d")
	if result := l.publish(); result.Version != 0 || result.Added != 2 || result.Rows != 40 || result.Folder != folder {
		t.Fatalf("got %+v", result)
	}
	readback.WantUnchanged(t, l.st, "d", data) // nor are the manifests touched
	l.wantVersion(0)

	all := readback.Take(t, l.st, "")
	l.publish()
	readback.WantUnchanged(t, l.st, "", all)

	unsplit := func() {
		_, err := split.Restore(t.Context(), l.st, name, split.Options{Options: l.opts})
		must(t, err)
	}
	for i, step := range []struct {
		do         func()
		dataChange bool
	}{{l.split, false}, {func() { l.change(1) }, true}, {unsplit, false}} {
		step.do()
		l.wantVersion(i + 1)
		wantProblems(t, l.st)
		commit := string(laketest.Read(t, l.st, commitName(i+1)))
		if strings.Contains(commit, `"dataChange":true`) != step.dataChange || strings.Contains(commit, `"dataChange":false`) == step.dataChange {
			t.Errorf("version %d should have dataChange %t:\n%s", i+1, step.dataChange, commit)
		}
	}
}

func TestOnAFolderTheExportersFilesAreLinked(t *testing.T) {
	l := ledgerIn(t, local.New(t.TempDir()))
	l.publish()
	versions := map[lake.Version]bool{} // which on a folder hold the inode
	for _, e := range laketest.List(t, l.st, folder+"/") {
		versions[e.Version] = true
	}
	for _, e := range laketest.List(t, l.st, root+"/") {
		if !versions[e.Version] {
			t.Errorf("%s is not linked into the table", e.Name)
		}
	}
}

func TestOffLeavesTheTableUntilItIsTurnedOnAgain(t *testing.T) {
	l := newLedger(t)
	l.publish()
	if result, err := l.publishIn(t.Context(), l.st, false); err != nil || !result.TurnedOff {
		t.Fatalf("got %+v, %v", result, err)
	}
	left := readback.Take(t, l.st, "tables/")
	l.change(2)
	readback.WantUnchanged(t, l.st, "tables/", left)
	wantProblems(t, l.st)

	l.publish()
	l.wantVersion(1)
	if !bytes.Contains(laketest.Read(t, l.st, commitName(1)), []byte(`"dataChange":true`)) {
		t.Error("the version that catches up does not say that rows have changed")
	}
}

func TestCopiesKeepTheTierOfTheirFiles(t *testing.T) {
	for _, publishFirst := range []bool{true, false} {
		st := laketest.NewMemory(laketest.Copying)
		l := ledgerIn(t, st)
		if publishFirst {
			l.publish()
		}
		l.opts.ArchiveTier = lake.Cool
		l.split()
		l.opts.ArchiveTier = lake.DefaultTier
		l.publish()
		for _, file := range l.wantTable(t, st).Files {
			if (st.Tier(file) == lake.Cool) != strings.Contains(file, "=archive/") {
				t.Errorf("%s is in the tier %q", file, st.Tier(file))
			}
		}
		l.opts.ArchiveTier = lake.Cold
		l.split()
		for _, file := range l.wantTable(t, st).Files {
			if (st.Tier(file) == lake.Cold) != strings.Contains(file, "=archive/") {
				t.Errorf("after a change of tier, %s is in %q", file, st.Tier(file))
			}
		}
	}
}

func TestReplacedFilesAndLogEntriesGoAfterKeepVersions(t *testing.T) {
	l := newLedger(t)
	l.publish()
	first := l.wantVersion(0).Files
	l.split()
	l.now = l.now.Add(time.Hour)
	l.change(11)
	stored := names(t, l.st, folder+"/")

	l.now = l.now.Add(table.DefaultKeep - time.Hour - time.Second)
	l.publish()
	if now := names(t, l.st, folder+"/"); !slices.Equal(now, stored) {
		t.Fatalf("files went early: %q", now)
	}

	l.now = l.now.Add(time.Minute)
	l.publish()
	stored = slices.DeleteFunc(stored, func(name string) bool { return slices.Contains(first, name) })
	if now := names(t, l.st, folder+"/"); !slices.Equal(now, stored) {
		t.Fatalf("only the files of version 0 should have gone: %q", now)
	}

	l.now = l.now.Add(time.Hour)
	l.publish()
	l.wantVersion(12)
	wantOnlyNewestFiles(t, l.st)
	want := []string{log + "00000000000000000010.checkpoint.parquet", commitName(10), commitName(11), commitName(12), log + "_last_checkpoint"}
	if got := names(t, l.st, log); !slices.Equal(got, want) {
		t.Fatalf("the log holds %q", got)
	}
	wantProblems(t, l.st)
}

func TestACheckpointNamesTheRemovedFilesThatAreStillKept(t *testing.T) {
	l := newLedger(t)
	l.publish()
	l.change(5)
	l.now = l.now.Add(table.DefaultKeep)
	l.change(7)
	laketest.Delete(t, l.st, "_lakearchive/") // the log alone must tell
	l.publish()
	l.change(20 - l.wantTable(t, l.st).Version)

	var named []string
	actions := readback.File(t, l.st, log+"00000000000000000020.checkpoint.parquet").Rows
	for _, action := range actions {
		if uri := action["add.path"] + action["remove.path"]; uri != "" {
			file, err := url.PathUnescape(uri)
			must(t, err)
			named = append(named, folder+"/"+file)
		}
	}
	slices.Sort(named)
	if stored := names(t, l.st, folder+"/lakearchive_side="); !slices.Equal(named, stored) || len(named) == len(l.wantVersion(20).Files) {
		t.Errorf("the checkpoint names\n%q\nand the folder holds\n%q", named, stored)
	}
	if pointer := laketest.Read(t, l.st, log+"_last_checkpoint"); !bytes.Contains(pointer, fmt.Appendf(nil, `"size":%d}`, len(actions))) {
		t.Errorf("the checkpoint has %d actions, and its pointer is %s", len(actions), pointer)
	}
}

func TestAVersionTakesOneCallForEachFileAndAtMostFourMore(t *testing.T) {
	l := newLedger(t)
	l.split()
	l.publish()
	for version := 1; version <= 21; version++ {
		l.export()
		counter := laketest.Count(l.st)
		result, err := l.consolidateIn(t.Context(), counter)
		must(t, err)
		calls, copies := counter.Calls("tables/"), counter.Calls("tables/", laketest.OpCopy)
		if len(copies) != result.Outcome.Table.Added || len(calls) > len(copies)+4 {
			t.Fatalf("version %d made these calls: %v", version, calls)
		}
		for _, copied := range copies {
			if reads := counter.Calls(copied.Name, laketest.OpGet); len(reads) > 0 {
				t.Fatalf("version %d read a file back: %v", version, reads)
			}
		}
	}
}

func TestAnotherWritersCommitStopsPublishingButNotConsolidation(t *testing.T) {
	l := newLedger(t)
	l.publish()
	laketest.Write(t, l.st, commitName(1), []byte(`{"commitInfo":{"operation":"OPTIMIZE","engineInfo":"Apache-Spark/3.5"}}`+"\n"))
	theirs := readback.Take(t, l.st, "tables/")
	for range 2 {
		outcome := l.change(1)
		if len(outcome.Warnings) != 1 || !strings.Contains(outcome.Warnings[0], `another writer has committed version 1 of `+folder+` (operation "OPTIMIZE"`) {
			t.Fatalf("warnings: %q", outcome.Warnings)
		}
		readback.WantRows(t, "the entity", readback.Entity(t, l.st, name), l.source.Rows())
		readback.WantUnchanged(t, l.st, "tables/", theirs)
	}
	if _, err := l.publishIn(t.Context(), l.st, true); !errors.Is(err, table.ErrStopped) {
		t.Fatalf("publish gave %v", err)
	}
	if err := l.forgetIn(t.Context(), l.st); !errors.Is(err, table.ErrStopped) {
		t.Fatalf("forgetting the versions gave %v", err)
	}
	wantProblems(t, l.st, audit.StoppedTable)

	laketest.Delete(t, l.st, "tables/")
	l.publish()
	l.wantTable(t, l.st)
	wantProblems(t, l.st)
}

func TestAFolderThatHoldsSomethingElseIsLeftAlone(t *testing.T) {
	l := newLedger(t)
	laketest.Write(t, l.st, folder+"/mine.parquet", []byte("rows"))
	theirs := readback.Take(t, l.st, "tables/")
	if _, err := l.publishIn(t.Context(), l.st, true); !errors.Is(err, table.ErrStopped) || !strings.Contains(err.Error(), "mine.parquet") ||
		!strings.HasPrefix(err.Error(), "the entity cannot be published in "+folder) {
		t.Fatalf("got %v", err)
	}
	readback.WantUnchanged(t, l.st, "tables/", theirs)
}

func TestTheNextCommitMendsWhatHappenedToTheTableOrTheState(t *testing.T) {
	for what, disturb := range map[string]func(l *ledger){
		"table deleted":       func(l *ledger) { laketest.Delete(l.t, l.st, "tables/") },
		"log deleted":         func(l *ledger) { laketest.Delete(l.t, l.st, log) },
		"last commit deleted": func(l *ledger) { laketest.Delete(l.t, l.st, commitName(11)) },
		"state deleted":       func(l *ledger) { laketest.Delete(l.t, l.st, entity.LayoutOf(name).State()) },
		"lake copied":         func(l *ledger) { l.st = laketest.Copy(l.t, l.st, laketest.Renaming) },
		"table from a backup": func(l *ledger) {
			backup := laketest.Copy(l.t, l.st, laketest.Copying)
			l.change(3)
			laketest.Delete(l.t, l.st, "tables/")
			for _, file := range names(l.t, backup, "tables/") {
				laketest.Write(l.t, l.st, file, laketest.Read(l.t, backup, file))
			}
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			l := newLedger(t)
			l.opts.Table.KeepVersions = new(table.Keep(0))
			l.publish()
			l.change(11)
			disturb(l)
			l.change(1)
			l.wantTable(t, l.st)
			wantProblems(t, l.st)
			l.change(10)
			l.wantTable(t, l.st)
			wantOnlyNewestFiles(t, l.st)
		})
	}
}

func TestForgetVersionsLeavesOnlyTheNewestRows(t *testing.T) {
	for _, stillOn := range []bool{true, false} {
		l := newLedger(t)
		l.publish()
		l.split()
		l.change(2)
		replaced := names(t, l.st, folder+"/lakearchive_side=")
		_, err := l.publishIn(t.Context(), l.st, stillOn)
		must(t, err)
		l.change(1)

		must(t, l.forgetIn(t.Context(), l.st))
		got := l.wantTable(t, l.st)
		wantOnlyNewestFiles(t, l.st)
		want := []string{fmt.Sprintf("%s%020d.checkpoint.parquet", log, got.Version), commitName(got.Version), log + "_last_checkpoint"}
		if entries := names(t, l.st, log); !slices.Equal(entries, want) {
			t.Fatalf("the log holds %q", entries)
		}
		for _, gone := range slices.DeleteFunc(replaced, func(name string) bool { return slices.Contains(got.Files, name) }) {
			for _, file := range names(t, l.st, "") {
				if bytes.Contains(laketest.Read(t, l.st, file), []byte(strings.TrimPrefix(gone, folder+"/"))) {
					t.Errorf("%s still describes %s", file, gone)
				}
			}
		}
		wantProblems(t, l.st)
	}
}

func TestNamesNeverCollide(t *testing.T) {
	got := table.Names([]string{"GLEntry-17", "sales.orders", "Sales_Orders", "sales orders"})
	unique := map[string]bool{}
	for _, name := range got {
		unique[strings.ToLower(name)] = true
	}
	if got[name] != "GLEntry_17" || len(unique) != 4 || !strings.HasPrefix(got["sales.orders"], "sales_orders_") {
		t.Fatalf("got %q", got)
	}
}
