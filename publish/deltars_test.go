package publish_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/built"
	"github.com/lakearchive/lakearchive/fixtures/deltars"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/split"
)

// askOf copies a lake's table to a folder, and asks delta-rs for its rows.
func askOf(t *testing.T, reader *deltars.Reader, st lake.Reader, version *int) deltars.Answer {
	t.Helper()
	dir := t.TempDir()
	for _, file := range names(t, st, folder+"/") {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o750))
		must(t, os.WriteFile(filepath.Join(dir, file), laketest.Read(t, st, file), 0o600))
	}
	answer, err := reader.Ask(deltars.Query{Table: filepath.Join(dir, folder), Version: version})
	must(t, err)
	return answer
}

func TestDeltaRSFindsTheOldRowsOrTheNewAfterEveryCrash(t *testing.T) {
	reader := deltars.Start(t)
	eachScenario(t, func(t *testing.T, s scenario) {
		laketest.Sweep{
			New:         func(t *testing.T) lake.Store { return laketest.Copy(t, s.st, laketest.Copying) },
			Run:         s.run,
			Interrupted: func(t *testing.T, st lake.Store) { s.wantOldOrNew(t, askOf(t, reader, st, nil).Rows) },
			Finished:    func(t *testing.T, st lake.Store) { s.wantTable(t, st) },
		}.Crashes(t)
	})
}

func TestDeltaRSOpensEarlierVersionsAndACheckpointAlone(t *testing.T) {
	reader, l := deltars.Start(t), newLedger(t)
	l.split()
	l.publish()
	rows := [][]readback.Row{l.source.Rows()}
	for range 20 {
		l.change(1)
		rows = append(rows, l.source.Rows())
	}
	for _, version := range []int{0, 1, 9, 10, 11, 19} {
		readback.WantRows(t, fmt.Sprint("version ", version), askOf(t, reader, l.st, &version).Rows, rows[version])
	}

	for version := range rows {
		laketest.Delete(t, l.st, commitName(version))
	}
	alone := askOf(t, reader, l.st, nil)
	readback.WantRows(t, "the checkpoint", alone.Rows, rows[20])
	if alone.Version != 20 {
		t.Fatalf("the checkpoint is of version %d", alone.Version)
	}
}

func TestDeltaRSOpensATableWhoseKeyHasLostItsOnlyText(t *testing.T) {
	reader, dir := deltars.Start(t), t.TempDir()
	st := local.New(dir)
	writeSales(t, st, "shop=1/a.parquet", sale{1, openDay})
	writeSales(t, st, "shop=web/b.parquet", sale{2, openDay})
	splitSales(t, st)
	must(t, publishSales(t.Context(), st, false))
	laketest.Delete(t, st, "data/sales/data/")
	writeSales(t, st, "data/shop=1/c.parquet", sale{1, openDay + 1})
	ctx := entity.WithOverwritingJobs(t.Context(), func(string) bool { return true })
	_, err := split.Run(ctx, st, "sales", split.Options{Rewritten: intake.ReplaceLive})
	must(t, err)
	answer, err := reader.Ask(deltars.Query{Table: filepath.Join(dir, "tables", "sales"), SQL: "select id, shop from t"})
	must(t, err)
	readback.WantRows(t, "the table", answer.Rows, []readback.Row{{"id": "1", "shop": "1"}})
}

