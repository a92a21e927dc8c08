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
	)
	err := eachOpened(ctx, slices.Concat(p.stored, p.removed), func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		enums := opened.Schema.Enums()
		if len(enums) == 0 {
			return nil
		}
		found, err := p.readEnumUses(ctx, f, opened, enums)
		mu.Lock()
		defer mu.Unlock()
		for value, use := range found {
			uses[value] = enumUse{erased: use.erased || uses[value].erased, stays: use.stays || uses[value].stays}
			listing[value] = append(listing[value], f)
		}
		return err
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
	p.enumValues = map[string]bool{}
	for value, use := range uses {
		if use.stays || !use.erased && !named[value] && !wasErased(value) {
			continue
		}
		p.enumValues[value] = true
		for _, f := range listing[value] {
			p.leftovers[f] = true
		}
	}
	if len(p.enumValues) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("the erasure also takes values that no row keeps (%d) out of the Polars Enum in every file; "+
			"take them out of the job's Enum too, since Polars reads files together only if their Enums are equal", len(p.enumValues)))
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
			isErased := p.columns == nil || slices.Contains(p.blankedIn(opened.Schema), opened.Schema.Columns[column].Name)
			err := opened.EachValue(ctx, column, func(row int64, value []byte) {
				goes := isErased && f.Action(uint32(row)) == rewrite.Drop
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
