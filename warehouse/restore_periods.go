package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// fromPeriods restores in ModeMove. It takes the constraint off the live table,
// brings back the rows of each chosen period table with their children, and
// drops the tables that are then empty.
func (r *restorer) fromPeriods(ctx context.Context) error {
	j := r.job
	if err := j.checkAccount(ctx, j.books, ""); err != nil {
		return err
	}
	if err := r.refuseFormerChildren(books.KindPeriod); err != nil {
		return err
	}
	all, err := r.openPeriods(ctx)
	if err != nil {
		return err
	}
	var sets []restoreSet
	for _, table := range all[0] {
		var inPeriod string
		var hasAny bool
		err := j.main.retry(ctx, func() (err error) {
			inPeriod, hasAny, err = r.rowsOfPeriod(ctx, table)
			return err
		})
		if err != nil {
			return fmt.Errorf("look for the period in %s: %w", table.Name, err)
		}
		if set, chosen := r.choose(table, conn.Always, all); chosen && hasAny && inPeriod != conn.Always {
			if err := r.refuseUndated(ctx, table.Table, set.filter, table.period()); err != nil {
				return err
			}
		}
		if set, chosen := r.choose(table, inPeriod, all); hasAny && chosen {
			sets = append(sets, set)
		}
	}
	if len(sets) > 0 {
		if err := r.restorePeriods(ctx, sets, all); err != nil {
			return err
		}
	}
	if err := r.restoreStrandedInPeriods(ctx); err != nil {
		return err
	}
	return r.checkNothingLeft(ctx)
}

// restorePeriods checks all the sets before it brings any back. All lists each member's period tables.
func (r *restorer) restorePeriods(ctx context.Context, sets []restoreSet, all [][]*archiveTable) error {
	j, p := r.job, r.job.plan
	var needed []*archiveTable
	for _, set := range sets {
		needed = append(needed, slices.Concat(set.archives...)...)
	}
	if err := r.checkContent(ctx, p.conn, list.Distinct(needed)); err != nil {
		return err
	}
	var chosen []chosenRows
	for _, set := range sets {
		chosen = append(chosen, p.family.chosenIn(p.conn, set)...)
		if err := r.refuseOthersInTable(ctx, set.first); err != nil {
			return err
		}
		if err := r.refuseLateChildrenInPeriods(ctx, set, all); err != nil {
			return err
		}
	}
	if err := r.refuseOtherParents(ctx, chosen); err != nil {
		return err
	}
	if err := r.reopenLive(ctx); err != nil {
		return err
	}
	attached, err := r.returnPartitions(ctx, sets, all[0])
	if err != nil {
		return err
	}
	for _, set := range sets {
		j.result().addArchive(set.first.Name)
		if !attached[set.first.Name] {
			if err := r.restoreRows(ctx, set); err != nil {
				return err
			}
		}
		if err := r.restoreChildrenOfLiveRows(ctx, set); err != nil {
			return err
		}
	}
	return r.dropEmptied(ctx, sets)
}

// openPeriods returns each member's period tables, brought up to date.
func (r *restorer) openPeriods(ctx context.Context) (all [][]*archiveTable, err error) {
	j, p := r.job, r.job.plan
	if err := j.building.openSchemas(ctx, p.conn, p.periodView(0)); err != nil {
		return nil, err
	}
	err = j.building.build(ctx, books.KindPeriod, func(b *builder) error {
		if err := b.adoptPeriods(ctx); err != nil {
			return err
		}
		all = nil
		for member, live := range p.family.members {
			tables, err := b.archives(ctx, books.KindPeriod, live)
			if err != nil {
				return err
			}
			all = append(all, tables)
			if err := b.refreshViews(ctx, live, p.periodView(member)); err != nil {
				return err
			}
		}
		return nil
	})
	r.read = list.Map(slices.Concat(all...), func(t *archiveTable) books.Object { return t.object })
	return all, err
}

