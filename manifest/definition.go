package manifest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// DefinitionName returns the name of an entity's definition in the lake.
func DefinitionName(entity string) string { return entity + ".cdm.json" }

// Format is a CDM data format.
type Format string

// The formats that the exporter writes.
const (
	String         Format = "String"
	GUID           Format = "Guid"
	Int32          Format = "Int32"
	Int64          Format = "Int64"
	Boolean        Format = "Boolean"
	Decimal        Format = "Decimal"
	Date           Format = "Date"
	DateTime       Format = "DateTime"
	Time           Format = "Time"
	DateTimeOffset Format = "DateTimeOffset" // really a duration
)

// DefaultScale is what the exporter declares for every decimal.
const DefaultScale = 5

// Attribute is one column of an entity.
type Attribute struct {
	Name        string
	DisplayName string
	Format      Format
	Scale       int  // of a Decimal
	PrimaryKey  bool // never set in older definitions
}

// Definition describes an entity's columns, in their order.
type Definition struct {
	Name        string
	DisplayName string
	Attributes  []Attribute
}

// ParseDefinition reads an <E>.cdm.json document.
func ParseDefinition(data []byte) (*Definition, error) {
	root, err := parseObject(data)
	if err != nil {
		return nil, err
	}
	entity := root.Get("definitions.0")
	d := &Definition{Name: entity.Get("entityName").Str, DisplayName: entity.Get("displayName").Str}
	seen := map[string]bool{}
	for i, item := range elements(entity.Get("hasAttributes")) {
		if i == maxAttributes {
			return nil, fmt.Errorf("it lists more than %d attributes, which is the limit", maxAttributes)
		}
		a := Attribute{
			Name:        item.Get("name").Str,
			DisplayName: item.Get("displayName").Str,
			Format:      knownFormat(item.Get("dataFormat").Str),
			PrimaryKey:  item.Get("isPrimaryKey").Bool(),
		}
		if a.Name == "" {
			return nil, fmt.Errorf("attribute %d has no name", i+1)
		}
		if seen[a.Name] {
			return nil, fmt.Errorf("attribute %q is listed twice", a.Name)
		}
		seen[a.Name] = true
		if a.Format == Decimal {
			if a.Scale, err = scaleOf(item); err != nil {
				return nil, fmt.Errorf("attribute %q: %w", a.Name, err)
			}
		}
		d.Attributes = append(d.Attributes, a)
	}
	if len(d.Attributes) == 0 {
		return nil, errors.New("it lists no attributes under definitions[0].hasAttributes")
	}
	return d, nil
}

// knownFormat evens out case, which CDM ignores. Other formats stay as written.
func knownFormat(text string) Format {
	for _, f := range []Format{String, GUID, Int32, Int64, Boolean, Decimal, Date, DateTime, Time, DateTimeOffset} {
		if strings.EqualFold(text, string(f)) {
			return f
		}
	}
	return Format(text)
}

func scaleOf(attribute gjson.Result) (int, error) {
	value := attribute.Get(`appliedTraits.#(traitReference=="is.dataFormat.numeric.shaped").arguments.#(name=="scale").value`)
	if !value.Exists() {
		return DefaultScale, nil
	}
	scale, err := strconv.Atoi(value.String())
	if err != nil || scale < 0 || scale > 38 {
		return 0, fmt.Errorf("scale %s is not a number from 0 to 38", value.Raw)
	}
	return scale, nil
}

// System is one of the columns that the exporter adds to every entity. Its
// value is the column's display name.
type System string

// The system columns. The last three are optional.
const (
	Timestamp   System = "timestamp"
	SystemID    System = "$systemId"
	CreatedAt   System = "SystemCreatedAt"
	CreatedBy   System = "SystemCreatedBy"
	ModifiedAt  System = "SystemModifiedAt"
	ModifiedBy  System = "SystemModifiedBy"
	Company     System = "$Company"
	ClosingDate System = "$ClosingDate"
	DeliveredAt System = "$DeliveredDateTime"
)

// SystemColumns lists all the system columns.
func SystemColumns() []System {
	return []System{Timestamp, SystemID, CreatedAt, CreatedBy, ModifiedAt, ModifiedBy, Company, ClosingDate, DeliveredAt}
}

// fieldNumber returns the suffix that the column's name has by default.
func (s System) fieldNumber() string {
	switch s {
	case Timestamp:
		return "-0"
	case SystemID:
		return "-2000000000"
	case CreatedAt:
		return "-2000000001"
	case CreatedBy:
		return "-2000000002"
	case ModifiedAt:
		return "-2000000003"
	case ModifiedBy:
		return "-2000000004"
	default:
		return ""
	}
}

// System finds a system column under any of the exporter's naming options: by
// its field number, its display name or its bare name, in that order. System
// columns follow the user's, so the last match wins over a user's namesake.
func (d *Definition) System(s System) (Attribute, bool) {
	number := s.fieldNumber()
	for _, matches := range []func(Attribute) bool{
		func(a Attribute) bool { return number != "" && strings.HasSuffix(a.Name, number) },
		func(a Attribute) bool { return strings.EqualFold(a.DisplayName, string(s)) },
		func(a Attribute) bool {
			return strings.EqualFold(a.Name, string(s)) || s == SystemID && strings.EqualFold(a.Name, "systemId")
		},
	} {
		for i := len(d.Attributes) - 1; i >= 0; i-- {
			if matches(d.Attributes[i]) {
				return d.Attributes[i], true
			}
		}
	}
	return Attribute{}, false
}

// PrimaryKey returns the names of the columns of the table's primary key, if it is
// declared. A nil Definition has none.
func (d *Definition) PrimaryKey() []string {
	if d == nil {
		return nil
	}
	var names []string
	for _, a := range d.Attributes {
		if a.PrimaryKey {
			names = append(names, a.Name)
		}
	}
	return names
}

// OwnColumns returns the names of the table's own columns, without those that the exporter adds.
func (d *Definition) OwnColumns() (names []string) {
	isSystem := map[string]bool{}
	for _, column := range SystemColumns() {
		if a, present := d.System(column); present {
			isSystem[a.Name] = true
		}
	}
	for _, a := range d.Attributes {
		if !isSystem[a.Name] {
			names = append(names, a.Name)
		}
	}
	return names
}

// Candidates returns the columns for Match. A nil Definition has none.
func (d *Definition) Candidates() []Candidate {
	var candidates []Candidate
	if d != nil {
		for _, a := range d.Attributes {
			candidates = append(candidates, Candidate{Name: a.Name, DisplayName: a.DisplayName})
		}
	}
	return candidates
}

// Find returns the column that a user means by typed. See Match.
func (d *Definition) Find(typed string) (Attribute, error) {
	name, err := Match("column", typed, d.Candidates())
	for _, a := range d.Attributes {
		if a.Name == name {
			return a, nil
		}
	}
	return Attribute{}, err
}
