package consolidate

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
)

func withoutPrimaryKey(e fixtures.Entity) fixtures.Entity {
	e.Columns[0].PrimaryKey = false
	return e
}

func TestRestOfAMigrationDoublesNoRowWithoutAPrimaryKey(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	moved := each(rows, upgradedAndRekeyed)
	b := newBooks(t, withoutPrimaryKey(entries()), rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	b.export("a.csv", moved[:3]...)
	b.consolidate(b.answering(c.after(0, Options{Rebuild: true, Since: c.now}), "North=gone"))
	b.export("b.csv", moved[3])
	b.consolidate(b.answering(c.after(0, Options{}), "North=same"))
	b.want(moved...)
}

func TestMigrationThatChangesValuesDoublesNoRowWithoutAPrimaryKey(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	moved := each(each(rows[1:], upgradedAndRekeyed), newer)
	for _, mergedFirst := range []bool{false, true} {
		b := newBooks(t, withoutPrimaryKey(entries()), rows)
		c := b.clock()
		b.export("purge.csv", b.Deletion(rows[0]))
		b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))

		// An ordinary reset lacks only the row whose purge the lake saw.
		opts := c.after(day, rebuilding())
		b.export("reset.csv", rows[1:]...)
		b.consolidate(opts)
		b.consolidate(c.after(3*day, Options{}))
		b.want(rows...)

		opts = c.after(3*day, Options{Rebuild: true, Common: Common{Backdated: Answers{"": false}}})
		opts.Since = c.now
		b.export("moved.csv", moved...)
		if mergedFirst {
			b.consolidate(c.after(0, Options{KeepDeltas: true, Common: Common{Backdated: opts.Backdated}}))
		}
		run := b.consolidate(b.answering(opts, "North=replaced")).Outcome.Record.Run
		b.want(append(moved, rows[0])...)

		if _, err := RestoreRemoved(t.Context(), b, name, run, Common{}); err == nil || !strings.Contains(err.Error(), `--missing "North=replaced"`) {
			t.Fatalf("the restore gave %v", err)
		}
		result, err := RestoreRemoved(t.Context(), b, name, run, Common{Missing: Answers{"north": false}})
		b.must(err)
		if result.Inserted != 0 {
			t.Errorf("%d rows came back", result.Inserted)
		}
		b.want(append(moved, rows[0])...)
	}
}

func TestNewTypeStopsNoRebuildOrRestoreWithoutAPrimaryKey(t *testing.T) {
	t.Parallel()
	rows := append(series(1, 3, oldDay), entry(4, newDay))
	sent := each(rows[1:3], func(r row) row { return with(r, text, "3") })
	keptAsText := func(r row) row { return with(r, text, "", text+"_old", r[text]) }
	b := newBooks(t, withoutPrimaryKey(entries()), rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	b.redefine(changed(b.Entity, text, text, fixtures.Int32))
	b.export("reset.csv", sent...)
	run := b.consolidate(b.answering(c.after(0, Options{Rebuild: true, Since: c.now}), "North=gone")).Outcome.Record.Run
	b.want(append(sent, keptAsText(rows[0]))...)

	_, err := RestoreRemoved(t.Context(), b, name, run, Common{Missing: Answers{"north": true}})
	b.must(err)
	b.want(append(sent, keptAsText(rows[0]), keptAsText(rows[3]))...)
}

func TestMigrationThatAddsAColumnDoublesNoRowWithoutAPrimaryKey(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	moved := each(rows, func(r row) row { return with(upgradedAndRekeyed(r), "Area-50", "East") })
	b := newBooks(t, withoutPrimaryKey(entries()), rows)
	c := b.clock()
	b.redefine(withoutPrimaryKey(entries(fixtures.Column{Name: "Area-50", Type: fixtures.Text})))
	b.export("a.csv", moved...)
	b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now, Window: &Window{Months: 12}}))
	b.want(moved...)
}

func TestSecondRebuildDoesNotMergeAMigration(t *testing.T) {
	t.Parallel()
	purged, rows := series(1, 8, oldDay), series(9, 12, newDay)
	moved := each(rows, upgradedAndRekeyed)
	for shape, test := range map[string]struct {
		entity       fixtures.Entity
		purged, sent []row
	}{
		"no primary key":           {withoutPrimaryKey(entries()), nil, moved},
		"nor the same values":      {withoutPrimaryKey(entries()), nil, each(moved, newer)},
		"most rows are old purges": {entries(), purged, moved},
	} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, test.entity, test.purged, rows[:3])
			c := b.clock()
			b.export("reset.csv", rows[:3]...)
			b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now, Window: &Window{Months: 12}}))
			c.now = c.now.Add(day)
			b.export("posted.csv", rows[3])
			b.consolidate(c.after(0, Options{}))

			c.now = c.now.Add(day)
			b.export("moved.csv", test.sent...)
			b.wantRefusal(c.after(0, Options{Rebuild: true, Common: Common{Lookalikes: Answers{"": true}}}), "--since")
			b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
			b.want(append(test.purged, test.sent...)...)
		})
	}
}

func TestALaterMigrationDoesNotPassForTheRestOfARebuild(t *testing.T) {
	t.Parallel()
	rows := append(series(1, 3, oldDay), with(entry(4, newDay), fixtures.CreatedAt, "2026-06-02T08:00:00Z"))
	b := newBooks(t, withoutPrimaryKey(entries()), rows[:3])
	c := b.clock()
	b.export("reset.csv", rows[:3]...)
	b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
	c.now = c.now.Add(day)
	b.export("posted.csv", rows[3])
	b.consolidate(c.after(0, Options{}))

	c.now = c.now.Add(day)
	moved := each(rows, func(r row) row { return with(rekeyed(r), fixtures.Timestamp, "9"+r[fixtures.Timestamp]) })
	b.export("moved.csv", moved...)
	b.wantRefusal(c.after(0, Options{Common: Common{Lookalikes: Answers{"": true}}}), "created after the last rebuild", "--since")
	b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now}))
	b.want(moved...)
}
