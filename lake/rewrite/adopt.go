package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/retype"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// storedColumns is the columns that some files have, and how they relate to the
// job's table.
type storedColumns struct {
	own []columnar.Column

	matched sync.Once
	// names holds the table's name for each of own.
	names []string
	// sources holds, by the table's name, the columns that have its values. There
	// are several where an old and a new caption were both stored.
	sources map[string][]int
}

// intern returns the one storedColumns of a list of columns.
func (r *Reader) intern(columns []columnar.Column) *storedColumns {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.columnLists {
		if slices.Equal(known.own, columns) {
			return known
		}
	}
	list := &storedColumns{own: columns}
	r.columnLists = append(r.columnLists, list)
	return list
}

// columnsOf returns the columns of f, matched with the table's.
func (r *Reader) columnsOf(f *File) *storedColumns { return r.matched(f.columns) }

func (r *Reader) matched(list *storedColumns) *storedColumns {
	list.matched.Do(func() {
		list.names, list.sources = namesOf(list.own), map[string][]int{}
		if r.Table != nil {
			for i, place := range r.Table.Match(list.names) {
				if place >= 0 {
					list.names[i] = r.Table.Columns[place].Name
				}
			}
		}
		for i, name := range list.names {
			list.sources[name] = append(list.sources[name], i)
		}
	})
	return list
}

// forgetMatches makes files match their columns again, since the table has changed.
func (r *Reader) forgetMatches() {
	for _, list := range r.columnLists {
		*list = storedColumns{own: list.own}
	}
}

