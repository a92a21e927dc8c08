package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

const (
	// stepColumn numbers the statement that found a row; the first rows have 0.
	stepColumn    = "la_step"
	addressColumn = "la_address"
)

// selection is a set of rows across a family, held as keys in temporary tables.
type selection struct {
	conn   *conn.Conn
	family *family
	// tables lists where each member's rows are looked for. That is the member
	// itself, except when period tables are restored.
	tables [][]*conn.Table
	keys   []string // a temporary table for each member
	rows   []int64  // how many rows each holds
	// addressed is set if the tables also hold each row's address.
	addressed bool
	// unlocked is that of the latest search.
	unlocked bool
	// droppedRoots, if set, is a temporary table that takes the key of each row of the root that is dropped.
	droppedRoots string
}

// newSelection must be called outside a transaction.
func newSelection(ctx context.Context, c *conn.Conn, f *family) (*selection, error) {
	return (&selection{conn: c, family: f}).open(ctx, "keys")
}

// newLockedSelection is a faster selection, for rows that are locked and that
// are not looked for again once they have been written. A trigger could write them earlier.
func newLockedSelection(ctx context.Context, c *conn.Conn, f *family) (*selection, error) {
	partitioned := slices.ContainsFunc(f.members, func(t *conn.Table) bool { return t.Partitioned })
	addressed := c.Dialect.AtAddresses != "" && !partitioned && !f.hasTrigger(func(g conn.Trigger) bool { return g.OnUpdate || g.OnDelete })
	return (&selection{conn: c, family: f, addressed: addressed}).open(ctx, "keys")
}

// newSelectionUpward returns one that spreads from children to their parents, and can be used beside another.
func newSelectionUpward(ctx context.Context, c *conn.Conn, f *family) (*selection, error) {
	return (&selection{conn: c, family: &family{members: f.members, links: list.Map(f.links, link.reversed)}}).open(ctx, "above")
}

// newPart returns an empty selection that can be used beside x.
func (x *selection) newPart(ctx context.Context) (*selection, error) {
	return (&selection{conn: x.conn, family: x.family, addressed: x.addressed}).open(ctx, "part")
}

func (x *selection) open(ctx context.Context, purpose string) (*selection, error) {
	c, f := x.conn, x.family
	x.rows = make([]int64, len(f.members))
	own := []conn.Column{c.SQL.OwnColumn(stepColumn, conn.Integer())}
	if x.addressed {
		own = append(own, conn.Column{Name: addressColumn, Type: c.Dialect.Address.Type})
	}
	for i, member := range f.members {
		var key []string
		if !f.isTree() {
			key = member.Key.Columns
		}
		keys, err := c.Temp(ctx, purpose+" "+strconv.Itoa(i), append(f.identifying(i), own...), key)
		if err != nil {
			return nil, err
		}
		x.keys, x.tables = append(x.keys, keys.From), append(x.tables, []*conn.Table{member})
	}
	return x, nil
}

// has is true of the selected rows of a member.
func (x *selection) has(member int) string { return x.hasIn(member, x.family.members[member]) }

// hasIn is has for one of the member's tables.
func (x *selection) hasIn(member int, table *conn.Table) string {
	if x.addressed {
		return fmt.Sprintf(x.conn.Dialect.AtAddresses, "SELECT "+addressColumn+" FROM "+x.keys[member])
	}
	return x.conn.SQL.KeyIn(table, x.keys[member])
}

// rowSet returns some columns of a member's selected rows. Reading them locks
// them again, since the search for their keys may have locked only an index.
func (x *selection) rowSet(member int, columns []conn.Column) conn.RowSet {
	c := x.conn
	return conn.RowSet{Conn: c, Columns: columns, From: conn.Words(c.SQL.Name(x.family.members[member].Name), c.Dialect.RowLock, "WHERE", x.has(member))}
}

// filled lists the members that have selected rows, parents first. In a dry
// run, where nothing is selected, it lists them all.
func (x *selection) filled() []int {
	var members []int
	for i, rows := range x.rows {
		if rows > 0 || x.conn.DryRun() {
			members = append(members, i)
		}
	}
	return members
}

