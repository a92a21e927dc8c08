package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/split"
)

// MatchConfig finds the entity of each entry of the config, which [Lake.Settings]
// needs. It returns an error in strays for each entry that names none.
func (l *Lake) MatchConfig(ctx context.Context) (strays []error, err error) {
	l.listed, l.strays, l.lostKeepers = map[string]config.Entity{}, nil, nil
	keys := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(l.Config.Entities)) {
		entry := l.Config.Entities[key]
		name, err := l.Catalog.Resolve(ctx, l.Store, key)
		switch {
		case errors.Is(err, lake.ErrInvalid) && l.Config.Warehouse.Offloads(key): // no row of it has been due yet
		case errors.Is(err, lake.ErrInvalid):
			strays = append(strays, &config.Error{Path: l.Config.Path, Err: err})
			l.strays = append(l.strays, key)
		case err != nil:
			return nil, err
		case keys[name] != "":
			return nil, &config.Error{Path: l.Config.Path, Err: fmt.Errorf("%q and %q are both the entity %s; merge them", keys[name], key, name)}
		default:
			keys[name], l.listed[name] = key, entry
		}
		if err := l.noteLostKeeper(ctx, key); err != nil {
			return nil, err
		}
	}
	return strays, nil
}

// Settings gives an entity what the flags say, then its entry in the config,
// then the top of the config.
func (l *Lake) Settings(name string) config.Entity {
	own, top := l.Flags.Or(l.listed[name]), config.Entity{Settings: l.Config.Settings}
	stored := l.rules.of(name)
	if stored != nil && top.TimeZone.String() == "" {
		_ = top.TimeZone.UnmarshalText([]byte(stored.TimeZone)) // without an IANA name, today is that of UTC
	}
	// A shared cutoff or delete window must never reach master data, which has no date column.
	if own.DateColumn != "" || stored != nil {
		top.Ledger = l.Config.Ledger
	}
	if !l.isExported(name) {
		top.DeleteWindow, top.DeleteWindowColumn = nil, ""
	}
	return own.Or(top)
}

// withDatasets tells [entity.Load] where the datasets lie, and whose jobs empty their folders.
func (l *Lake) withDatasets(ctx context.Context) context.Context {
	overwrites := func(name string) bool { return l.Settings(name).Rewritten.EmptiesFolders() }
	return entity.WithOverwritingJobs(entity.WithPaths(ctx, l.Catalog), overwrites)
}

// noteRule lets [Lake.Settings] go by the date column and the time zone that the entity
// remembers, and [Lake.Day] by its fiscal year. It reports whether only that gave it a date
// column, and so the cutoffs and the delete window at the top of the config. An
// offloaded table has its cutoff from its SQL rule.
func (l *Lake) noteRule(s *entity.Snapshot) bool {
	l.rules.fiscalYears.Store(s.Name, s.State.FiscalYear)
	if s.State.Rule == nil || s.State.Source.Table != "" {
		return false
	}
	l.rules.byEntity.Store(s.Name, s.State.Rule)
	return l.Settings(s.Name).DateColumn == ""
}

// RecallRule completes [Lake.Settings] for a caller that has not loaded the entity.
func (l *Lake) RecallRule(ctx context.Context, name string) error {
	e := l.Settings(name)
	needsColumn := e.DateColumn == "" && (!l.Config.Before.IsZero() || l.Config.CompanyBefore != nil || l.Config.DeleteWindow != nil)
	cutoffs := append(slices.Collect(maps.Values(e.CompanyBefore)), e.Before)
	if !needsColumn && !slices.ContainsFunc(cutoffs, calendar.Cutoff.CountsFromToday) {
		return nil
	}
	_, err := l.Load(ctx, name)
	return err
}

// Load loads the entity, and completes [Lake.Settings] with what it remembers.
func (l *Lake) Load(ctx context.Context, name string) (*entity.Snapshot, error) {
	s, err := entity.Load(ctx, l.Store, name)
	if err == nil {
		l.noteRule(s)
	}
	return s, err
}

// storedRules holds the rules and fiscal years that entities were found to remember.
// It is safe for concurrent use.
type storedRules struct{ byEntity, fiscalYears sync.Map }

// fiscalYearOf returns the calendar year if none was found.
func (r *storedRules) fiscalYearOf(name string) calendar.FiscalYear {
	found, _ := r.fiscalYears.Load(name)
	year, _ := found.(calendar.FiscalYear)
	return year
}

// of returns nil if none was found.
func (r *storedRules) of(name string) *rule.Rule {
	found, _ := r.byEntity.Load(name)
	stored, _ := found.(*rule.Rule)
	return stored
}

// OverridesWindow reports whether a flag gives the entity another delete window than the config does.
func (l *Lake) OverridesWindow(name string) bool {
	withoutFlags := *l
	withoutFlags.Flags = config.Entity{}
	flag, configured := l.Flags.DeleteWindow, withoutFlags.Settings(name).DeleteWindow
	return flag != nil && configured != nil && *flag != *configured
}

// isExported reports whether the entity is one of the exporter's, which may get deltas.
func (l *Lake) isExported(name string) bool {
	return l.Catalog.Manifests.Data.Has(name) || slices.Contains(l.Catalog.WithDeltas, name)
}

