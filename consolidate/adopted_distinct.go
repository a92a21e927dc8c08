package consolidate

import (
	"context"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
)

// Rows with one systemId and timestamp under two names are doubled, unless the user has called the
// names different. That answer is kept for the pair, so that a later rename of either is still found.

func (r rename) pair() entity.CompanyPair { return entity.PairOf(r.old.name, r.now.name) }

// areDistinct reports whether the user has called two companies different, now or earlier.
// To answer "same" about one of them by name takes an earlier answer back.
func (e *storedEntity) areDistinct(r rename) bool {
	isCalledDifferent := func(c company) bool { isSame, given := e.lookalikes.about(c); return given && !isSame }
	isTakenBack := e.lookalikes[r.old.key] || e.lookalikes[r.now.key]
	return isCalledDifferent(r.old) || isCalledDifferent(r.now) || !isTakenBack && slices.Contains(e.distinct, r.pair())
}

// rememberDistinct stores what the answers say about the companies that will share rows after this run.
// Without an answer it reads nothing. It forgets the names that reset, which may be nil, drops, since
// another company may take them.
func rememberDistinct(ctx context.Context, e *storedEntity, files sources, reset *rebuild, result *Result) (err error) {
	var found map[rename]sharedRows
	anyDifferent := slices.Contains(slices.Collect(maps.Values(e.lookalikes)), false)
	if e.Table.Company != "" && (anyDifferent || len(e.lookalikes) > 0 && len(e.distinct) > 0) {
		if found, err = findAllShared(ctx, e, files, func(old, now twin) bool { return old.company < now.company }); err != nil {
			return err
		}
	}
	isDropped := func(name string) bool {
		c := newCompany([]byte(name))
		return reset.rebuilds(c) && reset.replaces(c).dropped
	}
	pairs := slices.DeleteFunc(slices.Clone(e.distinct), func(pair entity.CompanyPair) bool { return slices.ContainsFunc(pair[:], isDropped) })
	for _, r := range slices.SortedFunc(maps.Keys(found), byNames) {
		pair := r.pair()
		switch at := slices.Index(pairs, pair); {
		case at < 0 && e.areDistinct(r):
			pairs = append(pairs, pair)
			result.note("%q and %q share %d rows, and count as two companies from now on; %s takes that back",
				pair[0], pair[1], found[r].same, Lookalikes().flagFor(pair[0], true))
		case at >= 0 && !e.areDistinct(r):
			pairs = slices.Delete(pairs, at, at+1)
			result.note("%q and %q no longer count as two companies, so verify reports the rows that they share", pair[0], pair[1])
		}
	}
	if e.Run == nil || slices.Equal(pairs, e.distinct) {
		return nil
	}
	return entity.Remember(e.Run, entity.DistinctSetting, pairs)
}
