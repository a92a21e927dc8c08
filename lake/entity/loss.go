package entity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

// lossFilesKept bounds what one accepted loss adds to the state.
const lossFilesKept = 100

// Loss is a shortfall that a person has accepted.
type Loss struct {
	Run    string    `json:"run"`
	Time   time.Time `json:"time"`
	User   string    `json:"user,omitempty"`
	Reason string    `json:"reason"`
	Rows   Rows      `json:"rows"`
	// FileCount files were gone or damaged, and Files holds the first hundred.
	// Like Findings, it has "…" for partition values and for names that lakearchive did not choose.
	FileCount int    `json:"file_count"`
	Files     []File `json:"files,omitempty"`
	// Findings says what else was wrong, such as a lost state.
	Findings []string `json:"findings,omitempty"`
}

// Consolidated reports whether lakearchive alone is meant to write the entity's
// live files.
func (s State) Consolidated() bool { return s.Synapse.Claimed && !s.Synapse.Keep }

// AcceptLossAdvice names the one way to go on after a loss.
func AcceptLossAdvice(name string) string {
	return fmt.Sprintf(`if it is gone for good, run lakearchive verify --entity %s --accept-loss "REASON"`, name)
}

// Doubt is a reason why the state cannot vouch for the files, and the ways to go on.
type Doubt struct{ Finding, Remedy string }

// Doubts is empty if the state can vouch for the files.
func (s *Snapshot) Doubts() []Doubt {
	var doubts []Doubt
	putBack := "put that file back from soft delete or a backup; " + AcceptLossAdvice(s.Name)
	if s.laterFile != "" {
		doubts = append(doubts, Doubt{
			Finding: fmt.Sprintf("%s is older than the data, as after a restore of that folder alone: it knows %d runs, and run %d wrote %s",
				s.Layout.Home(), s.State.Epoch, EpochOf(path.Base(s.laterFile)), s.laterFile),
			Remedy: fmt.Sprintf("put back that folder as it was after the last run, or the whole lake from one backup, but no older data files alone; "+
				"if you only added that file, take it away; otherwise run lakearchive verify --entity %s --accept-loss \"REASON\", "+
				"and repeat each erase and expire since the backup", s.Name),
		})
	} else if s.State.Unproven != "" {
		doubts = append(doubts, Doubt{fmt.Sprintf("%s, and %s cannot stand in for it, so the list of files and the settings are unknown",
			s.State.Unproven, s.Layout.StateCopy()), putBack})
	}
	if s.halfCommitted != "" {
		doubts = append(doubts, Doubt{fmt.Sprintf("run %s stopped in the middle of its commit and %s no longer describes it, "+
			"so rows may be stored twice", s.halfCommitted, s.Layout.State()), putBack})
	}
	return doubts
}

// Shortfall returns an error if rows that the account holds are not stored, or
// may not be. No run writes until they are back, or [AcceptLoss] has run.
func (s *Snapshot) Shortfall() error {
	var errs []error
	for _, doubt := range s.Doubts() {
		errs = append(errs, damagedf("%s; %s", doubt.Finding, doubt.Remedy))
	}
	// Whether a file of a pending commit is missing is for recovery to say.
	if s.State.Pending == nil {
		errs = append(errs, s.lostFiles(s.Missing, "has vanished"), s.lostFiles(s.Changed, "was overwritten or damaged"))
	}
	return errors.Join(errs...)
}

func (s *Snapshot) lostFiles(files []File, how string) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Rows == 0 })
	if len(files) == 0 {
		return nil
	}
	remedy := "stop whatever else writes there, and put it back from soft delete or a backup; " + AcceptLossAdvice(s.Name)
	switch {
	case s.MayHaveHadSuccessor(files[0]):
		remedy = s.SynapseLossAdvice()
	case s.State.Publish.Name != "":
		remedy = "stop whatever else writes there, and bring it back from the Delta table with lakearchive verify --repair --entity " + s.Name +
			", or else from soft delete or a backup; " + AcceptLossAdvice(s.Name)
	}
	return fmt.Errorf("%s file %s %s (%d in all, with %d rows), and the lake may have held the only copy; %s%s",
		files[0].Side, files[0].Name, how, len(files), TotalOf(files).Rows, s.OverwriteAdvice(), remedy)
}

// RememberAlone stores a setting in an entity that no commit may change, because of
// a shortfall or another obstacle. It changes nothing else, so the obstacle stays.
func RememberAlone[T any](ctx context.Context, st lake.Store, s *Snapshot, key string, value T) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode setting %q: %w", key, err)
	}
	memory := s.State.Memory
	memory.Settings = map[string]json.RawMessage{}
	maps.Copy(memory.Settings, s.State.Settings)
	memory.Settings[key] = raw
	return saveAlone(ctx, st, s, memory)
}

// ProtectAlone is [RememberAlone] for the hold and the retention period of opts, which must
// bind as soon as the obstacle has gone. It lifts neither, since only a commit records that in history.
func ProtectAlone(ctx context.Context, st lake.Store, name string, opts Options) error {
	s, err := Load(ctx, st, name)
	if err != nil || len(s.Doubts()) > 0 { // a new state would be in the way of the one that is put back
		return err
	}
	memory, wanted := s.State.Memory, opts.RetentionOf(s)
	memory.Retention = Retention{Hold: cmp.Or(wanted.Hold, memory.Retention.Hold), Retain: cmp.Or(wanted.Retain, memory.Retention.Retain)}
	if memory.Retention == s.State.Retention {
		return nil
	}
	return saveAlone(ctx, st, s, memory)
}

