package consolidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// No merge adds a row that stays in the data under another company's name too, unless the user
// has called the two different. A copied company keeps its systemIds, but a database gives each
// timestamp once, so a row is the same if it has both. A merge that would add one stops, and a
// rebuild of the new name drops the old.

// A rename is a company's rows that have come again under another name.
type rename struct{ old, now company }

// repeatedRows counts the rows of a rename.
type repeatedRows struct {
	// incoming counts those of rows that the deltas hold under both names.
	rows, incoming int64
	// byValues says that they only share their values, as after a migration or in a copied company.
	byValues bool
}

// findRenames looks at the rows that would stay. In a further company of a ledger, it also finds
// those with the same values under another systemId, unless the user is naming the old company already.
func findRenames(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, reset *rebuild) (map[rename]repeatedRows, error) {
	found, spans := map[rename]repeatedRows{}, in.spans()
	count := func(by likeness, repeats func(old, row twin) bool) error {
		var counted []uint64
		_, err := eachAlike(ctx, e, files, nil, by, func(group []twin, _ likeness) bool {
			stored, sent := divideTwins(group)
			if by.allValues && len(stored) > fewestMigrated {
				return false // such values tell no row from another
			}
			for _, row := range sent {
				counted = append(counted[:0], row.company)
				for _, old := range group {
					if slices.Contains(counted, old.company) || !repeats(old, row) {
						continue
					}
					r := rename{files.companyOf(old), files.companyOf(row)}
					if isSame, given := e.lookalikes.about(r.now); given && !isSame {
						break
					}
					rows := found[r]
					switch {
					case old.kept && !reset.rebuilds(r.old):
					case !old.kept && in.isNew(r.now) && spans[r.old.tag].first < spans[r.now.tag].first:
						rows.incoming++
					default:
						continue
					}
					rows.rows, rows.byValues = rows.rows+1, by.allValues
					found[r], counted = rows, append(counted, old.company)
				}
			}
			return false
		})
		return err
	}
	err := count(likeness{}, func(old, row twin) bool { return old.timestamp == row.timestamp })
	if err != nil || len(found) > 0 || reset.drops() || e.datedBy == "" || !m.knowsCompanyBefore(in) || !slices.ContainsFunc(in.companies.list, in.isNew) {
		return found, err
	}
	err = count(likeness{columns: e.ownColumns(), allValues: true}, func(old, row twin) bool {
		return old.kept && old.id != row.id && in.isNew(files.companyOf(row))
	})
	sent := in.byCompany()
	maps.DeleteFunc(found, func(r rename, n repeatedRows) bool {
		return n.rows < fewestMigrated || 2*n.rows < sent[r.now.key].newRows
	})
	return found, err
}

// checkNotRenamed refuses the rows of a renamed company. It returns errReadAgain if the
// rebuild, which may be nil, is to drop the old name instead.
func checkNotRenamed(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, reset *rebuild, hints *readHints) error {
	if e.Table.Company == "" || !slices.ContainsFunc(in.companies.list, func(c company) bool { return m.mayBeNewName(e, in, c) }) {
		return nil
	}
	found, err := findRenames(ctx, e, files, in, m, reset)
	if err != nil || len(found) == 0 {
		return err
	}
	staying, err := countStaying(ctx, e, in.files)
	if err != nil {
		return err
	}
	oldNames := map[uint64]bool{}
	for r := range found {
		oldNames[r.old.tag] = true
	}
	successions, err := findSuccessions(ctx, e, files, m, oldNames)
	if err != nil {
		return err
	}
	isTaken := func(r rename) bool { return successions[r.old.tag] != nil && successions[r.old.tag].strays > 0 }
	// Rows under the old name that the new one lacks may be of a company that has taken the name.
	strays := func(r rename) int64 {
		if found[r].byValues || r.old.key == r.now.key {
			return 0
		}
		if isTaken(r) {
			return successions[r.old.tag].strays
		}
		return staying[r.old.tag] - found[r].incoming
	}
	renames := slices.SortedFunc(maps.Keys(found), byNames)
	for _, r := range renames {
		// The new name may have changed or deleted a few rows since.
		isWhole := strays(r) == 0 || in.isNew(r.old) && !isTaken(r) && strays(r) <= found[r].incoming
		if isWhole && reset.follows(r, hints) && (!found[r].byValues || e.isCalledRenamed(r, found)) {
			hints.renames = append(hints.renames, r)
			return errReadAgain
		}
	}

	r, command := renames[0], "consolidate --entity "+e.Snapshot.Name+" --rebuild"
	var advice string
	switch isFormerName := e.exported[r.now.key].dropped; {
	case strays(r) > 0 && (!in.isNew(r.old) || isTaken(r)):
		advice = reusedNameAdvice(e, r.old, strays(r), in.deltas[len(in.deltas)-1].Modified.Add(time.Nanosecond))
	case found[r].byValues && reset.rebuilds(r.now) && len(found) == 1 && reset.follows(r, hints):
		advice = "run the command again with " + Lookalikes().flagFor(r.now.name, true)
	case isFormerName && r.old.key != r.now.key && !reset.rebuilds(r.now):
		advice = fmt.Sprintf("reset the table in Business Central, since the exporter may not send again what it has sent under that name before, let the export finish, and run %s --company %s",
			command, shellWord(r.now.name))
	case in.isNew(r.old) && reset == nil:
		advice = fmt.Sprintf("let the export finish, and run %s --company %s", command, shellWord(r.now.name))
	default:
		advice = fmt.Sprintf("let the export finish, and run %s --company %s --allow-shrink%s", command, shellWord(r.old.name), m.sinceForDrop(in, r))
	}
	var others string
	for _, next := range renames[1:] {
		if next.now == r.now {
			others += fmt.Sprintf(", and the %d that %q has too", found[next].rows, next.old.name)
		}
	}
	return aboutCompany(r.now.name, askf("%d stored rows of company %q have come again as those of %q; if the company was renamed, %s, and the same for every other entity that has its rows; "+
		"if these are two companies, run consolidate again with %s to keep both%s", found[r].rows, r.old.name, r.now.name, advice, Lookalikes().flagFor(r.now.name, false), others))
}

