package split_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// wantKeptOut checks that a split with this choice refuses the new files, and changes nothing.
func (s *sales) wantKeptOut(t *testing.T, choice intake.Choice, parts ...string) {
	t.Helper()
	files := readback.Take(t, s, root+"/")
	_, err := split.Run(saying(t, choice), s, name, split.Options{Rewritten: choice})
	wantText(t, fmt.Sprint(err), parts...)
	readback.WantUnchanged(t, s, root+"/", files)
}

func TestNoChoiceUndoesAnExpiry(t *testing.T) {
	for _, choice := range []intake.Choice{intake.Add, intake.Replace} {
		// The first day takes both of the partition's rows, and the second only one.
		for kept := range 2 {
			s := splitSales(t)
			april := s.month("2023-04")
			slices.SortFunc(april, func(a, b row) int { return strings.Compare(a["sold"], b["sold"]) })
			before := []calendar.Day{"2023-05-01", calendar.Day(april[1]["sold"])}[kept]
			expire := func() {
				_, err := retain.Expire(t.Context(), s, name, before, retain.Options{Reason: "too old", Confirmed: true})
				must(t, err)
			}
			expire()
			left := readback.Partitioned(t, s, root+"/archive")
			s.produce(t, "again.parquet", withID(april[0], "9001"))
			s.wantKeptOut(t, choice, "again.parquet holds rows like those that have expired", "--allow-destroyed --rewritten "+string(choice))

			mustSplit(t, s, split.Options{Rewritten: intake.Add, AllowDestroyed: true})
			expire()
			readback.WantRows(t, "archived", readback.Partitioned(t, s, root+"/archive"), left)
		}
	}
}

func TestAnExpiryDoesNotKeepOutRowsThatAGuardKeepsLive(t *testing.T) {
	s := salesInMemory(t)
	opts := by("sold", midDecember)
	opts.Rule.Where, opts.Rewritten = guards(t, "id < 9000"), intake.Add
	mustSplit(t, s, opts)
	_, err := retain.Expire(t.Context(), s, name, "2024-01-01", retain.Options{Reason: "too old", Confirmed: true})
	must(t, err)
	s.produce(t, "open.parquet", withID(s.month("2023-04")[0], "9001"))
	if result := mustSplit(t, s, split.Options{}); result.FilesMoved != 1 || result.Archived != 0 {
		t.Errorf("got %+v", result.Summary)
	}
}

func TestNoChoiceUndoesAnErasure(t *testing.T) {
	for _, columns := range [][]string{nil, {"amount"}} {
		for _, choice := range []intake.Choice{intake.Add, intake.Replace} {
			s := splitSales(t)
			april := s.month("2023-04")
			must(t, s.erase(t, april[0]["id"], columns...))
			s.produce(t, "again.parquet", append(april, withID(april[0], "9001"))...)
			s.wantKeptOut(t, choice, "again.parquet holds rows that equal erased ones (1,")
			s.produce(t, "again.parquet", april[1], withID(april[0], "9001"))
			s.wantKeptOut(t, choice, "again.parquet may be a new version of a partition in which rows were erased")
		}
	}
}

func TestAnErasureStopsOneReplacementOfItsOwnPartition(t *testing.T) {
	s := splitSales(t)
	replace := func(month, id string) {
		old := s.month(month)
		fresh := []row{withID(old[0], id), withID(old[0], id+"0")}
		s.produce(t, id+".parquet", fresh...)
		s.replaceRows(old, fresh)
	}
	must(t, s.erase(t, s.month("2023-04")[0]["id"]))
	replace("2025-01", "91")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	replace("2023-04", "92")
	s.wantKeptOut(t, intake.Replace, "--allow-destroyed")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace, AllowDestroyed: true})
	replace("2023-04", "93")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.wantBefore(t, midDecember)
}

func TestAnErasureDoesNotStopAdditions(t *testing.T) {
	s := splitAppendedSales(t)
	april := s.month("2023-04")
	must(t, s.erase(t, april[0]["id"]))
	late := withID(april[0], "9001")
	s.produce(t, "late.parquet", late)
	mustSplit(t, s, split.Options{})
	must(t, s.erase(t, "9001"))
	s.replaceRows(april[:1], nil)
	s.wantBefore(t, midDecember)

	s.produce(t, "copy.parquet", late)
	s.wantKeptOut(t, intake.Add, "copy.parquet holds rows that equal erased ones")
}

