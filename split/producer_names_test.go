package split_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/azurite"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/split"
)

// produceInData is produce for a job that has been pointed at data/.
func (s *sales) produceInData(t *testing.T, file string, rows ...row) {
	t.Helper()
	d := s.Dataset
	d.Root, d.Writer.File = d.Root+"/data", file
	must(t, d.Write(t.Context(), s, rows))
}

func TestANameFromTheLiveFolderIsRememberedOnceItsFileIsArchived(t *testing.T) {
	s := splitAppendedSales(t)
	april := s.month("2023-04")[0]
	s.produceInData(t, "late.parquet", withID(april, "9001"))
	mustSplit(t, s, split.Options{})
	s.produceInData(t, "late.parquet", withID(april, "9002"))
	s.wantStopped(t, "late.parquet was written again")
}

func TestAJobInTheLiveFolderGoesOnOverwritingItsOwnFile(t *testing.T) {
	s := splitAppendedSales(t)
	january := s.month("2025-01")[0]
	s.produceInData(t, "data_0.parquet", withID(january, "9001"))
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
	for _, id := range []string{"9002", "9003"} {
		s.produceInData(t, "data_0.parquet", withID(january, id))
		mustSplit(t, s, split.Options{})
	}
	s.rows = append(s.rows, withID(january, "9003"))
	s.wantBefore(t, midDecember)
}

func TestAJobInTheLiveFolderMayWriteOnlyWhatStayedLive(t *testing.T) {
	s := splitSales(t)
	live := slices.DeleteFunc(s.month("2024-12"), func(r row) bool { return r["sold"] < midDecember })
	added := withID(live[0], "9001")
	s.produceInData(t, "data_0.parquet", append(live, added)...)
	s.rows = append(s.rows, added)
	mustSplit(t, s, split.Options{})
	s.wantBefore(t, midDecember)
}

func TestRestoreAsksBeforeItLeavesAJobsFilesUnderNewNames(t *testing.T) {
	s := splitSales(t)
	files := readback.Take(t, s, root+"/")
	for _, opts := range []split.Options{{}, {DryRun: true}, {Rewritten: intake.Replace}} {
		_, err := split.Restore(t.Context(), s, name, opts)
		wantText(t, fmt.Sprint(err), "--new-names")
	}
	readback.WantUnchanged(t, s, root+"/", files)
	must(t, restoring(t.Context(), s))
	readback.WantRows(t, "restored", readback.Partitioned(t, s, root), s.rows)

	_, err := split.Restore(t.Context(), splitAppendedSales(t), name, split.Options{})
	must(t, err)
}

func TestAFileFromABackupStopsEveryCommand(t *testing.T) {
	for side, month := range map[string]string{"archive": "2023-04", "data": "2025-01"} {
		t.Run(side, func(t *testing.T) {
			s := splitSales(t)
			backup, erased := laketest.Copy(t, s, laketest.Copying), s.month(month)[:1]
			must(t, s.erase(t, erased[0]["id"]))
			s.replaceRows(erased, nil)
			known := laketest.List(t, s, root+"/")
			var putBack []string
			for _, e := range laketest.List(t, backup, root+"/"+side+"/") {
				if !slices.ContainsFunc(known, func(k lake.Entry) bool { return k.Name == e.Name }) {
					laketest.Write(t, s, e.Name, laketest.Read(t, backup, e.Name))
					putBack = append(putBack, e.Name)
				}
			}

			for _, choice := range []intake.Choice{"", intake.Add, intake.Replace} {
				s.wantKeptOut(t, choice, putBack[0]+" was put back")
			}
			_, compacted := compact.Run(t.Context(), s, name, compact.Options{Archive: true})
			var asTable publish.Options
			asTable.Table.Publish = new(true)
			plan, err := publish.NewPlan(t.Context(), s, name, asTable)
			must(t, err)
			_, published := plan.Apply(t.Context(), s)
			for _, err := range []error{compacted, published, restoring(t.Context(), s), s.erase(t, s.rows[0]["id"])} {
				wantText(t, fmt.Sprint(err), "was put back")
			}
			if v, err := audit.Verify(t.Context(), s, name, audit.Options{}); err != nil || len(v.Problems) != 1 {
				t.Errorf("verify found %+v (%v)", v, err)
			}

			for _, file := range putBack {
				must(t, s.Delete(t.Context(), file, lake.AnyVersion))
			}
			mustSplit(t, s, split.Options{})
			s.wantBefore(t, midDecember)
		})
	}
}

