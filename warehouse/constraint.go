package warehouse

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// The kinds of constraint that we put on tables.
const (
	rangeCheck  = "range"
	closedCheck = "closed"
)

// setCheck makes condition the table's one trusted constraint of its kind, or
// drops that constraint if condition is empty. The name is made from the
// condition, so one that already stands is recognised.
func setCheck(ctx context.Context, c *conn.Conn, name Name, kind, condition string) error {
	table, err := c.Catalog.Describe(ctx, &conn.Table{Name: name})
	if err != nil {
		return err
	}
	alter := func(statement string) error {
		return c.Transact(ctx, func() error { return c.Alter(ctx, name, statement) })
	}
	wanted, stands := conn.OwnName(kind, name.String()+condition), condition == ""
	var outdated []string
	for _, check := range slices.Sorted(maps.Keys(table.Checks)) {
		if strings.HasPrefix(check, wanted) && table.Checks[check] {
			stands = true
		} else if strings.HasPrefix(check, conn.OwnPrefix(kind)) {
			outdated = append(outdated, check)
		}
	}
	if !stands {
		free, err := c.Catalog.FreeName(ctx, Name{Schema: name.Schema, Object: wanted})
		if err != nil {
			return err
		}
		for _, statement := range c.Engine.AddCheck(c.SQL.Name(name), c.SQL.Quote(free.Object), condition) {
			if err := alter(statement); err != nil {
				// An engine that validates in a second step has the constraint in force already.
				if c.Reset(ctx) && alter(c.SQL.DropConstraint(name, free.Object)) != nil {
					c.Reset(ctx)
				}
				return fmt.Errorf("constrain %s to %s: %w", name, condition, err)
			}
		}
	}
	for _, check := range outdated {
		if err := alter(c.SQL.DropConstraint(name, check)); err != nil {
			return fmt.Errorf("drop constraint %s of %s: %w", check, name, err)
		}
	}
	return nil
}

// dropChecks returns the statements that take our constraints of one kind off a table.
func dropChecks(c *conn.Conn, table *conn.Table, kind string) (statements []string) {
	for _, check := range slices.Sorted(maps.Keys(table.Checks)) {
		if strings.HasPrefix(check, conn.OwnPrefix(kind)) {
			statements = append(statements, c.SQL.DropConstraint(table.Name, check))
		}
	}
	return statements
}

// rangeOf returns the condition that a period table's rows meet: those to come
// within days, and those that it holds. Held is nil if the table is yet to be made.
func (d dating) rangeOf(ctx context.Context, days span, held *conn.Table) (string, error) {
	q := d.conn.SQL
	if d.dimension != nil {
		low, high, err := d.timeKeys(ctx, days, held)
		return q.Quote(d.on.Columns[0]) + " BETWEEN " + low + " AND " + high, err
	}
	date, from, before := q.Quote(d.column.Name), d.start(days.from), d.start(days.before)
	if held != nil {
		// The cutoff may have been later once, or the time zone another.
		row, err := d.conn.Row(ctx, fmt.Sprintf("SELECT %s, %s FROM %s", d.dayInUTC("MIN("+date+")"), d.dayInUTC("MAX("+date+")"),
			q.Where(held, conn.Or(date+" < "+d.value(from), date+" >= "+d.value(before)))))
		if err != nil {
			return "", err
		}
		if first, err := parseDay(row[0]); err == nil && first.Before(from) {
			from = first
		}
		if last, err := parseDay(row[1]); err == nil && last.AddDate(0, 0, 1).After(before) {
			before = last.AddDate(0, 0, 1)
		}
	}
	return conn.And(date+" >= "+d.literal(from), date+" < "+d.literal(before)), nil
}

// timeKeys returns, as literals, the least and greatest time key within days or in held.
func (d dating) timeKeys(ctx context.Context, days span, held *conn.Table) (low, high string, err error) {
	c, q := d.conn, d.conn.SQL
	column, _ := d.table.Column(d.on.Columns[0]) // resolveJoin found it
	keys := fmt.Sprintf("SELECT la_time.%s AS la_key FROM %s WHERE %s", q.Quote(d.on.OtherColumns[0]), d.dimensionTable(), d.between(d.dimensionDate(), days))
	if held != nil {
		keys += fmt.Sprintf(" UNION SELECT %s FROM %s", q.Quote(column.Name), q.Name(held.Name))
	}
	var ends []string
	for _, direction := range []string{"ASC", "DESC"} {
		rows, err := c.Query(ctx, fmt.Sprintf("SELECT %s FROM (%s) AS la_keys WHERE la_key IS NOT NULL ORDER BY la_keys.la_key %s OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY",
			c.Engine.Text("la_key", column), keys, direction))
		if err != nil {
			return "", "", err
		}
		if len(rows) == 0 {
			return "", "", errNoDays
		}
		ends = append(ends, q.Literal(c.Engine.Plain(rows[0][0], column), column))
	}
	return ends[0], ends[1], nil
}

var (
	errNoDays      = errors.New("the time dimension has no such days")
	errCannotClose = errors.New("no constraint can tell old rows from new")
)

// closedBefore returns the condition that keeps rows dated before a day out of
// the live table, or "" if there can be none. Blank dates may still come in.
func (d dating) closedBefore(ctx context.Context, day time.Time) (string, error) {
	q := d.conn.SQL
	if d.dimension == nil {
		date, blank := q.Quote(d.column.Name), d.blankOf1900()
		open, untilBlank := date+" >= "+d.literal(d.start(day)), date+" < "+d.literal(blank.before)
		if d.column.StartsIn1900 {
			return open + " OR " + untilBlank, nil
		}
		return open + " OR " + date + " < " + d.literal(firstDay()) + " OR " + conn.And(date+" >= "+d.literal(blank.from), untilBlank), nil
	}
	low, high, err := d.timeKeys(ctx, before(day), nil)
	if errors.Is(err, errNoDays) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	key := q.Quote(d.on.Columns[0])
	return key + " < " + low + " OR " + key + " > " + high, d.refuseOthersAmongKeys(ctx, day, " BETWEEN "+low+" AND "+high)
}

// refuseOthersAmongKeys fails if the range of the time keys before a day takes in other days, or rows without a date.
func (d dating) refuseOthersAmongKeys(ctx context.Context, day time.Time, inRange string) error {
	c, q := d.conn, d.conn.SQL
	others, err := c.Count(ctx, d.dimension, conn.And(q.Quote(d.on.OtherColumns[0])+inRange, conn.Unmet(d.between(q.Ref(d.dimension, d.column), before(day)))))
	if err != nil {
		return err
	}
	if others > 0 {
		return fmt.Errorf("the keys of %s are not in date order, so %w; remove close_live", d.dimension.Name, errCannotClose)
	}
	undated, err := c.Count(ctx, d.table, conn.And(q.Quote(d.on.Columns[0])+inRange, d.lacksDimensionRow()))
	if err != nil || undated == 0 {
		return err
	}
	return fmt.Errorf("%d rows of %s would stay, as %s lacks their old keys, so %w; add those keys, or remove close_live",
		undated, d.table.Name, d.dimension.Name, errCannotClose)
}
