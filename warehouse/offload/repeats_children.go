package offload

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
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

// RefuseSharedChildren fails if a new parent has the values by which children point at an earlier one of its period.
// Only the period tells such parents' children apart, so if one were expired or erased, the other would get them all.
func RefuseSharedChildren(ctx context.Context, l Link, parents, children LinkEnd) error {
	e := parents.Entity
	if !slices.ContainsFunc(e.definition.Key, func(name string) bool { return !slices.Contains(l.Referenced, name) }) {
		return nil // FindRepeats has compared the keys
	}
	k, err := e.keysOf(l)
	if err != nil {
		return err
	}
	for _, period := range list.Distinct(list.Map(e.arrivedFiles(), periodOf)) {
		reused, err := parents.reusedIn(ctx, k, period)
		if err != nil {
			return err
		}
		if len(reused) == 0 {
			continue
		}
		err = children.Entity.eachKey(ctx, filesOf(period, children.Entity.filesWithRows()), k, l.Columns, func(key keyindex.Key, values [][]byte, _ int64) error {
			if !reused[key] {
				return nil
			}
			return fmt.Errorf("the lake already holds another %s in period %s, so their children in %s cannot be told apart; "+
				"give the live row and its children another value, or leave it out with where", k.describe(values), period, children.Entity.Table)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reusedIn returns the keys that both a new parent and an earlier one have in a period.
func (l LinkEnd) reusedIn(ctx context.Context, k *linkKeys, period string) (map[keyindex.Key]bool, error) {
	e, earlier := l.Entity, filesOf(period, l.Entity.earlierFiles())
	if len(earlier) == 0 {
		return nil, nil
	}
	isNew, reused, first := map[keyindex.Key]bool{}, map[keyindex.Key]bool{}, int64(0)
	for _, f := range e.arrivedFiles() {
		err := e.eachKey(ctx, filesOf(period, []entity.File{f}), k, k.Referenced, func(key keyindex.Key, _ [][]byte, number int64) error {
			if !l.Repeats.has(first + number) {
				isNew[key] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		first += f.Rows
	}
	err := e.eachKey(ctx, earlier, k, k.Referenced, func(key keyindex.Key, _ [][]byte, _ int64) error {
		if isNew[key] {
			reused[key] = true
		}
		return nil
	})
	return reused, err
}

func filesOf(period string, files []entity.File) []entity.File {
	return list.Filter(files, func(f entity.File) bool { return periodOf(f) == period })
}
