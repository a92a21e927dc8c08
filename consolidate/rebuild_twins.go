package consolidate

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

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
	// kept marks a row of one of the companies in question that is from before the reset.
	kept bool
	// createdNanos is what created, in seconds, leaves out.
	createdNanos int32
	// age is read only if there is a delete window.
	age, created int64
}

func (t twin) isCreatedWith(other twin) bool {
	return t.created == other.created && t.createdNanos == other.createdNanos
}

// markTwins sets aside the old rows that have a twin.
func (r *rebuild) markTwins(ctx context.Context, e *storedEntity, files sources, survey companySurvey) error {
	keeping := map[uint64]bool{}
	for _, shares := range survey {
		for _, share := range shares {
			if r.replaces(share.company) != nil && share.old > 0 {
				keeping[share.tag] = true
			}
		}
	}
	// The old rows of deltas from before the reset stay as stored ones do.
	err := r.in.versions.Each(ctx, func(batch []spill.Item[version]) error {
		for _, item := range batch {
			if v := &item.Value; v.isRow() && v.age < r.keepBefore && r.in.byNumber[v.delta].early && r.byNumber[v.company] != nil {
				files.early.add(v.at, files.at(v.at).Rows)
				keeping[r.in.companies.list[v.company].tag] = true
			}
		}
		return nil
	})
	if err != nil || len(keeping) == 0 {
		return err
	}
	setAside := func(old twin) { r.setAsideKept(files, old.at, files.companyOf(old)) }
	if err := r.markSentElsewhere(ctx, e, files, setAside); err != nil {
		return err
	}
	// A rename keeps systemIds, so no other likeness counts under the names that it has changed.
	others := maps.Clone(r.tags)
	maps.DeleteFunc(others, func(tag uint64, _ bool) bool { _, isRenamed := r.renamed[tag]; return isRenamed })
	if e.Table.Company != "" && slices.ContainsFunc(slices.Collect(maps.Keys(keeping)), func(tag uint64) bool { return others[tag] && !r.sent[tag] }) {
		accepts := func(old, other twin) bool { return old.kept && r.memory.mayBeRenamed(files, old, other) }
		search := renameSearch{entity: e, files: files, memory: r.memory, replaced: others, sent: r.sent, accepts: accepts}
		if _, err := search.eachRenamed(ctx, setAside); err != nil {
			return err
		}
	}
	if err := r.markRepeated(ctx, e, files, setAside); err != nil {
		return err
	}
	images, err := r.findImages(ctx, e, files)
	if err != nil {
		return err
	}
	open := openQuestions{}
	err = eachRekeyed(ctx, e, files, others, func(old twin, sent []twin) {
		if !images.explains(old, sent) && e.isSameRow(files, old, sent[0], open) {
			setAside(old)
		}
	})
	if err == nil {
		err = r.markAdoptedTwins(ctx, e, files, open, setAside)
	}
	return cmp.Or(err, e.askAboutRekeyed(open))
}

// markRepeated sets aside the old rows of a dropped name that another has with the same systemId and timestamp.
// That leaves one if the company has had several names.
func (r *rebuild) markRepeated(ctx context.Context, e *storedEntity, files sources, setAside func(twin)) error {
	if !r.drops() {
		return nil
	}
	isDropped := func(c company) bool { return r.rebuilds(c) && r.replaces(c).dropped }
	_, err := eachAlike(ctx, e, files, r.tags, likeness{}, func(group []twin, _ likeness) bool {
		for _, old := range group {
			repeats := func(other twin) bool {
				if other.company == old.company || other.timestamp != old.timestamp || !files.at(other.at).Action(other.at.row).Stays() {
					return false
				}
				pair := rename{files.companyOf(old), files.companyOf(other)}
				// A young row from before the reset is yet to be set aside.
				willStay := other.kept || r.sent[other.company] || !r.tags[other.company]
				isNewName := r.newestStored[pair.now.key] == 0 || isDropped(pair.old) && !isDropped(pair.now)
				return willStay && isNewName && !e.isCalledTwoCompanies(pair)
			}
			if old.kept && slices.ContainsFunc(group, repeats) {
				setAside(old)
			}
		}
		return false
	})
	return err
}

