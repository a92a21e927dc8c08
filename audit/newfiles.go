package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/keyindex"
)

// newFileProblems looks at what a dataset's producer has written since the last
// run. New rows only wait, but a file that was written again holds rows twice.
// The exporter's entities have keys, by which doubled rows are found instead.
func (s *subject) newFileProblems(ctx context.Context, manifests cdm.Manifests) (problems []Problem, notes []string, err error) {
	if manifests.Data.Has(s.Name) || s.State.Pending != nil {
		return nil, nil, nil
	}
	plan, err := intake.NewPlan(ctx, s.source.Store, s.Snapshot, manifests, intake.Answers{Rewritten: s.opts.Rewritten})
	switch {
	case errors.Is(err, intake.ErrUndecided):
		notes = append(notes, "the next run will stop: "+err.Error())
	case errors.Is(err, intake.ErrDestroyed):
		problems = append(problems, Problem{Kind: DestroyedRows, Detail: err.Error()})
	case errors.Is(err, intake.ErrRepeats):
		problems = append(problems, Problem{Kind: DoubledFile, Detail: err.Error()})
	case errors.Is(err, columnar.ErrCorrupt), errors.Is(err, columnar.ErrEncrypted), errors.Is(err, keyindex.ErrDamaged):
		// The check of each file names it.
	case errors.Is(err, lake.ErrDamaged):
		problems = append(problems, Problem{Kind: UnreadableFile, Detail: err.Error()})
	case err != nil:
		return nil, nil, err
	case !plan.IsEmpty():
		detail := fmt.Sprintf("files were written again, so %s holds rows twice until the next run: %s", s.Layout.Root(), strings.Join(plan.Notes(), "; "))
		problems = append(problems, Problem{Kind: DoubledFile, Detail: detail, Remedy: s.splitCommand()})
	}
	if loose := slices.DeleteFunc(slices.Clone(s.Files), func(f entity.File) bool { return !s.Loose(f) }); len(loose) > 0 {
		notes = append(notes, fmt.Sprintf("readers of data/ and archive/ do not see %s, such as %s, until the next split",
			count(int64(len(loose)), "new file"), loose[0].Name))
	}
	return problems, notes, nil
}

// checkPutBack reports the files that have come since the last consolidation, and may hold
// rows that were deleted or rebuilt away. Such rows double no key, so nothing else shows them.
func (v *Verdict) checkPutBack(hasTombstones bool) {
	s := v.subject
	// A state that is in doubt knows no file, and no consolidation can run.
	if len(s.Doubts()) > 0 || !hasTombstones && s.CheckPutBack(false) == nil {
		return
	}
	var files []string
	for i, f := range s.Files {
		_, changed := s.changedFrom(f)
		if s.State.AwaitsCheck(f) && !changed && v.files[i].problem == nil && v.files[i].rows > 0 {
			files = append(files, f.Name)
		}
	}
	if len(files) > 0 {
		v.Problems = append(v.Problems, Problem{
			Kind: UncheckedFile, File: files[0], Remedy: s.command("consolidate"),
			Detail: fmt.Sprintf("the totals may include deleted or outdated rows from %s put back or added, such as %s", count(int64(len(files)), "file"), files[0]),
		})
	}
}