func TestAnErasedRowDoesNotComeBackAmongNewOnes(t *testing.T) {
	for _, columns := range [][]string{nil, {"amount"}} {
		s := splitAppendedSales(t)
		erased := s.month("2023-04")[0]
		must(t, s.erase(t, erased["id"], columns...))
		s.produce(t, "late.parquet", withID(erased, "9001"), erased, withID(erased, "9002"))
		must(t, s.erase(t, s.month("2025-01")[0]["id"])) // this commit records the new file
		s.wantKeptOut(t, intake.Add, "late.parquet holds rows that equal erased ones (1,", "back; run split with --allow-destroyed")
		wantProblems := func(want ...audit.Kind) {
			t.Helper()
			v, err := audit.Verify(t.Context(), s, name, audit.Options{})
			must(t, err)
			if !slices.EqualFunc(v.Problems, want, func(p audit.Problem, kind audit.Kind) bool { return p.Kind == kind }) {
				t.Fatalf("verify found %+v, want %v", v.Problems, want)
			}
		}
		wantProblems(audit.DestroyedRows)

		result := mustSplit(t, s, split.Options{AllowDestroyed: true})
		wantText(t, fmt.Sprint(result.Notes), "1 of the new rows equal erased ones")
		wantProblems()
	}
}

func (s *sales) erase(t *testing.T, id string, columns ...string) error {
	t.Helper()
	guards := []rule.Guard{{Column: "id", Op: rule.Equal, Value: id}}
	_, err := retain.Erase(t.Context(), s, name, guards, columns, retain.Options{Reason: "request", Confirmed: true})
	return err
}

func TestAnErasureDoesNotTakeInAFileThatWasWrittenAgain(t *testing.T) {
	s := splitSales(t)
	april := s.month("2023-04")
	s.produce(t, "data_0.parquet", april...)
	wantText(t, fmt.Sprint(s.erase(t, april[0]["id"])), "data_0.parquet would have to be rewritten", "lakearchive split")

	// The new file does not hold this row, so it may wait.
	january := s.month("2025-01")
	must(t, s.erase(t, january[0]["id"]))
	mustSplit(t, s, split.Options{})
	must(t, s.erase(t, april[0]["id"]))
	s.replaceRows([]row{january[0], april[0]}, nil)
	s.wantBefore(t, midDecember)
}

func TestNoCommitHidesARepeatedFileOfADatasetThatIsNotSplit(t *testing.T) {
	s := splitSales(t)
	must(t, restoring(t.Context(), s))
	december, january := s.month("2024-12"), s.month("2025-01")
	s.produce(t, "data_0.parquet", december...)
	wantText(t, fmt.Sprint(s.erase(t, december[0]["id"])), "data_0.parquet would have to be rewritten", "lakearchive compact")

	must(t, s.erase(t, january[0]["id"]))
	_, err := compact.Run(t.Context(), s, name, compact.Options{})
	must(t, err)
	must(t, s.erase(t, december[0]["id"]))
	s.replaceRows([]row{january[0], december[0]}, nil)
	mustSplit(t, s, by("sold", midDecember))
	s.wantBefore(t, midDecember)
}

func TestAnErasureTakesInAdditionsToADatasetThatIsNotSplit(t *testing.T) {
	s := salesInMemory(t)
	april, january := s.month("2023-04"), s.month("2025-01")
	must(t, s.erase(t, january[0]["id"]))
	more := []row{withID(april[0], "9001"), withID(april[0], "9002")}
	s.produce(t, "more.parquet", more...)
	must(t, s.erase(t, "9001"))

	s.replaceRows(january[:1], more[1:])
	mustSplit(t, s, by("sold", midDecember))
	s.wantBefore(t, midDecember)
}

