package warehouse_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/azurite"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/pgtest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

func withLake(w *warehouse.Warehouse, st lake.Store) *warehouse.Warehouse {
	other := *w
	other.Lake = func() (*offload.Lake, error) { return &offload.Lake{Store: st}, nil }
	return &other
}

func (db *database) offloading() (*warehouse.Warehouse, *laketest.Memory) {
	st := laketest.NewMemory(laketest.Renaming)
	return withLake(db.warehouse(), st), st
}

func offloads(r warehouse.Rule) warehouse.Rule {
	r.Mode, r.Purges, r.PurgeAfter = warehouse.ModeOffload, false, 0
	return r
}

func (db *database) entity(table string) string { return db.either("public.", "dbo.") + table }

// inLake returns some columns of a table's offloaded rows as sorted lines, as Arrow's reader finds them.
func (db *database) inLake(st lake.Reader, table string, columns ...string) []string {
	db.t.Helper()
	lines := []string{}
	for _, row := range readback.Partitioned(db.t, st, "data/"+db.entity(table)) {
		var fields []string
		for _, column := range columns {
			value, present := row[column]
			if !present {
				value = "NULL"
			}
			fields = append(fields, value)
		}
		lines = append(lines, strings.Join(fields, "|"))
	}
	slices.Sort(lines)
	return lines
}

func wantLines(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	wantEqual(t, what, strings.Join(got, "\n"), strings.Join(slices.Sorted(slices.Values(want)), "\n"))
}

func (db *database) wantSoundLake(st lake.Reader, tables ...string) {
	db.t.Helper()
	for _, table := range tables {
		verdict, err := audit.Verify(db.t.Context(), st, db.entity(table), audit.Options{})
		must(db.t, err)
		if len(verdict.Problems) > 0 || strings.Contains(strings.Join(verdict.Notes, ""), "checked") {
			db.t.Fatalf("%s: %+v %q", table, verdict.Problems, verdict.Notes)
		}
	}
}

func TestOffloadTakesDueRowsToTheirPeriodsAndBack(t *testing.T) {
	onEachEngine(t, func(t *testing.T, db *database) {
		all, r := db.sales(3000)
		r = offloads(r)
		r.Period, r.BatchSize = warehouse.Quarter, 400
		db.exec("INSERT INTO sales VALUES (0, NULL, 1, 'undated'), (-1, '1753-01-01', 1, 'blank')")
		all = append(all, db.rows("SELECT * FROM sales WHERE id <= 0")...)
		var due []string
		for i := 1; i <= 3000; i++ {
			if on := day(salesDay(i)); on.Before(r.Before) {
				due = append(due, fmt.Sprintf("%d|%s|%d.25|note %[1]d|%[4]d_q%d", i, salesDay(i), 3*i, on.Year(), (on.Month()+2)/3))
			}
		}
		w, st := db.offloading()

		dry := *w
		dry.DryRun = true
		wantEqual(t, "due in a dry run", run(t, &dry, r).Estimate.Tables[0].Rows, int64(len(due)))
		wantEqual(t, "files after a dry run", len(laketest.List(t, st, "")), 0)

		wantEqual(t, "offloaded", run(t, w, r).Rows.Retired, int64(len(due)))
		wantLines(t, "lake", db.inLake(st, "sales", "id", "sold_on", "amount", "note", "archive_period"), due...)
		db.wantCount("sales", len(all)-len(due))
		db.wantSoundLake(st, "sales")
		wantProven(t, w)

		settled := readback.Take(t, st, "")
		wantEqual(t, "status of a rerun", run(t, w, r).Status, warehouse.Skipped)
		planned, err := dry.Restore(t.Context(), r, warehouse.Choice{Where: "id < 10"})
		must(t, err)
		readback.WantUnchanged(t, st, "", settled)

		chosen, err := w.Restore(t.Context(), r, warehouse.Choice{Where: "sales.id < 10"})
		must(t, err)
		db.wantCount("sales WHERE id BETWEEN 1 AND 9", 9)
		wantEqual(t, "rows that the dry run foretold", planned.Rows.Restored, chosen.Rows.Restored)
		month := restore(t, w, r, "2023-05")
		db.wantCount("sales WHERE id > 9 AND sold_on BETWEEN '2023-05-01' AND '2023-05-31'", int(month.Rows.Restored))
		wantEqual(t, "rows in the lake", int64(len(db.inLake(st, "sales", "id"))), int64(len(due))-month.Rows.Restored-chosen.Rows.Restored)
		restore(t, w, r, "")
		db.want("SELECT * FROM sales", all...)
		wantLines(t, "lake", db.inLake(st, "sales", "id"))
		db.wantSoundLake(st, "sales")
	})
}

