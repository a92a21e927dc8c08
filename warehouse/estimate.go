package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

const (
	sampleRows  = 3
	sampleRunes = 60
)

// Estimate is what a rule would take now.
type Estimate struct {
	Rule   string    `json:"rule"`
	Mode   Mode      `json:"mode"`
	Cutoff time.Time `json:"cutoff"`
	// Tables starts with the rule's own; its children follow.
	Tables  []DueRows   `json:"tables"`
	Periods []DuePeriod `json:"periods,omitempty"`
	// Partitions would be detached or dropped whole. In ModeMove, Periods leaves their rows out.
	Partitions []Name `json:"partitions,omitempty"`
	// Held counts due rows that may not be deleted, or marked.
	Held []Held `json:"held"`
	// Purgeable counts the rows of the rule's table whose purge is due.
	Purgeable int64    `json:"ripe"`
	Samples   Samples  `json:"samples,omitzero"`
	Notes     []string `json:"notes,omitempty"`
	// WouldStop is set if a note says why a run would stop.
	WouldStop bool `json:"would_stop,omitempty"`
}

// NoteStop adds a reason for which a run would stop.
func (e *Estimate) NoteStop(cause string) {
	e.Notes, e.WouldStop = append(e.Notes, "a run would stop: "+cause), true
}

// DueRows counts the due rows of one table.
type DueRows struct {
	Table Name  `json:"table"`
	Rows  int64 `json:"rows"`
}

// DuePeriod counts the rows that a period table, or a period in the lake, would gain.
type DuePeriod struct {
	Period Period `json:"period"`
	DueRows
}

// Samples are the rows nearest the cutoff on each side, in date order, with
// long values cut short.
type Samples struct {
	// Columns starts with the key and what dates a row.
	Columns []string   `json:"columns"`
	Due     []conn.Row `json:"due"`
	Kept    []conn.Row `json:"kept"`
}

// Estimate writes only to temporary tables, takes no lock and needs no target.
// Its notes say what in the source's tables would stop a run. Only a dry run looks at the archives.
func (w *Warehouse) Estimate(ctx context.Context, rule Rule) (estimate *Estimate, err error) {
	j := w.newJob(rule, ActionRun, ByName)
	defer j.main.close()
	if err = rule.Check(); err == nil {
		err = j.main.retry(ctx, func() (err error) {
			estimate, err = j.estimate(ctx)
			return err
		})
	}
	if err != nil {
		return nil, conn.Wrap(err, "rule "+rule.Name)
	}
	return estimate, nil
}

func (j *job) estimate(ctx context.Context) (*Estimate, error) {
	c := j.main.source
	source, err := books.Read(ctx, c)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(ctx, source, j.rule, j.started)
	if err != nil {
		return nil, err
	}
	r, err := p.review(ctx, "")
	if err != nil {
		return nil, err
	}
	if err := r.checkNewTables(ctx); err != nil {
		return nil, err
	}
	e, err := p.estimate(ctx)
	if err != nil {
		return nil, err
	}
	e.Notes = slices.Concat(r.notes, e.Notes)
	for _, refusal := range r.refusals {
		e.NoteStop(refusal.Error())
	}
	along, err := p.takenAlong(ctx, e)
	if err != nil {
		return nil, err
	}
	e.Samples, err = p.samples(ctx, along)
	return e, err
}

// takenAlong is true of the root's rows that are not due, but are children of one that is. It notes how many there are.
func (p *plan) takenAlong(ctx context.Context, e *Estimate) (string, error) {
	if len(p.family.linksTo(0)) == 0 {
		return conn.Never, nil
	}
	x, err := newSelection(ctx, p.conn, p.family)
	if err != nil {
		return "", err
	}
	if _, err := x.gather(ctx, search{where: p.due(), unlocked: true}); err != nil {
		return "", err
	}
	root, along := p.family.root(), conn.And(x.has(0), conn.Unmet(p.due()), p.untaken(0))
	rows, err := p.conn.Count(ctx, root, along)
	if rows > 0 {
		e.Notes = append(e.Notes, fmt.Sprintf("%s refers to itself, so rows that are not due (%d) go along with a due parent, unless that is held", root.Name, rows))
	}
	return along, err
}

func (p *plan) estimate(ctx context.Context) (*Estimate, error) {
	e := &Estimate{Rule: p.rule.Name, Mode: p.rule.Mode, Cutoff: p.cutoff, Held: []Held{}}
	root, due := p.family.root(), p.dated(p.removable())
	if p.rule.marks() {
		due = p.due()
	}
	if err := p.countFamily(ctx, e, due); err != nil {
		return nil, err
	}
	held, err := p.countHeld(ctx)
	if err != nil {
		return nil, err
	}
	e.Held = addUpHeld(e.Held, held)
	if p.rule.CloseLive && slices.ContainsFunc(held, func(h Held) bool { return h.Table == root.Name }) {
		e.Notes = append(e.Notes, p.closeLiveWaits())
	}
	young, err := p.retained(ctx, conn.Always)
	if err != nil {
		return nil, err
	}
	if p.rule.Mode != ModeMark {
		e.Held = addUpHeld(e.Held, []Held{young})
	}
	partitions, err := p.duePartitions(ctx)
	if err != nil {
		return nil, err
	}
	e.Partitions = list.Map(partitions, func(part partition) Name { return part.table.Name })
	if p.rule.marks() && p.rule.removes() {
		e.Purgeable, err = p.conn.Count(ctx, root, conn.And(p.dated(p.removable()), p.marks.oldEnough(0)))
	}
	if err == nil && p.rule.Mode != ModeMove && p.rule.Mode != ModeOffload { // those find out as they count by period
		err = p.dating.refuseNonDates(ctx, due)
	}
	if p.rule.Mode == ModeMove {
		var counts map[Period]int64
		counts, err = p.dating.countByPeriod(ctx, p.conn, conn.And(due, p.outsideOf(partitions)), p.rule.Period)
		for _, period := range sortedPeriods(counts) {
			e.Periods = append(e.Periods, DuePeriod{Period: period, DueRows: DueRows{Table: periodName(p.conn, root, period), Rows: counts[period]}})
		}
	}
	if p.rule.Mode == ModeOffload {
		var counts map[Period]int64
		counts, err = p.countByFolder(ctx, due)
		e.Periods = list.Map(sortedPeriods(counts), func(period Period) DuePeriod {
			return DuePeriod{Period: period, DueRows: DueRows{Table: root.Name, Rows: counts[period]}}
		})
	}
	return e, err
}

