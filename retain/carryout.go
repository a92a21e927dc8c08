package retain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// carryOut stages the plan. Without a run it only works out the result.
func (p *plan) carryOut(ctx context.Context, st lake.Store, run *entity.Run, opts Options) (*Result, error) {
	result := &Result{Entity: p.snapshot.Name, Notes: p.notes}
	result.Destruction = entity.Destruction{Reason: strings.TrimSpace(opts.Reason), Rule: p.rule, Columns: p.columns, DamagedFiles: len(p.damaged)}
	if run != nil {
		run.Erased = p.erased
	}
	err := rewrite.Do(st, p.snapshot, run, rewrite.SpillBytes, func(j *rewrite.Job) error {
		if err := j.KeepIndex(ctx, p.stored); err != nil {
			return err
		}
		stored := p.touched(p.stored)
		taken, err := p.take(ctx, j, stored)
		if err != nil {
			return err
		}
		result.count(stored, p.columns != nil)
		if err := p.sum(ctx, taken, opts, result); err != nil {
			return err
		}
		var keys *destroyedKeys
		if run != nil || len(p.removed) > 0 {
			if keys, err = p.followKeys(ctx, j.Space, taken); err != nil {
				return err
			}
		}
		removed := p.touched(p.removed)
		for _, f := range removed {
			result.RemovedRows += f.Tally()[rewrite.Drop]
		}
		if run == nil {
			return nil
		}
		takenFromRemoved, err := p.take(ctx, j, removed)
		if err != nil {
			return err
		}
		if err := p.rememberForIntake(ctx, run, slices.Concat(taken, takenFromRemoved), keys); err != nil {
			return err
		}
		if err := p.addReferencedKeys(ctx, keys, taken); err != nil {
			return err
		}
		if err := p.record(ctx, j, keys, result.Destruction); err != nil {
			return err
		}
		return j.Finish(ctx, st)
	})
	if err != nil {
		return nil, err
	}
	result.OutOfReach = p.outOfReach(opts)
	return result, nil
}

// take stages files without the rows or values that go, and returns those rows.
func (p *plan) take(ctx context.Context, j *rewrite.Job, files []*rewrite.File) ([]*rewrite.File, error) {
	taken := make([]*rewrite.File, len(files))
	work.Begin(ctx, 0.9, rewrite.SizeOf(files))
	held := func(i int) int64 { return columnar.FilterBytes(p.Store, files[i].Size) }
	err := work.Tasks(ctx, len(files), held, func(ctx context.Context, i int) (err error) {
		defer work.Advance(ctx, files[i].Size)
		if p.columns == nil || files[i].Tally()[rewrite.Drop] == 0 {
			taken[i], err = j.Take(ctx, files[i], p.why != entity.Expired || p.isFromAJob())
		} else {
			taken[i], err = j.Blank(ctx, files[i], p.blankedIn)
		}
		return err
	})
	return taken, err
}

// blankedIn returns the columns of a schema that hold the values to blank.
func (p *plan) blankedIn(schema *columnar.Schema) (names []string) {
	for _, column := range p.columns {
		names = append(names, p.namesIn(schema, column)...)
		if p.snapshot.State.Source.Table != "" {
			names = append(names, p.namesIn(schema, entity.ScalePrefix+column)...)
		}
	}
	return names
}

func (r *Result) count(files []*rewrite.File, blanks bool) {
	for _, f := range files {
		going := f.File
		going.Rows = f.Tally()[rewrite.Drop]
		r.Rows = r.Rows.Plus(entity.RowsOf([]entity.File{going}))
		if going.Rows == f.Rows && !blanks {
			r.FilesDeleted++
		} else {
			r.FilesRewritten++
		}
	}
}

