package warehouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// marks are the mark columns of a family, and the conditions that read them.
type marks struct {
	plan *plan
	// columns has one for each member. Its name is empty where there is none.
	columns []conn.Column
	// faults say why a member has none.
	faults []error
}

// findMarks finds the mark columns of a rule that sets marks. One that purges at
// once needs none, and heeds them only if its table was marked in the past.
func findMarks(ctx context.Context, p *plan) (*marks, error) {
	none := &marks{plan: p, columns: make([]conn.Column, len(p.family.members))}
	if p.rule.MarkColumn == "" {
		return none, nil
	}
	if !p.rule.marks() {
		ours := append(list.Map(p.family.names(), books.MarksOn), books.MarksOfRule(p.rule.Name))
		if marked, err := p.books.Marks().Any(ctx, conn.Or(ours...)); err != nil || !marked {
			return none, err
		}
	}
	return markColumns(p), nil
}

// markColumns looks for the rule's mark column in each member.
func markColumns(p *plan) *marks {
	m := &marks{plan: p, columns: make([]conn.Column, len(p.family.members))}
	q := p.conn.SQL
	for i, member := range p.family.members {
		mark, err := member.TypedColumn(p.rule.MarkColumn)
		isDate := i == 0 && p.dating.dimension == nil && mark == p.dating.column
		switch {
		case err != nil:
			m.faults = append(m.faults, fmt.Errorf("%s has no mark column %s, and we do not alter your tables; %sadd it with:%s", member.Name,
				p.rule.MarkColumn, m.wayWithout(), conn.Offer(q.AddColumn(member.Name, q.OwnColumn(conn.Unquote(p.rule.MarkColumn), conn.Instant())))))
		case !canTakeMarks(mark) || isDate:
			m.faults = append(m.faults, fmt.Errorf("column %s of %s cannot take marks; mark_column must be a nullable timestamp, and not the date column",
				mark.Name, member.Name))
		default:
			m.columns[i] = mark
		}
	}
	return m
}

func canTakeMarks(column conn.Column) bool {
	return column.IsTimestamp() && !column.Required && !column.Generated
}

// wayWithout starts advice with the way that needs no marks, if the mode has one.
func (m *marks) wayWithout() string {
	if m.plan.rule.Mode != ModeArchive {
		return ""
	}
	return "set purge_after: 0 to copy, verify and delete in one pass without marks, or "
}

// refusals returns why marks cannot be set: a column is missing, is the application's own, or has another computed from it.
func (m *marks) refusals(ctx context.Context) ([]error, error) {
	refusals := slices.Clone(m.faults)
	for member, table := range m.plan.family.members {
		if !m.has(member) {
			continue
		}
		for _, column := range table.Columns {
			if column.IsComputedFrom(m.columns[member]) {
				refusals = append(refusals, fmt.Errorf("column %s of %s is computed from %s, so marking would change it; %sname a column of our own with mark_column",
					column.Name, table.Name, m.columns[member].Name, m.wayWithout()))
			}
		}
		foreign, err := m.plan.conn.Count(ctx, table, m.unknown(member))
		if err != nil {
			return nil, err
		}
		if foreign > 0 {
			refusals = append(refusals, fmt.Errorf("column %s of %s holds %d values that lakearchive did not write, so it cannot take marks; "+
				"%sname a column of our own with mark_column; %s", m.columns[member].Name, table.Name, foreign, m.wayWithout(), m.wayToClaim()))
		}
	}
	return refusals, nil
}

// unknown is true of a member's rows whose mark column holds a value that is not on our record.
func (m *marks) unknown(member int) string {
	return conn.And(m.ref(member)+" IS NOT NULL", "NOT ("+m.ours(member)+")")
}

// wayToClaim ends advice with the statements that put all values of the mark columns on our record.
func (m *marks) wayToClaim() string {
	var statements []string
	for member, table := range m.plan.family.members {
		if m.has(member) {
			statements = append(statements, m.plan.books.Marks().Claim(table, m.columns[member]))
		}
	}
	return "if they are marks of an earlier version, whose rows in the history have been deleted, run this in the source and try again:" + conn.Offer(statements...)
}

func (m *marks) has(member int) bool { return m.columns[member].Name != "" }

func (m *marks) ref(member int) string {
	return m.plan.conn.SQL.Ref(m.plan.family.members[member], m.columns[member])
}

// among is true of a member's rows that bear one of the recorded marks that meet a condition.
func (m *marks) among(member int, condition string) string {
	if !m.has(member) {
		return conn.Never
	}
	return m.plan.books.Marks().Include(m.ref(member), m.columns[member], condition)
}

// ours is true of a member's rows that bear a mark that we wrote.
func (m *marks) ours(member int) string { return m.among(member, conn.Always) }

// ofOtherRules is true of a member's rows whose mark was set by a rule other than own.
func (m *marks) ofOtherRules(member int, own string) string {
	return m.among(member, conn.And(books.MarksOn(m.plan.family.members[member].Name), "NOT ("+own+")"))
}

// unmarked is true of a member's rows that are still live.
func (m *marks) unmarked(member int) string {
	if !m.has(member) {
		return conn.Always
	}
	return m.ref(member) + " IS NULL"
}

// oldEnough is true of a member's rows that were marked long enough ago to be purged.
func (m *marks) oldEnough(member int) string {
	if !m.has(member) {
		return conn.Never
	}
	p := m.plan
	return m.ref(member) + " <= " + p.conn.SQL.BindTime(p.now.Add(-p.rule.PurgeAfter), m.columns[member])
}

// tooRecent is true of the children that may not be purged yet, and is "" if there can be none.
func (m *marks) tooRecent(member int) string {
	if len(m.plan.family.linksTo(member)) == 0 {
		return ""
	}
	return conn.Unmet(m.oldEnough(member))
}

// underMarkedParent is true of a member's rows that have a marked parent.
func (m *marks) underMarkedParent(member int) string {
	q, f := m.plan.conn.SQL, m.plan.family
	links := list.Filter(f.linksTo(member), func(l link) bool { return m.has(l.parent) })
	return conn.Or(list.Map(links, func(l link) string {
		return conn.Exists(q.Name(f.members[l.parent].Name)+" AS la_parent", conn.And(
			q.Equal("la_parent", l.Referenced, q.Alias(f.members[member]), l.Columns), "la_parent."+q.Quote(m.columns[l.parent].Name)+" IS NOT NULL"))
	})...)
}
