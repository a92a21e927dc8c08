package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/retype"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// MaxColumns is the most columns that an entity may have.
const MaxColumns = 4096

// ErrNoKey marks an entity whose definition is missing, or does not say what
// identifies a row.
var ErrNoKey = errors.New("no key is defined")

// Table is the columns that an entity's files should have: the definition's, in
// its order, and then those that only stored files or deltas still know.
//
// A column is its field number, the 17 of Amount-17. Under another caption or
// letter case it is still the same column.
type Table struct {
	Entity     string
	Definition *manifest.Definition
	Columns    []Column
	// The names of the system columns. The last two may be empty.
	ID, Timestamp, CreatedAt, Company, DeliveredAt string

	byName, byIdentity, byCaption map[string]int
	// like lends its calendar and annotations to new files. It may be nil.
	like *columnar.Schema
}

// Column is one column of a [Table].
type Column struct {
	Name string
	Type columnar.Type
	// Format is empty if the definition lacks the column.
	Format manifest.Format
	// Stored says that a file has the column.
	Stored bool

	// declared is the type that the definition asks for.
	declared columnar.Type
	// mixed marks a column outside the definition whose stored types no one type
	// holds. Its files keep their own.
	mixed bool
	// lenient lets values that do not convert become nulls. See [Reader.KeepValues].
	lenient bool
	// keeps names the column whose unconvertible values this one holds.
	keeps string
	// assumed, if set, is the value of the rows of a file that lacks the column.
	assumed []byte
	// captions, if set, names all the columns that hold this column's field.
	captions []string
}

// KeepsValues reports whether the column holds what another's type cannot.
func (c Column) KeepsValues() bool { return c.keeps != "" }

// ReadTable starts a table from the entity's definition. [Reader.Adopt] completes it.
func ReadTable(ctx context.Context, st lake.Reader, name string) (*Table, error) {
	const advice = `run "Export schema" in Business Central`
	file := manifest.DefinitionName(name)
	d, err := entity.ReadDefinition(ctx, st, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, lake.Mark(fmt.Errorf("%s is missing, and it names the key and the types; %s", file, advice), ErrNoKey)
	}
	if err != nil {
		return nil, err
	}
	if len(d.Attributes) > MaxColumns {
		return nil, fmt.Errorf("%s has %d columns, over the limit of %d", file, len(d.Attributes), MaxColumns)
	}
	t := &Table{Entity: name, Definition: d, byName: map[string]int{}, byIdentity: map[string]int{}, byCaption: map[string]int{}}
	for _, a := range d.Attributes {
		t.add(Column{Name: a.Name, Type: cdm.StoredType(a), Format: a.Format, declared: cdm.StoredType(a)})
	}
	for _, role := range []struct {
		system manifest.System
		name   *string
		format manifest.Format // empty for an optional column
	}{
		{manifest.SystemID, &t.ID, manifest.GUID},
		{manifest.Timestamp, &t.Timestamp, manifest.Int64},
		{manifest.CreatedAt, &t.CreatedAt, manifest.DateTime},
		{manifest.Company, &t.Company, ""},
		{manifest.DeliveredAt, &t.DeliveredAt, ""},
	} {
		a, ok := d.System(role.system)
		if role.format != "" && (!ok || cdm.StoredType(a).Kind != cdm.StoredType(manifest.Attribute{Format: role.format}).Kind) {
			return nil, lake.Mark(fmt.Errorf("%s has no %s column of type %s, which a merge needs; %s", file, role.system, role.format, advice), ErrNoKey)
		}
		*role.name = a.Name
	}
	return t, nil
}

// Text is how text is stored.
func Text() columnar.Type {
	return columnar.Type{Physical: columnar.ByteArray, Kind: columnar.KindText}
}

// identity is the same for all names of one column.
func identity(name string) string {
	if _, number := manifest.SplitName(name); number != "" {
		return "-" + number
	}
	return strings.ToLower(name)
}

func caption(name string) string {
	text, _ := manifest.SplitName(name)
	return strings.ToLower(text)
}

