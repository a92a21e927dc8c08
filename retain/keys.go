package retain

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A version is one row. It is sorted under the Hi of its key.
type version struct {
	lo uint64
	// alias, resemblance and origin are set if the row goes, and origin only if rows have one.
	alias, resemblance, origin keyindex.Key
	timestamp                  int64
	// file and row say where a row of removed/ lies.
	file, row      uint32
	isStored, goes bool
}

// currentFirst puts first the version that decides
// what becomes of the row: the stored one, or else the newest.
func currentFirst(a, b *version) int {
	trueFirst := func(x, y bool) int {
		switch {
		case x == y:
			return 0
		case x:
			return -1
		}
		return 1
	}
	return cmp.Or(trueFirst(a.isStored, b.isStored), cmp.Compare(b.timestamp, a.timestamp), trueFirst(a.goes, b.goes))
}

// destroyedKeys holds the keys that no export may bring back.
type destroyedKeys = spill.Sorter[keyindex.DestroyedKey]

// followKeys extends the plan to the older versions, in removed/, of the rows that
// go, whatever their values, and returns the keys and aliases of those rows. A row
// goes if its current version does. The stored rows that go are those of going that
// have the action Drop.
func (p *plan) followKeys(ctx context.Context, space *spill.Space, going []*rewrite.File) (*destroyedKeys, error) {
	versions, err := p.readVersions(ctx, space, going)
	if err != nil {
		return nil, err
	}
	defer versions.Free()
	destroyed, blanked := spill.NewSorter[keyindex.DestroyedKey](space), p.snapshot.State.BlankedNumber(p.columns)
	var keys []spill.Item[keyindex.DestroyedKey]
	return destroyed, versions.Each(ctx, func(batch []spill.Item[version]) error {
		keys = keys[:0]
		for sameKey := range spill.ByKey(batch, func(v *version) uint64 { return v.lo }, currentFirst) {
			current := sameKey[0]
			if !current.Value.goes {
				p.takesOldVersions = p.takesOldVersions || slices.ContainsFunc(sameKey, func(v spill.Item[version]) bool { return v.Value.goes })
				continue
			}
			keys = append(keys, keyindex.Key{Hi: current.Hash, Lo: current.Value.lo}.Destroyed(blanked),
				current.Value.alias.Destroyed(blanked), current.Value.resemblance.Destroyed(blanked))
			if origin := current.Value.origin; origin != (keyindex.Key{}) {
				keys = append(keys, origin.Destroyed(blanked))
			}
			for _, v := range sameKey {
				if !v.Value.isStored {
					p.removed[v.Value.file].SetAction(v.Value.row, rewrite.Drop)
				}
			}
		}
		return destroyed.Add(keys)
	})
}

// readVersions returns the rows that go, all of removed/, and every stored row
// that stays and bears on one that goes.
func (p *plan) readVersions(ctx context.Context, space *spill.Space, going []*rewrite.File) (*spill.Sorter[version], error) {
	versions, originColumns := spill.NewSorter[version](space), p.OriginColumns()
	read := func(files []*rewrite.File, wanted func(hash uint64, goes bool) bool) error {
		return work.Tasks(ctx, len(files), work.Holding(columnar.MaxHeldBytes), func(ctx context.Context, i int) error {
			f := files[i]
			opened, err := f.Open(ctx)
			if err != nil {
				return err
			}
			var items []spill.Item[version]
			return p.Keys(ctx, opened, func(rows []scan.KeyedRow) (err error) {
				items = items[:0]
				for _, row := range rows {
					v := version{
						lo: row.Key.Lo, timestamp: row.Timestamp, file: uint32(i), row: uint32(row.Number),
						isStored: f.RemovedBy == "", goes: f.Action(uint32(row.Number)) == rewrite.Drop,
					}
					if !wanted(row.Key.Hi, v.goes) {
						continue
					}
					if v.goes {
						if v.alias, err = row.Alias(ctx, p.chosenBy); err != nil {
							return err
						}
						if p.outlived[row.Key] {
							v.alias = row.Key
						}
						if v.resemblance, err = row.Resemblance(ctx, p.chosenBy); err != nil {
							return err
						}
					}
					if v.goes && originColumns != nil {
						if v.origin, err = row.Resemblance(ctx, originColumns); err != nil {
							return err
						}
					}
					items = append(items, spill.Item[version]{Hash: row.Key.Hi, Value: v})
				}
				return versions.Add(items)
			})
		})
	}
	if err := read(going, func(_ uint64, goes bool) bool { return goes }); err != nil {
		return nil, err
	}
	// A version that goes from removed/ may be of a row that is stored and stays.
	mustReadStored := len(p.touched(p.removed)) > 0
	if err := read(p.removed, func(uint64, bool) bool { return true }); err != nil || !mustReadStored {
		return versions, err
	}

	doubtful := keyindex.NewFilter(versions.Len())
	err := versions.Each(ctx, func(batch []spill.Item[version]) error {
		for _, v := range batch {
			if v.Value.goes {
				doubtful.Add(v.Hash)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return versions, read(p.stored, func(hash uint64, goes bool) bool { return !goes && doubtful.MayHold(hash) })
}

// findUnrecorded returns the rows of files that are to be blanked, and whose keys do
// not yet keep all of the plan's columns blank.
func (p *plan) findUnrecorded(ctx context.Context, space *spill.Space, files []*rewrite.File) (places []scan.Place, err error) {
	if p.Definition == nil {
		return nil, nil
	}
	destroyed, err := keyindex.OpenDestroyed(ctx, p.Store, p.snapshot.Layout.Destroyed())
	if err != nil {
		return nil, err
	}
	type placedKey struct {
		lo uint64
		at scan.Place
	}
	type item = spill.Item[placedKey]
	rows, err := scan.SortRows(ctx, rewrite.SourceOf(p.Source, files), space, func(items []item, at scan.Place, row *scan.KeyedRow) ([]item, error) {
		if files[at.File()].Action(uint32(at.Row())) == rewrite.Drop {
			items = append(items, item{Hash: row.Key.Hi, Value: placedKey{row.Key.Lo, at}})
		}
		return items, nil
	})
	defer rows.Free()
	if err != nil {
		return nil, err
	}
	lists := p.snapshot.State.Blanked
	err = keyindex.JoinDestroyed(ctx, destroyed, rows, func(row item, found []keyindex.DestroyedKey) error {
		var recorded []string
		for _, d := range found {
			if d.Lo == row.Value.lo && d.Blanked > 0 && int(d.Blanked) <= len(lists) {
				recorded = append(recorded, lists[d.Blanked-1]...)
			}
		}
		isOpen := func(column string) bool {
			return !slices.ContainsFunc(recorded, func(erased string) bool { return erased == column || rewrite.HoldsValuesOf(column, erased) })
		}
		if slices.ContainsFunc(p.columns, isOpen) {
			places = append(places, row.Value.at)
		}
		return nil
	})
	return places, err
}
