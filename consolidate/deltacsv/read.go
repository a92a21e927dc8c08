// Package deltacsv reads the CSV files that bc2adls exports into Arrow batches.
//
// The dialect has one header, commas, and UTF-8. Text is quoted, with \" and \\
// as its only escapes, and may hold line breaks. Options are neither quoted nor
// escaped. The arrays hold Parquet's physical values for the column's stored
// type, so no amount passes through a float and INT96 keeps its whole range.
//
// A file is cut into chunks at line ends, and the chunks are parsed at once on
// the guess that each starts a row. The chunk before then confirms the guess, or
// hands over the start of the row that was cut, and the chunk is parsed again.
package deltacsv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake"
)

// Limits, far above anything that Business Central exports.
const (
	MaxColumns    = 4096
	MaxFieldBytes = 1 << 20
	MaxRowBytes   = 8 << 20
)

const (
	defaultBlockBytes = 1 << 20
	remoteReads       = 16
	// headroom comes before a block, for the start of the line that it continues.
	headroom = 4 << 10
)

// Reader reads deltas. S is what its user knows about a header, and T what it
// makes of a batch.
type Reader[S, T any] struct {
	Store   lake.Reader
	Workers int
	// Bind says what a file's header names. Calls do not overlap.
	Bind func(file lake.Entry, names []string) ([]Field, S, error)
	// Prepare works on a batch. Calls overlap, and come in any order.
	Prepare func(*Batch, S) (T, error)
	// Emit gets what Prepare made, in the order of the files and their rows.
	Emit func(T) error
	// Progress, if set, is told how many more bytes have been read.
	Progress func(bytes int64)

	blockBytes int64 // 0 for the default
	buffers    sync.Pool
	parsers    sync.Pool
	batches    sync.Pool
}

// Read reads each file up to its listed size, and returns the names of those
// that vanished or shrank first. Whole rows of such a file may have been
// emitted. A fault in a file is an *Error, and the first one in order.
//
// A file whose header line has not ended has no rows, and is not bound. The exporter
// may still be writing it, so its last name may be only the start of one.
func (r *Reader[S, T]) Read(ctx context.Context, files []lake.Entry) (vanished []string, err error) {
	fetching, cancel := context.WithCancel(ctx)
	defer cancel()
	ahead := r.Workers + 1 // more would push the bytes out of the processor's cache before they are parsed
	if lake.IsRemote(r.Store) {
		ahead = max(ahead, remoteReads)
	}
	blocks := inOrder(r.blocksOf(files), ahead, cancel, func(b block) block { return r.fetch(fetching, b) })
	for result := range inOrder(r.cut(blocks, &vanished), r.Workers+1, cancel, r.parse) {
		err = cmp.Or(result.err, ctx.Err())
		if err == nil && result.hasRows {
			err = r.Emit(result.value)
		}
		if err != nil {
			return nil, err
		}
	}
	return vanished, nil
}

// inOrder works on up to ahead inputs at once, and yields the results in order.
// If its consumer stops early, it calls abort and waits for the work in hand.
func inOrder[In, Out any](inputs iter.Seq[In], ahead int, abort func(), work func(In) Out) iter.Seq[Out] {
	return func(yield func(Out) bool) {
		var queue []chan Out
		drain := func(keep int) bool {
			for len(queue) > keep {
				result := <-queue[0]
				queue = queue[1:]
				if !yield(result) {
					abort()
					for _, pending := range queue {
						<-pending
					}
					return false
				}
			}
			return true
		}
		for input := range inputs {
			result := make(chan Out, 1)
			queue = append(queue, result)
			go func() { result <- work(input) }()
			if !drain(ahead - 1) {
				return
			}
		}
		drain(0)
	}
}

// block is a range of a file's bytes.
type block struct {
	file         lake.Entry
	offset, size int64
	buffer       []byte // headroom, and then the bytes
	err          error
}

func (b block) last() bool { return b.offset+b.size == b.file.Size }

func (r *Reader[S, T]) blocksOf(files []lake.Entry) iter.Seq[block] {
	size := cmp.Or(r.blockBytes, defaultBlockBytes)
	return func(yield func(block) bool) {
		for _, file := range files {
			for offset := int64(0); offset < file.Size; offset += size {
				if !yield(block{file: file, offset: offset, size: min(size, file.Size-offset)}) {
					return
				}
			}
		}
	}
}

func (r *Reader[S, T]) fetch(ctx context.Context, b block) block {
	body, now, err := r.Store.Get(ctx, b.file.Name, lake.AnyVersion, lake.Range{Offset: b.offset, Length: b.size})
	if err != nil {
		b.err = err
		return b
	}
	defer body.Close()
	if now.Size < b.file.Size {
		b.err = fs.ErrNotExist // it has shrunk, so it is another file than the one listed
		return b
	}
	b.buffer = r.buffer(headroom + int(b.size))[:headroom+b.size]
	if _, err := io.ReadFull(body, b.buffer[headroom:]); err != nil {
		b.err = fmt.Errorf("read %s: %w", b.file.Name, err)
	}
	return b
}

// buffer returns an empty slice with room for size bytes and the parser's padding.
func (r *Reader[S, T]) buffer(size int) []byte {
	if used, ok := r.buffers.Get().(*[]byte); ok && cap(*used) > size+padding {
		return (*used)[:0]
	}
	return make([]byte, 0, size+2*padding)
}

