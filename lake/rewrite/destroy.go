package rewrite

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// Destroying rows differs from other rewrites in two ways. The files may lie in
// removed/, and they keep their own columns whatever the definition says.

// HoldsValuesOf reports whether a stored column has values of one of the
// exporter's columns: under another caption, or kept from before a change of type.
func HoldsValuesOf(stored, column string) bool {
	return manifest.SameField(strings.TrimSuffix(stored, keptSuffix), column)
}

// KeptFrom returns the column whose values from before a change of type the named
// one keeps. For any other it returns name and false.
func KeptFrom(name string) (column string, isKept bool) { return strings.CutSuffix(name, keptSuffix) }

// BlankedIn says, for each column of a schema in which erase has blanked values, under
// which [keyindex.DestroyedKey.Blanked] it did so. lists is [entity.Memory.Blanked].
func BlankedIn(schema *columnar.Schema, lists [][]string) map[string][]uint32 {
	numbers := map[string][]uint32{}
	for _, c := range schema.Columns {
		for i, list := range lists {
			if slices.ContainsFunc(list, func(erased string) bool { return HoldsValuesOf(c.Name, erased) }) {
				numbers[c.Name] = append(numbers[c.Name], uint32(i+1))
			}
		}
	}
	return numbers
}

// KeepIndex makes a job that has no table keep the key index in step, if the
// entity can have one.
func (j *Job) KeepIndex(ctx context.Context, files []*File) error {
	if j.Run == nil || len(j.Snapshot.Keys()) > 0 {
		return nil
	}
	t, err := ReadTable(ctx, j.Store, j.Snapshot.Name)
	if errors.Is(err, ErrNoKey) {
		return nil
	}
	if err == nil {
		err = j.Use(ctx, t)
	}
	j.Table = nil
	ids := map[string]string{}
	for i, id := range contentIDs(j.Snapshot.Files) {
		ids[j.Snapshot.Files[i].Name] = id
	}
	for _, f := range files {
		f.id = ids[f.Name]
	}
	return err
}

// SourceOf returns a source like another, of files that need not lie in the lake.
func SourceOf(like scan.Source, files []*File) scan.Source {
	source := like.With(make([]entity.File, len(files)))
	for i, f := range files {
		source.Files[i] = f.File
	}
	source.Opener = func(ctx context.Context, i int) (*columnar.File, error) { return files[i].Open(ctx) }
	return source
}

// StageDestroyed has the commit store those of keys that are not among the earlier ones.
func (j *Job) StageDestroyed(ctx context.Context, earlier *keyindex.Destroyed, keys *spill.Sorter[keyindex.DestroyedKey]) error {
	fresh := spill.NewSorter[keyindex.DestroyedKey](j.Space)
	defer fresh.Free()
	err := keyindex.JoinDestroyed(ctx, earlier, keys, func(key spill.Item[keyindex.DestroyedKey], stored []keyindex.DestroyedKey) error {
		if slices.Contains(stored, key.Value) {
			return nil
		}
		return fresh.Add([]spill.Item[keyindex.DestroyedKey]{key})
	})
	if err != nil || fresh.Len() == 0 {
		return err
	}
	replaced, err := earlier.Absorb(ctx, fresh)
	if err != nil {
		return err
	}
	for _, file := range replaced {
		j.Run.Discard(file)
	}
	return j.Run.StageAuxiliary(ctx, path.Join(entity.DestroyedFolder, j.Run.ID+keyindex.DestroyedSuffix), func(w io.Writer) error {
		return keyindex.WriteDestroyed(ctx, w, j.Space, fresh)
	})
}

// Take stages an identified file without the rows whose action is Drop, and
// returns a file of those rows, with that action, that can be read until the commit.
// With thorough, no statistic of the old file is kept, and no unused value but ordered categories.
func (j *Job) Take(ctx context.Context, f *File, thorough bool) (*File, error) {
	if f.Tally()[Drop] == f.Rows {
		if j.Run != nil {
			j.replace(f, nil, nil)
		}
		return f, nil
	}
	opened, release, err := j.holdToDestroy(ctx, f)
	if err != nil {
		return nil, err
	}
	defer release()
	if j.Run == nil {
		return j.dropped(ctx, f, opened)
	}
	var taken *File
	staged, err := j.Stage(ctx, f.successor(), func(w io.Writer) (kept columnar.Summary, err error) {
		taken, err = j.scratchLike(f, Drop, opened.Schema, func(log io.Writer) (columnar.Summary, error) {
			summaries, err := opened.Filter(ctx, columnar.FilterOptions{Route: f.routeDropped(opened, 1), Rebuild: thorough}, log, w)
			if err != nil {
				return columnar.Summary{}, err
			}
			kept = summaries[1]
			return summaries[0], nil
		})
		return kept, err
	})
	if err == nil {
		j.replace(f, &staged, opened.Schema)
	}
	return taken, err
}

