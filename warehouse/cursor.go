package warehouse

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// stretch is the rows of a table that one batch looks at.
type stretch struct {
	where string
	// top follows the word DELETE, where no condition can bound the rows.
	top string
}

// A cursor cuts a table into stretches. Their bounds only pace the work: which
// rows are taken is up to the walk's filter.
type cursor interface {
	// next returns a stretch of about size rows, or false after the last. Idle
	// says that the latest batch, if there was one, found nothing to do.
	next(ctx context.Context, c *conn.Conn, size int, idle bool) (stretch, bool, error)
}

func newCursor(ctx context.Context, c *conn.Conn, table *conn.Table, filter string, rule Rule) (cursor, error) {
	switch {
	case table.HasKey():
		return &keyCursor{table: table, filter: filter}, nil
	case c.Dialect.OnPages == "":
		return &topCursor{}, nil
	}
	size, err := sizeOf(ctx, c, table)
	return newPageCursor(table, size, rule), err
}

// pageCursor goes through the pages of a table. It only estimates how many rows those hold, unless it is strict.
type pageCursor struct {
	table                  *conn.Table
	page, end, rowsPerPage int64
	// strict is set if the user has limited the rows of a batch. A stretch may then end within a page.
	strict bool
	// rest is true of the rows that no stretch has had, if the last one ended at the address cut.
	rest, cut string
}

func newPageCursor(table *conn.Table, size tableSize, rule Rule) *pageCursor {
	return &pageCursor{table: table, end: size.pages, rowsPerPage: max(1, size.rows/max(1, size.pages)), strict: rule.BatchSize > 0, rest: conn.Always}
}

func (p *pageCursor) next(ctx context.Context, c *conn.Conn, size int, _ bool) (stretch, bool, error) {
	if p.page >= p.end {
		return stretch{}, false, nil
	}
	after, address := p.page+max(1, int64(size)/p.rowsPerPage), c.Dialect.Address
	where := conn.And(fmt.Sprintf(c.Dialect.OnPages, p.page, after), p.rest)
	var excess []conn.Row
	if p.strict {
		var err error
		if excess, err = c.Values(ctx, p.table, []conn.Column{address}, where, c.SQL.Ref(p.table, address), size, 1); err != nil {
			return stretch{}, false, err
		}
	}
	if len(excess) == 0 {
		p.page, p.rest = after, conn.Always
		return stretch{where: where}, true, nil
	}
	cut, page := excess[0][0], int64(0)
	if _, err := fmt.Sscanf(cut, "(%d,", &page); err != nil {
		return stretch{}, false, fmt.Errorf("read the address %s of a row of %s: %w", cut, p.table.Name, err)
	}
	inside, outside := "<", ">="
	if cut == p.cut { // more partitions have a row at this address than a batch may take, and they cannot be parted
		inside, outside = "<=", ">"
	}
	compare := func(operator string) string { return conn.Words(address.Name, operator, c.Engine.Value(cut, address)) }
	p.rowsPerPage = max(p.rowsPerPage, int64(size)/(page-p.page+1))
	p.page, p.rest, p.cut = page, compare(outside), cut
	return stretch{where: conn.And(where, compare(inside))}, true, nil
}

// topCursor has each batch remove any so many rows, until one finds none.
type topCursor struct{ started bool }

func (t *topCursor) next(_ context.Context, c *conn.Conn, size int, idle bool) (stretch, bool, error) {
	more := !t.started || !idle
	t.started = true
	return stretch{where: conn.Always, top: fmt.Sprintf(c.Dialect.Top, size)}, more, nil
}

// keyCursor goes through a table in key order. Each stretch starts where the
// last one ended, so the last batch costs no more than the first.
type keyCursor struct {
	table  *conn.Table
	filter string
	last   conn.Row // the end of the last stretch, or nil before the first
	ended  bool
}

