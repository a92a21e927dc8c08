package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

// Grace is how late a firing may be noticed. One that is older is dropped, so
// that work meant for the night never starts at noon after an outage.
const Grace = time.Hour

// ErrSkipped marks a job's error that says nothing about its health, such as
// a lock that a manual run holds.
var ErrSkipped = errors.New("skipped")

// Job is work with a schedule.
type Job struct {
	Name string
	// Subject keeps apart the records of jobs of one name that work on different things.
	Subject string
	Cron    Cron
	// Run reports its own errors to the user.
	Run func(context.Context) error
	// Last, if set, is asked about a job of which no place has a record.
	Last func(context.Context) Outcome
	// Mended, if set, is asked before each run of a job that is failing. It reports whether
	// something else, such as a run by hand, has put things right since the last run ended.
	Mended func(ctx context.Context, since time.Time) bool
}

// Outcome is how a job's last scheduled run went. The zero Outcome is "unknown".
type Outcome struct {
	// Ended is zero if the run died.
	Started, Ended time.Time
	Failed         bool
}

// Scheduler starts jobs when they are due. No job overlaps itself, missed
// firings are not made up for, and only a change of health is announced.
type Scheduler struct {
	// Jobs is asked on every pass. It returns those it knows even with an error.
	Jobs func(context.Context) ([]Job, error)
	// Listing, if it has a name, is the job as which a failure of Jobs is announced.
	// Otherwise jobs that are kept in a database would stop in silence with it.
	Listing Job
	// Places returns the stores that exist now, to keep records in.
	Places func() []lake.Store
	// Announce tells people that a job has begun to fail or, with a nil
	// failure, has recovered. After an error it is called again if the next run ends the same way.
	// If it is nil, nothing counts as announced.
	Announce func(ctx context.Context, job string, failure error) error
	// Warn takes the troubles that do not stop a job.
	Warn func(error)
	Now  func() time.Time

	listsWell bool

	mu      sync.Mutex
	records map[string]record
	running map[string]bool
}

// Due returns the jobs that RunDue would start. It writes nothing.
func (s *Scheduler) Due(ctx context.Context) ([]Job, error) {
	jobs, err := s.Jobs(ctx)
	now := s.Now()
	var due []Job
	for _, job := range firing(jobs, now.Add(-Grace), now) {
		if job.fires(s.recall(ctx, s.Places(), job).lastActive(), now) {
			due = append(due, job)
		}
	}
	return due, err
}

// RunDue runs, one after another, the jobs that have fired within Grace and
// have not started since. It returns the error of Jobs.
func (s *Scheduler) RunDue(ctx context.Context) error {
	jobs, err := s.list(ctx)
	now := s.Now()
	s.runInTurn(ctx, firing(jobs, now.Add(-Grace), now), now)
	return errors.Join(err, ctx.Err())
}

// RunNow runs a job that has no schedule, with the records and notices of one
// that has. It returns false if the job's last run is still going.
func (s *Scheduler) RunNow(ctx context.Context, job Job) (ran bool) {
	run := job.Run
	job.Run = func(ctx context.Context) error {
		ran = true
		return run(ctx)
	}
	s.run(ctx, job, s.Now())
	return ran
}

