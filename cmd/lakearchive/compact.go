package main

import (
	"context"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/lake/intake"
)

func compactCommand() command {
	return command{
		name:    "compact",
		summary: "rewrite an entity into files of about 128 MB, ordered by date",
		about: `Later splits then move whole files, and consolidations rewrite fewer. No row
changes. It takes the live side, unless --archive is given.`,
		example: "lakearchive compact --lake ./lake --entity GLEntry --archive",
		flags:   writingFlags(entityFlag(), pathFlag(), switchFlag("archive", "compact the archive instead"), rewrittenFlag(), partitionLookalikesFlag(), allowDestroyedFlag()),
		run:     runCompact,
	}
}

func runCompact(ctx context.Context, inv *invocation) error {
	for _, flag := range []string{"rewritten", "lookalikes", "allow-destroyed"} {
		if inv.flags.IsSet(flag) && inv.flags.Bool("archive") {
			return usagef("--%s does not go with --archive, which takes no new files in; first run split with --%s", flag, flag)
		}
	}
	lookalikes, err := intake.ParseLookalikes(inv.flags.StringSlice("lookalikes"))
	if err != nil {
		return err
	}
	lk, err := inv.selectWithSettings(ctx)
	if err != nil {
		return err
	}
	results, err := pipeline.EachAdmitted(ctx, lk, func(ctx context.Context, name string) (compact.Result, error) {
		opts := lk.CompactOptions(name, inv.flags.Bool("archive"))
		opts.Lookalikes, opts.AllowDestroyed = lookalikes, inv.flags.Bool("allow-destroyed")
		return compact.Run(ctx, lk.Store, name, opts)
	})
	var advice advice
	for _, result := range results {
		advice.add(result.Entity, result.Outcome, result.Notes)
	}
	defer advice.give(inv)
	return printEntities(inv, lk.Store, results, err, describeCompactions)
}

func describeCompactions(out *output.Text, results []compact.Result) {
	var rows [][]string
	for _, r := range results {
		rows = append(rows, []string{
			r.Entity, output.Count(r.Rows), output.Count(r.FilesBefore), output.Bytes(r.BytesBefore),
			output.Count(r.FilesAfter), output.Bytes(r.BytesAfter), output.Count(r.FilesRewritten),
		})
	}
	out.Table([]string{"Entity", "Rows", "Files before", "Size", "Files after", "Size", "Rewritten"}, rows)
}

// describeOwnCompactions tells of those that a run chose to make.
func describeOwnCompactions(out *output.Text, compactions []pipeline.Compaction, dryRun bool) {
	did := "compacted"
	if dryRun {
		did = "would compact"
	}
	if len(compactions) > 0 {
		out.Gap()
	}
	for _, c := range compactions {
		out.Line("%s: %s the %s side from %s to %s, since recent runs rewrote much of it.",
			c.Entity, did, c.Side, output.Plural(c.FilesBefore, "file"), output.Count(c.FilesAfter))
	}
}
