package offload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Link is a way in which the rows of a child table point at those of an entity's table.
type Link struct {
	Child      conn.Name `json:"child,omitzero"`
	Columns    []string  `json:"columns,omitempty"`
	Referenced []string  `json:"referenced"`
}

// NameParent names the row of a table that has some values in the referenced columns.
func (l Link) NameParent(table conn.Name, values []string) string {
	return fmt.Sprintf("row of %s with (%s) = (%s)", table, strings.Join(l.Referenced, ", "), strings.Join(values, ", "))
}

// Equals reports whether both join the same columns of the same tables.
func (l Link) Equals(other Link) bool {
	return l.Child == other.Child && slices.Equal(l.Columns, other.Columns) && slices.Equal(l.Referenced, other.Referenced)
}

// storedLink is a Link as the parents' entity keeps it.
type storedLink struct {
	Link
	Key entity.Referenced `json:"key"`
	// DestroyedBefore counts the rows that were expired or erased before the entity kept this key of them.
	DestroyedBefore int64 `json:"destroyed_before,omitempty"`
}

// SetLinks names the links that a rule knows to the table's rows. The entity stores them with the table's columns.
func (e *Entity) SetLinks(links []Link) { e.links = links }

// Links returns those that any rule has named.
func (e *Entity) Links() []Link {
	return list.Map(e.record.Links, func(l storedLink) Link { return l.Link })
}

// ownKey stands among the links, without a child, so that the key of each destroyed row is kept too.
func (e *Entity) ownKey() Link { return Link{Referenced: e.definition.Key} }

// linksToStore returns the new links and the stored ones, with keys that suit the columns as they are now.
func (e *Entity) linksToStore(s *entity.Snapshot) (links []storedLink) {
	for _, l := range slices.Concat(e.Links(), e.links, []Link{e.ownKey()}) {
		key, found := e.definition.referenced(l.Referenced)
		if !found || len(l.Referenced) == 0 || slices.ContainsFunc(links, func(other storedLink) bool { return other.Equals(l) }) {
			continue
		}
		next := storedLink{Link: l, Key: key, DestroyedBefore: destroyedRows(s)}
		if at := slices.IndexFunc(e.record.Links, func(old storedLink) bool { return old.Key.ID == key.ID }); at >= 0 {
			next.DestroyedBefore = e.record.Links[at].DestroyedBefore
		}
		links = append(links, next)
	}
	return links
}

// referenced describes some columns of the table as a key. It reports false if one is gone.
func (d definition) referenced(names []string) (key entity.Referenced, found bool) {
	var identity string
	for _, name := range names {
		at := slices.IndexFunc(d.Columns, func(c column) bool { return c.live.Name == name })
		if at < 0 {
			return key, false
		}
		c := d.Columns[at]
		own := entity.ReferencedColumn{Name: name, IsText: c.Form == asText, Caseless: c.Form == asText && c.live.Caseless}
		key.Columns, identity = append(key.Columns, own), identity+fmt.Sprintln(name, c.Form, c.Precision, c.Scale, own.Caseless)
	}
	key.ID = conn.HexHash(identity)
	return key, true
}

// referencedKeys returns the key of each link, once.
func (r record) referencedKeys() (keys []entity.Referenced) {
	for _, l := range r.Links {
		if !slices.ContainsFunc(keys, func(key entity.Referenced) bool { return key.ID == l.Key.ID }) {
			keys = append(keys, l.Key)
		}
	}
	return keys
}

func destroyedRows(s *entity.Snapshot) int64 {
	return s.State.Account.Out[entity.Expired].Plus(s.State.Account.Out[entity.Erased]).Total()
}

// linkKeys gives the plain values at either end of a link a key, which is the same where the database takes them for equal.
type linkKeys struct {
	storedLink
	parents  *Entity
	storages []storage
	physical [][]byte
}

