package views

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/entries"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func TestAFieldUnderTwoCaptionsIsOneColumn(t *testing.T) {
	const present = "AmountLCY-17"
	now := entries.Entity()
	now.Columns = slices.Clone(now.Columns)
	now.Columns[slices.IndexFunc(now.Columns, func(c fixtures.Column) bool { return c.Name == entries.Amount })].Name = present
	st := entries.NewLake(t, now)
	for n := range 12 {
		writer := now
		if n == 1 {
			writer = entries.Entity()
		}
		if err := writer.WriteData(t.Context(), st, fmt.Sprintf("part-%02d.parquet", n), []fixtures.Row{entries.Row(n, "2026-01-01")}); err != nil {
			t.Fatal(err)
		}
	}
	s, err := entity.Load(t.Context(), st, entries.Name)
	if err != nil {
		t.Fatal(err)
	}
	described, err := Describe(t.Context(), st, s, Options{Name: "Entry"})
	if err != nil {
		t.Fatal(err)
	}
	if len(described.Columns) != len(now.Columns) {
		t.Errorf("the columns are %+v", described.Columns)
	}
	for engine, parts := range map[Engine][]string{
		DuckDB:  {`COALESCE("AmountLCY-17", "Amount-17") AS "AmountLCY-17"`, "UNION ALL BY NAME"},
		Spark:   {"COALESCE(`AmountLCY-17`, `Amount-17`) AS `AmountLCY-17`", "NATURAL LEFT JOIN"},
		Synapse: {"COALESCE([AmountLCY-17], [Amount-17]) AS [AmountLCY-17]", "  [Amount-17] decimal("},
		PowerBI: {`{"Amount-17", "AmountLCY-17"}, MissingField.Ignore`},
	} {
		view := For(engine, Lake{Path: "/lake"}, described)[0].SQL
		for _, part := range parts {
			if !strings.Contains(view, part) {
				t.Errorf("the view for %s lacks %s:\n%s", engine, part, view)
			}
		}
	}
}

func TestADatasetHasTheColumnsOfEveryFile(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	for n := range 12 {
		writer := fixtures.Entity{Name: "sales", Columns: []fixtures.Column{{Name: "id", Type: fixtures.Int32}}}
		if n == 1 {
			writer.Columns = append(writer.Columns, fixtures.Column{Name: "note", Type: fixtures.Text})
		}
		if err := writer.WriteData(t.Context(), st, fmt.Sprintf("part-%02d.parquet", n), []fixtures.Row{{"id": fmt.Sprint(n)}}); err != nil {
			t.Fatal(err)
		}
	}
	described := describeSales(t, st)
	if view := For(Synapse, Lake{Path: "/lake"}, described)[0].SQL; !strings.Contains(view, "[note] varchar") {
		t.Errorf("the view lacks a column:\n%s", view)
	}
}

// describeWithExtra describes an entity of which only one file has the given column.
func describeWithExtra(t *testing.T, extra fixtures.Column) Entity {
	t.Helper()
	wider := entries.Entity()
	wider.Columns = append(slices.Clone(wider.Columns), extra)
	st := entries.NewLake(t, entries.Entity())
	for n, writer := range []fixtures.Entity{entries.Entity(), wider} {
		if err := writer.WriteData(t.Context(), st, fmt.Sprintf("part-%d.parquet", n), []fixtures.Row{entries.Row(n, "2026-01-01")}); err != nil {
			t.Fatal(err)
		}
	}
	s, err := entity.Load(t.Context(), st, entries.Name)
	if err != nil {
		t.Fatal(err)
	}
	described, err := Describe(t.Context(), st, s, Options{Name: "Entry", Captions: true})
	if err != nil {
		t.Fatal(err)
	}
	return described
}

func TestCaptionsMayNameAColumnThatOneSideLacks(t *testing.T) {
	described := describeWithExtra(t, fixtures.Column{Name: "VATAmount-43", Type: fixtures.Decimal})
	for engine, part := range map[Engine]string{DuckDB: `AS "VATAmount-43"`, Spark: "AS `VATAmount-43`", PowerBI: "MissingField.UseNull"} {
		if view := For(engine, Lake{Path: "/lake"}, described)[0].SQL; !strings.Contains(view, part) {
			t.Errorf("the view for %s lacks %s:\n%s", engine, part, view)
		}
	}
	if fields := described.FieldsKeptApart(); len(fields) > 0 {
		t.Errorf("%v count as one field", fields)
	}
}

func TestCaptionsSideBySideAreNamed(t *testing.T) {
	fields := describeWithExtra(t, fixtures.Column{Name: "Betrag-17", Type: fixtures.Decimal}).FieldsKeptApart()
	if len(fields) != 1 || !slices.Equal(fields[0], []string{entries.Amount, "Betrag-17"}) {
		t.Errorf("the fields are %v", fields)
	}
}

func TestInSparkAKeyHidesAStoredColumnOfItsName(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	id := fixtures.Column{Name: "id", Type: fixtures.Int32}
	for file, columns := range map[string][]fixtures.Column{"shop=1/a.parquet": {id, {Name: "Shop", Type: fixtures.Text}}, "shop=2/b.parquet": {id}} {
		if err := (fixtures.Entity{Name: "sales", Columns: columns}).WriteData(t.Context(), st, file, []fixtures.Row{{"id": "1"}}); err != nil {
			t.Fatal(err)
		}
	}
	described := describeSales(t, st)
	if view := For(Spark, Lake{Path: "/lake"}, described)[0].SQL; !strings.Contains(view, "'') AS INTEGER) AS `Shop`") || strings.Contains(view, "SELECT *") {
		t.Errorf("the view does not take the key from the folders alone:\n%s", view)
	}
}

