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

// rename exports the rows of a company under its new name, drops the old one, and returns them as they are now.
func rename(t *testing.T, st lake.Store, company string, rows []row) []row {
	t.Helper()
	renamed := inCompany(company, rows...)
	exportWith(t, st, consolidate.Options{Rebuild: true, Company: rows[0][fixtures.Company], AllowShrink: true}, renamed...)
	return renamed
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

func TestARenamedCompanyBringsNoErasedValueBack(t *testing.T) {
	for _, columns := range [][]string{nil, {person}} {
		l := newLedger(t)
		_, err := eraseCustomer(t.Context(), l, columns...)
		must(t, err)
		renamed := inCompany("Renamed", l.rows...)
		drop := consolidate.Options{Rebuild: true, Company: "North", AllowShrink: true}
		if result := exportWith(t, l, drop, renamed...); result.Destroyed+result.Blanked != 4 {
			t.Errorf("the result counts %d rows as destroyed and %d as blanked, want 4", result.Destroyed, result.Blanked)
		}
		want := renamed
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
			for i, company := range []string{"Second", "Third"} {
				rows = rename(t, st, company, rows)
				rows[6] = with(rows[6], amount, "1", fixtures.Timestamp, []string{"1000", "2000"}[i])
				export(t, st, rows[6])
				wantStored(t, st, d.leaves(rows))
				wantNowhere(t, st, secret)
			}

			// Rows that are known already add nothing.
			keys := readback.Take(t, st, entity.LayoutOf(name).Destroyed())
			export(t, st, rows...)
			readback.WantUnchanged(t, st, entity.LayoutOf(name).Destroyed(), keys)
		})
	}
}

func TestACopiedCompanyKeepsTheRowsThatItsOriginalLost(t *testing.T) {
	destructions := everyDestruction(t)
	destructions["erase in every company"] = destruction{
		func(ctx context.Context, st lake.Store) (*retain.Result, error) { return eraseCustomer(ctx, st) }, destructions["erase"].leaves,
	}
	for label, d := range destructions {
		for shape, copied := range map[string][]row{
			"new timestamps":  copiedTo("South", entries(1, 14)...),
			"same timestamps": inCompany("South", entries(1, 14)...),
		} {
			t.Run(label+" "+shape, func(t *testing.T) {
				st := exported(t, entries(1, 14))
				_, err := d.do(t.Context(), st)
				must(t, err)
				if shape == "new timestamps" {
					exportAndAnswer(t, st, "South=different", copied...)
				} else {
					exportWith(t, st, keepingBoth(), copied...)
				}
				// The answer is needed only once.
				export(t, st, copied...)
				exportWith(t, st, consolidate.Options{Rebuild: true, Company: "South", Since: time.Now()}, copied...)
				wantStored(t, st, append(d.leaves(entries(1, 14)), copied...))
			})
		}
	}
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

func TestVerifyKnowsDestroyedRowsUnderANewNameOfTheirCompany(t *testing.T) {
	for label, d := range everyDestruction(t) {
		t.Run(label, func(t *testing.T) {
			rows := entries(1, 8)
			st := exported(t, rows)
			_, err := d.do(t.Context(), st)
			must(t, err)
			must(t, table().WriteData(t.Context(), st, "data/renamed.parquet", inCompany("Renamed", rows[2], rows[6])))

			v, err := audit.Verify(t.Context(), st, name, audit.Options{})
			must(t, err)
			if !slices.ContainsFunc(v.Problems, func(p audit.Problem) bool { return p.Kind == audit.DestroyedRows && p.Rows == 1 }) {
				t.Errorf("verify found %+v", v.Problems)
			}
		})
	}
}

func TestEraseListsTheGuardsThatMayKeepAValue(t *testing.T) {
	st := exported(t, entries(1, 8))
	for i, guard := range []string{"CustomerNo is not null", "CustomerNo != " + wanted, "CustomerNo is not null"} {
		guarded := rule.Rule{Column: fixtures.PostingDate, Before: "2025-01-01", Where: guards(t, guard)}
		_, err := split.Run(t.Context(), st, name, split.Options{Rule: guarded, Unarchive: true})
		must(t, err)
		preview, err := retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = "+wanted), nil, retain.Options{Reason: "case 14"})
		must(t, err)
		if isListed := strings.Contains(strings.Join(preview.OutOfReach, " "), "rule on "+customer); isListed != (i > 0) {
			t.Errorf("after split %d, the places are %q", i, preview.OutOfReach)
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
