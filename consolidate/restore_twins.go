package consolidate

import (
	"cmp"
	"context"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// leaveRekeyed leaves out the rows that a rebuild loaded again under a new systemId.
func (r *resolver) leaveRekeyed(ctx context.Context, e *storedEntity) error {
	open := openQuestions{}
	err := eachRekeyed(ctx, e, r.files, nil, func(stored twin, removed []twin) {
		for _, row := range removed {
			if r.files.at(row.at).Action(row.at.row).Stays() && e.isSameRow(r.files, row, stored, open) {
				r.leaveTwin(row)
			}
		}
	})
	return cmp.Or(err, e.askAboutRekeyed(open))
}

// leaveReplaced asks about the rows that would come back from rebuilt, the files that a
// rebuild set aside, if no primary key shows that they are not stored.
func (r *resolver) leaveReplaced(ctx context.Context, e *storedEntity, rebuilt []*rewrite.File) error {
	if len(e.Table.Definition.PrimaryKey()) > 0 {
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
// name, or have been deleted there since.
func (r *resolver) leaveRenamed(ctx context.Context, e *storedEntity, m memory, later tombstoneTest) error {
	if e.lastDrop().IsZero() {
		return nil
	}
	// If the new name was dropped by mistake, its rows must be able to come back.
	search := searchAmongDropped(e, r.files, m, func(old, other twin) bool {
		return r.files.at(old.at).Incoming && m.cameAfter(r.files.companyOf(other), r.files.companyOf(old))
	})
	newNames, err := search.eachRenamed(ctx, r.leaveTwin)
	if err != nil || len(newNames) == 0 || e.tombstones.Empty() {
		return err
	}
	return r.leaveDeletedUnder(ctx, e, newNames, later)
}

// cameAfter reports whether the deltas of a company began only when those of a dropped
// one had ended.
func (m memory) cameAfter(other, old company) bool {
	first := m.Companies[other.key].FirstDelta
	return other.key == old.key || !first.IsZero() && !first.Add(time.Nanosecond).Before(m.Companies[old.key].Reset)
}

// leaveDeletedUnder leaves out the removed rows that a later run saw deleted under the
// new name of their company. newNames is by the tag of the old one.
func (r *resolver) leaveDeletedUnder(ctx context.Context, e *storedEntity, newNames map[uint64]company, later tombstoneTest) error {
	renamed, deleted := spill.NewSorter[version](e.Space), spill.NewSorter[version](e.Space)
	defer renamed.Free()
	defer deleted.Free()
	const idAt, companyAt, agesAt = 0, 1, 2
	names := append([]string{e.Table.ID, e.Table.Company}, e.ages.names()...)
	err := rewrite.Each(ctx, r.files.all[len(e.stored):], func(ctx context.Context, f *rewrite.File) error {
		return e.Scan(ctx, f, names, func(first uint32, batch []columnar.Vector) error {
			var items []spill.Item[version]
			for i := range batch[idAt].Len() {
				at := place{r.files.numbers[f], first + uint32(i)}
				now, wasRenamed := newNames[keyindex.CompanyOf(batch[companyAt].Bytes(i)).Tag()]
				if !wasRenamed || !f.Action(at.row).Stays() {
					continue
				}
				if key, keyed := keyindex.KeyOf(batch[idAt].Bytes(i), keyindex.CompanyOf([]byte(now.name))); keyed {
					row := version{lo: key.Lo, age: e.ages.in(batch[agesAt:], i), at: at, origin: fromRemoved}
					items = append(items, spill.Item[version]{Hash: key.Hi, Value: row})
				}
			}
			return renamed.Add(items)
		})
	})
	if err != nil {
		return err
	}
	err = keyindex.Search(ctx, renamed, deleted.Add, func(hashes []uint64) error { return findTombstones(ctx, e.tombstones, hashes, later, deleted) })
	if err != nil {
		return err
	}
	return eachKey(ctx, deleted, func(h history) error {
		if row := &h[len(h)-1].Value; row.origin == fromRemoved && h.deletesSince(row) {
			r.files.set(row.at, rewrite.Drop)
			r.counts.inserted--
			r.counts.deletedSince++
		}
		return nil
	})
}
