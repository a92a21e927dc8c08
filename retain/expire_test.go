package retain_test

import (
	"context"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
)

func from(day string) func(row) bool {
	return func(r row) bool { return r[fixtures.PostingDate] >= day }
}

func TestExpirySurvivesEverything(t *testing.T) {
	t.Parallel()
	l := newLedger(t)
	kept := where(l.rows, from("2023"))
	sweep := func(moves laketest.Moves, stride int) laketest.Sweep {
		return laketest.Sweep{
			New:         func(t *testing.T) lake.Store { return laketest.Copy(t, l, moves) },
			Run:         func(ctx context.Context, st lake.Store) error { _, err := expire(ctx, st, "2023-01-01"); return err },
			Stride:      stride,
			Interrupted: func(t *testing.T, st lake.Store) { readback.WantNoRowLost(t, st, name, kept) },
			Finished: func(t *testing.T, st lake.Store) {
				wantStored(t, st, kept)
				readback.WantRows(t, "removed", readback.Tree(t, st, removed), []row{entry(2), entry(7)})
				wantNowhere(t, st, entry(21)[fixtures.SystemID])
				// Entries 1, 5, 6, 10, 11 and so on up to 40.
				if found := destructions(t, st); len(found) != 1 || found[0].Rows != (entity.Rows{Archive: 16}) || found[0].Sums[amount] != "336.00000" {
					t.Fatalf("history has the expiries %+v", found)
				}
			},
		}
	}
	t.Run("copying", sweep(laketest.Copying, 13).All)
	t.Run("renaming", sweep(laketest.Renaming, 1).Crashes)
}

func TestExpiryLeavesLiveRowsAndOutlastsAReset(t *testing.T) {
	l := newLedger(t)
	result, err := expire(t.Context(), l, "2026-01-01")
	must(t, err)
	live := where(l.rows, from("2025"))
	wantStored(t, l, live)
	if len(result.Notes) != 1 {
		t.Errorf("the notes %q should say that live rows stay", result.Notes)
	}
	// A posting that is dated back was never destroyed, so it is taken.
	if reset := export(t, l, append(l.rows, entry(41))...); reset.Destroyed != result.Rows.Archive || reset.Inserted != 1 {
		t.Errorf("the reset gave %+v, after %d rows had expired", reset, result.Rows.Archive)
	}
	wantStored(t, l, append(live, entry(41)))
}

func TestExpiringACompactedFiscalYearRewritesNothing(t *testing.T) {
	l := newLedger(t)
	var july calendar.FiscalYear
	must(t, july.UnmarshalText([]byte("07-01")))
	_, err := compact.Run(t.Context(), l, name, compact.Options{Archive: true, Options: entity.Options{FiscalYear: &july}})
	must(t, err)
	s, err := entity.Load(t.Context(), l, name)
	must(t, err)
	now := func() time.Time { return time.Date(2027, 7, 1, 0, 0, 0, 0, time.UTC) }
	if due := retain.DueOf(s, entity.Options{Retain: new("5y"), Now: now}); due.AtLeast != 16 || due.AtMost != 16 {
		t.Errorf("due are %+v, want 16 rows", due)
	}

	files := readback.Take(t, l, "data/")
	result, err := expire(t.Context(), l, "2022-07-01")
	must(t, err)
	wantStored(t, l, where(l.rows, from("2022-07")))
	for file := range readback.Take(t, l, "data/") {
		if _, old := files[file]; !old || result.FilesDeleted != 2 {
			t.Errorf("%s is new, or %d files were deleted", file, result.FilesDeleted)
		}
	}
}

func TestAHoldAndARetentionPeriodAreRemembered(t *testing.T) {
	l := newLedger(t)
	keep := func(opts entity.Options, span *calendar.Span) retain.Kept {
		kept, err := retain.Upkeep(t.Context(), l, name, retain.UpkeepOptions{Options: opts, KeepRemoved: span})
		must(t, err)
		return kept
	}
	expiring := func(before calendar.Day) func(lake.Store) (*retain.Result, error) {
		return func(st lake.Store) (*retain.Result, error) { return expire(t.Context(), st, before) }
	}
	wantRefused(t, l, true, "future", expiring("2999-01-01"))

	keep(entity.Options{Hold: new("tax audit"), Retain: new("100y")}, nil)
	laketest.Delete(t, l, "_lakearchive/"+name+"/state.json")
	keep(entity.Options{Retain: new("99y")}, nil)
	wantRefused(t, l, false, "tax audit", expiring("1900-01-01"))
	wantRefused(t, l, false, "tax audit", func(st lake.Store) (*retain.Result, error) { return eraseCustomer(t.Context(), st) })
	if kept := keep(entity.Options{}, &calendar.Span{}); kept.RowsPruned > 0 || len(readback.Tree(t, l, removed)) != 4 {
		t.Errorf("removed/ was pruned on hold: %+v", kept)
	}

	keep(entity.Options{Hold: new("")}, nil)
	wantRefused(t, l, true, "retains its rows for 99y", expiring("2023-01-01"))
	if kept := keep(onDay(0), &calendar.Span{}); kept.RowsPruned != 4 {
		t.Errorf("the retention period bound keep_removed: %+v", kept)
	}
	keep(entity.Options{Retain: new("")}, nil)
	_, err := expiring("2023-01-01")(l)
	must(t, err)
	wantStored(t, l, where(l.rows, from("2023")))
}
