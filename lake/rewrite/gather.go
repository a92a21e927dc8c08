package rewrite

import (
	"context"
	"io"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// Gathering writes rows in any order and from any number of files, a whole
// column at a time. It is slower than the row filter, which keeps their order.

// OpenGroups opens scratch files, and returns their row groups in order.
func OpenGroups(ctx context.Context, files []*File) ([]RowGroup, error) {
	opened := make([]*columnar.File, len(files))
	err := work.Tasks(ctx, len(files), work.Holding(0), func(ctx context.Context, i int) (err error) {
		opened[i], err = files[i].Open(ctx)
		files[i].footer = opened[i]
		return err
	})
	if err != nil {
		return nil, err
	}
	var groups []RowGroup
	for i, f := range files {
		groups = append(groups, groupsOf(f, opened[i])...)
	}
	return groups, nil
}

// AllRows picks every row of groups, in order.
func AllRows(groups []RowGroup) []columnar.Pick {
	total := 0
	for _, g := range groups {
		total += g.Rows()
	}
	picks := make([]columnar.Pick, 0, total)
	for i, g := range groups {
		for row := range g.Rows() {
			picks = append(picks, columnar.Pick{Batch: uint32(i), Row: uint32(row)})
		}
	}
	return picks
}

// Gather returns what writes the picked rows of groups as a file of one row group.
func (r *Reader) Gather(ctx context.Context, schema *columnar.Schema, groups []RowGroup, picks []columnar.Pick) Write {
	return func(dst io.Writer) (columnar.Summary, error) {
		groups := onlyPicked(groups, picks)
		w := columnar.NewWriter(dst, schema)
		w.LoadBytes = columnBytes(groups)
		if err := w.WriteGroup(ctx, picks, r.loader(ctx, schema, groups)); err != nil {
			return columnar.Summary{}, err
		}
		return w.Close()
	}
}

// onlyPicked returns groups with a blank in place of each that no row is picked from.
func onlyPicked(groups []RowGroup, picks []columnar.Pick) []RowGroup {
	picked := make([]RowGroup, len(groups))
	for _, p := range picks {
		picked[p.Batch] = groups[p.Batch]
	}
	return picked
}

// columnBytes estimates the memory that the largest column of groups takes.
func columnBytes(groups []RowGroup) (bytes int64) {
	const bytesPerRow = 64
	for _, g := range groups {
		if g.File != nil {
			bytes += bytesPerRow * int64(g.Rows())
		}
	}
	return min(bytes, 64<<20)
}

// loader returns what reads a column of schema from each of groups that is not blank.
func (r *Reader) loader(ctx context.Context, schema *columnar.Schema, groups []RowGroup) func(int) ([]columnar.Vector, error) {
	return func(column int) (vectors []columnar.Vector, err error) {
		c := schema.Columns[column]
		vectors = make([]columnar.Vector, len(groups))
		for i, g := range groups {
			if g.File == nil {
				continue
			}
			load := func(stored int) (columnar.Vector, error) { return g.Opened.ReadColumn(ctx, g.Index, stored) }
			vectors[i], err = r.readColumn(g, schema, c, load)
			if err == nil && g.File.Patch != nil {
				vectors[i], err = g.File.Patch(c.Name, vectors[i])
			}
			if err != nil {
				return nil, err
			}
		}
		return vectors, nil
	}
}

func (r *Reader) readColumn(g RowGroup, schema *columnar.Schema, c columnar.Column, load func(int) (columnar.Vector, error)) (columnar.Vector, error) {
	if g.File.Reason != "" { // rows on their way to removed/ keep their own columns
		stored, _ := schema.Index(c.Name)
		return load(stored)
	}
	reader := r.readerOf(g.File, g.Opened, c.Name, c.Type)
	return reader.read(g.Rows(), load)
}

// conform returns a scratch file that holds the rows of f, at the same numbers,
// in the table's columns and with f's Patch.
func (w *Workspace) conform(ctx context.Context, f *File) (*File, error) {
	if f.conformed != nil {
		return f.conformed, nil
	}
	opened, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	opened, release, err := opened.HoldIfRemote(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	schema := w.SchemaFor(f, opened.Schema)
	f.conformed, err = w.Scratch(f.Name, schema, func(dst io.Writer) (columnar.Summary, error) {
		out := columnar.NewWriter(dst, schema)
		for _, g := range groupsOf(f, opened) {
			one := []RowGroup{g}
			if err := out.WriteGroup(ctx, AllRows(one), w.loader(ctx, schema, one)); err != nil {
				return columnar.Summary{}, err
			}
		}
		return out.Close()
	})
	return f.conformed, err
}
