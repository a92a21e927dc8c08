package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

const numberLayout = "20060102"

// dating tells the day of a table's rows: by a column of its own, or through a
// time dimension.
type dating struct {
	conn  *conn.Conn
	table *conn.Table
	// column belongs to the dimension, if there is one.
	column    conn.Column
	dimension *conn.Table
	on        Join
	// zone gives the day of a timestamp. One without an offset is in UTC.
	zone *time.Location
	// hasTime is set if the source's column is a timestamp. An archive may hold it as text.
	hasTime bool
}

func newDating(ctx context.Context, c *conn.Conn, table *conn.Table, rule Rule) (d dating, err error) {
	d = dating{conn: c, table: table, zone: rule.TimeZone.Location()}
	if !rule.Via.Table.IsZero() {
		if d.dimension, err = c.Catalog.Require(ctx, rule.Via.Table); err != nil {
			return d, err
		}
		if d.on, err = resolveJoin(ctx, c, table, d.dimension, rule.Via.On); err != nil {
			return d, fmt.Errorf("via: %w", err)
		}
	}
	owner := cmp.Or(d.dimension, table)
	if d.column, err = owner.TypedColumn(rule.DateColumn); err != nil {
		return d, err
	}
	if !holdsDates(d.column) {
		return d, fmt.Errorf("column %s of %s is of type %s; date_column must be a date, a timestamp or a yyyymmdd integer",
			d.column.Name, owner.Name, d.column.Type)
	}
	d.hasTime = d.column.IsTimestamp()
	return d, d.refuseSurrogates(ctx)
}

func holdsDates(column conn.Column) bool {
	return column.IsTimestamp() || column.Shape.Kind == conn.KindDate || column.Shape.Kind == conn.KindInt && column.Shape.Size >= 4
}

// by dates another table of the same database by a column of its own.
func (d dating) by(table *conn.Table, column conn.Column) dating {
	return dating{conn: d.conn, table: table, column: column, zone: d.zone, hasTime: column.IsTimestamp()}
}

// over dates an archive of the table in the same way.
func (d dating) over(c *conn.Conn, archive *conn.Table) dating {
	d.conn, d.table = c, archive
	if d.dimension == nil {
		d.column, _ = archive.Column(d.column.Name) // an archive has every column of its source
	}
	return d
}

// in is true of the rows dated within days. Blank dates are within none.
func (d dating) in(days span) string {
	return d.meets(func(date string) string { return d.between(date, days) })
}

// since is true of the rows dated on a day or later, even if that is infinity.
func (d dating) since(day time.Time) string {
	return d.meets(func(date string) string { return date + " >= " + d.value(d.start(day)) })
}

// meets is true of the rows whose date meets a condition.
func (d dating) meets(condition func(date string) string) string {
	if d.dimension == nil {
		return condition(d.conn.SQL.Ref(d.table, d.column))
	}
	return conn.Exists(d.dimensionTable(), conn.And(d.joined(), condition(d.dimensionDate())))
}

func (d dating) dimensionTable() string { return d.conn.SQL.Name(d.dimension.Name) + " AS la_time" }
func (d dating) dimensionDate() string  { return "la_time." + d.conn.SQL.Quote(d.column.Name) }

func (d dating) joined() string {
	return d.conn.SQL.Equal("la_time", d.on.OtherColumns, d.conn.SQL.Alias(d.table), d.on.Columns)
}

// lacksDimensionRow is true of the rows that point at a row which the dimension does not have.
func (d dating) lacksDimensionRow() string {
	q := d.conn.SQL
	points := list.Map(d.on.Columns, func(name string) string { return q.Alias(d.table) + "." + q.Quote(name) + " IS NOT NULL" })
	return conn.And(append(points, "NOT "+conn.Exists(d.dimensionTable(), d.joined()))...)
}

func (d dating) between(date string, days span) string {
	within := func(days span) string {
		return conn.And(date+" >= "+d.value(d.start(days.from)), date+" < "+d.value(d.start(days.before)))
	}
	if blank := d.blankOf1900(); !blank.within(days).isEmpty() {
		return conn.And(within(days), "NOT ("+within(blank)+")")
	}
	return within(days)
}

// blankOf1900 is the blank date of Dynamics AX, GP and others. Written as an
// instant east of Greenwich, it falls on the day before in UTC.
func (d dating) blankOf1900() span {
	day := time.Date(1900, time.January, 1, 0, 0, 0, 0, time.UTC)
	blank := span{from: day, before: day.AddDate(0, 0, 1)}
	if d.column.Shape.Kind == conn.KindInstant {
		blank.from = day.AddDate(0, 0, -1)
	}
	return blank
}

// start returns the moment, in UTC, at which a day begins for the column. The
// bounds of blank dates and of all time are the same in every zone.
func (d dating) start(day time.Time) time.Time {
	if !d.hasTime || day.Year() <= 1900 || day.Year() >= 9999 {
		return day
	}
	start := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, d.zone)
	if start.Day() != day.Day() { // the clocks skipped midnight
		start = start.Add(time.Hour)
	}
	return start.UTC()
}

// value binds a moment for a comparison with the column.
func (d dating) value(moment time.Time) string {
	switch kind := d.column.Shape.Kind; {
	case kind == conn.KindInt:
		return "CAST(" + conn.Bind(moment.Format(numberLayout)) + " AS int)"
	case kind == conn.KindText:
		// An archive holds ISO text where its engine has no fine enough timestamp.
		return conn.Bind(strings.TrimSuffix(moment.Format(time.DateTime), " 00:00:00"))
	case kind != conn.KindInstant && moment.Equal(dayOf(moment)):
		return conn.BindDay(moment)
	}
	return d.conn.SQL.BindTime(moment, d.column)
}

