package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// Ran is what [Run] did to the entities of a lake.
type Ran struct {
	// Consolidations leaves out the entities that had no deltas.
	Consolidations []consolidate.Result
	Splits         []split.Result
	// Tables holds the published entities that neither step had a commit for.
	Tables []publish.Result
	// Upkeep leaves out the entities that needed none.
	Upkeep      []retain.Kept
	Compactions []Compaction
	// NoCutoff names the entities that have a date column but no cutoff.
	NoCutoff []string
	// IdleCompanyCutoffs says that some of them have cutoffs per company, which need a general one.
	IdleCompanyCutoffs bool
	// NoDateColumn names the entities that the cutoff at the top of the config may have been
	// meant for: those with an entry there, or all of them if it reached none.
	NoDateColumn []string
	Failures     Failures
}

// Run is the daily work. It consolidates every entity, splits those that have a
// cutoff, compacts where that pays, brings Delta tables up to date, and looks after
// removed/. An entity that fails in one step is left out of the next.
func Run(ctx context.Context, l *Lake) Ran {
	l = l.forOnePass()
	var ran Ran
	start := l.Now()
	// next notes a step's failures, and returns the entities that go on. After an
	// interrupt they go on too, so that the step fails them instead of passing for done.
	next := func(err error, step string) *Lake {
		failures, _ := errors.AsType[Failures](err)
		ran.Failures = append(ran.Failures, failures...)
		return l.Only(func(name string) bool { return !ran.Failures.Has(name) }).labelled(step)
	}

	var err error
	ran.Consolidations, err = Consolidate(ctx, l.labelled("consolidate"), l.ConsolidateOptions)

	toSplit := next(err, "split")
	getsRows := map[string]bool{}
	for _, c := range ran.Consolidations {
		getsRows[c.Entity] = c.Inserted > 0
	}
	hasStaging := sync.OnceValues(func() (bool, error) { return cdm.HasStaging(ctx, l.Store) })
	splits, err := Each(ctx, toSplit, func(ctx context.Context, name string) (splitStep, error) {
		return toSplit.splitIfRuled(ctx, name, getsRows[name], hasStaging)
	})
	tableDue, compactionDue := map[string]bool{}, map[string][]entity.Side{}
	for _, s := range splits {
		compactionDue[s.Entity] = s.toCompact
		tableDue[s.Entity] = s.hasTable && s.Outcome.Table == nil
		if s.Rule.Before != "" {
			ran.Splits = append(ran.Splits, s.Result)
		}
	}
	ran.NoCutoff, ran.NoDateColumn = l.explainUnsplit(splits, len(ran.Splits) == 0 && err == nil)
	ran.IdleCompanyCutoffs = slices.ContainsFunc(ran.NoCutoff, func(name string) bool { return len(l.Settings(name).CompanyBefore) > 0 })

	toCompact := next(err, "compact").Only(func(name string) bool { return len(compactionDue[name]) > 0 })
	compactions, err := Each(ctx, toCompact, func(ctx context.Context, name string) ([]Compaction, error) {
		return l.compact(ctx, name, compactionDue[name])
	})
	ran.Compactions = slices.Concat(compactions...)

	// A table follows every commit by itself. This step is for the entities that
	// had none, and it fails those whose table has stopped.
	for _, c := range ran.Consolidations {
		tableDue[c.Entity] = tableDue[c.Entity] && c.Outcome.Table == nil
	}
	toPublish := next(err, "publish").Only(func(name string) bool { return tableDue[name] })
	ran.Tables, err = Publish(ctx, toPublish, func(name string) publish.Options {
		return publish.Options{Options: l.Options(name), Rewritten: l.Settings(name).Rewritten, DryRun: l.DryRun}
	})
	ran.Upkeep, err = Upkeep(ctx, next(err, "upkeep"), ran.Consolidations)
	next(err, "")
	l.Only(ran.Failures.Has).storeRetention(ctx)
	l.recordEnds(ctx, start, ran.Failures)
	// These failures are not recorded, since status sees the deltas for as long as they are there.
	next(l.failOlderRows(ctx, ran), "")
	return ran
}

