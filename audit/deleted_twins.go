package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A row that the source has rolled back shows only in that a newer row has its primary key.
// That twin is as good a witness after the source has deleted or compressed it, provided that
// the timestamps of the two belong to one history of the source.

// twinSearch pairs stored rows with deleted ones, while the files are read for their own sake.
type twinSearch struct {
	// rows holds the deleted rows by primary key, and then the stored ones that deleted may hold.
	rows    *versionSorter
	deleted keyindex.Filter
	readers scan.Workers[keyReader]
}

// addRemoved takes in a file of removed/. Calls may overlap.
func (t *twinSearch) addRemoved(ctx context.Context, s *subject, file entity.File, f *columnar.File) error {
	// Joined files name no reason.
	if file.Reason != entity.Deleted && file.Reason != "" || !s.State.Consolidated() || len(s.source.Definition.PrimaryKey()) == 0 {
		return nil
	}
	return s.eachVersion(ctx, &t.readers, f, 0, func(_, primaries, _ []spill.Item[keyedVersion]) error {
		for i := range primaries {
			primaries[i].Value.standing = deleted
		}
		return t.rows.Add(primaries)
	})
}

// endRemoved comes between the files of removed/ and the stored ones.
func (t *twinSearch) endRemoved(ctx context.Context) error {
	if t.rows.Len() == 0 {
		return nil
	}
	t.deleted = keyindex.NewFilter(t.rows.Len())
	return t.rows.Each(ctx, func(batch []spill.Item[keyedVersion]) error {
		for _, row := range batch {
			t.deleted.Add(row.Hash)
		}
		return nil
	})
}

// addStored takes in a batch of stored rows. Calls may overlap.
func (t *twinSearch) addStored(columns versionColumns, b *scan.Batch, r *keyReader) error {
	var found []spill.Item[keyedVersion]
	for _, row := range r.rows {
		if t.deleted.MayHold(row.primary.Hi) {
			_, primary := columns.versionsOf(b, r, row)
			found = append(found, primary)
		}
	}
	return t.rows.Add(found)
}

// witnesses returns, by primary key, the deleted rows that count against an older stored one.
func (t *twinSearch) witnesses(ctx context.Context, s *subject, space *spill.Space) (*versionSorter, error) {
	type candidate struct {
		primaryHi uint64
		row       keyedVersion
	}
	candidates, witnesses := spill.NewSorter[candidate](space), spill.NewSorter[keyedVersion](space)
	defer candidates.Free()
	var addErr error
	err := eachDouble(ctx, t.rows, func(rows []spill.Item[keyedVersion]) {
		stored := slices.DeleteFunc(slices.Clone(rows), func(row spill.Item[keyedVersion]) bool { return row.Value.standing == deleted })
		for _, row := range rows {
			if row.Value.standing == deleted && followsAll(row.Value, stored) {
				addErr = cmp.Or(addErr, candidates.Add([]spill.Item[candidate]{{Hash: row.Value.key.Hi, Value: candidate{row.Hash, row.Value}}}))
			}
		}
	})
	if err != nil || addErr != nil || candidates.Len() == 0 {
		return witnesses, errors.Join(err, addErr)
	}
	keyOf := func(c candidate) keyindex.Key { return c.row.key }
	return witnesses, eachTombstoneOf(ctx, s, candidates, keyOf, func(c candidate, t keyindex.Tombstone) error {
		if !s.isDeletionOf(t, c.row) {
			return nil
		}
		return witnesses.Add([]spill.Item[keyedVersion]{{Hash: c.primaryHi, Value: c.row}})
	})
}

// followsAll reports whether there are stored rows, and a row follows each.
func followsAll(row keyedVersion, stored []spill.Item[keyedVersion]) bool {
	return len(stored) > 0 && !slices.ContainsFunc(stored, func(old spill.Item[keyedVersion]) bool { return !row.follows(old.Value) })
}

// isDeletionOf reports whether the source has deleted this very version of a row, and no rebuild
// or other writer has replaced rows since. A rebuild makes tombstones void.
func (s *subject) isDeletionOf(t keyindex.Tombstone, row keyedVersion) bool {
	// A deletion has the row's timestamp plus one, and one more where it overrules a purge.
	follows := row.timestamp < t.Timestamp && t.Timestamp <= row.timestamp+2
	// Lake format 1 recorded a time, which is above any run's number.
	return follows && t.Recorded <= s.State.Epoch && s.State.AloneSinceRun(t.Recorded)
}
