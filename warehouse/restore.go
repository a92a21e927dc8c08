package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// restorer brings back the retired rows that a user has chosen.
type restorer struct {
	job    *job
	choice Choice
	// read are the archives that the restore could take rows from.
	read []books.Object
	// analyzed are the archives whose statistics this restore has gathered.
	analyzed []Name
	// target is open while a rule that has no other use for it looks for parents there.
	target *conn.Conn
}

func (r *restorer) restore(ctx context.Context) error {
	err := r.restoreByMode(ctx)
	switch dialect := r.job.plan.conn.Dialect; {
	case dialect.BreaksForeignKey(err):
		return fmt.Errorf("%w; a row that was to come back points at one that is not live; if another rule retired that one, restore it first; "+
			"if it is gone, insert it again or, if its own parent is retired too, drop that constraint for the restore; or leave out the rows that need it with --where", err)
	case dialect.BreaksCheck(err):
		return fmt.Errorf("%w; a row that was to come back does not meet it, as after erase --columns or if the constraint is newer; "+
			"drop that constraint for the restore, and add it again once the rows are corrected; or leave those rows out with --where", err)
	case dialect.BreaksUnique(err):
		return fmt.Errorf("%w; a row that was to come back shares that value with another; if the other is live, give it a new value; "+
			"if it is retired too, drop that constraint for the restore; or leave both out with --where", err)
	}
	return err
}

func (r *restorer) restoreByMode(ctx context.Context) error {
	j := r.job
	if j.rule.Mode == ModeDelete {
		return errors.New("mode delete keeps no copy to restore from")
	}
	if strings.Contains(r.choice.Where, "\x00") {
		return errors.New("--where holds a NUL character")
	}
	if err := j.main.retry(ctx, func() error { return j.plan.checkChoice(ctx, r.choice.Where) }); err != nil {
		return fmt.Errorf("check --where: %w", err)
	}
	if j.plan.marks.has(0) {
		if err := j.main.retry(ctx, func() error { return j.plan.marks.refuseFormerChildren(ctx) }); err != nil {
			return err
		}
	}
	switch j.rule.Mode {
	case ModeMove:
		return r.thenCheckMarks(ctx, r.fromPeriods)
	case ModeOffload:
		return r.thenCheckMarks(ctx, r.fromLake)
	case ModeArchive:
		return r.fromArchive(ctx)
	default:
		return r.fromMarks(ctx)
	}
}

// fromArchive restores in ModeArchive. It brings back the purged rows, un-marks
// the marked ones, and removes the copies of rows that are live.
func (r *restorer) fromArchive(ctx context.Context) error {
	j := r.job
	names, err := j.target.reachArchive(ctx)
	if err != nil {
		return err
	}
	if err := r.refuseFormerChildren(books.KindCopy); err != nil {
		return err
	}
	var standing *conn.Table
	err = j.main.retry(ctx, func() (err error) {
		standing, err = j.main.target.Catalog.Find(ctx, names[0])
		return err
	})
	if err != nil {
		return err
	}
	stranded, err := r.strandedArchives(ctx, books.KindCopy) // the root's archive table may be lost whole
	if err != nil {
		return err
	}
	a := &archive{job: j}
	if standing != nil || len(stranded) > 0 {
		if a, err = j.target.buildArchive(ctx, names); err != nil {
			return err
		}
		if err := r.restoreCopies(ctx, a); err != nil {
			return err
		}
	}
	if err := r.unmark(ctx); err != nil {
		return err
	}
	if err := r.removeSpareCopies(ctx, a); err != nil {
		return err
	}
	if err := r.restoreStrandedCopies(ctx, a); err != nil {
		return err
	}
	return errors.Join(r.checkNothingLeft(ctx), r.checkMarksKnown(ctx))
}

func (r *restorer) restoreCopies(ctx context.Context, a *archive) error {
	j, p, c := r.job, r.job.plan, r.job.main.target
	root := a.tables[0]
	if p.dating.dimension != nil && j.main.hasSeparateTarget() && !r.choice.Period.IsZero() {
		return fmt.Errorf("the target cannot tell periods apart without %s; restore all of them, or choose rows with --where", p.dating.dimension.Name)
	}
	r.read = list.Map(a.tables, func(t *archiveTable) books.Object { return t.object })
	if err := r.checkContent(ctx, c, a.tables); err != nil {
		return err
	}
	inPeriod := r.inPeriod(p.dating.over(c, root.Table))
	chosen, err := r.chosenCopies(ctx, root, conn.And(root.retired(c.SQL), inPeriod))
	if err != nil {
		return fmt.Errorf("apply --where to %s: %w", root.Name, err)
	}
	own := conn.And(root.retired(c.SQL), chosen, r.ownCopies(0, root))
	if err := r.refuseUndated(ctx, root.Table, own, Period{}); err != nil {
		return err
	}
	set := r.setOfCopies(a)
	set.first, set.filter = root, conn.And(own, inPeriod)
	if err := r.refuseOtherParents(ctx, p.family.chosenIn(c, set)); err != nil {
		return err
	}
	if err := r.reopenLive(ctx); err != nil {
		return err
	}
	return r.restoreRows(ctx, set)
}

