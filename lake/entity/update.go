package entity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/table"
)

// Outcome says what an [Update] did besides the command's own work.
type Outcome struct {
	// Record is the run as history has it.
	Record Record `json:"record"`
	// Recovered names an earlier run whose commit this one finished.
	Recovered string `json:"recovered,omitempty"`
	// TookOver says that the entity has just left the deltas manifest. The user
	// is to be told that consolidate now does Synapse's job.
	TookOver bool `json:"took_over_from_synapse,omitempty"`
	// HandedBack says that the entity is back in the deltas manifest.
	HandedBack bool     `json:"handed_back_to_synapse,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	// Table says what became of the Delta table, if the entity has one that could
	// follow. TableStopped says why it could not, and is among the warnings too.
	Table        *table.Result `json:"table,omitempty"`
	TableStopped error         `json:"-"`
	// TableWaits is the warning that a new file keeps the table behind, if one does.
	TableWaits string `json:"-"`
	// Files holds the entity's data files after the commit.
	Files []File `json:"-"`
	// RollUpDue is [State.RollUpDue] after the commit.
	RollUpDue bool `json:"-"`
}

// Then returns the outcome of a command whose runs ended with o and next. Either may be zero.
func (o Outcome) Then(next Outcome) Outcome {
	if next.Record.Run == "" {
		return o
	}
	next.Recovered = cmp.Or(o.Recovered, next.Recovered)
	next.TookOver = o.TookOver && !next.HandedBack || next.TookOver
	if o.Table != nil && next.Table != nil {
		both := *next.Table
		both.Committed = both.Committed || o.Table.Committed
		both.Added += o.Table.Added
		both.Rewritten += o.Table.Rewritten
		both.Removed += o.Table.Removed
		next.Table = &both
	}
	hasTableNews := next.Table != nil || next.TableWaits != ""
	superseded := func(warning string) bool {
		return slices.Contains(next.Warnings, warning) || hasTableNews && warning == o.TableWaits
	}
	next.Warnings = append(slices.DeleteFunc(slices.Clone(o.Warnings), superseded), next.Warnings...)
	return next
}

// lockedRun is the part of a run that holds the lock: it keeps the state, and
// applies whichever commit is pending, its own or an earlier run's.
type lockedRun struct {
	// ID names the run in history and in every file that it writes.
	ID string

	st     lake.Store
	layout Layout
	opts   Options

	manifests *cdm.Step

	// state is what state.json holds at version. While the command's work is
	// under way, only takeOver touches them.
	state       State
	version     lake.Version
	copyVersion lake.Version

	mu      sync.Mutex
	outcome Outcome
}

// Run collects the changes of one commit. Its methods are safe for concurrent
// use, and none of the changes shows before the commit.
type Run struct {
	lockedRun
	// Snapshot is the entity as it is under the lock, after recovery.
	Snapshot *Snapshot
	// Erased is what an erasure takes out of files besides rows. It is set before any file is staged.
	Erased columnar.Erased

	// listed is the latest listing. Unlike Snapshot it is set from the start, and even if the run is refused.
	listed *Snapshot
	// routine says that the entity was found routine, see [Snapshot.isRoutine], and
	// that no other run has begun on it since. The state was then last written at
	// stateWritten.
	routine      bool
	stateWritten time.Time
	reader       *runReader

	takeOverOnce sync.Once
	takeOverErr  error
	tookOver     bool // this run edited the deltas manifest

	change change // guarded by mu
	table  tableStep
}

// updater is the part of a run that its command does not see: it lists the
// entity, turns the Run's changes into a commit, and tidies up after a failure.
type updater struct {
	*Run
	// home is the listing of the home folder of a routine run, if it was made.
	home       []lake.Entry
	committing bool // the commit point may have been passed
}

// Update changes an entity. It checks that s may be written to, takes the lock,
// recovers, lists the entity again as [Run.Snapshot] unless s is still good, and calls stage. If stage
// returns nil, all that it asked of the Run is committed as one. stage must wait
// for its goroutines. The commit of [Options.Prelude] comes first, and may stand after an error.
//
// An error that matches [lake.ErrLocked] means that another run holds the
// entity, and [lake.ErrLockLost] that one took it over. After an
// [*UnfinishedError] the next Update finishes the commit, and after
// a [*TableError] only the Delta table is behind. After any other error, none of its changes was made.
func Update(ctx context.Context, st lake.Store, s *Snapshot, opts Options,
	stage func(ctx context.Context, r *Run) error,
) (Outcome, error) {
	s, first, err := opts.runPrelude(ctx, st, s)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := update(ctx, st, s, opts, stage)
	if err != nil || first.Record.Run == "" {
		return outcome, first.standsDespite(err)
	}
	return first.Then(outcome), nil
}

func update(ctx context.Context, st lake.Store, s *Snapshot, opts Options,
	stage func(ctx context.Context, r *Run) error,
) (Outcome, error) {
	manifests, err := s.checkStored(ctx, st, opts)
	routine := s.isRoutine(manifests)
	if err == nil && !routine {
		err = s.checkSynapseIdle(ctx, st)
	}
	if err != nil {
		return Outcome{}, err
	}
	r := &updater{Run: &Run{lockedRun: lockedRun{st: st, layout: s.Layout, opts: opts}, listed: s, routine: routine}}
	r.manifests = cdm.NewStep(st, s.Name, &manifests, r.confirm)
	defer r.manifests.Close()
	lock, err := st.Lock(ctx, s.Layout.Lock(), 0)
	if errors.Is(err, lake.ErrLocked) {
		return Outcome{}, s.LockedError()
	}
	if err != nil {
		return Outcome{}, unchanged(err)
	}
	defer func() {
		release(ctx, lock)
		if r.outcome.Record.Status == Done && r.state.Pending == nil {
			keepCommitted(ctx, st, &r.lockedRun)
		}
	}()
	workCtx, graceCtx, stop := watch(ctx, lock)
	defer stop()

	if err := r.begin(workCtx, s); err != nil {
		return Outcome{}, unchanged(withCause(workCtx, err))
	}
	err = r.write(workCtx, graceCtx, s, stage)
	if _, committed := errors.AsType[*TableError](err); err != nil && !committed {
		err = r.fail(graceCtx, withCause(workCtx, err))
	} else if s.State.Commit == 0 && s.State.Rule == nil && len(s.On(Archive)) > 0 && manifests.Data.Has(s.Name) && !opts.KeepsSynapse(s) {
		r.Warn("another tool made its archive, and " + SynapseCannotDelete + "; to be rid of them, " + RebuildAfterSynapse)
	}
	return r.outcome, err
}

// write holds every write of a run that has begun, in order. From the commit
// point on it uses graceCtx, since stopping there would leave rows visible twice.
func (r *updater) write(ctx, graceCtx context.Context, earlier *Snapshot, stage func(context.Context, *Run) error) error {
	if err := r.claimPath(ctx); err != nil {
		return err
	}
	if err := r.finishEarlierCommit(ctx); err != nil {
		return err
	}
	if err := r.recordEarlierAttempts(ctx); err != nil {
		return err
	}
	if err := r.list(ctx, earlier); err != nil {
		return err
	}
	if err := r.discardEarlierStaging(ctx); err != nil {
		return err
	}

	// Both take the entity from Synapse before they stage a file.
	if err := stage(ctx, r.Run); err != nil {
		return err
	}
	next, err := r.prepareCommit(ctx)
	if err != nil {
		return err
	}
	if err := r.applyNewTier(ctx, next); err != nil {
		return err
	}
	if err := r.deleteOutdatedSummaries(ctx, next.Pending); err != nil {
		return err
	}
	if err := r.writeMarker(ctx); err != nil {
		return err
	}

	r.committing = true
	if err := r.save(graceCtx, next); err != nil { // the commit point
		return err
	}
	if err := r.saveCopy(graceCtx); err != nil {
		return err
	}
	if err := r.finish(graceCtx, true); err != nil {
		return err
	}
	tableErr := r.table.publish(graceCtx, r.Run)
	if err := r.endCommitted(graceCtx); err != nil {
		return err
	}
	r.rollUpHistory(ctx)
	return tableErr
}

// begin raises the epoch, which fences off every earlier holder. It starts from
// the state that s has, and reads the state again only if that is out of date.
func (r *updater) begin(ctx context.Context, s *Snapshot) error {
	head, err := r.findCopy(ctx, s.State)
	if err != nil {
		return err
	}
	r.copyVersion, r.stateWritten = head.version, s.stateWritten
	if s.StateFault == "" && s.State.Commit >= head.commit {
		if err := r.beginFrom(ctx, s.State, s.stateVersion, s); !errors.Is(err, lake.ErrLockLost) {
			return err
		}
	}
	r.routine, r.home = false, nil
	found, err := readNewestState(ctx, r.st, r.layout)
	if err == nil && s.StateFault != "" {
		found, err = compareWithHistory(ctx, r.st, r.layout, found)
	}
	if err != nil {
		return err
	}
	if found.fault != "" && found.Unproven == "" {
		r.Warn(fmt.Sprintf("%s %s, so it was written again from its copy; find out what changed it", r.layout.State(), found.fault))
	}
	return r.beginFrom(ctx, found.State, found.version, s)
}

// findCopy learns how far the state's copy has come. Where requests count, a routine
// run lists the home folder for that, which also shows the folders of keys.
func (r *updater) findCopy(ctx context.Context, state State) (_ copyHead, err error) {
	if r.routine && lake.IsRemote(r.st) && state.Account.LooseRemoved <= maxListedRemoved {
		if r.home, err = lake.ListAll(ctx, r.st, r.layout.Home()+"/"); err != nil {
			return copyHead{}, err
		}
	}
	if slices.ContainsFunc(r.home, func(e lake.Entry) bool { return e.Name == r.layout.StateCopy() && e.Version == state.CopyVersion }) {
		return copyHead{commit: state.Commit, version: state.CopyVersion}, nil
	}
	return readCopyHead(ctx, r.st, r.layout)
}

func (r *lockedRun) beginFrom(ctx context.Context, state State, version lake.Version, s *Snapshot) error {
	if l, err := r.layout.settle(state); err != nil || l != r.layout {
		return cmp.Or(err, error(&ChangedError{Name: r.layout.State()}))
	}
	state.Path = r.layout.Path()
	if s.laterFile != "" && state.Commit == s.State.Commit {
		state.Unproven, state.Files = s.State.Unproven, nil // the epoch is about to stop showing it
	}
	// If all of _lakearchive/<E> was lost, the names of the files still tell how many runs there were.
	for name := range s.unknown {
		state.Epoch = max(state.Epoch, EpochOf(name))
	}
	state.Epoch++
	r.outcome.Record = newRecord(r.opts.Command, state, r.opts.Time())
	r.ID, r.version, r.state = r.outcome.Record.Run, version, state
	return r.save(ctx, r.withAttempt(state))
}

func (r *lockedRun) finishEarlierCommit(ctx context.Context) error {
	p := r.state.Pending
	if p == nil {
		return nil
	}
	err := r.saveCopy(ctx)
	if err == nil {
		err = r.finish(ctx, false)
	}
	if err != nil {
		return &UnfinishedError{Run: p.Run, Err: err}
	}
	if r.state.Pending.Run == p.Run {
		r.outcome.Recovered = p.Run
	}
	return nil
}

// list sets Snapshot, and refuses if the entity may not be written to.
func (r *updater) list(ctx context.Context, earlier *Snapshot) (err error) {
	entries := earlier.listing
	if !r.routine || entries == nil {
		if entries, err = lake.ListAll(ctx, r.st, r.layout.Root()+"/"); err != nil {
			return err
		}
	}
	r.state = r.state.withAccount()
	s, err := newSnapshot(ctx, r.st, r.layout, foundState{State: r.state, version: r.version}, entries, earlier.Files)
	if err != nil {
		return err
	}
	r.listed = s
	if err := errors.Join(append(s.obstacles(r.opts), s.checkTransfer(r.opts))...); err != nil {
		return cmp.Or(r.confirm(ctx), err)
	}
	s.State.Attempts = nil // only this run is left
	r.Snapshot = s
	r.reader = newRunReader(r.st, s, r.home)
	r.table.noteTiers(entries)
	r.change = change{split: s.Split, memory: s.State.Memory, actions: map[string]action{}, keptNames: map[string]File{}}
	r.change.memory.Settings = maps.Clone(s.State.Settings)
	r.change.memory.Archive = r.opts.Storage(s)
	r.change.memory.FiscalYear = r.opts.FiscalYearOf(s)
	return nil
}

func (r *updater) discardEarlierStaging(ctx context.Context) error {
	staged := r.Snapshot.staged
	if len(staged) == 0 {
		return nil
	}
	// Unless a later run has begun, these are all of earlier ones.
	if err := r.confirm(ctx); err != nil {
		return err
	}
	r.Snapshot.staged = nil
	return work.Requests(ctx, len(staged), func(ctx context.Context, i int) error {
		return r.st.Delete(ctx, staged[i].Name, staged[i].Version)
	})
}

// Warn adds to the warnings of the [Outcome].
func (r *lockedRun) Warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcome.Warnings = append(r.outcome.Warnings, text)
}
