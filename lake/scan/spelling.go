package scan

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// A Spelling is a guard that its user may have mistyped.
type Spelling struct {
	Guard rule.Guard
	// AnyCase says that the caller compares the value without regard to case.
	AnyCase bool
}

// MayBeWrong reports whether [Source.CheckSpelling] has to read rows.
func (s Spelling) MayBeWrong() bool {
	g := s.Guard
	caseMatters := !s.AnyCase && strings.ToLower(g.Value) != strings.ToUpper(g.Value)
	return (g.Op == rule.Equal || g.Op == rule.NotEqual) && (caseMatters || listedValues(g.Value) != nil)
}

// CheckSpelling refuses a guard whose text no row has, while rows have it in another
// case, or have one of the values that it seems to list. With != such a guard would
// pass the very rows that it is meant to spare, and with = it would pass none. The
// refusal matches [lake.ErrInvalid].
func (s Source) CheckSpelling(ctx context.Context, spelling Spelling) error {
	if !spelling.MayBeWrong() {
		return nil
	}
	g := spelling.Guard
	search := &spellingSearch{Spelling: spelling, listed: listedValues(g.Value)}
	err := s.EachFile(ctx, func(ctx context.Context, i int) error {
		if search.isOver() {
			return nil
		}
		opened, err := s.Open(ctx, i)
		if err != nil {
			return err
		}
		return search.read(ctx, opened)
	})
	if err != nil || search.over || search.other == "" {
		return err
	}
	meant := rule.Guard{Column: g.Column, Op: g.Op, Value: search.other}
	if strings.EqualFold(search.other, g.Value) {
		return lake.Invalidf("guard %s: text must match exactly, and the rows have that value only as %q; if you mean those, write %s", g, search.other, meant)
	}
	return lake.Invalidf("guard %s: no row has that text, but some have %q, and a guard compares with one value; "+
		"if you mean those, write %s, and give each further value to exclude as a guard of its own", g, search.other, meant)
}

// listedValues reads text as a list such as A, B or ('A'; 'B'), or as SQL's pattern A%. It returns nil if
// that changes nothing.
func listedValues(text string) (values []string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		value := strings.Join(strings.Fields(strings.Trim(item, ` '"()[]%`)), " ")
		if value != "" && value != text {
			values = append(values, value)
		}
	}
	return values
}

// spellingSearch looks for a guard's value, and the listed ones, in any case. It is
// safe for concurrent use.
type spellingSearch struct {
	Spelling
	listed []string

	mu sync.Mutex
	// over says that a row has the guard's own spelling, or that its case does not matter.
	over bool
	// other is the least of the other spellings that rows have.
	other string
}

func (s *spellingSearch) read(ctx context.Context, f *columnar.File) error {
	column, ok := rule.FindColumn(f.Schema, s.Guard.Column)
	if !ok || f.Schema.Untyped(column) {
		return nil
	}
	if s.Guard.IgnoresCase(f.Schema.Columns[column]) {
		s.saw(s.Guard.Value)
	}
	wanted := [][]byte{[]byte(s.Guard.Value)}
	for _, value := range s.listed {
		wanted = append(wanted, []byte(value))
	}
	for group := 0; group < len(f.Groups) && !s.isOver(); group++ {
		err := EachValue(ctx, f, group, column, func(value []byte) {
			if slices.ContainsFunc(wanted, func(want []byte) bool { return bytes.EqualFold(value, want) }) {
				s.saw(string(value))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *spellingSearch) saw(spelling string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if spelling == s.Guard.Value || s.AnyCase && strings.EqualFold(spelling, s.Guard.Value) {
		s.over = true
	} else if s.other == "" || spelling < s.other {
		s.other = spelling
	}
}

func (s *spellingSearch) isOver() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.over
}
