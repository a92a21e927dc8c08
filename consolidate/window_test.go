package consolidate

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

func TestDeleteWindow(t *testing.T) {
	t.Parallel()
	const inside, outside = "2024-06-02", "2024-05-31" // of two years before the export
	migrated := with(entry(3, outside), fixtures.CreatedAt, "1900-01-01T00:00:00Z")
	b := newBooks(t, entries(), []row{entry(1, inside), entry(2, outside), migrated, entry(7, outside)}).split()
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}}))

	corrected := edited(entry(7, outside), text, "Corrected before the purge")
	b.export("a.csv", entry(4, outside), corrected)
	b.export("b.csv", b.Deletion(entry(1, inside)), b.Deletion(entry(2, outside)), b.Deletion(migrated), b.Deletion(entry(4, outside)),
		b.Deletion(entry(5, outside)), b.Deletion(entry(6, inside)), b.Deletion(corrected))
	// The window is remembered, and counts from the export however late the run is.
	wantCounts(t, b.consolidate(c.after(30*day, Options{})), counts{inserted: 1, updated: 1, deleted: 1, ignored: 2, purged: 4, late: 3})

	b.export("late.csv", entry(5, outside), entry(6, inside), entry(1, inside))
	b.consolidate(c.after(0, Options{}))
	b.want(entry(2, outside), migrated, entry(4, outside), entry(5, outside), corrected)

	b.wantRefusal(Options{WindowColumn: "Amount"}, "name a date column")
}

func TestADeleteWindowLeavesADatasetAlone(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), series(1, 2, oldDay))
	for _, file := range []string{manifest.DefinitionName(name), manifest.DataName, manifest.DeltasName} {
		b.must(b.Delete(t.Context(), file, lake.AnyVersion))
	}
	b.split()
	before := readback.Take(t, b, "")
	b.consolidate(Options{Window: &Window{Months: 24}})
	b.wantRefusal(Options{Window: &Window{Months: 24}, Named: true}, "takes no delete window")
	readback.WantUnchanged(t, b, "", before)

	// The first version stored a window for a dataset too.
	s, err := entity.Load(t.Context(), b, name)
	b.must(err)
	b.must(entity.RememberAlone(t.Context(), b, s, settingKey, memory{Window: Window{Months: 24}}))
	b.must(b.WriteData(t.Context(), b, "new.parquet", series(3, 4, newDay)))
	before = readback.Take(t, b, "")
	b.consolidate(Options{})
	b.consolidate(Options{Common: Common{DryRun: true}, Window: &Window{}, Named: true})
	readback.WantUnchanged(t, b, "", before)
	b.consolidate(Options{Window: &Window{}, Named: true})
	s, err = entity.Load(t.Context(), b, name)
	b.must(err)
	if window, err := WindowOf(s); err != nil || window.isOn() || s.State.Synapse.Claimed {
		t.Errorf("the window is %v, the state says %+v, and the error is %v", window, s.State.Synapse, err)
	}
}

func TestMigratedRowIsAgedByTheRulesDate(t *testing.T) {
	t.Parallel()
	migrated := func(r row) row { return with(r, fixtures.CreatedAt, "1899-12-31T23:00:00Z") }
	old, recent := migrated(entry(1, oldDay)), migrated(entry(2, newDay))
	b := newBooks(t, entries(), []row{old, recent}).split()
	c := b.clock()
	b.export("a.csv", b.Deletion(old), b.Deletion(recent))
	wantCounts(t, b.consolidate(c.after(0, Options{Window: &Window{Months: 24}})), counts{deleted: 1, purged: 1})
	b.want(old)
}

func TestWindowCountsMonthsAndBlanksAsCutoffsDo(t *testing.T) {
	t.Parallel()
	// A month before 31 March is 28 February, not 3 March.
	kept := entry(1, "2026-02-27")
	rows := []row{kept, entry(2, "2026-02-28"), entry(3, "1753-01-01"), entry(4, "0000-12-30")}
	for _, r := range rows {
		r[fixtures.CreatedAt] = oldDay + "T08:00:00Z"
	}
	b := newBooks(t, entries(), rows)
	c := b.clock()
	c.now = time.Date(2026, 3, 31, 12, 0, 0, 0, time.UTC)
	b.export("a.csv", each(rows, b.Deletion)...)
	b.consolidate(c.after(0, Options{Window: &Window{Months: 1}, WindowColumn: "posting date"}))
	b.want(kept)
}

