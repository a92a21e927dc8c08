package rule_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
)

var (
	dateType    = columnar.Type{Physical: columnar.Int32, Kind: columnar.KindDate}
	textType    = columnar.Type{Physical: columnar.ByteArray, Kind: columnar.KindText}
	int96Type   = columnar.Type{Physical: columnar.Int96, Kind: columnar.KindTimestamp}
	microsType  = columnar.Type{Physical: columnar.Int64, Kind: columnar.KindTimestamp, Unit: time.Microsecond}
	boolType    = columnar.Type{Physical: columnar.Boolean, Kind: columnar.KindBool}
	intType     = columnar.Type{Physical: columnar.Int32, Kind: columnar.KindInt}
	uintType    = columnar.Type{Physical: columnar.Int64, Kind: columnar.KindUint}
	floatType   = columnar.Type{Physical: columnar.Float, Kind: columnar.KindFloat}
	decimalType = columnar.Type{Physical: columnar.Int64, Kind: columnar.KindDecimal, Precision: 18, Scale: 5}
	wideType    = columnar.Type{Physical: columnar.FixedBytes, Kind: columnar.KindDecimal, Width: 9, Precision: 20, Scale: 2}
)

func le32(n int64) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }
func le64(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }

// stored returns an instant as a column of the type holds it.
func stored(t *testing.T, typ columnar.Type, instant string) []byte {
	t.Helper()
	at, err := time.Parse(time.RFC3339Nano, instant)
	must(t, err)
	midnight := at.Truncate(24 * time.Hour)
	switch day := midnight.Unix() / 86400; typ {
	case dateType:
		return le32(day)
	case int96Type:
		return append(le64(int64(at.Sub(midnight))), le32(day+2_440_588)...)
	case microsType:
		return le64(at.UnixMicro())
	default:
		return []byte(instant)
	}
}

// routeOne routes a row whose column "x" has the value, which is null if nil,
// and whose column "d" is 1970-01-01.
func routeOne(byDate rule.Rule, typ columnar.Type, value []byte) (archived bool, err error) {
	router, err := byDate.Bind(&columnar.Schema{Columns: []columnar.Column{{Name: "d", Type: dateType}, {Name: "x", Type: typ}}})
	if err != nil {
		return false, err
	}
	var batch []columnar.Vector
	for _, column := range router.Columns() {
		var b columnar.Builder
		if v := [][]byte{le32(0), value}[column]; v == nil {
			b.AppendNull()
		} else {
			b.Append(v)
		}
		batch = append(batch, b.Vector())
	}
	var routing rule.Routing
	err = router.Route(1, batch, &routing)
	return routing.Sides[0] == byte(entity.Archive), err
}

func TestCutoffOnEveryKindOfColumn(t *testing.T) {
	for _, c := range []struct {
		instant, zone, before string
		archived              bool
	}{
		{"2024-12-31T23:59:59.999999Z", "", "2025-01-01", true},
		{"2025-01-01T00:00:00Z", "", "2025-01-01", false},
		{"1969-12-31T23:59:59.5Z", "", "1970-01-01", true},
		{"1753-01-02T00:00:00Z", "", "2025-01-01", true},
		{"9999-12-31T00:00:00Z", "", "2025-01-01", false},
		{"1753-01-01T00:00:00Z", "", "2025-01-01", false},
		{"1753-01-01T23:59:59Z", "", "2025-01-01", false},
		{"0001-01-01T00:00:00Z", "", "2025-01-01", false},
		{"0000-12-30T00:00:00Z", "", "2025-01-01", false}, // 0001-01-01 in Spark's legacy calendar
		{"1753-01-01T00:00:00Z", "America/New_York", "2025-01-01", false},
		{"2024-12-31T22:59:59Z", "Europe/Amsterdam", "2025-01-01", true},
		{"2024-12-31T23:00:00Z", "Europe/Amsterdam", "2025-01-01", false},
		{"2024-06-30T22:00:00Z", "Europe/Amsterdam", "2024-07-01", false},
		{"2025-01-01T04:59:59Z", "America/New_York", "2025-01-01", true},
		// That midnight never came: the clocks went from 23:59:59 to 01:00.
		{"2018-11-04T02:59:59Z", "America/Sao_Paulo", "2018-11-04", true},
		{"2018-11-04T03:00:00Z", "America/Sao_Paulo", "2018-11-04", false},
	} {
		for _, typ := range []columnar.Type{int96Type, microsType, textType, dateType} {
			if typ == dateType && c.zone != "" {
				continue
			}
			byDate := rule.Rule{Column: "x", Before: calendar.Day(c.before), TimeZone: c.zone}
			if got, err := routeOne(byDate, typ, stored(t, typ, c.instant)); got != c.archived || err != nil {
				t.Errorf("%s as %s under %q: archived is %v (%v)", c.instant, typ, byDate, got, err)
			}
		}
	}
}

