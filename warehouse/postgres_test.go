package warehouse_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/warehouse"
)

func TestQueryForOnePeriodReadsOnlyItsTable(t *testing.T) {
	db := onlyPostgres(t)
	for _, dateType := range []string{"date", "timestamptz"} {
		db.empty()
		_, rule := db.sales(40)
		db.exec("ALTER TABLE sales ALTER sold_on TYPE " + dateType)
		rule.CloseLive = true
		run(t, db.warehouse(), rule)
		plan := strings.Join(db.rows("EXPLAIN SELECT * FROM sales_all WHERE sold_on >= '2023-02-01' AND sold_on < '2023-06-01'"), "\n")
		for table, read := range map[string]bool{"sales": false, "sales_2022": false, "sales_2023": true, "sales_2024": false} {
			if strings.Contains(plan, " on "+table+" ") != read {
				t.Errorf("by %s, whether %s is read should be %v:\n%s", dateType, table, read, plan)
			}
		}
	}
}

func TestPeriodTableHasTheKeyAndIndexes(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec(`CREATE UNIQUE INDEX "a.sales USING trap" ON sales (lower(note) DESC) INCLUDE (amount) WHERE amount > 0`)
	run(t, db.warehouse(), rule)
	db.want("SELECT regexp_replace(indexdef, 'INDEX .* ON .* USING', 'INDEX') FROM pg_indexes WHERE tablename = 'sales_2023'",
		"CREATE UNIQUE INDEX btree (id)", "CREATE INDEX btree (sold_on)",
		"CREATE INDEX btree (lower((note)::text) DESC) INCLUDE (amount) WHERE (amount > (0)::numeric)")
}

func TestViewKeepsGrantsAndFollowsOurRecord(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(40)
	rule.Before = day("2024-01-01")
	run(t, db.warehouse(), rule)
	db.exec("GRANT SELECT ON sales_all TO PUBLIC", "ALTER VIEW sales_all SET (security_barrier = true)", "ALTER TABLE sales ADD region int",
		"CREATE TABLE sales_backup AS SELECT * FROM sales", "ALTER TABLE sales_2022 RENAME TO shelved")
	rule.Before = day("2025-01-01")
	wantRefusal(t, db.warehouse(), rule, "has no public.sales_2022")
	acceptLoss(t, db.warehouse())
	run(t, db.warehouse(), rule)
	db.want("SELECT table_name FROM information_schema.view_table_usage WHERE view_name = 'sales_all'", "sales", "sales_2023", "sales_2024")
	db.want("SELECT relacl::text LIKE '%,=r/%', reloptions FROM pg_class WHERE relname = 'sales_all'", "true|{security_barrier=true}")

	// A table of the user's that takes the name of one of ours does not pass for it.
	db.exec("DROP TABLE sales_2023 CASCADE", "CREATE TABLE sales_2023 (LIKE sales INCLUDING ALL)")
	wantRefusal(t, db.warehouse(), rule, "sales_2023 should hold 11 retired rows of public.sales, but holds 0")
	db.exec("DROP TABLE sales_2023")
	acceptLoss(t, db.warehouse())
	wantNote(t, run(t, db.warehouse(), rule).Notes, "sales_all had been dropped")
	db.want("SELECT table_name FROM information_schema.view_table_usage WHERE view_name = 'sales_all'", "sales", "sales_2024")
}

func TestRenamedDroppedAndRequiredColumns(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	rule.Before = day("2023-01-01")
	run(t, db.warehouse(), rule)
	db.exec("ALTER TABLE sales RENAME note TO remark")
	run(t, db.warehouse(), rule)
	db.want("SELECT remark FROM sales_all WHERE id = 4", "note 4")

	db.exec("ALTER TABLE sales DROP amount CASCADE")
	run(t, db.warehouse(), rule)
	db.exec("ALTER TABLE sales ADD region int NOT NULL DEFAULT 7")
	_, err := db.warehouse().Restore(t.Context(), rule, warehouse.Choice{})
	wantError(t, err, "has values in column amount")
	db.exec("ALTER TABLE sales_2022 DROP amount")
	acceptLoss(t, db.warehouse())
	restore(t, db.warehouse(), rule, "")
	db.want("SELECT remark, region FROM sales WHERE id = 4", "note 4|7")
}

