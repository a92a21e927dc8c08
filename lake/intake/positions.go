package intake

import (
	"context"
	"regexp"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// An index of integers without a name mostly holds the positions that rows had in a data frame,
// which differ when the rows come again. It may also hold their only key. So it counts
// where a file is found to leave, and does not count where a run is stopped.
// The same goes for the difference between NaN and null, which pandas does not keep.

// unnamedIndex matches the names under which pandas and Dask store an index that has none.
var unnamedIndex = regexp.MustCompile(`^__(index_level_\d+|null_dask_index)__$`)

func isPosition(name string, t columnar.Type) bool {
	return (t.Kind == columnar.KindInt || t.Kind == columnar.KindUint) && unnamedIndex.MatchString(name)
}

// withoutPositions returns the names of the other columns, or all names if there are no others.
func withoutPositions(names []string, types map[string]columnar.Type) []string {
	values := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return isPosition(name, types[name]) })
	if len(values) == 0 {
		return names
	}
	return values
}

// commonValues names the common columns that are not positions.
func (g *group) commonValues() []string { return withoutPositions(g.common, g.new[0].columns) }

// exactHashing tells all values apart, and sets hasNaN.
func (f *file) exactHashing() ([]string, hasher) {
	return f.in.common, func(c columnar.Column) func([]byte) uint64 {
		hash := valueHasher(c)
		return onNaN(c, hash, func(value []byte) uint64 {
			f.hasNaN = true
			return hash(value)
		})
	}
}

// looseHashing leaves out positions, and takes NaN for null.
func (f *file) looseHashing() ([]string, hasher) {
	return f.in.commonValues(), func(c columnar.Column) func([]byte) uint64 { return onNaN(c, valueHasher(c), asNull) }
}

// valuesCompared is [file.comparedInFull] for all columns but positions.
func (f *file) valuesCompared() bool {
	for name, t := range f.columns {
		if !isPosition(name, t) && !slices.Contains(f.in.common, name) {
			return false
		}
	}
	return !f.nested
}

// recountLoosely counts the shared rows of files anew, without positions and with NaN as null, once it is settled which
// of them leave. A partition that is stopped already keeps its counts, since more rows are now equal by chance.
func (j judge) recountLoosely(ctx context.Context, st lake.Reader, groups []*group, files []*file, space *spill.Space) error {
	repeats := func(f *file) bool { return !f.leaves && f.repeatsStoredRows() }
	again := map[*group]bool{}
	for _, g := range groups {
		hasNaN := slices.ContainsFunc(slices.Concat(g.new, g.stored), func(f *file) bool { return f.hasNaN })
		if hasNaN || len(g.commonValues()) < len(g.common) {
			stopped := j.answers.Rewritten != Replace && slices.ContainsFunc(g.new, repeats) || j.checkOneVersion(g) != nil
			again[g] = !stopped
		}
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !again[f.in] })
	if len(files) == 0 {
		return nil
	}
	hashes, err := hashFiles(ctx, st, files, space, (*file).looseHashing, false)
	if err != nil {
		return err
	}
	return hashes.count(ctx, groups)
}
