package publish_test

import (
	"context"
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
	outcome, err := l.commitNothing()
	must(t, err)
	if warnings := strings.Join(outcome.Warnings, "\n"); !strings.Contains(warnings, "until lakearchive publish is run") {
		t.Errorf("the warnings are %q", warnings)
	}
	readback.WantRows(t, "the table", readback.Delta(t, l.st, folder).Rows(), want)

	// An erasure still reaches it.
	must(t, l.forgetIn(t.Context(), l.st))
	wantOnlyNewestFiles(t, l.st)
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