func TestTextDates(t *testing.T) {
	// A day without a time is the same day in every zone.
	byDate := rule.Rule{Column: "x", Before: "2025-01-01", TimeZone: "America/New_York"}
	for text, want := range map[string]bool{
		"2024-12-31": true, " 2024-12-31 ": true, "2025-01-01": false, "": false, " ": false, "0001-01-01": false,
		"2025-01-01 04:59:59.5": true, "2025-01-01T05:00": false, "2025-01-01T05:30:00+01:00": true, "2025-01-01 00:00:00-05": false,
		"1753-01-01T00:00:00+01:00": false, "1753-01-01T23:00:00-08:00": false, "0001-01-01T00:00:00+01:00": false, "1753-01-03T00:00:00+01:00": true,
	} {
		if got, err := routeOne(byDate, textType, []byte(text)); got != want || err != nil {
			t.Errorf("%q: archived is %v (%v)", text, got, err)
		}
	}
	for _, text := range []string{"01/02/2025", "2024-02-30", "soon", "2024-12-31x"} {
		_, err := routeOne(byDate, textType, []byte(text))
		wantInvalid(t, err, text, "no ISO date")
	}
}

func TestGuardsOnEveryKindOfColumn(t *testing.T) {
	for _, c := range []struct {
		typ         columnar.Type
		value       []byte
		holds, fail string
	}{
		{boolType, []byte{0}, "x = false; x=No; x != TRUE; x is not null", "x = true; x = 1; x = ''"},
		{boolType, nil, "x is null; x = null", "x = false; x != false; x is not null"},
		{intType, le32(-5), "x = -5; x < -4.5; x > -5.5; x <= -5.0; x <> 5; x < " + strings.Repeat("9", 60), "x = -5.1; x >= -4.9; x > 0"},
		{uintType, le64(-1), "x = 18446744073709551615; x > -1", "x < 0"},
		{decimalType, le64(150_000), "x = 1.5; x > 1.499999; x < 1.500001; x == +1.50", "x = 1.500001; x = 150000; x < 1.5"},
		{wideType, []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xce}, "x = -.5; x < 0", "x >= -0.49"},
		{floatType, le32(int64(math.Float32bits(0.1))), "x = 0.1; x < 1", "x > 0.1"},
		{floatType, le32(int64(math.Float32bits(float32(math.NaN())))), "x is not null", "x = 0; x != 0; x < 0"},
		{textType, []byte("O'Neil & Co"), `x = 'O''Neil & Co'; x = O'Neil & Co; x = "O'Neil & Co"; x > A; x != ''`, "x = o'neil & co; x = ''"},
		{textType, []byte(" "), "x = ' '", "x = ''"},
		{textType, []byte{}, "x = ''; x is null", "x != ''"},
		{textType, nil, "x = ''", "x != A; x = A"},
		{dateType, stored(t, dateType, "2024-06-30T00:00:00Z"), "x = 2024-06-30; x < '2024-07-01'", "x > 2024-06-30; x is null"},
		{dateType, stored(t, dateType, "1753-01-01T00:00:00Z"), "x is null", "x < 2024-01-01; x > 2024-01-01"},
		{int96Type, stored(t, int96Type, "2024-06-30T12:00:00Z"), "x <= 2024-06-30; x > 2024-06-30T11:59:59Z", "x > 2024-06-30"},
	} {
		for want, texts := range map[bool]string{true: c.holds, false: c.fail} {
			for text := range strings.SplitSeq(texts, "; ") {
				if got, err := guardOne(text, c.typ, c.value); got != want || err != nil {
					t.Errorf("%s on %s %q: got %v (%v)", text, c.typ, c.value, got, err)
				}
			}
		}
	}
}

