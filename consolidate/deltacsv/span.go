package deltacsv

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake"
)

// Span is the part of a file that one batch was read from.
type Span struct {
	header       *header
	offset, size int64
	hash         uint64
}

// Span may be called only inside Prepare.
func (b *Batch) Span() Span {
	p := b.parser
	return Span{header: b.header, offset: p.offset, size: int64(p.end), hash: xxh3.Hash(p.text[:p.end])}
}

// ReadAgain returns the batch of a span of file once more, without preparing it. It
// fails unless the bytes are the same as before. Calls may overlap.
func (r *Reader[S, T]) ReadAgain(ctx context.Context, file lake.Entry, s Span) (*Batch, error) {
	changed := fmt.Errorf("%s was changed or removed during the run; run again", file.Name)
	read := r.fetch(ctx, block{file: file, offset: s.offset, size: min(s.size, file.Size-s.offset)})
	if errors.Is(read.err, fs.ErrNotExist) {
		return nil, changed
	}
	if read.err != nil {
		return nil, read.err
	}
	defer r.buffers.Put(&read.buffer)
	text := read.buffer[headroom:]
	if int64(len(text)) < s.size {
		text = append(text, '\n') // as at the end of every file
	}
	if xxh3.Hash(text) != s.hash {
		return nil, changed
	}
	b, p := r.batchAndParser()
	defer r.parsers.Put(p)
	if problem := p.parse(b, s.header, text, true); problem != nil {
		return nil, fmt.Errorf("read %s again: %s", file.Name, problem.reason)
	}
	b.finish()
	return b, nil
}
