package consolidate

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

// These tests are of a routine run on a remote store, which goes by what its plan
// has read, and looks again only just before its commit point.

// routineCopy copies the lake, has a run record the versions that its files get
// there, and only then adds the deltas.
func routineCopy(t *testing.T, b *books, moves laketest.Moves) lake.Store {
	t.Helper()
	st := laketest.Copy(t, b, moves)
	laketest.Delete(t, st, waiting)
	s, err := entity.Load(t.Context(), st, name)
	if err == nil {
		_, err = entity.Update(t.Context(), st, s, entity.Options{}, func(context.Context, *entity.Run) error { return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range laketest.List(t, b, waiting) {
		laketest.Write(t, st, e.Name, laketest.Read(t, b, e.Name))
	}
	return st
}

func TestARoutineRunSurvivesEverything(t *testing.T) {
	t.Parallel()
	b, after := busyBooks(t)
	sweep := b.sweep(laketest.Copying, after, func(ctx context.Context, st lake.Store) error {
		return consolidating(Options{})(ctx, laketest.Remote{Store: st})
	})
	sweep.New = func(t *testing.T) lake.Store { return routineCopy(t, b, laketest.Copying) }

	counted := laketest.Count(sweep.New(t))
	b.must(sweep.Run(t.Context(), counted))
	if calls := counted.Calls(waiting[:len(waiting)-1], laketest.OpChildren); len(calls) != 1 {
		t.Fatalf("the run is not a routine one: it made the calls %v", calls)
	}
	t.Run("every rival", sweep.Rivals)
	t.Run("every stall", sweep.Stalls)
	sweep.Stride = 2
	sweep.All(t)
}

// applyAfter plans a consolidation on a remote store, and applies it after meanwhile.
func (b *books) applyAfter(opts Options, meanwhile func()) (Result, error) {
	b.t.Helper()
	manifests, err := cdm.Read(b.t.Context(), b)
	b.must(err)
	opts.Manifests = &manifests
	plan, err := NewPlan(b.t.Context(), laketest.Remote{Store: b}, name, opts)
	b.must(err)
	meanwhile()
	return plan.Apply(b.t.Context(), laketest.Remote{Store: b})
}

func TestARoutineRunStopsAtWhatHappenedAfterItsPlan(t *testing.T) {
	t.Parallel()
	for file, message := range map[string]string{
		"staging/" + name + "/part-0.parquet": "Synapse consolidation is running",
		root + "/data/foreign.parquet":        "foreign.parquet",
		manifest.DataName:                     "malformed",
	} {
		b, _ := busyBooks(t)
		before := committed(t, b)
		_, err := b.applyAfter(Options{}, func() { laketest.Write(t, b, file, []byte("{")) })
		if err == nil || !strings.Contains(err.Error(), message) || !strings.Contains(err.Error(), "nothing was committed") {
			t.Errorf("after a write to %s it returned %v", file, err)
		}
		laketest.Delete(t, b, file)
		b.want(before...)
		b.wantWaiting("a.csv", "b.csv")
	}
}

func TestARoutineRunEditsManifestsThatWereWrittenAnewAfterItsPlan(t *testing.T) {
	t.Parallel()
	b, after := busyBooks(t)
	exporters := newBooks(t, entries())
	_, err := b.applyAfter(Options{}, func() {
		for _, file := range []string{manifest.DataName, manifest.DeltasName} {
			laketest.Write(t, b, file, laketest.Read(t, exporters, file))
		}
	})
	now, readErr := cdm.Read(t.Context(), b)
	b.must(errors.Join(err, readErr))
	if now.Deltas.Has(name) || now.Data.Location(name) != manifest.Live {
		t.Errorf("the deltas manifest lists %v, and the data manifest says %s", now.Deltas.Entities(), now.Data.Location(name))
	}
	b.want(after...)
}

// A commit that changes no data file leaves an old state that still matches the files.
func TestARoutineRunNoticesAnOldState(t *testing.T) {
	t.Parallel()
	b, after := busyBooks(t)
	old := laketest.Read(t, b, home+"/state.json")
	s, err := entity.Load(t.Context(), b, name)
	b.must(err)
	_, err = entity.Update(t.Context(), b, s, entity.Options{}, func(context.Context, *entity.Run) error { return nil })
	b.must(err)
	laketest.Write(t, b, home+"/state.json", old)

	result, err := b.applyAfter(Options{}, func() {})
	b.must(err)
	if !strings.Contains(strings.Join(result.Outcome.Warnings, "\n"), string(entity.StateOld)) {
		t.Errorf("the warnings are %q", result.Outcome.Warnings)
	}
	b.want(after...)
}

// Going by a listing that is older than the state would forget the deltas that it lacks.
func TestDeltasAreListedAgainUnlessOneIsNewerThanTheState(t *testing.T) {
	t.Parallel()
	b, _ := busyBooks(t)
	s, err := entity.Load(t.Context(), b, name)
	b.must(err)
	_, err = entity.Update(t.Context(), b, s, entity.Options{}, func(context.Context, *entity.Run) error { return nil })
	b.must(err)
	_, err = b.applyAfter(Options{}, func() { b.export("c.csv", entry(10, newDay)) })
	b.must(err)
	b.wantWaiting()
}
