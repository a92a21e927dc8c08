package table

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// expiryDue reports whether the oldest version may have outlived keep.
func (l *Log) expiryDue(keep time.Duration, now time.Time) bool {
	return l.Oldest < l.Version && !l.OldestReplaced.Add(keep).After(now)
}

// expire deletes the files of the versions that were replaced longer ago than
// they are kept. It finds them in the log, so it reads only what has expired.
func (s *syncer) expire(ctx context.Context) error {
	if s.req.Held {
		return nil
	}
	keep, now, before := s.req.Settings.KeepFor(), s.req.Now(), s.log.Oldest
	var expired []string
	for s.log.expiryDue(keep, now) {
		next, err := s.readCommit(ctx, s.log.Oldest+1)
		// A commit that is gone was cleaned up after its files.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.log.OldestReplaced = time.UnixMilli(next.Info.Millis).UTC()
		if !s.log.expiryDue(keep, now) {
			break
		}
		for _, r := range next.Removes {
			expired = append(expired, nameOf(r.Path))
		}
		s.log.Oldest++
	}
	if err := s.deleteFiles(ctx, expired); err != nil {
		return err
	}
	if s.log.Oldest/checkpointEvery == before/checkpointEvery {
		return nil
	}
	entries, err := s.list(ctx, deltalog.Folder+"/")
	if err != nil {
		return err
	}
	return s.deleteLogBefore(ctx, entries, entries.newestCheckpoint(min(s.log.Oldest, s.log.Checkpoint)))
}

// deleteLogBefore deletes the entries of the log that a checkpoint has made needless.
// The oldest go first: [reader.stillAt] takes a commit as proof that no later one is missing.
func (s *syncer) deleteLogBefore(ctx context.Context, entries listing, checkpoint int64) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if version, ok := deltalog.VersionOf(name); ok && version < checkpoint {
			if err := s.store.Delete(ctx, s.path(name), lake.AnyVersion); err != nil {
				return err
			}
		}
	}
	return nil
}

// forget leaves nothing but the newest rows: no older version, no replaced file,
// and no statistic or partition value of one.
func (s *syncer) forget(ctx context.Context) error {
	// The last commit has to stay, and it names the files that it removed. So an
	// empty one follows it.
	if err := s.commit(ctx, plan{}); errors.Is(err, errLogAhead) {
		return errors.Join(err, s.withdrawCommit(ctx))
	} else if err != nil {
		return err
	}
	s.log.Tombstones = nil
	if err := s.writeCheckpoint(ctx); err != nil {
		return err
	}
	entries, err := s.list(ctx, "")
	if err != nil {
		return err
	}
	if err := s.deleteLogBefore(ctx, entries, s.log.Version); err != nil {
		return err
	}
	for _, a := range s.log.Files {
		delete(entries, nameOf(a.Path))
	}
	// Files of a later version may be those of a run that has taken over.
	if err := s.req.Confirm(ctx); err != nil {
		return err
	}
	s.log.Oldest = s.log.Version
	return s.deleteFiles(ctx, slices.Collect(maps.Keys(entries)))
}

// isFromBackup reports whether an earlier state of the table has been put back, in its place
// or over it. Its files may hold rows that have been destroyed since.
func (r reader) isFromBackup(ctx context.Context, remembered, log *Log, listed listing) (bool, error) {
	if remembered == nil || log.Version < 0 {
		return false, nil
	}
	if log.Metadata.ID != remembered.Metadata.ID || log.Version < remembered.Version {
		return true, nil
	}
	// A copy from before the oldest version that is kept must belong to that version.
	strays := map[string]bool{}
	for name := range listed {
		if version, isCopy := addedIn(name); isCopy && version < remembered.Oldest {
			strays[name] = true
		}
	}
	for _, a := range log.Files {
		delete(strays, nameOf(a.Path))
	}
	for _, removed := range log.Tombstones {
		delete(strays, nameOf(removed.Path))
	}
	for version := log.Version; version > remembered.Oldest && len(strays) > 0; version-- {
		commit, err := r.readCommit(ctx, version)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrStopped) {
			return false, nil // nothing is certain
		}
		if err != nil {
			return false, err
		}
		for _, removed := range commit.Removes {
			delete(strays, nameOf(removed.Path))
		}
	}
	return len(strays) > 0, nil
}

