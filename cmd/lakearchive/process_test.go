package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/azurite"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/manifest"
)

// child is lakearchive as a process of its own, with only the given environment.
type child struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func newChild(t *testing.T, env []string, args ...string) *child {
	t.Helper()
	c := &child{Cmd: exec.CommandContext(t.Context(), "lakearchive", args...)} // TestMain put it on the path
	c.Dir = t.TempDir()
	c.Env = append([]string{"HOME=" + c.Dir, "GORACE=" + os.Getenv("GORACE"), "SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}, env...)
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	return c
}

func (c *child) wantExit(t *testing.T, err error, code int) {
	t.Helper()
	if c.ProcessState.ExitCode() != code {
		t.Fatalf("%v: %v, want exit code %d\n%s%s", c.Args, err, code, &c.stdout, &c.stderr)
	}
}

// exportedLake fills st with ledgers and deltas, and writes a config that splits them all.
func exportedLake(t *testing.T, st lake.Store, location string, spec fixtures.Spec) (ledgers []*fixtures.Ledger, config string) {
	t.Helper()
	draft := laketest.NewMemory(laketest.Renaming)
	ledgers, err := fixtures.Generate(t.Context(), draft, spec)
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("lake: '%s'\nsettle: 0\nentities:\n", location)
	for _, ledger := range ledgers {
		text += fmt.Sprintf("  %s: {date_column: %s, before: %s}\n", ledger.Name, fixtures.PostingDate, fixtures.Cutoff)
		if err := ledger.Export(t.Context(), draft, fixtures.Changes{Inserts: 5, Updates: 5, Deletes: 2}); err != nil {
			t.Fatal(err)
		}
	}
	laketest.CopyInto(t, st, draft)
	config = filepath.Join(t.TempDir(), "lakearchive.yaml")
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ledgers, config
}

func wantLedgersSplit(t *testing.T, st lake.Reader, ledgers []*fixtures.Ledger) {
	t.Helper()
	manifests, err := cdm.Read(t.Context(), st)
	if err != nil {
		t.Fatal(err)
	}
	for _, ledger := range ledgers {
		live, archive := readback.Partition(ledger.Rows(), readback.Before(fixtures.PostingDate, fixtures.Cutoff))
		readback.WantSides(t, st, ledger.Name, live, archive)
		if manifests.Data.Location(ledger.Name) != manifest.Live || manifests.All.Location(ledger.Name) != manifest.Both || manifests.Deltas.Has(ledger.Name) {
			t.Errorf("an edit of the manifests for %s was lost", ledger.Name)
		}
	}
}

func TestThreeShardsShareALakeOnAzurite(t *testing.T) {
	t.Parallel()
	server := azurite.Start(t)
	location := server.NewLake(t)
	st := server.Open(t, location, azure.Options{})
	ledgers, config := exportedLake(t, st, location, fixtures.Spec{Rows: 60, Entities: 11})
	env := []string{"AZURE_STORAGE_CONNECTION_STRING=" + server.ConnectionString()}

	var shards []*child
	for i := 1; i <= 3; i++ {
		c := newChild(t, env, "run", "--config", config, "--json", "--archive-tier", "cool", "--shard", fmt.Sprintf("%d/3", i))
		if err := c.Start(); err != nil {
			t.Fatal(err)
		}
		shards = append(shards, c)
	}
	var taken []string
	for _, c := range shards {
		c.wantExit(t, c.Wait(), exitDone)
		result := gjson.Parse(c.stdout.String())
		names := result.Get("entities.#.split.entity").Array()
		if len(names) == 0 || result.Get("usage.requests").Int() == 0 || !strings.Contains(c.stderr.String(), " requests, ") {
			t.Errorf("a shard did no work, or did not count it:\n%s%s", &c.stdout, &c.stderr)
		}
		if strings.Contains(c.stdout.String()+c.stderr.String(), server.Key) {
			t.Error("the account key was printed")
		}
		for _, name := range names {
			taken = append(taken, name.String())
		}
	}
	if slices.Sort(taken); len(taken) != len(ledgers) || len(slices.Compact(taken)) != len(ledgers) {
		t.Errorf("the shards took %v", taken)
	}
	wantLedgersSplit(t, st, ledgers)

	archived := laketest.List(t, st, "data/"+fixtures.GLEntry+"/archive/")[0]
	properties, err := server.Container(t, location).NewBlobClient(archived.Name).GetProperties(t.Context(), nil)
	if err != nil || *properties.AccessTier != "Cool" {
		t.Errorf("%s is not in the cool tier: %v", archived.Name, err)
	}
}

func TestDemoAndInitOnAzurite(t *testing.T) {
	t.Parallel()
	server := azurite.Start(t)
	env := []string{"AZURE_STORAGE_CONNECTION_STRING=" + server.ConnectionString()}
	for _, code := range []int{exitDone, exitUsage} { // the second time, it is not empty
		c := newChild(t, env, "demo", "--lake", "az://demo")
		c.wantExit(t, c.Run(), code)
	}

	sas := server.SAS(t, "az://demo", "rl")
	c := newChild(t, nil, "init", "--lake", server.URL+"/demo?"+sas)
	c.wantExit(t, c.Run(), exitDone)
	path := filepath.Join(c.Dir, "lakearchive.yaml")
	if text, err := os.ReadFile(path); err != nil || bytes.Contains(text, []byte("sig=")) {
		t.Fatalf("the config holds the SAS: %v", err)
	}
	c = newChild(t, []string{"LAKE_SAS=" + sas}, "status", "--config", path, "--json")
	c.wantExit(t, c.Run(), exitDone)
	if got := gjson.Get(c.stdout.String(), "entities.#.split").Raw; got != "[true,true]" {
		t.Errorf("status shows %s", &c.stdout)
	}
}

// signalAt starts c, and signals it once its stderr shows marker.
func signalAt(t *testing.T, c *child, marker string, signal os.Signal) error {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process these signals")
	}
	c.Stderr = nil
	stderr, err := c.StderrPipe()
	if err == nil {
		err = c.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		fmt.Fprintln(&c.stderr, lines.Text())
		if marker != "" && strings.Contains(lines.Text(), marker) {
			marker = ""
			if err := c.Process.Signal(signal); err != nil {
				t.Error(err)
			}
		}
	}
	return c.Wait()
}

func TestASignalStopsARunCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		dir := t.TempDir()
		st := local.New(dir)
		ledgers, config := exportedLake(t, st, dir, fixtures.Spec{Rows: 60, Entities: 4})

		// The run cannot finish while the exporter holds the manifest. The third
		// entity fails, which shows that the others are under way.
		lease, err := st.Lock(t.Context(), manifest.DeltasName, 0)
		if err != nil {
			t.Fatal(err)
		}
		held, err := st.Lock(t.Context(), entity.LayoutOf(ledgers[2].Name).Lock(), 0)
		if err != nil {
			t.Fatal(err)
		}
		c := newChild(t, nil, "run", "--config", config, "--workers", "4")
		c.wantExit(t, signalAt(t, c, "is locked", signal), exitFailed)
		if strings.Count(c.stderr.String(), "interrupted; no row is lost") != 1 {
			t.Errorf("after %v it said:\n%s", signal, &c.stderr)
		}

		// A job that was due has had its turn, so it is no use to repeat the command.
		addSchedule(t, config)
		c = newChild(t, []string{"CLOCK_STARTS=2100-01-01T02:00:00Z"}, "run", "--due", "--config", config, "--workers", "4")
		c.wantExit(t, signalAt(t, c, "is locked", signal), exitFailed)
		if strings.Count(c.stderr.String(), "the next scheduled run finishes") != 1 {
			t.Errorf("after %v, run --due said:\n%s", signal, &c.stderr)
		}

		for _, lock := range []lake.Lock{lease, held} {
			if err := lock.Release(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		c = newChild(t, nil, "run", "--config", config)
		c.wantExit(t, c.Run(), exitDone)
		wantLedgersSplit(t, st, ledgers)
	}
}

// addSchedule makes the lake due at 02:00.
func addSchedule(t *testing.T, config string) {
	t.Helper()
	text, err := os.ReadFile(config)
	if err == nil {
		err = os.WriteFile(config, append(text, "schedule: 0 2 * * *\n"...), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestScheduleRunsWhatIsDueUntilItIsStopped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	st := local.New(dir)
	ledgers, config := exportedLake(t, st, dir, fixtures.Spec{Rows: 60})
	addSchedule(t, config)
	c := newChild(t, []string{"CLOCK_STARTS=2100-01-01T01:59:59Z"}, "schedule", "--config", config)
	c.wantExit(t, signalAt(t, c, "it runs next at 2100-01-02 02:00:00Z", syscall.SIGTERM), exitDone)
	wantLedgersSplit(t, st, ledgers)

	if err := ledgers[0].Export(t.Context(), st, fixtures.Changes{Inserts: 5}); err != nil {
		t.Fatal(err)
	}
	c = newChild(t, []string{"CLOCK_STARTS=2100-01-02T01:59:59Z", "LAKEARCHIVE_KEEP_DELTAS=true"}, "schedule", "--config", config)
	c.wantExit(t, signalAt(t, c, "it runs next at 2100-01-03 02:00:00Z", syscall.SIGTERM), exitDone)
	if deltas, err := entity.ListDeltas(t.Context(), st, ledgers[0].Name); err != nil || len(deltas) == 0 {
		t.Errorf("LAKEARCHIVE_KEEP_DELTAS kept %d deltas: %v", len(deltas), err)
	}
}
