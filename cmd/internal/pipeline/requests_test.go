package pipeline_test

import (
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
)

func TestAnIdleRunMakesOneRequestForEachEntity(t *testing.T) {
	const entities, forTheLake = 15, 12
	st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 60, Entities: entities})
	var calls, writes atomic.Int64
	counted := laketest.Remote{Store: laketest.Intercept(st, func(c laketest.Call) (reply, err error) {
		calls.Add(1)
		if c.Writes() || c.Method == laketest.OpLock {
			writes.Add(1)
		}
		return nil, nil
	})}
	for range 2 {
		export(t, st, ledgers)
		mustRun(t.Context(), t, counted, settings)
		wantSplit(t, st, ledgers)
	}
	calls.Store(0)
	writes.Store(0)
	ran := mustRun(t.Context(), t, counted, settings)
	if calls.Load() > entities+forTheLake || writes.Load() > 0 || len(ran.Splits) != entities {
		t.Errorf("it made %d calls, of which %d wrote, and reported on %d entities", calls.Load(), writes.Load(), len(ran.Splits))
	}
}

// Another machine's run changes every entity after this one has listed the lake.
func TestARunThatListedTheLakeBeforeAnotherChangedItLosesNothing(t *testing.T) {
	for _, rivalComes := range []laketest.Method{laketest.OpGet, laketest.OpLock} {
		st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 60, Entities: 8})
		mustRun(t.Context(), t, st, settings)
		export(t, st, ledgers)
		var rival sync.Once
		overtaken := laketest.Intercept(st, func(c laketest.Call) (reply, err error) {
			if c.Method == rivalComes && strings.HasPrefix(c.Name, "_lakearchive/") {
				rival.Do(func() {
					mustRun(t.Context(), t, st, settings)
					export(t, st, ledgers)
				})
			}
			return nil, nil
		})
		mustRun(t.Context(), t, laketest.Remote{Store: overtaken}, settings)
		mustRun(t.Context(), t, laketest.Remote{Store: st}, settings)
		wantSplit(t, st, ledgers)
	}
}

// On Azurite these make as many requests: Prune needs none, and releasing the lock one.
func TestOneSmallDeltaTakesFewCalls(t *testing.T) {
	st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 5000, Files: 2})
	settings.Settle = nil
	mustRun(t.Context(), t, st, settings)
	var counted *laketest.Counter
	for range 4 {
		if err := ledgers[0].Export(t.Context(), st, fixtures.Changes{Inserts: 10}); err != nil {
			t.Fatal(err)
		}
		counted = laketest.Count(st)
		lk, err := pipeline.Open(t.Context(), laketest.Remote{Store: counted}, pipeline.Request{
			Entities: []string{ledgers[0].Name}, IgnoresOthers: true, Config: settings, Now: time.Now,
			Out: output.New(output.Options{Stdout: io.Discard, Stderr: io.Discard}),
		})
		if err == nil {
			_, err = pipeline.Consolidate(t.Context(), lk, lk.ConsolidateOptions)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if calls := counted.Calls(""); len(calls) != 25 {
		t.Errorf("it made %d calls: %q", len(calls), calls)
	}
	wantSplit(t, st, ledgers)
}

func TestARunAfterAnExportTakesFewCallsForEachEntity(t *testing.T) {
	const entities, forEach, forTheLake = 10, 36, 9
	st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 5000, Files: 1, Entities: entities})
	mustRun(t.Context(), t, st, settings)
	var counted *laketest.Counter
	for range 2 {
		for _, ledger := range ledgers {
			changes := fixtures.Changes{Inserts: 75, Updates: 22, Deletes: 3, Since: time.Date(2026, time.May, 26, 0, 0, 0, 0, time.UTC)}
			if err := ledger.Export(t.Context(), st, changes); err != nil {
				t.Fatal(err)
			}
		}
		counted = laketest.Count(st)
		mustRun(t.Context(), t, laketest.Remote{Store: counted}, settings)
	}
	if calls := counted.Calls(""); len(calls) > entities*forEach+forTheLake {
		t.Errorf("it made %d calls: %q", len(calls), calls)
	}
	wantSplit(t, st, ledgers)
}
