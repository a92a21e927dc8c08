package entity

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/lake"
)

const (
	// A run keeps the data files of up to maxKeptFileBytes that it reads, until it has maxKeptBytes.
	maxKeptFileBytes, maxKeptBytes = 1 << 20, 8 << 20
	// With more files than this in removed/, the home folder is too large to list whole.
	maxListedRemoved = 1000
)

// Reader returns the store as the run's command should read it. Where requests cost
// money, it answers from what the run has fetched already.
func (r *Run) Reader() lake.Reader {
	if r.reader == nil {
		return r.st
	}
	return r.reader
}

// runReader spares a run requests in two ways. A small data file is fetched once,
// though its footer, its keys and its rows are read apart. And the folders of keys
// are not listed if the run has listed the folder that holds them.
type runReader struct {
	lake.Reader
	// small holds the data files that may be kept, by name. The map never changes.
	small map[string]*keptFile

	mu        sync.Mutex
	keptBytes int64
	// listings holds those that have not been asked for yet, by prefix. Each serves
	// only once, since whoever lists a folder may go on to write in it.
	listings map[string][]lake.Entry
}

type keptFile struct {
	mu    sync.Mutex
	entry lake.Entry
	data  []byte // nil until it is read
}

// newRunReader takes the listing of the home folder, which may be nil.
func newRunReader(st lake.Reader, s *Snapshot, home []lake.Entry) *runReader {
	r := &runReader{Reader: st, small: map[string]*keptFile{}, listings: map[string][]lake.Entry{}}
	for _, f := range s.Files {
		if f.Size <= maxKeptFileBytes && len(r.small) < maxOverviewFiles {
			r.small[f.Name] = &keptFile{entry: f.Entry()}
		}
	}
	if home == nil {
		return r
	}
	for _, folder := range []string{s.Layout.Index(), s.Layout.Tombstones(), s.Layout.Destroyed()} {
		r.listings[folder+"/"] = slices.DeleteFunc(slices.Clone(home), func(e lake.Entry) bool { return !strings.HasPrefix(e.Name, folder+"/") })
	}
	return r
}

// Remote is what [lake.IsRemote] asks.
func (r *runReader) Remote() bool { return lake.IsRemote(r.Reader) }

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

// Get implements lake.Reader. A kept file that changes afterwards still reads as it
// was, and the check before the commit point notices the change.
func (r *runReader) Get(ctx context.Context, name string, v lake.Version, span lake.Range) (io.ReadCloser, lake.Entry, error) {
	f := r.small[name]
	if f == nil || f.entry.Version != v {
		return r.Reader.Get(ctx, name, v, span)
	}
	data, err := r.contentOf(ctx, f)
	if err != nil {
		return nil, lake.Entry{}, err
	}
	if data == nil {
		return r.Reader.Get(ctx, name, v, span)
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(data), span.Offset, cmp.Or(span.Length, f.entry.Size))), f.entry, nil
}

// contentOf returns nil if there is no room to keep the file.
func (r *runReader) contentOf(ctx context.Context, f *keptFile) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.data != nil || !r.reserve(f.entry.Size) {
		return f.data, nil
	}
	body, _, err := r.Reader.Get(ctx, f.entry.Name, f.entry.Version, lake.Range{})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data := make([]byte, f.entry.Size)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, fmt.Errorf("read %s: %w", f.entry.Name, err)
	}
	f.data = data
	return data, nil
}

func (r *runReader) reserve(size int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keptBytes+size > maxKeptBytes {
		return false
	}
	r.keptBytes += size
	return true
}
