package table

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// shape is the columns of a file, in Delta's types. Most files share one.
type shape struct {
	digest  string
	columns []storedColumn
	nested  bool
}

type storedColumn struct {
	deltalog.Field
	asStored bool
	// unit is [columnar.Field.Unit].
	unit string
}

// unnamed stands for the name of a column that has none. No table
// allows it, so such a column is renamed like any other.
const unnamed = "\t"

func newShape(fields []columnar.Field) *shape {
	s := &shape{columns: make([]storedColumn, len(fields))}
	var spelled []string
	var spell func(deltalog.Field)
	spell = func(f deltalog.Field) {
		spelled = append(spelled, f.Name, string(f.Kind), strconv.Itoa(len(f.Parts)))
		for _, part := range f.Parts {
			spell(part)
		}
	}
	for i, f := range fields {
		c := &s.columns[i]
		c.Field, c.asStored = fieldOf(f)
		if c.Name == "" {
			c.Name = unnamed
		}
		s.nested = s.nested || len(c.Parts) > 0
		spell(c.Field)
		spelled = append(spelled, strconv.FormatBool(c.asStored))
		c.unit = f.Unit
		if c.unit != "" {
			spelled = append(spelled, c.unit)
		}
	}
	s.digest = digest(spelled...)
	return s
}

// schema is the columns of the table.
type schema struct {
	stored []deltalog.Field
	// keys holds the partition columns, of which [SideColumn] is the first.
	keys []deltalog.Field
}

// schemaOf reads the schema that the log holds.
func schemaOf(m deltalog.Metadata) (schema, error) {
	if m.Schema == "" {
		return schema{}, nil
	}
	fields, err := deltalog.ParseSchema(m.Schema)
	if err != nil {
		return schema{}, err
	}
	firstKey := max(len(fields)-len(m.PartitionColumns), 0)
	return schema{stored: fields[:firstKey], keys: fields[firstKey:]}, nil
}

// nameSet gives out column names that differ by more than case, as Delta demands.
type nameSet map[string]bool

func (taken nameSet) unique(name string) string {
	safe := deltalog.SafeName(name)
	name = safe
	for n := 2; taken[strings.ToLower(name)]; n++ {
		name = safe + "_" + strconv.Itoa(n)
	}
	taken[strings.ToLower(name)] = true
	return name
}

// keysOf returns the partition columns. Folder names have no types, so a key is a
// number or a date if all its values are, and otherwise text. One of published never gets
// narrower, since delta-rs reads the values of removed files in the log as the newest type.
func keysOf(files []File, published []deltalog.Field) []deltalog.Field {
	taken := nameSet{}
	keys := []deltalog.Field{{Name: taken.unique(SideColumn), Kind: deltalog.String}}
	for _, f := range files {
		for i, folder := range f.Partition.Fields() {
			if len(keys) == i+1 {
				key := deltalog.Field{Name: taken.unique(folder.Key)}
				if at := slices.IndexFunc(published, func(old deltalog.Field) bool { return old.Name == key.Name }); at >= 0 {
					key.Kind = published[at].Kind
				}
				keys = append(keys, key)
			}
			if key := &keys[i+1]; !folder.Null && folder.Value != "" {
				key.Kind = widestKey(key.Kind, kindOfValue(folder.Key, folder.Value))
			}
		}
	}
	for i := range keys {
		keys[i].Kind = cmp.Or(keys[i].Kind, deltalog.String)
	}
	return keys
}

// kindOfValue keeps a code such as 007 as text. Only a part of a date or a time
// may have a leading zero and still be a number.
func kindOfValue(key, value string) deltalog.Kind {
	if _, err := time.Parse(time.DateOnly, value); err == nil {
		return deltalog.Date
	}
	n, err := strconv.ParseInt(value, 10, 64)
	padded := len(value) == 2 && value[0] == '0' && rule.IsPartOfTime(key)
	switch {
	case err != nil || strconv.FormatInt(n, 10) != value && !padded:
		return deltalog.String
	case int64(int32(n)) == n:
		return deltalog.Integer
	}
	return deltalog.Long
}

