package rewrite

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// File is a Parquet file that takes part in a job, with the action of each row.
type File struct {
	entity.File
	// Incoming says that the rows are not in the entity yet.
	Incoming bool
	// Hashes, if set, holds the hash of each row's key. It spares reading them.
	// The index must then be told of the keys' companies.
	Hashes *spill.List[uint64]
	// Patch, if set, changes values as the rows are written. The file must have one
	// row group.
	Patch Patch
	// KeepsName gives its name to the file that [Job.Take] or [Job.Blank] stages.
	KeepsName bool

	mask mask
	// columns is nil for a stored file without rows, which is never opened.
	columns *storedColumns
	// id is how the key index knows the file.
	id string
	// staged marks an incoming file that the commit publishes unless it is dropped.
	staged bool

	st      lake.Reader
	scratch *spill.Log     // holds the file, unless the lake does
	footer  *columnar.File // nil unless it is being kept
	// produce, if set, writes the scratch file when it is first needed.
	produce func(context.Context) error
	// conformed, once made, holds the same rows in the table's columns.
	conformed *File
	// blanked, if set, stands in for the content. See [Job.BlankFirst].
	blanked *File
}

// Patch returns a whole column of a file, with some of its values changed. Calls
// for different columns may overlap.
type Patch func(column string, v columnar.Vector) (columnar.Vector, error)

// NewFile returns a file of the lake whose rows all stay on its side.
func NewFile(st lake.Reader, stored entity.File) *File {
	return &File{File: stored, st: st, mask: mask{usual: Action(stored.Side)}}
}

// Open reads the footer, unless it was kept. The columns are the file's own.
func (f *File) Open(ctx context.Context) (*columnar.File, error) {
	if f.footer != nil {
		return f.footer, nil
	}
	if f.blanked != nil {
		return f.blanked.Open(ctx)
	}
	if err := f.Produce(ctx); err != nil {
		return nil, err
	}
	return f.File.Open(ctx, f.st)
}

// Produce writes a file that [Job.DeferRows] has put off. It does nothing for others.
func (f *File) Produce(ctx context.Context) error {
	if f.produce == nil {
		return nil
	}
	return f.produce(ctx)
}

// Unchanged reports whether every row stays on the file's side.
func (f *File) Unchanged() bool { return f.Tally()[f.Side] == f.Rows }

// LosesValues reports whether rows leave f, or values in it are blanked.
func (f *File) LosesValues() bool { return f.blanked != nil || !f.Unchanged() }

// Free gives back the memory of a file that is of no more use.
func (f *File) Free() {
	f.footer, f.Patch = nil, nil
	if f.scratch != nil {
		f.scratch.Free()
	}
	for _, other := range []*File{f.conformed, f.blanked} {
		if other != nil {
			other.Free()
		}
	}
}

// FreeAll frees each of files.
func FreeAll(files []*File) {
	for _, f := range files {
		f.Free()
	}
}

// Where returns the files for which test is true.
func Where(files []*File, test func(*File) bool) []*File {
	return slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return !test(f) })
}

// SizeOf adds up the bytes of files.
func SizeOf(files []*File) (bytes int64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}

// RowGroup is one row group of an opened file.
type RowGroup struct {
	File   *File
	Opened *columnar.File
	Index  int
	// First is the number, within the file, of the group's first row.
	First uint32
}

// Rows counts the group's rows.
func (g RowGroup) Rows() int { return int(g.Opened.Groups[g.Index].Rows) }

// Groups opens the file, and returns its row groups.
func (f *File) Groups(ctx context.Context) ([]RowGroup, error) {
	opened, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	return groupsOf(f, opened), nil
}

func groupsOf(f *File, opened *columnar.File) []RowGroup {
	groups := make([]RowGroup, len(opened.Groups))
	var first uint32
	for i, g := range opened.Groups {
		groups[i] = RowGroup{File: f, Opened: opened, Index: i, First: first}
		first += uint32(g.Rows)
	}
	return groups
}

// ColumnsOf returns each distinct list of columns that files store.
func ColumnsOf(files []*File) (columns [][]columnar.Column) {
	seen := map[*storedColumns]bool{nil: true}
	for _, f := range files {
		if !seen[f.columns] {
			seen[f.columns] = true
			columns = append(columns, f.columns.own)
		}
	}
	return columns
}
