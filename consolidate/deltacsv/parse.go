package deltacsv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/lakearchive/lakearchive/lake/columnar/literal"
)

// padding is how far past the end of a value the parser may read or write.
const padding = max(64, literal.Padding)

// parser holds what is needed only while a chunk is parsed. It first finds where
// every field starts, and then converts one column at a time.
type parser struct {
	header *header
	text   []byte // ends in a line break; its capacity goes on for padding bytes
	last   bool   // text is the end of its file
	end    int    // of the last whole row

	// starts holds, row after row, the offset of each field and one past the
	// row's end. A field ends one byte before the next starts.
	starts    []uint32
	seen      [mostSeen]seenValue
	masks     [16]uint64 // by a field's size with its separator, up to 9: its bytes of a word
	values    []byte
	offsets   []int32
	firstLine int
	offset    int64 // of text in its file
}

// parse reads the rows of text into b. Unless text is the last of its file, it
// may end inside a quoted value: p.end is then where that row starts.
func (p *parser) parse(b *Batch, h *header, text []byte, last bool) *fault {
	p.header, p.text, p.last = h, slices.Grow(text, padding), last
	clear(p.text[len(text) : len(text)+padding])
	// Splitting by blocks assumes that every quote opens or closes a text, which a
	// quote inside an option does not. A value then fails to convert, and the rows
	// are split again byte by byte. Only that second try reports a fault.
	if p.parseRows(b, false) == nil {
		return nil
	}
	return p.parseRows(b, true)
}

func (p *parser) parseRows(b *Batch, byBytes bool) *fault {
	first := p.findRows(byBytes)
	b.reset(p.header, len(p.starts)/p.stride())
	wellEncoded := utf8.Valid(p.text[:p.end])
	for field := range b.columns {
		// A dictionary grows in the parser's memory, and is then copied to fit.
		c := &b.columns[field]
		values, offsets := c.values, c.offsets
		c.values, c.offsets = p.values[:0], append(p.offsets[:0], 0)
		if problem := p.convert(b, field, wellEncoded); problem != nil && (first == nil || problem.offset < first.offset) {
			first = problem
		}
		p.values, p.offsets = c.values, c.offsets
		if c.Syntax != literal.Text {
			c.values = c.values[:c.count*c.Width]
		}
		c.values, c.offsets = append(resize(values, len(c.values))[:0], c.values...), append(resize(offsets, len(c.offsets))[:0], c.offsets...)
	}
	return first
}

func (p *parser) stride() int { return len(p.header.fields) + 1 }

// findRows fills p.starts, up to the first fault.
func (p *parser) findRows(byBytes bool) *fault {
	p.starts, p.end = p.starts[:0], 0
	for backslash := -1; p.end < len(p.text); {
		lineEnd := p.end + bytes.IndexByte(p.text[p.end:], '\n')
		if backslash < p.end {
			backslash = p.nextBackslash(p.end)
		}
		if !byBytes && p.splitRowByBlocks(lineEnd, backslash) {
			p.end = lineEnd + 1
			continue
		}
		next, problem := p.splitRowByBytes()
		if problem != nil || next < 0 {
			return problem
		}
		p.end = next
	}
	return nil
}

func (p *parser) nextBackslash(from int) int {
	if i := bytes.IndexByte(p.text[min(from, len(p.text)):], '\\'); i >= 0 {
		return from + i
	}
	return len(p.text) + padding
}

