package pipeline_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/local"
)

// alertsOf returns the kinds of alert that status --check raises.
func alertsOf(t *testing.T, lk *pipeline.Lake, maxAge time.Duration) (kinds []string) {
	t.Helper()
	statuses, err := pipeline.Statuses(t.Context(), lk)
	if err == nil {
		err = pipeline.RecallExports(t.Context(), lk.Store, statuses, lk.Now().Add(-maxAge))
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, alert := range pipeline.Alerts(statuses, lk.Now(), maxAge) {
		kinds = append(kinds, alert.Kind)
	}
	return kinds
}

func TestAKilledRunRaisesAnAlertUntilTheNextRun(t *testing.T) {
	exported, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 30})
	export(t, exported, ledgers)
	seen := map[string]bool{}
	// The first write is the state that says that a run has begun.
	for step := 1; ; step += 3 {
		st := laketest.Copy(t, exported, laketest.Renaming)
		_, err := consolidate.Run(t.Context(), laketest.Crash(st, laketest.Before, step), fixtures.GLEntry, consolidate.Options{})
		if err == nil {
			break
		}
		kinds := alertsOf(t, open(t.Context(), t, st, settings), 0)
		if len(kinds) != 1 {
			t.Fatalf("killed before write %d, it raises %v", step, kinds)
		}
		seen[kinds[0]] = true
		mustRun(t.Context(), t, st, settings)
		if kinds := alertsOf(t, open(t.Context(), t, st, settings), 0); len(kinds) > 0 {
			t.Errorf("killed before write %d and run again, it raises %v", step, kinds)
		}
	}
	if !seen["failed_run"] || !seen["unfinished_commit"] {
		t.Errorf("it raised only %v", seen)
	}
}

// refusingDataFiles fails to write any data file.
type refusingDataFiles struct{ lake.Store }

func (s refusingDataFiles) Put(ctx context.Context, to lake.Target, fill func(io.Writer) error) (lake.Entry, error) {
	if path.Ext(to.Name) == ".staged" {
		return lake.Entry{}, errors.New("the disk is full")
	}
	return s.Store.Put(ctx, to, fill)
}

func TestAConsolidationDoesNotHideThatRunFailsToSplit(t *testing.T) {
	st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 100, Files: 1, Entities: 1})
	if ran := pipeline.Run(t.Context(), open(t.Context(), t, refusingDataFiles{st}, settings)); len(ran.Failures) != 1 {
		t.Fatalf("the failures are %v", ran.Failures)
	}
	export(t, st, ledgers)
	if _, err := consolidate.Run(t.Context(), st, ledgers[0].Name, consolidate.Options{}); err != nil {
		t.Fatal(err)
	}
	if kinds := alertsOf(t, open(t.Context(), t, st, settings), 0); !slices.Equal(kinds, []string{"failed_run"}) {
		t.Errorf("after a consolidation, it raises %v", kinds)
	}
	mustRun(t.Context(), t, st, settings)
	if kinds := alertsOf(t, open(t.Context(), t, st, settings), 0); len(kinds) > 0 {
		t.Errorf("after a run, it raises %v", kinds)
	}
}

func TestADeltaDatedInTheFutureDoesNotPassForAFreshExport(t *testing.T) {
	const day = 24 * time.Hour
	_, _, settings := exportedLake(t, fixtures.Spec{Rows: 10, Files: 1, Entities: 1})
	dir := t.TempDir()
	st := local.New(dir)
	ledgers, err := fixtures.Generate(t.Context(), st, fixtures.Spec{Rows: 100, Files: 1, Entities: 1})
	if err != nil {
		t.Fatal(err)
	}
	exportDated := func(ahead time.Duration) {
		export(t, st, ledgers)
		deltas, err := filepath.Glob(filepath.Join(dir, "deltas", "*", "*.csv"))
		for _, delta := range deltas {
			err = errors.Join(err, os.Chtimes(delta, time.Time{}, time.Now().Add(ahead)))
		}
		if err != nil || len(deltas) == 0 {
			t.Fatalf("dated %d deltas: %v", len(deltas), err)
		}
	}
	wantAlerts := func(after time.Duration, want ...string) {
		t.Helper()
		lk := open(t.Context(), t, st, settings)
		lk.Now = func() time.Time { return time.Now().Add(after) }
		if kinds := alertsOf(t, lk, 3*day); !slices.Equal(kinds, want) {
			t.Errorf("after %s it raises %v, not %v", after, kinds, want)
		}
	}
	exportDated(365 * day)
	wantAlerts(4*day, "exports_stopped")
	mustRun(t.Context(), t, st, settings)
	wantAlerts(2 * day)
	wantAlerts(4*day, "exports_stopped")
	exportDated(4 * day)
	wantAlerts(5 * day)
}
