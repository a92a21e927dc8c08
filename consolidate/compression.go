package consolidate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Date compression deletes old entries and posts summaries of them, each dated in the period
// that it sums up. A delete window would keep both. The export shows it only as a purge beside
// backdated rows. Late postings look the same, so the user must say which they are.

// Backdated asks whether backdated rows are summaries of the rows that were deleted with them.
func Backdated() Question { return Question{Flag: "backdated", yes: "summaries", no: "postings"} }

// summariesAfter is how long after its deletions the summaries of a compression may be exported.
// The halves also belong together if no run has read a delta of the company between them.
const summariesAfter = 3 * 24 * time.Hour

// summariesSince returns the time from which summaries may have come for deletions that come at t.
// The exporter sends new rows first, so a failing export can hold the deletions up for long.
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
	// Date is, as an age, the start of the backdated rows' earliest period, or the latest of the deleted ones.
	Date int64 `json:"date"`
	// Created is, as an age, when the first of the backdated rows was created, or 0 if that is unknown.
	Created int64 `json:"created,omitempty"`
}

func byCreation(a, b recentRun) int { return cmp.Compare(a.Created, b.Created) }

// mayBeCompression reports whether a backdated row may be a summary of a deleted one.
func (r recentChanges) mayBeCompression() bool {
	return len(r.Backdated) > 0 && len(r.Purges) > 0 &&
		slices.MinFunc(r.Backdated, byDate).Date <= slices.MaxFunc(r.Purges, byDate).Date
}

func byDate(a, b recentRun) int { return cmp.Compare(a.Date, b.Date) }

// compression is what follows from the user's answer that backdated rows are summaries.
type compression struct {
	// from holds, by the key of each such company, the start of its earliest summary's period.
	from map[string]int64
	// rows holds their rows that are dated no earlier. Any other is in no summary, so its
	// deletion is still a purge.
	rows rowSet
	// begun holds, by the key of a company, when its first summary was created, if that is known and the
	// deltas may hold its deletions.
	begun map[string]int64
}

// follows reports whether a company's purge was exported before its first summary was created.
func (c compression) follows(company string, purge recentRun) bool {
	return purge.Written.Add(clockSkew).Unix() < c.begun[company]
}

// recallStoredSummaries adds the backdated rows that came shortly before the window was set, or
// under lake format 1, to the memory's recent changes. No run has looked for them.
func recallStoredSummaries(ctx context.Context, e *storedEntity, in *incoming, m *memory) error {
	date, isDated := e.compressionDate()
	if m.KnowsBackdated || !e.window.isOn() || len(in.deltas) == 0 || !isDated {
		return nil
	}
	m.KnowsBackdated = true
	// The deltas may reach far back, if Synapse has merged and kept them.
	since, written := summariesSince(in.deltas[0].Modified), in.deltas[len(in.deltas)-1].Modified
	// Without a window, no run has forgotten the purges that a restore records.
	isPast := func(r recentRun) bool { return r.Written.Unix() < since }
	for key, record := range m.Companies {
		record.Recent.Purges = slices.DeleteFunc(slices.Clone(record.Recent.Purges), isPast)
		m.Companies[key] = record
	}
	backdated, err := findBackdated(ctx, e, newSources(e.stored, nil), e.stored, date, createdSince(since))
	for key, rows := range backdated {
		record := m.Companies[key]
		record.Recent.Backdated = append(slices.Clip(record.Recent.Backdated), recentRun{e.Snapshot.State.Epoch, written, rows.from, rows.firstCreated})
		m.Companies[key] = record
	}
	return err
}

