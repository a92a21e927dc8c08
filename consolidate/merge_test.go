package consolidate

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func TestEveryKindOfChangeIsCounted(t *testing.T) {
	t.Parallel()
	stored := []row{entry(1, oldDay), entry(2, oldDay), entry(3, newDay), entry(4, newDay), entry(5, newDay), entry(6, oldDay)}
	b := newBooks(t, entries(), stored).split()
	corrected, moved, updated := edited(stored[0], text, "Corrected"), edited(stored[5], date, newDay), edited(stored[2], amount, "0.083335")
	b.export("a.csv", corrected, moved, updated, entry(7, oldDay), entry(8, newDay), stored[4], b.Deletion(entry(9, newDay)))
	b.export("b.csv", b.Deletion(stored[1]), b.Deletion(stored[3]), with(stored[2], fixtures.Timestamp, "31"))

	before := readback.Take(t, b, "")
	planned := b.consolidate(Options{Common: Common{DryRun: true}})
	readback.WantUnchanged(t, b, "", before)
	result := b.consolidate(Options{})
	for _, r := range []Result{planned, result} {
		wantCounts(t, r, counts{inserted: 2, updated: 3, deleted: 2, ignored: 3, late: 4})
		if r.Rounded != 1 || r.SetAside != 4 || r.FilesRewritten != 2 || r.FilesAdded != 2 || r.DeltasDeleted != 2 {
			t.Errorf("%+v", r)
		}
	}
	b.want(corrected, moved, with(updated, amount, "0.08334"), stored[4], entry(7, oldDay), entry(8, newDay))
	readback.WantRows(t, "removed", readback.Tree(t, b, home+"/removed"), []row{stored[0], stored[1], stored[3], stored[5]})
	wantBalance(t, result, entity.Balance{
		Before: entity.Rows{Live: 3, Archive: 3},
		In:     entity.Flow{entity.Inserted: {Live: 1, Archive: 1}, entity.Updated: {Live: 2, Archive: 1}},
		Out:    entity.Flow{entity.Deleted: {Live: 1, Archive: 1}, entity.Updated: {Live: 1, Archive: 2}},
		After:  entity.Rows{Live: 4, Archive: 2},
	})
	if got := result.Outcome.Record.Counts["late_changes"]; got != 4 {
		t.Errorf("history has %d late changes", got)
	}
}

func TestKeyIgnoresCaseAndBraces(t *testing.T) {
	t.Parallel()
	stored := entry(0xabc, newDay)
	b := newBooks(t, entries(), []row{stored})
	update := edited(stored, fixtures.SystemID, strings.ToLower(strings.Trim(stored[fixtures.SystemID], "{}")))
	b.export("a.csv", update)
	b.consolidate(Options{})
	b.want(update)
}

func TestTies(t *testing.T) {
	t.Parallel()
	one, two := entry(1, newDay), entry(2, newDay)
	b := newBooks(t, entries(), []row{one, two})
	b.export("a.csv", with(one, text, "First"), with(b.Deletion(two), fixtures.Timestamp, "20"), two)
	b.export("b.csv", with(one, text, "Second"))
	wantCounts(t, b.consolidate(Options{}), counts{updated: 1, deleted: 1, ignored: 2})
	b.want(with(one, text, "Second"))
}

func TestSystemColumnsAreFoundUnderOtherNames(t *testing.T) {
	t.Parallel()
	b := newBooks(t, fixtures.Entity{Name: name, Columns: []fixtures.Column{
		{Name: "Nummer", Type: fixtures.Int32},
		{Name: "Zeitstempel", DisplayName: "timestamp", Type: fixtures.Int64},
		{Name: "SystemID", DisplayName: "$systemId", Type: fixtures.GUID},
		{Name: "Erstelltam", DisplayName: "SystemCreatedAt", Type: fixtures.DateTime},
	}})
	first := row{"Nummer": "1", "Zeitstempel": "5", "SystemID": entry(1, newDay)[fixtures.SystemID], "Erstelltam": "2026-02-01T08:00:00Z"}
	other, newer := with(first, "SystemID", entry(2, newDay)[fixtures.SystemID]), with(first, "Nummer", "2", "Zeitstempel", "6")
	b.export("a.csv", newer, first, other, with(other, "Zeitstempel", "6", "Erstelltam", ""))
	b.consolidate(Options{})
	b.want(newer)
}

