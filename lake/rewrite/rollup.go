package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

const (
	// A file of removed/ is rolled up if it is smaller than smallRemovedBytes. One
	// roll-up takes mostRolledFiles at most, which bounds the footers in memory.
	smallRemovedBytes, mostRolledFiles = 1 << 20, 2000
	// It takes in an earlier roll-up unless that is rollUpGrowth times as large, so
	// there are few, and no row is rewritten often.
	rollUpGrowth = 16
)

// RollUpRemoved joins the small files of removed/, but for those in except, into
// files of [entity.RolledUp]. It returns how many it has joined.
func (j *Job) RollUpRemoved(ctx context.Context, except []*File) (joined int, err error) {
	listed, err := entity.ListRemoved(ctx, j.Store, j.Snapshot.Name, "")
	if err != nil {
		return 0, err
	}
	busy := map[string]bool{}
	for _, f := range except {
		busy[f.Name] = true
	}
	var loose, rolled []*File
	for _, f := range listed {
		switch _, isRun := entity.StartOf(f.RemovedBy); {
		case busy[f.Name]:
		case f.RolledUp() && f.Size < joinedBytes:
			rolled = append(rolled, NewFile(j.Store, f))
		case isRun && f.Size < smallRemovedBytes:
			loose = append(loose, NewFile(j.Store, f))
		}
	}
	if len(loose) <= mostRolledFiles {
		j.Run.MarkRolledUp()
	}
	slices.SortStableFunc(rolled, func(a, b *File) int { return cmp.Compare(a.Size, b.Size) })
	joins, err := j.planRollUp(ctx, slices.Concat(loose[:min(len(loose), mostRolledFiles)], rolled))
	if err != nil {
		return 0, err
	}
	for _, files := range joins {
		joined += len(files)
	}
	held := func(i int) int64 { return 4 * SizeOf(joins[i]) }
	return joined, work.Tasks(ctx, len(joins), held, func(ctx context.Context, i int) error { return j.rollUp(ctx, joins[i]) })
}

