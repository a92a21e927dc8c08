package entity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

// Expire and erase remember only the rows that they find. A file that was lost when they
// ran may turn up again, and nothing then tells which of its rows they would have destroyed.

// ErrUnsearched matches the refusal of such a file.
var ErrUnsearched = errors.New("a file was away when rows were destroyed")

// HasNewLosses reports whether rows have been accepted as lost since expire or erase last ran.
func (s State) HasNewLosses() bool {
	return slices.ContainsFunc(s.Account.Losses[s.lossesUnsearched():], Loss.tookData)
}

func (s State) lossesUnsearched() int { return min(s.LossesUnsearched, len(s.Account.Losses)) }

func (l Loss) tookData() bool { return l.Rows.Total() > 0 }

// LastUnsearchedLoss returns when rows were last accepted as lost before an expiry or erasure, or the zero time.
func (s State) LastUnsearchedLoss() time.Time {
	for _, loss := range slices.Backward(s.Account.Losses[:s.lossesUnsearched()]) {
		if loss.tookData() {
			return loss.Time
		}
	}
	return time.Time{}
}

// MarkLossesUnsearched has the entity remember that an expiry or erasure could not search the files lost so far.
func (r *Run) MarkLossesUnsearched() {
	r.edit(func(c *change) { c.memory.LossesUnsearched = len(r.Snapshot.State.Account.Losses) })
}

// CheckUnsearched refuses a file that the state does not know, if it may be one that was lost
// when expire or erase ran. Every commit must ask, since it records the file as stored.
func (s *Snapshot) CheckUnsearched(ctx context.Context, st lake.Reader) error {
	losses := s.State.Account.Losses[:s.State.lossesUnsearched()]
	if !slices.ContainsFunc(losses, Loss.tookData) || len(s.Doubts()) > 0 {
		return nil
	}
	for _, f := range s.Files {
		if _, damaged := find(s.Changed, f.Name); damaged || !s.Unknown(f) {
			continue
		}
		isBack, err := mayBeLostFile(ctx, st, f, losses)
		if err != nil {
			return err
		}
		if isBack {
			return s.unsearchedError(f)
		}
	}
	return nil
}

// mayBeLostFile goes by the content only where a producer may have written f.
func mayBeLostFile(ctx context.Context, st lake.Reader, f File, losses []Loss) (bool, error) {
	if f.Side == Archive || IsNamedByARun(f.Name) {
		return true, nil
	}
	for _, loss := range losses {
		for _, lost := range loss.Files {
			if same, err := lost.isAt(ctx, st, f.Entry()); err != nil || same && lost.Rows > 0 {
				return same, err
			}
		}
	}
	return false, nil
}

func (s *Snapshot) unsearchedError(f File) error {
	command := "compact"
	if s.State.AwaitsCheck(f) {
		command = "consolidate"
	} else if s.State.Rule != nil {
		command = "split"
	}
	return lake.Mark(fmt.Errorf("%s may be one of the files that were lost when expire or erase ran, so it may hold rows that they would have destroyed; "+
		"take it away, or run lakearchive %s --entity %s --allow-destroyed and then repeat each expire and erase since the loss", f.Name, command, s.Name), ErrUnsearched)
}
