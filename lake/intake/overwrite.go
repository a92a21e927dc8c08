package intake

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// lacksMarker reports whether, under [Replace], a partitioned dataset is without [entity.Layout.Marker].
func (p *Plan) lacksMarker() bool {
	return !p.exported && p.answers.Rewritten == Replace && len(p.snapshot.Keys()) > 0 && !p.snapshot.HasMarker
}

// checkNoPartitionLeftOut refuses, under [Replace], to keep the archived rows of a partition that the
// job has left out of an overwrite of everything. Those rows may have moved to another partition, or
// the job's source may have purged them, and only the user knows which.
func (p *Plan) checkNoPartitionLeftOut() error {
	s := p.snapshot
	if !p.lacksMarker() || !s.Split {
		return nil
	}
	written, wroteToData := map[partition.Path]bool{}, false
	for _, f := range s.Files {
		switch {
		case p.isNew(f):
			written[p.spelled.meant(f.Partition)], wroteToData = true, wroteToData || !s.Loose(f)
		case s.WrittenAgain(f):
			wroteToData = true // such a file has none of the archived rows
		case f.Side == entity.Live && !s.PerhapsWrittenAgain(f):
			return nil // the job has left this file, so it has not emptied data/
		}
	}
	leftOut := slices.DeleteFunc(s.On(entity.Archive), func(f entity.File) bool {
		return f.Rows == 0 || written[p.spelled.meant(f.Partition)]
	})
	if !wroteToData || len(leftOut) == 0 {
		return nil
	}
	partitions := map[partition.Path]bool{}
	for _, f := range leftOut {
		partitions[f.Partition] = true
	}
	data := s.Layout.Folder(entity.Live)
	return lake.Mark(fmt.Errorf("the job seems to have emptied all of %s, but has written no new file to %s, whose archived rows may now be in another partition too "+
		"(partitions left out: %d, with %d rows); if a partition has lost those rows, write a Parquet file without rows there, and the next run sets its archived rows aside in %s; "+
		"if they are to stay, create the empty file %s, as the job must after each overwrite if it always leaves archived partitions out",
		data, path.Join(data, string(leftOut[0].Partition)), len(partitions), entity.TotalOf(leftOut).Rows, s.Layout.Removed(""), s.Layout.Marker()), ErrRepeats)
}

// checkNoArchiveLeftOut refuses, under [Replace], to keep the archived rows of a partition of which the
// job has written only live files again, unchanged. The job may have deleted them, or moved them to another partition.
func (p *Plan) checkNoArchiveLeftOut() error {
	s := p.snapshot
	if p.exported || p.answers.Rewritten != Replace {
		return nil
	}
	hasNew, isWrittenAgain := map[partition.Path]bool{}, map[partition.Path]bool{}
	for _, f := range s.Files {
		if p.isNew(f) {
			hasNew[p.spelled.meant(f.Partition)] = true
		} else if s.WrittenAgain(f) {
			isWrittenAgain[p.spelled.meant(f.Partition)] = true
		}
	}
	for _, f := range s.On(entity.Archive) {
		if in := p.spelled.meant(f.Partition); f.Rows > 0 && isWrittenAgain[in] && !hasNew[in] {
			return lake.Mark(fmt.Errorf("the job has written %s again without its archived rows, which may now be in another partition too; "+
				"if it has lost those rows, write a Parquet file without rows there, and the next run sets them aside in %s; otherwise have the job write them too",
				path.Join(s.Layout.Folder(entity.Live), string(f.Partition)), s.Layout.Removed("")), ErrRepeats)
		}
	}
	return nil
}

