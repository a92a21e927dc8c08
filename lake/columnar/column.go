package columnar

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/format"
)

// Physical is how a value is stored.
type Physical int32

// Parquet's physical types.
const (
	Boolean    = Physical(format.Boolean)
	Int32      = Physical(format.Int32)
	Int64      = Physical(format.Int64)
	Int96      = Physical(format.Int96)
	Float      = Physical(format.Float)
	Double     = Physical(format.Double)
	ByteArray  = Physical(format.ByteArray)
	FixedBytes = Physical(format.FixedLenByteArray)
)

func (p Physical) String() string { return format.Type(p).String() }

// Kind is what a value means.
type Kind int

// The meanings that lakearchive can compare and compute with.
const (
	KindOther Kind = iota // carried along, never interpreted
	KindBool
	KindInt
	KindUint
	KindFloat
	KindText
	KindDecimal
	KindDate
	KindTimestamp
	KindTime
)

// Type is a column's storage and meaning. Fields that do not apply are zero.
type Type struct {
	Physical Physical
	Kind     Kind
	// Width is the length of a FixedBytes value.
	Width            int
	Precision, Scale int
	// Unit is the tick of a time, or of a timestamp that is not Int96.
	Unit time.Duration
	// Local marks a timestamp or time as a wall-clock reading, not as UTC.
	Local bool
	// Half marks a float of 16 bits, which is of KindOther.
	Half bool
}

// MaxDecimalDigits is the greatest precision of a decimal.
const MaxDecimalDigits = 38

// DecimalType is how a new decimal column is stored: in the fewest bytes that
// hold a sign and its digits, each of which takes a little under 3.322 bits.
func DecimalType(precision, scale int) Type {
	width := (precision*3322/1000+1)/8 + 1
	return Type{Physical: FixedBytes, Kind: KindDecimal, Width: width, Precision: precision, Scale: scale}
}

// IsWideDecimal reports whether t is a decimal of over [MaxDecimalDigits] digits,
// which is of KindOther.
func (t Type) IsWideDecimal() bool {
	return t.Precision > MaxDecimalDigits && (t.Physical == ByteArray || t.Physical == FixedBytes)
}

// IsText reports whether values are text, which older writers leave unmarked.
func (t Type) IsText() bool {
	return t.Physical == ByteArray && (t.Kind == KindText || t.Kind == KindOther) && !t.IsWideDecimal()
}

// Column is one leaf of a schema.
type Column struct {
	// Name is the dotted path of a nested column.
	Name     string
	Type     Type
	Required bool
	// Nested columns pass through the row filter, but cannot be scanned.
	Nested bool
	// Narrow marks an integer of 8 or 16 bits. [NewSchema] makes it one of 32.
	Narrow bool
	// Constant marks a column that is not stored. See [File.WithConstants].
	Constant bool
}

// String names the type for users.
func (t Type) String() string {
	if t.IsWideDecimal() {
		t.Kind = KindDecimal
	}
	switch t.Kind {
	case KindText:
		return "text"
	case KindDate:
		return "date"
	case KindTime:
		return "time"
	case KindTimestamp:
		return "timestamp"
	case KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case KindUint:
		return "unsigned " + strings.ToLower(t.Physical.String())
	default:
		return strings.ToLower(t.Physical.String())
	}
}

// width is the length of every value in memory, or 0 if lengths vary.
func (t Type) width() int {
	switch t.Physical {
	case Boolean:
		return 1
	case Int32, Float:
		return 4
	case Int64, Double:
		return 8
	case Int96:
		return 12
	case FixedBytes:
		return t.Width
	default:
		return 0
	}
}

const (
	secondsPerDay  = 24 * 60 * 60
	julianDay1970  = 2_440_588
	int96NanoBytes = 8
)

// Time converts a date, a timestamp or a time on 1970-01-01, in UTC. It is right for all years,
// also those that do not fit in 64 bits of nanoseconds.
func (t Type) Time(value []byte) time.Time {
	switch {
	case t.Physical == Int96:
		day := signed(value[int96NanoBytes:]) - julianDay1970
		return time.Unix(day*secondsPerDay, signed(value[:int96NanoBytes])).UTC()
	case t.Kind == KindDate:
		return time.Unix(signed(value)*secondsPerDay, 0).UTC()
	default:
		ticks, perSecond := signed(value), int64(time.Second/t.Unit)
		return time.Unix(ticks/perSecond, ticks%perSecond*int64(t.Unit)).UTC()
	}
}

// PutTime stores the moment nanos into a day since 1970 as a date, timestamp or
// time of day, and reports whether t holds it exactly. It may write 12 bytes of
// dst, whatever the type's width.
func (t Type) PutTime(dst []byte, day, nanos int64) bool {
	switch {
	case t.Physical == Int96:
		binary.LittleEndian.PutUint64(dst, uint64(nanos))
		binary.LittleEndian.PutUint32(dst[int96NanoBytes:], uint32(day+julianDay1970))
		return 0 <= day+julianDay1970 && day+julianDay1970 <= math.MaxInt32
	case t.Kind == KindDate:
		binary.LittleEndian.PutUint32(dst, uint32(day))
		return nanos == 0 && day == int64(int32(day))
	}
	unit := int64(t.Unit)
	perDay := int64(24*time.Hour) / unit
	mostDays := math.MaxInt64/perDay - 1
	if t.Kind == KindTime {
		mostDays = 0
	}
	binary.LittleEndian.PutUint64(dst, uint64(day*perDay+nanos/unit))
	return nanos%unit == 0 && -mostDays <= day && day <= mostDays
}

// Decimal returns a decimal's digits without its scale, or a signed integer.
func (t Type) Decimal(value []byte) Int128 {
	if t.Physical == Int32 || t.Physical == Int64 {
		return NewInt128(signed(value))
	}
	return bigEndianInt128(value)
}

// signed reads a little-endian integer of four or eight bytes.
func signed(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}
