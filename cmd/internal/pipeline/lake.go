// Package pipeline runs a command over many entities: which ones, in what
// order and with what settings. What happens to one entity is the concern of
// split, consolidate and the other verbs. One entity's failure stops no other.
package pipeline

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/table"
)

// Lake is an open lake and the entities that a command is to work on.
type Lake struct {
	Store   lake.Store
	Catalog *entity.Catalog
	// Names holds exact names: those that the user chose, or else all.
	Names []string
	// Named says that the user chose them.
	Named bool
	// TableNames holds the name for each entity's views and, unless it has one, its table.
	// It may be nil if the request ignores other entities.
	TableNames map[string]string

	Request
	listed map[string]config.Entity // the config's entries, by exact name
	// misplaced holds, by entity, why the path that the config gives it was refused.
	misplaced map[string]error
	// strays holds the keys of the config's entries that name no entity.
	strays []string
	// lostKeepers holds the keys of the entries that limit destruction, and whose path is refused or empty.
	lostKeepers []string
	// failing holds the entities whose last run was found to have failed.
	failing *nameSet
	rules   *storedRules
}

// Request is what the user asked of a command.
type Request struct {
	// Command labels the progress.
	Command string
	// Entities holds the names as they were typed. None means all.
	Entities []string
	// Flags holds the settings that were given as flags, which win over the config.
	Flags  config.Entity
	Config *config.Config
	DryRun bool
	// MayBeEmpty is set if the lake may yet have to get its first entity, from a SQL rule.
	MayBeEmpty bool
	// IgnoresOthers says that the command needs to know of no entities but those that it names.
	IgnoresOthers bool
	Now           func() time.Time
	// Out shows progress, and each failure as it happens.
	Out *output.Printer
}

// Open finds the entities. It refuses a place that holds no lake, so that a
// wrong path does not succeed run after run.
func Open(ctx context.Context, st lake.Store, request Request) (*Lake, error) {
	catalog, err := request.readCatalog(ctx, st)
	if err != nil {
		return nil, err
	}
	l := &Lake{Store: st, Catalog: catalog, Request: request, failing: new(nameSet), rules: new(storedRules)}
	if err := l.declarePaths(ctx); err != nil {
		return nil, err
	}
	if l.IsEmpty() && !request.MayBeEmpty {
		return nil, ErrEmpty()
	}
	l.Names, l.Named = catalog.Names, len(l.Entities) > 0
	if !catalog.Partial {
		l.TableNames = table.Names(catalog.Names)
	}
	if l.Named {
		l.Names, err = l.resolve(ctx, l.Entities)
	}
	return l, err
}

// IsEmpty reports whether nothing shows that the place is a lake.
func (l *Lake) IsEmpty() bool { return len(l.Catalog.Names) == 0 && l.Catalog.Manifests.Data == nil }

// ErrEmpty is the refusal of such a place.
func ErrEmpty() error {
	return lake.Invalidf("the lake holds no entities; name the folder or container that holds data/, " +
		"or name a dataset elsewhere in it with --path")
}

// readCatalog spares the listings of the whole lake where a request is only about
// entities that it names.
func (r Request) readCatalog(ctx context.Context, st lake.Reader) (*entity.Catalog, error) {
	names, hasPath := slices.Clone(r.Entities), r.Flags.Path != ""
	for name, entry := range r.Config.Entities {
		names, hasPath = append(names, name), hasPath || entry.Path != ""
	}
	if len(r.Entities) == 0 || hasPath || !r.IgnoresOthers {
		return entity.ReadCatalog(ctx, st)
	}
	return entity.ReadCatalogOf(ctx, st, names)
}

// resolve takes names that may each be a list with commas.
func (l *Lake) resolve(ctx context.Context, typed []string) ([]string, error) {
	if len(typed) == 1 && slices.Contains(l.Catalog.Names, typed[0]) {
		return typed, nil // its commas, if any, separate nothing
	}
	var names []string
	for text := range strings.SplitSeq(strings.Join(typed, ","), ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		name, err := l.Catalog.Resolve(ctx, l.Store, strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Only returns the same lake with those of its entities that keep accepts.
func (l *Lake) Only(keep func(name string) bool) *Lake {
	part := *l
	part.Names = slices.DeleteFunc(slices.Clone(l.Names), func(name string) bool { return !keep(name) })
	return &part
}

// forOnePass returns the same lake, but one that lists all its entities together
// if that saves requests which count. See [entity.Overview].
func (l *Lake) forOnePass() *Lake {
	const manyEntities = 8
	pass := *l
	_, already := l.Store.(*entity.Overview)
	if !already && lake.IsRemote(l.Store) && len(l.Names) >= manyEntities {
		pass.Store = entity.NewOverview(l.Store)
	}
	return &pass
}

// labelled returns the same lake with another label on its progress.
func (l *Lake) labelled(command string) *Lake {
	step := *l
	step.Command = command
	return &step
}