// setOfCopies returns a set in the archive tables that has no first rows yet.
func (r *restorer) setOfCopies(a *archive) restoreSet {
	f, q := r.job.plan.family, r.job.main.target.SQL
	return restoreSet{
		family:   f.forRestore(list.Map(a.tables, func(t *archiveTable) *conn.Table { return t.Table })),
		archives: list.Map(a.tables, func(t *archiveTable) []*archiveTable { return []*archiveTable{t} }),
		along: func(l link) string {
			child := a.tables[l.child]
			// A row with several parents may be needed whoever retired it.
			if f.rowsOverlap() {
				return child.retired(q)
			}
			return conn.And(child.retired(q), r.ownCopies(l.child, child))
		},
	}
}

// reopenLive takes off the constraint of close_live, whichever rule has set it.
func (r *restorer) reopenLive(ctx context.Context) error {
	p := r.job.plan
	return r.job.main.retry(ctx, func() error { return setCheck(ctx, p.conn, p.family.root().Name, closedCheck, "") })
}

// inPeriod is true of the rows of the chosen period. For all time it takes blank dates too.
func (r *restorer) inPeriod(d dating) string {
	if r.choice.Period.IsZero() {
		return conn.Always
	}
	return d.in(r.choice.Period.days())
}

// mayHaveOtherDates reports whether an archive may have taken rows by another date
// than the rule goes by now. A time dimension may have changed without the account showing it.
func (r *restorer) mayHaveOtherDates(archive books.Object) bool {
	p := r.job.plan
	now := p.owner().Selection
	return p.dating.dimension != nil || slices.ContainsFunc(r.job.account.entriesOf(archive), func(e books.Entry) bool {
		return e.Owner.Selection != "" && e.Owner.Selection != now
	})
}

// possibleDays returns the days on which the rule, as it is now, may date the rows
// that an archive stores under a period. They may have been dated in another way then.
func (r *restorer) possibleDays(archive books.Object, stored Period) span {
	switch days := stored.days(); {
	case stored.IsZero() || r.mayHaveOtherDates(archive):
		return allTime()
	case r.job.plan.dating.hasTime: // the zone may have been another, up to 26 hours away
		return span{from: days.from.AddDate(0, 0, -2), before: days.before.AddDate(0, 0, 2)}
	default:
		return days
	}
}

// inPeriodAmong is inPeriod for rows that are stored under some periods. A row
// that the time dimension no longer dates counts as being of those periods.
func (r *restorer) inPeriodAmong(rows *conn.Table, stored ...Period) string {
	p := r.job.plan
	d := p.dating.over(p.conn, rows)
	if d.dimension == nil || slices.ContainsFunc(stored, func(s Period) bool { return !r.choice.Period.days().covers(s.days()) }) {
		return r.inPeriod(d)
	}
	return conn.Or(r.inPeriod(d), "NOT "+conn.Exists(d.dimensionTable(), d.joined()))
}

// refuseUndated fails if some rows that meet a condition may be of the chosen period, but the time dimension
// no longer dates them. They are stored under some periods, of which the zero one stands for all time.
func (r *restorer) refuseUndated(ctx context.Context, rows *conn.Table, condition string, stored ...Period) error {
	p, wanted := r.job.plan, r.choice.Period.days()
	mayBeInside := slices.ContainsFunc(stored, func(s Period) bool { return !wanted.within(s.days()).isEmpty() })
	mayBeOutside := slices.ContainsFunc(stored, func(s Period) bool { return !wanted.covers(s.days()) })
	if p.dating.dimension == nil || !mayBeInside || !mayBeOutside {
		return nil
	}
	undated, err := r.job.walker.count(ctx, walk{table: rows, filter: conn.And(condition, p.dating.over(p.conn, rows).lacksDimensionRow())})
	if err != nil || undated == 0 {
		return err
	}
	return fmt.Errorf("%s no longer dates some retired rows (%d) of %s, which may be of %s; bring its rows back first, or choose with --where or --all instead of --period",
		p.dating.dimension.Name, undated, p.family.root().Name, r.choice.Period)
}

// onArchive puts a user's condition on the rule's table to one of its archives, which it sees under the table's name.
func (r *restorer) onArchive(c *conn.Conn, archive *archiveTable, condition string) string {
	if condition == "" {
		return conn.Always
	}
	q := c.SQL
	return conn.Exists("(SELECT "+q.Refs(archive.Table, archive.dataColumns())+") AS "+q.Alias(r.job.plan.family.root()), bracketed(condition))
}

