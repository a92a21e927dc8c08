package split_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/split"
)

// frameRow is a row of a pandas frame that was filtered before it was written.
type frameRow struct {
	Sold  string   `parquet:"sold"`
	ID    int64    `parquet:"id"`
	Share *float64 `parquet:"share,optional"`
	Index int64    `parquet:"__index_level_0__"`
}

func writeFrame(t *testing.T, st lake.Store, file string, firstIndex int64, share *float64, ids ...int64) {
	t.Helper()
	var rows []frameRow
	for i, id := range ids {
		rows = append(rows, frameRow{"2024-06-01", id, share, firstIndex + int64(i)})
	}
	var data bytes.Buffer
	must(t, parquet.Write(&data, rows))
	laketest.Write(t, st, root+"/"+file, data.Bytes())
}

// splitFrame returns a dataset with the ids 1 and 2 in a file, split under a choice.
func splitFrame(t *testing.T, file string, share *float64, choice intake.Choice) lake.Store {
	t.Helper()
	st := laketest.NewMemory(laketest.Renaming)
	writeFrame(t, st, file, 0, share, 1, 2)
	opts := by("sold", "2025-01-01")
	opts.Rewritten = choice
	mustSplit(t, st, opts)
	return st
}

func wantStop(t *testing.T, st lake.Store, choice intake.Choice, want error) {
	t.Helper()
	if _, err := split.Run(t.Context(), st, name, split.Options{Rewritten: choice}); !errors.Is(err, want) {
		t.Errorf("under %q, the split ended with %v", choice, err)
	}
}

func TestAStopThatAdvisesAChoiceNamesTheOtherNewFiles(t *testing.T) {
	for about, files := range map[string]map[string][]int64{
		"copy":         {"k=2/a": {3}, "k=2/b": {3}},
		"two versions": {"k=2/a": {3}, "k=2/b": {3, 4}},
		"stored rows":  {"k=3/b": {7, 8}},
	} {
		t.Run(about, func(t *testing.T) {
			st := splitFrame(t, "k=1/a.parquet", nil, intake.Add)
			writeFrame(t, st, "k=3/a.parquet", 0, nil, 7)
			mustSplit(t, st, split.Options{})
			writeFrame(t, st, "k=1/b.parquet", 0, nil, 5)
			for file, ids := range files {
				writeFrame(t, st, file+".parquet", 0, nil, ids...)
			}
			_, err := split.Run(t.Context(), st, name, split.Options{})
			wantText(t, fmt.Sprint(err), "other new files (1, such as "+root+"/k=1/b.parquet)")
		})
	}
}

func TestNullForNaNStopsARunAndIsNotDropped(t *testing.T) {
	type row struct {
		Sold  string   `parquet:"sold"`
		Share *float64 `parquet:"share,optional"`
	}
	for _, file := range []string{"a.parquet", "b.parquet"} {
		st := laketest.NewMemory(laketest.Renaming)
		write := func(file string, share *float64) {
			var data bytes.Buffer
			must(t, parquet.Write(&data, []row{{"2024-06-01", share}}))
			laketest.Write(t, st, root+"/"+file, data.Bytes())
		}
		write("a.parquet", new(math.NaN()))
		opts := by("sold", "2025-01-01")
		opts.Rewritten = intake.Add
		mustSplit(t, st, opts)
		write(file, nil)
		wantStop(t, st, "", intake.ErrRepeats)
	}
}

func TestRowsAtOtherPositionsStopARunAndAreNotDropped(t *testing.T) {
	for _, file := range []string{"a.parquet", "b.parquet"} {
		st := splitFrame(t, "a.parquet", nil, intake.Add)
		writeFrame(t, st, file, 5, nil, 1, 2)
		wantStop(t, st, "", intake.ErrRepeats)
	}
	st := splitFrame(t, "a.parquet", nil, intake.Replace)
	writeFrame(t, st, "b.parquet", 0, nil, 1, 2)
	writeFrame(t, st, "c.parquet", 5, nil, 1, 2)
	wantStop(t, st, intake.Replace, intake.ErrRepeats)
}

func TestAnErasedRowIsKnownInAnotherForm(t *testing.T) {
	nan := new(math.NaN())
	for about, c := range map[string]struct {
		folder        string
		firstIndex    int64
		before, after *float64
	}{
		"position": {"k=7.0", 5, nil, nil}, "partition": {"k=7", 0, nil, nil},
		"NaN for null": {"k=7.0", 0, nil, nan}, "null for NaN": {"k=7.0", 0, nan, nil},
	} {
		t.Run(about, func(t *testing.T) {
			st := splitFrame(t, "k=7.0/a.parquet", c.before, intake.Add)
			must(t, (&sales{Store: st}).erase(t, "1"))
			writeFrame(t, st, c.folder+"/b.parquet", c.firstIndex, c.after, 1)
			wantStop(t, st, intake.Add, intake.ErrDestroyed)
		})
	}
}
