package retain

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// clearBesideData follows an erasure. It deletes what a producer has left to describe
// files that are gone or rewritten, and names in the result the other files that were not searched.
// A summary quotes the least and greatest values of those files, and a checksum keeps
// their partition's folder, whose name may be an erased value.
func clearBesideData(ctx context.Context, st lake.Store, name string, opts Options, result *Result) error {
	s, err := entity.Load(ctx, st, name)
	if err != nil {
		return err
	}
	root := s.Layout.Root()
	entries, err := lake.ListAll(ctx, st, root+"/")
	if err != nil {
		return err
	}
	// A summary is old once any file has been moved, rewritten or deleted, or is about to be.
	changed := s.Split || result.FilesDeleted+result.FilesRewritten > 0 || s.State.Account.Out[entity.Erased].Total() > 0
	exists, isData, isOurs := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, f := range s.Files {
		isData[f.Name], isOurs[f.Name] = true, f.Hash != ""
		changed = changed || isOurs[f.Name] || entity.IsNamedByARun(f.Name)
	}
	isOldSummary := map[string]bool{}
	for _, e := range entries {
		isSummary, err := entity.IsSummary(ctx, st, e)
		if err != nil {
			return err
		}
		isOldSummary[e.Name] = changed && isSummary
		exists[e.Name] = !isOldSummary[e.Name] && !isOurs[e.Name]
	}
	var (
		outdated   []lake.Entry
		unsearched []string
	)
	for _, e := range entries {
		checked, isChecksum := checkedBy(e.Name)
		switch {
		case isOldSummary[e.Name] || isChecksum && !exists[checked]:
			outdated = append(outdated, e)
		case !isData[e.Name] && !e.IsClutter() && path.Dir(e.Name) != s.Layout.Staging():
			unsearched = append(unsearched, e.Name)
		}
	}
	if len(unsearched) > 0 {
		place := fmt.Sprintf("the files in %s that are not data (%d), such as %s", root, len(unsearched), unsearched[0])
		result.OutOfReach = slices.Insert(result.OutOfReach, 0, place)
	}
	if !opts.Confirmed {
		return nil
	}
	return deleteWithPartitions(ctx, st, root, outdated)
}

// deleteWithPartitions deletes files, and the partition folders below root that this empties.
func deleteWithPartitions(ctx context.Context, st lake.Store, root string, files []lake.Entry) error {
	err := work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		return st.Delete(ctx, files[i].Name, files[i].Version)
	})
	if err != nil {
		return err
	}
	folders := map[string]bool{}
	for _, e := range files {
		for folder := path.Dir(e.Name); folder != root && partition.IsFolder(path.Base(folder)); folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	// A folder sorts before those inside it.
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(folders))) {
		if err := st.Prune(ctx, folder); err != nil {
			return err
		}
	}
	return nil
}

// checkedBy returns the file of which name is Hadoop's checksum, if it is one.
func checkedBy(name string) (string, bool) {
	folder, base := path.Split(name)
	base, hidden := strings.CutPrefix(base, ".")
	base, isChecksum := strings.CutSuffix(base, ".crc")
	return folder + base, hidden && isChecksum
}