// countByFolder counts the due rows of the root, and those that go along, by the period that they would get in the lake.
func (p *plan) countByFolder(ctx context.Context, due string) (map[Period]int64, error) {
	if p.family.rootKeepsItsPeriod() {
		return p.dating.countByPeriod(ctx, p.conn, due, p.rule.Period)
	}
	x, err := newSelection(ctx, p.conn, p.family)
	if err != nil {
		return nil, err
	}
	if _, err := x.gather(ctx, search{where: due, unlocked: true}); err != nil {
		return nil, err
	}
	part, err := x.newPart(ctx)
	if err != nil {
		return nil, err
	}
	counts := map[Period]int64{}
	err = p.splitIntoFolders(ctx, x, part, due, func(period Period) error {
		if part.rows[0] > 0 {
			counts[period] = part.rows[0]
		}
		return nil
	})
	return counts, err
}

// untaken is true of a member's rows that the rule has yet to mark, if it marks.
func (p *plan) untaken(member int) string {
	if !p.rule.marks() {
		return conn.Always
	}
	return p.marks.unmarked(member)
}

// countFamily counts the live rows among the due ones and their children.
func (p *plan) countFamily(ctx context.Context, e *Estimate, due string) error {
	c, f := p.conn, p.family
	if f.isAlone() {
		rows, err := c.Count(ctx, f.root(), conn.And(due, p.untaken(0)))
		e.Tables = []DueRows{{Table: f.root().Name, Rows: rows}}
		return err
	}
	x, err := newSelection(ctx, c, f)
	if err != nil {
		return err
	}
	if _, err := x.gather(ctx, search{where: due, unlocked: true}); err != nil {
		return err
	}
	for member, table := range f.members {
		rows, err := c.Count(ctx, table, conn.And(x.has(member), p.untaken(member)))
		if err != nil {
			return err
		}
		e.Tables = append(e.Tables, DueRows{Table: table.Name, Rows: rows})
	}
	return nil
}

// countHeld applies a run's holds to all due rows at once. Those that are not purgeable yet
// are held as they will be then, by when their children's marks have aged too.
func (p *plan) countHeld(ctx context.Context) ([]Held, error) {
	if !p.rule.removes() && p.family.hasGroups() {
		_, held, err := p.markingHolds().selectAll(ctx, p.conn)
		return held, err
	}
	if p.family.isAlone() || !p.rule.removes() {
		return nil, nil
	}
	purgeable := p.purgeable(ActionRun)
	_, held, err := p.removalHolds(purgeable).selectAll(ctx, p.conn)
	if err != nil || !p.rule.marks() {
		return held, err
	}
	h := p.removalHolds(conn.Unmet(purgeable))
	h.purges, h.keeps = false, conn.Unmet(conn.And(p.dated(p.removable()), purgeable))
	_, later, err := h.selectAll(ctx, p.conn)
	return append(held, later...), err
}

// samples leaves out the rows that meet along, since their dates do not say whether they stay.
func (p *plan) samples(ctx context.Context, along string) (samples Samples, err error) {
	q, d, root := p.conn.SQL, p.dating, p.family.root()
	leading, date := slices.Concat(root.Key.Columns, d.on.Columns), q.Ref(root, d.column)
	if d.dimension == nil {
		leading = append(leading, d.column.Name)
	} else {
		date = "(SELECT " + d.dimensionDate() + " FROM " + d.dimensionTable() + " WHERE " + d.joined() + ")"
	}
	samples.Columns = list.Distinct(append(leading, conn.Names(root.Columns)...))
	// SQL Server refuses to order by one column twice.
	terms := list.Distinct(append([]string{date}, list.Map(root.KeyColumns(), func(column conn.Column) string { return q.Ref(root, column) })...))
	nearest := func(where, direction string) ([]conn.Row, error) {
		order := list.Map(terms, func(term string) string { return term + direction })
		rows, err := p.conn.Values(ctx, root, root.Pick(samples.Columns), conn.And(where, p.untaken(0)), strings.Join(order, ", "), 0, sampleRows)
		return list.Map(rows, func(row conn.Row) conn.Row { return list.Map(row, shorten) }), conn.Wrap(err, "read sample rows")
	}
	if samples.Due, err = nearest(p.due(), " DESC"); err != nil {
		return samples, err
	}
	slices.Reverse(samples.Due)
	later := p.dated(span{from: p.cutoff, before: allTime().before})
	if along != conn.Never {
		later = conn.And(later, conn.Unmet(along))
	}
	samples.Kept, err = nearest(later, "")
	return samples, err
}

func shorten(value string) string {
	if runes := []rune(value); len(runes) > sampleRunes {
		return string(runes[:sampleRunes]) + "..."
	}
	return value
}
