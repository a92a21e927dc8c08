package columnar

// Erased is what an erasure takes out of files besides their rows.
type Erased struct {
	// EnumValues go from enums and ordered categories. No row that stays may have one.
	EnumValues map[string]bool
	// Notes holds keys of [Schema.Notes].
	Notes map[string]bool
}

// Without returns the file with a schema under which nothing that is erased is written again.
func (f *File) Without(erased Erased) (*File, error) {
	if len(erased.EnumValues)+len(erased.Notes) == 0 {
		return f, nil
	}
	edited := Schema{template: f.Schema.template}
	edited.template.Keys = edited.keysWithoutEnumValues(erased.EnumValues)
	edited.template.Keys = edited.keysWithoutNotes(erased.Notes)
	schema, err := parseSchema(edited.template)
	if err != nil {
		return nil, err
	}
	schema.omitted = erased.EnumValues
	without := *f
	without.Schema = schema
	return without.WithConstants(f.Schema.constants), nil
}
