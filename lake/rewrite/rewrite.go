package rewrite

import (
	"context"
	"io"
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Due reports whether f must be rewritten: some row changes, or its columns do.
func (r *Reader) Due(f *File) bool {
	return f.Incoming || f.LosesValues() || r.needsConforming(f) || r.FitOf(f).Renamed
}

// needsConforming reports whether the values of f must be written anew. Archive
// files go without added columns until they are compacted.
func (r *Reader) needsConforming(f *File) bool {
	fit := r.FitOf(f)
	return f.Patch != nil || fit.Retyped || fit.Incomplete && (f.Incoming || f.Side == entity.Live)
}

// content returns the rows of f as they are to be written, and the file that
// holds them.
func (w *Workspace) content(ctx context.Context, f *File) (*columnar.File, *File, error) {
	holder := f
	if w.needsConforming(f) {
		var err error
		if holder, err = w.conform(ctx, f); err != nil {
			return nil, nil, err
		}
	}
	opened, err := holder.Open(ctx)
	if err == nil && w.FitOf(holder).Renamed {
		opened, err = opened.Renamed(w.Renames([]*File{holder}))
	}
	return opened, holder, err
}

// Route sends each row of f that stays to the side that the rule names. It calls
// moved, if set, with each row that thereby changes side.
func (w *Workspace) Route(ctx context.Context, f *File, by rule.Rule, moved func(row uint32, to Action)) error {
	if f.Tally().Staying() == 0 {
		return nil
	}
	content, _, err := w.content(ctx, f)
	if err != nil {
		return err
	}
	router, err := by.Bind(content.Schema)
	if err != nil {
		return err
	}
	var row uint32
	for group := range content.Groups {
		sides, err := router.Sides(ctx, content, group)
		if err != nil {
			return err
		}
		for _, side := range sides {
			if was := f.Action(row); was != Action(side) && was.Stays() {
				f.SetAction(row, Action(side))
				if moved != nil {
					moved(row, Action(side))
				}
			}
			row++
		}
	}
	return nil
}

// Rewrite carries out the actions of f. It stages a file for each side that gets
// some of its rows, sets rows aside, and drops f if it is stored. A stored file
// whose rows all go one way is moved as it is.
func (j *Job) Rewrite(ctx context.Context, f *File) error {
	if j.Run == nil {
		return nil
	}
	defer f.Free()
	rows := f.Tally()
	var used []Action
	for a := range Drop {
		if rows[a] > 0 {
			used = append(used, a)
		}
	}
	inLake := !f.Incoming || f.staged
	if len(used) == 1 && rows[Drop] == 0 && inLake && j.movesWhole(f, used[0]) {
		return j.place(ctx, f, used[0])
	}

	// Rows that are set aside keep the types of their file, since nothing has checked
	// that their values convert. Incoming rows mostly have the table's types already.
	if j.needsConforming(f) && (!f.Incoming || j.FitOf(f).Retyped) {
		opened, err := f.Open(ctx)
		if err != nil {
			return err
		}
		if _, err := j.filter(ctx, f, opened, slices.DeleteFunc(slices.Clone(used), Action.Stays)); err != nil {
			return err
		}
		used = slices.DeleteFunc(used, Action.SetsAside)
	}
	var (
		staged []entity.File
		schema *columnar.Schema
	)
	if len(used) > 0 {
		var err error
		if staged, schema, err = j.write(ctx, f, used); err != nil {
			return err
		}
	}
	if !f.Incoming && !f.Unchecked {
		j.Run.KeepChecked(staged...)
	}
	if inLake {
		j.Run.Drop(f.File)
	}
	return j.reindex(ctx, f, schema, staged)
}

// movesWhole reports whether f can serve as it is when all its rows have action a.
func (r *Reader) movesWhole(f *File, a Action) bool {
	return f.Patch == nil && f.blanked == nil && (a.SetsAside() || !r.needsConforming(f) && !r.FitOf(f).Renamed)
}

// place moves a stored or staged file whole.
func (j *Job) place(ctx context.Context, f *File, a Action) error {
	to := f.destination(a)
	j.Run.Place(to, to.Side)
	switch {
	case a.SetsAside():
		j.forget(f)
		j.noteRemoved(f.File, a, f.columns)
	case f.Incoming:
		return j.reindex(ctx, f, columnar.NewSchema(f.columns.own, nil), []entity.File{to})
	}
	return nil
}

// destination describes the file that takes the rows of f that have action a.
func (f *File) destination(a Action) entity.File {
	to := f.File
	if a.Stays() {
		to.Side = entity.Side(a)
	} else {
		to.Side, to.Reason, to.Increment = f.Side.Removed(), a.Reason(), false
	}
	return to
}

// write stages the rows of f that have the used actions, in the table's columns.
// It returns the files that stay in the entity, and their schema.
func (j *Job) write(ctx context.Context, f *File, used []Action) ([]entity.File, *columnar.Schema, error) {
	content, holder, err := j.content(ctx, f)
	if err != nil {
		return nil, nil, err
	}
	if a := used[0]; !a.Stays() || f.Tally()[a] != f.Rows {
		staged, err := j.filter(ctx, f, content, used)
		return staged, content.Schema, err
	}
	staged, err := j.Stage(ctx, f.destination(used[0]), func(w io.Writer) (columnar.Summary, error) {
		if holder.scratch != nil && !j.FitOf(holder).Renamed {
			return holder.copyTo(ctx, w) // verified when it was written, and checksummed since
		}
		return content.CopyTo(ctx, w)
	})
	return []entity.File{staged}, content.Schema, err
}

// filter passes content through the row filter, by the actions of f. Rows whose
// action is not among used are left out. It returns the files that stay in the
// entity.
func (j *Job) filter(ctx context.Context, f *File, content *columnar.File, used []Action) ([]entity.File, error) {
	if len(used) == 0 {
		return nil, nil
	}
	content, release, err := content.HoldIfRemote(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	// A few rows that are set aside wait in scratch files, to be joined with others.
	rows := f.Tally()
	waits := func(a Action) bool { return a.SetsAside() && rows[a] < pieceRows }
	direct := slices.DeleteFunc(slices.Clone(used), waits)
	waiting := slices.DeleteFunc(slices.Clone(used), func(a Action) bool { return !waits(a) })
	outputOf := slices.Repeat([]byte{columnar.Drop}, actions)
	for i, a := range slices.Concat(direct, waiting) {
		outputOf[a] = byte(i)
	}
	groups := groupsOf(f, content)
	opts := columnar.FilterOptions{Route: func(group int) ([]byte, error) {
		route, first := make([]byte, groups[group].Rows()), groups[group].First
		for i := range route {
			route[i] = outputOf[f.Action(first+uint32(i))]
		}
		return route, nil
	}}
	like := make([]entity.File, len(direct))
	for i, a := range direct {
		like[i] = f.destination(a)
	}
	staged, err := j.stage(ctx, f.Partition, like, func(outs []io.Writer) ([]columnar.Summary, error) {
		logs := make([]*spill.Log, len(waiting))
		for i := range logs {
			logs[i] = j.Space.NewLog()
			outs = append(outs, logs[i])
		}
		summaries, err := content.Filter(ctx, opts, outs...)
		if err != nil {
			return nil, err
		}
		for i, a := range waiting {
			piece, err := j.Written(f.Name, content.Schema, logs[i], summaries[len(direct)+i])
			if err != nil {
				return nil, err
			}
			j.addPiece(piece, f, a)
		}
		return summaries[:len(direct)], nil
	})
	if err != nil {
		return nil, err
	}
	for i, a := range direct {
		if a.SetsAside() {
			j.noteRemoved(staged[i], a, j.intern(content.Schema.Stored().Columns))
		}
	}
	return slices.DeleteFunc(staged, func(f entity.File) bool { return f.Reason != "" }), nil
}
