package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/retain"
)

// Status is an entity at a glance, with what consolidate remembers of it.
type Status struct {
	entity.Status
	// Unread counts the deltas that are not merged yet. The others only wait to be deleted.
	Unread       int                `json:"unread_deltas"`
	OldestUnread time.Time          `json:"oldest_unread_delta,omitzero"`
	DeleteWindow consolidate.Window `json:"delete_window,omitzero"`
	// WindowColumn gives a row's age for the delete window.
	WindowColumn string `json:"delete_window_column,omitempty"`
	// Lookalikes holds a dataset's remembered answers.
	Lookalikes intake.Lookalikes `json:"lookalikes,omitempty"`
	Hold       string            `json:"hold,omitempty"`
	Due        *retain.Due       `json:"due,omitempty"`
	// OlderRows says why rows that a run has read were not applied, and what to do.
	OlderRows string `json:"older_rows,omitempty"`

	// exported says that the entity is one of the exporter's.
	exported bool
	// tableDamage is what [CheckTables] has found.
	tableDamage string
}

// AtRiskFromSynapse reports whether a split entity is on Synapse's list against the user's will.
func (s Status) AtRiskFromSynapse() bool { return s.Split && s.SynapseListed && !s.KeepSynapse }

// MisleadsReaders reports whether the data manifest has lost sight of the split.
func (s Status) MisleadsReaders() bool {
	return s.Split && s.Location == manifest.Flat && s.Unfinished == ""
}

// Statuses describes each entity without reading a row. Its error is [Failures].
func Statuses(ctx context.Context, l *Lake) ([]Status, error) {
	l = l.forOnePass()
	return Each(ctx, l, func(ctx context.Context, name string) (status Status, err error) {
		if status.Status, err = l.Catalog.Status(ctx, l.Store, name); err != nil {
			return status, err
		}
		if failure, err := failureOfFormat1(ctx, l.Store, status.Snapshot); err != nil {
			return status, err
		} else if failure != nil {
			status.LastFailure, status.Failing = failure, true
		}
		if status.DeleteWindow, err = consolidate.WindowOf(status.Snapshot); err != nil {
			return status, err
		}
		if status.WindowColumn, err = consolidate.WindowColumnOf(status.Snapshot); err != nil {
			return status, err
		}
		if status.Lookalikes, err = intake.RememberedLookalikes(status.Snapshot); err != nil {
			return status, err
		}
		if status.OlderRows, err = consolidate.OlderWarning(status.Snapshot, status.DeltaFiles); err != nil {
			return status, err
		}
		status.exported = status.Source.Table == "" && (l.isExported(name) || !status.LastExport.IsZero())
		if s, t := status.Snapshot, status.Table; status.exported && t != nil && t.Behind == "" && !s.Unfinished() && slices.ContainsFunc(s.Files, s.Unknown) {
			t.Behind = "another program has written the entity's files"
			if len(status.Problems) == 0 && !status.Failing {
				t.Behind += "; lakearchive publish takes them in"
			}
		}
		opts := l.Options(name)
		status.Hold, status.Due = opts.RetentionOf(status.Snapshot).Hold, retain.DueOf(status.Snapshot, opts)
		unread, err := consolidate.Unread(status.Snapshot, status.DeltaFiles)
		status.Unread = len(unread)
		if len(unread) > 0 {
			status.OldestUnread = slices.MinFunc(unread, func(a, b lake.Entry) int { return a.Modified.Compare(b.Modified) }).Modified
		}
		// A command that is refused for this reason may leave no record.
		if err == nil && len(unread) > 0 && !status.Failing && status.Snapshot.State.Consolidated() {
			if refusal := cdm.CheckSynapseIdle(ctx, l.Store, name); refusal != nil {
				status.addObstacle(refusal.Error())
			}
		}
		if s := status.Snapshot; !l.mayRecord(s) && len(s.Files) > 0 && l.Settings(name).DateColumn != "" && !l.Settings(name).Before.IsZero() {
			status.addObstacle("the config gives it a cutoff, but no run has split it yet; run split, which says why if it cannot")
		}
		if horizon := l.Now().Add(clockSkew); status.LastExport.After(horizon) {
			status.LastExport = newestUpTo(unread, horizon) // if there is none, RecallExports asks the history
		}
		return status, err
	})
}

