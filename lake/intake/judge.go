package intake

import (
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// Chance explains shared rows up to this many times those that are equal inside single files.
const chanceFactor = 4

// mayDouble ends the cause of a stop.
const mayDouble = "; taking it in could store rows twice"

// judge draws the conclusions from the counts of shared rows.
type judge struct {
	*Plan
	// gone holds the files that something else has deleted or overwritten.
	gone map[goneFile]bool
}

type goneFile struct {
	partition   partition.Path
	fingerprint string
}

func newJudge(p *Plan) judge {
	j := judge{Plan: p, gone: map[goneFile]bool{}}
	for _, f := range slices.Concat(p.snapshot.Replaced, p.snapshot.Missing, p.snapshot.Changed) {
		j.gone[goneFile{j.spelled.meant(f.Partition), f.Fingerprint}] = true
	}
	return j
}

// describe adds to groups what has happened in their partitions.
func (j judge) describe(groups []*group) {
	overwritten := map[partition.Path]bool{}
	present, emptied := map[string]bool{}, map[partition.Path]bool{}
	for _, f := range j.snapshot.Files {
		present[f.Name] = true
		if f.Overwrote {
			overwritten[j.spelled.meant(f.Partition)] = true
		}
	}
	for _, f := range j.outOfReach {
		present[f.Name] = false
	}
	for _, f := range slices.Concat(j.snapshot.Replaced, j.outOfReach) {
		in := j.spelled.meant(f.Partition)
		overwritten[in], emptied[in] = overwritten[in] || f.Rows > 0, emptied[in] || !present[f.Name]
	}
	for _, g := range groups {
		in := j.spelled.meant(g.partition)
		g.overwritten, g.emptied = overwritten[in], emptied[in]
		g.liveAnew = j.hasLiveRowsAnew(g)
		if g.liveAnew {
			// Live files that the job has written again unchanged are part of the same output, so they repeat nothing.
			g.stored = slices.DeleteFunc(g.stored, func(f *file) bool { return f.Side == entity.Live })
		}
		g.mayHaveTwoVersions = len(g.new) > 1 && !g.liveAnew && !j.exported && (j.answers.Rewritten != Add || g.respelled)
		g.erased = slices.ContainsFunc(j.register.erasures(g.partition, j.Lookalikes().Codes()), func(erasure takenFile) bool { return !erasure.LiveRenewed || !g.liveAnew })
	}
}

// earlier returns the file that was taken in under the name of f, if its rows may
// still be stored. A producer that empties its folder in data/ does not replace by name.
func (j judge) earlier(f *file) (takenFile, bool) {
	if f.in.liveAnew || f.in.emptied && j.inLiveFolder(f) {
		return takenFile{}, false
	}
	if namesake := f.namesake(f.in.stored); namesake != nil {
		return describe(namesake.File), true
	}
	taken, ok := j.register.earlier(f.File, f.in.spellings)
	return taken, ok && taken.Rows > 0 && !j.gone[goneFile{j.spelled.meant(f.Partition), taken.Fingerprint}]
}

// reusedNames lets the register forget the names under which new files are taken in.
// As long as such a file keeps its name, the producer can overwrite it unaided.
func (j judge) reusedNames(groups []*group) (reused []takenFile) {
	for _, g := range groups {
		for _, f := range j.incoming(g) {
			if taken, ok := j.register.earlier(f.File, g.spellings); ok && taken.Rows > 0 {
				taken.Rows = 0
				reused = append(reused, taken)
			}
		}
	}
	return reused
}

// markRepeats finds the new files that are the same as the earlier file of their name, or
// together the same as their partition. Stored rows under a new name are otherwise no proof:
// the writer may have deleted the partition's other rows, or the dataset may have no key.
func (j judge) markRepeats(g *group) {
	fingerprints := map[string]bool{}
	for _, spelling := range g.spellings {
		for _, taken := range j.register.in(spelling) {
			if !taken.Erased {
				fingerprints[taken.Fingerprint] = true
			}
		}
	}
	for _, f := range g.stored {
		fingerprints[f.Fingerprint] = true
	}
	// A file that was written again without a column is not the same, although all its values are stored.
	storedHasMore := slices.ContainsFunc(g.stored, func(f *file) bool { return f.shared > 0 && !f.comparedInFull() })
	allStored := slices.DeleteFunc(slices.Clone(g.new), func(f *file) bool {
		inFull := f.comparedInFull() && !storedHasMore
		return f.Rows == 0 || f.shared < f.Rows || j.changesForm(f) || !inFull && (!fingerprints[f.Fingerprint] || f.otherBytes)
	})
	wholePartition := rowsOf(allStored) == rowsOf(g.stored)
	for _, f := range allStored {
		earlier, named := j.earlier(f)
		if named {
			f.leaves = wholePartition || earlier.Rows == f.Rows
		} else {
			f.leaves = !j.newNamesAdd() && (wholePartition || j.exported)
		}
	}
}

// comparesForms reports whether a file must have the types and labels of its stored rows to be a repeat.
func (j judge) comparesForms() bool {
	return !j.exported && !j.memory.adds(j.answers.Rewritten)
}

// changesForm reports whether a new file may give stored rows other types or labels.
func (j judge) changesForm(f *file) bool {
	if !j.comparesForms() {
		return false
	}
	if original := j.original(f); original != nil {
		return !f.hasFormOf(original)
	}
	// With the earlier footer, only the order of categories can differ.
	if earlier, _ := j.earlier(f); earlier.Fingerprint == f.Fingerprint {
		return !slices.ContainsFunc(f.in.stored, f.hasFormOf)
	}
	return slices.ContainsFunc(f.in.stored, func(stored *file) bool { return stored.shared > 0 && !f.hasFormOf(stored) })
}

// original returns the stored file that was taken in under the name of f, or nil if a run
// has divided, joined or changed it, or if it cannot be told from another.
func (j judge) original(f *file) *file {
	earlier, named := j.earlier(f)
	if !named {
		return nil
	}
	same := slices.DeleteFunc(slices.Clone(f.in.stored), func(stored *file) bool { return stored.Fingerprint != earlier.Fingerprint })
	if len(same) != 1 {
		return nil
	}
	return same[0]
}

// markReplaced finds the live files of which a new version has come: one of their
// name with at least half of their rows, or others with all of them. Under [Add] no row
// may leave, so it takes the name and all rows. With [ReplaceFiles], the name is enough,
// and the file may be archived.
func (j judge) markReplaced(g *group) {
	rewritten := map[string]bool{}
	for _, f := range g.new {
		if earlier, named := j.earlier(f); named && !f.leaves {
			rewritten[earlier.Fingerprint] = true
		}
	}
	mayGrow := !j.newNamesAdd() && g.twice == 0
	for _, f := range g.stored {
		whollyAgain := f.shared == f.Rows && f.Rows > 0 && f.comparedInFull()
		enoughAgain := whollyAgain || 2*f.shared >= f.Rows && !j.memory.adds(j.answers.Rewritten)
		mayBeChance := f.Rows == 1 && rowsOf(g.new) > 1 && len(rewritten) == 0 // a later batch may have an equal row
		f.leaves = f.Side == entity.Live && (rewritten[f.Fingerprint] && enoughAgain || mayGrow && whollyAgain && !mayBeChance)
	}
	if j.answers.Rewritten != ReplaceFiles {
		return
	}
	for _, f := range g.new {
		if original := j.original(f); original != nil && !f.leaves {
			original.leaves = true
		}
	}
}

// keepLastCopies takes back the verdict on a repeat if some of its rows were stored
// only in a file that is replaced. Rows shift like that between files of a fixed size.
func keepLastCopies(g *group) {
	for _, f := range g.new {
		f.leaves = f.leaves && f.shared == f.Rows
	}
}

// recount follows each count of shared rows.
func (g *group) recount() {
	g.twice, g.storedRows = 0, rowsOf(g.stored)
	for _, f := range slices.Concat(g.new, g.stored) {
		g.twice += f.twice
	}
}

// repeatsStoredRows reports whether a new file shares more rows with the stored ones than
// chance explains. Where files repeat their own rows, the dataset has no key, and some
// new rows equal stored ones.
func (f *file) repeatsStoredRows() bool {
	return f.shared > chanceFactor*f.in.twice || 2*f.shared > min(f.Rows, f.in.storedRows)
}

// conflict returns why a partition's new files would store rows twice, or nothing.
func (j judge) conflict(g *group) string {
	replaced := map[string]bool{}
	for _, f := range g.stored {
		replaced[f.Fingerprint] = replaced[f.Fingerprint] || f.leaves
	}
	allNew := j.answers.Rewritten == Add
	for _, f := range g.new {
		earlier, named := j.earlier(f)
		switch {
		case f.leaves:
		case named && j.answers.Rewritten == ReplaceFiles && !replaced[earlier.Fingerprint] && !j.renewsLiveRows(f):
			return f.Name + " cannot take the place of the earlier file of its name, since a run has divided that, joined it to another or erased rows from it"
		case named && !replaced[earlier.Fingerprint] && !j.renewsLiveRows(f) && (!allNew || f.repeatsStoredRows()):
			return fmt.Sprintf("%s was written again, and differs from the file of that name that was taken in "+
				"(that had %d rows; this has %d, of which %d are stored)", f.Name, earlier.Rows, f.Rows, f.sharedAtFirst)
		case !allNew && f.repeatsStoredRows():
			return fmt.Sprintf("%s repeats stored rows (%d of its %d), and is not the same as a file of that name that was taken in",
				f.Name, f.sharedAtFirst, f.Rows)
		}
	}
	return ""
}

// renewsLiveRows reports whether a new file in data/ takes the place of a live file, and is
// later than all that stay. Its producer then writes only what a split has left live.
func (j judge) renewsLiveRows(f *file) bool {
	leaves := func(stored *file) bool { return stored.leaves }
	mayOverlap := func(stored *file) bool {
		return !stored.leaves && (!stored.Dates.Known || stored.Dates.Last == "" || stored.Dates.Last >= f.days.First)
	}
	return j.inLiveFolder(f) && f.days.Known && slices.ContainsFunc(f.in.stored, leaves) && !slices.ContainsFunc(f.in.stored, mayOverlap)
}

func (j judge) inLiveFolder(f *file) bool { return j.snapshot.Split && !f.loose }

// doubt returns why a partition's new files may be meant to replace stored ones, if only the
// user can tell. The exporter's entities have keys, by which doubled rows are found instead.
func (j judge) doubt(g *group) string {
	if j.exported || j.newNamesAdd() || g.liveAnew {
		return ""
	}
	// The producer has left some files in place, so it did not mean to replace those.
	folders, allOwn, dated := map[string]bool{}, true, !g.erased
	var lastDay calendar.Day
	for _, f := range g.stored {
		if !f.leaves {
			folders[path.Dir(f.Name)], allOwn = true, allOwn && !entity.IsNamedByARun(f.Name)
			lastDay, dated = max(lastDay, f.Dates.Last), dated && f.Dates.Known && f.Dates.Last != ""
		}
	}
	for _, f := range g.new {
		leftInPlace := allOwn && len(folders) == 1 && folders[path.Dir(f.Name)]
		isLater := dated && f.days.Known && f.days.First > lastDay
		if !f.leaves && f.Rows > 0 && len(folders) > 0 && !leftInPlace && !isLater {
			return f.Name + " may add to the stored rows of its folder or replace them, since their files were moved or renamed" + mayDouble
		}
	}
	// A producer that is tried again writes the same as one that has emptied its folder and left files out.
	repeats := slices.DeleteFunc(slices.Clone(g.new), func(f *file) bool { return !f.leaves })
	staying := slices.DeleteFunc(slices.Clone(g.stored), func(f *file) bool { return f.leaves })
	leftOut := rowsOf(staying) - rowsOf(repeats)
	if len(repeats) > 0 && leftOut > 0 && !folders[path.Dir(repeats[0].Name)] {
		return fmt.Sprintf("%s was written again unchanged, but %d other stored rows of its folder were not, so their producer may have meant to delete them "+
			"(if not, --rewritten %s keeps them and drops the repeated file)", repeats[0].Name, leftOut, Add)
	}
	return ""
}

// settle fills in the plan, or says why it cannot.
func (j judge) settle(groups []*group) error {
	var conflicting, undecided []*group
	for _, g := range groups {
		if err := j.checkOneVersion(g); err != nil {
			return err
		}
		replaces := j.answers.Rewritten == Replace
		switch {
		case len(g.stored) == 0:
		case replaces && !g.isOnlyRepeated():
			if err := j.checkNewContentIsKnown(g); err != nil {
				return err
			}
			for _, f := range g.stored {
				if !j.isPartOfNewContent(f) {
					j.Replaced = append(j.Replaced, f.File)
				}
			}
			j.renewed = append(j.renewed, g.spellings...)
		case !replaces && j.conflict(g) != "":
			conflicting = append(conflicting, g)
		case !replaces && j.doubt(g) != "":
			undecided = append(undecided, g)
		default:
			j.takeOut(g)
		}
	}
	switch {
	case len(conflicting) > 0:
		return lake.Mark(j.choiceError(j.conflict(conflicting[0])+mayDouble, conflicting, groups), ErrRepeats)
	case len(undecided) == 0:
		return nil
	}
	err := lake.Mark(j.choiceError(j.doubt(undecided[0]), undecided, groups), ErrRepeats)
	if !j.IsEmpty() || slices.ContainsFunc(undecided, (*group).hasLeavingFile) {
		return err
	}
	return lake.Mark(err, ErrUndecided)
}

// hasLeavingFile reports whether a file of the partition is repeated or replaced.
func (g *group) hasLeavingFile() bool {
	return slices.ContainsFunc(slices.Concat(g.new, g.stored), func(f *file) bool { return f.leaves })
}

// isPartOfNewContent reports whether the producer has written a stored file again, beside new ones.
func (j judge) isPartOfNewContent(stored *file) bool {
	return j.snapshot.WrittenAgain(stored.File) && stored.liesBesideNewFiles()
}

func (f *file) liesBesideNewFiles() bool {
	return slices.ContainsFunc(f.in.new, func(other *file) bool { return path.Dir(other.Name) == path.Dir(f.Name) })
}

// checkNewContentIsKnown refuses to set aside a file that the producer may have written again,
// unless a new file is a copy of it. A job that reuses its names may also have skipped it as unchanged.
func (j judge) checkNewContentIsKnown(g *group) error {
	reusesNames := g.overwritten || slices.ContainsFunc(g.new, func(f *file) bool { _, named := j.earlier(f); return named })
	for _, stored := range g.stored {
		isCopy := func(f *file) bool { return f.Fingerprint == stored.Fingerprint }
		if !j.exported && j.snapshot.PerhapsWrittenAgain(stored.File) && stored.liesBesideNewFiles() && !slices.ContainsFunc(g.new, isCopy) {
			return lake.Mark(fmt.Errorf("%s lies beside new files, and since the dataset was copied, nothing shows whether the job has written it again unchanged; "+
				"if it has, put a copy under another name in the same folder, which then takes its place; "+
				"if not, move it out of the dataset, and accept the loss if the next run reports one", stored.Name), ErrRepeats)
		}
		isUntouched := !j.exported && !entity.IsNamedByARun(stored.Name) && stored.liesBesideNewFiles() && !j.snapshot.WrittenAgain(stored.File)
		if reusesNames && isUntouched && stored.sharedAtFirst == 0 {
			return lake.Mark(fmt.Errorf("%s was not written again with the files beside it, and they have none of its rows; "+
				"if the job skips unchanged files, as a sync does, have it empty the folder first, and run it again; "+
				"if those rows are to go, move the file out of the dataset, and accept the loss if the next run reports one", stored.Name), ErrRepeats)
		}
	}
	return nil
}

// isOnlyRepeated reports whether the new files hold exactly the stored rows.
func (g *group) isOnlyRepeated() bool {
	return !slices.ContainsFunc(g.new, func(f *file) bool { return !f.leaves }) && rowsOf(g.new) == rowsOf(g.stored)
}

// hasBothSides reports whether the partition has live and archived files.
func (g *group) hasBothSides() bool {
	return slices.ContainsFunc(g.stored, func(f *file) bool { return f.Side != g.stored[0].Side })
}

func (j judge) takeOut(g *group) {
	for _, f := range slices.Concat(g.new, g.stored) {
		switch {
		case f.leaves && f.isNew:
			j.Repeats = append(j.Repeats, f.File)
			if _, named := j.earlier(f); named && f.comparedInFull() {
				j.dropped[f.Name] = true
			}
		case f.leaves:
			j.Replaced = append(j.Replaced, f.File)
		case f.isNew && f.shared > 0:
			j.repeating = append(j.repeating, f)
		}
	}
}

// wasTaken reports whether a file with this fingerprint was taken from the partition.
func (g *group) wasTaken(reg *register, fingerprint string) bool {
	return slices.ContainsFunc(g.spellings, func(p partition.Path) bool {
		return slices.ContainsFunc(reg.in(p), func(taken takenFile) bool { return taken.Fingerprint == fingerprint })
	})
}
