package split

import (
	"cmp"
	"context"
	"errors"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// command names a split in history, unless the caller does.
const command = "split"

// Options says how to split an entity.
type Options struct {
	entity.Options
	// Rule names its columns as a user typed them. What it leaves empty comes
	// from the stored rule; an empty Where or CompanyBefore that is not nil
	// clears the stored one.
	Rule rule.Rule
	// Unarchive allows archived rows to return to the live folder. It also has
	// every file checked against the rule again.
	Unarchive bool
	// Rewritten says what a producer's new files mean. Without it they are
	// compared with the stored ones, and doubt stops the run.
	Rewritten intake.Choice
	// Lookalikes says whether partitions that look alike are one. It is remembered.
	Lookalikes intake.Lookalikes
	// AllowDestroyed takes in new files that may hold expired or erased rows.
	AllowDestroyed bool
	// NewNames lets [Restore] go on although a dataset's files do not get their first names back.
	NewNames bool
	// KeepLater keeps a stored cutoff that is later than the one given.
	KeepLater bool
	// AfterConsolidation tells a dry run that the real one would follow a consolidation.
	AfterConsolidation bool
	// AwaitsRows tells it that this consolidation would store new rows.
	AwaitsRows bool
	// OtherLedgers names the entities that share the rule's cutoffs per company. A
	// company that has rows only there is not misspelt.
	OtherLedgers []string
	// DryRun makes [Run] and [Restore] stop before they write anything.
	DryRun bool

	readsNoRows bool // set by [Idle]
}

func (o Options) answers() intake.Answers {
	return intake.Answers{Rewritten: o.Rewritten, Lookalikes: o.Lookalikes, AllowDestroyed: o.AllowDestroyed}
}

// Summary says what a split does.
type Summary struct {
	Entity string `json:"entity"`
	// Rule is complete, with exact column names.
	Rule rule.Rule `json:"rule"`
	// NothingToDo says that the lake agrees with the rule, and is left alone.
	NothingToDo bool `json:"nothing_to_do"`
	// First says that the entity was not split before, so its readers must change.
	First bool `json:"first_split"`
	// TakesOver says that the entity is in the deltas manifest, and is to leave it.
	TakesOver bool `json:"takes_over_from_synapse"`

	// Archived and Unarchived count the rows that change side.
	Archived   int64 `json:"rows_archived"`
	Unarchived int64 `json:"rows_unarchived"`
	// LiveRows and ArchivedRows are the totals afterwards.
	LiveRows     int64 `json:"live_rows"`
	ArchivedRows int64 `json:"archived_rows"`
	// BytesArchived is the size of the rows that enter the archive, and LiveBytes and
	// ArchivedBytes that of the sides afterwards. All three are estimates, which
	// divide each file by its rows.
	BytesArchived int64 `json:"bytes_archived"`
	LiveBytes     int64 `json:"live_bytes"`
	ArchivedBytes int64 `json:"archived_bytes"`

	FilesRewritten int   `json:"files_rewritten"`
	FilesMoved     int   `json:"files_moved"`
	FilesKept      int   `json:"files_kept"`
	BytesRewritten int64 `json:"bytes_rewritten"`

	// Repeated names the new files that only repeat stored rows, and Replaced the
	// stored files that give way to new ones.
	Repeated []string `json:"repeated_files,omitempty"`
	Replaced []string `json:"replaced_files,omitempty"`

	// Notes holds what the user should know about the plan.
	Notes []string `json:"notes,omitempty"`
}

// Result is a split that has run. Outcome is zero if nothing was written.
type Result struct {
	Summary
	Outcome entity.Outcome `json:"run,omitzero"`
}

// Run plans a split of the entity, whose name must be exact, and applies it.
// Its errors are those of [NewPlan] and [entity.Update].
func Run(ctx context.Context, st lake.Store, name string, opts Options) (Result, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return Result{}, err
	}
	return RunFrom(ctx, st, s, opts)
}

// RunFrom is [Run] for a caller that has loaded the entity.
func RunFrom(ctx context.Context, st lake.Store, s *entity.Snapshot, opts Options) (Result, error) {
	opts.Command = cmp.Or(opts.Command, command)
	start := opts.Time()
	if s.State.Pending != nil && !opts.DryRun {
		return apply(ctx, st, s, nil, opts)
	}
	plan, err := checkAndPlan(ctx, st, s, opts)
	switch {
	case err == nil && opts.DryRun:
		return Result{Summary: plan.Summary}, nil
	case err == nil:
		return plan.Apply(ctx, st)
	case opts.DryRun || errors.Is(err, lake.ErrInvalid) || ctx.Err() != nil:
		return Result{}, err
	case entity.Outdated(err):
		// Another run may have been at work. Under the lock, none can be.
		return apply(ctx, st, s, nil, opts)
	}
	if errors.Is(err, intake.ErrRepeats) && opts.Prelude != nil && s.Split && s.State.Synapse.Claimed {
		return apply(ctx, st, s, nil, opts) // the prelude settles the exporter's rows by their keys
	}
	if s.HasState() {
		_ = entity.RecordEnd(ctx, st, s, opts.Options, start, err) // err says more than its failure would
	}
	return Result{}, err
}
