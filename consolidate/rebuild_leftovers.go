package consolidate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Some rows outlive a rebuild: they are older than the delete window, or are brought
// back. Later merges must let such a leftover give way to what the source has sent
// since, although its timestamp may be higher and its systemId another.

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
func markLeftovers(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, decided *decisions, result *Result) error {
	if len(e.rebuilt) == 0 {
		return nil
	}
	before := rebuiltRows(e.stored)
	if err := markRekeyedLeftovers(ctx, e, files, decided); err != nil {
		return err
	}
	if err := markRenamedLeftovers(ctx, e, files, in, m, decided); err != nil {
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
func markRenamedLeftovers(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, decided *decisions) error {
	lastDrop := e.lastDrop()
	if lastDrop.IsZero() {
		return nil
	}
	late, err := restOfExport(ctx, e, files, decided, func(string) time.Time { return lastDrop })
	if err != nil || len(late)+len(e.putBack) == 0 {
		return err
	}
	search, err := searchAmongDropped(ctx, e, files, m, in.companies.list)
	if err != nil {
		return err
	}
	search.accepts = func(old, other twin) bool { return old.kept && (late.has(other.at) || e.putBack.has(old.at)) }
	_, err = search.eachRenamed(ctx, func(old twin) { files.set(old.at, rewrite.AsRebuilt) })
	return err
}

// markRekeyedLeftovers deals with a primary key that has got another systemId.
func markRekeyedLeftovers(ctx context.Context, e *storedEntity, files sources, decided *decisions) error {
	if len(e.Table.Definition.PrimaryKey()) == 0 {
		return nil
	}
	late, err := restOfExport(ctx, e, files, decided, func(company string) time.Time { return e.rebuilt[company].Rebuilt })
	if err != nil || len(late)+len(e.putBack) == 0 {
		return err
	}
	rows, err := sortTwins(ctx, e, files, nil, inCompany(e.Table.Definition.PrimaryKey()))
	if err != nil {
		return err
	}
	defer rows.Free()
	givesWay := func(old, other twin) bool {
		return old.kept && (late.has(other.at) || e.putBack.has(old.at) && !e.putBack.has(other.at))
	}
	going, unexplained := rowSet{}, int64(0)
	err = eachGroup(ctx, rows, func(group []twin) {
		switch isPair := len(group) == 2; {
		case isPair && givesWay(group[0], group[1]):
			going.add(group[0].at, files.at(group[0].at).Rows)
		case isPair && givesWay(group[1], group[0]):
			going.add(group[1].at, files.at(group[1].at).Rows)
		default:
			unexplained += int64(len(group))
		}
	})
	// Where many other rows share their primary key, a field of it is not exported.
	if err != nil || unexplained > rows.Len()/rowsPerDouble {
		return err
	}
	going.each(func(at place) { files.set(at, rewrite.AsRebuilt) })
	return nil
}

// restOfExport returns the inserted rows that the source had created by the time of a
// rebuild. rebuilt gives that time for the key of a company, or else the zero time.
func restOfExport(ctx context.Context, e *storedEntity, files sources, decided *decisions, rebuilt func(company string) time.Time) (rowSet, error) {
	late := rowSet{}
	if decided.counts.inserted == 0 {
		return late, nil
	}
	created, err := newDateColumn(e.Table, e.Table.CreatedAt)
	if err != nil {
		return nil, err
	}
	rebuiltAt := func(name []byte) int64 { return rebuilt(newCompany(name).key).Unix() }
	var (
		evaluator columnar.Evaluator[int64]
		limits    []int64
	)
	for _, f := range rewrite.Where(files.all, func(f *rewrite.File) bool { return f.Incoming && f.Tally().Staying() > 0 }) {
		err := e.Scan(ctx, f, []string{created.name, cmp.Or(e.Table.Company, created.name)}, func(first uint32, batch []columnar.Vector) error {
			companies := batch[1]
			if e.Table.Company == "" {
				companies = columnar.Nulls(companies.Len())
			}
			limits = evaluator.Evaluate(limits, &companies, rebuiltAt(nil), rebuiltAt)
			source := files.numbers[f]
			for row, limit := range limits {
				at := place{source, first + uint32(row)}
				isInserted := f.Action(at.row).Stays() && !decided.arriving[entity.Updated].has(at) && !decided.arriving[entity.Rebuilt].has(at)
				if isInserted && created.read(&batch[0], row) <= limit {
					late.add(at, f.Rows)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return late, nil
}
