package warehouse_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/pgtest"
	"github.com/lakearchive/lakearchive/warehouse"
)

const (
	dueOrders = "SELECT " + orderColumns + " FROM orders WHERE closed_on < '2025-01-01'"
	allOrders = "SELECT " + orderColumns + " FROM orders"
	allLines  = "SELECT " + lineColumns + " FROM lines"

	orderCopies = "SELECT " + orderColumns + " FROM silver.orders_archive"
	lineCopies  = "SELECT " + lineColumns + " FROM silver.lines_archive"
)

func TestArchiveCopiesMarksPurgesAndRestores(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		rule, w := source.orders(30), source.warehouse(target)
		rule.BatchSize = 12
		orders, lines := source.rows(allOrders), source.rows(allLines)
		due, dueLines := source.rows(dueOrders), source.rows(allLines+" WHERE order_id % 2 = 1")

		wantEqual(t, "rows", run(t, w, rule).Rows, warehouse.Totals{Retired: 45})
		target.want(orderCopies, due...)
		target.want(lineCopies, dueLines...)
		source.want(allOrders+" WHERE archived_at IS NOT NULL", due...)
		source.want(allLines+" WHERE archived_at IS NOT NULL", dueLines...)
		wantEqual(t, "a view without live_table", target.has("silver.orders"), false)

		wantEqual(t, "a day too early", run(t, later(w, 29), rule).Status, warehouse.Skipped)
		result, err := later(w, 30).Purge(t.Context(), rule)
		must(t, err)
		wantEqual(t, "rows", result.Rows, warehouse.Totals{Purged: 45})
		source.want(dueOrders)
		source.wantCount("lines", 30)
		target.want(orderCopies, due...)

		wantEqual(t, "one month", restore(t, w, rule, "2023-02").Rows.Restored, 24)
		source.wantCount("orders", 23)
		restore(t, w, rule, "")
		source.want(allOrders+" WHERE archived_at IS NULL", orders...)
		source.want(allLines+" WHERE archived_at IS NULL", lines...)
		target.want(lineCopies)
	})
}

func TestViewShowsEachRowOnceAtEveryStage(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		// The target is the source under a second address.
		rule, w := db.orders(10), db.warehouse()
		w.Target = db.at(pgtest.NewProxy(t, db.url).URL)
		rule.ArchiveTable = name("old_orders")
		orders, lines := db.rows(allOrders), db.rows(allLines)
		for _, days := range []int{0, 30} {
			run(t, later(w, days), rule)
			db.want("SELECT "+orderColumns+" FROM silver.orders", orders...)
			db.want("SELECT "+lineColumns+" FROM silver.lines", lines...)
		}
		db.wantCount("orders", 5)
		db.wantCount("silver.old_orders", 5)
	})
}

func TestViewInAnotherDatabaseUsesLiveTable(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		rule := source.orders(4)
		target.exec("CREATE TABLE feed (status {text} NULL, id int NULL, loaded int NULL)", "INSERT INTO feed VALUES ('Fed', 1, 0), ('Fed', 2, 0), ('Fed', 4, 0)")
		rule.LiveTable = name("feed")
		run(t, source.warehouse(target), rule)
		target.want("SELECT * FROM silver.orders", "Fed|1", "Fed|2", "Closed|3", "Fed|4")
	})
}

