package warehouse_test

import (
	"fmt"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

// These tests are about the tables that people have.

func eachRemovingMode(t *testing.T, test func(t *testing.T, db *database, rule warehouse.Rule)) {
	t.Parallel()
	for _, mode := range []warehouse.Mode{warehouse.ModeArchive, warehouse.ModeMove, warehouse.ModeDelete} {
		t.Run(string(mode), func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, db *database) {
				test(t, db, warehouse.Rule{Name: "r", Mode: mode, Table: name("heads"), DateColumn: "dated", Before: day("2025-01-01"), Purges: true})
			})
		})
	}
}

// wantRoundTrip runs a rule, which must leave so many rows in each table, and restores it if it can.
func (db *database) wantRoundTrip(rule warehouse.Rule, left map[string]int) {
	db.t.Helper()
	all := map[string][]string{}
	for table := range left {
		all[table] = db.rows("SELECT * FROM " + table)
	}
	run(db.t, db.warehouse(), rule)
	wantProven(db.t, db.warehouse())
	for table, rows := range left {
		db.wantCount(table, rows)
	}
	if rule.Mode == warehouse.ModeDelete {
		return
	}
	restore(db.t, db.warehouse(), rule, "")
	for table, rows := range all {
		db.want("SELECT * FROM "+table, rows...)
	}
}

func child(table, on, parent string) warehouse.Child {
	c := warehouse.Child{Table: name(table), Parent: name(parent)}
	_ = c.On.UnmarshalText([]byte(on)) // Rule.Check refuses an empty one
	return c
}

func TestChildrenTrueFollowsKeysThatDoNotCascade(t *testing.T) {
	eachRemovingMode(t, func(t *testing.T, db *database, rule warehouse.Rule) {
		db.exec("CREATE TABLE heads (id int PRIMARY KEY, dated date NULL)", "CREATE TABLE tails (id int PRIMARY KEY, head int NULL REFERENCES heads (id))",
			"CREATE TABLE tips (id int PRIMARY KEY, tail int NULL REFERENCES tails (id))",
			"INSERT INTO heads VALUES (1, '2020-01-01'), (2, '2026-01-01')", "INSERT INTO tails VALUES (1, 1), (2, 2), (3, NULL)", "INSERT INTO tips VALUES (1, 1), (2, 3)")
		rule.Children = true
		db.wantRoundTrip(rule, map[string]int{"heads": 1, "tails": 2, "tips": 1})
	})
}

// A new order that replaces an old one is not its child.
func TestChildrenTrueTakesNoRowOfTheRulesOwnTableAlong(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		db.exec("CREATE TABLE heads (id int PRIMARY KEY, dated date NULL, replaces int NULL, CONSTRAINT replaces_fk FOREIGN KEY (replaces) REFERENCES heads (id))",
			"INSERT INTO heads VALUES (1, '2020-01-01', NULL), (2, '2026-01-01', 1), (3, '2020-01-01', NULL)")
		rule := warehouse.Rule{Name: "r", Mode: warehouse.ModeDelete, Table: name("heads"), DateColumn: "dated", Before: day("2025-01-01"), Children: true}
		wantHeld(t, run(t, db.warehouse(), rule).Held, "heads referenced replaces_fk 1")
		db.want("SELECT id FROM heads", "1", "2")
	})
}

