package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/schedule"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/local"
)

func scheduleCommand() command {
	return command{
		name:    "schedule",
		summary: "stay up, and run the lake work and each SQL rule when it is due",
		about: `Schedules are five-field cron expressions in UTC, in the config. A missed
time is not made up for, and no job overlaps itself. One notice goes out when
a job first fails, and one when it recovers. With a timer of your own, use
run --due instead.`,
		example: "lakearchive schedule --config lakearchive.yaml",
		flags: lakeFlags(shardFlag(), settleFlag(), keepDeltasFlag(), keepSynapseFlag(), archiveTierFlag(),
			switchFlag("dry-run", "show the next run of each job, and stop")),
		run: runSchedule,
	}
}

type nextRun struct {
	Job      string    `json:"job"`
	Schedule string    `json:"schedule"`
	Next     time.Time `json:"next"`
}

func runSchedule(ctx context.Context, inv *invocation) error {
	var part pipeline.Shard
	if err := inv.parseFlag("shard", &part); err != nil {
		return err
	}
	if err := inv.checkRunSettings(); err != nil {
		return err
	}
	scheduler, err := newScheduler(inv, part, func(ctx context.Context, job string, cron schedule.Cron, work roundWork) error {
		inv.out.Note("%s: %s starts", output.Time(inv.now()), job)
		r := &round{inv: inv, shard: part}
		err := work(ctx, r)
		_ = r.print() // err is its failure
		if ctx.Err() == nil {
			inv.out.Note("%s: %s ended; it runs next at %s", output.Time(inv.now()), job, output.Time(cron.Next(inv.now())))
		}
		return err
	})
	if err != nil {
		return err
	}
	if part.First() {
		if err := checkSQLAddresses(inv); err != nil {
			return err
		}
	}
	// A faulty row of the rules table must not keep a restarted service from its other jobs.
	jobs, err := scheduler.Jobs(ctx)
	if err != nil && inv.dryRun {
		return err
	} else if err != nil {
		inv.out.Warn("%v", err)
	}
	if len(jobs) == 0 && inv.config.Warehouse.RulesTable.IsZero() {
		return errNoSchedule()
	}
	next := []nextRun{}
	var rows [][]string
	for _, job := range jobs {
		run := nextRun{job.Name, job.Cron.String(), job.Cron.Next(inv.now())}
		next, rows = append(next, run), append(rows, []string{run.Job, run.Schedule, output.Time(run.Next)})
	}
	inv.out.Result(map[string][]nextRun{"jobs": next}, func(out *output.Text) { out.Table([]string{"Job", "Schedule", "Next run"}, rows) })
	if !inv.dryRun {
		scheduler.Serve(ctx, time.After)
		inv.out.Note("%s: stopped", output.Time(inv.now()))
	}
	return nil
}

func errNoSchedule() error {
	return usagef(`nothing has a schedule; add schedule: "*/15 * * * *" to the config, or to an active SQL rule`)
}

// runDue is run --due: one pass, printed as one result.
func (r *round) runDue(ctx context.Context) error {
	scheduler, err := newScheduler(r.inv, r.shard, func(ctx context.Context, _ string, _ schedule.Cron, work roundWork) error {
		return work(ctx, r)
	})
	if err != nil {
		return err
	}
	if r.inv.config.Schedule.IsZero() && !mayScheduleSQL(r.inv) {
		return errNoSchedule()
	}
	if r.inv.dryRun {
		var due []schedule.Job
		due, err = scheduler.Due(ctx)
		for _, job := range due {
			_ = job.Run(ctx) // the failure is kept in r
		}
	} else {
		err = scheduler.RunDue(ctx)
	}
	if !pipeline.Interrupted(ctx, err) {
		_ = r.fail(err)
	}
	r.failIfInterrupted(ctx)
	return r.print()
}

// runWithNotices is run --notify: the jobs run now, and are announced as scheduled ones are.
func (r *round) runWithNotices(ctx context.Context, jobs []schedule.Job) error {
	scheduler, err := newScheduler(r.inv, r.shard, nil)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		run := job.Run
		job.Run = func(ctx context.Context) error { return forScheduler(run(ctx)) }
		switch {
		case ctx.Err() != nil:
		case r.inv.dryRun:
			_ = run(ctx) // the failure is kept in r
		case !scheduler.RunNow(ctx, job):
			_ = r.fail(fmt.Errorf("%s is %w; nothing was done", job.Name, lake.ErrLocked))
		}
	}
	return nil
}