// provedRenameFirst returns err, unless that asks for the new name of a dropped company while
// the deltas prove the rename of another. The answer "different" would let that one pass unseen.
func provedRenameFirst(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, reset *rebuild, hints *readHints, err error) error {
	if _, isQuestion := errors.AsType[*unknownNameError](err); !isQuestion || len(in.deltas) == 0 {
		return err
	}
	found, searchErr := findRenames(ctx, e, files, in, m, reset)
	for r, rows := range found {
		if searchErr == nil && (!rows.byValues || !e.exported[r.old.key].silent) {
			return cmp.Or(checkNotRenamed(ctx, e, files, in, m, reset, hints), err)
		}
	}
	return cmp.Or(searchErr, err)
}

// isCalledRenamed reports whether the user's answer makes a rename of rows that only share their values.
// An answer for all companies may be meant for another question, so it counts only for a former name.
func (e *storedEntity) isCalledRenamed(r rename, found map[rename]repeatedRows) bool {
	isSame, _ := e.lookalikes.about(r.now)
	return isSame && len(found) == 1 && (e.lookalikes[r.now.key] || e.exported[r.now.key].dropped)
}

// follows reports whether r, which may be nil, can drop the old name of a company: it loads the
// new name, and the deltas of the old one had ended by then.
func (r *rebuild) follows(found rename, hints *readHints) bool {
	if r == nil || found.old.key == found.now.key || !r.in.isNew(found.now) || slices.Contains(hints.renames, found) {
		return false
	}
	spans := r.in.spans()
	old, hasDeltas := spans[found.old.tag]
	if hasDeltas && (old.last >= spans[found.now.tag].first || old.isMixed) {
		return false
	}
	// A drop loads whatever names the company has had since.
	return r.rebuilds(found.now) || r.drops() && r.in.isNew(found.old)
}

// deltaSpan holds the places, in order of export, of the first and the last delta of a company.
type deltaSpan struct {
	first, last int
	// isMixed says that one of its deltas holds another company too.
	isMixed bool
}

// spans is by the tag of each company.
func (in *incoming) spans() map[uint64]deltaSpan {
	spans := map[uint64]deltaSpan{}
	for i, d := range in.deltas {
		for number, share := range d.shares {
			if !share.present {
				continue
			}
			span, isKnown := spans[in.companies.list[number].tag]
			if !isKnown {
				span.first = i
			}
			span.last, span.isMixed = i, span.isMixed || len(d.byCompany(in.companies)) > 1
			spans[in.companies.list[number].tag] = span
		}
	}
	return spans
}

// countStaying counts the rows of files that stay, by the tag of their company.
func countStaying(ctx context.Context, e *storedEntity, files []*rewrite.File) (map[uint64]int64, error) {
	counts := map[uint64]int64{}
	for _, f := range rewrite.Where(files, hasStayingRows) {
		err := scanCompaniesBy(ctx, e, f, nil, func(row uint32, c *company, _, _ int64) {
			if f.Action(row).Stays() {
				counts[c.tag]++
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// beginAlike reports whether the rows of two companies in the deltas begin at the same timestamp.
func (in *incoming) beginAlike() bool {
	lows := map[int64]bool{}
	for _, share := range in.byCompany() {
		if share.rows > 0 && lows[share.low] {
			return true
		}
		lows[share.low] = share.rows > 0
	}
	return false
}

// mayBeNewName reports whether the deltas begin a company anew, or it began within the last month,
// and another has been silent since.
func (m memory) mayBeNewName(e *storedEntity, in *incoming, c company) bool {
	known := m.Companies[c.key]
	showsReset := func(d *delta) bool { return m.Deltas[path.Base(d.Name)].Companies[c.key].Kind.showsReset() }
	if e.exported[c.key].dropped || in.isNew(c) || slices.ContainsFunc(in.deltas, showsReset) {
		return true
	}
	isSilent := func(other exportedSoFar) bool { return other.by.Before(known.FirstDelta) }
	return known.FirstDelta.AddDate(0, 1, 0).After(in.deltas[0].Modified) && slices.ContainsFunc(slices.Collect(maps.Values(e.exported)), isSilent)
}

// sinceForDrop returns the flag that a drop needs while it could be taken for a rebuild of the old name, or "".
func (m memory) sinceForDrop(in *incoming, r rename) string {
	var since time.Time
	if known := m.Companies[r.old.key]; known.Shrunk {
		since = known.Rebuilt // the same flags alone would repeat that rebuild
	}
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
