package columnar

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"github.com/parquet-go/parquet-go"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakearchive/lakearchive/fixtures/readback"
)

var (
	textType = Type{Physical: ByteArray, Kind: KindText}
	dateType = Type{Physical: Int32, Kind: KindDate}
)

func firstRows(n int) []Pick {
	rows := make([]Pick, n)
	for i := range rows {
		rows[i].Row = uint32(i)
	}
	return rows
}

func writeVectors(t testing.TB, schema *Schema, vectors ...Vector) ([]byte, error) {
	var file bytes.Buffer
	w := NewWriter(&file, schema)
	err := w.WriteGroup(t.Context(), firstRows(vectors[0].Len()), func(c int) ([]Vector, error) { return vectors[c : c+1], nil })
	if err == nil {
		_, err = w.Close()
	}
	return file.Bytes(), err
}

// ledgerFile has plain, indexed and boolean columns, with and without nulls.
func ledgerFile(t testing.TB, rows int) []byte {
	rng := rand.New(rand.NewPCG(7, 7))
	var day, amount, id, account, note, open Builder
	for i := range rows {
		day.Append(binary.LittleEndian.AppendUint32(nil, uint32(20_000+i%7)))
		amount.Append(binary.LittleEndian.AppendUint64(nil, rng.Uint64()>>8))
		id.Append(fmt.Appendf(nil, "%016X-%016X", rng.Uint64(), rng.Uint64()))
		open.Append([]byte{byte(rng.IntN(2))})
		if i%5 == 0 {
			account.AppendNull()
			note.AppendNull()
			continue
		}
		account.Append(fmt.Append(nil, "account ", rng.IntN(9)))
		note.Append(fmt.Append(nil, "note ", i))
	}
	data, err := writeVectors(t, NewSchema([]Column{
		{Name: "day", Type: dateType},
		{Name: "amount", Type: Type{Physical: Int64, Kind: KindDecimal, Precision: 18, Scale: 5}, Required: true},
		{Name: "id", Type: textType},
		{Name: "account", Type: textType},
		{Name: "note", Type: textType},
		{Name: "open", Type: Type{Physical: Boolean, Kind: KindBool}},
	}, nil), day.Vector(), amount.Vector(), id.Vector(), account.Vector(), note.Vector(), open.Vector())
	check(t, err)
	return data
}

func TestWriterKeepsPickedRows(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, rng *rand.Rand) {
		rows := []int{1, 50, 2000}[rng.IntN(3)]
		if rng.IntN(10) == 0 {
			rows = 3 * pageRows
		}
		data := randomFile(t, rng, rows, 2, true)
		source, err := libraryRows(data)
		check(t, err)
		f := mustOpen(t, data)
		var picks []Pick
		for g, group := range f.Groups {
			for row := range group.Rows {
				picks = append(picks, Pick{Batch: uint32(g), Row: uint32(row)})
			}
		}
		rng.Shuffle(len(picks), func(i, j int) {
			picks[i], picks[j], source[i], source[j] = picks[j], picks[i], source[j], source[i]
		})
		load := func(column int) (vectors []Vector, err error) {
			vectors = make([]Vector, len(f.Groups))
			for g := 0; g < len(vectors) && err == nil; g++ {
				vectors[g], err = f.ReadColumn(t.Context(), g, column)
			}
			return vectors, err
		}
		var out bytes.Buffer
		w := NewWriter(&out, f.Schema)
		cut := rng.IntN(len(picks))
		check(t, w.WriteGroup(t.Context(), picks[:cut], load))
		check(t, w.WriteGroup(t.Context(), picks[cut:], load))
		summary, err := w.Close()
		check(t, err)

		got, err := libraryRows(out.Bytes())
		check(t, err)
		if !slices.Equal(got, source) {
			t.Error("the rows differ from those picked")
		}
		if got, err = arrowRows(out.Bytes()); err != nil || len(got) != len(source) {
			t.Errorf("Arrow reads %d of %d rows: %v", len(got), len(source), err)
		}
		wantSameFooter(t, f, out.Bytes(), summary)
		wantRightStatistics(t, out.Bytes())
	})
}

