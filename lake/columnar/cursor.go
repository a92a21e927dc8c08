package columnar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

var (
	errThrift       = errors.New("metadata is damaged")
	errTooManyItems = errors.New("its metadata lists more row groups and columns than the limit allows")
)

// cursor reads Thrift's compact protocol. parquet-go's decoder allocates whatever
// a list claims, recurses without bound, and takes several times as long.
//
// After a fault every read gives a zero value, and err holds the first fault. It is
// io.ErrUnexpectedEOF if the data ends too soon. Bytes that are read share the data.
type cursor struct {
	data []byte
	at   int
	// kind is the type of the next value, as its field or list has stated it.
	kind       thrift.Type
	listWeight uint64
	err        error
}

func structAt(data []byte) cursor { return cursor{data: data, kind: thrift.STRUCT} }

func (c *cursor) fail(err error) {
	c.err, c.at = cmp.Or(c.err, err), len(c.data)
}

func (c *cursor) expect(kind thrift.Type) {
	if c.kind != kind {
		c.fail(errThrift)
	}
}

// fields is the place in one structure.
type fields struct {
	number int64
	// missing has a bit for the number of each required field that has not come yet.
	missing uint64
}

// enter starts on a structure that must have the fields of these numbers.
func (c *cursor) enter(required ...int) (f fields) {
	c.expect(thrift.STRUCT)
	for _, number := range required {
		f.missing |= 1 << number
	}
	return f
}

// next moves to the structure's next field, whose value the caller must read or skip.
func (c *cursor) next(f *fields) bool {
	// A tag holds the field's type, and how far its number is from the last one's.
	tag := c.byte()
	if tag == 0 {
		if f.missing != 0 {
			c.fail(errThrift)
		}
		return false
	}
	f.number += int64(tag >> 4)
	if tag>>4 == 0 {
		f.number = c.zigzag()
	}
	f.missing &^= 1 << uint64(f.number)
	c.kind = thrift.Type(tag & 0xF)
	return true
}

func (c *cursor) byte() byte {
	if c.at == len(c.data) {
		c.fail(io.ErrUnexpectedEOF)
		return 0
	}
	c.at++
	return c.data[c.at-1]
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)-c.at) {
		c.fail(io.ErrUnexpectedEOF)
		return nil
	}
	start := c.at
	c.at += int(n)
	return c.data[start:c.at:c.at]
}

func (c *cursor) uvarint() uint64 {
	value, size := binary.Uvarint(c.data[c.at:])
	switch {
	case size == 0:
		c.fail(io.ErrUnexpectedEOF)
	case size < 0:
		c.fail(errThrift)
	default:
		c.at += size
	}
	return value
}

func (c *cursor) zigzag() int64 {
	n := c.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// int64 takes an integer of any stated width, since all are encoded alike.
func (c *cursor) int64() int64 {
	if c.kind != thrift.I16 && c.kind != thrift.I32 {
		c.expect(thrift.I64)
	}
	return c.zigzag()
}

func (c *cursor) int32() int32 {
	n := c.int64()
	if n < math.MinInt32 || n > math.MaxInt32 {
		c.fail(errThrift)
	}
	return int32(n)
}

// bool reads a field whose type is its value.
func (c *cursor) bool() bool {
	if c.kind != thrift.TRUE {
		c.expect(thrift.FALSE)
	}
	return c.kind == thrift.TRUE
}

func (c *cursor) bytes() []byte {
	c.expect(thrift.BINARY)
	return c.take(c.uvarint())
}

func (c *cursor) string() string { return string(c.bytes()) }

func (c *cursor) raw() rawStruct {
	c.expect(thrift.STRUCT)
	start := c.at
	c.skip()
	return rawStruct{c.data[start:c.at]}
}

// list starts on a list, and returns the number and type of its items.
func (c *cursor) list() (int, thrift.Type) {
	c.expect(thrift.LIST)
	header := c.byte()
	items, kind := uint64(header>>4), thrift.Type(header&0xF)
	if items == 0xF {
		items = c.uvarint()
	}
	weight := items
	if kind == thrift.STRUCT {
		weight *= structWeight
	}
	c.listWeight += weight
	switch {
	case items > maxListItems:
		c.fail(errThrift)
	case c.listWeight > maxListWeight:
		c.fail(errTooManyItems)
	case items > uint64(len(c.data)-c.at): // each takes a byte at least
		c.fail(io.ErrUnexpectedEOF)
	default:
		return int(items), kind
	}
	return 0, kind
}

// listOf reads a list with read, which gets each item in turn.
func listOf[T any](c *cursor, read func(*T, *cursor)) []T {
	n, kind := c.list()
	items := make([]T, n)
	for i := 0; i < n && c.err == nil; i++ {
		c.kind = kind
		read(&items[i], c)
	}
	return items
}

func (c *cursor) skip() { c.skipWithin(maxDepth) }

func (c *cursor) skipWithin(depth int) {
	if depth == 0 {
		c.fail(errThrift)
		return
	}
	switch c.kind {
	case thrift.TRUE, thrift.FALSE:
	case thrift.I8:
		c.take(1)
	case thrift.DOUBLE:
		c.take(8)
	case thrift.I16, thrift.I32, thrift.I64:
		c.uvarint()
	case thrift.BINARY:
		c.bytes()
	case thrift.LIST:
		n, kind := c.list()
		if kind == thrift.TRUE || kind == thrift.FALSE {
			kind = thrift.I8 // in a list, each takes a byte
		}
		for i := 0; i < n && c.err == nil; i++ {
			c.kind = kind
			c.skipWithin(depth - 1)
		}
	case thrift.STRUCT:
		for f := c.enter(); c.next(&f); {
			c.skipWithin(depth - 1)
		}
	default: // Parquet uses no other type
		c.fail(errThrift)
	}
}
