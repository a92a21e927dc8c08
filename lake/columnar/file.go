package columnar

import (
	"fmt"

	"github.com/lakearchive/lakearchive/lake"
)

// File is a Parquet file whose footer has been read. It holds nothing open,
// and is safe for concurrent use. Its reads fail if the file changes.
type File struct {
	Entry  lake.Entry
	Schema *Schema
	Rows   int64
	Groups []Group

	store       lake.Reader
	groups      []rowGroup
	fingerprint string
	whole       []byte // all its bytes, if it is very small or is held in memory
}

// Group describes one row group.
type Group struct {
	Rows              int64
	Bytes             int64 // as stored
	UncompressedBytes int64 // of the encoded pages
}

// Fingerprint identifies the file by its size and footer, wherever it is moved
// or copied. It does not cover the pages; their checksums do.
func (f *File) Fingerprint() string { return f.fingerprint }

// Bounds holds the least and the greatest stored integer of a column chunk,
// which say nothing about its null rows.
type Bounds struct{ Min, Max, Nulls int64 }

// Bounds returns a chunk's statistics if they can be trusted: the column is a
// date or an INT64 timestamp, and all three figures are given.
func (f *File) Bounds(group, column int) (Bounds, bool) {
	if f.Schema.Columns[column].Constant {
		return Bounds{}, false
	}
	l := &f.Schema.leaves[column]
	if l.Nested || l.order != signedOrder || l.Type.Kind != KindDate && l.Type.Kind != KindTimestamp {
		return Bounds{}, false
	}
	s := &f.groups[group].Chunks[column].Meta.Statistics.V
	least, greatest, ok := s.bounds(l)
	if !ok || !s.Nulls.Valid {
		return Bounds{}, false
	}
	b := Bounds{Min: signed(least), Max: signed(greatest), Nulls: s.Nulls.V}
	return b, 0 <= b.Nulls && b.Nulls < f.Groups[group].Rows
}

// GroupRange is the row groups from From up to To. The zero value means all.
type GroupRange struct{ From, To int }

// Pieces cuts the file into runs of row groups of about 128 MB, at least one.
func (f *File) Pieces() []GroupRange {
	pieces, size := []GroupRange{{}}, int64(0)
	for i, g := range f.Groups {
		if size > 0 && size+g.Bytes > pieceBytes {
			pieces, size = append(pieces, GroupRange{From: i}), 0
		}
		size += g.Bytes
		pieces[len(pieces)-1].To = i + 1
	}
	return pieces
}

// columnError says where in the file err arose.
func (f *File) columnError(column int, err error) error {
	return fmt.Errorf("%s, column %q: %w", f.Entry.Name, f.Schema.Columns[column].Name, err)
}
