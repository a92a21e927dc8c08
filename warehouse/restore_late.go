package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Along a listed link, an application can add a child to a row that has left. A restore of
// that row gives the child its parent back, unless several retired rows could be that parent.

// isLateChild is true of the live children that have no live parent, and point at a row of some tables.
// Chosen narrows the rows of the root.
func (f *family) isLateChild(q conn.Syntax, l link, parents []*conn.Table, chosen string) string {
	if l.parent != 0 {
		chosen = conn.Always
	}
	return conn.And(f.lacksParent(q, l), conn.Or(list.Map(parents, func(t *conn.Table) string {
		return conn.Exists(q.Name(t.Name), conn.And(chosen, q.Equal(q.Alias(t), l.Referenced, q.Alias(f.members[l.child]), l.Columns)))
	})...))
}

func errLateChildren(f *family, l link, values []string) error {
	return fmt.Errorf("several retired rows of %s have (%s) = (%s), and %s has live rows that point there, so only you know whose they are; "+
		"take them out of the table for the restore, or join children on more columns, or leave those parents out with --where",
		f.members[l.parent].Name, strings.Join(l.Referenced, ", "), strings.Join(values, ", "), l.From)
}

// refuseLateChildrenInPeriods looks for a second parent in all the period tables.
func (r *restorer) refuseLateChildrenInPeriods(ctx context.Context, set restoreSet, all [][]*archiveTable) error {
	j, c, f := r.job, r.job.plan.conn, r.job.plan.family
	for _, l := range list.Filter(f.links, link.isListed) {
		child, returning := f.members[l.child], set.tables()[l.parent]
		if l.parent == 0 {
			returning = []*conn.Table{set.first.Table}
		}
		if j.warehouse.DryRun || len(returning) == 0 {
			continue
		}
		retired := unionOf(c.SQL, restoreSet{archives: all}.tables()[l.parent], l.Referenced)
		isShared := conn.Exists("(SELECT "+c.SQL.List(l.Referenced)+" FROM "+retired+repeatedIn(c.SQL, l.Referenced)+") AS la_shared",
			c.SQL.Equal("la_shared", l.Referenced, c.SQL.Alias(child), l.Columns))
		var shared []conn.Row
		err := j.main.retry(ctx, func() (err error) {
			shared, err = c.Values(ctx, child, child.Pick(l.Columns), conn.And(f.isLateChild(c.SQL, l, returning, set.filter), isShared), c.SQL.List(l.Columns), 0, 1)
			return err
		})
		if err != nil {
			return err
		}
		if len(shared) > 0 {
			return errLateChildren(f, l, shared[0])
		}
	}
	return nil
}

// refuseLateChildren looks for a second parent in the whole entity, which holds no key twice.
func (l *lakeRestorer) refuseLateChildren(ctx context.Context, fetched []*conn.Table, chosen string) error {
	c, f := l.job.plan.conn, l.job.plan.family
	for _, link := range list.Filter(f.links, link.isListed) {
		parents := l.archives[link.parent]
		if parents.Rows() == 0 || slices.Equal(link.Referenced, f.members[link.parent].Key.Columns) {
			continue
		}
		isLate := f.isLateChild(c.SQL, link, fetched[link.parent:link.parent+1], chosen)
		shared, err := parents.SharedParent(ctx, link.inLake(), exporter(ctx, rowsOf(c, f.members[link.child], link.Columns, isLate)))
		if err != nil {
			return err
		}
		if shared != nil {
			return errLateChildren(f, link, shared)
		}
	}
	return nil
}
