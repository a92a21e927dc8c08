package manifest_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/manifest"
)

// definitionOf takes attributes as "name|display name".
func definitionOf(t *testing.T, attributes ...string) *manifest.Definition {
	t.Helper()
	for i, a := range attributes {
		name, display, _ := strings.Cut(a, "|")
		attributes[i] = fmt.Sprintf(`{"name":%q,"displayName":%q,"dataFormat":"String"}`, name, display)
	}
	d, err := manifest.ParseDefinition([]byte(withAttributes(strings.Join(attributes, ","))))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func withAttributes(list string) string {
	return "\xef\xbb\xbf" + `{"definitions":[{"entityName":"A-1","hasAttributes":[` + list + `]}]}`
}

func TestSystemColumnsUnderEveryNamingOption(t *testing.T) {
	for option, c := range map[string]struct{ attributes, want []string }{
		"default": {
			[]string{"Timestamp-10|Timestamp", "timestamp-0|timestamp", "systemId-2000000000|$systemId", "SystemCreatedAt-2000000001|SystemCreatedAt"},
			[]string{"timestamp-0", "systemId-2000000000", "SystemCreatedAt-2000000001"},
		},
		"no numbers": {
			[]string{"Timestamp|Timestamp", "timestamp|timestamp", "systemId|$systemId", "SystemCreatedAt|SystemCreatedAt"},
			[]string{"timestamp", "systemId", "SystemCreatedAt"},
		},
		"captions": {
			[]string{"Zeitstempel|timestamp", "SystemID|$systemId", "Erstelltam|SystemCreatedAt"},
			[]string{"Zeitstempel", "SystemID", "Erstelltam"},
		},
		"no display names": {[]string{"timestamp", "systemId", "SystemCreatedAt"}, []string{"timestamp", "systemId", "SystemCreatedAt"}},
	} {
		d := definitionOf(t, c.attributes...)
		for i, system := range []manifest.System{manifest.Timestamp, manifest.SystemID, manifest.CreatedAt} {
			if a, _ := d.System(system); a.Name != c.want[i] {
				t.Errorf("%s: %s is %q, want %q", option, system, a.Name, c.want[i])
			}
		}
	}
	if a, ok := definitionOf(t, "Company|Company").System(manifest.Company); ok {
		t.Errorf("the user's column %q was taken for $Company", a.Name)
	}
}

func TestFindForgivesSpelling(t *testing.T) {
	d := definitionOf(t, "PostingDate-4|Posting Date", "No-1|No.", "Address-2|Address", "Address2-3|Address 2",
		"Discount-5|Discount %", "Discount-6|Discount", "Code-7|Code", "Code-8|Code", "$Company|$Company", "Größe-9|Größe")
	for typed, want := range map[string]string{
		"PostingDate-4": "PostingDate-4", "postingdate-4": "PostingDate-4", "POSTINGDATE": "PostingDate-4",
		" Posting Date ": "PostingDate-4", "posting_date": "PostingDate-4", "Posting Date-4": "PostingDate-4",
		"no.": "No-1", "address 2": "Address2-3", "address-2": "Address-2", "discount %": "Discount-5",
		"company": "$Company", "GRÖßE": "Größe-9", "code-8": "Code-8",
	} {
		if a, err := d.Find(typed); a.Name != want {
			t.Errorf("%q: got %q (%v), want %q", typed, a.Name, err, want)
		}
	}
	for typed, want := range map[string]string{
		"code":          `column "code" is ambiguous; name one of: Code-7, Code-8`,
		"PostingDat":    `unknown column "PostingDat"; did you mean PostingDate-4?`,
		"Posted":        `unknown column "Posted"; choose from $Company, `,
		"PostingDate-5": "unknown column",
		"":              "unknown column",
	} {
		_, err := d.Find(typed)
		if _, ok := errors.AsType[*manifest.NameError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", typed, err, want)
		}
	}
}

func TestAttributes(t *testing.T) {
	const shaped = `"appliedTraits":["other",{"traitReference":"is.dataFormat.numeric.shaped","arguments":[{"name":"scale","value":%s}]}]`
	d, err := manifest.ParseDefinition([]byte(withAttributes(`{"name":"A","dataFormat":"guid","isPrimaryKey":true},` +
		`{"name":"B","dataFormat":"Decimal",` + fmt.Sprintf(shaped, `"2"`) + `},{"name":"C","dataFormat":"Decimal"}`)))
	if err != nil {
		t.Fatal(err)
	}
	want := []manifest.Attribute{
		{Name: "A", Format: manifest.GUID, PrimaryKey: true},
		{Name: "B", Format: manifest.Decimal, Scale: 2},
		{Name: "C", Format: manifest.Decimal, Scale: 5},
	}
	if !slices.Equal(d.Attributes, want) || !slices.Equal(d.PrimaryKey(), []string{want[0].Name}) {
		t.Errorf("got %+v", d.Attributes)
	}
	for list, want := range map[string]string{
		"":                          "no attributes",
		`{"name":"A"},{}`:           "attribute 2 has no name",
		`{"name":"A"},{"name":"A"}`: "twice",
		`{"name":"A","dataFormat":"Decimal",` + fmt.Sprintf(shaped, "99") + `}`: "scale 99",
	} {
		if _, err := manifest.ParseDefinition([]byte(withAttributes(list))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", list, err, want)
		}
	}
}

func TestRealExporterFiles(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join("..", "..", "shared", "samples", "cdm", name))
		if err != nil {
			t.Skipf("the sample files are not beside the repository: %v", err)
		}
		return data
	}
	for _, name := range []string{"Currency-4", "Customer-18", "PaymentTerms-3"} {
		d, err := manifest.ParseDefinition(read(manifest.DefinitionName(name)))
		if err != nil {
			t.Fatal(err)
		}
		if id, _ := d.System(manifest.SystemID); d.Name != name || id.Format != manifest.GUID || len(d.PrimaryKey()) != 1 {
			t.Errorf("%s: name %q, id %+v, key %+v", name, d.Name, id, d.PrimaryKey())
		}
	}
	text := string(read(manifest.DeltasName))
	m := parse(t, text)
	removeAndInsert(t, text, m.Entities())

	listing, _ := m.Listing("Currency-4")
	if got, want := manifest.DeltasListing("Currency-4", 0).JSON, strings.Join(strings.Fields(listing.JSON), ""); got != want {
		t.Errorf("a made-up entry is\n%s\nand the exporter's\n%s", got, want)
	}
}
