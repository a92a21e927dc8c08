package columnar

import (
	"bytes"
	"reflect"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// thriftEncoder writes the structures that stand alone in a file, reusing its memory.
type thriftEncoder struct {
	out     bytes.Buffer
	encoder *thrift.Encoder
}

// encodeThrift returns v's bytes, which are valid until the next call.
func encodeThrift[T footer | pageHeader | newElement](e *thriftEncoder, v *T) ([]byte, error) {
	if e.encoder == nil {
		e.encoder = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&e.out))
	}
	e.out.Reset()
	err := e.encoder.Encode(v)
	return e.out.Bytes(), err
}

// decodeElement reads a node of a schema. A cursor has walked over it, so the
// library meets no list or depth that is past the limits.
func decodeElement(node rawStruct) (e schemaElement, err error) {
	if thrift.Unmarshal(new(thrift.CompactProtocol), node.bytes, &e) != nil {
		return e, errThrift
	}
	return e, nil
}

// rawStruct is a Thrift structure kept as bytes, so that fields from newer
// versions of the format come through unchanged.
type rawStruct struct{ bytes []byte }

func (rawStruct) Type() thrift.Type { return thrift.STRUCT }

func (rawStruct) NullFunc() thrift.NullFunc {
	return func(v reflect.Value) bool { return v.Field(0).IsNil() }
}

func (rawStruct) EncodeFunc(thrift.EncodeFuncCache) thrift.EncodeFunc {
	return func(w thrift.Writer, v reflect.Value, _ thrift.Flags) error {
		_, err := w.Writer().Write(v.Field(0).Bytes())
		return err
	}
}

// DecodeFunc completes the library's interface. Only a cursor reads a rawStruct.
func (rawStruct) DecodeFunc(thrift.DecodeFuncCache) thrift.DecodeFunc { return nil }
