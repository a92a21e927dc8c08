package retain_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func TestEraseLeavesNoByteOfTheCustomer(t *testing.T) {
	l := newLedger(t)
	publish(t, l)
	// An error that quotes the name, and a file that a run staged before it died.
	must(t, table().WriteDelta(t.Context(), l, "bad.csv", []row{with(entry(50), amount, secret)}))
	if _, err := consolidate.Run(t.Context(), l, name, consolidate.Options{}); err == nil {
		t.Fatal("the bad delta was taken")
	}
	laketest.Delete(t, l, "deltas/")
	laketest.Write(t, l, "data/"+name+"/split/_20260101T000000-000001-abcd-00001.staged", []byte(secret))
	if files := strings.Join(readback.Holding(t, l, secret), " "); !strings.Contains(files, "/removed/") || !strings.Contains(files, "/history/") || !strings.Contains(files, "tables/") {
		t.Fatalf("the search finds the name only in %s", files)
	}

	before := readback.Take(t, l, "")
	preview, err := retain.Erase(t.Context(), l, name, guards(t, "CustomerNo = "+wanted), nil, retain.Options{Reason: "case 14"})
	must(t, err)
	readback.WantUnchanged(t, l, "", before)

	result, err := eraseCustomer(t.Context(), l)
	must(t, err)
	wantStored(t, l, where(l.rows, isOthers))
	wantNowhere(t, l, wanted, secret, entry(14)[fixtures.SystemID])
	// Entry 1's old version went with its row, though it named another customer.
	readback.WantRows(t, "removed", readback.Tree(t, l, removed), []row{entry(2)})

	want := entity.Destruction{
		Reason: "case 14", Rule: customer + " = …", Rows: entity.Rows{Live: 1, Archive: 3}, RemovedRows: 3,
		Sums: map[string]string{amount: "80.00000"}, // 1, 14, 28 and 35
	}
	recorded := destructions(t, l)[0]
	if !reflect.DeepEqual(recorded.ErasedBy, []string{customer}) {
		t.Errorf("history says that the rows were chosen by %q", recorded.ErasedBy)
	}
	recorded.ErasedBy, recorded.Erasure, recorded.OldVersions = nil, false, false
	for _, got := range []entity.Destruction{preview.Destruction, result.Destruction, recorded} {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if years := preview.Figures.Years; preview.Destroyed || !result.Destroyed || len(years) != 4 || years[0].Archived.Sums[amount] != "35.50000" {
		t.Errorf("the preview has the years %+v", years)
	}

	counted := laketest.Count(l)
	if again, err := eraseCustomer(t.Context(), counted); err != nil || again.Destroyed || len(counted.Writes("")) > 0 {
		t.Errorf("erasing again wrote %v (%v)", counted.Writes(""), err)
	}
}

func blanked(rows []row) []row {
	rows = slices.Clone(rows)
	for i, r := range rows {
		if !isOthers(r) {
			rows[i] = with(r, person, "")
		}
	}
	return rows
}

func TestBlankingKeepsTheLedgerWhole(t *testing.T) {
	l := newLedger(t)
	result, err := eraseCustomer(t.Context(), l, "name")
	must(t, err)
	wantStored(t, l, blanked(l.rows))
	wantNowhere(t, l, secret)
	readback.WantRows(t, "removed", readback.Tree(t, l, removed),
		[]row{with(entry(1), person, ""), entry(2), with(entry(7), person, ""), with(entry(21), person, "")})
	if entry := result.Outcome.Record.Account; entry.Before != entry.After || entry.In[entity.Blanked].Total() != 4 {
		t.Errorf("the entry is %+v", entry)
	}
	if again, err := eraseCustomer(t.Context(), l, "name"); err != nil || again.Destroyed {
		t.Errorf("blanking again gave %+v, %v", again, err)
	}
}

func TestBlankingHoldsForValuesThatAreExportedLater(t *testing.T) {
	without := table()
	without.Columns = slices.DeleteFunc(slices.Clone(without.Columns), func(c fixtures.Column) bool { return c.Name == person })
	for label, stored := range map[string]fixtures.Entity{"a null": table(), "no such column": without} {
		t.Run(label, func(t *testing.T) {
			st, rows := laketest.NewMemory(laketest.Copying), entries(1, 8)
			must(t, fixtures.WriteSchema(t.Context(), st, table()))
			must(t, stored.WriteData(t.Context(), st, "part-0.parquet", []row{with(entry(1), person, ""), with(entry(7), person, "")}))
			_, err := eraseCustomer(t.Context(), st, person)
			must(t, err)
			before := readback.Take(t, st, "")
			_, err = eraseCustomer(t.Context(), st, person)
			must(t, err)
			readback.WantUnchanged(t, st, "", before)

			rows = copiedTo("North", rows...)
			export(t, st, rows...)
			readback.WantRows(t, "stored", readback.Entity(t, st, name), blanked(rows))
			wantNowhere(t, st, secret)
		})
	}
}

func TestErasureSurvivesEverything(t *testing.T) {
	t.Parallel()
	l := newLedger(t)
	publish(t, l)
	for label, c := range map[string]struct {
		columns []string
		want    []row
	}{"rows": {nil, where(l.rows, isOthers)}, "columns": {[]string{person}, blanked(l.rows)}} {
		sweep := func(moves laketest.Moves, stride int) laketest.Sweep {
			return laketest.Sweep{
				New: func(t *testing.T) lake.Store { return laketest.Copy(t, l, moves) },
				Run: func(ctx context.Context, st lake.Store) error {
					_, err := eraseCustomer(ctx, st, c.columns...)
					return err
				},
				Stride:      stride,
				Interrupted: func(t *testing.T, st lake.Store) { readback.WantNoRowLost(t, st, name, where(l.rows, isOthers)) },
				Finished: func(t *testing.T, st lake.Store) {
					wantStored(t, st, c.want)
					wantNowhere(t, st, secret)
					if rows := readback.Delta(t, st, "tables/GLEntry_17").Rows(); len(rows) != len(c.want) {
						t.Fatalf("the Delta table has %d rows, want %d", len(rows), len(c.want))
					}
					if found := destructions(t, st); len(found) != 1 || found[0].Rows.Total() != 4 {
						t.Fatalf("history has the erasures %+v", found)
					}
				},
			}
		}
		t.Run(label+"/copying", sweep(laketest.Copying, 13).All)
		t.Run(label+"/renaming", sweep(laketest.Renaming, 1).Crashes)
	}
}

func TestNoExportBringsErasedValuesBack(t *testing.T) {
	for label, opts := range map[string]consolidate.Options{"a reset": {}, "a rebuild": {Rebuild: true, AllowDestroyed: true}} {
		t.Run(label, func(t *testing.T) {
			l := newLedger(t)
			_, err := eraseCustomer(t.Context(), l)
			must(t, err)
			// Entry 7 exists again, as after a restore of the source, and 14 has changed.
			source := append(slices.Clone(l.rows), with(entry(7), fixtures.Timestamp, "2000"))
			source[12] = with(entry(14), fixtures.Timestamp, "2001")
			if result := exportWith(t, l, opts, source...); result.Destroyed != 5 {
				t.Errorf("%d rows were counted as destroyed, want 5", result.Destroyed)
			}
			wantStored(t, l, where(l.rows, isOthers))
			wantNowhere(t, l, wanted, secret)

			l = newLedger(t)
			_, err = eraseCustomer(t.Context(), l, person)
			must(t, err)
			l.rows[12] = with(entry(14), amount, "99", fixtures.Timestamp, "2001")
			exportWith(t, l, opts, l.rows...)
			wantStored(t, l, blanked(l.rows))
			wantNowhere(t, l, secret)
		})
	}
}

func TestAFileThatIsPutBackLosesItsErasedValuesAgain(t *testing.T) {
	for _, columns := range [][]string{nil, {person}} {
		l := newLedger(t)
		_, err := eraseCustomer(t.Context(), l, columns...)
		must(t, err)
		must(t, table().WriteData(t.Context(), l, "data/from-a-backup.parquet", []row{entry(14), entry(44)}))
		export(t, l, entry(45))
		want := append(l.rows, entry(44), entry(45))
		if columns == nil {
			want = where(want, isOthers)
		}
		wantStored(t, l, blanked(want))
		wantNowhere(t, l, secret)
	}
}

// withUnusedSecret returns a file of two rows named "kept" whose dictionary holds the
// secret too, as PyArrow writes a categorical column. To get it, the second row is
// pointed at the first entry.
func withUnusedSecret(t *testing.T) []byte {
	t.Helper()
	var data bytes.Buffer
	column := schema.NewByteArrayNode("name", parquet.Repetitions.Required, -1)
	w := file.NewParquetWriter(&data, schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{column}, -1)))
	chunk, err := w.AppendRowGroup().NextColumn()
	must(t, err)
	_, err = chunk.(*file.ByteArrayColumnChunkWriter).WriteBatch([]parquet.ByteArray{[]byte("kept"), []byte(secret)}, nil, nil)
	must(t, errors.Join(err, w.Close()))
	const bitWidth, oneGroup = 1, 3
	return bytes.Replace(data.Bytes(), []byte{bitWidth, oneGroup, 0b10}, []byte{bitWidth, oneGroup, 0}, 1)
}

