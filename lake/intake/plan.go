package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// Add takes every new file in, unless it has the name and some rows of an earlier one.
	Add Choice = "add"
	// Replace sets aside the stored rows, on both sides, of every partition that has new files.
	Replace Choice = "replace"
	// ReplaceFiles sets aside, on either side, each file whose name a new file has, and adds the others.
	ReplaceFiles Choice = "replace-files"
	// ReplaceLive says that the producer empties folders of live files, and writes their rows anew.
	// The archive stays, and each new file is judged.
	ReplaceLive Choice = "replace-live"
)

// UnmarshalText reads a choice as the user types it.
func (c *Choice) UnmarshalText(text []byte) error {
	if *c = Choice(text); *c != Add && *c != Replace && *c != ReplaceFiles && *c != ReplaceLive {
		return lake.Invalidf("%q is not %s, %s, %s or %s", text, Add, Replace, ReplaceFiles, ReplaceLive)
	}
	return nil
}

// EmptiesFolders reports whether the choice is one for [entity.WithOverwritingJobs].
func (c Choice) EmptiesFolders() bool { return c == Replace || c == ReplaceLive }

// Answers is what the user says about the new files of one run.
type Answers struct {
	Rewritten  Choice
	Lookalikes Lookalikes
	// Splits says that the caller stores a rule. The first to do so asks about all files that look alike.
	Splits bool
	// AllowDestroyed takes in files that may hold expired or erased rows.
	AllowDestroyed bool
	// Erasing leaves the search for rows that equal erased ones to the next run, since the
	// caller may be about to erase them again. Such a plan must not be staged.
	Erasing bool
}

var (
	// ErrRepeats matches every error about a new file that is not taken in without [Answers].
	ErrRepeats = errors.New("a new file may repeat stored or destroyed rows")
	// ErrDestroyed matches such an error too if the file may hold expired or erased rows.
	ErrDestroyed = errors.New("a new file may hold destroyed rows")
	// ErrUndecided matches such an error too if no row is there twice, but nothing shows whether the producer adds or replaces.
	ErrUndecided = errors.New("a new file may add to its partition or replace it")
)

// Plan says what becomes of an entity's new files.
type Plan struct {
	// Repeats holds the new files that leave, since all their rows are stored.
	// Replaced holds the stored files that give way to new ones.
	Repeats, Replaced []entity.File

	snapshot *entity.Snapshot
	answers  Answers
	memory   memory
	// exported says that the entity is the exporter's, which writes no data files.
	exported bool
	register *register // nil until it is needed
	spelled  spellings
	// answerUnused says that an answer about lookalikes has found no key to hold for.
	answerUnused bool
	// unjudged and respelled hold the results of [Plan.findUnjudged] and [Plan.findRespelled].
	unjudged  map[string]bool
	respelled map[string]entity.File
	// outOfReach holds those of Replaced that the producer would have deleted, had it kept their spelling.
	outOfReach []entity.File
	// leaving names Repeats and Replaced, and dropped those that need not be kept.
	leaving, dropped map[string]bool
	// overwritten holds the records of files whose job has written over some of their rows, unasked.
	overwritten []entity.File
	// repeating holds the new files that are added although some of their rows are stored.
	repeating []*file
	// erasedRowsBack counts the erased rows that the user has allowed back. enumValuesBack holds
	// such values of enums.
	erasedRowsBack int64
	enumValuesBack []hash
	// renewed holds the partitions that Replace empties.
	renewed []partition.Path
	// revived holds the lines of the erasures whose remains the user has allowed the producer
	// to replace, and liveRenewed those for which that is allowed only for the live rows.
	revived, liveRenewed []takenFile
	// reused holds a line without rows for each name in the register that a new file has now.
	reused []takenFile
	// hashed holds the lines that [Plan.RememberBytes] has added.
	hashed []takenFile
}

