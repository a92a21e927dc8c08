package rule

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// Condition is a guard that is to find rows.
type Condition struct {
	Guard
	// Test, if set, judges a value in the guard's place.
	Test func(value []byte) bool
	// Codes and Same name partition keys, as in [Rule.WithLookalikes].
	Codes, Same []string
}

// Matcher finds the rows of one schema that meet all of some conditions. As for
// a [Router], a column that the schema lacks counts as null. It is safe for
// concurrent use.
type Matcher struct {
	columns    []int
	conditions []boundCondition
}

type boundCondition struct {
	boundGuard
	op Op
	// compare is nil if statistics say nothing about the condition.
	compare comparer
	// seeksValue says that the condition asks for one value that is not blank.
	seeksValue bool
	// stored, if set, is the only way in which the column can store that value.
	stored []byte
	// otherCaptions holds the condition on each further column that has the same field.
	// A row meets it if any of its values does.
	otherCaptions []boundCondition
}

// NewMatcher binds conditions to a schema. A value that does not suit its column
// matches [lake.ErrInvalid].
func NewMatcher(conditions []Condition, schema *columnar.Schema, zone *time.Location) (*Matcher, error) {
	var (
		m     Matcher
		reads Router
	)
	for _, c := range conditions {
		bound, err := c.bind(&reads, schema, zone)
		if err != nil {
			return nil, err
		}
		columns := ColumnsFor(schema, c.Column)
		for i := 1; i < len(columns) && bound.column >= 0; i++ {
			c.Column = schema.Columns[columns[i]].Name
			other, err := c.bind(&reads, schema, zone)
			if err == nil && other.column >= 0 { // otherwise its type cannot hold the value
				bound.otherCaptions = append(bound.otherCaptions, other)
			}
		}
		m.conditions = append(m.conditions, bound)
	}
	m.columns = reads.columns
	return &m, nil
}

// bind adds the condition's column to those that reads lists.
func (c Condition) bind(reads *Router, schema *columnar.Schema, zone *time.Location) (boundCondition, error) {
	guard, err := reads.bindGuard(c.Guard, schema, zone, c.Codes, c.Same)
	if err != nil {
		return boundCondition{}, err
	}
	bound := boundCondition{boundGuard: guard, op: c.Op, seeksValue: c.Op == Equal && c.Value != ""}
	if guard.column >= 0 {
		column := schema.Columns[reads.columns[guard.column]]
		// In a time zone, a later instant may have an earlier day.
		ordered := zone == time.UTC || column.Type.Kind != columnar.KindTimestamp
		if c.Test != nil {
			bound.test = c.Test
		} else if c.Value != "" && ordered {
			bound.compare, _ = c.comparer(column, zone) // binding the guard has checked it
			bound.stored = c.storedValue(column.Type)
		}
	}
	return bound, nil
}

// storedValue returns the bytes of the text or integer that the guard asks for, or nil.
func (g Guard) storedValue(t columnar.Type) []byte {
	number, err := strconv.ParseInt(g.Value, 10, 64)
	switch {
	case g.Op != Equal:
		return nil
	case t.IsText():
		return []byte(g.Value)
	case t.Kind != columnar.KindInt || err != nil:
		return nil
	case t.Physical == columnar.Int32:
		return binary.LittleEndian.AppendUint32(nil, uint32(number))
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(number))
}

// RulesOut reports whether the footer proves that no row of a group matches.
func (m *Matcher) RulesOut(f *columnar.File, group int) bool {
	return slices.ContainsFunc(m.conditions, func(c boundCondition) bool {
		if c.column < 0 {
			return !c.null
		}
		least, greatest, known := f.Extremes(group, m.columns[c.column])
		if c.compare == nil || !known || len(c.otherCaptions) > 0 {
			return false
		}
		low, lowKnown := c.compare(least)
		high, highKnown := c.compare(greatest)
		canBeEqual := low <= 0 && high >= 0
		return lowKnown && highKnown && !c.op.holds(low) && !c.op.holds(high) && (c.op != Equal || !canBeEqual)
	})
}