func TestListedChildrenAndCompanionsNeedNoForeignKeys(t *testing.T) {
	eachRemovingMode(t, func(t *testing.T, db *database, rule warehouse.Rule) {
		db.exec("CREATE TABLE heads (kind int NOT NULL, no int NOT NULL, dated date NULL, PRIMARY KEY (kind, no))",
			`CREATE TABLE "heads$ext" (kind int NOT NULL, no int NOT NULL, extra int NULL, PRIMARY KEY (kind, no))`,
			"CREATE TABLE tails (id int PRIMARY KEY, kind int NULL, head int NULL)", `CREATE TABLE "tails$ext" (id int PRIMARY KEY)`,
			"CREATE TABLE tips (id int PRIMARY KEY, tail int NULL)",
			"INSERT INTO heads VALUES (1, 1, '2020-01-01'), (2, 1, '2026-01-01')", `INSERT INTO "heads$ext" VALUES (1, 1, 7), (2, 1, 8)`,
			"INSERT INTO tails VALUES (1, 1, 1), (2, 2, 1)", `INSERT INTO "tails$ext" VALUES (1), (2)`, "INSERT INTO tips VALUES (1, 1), (2, 2)")
		rule.ChildTables = []warehouse.Child{child("tails", "head = no", "")}
		wantRefusal(t, db.warehouse(), rule, "several rows for one no")
		rule.ChildTables = []warehouse.Child{child("tips", "tail = id", "tails")}
		wantRefusal(t, db.warehouse(), rule, "neither the rule's table nor one of its children")
		rule.ChildTables = append(rule.ChildTables, child("tails", "kind and head = no", ""))
		db.wantRoundTrip(rule, map[string]int{"heads": 1, `"heads$ext"`: 1, "tails": 1, `"tails$ext"`: 1, "tips": 1})
	})
}

func TestUniqueKeyOfRequiredColumnsServesAsTheKey(t *testing.T) {
	eachRemovingMode(t, func(t *testing.T, db *database, rule warehouse.Rule) {
		db.exec("CREATE TABLE heads (code int NULL UNIQUE, part int NOT NULL, no int NOT NULL UNIQUE, dated date NULL)",
			"CREATE UNIQUE INDEX a_partial ON heads (part) WHERE part > 5",
			"CREATE TABLE tails (head int NOT NULL REFERENCES heads (no), line int NOT NULL, UNIQUE (head, line))",
			"INSERT INTO heads VALUES (NULL, 1, 1, '2020-01-01'), (2, 1, 2, '2026-01-01')", "INSERT INTO tails VALUES (1, 1), (1, 2), (2, 1)")
		rule.Children = true
		db.wantRoundTrip(rule, map[string]int{"heads": 1, "tails": 1})
	})
}

func TestTableWithoutAKeyKeepsItsEqualRows(t *testing.T) {
	eachRemovingMode(t, func(t *testing.T, db *database, rule warehouse.Rule) {
		db.exec("CREATE TABLE heads (dated date NULL, note {text} NULL)")
		db.insert("heads", 1200, func(i int) string { return fmt.Sprintf("'%d-01-01', NULLIF('%d', '0')", 2020+i%6, i%4) })
		rule.BatchSize = 200
		if rule.Mode == warehouse.ModeArchive {
			wantRefusal(t, db.warehouse(), rule, "no primary key")
			return
		}
		db.wantRoundTrip(rule, map[string]int{"heads": 200})
		wantEqual(t, "it took several batches", history(t, db.warehouse())[0].Batches > 3, true)
	})
}

func TestNameWithACapitalOutsideASCII(t *testing.T) {
	db := onlyPostgres(t)
	_, rule := db.sales(4)
	db.exec(`CREATE SCHEMA "Øst"; ALTER TABLE sales SET SCHEMA "Øst"; ALTER TABLE "Øst".sales RENAME TO "Århus"`)
	rule.Table = name("Øst.Århus")
	db.wantRoundTrip(rule, map[string]int{`"Øst"."Århus"`: 1})
}

