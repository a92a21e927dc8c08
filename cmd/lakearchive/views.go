package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/views"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func viewsCommand() command {
	return command{
		name:    "views",
		summary: "print views of the live, archived and all rows, for a query engine",
		about: `They read an entity's Delta table once it is published, and otherwise its
folders. After a split, most readers of the entity's folder see no rows until
they are changed, and these views are the change.`,
		example: `lakearchive views --lake ./lake --engine duckdb > views.sql
lakearchive views --entity GLEntry --engine fabric --captions`,
		flags: lakeFlags(entityFlag(), pathFlag(),
			textFlag("engine", "only for `ENGINE`: "+views.EngineNames+" (default: the first three)"),
			textFlag("location", "the folder or `ADDRESS` at which readers find the lake (default: --lake)"),
			switchFlag("captions", "name the columns as Business Central shows them"),
			switchFlag("folders", "read the entity's own files, for an engine that cannot read Delta tables")),
		run: runViews,
	}
}

type entityViews struct {
	Entity string `json:"entity"`
	// Table is the folder that the views read, if they read a Delta table.
	Table string       `json:"table,omitempty"`
	Views []views.View `json:"views"`

	stopped   string
	keptApart [][]string
}

func runViews(ctx context.Context, inv *invocation) error {
	engines := []views.Engine{views.Synapse, views.Spark, views.DuckDB}
	var only views.Engine
	if err := inv.parseFlag("engine", &only); err != nil {
		return err
	}
	if only != "" {
		engines = []views.Engine{only}
	}
	if only.NeedsTable() && inv.flags.Bool("folders") {
		return usagef("the views for %s read Delta tables only; leave out --folders", only)
	}
	lk, err := inv.selectEntities(ctx)
	if err != nil {
		return err
	}
	place, err := readersLake(inv)
	if err != nil {
		return err
	}
	results, err := pipeline.Each(ctx, lk, func(ctx context.Context, name string) (entityViews, error) {
		snapshot, err := entity.Load(ctx, lk.Store, name)
		if err != nil {
			return entityViews{}, err
		}
		opts := views.Options{Name: lk.TableNames[name], Folders: inv.flags.Bool("folders"), Captions: inv.flags.Bool("captions")}
		described, err := views.Describe(ctx, lk.Store, snapshot, opts)
		result := entityViews{Entity: name, Table: described.Table, Views: []views.View{}, stopped: snapshot.State.Table.Stopped}
		result.keptApart = described.FieldsKeptApart()
		for _, engine := range engines {
			result.Views = append(result.Views, views.For(engine, place, described)...)
		}
		return result, err
	})
	defer adviseOnViews(inv, only, results)
	return printEntities(inv, lk.Store, results, err, func(out *output.Text, results []entityViews) {
		for _, engine := range engines {
			describeViews(out, engine, place, results)
		}
	})
}

func adviseOnViews(inv *invocation, engine views.Engine, results []entityViews) {
	var unpublished []string
	for _, result := range results {
		for _, columns := range result.keptApart {
			inv.out.Warn("%s: %s are one field, and neither column may have every row's value; "+
				"consolidate joins them with its next merge, or says why it cannot", result.Entity, strings.Join(columns, " and "))
		}
		if result.stopped != "" {
			inv.out.Warn("the views do not read the table of %s, which has stopped: %s", result.Entity, result.stopped)
		} else if result.Table == "" && engine.NeedsTable() {
			unpublished = append(unpublished, result.Entity)
		}
	}
	if len(unpublished) > 0 {
		inv.out.Warn("there are no views for %s, since %s reads Delta tables; run lakearchive publish first", nameSome(unpublished), engine)
	}
}

// readersLake returns the lake as a query engine names it, with no secret.
func readersLake(inv *invocation) (views.Lake, error) {
	own, err := inv.lakeLocation()
	if err != nil {
		return views.Lake{}, err
	}
	location := cmp.Or(inv.flags.String("location"), own)
	if !azure.IsLocation(location) {
		if location == own {
			location, err = filepath.Abs(location)
		}
		return views.Lake{Path: filepath.ToSlash(location)}, err
	}
	st, err := inv.openAzure(location)
	if err != nil {
		return views.Lake{}, err
	}
	address, err := url.Parse(st.URL())
	if err != nil {
		return views.Lake{}, err
	}
	path := strings.Trim(address.Path, "/")
	host := address.Host
	switch {
	case strings.Contains(strings.ToLower(azure.Redact(location)), strings.ToLower(host)) && strings.Contains(host, ".blob."):
		// The user chose the Blob endpoint, which may be the only one that the account serves.
	case strings.Contains(host, ".blob."):
		host = strings.Replace(host, ".blob.", ".dfs.", 1)
	default:
		// An emulator has the account in its path, and is out of the engines' reach.
		account, rest, _ := strings.Cut(path, "/")
		host, path = account+".dfs.core.windows.net", rest
	}
	container, path, _ := strings.Cut(path, "/")
	return views.Lake{Host: host, Container: container, Path: path}, nil
}

func describeViews(out *output.Text, engine views.Engine, place views.Lake, results []entityViews) {
	out.Gap()
	for _, line := range views.Preamble(engine, place) {
		out.Line("%s", engine.Comment(line))
	}
	for _, result := range results {
		if len(result.Views) == 0 {
			lacks := "neither data files nor a definition"
			if engine.NeedsTable() {
				lacks = "no Delta table"
			}
			out.Gap()
			out.Line("%s", engine.Comment(fmt.Sprintf("%q has %s yet.", result.Entity, lacks)))
		}
		for _, view := range result.Views {
			if view.Engine == engine {
				out.Gap()
				out.Line("%s", view.SQL)
			}
		}
	}
}
