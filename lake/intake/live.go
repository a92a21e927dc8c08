package intake

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// hasLiveRowsAnew reports whether, as [ReplaceLive] says, the producer has just written all
// of a partition's live files, and has written them to data/.
func (j judge) hasLiveRowsAnew(g *group) bool {
	isElsewhere := func(f *file) bool { return !j.inLiveFolder(f) }
	isOld := func(f *file) bool { return f.Side == entity.Live && !j.isPartOfNewContent(f) }
	return j.answers.Rewritten == ReplaceLive && !slices.ContainsFunc(g.new, isElsewhere) && !slices.ContainsFunc(g.stored, isOld)
}

// takeOutOfReach takes out of groups, and returns, the live files that the producer has left only because
// it has emptied and filled another spelling of their folder.
func (j judge) takeOutOfReach(groups []*group) (taken []entity.File) {
	for _, g := range groups {
		if !g.respelled {
			continue
		}
		isOutOfReach := func(stored *file) bool {
			isBeside := func(f *file) bool { return f.seen == stored.seen }
			return stored.Side == entity.Live && !j.snapshot.WrittenAgain(stored.File) && !slices.ContainsFunc(g.new, isBeside)
		}
		rest := &group{new: g.new, stored: slices.DeleteFunc(slices.Clone(g.stored), isOutOfReach)}
		if !j.hasLiveRowsAnew(rest) {
			continue
		}
		for _, f := range g.stored {
			if isOutOfReach(f) {
				taken = append(taken, f.File)
			}
		}
		g.stored = rest.stored
	}
	return taken
}

// checkOnlyLiveRows refuses, under [ReplaceLive], new files in data/ with rows from before the cutoff,
// since those may be new versions of archived rows, which no comparison would find.
func (j judge) checkOnlyLiveRows(ctx context.Context, st lake.Reader, groups []*group) error {
	stored := j.snapshot.State.Rule
	if stored == nil || j.answers.Rewritten != ReplaceLive {
		return nil
	}
	// A guard may name a partition key, so a reopened row need not come to the partition that archived it.
	guardsArchive := len(stored.Where) > 0 && entity.RowsOf(j.snapshot.Files).Archive > 0
	var files []*file
	for _, g := range groups {
		hasArchive := guardsArchive || slices.ContainsFunc(g.stored, func(f *file) bool { return f.Side == entity.Archive })
		for _, f := range g.new {
			if hasArchive && j.inLiveFolder(f) {
				files = append(files, f)
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	byDate := *stored
	byDate.Where = nil
	f, err := firstWithArchivedRows(ctx, st, files, byDate)
	if f == nil {
		return err
	}
	l := j.snapshot.Layout
	if guardsArchive {
		return lake.Mark(fmt.Errorf("%s holds rows from before the cutoff (%s), and %s%s; have the job write all rows, and run split with --rewritten %s, "+
			"which sets the archived rows aside in %s; or, if you know that no new row is archived, take %s out of the config, "+
			`accept the deleted files with verify --entity %s --accept-loss "written anew", and run split with --rewritten %s`,
			f.Name, stored, guardProblem, mayDouble, Replace, l.Removed(""), ReplaceLive, j.snapshot.Name, Add), ErrRepeats)
	}
	return lake.Mark(fmt.Errorf("%s holds rows that belong in the archive (%s), though %s means that it has only live ones%s; "+
		"if the new files hold all rows of their partitions, run split with --rewritten %s, which sets the archived rows aside in %s; "+
		"otherwise have the job write it again without them and run split, then put any that are new in %s and run split with --rewritten %s",
		f.Name, stored, ReplaceLive, mayDouble, Replace, l.Removed(""), path.Join(l.Root(), string(f.Partition)), Add), ErrRepeats)
}

// CheckCutoffMayMove refuses, under [ReplaceLive], a later cutoff if the producer has deleted rows from
// before it and written none. It has then moved on before the split, and those rows are on neither side.
func (p *Plan) CheckCutoffMayMove(ctx context.Context, st lake.Reader, wanted rule.Rule) error {
	s, stored := p.snapshot, p.snapshot.State.Rule
	if p.exported || p.answers.Rewritten != ReplaceLive || stored == nil || wanted.Column != stored.Column || wanted.Before <= stored.Before {
		return nil
	}
	byDate := rule.Rule{Column: wanted.Column, Before: wanted.Before, TimeZone: wanted.TimeZone}
	replaced := slices.Concat(s.Replaced, p.outOfReach)
	due := slices.IndexFunc(replaced, func(f entity.File) bool {
		_, staysLive := byDate.CutsInside(f.Keys())
		return f.Rows > 0 && f.Dates.First != "" && f.Dates.First < wanted.Before && !staysLive
	})
	if due < 0 {
		return nil
	}
	var written []*file
	for _, f := range s.Files {
		if p.isNew(f) || s.WrittenAgain(f) {
			written = append(written, &file{File: p.AsTakenIn(f)})
		}
	}
	if f, err := firstWithArchivedRows(ctx, st, written, byDate); f != nil || err != nil {
		return err
	}
	return fmt.Errorf("the job has deleted or overwritten %s, which had rows from before the new cutoff %s, and has written no such row, "+
		"so they would be on neither side; have it write every row from %s on, and run again; "+
		"if it was meant to delete them, first run split with --entity %s --before %s --rewritten %s",
		replaced[due].Name, wanted.Before, stored.Before, s.Name, stored.Before, ReplaceLive)
}

// guardProblem says why [ReplaceLive] does not go with a guard.
const guardProblem = "without a key, " + string(ReplaceLive) + " cannot tell a row that a guard has kept live from an archived one that was reopened"

// CheckGuards refuses to give a dataset guards if its producer writes only live rows,
// and any guard that [Lookalikes.CheckGuard] refuses.
func (p *Plan) CheckGuards(wanted rule.Rule) error {
	stored := p.snapshot.State.Rule
	if !p.writesOnlyLiveRows() || len(wanted.Where) == 0 || stored != nil && len(stored.Where) > 0 {
		return p.checkGuardsAnswered(wanted)
	}
	return lake.Invalidf("the rule has a guard, and %s; leave the guard out, or have the job write all rows and use %s", guardProblem, Replace)
}

// CheckArchiveMayReturn refuses to make archived rows live if the producer writes only live rows.
// Its error ends with the caller's next step.
func (p *Plan) CheckArchiveMayReturn(nextStep string) error {
	if !p.writesOnlyLiveRows() {
		return nil
	}
	return fmt.Errorf("under %s, the job of %s writes only live rows, so it would delete the archived ones once they lie among its files; "+
		"have it write all rows and run split with --rewritten %s, or stop it, take in its last files and run split with --rewritten %s; %s",
		ReplaceLive, p.snapshot.Name, Replace, Add, nextStep)
}

func (p *Plan) writesOnlyLiveRows() bool {
	return !p.exported && p.memory.liveOnly(p.answers.Rewritten)
}
