package consolidate

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// A rename is a company's rows that have come again under another name.
type rename struct{ old, now company }

// repeatedRows counts the rows of a rename.
type repeatedRows struct {
	// stored counts those that the lake has under the old name.
	rows, stored int64
	// sinceReset counts those that the old name has in a delta that --since does not leave out,
	// and resent those whose systemId such a delta has under any name.
	sinceReset, resent int64
}

// nameChanges describes the rows that have one systemId and timestamp under several names.
type nameChanges struct {
	// renames counts those that the deltas add to a name.
	renames map[rename]repeatedRows
	// strays counts, by the tag of an old name, its new rows that none of its new names has.
	strays map[uint64]int64
	// sparesLeftovers says that renames lacks rows of a dropped name, which markLeftovers may yet set aside.
	sparesLeftovers bool

	// The rest is for a rebuild of all companies. sentAs counts the rows from before the reset that it
	// sends under another name, and storedSentAs the stored ones among them.
	sentAs, storedSentAs map[rename]int64
	// young counts, by tag, the rows from before the reset that the delete window does not keep,
	// and youngResent those whose systemId the reset sends under any name.
	young, youngResent map[uint64]int64
}

// nameSearch finds the [nameChanges] among stored rows and those of deltas.
type nameSearch struct {
	nameCheck
	// early holds the incoming rows from before --since, and settled those that have been merged or deleted.
	early, settled rowSet
	// afterLeftovers says that markLeftovers has run, so that only the rows which the merge adds count.
	afterLeftovers bool
	keepBefore     int64
}

func (s nameSearch) isStored(t twin) bool { return !s.files.at(t.at).Incoming }
func (s nameSearch) isSent(t twin) bool   { return !s.isStored(t) && !s.early.has(t.at) }
func (s nameSearch) stays(t twin) bool    { return s.files.at(t.at).Action(t.at.row).Stays() }

// inOrderOfArrival puts stored rows first, and the others in the order of their deltas.
func inOrderOfArrival(a, b twin) int {
	return cmp.Or(cmp.Compare(a.at.source, b.at.source), cmp.Compare(a.at.row, b.at.row))
}

func (s nameSearch) find(ctx context.Context) (*nameChanges, error) {
	found := &nameChanges{
		renames: map[rename]repeatedRows{}, strays: map[uint64]int64{}, sentAs: map[rename]int64{}, storedSentAs: map[rename]int64{},
		young: map[uint64]int64{}, youngResent: map[uint64]int64{},
	}
	rows, err := sortTwins(ctx, s.entity, s.files, nil, likeness{whateverAction: true, withUnused: !s.afterLeftovers})
	defer rows.Free()
	if err != nil {
		return nil, err
	}
	sentUnderBoth := map[rename]bool{}
	err = eachGroup(ctx, rows, 2, func(group []twin) {
		if !slices.ContainsFunc(group, func(t twin) bool { return t.company != group[0].company }) {
			return
		}
		slices.SortFunc(group, inOrderOfArrival)
		s.countRenames(group, found)
		s.countSentAs(group, found, sentUnderBoth)
	})
	spans := s.in.spans()
	maps.DeleteFunc(found.renames, func(r rename, n repeatedRows) bool {
		beginTogether := n.stored == 0 && spans[r.old.tag].first == spans[r.now.tag].first
		return beginTogether || s.entity.isCalledTwoCompanies(r)
	})
	maps.DeleteFunc(found.sentAs, func(r rename, _ int64) bool { return sentUnderBoth[r] })
	if err != nil || len(found.renames)+len(found.sentAs) == 0 {
		return found, err
	}
	newNames := map[[2]uint64]bool{}
	for r := range found.renames {
		newNames[[2]uint64{r.old.tag, r.now.tag}] = true
	}
	return found, eachGroup(ctx, rows, 1, func(group []twin) {
		for i, t := range group {
			isUnderNewName := func(other twin) bool {
				return other.company != t.company && other.timestamp == t.timestamp || newNames[[2]uint64{t.company, other.company}] && other.timestamp > t.timestamp
			}
			if !s.isStored(t) && s.stays(t) && !s.settled.has(t.at) && !slices.ContainsFunc(group, isUnderNewName) {
				found.strays[t.company]++
			}
			isYoung := func(other twin) bool {
				return other.company == t.company && !s.isSent(other) && other.age >= s.keepBefore
			}
			if isYoung(t) && !slices.ContainsFunc(group[:i], isYoung) {
				found.young[t.company]++
				if slices.ContainsFunc(group, s.isSent) {
					found.youngResent[t.company]++
				}
			}
		}
	})
}

// isCopy returns the test for the rows that have the name and the timestamp of t, among those with its systemId.
func isCopy(t twin) func(twin) bool {
	return func(other twin) bool { return other.company == t.company && other.timestamp == t.timestamp }
}

// countRenames looks at the rows of one systemId, in order of arrival.
func (s nameSearch) countRenames(group []twin, found *nameChanges) {
	for i, now := range group {
		isAdded := func(t twin) bool { return isCopy(now)(t) && (s.stays(t) || !s.afterLeftovers) }
		if s.isStored(now) || slices.ContainsFunc(group[:i], isCopy(now)) || !slices.ContainsFunc(group[i:], isAdded) {
			continue
		}
		for j, old := range group[:i] {
			if old.timestamp != now.timestamp || slices.ContainsFunc(group[:j], isCopy(old)) {
				continue
			}
			r := rename{s.files.companyOf(old), s.files.companyOf(now)}
			if s.isStored(old) && s.isRestOfExport(r) && (!s.afterLeftovers || !s.stays(old)) {
				found.sparesLeftovers = true
				continue
			}
			counts := found.renames[r]
			counts.rows++
			if s.isStored(old) {
				counts.stored++
			}
			if slices.ContainsFunc(group, func(t twin) bool { return isCopy(old)(t) && s.isSent(t) }) && s.isSent(now) {
				counts.sinceReset++
			}
			if slices.ContainsFunc(group, s.isSent) {
				counts.resent++
			}
			found.renames[r] = counts
		}
	}
}

// isRestOfExport reports whether the old name was dropped before the new one had sent all rows.
func (s nameSearch) isRestOfExport(r rename) bool {
	old := s.entity.exported[r.old.key]
	return r.old.key != r.now.key && !s.entity.exported[r.now.key].dropped && (old.silent || old.dropped && s.memory.presentName(r.old.key) == r.now.key)
}

// countSentAs looks at the rows of one systemId, in order of arrival.
func (s nameSearch) countSentAs(group []twin, found *nameChanges, sentUnderBoth map[rename]bool) {
	for _, now := range group {
		for j, old := range group {
			if !s.isSent(now) || old.company == now.company || old.timestamp != now.timestamp {
				continue
			}
			r := rename{s.files.companyOf(old), s.files.companyOf(now)}
			switch {
			case s.isSent(old):
				sentUnderBoth[r] = true
			case !slices.ContainsFunc(group[:j], isCopy(old)):
				found.sentAs[r]++
				if s.isStored(old) {
					found.storedSentAs[r]++
				}
			}
		}
	}
}

// isCalledTwoCompanies reports whether the user wants the rows under both names.
func (e *storedEntity) isCalledTwoCompanies(r rename) bool {
	isSame, given := e.lookalikes.about(r.now)
	return given && !isSame
}

// sortedRenames returns the keys of a map in the order of their names.
func sortedRenames[V any](renames map[rename]V) []rename {
	return slices.SortedFunc(maps.Keys(renames), byNames)
}
