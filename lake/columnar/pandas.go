package columnar

import (
	"encoding/json"
	"fmt"
	"slices"
)

// pandasKey is the footer key under which pandas describes its data frame.
const pandasKey = "pandas"

// readPandasTypes marks the 64-bit integers that pandas reads exactly beside nulls.
// Under the footer of another file, it would round them to floats.
func (s *Schema) readPandasTypes() {
	var frame struct {
		Columns []struct {
			Name string `json:"field_name"`
			Type string `json:"numpy_type"`
		}
	}
	text, _ := s.key(pandasKey)
	if text == "" || json.Unmarshal([]byte(text), &frame) != nil {
		return
	}
	nullable := []string{"Int64", "UInt64", "int64[pyarrow]", "uint64[pyarrow]"}
	for _, c := range frame.Columns {
		if i, ok := s.indexOf[c.Name]; ok && slices.Contains(nullable, c.Type) {
			s.leaves[i].arrow.meaning += " nullable"
		}
	}
}

// CheckRewritable refuses a file that would lose values if its rows were divided or
// sorted. Pandas stores an index of evenly spaced numbers, such as entry numbers, as a
// range in the footer. An index without a name only counts the rows.
func (f *File) CheckRewritable() error {
	for _, kv := range f.Schema.template.Keys {
		var frame struct {
			Indexes []json.RawMessage `json:"index_columns"`
		}
		if kv.Key != pandasKey || json.Unmarshal([]byte(kv.Value.V), &frame) != nil {
			continue
		}
		for _, described := range frame.Indexes {
			var index struct {
				Kind, Name        string
				Start, Stop, Step int64
			}
			// An index that is stored as a column is described by its name alone.
			if json.Unmarshal(described, &index) != nil || index.Kind != "range" || index.Name == "" {
				continue
			}
			// Pandas ignores a range that is longer than the file.
			rest := index.Stop - index.Start - f.Rows*index.Step
			if f.Rows > 0 && (rest == 0 || (rest < 0) == (index.Step > 0)) {
				return fmt.Errorf("%s has the pandas index %q only as a range in its footer, so its rows would lose those values; "+
					"have it written with to_parquet(index=True)", f.Entry.Name, index.Name)
			}
		}
	}
	return nil
}
