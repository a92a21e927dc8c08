package keyindex

import (
	"context"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/spill"
)

const searchHashes = 1 << 20

// Search passes the hashes of items to lookUp, ascending and without repeats, in
// batches that are large enough to look up with few requests. also, if set, sees
// the items on the way.
func Search[T any](ctx context.Context, items *spill.Sorter[T], also func([]spill.Item[T]) error, lookUp func(hashes []uint64) error) error {
	var hashes []uint64
	err := items.Each(ctx, func(batch []spill.Item[T]) error {
		for i := range batch {
			if i > 0 && batch[i-1].Hash == batch[i].Hash {
				continue
			}
			if len(hashes) == searchHashes {
				if err := lookUp(hashes); err != nil {
					return err
				}
				hashes = hashes[:0]
			}
			hashes = append(hashes, batch[i].Hash)
		}
		if also == nil {
			return nil
		}
		return also(batch)
	})
	if err != nil || len(hashes) == 0 {
		return err
	}
	return lookUp(hashes)
}

// Holders calls fn with the ID of each file that may hold one of hashes, which
// ascend and do not repeat. Files added since Load are not searched.
// After ErrDamaged, Clear the index and start again.
func (x *Index) Holders(ctx context.Context, hashes []uint64, fn func(hash uint64, id string)) error {
	var mu sync.Mutex
	return work.Tasks(ctx, len(x.parts), work.Holding(0), func(ctx context.Context, i int) error {
		p := x.parts[i]
		return p.table.find(ctx, hashes, func(entry spill.Item[Slot]) error {
			if file, ok := p.files[entry.Value]; ok {
				mu.Lock()
				defer mu.Unlock()
				fn(entry.Hash, file.ID)
			}
			return nil
		})
	})
}

// Overlaps calls fn for each hash that an added file shares with another file or
// holds twice, and each file that may hold it. If there is no call, adding those
// files keeps the index free of duplicates. It fails as Holders does.
func (x *Index) Overlaps(ctx context.Context, fn func(hash uint64, id string)) error {
	findRepeats := func(batch []spill.Item[Slot]) error {
		for i, entry := range batch {
			if i > 0 && batch[i-1].Hash == entry.Hash || i+1 < len(batch) && batch[i+1].Hash == entry.Hash {
				fn(entry.Hash, x.fresh.files[entry.Value].ID)
			}
		}
		return nil
	}
	if len(x.parts) == 0 {
		return x.freshKeys.Each(ctx, findRepeats)
	}
	var shared Filter // the hashes that saved parts hold too
	err := Search(ctx, x.freshKeys, findRepeats, func(hashes []uint64) error {
		return x.Holders(ctx, hashes, func(hash uint64, id string) {
			if shared == nil {
				shared = NewFilter(x.freshKeys.Len())
			}
			shared.Add(hash)
			fn(hash, id)
		})
	})
	if err != nil || shared == nil {
		return err
	}
	return x.freshKeys.Each(ctx, func(batch []spill.Item[Slot]) error {
		for _, entry := range batch {
			if shared.MayHold(entry.Hash) {
				fn(entry.Hash, x.fresh.files[entry.Value].ID)
			}
		}
		return nil
	})
}
