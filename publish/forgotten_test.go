package publish_test

import (
	"context"
	"path"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

func (l *ledger) loseHome() { laketest.Delete(l.t, l.st, entity.LayoutOf(name).Home()+"/") }

func TestATableFollowsAnEntityThatHasLostAllItsRecords(t *testing.T) {
	l := publishedLedger(t)
	l.loseHome()
	l.split()
	l.change(1)
	l.wantSound(t, l.st)
}

func TestATableFollowsAnEntityWhoseStateWasRebuiltFromHistory(t *testing.T) {
	l := publishedLedger(t)
	laketest.Delete(t, l.st, entity.LayoutOf(name).State())
	laketest.Delete(t, l.st, entity.LayoutOf(name).StateCopy())
	_, err := audit.AcceptLoss(t.Context(), l.st, name, "no backup", audit.Options{}, l.opts)
	must(t, err)
	l.change(1)
	l.wantSound(t, l.st)
}

func TestAForgottenTableKeepsRowsThatTheEntityHasLost(t *testing.T) {
	l := publishedLedger(t)
	want := readback.Delta(t, l.st, folder).Rows()
	l.loseHome()
	laketest.Delete(t, l.st, root+"/archive/")
	wantProblems(t, l.st, audit.MissingFile)
	_, publishErr := l.publishIn(t.Context(), l.st, true)
	_, commitErr := l.commitNothing()
	for _, err := range []error{publishErr, commitErr, l.forgetIn(t.Context(), l.st)} {
		if err == nil || !strings.Contains(err.Error(), "last copy") {
			t.Errorf("a run ended with %v", err)
		}
	}
	readback.WantRows(t, "the table", readback.Delta(t, l.st, folder).Rows(), want)

	accepted, err := audit.AcceptLoss(t.Context(), l.st, name, "no backup", audit.Options{}, l.opts)
	must(t, err)
	if warnings := strings.Join(accepted.Outcome.Warnings, "\n"); !strings.Contains(warnings, "until lakearchive publish is run") {
		t.Errorf("the warnings are %q", warnings)
	}
	readback.WantRows(t, "the table", readback.Delta(t, l.st, folder).Rows(), want)

	// An erasure still reaches it.
	must(t, l.forgetIn(t.Context(), l.st))
	wantOnlyNewestFiles(t, l.st)
}

func TestFilesThatOnlyAForgottenTableHasCanBeCopiedBack(t *testing.T) {
	l := publishedLedger(t)
	l.loseHome()
	laketest.Delete(t, l.st, root+"/archive/")
	v, err := audit.Verify(t.Context(), l.st, name, audit.Options{})
	must(t, err)
	for _, p := range v.Problems {
		if !strings.Contains(p.Remedy, "copy this file into "+root+"/archive;") {
			t.Errorf("the remedy is %q", p.Remedy)
		}
		laketest.Write(t, l.st, root+"/archive/"+path.Base(p.File), laketest.Read(t, l.st, p.File))
	}
	l.split()
	l.change(1)
	l.wantSound(t, l.st)
}

func (l *ledger) commitNothing() (entity.Outcome, error) {
	s, err := entity.Load(l.t.Context(), l.st, name)
	must(l.t, err)
	return entity.Update(l.t.Context(), l.st, s, l.opts, func(context.Context, *entity.Run) error { return nil })
}

func TestAForgottenTableCanBeTurnedOff(t *testing.T) {
	l := publishedLedger(t)
	version := readback.Delta(t, l.st, folder).Version
	l.loseHome()
	_, err := l.publishIn(t.Context(), l.st, false)
	must(t, err)
	l.split()
	l.change(1)
	if got := readback.Delta(t, l.st, folder).Version; got != version {
		t.Errorf("the table went from version %d to %d", version, got)
	}
}

func TestStatusAsksTheTableWhenOnlyTheCopyOfTheStateIsLeft(t *testing.T) {
	l := publishedLedger(t)
	version := readback.Delta(t, l.st, folder).Version
	laketest.Delete(t, l.st, entity.LayoutOf(name).State())
	tableStatus := func() entity.TableStatus {
		catalog, err := entity.ReadCatalog(t.Context(), l.st)
		must(t, err)
		status, err := catalog.Status(t.Context(), l.st, name)
		must(t, err)
		return *status.Table
	}
	if got := tableStatus(); got.Behind != "" || got.Version != int64(version) {
		t.Errorf("a table that is level at version %d has the status %+v", version, got)
	}
	laketest.Delete(t, l.st, folder+"/"+deltalog.CommitName(int64(version)))
	if got := tableStatus(); got.Behind == "" {
		t.Errorf("a table without its last version has the status %+v", got)
	}
}
