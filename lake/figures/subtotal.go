package figures

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
)

// A subtotal is the exact figures of one side of some rows.
type subtotal struct {
	rows int64
	sums map[string]*big.Rat
}

func (s *subtotal) add(other subtotal) {
	if s.sums == nil {
		s.sums = map[string]*big.Rat{}
	}
	s.rows += other.rows
	for name, value := range other.sums {
		s.sums[name] = new(big.Rat).Add(cmp.Or(s.sums[name], new(big.Rat)), value)
	}
}

func (s *subtotal) figures(scales map[string]int) Figures {
	f := Figures{Rows: s.rows, Sums: make(map[string]string, len(scales))}
	for name, scale := range scales {
		f.Sums[name] = cmp.Or(s.sums[name], new(big.Rat)).FloatString(scale)
	}
	return f
}

// sideTotals holds a subtotal for entity.Live and one for entity.Archive.
type sideTotals [2]subtotal

func (t *sideTotals) describe(scales map[string]int) Sides {
	var both subtotal
	both.add(t[entity.Live])
	both.add(t[entity.Archive])
	return Sides{t[entity.Live].figures(scales), t[entity.Archive].figures(scales), both.figures(scales)}
}

type yearTotals map[int]*sideTotals

func (y yearTotals) add(c cell, figures subtotal) {
	if y[c.year] == nil {
		y[c.year] = &sideTotals{}
	}
	y[c.year][c.side].add(figures)
}

func (y yearTotals) describe(c fiscalYears, scales map[string]int) (Sides, []Period) {
	var all sideTotals
	periods := []Period{}
	for _, year := range slices.Sorted(maps.Keys(y)) {
		periods = append(periods, Period{c.describe(year), y[year].describe(scales)})
		for side := range all {
			all[side].add(y[year][side])
		}
	}
	return all.describe(scales), periods
}

// fold adds the workers' tallies up, for the entity and for each company. It sums
// an amount under the name that present gives it, if any.
func fold(tallies []*tally, present map[string]string) (whole yearTotals, companies map[string]yearTotals) {
	whole, companies = yearTotals{}, map[string]yearTotals{}
	for _, t := range tallies {
		for index, c := range t.cells {
			figures := subtotal{rows: c.rows, sums: map[string]*big.Rat{}}
			for a, sums := range t.sums {
				if index < len(sums) {
					figures.add(subtotal{sums: map[string]*big.Rat{cmp.Or(present[a.name], a.name): sums[index].Rat(a.scale)}})
				}
			}
			if companies[c.company] == nil {
				companies[c.company] = yearTotals{}
			}
			whole.add(c, figures)
			companies[c.company].add(c, figures)
		}
	}
	return whole, companies
}
