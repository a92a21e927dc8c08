package conn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

var (
	// ErrLocked reports that another run is working on a table.
	ErrLocked = errors.New("another run holds the lock")
	// ErrTryAgain marks an error that has passed when the step is tried again.
	ErrTryAgain = errors.New("another run was at work")
)

// lockGrace lets the server notice that the last holder of a lock has died.
const lockGrace = time.Second

// Locks are the named locks of one connection. They block no reader or writer.
type Locks struct {
	conn *Conn
	// held are taken again on a new connection.
	held []string
}

// Hold takes the lock on key for the rest of the Conn's life.
func (l *Locks) Hold(ctx context.Context, key string) error {
	if l.IsHeld(key) {
		return nil
	}
	if err := l.await(ctx, key); err != nil {
		return err
	}
	l.held = append(l.held, key)
	return nil
}

// IsHeld reports whether this connection holds the lock on key.
func (l *Locks) IsHeld(key string) bool { return slices.Contains(l.held, key) }

// KeepOnly makes key the one lock that a new connection takes again.
func (l *Locks) KeepOnly(key string) { l.held = []string{key} }

// IsTaken reports whether another connection holds the lock on key.
func (l *Locks) IsTaken(ctx context.Context, key string) (bool, error) {
	free, err := l.try(ctx, key, 0)
	if free {
		return false, l.release(ctx, key)
	}
	return err == nil, err
}

// Alone keeps runs on different tables from creating the same thing at once.
func (l *Locks) Alone(ctx context.Context, work func() error) error {
	if l.conn.DryRun() {
		return work()
	}
	const key = "setting up"
	if err := l.await(ctx, key); errors.Is(err, ErrLocked) {
		return fmt.Errorf("%w setting up the same database", ErrTryAgain)
	} else if err != nil {
		return err
	}
	return l.releaseAfter(ctx, key, work)
}

// IfFree runs work under the lock on key, unless another connection holds that.
func (l *Locks) IfFree(ctx context.Context, key string, work func() error) error {
	if l.conn.DryRun() || l.IsHeld(key) {
		return work()
	}
	if free, err := l.try(ctx, key, 0); !free {
		return err
	}
	return l.releaseAfter(ctx, key, work)
}

func (l *Locks) releaseAfter(ctx context.Context, key string, work func() error) error {
	if err := work(); err != nil {
		if l.conn.Reset(ctx) {
			_ = l.release(ctx, key) // it ends with the connection otherwise
		}
		return err
	}
	return l.release(ctx, key)
}

func (l *Locks) retake(ctx context.Context) error {
	for _, key := range l.held {
		if err := l.await(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

func (l *Locks) await(ctx context.Context, key string) error {
	free, err := l.try(ctx, key, min(lockGrace, l.conn.LockTimeout))
	if err == nil && !free {
		return fmt.Errorf("%w on %s", ErrLocked, key)
	}
	return err
}

// try reports whether the lock on key came free in time. It is then ours until release.
func (l *Locks) try(ctx context.Context, key string, wait time.Duration) (bool, error) {
	row, err := l.conn.Row(ctx, l.conn.Engine.TryLock(l.name(key), wait))
	return err == nil && row.Bool(0), err
}

func (l *Locks) release(ctx context.Context, key string) error {
	_, err := l.conn.Query(ctx, l.conn.Engine.Unlock(l.name(key)))
	return err
}

func (l *Locks) name(key string) string { return OwnName("lock", l.conn.Database+"."+key) }
