package offload

import (
	"context"
	"io"

	"github.com/lakearchive/lakearchive/lake/keyindex"
)

// Due is the rows that a run would bring to an entity, for a dry run, which sees only their keys.
// A due row whose key the entity has counts as a repeat, since FindRepeats refuses any other.
type Due struct {
	Entity *Entity
	// Export writes the named columns of each row. It is nil if there are none.
	Export func(columns []string, w io.Writer) error
}

// WithDestroyedKeys foretells what ArrivedWithDestroyedKeys would find.
func (d Due) WithDestroyedKeys(ctx context.Context) (ReusedKeys, error) {
	e, key := d.Entity, d.Entity.ownKey()
	if destroyedRows(e.snapshot) == 0 || !d.hasKeys(key) {
		return ReusedKeys{}, nil
	}
	s, err := d.suspects(ctx, key)
	if err != nil || len(s.isDestroyed) == 0 {
		return ReusedKeys{}, err
	}
	err = d.Export(key.Referenced, s.keys.lines(func(key keyindex.Key, values [][]byte) error {
		s.noteChild(key, values)
		return nil
	}))
	return e.reusedKeys(s.destroyed), err
}

// OrphansOfDue foretells what OrphansOfArrived would find.
func OrphansOfDue(ctx context.Context, l Link, parents, children Due) ([]Orphans, error) {
	if !parents.hasKeys(l) || !children.Entity.HasColumns(l.Columns) {
		return nil, nil
	}
	s, err := parents.suspects(ctx, l)
	if err != nil || len(s.isDestroyed) == 0 {
		return nil, err
	}
	eachChild := func(fn func(key keyindex.Key, values [][]byte, number int64) error) error {
		return children.Entity.eachKey(ctx, children.Entity.filesWithRows(), s.keys, l.Columns, fn)
	}
	inDoubt := map[int64]bool{}
	err = eachChild(func(key keyindex.Key, _ [][]byte, number int64) error {
		if _, isSuspect := s.isDestroyed[key]; isSuspect {
			inDoubt[number] = true
		}
		return nil
	})
	if err != nil || len(inDoubt) == 0 {
		return nil, err
	}
	if err := children.dropRepeated(ctx, inDoubt); err != nil {
		return nil, err
	}
	err = eachChild(func(key keyindex.Key, values [][]byte, number int64) error {
		if inDoubt[number] {
			s.noteChild(key, values)
		}
		return nil
	})
	return s.orphans(), err
}

func (d Due) hasKeys(l Link) bool {
	return d.Export != nil && len(l.Referenced) > 0 && d.Entity.HasColumns(l.Referenced)
}

// suspects sifts the keys of the due rows that are no repeats.
func (d Due) suspects(ctx context.Context, l Link) (*suspects, error) {
	e := d.Entity
	k, err := e.keysOf(l)
	if err != nil {
		return nil, err
	}
	// A run would first store the keys that suit the table's columns as they are now.
	for _, next := range e.linksToStore(e.snapshot) {
		if next.Equals(l) {
			k.storedLink = next
		}
	}
	s, err := k.suspectsAmong(ctx, func(add func(keyindex.Key) error) error {
		return d.Export(l.Referenced, k.lines(func(key keyindex.Key, _ [][]byte) error { return add(key) }))
	})
	if err != nil || len(s.isDestroyed) == 0 {
		return s, err
	}
	return s, e.eachKey(ctx, e.filesWithRows(), k, l.Referenced, func(key keyindex.Key, _ [][]byte, _ int64) error {
		delete(s.isDestroyed, key)
		return nil
	})
}

// dropRepeated takes those that are due again out of a set of stored rows, which goes by their numbers.
func (d Due) dropRepeated(ctx context.Context, rows map[int64]bool) error {
	e, own := d.Entity, d.Entity.ownKey()
	if !d.hasKeys(own) {
		return nil
	}
	k, err := e.keysOf(own)
	if err != nil {
		return err
	}
	numbers := map[keyindex.Key]int64{}
	err = e.eachKey(ctx, e.filesWithRows(), k, own.Referenced, func(key keyindex.Key, _ [][]byte, number int64) error {
		if rows[number] {
			numbers[key] = number
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.Export(own.Referenced, k.lines(func(key keyindex.Key, _ [][]byte) error {
		if number, found := numbers[key]; found {
			delete(rows, number)
		}
		return nil
	}))
}
