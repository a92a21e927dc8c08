package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// After a deadlock, the source sends no deletion of the entry that it rolled back, and the very
// next posting takes its primary key. But the lake also keeps rows on purpose that the source no
// longer has, and the source may give their keys out again. Such a pair is no double.

// standing says why the lake has a row.
type standing uint8

const (
	// current rows are in the source, for all that the lake knows. Only they can have been rolled back.
	current standing = iota
	// deleted rows are in removed/.
	deleted
	// spared rows stay although they were deleted: by a purge, or before a restore.
	spared
	// leftover rows have outlived a rebuild, so their timestamps are of another history of the source.
	leftover
)

// follows reports whether a row came after an old one, by its timestamp and by the clock. The
// clock goes on when a backup or a migration sets the timestamps back.
func (row keyedVersion) follows(old keyedVersion) bool {
	byTimestamp := 0 < old.timestamp && old.timestamp < row.timestamp
	byClock := 0 < old.created && old.created <= row.created
	hasNoClock := old.created == 0 && row.created == 0 && row.standing == current
	return row.key != old.key && row.standing != leftover && byTimestamp && (byClock || hasNoClock)
}

// A rivalry is a current row whose primary key another row has.
type rivalry struct{ row, twin keyedVersion }

// rivalries takes the rows of one primary key, newest first. Two current rows cannot both be
// right. Any other row counts only against one that it follows.
func rivalries(rows []spill.Item[keyedVersion]) (found []rivalry) {
	var newest, newestCurrent *keyedVersion
	for i := range rows {
		row := &rows[i].Value
		if newest == nil && row.standing != leftover {
			newest = row
		}
		if row.standing != current {
			continue
		}
		newestCurrent = cmp.Or(newestCurrent, row)
		if newest.follows(*row) {
			found = append(found, rivalry{*row, *newest})
		} else if row.key != newestCurrent.key {
			found = append(found, rivalry{*row, *newestCurrent})
		}
	}
	return found
}

// keptRows holds the stored rows that are not current.
type keptRows struct{ spared, leftover scan.RowSet }

func (k *keptRows) standingOf(row keyedVersion) standing {
	switch {
	case row.standing == deleted:
		return deleted
	case k.leftover.Has(row.at):
		return leftover
	case k.spared.Has(row.at):
		return spared
	}
	return current
}

// findKept reads the tombstones of the rows whose primary key is repeated.
func (s *subject) findKept(ctx context.Context, space *spill.Space, byPrimary *versionSorter) (kept keptRows, err error) {
	repeated := spill.NewSorter[keyedVersion](space)
	defer repeated.Free()
	var addErr error
	err = eachDouble(ctx, byPrimary, func(rows []spill.Item[keyedVersion]) {
		for _, row := range rows {
			if addErr == nil && row.Value.standing != deleted {
				addErr = repeated.Add([]spill.Item[keyedVersion]{{Hash: row.Value.key.Hi, Value: row.Value}})
			}
		}
	})
	if err != nil || addErr != nil || repeated.Len() == 0 {
		return kept, errors.Join(err, addErr)
	}
	keyOf := func(row keyedVersion) keyindex.Key { return row.key }
	err = eachTombstoneOf(ctx, s, repeated, keyOf, func(row keyedVersion, t keyindex.Tombstone) error {
		spares := t.PurgeBefore == keyindex.SparesAll
		switch {
		case t.PurgeBefore == keyindex.Leftover || spares && t.Timestamp == keyindex.Void:
			kept.leftover.Add(row.at)
		case spares && t.Timestamp >= row.timestamp: // that of a repair has the row's own timestamp
			kept.spared.Add(row.at)
		}
		return nil
	})
	return kept, err
}

// eachTombstoneOf calls fn with each of rows and each tombstone of its key. The rows are sorted under the key's Hi.
func eachTombstoneOf[T any](ctx context.Context, s *subject, rows *spill.Sorter[T], keyOf func(T) keyindex.Key, fn func(T, keyindex.Tombstone) error) error {
	tombstones, err := keyindex.OpenTombstones(ctx, s.st, s.Layout.Tombstones())
	if err != nil {
		return err
	}
	return rows.Each(ctx, func(batch []spill.Item[T]) error {
		var hashes []uint64
		byKey := map[keyindex.Key][]T{}
		for _, item := range batch {
			key := keyOf(item.Value)
			hashes, byKey[key] = append(hashes, item.Hash), append(byKey[key], item.Value)
		}
		return tombstones.Find(ctx, slices.Compact(hashes), func(item spill.Item[keyindex.Tombstone]) error {
			for _, row := range byKey[keyindex.Key{Hi: item.Hash, Lo: item.Value.Lo}] {
				if err := fn(row, item.Value); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// outlivedWindow reports whether one row was older than the delete window when the other was
// created. That shows the purges that left no tombstone, such as those of lake format 1.
func (r rivalry) outlivedWindow(window calendar.Span) bool {
	if window == (calendar.Span{}) || r.row.created == 0 || r.twin.created == 0 {
		return false
	}
	first, last := min(r.row.created, r.twin.created), max(r.row.created, r.twin.created)
	return first < window.Before(time.Unix(last, 0).UTC()).Unix()
}