// checkOneOutput refuses to let files in the dataset's root replace unjudged ones in data/, or pass
// for one output with them. They are left by a job that was moved, and nothing shows which way.
func (p *Plan) checkOneOutput() error {
	s := p.snapshot
	if p.exported || s.State.Pending != nil {
		return nil
	}
	inData := p.Replaced
	if p.answers.Rewritten.EmptiesFolders() {
		inData = s.Files
	}
	unjudged := slices.IndexFunc(inData, func(f entity.File) bool {
		return f.Side == entity.Live && !s.Loose(f) && !isKnownEmpty(f) && !entity.IsNamedByARun(f.Name) && (s.Unknown(f) || p.isNew(f)) && !slices.Contains(p.Repeats, f)
	})
	loose := slices.IndexFunc(s.Files, func(f entity.File) bool { return s.Loose(f) && !isKnownEmpty(f) && !p.Leaves(f) })
	if unjudged < 0 || loose < 0 {
		return nil
	}
	return lake.Mark(fmt.Errorf("the job has written both %s and %s, and nothing shows which output is the later one; "+
		"move the files of the later one out of the dataset, run split, and then have the job write them again; "+
		"if both hold rows of their own, run split with --rewritten %s", s.Files[loose].Name, inData[unjudged].Name, Add), ErrRepeats)
}

// checkNoRowsOverwritten finds the files that the job has overwritten with one that cannot have all their rows, and
// refuses them if it is said to add rows only. Those rows are gone, so only their number and dates can tell.
func (p *Plan) checkNoRowsOverwritten(ctx context.Context, st lake.Reader, groups []*group) error {
	if p.exported || p.answers.Rewritten != "" && p.answers.Rewritten != Add {
		return nil
	}
	earlier := map[string]entity.File{}
	for _, f := range p.snapshot.Replaced {
		earlier[f.Name] = f
	}
	var files []*file
	for _, g := range groups {
		files = append(files, slices.DeleteFunc(slices.Clone(g.new), func(f *file) bool { return earlier[f.Name].Rows == 0 })...)
	}
	if err := readFooters(ctx, st, p.snapshot.State.Rule, files); err != nil {
		return err
	}
	for _, f := range files {
		old := earlier[f.Name]
		lacksDays := f.days.Known && old.Dates.Known && f.days.Join(old.Dates) != f.days
		switch {
		case f.Rows >= old.Rows && !lacksDays:
		case !p.memory.adds(p.answers.Rewritten):
			p.overwritten = append(p.overwritten, old)
		default:
			return lake.Mark(fmt.Errorf("the job has overwritten %s, and some of its %d rows are gone, though %s means that it only adds rows; "+
				"give the new file another name, and put the old one back from a backup; "+
				"to go on without those rows, run %s with --rewritten %s", f.Name, old.Rows, Add, p.command(), ReplaceFiles), ErrRepeats)
		}
	}
	return nil
}

// CheckOverwriteTakenIn is for the commands other than a split. It refuses while a split has yet to take
// in what a job has overwritten in data/. Any commit records the files as they are, and so forgets which
// ones the job has deleted, written again or left alone, which is how a split finds that rows would be lost.
func CheckOverwriteTakenIn(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts entity.Options, choice Choice) error {
	if s.State.Rule == nil || s.State.Pending != nil || hasKeys(s) {
		return nil
	}
	m, err := recall(s)
	if err != nil {
		return err
	}
	overwrites := choice.EmptiesFolders() || s.JobEmptiesFolders || m.LiveOnly
	doubtfulFolders := map[string]bool{}
	for _, f := range s.Files {
		if s.PerhapsWrittenAgain(f) && !m.adds(choice) {
			doubtfulFolders[path.Dir(f.Name)] = true
		}
	}
	waiting := slices.IndexFunc(s.Files, func(f entity.File) bool {
		isWritten := f.Side == entity.Live && !s.Loose(f) && (s.Unknown(f) || s.WrittenAgain(f))
		return isWritten && (overwrites || doubtfulFolders[path.Dir(f.Name)])
	})
	if waiting < 0 {
		return nil
	}
	manifests, err := opts.ReadManifests(ctx, st)
	if err != nil || manifests.Data.Has(s.Name) {
		return err
	}
	return lake.Mark(fmt.Errorf("the job has written %s since the last split, and only a split can check what that replaces; "+
		"first run lakearchive split --entity %s, or lakearchive run", s.Files[waiting].Name, s.Name), ErrRepeats)
}