func (k *keyCursor) next(ctx context.Context, c *conn.Conn, size int, idle bool) (stretch, bool, error) {
	if k.ended {
		return stretch{}, false, nil
	}
	keys := keyRange{conn: c, table: k.table, lower: bound{operator: ">", key: k.last}}
	if idle {
		// Step over rows that are not for us.
		first, err := keys.nth(ctx, k.filter, 0)
		if err != nil || first == nil {
			return stretch{}, false, err
		}
		keys.lower = bound{operator: ">=", key: first}
	}
	last, err := keys.nth(ctx, conn.Always, size-1)
	if err != nil {
		return stretch{}, false, err
	}
	if last != nil && slices.Equal(last, k.last) {
		return stretch{}, false, fmt.Errorf("the key %s of %s does not survive conversion to text", strings.Join(last, ", "), k.table.Name)
	}
	k.last, k.ended, keys.upper = last, last == nil, bound{operator: "<=", key: last}
	return stretch{where: keys.condition()}, true, nil
}

// keyRange is a range of a table's key.
type keyRange struct {
	conn         *conn.Conn
	table        *conn.Table
	lower, upper bound
}

// bound is one end of a range of keys. Without a key, that end is open.
type bound struct {
	operator string
	key      conn.Row
}

// nth returns the key, counted from 0, among the rows that meet a filter, or nil.
func (k keyRange) nth(ctx context.Context, filter string, n int) (conn.Row, error) {
	key := k.table.KeyColumns()
	rows, err := k.conn.Values(ctx, k.table, key, conn.And(k.condition(), filter), k.conn.SQL.Refs(k.table, key), n, 1)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}

// condition is true of the keys within the range.
func (k keyRange) condition() string {
	c, key, lower, upper := k.conn, k.table.KeyColumns(), k.lower, k.upper
	// An index scan stops at a bound's first column only. So the columns on which
	// both bounds agree, such as a company, become equalities.
	var conditions []string
	shared := 0
	for lower.key != nil && upper.key != nil && shared < len(key)-1 && lower.key[shared] == upper.key[shared] {
		conditions = append(conditions, c.SQL.Ref(k.table, key[shared])+" = "+c.Engine.Value(lower.key[shared], key[shared]))
		shared++
	}
	for _, b := range []bound{lower, upper} {
		if b.key != nil {
			conditions = append(conditions, k.compare(key[shared:], b.operator, b.key[shared:]))
		}
	}
	return conn.And(conditions...)
}

// compare orders keys as their index does.
func (k keyRange) compare(columns []conn.Column, operator string, key conn.Row) string {
	c := k.conn
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = c.Engine.Value(key[i], column)
	}
	first := func(operator string) string { return conn.Words(c.SQL.Ref(k.table, columns[0]), operator, values[0]) }
	switch {
	case len(columns) == 1:
		return first(operator)
	case c.Dialect.ComparesRows:
		return fmt.Sprintf("(%s) %s (%s)", c.SQL.Refs(k.table, columns), operator, strings.Join(values, ", "))
	}
	// The first condition stands outside the OR, so that the index can seek by it.
	strictly := operator[:1]
	return conn.And(first(strictly+"="), conn.Or(first(strictly), k.compare(columns[1:], operator, key[1:])))
}

// dayCursor goes through the days of a table that has neither a key nor pages. A stretch has at least one whole day.
type dayCursor struct {
	dating dating
	from   time.Time
	// days are those still to come that had rows, in order.
	days []time.Time
	rows map[time.Time]int64
}

func newDayCursor(ctx context.Context, c *conn.Conn, d dating, filter string) (*dayCursor, error) {
	rows, err := d.countByDay(ctx, c, filter, d.dayInUTC)
	return &dayCursor{dating: d, from: allTime().from, days: slices.SortedFunc(maps.Keys(rows), time.Time.Compare), rows: rows}, err
}

func (k *dayCursor) next(_ context.Context, _ *conn.Conn, size int, _ bool) (stretch, bool, error) {
	if len(k.days) == 0 {
		return stretch{}, false, nil
	}
	for rows := int64(0); len(k.days) > 0 && (rows == 0 || rows+k.rows[k.days[0]] <= int64(size)); k.days = k.days[1:] {
		rows += k.rows[k.days[0]]
	}
	days := span{from: k.from, before: allTime().before}
	if len(k.days) > 0 {
		days.before = k.days[0]
	}
	k.from = days.before
	return stretch{where: k.dating.in(days)}, true, nil
}
