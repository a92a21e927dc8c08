package split_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

func answering(answer intake.Lookalike, choice intake.Choice) split.Options {
	return split.Options{Lookalikes: intake.Lookalikes{"": answer}, Rewritten: choice}
}

type rowsIn = map[partition.Path]int64

func wantPartitions(t *testing.T, st lake.Store, want rowsIn) {
	t.Helper()
	s, err := entity.Load(t.Context(), st, name)
	must(t, err)
	must(t, s.Identify(t.Context(), st))
	got := rowsIn{}
	for _, f := range s.Files {
		got[f.Partition] += f.Rows
	}
	if !maps.Equal(got, want) {
		t.Errorf("the partitions have the rows %v, want %v", got, want)
	}
}

// liveFrame returns a split dataset whose job has written the ids 1 and 2 to a file in data/, where it still lies.
func liveFrame(t *testing.T, file string) *laketest.Memory {
	t.Helper()
	st := laketest.NewMemory(laketest.Renaming)
	writeFrame(t, st, "data/"+file, 0, nil, 1, 2)
	mustSplit(t, st, by("sold", "2020-01-01"))
	return st
}

func TestARespelledPartitionStopsUntilItIsCalledTheSame(t *testing.T) {
	for stored, respelled := range map[string]string{"k=2023": "k=2023.0", "k=2.0": "k=2", "k=True": "k=true", "k=2023-04-05": "k=2023-04-05 00%3A00%3A00"} {
		st := splitFrame(t, stored+"/a.parquet", nil, intake.Add)
		writeFrame(t, st, respelled+"/a.parquet", 0, nil, 1, 2, 3)
		for _, choice := range []intake.Choice{"", intake.Add, intake.Replace, intake.ReplaceFiles, intake.ReplaceLive} {
			wantStop(t, st, choice, intake.ErrRepeats)
		}
		_, err := split.Run(t.Context(), st, name, answering(intake.Same, ""))
		wantText(t, fmt.Sprint(err), "give --lookalikes k=same again")
		mustSplit(t, st, answering(intake.Same, intake.ReplaceFiles))
		wantPartitions(t, st, rowsIn{partition.Path(stored): 3})

		writeFrame(t, st, respelled+"/a.parquet", 0, nil, 7)
		mustSplit(t, st, split.Options{Rewritten: intake.ReplaceFiles})
		wantPartitions(t, st, rowsIn{partition.Path(stored): 1})
	}
}

func TestARespelledFileMeetsTheFilesThatItsJobCouldNotTouch(t *testing.T) {
	const stops = 0
	for _, c := range []struct {
		choice intake.Choice
		file   string
		rows   int64
	}{
		{"", "a", stops}, {"", "b", stops}, {intake.Add, "b", 5}, {intake.Replace, "b", 3},
		{intake.ReplaceLive, "b", 3}, {intake.ReplaceFiles, "a", 3}, {intake.ReplaceFiles, "b", 5},
	} {
		t.Run(string(c.choice)+" "+c.file, func(t *testing.T) {
			st := liveFrame(t, "k=7/a.parquet")
			writeFrame(t, st, "data/k=7.0/"+c.file+".parquet", 0, new(0.5), 1, 2, 3)
			_, err := split.Run(t.Context(), st, name, answering(intake.Same, c.choice))
			if c.rows == stops {
				if !errors.Is(err, intake.ErrRepeats) {
					t.Errorf("the split ended with %v", err)
				}
				return
			}
			must(t, err)
			wantPartitions(t, st, rowsIn{"k=7": c.rows})
		})
	}
}

func TestRespellingSurvivesEveryCrash(t *testing.T) {
	eachKindOfStore(t, func(t *testing.T, moves laketest.Moves) {
		start := liveFrame(t, "k=7/a.parquet")
		writeFrame(t, start, "data/k=7.0/b.parquet", 0, nil, 1, 2, 3)
		laketest.Sweep{
			New: func(t *testing.T) lake.Store { return laketest.Copy(t, start, moves) },
			Run: func(ctx context.Context, st lake.Store) error {
				_, err := split.Run(ctx, st, name, answering(intake.Same, intake.ReplaceLive))
				return err
			},
			Interrupted: func(*testing.T, lake.Store) {},
			Finished:    func(t *testing.T, st lake.Store) { wantPartitions(t, st, rowsIn{"k=7": 3}) },
		}.Crashes(t)
	})
}

