package retain

import (
	"fmt"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// After a rebuild has changed a column's type, its earlier values lie in two places. Files
// of removed/ have them in the column itself, and the data in a text column beside it.

// fieldTypes is what a search has seen of the types of its guards' fields. It is safe for concurrent use.
type fieldTypes struct {
	mu sync.Mutex
	// refusal says why a guard's value does not suit its column in a data file.
	refusal error
	// asText and asOther hold the guards' columns whose field some file has as text, and in another type.
	asText, asOther []string
	// lacking holds the guards' columns that some file does not have.
	lacking []string
}

func (t *fieldTypes) refuse(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = err
}

func (t *fieldTypes) miss(column string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lacking = union(t.lacking, []string{column})
}

// see notes the types in which a schema holds the field of a guard's column.
func (t *fieldTypes) see(schema *columnar.Schema, column string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	field, _ := rewrite.KeptFrom(column)
	for i, c := range schema.Columns {
		seen := &t.asOther
		if c.Type.IsText() {
			seen = &t.asText
		}
		if rewrite.HoldsValuesOf(c.Name, field) && !schema.Untyped(i) && !slices.Contains(*seen, column) {
			*seen = append(*seen, column)
		}
	}
}

// followTypeChange points a guard that asks for a value at the column in which a file would have it.
func (s *search) followTypeChange(c rule.Condition, file entity.File, schema *columnar.Schema) rule.Condition {
	isText := func(name string) bool {
		column, found := schema.Index(name)
		return found && schema.Columns[column].Type.IsText()
	}
	field, isKept := rewrite.KeptFrom(c.Column)
	names := s.namesIn(schema, field)
	text := slices.IndexFunc(names, isText)
	if text < 0 {
		return c
	}
	if _, found := schema.Index(c.Column); isKept && !found && file.RemovedBy != "" {
		c.Column = names[text]
	} else if _, err := rule.NewMatcher([]rule.Condition{c}, schema, s.zone); err != nil {
		if file.RemovedBy == "" {
			s.types.refuse(err)
		}
		c.Column = names[text]
	}
	return c
}

// checkTypes follows a search of the files. It refuses a value that the column's present type
// cannot hold, unless rows still have it, and warns of fields that are held in two types, or not in every file.
func (s *search) checkTypes(anyMatch bool) (warnings []string, err error) {
	if s.types.refusal != nil && !anyMatch {
		return nil, s.types.refusal
	}
	for _, column := range slices.Sorted(slices.Values(s.types.asText)) {
		if slices.Contains(s.types.asOther, column) {
			field, _ := rewrite.KeptFrom(column)
			warnings = append(warnings, fmt.Sprintf("%s has changed its type, and rows from before and after may have different values for the same thing; "+
				"if so, run the command once with each value, and with the column that ends in _old if the data has one", field))
		}
	}
	for _, column := range s.types.lacking {
		warnings = append(warnings, fmt.Sprintf("some files have no plain column %s, so it counts as null in their rows; "+
			"if it was renamed, added later or is nested there, choose those rows by its other name or by another column", column))
	}
	return warnings, nil
}
