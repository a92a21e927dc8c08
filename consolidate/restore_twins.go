package consolidate

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// leaveRekeyed leaves out the rows that are stored under a new systemId, since a rebuild has
// loaded them again or someone has entered them again.
func (r *resolver) leaveRekeyed(ctx context.Context, e *storedEntity) error {
	open, unproven := openQuestions{}, rowSet{}
	err := eachRekeyed(ctx, e, r.files, nil, func(stored twin, removed []twin) {
		for _, row := range removed {
			switch f := r.files.at(row.at); {
			case !f.Action(row.at.row).Stays():
			case row.isCreatedWith(stored) && !areProvenSame(row, stored):
				unproven.add(row.at, f.Rows)
			case e.isSameRow(r.files, row, stored, open):
				r.leaveTwin(row)
			}
		}
	})
	if err == nil && len(unproven) > 0 {
		err = r.leaveUnproven(ctx, e, unproven, open)
	}
	return cmp.Or(err, e.askAboutRekeyed(open))
}

// leaveUnproven settles the rows that share a stored row's primary key, and a time of creation that
// proves nothing. It leaves out those whose values are all stored, and the others if the user says so.
func (r *resolver) leaveUnproven(ctx context.Context, e *storedEntity, unproven rowSet, open openQuestions) error {
	by := likeness{columns: e.ownColumns(), withinCompany: true, allValues: true}
	rows, err := sortTwins(ctx, e, r.files, nil, by)
	defer rows.Free()
	if err != nil {
		return err
	}
	return eachGroup(ctx, rows, 1, func(group []twin) {
		stored, removed := divideTwins(group)
		for _, row := range removed {
			if unproven.has(row.at) && (len(stored) > 0 || e.isCalledSame(r.files, row, open)) {
				r.leaveTwin(row)
			}
		}
	})
}

// leaveDeletedRekeyed leaves out a row of rebuilt whose primary key a later run saw deleted under
// another systemId. A tombstone has no primary key, so it is read from the row in removed/.
// rebuilt holds the files that a rebuild set aside, and newNames is the result of leaveRenamed.
func (r *resolver) leaveDeletedRekeyed(ctx context.Context, e *storedEntity, rebuilt []*rewrite.File, later tombstoneTest, newNames map[uint64]company) error {
	if len(rebuilt) == 0 || len(e.primaryKey()) == 0 || e.tombstones.Empty() {
		return nil
	}
	holders, deleted, err := findDeletedLater(ctx, e, later)
	if err != nil || len(deleted) == 0 {
		return err
	}
	all, created := slices.Concat(holders, rebuilt), []string{e.Table.CreatedAt}
	rows, err := scan.SortRows(ctx, keySource(e, all), e.Space, func(items []spill.Item[twin], at scan.Place, row *scan.KeyedRow) ([]spill.Item[twin], error) {
		t := twin{company: row.Company.Tag(), id: row.Key, kept: at.File() >= len(holders), at: place{uint32(at.File()), uint32(at.Row())}}
		if t.kept {
			t.at.source = r.files.numbers[all[at.File()]]
		}
		if t.kept && !r.files.at(t.at).Action(t.at.row).Stays() || !t.kept && !deleted.has(t.at) || row.LacksID {
			return items, nil
		}
		number, err := row.Resemblance(ctx, nil)
		if err != nil {
			return nil, err
		}
		origin, err := row.Resemblance(ctx, created)
		t.shared, t.created = number.Lo, int64(origin.Hi) // creation times are only compared for equality
		if now, wasRenamed := newNames[t.company]; wasRenamed {
			t.shared = now.tag
		}
		return append(items, spill.Item[twin]{Hash: number.Hi, Value: t}), err
	})
	defer rows.Free()
	if err != nil {
		return err
	}
	migrated := rowSet{}
	err = eachDated(ctx, e, r.files, rebuilt, e.ages.column, func(row datedRow) {
		if row.created < migratedBefore {
			migrated.add(row.at, r.files.at(row.at).Rows)
		}
	})
	if err != nil {
		return err
	}
	open := openQuestions{}
	err = eachGroup(ctx, rows, 2, func(group []twin) {
		old, gone := divideTwins(group)
		if len(old) != 1 || len(gone) == 0 { // several rows share a primary key if a field of it is not exported
			return
		}
		createdWith := slices.IndexFunc(gone, func(t twin) bool { return t.created == old[0].created })
		isProven := createdWith >= 0 && !migrated.has(old[0].at)
		if isProven || e.isCalledSame(r.files, gone[0], open) {
			r.leaveDeleted(old[0].at)
		}
	})
	return cmp.Or(err, e.askAboutRekeyed(open))
}

