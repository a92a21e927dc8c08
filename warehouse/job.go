package warehouse

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// farewellTimeout bounds the recording of an outcome after an interrupt.
const farewellTimeout = 10 * time.Second

var (
	errOutOfTime = errors.New("the time limit has passed")
	errWaiting   = errors.New("the last run failed")
)

// job is one attempt at one rule.
type job struct {
	warehouse *Warehouse
	rule      Rule
	trigger   Trigger
	started   time.Time
	// token names the attempt in the history, and the lock that shows that it is alive.
	token string
	// main does all but the batches of further workers. Its connections hold the job's locks.
	main *worker

	// begin sets these.
	books   books.Books // the source's
	entered bool        // whether the history has the attempt
	plan    *plan
	// account is nil until a mode that has archives has checked them.
	account *account
	// dryBuilder remembers what a dry run would have made.
	dryBuilder *builder
	// followed are the tables and views that have been made to follow the rights on their table.
	followed map[Name]bool

	tally tally

	// These do the parts of the work that several modes share.
	partitions partitionTaker
	target     targetOpener
	marking    marking
	building   building
	walker     walker
}

func (w *Warehouse) newJob(rule Rule, action Action, trigger Trigger) *job {
	rule = rule.withDefaults()
	j := &job{warehouse: w, rule: rule, trigger: trigger, token: uuid.NewString(), started: w.now(), followed: map[Name]bool{}}
	j.partitions, j.target, j.marking, j.building, j.walker = partitionTaker{j}, targetOpener{j}, marking{j}, building{j}, walker{j}
	j.main = &worker{job: j, source: j.newConn(w.Source, "source")}
	j.tally.result = Result{
		Rule: rule.Name, Action: action, Mode: rule.Mode, Table: rule.Table, Status: Running,
		DryRun: w.DryRun, Changes: []Change{}, Held: []Held{},
	}
	return j
}

func (j *job) newConn(engine Engine, role string) *conn.Conn {
	zone := j.rule.TimeZone.String()
	if j.main != nil { // a condition must mean the same to every worker, and in the target
		zone = j.main.source.TimeZone
	}
	return conn.New(engine, conn.Options{Role: role, LockTimeout: j.rule.LockTimeout, TimeZone: zone, AllowPublications: j.warehouse.AllowPublications})
}

// result is for the main worker, while no other runs.
func (j *job) result() *Result { return &j.tally.result }

// perform plans, runs work and records the outcome.
func (j *job) perform(ctx context.Context, work func(context.Context) error) (Result, error) {
	defer j.main.close()
	err := j.rule.Check()
	if err == nil {
		err = j.main.retry(ctx, func() error { return j.begin(ctx) })
	}
	if err == nil && j.warehouse.DryRun {
		err = j.main.retry(ctx, func() error { return j.beginDryRun(ctx) })
	}
	if err == nil {
		err = work(ctx)
	}
	j.reportHolds()
	err = j.finish(ctx, err)
	return *j.result(), err
}

// begin locks the tables, enters the attempt in the history and plans.
func (j *job) begin(ctx context.Context) (err error) {
	c, result := j.main.source, j.result()
	if j.books, err = books.Read(ctx, c); err != nil {
		return err
	}
	if j.rule.Mode == ModeMove && j.trigger != ByName {
		if failed, err := j.books.History().LastRunFailed(ctx, j.rule.Name); err != nil {
			return err
		} else if failed {
			return errWaiting
		}
	}
	// A missing table is reported by the plan, once the history can record it.
	if table, err := c.Catalog.Find(ctx, j.rule.Table); err != nil {
		return err
	} else if table != nil {
		result.Table = table.Name
		if err := j.lock(ctx, table.Name); err != nil {
			return err
		}
	}
	if err := j.enter(ctx); err != nil {
		return err
	}
	if j.plan, err = newPlan(ctx, j.books, j.rule, j.started); err != nil {
		return err
	}
	result.Cutoff = j.plan.cutoff
	review, err := j.plan.review(ctx, result.Action)
	if err != nil {
		return err
	}
	result.note(review.notes...)
	if err := errors.Join(review.refusals...); err != nil {
		return err
	}
	return j.lock(ctx, j.plan.family.names()...)
}

