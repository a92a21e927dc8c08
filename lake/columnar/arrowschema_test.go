package columnar

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

type describedRow struct {
	Level string `parquet:"level,dict"`
	Wait  int64  `parquet:"wait"`
	Small int32  `parquet:"small,int(8)"`
}

func describingSchema(wait arrow.DataType) *arrow.Schema {
	level := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String, Ordered: true}
	return arrow.NewSchema([]arrow.Field{
		{Name: "level", Type: level, Metadata: arrow.MetadataFrom(map[string]string{"note": "kept"})},
		{Name: "wait", Type: wait},
		{Name: "small", Type: arrow.PrimitiveTypes.Int8},
	}, new(arrow.MetadataFrom(map[string]string{"pandas": "{}"})))
}

func arrowMessage(t testing.TB, schema *arrow.Schema) []byte {
	var message bytes.Buffer
	check(t, ipc.NewWriter(&message, ipc.WithSchema(schema)).Close())
	return message.Bytes()
}

func describedFile(t *testing.T, message []byte, levels ...string) *File {
	rows := make([]describedRow, len(levels))
	for i, level := range levels {
		rows[i].Level = level
	}
	var data bytes.Buffer
	check(t, parquet.Write(&data, rows, parquet.KeyValueMetadata(arrowKey, base64.StdEncoding.EncodeToString(message))))
	return mustOpen(t, data.Bytes())
}

func storedArrowSchema(t *testing.T, s *Schema) *arrow.Schema {
	text, _ := s.key(arrowKey)
	message, err := base64.StdEncoding.DecodeString(text)
	check(t, err)
	reader, err := ipc.NewReader(bytes.NewReader(message))
	check(t, err)
	return reader.Schema()
}

func TestBlankedColumnsKeepArrowsTypes(t *testing.T) {
	described := describingSchema(arrow.FixedWidthTypes.Duration_s)
	optional := describedFile(t, arrowMessage(t, described), "a").Schema.AllowingNulls([]string{"level"}).AllowingNulls([]string{"wait"})
	fields := described.Fields()
	fields[0].Nullable, fields[1].Nullable = true, true
	got, want := storedArrowSchema(t, optional), arrow.NewSchema(fields, new(described.Metadata()))
	if !got.Equal(want) || !got.Metadata().Equal(want.Metadata()) {
		t.Errorf("got %v, want %v", got, want)
	}
	if c := optional.Columns; c[0].Required || c[1].Required || !c[2].Required || !c[2].Narrow {
		t.Errorf("the columns are %+v", c)
	}
}

func TestFilesOfOtherUnitsOrZonesAreNotJoined(t *testing.T) {
	types := []arrow.DataType{
		arrow.PrimitiveTypes.Int64, arrow.FixedWidthTypes.Duration_s, arrow.FixedWidthTypes.Duration_ms,
		arrow.FixedWidthTypes.Duration_ns, &arrow.TimestampType{TimeZone: "Europe/Oslo"}, &arrow.TimestampType{TimeZone: "Asia/Tokyo"},
	}
	schemaOf := func(wait arrow.DataType) *Schema {
		return describedFile(t, arrowMessage(t, describingSchema(wait)), "a").Schema
	}
	for i, a := range types {
		for j, b := range types {
			if got := schemaOf(a).Equal(schemaOf(b)); got != (i == j) {
				t.Errorf("%v and %v may be joined: %v", a, b, got)
			}
		}
	}
}

func TestOrderedCategoriesKeepTheirOrder(t *testing.T) {
	f := describedFile(t, arrowMessage(t, describingSchema(arrow.PrimitiveTypes.Int64)), "low", "gone", "mid", "high", "high", "low", "mid")
	route := []byte{0, Drop, 0, 0, 1, 1, 1}
	filtered, _, err := filterTwo(t.Context(), f, route, FilterOptions{})
	check(t, err)
	var gathered bytes.Buffer
	_, err = FilterBundle(t.Context(), []*File{f}, route, nil, new(bytes.Buffer), &gathered)
	check(t, err)
	for _, data := range [][]byte{filtered[1], gathered.Bytes()} {
		written, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
		check(t, err)
		pages := written.RowGroups()[0].ColumnChunks()[0].Pages()
		page, err := pages.ReadPage()
		check(t, err)
		var levels []string
		for d := page.Dictionary(); d != nil && len(levels) < d.Len(); {
			levels = append(levels, d.Index(int32(len(levels))).String())
		}
		check(t, pages.Close())
		if !slices.Equal(levels, []string{"low", "gone", "mid", "high"}) {
			t.Errorf("the categories are %q", levels)
		}
		if stats := written.Metadata().RowGroups[0].Columns[0].MetaData.Statistics; string(stats.MinValue) != "high" {
			t.Errorf("the minimum is %q, which no row has", stats.MinValue)
		}
		rows, err := parquet.Read[describedRow](bytes.NewReader(data), int64(len(data)))
		if err != nil || !slices.Equal(rows, []describedRow{{Level: "high"}, {Level: "low"}, {Level: "mid"}}) {
			t.Errorf("the rows are %v: %v", rows, err)
		}
	}
}

