package audit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
)

func TestADeletedTwinCountsOnlyAgainstARolledBackRow(t *testing.T) {
	rows := entries(1, 40)
	for _, r := range rows {
		r[fixtures.CreatedAt] = "2020-01-01T00:00:00Z"
	}
	first, twin := rows[0], with(entries(101, 1)[0], entryNo, "1", fixtures.CreatedAt, "2020-01-01T00:00:05Z")
	var plain consolidate.Options
	postAndDelete := func(t *testing.T, st lake.Store) {
		export(t, st, plain, twin)
		export(t, st, plain, smallEntity().Deletion(twin))
	}

	for shape, post := range map[string]func(*testing.T, lake.Store){
		"stored first": postAndDelete,
		"never stored": func(t *testing.T, st lake.Store) { export(t, st, plain, twin, smallEntity().Deletion(twin)) },
	} {
		t.Run("a deadlock, whose twin was "+shape, func(t *testing.T) {
			st := flatLake(t, smallEntity(), rows)
			post(t, st)
			wantProblems(t, verify(t, st), audit.DoubledPrimaryKey)
			wantProblems(t, repair(t, st).Verdict)
			readback.WantRows(t, "stored", readback.Entity(t, st, name), rows[1:])
		})
	}

	for shape, history := range map[string]func(*testing.T, lake.Store){
		"a purge": func(t *testing.T, st lake.Store) {
			export(t, st, consolidate.Options{Window: &consolidate.Window{Months: 24}}, smallEntity().Deletion(first))
			export(t, st, consolidate.Options{Window: &consolidate.Window{}}, rows[1])
			postAndDelete(t, st)
		},
		"a restore": func(t *testing.T, st lake.Store) {
			run := export(t, st, plain, smallEntity().Deletion(first))
			postAndDelete(t, st)
			_, err := consolidate.RestoreRemoved(t.Context(), st, name, run, consolidate.Common{})
			must(t, err)
		},
		"a backup and a rebuild": func(t *testing.T, st lake.Store) {
			export(t, st, plain, smallEntity().Deletion(first))
			postAndDelete(t, st)
			export(t, st, consolidate.Options{Rebuild: true, Since: time.Now()}, rows...)
		},
		"a backup without a rebuild": func(t *testing.T, st lake.Store) {
			export(t, st, plain, smallEntity().Deletion(first))
			postAndDelete(t, st)
			again := with(entries(50, 1)[0], entryNo, "1", fixtures.CreatedAt, "2020-02-01T00:00:00Z")
			export(t, st, consolidate.Options{AllowLate: true}, again)
		},
	} {
		t.Run(shape, func(t *testing.T) {
			st := flatLake(t, smallEntity(), rows)
			history(t, st)
			if !slices.ContainsFunc(readback.Entity(t, st, name), func(r row) bool { return r[entryNo] == "1" }) {
				t.Fatal("no row has the number")
			}
			wantProblems(t, verify(t, st))
		})
	}
}
