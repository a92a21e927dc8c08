package audit

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Repaired is what [Repair] or [AcceptLoss] did, and the verdict on the entity afterwards.
type Repaired struct {
	*Verdict
	// SetAside counts the rows that went to removed/, or would in a dry run.
	SetAside int64 `json:"set_aside"`
	// PutBack counts the files that came back from the Delta table, or would.
	PutBack int `json:"files_put_back,omitempty"`
	// ToCheck counts the files that stood in their place, and were left for a consolidation to check.
	ToCheck int64 `json:"files_to_check,omitempty"`
	// Outcome is nil if nothing was written.
	Outcome *entity.Outcome `json:"repair,omitempty"`
}

// Repairable counts the rows that [Repair] would set aside.
func (v *Verdict) Repairable() int64 {
	if v.blocked() {
		return 0
	}
	return v.superseded.Size
}

// CheckRepairable returns the error with which [Repair] would refuse to set rows aside.
// Timestamps from before a rebuild do not say which of two rows is the newer.
func (v *Verdict) CheckRepairable() error {
	if v.Repairable() == 0 {
		return nil
	}
	return v.subject.CheckPutBack(false)
}

// RolledBack counts the rolled-back entries that [Repair] would set aside if it ran now with
// these arguments. That is none if it would refuse. It only reads.
func RolledBack(ctx context.Context, st lake.Reader, name string, opts Options, commit entity.Options) (int, error) {
	v, err := steadily(ctx, st, name, opts, func(s *subject) (*Verdict, error) {
		if s.source.Definition == nil || len(s.source.Definition.PrimaryKey()) == 0 {
			return &Verdict{}, nil
		}
		return s.verify(ctx)
	})
	if err != nil || len(v.rolledBack) == 0 || v.blocked() {
		return 0, err
	}
	if refusal := v.checkMayCommit(ctx, st, v.subject.Snapshot, commit); refusal != nil {
		return 0, ctx.Err()
	}
	return len(v.rolledBack), nil
}

// checkMayCommit returns the error with which a repair of s stops although no problem blocks it.
func (v *Verdict) checkMayCommit(ctx context.Context, st lake.Reader, s *entity.Snapshot, commit entity.Options) error {
	if err := v.CheckRepairable(); err != nil {
		return err
	}
	return intake.CheckPublishable(ctx, st, s, commit, v.subject.opts.Rewritten)
}

// blocked reports whether there is a problem that a repair does not mend.
func (v *Verdict) blocked() bool {
	return slices.ContainsFunc(v.Problems, func(p Problem) bool {
		harmless := []Kind{DoubledKey, DoubledPrimaryKey, DoubledCompany, UncheckedFile, UnfinishedCommit, DamagedState, StaleTable, DamagedTable, StoppedTable}
		return !slices.Contains(harmless, p.Kind)
	})
}

// Repair verifies an entity. It brings lost files back from the Delta table, or
// else mends the table from the entity. It moves the older versions of a systemId, and the
// entries that the source has rolled back, to removed/<run>/. Like any run,
// it first finishes an interrupted one.
// Its errors are those of [entity.Update].
func Repair(ctx context.Context, st lake.Store, name string, opts Options, commit entity.Options) (*Repaired, error) {
	v, err := Verify(ctx, st, name, opts)
	if err != nil {
		return nil, err
	}
	// Any commit may put the file in the place of its copy.
	if slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Kind == DifferingCopy }) {
		v.Notes = append(v.Notes, "nothing was repaired, since the table's copy may be the good one")
		return &Repaired{Verdict: v}, nil
	}
	commit.Command, commit.Table.Recheck, commit.Table.Damaged = "repair", true, v.table.damaged
	commit.Prelude = nil // a repair brings files back, and sets doubled rows aside itself
	if v.Spares() > 0 {
		return putBack(ctx, st, v, commit)
	}
	if len(v.table.spares) > 0 {
		v.Notes = append(v.Notes, "nothing was brought back, since the new files may hold the same rows")
	}
	if files := v.leftToCheck(); files > 0 {
		return &Repaired{Verdict: v, ToCheck: files}, nil
	}
	return mend(ctx, st, v, commit)
}

