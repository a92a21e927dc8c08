package consolidate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// fewestMigrated is the number of repeated rows that no deadlock explains.
const fewestMigrated = 10

// isMigration reports whether the stored rows that have come again under new systemIds are too many
// for a deadlock: most of the rows that were sent, or nearly all that are stored.
func isMigration(repeated, sent, stored int64) bool {
	return repeated >= fewestMigrated && 2*repeated >= sent || 4*repeated > 3*stored
}

// checkKeysStayed refuses a merge that would store a company a second time, under new systemIds or
// under a new name. Only a rebuild replaces the stored rows. The searches read every stored row,
// so they are left out where the deltas are plainly new postings. reset may be nil.
func checkKeysStayed(ctx context.Context, names nameCheck, decided *decisions, reset *rebuild, hints *readHints, result *Result) error {
	e, files, in, m := names.entity, names.files, names.in, names.memory
	if decided.counts.inserted == 0 {
		return nil
	}
	if !slices.ContainsFunc(e.stored, hasStayingRows) && reset != nil || !slices.ContainsFunc(e.stored, hasRows) {
		// Only the deltas can hold a company under two names, and a rebuild has searched them.
		if reset == nil && len(in.companies.list) > 1 && in.beginAlike() {
			return checkNotRenamed(ctx, names, nil, hints)
		}
		return nil
	}
	if suspect, err := mayHoldWholeCompany(ctx, e, files, in, m, decided); err != nil || !suspect {
		return err
	}
	warning := names
	warning.result = result
	if err := checkNotRenamed(ctx, warning, reset, hints); err != nil {
		return err
	}
	return names.before(ctx, reset, checkNotMigrated(ctx, e, files, in, decided.counts.inserted, reset))
}

// checkNotMigrated refuses a merge that is a migration, of all companies or of one.
// The few rows that a deadlock repeats are left to verify --repair.
func checkNotMigrated(ctx context.Context, e *storedEntity, files sources, in *incoming, inserted int64, reset *rebuild) error {
	var repeated int64
	open := openQuestions{}
	err := eachRekeyed(ctx, e, files, nil, func(old twin, _ []twin) {
		c := files.companyOf(old)
		if isSame, given := e.lookalikes.about(c); (isSame || !given) && !reset.rebuilds(c) {
			open[c.name]++
			repeated++
		}
	})
	if err != nil || repeated == 0 {
		return err
	}
	if repeated < fewestMigrated || 2*repeated < inserted {
		stored, err := countStaying(ctx, e, e.stored)
		if err != nil {
			return err
		}
		sent := in.byCompany()
		maps.DeleteFunc(open, func(name string, rows int64) bool {
			c := newCompany([]byte(name))
			return !isMigration(rows, sent[c.key].newRows, stored[c.tag])
		})
	}
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return aboutCompany(name, askf("%d stored rows%s have come again under a new systemId, so they would be doubled; if the export is still running, a later run may find them deleted; "+
		"if Business Central was migrated or restored from a backup, reset the table there unless you just have, let the export finish, and run consolidate --entity %s --rebuild; "+
		"if the new rows only share their primary key or their values with those, run consolidate again with %s to keep both%s",
		open[name], ofCompany(name), e.Snapshot.Name, Lookalikes().flagFor(name, false), others))
}

// knowsCompanyBefore reports whether any company has had a delta before those of in.
func (m memory) knowsCompanyBefore(in *incoming) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.Companies)), func(c companyRecord) bool { return c.FirstDelta.Before(in.deltas[0].Modified) })
}

// indexCompanies tells the index, which must cover the stored rows, of the deltas' companies.
func (in *incoming) indexCompanies(e *storedEntity, m memory) {
	in.noteNewCompanies(e, m, func(c company) bool { return e.Index.HasCompany(keyindex.CompanyOf([]byte(c.name))) })
	for _, c := range in.companies.list {
		e.Index.AddCompanies(keyindex.CompanyOf([]byte(c.name)))
	}
}

// noteNewCompanies notes those that neither the lake nor an earlier delta has held, or none since they were dropped.
func (in *incoming) noteNewCompanies(e *storedEntity, m memory, isStored func(company) bool) {
	in.newCompanies = map[uint64]bool{}
	for _, c := range in.companies.list {
		first := m.Companies[c.key].FirstDelta
		hadDelta := !first.IsZero() && first.Before(in.deltas[0].Modified)
		in.newCompanies[c.tag] = !isStored(c) && !hadDelta || e.exported[c.key].silent
	}
}

func (in *incoming) isNew(c company) bool { return in.newCompanies[c.tag] }

// mayHoldWholeCompany reports whether the deltas are large, bring a further company, or
// insert rows from many months. A delta counts with the part that earlier runs have read, since
// runs may overtake a long export.
func mayHoldWholeCompany(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, decided *decisions) (bool, error) {
	var stored, exported int64
	for _, f := range e.stored {
		stored += f.Rows
	}
	for _, d := range in.deltas {
		exported += d.rows
	}
	if rowsPerDouble*exported >= stored || m.knowsCompanyBefore(in) && slices.ContainsFunc(in.companies.list, in.isNew) {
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