func TestFilesThatDisagreeOnTheOrderAreNotBundled(t *testing.T) {
	keyOf := func(levels ...string) uint64 {
		var data bytes.Buffer
		f := describedFile(t, arrowMessage(t, describingSchema(arrow.PrimitiveTypes.Int64)), levels...)
		_, err := FilterBundle(t.Context(), []*File{f}, make([]byte, len(levels)), nil, &data) // which compresses with Snappy
		check(t, err)
		key, err := mustOpen(t, data.Bytes()).BundleKey(t.Context())
		check(t, err)
		return key
	}
	if key := keyOf("low", "high"); key != keyOf("low", "high", "low") || key == keyOf("high", "low") {
		t.Error("files must be joined exactly if they list the same categories in the same order")
	}
}

func TestJoinedCategoriesFitTheirIndex(t *testing.T) {
	message := arrowMessage(t, describingSchema(arrow.PrimitiveTypes.Int64))
	for count, want := range map[int]arrow.Type{128: arrow.INT8, 129: arrow.INT32} {
		levels := make([]string, count)
		for i := range levels {
			levels[i] = strconv.Itoa(i)
		}
		var joined bytes.Buffer
		files := []*File{describedFile(t, message, levels[:100]...), describedFile(t, message, levels[100:]...)}
		_, err := FilterBundle(t.Context(), files, make([]byte, count), nil, &joined)
		check(t, err)
		level := storedArrowSchema(t, mustOpen(t, joined.Bytes()).Schema).Field(0).Type.(*arrow.DictionaryType)
		if level.IndexType.ID() != want {
			t.Errorf("%d categories have the index %v", count, level.IndexType)
		}
	}
}

func TestManyJoinedCategoriesAreAllInTheDictionary(t *testing.T) {
	level := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String}
	message := arrowMessage(t, arrow.NewSchema([]arrow.Field{{Name: "level", Type: level}}, nil))
	levels := make([]string, 60_000)
	for i := range levels {
		levels[i] = strconv.Itoa(1e18+i) + " is long enough to fill a usual dictionary early"
	}
	var joined bytes.Buffer
	files := []*File{describedFile(t, message, levels[:30_000]...), describedFile(t, message, levels[30_000:]...)}
	_, err := FilterBundle(t.Context(), files, make([]byte, len(levels)), nil, &joined)
	check(t, err)
	f := mustOpen(t, joined.Bytes())
	got := storedArrowSchema(t, f.Schema).Field(0).Type.(*arrow.DictionaryType)
	if got.IndexType.ID() != arrow.INT32 {
		t.Errorf("%d categories have the index %v", len(levels), got.IndexType)
	}
	if encodings := f.groups[0].Chunks[0].Meta.Encodings; slices.Contains(encodings, format.Plain) {
		t.Errorf("the encodings are %v, and Polars refuses a plain page", encodings)
	}
	rows, err := parquet.Read[describedRow](bytes.NewReader(joined.Bytes()), int64(joined.Len()))
	if err != nil || !slices.EqualFunc(rows, levels, func(r describedRow, level string) bool { return r.Level == level }) {
		t.Errorf("the rows differ: %v", err)
	}
}

func TestADamagedArrowSchemaLeavesTheFileUsable(t *testing.T) {
	message := arrowMessage(t, describingSchema(arrow.FixedWidthTypes.Duration_s))
	for at := range message {
		damaged := slices.Clone(message)
		damaged[at] ^= 0x7f
		if s := describedFile(t, damaged, "a").Schema.AllowingNulls([]string{"wait"}); s.err != nil || s.Columns[1].Required {
			t.Fatalf("byte %d: %+v, %v", at, s.Columns, s.err)
		}
	}
}

