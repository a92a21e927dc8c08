package audit

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// exampleCount is how many cases of one problem are shown.
const exampleCount = 3

// mostRepairable is how many of a company's rows may repeat a primary key for a
// deadlock to be the cause. A deadlock doubles one posting: 5% of the rows at
// most, or in a small table 25 rows, but never more than a third of it. Beyond
// that, a repair would set sound rows aside.
func mostRepairable(rows int64) int64 { return max(rows/20, min(25, rows/3), 1) }

// A keyedVersion is one row, filed under the Hi of one of its keys.
type keyedVersion struct {
	lo        uint64 // of that key
	key       keyindex.Key
	company   uint64 // its Tag
	timestamp int64
	// created is in Unix seconds, or 0.
	created int64
	at      scan.Place
	// doubt is 1 in a file that was put back or added, and otherwise 0.
	doubt uint8
	// unsure says that the row's primary key may be an outdated one, from another caption.
	unsure bool
	// standing is current for every stored row until its tombstones have been read. For a deleted row, at means nothing.
	standing standing
}

type versionSorter = spill.Sorter[keyedVersion]

// compareKeys reads the keys of the sound files in full, and reports doubles. It adds them
// to byPrimary, which holds the deleted rows that count.
func (v *Verdict) compareKeys(ctx context.Context, space *spill.Space, files []fileCheck, byPrimary *versionSorter) error {
	s := v.subject
	byKey, acrossCompanies := spill.NewSorter[keyedVersion](space), spill.NewSorter[keyedVersion](space)
	readers := new(scan.Workers[keyReader])
	err := s.source.EachFile(ctx, func(ctx context.Context, i int) error {
		if files[i].problem != nil {
			return nil
		}
		return s.readVersions(ctx, readers, i, byKey, byPrimary, acrossCompanies)
	})
	if err != nil {
		return err
	}
	if err := v.reportDoubledCompanies(ctx, acrossCompanies); err != nil {
		return err
	}
	if err := v.reportDoubledKeys(ctx, byKey); err != nil {
		return err
	}
	return v.reportDoubledPrimaryKeys(ctx, space, byPrimary)
}

func (s *subject) readVersions(ctx context.Context, readers *scan.Workers[keyReader], index int, byKey, byPrimary, acrossCompanies *versionSorter) error {
	f, err := s.Files[index].Open(ctx, s.st)
	if err != nil {
		return err
	}
	return s.eachVersion(ctx, readers, f, index, func(keys, primaries, across []spill.Item[keyedVersion]) error {
		if s.Files[index].Unchecked {
			for _, versions := range [][]spill.Item[keyedVersion]{keys, primaries} {
				for i := range versions {
					versions[i].Value.doubt = 1
				}
			}
		}
		if err := byKey.Add(keys); err != nil {
			return err
		}
		if err := acrossCompanies.Add(across); err != nil {
			return err
		}
		return byPrimary.Add(primaries)
	})
}

// eachVersion calls fn with batches of the rows of f, under each of their keys. Calls may overlap.
func (s *subject) eachVersion(ctx context.Context, readers *scan.Workers[keyReader], f *columnar.File, index int, fn func(keys, primaries, across []spill.Item[keyedVersion]) error) error {
	sel, err := s.source.Select(f, nil)
	if err != nil {
		return err
	}
	columns := selectVersions(sel, s.selectKeys(sel))
	return readers.EachGroup(ctx, f, func(w *keyReader, group int, firstRow int64) error {
		var keys, primaries, across []spill.Item[keyedVersion]
		return sel.Scan(ctx, group, firstRow, func(b *scan.Batch) error {
			keys, primaries, across = keys[:0], primaries[:0], across[:0]
			for _, row := range w.read(columns.keyColumns, b, index) {
				key, primary := columns.versionsOf(b, w, row)
				keys = append(keys, key)
				if columns.primary.Fields != nil {
					primaries = append(primaries, primary)
				}
				if shared, ok := columns.acrossCompanies(b, w, row); ok {
					key.Hash, key.Value.lo = shared.Hi, shared.Lo
					across = append(across, key)
				}
			}
			return fn(keys, primaries, across)
		})
	})
}

