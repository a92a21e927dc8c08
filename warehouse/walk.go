package warehouse

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakearchive/lakearchive/internal/backoff"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// maxWorkers keeps a number that was meant for files from using up a server's connections.
const maxWorkers = 8

// walk is one pass over the rows of a table that meet a filter, in batches.
type walk struct {
	step   string
	table  *conn.Table
	filter string
	// inTarget is set if the table stands in the target.
	inTarget bool
	// alone keeps the walk to one worker.
	alone bool
	// cursor, if set, cuts the stretches in place of the table's usual one.
	cursor cursor
	// weight, if set, is how many times longer than a batch a later one over the same stretch will take.
	weight int
	// batch has a worker deal with the rows of one stretch that meet the filter.
	// It may be called again for the same stretch.
	batch func(w *worker, s stretch) (*batch, error)
}

func (k walk) conn(w *worker) *conn.Conn {
	if k.inTarget {
		return w.target
	}
	return w.source
}

// rowsIn is true of the rows of a stretch that meet the filter.
func (k walk) rowsIn(s stretch) string { return s.and(k.filter) }

// and is true of the rows of the stretch that meet a condition.
func (s stretch) and(condition string) string {
	if s.where == conn.Always {
		return condition
	}
	return conn.And(s.where, conn.Opaque(condition))
}

// walker runs walks.
type walker struct{ job *job }

// count returns how many rows a walk is for.
func (walker walker) count(ctx context.Context, k walk) (rows int64, err error) {
	j := walker.job
	err = j.main.retry(ctx, func() error {
		rows, err = k.conn(j.main).Count(ctx, k.table, k.filter)
		return err
	})
	return rows, err
}

// countAndWalk is walk for a total that is not known yet.
func (walker walker) countAndWalk(ctx context.Context, k walk) error {
	total, err := walker.count(ctx, k)
	if err != nil {
		return err
	}
	return walker.walk(ctx, k, total)
}

// walk runs the batches, on as many workers as is safe. A dry run ends after the first.
func (walker walker) walk(ctx context.Context, k walk, total int64) error {
	j := walker.job
	if total == 0 {
		return nil
	}
	c := k.conn(j.main)
	p := &pass{walk: k, job: j, total: total, idle: true}
	p.tuner = newTuner(c.Dialect, len(j.plan.family.members) > 1, j.main.roundTrip(), j.tally.bytesPerRow(k.table.Name))
	err := j.main.retry(ctx, func() (err error) {
		if k.cursor == nil {
			p.cursor, err = newCursor(ctx, c, k.table, k.filter, j.rule)
		}
		return err
	})
	if err != nil {
		return err
	}
	var others errgroup.Group
	for range p.workers() - 1 {
		other := j.main.fork()
		others.Go(func() error {
			defer other.close()
			// A server that has no room for another worker only makes the walk slower.
			if other.connect(ctx) != nil {
				return nil
			}
			return p.work(ctx, other)
		})
	}
	err = p.work(ctx, j.main)
	otherErr := others.Wait()
	if errors.Is(err, errOutOfTime) {
		err = cmp.Or(otherErr, err)
	}
	return conn.Wrap(cmp.Or(err, otherErr), k.step)
}

// pass is a walk that is under way.
type pass struct {
	walk
	job   *job
	total int64

	mu    sync.Mutex // guards the rest
	tuner *tuner
	done  int64
	idle  bool // whether the latest batch found nothing
	ended bool
}

func (p *pass) size() int { return cmp.Or(p.job.rule.BatchSize, p.tuner.size) }

// workers is 1 where batches could meet on a row, where their order matters, and
// where the user asks us to go gently.
func (p *pass) workers() int {
	j, dialect := p.job, p.job.main.source.Dialect
	_, unbounded := p.cursor.(*topCursor)
	if p.alone || unbounded || j.plan.family.rowsOverlap() || j.rule.Pause > 0 || j.warehouse.DryRun || p.total <= int64(p.size()) {
		return 1
	}
	return min(maxWorkers, cmp.Or(j.warehouse.Workers, dialect.Workers))
}

// work runs batches until none is left. If it stops early, so do the other workers.
func (p *pass) work(ctx context.Context, w *worker) error {
	defer p.end()
	for {
		var s stretch
		var last timing
		err := w.retry(ctx, func() (err error) {
			s, last.size, err = p.claim(ctx, p.conn(w))
			return err
		})
		if err != nil || last.size == 0 {
			return err
		}
		if p.job.isOutOfTime() {
			return errOutOfTime
		}
		var b *batch
		err = w.retry(ctx, func() (err error) {
			stop := w.stopwatch()
			b, err = p.batch(w, s)
			last.took, last.network = stop()
			return err
		})
		if err != nil || p.job.warehouse.DryRun {
			return err
		}
		last.largest = b.largestChange()
		if more := p.report(b.found, last); more && b.found > 0 {
			if err := backoff.Sleep(ctx, p.job.rule.Pause); err != nil {
				return err
			}
		}
	}
}

// claim takes the next stretch, and returns it with its size, which is 0 at the end.
func (p *pass) claim(ctx context.Context, c *conn.Conn) (stretch, int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return stretch{}, 0, nil
	}
	s, found, err := p.cursor.next(ctx, c, p.size(), p.idle)
	if !found {
		return stretch{}, 0, err
	}
	return s, p.size(), nil
}

// report takes note of a batch, and says whether more rows are expected.
func (p *pass) report(found int64, last timing) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.idle = p.done+found, found == 0
	if !p.idle {
		if p.weight > 0 {
			last.took = last.network + (last.took-last.network)*time.Duration(p.weight)
		}
		p.tuner.learn(last)
	}
	if progress := p.job.warehouse.Progress; progress != nil {
		progress(p.step, p.done, max(p.done, p.total))
	}
	return p.done < p.total
}

func (p *pass) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
}
