package cdm

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

const (
	// synapseStaging is where the Synapse consolidation writes an entity's new files.
	synapseStaging = "staging"
	// flowStaging holds each [FlowFolder].
	flowStaging = "split"
	// maxRootNames is how many names of the lake's root one process lists in all. The
	// root has a file for each entity, so a listing for each would grow with their square.
	maxRootNames = 2000
)

// ErrStaged marks a refusal because a Synapse flow has staged files of the entity.
var ErrStaged = errors.New("a Synapse flow has staged files")

// Look is a run's last check before its commit point. It fails if the Synapse
// consolidation is at work on the entity, or if a manifest does not parse: to find
// that after the commit point would leave rows stored twice. It reports whether the
// deltas manifest lists the entity.
func (s *Step) Look(ctx context.Context) (listed bool, err error) {
	look := s.askEach
	if lake.IsRemote(s.st) && s.shared.data.known().content != nil && s.shared.rootNames.Load() < maxRootNames {
		look = s.listRoot
	}
	read, err := look(ctx)
	if err != nil {
		return false, err
	}
	s.looked = new(read.manifests())
	return s.looked.Deltas.Has(s.entity), nil
}

func (s *Step) askEach(ctx context.Context) (read documents, err error) {
	err = work.Together(
		func() error { return CheckSynapseIdle(ctx, s.st, s.entity) },
		func() (err error) { read, err = readFiles(ctx, s.st, s.shared.files()...); return err },
	)
	return read, err
}

// listRoot learns in one request what askEach does in four: the lake's root shows
// the version of each manifest, and whether Synapse has a staging folder at all.
func (s *Step) listRoot(ctx context.Context) (documents, error) {
	// Counted beforehand, so that runs which look at the same moment do not all list.
	s.shared.rootNames.Add(int64(len(s.shared.data.known().content.Entities())))
	entries, folders, err := s.st.Children(ctx, "")
	if err != nil {
		return nil, err
	}
	if slices.Contains(folders, synapseStaging) {
		if err := CheckSynapseIdle(ctx, s.st, s.entity); err != nil {
			return nil, err
		}
	}
	read := documents{}
	for _, file := range s.shared.files() {
		at := slices.IndexFunc(entries, func(e lake.Entry) bool { return e.Name == file.name })
		if at < 0 {
			continue
		}
		if read[file.name], err = file.download(ctx, s.st, entries[at].Version); err != nil {
			return nil, err
		}
	}
	return read, nil
}

// CheckSynapseIdle refuses while the Synapse consolidation is at work on the
// entity, since its next step deletes data/<E>.
func CheckSynapseIdle(ctx context.Context, st lake.Reader, entity string) error {
	return checkSynapseStaging(ctx, st, entity, func(lake.Entry) bool { return true })
}

// CheckSynapseStalled is [CheckSynapseIdle] for a consolidation that was at work before the given time already.
func CheckSynapseStalled(ctx context.Context, st lake.Reader, entity string, before time.Time) error {
	return checkSynapseStaging(ctx, st, entity, func(e lake.Entry) bool { return e.Modified.Before(before) })
}

func checkSynapseStaging(ctx context.Context, st lake.Reader, entity string, counts func(lake.Entry) bool) error {
	if found, err := listStaged(ctx, st, synapseStaging, entity, counts); err != nil || len(found) == 0 {
		return err
	}
	return lake.Mark(fmt.Errorf("%s/%s holds files, so the Synapse consolidation is running or has stopped half way; "+
		"let it finish, and then turn its trigger off; if it has stopped, do not start it again yet, since it begins by deleting those files, which may be the only copy of their rows: "+
		"if it had begun to delete the entity's live files, put the staged ones in their place, and otherwise move them out of the lake", synapseStaging, entity), ErrStaged)
}

// FlowFolder is where the community's archive flow copies an entity before it deletes it.
func FlowFolder(entity string) string { return flowStaging + "/" + entity }

// FlowCopy lists the Parquet files in [FlowFolder].
func FlowCopy(ctx context.Context, st lake.Reader, entity string) ([]lake.Entry, error) {
	return listStaged(ctx, st, flowStaging, entity, func(e lake.Entry) bool { return strings.EqualFold(path.Ext(e.Name), ".parquet") })
}

// HasStaging reports whether the lake has a folder in which a Synapse flow stages any entity.
func HasStaging(ctx context.Context, st lake.Reader) (bool, error) {
	_, folders, err := st.Children(ctx, "")
	return slices.Contains(folders, synapseStaging) || slices.Contains(folders, flowStaging), err
}

// listStaged returns the files that count in the entity's folder in staging.
func listStaged(ctx context.Context, st lake.Reader, staging, entity string, counts func(lake.Entry) bool) ([]lake.Entry, error) {
	found, err := lake.ListAll(ctx, st, staging+"/"+entity+"/")
	found = slices.DeleteFunc(found, func(e lake.Entry) bool { return e.IsClutter() || !counts(e) })
	if err != nil || len(found) == 0 {
		return nil, err
	}
	// In a lake that the exporter does not fill, the folder is somebody else's.
	if m, err := Read(ctx, st); err != nil || !m.Data.Has(entity) && !m.Deltas.Has(entity) {
		return nil, err
	}
	return found, nil
}