// NewPlan compares the entity's new files with its stored ones. Without files from
// outside it makes no request.
func NewPlan(ctx context.Context, st lake.Reader, s *entity.Snapshot, manifests cdm.Manifests, answers Answers) (_ *Plan, err error) {
	p := &Plan{snapshot: s, answers: answers, exported: manifests.Data.Has(s.Name), leaving: map[string]bool{}, dropped: map[string]bool{}}
	defer func() {
		if errors.Is(err, ErrRepeats) {
			err = p.withAnswersToRepeat(err)
		}
	}()
	if err := p.judgeFiles(ctx, st); err != nil {
		return nil, err
	}
	// This comes late, since ErrUndecided must not hide destroyed rows.
	if answers.Rewritten.EmptiesFolders() && !p.exported && s.WorkFolder != "" {
		return nil, lake.Mark(lake.Mark(fmt.Errorf("%s holds files of a job that has not finished, and under %s its first files would pass for all; "+
			"wait for the job, or, if it has failed, delete that folder and run the job again", s.WorkFolder, answers.Rewritten), ErrRepeats), ErrUndecided)
	}
	if err := cmp.Or(p.checkNoPartitionLeftOut(), p.checkNoArchiveLeftOut()); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) judgeFiles(ctx context.Context, st lake.Reader) (err error) {
	s, answers := p.snapshot, p.answers
	if err := putBackError(s); err != nil && !p.exported {
		return err
	}
	if p.memory, err = recall(s); err != nil {
		return err
	}
	if err := p.takeLookalikes(); err != nil {
		return err
	}
	if err := p.searchForErased(ctx, st); err != nil {
		return err
	}
	if err := p.checkLookalikesAnswered(); err != nil {
		return err
	}
	p.unjudged = p.findUnjudged()
	if answers.Rewritten != Add && !p.exported {
		if err := p.takeOutCopies(ctx, st); err != nil {
			return err
		}
	}
	if p.respelled, err = p.findRespelled(ctx, st); err != nil {
		return err
	}
	groups := p.groups()
	if len(groups) == 0 {
		return nil
	}
	if p.register, err = readRegister(ctx, st, s.Layout); err != nil {
		return err
	}
	if err := p.checkNoRowsOverwritten(ctx, st, groups); err != nil {
		return err
	}
	j := newJudge(p)
	p.outOfReach = j.takeOutOfReach(groups)
	p.Replaced = slices.Clone(p.outOfReach)
	j.describe(groups)
	if err := j.checkOnlyLiveRows(ctx, st, groups); err != nil {
		return err
	}
	if err := j.compareAndMark(ctx, st, groups); err != nil {
		return err
	}
	if err := j.checkOneSpellingWritten(groups); err != nil {
		return err
	}
	// Some callers go on after ErrUndecided, so it must not hide destroyed rows.
	undecided := j.settle(groups)
	if undecided != nil && (answers.AllowDestroyed || !errors.Is(undecided, ErrUndecided)) {
		return undecided
	}
	for _, f := range slices.Concat(p.Repeats, p.Replaced) {
		p.leaving[f.Name] = true
	}
	if err := p.checkOneOutput(); err != nil {
		return err
	}
	p.reused = j.reusedNames(groups)
	if answers.AllowDestroyed {
		j.markRevived(groups)
		return nil
	}
	if err := p.checkNoneExpired(ctx, st, groups); err != nil {
		return err
	}
	return cmp.Or(j.checkNoneErased(groups), undecided)
}

// compareAndMark finds the files that leave, in the partitions where rows can tell.
func (j judge) compareAndMark(ctx context.Context, st lake.Reader, groups []*group) error {
	marks := []func(*group){j.markRepeats, j.markReplaced, keepLastCopies}
	// Where rows were erased, the new files are identified even if there is nothing to compare them with.
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool {
		return len(g.stored) == 0 && !g.erased && !g.mayHaveTwoVersions && !g.respelled
	})
	space := spill.NewSpace(hashMemoryBytes)
	defer space.Close()
	files, err := filesToCompare(ctx, st, j.snapshot.State.Rule, groups)
	if err != nil {
		return err
	}
	hashes, err := hashFiles(ctx, st, files, space, (*file).exactHashing, j.comparesForms())
	if err != nil {
		return err
	}
	if err := j.compareBytes(ctx, st, files); err != nil {
		return err
	}
	if err := hashes.count(ctx, groups); err != nil {
		return err
	}
	for _, mark := range marks {
		for _, g := range groups {
			mark(g)
		}
		if err := hashes.count(ctx, groups); err != nil {
			return err
		}
	}
	hashes.Free()
	return j.recountLoosely(ctx, st, groups, files, space)
}

// newNamesAdd reports whether the user has said that a file under a new name holds new rows.
// Such a file is added or stops the run. It never leaves, and replaces nothing.
func (p *Plan) newNamesAdd() bool {
	return p.memory.adds(p.answers.Rewritten) || p.answers.Rewritten == ReplaceFiles
}

// command names the command with which the user gives [Answers].
func (p *Plan) command() string {
	if p.snapshot.Split || p.answers.Splits {
		return "split"
	}
	return "compact or split"
}

// NewFiles returns the files that a dataset's producer has written, and no run has
// judged yet. An entity of the exporter has none.
func NewFiles(s *entity.Snapshot, manifests cdm.Manifests) []entity.File {
	p := &Plan{snapshot: s, exported: manifests.Data.Has(s.Name)}
	return slices.DeleteFunc(slices.Clone(s.Files), func(f entity.File) bool { return p.exported || !p.isNew(f) })
}