func TestAProducerMayOverwriteADatasetThatIsNotSplitAfterAnErasure(t *testing.T) {
	s := salesInMemory(t)
	april, january := s.month("2023-04"), s.month("2025-01")
	must(t, s.erase(t, april[0]["id"]))
	for _, file := range laketest.List(t, s, root+"/") {
		if strings.Contains(file.Name, "year=2023/month=04/region=EU/") {
			must(t, s.Delete(t.Context(), file.Name, file.Version))
		}
	}
	fresh := []row{withID(april[0], "9001")}
	s.produce(t, "data_0.parquet", fresh...)
	must(t, s.erase(t, january[0]["id"]))
	s.replaceRows(append(april, january[0]), fresh)

	// The second erasure has recorded the file, which may hold the first row with other values.
	opts := by("sold", midDecember)
	_, err := split.Run(t.Context(), s, name, opts)
	wantText(t, fmt.Sprint(err), "may be a new version of a partition in which rows were erased")
	opts.AllowDestroyed = true
	mustSplit(t, s, opts)
	s.wantBefore(t, midDecember)
}

func TestAProducerCanOverwriteAFileInWhichRowsWereErased(t *testing.T) {
	for _, columns := range [][]string{nil, {"amount"}} {
		s := salesInMemory(t)
		april := s.month("2023-04")
		checksum := root + "/year=2023/month=04/region=EU/.data_0.parquet.crc"
		laketest.Write(t, s, checksum, []byte("crc"))
		must(t, s.erase(t, april[0]["id"], columns...))
		if slices.ContainsFunc(laketest.List(t, s, root+"/"), func(e lake.Entry) bool { return e.Name == checksum }) {
			t.Error("the checksum of the old content is still there")
		}

		s.produce(t, "data_0.parquet", april...)
		readback.WantRows(t, "overwritten", readback.Partitioned(t, s, root), s.rows)
		_, err := split.Run(t.Context(), s, name, by("sold", midDecember))
		wantText(t, fmt.Sprint(err), "holds rows that equal erased ones")
		_, err = compact.Run(t.Context(), s, name, compact.Options{AllowDestroyed: true})
		must(t, err)
		must(t, s.erase(t, april[0]["id"]))
		s.replaceRows(april[:1], nil)
		mustSplit(t, s, by("sold", midDecember))
		s.wantBefore(t, midDecember)
	}
}

func TestAnErasureDoesNotHideANewVersionOfAnErasedRow(t *testing.T) {
	for _, columns := range [][]string{nil, {"amount"}} {
		const doubt = "may be a new version of a partition in which rows were erased"
		s := salesInMemory(t)
		april := s.month("2023-04")
		must(t, s.erase(t, april[0]["id"], columns...))
		s.produce(t, "data_0.parquet", withID(april[0], "9001"), april[1])
		wantText(t, fmt.Sprint(s.erase(t, april[1]["id"])), doubt, "--allow-destroyed")

		// An erasure in another partition goes on, and records the file.
		must(t, s.erase(t, s.month("2025-01")[0]["id"], columns...))
		wantText(t, fmt.Sprint(s.erase(t, april[1]["id"])), doubt)
		_, err := compact.Run(t.Context(), s, name, compact.Options{})
		wantText(t, fmt.Sprint(err), doubt)

		_, err = compact.Run(t.Context(), s, name, compact.Options{AllowDestroyed: true})
		must(t, err)
		must(t, s.erase(t, april[1]["id"]))
	}
}

func TestAFileDoesNotKeepANameThatHoldsTheErasedValue(t *testing.T) {
	s := salesInMemory(t)
	s.produce(t, "for-9001.parquet", withID(s.rows[0], "9001"), withID(s.rows[0], "9002"))
	must(t, s.erase(t, "9001"))
	if files := laketest.List(t, s, root+"/"); slices.ContainsFunc(files, func(e lake.Entry) bool { return strings.Contains(e.Name, "for-9001") }) {
		t.Errorf("the files are %v", files)
	}
}

// withTwoFilesToErase gives two partitions a file with a row of the id 9001, and returns
// the command that erases those rows.
func withTwoFilesToErase(t *testing.T) (*sales, func(context.Context, lake.Store) error) {
	t.Helper()
	s := salesInMemory(t)
	for _, month := range []string{"2023-04", "2025-01"} {
		stays := withID(s.month(month)[0], "9002")
		s.produce(t, "more.parquet", withID(stays, "9001"), stays)
		s.rows = append(s.rows, stays)
	}
	where := guards(t, "id = 9001")
	return s, func(ctx context.Context, st lake.Store) error {
		_, err := retain.Erase(ctx, st, name, where, nil, retain.Options{Reason: "request", Confirmed: true})
		return err
	}
}

