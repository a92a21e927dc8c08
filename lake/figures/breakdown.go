// Package figures counts an entity's rows and sums their amounts exactly, by
// company, year and side. It only reads.
package figures

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
)

// Breakdown counts and sums an entity's rows, live against archived.
type Breakdown struct {
	Entity string     `json:"entity"`
	Rule   *rule.Rule `json:"rule,omitempty"`
	// DateColumn gives rows their years. If it is empty, all are in the zero Year.
	DateColumn string `json:"date_column,omitempty"`
	// Amounts names the decimal columns, in the order of the files.
	Amounts []string `json:"amount_columns"`
	// Unsummed names the amounts that have no sums, since only some files give an exact one.
	Unsummed []string `json:"unsummed_columns,omitempty"`
	Sides
	Companies []Company `json:"companies"`
	// Years sums each year over all companies.
	Years []Period `json:"years"`
	// LastArchived and FirstLive are the rows nearest the cutoff, nearest first.
	LastArchived []scan.Row `json:"nearest_archived,omitempty"`
	FirstLive    []scan.Row `json:"nearest_live,omitempty"`
	// Warnings holds what casts doubt on the figures.
	Warnings []string `json:"warnings,omitempty"`
}

// Company is one $Company's part of a Breakdown. Rows without one have no Name.
type Company struct {
	Name   string       `json:"name"`
	Cutoff calendar.Day `json:"cutoff,omitempty"`
	Sides
	Years []Period `json:"years"`
}

// Period is one year's part of a Breakdown or a Company.
type Period struct {
	Year
	Sides
}

// Sides sets the live rows against the archived ones.
type Sides struct {
	Live     Figures `json:"live"`
	Archived Figures `json:"archived"`
	Total    Figures `json:"total"`
}

// Figures describes some rows.
type Figures struct {
	Rows int64 `json:"rows"`
	// Sums holds the exact sum of each amount column, such as -1234.50000.
	Sums map[string]string `json:"sums"`
}

// Options says how to break rows down.
type Options struct {
	// Rule, if set, gives the cutoffs. Dating gives rows their days, and must be
	// set if Rule is.
	Rule, Dating *rule.Rule
	// Preview takes a row's side from Rule, not from its file.
	Preview bool
	// YearStart is the first day of the fiscal year, in any year. The zero value
	// gives calendar years.
	YearStart time.Time
}

// DatingBy returns a rule that serves only to date rows by a column.
func DatingBy(column string, zone calendar.Zone) *rule.Rule {
	return &rule.Rule{Column: column, Before: calendar.DayAt(0), TimeZone: zone.String()}
}

// Of reads the rows of an entity, and breaks them down.
func Of(ctx context.Context, name string, source scan.Source, opts Options) (*Breakdown, error) {
	s := &summation{Source: source, Options: opts, fiscal: fiscalYears{opts.YearStart}}
	tallies, amountsByFile, err := s.readAll(ctx)
	if err != nil {
		return nil, err
	}
	b := &Breakdown{Entity: name, Rule: s.Rule, Amounts: []string{}, Unsummed: s.unsummed, Companies: []Company{}}
	if s.Dating != nil {
		b.DateColumn = s.Dating.Column
	}
	scales, present := map[string]int{}, s.presentNames(amountsByFile)
	for _, a := range slices.Concat(amountsByFile...) {
		if slices.Contains(s.unsummed, a.name) {
			continue
		}
		name := cmp.Or(present[a.name], a.name)
		if _, seen := scales[name]; !seen {
			b.Amounts = append(b.Amounts, name)
		}
		scales[name] = max(scales[name], a.scale)
	}

	whole, companies := fold(tallies, present)
	b.Sides, b.Years = whole.describe(s.fiscal, scales)
	for _, name := range slices.SortedFunc(maps.Keys(companies), alphabetically) {
		company := Company{Name: name}
		if s.Rule != nil {
			company.Cutoff = s.Rule.Cutoff(name)
		}
		company.Sides, company.Years = companies[name].describe(s.fiscal, scales)
		b.Companies = append(b.Companies, company)
	}

	b.Warnings = s.warnings(tallies)
	archived, live := nearestOn(entity.Archive, tallies), nearestOn(entity.Live, tallies)
	rows, err := scan.Lookup{Source: source, Rule: s.Rule, Brief: true}.Rows(ctx, slices.Concat(archived, live))
	if err != nil {
		return nil, err
	}
	b.LastArchived, b.FirstLive = rows[:len(archived)], rows[len(archived):]
	return b, nil
}

