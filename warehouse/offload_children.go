package warehouse

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// Neither an offload nor a restore may give a child to a row that is not its parent.

func (l link) inLake() offload.Link {
	return offload.Link{Child: l.From, Columns: l.Columns, Referenced: l.Referenced}
}

// linksFrom returns the links, followed or not, that point at a member.
func (f *family) linksFrom(parent int) []link {
	return list.Filter(f.allLinks(), func(l link) bool { return l.parent == parent })
}

// readEntity opens, only to read it, the entity of a table that the job has not locked.
func (j *job) readEntity(ctx context.Context, table Name) (*offload.Entity, error) {
	lake, err := j.warehouse.Lake()
	if err != nil {
		return nil, err
	}
	return lake.Open(ctx, j.account.lakeObject(table).Name, "", "", true)
}

// refuseOtherChildren fails if a row would have other children in the lake than its own.
func (r *round) refuseOtherChildren(ctx context.Context) error {
	for _, l := range r.plan.family.allLinks() {
		if r.spools[l.parent].IsEmpty() {
			continue
		}
		if err := r.refuseOtherChildrenAlong(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) refuseOtherChildrenAlong(ctx context.Context, l link) (err error) {
	j, parents, children := r.job, r.archives[l.parent].linkEnd(), offload.LinkEnd{IsOutside: true}
	if l.child != outside {
		children = r.archives[l.child].linkEnd()
	}
	if l.child != outside && l.child != l.parent {
		if err := offload.RefuseOtherChildren(ctx, l.inLake(), parents, children); err != nil {
			return err
		}
	}
	if !parents.Entity.HasLostRows() {
		return nil
	}
	if children.IsOutside {
		if total(j.account.entriesOf(j.account.lakeObject(l.From))).Rows == 0 {
			return nil
		}
		if children.Entity, err = j.readEntity(ctx, l.From); err != nil {
			return err
		}
	}
	orphans, err := offload.OrphansOfArrived(ctx, l.inLake(), parents, children)
	if err != nil {
		return err
	}
	return j.askAbout(ctx, orphans, children.Entity, l.inLake())
}

func (a *lakeArchive) linkEnd() offload.LinkEnd {
	return offload.LinkEnd{Entity: a.Entity, Repeats: a.repeats}
}

// askAbout fails with the question whose children these are, unless the user has answered it.
func (j *job) askAbout(ctx context.Context, found []offload.Orphans, children *offload.Entity, l offload.Link) error {
	for _, orphans := range found {
		answer := j.books.AreOwnChildren(orphans.ID)
		var given books.Given
		err := j.main.retry(ctx, func() (err error) {
			given, err = answer.Read(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if given.IsYes() {
			continue
		}
		parent, why := orphans.Parent, "which was expired or erased"
		if orphans.Parents > 1 {
			parent += fmt.Sprintf(" (and of %d more)", orphans.Parents-1)
		}
		if !orphans.KeyIsKnown {
			why = "since rows are gone whose keys the lake has not kept"
		}
		return fmt.Errorf("entity %s of the lake may hold children of an earlier %s, %s, and they would pass for those of the present one; "+
			"erase or expire the children of rows that are gone, by their (%s), or give the present row another key; "+
			"if instead they all belong to the present rows, run this in the source:%s",
			children.Name, parent, why, strings.Join(l.Columns, ", "), conn.Offer(answer.GiveYes()...))
	}
	return nil
}

// lostParents is an entity that has lost rows, with the name of its table.
type lostParents struct {
	*offload.Entity
	table Name
}

// findLostParents looks among the entities of all the source's tables, since any rule may have offloaded a member's parents.
func (l *lakeRestorer) findLostParents(ctx context.Context) (lost []lostParents, err error) {
	entries := list.Filter(l.job.account.entries, func(e books.Entry) bool { return e.Kind == books.KindLake })
	for _, table := range list.Distinct(list.Map(entries, func(e books.Entry) Name { return e.Table })) {
		// In a tree, a child comes back only with the parent that it left with.
		if f := l.job.plan.family; indexOf(f.members, table) != outside && !f.rowsOverlap() {
			continue
		}
		parents, err := l.job.readEntity(ctx, table)
		if err != nil {
			return nil, err
		}
		if parents.HasLostRows() {
			lost = append(lost, lostParents{parents, table})
		}
	}
	return lost, nil
}

// refuseOrphans fails if fetched rows point at a live row that may only have taken the key of their parent.
// Chosen is true of the rows of the root that are to go back.
func (l *lakeRestorer) refuseOrphans(ctx context.Context, fetched []*conn.Table, chosen string) error {
	c, f := l.job.plan.conn, l.job.plan.family
	for _, parents := range l.lostParents {
		live, err := c.Catalog.Lookup(ctx, parents.table)
		if err != nil {
			return err
		}
		for _, link := range parents.Links() {
			member := indexOf(f.members, link.Child)
			if member == outside || live == nil || !hasColumns(live, link.Referenced) || !hasColumns(fetched[member], link.Columns) {
				continue
			}
			where := hasMatch(c.SQL, fetched[member], link.Columns, live, link.Referenced)
			if member == 0 && !f.rowsOverlap() {
				where = conn.And(chosen, where)
			}
			orphans, err := parents.OrphansAmong(ctx, link, exportOf(ctx, c, fetched[member], link.Columns, where))
			if err != nil {
				return err
			}
			if err := l.job.askAbout(ctx, orphans, l.archives[member].Entity, link); err != nil {
				return err
			}
		}
	}
	return nil
}

func hasColumns(table *conn.Table, names []string) bool { return len(table.Pick(names)) == len(names) }

// exportOf returns what exports some columns of the rows of a table that meet a condition.
func exportOf(ctx context.Context, c *conn.Conn, table *conn.Table, columns []string, where string) func(io.Writer) error {
	rows := conn.RowSet{Conn: c, Columns: table.Pick(columns), From: c.SQL.Inline(c.SQL.Where(table, where))}
	return func(w io.Writer) error { return export(ctx, rows, w) }
}
