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
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// errNotAsCopied rolls back a batch that took other rows than those of its chunk.
var errNotAsCopied = errors.New("its rows have changed since they were copied")

// moment lets the server tell which rows of a table nobody has written since, if it can.
type moment struct {
	table *conn.Table
	// unchanged is true of such rows, or is empty. It holds for as long as the table is stored in the same files.
	unchanged, files string
}

func newMoment(ctx context.Context, c *conn.Conn, table *conn.Table) (*moment, error) {
	m := &moment{table: table}
	if c.Dialect.OldestWriter == "" {
		return m, nil
	}
	answers, err := c.Catalog.Ask(ctx, c.Dialect.OldestWriter, c.Catalog.About(table.Name).Files)
	if err != nil {
		return nil, err
	}
	m.unchanged, m.files = fmt.Sprintf(c.Dialect.WrittenBefore, conn.Bind(answers[0][0][0])), answers[1][0][0]
	return m, nil
}

// confirm fails if the table was rewritten or its partitions have changed, which moves rows without writing them.
func (m *moment) confirm(ctx context.Context, c *conn.Conn) error {
	files, err := c.Row(ctx, c.Catalog.About(m.table.Name).Files)
	if err == nil && files[0] != m.files {
		return errNotAsCopied
	}
	return err
}

// groupCursor hands out a stretch for each group of chunks, which is that of its first.
type groupCursor struct{ left [][]chunk }

func (k *groupCursor) next(context.Context, *conn.Conn, int, bool) (stretch, bool, error) {
	if len(k.left) == 0 {
		return stretch{}, false, nil
	}
	s := stretch{where: k.left[0][0].where}
	k.left = k.left[1:]
	return s, true, nil
}

// deleteChunks deletes each row that still equals its copy.
func (r *round) deleteChunks(ctx context.Context) error {
	root, groups, byStart := r.plan.family.root(), r.groupChunks(), map[string][]chunk{}
	for _, group := range groups {
		byStart[group[0].where] = group
	}
	return r.job.walker.walk(ctx, walk{
		step: "delete offloaded rows of " + root.Name.String(), table: root, cursor: &groupCursor{groups},
		batch: func(w *worker, s stretch) (*batch, error) { return r.deleteGroup(ctx, w, byStart[s.where]) },
	}, max(1, r.rootRows()))
}

// serverKnowsUnchanged reports whether rows can be deleted without being read again.
func (r *round) serverKnowsUnchanged() bool {
	p := r.plan
	// A condition that reads anything but the row could come to take other rows.
	choosesByRow := p.rule.Where == "" && p.dating.dimension == nil
	return r.moment.unchanged != "" && choosesByRow && p.family.isAlone() && !p.family.hasTrigger(func(g conn.Trigger) bool { return g.OnDelete })
}

// groupChunks puts together the chunks that one batch is to delete. A chunk is small
// enough to be compared row by row. Where that is not needed, and the user has not
// set the pace, as many share a commit as are likely to fit the time of a batch.
func (r *round) groupChunks() (groups [][]chunk) {
	mayShare := r.serverKnowsUnchanged() && r.plan.rule.BatchSize == 0 && r.plan.rule.Pause == 0
	var took time.Duration
	for _, c := range r.chunks {
		took += c.took
		if last := len(groups) - 1; mayShare && last >= 0 && took*time.Duration(r.weight()) <= rowsTime {
			groups[last] = append(groups[last], c)
		} else {
			groups, took = append(groups, []chunk{c}), c.took
		}
	}
	return groups
}

// deleteGroup deletes some chunks together or, if a row has changed, one by one.
func (r *round) deleteGroup(ctx context.Context, w *worker, group []chunk) (*batch, error) {
	if len(group) > 1 {
		b, err := r.deleteUnchanged(ctx, w, group...)
		if !errors.Is(err, errNotAsCopied) && !errors.Is(err, books.ErrRecorded) {
			return b, err
		}
		if err := w.source.Exec(ctx, w.source.Dialect.Rollback); err != nil {
			return nil, err
		}
	}
	all := &batch{}
	for _, c := range group {
		b, err := r.deleteChunk(ctx, w, c)
		if err != nil {
			return nil, err
		}
		all.found += b.found
	}
	return all, nil
}

