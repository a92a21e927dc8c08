package entity

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// maxOverviewFiles bounds what an [Overview] keeps of one entity. A larger one is
// loaded afresh each time, which is little beside its other work.
const maxOverviewFiles = 1000

// Overview is a store for one pass over many entities, in which requests cost
// time and money. It lists data/ and deltas/ once for all of them, and [Load] and
// [ListDeltas] then answer from that and from the states that they have read.
//
// What they say may be as old as the pass, which is enough to tell whether an
// entity has work. Nothing is written on the strength of it: taking an entity's
// lock makes the overview forget the entity, and it keeps nothing while that is held.
type Overview struct {
	lake.Store

	listOnce sync.Once
	mu       sync.Mutex
	seen     map[string]overviewEntry // by the name of the entity's lock
	// listed says that seen holds every entity that had any file.
	listed bool
}

// overviewEntry is what an overview has of one entity.
type overviewEntry struct {
	// turn counts the times that the lock was taken or released, so it is odd while held.
	turn int
	// hasFiles and hasDeltas tell an empty listing from none.
	files, deltas       []lake.Entry
	hasFiles, hasDeltas bool
	// fromCommit says that files is not a listing, but what a run's commit has left.
	fromCommit bool
	state      *foundState
}

// NewOverview makes no request until an entity is asked for.
func NewOverview(st lake.Store) *Overview {
	return &Overview{Store: st, seen: map[string]overviewEntry{}}
}

// Remote is what [lake.IsRemote] asks.
func (o *Overview) Remote() bool { return lake.IsRemote(o.Store) }

// Lock implements lake.Store.
func (o *Overview) Lock(ctx context.Context, name string, wait time.Duration) (lake.Lock, error) {
	o.list(ctx) // a listing that came later could miss this run's writes
	lock, err := o.Store.Lock(ctx, name, wait)
	if err != nil {
		o.forget(name, 2) // its holder is changing the entity
		return nil, err
	}
	o.forget(name, 1)
	return overviewLock{lock, func() { o.forget(name, 1) }}, nil
}

type overviewLock struct {
	lake.Lock
	released func()
}

func (l overviewLock) Release(ctx context.Context) error {
	defer l.released()
	return l.Lock.Release(ctx)
}

func (o *Overview) forget(lock string, turns int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seen[lock] = overviewEntry{turn: o.seen[lock].turn + turns}
}

// list fills the overview. If it cannot, each entity is read by itself, and reports the error.
func (o *Overview) list(ctx context.Context) {
	o.listOnce.Do(func() {
		var data, deltas map[string][]lake.Entry
		err := work.Together(
			func() (err error) { data, err = listByEntity(ctx, o.Store, dataRoot); return err },
			func() (err error) { deltas, err = listByEntity(ctx, o.Store, deltasRoot); return err },
		)
		if err != nil {
			return
		}
		// This comes last: an entity that has no folder here now had no run at work while it was listed.
		_, homes, err := o.Children(ctx, homeRoot)
		if err != nil {
			return
		}
		slices.Sort(homes)
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, name := range slices.Concat(homes, slices.Collect(maps.Keys(data)), slices.Collect(maps.Keys(deltas))) {
			l := LayoutOf(name)
			waiting := slices.DeleteFunc(slices.Clone(deltas[name]), func(e lake.Entry) bool { return path.Dir(e.Name) != l.Deltas() })
			seen := overviewEntry{deltas: waiting, hasDeltas: true}
			if len(data[name]) <= maxOverviewFiles {
				seen.files, seen.hasFiles = data[name], true
			}
			if _, hasHome := slices.BinarySearch(homes, name); seen.hasFiles && !hasHome {
				seen.state = noState()
			}
			o.seen[l.Lock()] = seen
		}
		o.listed = true
	})
}

func listByEntity(ctx context.Context, st lake.Reader, root string) (map[string][]lake.Entry, error) {
	byEntity := map[string][]lake.Entry{}
	for e, err := range st.List(ctx, root+"/") {
		if err != nil {
			return nil, err
		}
		if name, _, inFolder := strings.Cut(strings.TrimPrefix(e.Name, root+"/"), "/"); inFolder {
			byEntity[name] = append(byEntity[name], e)
		}
	}
	return byEntity, nil
}

func noState() *foundState { return &foundState{State: State{Format: stateFormat}} }

// recall returns what st has of an entity, which is nothing unless it is an overview.
func recall(ctx context.Context, st lake.Reader, l Layout) overviewEntry {
	o, ok := st.(*Overview)
	if !ok || l.Path() != "" {
		return overviewEntry{}
	}
	o.list(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	seen, found := o.seen[l.Lock()]
	if !found && o.listed {
		return overviewEntry{hasFiles: true, hasDeltas: true, state: noState()}
	}
	return seen
}

// keepCommitted gives an overview the state that a run has left, once it has released the lock.
func keepCommitted(ctx context.Context, st lake.Reader, r *lockedRun) {
	seen := recall(ctx, st, r.layout)
	seen.state, seen.files, seen.hasFiles = &foundState{State: r.state, version: r.version}, nil, true
	seen.fromCommit = true
	for _, f := range r.state.Files {
		seen.files = append(seen.files, f.Entry())
	}
	keep(st, r.layout, seen)
}

// keep gives an overview a state and the listing that matches it, unless the
// entity's lock is held or has been since they were recalled.
func keep(st lake.Reader, l Layout, seen overviewEntry) {
	o, ok := st.(*Overview)
	if !ok || l.Path() != "" || seen.turn%2 == 1 || len(seen.files) > maxOverviewFiles {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seen[l.Lock()].turn == seen.turn {
		o.seen[l.Lock()] = seen
	}
}