// versionColumns adds the columns that put the rows of a key in order.
type versionColumns struct {
	keyColumns
	sel     *scan.Selection
	created int
}

func selectVersions(sel *scan.Selection, keys keyColumns) versionColumns {
	return versionColumns{keys, sel, sel.AddSystem(manifest.CreatedAt)}
}

// versionsOf files a row that r has read from b under each of its keys.
func (c versionColumns) versionsOf(b *scan.Batch, r *keyReader, row keyedRow) (key, primary spill.Item[keyedVersion]) {
	i := int(row.at.Row() - b.FirstRow)
	seen := keyedVersion{lo: row.key.Lo, key: row.key, company: r.companies[i].Tag(), timestamp: c.timestampOf(b, i), at: row.at}
	if value := b.Bytes(c.created, i); len(value) > 0 && c.sel.Column(c.created).Type.Kind == columnar.KindTimestamp {
		seen.created = c.sel.Column(c.created).Type.Time(value).Unix()
	}
	key = spill.Item[keyedVersion]{Hash: row.key.Hi, Value: seen}
	seen.lo, seen.unsure = row.primary.Lo, c.captionsDisagree(b, i)
	return key, spill.Item[keyedVersion]{Hash: row.primary.Hi, Value: seen}
}

// eachDouble calls fn with the rows of each key that has several, newest first.
func eachDouble(ctx context.Context, sorter *versionSorter, fn func(rows []spill.Item[keyedVersion])) error {
	return sorter.Each(ctx, func(items []spill.Item[keyedVersion]) error {
		lo := func(v *keyedVersion) uint64 { return v.lo }
		newestFirst := func(a, b *keyedVersion) int {
			return cmp.Or(cmp.Compare(b.timestamp, a.timestamp), cmp.Compare(a.doubt, b.doubt), cmp.Compare(a.at, b.at))
		}
		for rows := range spill.ByKey(items, lo, newestFirst) {
			if len(rows) > 1 {
				fn(rows)
			}
		}
		return nil
	})
}

// doubles counts the keys that several rows hold.
type doubles struct {
	keys, surplusRows int64
	// deletedTwins counts the keys whose newest row is in removed/.
	deletedTwins int64
	examples     []scan.Place
}

func (d *doubles) add(surplusRows int, newest, surplus keyedVersion) {
	d.keys++
	d.surplusRows += int64(surplusRows)
	shown := []scan.Place{newest.at, surplus.at}
	if newest.standing == deleted {
		d.deletedTwins++
		shown = shown[1:]
	}
	if d.keys <= exampleCount {
		d.examples = append(d.examples, shown...)
	}
}

func (v *Verdict) reportDoubles(ctx context.Context, d doubles, p Problem) (err error) {
	if d.keys == 0 {
		return nil
	}
	p.Rows = d.surplusRows
	if d.deletedTwins > 0 {
		p.Detail += ", counting " + count(d.deletedTwins, "newer row") + " that Business Central has since deleted"
	}
	p.Examples, err = v.examples(ctx, d.examples)
	v.Problems = append(v.Problems, p)
	return err
}

// remedyForDoubles depends on whether the timestamps let a repair choose.
func (s *subject) remedyForDoubles(repairable bool) string {
	if repairable {
		return s.repairCommand() + ", which keeps the newer row and sets the other aside in removed/; " +
			"if Business Central was restored from a backup, it has lost further rows, so afterwards " + entity.ResetSteps + ", and " + s.command("consolidate --rebuild")
	}
	return "no timestamp tells which row is newer; " + entity.ResetSteps + ", and " + s.command("consolidate --rebuild")
}

