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
// has called the two different, or a plain rename has only a few rows. A copied company keeps its systemIds, but a database gives each
// timestamp once, so a row is the same if it has both.
//
// A rename is plain if the old name falls silent and the new one is new to the entity. To drop the old
// name settles that. Anything else takes a reset of all companies and a rebuild of all.

// nameCheck refuses the rows of renamed companies.
type nameCheck struct {
	entity *storedEntity
	files  sources
	in     *incoming
	memory memory
	// found is nil until the rows have been searched.
	found *nameChanges
	// result, if set, takes the warning of a plain rename of a few rows, which is then not refused.
	result *Result
}

// refuseRenames searches the rows that a merge has resolved. reset may be nil.
func (c nameCheck) refuseRenames(ctx context.Context, afterLeftovers bool, reset *rebuild, hints *readHints) (err error) {
	if c.found, err = (nameSearch{nameCheck: c, afterLeftovers: afterLeftovers}).find(ctx); err != nil {
		return err
	}
	maps.DeleteFunc(c.found.renames, func(r rename, _ repeatedRows) bool { return reset.rebuilds(r.old) })
	if err := c.refuseUnlessPlain(ctx); err != nil {
		return err
	}
	err = c.followOrRefuse(c.found.renames, false, reset, hints)
	areMany := func(n repeatedRows) bool { return n.rows >= fewestMigrated }
	if err == nil || reset != nil || c.result == nil || slices.ContainsFunc(slices.Collect(maps.Values(c.found.renames)), areMany) {
		return err
	}
	c.result.note("%v", err) // so that a rename does not stop every table of settings too; verify fails until the drop
	return nil
}

// before returns err, unless that is a question and the deltas prove a rename, which an answer could
// let pass unseen. A rebuild has searched before it asks anything. reset may be nil.
func (c nameCheck) before(ctx context.Context, reset *rebuild, err error) error {
	if _, asks := errors.AsType[*questionError](err); !asks || reset != nil || c.entity.Table.Company == "" || len(c.in.deltas) == 0 {
		return err
	}
	return cmp.Or(c.refuseRenames(ctx, false, nil, nil), err)
}

// refuseUnlessPlain refuses the renames that only a rebuild of all companies can follow.
func (c nameCheck) refuseUnlessPlain(ctx context.Context) error {
	e, oldNames := c.entity, map[uint64]bool{}
	for r := range c.found.renames {
		oldNames[r.old.tag] = true
	}
	var successions map[uint64]*succession
	if len(oldNames) > 0 && len(e.unmatched) == 0 {
		var err error
		if successions, err = findSuccessions(ctx, e, c.files, c.memory, oldNames); err != nil {
			return err
		}
	}
	for _, r := range sortedRenames(c.found.renames) {
		isTaken := successions[r.old.tag] != nil && successions[r.old.tag].strays > 0
		if r.old.key == r.now.key || !isTaken && c.fallsSilent(r) && c.isNewName(r) {
			continue
		}
		var copiedBack string
		if e.exported[r.now.key].dropped {
			copiedBack = "if the deltas are old ones that were copied back, move them out of the folder; "
		}
		return askf("%d rows of company %q have come again as those of %q, and one of these names has been used again; if companies were renamed, %s, "+
			"and the same for every other entity that has their rows; %sif these are two companies, run consolidate again with %s to keep both",
			c.found.renames[r].rows, r.old.name, r.now.name, e.resetAllAdvice(c.in.end()), copiedBack, Lookalikes().flagFor(r.now.name, false))
	}
	return nil
}

// resetAllAdvice is the one way on after a name has been used again. since must be after every delta so far.
func (e *storedEntity) resetAllAdvice(since time.Time) string {
	return fmt.Sprintf("let the export finish, reset the table in Business Central for every company, let that finish too, "+
		"and run consolidate --entity %s --rebuild --since %s, without --company", e.Snapshot.Name, exactTime(since))
}

// end returns a time just after the last delta, or the zero time if there is none.
func (in *incoming) end() time.Time {
	if len(in.deltas) == 0 {
		return time.Time{}
	}
	return in.deltas[len(in.deltas)-1].Modified.Add(time.Nanosecond)
}

// fallsSilent reports whether the old name has sent no rows since the new one began, and none of its own before.
func (c nameCheck) fallsSilent(r rename) bool {
	hasRows := func(of company) func(*delta) bool {
		return func(d *delta) bool { return d.byCompany(c.in.companies)[of.key].rows > 0 }
	}
	first := slices.IndexFunc(c.in.deltas, hasRows(r.now))
	// A name that was only passed through may have rows that the next one has deleted.
	strays := c.found.strays[r.old.tag]
	return !slices.ContainsFunc(c.in.deltas[first+1:], hasRows(r.old)) && (strays == 0 || c.in.isNew(r.old) && strays <= c.found.renames[r].rows)
}

