package retain_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	deltatable "github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func inCompany(company string, rows ...row) (moved []row) {
	for _, r := range rows {
		moved = append(moved, with(r, fixtures.Company, company))
	}
	return moved
}

// copiedTo returns rows as a copy of their company has them: with new timestamps.
func copiedTo(company string, rows ...row) (copied []row) {
	for _, r := range rows {
		copied = append(copied, with(r, fixtures.Company, company, fixtures.Timestamp, "9"+r[fixtures.Timestamp]))
	}
	return copied
}

// exported returns a split lake whose rows came in a delta, so it has a key index.
func exported(t *testing.T, rows []row) *laketest.Memory {
	t.Helper()
	st := laketest.NewMemory(laketest.Copying)
	must(t, fixtures.WriteSchema(t.Context(), st, table()))
	export(t, st, rows...)
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: fixtures.PostingDate, Before: "2025-01-01"}})
	must(t, err)
	export(t, st, rows[0])
	return st
}

// exportAndAnswer checks that an export stops the entity and offers an answer, and gives it.
func exportAndAnswer(t *testing.T, st lake.Store, answer string, rows ...row) {
	t.Helper()
	data := readback.Take(t, st, "data/")
	must(t, table().WriteDelta(t.Context(), st, "lookalikes.csv", rows))
	_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{})
	if err == nil || !strings.Contains(err.Error(), `--lookalikes "`+answer+`"`) {
		t.Fatalf("the run gave %v, which does not offer %s", err, answer)
	}
	readback.WantUnchanged(t, st, "data/", data)
	var opts consolidate.Options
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
				answer := again[0][fixtures.Company] + "=same"
				switch {
				case label+" "+shape == "expire renamed and changed":
					export(t, st, again...)
				case shape == "moved":
					exportAndAnswer(t, st, answer, again...)
				default:
					exportAndAllow(t, st, consolidate.Options{}, "another company's", again...)
					if columns, erases := map[string][]string{"erase": nil, "blank": {person}}[label]; erases {
						_, err = retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted, "Company = South"), columns, confirmed())
					} else {
						_, err = d.do(t.Context(), st)
					}
					must(t, err)
				}
				export(t, st, again...)
				exportAndAnswer(t, st, answer, migrated("B", again...)...)
				readback.WantRows(t, "stored", readback.Entity(t, st, name), d.leaves(slices.Concat(entries(1, 8), again, migrated("B", again...))))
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
				exportAndAllow(t, st, consolidate.Options{}, why, again...)
				readback.WantRows(t, "stored", readback.Entity(t, st, name), slices.Concat(d.leaves(entries(1, 8)), again))
			})
		}
	}
}

func TestErasedRowsAreNoticedWhenAMigrationMarksThePrimaryKey(t *testing.T) {
	st, _ := unmarked(t, entries(1, 8))
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	must(t, table().WriteDefinition(t.Context(), st))
	exportAndAllow(t, st, consolidate.Options{}, "no primary key", rekeyed(entries(1, 8))...)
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
		for _, opts := range []consolidate.Options{{}, {Rebuild: true}} {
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

func TestARenamedCompanyBringsNoErasedValueBack(t *testing.T) {
	for _, columns := range [][]string{nil, {person}} {
		l := newLedger(t)
		_, err := eraseCustomer(t.Context(), l, columns...)
		must(t, err)
		renamed := inCompany("Renamed", l.rows...)
		if result := export(t, l, renamed...); result.Destroyed+result.Blanked != 4 {
			t.Errorf("the result counts %d rows as destroyed and %d as blanked, want 4", result.Destroyed, result.Blanked)
		}
		want := slices.Concat(l.rows, renamed)
		if columns == nil {
			want = where(want, isOthers)
		}
		wantStored(t, l, blanked(want))
		wantNowhere(t, l, secret)
	}
}

func TestAnErasureTakesNoRowOfACopiedCompanyThatItDidNotMatch(t *testing.T) {
	// South is a copy of North, in which entry 7 has since gone to another customer.
	copied := with(entry(7), fixtures.Company, "South", customer, "C1", person, "Person 1")
	st := exported(t, append(entries(1, 8), copied))
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	renamed := inCompany("Renamed", copied)
	exportAndAnswer(t, st, "Renamed=different", renamed...)
	wantStored(t, st, slices.Concat(where(entries(1, 8), isOthers), []row{copied}, renamed))

	// An erasure in a trial copy says nothing about the company that is exported later.
	trial := copiedTo("Trial", entries(1, 8)...)
	st = exported(t, trial)
	_, err = retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted, "Company = Trial"), nil, confirmed())
	must(t, err)
	exportAndAnswer(t, st, "North=different", entries(1, 8)...)
	export(t, st, entries(1, 8)...) // the answer is needed only once
	wantStored(t, st, slices.Concat(where(trial, isOthers), entries(1, 8)))
}

