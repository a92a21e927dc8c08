package columnar

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// arrowKey is the footer key under which PyArrow, pandas and Polars store the types that
// Parquet lacks. Its value is a message of Arrow's Message.fbs and Schema.fbs. Arrow's
// own library is not used on it, because that refuses types newer than itself.
const arrowKey = "ARROW:schema"

// The slots of the tables that are used here, and the tags of two types.
const (
	messageHeader, schemaFields, schemaMetadata = 2, 1, 2

	fieldName, fieldNullable, fieldTypeTag, fieldType = 0, 1, 2, 3
	fieldDictionary, fieldChildren, fieldMetadata     = 4, 5, 6

	dictionaryIndex, dictionaryOrdered = 1, 2
	intBits, intSigned                 = 0, 1
	durationUnit, timestampZone        = 0, 1
	pairKey, pairValue                 = 0, 1

	timestampTag, durationTag = 10, 18
)

// arrowType is what Arrow's schema adds to the type of a flat column.
type arrowType struct {
	// unit is that of a duration or of pandas' period, which are stored as plain integers.
	unit string
	// meaning spells out a time zone, an extension type or an integer type of pandas.
	meaning string
	// A categorical column is read through its dictionary. The order of the entries
	// of an ordered one is the order of its values.
	categorical, ordered bool
}

// flatTable is a table of a FlatBuffer. Its methods panic if the buffer is damaged.
type flatTable struct {
	flatbuffers.Table
	// allowance is how many more bytes may be copied. Entries can point at the same bytes,
	// so a small buffer could otherwise stand for texts and lists of any size.
	allowance *int
}

// tableBytes is about what a flatTable takes in a list that grows.
const tableBytes = 80

func (t flatTable) spend(bytes int) {
	*t.allowance -= bytes
	if *t.allowance < 0 {
		panic("the entries of Arrow's schema repeat each other")
	}
}

// place returns where a slot's value is, or 0 if it has its default.
func (t flatTable) place(slot int) flatbuffers.UOffsetT {
	if offset := t.Offset(flatbuffers.VOffsetT(4 + 2*slot)); offset != 0 {
		return t.Pos + flatbuffers.UOffsetT(offset)
	}
	return 0
}

// number returns the lowest byte of a slot's number, which holds all that are read here.
func (t flatTable) number(slot int, usual byte) byte {
	if at := t.place(slot); at != 0 {
		return t.Bytes[at]
	}
	return usual
}

func (t flatTable) text(slot int) string {
	if at := t.place(slot); at != 0 {
		t.spend(len(t.ByteVector(at)))
		return string(t.ByteVector(at))
	}
	return ""
}

func (t flatTable) follow(at flatbuffers.UOffsetT) flatTable {
	return flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}, t.allowance}
}

func (t flatTable) table(slot int) flatTable { return t.follow(t.place(slot)) }

func (t flatTable) tables(slot int) (tables []flatTable) {
	if t.place(slot) == 0 {
		return nil
	}
	list := t.table(slot).Pos
	for i := range flatbuffers.UOffsetT(t.GetUint32(list)) {
		t.spend(tableBytes)
		tables = append(tables, t.follow(list+4+4*i))
	}
	return tables
}

// withArrowSchema calls use with a copy of the stored message. A damaged one ends
// the call early, and stays as it is for readers to judge.
func (s *Schema) withArrowSchema(use func(message flatTable)) {
	const continuation, prefixBytes = "\xff\xff\xff\xff", 4
	text, _ := s.key(arrowKey)
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(data) <= 2*prefixBytes {
		return
	}
	if string(data[:prefixBytes]) == continuation {
		data = data[prefixBytes:]
	}
	defer func() { _ = recover() }()
	use(flatTable{flatbuffers.Table{Bytes: slices.Clip(data[prefixBytes:])}, new(maxFooterBytes)}.follow(0))
}

// keysWithArrowSchema returns the footer keys with another message.
func (s *Schema) keysWithArrowSchema(message []byte) []keyValue {
	data := binary.LittleEndian.AppendUint32([]byte("\xff\xff\xff\xff"), uint32(len(message)))
	keys := slices.Clone(s.template.Keys)
	at := slices.IndexFunc(keys, func(kv keyValue) bool { return kv.Key == arrowKey })
	keys[at].Value = thrift.New(base64.StdEncoding.EncodeToString(append(data, message...)))
	return keys
}

func fieldsOf(message flatTable) []flatTable {
	return message.table(messageHeader).tables(schemaFields)
}

// readArrowTypes completes the leaves.
func (s *Schema) readArrowTypes() {
	s.withArrowSchema(func(message flatTable) {
		for _, field := range fieldsOf(message) {
			if i, ok := s.indexOf[field.text(fieldName)]; ok && !s.leaves[i].Nested && s.leaves[i].Type.Physical != Boolean {
				s.leaves[i].arrow = arrowTypeOf(field)
			}
			if slices.ContainsFunc(innerFields(field), func(inner flatTable) bool { return inner.place(fieldDictionary) != 0 }) {
				for _, i := range s.textColumnsOf(field.text(fieldName)) {
					s.leaves[i].arrow.categorical = true
				}
			}
		}
	})
}

