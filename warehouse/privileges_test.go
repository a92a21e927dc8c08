package warehouse_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

func TestDenialSaysWhatToGrant(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(2)
	rule.PurgeAfter = 0
	address, err := url.Parse(db.url)
	must(t, err)
	database := address.Path[1:]
	address.User = url.UserPassword("novice", "novice")
	db.exec("CREATE ROLE novice LOGIN PASSWORD 'novice'", "CREATE SCHEMA silver",
		"REVOKE TEMPORARY ON DATABASE "+database+" FROM PUBLIC", "REVOKE ALL ON SCHEMA public FROM PUBLIC")
	w := db.warehouse()
	w.Source, rule.Table = db.at(address.String()), name("public.orders")
	for _, step := range [][2]string{
		{"CREATE on the database", "CREATE ON DATABASE " + database},
		{"USAGE and CREATE on schema silver", "USAGE, CREATE ON SCHEMA silver"},
		{"USAGE on schema public", "USAGE ON SCHEMA public"},
		{"SELECT on orders", "SELECT ON orders, lines"},
		{"TEMPORARY on the database", "TEMPORARY ON DATABASE " + database},
		{"SELECT and UPDATE on orders", "UPDATE ON orders, lines"},
		{"SELECT and DELETE on lines", "DELETE ON orders, lines"},
	} {
		wantRefusal(t, w, rule, "grant this user "+step[0])
		db.exec("GRANT " + step[1] + " TO novice")
	}
	wantEqual(t, "purged", run(t, w, rule).Rows.Purged, 3)
	_, err = w.Restore(t.Context(), rule, warehouse.Choice{})
	wantError(t, err, "grant this user SELECT and INSERT on orders")

	db.exec("ALTER TABLE silver.orders_archive OWNER TO postgres", "GRANT ALL ON silver.orders_archive TO novice", "ALTER TABLE orders ADD region int")
	wantRefusal(t, w, rule, "make this user its owner")
	db.exec("DROP OWNED BY novice CASCADE", "DROP ROLE novice")
}

// readableBy lists the tables and views, other than those of the catalogue, of which a role may read a column.
func readableBy(role string) string {
	return "SELECT relname FROM pg_class WHERE relkind IN ('r', 'p', 'v') AND relnamespace::regnamespace::text IN ('public', 'silver', 'lakearchive') " +
		"AND has_any_column_privilege('" + role + "', oid, 'SELECT')"
}

func TestDefaultPrivilegesOpenNothingThatTheSourceKeepsClosed(t *testing.T) {
	const defaults = "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_monitor, pg_signal_backend, PUBLIC"
	const withoutValues = " AND relname NOT IN ('account', 'format', 'marks', 'objects', 'pending', 'transfers')"
	inEachModeThatKeepsRows(t, func(t *testing.T, db *database, w *warehouse.Warehouse, rule warehouse.Rule) {
		db.exec("CREATE TABLE t (id int, day date, pay int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day)",
			"CREATE TABLE t_old PARTITION OF t FOR VALUES FROM ('2021-01-01') TO ('2022-01-01')",
			"CREATE TABLE t_new PARTITION OF t FOR VALUES FROM ('2022-01-01') TO ('2030-01-01')",
			"INSERT INTO t VALUES (1, '2021-01-01', 5), (2, '2022-01-01', 6), (3, '2026-01-01', 7)",
			"GRANT SELECT (id) ON t TO pg_monitor", "GRANT SELECT ON t TO pg_signal_backend", defaults)
		run(t, w, rule)
		db.want(readableBy("pg_monitor")+withoutValues, "t")
		if rule.Mode == warehouse.ModeMove {
			db.want(readableBy("pg_signal_backend")+withoutValues, "t", "t_2022", "t_all", "t_old")
		}
		restore(t, w, rule, "")
		db.want(readableBy("pg_monitor")+withoutValues, "t")
	})
	t.Run("separate target", func(t *testing.T) {
		source, target := onlyPostgres(t), newDatabase(t, onPostgres)
		// A namesake of the source's table says nothing about who may read that.
		target.exec(defaults, "CREATE TABLE orders (id int)")
		run(t, source.warehouse(target), source.orders(2))
		target.want(readableBy("pg_monitor")+withoutValues, "orders")
	})
}

