package warehouse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/warehouse/internal/books"
)

// Mode is what a rule does with due rows. The zero Mode means ModeArchive.
type Mode string

// The modes.
const (
	// ModeArchive copies rows to the target and verifies them. It marks them and
	// purges them later, or purges them at once.
	ModeArchive Mode = "archive"
	// ModeMove moves rows into period tables beside their own.
	ModeMove Mode = "move"
	// ModeMark only marks rows.
	ModeMark Mode = "mark"
	// ModeDelete deletes rows and keeps no copy.
	ModeDelete Mode = "delete"
	// ModeOffload takes rows out of the database, into the lake.
	ModeOffload Mode = "offload"
)

// UnmarshalText reads the name of a mode.
func (m *Mode) UnmarshalText(text []byte) error {
	switch mode := Mode(strings.ToLower(strings.TrimSpace(string(text)))); mode {
	case ModeArchive, ModeMove, ModeMark, ModeDelete, ModeOffload:
		*m = mode
		return nil
	}
	return fmt.Errorf("%q is not a mode; write archive, move, offload, mark or delete", text)
}

// Defaults and limits of a rule.
const (
	DefaultMarkColumn  = "archived_at"
	DefaultSchema      = "silver"
	DefaultLockTimeout = 5 * time.Second

	maxBatchRows = 1_000_000
)

// Via names the time dimension that holds a table's dates.
type Via struct {
	Table Name
	On    Join
}

// Child is a table whose rows go along with those of another, without a foreign key that says so.
type Child struct {
	Table Name
	// On has the child's columns first, and then the parent's.
	On Join
	// Parent is the rule's table if it is not given.
	Parent Name
}

// Rule says which rows of one table are retired, and how. Its times are already
// resolved, so a Rule is made anew for each run.
type Rule struct {
	Name  string
	Mode  Mode
	Table Name

	// DateColumn is a column of Table, or of Via.Table if that is given.
	DateColumn string
	Via        Via
	// Rows dated before Before are due. BeforeSQL is an expression that gives
	// the day instead.
	Before    time.Time
	BeforeSQL string
	// TimeZone gives today's date, and the day of a timestamp. If set, it also replaces the database's zone for the user's SQL.
	TimeZone calendar.Zone
	// Where is a condition in the source's SQL that due rows must also meet.
	Where string
	// Rows younger than Retention, if it is set, never leave the table.
	Retention time.Duration
	// AllowTriggers vouches that the table's triggers remove and alter no rows.
	AllowTriggers bool
	View          Name

	// Children follows every foreign key, and ChildTables adds others. Outside
	// ModeMove, keys that cascade are followed in any case.
	Children    bool
	ChildTables []Child

	// Period is for ModeMove and ModeOffload, and CloseLive for ModeMove.
	Period    Grain
	CloseLive bool

	// MarkColumn is for ModeArchive and ModeMark, the rest for ModeArchive.
	MarkColumn   string
	ArchiveTable Name
	LiveTable    Name
	// If Purges is set, rows are purged once their mark is PurgeAfter old. If
	// that is 0, they are purged at once and never marked.
	Purges     bool
	PurgeAfter time.Duration

	// BatchSize is the most rows of Table in one transaction; 0 tunes it as the run goes.
	BatchSize   int
	Pause       time.Duration
	TimeLimit   time.Duration
	LockTimeout time.Duration
}

// Check reports the first fault that shows without a database. It names fields
// by their keys in the config.
func (r Rule) Check() error {
	mode := cmp.Or(r.Mode, ModeArchive)
	for _, fault := range []struct {
		found bool
		text  string
	}{
		{strings.TrimSpace(r.Name) == "", "a rule needs a name"},
		{len(r.Name) > books.NameChars || strings.Contains(r.Name, ","), fmt.Sprintf("a rule's name may have at most %d bytes, and no comma", books.NameChars)},
		{r.Table.IsZero(), "table is missing"},
		{r.DateColumn == "", "date_column is missing"},
		{r.Before.IsZero() == (r.BeforeSQL == ""), "give either before or before_sql"},
		{r.Via.Table.IsZero() != (len(r.Via.On.Columns) == 0), "via needs both table and on"},
		{strings.Contains(r.Where+r.BeforeSQL+r.MarkColumn, "\x00"), "a value holds a NUL character"},
		{r.BatchSize < 0 || r.BatchSize > maxBatchRows, fmt.Sprintf("batch_size must be from 1 to %d", maxBatchRows)},
		{mode != ModeMove && mode != ModeOffload && r.Period != 0, "period needs mode: move or offload"},
		{mode != ModeMove && r.CloseLive, "close_live needs mode: move"},
		{slices.ContainsFunc(r.ChildTables, func(c Child) bool { return c.Table.IsZero() || len(c.On.Columns) == 0 }), "each of children needs both table and on"},
		{r.CloseLive && r.Where != "", "close_live cannot go with where, which leaves old rows in the live table"},
		{mode != ModeArchive && (!r.ArchiveTable.IsZero() || !r.LiveTable.IsZero()), "archive_table and live_table need mode: archive"},
		{mode != ModeArchive && mode != ModeMark && r.MarkColumn != "", "mark_column needs mode: archive or mark"},
		{mode != ModeArchive && mode != ModeMove && !r.View.IsZero(), "view needs mode: archive or move"},
	} {
		if fault.found {
			return errors.New(fault.text)
		}
	}
	return nil
}

func (r Rule) withDefaults() Rule {
	r.Mode = cmp.Or(r.Mode, ModeArchive)
	if r.Mode == ModeMove || r.Mode == ModeOffload {
		r.Period = cmp.Or(r.Period, Year)
	}
	if r.Mode == ModeArchive || r.Mode == ModeMark {
		r.MarkColumn = cmp.Or(r.MarkColumn, DefaultMarkColumn)
	}
	r.LockTimeout = cmp.Or(r.LockTimeout, DefaultLockTimeout)
	return r
}

// NeedsTarget reports whether the rule has any use for Warehouse.Target.
func (r Rule) NeedsTarget() bool { return cmp.Or(r.Mode, ModeArchive) == ModeArchive }

// purgesAtOnce reports whether rows are copied, verified and deleted in one pass.
func (r Rule) purgesAtOnce() bool { return r.Mode == ModeArchive && r.Purges && r.PurgeAfter == 0 }

// marks reports whether the rule sets marks.
func (r Rule) marks() bool { return r.Mode == ModeMark || r.Mode == ModeArchive && !r.purgesAtOnce() }

// removes reports whether the rule takes rows out of their tables.
func (r Rule) removes() bool { return r.Mode != ModeMark && (r.Mode != ModeArchive || r.Purges) }
