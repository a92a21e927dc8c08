package consolidate

import (
	"context"
	"maps"

	"github.com/lakearchive/lakearchive/lake/rule"
)

// checkNotMigrated refuses a merge in which most new systemIds, of all or of one company, belong
// to rows that are stored under another. A migration sends every row again in that way, and only
// a rebuild replaces the stored ones. The few rows that a deadlock repeats are left to verify --repair.
//
// The search reads every stored row, so it is made only for large deltas. A delta counts with
// the part that earlier runs have read, since runs may overtake a long export.
func checkNotMigrated(ctx context.Context, e *storedEntity, files sources, in *incoming, inserted int64) error {
	const fewest = 10
	var stored, exported int64
	for _, f := range e.stored {
		stored += f.Rows
	}
	for _, d := range in.deltas {
		exported += d.rows
	}
	if min(inserted, stored) < fewest || rowsPerDouble*exported < stored {
		return nil
	}
	var repeated int64
	open := openQuestions{}
	err := eachRekeyed(ctx, e, files, nil, func(old twin, _ []twin) {
		c := files.companyOf(old)
		if isSame, given := e.lookalikes.about(c); isSame || !given {
			open[c.name]++
			repeated++
		}
	})
	if err != nil || repeated < fewest {
		return err
	}
	if 2*repeated < inserted {
		sent := in.newRowsByCompany()
		maps.DeleteFunc(open, func(name string, rows int64) bool { return rows < fewest || 2*rows < sent[rule.CompanyKey(name)] })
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