// Matches is what a Matcher found in a row group.
type Matches struct {
	// Rows holds the numbers, within the group, of the rows that match.
	Rows []uint32
	// InDoubt holds those of Rows that match under one caption of a field, and have
	// a value that does not match under another.
	InDoubt []uint32
	// Leftover says that a dictionary holds a value that was sought, though no row
	// has it. Some writers leave such values behind. Ordered categories do not count.
	Leftover bool
}

// Match reads a row group of f, which must have the matcher's schema.
func (m *Matcher) Match(ctx context.Context, f *columnar.File, group int) (Matches, error) {
	var found Matches
	if slices.ContainsFunc(m.conditions, func(c boundCondition) bool { return c.column < 0 && !c.null }) {
		return found, nil
	}
	if len(m.columns) == 0 {
		for row := range uint32(f.Groups[group].Rows) {
			found.Rows = append(found.Rows, row)
		}
		return found, nil
	}
	searches := make([]search, len(m.conditions))
	var first uint32
	err := f.Scan(ctx, group, m.columns, func(batch []columnar.Vector) error {
		var passes []bool
		for i, c := range m.conditions {
			if c.column >= 0 {
				passes = both(c.inOtherCaptions(searches[i].test(c, &batch[c.column]), batch), passes)
			}
		}
		for row, passed := range passes {
			if !passed {
				continue
			}
			found.Rows = append(found.Rows, first+uint32(row))
			if m.isInDoubt(batch, row) {
				found.InDoubt = append(found.InDoubt, first+uint32(row))
			}
		}
		first += uint32(len(passes))
		return nil
	})
	for i, s := range searches {
		if s.inDictionary && !s.inRow && !f.Schema.HasCategories(m.columns[m.conditions[i].column]) {
			found.Leftover = true
		}
	}
	return found, err
}

// inOtherCaptions corrects passes for the rows that have a value under another caption.
func (c boundCondition) inOtherCaptions(passes []bool, batch []columnar.Vector) []bool {
	for row := 0; len(c.otherCaptions) > 0 && row < len(passes); row++ {
		if passed, failed := c.judgeCaptions(batch, row); passed || failed {
			passes[row] = passed
		}
	}
	return passes
}

// judgeCaptions reports whether some value that a row has for the field meets the
// condition, and whether some value does not.
func (c boundCondition) judgeCaptions(batch []columnar.Vector, row int) (passed, failed bool) {
	judge := func(caption boundCondition) {
		if values := &batch[caption.column]; !values.IsNull(row) {
			passes := caption.test(values.Bytes(row))
			passed, failed = passed || passes, failed || !passes
		}
	}
	judge(c)
	for _, other := range c.otherCaptions {
		judge(other)
	}
	return passed, failed
}

// isInDoubt reports whether a row that matches would not do so under another caption.
func (m *Matcher) isInDoubt(batch []columnar.Vector, row int) bool {
	for i := range m.conditions {
		if c := &m.conditions[i]; len(c.otherCaptions) > 0 {
			if _, failed := c.judgeCaptions(batch, row); failed {
				return true
			}
		}
	}
	return false
}

// search follows one condition through the batches of a row group.
type search struct {
	evaluator columnar.Evaluator[bool]
	passes    []bool

	sawDictionary, inDictionary, inRow bool
}

func (s *search) test(c boundCondition, v *columnar.Vector) []bool {
	if c.stored != nil && !v.Values.MayHold(c.stored) {
		s.passes = append(s.passes[:0], make([]bool, v.Len())...)
		return s.passes
	}
	s.passes = s.evaluator.Evaluate(s.passes, v, c.null, c.test)
	s.inRow = s.inRow || slices.Contains(s.passes, true)
	if c.seeksValue && v.Dictionary && !s.sawDictionary && !s.inRow {
		s.sawDictionary = true
		for code := 0; code < v.Values.Len() && !s.inDictionary; code++ {
			s.inDictionary = c.test(v.Values.At(uint32(code)))
		}
	}
	return s.passes
}

// both keeps in passes only the rows that also passed earlier, if that is set.
func both(passes, earlier []bool) []bool {
	for row, passed := range earlier {
		passes[row] = passes[row] && passed
	}
	return passes
}
