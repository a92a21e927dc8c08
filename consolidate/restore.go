package consolidate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// RestoreRemoved brings back the rows that a run set aside, each to the side that
// the stored rule names. It leaves out a row that is stored already, so to restore
// twice changes nothing, and one that the source has deleted since. The files in
// removed/ stay. Errors are as for [Plan.Apply].
func RestoreRemoved(ctx context.Context, st lake.Store, name, run string, opts Common) (Result, error) {
	opts = opts.withDefaults("restore --removed")
	s, err := entity.Load(ctx, st, name)
	// A commit that is still pending may be the one that sets the rows aside.
	if err == nil && s.State.Pending == nil {
		_, _, err = listRemoved(ctx, st, name, run)
	}
	if err == nil && checkExported(s) != nil {
		err = lake.Invalidf("%s has no key by which to tell stored rows from those set aside; to bring them back, copy the files in %s, "+
			"with their partition folders, into %s, and run split with --rewritten add to keep the stored rows of those partitions too, "+
			"or with --rewritten replace to set those aside", name, s.Layout.Removed(run), s.Layout.Root())
	}
	if err != nil {
		return Result{Entity: name}, err
	}
	var (
		result  Result
		outcome entity.Outcome
	)
	do := func(ctx context.Context, s *entity.Snapshot, r *entity.Run) error {
		return rewrite.Do(st, s, r, opts.sizes.spill, func(j *rewrite.Job) (err error) {
			result, err = restore(ctx, st, j, run, opts)
			return err
		})
	}
	if !opts.DryRun {
		outcome, err = entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) error { return do(ctx, r.Snapshot, r) })
	} else if _, err = s.Check(ctx, st, opts.Options); err == nil {
		err = do(ctx, s, nil)
	}
	if err != nil {
		result = Result{}
	}
	result.Entity, result.Outcome = name, outcome
	return result, err
}

// listRemoved returns the exact name of a run, and the files that hold the rows
// that it set aside. If there are none, the error lists the runs that did.
func listRemoved(ctx context.Context, st lake.Reader, name, typed string) (string, []entity.File, error) {
	const mostShown = 20
	byRun, err := rewrite.RemovedByRun(ctx, st, name)
	if err != nil {
		return "", nil, err
	}
	runs := slices.Sorted(maps.Keys(byRun))
	switch at := slices.IndexFunc(runs, func(run string) bool { return strings.EqualFold(run, strings.TrimSpace(typed)) }); {
	case at >= 0:
		return runs[at], byRun[runs[at]], nil
	case len(runs) == 0:
		return "", nil, lake.Invalidf("%s has no rows that are set aside", name)
	}
	return "", nil, lake.Invalidf("run %q set no rows of %s aside; the latest that did: %s", typed, name, strings.Join(runs[max(0, len(runs)-mostShown):], ", "))
}