func guardOne(text string, typ columnar.Type, value []byte) (bool, error) {
	g, err := rule.ParseGuard(text)
	if err != nil {
		return false, err
	}
	g.Column = "x"
	return routeOne(rule.Rule{Column: "d", Before: "2025-01-01", Where: []rule.Guard{g}}, typ, value)
}

func TestBadGuardsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		text string
		typ  columnar.Type
		want string
	}{
		{"Open", boolType, "COLUMN OP VALUE"},
		{"= 1", intType, "COLUMN OP VALUE"},
		{"x in (1, 2)", intType, "COLUMN OP VALUE"},
		{"x =", textType, "no value"},
		{"x => 1", intType, "one comparison"},
		{"x = a and y = b", textType, "guard of its own"},
		{"x = 'a' or 'b'", textType, "guard of its own"},
		{"x != a y is null", textType, "guard of its own"},
		{"x != a\ny is true", textType, "guard of its own"},
		{"x <> A|B", textType, "filter of Business Central"},
		{"x != A&B", textType, "filter of Business Central"},
		{"x <> 1000..1999", textType, "filter of Business Central"},
		{"x = Rent*", textType, "filter of Business Central"},
		{"x = Hans?n", textType, "filter of Business Central"},
		{"x != $(Dim.Code)", textType, "not filled in"},
		{"x != %DIM%", textType, "not filled in"},
		{"x = @cronus", textType, "filter of Business Central"},
		{"x = 'a", textType, "in quotes"},
		{"x != „a“", textType, "in quotes"},
		{"x != ”a”", textType, "in quotes"},
		{"x != »a«", textType, "in quotes"},
		{"x != `a`", textType, "in quotes"},
		{"x != N'a'", textType, "in quotes"},
		{"x < ''", textType, "blank"},
		{"x = maybe", boolType, "true or false"},
		{"x < true", boolType, "by = or !="},
		{"x > 1,000", decimalType, "thousands separator"},
		{"x > 01/02/2025", dateType, "like 2025-01-01"},
		{"x = 1753-01-01", dateType, "blank"},
		{"x = 1", columnar.Type{Physical: columnar.Int64, Kind: columnar.KindTime}, "null"},
	} {
		_, err := guardOne(c.text, c.typ, nil)
		wantInvalid(t, err, c.want)
	}
}

func TestGuardColumnsMayBeQuoted(t *testing.T) {
	for _, text := range []string{`Remaining Amt. (LCY)=0`, `"Remaining Amt. (LCY)" = 0`, ` [Remaining Amt. (LCY)] == '0' `} {
		if g, err := rule.ParseGuard(text); g != (rule.Guard{Column: "Remaining Amt. (LCY)", Op: rule.Equal, Value: "0"}) {
			t.Errorf("%s: got %#v (%v)", text, g, err)
		}
	}
}

func TestANoBreakSpaceIsNoPartOfAValue(t *testing.T) {
	for _, text := range []string{"Code !=\u00a0A", "Code\u00a0!=\u00a0'A'\u00a0"} {
		if g, err := rule.ParseGuard(text); g != (rule.Guard{Column: "Code", Op: rule.NotEqual, Value: "A"}) {
			t.Errorf("%q: got %#v (%v)", text, g, err)
		}
	}
}

// The first version stored 1000..1999 without quotes.
func TestTheSignsOfAFilterAreTextInAStoredOrQuotedGuard(t *testing.T) {
	var stored rule.Guard
	must(t, json.Unmarshal([]byte(`"x != 1000..1999"`), &stored))
	typed, err := rule.ParseGuard(stored.String())
	if want := (rule.Guard{Column: "x", Op: rule.NotEqual, Value: "1000..1999"}); stored != want || typed != want {
		t.Errorf("read %#v, and from its text %#v (%v)", stored, typed, err)
	}
}