func TestEraseClearsADictionaryThatNoRowUses(t *testing.T) {
	for _, guard := range []string{"name = " + secret, "who = Quixote"} {
		for _, columns := range [][]string{nil, {"name"}} {
			st := laketest.NewMemory(laketest.Copying)
			laketest.Write(t, st, "data/"+name+"/who=Panza/a.parquet", withUnusedSecret(t))
			if len(readback.Holding(t, st, secret)) == 0 {
				t.Fatal("the file lacks the unused value, so this test proves nothing")
			}

			_, err := retain.Erase(t.Context(), st, name, guards(t, guard), columns, confirmed())
			must(t, err)
			wantNowhere(t, st, secret)
			kept := row{"name": "kept", "who": "Panza"}
			readback.WantRows(t, "rows", readback.Partitioned(t, st, "data/"+name), []row{kept, kept})
		}
	}
}

func TestExpireClearsADictionaryThatNoRowUses(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	for _, year := range []string{"2015", "2021", "2025"} {
		laketest.Write(t, st, "data/"+name+"/data/year="+year+"/a.parquet", withUnusedSecret(t))
	}
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: "year", Before: "2024-01-01"}})
	must(t, err)
	if len(readback.Holding(t, st, secret)) != 3 {
		t.Fatal("the files lack the unused value, so this test proves nothing")
	}

	_, err = retain.Expire(t.Context(), st, name, "2016-01-01", confirmed())
	must(t, err)
	wantNowhere(t, st, secret)
	for folder, year := range map[string]string{"archive": "2021", "data": "2025"} {
		kept := row{"name": "kept", "year": year}
		readback.WantRows(t, folder, readback.Partitioned(t, st, "data/"+name+"/"+folder), []row{kept, kept})
	}
	laketest.Read(t, st, "data/"+name+"/data/year=2025/a.parquet") // the job may overwrite it by name
}

