package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// Synapse merges a migration or a company's rename as new rows, so its files may hold a company
// twice, or repeat the archive. Such files stop the entity until a rebuild replaces their rows.

// checkAdoptedKeysStayed is [checkKeysStayed] for the files of another tool. The searches read every
// stored row, so they run only if those files bring a further company, or many more rows than they replace.
func checkAdoptedKeysStayed(ctx context.Context, e *storedEntity, files sources, adoptsCompany bool) error {
	adopted, archived := stayingIn(e.stored, isAdoptedLive), stayingIn(e.stored, isArchived)
	replaced := entity.TotalOf(e.Snapshot.Replaced).Rows
	added := adopted - replaced
	hasGrown := !e.Snapshot.State.Consolidated() && mayRepeatArchive(e.Snapshot) && added >= fewestMigrated &&
		(rowsPerDouble*added >= archived || replaced > 0 && 2*added >= replaced)
	if adoptsCompany || hasGrown && e.Index.CountCompanies() > 1 {
		if err := checkAdoptedNotRenamed(ctx, e, files); err != nil {
			return err
		}
	}
	if !hasGrown {
		return nil
	}
	return checkAdoptedNotMigrated(ctx, e, files, adopted)
}

func isAdoptedLive(f *rewrite.File) bool {
	return !f.Incoming && f.Side == entity.Live && f.Unchecked && !f.Placed
}

func isArchived(f *rewrite.File) bool { return !f.Incoming && f.Side == entity.Archive }

func stayingIn(files []*rewrite.File, counts func(*rewrite.File) bool) (rows int64) {
	for _, f := range rewrite.Where(files, counts) {
		rows += f.Tally().Staying()
	}
	return rows
}

// adviseRebuild is the way on from what another tool has doubled.
func (e *storedEntity) adviseRebuild() string {
	return fmt.Sprintf("turn Synapse off, set a delete window if purged rows are to stay, reset the table, let the export finish, "+
		"and run consolidate --entity %s --rebuild", e.Snapshot.Name)
}

// sharedRows describes the systemIds that one company has in common with another.
type sharedRows struct {
	// same counts the rows that have the same timestamp too.
	same int64
	// newest is the highest timestamp that the old name has for any of the systemIds.
	newest int64
}

// findShared returns the pairs of names under which a row would stay twice, unless the user has
// called them different. isPair says which rows to compare.
func findShared(ctx context.Context, e *storedEntity, files sources, isPair func(old, now twin) bool) (map[rename]sharedRows, error) {
	found := map[rename]sharedRows{}
	_, err := eachAlike(ctx, e, files, nil, likeness{}, func(group []twin, _ likeness) bool {
		for _, old := range group {
			for _, now := range group {
				if old.company == now.company || !isPair(old, now) {
					continue
				}
				r := rename{files.companyOf(old), files.companyOf(now)}
				shared := found[r]
				shared.newest = max(shared.newest, old.timestamp)
				if old.timestamp == now.timestamp {
					shared.same++
				}
				found[r] = shared
			}
		}
		return false
	})
	isCalledDifferent := func(c company) bool { isSame, given := e.lookalikes.about(c); return given && !isSame }
	maps.DeleteFunc(found, func(r rename, shared sharedRows) bool {
		return shared.same == 0 || isCalledDifferent(r.old) || isCalledDifferent(r.now)
	})
	return found, err
}

func checkAdoptedNotRenamed(ctx context.Context, e *storedEntity, files sources) error {
	if !slices.ContainsFunc(e.stored, func(f *rewrite.File) bool { return f.Unchecked }) {
		return nil
	}
	found, err := findShared(ctx, e, files, func(old, now twin) bool {
		return old.timestamp == now.timestamp && old.kept && now.kept && files.at(now.at).Unchecked
	})
	if err != nil || len(found) == 0 {
		return err
	}
	r := slices.MinFunc(slices.Collect(maps.Keys(found)), byNames)
	return askf("%d rows are stored under both %q and %q, so they are doubled; if the company was renamed, %s, which drops the old name; "+
		"if these are two companies, run consolidate --entity %s %s to keep both",
		found[r].same, r.old.name, r.now.name, e.adviseRebuild(), e.Snapshot.Name, Lookalikes().flagFor(r.now.name, false))
}

func byNames(a, b rename) int {
	return cmp.Or(cmp.Compare(a.old.name, b.old.name), cmp.Compare(a.now.name, b.now.name))
}

