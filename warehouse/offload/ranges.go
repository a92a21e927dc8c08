package offload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Range is the rows of a transfer from one number up to, but without, another.
type Range struct{ From, To int64 }

// Ranges is a set of the rows of a transfer.
type Ranges []Range

// Add adds the rows of a range. It joins one that follows the last.
func (r *Ranges) Add(next Range) {
	if last := len(*r) - 1; last >= 0 && (*r)[last].To == next.From {
		(*r)[last].To = next.To
	} else if next.To > next.From {
		*r = append(*r, next)
	}
}

// Rows counts the rows.
func (r Ranges) Rows() (rows int64) {
	for _, part := range r {
		rows += part.To - part.From
	}
	return rows
}

// String returns the form that is stored: the first row and the count of each range, as in "0+25,40+3".
func (r Ranges) String() string {
	parts := make([]string, len(r))
	for i, part := range r {
		parts[i] = strconv.FormatInt(part.From, 10) + "+" + strconv.FormatInt(part.To-part.From, 10)
	}
	return strings.Join(parts, ",")
}

// ParseRanges reads what String returns.
func ParseRanges(text string) (ranges Ranges, err error) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		var first, count int64
		if _, err := fmt.Sscanf(part, "%d+%d", &first, &count); err != nil || first < 0 || count <= 0 || first+count < 0 {
			return nil, fmt.Errorf("%q is not a range of rows", part)
		}
		ranges.Add(Range{first, first + count})
	}
	return ranges, nil
}

// ordered sorts the ranges. It fails if a row is listed twice, or is not among the first so many.
func (r Ranges) ordered(rows int64) (ordered Ranges, err error) {
	end := int64(0)
	for _, part := range slices.SortedFunc(slices.Values(r), func(a, b Range) int { return cmp.Compare(a.From, b.From) }) {
		if part.From < end || part.To > rows {
			return nil, fmt.Errorf("row %d is listed twice, or is not one of the %d that were transferred", part.From, rows)
		}
		ordered.Add(part)
		end = part.To
	}
	return ordered, nil
}

// others returns those of the first so many rows that ordered ranges lack.
func (r Ranges) others(rows int64) (others Ranges) {
	end := int64(0)
	for _, part := range r {
		others.Add(Range{end, part.From})
		end = part.To
	}
	others.Add(Range{end, rows})
	return others
}

// within returns the rows that lie in a range, counted from its start.
func (r Ranges) within(whole Range) (inside Ranges) {
	for _, part := range r {
		inside.Add(Range{max(part.From, whole.From) - whole.From, min(part.To, whole.To) - whole.From})
	}
	return inside
}

// Without returns the rows that are not among some ordered ones.
func (r Ranges) Without(ordered Ranges) (rest Ranges) {
	for _, part := range r {
		first, _ := slices.BinarySearchFunc(ordered, part.From, func(other Range, row int64) int { return cmp.Compare(other.To-1, row) })
		for _, other := range ordered[first:] {
			if other.From >= part.To {
				break
			}
			if other.From > part.From {
				rest.Add(Range{part.From, other.From})
			}
			part.From = other.To
		}
		if part.From < part.To {
			rest.Add(part)
		}
	}
	return rest
}

// rangesOf returns the rows that are set.
func rangesOf(isSet []bool) (ranges Ranges) {
	for row, set := range isSet {
		if set {
			ranges.Add(Range{int64(row), int64(row) + 1})
		}
	}
	return ranges
}

// has reports whether ranges that are in order hold a number.
func (r Ranges) has(number int64) bool {
	at, _ := slices.BinarySearchFunc(r, number+1, func(part Range, end int64) int { return cmp.Compare(part.To, end) })
	return at < len(r) && r[at].From <= number
}
