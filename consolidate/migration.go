package consolidate

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// fewestMigrated is the number of repeated rows that no deadlock explains.
const fewestMigrated = 10

// checkKeysStayed refuses a merge that would store a company a second time, under new systemIds or
// under a new name. Only a rebuild replaces the stored rows. The searches read every stored row,
// so they are left out where the deltas are plainly new postings.
func checkKeysStayed(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, decided *decisions, result *Result) error {
	if decided.counts.inserted == 0 {
		return nil
	}
	if suspect, err := mayHoldWholeCompany(ctx, e, files, in, m, decided); err != nil || !suspect {
		return err
	}
	if err := checkNotRenamed(ctx, e, files, in, m, result); err != nil || decided.counts.inserted < fewestMigrated {
		return err
	}
	return checkNotMigrated(ctx, e, files, in, decided.counts.inserted)
}

// checkNotRenamed refuses rows that another company has stored with the same systemId and
// timestamp. A database gives each timestamp once, so a copied company has new ones. Of a few
// rows it only warns, so that a rename does not stop every table of settings too.
func checkNotRenamed(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, result *Result) error {
	beginsAnew := func(c company) bool {
		return m.isNewIn(in, c) || slices.ContainsFunc(in.deltas, func(d *delta) bool { return m.Deltas[path.Base(d.Name)].Companies[c.key].Kind.showsReset() })
	}
	if e.Table.Company == "" || !slices.ContainsFunc(in.companies.list, beginsAnew) {
		return nil
	}
	open, newNames := openQuestions{}, map[string]string{}
	_, err := eachAlike(ctx, e, files, nil, likeness{}, func(group []twin, _ likeness) bool {
		stored, sent := divideTwins(group)
		for _, row := range sent {
			at := slices.IndexFunc(stored, func(old twin) bool { return old.timestamp == row.timestamp && old.company != row.company })
			now := files.companyOf(row)
			if isSame, given := e.lookalikes.about(now); at >= 0 && (isSame || !given) {
				old := files.companyOf(stored[at]).name
				open[old]++
				newNames[old] = now.name
			}
		}
		return false
	})
	if err != nil {
		return err
	}
	for _, old := range slices.Sorted(maps.Keys(open)) {
		found := fmt.Sprintf("%d stored rows of company %q have come again as those of %q; if the company was renamed, let the export finish, "+
			"and run consolidate --entity %s --rebuild --company %s --allow-shrink, and the same for every other entity that has its rows",
			open[old], old, newNames[old], e.Snapshot.Name, shellWord(old))
		if open[old] >= fewestMigrated {
			return askf("%s; if these are two companies, run consolidate again with %s to keep both", found, Lookalikes().flagFor(newNames[old], false))
		}
		result.note("%s", found)
	}
	return nil
}

// checkNotMigrated refuses a merge in which most new systemIds, of all or of one company, belong
// to rows that are stored under another. The few rows that a deadlock repeats are left to verify --repair.
func checkNotMigrated(ctx context.Context, e *storedEntity, files sources, in *incoming, inserted int64) error {
	var repeated int64
	open := openQuestions{}
	err := eachRekeyed(ctx, e, files, nil, func(old twin, _ []twin) {
		c := files.companyOf(old)
		if isSame, given := e.lookalikes.about(c); isSame || !given {
			open[c.name]++
			repeated++
		}
	})
	if err != nil || repeated < fewestMigrated {
		return err
	}
	if 2*repeated < inserted {
		sent := in.newRowsByCompany()
		maps.DeleteFunc(open, func(name string, rows int64) bool {
			return rows < fewestMigrated || 2*rows < sent[rule.CompanyKey(name)]
		})
	}
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return askf("%d stored rows%s have come again under a new systemId, so they would be doubled; "+
		"if Business Central was migrated, reset the table there unless you just have, let the export finish, and run consolidate --entity %s --rebuild; "+
		"if the new rows only share their primary key or their values with those, run consolidate again with %s to keep both%s",
		open[name], ofCompany(name), e.Snapshot.Name, Lookalikes().flagFor(name, false), others)
}

// isNewIn reports whether no delta before those of in has held the company.
func (m memory) isNewIn(in *incoming, c company) bool {
	return !m.Companies[c.key].FirstDelta.Before(in.deltas[0].Modified)
}

// mayHoldWholeCompany reports whether the deltas are large, bring a further company, or
// insert rows from many months. A delta counts with the part that earlier runs have read, since
// runs may overtake a long export.
func mayHoldWholeCompany(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, decided *decisions) (bool, error) {
	var stored, exported int64
	for _, f := range e.stored {
		stored += f.Rows
	}
	if stored == 0 {
		return false, nil
	}
	for _, d := range in.deltas {
		exported += d.rows
	}
	isNew := func(c company) bool { return m.isNewIn(in, c) }
	knowsOthers := slices.ContainsFunc(slices.Collect(maps.Values(m.Companies)), func(c companyRecord) bool { return c.FirstDelta.Before(in.deltas[0].Modified) })
	if rowsPerDouble*exported >= stored || knowsOthers && slices.ContainsFunc(in.companies.list, isNew) {
		return true, nil
	}
	created, err := newDateColumn(e.Table, e.Table.CreatedAt)
	if err != nil || decided.counts.inserted < fewestMigrated {
		return false, err
	}
	columns := []dateColumn{created}
	if date, isDated := e.postingDate(); isDated {
		columns = append(columns, date)
	}
	for _, column := range columns {
		if found, err := insertsManyMonths(ctx, e, files, in, decided, column); err != nil || found {
			return found, err
		}
	}
	return false, nil
}

// insertsManyMonths reports whether, for some company, no month of a column holds half of the
// inserted rows. A row with the date that marks it as migrated is in no month.
func insertsManyMonths(ctx context.Context, e *storedEntity, files sources, in *incoming, decided *decisions, column dateColumn) (bool, error) {
	const secondsPerMonth = int64(31 * 24 * time.Hour / time.Second)
	type companyMonth struct {
		company uint64
		month   int64
	}
	byMonth, total, inFullestMonth := map[companyMonth]int64{}, map[uint64]int64{}, map[uint64]int64{}
	for _, f := range rewrite.Where(in.files, func(f *rewrite.File) bool { return f.Tally().Staying() > 0 }) {
		source := files.numbers[f]
		err := scanCompaniesBy(ctx, e, f, &ageReader{column: column}, func(row uint32, c *company, _, age int64) {
			if !f.Action(row).Stays() || decided.arriving[entity.Updated].has(place{source, row}) {
				return
			}
			total[c.tag]++
			if age >= migratedBefore {
				byMonth[companyMonth{c.tag, age / secondsPerMonth}]++
			}
		})
		if err != nil {
			return false, err
		}
	}
	for key, rows := range byMonth {
		inFullestMonth[key.company] = max(inFullestMonth[key.company], rows)
	}
	return slices.ContainsFunc(in.companies.list, func(c company) bool {
		return total[c.tag] >= fewestMigrated && 2*inFullestMonth[c.tag] < total[c.tag]
	}), nil
}
