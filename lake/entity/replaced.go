package entity

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// A folder that a job has emptied and filled again looks just like one whose files were lost
// before the job added another. So a file that is gone counts as replaced only if a file was
// written under its name, or if its writer is known to empty folders: Synapse does, and of a
// dataset's job only the user can say so. But Synapse writes the old rows again, so most of
// them are lost if its new files are far too few to hold them.

// fewestLost is the number of rows from which a table that has halved counts as lost.
const fewestLost = 10

type overwritingJobsKey struct{}

// WithOverwritingJobs tells [Load] and [Update] of which entities the user has said that
// their job empties a folder before it writes there.
func WithOverwritingJobs(ctx context.Context, overwrites func(name string) bool) context.Context {
	return context.WithValue(ctx, overwritingJobsKey{}, overwrites)
}

func jobEmptiesFolders(ctx context.Context, name string) bool {
	overwrites, ok := ctx.Value(overwritingJobsKey{}).(func(string) bool)
	return ok && overwrites(name)
}

// isWrittenBySynapse reports whether Synapse writes the live files of an entity that lakearchive does not consolidate.
func (s *Snapshot) isWrittenBySynapse(ctx context.Context, st lake.Reader) (bool, error) {
	if s.State.Synapse.Keep || s.JobEmptiesFolders {
		return s.State.Synapse.Keep, nil
	}
	manifests, err := cdm.Read(ctx, st)
	return err == nil && manifests.Data.Has(s.Name), err
}

// excuseReplaced moves the live files that were replaced from Missing and Changed to Replaced.
// resaved holds the files that have a new version with the recorded content.
func (s *Snapshot) excuseReplaced(ctx context.Context, st lake.Reader, resaved map[string]File) error {
	if s.State.Consolidated() {
		return nil
	}
	// A job that writes everything again leaves some files as they were. If files that it cannot
	// have written have new versions too, the entity was copied, and versions prove nothing.
	for _, f := range resaved {
		if f.Side != Live || IsNamedByARun(f.Name) {
			s.perhapsCopied, resaved = resaved, nil
			break
		}
	}
	s.writtenAgain = resaved
	s.markResent()
	if len(s.Missing)+len(s.Changed) == 0 {
		return nil
	}
	cutShort, err := s.findCutShort(ctx, st)
	if err != nil {
		return err
	}
	isInRefilledFolder := s.refilledFolders(cutShort)
	s.excuse(cutShort, func(f File) bool {
		return f.Side == Live && s.Unknown(f) && !IsNamedByARun(f.Name) || f.Rows == 0 && isInRefilledFolder(f)
	})
	if !slices.ContainsFunc(slices.Concat(s.Missing, s.Changed), func(f File) bool { return f.Side == Live }) {
		return nil
	}
	if s.bySynapse, err = s.isWrittenBySynapse(ctx, st); err != nil {
		return err
	}
	mayBeExcused := func(f File) bool { return !cutShort[f.Name] && isInRefilledFolder(f) }
	if !slices.ContainsFunc(slices.Concat(s.Missing, s.Changed), mayBeExcused) {
		return nil
	}
	overwrites := s.bySynapse || s.JobEmptiesFolders
	if overwrites {
		gone := slices.DeleteFunc(slices.Concat(s.Missing, s.Changed), func(f File) bool { return !mayBeExcused(f) })
		s.shrunk, err = s.lacksMostOf(ctx, st, gone)
	}
	if overwrites && !s.shrunk {
		s.excuse(cutShort, isInRefilledFolder)
	}
	isLost := func(f File) bool { return !isInRefilledFolder(f) }
	s.mayBeOverwritten, s.hasOtherLoss = !overwrites, slices.ContainsFunc(slices.Concat(s.Missing, s.Changed), isLost)
	return err
}

// lacksMostOf reports whether the new files have under half the rows of those that are gone,
// as when Synapse dies after it has emptied the folder, and its retry merges only the deltas.
// It asks only where an archive or a Delta table would go on without those rows, and opens
// the new files only if their size leaves a doubt.
func (s *Snapshot) lacksMostOf(ctx context.Context, st lake.Reader, gone []File) (bool, error) {
	known := TotalOf(gone).Rows
	if s.JobEmptiesFolders || !s.Split && !s.State.Publish.On || known < fewestLost {
		return false, nil
	}
	written := slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool { return !s.Unknown(f) })
	if areLargeEnoughFor(written, gone) {
		return false, nil
	}
	rows, err := countReadableRows(ctx, st, written)
	return 2*rows < known, err
}

// countReadableRows opens those of files that have not been identified.
func countReadableRows(ctx context.Context, st lake.Reader, files []File) (int64, error) {
	files = slices.Clone(files)
	err := work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		if files[i].Fingerprint != "" {
			return nil
		}
		opened, err := files[i].Open(ctx, st)
		if err == nil {
			files[i].Rows = opened.Rows
		}
		if errors.Is(err, columnar.ErrCorrupt) || errors.Is(err, columnar.ErrEncrypted) {
			return nil
		}
		return err
	})
	return TotalOf(files).Rows, err
}

