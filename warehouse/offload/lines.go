package offload

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// A line is one row in the text format of PostgreSQL's COPY.
const (
	nullField = `\N`
	// Each of escapedBytes is written as a backslash and its letter.
	escapedBytes  = "\\\b\f\n\r\t\v"
	escapeLetters = `\bfnrtv`
)

// splitter cuts lines into their plain values.
type splitter struct {
	// width is how many values a line has.
	width     int
	values    [][]byte
	unescaped []byte
}

// each calls fn with the values of every line in data, which are valid only in
// fn. A null is nil. Every engine exports whole lines.
func (s *splitter) each(data []byte, fn func(values [][]byte) error) (int, error) {
	for rest := data; len(rest) > 0; {
		end := bytes.IndexByte(rest, '\n')
		if end < 0 {
			return 0, errors.New("the database sent part of a row")
		}
		s.split(rest[:end])
		if len(s.values) != s.width {
			return 0, fmt.Errorf("the database sent a row of %d values for %d columns", len(s.values), s.width)
		}
		if err := fn(s.values); err != nil {
			return 0, err
		}
		rest = rest[end+1:]
	}
	return len(data), nil
}

// lineWriter hands the values of each line that is written to it to add.
type lineWriter struct {
	lines splitter
	add   func(values [][]byte) error
}

func (w *lineWriter) Write(data []byte) (int, error) { return w.lines.each(data, w.add) }

func (s *splitter) split(line []byte) {
	s.values, s.unescaped = s.values[:0], s.unescaped[:0]
	hasEscapes := bytes.IndexByte(line, '\\') >= 0
	for more := true; more; {
		field := line
		end := bytes.IndexByte(line, '\t')
		more = end >= 0
		if more {
			field, line = line[:end], line[end+1:]
		}
		if hasEscapes {
			field = s.unescape(field)
		}
		s.values = append(s.values, field)
	}
}

func (s *splitter) unescape(field []byte) []byte {
	if string(field) == nullField {
		return nil
	}
	if bytes.IndexByte(field, '\\') < 0 {
		return field
	}
	start := len(s.unescaped)
	for i := 0; i < len(field); i++ {
		b := field[i]
		if b == '\\' && i+1 < len(field) {
			i++
			b = escapedBytes[max(0, strings.IndexByte(escapeLetters, field[i]))]
		}
		s.unescaped = append(s.unescaped, b)
	}
	return s.unescaped[start:]
}

// appendField adds a plain value to a line.
func appendField(line, plain []byte) []byte {
	if plain == nil {
		return append(line, nullField...)
	}
	for _, b := range plain {
		if b <= '\r' || b == '\\' {
			if i := strings.IndexByte(escapedBytes, b); i >= 0 {
				line = append(line, '\\', escapeLetters[i])
				continue
			}
		}
		line = append(line, b)
	}
	return line
}

// hasher hashes the plain values of one column, so that the spellings of one value hash alike.
type hasher struct {
	storage
	// isNumber is set where zeros at the end of a fraction say nothing, and isPadded where spaces at the end do not.
	isNumber, isFloat, isPadded bool
}

// hasher tells 1.5 from 1.50 where the table does, unless it goes by value.
func (c *column) hasher(byValue bool) hasher {
	isNumber := (c.Form == asDecimal || c.live.Shape.Kind == conn.KindDecimal) && (byValue || !c.hasFreeScale())
	name, _, sized := strings.Cut(c.live.Portable, "(")
	return hasher{
		storage: c.storage, isNumber: isNumber, isFloat: c.Form == asFloat || c.Form == asDouble,
		isPadded: sized && (name == "character" || name == "char" || name == "nchar"),
	}
}

// nullHash is the hash of a null.
const nullHash = 0

func (h *hasher) hash(plain []byte) uint64 {
	switch {
	case plain == nil:
		return nullHash
	case h.isNumber:
		plain = withoutTrailingZeros(plain)
	case h.isFloat:
		plain, _ = h.parse(nil, plain)
	case h.isPadded:
		plain = bytes.TrimRight(plain, " ")
	}
	return xxh3.Hash(plain)
}

// withoutTrailingZeros takes off the zeros at the end of a number's fraction, and then a point that is left.
func withoutTrailingZeros(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 {
		return number
	}
	end := len(number)
	for number[end-1] == '0' {
		end--
	}
	if number[end-1] == '.' {
		end--
	}
	return number[:end]
}

// addValue returns the hash of a row with one more value.
func addValue(row, value uint64) uint64 {
	const largeOddNumber = 0x9e3779b97f4a7c15
	return (bits.RotateLeft64(row, 29) + value + 1) * largeOddNumber
}

// rowHasher hashes whole rows.
type rowHasher []hasher

// rowHasher is for telling whether a row is just as it was.
func (d definition) rowHasher() rowHasher { return d.hashers(false) }

// valueHasher is for telling whether the database would take two rows for equal.
func (d definition) valueHasher() rowHasher { return d.hashers(true) }

func (d definition) hashers(byValue bool) rowHasher {
	hashers := make(rowHasher, len(d.Columns))
	for i := range hashers {
		hashers[i] = d.Columns[i].hasher(byValue)
	}
	return hashers
}

func (h rowHasher) hash(values [][]byte) (row uint64) {
	for i := range h {
		row = addValue(row, h[i].hash(values[i]))
	}
	return row
}

// weighted is what a row adds to the checksum of a list of rows, which depends on their order.
func weighted(hash uint64, row int64) uint64 { return hash * uint64(2*row+1) }