// planRollUp groups files that have one side, partition and schema. Earlier
// roll-ups must come last, the smallest first.
func (j *Job) planRollUp(ctx context.Context, files []*File) ([][]*File, error) {
	err := work.Requests(ctx, len(files), func(ctx context.Context, i int) (err error) {
		f := files[i]
		if f.footer, err = f.Open(ctx); err == nil {
			f.File, f.columns = f.Identified(f.footer), j.intern(ownColumns(f, f.footer.Schema))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	type family struct {
		side      entity.Side
		partition partition.Path
		columns   *storedColumns
		calendar  columnar.Calendar
	}
	var joins [][]*File
	open := map[family]int{} // the join that each family is filling
	for _, f := range files {
		// A roll-up has other columns, and so loses what the footers say of the old ones.
		needsFooter := f.footer.Schema.NeedsArrowSchema() || f.footer.CheckRewritable() != nil
		if needsFooter || !f.footer.Schema.Flat() || slices.ContainsFunc(f.columns.own, func(c columnar.Column) bool { return entity.IsRollUpColumn(c.Name) }) {
			continue
		}
		key := family{f.Side, f.Partition, f.columns, f.footer.Schema.Calendar()}
		at, begun := open[key]
		fits := begun && len(joins[at]) < joinedPieces && SizeOf(joins[at])+f.Size <= joinedBytes && rowsOf(joins[at]) < joinedRows
		switch {
		case fits && (!f.RolledUp() || f.Size < max(rollUpGrowth*SizeOf(joins[at]), smallRemovedBytes)):
			joins[at] = append(joins[at], f)
		case !f.RolledUp():
			open[key], joins = len(joins), append(joins, []*File{f})
		}
	}
	return slices.DeleteFunc(joins, func(files []*File) bool { return len(files) == 1 }), nil
}

func rowsOf(files []*File) (rows int64) {
	for _, f := range files {
		rows += f.Rows
	}
	return rows
}

// ownColumns returns the columns of a file of removed/, without those that a roll-up added.
func ownColumns(f *File, schema *columnar.Schema) []columnar.Column {
	columns := schema.Stored().Columns
	if f.RolledUp() {
		return columns[:max(0, len(columns)-2)]
	}
	return columns
}

// rollUp stages one file with the rows of files, oldest first, and drops those.
func (j *Job) rollUp(ctx context.Context, files []*File) error {
	defer FreeAll(files)
	slices.SortFunc(files, func(a, b *File) int { return entity.ByRemoval(a.File, b.File) })
	var groups []RowGroup
	for _, f := range files {
		held, release, err := f.footer.Hold(ctx)
		if err != nil {
			return err
		}
		defer release()
		groups = append(groups, groupsOf(f, held)...)
	}
	own := files[0].columns.own
	added := []columnar.Column{{Name: entity.RunColumn, Type: Text()}, {Name: entity.ReasonColumn, Type: Text()}}
	schema := columnar.NewSchema(slices.Concat(own, added), files[0].footer.Schema.Stored())
	like := entity.File{Side: files[0].Side.Removed(), Partition: files[0].Partition, RemovedBy: entity.RolledUp}
	_, err := j.Stage(ctx, like, writeColumns(ctx, schema, groups, AllRows(groups), func(g RowGroup, column int) (columnar.Vector, error) {
		if column < len(own) || g.File.RolledUp() {
			return g.Opened.ReadColumn(ctx, g.Index, column)
		}
		var text columnar.Builder
		text.Append([]byte([]string{g.File.RemovedBy, string(g.File.Reason)}[column-len(own)]))
		same := text.Vector()
		same.Codes = make([]uint32, g.Rows())
		return same, nil
	}))
	for _, f := range files {
		j.Run.DropRemoved(f.File)
	}
	return err
}

// writeColumns is [Reader.Gather] with another way to read each column.
func writeColumns(ctx context.Context, schema *columnar.Schema, groups []RowGroup, picks []columnar.Pick, read func(RowGroup, int) (columnar.Vector, error)) Write {
	return func(dst io.Writer) (columnar.Summary, error) {
		w := columnar.NewWriter(dst, schema)
		w.LoadBytes = columnBytes(groups)
		err := w.WriteGroup(ctx, picks, func(column int) (vectors []columnar.Vector, err error) {
			vectors = make([]columnar.Vector, len(groups))
			for i := 0; i < len(groups) && err == nil; i++ {
				vectors[i], err = read(groups[i], column)
			}
			return vectors, err
		})
		if err != nil {
			return columnar.Summary{}, err
		}
		return w.Close()
	}
}

// eachRolledRow calls fn with the run and the reason of each row of a roll-up.
func eachRolledRow(ctx context.Context, groups []RowGroup, fn func(group, row int, run string, why entity.Reason)) error {
	for i, g := range groups {
		runColumn, hasRun := g.Opened.Schema.Index(entity.RunColumn)
		reasonColumn, hasReason := g.Opened.Schema.Index(entity.ReasonColumn)
		if !hasRun || !hasReason {
			return fmt.Errorf("%s lacks the columns %s and %s, so lakearchive did not write it; move it out of that folder", g.File.Name, entity.RunColumn, entity.ReasonColumn)
		}
		row := 0
		err := g.Opened.Scan(ctx, g.Index, []int{runColumn, reasonColumn}, func(batch []columnar.Vector) error {
			for n := range batch[0].Len() {
				fn(i, row, string(batch[0].Bytes(n)), entity.Reason(batch[1].Bytes(n)))
				row++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// MarkRuns gives an action to the rows of a roll-up whose run is accepted.
func (f *File) MarkRuns(ctx context.Context, opened *columnar.File, accept func(run string) bool, a Action) error {
	groups := groupsOf(f, opened)
	return eachRolledRow(ctx, groups, func(group, row int, run string, _ entity.Reason) {
		if accept(run) {
			f.SetAction(groups[group].First+uint32(row), a)
		}
	})
}

// RemovedByRun returns the files of removed/ that hold the rows of each run. A
// roll-up stands under every run that it has rows of.
func RemovedByRun(ctx context.Context, st lake.Reader, name string) (map[string][]entity.File, error) {
	listed, err := entity.ListRemoved(ctx, st, name, "")
	if err != nil {
		return nil, err
	}
	byRun := map[string][]entity.File{}
	for _, f := range listed {
		runs := map[string]bool{}
		if !f.RolledUp() {
			runs[f.RemovedBy] = true
		} else if groups, err := NewFile(st, f).Groups(ctx); err != nil {
			return nil, err
		} else if err := eachRolledRow(ctx, groups, func(_, _ int, run string, _ entity.Reason) { runs[run] = true }); err != nil {
			return nil, err
		}
		for run := range runs {
			byRun[run] = append(byRun[run], f)
		}
	}
	return byRun, nil
}

// Unroll returns the rows that one run set aside as scratch files, one for each
// reason, like those that the roll-up replaced.
func (j *Job) Unroll(ctx context.Context, rolled entity.File, run string) ([]*File, error) {
	f := NewFile(j.Store, rolled)
	opened, release, err := f.hold(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	groups, picks := groupsOf(f, opened), map[entity.Reason][]columnar.Pick{}
	err = eachRolledRow(ctx, groups, func(group, row int, by string, why entity.Reason) {
		if by == run {
			picks[why] = append(picks[why], columnar.Pick{Batch: uint32(group), Row: uint32(row)})
		}
	})
	if err != nil {
		return nil, err
	}
	schema := columnar.NewSchema(ownColumns(f, opened.Schema), opened.Schema.Stored())
	read := func(g RowGroup, column int) (columnar.Vector, error) {
		return g.Opened.ReadColumn(ctx, g.Index, column)
	}
	var files []*File
	for _, why := range slices.Sorted(maps.Keys(picks)) {
		file, err := j.scratchLike(f, Action(f.Side), schema, writeColumns(ctx, schema, groups, picks[why], read))
		if err != nil {
			return nil, err
		}
		file.Reason, files = why, append(files, file)
	}
	return files, nil
}
