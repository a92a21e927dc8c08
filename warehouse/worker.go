package warehouse

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/backoff"
	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

const (
	defaultRetryDelay = 200 * time.Millisecond
	// longestPauseFactor times the first pause is the longest: 15 seconds.
	longestPauseFactor = 75
	// contendedTries spread over about 25 seconds. unavailableTries spread over
	// two minutes, twice what a failover or the start of a serverless database takes.
	contendedTries   = 8
	unavailableTries = 15
)

// worker is one set of a job's connections. It runs one batch at a time.
type worker struct {
	job    *job
	source *conn.Conn
	// target is nil unless the rule needs one. It is source itself within one database.
	target *conn.Conn
	// inDoubt is set from a write to a separate target until the source is known to agree.
	inDoubt bool
	// agreed are pending writes that both databases have committed. The next batch clears them.
	agreed []books.PendingWrite
	// holds are those of findHolds, which it found in that session of the source.
	holds        *holds
	holdsSession int
}

// hasSeparateTarget reports whether a batch has two transactions.
func (w *worker) hasSeparateTarget() bool { return w.target != nil && w.target != w.source }

func (w *worker) conns() []*conn.Conn {
	if w.hasSeparateTarget() {
		return []*conn.Conn{w.source, w.target}
	}
	return []*conn.Conn{w.source}
}

// fork returns a further worker for the same job.
func (w *worker) fork() *worker {
	other := &worker{job: w.job, source: w.job.newConn(w.source.Engine, w.source.Role)}
	if w.hasSeparateTarget() {
		other.target = w.job.newConn(w.target.Engine, w.target.Role)
	} else if w.target != nil {
		other.target = other.source
	}
	return other
}

func (w *worker) connect(ctx context.Context) error {
	for _, c := range w.conns() {
		if err := c.Connect(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) leaveTarget() {
	if w.hasSeparateTarget() {
		w.target.Close()
	}
	w.target = nil
}

func (w *worker) close() {
	w.leaveTarget()
	w.source.Close()
}

// retry runs step until it succeeds or fails for good, connecting as needed.
// A step must be safe to repeat, even if its last commit landed.
func (w *worker) retry(ctx context.Context, step func() error) error {
	delay := cmp.Or(w.job.warehouse.RetryDelay, defaultRetryDelay)
	start, tries := time.Now(), 0
	return backoff.Policy{FirstPause: delay, MaxPause: longestPauseFactor * delay}.Retry(ctx, func() error {
		tries++
		if err := w.connect(ctx); err != nil {
			return err
		}
		return step()
	}, func(err error) bool {
		outlook := w.rollBack(ctx, err)
		patient := tries < contendedTries || time.Since(start) < w.job.rule.LockTimeout
		return ctx.Err() == nil && (outlook == conn.Contended && patient || outlook == conn.Unavailable && tries < unavailableTries)
	})
}

// rollBack ends the transactions after err, and says whether another try may succeed.
func (w *worker) rollBack(ctx context.Context, err error) conn.Outlook {
	outlook := conn.Lasting
	if errors.Is(err, conn.ErrTryAgain) {
		outlook = conn.Contended
	}
	for _, c := range w.conns() {
		outlook = max(outlook, c.Engine.Outlook(err))
		if stands := c.Reset(ctx); !stands && c.Database != "" {
			outlook = conn.Unavailable
		}
	}
	if w.job.result().Action == ActionRestore && w.source.Dialect.IdentitySticks {
		w.source.Close()
	}
	return outlook
}

// roundTrip returns how long a request takes to the farther database.
func (w *worker) roundTrip() time.Duration {
	return slices.Max(list.Map(w.conns(), func(c *conn.Conn) time.Duration { return c.NetworkTime(1) }))
}

// stopwatch times a batch, and tells how much of that was spent on the network.
func (w *worker) stopwatch() func() (took, network time.Duration) {
	start, conns := time.Now(), w.conns()
	trips := list.Map(conns, (*conn.Conn).Trips)
	return func() (took, network time.Duration) {
		for i, c := range conns {
			network += c.NetworkTime(c.Trips() - trips[i])
		}
		return time.Since(start), network
	}
}