func (db *database) trigger(when, table, body string) {
	db.exec("CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+body+"; END $$",
		"CREATE TRIGGER acts "+when+" ON "+table+" FOR EACH ROW EXECUTE FUNCTION act()")
}

func TestDeleteTriggersAndRulesAreRefusedUnlessAllowed(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(4)
	rule.PurgeAfter = 0
	db.exec("CREATE TABLE log (id int)", "CREATE RULE keeps AS ON DELETE TO orders DO INSTEAD NOTHING")
	db.trigger("AFTER DELETE", "lines", "INSERT INTO log VALUES (OLD.order_id); RETURN NULL")
	wantRefusal(t, db.warehouse(), rule, "lines runs trigger acts on delete", "orders runs rule keeps on delete", "allow_triggers")

	rule.AllowTriggers = true
	wantRefusal(t, db.warehouse(), rule, "2 rows were locked, but 0 were purged")
	db.wantCount("lines", 8)
	db.exec("DROP RULE keeps ON orders")
	run(t, db.warehouse(), rule)
	db.want("SELECT id FROM log", "1", "1", "3", "3")
}

func TestTriggerThatStampsUpdatesNeverFiresInOnePass(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(2)
	rule.PurgeAfter = 0
	db.trigger("BEFORE UPDATE", "orders", "NEW.status = 'Stamped'; RETURN NEW")
	wantEqual(t, "purged", run(t, db.warehouse(), rule).Rows.Purged, 3)
	db.want("SELECT status FROM silver.orders_archive", "Closed")
	restore(t, db.warehouse(), rule, "")
	db.wantCount("orders WHERE status = 'Closed'", 2)
}

func TestCopyThatLandsAlteredOrNotAtAllMarksNothing(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(4)
	empty := rule
	empty.Before = day("2000-01-01")
	run(t, db.warehouse(), empty)
	for body, want := range map[string]string{
		"NEW.amount = NEW.amount + (NEW.order_id = 3)::int * 0.01; RETURN NEW": "0 missing, 2 different, such as key 3, 0",
		"RETURN CASE WHEN NEW.line_no = 0 THEN NEW END":                        "2 missing, 0 different",
	} {
		db.trigger("BEFORE INSERT", "silver.lines_archive", body)
		wantRefusal(t, db.warehouse(), rule, want, "nothing was retired")
		db.wantCount("lines WHERE archived_at IS NULL", 8)
		db.want(lineCopies)
		db.exec("DROP FUNCTION act CASCADE")
	}
}

func TestPeriodTableThatSwallowsRowsLosesNone(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(8)
	run(t, db.warehouse(), rule)
	db.trigger("BEFORE INSERT", "sales_2024", "RETURN NULL")
	db.exec("INSERT INTO sales VALUES (99, '2024-01-01', 1, NULL)")
	wantRefusal(t, db.warehouse(), rule, "sales_2024 runs trigger acts on insert")
	db.wantCount("sales WHERE id = 99", 1)
}

func TestHiddenRowsAndColumnsAreRefused(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(2)
	rule.Mode = warehouse.ModeDelete
	db.exec("CREATE ROLE clerk LOGIN PASSWORD 'clerk' IN ROLE pg_read_all_data, pg_write_all_data", "ALTER TABLE lines ENABLE ROW LEVEL SECURITY")
	address, err := url.Parse(db.url)
	must(t, err)
	address.User = url.UserPassword("clerk", "clerk")
	db.exec("GRANT CREATE ON DATABASE " + address.Path[1:] + " TO clerk")
	w := db.warehouse()
	w.Source = db.at(address.String())
	wantRefusal(t, w, rule, "lines cannot be archived: row security")

	db.exec("CREATE TABLE special (extra int) INHERITS (orders)")
	wantRefusal(t, db.warehouse(), rule, "special inherits from it")
	db.exec("DROP OWNED BY clerk", "DROP ROLE clerk")
}

