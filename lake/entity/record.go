package entity

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Ending says how an attempt ended.
type Ending string

// The endings. History keeps the first four; the others describe an attempt
// that no run has recorded yet.
const (
	Done        Ending = "done"
	Failed      Ending = "failed"      // stopped by an error, with nothing committed
	Interrupted Ending = "interrupted" // died, with nothing committed
	Recovered   Ending = "recovered"   // committed, and finished by a later run
	Running     Ending = "running"
	Unfinished  Ending = "unfinished" // committed, and waits for the next run
)

// Record describes one attempt to change an entity.
type Record struct {
	Run     string    `json:"run"`
	Command string    `json:"command"`
	Status  Ending    `json:"status"`
	Host    string    `json:"host,omitempty"`
	User    string    `json:"user,omitempty"`
	Start   time.Time `json:"start"`
	// End is zero for an attempt that died before its commit.
	End  time.Time  `json:"end,omitzero"`
	Rule *rule.Rule `json:"rule,omitempty"`
	// LiveRows and ArchivedRows are the entity's totals after the commit.
	LiveRows     int64 `json:"live_rows"`
	ArchivedRows int64 `json:"archived_rows"`
	// Commit and Account are the run's entry in the account. A run that did not
	// commit, or that wrote format 1, has neither.
	Commit  int64    `json:"commit,omitempty"`
	Account *Balance `json:"account,omitempty"`
	// Withdrawn says that the commit was undone. Its entry then cancels itself out.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Loss is set if the run accepted one.
	Loss *Loss `json:"loss,omitempty"`
	// Destruction is set if it destroyed rows, and Retention if it changed that.
	Destruction *Destruction `json:"destruction,omitempty"`
	Retention   *Retention   `json:"retention,omitempty"`
	// Rewritten holds a split's amounts.
	Rewritten *Rewritten `json:"rewritten,omitempty"`
	// LateRows holds the hashes of the keys of the first rows that it put in the
	// archive anew, so that a receipt can show them.
	LateRows []uint64 `json:"late_rows,omitempty"`
	// Counts holds the command's own figures.
	Counts map[string]int64 `json:"counts,omitempty"`
	Error  string           `json:"error,omitempty"`
}

// Rewritten holds the exact sums of the amounts in the files that a split
// rewrote: as it read them, and as it read them back on each side.
type Rewritten struct {
	Rows    int64             `json:"rows"`
	Before  map[string]string `json:"before,omitempty"`
	Live    map[string]string `json:"live,omitempty"`
	Archive map[string]string `json:"archive,omitempty"`
}

// RecordRewritten adds a split's amounts to the run's record.
func (r *Run) RecordRewritten(sums Rewritten) {
	r.edit(func(*change) { r.outcome.Record.Rewritten = &sums })
}

// MaxLateRows is how many a run should record.
const MaxLateRows = 2000

// RecordLateRow adds to [Record.LateRows].
func (r *Run) RecordLateRow(hash uint64) {
	r.edit(func(*change) { r.outcome.Record.LateRows = append(r.outcome.Record.LateRows, hash) })
}

// RunEnd is the little that the state keeps of a run that has ended.
type RunEnd struct {
	Run     string    `json:"run"`
	Command string    `json:"command"`
	Time    time.Time `json:"time"`
	Error   string    `json:"error,omitempty"`
	// Open marks a failure of the command run that no later run has ended, and any failure
	// since. The success of another command, which may have other settings, says nothing about it.
	Open bool `json:"open,omitempty"`
	// Unmerged marks a failure of consolidate that no later consolidate or run has ended,
	// and any failure since.
	Unmerged bool `json:"unmerged,omitempty"`
}

// noteEnd makes record the state's last success or last failure.
func (s *State) noteEnd(record Record) {
	end := &RunEnd{Run: record.Run, Command: record.Command, Time: cmp.Or(record.End, record.Start)}
	if record.Status == Done || record.Status == Recovered {
		s.LastSuccess = end
		if s.LastFailure != nil {
			ended := *s.LastFailure
			ended.Open = ended.Open && record.Command != "run"
			ended.Unmerged = ended.Unmerged && record.Command != "run" && record.Command != "consolidate"
			s.LastFailure = &ended
		}
		return
	}
	end.Error = cmp.Or(record.Error, "the run was "+string(record.Status))
	end.Open = record.Command == "run" || s.LastFailure != nil && s.LastFailure.Open
	end.Unmerged = record.Command == "consolidate" || s.FailedToMerge()
	s.LastFailure = end
}

// Committed reports whether the run passed its commit point.
func (r Record) Committed() bool {
	return r.Status == Done || r.Status == Recovered || r.Account != nil
}

// Duration is zero for an attempt that has no end.
func (r Record) Duration() time.Duration { return max(0, r.End.Sub(r.Start)) }

