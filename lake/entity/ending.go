package entity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// endCommitted records a run whose commit has been applied, and clears the commit.
func (r *updater) endCommitted(ctx context.Context) error {
	state := r.state.settled()
	if r.state.Pending.Run != r.ID { // it was withdrawn
		r.committing, r.state = false, state
		return fmt.Errorf("something else deleted files that were staged in %s", r.layout.Staging())
	}
	r.outcome.TookOver = state.Synapse.Listing != nil && !state.Synapse.Announced
	state.Synapse.Announced = state.Synapse.Listing != nil
	r.outcome.Files, r.outcome.RollUpDue = state.Files, state.RollUpDue()
	r.outcome.Record.Status, r.outcome.Record.End = Done, r.opts.Time()
	return r.end(ctx, state)
}

// fail tidies up after cause as far as that is safe, and returns the error for
// the user. What it cannot tidy, the next run does.
func (r *updater) fail(ctx context.Context, cause error) error {
	r.outcome.Record.Status, r.outcome.Record.Error, r.outcome.Record.End = Failed, r.listed.storedText(cause), r.opts.Time()
	if r.committing {
		// Saving keeps the error for the run that finishes the commit. If the write
		// at the commit point is in doubt, it also makes sure that it never lands.
		if err := r.save(ctx, r.withAttempt(r.state)); err != nil || r.state.Pending != nil {
			return &UnfinishedError{Run: r.ID, Err: cause}
		}
	}

	names := r.change.stagedNames
	tidy := work.Requests(ctx, len(names), func(ctx context.Context, i int) error {
		return r.st.Delete(ctx, names[i], lake.AnyVersion)
	})
	fenced := r.confirm(ctx)
	if tidy == nil && fenced == nil {
		_ = r.giveUp(ctx)
	}
	if errors.Is(fenced, lake.ErrLockLost) && !errors.Is(cause, lake.ErrLockLost) {
		cause = fmt.Errorf("%w: %w", fenced, cause)
	}
	if _, unfinished := errors.AsType[*UnfinishedError](cause); unfinished {
		return cause
	}
	return fmt.Errorf("%w; nothing was committed", cause)
}

// giveUp ends a run that committed nothing. An entity that Synapse looked after
// until this run goes back to it. One that was ours already does not, though the
// exporter had listed it again: it may hold purged rows that Synapse would delete.
func (r *updater) giveUp(ctx context.Context) error {
	state := r.state
	if r.tookOver && !r.Snapshot.Split && !state.Synapse.Announced && !state.Synapse.Claimed {
		// As a commit, so that a successor completes it rather than races it.
		state.Pending = &Pending{Run: r.ID + "-undo", HandBack: true, Before: state.Memory}
		if err := r.save(ctx, r.withAttempt(state)); err != nil {
			return err
		}
		if err := r.handBack(ctx); err != nil {
			return err
		}
		r.outcome.HandedBack = false
		state = r.state.settled()
	}
	r.prune(ctx, r.layout.Staging())
	return r.end(ctx, state)
}

// withAttempt returns state with this run's record brought up to date.
func (r *lockedRun) withAttempt(state State) State {
	state.Attempts = append(r.otherAttempts(), r.outcome.Record)
	return state
}

func (r *lockedRun) otherAttempts() []Record {
	return slices.DeleteFunc(slices.Clone(r.state.Attempts), func(a Record) bool { return a.Run == r.ID })
}

// end moves this run's record to history and saves state without it.
func (r *lockedRun) end(ctx context.Context, state State) error {
	if err := writeRecord(ctx, r.st, r.layout, r.outcome.Record); err != nil {
		return err
	}
	state.Attempts = r.otherAttempts()
	state.noteEnd(r.outcome.Record)
	return r.saveSettled(ctx, state)
}

// settled returns the state once its pending commit, if any, has been applied.
func (s State) settled() State {
	if s.Pending != nil && s.Pending.HandBack {
		s.Synapse = Synapse{Keep: s.Synapse.Keep}
	}
	s.Pending = nil
	return s
}
