package pipeline

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/split"
)

// Split is [split.RunFrom], with a dry run that also tells what [consolidate.Prelude]
// would set aside first.
func (l *Lake) Split(ctx context.Context, s *entity.Snapshot, opts split.Options) (split.Result, error) {
	result, err := split.RunFrom(ctx, l.Store, s, opts)
	if err != nil || !opts.DryRun || !l.isExported(s.Name) {
		return result, err
	}
	opts.TakesInUnsearched = opts.AllowDestroyed
	notes, err := consolidate.PreviewAdopted(ctx, l.Store, s, opts.Options)
	result.Notes = slices.Concat(notes, result.Notes)
	return result, err
}
