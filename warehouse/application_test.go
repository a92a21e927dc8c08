package warehouse_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/warehouse"
)

func TestOnePassNeedsNoMarkColumn(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		all, rule := source.sales(30)
		due, w := source.rows("SELECT * FROM sales WHERE sold_on < '2025-01-01'"), source.warehouse(target)
		rule.Mode, rule.Purges, rule.BatchSize = warehouse.ModeArchive, true, 7
		wantEqual(t, "rows", run(t, w, rule).Rows, warehouse.Totals{Retired: int64(len(due)), Purged: int64(len(due))})
		target.want("SELECT id, sold_on, amount, note FROM silver.sales_archive", due...)
		target.wantCount("lakearchive.pending", 0)
		restore(t, w, rule, "")
		source.want("SELECT * FROM sales", all...)
	})
}

func TestApplicationsOwnValuesInTheMarkColumnStay(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(6), db.warehouse()
		db.exec("UPDATE orders SET archived_at = '2020-02-02' WHERE id <= 2")
		all := db.rows("SELECT * FROM orders")
		for _, rule.Mode = range []warehouse.Mode{warehouse.ModeMark, warehouse.ModeArchive} {
			wantRefusal(t, w, rule, "holds 2 values that lakearchive did not write")
			_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
			wantError(t, err, "2 rows of", "has no record of")
			db.want("SELECT * FROM orders", all...)
		}
		rule.PurgeAfter = 0
		run(t, w, rule)
		restore(t, w, rule, "")
		db.want("SELECT * FROM orders", all...)
	})
}

func TestRowsMarkedBeforeARuleWentOverToOnePassComeBackUnmarked(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(6), db.warehouse()
		all := db.rows("SELECT * FROM lines")
		run(t, w, rule)
		rule.PurgeAfter = 0
		wantEqual(t, "purged", run(t, w, rule).Rows.Purged, 9)
		restore(t, w, rule, "")
		db.want("SELECT * FROM lines", all...)
	})
}

func TestMarkingThatDoesMoreOrLessThanMarkIsRefused(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(4)
	orders, lines := db.rows("SELECT * FROM orders"), db.rows("SELECT * FROM lines")
	for _, test := range []struct{ when, table, body, want string }{
		{"BEFORE UPDATE", "orders", "NEW.status = 'Touched'; RETURN NEW", "would overwrite status of public.orders"},
		{"AFTER UPDATE", "lines", "UPDATE orders SET status = 'Touched' WHERE id = NEW.order_id; RETURN NULL", "would overwrite status of public.orders"},
		{"BEFORE UPDATE", "lines", "NEW.archived_at = NULL; RETURN NEW", "does not keep what is written"},
		{"BEFORE UPDATE", "lines", "NEW.archived_at = now(); RETURN NEW", "does not keep what is written"},
		{"BEFORE UPDATE", "orders", "RETURN NULL", "a trigger or rule interferes"},
	} {
		db.trigger(test.when, test.table, test.body)
		rule.AllowTriggers = true
		wantRefusal(t, db.warehouse(), rule, test.want, "nothing was retired")
		db.want("SELECT * FROM orders", orders...)
		db.want("SELECT * FROM lines", lines...)
		db.exec("DROP FUNCTION act CASCADE")
	}
	db.exec("CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE orders SET status = 'Late'; RETURN NULL; END $$",
		"CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON lines INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late()")
	wantRefusal(t, db.warehouse(), rule, "would overwrite status")
	db.exec("DROP FUNCTION late CASCADE")

	db.trigger("AFTER UPDATE", "orders", "RETURN NULL")
	wantEqual(t, "rows under a harmless trigger", run(t, db.warehouse(), rule).Rows.Retired, 6)
}

func TestLargeObjectsAreRefused(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE DOMAIN lo AS oid; CREATE DOMAIN document AS lo")
	for i, declared := range []string{"oid", "lo", "oid[]", "document"} {
		table := fmt.Sprint("scans", i)
		db.exec("CREATE TABLE " + table + " (id int PRIMARY KEY, dated date, pdf " + declared + ")")
		for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMove} {
			rule := warehouse.Rule{Name: table, Mode: mode, Table: name(table), DateColumn: "dated", Before: day("2025-01-01"), Purges: true}
			wantRefusal(t, db.warehouse(), rule, "column pdf", "large object")
		}
	}
}

