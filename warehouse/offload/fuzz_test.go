package offload

import (
	"bytes"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

// Values come back whole from a line, and a null stays apart from any text.
func FuzzLines(f *testing.F) {
	f.Add([]byte("a\tb\n\\"), []byte(`\N`))
	f.Add([]byte{}, []byte("\b\f\r\v\x00\xff\\."))
	f.Fuzz(func(t *testing.T, first, last []byte) {
		want := [][]byte{append([]byte{}, first...), nil, append([]byte{}, last...)}
		var line []byte
		for _, value := range want {
			line = append(appendField(line, value), '\t')
		}
		line[len(line)-1] = '\n'
		rows := 0
		_, err := (&splitter{width: len(want)}).each(slices.Concat(line, line), func(got [][]byte) error {
			rows++
			if !slices.EqualFunc(got, want, func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }) {
				t.Fatalf("%q came back as %q", want, got)
			}
			return nil
		})
		if err != nil || rows != 2 {
			t.Fatalf("%q gave %d rows, %v", line, rows, err)
		}
	})
}

// meaningOf reads a plain value with the standard library. It fails for what no database prints.
func meaningOf(s storage, plain string) (string, bool) {
	switch s.Form {
	case asInt32, asInt64, asDecimal:
		if len(plain) > 100 || !printedNumber.MatchString(plain) {
			return "", false
		}
		number, _ := new(big.Rat).SetString(plain)
		return number.String(), true
	case asFloat, asDouble:
		size := map[form]int{asFloat: 32, asDouble: 64}[s.Form]
		f, err := strconv.ParseFloat(plain, size)
		return strconv.FormatFloat(f, 'g', -1, size), err == nil
	case asDate, asTimestamp, asInstant:
		layout := map[form]string{asDate: time.DateOnly, asTimestamp: time.DateTime, asInstant: time.DateTime + "-07"}[s.Form]
		moment, err := time.Parse(layout, plain)
		return moment.UTC().String(), err == nil
	}
	return string(bytes.ToLower([]byte(plain))), true
}

var printedNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// A value that a Parquet type takes is printed again with the same meaning.
func FuzzValues(f *testing.F) {
	for _, plain := range []string{
		"-2147483649", "9223372036854775807", "-0.00100", "99999999999999999999999999999999.999999", "1e-05", "-Infinity", "t", `\x00ff`,
		"0001-01-01", "9999-12-31 23:59:59.999999", "1969-12-31 23:59:59.5+00", "2024-01-01 00:00:00+02",
	} {
		f.Add(plain, uint8(37), uint8(6))
	}
	f.Fuzz(func(t *testing.T, plain string, precision, scale uint8) {
		decimal := storage{Form: asDecimal, Precision: 1 + int(precision)%38}
		decimal.Scale = int(scale) % (decimal.Precision + 1)
		storages := []storage{decimal}
		for f := range parquetTypes() {
			storages = append(storages, storage{Form: f})
		}
		for _, s := range storages {
			physical, fits := s.parse(nil, []byte(plain))
			want, isPrinted := meaningOf(s, plain)
			if !fits || !isPrinted {
				continue
			}
			again := string((&column{storage: s}).appendPlain(nil, physical, s))
			if got, _ := meaningOf(s, again); got != want {
				t.Fatalf("%q stored as %+v came back as %q", plain, s, again)
			}
		}
	})
}

// Ranges that are accepted hold each row at most once, and with the others, all rows.
func FuzzRanges(f *testing.F) {
	for _, text := range []string{"0+25,40+3", "5+1,0+5", "0+2,1+2", "", "9223372036854775807+1", "0+5,5+9223372036854775807"} {
		f.Add(text, uint8(50))
	}
	f.Fuzz(func(t *testing.T, text string, rows uint8) {
		ranges, err := ParseRanges(text)
		if err != nil {
			return
		}
		if again, err := ParseRanges(ranges.String()); err != nil || !slices.Equal(again, ranges) {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, ranges, again, err)
		}
		if ranges, err = ranges.ordered(int64(rows)); err != nil {
			return
		}
		seen := make([]int, rows)
		for _, part := range slices.Concat(ranges, ranges.others(int64(rows))) {
			for row := part.From; row < part.To; row++ {
				seen[row]++
			}
		}
		if slices.ContainsFunc(seen, func(n int) bool { return n != 1 }) {
			t.Fatalf("%q and its others count the rows %v", text, seen)
		}
	})
}

func TestEveryDayIsParsedAsTheCalendarHasIt(t *testing.T) {
	for day := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() <= 9999; day = day.Add(24 * time.Hour) {
		if got, ok := parseDate(printDate(nil, day)); !ok || got*secondsPerDay != day.Unix() {
			t.Fatalf("%v is day %d, %v", day, got, ok)
		}
	}
}
