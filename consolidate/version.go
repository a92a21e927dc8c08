package consolidate

import (
	"cmp"
	"context"

	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// origin says where a version comes from. Of two with the same timestamp, the
// one whose origin is listed first wins.
type origin uint8

const (
	fromTombstone origin = iota
	fromDeletion
	fromDelta
	fromLake
	fromRemoved
)

// version is one state of one key. It is sorted under the key's Hi.
type version struct {
	lo        uint64
	timestamp int64
	// age is a row's value in the delete window's column. For a deletion or a
	// tombstone, it is the age under which a row is purged rather than deleted.
	age int64
	// digest stands for the values of a delta's row. It is 0 unless the row was
	// expected to repeat a stored one.
	digest uint64
	// at is a row's place. A tombstone keeps its company's tag there.
	at place
	// delta and company number those of a row or deletion that came in a delta.
	delta   uint32
	company uint16
	origin  origin
	// isNew says that no run has read this row or deletion, or checked its file, before.
	// In a restore it
	// marks a tombstone that is later than the run being restored.
	isNew bool
}

// versions sorts versions by the hash of their key.
type versions = spill.Sorter[version]

func (v *version) isRow() bool { return v.origin > fromDeletion }

func (v *version) cameInDelta() bool { return v.origin == fromDelta || v.origin == fromDeletion }

// undoesPurge reports whether a tombstone is void and spares no row. A rebuild leaves one where the
// source has a purged row again, as after a restore from a backup.
func (v *version) undoesPurge() bool {
	return v.origin == fromTombstone && v.timestamp == keyindex.Void && v.age == keyindex.SparesNone
}

// spares reports whether a deletion or tombstone leaves a row of that age alone.
func (v *version) spares(age int64) bool { return v.age == keyindex.SparesAll || age < v.age }

// history is the versions of one key, newest first.
type history []spill.Item[version]

// eachKey calls fn with the history of each key, which fn may change.
func eachKey(ctx context.Context, all *versions, fn func(history) error) error {
	lo := func(v *version) uint64 { return v.lo }
	return all.Each(ctx, func(batch []spill.Item[version]) error {
		for h := range spill.ByKey(batch, lo, byRank) {
			if err := fn(h); err != nil {
				return err
			}
		}
		return nil
	})
}

func byRank(a, b *version) int {
	switch {
	case (a.origin == fromRemoved) != (b.origin == fromRemoved): // a restored row replaces nothing
		return cmp.Compare(a.origin, b.origin)
	case a.timestamp != b.timestamp:
		return cmp.Compare(b.timestamp, a.timestamp)
	case a.origin != b.origin:
		return cmp.Compare(a.origin, b.origin)
	case a.origin == fromLake && a.isNew != b.isNew: // a file that is put back holds the earlier state
		if a.isNew {
			return 1
		}
		return -1
	case a.origin == fromTombstone: // one that spares the row overrules one that does not
		return cmp.Compare(b.age, a.age)
	}
	return cmp.Or(cmp.Compare(b.delta, a.delta), cmp.Compare(b.at.source, a.at.source), cmp.Compare(b.at.row, a.at.row))
}