func TestACorrectedNestedValueIsNoRepeatAlthoughTheFooterIsTheSame(t *testing.T) {
	type order struct {
		Sold  string  `parquet:"sold"`
		Items []int64 `parquet:"items,list"`
	}
	for _, cutoffs := range [][]calendar.Day{{"2020-01-01"}, {"2024-01-01"}, {"2020-01-01", "2024-01-01"}} {
		st := laketest.NewMemory(laketest.Renaming)
		write := func(item int64) {
			var file bytes.Buffer
			must(t, parquet.Write(&file, []order{{"2023-04-05", []int64{1, 9}}, {"2025-01-05", []int64{item}}}))
			laketest.Write(t, st, root+"/orders.parquet", file.Bytes())
		}
		write(3)
		for _, cutoff := range cutoffs {
			mustSplit(t, st, by("sold", cutoff))
		}
		write(3)
		if result := mustSplit(t, st, split.Options{}); len(result.Repeated) != 1 {
			t.Errorf("with the cutoffs %v, the same file gave %+v", cutoffs, result.Summary)
		}
		write(4)
		result, err := split.Run(t.Context(), st, name, split.Options{})
		if isWhole := !slices.Contains(cutoffs, "2024-01-01"); !isWhole {
			wantText(t, fmt.Sprint(err), "orders.parquet was written again")
		} else if err != nil || len(result.Replaced) != 1 {
			t.Errorf("the corrected file gave %+v (%v)", result.Summary, err)
		}
	}
}

func TestAnErasureInPlaceOnAzurite(t *testing.T) {
	t.Parallel()
	server := azurite.Start(t)
	s, erase := withTwoFilesToErase(t)
	names := func(st lake.Reader) (names []string) {
		for _, e := range laketest.List(t, st, root+"/") {
			names = append(names, e.Name)
		}
		return names
	}
	for step, crashed := 0, true; crashed; step++ {
		st := server.Open(t, server.NewLake(t), azure.Options{})
		laketest.CopyInto(t, st, s)
		// A lock that a dead run holds would take its time to run out.
		dying := laketest.Crash(st, laketest.After, step)
		crashed = erase(t.Context(), lockedApart{dying, laketest.NewMemory(laketest.Copying)}) != nil
		must(t, erase(t.Context(), st))
		readback.WantRows(t, "erased", readback.Partitioned(t, st, root), s.rows)
		if got, want := names(st), names(s); !slices.Equal(got, want) {
			t.Fatalf("after a crash at write %d, the files are %v, want %v", step, got, want)
		}
		if v, err := audit.Verify(t.Context(), st, name, audit.Options{}); err != nil || len(v.Problems) > 0 {
			t.Fatalf("after a crash at write %d, verify found %+v (%v)", step, v, err)
		}
	}
}

// lockedApart keeps its locks in another store.
type lockedApart struct {
	lake.Store
	locks lake.Store
}

func (s lockedApart) Lock(ctx context.Context, name string, wait time.Duration) (lake.Lock, error) {
	return s.locks.Lock(ctx, name, wait)
}

