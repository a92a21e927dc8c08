package rewrite

import (
	"context"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// Joinable reports whether [Job.Join] can take a stored file: some of its rows
// stay, none changes side, and its values need no converting.
func (r *Reader) Joinable(f *File) bool {
	rows := f.Tally()
	return !f.Incoming && rows[f.Side] > 0 && rows[f.Side] == rows.Staying() && !r.FitOf(f).Retyped
}

// Join is [Job.Rewrite] for small files of one side, whose rows it puts in one
// increment. It takes those whose partition, types and calendar agree with the first's, and
// returns them. A dry run reads only their footers.
func (j *Job) Join(ctx context.Context, files []*File) ([]*File, error) {
	opened, release, err := j.openToJoin(ctx, files)
	if err != nil {
		return nil, err
	}
	defer release()
	copies := make([]*File, len(files))
	for i, f := range files {
		copies[i] = f.readFrom(opened[i])
	}
	var (
		joined, sources []*File
		groups          []RowGroup
	)
	schema := j.SchemaFor(copies[0], copies[0].footer.Schema)
	for i, f := range copies {
		if files[i].Partition == files[0].Partition && j.SchemaFor(f, f.footer.Schema).Equal(schema) {
			joined, sources = append(joined, files[i]), append(sources, f)
			groups = append(groups, groupsOf(f, f.footer)...)
		}
	}
	if j.Run == nil {
		return joined, nil
	}

	like := joined[0].File
	like.Increment = true
	picks := picksByAction(groups)
	staged, err := j.Stage(ctx, like, j.Gather(ctx, schema, groups, picks[like.Side]))
	if err != nil {
		return nil, err
	}
	for a := range Drop {
		if !a.SetsAside() || len(picks[a]) == 0 {
			continue
		}
		piece, err := j.Scratch(like.Name, schema, j.Gather(ctx, schema, groups, picks[a]))
		if err != nil {
			return nil, err
		}
		j.addPiece(piece, joined[0], a)
	}
	for _, f := range joined {
		j.Replaced(f)
	}
	if j.Index != nil {
		_, err = j.IndexNew(ctx, staged, schema, sources)
	}
	return joined, err
}

// openToJoin holds the files of a real run in memory, since reading one column by
// column would take a request for each.
func (j *Job) openToJoin(ctx context.Context, files []*File) (opened []*columnar.File, release func(), err error) {
	if j.Run != nil {
		return columnar.HoldEach(ctx, len(files), func(ctx context.Context, i int) (*columnar.File, error) { return files[i].Open(ctx) })
	}
	opened = make([]*columnar.File, len(files))
	return opened, func() {}, work.Requests(ctx, len(files), func(ctx context.Context, i int) (err error) {
		opened[i], err = files[i].Open(ctx)
		return err
	})
}

// readFrom returns a stand-in for f, with the same actions, that reads opened.
func (f *File) readFrom(opened *columnar.File) *File {
	return &File{File: f.File, columns: f.columns, footer: opened, mask: mask{usual: f.mask.usual, words: f.mask.words}}
}

func picksByAction(groups []RowGroup) (picks [actions][]columnar.Pick) {
	for i, g := range groups {
		for row := range uint32(g.Rows()) {
			a := g.File.Action(g.First + row)
			picks[a] = append(picks[a], columnar.Pick{Batch: uint32(i), Row: row})
		}
	}
	return picks
}