func TestViewIsClosedToThoseWhoLoseItsTable(t *testing.T) {
	t.Parallel()
	for cause, narrow := range map[string]string{
		"revoked":      "REVOKE SELECT ON sales FROM pg_monitor",
		"some columns": "REVOKE SELECT ON sales FROM pg_monitor; GRANT SELECT (id) ON sales TO pg_monitor; ALTER TABLE sales ADD pay int",
		"row security": "ALTER TABLE sales ENABLE ROW LEVEL SECURITY",
	} {
		t.Run(cause, func(t *testing.T) {
			const mayRead = "SELECT has_table_privilege('pg_monitor', 'sales_all', 'SELECT'), has_table_privilege('pg_signal_backend', 'sales_all', 'SELECT')"
			db := onlyPostgres(t)
			_, rule := db.sales(4)
			db.exec("GRANT SELECT ON sales TO pg_monitor")
			run(t, db.warehouse(), rule)
			db.exec("GRANT SELECT ON sales_all TO pg_signal_backend", "ALTER TABLE sales ADD region int")
			run(t, db.warehouse(), rule)
			db.want(mayRead, "true|true")
			db.exec(narrow)
			wantNote(t, run(t, db.warehouse(), rule).Notes, "sales_all is now closed to pg_monitor")
			db.want(mayRead, "false|true")
			db.exec("GRANT SELECT ON sales_all TO pg_monitor")
			run(t, db.warehouse(), rule)
			db.want(mayRead, "true|true")
		})
	}
}

func TestArchiveIsClosedToThoseWhoLoseItsTable(t *testing.T) {
	t.Parallel()
	for mode, archive := range map[warehouse.Mode]string{warehouse.ModeMove: "t_2021", warehouse.ModeArchive: "silver.t_archive"} {
		t.Run(string(mode), func(t *testing.T) {
			db, rule := onlyPostgres(t), offloadT()
			rule.Mode, rule.Purges = mode, mode == warehouse.ModeArchive
			mayRead := "SELECT has_table_privilege(role, '" + archive + "', 'SELECT') FROM unnest('{pg_monitor, pg_signal_backend}'::text[]) role"
			db.exec("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_monitor",
				"CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (1, '2021-01-01')")
			run(t, db.warehouse(), rule)
			db.exec("GRANT SELECT ON "+archive+" TO pg_signal_backend", "ALTER TABLE t ADD region int")
			run(t, db.warehouse(), rule)
			db.want(mayRead, "true", "true")
			db.exec("REVOKE SELECT ON t FROM pg_monitor")
			run(t, dryRunOf(db.warehouse()), rule)
			wantNote(t, run(t, db.warehouse(), rule).Notes, archive+" is now closed to pg_monitor")
			db.want(mayRead+" WHERE role = 'pg_monitor'", "false")
			db.exec("GRANT SELECT ON " + archive + " TO pg_monitor")
			run(t, db.warehouse(), rule)
			db.want(mayRead, "true", "true")
		})
	}
}

func TestDefaultPrivilegesLetOnlyThoseWriteWhoCouldRunTheRule(t *testing.T) {
	db, rule := onlyPostgres(t), offloadT()
	db.exec("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO pg_monitor, pg_signal_backend", "CREATE TABLE t (id int PRIMARY KEY, day date)",
		"REVOKE DELETE ON t FROM pg_monitor", "REVOKE INSERT ON t FROM pg_signal_backend", "INSERT INTO t VALUES (1, '2021-01-01')")
	rule.Mode = warehouse.ModeMove
	early := rule
	early.Before = day("2010-01-01")
	run(t, db.warehouse(), early)
	db.want("SELECT pg_relation_is_updatable('t_all', true)", "0")
	run(t, db.warehouse(), rule)
	db.want(`SELECT relname, grantee::regrole::text, string_agg(privilege_type, ' ' ORDER BY privilege_type) FROM pg_class, aclexplode(relacl)
		WHERE relname IN ('t_all', 't_2021') AND grantee <> relowner GROUP BY 1, 2`,
		"t_all|pg_monitor|SELECT", "t_all|pg_signal_backend|SELECT", "t_2021|pg_monitor|SELECT", "t_2021|pg_signal_backend|DELETE INSERT SELECT UPDATE")
}

func TestRunClosesEveryObjectOnRecord(t *testing.T) {
	db, rule := onlyPostgres(t), offloadT()
	const reads = "SELECT name FROM unnest('{t_all, t_old, sales_all, sales_2023}'::text[]) name WHERE has_table_privilege('%s', name, 'SELECT')"
	db.exec("CREATE ROLE maiden", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO maiden",
		"CREATE TABLE t (id int, day date) PARTITION BY RANGE (day)",
		"CREATE TABLE t_old PARTITION OF t FOR VALUES FROM ('2021-01-01') TO ('2022-01-01')",
		"INSERT INTO t VALUES (1, '2021-01-01')")
	_, removed := db.sales(4)
	rule.Mode = warehouse.ModeMove
	w := db.warehouse()
	run(t, w, removed)
	run(t, w, rule)
	db.exec("GRANT SELECT ON t_old TO pg_monitor", "ALTER ROLE maiden RENAME TO married", "ALTER TABLE sales RENAME TO aside", "REVOKE ALL ON t FROM married")
	run(t, w, rule)
	db.want(fmt.Sprintf(reads, "married"), "sales_all", "sales_2023")
	db.exec("ALTER TABLE aside RENAME TO sales", "REVOKE ALL ON sales FROM married")
	run(t, dryRunOf(w), rule)
	wantNote(t, run(t, w, rule).Notes, "sales_2023 is now closed to married")
	db.want(fmt.Sprintf(reads, "married"))
	db.exec("GRANT SELECT ON sales_all TO married")
	run(t, w, rule)
	db.want(fmt.Sprintf(reads, "married"), "sales_all")
	db.want(fmt.Sprintf(reads, "pg_monitor"), "t_old")
	db.exec("DROP OWNED BY married", "DROP ROLE married")
}