// IsNumber reports whether a partition key with this value can be a number in the table.
func IsNumber(key, value string) bool { return isInteger(kindOfValue(key, value)) }

// KeyPattern is a regular expression for the spellings that a key of [KeyColumns] takes without a change.
func KeyPattern(key deltalog.Field) string {
	switch {
	case key.Kind == deltalog.Date:
		return `\d{4}-\d\d-\d\d`
	case !isInteger(key.Kind):
		return `[^/]*`
	case rule.IsPartOfTime(key.Name):
		return `0\d?|-?[1-9]\d*`
	}
	return `0|-?[1-9]\d*`
}

func isInteger(kind deltalog.Kind) bool { return kind == deltalog.Integer || kind == deltalog.Long }

func widestKey(a, b deltalog.Kind) deltalog.Kind {
	switch {
	case a == untyped || a == b:
		return b
	case isInteger(a) && isInteger(b):
		return deltalog.Long
	}
	return deltalog.String
}

// partitionValues returns what the add action of a file's copy holds.
func (s schema) partitionValues(f File) map[string]*string {
	values := make(map[string]*string, len(s.keys))
	for _, key := range s.keys {
		values[key.Name] = nil
	}
	values[SideColumn] = new(f.Side)
	for i, folder := range f.Partition.Fields() {
		key, value := s.keys[i+1], folder.Value
		if isInteger(key.Kind) && len(value) == 2 {
			value = strings.TrimPrefix(value, "0")
		}
		if !folder.Null && value != "" { // Delta reads an empty value as null
			values[key.Name] = new(value)
		}
	}
	return values
}

// targetColumn is what a stored column is in the table.
type targetColumn struct {
	name    string
	kind    deltalog.Kind
	convert bool
	// isKey marks a column that only repeats a partition key. Readers take its
	// value from the log.
	isKey bool
}

// repeatsKey reports whether a stored column only repeats one of the dataset's partition keys.
func (c storedColumn) repeatsKey(keys []deltalog.Field) bool {
	return c.asStored && slices.ContainsFunc(keys[1:], func(key deltalog.Field) bool {
		return c.Name == key.Name && (c.Kind == key.Kind || isInteger(c.Kind) && isInteger(key.Kind))
	})
}

// caseMatters returns, in lower case, the names that some file has in more than
// one spelling. Every other name means one column however it is spelled.
func caseMatters(shapes []*shape) (map[string]bool, error) {
	matters := map[string]bool{}
	for _, s := range shapes {
		exact, folded := map[string]bool{}, map[string]bool{}
		for _, c := range s.columns {
			if exact[c.Name] {
				return nil, stoppedf("a file has two columns named %q; write it again with one", c.Name)
			}
			lower := strings.ToLower(c.Name)
			matters[lower] = matters[lower] || folded[lower]
			exact[c.Name], folded[lower] = true, true
		}
	}
	return matters, nil
}

// Units holds the [columnar.Field.Unit] of each column that has one.
type Units map[string]string

// Add refuses a second unit for a column, since query engines show only the counts.
func (u Units) Add(column, unit string) error {
	if unit == "" {
		return nil
	}
	if earlier := u[column]; earlier != "" && earlier != unit {
		return fmt.Errorf("column %q counts in steps of %s in some files and %s in others, and readers would see "+
			"only the counts; restore the entity if it is split, write those files with one unit under new names, and delete the old ones", column, earlier, unit)
	}
	u[column] = unit
	return nil
}

