package offload

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// A child may be in the lake before its parent, through another parent or another
// rule. So the lake alone cannot tell an orphan from a child that waits. Expire and
// erase therefore keep the keys of the parents that they destroy.

// Orphans are retired children that point at a present row, but may have belonged to one that is retired or gone.
type Orphans struct {
	// Parent names one such row, and Parents counts them.
	Parent  string
	Parents int
	// KeyIsKnown is set if a row with each of their keys was destroyed. Otherwise rows are gone whose keys were not kept.
	KeyIsKnown bool
	// RetiredTo names the archive that holds the earlier rows, unless they are gone.
	RetiredTo string
	// ID is the same for as long as the same answer about them holds.
	ID string
}

// HasLostRows reports whether rows have left the entity otherwise than for their table.
func (e *Entity) HasLostRows() bool {
	return destroyedRows(e.snapshot) > 0 || len(e.snapshot.State.Account.Losses) > 0
}

// suspects holds the keys that a row which is gone had, or may have had.
type suspects struct {
	keys *linkKeys
	// isDestroyed is false for a key that is only among them because some keys were not kept.
	isDestroyed map[keyindex.Key]bool
	// unknown is empty if all were kept. Otherwise it changes with each further row whose key is not.
	unknown string

	destroyed, doubtful Orphans
	destroyedSum        uint64
}

// suspectsAmong sifts the keys that each hands to its argument.
func (k *linkKeys) suspectsAmong(ctx context.Context, each func(add func(keyindex.Key) error) error) (*suspects, error) {
	e, s := k.parents, &suspects{keys: k, isDestroyed: map[keyindex.Key]bool{}}
	// Only a child can be in doubt. Of the table's own key, those count that were kept.
	if account := e.snapshot.State.Account; !k.Child.IsZero() && (k.DestroyedBefore > 0 || len(account.Losses) > 0) {
		s.unknown = fmt.Sprint(k.DestroyedBefore, len(account.Losses), account.Out[entity.Lost].Total())
	}
	folder := e.snapshot.Layout.Destroyed()
	destroyed, err := keyindex.OpenDestroyed(ctx, e.store, folder)
	if err != nil {
		return nil, err
	}
	if err := e.snapshot.CheckAuxiliary(folder, destroyed.Files()); err != nil {
		return nil, err
	}
	space := spill.NewSpace(spoolMemory)
	defer space.Close()
	sorted := batchedSorter[uint64]{sorter: spill.NewSorter[uint64](space)}
	if err := each(func(key keyindex.Key) error { return sorted.add(key.Hi, key.Lo) }); err != nil {
		return nil, err
	}
	if err := sorted.flush(); err != nil {
		return nil, err
	}
	return s, keyindex.JoinDestroyed(ctx, destroyed, sorted.sorter, func(item spill.Item[uint64], stored []keyindex.DestroyedKey) error {
		isDestroyed := slices.ContainsFunc(stored, func(d keyindex.DestroyedKey) bool { return d.Lo == item.Value })
		if isDestroyed || s.unknown != "" {
			s.isDestroyed[keyindex.Key{Hi: item.Hash, Lo: item.Value}] = isDestroyed
		}
		return nil
	})
}

// suspectsAmongArrived sifts the keys of a transfer's new rows.
func (k *linkKeys) suspectsAmongArrived(ctx context.Context, parents LinkEnd) (*suspects, error) {
	return k.suspectsAmong(ctx, func(add func(keyindex.Key) error) error {
		return parents.eachArrived(ctx, k, k.Referenced, func(key keyindex.Key, isRepeat bool) error {
			if isRepeat {
				return nil
			}
			return add(key)
		})
	})
}

// noteChild counts the key of a child, once, if it is a suspect.
func (s *suspects) noteChild(key keyindex.Key, values [][]byte) {
	isDestroyed, found := s.isDestroyed[key]
	if !found {
		return
	}
	delete(s.isDestroyed, key)
	orphans := &s.doubtful
	if isDestroyed {
		orphans, s.destroyedSum = &s.destroyed, s.destroyedSum+key.Lo
	}
	if orphans.Parents == 0 {
		orphans.Parent = s.keys.describe(values)
	}
	orphans.Parents++
}

func (s *suspects) orphans() []Orphans {
	link := fmt.Sprintln(s.keys.parents.Name, s.keys.Link)
	s.destroyed.ID, s.destroyed.KeyIsKnown = fmt.Sprint(link, s.destroyedSum, destroyedRows(s.keys.parents.snapshot)), true
	s.doubtful.ID = link + "unknown " + s.unknown
	return slices.DeleteFunc([]Orphans{s.destroyed, s.doubtful}, func(o Orphans) bool { return o.Parents == 0 })
}

