package consolidate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// Date compression deletes old entries and posts summaries of them, each dated on the first day
// of its period. A delete window would keep both. The export shows it only as a purge beside
// backdated rows: rows that were created within the window, and are dated before it. Late
// postings look the same, so the user must say which they are.

// Backdated asks whether backdated rows are summaries of the rows that were deleted with them.
func Backdated() Question { return Question{Flag: "backdated", yes: "summaries", no: "postings"} }

// compressionSpan is how far apart the two halves of a compression may be exported. They also
// belong together if no run has read a delta of the company between them.
const compressionSpan = 24 * time.Hour

// summariesSince returns the time from which stored rows that were created then may be the
// summaries for deletions that come at t. It allows for exports and runs that are weeks apart.
func summariesSince(t time.Time) int64 { return t.AddDate(0, -1, 0).Unix() }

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
	return len(r.Backdated) > 0 && len(r.Purges) > 0 &&
		slices.MinFunc(r.Backdated, byDate).Date <= slices.MaxFunc(r.Purges, byDate).Date
}

func byDate(a, b recentRun) int { return cmp.Compare(a.Date, b.Date) }

// compression is what follows from the user's answer that backdated rows are summaries.
type compression struct {
	// from holds, by the key of each such company, the date of its earliest summary.
	from map[string]int64
	// rows holds their rows that are dated no earlier. Any other is in no summary, so its
	// deletion is still a purge.
	rows rowSet
}

// recallStoredSummaries adds the backdated rows that came shortly before the window was set, or
// under lake format 1, to the memory's recent changes. No run has looked for them.
func recallStoredSummaries(ctx context.Context, e *storedEntity, in *incoming, m *memory, opts Options) error {
	date, isDated := e.compressionDate(opts.DateColumn)
	if m.KnowsBackdated || !e.window.isOn() || len(in.deltas) == 0 || !isDated {
		return nil
	}
	m.KnowsBackdated = true
	written := in.deltas[len(in.deltas)-1].Modified
	// Without a window, no run has forgotten the purges that a restore records.
	isPast := func(r recentRun) bool { return r.Written.Unix() < summariesSince(written) }
	for key, record := range m.Companies {
		record.Recent.Purges = slices.DeleteFunc(slices.Clone(record.Recent.Purges), isPast)
		m.Companies[key] = record
	}
	earliest, err := earliestStoredBackdated(ctx, e, date, written, e.window.purgeBefore(written))
	for key, day := range earliest {
		record := m.Companies[key]
		record.Recent.Backdated = append(slices.Clip(record.Recent.Backdated), recentRun{e.Snapshot.State.Epoch, written, day})
		m.Companies[key] = record
	}
	return err
}