// chunk is a run of whole lines.
type chunk[S any] struct {
	header  *header
	bound   S
	data    []byte
	end     int64  // the offset in the file at which data ends
	buffer  []byte // to reuse afterwards
	last    bool   // of its file
	unended bool   // the file stops right after a comma
	tooLong bool   // data is not a whole line, and is over the limit already
	err     error

	before <-chan handover
	after  chan<- handover
}

// handover is what a chunk tells the next one.
type handover struct {
	cutRow []byte // the start of a row that the chunk ended in
	line   int    // where cutRow starts, or else the next chunk
	failed bool
}

// cut turns blocks into chunks, and reads each file's header on the way.
func (r *Reader[S, T]) cut(blocks iter.Seq[block], vanished *[]string) iter.Seq[chunk[S]] {
	return func(yield func(chunk[S]) bool) {
		var (
			c     chunk[S]
			carry []byte // the start of a line
			gone  bool
		)
		for b := range blocks {
			if b.offset == 0 {
				c, carry, gone = chunk[S]{}, carry[:0], false
			}
			if !gone && errors.Is(b.err, fs.ErrNotExist) {
				*vanished, gone = append(*vanished, b.file.Name), true
			}
			if gone {
				continue
			}
			c.err = b.err
			if c.err == nil {
				carry = r.fill(&c, b, carry)
			}
			if c.err == nil && (c.header == nil || len(c.data) == 0 && !c.last) {
				continue
			}
			next := make(chan handover, 1)
			c.after = next
			if !yield(c) || c.err != nil || c.tooLong {
				return
			}
			c.before = next
		}
	}
}

// fill makes c the lines that b completes, and returns the start of the next.
func (r *Reader[S, T]) fill(c *chunk[S], b block, carry []byte) []byte {
	if r.Progress != nil {
		r.Progress(b.size)
	}
	var data []byte
	c.buffer = b.buffer
	if len(carry) <= headroom {
		data = b.buffer[headroom-len(carry):]
		copy(data, carry)
	} else {
		data = slices.Concat(carry, b.buffer[headroom:])
	}
	c.last, c.end = b.last(), b.offset+b.size
	if c.header == nil {
		var start int
		start, c.err = r.readHeader(c, b.file, data)
		if c.header == nil {
			return data
		}
		data = data[start:]
	}
	if c.last {
		// A blank last value may be one that has not been written yet, such as the
		// company, and the row would then be stored under two keys.
		c.unended = bytes.HasSuffix(data, []byte(","))
		data, c.end = append(data, '\n'), c.end+1
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	c.tooLong = end == 0 && len(data) > MaxRowBytes
	if c.tooLong {
		end = len(data)
	}
	c.data, c.end = data[:end], c.end-int64(len(data)-end)
	return append(carry[:0], data[end:]...)
}

// readHeader binds c to the header in data, and says where the rows start. If
// data holds no whole header, c stays without one.
func (r *Reader[S, T]) readHeader(c *chunk[S], file lake.Entry, data []byte) (start int, err error) {
	h, start, err := findHeader(file.Name, data, c.last)
	if h == nil || err != nil {
		return 0, err
	}
	if h.fields, c.bound, err = r.Bind(file, h.names); err != nil {
		return 0, &Error{File: file.Name, Line: h.line, Reason: err.Error(), cause: err}
	}
	first := make(chan handover, 1)
	first <- handover{line: h.line + 1}
	c.header, c.before = h, first
	return start, nil
}

func (r *Reader[S, T]) batchAndParser() (*Batch, *parser) {
	b, ok := r.batches.Get().(*Batch)
	if !ok {
		b = &Batch{pool: &r.batches}
	}
	p, ok := r.parsers.Get().(*parser)
	if !ok {
		p = new(parser)
	}
	return b, p
}

type parsed[T any] struct {
	value   T
	hasRows bool
	err     error
}

func (r *Reader[S, T]) parse(c chunk[S]) parsed[T] {
	if c.err != nil {
		return parsed[T]{err: c.err}
	}
	defer r.buffers.Put(&c.buffer)
	b, p := r.batchAndParser()
	defer r.parsers.Put(p)
	var problem *fault
	if !c.tooLong {
		problem = p.parse(b, c.header, c.data, c.last)
	}
	before := <-c.before
	switch {
	case before.failed: // an earlier result carries the error
		c.after <- before
		return parsed[T]{}
	case c.tooLong:
		c.after <- handover{failed: true}
		return parsed[T]{err: &Error{File: c.header.file, Line: before.line, Reason: rowTooLong}}
	case len(before.cutRow) > 0:
		problem = p.parse(b, c.header, append(before.cutRow, c.data...), c.last)
	}
	// The last line may be a blank one, and the last row then ends before it.
	if problem == nil && c.unended && b.Rows > 0 && int(p.starts[len(p.starts)-1]) == p.end {
		problem = &fault{offset: p.end - 1, field: len(c.header.names) - 1, reason: stopsAtComma}
	}
	p.firstLine, p.offset = before.line, c.end-int64(len(p.text))
	c.after <- handover{cutRow: bytes.Clone(p.text[p.end:]), line: p.lineAt(p.end), failed: problem != nil}
	if problem != nil {
		return parsed[T]{err: p.errorAt(*problem)}
	}
	if b.Rows == 0 {
		b.Release()
		return parsed[T]{}
	}
	b.finish()
	b.parser = p
	value, err := r.Prepare(b, c.bound)
	b.parser = nil
	return parsed[T]{value: value, hasRows: true, err: err}
}
