package calendar

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// FiscalYear is the day on which fiscal years begin. The zero value is 1 January.
type FiscalYear struct {
	monthsIn, daysIn int
}

// UnmarshalText reads month and day as 07-01, or with the month's name.
func (f *FiscalYear) UnmarshalText(text []byte) error {
	plain := normalize(string(text))
	// Whoever writes 01-07 almost surely means 1 July.
	if swapped, err := time.Parse("2-1", plain); err == nil && swapped.Day() == 1 && swapped.Month() != time.January {
		return fmt.Errorf("%q is ambiguous; write %s for 1 %s, or else %d January", plain, swapped.Format("01-02"), swapped.Month(), swapped.Month())
	}
	for _, layout := range []string{"1-2", "2 Jan", "2 January", "Jan 2", "January 2"} {
		// 2001 was no leap year, so 29 February is refused.
		if day, err := time.Parse("2006 "+layout, "2001 "+plain); err == nil {
			*f = FiscalYear{monthsIn: int(day.Month()) - 1, daysIn: day.Day() - 1}
			return nil
		}
	}
	return fmt.Errorf("%q is not a day that every year has; write month, then day, as in 07-01 for 1 July", strings.TrimSpace(string(text)))
}

// MarshalText names the month, since 01-07 would not be read back.
func (f FiscalYear) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// String reads like "1 July".
func (f FiscalYear) String() string { return f.FirstDay().Format("2 January") }

// FirstDay returns the first day of some fiscal year.
func (f FiscalYear) FirstDay() time.Time {
	return f.start(time.Date(2001, 12, 31, 0, 0, 0, 0, time.UTC))
}

// start returns the first day of the fiscal year that holds day.
func (f FiscalYear) start(day time.Time) time.Time {
	start := time.Date(day.Year(), time.January+time.Month(f.monthsIn), 1+f.daysIn, 0, 0, 0, 0, time.UTC)
	if start.After(day) {
		return start.AddDate(-1, 0, 0)
	}
	return start
}

// NoYear is the year of a blank date. It sorts last.
const NoYear = math.MaxInt32

// YearOf numbers the fiscal year of a day by the calendar year in which it starts.
// start is the first day of any fiscal year, and its zero value gives calendar years.
func YearOf(day int32, start time.Time) int {
	if day == Blank {
		return NoYear
	}
	const lastDay = 2_932_896 // 9999-12-31, which stands for all later ones
	date := time.Date(1970, 1, 1+int(min(day, lastDay)), 0, 0, 0, 0, time.UTC)
	return FiscalYear{monthsIn: int(start.Month()) - 1, daysIn: start.Day() - 1}.start(date).Year()
}
