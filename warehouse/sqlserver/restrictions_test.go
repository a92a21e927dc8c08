package sqlserver_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// These tests keep to documented rules of SQL Server that Babelfish does not enforce.

func salesRule(mode warehouse.Mode) warehouse.Rule {
	return warehouse.Rule{
		Name: "sales", Mode: mode, Table: warehouse.Name{Object: header}, DateColumn: "Posting Date",
		Before: time.Date(2024, time.June, 15, 0, 0, 0, 0, time.UTC),
	}
}

func dryRun(answers ...[]answer) *warehouse.Warehouse {
	return &warehouse.Warehouse{Source: fake{answers: slices.Concat(answers...), heard: new([]string)}, DryRun: true}
}

// statementsWith returns those that hold some text, of which there must be one.
func statementsWith(t *testing.T, text string, result warehouse.Result, err error) (found []string) {
	t.Helper()
	for _, statement := range result.Statements {
		if strings.Contains(statement.SQL, text) {
			found = append(found, statement.SQL)
		}
	}
	if err != nil || len(found) == 0 {
		t.Fatalf("no statement has %q (%v)", text, err)
	}
	return found
}

// NEWSEQUENTIALID may stand only in a default, and NEXT VALUE FOR not in COALESCE.
func TestRestoreFillsInDefaultsThatAQueryCannotHold(t *testing.T) {
	columns := append(slices.Clone(headerColumns),
		"Guid|uniqueidentifier|16|0|0||0|0|0|0|(newsequentialid())|10|1", "Serial|int|4|10|0||0|0|0|0|(NEXT VALUE FOR [numbers])|11|1")
	live, key := []answer{{columnsText, header, columns}}, []string{"Company", "No_"}
	for _, id := range []string{"10", "11"} {
		live = append(live, answer{"SELECT layout FROM", conn.OwnName("answer", "77 "+id+" true\n"), []string{"lakearchive_null"}})
	}
	for mode, archive := range map[warehouse.Mode][]answer{
		warehouse.ModeMove:    made("period", "dbo", header+"_2023", header, "2023", columns, key),
		warehouse.ModeArchive: made("copy", "silver", header+"_archive", header, "", columns, key),
	} {
		result, err := dryRun(archive, live, erp(false)).Restore(t.Context(), salesRule(mode), warehouse.Choice{})
		statementsWith(t, "SET [Guid] = (newid())", result, err)
		statementsWith(t, "SET [Serial] = (NEXT VALUE FOR [numbers])", result, err)
	}
}

// Error 169 refuses a column that ORDER BY names twice.
func TestSamplesAreOrderedByEachColumnOnce(t *testing.T) {
	var heard []string
	answers := append([]answer{{indexesText, header, key("PK", "Posting Date", "No_")}, {"FETCH NEXT 3 ROWS", "", nil}}, erp(false)...)
	w := &warehouse.Warehouse{Source: fake{answers: answers, heard: &heard}}
	if _, err := w.Estimate(t.Context(), salesRule(warehouse.ModeMove)); err != nil {
		t.Fatal(err)
	}
	if _, order, _ := strings.Cut(heard[len(heard)-1], "ORDER BY"); strings.Count(order, "[Posting Date]") != 1 {
		t.Errorf("samples are ordered by%s", order)
	}
}

// A query for keys alone may lock only an index that covers it, and not the row.
func TestRowsAreLockedWhereTheyAreReadWhole(t *testing.T) {
	result, err := dryRun(erp(true)).Run(t.Context(), salesRule(warehouse.ModeArchive), warehouse.ByName)
	statementsWith(t, "[archived_at] FROM [dbo].[Sales Line] WITH (UPDLOCK", result, err)
}

// A smalldatetime starts in 1900, and an earlier literal is error 242.
func TestClosingASmalldatetimeNamesNoBlankDate(t *testing.T) {
	columns, rule := slices.Clone(headerColumns), salesRule(warehouse.ModeMove)
	columns[2], rule.CloseLive = "Posting Date|smalldatetime|4|16|0||0|0|0|0||3|1", true
	result, err := dryRun([]answer{{columnsText, header, columns}}, erp(false)).Run(t.Context(), rule, warehouse.ByName)
	if check := statementsWith(t, "lakearchive_closed_", result, err)[0]; strings.Contains(check, "1753") {
		t.Error(check)
	}
}

func TestSynapseAndFabricAreRefused(t *testing.T) {
	for edition, refused := range map[string]bool{"2": false, "3": false, "5": false, "6": true, "8": false, "11": true, "12": false} {
		var heard []string
		w := warehouse.Warehouse{Source: fake{answers: []answer{{"EngineEdition", "", []string{"dw|" + edition + "|0"}}}, heard: &heard}}
		if _, err := w.History(t.Context(), warehouse.HistoryFilter{}); (err != nil) != refused || refused && len(heard) != 1 {
			t.Errorf("edition %s: got %v after %d statements", edition, err, len(heard))
		}
	}
}

// dryMove returns what a move would send to the ERP, with some of its answers replaced.
func dryMove(t *testing.T, change func(*warehouse.Rule), answers ...answer) (warehouse.Result, error) {
	rule := salesRule(warehouse.ModeMove)
	change(&rule)
	return dryRun(answers, erp(false)).Run(t.Context(), rule, warehouse.ByName)
}

func unchanged(*warehouse.Rule) {}

// Error 4186 refuses such a column in OUTPUT.
func TestColumnComputedByAFunctionIsCopiedWithoutOutput(t *testing.T) {
	columns := append(slices.Clone(headerColumns), "Rate|int|4|10|0||1|0|1|0|([dbo].[RateOf]([No_]))|10|1")
	result, err := dryMove(t, unchanged, answer{columnsText, header, columns})
	if move := statementsWith(t, "DECLARE @deleted", result, err)[0]; strings.Contains(move, "OUTPUT") || !strings.Contains(move, "HOLDLOCK") {
		t.Error(move)
	}
}

