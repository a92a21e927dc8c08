package columnar

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// Hold returns the file with all its bytes in memory, read with one call, and
// a function that ends its use. A file over [MaxHeldBytes] is returned as it is.
func (f *File) Hold(ctx context.Context) (held *File, release func(), err error) {
	if f.whole != nil || f.Entry.Size > MaxHeldBytes {
		return f, func() {}, nil
	}
	memory, size := heldPool.get(), int(f.Entry.Size)
	memory.data = resize(memory.data, size+paddingBytes)
	release = func() { heldPool.put(memory) }
	if err := f.readAt(ctx, memory.data[:size], 0); err != nil {
		release()
		return nil, nil, fmt.Errorf("read %s: %w", f.Entry.Name, err)
	}
	held = new(*f)
	held.whole = memory.data[:size]
	return held, release, nil
}

// HoldEach opens n files, several at once, and holds each as [File.Hold] does. After an
// error none is held.
func HoldEach(ctx context.Context, n int, open func(ctx context.Context, i int) (*File, error)) (held []*File, release func(), err error) {
	held, releases := make([]*File, n), make([]func(), n)
	release = func() {
		for _, release := range releases {
			if release != nil {
				release()
			}
		}
	}
	err = work.Requests(ctx, n, func(ctx context.Context, i int) error {
		opened, err := open(ctx, i)
		if err == nil {
			held[i], releases[i], err = opened.Hold(ctx)
		}
		return err
	})
	if err != nil {
		release()
		return nil, nil, err
	}
	return held, release, nil
}

// HoldIfRemote is [File.Hold] where one request beats many, for a file that is to
// be read from end to end. On a disk it returns the file as it is.
func (f *File) HoldIfRemote(ctx context.Context) (held *File, release func(), err error) {
	if f.Entry.Size > lake.ReadSizesOf(f.store).WholeBytes {
		return f, func() {}, nil
	}
	return f.Hold(ctx)
}

// FilterBytes estimates the memory that filtering so many bytes of a file in st
// takes: its pages, what is read ahead, and what waits to be written.
func FilterBytes(st lake.Reader, stored int64) int64 {
	return 3*min(stored, 4<<20) + 4*min(stored, lake.ReadSizesOf(st).WindowBytes)
}

// Held returns all the file's bytes if they are in memory, and otherwise nil.
func (f *File) Held() []byte { return f.whole }

// MaxHeldBytes is the size of the largest file that [File.Hold] keeps in memory.
const MaxHeldBytes = 8 << 20

type heldFile struct{ data []byte }

// readAt fills dst from the given offset.
func (f *File) readAt(ctx context.Context, dst []byte, offset int64) error {
	if len(dst) == 0 {
		return nil
	}
	if f.whole != nil {
		copy(dst, f.whole[offset:])
		return nil
	}
	body, _, err := f.store.Get(ctx, f.Entry.Name, f.Entry.Version, lake.Range{Offset: offset, Length: int64(len(dst))})
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, dst)
	return err
}

func (f *File) windowBytes() int64 { return lake.ReadSizesOf(f.store).WindowBytes }

// window holds the part of a file that was read last.
type window struct {
	file   *File
	limit  int64 // reading ahead stops here
	offset int64
	data   []byte // the file's bytes from offset; may belong to another window
	memory []byte
}

func (w *window) reset(f *File, limit int64) {
	w.file, w.limit, w.offset, w.data = f, limit, 0, f.whole
}

// at returns at least n bytes from offset, valid until the next call. The
// caller has checked that they lie in the file.
func (w *window) at(ctx context.Context, offset int64, n int) ([]byte, error) {
	var held []byte
	if skip := offset - w.offset; 0 <= skip && skip <= int64(len(w.data)) {
		held = w.data[skip:]
	}
	if len(held) >= n {
		return held, nil
	}
	size := max(n, int(min(w.limit-offset, w.file.windowBytes())))
	w.memory = resize(w.memory, size+paddingBytes)[:size]
	kept := copy(w.memory, held)
	w.offset, w.data = offset, nil
	if err := w.file.readAt(ctx, w.memory[kept:], offset+int64(kept)); err != nil {
		return nil, err
	}
	w.data = w.memory
	return w.data, nil
}

// prefetch fills the windows of several chunks with few reads, made together.
// Neighbours share the memory of a window that none of them refills.
func prefetch(ctx context.Context, readers []*chunkReader) error {
	byOffset := slices.SortedFunc(slices.Values(readers), func(a, b *chunkReader) int { return cmp.Compare(a.offset, b.offset) })
	var reads [][]*chunkReader // the first of each reads for its neighbours too
	for len(byOffset) > 0 {
		first, end, n := byOffset[0], byOffset[0].end, 1
		for ; n < len(byOffset); n++ {
			next := byOffset[n]
			if next.offset-end > mergeGapBytes || max(end, next.end)-first.offset > first.window.file.windowBytes() {
				break
			}
			end = max(end, next.end)
		}
		first.window.limit = end
		reads, byOffset = append(reads, byOffset[:n]), byOffset[n:]
	}
	return work.Requests(ctx, len(reads), func(ctx context.Context, i int) error {
		first := reads[i][0]
		_, err := first.window.at(ctx, first.offset, 1)
		for _, r := range reads[i][1:] {
			r.window.offset, r.window.data = first.window.offset, first.window.data
		}
		return err
	})
}
