package main

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/lake"
)

// selectEntities opens the lake and finds the entities that --entity names, or else all.
func (inv *invocation) selectEntities(ctx context.Context) (*pipeline.Lake, error) {
	st, err := inv.openLake()
	if err != nil {
		return nil, err
	}
	return inv.selectIn(ctx, st)
}

func (inv *invocation) selectIn(ctx context.Context, st lake.Store) (*pipeline.Lake, error) {
	flags, err := inv.flagSettings()
	if err != nil {
		return nil, err
	}
	return pipeline.Open(ctx, st, pipeline.Request{
		Command: inv.flags.Command.Name, Entities: inv.flags.StringSlice("entity"), Flags: flags,
		Config: inv.config, DryRun: inv.dryRun, Now: inv.now, Out: inv.out,
		IgnoresOthers: slices.Contains([]string{"consolidate", "split", "run"}, inv.flags.Command.Name),
		MayBeEmpty:    slices.Contains([]string{"run", "schedule"}, inv.flags.Command.Name) && inv.config.Warehouse.MayOffload(),
	})
}

// selectWithSettings is selectEntities for commands that heed the config's
// entities. It warns of an entry that names none.
func (inv *invocation) selectWithSettings(ctx context.Context) (*pipeline.Lake, error) {
	lk, err := inv.selectEntities(ctx)
	if err != nil {
		return nil, err
	}
	strays, err := lk.MatchConfig(ctx)
	for _, stray := range strays {
		inv.out.Warn("%v", stray)
	}
	return lk, err
}

// requireEntity is for commands that must never default to the whole lake.
func requireEntity(lk *pipeline.Lake) error {
	if lk.Named {
		return nil
	}
	return usagef("%s needs --entity; the lake holds %s", lk.Command, nameSome(lk.Catalog.Names))
}