func TestTableWithoutAKeyIsMovedSoManyRowsAtATime(t *testing.T) {
	result, err := dryMove(t, unchanged, answer{indexesText, header, nil},
		answer{"CONCAT(i.object_id", "", []string{"77|0|0|ON [history] WITH (DATA_COMPRESSION = ROW)"}})
	statementsWith(t, "DELETE TOP (1000) FROM", result, err)
	statementsWith(t, ") ON [history] WITH (DATA_COMPRESSION = ROW)", result, err)
}

func TestPeriodTableKeepsCompressionFilegroupAndMasks(t *testing.T) {
	result, err := dryMove(t, unchanged)
	create := statementsWith(t, "_2023] (\n", result, err)[0]
	for _, clause := range []string{"[No_]) WITH (DATA_COMPRESSION = PAGE) ON [history]", "MASKED WITH (FUNCTION = N'default()') NULL"} {
		if !strings.Contains(create, clause) {
			t.Errorf("%s lacks %s", create, clause)
		}
	}
}

// Adding the constraint keeps writers out while it reads the table.
func TestCloseLiveMovesOncePerPeriodAndSparesPartitionedTables(t *testing.T) {
	closing := func(rule *warehouse.Rule) { rule.CloseLive = true }
	result, err := dryMove(t, closing)
	if check := statementsWith(t, "lakearchive_closed_", result, err)[0]; !strings.Contains(check, ">= '20240101'") {
		t.Error(check)
	}
	if _, err := dryMove(t, closing, answer{"CONCAT(i.object_id", "", []string{"77|1|0|"}}); err == nil || !strings.Contains(err.Error(), "SWITCH") {
		t.Errorf("got %v", err)
	}
}

func TestAllowTriggersDoesNotCoverInsteadOf(t *testing.T) {
	_, err := dryMove(t, func(rule *warehouse.Rule) { rule.AllowTriggers = true }, answer{"is_instead_of_trigger = 1", header, []string{"trigger soft runs instead"}})
	if err == nil || !strings.Contains(err.Error(), "trigger soft") {
		t.Errorf("got %v", err)
	}
}

// A key column cannot change its type while the key stands.
func TestWideningAKeyDropsAndRestoresIt(t *testing.T) {
	wider := append(slices.Clone(headerColumns), "Unit|int|4|10|0||0|0|0|0|((1))|10|1")
	wider[1] = "No_|bigint|8|19|0||0|1|0|0||2|1"
	result, err := dryMove(t, unchanged, slices.Concat([]answer{{columnsText, header, wider}, {"SELECT layout FROM [lakearchive].[layouts] WHERE", "", []string{"1"}},
		{"SELECT CAST(@p1 AS int)", "", []string{"1"}}, {"_2023] WHERE 1 = 1) THEN", "", []string{"1"}}},
		made("period", "dbo", header+"_2023", header, "2023", headerColumns, []string{"Company", "No_"}))...)
	changes := statementsWith(t, "ALTER TABLE [dbo].[O'Neil$Sales [Header]]_2023]", result, err)
	wantGolden(t, "widen.sql", changes[:len(changes)-1])
}

func TestEstimateSaysThatATemporalTableWinsNoSpace(t *testing.T) {
	w := dryRun([]answer{{"temporal_type = 2", header, []string{"it is a temporal table"}}, {"FETCH NEXT 3 ROWS", "", nil}}, erp(false))
	estimate, err := w.Estimate(t.Context(), salesRule(warehouse.ModeDelete))
	if err != nil || !strings.Contains(strings.Join(estimate.Notes, ""), "temporal") {
		t.Errorf("got %+v, %v", estimate, err)
	}
}

func TestGoldenAdviceOnMarks(t *testing.T) {
	rule := salesRule(warehouse.ModeMark)
	_, err := dryRun([]answer{{"IS NOT NULL AND NOT (", "", []string{"3"}}}, erp(false)).Run(t.Context(), rule, warehouse.ByName)
	wantGolden(t, "claim_marks.sql", offered(t, err))
}

// Ownership chaining lets a view's readers pass whatever is revoked or denied on its table.
func TestArchivesAndViewsFollowTheRightsOnTheirTable(t *testing.T) {
	const layout = `{"readers":["[clerk]","[stays]"],"denied":["[earlier]"]}`
	result, err := dryMove(t, unchanged, append([]answer{
		{"AS ungranted", header + "_all", []string{"[clerk]|5", "[by hand]|6"}},
		{"COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]_2023]", "", []string{"0"}},
		{"AS denied", header, []string{"[by hand]", "[earlier]", "[intern]"}},
		{"FROM [lakearchive].[objects]", "", []string{
			"period|dbo|" + header + "_2023||dbo|" + header + `|2023|{"denied":["[by hand]","[earlier]"]}`, "view|dbo|" + header + "_all||dbo|" + header + "||" + layout,
		}},
	}, made("period", "dbo", header+"_2023", header, "2023", headerColumns, []string{"Company", "No_"})...)...)
	const table = "[dbo].[O'Neil$Sales [Header]]"
	got := append(statementsWith(t, "REVOKE", result, err), statementsWith(t, "DENY", result, err)...)
	want := []string{
		"REVOKE SELECT ON " + table + "_all] FROM [clerk] CASCADE",
		"DENY SELECT ON " + table + "_2023] TO [intern]",
		"DENY SELECT ON " + table + "_2024] TO [by hand], [earlier], [intern]", // it is new
		"DENY SELECT ON " + table + "_all] TO [intern]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
