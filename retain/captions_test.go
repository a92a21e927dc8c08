package retain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// Lake format 1 stored a new caption as a second column.
func TestRowsAreFoundUnderEitherCaptionOfAFile(t *testing.T) {
	const client, number = "Client-3", "Number-1"
	now := table()
	now.Columns = slices.Clone(now.Columns)
	for i, c := range now.Columns {
		if present, ok := map[string]string{customer: client, entryNo: number}[c.Name]; ok {
			now.Columns[i].Name = present
		}
	}
	both := now
	both.Columns = append(slices.Clone(now.Columns), fixtures.Column{Name: customer, Type: fixtures.Text}, fixtures.Column{Name: entryNo, Type: fixtures.Int32})
	others := []row{entry(1), with(entry(21), customer, "C1", client, "C1", number, "21")}
	st := laketest.NewMemory(laketest.Copying)
	must(t, fixtures.WriteSchema(t.Context(), st, now))
	must(t, both.WriteData(t.Context(), st, "part-0.parquet", append(slices.Clone(others), entry(7), with(entry(14), customer, "", client, wanted))))

	// Rows that have their primary key only under the earlier caption do not share a blank one.
	repaired, err := audit.Repair(t.Context(), st, name, audit.Options{}, entity.Options{})
	must(t, err)
	if repaired.SetAside > 0 || len(repaired.Problems) > 0 {
		t.Errorf("the repair set %d rows aside, and left %+v", repaired.SetAside, repaired.Problems)
	}

	guards := []rule.Guard{{Column: "Client", Op: rule.Equal, Value: wanted}}
	_, err = retain.Erase(t.Context(), st, name, guards, nil, retain.Options{Reason: "case 1", Confirmed: true})
	must(t, err)
	readback.WantRows(t, "stored", readback.Entity(t, st, name), others)
}

// storedTwice returns a split lake whose one file has a field under its present caption
// and, as lake format 1 left it, under the earlier one. It returns the present columns too.
func storedTwice(t *testing.T, earlier, present string, rows ...row) (lake.Store, fixtures.Entity) {
	t.Helper()
	now := table()
	now.Columns = slices.Clone(now.Columns)
	at := slices.IndexFunc(now.Columns, func(c fixtures.Column) bool { return c.Name == earlier })
	both := now
	both.Columns = append(slices.Clone(now.Columns), now.Columns[at])
	now.Columns[at].Name, both.Columns[at].Name = present, present
	st := laketest.NewMemory(laketest.Copying)
	must(t, fixtures.WriteSchema(t.Context(), st, now))
	must(t, both.WriteData(t.Context(), st, "part-0.parquet", rows))
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: fixtures.PostingDate, Before: "2025-01-01", Where: guards(t, amount+" > 0")}})
	must(t, err)
	return st, now
}

func reset(t *testing.T, st lake.Store, now fixtures.Entity, rows ...row) {
	t.Helper()
	must(t, now.WriteDelta(t.Context(), st, "reset.csv", rows))
	_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{})
	must(t, err)
}

func TestExpireRefusesADateThatMayBeOutdated(t *testing.T) {
	const caption = "Buchungsdatum-4"
	for label, later := range map[string]string{"changed": "2024-06-01", "cleared": ""} {
		t.Run(label, func(t *testing.T) {
			redated, old := with(entry(5), caption, later), with(entry(10), caption, "2021-03-01")
			st, now := storedTwice(t, fixtures.PostingDate, caption, redated, old)
			expireOldest := func(st lake.Store) (*retain.Result, error) { return expire(t.Context(), st, "2022-01-01") }
			wantRefused(t, st, false, "(1) expire under only one", expireOldest)

			reset(t, st, now, with(redated, fixtures.PostingDate, ""))
			_, err := expireOldest(st)
			must(t, err)
			readback.WantRows(t, "stored", readback.Entity(t, st, name), []row{with(redated, fixtures.PostingDate, later)})
		})
	}
}

func TestExpireRefusesARowThatAGuardMayKeepLive(t *testing.T) {
	for _, caption := range []string{"Betrag-17", "AMOUNT-17"} {
		changed := with(entry(5), caption, "-1")
		st, now := storedTwice(t, amount, caption, changed, entry(10))
		expireOldest := func(st lake.Store) (*retain.Result, error) { return expire(t.Context(), st, "2022-01-01") }
		wantRefused(t, st, false, "(1) expire under only one", expireOldest)

		reset(t, st, now, with(changed, amount, ""))
		result, err := expireOldest(st)
		must(t, err)
		if left := readback.Entity(t, st, name); result.Rows.Total() != 1 || len(left) != 1 || left[0][entryNo] != "5" {
			t.Errorf("with %s, %d rows expired, and %v are left", caption, result.Rows.Total(), left)
		}
	}
}

func TestEraseRefusesAValueThatMayBeOutdated(t *testing.T) {
	const caption = "Client-3"
	reassigned, other := with(entry(7), caption, "C1"), with(entry(1), caption, "C1")
	st, now := storedTwice(t, customer, caption, reassigned, other)
	erase := func(column string) func(lake.Store) (*retain.Result, error) {
		return func(st lake.Store) (*retain.Result, error) {
			return retain.Erase(t.Context(), st, name, guards(t, column+" = "+wanted), nil, confirmed())
		}
	}
	for _, column := range []string{customer, caption} {
		wantRefused(t, st, false, "(1) match under one", erase(column))
		found, err := retain.Find(t.Context(), st, name, guards(t, column+" = "+wanted), calendar.Zone{}, 10)
		must(t, err)
		if found.Matches != 1 {
			t.Errorf("a search by %s found %d rows", column, found.Matches)
		}
	}

	reset(t, st, now, with(reassigned, customer, ""))
	_, err := erase(caption)(st)
	must(t, err)
	wantNowhere(t, st, wanted)
	readback.WantRows(t, "stored", readback.Entity(t, st, name), []row{with(reassigned, customer, "C1"), with(other, customer, "C1")})
}

func TestErasedColumnDoesNotComeBackUnderAnotherName(t *testing.T) {
	t.Parallel()
	wantErasedColumnToStayBlank(t, "Name", "Navn")
	wantErasedColumnToStayBlank(t, "Name-8", "Name-50008")
}

func wantErasedColumnToStayBlank(t *testing.T, old, now string) {
	t.Helper()
	st := laketest.NewMemory(laketest.Copying)
	send := func(column string, opts consolidate.Options) error {
		e := table()
		e.Columns[slices.IndexFunc(e.Columns, func(c fixtures.Column) bool { return c.Name == person })].Name = column
		must(t, fixtures.WriteSchema(t.Context(), st, e))
		must(t, e.WriteDelta(t.Context(), st, "a.csv", []row{entry(1), with(entry(7), column, secret)}))
		_, err := consolidate.Run(t.Context(), st, name, opts)
		return err
	}
	must(t, send(old, consolidate.Options{}))
	_, err := eraseCustomer(t.Context(), st, old)
	must(t, err)
	if err := send(now, consolidate.Options{}); err == nil || !strings.Contains(err.Error(), "--allow-destroyed") {
		t.Fatalf("the consolidation ended with %v", err)
	}
	must(t, send(now, consolidate.Options{AllowDestroyed: true}))
	_, err = eraseCustomer(t.Context(), st, now)
	must(t, err)
	must(t, send(now, consolidate.Options{}))
	wantNowhere(t, st, secret)
}
