package main

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/schedule"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
	"github.com/lakearchive/lakearchive/warehouse"
)

func runCommand() command {
	return command{
		name:    "run",
		summary: "consolidate, split, then run the SQL rules, all from the config",
		about: `This is the one step to run after each export. It consolidates every entity
of the lake, and splits those that have a cutoff. One entity's failure does
not stop the others. A cutoff never moves back: the later of the stored and
the configured one is kept.`,
		example: `lakearchive run --config lakearchive.yaml
lakearchive run --quiet --notify
lakearchive run --shard 2/3`,
		flags: writingFlags(listFlag("entity", "only the entity `E`, and no SQL rules"), shardFlag(),
			switchFlag("notify", "send a notice when a run first fails, and when one next succeeds"),
			switchFlag("quiet", "print only warnings and errors"),
			switchFlag("due", "run only what its schedule has made due within the last hour, and send notices"),
			settleFlag(), keepDeltasFlag()),
		run: runRun,
	}
}

func shardFlag() cli.Flag {
	return textFlag("shard", "take only part `I/N` of the entities, counted from 1; SQL rules go with part 1")
}

// round is the work that one printed result covers.
type round struct {
	inv   *invocation
	shard pipeline.Shard

	st       lake.Store // nil until the lake is reached
	entities []string
	// elsewhere counts the entities that other shards hold.
	elsewhere int
	ran       pipeline.Ran
	rules     []warehouse.Result
	failures  reported
}

// runResult lists every entity of the shard, idle ones too.
type runResult struct {
	lakeResult[entityRun]
	Rules []warehouse.Result `json:"rules,omitempty"`
}

type entityRun struct {
	Entity      string                `json:"entity"`
	Consolidate *consolidate.Result   `json:"consolidate,omitempty"`
	Split       *split.Result         `json:"split,omitempty"`
	Compact     []pipeline.Compaction `json:"compact,omitempty"`
	Publish     *publish.Result       `json:"publish,omitempty"`
	Upkeep      *retain.Kept          `json:"upkeep,omitempty"`
}

func runRun(ctx context.Context, inv *invocation) error {
	r := &round{inv: inv}
	if err := inv.parseFlag("shard", &r.shard); err != nil {
		return err
	}
	if !inv.hasLake() && !inv.hasSQLRules() {
		return usagef("there is nothing to run: no lake and no SQL rules; write a config with lakearchive init --lake LAKE, or name one with --config")
	}
	if err := inv.checkRunSettings(); err != nil {
		return err
	}
	named := inv.flags.IsSet("entity")
	if inv.flags.Bool("due") && named {
		return usagef("--due runs what the config schedules, so it takes no --entity")
	}
	if to := inv.config.Notify; inv.flags.Bool("notify") && to.Webhook.IsZero() && to.SMTP.IsZero() {
		return usagef("--notify has nowhere to send to; add notify: with a webhook or smtp to the config")
	}
	if inv.flags.Bool("due") {
		return r.runDue(ctx)
	}
	var jobs []schedule.Job
	if inv.hasLake() || named {
		jobs = append(jobs, schedule.Job{Name: r.lakeJobName(), Subject: configSubject(inv), Run: r.runLake, Mended: lakeMended(inv, r.shard)})
	}
	if inv.hasSQLRules() && r.shard.First() && !named {
		jobs = append(jobs, schedule.Job{Name: "the SQL rules", Subject: sourceSubject(inv), Run: r.runAllRules})
	}
	if inv.flags.Bool("notify") {
		if err := r.runWithNotices(ctx, jobs); err != nil {
			return err
		}
	} else {
		for _, job := range jobs {
			if ctx.Err() == nil {
				_ = job.Run(ctx) // the failure is kept in r
			}
		}
	}
	r.failIfInterrupted(ctx)
	return r.print()
}

// failIfInterrupted is for an interrupt between two jobs, which fails neither of them.
func (r *round) failIfInterrupted(ctx context.Context) {
	if exitCode(r.failures.orNil()) != exitFailed {
		_ = r.fail(ctx.Err())
	}
}

// lakeJobName keeps runs over different entities from announcing each other's recovery.
func (r *round) lakeJobName() string {
	if names := r.inv.names("entity"); len(names) > 0 {
		return nameAll(slices.Sorted(slices.Values(names))) + r.shard.Suffix()
	}
	return "the lake" + r.shard.Suffix()
}

func (r *round) runAllRules(ctx context.Context) error { return r.runRules(ctx, nil, false) }

// fail prints and keeps err, and returns it.
func (r *round) fail(err error) error {
	r.failures = r.inv.report(r.failures, err)
	return err
}

func (r *round) runRules(ctx context.Context, names []string, scheduled bool) error {
	results, err := r.inv.runSQLRules(ctx, names, scheduled)
	r.rules = append(r.rules, results...)
	return r.fail(err)
}

