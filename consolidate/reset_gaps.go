package consolidate

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// A reset discards the deletions that are yet to be exported, and only a rebuild removes their
// rows. The exporter sends rows in order of timestamp, so a merge can see which it has passed over.

// mostPassedOver is how many rows a reset may lack for each that it sends again.
const mostPassedOver = 10

// resetGaps holds the stored rows that deltas have passed over while they sent others again.
type resetGaps struct {
	rows rowSet
	// young counts, by the name of their company, those that lie between rows that were sent, and
	// that the delete window would not keep.
	young openQuestions
	// areFew holds the keys of the companies whose deltas are large enough, beside the rows that they
	// have passed over, to be a reset. Any other has only repeated a delta, or sent a row late.
	areFew map[string]bool
}

// findResetGaps must run while each stored row that was sent again is still marked to leave.
func findResetGaps(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory) (resetGaps, error) {
	gaps, err := findPassedOver(ctx, e, files, in, m, nil)
	if err != nil || len(gaps.young) == 0 && !slices.Contains(slices.Collect(maps.Values(gaps.areFew)), true) {
		return resetGaps{}, err
	}
	spared, err := findSpared(ctx, e, files, gaps.rows)
	if err != nil || len(spared) == 0 {
		return gaps, err
	}
	return findPassedOver(ctx, e, files, in, m, spared)
}

// findPassedOver leaves out the rows of spared, which the source is known to lack.
func findPassedOver(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, spared rowSet) (resetGaps, error) {
	gaps, sent := resetGaps{rowSet{}, openQuestions{}, map[string]bool{}}, in.byCompany()
	maps.DeleteFunc(sent, func(key string, s companyShare) bool {
		return s.equal == 0 && !slices.ContainsFunc(in.deltas, func(d *delta) bool { return d.before.Companies[key].Kind == resent })
	})
	if len(sent) == 0 {
		return gaps, nil
	}
	windowStart := e.window.purgeBefore(in.deltas[len(in.deltas)-1].Modified)
	sentEarlier, err := findSentEarlier(ctx, e, files, in, m, sent, spared)
	if err != nil {
		return gaps, err
	}
	passed := map[string]int64{}
	for _, f := range rewrite.Where(e.stored, hasStayingRows) {
		source := files.numbers[f]
		err := scanCompanies(ctx, e, f, func(row uint32, c *company, timestamp, age int64) {
			if !f.Action(row).Stays() || spared.has(place{source, row}) || sentEarlier[c.key].spans(timestamp) {
				return
			}
			if share := sent[c.key]; share.rows > 0 && timestamp <= share.high {
				gaps.rows.add(place{source, row}, f.Rows)
				passed[c.key]++
				if timestamp >= share.low && age >= windowStart {
					gaps.young[c.name]++
				}
			}
		})
		if err != nil {
			return gaps, err
		}
	}
	for key, rows := range passed {
		share := sent[key]
		gaps.areFew[key] = rows <= share.rows || rows <= mostPassedOver*share.equal
	}
	// Few rows, or mostly gaps, are no reset.
	maps.DeleteFunc(gaps.young, func(name string, rows int64) bool {
		return sent[rule.CompanyKey(name)].equal < max(rows, fewestMigrated)
	})
	return gaps, nil
}

