package split

import (
	"cmp"
	"context"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// Apply carries out the plan, or a fresh one if the entity has changed since.
// A plan is applied once.
// With nothing to do it writes nothing and takes no lock. Its errors are those
// of [entity.Update].
func (p *Plan) Apply(ctx context.Context, st lake.Store) (Result, error) {
	if p.NothingToDo {
		return Result{Summary: p.Summary}, nil
	}
	return apply(ctx, st, p.snapshot, p, p.opts)
}

// apply splits under the lock. If there is no plan, it makes one there.
func apply(ctx context.Context, st lake.Store, s *entity.Snapshot, plan *Plan, opts Options) (Result, error) {
	opts.Command, opts.TakesInUnsearched = cmp.Or(opts.Command, command), opts.AllowDestroyed
	var (
		result Result
		err    error
	)
	takesOver := plan != nil && plan.TakesOver // a fresh plan cannot tell, once a prelude has done it
	result.Outcome, err = entity.Update(ctx, st, s, opts.Options, func(ctx context.Context, r *entity.Run) error {
		// With a new delete window, the prelude has checked files that the plan has as unchecked.
		if plan == nil || !s.SameAs(r.Snapshot) || opts.ChangesWindow(s) {
			manifests, err := opts.Manifests.Reread(ctx, st)
			if err != nil {
				return err
			}
			plan = &Plan{Summary: Summary{Entity: s.Name}, snapshot: r.Snapshot, opts: opts}
			if err := plan.work(ctx, st, manifests); err != nil {
				return err
			}
		}
		if result.Summary = plan.Summary; len(r.Snapshot.Files) == 0 {
			return nil
		}
		return plan.stage(ctx, st, r)
	})
	result.TakesOver = result.TakesOver || takesOver
	if p := s.State.Pending; p != nil && p.Run == result.Outcome.Recovered {
		result.NothingToDo, result.First = false, result.First || p.Split && !p.WasSplit
	}
	return result, err
}