func TestTwoNewSpellingsAreBothTakenInOnlyAsAdditions(t *testing.T) {
	for _, st := range []lake.Store{laketest.NewMemory(laketest.Renaming), splitFrame(t, "k=2/a.parquet", nil, "")} {
		writeFrame(t, st, "k=2/b.parquet", 0, nil, 10)
		writeFrame(t, st, "k=2.0/b.parquet", 0, nil, 11)
		opts := by("sold", "2025-01-01")
		_, err := split.Run(t.Context(), st, name, opts)
		wantText(t, fmt.Sprint(err), "--lookalikes k=same")
		opts.Lookalikes = intake.Lookalikes{"": intake.Same}
		for _, opts.Rewritten = range []intake.Choice{"", intake.Replace, intake.ReplaceFiles, intake.ReplaceLive} {
			_, err := split.Run(t.Context(), st, name, opts)
			wantText(t, fmt.Sprint(err), "in two spellings")
		}
		opts.Rewritten = intake.Add
		result := mustSplit(t, st, opts)
		wantPartitions(t, st, rowsIn{"k=2": result.ArchivedRows})
	}
}

func TestAnAnswerHoldsForItsKeyAlone(t *testing.T) {
	st := splitFrame(t, "v=1.1/k=7/a.parquet", nil, intake.Replace)
	writeFrame(t, st, "v=1.10/k=7/a.parquet", 0, nil, 1, 2)
	mustSplit(t, st, answering(intake.Different, intake.Replace))
	writeFrame(t, st, "v=1.100/k=7/a.parquet", 0, nil, 4)
	mustSplit(t, st, split.Options{Rewritten: intake.Replace})
	writeFrame(t, st, "v=1.10/k=7.0/a.parquet", 0, nil, 1, 2, 3)
	wantStop(t, st, intake.Replace, intake.ErrRepeats)
	mustSplit(t, st, answering(intake.Same, intake.Replace))
	wantPartitions(t, st, rowsIn{"v=1.1/k=7": 2, "v=1.10/k=7": 3, "v=1.100/k=7": 1})
}

func TestACompactionTakesTheAnswerForADatasetThatIsNotSplit(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	writeFrame(t, st, "k=7/a.parquet", 0, nil, 1, 2)
	opts := compact.Options{Rewritten: intake.Add}
	_, err := compact.Run(t.Context(), st, name, opts)
	must(t, err)
	writeFrame(t, st, "k=7.0/b.parquet", 0, nil, 3)
	_, err = compact.Run(t.Context(), st, name, opts)
	wantText(t, fmt.Sprint(err), "--lookalikes k=same")
	opts.Lookalikes = intake.Lookalikes{"": intake.Same}
	_, err = compact.Run(t.Context(), st, name, opts)
	must(t, err)
	wantPartitions(t, st, rowsIn{"k=7": 3})
}

func guardsOf(t *testing.T, text string) []rule.Guard {
	t.Helper()
	var g rule.Guard
	must(t, g.UnmarshalText([]byte(text)))
	return []rule.Guard{g}
}

func eraseWhere(t *testing.T, st lake.Store, guard string) {
	t.Helper()
	_, err := retain.Erase(t.Context(), st, name, guardsOf(t, guard), nil, retain.Options{Confirmed: true, Reason: "asked"})
	must(t, err)
}

