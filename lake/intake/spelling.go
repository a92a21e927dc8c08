package intake

import (
	"fmt"
	"strconv"

	"github.com/lakearchive/lakearchive/lake"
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

// checkNoneRespelled refuses a new partition whose code differs from a stored one only by leading
// zeros, such as mm=04 beside mm=4. Only the user knows whether the job has changed its spelling.
func (j judge) checkNoneRespelled(groups []*group) error {
	if j.exported || len(j.textKeys) == 0 || j.memory.adds(j.answers.Rewritten) {
		return nil
	}
	fresh := map[partition.Path]*group{}
	for _, g := range groups {
		if len(g.stored) == 0 {
			fresh[plainSpelling(g.partition)] = g
		}
	}
	for _, f := range j.snapshot.Files {
		if len(fresh) == 0 || j.isNew(f) || f.Rows == 0 {
			continue
		}
		if g := fresh[plainSpelling(f.Partition)]; g != nil {
			return lake.Mark(fmt.Errorf("the new partition %s may be the stored %s in another spelling%s; if so, give its folder the stored spelling; "+
				"if they are two codes, run %s with --rewritten %s", g.partition, f.Partition, mayDouble, j.command(), Add), ErrRepeats)
		}
	}
	return nil
}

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
