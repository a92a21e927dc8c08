package warehouse_test

import (
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

// inEachPlace gives test twenty sales, of which a rule has retired fifteen: into
// period tables, an archive table beside them, or one in another database.
func inEachPlace(t *testing.T, test func(t *testing.T, s retiredSales)) {
	t.Parallel()
	for _, place := range []string{"periods", "local", "remote"} {
		t.Run(place, func(t *testing.T) {
			s := retiredSales{db: onlyPostgres(t)}
			_, s.rule = s.db.sales(20)
			s.w, s.view = s.db.warehouse(), "sales_all"
			if place != "periods" {
				s.rule.Mode, s.rule.Purges, s.view = warehouse.ModeArchive, true, "silver.sales"
			}
			if place == "remote" {
				s.w, s.view = s.db.warehouse(newDatabase(t, onPostgres)), ""
			}
			s.db.exec("CREATE TABLE twin AS TABLE sales")
			run(t, s.w, s.rule)
			test(t, s)
		})
	}
}

type retiredSales struct {
	db   *database
	w    *warehouse.Warehouse
	rule warehouse.Rule
	view string
}

// alter changes the table, and its twin, from which nothing was retired.
func (s retiredSales) alter(changes ...string) {
	for _, change := range changes {
		s.db.exec("ALTER TABLE sales "+change, "ALTER TABLE twin "+change)
	}
}

// wantLikeTwin runs the rule, and compares the view with the twin.
func (s retiredSales) wantLikeTwin(t *testing.T) {
	t.Helper()
	run(t, s.w, s.rule)
	wantProven(t, s.w)
	if s.view != "" {
		s.db.want("SELECT * FROM "+s.view, s.db.rows("SELECT * FROM twin")...)
	}
}

func (s retiredSales) wantRestoredLikeTwin(t *testing.T) {
	t.Helper()
	s.wantLikeTwin(t)
	restore(t, s.w, s.rule, "")
	s.db.want("SELECT * FROM sales", s.db.rows("SELECT * FROM twin")...)
}

func (s retiredSales) dropView() {
	if s.view != "" {
		s.db.exec("DROP VIEW " + s.view)
	}
}

func TestRetiredRowsGetWhatAnAddedColumnGaveTheOthers(t *testing.T) {
	inEachPlace(t, func(t *testing.T, s retiredSales) {
		s.alter("ADD currency text NOT NULL DEFAULT 'it''s (EUR)'", "ADD void boolean DEFAULT false", "ADD tags text[] DEFAULT '{a,\"b,c\"}'",
			"ADD once int NOT NULL DEFAULT 3", "ALTER once DROP DEFAULT", "ADD later int", "ALTER later SET DEFAULT 4", "ADD blank text DEFAULT ''")
		s.alter("ADD rate numeric(5,2) DEFAULT -1.5", "ADD unit varchar(5) NOT NULL DEFAULT 'kg'", "ADD paid boolean DEFAULT true", "ADD since date DEFAULT '2020-02-02'")
		s.wantRestoredLikeTwin(t)
	})
}

func TestAddedFormulaAndDefaultThatVaries(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(20)
	run(t, db.warehouse(), rule)
	db.exec("ALTER TABLE sales ADD twice numeric GENERATED ALWAYS AS (2 * amount) STORED, ADD token uuid NOT NULL DEFAULT gen_random_uuid()")
	db.paste(question(t, db.warehouse(), rule, "token"), withNull)
	run(t, db.warehouse(), rule)
	db.want("SELECT count(*), count(token) FROM sales_all WHERE twice = 2 * amount", "20|5")
	restore(t, db.warehouse(), rule, "")
	db.want("SELECT count(DISTINCT token) FROM sales", "20")
}

func TestRenamedColumnsAreFollowedByTheirIDs(t *testing.T) {
	inEachPlace(t, func(t *testing.T, s retiredSales) {
		s.alter("RENAME amount TO old_amount", "ADD amount numeric(12,2)", "RENAME id TO no")
		s.wantLikeTwin(t)
		s.alter("RENAME amount TO passing", "RENAME old_amount TO amount", "RENAME passing TO old_amount")
		s.wantRestoredLikeTwin(t)
	})
}

func TestRenameAfterADropIsNotGuessed(t *testing.T) {
	inEachPlace(t, func(t *testing.T, s retiredSales) {
		s.dropView()
		s.alter("DROP note")
		s.wantLikeTwin(t)
		s.alter("RENAME amount TO total")
		s.wantLikeTwin(t)
	})
}

// The new column may have been filled from the old one.
func TestColumnThatComesAsAnotherGoesIsForTheUserToExplain(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	rule.Before = day("2023-01-01")
	run(t, db.warehouse(), rule)
	db.exec("ALTER TABLE sales DROP note CASCADE, ADD remark int DEFAULT 1")
	_, err := db.warehouse().Run(t.Context(), rule, warehouse.ByName)
	wantError(t, err, "has gained remark and lost note")
	db.paste(err, "was dropped run")
	run(t, db.warehouse(), rule)
	db.wantCount("sales_all WHERE remark = 1", 4)
	wantProven(t, db.warehouse())
}

func TestArchivesWidenWithTheirSource(t *testing.T) {
	inEachPlace(t, func(t *testing.T, s retiredSales) {
		s.dropView()
		s.alter("ALTER id TYPE bigint", "ALTER amount TYPE numeric(16,4)", "ALTER note TYPE text", "ALTER sold_on TYPE timestamp")
		for _, table := range []string{"sales", "twin"} {
			s.db.exec("INSERT INTO " + table + " VALUES (5000000000, '2023-05-05 10:00', 0.1234, repeat('x', 200))")
		}
		s.wantRestoredLikeTwin(t)
	})
}

func TestViewOverLiveTableOutlastsAWidening(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	rule, w := source.orders(4), source.warehouse(target)
	target.exec("CREATE TABLE feed (id bigint)")
	rule.LiveTable, rule.PurgeAfter = name("feed"), 0
	run(t, w, rule)
	target.exec("GRANT SELECT ON silver.orders TO pg_monitor")
	source.exec("ALTER TABLE orders ALTER id TYPE bigint")
	run(t, w, rule)
	target.want("SELECT id FROM silver.orders WHERE has_table_privilege('pg_monitor', 'silver.orders', 'SELECT')", "1", "3")
}

func TestNewViewIsForThoseWhoMayReadItsTable(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(2)
	db.exec("GRANT SELECT ON orders, lines TO pg_monitor", "GRANT SELECT (id) ON orders TO pg_signal_backend", "ALTER TABLE lines ENABLE ROW LEVEL SECURITY")
	run(t, db.warehouse(), rule)
	db.want(`SELECT has_schema_privilege('pg_monitor', 'silver', 'USAGE'), has_table_privilege('pg_monitor', 'silver.orders', 'SELECT'),
		has_table_privilege('pg_monitor', 'silver.lines', 'SELECT'), has_any_column_privilege('pg_signal_backend', 'silver.orders', 'SELECT')`, "true|true|false|false")
}

func TestColumnThatIsDroppedAndAddedAgainIsForTheUserToExplain(t *testing.T) {
	for way, want := range map[string]string{"if they belong in it": "note 4", "if they do not": "new"} {
		t.Run(want, func(t *testing.T) {
			db := onlyPostgres(t)
			_, rule := db.sales(4)
			rule.Before = day("2023-01-01")
			run(t, db.warehouse(), rule)
			db.exec("ALTER TABLE sales DROP note CASCADE, ADD note varchar(100) DEFAULT 'new'")
			_, err := db.warehouse().Run(t.Context(), rule, warehouse.ByName)
			wantError(t, err, "column note of public.sales is not the one")
			db.paste(err, way)
			run(t, db.warehouse(), rule)
			db.want("SELECT note FROM sales_all WHERE id = 4", want)
			wantProven(t, db.warehouse())
		})
	}
}

func TestColumnThatWasFilledRowByRowIsNotGuessed(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(20)
	run(t, db.warehouse(), rule)
	db.exec("ALTER TABLE sales ADD tax numeric", "UPDATE sales SET tax = amount / 5", "ALTER TABLE sales ALTER tax SET DEFAULT 0, ALTER tax SET NOT NULL")
	db.paste(question(t, db.warehouse(), rule, "tax"), withNull)
	run(t, db.warehouse(), rule)
	db.wantCount("sales_all WHERE tax IS NULL", 15)
	restore(t, db.warehouse(), rule, "")
	db.wantCount("sales WHERE tax = 0", 15)
}

func TestRestoredRowsAreNumberedByAnAddedIdentity(t *testing.T) {
	inEachPlace(t, func(t *testing.T, s retiredSales) {
		s.alter("ADD number bigint GENERATED ALWAYS AS IDENTITY")
		restore(t, s.w, s.rule, "")
		s.db.want("SELECT count(DISTINCT number) FROM sales", "20")
	})
}

func TestArraysWidenToo(t *testing.T) {
	inEachPlace(t, func(t *testing.T, s retiredSales) {
		s.alter("ADD tags varchar(2)[] DEFAULT '{ab}'")
		s.wantLikeTwin(t)
		s.dropView()
		s.alter("ALTER tags TYPE text[]")
		s.wantRestoredLikeTwin(t)
	})
}

func TestViewThatWasReplacedByHandGetsItsTablesBack(t *testing.T) {
	db := onlyPostgres(t)
	all, rule := db.sales(20)
	run(t, db.warehouse(), rule)
	db.exec("CREATE OR REPLACE VIEW sales_all AS TABLE sales UNION ALL TABLE sales_2022")
	run(t, db.warehouse(), rule)
	db.want("SELECT * FROM sales_all", all...)
}

func TestDefaultPrivilegesShowNoRowsThatRowSecurityHides(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec("ALTER TABLE sales ENABLE ROW LEVEL SECURITY", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_monitor")
	run(t, db.warehouse(), rule)
	db.want("SELECT has_table_privilege('pg_monitor', 'sales_all', 'SELECT'), has_table_privilege('pg_monitor', 'sales_2022', 'SELECT')", "false|false")
}
