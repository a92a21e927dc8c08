package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/split"
)

// Split is [split.Run] for the entity of s. A split knows no keys, so where another tool
// may have written new versions of archived rows, the old ones are set aside first, in a
// commit of their own. That commit may stand after an error.
func (l *Lake) Split(ctx context.Context, s *entity.Snapshot, opts split.Options) (split.Result, error) {
	if !l.isExported(s.Name) || !consolidate.MayRepeatArchive(s) {
		return split.RunFrom(ctx, l.Store, s, opts)
	}
	// A split that is refused must have changed nothing.
	start := l.Now()
	plan, err := split.NewPlan(ctx, l.Store, s.Name, opts)
	if err != nil {
		if !opts.DryRun && !errors.Is(err, lake.ErrInvalid) && ctx.Err() == nil && s.HasState() {
			_ = entity.RecordEnd(ctx, l.Store, s, entity.Options{Command: "split", Now: l.Now}, start, err) // err says more than its failure would
		}
		return split.Result{}, err
	}
	checked, err := consolidate.CheckAdopted(ctx, l.Store, s, l.CommonOptions(s.Name), opts.AllowDestroyed)
	if err != nil {
		return split.Result{}, err
	}
	result := split.Result{Summary: plan.Summary}
	if !opts.DryRun {
		if result, err = split.Run(ctx, l.Store, s.Name, opts); err != nil {
			return result, err
		}
	}
	result.Notes = slices.Concat(checked.Notes, result.Notes)
	result.Outcome = checked.Outcome.Then(result.Outcome)
	result.TakesOver = plan.TakesOver
	return result, nil
}
