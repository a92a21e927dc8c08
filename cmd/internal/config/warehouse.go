package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lakearchive/lakearchive/cmd/internal/schedule"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

const defaultPurgeAfterDays = 30

// Warehouse is the SQL side of the config.
type Warehouse struct {
	Source            Secret         `yaml:"source"`
	Target            Secret         `yaml:"target"`
	RulesTable        warehouse.Name `yaml:"rules_table"`
	Rules             []Rule         `yaml:"rules"`
	AllowPublications bool           `yaml:"allow_publications"`
}

func (w *Warehouse) validate() error {
	if w.Source.IsZero() && (len(w.Rules) > 0 || !w.RulesTable.IsZero()) {
		return errors.New("rules need a database; add source: ${ERP_DB}")
	}
	seen := map[string]bool{}
	for _, rule := range w.Rules {
		if seen[strings.ToLower(rule.Name)] {
			return fmt.Errorf("two rules are named %q", rule.Name)
		}
		seen[strings.ToLower(rule.Name)] = true
	}
	return nil
}

// MayOffload reports whether a rule offloads, or a row of the rules table might.
func (w *Warehouse) MayOffload() bool {
	return !w.RulesTable.IsZero() || slices.ContainsFunc(w.Rules, func(r Rule) bool { return r.Mode == warehouse.ModeOffload })
}

// Offloads reports whether an entity may be that of an offload rule's table, or of one of its children.
func (w *Warehouse) Offloads(entity string) bool {
	schema, _, qualified := strings.Cut(entity, ".")
	return qualified && slices.ContainsFunc(w.Rules, func(r Rule) bool {
		isEntity := func(table warehouse.Name) bool {
			return strings.EqualFold(offload.EntityName(table.In(schema)), entity)
		}
		return r.Mode == warehouse.ModeOffload && (isEntity(r.Table) || slices.ContainsFunc(r.Children, func(c Child) bool { return isEntity(c.Table) }))
	})
}

// Rule is a SQL rule as it is written, in the config or in the rules table.
type Rule struct {
	Name     string         `yaml:"name"`
	Active   *bool          `yaml:"active"`
	Schedule schedule.Cron  `yaml:"schedule"`
	Mode     warehouse.Mode `yaml:"mode"`
	Table    warehouse.Name `yaml:"table"`

	DateColumn string `yaml:"date_column"`
	Via        struct {
		Table warehouse.Name `yaml:"table"`
		On    warehouse.Join `yaml:"on"`
	} `yaml:"via"`
	Before              calendar.Cutoff `yaml:"before"`
	BeforeSQL           string          `yaml:"before_sql"`
	TimeZone            calendar.Zone   `yaml:"time_zone"`
	Where               string          `yaml:"where"`
	DownstreamRetention *calendar.Span  `yaml:"downstream_retention"`
	AllowTriggers       bool            `yaml:"allow_triggers"`
	View                warehouse.Name  `yaml:"view"`
	Children            []Child         `yaml:"children"`

	Period    warehouse.Grain `yaml:"period"`
	CloseLive bool            `yaml:"close_live"`

	MarkColumn   string         `yaml:"mark_column"`
	ArchiveTable warehouse.Name `yaml:"archive_table"`
	LiveTable    warehouse.Name `yaml:"live_table"`
	PurgeAfter   *PurgeAfter    `yaml:"purge_after"`

	BatchSize   int               `yaml:"batch_size"`
	Pause       calendar.Duration `yaml:"pause"`
	TimeLimit   calendar.Duration `yaml:"time_limit"`
	LockTimeout calendar.Duration `yaml:"lock_timeout"`
}

// Child is one item of children: a table, or true for every foreign key.
type Child struct {
	Table  warehouse.Name `yaml:"table"`
	On     warehouse.Join `yaml:"on"`
	Parent warehouse.Name `yaml:"parent"`

	// everyKey is set if the item is true or false.
	everyKey *bool
}

// PurgeAfter is how long a marked row stays in the source.
type PurgeAfter struct {
	never bool
	span  calendar.Span
}

// UnmarshalText reads a span, 0 or never.
func (p *PurgeAfter) UnmarshalText(text []byte) error {
	*p = PurgeAfter{}
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "never":
		p.never = true
	case "0":
	default:
		if err := p.span.UnmarshalText(text); err != nil {
			return fmt.Errorf("%w, or never", err)
		}
	}
	return nil
}

