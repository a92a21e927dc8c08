package views

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// Entity is what views are written for.
type Entity struct {
	Name string
	// ViewName starts the name of each view, and is that of the table.
	ViewName string
	Columns  []Column
	// Table is the folder of the Delta table, or empty if the views read Root.
	Table string

	Root            string
	Split, HasFiles bool
	// HasProducer says that something may write beside data/ and archive/. Such files
	// can repeat stored rows, so no view reads them before a split has taken them in.
	HasProducer bool
	// OtherNames says that some files are not named *.parquet.
	OtherNames bool
	// Uneven says that some file lacks a column, as the archive does after one was added.
	Uneven bool
	// Keys holds the keys of the partition folders, outermost first.
	Keys []deltalog.Field
	// NearlyNull holds the places in Keys of those that have an empty value, which is null
	// in a table, or the word NULL, which is not.
	NearlyNull map[int]bool
}

// Column is a column of the table, or of the files.
type Column struct {
	// Field has no Kind if the files do not agree on one that every engine has.
	deltalog.Field
	// Caption is its name in the views.
	Caption string
	// Stored is false for a partition key that only the folder names hold.
	Stored bool
	// Earlier holds the other names that files have for the same field. No file has two.
	Earlier []string
}

// names returns every name under which a file may have the column.
func (c Column) names() []string { return append([]string{c.Name}, c.Earlier...) }

// FieldsKeptApart names, for each field that has a column for each of its captions, those columns.
func (e Entity) FieldsKeptApart() (fields [][]string) {
	names := make([]string, len(e.Columns))
	for i, c := range e.Columns {
		names[i] = c.SourceName()
	}
	for i, name := range names {
		if others := manifest.OtherCaptions(names, name); len(others) > 0 && others[0] > i {
			field := []string{e.Columns[i].Name}
			for _, other := range others {
				field = append(field, e.Columns[other].Name)
			}
			fields = append(fields, field)
		}
	}
	return fields
}

// Options says how to describe an entity.
type Options struct {
	// Name is what [table.Names] gives the entity.
	Name string
	// Folders reads the entity's own files even if it has a table.
	Folders bool
	// Captions names the columns as Business Central shows them.
	Captions bool
	// AnyNumbers allows columns that a view would round, for a caller that writes none.
	AnyNumbers bool
}

// Describe finds what the views of an entity need to know. An entity without
// files has the columns of its definition, or none.
func Describe(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts Options) (Entity, error) {
	e := Entity{
		Name: s.Name, ViewName: cmp.Or(s.State.Publish.Name, opts.Name),
		Root: s.Layout.Root(), Split: s.Split, HasFiles: len(s.Files) > 0,
		HasProducer: s.Keys() != nil || s.Layout.Path() != "",
	}
	definition, err := entity.ReadDefinition(ctx, st, s.Name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Entity{}, err
	}
	e.HasProducer = e.HasProducer || definition == nil
	definition = cmp.Or(definition, &manifest.Definition{})

	var (
		stored  []deltalog.Field
		present map[string]string
	)
	switch state := s.State.Table; {
	case s.State.Publish.On && state.Log != nil && state.Stopped == "" && !opts.Folders:
		e.Table = s.State.Publish.Folder()
		stored, err = state.Log.Columns()
	case e.HasFiles:
		stored, present, err = e.describeFiles(ctx, st, s, definition, opts)
	default:
		stored = table.StoredColumns(cdm.Fields(definition))
	}
	if err != nil {
		return Entity{}, err
	}
	for _, field := range stored {
		c := Column{Field: field, Caption: field.Name, Stored: true}
		for _, earlier := range slices.Sorted(maps.Keys(present)) {
			// Engines take names that differ only in case for one column by themselves.
			if present[earlier] == c.Name && !strings.EqualFold(earlier, c.Name) {
				c.Earlier = append(c.Earlier, earlier)
			}
		}
		e.Columns = append(e.Columns, c)
	}
	for _, key := range e.Keys {
		if !slices.ContainsFunc(stored, func(f deltalog.Field) bool { return strings.EqualFold(f.Name, key.Name) }) {
			e.Columns = append(e.Columns, Column{Field: key, Caption: key.Name})
		}
	}
	if opts.Captions {
		giveCaptions(e.Columns, definition)
	}
	return e, nil
}

// describeFiles notes how the files lie, and returns their columns and their
// [manifest.Definition.PresentNames]. Live files come first, since they follow the
// current definition.
func (e *Entity) describeFiles(ctx context.Context, st lake.Reader, s *entity.Snapshot, d *manifest.Definition, opts Options) ([]deltalog.Field, map[string]string, error) {
	files := make([]table.File, len(s.Files))
	for i, f := range s.Files {
		files[i], e.OtherNames = f.TableFile(), e.OtherNames || path.Ext(f.Name) != ".parquet"
	}
	e.Keys, e.NearlyNull = table.KeyColumns(files), map[int]bool{}
	for _, f := range files {
		for i, field := range f.Partition.Fields() {
			e.NearlyNull[i] = e.NearlyNull[i] || field.Value == "" && !field.Null || strings.EqualFold(field.Value, "null")
		}
	}

	// Any one file may have a further column, a wider type or an earlier caption.
	ordered := slices.Concat(s.On(entity.Live), s.On(entity.Archive))
	fields, hasRows := make([][]columnar.Field, len(ordered)), make([]bool, len(ordered))
	err := work.Requests(ctx, len(ordered), func(ctx context.Context, i int) error {
		opened, err := ordered[i].Open(ctx, st)
		if err == nil {
			hasRows[i] = opened.Rows > 0
			fields[i], err = opened.Schema.Fields()
		}
		return err
	})
	names, units := make([][]string, len(fields)), table.Units{}
	for i, own := range fields {
		for _, field := range own {
			names[i] = append(names[i], field.Name)
			if err == nil && hasRows[i] {
				err = units.Add(strings.ToLower(field.Name), field.Unit)
			}
		}
	}
	present := d.PresentNames(slices.CompactFunc(names, slices.Equal))
	for _, own := range fields {
		for i, field := range own {
			own[i].Name = cmp.Or(present[field.Name], field.Name)
		}
	}
	if err == nil && !opts.AnyNumbers {
		err = table.CheckNumbers(fields...)
	}
	columns := table.StoredColumns(fields...)
	e.Uneven = slices.ContainsFunc(fields, func(own []columnar.Field) bool { return len(own) < len(columns) })
	return columns, present, err
}

// giveCaptions leaves a column its own name if its caption is another's caption
// or name, in any case.
func giveCaptions(columns []Column, definition *manifest.Definition) {
	captions, users := map[string]string{}, map[string]int{}
	for _, a := range definition.Attributes {
		words := strings.FieldsFunc(a.DisplayName, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
		captions[a.Name] = strings.Join(words, " ")
	}
	for i, c := range columns {
		columns[i].Caption = cmp.Or(captions[c.SourceName()], c.Name)
		users[strings.ToLower(c.Name)]++
		if !strings.EqualFold(columns[i].Caption, c.Name) {
			users[strings.ToLower(columns[i].Caption)]++
		}
	}
	for i, c := range columns {
		if users[strings.ToLower(c.Caption)] > 1 {
			columns[i].Caption = c.Name
		}
	}
}