func TestGuardsTellCodesApart(t *testing.T) {
	for guard, left := range map[string]rowsIn{"k = 07": {"k=7": 2, "k=8": 1}, "k = 7": {"k=07": 1, "k=8": 1}, "k != 7": {"k=7": 2}} {
		st := laketest.NewMemory(laketest.Renaming)
		writeFrame(t, st, "k=7/a.parquet", 0, nil, 1, 2)
		writeFrame(t, st, "k=07/a.parquet", 0, nil, 3)
		writeFrame(t, st, "k=8/a.parquet", 0, nil, 4)
		opts := by("sold", "2025-01-01")
		opts.Rule.Where, opts.Lookalikes = guardsOf(t, guard), intake.Lookalikes{"": intake.Different}
		if got := mustSplit(t, st, opts).LiveRows; got != left["k=7"]+left["k=07"]+left["k=8"] {
			t.Errorf("%s leaves %d rows live", guard, got)
		}
		eraseWhere(t, st, guard)
		if result := mustSplit(t, st, split.Options{}); result.ArchivedRows != 0 || result.LiveRows != left["k=7"]+left["k=07"]+left["k=8"] {
			t.Errorf("erasing %s leaves %d live and %d archived rows", guard, result.LiveRows, result.ArchivedRows)
		}
	}
}

func TestAnErasureStopsOnlyTheFilesOfItsCode(t *testing.T) {
	for _, knownBefore := range []bool{true, false} {
		st := splitFrame(t, "k=07/a.parquet", nil, intake.Add)
		codes, id := split.Options{Lookalikes: intake.Lookalikes{"k": intake.Different}}, int64(5)
		if knownBefore {
			mustSplit(t, st, codes)
			id = 1 // then even equal rows are told apart
		}
		eraseWhere(t, st, "id = 1")
		writeFrame(t, st, "k=7/a.parquet", 0, nil, id)
		mustSplit(t, st, codes)
		writeFrame(t, st, "k=07/b.parquet", 0, nil, 1)
		wantStop(t, st, "", intake.ErrDestroyed)
		writeFrame(t, st, "k=07/b.parquet", 0, new(0.5), 1, 2)
		wantStop(t, st, intake.Replace, intake.ErrDestroyed)
	}
}

func TestEachValueTakesItsStoredSpellingUnderAnyParent(t *testing.T) {
	for _, isSplit := range []bool{true, false} {
		st := laketest.NewMemory(laketest.Renaming)
		opts := by("sold", "2025-01-01")
		writeFrame(t, st, "y=2025/m=6/a.parquet", 0, nil, 1)
		if isSplit {
			mustSplit(t, st, opts)
		}
		writeFrame(t, st, "y=2025.0/m=7.0/a.parquet", 0, nil, 2)
		writeFrame(t, st, "y=2026.0/m=6.0/a.parquet", 0, nil, 3)
		_, err := split.Run(t.Context(), st, name, opts)
		wantText(t, fmt.Sprint(err), "y=2025.0 may be y=2025 ")
		opts.Lookalikes = intake.Lookalikes{"": intake.Same}
		mustSplit(t, st, opts)
		wantPartitions(t, st, rowsIn{"y=2025/m=6": 1, "y=2025/m=7": 1, "y=2026/m=6": 1})
	}
}

func TestAnErasureDoesNotGuessWhatLookalikesMean(t *testing.T) {
	for _, c := range []struct {
		guard  string
		answer intake.Lookalike
		left   rowsIn
	}{
		{"k = 07", intake.Different, rowsIn{"y=1/k=7": 1, "y=2/k=8": 1}},
		{"k = 07", intake.Same, rowsIn{"y=2/k=8": 1}},
		{"k != 7", intake.Different, rowsIn{"y=1/k=7": 1}},
		{"k = 008", intake.Different, rowsIn{"y=1/k=7": 1, "y=2/k=07": 1, "y=2/k=8": 1}},
	} {
		st := laketest.NewMemory(laketest.Renaming)
		for i, folder := range []string{"y=1/k=7", "y=2/k=07", "y=2/k=8"} {
			writeFrame(t, st, folder+"/a.parquet", 0, nil, int64(i))
		}
		_, err := retain.Erase(t.Context(), st, name, guardsOf(t, c.guard), nil, retain.Options{Confirmed: true, Reason: "asked"})
		wantText(t, fmt.Sprint(err), "run compact with --lookalikes k=same")
		_, err = compact.Run(t.Context(), st, name, compact.Options{Lookalikes: intake.Lookalikes{"k": c.answer}})
		must(t, err)
		eraseWhere(t, st, c.guard)
		wantPartitions(t, st, c.left)
	}
}

