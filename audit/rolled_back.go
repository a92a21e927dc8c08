package audit

import (
	"context"
	"errors"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// The lake keeps rows that the source has deleted, and the source may give their numbers
// out again. Such a pair is no double. A deadlock differs in that no deletion is exported,
// and in that the number is taken again by the very next posting.

// findPurged returns those rows of repeated primary keys whose deletion the lake has seen and
// does not apply.
func (s *subject) findPurged(ctx context.Context, space *spill.Space, byPrimary *versionSorter) (purged scan.RowSet, err error) {
	repeated := spill.NewSorter[keyedVersion](space)
	defer repeated.Free()
	var addErr error
	err = eachDouble(ctx, byPrimary, func(rows []spill.Item[keyedVersion]) {
		for _, row := range rows {
			if addErr == nil && !row.Value.deleted {
				addErr = repeated.Add([]spill.Item[keyedVersion]{{Hash: row.Value.key.Hi, Value: row.Value}})
			}
		}
	})
	if err != nil || addErr != nil || repeated.Len() == 0 {
		return purged, errors.Join(err, addErr)
	}
	tombstones, err := keyindex.OpenTombstones(ctx, s.st, s.Layout.Tombstones())
	if err != nil {
		return purged, err
	}
	err = repeated.Each(ctx, func(batch []spill.Item[keyedVersion]) error {
		var hashes []uint64
		byKey := map[keyindex.Key][]keyedVersion{}
		for i, item := range batch {
			if i == 0 || item.Hash != batch[i-1].Hash {
				hashes = append(hashes, item.Hash)
			}
			byKey[item.Value.key] = append(byKey[item.Value.key], item.Value)
		}
		return tombstones.Find(ctx, hashes, func(item spill.Item[keyindex.Tombstone]) error {
			t := item.Value
			for _, row := range byKey[keyindex.Key{Hi: item.Hash, Lo: t.Lo}] {
				// A repair's tombstone has the row's own timestamp, and a deletion a higher one.
				if t.PurgeBefore == keyindex.SparesAll && (t.Timestamp > row.timestamp || t.Timestamp == keyindex.Void) && !purged.Has(row.at) {
					purged.Add(row.at)
				}
			}
			return nil
		})
	})
	return purged, err
}

// outlivedWindow reports whether a row was older than the delete window when the newer one was
// created. That shows the purges that left no tombstone: those of lake format 1, and those
// that only a rebuild found.
func outlivedWindow(window calendar.Span, old, newer keyedVersion) bool {
	if window == (calendar.Span{}) || old.created == 0 || newer.created == 0 {
		return false
	}
	return old.created < window.Before(time.Unix(newer.created, 0).UTC()).Unix()
}
