package consolidate

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// A reset fills a new column without changing any timestamp, so only the origin of
// its file tells the present row from the one in a backup.
func TestFileThatIsPutBackNeverEmptiesAColumnThatAResetFilled(t *testing.T) {
	t.Parallel()
	const added = "Dimension-50"
	rows := slices.Concat(series(1, 2, "2021-03-01"), series(3, 4, oldDay), series(5, 6, "2024-03-01"))
	filled := each(rows, func(r row) row { return with(r, added, "Sales") })
	commands := map[string]func(b *books) (left []row, err error){
		"expire": func(b *books) ([]row, error) {
			_, err := retain.Expire(t.Context(), b, name, "2022-01-01", retain.Options{Reason: "retention ended", Confirmed: true})
			return filled[2:], err
		},
		"repair": func(b *books) ([]row, error) {
			_, err := audit.Repair(t.Context(), b, name, audit.Options{}, entity.Options{})
			return filled, err
		},
		"compact": func(b *books) ([]row, error) {
			_, err := compact.Run(t.Context(), b, name, compact.Options{Archive: true})
			return filled, err
		},
		"split": func(b *books) ([]row, error) { return filled, splitAt(t.Context(), b, name, "2023-01-01") },
	}
	for command, run := range commands {
		for _, backup := range []string{"archive/a.parquet", "archive/z.parquet"} {
			t.Run(command, func(t *testing.T) {
				b := newBooks(t, entries(), rows).split()
				b.redefine(entries(fixtures.Column{Name: added, Type: fixtures.Text}))
				b.export("reset.csv", filled...)
				b.consolidate(Options{})
				b.must(entries().WriteData(t.Context(), b, backup, rows))
				left, err := run(b)
				b.must(err)
				b.consolidate(Options{})
				b.want(left...)
			})
		}
	}
}

func TestVerifyNamesAFileThatMayHoldDeletedRows(t *testing.T) {
	t.Parallel()
	rows := series(1, 2, newDay)
	b := newBooks(t, entries(), rows)
	b.export("a.csv", b.Deletion(rows[0]))
	b.consolidate(Options{})
	b.must(b.WriteData(t.Context(), b, "backup.parquet", rows[:1]))
	for _, named := range []bool{true, false} {
		verdict, err := audit.Verify(t.Context(), b, name, audit.Options{})
		b.must(err)
		if p := verdict.Problems; (len(p) > 0) != named || named && p[0].Kind != audit.UncheckedFile {
			t.Errorf("the problems are %+v", p)
		}
		b.consolidate(Options{})
	}
	b.want(rows[1])
}

func TestSplitJoinsNoPutBackFileWithCheckedOnes(t *testing.T) {
	t.Parallel()
	const added = "Dimension-50"
	var (
		files  [][]row
		filled []row
	)
	for n := 1; n < 40; n += 2 {
		pair := []row{with(entry(n, oldDay), added, "Sales"), with(entry(n+1, newDay), added, "Sales")}
		files, filled = append(files, pair), append(filled, pair...)
	}
	for _, backup := range []string{"a.parquet", "z.parquet"} {
		b := newBooks(t, entries(fixtures.Column{Name: added, Type: fixtures.Text}), files...)
		latest := with(entry(41, newDay), added, "Sales")
		b.export("a.csv", latest)
		b.consolidate(Options{})
		outdated := each(files[0], func(r row) row { return with(r, added, "Earlier") })
		b.must(b.WriteData(t.Context(), b, backup, outdated))
		b.split()
		b.consolidate(Options{})
		b.want(append(slices.Clone(filled), latest)...)
	}
}

// Synapse has no tombstones, so it would keep the deleted row for good.
func TestNoUncheckedFileIsHandedToSynapse(t *testing.T) {
	t.Parallel()
	rows := slices.Concat(series(1, 2, oldDay), series(3, 4, newDay))
	b := newBooks(t, entries(), rows).split()
	b.export("a.csv", b.Deletion(rows[0]))
	b.consolidate(Options{})
	b.must(b.WriteData(t.Context(), b, "archive/backup.parquet", rows[:2]))
	for _, dryRun := range []bool{true, false} {
		_, err := split.Restore(t.Context(), b, name, split.Options{DryRun: dryRun})
		if err == nil || !strings.Contains(err.Error(), "run consolidate first") {
			t.Fatalf("with DryRun %v the restore gave %v", dryRun, err)
		}
		_, err = split.Run(t.Context(), b, name, split.Options{DryRun: dryRun, Options: entity.Options{KeepSynapse: new(true)}})
		if err == nil || !strings.Contains(err.Error(), "run consolidate first") {
			t.Fatalf("with DryRun %v the split gave %v", dryRun, err)
		}
	}
	b.consolidate(Options{})
	restored, err := split.Restore(t.Context(), b, name, split.Options{})
	b.must(err)
	if !restored.Outcome.HandedBack {
		t.Error("the entity was not handed back")
	}
	b.want(rows[1:]...)
}
