package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const lakeSample = `lake: abfss://bc-lake@contoso.dfs.core.windows.net
fiscal_year_start: 07-01
settle: 1h
keep_deltas: true
schedule: "*/15 * * * *"
entities:
  GLEntry-17:
    date_column: PostingDate-4
    before: fy-1
    company_before: {CRONUS UK Ltd.: 2024-04-01}
    delete_window: 2y
    keep_deltas: false
  CustLedgerEntry-21: {date_column: PostingDate-4, before: 2025-01-01, where: ["Open-36 = false"]}
`

func environment(pairs ...string) Env {
	return func(name string) (string, bool) {
		if i := slices.Index(pairs, name); i >= 0 {
			return pairs[i+1], true
		}
		return "", false
	}
}

func parseText(t *testing.T, text string, env ...string) *Config {
	t.Helper()
	config, err := Parse("c.yaml", []byte(text), environment(env...))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestEntitiesOverrideTheTopLevel(t *testing.T) {
	config := parseText(t, lakeSample)
	top := Entity{Settings: config.Settings}
	ledger, customers := config.Entities["GLEntry-17"], config.Entities["CustLedgerEntry-21"]
	got := fmt.Sprintln(
		ledger.DateColumn, ledger.Before.Resolve(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), config.FiscalYear()).Format(time.DateOnly),
		ledger.CompanyBefore, ledger.DeleteWindow.Months, time.Duration(*ledger.Or(top).Settle), *ledger.Or(top).KeepDeltas,
		customers.Before, customers.Where, *customers.Or(top).KeepDeltas, config.Schedule)
	want := "PostingDate-4 2024-07-01 map[CRONUS UK Ltd.:2024-04-01] 24 1h0m0s false 2025-01-01 [Open-36 = false] true */15 * * * *\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestWaysOfSavingGiveTheSameConfig(t *testing.T) {
	want := parseText(t, lakeSample)
	utf16 := "\xff\xfe"
	for _, b := range []byte(lakeSample) {
		utf16 += string([]byte{b, 0})
	}
	replace := func(old, with string) string { return strings.ReplaceAll(lakeSample, old, with) }
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + lakeSample,
		"UTF-16":          utf16,
		"CRLF":            replace("\n", "\r\n"),
		"document marks":  "---\n" + lakeSample + "---\n",
		"no last newline": strings.TrimSpace(lakeSample),
		"quoted values":   replace("true", `"true"`),
		"yes and no":      replace("keep_deltas: false", "keep_deltas: No"),
		"compact date":    replace("2025-01-01", "20250101"),
		"lone guard":      replace(`["Open-36 = false"]`, "Open-36 = false"),
		"merge key":       replace("{date_column: PostingDate-4,", "{<<: {date_column: PostingDate-4, before: fy},"),
		"alias":           strings.Replace(replace("{date_column: PostingDate-4", "{date_column: *d"), "PostingDate-4", "&d PostingDate-4", 1),
	} {
		if got := parseText(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestFaultsNameTheLineAndTheWayOut(t *testing.T) {
	for text, want := range map[string]string{
		"lake: x\nsetle: 1h":                                   `line 2: unknown key "setle"; did you mean "settle"?`,
		"entities:\n  E:\n    DateColumn:\n      x":            `line 3: E: unknown key "DateColumn"; did you mean "date_column"?`,
		"GLEntry-17: {}":                                       "check the indentation",
		"entities:\n  E:\n    before: 01/02/2025":              `line 3: before: "01/02/2025" is ambiguous`,
		"entities:\n  E: {}\n  E: {}":                          `line 3: entities: "E" is already given on line 2`,
		"entities:\n  E: {before: [fy]}":                       "line 2: before: expected a single value",
		"lake: x\ncompany_before:\n  A: fy\n  B:":              `line 4: company_before gives "B" no cutoff`,
		"entities:\n  E:\n    company_before:\n      A:":       `company_before gives "A" no cutoff`,
		"entities:\n  E: {before: '${CUTOFF}'}":                "line 2: before: the environment variable CUTOFF is not set",
		"entities:\n  E: {where: 'A != ${KEEP:-x}'}":           "line 2: where: a variable is written ${NAME}",
		"entities:\n  E: {where: 'A != ${{ keep }}'}":          "line 2: where: a variable is written ${NAME}",
		"entities:\n  E: {before: ${CUTOFF}}":                  `quote a value that holds a variable`,
		"entities:\n\tE: {}":                                   "spaces, not tabs",
		"entities: [E]":                                        "line 1: entities: expected lines of the form key: value",
		"lake:folder":                                          "a space after the colon",
		`lake: "C:\lake"`:                                      "single quotes",
		"schedule: */15 * * * *":                               "quote a value that starts with *",
		"\nschedule: 61 * * * *":                               `line 2: schedule: schedule "61 * * * *"`,
		"keep_deltas: maybe":                                   "neither true nor false",
		"archive_tier: archive":                                "offline",
		"entities:\n  E:\n    where:\n    - A = 1\n    - Open": `line 5: where: `,
		"```yaml\nlake: a\n```":                                "line 1 holds ```",
		"# c\nlake:\u00a0a\nsettle: 1h":                        "line 2 holds a no-break space",
		"entities:\n  E:\n    hold: #4711 tax audit":           "line 3: hold: give the reason",
		"keep_versions: 6m":                                    "could be months or minutes; write 186d or 0h6m",
		"time_zone: Mars":                                      "not a time zone",
		"notify:\n  smtp: smtp://mail":                         "needs the addresses",
		"lake: a\n---\nlake: b":                                "line 2: a second document",
		"lake: caf\xe9\n":                                      "save the file as UTF-8",
		"entities: &e\n  <<: *e":                               "contains itself",
		"# " + strings.Repeat("x", maxBytes):                   "at most",
		"delete_window: 2y\nentities:\n  E: {}":                "and none has",
		"entities:\n  E: {delete_window: 2}":                   "is no delete window",
	} {
		_, err := Parse("c.yaml", []byte(text), environment())
		if !errors.As(err, new(*Error)) || !strings.HasPrefix(err.Error(), "c.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestVariablesAreValuesAndNeverYAML(t *testing.T) {
	config := parseText(t, "keep_deltas: ${KEEP}\nentities:\n  E:\n    date_column: ${COLUMN}\n    where: [$Company = $HOME, 'A = $${KEEP}']",
		"KEEP", "True", "COLUMN", "a: [b] # ${KEEP}", "HOME", "/home")
	entity := config.Entities["E"]
	if !*config.KeepDeltas || entity.DateColumn != "a: [b] # ${KEEP}" || entity.Where[0].Value != "$HOME" || entity.Where[1].Value != "${KEEP}" {
		t.Errorf("got %+v", entity)
	}
}

func TestDollarQuotesAreNoVariable(t *testing.T) {
	config := parseText(t, "hold: $${1,2}$$")
	if *config.Hold != "$${1,2}$$" {
		t.Errorf("got %q", *config.Hold)
	}
}

func TestAnUnsetSecretFailsOnlyWhenUsed(t *testing.T) {
	config := parseText(t, "lake: https://a/c?${SAS}\nnotify:\n  webhook: ${HOOK}", "SAS", "sig=hunter2")
	if got, err := config.Lake.Value(); err != nil || got != "https://a/c?sig=hunter2" {
		t.Errorf("lake is %q, %v", got, err)
	}
	if _, err := config.Notify.Webhook.Value(); err == nil || err.Error() != "c.yaml: line 3: webhook: the environment variable HOOK is not set" {
		t.Errorf("webhook gives %v", err)
	}
	if printed := fmt.Sprintf("%+v", config); strings.Contains(printed, "hunter2") {
		t.Errorf("printing the config shows a secret: %s", printed)
	}
}

func TestAnEmptyListOfGuardsDiffersFromNone(t *testing.T) {
	entities := parseText(t, "entities:\n  None:\n  Empty: {where: []}\n  Commented:\n    where:\n    - # Open = false").Entities
	if none, listed := entities["None"]; !listed || none.Where != nil || entities["Commented"].Where != nil || entities["Empty"].Where == nil {
		t.Errorf("got %#v", entities)
	}
}

func TestAMissingFileCanBeToldApart(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), "c.yaml"), environment()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(lakeSample))
	f.Add([]byte("entities: &a\n  E: {<<: [*a, *a], where: &w [a, *w]}\n? [x]\n: y"))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := Parse("c.yaml", data, environment("A", "1"))
		if (config == nil) != errors.As(err, new(*Error)) {
			t.Fatalf("got %v and %v", config, err)
		}
	})
}
