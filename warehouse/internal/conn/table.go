package conn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Kind is a family of types that engines have in common.
type Kind int

// The kinds. KindOther has no counterpart in another engine.
const (
	KindOther Kind = iota
	KindBool
	KindInt     // Size is in bytes
	KindFloat   // Size is in bytes
	KindDecimal // Size is the precision, or 0 for any
	KindText    // Size is in characters, or 0 for any
	KindBytes
	KindUUID
	KindDate
	KindTime      // Scale is the digits after the second, as for the next two
	KindTimestamp // without a zone
	KindInstant   // with a zone or offset
)

// Shape is what a type can hold, in no engine's words.
type Shape struct {
	Kind        Kind
	Size, Scale int
	// KeepsOffset is set if an instant remembers the offset that it was given with.
	KeepsOffset bool
}

// Text is the shape of so many characters, or of any number for 0.
func Text(chars int) Shape { return Shape{Kind: KindText, Size: chars} }

// Integer is the shape of a 64-bit integer.
func Integer() Shape { return Shape{Kind: KindInt, Size: 8} }

// Instant is the shape of a moment, to the microsecond.
func Instant() Shape { return Shape{Kind: KindInstant, Scale: 6} }

// Column is one column of a table. In a list of columns to read, one without a
// name reads as null.
type Column struct {
	Name string
	// ID stays the same within its table when the column is renamed.
	ID    string
	Shape Shape
	// Type declares a plain column that holds the same values, and Collation is
	// the clause that follows it, if any.
	Type, Collation string
	// Portable stands in for Type in another database of the same engine. It
	// is empty if values cannot be carried over faithfully.
	Portable string
	// Labels is a JSON object that gives, by id, the labels of the enums within the column's type. It is empty if there are none.
	Labels string
	// Mask is the clause that hides the column's values from some users.
	Mask string
	// Caseless is set if the database takes text in upper and lower case for equal.
	Caseless bool
	// CodePage is set if the collation decides which characters the column can hold.
	CodePage bool
	// StartsIn1900 is set if the type holds no earlier date.
	StartsIn1900 bool
	// PrintsInZone is set if the text of a value, such as an array of instants, depends on the connection's time zone.
	PrintsInZone bool
	// PointsElsewhere is set if a value only refers to content that the row does not hold.
	PointsElsewhere bool
	Required        bool
	// TypeRejectsNull is set if the type itself, as a domain can, allows no null.
	TypeRejectsNull bool
	Identity        bool
	// Generated is set if only the database writes the column.
	Generated bool
	// CallsFunction is set if a delete cannot return the column, because its formula calls a user's function.
	CallsFunction bool
	// Versioned is set if every update changes the column.
	Versioned bool
	// Expression is the column's default, or its formula if it is generated.
	Expression string
}

// Plain returns a column that holds the same values, and that anything may be written to.
func (c Column) Plain() Column {
	return Column{Name: c.Name, ID: c.ID, Shape: c.Shape, Type: c.Type, Collation: c.Collation, Mask: c.Mask, PrintsInZone: c.PrintsInZone}
}

// IsTimestamp reports whether the column holds a date with a time of day.
func (c Column) IsTimestamp() bool {
	return c.Shape.Kind == KindTimestamp || c.Shape.Kind == KindInstant
}

// Names returns the names of columns.
func Names(columns []Column) []string {
	return list.Map(columns, func(column Column) string { return column.Name })
}

// Index is an index, to be made again as
// CREATE Kind INDEX Name ON table Definition Storage.
type Index struct {
	// Name is empty if the server should choose one.
	Name, Kind, Definition, Storage string
	// Columns are the key's columns; an expression has an empty name.
	Columns []string
	// Constraint names the primary key, if this is its index.
	Constraint string
	// Unique is set if no two rows of the whole table can agree in Columns.
	Unique bool
}

