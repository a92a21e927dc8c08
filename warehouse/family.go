package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// companionSuffix ends the name of the table in which Business Central keeps the
// fields that extensions have added to another, under the same key.
const companionSuffix = "$ext"

// family is a rule's table, called the root, and the children that go along with its rows.
type family struct {
	// members starts with the root. A parent comes before its children.
	members []*conn.Table
	// links are the references along which children go with their parents.
	links []link
	// others are the remaining foreign keys that point at a member.
	others []link
}

// link is a reference to a member: a foreign key, or one that the rule declares.
type link struct {
	conn.Reference
	// parent and child index the members. Child is outside if it is not one.
	parent, child int
	// upward is set on a link that is followed from a child to its parent.
	upward bool
}

const outside = -1

// listedLink is the name of a link that only the rule's children declare.
const listedLink = "children"

func (l link) isListed() bool { return l.Name == listedLink }

// reversed leads from the child to its parent.
func (l link) reversed() link {
	up := conn.Reference{Name: l.Name, Columns: l.Referenced, Referenced: l.Columns}
	return link{Reference: up, parent: l.child, child: l.parent, upward: true}
}

// lacksParent is true of the live children that point along a link at no live row.
func (f *family) lacksParent(q conn.Syntax, l link) string {
	child := f.members[l.child]
	points := list.Map(child.Pick(l.Columns), func(c conn.Column) string { return q.Ref(child, c) + " IS NOT NULL" })
	return conn.And(append(points, "NOT "+hasMatch(q, child, l.Columns, f.members[l.parent], l.Referenced))...)
}

// hasMatch is true of the rows of child whose values in some columns a row of parent has in the referenced ones.
func hasMatch(q conn.Syntax, child *conn.Table, columns []string, parent *conn.Table, referenced []string) string {
	return conn.Exists(q.Name(parent.Name)+" AS la_parent", q.Equal("la_parent", referenced, q.Alias(child), columns))
}

// tie is a reference to a table, and whether rows go along it.
type tie struct {
	conn.Reference
	followed bool
}

// familyFinder gathers a family from the catalogue and the rule.
type familyFinder struct {
	conn *conn.Conn
	rule Rule
	// tables are those found so far, and ties the references to each.
	tables []*conn.Table
	ties   map[*conn.Table][]tie
}

func newFamily(ctx context.Context, c *conn.Conn, root *conn.Table, rule Rule) (*family, error) {
	finder := &familyFinder{conn: c, rule: rule, tables: []*conn.Table{root}, ties: map[*conn.Table][]tie{}}
	if err := finder.gather(ctx); err != nil {
		return nil, err
	}
	members, err := finder.parentsFirst()
	if err != nil {
		return nil, err
	}
	f := &family{members: members}
	for parent, table := range members {
		for _, t := range finder.ties[table] {
			l := link{Reference: t.Reference, parent: parent, child: indexOf(members, t.From)}
			if t.followed {
				f.links = append(f.links, l)
			} else {
				f.others = append(f.others, l)
			}
		}
	}
	return f, nil
}