// areLargeEnoughFor reports whether the sizes alone show that written can hold most rows of gone.
// A small file is mostly footer, so it is comparable only with those of the same writer.
func areLargeEnoughFor(written, gone []File) bool {
	const footerBytes = 32 << 10
	now, before := TotalOf(written), TotalOf(gone)
	sameWriter := !slices.ContainsFunc(gone, func(f File) bool { return IsNamedByARun(f.Name) })
	if sameWriter && now.Files <= before.Files && now.Bytes >= before.Bytes {
		return true
	}
	return 4*(now.Bytes-footerBytes*int64(now.Files)) >= 3*before.Bytes
}

// findCutShort names the changed live files that now have no footer, as when a job dies
// while it overwrites one. Such a file replaces nothing.
func (s *Snapshot) findCutShort(ctx context.Context, st lake.Reader) (map[string]bool, error) {
	corrupt := make([]bool, len(s.Changed))
	err := work.Requests(ctx, len(s.Changed), func(ctx context.Context, i int) error {
		now, _ := find(s.Files, s.Changed[i].Name)
		if now.Side != Live || now.Fingerprint != "" {
			return nil
		}
		_, err := columnar.ReadFingerprint(ctx, st, now.Entry())
		corrupt[i] = errors.Is(err, columnar.ErrCorrupt)
		if corrupt[i] || errors.Is(err, columnar.ErrEncrypted) {
			return nil
		}
		return err
	})
	cutShort := map[string]bool{}
	for i, f := range s.Changed {
		cutShort[f.Name] = corrupt[i]
	}
	return cutShort, err
}

func (s *Snapshot) excuse(cutShort map[string]bool, hasSuccessor func(File) bool) {
	isReplaced := func(f File) bool { return !cutShort[f.Name] && hasSuccessor(f) }
	for _, f := range slices.Concat(s.Missing, s.Changed) {
		if isReplaced(f) {
			s.Replaced = append(s.Replaced, f)
		}
	}
	s.Missing, s.Changed = slices.DeleteFunc(s.Missing, isReplaced), slices.DeleteFunc(s.Changed, isReplaced)
}

// refilledFolders returns a test of whether new files have taken the place of a live file's
// whole folder, of all live files, or of the whole entity.
func (s *Snapshot) refilledFolders(cutShort map[string]bool) func(File) bool {
	written, writtenFolders, keptFolders := map[partition.Path]bool{}, map[string]bool{}, map[string]bool{}
	var anyKept, anyLiveKept, anyOnSide bool
	for _, f := range s.Files {
		folder := path.Dir(f.Name)
		_, resaved := s.writtenAgain[f.Name]
		switch {
		case resaved:
			anyKept = true
		case !s.Unknown(f):
			anyKept, anyLiveKept = true, anyLiveKept || f.Side == Live
			keptFolders[folder] = keptFolders[folder] || f.Rows > 0
		case f.Side == Live && !IsNamedByARun(f.Name) && !cutShort[f.Name]:
			written[f.Partition], writtenFolders[folder], anyOnSide = true, true, anyOnSide || !s.Loose(f)
		}
	}
	return func(f File) bool {
		folder := path.Dir(f.Name)
		withFolder := writtenFolders[folder] && !keptFolders[folder]
		withEntity := written[f.Partition] && (!anyKept || s.State.Synapse.Keep)
		return f.Side == Live && (withFolder || withEntity || anyOnSide && !anyLiveKept)
	}
}

// WrittenAgain reports whether a job has written f again unchanged, where it lay, since its new files were last judged.
func (s *Snapshot) WrittenAgain(f File) bool {
	_, found := s.writtenAgain[f.Name]
	return found || f.Resent
}

// PerhapsWrittenAgain reports whether a job may have written f again unchanged, which
// [Snapshot.WrittenAgain] cannot tell because the entity was copied.
func (s *Snapshot) PerhapsWrittenAgain(f File) bool {
	_, found := s.perhapsCopied[f.Name]
	return found && f.Side == Live && !IsNamedByARun(f.Name) && !f.Resent
}

// markResent sets [File.Resent], since a commit that judges no files records their new versions too.
func (s *Snapshot) markResent() {
	if len(s.writtenAgain) == 0 {
		return
	}
	hasNew := map[string]bool{}
	for name := range s.unknown {
		hasNew[path.Dir(name)] = true
	}
	for i, f := range s.Files {
		s.Files[i].Resent = s.WrittenAgain(f) && (f.Resent || hasNew[path.Dir(f.Name)])
	}
}