// Serve starts jobs as they fire, beside those that fired earlier, until ctx ends
// and they have all stopped. After is time.After, on the clock of Now.
func (s *Scheduler) Serve(ctx context.Context, after func(time.Duration) <-chan time.Time) {
	var started sync.WaitGroup
	defer started.Wait()
	var lastErr string
	// A job that could not be listed when it fired is started once it can be.
	allListed, listed := s.Now(), map[string]time.Time{}
	for since := allListed; ; {
		now := s.Now()
		select {
		case <-ctx.Done():
			return
		case <-after(now.Truncate(time.Minute).Add(time.Minute).Sub(now)):
		}
		if now = s.Now(); !now.After(since) {
			continue // the clock was set back
		}
		jobs, err := s.list(ctx)
		if err != nil && err.Error() != lastErr && ctx.Err() == nil {
			s.Warn(err)
		}
		lastErr = fmt.Sprint(err)

		var due []Job
		for _, job := range jobs {
			if job.fires(latest(allListed, listed[job.Name], now.Add(-Grace)), now) {
				due = append(due, job)
			}
			listed[job.Name] = now
		}
		started.Go(func() { s.runInTurn(ctx, due, now) })
		if since = now; err == nil {
			allListed = now
		}
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// fires reports whether the job has a firing in (after, until].
func (j Job) fires(after, until time.Time) bool {
	if after.IsZero() {
		return true
	}
	next := j.Cron.Next(after)
	return !next.IsZero() && !next.After(until)
}

func firing(jobs []Job, after, until time.Time) []Job {
	var due []Job
	for _, job := range jobs {
		if job.fires(after, until) {
			due = append(due, job)
		}
	}
	return due
}

// list calls Jobs, and concludes that as it would a run.
func (s *Scheduler) list(ctx context.Context) ([]Job, error) {
	jobs, err := s.Jobs(ctx)
	// While all is well, no pass after the first needs the stored record.
	if s.Listing.Name != "" && (err != nil || !s.listsWell) {
		kept := places(s.Places())
		s.listsWell = !s.conclude(ctx, kept, s.recall(ctx, kept, s.Listing), err).Failing
	}
	return jobs, err
}

// runInTurn does not run jobs side by side, since of two that always fire
// together and need the same lock, one might never get it.
func (s *Scheduler) runInTurn(ctx context.Context, jobs []Job, now time.Time) {
	for _, job := range jobs {
		if ctx.Err() == nil {
			s.run(ctx, job, now)
		}
	}
}

// run runs the job for its last firing up to now, unless that has been done.
// A job without a schedule is always due.
func (s *Scheduler) run(ctx context.Context, job Job, now time.Time) {
	overlap := fmt.Errorf("%s is due, but its last run is still going; this one is skipped", job.Name)
	if !s.claim(job.Name) {
		s.Warn(overlap)
		return
	}
	defer s.unclaim(job.Name)

	kept := places(s.Places())
	release, err := kept.lock(ctx, job)
	defer func() { s.warn(release()) }()
	last := s.recall(ctx, kept, job)
	due := job.Cron.IsZero() || job.fires(last.lastActive(), now)
	if errors.Is(err, lake.ErrLocked) {
		if due {
			s.Warn(overlap)
		}
		return
	}
	s.warn(err)

	// Told now, since the coming run may well die in the same way.
	if death := last.death(); death != nil {
		last = s.conclude(ctx, kept, last, death)
	}
	if !due {
		return
	}
	if last.Failing && !last.Mended && !last.Ended.IsZero() && job.Mended != nil {
		last.Mended = job.Mended(ctx, last.Ended)
	}
	last.Started, last.Ended = now, time.Time{}
	last = s.remember(ctx, kept, last)
	failure := job.Run(ctx)
	last.Ended = s.Now()
	s.conclude(ctx, kept, s.remember(ctx, kept, last), failure)
}

// conclude announces an outcome if it is news, and returns the record as it then stands.
func (s *Scheduler) conclude(ctx context.Context, kept places, last record, failure error) record {
	isNews := last.Mended || last.Failing != (failure != nil)
	if s.Announce == nil || ctx.Err() != nil || errors.Is(failure, ErrSkipped) || !isNews {
		return last
	}
	if err := s.Announce(ctx, last.Job, failure); err != nil {
		s.Warn(fmt.Errorf("%w; it is sent again only if the job's next run ends the same way", err))
		return last
	}
	last.Failing, last.Mended = failure != nil, false
	return s.remember(ctx, kept, last)
}

func (s *Scheduler) recall(ctx context.Context, kept places, job Job) record {
	s.mu.Lock()
	known := s.records[job.Name]
	s.mu.Unlock()
	known.Job, known.subject = job.Name, job.Subject
	newest, err := kept.newest(ctx, known)
	s.warn(err)
	if newest.Revision == 0 && job.Last != nil {
		last := job.Last(ctx)
		newest.Started, newest.Ended, newest.Failing = last.Started, last.Ended, last.Failed && !last.Ended.IsZero()
	}
	// A clock was wrong, and the job must not wait for that time to come.
	if newest.lastActive().After(s.Now().Add(Grace)) {
		newest.Started, newest.Ended = time.Time{}, time.Time{}
	}
	return newest
}

// remember writes even after an interrupt, which would otherwise pass for a death.
func (s *Scheduler) remember(ctx context.Context, kept places, r record) record {
	r.Revision++
	s.mu.Lock()
	if s.records == nil {
		s.records = map[string]record{}
	}
	s.records[r.Job] = r
	s.mu.Unlock()
	s.warn(kept.save(context.WithoutCancel(ctx), r))
	return r
}

func (s *Scheduler) claim(job string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[job] {
		return false
	}
	if s.running == nil {
		s.running = map[string]bool{}
	}
	s.running[job] = true
	return true
}

func (s *Scheduler) unclaim(job string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, job)
}

func (s *Scheduler) warn(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		s.Warn(err)
	}
}
