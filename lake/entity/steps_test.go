package entity_test

import (
	"context"
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

func updateKnowing(t *testing.T, st lake.Store, known *cdm.Manifests, w work) {
	t.Helper()
	s, err := entity.Load(t.Context(), st, name)
	must(t, err)
	_, err = entity.Update(t.Context(), st, s, entity.Options{Command: "test", Manifests: known},
		func(ctx context.Context, r *entity.Run) error { return w(ctx, st, r) })
	must(t, err)
}

func TestManifestsAreFetchedOnceForAllRuns(t *testing.T) {
	t.Parallel()
	st := flatLake(t)
	known, err := cdm.Read(t.Context(), st)
	must(t, err)
	updateKnowing(t, st, &known, sortRows)

	counted := laketest.Count(st)
	updateKnowing(t, counted, &known, idle)
	for file, looks := range map[string]int{manifest.DataName: 1, manifest.DeltasName: 2, manifest.AllName: 1} {
		calls := counted.Calls(file)
		if len(calls) != looks || slices.ContainsFunc(calls, func(c laketest.Call) bool { return c.Range.Length != 1 }) {
			t.Errorf("got the calls %+v, want %d for the version of %s", calls, looks, file)
		}
	}
}

func TestManifestsThatChangedSinceTheyWereReadAreNotReliedOn(t *testing.T) {
	t.Parallel()
	st := splitLake(t)
	known, err := cdm.Read(t.Context(), st)
	must(t, err)
	// The exporter writes both anew, with one entity more.
	added := fixtures.Entity{Name: "Added-18", Columns: table.Columns}
	must(t, fixtures.WriteSchema(t.Context(), st, table, added))
	updateKnowing(t, st, &known, idle)

	now, err := cdm.Read(t.Context(), st)
	must(t, err)
	if now.Data.Location(name) != manifest.Live || now.Deltas.Has(name) {
		t.Errorf("the entity is at %q, and listed for Synapse: %v", now.Data.Location(name), now.Deltas.Has(name))
	}
	if !now.Data.Has(added.Name) || !now.Deltas.Has(added.Name) || !now.All.Has(added.Name) {
		t.Error("the exporter's new entity is missing from a manifest")
	}
}

// A run over many entities may reach this one long after it read the manifests.
func TestAManifestThatBrokeSinceItWasReadStopsTheRun(t *testing.T) {
	t.Parallel()
	for _, file := range []string{manifest.DataName, manifest.DeltasName} {
		st := flatLake(t)
		known, err := cdm.Read(t.Context(), st)
		must(t, err)
		laketest.Write(t, st, file, []byte(`{"entities":[`))
		before := readback.Take(t, st, "data/")

		_, err = entity.Update(t.Context(), st, load(t, st), entity.Options{Command: "test", Manifests: &known},
			func(ctx context.Context, r *entity.Run) error { return sortRows(ctx, st, r) })
		wantError(t, err, file+" is malformed")
		readback.WantRows(t, "stored", readback.Tree(t, st, layout.Root()), rowsOf(1, 2, 3, 4, 5, 6, 7))
		readback.WantUnchanged(t, st, "data/", before)
	}
}

// A config may name every entity by its display name.
func TestDefinitionsAreReadOnceForAllNamesThatAreResolved(t *testing.T) {
	t.Parallel()
	counted := laketest.Count(flatLake(t))
	catalog, err := entity.ReadCatalog(t.Context(), counted)
	must(t, err)
	for _, typed := range []string{"Customer", "Vendor"} {
		_, err := catalog.Resolve(t.Context(), counted, typed)
		wantError(t, err, "unknown entity")
	}
	if calls := counted.Calls(manifest.DefinitionName(name)); len(calls) != 1 {
		t.Errorf("got the calls %+v, want one", calls)
	}
}
