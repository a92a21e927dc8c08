package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// A row may come back without a parent that another rule has retired. If a live row has
// taken that parent's key since, the database accepts the child, so the restore must ask.

// chosenRows are the rows of one archive that a restore may bring back.
type chosenRows struct {
	holder  *conn.Conn
	archive *archiveTable
	member  int
	where   string
}

// chosenIn returns those of a set, in each of its archives. Unless the family is a tree, any retired row may be needed.
func (f *family) chosenIn(holder *conn.Conn, set restoreSet) (all []chosenRows) {
	q := holder.SQL
	for member, archives := range set.archives {
		for _, archive := range archives {
			rows := chosenRows{holder, archive, member, archive.retired(q)}
			switch {
			case f.rowsOverlap():
			case member == set.member:
				rows.where = set.filter
			case member < set.member:
				continue
			default:
				l := f.linksTo(member)[0]
				parents := list.Filter(all, func(p chosenRows) bool { return p.member == l.parent })
				rows.where = conn.And(rows.where, conn.Or(list.Map(parents, func(p chosenRows) string {
					return conn.Exists(q.Name(p.archive.Name), conn.And(p.where, q.Equal(q.Alias(p.archive.Table), l.Referenced, q.Alias(archive.Table), l.Columns)))
				})...))
			}
			all = append(all, rows)
		}
	}
	return all
}

// retiredParents is a table that members of the family point at, and from which rows have been retired.
type retiredParents struct {
	live  *conn.Table
	links []offload.Link
	// entity is nil unless rows were offloaded.
	entity *offload.Entity
	// archives are those that hold rows which do not come back with their children.
	archives []books.Object
}

// findRetiredParents looks among all the account's tables, since any rule may have retired a member's parents.
func (r *restorer) findRetiredParents(ctx context.Context) (found []retiredParents, err error) {
	j, f := r.job, r.job.plan.family
	all := archivesIn(j.account.entries)
	// Only the lake knows the links that an offload rule has listed.
	mayHaveListedLinks := slices.ContainsFunc(all, func(o books.Object) bool {
		return o.Kind == books.KindLake && indexOf(f.members, o.Origin.Table) != outside
	})
	for _, table := range list.Distinct(list.Map(all, func(o books.Object) Name { return o.Origin.Table })) {
		isMember := indexOf(f.members, table) != outside
		// In a tree, a child comes back only with the parent that it left with.
		if isMember && !f.rowsOverlap() {
			continue
		}
		var p retiredParents
		err := j.main.retry(ctx, func() (err error) {
			p.live, err = j.plan.conn.Catalog.Lookup(ctx, table)
			return err
		})
		if err != nil {
			return nil, err
		}
		if p.live == nil {
			continue
		}
		fromFamily := func(l offload.Link) bool { return indexOf(f.members, l.Child) != outside }
		p.links = list.Filter(list.Map(p.live.References, func(ref conn.Reference) offload.Link { return link{Reference: ref}.inLake() }), fromFamily)
		if slices.Contains(all, j.account.lakeObject(table)) && (len(p.links) > 0 || mayHaveListedLinks) {
			if p.entity, err = j.readEntity(ctx, table); err != nil {
				return nil, fmt.Errorf("look for parents among %s: %w", rowsInLake(table), err)
			}
			p.links = append(p.links, list.Filter(p.entity.Links(), func(l offload.Link) bool {
				return fromFamily(l) && !slices.ContainsFunc(p.links, l.Equals)
			})...)
		}
		p.archives = list.Filter(all, func(o books.Object) bool {
			return !isMember && o.Origin.Table == table && total(j.account.entriesOf(o)).Rows > 0
		})
		found = append(found, p)
	}
	return found, nil
}