func TestLateRowsAndLateChildrenAreArchived(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(4), db.warehouse()
		run(t, w, rule)
		run(t, w, rule)
		db.exec("INSERT INTO orders VALUES (9, '2023-05-05', 'Late', NULL)", "INSERT INTO lines VALUES (1, 7, 1, NULL)", "ALTER TABLE lines ADD unit int NULL")

		// Purge alone leaves the order with a live line, and all its lines.
		result, err := later(w, 30).Purge(t.Context(), rule)
		must(t, err)
		wantHeld(t, result.Held, "lines live 1", "orders referenced lines_fk 1", "lines parent 2")
		db.wantCount("lines WHERE order_id = 1", 3)

		run(t, later(w, 31), rule)
		db.want("SELECT line_no, unit FROM silver.lines_archive WHERE order_id = 1", "0|NULL", "1|NULL", "7|NULL")
		db.want("SELECT status FROM silver.orders_archive WHERE id = 9", "Late")
		run(t, later(w, 61), rule)
		db.want(dueOrders)

		var got []string
		for _, a := range history(t, w) {
			got = append(got, fmt.Sprint(a.Action, " ", a.Status, " ", a.Rows.Retired, " ", a.Rows.Purged))
		}
		wantEqual(t, "history", strings.Join(got, "; "), "run succeeded 6 0; run skipped 0 0; purge succeeded 0 3; run succeeded 2 0; run succeeded 0 5")
	})
}

func TestMissingMarkColumnIsAnErrorThatSaysHowToAddIt(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule := db.orders(2)
		rule.MarkColumn = "retired at"
		_, err := db.warehouse().Run(t.Context(), rule, warehouse.ByName)
		wantError(t, err, "orders has no mark column", "lines has no mark column", "alter your tables; set purge_after: 0")
		db.paste(err, "orders has no mark column")
		db.paste(err, "lines has no mark column")
		wantEqual(t, "rows", run(t, db.warehouse(), rule).Rows.Retired, 3)

		rule.MarkColumn = "status"
		wantRefusal(t, db.warehouse(), rule, "must be a nullable timestamp")
	})
}

func TestUnreachableTargetLeavesLiveDataUntouched(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(4), db.warehouse()
		proxy := pgtest.NewProxy(t, db.url)
		proxy.Down.Store(true)
		w.Target = db.at(proxy.URL)
		wantRefusal(t, w, rule, "connect to the target", "nothing was retired")
		db.wantCount("orders WHERE archived_at IS NULL", 4)
		wantEqual(t, "status", history(t, w)[0].Status, warehouse.Failed)
	})
}

func TestPurgeCopiesEditedRowsAndDamagedCopiesAfresh(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		rule, w := source.orders(10), source.warehouse(target)
		run(t, w, rule)
		target.exec("UPDATE silver.orders_archive SET status = 'closed' WHERE id = 1", "DELETE FROM silver.lines_archive WHERE order_id = 3 AND line_no = 0")
		source.exec("UPDATE lines SET amount = 0 WHERE order_id = 5 AND line_no = 1")
		due, dueLines := source.rows(dueOrders), source.rows(allLines+" WHERE order_id % 2 = 1")

		wantEqual(t, "rows", run(t, later(w, 30), rule).Rows, warehouse.Totals{Purged: 15})
		source.want(dueOrders)
		target.want(orderCopies, due...)
		target.want(lineCopies, dueLines...)
		wantProven(t, w)
	})
}

func TestPurgePassesOverRowsThatAreNoLongerDue(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(4), db.warehouse()
		rule.Where = "status = 'Closed'"
		run(t, w, rule)
		db.exec("UPDATE orders SET status = NULL WHERE id = 1")
		result, err := later(w, 30).Purge(t.Context(), rule)
		must(t, err)
		wantHeld(t, result.Held, "orders not_due 1")

		// A run makes it live again, with its lines.
		wantEqual(t, "un-marked", run(t, later(w, 30), rule).Rows.Restored, 3)
		db.want("SELECT id FROM orders WHERE archived_at IS NULL", "1", "2", "4")
		db.wantCount("lines WHERE archived_at IS NULL", 6)
	})
}

func TestReusedKeyNeverReplacesTheOnlyCopy(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(2), db.warehouse()
		rule.PurgeAfter = 0
		wantEqual(t, "rows", run(t, w, rule).Rows, warehouse.Totals{Retired: 3, Purged: 3})
		db.exec("INSERT INTO orders VALUES (1, '2024-01-01', 'Another', NULL)")
		wantRefusal(t, w, rule, "only copies of purged rows", "key 1")
		_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "differ from their copies", "key (id) = (1)")
		db.want("SELECT status FROM silver.orders_archive", "Closed")
		db.want("SELECT status FROM orders WHERE id = 1 AND archived_at IS NULL", "Another")
	})
}