func TestOffloadOnAzurite(t *testing.T) {
	db := onlyPostgres(t)
	server := azurite.Start(t)
	st := server.Open(t, server.NewLake(t), azure.Options{})
	w, r := withLake(db.warehouse(), st), offloads(db.orders(200))
	lines, due := db.rows("SELECT * FROM lines"), db.rows("SELECT order_id, line_no, 2023 FROM lines WHERE order_id % 2 = 1")
	run(t, w, r)
	wantLines(t, "lines in the lake", db.inLake(st, "lines", "order_id", "line_no", "archive_period"), due...)
	db.wantSoundLake(st, "orders", "lines")
	_, err := w.Restore(t.Context(), r, warehouse.Choice{Where: "id = 7"})
	must(t, err)
	db.wantCount("lines WHERE order_id = 7", 2)
	restore(t, w, r, "")
	db.want("SELECT * FROM lines", lines...)
}

// onceInLake has act run when the first copies have been committed, before any row is deleted.
func onceInLake(st lake.Store, act func()) lake.Store {
	var once sync.Once
	return laketest.Intercept(st, func(c laketest.Call) (reply, err error) {
		if c.Method == laketest.OpMove {
			once.Do(act)
		}
		return nil, nil
	})
}

func TestOffloadKeepsWhatAWriterDidMeanwhile(t *testing.T) {
	const plain = "CREATE TABLE t (id int, day date, note text)"
	const partitioned = plain + " PARTITION BY RANGE (day); CREATE TABLE t_old PARTITION OF t FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');" +
		"CREATE TABLE t_rest PARTITION OF t DEFAULT"
	tables := map[string]string{
		"key": plain + "; ALTER TABLE t ADD PRIMARY KEY (id)", "no_key": plain,
		"partitions": partitioned + "; ALTER TABLE t ADD PRIMARY KEY (id, day)", "partitions_without_key": partitioned,
	}
	writes := map[string]string{
		"update": "UPDATE t SET note = 'new' WHERE id = 3", "delete": "DELETE FROM t WHERE id = 3", "reopen": "UPDATE t SET day = '2026-01-01' WHERE id = 3",
		"insert": "INSERT INTO t VALUES (99, '2020-06-01', 'late')", "null": "UPDATE t SET note = NULL WHERE id = 3",
		"swap":    "DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (99, '2020-06-01', 'late')",
		"rewrite": "DELETE FROM t WHERE id < 4;; VACUUM FULL t",
	}
	db := onlyPostgres(t)
	for kind, create := range tables {
		for change, write := range writes {
			t.Log(kind, change)
			db.empty()
			db.exec(create, "INSERT INTO t SELECT i, date '2020-01-01' + i, 'old' FROM generate_series(1, 40) AS i")
			w, st := db.offloading()
			var want []string
			meddled := withLake(w, onceInLake(st, func() {
				db.exec(strings.Split(write, ";;")...)
				want = db.rows("SELECT id, day::text, note FROM t")
			}))
			r := warehouse.Rule{Name: "t", Mode: warehouse.ModeOffload, Table: name("t"), DateColumn: "day", Before: day("2025-01-01")}
			run(t, meddled, r)
			both := append(db.rows("SELECT id, day::text, note FROM t"), db.inLake(st, "t", "id", "day", "note")...)
			wantLines(t, kind+" "+change, slices.Sorted(slices.Values(both)), want...)
			db.wantCount("t WHERE day < '2025-01-01' AND id <> 99", 0)
			wantProven(t, w)
		}
	}
}

