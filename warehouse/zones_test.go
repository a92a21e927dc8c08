package warehouse_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/warehouse"
)

// setZone changes the time zone of the connections that are made from now on.
func (db *database) setZone(zone string) {
	db.exec(fmt.Sprintf("ALTER DATABASE %s SET TimeZone = '%s'", db.rows("SELECT current_database()")[0], zone))
}

func TestUsersSQLRunsInTheirTimeZone(t *testing.T) {
	t.Parallel()
	zones := []struct{ database, rule, wanted string }{
		{"Europe/Berlin", "", "Europe/Berlin"},
		{"America/New_York", "", "America/New_York"},
		{"Europe/Berlin", "America/New_York", "America/New_York"},
	}
	for _, zone := range zones {
		for _, mode := range []warehouse.Mode{warehouse.ModeDelete, warehouse.ModeMove, warehouse.ModeArchive, warehouse.ModeMark, warehouse.ModeOffload} {
			t.Run(fmt.Sprint(zone, mode), func(t *testing.T) {
				db, target := onlyPostgres(t), newDatabase(t, onPostgres)
				db.exec("CREATE TYPE visit AS (during tstzrange)",
					"CREATE TABLE t (id int PRIMARY KEY, at timestamptz, closed timestamptz, odd timestamptz, seen timestamptz[], visit visit, archived_at timestamp)",
					`INSERT INTO t SELECT id, '2023-12-31 23:30Z', closed AT TIME ZONE '`+zone.wanted+`', odd, ARRAY[odd, now()], ROW(tstzrange(now(), NULL))::visit
					FROM (VALUES (1, timestamp '2024-03-01 00:00', timestamptz 'infinity'), (2, '2024-03-01 23:59', '0044-03-15 12:00Z BC'),
					(3, '2024-12-31 23:59', '1800-01-01 00:00:00.5Z'), (4, '2025-01-01 00:00', NULL)) AS v (id, closed, odd)`)
				all := db.rows("SELECT * FROM t")
				db.setZone(zone.database)
				target.setZone("Asia/Tokyo")
				w := withLake(db.warehouse(target), laketest.NewMemory(laketest.Renaming))
				w.Source = db.at(db.url)
				rule := warehouse.Rule{Name: "t", Mode: mode, Table: name("t"), DateColumn: "at", Where: "closed < '2025-01-01'",
					BeforeSQL: "(SELECT closed::date FROM t WHERE id = 4)", Purges: mode == warehouse.ModeArchive}
				if zone.rule != "" {
					must(t, rule.TimeZone.UnmarshalText([]byte(zone.rule)))
				}
				wantEqual(t, "cutoff", run(t, w, rule).Cutoff, day("2025-01-01"))
				const live = "SELECT id FROM t WHERE archived_at IS NULL"
				db.want(live, "4")
				if mode == warehouse.ModeDelete {
					return
				}

				_, err := w.Restore(t.Context(), rule, warehouse.Choice{Where: "closed::date = '2024-03-01'"})
				must(t, err)
				db.want(live, "1", "2", "4")

				db.setZone("Asia/Kolkata")
				target.setZone("UTC")
				wantProven(t, w)
				restore(t, w, rule, "")
				db.want("SELECT * FROM t", all...)
			})
		}
	}
}

func TestCutoffIsTheDayThatTheUserSees(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(1)
	w := dryRunOf(db.warehouse())
	w.Source = db.at(db.url + "&TimeZone=Europe/Berlin")
	for _, c := range []struct{ zone, expression, want string }{
		{"", "date_trunc('year', timestamptz '2025-06-01')", "2025-01-01"},
		{"America/New_York", "timestamptz '2024-12-31 23:59:59'::date + 1", "2025-01-01"},
		{"America/New_York", "timestamptz '2024-12-31 19:00'", "2024-12-31"},
		{"America/New_York", "timestamp '2025-01-01'", "2025-01-01"},
		{"America/New_York", "timestamp '2025-01-01 03:00'", "2024-12-31"},
		{"Europe/Berlin", "timestamptz '2024-12-31 23:30'::timestamp", "2024-12-31"},
		{"Europe/Berlin", "date_trunc('year', timestamptz '2025-06-01')", "2025-01-01"},
		{"Europe/Berlin", "20250101", "2025-01-01"},
	} {
		rule.Before, rule.BeforeSQL = time.Time{}, c.expression
		if c.zone != "" {
			must(t, rule.TimeZone.UnmarshalText([]byte(c.zone)))
		}
		wantEqual(t, c.expression, run(t, w, rule).Cutoff, day(c.want))
	}
}