func TestCallingStoredCodesTheSameIsReported(t *testing.T) {
	st := splitFrame(t, "k=7/a.parquet", nil, intake.Add)
	writeFrame(t, st, "k=07/a.parquet", 0, nil, 3)
	mustSplit(t, st, answering(intake.Different, ""))
	result := mustSplit(t, st, split.Options{Lookalikes: intake.Lookalikes{"k": intake.Same}})
	wantText(t, fmt.Sprint(result.Notes), "k=7 and k=07 are both stored")
}

func TestOnlyAPartOfTimeIsSurelyPadded(t *testing.T) {
	for _, c := range []struct {
		folder, other, column, guard string
		asks                         bool
	}{
		{"k=7", "k=8", "sold", "k = 07", true}, {"k=07", "k=8", "sold", "k != 7", true}, {"k=7", "k=8", "sold", "k = 007", true},
		{"month=04", "month=05", "sold", "month = 4", false}, {"y=2023/m=04", "y=2023/m=05", "y,m", "m = 4", false},
	} {
		st := laketest.NewMemory(laketest.Renaming)
		writeFrame(t, st, c.folder+"/a.parquet", 0, nil, 1)
		writeFrame(t, st, c.other+"/a.parquet", 0, nil, 2)
		opts := by(c.column, "2025-01-01")
		mustSplit(t, st, opts)
		opts.Rule.Where, opts.Unarchive = guardsOf(t, c.guard), true
		_, splitErr := split.Run(t.Context(), st, name, opts)
		_, eraseErr := retain.Erase(t.Context(), st, name, opts.Rule.Where, nil, retain.Options{Confirmed: true, Reason: "asked"})
		if !c.asks {
			must(t, errors.Join(splitErr, eraseErr))
			continue
		}
		wantText(t, fmt.Sprint(splitErr), "run split with --lookalikes k=same")
		wantText(t, fmt.Sprint(eraseErr), "run split with --lookalikes k=same")
		wantPartitions(t, st, rowsIn{partition.Path(c.folder): 1, partition.Path(c.other): 1})
		opts.Lookalikes = intake.Lookalikes{"k": intake.Different}
		mustSplit(t, st, opts)
	}
}

func TestALookalikeOfAnErasedPartitionIsAskedAbout(t *testing.T) {
	for _, id := range []int64{1, 5} { // an erased row, and another
		st := splitFrame(t, "k=7/a.parquet", nil, intake.Add)
		writeFrame(t, st, "k=8/a.parquet", 0, nil, 9)
		mustSplit(t, st, split.Options{})
		eraseWhere(t, st, "k = 7")
		writeFrame(t, st, "k=07/b.parquet", 0, nil, id)
		_, err := split.Run(t.Context(), st, name, split.Options{})
		wantText(t, fmt.Sprint(err), "run split with --lookalikes k=different")
		_, err = split.Run(t.Context(), st, name, split.Options{Lookalikes: intake.Lookalikes{"k": intake.Same}})
		wantText(t, fmt.Sprint(err), "then erase again")
		mustSplit(t, st, split.Options{Lookalikes: intake.Lookalikes{"k": intake.Different}, AllowDestroyed: id == 1})
		wantPartitions(t, st, rowsIn{"k=07": 1, "k=8": 1})
	}
}

func TestACompactionLeavesTheAnswerForASplitDatasetToSplit(t *testing.T) {
	st := laketest.NewMemory(laketest.Renaming)
	writeFrame(t, st, "k=007/a.parquet", 0, nil, 1)
	opts := by("sold", "2025-01-01")
	opts.Rule.Where, opts.Lookalikes = guardsOf(t, "k = 7"), intake.Lookalikes{"k": intake.Same}
	mustSplit(t, st, opts)
	codes := intake.Lookalikes{"k": intake.Different}
	_, err := compact.Run(t.Context(), st, name, compact.Options{Lookalikes: codes})
	wantText(t, fmt.Sprint(err), "give --lookalikes to split")
	_, err = split.Run(t.Context(), st, name, split.Options{Lookalikes: codes})
	wantText(t, fmt.Sprint(err), "--unarchive")
}
