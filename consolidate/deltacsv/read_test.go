package deltacsv

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// fieldNamed gives each column of a test the type that its name says.
func fieldNamed(name string) Field {
	decimal := func(p columnar.Physical, width, precision int) Field {
		return Field{Type: columnar.Type{Physical: p, Kind: columnar.KindDecimal, Width: width, Precision: precision, Scale: 5}}
	}
	text := columnar.Type{Physical: columnar.ByteArray, Kind: columnar.KindText}
	int96 := columnar.Type{Physical: columnar.Int96, Kind: columnar.KindTimestamp}
	if field, ok := map[string]Field{
		"id":     {Type: text, Quoted: true},
		"bool":   {Type: columnar.Type{Physical: columnar.Boolean, Kind: columnar.KindBool}},
		"int":    {Type: columnar.Type{Physical: columnar.Int32, Kind: columnar.KindInt}},
		"big":    {Type: columnar.Type{Physical: columnar.Int64, Kind: columnar.KindInt}},
		"date":   {Type: columnar.Type{Physical: columnar.Int32, Kind: columnar.KindDate}},
		"when":   {Type: int96},
		"clock":  {Type: int96, TimeOfDay: true},
		"millis": {Type: columnar.Type{Physical: columnar.Int64, Kind: columnar.KindTimestamp, Unit: time.Millisecond}},
		"nanos":  {Type: columnar.Type{Physical: columnar.Int64, Kind: columnar.KindTimestamp, Unit: time.Nanosecond}},
		"dec9":   decimal(columnar.Int32, 0, 9),
		"dec18":  decimal(columnar.Int64, 0, 18),
		"dec14":  decimal(columnar.FixedBytes, 6, 14),
		"dec20":  decimal(columnar.FixedBytes, 9, 20),
		"dec38":  decimal(columnar.FixedBytes, 16, 38),
		"bytes":  decimal(columnar.ByteArray, 0, 25),
	}[name]; ok {
		return field
	}
	return Field{Type: text}
}

func render(t columnar.Type, v *columnar.Vector, row int) string {
	switch value := v.Bytes(row); {
	case v.IsNull(row):
		return "null"
	case t.Kind == columnar.KindText:
		return string(value)
	case t.Kind == columnar.KindBool:
		return hex.EncodeToString(value)
	case t.Kind == columnar.KindDate || t.Kind == columnar.KindTimestamp:
		return t.Time(value).Format(time.RFC3339Nano)
	default:
		return t.Decimal(value).Big().String()
	}
}

// read returns each row as its values joined by bars, and how many were rounded.
func read(t *testing.T, content string, blockBytes int64) (rows []string, rounded int64, err error) {
	t.Helper()
	st := laketest.NewMemory(laketest.Copying)
	laketest.Write(t, st, "a.csv", []byte(content))
	type bound struct {
		*Batch
		fields []Field
		span   Span
	}
	files := laketest.List(t, st, "")
	r := &Reader[[]Field, bound]{
		Store: st, Workers: 2, blockBytes: blockBytes,
		Bind: func(_ lake.Entry, names []string) (fields, again []Field, err error) {
			for _, name := range names {
				fields = append(fields, fieldNamed(name))
			}
			return fields, fields, nil
		},
		Prepare: func(b *Batch, fields []Field) (bound, error) { return bound{b, fields, b.Span()}, nil },
	}
	r.Emit = func(b bound) error {
		rounded += b.Rounded
		first := renderRows(t, b.Batch, b.fields)
		rows = append(rows, first...)
		again, err := r.ReadAgain(t.Context(), files[0], b.span)
		if err != nil {
			t.Fatal(err)
		}
		if second := renderRows(t, again, b.fields); !slices.Equal(first, second) {
			t.Errorf("a batch was %q, and is %q when it is read again", first, second)
		}
		return nil
	}
	_, err = r.Read(t.Context(), files)
	return rows, rounded, err
}

