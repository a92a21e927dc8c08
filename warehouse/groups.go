package warehouse

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// MaxGroupRows is how many rows of the root a group may have, unless batch_size allows more.
const MaxGroupRows = 10_000

const (
	// numberInSelection counts the selected rows of a member from 1, first rows first.
	numberInSelection = "la_number"
	// groupColumn holds the number of a group's leader, which is its first row of the root.
	groupColumn     = "la_group"
	groupRowsColumn = "la_group_rows"
)

// groups knows which of the root's rows are joined by the children that they share, directly or
// through others. It has them in temporary tables, and leaves out each row that is joined to no other.
type groups struct {
	conn   *conn.Conn
	family *family
	// numbered has the number, group and size of group of each row. The others add its key, and differ in their index.
	numbered       conn.RowSet
	byKey, byGroup string
}

// newGroups must be called outside a transaction. Those of different purposes can be used side by side.
func newGroups(ctx context.Context, c *conn.Conn, f *family, purpose string) (*groups, error) {
	own := integerColumns(c, numberInSelection, groupColumn, groupRowsColumn)
	columns, key := slices.Concat(f.root().KeyColumns(), own), f.root().Key.Columns
	numbered, err := c.Temp(ctx, purpose, own, nil)
	if err != nil {
		return nil, err
	}
	byKey, err := c.Temp(ctx, purpose, columns, key)
	if err != nil {
		return nil, err
	}
	byGroup, err := c.Temp(ctx, purpose, columns, []string{groupColumn, numberInSelection})
	return &groups{conn: c, family: f, numbered: numbered, byKey: byKey.From, byGroup: byGroup.From}, err
}

func integerColumns(c *conn.Conn, names ...string) []conn.Column {
	return list.Map(names, func(name string) conn.Column { return c.SQL.OwnColumn(name, conn.Integer()) })
}

// find replaces the groups with those among the rows of a selection. SQL would need a statement
// for each link of a chain of rows, so the rows are joined here, by their numbers.
func (g *groups) find(ctx context.Context, x *selection) error {
	c := g.conn
	if c.DryRun() { // which has selected nothing
		return nil
	}
	sets, err := g.join(ctx, x)
	if err != nil {
		return fmt.Errorf("find the rows of %s that share children: %w", g.family.root().Name, err)
	}
	if err := load(ctx, g.numbered, func(w io.Writer) error { return sets.writeGroups(w, int32(x.rows[0])) }); err != nil { //nolint:gosec // join has checked it
		return err
	}
	statements := []string{
		"TRUNCATE TABLE " + g.byKey, "TRUNCATE TABLE " + g.byGroup,
		fmt.Sprintf("INSERT INTO %s SELECT %s, la_found.* FROM %s AS la_root JOIN %s AS la_found ON la_found.%[5]s = la_root.%[5]s",
			g.byKey, c.SQL.List(g.family.root().Key.Columns), x.numbered(0), g.numbered.From, numberInSelection),
		"INSERT INTO " + g.byGroup + " SELECT * FROM " + g.byKey,
	}
	if c.Dialect.Analyze != "" {
		statements = append(statements, conn.Words(c.Dialect.Analyze, g.byKey+",", g.byGroup))
	}
	return c.Exec(ctx, statements...)
}

// numbered is a derived table of a member's keys with their numbers.
func (x *selection) numbered(member int) string {
	return fmt.Sprintf("(SELECT *, ROW_NUMBER() OVER (ORDER BY %s, %s) AS %s FROM %s)",
		stepColumn, x.conn.SQL.List(x.family.members[member].Key.Columns), numberInSelection, x.keys[member])
}

