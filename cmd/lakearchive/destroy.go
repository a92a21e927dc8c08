package main

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/retain"
)

func expireCommand() command {
	return command{
		name:    "expire",
		summary: "destroy the archived rows that are older than a date",
		about: `Without --yes it only shows what would go. With it, the rows are gone for good,
from removed/ and the Delta table too, and no export brings them back. The
account keeps who did it, when and why, with the rows and sums.`,
		example: `lakearchive expire --entity GLEntry --before 2016-01-01 --reason "ten years have passed"
lakearchive expire --entity GLEntry --before fy-10 --reason "ten years have passed" --yes`,
		flags: destroyingFlags(typedFlag("before", "destroy rows that are dated before `DATE`, such as 2016-01-01 or fy-10")),
		run: func(ctx context.Context, inv *invocation) error {
			if !inv.flags.IsSet("before") {
				return usagef("expire needs --before, the first day whose rows are kept")
			}
			return runDestroy(ctx, inv, func(ctx context.Context, lk *pipeline.Lake, name string, opts retain.Options) (*retain.Result, error) {
				if err := lk.RecallRule(ctx, name); err != nil {
					return nil, err
				}
				before := lk.Day(name, lk.Flags.Before)
				if err := lk.CheckParents(ctx, name, before); err != nil {
					return nil, err
				}
				opts.SQLDatings = inv.sqlDatings
				return retain.Expire(ctx, lk.Store, name, before, opts)
			})
		},
	}
}

func eraseCommand() command {
	return command{
		name:    "erase",
		summary: "destroy the rows that match, or blank some of their columns",
		about: `Without --yes it only shows what would go. With it, the values are gone for
good, from both sides, removed/ and the Delta table, and no export brings them
back. The account keeps who did it, when and why, and of several rows their sums,
but none of the values.`,
		example: `lakearchive erase --entity Customer --where "No = C00010" --reason "request 2027-014"
lakearchive erase --entity CustLedgerEntry --where "CustomerNo = C00010" --columns CustomerName,Description --reason "request 2027-014" --yes`,
		flags: destroyingFlags(whereFlag(),
			&cli.StringSliceFlag{Name: "columns", Usage: "keep the rows, and blank only the columns `A,B`"},
			typedSwitch("every-row", "let the guards match every row of the entity")),
		run: func(ctx context.Context, inv *invocation) error {
			return runDestroy(ctx, inv, func(ctx context.Context, lk *pipeline.Lake, name string, opts retain.Options) (*retain.Result, error) {
				if err := lk.CheckParents(ctx, name, ""); err != nil {
					return nil, err
				}
				opts.EveryRow = inv.flags.Bool("every-row")
				return retain.Erase(ctx, lk.Store, name, lk.Flags.Where, inv.names("columns"), opts)
			})
		},
	}
}

// destroyingFlags gives --yes no variable, so that one left over in the environment
// destroys nothing. Nor have the flags that choose what is destroyed.
func destroyingFlags(own ...cli.Flag) []cli.Flag {
	return writingFlags(append(own,
		listFlag("entity", "the entity `E`"), pathFlag(),
		textFlag("reason", "why, as the account is to keep it: a `TEXT` such as a case number"),
		typedSwitch("yes", "destroy the rows, rather than show what would go"))...)
}

type destroyer func(ctx context.Context, lk *pipeline.Lake, name string, opts retain.Options) (*retain.Result, error)

func runDestroy(ctx context.Context, inv *invocation, destroy destroyer) error {
	if !inv.flags.IsSet("reason") {
		return usagef("%s needs --reason, which the entity's account keeps", inv.flags.Command.Name)
	}
	lk, err := inv.selectWithSettings(ctx)
	if err == nil {
		err = requireEntity(lk)
	}
	if err != nil {
		return err
	}
	inv.dryRun = inv.dryRun || !inv.flags.Bool("yes")
	results, err := pipeline.EachAdmitted(ctx, lk, func(ctx context.Context, name string) (*retain.Result, error) {
		opts, err := lk.RetainOptions(name)
		if err != nil {
			return nil, err
		}
		opts.Reason, opts.Confirmed = inv.flags.String("reason"), !inv.dryRun
		result, err := destroy(ctx, lk, name, opts)
		if others := lk.Namesakes(name); err == nil && len(others) > 0 {
			result.Notes = append(result.Notes, "the same table may be stored as "+nameAll(others)+" too, which has its number; if so, run the command for that as well")
		}
		return result, err
	})
	var advice advice
	for _, result := range results {
		advice.add(result.Entity, result.Outcome, result.Notes)
	}
	defer advice.give(inv)
	return printEntities(inv, lk.Store, results, err, func(out *output.Text, results []*retain.Result) {
		for _, result := range results {
			describeDestruction(out, result, inv.dryRun, inv.flags.IsSet("before"))
		}
	})
}

func describeDestruction(out *output.Text, r *retain.Result, preview, expiry bool) {
	verbs := [2]string{"Destroyed", "--yes would destroy"}
	if r.Columns != nil {
		columns := " " + strings.Join(r.Columns, ", ") + " in"
		verbs = [2]string{"Blanked" + columns, "--yes would blank" + columns}
	}
	verb := verbs[0]
	if preview {
		verb = verbs[1]
	}
	out.Gap()
	if r.Rows.Total()+r.RemovedRows == 0 {
		out.Line("%s has no such row to destroy.", r.Entity)
	} else {
		out.Line("%s %s of %s (%s live, %s archived), and %s in removed/.", verb, output.Plural(r.Rows.Total(), "row"), r.Entity,
			output.Count(r.Rows.Live), output.Count(r.Rows.Archive), output.Plural(r.RemovedRows, "row"))
	}
	if expiry {
		out.Line("The rule: %s.", r.Rule)
	}
	if r.DamagedFiles > 0 {
		deleted := "Deleted"
		if preview {
			deleted = "--yes would delete"
		}
		out.Line("%s %s in damaged/, which cannot be searched and may hold the values.", deleted, output.Plural(r.DamagedFiles, "file"))
	}
	if r.Figures != nil {
		report.DescribeAll(out, r.Figures)
		out.Gap()
		out.Line("Data files: %s deleted whole, %s rewritten.", output.Count(r.FilesDeleted), output.Count(r.FilesRewritten))
	}
	out.Gap()
	out.Line("Copies may remain where lakearchive cannot reach:")
	for _, place := range r.OutOfReach {
		out.Line("- %s", place)
	}
}

// describeUpkeep mentions pruning, which destroys rows. A roll-up changes no row.
func describeUpkeep(out *output.Text, results []retain.Kept, dryRun bool) {
	verb := "Pruned"
	if dryRun {
		verb = "Would prune"
	}
	for _, kept := range results {
		if kept.RowsPruned > 0 {
			out.Line("%s %s of %s from removed/, set aside before %s.", verb, output.Plural(kept.RowsPruned, "row"), kept.Entity, output.Date(kept.PrunedBefore))
		}
	}
}
