package retain

import (
	"context"
	"fmt"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// addReferencedKeys adds the keys of the destroyed rows of an offloaded table, so that its
// SQL rule notices if they come back, and gives their children to no other row.
func (p *plan) addReferencedKeys(ctx context.Context, keys *destroyedKeys, taken []*rewrite.File) error {
	if p.columns != nil {
		return nil // the rows stay
	}
	for _, referenced := range p.snapshot.State.Source.Referenced {
		err := rewrite.Each(ctx, taken, func(ctx context.Context, f *rewrite.File) error { return addKeysOf(ctx, f, referenced, keys) })
		if err != nil {
			return err
		}
	}
	return nil
}

func addKeysOf(ctx context.Context, f *rewrite.File, referenced entity.Referenced, keys *destroyedKeys) error {
	opened, err := f.Open(ctx)
	if err != nil {
		return err
	}
	places := make([]int, len(referenced.Columns))
	for i, c := range referenced.Columns {
		var found bool
		if places[i], found = opened.Schema.Index(c.Name); !found {
			return fmt.Errorf("%s lacks column %s, so something else wrote it; move it out of the entity", f.Name, c.Name)
		}
	}
	values := make([][]byte, len(places))
	for group := range opened.Groups {
		err := opened.Scan(ctx, group, places, func(batch []columnar.Vector) error {
			var items []spill.Item[keyindex.DestroyedKey]
			for row := range batch[0].Len() {
				hasNull := false
				for i := range batch {
					values[i], hasNull = batch[i].Bytes(row), hasNull || batch[i].IsNull(row)
				}
				if !hasNull {
					items = append(items, keyindex.Key(referenced.Hash(values)).Destroyed(0))
				}
			}
			return keys.Add(items)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