// isNewName reports whether the new name is new to the entity, or the user has let the first rows of the rename in.
func (c nameCheck) isNewName(r rename) bool {
	return !c.entity.exported[r.now.key].dropped && (c.in.isNew(r.now) || slices.Contains(c.entity.distinct, r.pair()))
}

// followOrRefuse refuses the renames, if there are any. It returns errReadAgain if the rebuild, which may be
// nil, is to drop an old name instead. byValues says that the rows only share their values.
func (c nameCheck) followOrRefuse(found map[rename]repeatedRows, byValues bool, reset *rebuild, hints *readHints) error {
	if len(found) == 0 {
		return nil
	}
	e, renames := c.entity, sortedRenames(found)
	for _, r := range renames {
		if reset.follows(r, hints) && (!byValues || e.isCalledRenamed(r, found)) {
			hints.renames = append(hints.renames, r)
			return errReadAgain
		}
	}
	r, command := renames[0], "consolidate --entity "+e.Snapshot.Name+" --rebuild"
	var advice string
	switch {
	case byValues && reset.rebuilds(r.now) && len(found) == 1 && reset.follows(r, hints):
		advice = "run the command again with " + Lookalikes().flagFor(r.now.name, true)
	case e.exported[r.now.key].dropped && r.old.key != r.now.key && !reset.rebuilds(r.now):
		advice = e.resetAllAdvice(c.in.end())
	case c.in.isNew(r.old) && reset == nil:
		advice = fmt.Sprintf("let the export finish, and run %s --company %s", command, shellWord(r.now.name))
	default:
		advice = fmt.Sprintf("let the export finish, and run %s --company %s --allow-shrink%s", command, shellWord(r.old.name), c.memory.sinceForDrop(c.in, r))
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

// checkNotRenamed refuses the rows of a renamed company, as [nameCheck.followOrRefuse] does.
func checkNotRenamed(ctx context.Context, c nameCheck, reset *rebuild, hints *readHints) error {
	e, in := c.entity, c.in
	if e.Table.Company == "" || !slices.ContainsFunc(in.companies.list, func(name company) bool { return c.memory.mayBeNewName(e, in, name) }) {
		return nil
	}
	if reset == nil || reset.names.sparesLeftovers {
		if err := c.refuseRenames(ctx, true, reset, hints); err != nil {
			return err
		}
	}
	found, err := c.findByValues(ctx, reset)
	if err != nil {
		return err
	}
	return c.followOrRefuse(found, true, reset, hints)
}

// findByValues finds, in a further company of a ledger, the rows that would stay with the values of stored
// ones under another systemId, as after a migration, unless the user is naming the old company already.
func (c nameCheck) findByValues(ctx context.Context, reset *rebuild) (map[rename]repeatedRows, error) {
	e, in := c.entity, c.in
	if reset.drops() || e.datedBy == "" || !c.memory.knowsCompanyBefore(in) || !slices.ContainsFunc(in.companies.list, in.isNew) {
		return nil, nil
	}
	found := map[rename]repeatedRows{}
	var counted []uint64
	_, err := eachAlike(ctx, e, c.files, nil, likeness{columns: e.ownColumns(), allValues: true}, func(group []twin, _ likeness) bool {
		stored, sent := divideTwins(group)
		if len(stored) > fewestMigrated {
			return false // such values tell no row from another
		}
		for _, row := range sent {
			counted = append(counted[:0], row.company)
			for _, old := range stored {
				r := rename{c.files.companyOf(old), c.files.companyOf(row)}
				if old.id != row.id && in.isNew(r.now) && !reset.rebuilds(r.old) && !slices.Contains(counted, old.company) {
					found[r], counted = repeatedRows{rows: found[r].rows + 1}, append(counted, old.company)
				}
			}
		}
		return false
	})
	sent := in.byCompany()
	maps.DeleteFunc(found, func(r rename, n repeatedRows) bool {
		return n.rows < fewestMigrated || 2*n.rows < sent[r.now.key].newRows || e.isCalledTwoCompanies(r)
	})
	return found, err
}

// beforeUnknownName returns err, unless that asks for the new name of a dropped company while the values
// of the deltas show the rename of another. The answer "different" would let that one pass unseen.
func (c nameCheck) beforeUnknownName(ctx context.Context, reset *rebuild, hints *readHints, err error) error {
	if _, isQuestion := errors.AsType[*unknownNameError](err); !isQuestion || len(c.in.deltas) == 0 {
		return err
	}
	found, searchErr := c.findByValues(ctx, reset)
	maps.DeleteFunc(found, func(r rename, _ repeatedRows) bool { return c.entity.exported[r.old.key].silent })
	return cmp.Or(searchErr, c.followOrRefuse(found, true, reset, hints), err)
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