// splitRowByBlocks adds the line at p.end as a row, if the commas outside its quotes make
// one. It looks at 64 bytes at a time, as bits, so that it seldom branches.
// backslash is the offset of the next one.
func (p *parser) splitRowByBlocks(lineEnd, backslash int) bool {
	fields, at := len(p.header.fields), p.end
	if lineEnd-at > MaxFieldBytes || p.holdsNoRow(p.text[at:lineEnd]) {
		return false
	}
	p.starts = slices.Grow(p.starts, fields+2*padding)
	starts, data := p.starts[len(p.starts):cap(p.starts)], p.text[:len(p.text)+padding]
	starts[0] = uint32(at)
	count := 1
	var inText, escaped uint64 // both carry over into the next block
	for ; at < lineEnd && count <= fields; at += 64 {
		commas, quotes := commasAndQuotes((*[64]byte)(data[at:]))
		for ; backslash < min(at+64, lineEnd); backslash = p.nextBackslash(backslash + 2) {
			quotes &^= 2 << (backslash - at)
			escaped |= uint64(backslash-at+1) / 64 << 1
		}
		quotes, escaped = quotes&^(escaped&1), escaped>>1
		if rest := lineEnd - at; rest < 64 {
			commas, quotes = commas&(1<<rest-1), quotes&(1<<rest-1)
		}
		// Make each bit the parity of the quotes up to it.
		quotes ^= quotes << 1
		quotes ^= quotes << 2
		quotes ^= quotes << 4
		quotes ^= quotes << 8
		quotes ^= quotes << 16
		quotes ^= quotes<<32 ^ inText
		commas, inText = commas&^quotes, uint64(int64(quotes)>>63)

		next, found := uint32(at+1), bits.OnesCount64(commas)
		for i := count; commas != 0; i += 6 { // what is written past the last is overwritten
			out := (*[6]uint32)(starts[i:])
			out[0], commas = next+uint32(bits.TrailingZeros64(commas)), commas&(commas-1)
			out[1], commas = next+uint32(bits.TrailingZeros64(commas)), commas&(commas-1)
			out[2], commas = next+uint32(bits.TrailingZeros64(commas)), commas&(commas-1)
			out[3], commas = next+uint32(bits.TrailingZeros64(commas)), commas&(commas-1)
			out[4], commas = next+uint32(bits.TrailingZeros64(commas)), commas&(commas-1)
			out[5], commas = next+uint32(bits.TrailingZeros64(commas)), commas&(commas-1)
		}
		count += found
	}
	if count != fields || inText != 0 {
		return false
	}
	starts[fields] = uint32(p.withoutReturn(lineEnd) + 1)
	p.starts = p.starts[:len(p.starts)+fields+1]
	return true
}

// withoutReturn returns where the line that ends at lineEnd stops holding data.
func (p *parser) withoutReturn(lineEnd int) int {
	for lineEnd > p.end && p.text[lineEnd-1] == '\r' {
		lineEnd--
	}
	return lineEnd
}

const (
	ones    = 0x0101010101010101
	topBits = 0x80 * ones
)

// commasAndQuotes returns a bit for each byte of block that is one of those.
func commasAndQuotes(block *[64]byte) (commas, quotes uint64) {
	for i := 0; i < 64; i += 16 {
		a, b := binary.LittleEndian.Uint64(block[i:]), binary.LittleEndian.Uint64(block[i+8:])
		commas = commas>>2 | equalBytes(a, ',')>>1 | equalBytes(b, ',')
		quotes = quotes>>2 | equalBytes(a, '"')>>1 | equalBytes(b, '"')
	}
	return transpose(commas), transpose(quotes)
}

// equalBytes sets the top bit of each byte of word that is char, and no other bit.
func equalBytes(word, char uint64) uint64 {
	return topBits &^ ((word&^topBits ^ char*ones) + 0x7f*ones | word)
}

// transpose mirrors a matrix of 8 by 8 bits (Hacker's Delight, section 7-3).
func transpose(x uint64) uint64 {
	t := (x ^ x>>7) & 0x00aa00aa00aa00aa
	x ^= t ^ t<<7
	t = (x ^ x>>14) & 0x0000cccc0000cccc
	x ^= t ^ t<<14
	t = (x ^ x>>28) & 0x00000000f0f0f0f0
	return x ^ t ^ t<<28
}
