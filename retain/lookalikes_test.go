package retain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
)

// exportAndAnswer checks that an export stops the entity and offers an answer, and gives it.
func exportAndAnswer(t *testing.T, st lake.Store, answer string, rows ...row) {
	t.Helper()
	exportAndAnswerWith(t, st, consolidate.Options{}, answer, rows...)
}

// afterAReset returns the options that take in a migration which is about to be exported.
func afterAReset() consolidate.Options { return consolidate.Options{Rebuild: true, Since: time.Now()} }

func exportAndAnswerWith(t *testing.T, st lake.Store, opts consolidate.Options, answer string, rows ...row) {
	t.Helper()
	data := readback.Take(t, st, "data/")
	must(t, table().WriteDelta(t.Context(), st, "lookalikes.csv", rows))
	_, err := consolidate.Run(t.Context(), st, name, opts)
	if err == nil || !strings.Contains(err.Error(), `--lookalikes "`+answer+`"`) {
		t.Fatalf("the run gave %v, which does not offer %s", err, answer)
	}
	readback.WantUnchanged(t, st, "data/", data)
	opts.Lookalikes, err = consolidate.Lookalikes().Parse([]string{answer})
	must(t, err)
	_, err = consolidate.Run(t.Context(), st, name, opts)
	must(t, err)
}

// migrated returns rows as a new database has them, which keeps none of their system columns.
func migrated(digit string, rows ...row) (moved []row) {
	for _, r := range rows {
		moved = append(moved, with(r, fixtures.SystemID, "{"+digit+r[fixtures.SystemID][2:], fixtures.Timestamp, "9"+r[fixtures.Timestamp],
			fixtures.CreatedAt, "2025-06-01T00:00:00Z"))
	}
	return moved
}

func TestDestroyedRowsStayOutUnderAnyKey(t *testing.T) {
	for label, d := range everyDestruction(t) {
		for shape, again := range map[string][]row{
			"renamed and changed": copiedTo("South", entries(1, 8)...),
			"moved":               migrated("A", entries(1, 8)...),
			"renamed and moved":   migrated("A", inCompany("South", entries(1, 8)...)...),
		} {
			t.Run(label+" "+shape, func(t *testing.T) {
				st := exported(t, entries(1, 8))
				_, err := d.do(t.Context(), st)
				must(t, err)
				answer, staying := again[0][fixtures.Company]+"=same", entries(1, 8)
				if shape == "moved" {
					exportAndAnswerWith(t, st, afterAReset(), answer, again...)
					staying = nil
				} else {
					exportAndAllow(t, st, consolidate.Options{}, "another company's", again...)
					if columns, erases := map[string][]string{"erase": nil, "blank": {person}}[label]; erases {
						_, err = retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted, "Company = South"), columns, confirmed())
					} else {
						_, err = d.do(t.Context(), st)
					}
					must(t, err)
				}
				export(t, st, again...)
				exportAndAnswerWith(t, st, afterAReset(), answer, migrated("B", again...)...)
				readback.WantRows(t, "stored", readback.Entity(t, st, name), d.leaves(slices.Concat(staying, migrated("B", again...))))
				wantNowhere(t, st, secret)
			})
		}
	}
}

// unmarked returns a lake whose definition marks no primary key.
func unmarked(t *testing.T, rows []row) (*laketest.Memory, fixtures.Entity) {
	t.Helper()
	st, e := exported(t, rows), table()
	e.Columns[0].PrimaryKey = false
	must(t, e.WriteDefinition(t.Context(), st))
	return st, e
}

// rekeyed returns rows as a new database has them that keeps their SystemCreatedAt.
func rekeyed(rows []row) (moved []row) {
	for i, r := range migrated("A", rows...) {
		moved = append(moved, with(r, fixtures.CreatedAt, rows[i][fixtures.CreatedAt]))
	}
	return moved
}

func TestDestroyedRowsStayOutWhenAMigrationChangesTheValuesThatChoseThem(t *testing.T) {
	for label, d := range everyDestruction(t) {
		for _, company := range []string{"North", "Renamed"} {
			t.Run(label+" "+company, func(t *testing.T) {
				st, rows := exported(t, entries(1, 8)), inCompany(company, entries(1, 8)...)
				_, err := d.do(t.Context(), st)
				must(t, err)
				if company != "North" {
					rename(t, st, company, entries(1, 8))
				}
				change := func(rows []row) (changed []row) {
					for _, r := range rekeyed(rows) {
						changed = append(changed, with(r, customer, "X"+r[customer], fixtures.PostingDate, r[fixtures.PostingDate][:8]+"02"))
					}
					return changed
				}
				exportAndAnswerWith(t, st, afterAReset(), company+"=same", change(rows)...)
				readback.WantRows(t, "stored", readback.Entity(t, st, name), change(d.leaves(rows)))
			})
		}
	}
}

// exportAndAllow checks that rows stop the entity in spite of the answer "same", and allows them in.
func exportAndAllow(t *testing.T, st lake.Store, opts consolidate.Options, why string, rows ...row) {
	t.Helper()
	data := readback.Take(t, st, "data/")
	must(t, table().WriteDelta(t.Context(), st, "lookalikes.csv", rows))
	opts.Lookalikes = consolidate.Answers{"": true}
	for _, opts.DryRun = range []bool{true, false} {
		_, err := consolidate.Run(t.Context(), st, name, opts)
		if err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), "--allow-destroyed") {
			t.Fatalf("the run gave %v", err)
		}
	}
	readback.WantUnchanged(t, st, "data/", data)
	opts.AllowDestroyed = true
	result, err := consolidate.Run(t.Context(), st, name, opts)
	must(t, err)
	if !strings.Contains(strings.Join(result.Notes, " "), "repeat each erase") {
		t.Errorf("the notes are %q", result.Notes)
	}
}

