package columnar

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// A note is free text that a job has put in a footer: pandas' df.attrs, or the value of a
// key of its own. PyArrow stores each of them a second time, in Arrow's schema.

// describingKeys start the footer keys that readers need, which hold no notes.
var describingKeys = []string{"ARROW:", "org.apache.spark.", "com.databricks.spark.", "parquet.", "avro.schema", "writer.", "iceberg.schema"}

// geoKey is where GeoParquet describes its columns.
const geoKey = "geo"

// jsonToken matches a text or a brace. Python writes NaN into JSON, which Go's parser refuses.
var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[{}]`)

// noteIn returns the part of a footer key's value that is a note, if any.
func noteIn(key, value string) string {
	if key == geoKey || slices.ContainsFunc(describingKeys, func(start string) bool { return strings.HasPrefix(key, start) }) {
		return ""
	}
	if key != pandasKey {
		return value
	}
	_, attributes, _ := strings.Cut(value, `"attributes": `)
	depth := 0
	for _, at := range jsonToken.FindAllStringIndex(attributes, -1) {
		depth += bit(attributes[at[0]] == '{') - bit(attributes[at[0]] == '}')
		if depth == 0 {
			return attributes[:at[1]]
		}
	}
	return attributes
}

// eachPair calls fn with each key and value of Arrow's schema as a whole.
func eachPair(message flatTable, fn func(pair flatTable)) {
	for _, pair := range message.table(messageHeader).tables(schemaMetadata) {
		fn(pair)
	}
}

// eachNote calls fn with each note that is not empty, and its key.
func (s *Schema) eachNote(fn func(key, note string)) {
	add := func(key, value string) {
		if note := noteIn(key, value); note != "" && note != emptied(note) {
			fn(key, note)
		}
	}
	for _, kv := range s.template.Keys {
		add(kv.Key, kv.Value.V)
	}
	s.withArrowSchema(func(message flatTable) {
		eachPair(message, func(pair flatTable) { add(pair.text(pairKey), pair.text(pairValue)) })
	})
}

// Notes returns the footer's notes as they are stored, each with its text free of JSON's escapes.
func (s *Schema) Notes() map[string]string {
	notes := map[string]string{}
	s.eachNote(func(_, note string) { notes[note] = jsonToken.ReplaceAllStringFunc(note, unescaped) })
	return notes
}

// Labels returns what a job says of all rows of a file, such as their currency: the notes,
// GeoParquet's coordinate system and bounds, and the metadata of Arrow's outermost fields.
// The list is sorted, and meant for comparing.
func (s *Schema) Labels() (labels []string) {
	s.eachNote(func(key, note string) { labels = append(labels, fmt.Sprintf("%q=%q", key, note)) })
	for _, kv := range s.template.Keys {
		if kv.Key == geoKey {
			labels = append(labels, kv.Value.V)
		}
	}
	s.withArrowSchema(func(message flatTable) {
		for _, field := range fieldsOf(message) {
			for _, pair := range field.tables(fieldMetadata) {
				labels = append(labels, fmt.Sprintf("%q.%q=%q", field.text(fieldName), pair.text(pairKey), pair.text(pairValue)))
			}
		}
	})
	slices.Sort(labels)
	return slices.Compact(labels)
}

func unescaped(token string) string {
	var text string
	if json.Unmarshal([]byte(token), &text) != nil {
		return token
	}
	return `"` + text + `"`
}

// emptied returns what stays of a note. It is no longer, and a reader that expects an object finds one.
func emptied(note string) string {
	if strings.HasPrefix(note, "{") && len(note) > 1 {
		return "{}"
	}
	return ""
}

// keysWithoutNotes returns the footer keys with some notes emptied.
func (s *Schema) keysWithoutNotes(unwanted map[string]bool) []keyValue {
	without := func(key, value string) string {
		if note := noteIn(key, value); unwanted[note] {
			return strings.ReplaceAll(value, note, emptied(note))
		}
		return value
	}
	keys := slices.Clone(s.template.Keys)
	s.withArrowSchema(func(message flatTable) {
		eachPair(message, func(pair flatTable) { shorten(pair, without(pair.text(pairKey), pair.text(pairValue))) })
		keys = s.keysWithArrowSchema(message.Bytes)
	})
	for i, kv := range keys {
		if value := without(kv.Key, kv.Value.V); value != kv.Value.V {
			keys[i].Value = thrift.New(value)
		}
	}
	return keys
}

// shorten puts a value in the place of a pair's own, of which no byte may stay.
func shorten(pair flatTable, value string) {
	if pair.place(pairValue) == 0 {
		return
	}
	old := pair.ByteVector(pair.place(pairValue))
	clear(old[copy(old, value):])
	binary.LittleEndian.PutUint32(pair.Bytes[pair.table(pairValue).Pos:], uint32(len(value)))
}
