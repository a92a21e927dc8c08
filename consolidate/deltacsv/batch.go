package deltacsv

import (
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/columnar/literal"
)

// Field says how to read one column of a file.
type Field struct {
	// Type is the column's stored type. Readable must accept it.
	Type columnar.Type
	// TimeOfDay marks a CDM Time, which has no date even if it is stored with one.
	TimeOfDay bool
	// Quoted marks a column that the exporter always quotes. Where it is bare,
	// another program has rewritten the file and may have changed any value.
	Quoted bool
}

// Readable reports whether values of a delta can be stored as f says.
func Readable(f Field) bool { return literal.NewParser(f.Type, f.TimeOfDay).Syntax != literal.None }

// Batch is a run of rows of one file.
type Batch struct {
	Rows int
	// Arrays holds one array for each field. An empty value is a null. A value may
	// be in a dictionary more than once.
	Arrays []*array.Dictionary
	// Rounded counts the decimals that had more places than their column.
	Rounded int64

	pool    *sync.Pool
	header  *header
	columns []column
	parser  *parser // while the batch is being prepared
}

// Vector views the array of a field as the Parquet writer takes it.
func (b *Batch) Vector(field int) (columnar.Vector, error) {
	values, err := columnar.ArrowValues(b.Arrays[field].Dictionary())
	// The codes are the array's indexes, with columnar.Null under its nulls.
	return columnar.Vector{Codes: b.columns[field].codes, Values: values}, err
}

// Bytes returns about how much memory the batch holds.
func (b *Batch) Bytes() (size int) {
	const perArray = 1200
	for i := range b.columns {
		c := &b.columns[i]
		size += perArray + cap(c.values) + 4*cap(c.codes) + 4*cap(c.offsets)
	}
	return size
}

// Release lets a later batch reuse the memory. The arrays are then invalid.
func (b *Batch) Release() { b.pool.Put(b) }

// column gathers the buffers of one array.
type column struct {
	literal.Parser
	quoted bool // as in Field
	// resaved says that a program that quotes all text wrote the file. What it left
	// bare it took for a number, and may have stripped of zeros.
	resaved  bool
	codes    []uint32
	hasNulls bool
	valid    []byte
	// The dictionary.
	count   int
	values  []byte
	offsets []int32 // text only
}

// reset makes room for so many rows of h.
func (b *Batch) reset(h *header, rows int) {
	b.Rows, b.Rounded, b.Arrays = rows, 0, b.Arrays[:0]
	if len(b.columns) != len(h.fields) {
		b.columns = make([]column, len(h.fields))
	}
	for i := range b.columns {
		c := &b.columns[i]
		if b.header != h {
			field := h.fields[i]
			c.Parser, c.quoted, c.resaved = literal.NewParser(field.Type, field.TimeOfDay), field.Quoted, h.quoted
		}
		c.codes, c.hasNulls, c.count = resize(c.codes, rows), false, 0
	}
	b.header = h
}

func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/16)
	}
	return s[:n]
}

// finish wraps the buffers as arrays.
func (b *Batch) finish() {
	for i := range b.columns {
		c := &b.columns[i]
		dictionary := c.dictionary()
		dataType := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint32, ValueType: dictionary.DataType()}
		valid, nulls := c.validity()
		buffers := []*memory.Buffer{valid, memory.NewBufferBytes(arrow.Uint32Traits.CastToBytes(c.codes))}
		b.Arrays = append(b.Arrays, array.NewDictionaryData(array.NewDataWithDictionary(dataType, b.Rows, buffers, nulls, 0, dictionary)))
	}
}

func (c *column) validity() (bitmap *memory.Buffer, nulls int) {
	if !c.hasNulls {
		return nil, 0
	}
	c.valid = resize(c.valid, (len(c.codes)+7)/8)
	for i := range c.valid {
		var eight uint32
		for bit, code := range c.codes[8*i : min(8*i+8, len(c.codes))] {
			eight |= ^code >> 31 << (bit & 7) // only columnar.Null has its top bit set
		}
		c.valid[i] = byte(eight)
	}
	return memory.NewBufferBytes(c.valid), len(c.codes) - bitutil.CountSetBits(c.valid, 0, len(c.codes))
}

func (c *column) dictionary() *array.Data {
	var dataType arrow.DataType
	values, offsets := c.values, c.offsets
	switch c.Type.Physical {
	case columnar.Boolean:
		return array.NewData(arrow.FixedWidthTypes.Boolean, 2, []*memory.Buffer{nil, memory.NewBufferBytes([]byte{0b10})}, nil, 0, 0)
	case columnar.Int32:
		dataType = arrow.PrimitiveTypes.Int32
	case columnar.Int64:
		dataType = arrow.PrimitiveTypes.Int64
	case columnar.ByteArray:
		dataType = arrow.BinaryTypes.Binary
		if c.Syntax == literal.Decimal {
			values, offsets = shortestDecimals(values, c.Width)
		}
	default:
		dataType = &arrow.FixedSizeBinaryType{ByteWidth: c.Width}
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(values)}
	if c.Type.Physical == columnar.ByteArray {
		buffers = slices.Insert(buffers, 1, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets)))
	}
	return array.NewData(dataType, c.count, buffers, nil, 0, 0)
}

// shortestDecimals turns decimals of one width into byte arrays.
func shortestDecimals(fixed []byte, width int) (values []byte, offsets []int32) {
	offsets = []int32{0}
	for value := range slices.Chunk(fixed, width) {
		values = append(values, literal.Shortest(value)...)
		offsets = append(offsets, int32(len(values)))
	}
	return values, offsets
}
