package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/publish"
)

func publishCommand() command {
	return command{
		name:    "publish",
		summary: "keep a Delta Lake table of each entity, in tables/",
		about: `A table can be read at any moment, also during a run, and opens in Fabric,
Databricks and Synapse. It stores the data a second time, except on a folder
that has hard links. Publishing is remembered: from now on every command that
changes the entity also commits one version of its table.`,
		example: `lakearchive publish --lake ./lake
lakearchive publish --entity GLEntry --off`,
		flags: lakeFlags(entityFlag(), pathFlag(),
			switchFlag("off", "stop publishing, and leave the table as it is"),
			textFlag("keep-versions", "keep replaced versions readable for this `DURATION` (remembered; default: 2d)"),
			dryRunFlag()),
		run: runPublish,
	}
}

func runPublish(ctx context.Context, inv *invocation) error {
	lk, err := inv.selectWithSettings(ctx)
	if err != nil {
		return err
	}
	on := !inv.flags.Bool("off")
	// The config's false excepts an entity, unless the user has named it.
	if on && !lk.Named {
		lk = lk.Only(func(name string) bool { return lk.Settings(name).Publish == nil || *lk.Settings(name).Publish })
	}
	results, err := pipeline.Publish(ctx, lk, func(name string) publish.Options {
		opts := publish.Options{Options: lk.Options(name), Rewritten: lk.Settings(name).Rewritten, DryRun: inv.dryRun}
		opts.Table.Publish, opts.Table.Recheck = &on, true
		return opts
	})
	var advice advice
	var overruled, underSynapse []string
	for _, result := range results {
		adviseOnTable(&advice, result)
		if on && result.Committed && result.Version <= 0 && lk.Catalog.Manifests.Deltas.Has(result.Entity) {
			underSynapse = append(underSynapse, result.Entity)
		}
		if configured := lk.Settings(result.Entity).Publish; configured != nil && *configured != on {
			overruled = append(overruled, result.Entity)
		}
	}
	if len(overruled) > 0 {
		advice.warnings = append(advice.warnings,
			fmt.Sprintf("the config says publish: %t for %s, so the next run undoes this; change it there too", !on, nameSome(overruled)))
	}
	if len(underSynapse) > 0 {
		advice.warnings = append(advice.warnings, fmt.Sprintf("a table changes only when lakearchive runs, and Synapse may still consolidate %s; "+
			"run lakearchive publish after each of its runs, or let lakearchive consolidate instead", nameSome(underSynapse)))
	}
	defer advice.give(inv)
	return printEntities(inv, lk.Store, results, err, describeTables)
}

func adviseOnTable(a *advice, result publish.Result) {
	a.add(result.Entity, result.Outcome, nil)
	if result.Waiting > 0 {
		a.warn(result.Entity, fmt.Sprintf("the table lacks %s from after the split; lakearchive split takes new files in",
			output.Plural(result.Waiting, "file")))
	}
}

// describeChangedTables is describeTables for a run, in which most tables have
// followed a commit that is described already.
func describeChangedTables(out *output.Text, results []publish.Result) {
	changed := slices.DeleteFunc(slices.Clone(results), func(r publish.Result) bool { return !r.Committed && !r.TurnedOff })
	if len(changed) > 0 {
		out.Gap()
		describeTables(out, changed)
	}
}

func describeTables(out *output.Text, results []publish.Result) {
	var rows [][]string
	var turnedOff, empty []string
	for _, r := range results {
		switch {
		case r.TurnedOff:
			turnedOff = append(turnedOff, r.Folder)
		case r.On && r.Version < 0 && !r.Committed:
			empty = append(empty, r.Entity)
		case r.On:
			version := "new"
			if r.Version >= 0 {
				version = fmt.Sprint(r.Version)
			}
			rows = append(rows, []string{
				r.Entity, r.Folder, version, output.Count(r.Rows), output.Count(r.Files), output.Bytes(r.Bytes),
				output.Count(r.Added), output.Count(r.Removed),
			})
		}
	}
	if len(rows) > 0 {
		out.Table([]string{"Entity", "Table", "Version", "Rows", "Files", "Size", "Added", "Removed"}, rows)
	}
	if len(empty) > 0 {
		out.Line("No table yet for %s: it comes with the first rows.", nameSome(empty))
	}
	if len(turnedOff) > 0 {
		out.Line("No longer updated: %s. Readers go on seeing the rows that are there now.", nameSome(turnedOff))
	}
	if len(rows)+len(empty)+len(turnedOff) == 0 {
		out.Line("No entity is published.")
	}
}
