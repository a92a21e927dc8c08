package offload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// PeriodKey is the key of the partition folders.
const PeriodKey = "archive_period"

// noScaleYet is the ShortestScale of a column that has had no value.
const noScaleYet = columnar.MaxDecimalDigits

// A form is how the values of a column are stored. Its name is part of the format.
type form string

const (
	asText      form = "text"
	asBool      form = "boolean"
	asInt32     form = "int32"
	asInt64     form = "int64"
	asFloat     form = "float"
	asDouble    form = "double"
	asDecimal   form = "decimal"
	asBytes     form = "binary"
	asDate      form = "date"
	asTimestamp form = "timestamp"     // microseconds, on a clock without a zone
	asInstant   form = "timestamp_utc" // microseconds
)

// storage is a form with its size.
type storage struct {
	Form      form `json:"stored_as"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
}

func (s storage) parquetType() columnar.Type {
	if s.Form == asDecimal {
		return columnar.DecimalType(s.Precision, s.Scale)
	}
	return parquetTypes()[s.Form]
}

// width is the size of each physical value, or 0 if that varies.
func (s storage) width() int {
	if s.Form == asDecimal {
		return columnar.DecimalType(s.Precision, s.Scale).Width
	}
	return map[form]int{asBool: 1, asInt32: 4, asDate: 4, asFloat: 4, asInt64: 8, asDouble: 8, asTimestamp: 8, asInstant: 8}[s.Form]
}

func parquetTypes() map[form]columnar.Type {
	return map[form]columnar.Type{
		asText:      {Physical: columnar.ByteArray, Kind: columnar.KindText},
		asBool:      {Physical: columnar.Boolean, Kind: columnar.KindBool},
		asInt32:     {Physical: columnar.Int32, Kind: columnar.KindInt},
		asInt64:     {Physical: columnar.Int64, Kind: columnar.KindInt},
		asFloat:     {Physical: columnar.Float, Kind: columnar.KindFloat},
		asDouble:    {Physical: columnar.Double, Kind: columnar.KindFloat},
		asBytes:     {Physical: columnar.ByteArray},
		asDate:      {Physical: columnar.Int32, Kind: columnar.KindDate},
		asTimestamp: {Physical: columnar.Int64, Kind: columnar.KindTimestamp, Unit: time.Microsecond, Local: true},
		asInstant:   {Physical: columnar.Int64, Kind: columnar.KindTimestamp, Unit: time.Microsecond},
	}
}

// storageOfParquet is the reverse of parquetType. It fails on a type that we never write.
func storageOfParquet(c columnar.Column) (storage, error) {
	if t := c.Type; t.Kind == columnar.KindDecimal {
		return storage{Form: asDecimal, Precision: t.Precision, Scale: t.Scale}, nil
	}
	for f, t := range parquetTypes() {
		if t == c.Type && !c.Nested {
			return storage{Form: f}, nil
		}
	}
	return storage{}, fmt.Errorf("column %s is stored as %s, in a way that no offload writes", c.Name, c.Type)
}

// storageOf returns the natural storage of a database's type. Spark reads neither
// Parquet's UUID nor its time of day, so those are text.
func storageOf(shape conn.Shape) storage {
	switch kind := shape.Kind; {
	case kind == conn.KindInt && shape.Size > 4:
		return storage{Form: asInt64}
	case kind == conn.KindFloat && shape.Size > 4:
		return storage{Form: asDouble}
	case kind == conn.KindDecimal && isBounded(shape):
		return storage{Form: asDecimal, Precision: shape.Size, Scale: shape.Scale}
	case kind == conn.KindDecimal: // its values will widen the scale
		return storage{Form: asDecimal, Precision: columnar.MaxDecimalDigits}
	}
	natural, found := map[conn.Kind]form{
		conn.KindBool: asBool, conn.KindInt: asInt32, conn.KindFloat: asFloat, conn.KindBytes: asBytes,
		conn.KindDate: asDate, conn.KindTimestamp: asTimestamp, conn.KindInstant: asInstant,
	}[shape.Kind]
	if !found {
		natural = asText
	}
	return storage{Form: natural}
}

func isBounded(decimal conn.Shape) bool {
	return decimal.Size > 0 && decimal.Size <= columnar.MaxDecimalDigits && decimal.Scale <= decimal.Size
}

// holding returns the storage for the values of s and those of a column that has
// become next. It reports false if the old values have no clear meaning there.
func (s storage) holding(next storage) (storage, bool) {
	both := func(a, b form) bool { return s.Form == a && next.Form == b || s.Form == b && next.Form == a }
	wholeDigits := func(s storage) int {
		return map[form]int{asInt32: 10, asInt64: 19, asDecimal: s.Precision - s.Scale}[s.Form]
	}
	switch {
	case s == next || s.Form == asText:
		return s, true
	case next.Form == asText:
		return next, s.Form != asBool && s.Form != asBytes
	case both(asInt32, asInt64):
		return storage{Form: asInt64}, true
	case both(asFloat, asDouble):
		return storage{Form: asDouble}, true
	case s.Form == asDate && next.Form == asTimestamp:
		return next, true
	case both(asDecimal, asDecimal) || both(asDecimal, asInt32) || both(asDecimal, asInt64):
		// A value that then does not fit turns the column into text.
		scale := max(s.Scale, next.Scale)
		precision := min(columnar.MaxDecimalDigits, max(wholeDigits(s), wholeDigits(next))+scale)
		return storage{Form: asDecimal, Precision: precision, Scale: scale}, true
	}
	return s, false
}

// column is one column of an entity, and of its table.
type column struct {
	Name string `json:"name"`
	// ID and Type are the table's own.
	ID   string `json:"id,omitempty"`
	Type string `json:"type"`
	storage
	// ShortestScale is how many digits after the point the values of a decimal print with, unless they need more.
	ShortestScale int `json:"shortest_scale,omitempty"`
	// KeepsScales is set once values have differed in that number. The files then hold it for each row, in a further column.
	KeepsScales bool `json:"keeps_scales,omitempty"`
	// Padded is set if the values end in spaces that PostgreSQL takes off when their column gets another type.
	Padded bool `json:"padded,omitempty"`
	// Dropped is set once the table no longer has the column.
	Dropped bool `json:"dropped,omitempty"`
	// Dates is set on the column by which the entity's rule dates its rows.
	Dates bool `json:"dates_rows,omitempty"`
	// ComputedFrom holds the places of the columns that the table's formula for this one reads, or has read.
	ComputedFrom []int `json:"computed_from,omitempty"`

	// live is the table's column. It has no name if that was dropped.
	live conn.Column
	// storedName is the column's name in the files, if they have it. If they do not,
	// their rows get oldValue, or else null.
	storedName string
	oldValue   []byte
	// trims is set if the values in the files are padded, and those of the table no longer are.
	trims bool
}

// definition is the table as the entity keeps it.
type definition struct {
	TableID string   `json:"table_id,omitempty"`
	Key     []string `json:"key,omitempty"`
	Columns []column `json:"columns"`
	// Required are the columns without whose values a row could not be restored.
	Required []string `json:"required,omitempty"`
	// HadNoKey is set if rows may have left while the table had no key, so that two equal rows are not one and the same.
	HadNoKey bool `json:"had_no_key,omitempty"`
}

// schema has d's columns, and then those for the scales.
func (d definition) schema() *columnar.Schema {
	var values, scales []columnar.Column
	for _, c := range d.Columns {
		values = append(values, columnar.Column{Name: c.Name, Type: c.parquetType()})
		if c.KeepsScales {
			scales = append(scales, columnar.Column{Name: entity.ScalePrefix + c.Name, Type: storage{Form: asInt32}.parquetType()})
		}
	}
	return columnar.NewSchema(append(values, scales...), nil)
}

// liveColumns returns the table's column for each of d's. A dropped one reads as null.
func (d definition) liveColumns() []conn.Column {
	live := make([]conn.Column, len(d.Columns))
	for i := range live {
		live[i] = d.Columns[i].live // only this field, since a spool may be writing another
	}
	return live
}

// CheckColumn says why a column cannot be offloaded, or returns nil.
func CheckColumn(table conn.Name, c conn.Column) error {
	switch {
	case strings.EqualFold(c.Name, PeriodKey):
		return fmt.Errorf("%s has a column %s, a name that the lake's folders need; rename it", table, c.Name)
	case strings.HasPrefix(strings.ToLower(c.Name), entity.ScalePrefix):
		return fmt.Errorf("%s has a column %s, and the lake needs the names that start with %s; rename it", table, c.Name, entity.ScalePrefix)
	case c.Portable == "":
		return fmt.Errorf("column %s of %s is of type %s, whose values cannot be stored in the lake without loss", c.Name, table, c.Type)
	}
	return nil
}

// following returns the definition that holds d's rows and those of the table as
// it is now. Columns keep their places, and new ones come last.
func (d definition) following(live *conn.Table, ask Questions) (definition, error) {
	next := definition{TableID: live.ID, Key: live.Key.Columns, Columns: slices.Clone(d.Columns), HadNoKey: d.HadNoKey || !live.HasKey()}
	unmatched := slices.Clone(live.Columns)
	match := func(isSame func(column, conn.Column) bool) {
		for i, kept := range next.Columns {
			at := slices.IndexFunc(unmatched, func(c conn.Column) bool { return kept.live.Name == "" && isSame(kept, c) })
			if at >= 0 {
				next.Columns[i].live = unmatched[at]
				unmatched = slices.Delete(unmatched, at, at+1)
			}
		}
	}
	for i, kept := range next.Columns {
		next.Columns[i].live, next.Columns[i].storedName = conn.Column{}, kept.Name
	}
	match(func(kept column, c conn.Column) bool { return d.TableID == live.ID && kept.ID == c.ID })
	unrelated, err := d.unrelatedNamesakes(live, next.Columns, unmatched, ask)
	if err != nil {
		return d, err
	}
	match(func(kept column, c conn.Column) bool { return !unrelated[c.Name] && kept.Name == c.Name })
	match(func(kept column, c conn.Column) bool {
		return !unrelated[c.Name] && strings.EqualFold(kept.Name, c.Name)
	})
	for _, c := range unmatched {
		next.Columns = append(next.Columns, column{storage: storageOf(c.Shape), ShortestScale: noScaleYet, live: c})
	}
	for i := range next.Columns {
		if err := next.Columns[i].follow(live, i); err != nil {
			return d, err
		}
		next.Columns[i].ComputedFrom = next.inputsOf(next.Columns[i])
	}
	return next, nil
}

// inputsOf returns a column's ComputedFrom. Stored values outlive their formula, and their column too.
func (d definition) inputsOf(c column) (places []int) {
	if !c.Dropped && !c.live.Generated {
		return nil
	}
	for place, input := range d.Columns {
		if slices.Contains(c.ComputedFrom, place) || input.live.Name != "" && c.live.IsComputedFrom(input.live) {
			places = append(places, place)
		}
	}
	return places
}

// computed returns [entity.Source.Computed].
func (d definition) computed() (all []entity.Computed) {
	for _, c := range d.Columns {
		for place, input := range d.Columns {
			if slices.Contains(c.ComputedFrom, place) {
				all = append(all, entity.Computed{Column: c.Name, From: input.Name})
			}
		}
	}
	return all
}

// unrelatedNamesakes returns the names of the added columns that are called like a
// dropped one, and are not to get its values. A table that was replaced or loaded
// from a dump has new ids throughout, so there the names decide.
func (d definition) unrelatedNamesakes(live *conn.Table, kept []column, added []conn.Column, ask Questions) (map[string]bool, error) {
	unrelated := map[string]bool{}
	var unanswered []error
	for _, c := range added {
		isNamesake := slices.ContainsFunc(kept, func(old column) bool { return old.live.Name == "" && strings.EqualFold(old.Name, c.Name) })
		if !isNamesake || d.TableID != live.ID {
			continue
		}
		keeps, err := ask.KeepsOldValues(c)
		unrelated[c.Name], unanswered = !keeps, append(unanswered, err)
	}
	return unrelated, errors.Join(unanswered...)
}

// follow takes over the name and type of the column's live self.
func (c *column) follow(live *conn.Table, place int) error {
	c.Dropped = c.live.Name == ""
	if c.Dropped {
		c.ID = ""
		if len(live.Pick([]string{c.Name})) > 0 { // another column was given its name
			c.Name = "lakearchive_dropped_" + strconv.Itoa(place+1) + "_" + c.Name
		}
		return nil
	}
	wider, ok := c.holding(storageOf(c.live.Shape))
	if !ok {
		return fmt.Errorf("column %s of %s was %s when its rows were offloaded and is now %s, and only you know what the old values mean there; "+
			"change it back and restore the rows first, or add the new column under another name", c.live.Name, live.Name, c.Type, c.live.Type)
	}
	if c.hasFixedScale() {
		c.ShortestScale = c.live.Shape.Scale
	} else if c.Form != asDecimal {
		c.ShortestScale = 0
	}
	c.KeepsScales = c.KeepsScales && c.hasFreeScale() && wider.Form == asDecimal
	isPadded := c.live.Portable == "bpchar" || strings.HasPrefix(c.live.Portable, "character(")
	c.trims, c.Padded = c.Padded && !isPadded, isPadded
	c.Name, c.ID, c.Type, c.storage = c.live.Name, c.live.ID, c.live.Type, wider
	return nil
}

// hasFixedScale reports whether the table's type says how many digits follow the point.
func (c *column) hasFixedScale() bool {
	return c.live.Shape.Kind == conn.KindInt || c.live.Shape.Kind == conn.KindDecimal && isBounded(c.live.Shape)
}

// hasFreeScale reports whether the table tells 1.5 from 1.50.
func (c *column) hasFreeScale() bool {
	return c.live.Shape.Kind == conn.KindDecimal && !isBounded(c.live.Shape)
}

// losesScale reports whether a value would come back with other zeros at its end.
func (c *column) losesScale(value []byte) bool {
	return c.Form == asDecimal && !c.KeepsScales && c.hasFreeScale() && scaleOf(value) != c.ShortestScale
}

// widenFor changes the storage so that it holds a value which it did not.
func (c *column) widenFor(value []byte) {
	if c.losesScale(value) {
		if c.ShortestScale == noScaleYet && c.Scale < noScaleYet {
			c.ShortestScale = scaleOf(value)
		} else {
			c.KeepsScales = true
		}
	}
	if _, fits := c.parse(nil, value); fits {
		return
	}
	scaled := storage{Form: asDecimal, Precision: columnar.MaxDecimalDigits, Scale: max(c.Scale, scaleOf(value))}
	if _, fits := scaled.parse(nil, value); c.Form == asDecimal && scaled.Scale <= scaled.Precision && fits {
		c.storage = scaled
		return
	}
	c.storage, c.KeepsScales = storage{Form: asText}, false
}
