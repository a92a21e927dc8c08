package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// A delta is evidence: the exporter never sends its rows again by itself. So it
// is deleted only when it is known to be finished, and of no use to a rebuild.

// listDeltas returns the deltas in order of export. Of two rows with the same
// timestamp, the later one wins.
func listDeltas(ctx context.Context, st lake.Reader, name string) ([]lake.Entry, error) {
	deltas, err := entity.ListDeltas(ctx, st, name)
	slices.SortFunc(deltas, inOrderOfExport)
	return deltas, err
}

func inOrderOfExport(a, b lake.Entry) int {
	return cmp.Or(a.Modified.Compare(b.Modified), strings.Compare(a.Name, b.Name))
}

// neededForRebuild returns the names of the deltas that a rebuild may yet need:
// those that show that a company's source went back in time, the rest of that
// reset, and every later delta of that company. The reset of another company then
// counts as well, since a restore takes the whole database back, and so it does during
// a rebuild. With cautious, so does a reset that has not come up to the newest row that
// the lake was sent: it is unfinished, or the source has lost its latest rows.
func (m memory) neededForRebuild(deltas []lake.Entry, rebuilding, cautious bool) map[string]bool {
	everyReset, reached := rebuilding, map[string]int64{}
	for _, e := range deltas {
		record, _ := m.of(e)
		for company, part := range record.Companies {
			everyReset = everyReset || part.Kind == older
			if _, begun := reached[company]; begun || part.Kind == resent {
				reached[company] = max(reached[company], part.High)
			}
		}
	}
	needed, begun := map[string]bool{}, map[string]bool{}
	for _, e := range deltas {
		record, _ := m.of(e)
		for company, part := range record.Companies {
			fallsShort := cautious && reached[company] < m.Companies[company].Newest
			begun[company] = begun[company] || part.Kind.showsReset() && (everyReset || fallsShort)
			if begun[company] || part.Kind == putBack {
				needed[e.Name] = true
			}
		}
	}
	return needed
}

// settled returns the deltas that may be deleted once they have been read. The
// exporter marks no end, so only time shows that it has finished. That time is
// taken between two runs, since the store's clock may be wrong.
func (m memory) settled(deltas []lake.Entry, opts Options, now time.Time) []lake.Entry {
	needed := m.neededForRebuild(deltas, opts.Rebuild, opts.Settle > 0)
	return slices.DeleteFunc(slices.Clone(deltas), func(e lake.Entry) bool {
		record, _ := m.of(e)
		waited := record.Version == e.Version && !record.Seen.IsZero() && now.Sub(record.Seen) >= opts.Settle
		return opts.KeepDeltas || needed[e.Name] || opts.Settle > 0 && !waited
	})
}

// retire returns the deltas to delete, and brings their records up to date. All
// of deltas have been read, by this run or an earlier one. The record of a
// deleted delta stays until a listing shows that it is gone.
func (m *memory) retire(deltas []lake.Entry, opts Options, now time.Time) []lake.Entry {
	settled, records := m.settled(deltas, opts, now), make(map[string]deltaRecord, len(deltas))
	for _, e := range deltas {
		record, _ := m.of(e)
		if record.Version != e.Version || record.Seen.IsZero() {
			record.Version, record.Size, record.Seen = e.Version, e.Size, now
		}
		record.Written = e.Modified
		records[path.Base(e.Name)] = record
	}
	m.Deltas = records
	for _, e := range settled {
		for company, part := range records[path.Base(e.Name)].Companies {
			if part.Rows > 0 && !part.Kind.predatesRebuild() {
				m.Companies[company] = m.Companies[company].afterDeleting(part, e.Modified)
			}
		}
	}
	return settled
}

// afterDeleting returns the record once a delta that holds part, and was written then, is gone.
func (c companyRecord) afterDeleting(part companyInDelta, written time.Time) companyRecord {
	if written.After(c.LastDeleted) {
		c.LastDeleted = written
	}
	if part.Kind != resent && part.Kind != loaded {
		return c
	}
	if !c.Gone.leadUpTo(part.Low) {
		c.Gone = goneDeltas{Low: part.Low}
	}
	if part.Low > c.Gone.High {
		c.Gone.Rows += part.Rows
	}
	c.Gone.Written, c.Gone.High = written, max(c.Gone.High, part.High)
	return c
}

// wentBackAdvice follows every message about rows that are older than the stored ones.
const wentBackAdvice = "that happens when Business Central is restored from a backup or refreshed from another environment; " +
	"if so, " + rebuildAdvice + "; " +
	"if it is only an old file, which Synapse has merged or someone has put back, move it out of the folder again"

// warnOfOlder says which deltas are kept because the source went back in time.
func (m memory) warnOfOlder(deltas []lake.Entry, r *Result) {
	for _, e := range deltas {
		if record, _ := m.of(e); record.has(putBack) {
			r.note("%s was written before the reset that the last --rebuild followed, so its rows were not applied; move it out of the folder again", e.Name)
			break
		}
	}
	if warning := m.olderWarning(deltas); warning != "" {
		r.note("%s", warning)
	}
}

// olderWarning is empty unless a delta has rows that are older than the stored ones.
func (m memory) olderWarning(deltas []lake.Entry) string {
	for _, e := range deltas {
		if record, _ := m.of(e); record.has(older) {
			return fmt.Sprintf("%s has rows that are older than the stored ones, so they were not applied, and %d of the deltas are kept for now; %s",
				e.Name, len(m.neededForRebuild(deltas, false, false)), wentBackAdvice)
		}
	}
	return ""
}

// OlderWarning returns what every run warns of while one of an entity's deltas shows
// that the source went back in time. It is empty if none does.
func OlderWarning(s *entity.Snapshot, deltas []lake.Entry) (string, error) {
	m, err := recall(s)
	return m.olderWarning(slices.SortedFunc(slices.Values(deltas), inOrderOfExport)), err
}

// checkWentBack refuses a delta that is mostly older than the stored rows: to merge
// the rest of it would mix two histories of the source.
func checkWentBack(in *incoming) error {
	const fewest = 10
	for _, d := range in.deltas {
		if older, fresh := d.olderRows(), d.rows-min(d.before.Rows, d.rows); older >= fewest && 2*older > fresh {
			return fmt.Errorf("%d of the %d new rows of %s are older than the stored ones; %s", older, fresh, d.Name, wentBackAdvice)
		}
	}
	return nil
}