func TestEraseFollowsAColumnWhoseCaseChanged(t *testing.T) {
	for _, columns := range [][]string{nil, {"person"}} {
		st := laketest.NewMemory(laketest.Copying)
		for i, names := range [][2]string{{"customer", "person"}, {"Customer", "PERSON"}} {
			d := fixtures.Dataset{Root: "data/" + name, Writer: fixtures.Writers()[0]}
			d.Writer.File = fmt.Sprintf("%d.parquet", i)
			d.Columns = []fixtures.Column{{Name: names[0], Type: fixtures.Text}, {Name: names[1], Type: fixtures.Text}}
			must(t, d.Write(t.Context(), st, []row{{names[0]: wanted, names[1]: secret}, {names[0]: "C1", names[1]: "Panza"}}))
		}
		result, err := retain.Erase(t.Context(), st, name, guards(t, "customer = "+wanted), columns, confirmed())
		must(t, err)
		wantNowhere(t, st, secret)
		if result.Rows.Total() != 2 {
			t.Errorf("erased %d rows, want one in each file", result.Rows.Total())
		}
	}
}

func TestEraseClearsWhatAProducerLeftBesideTheData(t *testing.T) {
	st := local.New(t.TempDir())
	const root = "data/" + name
	for n, who := range []string{"Quixote", "Panza"} {
		must(t, table().WriteData(t.Context(), st, "who="+who+"/year=2020/a.parquet", []row{entry(n + 1)}))
		laketest.Write(t, st, root+"/who="+who+"/year=2020/.a.parquet.crc", []byte("crc"))
	}
	laketest.Write(t, st, root+"/_metadata", []byte("PAR1who=Quixote\x0b\x00\x00\x00PAR1"))
	laketest.Write(t, st, root+"/_temporary/0/b.parquet", []byte("half written"))
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: "year", Before: "2025-01-01"}})
	must(t, err)

	before := readback.Take(t, st, root+"/")
	_, err = retain.Erase(t.Context(), st, name, guards(t, "who = Quixote"), nil, retain.Options{Reason: "case 14"})
	must(t, err)
	readback.WantUnchanged(t, st, root+"/", before)

	result, err := retain.Erase(t.Context(), st, name, guards(t, "who = Quixote"), nil, confirmed())
	must(t, err)
	files, folders, err := st.Children(t.Context(), root)
	must(t, err)
	if len(files) > 0 || strings.Contains(strings.Join(folders, " "), "Quixote") {
		t.Errorf("%s still holds %v and %v", root, files, folders)
	}
	if !strings.Contains(result.OutOfReach[0], "(1), such as "+root+"/_temporary/0/b.parquet") {
		t.Errorf("the file that was not searched is missing from %q", result.OutOfReach)
	}
}

