package consolidate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

func TestTombstonesAreKeptForGood(t *testing.T) {
	t.Parallel()
	one := entry(1, newDay)
	b := newBooks(t, entries(), []row{one})
	c := b.clock()
	b.export("a.csv", b.Deletion(one))
	b.consolidate(c.after(0, Options{}))
	b.export("b.csv", entry(2, newDay))
	b.consolidate(c.after(1000*day, Options{}))
	b.export("late.csv", one)
	wantCounts(t, b.consolidate(c.after(0, Options{})), counts{ignored: 1})
	b.want(entry(2, newDay))
	b.wantRemoved(one)
}

func TestDamagedTombstonesStopTheRun(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, newDay)})
	b.export("a.csv", b.Deletion(entry(1, newDay)))
	b.consolidate(Options{})
	file := laketest.List(t, b, home+"/tombstones/")[0].Name
	data := laketest.Read(t, b, file)
	data[16] ^= 1
	laketest.Write(t, b, file, data)
	b.export("b.csv", entry(1, newDay))
	b.wantRefusal(Options{}, file, "backup")
}

func (b *books) restore(run string) Result {
	b.t.Helper()
	result, err := RestoreRemoved(b.t.Context(), b, name, run, Common{})
	b.must(err)
	return result
}

func TestRestoreRemoved(t *testing.T) {
	t.Parallel()
	one, two, three := entry(1, oldDay), entry(2, oldDay), entry(3, oldDay)
	b := newBooks(t, entries(), []row{one, two, three}).split()
	b.export("a.csv", b.Deletion(one), b.Deletion(two))
	run := b.consolidate(Options{KeepDeltas: true}).Outcome.Record.Run
	b.redefine(entries(fixtures.Column{Name: project, Type: fixtures.Text}))
	b.export("b.csv", edited(two))
	b.consolidate(Options{KeepDeltas: true})

	wantCounts(t, b.restore(run), counts{inserted: 1, ignored: 1, late: 1})
	b.want(one, edited(two), three)
	before := readback.Take(t, b, "data/")
	wantCounts(t, b.restore(run), counts{ignored: 2})
	readback.WantUnchanged(t, b, "data/", before)

	// The same deletion, read again, does not undo the restore. A new one does.
	b.export("a.csv", b.Deletion(one), b.Deletion(two), entry(4, newDay))
	b.consolidate(Options{})
	b.want(one, edited(two), three, entry(4, newDay))
	b.export("c.csv", b.Deletion(edited(one)))
	wantCounts(t, b.consolidate(Options{}), counts{deleted: 1, late: 1})

	if _, err := RestoreRemoved(t.Context(), b, name, "../history", Common{}); !errors.Is(err, lake.ErrInvalid) || !strings.Contains(err.Error(), run) {
		t.Errorf("an unknown run gave %v", err)
	}
}

func TestDeletedRowsAreKeptInTheirLastVersion(t *testing.T) {
	t.Parallel()
	for _, split := range []bool{false, true} {
		stored := []row{entry(1, oldDay), entry(2, newDay), entry(3, newDay)}
		b := newBooks(t, entries(), stored)
		last := []row{newer(stored[0]), newer(stored[1]), stored[2], entry(4, oldDay)}
		removed := last
		if split {
			b.split()
			removed = append(slices.Clone(last), stored[0]) // the closed year as it was
		}
		// The last versions lack a column, whose values they keep.
		b.must(without(entries(), amount).WriteDelta(t.Context(), b, "a.csv", last[:2]))
		b.export("b.csv", append(each(last, b.Deletion), last[3])...)
		run := b.consolidate(Options{}).Outcome.Record.Run
		b.want()
		b.wantRemoved(removed...)
		b.restore(run)
		b.want(last...)
	}
}

func TestLastVersionThatComesAfterItsDeletionIsKept(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(2, newDay)})
	b.export("a.csv", b.Deletion(entry(1, newDay)))
	b.consolidate(Options{})
	b.export("b.csv", entry(1, newDay))
	b.consolidate(Options{})
	b.want(entry(2, newDay))
	b.wantRemoved(entry(1, newDay))
}

func TestManyOldDeletionsNameTheWayBack(t *testing.T) {
	t.Parallel()
	rows := series(1, 30, oldDay)
	b := newBooks(t, entries(), rows[:15], rows[15:])
	b.export("a.csv", each(rows[5:], b.Deletion)...)
	wantNote(t, b.consolidate(Options{Common: Common{DryRun: true}}), "25 of the deleted rows", "--delete-window")
	result := b.consolidate(Options{})
	wantNote(t, result, "25 of the deleted rows", "--removed "+result.Outcome.Record.Run, "--delete-window")
	b.restore(result.Outcome.Record.Run)
	b.want(rows...)
}

func TestRestoreHonoursLaterDeletions(t *testing.T) {
	t.Parallel()
	rows := each(series(1, 4, newDay), newer)
	b := newBooks(t, entries(), rows)
	b.export("a.csv", entry(1, newDay), entry(2, newDay), entry(3, newDay))
	run := b.consolidate(Options{Rebuild: true}).Outcome.Record.Run
	// The source's timestamps have gone back, so this one is below that of the removed row.
	b.export("b.csv", b.Deletion(entry(2, newDay)))
	b.consolidate(Options{})
	b.export("c.csv", entry(1, newDay), entry(3, newDay))
	b.consolidate(Options{Rebuild: true})

	if r := b.restore(run); r.Inserted != 1 || r.AlreadyStored != 2 || r.DeletedSince != 1 {
		t.Errorf("%+v", r)
	}
	b.want(entry(1, newDay), entry(3, newDay), rows[3])
}

