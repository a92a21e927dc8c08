package config

import (
	"cmp"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Settings are the keys that stand at the top, where an entity may override
// them. A nil or zero field was not given.
type Settings struct {
	Settle             *calendar.Duration `yaml:"settle"`
	KeepDeltas         *bool              `yaml:"keep_deltas"`
	Compact            *bool              `yaml:"compact"`
	KeepSynapse        *bool              `yaml:"keep_synapse"`
	TimeZone           calendar.Zone      `yaml:"time_zone"`
	ArchiveTier        Tier               `yaml:"archive_tier"`
	ArchiveCompression entity.Compression `yaml:"archive_compression"`
	Publish            *bool              `yaml:"publish"`
	KeepVersions       *KeepVersions      `yaml:"keep_versions"`
	Hold               *Hold              `yaml:"hold"`
	Retain             *Retain            `yaml:"retain"`
	KeepRemoved        *KeepRemoved       `yaml:"keep_removed"`
}

// Ledger holds the keys that stand at the top for every entity with a
// date_column, where the entity may override them.
type Ledger struct {
	Before             calendar.Cutoff            `yaml:"before"`
	CompanyBefore      map[string]calendar.Cutoff `yaml:"company_before"`
	DeleteWindow       *Window                    `yaml:"delete_window"`
	DeleteWindowColumn string                     `yaml:"delete_window_column"`
}

// Entity is what the config says about one entity.
type Entity struct {
	// Path is the folder of an entity that does not lie in data/<E>.
	Path Path `yaml:"path"`
	// Rewritten says what the new files of its producer mean.
	Rewritten  intake.Choice `yaml:"rewritten"`
	DateColumn string        `yaml:"date_column"`
	// Where is nil if it was not given, and empty to drop the stored guards.
	Where    []rule.Guard `yaml:"where"`
	Ledger   `yaml:",inline"`
	Settings `yaml:",inline"`
}

// Or fills what e leaves out from fallback.
func (e Entity) Or(fallback Entity) Entity {
	e.Rewritten = cmp.Or(e.Rewritten, fallback.Rewritten)
	e.Path = cmp.Or(e.Path, fallback.Path)
	e.DateColumn = cmp.Or(e.DateColumn, fallback.DateColumn)
	e.Before = cmp.Or(e.Before, fallback.Before)
	if e.CompanyBefore == nil {
		e.CompanyBefore = fallback.CompanyBefore
	}
	if e.Where == nil {
		e.Where = fallback.Where
	}
	e.DeleteWindow = cmp.Or(e.DeleteWindow, fallback.DeleteWindow)
	e.DeleteWindowColumn = cmp.Or(e.DeleteWindowColumn, fallback.DeleteWindowColumn)
	e.Settle = cmp.Or(e.Settle, fallback.Settle)
	e.KeepDeltas = cmp.Or(e.KeepDeltas, fallback.KeepDeltas)
	e.Compact = cmp.Or(e.Compact, fallback.Compact)
	e.KeepSynapse = cmp.Or(e.KeepSynapse, fallback.KeepSynapse)
	e.Hold = cmp.Or(e.Hold, fallback.Hold)
	e.Retain = cmp.Or(e.Retain, fallback.Retain)
	e.KeepRemoved = cmp.Or(e.KeepRemoved, fallback.KeepRemoved)
	e.TimeZone = cmp.Or(e.TimeZone, fallback.TimeZone)
	e.Publish = cmp.Or(e.Publish, fallback.Publish)
	e.KeepVersions = cmp.Or(e.KeepVersions, fallback.KeepVersions)
	e.ArchiveTier = cmp.Or(e.ArchiveTier, fallback.ArchiveTier)
	e.ArchiveCompression = cmp.Or(e.ArchiveCompression, fallback.ArchiveCompression)
	return e
}

// Protects reports whether a run that overlooked e could delete rows
// or deltas that were meant to be kept.
func (e Entity) Protects() bool {
	return e.DeleteWindow != nil || e.Settle != nil || e.KeepDeltas != nil && *e.KeepDeltas || e.LimitsDestruction()
}

// LimitsDestruction reports whether e has a hold, or says how long rows are kept.
func (e Entity) LimitsDestruction() bool {
	return e.Hold != nil && *e.Hold != "" || e.Retain != nil || e.KeepRemoved != nil
}

// Path is a folder inside the lake.
type Path string

// UnmarshalText is entity.CleanPath.
func (p *Path) UnmarshalText(text []byte) error {
	folder, err := entity.CleanPath(string(text))
	*p = Path(folder)
	return err
}

// Window is a delete window. The zero Window switches the remembered one off.
type Window consolidate.Window

// UnmarshalText is consolidate.ParseWindow.
func (w *Window) UnmarshalText(text []byte) error {
	window, err := consolidate.ParseWindow(string(text))
	*w = Window(window)
	return err
}

// Tier is the access tier of archived files.
type Tier lake.Tier

// UnmarshalText accepts the tiers whose files can be read at any time.
func (t *Tier) UnmarshalText(text []byte) error {
	tier, err := azure.ParseTier(string(text))
	*t = Tier(tier)
	return err
}
