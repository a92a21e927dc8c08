package publish_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/split"
)

func publishedLedger(t *testing.T) *ledger {
	t.Helper()
	l := newLedger(t)
	l.split()
	l.publish()
	l.change(1)
	return l
}

func flipByte(t *testing.T, st lake.Store, file string) {
	t.Helper()
	data := laketest.Read(t, st, file)
	data[len(data)/10] ^= 1
	laketest.Write(t, st, file, data)
}

func (l *ledger) wantSound(t *testing.T, st lake.Reader) {
	t.Helper()
	live, archive := readback.Partition(l.source.Rows(), readback.Before(fixtures.PostingDate, fixtures.Cutoff))
	readback.WantSides(t, st, name, live, archive)
	l.wantTable(t, st)
	wantProblems(t, st)
}

func (l *ledger) checkIn(ctx context.Context, st lake.Store) (consolidate.Result, error) {
	return consolidate.CheckAfterRepair(ctx, st, name, consolidate.Common{Options: l.opts})
}

// runSynapse does what its consolidation does to an entity's folder.
func (l *ledger) runSynapse() (rowsWritten int64) {
	live := readback.Tree(l.t, l.st, root+"/data")
	laketest.Delete(l.t, l.st, root+"/")
	must(l.t, l.source.WriteData(l.t.Context(), l.st, "part-00000-synapse.snappy.parquet", live))
	return int64(len(live))
}

func TestRepairUndoesASynapseRunThatDeletedTheEntity(t *testing.T) {
	l := publishedLedger(t)
	files, written := len(names(t, l.st, root+"/")), l.runSynapse()
	if _, err := audit.AcceptLoss(t.Context(), l.st, name, "gone", audit.Options{}, l.opts); err == nil || !strings.Contains(err.Error(), "--repair") {
		t.Fatalf("accepting a loss that can be repaired gave %v", err)
	}
	if repaired := l.repair(); repaired.PutBack != files || repaired.ToCheck != 1 ||
		repaired.Account.Out[entity.Lost] != (entity.Rows{}) {
		t.Fatalf("got %+v with the account %+v", repaired, repaired.Account)
	}
	l.wantTable(t, l.st)
	if checked, err := l.checkIn(t.Context(), l.st); err != nil || checked.SetAside != written {
		t.Fatalf("the check gave %+v and %v", checked, err)
	}
	l.wantSound(t, l.st)
	l.change(1)
	l.wantSound(t, l.st)
}

func TestNoLossIsAcceptedBesideAnUnfinishedCommitWhileTheTableHasTheFiles(t *testing.T) {
	l := publishedLedger(t)
	want := readback.Delta(t, l.st, folder).Rows()
	must(t, l.source.Export(t.Context(), l.st, fixtures.Changes{Inserts: 1}))
	_, err := l.consolidateIn(t.Context(), laketest.Intercept(l.st, func(c laketest.Call) (_, _ error) {
		if c.Method == laketest.OpMove {
			return nil, laketest.ErrFault
		}
		return nil, nil
	}))
	if _, unfinished := errors.AsType[*entity.UnfinishedError](err); !unfinished {
		t.Fatalf("the run ended with %v", err)
	}
	l.runSynapse()

	if _, err := audit.AcceptLoss(t.Context(), l.st, name, "gone", audit.Options{}, l.opts); err == nil || !strings.Contains(err.Error(), "--repair") {
		t.Fatalf("accepting a loss that can be repaired gave %v", err)
	}
	readback.WantRows(t, "the table", readback.Delta(t, l.st, folder).Rows(), want)
	l.repair()
	_, err = l.consolidateIn(t.Context(), l.st)
	must(t, err)
	l.wantSound(t, l.st)
}

func TestRepairSetsSynapsesRowsAsideWhenEveryRowIsArchived(t *testing.T) {
	l := newLedger(t)
	everything := rule.Rule{Column: fixtures.PostingDate, Before: "2100-01-01"}
	_, err := split.Run(t.Context(), l.st, name, split.Options{Options: l.opts, Rule: everything})
	must(t, err)
	l.publish()
	laketest.Delete(t, l.st, root+"/")
	must(t, l.source.WriteData(t.Context(), l.st, "part-00000-synapse.snappy.parquet", l.source.Rows()))
	if repaired := l.repair(); repaired.SetAside != int64(len(l.source.Rows())) {
		t.Fatalf("got %+v", repaired)
	}
	readback.WantSides(t, l.st, name, nil, l.source.Rows())
	l.wantTable(t, l.st)
}

