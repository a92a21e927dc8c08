package entity

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// summaryName is the file in which Dask, PyArrow and Spark can gather the footers of all files below its folder.
const summaryName = "_metadata"

// summaryChecksumName is Hadoop's checksum of it, on which its readers would fail once another program writes a new summary.
const summaryChecksumName = "." + summaryName + ".crc"

// IsSummary reports whether e is such a file, and not something else of that name.
func IsSummary(ctx context.Context, st lake.Reader, e lake.Entry) (bool, error) {
	if path.Base(e.Name) != summaryName {
		return false, nil
	}
	return columnar.IsOnlyFooter(ctx, st, e)
}

// deleteOutdatedSummaries deletes the summaries above the files that a commit adds, moves or deletes.
// It comes before the commit point, since readers do without a summary, but fail or miss rows with an outdated one.
func (r *updater) deleteOutdatedSummaries(ctx context.Context, p *Pending) error {
	if len(r.Snapshot.summaries) == 0 {
		return nil
	}
	changed := map[string]bool{}
	change := func(name string) {
		for folder := path.Dir(name); !changed[folder]; folder = path.Dir(folder) {
			changed[folder] = true
		}
	}
	leaves := func(f File) {
		if _, isData := find(r.Snapshot.Files, f.Name); isData {
			change(f.Name)
		}
	}
	for _, t := range slices.Concat(p.Publish, p.Move) {
		leaves(t.From)
		change(t.To)
	}
	for _, f := range p.Delete {
		leaves(f)
	}
	outdated := slices.DeleteFunc(slices.Clone(r.Snapshot.summaries), func(e lake.Entry) bool { return !changed[path.Dir(e.Name)] })
	checksums := map[string]lake.Entry{}
	for _, e := range outdated {
		if path.Base(e.Name) == summaryChecksumName {
			checksums[path.Dir(e.Name)] = e
		}
	}
	return work.Requests(ctx, len(outdated), func(ctx context.Context, i int) error {
		isSummary, err := IsSummary(ctx, r.st, outdated[i])
		// The checksum goes first, since only its summary tells a later run that it is outdated.
		if checksum, found := checksums[path.Dir(outdated[i].Name)]; isSummary && found {
			err = r.st.Delete(ctx, checksum.Name, checksum.Version)
		}
		if isSummary && err == nil {
			err = r.st.Delete(ctx, outdated[i].Name, outdated[i].Version)
		}
		if errors.Is(err, lake.ErrConflict) || errors.Is(err, fs.ErrNotExist) {
			return nil // its producer is writing it anew
		}
		return err
	})
}
