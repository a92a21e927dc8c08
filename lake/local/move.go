package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/lakearchive/lakearchive/lake"
)

// errLinked reports a symbolic link, which a rename could leave dangling.
var errLinked = errors.New("is a link")

// Move implements lake.Store. It renames, unless from is a link or lies on
// another disk: then it copies.
func (s *Store) Move(ctx context.Context, from lake.Entry, to lake.Target) (lake.Entry, error) {
	info, err := s.rename(ctx, from, to)
	if errors.Is(err, errLinked) || isOtherDisk(err) {
		return s.copyBytes(ctx, from, to)
	}
	if err != nil {
		return lake.Entry{}, wrap("move", from.Name+" to "+to.Name, err)
	}
	moved := entryOf(to.Name, info)
	moved.Renamed = true
	return moved, nil
}

func (s *Store) rename(ctx context.Context, from lake.Entry, to lake.Target) (fs.FileInfo, error) {
	source, err := s.path(from.Name)
	if err != nil {
		return nil, err
	}
	target, err := s.path(to.Name)
	if err != nil {
		return nil, err
	}
	var moved fs.FileInfo
	err = s.guarded(ctx, func() error {
		info, err := os.Lstat(source)
		switch {
		case err != nil:
			return err
		case info.Mode()&fs.ModeSymlink != 0:
			return errLinked
		case info.IsDir():
			return fs.ErrNotExist
		}
		if err := checkVersion(info, from.Version); err != nil {
			return err
		}
		defer outlastTick(info.ModTime())
		return inFolder(filepath.Dir(target), func() (err error) {
			moved, err = place(source, target, to.Prev)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	// The new name first: a power cut in between may double the file but not lose it.
	if err := syncFolder(filepath.Dir(target)); err != nil {
		return nil, err
	}
	return moved, syncFolder(filepath.Dir(source))
}

func (s *Store) copyBytes(ctx context.Context, from lake.Entry, to lake.Target) (lake.Entry, error) {
	body, _, err := s.Get(ctx, from.Name, from.Version, lake.Range{})
	if err != nil {
		return lake.Entry{}, err
	}
	defer body.Close()
	return s.Put(ctx, to, func(w io.Writer) error {
		_, err := io.Copy(w, body)
		return err
	})
}

// Delete implements lake.Store.
func (s *Store) Delete(ctx context.Context, name string, v lake.Version) error {
	path, err := s.path(name)
	if err != nil {
		return wrap("delete", name, err)
	}
	defer pin(path)()
	err = s.guarded(ctx, func() error {
		info, err := statFile(path)
		if err != nil || info == nil {
			return err
		}
		if err := checkVersion(info, v); err != nil {
			return err
		}
		defer outlastTick(info.ModTime())
		return remove(path)
	})
	if err == nil {
		// Also when the file was gone: a killed run may have removed it unsynced.
		err = syncFolder(filepath.Dir(path))
	}
	return wrap("delete", name, err)
}

// Prune implements lake.Store. It leaves a link or a mount point alone.
func (s *Store) Prune(ctx context.Context, folder string) error {
	if folder == "" {
		return nil
	}
	dir, err := s.path(folder)
	if err != nil {
		return wrap("remove folder", folder, err)
	}
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		if err != nil {
			err = unlessAbsent(dir, err)
		}
		return wrap("remove folder", folder, err)
	}
	err = s.guarded(ctx, func() error {
		sweep(dir, 0)
		return syscall.Rmdir(dir)
	})
	switch {
	case err == nil:
		err = syncFolder(filepath.Dir(dir))
	case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EBUSY):
		err = nil // ErrExist matches "not empty"
	}
	return wrap("remove folder", folder, err)
}

// inFolder runs create, and if that lacks dir, makes dir and runs it again.
func inFolder(dir string, create func() error) error {
	if err := create(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(dir); err != nil {
		return err
	}
	return create()
}

// makeFolder is os.MkdirAll with every new folder synced into its parent.
func makeFolder(dir string) error {
	parent := filepath.Dir(dir)
	mkdir := func() error { return os.Mkdir(dir, 0o777) }
	if parent == dir {
		return mkdir()
	}
	if err := inFolder(parent, mkdir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

// SetTier implements lake.Store. A folder has no tiers.
func (*Store) SetTier(ctx context.Context, _ string, _ lake.Tier) error { return ctx.Err() }
