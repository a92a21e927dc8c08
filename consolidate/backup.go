package consolidate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// exportedSoFar describes the deltas of one company that earlier runs have read.
type exportedSoFar struct {
	// newest is the highest timestamp in them, and by is when the last was written.
	newest int64
	by     time.Time
	// dropped says that its last rebuild dropped the company, and silent that no delta has held it since.
	dropped, silent bool
}

// exportedSoFar is by the key of each company.
func (m memory) exportedSoFar() map[string]exportedSoFar {
	all := map[string]exportedSoFar{}
	for key, c := range m.Companies {
		by := c.LastDeleted
		for _, d := range m.Deltas {
			if d.Companies[key].Rows > 0 && d.Written.After(by) {
				by = d.Written
			}
		}
		all[key] = exportedSoFar{c.Newest, by, c.Dropped, c.isVacant()}
	}
	return all
}

// checkTimestampsRise refuses new rows that were created after an earlier export, and yet have a lower
// timestamp than its rows. In a table that only grows, nothing else shows that the source has gone back.
func checkTimestampsRise(ctx context.Context, e *storedEntity, files sources, in *incoming, decided *decisions, reset *rebuild) error {
	behind := in.byCompany()
	maps.DeleteFunc(behind, func(key string, s companyShare) bool {
		return s.newRows == 0 || s.newLow > e.exported[key].newest || e.exported[key].by.IsZero()
	})
	if len(behind) == 0 || decided.counts.inserted == 0 {
		return nil
	}
	open := openQuestions{}
	for _, f := range rewrite.Where(in.files, hasStayingRows) {
		source := files.numbers[f]
		err := scanCreated(ctx, e, f, func(row uint32, c *company, timestamp, created int64) {
			_, isBehind := behind[c.key]
			isNew := f.Action(row).Stays() && !decided.arriving[entity.Updated].has(place{source, row})
			if known := e.exported[c.key]; isBehind && isNew && timestamp <= known.newest && created > known.by.Add(clockSkew).Unix() && !reset.rebuilds(*c) {
				open[c.name]++
			}
		})
		if err != nil {
			return err
		}
	}
	if len(open) == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(open)))
	return aboutCompany(name, askf("%d new rows%s were created after the last export, but have lower timestamps than its rows; "+
		"that happens when Business Central is restored from a backup or refreshed from another environment, and the lake then holds rows that the source has lost; "+
		"if so, %s; to merge the rows all the same, run consolidate again with --entity %s --allow-late",
		open[name], ofCompany(name), rebuildAdvice, e.Snapshot.Name))
}
