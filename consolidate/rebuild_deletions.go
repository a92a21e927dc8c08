package consolidate

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A deletion has no SystemModifiedAt, but its timestamp names the last version of its row. If
// a rebuild has set that version aside, and the source has not sent it since, the deletion is
// from before the reset.

// noteStray adds to stray each new deletion in h that follows no known version of its row, and
// is early enough to follow one that a rebuild has replaced.
func (r *resolver) noteStray(h history, rebuilt map[string]companyRecord) error {
	if len(rebuilt) == 0 {
		return nil
	}
	for i := range h {
		v := &h[i].Value
		if v.origin != fromDeletion || !v.isNew {
			continue
		}
		known := rebuilt[r.in.companies.list[v.company].key]
		explains := func(other spill.Item[version]) bool {
			o := &other.Value
			return o.isRow() && o.timestamp+1 == v.timestamp || o.origin == fromTombstone && o.timestamp == v.timestamp
		}
		if v.timestamp > known.Replaced+1 || !r.in.byNumber[v.delta].delivered.Before(known.Reset) || slices.ContainsFunc(h, explains) {
			continue
		}
		if err := r.stray.Add(h[i : i+1]); err != nil {
			return err
		}
	}
	return nil
}

// findReplacedDeletions returns, by their numbers, the deltas in which one of stray follows a
// version that the last rebuild of a company has set aside.
func findReplacedDeletions(ctx context.Context, e *storedEntity, stray *versions) (map[uint32]bool, error) {
	if stray.Len() == 0 {
		return nil, nil
	}
	removed, err := openReplaced(ctx, e)
	if err != nil {
		return nil, err
	}
	files, read := newSources(removed, nil), versionReader{origin: fromRemoved, wanted: func(uint32, uint64) bool { return true }}
	err = rewrite.Each(ctx, removed, func(ctx context.Context, f *rewrite.File) error { return read.add(ctx, e, files, f, stray) })
	if err != nil {
		return nil, err
	}
	deltas := map[uint32]bool{}
	return deltas, eachKey(ctx, stray, func(h history) error {
		for _, item := range h {
			precedes := func(row spill.Item[version]) bool {
				return row.Value.isRow() && row.Value.timestamp+1 == item.Value.timestamp
			}
			if item.Value.origin == fromDeletion && slices.ContainsFunc(h, precedes) {
				deltas[item.Value.delta] = true
			}
		}
		return nil
	})
}

// openReplaced returns the files in which the companies' last rebuilds have set rows aside.
func openReplaced(ctx context.Context, e *storedEntity) ([]*rewrite.File, error) {
	byRun, err := rewrite.RemovedByRun(ctx, e.Store, e.Snapshot.Name)
	if err != nil {
		return nil, err
	}
	rebuilds := map[int64]bool{}
	for _, known := range e.rebuilt {
		rebuilds[known.RebuiltBy] = true
	}
	var files []*rewrite.File
	for run, listed := range byRun {
		if !rebuilds[entity.EpochOf(run)] {
			continue
		}
		removed, err := openRemoved(ctx, e.Job, run, listed)
		if err != nil {
			return nil, err
		}
		files = append(files, removed...)
	}
	return rewrite.Where(files, func(f *rewrite.File) bool { return f.Rows > 0 && e.CheckKey(f) == nil }), nil
}
