package consolidate

import (
	"context"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Expire and erase remember only the rows that they have found. They cannot have searched the
// rows of a lost file, nor the earlier versions of rows, which a backup of the source still has.

// checkAllSearched refuses to take in such rows. reset is nil unless companies are being rebuilt.
func checkAllSearched(ctx context.Context, e *storedEntity, files sources, in *incoming, decided *decisions, reset *rebuild) error {
	if e.allowsDestroyed {
		return nil
	}
	const advice = "run the command again with --allow-destroyed, and then "
	if back, err := bringsLostRows(ctx, e, files, in, decided, reset); err != nil {
		return err
	} else if back {
		return askf("the export may bring back rows that were lost when expire or erase ran, and that those would have destroyed; " +
			advice + "repeat each expire and erase since the loss")
	}
	putBack := rewrite.Where(decided.outdated.holding(files), func(f *rewrite.File) bool { return e.Snapshot.Unknown(f.File) })
	if len(putBack) > 0 && e.Snapshot.State.ErasedOldVersions {
		return askf("%s was put back or added, and has older versions of rows, which an erasure may have destroyed before; take it away, or "+
			advice+"repeat each erase that history lists", putBack[0].Name)
	}
	if back, err := reset.bringsEarlierVersions(ctx, e, files); err != nil || !back {
		return err
	}
	return askf("the rebuild may load older versions of rows than an erasure has searched, as from a backup of Business Central; " +
		advice + "repeat each erase that history lists")
}

// loads reports whether r, which may be nil, loads the rows of any company.
func (r *rebuild) loads() bool {
	return r != nil && slices.ContainsFunc(slices.Collect(maps.Values(r.companies)), func(c *rebuiltCompany) bool { return !c.dropped })
}

// bringsLostRows reports whether rows that the lake lacks may be those of a loss that preceded an
// expiry or erasure. Outside a rebuild, such a row is older than the loss, and has been exported before.
func bringsLostRows(ctx context.Context, e *storedEntity, files sources, in *incoming, decided *decisions, reset *rebuild) (brings bool, err error) {
	lost := e.Snapshot.State.LastUnsearchedLoss()
	if lost.IsZero() {
		return false, nil
	}
	if reset.loads() {
		return true, nil
	}
	for _, f := range rewrite.Where(in.files, hasStayingRows) {
		source := files.numbers[f]
		err := scanCreated(ctx, e, f, func(row uint32, c *company, timestamp, created int64) {
			at, newest := place{source, row}, e.exported[c.key].newest
			isNew := f.Action(row).Stays() && !decided.arriving[entity.Updated].has(at)
			brings = brings || isNew && created <= lost.Unix() && (newest == 0 || timestamp <= newest)
		})
		if err != nil {
			return false, err
		}
	}
	return brings, nil
}

// bringsEarlierVersions reports whether r, which may be nil, goes back in time after an erasure.
func (r *rebuild) bringsEarlierVersions(ctx context.Context, e *storedEntity, files sources) (brings bool, err error) {
	state := e.Snapshot.State
	switch {
	case !r.loads():
		return false, nil
	case state.ErasedOldVersions: // these are known to exist, and a migration would hide that they are back
		return true, nil
	case !state.Erased || r.undeletes:
		return state.Erased, nil
	}
	all := spill.NewSorter[version](e.Space)
	defer all.Free()
	err = rewrite.Each(ctx, files.all, func(ctx context.Context, f *rewrite.File) error {
		read := versionReader{origin: fromLake, wanted: func(row uint32, _ uint64) bool { return f.Action(row) == rewrite.AsRebuilt }}
		if f.Incoming {
			read = versionReader{origin: fromDelta, wanted: func(row uint32, _ uint64) bool { return f.Action(row).Stays() }}
		} else if f.Tally()[rewrite.AsRebuilt] == 0 || slices.Contains(e.unmatched, f) {
			return nil
		}
		return read.add(ctx, e, files, f, all)
	})
	if err != nil {
		return false, err
	}
	err = eachKey(ctx, all, func(h history) error {
		newest := h[0].Value
		brings = brings || slices.ContainsFunc(h, func(item spill.Item[version]) bool {
			return item.Value.origin == fromDelta && item.Value.timestamp < newest.timestamp
		})
		return nil
	})
	return brings, err
}

// isUndeleted reports whether the last delta of a key has a row that is older than the key's tombstone.
func isUndeleted(h history) bool {
	if h[0].Value.origin != fromTombstone {
		return false
	}
	var last *version
	for i := range h {
		if v := &h[i].Value; v.cameInDelta() && (last == nil || v.delta > last.delta) {
			last = v
		}
	}
	return last != nil && last.isRow() && last.timestamp < h[0].Value.timestamp
}
