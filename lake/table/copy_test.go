package table

import (
	"math"
	"testing"
)

func TestHalfFloatsKeepTheirValues(t *testing.T) {
	for bits, want := range map[uint16]float64{0: 0, 1: 0x1p-24, 0x3e00: 1.5, 0xc100: -2.5, 0x7bff: 65504, 0xfc00: math.Inf(-1)} {
		if got := halfFloat(bits); got != want {
			t.Errorf("%#x is %v, want %v", bits, got, want)
		}
	}
	if got := halfFloat(0x7e00); !math.IsNaN(got) {
		t.Errorf("got %v, want NaN", got)
	}
}