// findCompression finds the rows that the summaries may stand for. If it knows of no summary of
// a company, those are all of its rows, but only if the answer names that company: one that is
// meant for another must not turn this one's purge into deletions.
func findCompression(ctx context.Context, e *storedEntity, in *incoming, m memory, opts Options) (compression, error) {
	found := compression{from: map[string]int64{}, rows: rowSet{}, begun: map[string]int64{}}
	date, isDated := e.postingDate()
	if len(opts.Backdated) == 0 || !e.window.isOn() || !isDated || len(in.deltas) == 0 {
		return found, nil
	}
	files, written := newSources(e.stored, in.files), in.deltas[len(in.deltas)-1].Modified
	mayBeSummary := createdSince(e.window.purgeBefore(written))
	if opts.Rebuild {
		mayBeSummary = createdEver // a reset does not say when the entries went
	}
	backdated, err := findBackdated(ctx, e, files, in.files, date, mayBeSummary)
	if err != nil {
		return found, err
	}
	for _, c := range in.companies.list {
		if areSummaries, _ := opts.Backdated.about(c); !areSummaries {
			continue
		}
		summaries := slices.Clone(m.Companies[c.key].Recent.Backdated)
		if rows, isSent := backdated[c.key]; isSent {
			summaries = append(summaries, recentRun{Date: rows.from, Created: rows.firstCreated})
		}
		if len(summaries) > 0 && (opts.Rebuild || in.hasDeletions()) {
			found.begun[c.key] = slices.MinFunc(summaries, byCreation).Created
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
	return found, eachDated(ctx, e, files, files.all, date, func(r datedRow) {
		if from, isCompressed := found.from[r.company.key]; isCompressed && r.day >= from {
			found.rows.add(r.at, files.at(r.at).Rows)
		}
	})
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
		key := in.companies.list[number].key
		return isCompressed && t.PurgeBefore == keyindex.SparesAll && t.Timestamp != keyindex.Void &&
			slices.ContainsFunc(m.Companies[key].Recent.Purges, func(p recentRun) bool { return p.Run == t.Recorded && !compressed.follows(key, p) })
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
	date, isDated := e.compressionDate()
	if !e.window.isOn() || len(in.deltas) == 0 || !isDated {
		return nil
	}
	run, written := e.Snapshot.State.Epoch, in.deltas[len(in.deltas)-1].Modified
	windowStart := e.window.purgeBefore(written)
	backdated, err := findBackdated(ctx, e, files, in.files, date, func(r datedRow) bool {
		wasStored := decided.arriving[entity.Updated].has(r.at) || decided.arriving[entity.Rebuilt].has(r.at) && r.timestamp <= reset.newestStored[r.company.key]
		return !wasStored && r.created >= windowStart
	})
	if err != nil {
		return err
	}
	purged, err := latestDates(ctx, e, files, decided.purged, date, math.MaxInt64)
	if err != nil {
		return err
	}
	open := openQuestions{}
	for _, c := range in.companies.list {
		record := m.Companies[c.key]
		recent := record.Recent
		if rows, found := backdated[c.key]; found {
			added := recentRun{run, written, rows.from, rows.firstCreated}
			added.Created = slices.MinFunc(append(slices.Clone(recent.Backdated), added), byCreation).Created
			earlier := slices.DeleteFunc(slices.Clone(recent.Backdated), func(r recentRun) bool { return r.Date >= rows.from })
			recent.Backdated = append(earlier, added)
		}
		if day, found := purged[c.key]; found {
			recent.Purges = append(slices.Clip(recent.Purges), recentRun{Run: run, Written: written, Date: day})
		}
		from, isCompressed := compressed.from[c.key]
		switch areSummaries, given := opts.Backdated.about(c); {
		case isCompressed:
			recent = recent.afterCompression(from, written)
		case given && !areSummaries:
			recent = recentChanges{}
		case recent.mayBeCompression():
			open[c.name]++
		}
		record.Recent = recentChanges{
			slices.DeleteFunc(slices.Clone(recent.Backdated), func(r recentRun) bool { return r.Written.Unix() < summariesSince(written) }),
			slices.DeleteFunc(slices.Clone(recent.Purges), func(r recentRun) bool { return written.Sub(r.Written) > summariesAfter }),
		}
		m.Companies[c.key] = record
	}
	return e.askAboutSummaries(open)
}

func (e *storedEntity) askAboutSummaries(open openQuestions) error {
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return askf("the delete window keeps rows%s that the source has deleted, while rows that were created later are dated in the same years, so totals may double; "+
		"if a date compression deleted them, run consolidate again with --entity %s %s, which sets them aside from the first summary's date on, or from 1 January if that date ends a month; "+
		"if they were purged, and the later rows are late postings, migrated rows or the summaries of other entries, give %s instead%s",
		ofCompany(name), e.Snapshot.Name, Backdated().flagFor(name, true), Backdated().flagFor(name, false), others)
}

// afterCompression returns the changes once the deletions of the rows dated from then on have
// been applied. The rest of either half may still come, so the summaries count as written now.
func (r recentChanges) afterCompression(from int64, now time.Time) recentChanges {
	var after recentChanges
	for _, run := range r.Backdated {
		after.Backdated = append(after.Backdated, recentRun{run.Run, now, run.Date, run.Created})
	}
	if from == math.MinInt64 {
		return after
	}
	for _, run := range r.Purges {
		after.Purges = append(after.Purges, recentRun{Run: run.Run, Written: run.Written, Date: min(run.Date, from-1)})
	}
	return after
}
