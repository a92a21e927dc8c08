package warehouse

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// archive is the target's side of a rule in ModeArchive.
type archive struct {
	job *job
	// tables has the archive table of each member.
	tables []*archiveTable
}

// archive is ModeArchive.
func (j *job) archive(ctx context.Context) error {
	a, err := j.target.openArchive(ctx)
	if err != nil {
		return err
	}
	if err := a.refreshMarkedCopies(ctx); err != nil {
		return err
	}
	if err := j.marking.unmarkReopened(ctx); err != nil {
		return err
	}
	if j.rule.marks() {
		if err := j.marking.markDue(ctx, a); err != nil {
			return err
		}
	}
	if err := a.purge(ctx); err != nil {
		return err
	}
	return a.noteDeletedRows(ctx)
}

// purgeOnly is the purge of ModeArchive without its marking.
func (j *job) purgeOnly(ctx context.Context) error {
	switch {
	case j.rule.Mode != ModeArchive:
		j.result().note("only mode archive makes verified copies, so this rule purges nothing")
		return nil
	case !j.rule.Purges:
		j.result().note("purge_after is never")
		return nil
	case j.rule.purgesAtOnce():
		j.result().note("with purge_after: 0 it is sql run that purges, so this takes only rows that were marked before")
	}
	a, err := j.target.openArchive(ctx)
	if err != nil {
		return err
	}
	return a.purge(ctx)
}

// purge copies, verifies and deletes the due rows that are purgeable. A copy
// that was made when its row was marked is replaced, so edits since then are kept.
func (a *archive) purge(ctx context.Context) error {
	j := a.job
	if !j.rule.Purges {
		return nil
	}
	purgeable := j.plan.purgeable(j.result().Action)
	if err := j.refuseNonDates(ctx, conn.And(j.plan.dated(j.plan.removable()), purgeable)); err != nil {
		return err
	}
	err := j.removeDue(ctx, "purge", purgeable, func(w *worker, _ stretch, where string) (*batch, error) {
		copies, err := a.newCopier(ctx, w, toPurge)
		if err != nil {
			return nil, err
		}
		return w.retireBatch(ctx, portion{where, copies})
	})
	if err != nil && !errors.Is(err, errOutOfTime) {
		return err
	}
	return cmp.Or(j.main.retry(ctx, func() error { return a.finishPurge(ctx) }), err)
}

// finishPurge clears the pending notes of the last batches, and reports the marked rows that are not due.
func (a *archive) finishPurge(ctx context.Context) error {
	j, p := a.job, a.job.plan
	if j.main.hasSeparateTarget() && j.result().Batches > 0 {
		if err := j.account.settle(ctx); err != nil {
			return err
		}
	}
	if !p.marks.has(0) {
		return nil
	}
	passedOver := conn.And(p.marks.among(0, books.MarksOfRule(j.rule.Name)), p.marks.oldEnough(0), conn.Unmet(p.due()))
	rows, err := p.conn.Count(ctx, p.family.root(), passedOver)
	j.result().addHeld(Held{Table: p.family.root().Name, Reason: HeldNotDue, Rows: rows})
	return err
}

// unmarkReopened makes the rows live again that this rule has marked and no longer takes, such as a reopened order.
func (marking marking) unmarkReopened(ctx context.Context) error {
	j := marking.job
	p, m := j.plan, j.plan.marks
	if !m.has(0) {
		return nil
	}
	var latest time.Time
	err := j.main.retry(ctx, func() (err error) {
		latest, err = j.books.History().LatestCutoff(ctx, p.family.root().Name, string(ModeArchive), p.cutoff)
		return err
	})
	if err != nil {
		return err
	}
	bears := func(own string) string { return conn.And(m.among(0, own), "NOT ("+m.ofOtherRules(0, own)+")") }
	// Another name is this rule's earlier one, or that of a rule which differs only in its cutoff, and may still take the row.
	reopened := conn.Or(
		conn.And(bears(books.MarksOfRule(j.rule.Name)), conn.Unmet(p.due())),
		conn.And(bears(books.MarksOf(p.owner())), conn.Unmet(p.dated(before(latest)))))
	_, err = marking.unmark(ctx, 0, conn.And(reopened, "NOT ("+m.underMarkedParent(0)+")"))
	if err == nil {
		err = marking.unmarkLooseChildren(ctx)
	}
	// A rule that has given up marks because of such a trigger must still run.
	if errors.Is(err, errMarkInterferes) && j.rule.purgesAtOnce() {
		j.result().note(err.Error())
		return nil
	}
	return err
}

// targetOpener reaches the target, and gets its archive tables ready.
type targetOpener struct{ job *job }

