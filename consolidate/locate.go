package consolidate

import (
	"context"
	"errors"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// locator finds the stored versions that resolve must see: those of incoming
// keys, and those of keys that an adopted file may have doubled or brought back.
type locator struct {
	entity   *storedEntity
	files    sources
	versions *versions
	stored   []*rewrite.File // those that have rows which may stay

	incoming keyindex.Filter
	doubled  keyindex.Filter // nil if no key is in doubt
	// The IDs of the files that may hold a key of either filter.
	holdIncoming, holdDoubled map[string]bool
	// searched says, by source, that its versions of incoming keys have been added.
	searched []bool
}

// locate adds stored rows and tombstones to the incoming versions. later is as in
// findTombstones.
func locate(ctx context.Context, e *storedEntity, files sources, all *versions, later tombstoneTest) error {
	l := &locator{
		entity: e, files: files, versions: all,
		stored:       rewrite.Where(e.stored, func(f *rewrite.File) bool { return f.Tally().Staying() > 0 }),
		holdIncoming: map[string]bool{}, holdDoubled: map[string]bool{}, searched: make([]bool, len(files.all)),
	}
	if len(l.stored) == 0 && !e.hasGoneKeys() {
		return nil
	}
	if err := l.addUnchecked(ctx); err != nil {
		return err
	}
	if err := l.search(ctx, later); err != nil {
		return err
	}
	err := l.cover(ctx)
	if errors.Is(err, keyindex.ErrDamaged) {
		e.Index.Clear()
		err = l.cover(ctx)
	}
	if err != nil {
		return err
	}
	holders := rewrite.Where(l.stored, func(f *rewrite.File) bool {
		return l.holdDoubled[f.ID()] || l.holdIncoming[f.ID()] && !l.searched[files.numbers[f]]
	})
	work.Begin(ctx, 0.15, rewrite.SizeOf(holders))
	return rewrite.Each(ctx, holders, func(ctx context.Context, f *rewrite.File) error {
		defer work.Advance(ctx, f.Size)
		return l.addVersions(ctx, f, l.doubled, nil)
	})
}

// addUnchecked adds every row of the files that were adopted or put back, so that
// their keys are looked up among the tombstones as incoming keys are.
func (l *locator) addUnchecked(ctx context.Context) error {
	unchecked := rewrite.Where(l.stored, func(f *rewrite.File) bool { return f.Unchecked && l.entity.hasGoneKeys() })
	return rewrite.Each(ctx, unchecked, func(ctx context.Context, f *rewrite.File) error {
		l.searched[l.files.numbers[f]] = true
		read := versionReader{origin: fromLake, withAges: true, wanted: func(row uint32, _ uint64) bool { return f.Action(row).Stays() }}
		return read.add(ctx, l.entity, l.files, f, l.versions)
	})
}

// search looks the incoming keys up in the index and among the tombstones.
func (l *locator) search(ctx context.Context, later tombstoneTest) error {
	e := l.entity
	l.incoming = keyindex.NewFilter(l.versions.Len())
	buried := spill.NewSorter[version](e.Space)
	defer buried.Free()
	err := keyindex.Search(ctx, l.versions, nil, func(hashes []uint64) error {
		for _, hash := range hashes {
			l.incoming.Add(hash)
		}
		err := e.Index.Holders(ctx, hashes, func(_ uint64, id string) { l.holdIncoming[id] = true })
		if errors.Is(err, keyindex.ErrDamaged) {
			e.Index.Clear()
		} else if err != nil {
			return err
		}
		return findTombstones(ctx, e.tombstones, hashes, later, buried)
	})
	if err != nil {
		return err
	}
	return buried.Each(ctx, l.versions.Add)
}

// cover indexes the files that the index does not cover, and finds out whether
// they double any key.
func (l *locator) cover(ctx context.Context) error {
	e := l.entity
	uncovered := rewrite.Where(l.stored, func(f *rewrite.File) bool { return !e.Covered(f) })
	var rows int64
	for _, f := range uncovered {
		rows += f.Rows
	}
	work.Begin(ctx, 0.3, rewrite.SizeOf(uncovered))
	err := rewrite.Each(ctx, uncovered, func(ctx context.Context, f *rewrite.File) error {
		defer work.Advance(ctx, f.Size)
		return l.addVersions(ctx, f, nil, e.Cover(f))
	})
	if err != nil {
		return err
	}
	return e.Index.Overlaps(ctx, func(hash uint64, id string) {
		if l.doubled == nil {
			l.doubled = keyindex.NewFilter(rows)
		}
		l.doubled.Add(hash)
		l.holdDoubled[id] = true
	})
}

// addVersions adds each version in f of a key that is incoming or in doubled,
// unless it has been added before. also, if set, sees every key.
func (l *locator) addVersions(ctx context.Context, f *rewrite.File, doubled keyindex.Filter, also func(*rewrite.KeyBatch) error) error {
	number := l.files.numbers[f]
	searched := l.searched[number]
	l.searched[number] = true
	read := versionReader{origin: fromLake, withAges: l.entity.window.isOn(), also: also, wanted: func(row uint32, hash uint64) bool {
		if l.incoming.MayHold(hash) {
			return !searched && f.Action(row).Stays()
		}
		return doubled != nil && doubled.MayHold(hash) && f.Action(row).Stays()
	}}
	return read.add(ctx, l.entity, l.files, f, l.versions)
}

// versionReader reads the versions of the rows of a Parquet file.
type versionReader struct {
	origin   origin
	withAges bool
	wanted   func(row uint32, hash uint64) bool
	// also, if set, sees every batch of keys.
	also func(*rewrite.KeyBatch) error
}

// add adds the version of each row of f that has a key and is wanted.
func (r versionReader) add(ctx context.Context, e *storedEntity, files sources, f *rewrite.File, to *versions) error {
	more, source := []string{e.Table.Timestamp}, files.numbers[f]
	if r.withAges {
		more = append(more, e.ages.names()...)
	}
	var found []spill.Item[version]
	return e.ScanKeys(ctx, f, more, func(b *rewrite.KeyBatch) error {
		found = found[:0]
		for i, key := range b.Keys {
			row := b.First + uint32(i)
			if !b.Keyed[i] || !r.wanted(row, key.Hi) {
				continue
			}
			v := version{lo: key.Lo, timestamp: b.More[0].Int(i), age: blankAge, at: place{source, row}, origin: r.origin, isNew: f.Unchecked}
			if r.withAges {
				v.age = e.ages.in(b.More[1:], i)
			}
			found = append(found, spill.Item[version]{Hash: key.Hi, Value: v})
		}
		if r.also != nil {
			if err := r.also(b); err != nil {
				return err
			}
		}
		return to.Add(found)
	})
}
