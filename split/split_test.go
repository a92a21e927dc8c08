package split_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/split"
)

func TestSplitDoesWhatItsDryRunSays(t *testing.T) {
	l := usualLedger(t)
	dataManifest, oldFile := laketest.Read(t, l, manifest.DataName), laketest.Read(t, l, root+"/part-1.parquet")
	opts := split.Options{Rule: rule.Rule{Column: "posting date", Before: cutoff}, DryRun: true}
	counter := laketest.Count(l)
	planned := mustSplit(t, counter, opts)
	if calls := append(counter.Writes(""), counter.Calls("", laketest.OpLock)...); len(calls) > 0 {
		t.Fatalf("a dry run called %v", calls)
	}
	want := split.Summary{
		Entity: name, Rule: before(cutoff).Rule, First: true, TakesOver: true, Archived: 4, LiveRows: 6, ArchivedRows: 4,
		FilesRewritten: 1, FilesMoved: 2, BytesRewritten: laketest.List(t, l, root+"/part-0")[0].Size,
	}

	var done float64
	opts.DryRun = false
	result, err := split.Run(work.WithProgress(t.Context(), func(fraction float64) { done = fraction }), l, name, opts)
	if err != nil {
		t.Fatal(err)
	}
	if result.BytesArchived <= int64(len(oldFile)) || result.ArchivedBytes != result.BytesArchived || result.LiveBytes <= result.ArchivedBytes {
		t.Errorf("the estimates of size do not follow the rows: %+v", result.Summary)
	}
	want.BytesArchived, want.LiveBytes, want.ArchivedBytes = result.BytesArchived, result.LiveBytes, result.ArchivedBytes
	if !reflect.DeepEqual(planned.Summary, want) || !reflect.DeepEqual(result.Summary, want) || !result.Outcome.TookOver {
		t.Errorf("planned %+v\ndid     %+v\nwant    %+v", planned, result, want)
	}
	if done != 1 {
		t.Errorf("progress ended at %v", done)
	}
	wantSplit(t, l, l.rows, readback.Before(date, cutoff))
	wantManifest := bytes.Replace(dataManifest, []byte(`"`+root+`"`), []byte(`"`+root+`/data"`), 1)
	if got := laketest.Read(t, l, manifest.DataName); !bytes.Equal(got, wantManifest) {
		t.Errorf("the data manifest is\n%s\nwant\n%s", got, wantManifest)
	}
	archive := laketest.List(t, l, root+"/archive/")
	if !bytes.Equal(laketest.Read(t, l, archive[len(archive)-1].Name), oldFile) {
		t.Error("the file that is wholly old did not move as it was")
	}
}

func TestNothingToDoOpensNoDataFileAndWritesNothing(t *testing.T) {
	l := usualLedger(t)
	opts := split.Options{Rule: rule.Rule{Column: "Posting Date", Before: cutoff, Where: guards(t, "open = false")}}
	mustSplit(t, l, opts)
	_, manifests := load(t, l)
	for _, again := range []split.Options{opts, {Options: entity.Options{Manifests: &manifests}}} {
		counter := laketest.Count(l)
		result := mustSplit(t, counter, again)
		if all := counter.Calls(""); again.Manifests != nil && len(all) != 2 {
			t.Errorf("it needs the state and one listing, and called %v", all)
		}
		calls := append(counter.Calls("data/", laketest.OpGet), counter.Calls("", laketest.OpLock, laketest.OpPut)...)
		if !result.NothingToDo || result.LiveRows != 9 || result.ArchivedRows != 1 || len(calls) > 0 {
			t.Errorf("got %+v after %v", result, calls)
		}
	}
}

func TestACopiedLakeOnlyHasItsVersionsRecorded(t *testing.T) {
	counter := laketest.Count(laketest.Copy(t, usualLedger(t).splitCopy(t), laketest.Copying))
	mustSplit(t, counter, split.Options{})
	if all, own := counter.Writes(""), counter.Writes("_lakearchive/"); len(all) != len(own) {
		t.Errorf("it wrote %v", all)
	}
	if !mustSplit(t, counter, split.Options{}).NothingToDo {
		t.Error("the second run still had something to do")
	}
}