func (v *Verdict) reportDoubledKeys(ctx context.Context, byKey *versionSorter) error {
	var d doubles
	err := eachDouble(ctx, byKey, func(rows []spill.Item[keyedVersion]) {
		d.add(len(rows)-1, rows[0].Value, rows[1].Value)
		// Of equal timestamps, a file that was put back loses: a reset may have filled new columns since.
		for _, older := range rows[1:] {
			if older.Value.timestamp > 0 {
				v.superseded.Add(older.Value.at)
			}
		}
	})
	if err != nil {
		return err
	}
	return v.reportDoubles(ctx, d, Problem{
		Kind: DoubledKey, Detail: count(d.keys, "systemId") + " stored more than once",
		Remedy: v.subject.remedyForDoubles(v.superseded.Size > 0),
	})
}

func (v *Verdict) reportDoubledPrimaryKeys(ctx context.Context, space *spill.Space, byPrimary *versionSorter) error {
	rowsOf, surplusOf, wholesale := map[uint64]int64{}, map[uint64]int64{}, false
	err := byPrimary.Each(ctx, func(items []spill.Item[keyedVersion]) error {
		for i := range items {
			if items[i].Value.standing != deleted {
				rowsOf[items[i].Value.company]++
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	window, err := v.subject.DeleteWindow()
	if err != nil {
		return err
	}
	kept, err := v.subject.findKept(ctx, space, byPrimary)
	if err != nil && !v.blocked() { // a damaged file of tombstones has been reported
		return err
	}
	// all also counts the rows that have outlived the window, of which a migration leaves many.
	var d, all doubles
	var older []keyedVersion
	anyUnsure := false
	err = eachDouble(ctx, byPrimary, func(rows []spill.Item[keyedVersion]) {
		// A stale version of a row may have a primary key that the row has given up.
		rows = slices.DeleteFunc(rows, func(row spill.Item[keyedVersion]) bool {
			return row.Value.standing != deleted && v.superseded.Has(row.Value.at)
		})
		for i := range rows {
			rows[i].Value.standing = kept.standingOf(rows[i].Value)
		}
		rivals := rivalries(rows)
		if len(rivals) == 0 {
			return
		}
		all.add(len(rivals), rivals[0].twin, rivals[0].row)
		company := rivals[0].row.company
		surplusOf[company] += int64(len(rivals))
		wholesale = wholesale || surplusOf[company] > mostRepairable(rowsOf[company])
		rivals = slices.DeleteFunc(rivals, func(r rivalry) bool { return r.outlivedWindow(window) })
		if len(rivals) > 0 {
			d.add(len(rivals), rivals[0].twin, rivals[0].row)
		}
		for _, r := range rivals {
			if r.row.unsure || r.twin.unsure {
				anyUnsure = true
			} else if r.twin.follows(r.row) && !wholesale {
				older = append(older, r.row)
			}
		}
	})
	if err != nil {
		return err
	}
	if wholesale {
		d = all
	}
	p := Problem{
		Kind: DoubledPrimaryKey, Detail: count(d.keys, "primary key") + " held under more than one systemId",
		Remedy: v.subject.remedyForDoubles(len(older) > 0),
	}
	if anyUnsure && len(older) == 0 {
		p.Remedy = "the key is stored under two captions and may be outdated, so --repair leaves these rows; " +
			entity.ResetSteps + ", and " + v.subject.command("consolidate --rebuild")
	}
	if wholesale {
		older = nil
		p.Remedy = "that is too many for a deadlock, so --repair leaves them; export every field of the primary key if one is " +
			"missing, or, if the database was restored or migrated, " + entity.ResetSteps + ", and " + v.subject.command("consolidate --rebuild")
	}
	for _, row := range older {
		v.superseded.Add(row.at)
	}
	v.rolledBack = older
	return v.reportDoubles(ctx, d, p)
}
