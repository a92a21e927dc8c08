package retain_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/retain"
)

// writeEnum stores a file as Polars describes it, with a row for each name.
func writeEnum(t *testing.T, st lake.Store, file, values string, names ...string) {
	t.Helper()
	list := arrow.MetadataFrom(map[string]string{"_PL_ENUM_VALUES2": values})
	writeNames(t, st, file, arrow.Field{Name: "name", Type: arrow.BinaryTypes.String, Metadata: list}, names)
}

// writeNames stores a file with a row for each name. Arrow's schema describes their column as field.
func writeNames(t *testing.T, st lake.Store, file string, field arrow.Field, names []string) {
	t.Helper()
	type stored struct {
		ID   string `parquet:"id"`
		Name string `parquet:"name,dict"`
	}
	var rows []stored
	for i, name := range names {
		rows = append(rows, stored{file + strconv.Itoa(i), name})
	}
	var schema, data bytes.Buffer
	fields := []arrow.Field{{Name: "id", Type: arrow.BinaryTypes.String}, field}
	must(t, ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
	must(t, parquet.Write(&data, rows, parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema.Bytes()))))
	laketest.Write(t, st, "data/"+name+"/"+file+".parquet", data.Bytes())
}

// readFooter returns a file, and Arrow's schema in its footer, both parsed and as bytes.
func readFooter(t *testing.T, data []byte) (*parquet.File, *arrow.Schema, []byte) {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	text, _ := file.Lookup("ARROW:schema")
	message, err := base64.StdEncoding.DecodeString(text)
	must(t, err)
	reader, err := ipc.NewReader(bytes.NewReader(message))
	must(t, err)
	return file, reader.Schema(), message
}

// wantEnum checks the list of values in every file.
func wantEnum(t *testing.T, st lake.Store, files int, want string) {
	t.Helper()
	entries := laketest.List(t, st, "data/"+name+"/")
	if len(entries) != files {
		t.Fatalf("the files are %v", entries)
	}
	for _, e := range entries {
		data := laketest.Read(t, st, e.Name)
		_, schema, message := readFooter(t, data)
		field := schema.Field(1)
		if list, isList := field.Type.(*arrow.ListType); isList {
			field = list.ElemField()
		}
		got, _ := field.Metadata.GetValue("_PL_ENUM_VALUES2")
		if got != want || bytes.Contains(slices.Concat(message, data), []byte("ixote")) {
			t.Errorf("%s lists %q, want %q and no trace of the erased value", e.Name, got, want)
		}
	}
}

func TestEraseTakesAValueOutOfTheEnumOfEveryFile(t *testing.T) {
	const before, after = "5;Panza7;unu;sed7;Quixote", "5;Panza7;unu;sed"
	for guard, choices := range map[string][][]string{"name = Quixote": {nil, {"name"}}, "id = a0": {{"name"}}} {
		for _, columns := range choices {
			st := laketest.NewMemory(laketest.Copying)
			erase := func() {
				_, err := retain.Erase(t.Context(), st, name, guards(t, guard), columns, confirmed())
				must(t, err)
			}
			writeEnum(t, st, "a", before, "Quixote", "Panza")
			writeEnum(t, st, "b", before, "Panza")
			erase()
			wantEnum(t, st, 2, after)

			writeEnum(t, st, "c", before, "Panza")
			if _, err := compact.Run(t.Context(), st, name, compact.Options{}); !errors.Is(err, intake.ErrDestroyed) {
				t.Fatalf("a file that lists the value again gave %v", err)
			}
			_, err := compact.Run(t.Context(), st, name, compact.Options{AllowDestroyed: true})
			must(t, err)
			erase()
			wantEnum(t, st, 3, after)
		}
	}
}

// writeNestedEnum stores a file with a row for each list of names, which are of an Enum.
func writeNestedEnum(t *testing.T, st lake.Store, file, values string, lists ...[]string) {
	t.Helper()
	type stored struct {
		ID    string   `parquet:"id"`
		Names []string `parquet:"names,list" parquet-element:",dict"`
	}
	var rows []stored
	for i, names := range lists {
		rows = append(rows, stored{file + strconv.Itoa(i), names})
	}
	var schema, data bytes.Buffer
	enum := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint8, ValueType: arrow.BinaryTypes.String}
	item := arrow.Field{Name: "item", Type: enum, Metadata: arrow.MetadataFrom(map[string]string{"_PL_ENUM_VALUES2": values})}
	fields := []arrow.Field{{Name: "id", Type: arrow.BinaryTypes.String}, {Name: "names", Type: arrow.ListOfField(item)}}
	must(t, ipc.NewWriter(&schema, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
	must(t, parquet.Write(&data, rows, parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema.Bytes()))))
	laketest.Write(t, st, "data/"+name+"/"+file+".parquet", data.Bytes())
}