// search says where a selection starts and how far it spreads.
type search struct {
	// The rows of member that meet where come first. They are read from table, if that is set.
	member int
	table  *conn.Table
	where  string
	// along, if set, narrows the rows of a table that are reached through a link.
	along func(l link, table *conn.Table) string
	// unlocked is for counting only.
	unlocked bool
	// chains, if set, has been opened for this search.
	chains *chains
}

// step is one statement of a search, which adds rows of one member.
type step struct {
	member, number int
	statement      string
}

// gather replaces the selection, and returns the number of first rows. Parents
// are locked before their children are read, so that none can gain a child unseen.
func (x *selection) gather(ctx context.Context, s search) (int64, error) {
	clear(x.rows)
	x.unlocked = s.unlocked
	steps := []step{x.newStep(s, 0, s.member, cmp.Or(s.table, x.family.members[s.member]), s.where)}
	empty := x.emptying()
	if !x.family.isTree() {
		return x.spread(ctx, s, empty, steps)
	}
	// In a tree the steps do not depend on what they find, so they go in one round trip.
	for i := 0; i < len(steps); i++ {
		steps = append(steps, x.stepsAfter(s, steps[i], len(steps))...)
	}
	added, err := x.run(ctx, empty, steps)
	if err != nil {
		return 0, err
	}
	return added[0], nil
}

func (x *selection) emptying() []string {
	return list.Map(x.keys, func(keys string) string { return "TRUNCATE TABLE " + keys })
}

// someRows are those of a member that meet a condition.
type someRows struct {
	member int
	where  string
}

// gatherFrom is gather with first rows in several members. It takes no lock, and is not for a tree.
func (x *selection) gatherFrom(ctx context.Context, first []someRows, along func(link, *conn.Table) string) error {
	clear(x.rows)
	x.unlocked = true
	s := search{along: along, unlocked: true}
	var steps []step
	for number, rows := range first {
		steps = append(steps, x.newStep(s, number, rows.member, x.family.members[rows.member], rows.where))
	}
	if err := x.conn.Exec(ctx, x.emptying()...); err != nil {
		return err
	}
	_, err := x.spread(ctx, s, nil, steps)
	return err
}

// extend adds further first rows of the root with their children, and returns their number. It is not for a tree.
func (x *selection) extend(ctx context.Context, s search) (int64, error) {
	return x.spread(ctx, s, nil, []step{x.newStep(s, 0, 0, x.family.root(), s.where)})
}

// splitOff moves to part the selected rows of the root that meet a condition, and their selected children.
// If whole is set, their groups there go too. It takes no lock.
func (x *selection) splitOff(ctx context.Context, part *selection, where string, whole *groups) error {
	selected := func(l link, _ *conn.Table) string { return x.has(l.child) }
	if _, err := part.gather(ctx, search{where: conn.And(x.has(0), where), along: selected, unlocked: true}); err != nil {
		return err
	}
	if whole != nil && part.rows[0] > 0 {
		if _, err := part.extend(ctx, search{where: whole.withAnyOf(part), along: selected, unlocked: true}); err != nil {
			return err
		}
	}
	for _, member := range part.filled() {
		if err := x.conn.Exec(ctx, "DELETE FROM "+x.keys[member]+" WHERE "+x.isAlsoIn(part, member)); err != nil {
			return err
		}
		x.rows[member] -= part.rows[member]
	}
	return nil
}

// narrowTo takes out the rows that another selection lacks.
func (x *selection) narrowTo(ctx context.Context, other *selection) error {
	for _, member := range x.filled() {
		dropped, err := x.conn.Change(ctx, "DELETE FROM "+x.keys[member]+" WHERE NOT "+x.isAlsoIn(other, member))
		if err != nil {
			return err
		}
		x.rows[member] -= dropped[0]
	}
	return nil
}

// isAlsoIn is true of the keys of a member that another selection has too.
func (x *selection) isAlsoIn(other *selection, member int) string {
	key := x.family.members[member].Key.Columns
	return conn.Exists(other.keys[member]+" AS la_other", x.conn.SQL.Equal("la_other", key, x.keys[member], key))
}

