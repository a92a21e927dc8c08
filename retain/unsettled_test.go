package retain_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
)

// checkedCommands returns an erasure and an expiry that both take entry 7, set up as the command line does.
func checkedCommands(t *testing.T) map[string]func(lake.Store) (*retain.Result, error) {
	checked := func(st lake.Store) retain.Options {
		opts := confirmed()
		opts.Unmerged = consolidate.Unmerged
		opts.Repairable = func(ctx context.Context, name string) (int64, error) {
			v, err := audit.Verify(ctx, st, name, audit.Options{})
			must(t, err)
			return v.Repairable(), nil
		}
		return opts
	}
	return map[string]func(lake.Store) (*retain.Result, error){
		"erase": func(st lake.Store) (*retain.Result, error) {
			return retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted), nil, checked(st))
		},
		"expire": func(st lake.Store) (*retain.Result, error) {
			return retain.Expire(t.Context(), st, name, "2024-01-01", checked(st))
		},
	}
}

// spared gives a row values for which neither of checkedCommands takes it.
func spared(r row) row { return with(r, customer, "C1", fixtures.PostingDate, "2025-03-01") }

func TestNothingIsDestroyedWhileACorrectionMayWait(t *testing.T) {
	for label, do := range checkedCommands(t) {
		t.Run(label, func(t *testing.T) {
			st, corrected := exported(t, []row{entry(4), entry(7), entry(21)}), with(spared(entry(7)), fixtures.Timestamp, "999")
			must(t, table().WriteDelta(t.Context(), st, "correction.csv", []row{corrected}))
			wantRefused(t, st, false, "have not been merged", do)

			// Neither a merged delta that has yet to settle nor an empty one is a reason to stop.
			_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{Settle: time.Hour})
			must(t, err)
			laketest.Write(t, st, "deltas/"+name+"/begun.csv", nil)
			_, err = do(st)
			must(t, err)
			wantStored(t, st, []row{entry(4), corrected})
		})
	}
}

func TestNothingIsDestroyedWhileTheArchiveFlowHasACopy(t *testing.T) {
	for label, do := range checkedCommands(t) {
		t.Run(label, func(t *testing.T) {
			st := exported(t, []row{entry(4), entry(7), entry(21)})
			const copied = "split/" + name + "/copy.parquet"
			laketest.Write(t, st, copied, laketest.Read(t, st, laketest.List(t, st, "data/"+name+"/archive/")[0].Name))
			wantRefused(t, st, false, "move the copy out of the lake", do)

			laketest.Delete(t, st, copied)
			_, err := do(st)
			must(t, err)
			wantStored(t, st, []row{entry(4)})
		})
	}
}

func TestTheOnlySignOfARolledBackRowIsNotDestroyed(t *testing.T) {
	for label, do := range checkedCommands(t) {
		t.Run(label, func(t *testing.T) {
			st := exported(t, []row{entry(4), with(spared(entry(6)), entryNo, "7"), entry(7)})
			wantRefused(t, st, false, "--repair", do)
			_, err := audit.Repair(t.Context(), st, name, audit.Options{}, entity.Options{})
			must(t, err)
			_, err = do(st)
			must(t, err)
			wantStored(t, st, []row{entry(4)})
		})
	}
}

func TestAPurgedRowWithTheSameNumberStopsNoDestruction(t *testing.T) {
	for label, do := range checkedCommands(t) {
		t.Run(label, func(t *testing.T) {
			purged := with(spared(entry(6)), entryNo, "7")
			st := exported(t, []row{entry(4), purged})
			exportWith(t, st, consolidate.Options{Window: &consolidate.Window{Days: 1}}, table().Deletion(purged))
			export(t, st, entry(7))
			_, err := do(st)
			must(t, err)
			wantStored(t, st, []row{entry(4), purged})
		})
	}
}

