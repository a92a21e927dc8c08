// Package compact rewrites one side of an entity into large files that are
// ordered by date. No row changes.
//
// It reads the dates of every file and decides where the new files are cut
// (batches.go), sorts the rows into them through temporary space (sort.go), and
// commits through [entity.Update]. A dry run stops before the sort.
package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// defaultFileBytes is the size that a compacted file has, roughly.
const defaultFileBytes = 128 << 20

// Options says how to compact.
type Options struct {
	entity.Options
	// DryRun works out the result, and writes nothing to the lake.
	DryRun bool
	// Archive compacts the archive instead of the live files. No file of it
	// holds two fiscal years, so that an expiry deletes whole files.
	Archive bool
	// DateColumn orders the rows of an entity that has no rule. The default is
	// its posting date, or else SystemCreatedAt.
	DateColumn string
	// These three say what a producer's new files mean, as for a split. A split dataset takes no Lookalikes.
	Rewritten      intake.Choice
	Lookalikes     intake.Lookalikes
	AllowDestroyed bool

	// These let tests reach the paths of large entities with little data.
	fileBytes, spillBytes int64
}

// Result describes one side of an entity before and after compaction. In a dry
// run, the figures for after it are estimates.
type Result struct {
	Entity string `json:"entity"`
	// DateColumn is empty if the entity has no date to order its rows by.
	DateColumn     string `json:"date_column,omitempty"`
	Rows           int64  `json:"rows"`
	FilesBefore    int    `json:"files_before"`
	FilesAfter     int    `json:"files_after"`
	FilesRewritten int    `json:"files_rewritten"`
	BytesBefore    int64  `json:"bytes_before"`
	BytesAfter     int64  `json:"bytes_after"`
	// Notes says which of a producer's new files were not taken in as they were,
	// and which files could not be compacted.
	Notes []string `json:"notes,omitempty"`
	// Outcome is empty after a dry run.
	Outcome entity.Outcome `json:"outcome,omitzero"`
}

// Plan is a compaction that has not run yet.
type Plan struct {
	// NothingToDo says that the side has no files, so that Apply takes no lock.
	NothingToDo bool
	Snapshot    *entity.Snapshot

	opts Options
	side entity.Side
}

// NewPlan lists the entity that has exactly this name.
func NewPlan(ctx context.Context, st lake.Reader, name string, opts Options) (*Plan, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return nil, err
	}
	if err := opts.checkLookalikes(s); err != nil {
		return nil, err
	}
	opts.Command, opts.TakesInUnsearched = cmp.Or(opts.Command, "compact"), opts.AllowDestroyed
	opts.fileBytes, opts.spillBytes = cmp.Or(opts.fileBytes, defaultFileBytes), cmp.Or(opts.spillBytes, rewrite.SpillBytes)
	p := &Plan{Snapshot: s, opts: opts}
	if opts.Archive {
		p.side = entity.Archive
	}
	p.NothingToDo = len(s.On(p.side)) == 0 && !s.Unfinished()
	if p.NothingToDo || opts.DryRun {
		_, err = s.Check(ctx, st, opts.Options)
	}
	return p, err
}

// checkLookalikes leaves the answer for a split dataset to split, since it can change which rows the rule archives.
func (o Options) checkLookalikes(s *entity.Snapshot) error {
	if s.Split && len(o.Lookalikes) > 0 {
		return lake.Invalidf("%s is split, and the answer can change which rows its rule archives; give --lookalikes to split, then run compact without it", s.Name)
	}
	return nil
}

// Apply rewrites the side into files of about 128 MB, ordered by date and in the
// definition's columns. Files that are so already stay as they are. Its errors
// are those of [entity.Update].
func (p *Plan) Apply(ctx context.Context, st lake.Store) (Result, error) {
	var (
		result  = Result{Entity: p.Snapshot.Name}
		outcome entity.Outcome
		err     error
	)
	do := func(ctx context.Context, s *entity.Snapshot, run *entity.Run) error {
		if err := s.CheckPutBack(false); err != nil {
			return err
		}
		arrivals, err := p.judgeNewFiles(ctx, st, s)
		if err != nil {
			return err
		}
		replacedByName, err := intake.ReplacesByName(ctx, st, s, p.opts.Options, p.opts.Rewritten)
		if err != nil {
			return err
		}
		return rewrite.Do(st, s, run, p.opts.spillBytes, func(j *rewrite.Job) (err error) {
			c := &compaction{Job: j, side: p.side, arrivals: arrivals, fileBytes: p.opts.fileBytes, yearStart: p.opts.FiscalYearOf(s).FirstDay()}
			c.replacedByName = replacedByName
			c.zstd = p.side == entity.Archive && p.opts.Storage(s).Compression == entity.Zstd
			if run != nil {
				run.MarkCompacted(p.side)
				run.MarkPublishable()
			}
			result, err = c.compact(ctx, st, p.opts.DateColumn)
			return err
		})
	}
	switch {
	case p.NothingToDo:
	case p.opts.DryRun:
		err = do(ctx, p.Snapshot, nil)
	default:
		outcome, err = entity.Update(ctx, st, p.Snapshot, p.opts.Options, func(ctx context.Context, r *entity.Run) error {
			return do(ctx, r.Snapshot, r)
		})
	}
	if err != nil {
		result = Result{}
	}
	result.Entity, result.Outcome = p.Snapshot.Name, outcome
	return result, err
}