// failOlderRows turns the warning of a source that went back in time into a failure, since
// its new postings stay out of the lake until a person acts. Its error is [Failures].
func (l *Lake) failOlderRows(ctx context.Context, ran Ran) error {
	warned := map[string]*consolidate.Result{}
	for i, c := range ran.Consolidations {
		if len(c.Notes) > 0 && !ran.Failures.Has(c.Entity) {
			warned[c.Entity] = &ran.Consolidations[i]
		}
	}
	_, err := Each(ctx, l.Only(func(name string) bool { return warned[name] != nil }), func(ctx context.Context, name string) (warning string, err error) {
		s, err := entity.Load(ctx, l.Store, name)
		if err != nil {
			return "", err
		}
		deltas, err := entity.ListDeltas(ctx, l.Store, name)
		if err != nil {
			return "", err
		}
		if warning, err = consolidate.OlderWarning(s, deltas); warning == "" || err != nil {
			return "", err
		}
		warned[name].Notes = slices.DeleteFunc(warned[name].Notes, func(note string) bool { return note == warning })
		return "", errors.New(warning)
	})
	return err
}

// explainUnsplit names the entities that were not split for want of a part of their rule.
func (l *Lake) explainUnsplit(steps []splitStep, noneSplit bool) (noCutoff, noDateColumn []string) {
	for _, s := range steps {
		if s.Rule.Before != "" || s.offloaded {
			continue
		}
		_, listed := l.listed[s.Entity]
		switch e := l.Settings(s.Entity); {
		case !l.Config.Before.IsZero():
			if listed || noneSplit {
				noDateColumn = append(noDateColumn, s.Entity)
			}
		case e.DateColumn != "" || len(e.CompanyBefore) > 0 || len(e.Where) > 0:
			noCutoff = append(noCutoff, s.Entity)
		}
	}
	return noCutoff, noDateColumn
}

// Publish brings each entity's Delta table up to date. Its error is [Failures].
func Publish(ctx context.Context, l *Lake, options func(name string) publish.Options) ([]publish.Result, error) {
	return Each(ctx, l, func(ctx context.Context, name string) (publish.Result, error) {
		plan, err := publish.NewPlan(ctx, l.Store, name, options(name))
		if err != nil {
			return publish.Result{}, err
		}
		if plan.NothingToDo() {
			return plan.Result, nil
		}
		return Admit(ctx, l, name, func(ctx context.Context) (publish.Result, error) { return plan.Apply(ctx, l.Store) })
	})
}

// Consolidate merges each entity's deltas. The results leave out the idle
// entities, unless the user named them. Its error is [Failures].
func Consolidate(ctx context.Context, l *Lake, options func(name string) consolidate.Options) ([]consolidate.Result, error) {
	l = l.forOnePass()
	results, err := Each(ctx, l, func(ctx context.Context, name string) (consolidate.Result, error) {
		return l.consolidate(ctx, name, options)
	})
	if !l.Named {
		results = slices.DeleteFunc(results, func(r consolidate.Result) bool {
			return r.Deltas == 0 && r.DeltasDeleted == 0 && r.Outcome.Record.Run == "" && r.SetAside == 0 && len(r.Notes) == 0
		})
	}
	return results, err
}

func (l *Lake) consolidate(ctx context.Context, name string, options func(name string) consolidate.Options) (consolidate.Result, error) {
	if stray := l.strayFor(name, l.keepsRowsOrDeltas); stray != "" {
		deltas, err := entity.ListDeltas(ctx, l.Store, name)
		if len(deltas) > 0 {
			err = lake.Invalidf("its deltas were left waiting, because the config's unknown entity %q has settings that keep rows or deltas; correct that name", stray)
		}
		return consolidate.Result{Entity: name}, err
	}
	plan, err := l.planConsolidation(ctx, name, options)
	if err == nil {
		err = l.checkNamesakes(ctx, plan, options(name))
	}
	if err != nil {
		return consolidate.Result{Entity: name}, err
	}
	apply := func(ctx context.Context) (consolidate.Result, error) { return plan.Apply(ctx, l.Store) }
	if plan.NothingToDo {
		return apply(ctx)
	}
	return admit(ctx, bytesOf(plan.Snapshot, plan.Deltas), apply)
}

// planConsolidation plans again if the entity's state shows that the config's shared
// delete window is for it, and for a rebuild, whose cutoffs follow the remembered fiscal
// year. That spares all other entities a look at their state.
func (l *Lake) planConsolidation(ctx context.Context, name string, options func(name string) consolidate.Options) (*consolidate.Plan, error) {
	newPlan := func() (*consolidate.Plan, error) { return consolidate.NewPlan(ctx, l.Store, name, options(name)) }
	plan, err := newPlan()
	rebuilds := options(name).Rebuild
	if err != nil || !rebuilds && l.Config.DeleteWindow == nil && l.Config.DeleteWindowColumn == "" {
		return plan, err
	}
	found := l.noteRule(plan.Snapshot)
	if found || rebuilds {
		return newPlan()
	}
	return plan, nil
}