// forScheduler marks a held lock as saying nothing about a job's health.
func forScheduler(err error) error {
	if exitCode(err) == exitLocked {
		return schedule.ErrSkipped
	}
	return err
}

// roundWork is what one job adds to a round.
type roundWork func(context.Context, *round) error

// jobRunner gives a job's work the round that it is to be printed in.
type jobRunner func(ctx context.Context, job string, cron schedule.Cron, work roundWork) error

// newScheduler checks now what would otherwise first fail in the night.
func newScheduler(inv *invocation, part pipeline.Shard, runner jobRunner) (*schedule.Scheduler, error) {
	announce, err := newAnnouncer(inv)
	if err != nil {
		return nil, err
	}
	if !inv.config.Schedule.IsZero() {
		if _, err := inv.lakeLocation(); err != nil {
			return nil, err
		}
	}
	scheduler := &schedule.Scheduler{
		Jobs:     func(ctx context.Context) ([]schedule.Job, error) { return jobs(ctx, inv, part, runner) },
		Places:   recordPlaces(inv),
		Announce: announce,
		Warn:     func(err error) { inv.out.Warn("%v", err) },
		Now:      inv.now,
	}
	// Shards share their records, so only the one that lists rules may say how that went.
	if inv.hasSQLRules() && part.First() {
		scheduler.Listing = schedule.Job{Name: "the list of rules", Subject: sourceSubject(inv)}
	}
	return scheduler, nil
}

// jobs returns the lake's job even if the rules cannot be listed.
func jobs(ctx context.Context, inv *invocation, part pipeline.Shard, runner jobRunner) (jobs []schedule.Job, err error) {
	add := func(job schedule.Job, work roundWork) {
		job.Run = func(ctx context.Context) error {
			return forScheduler(runner(ctx, job.Name, job.Cron, work))
		}
		jobs = append(jobs, job)
	}
	if cron := inv.config.Schedule; !cron.IsZero() {
		add(schedule.Job{Name: "the lake" + part.Suffix(), Subject: configSubject(inv), Cron: cron, Mended: lakeMended(inv, part)},
			func(ctx context.Context, r *round) error { return r.runLake(ctx) })
	}
	if !inv.hasSQLRules() || !part.First() {
		return jobs, nil
	}
	rules, err := scheduledSQLRules(ctx, inv)
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		last := func(ctx context.Context) schedule.Outcome { return lastScheduledRun(ctx, inv, name) }
		add(schedule.Job{Name: "rule " + name, Subject: sourceSubject(inv), Cron: rules[name], Last: last},
			func(ctx context.Context, r *round) error { return r.runScheduledRule(ctx, name) })
	}
	return jobs, err
}

// lakeMended is [schedule.Job.Mended] for a part of the lake. It leaves errors for the run to report.
func lakeMended(inv *invocation, part pipeline.Shard) func(context.Context, time.Time) bool {
	return func(ctx context.Context, since time.Time) bool {
		lk, err := inv.selectEntities(ctx)
		if err != nil {
			return false
		}
		strays, err := lk.MatchConfig(ctx)
		return err == nil && len(strays) == 0 && pipeline.MendedSince(ctx, lk.Only(part.Holds), since)
	}
}

// configSubject keeps apart the records of several configs for one lake. It leaves out
// the folder, which differs between the machines that take turns at one config.
func configSubject(inv *invocation) string {
	if inv.config.Path == "" || filepath.Base(inv.config.Path) == config.DefaultPath {
		return ""
	}
	return filepath.Base(inv.config.Path)
}

// recordPlaces finds a folder in the user's cache for this config and lake, and the lake itself.
func recordPlaces(inv *invocation) func() []lake.Store {
	var own []lake.Store
	cache, cacheErr := os.UserCacheDir()
	path, pathErr := filepath.Abs(inv.config.Path)
	if errors.Join(cacheErr, pathErr) == nil {
		location, _ := inv.lakeLocation() // there may be none
		sum := sha256.Sum256([]byte(path + "\x00" + azure.Redact(location)))
		own = []lake.Store{local.New(filepath.Join(cache, "lakearchive", fmt.Sprintf("%x", sum[:8])))}
	}
	// If the lake cannot be opened, its own job reports that.
	return func() []lake.Store {
		if st, err := inv.openLake(); err == nil {
			return slices.Concat(own, []lake.Store{st})
		}
		return own
	}
}
