package warehouse

import (
	"context"
	"io"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// foreseeQuestions asks in a dry run what a round would ask about rows that are gone from the lake.
// A dry run copies no row, so it goes by the keys of the due ones.
func (o *offloader) foreseeQuestions(ctx context.Context) error {
	j := o.job
	if !j.warehouse.DryRun || !slices.ContainsFunc(o.archives, (*lakeArchive).HasLostRows) {
		return nil
	}
	return o.plan.conn.WithoutScript(func() error {
		due, err := o.dueRows(ctx)
		if err != nil {
			return err
		}
		for _, l := range o.knownLinks() {
			if err := o.foreseeOrphans(ctx, l, due); err != nil {
				return err
			}
		}
		for member, a := range o.archives {
			if due[member].Export == nil {
				continue
			}
			found, err := due[member].WithDestroyedKeys(ctx)
			if err != nil {
				return err
			}
			if err := j.refuseDestroyedRows(ctx, a, found); err != nil {
				return err
			}
		}
		return nil
	})
}

// dueRows returns the rows of each member that a run would take.
func (o *offloader) dueRows(ctx context.Context) ([]offload.Due, error) {
	p, c := o.plan, o.plan.conn
	filter := p.dated(p.removable())
	leaving := func(int) string { return filter }
	if !p.family.isAlone() {
		x, _, err := p.removalHolds(conn.Always).selectAll(ctx, c)
		if err != nil {
			return nil, err
		}
		leaving = x.has
	}
	due := make([]offload.Due, len(o.archives))
	for member, table := range p.family.members {
		due[member].Entity = o.archives[member].Entity
		hasAny, err := c.Holds(ctx, "EXISTS (SELECT 1 FROM "+c.SQL.Where(table, leaving(member))+")")
		if err != nil {
			return nil, err
		}
		if hasAny {
			due[member].Export = func(columns []string, w io.Writer) error {
				return export(ctx, rowsOf(c, table, columns, leaving(member)), w)
			}
		}
	}
	return due, nil
}

func (o *offloader) foreseeOrphans(ctx context.Context, l link, due []offload.Due) (err error) {
	parents := due[l.parent]
	if parents.Export == nil || !parents.Entity.HasLostRows() {
		return nil
	}
	var children offload.Due
	if l.child != outside {
		children = due[l.child]
	} else if children.Entity, err = o.job.outsideChildren(ctx, l); err != nil || children.Entity == nil {
		return err
	}
	orphans, err := offload.OrphansOfDue(ctx, l.inLake(), parents, children)
	if err != nil {
		return err
	}
	return o.job.askAbout(ctx, orphans, o.job.account.lakeObject(l.From), l.inLake())
}
