package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/views"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
	"github.com/lakearchive/lakearchive/split"
)

func initCommand() command {
	return command{
		name:    "init",
		summary: "write a commented config from what the lake holds",
		about:   "It proposes a date column for each ledger, and never overwrites a file.",
		example: "lakearchive init --lake ./lake",
		flags: []cli.Flag{
			lakeFlag(), pathFlag(), textFlag("config", "the `FILE` to write (default: "+config.DefaultPath+")"),
			switchFlag("dry-run", "print the config instead of writing it"), jsonFlag(), workersFlag(),
		},
		ignoresConfig: true,
		run:           runInit,
	}
}

type initResult struct {
	lakeResult[config.Proposal]
	// Savings holds what the proposed cutoff would archive.
	Savings []split.Result `json:"savings,omitempty"`
	Config  string         `json:"config"`
	Text    string         `json:"text"`
}

func runInit(ctx context.Context, inv *invocation) error {
	path := cmp.Or(inv.flags.String("config"), config.DefaultPath)
	exists := usagef("%s exists and was left as it is; name another file with --config, or see the proposal with --dry-run", path)
	if _, err := os.Lstat(path); err == nil && !inv.dryRun {
		return exists
	}
	if !inv.hasLake() {
		return usagef("init needs --lake: the folder or Azure address to look at")
	}
	lk, err := inv.selectEntities(ctx)
	if err != nil {
		return err
	}
	location, err := lakeForConfig(inv, path)
	if err != nil {
		return err
	}
	proposals, failures := pipeline.Each(ctx, lk, func(ctx context.Context, name string) (config.Proposal, error) {
		snapshot, err := entity.Load(ctx, lk.Store, name)
		if err != nil {
			return config.Proposal{}, err
		}
		proposal, err := propose(ctx, lk.Store, snapshot)
		proposal.FiscalYear = snapshot.State.FiscalYear
		return proposal, err
	})
	if ctx.Err() != nil {
		return failures
	}
	text := config.Starter(location, proposals)
	if !inv.dryRun {
		if err := createFile(path, text); errors.Is(err, fs.ErrExist) {
			return exists
		} else if err != nil {
			return fmt.Errorf("write the config: %w", err)
		}
	}
	savings := pipeline.Savings(ctx, lk, proposals)
	inv.out.Result(initResult{newLakeResult(inv, lk.Store, proposals, failures), savings, path, text}, func(out *output.Text) {
		if inv.dryRun {
			out.Line("%s", strings.TrimSuffix(text, "\n"))
			return
		}
		describeProposals(out, path, proposals, savings)
	})
	return failures
}

func propose(ctx context.Context, st lake.Reader, snapshot *entity.Snapshot) (config.Proposal, error) {
	name := snapshot.Name
	if snapshot.State.Source.Table != "" {
		// An offloaded table has its cutoff from its SQL rule, and cannot be split.
		return config.Proposal{Entity: name, DateColumns: []string{}}, nil
	}
	definition, err := entity.ReadDefinition(ctx, st, name)
	if err == nil {
		return config.Propose(name, definition.Attributes, snapshot.State.Rule), nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return config.Proposal{}, err
	}
	// A folder without a definition can be split all the same.
	described, err := views.Describe(ctx, st, snapshot, views.Options{Folders: true, AnyNumbers: true})
	var attributes []manifest.Attribute
	for _, column := range described.Columns {
		if column.Stored {
			formats := map[deltalog.Kind]manifest.Format{deltalog.Date: manifest.Date, deltalog.Boolean: manifest.Boolean}
			attributes = append(attributes, manifest.Attribute{Name: column.Name, Format: formats[column.Kind]})
		}
	}
	proposal := config.Propose(name, attributes, snapshot.State.Rule)
	return proposal.ForDataset(snapshot), err
}

// lakeForConfig returns the lake as the config at path should name it: with
// no SAS, and a folder counted from the config's own.
func lakeForConfig(inv *invocation, path string) (string, error) {
	location := inv.flags.String("lake")
	if azure.IsLocation(location) {
		if bare := azure.Redact(location); bare != strings.TrimSpace(location) {
			inv.out.Note("The config leaves the SAS out, and takes it from the variable LAKE_SAS.")
			return bare + "?${LAKE_SAS}", nil
		}
		return location, nil
	}
	if filepath.IsAbs(location) || filepath.Dir(path) == "." {
		return location, nil
	}
	return filepath.Abs(location)
}

// createFile leaves no file behind if it fails.
func createFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func describeProposals(out *output.Text, path string, proposals []config.Proposal, savings []split.Result) {
	var rows [][]string
	for _, p := range proposals {
		if p.DateColumn != "" {
			rows = append(rows, []string{"", p.Entity, p.DateColumn, p.WhereText})
		}
	}
	out.Line("Wrote %s. The lake holds %s, with %s to archive.", path, output.Plural(len(proposals), "entity"), output.Plural(len(rows), "ledger"))
	out.Table(nil, rows)
	if len(savings) > 0 {
		out.Gap()
		out.Line("With before: fy-1, which is %s:", savings[0].Rule.Before)
		describeSavings(out, savings)
	}
	out.Gap()
	out.Line("The config turns publishing on: each entity gets a Delta table in tables/, which stores its data a second time.")
	out.Line("Next, choose a cutoff there, and try: lakearchive run --dry-run")
}
