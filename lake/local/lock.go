package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/lakearchive/lakearchive/lake"
)

const (
	guardPoll  = 200 * time.Microsecond
	lockPoll   = 5 * time.Millisecond
	watchEvery = time.Second
)

// newFlock opens for writing because NFS grants no exclusive lock otherwise.
func newFlock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR|nonBlocking), flock.SetPermissions(0o666))
}

// guarded runs step while no other goroutine or process changes a name.
func (s *Store) guarded(ctx context.Context, step func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	guard := newFlock(s.helperPath("guard"))
	err := inFolder(filepath.Dir(guard.Path()), func() error {
		_, err := guard.TryLockContext(ctx, guardPoll)
		return err
	})
	if err != nil {
		return err
	}
	err = step()
	if unlockErr := guard.Unlock(); err == nil {
		return unlockErr
	}
	return err
}

// lockPath is the file that carries the lock on name. A lock on name itself
// would stay with the old file when a rename replaces it.
func (s *Store) lockPath(name string) (string, error) {
	if _, err := s.path(name); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(name))
	return s.helperPath(fmt.Sprintf("%x.lock", sum[:12])), nil
}

// Locked implements lake.Reader.
func (s *Store) Locked(ctx context.Context, name string) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	path, err := s.lockPath(name)
	if err != nil {
		return false, wrap("check lock on", name, err)
	}
	held, err := isHeld(path)
	return held, wrap("check lock on", name, err)
}

// isHeld probes with a shared lock, which only a real holder refuses.
func isHeld(path string) (bool, error) {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if err != nil {
		return false, unlessAbsent(path, err)
	}
	return !free, probe.Unlock()
}

// Lock implements lake.Store.
func (s *Store) Lock(ctx context.Context, name string, wait time.Duration) (lake.Lock, error) {
	path, err := s.lockPath(name)
	if err != nil {
		return nil, wrap("lock", name, err)
	}
	file := newFlock(path)
	if err := acquire(ctx, file, time.Now().Add(wait)); err != nil {
		return nil, wrap("lock", name, err)
	}
	held, err := file.Stat()
	if err == nil {
		err = s.createIfMissing(ctx, name)
	}
	if err != nil {
		return nil, wrap("lock", name, errors.Join(err, file.Unlock()))
	}
	l := &lock{name: name, file: file, held: held, lost: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watch = time.AfterFunc(watchEvery, l.check)
	return l, nil
}

func acquire(ctx context.Context, file *flock.Flock, deadline time.Time) error {
	for ctx.Err() == nil {
		var taken bool
		err := inFolder(filepath.Dir(file.Path()), func() (err error) {
			taken, err = file.TryLock()
			return err
		})
		if err != nil || taken {
			return err
		}
		// A probe also makes TryLock fail, and is no reason to give up.
		held, err := isHeld(file.Path())
		switch {
		case err != nil:
			return err
		case !held:
			time.Sleep(guardPoll)
		case time.Now().Before(deadline):
			time.Sleep(lockPoll)
		default:
			return lake.ErrLocked
		}
	}
	return ctx.Err()
}

func (s *Store) createIfMissing(ctx context.Context, name string) error {
	path, err := s.path(name)
	if err != nil {
		return err
	}
	if info, err := statFile(path); info != nil || err != nil {
		return err
	}
	if _, err := lake.WriteFile(ctx, s, lake.Target{Name: name}, nil); !errors.Is(err, lake.ErrConflict) {
		return err
	}
	return nil
}

// lock is lost only if someone deletes its file, which lets a rival lock a new one.
type lock struct {
	name string
	file *flock.Flock
	held fs.FileInfo
	lost chan struct{}

	mu    sync.Mutex
	watch *time.Timer
}

func (l *lock) Lost() <-chan struct{} { return l.lost }

func (l *lock) check() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.file.Locked() {
		return
	}
	if now, err := os.Stat(l.file.Path()); err != nil || !os.SameFile(now, l.held) {
		close(l.lost)
		return
	}
	l.watch.Reset(watchEvery)
}

func (l *lock) Release(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watch.Stop()
	return wrap("unlock", l.name, l.file.Unlock())
}
