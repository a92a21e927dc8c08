package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/split"
)

func splitCommand() command {
	return command{
		name:    "split",
		summary: "move an entity's rows from before a date into its archive",
		about: `Rows dated before the cutoff go to data/<E>/archive, and the rest to
data/<E>/data. The cutoff day and blank dates stay live. What the flags leave
out comes from the config, then from the rule of the last split. If a run is
stopped, run it again.`,
		example: `lakearchive split --lake ./lake --entity GLEntry --date-column "Posting Date" --before 2025-01-01 --dry-run
lakearchive split --entity CustLedgerEntry --before fy-1 --where "Open = false"
lakearchive split --lake ./lake --path raw/erp/sales --date-column year,month --before 2025-01-01`,
		flags: writingFlags(
			listFlag("entity", "the entity `E` to split"), pathFlag(),
			textFlag("date-column", "the column or partition key `C` that dates a row, or keys such as year,month"),
			textFlag("before", "the cutoff `DATE`: 2025-01-01, -2y, -18m, -90d, fy or fy-1"),
			listFlag("where", "archive only rows that pass this `GUARD`, as in \"Open = false\"; none drops the stored ones"),
			textFlag("time-zone", "the `ZONE` in which a timestamp has its day (default: UTC)"),
			rewrittenFlag(), partitionLookalikesFlag(), allowDestroyedFlag(),
			switchFlag("unarchive", "allow archived rows to become live again")),
		run: runSplit,
	}
}

type splitResult struct {
	split.Result
	// Breakdown is the lake as a dry run would leave it.
	Breakdown *figures.Breakdown `json:"breakdown,omitempty"`
}

func runSplit(ctx context.Context, inv *invocation) error {
	lookalikes, err := intake.ParseLookalikes(inv.flags.StringSlice("lookalikes"))
	if err != nil {
		return err
	}
	lk, err := inv.selectWithSettings(ctx)
	if err != nil {
		return err
	}
	if err := requireEntity(lk); err != nil {
		return err
	}
	results, err := pipeline.EachAdmitted(ctx, lk, func(ctx context.Context, name string) (splitResult, error) {
		return splitEntity(ctx, inv, lk, name, lookalikes)
	})
	var advice advice
	var splits []split.Result
	for _, result := range results {
		adviseOnSplit(inv, &advice, result.Result)
		if result.Breakdown != nil {
			advice.add(result.Entity, entity.Outcome{}, result.Breakdown.Warnings)
		}
		splits = append(splits, result.Result)
	}
	defer advice.give(inv)
	setSplitVariables(inv.out, splits)
	return printEntities(inv, lk.Store, results, err, func(out *output.Text, results []splitResult) {
		for _, result := range results {
			describeSplit(out, result.Result, inv.dryRun)
			if result.Breakdown != nil {
				report.Describe(out, result.Breakdown)
			}
		}
	})
}

func splitEntity(ctx context.Context, inv *invocation, lk *pipeline.Lake, name string, lookalikes intake.Lookalikes) (result splitResult, err error) {
	s, err := lk.Load(ctx, name)
	if err != nil {
		return result, err
	}
	if err := lk.CheckStrayRule(name); err != nil {
		return result, err
	}
	opts := lk.SplitOptions(name)
	opts.Lookalikes = lookalikes
	opts.Unarchive, opts.AllowDestroyed = inv.flags.Bool("unarchive"), inv.flags.Bool("allow-destroyed")
	result.Result, err = lk.Split(ctx, s, opts)
	if err != nil || !inv.dryRun || result.LiveRows+result.ArchivedRows == 0 {
		return result, err
	}
	result.Breakdown, err = audit.Preview(ctx, lk.Store, name, result.Rule, lk.AuditOptions(name), slices.Concat(result.Repeated, result.Replaced)...)
	return result, err
}

