package intake

import (
	"fmt"
	"path"
	"strconv"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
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

// formerSpelling is what earlier builds remembered an erasure by, in place of [rule.Canonical].
func formerSpelling(p partition.Path) partition.Path { return asReadersSee(p, nil) }

// checkNoneRespelled refuses a new partition that has the canonical form of a stored one, such as year=2023.0
// beside year=2023. Only the user knows whether the job has changed its spelling, or they are two codes.
func (j judge) checkNoneRespelled(groups []*group) error {
	if j.exported || j.answers.Rewritten == Add {
		return nil
	}
	var fresh []*group
	emptied := map[partition.Path]bool{}
	for _, g := range groups {
		if len(g.stored) == 0 {
			fresh = append(fresh, g)
		} else if j.answers.Rewritten == Replace && rowsOf(g.new) == 0 {
			emptied[asReadersSee(g.partition, j.textKeys)] = true
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	stored, seen := map[partition.Path]partition.Path{}, map[partition.Path]bool{}
	for _, f := range j.snapshot.Files {
		in := asReadersSee(f.Partition, j.textKeys)
		if j.isNew(f) || f.Rows == 0 || emptied[in] || seen[in] {
			continue
		}
		canonical := rule.Canonical(in)
		if stored[canonical] != "" && j.memory.adds(j.answers.Rewritten) {
			return nil // the user has accepted such a pair
		}
		stored[canonical], seen[in] = f.Partition, true
	}
	for _, g := range fresh {
		if other := stored[rule.Canonical(g.partition)]; other != "" {
			return lake.Mark(fmt.Errorf("the new partition %s may be the stored %s in another spelling%s; if so, give its folder the stored spelling, "+
				"or, if it holds all rows, write a Parquet file without rows to %s and run %s with --rewritten %s, which sets the stored ones aside; "+
				"if they are two codes, run %[5]s with --rewritten %[7]s",
				g.partition, other, mayDouble, path.Join(j.snapshot.Layout.Root(), string(other)), j.command(), Replace, Add), ErrRepeats)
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