// literal spells a moment for a constraint, which can bind nothing. Every engine
// reads these forms the same way in every language.
func (d dating) literal(moment time.Time) string {
	switch kind := d.column.Shape.Kind; {
	case kind == conn.KindInt:
		return moment.Format(numberLayout)
	case kind == conn.KindInstant:
		return "'" + moment.Format("2006-01-02T15:04:05-07:00") + "'"
	case moment.Equal(dayOf(moment)):
		return "'" + moment.Format(numberLayout) + "'"
	}
	return "'" + moment.Format("2006-01-02T15:04:05") + "'"
}

// dayInUTC selects the day of a date, for parseDay.
func (d dating) dayInUTC(date string) string {
	if d.column.Shape.Kind == conn.KindInstant {
		date = fmt.Sprintf(d.conn.Dialect.InUTC, date)
	}
	if d.column.IsTimestamp() {
		return "CAST(" + date + " AS date)"
	}
	return date
}

func parseDay(text string) (time.Time, error) {
	day, err := time.Parse(numberLayout, text)
	if err != nil && len(text) >= len(time.DateOnly) {
		day, err = time.Parse(time.DateOnly, text[:len(time.DateOnly)])
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a date", text)
	}
	return day, nil
}

// countByPeriod counts the rows that meet a condition, which must admit only dated rows.
func (d dating) countByPeriod(ctx context.Context, c *conn.Conn, where string, grain Grain) (map[Period]int64, error) {
	days, err := d.countByDay(ctx, c, where, d.dayInUTC)
	if err == nil && len(days) > 0 && d.hasTime && d.zone != time.UTC {
		// The engines share no names of zones. So the rows are counted again, between
		// the moments at which the periods near those days begin.
		near := map[Period]bool{}
		for day := range days {
			near[periodOf(day.AddDate(0, 0, -1), grain)], near[periodOf(day.AddDate(0, 0, 1), grain)] = true, true
		}
		days, err = d.countByDay(ctx, c, where, func(date string) string { return d.startOfPeriod(date, sortedPeriods(near)) })
	}
	counts := map[Period]int64{}
	for day, rows := range days {
		counts[periodOf(day, grain)] += rows
	}
	return counts, err
}

// startOfPeriod selects the first day of the period that a date falls in, among some that are in order.
func (d dating) startOfPeriod(date string, periods []Period) string {
	cases := list.Map(periods, func(p Period) string {
		return "WHEN " + date + " < " + d.literal(d.start(p.end())) + " THEN " + p.start.Format(numberLayout)
	})
	return "CASE " + strings.Join(cases, " ") + " ELSE " + periods[len(periods)-1].end().Format(numberLayout) + " END"
}

func (d dating) countByDay(ctx context.Context, c *conn.Conn, where string, dayOf func(date string) string) (map[time.Time]int64, error) {
	q := c.SQL
	query := fmt.Sprintf("SELECT %s, %s FROM %s GROUP BY %[1]s", dayOf(q.Ref(d.table, d.column)), c.Dialect.Count, q.Where(d.table, where))
	if d.dimension != nil {
		query = fmt.Sprintf("SELECT %s, SUM(la_rows) FROM (SELECT %s, %s AS la_rows FROM %s GROUP BY %[2]s) AS %[5]s JOIN %s ON %s GROUP BY %[1]s",
			dayOf(d.dimensionDate()), q.List(d.on.Columns), c.Dialect.Count, q.Where(d.table, where), q.Alias(d.table), d.dimensionTable(), d.joined())
	}
	rows, err := c.Query(ctx, conn.Words(query, c.Dialect.Replan))
	if err != nil {
		return nil, fmt.Errorf("count rows of %s: %w", d.table.Name, err)
	}
	counts := map[time.Time]int64{}
	for _, row := range rows {
		day, err := parseDay(row[0])
		if err != nil {
			return nil, fmt.Errorf("column %s: %w; correct that row, or name a column of yyyymmdd numbers", d.column.Name, err)
		}
		counts[day] += row.Int(1)
	}
	return counts, nil
}

// refuseNonDates fails if some rows that meet a condition are dated by a number that is no date, such as 20221399.
func (d dating) refuseNonDates(ctx context.Context, where string) error {
	if d.column.Shape.Kind != conn.KindInt {
		return nil
	}
	_, err := d.countByDay(ctx, d.conn, where, d.dayInUTC)
	return err
}

// refuseSurrogates fails if an integer column holds numbers, yet no date at all.
// Taken for blank dates, they would leave the rule quietly doing nothing.
func (d dating) refuseSurrogates(ctx context.Context) error {
	if d.column.Shape.Kind != conn.KindInt {
		return nil
	}
	q, owner := d.conn.SQL, cmp.Or(d.dimension, d.table)
	date, table := q.Ref(owner, d.column), q.Name(owner.Name)
	anyDate := conn.And(date+" >= "+d.value(firstDay().AddDate(0, 0, -1)), date+" <= "+d.value(allTime().before))
	surrogates, err := d.conn.Holds(ctx, conn.And("NOT "+conn.Exists(table, anyDate), conn.Exists(table, date+" > 0")))
	if surrogates {
		err = fmt.Errorf("column %s of %s holds no yyyymmdd dates; if it is the key of a time dimension, name that with via", d.column.Name, owner.Name)
	}
	return err
}
