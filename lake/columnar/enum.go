package columnar

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// enumKey starts the key under which Polars lists an Enum's values in Arrow's schema. Each
// value follows its length in bytes and a semicolon, as in 3;red4;blue.
const enumKey = "_PL_ENUM_VALUES"

// Enum is a column whose type lists all values that it may have, as Polars' Enum does.
type Enum struct {
	// Columns holds the index of the stored column. For an enum inside a list or struct, it
	// holds those of all text columns of the outermost field, since writers name them differently.
	Columns []int
	Values  []string
}

// Enums returns the enums that the footer describes.
func (s *Schema) Enums() (enums []Enum) {
	s.withArrowSchema(func(message flatTable) {
		eachEnum(message, func(outermost, pair flatTable) {
			enums = append(enums, Enum{Columns: s.textColumnsOf(outermost.text(fieldName)), Values: parseEnum(pair.text(pairValue))})
		})
	})
	return enums
}

// textColumnsOf returns the stored columns of bytes that an outermost field consists of.
func (s *Schema) textColumnsOf(field string) (columns []int) {
	for i, l := range s.leaves {
		if l.path[0] == field && l.Type.Physical == ByteArray {
			columns = append(columns, i)
		}
	}
	return columns
}

// eachEnum calls fn with the outermost field of each enum, and the pair that lists its values.
func eachEnum(message flatTable, fn func(outermost, pair flatTable)) {
	for _, outermost := range fieldsOf(message) {
		for _, field := range append(innerFields(outermost), outermost) {
			for _, pair := range field.tables(fieldMetadata) {
				if strings.HasPrefix(pair.text(pairKey), enumKey) {
					fn(outermost, pair)
				}
			}
		}
	}
}

// EachValue calls fn with every value of a stored column that is not null, and the row of the
// file that it is in. Unlike [File.Scan], it reads nested columns. The value is valid only in fn.
func (f *File) EachValue(ctx context.Context, column int, fn func(row int64, value []byte)) error {
	c := filterPool.get()
	defer c.release()
	row, end := int64(-1), int64(0)
	for group := range f.Groups {
		end += f.Groups[group].Rows
		if f.Groups[group].Rows == 0 {
			continue
		}
		c.reader.open(f, group, column, 0)
		err := c.reader.each(ctx, func(b *slotRun) error {
			next := uint32(0)
			for slot := range b.slots {
				if b.rep == nil || b.rep[slot] == 0 {
					row++
				}
				if row < 0 || row >= end {
					return corrupt(errors.New("it has a value outside the rows of its row group"))
				}
				if b.def != nil && b.def[slot] != c.reader.leaf.maxDef {
					continue
				}
				if b.indexed {
					fn(row, b.values.At(b.codes[next]))
				} else {
					fn(row, b.values.At(next))
				}
				next++
			}
			return nil
		})
		if err != nil {
			return f.columnError(column, err)
		}
	}
	return nil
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

// keysWithoutEnumValues returns the footer keys with enums that lack some values. Readers
// match rows to an enum by their text.
func (s *Schema) keysWithoutEnumValues(unwanted map[string]bool) []keyValue {
	keys := s.template.Keys
	s.withArrowSchema(func(message flatTable) {
		eachEnum(message, func(_, pair flatTable) {
			var list []byte
			for _, value := range slices.DeleteFunc(parseEnum(pair.text(pairValue)), func(v string) bool { return unwanted[v] }) {
				list = append(list, strconv.Itoa(len(value))+";"+value...)
			}
			shorten(pair, string(list))
		})
		keys = s.keysWithArrowSchema(message.Bytes)
	})
	return keys
}
