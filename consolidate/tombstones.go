package consolidate

import (
	"context"
	"io"
	"path"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// tombstoneTest picks some tombstones. A nil one picks none.
type tombstoneTest = func(keyindex.Tombstone) bool

// findTombstones adds the tombstones under hashes to found, as versions. later picks
// those that were recorded after the run that is being restored.
func findTombstones(ctx context.Context, stored *keyindex.Tombstones, hashes []uint64, later tombstoneTest, found *versions) error {
	return stored.Find(ctx, hashes, func(item spill.Item[keyindex.Tombstone]) error {
		t := item.Value
		isLater := later != nil && later(t)
		if t.PurgeBefore == keyindex.Leftover || t.Timestamp == keyindex.Void && !isLater {
			return nil
		}
		v := version{
			lo: t.Lo, timestamp: t.Timestamp, age: t.PurgeBefore, origin: fromTombstone, isNew: isLater,
			at: place{uint32(t.Company >> 32), uint32(t.Company)},
		}
		return found.Add([]spill.Item[version]{{Hash: item.Hash, Value: v}})
	})
}

// withTombstones returns the versions of some rows, and the tombstones of their keys. later is as in findTombstones.
func withTombstones(ctx context.Context, e *storedEntity, files sources, among rowSet, later tombstoneTest) (*versions, error) {
	rows, all := spill.NewSorter[version](e.Space), spill.NewSorter[version](e.Space)
	defer rows.Free()
	err := rewrite.Each(ctx, among.holding(files), func(ctx context.Context, f *rewrite.File) error {
		source := files.numbers[f]
		read := versionReader{origin: fromLake, wanted: func(row uint32, _ uint64) bool { return among.has(place{source, row}) }}
		return read.add(ctx, e, files, f, rows)
	})
	if err != nil {
		return all, err
	}
	return all, keyindex.Search(ctx, rows, all.Add, func(hashes []uint64) error { return findTombstones(ctx, e.tombstones, hashes, later, all) })
}

// findSpared returns those of some rows that stay although the lake has seen their deletion.
func findSpared(ctx context.Context, e *storedEntity, files sources, among rowSet) (rowSet, error) {
	all, err := withTombstones(ctx, e, files, among, nil)
	defer all.Free()
	if err != nil {
		return nil, err
	}
	spared := rowSet{}
	return spared, eachKey(ctx, all, func(h history) error {
		for _, item := range h {
			if at := item.Value.at; h[0].Value.origin == fromTombstone && item.Value.isRow() {
				spared.add(at, files.at(at).Rows)
			}
		}
		return nil
	})
}

// stageTombstones stores the new tombstones, together with those of the files
// that are due to be merged. void picks those that a rebuild puts out of use.
func stageTombstones(ctx context.Context, e *storedEntity, fresh *spill.Sorter[keyindex.Tombstone], void tombstoneTest) error {
	replaced, err := e.tombstones.Absorb(ctx, fresh, void)
	if err != nil {
		return err
	}
	for _, file := range replaced {
		e.Run.Discard(file)
	}
	if fresh.Len() == 0 {
		return nil
	}
	return e.Run.StageAuxiliary(ctx, path.Join(entity.TombstoneFolder, e.Run.ID+keyindex.TombstoneSuffix), func(w io.Writer) error {
		return keyindex.WriteTombstones(ctx, w, e.Space, fresh)
	})
}
