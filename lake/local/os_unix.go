//go:build unix

package local

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// nonBlocking spares the runtime four system calls to set and clear that flag on
// each file that it opens.
const nonBlocking = syscall.O_NONBLOCK

func inode(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}

// openForReading does not hang on a named pipe.
func openForReading(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|nonBlocking, 0)
}

// createClaimed creates a file that removeUnclaimed spares while it is open.
func createClaimed(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|nonBlocking, 0o666)
	if err != nil {
		return nil, err
	}
	// On the writing descriptor itself: SMB mounts block writes through any other.
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return file, nil
}

func removeUnclaimed(path string) {
	if held, err := isHeld(path); err == nil && !held {
		_ = os.Remove(path)
	}
}

// keepAccess gives file the owner, group and mode of old, as far as this user
// and this file system allow: only root may give a file away.
func keepAccess(file *os.File, _ string, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && file.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = file.Chown(-1, int(stat.Gid))
	}
	_ = file.Chmod(old.Mode().Perm())
}

// renameNew fails with fs.ErrExist if to exists.
func renameNew(from, to string) error {
	err := renameExclusive(from, to)
	if !isUnsupported(err) {
		return err
	}
	// Network file systems lack the flag. The guard still excludes our own writers.
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return renameOver(from, to)
}

func renameOver(from, to string) error { return syscall.Rename(from, to) }

// pin keeps a file open until unpin is called. The slow part of deleting a large
// file, freeing its blocks, then happens there and not under the guard.
func pin(path string) (unpin func()) {
	file, err := openForReading(path)
	if err != nil {
		return func() {}
	}
	return func() { _ = file.Close() }
}

func remove(path string) error { return os.Remove(path) }

// syncFolder makes the names in dir durable. A folder that is gone has none.
func syncFolder(dir string) error {
	folder, err := openForReading(dir)
	if err != nil {
		return unlessAbsent(dir, err)
	}
	defer folder.Close()
	if err := folder.Sync(); !isUnsupported(err) {
		return err
	}
	return nil
}

func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL)
}

func isOtherDisk(err error) bool { return errors.Is(err, syscall.EXDEV) }

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