// Without a key, a new file may hold the twin of every row of a stored one.
func TestAProducerThatAddsLosesNoTwinRow(t *testing.T) {
	for label, others := range map[string][]string{"alone": nil, "among others": {"8", "9"}} {
		t.Run(label, func(t *testing.T) {
			s := splitAppendedSales(t)
			twin := withID(s.month("2025-01")[0], "7")
			twin["month"], twin["sold"] = "02", "2025-02-01"
			s.produce(t, "first.parquet", twin)
			mustSplit(t, s, split.Options{})

			second := []row{twin}
			for _, id := range others {
				second = append(second, withID(twin, id))
			}
			s.produce(t, "second.parquet", second...)
			s.wantStopped(t, "second.parquet repeats stored rows (1 of its")
			mustSplit(t, s, split.Options{Rewritten: intake.Add})
			s.rows = append(append(s.rows, twin), second...)
			s.wantBefore(t, midDecember)
		})
	}
}

func TestIdenticalNewFilesOfAProducerThatAddsStopTheRun(t *testing.T) {
	s := splitAppendedSales(t)
	twin := withID(s.month("2025-01")[0], "7")
	s.produce(t, "first.parquet", twin)
	s.produce(t, "second.parquet", twin)
	_, err := split.Run(t.Context(), s, name, split.Options{})
	wantText(t, fmt.Sprint(err), "second.parquet is an exact copy", "--rewritten add")
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
	s.rows = append(s.rows, twin, twin)
	s.wantBefore(t, midDecember)
}

// A job that overwrites its partition may have deleted the rows that do not come again.
func TestPartOfAPartitionUnderANewNameStopsTheRun(t *testing.T) {
	s := splitSales(t)
	kept := s.month("2025-01")
	later := withID(kept[0], "7")
	later["sold"] = "2025-01-31"
	s.produce(t, "later.parquet", later)
	mustSplit(t, s, split.Options{})

	s.produce(t, "overwritten.parquet", kept...)
	s.wantStopped(t, "overwritten.parquet is only a second copy of stored rows, take it away")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.wantBefore(t, midDecember)
}

func TestOneCorrectedFileIsReplacedOnItsOwn(t *testing.T) {
	for _, month := range []string{"2023-04", "2025-01"} {
		t.Run(month, func(t *testing.T) {
			s := splitAppendedSales(t)
			wrong, next := withID(s.month(month)[0], "7"), withID(s.month(month)[0], "8")
			s.produce(t, "day.parquet", wrong)
			mustSplit(t, s, split.Options{})

			right := withID(wrong, "70")
			s.produce(t, "day.parquet", right)
			s.produce(t, "next.parquet", next)
			s.wantStopped(t, "day.parquet was written again", "--rewritten replace-files")
			mustSplit(t, s, split.Options{Rewritten: intake.ReplaceFiles})
			s.rows = append(s.rows, right, next)
			s.wantBefore(t, midDecember)
			readback.WantRows(t, "removed", s.removed(t), []row{wrong})

			// The dataset still knows that its producer adds.
			s.produce(t, "more.parquet", withID(next, "9"))
			mustSplit(t, s, split.Options{})
		})
	}
}

func TestADividedFileIsNotReplacedByItsName(t *testing.T) {
	s := splitSales(t)
	s.produce(t, "data_0.parquet", withID(s.month("2024-12")[0], "7"))
	for choice, cause := range map[intake.Choice]string{"": "was written again", intake.ReplaceFiles: "have the job write the whole partition"} {
		_, err := split.Run(t.Context(), s, name, split.Options{Rewritten: choice})
		wantText(t, fmt.Sprint(err), cause)
		if strings.Contains(err.Error(), string(intake.ReplaceFiles)) {
			t.Errorf("the advice cannot work: %v", err)
		}
	}
}

func TestAFileThatComesAgainWithoutAColumnIsNoRepeat(t *testing.T) {
	s := splitSales(t)
	s.Columns = slices.DeleteFunc(slices.Clone(s.Columns), func(c fixtures.Column) bool { return c.Name == "amount" })
	april := s.month("2023-04")
	for _, r := range april {
		delete(r, "amount")
	}
	s.produce(t, "data_0.parquet", april...)
	s.wantStopped(t, "data_0.parquet was written again")
}

