package consolidate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

// Plan is a consolidation that has not run yet.
type Plan struct {
	// NothingToDo says that Apply would change nothing, and take no lock.
	NothingToDo bool
	Snapshot    *entity.Snapshot
	// Deltas holds all that wait, in order of export.
	Deltas []lake.Entry

	opts   Options
	memory memory
}

// Run plans a consolidation of the entity that has exactly this name, and applies it.
func Run(ctx context.Context, st lake.Store, name string, opts Options) (Result, error) {
	plan, err := NewPlan(ctx, st, name, opts)
	if err != nil {
		return Result{Entity: name}, err
	}
	return plan.Apply(ctx, st)
}

// NewPlan lists the entity that has exactly this name, and its deltas.
func NewPlan(ctx context.Context, st lake.Reader, name string, opts Options) (*Plan, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	opts.Common = opts.withDefaults("consolidate")
	opts.TakesInUnsearched = opts.AllowDestroyed
	p := &Plan{opts: opts}
	err := work.Together(
		func() (err error) { p.Snapshot, err = entity.Load(ctx, st, name); return err },
		func() (err error) { p.Deltas, err = listDeltas(ctx, st, name); return err },
	)
	if err != nil {
		return nil, err
	}
	if p.memory, err = recall(p.Snapshot); err != nil {
		return nil, err
	}
	if err := checkExported(p.Snapshot); err != nil && (len(p.Deltas) > 0 || opts.Named || opts.Rebuild || p.changesWindow()) {
		return nil, err
	}
	isDataset := p.wouldClaimDataset(ctx, st)
	switch {
	case isDataset && (opts.Rebuild || opts.Named && p.changesWindow() && !p.turnsWindowOff()):
		return nil, lake.Invalidf("%s has neither a definition nor an entry in %s, so it gets no deltas, and takes no delete window and no rebuild; "+
			"nothing was changed", name, manifest.DataName)
	case isDataset:
		p.NothingToDo = opts.DryRun || !p.turnsWindowOff()
	default:
		p.NothingToDo, err = p.isIdle(ctx, st)
	}
	return p, err
}

// wouldClaimDataset reports whether a delete window, new or stored, would make one of the
// exporter's entities of another producer's folder in data/. Its new files would then wait
// for a check by key, which no run could make.
func (p *Plan) wouldClaimDataset(ctx context.Context, st lake.Reader) bool {
	s := p.Snapshot
	if len(p.Deltas) > 0 || s.State.Synapse.Claimed || !hasMemory(s) && !p.changesWindow() {
		return false
	}
	// Any other error is left to the run, which stores the window even so.
	manifests, err := p.opts.ReadManifests(ctx, st)
	if err != nil || manifests.Data.Has(s.Name) {
		return false
	}
	_, err = entity.ReadDefinition(ctx, st, s.Name)
	return errors.Is(err, fs.ErrNotExist)
}

// checkExported refuses a dataset that the exporter cannot have written.
func checkExported(s *entity.Snapshot) error {
	const rest = "and deltas can be merged only into the exporter's flat folders in data/; nothing was changed; split takes in the files that its producer writes"
	switch {
	case s.Keys() != nil:
		return lake.Invalidf("%s is partitioned by %s, %s", s.Name, strings.Join(s.Keys(), ", "), rest)
	case s.Layout.Path() != "":
		return lake.Invalidf("%s lies in %s, %s", s.Name, s.Layout.Path(), rest)
	}
	return nil
}

