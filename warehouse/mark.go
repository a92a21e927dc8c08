package warehouse

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// errMarkInterferes marks the refusal of a write to a mark column that did more, or less, than set it.
var errMarkInterferes = errors.New("a trigger or rule interferes")

// mark is ModeMark.
func (j *job) mark(ctx context.Context) error { return j.marking.markDue(ctx, nil) }

// marking walks a family to set or clear its marks.
type marking struct{ job *job }

// markDue marks the children that marked rows have gained, and then the due rows
// with their children. With an archive, each is first copied there and verified.
func (marking marking) markDue(ctx context.Context, a *archive) error {
	j := marking.job
	p := j.plan
	if err := j.refuseNonDates(ctx, conn.And(p.due(), p.marks.unmarked(0))); err != nil {
		return err
	}
	inGroups := p.family.hasGroups()
	for member := range p.family.members {
		// A row that the root has gained may share a child with a due one, so they are marked in one walk.
		if len(p.family.linksTo(member)) == 0 || member == 0 && inGroups {
			continue
		}
		if err := marking.markFrom(ctx, a, member, conn.And(p.marks.unmarked(member), p.marks.underMarkedParent(member))); err != nil {
			return err
		}
	}
	if !inGroups {
		return marking.markFrom(ctx, a, 0, conn.And(p.due(), p.marks.unmarked(0)))
	}
	defer j.reportHolds()
	return marking.markFrom(ctx, a, 0, p.markingHolds().leaving)
}

// markFrom marks the rows of a member that meet a filter, and their live children.
func (marking marking) markFrom(ctx context.Context, a *archive, member int, filter string) error {
	j := marking.job
	p := j.plan
	table, step, verb := p.family.members[member], "archive", Archived
	if a == nil {
		step, verb = "mark", Marked
	}
	k := walk{step: step + " rows of " + table.Name.String(), table: table, filter: filter}
	k.batch = func(w *worker, s stretch) (*batch, error) {
		if p.family.hasGroups() {
			return w.markGroups(ctx, a, search{member: member, where: k.rowsIn(s)}, verb)
		}
		first := search{member: member, where: k.rowsIn(s), along: func(l link, _ *conn.Table) string { return p.marks.unmarked(l.child) }}
		return w.markBatch(ctx, a, p.family, verb, first.lock)
	}
	total, err := j.walker.count(ctx, k)
	if err != nil || total == 0 {
		return err
	}
	// The mark goes on record first, so that it is never found and not known for ours.
	err = j.main.retry(ctx, func() error {
		if err := j.tally.measure(ctx, j.main.source, p.family.members); err != nil {
			return err
		}
		return j.main.source.Exec(ctx, j.books.Marks().Add(p.family.names(), p.owner(), j.started)...)
	})
	if err != nil {
		return err
	}
	return j.walker.walk(ctx, k, total)
}

// unmark takes our marks off a member's rows that meet a filter, and off their
// children and groups. It returns how many rows of the member it was for.
func (marking marking) unmark(ctx context.Context, member int, filter string) (int64, error) {
	j := marking.job
	p := j.plan
	if !p.marks.has(member) {
		return 0, nil
	}
	table := p.family.members[member]
	k := walk{step: "un-mark rows of " + table.Name.String(), table: table, filter: conn.And(p.marks.ours(member), filter), alone: true}
	whole, chains := p.family.forUnmarking(), newChains(p)
	k.batch = func(w *worker, s stretch) (*batch, error) {
		if err := chains.open(ctx, w.source, whole); err != nil {
			return nil, err
		}
		first := search{member: member, where: k.rowsIn(s), chains: chains, along: func(l link, _ *conn.Table) string { return p.marks.ours(l.child) }}
		return w.markBatch(ctx, nil, whole, Unmarked, first.lock)
	}
	total, err := j.walker.count(ctx, k)
	if err != nil || total == 0 {
		return 0, err
	}
	if err := j.main.retry(ctx, func() error { return p.marks.refuseFormerChildren(ctx) }); err != nil {
		return 0, err
	}
	return total, j.walker.walk(ctx, k, total)
}

// unmarkLooseChildren takes the rule's marks off the children that no longer have a
// marked parent, such as a line that was moved to an open order. No row of the root leads to them.
func (marking marking) unmarkLooseChildren(ctx context.Context) error {
	p := marking.job.plan
	m, own := p.marks, books.MarksOf(p.owner())
	for member := 1; member < len(p.family.members); member++ {
		loose := conn.And(m.among(member, own), "NOT ("+m.ofOtherRules(member, own)+")", "NOT ("+m.underMarkedParent(member)+")")
		if _, err := marking.unmark(ctx, member, loose); err != nil {
			return err
		}
	}
	return nil
}

// markGroups is markBatch for rows that can share children. It marks a group only if none of its rows then stays unmarked.
func (w *worker) markGroups(ctx context.Context, a *archive, first search, verb Verb) (b *batch, err error) {
	p := w.job.plan
	h := p.markingHolds()
	if first.member == 0 {
		if h, err = w.findHoldsOf(ctx, h); err != nil {
			return nil, err
		}
	}
	return w.markBatch(ctx, a, h.family, verb, func(ctx context.Context, b *batch, x *selection) (err error) {
		if b.found, err = h.gather(ctx, x, first); err != nil {
			return err
		}
		held, err := h.apply(ctx, x)
		if err != nil {
			return err
		}
		if first.member == 0 { // a child that is held here may yet go with its other parent
			b.held = held
		}
		// Marked rows were selected only so that they do not count as children that stay.
		x.droppedRoots = ""
		_, err = x.withhold(ctx, "", func(member int) string { return conn.Unmet(p.marks.unmarked(member)) })
		return err
	})
}

