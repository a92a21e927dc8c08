package consolidate

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// digester sums a hash of each value of a row, seeded by its column's name.
// Nulls and empty text add nothing, so neither does a missing column. Each
// digest is compared with only one other, so 64 bits are ample.
type digester struct {
	sums, ofValue []uint64
}

// digests returns one for each row of the named columns. They are valid until the next call.
func (d *digester) digests(names []string, vectors []columnar.Vector) []uint64 {
	rows := vectors[0].Len()
	d.sums = slices.Grow(d.sums[:0], rows)[:rows]
	sums := d.sums
	clear(sums)
	for c := range vectors {
		v, seed := &vectors[c], xxh3.HashString(names[c])
		values := uint32(v.Values.Len())
		if int(values) > 2*rows { // a large dictionary, of which these rows use little
			for row, code := range v.Codes {
				if code != columnar.Null {
					sums[row] += columnar.Hash(v.Values.At(code), seed)
				}
			}
			continue
		}
		d.ofValue = append(v.Values.AppendHashes(d.ofValue[:0], seed), 0) // the last is for a null
		ofValue := d.ofValue
		for row, code := range v.Codes[:len(sums)] {
			sums[row] += ofValue[min(code, values)]
		}
	}
	return sums
}
