package columnar

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These read the structures of metadata.go, whose tags give the fields' numbers.

func decodeFooter(encoded []byte) (meta footer, err error) {
	c := structAt(encoded)
	for f := c.enter(1, 2, 3, 4); c.next(&f); {
		switch f.number {
		case 1:
			meta.Version = c.int32()
		case 2:
			meta.Schema = listOf(&c, (*rawStruct).decode)
		case 3:
			meta.Rows = c.int64()
		case 4:
			meta.Groups = listOf(&c, (*rowGroup).decode)
		case 5:
			meta.Keys = listOf(&c, (*keyValue).decode)
		case 6:
			meta.CreatedBy = c.string()
		case 7:
			meta.ColumnOrders = listOf(&c, (*rawStruct).decode)
		case 8:
			meta.Encryption = c.raw()
		default:
			c.skip()
		}
	}
	return meta, c.err
}

func (r *rawStruct) decode(c *cursor) { *r = c.raw() }

func (k *keyValue) decode(c *cursor) {
	for f := c.enter(1); c.next(&f); {
		switch f.number {
		case 1:
			k.Key = c.string()
		case 2:
			k.Value.Set(c.string())
		default:
			c.skip()
		}
	}
}

func (g *rowGroup) decode(c *cursor) {
	for f := c.enter(1, 2, 3); c.next(&f); {
		switch f.number {
		case 1:
			g.Chunks = listOf(c, (*columnChunk).decode)
		case 2:
			g.UncompressedBytes = c.int64()
		case 3:
			g.Rows = c.int64()
		case 4:
			g.SortedBy = listOf(c, (*rawStruct).decode)
		case 5:
			g.Offset = c.int64()
		case 6:
			g.Bytes = c.int64()
		default:
			c.skip()
		}
	}
}

func (k *columnChunk) decode(c *cursor) {
	for f := c.enter(); c.next(&f); {
		switch f.number {
		case 1:
			k.OtherFile = c.string()
		case 2:
			k.Offset = c.int64()
		case 3:
			k.Meta.decode(c)
		default:
			c.skip()
		}
	}
}

func (m *chunkMeta) decode(c *cursor) {
	for f := c.enter(1, 2, 3, 4, 5, 6, 7, 9); c.next(&f); {
		switch f.number {
		case 1:
			m.Type = format.Type(c.int32())
		case 2:
			m.Encodings = listOf(c, func(e *format.Encoding, c *cursor) { *e = format.Encoding(c.int32()) })
		case 3:
			m.Path = listOf(c, func(name *string, c *cursor) { *name = c.string() })
		case 4:
			m.Codec = format.CompressionCodec(c.int32())
		case 5:
			m.Slots = c.int64()
		case 6:
			m.UncompressedBytes = c.int64()
		case 7:
			m.Bytes = c.int64()
		case 8:
			m.Keys = listOf(c, (*keyValue).decode)
		case 9:
			m.DataOffset = c.int64()
		case 11:
			m.DictionaryOffset = c.int64()
		case 12:
			m.Statistics.Valid = true
			m.Statistics.V.decode(c)
		case 13:
			m.PageCounts = listOf(c, decodePageCount)
		default:
			c.skip()
		}
	}
}

func decodePageCount(p *format.PageEncodingStats, c *cursor) {
	for f := c.enter(1, 2, 3); c.next(&f); {
		switch f.number {
		case 1:
			p.PageType = format.PageType(c.int32())
		case 2:
			p.Encoding = format.Encoding(c.int32())
		case 3:
			p.Count = c.int32()
		default:
			c.skip()
		}
	}
}

func (s *statistics) decode(c *cursor) {
	for f := c.enter(); c.next(&f); {
		switch f.number {
		case 1:
			s.SignedMax.Set(c.bytes())
		case 2:
			s.SignedMin.Set(c.bytes())
		case 3:
			s.Nulls.Set(c.int64())
		case 4:
			s.Distinct.Set(c.int64())
		case 5:
			s.Max.Set(c.bytes())
		case 6:
			s.Min.Set(c.bytes())
		case 7:
			s.MaxExact.Set(c.bool())
		case 8:
			s.MinExact.Set(c.bool())
		case 9:
			s.NaNs.Set(c.int64())
		default:
			c.skip()
		}
	}
}

// decode reads the page header at the start of data, and returns its size. If data
// ends too soon, the error is io.ErrUnexpectedEOF.
func (h *pageHeader) decode(data []byte) (int, error) {
	*h = pageHeader{}
	c := structAt(data)
	for f := c.enter(1, 2, 3); c.next(&f); {
		switch f.number {
		case 1:
			h.Type = format.PageType(c.int32())
		case 2:
			h.UncompressedBytes = c.int32()
		case 3:
			h.Bytes = c.int32()
		case 4:
			h.Checksum.Set(c.int32())
		case 5:
			h.Data.Set(decodeDataHeader(&c))
		case 7:
			h.Dictionary.Set(decodeDictionaryHeader(&c))
		case 8:
			h.DataV2.Set(decodeDataHeaderV2(&c))
		default:
			c.skip()
		}
	}
	return c.at, c.err
}

func decodeDataHeader(c *cursor) (h dataHeader) {
	for f := c.enter(1, 2, 3, 4); c.next(&f); {
		switch f.number {
		case 1:
			h.Slots = c.int32()
		case 2:
			h.Encoding = format.Encoding(c.int32())
		case 3:
			h.DefEncoding = format.Encoding(c.int32())
		case 4:
			h.RepEncoding = format.Encoding(c.int32())
		default:
			c.skip()
		}
	}
	return h
}

func decodeDictionaryHeader(c *cursor) (h format.DictionaryPageHeader) {
	for f := c.enter(1, 2); c.next(&f); {
		switch f.number {
		case 1:
			h.NumValues = c.int32()
		case 2:
			h.Encoding = format.Encoding(c.int32())
		default:
			c.skip()
		}
	}
	return h
}

func decodeDataHeaderV2(c *cursor) (h dataHeaderV2) {
	for f := c.enter(1, 4, 5, 6); c.next(&f); {
		switch f.number {
		case 1:
			h.Slots = c.int32()
		case 4:
			h.Encoding = format.Encoding(c.int32())
		case 5:
			h.DefBytes = c.int32()
		case 6:
			h.RepBytes = c.int32()
		case 7:
			h.Compressed = thrift.New(c.bool())
		default:
			c.skip()
		}
	}
	return h
}