func (r *Rule) validate() error {
	// Whether a rule is well formed does not depend on the day.
	err := r.Resolve(time.Unix(0, 0), calendar.Zone{}, calendar.FiscalYear{}).Check()
	if err == nil && r.PurgeAfter != nil && !r.PurgeAfter.never && cmp.Or(r.Mode, warehouse.ModeArchive) != warehouse.ModeArchive {
		err = errors.New("purge_after needs mode: archive")
	}
	if err != nil && r.Name != "" {
		return fmt.Errorf("rule %s: %w", r.Name, err)
	}
	return err
}

// IsActive reports whether the rule may run.
func (r *Rule) IsActive() bool { return r.Active == nil || *r.Active }

// Resolve returns the rule as it stands at now. Zone applies unless the rule has its own.
func (r *Rule) Resolve(now time.Time, zone calendar.Zone, year calendar.FiscalYear) warehouse.Rule {
	zone = cmp.Or(r.TimeZone, zone)
	now = zone.In(now)
	rule := warehouse.Rule{
		Name: r.Name, Mode: cmp.Or(r.Mode, warehouse.ModeArchive), Table: r.Table,
		DateColumn: r.DateColumn, Via: warehouse.Via(r.Via),
		Before: r.Before.Resolve(now, year), BeforeSQL: strings.TrimSpace(r.BeforeSQL), Where: strings.TrimSpace(r.Where),
		AllowTriggers: r.AllowTriggers, View: r.View,
		Period: r.Period, CloseLive: r.CloseLive, TimeZone: zone,
		MarkColumn: r.MarkColumn, ArchiveTable: r.ArchiveTable, LiveTable: r.LiveTable,
		BatchSize: r.BatchSize, Pause: time.Duration(r.Pause),
		TimeLimit: time.Duration(r.TimeLimit), LockTimeout: time.Duration(r.LockTimeout),
	}
	for _, child := range r.Children {
		if child.everyKey != nil {
			rule.Children = *child.everyKey
		} else {
			rule.ChildTables = append(rule.ChildTables, warehouse.Child{Table: child.Table, On: child.On, Parent: child.Parent})
		}
	}
	if r.DownstreamRetention != nil {
		rule.Retention = now.Sub(r.DownstreamRetention.Before(now.UTC()))
	}
	if after := cmp.Or(r.PurgeAfter, &PurgeAfter{span: calendar.Span{Days: defaultPurgeAfterDays}}); !after.never {
		rule.Purges, rule.PurgeAfter = true, now.Sub(after.span.Before(now.UTC()))
	}
	return rule
}

// RuleFromRow reads one row of the rules table, given by config key, as if it
// stood in the config. Variables are not expanded: whoever may insert a row
// must not be able to read our environment.
func RuleFromRow(table warehouse.Name, row map[string]string) (Rule, error) {
	path := fmt.Sprintf("%s, row %q", table, row["name"])
	root, via, children := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.SequenceNode}
	text := func(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value} }
	for _, key := range slices.Sorted(maps.Keys(row)) {
		switch inner, nested := strings.CutPrefix(key, "via."); {
		case nested:
			via.Content = append(via.Content, text(inner), text(row[key]))
		case key == "children":
			children.Content = append(children.Content, text(row[key]))
		case key == warehouse.ChildrenListKey:
			var items []yaml.Node
			// Whatever followed the list would be passed over, and its tables left behind.
			decoder := yaml.NewDecoder(strings.NewReader(row[key]))
			if decoder.Decode(&items) != nil || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
				return Rule{}, &Error{Path: path, Err: fmt.Errorf("%s must be one list such as [{table: lines, on: order_no = no}]", key)}
			}
			for i := range items {
				children.Content = append(children.Content, &items[i])
			}
		default:
			root.Content = append(root.Content, text(key), text(row[key]))
		}
	}
	root.Content = append(root.Content, text("via"), via, text("children"), children)

	asWritten := func(name string) (string, bool) { return "${" + name + "}", true }
	var rule Rule
	err := decode(path, root, &rule, asWritten)
	return rule, err
}
