package pipeline

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/retain"
)

// RetainOptions returns what expire and erase share.
func (l *Lake) RetainOptions(name string) (retain.Options, error) {
	if stray := l.strayAgainstDestruction(name); stray != "" {
		return retain.Options{}, lake.Invalidf("nothing was destroyed, because the config's unknown entity %q has settings that keep rows; correct that name", stray)
	}
	audit := l.AuditOptions(name)
	return retain.Options{
		Options: l.Options(name), DateColumn: audit.DateColumn, TimeZone: audit.TimeZone, Rewritten: audit.Rewritten,
	}, nil
}

// strayAgainstDestruction returns a mistyped entry of the config that may have been meant
// to keep the entity's rows, or "". A hold counts even for an entity that has an entry
// already, since it is often added as a second one, and destruction cannot be undone.
func (l *Lake) strayAgainstDestruction(name string) string {
	if l.mayLackItsEntry(name) {
		return l.strayProtection
	}
	return l.strayRetention
}

// mayLackItsEntry reports whether a mistyped entry of the config, which keeps rows
// or deltas, may have been meant for the entity.
func (l *Lake) mayLackItsEntry(name string) bool {
	_, listed := l.listed[name]
	return !listed && l.strayProtection != ""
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