// withdrawCommit deletes the last commit of a run that stalled while another forgot that
// version, and has then written it again. It names the files that held the erased rows.
func (s *syncer) withdrawCommit(ctx context.Context) error {
	if checkpoint, _, err := s.readPointer(ctx); checkpoint <= s.log.Version || err != nil {
		return err
	}
	if kept, err := s.hasVersion(ctx, s.log.Version-1); kept || err != nil {
		return err
	}
	return s.store.Delete(ctx, s.path(deltalog.CommitName(s.log.Version)), lake.AnyVersion)
}

// withdrawCheckpoint deletes the checkpoint of a run that stalled while another
// forgot its version, since it may hold statistics of erased rows.
func (s *syncer) withdrawCheckpoint(ctx context.Context) error {
	if kept, err := s.hasVersion(ctx, s.log.Version); kept || err != nil {
		return err
	}
	return s.store.Delete(ctx, s.path(deltalog.CheckpointName(s.log.Version)), lake.AnyVersion)
}

// deleteLeftovers deletes the copies that were made for a version which then
// came about without them, and those of a table whose log was deleted.
func (s *syncer) deleteLeftovers(ctx context.Context) error {
	if s.listed == nil {
		return nil
	}
	suspects, versions := map[string]bool{}, map[int64]bool{}
	for name := range s.listed {
		if version, isCopy := addedIn(name); isCopy && version > s.settled {
			suspects[name], versions[version] = true, true
		}
	}
	for version := range versions {
		if version > s.log.Version {
			continue
		}
		commit, err := s.readCommit(ctx, version)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the state is older than the log, so nothing is certain
		}
		if err != nil {
			return err
		}
		for _, a := range commit.Adds {
			delete(suspects, nameOf(a.Path))
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	if err := s.req.Confirm(ctx); err != nil {
		return err
	}
	return s.deleteFiles(ctx, slices.Collect(maps.Keys(suspects)))
}

// deleteUnlogged deletes the copies of a table whose first version cannot be made.
// The entity will not remember that table, so no erasure would reach them.
func (s *syncer) deleteUnlogged(ctx context.Context) error {
	entries, err := s.list(ctx, "")
	if err != nil {
		return err
	}
	if err := s.req.Confirm(ctx); err != nil {
		return err
	}
	return s.deleteFiles(ctx, slices.Collect(maps.Keys(entries)))
}

// deleteCopies takes back the files of a version that another writer has made instead.
func (s *syncer) deleteCopies(ctx context.Context, copies []newCopy) error {
	commit, err := s.readCommit(ctx, s.settled+1)
	if err != nil || commit.Info.Engine == engine {
		return nil // a stalled run of ours may have committed these very files
	}
	names := make([]string, len(copies))
	for i, c := range copies {
		names[i] = c.name
	}
	return s.deleteFiles(ctx, names)
}

// deleteFiles deletes those of the names that are copies, and then the partition
// folders that the table no longer uses.
func (s *syncer) deleteFiles(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(names, func(name string) bool { return !copyPattern.MatchString(name) })
	if len(names) == 0 {
		return nil
	}
	err := work.Requests(ctx, len(names), func(ctx context.Context, i int) error {
		return s.store.Delete(ctx, s.path(names[i]), lake.AnyVersion)
	})
	if err != nil {
		return err
	}
	unused := map[string]bool{}
	for _, name := range names {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			unused[folder] = true
		}
	}
	for _, a := range s.log.Files {
		for folder := path.Dir(nameOf(a.Path)); folder != "."; folder = path.Dir(folder) {
			delete(unused, folder)
		}
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(unused))) {
		if err := s.store.Prune(ctx, s.path(folder)); err != nil {
			return err
		}
	}
	return nil
}