func TestEraseTakesAValueOutOfAnEnumInsideAList(t *testing.T) {
	const before = "5;Panza6;Rucio!6;unused7;Quixote"
	st := laketest.NewMemory(laketest.Copying)
	writeNestedEnum(t, st, "a", before, []string{"Panza", "Panza"}, nil, []string{"Rucio!", "Quixote"}, []string{"Rucio!"})
	writeNestedEnum(t, st, "b", before, []string{"Panza"})
	_, err := retain.Erase(t.Context(), st, name, guards(t, "id = a2"), nil, confirmed())
	must(t, err)
	_, err = retain.Erase(t.Context(), st, name, guards(t, "id = Quixote"), nil, confirmed())
	must(t, err)
	wantEnum(t, st, 2, "5;Panza6;Rucio!6;unused")

	// Polars cannot read an enum without its dictionary.
	for _, e := range laketest.List(t, st, "data/"+name+"/") {
		file, err := parquet.OpenFile(bytes.NewReader(laketest.Read(t, st, e.Name)), e.Size)
		must(t, err)
		if file.Metadata().RowGroups[0].Columns[1].MetaData.DictionaryPageOffset == 0 {
			t.Errorf("%s has no dictionary", e.Name)
		}
	}
}

func TestTheFileThatKeepsTheSchemaLacksAnErasedEnumValue(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writeEnum(t, st, "a", "5;Panza7;Quixote", "Quixote")
	opts := confirmed()
	opts.EveryRow = true
	_, err := retain.Erase(t.Context(), st, name, guards(t, "name = Quixote"), nil, opts)
	must(t, err)
	wantEnum(t, st, 1, "5;Panza")
}

func TestEraseLeavesAValueThatTheJobHasAddedToItsEnum(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writeEnum(t, st, "a", "5;Panza", "Panza", "Panza")
	writeEnum(t, st, "b", "5;Panza3;new", "Panza")
	_, err := retain.Erase(t.Context(), st, name, guards(t, "id = a0"), nil, confirmed())
	must(t, err)
	writeEnum(t, st, "c", "5;Panza3;new", "new")
	_, err = compact.Run(t.Context(), st, name, compact.Options{})
	must(t, err)
}

// writeOrdered stores a file with a row for each name, which are categories in the order of their first use.
func writeOrdered(t *testing.T, st lake.Store, file string, names ...string) {
	t.Helper()
	ordered := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String, Ordered: true}
	writeNames(t, st, file, arrow.Field{Name: "name", Type: ordered}, names)
}

// wantCategories checks the dictionary of each file, in any order of files.
func wantCategories(t *testing.T, st lake.Store, want ...string) {
	t.Helper()
	var got []string
	for _, e := range laketest.List(t, st, "data/"+name+"/") {
		file, err := parquet.OpenFile(bytes.NewReader(laketest.Read(t, st, e.Name)), e.Size)
		must(t, err)
		pages := file.RowGroups()[0].ColumnChunks()[1].Pages()
		page, err := pages.ReadPage()
		must(t, err)
		var categories []string
		for i := range int32(page.Dictionary().Len()) {
			categories = append(categories, page.Dictionary().Index(i).String())
		}
		must(t, pages.Close())
		got = append(got, strings.Join(categories, "<"))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the categories are %q, want %q", got, want)
	}
}

func TestOrderedCategoriesLoseOnlyErasedValues(t *testing.T) {
	for _, columns := range [][]string{nil, {"name"}} {
		st := laketest.NewMemory(laketest.Copying)
		erase := func(guard string) {
			_, err := retain.Erase(t.Context(), st, name, guards(t, guard), columns, confirmed())
			must(t, err)
		}
		writeOrdered(t, st, "a", "low", "mid", "high")
		writeOrdered(t, st, "b", "low", "mid", "high")
		writeOrdered(t, st, "c", "high", "low")
		erase("id = a1")
		wantCategories(t, st, "high<low", "low<mid<high", "low<mid<high")
		erase("name = mid")
		wantCategories(t, st, "high<low", "low<high", "low<high")

		_, err := compact.Run(t.Context(), st, name, compact.Options{Rewritten: intake.Add})
		must(t, err)
		wantCategories(t, st, "high<low", "low<high")
	}
}

func TestAGradeThatOnlyErasedRowsHadStaysListedUntilAGuardNamesIt(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writeOrdered(t, st, "a", "low", "mid", "high")
	result, err := retain.Erase(t.Context(), st, name, guards(t, "id = a1"), nil, confirmed())
	must(t, err)
	wantCategories(t, st, "low<mid<high")
	if places := strings.Join(result.OutOfReach, "\n"); !strings.Contains(places, "categories of name") {
		t.Errorf("the places do not name the column: %s", places)
	}

	result, err = retain.Erase(t.Context(), st, name, guards(t, "name = mid"), nil, confirmed())
	must(t, err)
	wantCategories(t, st, "low<high")
	if notes := strings.Join(result.Notes, "\n"); !strings.Contains(notes, "categories of name") {
		t.Errorf("the notes do not name the column: %s", notes)
	}
}

func TestAFileThatListsAnErasedCategoryStopsTheRun(t *testing.T) {
	st := laketest.NewMemory(laketest.Copying)
	writeOrdered(t, st, "a", "Panza", "Quixote")
	_, err := retain.Erase(t.Context(), st, name, guards(t, "name = Quixote"), nil, confirmed())
	must(t, err)
	writeOrdered(t, st, "b", "Panza", "Quixote")
	if _, err := compact.Run(t.Context(), st, name, compact.Options{}); !errors.Is(err, intake.ErrDestroyed) {
		t.Fatalf("a file that lists the value again gave %v", err)
	}
}