func (f *familyFinder) gather(ctx context.Context) error {
	root, waiting := f.tables[0], slices.Clone(f.rule.ChildTables)
	for i := 0; i < len(f.tables); i++ {
		parent := f.tables[i]
		for _, ref := range parent.References {
			// Rows of the root have dates of their own. Only a cascade takes them along.
			followed := f.rule.Children && ref.From != root.Name || ref.Cascades && f.rule.Mode != ModeMove
			if err := f.add(ctx, parent, tie{ref, followed}); err != nil {
				return err
			}
		}
		var err error
		if waiting, err = f.addListed(ctx, parent, waiting); err != nil {
			return err
		}
		if err := f.addCompanion(ctx, parent); err != nil {
			return err
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("children gives %s the parent %s, which is neither the rule's table nor one of its children", waiting[0].Table, waiting[0].Parent)
	}
	return nil
}

// add notes a reference to parent. One that repeats a foreign key only has that followed.
func (f *familyFinder) add(ctx context.Context, parent *conn.Table, t tie) error {
	same := slices.IndexFunc(f.ties[parent], func(other tie) bool { return other.From == t.From && pairsOf(other) == pairsOf(t) })
	if same >= 0 {
		f.ties[parent][same].followed = f.ties[parent][same].followed || t.followed
	} else {
		f.ties[parent] = append(f.ties[parent], t)
	}
	if !t.followed || indexOf(f.tables, t.From) != outside {
		return nil
	}
	child, err := f.conn.Catalog.Describe(ctx, &conn.Table{Name: t.From})
	f.tables = append(f.tables, child)
	return err
}

func pairsOf(t tie) string {
	pairs := make([]string, len(t.Columns))
	for i := range pairs {
		pairs[i] = strconv.Quote(t.Columns[i]) + strconv.Quote(t.Referenced[i])
	}
	slices.Sort(pairs)
	return strings.Join(pairs, "")
}

// addListed adds the children that the rule lists for parent, and returns the rest.
func (f *familyFinder) addListed(ctx context.Context, parent *conn.Table, children []Child) (rest []Child, err error) {
	for _, listed := range children {
		named := f.tables[0]
		if !listed.Parent.IsZero() {
			if named, err = f.conn.Catalog.Find(ctx, listed.Parent); err != nil {
				return nil, err
			}
		}
		if named == nil || named.Name != parent.Name {
			rest = append(rest, listed)
			continue
		}
		child, err := f.conn.Catalog.Require(ctx, listed.Table)
		if err != nil {
			return nil, err
		}
		on, err := resolveJoin(ctx, f.conn, child, parent, listed.On)
		if err != nil {
			return nil, fmt.Errorf("children: %w", err)
		}
		if child.IsView {
			return nil, fmt.Errorf("children: %s is a view; name the table that holds the rows", child.Name)
		}
		ref := conn.Reference{Name: listedLink, From: child.Name, Columns: on.Columns, Referenced: on.OtherColumns}
		if err := f.add(ctx, parent, tie{ref, true}); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// addCompanion adds the table of parent's extension fields, if it has one.
func (f *familyFinder) addCompanion(ctx context.Context, parent *conn.Table) error {
	if f.rule.Mode == ModeMark || !parent.HasKey() {
		return nil
	}
	companion, err := f.conn.Catalog.Lookup(ctx, Name{Schema: parent.Name.Schema, Object: parent.Name.Object + companionSuffix})
	if err != nil || companion == nil || companion.IsView {
		return err
	}
	key := conn.Names(companion.Pick(parent.Key.Columns))
	if len(key) != len(parent.Key.Columns) {
		return nil // without the key it is no companion
	}
	return f.add(ctx, parent, tie{conn.Reference{Name: "its key", From: companion.Name, Columns: key, Referenced: parent.Key.Columns}, true})
}

// resolveJoin finds the columns of a join, and makes sure that it leads from a
// row of table to at most one row of other.
func resolveJoin(ctx context.Context, c *conn.Conn, table, other *conn.Table, typed Join) (on Join, err error) {
	for i := range typed.Columns {
		own, err := table.TypedColumn(typed.Columns[i])
		if err != nil {
			return on, err
		}
		theirs, err := other.TypedColumn(typed.OtherColumns[i])
		if err != nil {
			return on, err
		}
		on.Columns, on.OtherColumns = append(on.Columns, own.Name), append(on.OtherColumns, theirs.Name)
	}
	if other.IsUniqueIn(on.OtherColumns) {
		return on, nil
	}
	repeats, err := hasRepeats(ctx, c, c.SQL.Name(other.Name), on.OtherColumns)
	if repeats {
		err = fmt.Errorf("%s has several rows for one %s, so a row of %s could belong to two of them; join on its whole key",
			other.Name, strings.Join(on.OtherColumns, ", "), table.Name)
	}
	return on, err
}

func indexOf(tables []*conn.Table, name Name) int {
	return slices.IndexFunc(tables, func(t *conn.Table) bool { return t.Name == name })
}

// parentsFirst orders the tables by the references that are followed and, as far
// as possible, by the others too. The root comes first.
func (f *familyFinder) parentsFirst() ([]*conn.Table, error) {
	waiting := slices.Clone(f.tables)
	// parentOf returns a reference by which child must wait for another table, or "".
	parentOf := func(child *conn.Table, onlyFollowed bool) string {
		for _, parent := range waiting {
			for _, t := range f.ties[parent] {
				if parent != child && t.From == child.Name && (t.followed || !onlyFollowed) {
					return t.Name
				}
			}
		}
		return ""
	}
	var ordered []*conn.Table
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(t *conn.Table) bool { return parentOf(t, false) == "" })
		if next < 0 {
			next = slices.IndexFunc(waiting, func(t *conn.Table) bool { return parentOf(t, true) == "" })
		}
		if next < 0 {
			return nil, fmt.Errorf("foreign key %s of %s closes a circle of tables that take each other's rows along, so none can go first",
				parentOf(waiting[0], true), waiting[0].Name)
		}
		ordered = append(ordered, waiting[next])
		waiting = slices.Delete(waiting, next, next+1)
	}
	return ordered, nil
}

func (f *family) root() *conn.Table { return f.members[0] }

func (f *family) names() []Name {
	return list.Map(f.members, func(t *conn.Table) Name { return t.Name })
}

// isTree reports whether each row can be reached in only one way.
func (f *family) isTree() bool { return len(f.links) == len(f.members)-1 }

// isAlone reports whether the root has no children, and nothing references it.
func (f *family) isAlone() bool { return len(f.links)+len(f.others) == 0 }

// rowsOverlap reports whether two batches could meet on a row.
func (f *family) rowsOverlap() bool {
	return !f.isTree() || slices.ContainsFunc(f.others, func(l link) bool { return l.child != outside })
}

// isShared reports whether a member's rows can have two parents.
func (f *family) isShared(member int) bool { return len(f.linksTo(member)) > 1 }

// hasGroups reports whether rows of the root can share a child.
func (f *family) hasGroups() bool {
	return slices.ContainsFunc(f.links, func(l link) bool { return f.isShared(l.child) })
}

// rootKeepsItsPeriod reports whether each offloaded row of the root lies in the period of its own date.
func (f *family) rootKeepsItsPeriod() bool { return len(f.linksTo(0)) == 0 && !f.hasGroups() }

// joining returns the links along which rows are joined into groups: those within the root,
// and those that lead from it to a member whose rows can have two parents.
func (f *family) joining() (links []link) {
	for member := range slices.Backward(f.members) {
		if member == 0 || f.isShared(member) || slices.ContainsFunc(links, func(l link) bool { return l.parent == member }) {
			links = append(links, f.linksTo(member)...)
		}
	}
	return links
}

// forUnmarking returns the family with links that lead from any row to its whole group.
func (f *family) forUnmarking() *family {
	if !f.hasGroups() {
		return f
	}
	return &family{members: f.members, links: slices.Concat(f.links, list.Map(f.joining(), link.reversed))}
}

// hasTrigger reports whether some member has a trigger of which matches is true.
func (f *family) hasTrigger(matches func(conn.Trigger) bool) bool {
	return slices.ContainsFunc(f.members, func(t *conn.Table) bool { return slices.ContainsFunc(t.Triggers, matches) })
}

func (f *family) allLinks() []link { return slices.Concat(f.links, f.others) }

// linksTo returns the links along which rows of a member go with a parent.
func (f *family) linksTo(child int) []link {
	return list.Filter(f.links, func(l link) bool { return l.child == child })
}

// identifying returns the columns that tell a member's rows apart and tie them to others.
func (f *family) identifying(member int) []conn.Column {
	table := f.members[member]
	wanted := slices.Clone(table.Key.Columns)
	for _, l := range f.allLinks() {
		if l.parent == member {
			wanted = append(wanted, l.Referenced...)
		}
		if l.child == member {
			wanted = append(wanted, l.Columns...)
		}
	}
	picked := conn.Names(table.Pick(wanted))
	return list.Filter(table.Columns, func(column conn.Column) bool { return slices.Contains(picked, column.Name) })
}

// forRestore returns the same family over other tables, such as its archives.
// Where a row can have several parents, its links also run upwards, since a row
// cannot be restored without any of them.
func (f *family) forRestore(tables []*conn.Table) *family {
	mirror := &family{members: tables, links: slices.Clone(f.links)}
	if !f.rowsOverlap() {
		return mirror
	}
	for _, l := range list.Filter(f.allLinks(), func(l link) bool { return l.child != outside }) {
		mirror.links = append(mirror.links, l.reversed())
	}
	return mirror
}

// memberName names what belongs to a child, in the schema of what belongs to the root.
func (f *family) memberName(member int, schema string) Name {
	name := f.members[member].Name
	if name.Schema != f.root().Name.Schema {
		name.Object = name.Schema + "_" + name.Object
	}
	return Name{Schema: schema, Object: name.Object}
}
