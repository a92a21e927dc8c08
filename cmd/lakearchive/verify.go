package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func verifyCommand() command {
	return command{
		name:    "verify",
		summary: "read every file, and check the rows, keys, account and manifests",
		about: `It checks that every file is readable and matches the state, that each row is
on its side, that each key is stored once, that the account explains every row,
that the manifests point at the right place, and that the Delta table holds the
same files. A problem gives exit code 4, and is shown with its remedy.
Nothing is changed without --repair or --accept-loss.`,
		example: `lakearchive verify --lake ./lake
lakearchive verify --entity GLEntry --repair --dry-run
lakearchive verify --entity GLEntry --accept-loss "deleted by mistake; no backup"`,
		flags: writingFlags(entityFlag(), pathFlag(),
			switchFlag("repair", "bring lost files back from the Delta table; where two rows share a primary key or a systemId, set the older aside in removed/"),
			typedFlag("accept-loss", "record what is missing or damaged as lost for good, with this `REASON`, so that runs can go on")),
		run: runVerify,
	}
}

func runVerify(ctx context.Context, inv *invocation) error {
	lk, err := inv.selectWithSettings(ctx)
	if err != nil {
		return asProblem(err)
	}
	if inv.flags.IsSet("accept-loss") && (!lk.Named || len(lk.Names) != 1 || inv.flags.Bool("repair")) {
		return usagef("--accept-loss needs exactly one --entity or a --path, and cannot be combined with --repair")
	}
	results, err := pipeline.EachAdmitted(ctx, lk, func(ctx context.Context, name string) (*audit.Repaired, error) {
		result, err := verifyEntity(ctx, inv, lk, name)
		return result, asProblem(err)
	})
	var advice advice
	var problems int64
	var troubled []string
	for _, result := range results {
		if result.Outcome != nil {
			advice.add(result.Entity, *result.Outcome, nil)
		}
		problems += int64(len(result.Problems))
		if len(result.Problems) > 0 {
			troubled = append(troubled, result.Entity)
		}
	}
	inv.out.Variable("problems", problems)
	failures := inv.report(nil, printEntities(inv, lk.Store, results, err, describeVerdicts))
	advice.give(inv)
	if problems > 0 {
		failures = inv.report(failures, fmt.Errorf("%w in %s", errProblems, nameAll(troubled)))
	}
	return failures.orNil()
}

func verifyEntity(ctx context.Context, inv *invocation, lk *pipeline.Lake, name string) (*audit.Repaired, error) {
	repair := inv.flags.Bool("repair")
	if repair && !inv.dryRun {
		return lk.Repair(ctx, name)
	}
	accept := inv.flags.IsSet("accept-loss")
	if accept && !inv.dryRun {
		return audit.AcceptLoss(ctx, lk.Store, name, inv.flags.String("accept-loss"), lk.AuditOptions(name), lk.Options(name))
	}
	verdict, err := audit.Verify(ctx, lk.Store, name, lk.AuditOptions(name))
	result := &audit.Repaired{Verdict: verdict}
	if err == nil && repair {
		result.SetAside, result.PutBack = result.Repairable(), result.Spares()
		err = result.CheckRepairable()
	}
	if err == nil && accept {
		result.Notes = append(result.Notes, "--accept-loss would settle "+output.Plural(len(result.Acceptable()), "problem"))
	}
	return result, err
}

// asProblem gives exit code 4 to damage that keeps verify from going further.
func asProblem(err error) error {
	if errors.Is(err, entity.ErrDamaged) {
		return fmt.Errorf("%w: %w", errProblems, err)
	}
	return err
}

func verdictText(problems int) string {
	if problems == 0 {
		return "sound"
	}
	return output.Plural(problems, "problem")
}

func describeVerdicts(out *output.Text, results []*audit.Repaired) {
	var rows [][]string
	for _, r := range results {
		rows = append(rows, []string{
			r.Entity, output.Count(r.Live.Files + r.Archive.Files), output.Count(r.Live.Rows), output.Count(r.Archive.Rows), verdictText(len(r.Problems)),
		})
	}
	out.Table([]string{"Entity", "Files", "Live rows", "Archived rows", "Result"}, rows)
	for _, r := range results {
		if len(r.Problems) > 0 || len(r.Notes) > 0 || r.SetAside > 0 || r.PutBack > 0 || mendedTable(r) || len(r.Account.Losses) > 0 {
			out.Gap()
			describeVerdict(out, r)
		}
	}
}

// mendedTable reports whether a repair has changed only the Delta table.
func mendedTable(r *audit.Repaired) bool {
	o := r.Outcome
	return o != nil && o.Record.Loss == nil && o.Table != nil && o.Table.Committed && r.PutBack == 0 && r.SetAside == 0
}

func describeVerdict(out *output.Text, r *audit.Repaired) {
	var lines [][]string
	add := func(label, format string, args ...any) {
		lines = append(lines, []string{"", label, fmt.Sprintf(format, args...)})
	}
	for _, p := range r.Problems {
		add("problem", "%s", p.Detail)
		for _, row := range p.Examples {
			add("", "  %s", row)
		}
		if p.Remedy != "" {
			add("remedy", "%s", p.Remedy)
		}
	}
	if files := output.Plural(r.PutBack, "file"); r.PutBack > 0 && r.Outcome == nil {
		add("repair", "would bring %s back from the Delta table", files)
	} else if r.PutBack > 0 {
		add("repaired", "brought %s back from the Delta table", files)
	}
	if rows := output.Plural(r.SetAside, "older row"); r.SetAside > 0 && r.Outcome == nil {
		add("repair", "would set %s aside", rows)
	} else if r.ToCheck > 0 && r.Outcome != nil {
		add("repaired", "found %s that something else had written or put back, and set aside %s",
			output.Plural(r.ToCheck, "file"), output.Plural(r.SetAside, "repeated, outdated or deleted row"))
		add("next", "%s", entity.UsedUpDeltasAdvice(r.Entity))
	} else if r.SetAside > 0 && r.PutBack > 0 {
		add("repaired", "set aside %s that something else had written; if that was Synapse, the deltas that it used up are not merged", output.Plural(r.SetAside, "row"))
		add("next", "put those deltas back from soft delete; failing that, %s; "+
			"lakearchive restore --entity %s --removed %s takes in their new rows, but not their updates or deletions", entity.RebuildAllAdvice(r.Entity), r.Entity, r.Outcome.Record.Run)
	} else if r.SetAside > 0 {
		add("repaired", "set %s aside; lakearchive restore --entity %s --removed %s undoes that", rows, r.Entity, r.Outcome.Record.Run)
	}
	if mendedTable(r) {
		add("repaired", "brought %s level with the entity, as version %d", r.Outcome.Table.Folder, r.Outcome.Table.Version)
	}
	for _, loss := range r.Account.Losses {
		add("loss", "%s", report.DescribeLoss(loss))
	}
	for _, note := range r.Notes {
		add("note", "%s", note)
	}
	out.Line("%s", r.Entity)
	out.Table(nil, lines)
}
