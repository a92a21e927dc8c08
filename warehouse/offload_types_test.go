package warehouse_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/warehouse"
)

// storedTypes returns how each column of table t is stored, and fails unless all files agree.
func storedTypes(t *testing.T, st lake.Reader) map[string]string {
	t.Helper()
	files := laketest.List(t, st, "data/public.t/")
	first, types := readback.File(t, st, files[0].Name).Columns, map[string]string{}
	for _, f := range files {
		if columns := readback.File(t, st, f.Name).Columns; !slices.Equal(columns, first) {
			t.Fatalf("%s has %v, but another file has %v", f.Name, columns, first)
		}
	}
	for _, c := range first {
		types[c.Name] = c.Physical + " " + c.Logical
	}
	return types
}

func offloadT() warehouse.Rule {
	return warehouse.Rule{Name: "t", Mode: warehouse.ModeOffload, Table: name("t"), DateColumn: "day", Before: day("2025-01-01")}
}

func TestEveryTypeGoesThroughParquetUnchanged(t *testing.T) {
	const text = "BYTE_ARRAY String"
	cases := []struct {
		declared, stored string
		// values are SQL, and the first reads as inLake.
		values []string
		inLake string
	}{
		{"boolean", "BOOLEAN", []string{"true", "false"}, "true"},
		{"smallint", "INT32", []string{"-32768", "32767"}, "-32768"},
		{"integer", "INT32", []string{"-2147483648", "2147483647", "0"}, "-2147483648"},
		{"bigint", "INT64", []string{"-9223372036854775808", "9223372036854775807"}, "-9223372036854775808"},
		{"real", "FLOAT", []string{"0.1", "'NaN'", "'-Infinity'", "'-0'", "3.4028235e38", "1e-45"}, "0.1"},
		{"double precision", "DOUBLE", []string{"0.1", "'NaN'", "'Infinity'", "'-0'", "1.7976931348623157e308", "5e-324"}, "0.1"},
		{"numeric(12,2)", "Decimal(precision=12, scale=2)", []string{"-9999999999.99", "0", "0.05", "-0.5", "100"}, "-9999999999.99"},
		{"numeric(4,4)", "Decimal(precision=4, scale=4)", []string{"0.0001", "-0.9999", "0"}, "0.0001"},
		{"numeric(38,0)", "Decimal(precision=38, scale=0)", []string{"-" + strings.Repeat("9", 38), "18446744073709551616", "-9223372036854775809", "100"}, "-" + strings.Repeat("9", 38)},
		{"numeric", "Decimal(precision=38, scale=12)", []string{"1.50", "100", "7.000", "-0.000000000001", "12345678901234567890.125"}, "1.5"},
		{"numeric", text, []string{"1.50", "1e40", "0.1"}, "1.50"},
		{"numeric", text, []string{"1e30", "1e-20"}, "1" + strings.Repeat("0", 30)},
		{"numeric(6,2)", text, []string{"1.5", "'NaN'"}, "1.50"},
		{"numeric(60,10)", "Decimal(precision=38, scale=10)", []string{"1.5"}, "1.5"},
		{"numeric(5,-2)", "Decimal(precision=38, scale=0)", []string{"12300"}, "12300"},
		{"text", text, []string{`E'a\tb\nc\r\\ \\N \b\f\x0b\x01 ø😀'`, "''", `'\N'`, `'\.'`, "' x '", "repeat('long', 300000)"}, "a\tb\nc\r\\ \\N \b\f\v\x01 ø😀"},
		{"char(4)", text, []string{"'a'", "''"}, "a   "},
		{"bytea", "BYTE_ARRAY None", []string{`'\x00ff5c0a'`, "''"}, "\x00\xff\\\n"},
		{"uuid", text, []string{"'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'"}, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"date", "INT32 Date", []string{"'0001-01-01'", "'9999-12-31'", "'1582-10-10'", "'1969-12-31'"}, "0001-01-01"},
		{"date", text, []string{"'2020-02-29'", "'infinity'", "'0044-03-15 BC'", "'12345-01-01'"}, "2020-02-29"},
		{"timestamp", "isAdjustedToUTC=false, timeUnit=microseconds", []string{"'1969-12-31 23:59:59.999999'", "'0001-01-01'", "'9999-12-31 23:59:50.1'"}, "1969-12-31T23:59:59.999999Z"},
		{"timestamptz", "isAdjustedToUTC=true, timeUnit=microseconds", []string{"'2024-03-31 02:30:00.00012+02'", "'1800-01-01 Europe/Berlin'"}, "2024-03-31T00:30:00.00012Z"},
		{"timestamptz", text, []string{"'2024-01-01 10:00Z'", "'-infinity'", "'0044-03-15 10:00Z BC'"}, "2024-01-01 10:00:00+00"},
		{"time", text, []string{"'24:00'", "'00:00:00.000001'"}, "24:00:00"},
		{"timetz", text, []string{"'10:00+05:30'"}, "10:00:00+05:30"},
		{"interval", text, []string{"'1 year -2 days 3 seconds'"}, "1 year -2 days +00:00:03"},
		{"json", text, []string{`'{"a":  1, "a": "\n"}'`}, `{"a":  1, "a": "\n"}`},
		{"jsonb", text, []string{`'{"a": 1.10}'`, "'null'"}, `{"a": 1.10}`},
		{"xml", text, []string{"'<a> b </a>'"}, "<a> b </a>"},
		{"money", text, []string{"1234.5"}, "$1,234.50"},
		{"int[]", text, []string{"'[0:1]={1,NULL}'", "'{}'"}, "[0:1]={1,NULL}"},
		{"inet", text, []string{"'10.0.0.1/8'"}, "10.0.0.1/8"},
		{"bit(3)", text, []string{"'101'"}, "101"},
		{"tsrange", text, []string{"'[2020-01-01,)'", "'empty'"}, `["2020-01-01 00:00:00",)`},
		{"point", text, []string{"'(0.1,2)'"}, "(0.1,2)"},
		{"mood", text, []string{"'glad'"}, "glad"},
		{"price", "Decimal(precision=9, scale=3)", []string{"1.25"}, "1.25"},
	}
	db := onlyPostgres(t)
	db.exec("CREATE TYPE mood AS ENUM ('glad')", "CREATE DOMAIN price AS numeric(9,3)",
		"CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, day date, twice int GENERATED ALWAYS AS (2 * id) STORED)",
		"INSERT INTO t (day) SELECT date '2020-01-01' + 200 * i FROM generate_series(1, 7) AS i")
	for i, c := range cases {
		db.exec(fmt.Sprintf(`ALTER TABLE t ADD "c %d" %s`, i, c.declared))
		for row, value := range c.values {
			db.exec(fmt.Sprintf(`UPDATE t SET "c %d" = %s WHERE id = %d`, i, value, row+1))
		}
	}
	all := db.rows("SELECT t::text FROM t")
	// A condition has each row compared with its copy, which is otherwise left to the server.
	for _, where := range []string{"", "id > 0"} {
		w, st := db.offloading()
		r := offloadT()
		r.Where, r.BatchSize = where, 2
		result := run(t, w, r)
		db.wantCount("t", 0)
		wantNote(t, result.Notes, "column c 20 of public.t has a value that Parquet cannot hold exactly as date")
		types := storedTypes(t, st)
		rows := readback.Partitioned(t, st, "data/public.t")
		first := rows[slices.IndexFunc(rows, func(row readback.Row) bool { return row["id"] == "1" })]
		for i, c := range cases {
			if column := fmt.Sprint("c ", i); !strings.Contains(types[column], c.stored) || first[column] != c.inLake {
				t.Errorf("%s is stored as %s, with %q; want %s, with %q", c.declared, types[column], first[column], c.stored, c.inLake)
			}
		}
		restore(t, w, r, "")
		db.want("SELECT t::text FROM t", all...)
		db.exec("DROP SCHEMA lakearchive CASCADE")
	}
}

