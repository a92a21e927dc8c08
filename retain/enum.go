package retain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Polars lists all values of an Enum in the footer of every file, and reads files together only
// if their lists are equal. So a value goes from all files or from none. Values that have nothing
// to do with an erasure stay even if no row has them, since the job's next files will list them.
// The categories of an ordered column count as an enum too, since their order needs the unused ones.
//
// A column that the command does not name is taken to list grades, which the job will use again.

// enumUse says what the files do with one value of an enum.
type enumUse struct {
	// files and columns list the value.
	files   []*rewrite.File
	columns []string
	// stays says that a row keeps it, or may.
	stays bool
	// lost says that a row loses it, and secret that it does in a column that the command names.
	lost, secret bool
}

// markEnumValues finds the values that no row keeps, and that erased rows had in a named column, a
// guard names, or an earlier erasure took out. It adds the files that list them to the plan.
func (p *plan) markEnumValues(ctx context.Context, s *search) error {
	var (
		mu   sync.Mutex
		uses = map[string]*enumUse{}
		// names holds the columns that are an enum in some file.
		names = map[string]bool{}
	)
	err := eachOpened(ctx, slices.Concat(p.stored, p.removed), func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		enums, err := opened.Categories(ctx)
		if err != nil {
			return err
		}
		enums = append(enums, opened.Schema.Enums()...)
		kept, err := p.readKeptValues(ctx, f, opened, enums)
		mu.Lock()
		defer mu.Unlock()
		for _, enum := range enums {
			var columns []string
			for _, column := range enum.Columns {
				name := opened.Schema.Columns[column].Name
				names[name], columns = true, append(columns, name)
			}
			for _, value := range enum.Values {
				if uses[value] == nil {
					uses[value] = &enumUse{}
				}
				use := uses[value]
				use.files, use.columns = append(use.files, f), union(use.columns, columns)
				use.stays = use.stays || kept[value] || len(columns) == 0
			}
		}
		return err
	})
	if err != nil || len(uses) == 0 {
		return err
	}
	// In the file of an erased row, the column may be plain text.
	for name := range names {
		secret := slices.ContainsFunc(p.secret, func(column string) bool {
			return strings.EqualFold(name, column) || rewrite.HoldsValuesOf(name, column)
		})
		err := p.eachText(ctx, p.touched(slices.Concat(p.stored, p.removed)), func(column string) bool { return column == name }, func(value []byte, goes bool) {
			if use := uses[string(value)]; use != nil && goes {
				use.lost, use.secret = true, use.secret || secret
			}
		})
		if err != nil {
			return err
		}
	}
	wasErased, err := intake.ErasedEnumValues(p.snapshot)
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, c := range s.conditions {
		named[c.Value] = named[c.Value] || c.Op == rule.Equal
	}
	p.erased.EnumValues = map[string]bool{}
	var shortened []string
	for value, use := range uses {
		switch {
		case use.stays:
		case use.secret || named[value] || wasErased(value):
			p.erased.EnumValues[value], shortened = true, union(shortened, use.columns)
			for _, f := range use.files {
				p.leftovers[f] = true
			}
		case use.lost:
			p.stillListing = union(p.stillListing, use.columns)
		}
	}
	if len(p.erased.EnumValues) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("the erasure also takes values that no row keeps (%d) out of the Polars Enum or ordered categories of %s in every file; "+
			"take them out of the job's list too, since a run stops at a file that lists them", len(p.erased.EnumValues), strings.Join(shortened, ", ")))
	}
	return nil
}

// union returns the names of both lists, sorted. It may reuse a.
func union(a, b []string) []string {
	a = append(a, b...)
	slices.Sort(a)
	return slices.Compact(a)
}

// readKeptValues returns the values that rows keep in the file's enums.
func (p *plan) readKeptValues(ctx context.Context, f *rewrite.File, opened *columnar.File, enums []columnar.Enum) (map[string]bool, error) {
	kept := map[string]bool{}
	for _, enum := range enums {
		for _, value := range enum.Values {
			kept[value] = false
		}
	}
	for _, enum := range enums {
		for _, column := range enum.Columns {
			err := p.eachValue(ctx, f, opened, column, func(value []byte, goes bool) {
				if known, listed := kept[string(value)]; listed && !known && !goes {
					kept[string(value)] = true
				}
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

// eachValue calls fn with every value of a stored column, and says whether the erasure takes it.
func (p *plan) eachValue(ctx context.Context, f *rewrite.File, opened *columnar.File, column int, fn func(value []byte, goes bool)) error {
	isErased := p.columns == nil || slices.Contains(p.blankedIn(opened.Schema), opened.Schema.Columns[column].Name)
	return opened.EachValue(ctx, column, func(row int64, value []byte) { fn(value, isErased && f.Action(uint32(row)) == rewrite.Drop) })
}

// eachText is eachValue for the wanted text columns of files. The calls of fn do not overlap.
func (p *plan) eachText(ctx context.Context, files []*rewrite.File, wanted func(column string) bool, fn func(value []byte, goes bool)) error {
	var mu sync.Mutex
	return eachOpened(ctx, files, func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		for column, c := range opened.Schema.Stored().Columns {
			if c.Type.Physical != columnar.ByteArray || !wanted(c.Name) {
				continue
			}
			err := p.eachValue(ctx, f, opened, column, func(value []byte, goes bool) {
				mu.Lock()
				defer mu.Unlock()
				fn(value, goes)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
