package keyindex

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// TombstoneSuffix ends the name of every file of tombstones.
const TombstoneSuffix = ".tombstones"

// The values of [Tombstone.PurgeBefore] that settle the question for every row.
const (
	// SparesNone makes the deletion apply to a row of any age.
	SparesNone = math.MinInt64
	// RowAwaited is SparesNone for a deletion that came before the last version of
	// its row. Should that still come, it is to be kept with the deleted rows.
	RowAwaited = SparesNone + 1
	// SparesAll records that the deletion must never apply: it was a purge, or
	// the user has brought the row back.
	SparesAll = math.MaxInt64
	// Leftover records no deletion, and its timestamp is [Void]. The reset that a rebuild
	// followed lacked the row, which was kept or brought back all the same.
	Leftover = SparesAll - 1
)

// Void is the timestamp of a tombstone that a rebuild has put out of use. It
// deletes no row, but still shows that the key was deleted after some run.
const Void = math.MinInt64

// Tombstone records a deletion, for good. It is stored under the Hi of its key.
type Tombstone struct {
	Lo        uint64
	Timestamp int64
	// PurgeBefore is in Unix seconds. Should a row from before then arrive
	// later, the deletion was a purge of it.
	PurgeBefore int64
	// Recorded is the counter of the run that stored it. Lake format 1 has the time
	// here instead, in Unix seconds, which is far above any counter.
	Recorded int64
	// Company is the Tag of the key's company.
	Company uint64
}

// RecordedAfter reports whether a later run stored t than the one that has this
// counter, and ended then.
func (t Tombstone) RecordedAfter(counter int64, end time.Time) bool {
	const earliestTime = 1_000_000_000
	if t.Recorded >= earliestTime {
		return t.Recorded > end.Unix()
	}
	return t.Recorded > counter
}

func tombstoneKind() kind[Tombstone] {
	le := binary.LittleEndian
	return kind[Tombstone]{
		magic: "LAKT", valueBytes: 40,
		encode: func(dst []byte, t Tombstone) []byte {
			for _, field := range [...]uint64{t.Lo, uint64(t.Timestamp), uint64(t.PurgeBefore), uint64(t.Recorded), t.Company} {
				dst = le.AppendUint64(dst, field)
			}
			return dst
		},
		decode: func(src []byte) Tombstone {
			return Tombstone{
				Lo: le.Uint64(src), Timestamp: int64(le.Uint64(src[8:])), PurgeBefore: int64(le.Uint64(src[16:])),
				Recorded: int64(le.Uint64(src[24:])), Company: le.Uint64(src[32:]),
			}
		},
	}
}

// Tombstones are the stored deletions of one entity.
type Tombstones struct{ tables []*table[Tombstone] }

// OpenTombstones opens the files in folder. A damaged one is an error.
func OpenTombstones(ctx context.Context, st lake.Reader, folder string) (*Tombstones, error) {
	files, err := lake.ListAll(ctx, st, folder+"/")
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(e lake.Entry) bool { return path.Ext(e.Name) != TombstoneSuffix })
	t := &Tombstones{tables: make([]*table[Tombstone], len(files))}
	err = work.Requests(ctx, len(files), func(ctx context.Context, i int) (err error) {
		t.tables[i], err = tombstoneKind().open(ctx, st, files[i])
		return err
	})
	return t, advise(err)
}

// advise adds the way out to ErrDamaged, and hides that sentinel: unlike the
// index, tombstones cannot be built again.
func advise(err error) error {
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%s; put back a good copy from soft delete or a backup, or go on without it through verify --accept-loss", err.Error())
	}
	return err
}

// Files returns the files that were opened.
func (t *Tombstones) Files() []lake.Entry { return filesOf(t.tables) }

// Empty reports whether there are no tombstones.
func (t *Tombstones) Empty() bool { return len(t.tables) == 0 }

// Find calls fn for each tombstone stored under one of hashes, which ascend and
// do not repeat.
func (t *Tombstones) Find(ctx context.Context, hashes []uint64, fn func(spill.Item[Tombstone]) error) error {
	for _, table := range t.tables {
		if err := table.find(ctx, hashes, fn); err != nil {
			return advise(err)
		}
	}
	return nil
}

// Select adds to dst the tombstones that keep accepts. It reads all of them.
func (t *Tombstones) Select(ctx context.Context, dst *spill.Sorter[Tombstone], keep func(*Tombstone) bool) error {
	for _, table := range t.tables {
		if err := table.copyTo(ctx, dst, keep); err != nil {
			return advise(err)
		}
	}
	return nil
}

// Absorb adds to fresh the tombstones of the files that are due to be merged, and
// returns those files. One commit must both store fresh and delete them. If void
// is set, every file is due, and the tombstones that it accepts become [Void].
func (t *Tombstones) Absorb(ctx context.Context, fresh *spill.Sorter[Tombstone], void func(Tombstone) bool) ([]lake.Entry, error) {
	due := t.tables
	if void == nil {
		due = Crowded(t.tables, func(t *table[Tombstone]) int64 { return t.entries }, smallEntries, fresh.Len())
	}
	var replaced []lake.Entry
	for _, table := range due {
		err := table.copyTo(ctx, fresh, func(t *Tombstone) bool {
			if void != nil && void(*t) {
				t.Timestamp = Void
			}
			return true
		})
		if err != nil {
			return nil, advise(err)
		}
		replaced = append(replaced, table.file)
	}
	return replaced, nil
}

// WriteTombstones writes one file of tombstones.
func WriteTombstones(ctx context.Context, dst io.Writer, space *spill.Space, tombstones *spill.Sorter[Tombstone]) error {
	return tombstoneKind().write(ctx, dst, space, tombstones)
}
