package rule_test

import (
	"errors"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// fileIn returns a file in a partition, with one row whose column "d" is 2020-01-01.
func fileIn(t *testing.T, folders partition.Path) *columnar.File {
	t.Helper()
	table := fixtures.Entity{Columns: []fixtures.Column{{Name: "d", Type: fixtures.Date}}}
	data, err := table.Parquet([]fixtures.Row{{"d": "2020-01-01"}}, fixtures.Format{})
	must(t, err)
	st := laketest.NewMemory(laketest.Renaming)
	entry, err := lake.WriteFile(t.Context(), st, lake.Target{Name: "f.parquet"}, data)
	must(t, err)
	f, err := columnar.Open(t.Context(), st, entry)
	must(t, err)
	return f.WithConstants(entity.File{Partition: folders}.Keys())
}

// verdict says where a rule puts the row of a partition, or that it refuses.
func verdict(t *testing.T, r rule.Rule, folders partition.Path) string {
	t.Helper()
	f := fileIn(t, folders)
	router, err := r.Bind(f.Schema)
	if errors.Is(err, lake.ErrInvalid) {
		return "refused"
	}
	must(t, err)
	sides, err := router.Sides(t.Context(), f, 0)
	must(t, err)
	if _, inside := r.CutsInside(entity.File{Partition: folders}.Keys()); inside {
		return entity.Side(sides[0]).String() + ", cut inside"
	}
	return entity.Side(sides[0]).String()
}

func TestDatesInPartitionKeys(t *testing.T) {
	for _, c := range []struct {
		column  string
		folders partition.Path
		before  calendar.Day
		want    string
	}{
		{"dt", "dt=2023-04-05", "2023-04-06", "archive"},
		{"dt", "dt=2023-04-05", "2023-04-05", "live"},
		{"dt", "dt=20230405", "2023-04-06", "archive"},
		{"dt", "dt=2023-04-05 23%3A30%3A00", "2023-04-06", "archive"},
		{"dt", "dt=2023-04", "2023-05-01", "archive"},
		{"dt", "dt=202304", "2023-04-30", "live, cut inside"},
		{"dt", "dt=2023_04", "2023-04-01", "live"},
		{"dt", "dt=2023_q2", "2023-07-01", "archive"},
		{"dt", "dt=2023-Q2", "2023-04-02", "live, cut inside"},
		{"year", "year=2023", "2024-01-01", "archive"},
		{"year", "year=2023/month=1", "2023-12-31", "live, cut inside"},
		{"year,month", "year=2024/month=2", "2024-02-29", "live, cut inside"},
		{"year,month", "month=02/year=2024", "2024-03-01", "archive"},
		{"year,month", "year=2024.0/month=2.0", "2024-03-01", "archive"},
		{"year,month,day", "year=2024/month=2/day=28", "2024-02-29", "archive"},
		{"year,month,day", "year=2024/month=2/day=29", "2024-02-29", "live"},
		{"d", "d=2030-01-01", "2025-01-01", "live"}, // readers see the folder's value too

		{"year,month", "year=2020/month=__HIVE_DEFAULT_PARTITION__", "2025-01-01", "live"},
		{"year,month", "year=1/month=1", "2025-01-01", "live"},
		{"year", "year=1753", "2025-01-01", "live"},
		{"dt", "dt=0001-01-01", "2025-01-01", "live"},
		{"dt", "dt=NULL", "2025-01-01", "live"},
		{"dt", "dt=", "2025-01-01", "live"},

		{"dt", "dt=230405", "2025-01-01", "refused"},
		{"dt", "dt=1680652800", "2025-01-01", "refused"},
		{"dt", "dt=05-04-2023", "2025-01-01", "refused"},
		{"month", "year=2023/month=04", "2025-01-01", "refused"},
		{"month,year", "year=2023/month=04", "2025-01-01", "refused"},
		{"year,month", "year=23/month=04", "2025-01-01", "refused"},
		{"year,month", "year=2023/month=13", "2025-01-01", "refused"},
		{"year,quarter", "year=2023/quarter=2", "2025-01-01", "refused"},
		{"year,day,month", "year=2023/month=2/day=3", "2025-01-01", "refused"},
		{"year,month,day", "year=2023/month=2/day=30", "2025-01-01", "refused"},
		{"year,month,day,hour", "year=2023/month=2/day=3/hour=4", "2025-01-01", "refused"},
		{"year,d", "year=2023", "2025-01-01", "refused"},
	} {
		if got := verdict(t, rule.Rule{Column: c.column, Before: c.before}, c.folders); got != c.want {
			t.Errorf("%s by %s before %s: %s, want %s", c.folders, c.column, c.before, got, c.want)
		}
	}
}

func TestGuardsOnPartitionKeys(t *testing.T) {
	for _, c := range []struct {
		guard   string
		folders partition.Path
		want    string
	}{
		{"k = EU", "k=EU", "archive"},
		{"k = EU", "k=eu", "live"},
		{"k = 'a/b c'", "k=a%2Fb%20c", "archive"},
		{"k = 4", "k=04", "archive"},
		{"k = 10", "k=010", "archive"},
		{"k < 10", "k=4", "archive"},
		{"k >= 2020", "k=unknown", "live"},
		{"k != 2020", "k=unknown", "archive"},
		{"k = false", "k=False", "archive"},
		{"k <= 2023-04-05", "k=2023-04-05 10%3A30%3A00", "archive"},
		{"k < 2023-04-05", "k=20230404", "archive"},
		{"k < 2023-04-05", "k=0001-01-01", "live"},
		{"k < 2023-05", "k=2023-04", "archive"},
		{"k != EU", "k=__HIVE_DEFAULT_PARTITION__", "live"},
		{"k is null", "k=__HIVE_DEFAULT_PARTITION__", "archive"},
		{"k is not null", "k=", "live"},
		{"k < 2023-4-5", "k=2023-04-04", "refused"},
		{"k < 2023-04-05", "k=2023-04", "refused"},
	} {
		g, err := rule.ParseGuard(c.guard)
		must(t, err)
		if got := verdict(t, rule.Rule{Column: "d", Before: "2025-01-01", Where: []rule.Guard{g}}, c.folders); got != c.want {
			t.Errorf("%s where %s: %s, want %s", c.folders, c.guard, got, c.want)
		}
	}
}

func TestCompanyCutoffsByPartitionKey(t *testing.T) {
	r := rule.Rule{Column: "d", Before: "2025-01-01", CompanyBefore: map[string]calendar.Day{"Cronus AG": "2019-01-01"}}
	for folders, want := range map[partition.Path]string{
		"%24Company=CRONUS AG": "live", "company=Cronus%20AG": "live", "Company=Other": "archive", "region=Cronus AG": "archive",
	} {
		if got := verdict(t, r, folders); got != want {
			t.Errorf("%s: %s, want %s", folders, got, want)
		}
	}
}

func TestATimestampInAFolderHasItsDayAsWrittenUnlessItHasAnOffset(t *testing.T) {
	r := rule.Rule{Column: "ts", Before: "2025-01-01", TimeZone: "America/New_York"}
	for folders, want := range map[partition.Path]string{"ts=2025-01-01 00%3A00%3A00": "live", "ts=2025-01-01 00%3A00%3A00%2B00": "archive"} {
		if got := verdict(t, r, folders); got != want {
			t.Errorf("%s: %s, want %s", folders, got, want)
		}
	}
}

func TestGuardsFollowTheAnswerAboutLookalikes(t *testing.T) {
	key := []string{"k"}
	for _, c := range []struct {
		value         string
		folders       partition.Path
		unasked, same bool
	}{
		{"007", "k=7", true, true},
		{"2023", "k=2023.0", true, true},
		{"40012345678", "k=4.0012345678e%2B10", false, true},
		{"2023-04", "k=202304", false, true},
		{"202304", "k=2023-04", false, true},
		{"None", "k=nan", false, true},
		{"8", "k=7.0", false, false},
	} {
		f := fileIn(t, c.folders)
		for _, op := range []rule.Op{rule.Equal, rule.NotEqual} {
			g := rule.Guard{Column: "k", Op: op, Value: c.value}
			for condition, equal := range map[*rule.Condition]bool{{Guard: g}: c.unasked, {Guard: g, Same: key}: c.same, {Guard: g, Codes: key}: false} {
				m, err := rule.NewMatcher([]rule.Condition{*condition}, f.Schema, time.UTC)
				must(t, err)
				found, err := m.Match(t.Context(), f, 0)
				if matches := len(found.Rows) > 0; matches != (equal == (op == rule.Equal)) || err != nil {
					t.Errorf("%s in %s, same %v, codes %v: %d rows (%v)", g, c.folders, condition.Same, condition.Codes, len(found.Rows), err)
				}
			}
		}
	}
}

func TestARuleFindsItsColumnsInAnyCase(t *testing.T) {
	for _, column := range []string{"D", "YEAR,MONTH"} {
		r := rule.Rule{Column: column, Before: "2025-01-01", Where: []rule.Guard{{Column: "D", Op: rule.Less, Value: "2021-01-01"}}}
		if got := verdict(t, r, "year=2020/month=1"); got != "archive" {
			t.Errorf("by %s: %s, want archive", column, got)
		}
	}
}
