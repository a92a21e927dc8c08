package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/calendar"
)

func consolidateCommand() command {
	return command{
		name:    "consolidate",
		summary: "merge the exporter's deltas into the data, as Synapse did",
		about: `It keeps the newest row of each key, and rewrites only the files that hold
a changed one. Without --entity it takes every entity that has deltas.
Having none is success.`,
		example: `lakearchive consolidate --lake ./lake
lakearchive consolidate --entity GLEntry --delete-window 2y`,
		flags: writingFlags(
			entityFlag(), settleFlag(), keepDeltasFlag(),
			textFlag("delete-window", "keep a deleted row that is older than this `AGE`, such as 2y (remembered; off undoes it)"),
			textFlag("delete-window-column", "the column `C` that gives that age (default: SystemCreatedAt)"),
			switchFlag("rebuild", "after a reset, set the stored rows of the deltas' companies aside and load the deltas; needs --entity"),
			textFlag("company", "rebuild only the rows of the company `C`"),
			textFlag("since", "rebuild from the deltas written from this `TIME` on, such as 2026-03-01T14:00:00Z"),
			switchFlag("allow-shrink", "let a rebuild load fewer than half as many rows as it sets aside"),
			lookalikesFlag(), backdatedFlag(), missingFlag(),
			typedSwitch("allow-late", "when a run asks, merge deltas whose rows look older than what was exported before"),
			allowDestroyedFlag()),
		run: runConsolidate,
	}
}

func settleFlag() cli.Flag {
	return textFlag("settle", "delete a delta once runs have seen it unchanged for this `TIME` (default: 1h)")
}

func keepDeltasFlag() cli.Flag { return switchFlag("keep-deltas", "never delete a delta") }

// answerFlag has no variable, since an answer must not be left over for the next question.
func answerFlag(q consolidate.Question, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: q.Flag, Usage: usage + ", or COMPANY=ANSWER; may be repeated"}
}

func lookalikesFlag() cli.Flag {
	return answerFlag(consolidate.Lookalikes(), "when a run asks about rows that resemble earlier ones, the `ANSWER` same or different")
}

func backdatedFlag() cli.Flag {
	return answerFlag(consolidate.Backdated(), "when a run asks about backdated rows, the `ANSWER` summaries or postings")
}

func missingFlag() cli.Flag {
	return answerFlag(consolidate.Missing(), "when a run asks about rows that a reset did not send again, the `ANSWER` gone or replaced")
}

func runConsolidate(ctx context.Context, inv *invocation) error {
	rebuild := inv.flags.Bool("rebuild")
	for _, flag := range []string{"company", "since", "allow-shrink"} {
		if inv.flags.IsSet(flag) && !rebuild {
			return usagef("--%s only goes with --rebuild; a consolidation always takes every delta and every company", flag)
		}
	}
	if inv.flags.IsSet("company") && strings.TrimSpace(inv.flags.String("company")) == "" {
		return usagef("--company is empty; name a company, or leave the flag out to rebuild all that the deltas hold")
	}
	since, _, valid := calendar.ParseISO(strings.TrimSpace(inv.flags.String("since")))
	if inv.flags.IsSet("since") && !valid {
		return usagef("--since %q is no time; write one such as 2026-03-01T14:00:00Z or 2026-03-01T15:00+01:00", inv.flags.String("since"))
	}
	lookalikes, err := inv.answers(consolidate.Lookalikes())
	if err != nil {
		return err
	}
	backdated, err := inv.answers(consolidate.Backdated())
	if err != nil {
		return err
	}
	missing, err := inv.answers(consolidate.Missing())
	if err != nil {
		return err
	}
	allowLate, allowDestroyed := inv.flags.Bool("allow-late"), inv.flags.Bool("allow-destroyed")
	lk, err := inv.selectWithSettings(ctx)
	if err == nil && (rebuild || allowLate || allowDestroyed || len(lookalikes)+len(backdated) > 0) {
		err = requireEntity(lk)
	}
	if err != nil {
		return err
	}
	results, err := pipeline.Consolidate(ctx, lk, func(name string) consolidate.Options {
		opts := lk.ConsolidateOptions(name)
		opts.Named, opts.Rebuild, opts.Company = lk.Named, rebuild, inv.flags.String("company")
		opts.Since, opts.AllowShrink = since, inv.flags.Bool("allow-shrink")
		opts.Lookalikes, opts.Backdated, opts.Missing = lookalikes, backdated, missing
		opts.AllowLate, opts.AllowDestroyed = allowLate, allowDestroyed
		return opts
	})
	failures, _ := errors.AsType[pipeline.Failures](err)
	upkeep, upkeepErr := pipeline.Upkeep(ctx, lk.Only(func(name string) bool { return !failures.Has(name) }), results)
	if more, failed := errors.AsType[pipeline.Failures](upkeepErr); failed {
		err = append(failures, more...)
	}
	var advice advice
	for _, kept := range upkeep {
		advice.add(kept.Entity, kept.Outcome, nil)
	}
	for _, result := range results {
		advice.addConsolidation(result)
	}
	if overridden := lk.Only(lk.OverridesWindow).Names; len(overridden) > 0 {
		advice.warnings = append(advice.warnings,
			"the config gives "+nameSome(overridden)+" another delete_window, so the next run undoes this; change it there too")
	}
	defer advice.give(inv)
	setConsolidationVariables(inv.out, results)
	return printEntities(inv, lk.Store, results, err, func(out *output.Text, results []consolidate.Result) {
		describeConsolidations(out, results)
		describeUpkeep(out, upkeep, inv.dryRun)
	})
}

