package deltacsv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/columnar/literal"
)

// What can be wrong with a text, besides the outcomes of any value.
const (
	lostQuotes  = literal.DoesNotFit + 1 + iota // it is bare where the exporter quotes it
	paddedQuote                                 // space comes before its opening quote
	quotedCode                                  // it is a text such as "0010" in a column of numbers
)

// mostSeen is how many spellings of one column are remembered: few enough to stay
// in the processor's nearest cache.
const mostSeen = 1024

// seenValue is a field that was converted before. Most columns of a ledger have
// few values, so most fields need only be recognised.
type seenValue struct {
	head, tail    uint64 // the first and last eight bytes
	start         uint32
	size          uint32 // with the separator, so 0 marks a free slot
	code, rounded uint32
}

// reuseCodes gives codes to the rows from row on, as long as their field has been
// seen. At the first that has not, it remembers the field and returns its row
// and its slot, for the caller to fill in. starts begins with the column's field.
func (p *parser) reuseCodes(codes []uint32, row int, starts []uint32, shift int) (next int, slot *seenValue, rounded uint32) {
	// Each offset lies in the text, which padding follows, so loads need no checks.
	text, stride := unsafe.Pointer(unsafe.SliceData(p.text)), p.stride()                                              //nolint:gosec // see above
	load := func(offset uint32) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(text, offset))[:]) } //nolint:gosec // see above
	for at := row * stride; row < len(codes); row, at = row+1, at+stride {
		start, size := starts[at], starts[at+1]-starts[at]
		// No branch depends on the length, which the processor could not predict.
		excess := int32(size) - 9
		overEight := uint32(excess &^ (excess >> 31))
		mask := p.masks[(size-overEight)%16]
		head, tail := load(start)&mask, load(start+overEight)&mask
		s := &p.seen[(head^bits.RotateLeft64(tail, 29))*0x9e3779b97f4a7c15>>(shift&63)%mostSeen]
		differs := (s.head ^ head) | (s.tail ^ tail) | uint64(s.size^size)
		for i := uint32(8); i < overEight && differs == 0; i += 8 {
			differs = load(start+i) ^ load(s.start+i)
		}
		if differs != 0 {
			s.head, s.tail, s.start, s.size = head, tail, start, size
			return row, s, rounded
		}
		codes[row], rounded = s.code, rounded+s.rounded
	}
	return row, nil, rounded
}

// convert gives each row a code in one column, and stops at the first fault.
func (p *parser) convert(b *Batch, field int, wellEncoded bool) *fault {
	const trialRows = 128
	if b.Rows == 0 {
		return nil
	}
	c, starts, stride := &b.columns[field], p.starts[field:], p.stride()
	slotBits := bits.Len(uint(min(4*b.Rows, mostSeen-1)))
	clear(p.seen[:1<<slotBits])
	for size := range 9 {
		p.masks[size+1] = 1<<(8*size) - 1
	}
	var unused seenValue
	for row, looking := 0, true; row < b.Rows; row++ {
		// Where every value is new, looking for it only costs time.
		slot := &unused
		looking = looking && (row < trialRows || c.count < row)
		if looking {
			var rounded uint32
			row, slot, rounded = p.reuseCodes(c.codes, row, starts, 64-slotBits)
			b.Rounded += int64(rounded)
			if slot == nil {
				break
			}
		}
		start := starts[row*stride]
		raw := p.text[start : starts[row*stride+1]-1]
		if !wellEncoded && !utf8.Valid(raw) {
			return &fault{offset: int(start), field: field, reason: notUTF8}
		}
		code, result := c.add(raw)
		if result > literal.Rounded {
			return c.refusal(int(start), field, raw, result)
		}
		slot.code, slot.rounded, c.codes[row], b.Rounded = code, uint32(result), code, b.Rounded+int64(result)
	}
	return nil
}

