package warehouse_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/pgtest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/warehouse"
)

// A storm is one run that is killed at some write to either store, while an application changes due rows.
type storm struct {
	db     *database
	tables []string
	step   int
	// lands says whether the write at that step takes effect, and fatal whether the run ends there.
	lands, fatal bool

	mu     sync.Mutex
	random *rand.Rand
	steps  int
	// rows counts each row that the application has written and not deleted, by table.
	rows map[string]map[string]int
}

// next lets the application write, and says whether the run's next write is the one that fails.
func (s *storm) next() (strikes bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps++
	table, id := s.tables[s.random.IntN(len(s.tables))], 1+s.random.IntN(24)
	statement := []string{
		"UPDATE %s SET note = note || '+' WHERE id = %d RETURNING id || '|' || left(note, -1), id || '|' || note",
		"DELETE FROM %s WHERE id = %d RETURNING id || '|' || note, ''",
		"INSERT INTO %s SELECT DISTINCT 100 * " + fmt.Sprint(s.steps) + " + id, parent, day, 'late' FROM %[1]s WHERE id = %d RETURNING '', id || '|' || note",
	}[s.random.IntN(3)]
	if s.random.IntN(3) == 0 {
		s.write(table, fmt.Sprintf(statement, table, id))
	}
	return s.steps == s.step
}

// write gives up on a row that the run has locked, or that a child references.
func (s *storm) write(table, statement string) {
	ctx := context.Background()
	tx, err := s.db.BeginTx(ctx, nil)
	must(s.db.t, err)
	defer tx.Rollback()
	_, err = tx.ExecContext(ctx, "SET LOCAL lock_timeout = 1")
	must(s.db.t, err)
	rows, err := tx.QueryContext(ctx, statement)
	if err != nil {
		return
	}
	defer rows.Close()
	changed := maps.Clone(s.rows[table])
	for rows.Next() {
		var before, after string
		must(s.db.t, rows.Scan(&before, &after))
		changed[before]--
		changed[after]++
	}
	if rows.Err() == nil {
		must(s.db.t, tx.Commit())
		maps.DeleteFunc(changed, func(row string, n int) bool { return row == "" || n == 0 })
		s.rows[table] = changed
	}
}

// strike runs act on stores that fail at the storm's step, and reports whether it got that far.
func (s *storm) strike(st lake.Store, act func(*warehouse.Warehouse) error) bool {
	t, proxy := s.db.t, pgtest.NewProxy(s.db.t, s.db.url)
	proxy.Judge(func(request []byte) pgtest.Verdict {
		writes := mentions(request, "COMMIT") || mentions(request, "transfers") || mentions(request, "COPY") || mentions(request, "DETACH")
		if !writes || !s.next() {
			return pgtest.Pass
		}
		proxy.Down.Store(s.fatal)
		if s.lands {
			return pgtest.DropReply
		}
		return pgtest.DropRequest
	})
	faulty := laketest.Intercept(st, func(c laketest.Call) (reply, err error) {
		if proxy.Down.Load() {
			return nil, laketest.ErrFault
		}
		if !c.Writes() || !s.next() {
			return nil, nil
		}
		proxy.Down.Store(s.fatal)
		if s.lands {
			return laketest.ErrFault, nil
		}
		return nil, laketest.ErrFault
	})
	w := withLake(s.db.warehouse(), faulty)
	w.Source, w.RetryDelay = s.db.at(proxy.URL), 1
	err := act(w)
	_, expired := faulty.ExpireLocks(t.Context())
	must(t, expired)
	if s.steps < s.step {
		must(t, err)
	}
	if err == nil {
		s.check(st, true)
	}
	return s.steps >= s.step
}

// check fails if a row is in neither place. If the run has finished, each is in just one, and there is no other.
func (s *storm) check(st lake.Reader, finished bool) {
	s.db.t.Helper()
	for _, table := range s.tables {
		found := map[string]int{}
		for _, row := range slices.Concat(s.db.rows("SELECT id, note FROM "+table), s.db.inLake(st, table, "id", "note")) {
			found[row]++
		}
		for row, n := range s.rows[table] {
			if found[row] < n {
				s.db.t.Fatalf("step %d: %s has lost %s", s.step, table, row)
			}
		}
		if finished && !maps.Equal(found, s.rows[table]) {
			s.db.t.Fatalf("step %d: %s and the lake hold %v, not %v", s.step, table, found, s.rows[table])
		}
	}
}