func TestRunClosesArchivesToThoseWhoHaveLostTheirWrites(t *testing.T) {
	db, rule := onlyPostgres(t), offloadT()
	db.exec("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO pg_monitor, pg_signal_backend", "CREATE TABLE t (id int PRIMARY KEY, day date)",
		"INSERT INTO t VALUES (1, '2021-01-01')")
	const rights = `SELECT grantee::regrole::text, string_agg(privilege_type, ' ' ORDER BY privilege_type) FROM pg_class, aclexplode(relacl)
		WHERE relname = 't_2021' AND grantee <> relowner GROUP BY 1`
	rule.Mode = warehouse.ModeMove
	w := db.warehouse()
	run(t, w, rule)
	db.exec("REVOKE DELETE ON t FROM pg_monitor", "GRANT TRUNCATE ON t_2021 TO pg_signal_backend")
	run(t, dryRunOf(w), rule)
	wantNote(t, run(t, w, rule).Notes, "t_2021 is now read-only for pg_monitor")
	db.want(rights, "pg_monitor|SELECT", "pg_signal_backend|DELETE INSERT SELECT TRUNCATE UPDATE")
	db.exec("GRANT UPDATE ON t_2021 TO pg_monitor")
	run(t, w, rule)
	db.want(rights, "pg_monitor|SELECT UPDATE", "pg_signal_backend|DELETE INSERT SELECT TRUNCATE UPDATE")
}

func TestDetachedPartitionGetsTheRightsOfAPeriodTable(t *testing.T) {
	db, rule := onlyPostgres(t), offloadT()
	const rights = `SELECT grantee::regrole::text, string_agg(privilege_type, ' ' ORDER BY privilege_type) FROM pg_class, aclexplode(relacl)
		WHERE relname = '%s' AND grantee <> relowner GROUP BY 1`
	db.exec("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO pg_monitor, pg_signal_backend", "CREATE TABLE t (id int, day date) PARTITION BY RANGE (day)",
		"CREATE TABLE t_old PARTITION OF t FOR VALUES FROM ('2021-01-01') TO ('2022-01-01') PARTITION BY RANGE (id)", "CREATE TABLE t_leaf PARTITION OF t_old DEFAULT",
		"CREATE TABLE t_new PARTITION OF t FOR VALUES FROM ('2022-01-01') TO ('2030-01-01')", "INSERT INTO t VALUES (1, '2021-01-01'), (2, '2022-01-01')",
		"REVOKE ALL ON t FROM pg_signal_backend", "GRANT UPDATE (id) ON t_old TO pg_read_all_stats",
		"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO pg_read_all_settings", "GRANT SELECT ON t TO pg_read_all_settings")
	rule.Mode = warehouse.ModeMove
	run(t, dryRunOf(db.warehouse()), rule)
	run(t, db.warehouse(), rule)
	for _, table := range []string{"t_old", "t_2022"} {
		db.want(fmt.Sprintf(rights, table), "pg_monitor|DELETE INSERT SELECT UPDATE", "pg_read_all_settings|SELECT")
	}
	db.want(fmt.Sprintf(rights, "t_leaf"))
	db.want("SELECT has_any_column_privilege('pg_read_all_stats', 't_old', 'UPDATE')", "false")
	db.exec("REVOKE DELETE ON t FROM pg_monitor")
	run(t, db.warehouse(), rule)
	db.want(fmt.Sprintf(rights, "t_old"), "pg_monitor|SELECT", "pg_read_all_settings|SELECT")
}

func TestRightsThatWerePassedOnGoWithTheirGrantors(t *testing.T) {
	db, rule := onlyPostgres(t), offloadT()
	const rights = "SELECT has_table_privilege('pg_signal_backend', 't_2021', 'SELECT'), has_table_privilege('pg_signal_backend', 't_2021', 'DELETE')"
	db.exec("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO pg_monitor WITH GRANT OPTION", "CREATE TABLE t (id int PRIMARY KEY, day date)",
		"INSERT INTO t VALUES (1, '2021-01-01')")
	rule.Mode = warehouse.ModeMove
	run(t, db.warehouse(), rule)
	db.exec("SET ROLE pg_monitor; GRANT SELECT, DELETE ON t_2021 TO pg_signal_backend; RESET ROLE", "REVOKE DELETE ON t FROM pg_monitor")
	run(t, db.warehouse(), rule)
	db.want(rights, "true|false")
	db.exec("REVOKE ALL ON t FROM pg_monitor")
	run(t, db.warehouse(), rule)
	db.want(rights, "false|false")
}
