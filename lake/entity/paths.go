package entity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/table"
)

// An entity may lie anywhere in the lake. Its state then holds its path. One file
// for the whole lake holds all such paths too, so that no two entities can claim
// the same folder, not even in runs that start at the same moment.

const (
	pathsName = homeRoot + "/paths.json"
	// These leave room for 20,000 datasets.
	maxPathsBytes, maxPaths = 8 << 20, 20_000
	claimTries              = 20
)

// CleanPath returns a folder as the lake names it. One that is not inside the
// lake matches [lake.ErrInvalid].
func CleanPath(typed string) (string, error) {
	slashed := strings.ReplaceAll(strings.TrimSpace(typed), `\`, "/")
	folder := path.Clean(slashed)
	first, _, _ := strings.Cut(folder, "/")
	switch {
	case strings.Contains(first, ":"):
		// It is not quoted, since an address may hold a secret.
		return "", lake.Invalidf("the path is an address or starts with a drive; give a folder inside the lake, such as raw/erp/sales")
	case !fs.ValidPath(folder) || strings.ContainsRune(folder, 0):
		return "", lake.Invalidf("the path %q leaves the lake; give a folder counted from the lake's root, such as raw/erp/sales", typed)
	case folder != strings.TrimSpace(folder):
		return "", lake.Invalidf("the path %q names a folder that starts or ends with a space; rename the folder", typed)
	case folder == "." || strings.EqualFold(folder, dataRoot):
		return "", lake.Invalidf("the path %q holds the lake's entities; give the folder of one dataset, "+
			"and name a folder above it as the lake", typed)
	case slices.Contains([]string{homeRoot, deltasRoot, table.Root}, strings.ToLower(first)):
		return "", lake.Invalidf("the path %q is in %s/, which the lake keeps for its own files", typed, first)
	case partition.IsFolder(path.Base(folder)):
		return "", lake.Invalidf("the path %q is one partition; give the folder above the partitions", typed)
	}
	return folder, nil
}

type pathsKey struct{}

// WithPaths has [Load] look for entities where a catalog knows them to be. That
// matters for one whose path no run has stored yet.
func WithPaths(ctx context.Context, c *Catalog) context.Context {
	return context.WithValue(ctx, pathsKey{}, c)
}

// expectedLayout is where an entity lies, unless its state says otherwise.
func expectedLayout(ctx context.Context, name string) Layout {
	if c, ok := ctx.Value(pathsKey{}).(*Catalog); ok {
		return c.Layout(name)
	}
	return LayoutOf(name)
}

// at returns the layout of the same entity in a folder, or else in data/<E>.
func (l Layout) at(folder string) Layout {
	l.root = cmp.Or(folder, LayoutOf(l.name).root)
	return l
}

// Path is the entity's folder if that is not data/<E>, and otherwise empty.
func (l Layout) Path() string {
	if l == LayoutOf(l.name) {
		return ""
	}
	return l.root
}

// settle returns the layout that the state has, once a run has tied the entity
// to a folder. Another path is then an error.
func (l Layout) settle(state State) (Layout, error) {
	isTied := state.Commit > 0 || len(state.Files) > 0 || len(state.Attempts) > 0
	stored := l.at(state.Path)
	switch {
	case l.Path() == "":
		return stored, nil
	case isTied && stored != l && state.Unproven == "":
		return l, lake.Invalidf("%s lies in %s, not in %s; leave the path out, or give the other dataset a name of its own with --entity",
			l.name, stored.Root(), l.Root())
	}
	return l, nil
}

// overlap reports whether one folder is, or holds, the other. Case does not count,
// since it does not on every disk.
func overlap(a, b string) bool {
	a, b = strings.ToLower(a)+"/", strings.ToLower(b)+"/"
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

func overlapError(folder string, other Layout) error {
	return lake.Invalidf("the path %s overlaps the entity %s, which lies in %s; no file may belong to two entities", folder, other.name, other.Root())
}

func checkUnclaimed(paths map[string]string, l Layout) error {
	for _, other := range slices.Sorted(maps.Keys(paths)) {
		if other != l.name && overlap(paths[other], l.Root()) {
			return overlapError(l.Root(), LayoutOf(other).at(paths[other]))
		}
	}
	return nil
}

func readPaths(ctx context.Context, st lake.Reader) (map[string]string, lake.Version, error) {
	paths := map[string]string{}
	data, entry, err := readDocument(ctx, st, pathsName, maxPathsBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return paths, lake.Absent, nil
	}
	if err != nil {
		return nil, lake.Absent, err
	}
	err = decodeBounded(data, maxPaths, &paths)
	for name, folder := range paths {
		if clean, _ := CleanPath(folder); clean != folder || folder == "" || !validName(name) {
			err = fmt.Errorf("it gives %q the path %q", name, folder)
		}
	}
	if err != nil || paths == nil {
		return nil, lake.Absent, damagedf("%s is damaged: %w; mend it, or put back a good copy", pathsName, cmp.Or(err, fs.ErrInvalid))
	}
	return paths, entry.Version, nil
}

// claimPath enters the entity's own path, if it has one, among those of the lake.
func (r *lockedRun) claimPath(ctx context.Context) error {
	if r.layout.Path() == "" {
		return nil
	}
	for range claimTries {
		paths, version, err := readPaths(ctx, r.st)
		if err != nil || paths[r.layout.name] == r.layout.Path() {
			return err
		}
		if err := checkUnclaimed(paths, r.layout); err != nil {
			return err
		}
		paths[r.layout.name] = r.layout.Path()
		data, err := json.MarshalIndent(paths, "", "  ")
		if err != nil {
			return err
		}
		if _, err := lake.WriteFile(ctx, r.st, lake.Target{Name: pathsName, Prev: version}, data); !errors.Is(err, lake.ErrConflict) {
			return err
		}
	}
	return fmt.Errorf("write %s: %w", pathsName, lake.ErrConflict)
}
