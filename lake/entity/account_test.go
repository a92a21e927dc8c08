package entity_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

func acceptLoss(ctx context.Context, st lake.Store) (entity.Outcome, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return entity.Outcome{}, err
	}
	return entity.AcceptLoss(ctx, st, s, entity.Options{}, entity.Acceptance{Reason: "no backup"})
}

func remember(value string) work {
	return func(_ context.Context, _ lake.Store, r *entity.Run) error { return entity.Remember(r, "window", value) }
}

func wantStopped(t *testing.T, st lake.Store, parts ...string) {
	t.Helper()
	before := readback.Take(t, st, "data/")
	_, err := update(t.Context(), st, idle)
	wantError(t, err, append(parts, "--accept-loss")...)
	readback.WantUnchanged(t, st, "data/", before)
}

func TestTheAccountExplainsEveryRow(t *testing.T) {
	st := splitLake(t)
	entry := mustUpdate(t, st, setAside).Record.Account
	deleted := entity.Flow{entity.Deleted: {Live: 1, Archive: 1}}
	want := entity.Balance{Before: entity.Rows{Live: 3, Archive: 4}, Out: deleted, After: entity.Rows{Live: 2, Archive: 3}}
	if !reflect.DeepEqual(*entry, want) {
		t.Errorf("the entry is %+v, want %+v", *entry, want)
	}
	want = entity.Balance{
		In:    entity.Flow{entity.Adopted: {Live: 7}, entity.Moved: {Archive: 4}},
		Out:   entity.Flow{entity.Deleted: {Live: 1, Archive: 1}, entity.Moved: {Live: 4}},
		After: want.After,
	}
	if account := load(t, st).State.Account; !reflect.DeepEqual(account.Balance, want) || account.Removed != 2 {
		t.Errorf("the account is %+v, want %+v", account, want)
	}
}

func TestACommitThatTheAccountDoesNotExplainIsRefused(t *testing.T) {
	for label, mistake := range map[string]func(r *entity.Run, f entity.File){
		"a file dropped": func(r *entity.Run, f entity.File) { r.Drop(f) },
		"a file moved":   func(r *entity.Run, f entity.File) { r.Place(f, entity.Live) },
		"the wrong side": func(r *entity.Run, f entity.File) { r.Drop(f); r.Out(entity.Live, entity.Deleted, f.Rows) },
		"no such rows":   func(r *entity.Run, _ entity.File) { r.In(entity.Live, entity.Inserted, 1) },
	} {
		t.Run(label, func(t *testing.T) {
			st := splitLake(t)
			_, err := update(t.Context(), st, func(_ context.Context, _ lake.Store, r *entity.Run) error {
				mistake(r, r.Snapshot.On(entity.Archive)[0])
				return nil
			})
			wantError(t, err, "account explains", "nothing was committed")
			wantSorted(t, st)
		})
	}
}

// stateFaults spoil state.json, given an older copy of it.
func stateFaults() map[string]func(t *testing.T, st lake.Store, older []byte) {
	edit := func(change func(now, older []byte) []byte) func(*testing.T, lake.Store, []byte) {
		return func(t *testing.T, st lake.Store, older []byte) {
			laketest.Write(t, st, layout.State(), change(laketest.Read(t, st, layout.State()), older))
		}
	}
	return map[string]func(*testing.T, lake.Store, []byte){
		"lost":      func(t *testing.T, st lake.Store, _ []byte) { laketest.Delete(t, st, layout.State()) },
		"emptied":   edit(func(_, _ []byte) []byte { return nil }),
		"truncated": edit(func(now, _ []byte) []byte { return now[:len(now)/2] }),
		"edited":    edit(func(now, _ []byte) []byte { return bytes.Replace(now, []byte(`"epoch"`), []byte(`"other"`), 1) }),
		"older":     edit(func(_, older []byte) []byte { return older }),
		"lost with history": func(t *testing.T, st lake.Store, _ []byte) {
			laketest.Delete(t, st, layout.State())
			laketest.Delete(t, st, layout.History())
		},
	}
}

func TestLosingTheStateResetsNothingAndHidesNothing(t *testing.T) {
	for label, spoil := range stateFaults() {
		t.Run(label, func(t *testing.T) {
			st := splitLake(t)
			older := laketest.Read(t, st, layout.State())
			mustUpdate(t, st, remember("2y"))
			want := load(t, st).State
			spoil(t, st, older)

			robbed := laketest.Copy(t, st, laketest.Copying)
			laketest.Delete(t, robbed, want.Files[0].Name)
			wantStopped(t, robbed, "has vanished")

			outcome := mustUpdate(t, st, idle)
			wantWarning(t, outcome, "from its copy")
			got := load(t, st).State
			if !reflect.DeepEqual(got.Memory, want.Memory) || !reflect.DeepEqual(got.Account, want.Account) ||
				got.Epoch != want.Epoch+1 || !got.Consolidated() {
				t.Errorf("the state is\n%+v, and was\n%+v", got, want)
			}
			wantSorted(t, st)
		})
	}
}

