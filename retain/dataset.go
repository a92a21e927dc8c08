package retain

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// planForDataset completes an erasure in files that another program has written,
// and may still be writing.
func (p *plan) planForDataset(ctx context.Context, s *search, opts Options) error {
	p.keepNames(func(f *rewrite.File) bool {
		_, namesValue := s.guardQuotedIn(path.Base(f.Name))
		return !namesValue
	})
	if err := p.noteHiddenColumns(ctx, p.secret); err != nil {
		return err
	}
	if err := p.markUnusedValues(ctx); err != nil {
		return err
	}
	if err := p.markEnumValues(ctx, s); err != nil {
		return err
	}
	if err := p.markNotes(ctx, s); err != nil {
		return err
	}
	return p.checkNewFiles(ctx, opts)
}

// keepNames has a job's files rewritten under their own names, where mayKeep allows it.
// Under a new name, a file would be doubled by a job that overwrites it.
func (p *plan) keepNames(mayKeep func(*rewrite.File) bool) {
	for _, f := range p.stored {
		f.KeepsName = !entity.IsNamedByARun(f.Name) && mayKeep(f)
	}
}

// checkNewFiles looks at the new files that the command would rewrite. They would pass
// for stored files afterwards, even if they repeat or replace stored rows. In a split
// dataset they must wait for a split, and in any other they must be plain additions.
func (p *plan) checkNewFiles(ctx context.Context, opts Options) error {
	s := p.snapshot
	manifests, err := opts.ReadManifests(ctx, p.Store)
	if err != nil {
		return err
	}
	isNew := map[string]bool{}
	for _, f := range intake.NewFiles(s, manifests) {
		isNew[f.Name] = true
	}
	touched := rewrite.Where(p.touched(p.stored), func(f *rewrite.File) bool {
		justGoes := s.State.Rule == nil && p.columns == nil && f.Tally()[rewrite.Drop] == f.Rows
		return isNew[f.Name] && !justGoes
	})
	if len(touched) == 0 {
		return nil
	}
	advice := fmt.Sprintf("take it in with lakearchive split --entity %s", s.Name)
	if s.State.Rule == nil {
		arrivals, err := intake.NewPlan(ctx, p.Store, s, manifests, intake.Answers{Rewritten: opts.Rewritten, Erasing: true})
		switch {
		case err == nil && arrivals.IsEmpty():
			p.onlyAdditions = true
			return nil
		case errors.Is(err, intake.ErrDestroyed):
			// This erasure need not match the rows that an earlier one destroyed.
			return fmt.Errorf("%w, also for the rows that were destroyed earlier; nothing was changed", err)
		case err != nil && !errors.Is(err, intake.ErrRepeats):
			return err
		}
		advice = fmt.Sprintf("take the new files in with lakearchive compact --entity %s", s.Name)
	}
	return fmt.Errorf("%s would have to be rewritten, but is new and may repeat or replace stored rows; nothing was changed; %s, then run this command again",
		touched[0].Name, advice)
}

// rememberForIntake lets later runs tell whether a dataset's producer writes the
// destroyed rows again. gone holds those rows, and the hashes of erased ones are added to keys.
func (p *plan) rememberForIntake(ctx context.Context, r *entity.Run, gone []*rewrite.File, keys *destroyedKeys) error {
	if !p.isFromAJob() {
		return nil
	}
	if p.why == entity.Expired {
		return intake.RememberExpiry(r, *p.dating, p.expiresBefore)
	}
	if p.onlyAdditions {
		r.MarkCompared()
	}
	erased := make([]intake.ErasedRows, len(gone))
	for i, f := range gone {
		erased[i] = intake.ErasedRows{Partition: f.Partition, Open: f.Open}
	}
	if err := intake.RememberErasedRows(ctx, r, erased, keys); err != nil {
		return err
	}
	var erasedIn []partition.Path
	for _, f := range slices.Concat(p.stored, p.removed) {
		if f.Tally()[rewrite.Drop] > 0 {
			erasedIn = append(erasedIn, f.Partition)
		}
	}
	var taken []entity.File
	for _, f := range p.touched(p.stored) {
		if deleted := p.columns == nil && f.Tally()[rewrite.Drop] == f.Rows; deleted || !f.KeepsName {
			taken = append(taken, f.File)
		}
	}
	return intake.RememberErasure(ctx, p.Store, r, erasedIn, taken)
}

// markUnusedValues adds the files whose dictionaries hold text that no row uses.
// PyArrow writes all values of a categorical column into every file, so a person's
// name may lie in a file that has none of their rows. Ordered categories are left to markEnumValues.
func (p *plan) markUnusedValues(ctx context.Context) error {
	var (
		mu    sync.Mutex
		found int
	)
	err := eachOpened(ctx, slices.Concat(p.stored, p.removed), func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		// Without some of its rows, a file gets new dictionaries anyway.
		if f.Tally()[rewrite.Drop] > 0 || p.columns != nil && !opened.Schema.Flat() {
			return nil
		}
		for column, c := range opened.Schema.Stored().Columns {
			if c.Nested || !c.Type.IsText() || opened.Schema.HasCategories(column) || p.columns != nil && !slices.Contains(p.blankedIn(opened.Schema), c.Name) {
				continue
			}
			unused, err := hasUnusedValue(ctx, opened, column)
			if err != nil {
				return err
			}
			if unused {
				mu.Lock()
				defer mu.Unlock()
				p.leftovers[f] = true
				found++
				return nil
			}
		}
		return nil
	})
	if found > 0 {
		p.notes = append(p.notes, fmt.Sprintf("this also rewrites files whose dictionaries hold values that no row uses (%d)", found))
	}
	return err
}

func hasUnusedValue(ctx context.Context, f *columnar.File, column int) (bool, error) {
	for group := range f.Groups {
		var used []bool
		err := f.Scan(ctx, group, []int{column}, func(batch []columnar.Vector) error {
			v := &batch[0]
			if !v.Dictionary {
				return nil
			}
			if used == nil {
				used = make([]bool, v.Values.Len())
			}
			for _, code := range v.Codes {
				if code != columnar.Null {
					used[code] = true
				}
			}
			return nil
		})
		if err != nil || slices.Contains(used, false) {
			return err == nil, err
		}
	}
	return false, nil
}