func TestTheLastVersionOfADeletedRowDecides(t *testing.T) {
	st := exported(t, entries(1, 8))
	// Entry 7 turns out to be another customer's, and 1 to be the wanted one's.
	others := with(entry(7), customer, "C1", person, "Person 1", fixtures.Timestamp, "1000")
	theirs := with(entry(1), customer, wanted, fixtures.Timestamp, "1001")
	export(t, st, others, theirs)
	deleting := export(t, st, table().Deletion(others), table().Deletion(theirs))

	preview, err := retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted), nil, retain.Options{Reason: "case 14"})
	must(t, err)
	result, err := eraseCustomer(t.Context(), st)
	must(t, err)
	if preview.RemovedRows != 3 || result.RemovedRows != 3 {
		t.Errorf("the preview counts %d rows in removed/ and the erasure %d, want 3", preview.RemovedRows, result.RemovedRows)
	}
	readback.WantRows(t, "removed", readback.Tree(t, st, removed), []row{others})
	restored, err := consolidate.RestoreRemoved(t.Context(), st, name, deleting.Outcome.Record.Run, consolidate.Common{})
	must(t, err)
	wantStored(t, st, append(entries(2, 6), others, entry(8)))
	if late := restored.Outcome.Record.LateRows; len(late) != 1 {
		t.Errorf("the receipt would show %d rows as added to a closed year, want 1", len(late))
	}
}

func TestBlankingReachesTheOldVersionsOfARowThatIsBlank(t *testing.T) {
	st := exported(t, entries(1, 8))
	export(t, st, with(entry(7), customer, "C1", person, "", fixtures.Timestamp, "1000"))
	for _, wantsChange := range []bool{true, false} {
		result, err := retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = C1", "Amount = 7.5"), []string{person}, confirmed())
		must(t, err)
		if result.Destroyed != wantsChange {
			t.Errorf("got %+v", result)
		}
		wantNowhere(t, st, secret)
	}
}

func TestEraseClearsTheErrorAboutARowThatWasNeverStored(t *testing.T) {
	st := exported(t, entries(1, 6))
	must(t, table().WriteDelta(t.Context(), st, "bad.csv", []row{with(entry(7), amount, secret)}))
	if _, err := consolidate.Run(t.Context(), st, name, consolidate.Options{}); err == nil {
		t.Fatal("the bad delta was taken")
	}
	laketest.Delete(t, st, "deltas/")
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	wantNowhere(t, st, secret)
}

func TestErasedRowsThatArePutBackShowAndGoWithoutADelta(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	must(t, fixtures.WriteSchema(t.Context(), st, table()))
	must(t, table().WriteData(t.Context(), st, "a.parquet", entries(1, 8)))
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: fixtures.PostingDate, Before: "2025-01-01"}})
	must(t, err)
	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	must(t, table().WriteData(t.Context(), st, "archive/from-a-backup.parquet", []row{entry(7)}))

	v, err := audit.Verify(t.Context(), st, name, audit.Options{})
	must(t, err)
	if len(v.Problems) != 1 || v.Problems[0].Kind != audit.DestroyedRows || v.Problems[0].Rows != 1 {
		t.Errorf("verify found %+v", v.Problems)
	}
	_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
	must(t, err)
	wantStored(t, st, where(entries(1, 8), isOthers))
	wantNowhere(t, st, secret)
}

// destruction is a command, and what it leaves of some rows.
type destruction struct {
	do     func(context.Context, lake.Store) (*retain.Result, error)
	leaves func([]row) []row
}

// everyDestruction takes the secret out of entries 1 to 8.
func everyDestruction(t *testing.T) map[string]destruction {
	inNorth := func(columns ...string) func(context.Context, lake.Store) (*retain.Result, error) {
		return func(ctx context.Context, st lake.Store) (*retain.Result, error) {
			return retain.Erase(ctx, st, name, guards(t, "CustomerNo = "+wanted, "Company = North"), columns, confirmed())
		}
	}
	return map[string]destruction{
		"erase": {inNorth(), func(rows []row) []row { return where(rows, isOthers) }},
		"blank": {inNorth(person), blanked},
		"expire": {
			func(ctx context.Context, st lake.Store) (*retain.Result, error) { return expire(ctx, st, "2024-01-01") },
			func(rows []row) []row {
				return where(rows, func(r row) bool { return r[fixtures.PostingDate] >= "2024" })
			},
		},
	}
}