func TestAnOrderStaysWholeWhileOneOfItsLinesKeepsChanging(t *testing.T) {
	db := onlyPostgres(t)
	r := offloads(db.orders(10))
	db.exec("CREATE TABLE claims (order_id int CONSTRAINT claims_fk REFERENCES orders)", "INSERT INTO claims VALUES (5)")
	w, st := db.offloading()
	proxy := pgtest.NewProxy(t, db.url)
	w.Source = db.at(proxy.URL)
	proxy.Judge(func(request []byte) pgtest.Verdict {
		if mentions(request, "BEGIN") {
			db.exec("UPDATE lines SET amount = amount + 1 WHERE order_id = 3 AND line_no = 0")
		}
		return pgtest.Pass
	})
	result := run(t, w, r)
	wantHeld(t, result.Held, "orders changed 1", "lines changed 2", "orders referenced claims_fk 1", "lines parent 2")
	wantLines(t, "orders in the lake", db.inLake(st, "orders", "id"), "1", "7", "9")
	wantLines(t, "lines in the lake", db.inLake(st, "lines", "order_id"), "1", "1", "7", "7", "9", "9")
	db.wantCount("lines WHERE order_id IN (3, 5)", 4)
	wantProven(t, w)
}

func TestOffloadDropsWholePartitionsAndRestoreMakesThemAgain(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (at timestamptz, n int) PARTITION BY RANGE (at)")
	for year := 2021; year <= 2025; year++ {
		db.exec(fmt.Sprintf("CREATE TABLE t_%d PARTITION OF t FOR VALUES FROM ('%[1]d-01-01Z') TO ('%d-01-01Z')", year, year+1))
	}
	db.exec("INSERT INTO t SELECT timestamptz '2022-01-01 23:30Z' + i / 2 * interval '1 day', i / 2 FROM generate_series(0, 2500) AS i")
	all := db.rows("SELECT * FROM t")
	r := warehouse.Rule{Name: "t", Mode: warehouse.ModeOffload, Table: name("t"), DateColumn: "at", Before: day("2024-07-01")}
	must(t, r.TimeZone.UnmarshalText([]byte("Europe/Berlin")))
	due := db.rows("SELECT n, extract(year FROM at AT TIME ZONE 'Europe/Berlin') FROM t WHERE at < '2024-06-30 22:00Z'")
	w, st := db.offloading()
	result := run(t, w, r)
	wantEqual(t, "offloaded", result.Rows.Retired, int64(len(due)))
	wantLines(t, "lake", db.inLake(st, "t", "n", "archive_period"), due...)
	const partitions = "SELECT inhrelid::regclass FROM pg_inherits"
	db.want(partitions, "t_2024", "t_2025")
	wantEqual(t, "went row by row", strings.Contains(strings.Join(result.Notes, ""), "row by row"), false)
	db.wantSoundLake(st, "t")
	restore(t, w, r, "")
	db.want("SELECT * FROM t", all...)
	db.want(partitions, "t_2022", "t_2023", "t_2024", "t_2025")
}

func TestOffloadFollowsChildrenWithSeveralParentsAndATimeDimension(t *testing.T) {
	db := onlyPostgres(t)
	db.exec(`CREATE TABLE days (key int PRIMARY KEY, day date); INSERT INTO days VALUES (1, '2022-05-01'), (2, '2023-05-01'), (3, '2026-01-01');
CREATE TABLE entries (id int PRIMARY KEY, day_key int); INSERT INTO entries VALUES (1, 1), (2, 2), (3, 2), (4, 3);
CREATE TABLE matches (id int PRIMARY KEY, debit int REFERENCES entries, credit int REFERENCES entries); INSERT INTO matches VALUES (1, 1, 2), (2, 3, 3)`)
	r := warehouse.Rule{Name: "e", Mode: warehouse.ModeOffload, Table: name("entries"), DateColumn: "day", Before: day("2025-01-01"), Children: true}
	r.Via.Table = name("days")
	must(t, r.Via.On.UnmarshalText([]byte("day_key = key")))
	w, st := db.offloading()
	wantHeld(t, run(t, w, r).Held)
	wantLines(t, "entries", db.inLake(st, "entries", "id", "archive_period"), "1|2023", "2|2023", "3|2023")
	wantLines(t, "matches", db.inLake(st, "matches", "id"), "1", "2")
	restore(t, w, r, "2022")
	db.want("SELECT id FROM entries", "1", "2", "4")
	db.want("SELECT id FROM matches", "1")
	restore(t, w, r, "")
	db.wantCount("matches", 2)
}