func adviseOnSplit(inv *invocation, a *advice, result split.Result) {
	a.add(result.Entity, result.Outcome, result.Notes)
	if result.NothingToDo {
		return
	}
	latest := slices.Max(append(slices.Collect(maps.Values(result.Rule.CompanyBefore)), result.Rule.Before))
	// Tomorrow is today somewhere.
	if latest > calendar.DayOf(inv.now().UTC().AddDate(0, 0, 1)) {
		a.warn(result.Entity, fmt.Sprintf("the cutoff %s is in the future, so new rows go to the archive too", latest))
	}
	if result.First {
		a.firstSplit = append(a.firstSplit, result.Entity)
	}
	if inv.dryRun && result.TakesOver {
		a.tookOver = append(a.tookOver, result.Entity)
	}
}

// setSplitVariables gives Azure Pipelines its output variables. With no results the totals
// are unknown, and a zero would say that the lake is empty.
func setSplitVariables(out *output.Printer, results []split.Result) {
	var sum split.Summary
	for _, r := range results {
		sum.Archived += r.Archived
		sum.LiveRows += r.LiveRows
		sum.ArchivedRows += r.ArchivedRows
	}
	out.Variable("newlyArchivedRows", sum.Archived)
	if len(results) > 0 {
		out.Variable("liveRows", sum.LiveRows)
		out.Variable("archivedRows", sum.ArchivedRows)
	}
}

func describeSplit(out *output.Text, result split.Result, dryRun bool) {
	out.Gap()
	out.Line("%s: %s", result.Entity, result.Rule)
	totals := fmt.Sprintf("%s live, %s archived", output.Count(result.LiveRows), output.Count(result.ArchivedRows))
	if result.NothingToDo {
		out.Line("Nothing to do: %s.", totals)
		return
	}
	moved := output.Plural(result.Archived, "row")
	if result.Unarchived > 0 && dryRun {
		moved += " and bring back " + output.Count(result.Unarchived)
	} else if result.Unarchived > 0 {
		moved += " and brought back " + output.Count(result.Unarchived)
	}
	files := fmt.Sprintf("%s rewritten (%s), %s moved whole, %s left alone", output.Count(result.FilesRewritten),
		output.Bytes(result.BytesRewritten), output.Count(result.FilesMoved), output.Count(result.FilesKept))
	if dryRun {
		out.Line("Would archive %s, leaving %s.", moved, totals)
		out.Line("Files: %s.", files)
		return
	}
	out.Line("Archived %s, leaving %s.", moved, totals)
	out.Line("Files: %s. Run %s.", files, result.Outcome.Record.Run)
}

// describeSplits gives each entity one line.
func describeSplits(out *output.Text, results []split.Result) {
	if len(results) == 0 {
		return
	}
	var rows [][]string
	for _, s := range results {
		rows = append(rows, []string{s.Entity, output.Count(s.Archived), output.Count(s.LiveRows), output.Count(s.ArchivedRows), s.Rule.String()})
	}
	out.Gap()
	out.Table([]string{"Entity", "Newly archived", "Live rows", "Archived rows", "Rule"}, rows)
}

// describeSavings shows what splits would move, and how much of each entity a
// sync of the live folder would then no longer touch.
func describeSavings(out *output.Text, results []split.Result) {
	var rows [][]string
	var sum split.Summary
	add := func(name string, s split.Summary) {
		rows = append(rows, []string{
			name, output.Count(s.Archived), output.Bytes(s.BytesArchived), output.Bytes(s.LiveBytes),
			output.Percent(s.ArchivedBytes, s.LiveBytes+s.ArchivedBytes),
		})
	}
	for _, r := range results {
		if r.Archived > 0 {
			add(r.Entity, r.Summary)
			sum.Archived += r.Archived
			sum.BytesArchived += r.BytesArchived
			sum.LiveBytes += r.LiveBytes
			sum.ArchivedBytes += r.ArchivedBytes
		}
	}
	if len(rows) > 1 {
		add("Together", sum)
	}
	if len(rows) > 0 {
		out.Gap()
		out.Table([]string{"Entity", "Rows to archive", "Their size", "Stays live", "Spared each sync"}, rows)
	}
}
