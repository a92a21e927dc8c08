package columnar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// slotRun is some consecutive slots of one page. A slot is a value, a null, or an empty
// list; a flat column has one for each row.
type slotRun struct {
	slots int
	rep   []uint32 // nil unless the column repeats
	def   []uint32 // nil if every slot holds a value
	// The values are *values itself or, if indexed, its entries at codes.
	indexed bool
	codes   []uint32
	values  *Values
}

// count is the number of slots that hold a value.
func (b *slotRun) count() int {
	if b.indexed {
		return len(b.codes)
	}
	return b.values.Len()
}

// pageDecoder turns the pages of one column chunk into runs.
type pageDecoder struct {
	leaf  *leaf
	codec format.CompressionCodec

	dictionary    Values
	hasDictionary bool

	// The current data page.
	encoding        format.Encoding
	left            int // slots
	rep, def, codes hybrid
	plain           []byte
	decoded         Values // of a rarer encoding
	taken           int    // from decoded

	// Memory that is reused.
	decompressor              decompressor
	page, dictionaryPage      []byte
	reps, defs, indexes, ends []uint32
	view                      Values
	run                       slotRun
}

func (d *pageDecoder) reset(l *leaf, codec format.CompressionCodec) {
	d.leaf, d.codec, d.left, d.hasDictionary = l, codec, 0, false
	d.dictionary = Values{offsets: d.dictionary.offsets[:0], width: l.Type.width()}
	if l.Type.Physical == Boolean {
		d.dictionary = booleans()
	}
}

// header reads the page header at the start of data, and returns its size.
func (d *pageDecoder) header(data []byte, h *pageHeader) (int, error) {
	size, err := h.decode(data)
	if err != nil {
		return 0, err
	}
	if min(h.Bytes, h.UncompressedBytes) < 0 || max(h.Bytes, h.UncompressedBytes) > maxPageBytes {
		return 0, fmt.Errorf("a page claims %d bytes, and the limit is %d",
			max(uint32(h.Bytes), uint32(h.UncompressedBytes)), maxPageBytes)
	}
	return size, nil
}

// load starts on a page. body must stay unchanged until its slots are taken.
func (d *pageDecoder) load(h *pageHeader, body []byte) error {
	if h.Checksum.Valid && crc32.ChecksumIEEE(body) != uint32(h.Checksum.V) {
		return errors.New("a page fails its checksum")
	}
	switch {
	case h.Type == format.DictionaryPage && h.Dictionary.Valid:
		return d.loadDictionary(h, body)
	case h.Type == format.DataPage && h.Data.Valid:
		return d.loadV1(h, body)
	case h.Type == format.DataPageV2 && h.DataV2.Valid:
		return d.loadV2(h, body)
	case h.Type == format.IndexPage:
		return nil
	default:
		return errThrift
	}
}

func (d *pageDecoder) loadDictionary(h *pageHeader, body []byte) (err error) {
	meta := h.Dictionary.V
	if d.hasDictionary || meta.NumValues < 0 || d.leaf.Type.Physical == Boolean ||
		meta.Encoding != format.Plain && meta.Encoding != plainDictionary {
		return errors.New("a dictionary page is damaged or out of place")
	}
	if d.codec == format.Uncompressed {
		d.dictionaryPage = append(d.dictionaryPage[:0], body...) // it outlives body
	} else if d.dictionaryPage, err = d.decompressor.decompress(d.codec, d.dictionaryPage, body, int(h.UncompressedBytes)); err != nil {
		return err
	}
	d.dictionary, _, err = cutPlain(d.dictionaryPage, int(meta.NumValues), d.leaf.Type.width(), d.dictionary.offsets)
	d.hasDictionary = true
	return err
}

func (d *pageDecoder) inflate(body []byte, size int32) (_ []byte, err error) {
	if d.codec == format.Uncompressed {
		return body, nil
	}
	d.page, err = d.decompressor.decompress(d.codec, d.page, body, int(size))
	return d.page, err
}

func (d *pageDecoder) loadV1(h *pageHeader, body []byte) error {
	meta := h.Data.V
	data, err := d.inflate(body, h.UncompressedBytes)
	if err != nil {
		return err
	}
	if data, err = cutLevels(&d.rep, data, meta.RepEncoding, d.leaf.maxRep, meta.Slots); err != nil {
		return err
	}
	if data, err = cutLevels(&d.def, data, meta.DefEncoding, d.leaf.maxDef, meta.Slots); err != nil {
		return err
	}
	return d.loadValues(meta.Encoding, meta.Slots, data)
}

