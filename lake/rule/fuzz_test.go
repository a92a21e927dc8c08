package rule_test

import (
	"fmt"
	"math/big"
	"regexp"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// A folder that names a period is archived exactly if that period ends before the cutoff.
func FuzzDatesInFolders(f *testing.F) {
	for _, value := range []string{"2023-04-05", "20230405", "2023-04", "202304", "2023_4", "2023", "2023-02-30", "2023-Q2", "2023-04-05 10:00:00"} {
		f.Add(value, uint16(19_460))
	}
	f.Fuzz(func(t *testing.T, value string, cutoffDay uint16) {
		cutoff := time.Unix(int64(cutoffDay)*86400, 0).UTC()
		got := verdict(t, rule.Rule{Column: "dt", Before: calendar.DayOf(cutoff)}, partition.Of(partition.Field{Key: "dt", Value: value}))
		for layout, length := range map[string][3]int{
			time.DateOnly: {0, 0, 1}, "20060102": {0, 0, 1}, "2006-01": {0, 1, 0}, "200601": {0, 1, 0}, "2006_1": {0, 1, 0}, "2006": {1, 0, 0},
		} {
			start, err := time.Parse(layout, value)
			if err != nil || start.Year() < 1900 || start.Year() > 2199 {
				continue
			}
			want := "live"
			if end := start.AddDate(length[0], length[1], length[2]); !end.After(cutoff) {
				want = "archive"
			} else if start.Before(cutoff) {
				want = "live, cut inside"
			}
			if got != want {
				t.Fatalf("dt=%s before %s is %s, want %s", value, calendar.DayOf(cutoff), got, want)
			}
		}
	})
}

// A guard, as --where gives it, compares a decimal column as exact fractions compare.
func FuzzGuardsCompareNumbers(f *testing.F) {
	for _, number := range []string{"0", "-1.5", "12.345", "12.3449999", "+7.", "92233720368547758.075", "1e3"} {
		f.Add(number, int64(1234))
	}
	f.Fuzz(func(t *testing.T, number string, stored int64) {
		if len(number) > 60 || !plainNumber.MatchString(number) {
			return
		}
		literal, _ := new(big.Rat).SetString(number)
		scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimalType.Scale)), nil)
		order := new(big.Rat).SetFrac(big.NewInt(stored), scale).Cmp(literal)
		for op, want := range map[string]bool{"=": order == 0, "!=": order != 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0} {
			guard := fmt.Sprintf("x %s %s", op, number)
			if got, err := guardOne(guard, decimalType, le64(stored)); err != nil {
				wantInvalid(t, err)
			} else if got != want {
				t.Fatalf("%s is %t of the unscaled %d", guard, got, stored)
			}
		}
	})
}

var plainNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)$`)
