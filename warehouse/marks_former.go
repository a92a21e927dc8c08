package warehouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// refuseFormerChildren fails if a table that has left the family keeps marks of this rule, since they would stay when their parents are un-marked.
func (m *marks) refuseFormerChildren(ctx context.Context) error {
	p := m.plan
	marks, own := p.books.Marks(), books.MarksOf(p.owner())
	marked, err := marks.Tables(ctx, own)
	if err != nil {
		return err
	}
	var gone []Name
	for _, name := range list.Filter(marked, func(name Name) bool { return indexOf(p.family.members, name) == outside }) {
		// The record has the name that the root had then, so its rows tell whether it was marked in the same runs.
		rootSharesMarks, err := m.anyRow(ctx, 0, m.among(0, conn.And(own, books.MarksOn(name))))
		if err != nil {
			return err
		}
		wasChild, err := marks.Any(ctx, conn.And(books.MarksOn(name), marks.InRunsOn(p.family.root().Name, own)))
		if err != nil {
			return err
		}
		table, err := p.conn.Catalog.Lookup(ctx, name)
		if err != nil {
			return err
		}
		switch exists := table != nil && !table.IsView; {
		case exists && (wasChild || rootSharesMarks):
			if err := m.refuseMarksOn(ctx, table, name); err != nil {
				return err
			}
		case rootSharesMarks:
			gone = append(gone, name)
		}
	}
	return m.askAboutGoneTables(ctx, gone)
}

func (m *marks) anyRow(ctx context.Context, member int, condition string) (bool, error) {
	c := m.plan.conn
	return c.Holds(ctx, conn.Exists(c.SQL.Name(m.plan.family.members[member].Name), condition))
}

// refuseMarksOn fails if a former child bears marks that only this rule has set on the table of that name.
func (m *marks) refuseMarksOn(ctx context.Context, child *conn.Table, name Name) error {
	p := m.plan
	c, own := p.conn, books.MarksOf(p.owner())
	mark, lacksMark := child.TypedColumn(p.rule.MarkColumn)
	if lacksMark != nil || !canTakeMarks(mark) {
		return nil
	}
	bears := func(condition string) string {
		return p.books.Marks().Include(c.SQL.Ref(child, mark), mark, conn.And(books.MarksOn(name), condition))
	}
	isOwn := conn.And(bears(own), "NOT ("+bears("NOT ("+own+")")+")")
	rows, err := c.Count(ctx, child, isOwn)
	if err != nil || rows == 0 {
		return err
	}
	return fmt.Errorf("%d rows of %s bear this rule's marks, but it no longer goes along with %s, so they would stay marked when their parents no longer are; "+
		"name it under children, or to un-mark them all, run this in the source:%s",
		rows, name, p.family.root().Name, conn.Offer(c.SQL.Inline(c.SQL.Update(child, mark, "NULL", isOwn))))
}

// askAboutGoneTables asks about tables that the rule has marked and whose names are gone, as each may
// keep its marks under a new name. That does no harm if as many members of the family were renamed.
func (m *marks) askAboutGoneTables(ctx context.Context, gone []Name) error {
	if len(gone) == 0 {
		return nil
	}
	p := m.plan
	renamed, onGone := 0, conn.And(books.MarksOf(p.owner()), conn.Or(list.Map(gone, books.MarksOn)...))
	for member, table := range p.family.members {
		isRenamed, err := m.anyRow(ctx, member, conn.And(m.among(member, onGone), "NOT ("+m.among(member, books.MarksOn(table.Name))+")"))
		if err != nil {
			return err
		}
		if isRenamed {
			renamed++
		}
	}
	if renamed >= len(gone) {
		return nil
	}
	root, names := p.family.root().Name, strings.Join(list.Map(gone, Name.String), " and ")
	return p.books.HidesNoRows(fmt.Sprintln(root, names)).RequireYes(ctx, fmt.Sprintf(
		"this rule marked rows of %s, which the database no longer has; a table that was renamed and no longer goes along with %s would stay marked; "+
			"name it under children, or if there is no such table", names, root))
}
