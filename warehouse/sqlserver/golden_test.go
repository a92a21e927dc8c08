package sqlserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/warehouse"
)

const (
	header = "O'Neil$Sales [Header]"
	lines  = "Sales Line"

	columnsText = "FROM sys.columns AS c"
	indexesText = "JOIN sys.index_columns"
	findText    = "SELECT s.name, o.name, CASE"
)

var (
	headerColumns = numbered(
		"Company|varchar|30|0|0|Danish_Norwegian_CI_AS|0|0|0|0|",
		"No_|int|4|10|0||0|1|0|0|",
		"Posting Date|datetime|8|23|3||0|0|0|0|",
		"timestamp|timestamp|8|0|0||0|0|0|0|",
		"Amount|decimal|17|38|20||0|0|0|0|((0))",
		"Doubled|decimal|17|38|18||1|0|1|0|([Amount]*(2))",
		"$systemId|uniqueidentifier|16|0|0||1|0|0|0|",
		"Note|nvarchar|-1|0|0|Latin1_General_CI_AS|1|0|0|0|",
		"archived_at|datetime2|8|27|7||1|0|0|0|",
	)
	lineColumns = numbered(
		"Company|varchar|30|0|0|Danish_Norwegian_CI_AS|0|0|0|0|", "Document No_|int|4|10|0||0|0|0|0|", "Line|smallint|2|5|0||0|0|0|0|",
		"Picture|image|16|0|0||1|0|0|0|", "Details|xml|-1|0|0||1|0|0|0|", "archived_at|datetimeoffset|10|34|7||1|0|0|0|",
	)
)

// numbered gives each column its id, and says that it is padded.
func numbered(columns ...string) (rows []string) {
	for i, column := range columns {
		rows = append(rows, fmt.Sprintf("%s|%d|1", column, i+1))
	}
	return rows
}

func key(name string, columns ...string) (rows []string) {
	for _, column := range columns {
		rows = append(rows, name+"|1|1||"+column+"|0|0|1|WITH (DATA_COMPRESSION = PAGE) ON [history]")
	}
	return rows
}

// erp is a database with a header table, and with its lines if withLines is set.
func erp(withLines bool) []answer {
	answers := []answer{
		{"EngineEdition", "", []string{"erp|5|0"}},
		{"CONCAT(i.object_id", "", []string{"77|0|0|"}},
		{"sys.masked_columns", header, []string{"Note|MASKED WITH (FUNCTION = N'default()')"}},
		{"AS denied", lines, []string{"[interns]"}},
		{"AS denied", "", nil},
		{"sys.database_permissions", lines, nil},
		{"AS ungranted", "", nil},
		{"sys.database_permissions", "", []string{"[analysts]"}},
		{"SELECT 1 FROM sys.objects", "", nil},
		{"SELECT name FROM sys.tables", "", nil},
		{"SELECT CASE WHEN EXISTS", "", []string{"0"}},
		{"IS NOT NULL AND NOT (", "", []string{"0"}},
		{"FROM [lakearchive].[account]", "", nil},
		{"sp_getapplock", "", []string{"1"}},
		{"FROM sys.schemas", "dbo", []string{"1"}},
		{findText, "silver", nil},
		{findText, header, []string{"dbo|" + header + "|0"}},
		{columnsText, header, headerColumns},
		{indexesText, header, append(key("PK", "Company", "No_"),
			"By date|2|0|([Amount]>(0))|Amount|0|1|0|", "By date|2|0|([Amount]>(0))|Posting Date|1|0|0|", "Totals|6|0||Amount|0|1|0|")},
		{columnsText, lines, lineColumns},
		{indexesText, lines, key("PK", "Company", "Document No_", "Line")},
		{"SELECT @deleted", "", []string{"7|3|0|4|0"}},
		{"SELECT @inserted", "", []string{"7|0"}},
		{"SELECT @@ROWCOUNT", "", []string{"7"}},
		{"SELECT CASE WHEN NOT EXISTS", "", []string{"1"}},
		{"GROUP BY", "", []string{"2023-05-01T00:00:00Z|3", "2024-05-01T00:00:00Z|4"}},
		{"SELECT COUNT_BIG", "", []string{"7"}},
		{"MIN([", "", []string{"|"}},
		{"[Line] OFFSET", "", []string{"Århus|10|1"}},
		{"FETCH NEXT 1 ROWS", "0", []string{"Århus|10"}},
	}
	if withLines {
		answers = append(answers, answer{"JOIN sys.foreign_key_columns", header,
			[]string{"FK|dbo|" + lines + "|Company|Company|1", "FK|dbo|" + lines + "|Document No_|No_|1"}})
	}
	return answers
}

