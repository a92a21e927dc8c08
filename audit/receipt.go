package audit

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
)

// Evidence is all that a receipt says of an entity, read at one moment.
type Evidence struct {
	Verdict *Verdict
	// Figures leaves out the files that cannot be read.
	Figures *figures.Breakdown
	// Changes holds the latest changes to archived rows, oldest first.
	// ChangesLeftOut counts those that the account has and Changes lacks.
	Changes        []Change
	ChangesLeftOut int64
	// ChangesUnknown names, in sentences, the kinds of change that cannot be listed.
	ChangesUnknown []string
	Files          []FileHash
	Retention      entity.Retention
}

// FileHash lets anyone check that a data file is still the one that was read.
type FileHash struct {
	Name   string      `json:"name"`
	Side   entity.Side `json:"side"`
	Rows   int64       `json:"rows"`
	Bytes  int64       `json:"bytes"`
	SHA256 string      `json:"sha256"`
}

// Examine verifies an entity, sums it, and lists the changes to its archive. Its
// errors are those of [Verify].
func Examine(ctx context.Context, st lake.Reader, name string, opts Options) (*Evidence, error) {
	return steadily(ctx, st, name, opts, func(s *subject) (*Evidence, error) {
		s.forReceipt = true
		v, err := s.verify(work.Step(ctx, 0.8))
		if err != nil {
			return nil, err
		}
		e := &Evidence{Verdict: v, Files: []FileHash{}, Retention: s.State.Retention}
		var readable []entity.File
		for i, f := range s.Files {
			if found := v.files[i]; found.sha256 != "" {
				readable = append(readable, f)
				e.Files = append(e.Files, FileHash{f.Name, f.Side, found.rows, f.Size, found.sha256})
			}
		}
		if e.Figures, err = s.totals(ctx, readable); err != nil {
			return nil, err
		}
		if e.Changes, err = v.findChanges(ctx, readable); err != nil {
			return nil, err
		}
		e.ChangesLeftOut = max(0, v.changesOnRecord()-int64(len(e.Changes)))
		e.ChangesUnknown = v.unknownChanges()
		return e, nil
	})
}

// changeReasons are those for which a row that leaves the archive counts as a change to it.
func changeReasons() []entity.Reason {
	return []entity.Reason{entity.Updated, entity.Deleted, entity.Duplicate}
}

// unknownChanges says what may have changed the archive without a record of each row.
func (v *Verdict) unknownChanges() (sentences []string) {
	isFormat1 := func(r entity.Record) bool { return r.Command == "consolidate" && r.Committed() && r.Account == nil }
	if slices.ContainsFunc(v.History, isFormat1) {
		sentences = append(sentences, "the first version of lakearchive did not record the rows that it added to the archive or changed there, "+
			"so of its consolidations only the rows that they set aside are listed")
	}
	if s := v.subject; !s.hasKeys && s.State.Source.Table == "" {
		sentences = append(sentences, "the rows that a dataset's job adds to the archive are not listed, but the totals of each split count them")
	}
	if rows := v.Account.Out[entity.Replaced].Archive; rows > 0 {
		sentences = append(sentences, "files that were written again have replaced "+count(rows, "archived row")+", with no comparison row by row")
	}
	var unnamed int64
	for _, r := range v.History {
		if r.Account != nil && !r.Withdrawn && len(r.LateRows) == 0 {
			unnamed += addedToArchive(*r.Account)
		}
	}
	if unnamed > 0 {
		sentences = append(sentences, "the list leaves out "+count(unnamed, "row")+" that entered the archive in a rebuild or without a systemId")
	}
	return sentences
}

// changesOnRecord counts the changes that a receipt would list if it had no bound, and
// neither rows nor history were gone.
func (v *Verdict) changesOnRecord() int64 {
	changes := addedToArchive(v.Account.Balance) + takenFromArchive(v.Account.Balance)
	for _, r := range v.History {
		if r.Account == nil || r.Withdrawn {
			continue
		}
		if added := addedToArchive(*r.Account); len(r.LateRows) == 0 {
			changes -= added // unknownChanges tells of these
		} else {
			changes += max(0, int64(len(r.LateRows))-added) // live rows that an update archived
		}
	}
	return changes
}

// addedToArchive counts the rows that entered the archive as changes to it.
func addedToArchive(b entity.Balance) int64 {
	return b.In[entity.Inserted].Archive + b.In[entity.Restored].Archive
}

// takenFromArchive counts the rows that left the archive as changes to it.
func takenFromArchive(b entity.Balance) (changes int64) {
	for why, rows := range b.Out {
		if slices.Contains(changeReasons(), why) {
			changes += rows.Archive
		}
	}
	return changes
}