// MendedSince reports whether no entity is failing, and some run has succeeded after since. Without
// that success, a failure that left no record would pass for mended. In doubt it returns false.
func MendedSince(ctx context.Context, l *Lake, since time.Time) bool {
	succeeded, failing := make([]bool, len(l.Names)), make([]bool, len(l.Names))
	err := work.Requests(l.withDatasets(ctx), len(l.Names), func(ctx context.Context, i int) error {
		s, err := l.Catalog.Status(ctx, l.Store, l.Names[i])
		if err != nil {
			return err
		}
		olderRows, err := consolidate.OlderWarning(s.Snapshot, s.DeltaFiles)
		failing[i] = s.Failing || olderRows != ""
		succeeded[i] = s.LastSuccess != nil && s.LastSuccess.Time.After(since)
		return err
	})
	return err == nil && slices.Contains(succeeded, true) && !slices.Contains(failing, true)
}

// failureOfFormat1 returns the entity's last run if that failed and only the history
// says so, since format 1 keeps no ends of runs in the state. Otherwise it returns nil.
func failureOfFormat1(ctx context.Context, st lake.Reader, s *entity.Snapshot) (*entity.RunEnd, error) {
	if state := s.State; state.Format != 1 || state.LastSuccess != nil || state.LastFailure != nil || len(state.Attempts) > 0 {
		return nil, nil
	}
	records, err := s.History(ctx, st, 1)
	if err != nil && !errors.Is(err, entity.ErrDamaged) { // verify reports damage
		return nil, err
	}
	if len(records) == 0 || records[len(records)-1].Status != entity.Failed {
		return nil, nil
	}
	last := records[len(records)-1]
	return &entity.RunEnd{Run: last.Run, Command: last.Command, Time: last.End, Error: last.Error, Open: true}, nil
}

func (s *Status) addObstacle(text string) {
	s.Problems, s.Obstacles = append(slices.Clip(s.Problems), text), append(slices.Clip(s.Obstacles), text)
}

// clockSkew is how far the store's clock may be ahead. A later date on a delta
// does not say when it came, and would pass for a fresh export until that date.
const clockSkew = time.Hour

// newestUpTo returns the latest date of the deltas that is not after limit, or the zero Time.
func newestUpTo(deltas []lake.Entry, limit time.Time) (newest time.Time) {
	for _, delta := range deltas {
		if delta.Modified.After(newest) && !delta.Modified.After(limit) {
			newest = delta.Modified
		}
	}
	return newest
}

// RecallExports gives each entity that has no LastExport the start of its last run that
// read a delta, which came after that export. The time of the delta itself is unknown
// if it lies in the future, or the first version or another program deleted the delta. It
// reads history, so it does nothing if some entity is known to have had an export since then.
func RecallExports(ctx context.Context, st lake.Reader, statuses []Status, since time.Time) error {
	if slices.ContainsFunc(statuses, func(s Status) bool { return s.LastExport.After(since) }) {
		return nil
	}
	return work.Requests(ctx, len(statuses), func(ctx context.Context, i int) error {
		if !statuses[i].LastExport.IsZero() {
			return nil
		}
		merge, err := entity.LastCounting(ctx, st, statuses[i].Entity, "deltas")
		statuses[i].LastExport = merge.Start
		return err
	})
}

// FindStalledSynapse gives an obstacle to each entity for which Synapse has had files staged
// since before a time. Synapse may have deleted the deltas by then, so that none is seen to wait.
func FindStalledSynapse(ctx context.Context, st lake.Reader, statuses []Status, before time.Time) error {
	return work.Requests(ctx, len(statuses), func(ctx context.Context, i int) error {
		s := &statuses[i]
		if !s.exported {
			return nil
		}
		if refusal := cdm.CheckSynapseStalled(ctx, st, s.Entity, before); refusal != nil && !slices.Contains(s.Obstacles, refusal.Error()) {
			s.addObstacle(refusal.Error())
		}
		return ctx.Err()
	})
}

