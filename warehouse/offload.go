package warehouse

import (
	"context"
	"errors"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// offloadPasses is how often a run comes back for rows that changed under it.
const offloadPasses = 3

// offloader takes the due rows of one rule to the lake, a round at a time. A round
// reads rows without locks, commits them to the lake, reads them back, deletes those
// that still equal their copies, and takes the other copies out again.
type offloader struct {
	job  *job
	plan *plan
	// archives has the entity of each member.
	archives []*lakeArchive
}

// scope is the due rows that some rounds are for.
type scope struct {
	filter string
	// partition is set if they are all the rows of one.
	partition *partition
}

// offload is ModeOffload.
func (j *job) offload(ctx context.Context) (err error) {
	p := j.plan
	o := &offloader{job: j, plan: p}
	if o.archives, err = j.openFamilyInLake(ctx, "sql run"); err != nil {
		return err
	}
	for _, a := range o.archives {
		j.result().Entities = append(j.result().Entities, a.Name)
		if j.warehouse.DryRun {
			continue
		}
		if err := a.StoreRetention(ctx); err != nil {
			return err
		}
	}
	if err := j.building.refuseShortViews(ctx, nil); err != nil {
		return err
	}
	if err := o.foreseeQuestions(ctx); err != nil {
		return err
	}
	if err := j.prepareRemoval(ctx, conn.Always, 0); err != nil {
		return err
	}
	rest, err := j.partitions.takePartitions(ctx, o.takePartition)
	if err != nil {
		return err
	}
	return o.take(ctx, scope{filter: conn.And(p.dated(p.removable()), rest)})
}

// take goes through the rows of a scope, and again if some of them changed meanwhile.
func (o *offloader) take(ctx context.Context, s scope) error {
	for passes := 1; ; {
		held, changed, err := o.pass(ctx, s)
		switch {
		case errors.Is(err, offload.ErrWidened):
		case err == nil && len(changed) > 0 && passes < offloadPasses:
			passes++
		default:
			o.job.result().addHeld(append(held, changed...)...)
			return err
		}
	}
}

// pass goes through the rows of a scope once. It returns those that may not leave, and those that changed.
func (o *offloader) pass(ctx context.Context, s scope) (held, changed []Held, err error) {
	j, root := o.job, o.plan.family.root()
	if err := j.conform(ctx, o.archives); err != nil {
		return nil, nil, err
	}
	j.main.holds = nil // rows that changed in the last pass get another chance
	r := &rounds{job: j}
	if r.cursor, r.due, err = o.newCursor(ctx, s); err != nil || r.due == 0 {
		return nil, nil, err
	}
	if s.partition == nil && j.tally.sizes == nil {
		if err := j.main.retry(ctx, func() error { return j.tally.measure(ctx, j.main.source, o.plan.family.members) }); err != nil {
			return nil, nil, err
		}
	}
	for isFirst := true; !r.ended; isFirst = false {
		current := o.newRound(s)
		r.begin(current)
		err := j.walker.walk(ctx, walk{
			step: "copy rows of " + root.Name.String() + " to the lake", table: root, filter: s.filter, cursor: r, weight: current.weight(),
			batch: func(w *worker, part stretch) (*batch, error) { return current.read(ctx, w, part) },
		}, max(1, r.due))
		var taken []int64
		if err == nil {
			taken, err = current.finish(ctx, isFirst && r.ended)
		}
		if err := errors.Join(err, current.close()); err != nil {
			return held, nil, err
		}
		held, r.due = append(held, current.held...), r.due-current.rootRows()
		for member, rows := range taken {
			if rows > 0 {
				changed = append(changed, Held{Table: o.plan.family.members[member].Name, Reason: HeldChanged, Rows: rows})
			}
		}
		r.ended = r.ended || j.warehouse.DryRun
	}
	return held, changed, nil
}

// newCursor returns the way through a scope, and about how many rows that has.
func (o *offloader) newCursor(ctx context.Context, s scope) (way cursor, rows int64, err error) {
	p, c, table := o.plan, o.plan.conn, o.plan.family.root()
	err = o.job.main.retry(ctx, func() error {
		if s.partition != nil {
			// One that this run has just dropped has no rows.
			if table, err = c.Catalog.Find(ctx, s.partition.table.Name); err != nil || table == nil {
				return err
			}
		} else if rows, err = c.Count(ctx, table, s.filter); err != nil || rows == 0 {
			return err
		}
		size, err := sizeOf(ctx, c, table)
		if err != nil {
			return err
		}
		if s.partition != nil {
			rows = size.rows
		}
		// Where much of a table is due, its pages are quicker to go through than its key.
		byPages := false
		if c.Dialect.SeeksPages != "" && p.family.isAlone() && 4*rows >= size.rows {
			if byPages, err = c.Holds(ctx, c.Dialect.SeeksPages); err != nil {
				return err
			}
		}
		switch root := p.family.root(); {
		case byPages || !root.HasKey() && c.Dialect.OnPages != "":
			way = newPageCursor(table, size, p.rule)
		case root.HasKey():
			way = &keyCursor{table: root, filter: s.filter}
		default:
			way, err = newDayCursor(ctx, c, p.dating, s.filter)
		}
		return err
	})
	return way, rows, err
}

// rounds is a cursor that pauses whenever a round is full.
type rounds struct {
	job    *job
	cursor cursor
	// due is about how many rows are still to come.
	due   int64
	ended bool

	current *round
	// deadline, if set, leaves the round time to delete what it has read.
	deadline  time.Time
	stretches int
}

// A round has at most so many stretches, and takes about so much temporary space.
const (
	roundStretches = 5000
	roundBytes     = 512 << 20
)

func (r *rounds) begin(next *round) {
	j := r.job
	r.current, r.stretches = next, 0
	if limit := j.rule.TimeLimit; limit > 0 {
		now := j.warehouse.now()
		r.deadline = now.Add((limit - now.Sub(j.started)) / time.Duration(1+next.weight()))
	}
}

func (r *rounds) next(ctx context.Context, c *conn.Conn, size int, idle bool) (stretch, bool, error) {
	isLate := !r.deadline.IsZero() && !r.job.warehouse.now().Before(r.deadline)
	if r.ended || r.stretches >= roundStretches || r.current.bytes() >= roundBytes || r.stretches > 0 && isLate {
		return stretch{}, false, nil
	}
	s, found, err := r.cursor.next(ctx, c, size, idle)
	r.ended, r.stretches = !found && err == nil, r.stretches+1
	return s, found, err
}
