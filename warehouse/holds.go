package warehouse

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// holds decides which rows of a selection may not leave, or may not be marked. Where a row can have several
// parents, a survey of all rows that are to leave decides first, and finds the groups among those that it lets go.
// The batches then take whole groups, and hold only what has changed since.
type holds struct {
	plan *plan
	// family has the links by which a row can hold another.
	family *family
	// leaving is true of the root's rows that are to leave, unless they are held.
	leaving string
	// keeps is true of the root's rows that hold the children which they share, unless they are selected.
	keeps string
	// removes is set unless the rows are only marked, and purges if children must have been marked long enough ago.
	removes, purges bool

	// The rest is unset for a tree.

	// heldRoots is a temporary table with the keys of the root's rows that are held,
	// and alongRoots one with those that the survey found to go along with another.
	heldRoots, alongRoots string
	// groups is set if the family can have any.
	groups *groups
	// heldTogether is groups without the links within the root, since a due row can leave though its parent is held.
	heldTogether *groups
	// surveyed counts the rows that the survey held. No batch counts them again.
	surveyed []Held
	// above is for the ancestors of rows.
	above *selection
}

// removalHolds is for the removable rows that meet a condition.
func (p *plan) removalHolds(condition string) *holds {
	return &holds{
		plan: p, family: p.family, leaving: conn.And(p.dated(p.removable()), condition), keeps: conn.Always,
		removes: true, purges: p.rule.Mode == ModeArchive && p.rule.marks(),
	}
}

// markingHolds is for the rows that are to be marked. Only a child that is shared with an unmarked row holds them.
func (p *plan) markingHolds() *holds {
	unmarked := p.marks.unmarked(0)
	return &holds{
		plan: p, family: &family{members: p.family.members, links: p.family.links},
		leaving: conn.And(conn.Or(p.due(), p.marks.underMarkedParent(0)), unmarked), keeps: unmarked,
	}
}

// findHolds is findHoldsOf for all that the job removes.
func (w *worker) findHolds(ctx context.Context) (*holds, error) {
	p := w.job.plan
	return w.findHoldsOf(ctx, p.removalHolds(p.purgeable(w.job.result().Action)))
}

// findHoldsOf returns the holds for the worker's batches, which are h unless it has some. Unless the family is a tree, it first surveys
// the rows, and does so again after a lost connection. Such a family has only one worker. It must be called outside a transaction.
func (w *worker) findHoldsOf(ctx context.Context, h *holds) (*holds, error) {
	c := w.source
	if w.holds != nil && w.holdsSession == c.Sessions() {
		return w.holds, nil
	}
	if !h.family.isTree() {
		if err := h.survey(ctx, c); err != nil {
			return nil, err
		}
	}
	w.holds, w.holdsSession = h, c.Sessions()
	return h, nil
}

// reportHolds counts the rows that the survey held, and forgets it.
func (j *job) reportHolds() {
	if h := j.main.holds; h != nil {
		j.result().addHeld(h.surveyed...)
	}
	j.main.holds = nil
}

// survey applies the holds to all rows that are to leave, and prepares for the batches.
func (h *holds) survey(ctx context.Context, c *conn.Conn) error {
	x, held, err := h.selectAll(ctx, c)
	if err != nil {
		return err
	}
	h.surveyed = held
	if h.groups != nil && len(held) > 0 { // a leader may be among them
		if err := h.findGroups(ctx, x); err != nil {
			return err
		}
	}
	if h.above, err = newSelectionUpward(ctx, c, x.family); err != nil {
		return err
	}
	key := c.SQL.List(x.family.root().Key.Columns)
	return c.Exec(ctx, conn.Words("INSERT INTO", h.alongRoots, "("+key+")", "SELECT", key, "FROM", x.keys[0], "WHERE", stepColumn, "> 0"))
}

// selectAll selects all rows that are to leave, without locks, and returns those that it has taken out again.
// It must be called outside a transaction.
func (h *holds) selectAll(ctx context.Context, c *conn.Conn) (*selection, []Held, error) {
	if err := h.makeTables(ctx, c); err != nil {
		return nil, nil, err
	}
	x, err := newLockedSelection(ctx, c, h.family)
	if err != nil {
		return nil, nil, err
	}
	if _, err := x.gather(ctx, search{where: h.leaving, unlocked: true}); err != nil {
		return nil, nil, err
	}
	large, err := h.withholdLargeGroups(ctx, x)
	if err != nil {
		return nil, nil, err
	}
	held, err := h.apply(ctx, x, large...)
	return x, held, err
}

