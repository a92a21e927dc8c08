package consolidate

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Some rows outlive a rebuild: they are older than the delete window, or are brought
// back. Later merges must let such a leftover give way to what the source has sent
// since, although its timestamp may be higher and its systemId another.

// recordLeftovers gives a [keyindex.Leftover] tombstone to those of some rows that stay. The source
// may use their primary keys again, and a repair would take them for entries that it rolled back.
func recordLeftovers(ctx context.Context, e *storedEntity, files sources, rows rowSet, decided *decisions) error {
	if e.Run == nil || len(e.Table.Definition.PrimaryKey()) == 0 {
		return nil
	}
	return rewrite.Each(ctx, rows.holding(files), func(ctx context.Context, f *rewrite.File) error {
		var found []spill.Item[keyindex.Tombstone]
		return e.ScanKeys(ctx, f, nil, func(b *rewrite.KeyBatch) error {
			found = found[:0]
			for i, key := range b.Keys {
				if row := b.First + uint32(i); b.Keyed[i] && rows.has(place{files.numbers[f], row}) && f.Action(row).Stays() {
					t := keyindex.Tombstone{Lo: key.Lo, Timestamp: keyindex.Void, PurgeBefore: keyindex.Leftover, Recorded: e.Snapshot.State.Epoch}
					found = append(found, spill.Item[keyindex.Tombstone]{Hash: key.Hi, Value: t})
				}
			}
			return decided.tombstones.Add(found)
		})
	})
}

// outrankOldHistory ranks a stored row below the deltas if it has outlived a rebuild
// of its company, by its age or by a restore. Only such a row can have a timestamp
// above every one that the source has sent since, and it means nothing now.
func (r *resolver) outrankOldHistory(h history, rebuilt map[string]companyRecord) {
	if len(rebuilt) == 0 || len(h) == 0 || h[0].Value.origin != fromLake {
		return
	}
	stored := &h[0].Value
	sent := slices.IndexFunc(h, func(item spill.Item[version]) bool { return item.Value.cameInDelta() && item.Value.isNew })
	if sent < 0 {
		return
	}
	known, wasRebuilt := rebuilt[r.in.companies.list[h[sent].Value.company].key]
	if wasRebuilt && stored.timestamp > known.Newest {
		stored.timestamp = keyindex.Void + 1
		h.sort()
	}
}

// outrankPutBack ranks the rows of putBack below all else that is known of their key,
// even the tombstones that the rebuild made void.
func outrankPutBack(h history, putBack rowSet) {
	isPutBack := func(item spill.Item[version]) bool {
		return item.Value.origin == fromLake && putBack.has(item.Value.at)
	}
	if len(putBack) == 0 || !slices.ContainsFunc(h, isPutBack) {
		return
	}
	for i := range h {
		switch v := &h[i].Value; {
		case isPutBack(h[i]):
			v.timestamp += math.MinInt64 / 2
		case v.origin == fromTombstone && v.timestamp == keyindex.Void:
			v.timestamp = -1
		}
	}
	h.sort()
}

func (h history) sort() {
	slices.SortFunc(h, func(a, b spill.Item[version]) int { return byRank(&a.Value, &b.Value) })
}

// voidTombstonesFor returns the test for the void tombstones that outrankPutBack needs.
func voidTombstonesFor(putBack rowSet) tombstoneTest {
	if len(putBack) == 0 {
		return nil
	}
	return func(t keyindex.Tombstone) bool { return t.Timestamp == keyindex.Void }
}

// markLeftovers sets aside each leftover that the source now has under another key.
// The rebuild could not, if its export was unfinished or the leftover's file was away.
func markLeftovers(ctx context.Context, e *storedEntity, files sources, m memory, decided *decisions, result *Result) error {
	if len(e.rebuilt) == 0 {
		return nil
	}
	before := rebuiltRows(e.stored)
	if err := markRekeyedLeftovers(ctx, e, files, decided); err != nil {
		return err
	}
	if err := markRenamedLeftovers(ctx, e, files, m, decided); err != nil {
		return err
	}
	var count int64
	for side, rows := range rebuiltRows(e.stored) {
		decided.leaving[side][entity.Rebuilt] += rows - before[side]
		count += rows - before[side]
	}
	if count > 0 {
		result.note("%d rows from before the last rebuild were set aside, since the source has sent them under another systemId or company", count)
	}
	return nil
}

// rebuiltRows counts, by side, the rows that are set aside as replaced by a rebuild.
func rebuiltRows(files []*rewrite.File) (rows [2]int64) {
	for _, f := range files {
		rows[f.Side] += f.Tally()[rewrite.AsRebuilt]
	}
	return rows
}