// restore is a merge whose incoming rows come from removed/.
func restore(ctx context.Context, st lake.Store, j *rewrite.Job, run string, opts Common) (Result, error) {
	var result Result
	if err := j.Snapshot.CheckPutBack(false); err != nil {
		return result, err
	}
	run, listed, err := listRemoved(ctx, st, j.Snapshot.Name, run)
	if err != nil {
		return result, err
	}
	if err := opts.checkRepaired(ctx, j.Snapshot.Name); err != nil {
		return result, err
	}
	removed, err := openRemoved(ctx, j, run, listed)
	if err != nil {
		return result, err
	}
	if err := markRebuiltByFormat1(ctx, j, run, removed); err != nil {
		return result, err
	}
	rebuilt := rewrite.Where(removed, func(f *rewrite.File) bool { return f.Reason == entity.Rebuilt && f.Rows > 0 })
	// Whoever undoes a repair wants its rows back although their primary keys are stored.
	unrepaired := rewrite.Where(removed, func(f *rewrite.File) bool {
		return f.Reason != entity.Duplicate && f.Reason != entity.Updated && f.Rows > 0
	})
	removed, oldVersions := asIncoming(removed)
	m, err := recall(j.Snapshot)
	if err != nil {
		return result, err
	}
	e, err := openForRestore(ctx, j, m, removed)
	if err != nil {
		return result, err
	}
	e.lookalikes, e.missing = opts.Lookalikes, opts.Missing
	if err := e.checkStored(ctx); err != nil {
		return result, err
	}
	later, err := laterThan(ctx, j, run)
	if err != nil {
		return result, err
	}

	files, in := newSources(e.stored, removed), &incoming{versions: spill.NewSorter[version](j.Space)}
	read := versionReader{origin: fromRemoved, withAges: true, wanted: func(uint32, uint64) bool { return true }}
	err = rewrite.Each(ctx, removed, func(ctx context.Context, f *rewrite.File) error { return read.add(ctx, e, files, f, in.versions) })
	if err != nil {
		return result, err
	}
	keyed := in.versions.Len()
	if err := locate(ctx, e, files, in.versions, later); err != nil {
		return result, err
	}
	r := newResolver(e, files, in)
	if err := r.findDestroyed(ctx, e, m, nil); err != nil {
		return result, err
	}
	var unanswered map[string]rowSet
	if r.compressed.rows, unanswered, err = findSummarised(ctx, e, m, files, removed, rebuilt, run, opts.Backdated); err != nil {
		return result, err
	}
	if err := eachKey(ctx, in.versions, func(h history) error { return r.restoreKey(r.withoutDestroyed(h)) }); err != nil {
		return result, err
	}
	if len(unrepaired) > 0 {
		if err := r.leaveRekeyed(ctx, e); err != nil {
			return result, err
		}
	}
	newNames, err := r.leaveRenamed(ctx, e, m, entity.EpochOf(run), rebuilt)
	if err != nil {
		return result, err
	}
	if err := r.leaveUnderOtherNames(ctx, e, m, entity.EpochOf(run)); err != nil {
		return result, err
	}
	if len(unrepaired) > 0 {
		if err := r.leaveRekeyedUnderLaterNames(ctx, e, m, entity.EpochOf(run)); err != nil {
			return result, err
		}
	}
	if err := r.leaveDeletedRekeyed(ctx, e, rebuilt, later, newNames); err != nil {
		return result, err
	}
	if err := r.leaveLookalikes(ctx, e, unrepaired, newNames); err != nil {
		return result, err
	}
	if e.isKeyRetyped() {
		rebuilt = unrepaired // a deleted row may have been entered again, which its key no longer shows
	}
	if err := r.leaveReplaced(ctx, e, rebuilt); err != nil {
		return result, err
	}
	if err := keepDestroyed(ctx, e, files, r.decisions); err != nil {
		return result, err
	}
	if err := checkNoneSummarised(files, unanswered); err != nil {
		return result, err
	}
	if err := markKeylessDoubles(ctx, e, r.decisions); err != nil {
		return result, err
	}
	if err := e.keepValues(ctx, removed, &result); err != nil {
		return result, err
	}
	for _, f := range removed {
		result.DeltaRows += f.Rows
	}
	if result.DeltaRows > keyed {
		if err := r.restoreKeyless(ctx, e, removed); err != nil {
			return result, err
		}
	}
	if err := rememberAsPurge(ctx, e, files, r.purged, run, m, opts); err != nil {
		return result, err
	}
	if err := recordLeftovers(ctx, e, files, r.leftovers, r.decisions); err != nil {
		return result, err
	}
	if err := rememberDistinct(ctx, e, files, nil, &result); err != nil {
		return result, err
	}

	written, err := write(ctx, st, e, files, r.decisions, entity.Restored, nil)
	if err != nil {
		return result, err
	}
	result.DeltaRows, r.counts.oldVersions = result.DeltaRows+oldVersions, r.counts.oldVersions+oldVersions
	result.add(r.counts, written)
	result.describeColumns(j, e.stored)
	if j.Run != nil {
		result.record(j.Run)
	}
	return result, nil
}

// openForRestore opens the entity with a table that takes the removed rows too.
func openForRestore(ctx context.Context, j *rewrite.Job, m memory, removed []*rewrite.File) (*storedEntity, error) {
	e, err := openEntity(ctx, j, m, false, &readHints{}, removed...)
	if _, otherKey := errors.AsType[*otherKeyError](err); !otherKey {
		return e, err
	}
	var rebuilt []string
	for _, c := range m.Companies {
		if c.Name != "" {
			rebuilt = append(rebuilt, c.Name)
		}
	}
	if j.Table.Company != "" && len(rebuilt) != 1 {
		return nil, fmt.Errorf("%w, and it is unknown whose they are; the file is plain Parquet, and can be read where it is", err)
	}
	e, err = openEntity(ctx, j, m, false, &readHints{soleCompany: new(strings.Join(rebuilt, ""))}, removed...)
	if err != nil || e.Table.Company != "" {
		return e, err
	}
	former, err := formerCompanies(ctx, e, removed)
	if err != nil {
		return nil, err
	}
	// The stored rows may be those of any company that had not been dropped.
	for key, c := range m.Companies {
		if key != "" && !c.Dropped {
			former[key] = true
		}
	}
	if len(former) > 1 {
		return nil, fmt.Errorf("the export no longer has %s and the entity has held several companies, so one company's row would be taken for another's; "+
			"export that column again, reset the table and rebuild before you restore; the files in removed/ are plain Parquet, and can also be read where they are", rule.CompanyColumn)
	}
	return e, nil
}

