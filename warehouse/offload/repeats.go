package offload

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// earlierRow stands, among the numbers of a transfer, for a row that the entity had before it.
const earlierRow = -1

// keyedFile is a file whose keys are compared with those of others.
type keyedFile struct {
	entity.File
	opened *columnar.File
	// first is the number of its first row in the transfer, or earlierRow.
	first int64
	// key and values are places of columns. Values leaves out those that the table has dropped.
	key, values []int
}

// FindRepeats returns the rows of the open transfer that the entity had before, with
// the same key, values and period, as when an application has loaded them again. It
// fails if the entity has another row under one of their keys. Without a key, no row
// is taken for another.
func (e *Entity) FindRepeats(ctx context.Context) (Ranges, error) {
	files, err := e.filesThatMayShareKeys(ctx)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	space := spill.NewSpace(spoolMemory)
	defer space.Close()
	// Most transfers repeat no key, and that shows without reading the other columns.
	keys := spill.NewHashes(space)
	err = e.eachFile(ctx, files, func(ctx context.Context, f keyedFile) error {
		var dealer spill.Dealer
		return f.scan(ctx, f.key, func(batch []columnar.Vector) error {
			for _, hash := range hashRows(batch, 0) {
				dealer.Deal(hash)
			}
			return keys.Add(&dealer)
		})
	})
	if err != nil {
		return nil, err
	}
	if repeated, err := keys.AnyRepeated(ctx); err != nil || !repeated {
		return nil, err
	}
	return e.pairByKey(ctx, files, spill.NewSorter[keyedRow](space))
}

// filesThatMayShareKeys returns the transfer's files, and the earlier ones that their
// statistics do not rule out. It returns none if there are no such earlier ones.
func (e *Entity) filesThatMayShareKeys(ctx context.Context) ([]keyedFile, error) {
	var files []keyedFile
	var rows int64
	for _, f := range e.arrivedFiles() {
		files, rows = append(files, keyedFile{File: f, first: rows}), rows+f.Rows
	}
	arrived := len(files)
	for _, f := range e.earlierFiles() {
		files = append(files, keyedFile{File: f, first: earlierRow})
	}
	if len(e.definition.Key) == 0 || len(files) == arrived {
		return nil, nil
	}
	err := work.Tasks(ctx, len(files), work.Holding(0), func(ctx context.Context, i int) error { return e.openKeyed(ctx, &files[i]) })
	if err != nil {
		return nil, err
	}
	earlier := list.Filter(files[arrived:], func(f keyedFile) bool { return slices.ContainsFunc(files[:arrived], f.mayShareKeys) })
	if len(earlier) == 0 {
		return nil, nil
	}
	return slices.Concat(files[:arrived], earlier), nil
}

// arrivedFiles returns those of the open transfer, in order, or none if there is no such transfer.
func (e *Entity) arrivedFiles() []entity.File {
	if e.record.Transfer == nil {
		return nil
	}
	return e.record.Transfer.among(e.snapshot.Files)
}

// earlierFiles returns those that had rows before the open transfer.
func (e *Entity) earlierFiles() []entity.File {
	arrived := e.arrivedFiles()
	return list.Filter(e.filesWithRows(), func(f entity.File) bool {
		return !slices.ContainsFunc(arrived, func(own entity.File) bool { return own.Name == f.Name })
	})
}

func (e *Entity) openKeyed(ctx context.Context, f *keyedFile) (err error) {
	if f.opened, err = columnar.Open(ctx, e.store, f.Entry()); err != nil {
		return err
	}
	for _, c := range list.Filter(e.definition.Columns, func(c column) bool { return !c.Dropped }) {
		place, found := f.opened.Schema.Index(c.Name)
		if !found {
			return fmt.Errorf("%s lacks column %s, so something else wrote it; move it out of the entity", f.Name, c.Name)
		}
		f.values = append(f.values, place)
		if slices.Contains(e.definition.Key, c.Name) {
			f.key = append(f.key, place)
		}
	}
	return nil
}

// mayShareKeys is false if, in some column of the key, all values of one file are less than those of the other.
func (f keyedFile) mayShareKeys(other keyedFile) bool {
	for i, place := range f.key {
		own, ownKnown := f.opened.Outline().Extent(place)
		theirs, theirsKnown := other.opened.Outline().Extent(other.key[i])
		t := f.opened.Schema.Columns[place].Type
		if ownKnown && theirsKnown && own.Max != nil && theirs.Max != nil && (isLess(t, own.Max, theirs.Min) || isLess(t, theirs.Max, own.Min)) {
			return false
		}
	}
	return true
}

// isLess compares two physical values. It is false for a type whose order it does not know.
func isLess(t columnar.Type, a, b []byte) bool {
	order := binary.LittleEndian
	switch t.Physical {
	case columnar.Int32:
		return int32(order.Uint32(a)) < int32(order.Uint32(b))
	case columnar.Int64:
		return int64(order.Uint64(a)) < int64(order.Uint64(b))
	default:
		return t.IsText() && bytes.Compare(a, b) < 0
	}
}

