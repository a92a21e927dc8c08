package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// This file describes columns to those who write views.

// Columns returns the table's columns, without [SideColumn].
func (l *Log) Columns() ([]deltalog.Field, error) {
	fields, err := deltalog.ParseSchema(l.Metadata.Schema)
	return slices.DeleteFunc(fields, func(f deltalog.Field) bool { return f.Name == SideColumn }), err
}

// KeyColumns returns the partition keys of the files, with the types that a table gives them.
func KeyColumns(files []File) []deltalog.Field {
	keys := keysOf(files, nil)[1:]
	for i := range keys {
		keys[i].Name = files[0].Partition.Keys()[i]
	}
	return keys
}

// StoredColumns returns the columns that any of the files has, under their own
// names, each in the widest of its types. A column that a table would have to
// convert, or whose types have no common one, gets no Kind.
func StoredColumns(files ...[]columnar.Field) []deltalog.Field {
	var columns []deltalog.Field
	at, doubtful := map[string]int{}, map[int]bool{}
	for _, stored := range slices.Concat(files...) {
		field, asStored := fieldOf(stored)
		i, seen := at[strings.ToLower(field.Name)]
		if !seen {
			i = len(columns)
			at[strings.ToLower(field.Name)], columns = i, append(columns, field)
		}
		both, joined := widest(columns[i], field)
		columns[i], doubtful[i] = both, doubtful[i] || !joined || !asStored
	}
	for i := range columns {
		if doubtful[i] {
			columns[i].Kind = untyped
		}
	}
	return columns
}

// CheckNumbers refuses a column whose numbers an engine would round when it reads the files together.
func CheckNumbers(files ...[]columnar.Field) error {
	const remedy = "restore the entity if it is split, write all its files with one type under new names, delete the old ones, " +
		"and run compact with --rewritten replace"
	numeric := []columnar.Kind{columnar.KindInt, columnar.KindFloat, columnar.KindDecimal}
	var names []string
	kinds := map[string][]deltalog.Kind{}
	for _, stored := range slices.Concat(files...) {
		field, _ := fieldOf(stored)
		name := strings.ToLower(field.Name)
		if slices.Contains(kinds[name], field.Kind) || !slices.Contains(numeric, storedAs(field.Kind).Kind) {
			continue
		}
		if len(kinds[name]) == 0 {
			names = append(names, field.Name)
		}
		kinds[name] = append(kinds[name], field.Kind)
	}
	for _, name := range names {
		own := kinds[strings.ToLower(name)]
		joined := deltalog.Field{Kind: own[0]}
		for _, kind := range own[1:] {
			both, ok := widest(joined, deltalog.Field{Kind: kind})
			if !ok {
				return fmt.Errorf("column %q is %s in some files and %s in others, and no type holds both; %s", name, joined.Kind, kind, remedy)
			}
			joined = both
		}
		// A table has a double here, but DuckDB makes floats of the integers.
		if joined.Kind == deltalog.Double && !slices.Contains(own, deltalog.Double) {
			return fmt.Errorf("column %q is an integer in some files and a float in others, and readers of the files would round the integers; %s", name, remedy)
		}
	}
	return nil
}
