package cdm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

const (
	// leaseWait is how long the exporter itself waits for a manifest's lease.
	leaseWait = 180 * time.Second
	// releaseWait bounds giving the lease back. One that is not given back expires.
	releaseWait = 30 * time.Second
	writeTries  = 4
	// A write waits for more edits at most gatherFactor times as long as the last one
	// took, and never longer than maxGather.
	gatherFactor, maxGather = 50, 250 * time.Millisecond
)

// edit is one entity's change to the manifests.
type edit struct {
	// apply returns the manifests with the change made, or the same ones if it
	// has been made already. It has no other effect, and may be called many times.
	apply func(Manifests) (Manifests, error)
	// confirm fails if the entity's run no longer holds the entity.
	confirm func() error

	// These belong to whoever has the queue's turn.
	done bool
	err  error
}

// editQueue gathers the edits of the manifests that one lease guards. The run
// whose turn it is writes them all at once, so that a command over many entities
// takes the lease and uploads a manifest far less than once for each.
type editQueue struct {
	files []*cachedFile // in the order of writing; the lease is on the first
	turn  sync.Mutex
	// lastWrite is how long that took. It belongs to whoever has the turn.
	lastWrite time.Duration
	// runs counts the runs at work, and changed signals that it or waiting has changed.
	runs    *atomic.Int64
	changed chan struct{}

	mu      sync.Mutex
	waiting []*edit
}

// submit returns once e is stored. After an error it may have been stored or not.
func (q *editQueue) submit(ctx context.Context, st lake.Store, e *edit) error {
	read, err := readFiles(ctx, st, q.files...)
	if err != nil {
		return err
	}
	if edited, err := e.apply(read.manifests()); err != nil || edited == read.manifests() {
		return err
	}
	q.mu.Lock()
	q.waiting = append(q.waiting, e)
	q.mu.Unlock()
	q.signal()

	q.turn.Lock()
	defer q.turn.Unlock()
	if e.done {
		return e.err
	}
	q.gather(ctx)
	start := time.Now()
	err = q.writeWaiting(ctx, st)
	q.lastWrite = time.Since(start)
	// A failure of the store is everyone's. If only this run was stopped, the
	// others get a turn of their own.
	failed := []*edit{e}
	if err != nil && ctx.Err() == nil {
		failed = q.unfinished()
	}
	for _, other := range failed {
		if !other.done {
			other.done, other.err = true, err
		}
	}
	return e.err
}

func (q *editQueue) signal() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// gather waits a little, until half of the runs at work have an edit waiting. The
// other half keeps the processors busy meanwhile. The caller has the turn.
func (q *editQueue) gather(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(gatherFactor*q.lastWrite, maxGather))
	defer cancel()
	for ctx.Err() == nil && int64(len(q.unfinished())) < q.runs.Load()/2 {
		select {
		case <-q.changed:
		case <-ctx.Done():
		}
	}
}

// unfinished returns the edits that still wait. The caller has the turn.
func (q *editQueue) unfinished() []*edit {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(e *edit) bool { return e.done })
	return slices.Clone(q.waiting)
}

// writeWaiting takes the lease, and finishes the edits that wait by then.
func (q *editQueue) writeWaiting(ctx context.Context, st lake.Store) error {
	leased := q.files[0].name
	lease, err := st.Lock(ctx, leased, leaseWait)
	if errors.Is(err, lake.ErrLocked) {
		// Not ErrLocked, which would say that the entity is in other hands.
		return fmt.Errorf("%s stayed leased by another writer for %v", leased, leaseWait)
	}
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseWait)
		defer cancel()
		_ = lease.Release(ctx)
	}()

	for tries := 1; ; tries++ {
		read, err := readFiles(ctx, st, q.files...)
		if err != nil {
			return err
		}
		err = q.write(ctx, st, read)
		// A failed write may have landed, which the next read shows.
		if err == nil || tries == writeTries {
			return err
		}
	}
}

// write applies the waiting edits to the manifests that were read, and stores them.
func (q *editQueue) write(ctx context.Context, st lake.Store, read documents) error {
	batch := q.unfinished()
	confirmAll(batch)
	edited := read.manifests()
	for _, e := range batch {
		if e.done {
			continue
		}
		next, err := e.apply(edited)
		if err != nil {
			e.done, e.err = true, err
			continue
		}
		edited = next
	}
	for _, file := range q.files {
		before, after := read[file.name], edited.named(file.name)
		if after == before.content {
			continue
		}
		if err := file.write(ctx, st, before.version, after); err != nil {
			return err
		}
	}
	for _, e := range batch {
		e.done = true
	}
	return nil
}

// confirmAll ends the edits of runs that no longer hold their entity.
func confirmAll(batch []*edit) {
	var checks sync.WaitGroup
	for _, e := range batch {
		checks.Go(func() {
			e.err = e.confirm()
			e.done = e.err != nil
		})
	}
	checks.Wait()
}
