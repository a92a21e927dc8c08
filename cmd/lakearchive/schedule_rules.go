package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/schedule"
	"github.com/lakearchive/lakearchive/warehouse"
)

// mayScheduleSQL reports whether a rule has a schedule, or a row of the rules table might.
func mayScheduleSQL(inv *invocation) bool {
	return !inv.config.Warehouse.RulesTable.IsZero() ||
		slices.ContainsFunc(inv.config.Warehouse.Rules, func(rule config.Rule) bool { return !rule.Schedule.IsZero() })
}

// checkSQLAddresses reads the addresses that the config's scheduled rules will need.
func checkSQLAddresses(inv *invocation) error {
	if !inv.hasSQLRules() {
		return nil
	}
	w, err := openWarehouse(inv)
	for _, rule := range inv.config.Warehouse.Rules {
		if err == nil && rule.IsActive() && !rule.Schedule.IsZero() && resolveSQLRule(inv, rule).NeedsTarget() {
			err = addTarget(inv, w)
		}
	}
	return err
}

// checkEmptyLake accepts an empty lake only if it waits for the first rows of an
// offload rule. Any other may be the folder of a mount that was lost.
func checkEmptyLake(ctx context.Context, inv *invocation) error {
	w, err := openWarehouse(inv)
	if err != nil {
		return err
	}
	rules, err := listSQLRules(ctx, inv, w)
	var offloads []string
	for _, rule := range rules {
		if rule.Mode == warehouse.ModeOffload {
			offloads = append(offloads, rule.Name)
		}
	}
	if err == nil && len(offloads) == 0 {
		return pipeline.ErrEmpty()
	}
	var attempts []warehouse.Attempt
	if err == nil {
		attempts, err = w.History(ctx, warehouse.HistoryFilter{Rules: offloads})
	}
	if err != nil {
		return fmt.Errorf("the lake holds no entities; ask the database whether it should: %w", err)
	}
	var rowsInLake int64
	for _, attempt := range attempts {
		if attempt.Mode == string(warehouse.ModeOffload) {
			rowsInLake += attempt.Rows.Retired - attempt.Rows.Restored
		}
	}
	if rowsInLake > 0 {
		return usagef("the lake holds no entities, though rows were offloaded to it; mount it, or name the folder or container that holds data/")
	}
	return nil
}

func sourceSubject(inv *invocation) string {
	address, _ := inv.config.Warehouse.Source.Value() // listing the rules reports that
	return warehouse.Identity(address)
}

// scheduledSQLRules returns the schedules of the active rules that have one. A
// faulty row of the rules table is an error, as a faulty config would be.
func scheduledSQLRules(ctx context.Context, inv *invocation) (map[string]schedule.Cron, error) {
	schedules := map[string]schedule.Cron{}
	w, err := openWarehouse(inv)
	if err != nil {
		return nil, err
	}
	rules, err := listSQLRules(ctx, inv, w)
	for _, rule := range rules {
		switch {
		case !rule.IsActive():
		case rule.Fault != nil:
			err = errors.Join(err, rule.Fault)
		case !rule.Schedule.IsZero():
			schedules[rule.Name] = rule.Schedule
		}
	}
	return schedules, err
}

// lastScheduledRun asks the history, which is all that a machine without files has.
func lastScheduledRun(ctx context.Context, inv *invocation, rule string) schedule.Outcome {
	var attempts []warehouse.Attempt
	w, err := openWarehouse(inv)
	if err == nil {
		attempts, err = w.History(ctx, warehouse.HistoryFilter{Rules: []string{rule}, OnlyScheduled: true, Limit: 1})
	}
	// The run itself reports a source that is out of reach, or a lock that is held.
	if err != nil || len(attempts) == 0 || attempts[0].Status == warehouse.Running {
		return schedule.Outcome{}
	}
	last := attempts[0]
	return schedule.Outcome{Started: last.Started, Ended: last.Finished, Failed: last.Status == warehouse.Failed}
}

func (r *round) runScheduledRule(ctx context.Context, name string) error {
	earlier := len(r.rules)
	err := r.runRules(ctx, []string{name}, true)
	for _, result := range r.rules[earlier:] {
		if err != nil && result.Retired() > 0 {
			return fmt.Errorf("%w (the batches before that had retired %s)", err, output.Plural(result.Retired(), "row"))
		}
	}
	return err
}