func TestRestoreLeavesOldVersionsAside(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, oldDay), entry(2, newDay)}).split()
	b.export("a.csv", newer(entry(1, oldDay)))
	run := b.consolidate(Options{}).Outcome.Record.Run
	if r := b.restore(run); r.Inserted != 0 || r.OldVersions != 1 || r.DeltaRows != 1 {
		t.Errorf("%+v", r)
	}
	b.want(newer(entry(1, oldDay)), entry(2, newDay))
}

func TestRowsWithoutAKeyComeBackOnce(t *testing.T) {
	t.Parallel()
	keyless := with(entry(2, newDay), fixtures.SystemID, "")
	rows := []row{entry(1, newDay), keyless, keyless, with(keyless, text, "Other")}
	b := newBooks(t, entries(), rows)
	b.export("a.csv", rows[0])
	run := b.consolidate(Options{Rebuild: true, AllowShrink: true}).Outcome.Record.Run
	wantCounts(t, b.restore(run), counts{inserted: 3, ignored: 1})
	b.want(rows...)
	if r := b.restore(run); r.Inserted != 0 || r.AlreadyStored != 4 {
		t.Errorf("%+v", r)
	}
	b.want(rows...)
}

func TestFileThatIsPutBackIsCheckedAgainstTombstones(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, newDay)
	for _, compacted := range []bool{false, true} {
		b := newBooks(t, entries(), rows)
		backup := laketest.Read(t, b, root+"/part-0.parquet")
		b.export("a.csv", b.Deletion(rows[0]))
		b.restore(b.consolidate(Options{}).Outcome.Record.Run)
		b.export("b.csv", b.Deletion(rows[1]), newer(rows[2]))
		b.consolidate(Options{})

		laketest.Write(t, b, root+"/backup.parquet", backup)
		if compacted { // the rows are then in a file of ours, which the index may cover
			_, err := compact.Run(t.Context(), b, name, compact.Options{})
			b.must(err)
		}
		if r := b.consolidate(Options{}); r.DeletedAgain != 1 || r.Duplicates != 3 {
			t.Errorf("%+v", r)
		}
		b.want(rows[0], newer(rows[2]), rows[3])
		if r := b.consolidate(Options{}); r.Outcome.Record.Run != "" {
			t.Errorf("there was more to do: %+v", r)
		}
	}
}

func TestResultDoesNotDependOnTheIndex(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries())
	var rows []row
	for n := 1; n <= 20; n++ {
		rows = append(rows, entry(n, newDay))
		b.export(fmt.Sprint(n, ".csv"), rows[n-1])
		b.consolidate(Options{})
		laketest.Delete(t, b, home+"/index/")
	}
	if files := laketest.List(t, b, root+"/"); len(files) > 9 {
		t.Errorf("%d small files were left unmerged", len(files))
	}
	b.want(rows...)
}

func TestFileThatIsPutBackWinsNoTieAndDoublesNoRow(t *testing.T) {
	t.Parallel()
	keyless := with(entry(2, newDay), fixtures.SystemID, "")
	for _, file := range []string{"a.parquet", "z.parquet"} {
		b := newBooks(t, entries(), []row{entry(1, newDay), keyless})
		backup := laketest.Read(t, b, root+"/part-0.parquet")
		resent := with(entry(1, newDay), text, "Filled by a reset")
		b.export("a.csv", resent)
		b.consolidate(Options{})
		laketest.Write(t, b, root+"/"+file, backup)
		b.consolidate(Options{})
		b.want(resent, keyless)
	}
}

func TestLostRowsComeBackFromADeltaThatIsStillThere(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, oldDay)})
	b.export("a.csv", entry(2, newDay), b.Deletion(entry(1, oldDay)))
	b.consolidate(Options{KeepDeltas: true, Window: &Window{Months: 12}})
	laketest.Delete(t, b, root+"/part-2")
	b.wantRefusal(Options{Window: &Window{Months: 24}}, "vanished", "which was stored")

	s, err := entity.Load(t.Context(), b, name)
	b.must(err)
	if window, err := WindowOf(s); err != nil || window.Months != 24 {
		t.Errorf("the window is %v, %v", window, err)
	}
	_, err = entity.AcceptLoss(t.Context(), b, s, entity.Options{}, entity.Acceptance{Reason: "gone"})
	b.must(err)
	b.consolidate(Options{})
	b.want(entry(1, oldDay), entry(2, newDay))
}

func TestOldVersionOfADeletedRowIsNotRestoredFromAFileThatWasPutBack(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	b := newBooks(t, entries(), rows)
	b.export("a.csv", newer(rows[0]), b.Deletion(newer(rows[0])), b.Deletion(rows[1]))
	deleting := b.consolidate(Options{}).Outcome.Record.Run
	b.must(b.WriteData(t.Context(), b, "backup.parquet", rows[:2]))
	b.restore(b.consolidate(Options{}).Outcome.Record.Run)
	b.want(rows[1:]...)
	b.restore(deleting)
	b.want(newer(rows[0]), rows[1], rows[2])
}
