package entity

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/lake"
)

// Files of up to maxKeptFileBytes are kept as they are read, until they make maxKeptBytes.
const maxKeptFileBytes, maxKeptBytes = 1 << 20, 8 << 20

// KeptFiles reads a store, and fetches each small data file of an entity only once,
// though its footer, its keys and its rows are read apart. A file that changes
// afterwards still reads as it was; a commit notices that before its commit point.
type KeptFiles struct {
	lake.Reader
	// small holds the files that may be kept, by name. The map never changes.
	small     map[string]*keptFile
	keptBytes atomic.Int64
}

type keptFile struct {
	mu    sync.Mutex
	entry lake.Entry
	data  []byte // nil until it is read
}

// KeepSmallFiles keeps nothing unless st is remote.
func KeepSmallFiles(st lake.Reader, s *Snapshot) *KeptFiles {
	k := &KeptFiles{Reader: st, small: map[string]*keptFile{}}
	if !lake.IsRemote(st) {
		return k
	}
	for _, f := range s.Files {
		if f.Size <= maxKeptFileBytes && len(k.small) < maxOverviewFiles {
			k.small[f.Name] = &keptFile{entry: f.Entry()}
		}
	}
	return k
}

// Release frees the files. Later reads go to the store.
func (k *KeptFiles) Release() {
	k.keptBytes.Store(maxKeptBytes)
	for _, f := range k.small {
		f.mu.Lock()
		f.data = nil
		f.mu.Unlock()
	}
}

// Remote is what [lake.IsRemote] asks.
func (k *KeptFiles) Remote() bool { return lake.IsRemote(k.Reader) }

// Get implements lake.Reader.
func (k *KeptFiles) Get(ctx context.Context, name string, v lake.Version, span lake.Range) (io.ReadCloser, lake.Entry, error) {
	f := k.small[name]
	if f == nil || f.entry.Version != v {
		return k.Reader.Get(ctx, name, v, span)
	}
	data, err := k.contentOf(ctx, f)
	if err != nil {
		return nil, lake.Entry{}, err
	}
	if data == nil {
		return k.Reader.Get(ctx, name, v, span)
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(data), span.Offset, cmp.Or(span.Length, f.entry.Size))), f.entry, nil
}

// contentOf returns nil if there is no room to keep the file.
func (k *KeptFiles) contentOf(ctx context.Context, f *keptFile) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.data != nil {
		return f.data, nil
	}
	if total := k.keptBytes.Add(f.entry.Size); total > maxKeptBytes {
		return nil, nil
	}
	body, _, err := k.Reader.Get(ctx, f.entry.Name, f.entry.Version, lake.Range{})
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
