package columnar

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Schema is a file's columns, and the parts of its footer that describe them.
// Files share it, so it must not be changed.
type Schema struct {
	Columns []Column

	leaves   []leaf
	indexOf  map[string]int
	template footer // without rows
	err      error  // why NewSchema could not make it; a Writer reports this
	// omitted holds the categories that a new chunk lists only if its rows have them.
	omitted map[string]bool

	// Columns ends with one for each of constants, and stored lacks those.
	constants []Constant
	stored    *Schema
}

// leaf is what the pages of a column need to be read and written.
type leaf struct {
	Column
	path           []string
	node           int // its place in the footer's list of schema elements
	maxRep, maxDef uint32
	order          order
	narrowBits     int8 // 8 or 16 if readers cut its integers to that width
	untyped        bool // its writer gave it no type, since all its values are null
	arrow          arrowType
}

// typeDefinedOrder is the ColumnOrder under which statistics sort by type.
const typeDefinedOrder = "\x1c\x00\x00"

var errSchema = errors.New("schema is damaged")

func parseSchema(f footer) (*Schema, error) {
	f.Rows, f.Groups = 0, nil
	s := &Schema{template: f}
	rest, err := s.parseNode(f.Schema, leaf{}, 0)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, errSchema
	}
	if len(s.leaves) == 0 {
		return nil, errors.New("it has no columns, and can be deleted if a job wrote it for an empty table")
	}
	s.Columns, s.indexOf = make([]Column, len(s.leaves)), make(map[string]int, len(s.leaves))
	for i, l := range slices.Backward(s.leaves) { // so that the first of two equal names is found
		s.Columns[i], s.indexOf[l.Name] = l.Column, i
		if i < len(f.ColumnOrders) && string(f.ColumnOrders[i].bytes) != typeDefinedOrder {
			s.leaves[i].order = unordered
		}
	}
	s.readArrowTypes()
	s.readPandasTypes()
	return s, nil
}

// parseNode adds the leaves under nodes[0] and returns the nodes after them.
func (s *Schema) parseNode(nodes []rawStruct, l leaf, depth int) ([]rawStruct, error) {
	if len(nodes) == 0 || depth > maxDepth {
		return nil, errSchema
	}
	e, err := decodeElement(nodes[0])
	if err != nil {
		return nil, err
	}
	l.node, nodes = len(s.template.Schema)-len(nodes), nodes[1:]
	if depth > 0 {
		l.path = append(slices.Clip(l.path), e.Name)
		l.maxDef += uint32(bit(e.Repetition != format.Required))
		l.maxRep += uint32(bit(e.Repetition == format.Repeated))
	}
	if depth == 0 || e.Children > 0 || !e.Type.Valid {
		for range e.Children {
			if nodes, err = s.parseNode(nodes, l, depth+1); err != nil {
				return nil, err
			}
		}
		return nodes, nil
	}
	l.Type, l.order = typeOf(&e)
	l.narrowBits = narrowBitsOf(&e)
	l.Narrow = l.narrowBits != 0
	_, l.untyped = e.Logical.V.Value.(*format.NullType)
	if p := l.Type.Physical; p < Boolean || p > FixedBytes || p == FixedBytes && (e.Width <= 0 || e.Width > pageBytes) {
		return nil, errSchema
	}
	l.Name, l.Required, l.Nested = strings.Join(l.path, "."), l.maxDef == 0, depth > 1 || l.maxRep > 0
	s.leaves = append(s.leaves, l)
	return nodes, nil
}

// NewSchema describes flat columns for a Writer. If like is not nil, its
// calendar carries over, as does the exact annotation of each equal column.
// If all its columns are equal, the result is like itself. Integers of 8 or 16
// bits become 32, since other rows may not fit them.
func NewSchema(columns []Column, like *Schema) *Schema {
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.Constant }); i >= 0 {
		return &Schema{Columns: columns, err: fmt.Errorf("column %q: %w", columns[i].Name, errConstant)}
	}
	if like != nil {
		like = like.Stored()
	}
	if like != nil && slices.Equal(columns, like.Columns) && !slices.ContainsFunc(like.leaves, func(l leaf) bool { return l.Narrow }) {
		return like
	}
	s, err := newSchema(columns, like)
	if err != nil {
		return &Schema{Columns: columns, err: err}
	}
	return s
}

