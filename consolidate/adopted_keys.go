package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Synapse merges a migration or a company's rename as new rows, so its files may hold a company
// twice, or repeat the archive. Such files stop the entity until a rebuild replaces their rows.

// checkAdoptedKeysStayed is [checkKeysStayed] for the files of another tool, which the commit would mark
// as checked. The searches read every stored row, so they run only if those files bring a further company
// or many more rows than they replace, or in a rebuild that leaves a company out. reset may be nil.
// It returns errReadAgain if the rebuild is to drop a former name.
func checkAdoptedKeysStayed(ctx context.Context, e *storedEntity, files sources, adoptsCompany bool, reset *rebuild, hints *readHints) error {
	if reset != nil {
		return reset.checkLeftOut(ctx, e, files, hints)
	}
	adopted, archived := stayingIn(e.stored, isAdoptedLive), stayingIn(e.stored, isArchived)
	replaced := entity.TotalOf(e.Snapshot.Replaced).Rows
	added := adopted - replaced
	hasGrown := mayRepeatArchive(e.Snapshot) && added >= fewestMigrated &&
		(rowsPerDouble*added >= archived || replaced > 0 && 2*added >= replaced)
	if adoptsCompany || hasGrown && e.Index.CountCompanies() > 1 {
		if err := checkAdoptedNotRenamed(ctx, e, files, nil); err != nil {
			return err
		}
	}
	if !hasGrown {
		return nil
	}
	return checkAdoptedNotMigrated(ctx, e, files, nil)
}

// checkLeftOut refuses a rebuild after which a company that it does not replace would be stored twice.
func (r *rebuild) checkLeftOut(ctx context.Context, e *storedEntity, files sources, hints *readHints) error {
	if e.Table.Company == "" || !slices.ContainsFunc(slices.Collect(maps.Keys(r.newestStored)), r.leavesOut) {
		return nil
	}
	if err := r.dropFormerNames(ctx, e, files, hints); err != nil {
		return err
	}
	if err := checkAdoptedNotRenamed(ctx, e, files, r); err != nil || !mayRepeatArchive(e.Snapshot) {
		return err
	}
	if err := checkAdoptedNotMigrated(ctx, e, files, r); err != nil {
		return err
	}
	return r.dropMigratedNames(ctx, e, files, hints)
}

func (r *rebuild) leavesOut(companyKey string) bool { return r.companies[companyKey] == nil }

