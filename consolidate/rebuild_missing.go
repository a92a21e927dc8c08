package consolidate

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A rebuild keeps the old rows that the source has purged, and a restore brings back those that
// it has lost. Without a primary key, a row that a migration has given another systemId and
// other values looks just like one of them.

// Missing asks whether the rows that a reset did not send again are gone from the source.
func Missing() Question { return Question{Flag: "missing", yes: "gone", no: "replaced"} }

// settleMissing asks about the rows of holders that stay and are missing, and calls leave
// with those that the user says have been replaced.
func settleMissing(ctx context.Context, e *storedEntity, files sources, holders []*rewrite.File, isMissing func(place, company) bool, leave func(place, company)) error {
	open := openQuestions{}
	for _, f := range holders {
		source := files.numbers[f]
		err := scanCompaniesBy(ctx, e, f, nil, func(row uint32, c *company, _, _ int64) {
			at := place{source, row}
			if !f.Action(row).Stays() || !isMissing(at, *c) {
				return
			}
			switch isGone, given := e.missing.about(*c); {
			case !given:
				open[c.name]++
			case !isGone:
				leave(at, *c)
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
	return askf("the reset has not sent %d old rows%s again, and no primary key is marked to know them by; "+
		"if the export has finished and a migration has given them new systemIds and other values, run the command again with %s to leave them in removed/; "+
		"if they are gone from Business Central, give %s to keep them in the data%s",
		open[name], ofCompany(name), Missing().flagFor(name, false), Missing().flagFor(name, true), others)
}

// settleUnpurged asks about the old rows that would stay although the lake has seen no purge of them.
func (r *rebuild) settleUnpurged(ctx context.Context, e *storedEntity, files sources, setAside func(place, company)) error {
	if len(e.Table.Definition.PrimaryKey()) > 0 {
		return nil
	}
	holders := rewrite.Where(files.all, func(f *rewrite.File) bool {
		return f.Tally().Staying() > 0 && (!f.Incoming || files.early[files.numbers[f]] != nil)
	})
	accounted, err := r.sentOrPurged(ctx, e, files, holders)
	if err != nil {
		return err
	}
	isMissing := func(at place, c company) bool {
		return r.replaces(c) != nil && (!files.at(at).Incoming || files.early.has(at)) && !accounted.has(at)
	}
	return settleMissing(ctx, e, files, holders, isMissing, setAside)
}

// sentOrPurged returns the rows of holders whose key the reset sends again, or the source has purged.
func (r *rebuild) sentOrPurged(ctx context.Context, e *storedEntity, files sources, holders []*rewrite.File) (rowSet, error) {
	rows, all := spill.NewSorter[version](e.Space), spill.NewSorter[version](e.Space)
	defer rows.Free()
	defer all.Free()
	err := rewrite.Each(ctx, holders, func(ctx context.Context, f *rewrite.File) error {
		read := versionReader{origin: fromLake, wanted: func(row uint32, _ uint64) bool { return f.Action(row).Stays() }}
		return read.add(ctx, e, files, f, rows)
	})
	if err != nil {
		return nil, err
	}
	evenVoid := func(keyindex.Tombstone) bool { return true }
	err = keyindex.Search(ctx, rows, all.Add, func(hashes []uint64) error { return findTombstones(ctx, e.tombstones, hashes, evenVoid, all) })
	if err != nil {
		return nil, err
	}
	if err := r.in.versions.Each(ctx, all.Add); err != nil {
		return nil, err
	}
	accounts := func(item spill.Item[version]) bool {
		v := &item.Value
		return v.origin == fromDeletion || v.origin == fromTombstone && v.age == keyindex.SparesAll ||
			v.origin == fromDelta && !r.in.byNumber[v.delta].early
	}
	accounted := rowSet{}
	return accounted, eachKey(ctx, all, func(h history) error {
		if !slices.ContainsFunc(h, accounts) {
			return nil
		}
		for _, item := range h {
			if at := item.Value.at; item.Value.origin == fromLake {
				accounted.add(at, files.at(at).Rows)
			}
		}
		return nil
	})
}