// cutLevels points h at the levels that start data, and returns the rest.
func cutLevels(h *hybrid, data []byte, e format.Encoding, maxLevel uint32, slots int32) ([]byte, error) {
	width := bits.Len32(maxLevel)
	switch {
	case maxLevel == 0:
		return data, nil
	case e == format.RLE:
		levels, rest, err := cutPrefixed(data)
		h.reset(levels, uint(width))
		return rest, err
	case e == format.BitPacked && slots >= 0:
		size := bitpack.ByteCount(uint(slots) * uint(width))
		if size > len(data) {
			return nil, errRuns
		}
		levels, err := (&bitpacked.Encoding{BitWidth: width}).DecodeLevels(nil, data[:size])
		if err != nil {
			return nil, err
		}
		runs, err := (&rle.Encoding{BitWidth: width}).EncodeLevels(nil, levels)
		h.reset(runs, uint(width))
		return data[size:], err
	default:
		return nil, fmt.Errorf("levels in the encoding %s are not supported", e)
	}
}

func cutPrefixed(data []byte) (part, rest []byte, err error) {
	if len(data) < lengthBytes || int(binary.LittleEndian.Uint32(data)) > len(data)-lengthBytes {
		return nil, nil, errRuns
	}
	end := lengthBytes + int(binary.LittleEndian.Uint32(data))
	return data[lengthBytes:end], data[end:], nil
}

func (d *pageDecoder) loadV2(h *pageHeader, body []byte) (err error) {
	meta := h.DataV2.V
	levelBytes := int64(meta.RepBytes) + int64(meta.DefBytes)
	if min(meta.RepBytes, meta.DefBytes) < 0 || levelBytes > int64(min(h.Bytes, h.UncompressedBytes)) {
		return errPageSize
	}
	d.rep.reset(body[:meta.RepBytes], uint(bits.Len32(d.leaf.maxRep)))
	d.def.reset(body[meta.RepBytes:levelBytes], uint(bits.Len32(d.leaf.maxDef)))
	data := body[levelBytes:]
	if !meta.Compressed.Valid || meta.Compressed.V {
		if data, err = d.inflate(data, h.UncompressedBytes-int32(levelBytes)); err != nil {
			return err
		}
	}
	return d.loadValues(meta.Encoding, meta.Slots, data)
}

func (d *pageDecoder) loadValues(e format.Encoding, slots int32, data []byte) error {
	if slots < 0 {
		return errThrift
	}
	d.encoding, d.left = e, int(slots)
	boolean := d.leaf.Type.Physical == Boolean
	switch {
	case boolean && e == format.Plain:
		d.codes.resetPacked(data)
	case boolean && e == format.RLE:
		runs, _, _ := cutPrefixed(data) // a page of nulls may have none; others fail when read
		d.codes.reset(runs, 1)
	case boolean:
		return fmt.Errorf("booleans in the encoding %s are not supported", e)
	case e == format.Plain:
		d.plain = data
	case isDictionary(e) && len(data) == 0:
		d.codes.reset(nil, 0)
	case isDictionary(e) && data[0] <= 32:
		d.codes.reset(data[1:], uint(data[0]))
	case isDictionary(e):
		return errValues
	default:
		d.taken = 0
		return decodeValues(&d.decoded, e, d.leaf.Type, data, d.left)
	}
	return nil
}

func isDictionary(e format.Encoding) bool {
	return e == plainDictionary || e == format.RLEDictionary
}

// take decodes the next slots of the page. The run is valid until the next call.
func (d *pageDecoder) take(slots int) (*slotRun, error) {
	b, l, count := &d.run, d.leaf, slots
	*b = slotRun{slots: slots}
	d.left -= slots
	if l.maxRep > 0 {
		d.reps = resize(d.reps, slots)
		if err := d.rep.read(d.reps, int(l.maxRep)+1); err != nil {
			return nil, err
		}
		b.rep = d.reps
	}
	if l.maxDef > 0 && !d.def.skipRun(l.maxDef, slots) {
		d.defs = resize(d.defs, slots)
		if err := d.def.read(d.defs, int(l.maxDef)+1); err != nil {
			return nil, err
		}
		count = countEqual(d.defs, l.maxDef)
		if count < slots {
			b.def = d.defs
		}
	}
	return b, d.takeValues(b, count)
}

func (d *pageDecoder) takeValues(b *slotRun, count int) (err error) {
	switch {
	case isDictionary(d.encoding) || d.leaf.Type.Physical == Boolean:
		d.indexes = resize(d.indexes, count)
		b.indexed, b.codes, b.values = true, d.indexes, &d.dictionary
		return d.codes.read(b.codes, d.dictionary.Len())
	case d.encoding == format.Plain:
		d.view, d.plain, err = cutPlain(d.plain, count, d.leaf.Type.width(), d.ends)
		d.ends = d.view.offsets
	case d.taken+count > d.decoded.Len():
		return errValues
	case count == 0:
		d.view = Values{width: d.decoded.width}
	default:
		d.view = d.decoded.slice(d.taken, d.taken+count)
		d.taken += count
	}
	b.values = &d.view
	return err
}

func countEqual(levels []uint32, level uint32) int {
	n := 0
	for _, l := range levels {
		n += bit(l == level)
	}
	return n
}
