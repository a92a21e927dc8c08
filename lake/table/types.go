package table

import (
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/retype"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// untyped is the kind of a column that its writer gave no type because all its
// values were null. It takes the kind of the other files.
const untyped deltalog.Kind = ""

// kindOf returns the Delta type that holds every value of t, and whether every
// Delta reader takes the values as they are stored.
func kindOf(t columnar.Type) (kind deltalog.Kind, asStored bool) {
	const digitsOfUint64 = 20
	wide := t.Physical == columnar.Int64 || t.Physical == columnar.Double
	pick := func(narrowKind, wideKind deltalog.Kind) deltalog.Kind {
		if wide {
			return wideKind
		}
		return narrowKind
	}
	switch t.Kind {
	case columnar.KindBool:
		return deltalog.Boolean, true
	case columnar.KindInt:
		return pick(deltalog.Integer, deltalog.Long), true
	case columnar.KindUint:
		return pick(deltalog.Long, deltalog.Decimal(digitsOfUint64, 0)), false
	case columnar.KindFloat:
		return pick(deltalog.Float, deltalog.Double), true
	case columnar.KindText:
		return deltalog.String, true
	case columnar.KindDecimal:
		return deltalog.Decimal(t.Precision, t.Scale), true
	case columnar.KindDate:
		return deltalog.Date, true
	case columnar.KindTimestamp:
		return deltalog.Timestamp, t.Unit != time.Nanosecond
	case columnar.KindTime:
		return deltalog.String, false // Delta has no time of day
	}
	switch {
	case t.IsWideDecimal():
		return deltalog.String, false // Delta's decimals end at 38 digits
	case t.Half:
		return deltalog.Float, false
	case t.Physical == columnar.ByteArray || t.Physical == columnar.FixedBytes:
		return deltalog.Binary, t.Physical == columnar.ByteArray
	}
	return untyped, false
}

// storedAs returns the type in which a converted column of that kind is written.
func storedAs(kind deltalog.Kind) columnar.Type {
	if precision, scale, ok := kind.AsDecimal(); ok {
		return columnar.DecimalType(precision, scale)
	}
	return map[deltalog.Kind]columnar.Type{
		deltalog.Boolean:   {Physical: columnar.Boolean, Kind: columnar.KindBool},
		deltalog.Integer:   {Physical: columnar.Int32, Kind: columnar.KindInt},
		deltalog.Long:      {Physical: columnar.Int64, Kind: columnar.KindInt},
		deltalog.Float:     {Physical: columnar.Float, Kind: columnar.KindFloat},
		deltalog.Double:    {Physical: columnar.Double, Kind: columnar.KindFloat},
		deltalog.String:    {Physical: columnar.ByteArray, Kind: columnar.KindText},
		deltalog.Binary:    {Physical: columnar.ByteArray},
		deltalog.Date:      {Physical: columnar.Int32, Kind: columnar.KindDate},
		deltalog.Timestamp: {Physical: columnar.Int96, Kind: columnar.KindTimestamp},
	}[kind]
}

// fieldOf returns a stored column's Delta type, and whether readers take all of it as stored.
func fieldOf(stored columnar.Field) (field deltalog.Field, asStored bool) {
	field.Name = stored.Name
	switch stored.Nesting {
	case columnar.NotNested:
		field.Kind, asStored = kindOf(stored.Type)
		return field, asStored
	case columnar.Struct:
		field.Kind = deltalog.Struct
	case columnar.List:
		field.Kind = deltalog.Array
	case columnar.Map:
		field.Kind = deltalog.Map
	}
	asStored = true
	for _, storedPart := range stored.Parts {
		part, partAsStored := fieldOf(storedPart)
		if field.Kind == deltalog.Struct {
			partAsStored = partAsStored && part.Name == deltalog.SafeName(part.Name)
		} else {
			part.Name = ""
		}
		field.Parts, asStored = append(field.Parts, part), asStored && partAsStored
	}
	return field, asStored
}

// widest returns the type that holds the values of both, under a's name.
func widest(a, b deltalog.Field) (deltalog.Field, bool) {
	switch {
	case a.Kind == untyped:
		a.Kind, a.Parts = b.Kind, b.Parts
		return a, true
	case b.Kind == untyped:
		return a, true
	case len(a.Parts) > 0 || len(b.Parts) > 0:
		return joinNested(a, b)
	case a.Kind == b.Kind:
		return a, true
	}
	typeA, typeB := storedAs(a.Kind), storedAs(b.Kind)
	if kinds := []columnar.Kind{typeA.Kind, typeB.Kind}; slices.Contains(kinds, columnar.KindInt) && slices.Contains(kinds, columnar.KindFloat) {
		// pandas writes integers as doubles in each file where one is missing.
		a.Kind = deltalog.Double
		return a, true
	}
	both, ok := retype.Widest(typeA, typeB)
	a.Kind, _ = kindOf(both)
	return a, ok
}

// joinNested lets structs gain fields. Nested values are never converted, so
// any other difference has no common type.
func joinNested(a, b deltalog.Field) (deltalog.Field, bool) {
	if a.Kind != b.Kind {
		return a, false
	}
	a.Parts = slices.Clone(a.Parts)
	for i, part := range b.Parts {
		at := i
		if a.Kind == deltalog.Struct {
			at = slices.IndexFunc(a.Parts, func(f deltalog.Field) bool { return strings.EqualFold(f.Name, part.Name) })
		}
		if at < 0 {
			a.Parts = append(a.Parts, part)
			continue
		}
		joined, ok := joinNested(a.Parts[at], part)
		if !ok || joined.Name != part.Name {
			return a, false
		}
		a.Parts[at] = joined
	}
	return a, true
}
