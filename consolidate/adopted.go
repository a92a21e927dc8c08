package consolidate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// A file that the state did not know has been put back from a backup, or comes
// from another tool. Its rows with a key are resolved like any others. This file
// has that done for other commands, and deals with the rows for which it is not enough.

// mayRepeatArchive reports whether an entity of the exporter has an archive, and rows from
// another tool that neither a consolidation nor a split has seen. A consolidation that reads
// only the live folder writes a changed row there, and leaves its old version in the archive.
func mayRepeatArchive(s *entity.Snapshot) bool {
	holdsRows := func(f entity.File) bool { return f.Rows > 0 || f.Fingerprint == "" }
	isForeign := func(f entity.File) bool {
		// A file that is recorded under a run's name may have been compacted from another tool's.
		isOwn := s.Unknown(f) && entity.IsNamedByARun(f.Name)
		return f.Unchecked && !f.Placed && !isOwn && holdsRows(f)
	}
	return checkExported(s) == nil && s.State.Source.Table == "" &&
		slices.ContainsFunc(s.Files, isForeign) && slices.ContainsFunc(s.On(entity.Archive), holdsRows)
}

// Prelude is the [entity.Prelude] of the exporter's entities. It stores the command's delete window.
// And where another tool may have written new versions of archived rows, it sets aside the stored rows that a
// merge would, without reading a delta. It rewrites only the files that lose rows, and leaves the sides to a split.
func Prelude(ctx context.Context, st lake.Store, s *entity.Snapshot, command entity.Options) (entity.Outcome, error) {
	checks := mustCheckAdopted(ctx, st, s, command)
	if !checks && !command.ChangesWindow(s) {
		return entity.Outcome{}, nil
	}
	var result Result
	outcome, err := entity.Update(ctx, st, s, command, func(ctx context.Context, r *entity.Run) (err error) {
		if command.ChangesWindow(r.Snapshot) {
			err = storeWindow(ctx, st, r, preludeOptions(command))
		}
		if err == nil && checks {
			result, err = checkAdopted(ctx, target{st, r.Snapshot, r}, command)
		}
		return err
	})
	outcome.Warnings = slices.Concat(result.Notes, outcome.Warnings)
	return outcome, err
}

func preludeOptions(command entity.Options) Options {
	opts := Options{Common: Common{Options: command}.withDefaults(command.Command), AllowDestroyed: command.TakesInUnsearched, onlySetsAside: true}
	if span := command.DeleteWindow; span != nil {
		opts.Window = &Window{Months: span.Months, Days: span.Days}
	}
	opts.WindowColumn = command.DeleteWindowColumn
	return opts
}

// PreviewAdopted returns notes on what [Prelude] would set aside. It only reads.
func PreviewAdopted(ctx context.Context, st lake.Store, s *entity.Snapshot, command entity.Options) ([]string, error) {
	if !mustCheckAdopted(ctx, st, s, command) {
		return nil, nil
	}
	result, err := checkAdopted(ctx, target{st, s, nil}, command)
	return result.Notes, err
}

// CheckAfterRepair merges the files that a repair has found in the place of lost ones, as a
// consolidation would, without reading a delta. Errors are those of [entity.Update].
func CheckAfterRepair(ctx context.Context, st lake.Store, name string, common Common) (Result, error) {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return Result{Entity: name}, err
	}
	opts := Options{Common: common.withDefaults("repair")}
	opts.Prelude = nil // this merge does all that it would
	var result Result
	outcome, err := entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) (err error) {
		result, err = mergeNoDelta(ctx, target{st, r.Snapshot, r}, opts)
		return err
	})
	result.Entity, result.Outcome = name, outcome
	return result, err
}

// mustCheckAdopted is false for an entity without a key. Any other error is left to the check.
func mustCheckAdopted(ctx context.Context, st lake.Store, s *entity.Snapshot, command entity.Options) bool {
	// Once a window is stored, unchecked files would keep the command and the Delta table waiting.
	wouldWait := command.ChangesWindow(s) && slices.ContainsFunc(s.Files, func(f entity.File) bool { return f.Unchecked })
	if !wouldWait && !mayRepeatArchive(s) {
		return false
	}
	_, err := rewrite.ReadTable(ctx, st, s.Name)
	return !errors.Is(err, rewrite.ErrNoKey)
}

func checkAdopted(ctx context.Context, t target, command entity.Options) (Result, error) {
	opts := preludeOptions(command)
	opts.DryRun = t.run == nil
	out, err := mergeNoDelta(ctx, t, opts)
	if err != nil {
		return Result{}, err
	}
	const what = "rows that files from another tool repeat or replace"
	switch {
	case out.SetAside == 0:
	case t.run == nil:
		out.note("%s would first be set aside (%d); the figures still include them", what, out.SetAside)
	default:
		out.note("%s were set aside (%d) by run %s", what, out.SetAside, t.run.ID)
	}
	return out, nil
}

