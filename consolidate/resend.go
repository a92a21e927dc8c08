package consolidate

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// resends pairs incoming rows with the stored rows that they may repeat.
type resends struct {
	// undigested leads from the incoming row. digested leads from the stored row,
	// and carries the incoming row's digest.
	undigested, digested *links
}

func (r resends) add(incoming, stored *version, compared columnSet) error {
	if incoming.digest == 0 {
		return r.undigested.add(incoming.at, link{other: stored.at, set: compared})
	}
	return r.digested.add(stored.at, link{other: incoming.at, set: compared, digest: incoming.digest})
}

// repeatsUpTo returns the highest timestamp of the rows that are expected to repeat
// stored ones, as after a reset. Such rows are digested as they are parsed, and not
// written to a scratch file unless they are needed. A wrong guess costs only time.
func repeatsUpTo(e *storedEntity, m memory, deltaBytes int64, opts Options) int64 {
	// Values that are converted or blanked after parsing would not match their digests,
	// and the search for destroyed rows reads every incoming file.
	changes := func(f *rewrite.File) bool {
		fit := e.FitOf(f)
		return fit.Retyped || fit.Incomplete && f.Side == entity.Live
	}
	stored := rewrite.Where(e.stored, hasRows)
	if opts.Rebuild || len(stored) == 0 || len(e.destroyed.Files()) > 0 || slices.ContainsFunc(stored, changes) {
		return math.MinInt64
	}
	if len(m.Companies) == 0 && deltaBytes > 2*rewrite.SizeOf(stored) {
		return math.MaxInt64 // no delta has been read before, and these are as large as the whole table
	}
	newest := int64(math.MinInt64)
	for _, company := range m.Companies {
		newest = max(newest, company.Newest)
	}
	return newest
}

// spareResent undoes each update that has the stored row's timestamp and values,
// so that a table that is sent again rewrites nothing.
func spareResent(ctx context.Context, j *rewrite.Job, files sources, decided *decisions) error {
	pairs := decided.resends
	err := pairs.undigested.visit(ctx, j, files, decided.sets, func() func(*linkedRows) error {
		var d digester
		return func(rows *linkedRows) error {
			digests := d.digests(rows.columns, rows.vectors)
			for _, l := range rows.links {
				back := link{set: l.set, other: place{rows.source, l.row}, digest: digests[l.row-rows.first]}
				if err := pairs.digested.add(l.other, back); err != nil {
					return err
				}
			}
			return nil
		}
	})
	if err != nil {
		return err
	}
	var spared [2]atomic.Int64 // by side
	err = pairs.digested.visit(ctx, j, files, decided.sets, func() func(*linkedRows) error {
		var d digester
		return func(rows *linkedRows) error {
			stored, same := files.all[rows.source], int64(0)
			digests := d.digests(rows.columns, rows.vectors)
			for _, l := range rows.links {
				if l.digest == digests[l.row-rows.first] {
					stored.SetAction(l.row, rewrite.Action(stored.Side))
					files.set(l.other, rewrite.Drop)
					same++
				}
			}
			spared[stored.Side].Add(same)
			return nil
		}
	})
	for side := range spared {
		decided.counts.updated -= spared[side].Load()
		decided.leaving[side][entity.Updated] -= spared[side].Load()
	}
	decided.counts.archivedChanged -= spared[entity.Archive].Load()
	return err
}
