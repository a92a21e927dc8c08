package pipeline

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// EntityError says which entity failed.
type EntityError struct {
	Entity string
	Err    error
}

func (e *EntityError) Error() string {
	if strings.HasPrefix(e.Err.Error(), e.Entity) {
		return e.Err.Error()
	}
	return e.Entity + ": " + e.Err.Error()
}

func (e *EntityError) Unwrap() error { return e.Err }

// Failures lists the entities that failed. Each has been printed, unless it
// only echoes an interruption.
type Failures []*EntityError

func (f Failures) Error() string {
	var lines []string
	for _, failure := range f {
		lines = append(lines, failure.Error())
	}
	return strings.Join(lines, "\n")
}

// Has reports whether the entity is among them.
func (f Failures) Has(name string) bool {
	return slices.ContainsFunc(f, func(e *EntityError) bool { return e.Entity == name })
}

// Interrupted reports whether err is only the echo of the end of ctx.
func Interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)))
}

// Each calls fn for many entities at once, and returns the results of those
// that succeeded, in order. Its error is [Failures]. It suits work that only
// lists files and reads state: any part that reads or writes rows must be inside
// [Admit].
func Each[T any](ctx context.Context, l *Lake, fn func(ctx context.Context, name string) (T, error)) ([]T, error) {
	bar := &progress{lake: l, bar: l.Out.Progress(l.Command), shown: -1, done: make([]float64, len(l.Names))}
	defer bar.bar.Close()

	ctx = l.withDatasets(ctx)
	results, errs := make([]T, len(l.Names)), make([]error, len(l.Names))
	work.Entities(len(l.Names), func(i int) {
		errs[i] = cmp.Or(ctx.Err(), l.misplaced[l.Names[i]])
		if errs[i] == nil {
			// The bar stops short of the end, since more work may yet be found.
			watched := work.WithProgress(ctx, func(fraction float64) { bar.set(i, min(fraction, 0.999)) })
			results[i], errs[i] = fn(watched, l.Names[i])
		}
		bar.set(i, 1)
		if errs[i] != nil && !Interrupted(ctx, errs[i]) {
			l.Out.Error(&EntityError{l.Names[i], errs[i]})
		}
	})

	var succeeded []T
	var failures Failures
	for i, err := range errs {
		if err == nil {
			succeeded = append(succeeded, results[i])
		} else {
			failures = append(failures, &EntityError{l.Names[i], err})
		}
	}
	if failures != nil {
		return succeeded, failures
	}
	return succeeded, nil
}

// EachAdmitted is [Each] for work that reads or writes the rows of every entity.
func EachAdmitted[T any](ctx context.Context, l *Lake, fn func(ctx context.Context, name string) (T, error)) ([]T, error) {
	return Each(ctx, l, func(ctx context.Context, name string) (T, error) {
		return Admit(ctx, l, name, func(ctx context.Context) (T, error) { return fn(ctx, name) })
	})
}

// Admit calls fn once the budget has room for the entity, going by the size of
// its data and deltas.
func Admit[T any](ctx context.Context, l *Lake, name string, fn func(ctx context.Context) (T, error)) (result T, err error) {
	var size int64
	if len(l.Names) > 1 {
		if size, err = sizeOf(ctx, l.Store, l.Catalog.Layout(name)); err != nil {
			return result, err
		}
	}
	return admit(ctx, size, fn)
}

// admit is [Admit] for a caller that has listed the entity.
func admit[T any](ctx context.Context, size int64, fn func(ctx context.Context) (T, error)) (result T, err error) {
	err = work.Admit(ctx, size, func(ctx context.Context) (err error) {
		result, err = fn(ctx)
		return err
	})
	return result, err
}

func bytesOf(s *entity.Snapshot, deltas []lake.Entry) int64 {
	size := entity.TotalOf(s.Files).Bytes
	for _, delta := range deltas {
		size += delta.Size
	}
	return size
}

// sizeOf stops counting at the size from which an entity runs alone.
func sizeOf(ctx context.Context, st lake.Reader, layout entity.Layout) (int64, error) {
	var size int64
	for _, folder := range []string{layout.Root(), layout.Deltas()} {
		for file, err := range st.List(ctx, folder+"/") {
			if err != nil {
				return 0, err
			}
			size += file.Size
			if size >= work.AloneBytes {
				return size, nil
			}
		}
	}
	return size, nil
}

// progress adds up how far each entity has come.
type progress struct {
	lake *Lake
	bar  *output.Progress

	mu   sync.Mutex
	done []float64 // from 0 to 1, by entity
	sum  float64
	// shown is the entity that the bar names until it is done, or -1.
	shown int
}

func (p *progress) set(i int, fraction float64) {
	const units = 1000
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown < 0 || p.done[p.shown] == 1 {
		p.shown = i
		p.bar.Relabel(p.lake.Command + " " + p.lake.Names[i])
	}
	p.sum += fraction - p.done[i]
	p.done[i] = fraction
	p.bar.Set(int64(math.Round(units*p.sum)), units*int64(len(p.done)))
}
