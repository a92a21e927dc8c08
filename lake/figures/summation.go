package figures

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// amountsPerPass bounds the columns in memory. A wider file is read in passes.
const amountsPerPass = 8

// A summation is the work of one [Of].
type summation struct {
	scan.Source
	Options
	fiscal fiscalYears
	// unsummed holds every name of the amounts that some file stores in a type without an exact sum.
	unsummed []string
	// passedOver holds, as an otherColumn, each column that has values in some file and that was not summed.
	passedOver sync.Map
	// wholeAmounts holds, in lower case, the names under which integers count as amounts.
	wholeAmounts map[string]bool
	// contradicted holds the names of amounts for which a row has two different values.
	contradicted sync.Map
	// datedTwice says that some file has the date under several captions.
	datedTwice atomic.Bool
}

// An amount is a decimal column. Files may store one name at different scales.
type amount struct {
	name  string
	scale int
}

// An otherColumn is a column that is not a decimal in some file.
type otherColumn struct {
	name      string // in lower case
	isInteger bool
}

// readAll is [summation.read] for files that may store one amount in several types.
// Only all footers together show which integers are amounts, so if any are, it reads again.
func (s *summation) readAll(ctx context.Context) ([]*tally, [][]amount, error) {
	tallies, amounts, err := s.read(ctx)
	if err != nil {
		return nil, nil, err
	}
	var names []string
	if s.Definition != nil {
		for _, a := range s.Definition.Attributes {
			if a.Format == manifest.Decimal {
				names = append(names, a.Name)
			}
		}
	}
	for _, a := range slices.Concat(amounts...) {
		if !slices.Contains(names, a.name) {
			names = append(names, a.name)
		}
	}
	s.wholeAmounts = map[string]bool{}
	for key := range s.passedOver.Range {
		other, _ := key.(otherColumn)
		for _, name := range names {
			switch {
			case !s.isSameAmount(name, other.name):
			case other.isInteger:
				s.wholeAmounts[other.name] = true
			case !slices.Contains(s.unsummed, name):
				s.unsummed = append(s.unsummed, name)
			}
		}
	}
	slices.Sort(s.unsummed)
	if len(s.wholeAmounts) == 0 {
		return tallies, amounts, nil
	}
	return s.read(ctx)
}

// isSameAmount reports whether two names mean one column, in another case or, for the
// exporter, under another caption.
func (s *summation) isSameAmount(a, b string) bool {
	return strings.EqualFold(a, b) || s.Definition != nil && manifest.SameField(a, b)
}

// A pass reads some amounts of one file, and what puts each row in its cell.
type pass struct {
	*scan.Selection
	fileIndex int
	side      entity.Side
	company   int
	amounts   []amount
	positions []int // of the amounts
	// preferred holds, for each amount, the positions of the other captions of its
	// field whose value counts instead, in a row that has one.
	preferred [][]int
	// counts is set in one pass of each file.
	counts bool
}

// read reads every file, and returns the workers' tallies and each file's amounts.
func (s *summation) read(ctx context.Context) ([]*tally, [][]amount, error) {
	tallies, amounts := new(scan.Workers[tally]), make([][]amount, len(s.Files))
	work.Begin(ctx, 1, entity.TotalOf(s.Files).Bytes)
	err := s.EachFile(ctx, func(ctx context.Context, index int) error {
		f, err := s.Open(ctx, index)
		if err != nil {
			return err
		}
		summands := s.summandsOf(f)
		for _, column := range summands {
			amounts[index] = append(amounts[index], column.amount)
		}
		if s.Dating != nil && len(rule.ColumnsFor(f.Schema, s.Dating.Column)) > 1 && f.Rows > 0 {
			s.datedTwice.Store(true)
		}
		passes, err := s.plan(f, index, summands)
		if err != nil {
			return err
		}
		return tallies.EachGroup(ctx, f, func(t *tally, group int, firstRow int64) error {
			if t.sums == nil {
				t.sums, t.companies, t.slotOfYear = map[amount][]columnar.Sum{}, map[string]*tallyCompany{}, map[int]int{}
			}
			for _, p := range passes {
				if err := p.Scan(ctx, group, firstRow, func(b *scan.Batch) error { return t.add(s, p, b) }); err != nil {
					return err
				}
			}
			work.Advance(ctx, f.Groups[group].Bytes)
			return nil
		})
	})
	return tallies.Idle, amounts, err
}

