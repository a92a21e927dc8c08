package columnar

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/parquet-go/bitpack/unsafecast"
)

// FromArrow views an array of physical values as a Vector, which shares the
// array's memory. An INT96 or a wide decimal is a fixed-size binary there.
func FromArrow(a arrow.Array) (Vector, error) {
	if a.NullN() == a.Len() {
		return Nulls(a.Len()), nil
	}
	values, err := ArrowValues(a)
	if err != nil {
		return Vector{}, err
	}
	v, data := Vector{Codes: ascending(nil, a.Len()), Values: values}, a.Data()
	if a.NullN() > 0 {
		valid := a.NullBitmapBytes()
		for i := range v.Codes {
			at := i + data.Offset()
			v.Codes[i] |= uint32(valid[at>>3]>>(at&7)&1) - 1 // a 0 bit gives Null
		}
	}
	return v, nil
}

// ArrowValues is [FromArrow] for the values alone. What stands for a null is undefined.
func ArrowValues(a arrow.Array) (v Values, err error) {
	if a.Len() == 0 {
		return v, nil
	}
	data := a.Data()
	switch a := a.(type) {
	case *array.Boolean:
		v = Values{data: make([]byte, a.Len()), width: 1}
		for i := range v.data {
			v.data[i] = byte(bit(a.Value(i)))
		}
	case *array.String, *array.Binary:
		offsets := unsafecast.Slice[uint32](data.Buffers()[1].Bytes())
		v.offsets = offsets[data.Offset():][:a.Len()+1]
		if text := data.Buffers()[2]; text != nil {
			v.data = text.Bytes()
		}
	case *array.Int32, *array.Date32, *array.Time32, *array.Int64, *array.Time64, *array.Timestamp,
		*array.Float32, *array.Float64, *array.FixedSizeBinary:
		width := a.DataType().Layout().Buffers[1].ByteWidth
		v = Values{data: data.Buffers()[1].Bytes()[data.Offset()*width:][:a.Len()*width], width: width}
	default:
		return v, fmt.Errorf("an Arrow array of %s holds no Parquet values", a.DataType())
	}
	return v, nil
}

// bit compiles to no branch, which matters where rows are chosen at random.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
