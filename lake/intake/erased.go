package intake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A dataset's rows have no key, so an erasure keeps a hash of each whole row among the
// destroyed keys. Every file that comes from outside is searched for those, until a
// commit that has judged it clears [entity.File.Unchecked].

// ErasedRows is a file that holds only rows which are being erased, as they were before.
type ErasedRows struct {
	Partition partition.Path
	Open      func(context.Context) (*columnar.File, error)
}

// RememberErasedRows adds the hashes of the rows to keys, which the caller must store with the commit.
// It also has the commit remember hashes of the values that the run takes out of enums.
func RememberErasedRows(ctx context.Context, r *entity.Run, erased []ErasedRows, keys *spill.Sorter[keyindex.DestroyedKey]) error {
	m, err := recall(r.Snapshot)
	if err != nil {
		return err
	}
	if !m.hasErasures() {
		r.MarkChecked() // the erasure has searched every file, and there was none before it
	}
	var values []hash
	for value := range r.Erased.EnumValues {
		values = append(values, hashOf(value))
	}
	values = sortedSet(values)
	m.ErasedEnumValues = sortedSet(m.ErasedEnumValues, values)
	m.AllowedEnumValues = slices.DeleteFunc(m.AllowedEnumValues, func(h hash) bool { return setHas(values, h) })
	codes := m.Lookalikes.Codes()
	if len(codes) > 0 {
		m.ErasedCodes = withList(m.ErasedCodes, codes)
	}
	lists := make([][]string, len(erased))
	err = work.Tasks(ctx, len(erased), work.Holding(hashTaskBytes), func(ctx context.Context, i int) error {
		opened, err := erased[i].Open(ctx)
		if err != nil || opened.Rows == 0 {
			return err
		}
		lists[i] = columnsToHash(opened.Schema, erased[i].Partition)
		return hashRows(ctx, opened, hashedAs(erased[i].Partition, codes), lists[i], erasedValueHasher, keyindex.DestroyedKey{}, keys.Add)
	})
	if err != nil {
		return err
	}
	for _, list := range lists {
		if len(list) > 0 {
			m.ErasedColumns = withList(m.ErasedColumns, list)
		}
	}
	return entity.Remember(r, memorySetting, m)
}

func withList(lists [][]string, list []string) [][]string {
	if slices.ContainsFunc(lists, func(known []string) bool { return slices.Equal(known, list) }) {
		return lists
	}
	return append(lists, list)
}

// hashedAs is the form of a partition that goes into the hashes of its erased rows, so it must not change.
// With codes it has a mark, or k=7 would be the canonical form of k=07.
func hashedAs(p partition.Path, codes []string) partition.Path {
	if len(codes) == 0 {
		return rule.Canonical(p)
	}
	return looksOf(p, codes) + "/codes"
}

// ErasedEnumValues returns a test of whether an earlier erasure took a value out of the types of enums.
func ErasedEnumValues(s *entity.Snapshot) (func(value string) bool, error) {
	m, err := recall(s)
	return func(value string) bool { return setHas(m.ErasedEnumValues, hashOf(value)) }, err
}