// reachTarget connects to the target, and returns its books and what it knows the
// source by. A source without an id gets newID. Within one database, it returns
// the source's books and no label, and all goes over the source's connection.
func (opener targetOpener) reachTarget(ctx context.Context, newID string) (target books.Books, label string, err error) {
	j := opener.job
	w := j.main
	w.target = w.source
	if j.warehouse.Target == nil {
		return j.books, "", nil
	}
	w.target = j.newConn(j.warehouse.Target, "target")
	w.target.Script = w.source.Script
	same := false
	err = w.retry(ctx, func() (err error) {
		// Two addresses may lead to one database. A lock that is ours alone tells.
		if err := w.source.Locks.Hold(ctx, j.token); err != nil {
			return err
		}
		if same, err = w.target.Locks.IsTaken(ctx, j.token); err != nil || same {
			return err
		}
		if label, err = j.books.Objects().Label(ctx, newID); err != nil {
			return err
		}
		target, err = books.Read(ctx, w.target)
		return err
	})
	if same {
		w.leaveTarget()
		w.target, target = w.source, j.books
	}
	return target, label, err
}

// reachArchive connects to the target and checks the account. It returns the name of each member's archive table.
func (opener targetOpener) reachArchive(ctx context.Context) ([]Name, error) {
	j := opener.job
	target, label, err := opener.reachTarget(ctx, j.token)
	if err != nil {
		return nil, err
	}
	if err := j.checkAccount(ctx, target, label); err != nil {
		return nil, err
	}
	names := make([]Name, len(j.plan.family.members))
	for member := range names {
		names[member] = opener.archiveName(member)
	}
	return names, nil
}

// archiveName names a member's archive table. Unless the rule gives a name, a
// table that was renamed keeps the archive table that it had.
func (opener targetOpener) archiveName(member int) Name {
	j := opener.job
	f, s := j.plan.family, j.account.sideOf(books.KindCopy)
	usual := copiesName(s.books.Conn, j.rule, f, member)
	if _, recorded := s.record.Find(usual); recorded || member == 0 && !j.rule.ArchiveTable.IsZero() {
		return usual
	}
	for _, o := range s.record.Of(books.KindCopy, s.origin(f.members[member].Name)) {
		if own, _ := j.account.shares(o, j.plan.owner()); own > 0 && o.Name.Schema == usual.Schema {
			return o.Name
		}
	}
	return usual
}

// copiesName is the usual name of a member's archive table.
func copiesName(target *conn.Conn, rule Rule, f *family, member int) Name {
	return nameInTarget(target, f, member, rule.ArchiveTable, "_archive")
}

// nameInTarget names a member's table or view. Given is the rule's name for the root's, if any.
func nameInTarget(target *conn.Conn, f *family, member int, given Name, suffix string) Name {
	given = given.In(DefaultSchema)
	if member == 0 && !given.IsZero() {
		return given
	}
	return target.Dialect.Derive(f.memberName(member, given.Schema), suffix)
}

// openArchive reaches the target, checks the account, and makes or updates the tables and views there.
func (opener targetOpener) openArchive(ctx context.Context) (*archive, error) {
	j := opener.job
	names, err := opener.reachArchive(ctx)
	if err != nil {
		return nil, err
	}
	if err := j.building.refuseShortViews(ctx, names); err != nil {
		return nil, err
	}
	a, err := opener.buildArchive(ctx, names)
	if err != nil {
		return nil, err
	}
	return a, j.refuseKeysOfLostParents(ctx, j.main.target, books.KindCopy)
}

func (opener targetOpener) buildArchive(ctx context.Context, names []Name) (*archive, error) {
	j := opener.job
	a, f, c := &archive{job: j}, j.plan.family, j.main.target
	local, fed := j.account.label == "", !j.rule.LiveTable.IsZero()
	viewOf := func(member int) Name { return nameInTarget(c, f, member, j.rule.View, "") }
	inSchemas := []Name{names[0]}
	if local || fed {
		inSchemas = append(inSchemas, viewOf(0))
	} else if !j.rule.View.IsZero() {
		j.result().note("the target is another database, so the view needs live_table")
	}
	if !local && j.account.target.Format != books.Format {
		err := j.main.retry(ctx, func() (err error) {
			j.account.target, err = books.Open(ctx, c)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if err := j.building.openSchemas(ctx, c, inSchemas...); err != nil {
		return nil, err
	}
	return a, j.building.build(ctx, books.KindCopy, func(b *builder) error {
		a.tables = nil
		for member, live := range f.members {
			copies, err := b.archive(ctx, books.Object{Kind: books.KindCopy, Name: names[member], Origin: b.origin(live)}, live)
			if err != nil {
				return err
			}
			a.tables = append(a.tables, copies)
			j.result().addArchive(copies.Name)
			view := viewOf(member)
			if fed && member == 0 {
				if err := a.refreshLiveTableView(ctx, b, view); err != nil {
					return err
				}
				view = Name{}
			}
			if local {
				if err := b.refreshViews(ctx, live, view); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
