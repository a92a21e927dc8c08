package entity

import (
	"context"
	"errors"
	"io"

	"github.com/lakearchive/lakearchive/lake"
)

// A job that overwrites all of data/ and one that overwrites only some partitions may leave the
// same data files. Only the first deletes the marker, which lies beside the partition folders.

// Marker is an empty file in data/, which readers skip because of its name and size.
func (l Layout) Marker() string { return l.Folder(Live) + "/_lakearchive_marker" }

// LeaveMarker has the run write [Layout.Marker] just before its commit point, if the entity is
// then split. The caller vouches that no later run needs to know that it was missing.
func (r *Run) LeaveMarker() { r.edit(func(c *change) { c.leavesMarker = true }) }

func (r *updater) writeMarker(ctx context.Context) error {
	if !r.change.leavesMarker || !r.change.split {
		return nil
	}
	_, err := r.st.Put(ctx, lake.Target{Name: r.layout.Marker()}, func(io.Writer) error { return nil })
	if errors.Is(err, lake.ErrConflict) {
		return nil
	}
	return err
}

// deleteMarker lets data/ go when a commit undoes the split of a partitioned dataset.
func (r *lockedRun) deleteMarker(ctx context.Context, p *Pending) error {
	if p.Split || !p.WasSplit || len(r.state.Files) == 0 || r.state.Files[0].Partition == "" {
		return nil
	}
	return r.st.Delete(ctx, r.layout.Marker(), lake.AnyVersion)
}