// isShared reports whether an archive holds rows of other rules.
func (r *restorer) isShared(archive *archiveTable) bool {
	_, others := r.job.account.shares(archive.object, r.job.plan.owner())
	return others > 0
}

// ownCopies is true of the rule's own copies. Format 1 did not record whose they are, so there its condition tells.
func (r *restorer) ownCopies(member int, copies *archiveTable) string {
	j, c := r.job, r.job.main.target
	if !r.isShared(copies) {
		return conn.Always
	}
	byCondition := conn.Always
	if member == 0 {
		byCondition = r.onArchive(c, copies, j.rule.Where)
	}
	if copies.planned { // a dry run has not added the column
		return byCondition
	}
	rule := c.SQL.Alias(copies.Table) + "." + c.SQL.Quote(ruleColumn)
	own := list.Map(j.account.rulesOf(copies.object, j.plan.owner().Includes), func(name string) string { return rule + " = " + conn.Bind(name) })
	return conn.Or(append(own, conn.And(rule+" IS NULL", byCondition))...)
}

// removeSpareCopies deletes the unsealed copies whose rows are live and not
// marked. Those of rows that the application has deleted stay, and are reported.
func (r *restorer) removeSpareCopies(ctx context.Context, a *archive) error {
	j := r.job
	if j.warehouse.DryRun {
		return nil
	}
	target, q := j.main.target, j.main.target.SQL
	for member, copies := range a.tables {
		err := a.sortOutCopies(ctx, copySort{
			step: "remove the copies of live rows", member: member,
			pick:   func(isLive func(string) string) string { return isLive(j.plan.marks.unmarked(member)) },
			handle: func(picked string) error { return target.Exec(ctx, "DELETE FROM "+q.Where(copies.Table, picked)) },
		})
		if err != nil {
			return err
		}
		if r.choice != (Choice{}) {
			continue
		}
		rule := q.Quote(ruleColumn)
		own := conn.Or(rule+" IS NULL", rule+" = "+conn.Bind(j.rule.Name))
		err = a.sortOutCopies(ctx, copySort{
			step: "look for deleted rows", member: member, among: own, pick: isDeleted,
			handle: func(picked string) error {
				rows, err := target.Count(ctx, copies.Table, picked)
				j.result().addHeld(Held{Table: copies.Name, Reason: HeldDeleted, Rows: rows})
				return err
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checkContent fails unless these archives hold just what the account says, and all of it can go back.
func (r *restorer) checkContent(ctx context.Context, c *conn.Conn, archives []*archiveTable) error {
	j := r.job
	return j.main.retry(ctx, func() error {
		standing := list.Filter(archives, func(a *archiveTable) bool { return !a.planned })
		proofs, err := j.account.proveEach(ctx, list.Map(standing, func(a *archiveTable) books.Object { return a.object }), true)
		if err := cmp.Or(err, errUnlessProven(proofs)); err != nil {
			return err
		}
		for _, archive := range standing {
			live := j.plan.family.members[indexOf(j.plan.family.members, archive.object.Origin.Table)]
			if err := refuseDroppedValues(ctx, c, archive, live); err != nil {
				return err
			}
		}
		return nil
	})
}

// refuseDroppedValues fails if an archive has values in a column that live has
// lost, since they could not come back with their rows.
func refuseDroppedValues(ctx context.Context, c *conn.Conn, archive *archiveTable, live *conn.Table) error {
	for _, column := range archive.dataColumns() {
		if counterpart(live, archive.Table, column).Name != "" {
			continue
		}
		hasValues, err := c.Holds(ctx, conn.Exists(c.SQL.Name(archive.Name), conn.And(archive.retired(c.SQL), c.SQL.Quote(column.Name)+" IS NOT NULL")))
		if err != nil {
			return err
		}
		if hasValues {
			return fmt.Errorf("%s has values in column %s, which %s no longer has; add the column back, "+
				"or drop it from the archive too and accept that with sql verify --accept-loss REASON", archive.Name, column.Name, live.Name)
		}
	}
	return nil
}

// archivesIn lists the archives that some entries of the account name.
func archivesIn(entries []books.Entry) []books.Object {
	named := list.Filter(entries, func(e books.Entry) bool { return !e.Archive.IsZero() })
	return list.Distinct(list.Map(named, func(e books.Entry) books.Object {
		return books.Object{Kind: e.Kind, Name: e.Archive, Origin: books.Origin{Table: e.Table}}
	}))
}

// placeOf names an archive in a message. One in the lake has the name of its table.
func placeOf(archive books.Object) string {
	if archive.Kind == books.KindLake {
		return "entity " + offload.EntityName(archive.Name)
	}
	return archive.Name.String()
}
