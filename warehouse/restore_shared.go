package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// A period table or an entity that several rules share does not say whose a row is.
// The rule's condition tells, if the account bears it out.

// choseOtherwise reports whether an archive may hold rows that the rule moved by another date_column or where than it has now.
func (r *restorer) choseOtherwise(archive books.Object) bool {
	now := r.job.plan.owner()
	// The earliest entries of format 2 leave via out.
	alike := []string{"", now.Selection, r.job.plan.selectionHash()}
	return total(list.Filter(r.job.account.entriesOf(archive), func(e books.Entry) bool {
		return e.Owner.Root == now.Root && now.Includes(e.Owner) && !slices.Contains(alike, e.Owner.Selection)
	})).Rows > 0
}

// hasFormat1Rows reports whether an archive has held rows for which the account has no condition.
func (r *restorer) hasFormat1Rows(archive books.Object) bool {
	return slices.ContainsFunc(r.job.account.entriesOf(archive), func(e books.Entry) bool { return e.Owner.Selection == "" && e.Sum.Rows > 0 })
}

// refuseOthersInTable fails unless the rule's condition is true of just its own rows in a period table.
func (r *restorer) refuseOthersInTable(ctx context.Context, table *archiveTable) error {
	j, c, owner := r.job, r.job.plan.conn, r.job.plan.owner()
	if !r.isShared(table) || r.hasFormat1Rows(table.object) {
		return nil
	}
	var matching conn.Sum
	err := j.main.retry(ctx, func() (err error) {
		matching, err = conn.RowSet{Conn: c, Columns: table.dataColumns(), From: c.SQL.Where(table.Table, r.onArchive(c, table, j.rule.Where))}.Sum(ctx)
		return err
	})
	if err != nil {
		return err
	}
	entries := j.account.entriesOf(table.object)
	own := total(list.Filter(entries, func(e books.Entry) bool { return owner.Includes(e.Owner) }))
	// These events change the hash of the whole table, so that no rule's share of it is known.
	hashIsLost := table.planned || slices.ContainsFunc(entries, func(e books.Entry) bool { return e.Event == books.Altered || e.Event == books.Accepted })
	if matching == own || hashIsLost && matching.Rows <= own.Rows && !r.choseOtherwise(table.object) {
		return nil
	}
	return r.errShared(table.object, table.Name.String())
}

// refuseOthersInLake fails unless the rule's condition leaves out as many rows of its entity as other rules have offloaded.
func (l *lakeRestorer) refuseOthersInLake(ctx context.Context) error {
	j, a := l.job, l.archives[0]
	own, others := j.account.shares(a.object, j.plan.owner())
	if others == 0 {
		return nil
	}
	leftOut := a.Rows()
	for _, period := range a.Periods() {
		root, err := l.fetch(ctx, 0, a.In([]string{period}))
		if err != nil {
			return err
		}
		matching, err := j.plan.conn.Count(ctx, root, l.onArchive(j.plan.conn, &archiveTable{Table: root}, j.rule.Where))
		if err != nil {
			return err
		}
		if err := l.drop(ctx, root); err != nil {
			return err
		}
		leftOut -= matching
	}
	// Expiries and erasures do not say whose rows they took, so the counts tell only if they took none of one side.
	countsTell := leftOut >= others || a.Rows()-leftOut == own
	switch {
	case l.choseOtherwise(a.object) || !countsTell && a.Rows() == own+others:
		return l.errShared(a.object, "entity "+a.Name)
	case !countsTell:
		return fmt.Errorf("entity %s also holds rows of other rules, and since some rows were expired or erased, the account cannot tell whose the rest are; "+
			"to make them all this rule's and then choose among them with --where, run this in the source:%s",
			a.Name, conn.Offer(j.books.Account().HandOver(a.object, j.plan.owner())))
	}
	return nil
}

func (r *restorer) errShared(archive books.Object, called string) error {
	j, owner := r.job, r.job.plan.owner()
	rules := j.account.rulesOf(archive, func(other books.Owner) bool { return !owner.Includes(other) })
	return fmt.Errorf("%s also holds rows of rule %s, and this rule's where does not tell them from its own; if its where has changed, "+
		"give it the one that it had; if that rule has a where, restore that rule first; or, to make them all this rule's and then choose among them with --where, run this in the source:%s",
		called, strings.Join(rules, ", "), conn.Offer(j.books.Account().HandOver(archive, owner)))
}
