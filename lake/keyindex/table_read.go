package keyindex

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// ErrDamaged reports a table that is gone, cut short or changed, or that a
// newer version of lakearchive wrote.
var ErrDamaged = errors.New("cannot be read")

const maxWholeBytes = 256 << 10

// table is one stored table, of which only the trailer has been read.
type table[T any] struct {
	kind    kind[T]
	st      lake.Reader
	file    lake.Entry
	entries int64
	pages   int
	// whole holds all of a table that is so small that one read beats several.
	whole []byte
}

func (k kind[T]) open(ctx context.Context, st lake.Reader, file lake.Entry) (*table[T], error) {
	t := &table[T]{kind: k, st: st, file: file}
	if file.Size >= trailerBytes && file.Size <= min(lake.ReadSizesOf(st).WholeBytes, maxWholeBytes) {
		whole := make([]byte, file.Size)
		if err := t.readAt(ctx, whole, 0); err != nil {
			return nil, err
		}
		t.whole = whole
	}
	return t.withTrailer(ctx)
}

// parse opens a table that is in memory, and has no name.
func (k kind[T]) parse(ctx context.Context, data []byte) (*table[T], error) {
	return (&table[T]{kind: k, file: lake.Entry{Size: int64(len(data))}, whole: data}).withTrailer(ctx)
}

func (t *table[T]) withTrailer(ctx context.Context) (*table[T], error) {
	k, file := t.kind, t.file
	if file.Size < trailerBytes {
		return nil, t.damaged("it is cut short")
	}
	trailer := make([]byte, trailerBytes)
	if err := t.readAt(ctx, trailer, file.Size-trailerBytes); err != nil {
		return nil, err
	}
	le := binary.LittleEndian
	if string(trailer[:4]) != k.magic || xxh3.Hash(trailer[:32]) != le.Uint64(trailer[32:]) {
		return nil, t.damaged("its trailer is damaged")
	}
	if version := le.Uint32(trailer[4:]); version != formatVersion {
		return nil, t.damaged(fmt.Sprintf("its format version %d needs a newer lakearchive", version))
	}
	entries, pages, size := le.Uint64(trailer[8:]), le.Uint64(trailer[16:]), uint64(file.Size)
	if entries > size || pages == 0 || pages > size || entries*uint64(k.entryBytes())+pages*pageBytes+trailerBytes != size {
		return nil, t.damaged("its size is wrong")
	}
	t.entries, t.pages = int64(entries), int(pages)
	return t, nil
}

func (t *table[T]) damaged(why string) error {
	return fmt.Errorf("%s %w: %s", t.file.Name, ErrDamaged, why)
}

func (t *table[T]) readAt(ctx context.Context, dst []byte, offset int64) error {
	if t.whole != nil {
		copy(dst, t.whole[offset:])
		return nil
	}
	body, _, err := t.st.Get(ctx, t.file.Name, t.file.Version, lake.Range{Offset: offset, Length: int64(len(dst))})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, lake.ErrConflict) {
		return t.damaged("it was removed or replaced")
	}
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.ReadFull(body, dst); err != nil {
		return fmt.Errorf("read %s: %w", t.file.Name, err)
	}
	return nil
}

// piece is a page or a page's entries, and the hashes to look for in it.
type piece struct {
	offset, size int64
	page         int
	sum          uint64 // of the entries
	hashes       []uint64
}

// find calls fn, one call at a time, for each entry whose hash is among hashes,
// which ascend and do not repeat.
func (t *table[T]) find(ctx context.Context, hashes []uint64, fn func(spill.Item[T]) error) error {
	var pages []piece
	for len(hashes) > 0 {
		page, n := scale(hashes[0], t.pages), 1
		for n < len(hashes) && scale(hashes[n], t.pages) == page {
			n++
		}
		pages, hashes = append(pages, t.pagePiece(page, hashes[:n])), hashes[n:]
	}
	blocks, err := t.blocksOf(ctx, pages)
	if err != nil {
		return err
	}
	return t.readEntries(ctx, blocks, func(block piece, entries []byte) error {
		for wanted := block.hashes; len(entries) > 0 && len(wanted) > 0; {
			switch hash := binary.LittleEndian.Uint64(entries); {
			case hash > wanted[0]:
				wanted = wanted[1:]
				continue
			case hash == wanted[0]:
				if err := fn(spill.Item[T]{Hash: hash, Value: t.kind.decode(entries[8:])}); err != nil {
					return err
				}
			}
			entries = entries[t.kind.entryBytes():]
		}
		return nil
	})
}

