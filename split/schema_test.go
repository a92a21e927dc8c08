package split_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/split"
)

func writeAmount[T int32 | int64 | float64](t *testing.T, st lake.Store, amount T, currency string) {
	t.Helper()
	type sale struct {
		Sold   time.Time `parquet:"sold"`
		Amount T         `parquet:"amount"`
	}
	var data bytes.Buffer
	rows := []sale{{time.Date(2024, 6, 1, 0, 0, 0, 0, time.UTC), amount}}
	must(t, parquet.Write(&data, rows, parquet.KeyValueMetadata("currency", currency)))
	laketest.Write(t, st, root+"/sales.parquet", data.Bytes())
}

func TestTheFileOfASideWithoutRowsFollowsTheOthersSchema(t *testing.T) {
	for _, cutoff := range []calendar.Day{"2024-01-01", "2025-01-01"} {
		st := laketest.NewMemory(laketest.Renaming)
		writeAmount(t, st, int64(1), "EUR")
		mustSplit(t, st, by("sold", cutoff))
		for amount, currency := range []string{"EUR", "USD"} {
			writeAmount(t, st, float64(amount)+0.5, currency)
			mustSplit(t, st, split.Options{Rewritten: intake.Replace})
			var files int
			for _, e := range laketest.List(t, st, root+"/") {
				if e.Size == 0 {
					continue // the marker
				}
				files++
				file, err := parquet.OpenFile(bytes.NewReader(laketest.Read(t, st, e.Name)), e.Size)
				must(t, err)
				column, _ := file.Schema().Lookup("amount")
				if label, _ := file.Lookup("currency"); column.Node.Type().Kind() != parquet.Double || label != currency {
					t.Errorf("%s has %v in %s, want doubles in %s", e.Name, column.Node.Type(), label, currency)
				}
			}
			if files != 2 {
				t.Errorf("the two sides have %d files", files)
			}
		}
	}
}

func TestAFileThatComesAgainWithAnotherTypeOrLabelReplacesTheStoredOne(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Replace, intake.ReplaceFiles} {
		st := laketest.NewMemory(laketest.Renaming)
		wantRepeats := func(want int) {
			t.Helper()
			result := mustSplit(t, st, split.Options{Rewritten: choice})
			if out := result.Outcome.Record.Account.Out; len(result.Repeated) != want || out[entity.Replaced].Total() != int64(1-want) {
				t.Errorf("under %s, these rows left: %v; want %d repeated files", choice, out, want)
			}
		}
		writeAmount(t, st, int32(1), "EUR")
		mustSplit(t, st, by("sold", "2025-01-01"))
		writeAmount(t, st, int64(1), "EUR")
		wantRepeats(0)
		writeAmount(t, st, int64(1), "USD")
		wantRepeats(0)
		writeAmount(t, st, int64(1), "USD")
		wantRepeats(1)
	}
}

func TestAFileThatComesAgainWithAnotherLabelIsNotDropped(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	writeAmount(t, st, int64(1), "EUR")
	mustSplit(t, st, by("sold", "2025-01-01"))
	writeAmount(t, st, int64(1), "USD")
	if _, err := split.Run(t.Context(), st, name, split.Options{}); !errors.Is(err, intake.ErrRepeats) {
		t.Errorf("the split ended with %v", err)
	}
}

func TestACodeThatGainsALeadingZeroDoublesNoRow(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	writeAmount(t, st, int64(1), "EUR")
	data := laketest.Read(t, st, root+"/sales.parquet")
	laketest.Delete(t, st, root+"/sales.parquet")
	laketest.Write(t, st, root+"/mm=4/a.parquet", data)
	mustSplit(t, st, by("sold", "2025-01-01"))
	laketest.Write(t, st, root+"/mm=04/a.parquet", data)
	for _, opts := range []split.Options{{}, {Rewritten: intake.Replace}} {
		if _, err := split.Run(t.Context(), st, name, opts); !errors.Is(err, intake.ErrRepeats) {
			t.Errorf("under %q, the split ended with %v", opts.Rewritten, err)
		}
	}
	if result := mustSplit(t, st, answering(intake.Different, "")); result.ArchivedRows != 2 {
		t.Errorf("%d rows are archived, want those of both codes", result.ArchivedRows)
	}
}
