// Package rule says which rows are archived: it holds rules and their guards,
// reads dates from columns, and gives each row its side.
package rule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
)

// Rule says which rows are archived: those whose date lies before their
// company's cutoff and that pass every guard. A blank date stays live.
type Rule struct {
	// Column is the exact name of a date, timestamp or ISO text column, or of a
	// partition key, or of two or three keys as in "year,month,day".
	Column string `json:"date_column"`
	// Before is the cutoff: the first day that stays live.
	Before calendar.Day `json:"before"`
	// CompanyBefore overrides it by $Company, whose case does not matter.
	CompanyBefore map[string]calendar.Day `json:"company_before,omitempty"`
	// KeptFor names those of its companies that have a cutoff only because a run moves
	// none back. It has no bearing on any row's side.
	KeptFor []string `json:"kept_for,omitempty"`
	Where   []Guard  `json:"where,omitempty"`
	// Codes and Same name partition keys of Where. See [Rule.WithLookalikes].
	Codes []string `json:"codes,omitempty"`
	Same  []string `json:"same,omitempty"`
	// TimeZone is the IANA zone in which a timestamp has its day. Empty is UTC.
	TimeZone string `json:"time_zone,omitempty"`
}

// Validate checks what can be checked without a file. Its errors match [lake.ErrInvalid].
func (r Rule) Validate() error {
	if r.Column == "" {
		return lake.Invalidf("the rule has no date column")
	}
	if _, err := r.Before.Number(); err != nil {
		return lake.Invalidf("cutoff: %w", err)
	}
	spellings := map[string]string{}
	for _, company := range slices.Sorted(maps.Keys(r.CompanyBefore)) {
		if _, err := r.CompanyBefore[company].Number(); err != nil {
			return lake.Invalidf("cutoff of company %q: %w", company, err)
		}
		if other, ok := spellings[CompanyKey(company)]; ok {
			return lake.Invalidf("companies %q and %q are the same; give it one cutoff", other, company)
		}
		spellings[CompanyKey(company)] = company
	}
	_, err := r.Zone()
	return err
}

// Zone returns the rule's time zone.
func (r Rule) Zone() (*time.Location, error) {
	zone, err := calendar.LoadZone(r.TimeZone)
	if err != nil {
		return nil, lake.Invalid(err)
	}
	return zone, nil
}

// CompanyKey is the same for all spellings of a company that a rule treats as one.
func CompanyKey(company string) string { return strings.ToLower(strings.TrimSpace(company)) }

// Cutoff returns the first day that stays live for a company.
func (r Rule) Cutoff(company string) calendar.Day {
	for name, day := range r.CompanyBefore {
		if CompanyKey(name) == CompanyKey(company) {
			return day
		}
	}
	return r.Before
}

// Covers reports whether r is sure to archive every row that other does.
func (r Rule) Covers(other Rule) bool {
	if r.Column != other.Column || r.zoneName() != other.zoneName() || r.Before < other.Before {
		return false
	}
	for _, companies := range []map[string]calendar.Day{r.CompanyBefore, other.CompanyBefore} {
		for company := range companies {
			if r.Cutoff(company) < other.Cutoff(company) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(r.Where, func(g Guard) bool {
		return !slices.Contains(other.Where, g) || g.namesCode(r.Codes) != g.namesCode(other.Codes) || g.isOn(r.Same) != g.isOn(other.Same)
	})
}

// WithLookalikes returns the rule for a dataset whose user has said what lookalikes mean. To = and !=,
// a value of a key in codes equals only its own spelling. One of a key in same equals all that look like it.
func (r Rule) WithLookalikes(codes, same []string) Rule {
	guarded := func(keys []string, names func(Guard, []string) bool) (named []string) {
		for _, key := range keys {
			if slices.ContainsFunc(r.Where, func(g Guard) bool { return names(g, []string{key}) }) {
				named = append(named, key)
			}
		}
		return named
	}
	r.Codes, r.Same = guarded(codes, Guard.namesCode), guarded(same, Guard.isOn)
	return r
}

// Equal reports whether two rules, either of which may be nil, say the same.
func (r *Rule) Equal(other *Rule) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.Covers(*other) && other.Covers(*r) && len(r.CompanyBefore) == len(other.CompanyBefore)
}

func (r Rule) zoneName() string {
	if strings.EqualFold(r.TimeZone, "UTC") {
		return ""
	}
	return r.TimeZone
}

// String reads like "PostingDate-4 before 2025-01-01 where Open-36 = false".
func (r Rule) String() string {
	text := fmt.Sprintf("%s before %s", r.Column, r.Before)
	if zone := r.zoneName(); zone != "" {
		text += " in " + zone
	}
	var exceptions []string
	for _, company := range slices.Sorted(maps.Keys(r.CompanyBefore)) {
		exceptions = append(exceptions, fmt.Sprintf("%s: %s", company, r.CompanyBefore[company]))
	}
	if len(exceptions) > 0 {
		text += " (" + strings.Join(exceptions, "; ") + ")"
	}
	joint := " where "
	for _, g := range r.Where {
		text, joint = text+joint+g.String(), " and "
	}
	return text
}