func TestALaterCutoffTouchesNoArchiveFile(t *testing.T) {
	l := usualLedger(t)
	mustSplit(t, l, before(cutoff))
	old := laketest.List(t, l, root+"/archive/")
	counter := laketest.Count(l)
	result := mustSplit(t, counter, split.Options{Rule: rule.Rule{Before: "2026-01-01"}})
	for _, e := range old {
		if calls := counter.Calls(e.Name); len(calls) > 0 {
			t.Errorf("it called %v", calls)
		}
	}
	if result.Archived != 2 || result.First || result.Outcome.TookOver {
		t.Errorf("got %+v", result)
	}
	wantSplit(t, l, l.rows, readback.Before(date, "2026-01-01"))
}

func TestBringingRowsBackNeedsUnarchive(t *testing.T) {
	l := usualLedger(t)
	for change, c := range map[string]struct {
		rule     rule.Rule
		archived func(row) bool
	}{
		"earlier": {rule.Rule{Before: "2024-01-01"}, readback.Before(date, "2024-01-01")},
		"guard": {rule.Rule{Where: guards(t, "Open = false")}, func(r row) bool {
			return readback.Before(date, cutoff)(r) && r["Open-36"] == "false"
		}},
		"company": {rule.Rule{CompanyBefore: map[string]calendar.Day{"b": "2023-01-01"}}, func(r row) bool {
			return readback.Before(date, map[string]string{"A": cutoff, "B": "2023-01-01"}[r[fixtures.Company]])(r)
		}},
	} {
		t.Run(change, func(t *testing.T) {
			st := l.splitCopy(t)
			wantRefusal(t, st, split.Options{Rule: c.rule}, true, "--unarchive")
			if result := mustSplit(t, st, split.Options{Rule: c.rule, Unarchive: true}); result.Unarchived == 0 || len(result.Notes) > 0 {
				t.Errorf("got %+v", result)
			}
			wantSplit(t, st, l.rows, c.archived)

			// Empty, unlike nil, clears what is stored.
			mustSplit(t, st, split.Options{Rule: rule.Rule{Before: cutoff, Where: guards(t), CompanyBefore: map[string]calendar.Day{}}})
			wantSplit(t, st, l.rows, readback.Before(date, cutoff))
		})
	}
}

func TestKeepLaterKeepsEachLaterCutoff(t *testing.T) {
	l := usualLedger(t)
	opts := before(cutoff)
	opts.Rule.CompanyBefore = map[string]calendar.Day{"A": "2024-01-01", "B": "2026-01-01"}
	mustSplit(t, l, opts)

	opts.KeepLater, opts.Rule.Before, opts.Rule.CompanyBefore = true, "2024-07-01", map[string]calendar.Day{}
	result := mustSplit(t, l, opts)
	if got, want := result.Rule.String(), date+" before 2025-01-01 (A: 2024-07-01; B: 2026-01-01)"; got != want {
		t.Errorf("the rule is %q, want %q", got, want)
	}
	wantText(t, strings.Join(result.Notes, "\n"), "kept the stored cutoff 2025-01-01,", "2026-01-01 of B")
	if !mustSplit(t, l, opts).NothingToDo {
		t.Error("the same config had something to do again")
	}

	// A split that followed the refusal's advice would not keep the later cutoffs.
	opts.Rule.Where = guards(t, date+" is null")
	_, err := split.NewPlan(t.Context(), l, result.Entity, opts)
	wantText(t, fmt.Sprint(err), "--unarchive", "first put this rule's cutoffs in the config")
}

func TestAnEmptySideKeepsTheSchema(t *testing.T) {
	l := newLedger(t, []string{"2025-06-01"}, nil, []string{"2026-06-01"})
	want := readback.File(t, l, root+"/part-0.parquet")
	for _, step := range []struct {
		day        calendar.Day
		live, past int // files
	}{{"2020-01-01", 2, 1}, {"2026-01-01", 1, 1}, {"2030-01-01", 1, 2}} {
		mustSplit(t, l, before(step.day))
		wantSplit(t, l, l.rows, readback.Before(date, string(step.day)))
		live, past := laketest.List(t, l, root+"/data/"), laketest.List(t, l, root+"/archive/")
		if len(live) != step.live || len(past) != step.past {
			t.Errorf("before %s: files %v and %v", step.day, live, past)
		}
		for _, e := range append(live, past...) {
			if got := readback.File(t, l, e.Name); !reflect.DeepEqual(got.Columns, want.Columns) || !reflect.DeepEqual(got.Metadata, want.Metadata) {
				t.Errorf("%s has %+v, want %+v", e.Name, got, want)
			}
		}
	}
}

