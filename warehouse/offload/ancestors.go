package offload

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// Ancestors returns the entities whose rows took those of the named one along when they
// were offloaded: the entity of each rule's own table, and those of the tables in between.
func Ancestors(ctx context.Context, st lake.Reader, name string) (ancestors []*entity.Snapshot, err error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return nil, err
	}
	var roots []string
	for _, dating := range s.State.Source.DatedBy {
		roots = append(roots, dating.Entity)
	}

	// Only parents know their links, so the families are read from the top down.
	loaded, parents := map[string]*entity.Snapshot{name: s}, map[string][]string{name: roots}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		member := queue[0]
		if loaded[member] != nil {
			continue
		}
		if loaded[member], err = entity.Load(ctx, st, member); err != nil {
			return nil, err
		}
		stored, err := entity.Setting[record](loaded[member], recordSetting)
		if err != nil {
			return nil, err
		}
		for _, l := range stored.Links {
			if !l.Child.IsZero() {
				child := EntityName(l.Child)
				parents[child], queue = append(parents[child], member), append(queue, child)
			}
		}
	}

	for queue := slices.Clone(parents[name]); len(queue) > 0; queue = queue[1:] {
		if parent := loaded[queue[0]]; parent != s && !slices.Contains(ancestors, parent) {
			ancestors, queue = append(ancestors, parent), append(queue, parents[queue[0]]...)
		}
	}
	return ancestors, nil
}
