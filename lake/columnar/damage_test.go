package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// filterAll sends every other row to each of two outputs.
func filterAll(t testing.TB, data []byte) error {
	const slowRows = 1 << 20
	f, err := openBytes(t.Context(), data)
	if err != nil || f.Rows > slowRows {
		return err
	}
	route := bytes.Repeat([]byte{0, 1}, int(f.Rows+1)/2)
	_, _, err = filterTwo(t.Context(), f, route, FilterOptions{})
	return err
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := ledgerFile(t, 10)
	for size := range data {
		if err := filterAll(t, data[:size]); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("at %d of %d bytes the error is %v", size, len(data), err)
		}
	}
}

func TestAFlippedBitInAPageFailsItsChecksum(t *testing.T) {
	data := ledgerFile(t, 100)
	for column, chunk := range mustOpen(t, data).groups[0].Chunks {
		damaged := slices.Clone(data)
		damaged[chunk.Meta.end()-1] ^= 4
		f := mustOpen(t, damaged)
		_, _, copied := filterTwo(t.Context(), f, make([]byte, f.Rows), FilterOptions{})
		for _, err := range []error{filterAll(t, damaged), f.Check(t.Context()), copied} {
			if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "checksum") || !strings.Contains(err.Error(), f.Schema.Columns[column].Name) {
				t.Errorf("column %d: error is %v", column, err)
			}
		}
	}
}

func withFooter(pages, encoded []byte) []byte {
	return slices.Concat([]byte(magic), pages, encoded, binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), []byte(magic))
}

// onePage makes a file of one required column with two rows, from a given page.
func onePage(t *testing.T, codec format.CompressionCodec, h pageHeader, body []byte) []byte {
	var c thriftEncoder
	h.Bytes = max(h.Bytes, int32(len(body)))
	header, err := encodeThrift(&c, &h)
	check(t, err)
	page := slices.Concat(header, body)
	meta := NewSchema([]Column{{Name: "c", Type: dateType, Required: true}}, nil).template
	meta.Rows = 2
	meta.Groups = []rowGroup{{Rows: 2, Chunks: []columnChunk{{Meta: chunkMeta{
		Type: format.Int32, Encodings: []format.Encoding{}, Path: []string{"c"}, Codec: codec, Slots: 2, Bytes: int64(len(page)), DataOffset: 4,
	}}}}}
	encoded, err := encodeThrift(&c, &meta)
	check(t, err)
	return withFooter(page, encoded)
}

func TestAbsurdSizesAreRefusedBeforeTheyAreAllocated(t *testing.T) {
	data := func(slots, size int32, e format.Encoding) pageHeader {
		return pageHeader{UncompressedBytes: size, Data: thrift.New(dataHeader{Slots: slots, Encoding: e})}
	}
	check(t, filterAll(t, onePage(t, format.Uncompressed, data(2, 8, format.Plain), make([]byte, 8))))
	huge, stored := binary.AppendUvarint(nil, maxPageBytes), data(2, 8, format.Plain)
	stored.Bytes = maxPageBytes
	files := map[string][]byte{
		"footer length": []byte("PAR1 and more\xff\xff\xff\x7fPAR1"),
		"list length":   withFooter(nil, []byte("\x15\x02\x19\xfc\xff\xff\xff\xff\x07\x00")),
		"nesting":       withFooter(nil, bytes.Repeat([]byte{0x1c}, 1<<20)),
		"stored size":   onePage(t, format.Uncompressed, stored, nil),
		"past limit":    onePage(t, format.Snappy, data(2, math.MaxInt32, format.Plain), huge),
		"slots":         onePage(t, format.Uncompressed, data(math.MaxInt32, 8, format.Plain), make([]byte, 8)),
		"delta count":   onePage(t, format.Uncompressed, data(2, 9, format.DeltaBinaryPacked), slices.Concat([]byte{0x80, 1, 4}, huge, []byte{0})),
		"index run":     onePage(t, format.Uncompressed, data(2, 7, format.RLEDictionary), slices.Concat([]byte{1}, huge, []byte{0})),
		"entries": onePage(t, format.Uncompressed, pageHeader{
			Type: format.DictionaryPage, Dictionary: thrift.New(format.DictionaryPageHeader{NumValues: math.MaxInt32}),
		}, make([]byte, 8)),
	}
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Zstd, format.Gzip, format.Brotli, format.Lz4, format.Lz4Raw, format.LZO} {
		files[codec.String()] = onePage(t, codec, data(2, maxPageBytes, format.Plain), huge)
	}
	for name, file := range files {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := filterAll(t, file)
		runtime.ReadMemStats(&after)
		if !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: error is %v", name, err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 16<<20 {
			t.Errorf("%s: %d bytes were allocated", name, used)
		}
	}
}

// stripChecksums lets a fuzzer's changes reach the decoders. It gives the
// checksum field of each page header a number that readers skip.
func stripChecksums(t testing.TB, data []byte) []byte {
	var d pageDecoder
	for _, g := range mustOpen(t, data).groups {
		for _, chunk := range g.Chunks {
			for at := int(chunk.Meta.start()); at < int(chunk.Meta.end()); {
				var h pageHeader
				size, err := d.header(data[at:], &h)
				check(t, err)
				c := structAt(data[at:])
				for f := c.enter(); c.next(&f); {
					start := at + c.at
					c.skip()
					if end := at + c.at; f.number == 4 && end-start > 1 {
						// The checksum becomes field 0, and the next field's number is that much further on.
						data[start-1], data[start] = byte(thrift.I32), 0
						data[end] += 4 << 4
						break
					}
				}
				at += size + int(h.Bytes)
			}
		}
	}
	return data
}

// Any bytes either pass through the filter, verified, or are refused as damaged.
func FuzzPages(f *testing.F) {
	for seed := range uint64(60) {
		f.Add(stripChecksums(f, randomFile(f, rand.New(rand.NewPCG(seed, 2)), 20, 3, true)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		err := filterAll(t, data)
		if err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrEncrypted) {
			t.Fatal(err)
		}
		file, err := openBytes(t.Context(), data)
		if err != nil || !file.Schema.Flat() || file.Rows > 1<<20 || len(file.Groups) == 0 {
			return
		}
		err = NewWriter(io.Discard, file.Schema).WriteGroup(t.Context(), firstRows(int(file.Groups[0].Rows)), func(column int) ([]Vector, error) {
			v, err := file.ReadColumn(t.Context(), 0, column)
			return []Vector{v}, err
		})
		if err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
