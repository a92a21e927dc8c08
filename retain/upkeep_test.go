package retain_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
)

func onDay(n int) entity.Options {
	start := time.Now().Truncate(24 * time.Hour).Add(36 * time.Hour)
	return entity.Options{Now: func() time.Time { return start.AddDate(0, 0, n) }}
}

// daily inserts a row and deletes that of the day before, and on every tenth day
// changes an archived one. It returns the runs.
func daily(t *testing.T, st lake.Store, first, last int, upkeep bool) (runs []string) {
	t.Helper()
	for day := first; day <= last; day++ {
		rows := []row{entry(1004 + 5*day), table().Deletion(entry(999 + 5*day))}
		if day%10 == 0 {
			rows = append(rows, with(entry(3), amount, strconv.Itoa(day), fixtures.Timestamp, strconv.Itoa(5000+day)))
		}
		var opts consolidate.Options
		opts.Options = onDay(day)
		outcome := exportWith(t, st, opts, rows...).Outcome
		runs = append(runs, outcome.Record.Run)
		if upkeep && outcome.RollUpDue {
			_, err := retain.Upkeep(t.Context(), st, name, retain.UpkeepOptions{Options: onDay(day)})
			must(t, err)
		}
	}
	return runs
}

func TestRollingUpLosesNothingWhereverItIsKilled(t *testing.T) {
	t.Parallel()
	l := newLedger(t)
	runs := daily(t, l, 1, 65, false)
	want := find(t, l, "EntryNo > 0")
	upkeep := func(ctx context.Context, st lake.Store) error {
		_, err := retain.Upkeep(ctx, st, name, retain.UpkeepOptions{Options: onDay(66)})
		return err
	}
	laketest.Sweep{
		New: func(t *testing.T) lake.Store { return laketest.Copy(t, l, laketest.Copying) },
		Run: upkeep,
		Interrupted: func(t *testing.T, st lake.Store) {
			if rows := readback.Tree(t, st, removed); len(rows) < 74 {
				t.Fatalf("removed/ has only %d rows", len(rows))
			}
		},
		Finished: func(t *testing.T, st lake.Store) {
			if got := find(t, st, "EntryNo > 0"); !slices.Equal(got, want) || len(laketest.List(t, st, removed)) > 4 {
				t.Fatalf("found %q in %v, want %q", got, laketest.List(t, st, removed), want)
			}
		},
		Stride: 9,
	}.Crashes(t)

	must(t, upkeep(t.Context(), l))
	_, err := consolidate.RestoreRemoved(t.Context(), l, name, runs[5], consolidate.Common{Options: onDay(67)})
	must(t, err)
	l.rows[2] = with(entry(3), amount, "60", fixtures.Timestamp, "5060")
	l.rows = append(l.rows, entry(999+5*6), entry(1004+5*65))
	wantStored(t, l, l.rows)

	// On day 70, thirty days leave what was set aside from day 40 on.
	kept, err := retain.Upkeep(t.Context(), l, name, retain.UpkeepOptions{Options: onDay(70), KeepRemoved: &calendar.Span{Days: 30}})
	must(t, err)
	if left := len(readback.Tree(t, l, removed)); left != 26+3 || kept.RowsPruned != 74-29 || destructions(t, l)[0].RemovedRows != kept.RowsPruned {
		t.Errorf("%d rows are left after %+v", left, kept)
	}
	_, err = eraseCustomer(t.Context(), l)
	must(t, err)
	wantStored(t, l, where(l.rows, isOthers))
	wantNowhere(t, l, secret)
}

func TestManyRunsCostAReceiptFewRequests(t *testing.T) {
	t.Parallel()
	l := newLedger(t)
	examine := func() (*audit.Evidence, int) {
		counted := laketest.Count(l)
		evidence, err := audit.Examine(t.Context(), counted, name, audit.Options{})
		must(t, err)
		return evidence, len(counted.Calls(""))
	}
	verify := func() int {
		counted := laketest.Count(l)
		_, err := audit.Verify(t.Context(), counted, name, audit.Options{})
		must(t, err)
		return len(counted.Calls(""))
	}
	youngVerify := verify()
	evidence, young := examine()
	var changes []string
	for _, c := range evidence.Changes {
		at := slices.IndexFunc(c.Values, func(v audit.ValueChange) bool { return v.Column == amount })
		if at >= 0 && c.Kind == entity.Updated {
			changes = append(changes, c.Row, *c.Values[at].Old, *c.Values[at].New)
		}
	}
	if len(evidence.Changes) != 4 || !slices.Equal(changes, []string{entryNo + " = 2", "2.50000", "-2.00000"}) {
		t.Errorf("the changes are %+v", evidence.Changes)
	}

	export(t, l, entry(41))
	daily(t, l, 1, 70, true)
	for day := 71; day <= 200; day++ {
		daily(t, l, day, day, true)
		var requests int
		evidence, requests = examine()
		if requests > 3*young || verify() > 3*youngVerify {
			t.Fatalf("on day %d report and verify take %d and %d requests, against %d and %d at first", day, requests, verify(), young, youngVerify)
		}
	}
	last := evidence.Changes[len(evidence.Changes)-2].Values[0]
	if len(evidence.Changes) != 25 || evidence.Changes[4].Kind != entity.Inserted || *last.Old != "180.00000" || *last.New != "190.00000" ||
		evidence.ChangesLeftOut != 0 || len(evidence.Verdict.Problems) > 0 {
		t.Errorf("the changes are %+v, and the problems %+v", evidence.Changes, evidence.Verdict.Problems)
	}
}

func TestAHoldIsStoredWhileAFileIsMissing(t *testing.T) {
	t.Parallel()
	l := newLedger(t)
	file := laketest.List(t, l, "data/"+name+"/archive")[0].Name
	data := laketest.Read(t, l, file)
	laketest.Delete(t, l, file)
	for _, hold := range []string{"tax audit", ""} {
		if _, err := retain.Upkeep(t.Context(), l, name, retain.UpkeepOptions{Options: entity.Options{Hold: &hold}}); err == nil {
			t.Fatal("the missing file was not reported")
		}
	}
	laketest.Write(t, l, file, data)
	wantRefused(t, l, false, "tax audit", func(st lake.Store) (*retain.Result, error) { return eraseCustomer(t.Context(), st) })
}
