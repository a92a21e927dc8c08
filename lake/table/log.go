package table

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

const (
	engine = "lakearchive"
	// entityProperty is the table property that names the entity.
	entityProperty = "lakearchive.entity"
	// maxLogFileBytes is the limit of an entity's state, which holds as much.
	maxLogFileBytes = 512 << 20
	// brokenPointer is the [Log.Checkpoint] of a table whose _last_checkpoint is
	// damaged, or names a checkpoint that is gone.
	brokenPointer = -1
)

// reader reads the table of one entity. Its names are relative to the table's folder.
type reader struct {
	st     lake.Reader
	folder string
	entity string
}

func (r reader) path(name string) string { return r.folder + "/" + name }

// listing holds the files of a table by their relative names.
type listing map[string]lake.Entry

func (r reader) list(ctx context.Context, prefix string) (listing, error) {
	found := listing{}
	for e, err := range r.st.List(ctx, r.path(prefix)) {
		if err != nil {
			return nil, err
		}
		found[strings.TrimPrefix(e.Name, r.folder+"/")] = e
	}
	return found, nil
}

// newestCheckpoint returns the last classic checkpoint up to a version, or -1.
func (l listing) newestCheckpoint(upTo int64) int64 {
	newest := int64(-1)
	for name := range l {
		if version, ok := deltalog.VersionOf(name); ok && version <= upTo && name == deltalog.CheckpointName(version) {
			newest = max(newest, version)
		}
	}
	return newest
}

// stat describes a file. One that is missing has the version [lake.Absent].
func (r reader) stat(ctx context.Context, name string) (lake.Entry, error) {
	files, err := r.list(ctx, name)
	return files[name], err
}

// readCommit matches [fs.ErrNotExist] if the log has no such version.
func (r reader) readCommit(ctx context.Context, version int64) (deltalog.Commit, error) {
	name := r.path(deltalog.CommitName(version))
	data, _, err := lake.ReadFile(ctx, r.st, name, maxLogFileBytes)
	if err != nil {
		return deltalog.Commit{}, err
	}
	commit, err := deltalog.ParseCommit(data)
	if err != nil {
		return deltalog.Commit{}, r.unusable("%s is damaged: %v", name, err)
	}
	return commit, nil
}

// unusable describes a table that lakearchive can never write to again.
func (r reader) unusable(format string, args ...any) error {
	return stoppedf(format+"; move %s out of the lake, and run lakearchive publish --entity %s, which starts a new table; then delete the old one, since erase and expire will not reach it",
		append(args, r.folder, r.entity)...)
}

// stillAt reports whether the log still holds the version that was remembered.
// The table may have been deleted, or the state put back from an old backup.
func (r reader) stillAt(ctx context.Context, log *Log) (bool, error) {
	commit, err := r.readCommit(ctx, log.Version)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && commit.Info.TableID == log.Metadata.ID, err
}

// hasVersion reports whether anyone has committed a version.
func (r reader) hasVersion(ctx context.Context, version int64) (bool, error) {
	_, err := r.readCommit(ctx, version)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// load reads the log as a Delta reader does: the newest checkpoint, and the
// commits after it. It refuses a table whose last commit is not ours.
func (r reader) load(ctx context.Context, files listing) (Log, error) {
	oldest, newest := int64(-1), int64(-1)
	for name := range files {
		if version, ok := deltalog.VersionOf(name); ok {
			newest = max(newest, version)
			if oldest < 0 || version < oldest {
				oldest = version
			}
		}
	}
	if newest < 0 {
		return Log{Snapshot: deltalog.Empty(), Pointer: files[deltalog.LastCheckpointName].Version}, nil
	}
	checkpoint := files.newestCheckpoint(newest)
	// The last commit is read even if the checkpoint covers it, to see who made it.
	first := min(checkpoint+1, newest)
	for version := newest; version >= first; version-- {
		if _, ok := files[deltalog.CommitName(version)]; !ok {
			return Log{}, r.unusable("%s is missing", r.path(deltalog.CommitName(version)))
		}
	}
	commits := make([]deltalog.Commit, newest-first+1)
	err := work.Requests(ctx, len(commits), func(ctx context.Context, i int) (err error) {
		commits[i], err = r.readCommit(ctx, first+int64(i))
		return err
	})
	if err != nil {
		return Log{}, err
	}
	if last := commits[len(commits)-1].Info; last.Engine != engine {
		return Log{}, r.unusable("another writer has committed version %d of %s (operation %q, engine %q)",
			newest, r.folder, last.Operation, last.Engine)
	}

	log := Log{Snapshot: deltalog.Empty(), Oldest: max(oldest-1, 0)}
	if checkpoint >= 0 {
		if log.Snapshot, err = r.readCheckpoint(ctx, checkpoint); err != nil {
			return Log{}, err
		}
	}
	for _, commit := range commits[checkpoint+1-first:] {
		log.Snapshot = log.Apply(commit)
	}
	if owner := log.Metadata.Configuration[entityProperty]; owner != r.entity {
		return Log{}, r.unusable("%s is the table of %q", r.folder, owner)
	}
	log.Checkpoint, log.Pointer, err = r.readPointer(ctx)
	if _, found := files[deltalog.CheckpointName(log.Checkpoint)]; !found && log.Pointer != lake.Absent {
		log.Checkpoint = brokenPointer
	}
	return log, err
}

func (r reader) readCheckpoint(ctx context.Context, version int64) (deltalog.Snapshot, error) {
	name := r.path(deltalog.CheckpointName(version))
	data, entry, err := lake.ReadFile(ctx, r.st, name, maxLogFileBytes)
	if err != nil {
		return deltalog.Snapshot{}, err
	}
	// Our own reader refuses the sizes that a damaged file claims.
	file, err := columnar.Open(ctx, r.st, entry)
	if err == nil {
		err = file.Check(ctx)
	}
	if errors.Is(err, columnar.ErrCorrupt) || errors.Is(err, columnar.ErrEncrypted) {
		return deltalog.Snapshot{}, r.unusable("%s is damaged: %v", name, err)
	}
	if err != nil {
		return deltalog.Snapshot{}, err
	}
	snapshot, err := deltalog.ParseCheckpoint(version, data)
	if err != nil {
		return deltalog.Snapshot{}, r.unusable("%s is damaged: %v", name, err)
	}
	return snapshot, nil
}

// readPointer reads _last_checkpoint. One that is missing names version 0.
func (r reader) readPointer(ctx context.Context) (checkpoint int64, stored lake.Version, err error) {
	data, entry, err := lake.ReadFile(ctx, r.st, r.path(deltalog.LastCheckpointName), maxLogFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, lake.Absent, nil
	}
	if err != nil {
		return 0, lake.Absent, err
	}
	if pointer, err := deltalog.ParseLastCheckpoint(data); err == nil {
		return pointer.Version, entry.Version, nil
	}
	return brokenPointer, entry.Version, nil
}
