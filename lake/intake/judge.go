package intake

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// Chance explains shared rows up to this many times those that are equal inside single files.
const chanceFactor = 4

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
		j.gone[goneFile{plainSpelling(f.Partition), f.Fingerprint}] = true
	}
	return j
}

// earlier returns the file that was taken in under the name of f, if its rows may
// still be stored.
func (j judge) earlier(f *file) (takenFile, bool) {
	taken, ok := j.register.earlier(f.File, f.in.spellings)
	return taken, ok && taken.Rows > 0 && j.inProducersPlace(f.File) && !j.gone[goneFile{plainSpelling(f.Partition), taken.Fingerprint}]
}

// markRepeats finds the new files that are the same as what was taken in. One that
// holds only part of that is not: its writer has deleted the other rows.
func (j judge) markRepeats(g *group) {
	sizes, fingerprints := map[int64]bool{}, map[string]bool{}
	for _, spelling := range g.spellings {
		for _, taken := range j.register.in(spelling) {
			sizes[taken.Rows], fingerprints[taken.Fingerprint] = true, true
		}
	}
	for _, f := range g.stored {
		fingerprints[f.Fingerprint] = true
	}
	allStored := slices.DeleteFunc(slices.Clone(g.new), func(f *file) bool {
		return f.Rows == 0 || f.shared < f.Rows || !f.comparedInFull() && !fingerprints[f.Fingerprint]
	})
	wholePartition := rowsOf(allStored) == rowsOf(g.stored)
	for _, f := range allStored {
		earlier, named := j.earlier(f)
		sameSize := named && earlier.Rows == f.Rows || !named && (sizes[f.Rows] || len(sizes) == 0)
		f.leaves = wholePartition || sameSize
	}
}

// markSameNamedRepeats is markRepeats for a user who says that all rows are new.
// That cannot be true of a file that has the name and the rows of an earlier one.
func (j judge) markSameNamedRepeats(g *group) {
	j.markRepeats(g)
	for _, f := range g.new {
		_, named := j.earlier(f)
		f.leaves = f.leaves && named
	}
}

// markReplaced finds the live files of which a new version has come: one of their
// name with most of their rows, or others with all of them.
func (j judge) markReplaced(g *group) {
	rewritten := map[string]bool{}
	for _, f := range g.new {
		if earlier, named := j.earlier(f); named && !f.leaves {
			rewritten[earlier.Fingerprint] = true
		}
	}
	// A file that has more than the stored rows may also have erased ones.
	mayGrow := g.rowsTwice() == 0 && j.snapshot.State.Account.Out[entity.Erased].Total() == 0
	for _, f := range g.stored {
		hasMostKeys := func(o overlap) bool { return o.twice == 0 && 2*o.shared > f.Rows }
		mostlyAgain := 2*f.shared > f.Rows || slices.ContainsFunc(f.byKey[:], hasMostKeys)
		whollyAgain := f.shared == f.Rows && f.Rows > 0 && f.comparedInFull()
		f.leaves = f.Side == entity.Live && (rewritten[f.Fingerprint] && mostlyAgain || mayGrow && whollyAgain)
	}
}

// keepLastCopies takes back the verdict on a repeat if some of its rows were stored
// only in a file that is replaced. Rows shift like that between files of a fixed size.
func keepLastCopies(g *group) {
	for _, f := range g.new {
		f.leaves = f.leaves && f.shared == f.Rows
	}
}

// rowsTwice counts the rows that repeat another of their own file. Where there are
// many, the dataset has no key, and some new rows equal stored ones by chance.
func (g *group) rowsTwice() (rows int64) {
	for _, f := range slices.Concat(g.new, g.stored) {
		rows += f.twice
	}
	return rows
}