// leftToCheck counts the files whose check keeps the table from following the last commit,
// as when a repair was interrupted. Only that check can go on from there.
func (v *Verdict) leftToCheck() (files int64) {
	s := v.subject
	if !s.State.Publish.On || !s.State.TableIsBehind() || s.Shortfall() != nil {
		return 0
	}
	for _, f := range s.Files {
		if s.State.AwaitsCheck(f) {
			files++
		}
	}
	return files
}

// mend is the repair of an entity that has all its files.
func mend(ctx context.Context, st lake.Store, v *Verdict, commit entity.Options) (*Repaired, error) {
	opts := v.subject.opts
	if v.blocked() && v.superseded.Size > 0 {
		v.Notes = append(v.Notes, "nothing was repaired; mend the other problems first")
	}
	if v.blocked() || v.superseded.Size == 0 && !v.subject.Unfinished() && !v.table.mendable {
		return &Repaired{Verdict: v}, nil
	}

	outcome, err := entity.Update(ctx, st, v.subject.Snapshot, commit, func(ctx context.Context, r *entity.Run) error {
		if !r.Snapshot.SameAs(v.subject.Snapshot) {
			s, err := newSubject(ctx, st, r.Snapshot, opts)
			if err != nil {
				return err
			}
			if v, err = s.inspect(ctx); err != nil {
				return err
			}
		}
		if v.blocked() {
			return errors.New("another problem has turned up; run verify again")
		}
		if err := v.checkMayCommit(ctx, st, r.Snapshot, commit); err != nil {
			return err
		}
		r.MarkPublishable()
		if err := v.setAside(ctx, st, r); err != nil {
			return err
		}
		return v.stageTombstones(ctx, r)
	})
	if err != nil {
		return nil, err
	}
	repaired := &Repaired{SetAside: v.Repairable(), Outcome: &outcome}
	repaired.Verdict, err = Verify(ctx, st, v.Entity, opts)
	return repaired, err
}

// setAside moves the superseded rows to removed/.
func (v *Verdict) setAside(ctx context.Context, st lake.Store, r *entity.Run) error {
	r.Count("set_aside", v.superseded.Size)
	return rewrite.Do(st, r.Snapshot, r, rewrite.SpillBytes, func(j *rewrite.Job) error {
		indexes := v.superseded.Files()
		files := make([]*rewrite.File, len(indexes))
		for i, index := range indexes {
			files[i] = rewrite.NewFile(st, v.subject.Files[index])
		}
		if err := j.Identify(ctx, files); err != nil {
			return err
		}
		for i, f := range files {
			for row := range f.Rows {
				if v.superseded.Has(scan.PlaceOf(indexes[i], row)) {
					f.SetAction(uint32(row), rewrite.AsDuplicate)
				}
			}
			r.Out(f.Side, entity.Duplicate, f.Tally().SetAside())
		}
		if err := rewrite.Each(ctx, files, j.Rewrite); err != nil {
			return err
		}
		return j.Finish(ctx, st)
	})
}

// stageTombstones records the deletions that the source never sent, so that a
// delta which is read again does not bring a rolled-back row back.
func (v *Verdict) stageTombstones(ctx context.Context, r *entity.Run) error {
	if len(v.rolledBack) == 0 {
		return nil
	}
	space := spill.NewSpace(keyMemoryBytes)
	defer space.Close()
	tombstones := spill.NewSorter[keyindex.Tombstone](space)
	for _, row := range v.rolledBack {
		t := keyindex.Tombstone{Lo: row.key.Lo, Timestamp: row.timestamp, PurgeBefore: keyindex.SparesNone, Recorded: r.Snapshot.State.Epoch, Company: row.company}
		if err := tombstones.Add([]spill.Item[keyindex.Tombstone]{{Hash: row.key.Hi, Value: t}}); err != nil {
			return err
		}
	}
	return r.StageAuxiliary(ctx, path.Join(entity.TombstoneFolder, r.ID+keyindex.TombstoneSuffix), func(w io.Writer) error {
		return keyindex.WriteTombstones(ctx, w, space, tombstones)
	})
}