func TestNoAnswerDestroysRowsUnderAHoldOrARetentionPeriod(t *testing.T) {
	for why, kept := range map[string]entity.Options{"on hold (audit)": {Hold: new("audit")}, "retention period (10y)": {Retain: new("10y")}} {
		for label, d := range everyDestruction(t) {
			t.Run(why+" "+label, func(t *testing.T) {
				st, again := exported(t, entries(1, 8)), migrated("A", entries(1, 8)...)
				_, err := d.do(t.Context(), st)
				must(t, err)
				_, err = retain.Upkeep(t.Context(), st, name, retain.UpkeepOptions{Options: kept})
				must(t, err)
				exportAndAllow(t, st, afterAReset(), why, again...)
				readback.WantRows(t, "stored", readback.Entity(t, st, name), again)
			})
		}
	}
}

func TestErasedRowsAreNoticedWhenAMigrationMarksThePrimaryKey(t *testing.T) {
	st, _ := unmarked(t, entries(1, 8))
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	must(t, table().WriteDefinition(t.Context(), st))
	exportAndAllow(t, st, afterAReset(), "primary key", rekeyed(entries(1, 8))...)
	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	wantNowhere(t, st, secret)
}

func TestRebuildDoublesNoBlankedRowOfATableWithoutAPrimaryKey(t *testing.T) {
	st, _ := unmarked(t, entries(1, 8))
	_, err := eraseCustomer(t.Context(), st, person)
	must(t, err)
	opts := consolidate.Options{Rebuild: true, Since: time.Now().Add(-time.Minute), Window: &consolidate.Window{Days: 90}}
	opts.Lookalikes, opts.AllowDestroyed = consolidate.Answers{"": true}, true
	exportWith(t, st, opts, rekeyed(entries(1, 8))...)
	_, err = eraseCustomer(t.Context(), st, person)
	must(t, err)
	wantStored(t, st, blanked(rekeyed(entries(1, 8))))
}

func TestMigrationStopsWhereErasedRowsCannotBeRecognised(t *testing.T) {
	rows := entries(1, 16)
	for _, marksKey := range []bool{false, true} {
		for _, opts := range []consolidate.Options{{Common: consolidate.Common{Lookalikes: consolidate.Answers{"": false}}}, {Rebuild: true}} {
			st, _ := unmarked(t, rows)
			_, err := eraseCustomer(t.Context(), st)
			must(t, err)
			export(t, st, rows...) // an ordinary reset
			if marksKey {
				must(t, table().WriteDefinition(t.Context(), st))
			}
			if opts.Rebuild {
				opts.Since = time.Now()
			}
			must(t, table().WriteDelta(t.Context(), st, "moved.csv", migrated("A", rows...)))
			data := readback.Take(t, st, "data/")
			if _, err = consolidate.Run(t.Context(), st, name, opts); err == nil || !strings.Contains(err.Error(), "--allow-destroyed") {
				t.Fatalf("the run gave %v", err)
			}
			readback.WantUnchanged(t, st, "data/", data)

			opts.AllowDestroyed = true
			_, err = consolidate.Run(t.Context(), st, name, opts)
			must(t, err)
			_, err = eraseCustomer(t.Context(), st)
			must(t, err)
			wantNowhere(t, st, secret)
		}
	}
}

func TestRebuildStopsWhereABackupMayHoldErasedVersions(t *testing.T) {
	rows := entries(1, 8)
	st := exported(t, rows)
	var anonymised []row
	for _, r := range copiedTo("North", rows...) {
		anonymised = append(anonymised, with(r, person, "Nobody", customer, "Nobody"))
	}
	export(t, st, anonymised...)
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)

	must(t, table().WriteDelta(t.Context(), st, "backup.csv", rows))
	opts := consolidate.Options{Rebuild: true}
	if _, err = consolidate.Run(t.Context(), st, name, opts); err == nil || !strings.Contains(err.Error(), "--allow-destroyed") {
		t.Fatalf("the rebuild gave %v", err)
	}
	opts.AllowDestroyed = true
	_, err = consolidate.Run(t.Context(), st, name, opts)
	must(t, err)
	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	wantNowhere(t, st, secret)
}

func TestAFileThatIsPutBackStopsWhereItMayHoldErasedVersions(t *testing.T) {
	rows := entries(1, 8)
	st := exported(t, rows)
	export(t, st, with(rows[6], person, "Nobody", customer, "Nobody", fixtures.Timestamp, "5000"))
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)

	must(t, table().WriteData(t.Context(), st, "archive/from-a-backup.parquet", rows[6:7]))
	if _, err = consolidate.Run(t.Context(), st, name, consolidate.Options{}); err == nil || !strings.Contains(err.Error(), "--allow-destroyed") {
		t.Fatalf("the consolidation gave %v", err)
	}
	_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{AllowDestroyed: true})
	must(t, err)
	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	wantNowhere(t, st, secret)
}

func TestAnotherCompanyPostsTheNumberOfAnErasedRowWithoutAStop(t *testing.T) {
	south := migrated("A", inCompany("South", entries(1, 7)...)...)
	st := exported(t, append(entries(1, 8), south[:6]...))
	_, err := everyDestruction(t)["erase"].do(t.Context(), st)
	must(t, err)
	posted := with(south[6], fixtures.CreatedAt, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	if result := export(t, st, posted); result.Inserted != 1 {
		t.Errorf("got %+v", result)
	}
}