func (t *Table) add(c Column) int {
	i := len(t.Columns)
	t.Columns, t.byName[c.Name] = append(t.Columns, c), i
	enter := func(index map[string]int, key string) {
		if _, taken := index[key]; taken {
			index[key] = -1 // it could be either column
		} else {
			index[key] = i
		}
	}
	enter(t.byIdentity, identity(c.Name))
	enter(t.byCaption, caption(c.Name))
	return i
}

// addCaptions adds columns that are like the named one, and hold the same field. Only
// their exact names match them.
func (t *Table) addCaptions(name string, others []string) {
	t.Column(name).captions = append([]string{name}, others...)
	for _, other := range others {
		c := *t.Column(name)
		c.Name = other
		t.byName[other], t.Columns = len(t.Columns), append(t.Columns, c)
	}
}

// Captions returns the names of all columns that hold the same field as the named one,
// with the present caption first. There are several only while some row is [Reader.InDoubt].
func (t *Table) Captions(name string) []string {
	if captions := t.Column(name).captions; captions != nil {
		return captions
	}
	return []string{name}
}

// AddText adds a column that neither the definition nor any file has.
func (t *Table) AddText(name string) (int, error) {
	if len(t.Columns) >= MaxColumns {
		return 0, fmt.Errorf("column %s takes the entity over the limit of %d columns", name, MaxColumns)
	}
	return t.add(Column{Name: name, Type: Text()}), nil
}

// AcrossCompanyChange lets the table take files from before the export gained or
// lost $Company. Rows that lack the column get the given company, and where the
// table lacks it, their values go to a column beside.
func (t *Table) AcrossCompanyChange(company string) {
	if t.Company != "" {
		t.Column(t.Company).assumed = []byte(company)
		return
	}
	name := rule.CompanyColumn + keptSuffix
	t.byIdentity[identity(rule.CompanyColumn)] = t.add(Column{Name: name, Type: Text()})
}

// Index finds a column by its exact name.
func (t *Table) Index(name string) (int, bool) {
	i, ok := t.byName[name]
	return i, ok
}

// Column returns the column that has exactly this name, which must exist.
func (t *Table) Column(name string) *Column { return &t.Columns[t.byName[name]] }

// Match returns the place in the table of each column of one file or header, or
// -1. If the exporter has been told to add or drop the field numbers, columns
// match by caption.
func (t *Table) Match(names []string) []int {
	_, idNumber := manifest.SplitName(t.ID)
	otherNaming := slices.ContainsFunc(names, func(name string) bool {
		_, number := manifest.SplitName(name)
		return caption(name) == caption(t.ID) && number != idNumber
	})
	places := make([]int, len(names))
	for n, name := range names {
		i, found := t.byName[name]
		if !found {
			i, found = t.byIdentity[identity(name)]
		}
		if !found && otherNaming {
			i, found = t.byCaption[caption(name)]
		}
		if !found {
			i = -1
		}
		places[n] = i
	}
	return places
}

// KeyColumns returns the columns that identify a row.
func (t *Table) KeyColumns() []string {
	if t.Company == "" {
		return []string{t.ID}
	}
	return []string{t.ID, t.Company}
}

// Widen gives a column room for all that its definition allows, and reports
// whether it lacked any.
func (t *Table) Widen(name string) bool {
	c := t.Column(name)
	wider, ok := retype.Widest(c.Type, c.declared)
	if c.Format == "" || !ok || retype.SameToReaders(wider, c.Type) {
		return false
	}
	for _, caption := range t.Captions(name) {
		t.Column(caption).Type = wider
	}
	return true
}

// NewSchema returns the schema of a file of new rows.
func (t *Table) NewSchema() *columnar.Schema { return t.SchemaWith(nil) }

// SchemaWith is NewSchema with other types for some columns, by name.
func (t *Table) SchemaWith(types map[string]columnar.Type) *columnar.Schema {
	return columnar.NewSchema(t.columnsWith(types), t.like)
}

func (t *Table) columnsWith(types map[string]columnar.Type) []columnar.Column {
	columns := make([]columnar.Column, len(t.Columns))
	for i, c := range t.Columns {
		columns[i] = columnar.Column{Name: c.Name, Type: c.Type}
		if other, ok := types[c.Name]; ok {
			columns[i].Type = other
		}
	}
	return columns
}