// add appends the value of a field to the column's dictionary, and returns its
// code. The capacity of raw goes on for padding bytes.
func (c *column) add(raw []byte) (code uint32, result literal.Outcome) {
	var present bool
	if c.Syntax == literal.Text {
		present, result = c.addText(raw)
	} else {
		present, result = c.addFixed(raw)
	}
	if !present {
		c.hasNulls = true
		return columnar.Null, result
	}
	if c.Syntax == literal.Bool { // whose dictionary is always false, true
		return uint32(c.values[0]), result
	}
	c.count++
	return uint32(c.count - 1), result
}

func (c *column) addFixed(raw []byte) (present bool, result literal.Outcome) {
	if len(raw) == 0 {
		return false, literal.Exact
	}
	if need := (c.count+1)*c.Width + padding; need > len(c.values) {
		c.values = slices.Grow(c.values, need-len(c.values))
		c.values = c.values[:cap(c.values)]
	}
	n, result := c.Scan(c.values[c.count*c.Width:], raw[:len(raw)+padding])
	if n == len(raw) {
		return true, result
	}
	// Other programs quote or pad what the exporter leaves bare.
	isQuoted := bytes.IndexByte(raw, '"') >= 0
	raw = bare(raw)
	if isQuoted && (c.Syntax == literal.Int || c.Syntax == literal.Decimal) && isCode(raw) {
		return true, quotedCode
	}
	if len(raw) == 0 {
		return false, literal.Exact
	}
	n, result = c.Scan(c.values[c.count*c.Width:], raw[:len(raw)+padding])
	if n != len(raw) {
		result = literal.Malformed
	}
	return true, result
}

// isCode reports whether a text would lose characters as a number, as 0010 and +45 do.
func isCode(text []byte) bool {
	text = bytes.TrimPrefix(text, []byte("-"))
	return len(text) > 1 && (text[0] == '+' || text[0] == '0' && '0' <= text[1] && text[1] <= '9')
}

// bare returns a field without the quotes and space around it.
func bare(raw []byte) []byte {
	raw = bytes.TrimSpace(raw)
	if len(raw) >= 2 && raw[0] == '"' && raw[len(raw)-1] == '"' {
		return bytes.TrimSpace(raw[1 : len(raw)-1])
	}
	return raw
}

func (c *column) addText(raw []byte) (present bool, result literal.Outcome) {
	start := len(c.values)
	switch {
	case len(raw) == 0:
	case raw[0] == '"':
		if !c.appendUnquoted(raw) {
			return false, literal.Malformed
		}
	case raw[0] == ' ' && bytes.HasPrefix(bytes.TrimLeft(raw, " "), []byte(`"`)):
		return false, paddedQuote // taken for an option, it would be stored with its quotes
	case c.quoted, c.resaved && len(bytes.Trim(raw, "0123456789.-+E/:%")) == 0:
		return false, lostQuotes
	case bytes.IndexByte(raw, ',') >= 0: // splitRowByBlocks took a quote in an option for the start of a text
		return false, literal.Malformed
	default:
		c.values = append(c.values, raw...)
	}
	if len(c.values) > start {
		c.offsets = append(c.offsets, int32(len(c.values)))
	}
	return len(c.values) > start, literal.Exact
}

// appendUnquoted copies a quoted text eight bytes at a time, and takes back what
// follows a quote or a backslash. It reports whether raw is exactly one such text.
func (c *column) appendUnquoted(raw []byte) bool {
	values, data := c.values, raw[:len(raw)+padding]
	for at := 1; at < len(raw); {
		word, n := binary.LittleEndian.Uint64(data[at:]), len(values)
		values = binary.LittleEndian.AppendUint64(values, word)
		special := equalBytes(word, '"') | equalBytes(word, '\\')
		if special == 0 {
			at += 8
			continue
		}
		plain := bits.TrailingZeros64(special) / 8
		values, at = values[:n+plain], at+plain+1
		if data[at-1] == '"' {
			c.values = values
			return at == len(raw) || at < len(raw) && len(bytes.TrimLeft(raw[at:], afterQuote)) == 0
		}
		if data[at] != '"' && data[at] != '\\' {
			return false
		}
		values, at = append(values, data[at]), at+1
	}
	return false
}
