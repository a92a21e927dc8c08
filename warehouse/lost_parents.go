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

func isLoss(e books.Entry) bool { return e.Event == books.Accepted && e.Sum.Rows < 0 }

// hasLostRows reports whether the loss of some retired rows of a table was accepted.
func (a *account) hasLostRows(table Name) bool {
	return slices.ContainsFunc(a.entries, func(e books.Entry) bool { return isLoss(e) && e.Table == table })
}

// refuseKeysOfLostParents fails if a row that is to leave has the key of a lost one whose children are
// still retired. Once it is retired too, nothing would tell those from its own. Holder has the archives.
func (j *job) refuseKeysOfLostParents(ctx context.Context, holder *conn.Conn, kind books.Kind) error {
	f := j.plan.family
	if err := j.askAboutFormerChildren(ctx, kind); err != nil {
		return err
	}
	links := list.Filter(f.links, func(l link) bool { return l.child > 0 && j.account.hasLostRows(f.members[l.parent].Name) })
	if len(links) == 0 {
		return nil
	}
	var all [][]*archiveTable
	err := j.main.retry(ctx, func() (err error) {
		all, err = j.filledArchives(ctx, holder, kind)
		return err
	})
	if err != nil {
		return err
	}
	for _, l := range links {
		for _, children := range all[l.child] {
			stranded := f.isStranded(holder.SQL, l.child, children, f.relativesOf(l.child, children, all))
			ask := func() error {
				return j.askAboutLostParents(ctx, l, children.object, rowsOf(holder, children.Table, l.Columns, stranded))
			}
			if err := holder.WithoutScript(func() error { return j.plan.conn.WithoutScript(ask) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// askAboutFormerChildren asks once after each loss while a table that has left the family keeps retired rows.
// Without its link, nothing says which keys they point at.
func (j *job) askAboutFormerChildren(ctx context.Context, kind books.Kind) error {
	f := j.plan.family
	losses := list.Filter(j.account.entries, func(e books.Entry) bool { return isLoss(e) && indexOf(f.members, e.Table) != outside })
	if len(losses) == 0 {
		return nil
	}
	// Rows that the user has chosen to restore without no longer say whose children they were.
	disowned := list.Filter(j.account.entries, func(e books.Entry) bool {
		return e.IsDisowned() && e.Kind == kind && indexOf(f.members, e.Table) == outside
	})
	holdsRows := func(archive books.Object) bool { return total(j.account.entriesOf(archive)).Rows > 0 }
	for _, archive := range append(j.formerChildren(kind), list.Filter(archivesIn(disowned), holdsRows)...) {
		child := archive.Origin.Table
		err := j.requireYes(ctx, j.books.AreOwnChildren(fmt.Sprint(f.root().Name, " left by ", child, total(losses))), fmt.Sprintf(
			"retired rows of %s were lost, and %s may hold their children, which would pass for those of a new row with such a key; "+
				"the run cannot check that, as %s does not go along with %s; name it under children, or if no row takes the key of a lost one",
			losses[0].Table, archive.Name, child, f.root().Name))
		if err != nil {
			return err
		}
	}
	return nil
}

// filledArchives returns each member's archives of one kind that hold rows.
func (j *job) filledArchives(ctx context.Context, holder *conn.Conn, kind books.Kind) ([][]*archiveTable, error) {
	members := j.plan.family.members
	all := make([][]*archiveTable, len(members))
	for _, object := range archivesIn(j.account.entries) {
		member := indexOf(members, object.Origin.Table)
		if object.Kind != kind || member == outside || total(j.account.entriesOf(object)).Rows == 0 {
			continue
		}
		table, err := holder.Catalog.Require(ctx, object.Name)
		if err != nil {
			return nil, err
		}
		all[member] = append(all[member], &archiveTable{Table: table, object: object})
	}
	return all, nil
}

// askAboutLostParents fails if one of the keys that stranded children point at is that of a row which may leave, unless the user has answered.
func (j *job) askAboutLostParents(ctx context.Context, l link, archive books.Object, keys conn.RowSet) error {
	p, c := j.plan, j.plan.conn
	parents, columns := p.family.members[l.parent], p.family.members[l.child].Pick(l.Columns)
	if len(keys.Columns) != len(columns) {
		return nil // the archive is another rule's, and has not followed the table since
	}
	var first []conn.Row
	var sum conn.Sum
	err := j.main.retry(ctx, func() error {
		shipped, err := shipKeys(ctx, keys, c, "children", list.Map(columns, fetchedColumn))
		if err != nil {
			return err
		}
		isReused := hasMatch(c.SQL, parents, l.Referenced, shipped, l.Columns)
		if l.parent == 0 {
			isReused = conn.And(isReused, p.due())
		}
		if first, err = c.Values(ctx, parents, parents.Pick(l.Referenced), isReused, c.SQL.List(l.Referenced), 0, 1); err != nil {
			return err
		}
		sum, err = rowsOf(c, parents, l.Referenced, isReused).Sum(ctx)
		return err
	})
	if err != nil || len(first) == 0 {
		return conn.Wrap(err, "look for the children of lost rows in "+archive.Name.String())
	}
	// A rule of the children's own retires them before their parents every day. There, one answer holds until the next loss.
	if slices.ContainsFunc(j.account.entriesOf(archive), func(e books.Entry) bool { return e.Owner.Root != p.family.root().Name }) {
		sum = total(list.Filter(j.account.entries, func(e books.Entry) bool { return e.Event == books.Accepted && e.Table == parents.Name }))
	}
	return j.requireYes(ctx, j.books.AreOwnChildren(fmt.Sprint(archive.Name, l.inLake(), " lost ", sum)), fmt.Sprintf(
		"%s may hold children of a lost %s, and they would pass for those of the present one; delete the children of lost rows there, by their (%s), "+
			"and accept that with sql verify --accept-loss REASON; if instead they all belong to the present rows",
		archive.Name, l.inLake().NameParent(parents.Name, first[0]), strings.Join(l.Columns, ", ")))
}
