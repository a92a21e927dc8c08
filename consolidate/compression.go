package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// Date compression deletes old entries and posts summaries of them under the old dates. A
// delete window would keep both. The export shows it only as a purge beside backdated rows:
// rows that were created within the window, and are dated before it. Late postings look the
// same, so the user must say which they are.

// Backdated asks whether backdated rows are summaries of the rows that were deleted with them.
func Backdated() Question { return Question{Flag: "backdated", yes: "summaries", no: "postings"} }

// compressionSpan is how far apart the two halves of a compression may be exported. They also
// belong together if no run has read a delta of the company between them.
const compressionSpan = 24 * time.Hour

// A summary is dated within the period that it sums up, which is a fiscal year at most.
const longestPeriodSeconds = 366 * 24 * 60 * 60

// recentChanges is what a company's latest deltas held of either half.
type recentChanges struct {
	Backdated []recentRun `json:"backdated,omitempty"`
	Purges    []recentRun `json:"purges,omitempty"`
}

// recentRun describes a run that took in backdated rows, or kept deleted ones.
type recentRun struct {
	Run int64 `json:"run"`
	// Written is when its last delta was written.
	Written time.Time `json:"written"`
	// Date is, as an age, the earliest of the backdated rows or the latest of the deleted ones.
	Date int64 `json:"date"`
}

// mayBeCompression reports whether a backdated row may be a summary of a deleted one.
func (r recentChanges) mayBeCompression() bool {
	byDate := func(a, b recentRun) int { return cmp.Compare(a.Date, b.Date) }
	return len(r.Backdated) > 0 && len(r.Purges) > 0 &&
		slices.MinFunc(r.Backdated, byDate).Date-longestPeriodSeconds <= slices.MaxFunc(r.Purges, byDate).Date
}

// compressedCompanies says, by the deltas' numbers, whose deletions apply whatever the window.
func compressedCompanies(in *incoming, answers Answers) []bool {
	compressed := make([]bool, len(in.companies.list))
	for number, c := range in.companies.list {
		compressed[number], _ = answers.about(c)
	}
	return compressed
}

// undoRecentPurges adds a deletion for each row of a compressed company that a recent run has
// kept, and counts those.
func undoRecentPurges(ctx context.Context, e *storedEntity, in *incoming, m memory, answers Answers) (int64, error) {
	numbers := map[uint64]int{}
	for number, isCompressed := range compressedCompanies(in, answers) {
		if c := in.companies.list[number]; isCompressed && len(m.Companies[c.key].Recent.Purges) > 0 {
			numbers[c.tag] = number
		}
	}
	if len(numbers) == 0 {
		return 0, nil
	}
	kept := spill.NewSorter[keyindex.Tombstone](e.Space)
	defer kept.Free()
	err := e.tombstones.Select(ctx, kept, func(t *keyindex.Tombstone) bool {
		number, isCompressed := numbers[t.Company]
		return isCompressed && t.PurgeBefore == keyindex.SparesAll && t.Timestamp != keyindex.Void &&
			slices.ContainsFunc(m.Companies[in.companies.list[number].key].Recent.Purges, func(p recentRun) bool { return p.Run == t.Recorded })
	})
	if err != nil {
		return 0, err
	}
	return kept.Len(), kept.Each(ctx, func(batch []spill.Item[keyindex.Tombstone]) error {
		deletions := make([]spill.Item[version], len(batch))
		for i, item := range batch {
			t := item.Value
			// One timestamp later, it outranks the tombstone that spares the row.
			deletions[i] = spill.Item[version]{Hash: item.Hash, Value: version{lo: t.Lo, timestamp: t.Timestamp + 1, company: uint16(numbers[t.Company]), origin: fromDeletion}}
		}
		return in.versions.Add(deletions)
	})
}