func TestPurgeIsNeverApplied(t *testing.T) {
	t.Parallel()
	rows := series(1, 2, oldDay)
	b := newBooks(t, entries(), rows)
	b.export("a.csv", b.Deletion(rows[0]))
	b.consolidate(Options{Window: &Window{Months: 12}, KeepDeltas: true})
	b.consolidate(Options{Window: &Window{}, KeepDeltas: true})
	b.Store = laketest.Copy(t, b, laketest.Copying) // every delta is read again
	b.export("b.csv", b.Deletion(rows[1]))
	wantCounts(t, b.consolidate(Options{}), counts{deleted: 1, ignored: 1})
	b.want(rows[0])
}

func TestWindowOutlivesAFailedRunAndTakesTheEntity(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, oldDay)})
	laketest.Write(t, b, waiting+"junk.csv", []byte("junk\r\n"))
	b.export("a.csv", b.Deletion(entry(1, oldDay)))
	if _, err := Run(t.Context(), b, name, Options{Window: &Window{Months: 12}}); err == nil {
		t.Fatal("the junk was merged")
	}
	if bytes.Contains(laketest.Read(t, b, manifest.DeltasName), []byte(name)) {
		t.Error("Synapse would still apply the purge")
	}
	laketest.Delete(t, b, waiting+"junk.csv")
	wantCounts(t, b.consolidate(Options{}), counts{purged: 1})
}

func TestManyPurgesOfOneKeyLeaveOneTombstone(t *testing.T) {
	t.Parallel()
	const purges = 50_000 // far too many for work that grows with their square
	b := newBooks(t, entries(), []row{entry(1, oldDay)})
	var deletions []row
	for n := range purges {
		deletions = append(deletions, with(b.Deletion(entry(1, oldDay)), fixtures.Timestamp, strconv.Itoa(11+n)))
	}
	b.export("a.csv", deletions...)
	wantCounts(t, b.consolidate(Options{Window: &Window{Months: 12}}), counts{purged: purges})
	if size := laketest.List(t, b, home+"/tombstones/")[0].Size; size > 4<<10 {
		t.Errorf("the tombstones take %d bytes", size)
	}
}

