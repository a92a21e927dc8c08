package audit

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
)

// checkRemoved decodes the rows that runs have set aside, which may be their only copy.
func (v *Verdict) checkRemoved(ctx context.Context, twins *twinSearch) error {
	s := v.subject
	removed, err := entity.ListRemoved(ctx, s.st, s.Name, "")
	if err != nil {
		return err
	}
	var files []entity.File
	for _, f := range removed {
		// A pending commit may still be copying its files.
		if s.State.Pending == nil || !strings.Contains(f.Name, s.State.Pending.Run) {
			files = append(files, f)
		}
	}
	var rows atomic.Int64
	// A receipt reads these files again, and a small one is all in its footer's request.
	const keptFooters = 200
	problems, opened := make([]*Problem, len(files)), make([]*columnar.File, len(files))
	err = s.source.With(files).EachFile(ctx, func(ctx context.Context, i int) error {
		f, err := s.decode(ctx, files[i], twins)
		if err == nil {
			rows.Add(f.Rows)
		}
		if len(files) <= keptFooters {
			opened[i] = f
		}
		problems[i], err = damage(files[i].Name, err)
		return err
	})
	v.removed = s.source.With(nil)
	for i, p := range problems {
		switch {
		case p == nil:
			v.removed.Files = append(v.removed.Files, files[i])
		case p.damaged:
			v.addDamaged(files[i].Entry(), *p)
		default:
			v.Problems = append(v.Problems, *p)
		}
	}
	if len(files) <= keptFooters {
		opened = slices.DeleteFunc(opened, func(f *columnar.File) bool { return f == nil })
		v.removed.Opener = func(_ context.Context, i int) (*columnar.File, error) { return opened[i], nil }
	}
	if short := s.State.Account.Removed - rows.Load(); short > 0 && s.State.Pending == nil {
		v.removedShortfall = short
		v.Problems = append(v.Problems, Problem{
			Kind: MissingFile, Rows: short, Remedy: s.putBack(),
			Detail: fmt.Sprintf("%s lacks %s that runs set aside", s.Layout.Removed(""), count(short, "row")),
		})
	}
	if err != nil {
		return err
	}
	return twins.endRemoved(ctx)
}

// decode opens a file of removed/, reads every page, and gives its rows to twins.
func (s *subject) decode(ctx context.Context, file entity.File, twins *twinSearch) (*columnar.File, error) {
	f, err := file.Open(ctx, s.st)
	if err != nil {
		return nil, err
	}
	held, release, err := f.HoldIfRemote(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := held.Check(ctx); err != nil {
		return nil, err
	}
	return f, twins.addRemoved(ctx, s, file, held)
}

// checkAuxiliary looks for the files that the state keeps beside the data, and
// reads the tombstones and the destroyed keys among them.
func (v *Verdict) checkAuxiliary(ctx context.Context) error {
	s := v.subject
	if s.State.Pending != nil {
		return nil // it may still be copying them
	}
	folders := []string{s.Layout.Tombstones()} // format 1 did not record these
	for _, name := range s.State.Auxiliary {
		folders = append(folders, path.Dir(name))
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		listed, _, err := s.st.Children(ctx, folder)
		if err != nil {
			return err
		}
		if folder == s.Layout.Tombstones() {
			v.checkPutBack(len(listed) > 0)
		}
		for _, name := range s.MissingFrom(folder, listed) {
			v.gone = append(v.gone, name)
			v.Problems = append(v.Problems, Problem{
				Kind: MissingFile, File: name, Remedy: s.putBack(),
				Detail: name + " is missing, so rows could come back that are meant to stay gone",
			})
		}
		for _, e := range listed {
			if err := keyindex.Check(ctx, s.st, e); errors.Is(err, keyindex.ErrDamaged) {
				v.addDamaged(e, Problem{Kind: UnreadableFile, File: e.Name, Detail: err.Error()})
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
