package intake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Choice is what the user says that new files mean.
type Choice string

// The choices. With the zero value, each file is judged.
const (
	// Add takes every new file in, unless it has the name and the rows of an earlier one.
	Add Choice = "add"
	// Replace sets aside the stored rows, on both sides, of every partition that has new files.
	Replace Choice = "replace"
)

// UnmarshalText reads a choice as the user types it.
func (c *Choice) UnmarshalText(text []byte) error {
	if *c = Choice(text); *c != Add && *c != Replace {
		return lake.Invalidf("%q is neither %s nor %s", text, Add, Replace)
	}
	return nil
}

// ErrRepeats matches the error about a new file that would store rows twice.
var ErrRepeats = errors.New("a new file repeats stored rows")

// Plan says what becomes of an entity's new files.
type Plan struct {
	// Repeats holds the new files that leave, since all their rows are stored.
	// Replaced holds the stored files that give way to new ones.
	Repeats, Replaced []entity.File

	snapshot *entity.Snapshot
	// exported says that the entity is the exporter's, which writes no data files.
	exported bool
	register *register // nil until it is needed
	// leaving names Repeats and Replaced, and dropped those that need not be kept.
	leaving, dropped map[string]bool
	renewed          []partition.Path // by Replace
}

// NewPlan compares the entity's new files with its stored ones. It makes no
// request unless some partition has both or two new files of one size, or rows have
// been destroyed.
func NewPlan(ctx context.Context, st lake.Reader, s *entity.Snapshot, manifests cdm.Manifests, choice Choice) (*Plan, error) {
	p := &Plan{snapshot: s, exported: manifests.Data.Has(s.Name), leaving: map[string]bool{}, dropped: map[string]bool{}}
	if choice != Add && !p.exported {
		if err := p.takeOutCopies(ctx, st); err != nil {
			return nil, err
		}
	}
	groups := groupsOf(p.Remaining(), p.isNew)
	mayRevive := p.hasDestroyed() && slices.ContainsFunc(s.Files, p.isNew)
	if len(groups) == 0 && !mayRevive {
		return p, nil
	}
	var err error
	if p.register, err = readRegister(ctx, st, s.Layout); err != nil {
		return nil, err
	}
	if mayRevive && choice != Add {
		if err := p.checkNoneRevived(groups); err != nil {
			return nil, err
		}
	}
	j := newJudge(p)
	marks := []func(*group){j.markRepeats, j.markReplaced, keepLastCopies}
	if choice == Add {
		marks = []func(*group){j.markSameNamedRepeats}
		groups = slices.DeleteFunc(groups, func(g *group) bool {
			return !slices.ContainsFunc(g.new, func(f *file) bool { _, named := j.earlier(f); return named })
		})
	}
	space := spill.NewSpace(hashMemoryBytes)
	defer space.Close()
	hashes, err := compare(ctx, st, s.State.Rule, groups, space)
	if err != nil {
		return nil, err
	}
	for _, mark := range marks {
		if err := hashes.count(ctx); err != nil {
			return nil, err
		}
		for _, g := range groups {
			mark(g)
		}
	}
	if err := hashes.count(ctx); err != nil {
		return nil, err
	}
	if err := j.settle(groups, choice); err != nil {
		return nil, err
	}
	for _, f := range slices.Concat(p.Repeats, p.Replaced) {
		p.leaving[f.Name] = true
	}
	switch {
	case mayRevive && choice == Add:
		err = p.checkNoneAddedAgain(ctx, st, groups)
	case mayRevive && choice != Replace:
		err = p.checkNoCopyReturns(groups)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// NewFiles returns the files that a dataset's producer has written, and no run has
// judged yet. An entity of the exporter has none.
func NewFiles(s *entity.Snapshot, manifests cdm.Manifests) []entity.File {
	p := &Plan{snapshot: s, exported: manifests.Data.Has(s.Name)}
	return slices.DeleteFunc(slices.Clone(s.Files), func(f entity.File) bool { return p.exported || !p.isNew(f) })
}

// hasDestroyed reports whether rows, or some of their values, have been expired or erased.
func (p *Plan) hasDestroyed() bool {
	out := p.snapshot.State.Account.Out
	return out[entity.Expired].Total()+out[entity.Erased].Total()+out[entity.Blanked].Total() > 0
}

// checkNoCopyReturns refuses a copy, under any name, of a file that was taken in and
// none of whose rows are left. Its partition's other rows do not give it away.
func (p *Plan) checkNoCopyReturns(groups []*group) error {
	for _, g := range groups {
		wasTaken := map[string]bool{}
		for _, spelling := range g.spellings {
			for _, taken := range p.register.in(spelling) {
				wasTaken[taken.Fingerprint] = true
			}
		}
		for _, gone := range p.snapshot.Replaced { // its rows were there until the producer came
			delete(wasTaken, gone.Fingerprint)
		}
		for _, f := range g.new {
			if f.Rows > 0 && f.shared == 0 && !f.leaves && wasTaken[f.Fingerprint] {
				return lake.Mark(fmt.Errorf("%s is the same as a file that was taken in and whose rows are gone, and rows of %s have been "+
					"expired or erased, so it may bring those back; take it away or, if its rows are wanted, run split with --rewritten %s",
					f.Name, p.snapshot.Name, Add), ErrRepeats)
			}
		}
	}
	return nil
}

// checkNoneAddedAgain refuses a file that was taken in before, and is no plain repeat
// because some of its rows or values are gone. The choice to add may stand in the config, and
// must not undo an expiry or an erasure.
func (p *Plan) checkNoneAddedAgain(ctx context.Context, st lake.Reader, groups []*group) error {
	repeatsRows := map[string]bool{}
	for _, g := range groups {
		for _, f := range g.new {
			repeatsRows[f.Name] = f.shared > 0
		}
	}
	for _, f := range p.snapshot.Files {
		if !p.isNew(f) || p.Leaves(f) {
			continue
		}
		earlier, named := p.register.earlier(f, []partition.Path{f.Partition})
		if !named || earlier.Rows == 0 {
			continue
		}
		opened, err := f.Open(ctx, st)
		if err != nil {
			return err
		}
		f = f.Identified(opened)
		if f.Rows == earlier.Rows && (f.Fingerprint == earlier.Fingerprint || repeatsRows[f.Name]) {
			return lake.Mark(fmt.Errorf("%s was taken in before and has been written again, and rows of %s have been expired or erased, "+
				"so adding it may bring those back and double the others; take it away, or give it a new name if all its rows are wanted",
				f.Name, p.snapshot.Name), ErrRepeats)
		}
	}
	return nil
}

// checkNoneRevived refuses a new file in a partition that had rows and has none
// any more, since expire or erase may have destroyed them.
func (p *Plan) checkNoneRevived(groups []*group) error {
	hasRows := map[partition.Path]bool{}
	for _, g := range groups {
		for _, f := range g.new {
			hasRows[f.Partition] = true
		}
	}
	for _, f := range p.snapshot.Replaced { // its rows were there until the producer came
		hasRows[f.Partition] = hasRows[f.Partition] || f.Rows > 0
	}
	takenFrom := p.register.plainPartitions()
	for _, f := range p.snapshot.Files {
		if !p.isNew(f) || hasRows[f.Partition] {
			continue
		}
		if len(p.register.in(f.Partition)) > 0 || takenFrom[hashOf(string(plainSpelling(f.Partition)))] {
			return lake.Mark(fmt.Errorf("%s was written to a partition whose rows were taken in and are all gone, and rows of %s have been "+
				"expired or erased, so it may bring those back; have the producer leave such partitions out and take its new files there away, "+
				"or, if their rows are wanted, give them new names and run split with --rewritten %s", f.Name, p.snapshot.Name, Add), ErrRepeats)
		}
	}
	return nil
}

// isNew reports whether a producer has written f, and no run has judged it yet.
// Before an entity's first commit, no file is newer than another.
func (p *Plan) isNew(f entity.File) bool {
	s := p.snapshot
	settled := s.State.Pending == nil
	switch {
	case s.Loose(f) && settled:
		return true
	case f.Side != entity.Live || p.exported:
		return false
	case s.Unknown(f):
		return len(s.State.Files) > 0
	}
	// Any commit records a new file, but only one that has judged it places it or
	// takes its mark away.
	return settled && (f.Arrived || s.State.Rule != nil && !f.Placed && !entity.IsNamedByARun(f.Name))
}

// None returns the plan of a command that leaves new files as they are.
func None() *Plan { return &Plan{exported: true} }

// Leaves reports whether f is among Repeats or Replaced.
func (p *Plan) Leaves(f entity.File) bool { return p.leaving[f.Name] }

// Remaining returns the entity's files without those that leave.
func (p *Plan) Remaining() []entity.File {
	if p.IsEmpty() {
		return p.snapshot.Files
	}
	return slices.DeleteFunc(slices.Clone(p.snapshot.Files), p.Leaves)
}

// IsEmpty reports whether no file leaves.
func (p *Plan) IsEmpty() bool { return len(p.Repeats)+len(p.Replaced) == 0 }

// Notes tells the user which files leave, and why.
func (p *Plan) Notes() []string {
	if p.IsEmpty() {
		return nil
	}
	var notes []string
	removed := p.snapshot.Layout.Removed("")
	if n := len(p.Repeats); n > 0 {
		note := fmt.Sprintf("%d of the new files, such as %s, only repeat %d stored rows, and are not taken in",
			n, p.Repeats[0].Name, entity.TotalOf(p.Repeats).Rows)
		if n > len(p.dropped) {
			note += fmt.Sprintf("; %d of them are kept in %s", n-len(p.dropped), removed)
		}
		notes = append(notes, note)
	}
	if n := len(p.Replaced); n > 0 {
		notes = append(notes, fmt.Sprintf("new files replace %d of the stored ones, such as %s, whose %d rows are kept in %s",
			n, p.Replaced[0].Name, entity.TotalOf(p.Replaced).Rows, removed))
	}
	return notes
}

// Stage has the commit take out the files that leave, and books their rows. taken
// holds the identified files that the caller moves or rewrites; the names of those
// that lie in the producer's place are remembered.
func (p *Plan) Stage(ctx context.Context, st lake.Reader, r *entity.Run, taken iter.Seq[entity.File]) error {
	for why, files := range map[entity.Reason][]entity.File{entity.Duplicate: p.Repeats, entity.Replaced: p.Replaced} {
		for _, f := range files {
			r.Out(f.Side, why, f.Rows)
			f.Reason = why
			if p.dropped[f.Name] {
				r.Drop(f)
			} else {
				r.Place(f, f.Side.Removed())
			}
		}
	}
	if p.exported {
		return nil
	}
	r.MarkCompared()
	return p.remember(ctx, st, r, taken)
}

// Remember has the commit of a dataset add files to the register, for a command that
// rewrites or deletes them without a plan. They must be identified.
func Remember(ctx context.Context, st lake.Reader, r *entity.Run, taken iter.Seq[entity.File]) error {
	return (&Plan{snapshot: r.Snapshot}).remember(ctx, st, r, taken)
}

func (p *Plan) remember(ctx context.Context, st lake.Reader, r *entity.Run, taken iter.Seq[entity.File]) error {
	var added []takenFile
	for f := range taken {
		if p.inProducersPlace(f) && !entity.IsNamedByARun(f.Name) {
			added = append(added, describe(f))
		}
	}
	if len(added)+len(p.renewed) == 0 {
		return nil
	}
	reg := p.register
	if reg == nil {
		var err error
		if reg, err = readRegister(ctx, st, p.snapshot.Layout); err != nil {
			return err
		}
	}
	return reg.stageWith(ctx, r, p.renewed, added)
}

// inProducersPlace reports whether f lies outside data/ and archive/.
func (p *Plan) inProducersPlace(f entity.File) bool { return !p.snapshot.Split || p.snapshot.Loose(f) }
