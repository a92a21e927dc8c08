package consolidate

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/manifest"
)

// A backdated row was created long after its date: over a year, or over the delete window if
// that is shorter. It is a late posting, a migrated row or the summary of a date compression.

const (
	secondsPerDay  = 24 * 60 * 60
	secondsPerYear = 365 * secondsPerDay
)

// datedRow is a row with its creation time and its date, both as ages.
type datedRow struct {
	at                      place
	company                 *company
	timestamp, created, day int64
	stays                   bool
}

// lateBy reports whether the row was created more than that many seconds after its date.
func (r datedRow) lateBy(seconds int64) bool {
	return r.created < unknownAge && r.day < r.created-seconds
}

// periodStart returns the earliest date of the entries that the row would stand for as a summary.
// A summary is dated on the first day of its period. One on the last day of a month may close a
// period instead, which is taken to begin with the calendar year.
func (r datedRow) periodStart() int64 {
	date := time.Unix(r.day, 0).UTC()
	if r.day >= unknownAge || date.AddDate(0, 0, 1).Day() != 1 {
		return r.day
	}
	return time.Date(date.Year(), time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
}

func (e *storedEntity) isBackdated(r datedRow) bool {
	if !e.window.isOn() {
		return r.lateBy(secondsPerYear)
	}
	return r.lateBy(min(secondsPerYear, int64(e.window.Months)*secondsPerYear/12+int64(e.window.Days)*secondsPerDay))
}

// eachDated calls fn with each row of among.
func eachDated(ctx context.Context, e *storedEntity, files sources, among []*rewrite.File, date dateColumn, fn func(datedRow)) error {
	created, err := newDateColumn(e.Table, e.Table.CreatedAt)
	if err != nil {
		return err
	}
	for _, f := range rewrite.Where(among, func(f *rewrite.File) bool { return f.Rows > 0 && !slices.Contains(e.unmatched, f) }) {
		source := files.numbers[f]
		err := scanCompaniesWith(ctx, e, f, []string{created.name, date.name}, func(row uint32, c *company, timestamp int64, more []columnar.Vector, i int) {
			fn(datedRow{place{source, row}, c, timestamp, created.read(&more[0], i), date.read(&more[1], i), f.Action(row).Stays()})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func hasStayingRows(f *rewrite.File) bool { return f.Tally().Staying() > 0 }

// backdatedRows describes some backdated rows by their earliest [datedRow.periodStart], and by when they were created.
type backdatedRows struct{ from, firstCreated, lastCreated int64 }

// maySummarise reports whether one of the rows can be a summary of r. A summary is created after its entries.
func (b backdatedRows) maySummarise(r datedRow) bool {
	return r.day >= b.from && (r.created < b.lastCreated || r.created >= unknownAge)
}

// backdatedByCompany is by the key of a company.
type backdatedByCompany map[string]backdatedRows

func (all backdatedByCompany) add(company string, rows backdatedRows) {
	if known, found := all[company]; found {
		rows = backdatedRows{min(rows.from, known.from), min(rows.firstCreated, known.firstCreated), max(rows.lastCreated, known.lastCreated)}
	}
	all[company] = rows
}

// findBackdated describes the backdated rows of among that stay and pass counts.
func findBackdated(ctx context.Context, e *storedEntity, files sources, among []*rewrite.File, date dateColumn, counts func(datedRow) bool) (backdatedByCompany, error) {
	found := backdatedByCompany{}
	return found, eachDated(ctx, e, files, rewrite.Where(among, hasStayingRows), date, func(r datedRow) {
		if r.stays && e.isBackdated(r) && counts(r) {
			found.add(r.company.key, backdatedRows{r.periodStart(), r.created, r.created})
		}
	})
}

// createdSince returns a test for the rows that were created at or after t.
func createdSince(t int64) func(datedRow) bool {
	return func(r datedRow) bool { return r.created >= t }
}

var createdEver = createdSince(math.MinInt64)

// holding returns the files that have one of the rows.
func (s rowSet) holding(files sources) []*rewrite.File {
	return rewrite.Where(files.all, func(f *rewrite.File) bool { return s[files.numbers[f]] != nil })
}

// latestDates returns the latest date among some rows, by the key of their company. It leaves
// out those that are dated after upTo.
func latestDates(ctx context.Context, e *storedEntity, files sources, rows rowSet, date dateColumn, upTo int64) (map[string]int64, error) {
	latest := map[string]int64{}
	return latest, eachDated(ctx, e, files, rewrite.Where(rows.holding(files), hasStayingRows), date, func(r datedRow) {
		if !rows.has(r.at) || r.day > upTo {
			return
		}
		if known, found := latest[r.company.key]; !found || r.day > known {
			latest[r.company.key] = r.day
		}
	})
}

// compressionDate is postingDate for an entity that has amounts. Any other has no summaries.
func (e *storedEntity) compressionDate() (dateColumn, bool) {
	date, isDated := e.postingDate()
	return date, isDated && slices.ContainsFunc(e.Table.Columns, func(c rewrite.Column) bool { return c.Format == manifest.Decimal })
}

// postingDate returns the column that dates the rows: datedBy, the window's, or else the first of type Date.
func (e *storedEntity) postingDate() (dateColumn, bool) {
	names := []string{e.datedBy, e.ages.column.name}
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
