package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/warehouse"
)

func parseSQLRule(keys string) (Rule, error) {
	text := "warehouse:\n  source: postgres://db\n  rules:\n    - {name: r, table: t, date_column: d, " + keys + "}\n"
	config, err := Parse("c.yaml", []byte(text), func(string) (string, bool) { return "", false })
	if err != nil {
		return Rule{}, err
	}
	return config.Warehouse.Rules[0], nil
}

func TestSQLRuleResolves(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2026, time.March, 31, 12, 0, 0, 0, time.UTC)
	for keys, holds := range map[string]func(warehouse.Rule) bool{
		"before: -2y": func(r warehouse.Rule) bool {
			return r.Mode == warehouse.ModeArchive && r.Before.Format(time.DateOnly) == "2024-03-31" && r.Purges && r.PurgeAfter == 30*day
		},
		"before: fy, purge_after: Never":       func(r warehouse.Rule) bool { return !r.Purges },
		"before: fy, purge_after: 0":           func(r warehouse.Rule) bool { return r.Purges && r.PurgeAfter == 0 },
		"before: fy, downstream_retention: 1m": func(r warehouse.Rule) bool { return r.Retention == 31*day },
		"before: fy, time_limit: 5m":           func(r warehouse.Rule) bool { return r.TimeLimit == 5*time.Minute },
		"before: fy, children: true":           func(r warehouse.Rule) bool { return r.Children && r.ChildTables == nil },
		"before: fy, children: false":          func(r warehouse.Rule) bool { return !r.Children && r.ChildTables == nil },
		"before: fy, children: [{table: s.lines, on: order_no = no}, {table: notes, on: id, parent: s.lines}]": func(r warehouse.Rule) bool {
			return !r.Children && fmt.Sprint(r.ChildTables) == "[{s.lines {[order_no] [no]} } {notes {[id] [id]} s.lines}]"
		},
		"before: -2y, time_zone: Pacific/Kiritimati": func(r warehouse.Rule) bool {
			return r.TimeZone.String() == "Pacific/Kiritimati" && r.Before.Format(time.DateOnly) == "2024-04-01"
		},
		"before_sql: now(), mode: Move, period: quarter, via: {table: dim.time, on: a = b}": func(r warehouse.Rule) bool {
			return r.Before.IsZero() && r.Period == warehouse.Quarter && r.Via.Table.Schema == "dim" && r.Via.On.OtherColumns[0] == "b"
		},
	} {
		rule, err := parseSQLRule(keys)
		if got := rule.Resolve(now, calendar.Zone{}, calendar.FiscalYear{}); err != nil || !holds(got) {
			t.Errorf("%s: got %+v, %v", keys, got, err)
		}
	}
}

func TestSQLRuleMistakes(t *testing.T) {
	for keys, want := range map[string]string{
		"mode: move":                                                        "either before or before_sql",
		"before: fy, before_sql: now()":                                     "either before or before_sql",
		"before: fy, mode: del":                                             "not a mode",
		"before: fy, period: year":                                          "needs mode: move or offload",
		"before: fy, mode: delete, purge_after: 30d":                        "purge_after needs mode: archive",
		"before: fy, mode: delete, archive_table: a":                        "need mode: archive",
		"before: fy, purge_after: 30":                                       "or never",
		"before: fy, via: {table: dim}":                                     "both table and on",
		"before: fy, children: lines":                                       "neither true nor false",
		"before: fy, children: [{table: lines}]":                            "both table and on",
		"before: fy, batch_size: -1":                                        "batch_size must be",
		"before: fy, schedule: daily":                                       "not 5",
		"before: fy, mode: move, close_live: true, where: ok":               "cannot go with where",
		"before: fy}\n    - {name: R, table: t, date_column: d, before: fy": `two rules are named "R"`,
	} {
		if _, err := parseSQLRule(keys); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "c.yaml: line") {
			t.Errorf("%s: got %v, want %q and its line", keys, err, want)
		}
	}
}

func TestRuleFromRowReadsNoVariables(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	row := map[string]string{"name": "null", "table": "t", "date_column": "d", "before": "fy", "where": "a = '${SECRET}'", "via.table": "dim", "via.on": "k", "active": "false"}
	rule, err := RuleFromRow(warehouse.Name{Object: "rules"}, row)
	if err != nil || rule.Name != "null" || rule.Where != row["where"] || rule.Via.Table.Object != "dim" || rule.IsActive() {
		t.Errorf("got %+v, %v", rule, err)
	}
}

func TestRuleFromRowReadsAListOfChildren(t *testing.T) {
	row := map[string]string{"name": "r", "table": "t", "date_column": "d", "before": "fy", "children": "true", "children_list": "[{table: l, on: a = b}]"}
	rule, err := RuleFromRow(warehouse.Name{Object: "rules"}, row)
	if got := rule.Resolve(time.Now(), calendar.Zone{}, calendar.FiscalYear{}); err != nil || !got.Children || fmt.Sprint(got.ChildTables) != "[{l {[a] [b]} }]" {
		t.Errorf("got %+v, %v", got, err)
	}
	row["children_list"] = "[{table"
	if _, err := RuleFromRow(warehouse.Name{Object: "rules"}, row); err == nil || !strings.Contains(err.Error(), "must be one list") {
		t.Errorf("got %v", err)
	}
}
