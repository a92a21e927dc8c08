package entity

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
)

// This file stands in for a state.json that is missing, damaged or old.

// compareWithHistory rebuilds a state that is older than a commit in history. That is
// so when a backup has put back both state.json and its copy. To go on from them would
// bring back rows that have been deleted or erased since, or miss rows that were added.
// The result holds only if no run has committed since found was read.
func compareWithHistory(ctx context.Context, st lake.Reader, l Layout, found foundState) (foundState, error) {
	if found.fault != "" || found.version == lake.Absent {
		return found, nil // rebuildState has looked already
	}
	// The names in history show whether any record is worth reading.
	rollUps, singles, err := listHistory(ctx, st, l)
	isLater := func(e lake.Entry) bool { return EpochOf(path.Base(e.Name)) > found.Epoch }
	if err != nil || !slices.ContainsFunc(slices.Concat(rollUps, singles), isLater) {
		return found, err
	}
	last, _, err := readLastCommit(ctx, st, l)
	if err != nil || last.Commit <= found.Commit {
		return found, err
	}
	found.fault = StateOld
	return rebuildState(ctx, st, l, found, nil)
}

// readLastCommit returns the newest sound record of a run that committed, if there
// is one, and the highest epoch from there on.
func readLastCommit(ctx context.Context, st lake.Reader, l Layout) (last Record, epoch int64, err error) {
	records, err := readHistory(ctx, st, l, func(records []Record) bool { return slices.ContainsFunc(records, Record.Committed) })
	if err != nil && !errors.Is(err, ErrDamaged) {
		return Record{}, 0, err
	}
	for _, record := range records {
		epoch = max(epoch, EpochOf(record.Run))
		if record.Committed() {
			last = record
		}
	}
	return last, epoch, nil
}

// rebuildState replaces a state that has a fault. damage says how it is damaged.
func rebuildState(ctx context.Context, st lake.Reader, l Layout, found foundState, damage error) (foundState, error) {
	copied, err := readStateFile(ctx, st, l, l.StateCopy())
	if err != nil && !errors.Is(err, ErrDamaged) {
		return foundState{}, err
	}
	last, epoch, err := readLastCommit(ctx, st, l)
	if err != nil {
		return foundState{}, err
	}
	epoch = max(epoch, found.Epoch, copied.Epoch)

	switch {
	case copied.fault == "" && copied.Commit >= last.Commit:
		found.State = copied.State
		if copied.Commit == last.Commit { // which reaches history only once it is finished
			found.State = copied.settled()
			found.Attempts, found.Synapse.Announced = nil, found.Synapse.Listing != nil
		}
	case found.fault == StateOld && copied.fault != "" && found.Commit >= last.Commit:
		found.fault = "" // it only seemed old beside a damaged copy
	case found.fault == StateMissing && copied.fault == StateMissing && !last.Committed():
		found.fault = "" // no run has committed yet
	default:
		if found.State, err = stateFromHistory(ctx, st, l, last, copied.State); err != nil {
			return foundState{}, err
		}
		found.Unproven = fmt.Sprintf("%s %s", l.State(), found.fault)
		if damage != nil {
			found.Unproven = damage.Error()
		}
	}
	found.Epoch = epoch
	if last.Status == Done || last.Status == Recovered {
		found.noteEnd(last)
	}
	return found, nil
}

// stateFromHistory keeps what history knows of an entity: its rule, how many rows it
// had, its hold and what was destroyed. Other settings are those of an older copy, if
// there is one.
func stateFromHistory(ctx context.Context, st lake.Reader, l Layout, last Record, older State) (State, error) {
	state := State{Format: stateFormat, Commit: last.Commit, Path: older.Path, Memory: older.Memory, Synapse: older.Synapse}
	state.Rule = last.Rule
	state.Account = Account{Balance: openBalance(Rows{last.LiveRows, last.ArchivedRows}), Losses: older.Account.Losses}

	records, err := readHistory(ctx, st, l, func([]Record) bool { return false })
	if err != nil && !errors.Is(err, ErrDamaged) {
		return State{}, err
	}
	for _, record := range records {
		if record.Commit <= older.Commit || record.Withdrawn {
			continue
		}
		if record.Retention != nil {
			state.Retention = *record.Retention
		}
		if record.Destruction != nil {
			state.noteDestruction(*record.Destruction)
		}
	}

	// Runs look for destroyed rows only if the state names the files of their keys.
	keys, err := lake.ListAll(ctx, st, l.Destroyed()+"/")
	for _, e := range keys {
		if EpochOf(path.Base(e.Name)) > older.Epoch && !e.IsClutter() {
			state.Auxiliary = append(state.Auxiliary, e.Name)
		}
	}
	return state, err
}
