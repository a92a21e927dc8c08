package consolidate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/consolidate/deltacsv"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/manifest"
)

// header is what a delta's first line says about the rows under it. It never changes.
type header struct {
	number int
	fields []deltacsv.Field
	// fieldOf holds the field of each column of the table that the header has.
	fieldOf map[int]int
	// compared holds the fields that tell whether a row changed, and comparedNames
	// their columns. The time of delivery differs on every export of the same row.
	compared      []int
	comparedNames []string
	// The fields that have a role, or -1.
	key, timestamp, createdAt, company, deliveredAt, age, fallbackAge int
}

// headers binds headers to the entity's table, which grows by the columns that it lacks.
type headers struct {
	entity *storedEntity
	all    []*header
	byText map[headerKey]*header
	owner  ownerCheck
}

type headerKey struct {
	text       string
	otherTypes bool
}

// bind returns the header that has these names. The columns in asText are read as
// text, whatever their type. A delta that was merged before is known to be the entity's
// own, however much the columns have changed since.
func (hs *headers) bind(ctx context.Context, names []string, asText map[string]bool, wasMerged bool) (*header, error) {
	key := headerKey{strings.Join(names, "\n"), len(asText) > 0}
	if known, ok := hs.byText[key]; ok {
		return known, nil
	}
	t := hs.entity.Table
	places := t.Match(names)
	for _, needed := range append(t.KeyColumns(), t.Timestamp, t.CreatedAt) {
		if place, _ := t.Index(needed); !slices.Contains(places, place) {
			return nil, fmt.Errorf("the header has no column %s, which every delta needs; "+
				"the first line must be the header, and the file one that was exported for %s", needed, t.Entity)
		}
	}
	if err := checkUnknownNames(t, names, places); err != nil {
		return nil, err
	}
	if !wasMerged {
		if err := hs.owner.check(ctx, names, places); err != nil {
			return nil, err
		}
	}

	h := &header{number: len(hs.all), fields: make([]deltacsv.Field, len(names)), fieldOf: map[int]int{}}
	for field, place := range places {
		if place < 0 {
			// It left the export before any of its rows was stored, or its definition is yet to come.
			place = t.Match(names[field : field+1])[0]
		}
		if place < 0 {
			var err error
			if place, err = t.AddText(names[field]); err != nil {
				return nil, err
			}
		}
		c := t.Columns[place]
		if _, twice := h.fieldOf[place]; twice {
			return nil, fmt.Errorf("the header names column %s twice", c.Name)
		}
		for _, caption := range t.Captions(c.Name) {
			place, _ := t.Index(caption)
			h.fieldOf[place] = field
			if c.Name != t.DeliveredAt {
				h.compared, h.comparedNames = append(h.compared, field), append(h.comparedNames, caption)
			}
		}
		h.fields[field] = deltacsv.Field{Type: c.Type, TimeOfDay: c.Format == manifest.Time || c.Type.Kind == columnar.KindTime, Quoted: c.Name == t.ID}
		if asText[c.Name] {
			h.fields[field] = deltacsv.Field{Type: rewrite.Text()}
		}
		if !deltacsv.Readable(h.fields[field]) {
			return nil, fmt.Errorf("column %s is stored as %s, which cannot hold a delta's values exactly; "+
				`run "Export schema" in Business Central, so that the definition gives it a type`, c.Name, c.Type)
		}
	}
	fieldNamed := func(name string) int {
		if place, ok := t.Index(name); ok {
			if field, ok := h.fieldOf[place]; ok {
				return field
			}
		}
		return -1
	}
	h.key, h.timestamp, h.createdAt = fieldNamed(t.ID), fieldNamed(t.Timestamp), fieldNamed(t.CreatedAt)
	h.company, h.deliveredAt = fieldNamed(t.Company), fieldNamed(t.DeliveredAt)
	h.age, h.fallbackAge = fieldNamed(hs.entity.ages.column.name), fieldNamed(hs.entity.ages.fallback.name)
	hs.all, hs.byText[key] = append(hs.all, h), h
	return h, nil
}

// checkUnknownNames refuses a name that cannot be a further column.
func checkUnknownNames(t *rewrite.Table, names []string, places []int) error {
	definition := manifest.DefinitionName(t.Entity)
	present := make(map[int]bool, len(places))
	for _, place := range places {
		present[place] = true
	}
	absent := map[string]string{}
	for place, a := range t.Definition.Attributes {
		if !present[place] {
			caption, _ := manifest.SplitName(a.Name)
			absent[manifest.Letters(caption)], absent[manifest.Letters(a.Name)] = a.Name, a.Name
		}
	}
	for field, name := range names {
		_, number := manifest.SplitName(name)
		switch meant, mistyped := absent[manifest.Letters(name)]; {
		case places[field] >= 0:
		case strings.EqualFold(name, string(manifest.Company)):
			return fmt.Errorf(`the delta tells rows apart by %s, which %s lacks; run "Export schema" in Business Central`, name, definition)
		case mistyped && number == "":
			return fmt.Errorf("the header has %q where %s has %s; correct the header", name, definition, meant)
		}
	}
	return nil
}
