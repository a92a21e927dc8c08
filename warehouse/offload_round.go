package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// round is the rows that go to the lake in one commit of each entity.
type round struct {
	*offloader
	scope scope
	// spools has one for each member.
	spools []*offload.Spool

	mu sync.Mutex // guards the rest while rows are read
	// moment is from before the first row was read.
	moment *moment
	chunks []chunk
	held   []Held
}

// chunk is the rows that were read from one stretch, and that one batch is to delete.
type chunk struct {
	// id is that of the batch, however often it is tried.
	id    int64
	where string
	// copies has one for each member.
	copies []*offload.Copy
	// took is how long the rows took to read.
	took time.Duration
}

func (o *offloader) newRound(s scope) *round {
	return &round{offloader: o, scope: s, spools: list.Map(o.archives, func(a *lakeArchive) *offload.Spool { return a.NewSpool(len(o.archives)) })}
}

func (r *round) close() error { return errors.Join(list.Map(r.spools, (*offload.Spool).Close)...) }

func (r *round) bytes() (bytes int64) {
	for _, spool := range r.spools {
		bytes += spool.Bytes()
	}
	return bytes
}

func (r *round) rootRows() (rows int64) {
	for _, c := range r.chunks {
		rows += c.copies[0].Rows
	}
	return rows
}

// weight is about how many times longer it takes to delete a chunk than to read it.
func (r *round) weight() int {
	if r.plan.family.isAlone() {
		return 3
	}
	return 6
}

// read copies the rows of a stretch into the spools. It takes no lock, and opens no transaction.
func (r *round) read(ctx context.Context, w *worker, s stretch) (*batch, error) {
	if err := r.noteMoment(ctx, w.source); err != nil {
		return nil, err
	}
	c := chunk{id: newBatchID(w.source), where: s.and(r.scope.filter)}
	if r.scope.partition != nil {
		c.where = conn.And(s.where, r.scope.filter) // the planner must see it, to leave the other partitions alone
	}
	copiers := list.Map(r.spools, func(spool *offload.Spool) *offload.Copier { return spool.NewCopier(ctx) })
	stop := w.stopwatch()
	held, err := r.export(ctx, w, c.where, copiers)
	if err != nil {
		return nil, err
	}
	read := &batch{}
	for member, copier := range copiers {
		copied, err := copier.Close()
		if err != nil {
			return nil, err
		}
		c.copies = append(c.copies, copied)
		read.change(Offloaded, r.plan.family.members[member].Name, copied.Rows)
	}
	read.found = c.copies[0].Rows
	c.took, _ = stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = append(r.held, held...)
	if read.found > 0 || w.source.DryRun() {
		r.chunks = append(r.chunks, c)
	}
	return read, nil
}

func (r *round) noteMoment(ctx context.Context, c *conn.Conn) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.moment == nil {
		r.moment, err = newMoment(ctx, c, r.plan.family.root())
	}
	return err
}

// export hands each member's rows to its copier, and returns the rows that may not leave.
// Whatever it gets wrong because a writer came between is found out when the rows are compared.
func (r *round) export(ctx context.Context, w *worker, where string, copiers []*offload.Copier) (held []Held, err error) {
	p, c := r.plan, w.source
	send := func(member int, where string) error {
		from := c.SQL.Inline(c.SQL.Where(p.family.members[member], where))
		return export(ctx, conn.RowSet{Conn: c, Columns: r.archives[member].Columns(), From: from}, copiers[member])
	}
	if p.family.isAlone() && p.dating.dimension == nil {
		copiers[0].DateBy(p.dating.column.Name, r.newPeriodFinder())
		return nil, send(0, where)
	}
	sendAll := func(period Period, x *selection) error {
		for _, member := range x.filled() {
			copiers[member].Period = folderOf(period)
			if err := send(member, x.has(member)); err != nil {
				return err
			}
		}
		return nil
	}
	h, err := w.findHolds(ctx)
	if err != nil {
		return nil, err
	}
	if !p.family.isTree() {
		x, held, err := h.selectUnlocked(ctx, c, where)
		if err != nil {
			return nil, err
		}
		part, err := x.newPart(ctx)
		if err != nil {
			return nil, err
		}
		if p.family.hasGroups() {
			return held, p.splitIntoFolders(ctx, x, part, where, func(period Period) error { return sendAll(period, part) })
		}
		// The ancestors of a row within its own table may be in other batches.
		all, err := h.withAncestors(ctx, x)
		if err != nil {
			return nil, err
		}
		return held, p.splitIntoFolders(ctx, all, part, where, func(period Period) error {
			if err := part.narrowTo(ctx, x); err != nil {
				return err
			}
			return sendAll(period, part)
		})
	}
	counts, err := p.dating.countByPeriod(ctx, c, where, p.rule.Period)
	if err != nil {
		return nil, err
	}
	// Each child goes to the period of its parent.
	for _, period := range sortedPeriods(counts) {
		inPeriod := conn.And(where, conn.Opaque(p.dating.in(period.days())))
		if p.family.isAlone() {
			copiers[0].Period = folderOf(period)
			if err := send(0, inPeriod); err != nil {
				return nil, err
			}
			continue
		}
		x, staying, err := h.selectUnlocked(ctx, c, inPeriod)
		if err != nil {
			return nil, err
		}
		held = append(held, staying...)
		if err := sendAll(period, x); err != nil {
			return nil, err
		}
	}
	return held, nil
}

