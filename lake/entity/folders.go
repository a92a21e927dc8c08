package entity

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// partitionFolders adds the partition folders that a file lies in to a set.
func (l Layout) partitionFolders(set map[string]bool, name string) {
	for folder := path.Dir(name); folder != l.Root() && partition.IsFolder(path.Base(folder)) && !set[folder]; folder = path.Dir(folder) {
		set[folder] = true
	}
}

// prunePartitions removes the partition folders that are empty now that some
// files have gone, innermost first. It does not try those of the kept files.
func (r *lockedRun) prunePartitions(ctx context.Context, gone, kept []File) {
	emptied, inUse := map[string]bool{}, map[string]bool{}
	for _, f := range gone {
		r.layout.partitionFolders(emptied, f.Name)
	}
	for _, f := range kept {
		r.layout.partitionFolders(inUse, f.Name)
	}
	byDepth := map[int][]string{}
	for _, folder := range slices.Sorted(maps.Keys(emptied)) {
		if depth := strings.Count(folder, "/"); !inUse[folder] {
			byDepth[depth] = append(byDepth[depth], folder)
		}
	}
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(byDepth))) {
		r.prune(ctx, byDepth[depth]...)
	}
}

// abovePartitions returns the folder that holds a file and any partition folders
// around it.
func (l Layout) abovePartitions(name string) string {
	folder := path.Dir(name)
	for folder != l.Root() && folder != l.Home() && partition.IsFolder(path.Base(folder)) {
		folder = path.Dir(folder)
	}
	return folder
}

// lookUp returns the entries of those of the names that exist. Partitions are
// listed together, since there may be tens of thousands.
func (l Layout) lookUp(ctx context.Context, st lake.Reader, names map[string]File) ([]lake.Entry, error) {
	hasPartitions := map[string]bool{}
	for name := range names {
		folder := l.abovePartitions(name)
		hasPartitions[folder] = hasPartitions[folder] || folder != path.Dir(name)
	}
	var found []lake.Entry
	for _, folder := range slices.Sorted(maps.Keys(hasPartitions)) {
		var (
			entries []lake.Entry
			err     error
		)
		if hasPartitions[folder] {
			entries, err = lake.ListAll(ctx, st, folder+"/")
		} else {
			entries, _, err = st.Children(ctx, folder)
		}
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if _, wanted := names[e.Name]; wanted && l.abovePartitions(e.Name) == folder {
				found = append(found, e)
			}
		}
	}
	return found, nil
}
