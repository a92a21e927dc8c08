package consolidate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A lookalike is a row under a key that is new to the lake. It has the systemId of a
// destroyed row, or its primary key and the values by which that row was chosen. After a
// rename or a migration it is that row, and in a copy of the company it is another. The
// export does not say which, so the user must.

// lookalikes holds the rows that would be lookalikes if their keys are new.
type lookalikes struct {
	// same holds those that the user has called the same, and open those without an answer.
	same, open destroyedRows
	// asked holds one row for each new key in open.
	asked rowSet
	// reloaded holds those whose key is not new, though a rebuild has set its stored row aside.
	reloaded rowSet
}

func (l lookalikes) isEmpty() bool { return len(l.same)+len(l.open) == 0 }

// sortLookalikes sorts the resembling rows of unseen by the user's answers.
func sortLookalikes(ctx context.Context, e *storedEntity, m memory, files sources, unseen []*rewrite.File, resembling map[scan.Match]destroyedRows) (lookalikes, error) {
	l := lookalikes{same: destroyedRows{}, open: destroyedRows{}, asked: rowSet{}, reloaded: rowSet{}}
	sameID, sameNumber, elsewhere := resembling[scan.SameID], resembling[scan.SameNumber], resembling[scan.SameNumberElsewhere]
	var lists []uint32
	for _, f := range unseen {
		source := files.numbers[f]
		if !sameID.hasRowsOf(source) && !sameNumber.hasRowsOf(source) && !elsewhere.hasRowsOf(source) {
			continue
		}
		err := scanCreated(ctx, e, f, func(row uint32, c *company, _, created int64) {
			at := place{source, row}
			lists = sameNumber.listsOf(sameID.listsOf(lists[:0], at), at)
			// Companies share their numbers. A row that one posts after its first export is its own.
			if first := m.Companies[c.key].FirstDelta; first.IsZero() || created <= first.Unix() {
				lists = elsewhere.listsOf(lists, at)
			}
			isSame, given := e.lookalikes.about(*c)
			for _, blanked := range lists {
				switch {
				case !given:
					l.open.add(blanked, at, files)
				case isSame:
					l.same.add(blanked, at, files)
				}
			}
		})
		if err != nil {
			return l, err
		}
	}
	if err := l.spareSurvivors(ctx, e, files, unseen); err != nil {
		return l, err
	}
	return l, l.findReloaded(ctx, e, files, unseen)
}