func TestParseWindow(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Window{"2y": {Months: 24}, " -18M": {Months: 18}, "90 days": {Days: 90}, "Off": {}} {
		if got, err := ParseWindow(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "2", "y", "0d", "1.5y", "2h", "--2y", "99999999999y"} {
		if _, err := ParseWindow(text); !errors.Is(err, lake.ErrInvalid) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestWindowIsStoredWhileSynapseIsAtWork(t *testing.T) {
	t.Parallel()
	b := newBooks(t, entries(), []row{entry(1, oldDay)})
	laketest.Write(t, b, "staging/"+name+"/part.parquet", []byte("rows"))
	b.wantRefusal(Options{Window: &Window{Months: 12}}, "Synapse", "which was stored")
	laketest.Delete(t, b, "staging/")
	if !b.consolidate(Options{}).Outcome.TookOver {
		t.Error("Synapse would still apply a purge")
	}
	b.export("a.csv", b.Deletion(entry(1, oldDay)))
	wantCounts(t, b.consolidate(Options{}), counts{purged: 1})
}

func TestRuleThatIsYetToBeStoredAgesMigratedRows(t *testing.T) {
	t.Parallel()
	recent := with(entry(1, time.Now().Format(time.DateOnly)), fixtures.CreatedAt, "1900-01-01T00:00:00Z")
	b := newBooks(t, entries(), []row{recent})
	b.export("a.csv", b.Deletion(recent))
	wantCounts(t, b.consolidate(Options{Window: &Window{Months: 12}, DateColumn: "Posting Date"}), counts{deleted: 1})
}

func TestDateCompressionDoublesNoTotal(t *testing.T) {
	t.Parallel()
	purged, details, others := entry(1, "2020-01-01"), series(2, 4, oldDay), south(entry(6, oldDay))
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	deletions := each(append(slices.Clone(details), others), entries().Deletion)
	for order, exports := range map[string][2][]row{
		"in one run":      {nil, append(slices.Clone(deletions), summary)},
		"summaries first": {{summary}, deletions},
		"deletions first": {deletions, {summary}},
	} {
		for answer, want := range map[string][]row{"North=summaries": nil, "North=postings": details} {
			t.Run(order+" "+answer, func(t *testing.T) {
				b := newBooks(t, entries(), append(slices.Clone(details), purged, others)).split()
				c := b.clock()
				b.export("purge.csv", b.Deletion(purged))
				b.consolidate(c.after(7*day, Options{Window: &Window{Months: 24}}))
				b.export("posting.csv", entry(9, newDay))
				b.consolidate(c.after(7*day, Options{}))

				b.export("a.csv", exports[0]...)
				b.consolidate(c.after(7*day, Options{}))
				b.export("b.csv", exports[1]...)
				opts := b.answering(c.after(0, Options{KeepDeltas: true}), answer)
				if result := b.consolidate(opts); result.Deleted != int64(len(details)-len(want)) || result.Ignored != 0 {
					t.Errorf("got %+v", result)
				}
				want := append(slices.Clone(want), purged, others, summary, entry(9, newDay))
				b.want(want...)

				b.Store = laketest.Copy(t, b, laketest.Copying) // every delta is read again
				b.consolidate(Options{})
				b.want(want...)
			})
		}
	}
}

func TestLatePostingBesideThePurgeOfEarlierDaysStopsNothing(t *testing.T) {
	t.Parallel()
	purged, late := entry(1, "2022-02-28"), with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), []row{purged})
	c := b.clock()
	b.export("a.csv", b.Deletion(purged), late)
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}}))
	b.want(purged, late)
}

func TestRebuildAfterADateCompressionDoublesNoTotal(t *testing.T) {
	t.Parallel()
	rows := series(1, 4, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), rows)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}}))
	b.export("reset.csv", rows[0], rows[1], summary)
	b.consolidate(b.answering(c.after(0, rebuilding()), "North=summaries"))
	b.want(rows[0], rows[1], summary)
}

func TestDateCompressionUndoesNoPurgeOfEarlierYears(t *testing.T) {
	t.Parallel()
	purged, details := series(1, 2, "2016-03-01"), series(3, 5, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), purged, details)
	c := b.clock()
	b.export("a.csv", b.Deletion(purged[0]), b.Deletion(details[0]))
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}}))
	b.export("b.csv", summary, b.Deletion(purged[1]), b.Deletion(details[1]), b.Deletion(details[2]))
	wantCounts(t, b.consolidate(b.answering(c.after(0, Options{}), "North=summaries")), counts{inserted: 1, deleted: 3, purged: 1})
	b.want(append(purged, summary)...)

	// The rest of the export shows that the earlier years were compressed too.
	earlier := with(entry(51, "2016-01-01"), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b.export("c.csv", earlier)
	b.consolidate(b.answering(c.after(0, Options{}), "North=summaries"))
	b.want(summary, earlier)
}

func TestSlowExportOfADateCompressionDoublesNoTotal(t *testing.T) {
	t.Parallel()
	details := series(1, 2, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), details)
	c := b.clock()
	b.export("a.csv", summary)
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}}))
	c.after(2*day, Options{})
	for i, file := range []string{"b.csv", "c.csv"} {
		b.export(file, b.Deletion(details[i]))
		b.consolidate(b.answering(c.after(time.Hour, Options{}), "North=summaries"))
	}
	b.want(summary)
}

func TestRebuildAfterADateCompressionKeepsOtherPurgedRows(t *testing.T) {
	t.Parallel()
	purged, rows, others := entry(1, "2016-03-01"), series(2, 5, oldDay), each(series(11, 14, oldDay), south)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), append(slices.Clone(rows), purged), others)
	c := b.clock()
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}}))
	b.export("north.csv", rows[0], rows[1], summary)
	b.export("south.csv", others[:3]...)
	b.consolidate(b.answering(c.after(0, rebuilding()), "North=summaries"))
	b.want(append(others, purged, rows[0], rows[1], summary)...)
}