func TestArchiveTableOfAnotherSourceIsRefused(t *testing.T) {
	onEachEngine(t, func(t *testing.T, target *database) {
		first, second := newDatabase(t, target.engine), newDatabase(t, target.engine)
		run(t, first.warehouse(target), first.orders(2))
		wantRefusal(t, second.warehouse(target), second.orders(2), "belongs to", "archive_table")
	})
}

func TestDiamondsSelfReferencesAndOtherReferences(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(10), db.warehouse()
		// SQL Server allows only one cascading path to a table, and none to itself.
		second := db.either("ON DELETE CASCADE", "")
		db.exec(
			`CREATE TABLE parcels (id int PRIMARY KEY, order_id int NULL, archived_at {timestamp} NULL,
			CONSTRAINT parcels_fk FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE)`,
			`CREATE TABLE packed (id int PRIMARY KEY, parcel_id int NULL, order_id int NULL, line_no int NULL, follows int NULL, archived_at {timestamp} NULL,
			CONSTRAINT packed_line_fk FOREIGN KEY (order_id, line_no) REFERENCES lines (order_id, line_no) ON DELETE CASCADE,
			CONSTRAINT packed_parcel_fk FOREIGN KEY (parcel_id) REFERENCES parcels (id) `+second+`,
			CONSTRAINT packed_self_fk FOREIGN KEY (follows) REFERENCES packed (id) `+second+`)`,
			`CREATE TABLE claims (id int PRIMARY KEY, parcel_id int NULL, CONSTRAINT claims_fk FOREIGN KEY (parcel_id) REFERENCES parcels (id) ON DELETE SET NULL)`,
			"INSERT INTO parcels VALUES (1, 1, NULL), (2, 2, NULL), (3, 3, NULL)",
			"INSERT INTO packed VALUES (1, 1, 1, 0, NULL, NULL), (2, 1, 1, 1, 1, NULL), (3, 2, 2, 0, NULL, NULL)",
			"INSERT INTO claims VALUES (1, 3)")
		const allPacked = "SELECT id, parcel_id, order_id, line_no, follows FROM packed"
		packed := db.rows(allPacked)

		estimate, err := w.Estimate(t.Context(), rule)
		must(t, err)
		wantEqual(t, "due", fmt.Sprint(estimate.Tables), strings.ReplaceAll("[{$.orders 5} {$.lines 10} {$.parcels 2} {$.packed 2}]", "$", db.either("public", "dbo")))
		wantHeld(t, estimate.Held, "parcels referenced claims_fk 1", "orders referenced parcels_fk 1", "lines parent 2")

		rule.PurgeAfter = 0
		result := run(t, w, rule)
		wantHeld(t, result.Held, "parcels referenced claims_fk 1", "orders referenced parcels_fk 1", "lines parent 2")
		db.want("SELECT id FROM orders WHERE id % 2 = 1", "3")
		db.want("SELECT id FROM packed", "3")
		db.want("SELECT * FROM claims", "1|3")

		restore(t, w, rule, "")
		db.want(allPacked, packed...)
		db.wantCount("orders WHERE archived_at IS NULL", 10)
	})
}

func TestMarkModeNeverPurges(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule, w := db.orders(6), db.warehouse()
		rule.Mode, rule.Before, rule.BeforeSQL = warehouse.ModeMark, time.Time{}, "CAST('2025-01-01' AS date)"
		wantEqual(t, "rows", run(t, w, rule).Rows, warehouse.Totals{Retired: 9})
		result, err := later(w, 90).Purge(t.Context(), rule)
		must(t, err)
		wantEqual(t, "purge", result.Status, warehouse.Skipped)
		wantEqual(t, "an archive exists", db.has("silver.orders_archive"), false)

		db.wantCount("lines WHERE archived_at IS NOT NULL", 6)

		wantEqual(t, "un-marked", restore(t, w, rule, "2023").Rows.Restored, 9)
		db.wantCount("lines WHERE archived_at IS NULL", 12)

		// Once the rule is changed, its rows are copied before they go.
		due := db.rows(dueOrders)
		run(t, w, rule)
		rule.Mode = warehouse.ModeArchive
		wantEqual(t, "purged", run(t, later(w, 90), rule).Rows.Purged, 9)
		db.want(orderCopies, due...)
	})
}