// renderRows releases the batch.
func renderRows(t *testing.T, b *Batch, fields []Field) (rows []string) {
	t.Helper()
	defer b.Release()
	cells := make([][]string, b.Rows)
	for i, field := range fields {
		v, err := b.Vector(i)
		if err != nil {
			t.Fatal(err)
		}
		for row := range cells {
			cells[row] = append(cells[row], render(field.Type, &v, row))
			if v.IsNull(row) != b.Arrays[i].IsNull(row) {
				t.Fatal("the array and its view disagree on a null")
			}
		}
	}
	for _, row := range cells {
		rows = append(rows, strings.Join(row, "|"))
	}
	return rows
}

func TestValues(t *testing.T) {
	const refused = "refused"
	for column, cases := range map[string]map[string]string{
		"text": {`""`: "null", ` `: " ", `G/L Account`: "G/L Account", `3" pipe \ x`: `3" pipe \ x`, `"a\"b\\"`: `a"b\`, `"a, b" `: "a, b",
			"\"a\r\nb\"": "a\r\nb", `"Købs"`: "Købs", `"a""b"`: refused, `"C:\temp"`: refused, `"a"b`: refused, "\"K\xf8b\"": refused},
		"bool": {"true": "01", "FALSE": "00", "": "null", "truest": refused, "WAHR": refused},
		"int":  {"-2147483648": "-2147483648", ` "7" `: "7", `"0"`: "0", `"007"`: refused, `"+45"`: refused, "2147483648": refused, "1.0": refused, "-": refused, `"1,000"`: refused},
		"big": {"9223372036854775807": "9223372036854775807", "-9223372036854775808": "-9223372036854775808",
			"9223372036854775808": refused, "18446744073709551617": refused, "3E+09": refused},
		"dec18": {"-76543.21": "-7654321000", ".5": "50000", "0.083335": "8334", "-0.083335": "-8334", "0.0833349999": "8333", "-0.000001": "0",
			"9999999999999.999994": "999999999999999999", "9999999999999.999995": refused, "1e3": refused, `"1,5"`: refused, ".": refused},
		"dec38": {strings.Repeat("9", 33): strings.Repeat("9", 33) + "00000", strings.Repeat("9", 34): refused, strings.Repeat("7", 90): refused},
		"date": {"2024-02-29": "2024-02-29T00:00:00Z", "0001-01-01": "0001-01-01T00:00:00Z", "2023-02-29": refused, "1900-02-29": refused,
			"2024-13-01": refused, "0000-01-01": refused, "01/02/2024": refused, "31.12.2024": refused, "45657": refused, "2024-12-31x": refused},
		"when": {"9999-12-31T23:59:59.997Z": "9999-12-31T23:59:59.997Z", "1753-01-01T00:00:00Z": "1753-01-01T00:00:00Z", " ": "null",
			"2025-01-01T00:30:00+01:00": "2024-12-31T23:30:00Z", "2024-12-31 23:30:00-01:00": "2025-01-01T00:30:00Z",
			"2024-12-31T09:15:00+0530": "2024-12-31T03:45:00Z", "2024-12-31T09:15:00+05": refused,
			"2024-12-31T09:15:00": refused, "2024-12-31": refused, "2024-12-31T24:00:00Z": refused, "2024-12-31T09:15:00.1234567891Z": refused},
		"clock":  {"04:35:55.553": "1970-01-01T04:35:55.553Z", "4:35": refused},
		"millis": {"1899-12-31T23:00:00.120Z": "1899-12-31T23:00:00.12Z", "2024-12-31T09:15:00.1234Z": refused},
		"nanos":  {"2024-12-31T09:15:00.123456789Z": "2024-12-31T09:15:00.123456789Z", "9999-12-31T00:00:00Z": refused},
	} {
		for raw, want := range cases {
			rows, _, err := read(t, "first,"+column+",last\r\nx,"+raw+",y\r\n", 0)
			if fault, ok := errors.AsType[*Error](err); ok && want == refused && fault.Line == 2 && fault.Column == column {
				continue
			}
			if err != nil || !slices.Equal(rows, []string{"x|" + want + "|y"}) {
				t.Errorf("%s %q gave %q, %v; want %s", column, raw, rows, err, want)
			}
		}
	}
}

func TestDecimalsAgreeWithExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for column, wholeDigits := range map[string]int{"dec9": 3, "dec14": 8, "dec18": 12, "dec20": 14, "dec38": 32, "bytes": 19} {
		content, want, wantRounded := column+"\n", []string(nil), int64(0)
		for range 500 {
			digits := func(most int) (text string) {
				for range 1 + random.IntN(most) {
					text += string("0599123"[random.IntN(7)])
				}
				return text
			}
			raw := []string{"", "-"}[random.IntN(2)] + digits(wholeDigits) + "." + digits(9)
			exact, _ := new(big.Rat).SetString(raw + "e5")
			nearest, _ := new(big.Int).SetString(exact.FloatString(0), 10) // which rounds halves away from zero
			if content, want = content+raw+"\n", append(want, nearest.String()); !exact.IsInt() {
				wantRounded++
			}
		}
		if got, rounded, err := read(t, content, 0); err != nil || !slices.Equal(got, want) || rounded != wantRounded {
			t.Errorf("%s: %v, with %d of %d rounded:\n%v\n%v", column, err, rounded, wantRounded, got, want)
		}
	}
}

const (
	cleanHeader = "int,option,text,dec18,id"
	cleanOne    = `1,3" pipe,"a, \"b\"",1.5,"{A}"`
	cleanTwo    = "2, ,\"line\r\nbreak\\\\\",,\"{B}\""
)

func TestFormsOfOneFile(t *testing.T) {
	want := []string{`1|3" pipe|a, "b"|150000|{A}`, "2| |line\r\nbreak\\|null|{B}"}
	for form, content := range map[string]string{
		"clean":           cleanHeader + "\r\n" + cleanOne + "\r\n" + cleanTwo + "\r\n",
		"LF":              cleanHeader + "\n" + cleanOne + "\n" + cleanTwo + "\n",
		"CR CR LF":        cleanHeader + "\r\r\n" + cleanOne + "\r\r\n" + cleanTwo + "\r\r\n",
		"no last newline": byteOrderMark + cleanHeader + "\r\n" + cleanOne + "\r\n" + cleanTwo,
		"blank lines":     "\r\n \n" + cleanHeader + "\r\n\r\n" + cleanOne + "\r\n,,,,\r\n\t\n" + cleanTwo + "\r\n\r\n",
		"joined files":    cleanHeader + "\r\n" + cleanOne + "\r\n" + byteOrderMark + cleanHeader + "\r\n" + cleanTwo + "\r\n" + cleanHeader,
		"quoted header":   `"int", "option",text ,dec18,id` + "\n" + cleanOne + "\n" + `"int", "option",text ,dec18,id` + "\n" + cleanTwo,
	} {
		for size := range int64(len(content) + 1) {
			if got, _, err := read(t, content, size); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s, in blocks of %d: %q, %v", form, size, got, err)
			}
		}
	}
}

func TestFaultsNameTheirPlaceAndCause(t *testing.T) {
	start := cleanHeader + "\r\n" + cleanTwo + "\r\n"
	for content, want := range map[string]string{
		"int;text\r\n1;a\r\n":                      "line 1: columns are separated by semicolons",
		"\"text\",\"int\"\n10,1\n":                 "line 2, column text: \"10\" has lost its quotes",
		"sep=,\r\nint,text\r\n":                    "line 1: a sep= line",
		"\xff\xfei\x00,\x00t\x00\n\x00":            "line 1: the text is not UTF-8",
		"int,text\r1,a\r":                          "line 1: lines end in a carriage return",
		"\nLedger,,\nint,text,id\n":                "line 2: the first line must be the header",
		strings.Repeat("a,", MaxColumns) + "a\n":   "line 1: the header has 4097 columns, over the limit",
		start + `3,Sales, Retail,"a",1,"{C}"`:      "line 4, column option: the row has 6 values and the header has 5",
		start + `3,x,"a"`:                          "line 4, column dec18: the row has 3 values",
		start + `3,x,"a",1,`:                       "line 4, column id: the file stops before this value",
		start + `3,x,"a",1,"{C`:                    "line 4, column id: the closing quote is missing",
		start + `3,x, "a",1,"{C}"`:                 "line 4, column text: a space comes between the comma and the quote",
		start + `3,x,a,1,{C}`:                      "line 4, column id: \"{C}\" has lost its quotes",
		start + "3,x,\"a\",z,\"{C}\"\nz,x,a,1,\n3": "line 4, column dec18: \"z\" is not a number",
		start + "id,option,text,dec18,int\n":       "line 4, column int: \"id\" is not a whole number",
	} {
		for _, size := range []int64{0, 7, 33} {
			if _, _, err := read(t, content, size); err == nil || !strings.Contains(err.Error(), "a.csv, "+want) {
				t.Errorf("%.80q in blocks of %d gave %v; want %s", content, size, err, want)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	longest := strings.Repeat("x", MaxFieldBytes)
	if rows, _, err := read(t, "text,int\n\""+longest+"\",1\n", 0); err != nil || !slices.Equal(rows, []string{longest + "|1"}) {
		t.Errorf("a field at the limit gave %v", err)
	}
	for content, want := range map[string]string{
		"text,int\n\"x" + longest + "\",1\n":                      "line 2, column text: the value is over the limit",
		"text,int\na,1\n\"" + strings.Repeat("a,1\n", 1<<20):      "line 3, column text: the value is over the limit",
		"text,int\na,1\n" + strings.Repeat(longest, 10):           "line 3: the row is over the limit",
		strings.Repeat(longest, 10):                               "line 1: the row is over the limit",
		"text,int\n" + strings.Repeat("a,", 2*MaxColumns) + "1\n": "line 2: the row is over the limit of 4096 columns",
	} {
		if _, _, err := read(t, content, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gave %v; want %s", content, err, want)
		}
	}
}

// Long values that differ only in the middle, and escapes at every offset of a block.
func TestRandomTextsComeBackExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var content strings.Builder
	var want []string
	content.WriteString("a,option,b\n")
	for range 5000 {
		text := func() string {
			middle := ""
			for range random.IntN(4) {
				middle += []string{`"`, `\`, ",", "\n", "ø", "y", `\"`}[random.IntN(7)]
			}
			return strings.Repeat("x", 1+random.IntN(3)*random.IntN(40)) + middle + strings.Repeat("z", 9*random.IntN(2))
		}
		a, option, b := text(), []string{" ", `3" pipe`, `a\`, "Sale"}[random.IntN(4)], text()
		escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		fmt.Fprintf(&content, "\"%s\",%s,\"%s\"\n", escape(a), option, escape(b))
		want = append(want, a+"|"+option+"|"+b)
	}
	for _, size := range []int64{0, 150, 5000} {
		if got, _, err := read(t, content.String(), size); err != nil || !slices.Equal(got, want) {
			t.Errorf("in blocks of %d: %d rows of %d, %v", size, len(got), len(want), err)
		}
	}
}

// FuzzRead checks that no input panics, that where a file is cut into chunks
// changes nothing, and that splitting rows by blocks agrees with splitting them by bytes.
func FuzzRead(f *testing.F) {
	f.Add(cleanHeader+"\r\n"+cleanOne+"\r\n"+cleanTwo+"\r\n", uint8(9))
	f.Add("date,when,clock,bool,big,dec20,bytes\n2024-12-31,2024-12-31T09:15:00.120Z,04:35:55.553,true,-5,0.083335,-1\n", uint8(40))
	f.Add("a,b\n1\",\"x,\"\n,\na,b\n", uint8(1))
	f.Add("a,b\n1,2\n\"\",", uint8(0)) // stops after a comma, but in a blank line
	f.Fuzz(func(t *testing.T, content string, size uint8) {
		whole, rounded, err := read(t, content, 0)
		cut, cutRounded, cutErr := read(t, content, 1+int64(size))
		if _, ok := errors.AsType[*Error](err); err != nil && !ok || fmt.Sprint(err) != fmt.Sprint(cutErr) {
			t.Fatalf("whole: %v; cut: %v", err, cutErr)
		}
		if err != nil {
			return
		}
		if !slices.Equal(whole, cut) || rounded != cutRounded {
			t.Fatalf("whole: %q; cut: %q", whole, cut)
		}
		text := []byte(content + "\n")
		h, start, _ := findHeader("a.csv", []byte(content), true)
		if h == nil {
			return
		}
		for _, name := range h.names {
			h.fields = append(h.fields, fieldNamed(name))
		}
		var p parser
		p.parse(new(Batch), h, text[start:], true)
		quick := slices.Clone(p.starts)
		if problem := p.findRows(true); problem != nil || !slices.Equal(quick, p.starts) {
			t.Fatalf("quick: %v; careful: %v, %v", quick, p.starts, problem)
		}
	})
}

func TestACutFileYieldsNoPartOfARow(t *testing.T) {
	content := cleanHeader + "\r\n" + cleanOne + "\r\n" + cleanTwo + "\r\n"
	whole, _, err := read(t, content, 0)
	if err != nil {
		t.Fatal(err)
	}
	for size := range len(content) {
		if rows, _, err := read(t, content[:size], 0); err == nil && !slices.Equal(rows, whole[:len(rows)]) {
			t.Errorf("cut after %q, it gave %q", content[:size], rows)
		}
	}
}

func TestANumberTooLargeCanBeToldFromOtherFaults(t *testing.T) {
	for _, c := range []struct {
		column, raw string
		tooLarge    bool
	}{
		{"int", "2147483648", true},
		{"int", `"-3000000000" `, true},
		{"big", "18446744073709551617", true},
		{"dec18", "-123456789012345.5", true},
		{"dec9", "9999.999995", true},
		{"int", "2147483648x", false},
		{"nanos", "9999-12-31T00:00:00Z", false},
	} {
		_, _, err := read(t, "first,"+c.column+"\nx,"+c.raw+"\n", 0)
		got, matched := errors.AsType[*TooLargeError](err)
		want := TooLargeError{Column: c.column, Type: fieldNamed(c.column).Type}
		if err == nil || matched != c.tooLarge || matched && *got != want {
			t.Errorf("%s in %s gave %v, caused by %v", c.raw, c.column, err, got)
		}
	}
}

func TestAHeaderThatHasNotEndedIsNotBound(t *testing.T) {
	const header = byteOrderMark + "\r\nint,Beløb,\"text\"\r\n"
	for size := range len(header) + 1 {
		for _, blockBytes := range []int64{0, 3} {
			st := laketest.NewMemory(laketest.Copying)
			laketest.Write(t, st, "a.csv", []byte(header[:size]))
			var calls []string
			r := Reader[int, int]{
				Store: st, Workers: 1, blockBytes: blockBytes,
				Bind: func(_ lake.Entry, names []string) ([]Field, int, error) {
					calls = append(calls, strings.Join(names, "|"))
					return []Field{fieldNamed("int"), fieldNamed(""), fieldNamed("")}, 0, nil
				},
			}
			var want []string
			if size == len(header) {
				want = []string{"int|Beløb|text"}
			}
			if _, err := r.Read(t.Context(), laketest.List(t, st, "")); err != nil || !slices.Equal(calls, want) {
				t.Fatalf("%q in blocks of %d gave the calls %q, and %v", header[:size], blockBytes, calls, err)
			}
		}
	}
}
