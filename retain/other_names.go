package retain

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// noteOtherNames warns if the chosen rows may have a value to blank under an earlier name of its
// column. Without field numbers, nothing shows that two names are of one column.
func (p *plan) noteOtherNames(ctx context.Context) error {
	var (
		mu              sync.Mutex
		lacking, former []string
	)
	err := eachOpened(ctx, p.touched(slices.Concat(p.stored, p.removed)), func(_ context.Context, _ *rewrite.File, opened *columnar.File) error {
		mu.Lock()
		defer mu.Unlock()
		for _, column := range p.columns {
			if len(p.namesIn(opened.Schema, column)) == 0 {
				lacking = union(lacking, []string{column})
			}
		}
		blanked := p.blankedIn(opened.Schema)
		for _, c := range opened.Schema.Columns {
			if c.Type.IsText() && p.hasLeftTheExport(c.Name) && !slices.Contains(blanked, c.Name) {
				former = union(former, []string{c.Name})
			}
		}
		return nil
	})
	if len(former) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("the files of these rows have columns that the export no longer has (%s); if one is an earlier name of a column to blank, name it too",
			strings.Join(former, ", ")))
	} else if len(lacking) > 0 && p.isFromAJob() {
		p.notes = append(p.notes, fmt.Sprintf("some of these rows are in files without %s; if the job has renamed a column, give its other name too", strings.Join(lacking, ", ")))
	}
	return err
}

func (h *holdings) hasLeftTheExport(column string) bool {
	holdsIt := func(a manifest.Attribute) bool { return rewrite.HoldsValuesOf(column, a.Name) }
	return h.Definition != nil && !entity.IsRollUpColumn(column) && !slices.ContainsFunc(h.Definition.Attributes, holdsIt)
}

// noteHiddenColumns warns if files store other values in a column that has the name of a partition key.
// Like other readers, guards and dates see only the folder's value.
func (p *plan) noteHiddenColumns(ctx context.Context, names []string) error {
	var (
		mu     sync.Mutex
		hidden []string
	)
	err := eachOpened(ctx, rewrite.Where(p.stored, func(f *rewrite.File) bool { return f.Partition != "" }), func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		stored := opened.Schema.Stored()
		for _, key := range f.Partition.Fields() {
			column, isStored := stored.Find(key.Key)
			if !isStored || stored.Columns[column].Nested || !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, key.Key) }) {
				continue
			}
			var checked []byte
			err := opened.EachValue(ctx, column, func(_ int64, value []byte) {
				if bytes.Equal(value, checked) {
					return
				}
				checked = append(checked[:0], value...)
				if rule.CanonicalField(partition.Field{Key: key.Key, Value: scan.Text(stored.Columns[column].Type, value)}) != rule.CanonicalField(key) {
					mu.Lock()
					defer mu.Unlock()
					hidden = union(hidden, []string{key.Key})
				}
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	for _, name := range hidden {
		p.notes = append(p.notes, fmt.Sprintf("rows are chosen by the folders' %s, but the files have a column of that name with other values, which is not searched", name))
	}
	return err
}
