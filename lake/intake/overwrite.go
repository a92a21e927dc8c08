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
		case p.isNew(f) || s.WrittenAgain(f):
			written[p.spelled.meant(f.Partition)], wroteToData = true, wroteToData || !s.Loose(f)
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
	return lake.Mark(fmt.Errorf("the job seems to have emptied all of %s, but has written no file to %s, whose archived rows may now be in another partition too "+
		"(partitions left out: %d, with %d rows); if a partition has no rows any more, write a Parquet file without rows there, and the next run sets its archived rows aside in %s; "+
		"if they are to stay, create the empty file %s, as the job must after each overwrite if it always leaves archived partitions out",
		data, path.Join(data, string(leftOut[0].Partition)), len(partitions), entity.TotalOf(leftOut).Rows, s.Layout.Removed(""), s.Layout.Marker()), ErrRepeats)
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
