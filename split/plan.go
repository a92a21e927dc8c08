package split

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// Plan is a split that has been worked out and not begun. Its size follows the
// number of files.
type Plan struct {
	Summary

	snapshot *entity.Snapshot
	opts     Options
	// sources holds the files that were read. The others stay as they are.
	sources []source
	intake  *intake.Plan
	// keptLater says that the rule has a stored cutoff in place of an earlier one that was given.
	keptLater bool
}

// NewPlan works out how to split the entity, whose name must be exact. If a
// commit is pending, it plans from where that leads. A rule that is incomplete,
// does not suit the files or needs Unarchive matches [lake.ErrInvalid].
func NewPlan(ctx context.Context, st lake.Reader, name string, opts Options) (*Plan, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return nil, err
	}
	return checkAndPlan(ctx, st, s, opts)
}

func checkAndPlan(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts Options) (*Plan, error) {
	manifests, err := check(ctx, st, s, opts)
	if err != nil {
		return nil, err
	}
	p := &Plan{Summary: Summary{Entity: s.Name}, snapshot: s, opts: opts}
	if err := p.work(ctx, st, manifests); err != nil {
		return nil, fmt.Errorf("%w; nothing was changed", err)
	}
	return p, nil
}

// check passes without a request if the caller has read the manifests, and a real run,
// which checks everything again, is to follow. None follows for an entity without files.
func check(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts Options) (cdm.Manifests, error) {
	if opts.Manifests != nil && !opts.DryRun && len(s.Files) > 0 {
		return *opts.Manifests, s.CheckFilesForWriting(ctx, st)
	}
	opts.TakesInUnsearched = opts.AllowDestroyed
	return s.Check(ctx, st, opts.Options)
}

func (p *Plan) work(ctx context.Context, st lake.Reader, manifests cdm.Manifests) (err error) {
	s, stored := p.snapshot, p.snapshot.State.Rule
	if err := s.CheckHasSides(); err != nil {
		return err
	}
	if !p.opts.DryRun || !p.opts.AfterConsolidation {
		if err := s.CheckPutBack(p.opts.KeepsSynapse(s)); err != nil {
			return err
		}
	}
	if p.Rule, err = complete(p.opts, stored, s.Name); err != nil {
		return err
	}
	if len(s.Files) == 0 && p.opts.DryRun && p.opts.AwaitsRows {
		p.First = !s.Split
		return bindToDefinition(ctx, st, s.Name, &p.Rule)
	}
	if len(s.Files) == 0 {
		p.NothingToDo = true
		p.note("%s holds no Parquet files yet, so there is nothing to split and the rule is not stored; "+
			"rows that arrive stay live until a split is given the rule again", s.Layout.Root())
		return nil
	}
	if err := resolveColumns(ctx, st, s, &p.Rule); err != nil {
		return err
	}
	if p.opts.KeepLater && stored != nil && stored.Column == p.Rule.Column {
		p.Rule, p.Notes = keepLater(p.Rule, *stored)
		p.keptLater = len(p.Notes) > 0
	}

	if p.opts.readsNoRows && slices.ContainsFunc(s.Files, p.mayMove) {
		return errNeedsRows
	}
	answers := p.opts.answers()
	answers.Splits = true
	if p.intake, err = intake.NewPlan(ctx, st, s, manifests, answers); err != nil {
		return err
	}
	p.Rule = p.intake.Lookalikes().ApplyTo(p.Rule)
	if err := p.intake.CheckCutoffMayMove(ctx, st, p.Rule); err != nil {
		return err
	}
	p.Repeated, p.Replaced = namesOf(p.intake.Repeats), namesOf(p.intake.Replaced)
	p.Notes = append(p.Notes, p.intake.Notes()...)

	var unsure []entity.File
	for _, f := range p.intake.Remaining() {
		if p.mayMove(f) || p.intake.Respells(f) {
			if p.opts.readsNoRows {
				return errNeedsRows
			}
			unsure = append(unsure, p.intake.AsTakenIn(f))
			continue
		}
		var tally rule.Tally
		tally[f.Side].Rows = f.Rows
		p.count(f, tally)
	}
	survey := newSurvey(st, p.opts.Rule, p.Rule, stored)
	if p.sources, err = survey.read(ctx, unsure); err != nil {
		return err
	}
	for _, src := range p.sources {
		p.count(src.file, src.tally)
	}
	if err := p.review(survey); err != nil {
		return err
	}

	if err := p.checkCompanies(ctx, survey); err != nil {
		return err
	}
	if err := p.checkSpellings(ctx, st); err != nil {
		return err
	}

	p.First = !s.Split
	p.TakesOver = manifests.Deltas.Has(s.Name) && !p.opts.KeepsSynapse(s)
	p.NothingToDo = p.settled() && !s.Drifted(manifests)
	p.noteCutPeriods()
	p.noteLayout(manifests)
	return nil
}

func namesOf(files []entity.File) (names []string) {
	for _, f := range files {
		names = append(names, f.Name)
	}
	return names
}

// mayMove reports whether a file could hold rows that belong on the other side.
func (p *Plan) mayMove(f entity.File) bool {
	stored := p.snapshot.State.Rule
	switch {
	case p.opts.Unarchive || !f.Placed || stored == nil:
		return true
	case f.Side == entity.Archive:
		return !p.Rule.Covers(*stored)
	default:
		return !stored.Covers(p.Rule)
	}
}

