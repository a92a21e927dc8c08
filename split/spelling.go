package split

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// checkSpellings refuses a new guard whose text no row has, while rows have it in
// another case, or have one of the values that it seems to list.
// With != it would keep no row live, and with = it would archive none. A stored
// guard is not checked again, so that daily runs read no more rows for it.
func (p *Plan) checkSpellings(ctx context.Context, st lake.Reader) error {
	stored, files := p.snapshot.State.Rule, p.snapshot.Files
	for _, g := range p.Rule.Where {
		isNew := stored == nil || !slices.Contains(stored.Where, g)
		hasCase := strings.ToLower(g.Value) != strings.ToUpper(g.Value)
		listed := listedValues(g.Value)
		if !isNew || !hasCase && listed == nil || g.Op != rule.Equal && g.Op != rule.NotEqual {
			continue
		}
		if p.opts.readsNoRows {
			return errNeedsRows
		}
		search := &spellingSearch{guard: g, listed: listed}
		err := work.Tasks(ctx, len(files), work.Holding(0), func(ctx context.Context, i int) error {
			if search.isOver() {
				return nil
			}
			opened, err := files[i].Open(ctx, st)
			if err != nil {
				return err
			}
			return search.read(ctx, opened)
		})
		if err != nil {
			return err
		}
		if !search.over && search.other != "" {
			meant := rule.Guard{Column: g.Column, Op: g.Op, Value: search.other}
			if !strings.EqualFold(search.other, g.Value) {
				return lake.Invalidf("guard %s: no row has that text, but some have %q, and a guard compares with one value; "+
					"write %s, and give each further value to exclude as a guard of its own", g, search.other, meant)
			}
			return lake.Invalidf("guard %s: text must match exactly, and the rows have that value only as %q; write %s", g, search.other, meant)
		}
	}
	return nil
}

// listedValues reads text as a list such as A, B or ('A'; 'B'). It returns nil if
// that changes nothing.
func listedValues(text string) (values []string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		value := strings.Join(strings.Fields(strings.Trim(item, ` '"()[]`)), " ")
		if value != "" && value != text {
			values = append(values, value)
		}
	}
	return values
}

// spellingSearch looks for a guard's value, and the listed ones, in any case. It is
// safe for concurrent use.
type spellingSearch struct {
	guard  rule.Guard
	listed []string

	mu sync.Mutex
	// over says that a row has the guard's own spelling, or that its case does not matter.
	over bool
	// other is the least of the other spellings that rows have.
	other string
}

func (s *spellingSearch) read(ctx context.Context, f *columnar.File) error {
	column, ok := rule.FindColumn(f.Schema, s.guard.Column)
	if !ok || f.Schema.Untyped(column) {
		return nil
	}
	if s.guard.IgnoresCase(f.Schema.Columns[column]) {
		s.saw(s.guard.Value)
	}
	wanted := [][]byte{[]byte(s.guard.Value)}
	for _, value := range s.listed {
		wanted = append(wanted, []byte(value))
	}
	for group := 0; group < len(f.Groups) && !s.isOver(); group++ {
		err := eachValue(ctx, f, group, column, func(value []byte) {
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
	if spelling == s.guard.Value {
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
