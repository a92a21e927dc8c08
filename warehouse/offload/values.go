package offload

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// A value is plain text, as PostgreSQL prints it in UTC, or physical, as Parquet stores it.

const (
	microsPerSecond = 1_000_000
	secondsPerDay   = 24 * 60 * 60
	microDigits     = 6
	utcSuffix       = "+00"
	bytesPrefix     = `\x`
)

// parse appends the physical form of a plain value to dst, and reports whether s holds it exactly.
func (s storage) parse(dst, plain []byte) ([]byte, bool) {
	order := binary.LittleEndian
	switch s.Form {
	case asInt32:
		n, ok := parseInt(plain)
		return order.AppendUint32(dst, uint32(n)), ok && n == int64(int32(n))
	case asInt64:
		n, ok := parseInt(plain)
		return order.AppendUint64(dst, uint64(n)), ok
	case asDecimal:
		return s.parseDecimal(dst, plain)
	case asDate:
		day, ok := parseDate(plain)
		return order.AppendUint32(dst, uint32(day)), ok
	case asTimestamp:
		micros, ok := parseTimestamp(plain)
		return order.AppendUint64(dst, uint64(micros)), ok
	case asInstant:
		clock, inUTC := bytes.CutSuffix(plain, []byte(utcSuffix))
		micros, ok := parseTimestamp(clock)
		return order.AppendUint64(dst, uint64(micros)), ok && inUTC
	case asBool:
		if string(plain) == "t" {
			return append(dst, 1), true
		}
		return append(dst, 0), string(plain) == "f"
	case asFloat:
		f, err := strconv.ParseFloat(string(plain), 32)
		return order.AppendUint32(dst, math.Float32bits(float32(f))), err == nil
	case asDouble:
		f, err := strconv.ParseFloat(string(plain), 64)
		return order.AppendUint64(dst, math.Float64bits(f)), err == nil
	case asBytes:
		digits, isHex := bytes.CutPrefix(plain, []byte(bytesPrefix))
		dst, err := hex.AppendDecode(dst, digits)
		return dst, isHex && err == nil
	default:
		return append(dst, plain...), true
	}
}

func parseInt(plain []byte) (int64, bool) {
	const safeDigits = 18
	if n, ok := parseDigits(plain); ok && len(plain) <= safeDigits {
		return n, true
	}
	n, err := strconv.ParseInt(string(plain), 10, 64)
	return n, err == nil
}

// parseDigits reads one or more digits, and nothing else.
func parseDigits(digits []byte) (n int64, ok bool) {
	for _, digit := range digits {
		if digit-'0' > 9 {
			return 0, false
		}
		n = 10*n + int64(digit-'0')
	}
	return n, len(digits) > 0
}

// scaleOf counts the digits after a number's point.
func scaleOf(plain []byte) int {
	if point := bytes.IndexByte(plain, '.'); point >= 0 {
		return len(plain) - point - 1
	}
	return 0
}