// Blank is [Job.Take] for single columns, which columnsIn names. The rows stay,
// with nulls there. It returns them as they were.
func (j *Job) Blank(ctx context.Context, f *File, columnsIn func(*columnar.Schema) []string) (*File, error) {
	opened, release, err := j.holdToDestroy(ctx, f)
	if err != nil {
		return nil, err
	}
	defer release()
	if j.Run != nil {
		blanks := Blanks{}
		// The dictionary of any enum may hold an erased value, so none is copied.
		for _, enum := range opened.Schema.Enums() {
			for _, column := range enum.Columns {
				if len(j.Run.Erased.EnumValues) > 0 {
					blanks[opened.Schema.Columns[column].Name] = func(uint32) bool { return false }
				}
			}
		}
		for _, name := range columnsIn(opened.Schema) {
			blanks[name] = func(row uint32) bool { return f.Action(row) == Drop }
		}
		schema, write := blanks.writer(ctx, f, opened)
		staged, err := j.Stage(ctx, f.successor(), write)
		if err != nil {
			return nil, err
		}
		j.replace(f, &staged, schema)
	}
	return j.dropped(ctx, f, opened)
}

// Blanks says, by the name of a stored column, which rows are to have a null there.
type Blanks map[string]func(row uint32) bool

// BlankFirst makes every later step of the job see f with the blanks, and makes
// the file due.
func (j *Job) BlankFirst(ctx context.Context, f *File, blanksFor func(*columnar.Schema) Blanks) error {
	opened, release, err := f.hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	schema, write := blanksFor(opened.Schema).writer(ctx, f, opened)
	blanked, err := j.Scratch(f.Name, schema, write)
	if err == nil {
		f.blanked, f.columns, f.footer = blanked, blanked.columns, nil
	}
	return err
}

// writer returns what writes opened anew with the blanks, and the schema of that.
func (b Blanks) writer(ctx context.Context, f *File, opened *columnar.File) (*columnar.Schema, Write) {
	var blanked []string
	for name, isBlank := range b {
		if isBlank != nil {
			blanked = append(blanked, name)
		}
	}
	schema := opened.Schema.AllowingNulls(blanked)
	return schema, func(dst io.Writer) (columnar.Summary, error) {
		w := columnar.NewWriter(dst, schema)
		for _, g := range groupsOf(f, opened) {
			w.LoadBytes = columnBytes([]RowGroup{g})
			err := w.EditGroup(ctx, opened, g.Index, func(column int) func(*columnar.Vector) {
				isBlank := b[schema.Columns[column].Name]
				if isBlank == nil {
					return nil
				}
				return func(v *columnar.Vector) {
					for row := range v.Codes {
						if isBlank(g.First + uint32(row)) {
							v.Codes[row] = columnar.Null
						}
					}
				}
			})
			if err != nil {
				return columnar.Summary{}, err
			}
		}
		return w.Close()
	}
}

// hold opens a file that is to be read from end to end.
func (f *File) hold(ctx context.Context) (*columnar.File, func(), error) {
	opened, err := f.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	return opened.HoldIfRemote(ctx)
}

// holdToDestroy is hold for a file whose successor is to lack [entity.Run.Erased].
func (j *Job) holdToDestroy(ctx context.Context, f *File) (*columnar.File, func(), error) {
	opened, err := f.Open(ctx)
	if err == nil && j.Run != nil {
		opened, err = opened.Without(j.Run.Erased)
	}
	if err != nil {
		return nil, nil, err
	}
	return opened.HoldIfRemote(ctx)
}

// dropped returns a scratch file of the rows whose action is Drop.
func (j *Job) dropped(ctx context.Context, f *File, opened *columnar.File) (*File, error) {
	return j.scratchLike(f, Drop, opened.Schema, func(w io.Writer) (columnar.Summary, error) {
		summaries, err := opened.Filter(ctx, columnar.FilterOptions{Route: f.routeDropped(opened, columnar.Drop)}, w)
		if err != nil {
			return columnar.Summary{}, err
		}
		return summaries[0], nil
	})
}

// routeDropped sends the rows whose action is Drop to the first output.
func (f *File) routeDropped(opened *columnar.File, others byte) func(group int) ([]byte, error) {
	groups := groupsOf(f, opened)
	return func(group int) ([]byte, error) {
		route := slices.Repeat([]byte{others}, groups[group].Rows())
		for i := range route {
			if f.Action(groups[group].First+uint32(i)) == Drop {
				route[i] = 0
			}
		}
		return route, nil
	}
}

// scratchLike is [Workspace.Scratch] for rows that have the side and the partition of f,
// and the action a.
func (j *Job) scratchLike(f *File, a Action, schema *columnar.Schema, write Write) (*File, error) {
	scratch, err := j.Scratch(f.Name, schema, write)
	if err == nil {
		scratch.Side, scratch.Partition = f.Side, f.Partition
		scratch.SetAll(a)
	}
	return scratch, err
}

// successor describes a file that takes the place of f, in the entity or in removed/.
func (f *File) successor() entity.File {
	like := f.File
	if f.RemovedBy != "" {
		like.Side = f.Side.Removed()
	}
	return like
}

// replace drops f. staged, if set, holds those of its rows that stay.
func (j *Job) replace(f *File, staged *entity.File, schema *columnar.Schema) {
	if f.RemovedBy != "" {
		j.Run.DropRemoved(f.File)
		return
	}
	if staged != nil && f.KeepsName {
		j.Run.KeepName(*staged, f.File)
	}
	if staged != nil && !f.Unchecked {
		j.Run.KeepChecked(*staged)
	}
	if j.Index != nil && staged != nil {
		j.Index.Replace(f.id, indexEntry(*staged, schema))
	}
	j.Replaced(f)
}