func TestRetentionHoldsBackYoungRowsAndYoungChildren(t *testing.T) {
	for _, mode := range []warehouse.Mode{warehouse.ModeDelete, warehouse.ModeArchive} {
		t.Run(string(mode), func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, db *database) {
				rule := db.orders(6)
				db.exec("UPDATE orders SET closed_on = '2024-06-15' WHERE id = 1", "UPDATE orders SET closed_on = '2024-06-14' WHERE id = 3",
					"ALTER TABLE lines ADD closed_on date NULL", "UPDATE lines SET closed_on = '2026-01-01' WHERE order_id = 5 AND line_no = 0")
				rule.Mode, rule.PurgeAfter, rule.Retention = mode, 0, 730*24*time.Hour
				wantHeld(t, run(t, db.warehouse(), rule).Held, "orders retention 1", "lines retention 1", "orders referenced lines_fk 1", "lines parent 1")
				db.want("SELECT id FROM orders", "1", "2", "4", "5", "6")
				db.wantCount("lines", 10)
			})
		})
	}
}

func TestEstimateShowsRowsOnEachSideAndChangesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule := db.orders(10)
		rule.MarkColumn = "missing"
		estimate, err := db.warehouse().Estimate(t.Context(), rule)
		must(t, err)
		wantEqual(t, "due samples", fmt.Sprint(estimate.Samples.Due), "[[9 2023-02-10 Closed ] [3 2023-04-10 Closed ] [7 2023-04-10 Closed ]]")
		wantEqual(t, "kept samples", fmt.Sprint(estimate.Samples.Kept), "[[4 2026-01-10 Closed ] [8 2026-01-10 Closed ] [2 2026-03-10 Closed ]]")
		wantEqual(t, "due lines", estimate.Tables[1].Rows, 10)
		wantEqual(t, "notes", strings.Count(strings.Join(estimate.Notes, "\n"), "no mark column"), 2)

		w := db.warehouse()
		w.DryRun, rule.MarkColumn = true, ""
		wantEqual(t, "dry run", run(t, w, rule).Estimate.Tables[0].Rows, 5)
		wantEqual(t, "dry restore", restore(t, w, rule, "").Rows.Restored, 0)
		db.wantCount("orders WHERE archived_at IS NULL", 10)
		wantEqual(t, "something was made", db.has("lakearchive.history") || db.has("silver.orders_archive"), false)
	})
}

func TestRulesTable(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		w := db.warehouse()
		_, err := w.RuleRows(t.Context(), name("jobs"))
		wantError(t, err, "sql init")
		for _, created := range []bool{true, false} {
			setup, err := w.Init(t.Context(), name("jobs"))
			must(t, err)
			wantEqual(t, "created", setup.Created, created)
		}
		db.exec("INSERT INTO lakearchive.jobs (name, table_name, via_on, where_sql, active, batch_size) VALUES ('a', ' sales ', 'x = y', '', '0', 5)")
		rows, err := w.RuleRows(t.Context(), name("jobs"))
		must(t, err)
		wantEqual(t, "rows", fmt.Sprint(rows), "[map[active:false batch_size:5 name:a table:sales via.on:x = y]]")

		db.exec(`ALTER TABLE lakearchive.jobs ADD "where" varchar(99)`)
		_, err = w.RuleRows(t.Context(), name("jobs"))
		wantError(t, err, "move its values to where_sql")
	})
}
