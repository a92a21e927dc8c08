package consolidate

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/split"
)

// changed returns e with another name and type for a column.
func changed(e fixtures.Entity, column, name string, kind fixtures.Type) fixtures.Entity {
	e.Columns = slices.Clone(e.Columns)
	i := slices.IndexFunc(e.Columns, func(c fixtures.Column) bool { return c.Name == column })
	e.Columns[i].Name, e.Columns[i].Type = name, kind
	return e
}

// renamed returns the function that moves a row's values from old names to new ones.
func renamed(names ...string) func(row) row {
	return func(r row) row {
		for pair := range slices.Chunk(names, 2) {
			r = with(r, pair[0], "", pair[1], r[pair[0]])
		}
		return r
	}
}

// wantType checks the type that every data file gives a column.
func (b *books) wantType(column, part string) {
	b.t.Helper()
	for _, f := range laketest.List(b.t, b, root+"/") {
		columns := readback.File(b.t, b, f.Name).Columns
		c := columns[slices.IndexFunc(columns, func(c readback.Column) bool { return c.Name == column })]
		if !strings.Contains(c.Physical+" "+c.Logical, part) {
			b.t.Errorf("%s has %+v, want %s", f.Name, c, part)
		}
	}
}

func TestColumnIsItsFieldNumber(t *testing.T) {
	t.Parallel()
	const newDate, newAmount, newText = "Buchungsdatum-4", "Betrag-17", "DESCRIPTION-7"
	german := changed(changed(changed(entries(), date, newDate, fixtures.Date), amount, newAmount, fixtures.Decimal), text, newText, fixtures.Text)
	translate := renamed(date, newDate, amount, newAmount, text, newText)
	b := newBooks(t, entries(), []row{entry(1, oldDay), entry(2, newDay)}, []row{entry(3, oldDay), entry(4, oldDay)})
	_, err := split.Run(t.Context(), b, name, split.Options{Rule: rule.Rule{Column: date, Before: cutoff, Where: []rule.Guard{{Column: amount, Op: rule.Greater, Value: "0"}}}})
	b.must(err)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}, WindowColumn: "Posting Date"}))
	b.export("old.csv", entry(5, oldDay), b.Deletion(entry(2, newDay)))
	b.redefine(german)
	b.export("new.csv", translate(entry(6, oldDay)), b.Deletion(entry(3, oldDay)))

	result := b.consolidate(c.after(0, Options{}))
	if wantCounts(t, result, counts{inserted: 2, deleted: 1, purged: 1, late: 2}); len(result.ColumnsRenamed) != 3 || len(result.ColumnsAdded) > 0 {
		t.Errorf("%+v", result)
	}
	rows := each([]row{entry(1, oldDay), entry(3, oldDay), entry(4, oldDay), entry(5, oldDay), entry(6, oldDay)}, translate)
	b.want(rows...)
	b.wantColumns(root+"/", german)
	b.restore(result.Outcome.Record.Run)
	b.want(append(rows, translate(entry(2, newDay)))...)

	// A config that still has the old names goes on working.
	_, err = split.Run(t.Context(), b, name, split.Options{Rule: rule.Rule{Column: "Posting Date", Before: "2027-01-01"}})
	b.must(err)
	b.want(append(rows, translate(entry(2, newDay)))...)
}

func TestFieldNumbersComeOrGo(t *testing.T) {
	t.Parallel()
	bare := entries()
	bare.Columns = slices.Clone(bare.Columns)
	var names []string
	for i, c := range bare.Columns {
		bare.Columns[i].Name, _ = manifest.SplitName(c.Name)
		if bare.Columns[i].Name != c.Name {
			names = append(names, c.Name, bare.Columns[i].Name)
		}
	}
	strip := renamed(names...)
	b := newBooks(t, entries(), []row{entry(1, oldDay), entry(2, newDay)}).split()
	b.redefine(bare)
	b.export("a.csv", strip(newer(entry(2, newDay))))
	b.consolidate(Options{})
	b.want(strip(entry(1, oldDay)), strip(newer(entry(2, newDay))))
	b.wantColumns(root+"/", bare)
}

func TestRuleWhoseColumnHasGoneStopsTheRun(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, oldDay)}).split()
	b.redefine(without(entries(), date))
	b.export("a.csv", entry(2, oldDay))
	b.wantRefusal(Options{}, date, "another rule")
}

func TestStoredTypesWidenInPlace(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		from, to     fixtures.Type
		stored, sent string
		want         string
	}{
		{fixtures.Int32, fixtures.Int64, "7", "3000000000", "INT64"},
		{fixtures.Int32, fixtures.Decimal, "-7", "0.5", "precision=20, scale=5"},
		{fixtures.Text, fixtures.Decimal, "1.25", "3", "precision=20, scale=5"},
		{fixtures.Text, fixtures.Decimal, "0.123456789", "3", "precision=38, scale=20"},
		{fixtures.Text, fixtures.Date, oldDay, newDay, "Date"},
		{fixtures.DateTime, fixtures.Duration, "", "P0DT1H30M0.0S", "String"},
	} {
		t.Run(c.want, func(t *testing.T) {
			rows := []row{with(entry(1, oldDay), project, c.stored), with(entry(2, newDay), project, c.stored)}
			b := newBooks(t, entries(fixtures.Column{Name: project, Type: c.from}), rows).split()
			b.redefine(entries(fixtures.Column{Name: project, Type: c.to}))
			sent := with(entry(3, newDay), project, c.sent)
			b.export("a.csv", sent)
			for _, dryRun := range []bool{true, false} {
				if r := b.consolidate(Options{Common: Common{DryRun: dryRun}}); len(r.ColumnsRetyped) != 1 || r.FilesRewritten != 2 {
					t.Errorf("%+v", r)
				}
			}
			b.want(append(rows, sent)...)
			b.wantType(project, c.want)
		})
	}
}