func TestPartitionedParentAndChild(t *testing.T) {
	db := onlyPostgres(t)
	db.exec(`CREATE TABLE heads (id int PRIMARY KEY, dated date, archived_at timestamptz) PARTITION BY HASH (id);
		CREATE TABLE tails (id int PRIMARY KEY REFERENCES heads ON DELETE CASCADE, archived_at timestamptz) PARTITION BY HASH (id);
		CREATE TABLE heads_0 PARTITION OF heads FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE heads_1 PARTITION OF heads FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CREATE TABLE tails_0 PARTITION OF tails FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE tails_1 PARTITION OF tails FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO heads SELECT i, date '2024-12-21' + i FROM generate_series(1, 20) AS i; INSERT INTO tails SELECT id FROM heads`)
	rule := warehouse.Rule{Name: "heads", Mode: warehouse.ModeMove, Table: name("heads_0"), DateColumn: "dated", Before: day("2025-01-01"), Purges: true}
	wantRefusal(t, db.warehouse(), rule, "public.tails references public.heads_0")
	rule.Mode, rule.Table = warehouse.ModeArchive, name("heads")
	wantEqual(t, "rows", run(t, db.warehouse(), rule).Rows, warehouse.Totals{Retired: 20, Purged: 20})
	db.wantCount("silver.tails", 20)
}

func TestSelfReferenceIsFollowedToItsEndAndBack(t *testing.T) {
	db := onlyPostgres(t)
	// Each task's parent has the next key, and only the last is due. Tasks 1 and 2 form a circle.
	db.exec(`CREATE TABLE tasks (id int PRIMARY KEY, parent int REFERENCES tasks ON DELETE CASCADE, dated date, archived_at timestamptz);
		INSERT INTO tasks SELECT i, NULLIF(i + 1, 13), CASE WHEN i = 12 THEN date '2020-01-01' END FROM generate_series(3, 12) AS i;
		INSERT INTO tasks VALUES (1, 2, '2020-01-01'), (2, 1, '2026-01-01'), (20, NULL, '2026-01-01')`)
	all := db.rows("SELECT * FROM tasks")
	rule := warehouse.Rule{Name: "tasks", Table: name("tasks"), DateColumn: "dated", Before: day("2025-01-01"), Purges: true, BatchSize: 2}
	wantEqual(t, "rows", run(t, db.warehouse(), rule).Rows, warehouse.Totals{Retired: 12, Purged: 12})
	db.want("SELECT id FROM tasks", "20")
	restore(t, db.warehouse(), rule, "")
	db.want("SELECT * FROM tasks", all...)

	rule.Mode = warehouse.ModeMove
	wantRefusal(t, db.warehouse(), rule, "references itself through tasks_parent_fkey")
	db.exec("CREATE TABLE ring (id int PRIMARY KEY REFERENCES tasks ON DELETE CASCADE)", "ALTER TABLE tasks ADD ring int REFERENCES ring ON DELETE CASCADE")
	rule.Mode = warehouse.ModeDelete
	wantRefusal(t, db.warehouse(), rule, "closes a circle")
}

