package scan

import (
	"context"

	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// DestroyedRow is a row that expire or erase has destroyed before, or blanked.
type DestroyedRow struct {
	At Place
	// Blanked is as in [keyindex.DestroyedKey].
	Blanked uint32
	LacksID bool
}

// soughtKey is a key or an alias of a row. It is sorted under its Hi.
type soughtKey struct {
	lo      uint64
	at      Place
	lacksID bool
}

// FindDestroyed calls fn, perhaps more than once, with each row of the source that
// has a destroyed key or alias. erasedBy is [entity.Memory.ErasedBy].
func (s Source) FindDestroyed(ctx context.Context, space *spill.Space, destroyed *keyindex.Destroyed, erasedBy [][]string, fn func(DestroyedRow)) error {
	suspects, err := s.suspects(ctx, space, destroyed)
	if err != nil || suspects == nil {
		return err
	}
	likenesses := []Likeness{{}, {Timestamp: true}}
	for _, columns := range erasedBy {
		likenesses = append(likenesses, Likeness{Columns: columns}, Likeness{Columns: columns, Timestamp: true})
	}
	sought, err := SortRows(ctx, s, space, func(items []spill.Item[soughtKey], at Place, row *KeyedRow) ([]spill.Item[soughtKey], error) {
		if suspects.MayHold(row.Key.Hi) {
			items = append(items, spill.Item[soughtKey]{Hash: row.Key.Hi, Value: soughtKey{row.Key.Lo, at, row.LacksID}})
		}
		if !suspects.MayHold(row.inAnyCompany().Hi) {
			return items, nil
		}
		for _, like := range likenesses {
			alias, err := row.Alias(ctx, like)
			if err != nil {
				return nil, err
			}
			items = append(items, spill.Item[soughtKey]{Hash: alias.Hi, Value: soughtKey{alias.Lo, at, row.LacksID}})
		}
		return items, nil
	})
	defer sought.Free()
	if err != nil {
		return err
	}
	return keyindex.JoinDestroyed(ctx, destroyed, sought, func(key spill.Item[soughtKey], found []keyindex.DestroyedKey) error {
		for _, d := range found {
			if d.Lo == key.Value.lo {
				fn(DestroyedRow{At: key.Value.at, Blanked: d.Blanked, LacksID: key.Value.lacksID})
			}
		}
		return nil
	})
}

// suspects returns the hashes of the rows' keys and aliases under which something
// has been destroyed, or nil if there is none. It reads only the key columns.
func (s Source) suspects(ctx context.Context, space *spill.Space, destroyed *keyindex.Destroyed) (suspects keyindex.Filter, err error) {
	hashes, err := SortRows(ctx, s, space, func(items []spill.Item[byte], _ Place, row *KeyedRow) ([]spill.Item[byte], error) {
		return append(items, spill.Item[byte]{Hash: row.Key.Hi}, spill.Item[byte]{Hash: row.inAnyCompany().Hi}), nil
	})
	defer hashes.Free()
	if err != nil {
		return nil, err
	}
	err = keyindex.Search(ctx, hashes, nil, func(batch []uint64) error {
		return destroyed.Find(ctx, batch, func(entry spill.Item[keyindex.DestroyedKey]) error {
			if suspects == nil {
				suspects = keyindex.NewFilter(hashes.Len())
			}
			suspects.Add(entry.Hash)
			return nil
		})
	})
	return suspects, err
}

// SortRows sorts the items that add appends for each row of [Source.Keys]. Calls for
// different files overlap. The caller frees the sorter, also after an error.
func SortRows[T any](ctx context.Context, s Source, space *spill.Space, add func([]spill.Item[T], Place, *KeyedRow) ([]spill.Item[T], error)) (*spill.Sorter[T], error) {
	sorted := spill.NewSorter[T](space)
	return sorted, s.EachFile(ctx, func(ctx context.Context, file int) error {
		f, err := s.Open(ctx, file)
		if err != nil {
			return err
		}
		var items []spill.Item[T]
		return s.Keys(ctx, f, func(rows []KeyedRow) (err error) {
			items = items[:0]
			for i := range rows {
				if items, err = add(items, PlaceOf(file, rows[i].Number), &rows[i]); err != nil {
					return err
				}
			}
			return sorted.Add(items)
		})
	})
}