// findSentEarlier returns, by the key of a company, the start of its reset that earlier runs have
// merged, provided that this had as many rows as the lake stores in its range.
func findSentEarlier(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, sent map[string]companyShare, spared rowSet) (map[string]goneDeltas, error) {
	starts, stored := map[string]goneDeltas{}, map[string]int64{}
	for key, share := range sent {
		if start := m.resetBefore(in, key); start.Rows > 0 && start.High < share.low {
			starts[key] = start
		}
	}
	if len(starts) == 0 {
		return starts, nil
	}
	for _, f := range rewrite.Where(e.stored, func(f *rewrite.File) bool { return f.Rows > 0 && !slices.Contains(e.unmatched, f) }) {
		source := files.numbers[f]
		err := scanCompaniesBy(ctx, e, f, nil, func(row uint32, c *company, timestamp, _ int64) {
			if starts[c.key].spans(timestamp) && !spared.has(place{source, row}) {
				stored[c.key]++
			}
		})
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(starts, func(key string, start goneDeltas) bool { return stored[key] != start.Rows })
	return starts, nil
}

// resetBefore describes the deltas, deleted or kept, of a reset that came just before those of in.
// It is zero if ordinary changes have come since.
func (m memory) resetBefore(in *incoming, company string) goneDeltas {
	earlier, known := maps.Clone(m.Deltas), m.Companies[company]
	for _, d := range in.deltas {
		delete(earlier, path.Base(d.Name))
	}
	for _, d := range slices.SortedFunc(maps.Values(earlier), func(a, b deltaRecord) int {
		return cmp.Or(a.Written.Compare(b.Written), cmp.Compare(a.Companies[company].Low, b.Companies[company].Low))
	}) {
		if part := d.Companies[company]; part.Rows > 0 && d.Written.After(m.Companies[company].LastDeleted) {
			known = known.afterDeleting(part, d.Written)
		}
	}
	if known.LastDeleted.After(known.Gone.Written) {
		return goneDeltas{}
	}
	return known.Gone
}

// check refuses to keep the rows, unless the user has said that they stay.
func (g resetGaps) check(ctx context.Context, e *storedEntity, files sources, in *incoming, decided *decisions, backdated Answers) error {
	maps.DeleteFunc(g.young, func(name string, _ int64) bool {
		stay, _ := e.missing.about(newCompany([]byte(name)))
		return stay
	})
	if len(g.young) == 0 {
		return g.checkNotSummarised(ctx, e, files, in, decided, backdated)
	}
	name, others := g.young.first()
	return aboutCompany(name, askf("the deltas send the rows%s again, as after a reset, but lack %d of them; if the export is still running, a later run may find them; "+
		"otherwise the reset has discarded their deletions, so set them aside with consolidate --entity %s --rebuild, or keep them by running consolidate again with %s%s",
		ofCompany(name), g.young[name], e.Snapshot.Name, Missing().flagFor(name, true), others))
}

// checkNotSummarised refuses to keep the rows, of any age, beside new or recent ones that may be their summaries.
func (g resetGaps) checkNotSummarised(ctx context.Context, e *storedEntity, files sources, in *incoming, decided *decisions, answers Answers) error {
	date, isDated := e.compressionDate()
	if !isDated || len(g.rows) == 0 {
		return nil
	}
	recently := summariesSince(in.deltas[len(in.deltas)-1].Modified)
	backdated, err := findBackdated(ctx, e, files, files.all, date, func(r datedRow) bool {
		isNew := files.at(r.at).Incoming && r.timestamp > e.exported[r.company.key].newest && !decided.arriving[entity.Updated].has(r.at)
		return g.areFew[r.company.key] && r.lateBy(secondsPerYear) && (isNew || r.created >= recently)
	})
	if err != nil || len(backdated) == 0 {
		return err
	}
	open := openQuestions{}
	err = eachDated(ctx, e, files, g.rows.holding(files), date, func(r datedRow) {
		areSummaries, given := answers.about(*r.company)
		if summaries, found := backdated[r.company.key]; found && g.rows.has(r.at) && summaries.maySummarise(r) && (areSummaries || !given) {
			open[r.company.name]++
		}
	})
	if err != nil || len(open) == 0 {
		return err
	}
	name, others := open.first()
	return aboutCompany(name, askf("the deltas send rows%s again, as after a reset, but lack %d that are dated in the same years as rows that were created lately; "+
		"if the export is still running, a later run may find them; if the late rows are the summaries of a date compression, the reset has discarded its deletions and totals would double, so let the export finish and run consolidate --entity %s --rebuild; "+
		"otherwise run consolidate again with %s%s",
		ofCompany(name), open[name], e.Snapshot.Name, Backdated().flagFor(name, false), others))
}
