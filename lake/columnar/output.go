package columnar

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// Summary describes a file that was written.
type Summary struct {
	Rows, Bytes int64
	// Fingerprint is what File.Fingerprint gives for it.
	Fingerprint string
	// Outline is what File.Outline gives for it.
	Outline *Outline
}

// outputBuffer gathers small chunks into large writes.
type outputBuffer struct{ *bufio.Writer }

// Zstd marks a destination, for [File.Filter] and [NewWriter], as one whose pages
// are all to be compressed with Zstandard.
func Zstd(dst io.Writer) io.Writer { return zstdDestination{dst} }

type zstdDestination struct{ io.Writer }

// output is a Parquet file that is being written.
type output struct {
	schema *Schema
	buffer *outputBuffer
	offset int64
	groups []rowGroup
	zstd   bool
	// categories holds the most different values that a chunk of each categorical column may have.
	categories map[string]int
}

// codecFor returns the codec for pages that were stored with source.
func (o *output) codecFor(source format.CompressionCodec) format.CompressionCodec {
	if o.zstd {
		return format.Zstd
	}
	return writtenCodec(source)
}

// takesAsStored reports whether a row group's chunks may be copied without recompressing them.
func (o *output) takesAsStored(g *rowGroup) bool {
	return !o.zstd || !slices.ContainsFunc(g.Chunks, func(c columnChunk) bool { return c.Meta.Codec != format.Zstd })
}

func newOutput(dst io.Writer, schema *Schema) *output {
	const bufferBytes = 64 << 10
	o := &output{schema: schema, buffer: bufferPool.get(), groups: []rowGroup{}, categories: map[string]int{}}
	if o.buffer.Writer == nil {
		o.buffer.Writer = bufio.NewWriterSize(nil, bufferBytes)
	}
	_, o.zstd = dst.(zstdDestination)
	o.buffer.Reset(dst)
	_ = o.write([]byte(magic)) // it fits in the buffer
	return o
}

func (o *output) write(data []byte) error {
	o.offset += int64(len(data))
	// Flushing first lets a large chunk pass the buffer by, uncopied.
	if len(data) >= o.buffer.Size() {
		if err := o.buffer.Flush(); err != nil {
			return err
		}
	}
	_, err := o.buffer.Write(data)
	return err
}

func (o *output) startGroup(rows int64, sortedBy []rawStruct) {
	o.groups = append(o.groups, rowGroup{
		Rows: rows, SortedBy: sortedBy, Offset: o.offset, Chunks: make([]columnChunk, len(o.schema.leaves)),
	})
}

// place records the chunk that ends at the current offset. meta.DataOffset
// counts from the chunk's start.
func (o *output) place(column int, meta chunkMeta) {
	g, start := &o.groups[len(o.groups)-1], o.offset-meta.Bytes
	meta.DictionaryOffset = start * int64(bit(meta.DataOffset > 0))
	meta.DataOffset += start
	g.Chunks[column].Meta = meta
	g.Bytes += meta.Bytes
	g.UncompressedBytes += meta.UncompressedBytes
}

// close writes the footer, once it has been read back and found to fit the pages.
func (o *output) close() (Summary, error) {
	var c thriftEncoder
	meta := o.schema.template
	meta.Groups, meta.Keys = o.groups, o.schema.keysFor(o.categories)
	for _, g := range o.groups {
		meta.Rows += g.Rows
	}
	encoded, err := encodeThrift(&c, &meta)
	if err != nil {
		return Summary{}, fmt.Errorf("encode footer: %w", err)
	}
	stored, err := o.checkFooter(encoded)
	if err != nil {
		return Summary{}, fmt.Errorf("%w: %w", ErrVerification, err)
	}
	if err := o.write(append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), magic...)); err != nil {
		return Summary{}, err
	}
	if err := o.buffer.Flush(); err != nil {
		return Summary{}, err
	}
	o.buffer.Reset(nil)
	bufferPool.put(o.buffer)
	o.buffer = nil
	outline := &Outline{Schema: o.schema.Stored(), Rows: meta.Rows, groups: stored}
	return Summary{Rows: meta.Rows, Bytes: o.offset, Fingerprint: fingerprint(encoded, o.offset), Outline: outline}, nil
}

// checkFooter returns the row groups as a reader will find them.
func (o *output) checkFooter(encoded []byte) ([]rowGroup, error) {
	meta, err := decodeFooter(encoded)
	if err != nil {
		return nil, err
	}
	next := int64(len(magic))
	for _, g := range meta.Groups {
		for i := range g.Chunks {
			m := &g.Chunks[i].Meta
			if m.start() != next {
				return nil, fmt.Errorf("a column chunk is said to start at %d, not %d", m.start(), next)
			}
			next = m.end()
		}
	}
	return meta.Groups, checkLayout(&meta, o.schema, o.offset)
}

// chunkSink takes a chunk's pages to the output. Columns are encoded side by
// side but stored in order, so it holds a few pages and then awaits its turn.
type chunkSink struct {
	out     *output
	column  int
	turn    <-chan struct{} // closed once all earlier columns are stored
	pending []byte
}

// drain bounds what is pending.
func (s *chunkSink) drain(ctx context.Context) error {
	const flushBytes, waitingBytes = 256 << 10, 4 << 20
	if len(s.pending) < flushBytes {
		return nil
	}
	select {
	case <-s.turn:
	default:
		if len(s.pending) < waitingBytes {
			return nil
		}
	}
	return s.flush(ctx)
}

func (s *chunkSink) flush(ctx context.Context) error {
	select {
	case <-s.turn:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := s.out.write(s.pending)
	s.pending = s.pending[:0]
	return err
}

func (s *chunkSink) finish(ctx context.Context, meta chunkMeta) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.out.place(s.column, meta)
	return nil
}
