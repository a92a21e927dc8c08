package pipeline_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// exportedLake returns a lake of ledgers, and a config that splits them all.
func exportedLake(t *testing.T, spec fixtures.Spec) (lake.Store, []*fixtures.Ledger, *config.Config) {
	t.Helper()
	st := laketest.NewMemory(laketest.Copying)
	ledgers, err := fixtures.Generate(t.Context(), st, spec)
	if err != nil {
		t.Fatal(err)
	}
	text := "settle: 0\nentities:\n"
	for _, ledger := range ledgers {
		text += fmt.Sprintf("  %s: {date_column: %s, before: %s}\n", ledger.Name, fixtures.PostingDate, fixtures.Cutoff)
	}
	settings, err := config.Parse("lakearchive.yaml", []byte(text), os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	return st, ledgers, settings
}

func export(t *testing.T, st lake.Store, ledgers []*fixtures.Ledger) {
	t.Helper()
	for _, ledger := range ledgers {
		if err := ledger.Export(t.Context(), st, fixtures.Changes{Inserts: 5, Updates: 20, Deletes: 2}); err != nil {
			t.Fatal(err)
		}
	}
}

func open(ctx context.Context, t *testing.T, st lake.Store, settings *config.Config) *pipeline.Lake {
	t.Helper()
	out := output.New(output.Options{Stdout: io.Discard, Stderr: io.Discard})
	lk, err := pipeline.Open(ctx, st, pipeline.Request{Config: settings, Now: time.Now, Out: out})
	if err == nil {
		_, err = lk.MatchConfig(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	return lk
}

func mustRun(ctx context.Context, t *testing.T, st lake.Store, settings *config.Config) pipeline.Ran {
	t.Helper()
	ran := pipeline.Run(ctx, open(ctx, t, st, settings))
	if len(ran.Failures) > 0 {
		t.Fatal(ran.Failures)
	}
	return ran
}

func wantSplit(t *testing.T, st lake.Reader, ledgers []*fixtures.Ledger) {
	t.Helper()
	for _, ledger := range ledgers {
		live, archive := readback.Partition(ledger.Rows(), readback.Before(fixtures.PostingDate, fixtures.Cutoff))
		readback.WantSides(t, st, ledger.Name, live, archive)
	}
}

func TestARunThatFailsStoresTheHold(t *testing.T) {
	st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 10, Files: 1, Entities: 1})
	name := ledgers[0].Name
	settings.Hold = new(config.Hold("tax audit"))
	laketest.Write(t, st, "deltas/"+name+"/bad.csv", []byte("junk\r\n"))
	ran := pipeline.Run(t.Context(), open(t.Context(), t, st, settings))
	s, err := entity.Load(t.Context(), st, name)
	if err != nil {
		t.Fatal(err)
	}
	if !ran.Failures.Has(name) || !s.State.Failing() || s.State.Retention.Hold != "tax audit" {
		t.Errorf("after the failures %v, the state has %+v and the last failure %+v", ran.Failures, s.State.Retention, s.State.LastFailure)
	}
}

// interrupting ends a context as soon as a delta is deleted, which is the last that a consolidation does.
type interrupting struct {
	lake.Store
	interrupt context.CancelFunc
}

func (s interrupting) Delete(ctx context.Context, name string, version lake.Version) error {
	err := s.Store.Delete(context.WithoutCancel(ctx), name, version)
	if path.Ext(name) == ".csv" {
		s.interrupt()
	}
	return err
}

func TestAnInterruptBetweenTwoStepsFailsTheEntity(t *testing.T) {
	st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 100, Files: 1, Entities: 1})
	if err := ledgers[0].Export(t.Context(), st, fixtures.Changes{Inserts: 5}); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ran := pipeline.Run(ctx, open(ctx, t, interrupting{st, interrupt}, settings))
	if len(ran.Consolidations) != 1 || len(ran.Splits) != 0 {
		t.Fatalf("the interrupt came after %d consolidations and %d splits, not between them", len(ran.Consolidations), len(ran.Splits))
	}
	if len(ran.Failures) != 1 || !pipeline.Interrupted(ctx, ran.Failures[0]) {
		t.Errorf("the split was left out, and the failures are %v", ran.Failures)
	}
	mustRun(t.Context(), t, st, settings)
	wantSplit(t, st, ledgers)
}

// slowWrites counts the data files that are being written at once.
type slowWrites struct {
	lake.Store

	mu        sync.Mutex
	now, most int
}

func (s *slowWrites) Put(ctx context.Context, to lake.Target, fill func(io.Writer) error) (lake.Entry, error) {
	if path.Ext(to.Name) == ".staged" {
		s.add(1)
		defer s.add(-1)
		time.Sleep(time.Millisecond)
	}
	return s.Store.Put(ctx, to, fill)
}

func (s *slowWrites) add(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now += n
	s.most = max(s.most, s.now)
}

func TestWorkersLimitsTheFilesRewrittenAtOnceOnARemoteStore(t *testing.T) {
	// A rewrite writes up to two files: one for each side, or the rows that stay and those set aside.
	const filesPerRewrite = 2
	for _, workers := range []int{1, 3, 0} {
		st, ledgers, settings := exportedLake(t, fixtures.Spec{Rows: 600, Files: 6, Entities: 3})
		export(t, st, ledgers)
		slow := &slowWrites{Store: st}
		ctx := work.WithBudget(t.Context(), work.NewBudget(work.Limits{Workers: workers, Remote: true}))
		mustRun(ctx, t, laketest.Remote{Store: slow}, settings)
		wantSplit(t, st, ledgers)
		if workers > 0 && slow.most > workers*filesPerRewrite || slow.most == 0 {
			t.Errorf("%d workers wrote %d files at once", workers, slow.most)
		}
	}
}
