package offload

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// LinkEnd is the parents or the children of a link.
type LinkEnd struct {
	Entity *Entity
	// Columns are those that the link joins on.
	Columns []string
	// Repeats is what FindRepeats returned.
	Repeats Ranges
}

// RefuseOtherChildren fails if a parent of the transfer would share the lake with children that it did not bring.
// A parent that the lake had already is kept once, so it must not bring new children and lack some of its old
// ones, as when an order is loaded again and its lines get new numbers. If mayBeOrphans is set, the lake may hold
// the children of parents that are gone, and a new parent must not have the key of one of those.
func RefuseOtherChildren(ctx context.Context, parents, children LinkEnd, mayBeOrphans bool) error {
	if len(parents.Repeats) == 0 && !mayBeOrphans {
		return nil
	}
	families := map[uint64]childCounts{}
	anyToCheck := false
	err := parents.eachArrived(ctx, func(link uint64, isRepeat bool) {
		if isRepeat || mayBeOrphans {
			families[link] = childCounts{parentIsNew: !isRepeat}
			anyToCheck = anyToCheck || !isRepeat
		}
	})
	if err != nil {
		return err
	}
	err = children.eachArrived(ctx, func(link uint64, isRepeat bool) {
		counts, found := families[link]
		switch {
		case !found:
			return
		case isRepeat:
			counts.unmatched--
		default:
			counts.hasNew, anyToCheck = true, true
		}
		families[link] = counts
	})
	if err != nil || !anyToCheck {
		return err
	}
	return children.eachLink(ctx, children.Entity.earlierFiles(), func(link uint64, values [][]byte, _ int64) error {
		counts := families[link]
		if !counts.hasNew && !counts.parentIsNew {
			return nil
		}
		counts.unmatched++
		families[link] = counts
		if counts.unmatched <= 0 {
			return nil
		}
		row := fmt.Sprintf("row of %s with (%s) = (%s)", parents.Entity.Table, strings.Join(parents.Columns, ", "), bytes.Join(values, []byte(", ")))
		if counts.parentIsNew {
			return fmt.Errorf("entity %s of the lake still holds children of an earlier %s, which is gone, and they would pass for those of the new one; "+
				"erase or expire them there by their (%s), or give the new row another key, or leave it out with where",
				children.Entity.Name, row, strings.Join(children.Columns, ", "))
		}
		return fmt.Errorf("the lake already holds the %s, but with other children in %s, and only you know whether the new ones replace them; "+
			"if so, erase the old ones from entity %s, and if not, bring them back with sql restore --where and run again",
			row, children.Entity.Table, children.Entity.Name)
	})
}

// HasLostRows reports whether rows have left the entity otherwise than for their table.
func (e *Entity) HasLostRows() bool {
	out := e.snapshot.State.Account.Out
	return out[entity.Expired].Plus(out[entity.Erased]).Plus(out[entity.Lost]).Total() > 0
}

// childCounts describes the children of one parent.
type childCounts struct {
	// unmatched is how many the lake had before the transfer, less those of them that came again.
	unmatched           int32
	hasNew, parentIsNew bool
}

func (l LinkEnd) eachArrived(ctx context.Context, fn func(link uint64, isRepeat bool)) error {
	repeats := l.Repeats
	return l.eachLink(ctx, l.Entity.arrivedFiles(), func(link uint64, _ [][]byte, number int64) error {
		for len(repeats) > 0 && repeats[0].To <= number {
			repeats = repeats[1:]
		}
		fn(link, len(repeats) > 0 && repeats[0].From <= number)
		return nil
	})
}

// eachLink calls fn with the values that each row has in the link's columns, unless one is null. It also passes
// their hash, which is the same for values that the database takes for equal, and the row's number among the files.
func (l LinkEnd) eachLink(ctx context.Context, files []entity.File, fn func(link uint64, values [][]byte, number int64) error) error {
	d := l.Entity.definition
	places := list.Map(l.Columns, func(name string) int {
		return slices.IndexFunc(d.Columns, func(c column) bool { return c.Name == name })
	})
	if slices.Contains(places, -1) {
		return fmt.Errorf("entity %s lacks one of the columns %s", l.Entity.Name, strings.Join(l.Columns, ", "))
	}
	hashers, number := d.valueHasher(), int64(-1)
	for _, f := range files {
		rows, err := d.open(ctx, l.Entity.store, f)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(places, func(place int) bool { return rows.place[place] < 0 }) {
			return fmt.Errorf("%s lacks one of the columns %s", f.Name, strings.Join(l.Columns, ", "))
		}
		err = rows.only(places).eachRow(ctx, func(values [][]byte) error {
			number++
			var link uint64
			for i, value := range values {
				if value == nil {
					return nil
				}
				if d.Columns[places[i]].live.Caseless {
					value = bytes.ToLower(value)
				}
				link = addValue(link, hashers[places[i]].hash(value))
			}
			return fn(link, values, number)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
