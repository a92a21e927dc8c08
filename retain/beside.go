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
	isInUse := map[string]bool{"": true} // by partition
	for _, f := range s.Files {
		for folders := string(f.Partition); folders != "." && folders != ""; folders = path.Dir(folders) {
			isInUse[folders] = true
		}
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
		case isData[e.Name] || path.Dir(e.Name) == s.Layout.Staging():
		case !e.IsClutter() || !isInUse[partitionOf(e.Name)]: // a job may rely on its _SUCCESS, which keeps the folder's name
			unsearched = append(unsearched, e.Name)
		}
	}
	strays, err := straysOutside(ctx, st, s)
	if err != nil {
		return err
	}
	strays[root] = unsearched
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(strays))) {
		if files := strays[folder]; len(files) > 0 {
			place := fmt.Sprintf("the files in %s that are not data (%d), such as %s", folder, len(files), files[0])
			result.OutOfReach = slices.Insert(result.OutOfReach, 0, place)
		}
	}
	if !opts.Confirmed {
		return nil
	}
	return deleteWithPartitions(ctx, st, root, outdated)
}

// partitionOf returns the partition folders in which a file lies directly, if any.
func partitionOf(name string) string {
	folders := ""
	for folder := path.Dir(name); partition.IsFolder(path.Base(folder)); folder = path.Dir(folder) {
		folders = path.Join(path.Base(folder), folders)
	}
	return folders
}

// straysOutside returns, by folder, the files among the deltas and in the Delta table that no run reads or deletes.
func straysOutside(ctx context.Context, st lake.Reader, s *entity.Snapshot) (map[string][]string, error) {
	isStray := map[string]func(lake.Entry) bool{
		s.Layout.Deltas(): func(e lake.Entry) bool { return !s.Layout.IsDelta(e) },
	}
	if table := s.State.Publish; table.Name != "" {
		isStray[table.Folder()] = func(e lake.Entry) bool { return table.IsForeign(e.Name) }
	}
	strays := map[string][]string{}
	for folder, matches := range isStray {
		entries, err := lake.ListAll(ctx, st, folder+"/")
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if matches(e) && !e.IsClutter() {
				strays[folder] = append(strays[folder], e.Name)
			}
		}
	}
	return strays, nil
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