func sortedSet(lists ...[]hash) []hash {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

func setHas(sorted []hash, h hash) bool {
	_, found := slices.BinarySearch(sorted, h)
	return found
}

// columnsToHash leaves out positions, and the partition's keys, which only some writers store in the files too.
func columnsToHash(schema *columnar.Schema, in partition.Path) []string {
	keys, types := in.Fields(), map[string]columnar.Type{}
	for i, c := range schema.Stored().Columns {
		isKey := slices.ContainsFunc(keys, func(key partition.Field) bool { return strings.EqualFold(key.Key, c.Name) })
		if !c.Nested && !isKey && !schema.Untyped(i) {
			types[comparedName(c)] = c.Type
		}
	}
	return withoutPositions(slices.Sorted(maps.Keys(types)), types)
}

// CheckNoneBack is for a command that takes no files in, since the dataset is not split.
// It returns the error of [NewPlan] if destroyed rows are back, or may be.
func CheckNoneBack(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts entity.Options, choice Choice) error {
	m, err := recall(s)
	if err != nil || !m.hasErasures() && len(m.Expired) == 0 {
		return err
	}
	manifests, err := opts.ReadManifests(ctx, st)
	if err != nil {
		return err
	}
	_, err = NewPlan(ctx, st, s, manifests, Answers{Rewritten: choice})
	if errors.Is(err, ErrRepeats) && !errors.Is(err, ErrDestroyed) {
		return nil // nothing is moved, so no row is doubled by this run
	}
	return err
}

// searchForErased refuses the files from outside that hold a row which has the values of an erased
// one, or list an erased value in the type of an enum. Columns that the erased row did not have make no difference.
func (p *Plan) searchForErased(ctx context.Context, st lake.Reader) error {
	s := p.snapshot
	if !p.memory.hasErasures() || p.answers.Erasing {
		return nil
	}
	files := slices.DeleteFunc(slices.Clone(s.Files), func(f entity.File) bool { return !f.Unchecked })
	if len(files) == 0 {
		return nil
	}
	refuse := func(f entity.File, cause string) error {
		overwrote := f.Overwrote || slices.ContainsFunc(s.Replaced, func(f entity.File) bool { return f.Rows > 0 })
		return p.destroyedError(f, cause, "erase", overwrote)
	}
	counts, err := p.countErasedRows(ctx, st, files)
	if err != nil {
		return err
	}
	for _, rows := range counts {
		p.erasedRowsBack += rows
	}
	if first := slices.IndexFunc(counts, func(rows int64) bool { return rows > 0 }); first >= 0 && !p.answers.AllowDestroyed {
		reg, err := readRegister(ctx, st, s.Layout)
		if err != nil {
			return err
		}
		if err := p.checkErasedLookalike(reg, files[first]); err != nil {
			return err
		}
		return refuse(files[first], fmt.Sprintf("holds rows that equal erased ones (%d, of %d in all new files)", counts[first], p.erasedRowsBack))
	}
	listed, err := p.findErasedEnumValues(ctx, st, files)
	if first := slices.IndexFunc(listed, func(values []hash) bool { return len(values) > 0 }); first >= 0 && !p.answers.AllowDestroyed {
		return refuse(files[first], "lists an erased value in a Polars Enum or ordered categories (take that out of the job's list)")
	}
	p.enumValuesBack = slices.Concat(listed...)
	return err
}

// findErasedEnumValues returns the erased values that the enums and ordered categories of each file list.
func (p *Plan) findErasedEnumValues(ctx context.Context, st lake.Reader, files []entity.File) ([][]hash, error) {
	if len(p.memory.ErasedEnumValues) == 0 {
		return nil, nil
	}
	listed := make([][]hash, len(files))
	return listed, work.Tasks(ctx, len(files), work.Holding(hashTaskBytes), func(ctx context.Context, i int) error {
		opened, err := files[i].Open(ctx, st)
		if err != nil {
			return err
		}
		ordered, err := opened.Categories(ctx)
		if err != nil {
			return err
		}
		for _, enum := range append(ordered, opened.Schema.Enums()...) {
			for _, value := range enum.Values {
				if h := hashOf(value); setHas(p.memory.ErasedEnumValues, h) && !setHas(p.memory.AllowedEnumValues, h) {
					listed[i] = append(listed[i], h)
				}
			}
		}
		return nil
	})
}

// countErasedRows returns how many rows of each file equal erased ones.
func (p *Plan) countErasedRows(ctx context.Context, st lake.Reader, files []entity.File) ([]int64, error) {
	folder := p.snapshot.Layout.Destroyed()
	destroyed, err := keyindex.OpenDestroyed(ctx, st, folder)
	if err != nil {
		return nil, err
	}
	if err := p.snapshot.CheckAuxiliary(folder, destroyed.Files()); err != nil {
		return nil, lake.Mark(err, keyindex.ErrDamaged)
	}
	space := spill.NewSpace(hashMemoryBytes)
	defer space.Close()
	counts := make([]int64, len(files))
	for _, columns := range p.memory.ErasedColumns {
		// Each file has two counts: by today's hashes, and by those of earlier builds. Most rows have the same in both.
		hashes, found := spill.NewSorter[uint32](space), make([]int64, 2*len(files))
		err := work.Tasks(ctx, len(files), work.Holding(hashTaskBytes), func(ctx context.Context, i int) error {
			opened, release, err := hold(ctx, st, files[i])
			if err != nil {
				return err
			}
			defer release()
			in, formerly := rule.Canonical(files[i].Partition), formerSpelling(files[i].Partition)
			if err := hashRows(ctx, opened, in, columns, erasedValueHasher, uint32(2*i), hashes.Add); err != nil {
				return err
			}
			for _, codes := range p.memory.ErasedCodes {
				if err := hashRows(ctx, opened, hashedAs(files[i].Partition, codes), columns, erasedValueHasher, uint32(2*i), hashes.Add); err != nil {
					return err
				}
			}
			isFloat := func(c columnar.Column) bool { return c.Type.Kind == columnar.KindFloat }
			if in == formerly && !slices.ContainsFunc(opened.Schema.Columns, isFloat) {
				return nil
			}
			return hashRows(ctx, opened, formerly, columns, formerValueHasher, uint32(2*i+1), hashes.Add)
		})
		if err != nil {
			return nil, err
		}
		err = keyindex.JoinDestroyed(ctx, destroyed, hashes, func(row spill.Item[uint32], stored []keyindex.DestroyedKey) error {
			if len(stored) > 0 {
				found[row.Value]++
			}
			return nil
		})
		hashes.Free()
		if err != nil {
			return nil, err
		}
		for i := range counts {
			counts[i] += max(found[2*i], found[2*i+1])
		}
	}
	return counts, nil
}