func (p *Plan) isIdle(ctx context.Context, st lake.Reader) (bool, error) {
	s, opts := p.Snapshot, p.opts
	unseen := func(e lake.Entry) bool { return p.memory.Deltas[path.Base(e.Name)].Seen.IsZero() }
	if opts.Rebuild || s.Unfinished() || s.State.FailedToMerge() || p.changesWindow() || opts.KeepsSynapse(s) != s.State.Synapse.Keep || mustCheckFiles(s) || opts.answersAboutStored(s) ||
		p.memory.Window.isOn() && !s.State.Synapse.Claimed ||
		len(p.memory.unread(p.Deltas)) > 0 || slices.ContainsFunc(p.Deltas, unseen) || len(p.memory.settled(p.memory.asFirstSeen(p.Deltas), opts, opts.Time())) > 0 {
		return false, nil
	}
	if !s.Split && !s.State.Consolidated() {
		return true, nil
	}
	if err := s.CheckFilesForWriting(ctx, st); err != nil {
		return false, err
	}
	manifests, err := opts.ReadManifests(ctx, st)
	return err == nil && !s.Drifted(manifests), err
}

func hasMemory(s *entity.Snapshot) bool { return s.State.Settings[settingKey] != nil }

// mustCheckFiles reports whether a file was adopted or put back, and may hold rows
// that have been deleted, replaced or destroyed.
func mustCheckFiles(s *entity.Snapshot) bool {
	hasDestroyed := s.State.Synapse.Claimed && len(s.AuxiliaryIn(s.Layout.Destroyed())) > 0
	return (hasMemory(s) || hasDestroyed) && len(s.Keys()) == 0 && slices.ContainsFunc(s.Files, func(f entity.File) bool { return f.Unchecked })
}

// answersAboutStored reports whether the options may hold an answer about stored rows, which needs no delta.
func (o Options) answersAboutStored(s *entity.Snapshot) bool {
	return len(o.Lookalikes) > 0 && len(s.Files) > 0 && checkExported(s) == nil && s.State.Source.Table == ""
}

func (p *Plan) changesWindow() bool {
	return p.opts.Window != nil && *p.opts.Window != p.memory.Window ||
		p.opts.WindowColumn != "" && p.opts.WindowColumn != p.memory.WindowColumn
}

func (p *Plan) turnsWindowOff() bool {
	return p.memory.Window.isOn() && p.opts.Window != nil && !p.opts.Window.isOn()
}

// Apply carries the plan out, on the entity as it is under the lock. Errors are
// those of [entity.Update]: unless one is an [*entity.UnfinishedError], no row and
// no delta was changed.
func (p *Plan) Apply(ctx context.Context, st lake.Store) (Result, error) {
	name := p.Snapshot.Name
	// A merge checks adopted files itself, and follows a new delete window, which must not wait for that.
	if p.changesWindow() || mustMerge(p.Snapshot, p.Deltas, p.memory, p.opts) {
		p.opts.Prelude = nil
	}
	switch {
	case p.NothingToDo:
		result := Result{Entity: name, DeltasKept: len(p.Deltas), KeepsDeltas: p.opts.KeepDeltas}
		p.memory.warnOfOlder(p.Deltas, &result)
		return result, nil
	case p.opts.DryRun:
		return p.preview(ctx, st)
	case p.changesWindow():
		return p.applyWindowFirst(ctx, st)
	}
	var result Result
	outcome, err := entity.Update(ctx, st, p.Snapshot, p.opts.Options, func(ctx context.Context, r *entity.Run) (err error) {
		deltas := p.Deltas
		if p.opts.Rebuild || !r.CanUseDeltas(deltas) {
			deltas, err = listDeltas(ctx, st, name)
		}
		if err == nil {
			result, err = consolidate(ctx, target{st, r.Snapshot, r}, deltas, p.opts)
		}
		return err
	})
	if err != nil {
		result = Result{}
	}
	result.Entity, result.Outcome = name, outcome
	return result, err
}

func (p *Plan) preview(ctx context.Context, st lake.Store) (Result, error) {
	s := p.Snapshot
	manifests, err := s.Check(ctx, st, p.opts.Options)
	if err != nil {
		return Result{Entity: s.Name}, err
	}
	result, err := consolidate(ctx, target{st, s, nil}, p.Deltas, p.opts)
	if err != nil {
		return Result{Entity: s.Name}, err
	}
	claims := result.DeltaRows > 0 || result.FilesRewritten > 0 || p.opts.Window != nil && p.opts.Window.isOn()
	result.Entity, result.TakesOver = s.Name, claims && manifests.Deltas.Has(s.Name) && !p.opts.KeepsSynapse(s)
	return result, nil
}

