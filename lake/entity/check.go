package entity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
)

// Check returns why no run may write to the entity, or nil. It only reads, so a
// dry run can call it. It returns the manifests that it went by.
func (s *Snapshot) Check(ctx context.Context, st lake.Reader, opts Options) (cdm.Manifests, error) {
	manifests, err := s.checkStored(ctx, st, opts)
	if err != nil {
		return cdm.Manifests{}, err
	}
	return manifests, s.checkSynapseIdle(ctx, st)
}

func (s *Snapshot) checkSynapseIdle(ctx context.Context, st lake.Reader) error {
	if err := s.CheckNotStaged(ctx, st); err != nil {
		return unchanged(err)
	}
	return nil
}

// MayBeEmptied reports whether a Synapse flow may have deleted files of the entity that it has staged:
// there are none, some are missing, or no commit has recorded which there should be.
func (s *Snapshot) MayBeEmptied() bool {
	isFirst := s.State.Commit == 0 && len(s.State.Files) == 0
	return s.Layout.Path() == "" && (isFirst || len(s.Files) == 0 || len(s.Missing) > 0)
}

// CheckNotStaged refuses while the Synapse consolidation has staged files of the entity, or
// the community's archive flow has a copy of one that [Snapshot.MayBeEmptied].
func (s *Snapshot) CheckNotStaged(ctx context.Context, st lake.Reader) error {
	if err := cdm.CheckSynapseIdle(ctx, st, s.Name); err != nil {
		return err
	}
	return s.CheckNoFlowCopy(ctx, st)
}

// CheckNoFlowCopy is the part of [Snapshot.CheckNotStaged] about the community's archive flow.
func (s *Snapshot) CheckNoFlowCopy(ctx context.Context, st lake.Reader) error {
	if !s.MayBeEmptied() {
		return nil
	}
	return s.CheckFlowCopyIsGone(ctx, st)
}

// CheckFlowCopyIsGone refuses while the community's archive flow has a copy, even of a whole entity.
func (s *Snapshot) CheckFlowCopyIsGone(ctx context.Context, st lake.Reader) error {
	entries, err := cdm.FlowCopy(ctx, st, s.Name)
	if err != nil || len(entries) == 0 {
		return err
	}
	var copies []File
	for _, e := range entries {
		copies = append(copies, File{Name: e.Name, Size: e.Size, Version: e.Version})
	}
	copied, err := countReadableRows(ctx, st, copies)
	if err != nil {
		return err
	}
	stored, err := countReadableRows(ctx, st, s.Files)
	if err != nil {
		return err
	}
	return lake.Mark(fmt.Errorf("%s holds %d rows and %s holds %d, so the community's archive flow is running or has stopped half way, and either may lack rows of the other; "+
		"let it finish; if it has finished, or stopped before it deleted any of the entity's files, move the copy out of the lake; "+
		"otherwise move the copy's files into %[3]s under names of their own, follow lakearchive verify --repair --entity %[5]s until it finds no row stored twice, "+
		"and if Synapse has merged deltas since, reset the table and rebuild", cdm.FlowFolder(s.Name), copied, s.Layout.Root(), stored, s.Name), cdm.ErrStaged)
}

// checkStored checks the entity's files and the manifests, and returns those.
func (s *Snapshot) checkStored(ctx context.Context, st lake.Reader, opts Options) (cdm.Manifests, error) {
	if err := errors.Join(append(s.obstacles(opts), s.checkTransfer(opts))...); err != nil {
		return cdm.Manifests{}, s.unlessSynapseExplains(ctx, st, unchanged(err))
	}
	if !opts.TakesInUnsearched {
		if err := s.CheckUnsearched(ctx, st); err != nil {
			return cdm.Manifests{}, unchanged(err)
		}
	}
	manifests, err := opts.ReadManifests(ctx, st)
	if err != nil {
		return cdm.Manifests{}, unchanged(err)
	}
	return manifests, nil
}

// CheckFiles is the part of [Snapshot.Check] that needs no further read.
func (s *Snapshot) CheckFiles() error {
	if err := errors.Join(s.obstacles(Options{})...); err != nil {
		return unchanged(err)
	}
	return nil
}

// CheckFilesForWriting is [Snapshot.CheckFiles], but refuses as [Snapshot.Check] does.
// It makes a request only then.
func (s *Snapshot) CheckFilesForWriting(ctx context.Context, st lake.Reader) error {
	if err := s.CheckFiles(); err != nil {
		return s.unlessSynapseExplains(ctx, st, err)
	}
	return nil
}

// unlessSynapseExplains returns refusal, unless a Synapse flow is half-way. Rows
// that seem lost are then in its staging folder, and neither a repair nor an accepted loss is due.
func (s *Snapshot) unlessSynapseExplains(ctx context.Context, st lake.Reader, refusal error) error {
	return cmp.Or(s.checkSynapseIdle(ctx, st), refusal)
}

func (s *Snapshot) obstacles(opts Options) []error {
	problems := slices.Clone(s.Problems)
	if err := s.Shortfall(); err != nil && !opts.acceptsLoss {
		problems = append(problems, err)
	}
	return problems
}

// isRoutine reports whether nothing but lakearchive is meant to write the entity,
// its last run ended well, and nothing has changed since. Such an entity is not
// looked at a second time before its run starts work: whatever has happened to it
// after s was read still fails the checks before the commit point.
func (s *Snapshot) isRoutine(m cdm.Manifests) bool {
	return s.State.Consolidated() && !m.Deltas.Has(s.Name) && !s.Unfinished() && !s.State.Failing() && s.Recorded()
}