// sum breaks down the rows that were taken from the data files.
func (p *plan) sum(ctx context.Context, taken []*rewrite.File, opts Options, result *Result) (err error) {
	if result.Rows.Total() == 0 {
		return nil
	}
	source := rewrite.SourceOf(p.Source, taken)
	result.Figures, err = figures.Of(ctx, p.snapshot.Name, source, figures.Options{Dating: p.dating, YearStart: opts.FiscalYearOf(p.snapshot).FirstDay()})
	if err != nil {
		return err
	}
	result.Notes = append(result.Notes, result.Figures.Warnings...)
	if p.why != entity.Expired && result.Rows.Total() == 1 {
		return nil // history keeps the sums, which would be that row's values
	}
	result.Sums = maps.Clone(result.Figures.Total.Sums)
	maps.DeleteFunc(result.Sums, func(column, _ string) bool {
		return slices.ContainsFunc(p.secret, func(secret string) bool { return rewrite.HoldsValuesOf(column, secret) })
	})
	return nil
}

// record makes the run's entry, and has the commit clear what else may quote a row.
func (p *plan) record(ctx context.Context, j *rewrite.Job, keys *destroyedKeys, d entity.Destruction) error {
	if keys.Len() > 0 {
		earlier, err := keyindex.OpenDestroyed(ctx, j.Store, j.Snapshot.Layout.Destroyed())
		if err != nil {
			return err
		}
		if err := j.StageDestroyed(ctx, earlier, keys); err != nil {
			return err
		}
	}
	d.ErasedBy, d.Unkeyed = p.chosenBy, keys.Len() > 0 && len(p.Definition.PrimaryKey()) == 0 && p.Definition != nil
	d.Erasure = p.why != entity.Expired
	d.OldVersions = p.takesOldVersions && d.Erasure
	j.Run.RecordDestruction(d)
	for _, e := range p.damaged {
		j.Run.Discard(e)
	}
	for side, rows := range map[entity.Side]int64{entity.Live: d.Rows.Live, entity.Archive: d.Rows.Archive} {
		j.Run.Out(side, p.why, rows)
		if p.columns != nil {
			j.Run.In(side, p.why, rows)
		}
	}
	// A file that only gives readers the schema may lie in a folder that names an
	// erased value. The commit writes another where one is needed.
	for _, f := range p.stored {
		if f.Rows == 0 && f.Fingerprint != "" && f.Partition != "" {
			j.Run.Drop(f.File)
		}
	}
	j.Run.ForgetVersions()
	return j.Run.ForgetQuotedValues(ctx)
}

func (p *plan) outOfReach(opts Options) []string {
	s := p.snapshot
	var places []string
	if len(p.stillListing) > 0 {
		places = append(places, fmt.Sprintf("the Polars Enum or ordered categories of %s, which still list values that only these rows had; "+
			"if one is personal, erase again with a guard that names it", strings.Join(p.stillListing, ", ")))
	}
	if len(p.guarded) > 0 {
		places = append(places, fmt.Sprintf("the guards of this or an earlier rule on %s, if one names an erased value: history and receipts keep it for good, "+
			"and the state until you take the guard out of the config and run split with other guards, or --where none", strings.Join(p.guarded, ", ")))
	}
	if len(p.deltas) > 0 {
		when := "they have settled"
		if opts.KeepDeltas {
			when = "keep_deltas is off"
		}
		places = append(places, fmt.Sprintf("the deltas that wait in %s (%d): consolidate deletes them once %s; "+
			"run this command again after that", s.Layout.Deltas(), len(p.deltas), when))
	}
	if len(s.State.Account.Losses) > 0 {
		places = append(places, "files whose loss was accepted")
	}
	if len(s.State.Account.Losses) > 0 && p.why == entity.Expired {
		places = append(places, fmt.Sprintf("files in %s, which cannot be searched; keep_removed prunes those", s.Layout.Damaged()))
	}
	if table := s.State.Source.Table; table != "" {
		places = append(places, fmt.Sprintf("the table %s, and the entities of any children that were offloaded with it; run this command on those entities too", table))
	} else if s.State.Synapse.Keep || p.Definition == nil {
		places = append(places, "the program that writes this entity's files, which can write the rows again")
	}
	return append(places, "soft delete, snapshots and versions of the storage, backups, earlier receipts, the targets of symbolic links, and whatever has copied the lake")
}