// joinShapes returns the columns that any of the shapes has, each in the type
// that holds all its values. The shape with the most columns gives the order.
func joinShapes(shapes []*shape, keys []deltalog.Field) (schema, error) {
	slices.SortFunc(shapes, func(a, b *shape) int {
		return cmp.Or(cmp.Compare(len(b.columns), len(a.columns)), cmp.Compare(a.digest, b.digest))
	})
	exactOnly, err := caseMatters(shapes)
	if err != nil {
		return schema{}, err
	}
	joined, at, units := schema{keys: keys}, map[string]int{}, Units{}
	for _, s := range shapes {
		for _, c := range s.columns {
			identity := strings.ToLower(c.Name)
			if exactOnly[identity] {
				identity = c.Name
			}
			if err := units.Add(identity, c.unit); err != nil {
				return schema{}, stoppedf("%v", err)
			}
			earlier, seen := at[identity]
			switch {
			case c.repeatsKey(keys):
			case !seen:
				at[identity] = len(joined.stored)
				joined.stored = append(joined.stored, c.Field)
			default:
				both, ok := widest(joined.stored[earlier], c.Field)
				if !ok {
					return schema{}, stoppedf("column %q is %s in some files and %s in others, and no type holds both; "+
						"write those files again with one type", c.Name, joined.stored[earlier].Kind, c.Kind)
				}
				joined.stored[earlier] = both
			}
		}
	}
	for i := range joined.stored {
		joined.stored[i].Kind = cmp.Or(joined.stored[i].Kind, deltalog.String)
	}
	joined.giveNames()
	return joined, nil
}

// giveNames gives each stored column a name that Delta allows. Names that are
// allowed already come first, so that they stay.
func (s schema) giveNames() {
	taken := nameSet{}
	for _, key := range s.keys {
		taken.unique(key.Name)
	}
	var renamed []*deltalog.Field
	for i, field := range s.stored {
		if field.Name == deltalog.SafeName(field.Name) && !taken[strings.ToLower(field.Name)] {
			taken.unique(field.Name)
		} else {
			renamed = append(renamed, &s.stored[i])
		}
	}
	for _, field := range renamed {
		field.Source, field.Name = field.Name, taken.unique(field.Name)
	}
}

// fit says how the files of one shape enter the table.
type fit struct {
	columns []targetColumn
	// rewritten is the value of tagRewritten, and empty if a plain copy serves.
	rewritten string
	converts  bool
}

// recaptioned returns the column that a file has under an earlier caption.
func (s schema) recaptioned(earlier string) deltalog.Field {
	for _, field := range s.stored {
		if manifest.SameField(field.SourceName(), earlier) {
			return field
		}
	}
	return deltalog.Field{}
}

func (s schema) fit(stored *shape) (fit, error) {
	exact, folded := map[string]deltalog.Field{}, map[string]deltalog.Field{}
	for _, field := range s.stored {
		exact[field.SourceName()], folded[strings.ToLower(field.SourceName())] = field, field
	}
	result := fit{columns: make([]targetColumn, len(stored.columns))}
	var changes []string
	for i, c := range stored.columns {
		target := &result.columns[i]
		if c.repeatsKey(s.keys) {
			target.name, target.isKey = c.Name, true
			continue
		}
		field, found := exact[c.Name]
		if !found {
			field, found = folded[strings.ToLower(c.Name)]
		}
		if !found {
			field = s.recaptioned(c.Name)
		}
		target.name, target.kind, target.convert = field.Name, field.Kind, !c.asStored || c.Kind != field.Kind
		if stored.nested && target.convert || len(field.Parts) > 0 && (target.convert || target.name != c.Name) {
			return fit{}, stoppedf("Delta cannot take the name or type of column %q as it is stored, and lakearchive does not "+
				"convert nested data; write the files with signed numbers, timestamps in microseconds, "+
				"one type for each column, and no spaces in nested names", c.Name)
		}
		if target.convert || target.name != c.Name {
			changes = append(changes, fmt.Sprintf("%d %s %s", i, target.name, target.kind))
		}
		result.converts = result.converts || target.convert
	}
	if len(changes) > 0 {
		result.rewritten = digest(changes...)
	}
	return result, nil
}