func TestAnswersAreParsed(t *testing.T) {
	t.Parallel()
	got, err := Lookalikes().Parse([]string{" Same", "A=B Ltd =different"})
	if want := (Answers{"": true, "a=b ltd": false}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, values := range [][]string{{"North"}, {"=same"}, {"North=summaries"}, {"North=same", "north=different"}} {
		if _, err := Lookalikes().Parse(values); !errors.Is(err, lake.ErrInvalid) {
			t.Errorf("%q gave %v", values, err)
		}
	}
}

func TestAnswerAboutSummariesKeepsThePurgeOfACompanyThatHasNone(t *testing.T) {
	t.Parallel()
	details, others := series(1, 2, oldDay), each(series(1, 2, oldDay), south)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), details, others)
	c := b.clock()
	b.export("north.csv", append(each(details, b.Deletion), summary)...)
	b.export("south.csv", each(others, b.Deletion)...)
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}, Common: Common{Backdated: Answers{"": true}}}))
	b.want(append(others, summary)...)

	// That company's summary is still asked about when it comes.
	b.export("late.csv", south(edited(summary)))
	b.consolidate(b.answering(c.after(0, Options{}), "South=summaries"))
	b.want(summary, south(edited(summary)))
}

func TestRowWithoutTheWindowsColumnIsAgedByItsCreation(t *testing.T) {
	t.Parallel()
	old, recent := with(entry(1, oldDay), date, ""), with(entry(2, newDay), date, "")
	b := newBooks(t, entries(), []row{old, recent})
	c := b.clock()
	b.export("a.csv", b.Deletion(old), b.Deletion(recent))
	b.consolidate(c.after(0, Options{Window: &Window{Months: 24}, WindowColumn: "posting date"}))
	b.want(old)
}

func TestWindowSetBetweenTheHalvesOfACompressionDoublesNoTotal(t *testing.T) {
	t.Parallel()
	purged, details := entry(1, "2016-03-01"), series(2, 4, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), append(slices.Clone(details), purged))
	c := b.clock()
	b.export("a.csv", summary)
	b.consolidate(c.after(0, Options{}))
	b.consolidate(c.after(day, Options{Window: &Window{Months: 24}}))
	b.export("b.csv", append(each(details, b.Deletion), b.Deletion(purged))...)
	b.consolidate(b.answering(c.after(0, Options{}), "North=summaries"))
	b.want(purged, summary)
}

func TestDeltasThatSynapseHasMergedAndKeptDoubleNoTotal(t *testing.T) {
	t.Parallel()
	details := series(2, 4, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b, c := windowed(t, "", summary)
	b.export("first.csv", details...)
	b.export("summary.csv", summary)
	b.export("deletions.csv", each(details, b.Deletion)...)
	c.now = c.now.Add(60 * day)
	b.export("today.csv", entry(60, newDay))
	b.consolidate(b.answering(c.after(0, Options{}), "North=summaries"))
	b.want(summary, entry(60, newDay))
}

func TestRestoreOfADateCompressionAsks(t *testing.T) {
	t.Parallel()
	earlier, details, others := entry(1, "2016-03-01"), series(2, 4, oldDay), south(entry(2, oldDay))
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	answered := Options{Window: &Window{Months: 24}, Common: Common{Backdated: Answers{"north": true}}}
	for title, tc := range map[string]struct {
		opts      Options
		summaries []row
	}{
		"without a window":          {Options{}, []row{summary}},
		"answered":                  {answered, []row{summary}},
		"answered before summaries": {answered, nil},
	} {
		t.Run(title, func(t *testing.T) {
			b := newBooks(t, entries(), append(slices.Clone(details), earlier, others))
			c := b.clock()
			deleted := details
			if tc.summaries != nil {
				deleted = append(slices.Clone(details), earlier, others)
			}
			b.export("a.csv", append(each(deleted, b.Deletion), tc.summaries...)...)
			run := b.consolidate(c.after(0, tc.opts)).Outcome.Record.Run
			restore := func(answers Answers) (Result, error) {
				return RestoreRemoved(t.Context(), b, name, run, c.after(day, Options{Common: Common{Backdated: answers}}).Common)
			}
			if _, err := restore(nil); err == nil || !strings.Contains(err.Error(), `--backdated "North=postings"`) {
				t.Fatalf("the restore ended with %v", err)
			}
			if result, err := restore(Answers{"north": true}); err != nil || result.Summarised != 3 {
				t.Fatalf("got %+v, %v", result, err)
			}
			b.want(append(slices.Clone(tc.summaries), earlier, others)...)
			for _, answers := range []Answers{{"": false}, nil} {
				_, err := restore(answers)
				b.must(err)
				b.want(slices.Concat(tc.summaries, details, []row{earlier, others})...)
			}
		})
	}
}

func TestSummariesThatFollowARestoreDoubleNoTotal(t *testing.T) {
	t.Parallel()
	earlier, details := entry(1, "2016-03-01"), series(2, 4, oldDay)
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), append(slices.Clone(details), earlier))
	c := b.clock()
	b.export("a.csv", append(each(details, b.Deletion), b.Deletion(earlier))...)
	run := b.consolidate(c.after(0, Options{})).Outcome.Record.Run
	_, err := RestoreRemoved(t.Context(), b, name, run, c.after(time.Hour, Options{}).Common)
	b.must(err)
	b.export("b.csv", summary)
	b.consolidate(b.answering(c.after(0, Options{Window: &Window{Months: 24}}), "North=summaries"))
	b.want(earlier, summary)
}