func TestDeltaRSReadsWhatPyArrowWrote(t *testing.T) {
	python := deltars.Python(t)
	binary, err := built.Binary(t.Context(), "")
	must(t, err)
	if output, err := exec.CommandContext(t.Context(), python, "testdata/readers.py", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// totalsSQL gives totals that differ after each export, and if a row is doubled or missed.
const totalsSQL = `select count(*) as n, sum("EntryNo-1") as entries, sum("timestamp-0") as stamps from t`

func totalsOf(t *testing.T, rows []fixtures.Row) string {
	var entries, stamps int
	for _, row := range rows {
		entry, entryErr := strconv.Atoi(row["EntryNo-1"])
		stamp, stampErr := strconv.Atoi(row[fixtures.Timestamp])
		if entryErr != nil || stampErr != nil {
			t.Errorf("cannot add up %v", row)
		}
		entries, stamps = entries+entry, stamps+stamp
	}
	return readback.Text(readback.Row{"n": strconv.Itoa(len(rows)), "entries": strconv.Itoa(entries), "stamps": strconv.Itoa(stamps)})
}

// killer runs commands of the real binary, and kills every other one at a random moment.
type killer struct {
	binary, dir string
	random      *rand.Rand
	took        map[string]time.Duration
	runs, kills int
}

func (k *killer) run(ctx context.Context, args ...string) error {
	start, limit := time.Now(), time.Minute
	if usual := k.took[args[0]]; usual > 0 && k.random.IntN(2) == 0 {
		limit = time.Duration(k.random.Int64N(int64(usual)))
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	output, err := exec.CommandContext(ctx, k.binary, append(args, "--lake", k.dir, "--entity", name)...).CombinedOutput()
	k.runs++
	switch {
	case err == nil:
		k.took[args[0]] = time.Since(start)
	case ctx.Err() == nil:
		return fmt.Errorf("%v: %w\n%s", args, err, output)
	default:
		k.kills++
	}
	return nil
}

func TestDeltaRSQueriesBesideRunsAndKills(t *testing.T) {
	const queries, queriesPerRound = 1000, 10
	reader, dir := deltars.Start(t), t.TempDir()
	binary, err := built.Binary(t.Context(), "")
	must(t, err)
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	k := &killer{binary: binary, dir: dir, random: rand.New(rand.NewPCG(seed, 0)), took: map[string]time.Duration{}}
	l := ledgerIn(t, local.New(dir))
	l.publish()

	// exports holds the number of the export after which the ledger had each total.
	var exports sync.Map
	exports.Store(totalsOf(t, l.source.Rows()), 0)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	// The queries never wait. They only keep the rounds from outrunning them.
	rounds := make(chan struct{}, queries)
	writer.Go(func() {
		for round := 1; !t.Failed(); round++ {
			select {
			case <-rounds:
			case <-ctx.Done():
				return
			}
			err := l.source.Export(t.Context(), l.st, fixtures.Changes{Inserts: 3, Updates: 3, Deletes: 2})
			exports.Store(totalsOf(t, l.source.Rows()), round)
			cutoff := fmt.Sprintf("%d-01-01", 2022+k.random.IntN(5))
			other := [][]string{{"split", "--date-column", fixtures.PostingDate, "--before", cutoff, "--unarchive"}, {"compact"}, {"publish"}}[round%3]
			for _, args := range [][]string{{"consolidate", "--settle", "0s"}, other} {
				if err == nil {
					err = k.run(ctx, args...)
				}
			}
			if err != nil {
				t.Error(err)
			}
		}
	})

	newest, versions := 0, map[int]bool{}
	for query := range queries {
		if query%queriesPerRound == 0 {
			rounds <- struct{}{}
		}
		answer, err := reader.Ask(deltars.Query{Table: filepath.Join(dir, folder), SQL: totalsSQL})
		must(t, err)
		export, known := exports.Load(readback.Text(answer.Rows[0]))
		if !known || export.(int) < newest {
			t.Fatalf("version %d has the totals %v, which are not those of export %d or a later one", answer.Version, answer.Rows[0], newest)
		}
		newest, versions[answer.Version] = export.(int), true
	}
	stop()
	writer.Wait()
	t.Logf("%d queries saw %d versions, beside %d runs of which %d were killed", queries, len(versions), k.runs, k.kills)
	if len(versions) < 20 || k.kills < 20 {
		t.Fatal("too little happened beside the queries to show anything")
	}

	_, err = l.consolidateIn(t.Context(), l.st)
	must(t, err)
	l.wantTable(t, l.st)
	wantProblems(t, l.st)
}
