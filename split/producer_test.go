package split_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/split"
)

// In these tests December 2024 is divided, January 2025 is live and April 2023 archived.
const midDecember = "2024-12-10"

func splitSales(t *testing.T) *sales {
	t.Helper()
	s := salesInMemory(t)
	mustSplit(t, s, by("sold", midDecember))
	return s
}

// splitAppendedSales is splitSales for a user who has said that the producer only adds files.
func splitAppendedSales(t *testing.T) *sales {
	t.Helper()
	s := splitSales(t)
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
	return s
}

// month returns copies of the rows that the dataset has in a month of the region EU, or of none.
func (s *sales) month(month string) (rows []row) {
	for _, r := range s.rows {
		if strings.HasPrefix(r["sold"], month) && (r["region"] == "EU" || r["region"] == "") {
			rows = append(rows, maps.Clone(r))
		}
	}
	return rows
}

func withID(r row, id string) row {
	r = maps.Clone(r)
	r["id"] = id
	return r
}

func (s *sales) produce(t *testing.T, file string, rows ...row) {
	t.Helper()
	d := s.Dataset
	d.Writer.File = file
	must(t, d.Write(t.Context(), s, rows))
}

func (s *sales) replaceRows(old, fresh []row) {
	s.rows = append(readback.Missing(old, s.rows), fresh...)
}

func (s *sales) removed(t *testing.T) []row {
	t.Helper()
	return readback.Partitioned(t, s, entity.LayoutOf(name).Removed(""))
}

func (s *sales) wantStopped(t *testing.T, parts ...string) {
	t.Helper()
	files := readback.Take(t, s, root+"/")
	_, err := split.Run(t.Context(), s, name, split.Options{})
	if !errors.Is(err, intake.ErrRepeats) || !errors.Is(restoring(t.Context(), s), intake.ErrRepeats) {
		t.Fatalf("got %v, want split and restore to stop", err)
	}
	wantText(t, err.Error(), append(parts, "--rewritten replace", "--rewritten add", "nothing was changed")...)
	readback.WantUnchanged(t, s, root+"/", files)
}

func TestNewFilesAndPartitionsAreTakenIn(t *testing.T) {
	s := splitAppendedSales(t)
	late, next := withID(s.month("2023-04")[0], "7"), withID(s.month("2025-01")[0], "8")
	elsewhere := s.month("2025-01")[0] // equal to a stored row, but for its partition
	elsewhere["region"] = "US"
	s.produce(t, "data_1.parquet", late, next)
	s.produce(t, "data_0.parquet", elsewhere)
	s.rows = append(s.rows, late, next, elsewhere)
	result := mustSplit(t, s, split.Options{})
	s.wantBefore(t, midDecember)
	if in := result.Outcome.Record.Account.In[entity.Adopted]; in.Total() != 3 || len(result.Notes) > 0 {
		t.Errorf("%v came in, with the notes %q", in, result.Notes)
	}
}

func TestFilesThatAreWrittenAgainTheSameLeave(t *testing.T) {
	for file, kept := range map[string]bool{"data_0.parquet": false, "another-0.parquet": true} {
		t.Run(file, func(t *testing.T) {
			s := splitSales(t)
			backwards := slices.Clone(s.rows)
			slices.Reverse(backwards)
			s.produce(t, file, backwards...)
			result := mustSplit(t, s, split.Options{})
			s.wantBefore(t, midDecember)
			if out := result.Outcome.Record.Account.Out[entity.Duplicate]; out.Live != 9 || len(result.Repeated) != 5 {
				t.Errorf("%v left, in %d files", out, len(result.Repeated))
			}
			if got := len(s.removed(t)); (got == 9) != kept {
				t.Errorf("%d rows were set aside", got)
			}

			s.produce(t, file, s.rows...)
			must(t, restoring(t.Context(), s))
			readback.WantRows(t, "restored", readback.Partitioned(t, s, root), s.rows)

			s.produce(t, file, s.rows...)
			mustSplit(t, s, by("sold", cutoff))
			s.wantBefore(t, cutoff)
		})
	}
}

