package consolidate

import (
	"slices"

	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// applyDeletions returns the position of the newest deletion that counts, or
// len(h). It leaves a tombstone for a new deletion, and for a new purge, so that
// reading either again gives the same result whatever the window is by then.
func (r *resolver) applyDeletions(h history) (int, error) {
	dated := 0 // the position of the next row whose age is known
	purgeRecorded := false
	for i := range h {
		v := &h[i].Value
		if v.isRow() {
			continue
		}
		if again := i + repeatOfPurge(h[i:]); again > i {
			if r.compressed.covers(h[i:]) {
				h[again].Value.timestamp++ // so that its tombstone outranks that of the purge
				return again, r.bury(h[again], keyindex.SparesNone)
			}
			r.notePurged(h[i:])
		}
		if v.origin == fromDeletion && r.compressed.covers(h[i:]) {
			if v.age == keyindex.SparesAll {
				r.counts.purgesUndone++
			}
			v.age = keyindex.SparesNone
		}
		for dated < len(h) && (dated < i || !h[dated].Value.isRow() || h[dated].Value.age == unknownAge) {
			dated++
		}
		age := int64(unknownAge)
		if dated < len(h) {
			age = h[dated].Value.age
		}
		switch {
		case v.age == keyindex.SparesAll:
			return len(h), nil
		case r.wasKeptByFormat1(h[i:]):
		case !v.spares(age) && v.origin == fromTombstone:
			return i, nil
		case !v.spares(age) && age == unknownAge && v.age != keyindex.SparesNone:
			return i, r.bury(h[i], v.age) // its row may yet come, and be old
		case !v.spares(age) && !followsItsRow(h[i:]):
			return i, r.bury(h[i], keyindex.RowAwaited)
		case !v.spares(age):
			return i, r.bury(h[i], keyindex.SparesNone)
		}
		if !purgeRecorded {
			purgeRecorded = true
			r.notePurged(h[i:])
			if err := r.bury(h[i], keyindex.SparesAll); err != nil {
				return 0, err
			}
		}
		if v.origin == fromTombstone {
			break
		}
		r.counts.purged++
	}
	return len(h), nil
}

// repeatOfPurge returns the position of a new deletion that repeats the purge with which h begins, or -1.
// A backup may have undone that purge.
func repeatOfPurge(h history) int {
	if h[0].Value.origin != fromTombstone || h[0].Value.age != keyindex.SparesAll {
		return -1
	}
	return slices.IndexFunc(h, func(item spill.Item[version]) bool {
		return item.Value.origin == fromDeletion && item.Value.isNew && item.Value.timestamp == h[0].Value.timestamp
	})
}

// notePurged adds the rows of h, which begins with a deletion that spares them, to purged.
func (r *resolver) notePurged(h history) {
	for _, item := range h {
		if at := item.Value.at; item.Value.isRow() {
			r.purged.add(at, r.files.at(at).Rows)
		}
	}
}

// followsItsRow reports whether h, which begins with a deletion, holds the last
// version of the row. A deletion has that version's timestamp plus one.
func followsItsRow(h history) bool {
	i := slices.IndexFunc(h, func(item spill.Item[version]) bool { return item.Value.isRow() })
	return i > 0 && h[i].Value.timestamp+1 >= h[0].Value.timestamp
}

// bury records a tombstone for a deletion, or overrules a stored one.
func (r *resolver) bury(deletion spill.Item[version], purgeBefore int64) error {
	v := &deletion.Value
	t := keyindex.Tombstone{Lo: v.lo, Timestamp: v.timestamp, PurgeBefore: purgeBefore, Recorded: r.run}
	if v.origin == fromTombstone {
		t.Company = uint64(v.at.source)<<32 | uint64(v.at.row)
	} else {
		t.Company = r.in.companies.list[v.company].tag
	}
	return r.tombstones.Add([]spill.Item[keyindex.Tombstone]{{Hash: deletion.Hash, Value: t}})
}