func TestNamesAreNeverCutShortOrConfused(t *testing.T) {
	db := onlyPostgres(t)
	db.exec(`CREATE TABLE "Twin""" (id int PRIMARY KEY, dated date); CREATE TABLE "tWin""" (LIKE "Twin""" INCLUDING ALL); INSERT INTO "Twin""" VALUES (1, '2020-01-01')`)
	rule := warehouse.Rule{Name: "names", Mode: warehouse.ModeMove, Table: name(`"Twin"""`), DateColumn: "dated", Before: day("2025-01-01")}
	rule.View = name(strings.Repeat("é", 32))
	wantRefusal(t, db.warehouse(), rule, "too long for PostgreSQL")
	rule.Table, rule.View = name(`[twin"]`), warehouse.Name{}
	wantRefusal(t, db.warehouse(), rule, "exact case")
	rule.Table = name(`"Twin"""`)
	run(t, db.warehouse(), rule)
	db.wantCount(`"Twin""_2020"`, 1)
}

func TestLongNamesThatDifferOnlyAtTheEnd(t *testing.T) {
	db := onlyPostgres(t)
	for i, mode := range []warehouse.Mode{warehouse.ModeMove, warehouse.ModeMove, warehouse.ModeArchive, warehouse.ModeArchive} {
		long := fmt.Sprint(strings.Repeat("é", 31), i)
		db.exec(fmt.Sprintf(`CREATE TABLE %q (id int PRIMARY KEY, dated date, archived_at timestamp); INSERT INTO %[1]q VALUES (%d, '2020-01-01')`, long, i))
		rule := warehouse.Rule{Name: long, Mode: mode, Table: name(long), DateColumn: "dated", Before: day("2025-01-01"), Purges: true}
		result := run(t, db.warehouse(), rule)
		db.wantCount(long, 0)
		db.want("SELECT id FROM "+result.View.String(), fmt.Sprint(i))
		restore(t, db.warehouse(), rule, "2020")
		db.want("SELECT id FROM "+long, fmt.Sprint(i))
	}
}

func TestServerSettingsDoNotChangeTheResult(t *testing.T) {
	source := onlyPostgres(t)
	target := newDatabase(t, onPostgres)
	source.exec("CREATE TABLE events (id int PRIMARY KEY, at timestamptz, share float8, archived_at timestamp)",
		"INSERT INTO events VALUES (1, '2024-12-31 23:30Z', 0.30000000000000004), (2, '2025-01-01 00:00Z', 1)")
	w := source.warehouse(target)
	w.Source = source.at(source.url + "&TimeZone=Pacific/Auckland&DateStyle=German&extra_float_digits=-5&default_transaction_isolation=serializable")
	run(t, w, warehouse.Rule{Name: "events", Table: name("events"), DateColumn: "at", BeforeSQL: "timestamptz '2025-01-01 20:00Z'"})
	target.want("SELECT id, at = '2024-12-31 23:30Z', share FROM silver.events_archive", "1|true|0.30000000000000004")
}