func (h *holds) makeTables(ctx context.Context, c *conn.Conn) error {
	if h.family.isTree() {
		return nil
	}
	root := h.family.root()
	held, err := c.Temp(ctx, "held", root.KeyColumns(), root.Key.Columns)
	if err != nil {
		return err
	}
	along, err := c.Temp(ctx, "along", root.KeyColumns(), root.Key.Columns)
	if err != nil {
		return err
	}
	h.heldRoots, h.alongRoots = held.From, along.From
	if h.family.hasGroups() {
		if err := h.makeGroups(ctx, c); err != nil {
			return err
		}
	}
	return c.Exec(ctx, "TRUNCATE TABLE "+h.heldRoots, "TRUNCATE TABLE "+h.alongRoots)
}

func (h *holds) makeGroups(ctx context.Context, c *conn.Conn) (err error) {
	if h.groups, err = newGroups(ctx, c, h.family, "groups"); err != nil {
		return err
	}
	h.heldTogether = h.groups
	if len(h.family.linksTo(0)) > 0 {
		below := list.Filter(h.family.links, func(l link) bool { return l.child != 0 })
		h.heldTogether, err = newGroups(ctx, c, &family{members: h.family.members, links: below}, "held together")
	}
	return err
}

func (h *holds) findGroups(ctx context.Context, x *selection) error {
	if err := h.groups.find(ctx, x); err != nil || h.heldTogether == h.groups {
		return err
	}
	return h.heldTogether.find(ctx, x)
}

// withholdLargeGroups finds the groups, and takes out the root's rows of those that are too large for one transaction.
func (h *holds) withholdLargeGroups(ctx context.Context, x *selection) ([]Held, error) {
	if h.groups == nil {
		return nil, nil
	}
	if err := h.findGroups(ctx, x); err != nil {
		return nil, err
	}
	x.droppedRoots = h.heldRoots
	held, err := x.drop(ctx, 0, HeldLargeGroup, h.groups.largerThan(x, max(MaxGroupRows, h.plan.rule.BatchSize)))
	if held.Rows == 0 {
		return nil, err
	}
	return []Held{held}, err
}

// stays is true of the root's rows that no batch is to take. It is not for a tree.
func (h *holds) stays() string {
	q, root := h.plan.conn.SQL, h.family.root()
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
	x, err := newLockedSelection(ctx, c, h.family)
	if err != nil {
		return nil, nil, err
	}
	if _, err := h.gather(ctx, x, search{where: where, unlocked: true}); err != nil {
		return nil, nil, err
	}
	held, err := h.apply(ctx, x)
	return x, held, err
}

// gather is that of the selection. After a survey it passes over the rows that are held, takes each group
// where it meets its leader, and adds the rows of later batches that would hold a selected one by referring to it.
func (h *holds) gather(ctx context.Context, x *selection, s search) (int64, error) {
	if h.above == nil {
		return x.gather(ctx, s)
	}
	isFree := "NOT " + x.conn.SQL.KeyIn(x.family.root(), h.heldRoots)
	s.where = conn.And(s.where, isFree)
	if h.groups != nil {
		s.where = conn.And(s.where, "NOT "+h.groups.followers())
	}
	found, err := x.gather(ctx, s)
	if err != nil {
		return 0, err
	}
	add := func(rows string) (int64, error) {
		added, err := x.extend(ctx, search{where: conn.And(rows, conn.Opaque(h.leaving), isFree), unlocked: s.unlocked})
		found += added
		return added, err
	}
	for referrers := x.referrers(); ; {
		if h.groups != nil {
			if _, err := add(h.groups.withAnyOf(x)); err != nil {
				return 0, err
			}
		}
		if len(referrers) == 0 {
			return found, nil
		}
		if err := h.above.gatherFrom(ctx, referrers, nil); err != nil || h.above.rows[0] == 0 {
			return found, err
		}
		if added, err := add(h.above.has(0)); err != nil || added == 0 {
			return found, err
		}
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

// apply takes all that must stay out of a selection that has just been gathered. Held is what has been taken out already.
func (h *holds) apply(ctx context.Context, x *selection, held ...Held) ([]Held, error) {
	x.droppedRoots = h.heldRoots
	if h.removes {
		young, err := x.withhold(ctx, HeldYoung, h.plan.young)
		if err != nil {
			return nil, err
		}
		held = append(held, young...)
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
		// Without this, each round would hold only the next row of a chain.
		if h.heldTogether != nil {
			if err := h.heldTogether.complete(ctx, h.heldRoots); err != nil {
				return nil, err
			}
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
	q, root := x.conn.SQL, x.family.root()
	stays := "NOT " + q.KeyIn(root, x.keys[0])
	if h.heldTogether != nil {
		stays = conn.Or(stays, q.KeyIn(root, h.heldRoots))
	}
	return x.withhold(ctx, HeldWithParent, func(member int) string {
		shared := x.ofStayingRoot(member, conn.And(h.keeps, stays))
		if member == 0 && shared != "" { // a due row needs no parent to leave
			return conn.And(conn.Unmet(h.plan.due()), shared)
		}
		return shared
	})
}
