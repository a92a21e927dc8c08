package columnar

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake"
)

// trailerBytes is the footer's length and the magic word that end a file.
const trailerBytes = 8

// footerReader reads one footer after another.
type footerReader struct {
	// schema is that of the last file. The files of an entity mostly share it.
	schema *Schema

	// Memory that is reused.
	tail [tailBytes]byte
}

// Open reads and checks the footer of e.
func Open(ctx context.Context, st lake.Reader, e lake.Entry) (*File, error) {
	f, r := &File{Entry: e, store: st}, footerPool.get()
	defer footerPool.put(r)
	encoded, err := r.read(ctx, f)
	if err == nil {
		err = r.parse(f, encoded)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", e.Name, err)
	}
	return f, nil
}

// ReadFingerprint returns what [File.Fingerprint] would, without parsing the footer.
func ReadFingerprint(ctx context.Context, st lake.Reader, e lake.Entry) (string, error) {
	r := footerPool.get()
	defer footerPool.put(r)
	encoded, err := r.read(ctx, &File{Entry: e, store: st})
	if err != nil {
		return "", fmt.Errorf("read %s: %w", e.Name, err)
	}
	return fingerprint(encoded, e.Size), nil
}

// read returns the footer of f, in memory that r does not reuse.
func (r *footerReader) read(ctx context.Context, f *File) ([]byte, error) {
	size := f.Entry.Size
	if size < int64(len(magic))+trailerBytes {
		return nil, unfinished(fmt.Errorf("it has only %d bytes", size))
	}
	tail := r.tail[:]
	if size <= tailBytes {
		tail = make([]byte, size) // f keeps it
	}
	if err := f.readAt(ctx, tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	if int64(len(tail)) == size {
		f.whole = tail
	}
	tail, trailer := tail[:len(tail)-trailerBytes], tail[len(tail)-trailerBytes:]
	if bytes.HasSuffix(trailer, []byte("PARE")) {
		return nil, ErrEncrypted
	}
	if !bytes.HasSuffix(trailer, []byte(magic)) {
		return nil, unfinished(errors.New("it does not end in a footer, so it is truncated or of another format"))
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if limit := min(maxFooterBytes, size-int64(len(magic))-trailerBytes); length > limit {
		return nil, corrupt(fmt.Errorf("its footer claims %d bytes, and the limit for this file is %d", length, limit))
	}
	if f.whole != nil {
		return tail[int64(len(tail))-length:], nil
	}
	encoded := make([]byte, length)
	missing := max(len(encoded)-len(tail), 0)
	copy(encoded[missing:], tail[len(tail)-(len(encoded)-missing):])
	return encoded, f.readAt(ctx, encoded[:missing], size-trailerBytes-length)
}

func (r *footerReader) parse(f *File, encoded []byte) error {
	meta, err := decodeFooter(encoded)
	if errors.Is(err, errTooManyItems) {
		return corrupt(err)
	}
	if err != nil {
		return corrupt(errors.New("its footer is damaged"))
	}
	if meta.Encryption.bytes != nil {
		return ErrEncrypted
	}
	if r.schema == nil || !r.schema.template.describesLike(&meta) {
		if r.schema, err = parseSchema(meta); err != nil {
			return corrupt(err)
		}
	}
	f.Schema = r.schema
	if err := checkLayout(&meta, f.Schema, f.Entry.Size-trailerBytes-int64(len(encoded))); err != nil {
		return corrupt(err)
	}
	f.Rows, f.groups, f.fingerprint = meta.Rows, meta.Groups, fingerprint(encoded, f.Entry.Size)
	f.Groups = make([]Group, len(f.groups))
	var pageTotal int64
	for i, g := range f.groups {
		f.Groups[i].Rows = g.Rows
		for c := range g.Chunks {
			f.Groups[i].Bytes += g.Chunks[c].Meta.Bytes
			f.Groups[i].UncompressedBytes += max(g.Chunks[c].Meta.UncompressedBytes, 0)
		}
		// Chunks that overlap count no more than the file has.
		pageTotal = min(pageTotal+f.Groups[i].Bytes, f.Entry.Size)
	}
	if limit := freeRows + maxRowsPerByte*pageTotal; f.Rows > limit {
		return corrupt(fmt.Errorf("it claims %d rows in %d bytes of pages, and the limit for that size is %d", f.Rows, pageTotal, limit))
	}
	return nil
}

// checkLayout checks that the row groups agree with the schema and lie before dataEnd.
func checkLayout(meta *footer, s *Schema, dataEnd int64) error {
	var rows int64
	for _, g := range meta.Groups {
		if g.Rows < 0 || g.Rows > maxGroupRows {
			return fmt.Errorf("a row group claims %d rows, and the limit is %d", g.Rows, maxGroupRows)
		}
		if len(g.Chunks) != len(s.leaves) {
			return fmt.Errorf("a row group has %d columns, and the schema %d", len(g.Chunks), len(s.leaves))
		}
		rows += g.Rows
		for i := range g.Chunks {
			m, l := &g.Chunks[i].Meta, &s.leaves[i]
			switch {
			case g.Rows == 0:
				*m = chunkMeta{} // some writers leave nonsense here
			case g.Chunks[i].OtherFile != "":
				return fmt.Errorf("column %q lies in another file", l.Name)
			case Physical(m.Type) != l.Type.Physical:
				return fmt.Errorf("column %q is not of the schema's type", l.Name)
			case m.Codec < format.Uncompressed || m.Codec > format.Lz4Raw || m.Codec == format.LZO:
				return fmt.Errorf("column %q has the codec %s, which is not supported", l.Name, m.Codec)
			case m.start() < int64(len(magic)) || m.Bytes <= 0 || m.Bytes > dataEnd-m.start():
				return fmt.Errorf("column %q lies outside the file", l.Name)
			case m.Slots < g.Rows || l.maxRep == 0 && m.Slots != g.Rows:
				return fmt.Errorf("column %q has %d values for %d rows", l.Name, m.Slots, g.Rows)
			}
		}
	}
	if rows != meta.Rows {
		return fmt.Errorf("its footer claims %d rows, and its row groups %d", meta.Rows, rows)
	}
	return nil
}

func fingerprint(footer []byte, fileBytes int64) string {
	return fmt.Sprintf("%x", xxh3.Hash128Seed(footer, uint64(fileBytes)).Bytes())
}