// A summand is a column of one file that adds to an amount.
type summand struct {
	amount
	column string
	// preferred names the columns that have the same field, and come first.
	preferred []string
}

// summandsOf returns the columns of f that are summed, and notes the others.
func (s *summation) summandsOf(f *columnar.File) []summand {
	var summands []summand
	outline := f.Outline()
	for place, column := range f.Schema.Columns {
		// A partition key hides a stored column of its name.
		if shown, _ := f.Schema.Index(column.Name); shown != place || column.Nested || column.Constant || f.Schema.Untyped(place) {
			continue
		}
		other := otherColumn{strings.ToLower(column.Name), column.Type.Kind == columnar.KindInt}
		if column.Type.Kind == columnar.KindDecimal || other.isInteger && s.wholeAmounts[other.name] {
			summands = append(summands, s.summandAt(f.Schema, place))
		} else if !outline.AllNull(place) {
			s.passedOver.LoadOrStore(other, true)
		}
	}
	return summands
}

// summandAt lets a field that the file has under several captions, as lake format 1
// stored it, add to one amount under its present name.
func (s *summation) summandAt(schema *columnar.Schema, place int) summand {
	column := schema.Columns[place]
	found := summand{amount: amount{column.Name, column.Type.Scale}, column: column.Name}
	if s.Definition == nil || len(rule.ColumnsFor(schema, column.Name)) < 2 {
		return found
	}
	defined := slices.IndexFunc(s.Definition.Attributes, func(a manifest.Attribute) bool { return manifest.SameField(a.Name, column.Name) })
	if defined < 0 {
		return found
	}
	found.name = s.Definition.Attributes[defined].Name
	for _, other := range rule.ColumnsFor(schema, found.name) {
		if other == place {
			break
		}
		if c := schema.Columns[other]; c.Type.Kind == columnar.KindDecimal || c.Type.Kind == columnar.KindInt && s.wholeAmounts[strings.ToLower(c.Name)] {
			found.preferred = append(found.preferred, schema.Columns[other].Name)
		}
	}
	return found
}

func (s *summation) plan(f *columnar.File, index int, summands []summand) ([]*pass, error) {
	shares := slices.Collect(slices.Chunk(summands, amountsPerPass))
	if len(shares) == 0 {
		shares = [][]summand{nil}
	}
	passes := make([]*pass, len(shares))
	for i, share := range shares {
		sel, err := s.Select(f, s.Dating)
		if err != nil {
			return nil, err
		}
		passes[i] = &pass{
			Selection: sel, fileIndex: index, side: s.Files[index].Side,
			company: sel.AddSystem(manifest.Company), counts: i == 0,
		}
		for _, a := range share {
			var preferred []int
			for _, name := range a.preferred {
				preferred = append(preferred, sel.Add(name))
			}
			p := passes[i]
			p.amounts, p.positions, p.preferred = append(p.amounts, a.amount), append(p.positions, sel.Add(a.column)), append(p.preferred, preferred)
		}
	}
	return passes, nil
}

// spansFiscalYears reports whether only its folders date a file's rows, and those
// do not settle their fiscal year.
func (s *summation) spansFiscalYears(f entity.File) bool {
	if s.Dating == nil {
		return false
	}
	days, _ := s.Dating.CutsInside(f.Keys())
	first, firstErr := days.First.Number()
	last, lastErr := days.Last.Number()
	return firstErr == nil && lastErr == nil && calendar.YearOf(first, s.YearStart) != calendar.YearOf(last, s.YearStart)
}
