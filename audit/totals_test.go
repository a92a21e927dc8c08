package audit_test

import (
	"bytes"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/figures"
	"github.com/lakearchive/lakearchive/lake/rule"
)

func totals(t *testing.T, st lake.Reader, opts audit.Options) *figures.Breakdown {
	t.Helper()
	evidence, err := audit.Examine(t.Context(), st, name, opts)
	must(t, err)
	return evidence.Figures
}

// figuresOf sums the rows that keep accepts, the plain way.
func figuresOf(rows []row, amounts []string, keep func(row) bool) figures.Figures {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !keep(r) })
	f := figures.Figures{Rows: int64(len(rows)), Sums: map[string]string{}}
	for _, column := range amounts {
		sum := new(big.Rat)
		for _, r := range rows {
			if value, ok := new(big.Rat).SetString(r[column]); ok {
				sum.Add(sum, value)
			}
		}
		f.Sums[column] = sum.FloatString(5)
	}
	return f
}

func TestTotalsEqualPlainSumsAndThePreview(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	_, err := fixtures.Generate(t.Context(), st, fixtures.Spec{Rows: 1001, Files: 3, Columns: 58, Format: fixtures.Format{GroupRows: 200}})
	must(t, err)
	byDate := usualRule()
	byDate.CompanyBefore = map[string]calendar.Day{"Fabrikam, Inc.": "2023-04-10"}
	byDate.Where = []rule.Guard{{Column: "SystemCreatedEntry-29", Op: rule.Equal, Value: "true"}}
	opts := audit.Options{FiscalYear: new(calendar.FiscalYear)}
	must(t, opts.FiscalYear.UnmarshalText([]byte("07-01")))
	preview, err := audit.Preview(t.Context(), st, name, byDate, opts)
	must(t, err)
	mustSplit(t, st, byDate)
	b := totals(t, st, opts)

	if want := "Amount-17 Quantity-42 VATAmount-43 DebitAmount-53 CreditAmount-54"; len(b.Amounts) != 9 || strings.Join(b.Amounts[:5], " ") != want {
		t.Fatalf("got amounts %v, want %s and four custom ones", b.Amounts, want)
	}
	live, archive := readback.Folder(t, st, root+"/data"), readback.Folder(t, st, root+"/archive")
	check := func(label string, got figures.Sides, company string, year figures.Year) {
		keep := func(r row) bool {
			day := calendar.Day(r[fixtures.PostingDate])
			return (company == "" || r[fixtures.Company] == company) && (year.Name == "" || year.First <= day && day <= year.Last)
		}
		want := figures.Sides{
			Live: figuresOf(live, b.Amounts, keep), Archived: figuresOf(archive, b.Amounts, keep),
			Total: figuresOf(slices.Concat(live, archive), b.Amounts, keep),
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s %s %s: got %v, want %v", label, company, year.Name, got, want)
		}
	}
	for label, b := range map[string]*figures.Breakdown{"preview": preview, "totals": b} {
		if len(b.Companies) != 3 || len(b.Years) != 7 || b.Years[0].Year != (figures.Year{Name: "2020/21", First: "2020-07-01", Last: "2021-06-30"}) {
			t.Fatalf("%s: got %d companies and the years %v", label, len(b.Companies), b.Years)
		}
		for _, company := range append(b.Companies, figures.Company{Sides: b.Sides, Years: b.Years}) {
			check(label, company.Sides, company.Name, figures.Year{})
			for _, year := range company.Years {
				check(label, year.Sides, company.Name, year.Year)
			}
		}
	}
}

