package warehouse_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/warehouse"
)

func TestMoveFillsPeriodTablesBehindOneView(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		_, rule := db.sales(300)
		db.exec("INSERT INTO sales VALUES (901, NULL, 1, 'blank'), (902, '1753-01-01', 1, 'blank'), (903, '0001-01-01', 1, 'blank'), (906, '1900-01-01', 1, 'blank'), " +
			"(904, '2025-01-01', 1, 'cutoff day'), (905, '2024-12-31', 1, 'last day')")
		all := db.rows("SELECT * FROM sales")
		years := map[string][]string{}
		for _, year := range []string{"2022", "2023", "2024"} {
			years[year] = db.rows("SELECT * FROM sales WHERE sold_on BETWEEN '" + year + "-01-01' AND '" + year + "-12-31'")
		}
		w := db.warehouse()
		rule.BatchSize, w.Workers = 70, 3
		if db.isBabelfish() {
			w.Workers = 1 // under its snapshots, workers conflict on the history's row
		}
		result := run(t, w, rule)

		moved := 0
		for year, rows := range years {
			db.want("SELECT * FROM sales_"+year, rows...)
			moved += len(rows)
		}
		db.want("SELECT * FROM sales_all", all...)
		db.want("SELECT id FROM sales WHERE id > 900", "901", "902", "903", "904", "906")
		wantEqual(t, "rows", result.Rows, warehouse.Totals{Retired: int64(moved)})
		wantEqual(t, "batches", result.Batches, 5)
		wantProven(t, w)
		wantEqual(t, "second run", run(t, db.warehouse(), rule).Status, warehouse.Skipped)
	})
}

func TestMoveByMonthAndQuarterOnEveryKindOfDate(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		for table, test := range map[string]struct {
			dateType, value string
			grain           warehouse.Grain
			suffix          string
			rows            []string
		}{
			"by_time":    {"{timestamp}", "'%d-%02d-%02dT23:59:59'", warehouse.Quarter, "_2024_q1", []string{"1", "2", "3"}},
			"by_instant": {db.either("timestamptz", "datetimeoffset(6)"), "'%d-%02d-%02dT23:30:00-02:00'", warehouse.Quarter, "_2024_q1", []string{"1", "2"}},
			"by_number":  {"int", "%d%02d%02d", warehouse.Month, "_2024_02", []string{"2"}},
		} {
			db.exec("CREATE TABLE " + table + " (id int PRIMARY KEY, dated " + test.dateType + " NULL)")
			db.insert(table, 12, func(i int) string {
				return fmt.Sprintf("%d, "+test.value, i, 2024, i, day("2024-01-01").AddDate(0, i, -1).Day())
			})
			all := db.rows("SELECT * FROM " + table)
			run(t, db.warehouse(), warehouse.Rule{
				Name: table, Mode: warehouse.ModeMove, Table: name(table), DateColumn: "dated", Before: day("2024-10-15"), Period: test.grain, BatchSize: 5,
			})
			db.want("SELECT id FROM "+table+test.suffix, test.rows...)
			db.want("SELECT id FROM "+table, "10", "11", "12")
			db.want("SELECT * FROM "+table+"_all", all...)
		}
	})
}

func TestMoveThroughTimeDimensionChoosesByDate(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		// Key 2 lies between two old keys, but is a new day.
		db.exec("CREATE TABLE dim_time (time_key int NOT NULL, dated date NULL)",
			"INSERT INTO dim_time VALUES (0, NULL), (1, '2024-03-01'), (2, '2026-01-01'), (3, '2024-04-01'), (4, '2023-01-01'), (5, '2024-11-01')",
			"CREATE TABLE facts (id int PRIMARY KEY, time_id int NULL)",
			"INSERT INTO facts VALUES (1, 0), (2, 1), (3, 2), (4, 3), (5, 4), (6, 5), (7, NULL), (8, 99)")
		all := db.rows("SELECT * FROM facts")
		rule := warehouse.Rule{Name: "facts", Mode: warehouse.ModeMove, Table: name("facts"), DateColumn: "dated", Before: day("2024-06-01")}
		rule.Via.Table = name("dim_time")
		must(t, rule.Via.On.UnmarshalText([]byte("time_id = time_key")))
		run(t, db.warehouse(), rule)
		db.want("SELECT id FROM facts_2024", "2", "4")
		db.want("SELECT id FROM facts_2023", "5")

		rule.Before = day("2025-01-01")
		run(t, db.warehouse(), rule)
		db.want("SELECT id FROM facts", "1", "3", "7", "8")
		db.want("SELECT * FROM facts_all", all...)

		rule.CloseLive = true
		wantRefusal(t, db.warehouse(), rule, "not in date order")
		db.exec("UPDATE dim_time SET dated = '2024-03-15' WHERE time_key = 2")
		run(t, db.warehouse(), rule)
		if _, err := db.Exec("INSERT INTO facts VALUES (9, 3)"); err == nil {
			t.Error("the closed table took an old row")
		}
		db.exec("INSERT INTO dim_time VALUES (1, '2026-01-01')")
		wantRefusal(t, db.warehouse(), rule, "several rows for one time_key")
	})
}

