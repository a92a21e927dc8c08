package entity

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/manifest"
)

// Catalog lists the entities of a lake. Read it once for any number of them.
type Catalog struct {
	// Names holds, sorted, every entity that has a folder or a manifest entry.
	Names []string
	// WithDeltas holds those that have a folder in deltas/, which may be empty.
	WithDeltas []string
	Manifests  cdm.Manifests
	// Partial says that the catalog knows only the data manifest's entities, and not their deltas.
	Partial bool

	// paths holds the folders of the entities that do not lie in data/<E>.
	paths map[string]string

	// described holds the entities with their display names, once those are read.
	described []manifest.Candidate
}

// ReadCatalog finds the entities of a lake.
func ReadCatalog(ctx context.Context, st lake.Reader) (*Catalog, error) {
	c := new(Catalog)
	return c.listFolders(ctx, st, func() (err error) { c.Manifests, err = cdm.Read(ctx, st); return err })
}

// ReadCatalogOf is [ReadCatalog] for a caller that needs only the named entities. If
// the data manifest has each under exactly that name, no folder is listed.
func ReadCatalogOf(ctx context.Context, st lake.Reader, names []string) (*Catalog, error) {
	manifests, err := cdm.Read(ctx, st)
	if err != nil {
		return nil, err
	}
	c := &Catalog{Manifests: manifests, paths: map[string]string{}}
	if slices.ContainsFunc(names, func(name string) bool { return !validName(name) || !manifests.Data.Has(name) }) {
		return c.listFolders(ctx, st)
	}
	c.Names, c.Partial = entityNames(manifests.Data.Entities()), true
	return c, nil
}

// listFolders completes a catalog whose manifests have been read, or are read by meanwhile.
func (c *Catalog) listFolders(ctx context.Context, st lake.Reader, meanwhile ...func() error) (*Catalog, error) {
	var data, home []string
	subfolders := func(folder string, into *[]string) func() error {
		return func() (err error) { _, *into, err = st.Children(ctx, folder); return err }
	}
	err := work.Together(append(meanwhile,
		subfolders(dataRoot, &data), subfolders(deltasRoot, &c.WithDeltas),
		func() (err error) { home, c.paths, err = readHome(ctx, st); return err },
	)...)
	if err != nil {
		return nil, err
	}
	c.Names = c.withoutParents(entityNames(slices.Concat(data, home, c.WithDeltas, c.Manifests.Data.Entities(), c.Manifests.Deltas.Entities())))
	c.WithDeltas = entityNames(c.WithDeltas)
	return c, nil
}

// readHome returns the entities that a run has worked on, and the lake's paths.
func readHome(ctx context.Context, st lake.Reader) (names []string, paths map[string]string, err error) {
	files, names, err := st.Children(ctx, homeRoot)
	if err != nil || !slices.ContainsFunc(files, func(e lake.Entry) bool { return e.Name == pathsName }) {
		return names, map[string]string{}, err
	}
	paths, _, err = readPaths(ctx, st)
	return slices.AppendSeq(names, maps.Keys(paths)), paths, err
}

// entityNames leaves out our own folder, which a scheduled run makes in data/ if that is taken for the lake.
func entityNames(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !validName(name) || name == homeRoot })
}

// Resolve returns the entity that a user means by typed; see [manifest.Match].
// An unknown or ambiguous name matches [lake.ErrInvalid]. It is not safe for
// concurrent use.
func (c *Catalog) Resolve(ctx context.Context, st lake.Reader, typed string) (string, error) {
	if len(c.Names) == 0 {
		return "", lake.Invalidf("unknown entity %q: the lake holds no entities; "+
			"name the folder or container that holds %s and data/", typed, manifest.DataName)
	}
	candidates := make([]manifest.Candidate, len(c.Names))
	for i, name := range c.Names {
		candidates[i].Name = name
	}
	if name, err := manifest.Match("entity", typed, candidates); err == nil {
		return name, nil
	}
	// Display names cost a read for each entity, so they come last.
	if c.described == nil {
		err := work.Requests(ctx, len(candidates), func(ctx context.Context, i int) error {
			// An entity whose definition is unreadable can still be named in other ways.
			if d, err := ReadDefinition(ctx, st, c.Names[i]); err == nil {
				candidates[i].DisplayName = d.DisplayName
			}
			return nil
		})
		if err != nil {
			return "", err
		}
		c.described = candidates
	}
	name, err := manifest.Match("entity", typed, c.described)
	if err != nil {
		return "", lake.Invalid(err)
	}
	return name, nil
}

// ReadDefinition reads <E>.cdm.json. A missing one matches [io/fs.ErrNotExist].
func ReadDefinition(ctx context.Context, st lake.Reader, name string) (*manifest.Definition, error) {
	file := manifest.DefinitionName(name)
	data, _, err := lake.ReadFile(ctx, st, file, manifest.MaxDefinitionBytes)
	if err != nil {
		return nil, err
	}
	d, err := manifest.ParseDefinition(data)
	if err != nil {
		return nil, cdm.Malformed(file, err)
	}
	return d, nil
}

// ListDeltas returns the CSV files that wait in deltas/<E>, by name.
func ListDeltas(ctx context.Context, st lake.Reader, name string) ([]lake.Entry, error) {
	seen := recall(ctx, st, LayoutOf(name))
	files := slices.Clone(seen.deltas)
	var err error
	if !seen.hasDeltas {
		files, _, err = st.Children(ctx, LayoutOf(name).Deltas())
	}
	files = slices.DeleteFunc(files, func(e lake.Entry) bool { return !LayoutOf(name).IsDelta(e) })
	slices.SortFunc(files, func(a, b lake.Entry) int { return strings.Compare(a.Name, b.Name) })
	return files, err
}

// IsDelta reports whether a run reads e as one of the entity's deltas.
func (l Layout) IsDelta(e lake.Entry) bool {
	return path.Dir(e.Name) == l.Deltas() && extension(e.Name) == ".csv" && !strings.HasPrefix(path.Base(e.Name), ".")
}

// CanUseDeltas reports whether a listing of the deltas that was made before the lock
// was taken serves the run as well as a new one. It does if no run has read or deleted
// a delta since. The store's own clock shows that: the listing holds a delta that
// was written after the state.
func (r *Run) CanUseDeltas(listed []lake.Entry) bool {
	return r.routine && lake.IsRemote(r.st) && !r.stateWritten.IsZero() &&
		slices.ContainsFunc(listed, func(e lake.Entry) bool { return e.Modified.After(r.stateWritten) })
}