func mergeNoDelta(ctx context.Context, t target, opts Options) (Result, error) {
	m, err := recallWithWindow(ctx, t.st, t.snapshot, opts)
	if err != nil {
		return Result{}, err
	}
	out, err := mergeUntilRead(ctx, t, nil, m, opts, opts.Time())
	if err != nil || t.run == nil {
		return out.Result, err
	}
	out.record(t.run)
	if !hasMemory(t.snapshot) && !opts.ChangesWindow(t.snapshot) {
		return out.Result, nil
	}
	return out.Result, entity.Remember(t.run, settingKey, out.memory)
}

// markOutdated treats the rows of adopted files that are from before a rebuild of
// their company as that rebuild would have, since their timestamps cannot be compared
// with today's. It sets them aside, or adds them to e.putBack.
func markOutdated(ctx context.Context, e *storedEntity, r *Result) error {
	e.putBack = rowSet{}
	var outdated int64
	for source, f := range e.stored {
		if !f.Unchecked || len(e.rebuilt) == 0 || f.Tally().Staying() == 0 {
			continue
		}
		writtenBy := entity.EpochOf(f.Name) // 0 for another tool's
		err := scanCompanies(ctx, e, f, func(row uint32, c *company, timestamp, age int64) {
			known, wasRebuilt := e.rebuilt[c.key]
			switch {
			case !wasRebuilt || known.Dropped && known.Name != c.name || !f.Action(row).Stays():
			case writtenBy >= known.RebuiltBy && timestamp <= known.Newest: // a split or a compaction may have given older rows a newer file
			case age < e.window.purgeBefore(known.Rebuilt):
				e.putBack.add(place{uint32(source), row}, f.Rows)
			default:
				f.SetAction(row, rewrite.AsRebuilt)
				outdated++
			}
		})
		if err != nil {
			return err
		}
	}
	if outdated > 0 {
		r.note("%d rows of a file that was put back or added are from before the last rebuild, so they were set aside; "+
			"restore --removed brings back those that are not stored", outdated)
	}
	return nil
}

// adopted returns the stored files that have come from outside, and have rows that may stay.
func (e *storedEntity) adopted() []*rewrite.File {
	stored := rewrite.Where(e.stored, func(f *rewrite.File) bool { return f.Tally().Staying() > 0 })
	// Until an entity's first consolidation no file has been checked, though a split has recorded them.
	anyChecked := slices.ContainsFunc(stored, func(f *rewrite.File) bool { return !f.Unchecked })
	return rewrite.Where(stored, func(f *rewrite.File) bool { return f.Unchecked && (anyChecked || e.Snapshot.Unknown(f.File)) })
}

// markKeylessDoubles sets aside the rows without a key that an adopted file
// repeats, value for value, from the other files.
func markKeylessDoubles(ctx context.Context, e *storedEntity, decided *decisions) error {
	adopted := e.adopted()
	known := rewrite.Where(e.stored, func(f *rewrite.File) bool { return f.Tally().Staying() > 0 && !slices.Contains(adopted, f) })
	if len(known) == 0 {
		return nil
	}
	return matchKeyless(ctx, e, adopted, known, func(f *rewrite.File, row uint32, repeated bool) {
		if repeated {
			f.SetAction(row, rewrite.AsDuplicate)
			decided.counts.duplicates++
			decided.leaving[f.Side][entity.Duplicate]++
		}
	})
}

// matchKeyless calls fn with each row of files that stays and has no key, and says
// whether it repeats a row of others. Each of those is repeated at most once.
func matchKeyless(ctx context.Context, e *storedEntity, files, others []*rewrite.File, fn func(f *rewrite.File, row uint32, repeated bool)) error {
	unmatched := map[uint64]int{}
	countOthers := sync.OnceValue(func() error {
		for _, f := range others {
			if err := digestKeyless(ctx, e, f, func(_ uint32, digest uint64) error { unmatched[digest]++; return nil }); err != nil {
				return err
			}
		}
		return nil
	})
	for _, f := range files {
		err := digestKeyless(ctx, e, f, func(row uint32, digest uint64) error {
			if err := countOthers(); err != nil {
				return err
			}
			fn(f, row, unmatched[digest] > 0)
			unmatched[digest] = max(unmatched[digest]-1, 0)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// digestKeyless calls fn with a digest of the values of each row of f that stays
// and has no key.
func digestKeyless(ctx context.Context, e *storedEntity, f *rewrite.File, fn func(row uint32, digest uint64) error) error {
	anyKeyless := false
	err := e.ScanKeys(ctx, f, nil, func(b *rewrite.KeyBatch) error {
		anyKeyless = anyKeyless || slices.Contains(b.Keyed, false)
		return nil
	})
	if err != nil || !anyKeyless {
		return err
	}
	var (
		d     digester
		names []string
	)
	for _, c := range e.Table.Columns {
		names = append(names, c.Name)
	}
	return e.ScanKeys(ctx, f, names, func(b *rewrite.KeyBatch) error {
		for i, digest := range d.digests(names, b.More) {
			row := b.First + uint32(i)
			if b.Keyed[i] || !f.Action(row).Stays() {
				continue
			}
			if err := fn(row, digest); err != nil {
				return err
			}
		}
		return nil
	})
}