// lock keeps other runs off these tables until the job ends.
func (j *job) lock(ctx context.Context, tables ...Name) error {
	if j.warehouse.DryRun {
		return nil
	}
	for _, table := range tables {
		if err := j.main.source.Locks.Hold(ctx, table.String()); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) enter(ctx context.Context) (err error) {
	if j.warehouse.DryRun {
		return nil
	}
	c := j.main.source
	if j.books.Format != books.Format {
		if j.books, err = books.Open(ctx, c); err != nil {
			return err
		}
	}
	if err := j.books.History().FailDead(ctx); err != nil {
		return err
	}
	if err := c.Locks.Hold(ctx, j.token); err != nil {
		return err
	}
	if err := c.Exec(ctx, j.books.History().Enter(j.attempt())); err != nil {
		return err
	}
	j.entered = true
	return nil
}

// beginDryRun counts what is due. From then on, writes go to the script.
func (j *job) beginDryRun(ctx context.Context) (err error) {
	c, result := j.main.source, j.result()
	c.StartScript(nil)
	if result.Action != ActionRestore {
		if result.Estimate, err = j.plan.estimate(ctx); err != nil {
			return err
		}
	}
	c.StartScript(new(conn.Script))
	j.books, err = books.Open(ctx, c)
	return err
}

func (j *job) attempt() Attempt {
	result := j.result()
	return Attempt{
		Token: j.token, Rule: j.rule.Name, Action: result.Action, Mode: string(j.rule.Mode), Table: result.Table.String(),
		Cutoff: result.Cutoff, Scheduled: j.trigger == BySchedule, Status: result.Status, Started: j.started,
		Batches: result.Batches, Rows: result.Rows, Error: result.Error,
	}
}

// isOutOfTime lets a run do at least one batch, however long it took to plan.
func (j *job) isOutOfTime() bool {
	return j.rule.TimeLimit > 0 && j.tally.batches() > 0 && j.warehouse.now().Sub(j.started) >= j.rule.TimeLimit
}

// finish records the outcome, and returns the error that the user should see.
func (j *job) finish(ctx context.Context, cause error) error {
	result := j.result()
	if script := j.main.source.Script; script != nil {
		result.Statements = script.Statements
	}
	if errors.Is(cause, errWaiting) {
		result.Status, result.Waiting = Skipped, true
		return fmt.Errorf("rule %s waits, because its last run failed; see sql history, then run it with sql run --rule %[1]s", j.rule.Name)
	}
	if errors.Is(cause, errOutOfTime) {
		result.OutOfTime, cause = true, nil
	}
	switch {
	case cause != nil && ctx.Err() != nil:
		result.Status, cause = Canceled, ctx.Err()
	case errors.Is(cause, ErrLocked) && result.Batches == 0:
		result.Status = Skipped
	case cause != nil:
		result.Status = Failed
	case result.Batches == 0 && !result.DryRun && !result.OutOfTime:
		result.Status = Skipped
	default:
		result.Status = Succeeded
	}
	if cause != nil {
		result.Error = cause.Error()
	}
	result.Seconds = j.warehouse.now().Sub(j.started).Seconds()
	if err := j.recordEnd(ctx, cause); err != nil && cause == nil {
		cause = fmt.Errorf("record the outcome in the history: %w", err)
		result.Status, result.Error = Failed, cause.Error()
	}
	result.DeadSpace = j.tally.deadSpace(j.main.source.Dialect.Reclaim)
	if cause == nil {
		return nil
	}
	separator := "; "
	if strings.HasSuffix(cause.Error(), "\n") { // it ends with statements to paste
		separator = ""
	}
	return fmt.Errorf("rule %s: %w%s%s", j.rule.Name, cause, separator, j.tally.stateAfterFailure())
}

func (j *job) recordEnd(ctx context.Context, cause error) error {
	if !j.entered {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	j.main.leaveTarget()
	// Only our own lock is needed, which nobody else keeps.
	j.main.source.Locks.KeepOnly(j.token)
	return j.main.retry(ctx, func() error {
		if err := j.tally.resolve(ctx, j.books.History(), j.token); err != nil {
			return err
		}
		if result := j.result(); result.Status == Skipped && result.Batches > 0 {
			result.Status = Succeeded
		}
		attempt := j.attempt()
		attempt.Finished, attempt.Error = j.warehouse.now(), j.withoutQuotedRows(attempt.Error, cause)
		return j.main.source.Exec(ctx, j.books.History().End(attempt))
	})
}

// withoutQuotedRows ends the text of an error where it starts to repeat a server's message
// that may quote a row. The history is kept for good, and would outlast the row's erasure.
func (j *job) withoutQuotedRows(text string, err error) string {
	for _, engine := range []Engine{j.warehouse.Source, j.warehouse.Target} {
		if engine == nil {
			continue
		}
		if code := engine.Dialect().MayQuoteRow(err); code != "" {
			if start, _, found := strings.Cut(text, err.Error()); found {
				return start + code + ", whose message is not kept because it may quote a row"
			}
		}
	}
	switch wrapper := err.(type) { //nolint:errorlint // every cause is visited
	case interface{ Unwrap() error }:
		text = j.withoutQuotedRows(text, wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range wrapper.Unwrap() {
			text = j.withoutQuotedRows(text, cause)
		}
	}
	return text
}
