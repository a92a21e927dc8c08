package columnar

import (
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// maxWideScale is the most decimal places that PostgreSQL declares. Arrow ends at 76.
const maxWideScale = 1000

// typeOf reads a leaf's annotations. One that is unknown, or that does not
// suit the physical type, gives KindOther and no order.
func typeOf(e *schemaElement) (Type, order) {
	bare := Type{Physical: Physical(e.Type.V)}
	if bare.Physical == FixedBytes {
		bare.Width = int(e.Width)
	}
	t, bytewise := bare, false
	switch {
	case e.Logical.Valid:
		bytewise = readLogical(&t, e.Logical.V.Value)
	case e.Converted.Valid:
		bytewise = readLogical(&t, logicalOf(e))
	default:
		t.Kind, bytewise = plainKind(t.Physical), true
	}
	if !t.valid() {
		if t.IsWideDecimal() && 0 <= t.Scale && t.Scale <= min(t.Precision, maxWideScale) {
			// Equal bytes mean other numbers at another scale, so the types must differ.
			bare.Precision, bare.Scale = t.Precision, t.Scale
		}
		return bare, unordered
	}
	return t, orderOf(t, bytewise)
}

// narrowBitsOf returns the width of an integer that is annotated as 8 or 16 bits, or else 0.
func narrowBitsOf(e *schemaElement) int8 {
	integer, ok := e.Logical.V.Value.(*format.IntType)
	switch c := e.Converted; {
	case ok && integer.BitWidth < 32:
		return integer.BitWidth
	case c.Valid && (c.V == deprecated.Int8 || c.V == deprecated.Uint8):
		return 8
	case c.Valid && (c.V == deprecated.Int16 || c.V == deprecated.Uint16):
		return 16
	}
	return 0
}

func plainKind(p Physical) Kind {
	switch p {
	case Boolean:
		return KindBool
	case Int32, Int64:
		return KindInt
	case Int96:
		return KindTimestamp
	case Float, Double:
		return KindFloat
	default:
		return KindOther
	}
}

// readLogical completes t, and reports whether its values sort as bytes.
func readLogical(t *Type, logical format.LogicalTypeValue) (bytewise bool) {
	switch l := logical.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.Kind = KindText
		return true
	case *format.BsonType, *format.UUIDType:
		return true
	case *format.Float16Type:
		t.Half = t.Width == 2
	case *format.DateType:
		t.Kind = KindDate
	case *format.DecimalType:
		t.Kind, t.Precision, t.Scale = KindDecimal, int(l.Precision), int(l.Scale)
	case *format.IntType:
		t.Kind = KindUint
		if l.IsSigned {
			t.Kind = KindInt
		}
	case *format.TimestampType:
		t.Kind, t.Unit, t.Local = KindTimestamp, tick(l.Unit), !l.IsAdjustedToUTC
	case *format.TimeType:
		t.Kind, t.Unit, t.Local = KindTime, tick(l.Unit), !l.IsAdjustedToUTC
	}
	return false
}

// logicalOf translates the annotation of older writers.
func logicalOf(e *schemaElement) format.LogicalTypeValue {
	switch e.Converted.V {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &format.StringType{}
	case deprecated.Bson:
		return &format.BsonType{}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision, Scale: e.Scale}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{IsSigned: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: unitOf(time.Millisecond)}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: unitOf(time.Microsecond)}
	case deprecated.TimeMillis:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: unitOf(time.Millisecond)}
	case deprecated.TimeMicros:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: unitOf(time.Microsecond)}
	default:
		return nil
	}
}

func tick(u format.TimeUnit) time.Duration {
	if u.Value == nil {
		return 0
	}
	return u.Value.Duration()
}

func unitOf(d time.Duration) format.TimeUnit {
	switch d {
	case time.Millisecond:
		return format.TimeUnit{Value: &format.MilliSeconds{}}
	case time.Microsecond:
		return format.TimeUnit{Value: &format.MicroSeconds{}}
	default:
		return format.TimeUnit{Value: &format.NanoSeconds{}}
	}
}

// valid reports whether the physical type can carry the kind.
func (t Type) valid() bool {
	integer := t.Physical == Int32 || t.Physical == Int64
	switch t.Kind {
	case KindOther:
		return true
	case KindText:
		return t.Physical == ByteArray
	case KindDate:
		return t.Physical == Int32
	case KindUint:
		return integer
	case KindTime:
		return integer && t.Unit > 0
	case KindTimestamp:
		return t.Physical == Int96 || t.Physical == Int64 && t.Unit > 0
	case KindDecimal:
		return (integer || t.Physical == ByteArray || t.Physical == FixedBytes) &&
			0 <= t.Scale && t.Scale <= t.Precision && t.Precision <= MaxDecimalDigits
	default:
		return t.Kind == plainKind(t.Physical)
	}
}

// elementOf describes a new flat column, for old readers and new.
func elementOf(c Column) (newElement, error) {
	t := c.Type
	if c.Nested || !t.valid() {
		return newElement{}, fmt.Errorf("column %q cannot be written as %s in %s", c.Name, t, t.Physical)
	}
	e := newElement{Name: c.Name, Type: thrift.New(format.Type(t.Physical)), RepetitionType: thrift.New(format.Optional)}
	if c.Required {
		e.RepetitionType.Set(format.Required)
	}
	if t.Physical == FixedBytes {
		e.TypeLength.Set(int32(t.Width))
	}
	switch {
	case t.Kind == KindText:
		e.LogicalType.Value = &format.StringType{}
		e.ConvertedType.Set(deprecated.UTF8)
	case t.Kind == KindDate:
		e.LogicalType.Value = &format.DateType{}
		e.ConvertedType.Set(deprecated.Date)
	case t.Half:
		e.LogicalType.Value = &format.Float16Type{}
	case t.Kind == KindDecimal || t.IsWideDecimal():
		e.LogicalType.Value = &format.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}
		e.ConvertedType.Set(deprecated.Decimal)
		e.Precision.Set(int32(t.Precision))
		e.Scale.Set(int32(t.Scale))
	case t.Kind == KindUint:
		e.LogicalType.Value = &format.IntType{BitWidth: int8(8 * t.width())}
	case t.Kind == KindTime:
		e.LogicalType.Value = &format.TimeType{IsAdjustedToUTC: !t.Local, Unit: unitOf(t.Unit)}
	case t.Kind == KindTimestamp && t.Physical == Int64:
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: !t.Local, Unit: unitOf(t.Unit)}
	}
	return e, nil
}