// conflict returns why a partition's new files cannot be taken in, or nothing.
func (j judge) conflict(g *group) string {
	byChance, storedRows := chanceFactor*g.rowsTwice(), rowsOf(g.stored)
	lacksKey := g.keys[byFirstColumn] == nil && g.keys[byLeadingColumns] == nil
	mayBeRepeated := slices.ContainsFunc(g.stored, func(f *file) bool { return f.compared && !f.leaves && f.Rows > 0 })
	replaced := map[string]bool{}
	for _, f := range g.stored {
		replaced[f.Fingerprint] = replaced[f.Fingerprint] || f.leaves
	}
	for _, f := range g.new {
		earlier, named := j.earlier(f)
		switch {
		case f.leaves:
			continue
		case named && !replaced[earlier.Fingerprint]:
			return fmt.Sprintf("%s was written again, and differs from the file of that name that was taken in "+
				"(that had %d rows; this has %d, of which %d are stored)", f.Name, earlier.Rows, f.Rows, f.shared)
		case f.shared > byChance || 2*f.shared > min(f.Rows, storedRows):
			return fmt.Sprintf("%s repeats stored rows (%d of its %d), and is not the same as a file that was taken in", f.Name, f.shared, f.Rows)
		case lacksKey && mayBeRepeated && !named && f.Rows > 0:
			return fmt.Sprintf("%s may be a new version of stored rows, and the files have no key or date by which to tell", f.Name)
		}
		for guess := range guesses {
			if shared := f.byKey[guess].shared; 2*shared > min(f.Rows, storedRows) {
				return fmt.Sprintf("%s looks like a new version of stored rows, since %d of its %d rows have their %s",
					f.Name, shared, f.Rows, listOf(g.keys[guess]))
			}
		}
	}
	return ""
}

// listOf names a few columns, and counts the rest.
func listOf(columns []string) string {
	const mostShown = 4
	if len(columns) > mostShown {
		return fmt.Sprintf("%s and %d more columns", strings.Join(columns[:mostShown-1], ", "), len(columns)-mostShown+1)
	}
	return strings.Join(columns, " and ")
}

// settle fills in the plan, or says why it cannot.
func (j judge) settle(groups []*group, choice Choice) error {
	var unsettled []*group
	for _, g := range groups {
		switch {
		case choice == Add:
			j.takeOut(g)
		case choice == Replace && !g.isOnlyRepeated():
			for _, f := range g.stored {
				j.Replaced = append(j.Replaced, f.File)
			}
			j.renewed = append(j.renewed, g.spellings...)
		case choice == Replace || j.conflict(g) == "":
			j.takeOut(g)
		default:
			unsettled = append(unsettled, g)
		}
	}
	if len(unsettled) == 0 {
		return nil
	}
	return lake.Mark(j.conflictError(unsettled, groups), ErrRepeats)
}

// isOnlyRepeated reports whether the new files hold exactly the stored rows.
func (g *group) isOnlyRepeated() bool {
	return !slices.ContainsFunc(g.new, func(f *file) bool { return !f.leaves }) && rowsOf(g.new) == rowsOf(g.stored)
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
		}
	}
}

func (j judge) conflictError(unsettled, all []*group) error {
	l, others := j.snapshot.Layout, ""
	if len(unsettled) > 1 {
		others = fmt.Sprintf(", and %d more partitions have such files", len(unsettled)-1)
	}
	var partitions, rows int64
	for _, g := range all {
		if !g.isOnlyRepeated() {
			partitions, rows = partitions+1, rows+rowsOf(g.stored)
		}
	}
	var caution string
	if settled := len(all) - len(unsettled); settled > 0 {
		caution = fmt.Sprintf("; either choice also holds for the new files in %d other partitions, which need none, "+
			"so if it is not true of those, first run split with the doubtful files moved out of the dataset, and then put them back", settled)
	}
	if j.hasDestroyed() {
		caution += "; either choice brings back any expired or erased rows that the new files hold, so repeat those commands afterwards"
	}
	where := path.Join(l.Root(), string(unsettled[0].partition))
	if partitions > 1 {
		where = fmt.Sprintf("the %d partitions that they change", partitions)
	}
	return fmt.Errorf("%s%s; taking it in could store rows twice; "+
		"if the new files hold all rows of %s, run split with --rewritten %s, which sets the %d rows stored there aside in %s; "+
		"if all their rows are new, run split with --rewritten %s; otherwise have the producer write either of those%s",
		j.conflict(unsettled[0]), others, where, Replace, rows, l.Removed(""), Add, caution)
}