// findDeletedLater returns the files of removed/, and by their places among those, the
// rows whose deletion passes later.
func findDeletedLater(ctx context.Context, e *storedEntity, later tombstoneTest) (holders []*rewrite.File, deleted rowSet, err error) {
	listed, err := entity.ListRemoved(ctx, e.Store, e.Snapshot.Name, "")
	if err != nil {
		return nil, nil, err
	}
	for _, f := range listed {
		if f.Reason == entity.Deleted || f.Reason == "" { // joined files and those of format 1 name no reason
			holders = append(holders, rewrite.NewFile(e.Store, f))
		}
	}
	if err := e.Identify(ctx, holders); err != nil {
		return nil, nil, err
	}
	rows, err := scan.SortRows(ctx, keySource(e, holders), e.Space, func(items []spill.Item[version], at scan.Place, row *scan.KeyedRow) ([]spill.Item[version], error) {
		v := version{lo: row.Key.Lo, age: math.MaxInt64, at: place{uint32(at.File()), uint32(at.Row())}, origin: fromRemoved}
		return append(items, spill.Item[version]{Hash: row.Key.Hi, Value: v}), nil
	})
	defer rows.Free()
	if err != nil {
		return nil, nil, err
	}
	deleted = rowSet{}
	return holders, deleted, eachDeletedSince(ctx, e, rows, later, func(at place) { deleted.add(at, holders[at.source].Rows) })
}

// eachDeletedSince calls fn with one removed row of each key among rows whose deletion passes later.
func eachDeletedSince(ctx context.Context, e *storedEntity, rows *versions, later tombstoneTest, fn func(place)) error {
	all := spill.NewSorter[version](e.Space)
	defer all.Free()
	err := keyindex.Search(ctx, rows, all.Add, func(hashes []uint64) error { return findTombstones(ctx, e.tombstones, hashes, later, all) })
	if err != nil {
		return err
	}
	return eachKey(ctx, all, func(h history) error {
		if row := &h[len(h)-1].Value; row.origin == fromRemoved && h.deletesSince(row) {
			fn(row.at)
		}
		return nil
	})
}

// leaveDeleted leaves out a removed row that has been deleted under another key.
func (r *resolver) leaveDeleted(at place) {
	if !r.files.at(at).Action(at.row).Stays() {
		return
	}
	r.files.set(at, rewrite.Drop)
	r.counts.inserted--
	r.counts.deletedSince++
}