func TestRestoreOfLongAgoIsNoHalfOfACompression(t *testing.T) {
	t.Parallel()
	purged, late := entry(1, oldDay), with(entry(50, oldDay), fixtures.CreatedAt, "2026-09-01T08:00:00Z")
	b := newBooks(t, entries(), []row{purged})
	c := b.clock()
	b.export("a.csv", b.Deletion(purged))
	run := b.consolidate(c.after(0, Options{})).Outcome.Record.Run
	_, err := RestoreRemoved(t.Context(), b, name, run, c.after(time.Hour, Options{}).Common)
	b.must(err)
	opts := c.after(92*day, Options{Window: &Window{Months: 24}})
	b.export("b.csv", late)
	b.consolidate(opts)
	b.want(purged, late)
}

func TestLatePostingAfterTheRestoreOfARecentRowAsksNothing(t *testing.T) {
	t.Parallel()
	recent, late := entry(1, "2026-05-30"), with(entry(2, "2026-04-30"), fixtures.CreatedAt, "2026-06-02T08:00:00Z")
	b := newBooks(t, entries(), []row{recent})
	c := b.clock()
	b.export("a.csv", b.Deletion(recent))
	run := b.consolidate(c.after(0, Options{Window: &Window{Months: 1}})).Outcome.Record.Run
	b.want()
	_, err := RestoreRemoved(t.Context(), b, name, run, c.after(day, Options{}).Common)
	b.must(err)
	b.export("b.csv", late)
	b.consolidate(c.after(0, Options{}))
	b.want(recent, late)
}

func TestRestoreAfterABackupHasUndoneACompressionDoublesNoTotal(t *testing.T) {
	t.Parallel()
	details, kept, lost := series(1, 3, oldDay), series(4, 6, newDay), entry(60, "2026-05-30")
	summary := with(entry(50, oldDay), fixtures.CreatedAt, "2026-06-01T08:00:00Z")
	b := newBooks(t, entries(), details, kept)
	c := b.clock()
	b.export("compression.csv", append(each(details, b.Deletion), summary, lost)...)
	b.consolidate(c.after(0, Options{}))
	c.after(day, Options{})
	b.export("reset.csv", slices.Concat(details, kept)...)
	run := b.consolidate(c.after(0, Options{Rebuild: true, Since: c.now})).Outcome.Record.Run

	opts := c.after(day, Options{}).Common
	if _, err := RestoreRemoved(t.Context(), b, name, run, opts); err == nil || !strings.Contains(err.Error(), `--backdated "North=summaries"`) {
		t.Fatalf("the restore ended with %v", err)
	}
	opts.Backdated = Answers{"north": true}
	_, err := RestoreRemoved(t.Context(), b, name, run, opts)
	b.must(err)
	b.want(slices.Concat(details, kept, []row{lost})...)
}
