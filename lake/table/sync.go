package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

const checkpointEvery = 10

// Request says what a table is to hold.
type Request struct {
	Entity   string
	Settings Settings
	// Files holds every data file of the entity, each with the tier for its copy.
	Files []File
	// Columns gives the schema of a table that has no files. It may be empty.
	Columns []columnar.Field
	// Definition is called only if the files differ in their columns. It returns nil for
	// an entity that has none.
	Definition func(context.Context) (*manifest.Definition, error)
	Footers    *Footers
	// Recheck reads the log and lists the copies instead of trusting the state, and
	// replaces the copies that are missing, cut short, or named in Damaged.
	Recheck bool
	Damaged map[string]bool

	// Held keeps every older version, whatever the settings say.
	Held bool

	// Command and Run go into the table's history.
	Command, Run string
	Now          func() time.Time
	// Confirm fails if another run has taken over the entity.
	Confirm func(context.Context) error
}

// Result says what a [Sync] did.
type Result struct {
	Folder string `json:"folder"`
	// Version is the table's newest, or -1 while it has none.
	Version   int64 `json:"version"`
	Committed bool  `json:"committed"`
	Added     int   `json:"files_added"`
	// Rewritten counts the added files whose columns were renamed or converted.
	Rewritten int `json:"files_rewritten"`
	Removed   int `json:"files_removed"`
}

// syncer is one call of Sync.
type syncer struct {
	reader
	store lake.Store
	req   Request
	owed  Owed

	log Log
	// listed holds the table's files as they were before this call wrote any. It is
	// nil while the remembered log is trusted.
	listed listing
	// settled is the last version after which no attempt has left a file behind.
	settled int64
	result  Result
}

// Sync brings a table level with its entity, in one version, and returns the
// state to remember. After an error the table is whole, at its old version or at
// the new one, and the state is the one that was given.
func Sync(ctx context.Context, st lake.Store, state State, req Request) (State, Result, error) {
	s := &syncer{
		reader: reader{st: st, folder: req.Settings.Folder(), entity: req.Entity}, store: st, req: req, owed: state.Owed,
	}
	if err := s.run(ctx, state.Log); err != nil {
		return state, Result{}, err
	}
	s.result.Folder, s.result.Version = s.folder, s.log.Version
	if s.log.Version < 0 || !req.Settings.On {
		return State{}, s.result, nil
	}
	return State{Log: &s.log}, s.result, nil
}

// Rehearse returns the error with which [Sync] would stop, as far as the log and the
// footers tell. Of req it needs the entity, the settings, the files and the definition.
func Rehearse(ctx context.Context, st lake.Reader, req Request) (err error) {
	req.Footers, req.Now = new(Footers), time.Now
	s := &syncer{reader: reader{st: st, folder: req.Settings.Folder(), entity: req.Entity}, req: req}
	if s.listed, err = s.list(ctx, ""); err != nil {
		return err
	}
	if s.log, err = s.load(ctx, s.listed); err == nil && s.log.Version < 0 {
		err = s.checkUnused(s.listed)
	}
	if err == nil {
		_, err = s.plan(ctx)
	}
	return err
}

func (s *syncer) run(ctx context.Context, remembered *Log) error {
	if err := s.open(ctx, remembered); err != nil {
		return err
	}
	if s.listed != nil && !s.req.Held {
		fromBackup, err := s.isFromBackup(ctx, remembered, &s.log, s.listed)
		if err != nil {
			return err
		}
		s.owed.Forget = s.owed.Forget || fromBackup
	}
	if !s.req.Settings.On && s.log.Version < 0 {
		// There was only something to forget, and the table has been taken away.
		return s.deleteLeftovers(ctx)
	}
	p, err := s.advance(ctx)
	if errors.Is(err, errLogAhead) {
		// Another writer made that version, or a stalled run of ours did.
		if err = s.reload(ctx, remembered); errors.Is(err, ErrStopped) {
			return errors.Join(err, s.deleteCopies(ctx, p.copies))
		}
		if err == nil {
			_, err = s.advance(ctx)
		}
	}
	s.log.Snapshot = s.log.Expired(s.req.Now().Add(-s.req.Settings.KeepFor()))
	switch {
	case err != nil || s.log.Version < 0:
		return err
	case s.owed.Forget:
		return s.forget(ctx)
	case s.log.Version/checkpointEvery > s.log.Checkpoint/checkpointEvery || s.log.Checkpoint == brokenPointer:
		if err := s.writeCheckpoint(ctx); err != nil {
			return err
		}
	}
	if err := s.deleteLeftovers(ctx); err != nil {
		return err
	}
	return s.expire(ctx)
}

// open finds the table's newest version, in one request if nothing is in doubt.
func (s *syncer) open(ctx context.Context, remembered *Log) error {
	if remembered == nil || s.req.Recheck || s.owed.Commits > 1 {
		return s.reload(ctx, remembered)
	}
	trusted, err := s.stillAt(ctx, remembered)
	if err != nil {
		return err
	}
	if !trusted {
		return s.reload(ctx, nil)
	}
	s.log, s.settled = *remembered, remembered.Version
	return nil
}

func (s *syncer) reload(ctx context.Context, remembered *Log) (err error) {
	if s.listed, err = s.list(ctx, ""); err != nil {
		return err
	}
	s.log, err = s.load(ctx, s.listed)
	// What a later run has written would look like damage, or invite a commit of old rows.
	if lost := s.req.Confirm(ctx); lost != nil {
		return lost
	}
	if err != nil {
		return err
	}
	s.settled = s.log.Version
	if remembered != nil && remembered.Metadata.ID == s.log.Metadata.ID && remembered.Version <= s.log.Version {
		s.settled = remembered.Version
		if remembered.Oldest >= s.log.Oldest {
			s.log.Oldest, s.log.OldestReplaced = remembered.Oldest, remembered.OldestReplaced
		}
	} else {
		// Nothing is known of what the table has missed.
		s.owed.RowsChanged = true
		if s.log.Version < checkpointEvery {
			s.settled = -1
		}
	}
	if s.log.Version < 0 {
		return s.prepareFolder(ctx)
	}
	return nil
}