// keysOf goes by the referenced columns alone, since the child's may have been renamed.
// If no rule has named a link to them, the keys of the destroyed rows are not known.
func (e *Entity) keysOf(l Link) (*linkKeys, error) {
	places, err := e.placesOf(l.Referenced)
	if err != nil {
		return nil, err
	}
	k := &linkKeys{storedLink: storedLink{DestroyedBefore: destroyedRows(e.snapshot)}, parents: e, physical: make([][]byte, len(places))}
	for _, place := range places {
		c := e.record.Columns[place]
		k.storages = append(k.storages, c.storage)
		k.Key.Columns = append(k.Key.Columns, entity.ReferencedColumn{
			Name: c.Name, IsText: c.Form == asText, Caseless: e.snapshot.State.Source.Text[c.Name] == entity.CaselessText,
		})
	}
	if at := slices.IndexFunc(e.record.Links, func(stored storedLink) bool { return slices.Equal(stored.Referenced, l.Referenced) }); at >= 0 {
		k.storedLink = e.record.Links[at]
	}
	k.Link = l
	return k, nil
}

// of reports false if no parent can have these values.
func (k *linkKeys) of(values [][]byte) (keyindex.Key, bool) {
	for i, plain := range values {
		if plain == nil {
			return keyindex.Key{}, false
		}
		if form := k.storages[i].Form; form == asInt32 || form == asInt64 || form == asDecimal {
			plain = withoutTrailingZeros(plain)
		}
		var fits bool
		if k.physical[i], fits = k.storages[i].parse(k.physical[i][:0], plain); !fits {
			return keyindex.Key{}, false
		}
	}
	return keyindex.Key(k.Key.Hash(k.physical)), true
}

// describe names the parent that has some values.
func (k *linkKeys) describe(values [][]byte) string {
	return k.NameParent(k.parents.Table, list.Map(values, func(value []byte) string { return string(value) }))
}

// HasColumns reports whether the entity stores all these columns.
func (e *Entity) HasColumns(names []string) bool {
	_, lacksOne := e.placesOf(names)
	return lacksOne == nil
}

func (e *Entity) placesOf(names []string) ([]int, error) {
	places := list.Map(names, func(name string) int {
		return slices.IndexFunc(e.record.Columns, func(c column) bool { return c.Name == name })
	})
	if slices.Contains(places, -1) {
		return nil, fmt.Errorf("entity %s lacks one of the columns %s; if one was renamed, run the rule that offloads %s", e.Name, strings.Join(names, ", "), e.Table)
	}
	return places, nil
}

// LinkEnd is the parents or the children of a link.
type LinkEnd struct {
	Entity *Entity
	// Repeats is what FindRepeats returned.
	Repeats Ranges
	// IsOutside is set if the entity belongs to another rule, so that none of its rows have just arrived.
	IsOutside bool
}

// eachArrived calls fn with the key that each row of the transfer has in some columns.
func (l LinkEnd) eachArrived(ctx context.Context, k *linkKeys, columns []string, fn func(key keyindex.Key, isRepeat bool) error) error {
	if l.IsOutside {
		return nil
	}
	return l.Entity.eachKey(ctx, l.Entity.arrivedFiles(), k, columns, func(key keyindex.Key, _ [][]byte, number int64) error {
		return fn(key, l.Repeats.has(number))
	})
}

// eachEarlierChild calls fn with the key and the values by which each row from before the transfer points at its parent.
func (l LinkEnd) eachEarlierChild(ctx context.Context, k *linkKeys, fn func(key keyindex.Key, values [][]byte) error) error {
	files := l.Entity.earlierFiles()
	if l.IsOutside {
		files = l.Entity.filesWithRows()
	}
	return l.Entity.eachKey(ctx, files, k, k.Columns, func(key keyindex.Key, values [][]byte, _ int64) error { return fn(key, values) })
}

// eachKey calls fn for each row that has a key in some columns, with its values there and its number among the files.
func (e *Entity) eachKey(ctx context.Context, files []entity.File, k *linkKeys, columns []string, fn func(key keyindex.Key, values [][]byte, number int64) error) error {
	if len(files) == 0 {
		return nil
	}
	places, err := e.placesOf(columns)
	if err != nil {
		return err
	}
	d, number := e.record.asStored(), int64(-1)
	for _, f := range files {
		rows, err := d.open(ctx, e.store, f)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(places, func(place int) bool { return rows.place[place] < 0 }) {
			return fmt.Errorf("%s lacks one of the columns %s", f.Name, strings.Join(columns, ", "))
		}
		err = rows.only(places).eachRow(ctx, func(values [][]byte) error {
			number++
			if key, found := k.of(values); found {
				return fn(key, values, number)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