// count adds a file to the summary.
func (p *Plan) count(f entity.File, tally rule.Tally) {
	live, archived := tally[entity.Live].Rows, tally[entity.Archive].Rows
	p.LiveRows += live
	p.ArchivedRows += archived
	archivedBytes := int64(float64(f.Size) * float64(archived) / float64(max(live+archived, 1)))
	p.LiveBytes += f.Size - archivedBytes
	p.ArchivedBytes += archivedBytes
	if f.Side == entity.Live {
		p.BytesArchived += archivedBytes
		p.Archived += archived
	} else {
		p.Unarchived += live
	}
	switch _, whole := wholeSide(f, tally); {
	case !whole:
		p.FilesRewritten++
		p.BytesRewritten += f.Size
	case !p.keepsName(f, tally):
		p.FilesMoved++
	default:
		p.FilesKept++
	}
}

// keepsName reports whether the split neither rewrites nor moves a file.
func (p *Plan) keepsName(f entity.File, tally rule.Tally) bool {
	side, whole := wholeSide(f, tally)
	return whole && side == f.Side && p.snapshot.Split && !p.snapshot.Loose(f) && !p.intake.Respells(f)
}

// wholeSide returns the side of a file all of whose rows belong on one.
func wholeSide(f entity.File, tally rule.Tally) (entity.Side, bool) {
	switch live, archived := tally[entity.Live].Rows > 0, tally[entity.Archive].Rows > 0; {
	case live:
		return entity.Live, !archived
	case archived:
		return entity.Archive, true
	}
	return f.Side, true
}

// review refuses, or remarks on, what the survey found.
func (p *Plan) review(found *survey) error {
	if err := p.intake.CheckGuards(p.Rule); err != nil {
		return err
	}
	if p.Unarchived > 0 {
		if err := p.intake.CheckArchiveMayReturn("give that split this rule and --unarchive"); err != nil {
			return lake.Invalid(err)
		}
	}
	if p.Unarchived > 0 && !p.opts.Unarchive {
		advice := "run split with --unarchive if that is meant"
		if p.keptLater {
			advice += ", but first put this rule's cutoffs in the config, whose earlier ones would bring back more"
		}
		return lake.Invalidf("the rule %s would bring %d archived rows back to the live folder; %s", p.Rule, p.Unarchived, advice)
	}
	for _, column := range slices.Sorted(maps.Keys(found.lacking)) {
		n := found.lacking[column]
		if column == rule.CompanyColumn && n == len(p.snapshot.Files) {
			return lake.Invalid(fmt.Errorf("the rule has cutoffs per company, but %s has no %s column and no partition key named company; "+
				"give it company_before: {} in the config", p.Entity, column))
		}
		p.note("%d of the files have no column %s, so it counts as blank in their rows", n, column)
	}
	if tier := p.opts.Storage(p.snapshot).Tier; p.opts.DryRun && p.snapshot.Split && tier != p.snapshot.State.Archive.Tier {
		p.note("the files that are already archived would move to the %s tier, where the storage has tiers", tier)
	}
	return nil
}

// settled reports whether files and state already are as the split would leave them.
func (p *Plan) settled() bool {
	s := p.snapshot
	return p.FilesRewritten == 0 && p.FilesMoved == 0 && !p.intake.NeedsCommit() && p.Rule.Equal(s.State.Rule) &&
		slices.Equal(p.Rule.KeptFor, s.State.Rule.KeptFor) &&
		!s.Unfinished() && !p.opts.ChangesSettings(s) && s.Recorded() && !slices.ContainsFunc(s.Files, func(f entity.File) bool { return !f.Placed })
}

// noteCutPeriods says which partitions stay live as a whole, although the cutoff
// falls inside the month or year that their folders name.
func (p *Plan) noteCutPeriods() {
	partitions := map[calendar.Range]partition.Path{}
	for _, f := range p.snapshot.Files {
		if days, inside := p.Rule.CutsInside(f.Keys()); inside {
			partitions[days] = cmp.Or(partitions[days], f.Partition)
		}
	}
	for _, days := range slices.SortedFunc(maps.Keys(partitions), func(a, b calendar.Range) int { return cmp.Compare(a.First, b.First) }) {
		p.note("the cutoff falls between %s and %s, and the folders (such as %s) do not tell those days apart, so all their rows stay live; "+
			"a date column inside the files would divide them", days.First, days.Last, partitions[days])
	}
}

func (p *Plan) noteLayout(manifests cdm.Manifests) {
	s := p.snapshot
	if p.NothingToDo {
		return
	}
	if s.State.Pending != nil {
		p.note("commit %s is unfinished, and a real run finishes it first", s.State.Pending.Run)
	}
	if manifests.Data.Has(s.Name) && slices.ContainsFunc(p.intake.Remaining(), s.Loose) {
		p.note("files lie directly in %s although it is split, and are taken in as they are; "+
			"run verify to see whether they repeat rows", s.Layout.Root())
	}
	if p.opts.KeepsSynapse(s) && manifests.Deltas.Has(s.Name) {
		p.note("%s stays in %s; unless the Synapse consolidation has been repointed at %s, it will delete the archive",
			s.Name, manifest.DeltasName, s.Layout.Folder(entity.Live))
		p.note("%s; after --keep-synapse=false, %s", entity.SynapseCannotDelete, entity.RebuildAfterSynapse)
	} else if p.opts.KeepsSynapse(s) && s.State.Synapse.Listing != nil {
		p.note("an earlier run took %s out of %s, so Synapse leaves its deltas waiting until the schema is exported again", s.Name, manifest.DeltasName)
	}
	switch manifests.Data.Location(s.Name) {
	case manifest.Unlisted:
		if manifests.Data != nil && s.Layout.Path() == "" && s.Keys() == nil {
			p.note("%s has no entry in %s, so only its folder is split", s.Name, manifest.DataName)
		}
	case manifest.Elsewhere:
		p.note("the patterns of %s in %s do not name %s as the exporter does, so they are left alone; point them at %s",
			s.Name, manifest.DataName, s.Layout.Root(), s.Layout.Folder(entity.Live))
	default:
	}
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}