func TestEveryTypeIsLoaded(t *testing.T) {
	t.Parallel()
	e := entries(
		fixtures.Column{Name: "Option-5", Type: fixtures.Option}, fixtures.Column{Name: "Big-6", Type: fixtures.Int64},
		fixtures.Column{Name: "Open-36", Type: fixtures.Boolean}, fixtures.Column{Name: "At-8", Type: fixtures.Time},
		fixtures.Column{Name: "Took-9", Type: fixtures.Duration})
	b := newBooks(t, e)
	full := with(entry(1, "1753-01-01"), "Option-5", " ", "Big-6", "-9223372036854775808", "Open-36", "true", "At-8", "04:35:55.553",
		"Took-9", "P0DT1H30M0.0S", amount, "-999999999999999.99999", text, "a \"b\",\r\nc\\", fixtures.CreatedAt, "9999-12-31T23:59:59.997Z")
	b.export("a.csv", full)
	b.consolidate(Options{})
	b.want(full)
	if files := laketest.List(t, b, root+"/"); len(files) != 1 || len(readback.File(t, b, files[0].Name).Groups) != 1 {
		t.Errorf("want one file of one row group, directly in the entity's folder: %v", files)
	}
}

func TestOrdinaryRunTouchesNoArchiveFile(t *testing.T) {
	t.Parallel()
	st := laketest.NewMemory(laketest.Copying)
	ledgers, err := fixtures.Generate(t.Context(), st, fixtures.Spec{Rows: 600, Files: 2})
	if err != nil {
		t.Fatal(err)
	}
	ledger, archive := ledgers[0], "data/"+fixtures.GLEntry+"/archive"
	b := (&books{Store: st, Entity: ledger.Entity, t: t}).split()
	export := func(c fixtures.Changes) (*laketest.Counter, Result) {
		b.must(ledger.Export(t.Context(), b, c))
		counter := laketest.Count(b)
		result, err := Run(t.Context(), counter, b.Name, Options{})
		b.must(err)
		return counter, result
	}
	ordinary := fixtures.Changes{Inserts: 12, Updates: 4, Deletes: 2, Since: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)}
	if counter, _ := export(ordinary); len(counter.Calls(archive)) == 0 || len(counter.Writes(archive)) > 0 {
		t.Error("the first run should read the archive's keys, and write nothing there")
	}
	for range 10 { // enough for files, parts and tombstones to be merged
		if counter, _ := export(ordinary); len(counter.Calls(archive)) > 0 {
			t.Fatalf("an ordinary run made these calls: %v", counter.Calls(archive))
		}
	}
	if _, result := export(fixtures.Changes{Inserts: 5}); result.FilesRewritten != 0 {
		t.Errorf("inserts rewrote %d files", result.FilesRewritten)
	}
	if counter, result := export(fixtures.Changes{Resend: true, Files: 3}); result.Ignored != result.DeltaRows || len(counter.Writes("data/")) > 0 {
		t.Errorf("a re-send gave %+v, and wrote %v", result, counter.Writes("data/"))
	}

	b.want(ledger.Rows()...)
	correction := edited(readback.Folder(t, b, archive)[0], text, "Corrected")
	b.export("correction.csv", correction)
	counter := laketest.Count(b)
	_, err = Run(t.Context(), counter, b.Name, Options{})
	b.must(err)
	opened := map[string]bool{}
	for _, call := range counter.Calls(archive, laketest.OpGet) {
		opened[call.Name] = true
	}
	if len(opened) != 1 || len(counter.Calls(archive, laketest.OpDelete)) != 1 {
		t.Errorf("one correction made these calls: %v", counter.Calls(archive))
	}
}

func TestResendWithAnotherDeliveryTimeRewritesNothing(t *testing.T) {
	t.Parallel()
	const delivered = "$DeliveredDateTime"
	e := entries()
	e.Columns = append(e.Columns, fixtures.Column{Name: delivered, Type: fixtures.DateTime})
	stored := with(entry(1, oldDay), delivered, "2022-03-02T00:00:00Z")
	b := newBooks(t, e, []row{stored}).split()
	before := readback.Take(t, b, "data/")
	b.export("a.csv", with(stored, delivered, "2026-01-01T00:00:00Z"))
	wantCounts(t, b.consolidate(Options{}), counts{ignored: 1})
	readback.WantUnchanged(t, b, "data/", before)
}

