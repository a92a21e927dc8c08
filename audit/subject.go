package audit

import (
	"context"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/scan"
)

// Options holds what every audit has in common.
type Options struct {
	// Manifests, if set, spares fetching those that have not changed since.
	Manifests *cdm.Manifests

	// FiscalYear, if set, overrides the one that the entity remembers.
	FiscalYear *calendar.FiscalYear
	// DateColumn and TimeZone date the rows of an entity that has no rule.
	DateColumn string
	TimeZone   calendar.Zone
	// Rewritten says what a producer's new files mean, as for a split.
	Rewritten intake.Choice
	// TableName is [entity.TableOptions.Name].
	TableName string
}

// A subject is an entity as one audit reads it.
type subject struct {
	*entity.Snapshot
	st lake.Reader
	// source holds the snapshot's files.
	source scan.Source
	opts   Options
	// forReceipt hashes every file, and reads on beside a commit that is being applied.
	forReceipt bool
	// hasKeys says that the rows are the exporter's. In a dataset or an offloaded table,
	// many rows may rightly have one value in a column that is named systemId.
	hasKeys bool
}

func newSubject(ctx context.Context, st lake.Reader, snapshot *entity.Snapshot, opts Options) (*subject, error) {
	source, err := scan.NewSource(ctx, st, snapshot)
	return &subject{Snapshot: snapshot, st: st, source: source, opts: opts, hasKeys: source.Definition != nil}, err
}

// steadily calls read on a fresh listing until no file changes under it.
func steadily[T any](ctx context.Context, st lake.Reader, name string, opts Options, read func(*subject) (*T, error)) (*T, error) {
	return entity.Steadily(ctx, st, name, entity.LoadChecked, func(snapshot *entity.Snapshot) (*T, error) {
		kept := entity.KeepSmallFiles(st, snapshot)
		defer kept.Release() // the results of all entities are held together
		s, err := newSubject(ctx, kept, snapshot, opts)
		if err != nil {
			return nil, err
		}
		return read(s)
	})
}
