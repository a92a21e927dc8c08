package rule

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// scientific matches floats as writers print them, but not a code such as 0e1.
var scientific = regexp.MustCompile(`^-?\d(\.\d+[eE][-+]?|[eE][-+])\d+$`)

// Canonical gives one spelling to all the ways in which writers spell a partition's numbers,
// dates, times, booleans and nulls. Two codes, such as 1.1 and 1.10, may get the same one too.
// Lakes store hashes of it, so it must not change.
func Canonical(p partition.Path) partition.Path {
	fields := p.Fields()
	for i, f := range fields {
		text := strings.TrimSpace(f.Value)
		switch lower := strings.ToLower(text); lower {
		case "", "null", "none", "nan", "nat", "<na>":
			fields[i].Null = true
		case "true", "false":
			fields[i].Value = lower
		default:
			fields[i].Value = canonicalTime(canonicalNumber(text))
		}
	}
	return partition.Of(fields...)
}

func canonicalNumber(text string) string {
	if scientific.MatchString(text) {
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			text = strconv.FormatFloat(x, 'f', -1, 64)
		}
	}
	n, ok := numberOf(text)
	if !ok {
		return text
	}
	digits, _ := n.FloatPrec()
	return n.FloatString(digits)
}

// canonicalTime leaves a year as the number that it is, and takes midnight in UTC for its date.
func canonicalTime(text string) string {
	if at, _, ok := calendar.ParseISO(text); ok {
		return strings.TrimSuffix(at.UTC().Format(time.RFC3339Nano), "T00:00:00Z")
	}
	days, ok := periodOfText(text, time.UTC)
	if !ok || len(text) <= len("2025") || days.last == calendar.Blank {
		return text
	}
	if days.first == days.last {
		return string(calendar.DayAt(days.first))
	}
	return string(calendar.DayAt(days.first) + ".." + calendar.DayAt(days.last))
}