func TestLostOrDamagedIndexIsRebuilt(t *testing.T) {
	t.Parallel()
	flip := func(suffix string, at func(size int) int) func(*books) {
		return func(b *books) {
			for _, e := range laketest.List(t, b, home+"/index/") {
				if data := laketest.Read(t, b, e.Name); strings.HasSuffix(e.Name, suffix) {
					data[at(len(data))] ^= 1
					laketest.Write(t, b, e.Name, data)
				}
			}
		}
	}
	var others []row // too many for the catalog to hold their keys
	for n := range 4100 {
		others = append(others, entry(10+n, newDay))
	}
	for damage, inflict := range map[string]func(*books){
		"all state": func(b *books) { laketest.Delete(t, b, home+"/"); b.split() },
		"index":     func(b *books) { laketest.Delete(t, b, home+"/index/") },
		"copied":    func(b *books) { b.Store = laketest.Copy(t, b, laketest.Renaming) },
		"catalog":   flip(".json", func(size int) int { return size / 2 }),
		"entries":   flip(".keys", func(int) int { return 0 }),
		"filter":    flip(".keys", func(size int) int { return size / 2 }),
		"trailer":   flip(".keys", func(size int) int { return size - 1 }),
	} {
		t.Run(damage, func(t *testing.T) {
			b := newBooks(t, entries(), []row{entry(1, oldDay), entry(2, newDay)}, others).split()
			b.export("a.csv", entry(3, newDay))
			b.consolidate(Options{})
			if len(laketest.List(t, b, home+"/index/")) != 2 {
				t.Fatal("the index has no part in a file of its own")
			}
			inflict(b)
			rows := []row{edited(entry(1, oldDay)), edited(entry(2, newDay)), edited(entry(3, newDay))}
			b.export("b.csv", rows...)
			wantCounts(t, b.consolidate(Options{}), counts{updated: 3, late: 1})
			b.want(append(rows, others...)...)
		})
	}
}

func TestForeignFilesAreAdopted(t *testing.T) {
	t.Parallel()
	keyless := with(entry(9, newDay), fixtures.SystemID, "")
	b := newBooks(t, entries(), []row{entry(1, oldDay), entry(2, newDay), entry(2, newDay), keyless, keyless}).split()
	b.export("a.csv", entry(3, newDay))
	if result := b.consolidate(Options{}); result.Duplicates != 1 {
		t.Errorf("%d duplicates", result.Duplicates)
	}
	newer, stale := edited(entry(1, oldDay), text, "Newer"), with(entry(3, newDay), fixtures.Timestamp, "1")
	b.must(b.WriteData(t.Context(), b, "data/other.parquet", []row{newer, stale, entry(4, oldDay), entry(5, newDay)}))
	b.must(b.WriteData(t.Context(), b, "loose.parquet", []row{entry(6, newDay)}))
	b.export("b.csv", entry(7, newDay))
	if result := b.consolidate(Options{}); result.Duplicates != 2 {
		t.Errorf("%d duplicates", result.Duplicates)
	}
	b.want(newer, entry(2, newDay), entry(3, newDay), entry(4, oldDay), entry(5, newDay), entry(6, newDay), entry(7, newDay), keyless, keyless)
	readback.WantRows(t, "removed", readback.Tree(t, b, home+"/removed"), []row{entry(2, newDay), entry(1, oldDay), stale})
}

func TestWithoutARuleRowsKeepTheirSide(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries())
	b.must(b.WriteData(t.Context(), b, "archive/a.parquet", []row{entry(1, oldDay)}))
	b.must(b.WriteData(t.Context(), b, "data/a.parquet", []row{entry(2, oldDay)}))
	b.export("a.csv", edited(entry(1, oldDay)), edited(entry(2, oldDay)), entry(3, oldDay))
	b.consolidate(Options{})
	readback.WantSides(t, b, name, []row{edited(entry(2, oldDay)), entry(3, oldDay)}, []row{edited(entry(1, oldDay))})
}

