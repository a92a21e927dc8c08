package rule

import (
	"regexp"
	"slices"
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
		fields[i] = CanonicalField(f)
	}
	return partition.Of(fields...)
}

// CanonicalField is [Canonical] for one key. Two values look alike if it is the same for both.
func CanonicalField(f partition.Field) partition.Field {
	text := strings.TrimSpace(f.Value)
	switch lower := strings.ToLower(text); lower {
	case "", "null", "none", "nan", "nat", "<na>":
		return partition.Field{Key: f.Key, Null: true}
	case "true", "false":
		return partition.Field{Key: f.Key, Value: lower}
	}
	return partition.Field{Key: f.Key, Value: canonicalTime(CanonicalNumber(text))}
}

// CanonicalNumber writes a number without exponent or needless zeros, and leaves other text as it is.
func CanonicalNumber(text string) string {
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

// LooksLike reports whether a partition key's value may be the guard's in some spelling.
func (g Guard) LooksLike(value string) bool {
	return CanonicalField(partition.Field{Value: value}) == CanonicalField(partition.Field{Value: g.Value})
}

// IsPartOfTime reports whether a partition key's name is that of a part of a date or a time, for which 04 is 4.
func IsPartOfTime(key string) bool {
	return slices.Contains([]string{"quarter", "month", "week", "day", "hour", "minute"}, strings.ToLower(key))
}

// HoldsTime reports whether a partition key [IsPartOfTime], or dates the rows of r, which may be nil.
func (r *Rule) HoldsTime(key string) bool {
	return IsPartOfTime(key) || r != nil && slices.Contains(DateNames(r.Column, func(name string) bool { return name == key }), key)
}

// paddedCode matches a number with leading zeros, one with a plus, and one such as 1.10, which may well follow 1.9.
var paddedCode = regexp.MustCompile(`^(0\d+|\+\d+|\d+\.\d*[1-9]0+)$`)

// SurelyNames reports whether a value that [Guard.LooksLike] is the one that the guard means, given that the key
// has no other such value. Month 04 is month 4, but store 07 may not be store 7. See [Rule.HoldsTime] for dating.
func (g Guard) SurelyNames(value string, dating *Rule, zone *time.Location) bool {
	mayBeCode := func(text string) bool {
		isPaddedTime := len(text) == 2 && text[0] == '0' && dating.HoldsTime(g.Column)
		return paddedCode.MatchString(text) && !isPaddedTime
	}
	order, ok := g.keyComparer(zone)([]byte(value))
	return value == g.Value || ok && order == 0 && !mayBeCode(value) && !mayBeCode(g.Value)
}