// splitIntoFolders is splitByLatestDate for the lake, where each group goes to one period. It must be called outside a transaction.
func (p *plan) splitIntoFolders(ctx context.Context, x, part *selection, where string, take func(Period) error) error {
	if !p.family.hasGroups() {
		return p.splitByLatestDate(ctx, x, part, where, nil, take)
	}
	whole, err := newGroups(ctx, x.conn, p.family, "folders")
	if err != nil {
		return err
	}
	if err := whole.find(ctx, x); err != nil {
		return err
	}
	return p.splitByLatestDate(ctx, x, part, where, whole, take)
}

// splitByLatestDate moves the rows of x to part, a period at a time, and calls take for each. Its first rows met where.
// A period expires whole, so each row goes to the latest among its own and those of the root's rows that take it along
// or, if whole is set, are in its group there.
func (p *plan) splitByLatestDate(ctx context.Context, x, part *selection, where string, whole *groups, take func(Period) error) error {
	// The last period whose end is a valid day also takes dates such as 9999-12-31.
	last := periodOf(allTime().before.AddDate(-1, 0, 0), p.rule.Period)
	if !x.conn.DryRun() { // which has selected nothing
		where = conn.And(x.has(0), p.dating.in(before(last.start)))
	}
	counts, err := p.dating.countByPeriod(ctx, x.conn, where, p.rule.Period)
	if err != nil {
		return err
	}
	for _, period := range slices.Backward(append(sortedPeriods(counts), last)) {
		dated := p.dating.in(period.days())
		if period == last {
			dated = p.dating.since(last.start)
		}
		if err := x.splitOff(ctx, part, conn.Opaque(dated), whole); err != nil {
			return err
		}
		if err := take(period); err != nil {
			return err
		}
	}
	return nil
}

func folderOf(period Period) offload.Period {
	return offload.Period{Name: period.String(), End: period.end()}
}

// newPeriodFinder returns what gives the period of a row's date. It remembers the periods that it has met.
func (r *round) newPeriodFinder() func(time.Time) offload.Period {
	d, grain, known := r.plan.dating, r.plan.rule.Period, map[int]offload.Period{}
	return func(moment time.Time) offload.Period {
		if d.hasTime {
			moment = moment.In(d.zone)
		}
		year, month, _ := moment.Date()
		folder, found := known[12*year+int(month)]
		if !found {
			folder = folderOf(periodOf(moment, grain))
			known[12*year+int(month)] = folder
		}
		return folder
	}
}

// finish commits the spools to the lake, and deletes their rows from the source.
// IsWhole says that the round has read all of its scope. It returns how many
// copies of each member were taken out of the lake again because their rows had changed.
func (r *round) finish(ctx context.Context, isWhole bool) ([]int64, error) {
	if len(r.chunks) == 0 {
		return nil, nil
	}
	taken, err := r.job.transfer(ctx, r.archives, func() error {
		if err := r.commit(ctx); err != nil {
			return err
		}
		if part := r.scope.partition; part != nil && (isWhole || r.job.warehouse.DryRun) {
			if dropped, err := r.dropWhole(ctx, *part); dropped || err != nil {
				return err
			}
		}
		return r.deleteChunks(ctx)
	})
	if err != nil {
		return nil, err
	}
	for member, a := range r.archives {
		if repeats := a.repeats.Rows(); repeats > 0 {
			taken[member] -= repeats
			r.job.result().note(fmt.Sprintf("the lake had %d of the rows of %s already, with the same key and values, and keeps each of them once",
				repeats, r.plan.family.members[member].Name))
		}
	}
	return taken, nil
}

func (r *round) commit(ctx context.Context) (err error) {
	p := r.plan
	if r.job.warehouse.DryRun {
		return nil
	}
	for member, spool := range r.spools {
		if spool.IsEmpty() {
			continue
		}
		arrival := offload.Arrival{Transfer: r.archives[member].transfer, Cutoff: p.cutoff, Zone: p.dating.zone}
		arrival.DatedBy = offload.Dating{
			Table: p.family.root().Name.String(), Entity: r.archives[0].Name, Column: p.dating.column.Name, Via: strings.Join(p.dating.on.Columns, ", "),
		}
		if member == 0 && p.dating.dimension == nil && p.family.rootKeepsItsPeriod() {
			arrival.DateColumn = p.dating.column.Name
		}
		if part := r.scope.partition; part != nil {
			arrival.Partition = part.inLake()
		}
		if err := spool.Commit(ctx, arrival); err != nil {
			return err
		}
		a := r.archives[member]
		if a.repeats, err = a.FindRepeats(ctx); err != nil {
			return err
		}
	}
	if err := r.refuseOtherChildren(ctx); err != nil {
		return err
	}
	for _, a := range r.archives {
		if _, hasArrivals := a.Transfer(); !hasArrivals {
			continue
		}
		found, err := a.ArrivedWithDestroyedKeys(ctx, a.repeats)
		if err != nil {
			return err
		}
		if err := r.job.refuseDestroyedRows(ctx, a, found); err != nil {
			return err
		}
	}
	return nil
}
