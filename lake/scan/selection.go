package scan

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// Absent is the position of a column that a file lacks.
const Absent = -1

// A Selection is the columns that one scan reads from one file.
type Selection struct {
	File       *columnar.File
	definition *manifest.Definition
	Router     *rule.Router // nil without a rule
	Columns    []int
}

// Select starts a selection with the columns of rule, which may be nil.
func (s Source) Select(f *columnar.File, rule *rule.Rule) (*Selection, error) {
	sel := &Selection{File: f, definition: s.Definition}
	if rule == nil {
		return sel, nil
	}
	var err error
	if sel.Router, err = rule.Bind(f.Schema); err != nil {
		return nil, inFile(f, err)
	}
	sel.Columns = sel.Router.Columns()
	return sel, nil
}

// Add returns the position that a column has in each batch, or Absent.
func (sel *Selection) Add(name string) int {
	column, ok := sel.File.Schema.Index(name)
	if !ok || sel.File.Schema.Columns[column].Nested {
		return Absent
	}
	if !slices.Contains(sel.Columns, column) {
		sel.Columns = append(sel.Columns, column)
	}
	return slices.Index(sel.Columns, column)
}

// AddSystem goes by the definition, and else by the file's own column names,
// which may date from other export settings.
func (sel *Selection) AddSystem(system manifest.System) int {
	if sel.definition != nil {
		if a, ok := sel.definition.System(system); ok && sel.Add(a.Name) != Absent {
			return sel.Add(a.Name)
		}
	}
	names := make([]string, len(sel.File.Schema.Columns))
	for i, c := range sel.File.Schema.Columns {
		names[i] = c.Name
	}
	if name := SystemName(names, system); name != "" {
		return sel.Add(name)
	}
	if column, ok := rule.CompanyIndex(sel.File.Schema); ok && system == manifest.Company {
		return sel.Add(sel.File.Schema.Columns[column].Name)
	}
	return Absent
}

// SystemName returns the one of names that is a system column's, or "".
func SystemName(names []string, system manifest.System) string {
	own := manifest.Definition{Attributes: make([]manifest.Attribute, len(names))}
	for i, name := range names {
		own.Attributes[i].Name = name
	}
	a, _ := own.System(system)
	return a.Name
}

// Column describes the column at a position.
func (sel *Selection) Column(position int) columnar.Column {
	return sel.File.Schema.Columns[sel.Columns[position]]
}

// A Batch is some rows of a selection.
type Batch struct {
	Vectors  []columnar.Vector
	Rows     int
	FirstRow int64 // in the file
}

// Bytes returns a value, or nil if it is null or its column is Absent.
func (b *Batch) Bytes(position, row int) []byte {
	if position == Absent {
		return nil
	}
	return b.Vectors[position].Bytes(row)
}

// FirstFilled returns the first of the positions at which a row has a value, or else the first.
func (b *Batch) FirstFilled(positions []int, row int) int {
	for _, position := range positions {
		if !b.Vectors[position].IsNull(row) {
			return position
		}
	}
	return positions[0]
}

// Scan passes every row of a group to fn, even if no column is selected.
func (sel *Selection) Scan(ctx context.Context, group int, firstRow int64, fn func(*Batch) error) error {
	b := Batch{FirstRow: firstRow}
	pass := func(vectors []columnar.Vector, rows int) error {
		b = Batch{vectors, rows, b.FirstRow + int64(b.Rows)}
		return fn(&b)
	}
	if len(sel.Columns) > 0 {
		return sel.File.Scan(ctx, group, sel.Columns, func(vectors []columnar.Vector) error { return pass(vectors, vectors[0].Len()) })
	}
	const step = 1 << 15
	for left := sel.File.Groups[group].Rows; left > 0; left -= step {
		if err := pass(nil, int(min(left, step))); err != nil {
			return err
		}
	}
	return nil
}

// Route is the rule's verdict on a batch. The selection must have a rule.
func (sel *Selection) Route(b *Batch, into *rule.Routing) error {
	return inFile(sel.File, sel.Router.Route(b.Rows, b.Vectors, into))
}

// PerRow returns fn of each row's value in the memory of dst, with nil for a null
// or an absent column.
func PerRow[T any](e *columnar.Evaluator[T], dst []T, b *Batch, position int, fn func(value []byte) T) []T {
	if position != Absent {
		return e.Evaluate(dst, &b.Vectors[position], fn(nil), fn)
	}
	dst, same := slices.Grow(dst[:0], b.Rows)[:b.Rows], fn(nil)
	for row := range dst {
		dst[row] = same
	}
	return dst
}
