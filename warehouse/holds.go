package warehouse

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// holds decides which rows of a selection may not leave. Where a row can have several parents,
// these can be in different batches, so a survey of all rows that are to leave decides first.
// The batches then take what it let go, and hold only what has changed since.
type holds struct {
	plan *plan
	// leaving is true of the root's rows that are to leave, unless they are held.
	leaving string
	// purges is set if children must have been marked long enough ago.
	purges bool

	// The rest is unset for a tree.

	// heldRoots is a temporary table with the keys of the root's rows that are held,
	// and alongRoots one with those that the survey found to go along with another.
	heldRoots, alongRoots string
	// surveyed counts the rows that the survey held. No batch counts them again.
	surveyed []Held
	// above is for the ancestors of rows.
	above *selection
}

// newHolds is for the removable rows that meet a condition. It must be called outside a transaction.
func (p *plan) newHolds(ctx context.Context, c *conn.Conn, condition string) (*holds, error) {
	h := &holds{plan: p, leaving: conn.And(p.dated(p.removable()), condition), purges: p.rule.Mode == ModeArchive && p.rule.marks()}
	if p.family.isTree() {
		return h, nil
	}
	root := p.family.root()
	held, err := c.Temp(ctx, "held", root.KeyColumns(), root.Key.Columns)
	if err != nil {
		return nil, err
	}
	along, err := c.Temp(ctx, "along", root.KeyColumns(), root.Key.Columns)
	if err != nil {
		return nil, err
	}
	h.heldRoots, h.alongRoots = held.From, along.From
	return h, c.Exec(ctx, "TRUNCATE TABLE "+h.heldRoots, "TRUNCATE TABLE "+h.alongRoots)
}

// findHolds returns the holds for the worker's batches. Unless the family is a tree, it first surveys the rows,
// and does so again after a lost connection. Such a family has only one worker. It must be called outside a transaction.
func (w *worker) findHolds(ctx context.Context) (*holds, error) {
	p, c := w.job.plan, w.source
	if w.holds != nil && w.holdsSession == c.Sessions() {
		return w.holds, nil
	}
	h, err := p.newHolds(ctx, c, p.purgeable(w.job.result().Action))
	if err == nil && !p.family.isTree() {
		err = h.survey(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	w.holds, w.holdsSession = h, c.Sessions()
	return h, nil
}

// survey applies the holds to all rows that are to leave, and prepares for the batches.
func (h *holds) survey(ctx context.Context, c *conn.Conn) error {
	x, held, err := h.selectUnlocked(ctx, c, h.leaving)
	if err != nil {
		return err
	}
	h.surveyed = held
	if h.above, err = newSelectionUpward(ctx, c, x.family); err != nil {
		return err
	}
	key := c.SQL.List(x.family.root().Key.Columns)
	return c.Exec(ctx, conn.Words("INSERT INTO", h.alongRoots, "("+key+")", "SELECT", key, "FROM", x.keys[0], "WHERE", stepColumn, "> 0"))
}

// stays is true of the root's rows that no batch is to take. It is not for a tree.
func (h *holds) stays() string {
	q, root := h.plan.conn.SQL, h.plan.family.root()
	return conn.Or(conn.And(conn.Unmet(h.leaving), "NOT "+q.KeyIn(root, h.alongRoots)), q.KeyIn(root, h.heldRoots))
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
	found, err := h.gather(ctx, x, search{where: where})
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
	if _, err := h.gather(ctx, x, search{where: where, unlocked: true}); err != nil {
		return nil, nil, err
	}
	held, err := h.apply(ctx, x)
	return x, held, err
}

// gather is that of the selection. After a survey it passes over the rows that are held, and adds
// those of later batches that would hold a selected one by referring to it.
func (h *holds) gather(ctx context.Context, x *selection, s search) (int64, error) {
	if h.above == nil {
		return x.gather(ctx, s)
	}
	q, root := x.conn.SQL, x.family.root()
	isFree := "NOT " + q.KeyIn(root, h.heldRoots)
	s.where = conn.And(s.where, isFree)
	found, err := x.gather(ctx, s)
	referrers := x.referrers()
	if err != nil || len(referrers) == 0 {
		return found, err
	}
	s.where = conn.And(h.above.has(0), conn.Opaque(h.leaving), isFree)
	for {
		if err := h.above.gatherFrom(ctx, referrers, nil); err != nil || h.above.rows[0] == 0 {
			return found, err
		}
		added, err := x.extend(ctx, s)
		if err != nil || added == 0 {
			return found, err
		}
		found += added
	}
}

// withAncestors returns a selection of the rows of x, and of all rows that would take one of them along in some batch.
func (h *holds) withAncestors(ctx context.Context, x *selection) (*selection, error) {
	q, f := x.conn.SQL, x.family
	selected := list.Map(x.filled(), func(member int) someRows { return someRows{member, q.KeyIn(f.members[member], x.keys[member])} })
	return h.above, h.above.gatherFrom(ctx, selected, func(l link, _ *conn.Table) string {
		if l.child == 0 {
			return conn.Unmet(h.stays())
		}
		return conn.Always
	})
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
	if x.family.isTree() {
		return nil, nil
	}
	return x.withhold(ctx, HeldWithParent, func(member int) string { return x.ofStayingRoot(member, h.stays()) })
}
