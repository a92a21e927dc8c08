package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// plan is a rule matched against the source's catalogue. Making one only reads.
type plan struct {
	conn   *conn.Conn
	books  books.Books
	rule   Rule
	now    time.Time
	family *family
	dating dating
	marks  *marks
	cutoff time.Time
}

func newPlan(ctx context.Context, source books.Books, rule Rule, now time.Time) (*plan, error) {
	c := source.Conn
	root, err := c.Catalog.Require(ctx, rule.Table)
	if err != nil {
		return nil, err
	}
	if root.IsView {
		return nil, fmt.Errorf("%s is a view; name the table that holds the rows", root.Name)
	}
	p := &plan{conn: c, books: source, rule: rule, now: now}
	if p.family, err = newFamily(ctx, c, root, rule); err != nil {
		return nil, err
	}
	if err := p.refuseUnfitTables(); err != nil {
		return nil, err
	}
	if p.dating, err = newDating(ctx, c, root, rule); err != nil {
		return nil, err
	}
	if p.marks, err = findMarks(ctx, p); err != nil {
		return nil, err
	}
	if err := p.checkCondition(ctx, rule.Where); err != nil {
		return nil, fmt.Errorf("check where: %w", err)
	}
	if p.cutoff, err = p.resolveCutoff(ctx); err != nil {
		return nil, fmt.Errorf("resolve before_sql: %w", err)
	}
	return p, nil
}

// refuseUnfitTables fails if rows of a member cannot be read whole, or cannot be
// told apart where they must be.
func (p *plan) refuseUnfitTables() error {
	var refusals []error
	needsKey := !p.family.isAlone() || p.rule.Mode == ModeArchive || p.rule.Mode == ModeMark
	for _, t := range p.family.members {
		if !t.HasKey() && needsKey {
			refusals = append(refusals, fmt.Errorf("%s has no primary key, and no unique key of NOT NULL columns, so its rows cannot be told apart; "+
				"add one, or, for a table without children, use mode move, offload or delete", t.Name))
		}
		for _, reason := range t.Obstacles {
			refusals = append(refusals, fmt.Errorf("%s cannot be archived: %s", t.Name, reason))
		}
	}
	return errors.Join(refusals...)
}

// checkCondition has the server parse a user's condition alone, without brackets,
// so that a stray bracket in it cannot cut it loose from the cutoff later.
func (p *plan) checkCondition(ctx context.Context, condition string) error {
	if condition == "" {
		return nil
	}
	_, err := p.conn.Query(ctx, "SELECT CASE WHEN "+condition+"\nTHEN 1 ELSE 0 END FROM "+p.conn.SQL.Where(p.family.root(), conn.Never))
	return err
}

// bracketed makes a user's condition safe to join with others. The line break ends a comment.
func bracketed(condition string) string {
	if condition == "" {
		return conn.Always
	}
	return "(" + condition + "\n)"
}

func (p *plan) resolveCutoff(ctx context.Context) (time.Time, error) {
	if p.rule.BeforeSQL == "" {
		return dayOf(p.rule.Before), nil
	}
	row, err := p.conn.Row(ctx, "SELECT "+fmt.Sprintf(p.conn.Dialect.AsShown, bracketed(p.rule.BeforeSQL)))
	if err != nil {
		return time.Time{}, err
	}
	moment, _, ok := calendar.ParseISO(row[0])
	if !ok {
		return parseDay(row[0])
	}
	_, offset := moment.Zone()
	shown := dayOf(moment)
	isMidnight := moment.Add(time.Duration(offset) * time.Second).Equal(shown)
	if isMidnight && (offset == 0 || !p.dating.hasTime) { // it stands for a date
		return shown, nil
	}
	// The server may show it in another zone than dates the rows. The earlier day takes no row from after it.
	return slices.MinFunc([]time.Time{shown, dayOf(p.rule.TimeZone.In(moment))}, time.Time.Compare), nil
}

// today is the present day in the rule's time zone.
func (p *plan) today() time.Time { return dayOf(p.rule.TimeZone.In(p.now)) }

// owner stands for the rule in the account.
func (p *plan) owner() books.Owner {
	root := p.family.root()
	owner := books.Owner{Root: root.Name, Rule: p.rule.Name, Selection: p.selectionHash(p.dating.on.Columns...)}
	// The earliest entries leave via out. If the table has the date column too, they may be of a rule without via.
	if _, hasOwn := root.Column(p.dating.column.Name); !hasOwn {
		owner.EarlierSelection = p.selectionHash()
	}
	return owner
}

// selectionHash stands for how the rule chooses rows. Via are the table's columns that point at the time dimension.
func (p *plan) selectionHash(via ...string) string {
	return conn.HexHash(strings.Join(append([]string{string(p.rule.Mode), p.dating.column.Name, p.rule.Where}, via...), "\n"))
}

// dated is true of the root's rows that are dated within days and meet the rule's condition.
func (p *plan) dated(days span) string { return conn.And(p.dating.in(days), bracketed(p.rule.Where)) }

// due is true of the root's rows that the rule takes.
func (p *plan) due() string { return p.dated(before(p.cutoff)) }

// retainFrom is the first day whose rows must not be deleted, if the rule has a retention.
func (p *plan) retainFrom() time.Time {
	return dayOf(p.rule.TimeZone.In(p.now.Add(-p.rule.Retention)))
}

// removable returns the due days whose rows may leave the table.
func (p *plan) removable() span {
	if p.rule.Retention == 0 {
		return before(p.cutoff)
	}
	return before(p.cutoff).within(before(p.retainFrom()))
}

// retained counts the due rows that meet a condition, but are too young to leave.
func (p *plan) retained(ctx context.Context, condition string) (held Held, err error) {
	held = Held{Table: p.family.root().Name, Reason: HeldYoung}
	if days := (span{from: p.removable().before, before: p.cutoff}); !days.isEmpty() {
		held.Rows, err = p.conn.Count(ctx, p.family.root(), conn.And(p.dated(days), condition))
	}
	return held, err
}

// young is true of the children that are too young to leave, and is "" if there
// can be none. A child is as old as its parent unless it has a column of the date column's name.
func (p *plan) young(member int) string {
	if p.rule.Retention == 0 || len(p.family.linksTo(member)) == 0 {
		return ""
	}
	dating := p.dating
	if member > 0 {
		table := p.family.members[member]
		column, ok := table.Column(dating.column.Name)
		if !ok || !holdsDates(column) {
			return ""
		}
		dating = dating.by(table, column)
	}
	return dating.in(span{from: p.retainFrom(), before: allTime().before})
}