// isNew reports whether a producer has written f, and no run has judged it yet.
// Before an entity's first commit, no file is newer than another.
func (p *Plan) isNew(f entity.File) bool {
	s := p.snapshot
	settled := s.State.Pending == nil
	switch {
	case s.Loose(f) && settled, p.unjudged[f.Name]:
		return true
	case f.Side != entity.Live || p.exported:
		return false
	case s.Unknown(f):
		return len(s.State.Files) > 0
	}
	return settled && (f.Overwrote || s.State.Unjudged(f))
}

// MayBeOverwritten reports whether f lies where its producer wrote it and readers see it, so
// that the producer may count on its name to replace it.
func (p *Plan) MayBeOverwritten(f entity.File) bool {
	return !p.exported && !p.memory.adds(p.answers.Rewritten) && !p.snapshot.Loose(f) && !entity.IsNamedByARun(f.Name)
}

// ReplacesByName reports whether the producer may replace any file, on either side and under
// whichever name it is stored, so that none may be joined or rewritten.
func ReplacesByName(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts entity.Options, choice Choice) (bool, error) {
	if choice != ReplaceFiles || hasKeys(s) {
		return false, nil
	}
	manifests, err := opts.ReadManifests(ctx, st)
	return err == nil && !manifests.Data.Has(s.Name), err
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

// Notes tells the user which files leave and why, and how many added rows equal stored or erased ones.
func (p *Plan) Notes() []string {
	var notes []string
	if p.erasedRowsBack > 0 {
		notes = append(notes, fmt.Sprintf("%d of the new rows equal erased ones; run erase again to destroy them", p.erasedRowsBack))
	}
	if len(p.enumValuesBack) > 0 {
		notes = append(notes, "new files list an erased value in a Polars Enum, and Polars cannot read them together with the others; run erase again, which takes it out unless a row has it")
	}
	if len(p.repeating) > 0 {
		var rows int64
		for _, f := range p.repeating {
			rows += f.shared
		}
		notes = append(notes, fmt.Sprintf("%d of the new rows equal stored ones, and are added all the same; they are in %d of the new files, such as %s",
			rows, len(p.repeating), p.repeating[0].Name))
	}
	if len(p.overwritten) > 0 {
		notes = append(notes, fmt.Sprintf("the job has overwritten %d of its files, such as %s, and some of their %d rows are gone; if it is meant to, set rewritten: %s in the config",
			len(p.overwritten), p.overwritten[0].Name, entity.TotalOf(p.overwritten).Rows, ReplaceFiles))
	}
	if p.answerUnused {
		notes = append(notes, fmt.Sprintf("no partition key is in question, so --lookalikes %s changes nothing; to answer for a key all the same, write KEY=%[1]s",
			p.answers.Lookalikes[""]))
	}
	notes = append(notes, p.noteStoredLookalikes()...)
	if moving := p.moving(); len(moving) > 0 {
		notes = append(notes, fmt.Sprintf("%d of the new files are taken in under another spelling of their partition, such as %s under %s",
			len(moving), moving[0].Name, moving[0].Partition))
	}
	if p.IsEmpty() {
		return notes
	}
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

// CheckNamesMayGo refuses to undo a split if the producer may count on names that runs have
// taken from its files. It would write those beside the stored rows, and no run would follow.
func (p *Plan) CheckNamesMayGo(ctx context.Context, st lake.Reader) error {
	if p.exported || !p.snapshot.Split || p.memory.adds(p.answers.Rewritten) {
		return nil
	}
	reg, err := readRegister(ctx, st, p.snapshot.Layout)
	if err != nil {
		return err
	}
	recorded := slices.ContainsFunc(reg.taken, func(f takenFile) bool { return f.Rows > 0 })
	// A split in format 1 renamed every file, and kept no register.
	hasNames := slices.ContainsFunc(reg.taken, func(f takenFile) bool { return !f.Erased })
	unrecorded := !hasNames && !hasKeys(p.snapshot) &&
		slices.ContainsFunc(p.snapshot.Files, func(f entity.File) bool { return f.Rows > 0 && entity.IsNamedByARun(f.Name) })
	if !recorded && !unrecorded {
		return nil
	}
	return fmt.Errorf("the files of %s would not get their first names back, so a job that overwrites a file by its name would store its rows twice; "+
		"if the job has stopped, only adds files, or empties each folder before it writes there, run restore with --new-names; "+
		"otherwise change the job first", p.snapshot.Layout.Root())
}
