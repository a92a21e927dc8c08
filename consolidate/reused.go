package consolidate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

// A company may take the name that another has given up. From its first row on, the name no longer
// stands for the renamed company. Since purged rows of that one may still lie under the name, and both
// count their entries from 1, a primary key never again ties a stored row of the name to another company.

// givenUpBy returns the run that set aside the rows of an earlier company with this name, or 0 if
// no second one has had it.
func (c companyRecord) givenUpBy() int64 {
	if c.Dropped && !c.FirstDelta.IsZero() {
		return c.RebuiltBy
	}
	return c.GivenUpBy
}

// wasGivenUpSince reports whether the rows that a run has set aside may be an earlier company's.
func (c companyRecord) wasGivenUpSince(run int64) bool { return c.givenUpBy() >= max(run, 1) }

// isVacant reports whether the company was dropped, and no delta has held its name since.
func (c companyRecord) isVacant() bool { return c.Dropped && c.FirstDelta.IsZero() }

// bypass lets the names that led to a name, which another company has taken, lead to newName.
func (m memory) bypass(taken, newName string) {
	for key, c := range m.Companies {
		if c.NewName == taken && key != taken && key != newName && newName != "" {
			c.NewName = newName
			m.Companies[key] = c
		}
	}
}

// mayBeRenamed reports whether a stored row of a dropped name may be the one that another company has.
func (m memory) mayBeRenamed(files sources, old, other twin) bool {
	from, to := files.companyOf(old).key, files.companyOf(other).key
	switch known := m.Companies[from]; {
	case known.givenUpBy() == 0 || from == to:
		return true
	case known.isVacant():
		return old.id == other.id
	}
	return old.id == other.id && old.timestamp == other.timestamp && to == m.presentName(from)
}

// mayBeRenamedSince is mayBeRenamed for a row that a run has set aside.
func (m memory) mayBeRenamedSince(run int64, files sources, old, other twin) bool {
	from, to := files.companyOf(old), files.companyOf(other)
	switch known := m.Companies[from.key]; {
	case !known.wasGivenUpSince(run):
		return m.cameAfter(to, from) && m.mayBeRenamed(files, old, other)
	case known.Dropped && known.RebuiltBy == known.givenUpBy():
		return m.cameAfter(to, from)
	}
	return old.id == other.id
}

// A succession says what has become of the rows under one name.
type succession struct {
	old company
	// newNames holds the companies that have some of them with the same systemId and timestamp,
	// in the order of their first deltas.
	newNames []company
	// shared counts those rows, and newestShared is their highest timestamp.
	shared, newestShared int64
	// strays counts the rows of a company that has taken the name since.
	strays int64
}

// hasNewName reports whether s, which may be nil, leads to the company with that tag.
func (s *succession) hasNewName(tag uint64) bool {
	return s != nil && slices.ContainsFunc(s.newNames, func(c company) bool { return c.tag == tag })
}

