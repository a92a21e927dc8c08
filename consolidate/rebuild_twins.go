package consolidate

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A rebuild keeps the rows that are older than the delete window, since the source
// has purged them. But it may still have some of them under another key, and those
// would be stored twice. Such a twin has the row's primary key, after a move to a
// new database, or its systemId in another company, after a rename.

// Deadlocks in the source repeat no more than one primary key in rowsPerDouble.
const rowsPerDouble = 20

// twin is a row, sorted under the hash of what it would share with its twin.
type twin struct {
	shared    uint64 // the rest of that hash
	id        keyindex.Key
	company   uint64
	timestamp int64
	at        place
	// kept marks a stored row of one of the companies in question.
	kept bool
	// age is read only if there is a delete window.
	age int64
}

// markTwins sets aside the old rows that have a twin.
func (r *rebuild) markTwins(ctx context.Context, e *storedEntity, survey companySurvey) error {
	var anyKept, anyRenamed bool
	for _, shares := range survey {
		for _, share := range shares {
			kept := r.replaces(share.company) != nil && share.old > 0
			anyKept, anyRenamed = anyKept || kept, anyRenamed || kept && !r.sent[share.tag]
		}
	}
	files := newSources(e.stored, r.in.files)
	if anyRenamed && e.Table.Company != "" {
		search := newRenameSearch(e, files, r.memory, r.in.companies.list, survey)
		search.replaced, search.sent, search.accepts = r.tags, r.sent, func(old, _ twin) bool { return old.kept }
		if _, err := search.eachRenamed(ctx, func(old twin) { r.setTwinAside(files, old) }); err != nil {
			return err
		}
	}
	if !anyKept {
		return nil
	}
	return r.markRekeyed(ctx, e, files)
}

// markRekeyed sets aside each old row whose primary key the deltas give to another
// systemId.
func (r *rebuild) markRekeyed(ctx context.Context, e *storedEntity, files sources) error {
	return eachRekeyed(ctx, e, files, r.tags, func(stored twin, _ []twin) { r.setTwinAside(files, stored) })
}

// eachRekeyed calls fn with each stored row whose primary key incoming rows have under
// one other systemId. Where more share a key, a field of it is not exported.
// companies is as in sortTwins.
func eachRekeyed(ctx context.Context, e *storedEntity, files sources, companies map[uint64]bool, fn func(stored twin, incoming []twin)) error {
	if len(e.Table.Definition.PrimaryKey()) == 0 {
		return nil
	}
	rows, err := sortTwins(ctx, e, files, companies, inCompany(e.Table.Definition.PrimaryKey()))
	if err != nil {
		return err
	}
	defer rows.Free()
	return eachGroup(ctx, rows, func(group []twin) {
		stored, sent := divideTwins(group)
		if !haveOneID(sent) {
			return
		}
		// A run before the rebuild may have stored the row under its new systemId too.
		stored = slices.DeleteFunc(stored, func(t twin) bool { return t.id == sent[0].id })
		if len(stored) == 1 {
			fn(stored[0], sent)
		}
	})
}

// divideTwins parts a group, in place, into its stored and its incoming rows.
func divideTwins(group []twin) (stored, sent []twin) {
	count := 0
	for i, t := range group {
		if t.kept {
			group[count], group[i] = t, group[count]
			count++
		}
	}
	return group[:count], group[count:]
}

// haveOneID reports whether there are rows, and all are versions of the same one.
func haveOneID(rows []twin) bool {
	return len(rows) > 0 && !slices.ContainsFunc(rows, func(t twin) bool { return t.id != rows[0].id })
}

// sentAgain says how many stored rows of a company the deltas hold, by primary key or
// else by systemId.
type sentAgain struct {
	// newer counts those of rows that have a higher timestamp there.
	rows, newer int64
	// lacking counts the others, but for those that are older than the delete window.
	lacking int64
	// oldestLacking is the lowest timestamp among those and the older ones that are stored
	// twice, or the highest number if there are none.
	oldestLacking int64
	// keys counts the primary keys in the deltas, and doubledKeys those with several systemIds.
	keys, doubledKeys int64
	// storedTwice counts the primary keys that two stored rows have.
	storedTwice int64
	// doubles counts those of them that the deltas hold too, under one of the two systemIds,
	// and that are not older than the delete window.
	doubles int64
}