func TestTheStateMayBeLostAfterAKillAtAnyWrite(t *testing.T) {
	start := flatLake(t)
	mustUpdate(t, start, remember("1y"))
	older := laketest.Read(t, start, layout.State())
	mustUpdate(t, start, remember("2y"))
	for label, spoil := range stateFaults() {
		t.Run(label, laketest.Sweep{
			New:         func(t *testing.T) lake.Store { return laketest.Copy(t, start, laketest.Copying) },
			Run:         func(ctx context.Context, st lake.Store) error { _, err := update(ctx, st, sortRows); return err },
			Interrupted: func(t *testing.T, st lake.Store) { spoil(t, st, older) },
			Finished: func(t *testing.T, st lake.Store) {
				wantSorted(t, st)
				s := load(t, st)
				window, _ := entity.Setting[string](s, "window")
				if a := s.State.Account; window != "2y" || a.In[entity.Adopted].Total() != 7 || a.After != (entity.Rows{Live: 3, Archive: 4}) {
					t.Fatalf("the window is %q, and the account %+v", window, a)
				}
			},
		}.Crashes)
	}
}

func TestWithoutTheStateAndItsCopyHistoryStillShowsALoss(t *testing.T) {
	st := splitLake(t)
	for _, lost := range []string{load(t, st).On(entity.Archive)[0].Name, layout.State(), layout.StateCopy()} {
		laketest.Delete(t, st, lost)
	}
	wantStopped(t, st, "settings are unknown")
	outcome, err := acceptLoss(t.Context(), st)
	must(t, err)
	if s := load(t, st).State; outcome.Record.Loss.Rows != (entity.Rows{Archive: 2}) || !s.Rule.Equal(&byYear) || s.Epoch != 2 {
		t.Errorf("the loss is %+v, and the state %+v", outcome.Record.Loss, s)
	}
	mustUpdate(t, st, idle)
}

func TestAFileThatIsAwayStopsRunsUntilItIsBackOrItsLossIsAccepted(t *testing.T) {
	for _, side := range []entity.Side{entity.Live, entity.Archive} {
		st := splitLake(t)
		mustUpdate(t, st, func(_ context.Context, _ lake.Store, r *entity.Run) error { r.MarkChecked(); return nil })
		file := load(t, st).On(side)[0]
		content := laketest.Read(t, st, file.Name)

		laketest.Delete(t, st, file.Name)
		wantStopped(t, st, file.Name, "has vanished")
		must(t, table.WriteData(t.Context(), st, strings.TrimPrefix(file.Name, layout.Root()+"/"), rowsOf(8, 9, 10)))
		wantStopped(t, st, file.Name, "overwritten")
		laketest.Write(t, st, file.Name, content)
		if entry := mustUpdate(t, st, idle).Record.Account; len(entry.In)+len(entry.Out) > 0 {
			t.Errorf("a file that came back in time was booked: %+v", entry)
		}

		laketest.Delete(t, st, file.Name)
		laketest.Sweep{
			New: func(t *testing.T) lake.Store { return laketest.Copy(t, st, laketest.Copying) },
			Run: func(ctx context.Context, st lake.Store) error { _, err := acceptLoss(ctx, st); return err },
			Interrupted: func(t *testing.T, st lake.Store) {
				if s := load(t, st); s.Shortfall() == nil && len(s.State.Account.Losses) == 0 {
					t.Fatal("the loss is hidden")
				}
			},
			Finished: func(t *testing.T, st lake.Store) {
				losses := load(t, st).State.Account.Losses
				if len(losses) != 1 || losses[0].Rows.Total() != file.Rows || losses[0].Files[0].Name != file.Name || losses[0].Reason != "no backup" {
					t.Fatalf("the losses are %+v", losses)
				}
			},
		}.Crashes(t)

		_, err := acceptLoss(t.Context(), st)
		must(t, err)
		laketest.Write(t, st, file.Name, content)
		outcome := mustUpdate(t, st, idle)
		for _, f := range outcome.Files {
			if f.Unchecked != (f.Name == file.Name) {
				t.Errorf("%s is unchecked: %v", f.Name, f.Unchecked)
			}
		}
		if adopted := outcome.Record.Account.In[entity.Adopted]; adopted.Total() != file.Rows {
			t.Errorf("%v were adopted, want %d", adopted, file.Rows)
		}
	}
}

func TestAProducerMayReplaceTheLiveFilesOfAnEntityThatIsNotOurs(t *testing.T) {
	st := flatLake(t)
	mustUpdate(t, st, idle)
	laketest.Delete(t, st, layout.Root()+"/old")
	wantStopped(t, st, "has vanished") // nothing has taken its place

	must(t, table.WriteData(t.Context(), st, "new.parquet", rowsOf(3, 4, 7, 8)))
	wantStopped(t, st, "has vanished") // other files are still there

	laketest.Delete(t, st, layout.Root())
	must(t, table.WriteData(t.Context(), st, "new.parquet", rowsOf(3, 4, 7, 8)))
	entry := mustUpdate(t, st, idle).Record.Account
	if entry.Out[entity.Replaced].Live != entry.Before.Live || entry.In[entity.Adopted].Live != 4 || entry.After.Live != 4 {
		t.Errorf("the entry is %+v", entry)
	}

	mustUpdate(t, st, func(_ context.Context, _ lake.Store, r *entity.Run) error { r.Claim(); return nil })
	if bytes.Contains(laketest.Read(t, st, manifest.DeltasName), []byte(name)) {
		t.Error("the claim left the entity to Synapse")
	}
	must(t, table.WriteData(t.Context(), st, "new.parquet", rowsOf(9)))
	wantStopped(t, st, "overwritten")
}

