package entity

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// keepSchemas leaves one zero-row file on each side that has no rows, so that
// readers still find the schema, and drops every other zero-row file. Readers of the whole
// folder may take their types from that file, so it is renewed when a job changes them.
//
// Readers take the types of partition keys from the folders, and PyArrow fails if
// those are all null. So a null partition serves a side only if there is no other.
func (r *updater) keepSchemas(ctx context.Context, files, dropped []File) (kept, gone []File, err error) {
	template, found := schemaTemplate(files, dropped)
	// A consolidation gives new columns only to the files that it writes, so there the rows may be behind.
	followsRows := !r.state.Consolidated() && slices.ContainsFunc(files, hasStoredRows)
	if followsRows {
		template = slices.MinFunc(files, betterTemplate)
	}
	serves := func(f File) bool { return !f.Partition.HasNull() || template.Partition.HasNull() }
	served := map[Side]bool{RemovedLive: true, RemovedArchive: true, Archive: !r.change.split}
	for _, f := range files {
		served[f.Side] = served[f.Side] || f.Rows > 0 && (serves(f) || !r.change.split)
	}
	kept = files[:0]
	for _, f := range files {
		goes := f.Rows == 0 && (served[f.Side] || !serves(f))
		if f.Rows == 0 && !goes && followsRows {
			if goes, err = r.differInSchema(ctx, f, template); err != nil {
				return nil, nil, err
			}
		}
		if goes {
			dropped = append(dropped, f)
			continue
		}
		kept, served[f.Side] = append(kept, f), served[f.Side] || serves(f)
	}
	for _, side := range []Side{Live, Archive} {
		if served[side] || !found {
			continue
		}
		empty, err := r.stageEmpty(ctx, template, side)
		if err != nil {
			return nil, nil, err
		}
		kept = append(kept, empty)
	}
	return kept, dropped, nil
}

func hasStoredRows(f File) bool { return f.Rows > 0 && !f.Side.isRemoved() }

// differInSchema is false if a footer is damaged, which must not stop the commit that deals with it.
func (r *updater) differInSchema(ctx context.Context, a, b File) (bool, error) {
	var schemas [2]*columnar.Schema
	for i, f := range []File{a, b} {
		opened, err := f.Open(ctx, r.st)
		if errors.Is(err, columnar.ErrCorrupt) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		schemas[i] = opened.Schema.Stored()
	}
	return !schemas[0].Equal(schemas[1]) || !slices.Equal(schemas[0].Labels(), schemas[1].Labels()), nil
}

// schemaTemplate picks the file that a zero-row file is made like. Staged files
// come first among files, and have the newest schema.
func schemaTemplate(files, dropped []File) (File, bool) {
	var best []File
	for _, among := range [][]File{files, dropped} {
		if len(among) > 0 {
			best = append(best, slices.MinFunc(among, betterTemplate))
		}
	}
	if len(best) == 0 {
		return File{}, false
	}
	// A partition that the commit drops, perhaps to erase its value, must not live on.
	if best[0].Partition != "" {
		return best[0], true
	}
	return slices.MinFunc(best, betterTemplate), true
}

func betterTemplate(a, b File) int {
	rank := func(f File) int {
		side := min(int(f.Side), 1) // live before any other
		switch {
		case f.Partition.HasNull():
			return 4
		case !hasStoredRows(f):
			return 2 + side
		}
		return side
	}
	return cmp.Compare(rank(a), rank(b))
}

// stageEmpty stages a zero-row file with the schema and partition of template.
func (r *updater) stageEmpty(ctx context.Context, template File, side Side) (File, error) {
	opened, err := template.Open(ctx, r.st)
	if err == nil {
		opened, err = opened.Without(r.Erased)
	}
	if err != nil {
		return File{}, err
	}
	staged, err := r.StageIn(ctx, template.Partition, func(outs []io.Writer) ([]columnar.Summary, error) {
		none := columnar.GroupRange{From: len(opened.Groups), To: len(opened.Groups)}
		return opened.Filter(ctx, columnar.FilterOptions{Groups: none}, outs...)
	}, side)
	if err != nil {
		return File{}, err
	}
	staged[0].Placed = r.change.memory.Rule != nil
	return staged[0], nil
}
