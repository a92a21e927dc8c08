package split

import (
	"context"
	"errors"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// errNeedsRows stops a plan that was to be made from the listing and the state alone.
var errNeedsRows = errors.New("the plan needs the rows of some files")

// Idle reports whether the entity's listing and state show that there is nothing
// to do. It reads no rows, so a run over many entities asks before it waits for
// workers. If in doubt it says no, and [Run] then finds the work or the error.
// It leaves the retention and the Delta table to that run's later steps.
func Idle(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts Options) (Summary, bool) {
	opts.readsNoRows = true
	opts.Hold, opts.Retain, opts.Table = nil, nil, entity.TableOptions{}
	plan, err := checkAndPlan(ctx, st, s, opts)
	if err != nil || s.Unfinished() || !plan.NothingToDo {
		return Summary{}, false
	}
	return plan.Summary, true
}
