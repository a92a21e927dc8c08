package columnar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

// BundleKey is equal for files that FilterBundle can make one of without
// changing their schema, constants, footer keys, categories or codec. It is 0
// for a file that it cannot take.
func (f *File) BundleKey(ctx context.Context) (uint64, error) {
	otherCodec := func(c columnChunk) bool { return c.Meta.Codec != format.Snappy }
	if !f.Schema.Flat() || slices.ContainsFunc(f.groups, func(g rowGroup) bool { return slices.ContainsFunc(g.Chunks, otherCodec) }) {
		return 0, nil
	}
	template := f.Schema.template
	template.Groups = []rowGroup{}
	encoded, err := encodeThrift(new(thriftEncoder), &template)
	if err != nil {
		return 0, nil
	}
	meaning, err := f.MeaningKey(ctx)
	return xxh3.Hash(fmt.Appendf(encoded, "%#v %d", f.Schema.constants, meaning)), err
}

// FilterBundle is Filter for many small files of one BundleKey, which it
// joins: each output is one row group. route has a byte for each row of each
// file in turn, and sums may be nil. Memory follows the size of the files together.
func FilterBundle(ctx context.Context, files []*File, route []byte, sums *FilterSums, outs ...io.Writer) ([]Summary, error) {
	schema, rows := files[0].Schema, int64(0)
	for _, f := range files {
		if !f.Schema.Equal(schema) {
			return nil, fmt.Errorf("join %s and %s: their columns differ", files[0].Entry.Name, f.Entry.Name)
		}
		rows += f.Rows
	}
	picks := make([][]Pick, len(outs))
	for row, to := range route {
		if int(to) < len(outs) {
			picks[to] = append(picks[to], Pick{Row: uint32(row)})
		}
		rows -= int64(bit(int(to) < len(outs) || to == Drop))
	}
	if rows != 0 {
		return nil, errors.New("join files: not every row was given a place")
	}
	columns, err := readTogether(ctx, files)
	if err != nil {
		return nil, err
	}
	sums.addPicks(schema, columns, picks)
	summaries := make([]Summary, len(outs))
	for i, out := range outs {
		w := NewWriter(out, schema.Stored())
		if err := w.WriteGroup(ctx, picks[i], func(c int) ([]Vector, error) { return columns[c : c+1], nil }); err != nil {
			return nil, err
		}
		if summaries[i], err = w.Close(); err != nil {
			return nil, err
		}
	}
	return summaries, nil
}

// readTogether returns each column with the rows of all the files.
func readTogether(ctx context.Context, files []*File) ([]Vector, error) {
	columns := make([]Vector, len(files[0].Schema.leaves))
	for c := range columns {
		var rows, bytes int64
		for _, f := range files {
			for _, g := range f.groups {
				rows, bytes = rows+g.Rows, bytes+g.Chunks[c].Meta.UncompressedBytes
			}
		}
		columns[c] = roomFor(files[0].Schema.Columns[c].Type, rows, bytes)
	}
	s := scannerPool.get()
	defer s.release()
	for _, f := range files {
		for group := range f.Groups {
			for c := range columns {
				if err := s.appendColumn(ctx, &columns[c], f, group, c); err != nil {
					return nil, err
				}
			}
		}
	}
	return columns, nil
}