// spread follows the links from each step's rows, until no step finds any more.
func (x *selection) spread(ctx context.Context, s search, before []string, steps []step) (first int64, err error) {
	shown := map[int]bool{}
	for numbered, round := len(steps), 1; len(steps) > 0; before, round = nil, round+1 {
		added, err := x.run(ctx, before, steps)
		if err != nil {
			return 0, err
		}
		var next []step
		for i, done := range steps {
			if done.number == 0 {
				first = added[i]
			}
			// A dry run finds nothing, and shows the steps from each member once.
			if added[i] > 0 || x.conn.DryRun() && !shown[done.member] {
				shown[done.member] = true
				next = append(next, x.stepsAfter(s, done, numbered+len(next))...)
			}
		}
		if s.chains != nil && round == longChain && len(next) > 0 {
			mates, err := s.chains.stepsToMates(ctx, x, s, numbered+len(next))
			if err != nil {
				return 0, err
			}
			next = append(next, mates...)
		}
		steps, numbered = next, numbered+len(next)
	}
	return first, nil
}

// run sends some statements and then the steps, and returns how many rows each step added.
func (x *selection) run(ctx context.Context, before []string, steps []step) ([]int64, error) {
	added, err := x.conn.Change(ctx, slices.Concat(before, list.Map(steps, func(s step) string { return s.statement }))...)
	if err != nil {
		failed := steps[min(len(steps)-1, max(0, len(added)-len(before)))]
		return nil, fmt.Errorf("lock rows of %s: %w", x.family.members[failed.member].Name, err)
	}
	added = added[len(before):]
	for i, s := range steps {
		x.rows[s.member] += added[i]
	}
	return added, nil
}

// stepsAfter returns the steps that follow each link from the rows of an earlier step.
func (x *selection) stepsAfter(s search, earlier step, firstNumber int) (steps []step) {
	q := x.conn.SQL
	for _, l := range list.Filter(x.family.links, func(l link) bool { return l.parent == earlier.member }) {
		for _, table := range x.tables[l.child] {
			isChild := q.Equal("la_parent", l.Referenced, q.Alias(table), l.Columns)
			if !x.family.isTree() {
				isChild = conn.And(isChild, fmt.Sprintf("la_parent.%s = %d", stepColumn, earlier.number))
			}
			where := conn.Exists(x.keys[l.parent]+" AS la_parent", isChild)
			if s.along != nil {
				where = conn.And(where, s.along(l, table))
			}
			steps = append(steps, x.newStep(s, firstNumber+len(steps), l.child, table, where))
		}
	}
	return steps
}

func (x *selection) newStep(s search, number, member int, table *conn.Table, where string) step {
	q, d := x.conn.SQL, x.conn.Dialect
	values := q.Refs(table, x.family.identifying(member)) + ", " + strconv.Itoa(number)
	if x.addressed {
		values += ", " + q.Ref(table, d.Address)
	}
	hint, clause, replan := d.RangeLock, d.LockClause, ""
	if number == 0 {
		hint, replan = d.RowLock, d.Replan
	}
	if s.unlocked {
		hint, clause = "", ""
	}
	if !x.family.isTree() {
		where = conn.And(where, "NOT "+q.KeyIn(table, x.keys[member]))
	}
	return step{member, number, conn.Words("INSERT INTO", x.keys[member], "SELECT", values, "FROM", q.Name(table.Name), hint, "WHERE", where, clause, replan)}
}

// apply runs a statement on each member's selected rows, deepest first, and
// fails unless it touches every one of them and no other.
func (x *selection) apply(ctx context.Context, b *batch, verb Verb, statement func(member int) string) error {
	members := x.filled()
	slices.Reverse(members)
	touched, err := x.conn.ChangeOwn(ctx, list.Map(members, statement)...)
	for i, rows := range touched {
		name, locked := x.family.members[members[i]].Name, x.rows[members[i]]
		if rows != locked {
			return fmt.Errorf("%s: %d rows were locked, but %d were %s, so a trigger or rule interferes", name, locked, rows, verb)
		}
		b.change(verb, name, rows)
	}
	if err != nil {
		return conn.Wrap(err, x.family.members[members[min(len(touched), len(members)-1)]].Name.String())
	}
	return nil
}

// remove deletes the selected rows.
func (x *selection) remove(ctx context.Context, b *batch, verb Verb) error {
	return x.apply(ctx, b, verb, func(member int) string {
		return "DELETE FROM " + x.conn.SQL.Where(x.family.members[member], x.has(member))
	})
}