func TestDestroyedRowsStayOutThroughChangesAndRenames(t *testing.T) {
	for label, d := range everyDestruction(t) {
		t.Run(label, func(t *testing.T) {
			rows := entries(1, 8)
			st := exported(t, rows)
			_, err := d.do(t.Context(), st)
			must(t, err)
			want := d.leaves(rows)
			for i, company := range []string{"Second", "Third"} {
				rows = inCompany(company, rows...)
				export(t, st, rows...)
				rows[6] = with(rows[6], amount, "1", fixtures.Timestamp, []string{"1000", "2000"}[i])
				export(t, st, rows[6])
				want = append(want, d.leaves(rows)...)
				wantStored(t, st, want)
				wantNowhere(t, st, secret)
			}

			// Rows that are known already add nothing.
			keys := readback.Take(t, st, entity.LayoutOf(name).Destroyed())
			export(t, st, rows...)
			readback.WantUnchanged(t, st, entity.LayoutOf(name).Destroyed(), keys)

			// An expiry covers a copy of the company, and an erasure that named the company does not.
			copied := copiedTo("Copy", entries(1, 8)...)
			if label == "expire" {
				export(t, st, copied...)
				copied = d.leaves(copied)
			} else {
				exportAndAnswer(t, st, "Copy=different", copied...)
			}
			wantStored(t, st, append(want, copied...))
		})
	}
}

func TestACopyThatIsExportedLaterLosesOnlyRowsThatMeetTheGuards(t *testing.T) {
	st := exported(t, entries(1, 14))
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	copied := copiedTo("South", with(entry(7), customer, "C1", person, "Person 1"), entry(14))
	exportAndAnswer(t, st, "South=different", copied...)
	wantStored(t, st, append(where(entries(1, 14), isOthers), copied[0]))
	wantNowhere(t, st, secret)
}

func TestAFileThatIsPutBackBringsNothingDestroyedBack(t *testing.T) {
	for label, d := range everyDestruction(t) {
		for _, shape := range []string{"keyed", "keyless", "from before a rebuild"} {
			t.Run(label+" "+shape, func(t *testing.T) {
				rows := entries(1, 8)
				if shape == "keyless" {
					rows[6], rows[2] = with(rows[6], fixtures.SystemID, ""), with(rows[2], fixtures.SystemID, "")
				}
				st := laketest.NewMemory(laketest.Copying)
				must(t, fixtures.WriteSchema(t.Context(), st, table()))
				must(t, table().WriteData(t.Context(), st, "a.parquet", rows))
				_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: fixtures.PostingDate, Before: "2025-01-01"}})
				must(t, err)
				if shape == "from before a rebuild" {
					exportWith(t, st, consolidate.Options{Rebuild: true}, rows...)
				}
				_, err = d.do(t.Context(), st)
				must(t, err)
				must(t, table().WriteData(t.Context(), st, "archive/from-a-backup.parquet", []row{rows[2], rows[6]}))

				v, err := audit.Verify(t.Context(), st, name, audit.Options{})
				must(t, err)
				if !slices.ContainsFunc(v.Problems, func(p audit.Problem) bool { return p.Kind == audit.DestroyedRows && p.Rows == 1 }) {
					t.Errorf("verify found %+v", v.Problems)
				}
				_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
				must(t, err)
				wantStored(t, st, d.leaves(rows))
				wantNowhere(t, st, secret)
			})
		}
	}
}

func TestEraseDeletesDamagedFiles(t *testing.T) {
	st := exported(t, entries(1, 6))
	must(t, table().WriteData(t.Context(), st, "archive/cut.parquet", []row{entry(7)}))
	cut := "data/" + name + "/archive/cut.parquet"
	laketest.Write(t, st, cut, append(laketest.Read(t, st, cut), secret...))
	_, err := audit.AcceptLoss(t.Context(), st, name, "no backup", audit.Options{}, entity.Options{})
	must(t, err)

	preview, err := retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted), nil, retain.Options{Reason: "case 14"})
	must(t, err)
	if left := laketest.List(t, st, entity.LayoutOf(name).Damaged()); preview.DamagedFiles != 1 || len(left) != 1 {
		t.Fatalf("the preview counts %d files, and leaves %v", preview.DamagedFiles, left)
	}
	_, err = eraseCustomer(t.Context(), st)
	must(t, err)
	wantNowhere(t, st, secret)
	wantStored(t, st, entries(1, 6))
	if found := destructions(t, st); len(found) != 1 || found[0].DamagedFiles != 1 {
		t.Errorf("history has %+v", found)
	}
}

func TestAHoldKeepsTheOlderVersionsOfTheTable(t *testing.T) {
	st := exported(t, entries(1, 8))
	change := func(day int, hold string, r row) {
		var opts consolidate.Options
		opts.Options = onDay(day)
		opts.Hold, opts.Table = &hold, entity.TableOptions{Publish: new(true), KeepVersions: new(deltatable.Keep(time.Hour))}
		exportWith(t, st, opts, r)
	}
	change(0, "", with(entry(4), person, "Former name", fixtures.Timestamp, "1000"))
	change(1, "tax audit", with(entry(4), fixtures.Timestamp, "1001"))
	change(5, "tax audit", entry(109))
	if len(readback.Holding(t, st, "Former name")) == 0 {
		t.Error("the only copy of the row's earlier version was deleted")
	}
	change(6, "", entry(114))
	wantNowhere(t, st, "Former name")
}
