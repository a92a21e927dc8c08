package cdm

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/manifest"
)

func stillHeld(context.Context) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lakeOf(t *testing.T, n int) (*laketest.Memory, Manifests) {
	t.Helper()
	var entities []fixtures.Entity
	for i := range n {
		entities = append(entities, fixtures.NewEntity(fmt.Sprintf("T-%d", i)))
	}
	st := laketest.NewMemory(laketest.Renaming)
	must(t, fixtures.WriteSchema(t.Context(), st, entities...))
	known, err := Read(t.Context(), st)
	must(t, err)
	return st, known
}

// Parsing allocates for every entry, so the count shows whether an edit parses them all.
func TestAnEditDoesNotParseTheOtherEntities(t *testing.T) {
	allocationsPerEntity := func(n int) uint64 {
		st, known := lakeOf(t, n)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, name := range known.Data.Entities() {
			step := NewStep(st, name, &known, stillHeld)
			must(t, step.TakeOver(t.Context(), func(manifest.Listing) error { return nil }))
			_, err := step.Point(t.Context(), Layout{Split: true, HasFiles: true})
			must(t, err)
			step.Close()
		}
		runtime.ReadMemStats(&after)
		return (after.Mallocs - before.Mallocs) / uint64(n)
	}
	if few, many := allocationsPerEntity(50), allocationsPerEntity(500); many > few*3/2 {
		t.Errorf("an entity costs %d allocations among 50, and %d among 500", few, many)
	}
}

func TestWaitingEditsAreWrittenTogetherExceptThoseOfDisplacedRuns(t *testing.T) {
	const displaced = "T-3"
	st, known := lakeOf(t, 20)
	names := known.Data.Entities()
	exporter, err := st.Lock(t.Context(), manifest.DataName, 0)
	must(t, err)

	counted := laketest.Count(st)
	var runs sync.WaitGroup
	for _, name := range names {
		var lost error
		if name == displaced {
			lost = lake.ErrLockLost
		}
		runs.Go(func() {
			step := NewStep(counted, name, &known, func(context.Context) error { return lost })
			defer step.Close()
			if _, err := step.Point(t.Context(), Layout{Split: true}); !errors.Is(err, lost) {
				t.Errorf("%s: got %v, want %v", name, err, lost)
			}
		})
	}
	queue := known.shared.dataEdits
	for waiting := 0; waiting < len(names); runtime.Gosched() {
		queue.mu.Lock()
		waiting = len(queue.waiting)
		queue.mu.Unlock()
	}
	must(t, exporter.Release(t.Context()))
	runs.Wait()

	puts := slices.DeleteFunc(counted.Calls(""), func(c laketest.Call) bool { return c.Method != laketest.OpPut })
	if len(puts) != 2 {
		t.Errorf("got the writes %+v, want one of each manifest", puts)
	}
	now, err := Read(t.Context(), st)
	must(t, err)
	for _, name := range names {
		split := now.Data.Location(name) == manifest.Live && now.All.Location(name) == manifest.Both
		if split == (name == displaced) {
			t.Errorf("%s is at %q and %q", name, now.Data.Location(name), now.All.Location(name))
		}
	}
}