func TestOffloadDeletesNothingUnlessTheLakeGivesTheRowsBack(t *testing.T) {
	db := onlyPostgres(t)
	all, r := db.sales(300)
	r = offloads(r)
	w, st := db.offloading()
	wantRefusal(t, db.warehouse(), r, "none is named")
	down := laketest.Intercept(st, func(laketest.Call) (reply, err error) { return nil, errors.New("no route to the lake") })
	wantRefusal(t, withLake(w, down), r, "no route to the lake", "nothing was retired")
	wantRefusal(t, withLake(w, garbling{st}), r, "read back", "nothing was retired")
	db.want("SELECT * FROM sales", all...)
	wantLines(t, "lake", db.inLake(st, "sales", "id"))

	laketest.Write(t, st, "data/public.other/own.parquet", laketest.Read(t, st, laketest.List(t, st, "data/")[0].Name))
	db.exec("CREATE TABLE other (day date)", "CREATE TABLE clash (day date, archive_period int)")
	r.Name, r.Table, r.DateColumn = "other", name("other"), "day"
	wantRefusal(t, w, r, "no offload of public.other has made")
	r.Name, r.Table = "clash", name("clash")
	wantRefusal(t, w, r, "a name that the lake's folders need")
}

// garbling is a store that returns a wrong byte near the start of each archived file.
type garbling struct{ lake.Store }

