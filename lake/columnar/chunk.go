package columnar

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// chunkWriter encodes one column chunk, a page for each run, and verifies it.
//
// The dictionary page must come first in the file, but it is complete only after
// the pages that use it. So those pages wait in memory until seal writes the
// dictionary, at the first page of another encoding or at the end of the chunk.
type chunkWriter struct {
	leaf *leaf
	meta chunkMeta
	sink chunkSink

	dictionary Values
	sealed     bool
	held       []byte
	bounds     bounds
	verifier   verifier
	// unlisted counts the values that are stored without the dictionary.
	unlisted int

	// Memory that is reused.
	thrift                   thriftEncoder
	compressor               compressor
	raw, encoded, compressed []byte
	bare, used               Values
}

// open starts a chunk of the output's current row group.
func (w *chunkWriter) open(out *output, column int, turn <-chan struct{}, codec format.CompressionCodec) {
	l := &out.schema.leaves[column]
	w.leaf, w.sealed, w.held, w.unlisted = l, false, w.held[:0], 0
	w.meta = chunkMeta{Type: format.Type(l.Type.Physical), Path: l.path, Codec: codec, Encodings: []format.Encoding{format.RLE}}
	w.sink = chunkSink{out: out, column: column, turn: turn, pending: w.sink.pending[:0]}
	w.dictionary.reset(l.Type.width())
	w.bounds.reset(l.order)
	w.verifier.reset(l, codec)
}

// compressesPlainBetter reports whether so many values are smaller without the
// dictionary that holds the different ones among them. Zstandard shrinks plain
// numbers well, and bit-packed indexes hardly at all. For short texts the same
// holds only while there are less than a page of them.
func (w *chunkWriter) compressesPlainBetter(dictionary *Values, values int64) bool {
	const numbersPerEntry, textsPerEntry, shortTextBytes = 8, 5, 32
	entries := int64(dictionary.Len())
	switch {
	case !w.sink.out.zstd:
		return false
	case w.leaf.Type.width() > 0:
		return entries*numbersPerEntry > values
	}
	return values < pageRows && entries*textsPerEntry > values && dictionary.longest() <= shortTextBytes
}

// write adds a page. If b is indexed, its codes index w.dictionary, or are
// booleans. If not, its values are PLAIN in memory, and are stored in e.
// It fails unless the page reads back as something that matches.
func (w *chunkWriter) write(ctx context.Context, b *slotRun, e format.Encoding, matches matcher) error {
	usesDictionary := b.indexed && w.leaf.Type.Physical != Boolean
	switch {
	case w.leaf.arrow.categorical && !w.sealed && b.count() == 0:
		// Polars reads no page of a categorical column without a dictionary, even one of nulls.
		e, usesDictionary = plainDictionary, true
	case usesDictionary && w.dictionary.Len() > 0:
		e = plainDictionary
	case b.indexed || b.count() == 0:
		e, usesDictionary = format.Plain, false
	}
	// A page of nulls waits too. Writing it now would seal an empty dictionary.
	hold := usesDictionary || !w.sealed && b.count() == 0
	if !hold {
		if err := w.seal(ctx); err != nil {
			return err
		}
	}
	if err := w.encode(b, e); err != nil {
		return err
	}
	h, dst := w.dataHeader(b, e), &w.sink.pending
	if hold {
		dst = &w.held
	}
	page, err := w.appendPage(dst, &h, w.raw)
	if err != nil {
		return err
	}
	if err := w.verifier.checkData(page, &w.dictionary, matches); err != nil {
		return err
	}
	return w.sink.drain(ctx)
}

// copyPage adds a version 1 page as it is stored. b is all that it decoded
// to, which is why it needs no second reading.
func (w *chunkWriter) copyPage(ctx context.Context, stored *pageHeader, body []byte, b *slotRun) error {
	if err := w.seal(ctx); err != nil {
		return err
	}
	h := w.dataHeader(b, stored.Data.V.Encoding)
	h.Data, h.UncompressedBytes = stored.Data, stored.UncompressedBytes
	w.bounds.add(b.values)
	if _, err := w.appendCompressed(&w.sink.pending, &h, body); err != nil {
		return err
	}
	return w.sink.drain(ctx)
}

// dataHeader describes b, and counts it in the chunk's metadata.
func (w *chunkWriter) dataHeader(b *slotRun, e format.Encoding) pageHeader {
	w.meta.Slots += int64(b.slots)
	w.bounds.nulls += int64(b.slots - b.count())
	if !isDictionary(e) {
		w.unlisted += b.count()
	}
	w.countPage(format.DataPage, e)
	return pageHeader{Type: format.DataPage, Data: thrift.New(dataHeader{
		Slots: int32(b.slots), Encoding: e, DefEncoding: format.RLE, RepEncoding: format.RLE,
	})}
}

func (w *chunkWriter) countPage(kind format.PageType, e format.Encoding) {
	if !slices.Contains(w.meta.Encodings, e) {
		w.meta.Encodings = append(w.meta.Encodings, e)
	}
	for i, c := range w.meta.PageCounts {
		if c.PageType == kind && c.Encoding == e {
			w.meta.PageCounts[i].Count++
			return
		}
	}
	w.meta.PageCounts = append(w.meta.PageCounts, format.PageEncodingStats{PageType: kind, Encoding: e, Count: 1})
}

