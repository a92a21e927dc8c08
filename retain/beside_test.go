package retain_test

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
)

func TestEraseListsFilesThatOthersLeftAmongTheDeltasAndInTheTable(t *testing.T) {
	l := newLedger(t)
	publish(t, l)
	places := func() string {
		t.Helper()
		result, err := eraseCustomer(t.Context(), l)
		must(t, err)
		return strings.Join(result.OutOfReach, "\n")
	}
	if got := places(); strings.Contains(got, "not data") {
		t.Errorf("a lake without such files lists %s", got)
	}

	s, err := entity.Load(t.Context(), l, name)
	must(t, err)
	deltas, table := s.Layout.Deltas(), s.State.Publish.Folder()
	for _, file := range []string{deltas + "/a.csv.bak", deltas + "/bad/a.csv", table + "/part-00000-c000.snappy.parquet"} {
		laketest.Write(t, l, file, []byte(secret))
	}
	got := places()
	for _, want := range []string{deltas + " that are not data (2)", table + " that are not data (1)"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %s", want, got)
		}
	}
}

func TestEraseListsAMarkerThatKeepsAnErasedPartitionsFolder(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	for n, who := range []string{"Quixote", "Panza"} {
		must(t, table().WriteData(t.Context(), st, "who="+who+"/year=2020/a.parquet", []row{entry(n + 1)}))
		laketest.Write(t, st, "data/"+name+"/who="+who+"/_SUCCESS", nil)
	}
	result, err := retain.Erase(t.Context(), st, name, guards(t, "who = Quixote"), nil, confirmed())
	must(t, err)
	if !strings.Contains(result.OutOfReach[0], "(1), such as data/"+name+"/who=Quixote/_SUCCESS") {
		t.Errorf("the marker is missing from %q", result.OutOfReach)
	}
}

func TestEraseWarnsOfFilesThatLackTheGuardsColumn(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	for i, column := range []string{"mail", "mail_address"} {
		d := fixtures.Dataset{Root: "data/" + name, Writer: fixtures.Writers()[0], Columns: []fixtures.Column{{Name: column, Type: fixtures.Text}}}
		d.Writer.File = column + ".parquet"
		must(t, d.Write(t.Context(), st, []row{{column: secret}, {column: "Panza"}}))
		preview, err := retain.Erase(t.Context(), st, name, guards(t, "mail = "+secret), nil, retain.Options{Reason: "case 14"})
		must(t, err)
		if warns := strings.Contains(strings.Join(preview.Notes, " "), "no plain column mail,"); warns != (i > 0) {
			t.Errorf("with %d files, the notes are %q", i+1, preview.Notes)
		}
	}
}

func TestEraseWarnsOfOtherNamesOfAColumnToBlank(t *testing.T) {
	dataset := laketest.NewMemory(laketest.Copying)
	for _, column := range []string{"name", "full_name"} {
		d := fixtures.Dataset{Root: "data/" + name, Writer: fixtures.Writers()[0]}
		d.Writer.File, d.Columns = column+".parquet", []fixtures.Column{{Name: "CustomerNo", Type: fixtures.Text}, {Name: column, Type: fixtures.Text}}
		must(t, d.Write(t.Context(), dataset, []row{{"CustomerNo": wanted, column: secret}, {"CustomerNo": "C1", column: "Panza"}}))
	}
	result, err := eraseCustomer(t.Context(), dataset, "full_name")
	must(t, err)
	if notes := strings.Join(result.Notes, " "); !strings.Contains(notes, "files without full_name") {
		t.Errorf("the dataset's notes are %q", notes)
	}

	ledger, renamed := exported(t, entries(1, 8)), table()
	for i, c := range renamed.Columns {
		if c.Name == person {
			renamed.Columns[i].Name = "Navn"
		}
	}
	must(t, fixtures.WriteSchema(t.Context(), ledger, renamed))
	result, err = eraseCustomer(t.Context(), ledger, "Navn")
	must(t, err)
	if notes := strings.Join(result.Notes, " "); !strings.Contains(notes, "no longer has ("+person+")") {
		t.Errorf("the ledger's notes are %q", notes)
	}
}

func TestEraseWaitsForAMissingFileOfRemovedRows(t *testing.T) {
	l := newLedger(t)
	laketest.Delete(t, l, entity.LayoutOf(name).Removed("")+"/")
	wantRefused(t, l, false, "rows that runs set aside", func(st lake.Store) (*retain.Result, error) { return eraseCustomer(t.Context(), st) })
}

func TestHistoryKeepsNoSumOfASingleErasedRow(t *testing.T) {
	for last, keepsSums := range map[int]bool{8: false, 14: true} {
		st := exported(t, entries(1, last))
		_, err := eraseCustomer(t.Context(), st)
		must(t, err)
		if sums := destructions(t, st)[0].Sums; (len(sums) > 0) != keepsSums {
			t.Errorf("of %d entries, history has the sums %v", last, sums)
		}
	}
}

func TestEraseWarnsOfAColumnThatAPartitionKeyHides(t *testing.T) {
	for folder, warns := range map[string]bool{secret: false, "A": true} {
		st := laketest.NewMemory(laketest.Copying)
		d := fixtures.Dataset{Root: "data/" + name + "/who=" + folder, Writer: fixtures.Writers()[0], Columns: []fixtures.Column{{Name: "who", Type: fixtures.Text}}}
		must(t, d.Write(t.Context(), st, []row{{"who": secret}}))
		preview, err := retain.Erase(t.Context(), st, name, guards(t, "who = "+secret), nil, retain.Options{Reason: "case 14", EveryRow: true})
		must(t, err)
		if strings.Contains(strings.Join(preview.Notes, " "), "column of that name with other values") != warns {
			t.Errorf("under who=%s, the notes are %q", folder, preview.Notes)
		}
	}
}
