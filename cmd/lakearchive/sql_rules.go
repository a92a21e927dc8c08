package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

func (inv *invocation) hasSQLRules() bool {
	return len(inv.config.Warehouse.Rules) > 0 || !inv.config.Warehouse.RulesTable.IsZero()
}

// openWarehouse knows only the source. It connects to nothing.
func openWarehouse(inv *invocation) (*warehouse.Warehouse, error) {
	settings := inv.config.Warehouse
	if settings.Source.IsZero() {
		return nil, usagef("no database is given; add warehouse: with source: ${ERP_DB} to %s", cmp.Or(inv.config.Path, config.DefaultPath))
	}
	source, err := openEngine("source", settings.Source)
	return &warehouse.Warehouse{
		Source: source, AllowPublications: settings.AllowPublications, DryRun: inv.dryRun, Now: inv.now, Workers: inv.workers,
		Lake: func() (*offload.Lake, error) { return openOffloadLake(inv) },
	}, err
}

func openOffloadLake(inv *invocation) (*offload.Lake, error) {
	st, err := inv.openLake()
	if err != nil {
		return nil, err
	}
	var flags config.Entity
	if err := inv.parseFlag("archive-tier", &flags.ArchiveTier); err != nil {
		return nil, err
	}
	return &offload.Lake{
		Store: st, Options: pipeline.OffloadOptions(inv.config, flags, inv.now), Warn: func(warning string) { inv.out.Warn("%s", warning) },
	}, nil
}

func openEngine(key string, secret config.Secret) (warehouse.Engine, error) {
	address, err := secret.Value()
	if err != nil {
		return nil, err
	}
	engine, err := warehouse.OpenEngine(address)
	if err != nil {
		return nil, usagef("warehouse %s: %w", key, err)
	}
	return engine, nil
}

// addTarget gives w the target. Only those who need it ask, so that others need no credentials for it.
func addTarget(inv *invocation, w *warehouse.Warehouse) (err error) {
	if target := inv.config.Warehouse.Target; !target.IsZero() {
		w.Target, err = openEngine("target", target)
	}
	return err
}

// listSQLRules lists the rules of the config, then those of the rules table.
func listSQLRules(ctx context.Context, inv *invocation, w *warehouse.Warehouse) ([]config.ListedRule, error) {
	settings := &inv.config.Warehouse
	if settings.RulesTable.IsZero() {
		return settings.ListRules(nil), nil
	}
	rows, err := w.RuleRows(ctx, settings.RulesTable)
	return settings.ListRules(rows), err
}

// chooseSQLRules opens the warehouse, and returns the named rules, or all within the scope.
func chooseSQLRules(ctx context.Context, inv *invocation, names []string, scope config.RuleScope) (*warehouse.Warehouse, []config.ListedRule, error) {
	w, err := openWarehouse(inv)
	if err != nil {
		return nil, nil, err
	}
	rules, err := listSQLRules(ctx, inv, w)
	// A look at the config's rules needs nothing made first. A run must not pass over a mistyped table.
	if errors.Is(err, warehouse.ErrNoRulesTable) && (scope == config.AnyRules || inv.dryRun) {
		inv.out.Warn("%v", err)
	} else if err != nil {
		return nil, nil, err
	}
	if rules, err = config.ChooseRules(rules, names, scope); err != nil {
		return nil, nil, usageError{err}
	}
	return w, rules, nil
}

// sqlDatings says how the offload rules of a table date its rows. It connects only to read a rules table.
func (inv *invocation) sqlDatings(ctx context.Context, table string) (datings []retain.SQLDating, err error) {
	var name warehouse.Name
	if err := name.UnmarshalText([]byte(table)); err != nil {
		return nil, err
	}
	var w *warehouse.Warehouse
	if !inv.config.Warehouse.RulesTable.IsZero() {
		if w, err = openWarehouse(inv); err != nil {
			return nil, err
		}
	}
	rules, err := listSQLRules(ctx, inv, w)
	for _, listed := range rules {
		rule := resolveSQLRule(inv, listed.Rule)
		if listed.Fault == nil && rule.Mode == warehouse.ModeOffload && strings.EqualFold(rule.Table.In(name.Schema).String(), table) {
			datings = append(datings, retain.SQLDating{
				Rule: rule.Name, Column: rule.DateColumn, Via: strings.Join(rule.Via.On.Columns, ", "), TimeZone: rule.TimeZone.Location().String(),
			})
		}
	}
	return datings, err
}

func resolveSQLRule(inv *invocation, rule config.Rule) warehouse.Rule {
	return rule.Resolve(inv.now(), inv.config.TimeZone, inv.config.FiscalYear())
}

// eachSQLRule does work for the named rules, or for all. One rule's failure is
// reported and does not stop the others.
func eachSQLRule[R any](ctx context.Context, inv *invocation, names []string, scope config.RuleScope, work func(*warehouse.Warehouse, warehouse.Rule) (R, error)) ([]R, error) {
	w, rules, err := chooseSQLRules(ctx, inv, names, scope)
	if err != nil {
		return nil, err
	}
	results := []R{}
	var failures reported
	for _, rule := range rules {
		if rule.Fault != nil {
			failures = inv.report(failures, rule.Fault)
			continue
		}
		progress := stepProgress{out: inv.out}
		w.Progress = progress.set
		made, err := work(w, resolveSQLRule(inv, rule.Rule))
		progress.close()
		results, failures = append(results, made), inv.report(failures, err)
		if ctx.Err() != nil {
			return results, cmp.Or(failures.orNil(), ctx.Err())
		}
	}
	return results, failures.orNil()
}

// actOnSQLRules is eachSQLRule for the commands that change rows.
func actOnSQLRules(ctx context.Context, inv *invocation, names []string, scope config.RuleScope, act func(*warehouse.Warehouse, warehouse.Rule) (warehouse.Result, error)) ([]warehouse.Result, error) {
	return eachSQLRule(ctx, inv, names, scope, func(w *warehouse.Warehouse, rule warehouse.Rule) (warehouse.Result, error) {
		if rule.NeedsTarget() {
			if err := addTarget(inv, w); err != nil {
				return warehouse.Result{Rule: rule.Name, Mode: rule.Mode, Table: rule.Table, Status: warehouse.Failed, Error: err.Error()}, err
			}
		}
		return act(w, rule)
	})
}

// stepProgress shows a bar for each step of a rule in turn.
type stepProgress struct {
	out  *output.Printer
	step string
	bar  *output.Progress
}

func (p *stepProgress) set(step string, done, total int64) {
	if step != p.step {
		p.close()
		p.step, p.bar = step, p.out.Progress(step)
	}
	p.bar.Set(done, total)
}

func (p *stepProgress) close() {
	if p.bar != nil {
		p.bar.Close()
	}
}

// runSQLRules runs the named rules, or every active one. It prints failures, but no result.
func (inv *invocation) runSQLRules(ctx context.Context, names []string, scheduled bool) ([]warehouse.Result, error) {
	trigger := warehouse.ByName
	switch {
	case scheduled:
		trigger = warehouse.BySchedule
	case len(names) == 0:
		trigger = warehouse.WithAllRules
	}
	return actOnSQLRules(ctx, inv, names, config.ActiveRules, func(w *warehouse.Warehouse, rule warehouse.Rule) (warehouse.Result, error) {
		return w.Run(ctx, rule, trigger)
	})
}
