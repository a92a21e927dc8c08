package warehouse

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Grain is how much time one period table holds. The zero Grain means Year.
type Grain int

// The grains, in months.
const (
	Month   Grain = 1
	Quarter Grain = 3
	Year    Grain = 12
)

// UnmarshalText reads month, quarter or year.
func (g *Grain) UnmarshalText(text []byte) error {
	grain, ok := map[string]Grain{"month": Month, "quarter": Quarter, "year": Year}[strings.ToLower(strings.TrimSpace(string(text)))]
	if !ok {
		return fmt.Errorf("%q is not a period; write month, quarter or year", text)
	}
	*g = grain
	return nil
}

// Period is one calendar month, quarter or year. The zero Period is all time.
type Period struct {
	start time.Time
	grain Grain
}

func periodOf(day time.Time, grain Grain) Period {
	month := (int(day.Month())-1)/int(grain)*int(grain) + 1
	return Period{start: time.Date(day.Year(), time.Month(month), 1, 0, 0, 0, 0, time.UTC), grain: grain}
}

var periodPattern = regexp.MustCompile(`^([1-9]\d{3})(?:[-_/ ]?q([1-4])|[-_/ ](0?[1-9]|1[0-2]))?$`)

// ParsePeriod reads 2024, 2024-q1 or 2024-01.
func ParsePeriod(text string) (Period, error) {
	match := periodPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return Period{}, fmt.Errorf("%q is not a period; write 2024, 2024-q1 or 2024-01", text)
	}
	year, _ := strconv.Atoi(match[1]) // the pattern admits only short numbers, and absent is 0
	quarter, _ := strconv.Atoi(match[2])
	month, _ := strconv.Atoi(match[3])
	grain := Month
	switch {
	case quarter > 0:
		month, grain = 3*quarter, Quarter
	case month == 0:
		month, grain = 1, Year
	}
	return periodOf(time.Date(year, time.Month(month), 1, 0, 0, 0, 0, time.UTC), grain), nil
}

// UnmarshalText is ParsePeriod.
func (p *Period) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePeriod(string(text))
	return err
}

// MarshalText is String.
func (p Period) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// StartsBefore reports whether any day of p lies before day.
func (p Period) StartsBefore(day time.Time) bool { return p.start.Before(day) }

// IsZero reports whether p is all time.
func (p Period) IsZero() bool { return p.grain == 0 }

// String returns the suffix of the period's table: 2024, 2024_q1 or 2024_01.
func (p Period) String() string {
	switch p.grain {
	case Year:
		return p.start.Format("2006")
	case Quarter:
		return fmt.Sprintf("%d_q%d", p.start.Year(), p.start.Month()/3+1)
	case Month:
		return p.start.Format("2006_01")
	}
	return ""
}

func (p Period) end() time.Time { return p.start.AddDate(0, int(p.grain), 0) }

// days returns the days of p, or every date that is not blank if p is all time.
func (p Period) days() span {
	if p.IsZero() {
		return allTime()
	}
	return span{from: p.start, before: p.end()}
}

func sortedPeriods[V any](periods map[Period]V) []Period {
	return slices.SortedFunc(maps.Keys(periods), func(a, b Period) int { return cmp.Or(a.start.Compare(b.start), cmp.Compare(a.grain, b.grain)) })
}

// span is the days from one up to, but without, another.
type span struct{ from, before time.Time }

// firstDay is the first date that is not blank. Business Central stores a
// blank date as 1753-01-01, and .NET as 0001-01-01. See also dating.blankOf1900.
func firstDay() time.Time { return time.Date(1753, time.January, 2, 0, 0, 0, 0, time.UTC) }

func allTime() span { return before(time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)) }

func before(cutoff time.Time) span { return span{from: firstDay(), before: cutoff} }

func (s span) within(other span) span {
	if other.from.After(s.from) {
		s.from = other.from
	}
	if other.before.Before(s.before) {
		s.before = other.before
	}
	return s
}

func (s span) covers(other span) bool {
	return !other.from.Before(s.from) && !other.before.After(s.before)
}

func (s span) isEmpty() bool { return !s.from.Before(s.before) }

func dayOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}