// bounds returns those of a detached partition.
func (a *archiveTable) bounds() (bounds, bool) { return parseBounds(a.object.Layout.Bounds) }

// rowsOfPeriod returns the condition for a period table's rows of the chosen period,
// and whether it may have any. Where its name leaves that in doubt, its rows tell.
func (r *restorer) rowsOfPeriod(ctx context.Context, table *archiveTable) (filter string, hasAny bool, err error) {
	p := r.job.plan
	if r.choice.Period.IsZero() {
		return conn.Always, true, nil
	}
	wanted, named, possible := r.choice.Period.days(), table.period().days(), r.possibleDays(table.object, table.period())
	if b, detached := table.bounds(); detached {
		wanted = span{from: p.dating.start(wanted.from), before: p.dating.start(wanted.before)}
		named, possible = b.moments, allTime()
		if !r.mayHaveOtherDates(table.object) {
			possible = named // bounds are the same in every zone
		}
	}
	filter = r.inPeriodAmong(table.Table, table.period())
	has := func(rows string) (bool, error) {
		return p.conn.Holds(ctx, conn.Exists(p.conn.SQL.Name(table.Name), rows))
	}
	switch {
	case wanted.covers(possible):
		return conn.Always, true, nil
	case wanted.within(possible).isEmpty():
		return filter, false, nil
	case wanted.within(named).isEmpty():
		hasAny, err = has(filter)
		return filter, hasAny, err
	}
	hasOthers, err := has(conn.Unmet(filter))
	if !hasOthers && wanted.covers(named) {
		filter = conn.Always
	}
	return filter, true, err
}

// choose returns the chosen rows among those of the period in one of the root's period tables, if it can have any.
func (r *restorer) choose(table *archiveTable, inPeriod string, all [][]*archiveTable) (restoreSet, bool) {
	j, p := r.job, r.job.plan
	set := restoreSet{family: p.family.forRestore(p.family.members), first: table, filter: conn.And(r.onArchive(p.conn, table, r.choice.Where), inPeriod)}
	// A period table does not say whose a row is, so the rule's condition tells.
	if r.isShared(table) {
		if own, _ := j.account.shares(table.object, p.owner()); own == 0 && !r.hasFormat1Rows(table.object) {
			return set, false
		}
		set.filter = conn.And(set.filter, r.onArchive(p.conn, table, j.rule.Where))
	}
	set.archives = p.family.relativesOf(0, table, all)
	return set, true
}

// relativesOf returns those of each member's archives that may hold relatives of the rows in one of them.
// A child is in the period of its parent. If it has several, they may be in any.
func (f *family) relativesOf(member int, table *archiveTable, all [][]*archiveTable) [][]*archiveTable {
	if f.rowsOverlap() || table.object.Kind != books.KindPeriod {
		return all
	}
	relatives := list.Map(all, func(tables []*archiveTable) []*archiveTable {
		return list.Filter(tables, func(t *archiveTable) bool { return t.period() == table.period() })
	})
	relatives[member] = []*archiveTable{table}
	return relatives
}

// restoreChildrenOfLiveRows brings back the children in a whole period whose parents
// came back without them, as an interrupted restore of format 1 left them. Once a loss
// has been accepted, a live row may only have taken the key of their parent.
func (r *restorer) restoreChildrenOfLiveRows(ctx context.Context, set restoreSet) error {
	f, q := r.job.plan.family, r.job.plan.conn.SQL
	hasLostRows := slices.ContainsFunc(f.names(), r.job.account.hasLostRows)
	if set.filter != conn.Always || hasLostRows || r.job.warehouse.DryRun {
		return nil
	}
	period := set.first.period()
	for member := 1; member < len(f.members); member++ {
		for _, table := range list.Filter(set.archives[member], func(t *archiveTable) bool { return t.period() == period && !r.isShared(t) }) {
			set.member, set.first = member, table
			set.filter = conn.Or(list.Map(f.linksTo(member), func(l link) string {
				return conn.Exists(q.Name(f.members[l.parent].Name)+" AS la_parent", q.Equal("la_parent", l.Referenced, q.Alias(table.Table), l.Columns))
			})...)
			if err := r.restoreRows(ctx, set); err != nil {
				return err
			}
		}
	}
	return nil
}