// leaveReplaced asks about the rows that would come back from rebuilt, the files that a
// rebuild set aside, if no primary key shows that they are not stored.
func (r *resolver) leaveReplaced(ctx context.Context, e *storedEntity, rebuilt []*rewrite.File) error {
	if len(e.primaryKey()) > 0 {
		return nil
	}
	keyed := rowSet{} // the others are matched by their values later
	for _, f := range rebuilt {
		err := e.ScanKeys(ctx, f, nil, func(b *rewrite.KeyBatch) error {
			for i, hasKey := range b.Keyed {
				if hasKey {
					keyed.add(place{r.files.numbers[f], b.First + uint32(i)}, f.Rows)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return settleMissing(ctx, e, r.files, rebuilt, func(at place, _ company) bool { return keyed.has(at) }, func(at place, _ company) {
		r.files.set(at, rewrite.Drop)
		r.counts.inserted--
		r.counts.oldVersions++
	})
}

// leaveLookalikes asks about the rows that would come back from removed, though they may have been
// destroyed under a later key. Those that the user calls the same stay in removed/.
func (r *resolver) leaveLookalikes(ctx context.Context, e *storedEntity, removed []*rewrite.File, newNames map[uint64]company) error {
	sameID, sameNumber := r.resembling[scan.SameID][wholeRow], r.resembling[scan.SameNumber][wholeRow]
	elsewhere := r.resembling[scan.SameNumberElsewhere][wholeRow]
	open := openQuestions{}
	for _, f := range removed {
		source := r.files.numbers[f]
		if sameID[source] == nil && sameNumber[source] == nil && elsewhere[source] == nil {
			continue
		}
		err := scanCompaniesBy(ctx, e, f, nil, func(row uint32, c *company, _, _ int64) {
			at := place{source, row}
			_, wasRenamed := newNames[c.tag]
			resembles := sameID.has(at) || sameNumber.has(at) || wasRenamed && elsewhere.has(at)
			if !f.Action(row).Stays() || !resembles {
				return
			}
			switch isSame, given := e.lookalikes.about(*c); {
			case !given:
				open[c.name]++
			case isSame:
				r.files.set(at, rewrite.Drop)
				r.counts.inserted--
				r.counts.destroyed++
			}
		})
		if err != nil {
			return err
		}
	}
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return askf("%d old rows%s resemble rows that expired or were erased; if they are those rows, from before a migration or a rename, "+
		"run the command again with %s to leave them in removed/, and then erase them there; to bring them back, give %s instead%s",
		open[name], ofCompany(name), Lookalikes().flagFor(name, true), Lookalikes().flagFor(name, false), others)
}

// leaveTwin leaves out a removed row that is stored under another key.
func (r *resolver) leaveTwin(row twin) {
	if !r.files.at(row.at).Action(row.at.row).Stays() {
		return
	}
	r.files.set(row.at, rewrite.Drop)
	r.counts.alreadyStored++
	if row.id != (keyindex.Key{}) { // one without a key has not been counted yet
		r.counts.inserted--
	}
}

// leaveRenamed leaves out the rows of a dropped company that are stored under its new
// name, or have been deleted there since. It returns the new names by the tags of the old.
func (r *resolver) leaveRenamed(ctx context.Context, e *storedEntity, m memory, run int64, rebuilt []*rewrite.File) (map[uint64]company, error) {
	unrecorded, err := findDroppedByFormat1(ctx, e, r.files, m, rebuilt)
	givenUp := map[uint64]bool{}
	for _, known := range e.rebuilt {
		if known.wasGivenUpSince(run) && e.Table.Company != "" {
			givenUp[newCompany([]byte(known.Name)).tag] = true
		}
	}
	if err != nil || e.lastDrop().IsZero() && len(unrecorded)+len(givenUp) == 0 {
		return nil, err
	}
	// If the new name was dropped by mistake, its rows must be able to come back.
	search := searchAmongDropped(e, r.files, m, func(old, other twin) bool {
		mayFollow := m.mayBeRenamedSince(run, r.files, old, other)
		if unrecorded[old.company] {
			mayFollow = !r.files.at(other.at).Incoming || !unrecorded[other.company]
		}
		return r.files.at(old.at).Incoming && mayFollow
	})
	maps.Copy(search.replaced, unrecorded)
	maps.Copy(search.replaced, givenUp)
	newNames, err := search.eachRenamed(ctx, r.leaveTwin)
	if err != nil || len(newNames) == 0 || e.tombstones.Empty() {
		return newNames, err
	}
	return newNames, r.leaveDeletedUnder(ctx, e, r.namesUpTo(m, newNames))
}

// cameAfter reports whether the deltas of a company began only when those of a dropped
// one had ended.
func (m memory) cameAfter(other, old company) bool {
	first := m.Companies[other.key].FirstDelta
	return other.key == old.key || !first.IsZero() && !first.Add(time.Nanosecond).Before(m.Companies[old.key].Reset)
}

// namesUpTo returns the later names of renamed companies. newNames holds the present ones, and both are by the tags of the old.
func (r *resolver) namesUpTo(m memory, newNames map[uint64]company) map[uint64][]keyindex.Company {
	laterNames := map[uint64][]keyindex.Company{}
	for tag, now := range newNames {
		old := r.files.companyOf(twin{company: tag})
		laterNames[tag] = []keyindex.Company{keyindex.CompanyOf([]byte(now.name))}
		for _, record := range m.Companies {
			// A name in between was last used after the old one, and before the present one was first.
			if record.Dropped && record.Reset.After(m.Companies[old.key].Reset) && m.cameAfter(now, newCompany([]byte(record.Name))) {
				laterNames[tag] = append(laterNames[tag], keyindex.CompanyOf([]byte(record.Name)))
			}
		}
	}
	return laterNames
}

// leaveDeletedUnder leaves out the removed rows that any run saw deleted under a later name of
// their company. laterNames is by the tags of the old ones.
func (r *resolver) leaveDeletedUnder(ctx context.Context, e *storedEntity, laterNames map[uint64][]keyindex.Company) error {
	renamed := spill.NewSorter[version](e.Space)
	defer renamed.Free()
	const idAt, companyAt, agesAt = 0, 1, 2
	names := append([]string{e.Table.ID, e.Table.Company}, e.ages.names()...)
	err := rewrite.Each(ctx, r.files.all[len(e.stored):], func(ctx context.Context, f *rewrite.File) error {
		return e.Scan(ctx, f, names, func(first uint32, batch []columnar.Vector) error {
			var items []spill.Item[version]
			for i := range batch[idAt].Len() {
				at := place{r.files.numbers[f], first + uint32(i)}
				for _, name := range laterNames[keyindex.CompanyOf(batch[companyAt].Bytes(i)).Tag()] {
					if key, keyed := keyindex.KeyOf(batch[idAt].Bytes(i), name); keyed && f.Action(at.row).Stays() {
						row := version{lo: key.Lo, age: e.ages.in(batch[agesAt:], i), at: at, origin: fromRemoved}
						items = append(items, spill.Item[version]{Hash: key.Hi, Value: row})
					}
				}
			}
			return renamed.Add(items)
		})
	})
	if err != nil {
		return err
	}
	return eachDeletedSince(ctx, e, renamed, func(keyindex.Tombstone) bool { return true }, r.leaveDeleted)
}
