package offload

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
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
	bytes  int64
}

type columnBuilder struct {
	array.Builder
	add func(physical []byte)
}

func newBatchBuilder(d definition, period Period) *batchBuilder {
	b := &batchBuilder{period: period, columns: make([]columnBuilder, len(d.Columns))}
	for i, c := range d.Columns {
		b.columns[i] = newColumnBuilder(c.storage)
		if c.KeepsScales {
			b.columns = append(b.columns, newColumnBuilder(storage{Form: asInt32}))
		}
	}
	return b
}

func newColumnBuilder(s storage) columnBuilder {
	heap, order := memory.NewGoAllocator(), binary.LittleEndian
	switch s.Form {
	case asBool:
		b := array.NewBooleanBuilder(heap)
		return columnBuilder{b, func(value []byte) { b.Append(value[0] == 1) }}
	case asInt32, asDate:
		b := array.NewInt32Builder(heap)
		return columnBuilder{b, func(value []byte) { b.Append(int32(order.Uint32(value))) }}
	case asInt64, asTimestamp, asInstant:
		b := array.NewInt64Builder(heap)
		return columnBuilder{b, func(value []byte) { b.Append(int64(order.Uint64(value))) }}
	case asFloat:
		b := array.NewFloat32Builder(heap)
		return columnBuilder{b, func(value []byte) { b.Append(math.Float32frombits(order.Uint32(value))) }}
	case asDouble:
		b := array.NewFloat64Builder(heap)
		return columnBuilder{b, func(value []byte) { b.Append(math.Float64frombits(order.Uint64(value))) }}
	case asDecimal:
		b := array.NewFixedSizeBinaryBuilder(heap, &arrow.FixedSizeBinaryType{ByteWidth: s.parquetType().Width})
		return columnBuilder{b, b.Append}
	default:
		b := array.NewBinaryBuilder(heap, arrow.BinaryTypes.Binary)
		return columnBuilder{b, b.Append}
	}
}

// finish returns the rows so far. The builder must not be used again.
func (b *batchBuilder) finish() arrowBatch {
	batch := arrowBatch{columns: make([]arrow.Array, len(b.columns)), rows: len(b.hashes) / hashBytes, bytes: b.bytes}
	for i, c := range b.columns {
		batch.columns[i] = c.NewArray()
	}
	return batch
}
