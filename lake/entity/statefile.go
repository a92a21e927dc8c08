package entity

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

// The state is stored twice. state.json changes several times in each run, and
// its version is what fences runs. Its copy is written once, just after each
// commit point and before any file moves, so whichever of the two has the higher
// Commit describes the files.

const (
	// These leave room for a commit that moves 300,000 files.
	maxStateBytes = 256 << 20
	maxStateItems = 1_000_000

	checksumKey = `,"checksum":"`
)

// StateFault says why state.json could not be used.
type StateFault string

// The faults.
const (
	StateMissing StateFault = "is missing"
	StateDamaged StateFault = "is damaged"
	StateOld     StateFault = "is older than the last commit"
)

// foundState is a state, and the version of state.json that a run would replace.
type foundState struct {
	State
	version lake.Version
	fault   StateFault
	// written is when state.json was written, by the store's clock, if that is known.
	written time.Time
}

func checksumHolds(data []byte) bool {
	at := bytes.LastIndex(data, []byte(checksumKey))
	return at >= 0 && bytes.HasPrefix(data[at+len(checksumKey):], []byte(HashOf(data[:at])))
}

// readStateFile reads state.json or its copy. After an error that matches
// [ErrDamaged] the version is still that of the file.
func readStateFile(ctx context.Context, st lake.Reader, l Layout, name string) (foundState, error) {
	data, entry, err := readDocument(ctx, st, name, maxStateBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return foundState{State: State{Format: stateFormat}, fault: StateMissing}, nil
	}
	damaged := foundState{State: State{Format: stateFormat}, version: entry.Version, fault: StateDamaged}
	if err != nil {
		return damaged, err
	}
	var state State
	// A newer format may not fit the struct, and its number is read all the same.
	err = decodeBounded(data, maxStateItems, &state)
	switch {
	case state.Format > stateFormat:
		return foundState{}, fmt.Errorf("%s has format %d, and this lakearchive knows only formats up to %d; "+
			"nothing was changed; upgrade lakearchive", name, state.Format, stateFormat)
	case err != nil:
	case (state.Format == stateFormat || state.Commit > 0) && !checksumHolds(data): // format 1 counts no commits
		err = errors.New("it does not match its checksum")
	default:
		err = state.validate(l)
	}
	if err != nil {
		return damaged, damagedf("%s is damaged: %w", name, err)
	}
	return foundState{State: state.withAccount().withoutFalseBlanks(), version: entry.Version, written: entry.Modified}, nil
}

// copyHead is what the first bytes of the state's copy say.
type copyHead struct {
	commit  int64
	version lake.Version
}

var stateStart = regexp.MustCompile(`^\{"format":\d+,"commit":(\d+),`)

// readCopyHead gives commit 0 for a copy that is missing or damaged.
func readCopyHead(ctx context.Context, st lake.Reader, l Layout) (copyHead, error) {
	body, entry, err := st.Get(ctx, l.StateCopy(), lake.AnyVersion, lake.Range{Length: 64})
	if errors.Is(err, fs.ErrNotExist) {
		return copyHead{}, nil
	}
	if err != nil {
		return copyHead{}, err
	}
	defer body.Close()
	start, err := io.ReadAll(body)
	if err != nil {
		return copyHead{}, fmt.Errorf("read %s: %w", l.StateCopy(), err)
	}
	head := copyHead{version: entry.Version}
	if match := stateStart.FindSubmatch(start); match != nil {
		head.commit, _ = strconv.ParseInt(string(match[1]), 10, 64) // too large a number is still the higher
	}
	return head, nil
}

// readNewestState returns state.json, unless that is missing, damaged or older
// than its copy. It then rebuilds the state from the copy, or else from history.
func readNewestState(ctx context.Context, st lake.Reader, l Layout) (foundState, error) {
	// The copy comes first, because a run at work writes it second.
	head, err := readCopyHead(ctx, st, l)
	if err != nil {
		return foundState{}, err
	}
	found, err := readStateFile(ctx, st, l, l.State())
	if err != nil && !errors.Is(err, ErrDamaged) {
		return foundState{}, err
	}
	if found.fault == "" && found.Commit >= head.commit {
		return found, nil
	}
	if found.fault == "" {
		found.fault = StateOld
	}
	return rebuildState(ctx, st, l, found, err)
}

// save replaces state.json, provided that no later run has begun. After an
// error that does not match lake.ErrLockLost, the write may yet land.
func (r *lockedRun) save(ctx context.Context, state State) error {
	var checksum string
	entry, putErr := r.st.Put(ctx, lake.Target{Name: r.layout.State(), Prev: r.version}, func(w io.Writer) (err error) {
		checksum, err = encodeState(w, state)
		return err
	})
	if putErr != nil {
		// The reply may have been lost, and a retry then conflicts with our own
		// write. No other run writes these bytes: they hold our run's name.
		stored, found, err := lake.ReadFile(ctx, r.st, r.layout.State(), maxStateBytes)
		switch {
		case err == nil && checksum != "" && bytes.HasSuffix(stored, []byte(checksum+`"}`)) && checksumHolds(stored):
			entry = found
		case err == nil && found.Version != r.version:
			return r.fenced()
		default:
			return putErr
		}
	}
	r.state, r.version = state, entry.Version
	return nil
}

// saveSettled is save for a state that clears a pending commit whose run is in history.
func (r *lockedRun) saveSettled(ctx context.Context, state State) error {
	if p := r.state.Pending; p != nil && p.Destroys && state.Pending == nil {
		if err := r.saveCopyOf(ctx, state); err != nil {
			return err
		}
	}
	state.CopyVersion = cmp.Or(r.copyVersion, state.CopyVersion)
	return r.save(ctx, state)
}

// saveCopy makes the copy hold the pending commit.
func (r *lockedRun) saveCopy(ctx context.Context) error { return r.saveCopyOf(ctx, r.state) }

func (r *lockedRun) saveCopyOf(ctx context.Context, state State) error {
	if state.Format != stateFormat {
		return nil // format 1 has no copy
	}
	write := func() error {
		entry, err := r.st.Put(ctx, lake.Target{Name: r.layout.StateCopy(), Prev: r.copyVersion}, func(w io.Writer) error {
			_, err := encodeState(w, state)
			return err
		})
		if err == nil {
			r.copyVersion = entry.Version
		}
		return err
	}
	if err := write(); err == nil || ctx.Err() != nil {
		return err
	}
	// That write may have landed, or an earlier holder may have written late.
	head, err := readCopyHead(ctx, r.st, r.layout)
	if err != nil {
		return err
	}
	if err := r.confirm(ctx); err != nil {
		return err
	}
	r.copyVersion = head.version
	return write()
}

// confirm checks that no later run has begun.
func (r *lockedRun) confirm(ctx context.Context) error {
	body, _, err := r.st.Get(ctx, r.layout.State(), r.version, lake.Range{Length: 1})
	if errors.Is(err, lake.ErrConflict) {
		return r.fenced()
	}
	if err != nil {
		return err
	}
	return body.Close()
}

func (r *lockedRun) fenced() error {
	return fmt.Errorf("%w: another run has taken over %s", lake.ErrLockLost, r.layout.Name())
}