func TestFilesThatAreWrittenAgainDifferentlyStopTheRun(t *testing.T) {
	corrected := func(rows []row) []row { rows[0]["amount"] = "1"; return rows }
	grown := func(rows []row) []row { return append(rows, withID(rows[0], "9")) }
	shrunk := func(rows []row) []row { return rows[:1] }
	repriced := func(rows []row) []row { rows[0]["amount"], rows[1]["amount"] = "1", "2"; return rows }
	others := func(rows []row) []row { return []row{withID(rows[0], "8"), withID(rows[1], "9")} }
	for i, c := range []struct {
		month, file string
		change      func([]row) []row
		want        string
	}{
		{"2023-04", "data_0.parquet", corrected, "was written again"},
		{"2023-04", "data_0.parquet", grown, "was written again"},
		{"2023-04", "data_0.parquet", shrunk, "was written again"},
		{"2023-04", "data_0.parquet", others, "of which 0 are stored"},
		{"2024-12", "data_0.parquet", grown, "was written again"},
		{"2025-01", "data_0.parquet", others, "was written again"},
		{"2023-04", "new.parquet", corrected, "repeats stored rows (1 of its 2)"},
		{"2023-04", "new.parquet", grown, "repeats stored rows (2 of its 3)"},
		{"2023-04", "new.parquet", shrunk, "repeats stored rows (1 of its 1)"},
		{"2023-04", "new.parquet", repriced, "may add to the stored rows"},
		{"2023-04", "new.parquet", others, "may add to the stored rows"},
		{"2024-12", "new.parquet", grown, "repeats stored rows (2 of its 3)"},
		{"2025-01", "new.parquet", others, "may add to the stored rows"},
		{"2025-01", "new.parquet", corrected, "repeats stored rows (1 of its 2)"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			s := splitSales(t)
			old, fresh := s.month(c.month), c.change(s.month(c.month))
			s.produce(t, c.file, fresh...)
			s.wantStopped(t, c.file, c.want)

			added := &sales{laketest.Copy(t, s, laketest.Renaming), s.Dataset, slices.Concat(s.rows, fresh)}
			if _, err := split.Run(t.Context(), added, name, split.Options{Rewritten: intake.Add}); err != nil {
				s.wantStopped(t, "give them new names")
				added.Store = laketest.Copy(t, splitSales(t), laketest.Renaming)
				added.produce(t, "renamed.parquet", fresh...)
				mustSplit(t, added, split.Options{Rewritten: intake.Add})
			}
			added.wantBefore(t, midDecember)

			mustSplit(t, s, split.Options{Rewritten: intake.Replace})
			s.replaceRows(old, fresh)
			s.wantBefore(t, midDecember)
			readback.WantRows(t, "removed", s.removed(t), old)
		})
	}
}

func TestAJobThatOverwritesPartitionsCanSaySo(t *testing.T) {
	s := splitSales(t)
	old := s.month("2024-12")
	fresh := []row{withID(old[0], "8")} // nothing shows that this is no addition
	s.produce(t, "new.parquet", append(s.month("2023-04"), fresh...)...)
	result := mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.replaceRows(old, fresh)
	s.wantBefore(t, midDecember)
	if len(result.Repeated) != 1 || len(result.Replaced) != 2 {
		t.Errorf("got %+v", result.Summary)
	}
}

func TestANewVersionOfALiveFileTakesItsPlace(t *testing.T) {
	s := splitSales(t)
	var removed []row
	for i, file := range []string{"data_0.parquet", "new.parquet", "new.parquet"} {
		old := s.month("2025-01")
		fresh := append(s.month("2025-01"), withID(old[0], fmt.Sprint(900+i)))
		if i == 2 {
			fresh[0]["amount"] = "1"
		}
		s.produce(t, file, fresh...)
		result := mustSplit(t, s, split.Options{})
		s.replaceRows(old, fresh)
		s.wantBefore(t, midDecember)
		removed = append(removed, old...)
		readback.WantRows(t, "removed", s.removed(t), removed)
		if out := result.Outcome.Record.Account.Out[entity.Replaced]; out.Live != int64(len(old)) {
			t.Errorf("%v were replaced", out)
		}
	}
}

// overwriteLive is a job that has been pointed at data/, and replaces a month there.
func (s *sales) overwriteLive(t *testing.T, folder string, rows []row) {
	t.Helper()
	laketest.Delete(t, s, root+"/data/"+folder)
	d := s.Dataset
	d.Root += "/data"
	must(t, d.Write(t.Context(), s, rows))
}

func TestAProducerMayReplaceLiveFilesButNotRepeatTheArchive(t *testing.T) {
	s := splitSales(t)
	old, fresh := s.month("2025-01"), []row{withID(s.month("2025-01")[0], "9")}
	s.overwriteLive(t, "year=2025", fresh)
	entry := mustSplit(t, s, split.Options{Rewritten: intake.ReplaceLive}).Outcome.Record.Account
	s.replaceRows(old, fresh)
	s.wantBefore(t, midDecember)
	if entry.Out[entity.Replaced].Live != 2 || entry.In[entity.Adopted].Live != 1 {
		t.Errorf("the account has %+v", entry)
	}

	s.overwriteLive(t, "year=2024", s.month("2024-12"))
	s.wantKeptOut(t, intake.ReplaceLive, "holds rows that belong in the archive", "--rewritten replace,")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.wantBefore(t, midDecember)
}

