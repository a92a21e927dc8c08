package scan

import (
	"context"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Match says what a row shares with one that expire or erase has destroyed or blanked.
type Match uint8

const (
	// SameRow has that row's key. The other matches may be of another row.
	SameRow Match = iota
	// SameVersion has its [KeyedRow.Alias], as after a rename of the company. Such a row is also a SameID.
	SameVersion
	// SameID has its systemId, in another company.
	SameID
	// SameNumber has its [KeyedRow.Resemblance] or its origin, in the same company.
	SameNumber
	// SameNumberElsewhere has its resemblance in another company.
	SameNumberElsewhere
)

// IsCertain reports whether a row with this match is the destroyed one. distinct holds
// the companies that are known to share timestamps, which a rename cannot be told from.
func (m Match) IsCertain(distinct []entity.CompanyPair) bool {
	return m == SameRow || m == SameVersion && len(distinct) == 0
}

// DestroyedRow is a row that expire or erase has destroyed before, or blanked, or may have.
type DestroyedRow struct {
	At    Place
	Match Match
	// Key is the row's key, alias or resemblance that matches.
	Key keyindex.Key
	// Blanked is as in [keyindex.DestroyedKey].
	Blanked uint32
	LacksID bool
	// Columns is the place in erasedBy of the columns whose values match, or NoColumns.
	Columns int
}

// NoColumns is the [DestroyedRow.Columns] of a match that compares no values.
const NoColumns = -1

// soughtKey is a key, an alias or a resemblance of a row. It is sorted under its Hi.
type soughtKey struct {
	lo      uint64
	at      Place
	lacksID bool
	// whole is the match with an entry that has the same Lo, and half with any other.
	whole, half Match
	columns     int32
}

// noMatch is the half match of a row's own key, and of its origin.
const noMatch = SameNumberElsewhere + 1

// FindDestroyed calls fn, perhaps more than once, with each row of the source that
// matches a destroyed one. erasedBy is [entity.Memory.ErasedBy].
func (s Source) FindDestroyed(ctx context.Context, space *spill.Space, destroyed *keyindex.Destroyed, erasedBy [][]string, fn func(DestroyedRow)) error {
	suspects, err := s.suspects(ctx, space, destroyed, erasedBy)
	if err != nil || suspects == nil {
		return err
	}
	aliases := append([][]string{nil}, erasedBy...)
	resemblances := s.resemblances(erasedBy)
	sought, err := SortRows(ctx, s, space, func(items []spill.Item[soughtKey], at Place, row *KeyedRow) ([]spill.Item[soughtKey], error) {
		seek := func(key keyindex.Key, whole, half Match, columns int) {
			if suspects.MayHold(key.Hi) {
				items = append(items, spill.Item[soughtKey]{Hash: key.Hi, Value: soughtKey{key.Lo, at, row.LacksID, whole, half, int32(columns)}})
			}
		}
		seek(row.Key, SameRow, noMatch, NoColumns)
		for _, r := range resemblances {
			key, err := row.resemblanceBy(ctx, r.naming, r.columns)
			if err != nil {
				return nil, err
			}
			seek(key, SameNumber, r.elsewhere, r.place)
		}
		if !suspects.MayHold(row.InAnyCompany().Hi) {
			return items, nil
		}
		for i, columns := range aliases {
			alias, err := row.Alias(ctx, columns)
			if err != nil {
				return nil, err
			}
			seek(alias, SameVersion, SameID, i-1) // NoColumns for the first
		}
		return items, nil
	})
	defer sought.Free()
	if err != nil {
		return err
	}
	return keyindex.JoinDestroyed(ctx, destroyed, sought, func(key spill.Item[soughtKey], found []keyindex.DestroyedKey) error {
		for _, d := range found {
			match, columns := key.Value.half, int(key.Value.columns)
			if d.Lo == key.Value.lo {
				match = key.Value.whole
			}
			if match == SameID {
				columns = NoColumns
			}
			if match != noMatch {
				matching := keyindex.Key{Hi: key.Hash, Lo: key.Value.lo}
				fn(DestroyedRow{At: key.Value.at, Match: match, Key: matching, Blanked: d.Blanked, LacksID: key.Value.lacksID, Columns: columns})
			}
		}
		return nil
	})
}

// namings returns what [Source.NamingColumns] may have been when a row was destroyed. Only
// newer exporters mark the primary key.
func (s Source) namings() [][]string {
	if key := s.Definition.PrimaryKey(); len(key) > 0 && s.createdColumn() != nil {
		return [][]string{key, s.createdColumn()}
	}
	return [][]string{s.NamingColumns()}
}

// A resemblance is one way in which a row may have been remembered when it was destroyed.
type resemblance struct {
	naming, columns []string
	// place is that of columns in erasedBy, or NoColumns.
	place int
	// elsewhere is the match in another company.
	elsewhere Match
}

func (s Source) resemblances(erasedBy [][]string) (all []resemblance) {
	for _, naming := range s.namings() {
		for i, columns := range erasedBy {
			all = append(all, resemblance{naming, columns, i, SameNumberElsewhere})
		}
	}
	// Companies share their numbers, and the SystemCreatedAt of rows that are older than that column.
	if columns := s.OriginColumns(); columns != nil {
		all = append(all, resemblance{s.NamingColumns(), columns, NoColumns, noMatch})
	}
	return all
}

// suspects returns the hashes of the rows' keys, aliases and resemblances under which
// something has been destroyed, or nil if there is none.
func (s Source) suspects(ctx context.Context, space *spill.Space, destroyed *keyindex.Destroyed, erasedBy [][]string) (suspects keyindex.Filter, err error) {
	resemblances := s.resemblances(erasedBy)
	hashes, err := SortRows(ctx, s, space, func(items []spill.Item[byte], _ Place, row *KeyedRow) ([]spill.Item[byte], error) {
		for _, r := range resemblances {
			key, err := row.resemblanceBy(ctx, r.naming, r.columns)
			if err != nil {
				return nil, err
			}
			items = append(items, spill.Item[byte]{Hash: key.Hi})
		}
		return append(items, spill.Item[byte]{Hash: row.Key.Hi}, spill.Item[byte]{Hash: row.InAnyCompany().Hi}), nil
	})
	defer hashes.Free()
	if err != nil {
		return nil, err
	}
	err = keyindex.Search(ctx, hashes, nil, func(batch []uint64) error {
		return destroyed.Find(ctx, batch, func(entry spill.Item[keyindex.DestroyedKey]) error {
			if suspects == nil {
				suspects = keyindex.NewFilter(hashes.Len())
			}
			suspects.Add(entry.Hash)
			return nil
		})
	})
	return suspects, err
}

// SortRows sorts the items that add appends for each row of [Source.Keys]. Calls for
// different files overlap. The caller frees the sorter, also after an error.
func SortRows[T any](ctx context.Context, s Source, space *spill.Space, add func([]spill.Item[T], Place, *KeyedRow) ([]spill.Item[T], error)) (*spill.Sorter[T], error) {
	sorted := spill.NewSorter[T](space)
	return sorted, s.EachFile(ctx, func(ctx context.Context, file int) error {
		f, err := s.Open(ctx, file)
		if err != nil {
			return err
		}
		var items []spill.Item[T]
		return s.Keys(ctx, f, func(rows []KeyedRow) (err error) {
			items = items[:0]
			for i := range rows {
				if items, err = add(items, PlaceOf(file, rows[i].Number), &rows[i]); err != nil {
					return err
				}
			}
			return sorted.Add(items)
		})
	})
}
