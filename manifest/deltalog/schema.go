package deltalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// Kind is the name of a primitive type, or of a way to nest types.
type Kind string

// The kinds of reader version 1, apart from decimals, whose name holds their size.
const (
	Boolean   Kind = "boolean"
	Integer   Kind = "integer"
	Long      Kind = "long"
	Float     Kind = "float"
	Double    Kind = "double"
	String    Kind = "string"
	Binary    Kind = "binary"
	Date      Kind = "date"
	Timestamp Kind = "timestamp"
	Struct    Kind = "struct"
	Array     Kind = "array"
	Map       Kind = "map"
)

const decimalFormat = "decimal(%d,%d)"

// Decimal returns the kind of a decimal.
func Decimal(precision, scale int) Kind { return Kind(fmt.Sprintf(decimalFormat, precision, scale)) }

// AsDecimal returns the size of a decimal, and whether k is one.
func (k Kind) AsDecimal() (precision, scale int, ok bool) {
	_, err := fmt.Sscanf(string(k), decimalFormat, &precision, &scale)
	return precision, scale, err == nil
}

// Field is a column, or a part of a nested one. Every field may hold nulls.
type Field struct {
	Name string
	// Source is the name that the column had before it entered the table, or empty
	// if that is Name. It is kept in the field's metadata, which readers ignore.
	Source string
	Kind   Kind
	// Parts holds the fields of a Struct, the element of an Array, or the key and
	// the value of a Map. Only those of a Struct have names.
	Parts []Field
}

// SourceName returns the name that the column had before it entered the table.
func (f Field) SourceName() string { return cmp.Or(f.Source, f.Name) }

// SafeName replaces the characters that a column's name may hold only under
// column mapping, which needs reader version 2.
func SafeName(name string) string {
	if name == "" {
		return "_"
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" ,;{}()\n\r\t=", r) {
			return '_'
		}
		return r
	}, name)
}

// typeJSON is a type as the log spells it: a string, or an object for a nested one.
type typeJSON struct{ nestedJSON }

type nestedJSON struct {
	Kind              Kind        `json:"type"`
	Fields            []fieldJSON `json:"fields,omitempty"`
	Element           *typeJSON   `json:"elementType,omitempty"`
	ContainsNull      bool        `json:"containsNull,omitempty"`
	Key               *typeJSON   `json:"keyType,omitempty"`
	Value             *typeJSON   `json:"valueType,omitempty"`
	ValueContainsNull bool        `json:"valueContainsNull,omitempty"`
}

type fieldJSON struct {
	Name     string        `json:"name"`
	Type     typeJSON      `json:"type"`
	Nullable bool          `json:"nullable"`
	Metadata fieldMetadata `json:"metadata"`
}

type fieldMetadata struct {
	Source string `json:"lakearchive.source,omitempty"`
}

func (t typeJSON) MarshalJSON() ([]byte, error) {
	if t.Kind == Struct || t.Kind == Array || t.Kind == Map {
		return json.Marshal(t.nestedJSON)
	}
	return json.Marshal(t.Kind)
}

func (t *typeJSON) UnmarshalJSON(data []byte) error {
	var err error
	if data[0] == '"' {
		err = json.Unmarshal(data, &t.Kind)
	} else {
		err = json.Unmarshal(data, &t.nestedJSON)
	}
	isMap := t.Kind == Map
	fits := (t.Kind == Struct || len(t.Fields) == 0) && (t.Kind == Array) == (t.Element != nil) && isMap == (t.Key != nil) && isMap == (t.Value != nil)
	if err == nil && !fits {
		return fmt.Errorf("the type %q does not have the parts of its kind", t.Kind)
	}
	return err
}

func (f Field) typeJSON() typeJSON {
	t := nestedJSON{Kind: f.Kind}
	switch f.Kind {
	case Struct:
		for _, part := range f.Parts {
			t.Fields = append(t.Fields, fieldJSON{
				Name: part.Name, Type: part.typeJSON(), Nullable: true, Metadata: fieldMetadata{Source: part.Source},
			})
		}
	case Array:
		t.Element, t.ContainsNull = new(f.Parts[0].typeJSON()), true
	case Map:
		t.Key, t.Value, t.ValueContainsNull = new(f.Parts[0].typeJSON()), new(f.Parts[1].typeJSON()), true
	}
	return typeJSON{t}
}

func (t typeJSON) field(name string) Field {
	f := Field{Name: name, Kind: t.Kind}
	for _, part := range t.Fields {
		named := part.Type.field(part.Name)
		named.Source = part.Metadata.Source
		f.Parts = append(f.Parts, named)
	}
	for _, part := range []*typeJSON{t.Element, t.Key, t.Value} {
		if part != nil {
			f.Parts = append(f.Parts, part.field(""))
		}
	}
	return f
}

// EncodeSchema returns the value of [Metadata.Schema].
func EncodeSchema(columns []Field) (string, error) {
	data, err := json.Marshal(Field{Kind: Struct, Parts: columns}.typeJSON())
	return string(data), err
}

// ParseSchema undoes [EncodeSchema].
func ParseSchema(schema string) ([]Field, error) {
	var root typeJSON
	if err := json.Unmarshal([]byte(schema), &root); err != nil {
		return nil, fmt.Errorf("read the table's schema: %w", err)
	}
	if root.Kind != Struct {
		return nil, fmt.Errorf("the table's schema is of the type %q, and no struct", root.Kind)
	}
	return root.field("").Parts, nil
}
