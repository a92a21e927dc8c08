package retain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Options holds what [Expire] and [Erase] have in common.
type Options struct {
	entity.Options
	// Reason stays in the account.
	Reason string
	// Confirmed destroys the rows. Without it, nothing is written.
	Confirmed bool
	// EveryRow lets the guards of an erasure match every row of the entity.
	EveryRow bool
	// DateColumn and TimeZone date the rows of an entity that has no rule.
	DateColumn string
	TimeZone   calendar.Zone
	// SQLDatings returns how the present offload rules of a table date its rows. It may be nil.
	SQLDatings func(ctx context.Context, table string) ([]SQLDating, error)
	// Rewritten says what a producer's new files mean, as for a split.
	Rewritten intake.Choice
	// KeepDeltas says that no consolidation deletes a delta.
	KeepDeltas bool
	// Unmerged returns those of the deltas whose rows are yet to be merged, and Repairable counts
	// the rows that a repair would set aside. If one is nil, rows are destroyed without that check.
	Unmerged   func(s *entity.Snapshot, deltas []lake.Entry) ([]lake.Entry, error)
	Repairable func(ctx context.Context, name string) (int64, error)
}

// Result says what was destroyed, or would be.
type Result struct {
	Entity string `json:"entity"`
	// Destroyed is false for a preview, and if no row matched.
	Destroyed bool `json:"destroyed"`
	entity.Destruction
	// Figures breaks the stored rows down. It is nil if there are none.
	Figures *figures.Breakdown `json:"figures,omitempty"`
	// FilesRewritten and FilesDeleted count data files.
	FilesRewritten int      `json:"files_rewritten"`
	FilesDeleted   int      `json:"files_deleted"`
	Notes          []string `json:"notes,omitempty"`
	// OutOfReach names the places where copies of the rows may remain.
	OutOfReach []string `json:"out_of_reach,omitempty"`
	// Outcome is zero if nothing was written.
	Outcome entity.Outcome `json:"outcome,omitzero"`
}

// A plan is the rows that a command is to destroy. It is made without writing.
type plan struct {
	*holdings
	// stored and removed hold every file. The rows that go have the action Drop.
	stored, removed []*rewrite.File
	// why is how the account books them.
	why entity.Reason
	// rule describes the choice without any erased value, and secret names the
	// columns whose sums would give one away.
	rule   string
	secret []string
	// expiresBefore is the day of an expiry.
	expiresBefore calendar.Day
	// columns is set if only these are blanked.
	columns []string
	// chosenBy names the columns by whose values the rows were chosen. sparesCopies says that
	// a row with the same values may stay in another company.
	chosenBy     []string
	sparesCopies bool
	// outlived holds the keys of rows that go, though they stay under another name of their
	// company. They get no alias, since it would destroy them there at the next rebuild.
	outlived map[keyindex.Key]bool
	// takesOldVersions says that an older version goes of a row that stays, so that no key guards it.
	takesOldVersions bool
	// deltas holds those that waited when planning began.
	deltas []lake.Entry
	// damaged holds the files of damaged/ that go.
	damaged []lake.Entry
	// leftovers holds the files that may keep an erased value outside their rows.
	leftovers map[*rewrite.File]bool
	// erased is what goes from files besides rows.
	erased columnar.Erased
	// stillListing names the columns whose enums keep a value that only erased rows had.
	stillListing []string
	// guarded names the columns whose guards, in the rule or in history, may hold an erased value.
	guarded []string
	// hasCategories says that a file has an ordered categorical column, and hasMigrated that an expiry spares a migrated row.
	hasCategories, hasMigrated atomic.Bool
	// onlyAdditions says that a producer's new files were compared, and repeat no stored rows.
	onlyAdditions bool
	dating        *rule.Rule
	notes         []string
}

// A planner chooses the rows, and refuses bad input with [lake.ErrInvalid].
type planner func(ctx context.Context, p *plan) error

func newPlan(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts Options, choose planner) (*plan, error) {
	if hold := opts.RetentionOf(s).Hold; hold != "" {
		return nil, fmt.Errorf("%s is on hold (%s), so no row may be destroyed; nothing was changed; "+
			"only hold: off in the config lifts that", s.Name, hold)
	}
	// A file that is away would keep its rows.
	if err := s.CheckFilesForWriting(ctx, st); err != nil {
		return nil, err
	}
	if err := s.CheckFlowCopyIsGone(ctx, st); err != nil {
		return nil, err
	}
	if err := s.CheckPutBack(false); err != nil {
		return nil, err
	}
	if err := intake.CheckNonePutBack(ctx, st, s, opts.Options); err != nil {
		return nil, err
	}
	// The commit gives a table all of the entity's files, even one that is no longer published.
	publishing := opts.Options
	if s.State.Publish.Name != "" {
		publishing.Table.Publish = new(true)
	}
	if err := intake.CheckPublishable(ctx, st, s, publishing, opts.Rewritten); err != nil {
		return nil, err
	}
	deltas, err := entity.ListDeltas(ctx, st, s.Name)
	if err != nil {
		return nil, err
	}
	h, err := readHoldings(ctx, st, s, opts.TimeZone)
	if err != nil {
		return nil, err
	}
	p := &plan{holdings: h, deltas: deltas, dating: s.State.Rule, leftovers: map[*rewrite.File]bool{}}
	if p.dating == nil && opts.DateColumn != "" {
		column, err := h.resolve(ctx, []string{opts.DateColumn})
		if err != nil {
			return nil, err
		}
		p.dating = figures.DatingBy(column[0], opts.TimeZone)
	}
	files := make([]*rewrite.File, len(h.Files))
	for i, f := range h.Files {
		files[i] = rewrite.NewFile(st, f)
	}
	p.stored, p.removed = files[:len(s.Files)], files[len(s.Files):]
	if err := choose(ctx, p); err != nil {
		return p, err
	}
	if err := cmp.Or(p.checkRemovedIsWhole(), p.checkMerged(opts)); err != nil || p.isEmpty() {
		return p, err
	}
	return p, p.checkRepaired(ctx, opts)
}