// uncommitted returns the record of an attempt that changed nothing.
func (r Record) uncommitted() Record {
	if r.Status == Running {
		r.Status = Interrupted
	}
	r.Counts, r.Destruction, r.Retention, r.Rewritten, r.LateRows = nil, nil, nil, nil, nil
	if !r.Withdrawn {
		r.LiveRows, r.ArchivedRows = 0, 0
		r.Commit, r.Account, r.Loss = 0, nil, nil
	}
	return r
}

// recordEarlierAttempts moves earlier attempts to history, and clears the pending
// commit, which has been applied.
func (r *lockedRun) recordEarlierAttempts(ctx context.Context) error {
	dead := r.otherAttempts()
	if len(dead) == 0 && r.state.Pending == nil {
		return nil
	}
	state := r.state.settled()
	for i, record := range dead {
		dead[i] = record.uncommitted()
		if record.Run == r.outcome.Recovered {
			dead[i] = record
			dead[i].Status, dead[i].End = Recovered, r.opts.Time()
		}
		state.noteEnd(dead[i])
	}
	err := work.Requests(ctx, len(dead), func(ctx context.Context, i int) error { return writeRecord(ctx, r.st, r.layout, dead[i]) })
	if err != nil {
		return err
	}
	state.Attempts = []Record{r.outcome.Record}
	return r.saveSettled(ctx, state)
}

// RecordEnd records a run that began at start and wrote nothing: one that failed
// with cause while it only read, or, if cause is nil, one that found nothing to
// do after an earlier failure. It leaves alone an entity whose state is in doubt
// or has changed since s was read.
func RecordEnd(ctx context.Context, st lake.Store, s *Snapshot, opts Options, start time.Time, cause error) error {
	if s.StateFault != "" {
		return nil
	}
	lock, err := st.Lock(ctx, s.Layout.Lock(), 0)
	if err != nil {
		return err
	}
	defer release(ctx, lock)
	r := &lockedRun{st: st, layout: s.Layout, opts: opts}
	if err := r.beginFrom(ctx, s.State, s.stateVersion, s); err != nil {
		return err
	}
	record, rows := &r.outcome.Record, RowsOf(s.State.Files)
	record.Start, record.End = start.UTC(), opts.Time()
	if cause != nil {
		record.Status, record.Error = Failed, s.storedText(cause)
	} else {
		record.Status, record.LiveRows, record.ArchivedRows = Done, rows.Live, rows.Archive
	}
	return r.end(ctx, r.state)
}

// HasState reports whether any run has written to the entity, even one that failed.
func (s *Snapshot) HasState() bool { return s.stateVersion != lake.Absent }

// Failing reports whether the last run that has ended was a failure.
func (s State) Failing() bool {
	return s.LastFailure != nil && (s.LastSuccess == nil || EpochOf(s.LastFailure.Run) > EpochOf(s.LastSuccess.Run))
}

// FailedToMerge reports whether the entity's last failure is [RunEnd.Unmerged].
func (s State) FailedToMerge() bool { return s.LastFailure != nil && s.LastFailure.Unmerged }

// HasOpenFailure reports whether the entity is [State.Failing], or has a failure that
// only the success of a certain command ends.
func (s State) HasOpenFailure() bool {
	return s.Failing() || s.FailedToMerge() || s.LastFailure != nil && s.LastFailure.Open
}

// newRecord begins the record of an attempt, and gives it its ID.
func newRecord(command string, state State, start time.Time) Record {
	// The random part keeps names apart even if the state, and so the epoch, is lost.
	var random [2]byte
	_, _ = rand.Read(random[:]) // never fails
	host, _ := os.Hostname()    // only informs
	return Record{
		Run:     fmt.Sprintf("%s-%06d-%x", start.UTC().Format(runTimeLayout), state.Epoch, random),
		Command: command, Status: Running, Start: start.UTC(), Rule: state.Rule,
		User: currentUser(), Host: fmt.Sprintf("%s, process %d", host, os.Getpid()),
	}
}

const runTimeLayout = "20060102T150405"

// runName matches the name of a run, and captures its number.
var runName = regexp.MustCompile(`\d{8}T\d{6}-(\d{6,12})-[0-9a-f]{4}`)

// EpochOf returns the number of the run that name holds, or 0.
func EpochOf(name string) int64 {
	match := runName.FindStringSubmatch(name)
	if match == nil {
		return 0
	}
	epoch, _ := strconv.ParseInt(match[1], 10, 64) // the pattern allows only digits
	return epoch
}

// currentUser names the account that the process runs under. It only informs.
func currentUser() string {
	u, err := user.Current()
	if err != nil {
		return ""
	}
	return u.Username
}