func TestLargeAmountWidensItsColumn(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, oldDay), entry(2, newDay)}).split()
	laketest.Write(t, b, waiting+"a.csv", bytes.Replace(b.CSV([]row{entry(3, newDay)}), []byte(",3.5,"), []byte(",99999999999999.5,"), 1))
	b.consolidate(Options{})
	b.want(entry(1, oldDay), entry(2, newDay), with(entry(3, newDay), amount, "99999999999999.5"))
	b.wantType(amount, "precision=20")
}

func TestValueThatDoesNotConvertNeedsARebuild(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		from, to fixtures.Type
		value    string
	}{{fixtures.Text, fixtures.Int32, "007"}, {fixtures.Int32, fixtures.Option, "2"}, {fixtures.Decimal, fixtures.Int32, "1.5"}} {
		b := newBooks(t, entries(fixtures.Column{Name: project, Type: c.from}), []row{with(entry(1, oldDay), project, c.value), entry(2, newDay)}).split()
		b.redefine(entries(fixtures.Column{Name: project, Type: c.to}))
		b.export("a.csv", entry(3, newDay))
		b.wantRefusal(Options{}, project, c.value, "--rebuild")
	}
}

func TestTypesDoNotDependOnTheOrderOfFiles(t *testing.T) {
	t.Parallel()
	narrow, wide := entries(fixtures.Column{Name: project, Type: fixtures.Int32}), entries(fixtures.Column{Name: project, Type: fixtures.Int64})
	rows := []row{with(entry(1, newDay), project, "1"), with(entry(2, newDay), project, "3000000000"), with(entry(3, newDay), project, "3")}
	for _, file := range []string{"a.parquet", "z.parquet"} {
		b := newBooks(t, narrow, rows[:1])
		b.must(wide.WriteData(t.Context(), b, file, rows[1:2]))
		b.export("a.csv", rows[2])
		b.consolidate(Options{})
		b.want(rows...)
		b.wantType(project, "INT64")
	}
}

func TestThousandsOfUnknownColumns(t *testing.T) {
	t.Parallel()
	var unknown []fixtures.Column
	sent := entry(2, newDay)
	for n := range 2000 { // far too many for work that grows with their cube
		unknown = append(unknown, fixtures.Column{Name: fmt.Sprintf("Field%d-%d", n, 50_000+n), Type: fixtures.Text})
		sent[unknown[n].Name] = "x"
	}
	b := newBooks(t, entries(), []row{entry(1, newDay)})
	b.must(entries(unknown...).WriteDelta(t.Context(), b, "a.csv", []row{sent}))
	b.consolidate(Options{})
	b.want(entry(1, newDay), sent)
}

func TestCodeInADeltaOfTheOldTypeKeepsItsZeros(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(fixtures.Column{Name: project, Type: fixtures.Text}), []row{with(entry(1, newDay), project, "7")})
	c, coded := b.clock(), with(entry(2, newDay), project, "0010")
	b.export("unmerged.csv", coded)
	b.redefine(entries(fixtures.Column{Name: project, Type: fixtures.Int32}))
	b.wantRefusal(Options{}, `"0010" is a text`, "--rebuild --since")

	c.now = c.now.Add(day)
	fresh := with(entry(1, newDay), project, "7")
	b.export("reset.csv", fresh)
	b.consolidate(Options{Rebuild: true, Since: c.now})
	b.want(fresh)
	b.wantRemoved(fresh, coded)
}

func TestRebuildAfterAFieldOfThePrimaryKeyHasChangedItsType(t *testing.T) {
	t.Parallel()
	keyedBy := func(kind fixtures.Type) fixtures.Entity {
		return entries(fixtures.Column{Name: project, Type: kind, PrimaryKey: true})
	}
	// A quote and an order share each number.
	documents := func(quote, order string) (rows []row) {
		for i, r := range append(series(1, 6, oldDay), series(7, 10, newDay)...) {
			rows = append(rows, with(r, project, []string{quote, order}[i%2], entries().Columns[0].Name, strconv.Itoa(i/2)))
		}
		return rows
	}
	for _, move := range []func(row) row{func(r row) row { return r }, rekeyed} {
		old, sent := documents("Quote", "Order"), each(documents("0", "1")[2:], move)
		b := newBooks(t, keyedBy(fixtures.Option), old).split()
		c := b.clock()
		b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
		b.redefine(keyedBy(fixtures.Int32))
		b.export("reset.csv", sent...)
		opts := c.after(0, Options{Rebuild: true, Since: c.now})
		b.wantRefusal(opts, "2 old rows", "--missing")
		run := b.consolidate(b.answering(opts, "North=gone")).Outcome.Record.Run
		purged := each(old[:2], func(r row) row { return with(r, project, "", project+"_old", r[project]) })
		b.want(append(purged, sent...)...)
		b.restore(run)
		b.want(append(purged, sent...)...)
	}
}