// findCompression finds the rows that the summaries may stand for. If it knows of no summary of
// a company, those are all of its rows, but only if the answer names that company: one that is
// meant for another must not turn this one's purge into deletions.
func findCompression(ctx context.Context, e *storedEntity, in *incoming, m memory, opts Options) (compression, error) {
	found := compression{from: map[string]int64{}, rows: rowSet{}}
	date, isDated := e.postingDate(opts.DateColumn)
	if len(opts.Backdated) == 0 || !e.window.isOn() || !isDated || len(in.deltas) == 0 {
		return found, nil
	}
	files, written := newSources(e.stored, in.files), in.deltas[len(in.deltas)-1].Modified
	windowStart := e.window.purgeBefore(written)
	earliest, err := earliestBackdated(ctx, e, files, in.files, date, windowStart, windowStart, everyRow)
	if err != nil {
		return found, err
	}
	for _, c := range in.companies.list {
		if areSummaries, _ := opts.Backdated.about(c); !areSummaries {
			continue
		}
		summaries := slices.Clone(m.Companies[c.key].Recent.Backdated)
		if day, isSent := earliest[c.key]; isSent {
			summaries = append(summaries, recentRun{Date: day})
		}
		switch isNamed := opts.Backdated[c.key]; {
		case len(summaries) > 0:
			found.from[c.key] = slices.MinFunc(summaries, byDate).Date
		case isNamed:
			found.from[c.key] = math.MinInt64
		}
	}
	if len(found.from) == 0 {
		return found, nil
	}
	for _, f := range rewrite.Where(files.all, func(f *rewrite.File) bool { return f.Rows > 0 && !slices.Contains(e.unmatched, f) }) {
		source := files.numbers[f]
		err := scanCompaniesBy(ctx, e, f, &ageReader{column: date}, func(row uint32, c *company, _, day int64) {
			if from, isCompressed := found.from[c.key]; isCompressed && day >= from {
				found.rows.add(place{source, row}, f.Rows)
			}
		})
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

// covers reports whether the newest row of h may be in a summary.
func (c compression) covers(h history) bool {
	at := slices.IndexFunc(h, func(item spill.Item[version]) bool { return item.Value.isRow() })
	return at >= 0 && c.rows.has(h[at].Value.at)
}

// undoRecentPurges adds a deletion for each row of a compressed company that a recent run has
// kept. It spares its row, unless the compression covers that.
func undoRecentPurges(ctx context.Context, e *storedEntity, in *incoming, m memory, compressed compression) error {
	numbers := map[uint64]int{}
	for number, c := range in.companies.list {
		if _, isCompressed := compressed.from[c.key]; isCompressed && len(m.Companies[c.key].Recent.Purges) > 0 {
			numbers[c.tag] = number
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	kept := spill.NewSorter[keyindex.Tombstone](e.Space)
	defer kept.Free()
	err := e.tombstones.Select(ctx, kept, func(t *keyindex.Tombstone) bool {
		number, isCompressed := numbers[t.Company]
		return isCompressed && t.PurgeBefore == keyindex.SparesAll && t.Timestamp != keyindex.Void &&
			slices.ContainsFunc(m.Companies[in.companies.list[number].key].Recent.Purges, func(p recentRun) bool { return p.Run == t.Recorded })
	})
	if err != nil {
		return err
	}
	return kept.Each(ctx, func(batch []spill.Item[keyindex.Tombstone]) error {
		deletions := make([]spill.Item[version], len(batch))
		for i, item := range batch {
			t := item.Value
			// One timestamp later, it outranks the tombstone that spares the row.
			deletions[i] = spill.Item[version]{Hash: item.Hash, Value: version{lo: t.Lo, timestamp: t.Timestamp + 1, age: keyindex.SparesAll, company: uint16(numbers[t.Company]), origin: fromDeletion}}
		}
		return in.versions.Add(deletions)
	})
}

// checkNotCompressed refuses to keep a company's deleted rows beside backdated ones, unless the
// user has called those postings. It brings the memory's recent changes up to date.
func checkNotCompressed(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, decided *decisions, reset *rebuild, compressed compression, opts Options) error {
	date, isDated := e.compressionDate(opts.DateColumn)
	if !e.window.isOn() || len(in.deltas) == 0 || !isDated {
		return nil
	}
	run, written := e.Snapshot.State.Epoch, in.deltas[len(in.deltas)-1].Modified
	windowStart := e.window.purgeBefore(written)
	backdated, err := earliestBackdated(ctx, e, files, in.files, date, windowStart, windowStart, func(at place, c *company, timestamp int64) bool {
		wasStored := decided.arriving[entity.Updated].has(at) || decided.arriving[entity.Rebuilt].has(at) && timestamp <= reset.newestStored[c.key]
		return !wasStored
	})
	if err != nil {
		return err
	}
	purged, err := latestDates(ctx, e, files, decided.purged, date, math.MaxInt64)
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
		from, isCompressed := compressed.from[c.key]
		switch areSummaries, given := opts.Backdated.about(c); {
		case isCompressed:
			recent = recent.afterCompression(from, written)
		case given && !areSummaries:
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
	effect := "sets aside the deleted rows from the first summary's date on"
	if reset != nil {
		effect = "sets aside the old rows that the reset lacks from the first summary's date on, purged ones too"
	}
	return askf("the delete window keeps rows%s that the source has deleted, while new rows are dated in the same years, so totals may double; "+
		"if Business Central ran date compression, run consolidate again with --entity %s %s, which %s; if it did not, and the new rows are late postings or migrated ones, give %s instead%s",
		ofCompany(name), e.Snapshot.Name, Backdated().flagFor(name, true), effect, Backdated().flagFor(name, false), others)
}

// afterCompression returns the changes once the deletions of the rows dated from then on have
// been applied. The rest of either half may still come, so the summaries count as written now.
func (r recentChanges) afterCompression(from int64, now time.Time) recentChanges {
	var after recentChanges
	for _, run := range r.Backdated {
		after.Backdated = append(after.Backdated, recentRun{run.Run, now, run.Date})
	}
	if from == math.MinInt64 {
		return after
	}
	for _, run := range r.Purges {
		after.Purges = append(after.Purges, recentRun{run.Run, run.Written, min(run.Date, from-1)})
	}
	return after
}

// latestDates returns the latest date among some rows, by the key of their company. It leaves
// out those that are dated after upTo.
func latestDates(ctx context.Context, e *storedEntity, files sources, rows rowSet, date dateColumn, upTo int64) (map[string]int64, error) {
	latest := map[string]int64{}
	for source := range rows {
		if files.all[source].Tally().Staying() == 0 {
			continue
		}
		err := scanCompaniesBy(ctx, e, files.all[source], &ageReader{column: date}, func(row uint32, c *company, _, day int64) {
			if !rows.has(place{source, row}) || day > upTo {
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

// earliestBackdated returns, by the key of their company, the earliest date of the rows of among
// that were created since one time, are dated before another, and pass counts.
func earliestBackdated(ctx context.Context, e *storedEntity, files sources, among []*rewrite.File, date dateColumn, since, before int64, counts func(at place, c *company, timestamp int64) bool) (map[string]int64, error) {
	earliest := map[string]int64{}
	for _, f := range rewrite.Where(among, func(f *rewrite.File) bool { return f.Tally().Staying() > 0 && !slices.Contains(e.unmatched, f) }) {
		source, fresh := files.numbers[f], rowSet{}
		err := scanCreated(ctx, e, f, func(row uint32, c *company, timestamp, created int64) {
			at := place{source, row}
			if created >= since && f.Action(row).Stays() && counts(at, c, timestamp) {
				fresh.add(at, f.Rows)
			}
		})
		if err == nil && len(fresh) > 0 {
			err = scanCompaniesBy(ctx, e, f, &ageReader{column: date}, func(row uint32, c *company, _, day int64) {
				if day >= before || !fresh.has(place{source, row}) {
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

func everyRow(place, *company, int64) bool { return true }

// earliestStoredBackdated is earliestBackdated for the stored rows that may be the summaries for
// deletions that come at t.
func earliestStoredBackdated(ctx context.Context, e *storedEntity, date dateColumn, t time.Time, before int64) (map[string]int64, error) {
	return earliestBackdated(ctx, e, newSources(e.stored, nil), e.stored, date, max(summariesSince(t), before), before, everyRow)
}

// compressionDate is postingDate for an entity that has amounts. Any other has no summaries.
func (e *storedEntity) compressionDate(typed string) (dateColumn, bool) {
	date, isDated := e.postingDate(typed)
	return date, isDated && slices.ContainsFunc(e.Table.Columns, func(c rewrite.Column) bool { return c.Format == manifest.Decimal })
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