func TestACommitThatHasLostBothCopiesGoesOnOnceTheLossIsAccepted(t *testing.T) {
	st := pendingLake(t, laketest.OpMove, "")
	laketest.Delete(t, st, load(t, st).State.Pending.Publish[0].From.Name)
	laketest.Delete(t, st, layout.Root()+"/old")
	wantStopped(t, st)
	outcome, err := acceptLoss(t.Context(), st)
	must(t, err)
	if lost := outcome.Record.Loss.Rows; lost != (entity.Rows{Live: 2, Archive: 2}) {
		t.Errorf("%v were lost", lost)
	}
	readback.WantSides(t, st, name, rowsOf(7), rowsOf(1, 2))
	readback.WantRows(t, "removed", readback.Tree(t, st, layout.Removed("")), rowsOf(1, 2, 5, 6))
	mustUpdate(t, st, idle)
}

func TestNewFilesInheritUncheckedAndRemovedOnesShowTheirReason(t *testing.T) {
	st := splitLake(t)
	for _, f := range load(t, st).Files {
		if !f.Unchecked {
			t.Errorf("%s came from adopted files, and counts as checked", f.Name)
		}
	}
	run := mustUpdate(t, st, func(_ context.Context, _ lake.Store, r *entity.Run) error {
		aside, kept := r.Snapshot.On(entity.Archive)[0], r.Snapshot.On(entity.Live)[0]
		aside.Reason, kept.Increment = entity.Rebuilt, true
		r.Place(aside, entity.RemovedArchive)
		r.Out(entity.Archive, entity.Rebuilt, aside.Rows)
		r.Place(kept, entity.Live)
		return nil
	}).Record.Run
	removed, err := entity.ListRemoved(t.Context(), st, name, run)
	must(t, err)
	if len(removed) != 1 || removed[0].Side != entity.Archive || removed[0].Reason != entity.Rebuilt || removed[0].RemovedBy != run ||
		!strings.HasPrefix(path.Base(removed[0].Name), "archive-rebuilt-") || !load(t, st).On(entity.Live)[0].Increment {
		t.Errorf("the removed files are %+v", removed)
	}
}

func TestOversizedDocumentsAreRefusedInLittleMemory(t *testing.T) {
	for file, document := range map[string]string{
		layout.State():               `{"format":1,"files":[` + strings.Repeat("{},", 3_000_000) + "{}]}",
		layout.History() + "/a.json": `{"run":"a","loss":{"files":[` + strings.Repeat("0,", 3_000_000) + "0]}}",
	} {
		st := flatLake(t)
		laketest.Write(t, st, file, []byte(document))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := entity.History(t.Context(), st, name, 0)
		err = errors.Join(err, load(t, st).CheckFiles())
		runtime.ReadMemStats(&after)
		wantError(t, err, file, "far above any real one")
		if used := after.TotalAlloc - before.TotalAlloc; used > 100<<20 {
			t.Errorf("refusing %s took %d MB", file, used>>20)
		}
	}
}

func TestHistoryIsRolledUpWhereverThatIsKilled(t *testing.T) {
	start := splitLake(t)
	first := wantHistory(t, start, entity.Done)[0]
	for range 70 {
		mustUpdate(t, start, idle)
	}
	laketest.Sweep{
		New: func(t *testing.T) lake.Store { return laketest.Copy(t, start, laketest.Copying) },
		Run: func(ctx context.Context, st lake.Store) error {
			outcome, err := update(ctx, st, idle)
			if err == nil && len(outcome.Warnings) > 0 {
				err = fmt.Errorf("%s: %w", outcome.Warnings[0], laketest.ErrFault)
			}
			return err
		},
		Interrupted: func(t *testing.T, st lake.Store) {
			_, err := entity.ReadRecord(t.Context(), st, name, first.Run)
			must(t, err)
		},
		Finished: func(t *testing.T, st lake.Store) {
			records, err := entity.History(t.Context(), st, name, 0)
			must(t, err)
			var commits int64
			for _, r := range records {
				if r.Committed() {
					commits++
				}
			}
			record, err := entity.ReadRecord(t.Context(), st, name, first.Run)
			if want := load(t, st).State.Commit; commits != want || err != nil || !reflect.DeepEqual(record, first) {
				t.Fatalf("history has %d commits of %d, and the first is %+v (%v)", commits, want, record, err)
			}
		},
	}.Crashes(t)
}
