package entity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// Status is an entity at a glance.
type Status struct {
	Entity  string         `json:"entity"`
	Split   bool           `json:"split"`
	Rule    *rule.Rule     `json:"rule,omitempty"`
	Live    SideStatus     `json:"live"`
	Archive SideStatus     `json:"archive"`
	Deltas  Waiting        `json:"deltas"`
	Storage ArchiveStorage `json:"archive_storage,omitzero"`

	// Path is set for an entity that does not lie in data/<E>.
	Path string   `json:"path,omitempty"`
	Keys []string `json:"partition_keys,omitempty"`
	// NewFiles counts those that wait for a split to move them to a side.
	NewFiles int `json:"new_files,omitempty"`

	// LastExport is when the newest delta was written, even if it is gone.
	LastExport time.Time `json:"last_export,omitzero"`
	// LastSuccess and LastFailure are of runs that had something to do. Failing
	// says that the failure came last, or is still open.
	LastSuccess *RunEnd `json:"last_success,omitempty"`
	LastFailure *RunEnd `json:"last_failure,omitempty"`
	Failing     bool    `json:"failing"`

	Locked bool `json:"locked"`
	// Holder is the run that holds the lock, once it has written to the state.
	Holder *Record `json:"holder,omitempty"`
	// Source is set if the rows were offloaded from a database.
	Source Source `json:"source,omitzero"`
	// Unfinished names a commit that is decided but not fully applied. The
	// figures above are those that it leads to.
	Unfinished string `json:"unfinished_commit,omitempty"`

	// Table is nil unless the entity is published.
	Table *TableStatus `json:"table,omitempty"`

	// SynapseListed says that the deltas manifest lists the entity, so that the
	// Synapse consolidation would rewrite its folder.
	SynapseListed bool `json:"synapse_listed"`
	KeepSynapse   bool `json:"keep_synapse"`
	// Location is where the data manifest sends readers.
	Location manifest.Location `json:"manifest_location"`
	// Problems holds what would stop a run, and files that could not be counted.
	Problems []string `json:"problems,omitempty"`
	// Obstacles holds those of them that are no echo of a run at work.
	Obstacles []string `json:"-"`

	// Snapshot and DeltaFiles are what all this was drawn from.
	DeltaFiles []lake.Entry `json:"-"`
	Snapshot   *Snapshot    `json:"-"`
}

// SideStatus sums up one side.
type SideStatus struct {
	Total
	// Dates spans the rule's column. If it is not Known, the days that it has
	// are those of only some of the files.
	Dates calendar.Range `json:"dates"`
}

// Waiting sums up the files in deltas/<E>.
type Waiting struct {
	Files  int       `json:"files"`
	Bytes  int64     `json:"bytes"`
	Oldest time.Time `json:"oldest,omitzero"`
	Newest time.Time `json:"newest,omitzero"`
}

