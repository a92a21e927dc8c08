// Package report presents an entity's figures: as text, and as the receipt for
// a close, which is one HTML page that needs nothing else.
package report

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// routineRuns is how many consolidations, compactions and failed runs a receipt lists. A
// pipeline makes thousands in a year.
const routineRuns = 20

// Receipt says where and when a report was made.
type Receipt struct {
	Lake    string    `json:"lake"`
	Made    time.Time `json:"made"`
	Version string    `json:"version"`
}

// Entity is all that a receipt says of one entity.
type Entity struct {
	*figures.Breakdown
	Verdict   Verdict          `json:"verdict"`
	Account   entity.Account   `json:"account"`
	Retention entity.Retention `json:"retention,omitzero"`
	Splits    []Split          `json:"splits"`
	// SplitsWithoutTotals names the runs that split in format 1, which kept no totals.
	SplitsWithoutTotals []string `json:"splits_without_totals,omitempty"`
	// Changes are those to archived rows.
	Changes        []audit.Change   `json:"changes"`
	ChangesLeftOut int64            `json:"changes_left_out,omitempty"`
	ChangesUnknown []string         `json:"changes_unknown,omitempty"`
	Destructions   []Destruction    `json:"destructions"`
	Runs           []entity.Record  `json:"runs"`
	RunsLeftOut    int              `json:"runs_left_out,omitempty"`
	Files          []audit.FileHash `json:"files"`
	// MissingCommits counts the commits that history lacks, and so Splits, Changes and Destructions may.
	MissingCommits int64 `json:"missing_commits,omitempty"`
}

// Verdict is what verify found.
type Verdict struct {
	Sound    bool            `json:"sound"`
	Problems []audit.Problem `json:"problems"`
	Notes    []string        `json:"notes,omitempty"`
}

// Split holds the totals before and after one split, or the undoing of one.
type Split struct {
	Run       string            `json:"run"`
	Time      time.Time         `json:"time"`
	Rule      *rule.Rule        `json:"rule,omitempty"`
	Before    entity.Rows       `json:"before"`
	After     entity.Rows       `json:"after"`
	Rewritten *entity.Rewritten `json:"rewritten,omitempty"`
}

// Destruction is an expiry, an erasure or a pruning.
type Destruction struct {
	Run     string    `json:"run"`
	Time    time.Time `json:"time"`
	Command string    `json:"command"`
	User    string    `json:"user,omitempty"`
	entity.Destruction
}

// NewEntity arranges the evidence.
func NewEntity(evidence *audit.Evidence) Entity {
	v := evidence.Verdict
	e := Entity{
		Breakdown: evidence.Figures, Verdict: Verdict{len(v.Problems) == 0, v.Problems, v.Notes}, Account: v.Account, Retention: evidence.Retention,
		Splits: []Split{}, Changes: evidence.Changes, ChangesLeftOut: evidence.ChangesLeftOut, Destructions: []Destruction{}, Files: evidence.Files,
		ChangesUnknown: evidence.ChangesUnknown, MissingCommits: v.MissingCommits,
	}
	for _, run := range v.History {
		if d := run.Destruction; d != nil {
			e.Destructions = append(e.Destructions, Destruction{run.Run, run.Start, run.Command, run.User, *d})
		}
		if run.Account == nil && run.Committed() && run.Counts["rows_archived"]+run.Counts["rows_unarchived"] > 0 {
			e.SplitsWithoutTotals = append(e.SplitsWithoutTotals, run.Run)
		}
		if a := run.Account; a != nil && !run.Withdrawn && (run.Command == "split" || run.Command == "restore") && a.In[entity.Moved].Total() > 0 {
			// What the run found, with the files that it adopted and without those that they replace or repeat.
			before := a.Before.Plus(a.In[entity.Adopted]).Minus(a.Out[entity.Replaced]).Minus(a.Out[entity.Duplicate])
			split := Split{run.Run, run.Start, run.Rule, before, a.After, without(run.Rewritten, e.Unsummed)}
			if run.Command == "restore" {
				split.Rule = nil
			}
			e.Splits = append(e.Splits, split)
		}
	}
	e.Runs, e.RunsLeftOut = notableRuns(v.History)
	return e
}

// without returns a split's totals without some amounts. r may be nil.
func without(r *entity.Rewritten, amounts []string) *entity.Rewritten {
	if r == nil {
		return nil
	}
	rest := entity.Rewritten{Rows: r.Rows, Before: maps.Clone(r.Before), Live: maps.Clone(r.Live), Archive: maps.Clone(r.Archive)}
	for _, name := range amounts {
		delete(rest.Before, name)
		delete(rest.Live, name)
		delete(rest.Archive, name)
	}
	return &rest
}

// notableRuns keeps, of a history, the latest routine runs and all the others.
func notableRuns(history []entity.Record) (runs []entity.Record, leftOut int) {
	runs, routine := []entity.Record{}, 0
	for _, run := range slices.Backward(history) {
		isRoutine := !run.Committed() || slices.Contains([]string{"consolidate", "compact", "upkeep"}, run.Command)
		if isRoutine && run.Retention == nil {
			routine++
			if routine > routineRuns {
				leftOut++
				continue
			}
		}
		runs = append(runs, run)
	}
	slices.Reverse(runs)
	return runs, leftOut
}

// RunLine is one attempt as people read it.
type RunLine struct {
	Start, Took, Command, Status, LiveRows, ArchivedRows, Run, Details string
}

// RunLines words a history. It names the rule only where that has changed.
func RunLines(history []entity.Record) []RunLine {
	var lines []RunLine
	var rule *rule.Rule
	for _, run := range history {
		line := RunLine{output.Time(run.Start), "-", run.Command, string(run.Status), "-", "-", run.Run, runDetails(run, rule)}
		if run.Status == entity.Done || run.Status == entity.Recovered {
			line.LiveRows, line.ArchivedRows = output.Count(run.LiveRows), output.Count(run.ArchivedRows)
		}
		// Its commit stands in the account, but changed nothing.
		if run.Command == "publish" && run.Status == entity.Done && run.Error != "" {
			line.Status = string(entity.Failed)
		}
		if !run.End.IsZero() {
			line.Took = output.Duration(run.Duration())
		}
		lines, rule = append(lines, line), run.Rule
	}
	return lines
}

func runDetails(run entity.Record, previous *rule.Rule) string {
	parts := []string{"", describeCounts(run.Counts), run.Error}
	if run.Destruction != nil {
		parts = append(parts, DescribeDestruction(*run.Destruction, run.User))
	}
	if run.Retention != nil {
		parts = append(parts, DescribeRetention(*run.Retention))
	}
	if run.Loss != nil {
		parts = append(parts, DescribeLoss(*run.Loss))
	}
	if run.Rule != nil && !run.Rule.Equal(previous) {
		parts[0] = run.Rule.String()
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
