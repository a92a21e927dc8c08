package consolidate

import (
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
// earlier than a stored row which was created around their run, and dated before the delete window
// or over a year back. It returns the rows that the user has called summarised, and by the name of
// their company those that need an answer.
func findSummarised(ctx context.Context, e *storedEntity, m memory, files sources, removed []*rewrite.File, run string, answers Answers) (summarised rowSet, unanswered map[string]rowSet, err error) {
	date, isDated := e.compressionDate("")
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
	earliest, err := earliestStoredBackdated(ctx, e, date, start, old)
	if err != nil {
		return nil, nil, err
	}
	summarised, unanswered = rowSet{}, map[string]rowSet{}
	for _, f := range removed {
		source := files.numbers[f]
		err := scanCompaniesBy(ctx, e, f, &ageReader{column: date}, func(row uint32, c *company, _, day int64) {
			from, hasSummary := earliest[c.key]
			if m.Companies[c.key].Dropped && len(earliest) > 0 {
				from, hasSummary = slices.Min(slices.Collect(maps.Values(earliest))), true // they may have its new name
			}
			if wasCompression && len(earliest) == 0 {
				from, hasSummary = math.MinInt64, true // they are yet to come, or older than was thought
			}
			switch areSummaries, given := answers.about(*c); {
			case !hasSummary || day < from:
			case areSummaries:
				summarised.add(place{source, row}, f.Rows)
			case !given && (day < old || wasCompression):
				if unanswered[c.name] == nil {
					unanswered[c.name] = rowSet{}
				}
				unanswered[c.name].add(place{source, row}, f.Rows)
			}
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return summarised, unanswered, nil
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
	return askf("%d of the rows%s may have been replaced by the summaries of a date compression, so totals may double; "+
		"if Business Central ran one, run restore again with %s, which leaves out the rows from the first summary's date on; "+
		"if it did not, and the new rows with old dates are late postings or migrated ones, give %s instead%s",
		open[name], ofCompany(name), Backdated().flagFor(name, true), Backdated().flagFor(name, false), others)
}

// rememberAsPurge records deleted rows that come back as a recent purge, so that a run asks if
// their summaries are still to come.
func rememberAsPurge(ctx context.Context, e *storedEntity, files sources, restored rowSet, m memory, opts Common) error {
	date, isDated := e.compressionDate("")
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
	for key, day := range latest {
		record := m.Companies[key]
		record.Recent.Purges = append(record.Recent.Purges, recentRun{e.Snapshot.State.Epoch, opts.Time(), day})
		m.Companies[key] = record
	}
	return entity.Remember(e.Run, settingKey, m)
}