// innerFields returns the fields inside a list or struct, at any depth.
func innerFields(field flatTable) []flatTable {
	fields := field.tables(fieldChildren)
	for i := 0; i < len(fields); i++ {
		fields = append(fields, fields[i].tables(fieldChildren)...)
	}
	return fields
}

func arrowTypeOf(field flatTable) (t arrowType) {
	switch field.number(fieldTypeTag, 0) {
	case durationTag:
		const milliseconds = 1
		units := [...]time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
		t.unit = units[field.table(fieldType).number(durationUnit, milliseconds)].String()
	case timestampTag:
		if zone := field.table(fieldType).text(timestampZone); zone != "UTC" {
			t.meaning = zone
		}
	}
	metadata, meaning := map[string]string{}, []byte(t.meaning)
	for _, pair := range field.tables(fieldMetadata) {
		metadata[pair.text(pairKey)] = pair.text(pairValue)
		// Polars lists an enum's values under a key of its own.
		if key := pair.text(pairKey); strings.HasPrefix(key, "ARROW:extension:") || strings.HasPrefix(key, "_PL_") {
			meaning = fmt.Appendf(meaning, " %q=%q", key, pair.text(pairValue))
		}
	}
	t.meaning = string(meaning)
	if metadata["ARROW:extension:name"] == "pandas.period" {
		t.unit = metadata["ARROW:extension:metadata"]
	}
	t.categorical = field.place(fieldDictionary) != 0
	t.ordered = t.categorical && field.table(fieldDictionary).number(dictionaryOrdered, 0) != 0
	return t
}

// NeedsArrowSchema reports whether readers would take a column for something
// else in a file with a [NewSchema] of other columns.
func (s *Schema) NeedsArrowSchema() bool {
	return slices.ContainsFunc(s.leaves, func(l leaf) bool { return l.arrow.unit != "" || l.arrow.meaning != "" || l.arrow.ordered })
}

// keysFor returns the footer keys of a file whose largest chunks have so many
// categories, by column name. pandas counts categories in as few bits as one file needs,
// and PyArrow cannot read a joined file that has more.
func (s *Schema) keysFor(entries map[string]int) []keyValue {
	keys := s.template.Keys
	if len(entries) == 0 {
		return keys
	}
	s.withArrowSchema(func(message flatTable) {
		for _, field := range fieldsOf(message) {
			needed := entries[field.text(fieldName)]
			if needed == 0 || field.place(fieldDictionary) == 0 || field.table(fieldDictionary).place(dictionaryIndex) == 0 {
				continue
			}
			index := field.table(fieldDictionary).table(dictionaryIndex)
			if bits := index.number(intBits, 32); bits < 32 && needed > 1<<(bits-index.number(intSigned, 0)) {
				index.Bytes[index.place(intBits)] = 32
				keys = s.keysWithArrowSchema(index.Bytes)
			}
		}
	})
	return keys
}

// keysAllowingNulls returns the footer keys with the named fields made nullable. A
// FlatBuffer has no room for a value that it left out, so new tables are put in front
// of the old message, and point into it for all that stays.
func (s *Schema) keysAllowingNulls(names []string) []keyValue {
	keys := s.template.Keys
	s.withArrowSchema(func(message flatTable) {
		const alignment, messageVersion, messageTag, schemaFeatures = 8, 0, 1, 3
		b := flatbuffers.NewBuilder(0)
		b.Prep(alignment, len(message.Bytes))
		start := b.CreateByteVector(message.Bytes) - flatbuffers.SizeUOffsetT
		keep := func(old flatTable, slots ...int) {
			for _, slot := range slots {
				if old.place(slot) != 0 {
					b.PrependUOffsetTSlot(slot, start-old.table(slot).Pos, 0)
				}
			}
		}
		var fields []flatbuffers.UOffsetT
		for _, old := range fieldsOf(message) {
			field := start - old.Pos
			if slices.Contains(names, old.text(fieldName)) {
				b.StartObject(fieldMetadata + 1)
				keep(old, fieldName, fieldType, fieldDictionary, fieldChildren, fieldMetadata)
				b.PrependByteSlot(fieldTypeTag, old.number(fieldTypeTag, 0), 0)
				b.PrependBoolSlot(fieldNullable, true, false)
				field = b.EndObject()
			}
			fields = append(fields, field)
		}
		b.StartVector(flatbuffers.SizeUOffsetT, len(fields), flatbuffers.SizeUOffsetT)
		for _, field := range slices.Backward(fields) {
			b.PrependUOffsetT(field)
		}
		list := b.EndVector(len(fields))

		b.StartObject(schemaFeatures + 1)
		b.PrependUOffsetTSlot(schemaFields, list, 0)
		keep(message.table(messageHeader), schemaMetadata, schemaFeatures)
		schema := b.EndObject()

		b.StartObject(messageHeader + 1)
		b.PrependUOffsetTSlot(messageHeader, schema, 0)
		b.PrependInt16Slot(messageVersion, int16(message.number(messageVersion, 0)), 0)
		b.PrependByteSlot(messageTag, message.number(messageTag, 0), 0)
		b.Finish(b.EndObject())
		keys = s.keysWithArrowSchema(b.FinishedBytes())
	})
	return keys
}
