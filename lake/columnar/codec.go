package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	brotlicodec "github.com/parquet-go/parquet-go/compress/brotli"
	gzipcodec "github.com/parquet-go/parquet-go/compress/gzip"
	lz4codec "github.com/parquet-go/parquet-go/compress/lz4"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// paddingBytes of spare capacity after a page let bit unpacking read ahead.
const paddingBytes = 32

// The most that one compressed byte can stand for, by the formats' rules.
const (
	maxSnappyRatio = 22
	maxLz4Ratio    = 256
	maxZstdRatio   = 1 << 15
)

var errPageSize = errors.New("a page is not of the size that its header claims")

// compressor holds the codecs' state for one goroutine.
type compressor struct {
	zstd   *zstd.Encoder
	gzip   gzipcodec.Codec
	brotli brotlicodec.Codec
	block  []byte
}

// writtenCodec is the codec for pages that were stored with c. Readers
// disagree on the framing of the deprecated LZ4, so we never write it.
func writtenCodec(c format.CompressionCodec) format.CompressionCodec {
	if c == format.Lz4 {
		return format.Snappy
	}
	return c
}

func (c *compressor) compress(codec format.CompressionCodec, dst, src []byte) (_ []byte, err error) {
	switch codec {
	case format.Uncompressed:
		return append(dst[:0], src...), nil
	case format.Snappy:
		return c.snappy(dst, src), nil
	case format.Zstd:
		if c.zstd == nil {
			// parquet-go's codec keeps more history than a page can use.
			c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
				zstd.WithWindowSize(pageBytes), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
			if err != nil {
				return nil, err
			}
		}
		return c.zstd.EncodeAll(src, dst[:0]), nil
	case format.Gzip:
		c.gzip.Level = gzipcodec.DefaultCompression
		return c.gzip.Encode(dst, src)
	case format.Brotli:
		c.brotli.Quality = 4
		return c.brotli.Encode(dst, src)
	case format.Lz4Raw:
		return (&lz4codec.Codec{Level: lz4codec.Fastest}).Encode(dst, src)
	default:
		return nil, fmt.Errorf("the codec %s is not supported", codec)
	}
}

// snappy encodes 64 KB at a time, as the reference encoder does, which keeps the
// encoder's table in the cache. parquet-go's codec uses s2's slower "better" mode.
func (c *compressor) snappy(dst, src []byte) []byte {
	dst = binary.AppendUvarint(dst[:0], uint64(len(src)))
	for block := range slices.Chunk(src, 1<<16-1) {
		c.block = s2.EncodeSnappy(resize(c.block, s2.MaxEncodedLen(len(block))), block)
		_, header := binary.Uvarint(c.block)
		dst = appendBytes(dst, c.block[header:])
	}
	return dst
}

// decompressor calls the compression libraries itself: parquet-go's codecs
// put no bound on their output, and its LZ4 loops for ever on damaged input.
type decompressor struct {
	zstd *zstd.Decoder
	gzip gzip.Reader
}

// decompress returns the size bytes that src stands for, in the memory of dst.
func (d *decompressor) decompress(codec format.CompressionCodec, dst, src []byte, size int) ([]byte, error) {
	if size == 0 {
		return dst[:0], nil
	}
	dst, err := d.expand(codec, dst, src, size)
	if err != nil {
		return nil, fmt.Errorf("decompress a page with %s: %w", codec, err)
	}
	if len(dst) != size {
		return nil, errPageSize
	}
	return dst, nil
}

func (d *decompressor) expand(codec format.CompressionCodec, dst, src []byte, size int) (_ []byte, err error) {
	// reserve allocates the claimed size, if src can possibly hold that much.
	reserve := func(maxRatio int) bool {
		if size/maxRatio > len(src) {
			return false
		}
		dst = resize(dst, size+paddingBytes)[:size]
		return true
	}
	switch codec {
	case format.Snappy:
		if n, err := snappy.DecodedLen(src); err != nil || n != size || !reserve(maxSnappyRatio) {
			return nil, errPageSize
		}
		return snappy.Decode(dst, src) // unlike s2, it takes no extensions that other readers lack
	case format.Zstd:
		if !reserve(maxZstdRatio) {
			return nil, errPageSize
		}
		if d.zstd == nil {
			d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
			if err != nil {
				return nil, err
			}
		}
		return d.zstd.DecodeAll(src, dst[:0])
	case format.Lz4, format.Lz4Raw:
		if !reserve(maxLz4Ratio) {
			return nil, errPageSize
		}
		if codec == format.Lz4 && expandHadoopLz4(dst, src) {
			return dst, nil
		}
		n, err := lz4.UncompressBlock(src, dst)
		return dst[:n], err
	case format.Gzip:
		if err := d.gzip.Reset(bytes.NewReader(src)); err != nil {
			return nil, err
		}
		return readUpTo(dst, &d.gzip, size)
	case format.Brotli:
		return readUpTo(dst, brotli.NewReader(bytes.NewReader(src)), size)
	default:
		return nil, errors.ErrUnsupported
	}
}

// readUpTo grows dst only as bytes arrive, and stops once there are too many.
func readUpTo(dst []byte, r io.Reader, size int) ([]byte, error) {
	out := bytes.NewBuffer(dst[:0])
	_, err := out.ReadFrom(io.LimitReader(r, int64(size)+1))
	return out.Bytes(), err
}

// expandHadoopLz4 reads blocks that each start with their two sizes. The same
// codec number also stands for one bare block, so failure is no error yet.
func expandHadoopLz4(dst, src []byte) bool {
	for len(src) >= 8 {
		size, stored := int64(binary.BigEndian.Uint32(src)), int64(binary.BigEndian.Uint32(src[4:]))
		src = src[8:]
		if size > int64(len(dst)) || stored > int64(len(src)) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:stored], dst[:size]); err != nil || int64(n) != size {
			return false
		}
		dst, src = dst[size:], src[stored:]
	}
	return len(src) == 0 && len(dst) == 0
}
