package consolidate

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Lake format 1 left a tombstone for each deletion that it applied, but no record of
// a purge. So if one of its deltas is read again, as after a copy of the lake, a
// deletion whose row is still stored was a purge, whatever the window is now.

// readByFormat1 is the [deltaRecord.Rows] of a delta that lake format 1 has merged.
const readByFormat1 = math.MaxInt64

// mayRereadPurges reports whether the run reads such a delta with no window to tell
// its purges by, in an entity whose history shows that format 1 kept some.
func mayRereadPurges(ctx context.Context, e *storedEntity, in *incoming) (bool, error) {
	if e.window.isOn() || !slices.ContainsFunc(in.deltas, func(d *delta) bool { return d.before.Rows == readByFormat1 }) {
		return false, nil
	}
	records, err := e.Snapshot.History(ctx, e.Store, 0)
	if _, damaged := errors.AsType[*entity.DamagedHistoryError](err); damaged {
		return true, nil
	}
	return slices.ContainsFunc(records, func(r entity.Record) bool { return r.Account == nil && r.Counts["purged"] > 0 }), err
}

// wasKeptByFormat1 reports whether h begins with a deletion that was such a purge.
func (r *resolver) wasKeptByFormat1(h history) bool {
	deletion := &h[0].Value
	return r.rereadsPurges && deletion.origin == fromDeletion && r.in.byNumber[deletion.delta].before.Rows == readByFormat1 &&
		slices.ContainsFunc(h, func(item spill.Item[version]) bool { return item.Value.origin == fromLake })
}

// markRebuiltByFormat1 gives the files that a run set aside their reason if it was a rebuild of
// format 1, which named none. Only a rebuild set aside more rows than it deleted or found twice.
// A run whose record is lost may have been one.
func markRebuiltByFormat1(ctx context.Context, j *rewrite.Job, run string, removed []*rewrite.File) error {
	unexplained := rewrite.Where(removed, func(f *rewrite.File) bool { return f.Reason == "" })
	if len(unexplained) == 0 {
		return nil
	}
	record, err := entity.ReadRecord(ctx, j.Store, j.Snapshot.Name, run)
	isLost := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isLost {
		return err
	}
	if n := record.Counts; isLost || record.Command == "consolidate" && n["set_aside"] > n["deleted"]+n["duplicates"] {
		for _, f := range unexplained {
			f.Reason = entity.Rebuilt
		}
	}
	return nil
}

// findDroppedByFormat1 returns the tags of the companies in rebuilt that may have been renamed, though no
// drop is on record. A rebuild of format 1 set every company aside, an old name too. Such a company has no
// stored row or, if an earlier restore has brought some back, a row that proves the rename.
func findDroppedByFormat1(ctx context.Context, e *storedEntity, files sources, m memory, rebuilt []*rewrite.File) (map[uint64]bool, error) {
	unrecorded := map[uint64]bool{}
	for _, f := range rebuilt {
		err := scanCompaniesBy(ctx, e, f, nil, func(_ uint32, c *company, _, _ int64) {
			if e.Table.Company != "" && m.Companies[c.key].Rebuilt.IsZero() {
				unrecorded[c.tag] = true
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if len(unrecorded) == 0 {
		return nil, nil
	}
	dropped := maps.Clone(unrecorded)
	for _, f := range rewrite.Where(e.stored, hasRows) {
		if err := scanCompaniesBy(ctx, e, f, nil, func(_ uint32, c *company, _, _ int64) { delete(dropped, c.tag) }); err != nil {
			return nil, err
		}
	}
	_, err := eachAlike(ctx, e, files, nil, likeness{}, func(group []twin, _ likeness) bool {
		stored, removed := divideTwins(group)
		for _, old := range removed {
			proves := func(t twin) bool { return t.company != old.company && t.timestamp == old.timestamp }
			if unrecorded[old.company] && slices.ContainsFunc(stored, proves) {
				dropped[old.company] = true
			}
		}
		return false
	})
	return dropped, err
}