func (e *Entity) eachFile(ctx context.Context, files []keyedFile, fn func(context.Context, keyedFile) error) error {
	held := func(i int) int64 { return columnar.FilterBytes(e.store, files[i].opened.Groups[0].Bytes) }
	return work.Tasks(ctx, len(files), held, func(ctx context.Context, i int) error { return fn(ctx, files[i]) })
}

func (f keyedFile) scan(ctx context.Context, columns []int, fn func(batch []columnar.Vector) error) error {
	for group := range f.opened.Groups {
		if err := f.opened.Scan(ctx, group, columns, fn); err != nil {
			return err
		}
	}
	return nil
}

// hashRows hashes physical values, which are alike for equal rows since all files have the same types.
func hashRows(batch []columnar.Vector, seed uint64) []uint64 {
	var evaluator columnar.Evaluator[uint64]
	var values []uint64
	rows := make([]uint64, batch[0].Len())
	for i := range batch {
		values = evaluator.Evaluate(values, &batch[i], nullHash, func(physical []byte) uint64 { return xxh3.HashSeed(physical, seed) })
		for row, value := range values {
			rows[row] = addValue(rows[row], value)
		}
	}
	return rows
}

// keyedRow is sorted by one hash of its key, and holds a second, so that no two keys are confused.
type keyedRow struct {
	key uint64
	// content is a hash of the row's values and its period.
	content uint64
	number  int64
}

func (e *Entity) pairByKey(ctx context.Context, files []keyedFile, sorter *spill.Sorter[keyedRow]) (repeats Ranges, err error) {
	if err := e.eachFile(ctx, files, func(ctx context.Context, f keyedFile) error { return f.addRows(ctx, sorter) }); err != nil {
		return nil, err
	}
	var rows int64
	for _, f := range e.record.Transfer.Files {
		rows += f.Rows
	}
	isRepeat := make([]bool, rows)
	err = sorter.Each(ctx, func(batch []spill.Item[keyedRow]) error {
		for same := range spill.ByKey(batch, func(r *keyedRow) uint64 { return r.key }, func(a, b *keyedRow) int { return cmp.Compare(a.number, b.number) }) {
			earlier := slices.IndexFunc(same, func(row spill.Item[keyedRow]) bool { return row.Value.number != earlierRow })
			if earlier <= 0 {
				continue
			}
			for _, row := range same[earlier:] {
				isEqual := slices.ContainsFunc(same[:earlier], func(old spill.Item[keyedRow]) bool { return old.Value.content == row.Value.content })
				if !isEqual || e.HadNoKey() {
					return e.errKeyTaken(ctx, files, row.Value.number)
				}
				isRepeat[row.Value.number] = true
			}
		}
		return nil
	})
	return rangesOf(isRepeat), err
}

func (f keyedFile) addRows(ctx context.Context, sorter *spill.Sorter[keyedRow]) error {
	next, period := f.first, xxh3.HashString(periodOf(f.File))
	return f.scan(ctx, f.values, func(batch []columnar.Vector) error {
		key := list.Map(f.key, func(place int) columnar.Vector { return batch[slices.Index(f.values, place)] })
		sortBy, keys, contents := hashRows(key, 0), hashRows(key, 1), hashRows(batch, period)
		items := make([]spill.Item[keyedRow], len(sortBy))
		for i := range items {
			items[i] = spill.Item[keyedRow]{Hash: sortBy[i], Value: keyedRow{key: keys[i], content: contents[i], number: next}}
			if next != earlierRow {
				next++
			}
		}
		return sorter.Add(items)
	})
}

// errKeyTaken names the key of one row of the transfer.
func (e *Entity) errKeyTaken(ctx context.Context, files []keyedFile, number int64) error {
	f := files[slices.IndexFunc(files, func(f keyedFile) bool { return number < f.first+f.Rows })]
	rows, err := e.definition.open(ctx, e.store, f.File)
	if err != nil {
		return err
	}
	var names, key []string
	next := f.first
	err = rows.eachRow(ctx, func(values [][]byte) error {
		if next == number {
			for i, c := range e.definition.Columns {
				if slices.Contains(e.definition.Key, c.Name) {
					names, key = append(names, c.Name), append(key, string(values[i]))
				}
			}
		}
		next++
		return nil
	})
	problem := fmt.Sprintf("entity %s of the lake holds another row of %s with the key (%s) = (%s)", e.Name, e.Table, strings.Join(names, ", "), strings.Join(key, ", "))
	question := ", and only you know"
	if blanked := list.Distinct(slices.Concat(e.snapshot.State.Blanked...)); len(blanked) > 0 && !e.HadNoKey() {
		question = fmt.Sprintf(", but the two may differ only in columns that erase has blanked (%s), as after a recovery from a backup; "+
			"if they do, set to null in the table what was erased in the lake, and run again; otherwise only you know", strings.Join(blanked, ", "))
	}
	return cmp.Or(err, fmt.Errorf("%s%s whether the new row replaces it; "+
		"if so, erase the old one and its children from the lake, and if not, give the new one another key or leave it out with where", problem, question))
}
