package entity

import (
	"context"
	"fmt"

	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/manifest"
)

// This file is where a commit calls the steps that keep the world outside the
// entity's folder in line with it. The CDM manifests are such a step.

// takeOver runs once, before the run stages its first file or commits data. A routine
// entity has been taken over already, and lookOutside checks that it still is.
func (r *Run) takeOver(ctx context.Context) error {
	r.takeOverOnce.Do(func() {
		if !r.routine {
			r.takeOverErr = r.leaveDeltasManifest(ctx)
		}
	})
	return r.takeOverErr
}

func (r *Run) leaveDeltasManifest(ctx context.Context) error {
	if r.opts.KeepsSynapse(r.Snapshot) {
		return nil
	}
	return r.manifests.TakeOver(ctx, func(listing manifest.Listing) error {
		state := r.state
		if state.Synapse.Listing == nil || *state.Synapse.Listing != listing {
			state.Synapse.Listing = &listing
			if err := r.save(ctx, state); err != nil {
				return err
			}
		}
		r.tookOver = true
		return nil
	})
}

// lookOutside runs just before the commit point. It checks that the manifests parse
// and that Synapse is idle, after taking the entity from it if the commit needs that.
func (r *Run) lookOutside(ctx context.Context) error {
	needsEntity := r.changesData() || r.change.split || r.change.claimed
	if needsEntity {
		if err := r.takeOver(ctx); err != nil {
			return err
		}
	}
	listed, err := r.manifests.Look(ctx)
	if err != nil || !listed || !needsEntity || r.opts.KeepsSynapse(r.Snapshot) {
		return err
	}
	// The exporter has listed the entity again while the run was at work.
	if err := r.leaveDeltasManifest(ctx); err != nil {
		return err
	}
	_, err = r.manifests.Look(ctx)
	return err
}

// showToReaders runs once every file of the pending commit is in place, and
// before any is deleted. Recovery repeats it, so each step must be repeatable.
func (r *lockedRun) showToReaders(ctx context.Context) error {
	wasCSV, err := r.manifests.Point(ctx, cdm.Layout{Split: r.state.Pending.Split, HasFiles: len(r.state.Files) > 0})
	if wasCSV && err == nil {
		r.Warn(fmt.Sprintf("%s named CSV files for the entity, and now names the Parquet files that hold its rows; "+
			"set the data format to Parquet in Business Central too", manifest.DataName))
	}
	return err
}

// handBack runs last of all, in a commit that returns the entity to Synapse.
func (r *lockedRun) handBack(ctx context.Context) error {
	handedBack, err := r.manifests.HandBack(ctx, r.state.Synapse.Listing)
	r.outcome.HandedBack = r.outcome.HandedBack || handedBack
	return err
}

// Drifted reports whether the manifests no longer suit the entity, as after the
// exporter has written them anew. An [Update] puts that right.
func (s *Snapshot) Drifted(m cdm.Manifests) bool {
	return m.Misleads(s.Name, cdm.Layout{Split: s.Split, HasFiles: len(s.Files) > 0}) ||
		s.Split && m.Deltas.Has(s.Name) && !s.State.Synapse.Keep
}
