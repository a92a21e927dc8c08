package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A lookalike is a row under a key that is new to the lake. It has the systemId of a
// destroyed row, or its primary key and either its SystemCreatedAt or the values by which
// that row was chosen. After a rename or a migration it is that row, and in a copy of the
// company it is another. The export does not say which, so the user must. Only a row that has
// kept its timestamp too is taken for a renamed one unasked, unless two companies are known to share theirs.
//
// An answer covers a whole company, so it destroys only the rows whose primary key was destroyed
// in that company and is no stored row's, and none under a hold or a retention period. Companies
// share their keys, and the rows of a posting their SystemCreatedAt. The other lookalikes can only
// be taken in, for erase and expire to judge one by one.

// lookalikes holds the rows that would be lookalikes if their keys are new.
type lookalikes struct {
	// same holds those that count as the destroyed rows, and open those that no answer settles.
	same, open destroyedRows
	// protected holds the rows of open that no answer may destroy, and ambiguous those of
	// them that resemble a stored row just as much.
	protected, ambiguous rowSet
	// asked holds one row for each new key in open.
	asked rowSet
	// reloaded holds those whose key is not new, though a rebuild has set its stored row aside.
	reloaded rowSet
}

func (l lookalikes) isEmpty() bool { return len(l.same)+len(l.open) == 0 }

// sortLookalikes sorts the resembling rows of unseen by the user's answers.
func sortLookalikes(ctx context.Context, e *storedEntity, m memory, files sources, unseen []*rewrite.File, resembling map[scan.Match]destroyedRows) (lookalikes, error) {
	l := lookalikes{same: destroyedRows{}, open: destroyedRows{}, protected: rowSet{}, asked: rowSet{}, reloaded: rowSet{}}
	sameID, sameNumber, elsewhere := resembling[scan.SameID], resembling[scan.SameNumber], resembling[scan.SameNumberElsewhere]
	mayDestroy := e.whyNoneDestroyed() == ""
	var lists []uint32
	if mayDestroy && len(sameNumber) > 0 && slices.Contains(slices.Collect(maps.Values(e.lookalikes)), true) {
		var err error
		if l.ambiguous, err = findAmbiguous(ctx, e, files, unseen); err != nil {
			return l, err
		}
	}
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
				case given && !isSame:
				case resembling[scan.SameVersion][blanked].has(at) && scan.SameVersion.IsCertain(e.distinct):
					l.same.add(blanked, at, files)
				case !mayDestroy || !sameNumber[blanked].has(at) || l.ambiguous.has(at):
					l.open.add(blanked, at, files)
					l.protected.add(at, f.Rows)
				case !given:
					l.open.add(blanked, at, files)
				default:
					l.same.add(blanked, at, files)
				}
			}
		})
		if err != nil {
			return l, err
		}
	}
	return l, l.findReloaded(ctx, e, files, unseen)
}

// findAmbiguous returns the rows of unseen that share their resemblance with a stored row that nobody
// has destroyed or blanked. The source has used its number again, or a field of the key is not exported.
func findAmbiguous(ctx context.Context, e *storedEntity, files sources, unseen []*rewrite.File) (rowSet, error) {
	eachMatch := func(among []*rewrite.File, fn func(at place, row scan.DestroyedRow)) error {
		return keySource(e, among).FindDestroyed(ctx, e.Space, e.destroyed, e.Snapshot.State.ErasedBy, func(row scan.DestroyedRow) {
			fn(place{files.numbers[among[row.At.File()]], uint32(row.At.Row())}, row)
		})
	}
	seen := rewrite.Where(e.stored, func(f *rewrite.File) bool { return f.Rows > 0 && !slices.Contains(unseen, f) })
	recognised := destroyedRows{}
	err := eachMatch(seen, func(at place, row scan.DestroyedRow) {
		if row.Match == scan.SameRow {
			recognised.add(row.Blanked, at, files)
		}
	})
	if err != nil {
		return nil, err
	}
	spared, ambiguous := map[keyindex.Key]bool{}, rowSet{}
	err = eachMatch(seen, func(at place, row scan.DestroyedRow) {
		if row.Match == scan.SameNumber && !recognised[row.Blanked].has(at) {
			spared[row.Key] = true
		}
	})
	if err != nil || len(spared) == 0 {
		return nil, err
	}
	return ambiguous, eachMatch(unseen, func(at place, row scan.DestroyedRow) {
		if spared[row.Key] {
			ambiguous.add(at, files.at(at).Rows)
		}
	})
}