// splitStep is what the second step of [Run] did and saw.
type splitStep struct {
	// Result has no rule for an entity that has no cutoff.
	split.Result
	// offloaded says that the entity has its cutoff from a SQL rule.
	offloaded bool
	// hasTable says that the entity is published, or is to be.
	hasTable bool
	// toCompact holds the sides whose compaction pays.
	toCompact []entity.Side
}

func (l *Lake) splitIfRuled(ctx context.Context, name string, getsRows bool, hasStaging func() (bool, error)) (splitStep, error) {
	step := splitStep{Result: split.Result{Summary: split.Summary{Entity: name}}}
	s, err := entity.Load(ctx, l.Store, name)
	if err != nil {
		return step, err
	}
	earlier, err := failureOfFormat1(ctx, l.Store, s)
	if err != nil {
		return step, err
	}
	if s.State.HasOpenFailure() || earlier != nil {
		l.failing.add(name)
	}
	l.noteRule(s)
	e := l.Settings(name)
	step.toCompact, step.offloaded = l.sidesToCompact(s), s.State.Source.Table != ""
	step.hasTable = s.State.Publish.On || s.State.Table.Owed.Forget || e.Publish != nil && *e.Publish
	if e.Before.IsZero() && (s.State.Rule == nil || step.offloaded) {
		// No commit will ask where the files of an empty entity are.
		if len(s.Files) == 0 && l.isExported(name) {
			if staging, err := hasStaging(); err != nil || staging {
				return step, cmp.Or(err, s.CheckNotStaged(ctx, l.Store))
			}
		}
		return step, intake.CheckNoneBack(ctx, l.Store, s, l.Options(name), e.Rewritten)
	}
	if err := l.CheckStrayRule(name); err != nil {
		return step, err
	}
	opts := l.SplitOptions(name)
	opts.KeepLater, opts.AfterConsolidation, opts.AwaitsRows = true, true, getsRows
	if summary, idle := split.Idle(ctx, l.Store, s, opts); idle {
		step.Summary = summary
		return step, nil
	}
	step.Result, err = admit(ctx, bytesOf(s, nil), func(ctx context.Context) (split.Result, error) {
		s, err := entity.Load(ctx, l.Store, name) // the wait may have been long
		if err != nil {
			return split.Result{}, err
		}
		return l.Split(ctx, s, opts)
	})
	return step, err
}

// recordEnds lets status see how the run ended for the entities where no step
// could record it for good: one that failed, and one that was failing and now is not.
func (l *Lake) recordEnds(ctx context.Context, start time.Time, failures Failures) {
	if l.DryRun {
		return
	}
	causes := map[string]error{}
	for _, failure := range failures {
		causes[failure.Entity] = failure.Err
	}
	doubtful := l.Only(func(name string) bool { return causes[name] != nil || l.failing.has(name) }).Names
	// If this fails too, the run's own outcome says more than that error would.
	_ = work.Requests(ctx, len(doubtful), func(ctx context.Context, i int) error {
		name := doubtful[i]
		cause := causes[name]
		s, err := entity.Load(ctx, l.Store, name)
		if err != nil || errors.Is(cause, lake.ErrLocked) || !l.mayRecord(s) {
			return nil
		}
		earlier, _ := failureOfFormat1(ctx, l.Store, s)
		recorded := !s.State.HasOpenFailure() && earlier == nil
		if cause != nil {
			recorded = hasLastingFailure(s.State, start) || s.Unfinished()
		}
		if !recorded {
			_ = entity.RecordEnd(ctx, l.Store, s, entity.Options{Command: "run", Now: l.Now}, start, cause)
		}
		return nil
	})
}

// hasLastingFailure reports whether the state holds a failure since start that the success
// of another command cannot hide. That of a consolidation lasts until one succeeds.
func hasLastingFailure(state entity.State, start time.Time) bool {
	f := state.LastFailure
	return state.Failing() && !f.Time.Before(start) && (f.Open || f.Command == "consolidate")
}

// mayRecord reports whether the end of a run may be written to the entity's state.
// A first state makes a name an entity of the lake for good, so a name or a path
// that may only be a mistake in the config gets none.
func (l *Lake) mayRecord(s *entity.Snapshot) bool {
	return s.HasState() || l.isExported(s.Name) || len(s.Files) > 0 && l.Catalog.Layout(s.Name).Path() == ""
}

// nameSet is safe for concurrent use.
type nameSet struct{ names sync.Map }

func (s *nameSet) add(name string) { s.names.Store(name, true) }

func (s *nameSet) has(name string) bool {
	_, found := s.names.Load(name)
	return found
}