func TestALakeSplitByHandIsAdopted(t *testing.T) {
	l := newLedger(t)
	l.add(t, "archive/a.parquet", "2020-01-01")
	l.add(t, "data/b.parquet", "2025-06-01", "2024-06-01")
	l.add(t, "loose.PARQUET", "2026-01-01")
	for _, clutter := range []string{"_SUCCESS", "split/_SUCCESS", ".b.parquet.crc", "._b.parquet", "_temporary/0/c.parquet", "README.md", "Thumbs.db"} {
		laketest.Write(t, l, root+"/"+clutter, []byte("clutter"))
	}
	result := mustSplit(t, l, before(cutoff))
	if result.First || result.FilesKept != 1 || result.FilesMoved != 1 || result.FilesRewritten != 1 {
		t.Errorf("got %+v", result)
	}
	wantText(t, strings.Join(result.Notes, "\n"), "lie directly in")
	laketest.Delete(t, l, root+"/_temporary")
	wantSplit(t, l, l.rows, readback.Before(date, cutoff))

	// So is a file that another tool adds later, and only it is read.
	l.add(t, "data/c.parquet", "2021-01-01")
	counter := laketest.Count(l)
	mustSplit(t, counter, split.Options{})
	if all, own := counter.Calls("data/", laketest.OpGet), counter.Calls(root+"/data/c.parquet", laketest.OpGet); len(all) != len(own) {
		t.Errorf("it read %v", all)
	}
	wantSplit(t, l, l.rows, readback.Before(date, cutoff))
}

func TestNotesOnWhatASplitCannotKnow(t *testing.T) {
	l := usualLedger(t)
	must(t, fixtures.WriteSchema(t.Context(), l, neighbour))
	older := fixtures.Entity{Name: name, Columns: entries.Columns[:2]}
	l.rows = append(l.rows, row{"EntryNo-1": "99", date: "2020-01-01"})
	must(t, older.WriteData(t.Context(), l, "a-first.parquet", l.rows[len(l.rows)-1:]))
	manifests := readback.Take(t, l, manifest.DataName)

	opts := before(cutoff)
	opts.Rule.Where = guards(t, "Open = true")
	wantText(t, strings.Join(mustSplit(t, l, opts).Notes, "\n"),
		"no entry in data.manifest.cdm.json", "1 of the files have no column Open-36")
	live, archive := readback.Partition(l.rows, func(r row) bool { return readback.Before(date, cutoff)(r) && r["Open-36"] == "true" })
	readback.WantSides(t, l, name, live, archive)
	readback.WantUnchanged(t, l, manifest.DataName, manifests)

	if result := mustSplit(t, newLedger(t), before(cutoff)); !result.NothingToDo || len(result.Notes) != 1 {
		t.Errorf("with no files: %+v", result)
	}
}

func TestManifestsThatTheExporterRecreatedAreMended(t *testing.T) {
	l := usualLedger(t)
	mustSplit(t, l, before(cutoff))
	must(t, fixtures.WriteSchema(t.Context(), l, entries, neighbour))
	data := readback.Take(t, l, "data/")
	mustSplit(t, l, split.Options{})
	wantSplit(t, l, l.rows, readback.Before(date, cutoff))
	readback.WantUnchanged(t, l, "data/", data)
}

func TestKeepSynapseIsRemembered(t *testing.T) {
	l := usualLedger(t)
	deltas := readback.Take(t, l, manifest.DeltasName)
	opts := before(cutoff)
	opts.KeepSynapse = new(true)
	wantText(t, fmt.Sprint(mustSplit(t, l, opts).Notes), "it will delete the archive")
	mustSplit(t, l, before("2026-01-01"))
	readback.WantUnchanged(t, l, manifest.DeltasName, deltas)

	if !mustSplit(t, l, split.Options{Options: entity.Options{KeepSynapse: new(false)}}).Outcome.TookOver {
		t.Error("it did not take over when told to")
	}
	wantSplit(t, l, l.rows, readback.Before(date, "2026-01-01"))
}

