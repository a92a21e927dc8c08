package warehouse

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// Neither an offload nor a restore may give a child to a row that is not its parent.

// formerLink is the name of a link that only an entity remembers.
const formerLink = "a former link"

func (l link) inLake() offload.Link {
	return offload.Link{Child: l.From, Columns: l.Columns, Referenced: l.Referenced}
}

// linksFrom returns the links, followed or not, that point at a member.
func (f *family) linksFrom(parent int) []link {
	return list.Filter(f.allLinks(), func(l link) bool { return l.parent == parent })
}

// readEntity opens, only to read it, the entity of a table that the job has not locked.
func (j *job) readEntity(ctx context.Context, table Name) (*offload.Entity, error) {
	lake, err := j.lake()
	if err != nil {
		return nil, err
	}
	return lake.Open(ctx, j.account.lakeObject(table).Name, "", "", true)
}

// refuseRenamedChildren fails if a child has its entity under an earlier name, since it would get a second one.
func (j *job) refuseRenamedChildren(ctx context.Context) error {
	for _, archive := range j.formerChildren(books.KindLake) {
		old := archive.Origin.Table
		e, err := j.readEntity(ctx, old)
		if err != nil {
			return err
		}
		for _, member := range j.plan.family.members {
			if e.IsOf(member) && len(j.account.entriesOf(j.account.lakeObject(member.Name))) == 0 {
				return fmt.Errorf("%s has rows in %s, but has become %s, which would lack them; run this in the source:%s",
					old, placeOf(archive), member.Name, conn.Offer(j.account.followRename(old, member.Name)...))
			}
		}
	}
	return nil
}

// refuseOtherChildren fails if a row would have other children in the lake than its own.
func (r *round) refuseOtherChildren(ctx context.Context) error {
	for _, l := range r.knownLinks() {
		if r.spools[l.parent].IsEmpty() {
			continue
		}
		if err := r.refuseOtherChildrenAlong(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

// knownLinks returns the family's links, and those that the entities remember from tables
// which have left the family, and that no foreign key declares now.
func (o *offloader) knownLinks() []link {
	f := o.plan.family
	links := slices.Clone(f.allLinks())
	for parent, a := range o.archives {
		for _, stored := range a.Links() {
			isPresent := slices.ContainsFunc(f.linksFrom(parent), func(l link) bool { return l.inLake().Equals(stored) })
			if !isPresent && !stored.Child.IsZero() && indexOf(f.members, stored.Child) == outside {
				ref := conn.Reference{Name: formerLink, From: stored.Child, Columns: stored.Columns, Referenced: stored.Referenced}
				links = append(links, link{Reference: ref, parent: parent, child: outside})
			}
		}
	}
	return links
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
	if l.child != outside {
		if err := offload.RefuseSharedChildren(ctx, l.inLake(), parents, children); err != nil {
			return err
		}
	}
	if !parents.Entity.HasLostRows() {
		return nil
	}
	if children.IsOutside {
		if children.Entity, err = j.outsideChildren(ctx, l); err != nil || children.Entity == nil {
			return err
		}
	}
	orphans, err := offload.OrphansOfArrived(ctx, l.inLake(), parents, children)
	if err != nil {
		return err
	}
	return j.askAbout(ctx, orphans, j.account.lakeObject(l.From), l.inLake())
}

// outsideChildren returns the entity with the children of a link that the rule does not follow, or nil if there are none.
func (j *job) outsideChildren(ctx context.Context, l link) (*offload.Entity, error) {
	if total(j.account.entriesOf(j.account.lakeObject(l.From))).Rows == 0 {
		return nil, nil
	}
	children, err := j.readEntity(ctx, l.From)
	// The entity also remembers a link under the names that its columns used to have.
	if err != nil || l.Name == formerLink && !children.HasColumns(l.Columns) {
		return nil, err
	}
	return children, nil
}

func (a *lakeArchive) linkEnd() offload.LinkEnd {
	return offload.LinkEnd{Entity: a.Entity, Repeats: a.repeats}
}

// askAbout fails with the question whose children these are, unless the user has answered it.
func (j *job) askAbout(ctx context.Context, found []offload.Orphans, children books.Object, l offload.Link) error {
	for _, orphans := range found {
		question := describeOrphans(orphans, children, l) + "; if instead they all belong to the present rows"
		if err := j.requireYes(ctx, j.books.AreOwnChildren(orphans.ID), question); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) requireYes(ctx context.Context, answer books.Answer, question string) error {
	return j.main.retry(ctx, func() error { return answer.RequireYes(ctx, question) })
}

// describeOrphans says why some children in an archive are in doubt, and how to keep them from the present row.
func describeOrphans(orphans offload.Orphans, children books.Object, l offload.Link) string {
	parent, why, columns := orphans.Parent, "which was expired or erased", strings.Join(l.Columns, ", ")
	if orphans.Parents > 1 {
		parent += fmt.Sprintf(" (and of %d more)", orphans.Parents-1)
	}
	way := fmt.Sprintf("erase or expire the children of rows that are gone, by their (%s), or give the present row another key", columns)
	if children.Kind != books.KindLake {
		way = fmt.Sprintf("leave them out with --where, or delete the children of rows that are gone, by their (%s), "+
			"and accept that with sql verify --accept-loss REASON", columns)
	}
	if orphans.RetiredTo != "" {
		why, way = "which is in "+orphans.RetiredTo, "leave them out with --where, or give the present row another key and restore the earlier one first"
	} else if !orphans.KeyIsKnown {
		why = "since rows are gone whose keys the lake has not kept"
	}
	return fmt.Sprintf("%s may hold children of an earlier %s, %s, and they would pass for those of the present one; %s", placeOf(children), parent, why, way)
}

func hasColumns(table *conn.Table, names []string) bool { return len(table.Pick(names)) == len(names) }

// rowsOf returns some columns of the rows of a table that meet a condition, ready to be exported.
func rowsOf(c *conn.Conn, table *conn.Table, columns []string, where string) conn.RowSet {
	return conn.RowSet{Conn: c, Columns: table.Pick(columns), From: c.SQL.Inline(c.SQL.Where(table, where))}
}

func exporter(ctx context.Context, rows conn.RowSet) func(io.Writer) error {
	return func(w io.Writer) error { return export(ctx, rows, w) }
}
