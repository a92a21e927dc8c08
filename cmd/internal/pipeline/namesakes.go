package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

// The exporter names an entity after its table's name or caption, and its number. If a setting or the
// language changes, the table is exported anew as another entity, which knows nothing of the first.

// Namesakes returns the other entities that have the table number of one of the exporter's.
func (l *Lake) Namesakes(name string) []string {
	_, number := manifest.SplitName(name)
	if number == "" || !l.isExported(name) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.Catalog.Names), func(other string) bool {
		_, otherNumber := manifest.SplitName(other)
		return other == name || otherNumber != number
	})
}

// checkNamesakes refuses an entity's first merge if rows of its table were destroyed under another name.
func (l *Lake) checkNamesakes(ctx context.Context, plan *consolidate.Plan, opts consolidate.Options) error {
	if plan.Snapshot.State.Synapse.Claimed || len(plan.Deltas) == 0 || opts.AllowDestroyed {
		return nil
	}
	name := plan.Snapshot.Name
	for _, other := range l.Namesakes(name) {
		s, err := entity.Load(ctx, l.Store, other)
		if err != nil {
			return err
		}
		if s.State.Synapse.Claimed && len(s.AuxiliaryIn(s.Layout.Destroyed())) > 0 {
			return fmt.Errorf("it has the table number of %s, so it may bring back the rows that expired or were erased there; nothing was changed; "+
				"give it the settings of that entity, run consolidate --entity %s --allow-destroyed, and then repeat for it each erase and expire that history --entity %[1]s lists",
				other, name)
		}
	}
	return nil
}