// presentNames lets an amount have one sum over all files, although its caption has
// changed, or files spell it in different cases.
func (s *summation) presentNames(amountsByFile [][]amount) map[string]string {
	names := make([][]string, len(amountsByFile))
	for i, amounts := range amountsByFile {
		for _, a := range amounts {
			names[i] = append(names[i], a.name)
		}
	}
	present := map[string]string{}
	maps.Copy(present, s.Definition.PresentNames(names))
	// Names that one file has in two spellings are different columns.
	spelling, caseMatters := map[string]string{}, map[string]bool{}
	for _, own := range slices.CompactFunc(slices.Clone(names), slices.Equal) {
		inFile := map[string]string{}
		for _, name := range own {
			lower := strings.ToLower(name)
			caseMatters[lower] = caseMatters[lower] || cmp.Or(inFile[lower], name) != name
			inFile[lower], spelling[lower] = name, cmp.Or(spelling[lower], present[name], name)
		}
	}
	for _, name := range slices.Concat(names...) {
		if lower := strings.ToLower(name); present[name] == "" && !caseMatters[lower] {
			present[name] = spelling[lower]
		}
	}
	return present
}

func alphabetically(a, b string) int {
	return cmp.Or(strings.Compare(strings.ToLower(a), strings.ToLower(b)), strings.Compare(a, b))
}

func nearestOn(side entity.Side, tallies []*tally) []scan.Place {
	var candidates []candidate
	for _, t := range tallies {
		candidates = append(candidates, t.nearest[side]...)
	}
	var places []scan.Place
	for _, row := range nearest(candidates) {
		places = append(places, row.at)
	}
	return places
}

func (s *summation) warnings(tallies []*tally) []string {
	var warnings []string
	remedy := "consolidate --rebuild stores it as a decimal"
	if s.Definition == nil {
		remedy = "write them again with a decimal to get one"
	}
	for _, name := range s.unsummed {
		warnings = append(warnings, fmt.Sprintf("%s has no sum, because some files store it in a type that is not summed, "+
			"such as a float, text or a decimal of over 38 digits; %s", name, remedy))
	}
	const settles = "a reset of the table settles that for the rows that Business Central still has"
	for name := range s.contradicted.Range {
		warnings = append(warnings, fmt.Sprintf("some rows have different values under two captions of %s, and the one that is summed "+
			"may be outdated; %s", name, settles))
	}
	if s.datedTwice.Load() {
		warnings = append(warnings, fmt.Sprintf("rows are dated by %s alone, and some may have a later value under another caption "+
			"of that field; %s", s.Dating.Column, settles))
	}
	slices.Sort(warnings)
	if at := slices.IndexFunc(s.Files, s.spansFiscalYears); at >= 0 {
		warnings = append(warnings, fmt.Sprintf("a fiscal year starts inside the period that the folder %s names, "+
			"and all rows of such a folder are counted in the later year", s.Files[at].Partition))
	}
	if s.Preview {
		return warnings // the split's own plan reports the rest
	}
	var misplaced int64
	for _, t := range tallies {
		misplaced += t.misplaced
	}
	if misplaced > 0 {
		warnings = append(warnings, fmt.Sprintf("the rule names the other side for %s %s, counted here where stored",
			humanize.Comma(misplaced), english.PluralWord(int(min(misplaced, 2)), "row", "")))
	}
	return warnings
}
