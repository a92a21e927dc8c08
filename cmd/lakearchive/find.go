package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/retain"
)

const usualLimit = 20

func findCommand() command {
	return command{
		name:    "find",
		summary: "show the rows that match, whether live, archived or set aside",
		about: `A row must meet every guard. One that was set aside shows the run that did so,
and why. It changes nothing, and finding no row is success.`,
		example: `lakearchive find --entity GLEntry --where "EntryNo = 1017"
lakearchive find --entity GLEntry --where "SourceNo = C00010" --where "PostingDate < 2020-01-01" --json`,
		flags: lakeFlags(listFlag("entity", "the entity `E` to search"), pathFlag(), whereFlag(),
			textFlag("limit", fmt.Sprintf("show at most `N` rows (default: %d)", usualLimit))),
		run: runFind,
	}
}

// whereFlag has no variable, since LAKEARCHIVE_WHERE holds the guards of split.
func whereFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "where", Usage: "only rows that meet the `GUARD`, such as \"EntryNo = 1017\"; may be repeated"}
}

func runFind(ctx context.Context, inv *invocation) error {
	limit := usualLimit
	if text := inv.flags.String("limit"); text != "" {
		var err error
		if limit, err = strconv.Atoi(text); err != nil {
			return usagef("--limit: %q is not a number of rows", text)
		}
	}
	lk, err := inv.selectWithSettings(ctx)
	if err == nil {
		err = requireEntity(lk)
	}
	if err != nil {
		return err
	}
	results, err := pipeline.EachAdmitted(ctx, lk, func(ctx context.Context, name string) (*retain.Found, error) {
		return retain.Find(ctx, lk.Store, name, lk.Flags.Where, lk.Settings(name).TimeZone, limit)
	})
	for _, found := range results {
		for _, warning := range found.Warnings {
			inv.out.Warn("%s: %s", found.Entity, warning)
		}
	}
	return printEntities(inv, lk.Store, results, err, describeFound)
}

func describeFound(out *output.Text, results []*retain.Found) {
	for _, found := range results {
		for _, row := range found.Rows {
			var lines [][]string
			for _, column := range row.Columns {
				if text := row.Text(column); text != "" {
					lines = append(lines, []string{"", column, text})
				}
			}
			out.Gap()
			out.Line("%s, in %s", whereabouts(row), row.File)
			out.Table(nil, lines)
		}
		out.Gap()
		switch shown := int64(len(found.Rows)); {
		case found.Matches == 0:
			out.Line("No row of %s matches.", found.Entity)
		case found.Matches > shown:
			out.Line("These are %s of the %s of %s that match; --limit shows more.", output.Count(shown), output.Plural(found.Matches, "row"), found.Entity)
		default:
			out.Line("Found %s of %s.", output.Plural(found.Matches, "row"), found.Entity)
		}
	}
}

func whereabouts(row scan.StoredRow) string {
	switch {
	case row.Place == "live":
		return "Live"
	case row.Run == "":
		return "Archived"
	case row.Reason == "":
		return fmt.Sprintf("Set aside from the %s side by run %s", row.Side, row.Run)
	}
	return fmt.Sprintf("Set aside from the %s side by run %s (%s)", row.Side, row.Run, row.Reason)
}
