package warehouse

import (
	"context"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// Warehouse runs rules. Each call makes its own connections and closes them.
type Warehouse struct {
	Source Engine
	// Target takes the copies of ModeArchive. Nil stands for the source.
	Target Engine
	// Lake opens the lake of ModeOffload. It is called only when that is needed.
	Lake func() (*offload.Lake, error)
	// AllowPublications lets us make tables that a publication would take in.
	AllowPublications bool
	// DryRun reads, reports the statements that would write, and takes no lock.
	DryRun bool
	// Workers is the most batches that run at once, up to 8; 0 leaves it to the engine.
	Workers int
	// Now is the clock; nil is the system's.
	Now func() time.Time
	// Progress, if set, hears after each batch how many rows a step has passed.
	// Calls do not overlap.
	Progress func(step string, done, total int64)
	// RetryDelay is the first wait before trying again; each later one doubles.
	// Zero is a fifth of a second.
	RetryDelay time.Duration
}

// Trigger is what started a run.
type Trigger int

// The triggers. Only ByName runs a move rule whose last run failed.
const (
	ByName Trigger = iota
	WithAllRules
	BySchedule
)

// Run retires the rows that are due, and in ModeArchive then purges. The Result
// is filled in after an error too.
func (w *Warehouse) Run(ctx context.Context, rule Rule, trigger Trigger) (Result, error) {
	j := w.newJob(rule, ActionRun, trigger)
	return j.perform(ctx, j.thenFollowAccess(map[Mode]func(context.Context) error{
		ModeArchive: j.archive, ModeMove: j.move, ModeMark: j.mark, ModeDelete: j.delete, ModeOffload: j.offload,
	}[j.rule.Mode]))
}

// Purge removes the rows that were marked long enough ago. Only ModeArchive has such rows.
func (w *Warehouse) Purge(ctx context.Context, rule Rule) (Result, error) {
	j := w.newJob(rule, ActionPurge, ByName)
	return j.perform(ctx, j.purgeOnly)
}

// Choice says which retired rows to restore. The zero Choice is all of them.
type Choice struct {
	Period Period
	// Where is a condition on the rule's table. It runs in the database that holds the rows.
	Where string
}

// Restore makes a rule's retired rows live again, each with its children.
func (w *Warehouse) Restore(ctx context.Context, rule Rule, choice Choice) (Result, error) {
	j := w.newJob(rule, ActionRestore, ByName)
	return j.perform(ctx, (&restorer{job: j, choice: choice}).restore)
}

// HistoryFilter chooses attempts. The zero filter takes all of them.
type HistoryFilter = books.Filter

// History returns attempts, newest first. One that died is returned as failed,
// and recorded so unless this is a dry run.
func (w *Warehouse) History(ctx context.Context, filter HistoryFilter) (attempts []Attempt, err error) {
	err = w.visit(ctx, func(c *conn.Conn) error {
		source, err := books.Read(ctx, c)
		if err != nil {
			return err
		}
		if !w.DryRun {
			_ = source.History().FailDead(ctx) // a user who may only read still gets the answer
		}
		attempts, err = source.History().List(ctx, filter)
		return err
	})
	return attempts, err
}

// visit runs work on the source, outside any attempt.
func (w *Warehouse) visit(ctx context.Context, work func(*conn.Conn) error) error {
	main := w.newJob(Rule{}, "", ByName).main
	defer main.close()
	return main.retry(ctx, func() error { return work(main.source) })
}

func (w *Warehouse) now() time.Time {
	if w.Now == nil {
		return time.Now()
	}
	return w.Now()
}
