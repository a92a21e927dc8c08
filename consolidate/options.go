package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// DefaultSettle is how long a delta should stand unchanged before it is deleted.
const DefaultSettle = time.Hour

// Common holds the options of every command of this package.
type Common struct {
	entity.Options
	// DryRun works out the result, and writes nothing to the lake.
	DryRun bool
	// Backdated, Lookalikes and Missing answer the questions of those names.
	Backdated, Lookalikes, Missing Answers
	// RolledBack, if set, counts the stored entries that the source has rolled back and that a repair
	// can set aside now. While there are any, a rebuild and a restore are refused.
	RolledBack func(ctx context.Context, name string) (int, error)

	sizes sizes // lets tests reach large-scale paths with little data
}

// sizes bound memory and files, in bytes.
type sizes struct {
	spill   int64 // working data that stays in memory
	newFile int64 // parsed rows that make one new file
}

func (c Common) withDefaults(command string) Common {
	c.Command = command
	c.sizes = cmp.Or(c.sizes, sizes{spill: rewrite.SpillBytes, newFile: 40 << 20})
	return c
}

// checkRepaired comes before a rebuild or a restore. A rolled-back entry shows only beside the row
// that took its primary key. A rebuild parts the two, and a restore takes one for the other.
func (c Common) checkRepaired(ctx context.Context, name string) error {
	if c.RolledBack == nil {
		return nil
	}
	rows, err := c.RolledBack(ctx, name)
	if err != nil || rows == 0 {
		return err
	}
	return fmt.Errorf("newer rows have taken the primary keys of stored rows (%d), as after a deadlock, and after this command those could pass for sound; "+
		"run verify --entity %s --repair, which sets them aside, and then this command again", rows, name)
}

// Options says how to consolidate.
type Options struct {
	Common
	// Named says that the user asked to consolidate this very entity. One that can have
	// no deltas is then refused, and otherwise passed over.
	Named bool
	// Settle is how long ago a run must have seen a delta as it is now, for it to
	// be deleted. With 0 it is deleted by the run that reads it.
	Settle     time.Duration
	KeepDeltas bool
	// Window, if set, replaces the remembered delete window. So does WindowColumn
	// for the column that it is measured on, at first SystemCreatedAt.
	Window       *Window
	WindowColumn string
	// SkippedWindow is the config's shared window, if the entity has no date column and so does not get it.
	// It only leads to a note.
	SkippedWindow Window
	// DateColumn is the column of a rule that is yet to be stored. It ages migrated rows.
	DateColumn string
	// AllowDestroyed takes in rows among which destroyed ones could not be recognised,
	// and lookalikes of destroyed rows that no answer may destroy.
	AllowDestroyed bool
	// AllowLate merges deltas whose rows were last changed before a reset that a rebuild has followed,
	// and new rows whose timestamps are lower than those of an earlier export.
	AllowLate bool

	// Rebuild sets the stored rows of the deltas' companies aside, or those of
	// Company, and loads the deltas in their place.
	Rebuild bool
	Company string
	// Since says that the deltas written from then on follow the reset.
	Since time.Time
	// AllowShrink lets a rebuild load fewer than half as many rows as it sets aside.
	AllowShrink bool
	// CompanyBefore holds the configured cutoffs per company, or is nil if the config has no
	// such list. A rebuild that drops a company takes from it the cutoff of the new name.
	CompanyBefore map[string]calendar.Day

	onlySetsAside bool // set by [Prelude]
}

func (o Options) validate() error {
	if !o.Rebuild && (o.Company != "" || !o.Since.IsZero() || o.AllowShrink) {
		return lake.Invalidf("--company, --since and --allow-shrink are only for a rebuild; an ordinary consolidation takes every delta")
	}
	return nil
}
