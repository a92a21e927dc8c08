package schedule

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/local"
)

var errDown = errors.New("down")

// at returns a time on Sunday 4 January 2026.
func at(hour, minute int) time.Time { return time.Date(2026, 1, 4, hour, minute, 0, 0, time.UTC) }

func mustCron(t *testing.T, text string) Cron {
	t.Helper()
	parsed, err := ParseCron(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestCronIsReadInUTC(t *testing.T) {
	saturday := at(0, 0).Add(-time.Hour).In(time.FixedZone("east", 10*3600))
	for text, want := range map[string]time.Time{
		"*/15 * * * *": at(-1, 15), "0 2 * * 0": at(2, 0), " 0  2 * * 7": at(2, 0), "0 2 * * 5-7": at(2, 0),
		"0 2 * * SUN": at(2, 0), "0 0 29 2 *": time.Date(2028, 2, 29, 0, 0, 0, 0, time.UTC),
	} {
		if got := mustCron(t, text).Next(saturday); !got.Equal(want) {
			t.Errorf("%q next fires at %v, want %v", text, got, want)
		}
	}
	for _, text := range []string{"", "@daily", "* * * *", "0 0 2 * * 0", "60 * * * *", "0 0 31 2 *", "*/0 * * * *", "TZ=CET * * * *"} {
		if _, err := ParseCron(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

// world is the surroundings of a scheduler, and a log of what it did to them.
type world struct {
	now         func() time.Time
	jobs        []Job
	places      []lake.Store
	listErr     error
	announceErr error

	mu  sync.Mutex
	log []string
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = append(w.log, w.now().UTC().Format("15:04 ")+fmt.Sprintf(format, args...))
}

func (w *world) add(name string, cron Cron, run func(context.Context) error) {
	w.jobs = append(w.jobs, Job{Name: name, Cron: cron, Run: func(ctx context.Context) error {
		w.note("run %s", name)
		return run(ctx)
	}})
}

func (w *world) scheduler() *Scheduler {
	return &Scheduler{
		Jobs:    func(context.Context) ([]Job, error) { return w.jobs, w.listErr },
		Listing: Job{Name: "the list of rules"},
		Places:  func() []lake.Store { return w.places },
		Announce: func(_ context.Context, job string, failure error) error {
			w.note("announce %s: %v", job, failure)
			return w.announceErr
		},
		Warn: func(err error) { w.note("warn %s", strings.Split(err.Error(), ";")[0]) },
		Now:  w.now,
	}
}

// pass is one call by an outside timer: a new process, which knows only what was stored.
func (w *world) pass(t *testing.T, now time.Time) {
	t.Helper()
	w.now = func() time.Time { return now }
	if err := w.scheduler().RunDue(t.Context()); !errors.Is(err, w.listErr) {
		t.Fatal(err)
	}
}

func (w *world) want(t *testing.T, lines ...string) {
	t.Helper()
	if !slices.Equal(w.log, lines) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(w.log, "\n"), strings.Join(lines, "\n"))
	}
}

func newWorld(t *testing.T) *world {
	t.Helper()
	return &world{places: []lake.Store{local.New(t.TempDir()), local.New(t.TempDir())}}
}

func succeed(context.Context) error { return nil }

func TestPassesRunEachFiringOnceAndMakeUpForNone(t *testing.T) {
	w := newWorld(t)
	w.add("often", mustCron(t, "*/15 * * * *"), succeed)
	w.add("nightly", mustCron(t, "0 2 * * *"), succeed)
	w.add("unscheduled", Cron{}, succeed)
	for _, now := range []time.Time{at(1, 50), at(1, 55), at(2, 3), at(2, 3), at(2, 15), at(24+12, 0), at(24+12, 1)} {
		w.pass(t, now)
	}
	w.want(t, "01:50 run often", "02:03 run often", "02:03 run nightly", "02:15 run often", "12:00 run often")
}

func TestOnlyAChangeOfHealthIsAnnounced(t *testing.T) {
	w := newWorld(t)
	outcomes := []error{nil, errDown, errDown, ErrSkipped, errDown, nil, ErrSkipped, nil}
	for minute, outcome := range outcomes {
		w.jobs = []Job{{Name: "lake", Cron: mustCron(t, "* * * * *"), Run: func(context.Context) error { return outcome }}}
		w.pass(t, at(0, minute))
	}
	w.want(t, "00:01 announce lake: down", "00:05 announce lake: <nil>")
}

func TestANoticeThatWasNotDeliveredIsSentAgain(t *testing.T) {
	w := newWorld(t)
	w.jobs = []Job{{Name: "lake", Cron: mustCron(t, "* * * * *"), Run: func(context.Context) error { return errDown }}}
	w.announceErr = errors.New("no mail")
	w.pass(t, at(0, 0))
	w.announceErr = nil
	w.pass(t, at(0, 1))
	w.pass(t, at(0, 2))
	w.want(t, "00:00 announce lake: down", "00:00 warn no mail", "00:01 announce lake: down")
}

func TestEitherCopyOfTheRecordsIsEnough(t *testing.T) {
	w := newWorld(t)
	disk, remote := w.places[0], w.places[1]
	var outcome error
	w.jobs = []Job{{Name: "lake", Cron: mustCron(t, "* * * * *"), Run: func(context.Context) error { return outcome }}}
	w.pass(t, at(0, 0))
	w.places, outcome = []lake.Store{disk}, errDown // the lake is out of reach
	w.pass(t, at(0, 1))
	w.pass(t, at(0, 2))
	w.places = []lake.Store{remote, disk}
	w.pass(t, at(0, 3))
	w.places, outcome = []lake.Store{local.New(t.TempDir()), remote}, nil // a fresh agent
	w.pass(t, at(0, 4))
	w.want(t, "00:01 announce lake: down", "00:04 announce lake: <nil>")
}

func TestAFailureToListRulesIsAnnouncedAndStopsNothingElse(t *testing.T) {
	w := newWorld(t)
	w.add("lake", mustCron(t, "1 * * * *"), succeed)
	w.listErr = errDown
	w.pass(t, at(0, 0).Add(-time.Minute))
	w.pass(t, at(0, 1))
	w.listErr = nil
	w.pass(t, at(0, 2))
	w.want(t, "23:59 announce the list of rules: down", "23:59 run lake", "00:01 run lake", "00:02 announce the list of rules: <nil>")
}

func TestAnotherProcessDoesNotOverlapARun(t *testing.T) {
	w := newWorld(t)
	w.add("lake", mustCron(t, "* * * * *"), func(context.Context) error {
		if len(w.log) == 1 {
			w.pass(t, at(0, 1))
		}
		return nil
	})
	w.pass(t, at(0, 0))
	w.want(t, "00:00 run lake", "00:01 warn lake is due, but its last run is still going")
}

func TestAFiringDuringARunIsNotMadeUpFor(t *testing.T) {
	w := newWorld(t)
	clock := at(0, 0)
	w.now = func() time.Time { return clock }
	w.add("slow", mustCron(t, "*/15 * * * *"), func(ctx context.Context) error {
		if len(w.log) > 1 {
			return nil
		}
		clock = at(0, 5) // it has not fired again, so there is nothing to warn of
		err := w.scheduler().RunDue(ctx)
		clock = at(0, 20)
		return err
	})
	if err := w.scheduler().RunDue(t.Context()); err != nil {
		t.Fatal(err)
	}
	w.pass(t, at(0, 25))
	w.pass(t, at(0, 30))
	w.want(t, "00:00 run slow", "00:30 run slow")
}

func TestARunThatDiedIsAnnouncedAndAnInterruptedOneIsNot(t *testing.T) {
	w := newWorld(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	outcome := func() error { interrupt(); return ctx.Err() }
	w.add("lake", mustCron(t, "0 * * * *"), func(context.Context) error { return outcome() })
	w.now = func() time.Time { return at(0, 0) }
	if err := w.scheduler().RunDue(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	outcome = func() error { runtime.Goexit(); return nil }
	for _, hour := range []int{1, 2, 3} {
		var process sync.WaitGroup
		process.Go(func() { w.pass(t, at(hour, 0)) })
		process.Wait()
	}
	outcome = func() error { return nil }
	w.pass(t, at(4, 0))
	w.want(t, "00:00 run lake", "01:00 run lake",
		"02:00 announce lake: the run of 2026-01-04 01:00 UTC ended without reporting back, as when it is killed or runs out of memory; "+
			"it may have retired rows by then, and the next run finishes its work",
		"02:00 run lake", "03:00 run lake", "04:00 run lake", "04:00 announce lake: <nil>")
}

func TestARunUnderAWrongClockDoesNotStopTheSchedule(t *testing.T) {
	w := newWorld(t)
	w.add("lake", mustCron(t, "0 * * * *"), succeed)
	for _, now := range []time.Time{at(9, 0).AddDate(10, 0, 0), at(1, 0), at(1, 5)} {
		w.pass(t, now)
	}
	w.want(t, "09:00 run lake", "01:00 run lake")
}

func TestDueLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	w.add("lake", mustCron(t, "0 * * * *"), succeed)
	w.now = func() time.Time { return at(0, 5) }
	for _, want := range []int{1, 0} {
		if due, err := w.scheduler().Due(t.Context()); err != nil || len(due) != want {
			t.Errorf("got %v, %v; want %d jobs", due, err, want)
		}
		w.pass(t, at(0, 5))
	}
	w.want(t, "00:05 run lake")
}

// serve runs a scheduler for a while on synctest's clock, which starts at midnight.
func (w *world) serve(t *testing.T, d time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	w.scheduler().Serve(ctx, time.After)
}

func TestServeSkipsAFiringThatWouldOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{now: time.Now}
		w.add("slow", mustCron(t, "*/10 * * * *"), func(ctx context.Context) error {
			select {
			case <-time.After(15 * time.Minute):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		w.add("rule", mustCron(t, "12,32 * * * *"), func(context.Context) error { return errDown })
		w.serve(t, 35*time.Minute)
		w.want(t, "00:10 run slow", "00:12 run rule", "00:12 announce rule: down",
			"00:20 warn slow is due, but its last run is still going", "00:30 run slow", "00:32 run rule")
	})
}

func TestServeFollowsAClockThatJumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		w := &world{now: func() time.Time {
			switch elapsed := time.Since(start); {
			case elapsed < 90*time.Second:
				return time.Now()
			case elapsed < 150*time.Second:
				return time.Now().Add(12 * time.Hour) // the machine slept
			default:
				return time.Now().Add(12*time.Hour - 5*time.Minute) // and was set back
			}
		}}
		w.add("hourly", mustCron(t, "0 * * * *"), succeed)
		w.add("nightly", mustCron(t, "0 2 * * *"), succeed)
		w.serve(t, 30*time.Minute)
		w.want(t, "12:02 run hourly")
	})
}

// Two rules on one table need the same lock.
func TestServeRunsJobsThatFireTogetherInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{now: time.Now}
		for _, name := range []string{"first", "second"} {
			w.add(name, mustCron(t, "10 * * * *"), func(context.Context) error { <-time.After(3 * time.Minute); return nil })
		}
		w.serve(t, 20*time.Minute)
		w.want(t, "00:10 run first", "00:13 run second")
	})
}

func TestServeRunsAFiringThatItCouldNotListAtTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{now: time.Now}
		w.add("lake", mustCron(t, "10 * * * *"), succeed)
		w.add("rule", mustCron(t, "10 * * * *"), succeed)
		s := w.scheduler()
		s.Announce, s.Warn = func(context.Context, string, error) error { return nil }, func(error) {}
		s.Jobs = func(context.Context) ([]Job, error) {
			if minute := time.Now().Minute(); minute >= 9 && minute < 12 {
				return w.jobs[:1], errDown
			}
			return w.jobs, nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
		defer cancel()
		s.Serve(ctx, time.After)
		w.want(t, "00:10 run lake", "00:12 run rule")
	})
}
