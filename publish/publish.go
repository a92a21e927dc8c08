// Package publish turns an entity's Delta table on or off, and brings it up to
// date when no other command has a commit to make. The table itself is kept by
// lake/table, as a step of every commit.
package publish

import (
	"context"
	"errors"
	"io/fs"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/table"
)

// Options says what to do. Options.Table holds the settings to remember. With
// its Recheck, the plan also looks whether every file of the table is there.
type Options struct {
	entity.Options
	// Rewritten says what a producer's new files mean, as for a split.
	Rewritten intake.Choice
	DryRun    bool
}

// Result describes an entity's table after the command, or as it would be.
type Result struct {
	Entity string `json:"entity"`
	On     bool   `json:"on"`
	// TurnedOff says that the entity was published until now.
	TurnedOff bool `json:"turned_off,omitempty"`
	// In a dry run, Result.Version is the present one, and the counts are estimates.
	table.Result
	// Total sums up the files that the table holds.
	entity.Total
	// Waiting counts the files that stay out of the table until a split takes them in.
	Waiting int            `json:"files_waiting,omitempty"`
	Outcome entity.Outcome `json:"outcome,omitzero"`
}

// Plan is what the command would do. It has changed nothing.
type Plan struct {
	Result

	snapshot *entity.Snapshot
	opts     Options
	idle     bool
}

// NewPlan compares an entity with its table.
func NewPlan(ctx context.Context, st lake.Reader, name string, opts Options) (*Plan, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return nil, err
	}
	opts.Command = "publish"
	before, settings, err := opts.Table.Settings(ctx, st, s)
	if err != nil {
		return nil, err
	}
	p := &Plan{Result: Result{Entity: name, On: settings.On, TurnedOff: before.On && !settings.On}, snapshot: s, opts: opts}
	if p.Version = -1; settings.Name != "" {
		p.Folder = settings.Folder()
	}
	if log := s.State.Table.Log; log != nil {
		p.Version = log.Version
	}
	if !settings.On {
		p.opts.Prelude = nil // no table is to show the rows
		p.idle = opts.DryRun || !p.TurnedOff && s.State.Table.Owed.Commits == 0
		return p, nil
	}

	if err := s.CheckFilesForWriting(ctx, st); err != nil {
		return nil, err
	}
	if err := s.CheckForgottenTable(before); err != nil {
		return nil, err
	}
	if err := s.Identify(ctx, st); err != nil {
		return nil, err
	}
	files := p.count(s, s.Files)
	level, err := p.isLevel(ctx, st, settings, files)
	if err != nil {
		return nil, err
	}
	remembered := s.State.Publish.On && before.KeepFor() == settings.KeepFor()
	p.idle = opts.DryRun || level && remembered && !s.Unfinished()
	// Without Recheck this is a step of a run, whose earlier steps would have taken new files in.
	if opts.DryRun && opts.Table.Recheck && !level && s.State.Pending == nil {
		if err := p.rehearse(ctx, st, settings, files); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// rehearse gives a dry run the refusals that the real one would meet.
func (p *Plan) rehearse(ctx context.Context, st lake.Reader, settings table.Settings, files []table.File) error {
	s := p.snapshot
	if err := p.checkNewFiles(ctx, st, s); err != nil {
		return err
	}
	err := table.Rehearse(ctx, st, table.Request{Entity: s.Name, Settings: settings, Files: files, Definition: entity.DefinitionIfAny(st, s.Name)})
	if errors.Is(err, table.ErrStopped) {
		return &entity.TableError{Folder: settings.Folder(), New: s.State.Table.IsNew(), Err: err}
	}
	return err
}

func (p *Plan) checkNewFiles(ctx context.Context, st lake.Reader, s *entity.Snapshot) error {
	if err := intake.CheckNonePutBack(ctx, st, s, p.opts.Options); err != nil {
		return err
	}
	return intake.CheckPublishable(ctx, st, s, p.opts.Options, p.opts.Rewritten)
}

// count sums up the files that belong in the table, and returns them.
func (r *Result) count(s *entity.Snapshot, all []entity.File) []table.File {
	files := s.TableFiles(all)
	r.Total, r.Waiting = entity.Total{Files: len(files)}, len(all)-len(files)
	for _, f := range files {
		r.Rows += f.Rows
		r.Bytes += f.Size
	}
	return files
}

// isLevel reports whether the table needs no work.
func (p *Plan) isLevel(ctx context.Context, st lake.Reader, settings table.Settings, files []table.File) (bool, error) {
	s := p.snapshot
	if len(files) == 0 && s.State.Table.Log == nil {
		// Only a definition could give the table its columns.
		if _, err := entity.ReadDefinition(ctx, st, s.Name); err != nil {
			return true, unlessMissing(err)
		}
	}
	level, err := table.Level(ctx, st, s.Name, settings, s.State.Table, files, p.opts.RetentionOf(s).Hold != "", p.opts.Time())
	if err != nil || level && !p.opts.Table.Recheck || !level && !p.opts.DryRun && !p.opts.Table.Recheck {
		return level, err
	}
	found, err := table.Compare(ctx, st, s.Name, settings, s.State.Table, files)
	if err != nil {
		return false, err
	}
	// A run under way has a log that changes as it is read.
	if found.Stopped != nil && s.State.Pending == nil && (level || p.opts.DryRun) {
		return false, &entity.TableError{Folder: settings.Folder(), New: s.State.Table.IsNew(), Err: found.Stopped}
	}
	for _, c := range found.Copies {
		if c == nil || c.Size != c.LoggedSize || found.Version < 0 {
			p.Added++
		}
	}
	p.Version, p.Removed, p.Committed = found.Version, found.Extra, !found.Whole()
	return level && found.Whole(), nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// NothingToDo reports whether the plan's Result is final, as it is in a dry run.
func (p *Plan) NothingToDo() bool { return p.idle }

// Apply makes a commit that changes no data file, and that the table follows.
// Its errors are those of [entity.Update], and a table that has stopped is one.
func (p *Plan) Apply(ctx context.Context, st lake.Store) (Result, error) {
	result := p.Result
	if p.idle {
		return result, nil
	}
	var listed *entity.Snapshot
	outcome, err := entity.Update(ctx, st, p.snapshot, p.opts.Options, func(ctx context.Context, r *entity.Run) error {
		listed = r.Snapshot
		r.MarkPublishable() // or else the check fails the run
		return p.checkNewFiles(ctx, st, listed)
	})
	if err != nil {
		return Result{}, err
	}
	if outcome.TableStopped != nil {
		return Result{}, outcome.TableStopped
	}
	result.Outcome = outcome
	if outcome.Table != nil && result.On {
		result.Result = *outcome.Table
		result.count(listed, outcome.Files)
	}
	return result, nil
}
