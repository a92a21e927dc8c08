package intake

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// hasLiveRowsAnew reports whether, as [ReplaceLive] says, the producer has just written all
// of a partition's live files, and has written them to data/.
func (j judge) hasLiveRowsAnew(g *group) bool {
	isElsewhere := func(f *file) bool { return !j.inLiveFolder(f) }
	isOld := func(f *file) bool { return f.Side == entity.Live && !j.isPartOfNewContent(f) }
	return j.answers.Rewritten == ReplaceLive && !slices.ContainsFunc(g.new, isElsewhere) && !slices.ContainsFunc(g.stored, isOld)
}

// checkOnlyLiveRows refuses, under [ReplaceLive], new files in data/ with rows that belong in the archive,
// since those may be new versions of archived rows, which no comparison would find.
func (j judge) checkOnlyLiveRows(ctx context.Context, st lake.Reader, groups []*group) error {
	stored := j.snapshot.State.Rule
	if stored == nil || j.answers.Rewritten != ReplaceLive {
		return nil
	}
	var files []*file
	for _, g := range groups {
		hasArchive := slices.ContainsFunc(g.stored, func(f *file) bool { return f.Side == entity.Archive })
		for _, f := range g.new {
			if hasArchive && j.inLiveFolder(f) {
				files = append(files, f)
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	f, err := firstWithArchivedRows(ctx, st, files, *stored)
	if f == nil {
		return err
	}
	return lake.Mark(fmt.Errorf("%s holds rows that belong in the archive (%s), though %s means that it has only live ones%s; "+
		"if the new files hold all rows of their partitions, run split with --rewritten %s, which sets the archived rows aside in %s; "+
		"otherwise have the job write it again without them and run split, then put any that are new in %s and run split with --rewritten %s",
		f.Name, stored, ReplaceLive, mayDouble, Replace, j.snapshot.Layout.Removed(""), path.Join(j.snapshot.Layout.Root(), string(f.Partition)), Add), ErrRepeats)
}
