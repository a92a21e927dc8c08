package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/warehouse"
)

func sqlCommand() command {
	flags := func(ruleUsage string, own ...cli.Flag) []cli.Flag {
		return slices.Concat([]cli.Flag{listFlag("rule", ruleUsage)}, own, []cli.Flag{configFlag(), jsonFlag()})
	}
	workers := func() cli.Flag {
		return textFlag("workers", "run at most `N` batches at once (default: 2 on PostgreSQL, 1 on SQL Server)")
	}
	return command{
		name:    "sql",
		summary: "archive old rows of SQL Server and PostgreSQL tables",
		about:   "The databases and the rules stand under warehouse: in the config.",
		example: "lakearchive sql estimate\nlakearchive sql run --rule sales --dry-run",
		subcommands: []command{
			{
				name:    "run",
				summary: "retire the rows that are due, and purge those whose time is up",
				about:   "A move rule whose last run failed waits until it is run by name.",
				example: "lakearchive sql run --rule sales --dry-run",
				flags:   flags("only the rule `NAME` (default: every active rule)", dryRunFlag(), workers()),
				run:     runSQL,
			},
			{
				name:    "estimate",
				summary: "count the due rows, and show some on each side of the cutoff",
				about:   "It changes nothing, needs no target, and works on inactive rules.",
				example: "lakearchive sql estimate --rule orders",
				flags:   flags("only the rule `NAME` (default: all)"),
				run:     runSQLEstimate,
			},
			{
				name:    "purge",
				summary: "copy, verify and remove marked rows, once purge_after has passed",
				example: "lakearchive sql purge --rule orders",
				flags:   flags("only the rule `NAME` (default: every active archive rule)", dryRunFlag(), workers()),
				run:     runSQLPurge,
			},
			{
				name:    "restore",
				summary: "make moved, marked or purged rows live again",
				example: "lakearchive sql restore --rule sales --period 2024\nlakearchive sql restore --rule orders --where \"customer_id = 7\"",
				flags: flags("the rule `NAME`",
					textFlag("period", "restore the rows dated in `PERIOD`: 2024, 2024-q1 or 2024-01"),
					typedFlag("where", "restore the rows that meet `CONDITION`, in SQL, with their children"),
					switchFlag("all", "restore every period"), dryRunFlag()),
				run: runSQLRestore,
			},
			{
				name:    "verify",
				summary: "prove each archive and period table against the source's account",
				about:   "It compares the count and content of the retired rows. A difference gives exit\ncode 4, and stops runs and restores until it is put right or accepted.",
				example: "lakearchive sql verify\nlakearchive sql verify --rule sales --accept-loss \"2019 dropped after ten years\"",
				flags: flags("only the archives of the rule `NAME` (default: all)",
					typedFlag("accept-loss", "take the archives as they are now, and keep this `REASON` in the history")),
				run: runSQLVerify,
			},
			{
				name:    "history",
				summary: "list the attempts to run, purge and restore, and how they ended",
				example: "lakearchive sql history --rule sales --last all",
				flags: flags("only the rule `NAME` (default: all)",
					textFlag("last", fmt.Sprintf("show the last `N` attempts, or all (default: %d)", usualHistory))),
				run: runSQLHistory,
			},
			{
				name:    "init",
				summary: "make the rules table and the history in the source database",
				about:   "With a rules table, a rule is added by inserting a row.",
				example: "lakearchive sql init --dry-run",
				flags:   []cli.Flag{dryRunFlag(), configFlag(), jsonFlag()},
				run:     runSQLInit,
			},
		},
	}
}

func runSQL(ctx context.Context, inv *invocation) error {
	results, err := inv.runSQLRules(ctx, inv.names("rule"), false)
	return printSQLResults(inv, results, err)
}

func runSQLPurge(ctx context.Context, inv *invocation) error {
	results, err := actOnSQLRules(ctx, inv, inv.names("rule"), config.PurgingRules, func(w *warehouse.Warehouse, rule warehouse.Rule) (warehouse.Result, error) {
		return w.Purge(ctx, rule)
	})
	return printSQLResults(inv, results, err)
}

