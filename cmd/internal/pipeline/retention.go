package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// RetainOptions returns what expire and erase share.
func (l *Lake) RetainOptions(name string) (retain.Options, error) {
	if stray := l.strayAgainstDestruction(name); stray != "" {
		return retain.Options{}, lake.Invalidf("nothing was destroyed, because the config's unknown entity %q has settings that keep rows; correct that name, or its path", stray)
	}
	auditing := l.AuditOptions(name)
	repairable := func(ctx context.Context, name string) (int64, error) {
		v, err := audit.Verify(ctx, l.Store, name, auditing)
		if err != nil {
			return 0, err
		}
		return v.Repairable(), nil
	}
	return retain.Options{
		Options: l.Options(name), DateColumn: auditing.DateColumn, TimeZone: auditing.TimeZone, Rewritten: auditing.Rewritten,
		KeepDeltas: l.ConsolidateOptions(name).KeepDeltas, Unmerged: consolidate.Unmerged, Repairable: repairable,
	}, nil
}

// CheckParents refuses to destroy offloaded rows that the hold or the retention period of
// their parents keeps. expiresBefore is empty for an erasure, which only a hold stops.
func (l *Lake) CheckParents(ctx context.Context, name string, expiresBefore calendar.Day) error {
	parents, err := offload.Ancestors(ctx, l.Store, name)
	for _, parent := range parents {
		retention, zone := l.Options(parent.Name).RetentionOf(parent), time.UTC
		if parent.State.Rule != nil {
			zone, _ = parent.State.Rule.Zone() // loading the state has checked it
		}
		if retention.Hold != "" {
			return fmt.Errorf("its rows belong to those of %s, which is on hold (%s), so none may be destroyed; nothing was changed; "+
				"only hold: off for %[1]s in the config lifts that", parent.Name, retention.Hold)
		}
		if keptFrom := retention.KeptFrom(l.Now().In(zone)); retention.Retain != "" && expiresBefore > keptFrom {
			return lake.Invalidf("its rows belong to those of %s, which retains its rows for %s, so only those from before %s may expire; nothing was changed",
				parent.Name, retention.Retain, keptFrom)
		}
	}
	return err
}

// Upkeep stores each entity's hold and retention period, and prunes and rolls up
// its removed/. It looks only at the entities for which the config or one of the
// consolidations calls for that. Its error is [Failures].
func Upkeep(ctx context.Context, l *Lake, consolidations []consolidate.Result) ([]retain.Kept, error) {
	rollUpDue := map[string]bool{}
	for _, c := range consolidations {
		rollUpDue[c.Entity] = c.Outcome.RollUpDue
	}
	options := func(name string) retain.UpkeepOptions {
		opts := retain.UpkeepOptions{Options: l.Options(name), DryRun: l.DryRun}
		if keep := l.Settings(name).KeepRemoved; keep != nil && l.strayAgainstDestruction(name) == "" {
			opts.KeepRemoved = keep.Span
		}
		return opts
	}
	due := l.Only(func(name string) bool {
		opts := options(name)
		return rollUpDue[name] || opts.KeepRemoved != nil || opts.Hold != nil || opts.Retain != nil
	})
	results, err := Each(ctx, due, func(ctx context.Context, name string) (retain.Kept, error) {
		return retain.Upkeep(ctx, l.Store, name, options(name))
	})
	return slices.DeleteFunc(results, func(k retain.Kept) bool { return k.RowsPruned == 0 && k.Outcome.Record.Run == "" }), err
}

// storeRetention stores the hold and the retention period of entities that have
// failed, so that these bind a command without the config all the same.
func (l *Lake) storeRetention(ctx context.Context) {
	ctx = l.withDatasets(ctx)
	// If this fails too, the entity's first error says more.
	_ = work.Requests(ctx, len(l.Names), func(ctx context.Context, i int) error {
		name := l.Names[i]
		if opts := l.Options(name); l.misplaced[name] == nil && (opts.Hold != nil || opts.Retain != nil) {
			_, _ = retain.Upkeep(ctx, l.Store, name, retain.UpkeepOptions{Options: opts, DryRun: l.DryRun})
		}
		return nil
	})
}
