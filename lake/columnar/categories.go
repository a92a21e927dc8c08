package columnar

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

// The categories of an ordered column, and their order, are stored only in the dictionary of
// each chunk. So every chunk that is written from one starts with its whole dictionary.

// hasCategories is false for an ordered column of numbers, which PyArrow reads as plain ones.
func (l *leaf) hasCategories() bool { return l.arrow.ordered && l.Type.Physical == ByteArray }

// HasCategories reports whether a column's dictionary lists ordered categories, used or not.
func (s *Schema) HasCategories(column int) bool {
	return column < len(s.leaves) && s.leaves[column].hasCategories()
}

// keptCategories returns the codes of the categories that a new chunk starts with.
func (s *Schema) keptCategories(categories *Values) []uint32 {
	return slices.DeleteFunc(ascending(nil, categories.Len()), func(code uint32) bool { return s.omitted[string(categories.At(code))] })
}

// Categories returns each ordered column with its categories as readers find them: in the
// order of their first appearance in its row groups. It reads nothing if there is none.
func (f *File) Categories(ctx context.Context) (lists []Enum, err error) {
	for column := range f.Schema.leaves {
		if !f.Schema.HasCategories(column) {
			continue
		}
		list, seen := Enum{Columns: []int{column}}, map[string]bool{}
		for group := range f.Groups {
			v, err := f.ReadColumn(ctx, group, column)
			if err != nil {
				return nil, err
			}
			for code := range uint32(v.Values.Len()) {
				if value := string(v.Values.At(code)); !seen[value] {
					seen[value], list.Values = true, append(list.Values, value)
				}
			}
		}
		lists = append(lists, list)
	}
	return lists, nil
}

// MeaningKey is equal for files whose [File.Categories] and [Schema.Labels] are. To join
// other files would change how the values of one of them compare, or what they stand for.
func (f *File) MeaningKey(ctx context.Context) (uint64, error) {
	lists, err := f.Categories(ctx)
	return xxh3.Hash(fmt.Appendf(nil, "%#v %q", lists, f.Schema.Labels())), err
}
