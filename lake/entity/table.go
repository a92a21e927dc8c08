package entity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/manifest"
)

// This file is the second step that a commit calls: the entity's Delta table.

// TableError reports that a run has committed, and that its Delta table has not
// followed. The table is whole, at an older version.
type TableError struct {
	Folder string
	// New says that the entity has no table there yet, as far as its state knows.
	New bool
	Err error
}

func (e *TableError) Error() string {
	if errors.Is(e.Err, table.ErrStopped) && e.New {
		return fmt.Sprintf("the entity cannot be published in %s: %v", e.Folder, e.Err)
	}
	if errors.Is(e.Err, table.ErrStopped) {
		return fmt.Sprintf("%s no longer follows the entity, so its readers see old rows: %v", e.Folder, e.Err)
	}
	return fmt.Sprintf("the rows are committed, but %s may not show them yet: %v; run again to catch it up", e.Folder, e.Err)
}

func (e *TableError) Unwrap() error { return e.Err }

// TableOptions is the part of [Options] that concerns the Delta table.
type TableOptions struct {
	// Publish and KeepVersions, if set, are remembered.
	Publish      *bool
	KeepVersions *table.Keep
	// Name is what [table.Names] gives the entity. If it is needed and empty, the
	// lake's catalog is read.
	Name string
	// Recheck and Damaged are those of [table.Request].
	Recheck bool
	Damaged map[string]bool
}

// Settings returns what holds for the entity's table before a run with these options,
// and what the entity will remember after it.
func (o TableOptions) Settings(ctx context.Context, st lake.Reader, s *Snapshot) (before, after table.Settings, err error) {
	before, _, err = o.FindForgotten(ctx, st, s, func() ([]table.File, error) {
		err := s.Identify(ctx, st)
		return s.TableFiles(s.Files), err
	})
	if err != nil {
		return before, after, err
	}
	after = before
	after.On = *cmp.Or(o.Publish, &before.On)
	after.Keep = cmp.Or(o.KeepVersions, before.Keep)
	if after.On && after.Name == "" {
		after.Name, err = o.name(ctx, st, s)
	}
	return before, after, err
}

// FindForgotten is [table.Find] for an entity whose state may have been lost. Otherwise its
// table would go stale unnoticed, and no erasure would reach it. It calls files only if the lake has a table.
func (o TableOptions) FindForgotten(ctx context.Context, st lake.Reader, s *Snapshot, files func() ([]table.File, error)) (table.Settings, []table.Orphan, error) {
	if s.State.Publish.Name != "" || s.State.Commit > 0 && s.State.Unproven == "" {
		return s.State.Publish, nil, nil
	}
	_, folders, err := st.Children(ctx, table.Root)
	if err != nil || len(folders) == 0 {
		return s.State.Publish, nil, err
	}
	name, err := o.name(ctx, st, s)
	if err != nil {
		return table.Settings{}, nil, err
	}
	stored, err := files()
	if err != nil {
		return table.Settings{}, nil, err
	}
	return table.Find(ctx, st, s.Name, name, stored)
}

// CheckForgottenTable takes what [TableOptions.Settings] says holds before a run. It refuses if that is
// a table of which the state has no record, and which has files that the entity lacks.
func (s *Snapshot) CheckForgottenTable(before table.Settings) error {
	if before.On || before.Name == s.State.Publish.Name {
		return nil
	}
	return damagedf("the state of %s has no record of its table %s, which holds files that the entity no longer has, "+
		"and may have the last copy of their rows; lakearchive verify --entity %[1]s names them and the remedy", s.Name, before.Folder())
}

func (o TableOptions) name(ctx context.Context, st lake.Reader, s *Snapshot) (string, error) {
	if o.Name != "" {
		return o.Name, nil
	}
	catalog, err := ReadCatalog(ctx, st)
	if err != nil {
		return "", err
	}
	others := slices.DeleteFunc(catalog.Names, func(name string) bool { return name == s.Name })
	return table.Names(append(others, s.Name))[s.Name], nil
}

// Publishes reports whether a commit with these options updates a table of the entity.
func (o TableOptions) Publishes(s *Snapshot) bool {
	if o.Publish != nil {
		return *o.Publish
	}
	return s.State.Publish.On
}