// markRenamedLeftovers deals with the companies that were dropped after a rename.
func markRenamedLeftovers(ctx context.Context, e *storedEntity, files sources, m memory, decided *decisions) error {
	lastDrop := e.lastDrop()
	if lastDrop.IsZero() {
		return nil
	}
	late, err := restOfExport(ctx, e, files, decided, func(company string) time.Time {
		// The new name may be exported only after the drop.
		return slices.MaxFunc([]time.Time{lastDrop, m.Companies[company].FirstDelta}, time.Time.Compare)
	})
	if err != nil || len(late)+len(e.putBack) == 0 {
		return err
	}
	search := searchAmongDropped(e, files, m, func(old, other twin) bool {
		return old.kept && (late.has(other.at) && m.mayBeRenamed(files, old, other) || e.putBack.has(old.at))
	})
	_, err = search.eachRenamed(ctx, func(old twin) { files.set(old.at, rewrite.AsRebuilt) })
	return err
}

// markRekeyedLeftovers deals with a row that has got another systemId. It is known by its
// primary key or, if none is marked, by all its values.
func markRekeyedLeftovers(ctx context.Context, e *storedEntity, files sources, decided *decisions) error {
	late, err := restOfExport(ctx, e, files, decided, func(company string) time.Time { return e.rebuilt[company].Rebuilt })
	if err != nil || len(late)+len(e.putBack) == 0 {
		return err
	}
	columns := e.primaryKey()
	byValues := len(columns) == 0
	if byValues {
		columns = e.ownColumns()
	}
	if len(columns) == 0 {
		return nil
	}
	rows, err := sortTwins(ctx, e, files, nil, inCompany(columns))
	if err != nil {
		return err
	}
	defer rows.Free()
	givesWay := func(old, other twin) bool {
		return old.kept && (late.has(other.at) || e.putBack.has(old.at) && !e.putBack.has(other.at))
	}
	isSame := func(old, other twin, open openQuestions) bool {
		if byValues && !e.putBack.has(old.at) {
			return e.isCalledSame(files, other, open) // the rebuild may have loaded it, as the first of two equal lines
		}
		return e.isSameRow(files, old, other, open)
	}
	// The rest of a rebuild's export cannot repeat a row that was created after it.
	showsLaterMigration := func(a, b twin) bool {
		return a.kept != b.kept && a.isCreatedWith(b) && a.created > e.rebuilt[files.companyOf(a).key].Rebuilt.Unix()
	}
	going, open, unexplained, isMigratedSince := rowSet{}, openQuestions{}, int64(0), false
	err = eachGroup(ctx, rows, 2, func(group []twin) {
		if len(group) == 2 && !givesWay(group[0], group[1]) {
			slices.Reverse(group)
		}
		switch old, other := group[0], group[1]; {
		case len(group) > 2 || !givesWay(old, other):
			unexplained += int64(len(group))
			isMigratedSince = isMigratedSince || len(group) == 2 && showsLaterMigration(old, other)
		case isSame(old, other, open):
			going.add(old.at, files.at(old.at).Rows)
		}
	})
	if err == nil && isMigratedSince && len(going)+len(open) > 0 {
		return askf("rows that were created after the last rebuild have come again under a new systemId, so they would be doubled; "+
			"if Business Central was migrated, %s with --since and the time of that reset", rebuildAdvice)
	}
	// Where many other rows share their primary key, a field of it is not exported.
	if err != nil || unexplained > rows.Len()/rowsPerDouble {
		return err
	}
	going.each(func(at place) { files.set(at, rewrite.AsRebuilt) })
	return e.askAboutRekeyed(open)
}

// restOfExport returns the inserted rows that the source had created by the time of a
// rebuild. rebuilt gives that time for the key of a company, or else the zero time.
func restOfExport(ctx context.Context, e *storedEntity, files sources, decided *decisions, rebuilt func(company string) time.Time) (rowSet, error) {
	late := rowSet{}
	if decided.counts.inserted == 0 {
		return late, nil
	}
	for _, f := range rewrite.Where(files.all, func(f *rewrite.File) bool { return f.Incoming && f.Tally().Staying() > 0 }) {
		source := files.numbers[f]
		var (
			last  *company
			limit int64
		)
		err := scanCreated(ctx, e, f, func(row uint32, c *company, _, created int64) {
			if c != last {
				last, limit = c, rebuilt(c.key).Unix()
			}
			at := place{source, row}
			if created <= limit && f.Action(row).Stays() && !decided.arriving[entity.Updated].has(at) && !decided.arriving[entity.Rebuilt].has(at) {
				late.add(at, f.Rows)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return late, nil
}