// encode leaves b's levels and values in w.raw.
func (w *chunkWriter) encode(b *slotRun, e format.Encoding) (err error) {
	w.raw = w.raw[:0]
	if err := w.appendLevels(b.rep, w.leaf.maxRep, b.slots); err != nil {
		return err
	}
	if err := w.appendLevels(b.def, w.leaf.maxDef, b.slots); err != nil {
		return err
	}
	switch {
	case isDictionary(e):
		width := bits.Len(uint(max(1, w.dictionary.Len()-1)))
		w.encoded, err = encodeHybrid(w.encoded, b.codes, width)
		w.raw = append(append(w.raw, byte(width)), w.encoded...)
		if w.leaf.hasCategories() { // of which some may have no row
			w.used.reset(w.dictionary.width)
			addPicked(&w.used, &w.dictionary, b.codes, 0)
			w.bounds.add(&w.used)
		}
	case b.count() == 0:
	case b.indexed:
		w.appendBooleans(b.codes)
	case e == format.Plain:
		w.bounds.add(b.values)
		w.raw = appendBytes(w.raw, b.values.data)
	default:
		w.bounds.add(b.values)
		w.encoded, err = encodeValues(w.encoded, &w.bare, e, w.leaf.Type, b.values)
		w.raw = append(w.raw, w.encoded...)
	}
	return err
}

// appendLevels takes nil levels to be all at their maximum.
func (w *chunkWriter) appendLevels(levels []uint32, maxLevel uint32, slots int) (err error) {
	switch {
	case maxLevel == 0:
		return nil
	case levels == nil:
		w.encoded = append(binary.AppendUvarint(w.encoded[:0], uint64(slots)<<1), byte(maxLevel))
	default:
		w.encoded, err = encodeHybrid(w.encoded, levels, bits.Len32(maxLevel))
	}
	w.raw = append(binary.LittleEndian.AppendUint32(w.raw, uint32(len(w.encoded))), w.encoded...)
	return err
}

func (w *chunkWriter) appendBooleans(codes []uint32) {
	size := bitpack.ByteCount(uint(len(codes)))
	w.encoded = resize(w.encoded, size+paddingBytes)
	bitpack.Pack(w.encoded, unsafecast.Slice[int32](codes), 1)
	w.raw = append(w.raw, w.encoded[:size]...)

	// Whichever value did not come first is present if any bit differs.
	seen := booleans()
	if first := codes[0]; !slices.Contains(codes, 1-first) {
		seen = seen.slice(int(first), int(first)+1)
	}
	w.bounds.add(&seen)
}

// seal writes the dictionary, if it has entries or a page refers to it, and the pages held back for it.
func (w *chunkWriter) seal(ctx context.Context) error {
	if w.sealed {
		return nil
	}
	w.sealed = true
	if entries := w.dictionary.Len(); entries > 0 || slices.Contains(w.meta.Encodings, plainDictionary) {
		if !w.leaf.hasCategories() {
			w.bounds.add(&w.dictionary)
		}
		w.countPage(format.DictionaryPage, plainDictionary)
		h := pageHeader{Type: format.DictionaryPage, Dictionary: thrift.New(format.DictionaryPageHeader{
			NumValues: int32(entries), Encoding: plainDictionary,
		})}
		page, err := w.appendPage(&w.sink.pending, &h, w.dictionary.data)
		if err != nil {
			return err
		}
		if err := w.verifier.checkDictionary(page, &w.dictionary); err != nil {
			return err
		}
		w.meta.DataOffset = int64(len(page)) // from the chunk's start, until the sink places it
	}
	w.sink.pending = appendBytes(w.sink.pending, w.held)
	return w.sink.drain(ctx)
}

// appendPage compresses a page, and returns it, with its header, as it lies in dst.
func (w *chunkWriter) appendPage(dst *[]byte, h *pageHeader, raw []byte) (page []byte, err error) {
	if w.compressed, err = w.compressor.compress(w.meta.Codec, w.compressed, raw); err != nil {
		return nil, err
	}
	h.UncompressedBytes = int32(len(raw))
	return w.appendCompressed(dst, h, w.compressed)
}

func (w *chunkWriter) appendCompressed(dst *[]byte, h *pageHeader, body []byte) (page []byte, err error) {
	h.Bytes = int32(len(body))
	h.Checksum.Set(int32(crc32.ChecksumIEEE(body)))
	header, err := encodeThrift(&w.thrift, h)
	if err != nil {
		return nil, err
	}
	start := len(*dst)
	*dst = appendBytes(appendBytes(*dst, header), body)
	w.meta.Bytes += int64(len(header) + len(body))
	w.meta.UncompressedBytes += int64(len(header)) + int64(h.UncompressedBytes)
	return (*dst)[start:], nil
}

// close ends the chunk.
func (w *chunkWriter) close(ctx context.Context) error {
	if err := w.seal(ctx); err != nil {
		return err
	}
	w.meta.Statistics.Set(w.bounds.statistics())
	if err := w.sink.finish(ctx, w.meta); err != nil {
		return err
	}
	// It is this column's turn now, so no other uses the output.
	if most := w.sink.out.categories; w.leaf.arrow.categorical {
		most[w.leaf.Name] = max(most[w.leaf.Name], w.dictionary.Len()+w.unlisted)
	}
	return nil
}
