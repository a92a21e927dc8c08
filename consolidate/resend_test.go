package consolidate

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
)

// loadedBooks is a split lake whose rows came in a delta, so that it knows their timestamps.
func loadedBooks(t *testing.T, rows []row) *books {
	t.Helper()
	b := newBooks(t, entries())
	b.export("first.csv", rows...)
	b.consolidate(Options{})
	return b.split()
}

func TestRowsSentAgainAreParsedOnceUnlessOneDiffers(t *testing.T) {
	t.Parallel()
	stored := slices.Concat(series(2, 300, oldDay), series(301, 600, newDay))
	changed := with(stored[7], text, "Changed under its old timestamp")
	for name, c := range map[string]struct {
		sent  []row
		reads int
		want  counts
	}{
		"all equal":    {stored, 1, counts{ignored: 599}},
		"one differs":  {slices.Concat(stored[:7], []row{changed}, stored[8:]), 2, counts{updated: 1, ignored: 598, late: 1}},
		"one is added": {append(slices.Clone(stored), entry(1, newDay)), 2, counts{inserted: 1, ignored: 599}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := loadedBooks(t, stored)
			b.export("reset.csv", c.sent...)
			counter := laketest.Count(b)
			result, err := Run(t.Context(), counter, b.Name, Options{Common: cramped()})
			b.must(err)
			wantCounts(t, result, c.want)
			b.want(c.sent...)
			if reads := len(counter.Calls(waiting, laketest.OpGet)); reads != c.reads {
				t.Errorf("the delta was read %d times, want %d", reads, c.reads)
			}
		})
	}
}

// swapping replaces a delta just before it is read for the second time.
type swapping struct {
	lake.Store
	reads int
	swap  func()
}

func (s *swapping) Get(ctx context.Context, name string, v lake.Version, r lake.Range) (io.ReadCloser, lake.Entry, error) {
	if strings.HasPrefix(name, waiting) {
		s.reads++
		if s.reads == 2 {
			s.swap()
		}
	}
	return s.Store.Get(ctx, name, v, r)
}

func TestDeltaThatChangesBeforeItsSecondReadingCommitsNothing(t *testing.T) {
	t.Parallel()
	b := loadedBooks(t, series(1, 300, newDay, text, "Stored"))
	b.export("reset.csv", series(1, 300, newDay, text, "Before")...)
	before := readback.Take(t, b, "data/")
	later := series(1, 300, newDay, text, "Later!")
	st := &swapping{Store: b, swap: func() {
		b.must(b.Delete(t.Context(), waiting+"reset.csv", lake.AnyVersion))
		b.export("reset.csv", later...)
	}}
	_, err := Run(t.Context(), st, b.Name, Options{Common: cramped()})
	if err == nil || !strings.Contains(err.Error(), "reset.csv was changed or removed during the run") {
		t.Fatalf("got %v", err)
	}
	readback.WantUnchanged(t, b, "data/", before)
	b.consolidate(Options{Common: cramped()})
	b.want(later...)
}