// findSuccessions returns, by tag, those of the names whose rows another company has too.
//
// A row that is newer than all of those, and that no new name has, may have been deleted or may
// be yet to come. It is a stray only if the old name was exported after a new one, or an older
// row of a new name has its primary key.
func findSuccessions(ctx context.Context, e *storedEntity, files sources, m memory, names map[uint64]bool) (map[uint64]*succession, error) {
	rows, err := sortTwins(ctx, e, files, nil, likeness{})
	defer rows.Free()
	if err != nil {
		return nil, err
	}
	found := map[uint64]*succession{}
	var counted []uint64
	err = eachGroup(ctx, rows, 2, func(group []twin) {
		counted = counted[:0]
		for _, old := range group {
			for _, other := range group {
				if !names[old.company] || other.company == old.company || other.timestamp != old.timestamp {
					continue
				}
				s := cmp.Or(found[old.company], &succession{old: files.companyOf(old)})
				if now := files.companyOf(other); !slices.Contains(s.newNames, now) {
					s.newNames = append(s.newNames, now)
				}
				if !slices.Contains(counted, old.company) {
					s.shared, counted = s.shared+1, append(counted, old.company)
				}
				s.newestShared = max(s.newestShared, old.timestamp)
				found[old.company] = s
			}
		}
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	firstDelta := func(c company) time.Time { return m.Companies[c.key].FirstDelta }
	exported, outlives := m.exportedSoFar(), map[uint64]bool{}
	for tag, s := range found {
		slices.SortFunc(s.newNames, func(a, b company) int {
			return cmp.Or(firstDelta(a).Compare(firstDelta(b)), cmp.Compare(a.name, b.name))
		})
		last := s.newNames[len(s.newNames)-1]
		outlives[tag] = last.key != s.old.key && !firstDelta(last).IsZero() && exported[s.old.key].by.After(firstDelta(last))
	}
	isUnderNewName := func(old, other twin) bool { return found[old.company].hasNewName(other.company) }

	doubtful := rowSet{}
	err = eachGroup(ctx, rows, 1, func(group []twin) {
		for _, old := range group {
			replaces := func(other twin) bool {
				return isUnderNewName(old, other) && other.timestamp >= old.timestamp || other.company == old.company && other.timestamp > old.timestamp
			}
			switch s := found[old.company]; {
			case s == nil || old.timestamp <= s.newestShared || slices.ContainsFunc(group, replaces):
			case outlives[old.company]:
				s.strays++
			default:
				doubtful.add(old.at, files.at(old.at).Rows)
			}
		}
	})
	key := e.primaryKey()
	if err != nil || len(doubtful) == 0 || len(key) == 0 {
		return found, err
	}
	_, err = eachAlike(ctx, e, files, nil, likeness{columns: key}, func(group []twin, _ likeness) bool {
		for _, old := range group {
			precedes := func(other twin) bool { return isUnderNewName(old, other) && other.timestamp < old.timestamp }
			if doubtful.has(old.at) && slices.ContainsFunc(group, precedes) {
				found[old.company].strays++
			}
		}
		return false
	})
	return found, err
}

// checkSuccessions refuses to drop the rows of a company that has taken the name of a renamed one.
// It returns what has become of the dropped companies that may have been renamed. No row may have been set aside yet.
func (r *rebuild) checkSuccessions(ctx context.Context, e *storedEntity, chosen map[string]rebuiltCompany, listed []lake.Entry) (map[uint64]*succession, error) {
	names := map[uint64]bool{}
	for _, c := range chosen {
		if c.dropped {
			names[newCompany([]byte(c.name)).tag] = true
		}
	}
	if len(names) == 0 || e.Table.Company == "" || len(e.unmatched) > 0 {
		return nil, nil
	}
	found, err := findSuccessions(ctx, e, newSources(e.stored, r.in.files), r.memory, names)
	if err != nil {
		return nil, err
	}
	for _, tag := range slices.Sorted(maps.Keys(found)) {
		s := found[tag]
		if isGone, given := e.missing.about(s.old); s.strays == 0 || given && !isGone {
			continue
		}
		since := slices.MaxFunc([]time.Time{r.in.end(), r.memory.afterLastDelta(s.old.key, listed)}, time.Time.Compare)
		return nil, askf("%d rows of company %q have come again as those of %q, but newer ones have not, and would be lost; if another company has taken the name, %s; if no company has that name now, add %s to set them aside too",
			s.shared, s.old.name, s.newNames[0].name, e.resetAllAdvice(since), Missing().flagFor(s.old.name, false))
	}
	return found, nil
}

// recordSuccessions notes the new names of dropped companies, once the rebuild itself has been recorded.
func (r *rebuild) recordSuccessions(found map[uint64]*succession) {
	m := r.memory
	for _, s := range found {
		record, now := m.Companies[s.old.key], s.newNames[len(s.newNames)-1]
		if len(s.newNames) > 1 || s.strays > 0 {
			record.GivenUpBy = record.RebuiltBy
		}
		if !r.isRenamed(s.old.key) && m.cameAfter(now, s.old) {
			record = record.withNewName(now.key, record.RebuiltBy)
			if m.Window.isOn() { // only a window leaves rows under the old name
				record.NewName = now.key
			}
		}
		m.Companies[s.old.key] = record
	}
}
