package consolidate

import (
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

// recentChanges is what a company's latest deltas held of either half.
type recentChanges struct {
	// Backdated is when the last delta of the last run with backdated rows was written.
	Backdated time.Time `json:"backdated,omitzero"`
	Purges    []purge   `json:"purges,omitempty"`
}

// purge describes a run that kept deleted rows.
type purge struct {
	Run     int64     `json:"run"`
	Written time.Time `json:"written"`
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
			slices.ContainsFunc(m.Companies[in.companies.list[number].key].Recent.Purges, func(p purge) bool { return p.Run == t.Recorded })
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
	if !e.window.isOn() || len(in.deltas) == 0 {
		return nil
	}
	written := in.deltas[len(in.deltas)-1].Modified
	backdated, err := findBackdated(ctx, e, files, decided, reset, e.window.purgeBefore(written), opts.DateColumn)
	if err != nil {
		return err
	}
	open := openQuestions{}
	for number, c := range in.companies.list {
		record := m.Companies[c.key]
		recent := record.Recent
		if backdated[c.key] {
			recent.Backdated = written
		}
		kept := decided.purgedBy[uint16(number)]
		if kept > 0 {
			recent.Purges = append(slices.Clip(recent.Purges), purge{e.Snapshot.State.Epoch, written})
		}
		if reset != nil && reset.byNumber[number] != nil {
			kept += reset.byNumber[number].kept
		}
		switch areSummaries, given := opts.Backdated.about(c); {
		case areSummaries:
			recent.Purges = nil
		case given:
			recent = recentChanges{}
		case !recent.Backdated.IsZero() && (kept > 0 || len(recent.Purges) > 0):
			open[c.name]++
		}
		record.Recent = recent.since(written.Add(-compressionSpan))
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
	return fmt.Errorf("the delete window keeps rows%s that the source has deleted, while new rows are dated before the window, so totals may double; "+
		"if Business Central ran date compression, run consolidate again with --entity %s %s, which %s; if these are late postings beside a purge, give %s instead%s",
		ofCompany(name), e.Snapshot.Name, Backdated().flagFor(name, true), effect, Backdated().flagFor(name, false), others)
}

// since leaves out what was written before a time.
func (r recentChanges) since(start time.Time) recentChanges {
	if r.Backdated.Before(start) {
		r.Backdated = time.Time{}
	}
	r.Purges = slices.DeleteFunc(slices.Clone(r.Purges), func(p purge) bool { return p.Written.Before(start) })
	return r
}

// findBackdated returns the keys of the companies that get new rows which were created since
// windowStart, and are dated before it.
func findBackdated(ctx context.Context, e *storedEntity, files sources, decided *decisions, reset *rebuild, windowStart int64, typedColumn string) (map[string]bool, error) {
	date, isDated := e.postingDate(typedColumn)
	hasSums := slices.ContainsFunc(e.Table.Columns, func(c rewrite.Column) bool { return c.Format == manifest.Decimal })
	if !isDated || !hasSums || decided.counts.inserted == 0 {
		return nil, nil
	}
	companies := map[string]bool{}
	for _, f := range rewrite.Where(files.all, func(f *rewrite.File) bool { return f.Incoming && f.Tally().Staying() > 0 }) {
		source, old := files.numbers[f], rowSet{}
		err := scanCompaniesBy(ctx, e, f, &ageReader{column: date}, func(row uint32, c *company, timestamp, day int64) {
			at := place{source, row}
			wasStored := decided.arriving[entity.Updated].has(at) || decided.arriving[entity.Rebuilt].has(at) && timestamp <= reset.newestStored[c.key]
			if day < windowStart && f.Action(row).Stays() && !wasStored {
				old.add(at, f.Rows)
			}
		})
		if err == nil && len(old) > 0 {
			err = scanCreated(ctx, e, f, func(row uint32, c *company, _, created int64) {
				if created >= windowStart && old.has(place{source, row}) {
					companies[c.key] = true
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return companies, nil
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
