package main

import (
	"context"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/split"
)

func restoreCommand() command {
	return command{
		name:    "restore",
		summary: "undo an entity's split, or bring back rows that a run removed",
		about: `Without --removed, every file returns to data/<E>, the rule is forgotten,
and the manifests are put back, so that Synapse can take over again.`,
		example: `lakearchive restore --lake ./lake --entity GLEntry
lakearchive restore --lake ./lake --entity GLEntry --removed 20250106T020000-000042-9f3a`,
		flags: writingFlags(
			listFlag("entity", "the entity `E` to restore"), pathFlag(),
			textFlag("removed", "only bring back the rows that this `RUN` set aside; history lists the runs"),
			typedSwitch("new-names", "restore a dataset although its files do not get their first names back"),
			lookalikesFlag(), backdatedFlag(), missingFlag()),
		run: runRestore,
	}
}

func runRestore(ctx context.Context, inv *invocation) error {
	lk, err := inv.selectWithSettings(ctx)
	if err != nil {
		return err
	}
	if err := requireEntity(lk); err != nil {
		return err
	}
	if inv.flags.IsSet("removed") {
		return restoreRemoved(ctx, inv, lk, inv.flags.String("removed"))
	}
	results, err := pipeline.Each(ctx, lk, func(ctx context.Context, name string) (split.Restored, error) {
		if err := lk.RecallRule(ctx, name); err != nil {
			return split.Restored{}, err
		}
		opts := lk.SplitOptions(name)
		opts.NewNames = inv.flags.Bool("new-names")
		return split.Restore(ctx, lk.Store, name, opts)
	})
	var advice advice
	for _, result := range results {
		advice.add(result.Entity, result.Outcome, result.Notes)
		if !lk.Settings(result.Entity).Before.IsZero() {
			advice.warn(result.Entity, inv.config.Path+" gives it a cutoff, so the next run would split it again; remove its date_column: and before: lines")
		}
	}
	defer advice.give(inv)
	return printEntities(inv, lk.Store, results, err, func(out *output.Text, results []split.Restored) {
		for _, result := range results {
			describeRestore(out, result, inv.dryRun)
		}
	})
}

func describeRestore(out *output.Text, r split.Restored, dryRun bool) {
	if r.NothingToDo {
		out.Line("%s is not split, so there is nothing to undo.", r.Entity)
		return
	}
	out.Line("%s: %s %s, for %s in one folder.", r.Entity, broughtBack(dryRun), output.Plural(r.Unarchived, "archived row"), output.Plural(r.Rows, "row"))
	if r.Rule != nil && !dryRun {
		out.Line("Forgot the rule %s.", r.Rule)
	}
	if r.Outcome.HandedBack {
		out.Line("It is in %s again, until lakearchive next merges a delta or splits it.", manifest.DeltasName)
	}
}

func restoreRemoved(ctx context.Context, inv *invocation, lk *pipeline.Lake, run string) error {
	missing, err := inv.answers(consolidate.Missing())
	if err != nil {
		return err
	}
	lookalikes, err := inv.answers(consolidate.Lookalikes())
	if err != nil {
		return err
	}
	backdated, err := inv.answers(consolidate.Backdated())
	if err != nil {
		return err
	}
	results, err := pipeline.EachAdmitted(ctx, lk, func(ctx context.Context, name string) (consolidate.Result, error) {
		opts := lk.CommonOptions(name)
		opts.Lookalikes, opts.Backdated, opts.Missing = lookalikes, backdated, missing
		return consolidate.RestoreRemoved(ctx, lk.Store, name, run, opts)
	})
	var advice advice
	for _, result := range results {
		advice.addConsolidation(result)
	}
	defer advice.give(inv)
	return printEntities(inv, lk.Store, results, err, func(out *output.Text, results []consolidate.Result) {
		for _, r := range results {
			out.Line("%s: %s %s of the %s set aside.", r.Entity, broughtBack(inv.dryRun), output.Plural(r.Inserted, "row"), output.Count(r.DeltaRows))
			for _, left := range []struct {
				rows int64
				why  string
			}{
				{r.AlreadyStored, "stored already"},
				{r.DeletedSince, "deleted in the source since"},
				{r.OldVersions, "replaced by a newer version"},
				{r.Summarised, "part of a date compression"},
				{r.Destroyed, "expired or erased"},
			} {
				if left.rows > 0 {
					out.Line("Left out as %s: %s.", left.why, output.Plural(left.rows, "row"))
				}
			}
		}
	})
}

func broughtBack(dryRun bool) string {
	if dryRun {
		return "would bring back"
	}
	return "brought back"
}