func TestArrowArraysBecomeColumns(t *testing.T) {
	columns := []struct {
		Type
		arrow      arrow.DataType
		json, want string
	}{
		{textType, arrow.BinaryTypes.String, `["skipped", "ø", null, ""]`, "ø|-|"},
		{dateType, arrow.PrimitiveTypes.Int32, `[0, -1, 20089, null]`, "1969-12-31|2025-01-01|-"},
		{Type{Physical: Boolean, Kind: KindBool}, arrow.FixedWidthTypes.Boolean, `[true, false, null, true]`, "false|-|true"},
		{Type{Physical: Int64, Kind: KindInt}, arrow.PrimitiveTypes.Int64, `[1, null, null, null]`, "-|-|-"},
		{Type{Physical: Int64, Kind: KindTimestamp, Unit: time.Millisecond}, arrow.PrimitiveTypes.Int64, `[0, 1, -1000, 0]`,
			"1970-01-01T00:00:00.001Z|1969-12-31T23:59:59Z|1970-01-01T00:00:00Z"},
		{Type{Physical: FixedBytes, Width: 3, Kind: KindDecimal, Precision: 6, Scale: 2}, &arrow.FixedSizeBinaryType{ByteWidth: 3},
			`[null, "////", "AAEA", null]`, "-0.01|2.56|-"},
	}
	for _, c := range columns {
		whole, _, err := array.FromJSON(memory.DefaultAllocator, c.arrow, strings.NewReader(c.json))
		check(t, err)
		v, err := FromArrow(array.NewSlice(whole, 1, 4))
		check(t, err)
		data, err := writeVectors(t, NewSchema([]Column{{Name: "c", Type: c.Type}}, nil), v)
		check(t, err)
		if got := mustOpen(t, data).Schema.Columns[0].Type; got != c.Type {
			t.Errorf("%+v reads back as %+v", c.Type, got)
		}
		table, err := readback.Decode(data)
		check(t, err)
		var got []string
		for _, row := range table.Rows {
			text, ok := row["c"]
			if !ok {
				text = "-"
			}
			got = append(got, text)
		}
		if got := strings.Join(got, "|"); got != c.want {
			t.Errorf("%s reads back as %q, want %q", c.Type, got, c.want)
		}
	}
}

func TestWriterRefusesValuesThatDoNotFit(t *testing.T) {
	var short Builder
	short.Append([]byte{1, 2})
	for want, c := range map[string]struct {
		Column
		Vector
	}{
		"a value of 2 bytes is no date": {Column{Name: "c", Type: dateType}, short.Vector()},
		"requires one":                  {Column{Name: "c", Type: dateType, Required: true}, Nulls(1)},
		"cannot be written":             {Column{Name: "c", Type: Type{Physical: Double, Kind: KindDate}}, Nulls(1)},
	} {
		if _, err := writeVectors(t, NewSchema([]Column{c.Column}, nil), c.Vector); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %q", err, want)
		}
	}
}

func TestNewColumnsKeepTheCalendarAndDropStaleSchemas(t *testing.T) {
	const sparkSchema = "org.apache.spark.sql.parquet.row.metadata"
	old := NewSchema([]Column{{Name: "a", Type: dateType}}, nil)
	if got := old.Calendar(); got != (Calendar{}) {
		t.Errorf("a new file has the calendar %+v", got)
	}
	modern := *old
	old.template.Keys = []keyValue{
		{sparkVersionKey, thrift.New("3.4.1")}, {legacyInt96Key, thrift.New("")}, {sparkZoneKey, thrift.New("UTC")}, {sparkSchema, thrift.New("{}")},
	}
	if old.Equal(&modern) {
		t.Error("schemas of different calendars are equal")
	}
	wider := NewSchema([]Column{{Name: "b", Type: textType}, old.Columns[0]}, old)
	if got, want := wider.Calendar(), (Calendar{JulianInt96: true, Zone: "UTC"}); got != want {
		t.Errorf("calendar is %+v, want %+v", got, want)
	}
	if _, kept := wider.key(sparkSchema); kept {
		t.Error("Spark's description of the old columns was kept")
	}
	if summary, err := NewWriter(io.Discard, wider).Close(); err != nil || summary.Rows != 0 {
		t.Errorf("an empty file gives %+v, %v", summary, err)
	}
}

// Readers would show 70000 as 4464 in a column that is annotated as 16 bits.
func TestANarrowIntegerIsNotLentToOtherRows(t *testing.T) {
	wide := NewSchema([]Column{{Name: "a", Type: Type{Physical: Int32, Kind: KindInt}}}, nil)
	for style, annotate := range map[string]func(*newElement){
		"logical":   func(e *newElement) { e.LogicalType.Value = &format.IntType{BitWidth: 16, IsSigned: true} },
		"converted": func(e *newElement) { e.ConvertedType.Set(deprecated.Int8) },
	} {
		e, err := elementOf(wide.Columns[0])
		check(t, err)
		annotate(&e)
		encoded, err := encodeThrift(new(thriftEncoder), &e)
		check(t, err)
		f := wide.template
		f.Schema = []rawStruct{f.Schema[0], {encoded}}
		narrow, err := parseSchema(f)
		check(t, err)

		if narrow.Equal(wide) {
			t.Errorf("%s: wide rows may join a narrow file", style)
		}
		if got := NewSchema(narrow.Columns, narrow); !got.template.describesLike(&wide.template) {
			t.Errorf("%s: a new file is as narrow as the one that it is like", style)
		}
	}
}

func TestAColumnThatMayBecomeNullKeepsItsAnnotation(t *testing.T) {
	type row struct {
		ID [16]byte `parquet:"id,uuid"`
	}
	var data bytes.Buffer
	if err := parquet.Write(&data, []row{{}}); err != nil {
		t.Fatal(err)
	}
	like := mustOpen(t, data.Bytes()).Schema
	column := like.Columns[0]
	column.Required = false
	schema := NewSchema([]Column{column}, like)
	element, err := decodeElement(schema.template.Schema[1])
	if _, isUUID := element.Logical.V.Value.(*format.UUIDType); err != nil || !isUUID || schema.Columns[0] != column {
		t.Errorf("got %+v and %+v: %v", element, schema.Columns, err)
	}
}
