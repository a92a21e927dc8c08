package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// thenCheckMarks restores in a mode without marks. It fails if chosen rows keep
// those that the rule set in an earlier mode, as the application still hides them.
func (r *restorer) thenCheckMarks(ctx context.Context, restore func(context.Context) error) error {
	if err := restore(ctx); err != nil {
		return err
	}
	j, p := r.job, *r.job.plan
	p.rule.MarkColumn = DefaultMarkColumn
	m, own := markColumns(&p), books.MarksOfRule(j.rule.Name)
	if !m.has(0) {
		return nil
	}
	var hasMarked bool
	err := j.main.retry(ctx, func() (err error) {
		hasMarked, err = p.books.Marks().Any(ctx, own)
		return err
	})
	if err != nil || !hasMarked {
		return err
	}
	left, err := j.walker.count(ctx, walk{table: p.family.root(), filter: conn.And(m.among(0, own), r.inPeriod(p.dating), bracketed(r.choice.Where))})
	if err != nil || left == 0 {
		return err
	}
	return fmt.Errorf("%d rows of %s keep the marks that this rule set in an earlier mode; restore them with the mode that it had", left, p.family.root().Name)
}

// fromMarks restores in ModeMark. It fails if the rule has removed rows in another mode.
func (r *restorer) fromMarks(ctx context.Context) error {
	j := r.job
	if err := r.unmark(ctx); err != nil {
		return err
	}
	j.account = &account{source: j.books, target: j.books}
	if err := j.main.retry(ctx, func() error { return j.account.load(ctx) }); err != nil {
		return err
	}
	return errors.Join(append(r.ownRowsLeft(), r.checkMarksKnown(ctx))...)
}

// unmark makes the rule's marked rows live again. Where two rules have set the same mark, the rule's condition tells.
func (r *restorer) unmark(ctx context.Context) error {
	j, p := r.job, r.job.plan
	own := books.MarksOf(p.owner())
	perhapsOwn := p.marks.among(0, conn.Or(own, books.MarksOfFormat1))
	isOwn := conn.Or("NOT ("+p.marks.ofOtherRules(0, own)+")", conn.And(perhapsOwn, bracketed(j.rule.Where)))
	if p.marks.has(0) {
		if err := r.refuseUndated(ctx, p.family.root(), conn.And(p.marks.ours(0), bracketed(r.choice.Where), isOwn), Period{}); err != nil {
			return err
		}
	}
	chosen := conn.And(r.inPeriod(p.dating), bracketed(r.choice.Where))
	rows, err := j.marking.unmark(ctx, 0, conn.And(chosen, isOwn))
	if j.warehouse.DryRun {
		j.result().addChanges(Change{Verb: Unmarked, Table: p.family.root().Name, Rows: rows})
	}
	if err != nil || !p.marks.has(0) {
		return err
	}
	if r.choice == (Choice{}) {
		if err := j.marking.unmarkLooseChildren(ctx); err != nil {
			return err
		}
	}
	left, err := j.walker.count(ctx, walk{table: p.family.root(), filter: conn.And(p.marks.ours(0), chosen, conn.Unmet(isOwn))})
	if left > 0 {
		j.result().note(fmt.Sprintf("%d rows of %s stay marked, as other rules have marked them; restore them under those rules' names, which sql history shows",
			left, p.family.root().Name))
	}
	return err
}

// checkMarksKnown fails if chosen rows keep values in the mark column that may be marks.
// Format 1 marked every row that it purged, and knew its marks only by its history.
func (r *restorer) checkMarksKnown(ctx context.Context) error {
	j, p := r.job, r.job.plan
	m := markColumns(p)
	if !m.has(0) || !j.rule.marks() && !slices.ContainsFunc(r.read, r.hasFormat1Rows) {
		return nil
	}
	chosen := conn.And(r.inPeriod(p.dating), bracketed(r.choice.Where), bracketed(j.rule.Where))
	left, err := j.walker.count(ctx, walk{table: p.family.root(), filter: conn.And(m.unknown(0), chosen)})
	if err != nil || left == 0 {
		return err
	}
	return fmt.Errorf("%d rows of %s keep values in %s that lakearchive has no record of; if they are your application's, name another mark_column; %s",
		left, p.family.root().Name, m.columns[0].Name, m.wayToClaim())
}