// The fixture was written by hand in format 1, to pin each column of its tables. It must never change.
func TestFormat1OpensWhole(t *testing.T) {
	db := onlyPostgres(t)
	fixture, err := os.ReadFile("testdata/format1.sql")
	must(t, err)
	db.exec(string(fixture))
	w := db.warehouse()

	attempts := history(t, w)
	wantEqual(t, "attempts", len(attempts), 4)
	first := attempts[0]
	wantEqual(t, "first attempt", fmt.Sprint(first.ID, first.Rule, first.Action, first.Mode, first.Table, first.Cutoff, first.Scheduled, first.Status,
		first.Started, first.Finished, first.Batches, first.Rows),
		fmt.Sprint(1, "sales", warehouse.ActionRun, warehouse.ModeMove, "public.sales", day("2025-01-01"), true, warehouse.Succeeded,
			today, today.Add(time.Second), 1, warehouse.Totals{Retired: 2}))
	wantEqual(t, "second attempt", attempts[1].Rows, warehouse.Totals{Retired: 1, Purged: 1, Held: 1})
	wantEqual(t, "third attempt", attempts[2].Error, "the source database has no table gone, or this user may not see it")
	wantEqual(t, "the attempt that died", attempts[3].Status, warehouse.Failed)
	rules, err := w.RuleRows(t.Context(), name("rules"))
	must(t, err)
	wantEqual(t, "rules", fmt.Sprint(rules), "[map[before:2025-01-01 date_column:sold_on mode:move name:sales table:sales]]")

	// It is verified as it is, and migrated by the first write.
	wantProven(t, w)
	db.want("SELECT version FROM lakearchive.format", "1")

	// The tables and views are known for ours, and every row comes back.
	db.exec("INSERT INTO sales VALUES (4, '2024-06-01')")
	sales := warehouse.Rule{Name: "sales", Mode: warehouse.ModeMove, Table: name("sales"), DateColumn: "sold_on", Before: day("2025-01-01")}
	wantEqual(t, "notes", len(run(t, w, sales).Notes), 0)
	db.wantCount("pg_constraint WHERE conrelid = 'sales_2024'::regclass AND contype = 'c'", 1)
	restore(t, w, sales, "")
	db.want("SELECT id FROM sales", "1", "2", "3", "4")
	restore(t, w, warehouse.Rule{Name: "orders", Table: name("orders"), DateColumn: "closed_on", Before: day("2025-01-01")}, "")
	db.want("SELECT id FROM orders WHERE archived_at IS NULL", "1", "2")
	db.want("SELECT version FROM lakearchive.format", "2")
	wantEqual(t, "attempts after the migration", fmt.Sprint(history(t, w)[:4]), fmt.Sprint(attempts))
	_, err = w.Init(t.Context(), name("rules"))
	must(t, err)
	db.want("SELECT name, time_zone, children_list FROM lakearchive.rules", "sales|NULL|NULL")

	db.exec("UPDATE lakearchive.format SET version = 3")
	wantRefusal(t, w, sales, "format 3", "upgrade")
}

func TestRestoredValueDoesNotTakeTheTypeOfItsDefault(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec("ALTER TABLE sales ADD ticket bigint NOT NULL DEFAULT floor(random() * 1000)", "UPDATE sales SET ticket = 9007199254740993")
	all := db.rows("SELECT * FROM sales")
	run(t, db.warehouse(), rule)
	restore(t, db.warehouse(), rule, "")
	db.want("SELECT * FROM sales", all...)
}

func TestTriggerThatStampsTheDateColumnMarksNothing(t *testing.T) {
	db := onlyPostgres(t)
	rule := db.orders(2)
	all := db.rows("SELECT * FROM orders")
	db.trigger("BEFORE UPDATE", "orders", "NEW.closed_on = '2026-06-15'; RETURN NEW")
	for _, rule.Mode = range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMark} {
		wantRefusal(t, db.warehouse(), rule, "would overwrite closed_on", "nothing was retired")
		db.want("SELECT * FROM orders", all...)
	}
}

func TestForeignKeyToOnePartitionIsRefused(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE bills (id int, day date, PRIMARY KEY (id, day)) PARTITION BY RANGE (day)",
		"CREATE TABLE old_bills PARTITION OF bills FOR VALUES FROM (MINVALUE) TO ('2025-01-01')",
		"CREATE TABLE new_bills PARTITION OF bills (UNIQUE (id)) DEFAULT",
		"CREATE TABLE items (id int PRIMARY KEY, bill int CONSTRAINT items_fk REFERENCES new_bills (id) ON DELETE CASCADE)",
		"INSERT INTO bills VALUES (1, '2020-01-01'), (1, '2026-01-01')", "INSERT INTO items VALUES (1, 1)")
	rule := warehouse.Rule{Name: "bills", Mode: warehouse.ModeDelete, Table: name("bills"), DateColumn: "day", Before: day("2025-01-01")}
	_, err := db.warehouse().Run(t.Context(), rule, warehouse.ByName)
	db.wantCount("items", 1)
	wantError(t, err, "items_fk references only its partition new_bills")
}