// preface begins the refusal of r, which may be nil.
func (r *rebuild) preface() string {
	if r == nil {
		return ""
	}
	return "the rebuild does not cover every company, and "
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

// adviseRebuild is the way on from what another tool has doubled. reset is the rebuild that stops, or nil.
func (e *storedEntity) adviseRebuild(reset *rebuild) string {
	if reset == nil {
		return entity.RebuildAllAdvice(e.Snapshot.Name)
	}
	return fmt.Sprintf("%s, and run consolidate --entity %s --rebuild without --company", entity.ResetSteps, e.Snapshot.Name)
}

// sharedRows describes the systemIds that one company has in common with another.
type sharedRows struct {
	// same counts the rows that have the same timestamp too.
	same int64
	// newest is the highest timestamp that the old name has for any of the systemIds.
	newest int64
}

// findShared is [findAllShared] without the pairs that the user has called different.
func findShared(ctx context.Context, e *storedEntity, files sources, isPair func(old, now twin) bool) (map[rename]sharedRows, error) {
	found, err := findAllShared(ctx, e, files, isPair)
	maps.DeleteFunc(found, func(r rename, _ sharedRows) bool { return e.areDistinct(r) })
	return found, err
}

// findAllShared returns the pairs of names under which a row would stay twice. isPair says which rows to compare.
func findAllShared(ctx context.Context, e *storedEntity, files sources, isPair func(old, now twin) bool) (map[rename]sharedRows, error) {
	found := map[rename]sharedRows{}
	if repeats, err := repeatsATimestamp(ctx, e, files); err != nil || !repeats {
		return found, err
	}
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
	maps.DeleteFunc(found, func(_ rename, shared sharedRows) bool { return shared.same == 0 })
	return found, err
}

// repeatsATimestamp reports whether two rows that stay may have one timestamp. A database
// gives each only once, so this one column clears most entities of having a row twice.
func repeatsATimestamp(ctx context.Context, e *storedEntity, files sources) (bool, error) {
	hashes := spill.NewHashes(e.Space)
	err := rewrite.Each(ctx, rewrite.Where(files.all, hasStayingRows), func(ctx context.Context, f *rewrite.File) error {
		var dealer spill.Dealer
		return e.Scan(ctx, f, []string{e.Table.Timestamp}, func(first uint32, batch []columnar.Vector) error {
			for i := range batch[0].Len() {
				if f.Action(first + uint32(i)).Stays() {
					dealer.Deal(columnar.Hash(batch[0].Bytes(i), 0))
				}
			}
			return hashes.Add(&dealer)
		})
	})
	if err != nil {
		return false, err
	}
	return hashes.AnyRepeated(ctx)
}

func checkAdoptedNotRenamed(ctx context.Context, e *storedEntity, files sources, reset *rebuild) error {
	if !slices.ContainsFunc(e.stored, func(f *rewrite.File) bool { return f.Unchecked }) {
		return nil
	}
	found, err := findShared(ctx, e, files, func(old, now twin) bool {
		return old.timestamp == now.timestamp && old.kept && now.kept && files.at(now.at).Unchecked
	})
	maps.DeleteFunc(found, func(r rename, _ sharedRows) bool { return reset.rebuilds(r.old) && reset.rebuilds(r.now) })
	if err != nil || len(found) == 0 {
		return err
	}
	// Each pair may be found both ways round. Another tool has written all rows of the new name, so that way finds the most.
	renames := slices.SortedFunc(maps.Keys(found), func(a, b rename) int { return cmp.Or(cmp.Compare(found[b].same, found[a].same), byNames(a, b)) })
	r, others := renames[0], ""
	named := []entity.CompanyPair{r.pair()}
	for _, next := range renames {
		if !slices.Contains(named, next.pair()) {
			named = append(named, next.pair())
			others += fmt.Sprintf("; the same question is open for %q and %q", next.old.name, next.now.name)
		}
	}
	answer := Lookalikes().flagFor(r.now.name, false)
	if found[rename{r.now, r.old}].same == found[r].same { // nothing shows which name is the new one
		answer += " (either name will do)"
	}
	return askf("%sat least %d rows are stored under both %q and %q, so they are doubled; if the company was renamed, %s, which drops the old name; "+
		"if these are two companies, run consolidate --entity %s %s to keep both%s",
		reset.preface(), found[r].same, r.old.name, r.now.name, e.adviseRebuild(reset), e.Snapshot.Name, answer, others)
}

func byNames(a, b rename) int {
	return cmp.Or(cmp.Compare(a.old.name, b.old.name), cmp.Compare(a.now.name, b.now.name))
}

// dropFormerNames is [checkNotRenamed] for a company that is stored under both names already.
// It returns errReadAgain if the rebuild is to drop the name that the reset has not sent.
func (r *rebuild) dropFormerNames(ctx context.Context, e *storedEntity, files sources, hints *readHints) error {
	found, err := findShared(ctx, e, files, func(old, now twin) bool {
		return old.kept && !r.tags[old.company] && r.tags[now.company] && r.sent[now.company]
	})
	maps.DeleteFunc(found, func(pair rename, _ sharedRows) bool {
		return r.newestStored[pair.now.key] == 0 || !r.leavesOut(pair.old.key)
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
		"if the company was renamed, run the command again with %s to drop that name, but if another company has taken it, %s; "+
		"if these are two companies, give %s to keep both",
		found[pair].same, pair.now.name, pair.old.name, Lookalikes().flagFor(pair.now.name, true), e.resetAllAdvice(r.in.end()), Lookalikes().flagFor(pair.now.name, false))
}

// dropMigratedNames is [rebuild.dropFormerNames] for a ledger whose company got its new name and new
// systemIds at once. Only the values of its rows show that, so the user must confirm it.
func (r *rebuild) dropMigratedNames(ctx context.Context, e *storedEntity, files sources, hints *readHints) error {
	if e.datedBy == "" {
		return nil
	}
	found, err := r.findMigratedNames(ctx, e, files)
	if err != nil || len(found) == 0 {
		return err
	}
	renames := slices.SortedFunc(maps.Keys(found), func(a, b rename) int { return cmp.Or(cmp.Compare(found[b], found[a]), byNames(a, b)) })
	pair := renames[0]
	isRival := func(other rename) bool { return other != pair && other.now == pair.now }
	advice := e.adviseRebuild(r)
	if r.rebuilds(pair.now) && !slices.ContainsFunc(slices.Concat(renames, hints.renames), isRival) {
		if e.lookalikes[pair.now.key] {
			hints.renames = append(hints.renames, pair)
			return errReadAgain
		}
		advice = fmt.Sprintf("run the command again with %s to drop the old name", Lookalikes().flagFor(pair.now.name, true))
	}
	return askf("%d rows of company %q, which the rebuild would leave as it is, have the values of rows of %q, so they may be doubled; "+
		"if the company was renamed in a migration, %s; if these are two companies, give %s to keep both",
		found[pair], pair.old.name, pair.now.name, advice, Lookalikes().flagFor(pair.now.name, false))
}

// findMigratedNames counts the rows of companies that the rebuild leaves out, and that another has under new
// systemIds, in the reset or in another tool's files. They must be half the rows of one of the two.
func (r *rebuild) findMigratedNames(ctx context.Context, e *storedEntity, files sources) (map[rename]int64, error) {
	found := map[rename]int64{}
	var counted []uint64
	_, err := eachAlike(ctx, e, files, nil, likeness{columns: e.ownColumns(), allValues: true}, func(group []twin, _ likeness) bool {
		if len(group) > fewestMigrated {
			return false // such values tell no row from another
		}
		for _, old := range group {
			if !old.kept || r.tags[old.company] {
				continue
			}
			counted = append(counted[:0], old.company)
			for _, now := range group {
				isLater := r.tags[now.company] && r.sent[now.company] || isAdoptedLive(files.at(now.at))
				if isLater && now.id != old.id && !slices.Contains(counted, now.company) {
					found[rename{files.companyOf(old), files.companyOf(now)}]++
					counted = append(counted, now.company)
				}
			}
		}
		return false
	})
	maps.DeleteFunc(found, func(pair rename, rows int64) bool {
		return rows < fewestMigrated || !r.leavesOut(pair.old.key) || e.areDistinct(pair)
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	staying, err := countStaying(ctx, e, files.all)
	maps.DeleteFunc(found, func(pair rename, rows int64) bool { return 2*rows < min(staying[pair.old.tag], staying[pair.now.tag]) })
	return found, err
}

// checkAdoptedNotMigrated is [checkNotMigrated] for the live files that Synapse has written. It passes
// over the companies that reset, which may be nil, replaces.
func checkAdoptedNotMigrated(ctx context.Context, e *storedEntity, files sources, reset *rebuild) error {
	open, adopted := openQuestions{}, stayingIn(e.stored, isAdoptedLive)
	ask := func(t twin, rows int) {
		c := files.companyOf(t)
		if isSame, given := e.lookalikes.about(c); (isSame || !given) && !reset.rebuilds(c) {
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
	return askf("%s%d %s rows%s are in another tool's live files under a new systemId, so they would be doubled; if Business Central was migrated, %s; "+
		"if the new rows only share their primary key or their values with those, run consolidate --entity %s %s to keep both%s",
		reset.preface(), open[name], which, ofCompany(name), e.adviseRebuild(reset), e.Snapshot.Name, Lookalikes().flagFor(name, false), others)
}

// markAdoptedTwins sets aside the old rows that another tool has stored again after a migration, and that the
// source has purged since. No delta has those, so the delete window would keep both. Questions are counted in open.
func (r *rebuild) markAdoptedTwins(ctx context.Context, e *storedEntity, files sources, open openQuestions, setAside func(twin)) error {
	if !mayRepeatArchive(e.Snapshot) {
		return nil
	}
	isAdopted := func(t twin) bool { return isAdoptedLive(files.at(t.at)) }
	isFormer := func(old, now twin) bool {
		switch {
		case old.id == now.id || !isAdopted(now):
			return false
		case old.company != now.company:
			return r.memory.Companies[files.companyOf(old).key].NewName == files.companyOf(now).key && !r.sent[old.company]
		}
		return !isAdopted(old) || old.timestamp < now.timestamp
	}
	eachPair := func(fn func(old, now twin)) error {
		_, err := eachAlike(ctx, e, files, r.tags, likeness{columns: e.ownColumns(), allValues: true}, func(group []twin, _ likeness) bool {
			switch kept, sent := divideTwins(group); {
			case len(kept) != 2 || slices.ContainsFunc(sent, func(t twin) bool { return t.id == kept[0].id || t.id == kept[1].id }):
			case isFormer(kept[0], kept[1]):
				fn(kept[0], kept[1])
			case isFormer(kept[1], kept[0]):
				fn(kept[1], kept[0])
			}
			return false
		})
		return err
	}
	// Deadlocks leave some pairs, and so does a primary key that is exported only in part.
	pairs := map[uint64]int64{}
	err := eachPair(func(_, now twin) { pairs[now.company]++ })
	maps.DeleteFunc(pairs, func(_ uint64, rows int64) bool { return rows < fewestMigrated })
	if err != nil || len(pairs) == 0 {
		return err
	}
	return eachPair(func(old, now twin) {
		if pairs[now.company] > 0 && e.isCalledSame(files, now, open) {
			setAside(old)
		}
	})
}
