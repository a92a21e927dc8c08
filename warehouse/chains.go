package warehouse

import (
	"context"
	"fmt"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// longChain is how many rounds a search takes before it asks for whole groups.
const longChain = 8

// chains speeds up the searches of one walk that follow links both ways, and so need two rounds for each
// shared child of a chain. The first long search finds the groups among all rows within reach, for the rest too.
// It adds only rows that the search would have come to. Nil does nothing.
type chains struct {
	// family is the rule's.
	family *family
	all    *selection
	groups *groups
	// mates is a temporary table of the root's keys.
	mates string
}

func newChains(p *plan) *chains {
	if !p.family.hasGroups() || p.conn.DryRun() {
		return nil
	}
	return &chains{family: p.family}
}

// open prepares for a search of the rule's family or its mirror. It must be called outside a transaction.
func (ch *chains) open(ctx context.Context, c *conn.Conn, searched *family) error {
	if ch == nil {
		return nil
	}
	all, err := (&selection{conn: c, family: searched}).open(ctx, "chained")
	if err != nil {
		return err
	}
	found, err := newGroups(ctx, c, &family{members: searched.members, links: ch.family.links}, "chains")
	if err != nil {
		return err
	}
	if ch.groups == nil { // the table may have the groups of an earlier walk
		if err := c.Exec(ctx, "TRUNCATE TABLE "+found.byKey); err != nil {
			return err
		}
	}
	mates, err := c.Temp(ctx, "mates", searched.root().KeyColumns(), searched.root().Key.Columns)
	ch.all, ch.groups, ch.mates = all, found, mates.From
	return err
}

// stepsToMates returns the steps that add the rest of each group which has a row in x.
func (ch *chains) stepsToMates(ctx context.Context, x *selection, s search, firstNumber int) (steps []step, err error) {
	q := x.conn.SQL
	// The table tells whether they are known, since a rollback or a lost connection empties it.
	known, err := x.conn.Holds(ctx, conn.Exists(ch.groups.byKey, conn.Always))
	if err != nil {
		return nil, err
	}
	if !known {
		if err := ch.find(ctx, x, s); err != nil {
			return nil, err
		}
	}
	// They are gathered by key first. A join of each table with a large group would read that group once for every row.
	if err := x.conn.Exec(ctx, "TRUNCATE TABLE "+ch.mates, conn.Words("INSERT INTO", ch.mates, "SELECT", q.List(x.family.root().Key.Columns), "FROM", x.keys[0])); err != nil {
		return nil, err
	}
	if err := ch.groups.complete(ctx, ch.mates); err != nil {
		return nil, err
	}
	for i, table := range x.tables[0] {
		steps = append(steps, x.newStep(s, firstNumber+i, 0, table, conn.And(q.KeyIn(table, ch.mates), x.withinReach(s, 0, table))))
	}
	return steps, nil
}

func (ch *chains) find(ctx context.Context, x *selection, s search) error {
	q := x.conn.SQL
	var steps []step
	for member, tables := range x.tables {
		for _, table := range tables {
			// The lake can hold a key twice, which must not stop the restore of other rows.
			key := x.family.members[member].Key.Columns
			repeats := fmt.Sprintf("(SELECT %[1]s FROM %[2]s GROUP BY %[1]s HAVING count(*) > 1) AS la_repeat", q.List(key), q.Name(table.Name))
			where := conn.And(x.withinReach(s, member, table), "NOT "+conn.Exists(repeats, q.Equal("la_repeat", key, q.Alias(table), key)))
			steps = append(steps, ch.all.newStep(search{unlocked: true}, 0, member, table, where))
		}
	}
	clear(ch.all.rows)
	if _, err := ch.all.run(ctx, ch.all.emptying(), steps); err != nil {
		return err
	}
	return ch.groups.find(ctx, ch.all)
}

// withinReach is true of the rows in one of a member's tables that a search would take along any link.
func (x *selection) withinReach(s search, member int, table *conn.Table) string {
	if s.along == nil {
		return conn.Always
	}
	return conn.And(list.Distinct(list.Map(x.family.linksTo(member), func(l link) string { return s.along(l, table) }))...)
}