func runSQLRestore(ctx context.Context, inv *invocation) error {
	choice := warehouse.Choice{Where: strings.TrimSpace(inv.flags.String("where"))}
	if err := inv.parseFlag("period", &choice.Period); err != nil {
		return err
	}
	names := inv.names("rule")
	if inv.flags.IsSet("where") && choice.Where == "" {
		return usagef("--where needs a condition, such as id = 5")
	}
	if len(names) == 0 || (choice == warehouse.Choice{}) != inv.flags.Bool("all") {
		return usagef("sql restore needs --rule NAME, and either --period PERIOD or --all, or --where CONDITION alone or with --period")
	}
	results, err := actOnSQLRules(ctx, inv, names, config.AnyRules, func(w *warehouse.Warehouse, rule warehouse.Rule) (warehouse.Result, error) {
		// A rule of any mode looks in the target for retired parents. Without one, it asks where that matters.
		if addTarget(inv, w) != nil {
			w.Target = nil
		}
		result, err := w.Restore(ctx, rule, choice)
		mayBeDue := choice.Period.IsZero() || choice.Period.StartsBefore(result.Cutoff)
		if result.Rows.Restored > 0 && !result.DryRun && mayBeDue {
			inv.out.Warn("if the restored rows are still due, the next run of rule %s retires them again; to keep them live, change its cutoff or set active: false", rule.Name)
		}
		return result, err
	})
	return printSQLResults(inv, results, err)
}

// printSQLResults prints nothing if the command failed before it came to any rule.
func printSQLResults(inv *invocation, results []warehouse.Result, err error) error {
	if len(results) > 0 || err == nil {
		inv.out.Result(map[string][]warehouse.Result{"rules": results}, func(out *output.Text) { describeSQLResults(out, results) })
	}
	return err
}

func runSQLEstimate(ctx context.Context, inv *invocation) error {
	estimates, err := eachSQLRule(ctx, inv, inv.names("rule"), config.AnyRules, func(w *warehouse.Warehouse, rule warehouse.Rule) (*warehouse.Estimate, error) {
		estimate, err := w.Estimate(ctx, rule)
		if err != nil || estimate.WouldStop {
			return estimate, err
		}
		// A dry run finds what in the archives would stop a run. An estimate needs no target, so it may have to do without.
		dry := *w
		dry.DryRun, dry.Progress = true, nil
		if rule.NeedsTarget() {
			if err := addTarget(inv, &dry); err != nil {
				estimate.Notes = append(estimate.Notes, "the archives were not looked at: "+err.Error())
				return estimate, nil
			}
		}
		if result, err := dry.Run(ctx, rule, warehouse.ByName); err != nil && ctx.Err() == nil {
			estimate.NoteStop(result.Error)
		}
		return estimate, nil
	})
	estimates = slices.DeleteFunc(estimates, func(estimate *warehouse.Estimate) bool { return estimate == nil })
	if len(estimates) > 0 || err == nil {
		inv.out.Result(map[string][]*warehouse.Estimate{"rules": estimates}, func(out *output.Text) { describeEstimates(out, estimates) })
	}
	return err
}

func runSQLHistory(ctx context.Context, inv *invocation) error {
	limit, err := historyLimit(inv.flags.String("last"))
	if err != nil {
		return err
	}
	w, err := openWarehouse(inv)
	if err != nil {
		return err
	}
	attempts, err := w.History(ctx, warehouse.HistoryFilter{Rules: inv.names("rule"), Limit: limit})
	if err != nil {
		return err
	}
	attempts = append([]warehouse.Attempt{}, attempts...)
	slices.Reverse(attempts)
	inv.out.Result(map[string][]warehouse.Attempt{"attempts": attempts}, func(out *output.Text) {
		if names := inv.names("rule"); len(attempts) == 0 && len(names) > 0 {
			out.Line("No attempts are recorded under the name %s. An attempt keeps the name that its rule had then.", strings.Join(names, " or "))
			return
		}
		describeAttempts(out, attempts)
	})
	return nil
}

func runSQLInit(ctx context.Context, inv *invocation) error {
	w, err := openWarehouse(inv)
	if err != nil {
		return err
	}
	configured := inv.config.Warehouse.RulesTable
	setup, err := w.Init(ctx, configured)
	if err != nil {
		return err
	}
	inv.out.Result(setup, func(out *output.Text) {
		switch {
		case !setup.Created:
			out.Line("The rules table %s exists.", setup.RulesTable)
		case inv.dryRun:
			out.Line("Dry run: would make the rules table %s.", setup.RulesTable)
		default:
			out.Line("Made the rules table %s. Add a rule by inserting a row.", setup.RulesTable)
		}
		if configured.IsZero() {
			out.Line("To use it, add this under warehouse: in the config: rules_table: %s", setup.RulesTable)
		}
		describeStatements(out, setup.Statements)
	})
	return nil
}