// eachCrash calls check with what a command leaves when it dies at each of its writes.
func (s *sales) eachCrash(t *testing.T, command func(context.Context, lake.Store) error, check func(crashed *sales)) {
	t.Helper()
	for _, kind := range []laketest.Moves{laketest.Renaming, laketest.Copying} {
		for step, err := 0, errors.New("not run yet"); err != nil; step++ {
			st := laketest.Copy(t, s, kind)
			err = command(t.Context(), laketest.Crash(st, laketest.After, step))
			check(&sales{st, s.Dataset, slices.Clone(s.rows)})
		}
	}
}

func TestAnErasureInPlaceSurvivesEveryCrash(t *testing.T) {
	s, erase := withTwoFilesToErase(t)
	finish := func(s *sales) {
		must(t, erase(t.Context(), s))
		readback.WantRows(t, "erased", readback.Partitioned(t, s, root), s.rows)
	}
	takeInIfAsked := func(s *sales) {
		if err := erase(t.Context(), s); errors.Is(err, intake.ErrDestroyed) {
			_, err = compact.Run(t.Context(), s, name, compact.Options{AllowDestroyed: true})
			must(t, err)
		}
	}
	eachKindOfStore(t, func(t *testing.T, moves laketest.Moves) {
		s.sweepOf(moves, erase, func(t *testing.T, st lake.Store) {
			readback.WantRows(t, "erased", readback.Partitioned(t, st, root), s.rows)
			if v, err := audit.Verify(t.Context(), st, name, audit.Options{}); err != nil || len(v.Problems) > 0 {
				t.Fatalf("verify found %+v (%v)", v, err)
			}
		}).All(t)
	})

	// What the producer writes before the rerun is the later version.
	s.eachCrash(t, erase, func(s *sales) {
		old := s.rows[len(s.rows)-1:]
		fresh := []row{withID(old[0], "9003")}
		s.produce(t, "more.parquet", fresh...)
		s.replaceRows(old, fresh)
		takeInIfAsked(s)
		finish(s)
	})

	// Without its staged files, the commit is withdrawn. Once it has overwritten a file it cannot be.
	s.eachCrash(t, erase, func(s *sales) {
		hasOverwritten := len(readback.Partitioned(t, s, root)) < len(s.rows)+2
		laketest.Delete(t, s, root+"/split")
		if err := erase(t.Context(), s); err != nil && hasOverwritten {
			wantText(t, err.Error(), "--accept-loss")
			accepted, err := audit.AcceptLoss(t.Context(), s, name, "staging was emptied", audit.Options{}, entity.Options{})
			must(t, err)
			if left := accepted.Acceptable(); len(left) > 0 {
				t.Errorf("these losses are left to accept: %+v", left)
			}
			// The commit may have recorded its erasure of a file that it did not get to overwrite.
			takeInIfAsked(s)
		}
		finish(s)
	})
}

func TestAJobThatDeletesTheArchiveStopsEveryCommand(t *testing.T) {
	t.Parallel()
	s := splitSales(t)
	s.eachCrash(t, splitting(by("sold", "2025-01-10")), func(s *sales) {
		laketest.Delete(t, s, root)
		s.produce(t, "data_0.parquet", s.month("2025-01")...)
		_, splitErr := split.Run(t.Context(), s, name, split.Options{Rewritten: intake.Replace})
		_, compactErr := compact.Run(t.Context(), s, name, compact.Options{})
		for _, err := range []error{splitErr, compactErr, restoring(t.Context(), s), s.erase(t, "1")} {
			wantText(t, fmt.Sprint(err), "--accept-loss")
		}
	})
}

// Many writers truncate the file that they overwrite, and with it every hard link.
func TestAFileThatKeepsItsNameIsNotLinkedIntoTheTable(t *testing.T) {
	dir := t.TempDir()
	s := newSales(t, local.New(dir), duckDB())
	opts := retain.Options{Reason: "request", Confirmed: true}
	opts.Table.Publish = new(true)
	_, err := retain.Erase(t.Context(), s, name, guards(t, "id = "+s.month("2023-04")[0]["id"]), nil, opts)
	must(t, err)
	must(t, os.Truncate(filepath.Join(dir, root, "year=2023/month=04/region=EU/data_0.parquet"), 0))
	if table := laketest.List(t, s, "tables/"); len(table) == 0 || slices.ContainsFunc(table, func(e lake.Entry) bool { return e.Size == 0 }) {
		t.Errorf("the table holds %v", table)
	}
}