// spareSurvivors takes out the lookalikes whose values their company has stored as often, since
// the command saw those rows and let them stay. Without a primary key, all the rows of one
// posting may resemble the one that was destroyed.
func (l lookalikes) spareSurvivors(ctx context.Context, e *storedEntity, files sources, unseen []*rewrite.File) error {
	if !e.hasDestroyedUnkeyed() || l.same[wholeRow] == nil && l.open[wholeRow] == nil {
		return nil
	}
	names := append(e.ownColumns(), cmp.Or(e.Table.Company, e.Table.CreatedAt), e.Table.CreatedAt)
	eachDigest := func(among []*rewrite.File, fn func(at place, digest uint64)) error {
		var d digester
		for _, f := range among {
			err := e.ScanKeys(ctx, f, names, func(b *rewrite.KeyBatch) error {
				for i, digest := range d.digests(names, b.More) {
					fn(place{files.numbers[f], b.First + uint32(i)}, digest)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	alike := map[uint64][]place{}
	err := eachDigest(unseen, func(at place, digest uint64) {
		if l.same[wholeRow].has(at) || l.open[wholeRow].has(at) {
			alike[digest] = append(alike[digest], at)
		}
	})
	if err != nil {
		return err
	}
	stored := map[uint64]int{}
	seen := rewrite.Where(e.stored, func(f *rewrite.File) bool { return f.Rows > 0 && !f.Unchecked && !slices.Contains(e.unmatched, f) })
	err = eachDigest(seen, func(_ place, digest uint64) {
		if alike[digest] != nil {
			stored[digest]++
		}
	})
	if _, misfit := errors.AsType[*rewrite.MisfitError](err); err != nil && !misfit { // a new type leaves nothing to compare
		return err
	}
	for digest, count := range stored {
		if count < len(alike[digest]) {
			continue
		}
		for _, at := range alike[digest] {
			l.same[wholeRow].remove(at)
			l.open[wholeRow].remove(at)
		}
	}
	return nil
}

// findReloaded fills reloaded.
func (l lookalikes) findReloaded(ctx context.Context, e *storedEntity, files sources, unseen []*rewrite.File) error {
	replaced := rewrite.Where(e.stored, func(f *rewrite.File) bool {
		return !f.Unchecked && f.Tally()[rewrite.AsRebuilt] > 0 && !slices.Contains(e.unmatched, f)
	})
	if l.isEmpty() || len(replaced) == 0 {
		return nil
	}
	all := spill.NewSorter[version](e.Space)
	defer all.Free()
	err := rewrite.Each(ctx, slices.Concat(replaced, unseen), func(ctx context.Context, f *rewrite.File) error {
		read := versionReader{origin: fromLake, wanted: func(row uint32, _ uint64) bool { return f.Action(row) == rewrite.AsRebuilt }}
		if source := files.numbers[f]; f.Incoming || f.Unchecked {
			read = versionReader{origin: fromDelta, wanted: func(row uint32, _ uint64) bool {
				return len(l.same.listsOf(l.open.listsOf(nil, place{source, row}), place{source, row})) > 0
			}}
		}
		return read.add(ctx, e, files, f, all)
	})
	if err != nil {
		return err
	}
	return eachKey(ctx, all, func(h history) error {
		if slices.ContainsFunc(h, func(item spill.Item[version]) bool { return item.Value.origin == fromLake }) {
			for _, item := range h {
				l.reloaded.add(item.Value.at, files.at(item.Value.at).Rows)
			}
		}
		return nil
	})
}

// settle takes the history of a key that is not stored, and the lists under which it is known
// to be destroyed. It adds those that the user's answer gives, and notes a question that is open.
func (l lookalikes) settle(h history, lists []uint32, files sources) []uint32 {
	isKnown := slices.ContainsFunc(h, func(item spill.Item[version]) bool {
		return item.Value.origin == fromTombstone || item.Value.isRow() && l.reloaded.has(item.Value.at)
	})
	if isKnown || slices.Contains(lists, wholeRow) {
		return lists
	}
	isUnknown := func(blanked uint32) bool { return !slices.Contains(lists, blanked) }
	for _, item := range h {
		at := item.Value.at
		if !item.Value.isRow() {
			continue
		}
		if slices.ContainsFunc(l.open.listsOf(nil, at), isUnknown) {
			l.asked.add(at, files.at(at).Rows)
			break
		}
		lists = l.same.listsOf(lists, at)
	}
	return lists
}

// checkAnswered refuses to take in a lookalike about which the user has said nothing.
func (l lookalikes) checkAnswered(ctx context.Context, e *storedEntity, files sources) error {
	open := openQuestions{}
	for source := range l.asked {
		err := scanCompaniesBy(ctx, e, files.all[source], nil, func(row uint32, c *company, _, _ int64) {
			if l.asked.has(place{source, row}) {
				open[c.name]++
			}
		})
		if err != nil {
			return err
		}
	}
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return askf("%d new rows%s have the systemId or the primary key of rows that expired or were erased; "+
		"if they are those rows, as after a rename or a migration, run consolidate again with --entity %s %s to destroy them too, for good; "+
		"to take them in, give %s instead%s",
		open[name], ofCompany(name), e.Snapshot.Name, Lookalikes().flagFor(name, true), Lookalikes().flagFor(name, false), others)
}