func (s storage) parseDecimal(dst, plain []byte) ([]byte, bool) {
	negative := len(plain) > 0 && plain[0] == '-'
	if negative {
		plain = plain[1:]
	}
	var high, low uint64
	push := func(digit byte) {
		over, tenfold := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(tenfold, uint64(digit), 0)
		high = 10*high + over + carry
	}
	whole, scale := len(plain), 0
	for i, b := range plain {
		switch {
		case b-'0' <= 9:
			push(b - '0')
		case b == '.' && whole == len(plain):
			whole, scale = i, len(plain)-i-1
		default:
			return dst, false
		}
	}
	if whole == 1 && plain[0] == '0' {
		whole = 0
	}
	if len(plain) == 0 || scale > s.Scale || whole > s.Precision-s.Scale {
		return dst, false
	}
	for range s.Scale - scale {
		push(0)
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	var wide [16]byte
	binary.BigEndian.PutUint64(wide[:], high)
	binary.BigEndian.PutUint64(wide[8:], low)
	return append(dst, wide[len(wide)-columnar.DecimalType(s.Precision, s.Scale).Width:]...), true
}

// parseDate returns the days since 1970 of a date in the years 1 to 9999.
func parseDate(plain []byte) (int64, bool) {
	if len(plain) != len(time.DateOnly) || plain[4] != '-' || plain[7] != '-' {
		return 0, false
	}
	year, isYear := parseDigits(plain[:4])
	month, isMonth := parseDigits(plain[5:7])
	day, isDay := parseDigits(plain[8:])
	// In a year that starts in March, the leap day comes last, and each five months have 153 days.
	const daysTo1970 = 719468
	if month <= 2 {
		year, month = year-1, month+12
	}
	return 365*year + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 1 - daysTo1970, isYear && isMonth && isDay && year >= 0
}

// parseTimestamp returns the microseconds since 1970.
func parseTimestamp(plain []byte) (int64, bool) {
	if len(plain) < len(time.DateTime) || plain[10] != ' ' || plain[13] != ':' || plain[16] != ':' {
		return 0, false
	}
	day, isDate := parseDate(plain[:10])
	hour, isHour := parseDigits(plain[11:13])
	minute, isMinute := parseDigits(plain[14:16])
	second, isSecond := parseDigits(plain[17:19])
	micros := (day*secondsPerDay + (hour*60+minute)*60 + second) * microsPerSecond
	ok := isDate && isHour && isMinute && isSecond
	rest := plain[len(time.DateTime):]
	if len(rest) == 0 {
		return micros, ok
	}
	fraction, isFraction := parseDigits(rest[1:])
	for range microDigits - len(rest[1:]) {
		fraction *= 10
	}
	return micros + fraction, ok && isFraction && rest[0] == '.' && len(rest[1:]) <= microDigits
}

// appendPlain appends the plain form of a physical value to dst. The value was stored
// as from, and is spelled as the column now takes it.
func (c *column) appendPlain(dst, physical []byte, from storage) []byte {
	order := binary.LittleEndian
	switch from.Form {
	case asInt32:
		return strconv.AppendInt(dst, int64(int32(order.Uint32(physical))), 10)
	case asInt64:
		return strconv.AppendInt(dst, int64(order.Uint64(physical)), 10)
	case asDecimal:
		return printDecimal(dst, physical, from.Scale, c.ShortestScale)
	case asDate:
		midnight := time.Unix(int64(int32(order.Uint32(physical)))*secondsPerDay, 0).UTC()
		if c.Form == asTimestamp {
			return printTimestamp(dst, midnight)
		}
		return printDate(dst, midnight)
	case asTimestamp:
		return printTimestamp(dst, time.UnixMicro(int64(order.Uint64(physical))).UTC())
	case asInstant:
		return append(printTimestamp(dst, time.UnixMicro(int64(order.Uint64(physical))).UTC()), utcSuffix...)
	case asBool:
		return append(dst, "ft"[physical[0]])
	case asFloat:
		f := float64(math.Float32frombits(order.Uint32(physical)))
		if c.Form == asDouble {
			return printFloat(dst, f, 64)
		}
		return printFloat(dst, f, 32)
	case asDouble:
		return printFloat(dst, math.Float64frombits(order.Uint64(physical)), 64)
	case asBytes:
		return hex.AppendEncode(append(dst, bytesPrefix...), physical)
	default:
		if c.trims {
			physical = bytes.TrimRight(physical, " ")
		}
		return append(dst, physical...)
	}
}

// printFloat spells a float of so many bits as PostgreSQL does, which shows once its column has become text.
func printFloat(dst []byte, f float64, bitSize int) []byte {
	// Only values outside this range get an exponent.
	low, high := 1e-4, 1e15
	if bitSize == 32 {
		low, high = float64(float32(1e-4)), 1e6
	}
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= low && size < high:
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	default:
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	}
}

// printDecimal leaves off the zeros at the end, down to the shortest scale.
func printDecimal(dst, physical []byte, scale, shortest int) []byte {
	n := columnar.Type{Physical: columnar.FixedBytes}.Decimal(physical)
	var room [columnar.MaxDecimalDigits + 2]byte
	var digits []byte
	if n == columnar.NewInt128(int64(n.Lo)) {
		digits = strconv.AppendInt(room[:0], int64(n.Lo), 10)
	} else {
		digits = append(room[:0], n.Big().String()...)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(0, len(digits)-scale)
	if whole == 0 {
		dst = append(dst, '0')
	}
	dst = append(append(dst, digits[:whole]...), '.')
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	dst = append(dst, digits[whole:]...)
	for ; scale > shortest && dst[len(dst)-1] == '0'; scale-- {
		dst = dst[:len(dst)-1]
	}
	if scale == 0 {
		return dst[:len(dst)-1] // without the point
	}
	return dst
}

// These two are several times quicker than time.Time.AppendFormat.

func printDate(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	dst = printPair(printPair(dst, year/100), year%100)
	return printPair(append(printPair(append(dst, '-'), int(month)), '-'), day)
}

func printTimestamp(dst []byte, t time.Time) []byte {
	hour, minute, second := t.Clock()
	dst = printPair(append(printDate(dst, t), ' '), hour)
	dst = printPair(append(printPair(append(dst, ':'), minute), ':'), second)
	micros := t.Nanosecond() / 1000
	if micros == 0 {
		return dst
	}
	dst = printPair(printPair(printPair(append(dst, '.'), micros/10000), micros/100%100), micros%100)
	return bytes.TrimRight(dst, "0")
}

func printPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