// setAsideKept sets aside a row that the delete window would keep.
func (r *rebuild) setAsideKept(files sources, at place, of company) {
	if f := files.at(at); !f.Incoming && f.Action(at.row).Stays() {
		r.companies[of.key].kept--
	}
	files.set(at, rewrite.AsRebuilt)
}

// isSameRow reports whether an old row and one that has its primary key under a new systemId
// are the same. Unless they were created together, the source may have used a purged row's
// number again, and the user must say it. A question without an answer is counted in open.
func (e *storedEntity) isSameRow(files sources, old, other twin, open openQuestions) bool {
	return old.isCreatedWith(other) || e.isCalledSame(files, other, open)
}

// isCalledSame returns the user's answer about a row's company, or counts the question in open.
func (e *storedEntity) isCalledSame(files sources, other twin, open openQuestions) bool {
	isSame, given := e.lookalikes.about(files.companyOf(other))
	if !given {
		open[files.companyOf(other).name]++
	}
	return isSame
}

func (e *storedEntity) askAboutRekeyed(open openQuestions) error {
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return askf("%d old rows%s have the primary key or the values of rows with another systemId; "+
		"if they are the same rows, migrated or entered again, run the command again with --entity %s %s to keep only the new ones; "+
		"if the source has used the numbers of purged rows again, give %s instead%s",
		open[name], ofCompany(name), e.Snapshot.Name, Lookalikes().flagFor(name, true), Lookalikes().flagFor(name, false), others)
}

// eachRekeyed calls fn with each kept row that incoming rows of its company may repeat under
// another systemId. companies is as in sortTwins.
func eachRekeyed(ctx context.Context, e *storedEntity, files sources, companies map[uint64]bool, fn func(kept twin, incoming []twin)) error {
	return eachAlikeUnderAnyID(ctx, e, files, companies, true, func(group []twin, by likeness) (isUnclear bool) {
		stored, sent := divideTwins(group)
		byID := func(a, b twin) int { return cmp.Or(cmp.Compare(a.id.Hi, b.id.Hi), cmp.Compare(a.id.Lo, b.id.Lo)) }
		slices.SortFunc(sent, byID)
		// A run before the rebuild may have stored the row under its new systemId too.
		stored = slices.DeleteFunc(stored, func(t twin) bool { _, isSent := slices.BinarySearchFunc(sent, t, byID); return isSent })
		if len(stored) == 0 || len(sent) == 0 {
			return false
		}
		if !by.allValues && (!haveOneID(stored) || !haveOneID(sent)) {
			return true
		}
		for _, t := range stored {
			fn(t, sent)
		}
		return false
	})
}

// A groupVisitor is given rows that are alike, and reports whether it could not pair them.
type groupVisitor func(group []twin, by likeness) (isUnclear bool)

// eachAlikeUnderAnyID visits the rows that share their primary key. If none is marked, or a
// group is unclear because a field of it is not exported, it visits those that share all values.
func eachAlikeUnderAnyID(ctx context.Context, e *storedEntity, files sources, companies map[uint64]bool, withinCompany bool, visit groupVisitor) error {
	key := e.primaryKey()
	if len(key) > 0 {
		anyUnclear, err := eachAlike(ctx, e, files, companies, likeness{columns: key, withinCompany: withinCompany}, visit)
		if err != nil || !anyUnclear {
			return err
		}
	}
	_, err := eachAlike(ctx, e, files, companies, likeness{columns: e.ownColumns(), withinCompany: withinCompany, allValues: true}, visit)
	return err
}

func eachAlike(ctx context.Context, e *storedEntity, files sources, companies map[uint64]bool, by likeness, visit groupVisitor) (anyUnclear bool, err error) {
	rows, err := sortTwins(ctx, e, files, companies, by)
	defer rows.Free()
	if err != nil {
		return false, err
	}
	err = eachGroup(ctx, rows, 2, func(group []twin) { anyUnclear = visit(group, by) || anyUnclear })
	return anyUnclear, err
}

// divideTwins parts a group, in place, into its kept and its incoming rows.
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

// ownColumns returns the columns in which an old row has the values that the source has. It
// leaves out those that the exporter has added and, unless no other remains, those that are
// new or have erased values.
func (e *storedEntity) ownColumns() []string {
	t, names := e.Table, slices.DeleteFunc(e.Table.Definition.OwnColumns(), e.isMisfit)
	erased := slices.Concat(e.Snapshot.State.Blanked...)
	intact := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		place, _ := t.Index(name)
		return !t.Columns[place].Stored || slices.ContainsFunc(erased, func(column string) bool { return rewrite.HoldsValuesOf(name, column) })
	})
	if len(intact) == 0 {
		return names
	}
	return intact
}