func TestFutureCutoffIsRefusedWhereverRowsLeave(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(4), db.warehouse()
		rule.Before, rule.BeforeSQL, rule.Children = time.Time{}, "CAST('2026-06-16' AS date)", true
		for _, rule.Mode = range []warehouse.Mode{warehouse.ModeDelete, warehouse.ModeMove, warehouse.ModeArchive} {
			wantRefusal(t, w, rule, "2026-06-16 lies in the future")
		}
		_, err := w.Purge(t.Context(), rule)
		wantError(t, err, "lies in the future")
		db.wantCount("orders WHERE archived_at IS NULL", 4)

		// It is the 16th already in that zone.
		must(t, rule.TimeZone.UnmarshalText([]byte("Pacific/Kiritimati")))
		wantEqual(t, "rows", run(t, w, rule).Rows.Retired, 12)
	})
}

func TestBlankDateOf1900StaysInEveryType(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		for i, values := range [][4]string{
			{"date", "'1900-01-01'", "'1899-12-30'", "'1900-01-02'"},
			{"int", "19000101", "18991230", "19000102"},
			{"{timestamp}", "'1900-01-01T08:00:00'", "'1899-12-30'", "'1900-01-02'"},
			{db.either("timestamptz", "datetimeoffset(6)"), "'1900-01-01T00:00:00+01:00'", "'1899-12-30T00:00:00+00:00'", "'1900-01-02T00:00:00+00:00'"},
		} {
			table := fmt.Sprint("blank", i)
			db.exec("CREATE TABLE " + table + " (id int PRIMARY KEY, dated " + values[0] + " NULL)")
			db.insert(table, 3, func(n int) string { return fmt.Sprint(n, ", ", values[n]) })
			run(t, db.warehouse(), warehouse.Rule{Name: table, Mode: warehouse.ModeDelete, Table: name(table), DateColumn: "dated", Before: day("2025-01-01")})
			db.want("SELECT id FROM "+table, "1")
		}
	})
}

func TestTimeZoneGivesTheDayOfATimestamp(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		for table, column := range map[string][2]string{"instants": {db.either("timestamptz", "datetimeoffset(6)"), "+00:00"}, "plain": {"{timestamp}", ""}} {
			db.exec("CREATE TABLE " + table + " (id int PRIMARY KEY, at " + column[0] + " NULL)")
			moments := []string{"2023-12-31T22:59:59", "2023-12-31T23:00:00", "2024-06-30T21:59:59", "2024-06-30T22:00:00"}
			db.insert(table, 4, func(n int) string { return fmt.Sprintf("%d, '%s%s'", n, moments[n-1], column[1]) })
			rule := warehouse.Rule{Name: table, Mode: warehouse.ModeMove, Table: name(table), DateColumn: "at", Before: day("2024-07-01")}
			must(t, rule.TimeZone.UnmarshalText([]byte("Europe/Berlin")))
			run(t, db.warehouse(), rule)
			db.want("SELECT id FROM "+table+"_2023", "1")
			db.want("SELECT id FROM "+table+"_2024", "2", "3")
			restore(t, db.warehouse(), rule, "2024-01")
			db.want("SELECT id FROM "+table, "2", "4")

			// The tables take the rows of another zone beside those that they have.
			run(t, db.warehouse(), rule)
			rule.TimeZone = calendar.Zone{}
			run(t, db.warehouse(), rule)
			db.want("SELECT id FROM "+table+"_2024", "2", "3", "4")
		}
	})
}

func TestEstimateAndFirstRunTellWhatElseChanges(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(20)
	db.exec("CREATE TABLE shops (id int PRIMARY KEY)", "ALTER TABLE sales ADD shop int CONSTRAINT shop_fk REFERENCES shops", "CREATE PUBLICATION feed FOR TABLE sales")
	estimate, err := db.warehouse().Estimate(t.Context(), rule)
	must(t, err)
	first := run(t, db.warehouse(), rule)
	for _, notes := range [][]string{estimate.Notes, first.Notes} {
		wantNote(t, notes, "foreign key shop_fk will not protect", "publication feed will pass on the deletes")
	}
	wantEqual(t, "dead space", len(first.DeadSpace) == 1 && first.DeadSpace[0].Bytes > 8192, true)
	wantEqual(t, "notes of the second run", len(run(t, db.warehouse(), rule).Notes), 0)
}

