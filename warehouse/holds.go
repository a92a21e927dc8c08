package warehouse

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// holds decides which rows of a selection may not leave. The parents of a shared
// child can be in different batches, so the held ones are known from one to the next.
type holds struct {
	plan *plan
	// leaving is true of the root's rows that are to leave, unless they are held.
	leaving string
	// purges is set if children must have been marked long enough ago.
	purges bool
	// heldRoots is a temporary table with the keys of such rows that are held. It is "" if no child can be lost.
	heldRoots string
}

// newHolds is for the removable rows that meet a condition. It must be called outside a transaction.
func (p *plan) newHolds(ctx context.Context, c *conn.Conn, condition string) (*holds, error) {
	h := &holds{plan: p, leaving: conn.And(p.dated(p.removable()), condition), purges: p.rule.Mode == ModeArchive && p.rule.marks()}
	if !p.family.sharesChildren() {
		return h, nil
	}
	root := p.family.root()
	keys, err := c.Temp(ctx, "held", root.KeyColumns(), root.Key.Columns)
	if err != nil {
		return nil, err
	}
	h.heldRoots = keys.From
	return h, c.Exec(ctx, "TRUNCATE TABLE "+h.heldRoots)
}

// findHolds returns the holds for the worker's batches. Where children are shared, it
// first goes through all rows that are to leave, and does so again after a lost connection.
// Such a family has only one worker. It must be called outside a transaction.
func (w *worker) findHolds(ctx context.Context) (*holds, error) {
	p, c := w.job.plan, w.source
	if w.holds != nil && w.holdsSession == c.Sessions() {
		return w.holds, nil
	}
	h, err := p.newHolds(ctx, c, p.purgeable(w.job.result().Action))
	if err == nil && h.heldRoots != "" {
		_, _, err = h.selectUnlocked(ctx, c, h.leaving)
	}
	if err != nil {
		return nil, err
	}
	w.holds, w.holdsSession = h, c.Sessions()
	return h, nil
}

// purgeable is true of the root's rows whose marks let an action remove them, if it goes by marks.
func (p *plan) purgeable(action Action) string {
	switch {
	case action == ActionPurge:
		return conn.And(p.marks.ours(0), p.marks.oldEnough(0))
	case p.rule.marks():
		return p.marks.oldEnough(0)
	}
	return conn.Always
}

// lockRemovable selects rows of the root with all their children, less what must stay.
func (h *holds) lockRemovable(ctx context.Context, b *batch, x *selection, where string) error {
	found, err := x.gather(ctx, search{where: where})
	if err != nil {
		return err
	}
	held, err := h.apply(ctx, x)
	b.found, b.held = b.found+found, append(b.held, held...)
	return err
}

// selectUnlocked is lockRemovable without the locks, so a writer may come between.
func (h *holds) selectUnlocked(ctx context.Context, c *conn.Conn, where string) (*selection, []Held, error) {
	x, err := newLockedSelection(ctx, c, h.plan.family)
	if err != nil {
		return nil, nil, err
	}
	if _, err := x.gather(ctx, search{where: where, unlocked: true}); err != nil {
		return nil, nil, err
	}
	held, err := h.apply(ctx, x)
	return x, held, err
}

// apply takes all that must stay out of a selection that has just been gathered.
func (h *holds) apply(ctx context.Context, x *selection) ([]Held, error) {
	x.droppedRoots = h.heldRoots
	held, err := x.withhold(ctx, HeldYoung, h.plan.young)
	if err != nil {
		return nil, err
	}
	shared, err := h.withholdShared(ctx, x)
	if err != nil {
		return nil, err
	}
	var live []Held
	if h.purges {
		if live, err = x.withhold(ctx, HeldLive, h.plan.marks.tooRecent); err != nil {
			return nil, err
		}
	}
	return h.spread(ctx, x, slices.Concat(held, shared, live))
}

// spread shrinks the selection until deleting it touches no other row, and no row that
// stays loses a child. Held is what has just been withheld, and is returned with the rest.
func (h *holds) spread(ctx context.Context, x *selection, held []Held) ([]Held, error) {
	for {
		related, err := x.withholdRelated(ctx, held)
		if err != nil || len(related) == 0 {
			return nil, err
		}
		shared, err := h.withholdShared(ctx, x)
		if err != nil || len(shared) == 0 {
			return related, err
		}
		held = append(related, shared...)
	}
}

// withholdShared takes out the children that a row which stays has too.
func (h *holds) withholdShared(ctx context.Context, x *selection) ([]Held, error) {
	stays := conn.Or(conn.Unmet(h.leaving), x.conn.SQL.KeyIn(x.family.root(), h.heldRoots))
	return x.withhold(ctx, HeldWithParent, func(member int) string { return x.ofStayingRoot(member, stays) })
}