// deleteChunk tries the ways that suit the table, the quickest first. If none does, the rows stay.
func (r *round) deleteChunk(ctx context.Context, w *worker, c chunk) (*batch, error) {
	p, unchanged := r.plan, r.moment.unchanged
	var ways []func() (*batch, error)
	if r.serverKnowsUnchanged() {
		ways = append(ways, func() (*batch, error) { return r.deleteUnchanged(ctx, w, c) })
	}
	if p.family.root().HasKey() {
		ways = append(ways, func() (*batch, error) { return r.deleteEqual(ctx, w, c) })
	} else {
		for _, where := range list.Distinct([]string{c.where, conn.And(c.where, unchanged)}) {
			ways = append(ways, func() (*batch, error) { return r.deleteWithoutKey(ctx, w, c, where) })
		}
	}
	for _, way := range ways {
		b, err := way()
		if !errors.Is(err, errNotAsCopied) && !errors.Is(err, books.ErrRecorded) {
			return b, err
		}
		if err := w.source.Exec(ctx, w.source.Dialect.Rollback); err != nil {
			return nil, err
		}
		if errors.Is(err, books.ErrRecorded) {
			break
		}
	}
	return &batch{}, nil
}

// inBatch runs a batch that deletes rows of some chunks. Work returns, for each chunk, the copies of those of each member.
func (r *round) inBatch(ctx context.Context, w *worker, chunks []chunk, work func(*batch) ([][]offload.Ranges, error)) (*batch, error) {
	return w.inBatch(ctx, func(b *batch) error {
		deleted, err := work(b)
		if err != nil {
			return err
		}
		if err := w.source.Catalog.Confirm(ctx, r.plan.family.members...); err != nil {
			return err
		}
		for i, c := range chunks {
			b.id = c.id // each chunk is on record by itself, so that it is never deleted twice
			for member, rows := range deleted[i] {
				if err := r.archives[member].record(ctx, b, books.Retired, rows); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// deleteUnchanged deletes the rows that nobody has written since before they were
// read. Each of those was copied, so if they are as many as the copies, they are the same rows.
func (r *round) deleteUnchanged(ctx context.Context, w *worker, chunks ...chunk) (*batch, error) {
	root, source := r.plan.family.root(), w.source
	return r.inBatch(ctx, w, chunks, func(b *batch) (copies [][]offload.Ranges, err error) {
		deleted, err := source.ChangeOwn(ctx, list.Map(chunks, func(c chunk) string {
			return "DELETE FROM " + source.SQL.Where(root, conn.And(c.where, r.moment.unchanged))
		})...)
		if err != nil {
			return nil, err
		}
		for i, c := range chunks {
			if deleted[i] != c.copies[0].Rows {
				return nil, errNotAsCopied
			}
			b.found, copies = b.found+deleted[i], append(copies, []offload.Ranges{c.copies[0].All()})
		}
		b.change(Offloaded, root.Name, b.found)
		return copies, r.moment.confirm(ctx, source)
	})
}

// deleteEqual locks the rows and compares each with its copy. One that differs or
// is new stays, and so do its parent and that parent's other children.
func (r *round) deleteEqual(ctx context.Context, w *worker, c chunk) (*batch, error) {
	p := r.plan
	h, err := w.findHolds(ctx)
	if err != nil {
		return nil, err
	}
	x, err := newLockedSelection(ctx, w.source, p.family)
	if err != nil {
		return nil, err
	}
	strangers := make([]conn.RowSet, len(p.family.members))
	for member, live := range p.family.members {
		if strangers[member], err = w.source.Temp(ctx, "changed "+strconv.Itoa(member), live.KeyColumns(), nil); err != nil {
			return nil, err
		}
	}
	return r.inBatch(ctx, w, []chunk{c}, func(b *batch) ([][]offload.Ranges, error) {
		if err := h.lockRemovable(ctx, b, x, c.where); err != nil {
			return nil, err
		}
		b.held = nil // they were counted when the rows were read
		for {
			paired, dropped, err := r.dropStrangers(ctx, x, c, strangers)
			if err != nil {
				return nil, err
			}
			if len(dropped) == 0 {
				return [][]offload.Ranges{paired}, x.remove(ctx, b, Offloaded)
			}
			if _, err := h.spread(ctx, x, dropped); err != nil {
				return nil, err
			}
		}
	})
}

// dropStrangers takes the rows that have no equal copy out of the selection. It returns the copies of the others.
func (r *round) dropStrangers(ctx context.Context, x *selection, c chunk, keys []conn.RowSet) (paired []offload.Ranges, dropped []Held, err error) {
	paired = make([]offload.Ranges, len(c.copies))
	for _, member := range x.filled() {
		a, live := r.archives[member], x.family.members[member]
		comparison, err := a.Compare(c.copies[member])
		if err != nil {
			return nil, nil, err
		}
		if err := export(ctx, x.rowSet(member, a.Columns()), comparison); err != nil {
			return nil, nil, err
		}
		paired[member] = comparison.Paired()
		if read := paired[member].Rows() + comparison.Strangers; read != x.rows[member] {
			return nil, nil, fmt.Errorf("%d rows of %s were locked, but %d were read", x.rows[member], live.Name, read)
		}
		if comparison.Strangers == 0 {
			continue
		}
		if err := keys[member].Load(ctx, comparison.StrangerKeys()); err != nil {
			return nil, nil, err
		}
		sameKey := x.conn.SQL.Equal("la_changed", live.Key.Columns, x.keys[member], live.Key.Columns)
		held, err := x.drop(ctx, member, HeldChanged, conn.Exists(keys[member].From+" AS la_changed", sameKey))
		if err != nil {
			return nil, nil, err
		}
		if held.Rows == 0 {
			return nil, nil, fmt.Errorf("the key of %s does not survive conversion to text", live.Name)
		}
		dropped = append(dropped, held)
	}
	return paired, dropped, nil
}

// deleteWithoutKey deletes rows into a temporary table, and rolls back unless each of them has an equal copy.
func (r *round) deleteWithoutKey(ctx context.Context, w *worker, c chunk, where string) (*batch, error) {
	source, root, a := w.source, r.plan.family.root(), r.archives[0]
	stage, err := source.Temp(ctx, "deleted", root.Columns, nil)
	if err != nil {
		return nil, err
	}
	move, err := newMove(ctx, source, root, stretch{})
	if err != nil {
		return nil, err
	}
	names := source.SQL.List(conn.Names(root.Columns))
	move.Where, move.Into = where, []conn.Insert{{Table: stage.From, Columns: names, Values: names, Where: conn.Always}}
	stage.Columns = a.Columns()
	return r.inBatch(ctx, w, []chunk{c}, func(b *batch) ([][]offload.Ranges, error) {
		if err := source.Exec(ctx, "TRUNCATE TABLE "+stage.From); err != nil {
			return nil, err
		}
		sums, err := source.Move(ctx, move)
		if err != nil {
			return nil, err
		}
		comparison, err := a.Compare(c.copies[0])
		if err != nil {
			return nil, err
		}
		if err := export(ctx, stage, comparison); err != nil {
			return nil, err
		}
		paired := comparison.Paired()
		if b.found = sums[0].Rows; paired.Rows() != b.found {
			return nil, errNotAsCopied
		}
		b.change(Offloaded, root.Name, b.found)
		return [][]offload.Ranges{{paired}}, nil
	})
}