func TestMoveWalksCompositeAndTextKeysWithOddNames(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		// Babelfish cannot read a bracket within a name.
		bracket := map[bool]string{false: "[x]"}[db.isBabelfish()]
		table, stamp := `cronus o'neil ltd_$g_l entry `+bracket+` ?`, `"a`+bracket+`b"`
		db.exec(`CREATE SCHEMA "odd.schema"`, `CREATE TABLE "odd.schema"."`+table+`" ("$company" varchar(20) NOT NULL, "entry no_" decimal(9,1) NOT NULL,
			`+stamp+` {timestamp} NOT NULL, "posting date" date NULL, "select" int NULL, PRIMARY KEY ("$company", "entry no_", `+stamp+`))`)
		db.insert(`"odd.schema"."`+table+`"`, 90, func(i int) string {
			return fmt.Sprintf("'%s', %d.5, '2020-01-01T00:00:%02d.123456', '%s', %d", []string{"o''neil", `b\ $1`, "c"}[i%3], i/9, i%60, salesDay(i), i)
		})
		all := db.rows(`SELECT * FROM "odd.schema"."` + table + `"`)
		rule := warehouse.Rule{
			Name: "it's odd", Mode: warehouse.ModeMove, Table: name(`[odd.schema].` + table), DateColumn: "[Posting Date]",
			Before: day("2025-01-01"), Where: `"select" > 0 -- a comment`, BatchSize: 7,
		}
		run(t, db.warehouse(), rule)
		db.wantCount(`"odd.schema"."`+table+`" WHERE "posting date" < '2025-01-01'`, 0)
		db.want(`SELECT * FROM "odd.schema"."`+table+`_all"`, all...)
		restore(t, db.warehouse(), rule, "")
		db.want(`SELECT * FROM "odd.schema"."`+table+`"`, all...)
	})
}

func TestPeriodTableIsReusedWidenedAndGainsColumns(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		_, rule := db.sales(100)
		rule.Before = day("2024-07-01")
		run(t, db.warehouse(), rule)
		if _, err := db.Exec("INSERT INTO sales_2024 VALUES (999, '2024-07-01', 1, NULL)"); err == nil {
			t.Fatal("the period table took a row from outside its range")
		}

		db.exec("ALTER TABLE sales ADD region int NULL", "UPDATE sales SET region = 7")
		rest := db.rows("SELECT * FROM sales WHERE sold_on < '2025-01-01'")
		rule.Before = day("2025-01-01")
		db.paste(question(t, db.warehouse(), rule, "region"), withNull)
		run(t, db.warehouse(), rule)
		db.want("SELECT * FROM sales_2024 WHERE region = 7", rest...)
		db.wantCount("sales_all WHERE region IS NULL OR region = 7", 100)

		// An earlier cutoff must not narrow the range below the rows that are there.
		db.exec("INSERT INTO sales VALUES (999, '2024-02-01', 1, 'late', 7)")
		rule.Before = day("2024-03-01")
		wantEqual(t, "late rows", run(t, db.warehouse(), rule).Rows.Retired, 1)
	})
}

func TestCloseLiveRejectsLatePostingsUntilRestore(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		all, rule := db.sales(40)
		rule.CloseLive = true
		run(t, db.warehouse(), rule)
		if _, err := db.Exec("INSERT INTO sales VALUES (99, '2024-12-31', 1, NULL)"); err == nil {
			t.Fatal("the closed table took an old row")
		}
		db.exec("INSERT INTO sales VALUES (97, NULL, 1, NULL), (98, '1753-01-01', 1, NULL), (96, '1900-01-01', 1, NULL)", "DELETE FROM sales WHERE id > 90")

		want, quarter := db.rows("SELECT * FROM sales_2023"), db.rows("SELECT * FROM sales_2023 WHERE sold_on < '2023-04-01'")
		restore(t, db.warehouse(), rule, "2023-q1")
		db.want("SELECT * FROM sales WHERE sold_on < '2025-01-01'", quarter...)
		wantEqual(t, "restored", restore(t, db.warehouse(), rule, "2023").Rows.Restored, int64(len(want)-len(quarter)))
		db.want("SELECT * FROM sales WHERE sold_on < '2025-01-01'", want...)
		db.want("SELECT * FROM sales_all", all...)
		wantEqual(t, "the emptied table exists", db.has("sales_2023"), false)
	})
}

