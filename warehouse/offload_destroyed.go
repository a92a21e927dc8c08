package warehouse

import (
	"context"
	"fmt"

	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// refuseDestroyedRows fails if a row that was expired or erased may have come back, unless the user has let such rows pass.
func (j *job) refuseDestroyedRows(ctx context.Context, a *lakeArchive, found offload.ReusedKeys) error {
	if id, may := a.MayHaveDestroyedRowsBack(); may {
		err := j.requireYes(ctx, j.books.MayReuseKeys(id), fmt.Sprintf(
			"rows of entity %s were expired or erased before a recovery from a backup was accepted, so they may be among the due rows again, "+
				"and the lake cannot recognise them, as the table has no key or its key has changed; delete them from the table if it has them; "+
				"once it has none, or if you will destroy them in the lake again", a.Name))
		if err != nil {
			return err
		}
	}
	if found.Rows == 0 {
		return nil
	}
	return j.requireYes(ctx, j.books.MayReuseKeys(found.ID), fmt.Sprintf(
		"due rows (%d) have the keys of rows that were expired or erased in entity %s, such as the %s; "+
			"if they are those rows again, as after a recovery from a backup, delete them from the table; "+
			"if they are other rows, or you will destroy them in the lake again", found.Rows, a.Name, found.Example))
}