// dropFormerNames is [checkNotRenamed] for a company that is stored under both names already.
// It returns errReadAgain if the rebuild is to drop the name that the reset has not sent.
func (r *rebuild) dropFormerNames(ctx context.Context, e *storedEntity, files sources, hints *readHints) error {
	isLeftOut := func(key string) bool { return r.companies[key] == nil }
	if e.Table.Company == "" || !slices.ContainsFunc(slices.Collect(maps.Keys(r.newestStored)), isLeftOut) {
		return nil
	}
	found, err := findShared(ctx, e, files, func(old, now twin) bool {
		return old.kept && !r.tags[old.company] && r.tags[now.company] && r.sent[now.company]
	})
	maps.DeleteFunc(found, func(pair rename, _ sharedRows) bool {
		return r.newestStored[pair.now.key] == 0 || !isLeftOut(pair.old.key)
	})
	if err != nil || len(found) == 0 {
		return err
	}
	pair := slices.MinFunc(slices.Collect(maps.Keys(found)), byNames)
	// Later rows under the old name may be of a company that has taken the name.
	hasEnded := found[pair].newest == r.newestStored[pair.old.key]
	if isSame, _ := e.lookalikes.about(pair.now); e.lookalikes[pair.now.key] || hasEnded && (isSame || r.opts.Company == "") {
		hints.renames = append(hints.renames, pair)
		return errReadAgain
	}
	return askf("%d rows of company %q are stored under %q too, which the rebuild would leave as it is; "+
		"if the company was renamed, run the command again with %s to drop that name, but if another company has taken it, "+
		"reset the table for that one too, and first rebuild it with --company %s --allow-shrink --since TIME; "+
		"if these are two companies, give %s to keep both",
		found[pair].same, pair.now.name, pair.old.name, Lookalikes().flagFor(pair.now.name, true), shellWord(pair.old.name), Lookalikes().flagFor(pair.now.name, false))
}

// checkAdoptedNotMigrated is [checkNotMigrated] for the live files that Synapse has written, which hold adopted rows.
func checkAdoptedNotMigrated(ctx context.Context, e *storedEntity, files sources, adopted int64) error {
	open := openQuestions{}
	ask := func(t twin, rows int) {
		c := files.companyOf(t)
		if isSame, given := e.lookalikes.about(c); isSame || !given {
			open[c.name] += int64(rows)
		}
	}
	in := func(group []twin, is func(*rewrite.File) bool) []twin {
		return slices.DeleteFunc(slices.Clone(group), func(t twin) bool { return !is(files.at(t.at)) })
	}
	var livePairs int64
	err := eachAlikeUnderAnyID(ctx, e, files, nil, true, func(group []twin, by likeness) (isUnclear bool) {
		old, written := in(group, isArchived), in(group, isAdoptedLive)
		if len(written) == 2 {
			livePairs++
		}
		if len(old) == 0 || len(written) == 0 {
			return false
		}
		if !by.allValues && (len(old) > 1 || len(written) > 1) {
			return true
		}
		ask(old[0], len(old))
		return false
	})
	maps.DeleteFunc(open, func(_ string, rows int64) bool { return rows < fewestMigrated })

	// Deadlocks leave some pairs among the live rows, and so does a primary key that is exported only in part.
	isTooFew := func(_ string, rows int64) bool { return rows < fewestMigrated || rowsPerDouble*rows < adopted }
	which := "archived"
	if err == nil && len(open) == 0 && !isTooFew("", livePairs) {
		which = "live"
		_, err = eachAlike(ctx, e, files, nil, likeness{columns: e.ownColumns(), withinCompany: true, allValues: true}, func(group []twin, _ likeness) bool {
			if written := in(group, isAdoptedLive); len(written) == 2 {
				ask(written[0], 1)
			}
			return false
		})
		maps.DeleteFunc(open, isTooFew)
	}
	if err != nil || len(open) == 0 {
		return err
	}
	name, others := open.first()
	return askf("%d %s rows%s are in another tool's live files under a new systemId, so they would be doubled; if Business Central was migrated, %s; "+
		"if the new rows only share their primary key or their values with those, run consolidate --entity %s %s to keep both%s",
		open[name], which, ofCompany(name), e.adviseRebuild(), e.Snapshot.Name, Lookalikes().flagFor(name, false), others)
}
