package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/windows"

	"github.com/lakearchive/lakearchive/internal/backoff"
)

// nonBlocking is a flag that only Unix has a use for.
const nonBlocking = 0

// inode is not part of what Windows reports for a path.
func inode(fs.FileInfo) uint64 { return 0 }

// whileInUse repeats step for a few seconds while a reader or a virus scanner
// has the file open, which on Windows blocks renames and deletes.
func whileInUse(step func() error) error {
	policy := backoff.Policy{FirstPause: 2 * time.Millisecond, MaxPause: 200 * time.Millisecond, MaxTime: 5 * time.Second}
	return policy.Retry(context.Background(), step, func(err error) bool {
		return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
	})
}

func openForReading(path string) (file *os.File, err error) {
	err = whileInUse(func() error {
		file, err = os.Open(path)
		return err
	})
	return file, err
}

// createClaimed relies on Windows refusing to delete a file that is open.
func createClaimed(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func removeUnclaimed(path string) { _ = os.Remove(path) }

// keepAccess gives file the access list of the file at old, as far as this user
// and this file system allow. Otherwise it keeps what its folder gave it.
func keepAccess(file *os.File, old string, _ fs.FileInfo) {
	security, err := windows.GetNamedSecurityInfo(old, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil || security == nil {
		return
	}
	list, _, err := security.DACL()
	if err != nil || list == nil {
		return
	}
	inheritance := windows.SECURITY_INFORMATION(windows.UNPROTECTED_DACL_SECURITY_INFORMATION)
	if control, _, err := security.Control(); err == nil && control&windows.SE_DACL_PROTECTED != 0 {
		inheritance = windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	_ = windows.SetNamedSecurityInfo(file.Name(), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION|inheritance, nil, nil, list, nil)
}

// renameNew fails with fs.ErrExist if to exists.
func renameNew(from, to string) error { return moveFile(from, to, 0) }

func renameOver(from, to string) error {
	return moveFile(from, to, windows.MOVEFILE_REPLACE_EXISTING)
}

func moveFile(from, to string, flags uint32) error {
	source, err := longPath(from)
	if err != nil {
		return err
	}
	target, err := longPath(to)
	if err != nil {
		return err
	}
	return whileInUse(func() error {
		return windows.MoveFileEx(source, target, flags|windows.MOVEFILE_WRITE_THROUGH)
	})
}

// longPath spells path in the form that may exceed 260 characters.
func longPath(path string) (*uint16, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	switch {
	case strings.HasPrefix(path, `\\?\`):
	case strings.HasPrefix(path, `\\`):
		path = `\\?\UNC` + path[1:]
	default:
		path = `\\?\` + path
	}
	return windows.UTF16PtrFromString(path)
}

// pin does nothing: a file that is open would keep its name.
func pin(string) (unpin func()) { return func() {} }

func remove(path string) error {
	return whileInUse(func() error { return os.Remove(path) })
}

// syncFolder has nothing to do: renames are written through, and NTFS logs
// changes to folders in order.
func syncFolder(string) error { return nil }

func isOtherDisk(err error) bool { return errors.Is(err, windows.ERROR_NOT_SAME_DEVICE) }

func isDiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}