// checkUnused makes sure that a new table starts in a folder that holds nothing
// but what an earlier table of ours has left.
func (r reader) checkUnused(listed listing) error {
	for name, e := range listed {
		if _, isCopy := addedIn(name); !isCopy && name != deltalog.LastCheckpointName && !e.IsClutter() {
			return r.unusable("%s is not a table of lakearchive's, and holds %s", r.folder, name)
		}
	}
	return nil
}

// prepareFolder readies a folder that has no log for a new table.
func (s *syncer) prepareFolder(ctx context.Context) error {
	if err := s.checkUnused(s.listed); err != nil || s.log.Pointer == lake.Absent {
		return err
	}
	pointer := s.log.Pointer
	s.log.Pointer = lake.Absent
	return s.store.Delete(ctx, s.path(deltalog.LastCheckpointName), pointer)
}

// errLogAhead reports that the version which was to come next exists already.
var errLogAhead = fmt.Errorf("the table's log was %w", lake.ErrConflict)

// advance commits the next version, if anything has changed.
func (s *syncer) advance(ctx context.Context) (plan, error) {
	p, err := s.plan(ctx)
	if err != nil {
		return p, err
	}
	if p.empty() && !s.hasCopiesAhead() {
		if s.listed != nil {
			return p, nil
		}
		ahead, err := s.hasVersion(ctx, s.log.Version+1)
		if ahead {
			err = errLogAhead
		}
		return p, err
	}
	err = s.makeCopies(ctx, p.copies)
	if errors.Is(err, ErrStopped) && s.log.Version < 0 {
		return p, cmp.Or(s.deleteUnlogged(ctx), err)
	}
	if err != nil {
		return p, err
	}
	return p, s.commit(ctx, p)
}

// hasCopiesAhead reports whether an attempt at the next version has left files.
// Only a commit of that version, even an empty one, makes it safe to delete them.
func (s *syncer) hasCopiesAhead() bool {
	for name := range s.listed {
		if version, isCopy := addedIn(name); isCopy && version == s.log.Version+1 {
			return s.log.Version >= 0
		}
	}
	return false
}

func (s *syncer) commit(ctx context.Context, p plan) error {
	now := s.req.Now()
	// A producer can write other values under an equal footer, which the account does not see.
	fromProducer := slices.ContainsFunc(p.copies, func(c newCopy) bool { return c.source.Shared })
	dataChange := s.owed.RowsChanged || s.owed.Forget || p.metadata != nil || fromProducer
	c := deltalog.Commit{
		Info: deltalog.Info{
			Millis: now.UnixMilli(), Operation: strings.ToUpper(s.req.Command), Engine: engine,
			Note: "run " + s.req.Run, TableID: s.log.Metadata.ID,
		},
		Metadata: s.withStatsColumns(p),
	}
	if s.log.Version < 0 {
		c.Protocol, c.Info.TableID = new(deltalog.PlainProtocol()), p.metadata.ID
	}
	for _, a := range p.removes {
		c.Removes = append(c.Removes, a.Removal(now.UnixMilli(), dataChange))
	}
	for _, next := range p.copies {
		next.add.DataChange = dataChange
		c.Adds = append(c.Adds, next.add)
		if next.fit.rewritten != "" {
			s.result.Rewritten++
		}
	}
	_, err := s.store.Put(ctx, lake.Target{Name: s.path(deltalog.CommitName(s.log.Version + 1))}, c.Write)
	if errors.Is(err, lake.ErrConflict) {
		s.result = Result{}
		return errLogAhead
	}
	if err != nil {
		return err
	}
	if s.log.Oldest == s.log.Version {
		s.log.OldestReplaced = now
	}
	s.log.Snapshot = s.log.Apply(c)
	s.result.Committed = true
	s.result.Added += len(c.Adds)
	s.result.Removed += len(c.Removes)
	return nil
}

// writeCheckpoint writes the checkpoint of the newest version, and points readers at it.
func (s *syncer) writeCheckpoint(ctx context.Context) error {
	_, err := s.store.Put(ctx, lake.Target{Name: s.path(deltalog.CheckpointName(s.log.Version))}, s.log.WriteCheckpoint)
	stored := s.log.Snapshot
	if errors.Is(err, lake.ErrConflict) {
		// Any checkpoint of a version is as good as another, but the pointer counts its actions.
		stored, err = s.readCheckpoint(ctx, s.log.Version)
	}
	if err != nil {
		return err
	}
	pointer, err := stored.LastCheckpoint().Encode()
	if err != nil {
		return err
	}
	to := lake.Target{Name: s.path(deltalog.LastCheckpointName), Prev: s.log.Pointer}
	written, err := lake.WriteFile(ctx, s.store, to, pointer)
	if errors.Is(err, lake.ErrConflict) {
		// The lake was copied, or someone else has made a checkpoint.
		if _, to.Prev, err = s.readPointer(ctx); err != nil {
			return err
		}
		if err := s.req.Confirm(ctx); err != nil {
			return errors.Join(err, s.withdrawCheckpoint(ctx))
		}
		written, err = lake.WriteFile(ctx, s.store, to, pointer)
	}
	if err == nil {
		s.log.Checkpoint, s.log.Pointer = s.log.Version, written.Version
	}
	return err
}
