package consolidate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// dateCompressions names the figure in a run's record that counts the companies with summaries.
const dateCompressions = "date_compressions"

// oldBefore returns the date before which a row counts as old at t: the start of the delete
// window, or a year back if that is later.
func (e *storedEntity) oldBefore(t time.Time) int64 {
	return max(t.AddDate(-1, 0, 0).Unix(), e.window.purgeBefore(t))
}

// findSummarised finds the removed rows for which summaries may stand: those that are dated no
// earlier than a stored backdated row which was created by the time of their run, and dated before
// the delete window or over a year back. It also finds the backdated rows of rebuilt, the files that a rebuild set
// aside: a backup from before a compression has the entries again, and lacks their summaries.
//
// It returns the rows that the user's answer leaves out, and by the name of their company those
// that need an answer.
func findSummarised(ctx context.Context, e *storedEntity, m memory, files sources, removed, rebuilt []*rewrite.File, run string, answers Answers) (summarised rowSet, unanswered map[string]rowSet, err error) {
	date, isDated := e.compressionDate()
	if !isDated {
		return nil, nil, nil
	}
	record, err := entity.ReadRecord(ctx, e.Store, e.Snapshot.Name, run)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	if err == nil && record.Command != "consolidate" {
		return nil, nil, nil // only an export brings a compression
	}
	wasCompression := record.Counts[dateCompressions] > 0
	start, _ := entity.StartOf(run) // laterThan has checked the name
	old := e.oldBefore(start)
	backdated, err := findBackdated(ctx, e, files, e.stored, date, func(r datedRow) bool { return r.created <= start.Add(summariesAfter).Unix() })
	if err != nil {
		return nil, nil, err
	}
	wasRebuiltSince := func(c companyRecord) bool { return c.RebuiltBy > entity.EpochOf(run) }
	if slices.ContainsFunc(slices.Collect(maps.Values(m.Companies)), wasRebuiltSince) {
		if err := addMigrated(ctx, e, files, e.stored, date, backdated); err != nil {
			return nil, nil, err
		}
	}
	if e.Snapshot.State.Account.In[entity.Restored].Total() > 0 {
		rebuilt = removed // an earlier restore may have brought back the entries of any summaries
	}
	summarised, unanswered = rowSet{}, map[string]rowSet{}
	inDoubt := func(at place, c *company, needsAnswer bool) {
		switch areSummaries, given := answers.about(*c); {
		case areSummaries:
			summarised.add(at, files.at(at).Rows)
		case !given && needsAnswer:
			if unanswered[c.name] == nil {
				unanswered[c.name] = rowSet{}
			}
			unanswered[c.name].add(at, files.at(at).Rows)
		}
	}
	byStoredName := maps.Clone(backdated)
	for key, record := range m.Companies {
		_, later := m.namesAround(key, entity.EpochOf(run))
		for other, rows := range byStoredName {
			if record.Dropped || later[other] { // its summaries may have its new name
				backdated.add(key, rows)
			}
		}
	}
	areYetToCome := wasCompression && len(backdated) == 0
	err = eachDated(ctx, e, files, removed, date, func(r datedRow) {
		if summaries, found := backdated[r.company.key]; areYetToCome || found && summaries.maySummarise(r) {
			inDoubt(r.at, r.company, r.day < old || wasCompression)
		}
	})
	if err != nil || len(rebuilt) == 0 {
		return summarised, unanswered, err
	}
	firstCreated := int64(math.MaxInt64)
	if err := eachDated(ctx, e, files, e.stored, date, func(r datedRow) { firstCreated = min(firstCreated, r.created) }); err != nil {
		return nil, nil, err
	}
	return summarised, unanswered, eachDated(ctx, e, files, rebuilt, date, func(r datedRow) {
		if r.stays && e.isBackdated(r) && r.created > firstCreated {
			inDoubt(r.at, r.company, true)
		}
	})
}

// checkNoneSummarised refuses to bring back any of the unanswered rows of findSummarised.
func checkNoneSummarised(files sources, unanswered map[string]rowSet) error {
	open := openQuestions{}
	for name, rows := range unanswered {
		rows.each(func(at place) {
			if files.at(at).Action(at.row).Stays() {
				open[name]++
			}
		})
	}
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return askf("%d of the rows%s may be entries or summaries of a date compression whose other half is stored, so totals may double; "+
		"if Business Central ran one, run restore again with %s, which leaves those rows out; "+
		"if it did not, and the new rows with old dates are late postings or migrated ones, give %s instead%s",
		open[name], ofCompany(name), Backdated().flagFor(name, true), Backdated().flagFor(name, false), others)
}

// rememberAsPurge records deleted rows that come back as a recent purge, so that a run asks if
// their summaries are still to come. The purge dates from before run, which set them aside.
func rememberAsPurge(ctx context.Context, e *storedEntity, files sources, restored rowSet, run string, m memory, opts Common) error {
	date, isDated := e.compressionDate()
	if !isDated || e.Run == nil || len(restored) == 0 || len(opts.Backdated) > 0 {
		return nil
	}
	// A recent row is in no summary, but without a window it is unknown yet what counts as recent.
	upTo := int64(math.MaxInt64)
	if e.window.isOn() {
		upTo = e.oldBefore(opts.Time())
	}
	latest, err := latestDates(ctx, e, files, restored, date, upTo)
	if err != nil {
		return err
	}
	start, _ := entity.StartOf(run) // laterThan has checked the name
	for key, day := range latest {
		record := m.Companies[key]
		exportedBy := slices.MinFunc([]time.Time{start, cmp.Or(record.LastDelta, start)}, time.Time.Compare)
		record.Recent.Purges = append(record.Recent.Purges, recentRun{Run: e.Snapshot.State.Epoch, Written: exportedBy, Date: day})
		m.Companies[key] = record
	}
	return entity.Remember(e.Run, settingKey, m)
}
