package consolidate

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// storedShare counts the stored rows of one company.
type storedShare struct {
	company
	// old counts the rows that are older than the delete window. oldest and newest
	// span the timestamps.
	rows, old, oldest, newest int64
}

// companySurvey holds, for each stored file, the share of each spelling of a company.
type companySurvey map[*rewrite.File][]*storedShare

// hasOtherSpelling reports whether rows of the company with that key are stored under another name too.
func (s companySurvey) hasOtherSpelling(key, name string) bool {
	for _, shares := range s {
		if slices.ContainsFunc(shares, func(share *storedShare) bool { return share.key == key && share.name != name }) {
			return true
		}
	}
	return false
}

func surveyCompanies(ctx context.Context, e *storedEntity, keepBefore int64) (companySurvey, error) {
	var mu sync.Mutex
	survey := companySurvey{}
	files := rewrite.Where(e.stored, func(f *rewrite.File) bool { return f.Rows > 0 && !slices.Contains(e.unmatched, f) })
	return survey, rewrite.Each(ctx, files, func(ctx context.Context, f *rewrite.File) error {
		shares := map[*company]*storedShare{}
		var (
			last  *company
			share *storedShare
		)
		err := scanCompanies(ctx, e, f, func(_ uint32, c *company, timestamp, age int64) {
			if c != last {
				if shares[c] == nil {
					shares[c] = &storedShare{company: *c, oldest: timestamp}
				}
				last, share = c, shares[c]
			}
			share.rows, share.oldest, share.newest = share.rows+1, min(share.oldest, timestamp), max(share.newest, timestamp)
			if age < keepBefore {
				share.old++
			}
		})
		mu.Lock()
		defer mu.Unlock()
		survey[f] = slices.Collect(maps.Values(shares))
		return err
	})
}

// totals adds the shares up by company key.
func (s companySurvey) totals() map[string]storedShare {
	totals := map[string]storedShare{}
	for _, shares := range s {
		for _, share := range shares {
			sum := *share
			if other, ok := totals[share.key]; ok {
				sum.rows, sum.old = sum.rows+other.rows, sum.old+other.old
				sum.oldest, sum.newest = min(sum.oldest, other.oldest), max(sum.newest, other.newest)
			}
			totals[share.key] = sum
		}
	}
	return totals
}

