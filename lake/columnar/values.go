package columnar

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"
)

// lengthBytes is the size of the length before each PLAIN byte array.
const lengthBytes = 4

// Values is a list of physical values, none of them null: little-endian
// numbers, 12-byte INT96s, big-endian decimals, one byte per boolean, or text.
type Values struct {
	data  []byte
	width int // of every value; 0 if offsets tell
	// Value i is data[offsets[i]+gap : offsets[i+1]]. A gap of lengthBytes
	// lets a PLAIN page serve as it is, and a gap of 0 an Arrow array.
	offsets []uint32
	gap     uint32
}

// Len counts the values.
func (v *Values) Len() int {
	if v.width > 0 {
		return len(v.data) / v.width
	}
	return max(len(v.offsets)-1, 0)
}

// At returns value i, which the caller must not change.
func (v *Values) At(i uint32) []byte {
	if v.width > 0 {
		return v.data[int(i)*v.width:][:v.width]
	}
	return v.data[v.offsets[i]+v.gap : v.offsets[i+1]]
}

// longest returns the size of the longest value.
func (v *Values) longest() (size int) {
	for i := range uint32(v.Len()) {
		size = max(size, len(v.At(i)))
	}
	return size
}

// Int64s views the values of an Int64 column, which the caller must not change.
func (v *Values) Int64s() []int64 { return unsafecast.Slice[int64](v.data) }

// slice shares values from up to to.
func (v *Values) slice(from, to int) Values {
	if v.width > 0 {
		return Values{data: v.data[from*v.width : to*v.width], width: v.width}
	}
	return Values{data: v.data, offsets: v.offsets[from : to+1], gap: v.gap}
}

// reset empties v and keeps its memory. From here on, whatever is added leaves
// data in the PLAIN encoding.
func (v *Values) reset(width int) {
	*v = Values{data: v.data[:0], width: width, offsets: append(v.offsets[:0], 0), gap: lengthBytes}
}

func (v *Values) add(value []byte) {
	if v.width > 0 {
		v.data = appendBytes(v.data, value)
		return
	}
	v.data = appendBytes(binary.LittleEndian.AppendUint32(v.data, uint32(len(value))), value)
	v.offsets = append(v.offsets, uint32(len(v.data)))
}

// plain reports whether v's data is in the PLAIN encoding.
func (v *Values) plain() bool { return v.width > 0 || v.gap == lengthBytes }

// span returns the data of the values from up to to.
func (v *Values) span(from, to int) []byte {
	if v.width > 0 {
		return v.data[from*v.width : to*v.width]
	}
	return v.data[v.offsets[from]:v.offsets[to]]
}

// addRange adds the values of src from up to to.
func (v *Values) addRange(src *Values, from, to int) {
	if from == to || !src.plain() {
		for i := from; i < to; i++ {
			v.add(src.At(uint32(i)))
		}
		return
	}
	if v.width == 0 {
		var ends []uint32
		v.offsets, ends = extend(v.offsets, to-from)
		shift := uint32(len(v.data)) - src.offsets[from]
		for i, end := range src.offsets[from+1:][:len(ends)] {
			ends[i] = end + shift
		}
	}
	v.data = appendBytes(v.data, src.span(from, to))
}

// addSelected adds the selected values of src.
func (v *Values) addSelected(src *Values, s selection) {
	for part, gapless := range s.stretches() {
		if from, to := part.bounds(); gapless {
			v.addRange(src, from, to)
		} else {
			addPicked(v, src, part.at, part.base)
		}
	}
}

// addPicked adds to v the values of src at picks, which count from base.
func addPicked[P uint16 | uint32](v *Values, src *Values, picks []P, base P) {
	before := v.Len()
	switch width := v.width; {
	case len(picks) == 0:
	case width == 4 && src.width == 4:
		v.data, _ = extend(v.data, 4*len(picks))
		gatherFixed(as[[4]byte](v)[before:], as[[4]byte](src), picks, base)
	case width == 8 && src.width == 8:
		v.data, _ = extend(v.data, 8*len(picks))
		gatherFixed(as[[8]byte](v)[before:], as[[8]byte](src), picks, base)
	case width == 12 && src.width == 12:
		v.data, _ = extend(v.data, 12*len(picks))
		gatherFixed(as[[12]byte](v)[before:], as[[12]byte](src), picks, base)
	case width == 0 && src.width == 0:
		gatherText(v, src, picks, base)
	default:
		for _, at := range picks {
			v.add(src.At(uint32(at - base)))
		}
	}
}

// as views values of a fixed width as an array.
func as[T [4]byte | [8]byte | [12]byte](v *Values) []T { return unsafecast.Slice[T](v.data) }

func gatherFixed[T uint32 | [4]byte | [8]byte | [12]byte, P uint16 | uint32](dst, src []T, picks []P, base P) {
	for i, at := range picks[:len(dst)] {
		dst[i] = src[at-base]
	}
}

func gatherText[P uint16 | uint32](v *Values, src *Values, picks []P, base P) {
	from, starts, gap, at := src.data, src.offsets, src.gap, len(v.data)
	offsets, ends := extend(v.offsets, len(picks))
	end := uint32(at)
	for i, pick := range picks[:len(ends)] {
		end += lengthBytes + starts[int(pick-base)+1] - starts[pick-base] - gap
		ends[i] = end
	}
	// Moving a fixed block is much quicker than a call to copy. What it
	// carries past the value's end is overwritten by the next value.
	type block = [48]byte
	to, _ := extend(v.data, int(end)-at+len(block{}))
	for i, pick := range picks[:len(ends)] {
		value, next := from[starts[pick-base]+gap:], int(ends[i])
		size := next - at - lengthBytes
		binary.LittleEndian.PutUint32(to[at:], uint32(size))
		if size <= len(block{}) && len(value) >= len(block{}) {
			*(*block)(to[at+lengthBytes:]) = block(value)
		} else {
			copy(to[at+lengthBytes:next], value)
		}
		at = next
	}
	v.data, v.offsets = to[:end], offsets
}

// resize returns s with length n and undefined content.
func resize[T byte | uint16 | uint32](s []T, n int) []T {
	s, _ = extend(s[:0], n)
	return s
}

// extend lengthens s by n items of undefined content.
func extend[T byte | uint16 | uint32](s []T, n int) (all, added []T) {
	if len(s)+n > cap(s) {
		// append would grow in small steps, and touch all the memory of each.
		s = append(make([]T, 0, max(len(s)+n, 2*cap(s))), s...)
	}
	all = s[:len(s)+n]
	return all, all[len(s):]
}

// appendBytes is append, with the growth of extend.
func appendBytes(s, more []byte) []byte {
	s, added := extend(s, len(more))
	copy(added, more)
	return s
}
