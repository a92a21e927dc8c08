package consolidate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func dropping(company string) Options {
	return Options{Rebuild: true, Company: company, AllowShrink: true}
}

// keepingBoth lets a merge store a company under its new name beside the old.
func keepingBoth(opts Options) Options {
	opts.Lookalikes = Answers{"": false}
	return opts
}

func named(company string, rows []row) []row {
	return each(rows, func(r row) row { return with(r, fixtures.Company, company) })
}

func upgradedAndRekeyed(r row) row { return rekeyed(edited(r)) }

func TestFileThatIsPutBackAfterAMoveAndARenameDoublesNoRow(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	moved := each(rows[1:], upgradedAndRekeyed)
	moved[0] = with(moved[0], text, "Changed since")
	for _, atOnce := range []bool{false, true} {
		b := newBooks(t, entries(), rows[1:])
		c := b.clock()
		b.consolidate(c.after(day, Options{Window: &Window{Months: 12}}))
		if !atOnce {
			b.export("moved.csv", moved...)
			b.consolidate(c.after(day, rebuilding()))
		}
		b.export("renamed.csv", each(moved, south)...)
		drop := c.after(day, dropping("North"))
		if atOnce {
			drop = b.answering(drop, "South=same")
		}
		b.consolidate(drop)
		b.want(each(moved, south)...)

		b.must(b.WriteData(t.Context(), b, "backup.parquet", rows))
		b.consolidate(c.after(day, Options{}))
		b.want(append(each(moved, south), rows[0])...)
	}
}

func TestDropKeepsOldRowsThatOnlyAnEarlierCopyHas(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	copied := each(each(rows, upgradedAndRekeyed), south)
	b := newBooks(t, entries())
	c := b.clock()
	b.export("copy.csv", copied...)
	b.consolidate(c.after(day, Options{Window: &Window{Months: 12}}))
	b.export("north.csv", rows...)
	b.consolidate(c.after(day, Options{}))
	b.consolidate(b.answering(b.answering(c.after(day, dropping("North")), "South=different"), "North=gone"))
	b.want(slices.Concat(rows, copied)...)
}

func TestDropKeepsOldRowsWhoseNumbersALaterCompanyHasToo(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	others := each(each(series(1, 4, oldDay, amount, "-1"), upgradedAndRekeyed), south)
	b := newBooks(t, entries(), rows)
	b.export("south.csv", others...)
	b.consolidate(Options{Window: &Window{Months: 12}})
	b.consolidate(b.answering(b.answering(dropping("North"), "South=different"), "North=gone"))
	b.want(slices.Concat(rows, others)...)

	// The answer is remembered.
	b.must(b.WriteData(t.Context(), b, "backup.parquet", rows))
	b.consolidate(Options{})
	b.want(slices.Concat(rows, others)...)
}

// answering checks that opts are refused with the offer of an answer, and returns them with it.
func (b *books) answering(opts Options, answer string) Options {
	b.t.Helper()
	question, answers := Lookalikes(), &opts.Lookalikes
	if strings.HasSuffix(answer, "summaries") || strings.HasSuffix(answer, "postings") {
		question, answers = Backdated(), &opts.Backdated
	}
	if strings.HasSuffix(answer, "gone") || strings.HasSuffix(answer, "replaced") {
		question, answers = Missing(), &opts.Missing
	}
	b.wantRefusal(opts, "--"+question.Flag+` "`+answer+`"`)
	var err error
	*answers, err = question.Parse([]string{answer})
	b.must(err)
	return opts
}

// migrated returns a row as a database has it that kept none of its system columns.
func migrated(r row) row {
	return with(upgradedAndRekeyed(r), fixtures.CreatedAt, "2023-01-01T00:00:00Z")
}

func TestNoOldRowStaysBesideItselfUnderANewName(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	for shape, c := range map[string]struct {
		entity fixtures.Entity
		change func(row) row
		// onlyByKey says that nothing but its primary key ties a row to its old self.
		onlyByKey bool
	}{
		"new timestamps":            {entries(), newer, false},
		"a move and changed values": {entries(), func(r row) row { return newer(migrated(r)) }, true},
		"a move and no primary key": {withoutPrimaryKey(entries()), migrated, false},
	} {
		for _, dropsFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(shape, dropsFirst), func(t *testing.T) {
				b, renamed := newBooks(t, c.entity, rows), each(each(rows[1:], c.change), south)
				clock, opts := b.clock(), dropping("North")
				opts.Missing = Answers{"": true}
				b.consolidate(clock.after(day, Options{Window: &Window{Months: 12}}))
				if dropsFirst {
					b.consolidate(clock.after(day, opts))
					opts = Options{}
				}
				b.export("renamed.csv", renamed[:2]...)
				b.consolidate(b.answering(clock.after(day, opts), "South=same"))
				b.export("rest.csv", renamed[2:]...)
				rest := clock.after(day, Options{})
				if c.onlyByKey {
					rest = b.answering(rest, "South=same")
				}
				b.consolidate(rest)
				b.want(append(renamed, rows[0])...)
			})
		}
	}
}

