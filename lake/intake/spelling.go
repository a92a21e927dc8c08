package intake

import (
	"strconv"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/table"
)

// Writers spell one partition in several ways. Readers take a%20b and "a b" for the
// same, and month=4 and month=04, so a file in either may repeat rows of the other.

// asReadersSee gives all spellings of a partition one. The values of textKeys are not
// read as numbers.
func asReadersSee(p partition.Path, textKeys map[string]bool) partition.Path {
	fields := p.Fields()
	for i, f := range fields {
		if n, err := strconv.ParseInt(f.Value, 10, 64); err == nil && !textKeys[f.Key] {
			fields[i].Value = strconv.FormatInt(n, 10)
		}
	}
	return partition.Of(fields...)
}

// plainSpelling is asReadersSee for what is remembered, which must not depend on the
// dataset's other partitions.
func plainSpelling(p partition.Path) partition.Path { return asReadersSee(p, nil) }

// textKeysOf returns the keys that have a value which the Delta table reads as no number. Their
// values are codes, among which 01 is not 1.
func textKeysOf(files []entity.File) map[string]bool {
	keys := map[string]bool{}
	var last partition.Path
	for _, file := range files {
		if file.Partition == last {
			continue
		}
		last = file.Partition
		for _, f := range last.Fields() {
			if f.Value != "" && !table.IsNumber(f.Key, f.Value) {
				keys[f.Key] = true
			}
		}
	}
	return keys
}
