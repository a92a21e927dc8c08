package entity

import (
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
)

// ConsolidateSetting is the key under which consolidate keeps its settings in the state.
const ConsolidateSetting = "consolidate"

// DeleteWindow returns the age from which the entity keeps rows that the source has deleted,
// or the zero span if it keeps none.
func (s *Snapshot) DeleteWindow() (calendar.Span, error) {
	remembered, err := Setting[struct {
		Window struct{ Months, Days int } `json:"delete_window"`
	}](s, ConsolidateSetting)
	return calendar.Span{Months: remembered.Window.Months, Days: remembered.Window.Days}, err
}

// ChangesWindow reports whether the options give the entity another delete window, or another
// column for it. A partitioned dataset takes none.
func (o Options) ChangesWindow(s *Snapshot) bool {
	// A setting that cannot be read counts as none, and the run that stores the window reports it.
	remembered, _ := Setting[struct {
		Window struct{ Months, Days int } `json:"delete_window"`
		Column string                     `json:"delete_window_column"`
	}](s, ConsolidateSetting)
	window := calendar.Span{Months: remembered.Window.Months, Days: remembered.Window.Days}
	differs := o.DeleteWindow != nil && *o.DeleteWindow != window || o.DeleteWindowColumn != "" && o.DeleteWindowColumn != remembered.Column
	return differs && s.Keys() == nil && s.Layout.Path() == ""
}

// DeleteWindowColumn returns the column that the user has chosen for the delete window, if any.
func (s *Snapshot) DeleteWindowColumn() (string, error) {
	remembered, err := Setting[struct {
		Window struct{ Months, Days int } `json:"delete_window"`
		Column string                     `json:"delete_window_field"`
	}](s, ConsolidateSetting)
	if remembered.Window.Months == 0 && remembered.Window.Days == 0 {
		return "", err
	}
	return remembered.Column, err
}

// NewNames returns the key of the name that each renamed company is known to have taken, by the key of its old one.
// It leaves out an old name that has been exported again, since that may be another company.
func (s *Snapshot) NewNames() (map[string]string, error) {
	remembered, err := Setting[struct {
		Companies map[string]struct {
			NewName    string    `json:"new_name"`
			FirstDelta time.Time `json:"first_delta"`
		} `json:"companies"`
	}](s, ConsolidateSetting)
	names := map[string]string{}
	for old, company := range remembered.Companies {
		if company.NewName != "" && company.FirstDelta.IsZero() {
			names[old] = company.NewName
		}
	}
	return names, err
}

// ResetSteps is what a user must do before a rebuild. A run in between would use up the reset's
// deltas, and a reset covers only the current company unless the user chooses all.
const ResetSteps = "pause any scheduled lakearchive run, reset the table in Business Central for every company, let the export finish"

// ForeignFiles returns the files that another program has written to an entity that lakearchive
// consolidates, and that no commit has recorded yet.
func (s *Snapshot) ForeignFiles() []File {
	if !s.State.Consolidated() || s.State.Source.Table != "" || s.State.Pending != nil || len(s.State.Files) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool { return !s.Unknown(f) || IsNamedByARun(f.Name) })
}

// UsedUpDeltasAdvice follows a message about files that a forgotten Synapse consolidation may have written.
func UsedUpDeltasAdvice(name string) string {
	return "if Synapse wrote them, the deletions in the deltas that it used up are not merged; put those deltas back from soft delete; " +
		"failing that, " + RebuildAllAdvice(name)
}

// RebuildAllAdvice is the way on from rows that another tool has doubled or kept.
func RebuildAllAdvice(name string) string {
	return "turn Synapse off, set a delete window if purged rows are to stay, " + ResetSteps +
		", and run lakearchive consolidate --entity " + name + " --rebuild"
}

// HasDeleteWindow reports whether the entity keeps rows that the source has purged.
func (s *Snapshot) HasDeleteWindow() (bool, error) {
	window, err := s.DeleteWindow()
	return window != calendar.Span{}, err
}

// AwaitsCheck reports whether f was put back or added since a consolidation, so that the
// next one may find deleted or outdated rows in it.
func (s State) AwaitsCheck(f File) bool {
	return f.Unchecked && s.Consolidated() && s.Settings[ConsolidateSetting] != nil
}

// CheckPutBack says whether a command other than consolidate may move or rewrite rows.
// It may not while a file awaits a check that could no longer be made afterwards: if the
// command leaves the entity toSynapse, which has no tombstones, or if the file may be
// from before a rebuild, which a consolidation tells by its name. Nor may it if a Delta
// table would show the file's rows. A command calls it while it plans, so that its dry
// run does too.
func (s *Snapshot) CheckPutBack(toSynapse bool) error {
	at := slices.IndexFunc(s.Files, s.State.AwaitsCheck)
	if at < 0 {
		return nil
	}
	if toSynapse {
		return putBackError(s.Files[at], "deleted or outdated rows that Synapse would keep")
	}
	if s.State.Publish.On {
		return s.CheckPutBackForTable()
	}
	remembered, err := Setting[struct {
		Companies map[string]struct {
			RebuiltBy int64 `json:"rebuilt_by"`
		} `json:"companies"`
	}](s, ConsolidateSetting)
	for _, company := range remembered.Companies {
		if s.State.AloneSinceRun(company.RebuiltBy) {
			return putBackError(s.Files[at], "rows from before the last rebuild")
		}
	}
	return err
}

// CheckPutBackForTable refuses while a file awaits a check, since readers of the Delta
// table would see its rows.
func (s *Snapshot) CheckPutBackForTable() error {
	if at := slices.IndexFunc(s.Files, s.State.AwaitsCheck); at >= 0 {
		return putBackError(s.Files[at], "deleted or outdated rows that the table would show")
	}
	return nil
}

func putBackError(f File, rows string) error {
	return fmt.Errorf("%s was put back or added, and may hold %s; run consolidate first, which sets those aside", f.Name, rows)
}

// AloneSinceRun reports whether only lakearchive has written the entity since the run
// with that number. It is false for 0.
func (s State) AloneSinceRun(run int64) bool {
	return run != 0 && run >= s.Synapse.AloneSince && s.Consolidated()
}
