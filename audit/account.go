package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
)

// checkAccount proves the rows that were decoded against the account, and the
// account against history.
func (v *Verdict) checkAccount(ctx context.Context, files []fileCheck) error {
	s := v.subject
	history, err := s.History(ctx, s.st, 0)
	if damage, ok := errors.AsType[*entity.DamagedHistoryError](err); ok {
		for i, e := range damage.Files {
			v.addDamaged(e, Problem{Kind: UnreadableFile, File: e.Name, Detail: damage.Errs[i].Error()})
		}
	} else if err != nil {
		return err
	}
	v.History, v.Account = history, s.State.Account
	if s.State.Unproven != "" {
		return nil // which has been reported
	}

	// A file that is gone or damaged is a problem of its own, so its record stands in for it.
	rows := entity.TotalOf(slices.Concat(s.Missing, s.Changed, s.Replaced)).Rows
	for i, f := range s.Files {
		if f.Fingerprint != "" && files[i].problem == nil {
			rows += files[i].rows
		} else {
			rows += f.Rows
		}
	}
	if account := s.State.Account; rows != account.After.Total() || !account.AddsUp() {
		v.addBrokenAccount("the recorded files hold %s, but the account says %v", count(rows, "row"), account.After)
	}
	v.checkEntries()
	return nil
}

// MissingCommits counts the commits of the account that a whole history has no record of.
func MissingCommits(state entity.State, history []entity.Record) int64 {
	missing := state.Commit
	for _, r := range history {
		if r.Account != nil {
			missing--
		}
	}
	return max(0, missing)
}

// checkEntries checks that each commit in history starts where the one before it
// ended. An accepted loss settles all that came before it.
func (v *Verdict) checkEntries() {
	state := v.subject.State
	entries := slices.DeleteFunc(slices.Clone(v.History), func(r entity.Record) bool { return r.Account == nil })
	if missing := MissingCommits(state, v.History); missing > 0 {
		v.MissingCommits = missing
		v.Notes = append(v.Notes, fmt.Sprintf("history lacks the records of %s; the account in the state still covers them", count(missing, "commit")))
	}
	if losses := state.Account.Losses; len(losses) > 0 {
		entries = slices.DeleteFunc(entries, func(r entity.Record) bool { return r.Start.Before(losses[len(losses)-1].Time) })
	}
	slices.SortStableFunc(entries, func(a, b entity.Record) int { return cmp.Compare(a.Commit, b.Commit) })
	for i, r := range entries {
		var previous entity.Record
		if i > 0 {
			previous = entries[i-1]
		}
		switch {
		case !r.Account.AddsUp():
			v.addBrokenAccount("the entry of run %s does not add up", r.Run)
		case r.Commit > state.Commit:
			v.addBrokenAccount("run %s committed, but the state and the files are from before it", r.Run)
		case i > 0 && r.Commit == previous.Commit:
			v.addBrokenAccount("run %s started from an older state, which undid run %s", r.Run, previous.Run)
		case i > 0 && r.Commit == previous.Commit+1 && r.Account.Before != previous.Account.After:
			v.addBrokenAccount("run %s began with %v, but run %s had left %v", r.Run, r.Account.Before, previous.Run, previous.Account.After)
		case r.Commit == state.Commit && r.Account.After != state.Account.After:
			v.addBrokenAccount("run %s left %v, but the state says %v", r.Run, r.Account.After, state.Account.After)
		default:
			continue
		}
		return // later entries would only repeat it
	}
}

func (v *Verdict) addBrokenAccount(format string, args ...any) {
	v.Problems = append(v.Problems, Problem{
		Kind: BrokenAccount, Detail: fmt.Sprintf(format, args...),
		Remedy: "put back the newest backup of the entity's folders; " + entity.AcceptLossAdvice(v.subject.Name),
	})
}