func TestLargeDeltasSpill(t *testing.T) {
	t.Parallel()
	rows := 30_000
	if testing.Short() {
		rows = 8000
	}
	var all []row
	for n := 1; n <= rows; n++ {
		all = append(all, entry(n, []string{oldDay, newDay}[n%2]))
	}
	b := newBooks(t, entries(), all[:rows/2]).split()
	for n := 0; n < rows; n += 7 {
		all[n] = with(all[n], text, "Changed")
	}
	b.export("a.csv", all...)
	b.export("b.csv", all[rows/4:rows/2+100]...)
	result := b.consolidate(Options{Common: cramped()})
	if changed := int64(rows/2+6) / 7; result.Inserted != int64(rows/2) || result.Updated != changed {
		t.Errorf("%+v, want %d updated", result, changed)
	}
	b.want(all...)
}

func TestBadDeltaCommitsNothing(t *testing.T) {
	t.Parallel()
	good := string(entries().CSV([]row{entry(3, newDay), entry(4, newDay)}))
	id := entry(4, newDay)[fixtures.SystemID]
	for _, c := range []struct{ from, to, message string }{
		{",4.5,", ",4.5x,", "line 3, column Amount-17: "},
		{",4.5,", ",1000000000000000,", "does not fit the column's stored type, decimal(20,5)"},
		{",40,", ",,", "line 3, column timestamp-0: "},
		{id, "", "line 3, column systemId-2000000000: "},
		{id, "{00000000-0000-0000-0000-000000000000}", "line 3, column systemId-2000000000: "},
		{`"` + id + `"`, id, "re-saved"},
		{"timestamp-0", "stamp", "line 1: the header has no column timestamp-0"},
		{",$Company", ",Firma", "no column $Company"},
		{amount, text, "twice"},
		{amount, "Amount", "correct the header"},
	} {
		t.Run(c.message, func(t *testing.T) {
			b := newBooks(t, entries(), []row{entry(1, oldDay), entry(2, newDay)})
			b.export("a.csv", entry(5, newDay))
			laketest.Write(t, b, waiting+"b.csv", []byte(strings.Replace(good, c.from, c.to, 1)))
			b.wantRefusal(Options{}, waiting+"b.csv", c.message, "nothing was committed")
		})
	}
}

func TestBadFirstLoadLeavesNothingStaged(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries())
	b.export("a.csv", entry(1, newDay))
	b.export("b.csv", with(entry(2, newDay), amount, "x"))
	b.wantRefusal(Options{Common: cramped()}, "b.csv, line 2")
}

func TestPlanSaysWhetherThereIsWork(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, newDay), entry(2, newDay)})
	wantWork := func(want bool) {
		t.Helper()
		if plan, err := NewPlan(t.Context(), b, name, Options{}); err != nil || plan.NothingToDo == want {
			t.Fatalf("got %+v, %v; want work: %v", plan, err, want)
		}
	}
	wantWork(false)
	b.export("a.csv", edited(entry(1, newDay)))
	wantWork(true)

	// The delta goes, and the file that was replaced does not.
	_, err := Run(t.Context(), laketest.Intercept(b, func(c laketest.Call) (_, err error) {
		if c.Method == laketest.OpDelete && c.Name == root+"/part-0.parquet" {
			err = laketest.ErrFault
		}
		return nil, err
	}), name, Options{})
	if _, unfinished := errors.AsType[*entity.UnfinishedError](err); !unfinished {
		t.Fatal(err)
	}
	laketest.Delete(t, b, waiting)
	wantWork(true)
	b.consolidate(Options{})
	wantWork(false)
	b.want(edited(entry(1, newDay)), entry(2, newDay))
}

func TestProgressOnlyGoesForward(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, newDay), entry(2, newDay)})
	b.export("a.csv", edited(entry(1, newDay)))
	var shares []float64
	_, err := Run(work.WithProgress(t.Context(), func(share float64) { shares = append(shares, share) }), b, name, Options{})
	if b.must(err); len(shares) < 4 || !slices.IsSorted(shares) || shares[len(shares)-1] < 0.9 {
		t.Errorf("progress went %v", shares)
	}
}

func TestDryRunForeseesTheTakeOver(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries())
	b.export("a.csv", entry(1, newDay))
	if !b.consolidate(Options{Common: Common{DryRun: true}}).TakesOver || !b.consolidate(Options{}).Outcome.TookOver {
		t.Error("the take-over from Synapse was not reported")
	}
}