// likeness says what twins share: the values of columns, or else their systemId.
type likeness struct {
	columns       []string
	withinCompany bool
	// allValues says that the columns are all of the row's own.
	allValues bool
	// withReplaced also takes the stored rows that a rebuild has set aside.
	withReplaced bool
	// whateverAction takes every stored row, and every row of an incoming file of which any stays.
	// withUnused adds the other incoming files, which may have to be parsed again.
	whateverAction, withUnused bool
}

// companyOf returns the company of a row that sortTwins has sorted.
func (s sources) companyOf(t twin) company {
	s.names.mu.Lock()
	defer s.names.mu.Unlock()
	return s.names.byTag[t.company]
}

// companyNames holds companies by their tags. It is safe for concurrent use.
type companyNames struct {
	mu    sync.Mutex
	byTag map[uint64]company
}

// note remembers the company of a name, whose tag is given.
func (n *companyNames) note(tag uint64, name []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known := n.byTag[tag]; !known {
		n.byTag[tag] = newCompany(name)
	}
}

func inCompany(columns []string) likeness { return likeness{columns: columns, withinCompany: true} }

// sortTwins sorts the rows that may stay by what twins share. companies holds the tags
// of those in question, and is nil for all. Within a company, it takes only their rows.
func sortTwins(ctx context.Context, e *storedEntity, files sources, companies map[uint64]bool, by likeness) (*spill.Sorter[twin], error) {
	const timestampAt, idAt, companyAt, createdAt, columnsAt = 0, 1, 2, 3, 4
	t := e.Table
	names := append([]string{t.Timestamp, t.ID, cmp.Or(t.Company, t.ID), t.CreatedAt}, by.columns...)
	agesAt := len(names)
	if e.window.isOn() {
		names = append(names, e.ages.names()...)
	}
	rows := spill.NewSorter[twin](e.Space)
	created, err := newDateColumn(t, t.CreatedAt)
	if err != nil {
		return rows, err
	}
	takesReplaced := func(f *rewrite.File) bool { return by.withReplaced && !f.Incoming && !slices.Contains(e.unmatched, f) }
	taken := rewrite.Where(files.all, func(f *rewrite.File) bool {
		if by.whateverAction && !f.Incoming {
			return f.Rows > 0 && !slices.Contains(e.unmatched, f)
		}
		return f.Tally().Staying() > 0 || takesReplaced(f) || by.withUnused && f.Rows > 0
	})
	return rows, rewrite.Each(ctx, taken, func(ctx context.Context, f *rewrite.File) error {
		var (
			items []spill.Item[twin]
			text  []byte
			named uint64 // the last tag whose name was noted
		)
		return e.Scan(ctx, f, names, func(first uint32, batch []columnar.Vector) error {
			items = items[:0]
			for i := range batch[0].Len() {
				var company []byte
				if t.Company != "" {
					company = batch[companyAt].Bytes(i)
				}
				row := twin{company: keyindex.CompanyOf(company).Tag(), timestamp: batch[timestampAt].Int(i), at: place{files.numbers[f], first + uint32(i)}}
				if row.company != named {
					files.names.note(row.company, company)
					named = row.company
				}
				row.created, row.createdNanos = created.read(&batch[createdAt], i), created.nanos(&batch[createdAt], i)
				if e.window.isOn() {
					row.age = e.ages.in(batch[agesAt:], i)
				}
				wanted := companies == nil || companies[row.company]
				row.kept = wanted && (!f.Incoming || files.early.has(row.at))
				id, keyed := keyindex.KeyOf(batch[idAt].Bytes(i), keyindex.CompanyOf(nil))
				action := f.Action(row.at.row)
				isTaken := action.Stays() || by.whateverAction || action == rewrite.AsRebuilt && takesReplaced(f)
				if !isTaken || by.columns == nil && !keyed || by.withinCompany && !wanted {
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

// eachGroup calls fn with each set of at least fewest rows that share their whole hash.
// fn may change the set, but not keep it.
func eachGroup(ctx context.Context, rows *spill.Sorter[twin], fewest int, fn func([]twin)) error {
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