// judgeNewFiles keeps a file that a producer has written again from being joined
// with the rows that it repeats. Only live files can be new.
func (p *Plan) judgeNewFiles(ctx context.Context, st lake.Reader, s *entity.Snapshot) (*intake.Plan, error) {
	if err := p.opts.checkLookalikes(s); err != nil { // a split may have run since the plan was made
		return nil, err
	}
	if p.side == entity.Archive || s.State.Consolidated() {
		if err := intake.CheckNonePutBack(ctx, st, s, p.opts.Options); err != nil {
			return nil, err
		}
		return intake.None(), intake.CheckPublishable(ctx, st, s, p.opts.Options, p.opts.Rewritten)
	}
	if err := intake.CheckOverwriteTakenIn(ctx, st, s, p.opts.Options, p.opts.Rewritten); err != nil {
		return nil, err
	}
	manifests, err := p.opts.ReadManifests(ctx, st)
	if err != nil {
		return nil, err
	}
	return intake.NewPlan(ctx, st, s, manifests, intake.Answers{Rewritten: p.opts.Rewritten, Lookalikes: p.opts.Lookalikes, AllowDestroyed: p.opts.AllowDestroyed})
}

// Run plans a compaction and applies it.
func Run(ctx context.Context, st lake.Store, name string, opts Options) (Result, error) {
	plan, err := NewPlan(ctx, st, name, opts)
	if err != nil {
		return Result{Entity: name}, err
	}
	return plan.Apply(ctx, st)
}

// compaction puts the rows of one side in order.
type compaction struct {
	*rewrite.Job
	side      entity.Side
	arrivals  *intake.Plan
	fileBytes int64
	yearStart time.Time
	zstd      bool      // the side's files are to be compressed with Zstandard
	order     rule.Rule // only its column and time zone matter

	replacedByName bool // see [intake.ReplacesByName]
}

func (c *compaction) compact(ctx context.Context, st lake.Store, dateColumn string) (Result, error) {
	files, err := c.files(ctx)
	if err != nil {
		return Result{}, err
	}
	if c.order, err = c.chooseOrder(ctx, files, dateColumn); err != nil {
		return Result{}, err
	}
	bytes := rewrite.SizeOf(files)
	r := Result{DateColumn: c.order.Column, FilesBefore: len(files), FilesAfter: len(files), BytesBefore: bytes, BytesAfter: bytes, Notes: c.arrivals.Notes()}
	for _, f := range files {
		r.Rows += f.Rows
	}
	// Joined with other files, outdated rows could not be told from present ones with the same timestamp.
	awaitsCheck := func(f *rewrite.File) bool { return c.Snapshot.State.AwaitsCheck(f.File) }
	if waiting := rewrite.Where(files, awaitsCheck); len(waiting) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of the files, such as %s, were put back or added, and are left alone until consolidate has checked them",
			len(waiting), waiting[0].Name))
	}
	// A file that goes to another spelling of its partition moves whole, and the next compaction joins it there.
	inPlace := rewrite.Where(files, func(f *rewrite.File) bool { return !c.arrivals.Respells(f.File) })
	keepsName := func(f *rewrite.File) bool {
		return f.Rows > 0 && (c.replacedByName || c.arrivals.MayBeOverwritten(f.File))
	}
	if kept := rewrite.Where(inPlace, keepsName); len(kept) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of the files, such as %s, are left alone, since their producer could no longer overwrite them "+
			"under new names; if it only adds files, or has stopped, run compact with --rewritten %s", len(kept), kept[0].Name, intake.Add))
	}
	batches, nested, err := c.plan(ctx, rewrite.Where(inPlace, func(f *rewrite.File) bool { return f.Rows > 0 && !awaitsCheck(f) && !keepsName(f) }))
	if err != nil {
		return Result{}, err
	}
	if len(nested) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of the files, such as %s, have nested columns, and are neither sorted nor joined",
			len(nested), slices.Min(nested)))
	}
	var rewritten []*rewrite.File
	for _, b := range batches {
		rewritten = append(rewritten, b.sources()...)
		r.FilesAfter += len(b.ends) - len(b.files)
	}
	r.FilesRewritten = len(rewritten)
	if c.Run == nil {
		return r, nil
	}
	if err := c.takeIn(ctx, files, rewritten); err != nil || len(batches) == 0 {
		return r, err
	}

	allCovered := !slices.ContainsFunc(rewritten, func(f *rewrite.File) bool { return !c.Covered(f) })
	work.Begin(ctx, 0.95, 2*rewrite.SizeOf(rewritten)) // once to deal them out, and once to sort them
	r.BytesAfter -= rewrite.SizeOf(rewritten)
	written, err := c.rewriteAll(ctx, batches)
	if err != nil {
		return Result{}, err
	}
	var ids []string
	for _, f := range written {
		r.BytesAfter, ids = r.BytesAfter+f.bytes, append(ids, f.id)
	}
	c.Run.Count("files_rewritten", int64(r.FilesRewritten))
	if c.Index != nil && !allCovered {
		if err := c.uncoverDoubtful(ctx, ids); err != nil {
			return Result{}, err
		}
	}
	return r, c.Finish(ctx, st)
}