// wantAsked checks that rows come in only with --allow-destroyed.
func wantAsked(t *testing.T, st lake.Store, opts consolidate.Options, rows []row) {
	t.Helper()
	must(t, table().WriteDelta(t.Context(), st, "reset.csv", rows))
	if _, err := consolidate.Run(t.Context(), st, name, opts); err == nil || !strings.Contains(err.Error(), "--allow-destroyed") {
		t.Fatalf("the run gave %v", err)
	}
	opts.AllowDestroyed = true
	_, err := consolidate.Run(t.Context(), st, name, opts)
	must(t, err)
}

func TestRebuildAsksIfItGoesBackBehindAnErasure(t *testing.T) {
	for _, shape := range []string{"stored", "deleted"} {
		t.Run("the anonymised row is "+shape, func(t *testing.T) {
			rows, anonymised := entries(1, 14), with(entry(14), customer, "C1", person, "Nobody", fixtures.Timestamp, "500")
			st := exported(t, rows)
			export(t, st, anonymised)
			if shape == "deleted" {
				export(t, st, table().Deletion(anonymised))
			}
			_, err := eraseCustomer(t.Context(), st)
			must(t, err)

			rows = append(rows, entry(99)) // the backup's timestamps have overtaken the stored ones
			wantAsked(t, st, consolidate.Options{Rebuild: true, Since: time.Now()}, rows)
			_, err = eraseCustomer(t.Context(), st)
			must(t, err)
			rebuildWith(t, st, rows...) // this one does not go back
			wantStored(t, st, where(rows, isOthers))
		})
	}
}

func TestAMigrationAsksIfTheKeyOfErasedRowsHasChangedItsType(t *testing.T) {
	retyped, rows := table(), entries(1, 14)
	retyped.Columns[0].Type = fixtures.Text
	var lettered []row
	for _, r := range rows {
		lettered = append(lettered, with(r, entryNo, "E"+r[entryNo]))
	}
	for _, atOnce := range []bool{true, false} {
		st := exported(t, rows)
		_, err := eraseCustomer(t.Context(), st)
		must(t, err)
		must(t, fixtures.WriteSchema(t.Context(), st, retyped))
		rebuild := func(file string, sent []row) error {
			opts := consolidate.Options{Rebuild: true, Since: time.Now()}
			must(t, retyped.WriteDelta(t.Context(), st, file, sent))
			_, err := consolidate.Run(t.Context(), st, name, opts)
			return err
		}
		if !atOnce {
			must(t, rebuild("reset.csv", where(lettered, isOthers)))
		}
		if err := rebuild("migrated.csv", rekeyed(lettered)); err == nil || !strings.Contains(err.Error(), "--allow-destroyed") {
			t.Errorf("at once %v: %v", atOnce, err)
		}
	}
}

func TestAResetAsksIfItBringsRowsThatWereLostDuringADestruction(t *testing.T) {
	for _, rebuild := range []bool{false, true} {
		rows := entries(1, 9)
		st := exported(t, rows)
		loseArchive(t, st)
		_, err := eraseCustomer(t.Context(), st)
		must(t, err)
		rows = append(rows, entry(10))
		export(t, st, entry(10))

		opts := consolidate.Options{Rebuild: rebuild}
		if rebuild {
			opts.Since = time.Now()
		}
		wantAsked(t, st, opts, rows)
		_, err = eraseCustomer(t.Context(), st)
		must(t, err)
		export(t, st, rows...)
		wantStored(t, st, where(rows, isOthers))
	}
}

func TestAnErasureThatMatchesNoStoredRowWaitsForDeltasToo(t *testing.T) {
	st := exported(t, entries(1, 6))
	must(t, table().WriteDelta(t.Context(), st, "new.csv", []row{entry(7)}))
	opts := confirmed()
	opts.Unmerged = consolidate.Unmerged
	wantRefused(t, st, false, "have not been merged", func(st lake.Store) (*retain.Result, error) {
		return retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted), nil, opts)
	})
}