func TestMoveRefusals(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		all, sales := db.sales(20)
		db.exec("CREATE TABLE keyless (sold_on date)", "CREATE VIEW sales_view AS SELECT * FROM sales", "CREATE TABLE sales_2023 (id int PRIMARY KEY)",
			"CREATE TABLE numbers (id int PRIMARY KEY, sold_on int NULL)", "INSERT INTO numbers VALUES (1, 20241301)")
		for want, change := range map[string]func(*warehouse.Rule){
			"lakearchive did not make it":  func(*warehouse.Rule) {},
			"no primary key":               func(r *warehouse.Rule) { r.Table, r.Mode = name("keyless"), warehouse.ModeArchive },
			"lies in the future":           func(r *warehouse.Rule) { r.Before = today.AddDate(0, 0, 1) },
			"is a view":                    func(r *warehouse.Rule) { r.Table = name("sales_view") },
			"has no table gone":            func(r *warehouse.Rule) { r.Table = name("gone") },
			`no column "sold"; it has id,`: func(r *warehouse.Rule) { r.DateColumn = "sold" },
			"must be a date":               func(r *warehouse.Rule) { r.DateColumn = "note" },
			"holds no yyyymmdd dates":      func(r *warehouse.Rule) { r.DateColumn = "id" },
			`"20241301" is not a date`:     func(r *warehouse.Rule) { r.Table = name("numbers") },
			"check where":                  func(r *warehouse.Rule) { r.Where = "id < 0) OR (id > 0" },
			"resolve before_sql":           func(r *warehouse.Rule) { r.Before, r.BeforeSQL = time.Time{}, "NULL" },
		} {
			rule := sales
			change(&rule)
			wantRefusal(t, db.warehouse(), rule, want, "nothing was retired")
		}
		db.exec("DROP TABLE sales_2023")
		sales.View = name("sales_view")
		wantRefusal(t, db.warehouse(), sales, "choose another name with view")
		db.want("SELECT * FROM sales", all...)
		wantEqual(t, "a table was left half made", db.has("sales_2022"), false)
	})
}

func TestMoveRefusesReferencesUnlessChildrenGoAlong(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		rule := db.orders(20)
		rule.Mode = warehouse.ModeMove
		db.exec("UPDATE orders SET closed_on = '2022-01-01' WHERE id = 1", `CREATE TABLE remarks (id int PRIMARY KEY, order_id int NULL, line_no int NULL,
			CONSTRAINT remarks_fk FOREIGN KEY (order_id, line_no) REFERENCES lines (order_id, line_no))`, "INSERT INTO remarks VALUES (1, 1, 0), (2, 2, 0), (3, 3, 1)")
		orders, lines, remarks := db.rows("SELECT * FROM orders"), db.rows("SELECT * FROM lines"), db.rows("SELECT * FROM remarks")
		wantRefusal(t, db.warehouse(), rule, "lines_fk", "children: true")
		db.want("SELECT * FROM lines", lines...)

		rule.Children, rule.BatchSize = true, 8
		wantEqual(t, "rows", run(t, db.warehouse(), rule).Rows.Retired, 32)
		db.want("SELECT order_id FROM lines_2022", "1", "1")
		db.want("SELECT id FROM remarks_2023", "3")
		db.want("SELECT * FROM lines_all", lines...)

		restore(t, db.warehouse(), rule, "")
		db.want("SELECT * FROM orders", orders...)
		db.want("SELECT * FROM lines", lines...)
		db.want("SELECT * FROM remarks", remarks...)
	})
}

func TestMoveHoldsBackRowsWithinRetention(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		_, rule := db.sales(100)
		young := db.rows("SELECT * FROM sales WHERE sold_on >= '2024-06-15'")
		due := len(db.rows("SELECT * FROM sales WHERE sold_on >= '2024-06-15' AND sold_on < '2025-01-01'"))
		rule.Retention = 730 * 24 * time.Hour
		wantHeld(t, run(t, db.warehouse(), rule).Held, fmt.Sprint("sales retention ", due))
		db.want("SELECT * FROM sales", young...)
	})
}