func TestTheLakeFollowsTheTablesColumns(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, amount numeric(6,2), free numeric, a text, b text, weight real, seen date, code char(2), gone int)",
		"INSERT INTO t VALUES (1, '2020-01-01', 1.25, 1.5, 'a', 'b', 0.1, '2020-02-02', 'x', 7), (9, '2026-01-01', 0, 0, '', '', 0, NULL, '', 0)")
	w, st := db.offloading()
	r := offloadT()
	run(t, w, r)
	db.exec(`ALTER TABLE t ALTER id TYPE bigint, ALTER amount TYPE numeric(12,4), ALTER weight TYPE double precision, ALTER seen TYPE timestamp,
  ALTER code TYPE char(3), ADD state text NOT NULL DEFAULT 'old', DROP gone;
ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME day TO dated;
INSERT INTO t VALUES (5000000000, '2021-01-01', 1.2345, 0.125, 'a2', 'b2', 0.1, '2021-02-02 10:00', 'xyz', 'new')`)
	r.DateColumn = "dated"
	db.answerWith(question(t, w, r, "state"), "old")
	wantNote(t, run(t, w, r).Notes, "no longer has column gone")
	wantLines(t, "lake", db.inLake(st, "t", "id", "amount", "free", "c", "a", "weight", "seen", "gone", "state"),
		"1|1.25|1.5|a|b|0.10000000149011612|2020-02-02T00:00:00Z|7|old", "5000000000|1.2345|0.125|a2|b2|0.1|2021-02-02T10:00:00Z|NULL|new")
	wantEqual(t, "free", storedTypes(t, st)["free"], "FIXED_LEN_BYTE_ARRAY Decimal(precision=38, scale=3)")
	db.wantSoundLake(st, "t")
	wantProven(t, w)

	fails := func(words string) {
		t.Helper()
		_, err := w.Restore(t.Context(), r, warehouse.Choice{})
		wantError(t, err, words)
	}
	fails("has values in column gone")
	db.exec("ALTER TABLE t ADD gone int, ALTER seen TYPE timestamptz")
	db.paste(question(t, w, r, "gone"), "belong in it")
	fails("only you know what the old values mean")
	db.exec("ALTER TABLE t ALTER seen TYPE timestamp, ALTER amount TYPE numeric(12,1)")
	fails("too narrow")
	db.exec("ALTER TABLE t ALTER amount TYPE numeric(12,4)")
	restore(t, w, r, "")
	db.want("SELECT id, amount, free, c, a, code, gone, state FROM t WHERE id <> 9", "1|1.2500|1.5|a|b|x  |7|old", "5000000000|1.2345|0.125|a2|b2|xyz|NULL|new")
}