func FuzzGuard(f *testing.F) {
	for _, text := range []string{"Open-36 = false", `"a""b" <> 'c''d'`, "[x y] is not null", "x >= -1.5", "x < 2024-01-01T00:00Z", "x = ‘a’"} {
		f.Add(text, []byte("0123456789ab"))
	}
	f.Fuzz(func(t *testing.T, text string, value []byte) {
		g, err := rule.ParseGuard(text)
		if err != nil {
			wantInvalid(t, err)
			return
		}
		// What the state stores must read back as the same guard.
		var back rule.Guard
		if data, err := json.Marshal(g); err != nil || json.Unmarshal(data, &back) != nil || back != g {
			t.Fatalf("%#v was stored as %s and came back as %#v", g, data, back)
		}
		value = append(value, make([]byte, 12)...)
		for typ, width := range map[columnar.Type]int{
			dateType: 4, textType: len(value) - 12, int96Type: 12, microsType: 8, boolType: 1,
			intType: 4, uintType: 8, floatType: 4, decimalType: 8, wideType: 9,
		} {
			if _, err := guardOne(text, typ, value[:width]); err != nil {
				wantInvalid(t, err)
			}
		}
	})
}

func TestCovers(t *testing.T) {
	closed := []rule.Guard{{Column: "Open", Op: rule.Equal, Value: "false"}}
	base := rule.Rule{Column: "d", Before: "2025-01-01", CompanyBefore: map[string]calendar.Day{"UK": "2024-04-01"}, Where: closed}
	for change, c := range map[string]struct {
		edit            func(*rule.Rule)
		covers, covered bool
	}{
		"none":           {func(r *rule.Rule) { r.TimeZone = "utc" }, true, true},
		"company's case": {func(r *rule.Rule) { r.CompanyBefore = map[string]calendar.Day{"uk ": "2024-04-01"} }, true, true},
		"later":          {func(r *rule.Rule) { r.Before = "2026-01-01" }, true, false},
		"no exception":   {func(r *rule.Rule) { r.CompanyBefore = nil }, true, false},
		"new exception":  {func(r *rule.Rule) { r.CompanyBefore = map[string]calendar.Day{"NL": "2020-01-01"} }, false, false},
		"no guard":       {func(r *rule.Rule) { r.Where = nil }, true, false},
		"column":         {func(r *rule.Rule) { r.Column = "e" }, false, false},
		"zone":           {func(r *rule.Rule) { r.TimeZone = "Asia/Tokyo" }, false, false},
	} {
		byDate := base
		c.edit(&byDate)
		if byDate.Covers(base) != c.covers || base.Covers(byDate) != c.covered || byDate.Equal(&base) != (c.covers && c.covered) {
			t.Errorf("%s: covers %v, covered %v, equal %v", change, byDate.Covers(base), base.Covers(byDate), byDate.Equal(&base))
		}
	}
}

func TestInvalidRules(t *testing.T) {
	for want, byDate := range map[string]rule.Rule{
		"no date column":             {Before: "2025-01-01"},
		"not a date":                 {Column: "d", Before: "2025-13-01"},
		`"Mars/Olympus"`:             {Column: "d", Before: "2025-01-01", TimeZone: "Mars/Olympus"},
		`"Local" is not a time zone`: {Column: "d", Before: "2025-01-01", TimeZone: "Local"},
		"are the same":               {Column: "d", Before: "2025-01-01", CompanyBefore: map[string]calendar.Day{"a": "2020-01-01", "A": "2021-01-01"}},
	} {
		wantInvalid(t, byDate.Validate(), want)
	}
}

func wantInvalid(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, lake.ErrInvalid) {
		t.Fatalf("got %v, want an invalid request about %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGuardsOnUUIDs(t *testing.T) {
	uuid := columnar.Type{Physical: columnar.FixedBytes, Width: 16}
	value := []byte("\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00")
	for text, want := range map[string]bool{
		"x = 123E4567-e89b-12d3-a456-426614174000":  true,
		"x = 0x123e4567e89b12d3a456426614174000":    true,
		"x = 123e4567-e89b-12d3-a456-426614174001":  false,
		"x != 123e4567-e89b-12d3-a456-426614174001": true,
	} {
		if got, err := guardOne(text, uuid, value); got != want || err != nil {
			t.Errorf("%s: %v (%v), want %v", text, got, err, want)
		}
	}
	_, err := guardOne("x = 123e4567", uuid, value)
	wantInvalid(t, err, "give a UUID")
}