// applyWindowFirst commits the new delete window, and then consolidates. Were the
// window lost with a failed merge, the next run would apply a purge.
func (p *Plan) applyWindowFirst(ctx context.Context, st lake.Store) (Result, error) {
	name := p.Snapshot.Name
	if _, obstacle := p.Snapshot.Check(ctx, st, p.opts.Options); obstacle != nil {
		m, err := recallWithWindow(ctx, st, p.Snapshot, p.opts)
		if err == nil {
			err = entity.RememberAlone(ctx, st, p.Snapshot, settingKey, m)
		}
		if err != nil {
			return Result{Entity: name}, fmt.Errorf("%w; the delete window was not stored either: %w", obstacle, err)
		}
		return Result{Entity: name}, fmt.Errorf("%w, but for the delete window, which was stored", obstacle)
	}
	first, err := entity.Update(ctx, st, p.Snapshot, p.opts.Options, func(ctx context.Context, r *entity.Run) error {
		return storeWindow(ctx, st, r, p.opts)
	})
	if err != nil {
		return Result{Entity: name, Outcome: first}, err
	}
	rest := p.opts
	rest.Window, rest.WindowColumn = nil, ""
	result, err := Run(ctx, st, name, rest)
	result.Outcome = first.Then(result.Outcome)
	return result, err
}

// target is the entity that a command works on. run is nil in a dry run.
type target struct {
	st       lake.Store
	snapshot *entity.Snapshot
	run      *entity.Run
}

func mustMerge(s *entity.Snapshot, deltas []lake.Entry, m memory, opts Options) bool {
	hasRows := func(e lake.Entry) bool { return e.Size > 0 }
	return opts.Rebuild || mustCheckFiles(s) || opts.answersAboutStored(s) || slices.ContainsFunc(m.unread(deltas), hasRows)
}

// consolidate merges the deltas that have not been read, and retires those that
// have settled.
func consolidate(ctx context.Context, t target, deltas []lake.Entry, opts Options) (Result, error) {
	now := opts.Time()
	m, err := recallWithWindow(ctx, t.st, t.snapshot, opts)
	if err != nil {
		return Result{}, err
	}
	deltas = m.asFirstSeen(deltas)
	if opts.Rebuild {
		if err := opts.checkRepaired(ctx, t.snapshot.Name); err != nil {
			return Result{}, err
		}
		if deltas, err = asDelivered(ctx, t.st, t.snapshot.Name, deltas, opts.Since); err != nil {
			return Result{}, err
		}
	}
	var result Result
	if mustMerge(t.snapshot, deltas, m, opts) {
		merged, err := mergeUntilRead(ctx, t, deltas, m, opts, now)
		if err != nil {
			return Result{}, err
		}
		result, m, deltas = merged.Result, merged.memory, merged.deltas
	} else if len(deltas) == 0 && !hasMemory(t.snapshot) {
		return result, nil
	}

	result.KeepsDeltas = opts.KeepDeltas
	opts.KeepDeltas = opts.KeepDeltas || len(result.KeptFor) > 0
	settled := m.retire(deltas, opts, now)
	result.DeltasDeleted, result.DeltasKept = len(settled), len(deltas)-len(settled)
	m.warnOfOlder(deltas, &result)
	if t.run == nil {
		return result, nil
	}
	if result.DeltaRows > 0 || m.Window.isOn() {
		t.run.Claim()
	}
	for _, e := range settled {
		t.run.Discard(e)
	}
	result.record(t.run)
	return result, entity.Remember(t.run, settingKey, m)
}
