package cdm

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/manifest"
)

// Step does what the manifests need around the commits of one run. For an entity
// that no manifest lists, such as an offloaded table, it writes nothing.
type Step struct {
	st      lake.Store
	entity  string
	shared  *shared
	confirm func(context.Context) error
	// looked holds the manifests that Look found, until Point has gone by them.
	looked *Manifests
}

// NewStep returns the step of a run on an entity. Known, which may be nil, saves
// fetching the manifests again, and lets runs that share it write together.
// Confirm must fail once a later run has begun on the entity.
func NewStep(st lake.Store, entity string, known *Manifests, confirm func(context.Context) error) *Step {
	s := &Step{st: st, entity: entity, shared: known.sharedOrNew(), confirm: confirm}
	s.shared.runs.Add(1)
	return s
}

// Close ends the step, so that no other run waits for its edits.
func (s *Step) Close() {
	s.shared.runs.Add(-1)
	s.shared.dataEdits.signal()
	s.shared.deltasEdits.signal()
}

// TakeOver takes the entity out of the deltas manifest. The Synapse consolidation
// visits the entities listed there, and would delete the archive and our staging
// with the rest of data/<E>. The entry is given to keep before it is removed, so
// that it can be put back. If there is none, keep is not called.
func (s *Step) TakeOver(ctx context.Context, keep func(manifest.Listing) error) error {
	errEntryChanged := errors.New("its entry keeps changing")
	for range writeTries {
		deltas, err := s.shared.deltas.read(ctx, s.st)
		kept, listed := deltas.content.Listing(s.entity)
		if err != nil || !listed {
			return err
		}
		if err := keep(kept); err != nil {
			return err
		}
		err = s.submit(ctx, s.shared.deltasEdits, func(m Manifests) (Manifests, error) {
			if now, listed := m.Deltas.Listing(s.entity); listed && now.JSON != kept.JSON {
				return m, errEntryChanged
			}
			m.Deltas = m.Deltas.Remove(s.entity)
			return m, nil
		})
		if !errors.Is(err, errEntryChanged) {
			return err
		}
	}
	return fmt.Errorf("take %s out of %s: %w", s.entity, manifest.DeltasName, errEntryChanged)
}

// Point makes the data manifest and all.manifest.cdm.json lead readers to the
// entity's files. It reports whether the data manifest had named CSV files.
// If [Step.Look] has just found that they do, it makes no request.
func (s *Step) Point(ctx context.Context, layout Layout) (wasCSV bool, err error) {
	wasCSV = layout.HasFiles && s.shared.data.known().content.ExpectsCSV(s.entity)
	point := func(m Manifests) Manifests {
		if m.Data == nil {
			return m
		}
		m.Data = m.Data.Repoint(s.entity, layout.Split)
		if layout.HasFiles {
			m.Data = m.Data.ExpectParquet(s.entity)
		}
		// Once it exists, readers may rely on it, so it is never deleted.
		if m.allExists || m.All != nil || layout.Split && m.Data.Has(s.entity) {
			m.All = manifest.All(m.Data, m.All, s.entity, layout.Split)
		}
		return m
	}
	looked := s.looked
	s.looked = nil
	if looked != nil && point(*looked) == *looked {
		return false, nil
	}
	return wasCSV, s.submit(ctx, s.shared.dataEdits, func(m Manifests) (Manifests, error) { return point(m), nil })
}

// HandBack puts the entity back in the deltas manifest, and reports whether it
// was missing there. Kept is the entry that TakeOver removed, or nil if unknown.
func (s *Step) HandBack(ctx context.Context, kept *manifest.Listing) (bool, error) {
	read, err := readFiles(ctx, s.st, &s.shared.data, &s.shared.deltas)
	now := read.manifests()
	if kept == nil && now.Data.Has(s.entity) {
		kept = new(manifest.DeltasListing(s.entity, len(now.Deltas.Entities())))
	}
	if err != nil || kept == nil || now.Deltas == nil || now.Deltas.Has(s.entity) {
		return false, err
	}
	return true, s.submit(ctx, s.shared.deltasEdits, func(m Manifests) (_ Manifests, err error) {
		if m.Deltas != nil && !m.Deltas.Has(s.entity) {
			m.Deltas, err = m.Deltas.Insert(*kept)
		}
		return m, err
	})
}

func (s *Step) submit(ctx context.Context, queue *editQueue, apply func(Manifests) (Manifests, error)) error {
	return queue.submit(ctx, s.st, &edit{apply: apply, confirm: func() error { return s.confirm(ctx) }})
}
