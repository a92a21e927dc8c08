package split_test

import (
	"bytes"
	"errors"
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

func TestARespelledPartitionStopsUntilTheStoredOneIsEmptied(t *testing.T) {
	for stored, respelled := range map[string]string{"k=2023": "k=2023.0", "k=True": "k=true", "k=2023-04-05": "k=2023-04-05 00%3A00%3A00"} {
		st := splitFrame(t, stored+"/a.parquet", nil, intake.Add)
		writeFrame(t, st, respelled+"/a.parquet", 0, nil, 1, 2)
		wantStop(t, st, "", intake.ErrRepeats)
		wantStop(t, st, intake.Replace, intake.ErrRepeats)
		writeFrame(t, st, stored+"/empty.parquet", 0, nil)
		if result := mustSplit(t, st, split.Options{Rewritten: intake.Replace}); result.ArchivedRows != 2 {
			t.Errorf("%s and %s have %d rows", stored, respelled, result.ArchivedRows)
		}
	}
}

func TestAJobThatAddsIsAskedOnceAboutCodesThatLookAlike(t *testing.T) {
	st := splitFrame(t, "v=1.1/a.parquet", nil, intake.Add)
	writeFrame(t, st, "v=1.10/a.parquet", 0, nil, 3)
	mustSplit(t, st, split.Options{Rewritten: intake.Add})
	writeFrame(t, st, "v=1.100/a.parquet", 0, nil, 4)
	mustSplit(t, st, split.Options{})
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
