package intake

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/spill"
)

const (
	// columnsAtOnce bounds the pages that are in memory while rows are hashed.
	columnsAtOnce = 8
	// hashTaskBytes is about what those pages and one row group's hashes take.
	hashTaskBytes = 24 << 20
	// hashMemoryBytes is what all hashes may take before they go to a temporary file.
	hashMemoryBytes = 48 << 20
	// nullHash is what a null adds to the hash of its row.
	nullHash = 0
)

// rowHashes holds a hash of each row, with the index of its file.
type rowHashes struct {
	*spill.Sorter[uint32]
	files []*file
}

// overlap is what a file has in common with others.
type overlap struct {
	// shared counts the rows that are in a stored file too or, for a stored file,
	// in a new one. twice counts those that repeat another of the same file.
	shared, twice int64
	// alsoNew counts the rows of a new file that another new file has too.
	alsoNew int64
	// These are shared and alsoNew of a new file as they would be if no file left.
	sharedAtFirst, alsoNewAtFirst int64
}

// hasher returns the function that hashes the values of a column.
type hasher func(columnar.Column) func(value []byte) uint64

// hashRows passes emit a hash of the named columns for each row, with a tag, one row group at a time.
// A column that the file lacks counts as null. Rows of two partitions never get the same hash.
// The hashes of erased rows are stored, so the way in which they are made must not change.
func hashRows[T any](ctx context.Context, opened *columnar.File, in partition.Path, names []string,
	hasher hasher, tag T, emit func([]spill.Item[T]) error,
) error {
	stored := opened.Schema.Stored()
	var columns []int
	for _, name := range names {
		if i := slices.IndexFunc(stored.Columns, func(c columnar.Column) bool { return !c.Nested && comparedName(c) == name }); i >= 0 {
			columns = append(columns, i)
		}
	}
	start := xxh3.HashString(string(in))
	var (
		items     []spill.Item[T]
		hashes    []uint64
		evaluator columnar.Evaluator[uint64]
	)
	for group := range opened.Groups {
		items = items[:0]
		for some := range slices.Chunk(columns, columnsAtOnce) {
			first := 0
			err := opened.Scan(ctx, group, some, func(batch []columnar.Vector) error {
				end := first + batch[0].Len()
				for len(items) < end {
					items = append(items, spill.Item[T]{Hash: start, Value: tag})
				}
				for i, column := range some {
					hashes = evaluator.Evaluate(hashes, &batch[i], nullHash, hasher(stored.Columns[column]))
					for row, hash := range hashes {
						items[first+row].Hash += hash
					}
				}
				first = end
				return nil
			})
			if err != nil {
				return err
			}
		}
		if err := emit(items); err != nil {
			return err
		}
	}
	return nil
}

// comparedName ignores case, as readers do when they join files.
func comparedName(c columnar.Column) string { return strings.ToLower(c.Name) }

// comparedType is the same for two types in which [valueHasher] gives equal values
// the same hash.
func comparedType(t columnar.Type) columnar.Type {
	switch t.Kind {
	case columnar.KindInt, columnar.KindDecimal, columnar.KindTimestamp:
		return columnar.Type{Kind: t.Kind, Scale: t.Scale}
	default:
		return t
	}
}

// valueHasher hashes what a value means, since writers store the same number or
// time in different widths.
func valueHasher(c columnar.Column) func(value []byte) uint64 {
	t := c.Type
	seed := xxh3.HashString(fmt.Sprint(comparedName(c), "\x00", t.Kind, t.Scale))
	pair := func(a, b uint64) uint64 {
		var both [16]byte
		binary.LittleEndian.PutUint64(both[:], a)
		binary.LittleEndian.PutUint64(both[8:], b)
		return xxh3.HashSeed(both[:], seed)
	}
	switch t.Kind {
	case columnar.KindInt, columnar.KindDecimal:
		return func(value []byte) uint64 {
			n := t.Decimal(value)
			return pair(uint64(n.Hi), n.Lo)
		}
	case columnar.KindTimestamp:
		return func(value []byte) uint64 {
			at := t.Time(value)
			return pair(uint64(at.Unix()), uint64(at.Nanosecond()))
		}
	default:
		return func(value []byte) uint64 { return xxh3.HashSeed(value, seed) }
	}
}

// count sets the overlap of every file with the files that stay. So it is called
// again as more become known to leave.
func (h rowHashes) count(ctx context.Context, groups []*group) error {
	for _, f := range h.files {
		f.overlap = overlap{}
	}
	err := h.Each(ctx, func(batch []spill.Item[uint32]) error {
		for len(batch) > 0 {
			n := 1
			for n < len(batch) && batch[n].Hash == batch[0].Hash {
				n++
			}
			if n > 1 {
				h.countEqual(batch[:n])
			}
			batch = batch[n:]
		}
		return nil
	})
	for _, g := range groups {
		g.recount()
	}
	return err
}

// countEqual counts rows that are all equal. A row that a new file has three
// times, and the stored files twice, is shared twice.
func (h rowHashes) countEqual(rows []spill.Item[uint32]) {
	slices.SortFunc(rows, func(a, b spill.Item[uint32]) int { return cmp.Compare(a.Value, b.Value) })
	var inNew, inStored, newAtFirst int64
	all := int64(len(rows))
	for _, row := range rows {
		f := h.files[row.Value]
		if f.isNew {
			newAtFirst++
		}
		switch {
		case f.leaves:
		case f.isNew:
			inNew++
		default:
			inStored++
		}
	}
	for len(rows) > 0 {
		f, n := h.files[rows[0].Value], 1
		for n < len(rows) && rows[n].Value == rows[0].Value {
			n++
		}
		opposite := inNew
		if f.isNew {
			opposite = inStored
			f.sharedAtFirst += min(int64(n), all-newAtFirst)
			f.alsoNewAtFirst += min(int64(n), newAtFirst-int64(n))
		}
		f.shared += min(int64(n), opposite)
		if !f.leaves {
			f.twice += int64(n - 1)
		}
		if f.isNew && !f.leaves {
			f.alsoNew += min(int64(n), inNew-int64(n))
		}
		rows = rows[n:]
	}
}
