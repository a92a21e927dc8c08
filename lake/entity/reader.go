package entity

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/lake"
)

// With more files than maxListedRemoved in removed/, the home folder is too large to list whole.
const maxListedRemoved = 1000

// Reader returns the store as the run's command should read it. Where requests cost
// money, it answers from what the run has fetched already.
func (r *Run) Reader() lake.Reader { return r.reader }

// runReader does not list the folders of keys if the run has listed the folder that holds them.
type runReader struct {
	*KeptFiles

	mu sync.Mutex
	// listings holds those that have not been asked for yet, by prefix. Each serves
	// only once, since whoever lists a folder may go on to write in it.
	listings map[string][]lake.Entry
}

// newRunReader takes the listing of the home folder, which may be nil.
func newRunReader(st lake.Reader, s *Snapshot, home []lake.Entry) *runReader {
	r := &runReader{KeptFiles: KeepSmallFiles(st, s), listings: map[string][]lake.Entry{}}
	if home == nil {
		return r
	}
	for _, folder := range []string{s.Layout.Index(), s.Layout.Tombstones(), s.Layout.Destroyed()} {
		r.listings[folder+"/"] = slices.DeleteFunc(slices.Clone(home), func(e lake.Entry) bool { return !strings.HasPrefix(e.Name, folder+"/") })
	}
	return r
}

// List implements lake.Reader.
func (r *runReader) List(ctx context.Context, prefix string) iter.Seq2[lake.Entry, error] {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries, listed := r.listings[prefix]
	if !listed {
		return r.Reader.List(ctx, prefix)
	}
	delete(r.listings, prefix)
	return func(yield func(lake.Entry, error) bool) {
		for _, e := range entries {
			if !yield(e, nil) {
				return
			}
		}
	}
}