func TestOffloadSurvivesEveryCrashBesideAWriter(t *testing.T) {
	const columns = "(id int, parent int, day date, note text"
	const rows = "SELECT i, i, date '2022-10-01' + 40 * i, 'row' FROM generate_series(1, 24) AS i;"
	shapes := map[string]string{
		"key":      "CREATE TABLE t " + columns + ", PRIMARY KEY (id)); INSERT INTO t " + rows,
		"no_key":   "CREATE TABLE t " + columns + "); INSERT INTO t " + rows + "INSERT INTO t " + rows,
		"children": "CREATE TABLE t " + columns + ", PRIMARY KEY (id)); CREATE TABLE c " + columns + ", PRIMARY KEY (id), FOREIGN KEY (parent) REFERENCES t); INSERT INTO t " + rows + "INSERT INTO c " + rows,
		"partitions": "CREATE TABLE t " + columns + ") PARTITION BY RANGE (day); CREATE TABLE t_old PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2023-03-01');" +
			"CREATE TABLE t_new PARTITION OF t FOR VALUES FROM ('2023-03-01') TO (MAXVALUE); INSERT INTO t " + rows,
	}
	t.Parallel()
	for shape, create := range shapes {
		for _, action := range []string{"run", "restore"} {
			t.Run(shape+"/"+action, func(t *testing.T) {
				t.Parallel()
				db := newDatabase(t, onPostgres)
				// Every step is tried in the long sweep. The usual one takes some, in each way by turns.
				stride, ways := 13, 1
				if laketest.Long() {
					stride, ways = 1, 4
				}
				for step, goesOn := 1, true; goesOn; step += stride {
					goesOn = false
					for way := step; way < step+ways; way++ {
						s := &storm{db: db, step: step, lands: way%2 == 0, fatal: way%4 < 2 || ways == 1 && way%3 > 0, random: rand.New(rand.NewPCG(uint64(step), uint64(way)))}
						goesOn = s.weather(create, action) || goesOn
					}
				}
			})
		}
	}
}

// weather sets the tables up, has the storm strike, and runs again.
func (s *storm) weather(create, action string) bool {
	db, t := s.db, s.db.t
	db.empty()
	db.exec(create)
	s.tables, s.rows = []string{"t"}, map[string]map[string]int{}
	if strings.Contains(create, "TABLE c") {
		s.tables = append(s.tables, "c")
	}
	for _, table := range s.tables {
		s.rows[table] = map[string]int{}
		for _, row := range db.rows("SELECT id, note FROM " + table) {
			s.rows[table][row]++
		}
	}
	w, st := db.offloading()
	r := offloadT()
	r.Children, r.BatchSize, r.Before = true, 6, day("2024-01-01")
	act := func(w *warehouse.Warehouse) error {
		_, err := w.Run(t.Context(), r, warehouse.ByName)
		return err
	}
	if action == "restore" {
		must(t, act(w))
		act = func(w *warehouse.Warehouse) error {
			_, err := w.Restore(t.Context(), r, warehouse.Choice{})
			return err
		}
	}
	struck := s.strike(st, act)
	s.check(st, false)
	must(t, act(w))
	s.check(st, true)
	for _, table := range s.tables {
		if action == "restore" {
			wantLines(t, "lake", db.inLake(st, table, "id"))
		} else {
			db.wantCount(table+" WHERE day < '2024-01-01'", 0)
		}
	}
	wantProven(t, w)
	return struck
}

// Without a batch_size, rows that were read apart are deleted in one batch.
func TestChunksThatShareABatchAreDeletedOnce(t *testing.T) {
	db := onlyPostgres(t)
	for _, write := range []string{"", "UPDATE t SET note = 'new' WHERE id = 2500"} {
		db.empty()
		db.exec("CREATE TABLE t AS SELECT i AS id, date '2020-01-01' AS day, 'old' AS note FROM generate_series(1, 3000) AS i")
		w, st := db.offloading()
		var want []string
		w = withLake(w, onceInLake(st, func() {
			db.exec(write)
			want = db.rows("SELECT id, note FROM t")
		}))
		proxy, deleting, lost := pgtest.NewProxy(t, db.url), false, false
		w.Source, w.Workers = db.at(proxy.URL), 1
		proxy.Judge(func(request []byte) pgtest.Verdict {
			deleting = deleting || mentions(request, `DELETE FROM "public"."t"`)
			if !deleting || lost || !mentions(request, "COMMIT") || mentions(request, "BEGIN") {
				return pgtest.Pass
			}
			lost = true
			return pgtest.DropReply
		})
		wantEqual(t, "offloaded", run(t, w, offloadT()).Rows.Retired, 3000)
		wantLines(t, "lake", db.inLake(st, "t", "id", "note"), want...)
		db.wantCount("t", 0)
		wantProven(t, w)
	}
}
