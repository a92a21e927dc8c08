package consolidate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// The source may still have a row that expire or erase has destroyed, and an old
// file may be put back. Before anything else is decided about such a row, it is
// dropped, or has its erased columns blanked again.

// wholeRow is the [keyindex.DestroyedKey.Blanked] of a row that went altogether.
const wholeRow = 0

// destroyedRows holds rows by their [keyindex.DestroyedKey.Blanked].
type destroyedRows map[uint32]rowSet

func (d destroyedRows) add(blanked uint32, at place, files sources) {
	if d[blanked] == nil {
		d[blanked] = rowSet{}
	}
	d[blanked].add(at, files.at(at).Rows)
}

// listsOf appends the numbers under which d holds a row.
func (d destroyedRows) listsOf(lists []uint32, at place) []uint32 {
	for blanked, rows := range d {
		if rows.has(at) {
			lists = append(lists, blanked)
		}
	}
	return lists
}

func (d destroyedRows) hasRowsOf(source uint32) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d)), func(rows rowSet) bool { return rows[source] != nil })
}

// keySource lets package scan read files.
func keySource(e *storedEntity, files []*rewrite.File) scan.Source {
	return rewrite.SourceOf(scan.Source{Store: e.Store, Definition: e.Table.Definition}, files)
}

// findDestroyed looks for destroyed rows in the files that have come from outside.
// It deals at once with those whose key will not be resolved: they have none, or are
// being set aside. It leaves the others for [resolver.withoutDestroyed]. In unseen, the
// files that expire and erase cannot have searched, it also looks for lookalikes.
func (r *resolver) findDestroyed(ctx context.Context, e *storedEntity, m memory, unseen []*rewrite.File) error {
	if len(e.destroyed.Files()) == 0 {
		return nil
	}
	foreign := rewrite.Where(r.files.all, func(f *rewrite.File) bool { return f.Rows > 0 && (f.Incoming || f.Unchecked) })
	unresolved := rowSet{}
	r.unseen = unseen
	r.resembling = map[scan.Match]destroyedRows{scan.SameVersion: {}, scan.SameID: {}, scan.SameNumber: {}, scan.SameNumberElsewhere: {}}
	err := keySource(e, foreign).FindDestroyed(ctx, e.Space, e.destroyed, e.Snapshot.State.ErasedBy, func(row scan.DestroyedRow) {
		f := foreign[row.At.File()]
		at := place{r.files.numbers[f], uint32(row.At.Row())}
		if row.Columns != scan.NoColumns {
			r.chosenBy.add(uint32(row.Columns), at, r.files)
		}
		if row.Match == scan.SameRow {
			r.recognised.add(row.Blanked, at, r.files)
		} else {
			r.resembling[row.Match].add(row.Blanked, at, r.files)
		}
		if (row.Match == scan.SameRow || row.Match == scan.SameVersion) && (row.LacksID || !f.Action(at.row).Stays()) {
			unresolved.add(at, f.Rows)
		}
	})
	if err != nil {
		return err
	}
	if r.lookalikes, err = sortLookalikes(ctx, e, m, r.files, unseen, r.resembling); err != nil {
		return err
	}
	unresolved.each(func(at place) {
		if lists := r.lookalikes.same.listsOf(r.recognised.listsOf(nil, at), at); len(lists) > 0 {
			r.destroyAgain(at, lists)
		}
	})
	return nil
}

// withoutDestroyed deals with the rows of h if any of them has been destroyed, and
// returns the versions that are left to resolve.
func (r *resolver) withoutDestroyed(h history) history {
	if len(r.recognised) == 0 && r.lookalikes.isEmpty() {
		return h
	}
	isChecked := func(item spill.Item[version]) bool {
		return item.Value.origin == fromLake && !r.files.at(item.Value.at).Unchecked
	}
	var lists []uint32
	for _, item := range h {
		if item.Value.isRow() {
			lists = r.recognised.listsOf(lists, item.Value.at)
		}
	}
	// A stored row that has been checked is one that the command saw, and let stay.
	if slices.ContainsFunc(h, isChecked) {
		lists = slices.DeleteFunc(lists, func(blanked uint32) bool { return blanked == wholeRow })
	} else {
		lists = r.lookalikes.settle(h, lists, r.files)
	}
	if len(lists) == 0 {
		return h
	}
	for _, item := range h {
		if item.Value.isRow() && !isChecked(item) {
			r.destroyAgain(item.Value.at, lists)
		}
	}
	if slices.Contains(lists, wholeRow) {
		return nil
	}
	return h
}

