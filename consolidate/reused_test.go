package consolidate

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// founded returns the entries of a new company, which counts from 1 again.
func founded(company string, count int) (rows []row) {
	for i, r := range series(501, 500+count, newDay) {
		rows = append(rows, with(r, entries().Columns[0].Name, fmt.Sprint(i+1)))
	}
	return named(company, rows)
}

func TestNameThatIsTakenNoLongerStandsForTheRenamedCompany(t *testing.T) {
	t.Parallel()
	rows, other, fresh := series(1, 6, newDay), series(11, 20, newDay), founded("North", 12)
	b := newBooks(t, entries(), rows, named("East", other))
	c := b.clock()
	b.exportLater(c, "south.csv", each(rows, south)...)
	firstDrop := b.consolidate(c.after(day, dropping("North"))).Outcome.Record.Run
	b.exportLater(c, "fresh.csv", fresh...)
	b.consolidate(c.after(0, Options{}))

	b.exportLater(c, "west.csv", named("West", rows)...)
	b.consolidate(c.after(day, dropping("South")))
	b.want(slices.Concat(named("West", rows), named("East", other), fresh)...)

	b.exportLater(c, "orient.csv", named("Orient", other)...)
	b.wantRefusal(c.after(0, Options{}), `--company "East" --allow-shrink`)
	b.consolidate(c.after(day, dropping("East")))
	b.restore(firstDrop)
	b.want(slices.Concat(named("West", rows), named("Orient", other), fresh)...)
}

func TestDropTakesNoRowOfACompanyThatHasTakenTheName(t *testing.T) {
	t.Parallel()
	rows, fresh := series(1, 6, newDay), founded("North", 3)
	for _, freshIs := range []string{"merged first", "exported first", "exported last"} {
		t.Run(freshIs, func(t *testing.T) {
			b := newBooks(t, entries(), rows)
			c := b.clock()
			if freshIs != "exported last" {
				b.exportLater(c, "fresh.csv", fresh...)
			}
			if freshIs == "merged first" {
				b.consolidate(c.after(0, Options{}))
			}
			b.exportLater(c, "south.csv", each(rows, south)...)
			if freshIs == "exported last" {
				b.exportLater(c, "fresh.csv", fresh...)
			}
			b.wantRefusal(c.after(0, dropping("North")), "for every company")
			b.restore(b.resetAll(c, Options{}, fresh, each(rows, south)))
			b.want(slices.Concat(fresh, each(rows, south))...)
		})
	}
}

func TestPurgedRowsUnderAReusedNameOutliveItsNextRenames(t *testing.T) {
	t.Parallel()
	rows, fresh := series(1, 6, oldDay), founded("North", 3)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	b.exportLater(c, "south.csv", each(rows[2:], south)...)
	b.consolidate(c.after(day, dropping("North")))
	b.exportLater(c, "fresh.csv", fresh...)
	b.consolidate(c.after(0, Options{AllowLate: true, Common: Common{Lookalikes: Answers{"north": false}}}))
	old := "North"
	for _, name := range []string{"East", "West"} {
		b.exportLater(c, name+".csv", named(name, fresh)...)
		b.consolidate(c.after(day, dropping(old)))
		b.want(slices.Concat(rows[:2], each(rows[2:], south), named(name, fresh))...)
		old = name
	}
}

func TestQuestionAboutADeletedCompanyHidesNoRename(t *testing.T) {
	t.Parallel()
	gone, rows := series(1, 6, oldDay), founded("South", 6)
	b := newBooks(t, entries(), gone, rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	b.consolidate(b.answering(b.answering(c.after(day, dropping("North")), "South=different"), "North=gone"))
	b.exportLater(c, "west.csv", named("West", rows)...)
	b.wantRefusal(c.after(0, Options{}), `--company "South" --allow-shrink`)
	b.consolidate(c.after(day, dropping("South")))
	b.want(slices.Concat(gone, named("West", rows))...)
}

func TestRebuildOfANewNameKeepsPurgedRowsOnce(t *testing.T) {
	t.Parallel()
	rows := slices.Concat(series(1, 4, oldDay), series(5, 12, newDay))
	renamed := each(rows, south)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	b.exportLater(c, "renamed.csv", renamed...)
	b.exportLater(c, "purge.csv", b.Deletion(renamed[0]), b.Deletion(renamed[1]))
	b.exportLater(c, "reset.csv", renamed[2:]...)
	b.consolidate(c.after(0, Options{Rebuild: true, Company: "South", Since: c.now}))
	b.want(renamed...)
}

func TestRebuildOfOneCompanyLeavesTheDeltasForTheNext(t *testing.T) {
	t.Parallel()
	north, other := series(1, 6, newDay), each(series(11, 16, newDay), south)
	b := newBooks(t, entries(), north, other)
	c := b.clock()
	north, other = each(north[1:], newer), each(other[1:], newer)
	since := c.now
	b.exportLater(c, "north.csv", north...)
	b.exportLater(c, "south.csv", other...)
	if r := b.consolidate(c.after(0, Options{Rebuild: true, Company: "North", Since: since})); r.KeepsDeltas || !slices.Equal(r.KeptFor, []string{"South"}) {
		t.Errorf("the deltas were kept for %q, and by the user's wish: %v", r.KeptFor, r.KeepsDeltas)
	}
	b.consolidate(c.after(0, Options{Rebuild: true, Company: "South", Since: since}))
	b.want(slices.Concat(north, other)...)
	b.wantWaiting()
}

func TestSinceThatMissesTheDeltasOfACompanyOffersNoDrop(t *testing.T) {
	t.Parallel()
	rows := series(1, 6, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.exportLater(c, "north.csv", each(rows, newer)...)
	written := c.now
	b.wantRefusal(c.after(day, Options{Rebuild: true, Company: "North", Since: written.Add(time.Hour)}), "give an earlier --since")
	b.consolidate(c.after(0, Options{}))
	b.wantRefusal(c.after(0, Options{Rebuild: true, Company: "North", Since: written}), "merged and deleted")
}

func TestOldRowThatTheNewNameHasChangedLeavesAReusedName(t *testing.T) {
	t.Parallel()
	rows, fresh := series(11, 16, oldDay), founded("North", 3)
	renamed := each(append(slices.Clone(rows[1:]), newer(rows[0])), south)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
	b.exportLater(c, "south.csv", renamed...)
	b.exportLater(c, "fresh.csv", fresh...)
	b.resetAll(c, Options{}, fresh, renamed)
	b.want(slices.Concat(renamed, fresh)...)
}
