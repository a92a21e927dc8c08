package columnar

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// Hash returns a hash of a physical value, which is 0 for an empty one. It is for
// comparing values within one process, and must not be stored.
func Hash(value []byte, seed uint64) uint64 {
	switch len(value) {
	case 0:
		return 0
	case 4:
		return scramble(uint64(binary.LittleEndian.Uint32(value)) - seed)
	case 8:
		return scramble(binary.LittleEndian.Uint64(value) + seed)
	}
	// A seed would slow the library down for short values.
	return scramble(xxh3.Hash(value) ^ seed)
}

// AppendHashes adds the [Hash] of each value to dst.
func (v *Values) AppendHashes(dst []uint64, seed uint64) []uint64 {
	if v.width == 8 {
		for _, n := range v.Int64s() {
			dst = append(dst, scramble(uint64(n)+seed))
		}
		return dst
	}
	for i := range uint32(v.Len()) {
		dst = append(dst, Hash(v.At(i), seed))
	}
	return dst
}

// scramble is the finalizer of MurmurHash3. It gives different numbers different results.
func scramble(x uint64) uint64 {
	x = (x ^ x>>33) * 0xff51afd7ed558ccd
	x = (x ^ x>>33) * 0xc4ceb9fe1a85ec53
	return x ^ x>>33
}
