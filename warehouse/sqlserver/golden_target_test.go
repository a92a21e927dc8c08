package sqlserver_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

// fedWarehouse archives from the ERP into another database, which holds a feed
// of the header table and whatever else answers give it.
func fedWarehouse(bySource, byTarget *[]string, answers ...answer) (*warehouse.Warehouse, warehouse.Rule) {
	source := slices.Concat([]answer{
		{findText, "format", []string{"lakearchive|format|0"}},
		{"SELECT [version]", "", []string{"2"}},
		{"FROM [lakearchive].[objects]", "", []string{"source|lakearchive|objects||||0b0e6c1e-52a7-4d0c-8f43-7f0d6f0a9c11|"}},
		// Nothing is due, so the run goes straight on to the copies of earlier ones.
		{"SELECT COUNT_BIG", "", []string{"0"}},
	}, erp(false))
	target := slices.Concat(answers, []answer{
		{columnsText, header + "_archive", headerColumns},
		{indexesText, header + "_archive", key("PK", "Company", "No_")},
		{findText, "feed", []string{"dbo|feed|0"}},
		{columnsText, "feed", numbered(
			"Company|nvarchar|60|0|0|Latin1_General_CI_AS|1|0|0|0|", "No_|int|4|10|0||1|0|0|0|", "Posting Date|date|3|10|0||1|0|0|0|",
		)},
	}, erp(false))
	rule := salesRule(warehouse.ModeArchive)
	rule.LiveTable = warehouse.Name{Object: "feed"}
	return &warehouse.Warehouse{
		Source: fake{answers: source, heard: bySource},
		Target: fake{answers: target, heard: byTarget},
	}, rule
}

// A dry run does not look for deleted rows, so this pins what a real one sends.
func TestGoldenStatementsWithLiveTable(t *testing.T) {
	var bySource, byTarget []string
	w, rule := fedWarehouse(&bySource, &byTarget)
	if _, err := w.Run(t.Context(), rule, warehouse.ByName); err != nil {
		t.Fatal(err)
	}
	isCommon := func(sql string) bool { return !strings.Contains(sql, "[silver].") && !strings.Contains(sql, "#la_") }
	wantGolden(t, "live_table_source.sql", slices.DeleteFunc(bySource, isCommon))
	wantGolden(t, "live_table_target.sql", slices.DeleteFunc(byTarget, isCommon))
}

func TestGoldenHandover(t *testing.T) {
	archive := header + "_archive"
	record := answer{"FROM [lakearchive].[objects]", "", []string{"copy|silver|" + archive + "|O'Neil at old.example:1433 (0123456789abcdef)|dbo|" + header + "||"}}
	w, rule := fedWarehouse(new([]string), new([]string), append([]answer{record}, made("copy", "silver", archive, header, "", headerColumns, []string{"Company", "No_"})...)...)
	_, err := w.Run(t.Context(), rule, warehouse.ByName)
	wantGolden(t, "handover.sql", offered(t, err))
}

// offered returns the statements that an error gives the user to paste.
func offered(t *testing.T, err error) (statements []string) {
	t.Helper()
	if err == nil {
		t.Fatal("the run was not refused")
	}
	for line := range strings.Lines(err.Error()) {
		if strings.HasPrefix(line, "  ") {
			statements = append(statements, strings.TrimSpace(line))
		}
	}
	return statements
}