func TestOnlyOneCompanyCanBeTheNewName(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	east, renamed := named("East", each(rows, migrated)), named("South", each(rows[1:], migrated))
	b := newBooks(t, entries(), rows, east, renamed)
	b.consolidate(keepingBoth(Options{Window: &Window{Months: 12}}))
	drop := dropping("North")
	drop.Lookalikes = Answers{"": true}
	b.wantRefusal(drop, `["East" "South"]`)
	drop.Lookalikes = Answers{"south": true}
	b.consolidate(drop)
	b.want(slices.Concat(rows[:1], east, renamed)...)
}

func TestOldRowOfALastUnreadDeltaGivesWayToo(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	now := []row{rows[1], newer(rows[2])}
	for shape, sent := range map[string][]row{"a rename": each(now, south), "a move": each(each(now, upgradedAndRekeyed), newer)} {
		t.Run(shape, func(t *testing.T) {
			b := newBooks(t, entries(), rows)
			c := b.clock()
			b.consolidate(c.after(0, Options{Window: &Window{Months: 12}}))
			b.export("last.csv", now[1])
			drop := c.after(day, dropping("North"))
			drop.Since = c.now
			b.export("sent.csv", sent...)
			b.consolidate(drop)
			b.want(append(sent, rows[0])...)
		})
	}
}

func TestRestoreAsksWhetherANumberWasUsedAgain(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	sent := []row{rows[1], rows[2], migrated(rows[0])}
	for _, e := range []fixtures.Entity{entries(), withoutPrimaryKey(entries())} {
		b := newBooks(t, e, rows)
		b.export("reset.csv", sent...)
		run := b.consolidate(rebuilding()).Outcome.Record.Run
		if _, err := RestoreRemoved(t.Context(), b, name, run, Common{}); err == nil || !strings.Contains(err.Error(), `--lookalikes "North=same"`) {
			t.Fatalf("got %v", err)
		}
		for i, want := range [][]row{sent, append(slices.Clone(sent), rows[0])} {
			_, err := RestoreRemoved(t.Context(), b, name, run, Common{Lookalikes: Answers{"north": i == 0}, Missing: Answers{"": true}})
			b.must(err)
			b.want(want...)
		}
	}
}

func TestRebuildAsksWhetherANumberWasUsedAgain(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	sent := []row{rows[1], rows[2], migrated(rows[0])}
	for _, e := range []fixtures.Entity{entries(), withoutPrimaryKey(entries())} {
		for answer, want := range map[string][]row{"North=same": sent, "North=different": append(slices.Clone(sent), rows[0])} {
			b := newBooks(t, e, rows)
			b.consolidate(Options{Window: &Window{Months: 12}})
			b.export("reset.csv", sent...)
			opts := b.answering(rebuilding(), answer)
			opts.Missing = Answers{"": true}
			b.consolidate(opts)
			b.want(want...)
		}
	}
}

func TestFileThatIsPutBackAfterTwoRenamesDoublesNoRow(t *testing.T) {
	t.Parallel()
	north, east := series(1, 3, oldDay), named("East", series(4, 6, oldDay))
	renamed := slices.Concat(named("South", north), named("West", east))
	b := newBooks(t, entries(), north, east)
	b.export("renamed.csv", renamed...)
	b.consolidate(keepingBoth(Options{Window: &Window{Months: 12}}))
	b.consolidate(dropping("North"))
	b.consolidate(dropping("East"))
	b.must(b.WriteData(t.Context(), b, "backup.parquet", slices.Concat(north, east)))
	b.consolidate(Options{})
	b.want(renamed...)
}