// openRemoved returns the rows that a run set aside, each file with its reason.
func openRemoved(ctx context.Context, j *rewrite.Job, run string, listed []entity.File) (files []*rewrite.File, err error) {
	for _, removed := range listed {
		// A rule sends rows on from the live side, and so records those that reach the archive.
		if !j.Snapshot.Split || j.Snapshot.State.Rule != nil {
			removed.Side = entity.Live
		}
		own := []*rewrite.File{rewrite.NewFile(j.Store, removed)}
		if removed.RolledUp() {
			if own, err = j.Unroll(ctx, removed, run); err != nil {
				return nil, err
			}
		}
		files = append(files, own...)
	}
	return files, j.Identify(ctx, files)
}

// asIncoming returns the files whose rows may come back, and counts the rows of the
// others. Those are old versions: a newer one took their place.
func asIncoming(files []*rewrite.File) (_ []*rewrite.File, oldVersions int64) {
	files = slices.DeleteFunc(files, func(f *rewrite.File) bool {
		isOld := f.Reason == entity.Updated
		f.Incoming, f.Increment, f.Reason, f.RemovedBy = true, true, "", ""
		if isOld {
			oldVersions += f.Rows
		}
		return isOld || f.Rows == 0
	})
	return files, oldVersions
}

// laterThan returns the test for tombstones that were recorded after a run.
func laterThan(ctx context.Context, j *rewrite.Job, run string) (tombstoneTest, error) {
	start, ok := entity.StartOf(run)
	if !ok {
		return nil, lake.Invalidf("%s is not named as lakearchive names its runs, so it is unknown which deletions came later", j.Snapshot.Layout.Removed(run))
	}
	record, err := entity.ReadRecord(ctx, j.Store, j.Snapshot.Name, run)
	if errors.Is(err, fs.ErrNotExist) {
		record.End, err = start.Add(time.Hour), nil // a run records its tombstones as of its beginning
	}
	return func(t keyindex.Tombstone) bool { return t.RecordedAfter(entity.EpochOf(run), record.End) }, err
}

// restoreKey brings back the newest removed row of a key, unless the key is stored,
// has been deleted since, or is in a summary.
func (r *resolver) restoreKey(h history) error {
	first := slices.IndexFunc(h, func(item spill.Item[version]) bool { return item.Value.origin == fromRemoved })
	if first < 0 {
		first = len(h)
	}
	known, removed := h[:first], h[first:]
	stored, err := r.resolveKey(known)
	if err != nil || len(removed) == 0 {
		return err
	}
	for _, item := range removed[1:] {
		r.files.set(item.Value.at, rewrite.Drop)
		r.counts.oldVersions++
	}
	row := &removed[0].Value
	switch {
	case stored != nil:
		r.counts.alreadyStored++
	case known.deletesSince(row):
		r.counts.deletedSince++
	case r.compressed.rows.has(row.at):
		r.counts.summarised++
	default:
		r.counts.inserted++
		newest := slices.IndexFunc(known, func(item spill.Item[version]) bool { return item.Value.origin == fromTombstone })
		if newest < 0 || known[newest].Value.timestamp == keyindex.Void {
			r.leftovers.add(row.at, r.files.at(row.at).Rows)
		}
		if newest >= 0 && known[newest].Value.age != keyindex.SparesAll {
			r.purged.add(row.at, r.files.at(row.at).Rows)
			return r.bury(known[newest], keyindex.SparesAll) // the deletion must not apply again
		}
		return nil
	}
	r.files.set(row.at, rewrite.Drop)
	return nil
}

// deletesSince reports whether h holds a deletion of row that is later than the run
// being restored.
func (h history) deletesSince(row *version) bool {
	return slices.ContainsFunc(h, func(item spill.Item[version]) bool {
		return item.Value.origin == fromTombstone && item.Value.isNew && !item.Value.spares(row.age)
	})
}

// restoreKeyless brings back the removed rows that have no key, but for as many of
// each as are stored with the same values.
func (r *resolver) restoreKeyless(ctx context.Context, e *storedEntity, removed []*rewrite.File) error {
	return matchKeyless(ctx, e, removed, rewrite.Where(e.stored, hasRows), func(f *rewrite.File, row uint32, repeated bool) {
		if !repeated {
			r.counts.inserted++
			return
		}
		r.counts.alreadyStored++
		f.SetAction(row, rewrite.Drop)
	})
}