func TestEraseClearsTheSummaryOfAFileThatItDeletesWhole(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	for n, who := range []string{"Quixote", "Panza"} {
		must(t, table().WriteData(t.Context(), st, "who="+who+"/a.parquet", []row{entry(n + 1)}))
	}
	laketest.Write(t, st, "data/"+name+"/_metadata", []byte("PAR1who=Quixote\x0b\x00\x00\x00PAR1"))
	_, err := retain.Erase(t.Context(), st, name, guards(t, "who = Quixote"), nil, confirmed())
	must(t, err)
	if files, _, err := st.Children(t.Context(), "data/"+name); err != nil || len(files) > 0 {
		t.Errorf("the dataset still holds %v (%v)", files, err)
	}
}

func TestEraseAndExpireTakePartitionsWithTheirFolders(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	const root = "data/" + name
	for _, folder := range []string{"who=Quixote/year=2020", "who=Panza/year=2021", "who=Panza/year=2022", "who=Quixote/year=2025"} {
		must(t, table().WriteData(t.Context(), st, folder+"/a.parquet", []row{entry(len(laketest.List(t, st, root)) + 1)}))
	}
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: rule.Rule{Column: "year", Before: "2025-01-01"}})
	must(t, err)
	wantRefused(t, st, true, "partition folder", func(st lake.Store) (*retain.Result, error) {
		return retain.Erase(t.Context(), st, name, guards(t, "who = Quixote"), []string{"who"}, confirmed())
	})

	// This empties the live side, whose file for the schema must not lie in the erased folder.
	_, err = retain.Erase(t.Context(), st, name, guards(t, "who = Quixote"), nil, confirmed())
	must(t, err)
	wantNowhere(t, st, "Quixote")
	result, err := expire(t.Context(), st, "2022-06-01")
	must(t, err)
	readback.WantRows(t, "archive", readback.Partitioned(t, st, root+"/archive"), []row{with(entry(3), "who", "Panza", "year", "2022")})
	if result.FilesRewritten != 0 || result.Rows.Archive != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestBadErasuresAreRefusedWithNothingChanged(t *testing.T) {
	l := newLedger(t)
	ofCustomer := []string{"CustomerNo = " + wanted}
	for says, c := range map[string]struct {
		guards, columns []string
		reason          string
	}{
		"guards that choose":    {nil, nil, "x"},
		"match every row":       {[]string{"EntryNo > 0"}, nil, "x"},
		"every row of":          {[]string{"Company = north"}, []string{person}, "x"},
		"unknown column":        {[]string{"Nosuch = 1"}, nil, "x"},
		"give a number":         {[]string{"Amount = much"}, nil, "x"},
		"give a reason":         {ofCustomer, nil, " "},
		"case number":           {ofCustomer, nil, "request of zc0007"},
		"matches rows by it":    {ofCustomer, []string{"systemId"}, "x"},
		"the rule dates rows":   {ofCustomer, []string{"PostingDate"}, "x"},
		"part of the primary":   {ofCustomer, []string{"EntryNo"}, "x"},
		`unknown column "Nope"`: {ofCustomer, []string{"Nope"}, "x"},
	} {
		wantRefused(t, l, true, says, func(st lake.Store) (*retain.Result, error) {
			return retain.Erase(t.Context(), st, name, guards(t, c.guards...), c.columns, retain.Options{Reason: c.reason, Confirmed: true})
		})
	}
	laketest.Delete(t, l, "data/"+name+"/archive/")
	wantRefused(t, l, false, "has vanished", func(st lake.Store) (*retain.Result, error) { return eraseCustomer(t.Context(), st) })
}

func TestTheDeleteWindowsColumnIsNotBlanked(t *testing.T) {
	t.Parallel()
	st := laketest.NewMemory(laketest.Copying)
	must(t, fixtures.WriteSchema(t.Context(), st, table()))
	exportWith(t, st, consolidate.Options{Window: &consolidate.Window{Days: 90}, WindowColumn: "PostingDate"}, entries(1, 9)...)
	if _, err := eraseCustomer(t.Context(), st, fixtures.PostingDate); !errors.Is(err, lake.ErrInvalid) || !strings.Contains(err.Error(), "delete window") {
		t.Errorf("the erasure ended with %v", err)
	}
	readback.WantRows(t, "stored", readback.Entity(t, st, name), entries(1, 9))
}

func TestEraseNamesAHiddenCopyInAnExportedEntity(t *testing.T) {
	for _, copied := range []string{"archive/_old.parquet", "_backup/part.parquet"} {
		st := exported(t, entries(1, 8))
		must(t, table().WriteData(t.Context(), st, copied, entries(1, 8)))
		result, err := eraseCustomer(t.Context(), st)
		must(t, err)
		if !strings.Contains(result.OutOfReach[0], copied) {
			t.Errorf("out of reach are only %q", result.OutOfReach)
		}
	}
}
