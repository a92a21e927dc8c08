package intake

import (
	"context"
	"fmt"
	"path"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// CheckNonePutBack refuses a dataset that has a file which the state does not know, and
// which no producer has written: it lies in archive/, or has a name that a run gave it.
// What the user has said about the producer's files does not hold for such a file.
// [NewPlan] makes this check. Other commands must, since any commit records the file as stored.
func CheckNonePutBack(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts entity.Options) error {
	refusal := putBackError(s)
	if refusal == nil {
		return nil
	}
	manifests, err := opts.ReadManifests(ctx, st)
	if err != nil || manifests.Data.Has(s.Name) {
		return err
	}
	return refusal
}

// hasKeys reports whether lakearchive has merged the entity's rows by key, or taken them from a database.
func hasKeys(s *entity.Snapshot) bool { return s.State.Synapse.Claimed || s.State.Source.Table != "" }

// putBackError is for entities that are not the exporter's. Those have keys, by which
// doubled rows are found instead, and so have the rows from a database.
func putBackError(s *entity.Snapshot) error {
	damaged := map[string]bool{}
	for _, f := range s.Changed {
		damaged[f.Name] = true
	}
	var putBack []entity.File
	for _, f := range s.Files {
		if s.Unknown(f) && !damaged[f.Name] && (f.Side == entity.Archive || entity.IsNamedByARun(f.Name)) {
			putBack = append(putBack, f)
		}
	}
	if len(putBack) == 0 || hasKeys(s) || len(s.State.Files) == 0 || s.State.Pending != nil || len(s.Doubts()) > 0 {
		return nil
	}
	others := ""
	if len(putBack) > 1 {
		others = fmt.Sprintf(", like %d more", len(putBack)-1)
	}
	return lake.Mark(fmt.Errorf("%s was put back or added%s, and may hold rows that are stored already or were destroyed; take it away; "+
		"if the dataset lacks its rows, put it in %s under another name, and the next split compares it with the stored rows",
		putBack[0].Name, others, path.Join(s.Layout.Root(), string(putBack[0].Partition))), ErrRepeats)
}
