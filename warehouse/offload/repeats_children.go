package offload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// LinkEnd is the parents or the children of a link, in an entity with an open transfer.
type LinkEnd struct {
	Entity *Entity
	// Columns are those that the link joins on.
	Columns []string
	// Repeats is what FindRepeats returned.
	Repeats Ranges
}

// RefuseOtherChildren fails if a parent that the lake had already brings new children
// and lacks some of its old ones. The parent is kept once, so it would have both sets.
// That happens when an order is loaded again and its lines get new numbers.
func RefuseOtherChildren(ctx context.Context, parents, children LinkEnd) error {
	if len(parents.Repeats) == 0 {
		return nil
	}
	repeated := map[string]childCounts{}
	err := parents.eachArrived(ctx, func(link string, isRepeat bool) {
		if isRepeat {
			repeated[link] = childCounts{}
		}
	})
	if err != nil {
		return err
	}
	anyNew := false
	err = children.eachArrived(ctx, func(link string, isRepeat bool) {
		counts, found := repeated[link]
		switch {
		case !found:
			return
		case isRepeat:
			counts.repeated++
		default:
			counts.hasNew, anyNew = true, true
		}
		repeated[link] = counts
	})
	if err != nil || !anyNew {
		return err
	}
	return children.eachLink(ctx, children.Entity.earlierFiles(), func(link string, _ int64) error {
		counts := repeated[link]
		if !counts.hasNew {
			return nil
		}
		counts.earlier++
		repeated[link] = counts
		if counts.earlier <= counts.repeated {
			return nil
		}
		return fmt.Errorf("the lake already holds the row of %s with (%s) = (%s), but with other children in %s, and only you know whether the new ones replace them; "+
			"if so, erase the old ones from entity %s, and if not, bring them back with sql restore --where and run again",
			parents.Entity.Table, strings.Join(parents.Columns, ", "), strings.ReplaceAll(link, linkSeparator, ", "), children.Entity.Table, children.Entity.Name)
	})
}

// childCounts describes the children of one parent.
type childCounts struct {
	// earlier counts those that the lake had before the transfer, and repeated those of them that came again.
	earlier, repeated int64
	hasNew            bool
}

// linkSeparator stands between the values of a link's columns.
const linkSeparator = "\x00"

func (l LinkEnd) eachArrived(ctx context.Context, fn func(link string, isRepeat bool)) error {
	repeats := l.Repeats
	return l.eachLink(ctx, l.Entity.arrivedFiles(), func(link string, number int64) error {
		for len(repeats) > 0 && repeats[0].To <= number {
			repeats = repeats[1:]
		}
		fn(link, len(repeats) > 0 && repeats[0].From <= number)
		return nil
	})
}

// eachLink calls fn with the values that each row has in the link's columns, unless one is null, and with its number among the files.
func (l LinkEnd) eachLink(ctx context.Context, files []entity.File, fn func(link string, number int64) error) error {
	d := l.Entity.definition
	places := list.Map(l.Columns, func(name string) int {
		return slices.IndexFunc(d.Columns, func(c column) bool { return c.Name == name })
	})
	if slices.Contains(places, -1) {
		return fmt.Errorf("entity %s lacks one of the columns %s", l.Entity.Name, strings.Join(l.Columns, ", "))
	}
	number := int64(-1)
	for _, f := range files {
		rows, err := d.open(ctx, l.Entity.store, f)
		if err != nil {
			return err
		}
		err = rows.eachRow(ctx, func(values [][]byte) error {
			number++
			if slices.ContainsFunc(places, func(place int) bool { return values[place] == nil }) {
				return nil
			}
			return fn(strings.Join(list.Map(places, func(place int) string { return string(values[place]) }), linkSeparator), number)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