// Status describes an entity from its state, its listings, and the footers of
// files that the state says too little about. It reads no data page.
func (c *Catalog) Status(ctx context.Context, st lake.Reader, name string) (Status, error) {
	status := Status{Entity: name, SynapseListed: c.Manifests.Deltas.Has(name), Location: c.Manifests.Data.Location(name)}
	var deltas []lake.Entry
	err := work.Together(
		func() (err error) { status.Snapshot, err = Load(ctx, st, name); return err },
		func() (err error) { deltas, err = ListDeltas(ctx, st, name); return err },
		func() (err error) { status.Locked, err = st.Locked(ctx, LayoutOf(name).Lock()); return err },
	)
	if err != nil {
		return Status{}, err
	}
	s := status.Snapshot
	if s.State.Unproven != "" {
		return Status{}, s.Shortfall()
	}
	if !status.Locked && s.Unfinished() {
		if status.Locked, err = s.wasReadDuringARun(ctx, st); err != nil {
			return Status{}, err
		}
	}
	status.Split, status.Rule, status.KeepSynapse = s.Split, s.State.Rule, s.State.Synapse.Keep
	status.Deltas, status.DeltaFiles = waiting(deltas), deltas
	status.Path, status.Keys = s.Layout.Path(), s.Keys()
	for _, f := range s.Files {
		if s.Loose(f) && s.State.Pending == nil {
			status.NewFiles++
		}
	}
	if n := len(s.State.Attempts); n > 0 && status.Locked {
		status.Holder = &s.State.Attempts[n-1]
	}
	status.Storage = s.State.Archive
	status.LastExport = later(s.State.LastExport, status.Deltas.Newest)
	ended := s.State
	if n := len(ended.Attempts); n > 0 && !status.Locked && ended.Pending == nil {
		ended.noteEnd(ended.Attempts[n-1].uncommitted()) // it died
	}
	status.LastSuccess, status.LastFailure, status.Failing = ended.LastSuccess, ended.LastFailure, ended.HasOpenFailure()
	status.Source = s.State.Source
	if s.State.Pending != nil {
		status.Unfinished = s.State.Pending.Run
	}
	if status.Table, err = s.tableStatus(ctx, st); err != nil {
		return Status{}, err
	}

	unreadable, err := s.readFooters(ctx, st)
	if err != nil {
		return Status{}, err
	}
	status.Live, status.Archive = sideStatus(s.On(Live), s.State.Rule), sideStatus(s.On(Archive), s.State.Rule)
	for _, problem := range append(s.obstacles(Options{}), unreadable...) {
		status.Problems = append(status.Problems, problem.Error())
	}
	if !status.Locked {
		status.Obstacles = status.Problems
	}
	return status, nil
}

// wasReadDuringARun tells a run that was at work from one that had died. The former
// either still holds the lock, or has written the state since.
func (s *Snapshot) wasReadDuringARun(ctx context.Context, st lake.Reader) (bool, error) {
	if locked, err := st.Locked(ctx, s.Layout.Lock()); locked || err != nil {
		return locked, err
	}
	version, err := versionOf(ctx, st, s.Layout.State())
	return version != s.stateVersion, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b.UTC()
	}
	return a
}

// readFooters fills in rows and dates where the state lacks them. A file that is
// damaged, or that a run has just replaced, is left as it is and reported.
func (s *Snapshot) readFooters(ctx context.Context, st lake.Reader) (unreadable []error, err error) {
	stored := s.State.Rule
	var wanted []*File
	for i, f := range s.Files {
		if f.Fingerprint == "" || stored != nil && f.Rows > 0 && !f.Dates.Known {
			wanted = append(wanted, &s.Files[i])
		}
	}
	errs := make([]error, len(wanted))
	err = work.Requests(ctx, len(wanted), func(ctx context.Context, i int) error {
		opened, err := wanted[i].Open(ctx, st)
		if Outdated(err) || errors.Is(err, columnar.ErrCorrupt) || errors.Is(err, columnar.ErrEncrypted) {
			errs[i] = err
			return nil
		}
		if err != nil {
			return err
		}
		*wanted[i] = wanted[i].Identified(opened)
		if stored != nil {
			if router, err := stored.Bind(opened.Schema); err == nil {
				wanted[i].Dates = router.FooterDates(opened)
			}
		}
		return nil
	})
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) > 0 {
		unreadable = append(unreadable, fmt.Errorf("the rows of %d of the files are not counted: %w", len(errs), errs[0]))
	}
	return unreadable, err
}

func sideStatus(files []File, stored *rule.Rule) SideStatus {
	status := SideStatus{Total: TotalOf(files), Dates: calendar.Range{Known: stored != nil}}
	for _, f := range files {
		if f.Rows > 0 {
			status.Dates = status.Dates.Join(f.Dates)
		}
	}
	return status
}

func waiting(deltas []lake.Entry) Waiting {
	w := Waiting{Files: len(deltas)}
	for i, e := range deltas {
		w.Bytes += e.Size
		if i == 0 || e.Modified.Before(w.Oldest) {
			w.Oldest = e.Modified
		}
		if e.Modified.After(w.Newest) {
			w.Newest = e.Modified
		}
	}
	return w
}