// Options returns what every command that writes passes on.
func (l *Lake) Options(name string) entity.Options {
	e := l.Settings(name)
	opts := entity.Options{
		KeepSynapse: e.KeepSynapse, Manifests: &l.Catalog.Manifests, Now: l.Now,
		ArchiveTier: lake.Tier(e.ArchiveTier), ArchiveCompression: e.ArchiveCompression,
		Hold: (*string)(e.Hold), Retain: (*string)(e.Retain), FiscalYear: l.Config.FiscalYearStart,
		Table: entity.TableOptions{Publish: e.Publish, KeepVersions: (*table.Keep)(e.KeepVersions), Name: l.TableNames[name]},
	}
	if l.isExported(name) {
		opts.Prelude, opts.DeleteWindowColumn = consolidate.Prelude, e.DeleteWindowColumn
		if w := e.DeleteWindow; w != nil {
			opts.DeleteWindow = &calendar.Span{Months: w.Months, Days: w.Days}
		}
	}
	return opts
}

// SplitOptions returns how the entity is to be split.
func (l *Lake) SplitOptions(name string) split.Options {
	opts := split.Options{Options: l.Options(name), Rule: l.rule(name), Rewritten: l.Settings(name).Rewritten, DryRun: l.DryRun}
	if len(opts.Rule.CompanyBefore) > 0 {
		for _, other := range slices.Sorted(maps.Keys(l.listed)) {
			if other != name && len(l.Settings(other).CompanyBefore) > 0 {
				opts.OtherLedgers = append(opts.OtherLedgers, other)
			}
		}
	}
	return opts
}

// Day resolves a cutoff as it stands today for the entity.
func (l *Lake) Day(name string, cutoff calendar.Cutoff) calendar.Day {
	year := cmp.Or(l.Config.FiscalYearStart, new(l.rules.fiscalYearOf(name)))
	return calendar.DayOf(cutoff.Resolve(l.Settings(name).TimeZone.In(l.Now()), *year))
}

// rule resolves an entity's cutoffs. What its settings leave out stays empty.
func (l *Lake) rule(name string) rule.Rule {
	e := l.Settings(name)
	resolved := rule.Rule{Column: e.DateColumn, Where: e.Where, TimeZone: e.TimeZone.String()}
	if !e.Before.IsZero() {
		resolved.Before = l.Day(name, e.Before)
	}
	if e.CompanyBefore != nil {
		resolved.CompanyBefore = map[string]calendar.Day{}
	}
	for company, before := range e.CompanyBefore {
		resolved.CompanyBefore[company] = l.Day(name, before)
	}
	return resolved
}

// CommonOptions returns what the commands of consolidate share.
func (l *Lake) CommonOptions(name string) consolidate.Common {
	rolledBack := func(ctx context.Context, name string) (int, error) {
		return audit.RolledBack(ctx, l.Store, name, l.AuditOptions(name), l.Options(name))
	}
	return consolidate.Common{Options: l.Options(name), DryRun: l.DryRun, RolledBack: rolledBack}
}

// ConsolidateOptions returns how the entity is to be consolidated.
func (l *Lake) ConsolidateOptions(name string) consolidate.Options {
	e := l.Settings(name)
	opts := consolidate.Options{
		Common:       l.CommonOptions(name),
		Settle:       consolidate.DefaultSettle,
		KeepDeltas:   e.KeepDeltas != nil && *e.KeepDeltas,
		Window:       (*consolidate.Window)(e.DeleteWindow),
		WindowColumn: e.DeleteWindowColumn,
		DateColumn:   e.DateColumn,
	}
	if e.DeleteWindow == nil && l.Config.HasSharedWindow() {
		opts.SkippedWindow = consolidate.Window(*l.Config.DeleteWindow)
	}
	opts.CompanyBefore = l.rule(name).CompanyBefore
	if e.Settle != nil {
		opts.Settle = time.Duration(*e.Settle)
	}
	return opts
}

// AuditOptions returns how the entity is to be verified or summed.
func (l *Lake) AuditOptions(name string) audit.Options {
	return audit.Options{
		Manifests:  &l.Catalog.Manifests,
		FiscalYear: l.Config.FiscalYearStart,
		DateColumn: l.Settings(name).DateColumn,
		TimeZone:   l.Settings(name).TimeZone,
		Rewritten:  l.Settings(name).Rewritten,
		TableName:  l.TableNames[name],
	}
}

// OffloadOptions returns [Lake.Options] for the entities of offloaded tables. Since
// they may not exist yet, an entry of the config counts only under the full name.
func OffloadOptions(cfg *config.Config, flags config.Entity, now func() time.Time) func(name string) entity.Options {
	return func(name string) entity.Options {
		l := &Lake{Catalog: &entity.Catalog{}, Request: Request{Config: cfg, Flags: flags, Now: now}, listed: map[string]config.Entity{}, rules: new(storedRules)}
		for key, entry := range cfg.Entities {
			if strings.EqualFold(key, name) {
				l.listed[name] = entry
			}
		}
		opts := l.Options(name)
		opts.Manifests = nil
		return opts
	}
}