// refuseOtherParents fails if chosen rows point at a live row that may only have taken the key of their parent.
func (r *restorer) refuseOtherParents(ctx context.Context, chosen []chosenRows) error {
	j := r.job
	if j.warehouse.DryRun {
		return nil
	}
	defer r.leaveTarget()
	all, err := r.findRetiredParents(ctx)
	if err != nil {
		return err
	}
	for _, rows := range list.Distinct(chosen) {
		child := j.plan.family.members[rows.member]
		for _, parents := range all {
			for _, l := range parents.links {
				if l.Child != child.Name || !hasColumns(parents.live, l.Referenced) || !hasColumns(child, l.Columns) {
					continue
				}
				var orphans []offload.Orphans
				err := j.main.retry(ctx, func() (err error) {
					orphans, err = r.findOrphans(ctx, rows, parents, l)
					return err
				})
				if err != nil {
					return fmt.Errorf("look for the parents of %s in %s: %w", child.Name, parents.live.Name, err)
				}
				if err := j.askAbout(ctx, orphans, rows.archive.object, l); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// findOrphans returns the chosen rows that point along a link at a live row whose key a retired or destroyed one had.
func (r *restorer) findOrphans(ctx context.Context, rows chosenRows, parents retiredParents, l offload.Link) (found []offload.Orphans, err error) {
	c := r.job.plan.conn
	columns := list.Map(r.job.plan.family.members[rows.member].Pick(l.Columns), fetchedColumn)
	keys, err := shipKeys(ctx, rowsOf(rows.holder, rows.archive.Table, l.Columns, rows.where), c, "children", columns)
	if err != nil {
		return nil, err
	}
	pointedAt := rowsOf(c, parents.live, l.Referenced, hasMatch(c.SQL, parents.live, l.Referenced, keys, l.Columns))
	if hasAny, err := c.Holds(ctx, "EXISTS (SELECT 1 FROM "+pointedAt.From+")"); err != nil || !hasAny {
		return nil, err
	}
	if parents.entity != nil && parents.entity.HasLostRows() {
		if found, err = parents.entity.OrphansAmong(ctx, l, exporter(ctx, pointedAt)); err != nil {
			return nil, err
		}
	}
	for _, archive := range parents.archives {
		var orphans offload.Orphans
		switch {
		case archive.Kind == books.KindLake && parents.entity != nil:
			orphans, err = parents.entity.OrphansOfStored(ctx, l, exporter(ctx, pointedAt))
		case archive.Kind != books.KindLake:
			orphans, err = r.orphansOfTable(ctx, archive, parents.live, pointedAt, l)
		}
		if err != nil {
			return nil, err
		}
		if orphans.Parents > 0 {
			orphans.RetiredTo = placeOf(archive)
			found = append(found, orphans)
		}
	}
	return found, nil
}

// orphansOfTable looks for the keys of some live parents among the retired rows of an archive table or a period table.
func (r *restorer) orphansOfTable(ctx context.Context, object books.Object, parents *conn.Table, live conn.RowSet, l offload.Link) (offload.Orphans, error) {
	holder, err := r.holderOf(ctx, object)
	if err != nil {
		return offload.Orphans{}, err
	}
	c := holder.books.Conn
	table, err := c.Catalog.Lookup(ctx, object.Name)
	if err != nil {
		return offload.Orphans{}, err
	}
	recorded, _ := holder.record.Find(object.Name)
	names := namesInArchive(recorded.Layout, parents, l.Referenced)
	switch {
	case slices.Contains(names, ""): // the rows left before the table had this key
		return offload.Orphans{}, nil
	case table == nil || !hasColumns(table, names):
		return offload.Orphans{}, r.askAboutUnreadParents(ctx, object, l)
	}
	columns := table.Pick(names)
	if c == live.Conn {
		columns = live.Columns // which may have been widened since
	}
	keys, err := shipKeys(ctx, live, c, "parents", list.Map(columns, fetchedColumn))
	if err != nil {
		return offload.Orphans{}, err
	}
	archive := &archiveTable{Table: table, object: object}
	isReused := conn.And(archive.retired(c.SQL), hasMatch(c.SQL, table, names, keys, conn.Names(columns)))
	first, err := c.Values(ctx, table, table.Pick(names), isReused, c.SQL.List(names), 0, 1)
	if err != nil || len(first) == 0 {
		return offload.Orphans{}, err
	}
	sum, err := rowsOf(c, table, names, isReused).Sum(ctx)
	return offload.Orphans{Parent: l.NameParent(object.Origin.Table, first[0]), Parents: int(sum.Rows), ID: fmt.Sprint(object.Name, l, sum)}, err
}

// holderOf returns the database that should hold an archive. A rule that has no use for the target connects to it only now.
func (r *restorer) holderOf(ctx context.Context, archive books.Object) (side, error) {
	j := r.job
	if j.account.reaches(archive.Kind, archive.Origin.Table) || j.warehouse.Target == nil {
		return j.account.sideOf(archive.Kind), nil
	}
	r.leaveTarget() // an earlier try may have lost its connection
	r.target = j.newConn(j.warehouse.Target, "target")
	if err := r.target.Connect(ctx); err != nil {
		return side{}, err
	}
	target, err := books.Read(ctx, r.target)
	if err != nil {
		return side{}, err
	}
	record, err := target.Objects().Read(ctx)
	return side{books: target, record: record}, err
}

func (r *restorer) leaveTarget() {
	if r.target != nil {
		r.target.Close()
		r.target = nil
	}
}

// namesInArchive returns what an archive calls some columns of its table, which may have been renamed since.
// A name is empty if the column was added since.
func namesInArchive(layout *books.Layout, live *conn.Table, names []string) []string {
	if layout == nil || layout.TableID != live.ID {
		return names
	}
	return list.Map(live.Pick(names), func(column conn.Column) string {
		for name, id := range layout.Columns {
			if id == column.ID {
				return name
			}
		}
		if _, hasNamesake := layout.Columns[column.Name]; hasNamesake {
			return column.Name
		}
		return ""
	})
}

// askAboutUnreadParents fails unless the user vouches for the keys in an archive that cannot be read.
func (r *restorer) askAboutUnreadParents(ctx context.Context, archive books.Object, l offload.Link) error {
	j := r.job
	answer := j.books.AreOwnChildren(fmt.Sprint(archive.Name, l, " unread ", total(j.account.entriesOf(archive))))
	if given, err := answer.Read(ctx); err != nil || given.IsYes() {
		return err
	}
	return fmt.Errorf("rows were retired to %s, and their keys (%s) cannot be read there; name the target that holds it, or run its rule if a column was renamed; "+
		"or, if no live row has taken the key of one of them, run this in the source:%s", archive.Name, strings.Join(l.Referenced, ", "), conn.Offer(answer.GiveYes()...))
}

// shipKeys copies some columns into a temporary table, which may be in another database.
func shipKeys(ctx context.Context, keys conn.RowSet, to *conn.Conn, purpose string, columns []conn.Column) (*conn.Table, error) {
	stage, err := to.Temp(ctx, purpose, columns, nil)
	if err != nil {
		return nil, err
	}
	if err := keys.Ship(ctx, stage, nil); err != nil {
		return nil, err
	}
	if to.Dialect.Analyze != "" {
		err = to.Exec(ctx, conn.Words(to.Dialect.Analyze, stage.From))
	}
	return &conn.Table{Name: to.SQL.TemporaryName(stage.From), Columns: columns}, err
}
