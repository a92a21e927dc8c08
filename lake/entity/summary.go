package entity

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// SummaryName is the file in which Dask, PyArrow and Spark can gather the footers of all files below its folder.
const SummaryName = "_metadata"

// deleteOutdatedSummaries deletes the summaries above the files that a commit moves or deletes.
// It comes before the commit point, since readers do without a summary, but fail on an outdated one.
func (r *updater) deleteOutdatedSummaries(ctx context.Context, p *Pending) error {
	if len(r.Snapshot.summaries) == 0 {
		return nil
	}
	changed := map[string]bool{}
	leaves := func(f File) {
		if _, isData := find(r.Snapshot.Files, f.Name); isData {
			for folder := path.Dir(f.Name); !changed[folder]; folder = path.Dir(folder) {
				changed[folder] = true
			}
		}
	}
	for _, t := range p.Move {
		leaves(t.From)
	}
	for _, f := range p.Delete {
		leaves(f)
	}
	outdated := slices.DeleteFunc(slices.Clone(r.Snapshot.summaries), func(e lake.Entry) bool { return !changed[path.Dir(e.Name)] })
	return work.Requests(ctx, len(outdated), func(ctx context.Context, i int) error {
		if err := r.st.Delete(ctx, outdated[i].Name, outdated[i].Version); !errors.Is(err, lake.ErrConflict) {
			return err
		}
		return nil // its producer has just written it anew
	})
}
