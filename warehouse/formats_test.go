package warehouse_test

import (
	"os"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/warehouse"
)

// The frozen databases have a pair of tables for each rule: four rows dated 2023 to 2026,
// of which three are due, with two lines each. The rule has its table's name.
//
//	moved           mode move, finished
//	archived        mode archive into a separate target: rows 1 and 2 purged, and row 3 marked
//	killed_mark     killed once the target had committed its copies, before the source had the marks
//	killed_purge    row 1 purged, and the purge of rows 2 and 3 killed between its two commits
//	killed_restore  all purged, and the restore of row 1 killed between its two commits
//	offloaded       mode offload, with row 2 restored (format 2)
//	killed_offload  row 1 offloaded, and killed while rows 2 and 3 were in both places (format 2)

// elsewhere is an engine that gives the address at which a fixture was written. It never connects to it.
type elsewhere struct {
	warehouse.Engine
	address string
}

func (e elsewhere) Address() string { return e.address }

// thaw loads a frozen source and target. The target knows the source by its name and address, so it gets those.
func thaw(t *testing.T, stem, sourceName, address string) (w *warehouse.Warehouse, source, target *database) {
	target = onlyPostgres(t)
	// A table's id holds the number of its transaction. The dumps are from a server as young as this one, so that could recur.
	target.exec("DO $$ BEGIN WHILE txid_current() < 1000 LOOP COMMIT; END LOOP; END $$")
	target.exec("DROP DATABASE IF EXISTS "+sourceName+" WITH (FORCE)", "CREATE DATABASE "+sourceName)
	source = connect(t, onPostgres, server.URL(sourceName))
	for side, db := range map[string]*database{"source": source, "target": target} {
		dump, err := os.ReadFile("testdata/" + stem + "_" + side + ".sql")
		must(t, err)
		db.exec(string(dump))
	}
	w = source.warehouse(target)
	w.Source, w.Now = elsewhere{w.Source, address}, func() time.Time { return day("2030-01-01") }
	return w, source, target
}

func frozenRule(table string, mode warehouse.Mode) warehouse.Rule {
	return warehouse.Rule{
		Name: table, Mode: mode, Table: name(table), DateColumn: "day", Before: day("2026-01-01"),
		Children: mode == warehouse.ModeMove, Purges: mode == warehouse.ModeArchive,
	}
}

func rulesOfFormat1() []warehouse.Rule {
	rules := []warehouse.Rule{frozenRule("moved", warehouse.ModeMove)}
	for _, table := range []string{"archived", "killed_mark", "killed_purge", "killed_restore"} {
		rules = append(rules, frozenRule(table, warehouse.ModeArchive))
	}
	return rules
}

// wantContinuedAndRestored has the application edit the rows that are live, and then retires the due ones and restores all.
func wantContinuedAndRestored(t *testing.T, w *warehouse.Warehouse, source *database, rule warehouse.Rule) {
	t.Log(rule.Name)
	table := rule.Name
	edited := []string{"4"}
	if table == "killed_purge" || table == "killed_mark" || table == "killed_offload" {
		edited = append(edited, "2")
		source.exec("UPDATE " + table + "_lines SET amount = -amount WHERE id = 2")
	}
	source.exec("UPDATE " + table + "_lines SET amount = -amount WHERE id = 4")
	run(t, w, rule)
	source.want("SELECT id FROM "+table, "4")
	wantProven(t, w)

	restore(t, w, rule, "")
	source.want("SELECT id, day::text, note, archived_at FROM "+table,
		"1|2023-03-01|note 1|NULL", "2|2024-03-01|note 2|NULL", "3|2025-03-01|note 3|NULL", "4|2026-03-01|note 4|NULL")
	source.wantCount(table+"_lines WHERE abs(amount) = id * 10 + n + 0.25 AND archived_at IS NULL", 8)
	source.want("SELECT DISTINCT id FROM "+table+"_lines WHERE amount < 0", edited...)
}

func TestFormat1ThatWasKilledInMidRunOpensWhole(t *testing.T) {
	w, source, target := thaw(t, "format1_killed", "erp_format1", "127.0.0.1:44647")
	wantProven(t, w)
	source.want("SELECT version FROM lakearchive.format", "1")
	for _, rule := range rulesOfFormat1() {
		wantContinuedAndRestored(t, w, source, rule)
		if rule.Mode == warehouse.ModeArchive {
			target.wantCount("silver."+rule.Name+"_lines_archive", 0)
		}
	}
	source.want("SELECT version FROM lakearchive.format", "2")
	target.want("SELECT version FROM lakearchive.format", "2")
}

func TestFormat2OpensWhole(t *testing.T) {
	w, source, target := thaw(t, "format2", "erp_format2", "127.0.0.1:39621")
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("testdata/format2_lake")))
	st := local.New(folder)
	w = withLake(w, st)

	verification, err := w.Verify(t.Context(), warehouse.VerifyRequest{Everything: true})
	must(t, err)
	var proven int64
	for _, proof := range verification.Proofs {
		wantEqual(t, "problem", proof.Problem, "")
		proven += proof.Found
	}
	// Three rows are moved, six purged and three offloaded, each with two lines.
	wantEqual(t, "proven rows", proven, 3*(3+6+3))
	target.wantCount("lakearchive.pending", 0)
	wantLines(t, "lake", source.inLake(st, "offloaded_lines", "amount"), "11.25", "12.25", "31.25", "32.25")

	for _, rule := range append(rulesOfFormat1(), frozenRule("offloaded", warehouse.ModeOffload), frozenRule("killed_offload", warehouse.ModeOffload)) {
		wantContinuedAndRestored(t, w, source, rule)
	}
	source.wantSoundLake(st, "offloaded", "offloaded_lines", "killed_offload", "killed_offload_lines")
	source.want("SELECT version FROM lakearchive.format", "2")
}
