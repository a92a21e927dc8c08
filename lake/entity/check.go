package entity

import (
	"cmp"
	"context"
	"errors"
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
	err := cdm.CheckSynapseIdle(ctx, st, s.Name)
	if err == nil && s.mayBeEmptiedByFlow() {
		err = cdm.CheckFlowIdle(ctx, st, s.Name)
	}
	if err != nil {
		return unchanged(err)
	}
	return nil
}

// mayBeEmptiedByFlow reports whether the community's archive flow may have deleted the entity's files:
// some are known to be missing, or no commit has recorded any and none lies where Synapse writes them.
func (s *Snapshot) mayBeEmptiedByFlow() bool {
	isInRoot := func(f File) bool { return !s.Layout.isOnSide(f) }
	isFirst := s.State.Commit == 0 && len(s.State.Files) == 0
	return s.Layout.Path() == "" && (len(s.Missing) > 0 || isFirst && !slices.ContainsFunc(s.Files, isInRoot))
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
