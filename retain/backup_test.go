package retain_test

import (
	"context"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func acceptLoss(t *testing.T, st lake.Store) {
	t.Helper()
	_, err := audit.AcceptLoss(t.Context(), st, name, "no newer backup", audit.Options{}, entity.Options{})
	must(t, err)
}

// The backup brings its own state and copy, and both know nothing of the later runs.
func TestABackupThatIsCopiedOverTheLakeBringsNothingBack(t *testing.T) {
	for label, d := range everyDestruction(t) {
		t.Run(label, func(t *testing.T) {
			rows := entries(1, 8)
			st := exported(t, rows)
			backup := laketest.Copy(t, st, laketest.Copying)
			_, err := d.do(t.Context(), st)
			must(t, err)
			export(t, st, table().Deletion(rows[7]), entry(9))
			laketest.CopyInto(t, st, backup)

			_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
			if err == nil || !strings.Contains(err.Error(), string(entity.StateOld)) {
				t.Fatalf("the run ended with %v", err)
			}
			acceptLoss(t, st)
			_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
			must(t, err)
			wantStored(t, st, append(d.leaves(entries(1, 7)), entry(9)))
			wantNowhere(t, st, secret)
		})
	}
}

// loseState deletes the state and its copy, and accepts that.
func loseState(t *testing.T, st lake.Store) {
	t.Helper()
	laketest.Delete(t, st, entity.LayoutOf(name).State())
	laketest.Delete(t, st, entity.LayoutOf(name).StateCopy())
	acceptLoss(t, st)
}

func TestLosingTheStateAndItsCopyUndoesNoErasureAndLiftsNoHold(t *testing.T) {
	for label, d := range everyDestruction(t) {
		t.Run(label, func(t *testing.T) {
			rows, hold := entries(1, 8), "a lawsuit"
			st := exported(t, rows)
			_, err := d.do(t.Context(), st)
			must(t, err)
			var holding consolidate.Options
			holding.Hold = &hold
			exportWith(t, st, holding, entry(9))
			loseState(t, st)
			export(t, st, rows...)
			renamed := rename(t, st, "Renamed", entries(1, 9))
			wantStored(t, st, append(d.leaves(renamed[:8]), renamed[8]))
			wantNowhere(t, st, secret)
			s, err := entity.Load(t.Context(), st, name)
			must(t, err)
			if s.State.Retention.Hold != hold {
				t.Errorf("the hold is %q", s.State.Retention.Hold)
			}
		})
	}
}

func TestLosingTheStateBringsNoForgottenRuleBack(t *testing.T) {
	st := exported(t, entries(1, 8))
	_, err := split.Restore(t.Context(), st, name, split.Options{})
	must(t, err)
	loseState(t, st)
	s, err := entity.Load(t.Context(), st, name)
	must(t, err)
	if s.State.Rule != nil {
		t.Errorf("the rule is %s", s.State.Rule)
	}
}

func TestRowsThatAreBlankAlreadyDoNotCountAsBlankedAgain(t *testing.T) {
	st := exported(t, entries(1, 14))
	_, err := eraseCustomer(t.Context(), st, person)
	must(t, err)
	loseState(t, st)
	if result := export(t, st, with(entry(7), fixtures.Timestamp, "5000")); result.Blanked != 1 {
		t.Errorf("the result counts %d rows as blanked again, want 1", result.Blanked)
	}
	wantNowhere(t, st, secret)
}

func TestAnErasureOfColumnsThatNoRecordNamesStopsTheRun(t *testing.T) {
	rows, layout := entries(1, 8), entity.LayoutOf(name)
	st := exported(t, rows)
	erased, err := eraseCustomer(t.Context(), st, person)
	must(t, err)
	export(t, st, entry(9))
	for _, lost := range []string{layout.State(), layout.StateCopy(), layout.History() + "/" + erased.Outcome.Record.Run} {
		laketest.Delete(t, st, lost)
	}
	acceptLoss(t, st)
	must(t, table().WriteDelta(t.Context(), st, "reset.csv", rows))
	_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
	if err == nil || !strings.Contains(err.Error(), "move "+layout.Destroyed()) {
		t.Fatalf("the run ended with %v", err)
	}

	laketest.Delete(t, st, layout.Destroyed())
	acceptLoss(t, st)
	_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
	must(t, err)
	_, err = eraseCustomer(t.Context(), st, person)
	must(t, err)
	wantStored(t, st, blanked(entries(1, 9)))
}

func TestErasedValuesThatWerePutBackLeaveTheOlderVersionsOfTheTable(t *testing.T) {
	l := newLedger(t)
	_, err := eraseCustomer(t.Context(), l)
	must(t, err)
	must(t, table().WriteData(t.Context(), l, "data/from-a-backup.parquet", []row{entry(14)}))
	s, err := entity.Load(t.Context(), l, name)
	must(t, err)
	publishing := entity.Options{Table: entity.TableOptions{Publish: new(true)}}
	_, err = entity.Update(t.Context(), l, s, publishing, func(context.Context, *entity.Run) error { return nil })
	must(t, err)

	_, err = consolidate.Run(t.Context(), l, name, consolidate.Options{})
	must(t, err)
	wantNowhere(t, l, secret)
}

func TestAnExpiryThatMatchesNoRowReachesTheTable(t *testing.T) {
	st := exported(t, entries(1, 8))
	var publishing consolidate.Options
	publishing.Table.Publish = new(true)
	old := with(entry(10), person, "Long gone")
	exportWith(t, st, publishing, old)
	export(t, st, table().Deletion(old), table().Deletion(entry(5)))
	_, err := retain.Upkeep(t.Context(), st, name, retain.UpkeepOptions{KeepRemoved: new(calendar.Span)})
	must(t, err)

	result, err := expire(t.Context(), st, "2022-01-01")
	must(t, err)
	if result.Rows.Total()+result.RemovedRows > 0 {
		t.Fatalf("the expiry has matched rows, so this test proves nothing: %+v", result)
	}
	wantNowhere(t, st, "Long gone")
}

func TestAnErasureThatMatchesNoRowReachesATableThatTheStateHasForgotten(t *testing.T) {
	st := exported(t, entries(1, 8))
	var publishing consolidate.Options
	publishing.Table.Publish = new(true)
	exportWith(t, st, publishing, entry(9))
	export(t, st, table().Deletion(entry(7)))
	laketest.Delete(t, st, entity.LayoutOf(name).Home()+"/")

	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	wantNowhere(t, st, secret)
}

func TestAnErasureThatMatchesNoRowBringsTheTableLevel(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	must(t, table().WriteData(t.Context(), st, "a.parquet", entries(1, 8)))
	s, err := entity.Load(t.Context(), st, name)
	must(t, err)
	publishing := entity.Options{Table: entity.TableOptions{Publish: new(true)}}
	_, err = entity.Update(t.Context(), st, s, publishing, func(context.Context, *entity.Run) error { return nil })
	must(t, err)
	laketest.Delete(t, st, "data/"+name+"/a.parquet")
	must(t, table().WriteData(t.Context(), st, "a.parquet", where(entries(1, 8), isOthers)))

	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	wantNowhere(t, st, secret)
}

// replaceFolder puts one folder back as the backup has it.
func replaceFolder(t *testing.T, st, backup lake.Store, folder string) {
	t.Helper()
	laketest.Delete(t, st, folder+"/")
	for _, e := range laketest.List(t, backup, folder+"/") {
		laketest.Write(t, st, e.Name, laketest.Read(t, backup, e.Name))
	}
}

func problemsOf(t *testing.T, st lake.Reader) []audit.Problem {
	t.Helper()
	v, err := audit.Verify(t.Context(), st, name, audit.Options{})
	must(t, err)
	return v.Problems
}

func TestARepairLeavesTheFilesOfAnOlderBackupToBeJudged(t *testing.T) {
	for label, d := range everyDestruction(t) {
		t.Run(label, func(t *testing.T) {
			rows := entries(1, 8)
			st := exported(t, rows)
			backup := laketest.Copy(t, st, laketest.Copying)
			var publishing consolidate.Options
			publishing.Table.Publish = new(true)
			exportWith(t, st, publishing, table().Deletion(rows[7]), entry(9))
			_, err := d.do(t.Context(), st)
			must(t, err)
			replaceFolder(t, st, backup, entity.LayoutOf(name).Root())

			repaired, err := audit.Repair(t.Context(), st, name, audit.Options{}, entity.Options{})
			must(t, err)
			if repaired.SetAside != 0 || repaired.ToCheck == 0 || len(repaired.Problems) == 0 {
				t.Fatalf("got %+v", repaired)
			}
			_, err = consolidate.CheckAfterRepair(t.Context(), st, name, consolidate.Common{})
			must(t, err)
			wantStored(t, st, d.leaves(append(entries(1, 7), entry(9))))
			wantNowhere(t, st, secret)
		})
	}
}

func TestRecordsThatAreOlderThanTheDataStopRunsAndAskForNoReplacedFile(t *testing.T) {
	rows := entries(1, 8)
	st := exported(t, rows)
	backup := laketest.Copy(t, st, laketest.Copying)
	export(t, st, table().Deletion(rows[7]), entry(9))
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	replaceFolder(t, st, backup, "_lakearchive")

	wantStopped := func(says string) {
		t.Helper()
		if p := problemsOf(t, st); len(p) != 1 || !strings.Contains(p[0].Detail, says) {
			t.Fatalf("verify found %+v", p)
		}
		if _, err := consolidate.Run(t.Context(), st, name, consolidate.Options{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Fatalf("the run ended with %v", err)
		}
	}
	wantStopped("is older than the data")

	// A run that dies has raised the number by which this was told.
	if _, err := audit.AcceptLoss(t.Context(), laketest.Crash(st, laketest.After, 0), name, "none newer", audit.Options{}, entity.Options{}); err == nil {
		t.Fatal("the run did not die")
	}
	wantStopped("is older than")

	acceptLoss(t, st)
	_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
	must(t, err)
	wantStored(t, st, append(entries(1, 6), entry(9)))
}

func TestVerifyFindsDestroyedRowsThatAreBackInRemoved(t *testing.T) {
	for label, d := range everyDestruction(t) {
		t.Run(label, func(t *testing.T) {
			rows := entries(1, 8)
			st := exported(t, rows)
			export(t, st, table().Deletion(entry(7)))
			backup := laketest.Copy(t, st, laketest.Copying)
			_, err := d.do(t.Context(), st)
			must(t, err)
			replaceFolder(t, st, backup, removed)

			if p := problemsOf(t, st); len(p) != 1 || p[0].Kind != audit.DestroyedRows || p[0].Rows != 1 || !strings.HasPrefix(p[0].File, removed) {
				t.Fatalf("verify found %+v", p)
			}
			_, err = d.do(t.Context(), st)
			must(t, err)
			wantStored(t, st, d.leaves(append(entries(1, 6), entry(8))))
			wantNowhere(t, st, secret)
		})
	}
}
