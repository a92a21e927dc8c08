package consolidate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/manifest"
)

// renameSearch finds the rows that the source now has under a new name of their company.
// The export does not announce a rename, so only the rows can show it.
type renameSearch struct {
	entity *storedEntity
	files  sources
	memory memory
	// companies, replaced and sent are by tag. The last two are as in [rebuild]. A
	// spelling that is replaced and not sent may be an old name.
	companies      map[uint64]company
	replaced, sent map[uint64]bool
	// accepts picks the pairs of rows that are looked at.
	accepts func(old, other twin) bool
}

func newRenameSearch(e *storedEntity, files sources, m memory, inDeltas []company, survey companySurvey) *renameSearch {
	s := &renameSearch{entity: e, files: files, memory: m, companies: map[uint64]company{}, replaced: map[uint64]bool{}}
	for _, c := range inDeltas {
		s.companies[c.tag] = c
	}
	for _, shares := range survey {
		for _, share := range shares {
			s.companies[share.tag] = share.company
		}
	}
	return s
}

// lastDrop returns when a company was last dropped, or the zero time if none was.
func (e *storedEntity) lastDrop() (last time.Time) {
	for _, known := range e.rebuilt {
		if known.Dropped && e.Table.Company != "" && known.Rebuilt.After(last) {
			last = known.Rebuilt
		}
	}
	return last
}

// searchAmongDropped returns the search for the new names of the companies that earlier
// runs have dropped, or nil if there are none.
func searchAmongDropped(ctx context.Context, e *storedEntity, files sources, m memory, inDeltas []company) (*renameSearch, error) {
	if e.lastDrop().IsZero() {
		return nil, nil
	}
	survey, err := surveyCompanies(ctx, e, keyindex.SparesNone)
	if err != nil {
		return nil, err
	}
	s := newRenameSearch(e, files, m, inDeltas, survey)
	for _, known := range e.rebuilt {
		if known.Dropped {
			c := newCompany([]byte(known.Name))
			s.companies[c.tag], s.replaced[c.tag] = c, true
		}
	}
	return s, nil
}

func (s *renameSearch) recordOf(tag uint64) companyRecord {
	return s.memory.Companies[s.companies[tag].key]
}

// cameAfter reports whether the deltas of a company began only when those of a dropped
// one had ended.
func (s *renameSearch) cameAfter(other, old uint64) bool {
	first, dropped := s.recordOf(other).FirstDelta, s.recordOf(old)
	respelled := s.companies[other].key == s.companies[old].key
	return dropped.Dropped && (respelled || !first.IsZero() && !first.Add(time.Nanosecond).Before(dropped.Reset))
}

// eachRenamed calls fn with each row that its company has under a new name, perhaps more
// than once. It returns the new names by the tags of the old.
func (s *renameSearch) eachRenamed(ctx context.Context, fn func(old twin)) (map[uint64]company, error) {
	// A copy of a company has the same systemIds too, but other timestamps.
	newNames, err := s.eachAlike(ctx, likeness{}, fn, func(old, other twin) bool {
		return old.timestamp == other.timestamp || s.sent[other.company] && s.replaced[other.company]
	})
	table := s.entity.Table
	if err != nil || len(table.Definition.PrimaryKey()) == 0 {
		return newNames, err
	}
	// A move to a new database has left neither systemIds nor timestamps in common. Only
	// whole rows show the rename then, since all migrated rows share their SystemCreatedAt.
	afterMove, err := s.eachAlike(ctx, likeness{columns: append(ownColumnsOf(table), table.CreatedAt)}, fn, func(old, other twin) bool {
		known, isKnown := newNames[old.company]
		return old.id != other.id && s.cameAfter(other.company, old.company) && (!isKnown || known.tag == other.company)
	})
	if err != nil || len(afterMove) == 0 {
		return newNames, err
	}
	maps.Copy(newNames, afterMove)
	_, err = s.eachAlike(ctx, likeness{columns: append(table.Definition.PrimaryKey(), table.CreatedAt)}, fn, func(old, other twin) bool {
		now, wasMoved := afterMove[old.company]
		return wasMoved && now.tag == other.company
	})
	return newNames, err
}

// ownColumnsOf returns the columns of the definition that the exporter has not added.
func ownColumnsOf(t *rewrite.Table) (names []string) {
	isSystem := map[string]bool{}
	for _, column := range manifest.SystemColumns() {
		if a, present := t.Definition.System(column); present {
			isSystem[a.Name] = true
		}
	}
	for _, a := range t.Definition.Attributes {
		if !isSystem[a.Name] {
			names = append(names, a.Name)
		}
	}
	return names
}

// eachAlike is eachRenamed for the twins of one likeness. A company's new name is the
// newest of those with which a pair of twins shows a rename.
func (s *renameSearch) eachAlike(ctx context.Context, by likeness, fn func(old twin), showsRename func(old, other twin) bool) (map[uint64]company, error) {
	rows, err := sortTwins(ctx, s.entity, s.files, s.replaced, by)
	if err != nil {
		return nil, err
	}
	defer rows.Free()
	isOld := func(t twin) bool { return s.replaced[t.company] && !s.sent[t.company] }
	eachPair := func(fn func(old, other twin)) error {
		return eachGroup(ctx, rows, func(group []twin) {
			for _, old := range group {
				for i := 0; isOld(old) && i < len(group); i++ {
					if other := group[i]; !other.kept && other.company != old.company && s.accepts(old, other) {
						fn(old, other)
					}
				}
			}
		})
	}
	shared := map[uint64]map[uint64]int64{}
	err = eachPair(func(old, other twin) {
		if !showsRename(old, other) {
			return
		}
		if shared[old.company] == nil {
			shared[old.company] = map[uint64]int64{}
		}
		shared[old.company][other.company]++
	})
	newNames := map[uint64]company{}
	for old, pairs := range shared {
		newNames[old] = s.companies[slices.MaxFunc(slices.Sorted(maps.Keys(pairs)), func(a, b uint64) int {
			return cmp.Or(s.recordOf(a).FirstDelta.Compare(s.recordOf(b).FirstDelta), cmp.Compare(pairs[a], pairs[b]))
		})]
	}
	if err != nil || len(newNames) == 0 {
		return newNames, err
	}
	return newNames, eachPair(func(old, other twin) {
		if now, wasRenamed := newNames[old.company]; wasRenamed && other.company == now.tag {
			fn(old)
		}
	})
}