func saveAlone(ctx context.Context, st lake.Store, s *Snapshot, memory Memory) error {
	if s.State.Pending != nil {
		return errors.New("a commit is unfinished")
	}
	if s.laterFile != "" {
		return s.Shortfall() // to store this state would lose its list of files
	}
	lock, err := st.Lock(ctx, s.Layout.Lock(), 0)
	if err != nil {
		return err
	}
	defer release(ctx, lock)
	head, err := readCopyHead(ctx, st, s.Layout)
	if err != nil {
		return err
	}
	r, state := &lockedRun{st: st, layout: s.Layout, version: s.stateVersion, copyVersion: head.version}, s.State
	state.Epoch++ // fences off an earlier holder, as the start of a run does
	state.Memory = memory
	if err := r.save(ctx, state); err != nil {
		return err
	}
	return r.saveCopy(ctx)
}

// Acceptance is a person's decision to go on without what is missing.
type Acceptance struct {
	Reason string
	// Damaged holds files that are there but cannot be trusted: data, removed rows
	// or history. They move to [Layout.Damaged].
	Damaged []lake.Entry
	// RemovedRows is how many rows are missing from removed/.
	RemovedRows int64
	// Gone names the auxiliary files that are missing.
	Gone []string
	// Findings says what else the decision covers.
	Findings []string
	// Recheck, if set, may refuse once a pending commit has been finished. It is given
	// the entity as it is then, which the person has not seen, and returns the auxiliary files that it lacks.
	Recheck func(context.Context, *Snapshot) (gone []string, err error)
}

// ValidateReason checks the text that a person gives for the account to keep.
func ValidateReason(reason string) error {
	const mostBytes = 1000
	if strings.TrimSpace(reason) == "" {
		return lake.Invalidf("give a reason, which stays in the entity's history")
	}
	if len(reason) > mostBytes {
		return lake.Invalidf("the reason has %d bytes, and the limit is %d", len(reason), mostBytes)
	}
	return nil
}

// AcceptLoss books what s lacks as lost, so that runs can go on. It deletes no
// file. Its errors are those of [Update].
func AcceptLoss(ctx context.Context, st lake.Store, s *Snapshot, opts Options, a Acceptance) (Outcome, error) {
	if err := ValidateReason(a.Reason); err != nil {
		return Outcome{}, err
	}
	opts.acceptsLoss, opts.Prelude = true, nil // the loss stops every other commit
	return Update(ctx, st, s, opts, func(ctx context.Context, r *Run) error {
		// Only finishing a commit may have changed what the person saw.
		if s.State.Pending == nil && !s.SameAs(r.Snapshot) {
			return &ChangedError{Name: r.layout.Root()}
		}
		if s.State.Pending != nil && a.Recheck != nil {
			gone, err := a.Recheck(ctx, r.Snapshot)
			if err != nil {
				return err
			}
			for _, name := range gone {
				a.Gone, a.Findings = append(a.Gone, name), append(a.Findings, name+" is missing")
			}
		}
		for _, e := range a.Damaged {
			r.moveToDamaged(e)
		}
		r.change.removedGone = a.RemovedRows
		for _, name := range a.Gone {
			r.change.memory.Auxiliary = slices.DeleteFunc(slices.Clone(r.change.memory.Auxiliary), func(known string) bool { return known == name })
		}
		now := r.Snapshot
		var findings []string
		for _, doubt := range now.Doubts() {
			findings = append(findings, doubt.Finding)
		}
		lost, findings := slices.Concat(now.Missing, now.Changed), append(findings, a.Findings...)
		if len(lost)+len(findings)+len(a.Damaged) > 0 {
			record := r.outcome.Record
			loss := &Loss{Run: r.ID, Time: record.Start, User: record.User, Reason: strings.TrimSpace(a.Reason), FileCount: len(lost)}
			for _, f := range lost[:min(len(lost), lossFilesKept)] {
				loss.Files = append(loss.Files, r.layout.storedAsLost(f))
			}
			for _, finding := range findings[:min(len(findings), lossFilesKept)] {
				loss.Findings = append(loss.Findings, s.withoutNames(finding, a.Damaged))
			}
			r.change.loss = loss
		}
		// After this commit nothing names the empty folders of vanished files, so no erasure would remove them.
		r.prunePartitions(ctx, now.Missing, now.Files)
		return nil
	})
}

// moveToDamaged takes a file out of the entity. A data file that the state
// records then counts as changed.
func (r *Run) moveToDamaged(e lake.Entry) {
	s, c := r.Snapshot, &r.change
	at := slices.IndexFunc(s.Files, func(f File) bool { return f.Entry() == lake.Entry{Name: e.Name, Size: e.Size, Version: e.Version} })
	if at < 0 && within(e.Name, r.layout.Root()) {
		return // finishing a commit has moved it, so verify must find it anew
	}
	if at >= 0 {
		if !s.unknown[e.Name] {
			s.Changed = append(s.Changed, s.Files[at])
		}
		s.Files = slices.Delete(s.Files, at, at+1)
	}
	to := fmt.Sprintf("%s/%s-%05d-%s.damaged", r.layout.Damaged(), r.ID, len(c.damaged), path.Base(e.Name))
	c.damaged = append(c.damaged, Transfer{From: File{Name: e.Name, Size: e.Size, Version: e.Version}, To: to})
}
