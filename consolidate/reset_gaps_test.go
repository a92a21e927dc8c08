package consolidate

import (
	"fmt"
	"slices"
	"testing"
)

func TestResetThatDiscardedADeletionStopsTheMerge(t *testing.T) {
	t.Parallel()
	rows := series(1, 30, newDay)
	sent := slices.Concat(rows[:10], rows[11:])
	for _, then := range []string{"rebuild", "keep", "the export goes on"} {
		t.Run(then, func(t *testing.T) {
			b := newBooks(t, entries(), rows)
			c := b.clock()
			b.export("reset.csv", sent...)
			b.wantRefusal(c.after(0, Options{}), "lack 1 of them", "--rebuild")
			switch then {
			case "rebuild":
				b.consolidate(c.after(0, rebuilding()))
				b.want(sent...)
			case "keep":
				b.consolidate(b.answering(c.after(0, Options{}), "North=gone"))
				b.want(rows...)
			default:
				all := append(slices.Clone(sent), newer(rows[10]))
				b.export("reset.csv", all...)
				b.consolidate(c.after(0, Options{}))
				b.want(all...)
			}
		})
	}
}

func TestResetMayLackTheRowsThatTheWindowKeeps(t *testing.T) {
	t.Parallel()
	rows := slices.Concat(series(1, 10, newDay), series(11, 12, oldDay), series(13, 30, newDay))
	b, c := windowed(t, "", rows...)
	b.export("reset.csv", slices.Concat(rows[:10], rows[12:])...)
	b.consolidate(c.after(0, Options{}))
	b.want(rows...)
}

func TestRepeatedDeltaWithALatePostingIsNoReset(t *testing.T) {
	t.Parallel()
	rows, late := series(1, 100, oldDay), enteredLately(entry(101, oldDay))
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("again.csv", rows[99], late)
	b.consolidate(c.after(0, Options{}))
	b.want(append(rows, late)...)
}

func TestResetMayLackTheRowsThatWereBroughtBack(t *testing.T) {
	t.Parallel()
	rows := series(1, 30, newDay)
	b := newBooks(t, entries(), rows)
	b.export("deletion.csv", b.Deletion(rows[10]))
	b.restore(b.consolidate(Options{}).Outcome.Record.Run)
	b.export("reset.csv", slices.Concat(rows[:10], rows[11:])...)
	b.consolidate(Options{})
	b.want(rows...)
}

func TestResetThatSpansRunsLacksOnlyWhatNoDeltaSent(t *testing.T) {
	t.Parallel()
	rows := append(series(1, 30, oldDay), enteredLately(entry(50, oldDay)))
	for _, keep := range []bool{false, true} {
		for _, isWhole := range []bool{true, false} {
			b := newBooks(t, entries(), rows[:30])
			c := b.clock()
			first := rows[:8]
			if !isWhole {
				first = slices.Concat(rows[:2], rows[5:8])
			}
			for i, part := range [][]row{first, rows[8:15]} {
				b.exportLater(c, fmt.Sprint(i, ".csv"), part...)
				b.consolidate(c.after(0, Options{KeepDeltas: keep}))
			}
			b.exportLater(c, "rest.csv", rows[15:]...)
			if isWhole {
				b.consolidate(c.after(0, Options{}))
				b.want(rows...)
			} else {
				b.wantRefusal(c.after(0, Options{}), `--backdated "North=postings"`)
			}
		}
	}
}

func TestResetDoesNotContinueOneThatEndedBeforeOtherChanges(t *testing.T) {
	t.Parallel()
	details, recent := series(1, 10, oldDay), series(11, 30, newDay)
	b := newBooks(t, entries(), details)
	c := b.clock()
	for i, rows := range [][]row{details, recent} {
		b.exportLater(c, fmt.Sprint(i, ".csv"), rows...)
		b.consolidate(c.after(0, Options{}))
	}
	b.exportLater(c, "reset.csv", append(recent, enteredLately(entry(50, oldDay)))...)
	b.wantRefusal(c.after(0, Options{}), "lack 10 that")
}

func TestWindowExcusesOnlyPurgedRowsAtTheStartOfAReset(t *testing.T) {
	t.Parallel()
	old, recent := series(1, 20, oldDay), series(21, 30, newDay)
	for _, isPurged := range []bool{false, true} {
		b, c := windowed(t, "", old...)
		b.exportLater(c, "postings.csv", recent...)
		b.consolidate(c.after(0, Options{}))
		b.exportLater(c, "start.csv", old...)
		b.consolidate(c.after(0, Options{}))
		if isPurged {
			b.exportLater(c, "purge.csv", each(old, b.Deletion)...)
			b.consolidate(c.after(0, Options{}))
		}
		b.exportLater(c, "rest.csv", recent...)
		opts := c.after(0, rebuilding())
		if !isPurged {
			b.wantRefusal(opts, "the first deltas of the reset have been merged and deleted")
			opts.AllowShrink = true
		}
		b.consolidate(opts)
		b.want(slices.Concat(old, recent)...)
	}
}
