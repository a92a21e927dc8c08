package pipeline

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/table"
)

// CheckTables finds the Delta tables that readers cannot read, for [Alerts]. It goes by
// each table's log and a listing. st must not be an [entity.Overview].
func CheckTables(ctx context.Context, st lake.Reader, statuses []Status) error {
	return work.Requests(ctx, len(statuses), func(ctx context.Context, i int) error {
		status := &statuses[i]
		if status.Table == nil || status.Table.Version < 0 || status.Locked || status.Unfinished != "" {
			return nil
		}
		damage, err := findTableDamage(ctx, st, status.Snapshot)
		if damage == "" && err == nil {
			return nil
		}
		// A run that has begun since may have replaced the files.
		now, loadErr := entity.Load(ctx, st, status.Entity)
		if loadErr != nil || now.State.Epoch != status.Snapshot.State.Epoch {
			return loadErr
		}
		status.tableDamage = damage
		return err
	})
}

// findTableDamage returns "" for a table that is sound, even if it is behind.
func findTableDamage(ctx context.Context, st lake.Reader, s *entity.Snapshot) (string, error) {
	found, err := table.Compare(ctx, st, s.Name, s.State.Publish, s.State.Table, s.TableFiles(s.State.Files))
	switch {
	case err != nil:
		return "", err
	case found.Stopped != nil && s.State.Table.Stopped == "":
		return "its log is damaged, or something else has written to it", nil
	case found.Stopped == nil && (found.Version < 0 || found.BrokenPointer):
		return "files of its log are missing", nil
	case slices.ContainsFunc(found.Copies, func(c *table.Copy) bool { return c != nil && c.Size != c.LoggedSize }):
		return "data files of it are missing or have another size", nil
	}
	return "", nil
}