func TestPublicationThatWouldTakeInOurTablesIsRefused(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	rule, w := source.orders(2), source.warehouse(target)
	source.exec("CREATE PUBLICATION everything FOR ALL TABLES")
	estimate, err := w.Estimate(t.Context(), rule)
	must(t, err)
	wantNote(t, estimate.Notes, "a run would stop: publication everything")
	wantRefusal(t, w, rule, "publication everything of the source", "would stall")
	wantEqual(t, "our tables exist", source.has("lakearchive.history"), false)

	source.exec("DROP PUBLICATION everything")
	target.exec("CREATE SCHEMA silver", "CREATE PUBLICATION reports FOR TABLES IN SCHEMA silver")
	wantRefusal(t, w, rule, "publication reports of the target")
	w.AllowPublications = true
	wantEqual(t, "rows", run(t, w, rule).Rows.Retired, 3)
}

// A statement that waits for a lock has all writers queue behind it.
func TestWritersPassAConstraintThatWaitsForAReport(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(10)
	rule.CloseLive, rule.LockTimeout = true, time.Hour
	report, err := db.Begin()
	must(t, err)
	_, err = report.Exec("SELECT count(*) FROM sales")
	must(t, err)
	written := make(chan error, 1)
	go func() {
		for waiting := false; !waiting && t.Context().Err() == nil; {
			_ = db.QueryRow("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = 'sales'::regclass)").Scan(&waiting) // tried again
		}
		_, err := db.Exec("SET LOCAL lock_timeout = '30s'; INSERT INTO sales VALUES (99, '2026-01-01', 1, NULL)")
		written <- errors.Join(err, report.Commit())
	}()
	run(t, db.warehouse(), rule)
	must(t, <-written)
	db.wantCount("pg_constraint WHERE conrelid = 'sales'::regclass AND contype = 'c' AND convalidated", 1)
}

func TestMarkingThatWouldChangeAFormulaIsRefused(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(2)
	db.exec("ALTER TABLE orders ADD label text GENERATED ALWAYS AS (status || ' archived_at ') STORED",
		"ALTER TABLE lines ADD is_open boolean GENERATED ALWAYS AS (archived_at IS NULL) STORED")
	wantRefusal(t, db.warehouse(), rule, "is_open of public.lines", "purge_after: 0", "nothing was retired")
	db.exec("ALTER TABLE lines DROP is_open")
	wantEqual(t, "rows", run(t, db.warehouse(), rule).Rows.Retired, 3)
}

func TestMarkingThatWouldWriteOtherRowsIsRefused(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(4)
	rule.AllowTriggers = true
	db.exec("CREATE TABLE shops AS SELECT 0 AS changes")
	orders := db.rows("SELECT * FROM orders")
	for body, table := range map[string]string{
		"UPDATE shops SET changes = changes + 1": "public.shops", "DELETE FROM shops": "public.shops", "UPDATE orders SET status = 'Seen' WHERE id = 2": "public.orders",
	} {
		db.trigger("AFTER UPDATE", "lines", body+"; RETURN NULL")
		wantRefusal(t, db.warehouse(), rule, "other rows of "+table, "nothing was retired")
		db.want("SELECT * FROM shops", "0")
		db.want("SELECT * FROM orders", orders...)
		db.exec("DROP FUNCTION act CASCADE")
	}

	// A trigger that only adds rows, as for an audit, is what allow_triggers vouches for.
	db.trigger("AFTER UPDATE", "orders", "INSERT INTO shops VALUES (1); RETURN NULL")
	rule.AllowTriggers = false
	wantRefusal(t, db.warehouse(), rule, "add rows to public.shops", "allow_triggers")
	rule.AllowTriggers = true
	wantEqual(t, "rows", run(t, db.warehouse(), rule).Rows.Retired, 6)
}