// Table is a table or view as the catalogue has it.
type Table struct {
	Name Name
	// ID stays the same when the table is renamed, but not when it is dumped and loaded.
	ID      string
	Columns []Column
	// Key tells the rows apart. It is the primary key, or else a unique index of
	// required columns. Without either it has no columns.
	Key Index
	// Indexes are those beside Key.
	Indexes    []Index
	References []Reference
	Triggers   []Trigger
	// Checks says of each CHECK constraint whether it is trusted.
	Checks    map[string]bool
	Obstacles []string
	// Storage ends the CREATE TABLE of a table that is stored in the same way.
	Storage                  string
	Partitioned, IsPartition bool
	// Relatives share rows with the table: its partitions, and those of which it is one.
	Relatives []Name

	IsView bool
	// ViewSettings is the answer to TableQueries.ViewSettings.
	ViewSettings []Row
	ViewSources  []Name
}

// Reference is a foreign key, seen from the table that it points at.
type Reference struct {
	Name                string
	From                Name
	Columns, Referenced []string
	Cascades            bool
}

// Trigger is a trigger or a rule. Its name says which.
type Trigger struct {
	Name                         string
	OnInsert, OnUpdate, OnDelete bool
}

// Column finds a column by its exact name, or else in any case if that is unambiguous.
func (t *Table) Column(name string) (Column, bool) {
	var alike []Column
	for _, column := range t.Columns {
		if column.Name == name {
			return column, true
		}
		if strings.EqualFold(column.Name, name) {
			alike = append(alike, column)
		}
	}
	if len(alike) != 1 {
		return Column{}, false
	}
	return alike[0], true
}

// TypedColumn finds a column that a user named.
func (t *Table) TypedColumn(name string) (Column, error) {
	for _, spelling := range []string{name, Unquote(name)} {
		if column, ok := t.Column(spelling); ok {
			return column, nil
		}
	}
	return Column{}, fmt.Errorf("%s has no column %q; it has %s", t.Name, name, strings.Join(Names(t.Columns), ", "))
}

// Pick returns the columns of these names that t has.
func (t *Table) Pick(wanted []string) []Column {
	var columns []Column
	for _, name := range wanted {
		if column, ok := t.Column(name); ok {
			columns = append(columns, column)
		}
	}
	return columns
}

// HasKey reports whether the rows of t can be told apart.
func (t *Table) HasKey() bool { return len(t.Key.Columns) > 0 }

// KeyColumns returns the columns of the key.
func (t *Table) KeyColumns() []Column { return t.Pick(t.Key.Columns) }

// InKey reports whether a column belongs to the key.
func (t *Table) InKey(column Column) bool { return slices.Contains(t.Key.Columns, column.Name) }

// HasIndexOn reports whether some index starts with one of these columns.
func (t *Table) HasIndexOn(columns []string) bool {
	return slices.ContainsFunc(append([]Index{t.Key}, t.Indexes...), func(index Index) bool {
		return len(index.Columns) > 0 && slices.Contains(columns, index.Columns[0])
	})
}

// IsUniqueIn reports whether an index keeps any two rows from agreeing in these columns.
func (t *Table) IsUniqueIn(columns []string) bool {
	return slices.ContainsFunc(append([]Index{t.Key}, t.Indexes...), func(index Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Columns, func(name string) bool { return !slices.Contains(columns, name) })
	})
}

// setIndexes chooses the key: the primary key, or the first of the shortest
// unique indexes whose columns are all required.
func (t *Table) setIndexes(indexes []Index) {
	key := slices.IndexFunc(indexes, func(index Index) bool { return index.Constraint != "" })
	hasPrimary := key >= 0
	for i, index := range indexes {
		required := list.Filter(t.Pick(index.Columns), func(column Column) bool { return column.Required && !column.Generated })
		serves := index.Unique && len(required) == len(index.Columns)
		if !hasPrimary && serves && (key < 0 || len(index.Columns) < len(indexes[key].Columns)) {
			key = i
		}
	}
	t.Indexes = indexes
	if key >= 0 {
		t.Key = indexes[key]
		t.Indexes = slices.Delete(indexes, key, key+1)
	}
}

func (t *Table) addReference(row Row) {
	from := row.Name(1)
	if last := len(t.References) - 1; last < 0 || t.References[last].Name != row[0] || t.References[last].From != from {
		t.References = append(t.References, Reference{Name: row[0], From: from, Cascades: row.Bool(5)})
	}
	ref := &t.References[len(t.References)-1]
	ref.Columns, ref.Referenced = append(ref.Columns, row[3]), append(ref.Referenced, row[4])
}