// Whatever Arrow's schema holds, the file opens with the columns that Parquet's own gives it.
func TestEntriesThatShareTheirBytesAreNotWrittenOut(t *testing.T) {
	const repeats = 1000
	b := flatbuffers.NewBuilder(0)
	repeated := func(table flatbuffers.UOffsetT) flatbuffers.UOffsetT {
		b.StartVector(flatbuffers.SizeUOffsetT, repeats, flatbuffers.SizeUOffsetT)
		for range repeats {
			b.PrependUOffsetT(table)
		}
		return b.EndVector(repeats)
	}
	table := func(slots map[int]flatbuffers.UOffsetT) flatbuffers.UOffsetT {
		b.StartObject(fieldMetadata + 1)
		for slot, offset := range slots {
			b.PrependUOffsetTSlot(slot, offset, 0)
		}
		return b.EndObject()
	}
	pair := table(map[int]flatbuffers.UOffsetT{pairKey: b.CreateString(enumKey), pairValue: b.CreateString("9999;" + strings.Repeat("a", 9999))})
	field := table(map[int]flatbuffers.UOffsetT{fieldName: b.CreateString("level"), fieldMetadata: repeated(pair)})
	b.Finish(table(map[int]flatbuffers.UOffsetT{messageHeader: table(map[int]flatbuffers.UOffsetT{schemaFields: repeated(field)})}))
	message := append(make([]byte, flatbuffers.SizeUOffsetT), b.FinishedBytes()...)
	if enums := describedFile(t, message, "a").Schema.Enums(); len(enums) == 0 || len(enums)*9999 > maxFooterBytes {
		t.Errorf("%d bytes stand for %d enums", len(message), len(enums))
	}
}

func FuzzArrowSchema(f *testing.F) {
	f.Add(arrowMessage(f, describingSchema(arrow.FixedWidthTypes.Duration_s)))
	f.Add(arrowMessage(f, describingSchema(&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "Europe/Berlin"})))
	f.Fuzz(func(t *testing.T, message []byte) {
		schema := describedFile(t, message, "a").Schema
		if want := describedFile(t, nil, "a").Schema.Columns; !slices.Equal(schema.Columns, want) {
			t.Fatalf("the columns are %+v, want %+v", schema.Columns, want)
		}
		for _, enum := range schema.Enums() {
			if slices.ContainsFunc(enum.Columns, func(column int) bool { return column >= len(schema.Columns) }) {
				t.Fatalf("an enum is in the columns %v", enum.Columns)
			}
		}
		optional := schema.AllowingNulls([]string{"level"})
		if optional.err != nil || optional.Columns[0].Required || !optional.Columns[1].Required {
			t.Fatalf("allowing nulls gives %+v and %v", optional.Columns, optional.err)
		}
		if keys := optional.keysFor(map[string]int{"level": 1000}); len(keys) != len(schema.template.Keys) {
			t.Fatalf("%d footer keys became %d", len(schema.template.Keys), len(keys))
		}
	})
}

func TestACategoricalColumnOfNullsKeepsItsDictionary(t *testing.T) {
	type row struct {
		Why *string `parquet:"why,dict"`
	}
	why := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint32, ValueType: arrow.BinaryTypes.String}
	message := arrowMessage(t, arrow.NewSchema([]arrow.Field{{Name: "why", Type: why, Nullable: true}}, nil))
	var source, filtered, compressed, gathered bytes.Buffer
	check(t, parquet.Write(&source, []row{{new("late")}, {}, {}}, parquet.KeyValueMetadata(arrowKey, base64.StdEncoding.EncodeToString(message))))
	f := mustOpen(t, source.Bytes())
	_, err := f.Filter(t.Context(), FilterOptions{Route: func(int) ([]byte, error) { return []byte{Drop, 0, 1}, nil }}, &filtered, Zstd(&compressed))
	check(t, err)
	_, err = FilterBundle(t.Context(), []*File{f}, []byte{Drop, 0, Drop}, nil, &gathered)
	check(t, err)
	for _, data := range [][]byte{filtered.Bytes(), compressed.Bytes(), gathered.Bytes()} {
		meta := mustOpen(t, data).groups[0].Chunks[0].Meta
		if meta.DictionaryOffset == 0 || slices.Contains(meta.Encodings, format.Plain) {
			t.Errorf("the dictionary is at %d, and the encodings are %v", meta.DictionaryOffset, meta.Encodings)
		}
		rows, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
		if err != nil || !slices.Equal(rows, []row{{}}) {
			t.Errorf("the rows are %v: %v", rows, err)
		}
	}
}