func TestRestoredRowsEqualThoseThatStayedThroughAChangeOfType(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, code char(5), whole numeric(9,2), wide double precision, short real)",
		`INSERT INTO t SELECT row_number() OVER (), day, 'ab', 3, f::float8, f::real
FROM unnest('{2021-01-01,2026-01-01}'::date[]) AS day, unnest('{0,-0,0.0001,0.00001,999999,1e6,1e14,1e15,-1.5e20,Infinity,-Infinity,NaN}'::text[]) AS f`)
	w, st := db.offloading()
	run(t, w, offloadT())
	db.exec("ALTER TABLE t ALTER code TYPE varchar(9), ALTER whole TYPE int, ALTER wide TYPE text, ALTER short TYPE text")
	run(t, w, offloadT())
	wantLines(t, "codes in the lake", slices.Compact(db.inLake(st, "t", "code")), "ab")
	restore(t, w, offloadT(), "")
	const values = "SELECT code, whole, wide, short FROM t WHERE day = "
	db.want(values+"'2021-01-01'", db.rows(values+"'2026-01-01'")...)
}

func TestANumericComesBackWithItsOwnTrailingZeros(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, mixed numeric, even numeric, freed numeric(6,2))")
	w, st := db.offloading()
	var all []string
	for _, step := range []string{
		"INSERT INTO t VALUES (1, '2020-01-01', 1.50, 1.50, 1.5), (2, '2020-01-01', NULL, 2.00, 2)",
		"ALTER TABLE t ALTER freed TYPE numeric; INSERT INTO t VALUES (3, '2021-01-01', 1.5, 3.25, 1.5), (4, '2021-01-01', 100, NULL, 7.000)",
		"ALTER TABLE t RENAME mixed TO renamed; INSERT INTO t VALUES (5, '2021-01-01', 1.5000, 0.00, 0), (6, '2022-01-01', 0.0, -1.10, 0.10)",
	} {
		db.exec(step)
		all = append(all, db.rows("SELECT t::text FROM t")...)
		run(t, w, offloadT())
	}
	types := storedTypes(t, st)
	wantEqual(t, "type", types["renamed"], "FIXED_LEN_BYTE_ARRAY Decimal(precision=38, scale=4)")
	wantEqual(t, "scales of values that all have the same", types["lakearchive_scale_even"], "")
	wantLines(t, "scales", db.inLake(st, "t", "id", "lakearchive_scale_renamed"), "1|2", "2|NULL", "3|1", "4|0", "5|4", "6|1")
	db.wantSoundLake(st, "t")
	restore(t, w, offloadT(), "")
	db.want("SELECT t::text FROM t", all...)

	// A writer who changes only the zeros has changed the row.
	r := offloadT()
	r.Where = "id > 0"
	run(t, withLake(w, onceInLake(st, func() { db.exec("UPDATE t SET renamed = 1.500 WHERE id = 1") })), r)
	restore(t, w, r, "")
	db.want("SELECT renamed::text FROM t WHERE id = 1", "1.500")
}