// ForgetVersions makes the entity's Delta table, if it has one, drop every older
// version with this commit: their files, log entries and statistics. That includes
// a table which is no longer published. After a crash the next run completes it.
// If it cannot be done, [Update] returns a [*TableError].
func (r *Run) ForgetVersions() { r.edit(func(c *change) { c.forgetVersions = true }) }

// MayHaveOlderVersions reports whether a Delta table may hold values that the entity no longer has.
// Even its newest version may, if a job has overwritten a file since the last commit.
func (o TableOptions) MayHaveOlderVersions(ctx context.Context, st lake.Reader, s *Snapshot) (bool, error) {
	settings, _, err := o.Settings(ctx, st, s)
	log := s.State.Table.Log
	onlyNewest := log != nil && s.State.Table.Owed == table.Owed{} && log.Oldest == log.Version && log.Checkpoint == log.Version
	if err != nil || settings.Name == "" || !onlyNewest || !s.Recorded() {
		return settings.Name != "", err
	}
	found, err := table.Compare(ctx, st, s.Name, settings, s.State.Table, nil)
	return found.FromBackup, err
}

// TableFile describes an identified file to the entity's table.
func (f File) TableFile() table.File {
	return table.File{
		Entry: f.Entry(), Side: f.Side.String(), Partition: f.Partition, Rows: f.Rows, Fingerprint: f.Fingerprint, Hash: f.Hash,
	}
}

// TableFiles returns those of the files that belong in the table. What a producer
// has written since the split waits for the next one, since it may repeat stored rows.
func (s *Snapshot) TableFiles(files []File) []table.File {
	return tableFiles(s.Layout, s.Split, files)
}

func tableFiles(l Layout, split bool, files []File) []table.File {
	var kept []table.File
	for _, f := range files {
		if !split || l.isOnSide(f) {
			kept = append(kept, f.TableFile())
		}
	}
	return kept
}

// TableHasFollowed reports whether the entity has a table that shows its last commit.
func (s State) TableHasFollowed() bool { return s.Table.Log != nil && s.Table.Owed.Commits == 0 }

// TableIsBehind reports whether a rerun can bring the table further.
func (s State) TableIsBehind() bool { return s.Table.Owed.Commits > 0 && s.Table.Stopped == "" }

// TableStatus is what the state knows of a published entity's table.
type TableStatus struct {
	Folder string `json:"folder"`
	// Version is -1 if it is not known, or if there is none yet.
	Version int64 `json:"version"`
	// Behind says why the table lacks the last commit, if it does.
	Behind string `json:"behind,omitempty"`
}

func (s *Snapshot) tableStatus(ctx context.Context, st lake.Reader) (*TableStatus, error) {
	state := s.State
	if !state.Publish.On {
		return nil, nil
	}
	status := &TableStatus{Folder: state.Publish.Folder(), Version: -1, Behind: state.Table.Stopped}
	if state.Table.Log != nil {
		status.Version = state.Table.Log.Version
	}
	if !state.TableIsBehind() || state.Pending != nil {
		return status, nil
	}
	if s.StateFault != "" {
		// The state's copy was written before the table followed, so only the table can tell.
		found, err := table.Compare(ctx, st, s.Name, state.Publish, state.Table, s.TableFiles(state.Files))
		if err != nil {
			return nil, err
		}
		if found.Whole() {
			status.Version = found.Version
			return status, nil
		}
	}
	status.Behind = "the last run could not publish; the next one catches up"
	return status, nil
}

// tableStep is what one run knows that spares the table a request.
type tableStep struct {
	footers table.Footers
	// before holds the settings from before the run.
	before table.Settings
	// publishable is set by [Run.MarkPublishable].
	publishable bool
	// waiting says which file keeps the table from following the commit, if one does.
	waiting string
	// tiers holds the tier of each listed file that is not in the default one.
	tiers map[string]lake.Tier
}

func (t *tableStep) noteTiers(entries []lake.Entry) {
	t.tiers = map[string]lake.Tier{}
	for _, e := range entries {
		if e.Tier != lake.DefaultTier {
			t.tiers[e.Name] = e.Tier
		}
	}
}