func TestNearestRowsAndBlankDates(t *testing.T) {
	var rows []row
	for n, date := range []string{
		"2024-12-01", "2025-01-01", "2024-12-31", "", "1900-01-01", "2025-02-01", "1753-01-01", "2024-12-30", "9999-12-31", "2025-01-02",
	} {
		rows = append(rows, with(entries(n, 1)[0], fixtures.PostingDate, date))
	}
	b := totals(t, splitLake(t, rows), audit.Options{})
	var got []string
	for _, r := range slices.Concat(b.LastArchived, b.FirstLive) {
		got = append(got, fmt.Sprint(r.Date, " ", r.Key()))
	}
	for _, year := range b.Years {
		got = append(got, fmt.Sprintf("%q %d+%d", year.Name, year.Archived.Rows, year.Live.Rows))
	}
	want := []string{
		"2024-12-31 EntryNo-1 = 2", "2024-12-30 EntryNo-1 = 7", "2024-12-01 EntryNo-1 = 0",
		"2025-01-01 EntryNo-1 = 1", "2025-01-02 EntryNo-1 = 9", "2025-02-01 EntryNo-1 = 5",
		`"1900" 1+0`, `"2024" 3+0`, `"2025" 0+3`, `"9999" 0+1`, `"" 0+2`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSumsAreExactPastEveryIntegerAndAcrossScales(t *testing.T) {
	type wide struct {
		Amount [16]byte `parquet:"Amount-17,decimal(2:38)"`
	}
	nines, _ := new(big.Int).SetString(strings.Repeat("9", 38), 10)
	var largest, least wide
	nines.FillBytes(largest.Amount[:])
	new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 128), nines).FillBytes(least.Amount[:])

	for _, c := range []struct {
		value wide
		want  string
	}{
		{largest, "9999999999999999999999999999999999999.90001"},
		{least, "-9999999999999999999999999999999999999.89999"},
	} {
		st := flatLake(t, smallEntity(), []row{{"Amount-17": "0.00001"}, {}})
		var file bytes.Buffer
		must(t, parquet.Write(&file, slices.Repeat([]wide{c.value}, 10)))
		laketest.Write(t, st, root+"/wide.parquet", file.Bytes())
		if got := totals(t, st, audit.Options{}).Total; got.Rows != 12 || got.Sums["Amount-17"] != c.want {
			t.Errorf("got %v, want 12 rows and %s", got, c.want)
		}
	}
}

func TestAnAmountThatCannotBeSummedIsNamed(t *testing.T) {
	type wide struct {
		Amount [32]byte `parquet:"Amount-17,decimal(5:76)"`
	}
	type float struct {
		Amount float64 `parquet:"Amount-17"`
	}
	var wideFile, floatFile bytes.Buffer
	must(t, parquet.Write(&wideFile, []wide{{}}))
	must(t, parquet.Write(&floatFile, []float{{}}))
	for _, file := range [][]byte{wideFile.Bytes(), floatFile.Bytes()} {
		st := flatLake(t, smallEntity(), entries(1, 2))
		laketest.Write(t, st, root+"/other.parquet", file)
		if b := totals(t, st, audit.Options{}); len(b.Warnings) != 1 || !strings.HasPrefix(b.Warnings[0], "Amount-17 has no sum") ||
			b.Total.Sums["Amount-17"] != "" || slices.Contains(b.Amounts, "Amount-17") {
			t.Errorf("got %v with the warnings %q", b.Total, b.Warnings)
		}
	}
}

func TestAnUnsplitEntityIsDatedByTheColumnGiven(t *testing.T) {
	st := flatLake(t, smallEntity(), entries(1, 5))
	if b := totals(t, st, audit.Options{DateColumn: "postingdate"}); len(b.Years) != 2 || b.Years[0].Live.Rows != 2 || b.Archived.Rows != 0 {
		t.Errorf("got %+v, want two years of live rows", b.Years)
	}
	if _, err := audit.Examine(t.Context(), st, name, audit.Options{DateColumn: "Amount"}); err == nil || !strings.Contains(err.Error(), "no date") {
		t.Errorf("got %v, want a refusal of the column", err)
	}
}

func TestRowsAreCountedWithNoColumnToRead(t *testing.T) {
	e := fixtures.Entity{Name: name, Columns: []fixtures.Column{{Name: "Note", Type: fixtures.Text}}}
	if b := totals(t, flatLake(t, e, make([]row, 9)), audit.Options{}); b.Live.Rows != 9 {
		t.Errorf("got %d rows, want 9", b.Live.Rows)
	}
}

func TestTotalsWarnOfLostAndMisplacedRows(t *testing.T) {
	st := splitLake(t, entries(1, 6))
	laketest.Delete(t, st, root+"/archive/")
	must(t, smallEntity().WriteData(t.Context(), st, "data/a.parquet", entries(8, 1)))
	b := totals(t, st, audit.Options{})
	if text := strings.Join(b.Warnings, "; "); b.Live.Rows != 4 || !strings.Contains(text, "other side for 1 row") || !strings.Contains(text, "1 missing or unreadable file") {
		t.Errorf("got %d live rows and the warnings %q", b.Live.Rows, text)
	}
}