// join puts each selected row in one set with its selected parents. The root's rows come first in the sets.
func (g *groups) join(ctx context.Context, x *selection) (disjointSets, error) {
	c, links := g.conn, g.family.joining()
	offsets, total := map[int]int64{0: 0}, x.rows[0]
	for _, l := range links {
		if _, counted := offsets[l.child]; !counted {
			offsets[l.child] = total
			total += x.rows[l.child]
		}
	}
	if total > math.MaxInt32 {
		return nil, fmt.Errorf("%d rows are too many for one run; start with an earlier cutoff", total)
	}
	sets := newDisjointSets(int32(total))
	for _, l := range links {
		from := fmt.Sprintf("(SELECT la_parent.%[1]s + %[2]d AS la_one, la_child.%[1]s + %[3]d AS la_other FROM %[4]s AS la_parent JOIN %[5]s AS la_child ON %[6]s) AS la_pairs",
			numberInSelection, offsets[l.parent]-1, offsets[l.child]-1, x.numbered(l.parent), x.numbered(l.child), c.SQL.Equal("la_parent", l.Referenced, "la_child", l.Columns))
		if err := export(ctx, conn.RowSet{Conn: c, Columns: integerColumns(c, "la_one", "la_other"), From: from}, &pairJoiner{sets: sets}); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// has is true of the root's rows that are in a group, and whose entry there meets a condition.
func (g *groups) has(rows, condition string) string {
	key := g.family.root().Key.Columns
	return conn.Exists(g.byKey+" AS la_entry", conn.And(g.conn.SQL.Equal("la_entry", key, rows, key), condition))
}

// followers is true of the root's rows that are in a group and do not lead it.
func (g *groups) followers() string {
	return g.has(g.conn.SQL.Alias(g.family.root()), "la_entry."+numberInSelection+" <> la_entry."+groupColumn)
}

// largerThan is true of the root's keys in a selection whose group has more than so many of them.
func (g *groups) largerThan(x *selection, rows int) string {
	return g.has(x.keys[0], "la_entry."+groupRowsColumn+" > "+strconv.Itoa(rows))
}

// withAnyOf is true of the root's rows that are in a group with a selected one.
func (g *groups) withAnyOf(x *selection) string {
	q, root := g.conn.SQL, g.family.root()
	key := root.Key.Columns
	return conn.Exists(g.byGroup+" AS la_mate", conn.And(q.Equal("la_mate", key, q.Alias(root), key), g.isMateOf(x.keys[0])))
}

// complete adds to a table of the root's keys the rest of each group that has a row in it.
func (g *groups) complete(ctx context.Context, keys string) error {
	q, key := g.conn.SQL, g.family.root().Key.Columns
	isNew := "NOT " + conn.Exists(keys+" AS la_known", q.Equal("la_known", key, "la_mate", key))
	return g.conn.Exec(ctx, conn.Words("INSERT INTO", keys, "("+q.List(key)+")", "SELECT", q.List(key), "FROM", g.byGroup, "AS la_mate",
		"WHERE", conn.And(g.isMateOf(keys), isNew)))
}

// isMateOf is true of the entries, under the alias la_mate, whose group has a row in a table of the root's keys.
func (g *groups) isMateOf(keys string) string {
	key := g.family.root().Key.Columns
	return fmt.Sprintf("la_mate.%[1]s IN (SELECT la_entry.%[1]s FROM %[2]s AS la_entry JOIN %[3]s AS la_key ON %[4]s)",
		groupColumn, g.byKey, keys, g.conn.SQL.Equal("la_entry", key, "la_key", key))
}

// disjointSets is a union-find structure. Each element points at a lower one of its set, or at itself if it is the lowest.
type disjointSets []int32

func newDisjointSets(elements int32) disjointSets {
	sets := make(disjointSets, elements)
	for i := range elements {
		sets[i] = i
	}
	return sets
}

func (s disjointSets) lowest(element int32) int32 {
	for s[element] != element {
		s[element] = s[s[element]]
		element = s[element]
	}
	return element
}

func (s disjointSets) join(one, other int32) {
	one, other = s.lowest(one), s.lowest(other)
	s[max(one, other)] = min(one, other)
}

// writeGroups writes a line of groups.numbered for each of the first elements that is in a set with another of them.
func (s disjointSets) writeGroups(to io.Writer, first int32) error {
	w := bufio.NewWriter(to)
	sizes := make([]int32, first)
	for element := range first {
		sizes[s.lowest(element)]++
	}
	for element := range first {
		if leader := s.lowest(element); sizes[leader] > 1 {
			if _, err := fmt.Fprintf(w, "%d\t%d\t%d\n", element+1, leader+1, sizes[leader]); err != nil {
				return err
			}
		}
	}
	return w.Flush()
}

// pairJoiner takes exported lines of two elements, and joins their sets.
type pairJoiner struct {
	sets disjointSets
	// rest is the start of a line.
	rest []byte
}

func (p *pairJoiner) Write(data []byte) (int, error) {
	p.rest = append(p.rest, data...)
	for {
		line, rest, whole := bytes.Cut(p.rest, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		left, right, _ := bytes.Cut(line, []byte("\t"))
		one, err := strconv.ParseInt(string(left), 10, 32)
		if err != nil {
			return 0, err
		}
		other, err := strconv.ParseInt(string(right), 10, 32)
		if err != nil {
			return 0, err
		}
		p.sets.join(int32(one), int32(other))
		p.rest = rest
	}
}