// MarkPublishable says that the command has found none of the producer's new files to
// repeat stored or destroyed rows, so that the table may show them although they are not taken in.
func (r *Run) MarkPublishable() { r.edit(func(*change) { r.table.publishable = true }) }

// findWaiting describes a file of the next state that would be new to the table, and
// whose rows no run has compared with the stored, deleted and destroyed ones.
func (t *tableStep) findWaiting(ctx context.Context, r *Run, next *State) (string, error) {
	if at := slices.IndexFunc(next.Files, next.AwaitsCheck); at >= 0 {
		return next.Files[at].Name + " may hold deleted or outdated rows; run consolidate", nil
	}
	if t.publishable || r.change.compared || next.Synapse.Claimed || next.Source.Table != "" {
		return "", nil
	}
	s := r.Snapshot
	// While every file has the name that its producer gave it, the producer replaces them unaided.
	renamed := slices.ContainsFunc(next.Files, func(f File) bool { return IsNamedByARun(f.Name) })
	// A file that a repair puts back may be the very one that a new file has replaced, and the
	// table then stays behind until they are compared.
	mayRepeat := renamed || len(r.change.putBack) > 0 || s.State.TableIsBehind()
	destroyed := len(next.ErasedBy) > 0 || next.Account.Out[Expired].Total() > 0
	// A stray copy of a file repeats its rows under any names.
	contentOf := func(f File) [2]string { return [2]string{string(f.Partition), f.Fingerprint} }
	alike := map[[2]string]int64{}
	for _, f := range next.Files {
		alike[contentOf(f)] += min(f.Rows, 1)
	}
	at := slices.IndexFunc(next.Files, func(f File) bool {
		entersTable := !s.Loose(f) && (s.Unknown(f) || !s.State.TableHasFollowed())
		return entersTable && ((mayRepeat || alike[contentOf(f)] > 1) && next.Unjudged(f) || destroyed && f.Unchecked)
	})
	if at < 0 {
		return "", nil
	}
	manifests, err := r.opts.ReadManifests(ctx, r.st)
	if err != nil || manifests.Data.Has(s.Name) {
		return "", err
	}
	return next.Files[at].Name + " is new and may repeat stored or destroyed rows; run publish, which compares them", nil
}

// owe records in the state of the commit point what the table has to catch up on.
func (t *tableStep) owe(ctx context.Context, r *Run, next *State) error {
	before, after, err := r.opts.Table.Settings(ctx, r.st, r.Snapshot)
	if err != nil {
		return err
	}
	if err := r.Snapshot.CheckForgottenTable(before); err != nil && !r.opts.acceptsLoss {
		return err
	}
	t.before, next.Publish = before, after
	if wasForgotten := before.Name != r.Snapshot.State.Publish.Name; wasForgotten && r.opts.Table.Publish == nil {
		outcome := "it is published again"
		if !after.On {
			outcome = "it holds files that the entity no longer has, so it stays as it is, and its readers see old rows until lakearchive publish is run"
		}
		r.Warn(fmt.Sprintf("the state of %s had no record of its table %s; %s", r.Snapshot.Name, after.Folder(), outcome))
	}
	owed := &next.Table.Owed
	owed.Forget = (owed.Forget || r.change.forgetVersions) && next.Publish.Name != ""
	if !next.Publish.On && (!owed.Forget || next.Table.Stopped != "" && !r.change.forgetVersions) {
		next.Table = table.State{}
		return nil
	}
	if tier := next.Archive.Tier; tier != r.Snapshot.State.Archive.Tier && next.Table.Log != nil && next.Table.Stopped == "" {
		if err := next.Table.Log.Retier(ctx, r.st, next.Publish, Archive.String(), tier); err != nil {
			return err
		}
	}
	owed.Commits++
	entry := r.outcome.Record.Account
	owed.RowsChanged = owed.RowsChanged || entry.In.Sum() != entry.In[Moved] || entry.Out.Sum() != entry.Out[Moved]
	if owed.Forget {
		// It holds statistics of the rows that go, and the state's copy would keep them.
		next.Table.Log = nil
		return nil // destroyed rows must leave the table at once
	}
	t.waiting, err = t.findWaiting(ctx, r, next)
	return err
}