// returnPartitions attaches the detached partitions that are chosen whole. The rows of the other sets go back in batches, so
// it makes the partitions again that they belong in, even for rows that were moved before their partition was detached.
func (r *restorer) returnPartitions(ctx context.Context, sets []restoreSet, tables []*archiveTable) (attached map[Name]bool, err error) {
	j := r.job
	attached = map[Name]bool{}
	var inBatches []walk
	for _, set := range sets {
		if attached[set.first.Name], err = r.tryToAttach(ctx, set); err != nil {
			return nil, err
		}
		if !attached[set.first.Name] {
			inBatches = append(inBatches, walk{table: set.first.Table, filter: set.filter})
		}
	}
	for _, table := range tables {
		if b, detached := table.bounds(); detached && !attached[table.Name] {
			if err := j.partitions.makeRoomFor(ctx, j.plan.conn.Dialect.Derive(table.Name, "_restored"), b, inBatches...); err != nil {
				return nil, err
			}
		}
	}
	return attached, nil
}

// tryToAttach reports whether a set was a whole detached partition that is now attached again.
func (r *restorer) tryToAttach(ctx context.Context, set restoreSet) (bool, error) {
	j, c := r.job, r.job.plan.conn
	b, detached := set.first.bounds()
	if !detached || set.filter != conn.Always {
		return false, nil
	}
	var publications []conn.Row
	err := j.main.retry(ctx, func() (err error) {
		publications, err = c.Query(ctx, c.Catalog.About(j.plan.family.root().Name).Publications)
		return err
	})
	// A subscriber would not hear of the rows of an attached table.
	if err != nil || len(publications) > 0 {
		return false, err
	}
	err = j.partitions.attachPartition(ctx, set.first, b)
	if errors.As(err, new(refusedError)) {
		j.result().note(fmt.Sprintf("%s goes back row by row: %v", set.first.Name, err))
		return false, nil
	}
	return err == nil, err
}

// dropEmptied takes the period tables that the restore has emptied out of the views, and drops them.
func (r *restorer) dropEmptied(ctx context.Context, sets []restoreSet) error {
	j, p := r.job, r.job.plan
	return j.building.build(ctx, books.KindPeriod, func(b *builder) error {
		for member, live := range p.family.members {
			tables, err := b.archives(ctx, books.KindPeriod, live)
			if err != nil {
				return err
			}
			var emptied []*archiveTable
			for _, table := range tables {
				empty, err := r.isEmptied(ctx, table, member, sets)
				if err == nil && empty {
					emptied, err = append(emptied, table), b.forget(ctx, table.object)
				}
				if err != nil {
					return err
				}
			}
			if err := b.refreshViews(ctx, live, p.periodView(member)); err != nil {
				return err
			}
			for _, table := range emptied {
				if err := b.dropEmpty(ctx, table); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (r *restorer) isEmptied(ctx context.Context, table *archiveTable, member int, sets []restoreSet) (bool, error) {
	c := r.job.plan.conn
	i := slices.IndexFunc(sets, func(set restoreSet) bool {
		return set.first.Name == table.Name || member > 0 && set.first.period() == table.period()
	})
	if i < 0 {
		return false, nil
	}
	// Even when it is empty, a detached partition has the bounds that rows in other period tables need to come back.
	if _, detached := table.bounds(); sets[i].filter != conn.Always && (detached || c.DryRun()) {
		return false, nil
	}
	if c.DryRun() {
		return true, nil
	}
	return c.Holds(ctx, "NOT "+conn.Exists(c.SQL.Name(table.Name), conn.Always))
}