func TestRestoreOfADropLeavesOutWhatTheNewNameHasOrDeleted(t *testing.T) {
	t.Parallel()
	rows := series(1, 5, newDay)
	renamed := each(rows[1:], south)
	b := newBooks(t, entries(), rows).split()
	c := b.clock()
	b.export("renamed.csv", renamed...)
	run := b.consolidate(c.after(day, dropping("North"))).Outcome.Record.Run
	b.export("changes.csv", newer(renamed[0]), b.Deletion(renamed[3]))
	b.consolidate(c.after(day, Options{}))
	for _, inserted := range []int64{1, 0} {
		if result := b.restore(run); result.Inserted != inserted {
			t.Errorf("%d rows came back, want %d", result.Inserted, inserted)
		}
		b.want(rows[0], newer(renamed[0]), renamed[1], renamed[2])
	}
}

func TestRestoreUndoesTheDropOfTheNewName(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, newDay)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("renamed.csv", each(rows, south)...)
	b.consolidate(keepingBoth(c.after(day, Options{})))
	b.restore(b.consolidate(c.after(day, dropping("South"))).Outcome.Record.Run)
	b.want(slices.Concat(rows, each(rows, south))...)
}

func TestRebuildIsNotDoneWhileAMoveHasDoubledTheRows(t *testing.T) {
	t.Parallel()
	rows := series(1, 10, "2026-12-01")
	moved := each(each(rows, newer), rekeyed)
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.export("reset.csv", rows...)
	b.consolidate(c.after(day, rebuilding()))
	b.export("moved.csv", moved...)
	b.consolidate(b.answering(c.after(day, Options{}), "North=different"))
	b.wantRefusal(c.after(day, rebuilding()), "10 primary keys", "reset the table")

	b.export("a.csv", moved[:4]...)
	b.export("b.csv", moved[4:8]...)
	b.consolidate(c.after(day, rebuilding()))
	b.want(moved[:8]...)
}

func TestNoCommandPassesAFileFromBeforeARebuildAsChecked(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	b := newBooks(t, entries(), each(rows, newer)).split()
	backup := laketest.Copy(t, b, laketest.Copying)
	b.export("reset.csv", rows[:3]...)
	run := b.consolidate(rebuilding()).Outcome.Record.Run
	for _, e := range laketest.List(t, backup, root+"/archive/") {
		laketest.Write(t, b, e.Name, laketest.Read(t, backup, e.Name))
	}

	_, restored := RestoreRemoved(t.Context(), b, name, run, Common{})
	verdict, err := audit.Verify(t.Context(), b, name, audit.Options{})
	b.must(err)
	_, repaired := audit.Repair(t.Context(), b, name, audit.Options{}, entity.Options{})
	_, expired := retain.Expire(t.Context(), b, name, "2023-01-01", retain.Options{Reason: "retention ended", Confirmed: true})
	for _, err := range []error{restored, verdict.CheckRepairable(), repaired, expired} {
		if err == nil || !strings.Contains(err.Error(), "run consolidate first") {
			t.Errorf("got %v", err)
		}
	}
	b.consolidate(Options{})
	b.want(rows[:3]...)
}

func TestDeltaThatWasMergedIsNotTakenForAnotherEntitys(t *testing.T) {
	t.Parallel()
	rows, keep := series(1, 4, newDay), Options{KeepDeltas: true}
	b := newBooks(t, entries())
	c := b.clock()
	b.export("first.csv", rows...)
	b.consolidate(c.after(day, keep))

	changed := entries(fixtures.Column{Name: "Area-50", Type: fixtures.Text}, fixtures.Column{Name: "Project-51", Type: fixtures.Text})
	changed.Columns[slices.IndexFunc(changed.Columns, func(c fixtures.Column) bool { return c.Name == text })].Name = "Text-7"
	b.redefine(changed)
	renamed := each(rows, func(r row) row { return with(south(r), "Text-7", r[text], text, "") })
	b.export("renamed.csv", renamed...)
	b.consolidate(keepingBoth(c.after(day, keep)))
	b.consolidate(b.withAdvisedSince(c.after(day, dropping("North"))))
	b.want(renamed...)
}

func TestRestoreDoublesNoCompanyThatFormat1RebuiltUnderANewName(t *testing.T) {
	t.Parallel()
	const run = "20260101T000000-000001-0000"
	rows := series(1, 4, oldDay)
	renamed := each(rows[1:], south)
	renamed[0] = edited(renamed[0])
	b := newBooks(t, entries(), renamed)
	data, err := entries().Parquet(rows, fixtures.Format{})
	b.must(err)
	laketest.Write(t, b, home+"/removed/"+run+"/live-"+run+"-00001.parquet", data)
	laketest.Write(t, b, home+"/history/"+run+".json", []byte(`{"run":"`+run+`","command":"consolidate","status":"done","counts":{"set_aside":4}}`))
	laketest.Write(t, b, home+"/state.json", []byte(`{"format":1,"epoch":1}`))
	for range 2 {
		_, err := RestoreRemoved(t.Context(), b, name, run, Common{})
		b.must(err)
		b.want(append(slices.Clone(renamed), rows[0])...)
	}
}

