package rule

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// comparer orders a stored value against a guard's. A value that is blank or
// NaN has no order.
type comparer func(value []byte) (order int, ok bool)

// passesNull reports whether a row without a value meets the guard.
func (g Guard) passesNull() bool { return g.Value == "" && g.Op == Equal }

// test returns the guard as a function of the column's values.
func (g Guard) test(c columnar.Column, zone *time.Location) (func(value []byte) bool, error) {
	if c.Nested {
		return nil, lake.Invalidf("guard %s: the column is nested; name a plain one", g)
	}
	if g.Value == "" {
		isBlank := blankness(c, zone)
		return func(value []byte) bool { return isBlank(value) == (g.Op == Equal) }, nil
	}
	compare, err := g.comparer(c, zone)
	if err != nil {
		return nil, lake.Invalidf("guard %s: the column is of type %s, %w", g, c.Type, err)
	}
	return func(value []byte) bool {
		order, ok := compare(value)
		return ok && g.Op.holds(order)
	}, nil
}

// TestAs returns the guard as a function of text that spells numbers, dates or timestamps of
// type t, as a database prints them. A value that does not suit t matches [lake.ErrInvalid].
func (g Guard) TestAs(t columnar.Type, zone *time.Location) (func(value []byte) bool, error) {
	isWord := slices.Contains([]string{"nan", "infinity", "-infinity"}, strings.ToLower(g.Value))
	if isWord && (g.Op == Equal || g.Op == NotEqual) {
		return func(value []byte) bool { return strings.EqualFold(string(value), g.Value) == (g.Op == Equal) }, nil
	}
	if _, err := g.comparer(columnar.Column{Type: t}, zone); err != nil {
		return nil, lake.Invalidf("guard %s: the column's text is compared by its value, %w", g, err)
	}
	compare := g.keyComparer(zone)
	return func(value []byte) bool {
		switch {
		case bytes.EqualFold(value, []byte("infinity")):
			return g.Op.holds(1)
		case bytes.EqualFold(value, []byte("-infinity")) || bytes.HasSuffix(value, []byte(" BC")):
			return g.Op.holds(-1)
		}
		order, ok := compare(value)
		return ok && g.Op.holds(order)
	}, nil
}

// IgnoresCase reports whether the case of the guard's value makes no difference on a column.
func (g Guard) IgnoresCase(c columnar.Column) bool {
	if c.Constant {
		return g.isBool()
	}
	return !c.Type.IsText()
}

func (g Guard) isBool() bool {
	return strings.EqualFold(g.Value, "true") || strings.EqualFold(g.Value, "false")
}

// blankness returns whether a value that is not null is blank all the same.
func blankness(c columnar.Column, zone *time.Location) func(value []byte) bool {
	if day, err := DayReader(c, zone); err == nil && !c.Type.IsText() {
		return func(value []byte) bool { return day(value) == calendar.Blank }
	}
	return func(value []byte) bool { return len(value) == 0 }
}

func (g Guard) comparer(c columnar.Column, zone *time.Location) (comparer, error) {
	switch t := c.Type; {
	case c.Constant:
		return g.keyComparer(zone), nil
	case t.IsText():
		want := []byte(g.Value)
		return func(value []byte) (int, bool) { return bytes.Compare(value, want), true }, nil
	case t.Kind == columnar.KindOther && t.Width == uuidBytes:
		return g.uuidComparer()
	case t.Kind == columnar.KindBool:
		return g.boolComparer()
	case t.Kind == columnar.KindDate || t.Kind == columnar.KindTimestamp:
		return g.timeComparer(c, zone)
	case t.Kind != columnar.KindInt && t.Kind != columnar.KindUint && t.Kind != columnar.KindDecimal && t.Kind != columnar.KindFloat:
		return nil, errors.New("which a guard can only test for being null")
	case len(g.Value) > maxNumberBytes || !plainNumber.MatchString(g.Value):
		return nil, errors.New("so give a number like -1234.5, with no thousands separator")
	case t.Kind == columnar.KindFloat:
		return floatComparer(t, g.Value), nil
	default:
		return exactComparer(t, g.Value), nil
	}
}

const uuidBytes = 16

// uuidComparer takes a UUID as it is usually written, or as find shows its bytes.
func (g Guard) uuidComparer() (comparer, error) {
	want, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(g.Value, "0x"), "-", ""))
	if err != nil || len(want) != uuidBytes {
		return nil, errors.New("so give a UUID like 123e4567-e89b-12d3-a456-426614174000")
	}
	return func(value []byte) (int, bool) { return bytes.Compare(value, want), true }, nil
}

func (g Guard) boolComparer() (comparer, error) {
	want, ok := map[string]byte{"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}[strings.ToLower(g.Value)]
	if !ok || g.Op != Equal && g.Op != NotEqual {
		return nil, errors.New("so compare it with true or false, by = or !=")
	}
	return func(value []byte) (int, bool) { return cmp.Compare(value[0], want), true }, nil
}

// timeComparer compares days if the guard gives a date, and instants if it gives
// a time as well.
func (g Guard) timeComparer(c columnar.Column, zone *time.Location) (comparer, error) {
	want, hasTime, ok := calendar.ParseISO(g.Value)
	if !ok || hasTime && c.Type.Kind == columnar.KindDate {
		return nil, errors.New("so give a date like 2025-01-01")
	}
	wantDay := calendar.DayIn(want, time.UTC)
	if wantDay == calendar.Blank {
		return nil, errors.New("and that date stands for a blank; compare with '' instead")
	}
	dayOf, err := DayReader(c, zone)
	return func(value []byte) (int, bool) {
		day := dayOf(value)
		if hasTime {
			return c.Type.Time(value).Compare(want), day != calendar.Blank
		}
		return cmp.Compare(day, wantDay), day != calendar.Blank
	}, err
}

var plainNumber = regexp.MustCompile(`^[+-]?(\d+(\.\d*)?|\.\d+)$`)

// maxNumberBytes bounds the work of parsing a number exactly.
const maxNumberBytes = 200

func floatComparer(t columnar.Type, number string) comparer {
	bits, read := 64, func(value []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(value)) }
	if t.Physical == columnar.Float {
		bits, read = 32, func(value []byte) float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(value))) }
	}
	want, _ := strconv.ParseFloat(number, bits) // out of range is an infinity, which compares well
	return func(value []byte) (int, bool) {
		got := read(value)
		return cmp.Compare(got, want), !math.IsNaN(got)
	}
}

// exactComparer compares integers and decimals without rounding either side.
func exactComparer(t columnar.Type, number string) comparer {
	const mostScale = 76 // of any writer's decimals
	scaled, _ := new(big.Rat).SetString(number)
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(min(max(t.Scale, 0), mostScale))), nil)
	scaled.Mul(scaled, new(big.Rat).SetInt(unit))
	floor := new(big.Int).Div(scaled.Num(), scaled.Denom())
	if floor.BitLen() > 127 {
		return func([]byte) (int, bool) { return -floor.Sign(), true }
	}
	want := columnar.Int128{
		Hi: new(big.Int).Rsh(floor, 64).Int64(),
		Lo: new(big.Int).And(floor, new(big.Int).SetUint64(math.MaxUint64)).Uint64(),
	}
	onFloor := 0
	if !scaled.IsInt() {
		onFloor = -1
	}
	return func(value []byte) (int, bool) {
		got := t.Decimal(value)
		if t.Kind == columnar.KindUint {
			got = columnar.Int128{Lo: got.Lo & (math.MaxUint64 >> (64 - 8*len(value)))}
		}
		return cmp.Or(got.Cmp(want), onFloor), true
	}
}
