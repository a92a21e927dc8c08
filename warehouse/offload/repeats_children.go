package offload

import (
	"context"
	"fmt"

	"github.com/lakearchive/lakearchive/lake/keyindex"
)

// childCounts describes the children of one parent.
type childCounts struct {
	// unmatched is how many the lake had before the transfer, less those of them that came again.
	unmatched int32
	hasNew    bool
}

// RefuseOtherChildren fails if a parent that the lake had already, and keeps once, brings new children
// and lacks some of its old ones, as when an order is loaded again and its lines get new numbers.
func RefuseOtherChildren(ctx context.Context, l Link, parents, children LinkEnd) error {
	if len(parents.Repeats) == 0 {
		return nil
	}
	k, err := parents.Entity.keysOf(l)
	if err != nil {
		return err
	}
	families := map[keyindex.Key]childCounts{}
	err = parents.eachArrived(ctx, k, l.Referenced, func(key keyindex.Key, isRepeat bool) error {
		if isRepeat {
			families[key] = childCounts{}
		}
		return nil
	})
	if err != nil {
		return err
	}
	anyNew := false
	err = children.eachArrived(ctx, k, l.Columns, func(key keyindex.Key, isRepeat bool) error {
		counts, found := families[key]
		switch {
		case !found:
			return nil
		case isRepeat:
			counts.unmatched--
		default:
			counts.hasNew, anyNew = true, true
		}
		families[key] = counts
		return nil
	})
	if err != nil || !anyNew {
		return err
	}
	return children.eachEarlierChild(ctx, k, func(key keyindex.Key, values [][]byte) error {
		counts := families[key]
		if !counts.hasNew {
			return nil
		}
		counts.unmatched++
		families[key] = counts
		if counts.unmatched <= 0 {
			return nil
		}
		return fmt.Errorf("the lake already holds the %s, but with other children in %s, and only you know whether the new ones replace them; "+
			"if so, erase the old ones from entity %s, and if not, bring them back with sql restore --where and run again",
			k.describe(values), children.Entity.Table, children.Entity.Name)
	})
}