func TestFailedMoveWaitsToBeRunByName(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		all, rule := db.sales(10)
		db.exec("CREATE TABLE sales_2023 (id int PRIMARY KEY)")
		wantRefusal(t, db.warehouse(), rule, "did not make it")
		db.exec("DROP TABLE sales_2023")
		for _, trigger := range []warehouse.Trigger{warehouse.WithAllRules, warehouse.BySchedule} {
			result, err := db.warehouse().Run(t.Context(), rule, trigger)
			wantError(t, err, "waits, because its last run failed")
			wantEqual(t, "waiting", result.Waiting, true)
		}
		db.want("SELECT * FROM sales", all...)
		run(t, db.warehouse(), rule)
		_, err := db.warehouse().Run(t.Context(), rule, warehouse.BySchedule)
		must(t, err)

		var got []string
		for _, a := range history(t, db.warehouse()) {
			got = append(got, fmt.Sprint(a.Status, " ", a.Scheduled, " ", a.Rows.Retired, " ", strings.Contains(a.Error, "sales_2023")))
		}
		wantEqual(t, "history", strings.Join(got, "; "), "failed false 0 true; succeeded false 8 false; skipped true 0 false")
	})
}

func TestTimeLimitStopsBetweenBatches(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		all, rule := db.sales(60)
		rule.Before, rule.BatchSize, rule.TimeLimit, rule.Pause = day("2026-01-01"), 10, 2*time.Minute, time.Millisecond
		w, now := db.warehouse(), today
		w.Now, w.Workers = func() time.Time { return now }, 1
		w.Progress = func(_ string, _, total int64) {
			now = now.Add(time.Minute)
			wantEqual(t, "total", total, 60)
		}
		result := run(t, w, rule)
		wantEqual(t, "out of time", result.OutOfTime, true)
		db.wantCount("sales", 40)
		db.want("SELECT * FROM sales_all", all...)
	})
}

func TestOneRunPerTable(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		_, rule := db.sales(10)
		rule.LockTimeout = 20 * time.Millisecond
		w, tried := db.warehouse(), false
		w.Progress = func(string, int64, int64) {
			other := rule
			other.Name, other.Table = "other", name("SALES")
			if _, err := db.warehouse().Run(t.Context(), other, warehouse.ByName); !errors.Is(err, warehouse.ErrLocked) {
				t.Errorf("a second run got %v, want ErrLocked", err)
			}
			wantEqual(t, "status", history(t, db.warehouse())[0].Status, warehouse.Running)
			tried = true
		}
		run(t, w, rule)
		wantEqual(t, "tried", tried, true)
	})
}

func TestDryRunWritesNothingAndShowsTheRealStatements(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		all, rule := db.sales(50)
		w := db.warehouse()
		w.DryRun = true
		plan := run(t, w, rule)
		db.want("SELECT * FROM sales", all...)
		wantEqual(t, "something was made", db.has("lakearchive.history") || db.has("sales_2022") || db.has("sales_all"), false)

		// The script is the run: sent as it stands, it does the whole job.
		conn, err := db.Conn(t.Context())
		must(t, err)
		defer conn.Close()
		for _, statement := range plan.Statements {
			var args []any
			for _, value := range statement.Values {
				args = append(args, value)
			}
			if _, err := conn.ExecContext(t.Context(), statement.SQL, args...); err != nil {
				t.Fatalf("%s: %v", statement.SQL, err)
			}
		}
		wantEqual(t, "periods", len(plan.Estimate.Periods), 3)
		for _, due := range plan.Estimate.Periods {
			db.wantCount(due.Table.Object, int(due.Rows))
		}
		db.want("SELECT * FROM sales_all", all...)
		acceptLoss(t, db.warehouse()) // only the account's entries depend on what a batch finds
		wantEqual(t, "the real run", run(t, db.warehouse(), rule).Status, warehouse.Skipped)
	})
}

func TestMoveAdvisesOnAKeyThatItsPeriodHasAlready(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		_, rule := db.sales(1)
		run(t, db.warehouse(), rule)
		db.exec("INSERT INTO sales VALUES (1, '" + salesDay(1) + "', 7, NULL)")
		wantRefusal(t, db.warehouse(), rule, "give it another key")
		db.wantCount("sales_all", 2)
	})
}
