package warehouse

import (
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
)

// Status is how an attempt stands.
type Status = books.Status

// The statuses. Skipped means that there was nothing to do.
const (
	Running   = books.Running
	Succeeded = books.Succeeded
	Failed    = books.Failed
	Canceled  = books.Canceled
	Skipped   = books.Skipped
)

// Action is what an attempt set out to do.
type Action = books.Action

// The actions.
const (
	ActionRun     = books.ActionRun
	ActionPurge   = books.ActionPurge
	ActionRestore = books.ActionRestore
	ActionAccept  = books.ActionAccept
)

// Attempt is one entry of the history.
type Attempt = books.Attempt

// Totals count rows, children included.
type Totals = books.Totals

// DeadSpace is about how much of a table the rows that left it still take up.
type DeadSpace struct {
	Table Name  `json:"table"`
	Bytes int64 `json:"bytes"`
	// Reclaim says how to get it back.
	Reclaim string `json:"reclaim"`
}

// Verb is what happened to rows.
type Verb string

// The verbs.
const (
	Moved     Verb = "moved"
	Archived  Verb = "archived"
	Marked    Verb = "marked"
	Deleted   Verb = "deleted"
	Purged    Verb = "purged"
	Offloaded Verb = "offloaded"
	Restored  Verb = "restored"
	Unmarked  Verb = "unmarked"
)

// Change counts the rows of one table to which one thing happened.
type Change struct {
	Verb  Verb  `json:"verb"`
	Table Name  `json:"table"`
	Rows  int64 `json:"rows"`
}

// Reason is why rows were held back.
type Reason string

// The reasons.
const (
	// HeldYoung rows are younger than the downstream retention.
	HeldYoung Reason = "retention"
	// HeldLive rows are children that were not marked long enough ago, or at all.
	HeldLive Reason = "live"
	// HeldReferenced rows are referenced by a row that stays.
	HeldReferenced Reason = "referenced"
	// HeldWithParent rows are children of a row that stays.
	HeldWithParent Reason = "parent"
	// HeldLargeGroup rows are joined by shared children to more than MaxGroupRows, and more than batch_size.
	HeldLargeGroup Reason = "large_group"
	// HeldNotDue rows are marked, but the rule no longer takes them.
	HeldNotDue Reason = "not_due"
	// HeldChanged rows, or their relatives, were written or deleted each time that they had been copied to the lake.
	HeldChanged Reason = "changed"
	// HeldDeleted copies are not restored, since no purge removed their rows.
	HeldDeleted Reason = "deleted"
)

// Held counts the rows of one table that stay for one reason.
type Held struct {
	Table  Name   `json:"table"`
	Reason Reason `json:"reason"`
	// Constraint is the foreign key, for HeldReferenced.
	Constraint string `json:"constraint,omitempty"`
	Rows       int64  `json:"rows"`
}

// Result is what one attempt did. After a failure it counts the batches that
// are known to have committed.
type Result struct {
	Rule    string    `json:"rule"`
	Action  Action    `json:"action"`
	Mode    Mode      `json:"mode"`
	Table   Name      `json:"table"`
	Cutoff  time.Time `json:"cutoff,omitzero"`
	Status  Status    `json:"status"`
	Error   string    `json:"error,omitempty"`
	Seconds float64   `json:"seconds"`

	Batches int64    `json:"batches"`
	Rows    Totals   `json:"rows"`
	Changes []Change `json:"changes"`
	Held    []Held   `json:"held"`
	// Archives are the tables that took rows in or gave them back, and View shows all rows.
	Archives []Name `json:"archives,omitempty"`
	View     Name   `json:"view,omitzero"`
	// Entities are those of the lake that hold the rule's rows.
	Entities  []string    `json:"entities,omitempty"`
	Notes     []string    `json:"notes,omitempty"`
	DeadSpace []DeadSpace `json:"dead_space,omitempty"`
	// OutOfTime is set if the time limit left rows for the next run.
	OutOfTime bool `json:"out_of_time"`
	// Waiting is set if a move rule was left alone because its last run failed.
	Waiting bool `json:"waiting"`

	// A dry run gives what is due, and the statements up to the end of the first
	// batch of each step. The Changes of a restore are those that it would make.
	DryRun     bool        `json:"dry_run"`
	Estimate   *Estimate   `json:"estimate,omitempty"`
	Statements []Statement `json:"statements,omitempty"`
}

// Retired returns at least how many rows were moved, archived, marked, deleted
// or purged. A row can be both archived and purged, and counts once.
func (r Result) Retired() int64 { return max(r.Rows.Retired, r.Rows.Purged) }

func addUp(t Totals, changes []Change) Totals {
	for _, change := range changes {
		switch change.Verb {
		case Purged:
			t.Purged += change.Rows
		case Restored, Unmarked:
			t.Restored += change.Rows
		case Moved, Archived, Marked, Deleted, Offloaded:
			t.Retired += change.Rows
		}
	}
	return t
}

func (r *Result) addChanges(changes ...Change) {
	r.Rows = addUp(r.Rows, changes)
	for _, change := range changes {
		if i := slices.IndexFunc(r.Changes, func(c Change) bool { return c.Verb == change.Verb && c.Table == change.Table }); i >= 0 {
			r.Changes[i].Rows += change.Rows
		} else if change.Rows > 0 {
			r.Changes = append(r.Changes, change)
		}
	}
}

func (r *Result) addHeld(all ...Held) {
	r.Held = addUpHeld(r.Held, all)
	for _, held := range all {
		r.Rows.Held += held.Rows
	}
}

func addUpHeld(sums, more []Held) []Held {
	for _, held := range more {
		i := slices.IndexFunc(sums, func(h Held) bool {
			return h.Table == held.Table && h.Reason == held.Reason && h.Constraint == held.Constraint
		})
		if i >= 0 {
			sums[i].Rows += held.Rows
		} else if held.Rows > 0 {
			sums = append(sums, held)
		}
	}
	return sums
}

func (r *Result) addArchive(name Name) {
	if !slices.Contains(r.Archives, name) {
		r.Archives = append(r.Archives, name)
	}
}

func (r *Result) note(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
}