// lock selects the rows of a batch.
func (s search) lock(ctx context.Context, b *batch, x *selection) (err error) {
	b.found, err = x.gather(ctx, s)
	return err
}

// markBatch has lock select rows of a family, has an archive copy and verify them if there is one, and then sets or clears their marks.
func (w *worker) markBatch(ctx context.Context, a *archive, f *family, verb Verb, lock func(context.Context, *batch, *selection) error) (*batch, error) {
	m, err := newMarker(ctx, w, f, verb)
	if err != nil {
		return nil, err
	}
	var copies *copier
	if a != nil {
		if copies, err = a.newCopier(ctx, w, toMark); err != nil {
			return nil, err
		}
	}
	return w.inBatch(ctx, func(b *batch) error {
		if err := lock(ctx, b, m.selection); err != nil {
			return err
		}
		if copies != nil {
			if err := copies.copy(ctx, b, m.selection); err != nil {
				return err
			}
			if err := copies.verify(ctx, b, m.selection); err != nil {
				return err
			}
		}
		return m.write(ctx, b)
	})
}

// marker sets or clears the marks of one batch.
type marker struct {
	marks     *marks
	selection *selection
	verb      Verb
	at        time.Time
	// before takes each member's rows as they were, if a trigger could change them.
	before []conn.RowSet
}

func newMarker(ctx context.Context, w *worker, f *family, verb Verb) (m *marker, err error) {
	p := w.job.plan
	m = &marker{marks: p.marks, verb: verb, at: w.job.started}
	if m.selection, err = newLockedSelection(ctx, w.source, f); err != nil {
		return nil, err
	}
	// A child's trigger may well touch its parent, so one trigger has all members watched.
	if w.source.DryRun() || !p.family.hasTrigger(func(g conn.Trigger) bool { return g.OnUpdate }) {
		return m, nil
	}
	for member, table := range p.family.members {
		others := list.Filter(writable(table.Columns), func(column conn.Column) bool { return column != p.marks.columns[member] })
		rows, err := w.source.Temp(ctx, "before "+strconv.Itoa(member), others, nil)
		if err != nil {
			return nil, err
		}
		m.before = append(m.before, rows)
	}
	return m, nil
}

// write fails if the marks do not stick, or if anything else changes with them.
func (m *marker) write(ctx context.Context, b *batch) (err error) {
	x := m.selection
	var watched []int
	if m.before != nil {
		watched = x.filled()
	}
	for _, member := range watched {
		if err := x.rowSet(member, m.before[member].Columns).Ship(ctx, m.before[member], nil); err != nil {
			return err
		}
	}
	var earlier map[Name]writes
	if len(watched) > 0 {
		if earlier, err = countWrites(ctx, x.conn); err != nil {
			return err
		}
	}
	err = x.apply(ctx, b, m.verb, func(member int) string {
		return x.conn.SQL.Update(x.family.members[member], m.marks.columns[member], m.value(member), x.has(member))
	})
	if err != nil || len(watched) == 0 {
		return err
	}
	if err := x.conn.Exec(ctx, x.conn.Dialect.FireDeferred...); err != nil {
		return err
	}
	for _, member := range watched {
		if err := m.check(ctx, member); err != nil {
			return err
		}
	}
	return m.checkOtherRows(ctx, earlier)
}

func (m *marker) value(member int) string {
	if m.verb == Unmarked || !m.marks.has(member) {
		return "NULL"
	}
	return m.selection.conn.SQL.BindTime(m.at, m.marks.columns[member])
}

func (m *marker) check(ctx context.Context, member int) error {
	x, mark := m.selection, m.marks.columns[member]
	table := x.family.members[member]
	changed, err := firstDifferentColumn(ctx, m.before[member], x.rowSet(member, m.before[member].Columns))
	if err != nil {
		return err
	}
	if changed != "" {
		return fmt.Errorf("writing %s would overwrite %s of %s, as %w; %shave the trigger pass over a change of %[1]s alone",
			mark.Name, changed, table.Name, errMarkInterferes, m.wayWithout())
	}
	stuck := m.marks.ref(member) + " = " + m.value(member)
	if m.verb == Unmarked {
		stuck = m.marks.unmarked(member)
	}
	rows, err := x.conn.Count(ctx, table, conn.And(x.has(member), stuck))
	if err == nil && rows != x.rows[member] {
		err = fmt.Errorf("%s of %s does not keep what is written to it, as %w; %sname another mark_column", mark.Name, table.Name, errMarkInterferes, m.wayWithout())
	}
	return err
}

func (m *marker) wayWithout() string {
	if m.verb == Unmarked {
		return ""
	}
	return m.marks.wayWithout()
}

// firstDifferentColumn compares the same columns of two sets of rows, and returns "" if they are equal.
func firstDifferentColumn(ctx context.Context, before, after conn.RowSet) (string, error) {
	columns := before.Columns
	differIn := func(n int) (bool, error) {
		before.Columns, after.Columns = columns[:n], columns[:n]
		was, err := before.Sum(ctx)
		if err != nil {
			return false, err
		}
		is, err := after.Sum(ctx)
		return is != was, err
	}
	if differs, err := differIn(len(columns)); err != nil || !differs {
		return "", err
	}
	for n := 1; n < len(columns); n++ {
		if differs, err := differIn(n); err != nil || differs {
			return columns[n-1].Name, err
		}
	}
	return columns[len(columns)-1].Name, nil
}

// writable leaves out the columns that only the database writes.
func writable(columns []conn.Column) []conn.Column {
	return list.Filter(columns, func(column conn.Column) bool { return !column.Generated })
}