// destroyAgain drops a row, or has the columns of lists blanked.
func (r *resolver) destroyAgain(at place, lists []uint32) {
	f := r.files.at(at)
	if !slices.Contains(lists, wholeRow) {
		// A lost state leaves every file unchecked, though the erasure has blanked its rows.
		if f.Incoming || slices.Contains(r.unseen, f) {
			r.counts.blanked++
		}
		for _, blanked := range lists {
			r.destroyed.add(blanked, at, r.files)
		}
		return
	}
	r.counts.destroyed++
	r.destroyed.add(wholeRow, at, r.files)
	r.files.set(at, rewrite.Drop)
	if !f.Incoming {
		r.leaving[f.Side][entity.Erased]++
	}
}

// keepDestroyed blanks the rows that the resolver has chosen, before any step reads
// or writes their values. It also gathers the keys and timestamps that the destroyed
// rows have now, so that they are still known after the next change or rename.
func keepDestroyed(ctx context.Context, e *storedEntity, files sources, decided *decisions) error {
	destroyed := decided.destroyed
	holders := rewrite.Where(files.all, func(f *rewrite.File) bool { return destroyed.hasRowsOf(files.numbers[f]) })
	if len(holders) > 0 && e.Run != nil {
		// Under another command's columns, a row would resemble some that nobody has destroyed. One that
		// has changed does not show which chose it, but in its company a primary key names it alone.
		mayGuess := len(e.Snapshot.State.ErasedBy) == 1 || len(e.Table.Definition.PrimaryKey()) > 0
		type entry = spill.Item[keyindex.DestroyedKey]
		source := keySource(e, holders)
		originColumns := source.OriginColumns()
		keys, err := scan.SortRows(ctx, source, e.Space, func(keys []entry, at scan.Place, row *scan.KeyedRow) ([]entry, error) {
			here := place{files.numbers[holders[at.File()]], uint32(at.Row())}
			chosenBy := decided.chosenBy.listsOf(nil, here)
			for _, blanked := range destroyed.listsOf(nil, here) {
				alias, err := row.Alias(ctx, nil)
				if err != nil {
					return nil, err
				}
				keys = append(keys, row.Key.Destroyed(blanked), alias.Destroyed(blanked))
				if originColumns != nil {
					origin, err := row.Resemblance(ctx, originColumns)
					if err != nil {
						return nil, err
					}
					keys = append(keys, origin.Destroyed(blanked))
				}
				for i, columns := range e.Snapshot.State.ErasedBy {
					if !slices.Contains(chosenBy, uint32(i)) && (len(chosenBy) > 0 || !mayGuess) {
						continue
					}
					resemblance, err := row.Resemblance(ctx, columns)
					if err != nil {
						return nil, err
					}
					keys = append(keys, resemblance.Destroyed(blanked))
				}
			}
			return keys, nil
		})
		if err != nil {
			return err
		}
		decided.destroyedKeys = keys
		// Another command may have published a file that was put back.
		isStored := func(f *rewrite.File) bool { return !f.Incoming }
		if slices.ContainsFunc(holders, isStored) && e.Run.Retention().Hold == "" {
			e.Run.ForgetVersions()
		}
	}
	blanks := maps.Clone(destroyed)
	delete(blanks, wholeRow)
	return blankErased(ctx, e, files, blanks)
}

func blankErased(ctx context.Context, e *storedEntity, files sources, chosen destroyedRows) error {
	lists := e.Snapshot.State.Blanked
	for list := range chosen {
		if int(list) > len(lists) {
			return fmt.Errorf("rows have come again in which some columns were erased, and the record of which columns is lost; "+
				"move %s out of the lake, run verify --accept-loss and consolidate, and then repeat every erase and expire",
				e.Snapshot.Layout.Destroyed())
		}
	}
	holders := rewrite.Where(files.all, func(f *rewrite.File) bool { return chosen.hasRowsOf(files.numbers[f]) })
	return rewrite.Each(ctx, holders, func(ctx context.Context, f *rewrite.File) error {
		return e.BlankFirst(ctx, f, func(schema *columnar.Schema) rewrite.Blanks {
			blanks, source := rewrite.Blanks{}, files.numbers[f]
			for column, numbers := range rewrite.BlankedIn(schema, lists) {
				numbers = slices.DeleteFunc(numbers, func(list uint32) bool { return chosen[list] == nil })
				if len(numbers) > 0 {
					blanks[column] = func(row uint32) bool {
						return slices.ContainsFunc(numbers, func(list uint32) bool { return chosen[list].has(place{source, row}) })
					}
				}
			}
			return blanks
		})
	})
}
