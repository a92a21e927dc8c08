package keyindex

import (
	"context"
	"encoding/binary"
	"io"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// DestroyedSuffix ends the name of every file of destroyed keys.
const DestroyedSuffix = ".destroyed"

// DestroyedKey records that expire or erase has destroyed a row, or some of its
// values, so that no export brings them back. It is stored under the Hi of its
// key, and unlike a tombstone it holds for every version of the row, for good. Beside
// the row's own key, an alias of it is stored, which holds under every name of a company,
// and resemblances, which hold under every systemId.
type DestroyedKey struct {
	Lo uint64
	// Blanked is 0 for the whole row. Otherwise it counts from 1 to one of the
	// lists of columns that the entity's state keeps.
	Blanked uint32
}

// Destroyed returns the entry that stores k.
func (k Key) Destroyed(blanked uint32) spill.Item[DestroyedKey] {
	return spill.Item[DestroyedKey]{Hash: k.Hi, Value: DestroyedKey{Lo: k.Lo, Blanked: blanked}}
}

func destroyedKind() kind[DestroyedKey] {
	le := binary.LittleEndian
	return kind[DestroyedKey]{
		magic: "LAKD", valueBytes: 12,
		encode: func(dst []byte, d DestroyedKey) []byte { return le.AppendUint32(le.AppendUint64(dst, d.Lo), d.Blanked) },
		decode: func(src []byte) DestroyedKey { return DestroyedKey{Lo: le.Uint64(src), Blanked: le.Uint32(src[8:])} },
	}
}

// Destroyed holds the destroyed keys of one entity.
type Destroyed struct{ tables []*table[DestroyedKey] }

// OpenDestroyed opens the files in folder. A damaged one is an error.
func OpenDestroyed(ctx context.Context, st lake.Reader, folder string) (*Destroyed, error) {
	files, err := lake.ListAll(ctx, st, folder+"/")
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(e lake.Entry) bool { return path.Ext(e.Name) != DestroyedSuffix })
	d := &Destroyed{tables: make([]*table[DestroyedKey], len(files))}
	err = work.Requests(ctx, len(files), func(ctx context.Context, i int) (err error) {
		d.tables[i], err = destroyedKind().open(ctx, st, files[i])
		return err
	})
	return d, advise(err)
}

// Files returns the files that were opened.
func (d *Destroyed) Files() []lake.Entry { return filesOf(d.tables) }

func filesOf[T any](tables []*table[T]) []lake.Entry {
	files := make([]lake.Entry, len(tables))
	for i, t := range tables {
		files[i] = t.file
	}
	return files
}

// Find calls fn for each entry stored under one of hashes, which ascend and do
// not repeat.
func (d *Destroyed) Find(ctx context.Context, hashes []uint64, fn func(spill.Item[DestroyedKey]) error) error {
	for _, table := range d.tables {
		if err := table.find(ctx, hashes, fn); err != nil {
			return advise(err)
		}
	}
	return nil
}

// JoinDestroyed calls fn with each of items, and the entries of d under its hash.
func JoinDestroyed[T any](ctx context.Context, d *Destroyed, items *spill.Sorter[T], fn func(spill.Item[T], []DestroyedKey) error) error {
	return items.Each(ctx, func(batch []spill.Item[T]) error {
		hashes, found := make([]uint64, len(batch)), map[uint64][]DestroyedKey{}
		for i, item := range batch {
			hashes[i] = item.Hash
		}
		err := d.Find(ctx, slices.Compact(hashes), func(entry spill.Item[DestroyedKey]) error {
			found[entry.Hash] = append(found[entry.Hash], entry.Value)
			return nil
		})
		if err != nil {
			return err
		}
		for _, item := range batch {
			if err := fn(item, found[item.Hash]); err != nil {
				return err
			}
		}
		return nil
	})
}

// Absorb adds to fresh the entries of the files that are due to be merged, and
// returns those files. One commit must both store fresh and delete them.
func (d *Destroyed) Absorb(ctx context.Context, fresh *spill.Sorter[DestroyedKey]) ([]lake.Entry, error) {
	var replaced []lake.Entry
	for _, table := range Crowded(d.tables, func(t *table[DestroyedKey]) int64 { return t.entries }, smallEntries, fresh.Len()) {
		if err := table.copyTo(ctx, fresh, func(*DestroyedKey) bool { return true }); err != nil {
			return nil, advise(err)
		}
		replaced = append(replaced, table.file)
	}
	return replaced, nil
}

// WriteDestroyed writes one file of destroyed keys.
func WriteDestroyed(ctx context.Context, dst io.Writer, space *spill.Space, keys *spill.Sorter[DestroyedKey]) error {
	return destroyedKind().write(ctx, dst, space, keys)
}

// Check reads all of a file of tombstones or destroyed keys, and passes any other.
// Damage matches [ErrDamaged].
func Check(ctx context.Context, st lake.Reader, file lake.Entry) error {
	switch path.Ext(file.Name) {
	case DestroyedSuffix:
		return destroyedKind().check(ctx, st, file)
	case TombstoneSuffix:
		return tombstoneKind().check(ctx, st, file)
	}
	return nil
}

func (k kind[T]) check(ctx context.Context, st lake.Reader, file lake.Entry) error {
	t, err := k.open(ctx, st, file)
	if err != nil {
		return err
	}
	space := spill.NewSpace(0)
	defer space.Close()
	return t.copyTo(ctx, spill.NewSorter[T](space), func(*T) bool { return false })
}
