package consolidate

import (
	"context"
	"fmt"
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
}

func (l lookalikes) isEmpty() bool { return len(l.same)+len(l.open) == 0 }

// sortLookalikes sorts the resembling rows of unseen by the user's answers.
func sortLookalikes(ctx context.Context, e *storedEntity, m memory, files sources, unseen []*rewrite.File, resembling map[scan.Match]destroyedRows) (lookalikes, error) {
	l := lookalikes{same: destroyedRows{}, open: destroyedRows{}, asked: rowSet{}}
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
	return l, nil
}

// settle takes the history of a key that is not stored, and the lists under which it is known
// to be destroyed. It adds those that the user's answer gives, and notes a question that is open.
func (l lookalikes) settle(h history, lists []uint32, files sources) []uint32 {
	hasTombstone := slices.ContainsFunc(h, func(item spill.Item[version]) bool { return item.Value.origin == fromTombstone })
	if hasTombstone || slices.Contains(lists, wholeRow) {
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
	return fmt.Errorf("%d new rows%s have the systemId or the primary key of rows that expired or were erased; "+
		"if they are those rows, as after a rename or a migration, run consolidate again with --entity %s %s to destroy them too; "+
		"to take them in, give %s instead%s",
		open[name], ofCompany(name), e.Snapshot.Name, Lookalikes().flagFor(name, true), Lookalikes().flagFor(name, false), others)
}
