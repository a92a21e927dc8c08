package columnar

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// Renamed returns a view of the file in which each column that is a key of
// names has the name given there. Names that the file does not store are ignored,
// and if no name changes, the result is f itself.
//
// What is written from the view has the new names. Of the footer keys it keeps
// only those that choose the calendar, since others may repeat the old names.
// Entry and Fingerprint still describe the stored file.
func (f *File) Renamed(names map[string]string) (*File, error) {
	schema, err := f.Schema.renamed(names)
	if err != nil {
		return nil, fmt.Errorf("rename columns of %s: %w", f.Entry.Name, err)
	}
	if schema == f.Schema {
		return f, nil
	}
	view := *f
	view.Schema, view.groups = schema, slices.Clone(f.groups)
	for g := range view.groups {
		chunks := slices.Clone(view.groups[g].Chunks)
		for c := range chunks {
			chunks[c].Meta.Path = schema.leaves[c].path
		}
		view.groups[g].Chunks = chunks
	}
	return view.WithConstants(f.Schema.constants), nil
}

// CopyTo writes the file's pages as they are stored, under a new footer. Each
// page is decoded on the way, so a damaged file is an error and not a copy.
// After an error, what was written must be thrown away.
func (f *File) CopyTo(ctx context.Context, w io.Writer) (Summary, error) {
	allToFirst := func(group int) ([]byte, error) { return make([]byte, f.Groups[group].Rows), nil }
	summaries, err := f.Filter(ctx, FilterOptions{Route: allToFirst}, w)
	if err != nil {
		return Summary{}, err
	}
	return summaries[0], nil
}

func (s *Schema) renamed(names map[string]string) (*Schema, error) {
	template, changed := s.template, false
	template.Schema = slices.Clone(template.Schema)
	oldNameOf := make(map[string]string, len(s.leaves))
	for _, l := range s.leaves {
		name, given := names[l.Name]
		if !given {
			name = l.Name
		}
		if other, taken := oldNameOf[name]; taken && other != l.Name {
			return nil, fmt.Errorf("%q and %q would both be named %q", other, l.Name, name)
		}
		oldNameOf[name] = l.Name
		switch {
		case name == l.Name:
			continue
		case name == "":
			return nil, fmt.Errorf("column %q would have no name", l.Name)
		case l.Nested:
			return nil, fmt.Errorf("column %q is nested, and only flat columns can be renamed", l.Name)
		}
		element, err := withName(template.Schema[l.node].bytes, name)
		if err != nil {
			return nil, err
		}
		template.Schema[l.node], changed = rawStruct{element}, true
	}
	if !changed {
		return s, nil
	}
	template.Keys = calendarKeys(s)
	return parseSchema(template)
}

// withName replaces the name in an encoded schema element. It keeps every other
// byte, so that annotations which we do not know come through.
func withName(element []byte, name string) ([]byte, error) {
	const nameField = 4
	c := structAt(element)
	for f := c.enter(); c.next(&f); {
		start := c.at
		c.skip()
		if f.number == nameField && c.err == nil {
			length := binary.AppendUvarint(nil, uint64(len(name)))
			return slices.Concat(element[:start], length, []byte(name), element[c.at:]), nil
		}
	}
	return nil, errSchema
}

// asOptional lets the encoded schema element of a required column hold nulls, and
// keeps its annotations. It returns no bytes for an element without a repetition.
func asOptional(element rawStruct) rawStruct {
	const repetitionField, optional = 3, 2 // in zigzag encoding
	c := structAt(element.bytes)
	for f := c.enter(); c.next(&f); {
		start := c.at
		c.skip()
		if f.number == repetitionField && c.err == nil {
			return rawStruct{slices.Concat(element.bytes[:start], []byte{optional}, element.bytes[c.at:])}
		}
	}
	return rawStruct{}
}