// OrphansOfArrived finds those that would pass for children of the transfer's new parents, which did not bring them.
func OrphansOfArrived(ctx context.Context, l Link, parents, children LinkEnd) ([]Orphans, error) {
	k, err := parents.Entity.keysOf(l)
	if err != nil {
		return nil, err
	}
	s, err := k.suspectsAmongArrived(ctx, parents)
	if err != nil || len(s.isDestroyed) == 0 {
		return nil, err
	}
	brought := map[keyindex.Key]int{}
	err = children.eachArrived(ctx, k, l.Columns, func(key keyindex.Key, isRepeat bool) error {
		if isRepeat {
			brought[key]++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = children.eachEarlierChild(ctx, k, func(key keyindex.Key, values [][]byte) error {
		if brought[key] > 0 {
			brought[key]--
		} else {
			s.noteChild(key, values)
		}
		return nil
	})
	return s.orphans(), err
}

// ReusedKeys describes the rows of a transfer that have the keys of expired or erased ones.
type ReusedKeys struct {
	Rows    int
	Example string
	// ID is the same until further rows are destroyed.
	ID string
}

func (e *Entity) reusedKeys(found Orphans) ReusedKeys {
	return ReusedKeys{Rows: found.Parents, Example: found.Parent, ID: fmt.Sprintln(e.Name, destroyedRows(e.snapshot))}
}

// ArrivedWithDestroyedKeys finds them among the rows of the open transfer that are no repeats.
func (e *Entity) ArrivedWithDestroyedKeys(ctx context.Context, repeats Ranges) (ReusedKeys, error) {
	destroyed, key := destroyedRows(e.snapshot), e.ownKey()
	if destroyed == 0 || len(key.Referenced) == 0 || e.record.Transfer == nil {
		return ReusedKeys{}, nil
	}
	k, err := e.keysOf(key)
	if err != nil {
		return ReusedKeys{}, err
	}
	s, err := k.suspectsAmongArrived(ctx, LinkEnd{Entity: e, Repeats: repeats})
	if err != nil || len(s.isDestroyed) == 0 {
		return ReusedKeys{}, err
	}
	err = e.eachKey(ctx, e.arrivedFiles(), k, key.Referenced, func(key keyindex.Key, values [][]byte, _ int64) error {
		s.noteChild(key, values)
		return nil
	})
	return e.reusedKeys(s.destroyed), err
}

// MayHaveDestroyedRowsBack reports whether new rows may bring back destroyed rows that
// ArrivedWithDestroyedKeys cannot find. That is so if the source was recovered after they were
// destroyed, and the lake has not kept the key that the table has now. The id names that recovery.
func (e *Entity) MayHaveDestroyedRowsBack() (id string, may bool) {
	if e.record.DestroyedAtRecovery == 0 {
		return "", false
	}
	knowsAllKeys := slices.ContainsFunc(e.linksToStore(e.snapshot), func(l storedLink) bool { return l.Equals(e.ownKey()) && l.DestroyedBefore == 0 })
	return fmt.Sprintln(e.Name, "recovered", e.record.DestroyedAtRecovery), !knowsAllKeys
}

// OrphansAmong finds those among some children of the entity's table. Export writes the keys that they point at.
func (e *Entity) OrphansAmong(ctx context.Context, l Link, export func(io.Writer) error) ([]Orphans, error) {
	k, err := e.keysOf(l)
	if err != nil {
		return nil, err
	}
	s, err := k.suspectsAmong(ctx, func(add func(keyindex.Key) error) error {
		return export(k.lines(func(key keyindex.Key, _ [][]byte) error { return add(key) }))
	})
	if err != nil || len(s.isDestroyed) == 0 {
		return nil, err
	}
	err = export(k.lines(func(key keyindex.Key, values [][]byte) error {
		s.noteChild(key, values)
		return nil
	}))
	return s.orphans(), err
}

// OrphansOfStored is OrphansAmong for the keys of the rows that the entity still holds.
func (e *Entity) OrphansOfStored(ctx context.Context, l Link, export func(io.Writer) error) (found Orphans, err error) {
	k, err := e.keysOf(l)
	if err != nil {
		return found, err
	}
	wanted, sum := map[keyindex.Key]bool{}, uint64(0)
	err = export(k.lines(func(key keyindex.Key, _ [][]byte) error {
		wanted[key] = true
		return nil
	}))
	if err != nil {
		return found, err
	}
	err = e.eachKey(ctx, e.filesWithRows(), k, l.Referenced, func(key keyindex.Key, values [][]byte, _ int64) error {
		if wanted[key] {
			found.Parent, found.Parents, sum = k.describe(values), found.Parents+1, sum+key.Lo
		}
		return nil
	})
	found.ID = fmt.Sprint(e.Name, l, " stored ", sum)
	return found, err
}

// SharedParent returns the values by which some child points at more than one row
// of the entity, or nil. Export writes the children's values in the link's columns.
func (e *Entity) SharedParent(ctx context.Context, l Link, export func(io.Writer) error) (shared []string, err error) {
	k, err := e.keysOf(l)
	if err != nil {
		return nil, err
	}
	hasParent := map[keyindex.Key]bool{}
	err = export(k.lines(func(key keyindex.Key, _ [][]byte) error {
		hasParent[key] = false
		return nil
	}))
	if err != nil || len(hasParent) == 0 {
		return nil, err
	}
	err = e.eachKey(ctx, e.filesWithRows(), k, l.Referenced, func(key keyindex.Key, values [][]byte, _ int64) error {
		if isSecond, isWanted := hasParent[key]; isSecond {
			shared = list.Map(values, func(value []byte) string { return string(value) })
		} else if isWanted {
			hasParent[key] = true
		}
		return nil
	})
	return shared, err
}

// lines returns a writer that calls fn for each line that has a key.
func (k *linkKeys) lines(fn func(key keyindex.Key, values [][]byte) error) io.Writer {
	return &lineWriter{lines: splitter{width: len(k.Referenced)}, add: func(values [][]byte) error {
		if key, found := k.of(values); found {
			return fn(key, values)
		}
		return nil
	}}
}