func countSentAgain(ctx context.Context, e *storedEntity, in *incoming, survey companySurvey, key string, keepBefore int64) (sentAgain, error) {
	again := sentAgain{oldestLacking: math.MaxInt64}
	spellings := map[uint64]bool{}
	for _, name := range survey.spellings(key) {
		spellings[newCompany([]byte(name)).tag] = true
	}
	columns := e.Table.Definition.PrimaryKey()
	if len(columns) == 0 {
		columns = []string{e.Table.ID}
	}
	rows, err := sortTwins(ctx, e, newSources(e.stored, in.files), spellings, inCompany(columns))
	if err != nil {
		return again, err
	}
	defer rows.Free()
	err = eachGroupOf(ctx, rows, 1, func(group []twin) {
		stored, sent := divideTwins(group)
		if len(sent) > 0 {
			again.keys++
		}
		if len(sent) > 0 && !haveOneID(sent) {
			again.doubledKeys++
		}
		if len(stored) == 2 {
			again.storedTwice++
		}
		repeated := min(len(stored), len(sent))
		if len(stored) == 2 && haveOneID(sent) && (stored[0].id == sent[0].id || stored[1].id == sent[0].id) {
			repeated = 2 // it is stored under its old systemId and its new one
			if min(stored[0].age, stored[1].age) >= keepBefore {
				again.doubles++
			}
		}
		again.rows += int64(repeated)
		var newest int64
		for _, t := range sent {
			newest = max(newest, t.timestamp)
		}
		for _, t := range stored[:repeated] {
			if newest > t.timestamp {
				again.newer++
			}
		}
		for _, t := range stored[repeated:] {
			isYoung := t.age >= keepBefore
			if isYoung {
				again.lacking++
			}
			if isYoung || len(stored) > 1 {
				again.oldestLacking = min(again.oldestLacking, t.timestamp)
			}
		}
	})
	return again, err
}

func (r *rebuild) setTwinAside(files sources, t twin) {
	if files.at(t.at).Action(t.at.row).Stays() {
		files.set(t.at, rewrite.AsRebuilt)
		r.twinRows++
	}
}

// likeness says what twins share: the values of columns, or else their systemId.
type likeness struct {
	columns       []string
	withinCompany bool
}

func inCompany(columns []string) likeness { return likeness{columns: columns, withinCompany: true} }

// sortTwins sorts the rows that may stay by what twins share. companies holds the tags
// of those in question, and is nil for all. Within a company, it takes only their rows.
func sortTwins(ctx context.Context, e *storedEntity, files sources, companies map[uint64]bool, by likeness) (*spill.Sorter[twin], error) {
	const timestampAt, idAt, companyAt, columnsAt = 0, 1, 2, 3
	t := e.Table
	names := append([]string{t.Timestamp, t.ID, cmp.Or(t.Company, t.ID)}, by.columns...)
	agesAt := len(names)
	if e.window.isOn() {
		names = append(names, e.ages.names()...)
	}
	rows := spill.NewSorter[twin](e.Space)
	staying := rewrite.Where(files.all, func(f *rewrite.File) bool { return f.Tally().Staying() > 0 })
	return rows, rewrite.Each(ctx, staying, func(ctx context.Context, f *rewrite.File) error {
		var (
			items []spill.Item[twin]
			text  []byte
		)
		return e.Scan(ctx, f, names, func(first uint32, batch []columnar.Vector) error {
			items = items[:0]
			for i := range batch[0].Len() {
				var company []byte
				if t.Company != "" {
					company = batch[companyAt].Bytes(i)
				}
				row := twin{company: keyindex.CompanyOf(company).Tag(), timestamp: batch[timestampAt].Int(i), at: place{files.numbers[f], first + uint32(i)}}
				if e.window.isOn() {
					row.age = e.ages.in(batch[agesAt:], i)
				}
				wanted := companies == nil || companies[row.company]
				row.kept = wanted && !f.Incoming
				id, keyed := keyindex.KeyOf(batch[idAt].Bytes(i), keyindex.CompanyOf(nil))
				if !f.Action(row.at.row).Stays() || by.columns == nil && !keyed || by.withinCompany && !wanted {
					continue
				}
				shared := xxh3.Uint128{Hi: id.Hi, Lo: id.Lo}
				if by.columns != nil {
					text = text[:0]
					if by.withinCompany {
						text = binary.LittleEndian.AppendUint64(text, row.company)
					}
					for _, v := range batch[columnsAt:agesAt] {
						text = append(binary.LittleEndian.AppendUint32(text, uint32(len(v.Bytes(i)))), v.Bytes(i)...)
					}
					shared = xxh3.Hash128(text)
				}
				row.id, row.shared = id, shared.Lo
				items = append(items, spill.Item[twin]{Hash: shared.Hi, Value: row})
			}
			return rows.Add(items)
		})
	})
}

// eachGroup calls fn with each set of two or more rows that share their whole hash.
// fn may change the set, but not keep it.
func eachGroup(ctx context.Context, rows *spill.Sorter[twin], fn func([]twin)) error {
	return eachGroupOf(ctx, rows, 2, fn)
}

// eachGroupOf is eachGroup for the sets of at least fewest rows.
func eachGroupOf(ctx context.Context, rows *spill.Sorter[twin], fewest int, fn func([]twin)) error {
	var group []twin
	shared := func(t *twin) uint64 { return t.shared }
	return rows.Each(ctx, func(batch []spill.Item[twin]) error {
		for items := range spill.ByKey(batch, shared, func(_, _ *twin) int { return 0 }) {
			if len(items) < fewest {
				continue
			}
			group = group[:0]
			for _, item := range items {
				group = append(group, item.Value)
			}
			fn(group)
		}
		return nil
	})
}