// publish brings the table level with the commit that has just been applied. It
// changes r.state, for the end of the run to save.
func (t *tableStep) publish(ctx context.Context, r *Run) error {
	state := &r.state
	if state.Table.Owed.Commits == 0 || state.Pending.Run != r.ID || len(r.change.stillMissing) > 0 {
		return nil
	}
	if t.waiting != "" {
		r.outcome.TableWaits = fmt.Sprintf("%s stays as it was, since %s", state.Publish.Folder(), t.waiting)
		r.Warn(r.outcome.TableWaits)
		return nil
	}
	request, err := t.request(ctx, r)
	if err != nil {
		return &TableError{Folder: state.Publish.Folder(), Err: err}
	}
	var result table.Result
	state.Table, result, err = table.Sync(ctx, r.st, state.Table, request)
	if err == nil {
		r.outcome.Table = &result
		if state.Pending.HandBack && state.Publish.On {
			r.Warn(result.Folder + " is still published; it follows Synapse's changes only when lakearchive publish is run")
		}
		return nil
	}
	if errors.Is(err, table.ErrStopped) && (t.before.Name == "" || !t.before.On && !state.Table.Owed.Forget) {
		// Publishing could not begin, so it stays off, and there is no table to fail an erasure.
		r.outcome.TableStopped = &TableError{Folder: state.Publish.Folder(), New: true, Err: err}
		r.Warn(r.outcome.TableStopped.Error())
		r.outcome.Record.Error = "the entity could not be published in " + state.Publish.Folder()
		state.Publish, state.Table = t.before, table.State{}
		return nil
	}
	if state.Table.Owed.Forget {
		err = fmt.Errorf("it may still hold rows that were expired or erased: %w", err)
	}
	failure := &TableError{Folder: state.Publish.Folder(), New: state.Table.IsNew(), Err: err}
	if !errors.Is(err, table.ErrStopped) {
		state.Table.Stopped = ""
		return failure
	}
	state.Table.Stopped = r.listed.storedText(err)
	if r.change.forgetVersions {
		return failure
	}
	// No rerun can mend this, so it must not fail every command that follows.
	r.outcome.TableStopped = failure
	r.Warn(failure.Error())
	return nil
}

// DefinitionIfAny returns the [table.Request.Definition] of an entity.
func DefinitionIfAny(st lake.Reader, name string) func(context.Context) (*manifest.Definition, error) {
	return func(ctx context.Context) (*manifest.Definition, error) {
		definition, err := ReadDefinition(ctx, st, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return definition, err
	}
}

func (t *tableStep) request(ctx context.Context, r *Run) (table.Request, error) {
	request := table.Request{
		Entity: r.Snapshot.Name, Settings: r.state.Publish, Footers: &t.footers,
		Files:   tableFiles(r.layout, r.state.Pending.Split, r.state.Files),
		Recheck: r.opts.Table.Recheck, Damaged: r.opts.Table.Damaged, Held: r.state.Retention.Hold != "",
		Command: r.opts.Command, Run: r.ID, Now: r.opts.Time, Confirm: r.confirm,
	}
	request.Definition = DefinitionIfAny(r.st, r.Snapshot.Name)
	// Synapse and Spark write new files, but PyArrow, Polars and DuckDB write into an
	// old one of that name. That can be on the live side too, if the job was pointed there.
	producersOwn := func(f table.File) bool { return !IsNamedByARun(f.Name) }
	shared := !r.state.Synapse.Claimed && slices.ContainsFunc(request.Files, producersOwn)
	if shared {
		manifests, err := r.opts.ReadManifests(ctx, r.st)
		if err != nil {
			return request, err
		}
		shared = !manifests.Data.Has(r.Snapshot.Name)
	}
	for i, f := range request.Files {
		request.Files[i].Shared = shared && producersOwn(f)
		request.Files[i].Tier = t.tiers[f.Name]
		if f.Side == Archive.String() {
			request.Files[i].Tier = cmp.Or(r.state.Archive.Tier, t.tiers[f.Name])
		}
	}
	if len(request.Files) > 0 {
		return request, nil
	}
	definition, err := request.Definition(ctx)
	if definition != nil {
		request.Columns = cdm.Fields(definition)
	}
	return request, err
}