func TestADatasetsViewsReadOnlyItsDataFiles(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writer := fixtures.Entity{Name: "sales", Columns: []fixtures.Column{{Name: "id", Type: fixtures.Int32}}}
	if err := writer.WriteData(t.Context(), st, "a.parquet", []fixtures.Row{{"id": "1"}}); err != nil {
		t.Fatal(err)
	}
	described := describeSales(t, st)
	pattern := dataFilePattern(view{Entity: described})
	if sql := For(DuckDB, Lake{Path: "/lake"}, described)[0].SQL; !strings.Contains(sql, quoteText(pattern)) {
		t.Errorf("the view reads every file:\n%s", sql)
	}
	for file, isData := range map[string]bool{"a": true, "archive/a": true, "_a": false, ".a": false, "_temporary/0/a": false, "data/_temporary/0/a": false} {
		if regexp.MustCompile(pattern).MatchString("/.hidden/data/sales/"+file+".parquet") != isData {
			t.Errorf("%s is wrong about %s", pattern, file)
		}
	}
	described.Split = true
	for engine, part := range map[Engine]string{DuckDB: "sales/archive/", Spark: "{data,archive}", PowerBI: `{"data", "archive"}`} {
		if sql := For(engine, Lake{Path: "/lake"}, described)[2].SQL; !strings.Contains(sql, part) {
			t.Errorf("the view for %s reads files that wait for a split:\n%s", engine, sql)
		}
	}
}

func TestAPartitionIsNullWhereItIsInTheTable(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writer := fixtures.Entity{Name: "sales", Columns: []fixtures.Column{{Name: "id", Type: fixtures.Int32}}}
	if err := writer.WriteData(t.Context(), st, "name=NULL/code=/year=2024/a.parquet", []fixtures.Row{{"id": "1"}}); err != nil {
		t.Fatal(err)
	}
	sql := For(DuckDB, Lake{Path: "/lake"}, describeSales(t, st))[0].SQL
	if !strings.Contains(sql, `coalesce("name", `) || !strings.Contains(sql, `nullif(coalesce("code", `) || strings.Contains(sql, `coalesce("year", `) {
		t.Errorf("the view is:\n%s", sql)
	}
	sql = For(Synapse, Lake{Path: "/lake"}, describeSales(t, st))[0].SQL
	if !strings.Contains(sql, "NULLIF(NULLIF([rows].filepath(4), ") || strings.Contains(sql, "NULLIF(NULLIF([rows].filepath(6), ") {
		t.Errorf("the view is:\n%s", sql)
	}
}

func TestDuckDBStopsAtALaterPartitionValueThatItWouldChange(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writer := fixtures.Entity{Name: "sales", Columns: []fixtures.Column{{Name: "id", Type: fixtures.Int32}}}
	if err := writer.WriteData(t.Context(), st, "shop=1/month=1/dt=2024-01-05/name=a/a.parquet", []fixtures.Row{{"id": "1"}}); err != nil {
		t.Fatal(err)
	}
	described := describeSales(t, st)
	pattern := typedKeysPattern(view{Entity: described})
	if sql := For(DuckDB, Lake{Path: "/lake"}, described)[0].SQL; !strings.Contains(sql, quoteText(pattern)) {
		t.Errorf("the view reads every folder:\n%s", sql)
	}
	for folder, fits := range map[string]bool{
		"shop=-20/month=02/dt=2025-02-01/name=01":          true,
		"shop=/month=__HIVE_DEFAULT_PARTITION__/dt=/name=": true,
		"shop=01/month=1/dt=2024-01-05/name=a":             false,
		"shop=1.5/month=1/dt=2024-01-05/name=a":            false,
		"shop=1/month=1/dt=2024-01-05 10%3A00/name=a":      false,
	} {
		if regexp.MustCompile(pattern).MatchString("/lake/data/sales/"+folder+"/a.parquet") != fits {
			t.Errorf("%s is wrong about %s", pattern, folder)
		}
	}
}

func describeSales(t *testing.T, st lake.Reader) Entity {
	t.Helper()
	s, err := entity.Load(t.Context(), st, "sales")
	if err != nil {
		t.Fatal(err)
	}
	described, err := Describe(t.Context(), st, s, Options{Name: "sales"})
	if err != nil {
		t.Fatal(err)
	}
	return described
}

func TestDuckDBTakesNoKeyFromAFolderAboveTheDataset(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writer := fixtures.Entity{Name: "sales", Columns: []fixtures.Column{{Name: "id", Type: fixtures.Int32}}}
	if err := writer.WriteData(t.Context(), st, "region=dk/a.parquet", []fixtures.Row{{"id": "1"}}); err != nil {
		t.Fatal(err)
	}
	for folder, fails := range map[string]bool{"/region=eu/lake": true, "/id=7/lake": true, "/subregion=eu/lake": false} {
		if sql := For(DuckDB, Lake{Path: folder}, describeSales(t, st))[0].SQL; strings.Contains(sql, "names its column") != fails {
			t.Errorf("the view in %s is:\n%s", folder, sql)
		}
	}
}