// FindEmptied gives an obstacle to each entity whose rows may lie only where a Synapse flow has staged them.
func FindEmptied(ctx context.Context, st lake.Reader, statuses []Status) error {
	isInDoubt := func(s Status) bool { return s.exported && s.Snapshot.MayBeEmptied() }
	if !slices.ContainsFunc(statuses, isInDoubt) {
		return nil
	}
	if staging, err := cdm.HasStaging(ctx, st); err != nil || !staging {
		return err
	}
	return work.Requests(ctx, len(statuses), func(ctx context.Context, i int) error {
		s := &statuses[i]
		if !isInDoubt(*s) {
			return nil
		}
		check := s.Snapshot.CheckNotStaged
		if len(s.Snapshot.Files) > 0 && len(s.Snapshot.Missing) == 0 {
			check = s.Snapshot.CheckNoFlowCopy // a consolidation at work is no fault
		}
		if refusal := check(ctx, st); refusal != nil && !slices.Contains(s.Obstacles, refusal.Error()) {
			s.addObstacle(refusal.Error())
		}
		return ctx.Err()
	})
}

// Alert is something that needs a person.
type Alert struct {
	// Entity is empty if the alert is about all of them.
	Entity string `json:"entity,omitempty"`
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
}

// Alerts returns what a monitor should raise. With a maxAge of 0, no delta is
// too old and exports never count as stopped.
func Alerts(statuses []Status, now time.Time, maxAge time.Duration) []Alert {
	alerts := []Alert{}
	var lastExport time.Time
	for _, s := range statuses {
		add := func(kind, format string, args ...any) {
			alerts = append(alerts, Alert{s.Entity, kind, fmt.Sprintf(format, args...)})
		}
		switch f := s.LastFailure; {
		case !s.Failing:
		case f.Open:
			add("failed_run", "its last run failed: %s; this counts until lakearchive run succeeds", f.Error)
		case f.Unmerged:
			add("failed_run", "its last run failed: %s; this counts until lakearchive consolidate or run succeeds", f.Error)
		default:
			add("failed_run", "its last run failed: %s", f.Error)
		}
		if s.Unfinished != "" && !s.Locked {
			add("unfinished_commit", "commit %s is unfinished; the next run finishes it", s.Unfinished)
		}
		if s.Source.InTransfer && s.LastSuccess != nil && maxAge > 0 && now.Sub(s.LastSuccess.Time) > maxAge {
			add("rows_in_transfer", "%s", s.Source.TransferNotice())
		}
		if t := s.Table; t != nil && t.Behind != "" {
			add("table_behind", "readers of %s see old rows: %s", t.Folder, t.Behind)
		}
		if s.tableDamage != "" {
			add("damaged_table", "%s cannot be read, since %s; lakearchive verify says how to mend it", s.Table.Folder, s.tableDamage)
		}
		if s.AtRiskFromSynapse() && !s.Locked {
			add("listed_for_synapse", "it is listed in %s, so a Synapse consolidation would delete its archive; the next run takes it out", manifest.DeltasName)
		}
		if s.MisleadsReaders() && !s.Locked {
			add("wrong_manifest", "%s sends readers to the unsplit folder, where they find nothing; the next run corrects it", manifest.DataName)
		}
		if foreign := s.Snapshot.ForeignFiles(); len(foreign) > 0 && s.exported && len(s.Obstacles) == 0 && !s.Locked {
			add("foreign_files", "another program has written %s, which may repeat stored rows; stop it, and then lakearchive run checks the rows", foreign[0].Name)
		}
		if s.OlderRows != "" {
			add("older_rows", "%s", s.OlderRows)
		}
		for _, problem := range s.Obstacles {
			add("cannot_run", "%s", problem)
		}
		if age := now.Sub(s.OldestUnread); maxAge > 0 && s.Unread > 0 && age > maxAge {
			add("deltas_waiting", "a delta has waited for %s; check that runs are being started", output.Duration(age))
		}
		if s.LastExport.After(lastExport) {
			lastExport = s.LastExport
		}
	}
	// The exporter writes nothing for a table without changes, so one quiet entity is no fault. The
	// deltas that Synapse merges leave no record.
	showsExports := func(s Status) bool { return s.exported && !s.Snapshot.State.Synapse.Keep }
	if age := now.Sub(lastExport); maxAge > 0 && slices.ContainsFunc(statuses, showsExports) && age > maxAge {
		detail := "nothing has been exported for " + output.Duration(age)
		if lastExport.IsZero() {
			detail = "no export is on record"
		}
		alerts = append(alerts, Alert{Kind: "exports_stopped", Detail: detail + "; check the export's job queue entry in Business Central"})
	}
	return alerts
}
