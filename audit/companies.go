package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A copied company keeps its systemIds, but a database gives each timestamp once. So two rows that
// have both in common are one row, which a rename of its company has doubled.

// companyTags holds the tags of two companies, the lower first.
type companyTags [2]uint64

func tagsOf(a, b uint64) companyTags { return companyTags{min(a, b), max(a, b)} }

// acrossCompanies returns a key of the systemId and timestamp of a row that r has read from b.
// It is false for a row that has no company or no timestamp.
func (k keyColumns) acrossCompanies(b *scan.Batch, r *keyReader, row keyedRow) (keyindex.Key, bool) {
	i := int(row.at.Row() - b.FirstRow)
	timestamp := k.timestampOf(b, i)
	if k.company == scan.Absent || timestamp <= 0 || r.companies[i] == r.noCompany {
		return keyindex.Key{}, false
	}
	// An odd factor gives each timestamp a product of its own, and spreads them.
	const spread = 0x9e3779b97f4a7c15
	key := row.key.Moved(r.companies[i], keyindex.AnyCompany())
	key.Hi ^= uint64(timestamp) * spread
	return key, true
}

// findSharedRows counts, for each two companies that the user has not called different, the rows that both have.
func (s *subject) findSharedRows(ctx context.Context, acrossCompanies *versionSorter) (map[companyTags]*doubles, error) {
	distinct, err := s.DistinctCompanies()
	if err != nil {
		return nil, err
	}
	found := map[companyTags]*doubles{}
	err = eachDouble(ctx, acrossCompanies, func(rows []spill.Item[keyedVersion]) {
		// A row that one company has twice is a doubled key.
		slices.SortStableFunc(rows, func(a, b spill.Item[keyedVersion]) int { return cmp.Compare(a.Value.company, b.Value.company) })
		rows = slices.CompactFunc(rows, func(a, b spill.Item[keyedVersion]) bool { return a.Value.company == b.Value.company })
		for i, first := range rows {
			for _, second := range rows[i+1:] {
				tags := tagsOf(first.Value.company, second.Value.company)
				if found[tags] == nil {
					found[tags] = &doubles{}
				}
				found[tags].add(1, first.Value, second.Value)
			}
		}
	})
	for _, pair := range distinct {
		delete(found, tagsOf(keyindex.CompanyOf([]byte(pair[0])).Tag(), keyindex.CompanyOf([]byte(pair[1])).Tag()))
	}
	return found, err
}

func (v *Verdict) reportDoubledCompanies(ctx context.Context, acrossCompanies *versionSorter) error {
	s := v.subject
	found, err := s.findSharedRows(ctx, acrossCompanies)
	if err != nil || len(found) == 0 {
		return err
	}
	var problems []Problem
	for d := range maps.Values(found) {
		examples, err := v.examples(ctx, d.examples)
		if err != nil {
			return err
		}
		names := entity.PairOf(examples[0].Company, examples[1].Company)
		problems = append(problems, Problem{
			Kind: DoubledCompany, Rows: d.surplusRows, Examples: examples, Remedy: s.remedyForRename(),
			Detail: fmt.Sprintf("%q and %q have %s with the same systemId and timestamp", names[0], names[1], count(d.surplusRows, "row")),
		})
	}
	slices.SortFunc(problems, func(a, b Problem) int { return strings.Compare(a.Detail, b.Detail) })
	// The commands that mend these would stop at the doubled company, or pass it by.
	for i, p := range v.Problems {
		if slices.Contains([]Kind{WrongSide, UncheckedFile, StaleTable}, p.Kind) && p.Remedy != "" {
			v.Problems[i].Remedy = "first mend the rows that two companies have; if this problem stays, " + p.Remedy
		}
	}
	v.Problems = append(problems, v.Problems...)
	return nil
}

// remedyForRename offers no mere drop of the old name. No run has seen what happened since
// the rename, and another company may have taken that name.
func (s *subject) remedyForRename() string {
	return "if the company was renamed, " + entity.RebuildAllAdvice(s.Name) +
		"; if these are two companies, " + s.command("consolidate") + " --lookalikes NAME=different with either name"
}
