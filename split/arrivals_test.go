package split_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func TestOfTwoIdenticalNewFilesOneIsTakenIn(t *testing.T) {
	for _, region := range []string{"EU", "a new partition"} {
		for choice, copiesTaken := range map[intake.Choice]int{"": 1, intake.Add: 2} {
			s := splitSales(t)
			var late []row
			for id := range 10 {
				r := withID(s.month("2025-01")[0], fmt.Sprint(9000+id))
				r["region"], r["sold"] = region, "2025-01-31"
				late = append(late, r)
			}
			s.produce(t, "first-try.parquet", late...)
			s.produce(t, "second-try.parquet", late...)
			for range copiesTaken {
				s.rows = append(s.rows, late...)
			}
			mustSplit(t, s, split.Options{Rewritten: choice})
			s.wantBefore(t, midDecember)
			if got := len(s.removed(t)); got != (2-copiesTaken)*len(late) {
				t.Errorf("in %s with %q, %d rows were set aside", region, choice, got)
			}
		}
	}
}

func TestTinyEqualFilesMayHoldRowsOfTheirOwn(t *testing.T) {
	s := splitSales(t)
	sale := withID(s.month("2025-01")[0], "7")
	sale["sold"] = "2025-01-31"
	s.produce(t, "part-0.parquet", sale)
	s.produce(t, "part-1.parquet", sale)
	s.wantKeptOut(t, "", "rows that other new files have too", "--rewritten add")
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
	s.rows = append(s.rows, sale, sale)
	s.wantBefore(t, midDecember)
}

func TestABatchDoesNotReplaceAFileWhoseOnlyRowItRepeats(t *testing.T) {
	s := splitSales(t)
	sale := withID(s.month("2025-01")[0], "7")
	sale["sold"] = "2025-01-31"
	s.produce(t, "batch-1.parquet", sale)
	mustSplit(t, s, split.Options{})
	s.produce(t, "batch-2.parquet", sale, withID(sale, "8"))
	s.wantKeptOut(t, "", "batch-2.parquet", "--rewritten add")
}

func TestOldRowsThatACompactionTookInWaitForTheNextSplit(t *testing.T) {
	s := splitAppendedSales(t)
	late := withID(s.month("2023-04")[0], "7")
	s.produce(t, "late.parquet", late)
	s.rows = append(s.rows, late)
	_, err := compact.Run(t.Context(), s, name, compact.Options{})
	must(t, err)

	v, err := audit.Verify(t.Context(), s, name, audit.Options{})
	must(t, err)
	if len(v.Problems) > 0 {
		t.Errorf("got the problems %+v", v.Problems)
	}
	wantText(t, strings.Join(v.Notes, "\n"), "the next split archives 1 row")
	expiry, err := retain.Expire(t.Context(), s, name, "2024-01-01", retain.Options{Reason: "too old"})
	must(t, err)
	wantText(t, strings.Join(expiry.Notes, "\n"), "run split, and then expire again")

	mustSplit(t, s, split.Options{})
	s.wantBefore(t, midDecember)
}

// writeShape writes a file whose one row has no values.
func writeShape(t *testing.T, st lake.Store, file string, columns parquet.Group) {
	t.Helper()
	var data bytes.Buffer
	schema := parquet.NewSchema("schema", columns)
	w := parquet.NewWriter(&data, schema)
	var nulls parquet.Row
	for column := range schema.Columns() {
		nulls = append(nulls, parquet.NullValue().Level(0, 0, column))
	}
	_, err := w.WriteRows([]parquet.Row{nulls})
	must(t, errors.Join(err, w.Close()))
	laketest.Write(t, st, root+"/"+file, data.Bytes())
}

// nullType is what PyArrow writes for a column that has no values.
type nullType struct{ parquet.Type }

func (nullType) LogicalType() *format.LogicalType {
	return &format.LogicalType{Value: &format.NullType{}}
}

func (nullType) ConvertedType() *deprecated.ConvertedType { return nil }

func TestColumnsWithoutATypeCountAsNull(t *testing.T) {
	s := salesInMemory(t)
	untyped := parquet.Optional(parquet.Leaf(nullType{parquet.Int32Type}))
	writeShape(t, s, "year=2023/month=4/region=EU/blank.parquet", parquet.Group{"id": untyped, "sold": untyped})
	opts := by("sold", "2030-01-01")
	opts.Rule.Where = guards(t, "id >= 0")
	result := mustSplit(t, s, opts)
	if want := mustSplit(t, salesInMemory(t), opts); result.ArchivedRows != want.ArchivedRows || result.LiveRows != want.LiveRows+1 {
		t.Errorf("got %+v, want one more live row than %+v", result.Summary, want.Summary)
	}
	found, err := retain.Find(t.Context(), s, name, guards(t, "id = "+s.rows[0]["id"]), calendar.Zone{}, 10)
	must(t, err)
	if found.Matches != 1 {
		t.Errorf("found %d rows, want 1", found.Matches)
	}
}

func TestANestedColumnIsNotCalledUnknown(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	writeShape(t, st, "a.parquet", parquet.Group{"address": parquet.Optional(parquet.Group{"city": parquet.String()})})
	_, err := retain.Find(t.Context(), st, name, guards(t, "address = Bonn"), calendar.Zone{}, 10)
	if !errors.Is(err, lake.ErrInvalid) {
		t.Fatalf("got %v, want a refusal", err)
	}
	wantText(t, err.Error(), `"address" is nested`)
}

func TestAnIndexThatIsOnlyInTheFooterIsNotLost(t *testing.T) {
	for index, refused := range map[string]bool{
		`{"kind": "range", "name": "entry", "start": 5, "stop": 7, "step": 1}`:  true,
		`{"kind": "range", "name": "entry", "start": 9, "stop": 6, "step": -2}`: true,
		`{"kind": "range", "name": "entry", "start": 5, "stop": 9, "step": 1}`:  false,
		`{"kind": "range", "name": null, "start": 0, "stop": 2, "step": 1}`:     false,
		`"sold"`: false,
	} {
		type sale struct {
			Sold string `parquet:"sold"`
		}
		var data bytes.Buffer
		must(t, parquet.Write(&data, []sale{{"2026-01-01"}, {"2020-01-01"}}, parquet.KeyValueMetadata("pandas", `{"index_columns": [`+index+`]}`)))
		for command, do := range map[string]func(context.Context, lake.Store) error{
			"split": splitting(by("sold", cutoff)),
			"compact": func(ctx context.Context, st lake.Store) error {
				_, err := compact.Run(ctx, st, name, compact.Options{DateColumn: "sold", Rewritten: intake.Add})
				return err
			},
			"erase": func(ctx context.Context, st lake.Store) error {
				_, err := retain.Erase(ctx, st, name, guards(t, "sold = 2020-01-01"), nil, retain.Options{Reason: "request", Confirmed: true})
				return err
			},
		} {
			st := laketest.NewMemory(laketest.Renaming)
			laketest.Write(t, st, root+"/a.parquet", data.Bytes())
			err := do(t.Context(), st)
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), "index=True") {
				t.Errorf("%s with the index %s: %v", command, index, err)
			}
		}
	}
}
