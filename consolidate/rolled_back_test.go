package consolidate

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// audited adds the check for rolled-back entries, as the command line does.
func (b *books) audited(opts Options) Options {
	opts.RolledBack = func(ctx context.Context, name string) (int, error) {
		return audit.RolledBack(ctx, b, name, audit.Options{}, entity.Options{})
	}
	return opts
}

func (b *books) repair() {
	b.t.Helper()
	_, err := audit.Repair(b.t.Context(), b, b.Name, audit.Options{}, entity.Options{})
	b.must(err)
}

// postedAgain returns another entry with the primary key of r.
func postedAgain(r row, created string) row {
	return with(newer(r), fixtures.SystemID, "{E"+r[fixtures.SystemID][2:], fixtures.CreatedAt, created)
}

func TestRebuildWaitsForTheRepairOfARolledBackEntry(t *testing.T) {
	t.Parallel()
	rows := series(1, 6, oldDay, fixtures.CreatedAt, "2022-03-01T08:00:00Z")
	sound := append(slices.Clone(rows[:5]), postedAgain(rows[5], "2022-03-01T08:01:00Z"))
	b := newBooks(t, entries(), rows, sound[5:])
	c := b.clock()
	b.consolidate(c.after(day, Options{Window: &Window{Months: 12}}))
	moved := each(sound, rekeyed)
	b.export("reset.csv", moved...)
	b.wantRefusal(b.audited(c.after(day, rebuilding())), "--repair")

	b.repair()
	run := b.consolidate(b.audited(c.after(day, rebuilding()))).Outcome.Record.Run
	b.want(moved...)
	_, err := RestoreRemoved(t.Context(), b, name, run, b.audited(c.after(day, Options{})).Common)
	b.must(err)
	b.want(moved...)
}

func TestRebuildDoesNotWaitForARepairThatWouldRefuse(t *testing.T) {
	t.Parallel()
	rows := series(1, 6, newDay, fixtures.CreatedAt, "2026-02-01T08:00:00Z")
	again := each(rows, func(r row) row { return postedAgain(r, "2026-02-01T08:01:00Z") })
	t.Run("too many for a deadlock", func(t *testing.T) {
		b := newBooks(t, entries(), rows, again)
		b.export("reset.csv", again...)
		b.consolidate(b.audited(rebuilding()))
		b.want(again...)
	})
	t.Run("a file from before a rebuild is back", func(t *testing.T) {
		sound := append(slices.Clone(rows[:5]), again[5])
		b := newBooks(t, entries(), rows[5:])
		backup := laketest.Copy(t, b, laketest.Copying)
		b.export("reset.csv", sound...)
		b.consolidate(b.audited(rebuilding()))
		laketest.Write(t, b, root+"/back.parquet", laketest.Read(t, backup, laketest.List(t, backup, root+"/")[0].Name))
		b.export("second.csv", sound...)
		b.consolidate(b.audited(rebuilding()))
		b.want(sound...)
	})
}

func TestRestoreWaitsForTheRepairOfARolledBackEntry(t *testing.T) {
	t.Parallel()
	rows := series(1, 6, newDay, fixtures.CreatedAt, "2026-02-01T08:00:00Z")
	posted := postedAgain(rows[5], "2026-02-01T08:00:00Z")
	b := newBooks(t, entries(), rows, []row{posted})
	b.export("deletion.csv", b.Deletion(posted))
	run := b.consolidate(Options{}).Outcome.Record.Run
	opts := b.audited(Options{}).Common
	if _, err := RestoreRemoved(t.Context(), b, name, run, opts); err == nil || !strings.Contains(err.Error(), "--repair") {
		t.Fatalf("the restore gave %v", err)
	}
	b.repair()
	_, err := RestoreRemoved(t.Context(), b, name, run, opts)
	b.must(err)
	b.want(append(rows[:5], posted)...)
}

func TestRowsCreatedWithinASecondAreNotTakenForOne(t *testing.T) {
	t.Parallel()
	first := with(entry(1, newDay), fixtures.CreatedAt, "2026-02-01T08:00:00.100Z")
	second := postedAgain(first, "2026-02-01T08:00:00.700Z")
	b := newBooks(t, entries(), []row{first})
	b.export("again.csv", b.Deletion(first), second)
	run := b.consolidate(Options{}).Outcome.Record.Run
	if _, err := RestoreRemoved(t.Context(), b, name, run, Common{}); err == nil || !strings.Contains(err.Error(), "--lookalikes") {
		t.Fatalf("the restore gave %v", err)
	}
}

func TestMigrationKeepsAPurgedRowWhoseNumberWasUsedAgain(t *testing.T) {
	t.Parallel()
	const migrated = "1900-01-01T00:00:00Z"
	migrate := func(r row) row { return with(rekeyed(r), fixtures.CreatedAt, migrated) }
	for _, created := range []string{"2022-03-01T08:00:00Z", migrated} {
		for _, fromBackup := range []bool{false, true} {
			rows := series(1, 6, oldDay, fixtures.CreatedAt, created)
			reused := with(postedAgain(rows[0], "2026-02-01T08:00:00Z"), date, newDay)
			b := newBooks(t, entries(), rows).split()
			c := b.clock()
			b.export("purge.csv", b.Deletion(rows[0]))
			b.consolidate(c.after(day, Options{Window: &Window{Months: 12}}))
			b.export("reused.csv", reused)
			b.consolidate(c.after(day, Options{}))

			sent, kept := each(append(slices.Clone(rows[1:]), reused), migrate), rows[:1]
			sent[5] = with(sent[5], fixtures.SystemID, "{D"+reused[fixtures.SystemID][2:])
			if fromBackup { // which has the purged row again
				sent, kept = each(rows, migrate), nil
			}
			b.export("reset.csv", sent...)
			opts := b.audited(c.after(day, rebuilding()))
			opts.Lookalikes, opts.Backdated = Answers{"": true}, Answers{"": false}
			b.consolidate(opts)
			b.want(slices.Concat(sent, kept)...)
		}
	}
}