// checkNotCompressed refuses to keep a company's deleted rows beside backdated ones, unless the
// user has called those postings. It brings the memory's recent changes up to date.
func checkNotCompressed(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, decided *decisions, reset *rebuild, opts Options) error {
	date, isDated := e.postingDate(opts.DateColumn)
	hasSums := slices.ContainsFunc(e.Table.Columns, func(c rewrite.Column) bool { return c.Format == manifest.Decimal })
	if !e.window.isOn() || len(in.deltas) == 0 || !isDated || !hasSums {
		return nil
	}
	run, written := e.Snapshot.State.Epoch, in.deltas[len(in.deltas)-1].Modified
	backdated, err := earliestBackdated(ctx, e, files, decided, reset, date, e.window.purgeBefore(written))
	if err != nil {
		return err
	}
	purged, err := latestDates(ctx, e, files, decided.purged, date)
	if err != nil {
		return err
	}
	open := openQuestions{}
	for number, c := range in.companies.list {
		record := m.Companies[c.key]
		recent := record.Recent
		if day, found := backdated[c.key]; found {
			recent.Backdated = append(slices.Clip(recent.Backdated), recentRun{run, written, day})
		}
		if day, found := purged[c.key]; found {
			recent.Purges = append(slices.Clip(recent.Purges), recentRun{run, written, day})
		}
		all := recent
		if reset != nil && reset.byNumber[number] != nil && reset.byNumber[number].kept > 0 {
			all.Purges = []recentRun{{Date: blankAge}} // a reset does not say when they went
		}
		switch areSummaries, given := opts.Backdated.about(c); {
		case areSummaries:
			recent.Purges = nil
		case given:
			recent = recentChanges{}
		case all.mayBeCompression():
			open[c.name]++
		}
		isPast := func(r recentRun) bool { return written.Sub(r.Written) > compressionSpan }
		record.Recent = recentChanges{slices.DeleteFunc(slices.Clone(recent.Backdated), isPast), slices.DeleteFunc(slices.Clone(recent.Purges), isPast)}
		m.Companies[c.key] = record
	}
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	effect := "sets the deleted rows aside"
	if reset != nil {
		effect = "sets aside every old row that the reset lacks, purged ones too"
	}
	return fmt.Errorf("the delete window keeps rows%s that the source has deleted, while new rows are dated in the same years, so totals may double; "+
		"if Business Central ran date compression, run consolidate again with --entity %s %s, which %s; if it did not, and the new rows are late postings or migrated ones, give %s instead%s",
		ofCompany(name), e.Snapshot.Name, Backdated().flagFor(name, true), effect, Backdated().flagFor(name, false), others)
}

// latestDates returns the latest date among some rows, by the key of their company.
func latestDates(ctx context.Context, e *storedEntity, files sources, rows rowSet, date dateColumn) (map[string]int64, error) {
	latest := map[string]int64{}
	for source := range rows {
		if files.all[source].Tally().Staying() == 0 {
			continue
		}
		err := scanCompaniesBy(ctx, e, files.all[source], &ageReader{column: date}, func(row uint32, c *company, _, day int64) {
			if !rows.has(place{source, row}) {
				return
			}
			if known, found := latest[c.key]; !found || day > known {
				latest[c.key] = day
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return latest, nil
}

// earliestBackdated returns, by the key of their company, the earliest date of the new rows
// that were created since windowStart, and are dated before it.
func earliestBackdated(ctx context.Context, e *storedEntity, files sources, decided *decisions, reset *rebuild, date dateColumn, windowStart int64) (map[string]int64, error) {
	earliest := map[string]int64{}
	for _, f := range rewrite.Where(files.all, func(f *rewrite.File) bool { return f.Incoming && f.Tally().Staying() > 0 }) {
		source, fresh := files.numbers[f], rowSet{}
		err := scanCreated(ctx, e, f, func(row uint32, c *company, timestamp, created int64) {
			at := place{source, row}
			wasStored := decided.arriving[entity.Updated].has(at) || decided.arriving[entity.Rebuilt].has(at) && timestamp <= reset.newestStored[c.key]
			if created >= windowStart && f.Action(row).Stays() && !wasStored {
				fresh.add(at, f.Rows)
			}
		})
		if err == nil && len(fresh) > 0 {
			err = scanCompaniesBy(ctx, e, f, &ageReader{column: date}, func(row uint32, c *company, _, day int64) {
				if day >= windowStart || !fresh.has(place{source, row}) {
					return
				}
				if known, found := earliest[c.key]; !found || day < known {
					earliest[c.key] = day
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return earliest, nil
}

// postingDate returns the column that dates the rows: the rule's, the window's, or else the
// first of type Date.
func (e *storedEntity) postingDate(typed string) (dateColumn, bool) {
	names := []string{e.dateColumn(typed), e.ages.column.name}
	for _, c := range e.Table.Columns {
		if c.Format == manifest.Date {
			names = append(names, c.Name)
		}
	}
	for _, name := range names {
		if column, err := newDateColumn(e.Table, name); err == nil && name != e.Table.CreatedAt {
			return column, true
		}
	}
	return dateColumn{}, false
}
