package consolidate

import (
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