func namesOf(columns []columnar.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Adopt teaches the table the columns of files, and gives each column the type
// that holds what all of them store. The order of files does not matter.
func (r *Reader) Adopt(ctx context.Context, files []*File) error {
	t := r.Table
	files = Where(files, func(f *File) bool { return f.Rows > 0 })
	lists := map[*storedColumns]entity.Side{}
	for _, f := range files {
		if slices.ContainsFunc(f.columns.own, func(c columnar.Column) bool { return c.Nested }) {
			return fmt.Errorf("%s has nested columns, which the exporter never writes; move it out of the entity's folder", f.Name)
		}
		if side, seen := lists[f.columns]; !seen || f.Side < side {
			lists[f.columns] = f.Side
		}
	}
	// A column outside the definition is named as the live files name it.
	liveFirst := func(a, b *storedColumns) int {
		return cmp.Or(cmp.Compare(lists[a], lists[b]), slices.Compare(namesOf(b.own), namesOf(a.own)))
	}
	types := map[int][]columnar.Type{}
	for _, list := range slices.SortedFunc(maps.Keys(lists), liveFirst) {
		for i, place := range t.Match(namesOf(list.own)) {
			if place < 0 {
				place = t.add(Column{Name: list.own[i].Name})
			}
			types[place] = append(types[place], list.own[i].Type)
		}
	}
	for place, stored := range types {
		t.Columns[place].chooseType(stored)
	}
	r.forgetMatches()
	if err := r.keepDoubtfulCaptions(ctx, files, slices.Collect(maps.Keys(lists))); err != nil {
		return err
	}

	live := Where(files, func(f *File) bool { return f.Side == entity.Live && !f.Incoming })
	if len(live) == 0 {
		return nil
	}
	largest, err := slices.MaxFunc(live, func(a, b *File) int {
		return cmp.Or(cmp.Compare(a.Rows, b.Rows), cmp.Compare(a.Fingerprint, b.Fingerprint))
	}).Open(ctx)
	if err == nil {
		t.like = largest.Schema
	}
	return err
}

// chooseType picks the column's type from those that files store it as. A stored
// type is kept as long as it can take every value that the exporter sends.
func (c *Column) chooseType(stored []columnar.Type) {
	c.Stored = true
	if c.Format == "" {
		var fits bool
		c.Type, fits = widestOf(stored)
		c.mixed = !fits
		if usual := cdm.StoredType(manifest.Attribute{Format: manifest.Decimal, Scale: manifest.DefaultScale}); c.Type.Kind == columnar.KindDecimal && c.Type.Scale < usual.Scale {
			// A delta may have the column, and must not be rounded.
			if wider, fits := retype.Widest(c.Type, usual); fits {
				c.Type = wider
			}
		}
		return
	}
	isNumber := func(t columnar.Type) bool { return c.Format == manifest.Decimal && t.Kind == columnar.KindInt }
	usable := slices.DeleteFunc(slices.Clone(stored), func(t columnar.Type) bool { return !c.suits(t) && !isNumber(t) })
	if len(usable) == 0 || slices.ContainsFunc(usable, c.isNarrow) {
		usable = append(usable, c.declared)
	}
	var fits bool
	if c.Type, fits = widestOf(usable); !fits {
		c.Type = c.declared
	}
}

// widestOf returns the type that holds all of types, or else text and false.
func widestOf(types []columnar.Type) (columnar.Type, bool) {
	widest := types[0]
	for _, t := range types[1:] {
		var fits bool
		if widest, fits = retype.Widest(widest, t); !fits {
			return Text(), false
		}
	}
	return widest, true
}

// suits reports whether t is of the kind that the column's format calls for.
func (c *Column) suits(t columnar.Type) bool {
	kind := t.Kind
	if t.IsText() {
		kind = columnar.KindText // old writers leave text unmarked
	}
	return kind == c.declared.Kind || c.Format == manifest.Time && (kind == columnar.KindTimestamp || kind == columnar.KindTime)
}

// isNarrow reports whether t would round or overflow the column's ordinary values.
func (c *Column) isNarrow(t columnar.Type) bool {
	switch c.Format {
	case manifest.Int64:
		return t.Physical != columnar.Int64
	case manifest.Decimal:
		return t.Kind != columnar.KindDecimal || t.Scale < c.declared.Scale
	}
	return false
}

// Fit says how the columns of a file differ from the table's.
type Fit struct {
	// Renamed columns have another caption, and Retyped ones another type.
	Renamed, Retyped bool
	// Incomplete says that columns are missing, or out of the definition's order.
	Incomplete bool
}

// FitOf compares the columns of f with the table's.
func (r *Reader) FitOf(f *File) (fit Fit) {
	t := r.Table
	if t == nil || f.Rows == 0 {
		return fit
	}
	list, defined := r.columnsOf(f), len(t.Definition.Attributes)
	fit.Incomplete = len(list.sources) != len(t.Columns)
	// Two columns that become one are rewritten as a changed type is.
	fit.Retyped = len(list.sources) != len(list.own) || t.Company != "" && len(list.sources[t.Company]) == 0
	for i, name := range list.names {
		place, known := t.Index(name)
		if !known { // the file was not adopted
			fit.Retyped = true
			continue
		}
		c := &t.Columns[place]
		fit.Renamed = fit.Renamed || name != list.own[i].Name
		fit.Retyped = fit.Retyped || list.own[i].Narrow || !c.mixed && !retype.SameToReaders(list.own[i].Type, c.Type)
		fit.Incomplete = fit.Incomplete || i < defined && t.Columns[i].Name != name
	}
	return fit
}

// Renames returns the table's name for each column that files call otherwise.
func (r *Reader) Renames(files []*File) map[string]string {
	renames := map[string]string{}
	for _, f := range files {
		if f.Rows == 0 {
			continue
		}
		list := r.columnsOf(f)
		for i, name := range list.names {
			if name != list.own[i].Name {
				renames[list.own[i].Name] = name
			}
		}
	}
	return renames
}

// Retypes returns the table's type for each column that files store otherwise.
func (r *Reader) Retypes(files []*File) map[string]string {
	retypes := map[string]string{}
	for _, f := range Where(files, func(f *File) bool { return r.FitOf(f).Retyped }) {
		list := r.columnsOf(f)
		for i, name := range list.names {
			if c := r.Table.Column(name); !c.mixed && !retype.SameToReaders(list.own[i].Type, c.Type) {
				retypes[name] = c.Type.String()
			}
		}
	}
	return retypes
}

// CheckKey refuses a file whose rows cannot be matched with those of a delta.
func (r *Reader) CheckKey(f *File) error {
	t, list := r.Table, r.columnsOf(f)
	for _, name := range append(t.KeyColumns(), t.Timestamp) {
		if len(list.sources[name]) == 0 && t.Column(name).assumed == nil {
			return fmt.Errorf("%s has no column %s, so its rows cannot be matched with the deltas'", f.Name, name)
		}
	}
	if t.Company == "" && len(list.sources[rule.CompanyColumn]) > 0 {
		return fmt.Errorf("%s tells rows apart by %s, which %s no longer has", f.Name, rule.CompanyColumn, manifest.DefinitionName(t.Entity))
	}
	return nil
}

// SchemaFor returns the schema that the rows of f should be written with. A type
// that readers cannot tell from the table's is kept. own is the file's schema.
func (r *Reader) SchemaFor(f *File, own *columnar.Schema) *columnar.Schema {
	own = own.Stored()
	if r.FitOf(f) == (Fit{}) && f.Patch == nil {
		return own
	}
	list, kept := r.columnsOf(f), map[string]columnar.Type{}
	for name, sources := range list.sources {
		c, stored := r.Table.Column(name), list.own[sources[0]].Type
		if c.mixed || retype.SameToReaders(stored, c.Type) {
			kept[name] = stored
		}
	}
	return columnar.NewSchema(r.Table.columnsWith(kept), own)
}
