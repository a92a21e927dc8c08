package consolidate

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
)

func TestRestoreDoublesNoRowThatWasEnteredAgain(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	b := newBooks(t, entries(), rows)
	b.export("deletions.csv", b.Deletion(rows[0]), b.Deletion(rows[1]))
	run := b.consolidate(Options{}).Outcome.Record.Run
	again := with(upgradedAndRekeyed(rows[0]), fixtures.CreatedAt, "2026-03-01T08:00:00Z")
	b.export("again.csv", again)
	b.consolidate(Options{})

	if _, err := RestoreRemoved(t.Context(), b, name, run, Common{}); err == nil || !strings.Contains(err.Error(), `--lookalikes "North=same"`) {
		t.Fatalf("the restore gave %v", err)
	}
	_, err := RestoreRemoved(t.Context(), b, name, run, Common{Lookalikes: Answers{"": true}})
	b.must(err)
	b.want(again, rows[1], rows[2])
}

// wantRestoreToAsk checks that a restore is refused with a message that has flag, and repeats it with answers.
func (b *books) wantRestoreToAsk(run, flag string, answers Common) {
	b.t.Helper()
	if _, err := RestoreRemoved(b.t.Context(), b, name, run, Common{}); err == nil || !strings.Contains(err.Error(), flag) {
		b.t.Fatalf("the restore gave %v", err)
	}
	_, err := RestoreRemoved(b.t.Context(), b, name, run, answers)
	b.must(err)
}

func TestRestoreTakesNoMigratedCreationTimeForProof(t *testing.T) {
	t.Parallel()
	rows := each(series(1, 3, newDay), func(r row) row { return with(r, fixtures.CreatedAt, "1900-01-01T00:00:00Z") })
	b := newBooks(t, entries(), rows)
	b.export("deletions.csv", b.Deletion(rows[0]), b.Deletion(rows[1]))
	run := b.consolidate(Options{}).Outcome.Record.Run
	equal, other := upgradedAndRekeyed(rows[0]), rekeyed(newer(rows[1]))
	b.export("again.csv", equal, other)
	b.consolidate(Options{Common: Common{Lookalikes: Answers{"": false}}})

	b.wantRestoreToAsk(run, `1 old rows of company "North"`, Common{Lookalikes: Answers{"": false}})
	b.want(equal, other, rows[1], rows[2])
}

func TestRestoreAsksAboutAMigratedRowWhoseNumberWasDeleted(t *testing.T) {
	t.Parallel()
	rows := each(series(1, 3, newDay), func(r row) row { return with(r, fixtures.CreatedAt, "1900-01-01T00:00:00Z") })
	b := newBooks(t, entries(), rows)
	c := b.clock()
	reset := []row{rekeyed(newer(rows[0])), rows[1], rows[2]}
	b.exportLater(c, "reset.csv", reset...)
	run := b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now})).Outcome.Record.Run
	b.exportLater(c, "deletion.csv", b.Deletion(reset[0]))
	b.consolidate(c.after(day, Options{}))

	b.wantRestoreToAsk(run, `--lookalikes "North=same"`, Common{Lookalikes: Answers{"": false}})
	b.want(rows...)
}

func TestRestoreLeavesOutRowsDeletedUnderAnyLaterName(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	step := func(file string, exported ...row) {
		opts := c.after(day, Options{})
		b.export(file, exported...)
		b.consolidate(keepingBoth(opts))
	}
	step("north.csv", rows...)
	step("south.csv", named("South", rows)...)
	step("early.csv", b.Deletion(south(rows[0])))
	run := b.consolidate(c.after(day, dropping("North"))).Outcome.Record.Run
	step("late.csv", b.Deletion(south(rows[1])))
	step("west.csv", named("West", rows[2:])...)
	b.consolidate(c.after(day, dropping("South")))
	b.restore(run)
	b.want(named("West", rows[2:])...)
}

func TestRestoreFindsSummariesUnderANewName(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	left := slices.Concat(rows[2:], []row{with(entry(9, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")})
	b.export("compression.csv", b.Deletion(rows[0]), b.Deletion(rows[1]), left[2])
	run := b.consolidate(c.after(day, Options{})).Outcome.Record.Run
	b.export("south.csv", named("South", left)...)
	b.consolidate(keepingBoth(c.after(day, Options{})))
	b.consolidate(c.after(day, dropping("North")))
	if _, err := RestoreRemoved(t.Context(), b, name, run, Common{}); err == nil || !strings.Contains(err.Error(), "--backdated") {
		t.Fatalf("the restore gave %v", err)
	}
	b.want(named("South", left)...)
}