func TestRowsThatComeAgainUnderUpperCaseColumnsAreNotDoubled(t *testing.T) {
	s := splitAppendedSales(t)
	april := s.month("2023-04")
	s.Columns = slices.Clone(s.Columns)
	for i, c := range s.Columns {
		if slices.Contains([]string{"year", "month", "region"}, c.Name) {
			continue
		}
		s.Columns[i].Name = strings.ToUpper(c.Name)
		for _, r := range april {
			if value, ok := r[c.Name]; ok {
				r[s.Columns[i].Name] = value
			}
		}
	}
	s.produce(t, "again.parquet", april...)
	s.wantStopped(t, "again.parquet repeats stored rows (2 of its 2)")
}

func TestACompactionLeavesFilesThatAreReplacedByName(t *testing.T) {
	st := splitFrame(t, "a.parquet", nil, intake.Add)
	writeFrame(t, st, "b.parquet", 0, nil, 3, 4)
	mustSplit(t, st, split.Options{Rewritten: intake.ReplaceFiles})
	_, err := compact.Run(t.Context(), st, name, compact.Options{Archive: true, Rewritten: intake.ReplaceFiles})
	must(t, err)
	writeFrame(t, st, "b.parquet", 0, nil, 5)
	if result := mustSplit(t, st, split.Options{Rewritten: intake.ReplaceFiles}); result.ArchivedRows != 3 {
		t.Errorf("%d rows are archived", result.ArchivedRows)
	}
}

func TestACopyThatTheUserHasAddedIsNoProblem(t *testing.T) {
	st := splitFrame(t, "a.parquet", nil, intake.Add)
	writeFrame(t, st, "b.parquet", 0, nil, 1, 2)
	wantStop(t, st, "", intake.ErrRepeats)
	mustSplit(t, st, split.Options{Rewritten: intake.Add})
	if verdict, err := audit.Verify(t.Context(), st, name, audit.Options{}); err != nil || len(verdict.Problems) > 0 {
		t.Errorf("got %+v and %v", verdict, err)
	}
}

func TestASummaryGoesWithTheFilesThatItNames(t *testing.T) {
	st := splitFrame(t, "k=1/a.parquet", nil, intake.Add)
	writeFrame(t, st, "k=2/a.parquet", 0, nil, 3)
	const summary, withPages = "PAR1footers\x07\x00\x00\x00PAR1", "PAR1pages, footer\x06\x00\x00\x00PAR1"
	writeFrame(t, st, "k=3/a.parquet", 0, nil, 4)
	writeFrame(t, st, "k=4/a.parquet", 0, nil, 5)
	files := map[string]struct {
		content string
		want    int
	}{
		"/_metadata": {summary, 0}, "/k=2/_metadata": {summary, 0}, "/archive/_metadata": {summary, 0},
		"/archive/k=1/_metadata": {summary, 1}, "/_other/_metadata": {summary, 1}, "/_common_metadata": {summary, 1},
		"/k=3/_metadata": {`{"owner":"finance"}`, 1}, "/k=4/_metadata": {withPages, 1},
		"/._metadata.crc": {"crc", 0}, "/k=3/._metadata.crc": {"crc", 1}, "/archive/k=1/._metadata.crc": {"crc", 1},
	}
	for name, f := range files {
		laketest.Write(t, st, root+name, []byte(f.content))
	}
	mustSplit(t, st, split.Options{})
	for name, f := range files {
		if got := len(laketest.List(t, st, root+name)); got != f.want {
			t.Errorf("%s is there %d times", name, got)
		}
	}
}

func TestAnUnfinishedFileIsWaitedFor(t *testing.T) {
	for _, content := range []string{"PAR1", "PAR1 and the first pages"} {
		st := splitFrame(t, "a.parquet", nil, intake.Add)
		laketest.Write(t, st, root+"/b.parquet", []byte(content))
		_, err := split.Run(t.Context(), st, name, split.Options{})
		wantText(t, fmt.Sprint(err), "still writing it")
	}
}