// markOverwrote sets [File.Overwrote], since a commit that judges no files forgets the replaced ones.
// Without a rule, nothing may ever judge them, so they are marked only once rows or values have been erased.
func (s *Snapshot) markOverwrote() {
	hasErasures := s.State.Account.Out[Erased].Total() > 0 || len(s.State.Blanked) > 0
	if len(s.Replaced) == 0 || s.State.Rule == nil && !hasErasures {
		return
	}
	overwritten := map[partition.Path]bool{}
	for _, f := range s.Replaced {
		overwritten[f.Partition] = overwritten[f.Partition] || f.Rows > 0
	}
	for i, f := range s.Files {
		if f.Side == Live && s.Unknown(f) && overwritten[f.Partition] {
			s.Files[i].Overwrote = true
		}
	}
}

// MayBeOverwritten reports whether new files may hold the rows of the missing live files.
func (s *Snapshot) MayBeOverwritten() bool { return s.mayBeOverwritten }

// MayHaveHadSuccessor reports whether f is a lost live file that Synapse may have replaced
// any number of times. A copy of it would then undo all that Synapse has merged since.
func (s *Snapshot) MayHaveHadSuccessor(f File) bool {
	isIt := func(lost File) bool { return lost.Name == f.Name }
	return s.bySynapse && f.Side == Live && (slices.ContainsFunc(s.Missing, isIt) || slices.ContainsFunc(s.Changed, isIt))
}

// SynapseLossAdvice is the remedy for a file that [Snapshot.MayHaveHadSuccessor].
func (s *Snapshot) SynapseLossAdvice() string {
	return fmt.Sprintf("from soft delete or a backup, put back the last whole set of live files that Synapse wrote, without any later ones, "+
		"and the deltas that it has deleted since, and let it merge those; %s, and then, with Synapse off and a delete window if purged rows are to stay, "+
		"%s, and run lakearchive consolidate --entity %s --rebuild", AcceptLossAdvice(s.Name), ResetSteps, s.Name)
}

// OverwriteAdvice says how to go on if some missing live files may be no loss, and is empty
// otherwise. It stands before the remedies for a loss.
func (s *Snapshot) OverwriteAdvice() string {
	if s.shrunk {
		return "the files in its place have under half the rows, as when Synapse fails half way and is started again; " +
			"if the source has really deleted so many, give the entity rewritten: replace-live in the config, for one run or for good; otherwise "
	}
	if !s.mayBeOverwritten {
		return ""
	}
	if s.wasOverwrittenWhole() {
		return fmt.Sprintf("if the dataset's job has overwritten all of %s, it has deleted the archive too, which no setting excuses, "+
			"so first point the job at %s; ", s.Layout.Root(), s.Layout.Folder(Live))
	}
	if s.hasOtherLoss {
		return "if the dataset's job has emptied a folder and written its live rows anew, give the entity rewritten: replace-live in the config " +
			"(or replace, if it has written the archived rows too), and run verify again to see which files are really lost; otherwise "
	}
	command := "split"
	if s.State.Rule == nil {
		command = "compact"
	}
	return fmt.Sprintf("if the dataset's job has emptied the folder and written its live rows anew, run lakearchive %s --entity %s --rewritten replace-live "+
		"(or replace, if it has written the archived rows too), and set rewritten: in the config if it always does; otherwise ", command, s.Name)
}

// wasOverwrittenWhole reports whether archived rows are gone, and nothing is left in data/ or archive/.
func (s *Snapshot) wasOverwrittenWhole() bool {
	hadArchivedRows := func(f File) bool { return f.Side == Archive && f.Rows > 0 }
	return slices.ContainsFunc(s.Missing, hadArchivedRows) && !slices.ContainsFunc(s.Files, s.Layout.isOnSide)
}

// Unjudged reports whether a recorded file of a dataset has yet to be compared with the others.
// Any commit records a new file, but only one that has judged it places it or takes its mark away.
func (s State) Unjudged(f File) bool {
	return f.Side == Live && (f.Arrived || s.Rule != nil && !f.Placed && !IsNamedByARun(f.Name))
}

// markArrived sets [File.Arrived] on the unknown files, except on those that their
// producer has written over a recorded file, or in place of a whole partition.
func (s *Snapshot) markArrived() {
	if s.State.Rule != nil || s.State.Consolidated() || len(s.State.Files) == 0 || len(s.unknown) == 0 {
		return
	}
	overwritten, renewed := index(s.Replaced), map[partition.Path]bool{}
	for _, f := range s.Replaced {
		renewed[f.Partition] = true
	}
	for _, f := range s.Files {
		if !s.Unknown(f) {
			delete(renewed, f.Partition)
		}
	}
	for i, f := range s.Files {
		if _, inPlace := overwritten[f.Name]; s.Unknown(f) && !inPlace && !renewed[f.Partition] {
			s.Files[i].Arrived = true
		}
	}
}
