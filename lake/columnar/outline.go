package columnar

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// Outline is what a footer says about a file as a whole.
type Outline struct {
	Schema *Schema
	Rows   int64

	groups []rowGroup
}

// Outline describes the columns that the file stores.
func (f *File) Outline() *Outline {
	return &Outline{Schema: f.Schema.Stored(), Rows: f.Rows, groups: f.groups}
}

// Extent holds the least and the greatest stored value of a column. Both are nil
// if every row is null.
type Extent struct {
	Min, Max []byte
	Nulls    int64
}

// Extent sums up the statistics of a flat column of signed numbers, dates,
// INT64 timestamps or text. It reports false unless every row group has them.
func (o *Outline) Extent(column int) (Extent, bool) {
	l := &o.Schema.leaves[column]
	if l.Nested || l.order != signedOrder && l.Type.Kind != KindText || l.order == unordered {
		return Extent{}, false
	}
	var e Extent
	for _, g := range o.groups {
		s := &g.Chunks[column].Meta.Statistics.V
		if !s.Nulls.Valid || s.Nulls.V < 0 || s.Nulls.V > g.Rows {
			return Extent{}, false
		}
		e.Nulls += s.Nulls.V
		if s.Nulls.V == g.Rows {
			continue
		}
		least, greatest, ok := s.bounds(l)
		if !ok {
			return Extent{}, false
		}
		if e.Min == nil || l.order.compare(least, e.Min) < 0 {
			e.Min = append([]byte{}, least...)
		}
		if e.Max == nil || l.order.compare(greatest, e.Max) > 0 {
			e.Max = append([]byte{}, greatest...)
		}
	}
	return e, true
}

// AllNull reports whether the statistics show that a flat column has no value.
func (o *Outline) AllNull(column int) bool {
	for _, g := range o.groups {
		if nulls := g.Chunks[column].Meta.Statistics.V.Nulls; g.Rows > 0 && (!nulls.Valid || nulls.V != g.Rows) {
			return false
		}
	}
	return true
}

// bounds returns a chunk's minimum and maximum, if they are given and make sense.
func (s *statistics) bounds(l *leaf) (least, greatest []byte, ok bool) {
	low, high := s.Min, s.Max
	if (!low.Valid || !high.Valid) && l.order == signedOrder {
		low, high = s.SignedMin, s.SignedMax
	}
	width := l.Type.width()
	if !low.Valid || !high.Valid || width > 0 && (len(low.V) != width || len(high.V) != width) {
		return nil, nil, false
	}
	return low.V, high.V, l.order.compare(low.V, high.V) <= 0
}

// Nesting says how a Field holds other fields.
type Nesting int

// The ways to nest.
const (
	NotNested Nesting = iota
	Struct
	List
	Map
)

// Field is a column as query engines show it, with its nested parts.
type Field struct {
	Name    string
	Nesting Nesting
	// Type is that of a field that is not nested.
	Type Type
	// Unit is what a top-level integer counts, if Arrow's schema calls it a duration or a period.
	Unit string
	// Parts holds the fields of a Struct, the element of a List, or the key and
	// the value of a Map.
	Parts []Field
}

// Fields returns the stored top-level columns. In a flat schema they match Columns.
func (s *Schema) Fields() ([]Field, error) {
	root, _, err := parseTree(s.template.Schema)
	if err != nil {
		return nil, err
	}
	fields := root.parts()
	for i, f := range fields {
		if at, ok := s.indexOf[f.Name]; ok {
			fields[i].Unit = s.leaves[at].arrow.unit
		}
	}
	return fields, nil
}

// node is an element of a schema, with the elements below it.
type node struct {
	schemaElement
	below []node
}

// parseTree needs no limits, since parseSchema has accepted the same elements.
func parseTree(elements []rawStruct) (n node, rest []rawStruct, err error) {
	if n.schemaElement, err = decodeElement(elements[0]); err != nil {
		return node{}, nil, err
	}
	rest, n.below = elements[1:], make([]node, max(n.Children, 0))
	for i := range n.below {
		if n.below[i], rest, err = parseTree(rest); err != nil {
			return node{}, nil, err
		}
	}
	return n, rest, nil
}

func (n node) parts() []Field {
	fields := make([]Field, len(n.below))
	for i, part := range n.below {
		fields[i] = part.field()
		if part.Repetition == format.Repeated { // the oldest form of a list
			fields[i] = Field{Name: part.Name, Nesting: List, Parts: []Field{fields[i]}}
		}
	}
	return fields
}

// field follows "Nested Types" in parquet-format's LogicalTypes.md, with its
// rules for the lists of older writers.
func (n node) field() Field {
	if len(n.below) == 0 {
		t, _ := typeOf(&n.schemaElement)
		return Field{Name: n.Name, Type: t}
	}
	_, isList := n.Logical.V.Value.(*format.ListType)
	_, isMap := n.Logical.V.Value.(*format.MapType)
	if n.Converted.Valid {
		isList = isList || n.Converted.V == deprecated.List
		isMap = isMap || n.Converted.V == deprecated.Map || n.Converted.V == deprecated.MapKeyValue
	}
	inner := n.below[0]
	switch {
	case isMap && len(inner.below) == 2:
		return Field{Name: n.Name, Nesting: Map, Parts: inner.parts()}
	case isList && len(inner.below) == 1 && inner.Name != "array" && inner.Name != n.Name+"_tuple":
		return Field{Name: n.Name, Nesting: List, Parts: inner.parts()}
	case isList:
		return Field{Name: n.Name, Nesting: List, Parts: []Field{inner.field()}}
	}
	return Field{Name: n.Name, Nesting: Struct, Parts: n.parts()}
}