// takeIn has the commit remember the producer's files that get other names: those
// that are rewritten, and those that move into data/ as they are.
func (c *compaction) takeIn(ctx context.Context, files, rewritten []*rewrite.File) error {
	var taken []entity.File
	isRewritten := map[*rewrite.File]bool{}
	for _, f := range rewritten {
		taken, isRewritten[f] = append(taken, f.File), true
	}
	for _, f := range files {
		if c.Snapshot.Loose(f.File) && !isRewritten[f] && !c.arrivals.Respells(f.File) {
			taken = append(taken, f.File)
			c.Run.Place(f.File, entity.Live)
		}
	}
	return c.arrivals.Stage(ctx, c.Store, c.Run, slices.Values(taken))
}

// files returns the files of the side, and learns what columns they should have.
func (c *compaction) files(ctx context.Context) ([]*rewrite.File, error) {
	table, err := rewrite.ReadTable(ctx, c.Store, c.Snapshot.Name)
	switch {
	case err == nil && len(c.Snapshot.Keys()) == 0:
		err = c.Use(ctx, table)
	case errors.Is(err, rewrite.ErrNoKey):
		err = nil
	}
	if err != nil {
		return nil, err
	}
	// The archive takes its columns from the live files too.
	files, err := c.Files(ctx, func(f entity.File) bool { return f.Side <= c.side && !c.arrivals.Leaves(f) })
	if err == nil && c.Table != nil {
		err = c.Adopt(ctx, files)
	}
	if err != nil {
		return nil, err
	}
	// Only a consolidation renames and retypes, since that takes both sides and the rule.
	differs := func(f *rewrite.File) bool {
		fit := c.FitOf(f)
		return f.Rows > 0 && (fit.Renamed || fit.Retyped || c.CheckKey(f) != nil)
	}
	if c.Table != nil && slices.ContainsFunc(files, differs) {
		c.IgnoreTable()
	}
	return rewrite.Where(files, func(f *rewrite.File) bool { return f.Side == c.side }), nil
}

// chooseOrder finds the date column.
func (c *compaction) chooseOrder(ctx context.Context, files []*rewrite.File, typed string) (rule.Rule, error) {
	order := rule.Rule{Before: calendar.DayAt(0)}
	if stored := c.Snapshot.State.Rule; stored != nil {
		order.Column, order.TimeZone = stored.Column, stored.TimeZone
		return order, nil
	}
	// All rows of a partition have the same date if its keys give it.
	keys, err := rule.MatchKeys(typed, c.Snapshot.Keys())
	if err != nil || keys != "" {
		order.Column = keys
		return order, err
	}
	displayNames := map[string]string{}
	if d, err := entity.ReadDefinition(ctx, c.Store, c.Snapshot.Name); err == nil { // files has reported a bad one
		for _, a := range d.Attributes {
			displayNames[a.Name] = a.DisplayName
		}
	}
	var candidates []manifest.Candidate
	for _, column := range slices.Concat(rewrite.ColumnsOf(files)...) {
		if typed != "" || column.Type.Kind == columnar.KindDate || column.Type.Kind == columnar.KindTimestamp {
			candidates = append(candidates, manifest.Candidate{Name: column.Name, DisplayName: displayNames[column.Name]})
		}
	}
	if typed != "" && len(candidates) > 0 {
		for _, key := range c.Snapshot.Keys() {
			candidates = append(candidates, manifest.Candidate{Name: key})
		}
		if order.Column, err = manifest.Match("column", typed, candidates); err != nil {
			return order, lake.Invalid(fmt.Errorf("order the rows by date: %w", err))
		}
		return order, nil
	}
	for _, usual := range []string{"Posting Date", string(manifest.CreatedAt)} {
		if name, err := manifest.Match("column", usual, candidates); err == nil {
			order.Column = name
			break
		}
	}
	return order, nil
}

// uncoverDoubtful takes the new files out of the index if they may double a key,
// so that the next consolidation looks into it.
func (c *compaction) uncoverDoubtful(ctx context.Context, ids []string) error {
	doubt := false
	err := c.Index.Overlaps(ctx, func(uint64, string) { doubt = true })
	if errors.Is(err, keyindex.ErrDamaged) {
		c.Index.Clear()
		return nil
	}
	if doubt {
		for _, id := range ids {
			c.Index.Forget(id)
		}
	}
	return err
}
