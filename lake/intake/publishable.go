package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// CheckPublishable is for the commands that commit without taking new files in. It
// refuses while one of those would give the readers of the entity's Delta table a row
// twice, or one that was deleted or destroyed. With or without a table, it makes [CheckOverwriteTakenIn].
func CheckPublishable(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts entity.Options, rewritten Choice) error {
	if err := CheckOverwriteTakenIn(ctx, st, s, opts, rewritten); err != nil || !opts.Table.Publishes(s) {
		return err
	}
	if err := s.CheckPutBackForTable(); err != nil {
		return err
	}
	if !s.Split {
		if err := CheckNoneBack(ctx, st, s, opts, rewritten); err != nil {
			return err
		}
	}
	// While every file has the name that its producer gave it, the producer replaces them unaided.
	// But a repair may have put a replaced file back, and then it has left the table behind.
	renamed := slices.ContainsFunc(s.Files, func(f entity.File) bool { return entity.IsNamedByARun(f.Name) })
	if hasKeys(s) {
		return nil
	}
	if !renamed && !s.State.TableIsBehind() {
		return checkNoCopyEntersTable(ctx, st, s, opts, rewritten)
	}
	manifests, err := opts.ReadManifests(ctx, st)
	if err != nil {
		return err
	}
	entersTable := func(f entity.File) bool { return (s.Unknown(f) || !s.State.TableHasFollowed()) && !s.Loose(f) }
	if !slices.ContainsFunc(NewFiles(s, manifests), entersTable) {
		return nil
	}
	p, err := NewPlan(ctx, st, s, manifests, Answers{Rewritten: rewritten})
	switch {
	case errors.Is(err, ErrUndecided) && !s.Split:
		return nil // no row is repeated, and no daily split would ask
	case err != nil || p.IsEmpty():
		return err
	}
	return lake.Mark(fmt.Errorf("files were written again, so the table would show rows twice; run %s first, which finds that %s",
		p.command(), strings.Join(p.Notes(), "; ")), ErrRepeats)
}

// checkNoCopyEntersTable refuses a new file that has the bytes of another, such as "part-0 - Copy.parquet".
func checkNoCopyEntersTable(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts entity.Options, rewritten Choice) error {
	m, err := recall(s)
	if err != nil || rewritten == Add {
		return err
	}
	isFirstVersion := s.State.Table.Log == nil && !m.Adds
	entersTable := func(f entity.File) bool {
		return !s.Loose(f) && (s.Unknown(f) || s.State.Unjudged(f) || isFirstVersion)
	}
	copies, err := findCopies(ctx, st, slices.Clone(s.Files), entersTable)
	if err != nil || len(copies) == 0 {
		return err
	}
	manifests, err := opts.ReadManifests(ctx, st)
	if err != nil || manifests.Data.Has(s.Name) {
		return err
	}
	return lake.Mark(fmt.Errorf("%s and %s are exact copies, so the table would show their rows twice; take away the one that the job has not written, "+
		"and accept the loss if the next run reports one; if both hold rows of their own, run compact with --rewritten %s%s",
		copies[0].Name, copies[0].of, Add, (&Plan{snapshot: s}).otherNewFiles(copies[0].names())), ErrRepeats)
}
