package warehouse

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// A restore must not end well while rows of its rule are left where it did not look.

// ownArchives lists the archives that hold rows of this rule, with how many.
func (j *job) ownArchives() iter.Seq2[books.Object, int64] {
	a, owner := j.account, j.plan.owner()
	return func(yield func(books.Object, int64) bool) {
		for _, archive := range archivesIn(list.Filter(a.entries, func(e books.Entry) bool { return e.Owner.Root == owner.Root })) {
			if own, _ := a.shares(archive, owner); own > 0 && !yield(archive, own) {
				return
			}
		}
	}
}

// formerChildren lists the archives of one kind that hold rows of this rule from tables which have left the family.
func (j *job) formerChildren(kind books.Kind) (archives []books.Object) {
	for archive := range j.ownArchives() {
		if archive.Kind == kind && indexOf(j.plan.family.members, archive.Origin.Table) == outside {
			archives = append(archives, archive)
		}
	}
	return archives
}

// refuseFormerChildren fails if rows went along with the root from a table that has
// left the family. Children are found through their parents, so these could never follow.
func (r *restorer) refuseFormerChildren(kind books.Kind) error {
	former := r.job.formerChildren(kind)
	if len(former) == 0 {
		return nil
	}
	root, child := r.job.plan.family.root().Name, former[0].Origin.Table
	return fmt.Errorf("%s holds rows of %s, which no longer goes along with %s, so they would stay behind; "+
		"name it under children, or to restore without them, run this in the source database:%s",
		placeOf(former[0]), child, root, conn.Offer(r.job.books.Account().Disown(root, child)))
}

// ownRowsLeft returns an error for each archive that still holds rows which the restore was for.
func (r *restorer) ownRowsLeft() (left []error) {
	for archive, rows := range r.job.ownArchives() {
		wasRead := slices.ContainsFunc(r.read, func(o books.Object) bool { return o.Name == archive.Name && o.Kind == archive.Kind })
		switch {
		case !wasRead:
			left = append(left, fmt.Errorf("%d rows of this rule are in %s, which it no longer uses; restore them with the mode and archive_table that it had", rows, placeOf(archive)))
		case r.choice == (Choice{}) && !r.job.warehouse.DryRun:
			left = append(left, r.errRowsStay(archive, rows))
		}
	}
	return left
}

// errRowsStay is for an archive that keeps rows of this rule after a restore of all of them.
func (r *restorer) errRowsStay(archive books.Object, rows int64) error {
	j, owner := r.job, r.job.plan.owner()
	stay := fmt.Sprintf("%d rows of this rule stay in %s", rows, placeOf(archive))
	if _, others := j.account.shares(archive, owner); others == 0 {
		return errors.New(stay + ", as their parents are retired too; restore the rule that holds those")
	}
	return fmt.Errorf("%s, which also holds rows of other rules; if its where has changed, give it the one that it had; "+
		"if instead the rows were lost, or to choose among all of them with --where, make them all this rule's by running this in the source:%s",
		stay, conn.Offer(j.books.Account().HandOver(archive, owner)))
}

// checkNothingLeft fails if the account has rows of this rule that the restore
// should have brought back, or could not look at.
func (r *restorer) checkNothingLeft(ctx context.Context) error {
	j, a, owner := r.job, r.job.account, r.job.plan.owner()
	if err := j.main.retry(ctx, func() error { return a.refresh(ctx) }); err != nil {
		return err
	}
	left := r.ownRowsLeft()
	ofOtherTables := list.Filter(a.entries, func(e books.Entry) bool {
		return e.Owner.Root != owner.Root && strings.EqualFold(e.Owner.Rule, owner.Rule)
	})
	if total(ofOtherTables).Rows > 0 {
		j.result().note(fmt.Sprintf("the rows that this rule retired when its table was %s stay where they are", ofOtherTables[0].Owner.Root))
	}
	return errors.Join(append(left, r.otherRulesRows(nil)...)...)
}

// otherRulesRows notes the archives, of any mode, that keep rows which other rules retired from the
// table. They are errors if this rule has retired none, since it may be one of those under a new name.
func (r *restorer) otherRulesRows(except []books.Object) (left []error) {
	j, a, owner := r.job, r.job.account, r.job.plan.owner()
	hasRetired := slices.ContainsFunc(a.entries, func(e books.Entry) bool { return e.Owner.Root == owner.Root && owner.Includes(e.Owner) })
	for _, archive := range archivesIn(list.Filter(a.entries, func(e books.Entry) bool { return e.Table == owner.Root })) {
		_, others := a.shares(archive, owner)
		if others == 0 || slices.Contains(except, archive) {
			continue
		}
		rules := a.rulesOf(archive, func(other books.Owner) bool { return !owner.Includes(other) })
		stay := fmt.Sprintf("%s keeps rows that were retired by rule %s", placeOf(archive), strings.Join(rules, ", "))
		if hasRetired || j.result().Rows.Restored > 0 {
			j.result().note(stay)
		} else {
			left = append(left, errors.New(stay+", and this rule has retired none; restore them under that name, with the mode that it had"))
		}
	}
	return left
}
