package warehouse

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// writes counts the rows that were inserted into a table, and those that were updated or deleted.
type writes struct{ added, altered int64 }

// countWrites returns the server's counts for this connection. They only rise while a transaction lasts.
func countWrites(ctx context.Context, c *conn.Conn) (map[Name]writes, error) {
	rows, err := c.Query(ctx, c.Dialect.RowsWritten)
	counts := map[Name]writes{}
	for _, row := range rows {
		counts[row.Name(0)] = writes{added: row.Int(2), altered: row.Int(3)}
	}
	return counts, conn.Wrap(err, "count the rows that were written")
}

// checkOtherRows fails if any row but the marked ones has been written since the
// earlier counts were taken. A rule with allow_triggers vouches for the rows that
// are added, and for all that a server does not count.
func (m *marker) checkOtherRows(ctx context.Context, earlier map[Name]writes) error {
	x, rule := m.selection, m.marks.plan.rule
	now, err := countWrites(ctx, x.conn)
	if err != nil {
		return err
	}
	// A partition's rows count as those of its member.
	memberOf := map[Name]Name{}
	others := map[Name]writes{}
	for member, table := range x.family.members {
		others[table.Name] = writes{altered: -x.rows[member]}
		for _, relative := range table.Relatives {
			memberOf[relative] = table.Name
		}
	}
	for table, count := range now {
		count = writes{added: count.added - earlier[table].added, altered: count.altered - earlier[table].altered}
		if member, isPartition := memberOf[table]; isPartition {
			table = member
		}
		others[table] = writes{added: others[table].added + count.added, altered: others[table].altered + count.altered}
	}
	refuse := func(what string, table Name, way string) error {
		return fmt.Errorf("writing %s %s %s, as %w; %shave the trigger pass over a change of %[1]s alone%[6]s",
			rule.MarkColumn, what, table, errMarkInterferes, m.wayWithout(), way)
	}
	const vouch = ", or if it removes and alters no rows, set allow_triggers: true"
	for _, table := range slices.SortedFunc(maps.Keys(others), func(a, b Name) int { return strings.Compare(a.String(), b.String()) }) {
		switch count := others[table]; {
		case count.altered > 0:
			return refuse("would change other rows of", table, "")
		case rule.AllowTriggers:
		case count.added > 0:
			return refuse("would add rows to", table, vouch)
		case count.altered < 0:
			return refuse("could change other tables unseen while it marks", table, vouch)
		}
	}
	return nil
}