func TestANewPartitionDoesNotExcuseOneThatVanished(t *testing.T) {
	s := splitSales(t)
	next := withID(s.month("2025-01")[0], "9")
	next["month"] = "02"
	s.overwriteLive(t, "year=2025", []row{next})
	_, err := split.Run(t.Context(), s, name, split.Options{})
	wantText(t, fmt.Sprint(err), "has vanished")
}

// Without a key, some new rows equal stored ones, and are new all the same.
func TestRowsThatAreEqualByChanceAreTakenIn(t *testing.T) {
	s := splitAppendedSales(t)
	like := withID(s.month("2025-01")[0], "9")
	first := []row{like, like, withID(like, "10")}
	second := []row{like, withID(like, "11"), withID(like, "12"), withID(like, "13")}
	for i, rows := range [][]row{first, second} {
		s.produce(t, fmt.Sprintf("day-%d.parquet", i), rows...)
		s.rows = append(s.rows, rows...)
		mustSplit(t, s, split.Options{})
		s.wantBefore(t, midDecember)
	}
}

func TestTakingInSurvivesEverything(t *testing.T) {
	t.Parallel()
	s := splitAppendedSales(t)
	late := withID(s.month("2023-04")[0], "7")
	grown := append(s.month("2025-01"), withID(s.month("2025-01")[0], "8"))
	s.produce(t, "data_0.parquet", append(s.month("2024-12"), grown...)...)
	s.produce(t, "data_1.parquet", late)
	s.rows = append(s.rows, late, grown[2])
	s.sweepOf(laketest.Copying, splitting(split.Options{}), func(t *testing.T, st lake.Store) {
		readback.WantPartitionedSides(t, st, root, s.rows, readback.Before("sold", midDecember))
		again := &sales{laketest.Copy(t, st, laketest.Renaming), s.Dataset, s.rows}
		again.produce(t, "data_1.parquet", withID(late, "77"))
		again.wantStopped(t, "was written again")
	}).All(t)
}

// A job that cuts its rows into files of one size shifts them when it gains one.
func TestARowThatShiftsToTheNextFileIsNotLost(t *testing.T) {
	s := splitSales(t)
	numbered := func(ids ...string) (rows []row) {
		for _, id := range ids {
			rows = append(rows, withID(s.month("2025-01")[0], id))
		}
		return rows
	}
	s.produce(t, "a.parquet", numbered("2", "3", "4")...)
	s.produce(t, "b.parquet", numbered("5", "6", "7")...)
	mustSplit(t, s, split.Options{Rewritten: intake.ReplaceFiles}) // which adds them, and is not remembered
	s.produce(t, "a.parquet", numbered("1", "2", "3")...)
	s.produce(t, "b.parquet", numbered("4", "5", "6")...)
	s.wantStopped(t, "b.parquet was written again", "this has 3, of which 3 are stored")
}

func TestAddingDoesNotDoubleAFileThatIsTheSame(t *testing.T) {
	s := splitSales(t)
	doubtful := s.month("2025-01")[:1]
	s.produce(t, "data_0.parquet", s.month("2023-04")...)
	s.produce(t, "new.parquet", doubtful...)
	s.wantStopped(t, "new.parquet repeats", "other new files (1, ")
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
	s.rows = append(s.rows, doubtful...)
	s.wantBefore(t, midDecember)
}

func TestRowsThatComeAgainInOtherTypesAreNotDoubled(t *testing.T) {
	s := splitAppendedSales(t)
	s.Columns = slices.Clone(s.Columns)
	s.Columns[slices.IndexFunc(s.Columns, func(c fixtures.Column) bool { return c.Name == "sold" })].Type = fixtures.DateTime
	april := s.month("2023-04")
	for _, r := range april {
		r["sold"] += "T00:00:00Z"
	}
	s.produce(t, "late.parquet", withID(april[0], "9001"))
	if result := mustSplit(t, s, split.Options{}); result.Archived != 1 {
		t.Errorf("%d rows were archived, want the new one", result.Archived)
	}
	s.produce(t, "again.parquet", april...)
	s.wantStopped(t, "again.parquet repeats stored rows")
}

