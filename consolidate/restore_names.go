package consolidate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/keyindex"
)

// A laterName is a name under which a rebuild has found rows of another.
type laterName struct {
	Key string `json:"key"`
	Run int64  `json:"run"`
}

func (c companyRecord) withNewName(key string, run int64) companyRecord {
	if name := (laterName{key, run}); key != "" && !slices.Contains(c.Became, name) {
		c.Became = append(slices.Clip(c.Became), name)
	}
	return c
}

// laterNames returns every name that the companies with this one are known to have taken.
func (c companyRecord) laterNames() []laterName { return c.withNewName(c.NewName, c.RebuiltBy).Became }

// namesAround returns the keys of the other names that a company has had before a run, and since.
func (m memory) namesAround(key string, run int64) (before, since map[string]bool) {
	type step struct {
		old string
		laterName
	}
	var steps []step
	for _, old := range slices.Sorted(maps.Keys(m.Companies)) {
		for _, name := range m.Companies[old].laterNames() {
			steps = append(steps, step{old, name})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.Run, b.Run) })
	before, since = map[string]bool{key: true}, map[string]bool{key: true}
	for _, s := range steps {
		if s.Run >= run && since[s.old] {
			since[s.Key] = true
		}
	}
	for _, s := range slices.Backward(steps) {
		if s.Run <= run && before[s.Key] || since[s.Key] {
			before[s.old] = true
		}
	}
	delete(before, key)
	delete(since, key)
	return before, since
}

// leaveUnderOtherNames leaves out the rows whose systemId is stored, or has been deleted, under another name
// of their company. An earlier name may since have gone to a copy of it, whose rows have higher timestamps.
func (r *resolver) leaveUnderOtherNames(ctx context.Context, e *storedEntity, m memory, run int64) error {
	before, since, anyRenamed := map[string]map[string]bool{}, map[string]map[string]bool{}, false
	for key := range m.Companies {
		before[key], since[key] = m.namesAround(key, run)
		anyRenamed = anyRenamed || len(before[key])+len(since[key]) > 0
	}
	if e.Table.Company == "" || !anyRenamed {
		return nil
	}
	_, err := eachAlike(ctx, e, r.files, nil, likeness{}, func(group []twin, _ likeness) bool {
		for _, row := range group {
			own := r.files.companyOf(row)
			holds := func(other twin) bool {
				name := r.files.companyOf(other)
				isOfCompany := since[own.key][name.key] || before[own.key][name.key] && other.timestamp <= row.timestamp
				return isOfCompany && r.files.at(other.at).Action(other.at.row).Stays()
			}
			if !row.kept && slices.ContainsFunc(group, holds) {
				r.leaveTwin(row)
			}
		}
		return false
	})
	if err != nil || e.tombstones.Empty() {
		return err
	}
	spellings := map[string]string{}
	for _, c := range r.files.names.byTag {
		spellings[c.name] = c.key
	}
	for key, record := range m.Companies {
		spellings[cmp.Or(record.Name, key)] = key
	}
	laterNames := map[uint64][]keyindex.Company{}
	for tag, own := range r.files.names.byTag {
		for name, key := range spellings {
			if since[own.key][key] {
				laterNames[tag] = append(laterNames[tag], keyindex.CompanyOf([]byte(name)))
			}
		}
	}
	if len(laterNames) == 0 {
		return nil
	}
	return r.leaveDeletedUnder(ctx, e, laterNames)
}

// leaveRekeyedUnderLaterNames asks about the rows of a name that has changed hands, if a later name of
// their company has their primary key under another systemId, as it does after a migration.
func (r *resolver) leaveRekeyedUnderLaterNames(ctx context.Context, e *storedEntity, m memory, run int64) error {
	since := map[string]map[string]bool{}
	for key, record := range m.Companies {
		if _, later := m.namesAround(key, run); len(later) > 0 && record.wasGivenUpSince(run) {
			since[key] = later
		}
	}
	if e.Table.Company == "" || len(since) == 0 {
		return nil
	}
	open := openQuestions{}
	err := eachAlikeUnderAnyID(ctx, e, r.files, nil, false, func(group []twin, by likeness) (isUnclear bool) {
		stored, removed := divideTwins(group)
		for _, row := range removed {
			later := since[r.files.companyOf(row).key]
			for _, other := range stored {
				sharesKey := func(t twin) bool { return t.company == other.company && t.id != other.id }
				switch {
				case !later[r.files.companyOf(other).key] || other.id == row.id || !r.files.at(row.at).Action(row.at.row).Stays():
				case !by.allValues && slices.ContainsFunc(stored, sharesKey):
					isUnclear = true
				case e.isCalledSame(r.files, other, open):
					r.leaveTwin(row)
				}
			}
		}
		return isUnclear
	})
	return cmp.Or(err, e.askAboutRekeyed(open))
}
