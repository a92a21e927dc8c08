package intake

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// erasedValueHasher hashes a value whatever its type, since a job may send an erased row in other
// types: pandas makes floats of whole numbers as soon as one is missing, timestamps of dates, and NaN of null.
// The hashes are stored, so the way in which they are made must not change.
func erasedValueHasher(c columnar.Column) func(value []byte) uint64 {
	return onNaN(c, formerValueHasher(c), asNull)
}

// onNaN hashes a column's NaN with special, and its other values with hash.
func onNaN(c columnar.Column, hash, special func(value []byte) uint64) func(value []byte) uint64 {
	if c.Type.Kind != columnar.KindFloat {
		return hash
	}
	return func(value []byte) uint64 {
		if x, _ := floatOf(c.Type, value); math.IsNaN(x) {
			return special(value)
		}
		return hash(value)
	}
}

func asNull([]byte) uint64 { return nullHash }

// formerValueHasher is what earlier builds hashed erased rows with. It tells NaN from null.
func formerValueHasher(c columnar.Column) func(value []byte) uint64 {
	seed := xxh3.HashString(comparedName(c))
	var plain []byte
	return func(value []byte) uint64 {
		plain = appendPlain(plain[:0], c.Type, value)
		return xxh3.HashSeed(plain, seed)
	}
}

// appendPlain appends a form of the value that is the same for equal numbers, and for equal moments.
func appendPlain(dst []byte, t columnar.Type, value []byte) []byte {
	switch t.Kind {
	case columnar.KindInt, columnar.KindDecimal:
		return appendDecimal(dst, t.Decimal(value), t.Scale)
	case columnar.KindUint:
		var wide [8]byte
		copy(wide[:], value)
		return strconv.AppendUint(dst, binary.LittleEndian.Uint64(wide[:]), 10)
	case columnar.KindFloat:
		x, bits := floatOf(t, value)
		return strconv.AppendFloat(dst, x, 'f', -1, bits)
	case columnar.KindDate, columnar.KindTimestamp, columnar.KindTime:
		at := t.Time(value)
		return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, uint64(at.Unix())), uint32(at.Nanosecond()))
	default:
		return append(dst, value...)
	}
}

func floatOf(t columnar.Type, value []byte) (x float64, bits int) {
	if t.Physical == columnar.Float {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value)), 64
}

// appendDecimal spells a number as strconv spells a float, without zeros at the end of its fraction.
func appendDecimal(dst []byte, n columnar.Int128, scale int) []byte {
	first := len(dst)
	if small := int64(n.Lo); n == columnar.NewInt128(small) {
		dst = strconv.AppendInt(dst, small, 10)
	} else {
		dst = n.Big().Append(dst, 10)
	}
	if scale <= 0 {
		return dst
	}
	if dst[first] == '-' {
		first++
	}
	for len(dst)-first <= scale {
		dst = slices.Insert(dst, first, '0')
	}
	dst = slices.Insert(dst, len(dst)-scale, '.')
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}
