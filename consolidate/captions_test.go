package consolidate

import (
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/split"
)

// storedTwice returns a lake as format 1 left it after a column got a new caption. Its
// file has the present caption in the definition's place, and the earlier one last.
func storedTwice(t *testing.T, earlier, present string, kind fixtures.Type, rows ...row) *books {
	t.Helper()
	now := changed(entries(), earlier, present, kind)
	both := now
	both.Columns = append(slices.Clone(now.Columns), fixtures.Column{Name: earlier, Type: kind})
	b := newBooks(t, both, rows)
	b.redefine(now)
	return b
}

func wantNoNotes(t *testing.T, r Result) {
	t.Helper()
	if len(r.Notes) > 0 {
		t.Errorf("the notes are %q", r.Notes)
	}
}

func TestCaptionsBecomeOneColumnIfEveryRowShowsItsValue(t *testing.T) {
	t.Parallel()
	const caption = "AmountLCY-17"
	rename := renamed(amount, caption)
	untouched, updated, inserted := entry(1, newDay), with(entry(2, newDay), caption, "2.5"), rename(entry(3, newDay))
	b := storedTwice(t, amount, caption, fixtures.Decimal, untouched, updated, inserted)
	b.export("a.csv", rename(entry(4, newDay)))
	wantNoNotes(t, b.consolidate(Options{}))
	b.want(each(series(1, 4, newDay), rename)...)
	b.wantColumns(root+"/", b.Entity)
}

func TestCaptionsStayApartWhileARowIsInDoubt(t *testing.T) {
	t.Parallel()
	for label, c := range map[string]struct {
		earlier, present string
		kind             fixtures.Type
		// stored is what the row in doubt has under the present caption.
		stored string
	}{
		"text that may have been cleared":      {text, "Memo-7", fixtures.Text, ""},
		"a caption that may have changed back": {amount, "AmountLCY-17", fixtures.Decimal, "9"},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			rename := renamed(c.earlier, c.present)
			inBoth := func(r row) row { return with(r, c.present, r[c.earlier]) }
			doubtful := func(n int) row { return with(entry(n, newDay), c.present, c.stored) }
			b := storedTwice(t, c.earlier, c.present, c.kind, doubtful(1), doubtful(2))

			b.export("a.csv", rename(entry(3, newDay)))
			wantNote(t, b.consolidate(Options{}), c.present+" and "+c.earlier, "reset of the table")
			b.want(doubtful(1), doubtful(2), inBoth(entry(3, newDay)))

			// The source has purged row 1, so a reset does not send it.
			sent := with(entry(2, newDay), c.earlier, "7")
			b.export("reset.csv", rename(sent), rename(entry(3, newDay)))
			wantCounts(t, b.consolidate(Options{}), counts{updated: 1, ignored: 1})
			_, err := compact.Run(t.Context(), b, name, compact.Options{})
			b.must(err)
			b.want(doubtful(1), inBoth(sent), inBoth(entry(3, newDay)))

			b.export("deletion.csv", b.Deletion(rename(entry(1, newDay))))
			wantNoNotes(t, b.consolidate(Options{}))
			b.wantRemoved(doubtful(1))
			b.export("b.csv", rename(entry(4, newDay)))
			wantNoNotes(t, b.consolidate(Options{}))
			b.want(rename(sent), rename(entry(3, newDay)), rename(entry(4, newDay)))
			b.wantColumns(root+"/", b.Entity)
		})
	}
}

func TestClearedValueDoesNotComeBack(t *testing.T) {
	t.Parallel()
	const caption = "Memo-7"
	b := storedTwice(t, text, caption, fixtures.Text, entry(1, newDay))
	cleared := with(entry(1, newDay), text, "")
	b.export("reset.csv", cleared)
	wantCounts(t, b.consolidate(Options{}), counts{updated: 1})
	b.export("a.csv", with(entry(2, newDay), text, ""))
	b.consolidate(Options{})
	b.want(cleared, with(entry(2, newDay), text, ""))
	b.wantColumns(root+"/", b.Entity)
}

func TestThirdCaptionGetsOnlyProvenValues(t *testing.T) {
	t.Parallel()
	const second, third = "Memo-7", "Note-7"
	agreed := with(entry(2, newDay), second, "Rent")
	b := storedTwice(t, text, second, fixtures.Text, entry(1, newDay), agreed)
	b.must(entries().WriteData(t.Context(), b, "part-1.parquet", []row{entry(3, newDay)}))
	b.redefine(changed(entries(), text, third, fixtures.Text))
	b.export("a.csv", renamed(text, third)(entry(4, newDay)))
	b.consolidate(Options{})
	b.want(append(series(2, 4, newDay, second, "Rent", third, "Rent"), entry(1, newDay))...)
}

func TestRuleKeepsItsDateColumnWhileCaptionsStayApart(t *testing.T) {
	t.Parallel()
	const caption = "Buchungsdatum-4"
	b := storedTwice(t, date, caption, fixtures.Date, entry(1, oldDay), entry(2, newDay)).split()
	b.export("a.csv", renamed(date, caption)(entry(3, oldDay)))
	b.consolidate(Options{})
	readback.WantSides(t, b, name, []row{entry(2, newDay)}, []row{entry(1, oldDay), with(entry(3, oldDay), caption, oldDay)})
}

func TestDeleteWindowAgesARowUnderEitherCaption(t *testing.T) {
	t.Parallel()
	const caption = "Buchungsdatum-4"
	rows := []row{entry(1, oldDay), renamed(date, caption)(entry(2, oldDay))}
	b := storedTwice(t, date, caption, fixtures.Date, rows...)
	c := b.clock()
	b.export("purge.csv", b.Deletion(rows[0]), b.Deletion(rows[1]))
	wantCounts(t, b.consolidate(c.after(0, Options{Window: &Window{Months: 24}, WindowColumn: caption})), counts{purged: 2})
	b.want(rows...)
}

func TestRowsFindTheirSideWhenAGuardsCaptionsAreJoined(t *testing.T) {
	t.Parallel()
	const caption = "AmountLCY-17"
	rename := renamed(amount, caption)
	b := storedTwice(t, amount, caption, fixtures.Decimal, entry(1, oldDay), rename(entry(2, oldDay)))
	_, err := split.Run(t.Context(), b, name, split.Options{Rule: rule.Rule{Column: date, Before: cutoff, Where: []rule.Guard{{Column: amount, Op: rule.Greater, Value: "0"}}}})
	b.must(err)
	b.export("a.csv", rename(entry(3, newDay)))
	b.consolidate(Options{})
	b.want(rename(entry(1, oldDay)), rename(entry(2, oldDay)), rename(entry(3, newDay)))
}