func TestARenamedCompanyIsNotDroppedWhileItHasTheCutoff(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	b := newBooks(t, entries(), rows)
	keepLive := func(company string) {
		own := rule.Rule{Column: date, Before: cutoff, CompanyBefore: map[string]calendar.Day{company: "2020-01-01"}}
		_, err := split.Run(t.Context(), b, name, split.Options{Rule: own, Unarchive: true})
		b.must(err)
	}
	keepLive("North")
	b.export("renamed.csv", named("South", rows)...)
	b.consolidate(keepingBoth(Options{}))
	b.wantRefusal(dropping("North"), "company_before", "--unarchive")
	drop := dropping("North")
	drop.CompanyBefore = map[string]calendar.Day{"South": "2020-01-01"}
	b.consolidate(drop)
	keepLive("South")
	readback.WantSides(t, b, name, named("South", rows), nil)
}

func TestTheNewNameOfACompanyArrivesUnderItsConfiguredCutoff(t *testing.T) {
	t.Parallel()
	rows := series(1, 12, oldDay)
	const open = calendar.Day("2020-01-01")
	for _, configured := range []map[string]calendar.Day{{"South": open}, {"North": open, "south": open}} {
		b := newBooks(t, entries(), rows)
		own := rule.Rule{Column: date, Before: cutoff, CompanyBefore: map[string]calendar.Day{"North": open}}
		_, err := split.Run(t.Context(), b, name, split.Options{Rule: own})
		b.must(err)
		b.export("renamed.csv", named("South", rows)...)
		drop := dropping("North")
		for _, drop.CompanyBefore = range []map[string]calendar.Day{nil, {}, {"North": open}, {"Suoth": open}} {
			b.wantRefusal(drop, `add a cutoff for "South"`)
		}
		drop.CompanyBefore = configured
		b.consolidate(drop)
		readback.WantSides(t, b, name, named("South", rows), nil)

		own.CompanyBefore = configured
		_, err = split.Run(t.Context(), b, name, split.Options{Rule: own, KeepLater: true})
		b.must(err)
		readback.WantSides(t, b, name, named("South", rows), nil)
	}
}

func TestDropAfterADateCompressionUnderTheNewNameDoublesNoTotal(t *testing.T) {
	t.Parallel()
	purged, details, recent := entry(1, "2016-03-01"), series(2, 4, oldDay), entry(5, newDay)
	summary := south(with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z"))
	for answer, kept := range map[string][]row{"North=summaries": nil, "North=postings": details} {
		b := newBooks(t, entries(), append(slices.Clone(details), purged, recent)).split()
		c := b.clock()
		b.consolidate(c.after(0, Options{Window: &Window{Months: 24}}))
		b.export("renamed.csv", south(recent), summary)
		b.consolidate(b.answering(c.after(day, dropping("North")), answer))
		b.want(append(slices.Clone(kept), purged, south(recent), summary)...)
	}
}

func TestRenameIsNoGroundForMatchingByPrimaryKey(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	renamed, reused := each(rows[1:], south), south(migrated(rows[0]))
	for answer, kept := range map[string][]row{"South=same": nil, "South=different": rows[:1]} {
		b := newBooks(t, entries(), rows)
		c := b.clock()
		b.consolidate(c.after(day, Options{Window: &Window{Months: 12}}))
		b.export("renamed.csv", renamed...)
		b.consolidate(c.after(day, dropping("North")))
		b.export("reused.csv", reused)
		b.consolidate(b.answering(c.after(day, Options{AllowLate: true}), answer))
		b.want(slices.Concat(renamed, kept, []row{reused})...)
	}
}

func TestRebuildKeepsAPurgedRowOnlyUnderTheNewName(t *testing.T) {
	t.Parallel()
	rows := series(1, 3, oldDay)
	renamed := named("Nord", rows)
	b := newBooks(t, entries(), rows, renamed)
	b.export("reset.csv", renamed[1:]...)
	b.consolidate(Options{Rebuild: true, Since: time.Unix(1, 0), Window: &Window{Months: 12}})
	b.want(renamed...)
}
