// Package calendar reads dates and lengths of time as users write them, and
// knows days, blank dates, time zones and fiscal years.
package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const forms = "write 2025-01-01, -2y, -18m, -90d, fy or fy-1"

// The years that Business Central can store.
const (
	minYear = 1753
	maxYear = 9999
)

var (
	fiscalPattern   = regexp.MustCompile(`^fy(?: ?- ?(\d{1,2}))?$`)
	yearLastPattern = regexp.MustCompile(`^\d{1,2}[-/. ]\d{1,2}[-/. ]\d{2}(\d{2})?$`)
	ordinalPattern  = regexp.MustCompile(`(\d)(st|nd|rd|th)\b`)
	midnightPattern = regexp.MustCompile(`[t ]00:00(:00(\.0+)?)?z?$`)
)

type kind int

const (
	unset kind = iota
	fixed
	relative
	fiscal
)

// Cutoff is a cutoff as it was written: a date, a span back from today, or the
// start of a fiscal year. The zero Cutoff is unset.
type Cutoff struct {
	kind kind
	date time.Time
	back Span
}

// ParseCutoff reads a cutoff. It refuses a spelling that could mean two dates.
func ParseCutoff(text string) (Cutoff, error) {
	plain := normalize(text)
	if match := fiscalPattern.FindStringSubmatch(plain); match != nil {
		years, _ := strconv.Atoi(match[1]) // absent is 0
		return Cutoff{kind: fiscal, back: Span{Years: years}}, nil
	}
	if rest, ok := strings.CutPrefix(plain, "-"); ok {
		back, err := ParseSpan(rest)
		if err != nil {
			return Cutoff{}, fmt.Errorf("cutoff %q: %w", text, err)
		}
		return Cutoff{kind: relative, back: back}, nil
	}
	if _, err := ParseSpan(plain); err == nil {
		return Cutoff{}, fmt.Errorf("%q is a length of time, not a date; write -%s to count back from today", text, plain)
	}
	if yearLastPattern.MatchString(plain) {
		return Cutoff{}, fmt.Errorf("%q is ambiguous, since countries order day and month differently; write the year first, as in 2025-01-31", text)
	}
	date, err := parseDate(plain)
	if err != nil {
		return Cutoff{}, fmt.Errorf("%q is not a date: %w", text, err)
	}
	return Cutoff{kind: fixed, date: date}, nil
}

// normalize undoes case, spacing, and the dashes that word processors put in.
func normalize(text string) string {
	text = strings.NewReplacer("\u2010", "-", "\u2011", "-", "\u2013", "-", "\u2212", "-").Replace(text)
	return strings.ToLower(strings.Join(strings.Fields(text), " "))
}

func parseDate(plain string) (time.Time, error) {
	plain = midnightPattern.ReplaceAllString(plain, "")
	if strings.Contains(plain, ":") {
		return time.Time{}, errors.New("a cutoff is a whole day; leave the time out")
	}
	plain = ordinalPattern.ReplaceAllString(plain, "$1")
	words := strings.Join(strings.FieldsFunc(plain, func(r rune) bool { return strings.ContainsRune("-/., ", r) }), " ")
	for _, layout := range []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2"} {
		date, err := time.Parse(layout, words)
		if err == nil && date.Year() < minYear {
			return time.Time{}, fmt.Errorf("the year must be from %d to %d", minYear, maxYear)
		}
		if err == nil {
			return date, nil
		}
		if strings.HasSuffix(err.Error(), "day out of range") {
			return time.Time{}, errors.New("that month has no such day")
		}
	}
	return time.Time{}, errors.New(forms)
}

// UnmarshalText is ParseCutoff.
func (s *Cutoff) UnmarshalText(text []byte) (err error) {
	*s, err = ParseCutoff(string(text))
	return err
}

// IsZero reports whether no cutoff was given.
func (s Cutoff) IsZero() bool { return s.kind == unset }

// CountsFromToday reports whether the cutoff's day depends on today's.
func (s Cutoff) CountsFromToday() bool { return s.kind == relative || s.kind == fiscal }

// String returns the plainest spelling that ParseCutoff reads as s.
func (s Cutoff) String() string {
	switch {
	case s.kind == fixed:
		return s.date.Format(time.DateOnly)
	case s.kind == relative:
		return "-" + s.back.String()
	case s.kind == fiscal && s.back.Years > 0:
		return fmt.Sprintf("fy-%d", s.back.Years)
	case s.kind == fiscal:
		return "fy"
	}
	return ""
}

// Resolve returns the cutoff's day, as midnight UTC. Today is the day of now
// in its own location. An unset Cutoff gives the zero Time.
func (s Cutoff) Resolve(now time.Time, year FiscalYear) time.Time {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	switch s.kind {
	case relative:
		return s.back.Before(today)
	case fiscal:
		return s.back.Before(year.start(today))
	default:
		return s.date
	}
}

// ThisFiscalYear is the cutoff fy: the first day of the current fiscal year.
func ThisFiscalYear() Cutoff { return Cutoff{kind: fiscal} }
