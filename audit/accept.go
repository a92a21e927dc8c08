package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
)

// Acceptable returns the problems that [AcceptLoss] would settle.
func (v *Verdict) Acceptable() []Problem {
	return slices.DeleteFunc(slices.Clone(v.Problems), func(p Problem) bool {
		isDamaged := slices.ContainsFunc(v.damaged, func(e lake.Entry) bool { return e.Name == p.File })
		return !isDamaged && p.Kind != MissingFile && p.Kind != ChangedFile && p.Kind != BrokenAccount
	})
}

// AcceptLoss verifies an entity, and records what is missing or damaged as lost
// for good, so that runs can go on. With nothing lost it records nothing. Like
// any run, it first finishes an interrupted one. Its errors are those of
// [entity.Update].
func AcceptLoss(ctx context.Context, st lake.Store, name, reason string, opts Options, commit entity.Options) (*Repaired, error) {
	if err := entity.ValidateReason(reason); err != nil {
		return nil, err
	}
	v, err := Verify(ctx, st, name, opts)
	if err != nil {
		return nil, err
	}
	if len(v.Acceptable()) == 0 && !v.subject.Unfinished() {
		v.Notes = append(v.Notes, "nothing is missing or damaged, so no loss was recorded")
		return &Repaired{Verdict: v}, nil
	}

	if err := v.checkNoSpares(); err != nil {
		return nil, err
	}
	if err := intake.CheckNonePutBack(ctx, st, v.subject.Snapshot, commit); err != nil {
		return nil, err
	}
	acceptance := entity.Acceptance{Reason: reason, Damaged: v.damaged, RemovedRows: v.removedShortfall, Gone: v.gone}
	// The table cannot be compared with an entity whose commit is pending.
	acceptance.Recheck = func(ctx context.Context, finished *entity.Snapshot) ([]string, error) {
		if err := intake.CheckNonePutBack(ctx, st, finished, commit); err != nil {
			return nil, err
		}
		s, err := newSubject(ctx, st, finished, opts)
		if err != nil {
			return nil, err
		}
		now, err := s.inspect(ctx)
		if err != nil {
			return nil, err
		}
		return now.gone, now.checkNoSpares()
	}
	for _, p := range v.Acceptable() {
		if !p.inSnapshot {
			acceptance.Findings = append(acceptance.Findings, p.Detail)
		}
	}
	commit.Command = "accept-loss"
	outcome, err := entity.AcceptLoss(ctx, st, v.subject.Snapshot, commit, acceptance)
	if err != nil {
		return nil, err
	}
	accepted := &Repaired{Outcome: &outcome}
	accepted.Verdict, err = Verify(ctx, st, name, opts)
	return accepted, err
}

// checkNoSpares refuses a loss that would make the Delta table drop the last copy of a file.
func (v *Verdict) checkNoSpares() error {
	if len(v.table.spares) == 0 {
		return nil
	}
	return fmt.Errorf("the Delta table still holds %s of those that are missing or damaged, so no loss was recorded; first %s",
		count(int64(len(v.table.spares)), "file"), v.subject.command("verify --repair"))
}

// addDamaged reports a file whose bytes cannot be trusted.
func (v *Verdict) addDamaged(e lake.Entry, p Problem) {
	p.Remedy = v.subject.putBack()
	v.Problems, v.damaged = append(v.Problems, p), append(v.damaged, e)
}