func newSchema(columns []Column, like *Schema) (*Schema, error) {
	var c thriftEncoder
	f := footer{Version: 1, CreatedBy: "lakearchive version 1.0.0 (build columnar)", Keys: calendarKeys(like)}
	root, err := encodeThrift(&c, &newElement{Name: "schema", NumChildren: thrift.New(int32(len(columns)))})
	if err != nil {
		return nil, err
	}
	f.Schema = append(f.Schema, rawStruct{bytes.Clone(root)})
	known := map[Column]rawStruct{}
	if like != nil {
		for _, l := range like.leaves {
			if !l.Narrow {
				known[l.Column] = like.template.Schema[l.node]
			}
			if optional := l.Column; l.Required && !l.Narrow && !l.Nested {
				optional.Required = false
				known[optional] = asOptional(like.template.Schema[l.node])
			}
		}
	}
	for _, column := range columns {
		node, ok := known[column]
		if !ok || column.Nested || node.bytes == nil {
			e, err := elementOf(column)
			if err != nil {
				return nil, err
			}
			encoded, err := encodeThrift(&c, &e)
			if err != nil {
				return nil, fmt.Errorf("describe column %q: %w", column.Name, err)
			}
			node = rawStruct{bytes.Clone(encoded)}
		}
		f.Schema = append(f.Schema, node)
		f.ColumnOrders = append(f.ColumnOrders, rawStruct{[]byte(typeDefinedOrder)})
	}
	return parseSchema(f)
}

// AllowingNulls returns the stored schema with the named flat columns made optional, or
// that schema itself if they are. All else that the footer tells readers stays.
func (s *Schema) AllowingNulls(names []string) *Schema {
	s = s.Stored()
	template, changed := s.template, false
	template.Schema = slices.Clone(template.Schema)
	for _, l := range s.leaves {
		if l.Required && !l.Nested && slices.Contains(names, l.Name) {
			template.Schema[l.node], changed = asOptional(template.Schema[l.node]), true
		}
	}
	if !changed {
		return s
	}
	template.Keys = s.keysAllowingNulls(names)
	optional, err := parseSchema(template)
	if err != nil {
		return &Schema{Columns: s.Columns, err: err}
	}
	optional.omitted = s.omitted
	return optional
}

// Find is [Schema.Index] for a name that holds for many files. As for Spark and
// DuckDB, it may have another case in this one.
func (s *Schema) Find(name string) (int, bool) {
	if i, ok := s.Index(name); ok {
		return i, true
	}
	i := slices.IndexFunc(s.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return i, false
	}
	return s.Index(s.Columns[i].Name)
}

// Untyped reports whether a column has Parquet's null type. Pandas, PyArrow and
// Polars give that to a column without values, whatever it holds in other files.
func (s *Schema) Untyped(column int) bool { return column < len(s.leaves) && s.leaves[column].untyped }

// Index finds a column by its exact name. A constant hides a stored column of
// its name, as a partition key does for Spark and DuckDB.
func (s *Schema) Index(name string) (int, bool) {
	if i := slices.IndexFunc(s.constants, func(c Constant) bool { return c.Name == name }); i >= 0 {
		return len(s.leaves) + i, true
	}
	if s.indexOf == nil { // it was not read from a footer
		i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name })
		return i, i >= 0
	}
	if i, ok := s.indexOf[name]; ok {
		return i, true
	}
	return -1, false
}

// Flat reports whether no column is nested.
func (s *Schema) Flat() bool {
	return !slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Nested })
}

// Equal reports whether rows of the two schemas may share a file: the columns,
// the widths of their integers, Arrow's types, the calendar and the constants are the same.
func (s *Schema) Equal(other *Schema) bool {
	return slices.Equal(s.Columns, other.Columns) && s.Calendar() == other.Calendar() && slices.Equal(s.constants, other.constants) &&
		slices.EqualFunc(s.leaves, other.leaves, func(a, b leaf) bool { return a.narrowBits == b.narrowBits && a.arrow == b.arrow })
}
