package columnar

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// enumKey starts the key under which Polars lists an Enum's values in Arrow's schema. Each
// value follows its length in bytes and a semicolon, as in 3;red4;blue.
const enumKey = "_PL_ENUM_VALUES"

// Enum is a column whose type lists all values that it may have, as Polars' Enum does.
type Enum struct {
	// Column is the index of the stored column, or -1 if the enum is inside a nested one.
	Column int
	Values []string
}

// Enums returns the enums that the footer describes.
func (s *Schema) Enums() (enums []Enum) {
	s.withArrowSchema(func(message flatTable) {
		eachEnum(message, func(field, pair flatTable, nested bool) {
			column, found := s.indexOf[field.text(fieldName)]
			if !found || nested || s.leaves[column].Nested {
				column = -1
			}
			enums = append(enums, Enum{Column: column, Values: parseEnum(pair.text(pairValue))})
		})
	})
	return enums
}

// eachEnum calls fn with each field that is an enum, and the pair that lists its values.
func eachEnum(message flatTable, fn func(field, pair flatTable, nested bool)) {
	fields := fieldsOf(message)
	outer := len(fields)
	for i := 0; i < len(fields); i++ {
		for _, pair := range fields[i].tables(fieldMetadata) {
			if strings.HasPrefix(pair.text(pairKey), enumKey) {
				fn(fields[i], pair, i >= outer)
			}
		}
		fields = append(fields, fields[i].tables(fieldChildren)...)
	}
}

// parseEnum returns the values before any damage in the list.
func parseEnum(list string) (values []string) {
	for {
		digits, rest, _ := strings.Cut(list, ";")
		length, err := strconv.ParseUint(digits, 10, 31)
		if err != nil || int(length) > len(rest) {
			return values
		}
		values, list = append(values, rest[:length]), rest[length:]
	}
}

// WithoutEnumValues returns the file with a schema whose enums lack some values, which no row
// that is written with it may have. Readers match rows to an enum by their text.
func (f *File) WithoutEnumValues(unwanted map[string]bool) (*File, error) {
	if len(unwanted) == 0 {
		return f, nil
	}
	stored := f.Schema.Stored()
	template := stored.template
	stored.withArrowSchema(func(message flatTable) {
		eachEnum(message, func(_, pair flatTable, _ bool) {
			var list []byte
			for _, value := range slices.DeleteFunc(parseEnum(pair.text(pairValue)), func(v string) bool { return unwanted[v] }) {
				list = append(list, strconv.Itoa(len(value))+";"+value...)
			}
			// The shorter list takes the place of the old one, of which no byte may stay.
			old := pair.ByteVector(pair.place(pairValue))
			clear(old[copy(old, list):])
			binary.LittleEndian.PutUint32(pair.Bytes[pair.table(pairValue).Pos:], uint32(len(list)))
		})
		template.Keys = stored.keysWithArrowSchema(message.Bytes)
	})
	schema, err := parseSchema(template)
	if err != nil {
		return nil, err
	}
	without := *f
	without.Schema = schema
	return without.WithConstants(f.Schema.constants), nil
}
