package cdm

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/manifest"
)

// Manifests holds a lake's manifests. One that does not exist is nil, which
// lists nothing.
type Manifests struct {
	Data, Deltas, All *manifest.Manifest

	allExists bool    // also if it is malformed
	shared    *shared // with every later reading that starts from this one
}

// shared is what the runs of one process on one lake have in common.
type shared struct {
	data, deltas, all      cachedFile
	dataEdits, deltasEdits *editQueue
	// runs counts the steps that are not closed.
	runs atomic.Int64
	// rootNames estimates how many names Look has listed in the lake's root.
	rootNames atomic.Int64
}

func (s *shared) newQueue(files ...*cachedFile) *editQueue {
	return &editQueue{files: files, runs: &s.runs, changed: make(chan struct{}, 1)}
}

func (s *shared) files() []*cachedFile { return []*cachedFile{&s.data, &s.deltas, &s.all} }

func (m *Manifests) sharedOrNew() *shared {
	if m != nil && m.shared != nil {
		return m.shared
	}
	s := &shared{
		data:   cachedFile{name: manifest.DataName},
		deltas: cachedFile{name: manifest.DeltasName},
		all:    cachedFile{name: manifest.AllName},
	}
	s.dataEdits, s.deltasEdits = s.newQueue(&s.data, &s.all), s.newQueue(&s.deltas)
	return s
}

// Read reads the three manifests. A malformed one of the exporter's is an
// error; a malformed all.manifest.cdm.json is nil, and gets written afresh.
func Read(ctx context.Context, st lake.Reader) (Manifests, error) {
	return (*Manifests)(nil).Reread(ctx, st)
}

// Reread is [Read], but fetches only what has changed since m was read from the
// same lake. m may be nil.
func (m *Manifests) Reread(ctx context.Context, st lake.Reader) (Manifests, error) {
	s := m.sharedOrNew()
	read, err := readFiles(ctx, st, s.files()...)
	now := read.manifests()
	now.shared = s
	return now, err
}

// documents holds manifests by their names in the lake.
type documents map[string]document

func readFiles(ctx context.Context, st lake.Reader, files ...*cachedFile) (documents, error) {
	found, reads := make([]document, len(files)), make([]func() error, len(files))
	for i, file := range files {
		reads[i] = func() (err error) { found[i], err = file.read(ctx, st); return err }
	}
	err := work.Together(reads...)
	read := documents{}
	for i, file := range files {
		read[file.name] = found[i]
	}
	return read, err
}

func (d documents) manifests() Manifests {
	all := d[manifest.AllName]
	return Manifests{
		Data: d[manifest.DataName].content, Deltas: d[manifest.DeltasName].content, All: all.content,
		allExists: all.version != lake.Absent,
	}
}

func (m Manifests) named(name string) *manifest.Manifest {
	switch name {
	case manifest.DataName:
		return m.Data
	case manifest.DeltasName:
		return m.Deltas
	}
	return m.All
}

// Layout is what the manifests must say about an entity.
type Layout struct {
	// Split says that its files lie in data/ and archive/.
	Split bool
	// HasFiles says that it has Parquet files, with or without rows.
	HasFiles bool
}

// Misleads reports whether the manifests keep readers from rows of the entity,
// as after the exporter has written them anew. [Step.Point] puts that right.
func (m Manifests) Misleads(entity string, layout Layout) bool {
	if layout.HasFiles && m.Data.ExpectsCSV(entity) {
		return true
	}
	location := m.Data.Location(entity)
	if !layout.Split {
		// The split was undone while the data manifest was away.
		return location == manifest.Flat && m.All.Location(entity) == manifest.Both
	}
	return location == manifest.Flat || location == manifest.Live && m.All.Location(entity) != manifest.Both
}

// Malformed describes a document of the exporter's that does not parse. The
// error matches [lake.ErrDamaged].
func Malformed(name string, cause error) error {
	err := fmt.Errorf(`%s is malformed: %w; mend it, or delete it and run "Export schema" in Business Central`, name, cause)
	return lake.Mark(err, lake.ErrDamaged)
}