func (inv *invocation) answers(q consolidate.Question) (consolidate.Answers, error) {
	return q.Parse(inv.flags.StringSlice(q.Flag))
}

// setConsolidationVariables gives Azure Pipelines its output variables.
func setConsolidationVariables(out *output.Printer, results []consolidate.Result) {
	var sum consolidate.Result
	for _, r := range results {
		sum.Inserted += r.Inserted
		sum.Updated += r.Updated
		sum.Deleted += r.Deleted
		sum.LateChanges += r.LateChanges
	}
	out.Variable("insertedRows", sum.Inserted)
	out.Variable("updatedRows", sum.Updated)
	out.Variable("deletedRows", sum.Deleted)
	out.Variable("lateChanges", sum.LateChanges)
}

func describeConsolidations(out *output.Text, results []consolidate.Result) {
	out.Gap()
	if len(results) == 0 {
		out.Line("No new deltas are waiting.")
		return
	}
	var rows [][]string
	for _, r := range results {
		rows = append(rows, []string{
			r.Entity, output.Count(r.Deltas), output.Count(r.Inserted), output.Count(r.Updated), output.Count(r.Deleted),
			output.Count(r.Ignored), output.Count(r.LateChanges), output.Count(r.Rounded), output.Count(r.FilesRewritten),
		})
	}
	out.Table([]string{"Entity", "Deltas", "Inserted", "Updated", "Deleted", "Ignored", "Late changes", "Rounded", "Files rewritten"}, rows)
	for _, r := range results {
		if remarks := consolidationRemarks(r); len(remarks) > 0 {
			out.Line("%s: %s.", r.Entity, strings.Join(remarks, "; "))
		}
	}
}

// consolidationRemarks returns the figures that most runs do not have.
func consolidationRemarks(r consolidate.Result) []string {
	var remarks []string
	add := func(n int64, noun, format string) {
		if n > 0 {
			remarks = append(remarks, fmt.Sprintf(format, output.Plural(n, noun)))
		}
	}
	if len(r.Rebuilt) > 0 {
		remarks = append(remarks, "a rebuild of "+strings.Join(r.Rebuilt, " and "))
	}
	add(r.Unreplaced, "row", "the reset has no replacement for at least %s")
	add(r.Purged, "row", "kept %s that the source purged")
	add(r.KeptOld, "row", "kept %s from before the delete window")
	add(r.Duplicates, "stored duplicate", "dropped %s")
	add(r.DeletedAgain, "deleted row", "found %s in an adopted file")
	add(r.Destroyed, "row", "left out %s that had expired or been erased")
	add(r.Blanked, "row", "blanked the erased columns of %s again")
	if run := r.Outcome.Record.Run; run != "" {
		add(r.SetAside, "row", "set %s aside (see restore --removed "+run+")")
		add(int64(r.FilesMerged), "small file", "merged %s")
		add(int64(r.DeltasDeleted), "delta", "deleted %s")
	} else {
		add(r.SetAside, "row", "would set %s aside")
		add(int64(r.FilesMerged), "small file", "would merge %s")
		add(int64(r.DeltasDeleted), "delta", "would delete %s")
	}
	if len(r.ColumnsAdded) > 0 {
		remarks = append(remarks, "added "+strings.Join(r.ColumnsAdded, ", "))
	}
	for _, old := range slices.Sorted(maps.Keys(r.ColumnsRenamed)) {
		remarks = append(remarks, fmt.Sprintf("%s is now %s", old, r.ColumnsRenamed[old]))
	}
	for _, name := range slices.Sorted(maps.Keys(r.ColumnsRetyped)) {
		remarks = append(remarks, fmt.Sprintf("%s is now of type %s", name, r.ColumnsRetyped[name]))
	}
	switch {
	case len(r.KeptFor) > 0:
		others := strings.ReplaceAll(strings.Join(r.KeptFor, " and "), "%", "%%")
		add(int64(r.DeltasKept), "delta", "keeping %s, since "+others+" may still need a rebuild too")
	case r.KeepsDeltas:
		add(int64(r.DeltasKept), "delta", "keeping %s (see keep_deltas)")
	default:
		add(int64(r.DeltasKept), "delta", "keeping %s (see --settle)")
	}
	return remarks
}