// copyTo adds every entry that keep accepts, as keep leaves it, to dst.
func (t *table[T]) copyTo(ctx context.Context, dst *spill.Sorter[T], keep func(*T) bool) error {
	pages := make([]piece, t.pages)
	for page := range pages {
		pages[page] = t.pagePiece(page, nil)
	}
	blocks, err := t.blocksOf(ctx, pages)
	if err != nil {
		return err
	}
	var items []spill.Item[T]
	return t.readEntries(ctx, blocks, func(_ piece, entries []byte) error {
		items = items[:0]
		for entry := range slices.Chunk(entries, t.kind.entryBytes()) {
			items = append(items, spill.Item[T]{Hash: binary.LittleEndian.Uint64(entry), Value: t.kind.decode(entry[8:])})
			if !keep(&items[len(items)-1].Value) {
				items = items[:len(items)-1]
			}
		}
		return dst.Add(items)
	})
}

func (t *table[T]) pagePiece(page int, hashes []uint64) piece {
	offset := t.entries*int64(t.kind.entryBytes()) + int64(page)*pageBytes
	return piece{offset: offset, size: pageBytes, page: page, hashes: hashes}
}

// blocksOf reads pages and returns where their entries lie, leaving out those
// whose filter rules out all of their hashes.
func (t *table[T]) blocksOf(ctx context.Context, pages []piece) ([]piece, error) {
	blocks := make([]piece, len(pages))
	err := t.readPieces(ctx, pages, func(i int, data []byte) error {
		le, page := binary.LittleEndian, pages[i]
		if xxh3.HashSeed(data[:pageBytes-8], uint64(page.page)) != le.Uint64(data[pageBytes-8:]) {
			return t.damaged("a page fails its checksum")
		}
		var matches []uint64
		for _, hash := range page.hashes {
			word := le.Uint64(data[pageHeader+8*(scale(hash, t.pages*pageWords)%pageWords):])
			if want := bloomBits(hash); word&want == want {
				matches = append(matches, hash)
			}
		}
		first, count, width := le.Uint64(data), uint64(le.Uint32(data[8:])), int64(t.kind.entryBytes())
		if first > uint64(t.entries) || first+count > uint64(t.entries) {
			return t.damaged("a page points past its entries")
		}
		if page.hashes == nil || matches != nil {
			blocks[i] = piece{offset: int64(first) * width, size: int64(count) * width, sum: le.Uint64(data[12:]), hashes: matches}
		}
		return nil
	})
	return slices.DeleteFunc(blocks, func(block piece) bool { return block.size == 0 }), err
}

// readEntries passes the checked bytes of each block to fn, one call at a time.
func (t *table[T]) readEntries(ctx context.Context, blocks []piece, fn func(piece, []byte) error) error {
	var mu sync.Mutex
	return t.readPieces(ctx, blocks, func(i int, entries []byte) error {
		if xxh3.Hash(entries) != blocks[i].sum {
			return t.damaged("some entries fail their checksum")
		}
		mu.Lock()
		defer mu.Unlock()
		return fn(blocks[i], entries)
	})
}

// readPieces fetches pieces in few requests. Calls to fn overlap.
func (t *table[T]) readPieces(ctx context.Context, pieces []piece, fn func(i int, data []byte) error) error {
	var buffers sync.Pool
	sizes := lake.ReadSizesOf(t.st)
	// A read covers the bytes from start to end, which hold pieces[from:to].
	type read struct {
		from, to   int
		start, end int64
	}
	var reads []read
	for i, p := range pieces {
		if len(reads) > 0 {
			last := &reads[len(reads)-1]
			near := last.end <= p.offset && p.offset <= last.end+sizes.GapBytes
			if near && p.offset+p.size <= last.start+sizes.WindowBytes/2 {
				last.to, last.end = i+1, p.offset+p.size
				continue
			}
		}
		reads = append(reads, read{i, i + 1, p.offset, p.offset + p.size})
	}
	size := func(i int) int64 { return reads[i].end - reads[i].start }
	return work.Tasks(ctx, len(reads), size, func(ctx context.Context, n int) error {
		buffer, ok := buffers.Get().(*[]byte)
		if !ok {
			buffer = new([]byte)
		}
		defer buffers.Put(buffer)
		*buffer = slices.Grow((*buffer)[:0], int(size(n)))[:size(n)]
		r := reads[n]
		err := t.readAt(ctx, *buffer, r.start)
		for i := r.from; i < r.to && err == nil; i++ {
			err = fn(i, (*buffer)[pieces[i].offset-r.start:][:pieces[i].size])
		}
		return err
	})
}
