package retain

import (
	"context"
	"fmt"
	"slices"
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

// enumUse says what the files do with one value of an enum.
type enumUse struct {
	// erased says that a row loses it, and stays that a row keeps it, or may.
	erased, stays bool
}

// markEnumValues finds the values that no row keeps, and that erased rows had, a guard names, or
// an earlier erasure took out. It adds the files that list them to the plan.
func (p *plan) markEnumValues(ctx context.Context, s *search) error {
	var (
		mu   sync.Mutex
		uses = map[string]enumUse{}
		// listing holds the files that list each value.
		listing = map[string][]*rewrite.File{}
		// names holds the columns that are an enum in some file.
		names = map[string]bool{}
	)
	err := eachOpened(ctx, slices.Concat(p.stored, p.removed), func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		enums, err := opened.Categories(ctx)
		if err != nil {
			return err
		}
		enums = append(enums, opened.Schema.Enums()...)
		found, err := p.readEnumUses(ctx, f, opened, enums)
		mu.Lock()
		defer mu.Unlock()
		for _, enum := range enums {
			for _, column := range enum.Columns {
				names[opened.Schema.Columns[column].Name] = true
			}
		}
		for value, use := range found {
			uses[value] = enumUse{erased: use.erased || uses[value].erased, stays: use.stays || uses[value].stays}
			listing[value] = append(listing[value], f)
		}
		return err
	})
	if err != nil || len(uses) == 0 {
		return err
	}
	// In the file of an erased row, the column may be plain text.
	err = p.eachText(ctx, p.touched(slices.Concat(p.stored, p.removed)), func(column string) bool { return names[column] }, func(value []byte, goes bool) {
		if use, listed := uses[string(value)]; listed && goes {
			uses[string(value)] = enumUse{erased: true, stays: use.stays}
		}
	})
	if err != nil {
		return err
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
	for value, use := range uses {
		if use.stays || !use.erased && !named[value] && !wasErased(value) {
			continue
		}
		p.erased.EnumValues[value] = true
		for _, f := range listing[value] {
			p.leftovers[f] = true
		}
	}
	if len(p.erased.EnumValues) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("the erasure also takes values that no row keeps (%d) out of the Polars Enum or ordered categories in every file; "+
			"take them out of the job's list too, since Polars reads files together only if their Enums are equal", len(p.erased.EnumValues)))
	}
	return nil
}

// readEnumUses has an entry for each value that the file's enums list.
func (p *plan) readEnumUses(ctx context.Context, f *rewrite.File, opened *columnar.File, enums []columnar.Enum) (map[string]enumUse, error) {
	uses := map[string]enumUse{}
	for _, enum := range enums {
		for _, value := range enum.Values {
			uses[value] = enumUse{stays: uses[value].stays || len(enum.Columns) == 0}
		}
	}
	for _, enum := range enums {
		for _, column := range enum.Columns {
			err := p.eachValue(ctx, f, opened, column, func(value []byte, goes bool) {
				old, listed := uses[string(value)]
				if use := (enumUse{erased: old.erased || goes, stays: old.stays || !goes}); use != old && listed {
					uses[string(value)] = use
				}
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return uses, nil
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