func TestAPlanThatHasGoneStaleIsMadeAgain(t *testing.T) {
	l := usualLedger(t)
	plan, err := split.NewPlan(t.Context(), l, name, before(cutoff))
	must(t, err)
	l.add(t, "late.parquet", "2020-01-01", "2030-01-01")
	result, err := plan.Apply(t.Context(), l)
	if must(t, err); result.Archived != plan.Archived+1 {
		t.Errorf("planned %+v, did %+v", plan.Summary, result)
	}
	wantSplit(t, l, l.rows, readback.Before(date, cutoff))
}

func TestTheRunThatFinishesAFirstSplitSaysWhatThatOneWouldHave(t *testing.T) {
	l := usualLedger(t).pendingCopy(t)
	planned := mustSplit(t, l, split.Options{DryRun: true})
	if wantText(t, fmt.Sprint(planned.Notes), "unfinished"); planned.ArchivedRows != 4 || planned.LiveRows != 6 {
		t.Errorf("planned %+v", planned)
	}
	if r := mustSplit(t, l, split.Options{}); !r.First || r.NothingToDo || !r.Outcome.TookOver || r.Outcome.Recovered == "" {
		t.Errorf("got %+v", r)
	}
}

func TestAHeldLockIsReported(t *testing.T) {
	l := usualLedger(t)
	_, err := l.Lock(t.Context(), entity.LayoutOf(name).Lock(), 0)
	must(t, err)
	if err := splitting(before(cutoff))(t.Context(), l); !errors.Is(err, lake.ErrLocked) {
		t.Errorf("got %v", err)
	}
}

func TestRestoreUndoesASplit(t *testing.T) {
	l := usualLedger(t)
	for _, lostState := range []bool{false, true} {
		st := l.splitCopy(t)
		mustSplit(t, st, before("2030-01-01"))
		if lostState {
			laketest.Delete(t, st, "_lakearchive/")
		}
		lakeBefore := readback.Take(t, st, "")
		planned, err := split.Restore(t.Context(), st, name, split.Options{DryRun: true})
		must(t, err)
		readback.WantUnchanged(t, st, "", lakeBefore)

		counter := laketest.Count(st)
		result, err := split.Restore(t.Context(), counter, name, split.Options{})
		if must(t, err); result.Rows != 10 || result.Unarchived != 8 || planned.FilesMoved != len(counter.Calls("", laketest.OpMove)) {
			t.Errorf("planned %+v, did %+v", planned, result)
		}
		if _, m := load(t, st); !result.Outcome.HandedBack || !m.Deltas.Has(name) || m.Data.Location(name) != manifest.Flat {
			t.Errorf("Synapse has %v, and readers go %s", m.Deltas.Entities(), m.Data.Location(name))
		}
		if !lostState {
			l.wantRestored(t, st)
		}
		if again, err := split.Restore(t.Context(), st, name, split.Options{}); err != nil || !again.NothingToDo {
			t.Errorf("again: %+v (%v)", again, err)
		}
	}
}

func TestAKeptCompanyCutoffGivesWayToTheGeneralOne(t *testing.T) {
	for name, c := range map[string]struct {
		before               calendar.Day
		keepLater, unarchive bool
		want                 string
	}{
		"a run short of it":   {before: "2025-06-01", keepLater: true, want: " (B: 2026-01-01)"},
		"a split short of it": {before: "2025-06-01", want: " (B: 2026-01-01)"},
		"a run past it":       {before: "2026-06-01", keepLater: true},
		"a split past it":     {before: "2026-06-01"},
		"unarchive":           {before: cutoff, unarchive: true},
	} {
		t.Run(name, func(t *testing.T) {
			l := usualLedger(t)
			opts := before(cutoff)
			opts.Rule.CompanyBefore = map[string]calendar.Day{"B": "2026-01-01"}
			mustSplit(t, l, opts)
			opts.KeepLater, opts.Rule.CompanyBefore = true, map[string]calendar.Day{}
			mustSplit(t, l, opts)

			opts = before(c.before)
			opts.KeepLater, opts.Unarchive = c.keepLater, c.unarchive
			if got, want := mustSplit(t, l, opts).Rule.String(), date+" before "+string(c.before)+c.want; got != want {
				t.Errorf("the rule is %q, want %q", got, want)
			}
			if got := mustSplit(t, l, before("2027-01-01")).Rule; len(got.CompanyBefore) > 0 {
				t.Errorf("a year later the rule is %q", got)
			}
		})
	}
}
