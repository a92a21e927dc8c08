package compact

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/split"
)

const salesRoot = "data/" + name

// newSales returns a dataset of five partitions with three files in each, and the
// rows of each of those.
func newSales(t *testing.T) (*books, fixtures.Dataset, [3][]row) {
	t.Helper()
	b := &books{Store: laketest.NewMemory(laketest.Renaming), t: t}
	d, template := fixtures.Sales(salesRoot, fixtures.Writers()[1])
	var files [3][]row
	for i := range files {
		for _, r := range template {
			r = maps.Clone(r)
			r["id"] = fmt.Sprint(i+1) + r["id"]
			files[i] = append(files[i], r)
		}
		d.Writer.File = fmt.Sprintf("data_%d.parquet", i)
		b.must(d.Write(t.Context(), b, files[i]))
	}
	return b, d, files
}

func TestEachPartitionIsCompactedByItself(t *testing.T) {
	for _, column := range []string{"year,month", "sold"} {
		b, _, files := newSales(t)
		_, err := split.Run(t.Context(), b, name, split.Options{Rule: rule.Rule{Column: column, Before: "2025-01-01"}})
		b.must(err)
		for _, opts := range []Options{{}, {Archive: true}} {
			_, err := Run(t.Context(), b, name, opts)
			b.must(err)
		}
		all := append(append(files[0], files[1]...), files[2]...)
		readback.WantPartitionedSides(t, b, salesRoot, all, readback.Before("sold", "2025-01-01"))
		if got := laketest.List(t, b, salesRoot+"/archive/"); len(got) != 3 {
			t.Errorf("by %s, the archive has %d files in its 3 partitions", column, len(got))
		}
	}
}

func TestAFileThatIsWrittenAgainIsNotJoinedWithItsRows(t *testing.T) {
	b, d, files := newSales(t)
	all := append(append(files[0], files[1]...), files[2]...)
	opts := Options{DateColumn: "year,month", Rewritten: intake.Add}
	for range 2 {
		_, err := Run(t.Context(), b, name, opts)
		b.must(err)
		readback.WantRows(t, "compacted", readback.Partitioned(t, b, salesRoot), all)
		b.must(d.Write(t.Context(), b, files[2]))
	}
	files[2][1]["amount"] = "1"
	b.must(d.Write(t.Context(), b, files[2]))
	if _, err := Run(t.Context(), b, name, opts); !errors.Is(err, intake.ErrRepeats) {
		t.Errorf("got %v", err)
	}
}

func TestAProducerCanStillOverwriteItsFiles(t *testing.T) {
	b, d, files := newSales(t)
	result, err := Run(t.Context(), b, name, Options{DateColumn: "year,month"})
	b.must(err)
	if !strings.Contains(strings.Join(result.Notes, ""), "run compact with --rewritten add") {
		t.Errorf("got the notes %q", result.Notes)
	}
	files[2][1]["amount"] = "1"
	b.must(d.Write(t.Context(), b, files[2]))
	readback.WantRows(t, "overwritten", readback.Partitioned(t, b, salesRoot), slices.Concat(files[:]...))
}

func TestFilesWithNestedColumnsStayAsTheyAre(t *testing.T) {
	b, _, _ := newSales(t)
	type tagged struct {
		ID   int32    `parquet:"id"`
		Tags []string `parquet:"tags,list"`
	}
	var nested bytes.Buffer
	b.must(parquet.Write(&nested, []tagged{{1, []string{"a", "b"}}}))
	laketest.Write(t, b, salesRoot+"/year=2025/month=01/region=EU/tagged.parquet", nested.Bytes())

	result, err := Run(t.Context(), b, name, Options{DateColumn: "year,month", Rewritten: intake.Add})
	b.must(err)
	if result.FilesAfter != 6 || !strings.Contains(strings.Join(result.Notes, ""), "tagged.parquet, have nested columns") {
		t.Errorf("got %+v", result)
	}
	isNested := func(file lake.Entry) bool { return bytes.Equal(laketest.Read(t, b, file.Name), nested.Bytes()) }
	if files := laketest.List(t, b, salesRoot+"/year=2025/"); len(files) != 2 || !slices.ContainsFunc(files, isNested) {
		t.Errorf("its partition holds %v", files)
	}
}