// spellings returns, sorted, how the stored rows spell a company.
func (s companySurvey) spellings(key string) (names []string) {
	for _, shares := range s {
		for _, share := range shares {
			if share.key == key {
				names = append(names, share.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// formerCompanies returns the keys of the companies that the rows of files had before the export
// lost $Company. The entity must have been opened with [readHints.soleCompany].
func formerCompanies(ctx context.Context, e *storedEntity, files []*rewrite.File) (map[string]bool, error) {
	column := e.Table.Columns[e.Table.Match([]string{rule.CompanyColumn})[0]].Name
	keys := map[string]bool{}
	for _, f := range rewrite.Where(files, hasRows) {
		err := e.Scan(ctx, f, []string{column}, func(_ uint32, batch []columnar.Vector) error {
			for row := range batch[0].Len() {
				keys[rule.CompanyKey(string(batch[0].Bytes(row)))] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	delete(keys, "")
	return keys, nil
}

// scanCompanies calls fn with each row of f. Rows that spell their company alike
// get the same pointer. Ages are read only if there is a delete window.
func scanCompanies(ctx context.Context, e *storedEntity, f *rewrite.File, fn func(row uint32, c *company, timestamp, age int64)) error {
	if !e.window.isOn() {
		return scanCompaniesBy(ctx, e, f, nil, fn)
	}
	return scanCompaniesBy(ctx, e, f, &e.ages, fn)
}

// scanCreated is scanCompanies with each row's SystemCreatedAt for its age.
func scanCreated(ctx context.Context, e *storedEntity, f *rewrite.File, fn func(row uint32, c *company, timestamp, created int64)) error {
	created, err := newDateColumn(e.Table, e.Table.CreatedAt)
	if err != nil {
		return err
	}
	return scanCompaniesBy(ctx, e, f, &ageReader{column: created}, fn)
}

// scanCompaniesBy is scanCompanies with the ages that a reader gives, which may be nil.
func scanCompaniesBy(ctx context.Context, e *storedEntity, f *rewrite.File, ages *ageReader, fn func(row uint32, c *company, timestamp, age int64)) error {
	if ages == nil {
		return scanCompaniesWith(ctx, e, f, nil, func(row uint32, c *company, timestamp int64, _ []columnar.Vector, _ int) {
			fn(row, c, timestamp, blankAge)
		})
	}
	return scanCompaniesWith(ctx, e, f, ages.names(), func(row uint32, c *company, timestamp int64, more []columnar.Vector, i int) {
		fn(row, c, timestamp, ages.in(more, i))
	})
}

// scanCompaniesWith is scanCompanies with more columns, in whose vectors the row is at i.
func scanCompaniesWith(ctx context.Context, e *storedEntity, f *rewrite.File, more []string, fn func(row uint32, c *company, timestamp int64, more []columnar.Vector, i int)) error {
	const timestampAt, companyAt, moreAt = 0, 1, 2
	// Without a company column the timestamp takes its place, and is not looked at.
	names := append([]string{e.Table.Timestamp, cmp.Or(e.Table.Company, e.Table.Timestamp)}, more...)
	seen := map[string]*company{}
	companyOf := func(name []byte) *company {
		if seen[string(name)] == nil {
			seen[string(name)] = new(newCompany(name))
		}
		return seen[string(name)]
	}
	var (
		evaluator columnar.Evaluator[*company]
		companies []*company
	)
	return e.Scan(ctx, f, names, func(first uint32, batch []columnar.Vector) error {
		column := batch[companyAt]
		if e.Table.Company == "" {
			column = columnar.Nulls(column.Len())
		}
		companies = evaluator.Evaluate(companies, &column, companyOf(nil), companyOf)
		for row, c := range companies {
			fn(first+uint32(row), c, batch[timestampAt].Int(row), batch[moreAt:], row)
		}
		return nil
	})
}

// sentAgain says how many stored rows of a company the deltas hold, by primary key or
// else by systemId.
type sentAgain struct {
	// newer counts those of rows that have a higher timestamp there.
	rows, newer int64
	// lacking counts the others, but for those that are older than the delete window.
	lacking int64
	// oldestLacking is the lowest timestamp among those and the older ones that are stored
	// twice, or the highest number if there are none. oldLacking holds the rest of the older ones.
	oldestLacking int64
	oldLacking    rowSet
	// keys counts the primary keys in the deltas, and doubledKeys those with several systemIds.
	keys, doubledKeys int64
	// storedRepeats counts the stored rows that share their primary key, and storedTwice the primary keys that two have.
	storedRepeats, storedTwice int64
	// doubles counts those of them that the deltas hold too, under one of the two systemIds,
	// and that are not older than the delete window.
	doubles int64
}

func countSentAgain(ctx context.Context, e *storedEntity, in *incoming, survey companySurvey, key string, keepBefore int64) (sentAgain, error) {
	again := sentAgain{oldestLacking: math.MaxInt64, oldLacking: rowSet{}}
	spellings := map[uint64]bool{}
	for _, name := range survey.spellings(key) {
		spellings[newCompany([]byte(name)).tag] = true
	}
	columns := e.primaryKey()
	if len(columns) == 0 {
		columns = []string{e.Table.ID}
	}
	files := newSources(e.stored, in.files)
	rows, err := sortTwins(ctx, e, files, spellings, inCompany(columns))
	if err != nil {
		return again, err
	}
	defer rows.Free()
	err = eachGroup(ctx, rows, 1, func(group []twin) {
		stored, sent := divideTwins(group)
		// Of several stored rows with one primary key, the source has the newest.
		slices.SortFunc(stored, func(a, b twin) int { return cmp.Or(cmp.Compare(b.age, a.age), cmp.Compare(b.timestamp, a.timestamp)) })
		if len(sent) > 0 {
			again.keys++
		}
		if len(sent) > 0 && !haveOneID(sent) {
			again.doubledKeys++
		}
		if len(stored) > 1 {
			again.storedRepeats += int64(len(stored))
		}
		if len(stored) == 2 {
			again.storedTwice++
		}
		repeated := min(len(stored), len(sent))
		if len(stored) == 2 && haveOneID(sent) && (stored[0].id == sent[0].id || stored[1].id == sent[0].id) {
			repeated = 2 // it is stored under its old systemId and its new one
			if min(stored[0].age, stored[1].age) >= keepBefore {
				again.doubles++
			}
		}
		again.rows += int64(repeated)
		var newest int64
		for _, t := range sent {
			newest = max(newest, t.timestamp)
		}
		for _, t := range stored[:repeated] {
			if newest > t.timestamp {
				again.newer++
			}
		}
		for _, t := range stored[repeated:] {
			isYoung := t.age >= keepBefore
			if isYoung {
				again.lacking++
			}
			if isYoung || len(stored) > 1 {
				again.oldestLacking = min(again.oldestLacking, t.timestamp)
			} else {
				again.oldLacking.add(t.at, files.at(t.at).Rows)
			}
		}
	})
	return again, err
}

// oldestUnpurged returns the lowest timestamp among those of some stored rows that the
// reset lacks and whose deletion the lake has not seen, or the highest number if there are none.
func (r *rebuild) oldestUnpurged(ctx context.Context, e *storedEntity, among rowSet) (int64, error) {
	files, oldest := newSources(e.stored, r.in.files), int64(math.MaxInt64)
	if len(among) == 0 {
		return oldest, nil
	}
	lacking, err := r.findLacking(ctx, e, files, among)
	if err != nil {
		return 0, err
	}
	err = eachDated(ctx, e, files, lacking.unexplained.holding(files), e.ages.column, func(row datedRow) {
		if lacking.unexplained.has(row.at) {
			oldest = min(oldest, row.timestamp)
		}
	})
	return oldest, err
}

// countRekeyed counts a company's rows from before the reset, with timestamps from low to high,
// that the reset sends under another systemId. Each deletion since takes one off, as its row may
// have been entered again.
func countRekeyed(ctx context.Context, e *storedEntity, in *incoming, key string, low, high int64) (int64, error) {
	files := newSources(e.stored, in.files)
	var deleted int64
	err := in.versions.Each(ctx, func(batch []spill.Item[version]) error {
		for _, item := range batch {
			switch v := &item.Value; {
			case v.isRow() && in.byNumber[v.delta].early:
				files.early.add(v.at, files.at(v.at).Rows)
			case v.origin == fromDeletion && !in.byNumber[v.delta].early && in.companies.list[v.company].key == key:
				deleted++
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	var stored, waiting int64 // a row may be both
	err = eachRekeyed(ctx, e, files, nil, func(old twin, _ []twin) {
		switch {
		case old.timestamp < low || old.timestamp > high || files.companyOf(old).key != key:
		case files.early.has(old.at):
			waiting++
		default:
			stored++
		}
	})
	return max(stored, waiting) - deleted, err
}
