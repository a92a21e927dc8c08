package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"
)

// A rename is a company's rows that have come again under another name.
type rename struct{ old, now company }

// countRenamed counts the incoming rows that another company has stored with the same systemId
// and timestamp. A database gives each timestamp once, so a copied company has new ones. In a
// further company of a ledger, it also counts those with the same values under another systemId,
// unless the user is naming the old company already.
func countRenamed(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, reset *rebuild) (map[rename]int64, error) {
	counts := map[rename]int64{}
	count := func(by likeness, repeats func(old, row twin) bool) error {
		_, err := eachAlike(ctx, e, files, nil, by, func(group []twin, _ likeness) bool {
			stored, sent := divideTwins(group)
			if by.allValues && len(stored) > fewestMigrated {
				return false // such values tell no row from another
			}
			for _, row := range sent {
				at := slices.IndexFunc(stored, func(old twin) bool { return old.company != row.company && repeats(old, row) })
				if at < 0 {
					continue
				}
				found := rename{files.companyOf(stored[at]), files.companyOf(row)}
				if isSame, given := e.lookalikes.about(found.now); (isSame || !given) && !reset.rebuilds(found.old) {
					counts[found]++
				}
			}
			return false
		})
		return err
	}
	err := count(likeness{}, func(old, row twin) bool { return old.timestamp == row.timestamp })
	if err != nil || len(counts) > 0 || reset.drops() || e.datedBy == "" || !m.knowsCompanyBefore(in) || !slices.ContainsFunc(in.companies.list, in.isNew) {
		return counts, err
	}
	err = count(likeness{columns: e.ownColumns(), allValues: true}, func(old, row twin) bool { return old.id != row.id && in.isNew(files.companyOf(row)) })
	sent := in.byCompany()
	maps.DeleteFunc(counts, func(r rename, rows int64) bool { return rows < fewestMigrated || 2*rows < sent[r.now.key].newRows })
	return counts, err
}

// checkNotRenamed refuses the rows of a renamed company. Of a few rows it only warns, so that a
// rename does not stop every table of settings too.
func checkNotRenamed(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, reset *rebuild, result *Result) error {
	if e.Table.Company == "" || !slices.ContainsFunc(in.companies.list, func(c company) bool { return m.mayBeNewName(e, in, c) }) {
		return nil
	}
	counts, err := countRenamed(ctx, e, files, in, m, reset)
	if err != nil {
		return err
	}
	byNames := func(a, b rename) int {
		return cmp.Or(cmp.Compare(a.old.name, b.old.name), cmp.Compare(a.now.name, b.now.name))
	}
	for _, r := range slices.SortedFunc(maps.Keys(counts), byNames) {
		first, isFormerName := "let the export finish", m.Companies[r.now.key].Dropped
		if isFormerName {
			first = "reset the table in Business Central, since the exporter may not send again what it has sent under that name before, " + first
		}
		found := fmt.Sprintf("%d stored rows of company %q have come again as those of %q; if the company was renamed, %s, "+
			"and run consolidate --entity %s --rebuild --company %s --allow-shrink%s, and the same for every other entity that has its rows",
			counts[r], r.old.name, r.now.name, first, e.Snapshot.Name, shellWord(r.old.name), m.sinceForDrop(in, r))
		if sent := in.byCompany()[r.old.key]; r.old.key != r.now.key && sent.newRows > 0 {
			found += fmt.Sprintf("; that also sets aside the %d new rows under the old name, so if another company has been given that name, "+
				"then reset the table in Business Central and consolidate with --allow-late", sent.newRows)
		}
		if counts[r] >= fewestMigrated || isFormerName {
			return aboutCompany(r.now.name, askf("%s; if these are two companies, run consolidate again with %s to keep both", found, Lookalikes().flagFor(r.now.name, false)))
		}
		result.note("%s", found)
	}
	return nil
}

// mayBeNewName reports whether the deltas begin a company anew, or it began within the last month,
// and another has been silent since.
func (m memory) mayBeNewName(e *storedEntity, in *incoming, c company) bool {
	known := m.Companies[c.key]
	showsReset := func(d *delta) bool { return m.Deltas[path.Base(d.Name)].Companies[c.key].Kind.showsReset() }
	if known.Dropped || in.isNew(c) || slices.ContainsFunc(in.deltas, showsReset) {
		return true
	}
	isSilent := func(other exportedSoFar) bool { return other.by.Before(known.FirstDelta) }
	return known.FirstDelta.AddDate(0, 1, 0).After(in.deltas[0].Modified) && slices.ContainsFunc(slices.Collect(maps.Values(e.exported)), isSilent)
}

// sinceForDrop returns the flag that a drop needs while deltas hold rows under the old name, or "".
func (m memory) sinceForDrop(in *incoming, r rename) string {
	var since time.Time
	for _, d := range in.deltas {
		if number := slices.Index(in.companies.list, r.now); r.old.key == r.now.key && d.share(uint16(number)).rows > 0 {
			return " --since " + exactTime(d.Modified) // the memory does not tell the two spellings apart
		}
	}
	for _, d := range m.Deltas {
		if part := d.Companies[r.old.key]; part.Rows > 0 && !part.Kind.predatesRebuild() && d.Written.After(m.Companies[r.old.key].LastDeleted) && d.Written.After(since) {
			since = d.Written
		}
	}
	if since.IsZero() {
		return ""
	}
	return " --since " + exactTime(since.Add(time.Nanosecond))
}