// whyNoneDestroyed says why no lookalike of the entity may be destroyed, or is empty if some may.
func (e *storedEntity) whyNoneDestroyed() string {
	switch {
	case e.retention.Hold != "":
		return fmt.Sprintf("the entity is on hold (%s)", e.retention.Hold)
	case e.retention.Retain != "":
		return fmt.Sprintf("the entity has a retention period (%s)", e.retention.Retain)
	case e.hasDestroyedUnkeyed():
		return "there was no primary key to tell them from other rows"
	}
	return ""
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
		if item.Value.isRow() {
			lists = l.same.listsOf(lists, item.Value.at)
		}
	}
	for _, item := range h {
		at := item.Value.at
		if item.Value.isRow() && !slices.Contains(lists, wholeRow) && slices.ContainsFunc(l.open.listsOf(nil, at), isUnknown) {
			l.asked.add(at, files.at(at).Rows)
			break
		}
	}
	return lists
}

// checkAnswered refuses to take in a lookalike without the user's word. It counts the
// protected ones that [Options.AllowDestroyed] lets in.
func (l lookalikes) checkAnswered(ctx context.Context, e *storedEntity, files sources) (allowed int64, err error) {
	open, protected, ambiguous := openQuestions{}, openQuestions{}, openQuestions{}
	for source := range l.asked {
		err := scanCompaniesBy(ctx, e, files.all[source], nil, func(row uint32, c *company, _, _ int64) {
			switch at := (place{source, row}); {
			case !l.asked.has(at):
			case !l.protected.has(at):
				open[c.name]++
			case e.allowsDestroyed:
				allowed++
			case l.ambiguous.has(at):
				ambiguous[c.name]++
			default:
				protected[c.name]++
			}
		})
		if err != nil {
			return 0, err
		}
	}
	if len(open) > 0 {
		name, others := open.first()
		return 0, askf("%d new rows%s have the primary key of rows that expired or were erased; "+
			"if they are those rows, as after a migration, which also needs --rebuild, run consolidate again with --entity %s %s to destroy them, or their erased columns, for good; "+
			"to take them in, give %s instead%s",
			open[name], ofCompany(name), e.Snapshot.Name, Lookalikes().flagFor(name, true), Lookalikes().flagFor(name, false), others)
	}
	if len(ambiguous) > 0 {
		name, _ := ambiguous.first()
		return 0, askf("%d new rows%s have the primary key of rows that expired or were erased, and of stored rows that were not, "+
			"so no answer destroys them; to take them in, run consolidate again with --entity %s --allow-destroyed added, and then %s",
			ambiguous[name], ofCompany(name), e.Snapshot.Name, e.repeatAdvice())
	}
	if len(protected) > 0 {
		name, _ := protected.first()
		var otherwise string
		if _, given := e.lookalikes.about(company{key: rule.CompanyKey(name)}); !given {
			otherwise = fmt.Sprintf("; if they are other rows, give %s instead", Lookalikes().flagFor(name, false))
		}
		return 0, askf("%d new rows%s resemble rows that expired or were erased, and no answer destroys them, since %s; "+
			"to take them in, run consolidate again with --entity %s --allow-destroyed added, and then %s%s",
			protected[name], ofCompany(name), cmp.Or(e.whyNoneDestroyed(), "those were another company's, or had its former name"),
			e.Snapshot.Name, e.repeatAdvice(), otherwise)
	}
	return allowed, nil
}

// repeatAdvice says how to be rid of destroyed rows that have been taken in again.
func (e *storedEntity) repeatAdvice() string {
	const advice = "repeat each erase and expire that history lists, under the companies' present names, where its preview shows the rows that were meant"
	if e.retention.Hold != "" {
		return advice + ", once the hold is lifted"
	}
	return advice
}
