package offload

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// Adopt gives an entity whose state was lost the columns of its files. It writes nothing.
func (e *Entity) Adopt(ctx context.Context) error {
	if len(e.record.Columns) > 0 || len(e.snapshot.Files) == 0 {
		return nil
	}
	opened, err := e.snapshot.Files[0].Open(ctx, e.store)
	if err != nil {
		return err
	}
	for _, c := range opened.Schema.Stored().Columns {
		if strings.HasPrefix(c.Name, entity.ScalePrefix) {
			continue
		}
		_, keepsScales := opened.Schema.Index(entity.ScalePrefix + c.Name)
		stored, err := storageOfParquet(c)
		if err != nil {
			return err
		}
		e.record.Columns = append(e.record.Columns, column{Name: c.Name, Type: c.Type.String(), storage: stored, ShortestScale: stored.Scale, KeepsScales: keepsScales})
	}
	return nil
}

// MayRepeatRows reports whether the source and the lake disagree on what has left the table.
// The tokens alone do not tell, since an acceptance leaves the one that a source has before its first offload.
func (e *Entity) MayRepeatRows(account conn.Sum) bool {
	return e.record.Transfer != nil || e.record.Token != account.Hash || e.Rows()+destroyedRows(e.snapshot) > account.Rows
}

// liveRow stands for a row of the table among the numbers of the lake's.
const liveRow = -1

// Overlap is how the rows of an entity compare with those of its table.
type Overlap struct {
	// Live are the entity's rows that equal a row of the table, one for one.
	Live Ranges
	// OnlyInTable counts the table's other rows.
	OnlyInTable int64
}

// MayHoldOtherVersions reports whether a row that stays in the lake could be another version of one in the table,
// with no key to show it. That is ruled out if each such row had left before the source and the lake parted: then
// they know of the same restores, and those rows are no more than the account expects.
func (e *Entity) MayHoldOtherVersions(o Overlap, expected, restoreToken int64) bool {
	staying := e.Rows() - o.Live.Rows()
	return e.HadNoKey() && staying > 0 && o.OnlyInTable > 0 && (staying > expected || restoreToken != e.record.RestoreToken)
}

// Token changes with each batch of rows that comes from the table or returns to it.
func (e *Entity) Token() int64 {
	unsettled, _ := e.Transfer()
	return e.record.Token + unsettled
}

// FindLive numbers the entity's rows, and compares them with the table's. Export writes those, in [Entity.Columns].
func (e *Entity) FindLive(ctx context.Context, export func(io.Writer) error) (Overlap, error) {
	space := spill.NewSpace(spoolMemory)
	defer space.Close()
	d := e.definition
	sorted, hasher := batchedSorter[int64]{sorter: spill.NewSorter[int64](space)}, d.valueHasher()
	addLive := func(values [][]byte) error { return sorted.add(hasher.hash(values), liveRow) }
	if err := export(&lineWriter{lines: splitter{width: len(d.Columns)}, add: addLive}); err != nil {
		return Overlap{}, err
	}
	inTable, number := sorted.sorter.Len()+int64(len(sorted.waiting)), int64(0)
	for _, f := range e.filesWithRows() {
		rows, err := d.open(ctx, e.store, f)
		if err != nil {
			return Overlap{}, err
		}
		err = rows.eachRow(ctx, func(values [][]byte) error {
			for i, c := range d.Columns {
				if c.Dropped { // the table's rows read as null there
					values[i] = nil
				}
			}
			number++
			return sorted.add(hasher.hash(values), number-1)
		})
		if err != nil {
			return Overlap{}, err
		}
	}
	if err := sorted.flush(); err != nil {
		return Overlap{}, err
	}
	repeats := make([]bool, number)
	err := sorted.sorter.Each(ctx, func(batch []spill.Item[int64]) error {
		for equal := range spill.ByKey(batch, func(*int64) uint64 { return 0 }, func(a, b *int64) int { return cmp.Compare(*a, *b) }) {
			if live := slices.IndexFunc(equal, func(row spill.Item[int64]) bool { return row.Value != liveRow }); live > 0 {
				for _, row := range equal[live:min(2*live, len(equal))] {
					repeats[row.Value] = true
				}
			}
		}
		return nil
	})
	live := rangesOf(repeats)
	return Overlap{Live: live, OnlyInTable: inTable - live.Rows()}, err
}

// batchedSorter takes items one by one, and hands them to a sorter many at a time.
type batchedSorter[T any] struct {
	sorter  *spill.Sorter[T]
	waiting []spill.Item[T]
}

func (s *batchedSorter[T]) add(hash uint64, value T) error {
	const itemsAtOnce = 8192
	s.waiting = append(s.waiting, spill.Item[T]{Hash: hash, Value: value})
	if len(s.waiting) < itemsAtOnce {
		return nil
	}
	return s.flush()
}

func (s *batchedSorter[T]) flush() error {
	err := s.sorter.Add(s.waiting)
	s.waiting = s.waiting[:0]
	return err
}

// Accept makes the entity this database's, ends any transfer and starts the token
// at 0. It sets aside, in removed/, the rows that FindLive has found. Account and restoreToken are the source's.
func (e *Entity) Accept(ctx context.Context, live Ranges, account conn.Sum, restoreToken int64) error {
	if !e.Exists() && len(e.snapshot.Files) == 0 {
		return nil
	}
	files := e.filesWithRows()
	return e.commit(ctx, func(ctx context.Context, r *entity.Run, next *record) error {
		if e.MayRepeatRows(account) {
			next.DestroyedAtRecovery = destroyedRows(r.Snapshot)
		}
		next.Database, next.Token, next.RestoreToken, next.Transfer = e.database, 0, restoreToken, nil
		_, err := e.takeOut(ctx, r, files, live, rewrite.AsDuplicate)
		return err
	})
}