// eachOpened opens each of files for fn, several at once.
func eachOpened(ctx context.Context, files []*rewrite.File, fn func(context.Context, *rewrite.File, *columnar.File) error) error {
	return rewrite.Each(ctx, files, func(ctx context.Context, f *rewrite.File) error {
		opened, err := f.Open(ctx)
		if err != nil {
			return err
		}
		if opened.Rows > math.MaxUint32 {
			return fmt.Errorf("%s has %d rows, over the limit of %d in one file", f.Name, opened.Rows, int64(math.MaxUint32))
		}
		f.File = f.Identified(opened)
		return fn(ctx, f, opened)
	})
}

// touched returns those of files that must be written anew or deleted.
func (p *plan) touched(files []*rewrite.File) []*rewrite.File {
	return rewrite.Where(files, func(f *rewrite.File) bool { return p.leftovers[f] || f.Tally()[rewrite.Drop] > 0 })
}

// errWithheld stands in history for an error that may quote an erased value.
var errWithheld = errors.New("it stopped before its commit, with an error that is not kept because it may quote a row")

// destroy plans, and with opts.Confirmed commits. Its errors are those of [entity.Update].
func destroy(ctx context.Context, st lake.Store, name string, opts Options, choose planner) (*Result, error) {
	if err := entity.ValidateReason(opts.Reason); err != nil {
		return nil, err
	}
	finished, err := finishEarlier(ctx, st, name, opts)
	if err != nil {
		return nil, err
	}
	var p *plan
	preview, err := entity.Steadily(ctx, st, name, entity.LoadChecked, func(s *entity.Snapshot) (_ *Result, err error) {
		if p, err = newPlan(ctx, st, s, opts, choose); err != nil || opts.Confirmed && !p.isEmpty() {
			return nil, err
		}
		return p.carryOut(ctx, st, nil, opts)
	})
	if preview != nil {
		preview.Outcome = finished
	}
	if preview != nil && err == nil && opts.Confirmed {
		err = p.commitNoMatch(ctx, st, opts, preview)
	}
	if preview != nil || err != nil {
		return preview, err
	}
	return p.commit(ctx, st, opts, choose)
}

// commitNoMatch follows a command that matched no row. The rows may be in a lost file, or in an
// older version of the Delta table. Erased values may also be in the error about a delta that was refused.
func (p *plan) commitNoMatch(ctx context.Context, st lake.Store, opts Options, result *Result) (err error) {
	s := p.snapshot
	var quotes bool
	if p.why != entity.Expired {
		if quotes, err = s.QuotesValues(ctx, st); err != nil {
			return err
		}
	}
	hasVersions, err := opts.Table.MayHaveOlderVersions(ctx, st, s)
	if err != nil {
		return err
	}
	forgets := quotes || hasVersions
	if !forgets && !s.State.HasNewLosses() {
		return nil
	}
	result.Outcome, err = entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) error {
		r.MarkLossesUnsearched()
		if !forgets {
			return nil
		}
		r.ForgetVersions()
		return r.ForgetQuotedValues(ctx)
	})
	return err
}

func (p *plan) isEmpty() bool {
	return len(p.touched(p.stored))+len(p.touched(p.removed))+len(p.damaged) == 0
}

// commit carries the plan out under the lock, or a fresh one if the entity has changed.
func (p *plan) commit(ctx context.Context, st lake.Store, opts Options, choose planner) (*Result, error) {
	s := p.snapshot
	var (
		result *Result
		cause  error
	)
	outcome, err := entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) error {
		r.MarkLossesUnsearched()
		if !s.SameAs(r.Snapshot) || s.State.Commit != r.Snapshot.State.Commit || r.Snapshot.State.Format == 1 {
			p, cause = newPlan(ctx, st, r.Snapshot, opts, choose)
		}
		if cause == nil && p.isEmpty() {
			result, cause = p.carryOut(ctx, st, nil, opts)
		} else if cause == nil {
			result, cause = p.carryOut(ctx, st, r, opts)
		}
		if cause != nil {
			return errWithheld
		}
		return nil
	})
	if errors.Is(err, errWithheld) && !errors.Is(err, lake.ErrLockLost) {
		return nil, fmt.Errorf("%w; nothing was committed", cause)
	}
	if err != nil {
		return nil, err
	}
	result.Destroyed, result.Outcome = outcome.Record.Destruction != nil, outcome
	return result, nil
}

// finishEarlier finishes, before a real run, what an earlier one has left. That may
// be staged copies of the rows, or their very destruction.
func finishEarlier(ctx context.Context, st lake.Store, name string, opts Options) (entity.Outcome, error) {
	if !opts.Confirmed {
		return entity.Outcome{}, nil
	}
	s, err := entity.Load(ctx, st, name)
	if err != nil || !s.Unfinished() {
		return entity.Outcome{}, err
	}
	opts.Command = "recover"
	return entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) error {
		if err := intake.CheckNonePutBack(ctx, st, r.Snapshot, opts.Options); err != nil {
			return err
		}
		return intake.CheckOverwriteTakenIn(ctx, st, r.Snapshot, opts.Options, opts.Rewritten)
	})
}