func TestCompactAndRestoreReplacePartitionsIfThatIsTheChoice(t *testing.T) {
	for label, command := range map[string]func(*sales) error{
		"compact": func(s *sales) error {
			_, err := compact.Run(t.Context(), s, name, compact.Options{Rewritten: intake.Replace})
			return err
		},
		"restore": func(s *sales) error {
			_, err := split.Restore(t.Context(), s, name, split.Options{Rewritten: intake.Replace, NewNames: true})
			return err
		},
	} {
		s := splitSales(t)
		old := s.month("2023-04")
		fresh := []row{withID(old[0], "9001")}
		s.produce(t, "other.parquet", fresh...)
		must(t, command(s))
		opts := by("sold", midDecember)
		opts.Rewritten = intake.Replace
		mustSplit(t, s, opts)
		s.replaceRows(old, fresh)
		s.wantBefore(t, midDecember)
		readback.WantRows(t, "set aside by "+label, s.removed(t), old)
	}
}

func TestVerifyAcceptsRepeatedRowsFromAProducerThatOnlyAdds(t *testing.T) {
	s := splitSales(t)
	s.produce(t, "more.parquet", s.month("2023-04")[0])
	for choice, onlyAdds := range map[intake.Choice]bool{"": false, intake.Add: true} {
		v, err := audit.Verify(t.Context(), s, name, audit.Options{Rewritten: choice})
		must(t, err)
		if sound := len(v.Problems) == 0; sound != onlyAdds {
			t.Errorf("with %q, verify found %+v", choice, v.Problems)
		}
	}
}

func TestAPartitionThatIsEscapedDifferentlyIsTheSame(t *testing.T) {
	s := splitSales(t)
	s.Writer = fixtures.Writers()[0]
	s.produce(t, s.Writer.File, s.rows...)
	mustSplit(t, s, split.Options{})
	s.wantBefore(t, midDecember)
}

func TestAMonthWithoutItsZeroIsTheSamePartition(t *testing.T) {
	unpadded := func(rows []row) []row {
		for _, r := range rows {
			r["month"] = "4"
		}
		return rows
	}
	s := splitSales(t)
	s.produce(t, "data_0.parquet", unpadded(s.month("2023-04"))...)
	mustSplit(t, s, split.Options{})
	s.wantBefore(t, midDecember)

	old, fresh := s.month("2023-04"), unpadded(s.month("2023-04"))
	fresh[0]["amount"] = "1"
	s.produce(t, "data_0.parquet", fresh...)
	s.wantStopped(t, "was written again")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.replaceRows(old, fresh)
	s.wantBefore(t, midDecember)
}

func TestTheUserIsAskedOnceWhetherAProducerAdds(t *testing.T) {
	s := splitSales(t)
	add := func(id string) {
		late := withID(s.month("2023-04")[0], id)
		s.produce(t, id+".parquet", late)
		s.rows = append(s.rows, late)
	}
	add("7")
	s.wantStopped(t, "7.parquet may add to the stored rows")
	v, err := audit.Verify(t.Context(), s, name, audit.Options{})
	must(t, err)
	wantText(t, strings.Join(v.Notes, "\n"), "the next run will stop")
	mustSplit(t, s, split.Options{Rewritten: intake.Add})
	add("8")
	mustSplit(t, s, split.Options{})
	s.wantBefore(t, midDecember)

	// The answer is no licence to repeat rows, and a replacement takes it back.
	old := s.month("2023-04")
	s.produce(t, "again.parquet", old[:3]...)
	s.wantStopped(t, "again.parquet repeats stored rows")
	mustSplit(t, s, split.Options{Rewritten: intake.Replace})
	s.replaceRows(old, old[:3])
	s.wantBefore(t, midDecember)
	add("9")
	s.wantStopped(t, "9.parquet may add to the stored rows")
}

func TestPlainAdditionsNeedNoAnswer(t *testing.T) {
	s := splitSales(t)
	add := func(d fixtures.Dataset, id, month, sold string) {
		r := withID(s.month("2025-01")[0], id)
		r["month"], r["sold"], d.Writer.File = month, sold, id+".parquet"
		must(t, d.Write(t.Context(), s, []row{r}))
		s.rows = append(s.rows, r)
		mustSplit(t, s, split.Options{})
		s.wantBefore(t, midDecember)
	}
	add(s.Dataset, "7", "02", "2025-02-10") // a new partition
	add(s.Dataset, "8", "02", "2025-02-11") // a later day
	live := s.Dataset
	live.Root += "/data"
	add(live, "9", "03", "2025-03-10")
	add(live, "10", "03", "2025-03-09") // beside a file that the producer has left in place
}