func (r *round) runLake(ctx context.Context) error {
	lk, err := r.inv.selectEntities(ctx)
	if err != nil {
		return r.fail(err)
	}
	// Only the shard with the SQL rules is sure to reach the database.
	if lk.IsEmpty() && r.shard.First() {
		if err := checkEmptyLake(ctx, r.inv); err != nil {
			return r.fail(err)
		}
	}
	strays, err := lk.MatchConfig(ctx)
	if err != nil {
		return r.fail(err)
	}
	var failures reported
	for _, stray := range strays {
		failures = r.inv.report(failures, stray)
	}
	all := len(lk.Names)
	lk = lk.Only(r.shard.Holds)
	r.elsewhere = all - len(lk.Names)
	r.st, r.entities, r.ran = lk.Store, lk.Names, pipeline.Run(ctx, lk)
	err = r.fail(r.inv.report(failures, r.ran.Failures).orNil())
	if err == nil && lk.IsEmpty() {
		return schedule.ErrSkipped // finding nothing is no recovery
	}
	return err
}

// print prints the round's result and returns its failures.
func (r *round) print() error {
	inv, err := r.inv, r.failures.orNil()
	runs := make([]entityRun, len(r.entities))
	byName := map[string]*entityRun{}
	for i, name := range r.entities {
		runs[i].Entity, byName[name] = name, &runs[i]
	}
	var advice advice
	for _, c := range r.ran.Consolidations {
		byName[c.Entity].Consolidate = &c
		advice.addConsolidation(c)
	}
	for _, s := range r.ran.Splits {
		byName[s.Entity].Split = &s
		adviseOnSplit(inv, &advice, s)
	}
	for _, c := range r.ran.Compactions {
		byName[c.Entity].Compact = append(byName[c.Entity].Compact, c)
		advice.add(c.Entity, c.Outcome, nil)
	}
	for _, t := range r.ran.Tables {
		byName[t.Entity].Publish = &t
		adviseOnTable(&advice, t)
	}
	for _, kept := range r.ran.Upkeep {
		byName[kept.Entity].Upkeep = &kept
		advice.add(kept.Entity, kept.Outcome, nil)
	}
	result := runResult{newLakeResult(inv, r.st, runs, err), r.rules}
	setConsolidationVariables(inv.out, r.ran.Consolidations)
	setSplitVariables(inv.out, r.ran.Splits)
	inv.out.Variable("failedEntities", int64(len(result.Failures)))
	inv.out.Result(result, func(out *output.Text) { r.describe(out, result.Failures) })
	advice.give(inv)
	inv.noteUsage(result.Usage)
	return err
}

func (r *round) describe(out *output.Text, failures []entityFailure) {
	if r.elsewhere > 0 {
		out.Line("This shard has %d of the %d entities, and leaves the rest to the other shards.", len(r.entities), len(r.entities)+r.elsewhere)
	}
	if r.st != nil {
		if len(r.ran.Consolidations) > 0 || len(failures) == 0 && (len(r.entities) > 0 || r.elsewhere == 0) {
			describeConsolidations(out, r.ran.Consolidations)
		}
		describeSplits(out, r.ran.Splits)
		if r.inv.dryRun {
			describeSavings(out, r.ran.Splits)
		}
		describeOwnCompactions(out, r.ran.Compactions, r.inv.dryRun)
		describeChangedTables(out, r.ran.Tables)
		describeUpkeep(out, r.ran.Upkeep, r.inv.dryRun)
		if len(r.ran.NoCutoff) > 0 {
			out.Line("Not archived, since the config gives no cutoff (before:) for %s.", nameAll(r.ran.NoCutoff))
		}
		if r.ran.IdleCompanyCutoffs {
			out.Line("company_before only makes exceptions to before:, so give that too; an early date leaves the other companies live.")
		}
		if len(r.ran.NoDateColumn) > 0 {
			out.Line("Not archived, since the config gives no date_column for %s.", nameAll(r.ran.NoDateColumn))
		}
	}
	if len(r.rules) > 0 {
		out.Gap()
		describeSQLResults(out, r.rules)
	}
	if len(failures) > 0 {
		var names []string
		for _, failure := range failures {
			names = append(names, failure.Entity)
		}
		out.Gap()
		out.Line("%s of %s did not finish: %s.", output.Count(len(failures)), output.Plural(len(r.entities), "entity"), nameAll(names))
	}
	if out.String() == "" && len(r.failures) == 0 {
		out.Line("Nothing is due.")
	}
	r.inv.describeDryRun(out)
	readsDeltas := slices.ContainsFunc(r.ran.Consolidations, func(c consolidate.Result) bool { return c.Deltas > 0 })
	if r.inv.dryRun && readsDeltas && len(r.ran.Splits) > 0 {
		out.Line("The figures of the splits leave out the deltas that are waiting.")
	}
}
