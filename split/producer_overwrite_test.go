package split_test

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

const marker = root + "/data/_lakearchive_marker"

// withReplacingJob returns a dataset that was split under replace, and its rows without those of April 2023.
func withReplacingJob(t *testing.T) (s *sales, others []row) {
	t.Helper()
	s = salesInMemory(t)
	opts := by("sold", midDecember)
	opts.Rewritten = intake.Replace
	mustSplit(t, s, opts)
	return s, readback.Missing(s.month("2023-04"), s.rows)
}

func TestAnOverwriteOfEverythingDoesNotLeaveAPartitionArchivedUnasked(t *testing.T) {
	for _, gone := range []bool{true, false} {
		s, written := withReplacingJob(t)
		april, archived := s.month("2023-04"), laketest.List(t, s, root+"/archive/year=2023/")[0].Name
		folder := strings.Replace(path.Dir(archived), "/archive/", "/data/", 1)
		moved := withID(s.month("2025-01")[0], april[0]["id"])
		laketest.Delete(t, s, root+"/data/")
		s.produceInData(t, "part-0.parquet", append(written, moved)...)
		s.wantKeptOut(t, intake.Replace, "no new file to "+folder, marker)

		s.rows = append(s.rows, moved)
		if gone {
			var empty bytes.Buffer
			must(t, parquet.Write(&empty, []struct {
				Sold int32 `parquet:"sold,date"`
			}{}))
			laketest.Write(t, s, folder+"/empty.parquet", empty.Bytes())
			s.replaceRows(april, nil)
		} else {
			laketest.Write(t, s, marker, nil)
		}
		mustSplit(t, s, split.Options{Rewritten: intake.Replace})
		s.wantBefore(t, midDecember)

		laketest.Delete(t, s, root+"/data/")
		s.produceInData(t, "part-1.parquet", s.rows...)
		mustSplit(t, s, split.Options{Rewritten: intake.Replace})
		s.wantBefore(t, midDecember)
	}
}

func TestAnOverwriteOfSomePartitionsLeavesTheOthersArchived(t *testing.T) {
	s, written := withReplacingJob(t)
	for _, file := range []string{"part-0.parquet", "part-1.parquet"} {
		s.emptyPartitions(t)
		s.produceInData(t, file, written...)
		mustSplit(t, s, split.Options{Rewritten: intake.Replace})
		s.wantBefore(t, midDecember)
	}
	must(t, restoring(t.Context(), s))
	if left := laketest.List(t, s, root+"/data/"); len(left) > 0 {
		t.Errorf("the restore left %v", left)
	}
}

// emptyPartitions deletes the partition folders in data/, as Spark's dynamic overwrite does.
func (s *sales) emptyPartitions(t *testing.T) {
	t.Helper()
	laketest.Delete(t, s, root+"/data/year=")
}

// recordFiles makes a commit that judges no file, as a repair does.
func (s *sales) recordFiles(t *testing.T, choice intake.Choice) {
	t.Helper()
	ctx := saying(t, choice)
	found, err := entity.Load(ctx, s, name)
	must(t, err)
	_, err = entity.Update(ctx, s, found, entity.Options{}, func(context.Context, *entity.Run) error { return nil })
	must(t, err)
}

// otherCommits holds the commands that commit without a split.
var otherCommits = map[string]func(context.Context, lake.Store, intake.Choice) error{
	"expire": func(ctx context.Context, st lake.Store, choice intake.Choice) error {
		_, err := retain.Expire(ctx, st, name, "2023-05-01", retain.Options{Reason: "too old", Confirmed: true, Rewritten: choice})
		return err
	},
	"erase": func(ctx context.Context, st lake.Store, choice intake.Choice) error {
		april := []rule.Guard{{Column: "year", Op: rule.Equal, Value: "2023"}}
		_, err := retain.Erase(ctx, st, name, april, nil, retain.Options{Reason: "request", Confirmed: true, Rewritten: choice})
		return err
	},
	"compact": func(ctx context.Context, st lake.Store, choice intake.Choice) error {
		_, err := compact.Run(ctx, st, name, compact.Options{Rewritten: choice})
		return err
	},
	"compact the archive": func(ctx context.Context, st lake.Store, choice intake.Choice) error {
		_, err := compact.Run(ctx, st, name, compact.Options{Archive: true, Rewritten: choice})
		return err
	},
	"publish": func(ctx context.Context, st lake.Store, choice intake.Choice) error {
		opts := publish.Options{Rewritten: choice}
		opts.Table.Publish = new(true)
		plan, err := publish.NewPlan(ctx, st, name, opts)
		if err == nil {
			_, err = plan.Apply(ctx, st)
		}
		return err
	},
	"upkeep": func(ctx context.Context, st lake.Store, _ intake.Choice) error {
		_, err := retain.Upkeep(ctx, st, name, retain.UpkeepOptions{Options: entity.Options{Hold: new("audit")}})
		return err
	},
}

func TestNoCommitHidesThatAJobHasDroppedRowsThatAreDue(t *testing.T) {
	for label, commit := range otherCommits {
		t.Run(label, func(t *testing.T) {
			s, a, b := withJobInData(t, "2024-12")
			ctx := saying(t, intake.ReplaceLive)
			s.emptyData(t)
			s.produceInData(t, "c.parquet", a)
			wantText(t, fmt.Sprint(commit(ctx, s, intake.ReplaceLive)), "lakearchive split --entity "+name)
			later := by("sold", cutoff)
			later.Rewritten = intake.ReplaceLive
			_, err := split.Run(ctx, s, name, later)
			wantText(t, fmt.Sprint(err), "b.parquet, which had rows from before the new cutoff")

			s.produceInData(t, "c.parquet", a, b)
			mustSplit(t, s, later)
			s.rows = append(s.rows, a, b)
			s.wantBefore(t, cutoff)
			must(t, commit(ctx, s, intake.ReplaceLive))
		})
	}
}

func TestNoCommitHidesThatALakeWasCopied(t *testing.T) {
	for label, commit := range otherCommits {
		t.Run(label, func(t *testing.T) {
			s, a, _ := withJobInData(t, "2024-12")
			for _, e := range laketest.List(t, s, root+"/") {
				laketest.Write(t, s, e.Name, laketest.Read(t, s, e.Name))
			}
			s.produceInData(t, "c.parquet", withID(a, "9"))
			wantText(t, fmt.Sprint(commit(t.Context(), s, "")), "lakearchive split --entity "+name)
			s.wantKeptOut(t, intake.Replace, "a.parquet lies beside new files")
		})
	}
}

func TestTwoSnapshotsThatWaitDoNotBothReplaceAFile(t *testing.T) {
	for _, choice := range []intake.Choice{"", intake.Replace} {
		s := splitSales(t)
		january := s.month("2025-01")
		first, second := withID(january[0], "8"), withID(january[0], "9")
		s.produce(t, "monday.parquet", append(s.month("2025-01"), first)...)
		s.produce(t, "tuesday.parquet", append(s.month("2025-01"), first, second)...)
		s.wantKeptOut(t, choice, "monday.parquet", "tuesday.parquet", "other new files have too")

		must(t, s.Delete(t.Context(), laketest.List(t, s, root+"/year=2025/")[0].Name, lake.AnyVersion))
		mustSplit(t, s, split.Options{Rewritten: choice})
		s.rows = append(s.rows, first, second)
		s.wantBefore(t, midDecember)
	}
}
