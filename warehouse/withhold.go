package warehouse

import (
	"context"
	"strconv"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// drop takes rows out of the selection. Where sees a member's keys under the
// table that holds them.
func (x *selection) drop(ctx context.Context, member int, reason Reason, where string) (Held, error) {
	q, table, keys := x.conn.SQL, x.family.members[member], x.keys[member]
	var statements []string
	if key := table.Key.Columns; member == 0 && x.droppedRoots != "" {
		isNew := "NOT " + conn.Exists(x.droppedRoots+" AS la_held", q.Equal("la_held", key, keys, key))
		statements = []string{conn.Words("INSERT INTO", x.droppedRoots, "("+q.List(key)+")", "SELECT", q.List(key), "FROM", keys, "WHERE", conn.And(where, isNew))}
	}
	changed, err := x.conn.Change(ctx, append(statements, "DELETE FROM "+keys+" WHERE "+where)...)
	if err != nil {
		return Held{}, err
	}
	dropped := changed[len(statements)]
	x.rows[member] -= dropped
	return Held{Table: table.Name, Reason: reason, Rows: dropped}, nil
}

// withhold takes out the rows of each member that meet its condition, if it has one.
func (x *selection) withhold(ctx context.Context, reason Reason, condition func(member int) string) ([]Held, error) {
	q := x.conn.SQL
	var all []Held
	for _, member := range x.filled() {
		where := condition(member)
		if where == "" {
			continue
		}
		table := x.family.members[member]
		sameRow := q.Equal(q.Alias(table), table.Key.Columns, x.keys[member], table.Key.Columns)
		held, err := x.drop(ctx, member, reason, conn.Exists(q.Name(table.Name), conn.And(sameRow, where)))
		if err != nil {
			return nil, err
		}
		if held.Rows > 0 {
			all = append(all, held)
		}
	}
	return all, nil
}

// referenced is true of the keys of l's parent at which a row points that will
// still be there when the parent is deleted.
func (x *selection) referenced(l link) string {
	q, lock := x.conn.SQL, x.conn.Dialect.RangeLock
	if x.unlocked {
		lock = ""
	}
	where := q.Equal("la_child", l.Columns, x.keys[l.parent], l.Referenced)
	// Members are deleted last to first, each in one statement.
	if l.child >= l.parent {
		key := x.family.members[l.child].Key.Columns
		where = conn.And(where, "NOT "+conn.Exists(x.keys[l.child]+" AS la_going", q.Equal("la_going", key, "la_child", key)))
	}
	return conn.Exists(conn.Words(q.Name(l.From), "AS la_child", lock), where)
}

// referrers returns the unselected rows that point at a selected one along a link that is
// not followed, and that would no longer hold it if they were selected too.
func (x *selection) referrers() []someRows {
	q := x.conn.SQL
	return list.Map(list.Filter(x.family.others, func(l link) bool { return l.child >= l.parent }), func(l link) someRows {
		child := x.family.members[l.child]
		refers := conn.Exists(x.keys[l.parent]+" AS la_parent", q.Equal("la_parent", l.Referenced, q.Alias(child), l.Columns))
		return someRows{l.child, conn.And(refers, "NOT "+q.KeyIn(child, x.keys[l.child]))}
	})
}

// orphaned is true of the keys that came along with a parent that now stays.
func (x *selection) orphaned(member int) string {
	conditions := []string{stepColumn + " > 0"}
	for _, l := range x.family.linksTo(member) {
		conditions = append(conditions, "NOT "+conn.Exists(x.keys[l.parent]+" AS la_parent",
			x.conn.SQL.Equal("la_parent", l.Referenced, x.keys[member], l.Columns)))
	}
	return conn.And(conditions...)
}

// ofStayingRoot is true of a member's rows that also belong, through another parent, to a row of the root
// that meets stays. It is "" if there can be none.
func (x *selection) ofStayingRoot(member int, stays string) string {
	q, f := x.conn.SQL, x.family
	if !f.isShared(member) {
		return ""
	}
	// Upward is true of the rows, under the alias of a depth, whose parent along one of some links is or belongs to such a row.
	var upward func(links []link, depth int) string
	upward = func(links []link, depth int) string {
		return conn.Or(list.Map(links, func(l link) string {
			parent, child := f.members[l.parent], "la_up"+strconv.Itoa(depth)
			if l.parent == 0 {
				isParent := q.Equal(q.Alias(parent), l.Referenced, child, l.Columns)
				return conn.Exists(q.Name(parent.Name), conn.And(isParent, stays))
			}
			alias := "la_up" + strconv.Itoa(depth+1)
			// Only a link from a table to itself can close a circle.
			further := list.Filter(f.linksTo(l.parent), func(l link) bool { return l.parent != l.child })
			return conn.Exists(q.Name(parent.Name)+" AS "+alias, conn.And(q.Equal(alias, l.Referenced, child, l.Columns), upward(further, depth+1)))
		})...)
	}
	table := f.members[member]
	isSame := q.Equal("la_up0", table.Key.Columns, q.Alias(table), table.Key.Columns)
	return conn.Exists(q.Name(table.Name)+" AS la_up0", conn.And(isSame, upward(f.linksTo(member), 0)))
}

// withholdRelated shrinks the selection until deleting it touches no other row,
// and each child has a parent in it. All is what has just been withheld, and is returned with the rest.
func (x *selection) withholdRelated(ctx context.Context, all []Held) ([]Held, error) {
	for {
		// While nothing is withheld, every child along a link is selected.
		links := x.family.others
		if len(all) > 0 {
			links = x.family.allLinks()
		}
		more, err := x.withholdReferenced(ctx, links)
		// Children go only once no parent does, since a child that is dropped makes its parents look referenced.
		if err == nil && len(more) == 0 && len(all) > 0 {
			more, err = x.withholdOrphans(ctx)
		}
		if err != nil || len(more) == 0 {
			return all, err
		}
		all = append(all, more...)
	}
}

func (x *selection) withholdReferenced(ctx context.Context, links []link) (all []Held, err error) {
	for _, l := range links {
		held, err := x.drop(ctx, l.parent, HeldReferenced, x.referenced(l))
		if err != nil {
			return nil, err
		}
		if held.Rows > 0 {
			held.Constraint = l.Name
			all = append(all, held)
		}
	}
	return all, nil
}

func (x *selection) withholdOrphans(ctx context.Context) (all []Held, err error) {
	for _, member := range list.Filter(x.filled(), func(member int) bool { return len(x.family.linksTo(member)) > 0 }) {
		held, err := x.drop(ctx, member, HeldWithParent, x.orphaned(member))
		if err != nil {
			return nil, err
		}
		if held.Rows > 0 {
			all = append(all, held)
		}
	}
	return all, nil
}
