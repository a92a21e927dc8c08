package offload

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// arrowBatch is some rows of one period, as an Arrow array of physical values for each column.
type arrowBatch struct {
	columns []arrow.Array
	rows    int
	bytes   int64
}

// batchBuilder makes an arrowBatch row by row.
type batchBuilder struct {
	period  Period
	columns []columnBuilder // in the order of the schema
	// hashes holds eight bytes for each row.
	hashes []byte
	rows   int
	// room is how many rows the buffers have been made for.
	room  int
	bytes int64
}

// columnBuilder fills the buffers of an Arrow array. Values are parsed straight into data.
type columnBuilder struct {
	// width is that of every value, or 0 if ends tells.
	width int
	data  []byte
	ends  []int32
	nulls []int32
}

func newBatchBuilder(d definition, period Period) *batchBuilder {
	b := &batchBuilder{period: period, columns: make([]columnBuilder, len(d.Columns))}
	for i, c := range d.Columns {
		b.columns[i].width = c.width()
		if b.columns[i].width == 0 {
			b.columns[i].ends = []int32{0}
		}
		if c.KeepsScales {
			b.columns = append(b.columns, columnBuilder{width: storage{Form: asInt32}.width()})
		}
	}
	return b
}

// makeRoom grows all buffers at once, for so many more rows.
func (b *batchBuilder) makeRoom(more int) {
	b.room, b.hashes = b.rows+more, slices.Grow(b.hashes, hashBytes*more)
	for i := range b.columns {
		c := &b.columns[i]
		if c.width > 0 {
			c.data = slices.Grow(c.data, c.width*more)
		} else {
			c.data, c.ends = slices.Grow(c.data, len(c.data)), slices.Grow(c.ends, more)
		}
	}
}

// endValue follows a value that was appended to data.
func (c *columnBuilder) endValue() {
	if c.width == 0 {
		c.ends = append(c.ends, int32(len(c.data)))
	}
}

func (c *columnBuilder) addNull(row int) {
	c.data, c.nulls = append(c.data, make([]byte, c.width)...), append(c.nulls, int32(row))
	c.endValue()
}

// addScale adds that of a number, or a null.
func (c *columnBuilder) addScale(plain []byte, row int) {
	if plain == nil {
		c.addNull(row)
		return
	}
	c.data = binary.LittleEndian.AppendUint32(c.data, uint32(scaleOf(plain)))
}

func (c *columnBuilder) array(rows int) arrow.Array {
	var valid *memory.Buffer
	if len(c.nulls) > 0 {
		bits := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(rows))))
		for _, row := range c.nulls {
			bitutil.ClearBit(bits, int(row))
		}
		valid = memory.NewBufferBytes(bits)
	}
	kind, buffers := arrow.DataType(&arrow.FixedSizeBinaryType{ByteWidth: c.width}), []*memory.Buffer{valid}
	if c.width == 0 {
		kind, buffers = arrow.BinaryTypes.Binary, append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.ends)))
	}
	return array.MakeFromData(array.NewData(kind, rows, append(buffers, memory.NewBufferBytes(c.data)), nil, len(c.nulls), 0))
}

// finish returns the rows so far. The builder must not be used again.
func (b *batchBuilder) finish() arrowBatch {
	batch := arrowBatch{columns: make([]arrow.Array, len(b.columns)), rows: b.rows, bytes: b.bytes}
	for i := range b.columns {
		if c := &b.columns[i]; b.room > 2*b.rows { // the spool counts only the bytes that are used
			c.data, c.ends = slices.Clone(c.data), slices.Clone(c.ends)
		}
		batch.columns[i] = b.columns[i].array(b.rows)
	}
	return batch
}
