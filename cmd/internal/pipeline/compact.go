package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// Compaction is one that a run chose to make.
type Compaction struct {
	compact.Result
	Side entity.Side `json:"side"`
}

// CompactOptions returns how the entity's live side, or else its archive, is to be compacted.
func (l *Lake) CompactOptions(name string, archive bool) compact.Options {
	return compact.Options{
		Options: l.Options(name), DryRun: l.DryRun, Archive: archive,
		DateColumn: l.Settings(name).DateColumn, Rewritten: l.Settings(name).Rewritten,
	}
}

// sidesToCompact returns the sides whose compaction pays, if the config allows it.
func (l *Lake) sidesToCompact(s *entity.Snapshot) []entity.Side {
	if allowed := l.Settings(s.Name).Compact; allowed != nil && !*allowed {
		return nil
	}
	return slices.DeleteFunc([]entity.Side{entity.Live, entity.Archive}, func(side entity.Side) bool { return !compact.Pays(s, side) })
}

// compact leaves out of its results the sides that were in order already.
func (l *Lake) compact(ctx context.Context, name string, sides []entity.Side) ([]Compaction, error) {
	var done []Compaction
	for _, side := range sides {
		var result compact.Result
		plan, err := compact.NewPlan(ctx, l.Store, name, l.CompactOptions(name, side == entity.Archive))
		if err == nil {
			result, err = admit(ctx, bytesOf(plan.Snapshot, nil), func(ctx context.Context) (compact.Result, error) {
				return plan.Apply(ctx, l.Store)
			})
		}
		if err != nil {
			return nil, fmt.Errorf("compact the %s files: %w; compact: false in the config stops runs from trying", side, err)
		}
		if result.FilesRewritten > 0 {
			done = append(done, Compaction{result, side})
		}
	}
	return done, nil
}
