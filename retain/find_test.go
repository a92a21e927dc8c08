package retain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/retain"
)

// find returns each row as its entry number, its place and its reason.
func find(t *testing.T, st lake.Reader, texts ...string) (rows []string) {
	t.Helper()
	found, err := retain.Find(t.Context(), st, name, guards(t, texts...), calendar.Zone{}, 1000)
	must(t, err)
	for _, r := range found.Rows {
		if (r.Run != "") != (r.Place == "removed") || len(r.Values) != len(table().Columns) {
			t.Errorf("got the row %+v", r)
		}
		rows = append(rows, strings.TrimSpace(fmt.Sprint(r.Text(entryNo), " ", r.Place, " ", r.Reason)))
	}
	slices.Sort(rows)
	return rows
}

func TestFindShowsRowsWhereverTheyAre(t *testing.T) {
	l := newLedger(t)
	for want, texts := range map[string][]string{
		"1 archive, 14 live, 21 removed updated, 28 archive, 35 archive, 7 removed deleted": {"CustomerNo = " + wanted},
		"2 archive, 2 removed updated": {"systemId = 00000002-0000-ef11-8e95-6045bd8a1c00", "Company = NORTH"},
		"2 archive":                    {"Amount < 0"},
		"39 live, 40 archive":          {"EntryNo >= 39"},
		"34 live":                      {"PostingDate > 2024-12-31", "EntryNo <= 34", "EntryNo > 29", "Name != ''"},
		"":                             {"EntryNo = 41"},
	} {
		if got := strings.Join(find(t, l, texts...), ", "); got != want {
			t.Errorf("%q found %q, want %q", texts, got, want)
		}
	}
	found, err := retain.Find(t.Context(), l, name, guards(t, "EntryNo > 0"), calendar.Zone{}, 3)
	must(t, err)
	if found.Matches != 43 || len(found.Rows) != 3 || found.Rows[0].Place != "live" {
		t.Errorf("with a limit of 3, got %+v", found)
	}
}

func TestFindGoesByTheIndexAndByStatistics(t *testing.T) {
	l := newLedger(t)
	south := with(entry(34), fixtures.Company, "South", entryNo, "500", fixtures.Timestamp, "5000")
	export(t, l, south)
	counted := laketest.Count(l)
	if got := find(t, counted, "systemId = "+south[fixtures.SystemID]); !slices.Equal(got, []string{"34 live", "500 live"}) {
		t.Errorf("the key found %q", got)
	}
	if reads := counted.Calls("data/"+name+"/archive/", laketest.OpGet); len(reads) > 0 {
		t.Errorf("the index did not spare %v", reads)
	}
	found, err := retain.Find(t.Context(), l, name, guards(t, "EntryNo = 500"), calendar.Zone{}, 1)
	if err != nil || found.Matches != 1 || found.FilesRead != 1 {
		t.Errorf("got %+v (%v), want one file read", found, err)
	}

	// A file that the index does not cover is searched all the same.
	must(t, table().WriteData(t.Context(), l, "data/new.parquet", []row{entry(99)}))
	if got := find(t, l, "systemId = "+entry(99)[fixtures.SystemID]); len(got) != 1 {
		t.Errorf("the new key found %q", got)
	}
}

func TestFindRefusesADeltaTable(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	must(t, table().WriteData(t.Context(), st, "replaced.parquet", entries(1, 2)))
	laketest.Write(t, st, "data/"+name+"/_delta_log/00000000000000000000.json", []byte("{}"))
	_, err := retain.Find(t.Context(), st, name, guards(t, entryNo+" = 1"), calendar.Zone{}, 10)
	if err == nil || !strings.Contains(err.Error(), "is a Delta table") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestFindSaysThatDeltasWait(t *testing.T) {
	st := exported(t, entries(1, 4))
	must(t, table().WriteDelta(t.Context(), st, "waits.csv", []row{entry(7)}))
	found, err := retain.Find(t.Context(), st, name, guards(t, "CustomerNo = "+wanted), calendar.Zone{}, 10)
	must(t, err)
	if len(found.Warnings) != 1 || !strings.Contains(found.Warnings[0], "(1) were not searched") {
		t.Errorf("the warnings are %q", found.Warnings)
	}
}