func TestRepairSurvivesEveryCrash(t *testing.T) {
	l := publishedLedger(t)
	l.runSynapse()
	laketest.Sweep{
		New: func(t *testing.T) lake.Store { return laketest.Copy(t, l.st, laketest.Copying) },
		Run: func(ctx context.Context, st lake.Store) error {
			repaired, err := audit.Repair(ctx, st, name, audit.Options{}, l.opts)
			if err == nil && repaired.ToCheck > 0 {
				_, err = l.checkIn(ctx, st)
			}
			return err
		},
		Interrupted: func(t *testing.T, st lake.Store) {
			readback.WantRows(t, "the table", readback.Delta(t, st, folder).Rows(), l.source.Rows())
		},
		Finished: func(t *testing.T, st lake.Store) { l.wantSound(t, st) },
	}.Crashes(t)
}

func TestRepairBringsBackWhicheverCopyIsDamaged(t *testing.T) {
	for what, c := range map[string]struct {
		damage func(l *ledger, data, copied string)
		kind   audit.Kind
	}{
		"file deleted":   {func(l *ledger, data, _ string) { laketest.Delete(l.t, l.st, data) }, audit.MissingFile},
		"file cut short": {func(l *ledger, data, _ string) { laketest.Write(l.t, l.st, data, []byte("PAR1")) }, audit.ChangedFile},
		"bit of a file":  {func(l *ledger, data, _ string) { flipByte(l.t, l.st, data) }, ""},
		"copy deleted":   {func(l *ledger, _, copied string) { laketest.Delete(l.t, l.st, copied) }, audit.DamagedTable},
		"bit of a copy":  {func(l *ledger, _, copied string) { flipByte(l.t, l.st, copied) }, audit.DamagedTable},
		"log deleted":    {func(l *ledger, _, _ string) { laketest.Delete(l.t, l.st, log) }, audit.StaleTable},
		"pointer": {func(l *ledger, _, _ string) {
			laketest.Write(l.t, l.st, log+"_last_checkpoint", []byte(`{"version":7}`))
		}, audit.DamagedTable},
	} {
		t.Run(what, func(t *testing.T) {
			l := publishedLedger(t)
			c.damage(l, names(t, l.st, root+"/archive/")[0], readback.Delta(t, l.st, folder).Files[0])
			if c.kind != "" {
				wantProblems(t, l.st, c.kind)
			}
			if l.repair().Outcome == nil {
				t.Fatal("nothing was repaired")
			}
			l.wantSound(t, l.st)
		})
	}
}

func TestRepairTakesNoDamagedCopyAndHidesNoLoss(t *testing.T) {
	l := publishedLedger(t)
	flipByte(t, l.st, readback.Delta(t, l.st, folder).Files[0])
	archived := len(names(t, l.st, root+"/archive/"))
	laketest.Delete(t, l.st, root+"/archive/")
	if repaired := l.repair(); repaired.PutBack != archived-1 || len(repaired.Problems) == 0 {
		t.Fatalf("got %+v of %d files", repaired, archived)
	}
	l.export()
	if _, err := l.consolidateIn(t.Context(), l.st); err == nil || !strings.Contains(err.Error(), "(1 in all") {
		t.Fatalf("a run after the loss gave %v", err)
	}

	_, err := audit.AcceptLoss(t.Context(), l.st, name, "both copies are gone", audit.Options{}, l.opts)
	must(t, err)
	wantProblems(t, l.st)
	readback.WantRows(t, "the table", readback.Delta(t, l.st, folder).Rows(), readback.Entity(t, l.st, name))
}

func TestVerifyNoticesAnEditedLog(t *testing.T) {
	l := publishedLedger(t)
	commit := string(laketest.Read(t, l.st, commitName(1)))
	laketest.Write(t, l.st, commitName(1), []byte(strings.ReplaceAll(commit, `\"2026-`, `\"2016-`)))
	wantProblems(t, l.st, audit.StoppedTable)
}
