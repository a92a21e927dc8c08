package entity

import (
	"cmp"
	"context"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
)

// Options holds what every command that writes has in common.
type Options struct {
	// Command names the run in history.
	Command string
	// KeepSynapse, if set, is remembered. True leaves the deltas manifest alone.
	KeepSynapse *bool
	// ArchiveTier and ArchiveCompression, if set, are remembered. A new tier reaches
	// every archived file, and a new compression those that are written from now on.
	ArchiveTier        lake.Tier
	ArchiveCompression Compression
	// Hold and Retain, if set, are remembered. See [Retention].
	Hold, Retain *string
	// DeleteWindow, in months and days, and DeleteWindowColumn are for the Prelude to store, if set.
	DeleteWindow       *calendar.Span
	DeleteWindowColumn string
	// FiscalYear, if set, is remembered.
	FiscalYear *calendar.FiscalYear
	// Manifests, if set, stands in for reading them when a command only judges
	// whether it may run and has anything to do. It spares a run over many entities
	// the same reads for each. An edit first asks the store for their versions.
	Manifests *cdm.Manifests
	Table     TableOptions
	// Transfers is set by the one command that may write while [Source.InTransfer] is.
	Transfers bool
	// TakesInUnsearched lets a commit record the files that [Snapshot.CheckUnsearched] refuses.
	TakesInUnsearched bool
	// Prelude, if set, runs at the start of [Update].
	Prelude Prelude
	// Now is the clock. The default is time.Now.
	Now func() time.Time

	acceptsLoss bool
}

// Time reads the clock.
func (o Options) Time() time.Time {
	if o.Now == nil {
		return time.Now().UTC()
	}
	return o.Now().UTC()
}

// ReadManifests returns o.Manifests, or else reads them.
func (o Options) ReadManifests(ctx context.Context, st lake.Reader) (cdm.Manifests, error) {
	if o.Manifests != nil {
		return *o.Manifests, nil
	}
	return cdm.Read(ctx, st)
}

// FiscalYearOf returns the fiscal year that holds for a run with these options.
func (o Options) FiscalYearOf(s *Snapshot) calendar.FiscalYear {
	return *cmp.Or(o.FiscalYear, &s.State.FiscalYear)
}

// KeepsSynapse reports whether a run with these options leaves the deltas
// manifest alone.
func (o Options) KeepsSynapse(s *Snapshot) bool {
	if o.KeepSynapse != nil {
		return *o.KeepSynapse
	}
	return s.State.Synapse.Keep
}

// ChangesSettings reports whether a commit with these options would store a setting that the entity lacks.
func (o Options) ChangesSettings(s *Snapshot) bool {
	table := s.State.Publish
	table.On, table.Keep = *cmp.Or(o.Table.Publish, &table.On), cmp.Or(o.Table.KeepVersions, table.Keep)
	return o.ChangesStorage(s) || o.ChangesWindow(s) || o.KeepsSynapse(s) != s.State.Synapse.Keep ||
		o.FiscalYearOf(s) != s.State.FiscalYear || o.RetentionOf(s) != s.State.Retention ||
		table.On != s.State.Publish.On || table.On && table.KeepFor() != s.State.Publish.KeepFor()
}