// made adds our record, with a table of format 1 that is like another.
func made(kind, schema, table, source, detail string, columns, keyColumns []string) []answer {
	return []answer{
		{findText, "format", []string{"lakearchive|format|0"}},
		{"SELECT [version]", "", []string{"2"}},
		{"SELECT CAST([Company] AS nvarchar(max)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max))", "", slices.Repeat([]string{"Århus"}, 7)},
		{"SELECT 1 FROM sys.objects", "", nil},
		{"SELECT name FROM sys.tables", "", nil},
		{"FROM sys.schemas", "", []string{"1"}},
		{"FROM [lakearchive].[objects]", "", []string{
			strings.Join([]string{kind, schema, table, "", "dbo", source, detail, ""}, "|"), "view|dbo|" + source + "_all||dbo|" + source + "||",
		}},
		{findText, table, []string{schema + "|" + table + "|0"}},
		{findText, source + "_all", []string{"dbo|" + source + "_all|1"}},
		{columnsText, table, columns},
		{indexesText, table, key("lakearchive_key_0", keyColumns...)},
	}
}

// The golden files pin the T-SQL. They show what is sent, not that a server accepts it.
func TestGoldenStatements(t *testing.T) {
	now := time.Date(2026, time.June, 15, 12, 0, 0, 0, time.UTC)
	rule := warehouse.Rule{Name: "sales", Table: warehouse.Name{Object: header}, DateColumn: "Posting Date", Before: now.AddDate(-2, 0, 0), Purges: true}
	move, closing, deletion := rule, rule, rule
	move.Mode = warehouse.ModeMove
	marking := rule
	marking.PurgeAfter = time.Hour
	closing.Mode, closing.CloseLive = warehouse.ModeMove, true
	deletion.Mode, deletion.Where, deletion.Retention = warehouse.ModeDelete, "[Amount] = 0", 1000*24*time.Hour
	endOfBatch := func(key string) []answer { return []answer{{"FETCH NEXT 1 ROWS", "", []string{key}}} }

	var heard []string
	shown := map[string]bool{}
	for _, scenario := range []struct {
		name    string
		rule    warehouse.Rule
		restore bool
		answers []answer
	}{
		{"move", closing, false, slices.Concat(erp(false), endOfBatch("Øst|3"))},
		{"move_back", move, true, slices.Concat(made("period", "dbo", header+"_2023", header, "2023", headerColumns, []string{"Company", "No_"}), erp(false))},
		{"archive", rule, false, slices.Concat(erp(true), endOfBatch("Århus|990"))},
		{"mark", marking, false, slices.Concat(erp(true), endOfBatch("Århus|990"))},
		{"copy_back", rule, true, slices.Concat(made("copy", "silver", header+"_archive", header, "", headerColumns, []string{"Company", "No_"}), erp(false))},
		{"delete", deletion, false, erp(true)},
	} {
		w := &warehouse.Warehouse{Source: fake{answers: scenario.answers, heard: &heard}, DryRun: true, Now: func() time.Time { return now }}
		act := func() (warehouse.Result, error) { return w.Run(t.Context(), scenario.rule, warehouse.ByName) }
		if scenario.restore {
			act = func() (warehouse.Result, error) { return w.Restore(t.Context(), scenario.rule, warehouse.Choice{}) }
		}
		result, err := act()
		if err != nil {
			t.Fatalf("%s: %v", scenario.name, err)
		}
		var script []string
		for _, statement := range result.Statements {
			// Only the start of a transaction and its end are shown more than once.
			if shown[statement.SQL] && !strings.HasPrefix(statement.SQL, "BEGIN") && statement.SQL != "COMMIT" {
				continue
			}
			shown[statement.SQL] = true
			script = append(script, fmt.Sprintf("-- %s %q\n%s", statement.Database, statement.Values, statement.SQL))
		}
		wantGolden(t, scenario.name+".sql", script)
	}

	// Only a real run takes locks and writes history. It reads the tables that it has made.
	answers := []answer{{columnsText, header + "_2023", headerColumns}, {columnsText, header + "_2024", headerColumns}}
	w := &warehouse.Warehouse{Source: fake{answers: append(answers, erp(false)...), heard: &heard}}
	if _, err := w.Run(t.Context(), move, warehouse.ByName); err != nil {
		t.Fatal(err)
	}
	heard = slices.DeleteFunc(heard, func(sql string) bool {
		return shown[sql]
	})
	slices.Sort(heard)
	wantGolden(t, "queries.sql", slices.Compact(heard))
}

func wantGolden(t *testing.T, file string, statements []string) {
	t.Helper()
	path, got := filepath.Join("testdata", file), strings.Join(statements, "\nGO\n")+"\nGO\n"
	if os.Getenv("LAKEARCHIVE_TEST_UPDATE") != "" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != got {
		t.Errorf("%s differs (%v); to see how, run with LAKEARCHIVE_TEST_UPDATE=1 and look at git diff", path, err)
	}
}