func (g garbling) Get(ctx context.Context, name string, v lake.Version, r lake.Range) (io.ReadCloser, lake.Entry, error) {
	const at = 100
	body, entry, err := g.Store.Get(ctx, name, v, r)
	if err != nil || !strings.Contains(name, "/archive/") || entry.Size < 1000 {
		return body, entry, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if r.Offset <= at && at-r.Offset < int64(len(data)) {
		data[at-r.Offset] ^= 1
	}
	return io.NopCloser(strings.NewReader(string(data))), entry, err
}

func TestVerifyProvesTheLakeAgainstTheAccount(t *testing.T) {
	db := onlyPostgres(t)
	_, r := db.sales(600)
	r = offloads(r)
	w, st := db.offloading()
	early := r
	early.Before = day("2024-01-01")
	run(t, w, early)
	backup := laketest.Copy(t, st, laketest.Renaming)
	run(t, w, r)

	for words, other := range map[string]lake.Store{"should hold 448 offloaded rows": backup, "is it the right lake?": laketest.NewMemory(laketest.Renaming)} {
		wantError(t, errors.New(problems(t, withLake(w, other))), words)
		wantRefusal(t, withLake(w, other), r, words)
		_, err := withLake(w, other).Restore(t.Context(), r, warehouse.Choice{})
		wantError(t, err, words)
	}
	wantError(t, errors.New(problems(t, withLake(w, garbling{st}))), "is no longer what was written")
	_, err := withLake(w, garbling{st}).Restore(t.Context(), r, warehouse.Choice{})
	wantError(t, err, "is no longer what was written", "nothing was restored")

	copied := newDatabase(t, onPostgres)
	copied.sales(10)
	wantRefusal(t, withLake(copied.warehouse(), st), r, "holds rows from database", "a lake of its own")

	opts := retain.Options{Reason: "the law", Confirmed: true}
	_, err = retain.Expire(t.Context(), st, "public.sales", "2022-07-01", opts)
	must(t, err)
	guard, err := rule.ParseGuard("id=1")
	must(t, err)
	_, err = retain.Erase(t.Context(), st, "public.sales", []rule.Guard{guard}, []string{"id"}, opts)
	wantError(t, err, "column id cannot be blanked", "primary key")
	_, err = retain.Erase(t.Context(), st, "public.sales", []rule.Guard{guard}, nil, opts)
	must(t, err)
	wantProven(t, w)
	restore(t, w, r, "")
	db.wantCount("sales WHERE sold_on < '2022-07-01' OR id = 1", 0)
	db.wantCount("sales WHERE id = 2", 1)

	run(t, w, r)
	laketest.Delete(t, st, "")
	acceptLoss(t, w, r)
	db.exec("INSERT INTO sales VALUES (9999, '2020-01-01', 1, 'late')")
	run(t, w, r)
	wantProven(t, w)
}

func TestAStalledRunDeletesNothingOnceAnotherHasSettled(t *testing.T) {
	db := onlyPostgres(t)
	all, r := db.sales(100)
	r = offloads(r)
	w, st := db.offloading()
	proxy, stalled := pgtest.NewProxy(t, db.url), *w
	stalled.Source = db.at(proxy.URL)
	var once sync.Once
	proxy.Judge(func(request []byte) (verdict pgtest.Verdict) {
		if !mentions(request, `DELETE FROM "public"."sales"`) {
			return pgtest.Pass
		}
		once.Do(func() {
			_, err := compact.Run(t.Context(), st, "public.sales", compact.Options{})
			if !errors.Is(err, lake.ErrLocked) {
				t.Errorf("compact during a transfer: %v", err)
			}
			db.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'")
			wantEqual(t, "problems", problems(t, w, r), "")
			verdict = pgtest.DropRequest
		})
		return verdict
	})
	wantRefusal(t, &stalled, r, "another run has taken over")
	db.want("SELECT * FROM sales", all...)
	wantLines(t, "lake", db.inLake(st, "sales", "id"))
}

func TestOffloadStopsAtItsTimeLimitWithEachRowInOnePlace(t *testing.T) {
	db := onlyPostgres(t)
	_, r := db.sales(2000)
	r = offloads(r)
	r.BatchSize, r.TimeLimit = 200, time.Minute
	w, st := db.offloading()
	now := today
	w.Workers, w.Now = 1, func() time.Time { return now }
	w.Progress = func(string, int64, int64) { now = now.Add(8 * time.Second) }
	result := run(t, w, r)
	wantEqual(t, "out of time, with some done", result.OutOfTime && result.Rows.Retired > 0, true)
	both := slices.Concat(db.rows("SELECT id FROM sales"), db.inLake(st, "sales", "id"))
	wantLines(t, "rows", slices.Sorted(slices.Values(both)), db.rows("SELECT generate_series(1, 2000)")...)
}

func TestRestoreFromTheLakeKeepsToItsRuleAndNamesAConflict(t *testing.T) {
	db := onlyPostgres(t)
	_, r := db.sales(100)
	odd, even := offloads(r), offloads(r)
	odd.Name, odd.Where, even.Name, even.Where = "odd", "id % 2 = 1", "even", "id % 2 = 0"
	w, st := db.offloading()
	run(t, w, odd)
	run(t, w, even)
	restore(t, w, odd, "")
	db.wantCount("sales WHERE id % 2 = 1", 50)
	db.wantCount("sales WHERE id % 2 = 0 AND sold_on < '2025-01-01'", 0)

	db.exec("INSERT INTO sales VALUES (2, '2026-01-01', 0, 'another')")
	_, err := w.Restore(t.Context(), even, warehouse.Choice{})
	wantError(t, err, "(id) = (2)")
	wantEqual(t, "the old row is in the lake", slices.Contains(db.inLake(st, "sales", "note"), "note 2"), true)
	wantProven(t, w)
}

func TestNoViewHidesThatRowsAreInTheLake(t *testing.T) {
	db := onlyPostgres(t)
	_, move := db.sales(100)
	lakeRule := offloads(move)
	lakeRule.Name, move.Before = "lake", day("2023-01-01")
	w, _ := db.offloading()
	run(t, w, move)
	wantRefusal(t, w, lakeRule, "sales_all", "offloaded to the lake")
	db.exec("DROP VIEW sales_all")
	run(t, w, lakeRule)
	run(t, w, move)
	wantEqual(t, "the view is made again", db.has("sales_all"), false)
}

func TestRowsComeBackFromACompactedLakeAndCanThenGoToAnother(t *testing.T) {
	db := onlyPostgres(t)
	all, r := db.sales(300)
	r = offloads(r)
	early := r
	early.Before = day("2022-07-01")
	w, st := db.offloading()
	run(t, w, early)
	run(t, w, r)
	_, err := compact.Run(t.Context(), st, "public.sales", compact.Options{Archive: true})
	must(t, err)
	wantEqual(t, "files of 2022", len(laketest.List(t, st, "data/public.sales/archive/archive_period=2022/")), 1)
	wantProven(t, w)
	restore(t, w, r, "")
	db.want("SELECT * FROM sales", all...)

	other, _ := db.offloading()
	run(t, other, r)
	wantProven(t, other)
}

func TestRunWithNothingDueStoresANewHold(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date)", "INSERT INTO t VALUES (1, '2021-01-01')")
	w, st := db.offloading()
	run(t, w, offloadT())
	w.Lake = func() (*offload.Lake, error) {
		return &offload.Lake{Store: st, Options: func(string) entity.Options { return entity.Options{Hold: new("tax audit")} }}, nil
	}
	run(t, w, offloadT())
	_, err := retain.Expire(t.Context(), st, "public.t", "2022-01-01", retain.Options{Reason: "the law", Confirmed: true})
	wantError(t, err, "tax audit")
	wantProven(t, w)
}
