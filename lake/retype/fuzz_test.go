package retype

import (
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// meaning reads a value as Arrow's reader prints it, so that equal numbers and moments are equal texts.
func meaning(text string) string {
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment.UTC().Format(time.RFC3339Nano)
		}
	}
	if number, ok := new(big.Rat).SetString(text); ok {
		return number.String()
	}
	return strings.ToLower(text)
}

// Text that takes one type and then another keeps its meaning, or is kept as a misfit.
func FuzzConvert(f *testing.F) {
	types := namedTypes()
	// Arrow's reader prints a time of day as a number.
	maps.DeleteFunc(types, func(_ string, t columnar.Type) bool { return t.Kind == columnar.KindTime })
	names := slices.Sorted(maps.Keys(types))
	index := func(name string) uint8 { return uint8(slices.Index(names, name)) }
	f.Add("-123.45", index("5,2"), index("38,18"))
	f.Add("1.0E7", index("int64"), index("5,2"))
	f.Add("18446744073709551615", index("20,0"), index("int64"))
	f.Add("2024-02-29T23:59:59.123456Z", index("int96"), index("millis"))
	f.Add("2262-04-12", index("date"), index("nanos"))
	f.Add("1753-01-01T00:00:00+01:00", index("micros"), index("date"))
	f.Add("TRUE", index("bool"), index("int32"))
	f.Fuzz(func(t *testing.T, text string, first, second uint8) {
		a, b := types[names[int(first)%len(names)]], types[names[int(second)%len(names)]]
		typed, misfits := Convert(vectorOf(text), textType, a, ConvertOptions{})
		if misfits.Len() > 0 || text == "" || a.IsText() {
			return
		}
		shown := rendered(t, typed, a)[0]
		_, isNumber := new(big.Rat).SetString(text)
		_, notMoment := time.Parse(time.RFC3339Nano, text)
		if (isNumber && a.Kind != columnar.KindBool || notMoment == nil) && meaning(shown) != meaning(text) {
			t.Fatalf("%q became the %v %s", text, a, shown)
		}
		if got := converts(t, typed, a, b, ConvertOptions{})[0]; meaning(strings.TrimPrefix(got, "!")) != meaning(shown) {
			t.Fatalf("the %v %s became the %v %s", a, shown, b, got)
		}
	})
}