func TestAStopLeavesNoNameOfTheJobInHistoryOrState(t *testing.T) {
	s := splitSales(t)
	s.produce(t, "for Anna Berg.parquet", withID(s.month("2023-04")[0], "8"))
	s.wantStopped(t, "for Anna Berg.parquet")
	for _, e := range laketest.List(t, s, entity.LayoutOf(name).Home()+"/") {
		if text := string(laketest.Read(t, s, e.Name)); strings.Contains(text, "Berg") || strings.Contains(e.Name, "/history/") && strings.Contains(text, "=EU") {
			t.Errorf("%s holds %s", e.Name, text)
		}
	}
}

func TestAnAcceptedLossKeepsNoNameOfTheJob(t *testing.T) {
	dir := t.TempDir()
	s := newSales(t, local.New(dir), duckDB())
	const folder = root + "/year=2023/month=04/region=Berg, Anna/"
	content := laketest.Read(t, s, laketest.List(t, s, root+"/")[0].Name)
	laketest.Delete(t, s, root+"/year=2023/month=04/")
	laketest.Write(t, s, folder+"for Berg.parquet", content)
	s.recordFiles(t, "")
	must(t, os.Remove(filepath.Join(dir, folder, "for Berg.parquet")))
	laketest.Write(t, s, root+"/year=2023/month=05/region=Anna Berg/to Berg (1).parquet", []byte("damaged"))

	accepted, err := audit.AcceptLoss(t.Context(), s, name, "no backup", audit.Options{}, entity.Options{})
	must(t, err)
	loss := accepted.Outcome.Record.Loss
	if len(loss.Files) != 1 || loss.Files[0].Name != root+"/year=…/month=…/region=…/…" || len(loss.Findings) != 1 {
		t.Errorf("the loss is %+v", loss)
	}
	must(t, s.erase(t, s.month("2025-01")[0]["id"]))
	for _, e := range laketest.List(t, s, entity.LayoutOf(name).Home()+"/") {
		if text := string(laketest.Read(t, s, e.Name)); strings.Contains(e.Name+text, "Berg") || strings.Contains(text, "Anna") {
			t.Errorf("%s holds %s", e.Name, text)
		}
	}
	if folders := fmt.Sprint(foldersIn(t, dir)); strings.Contains(folders, "Berg") {
		t.Errorf("the folders are %s", folders)
	}

	laketest.Write(t, s, folder+"for Berg.parquet", content)
	if _, err := split.Run(t.Context(), s, name, by("sold", midDecember)); !errors.Is(err, entity.ErrUnsearched) {
		t.Errorf("the file that was put back was not recognised: %v", err)
	}
}

func TestCompactedPartitionsKeepTheDatesOfTheirFolders(t *testing.T) {
	for _, isRecordedWithoutDates := range []bool{false, true} {
		s := salesInMemory(t)
		april := s.month("2023-04")
		s.produce(t, "more.parquet", withID(april[0], "9001"))
		mustSplit(t, s, by("year,month", "2025-01-01"))
		_, err := compact.Run(t.Context(), s, name, compact.Options{Archive: true})
		must(t, err)
		found, _ := load(t, s)
		_, err = entity.Update(t.Context(), s, found, entity.Options{}, func(_ context.Context, r *entity.Run) error {
			for _, f := range r.Snapshot.On(entity.Archive) {
				if f.Dates.First == "" {
					t.Errorf("%s has the dates %+v", f.Name, f.Dates)
				}
				if isRecordedWithoutDates { // as an earlier build left them
					f.Dates = calendar.Range{Known: true}
					r.Place(f, f.Side)
				}
			}
			return nil
		})
		must(t, err)

		_, err = retain.Expire(t.Context(), s, name, "2023-05-01", retain.Options{Reason: "too old", Confirmed: true})
		must(t, err)
		s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return strings.HasPrefix(r["sold"], "2023-04") })
		readback.WantRows(t, "rows", readback.Partitioned(t, s, root), s.rows)
	}
}