func TestPeriodTablesMadeByHandAreAdopted(t *testing.T) {
	db := onlyPostgres(t)
	rule, w := db.orders(8), db.warehouse()
	rule.Mode, rule.Children = warehouse.ModeMove, true
	db.exec("UPDATE orders SET closed_on = '2019-05-05' WHERE id = 1")
	orders, lines := db.rows(allOrders), db.rows(allLines)
	db.exec(`CREATE TABLE orders_2019 AS SELECT status, id, closed_on FROM orders WHERE id = 1; CREATE TABLE lines_2019 AS SELECT * FROM lines WHERE order_id = 1;
		CREATE TABLE orders_2023 (LIKE orders INCLUDING ALL); INSERT INTO orders_2023 SELECT * FROM orders WHERE id = 3;
		CREATE TABLE lines_2023 AS SELECT * FROM lines WHERE order_id = 3`)
	wantRefusal(t, w, rule, "cannot adopt it: some of its rows are also in public.orders")
	db.exec("DELETE FROM orders WHERE id IN (1, 3)")
	for _, fault := range [][3]string{
		{"INSERT INTO orders_2019 VALUES ('x', 77, '2020-01-01')", "1 of its rows are not dated within 2019", "DELETE FROM orders_2019 WHERE id = 77"},
		{"INSERT INTO lines_2019 VALUES (77, 1)", "have no parent in the table of 2019", "DELETE FROM lines_2019 WHERE order_id = 77"},
		{"INSERT INTO orders_2019 VALUES ('twin', 1, '2019-01-01')", "give it a primary key", "DELETE FROM orders_2019 WHERE status = 'twin'"},
		{"ALTER TABLE orders_2019 ADD extra int", "it has a column extra", "ALTER TABLE orders_2019 DROP extra"},
	} {
		db.exec(fault[0])
		wantRefusal(t, w, rule, fault[1])
		db.exec(fault[2])
	}
	wantNote(t, run(t, w, rule).Notes, "public.orders_2019, which holds 1 rows, is adopted")
	wantProven(t, w)
	db.want("SELECT "+orderColumns+" FROM orders_all", orders...)
	db.want("SELECT id FROM orders_2023", "3", "5", "7")
	restore(t, w, rule, "")
	db.want(allOrders, orders...)
	db.want(allLines, lines...)
}

func TestBatchSizeHoldsWhereATableIsWalkedByPages(t *testing.T) {
	t.Parallel()
	for kind, table := range map[string]string{
		"with a key": "(id int PRIMARY KEY, day date)", "without a key": "(id int, day date)", "partitioned": "(id int, day date) PARTITION BY HASH (id)",
	} {
		for _, mode := range []warehouse.Mode{warehouse.ModeOffload, warehouse.ModeMove, warehouse.ModeDelete} {
			t.Run(kind+" "+string(mode), func(t *testing.T) {
				db, rule := onlyPostgres(t), offloadT()
				db.exec("CREATE TABLE t " + table)
				for i := 0; kind == "partitioned" && i < 3; i++ {
					db.exec(fmt.Sprintf("CREATE TABLE part%d PARTITION OF t FOR VALUES WITH (MODULUS 3, REMAINDER %[1]d)", i))
				}
				db.exec("INSERT INTO t SELECT generate_series(1, 500), '2021-01-01'", "CREATE TABLE deletions (transaction bigint)")
				db.trigger("AFTER DELETE", "t", "INSERT INTO deletions VALUES (txid_current()); RETURN NULL")
				rule.Mode, rule.BatchSize, rule.AllowTriggers = mode, 40, true
				w, _ := db.offloading()
				run(t, w, rule)
				db.wantCount("t", 0)
				db.wantCount("deletions", 500)
				db.want("SELECT count(*) FROM deletions GROUP BY transaction HAVING count(*) > 40")
			})
		}
	}
}

func TestEveryModeStopsAtANumberThatIsNoDate(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, day int, archived_at {timestamp} NULL)", "INSERT INTO t (id, day) VALUES (1, 20220101), (2, 20221399)")
		w, _ := db.offloading()
		for _, rule := range []warehouse.Rule{
			{Mode: warehouse.ModeDelete}, {Mode: warehouse.ModeMove}, {Mode: warehouse.ModeOffload}, {Mode: warehouse.ModeMark},
			{Mode: warehouse.ModeArchive, Purges: true}, {Mode: warehouse.ModeArchive, Purges: true, PurgeAfter: thirtyDays},
		} {
			rule.Name, rule.Table, rule.DateColumn, rule.Before = "t", name("t"), "day", day("2025-01-01")
			_, err := w.Estimate(t.Context(), rule)
			wantError(t, err, `"20221399" is not a date`)
			wantRefusal(t, w, rule, `"20221399" is not a date`)
			db.wantCount("t WHERE archived_at IS NULL", 2)
		}
	})
}
