package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// numberColumn holds a row's number in its transfer, and is the key of the rows that were fetched from the lake.
const numberColumn = "lakearchive_number"

// lakeRestorer restores in ModeOffload. It fetches the rows of a period into
// temporary tables, where the user's condition and the links can be followed in
// SQL. The chosen rows are inserted and verified, and only then leave the lake.
type lakeRestorer struct {
	*restorer
	archives []*lakeArchive
	// fetches counts the temporary tables so far.
	fetches int
}

func (r *restorer) fromLake(ctx context.Context) error {
	j := r.job
	archives, err := j.openFamilyInLake(ctx, "sql restore")
	if err != nil {
		return err
	}
	if err := r.refuseFormerChildren(books.KindLake); err != nil {
		return err
	}
	l := &lakeRestorer{restorer: r, archives: archives}
	periods := list.Filter(archives[0].Periods(), l.mayHoldChosen)
	if own, others := j.account.shares(archives[0].object, j.plan.owner()); own == 0 && others > 0 {
		periods = nil
	}
	if len(periods) > 0 {
		if err := j.conform(ctx, archives); err != nil {
			return err
		}
		if err := l.refuseOthersInLake(ctx); err != nil {
			return err
		}
	}
	for _, group := range l.inGroups(periods) {
		if err := l.restorePeriods(ctx, group); err != nil {
			return err
		}
	}
	if err := l.restoreStranded(ctx); err != nil {
		return err
	}
	return l.checkNothingLeft(ctx)
}

// inGroups returns the periods that must be fetched together to restore rows of the given ones.
// A child is in the period of its parent. If it has several, they may be in any.
func (l *lakeRestorer) inGroups(periods []string) [][]string {
	if l.job.plan.family.rowsOverlap() && len(periods) > 0 {
		return [][]string{list.Distinct(slices.Concat(list.Map(l.archives, (*lakeArchive).Periods)...))}
	}
	return slices.Collect(slices.Chunk(periods, 1))
}

func periodOfFolder(name string) Period {
	period, _ := ParsePeriod(name) // any other name stands for all time
	return period
}

func (l *lakeRestorer) daysOfFolder(name string) span {
	return l.possibleDays(l.archives[0].object, periodOfFolder(name))
}

// mayHoldChosen is true of every folder if rows of the root go along with others, whose period may be a later one.
func (l *lakeRestorer) mayHoldChosen(folder string) bool {
	return !l.job.plan.family.rootKeepsItsPeriod() || !l.choice.Period.days().within(l.daysOfFolder(folder)).isEmpty()
}

func (l *lakeRestorer) restorePeriods(ctx context.Context, periods []string) error {
	j, c := l.job, l.job.plan.conn
	stored := list.Map(l.archives, func(a *lakeArchive) *offload.Stored { return a.In(periods) })
	root, err := l.fetch(ctx, 0, stored[0])
	if err != nil {
		return err
	}
	if err := c.WithoutScript(func() error { return l.computeMissing(ctx, root) }); err != nil {
		return err
	}
	if err := l.refuseUndated(ctx, root, l.wanted(root), list.Map(periods, periodOfFolder)...); err != nil {
		return err
	}
	k := walk{step: "restore rows of " + l.archives[0].Name, table: root, filter: l.chosen(root, periods), alone: true}
	rows, err := j.walker.count(ctx, k)
	if err != nil {
		return err
	}
	if rows == 0 {
		return l.drop(ctx, root)
	}
	children, err := l.fetchFrom(ctx, 1, stored)
	if err != nil {
		return err
	}
	tables := append([]*conn.Table{root}, children...)
	if !j.warehouse.DryRun {
		set := restoreSet{filter: k.filter, archives: l.asArchives(tables)}
		if err := l.refuseOtherParents(ctx, j.plan.family.chosenIn(c, set)); err != nil {
			return err
		}
		if err := l.refuseLateChildren(ctx, tables, k.filter); err != nil {
			return err
		}
	}
	if err := l.makePartitions(ctx, k); err != nil {
		return err
	}
	if err := l.insert(ctx, stored, tables, 0, k, rows); err != nil {
		return err
	}
	return l.drop(ctx, tables...)
}

// asArchives lets the fetched rows of each member stand for its entity.
func (l *lakeRestorer) asArchives(tables []*conn.Table) (archives [][]*archiveTable) {
	for member, table := range tables {
		archives = append(archives, []*archiveTable{{Table: table, object: l.archives[member].object}})
	}
	return archives
}

// fetchFrom fetches the stored rows of one member and of each that follows it.
func (l *lakeRestorer) fetchFrom(ctx context.Context, first int, stored []*offload.Stored) (tables []*conn.Table, err error) {
	for member := first; member < len(stored); member++ {
		table, err := l.fetch(ctx, member, stored[member])
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, nil
}

// drop gives back the space of fetched rows.
func (l *lakeRestorer) drop(ctx context.Context, tables ...*conn.Table) error {
	c := l.job.plan.conn
	return c.WithoutScript(func() error {
		return c.Exec(ctx, list.Map(tables, func(t *conn.Table) string { return "DROP TABLE " + c.SQL.Name(t.Name) })...)
	})
}

// fetch loads a member's stored rows into a new temporary table, and reads them back.
func (l *lakeRestorer) fetch(ctx context.Context, member int, stored *offload.Stored) (table *conn.Table, err error) {
	j, c := l.job, l.job.plan.conn
	if err := stored.Check(ctx); err != nil {
		return nil, err
	}
	columns := append(list.Map(stored.Columns(), fetchedColumn), c.SQL.OwnColumn(numberColumn, conn.Integer()))
	err = c.WithoutScript(func() error {
		l.fetches++
		rows, err := c.Temp(ctx, "stored "+strconv.Itoa(l.fetches), columns, []string{numberColumn})
		if err != nil {
			return err
		}
		table = &conn.Table{Name: c.SQL.TemporaryName(rows.From), Columns: columns, Key: conn.Index{Columns: []string{numberColumn}}}
		if err := load(ctx, rows, func(w io.Writer) error { return stored.Send(ctx, w) }); err != nil {
			return err
		}
		if !j.warehouse.DryRun { // which has not brought the files up to date
			if err := stored.CheckArrival(func(w io.Writer) error { return export(ctx, rows, w) }); err != nil {
				return err
			}
		}
		return c.Exec(ctx, l.indexes(member, table)...)
	})
	return table, conn.Wrap(err, "fetch rows from entity "+l.archives[member].Name)
}

// fetchedColumn can be exported as its column is, and takes any value.
func fetchedColumn(live conn.Column) conn.Column {
	column := live.Plain()
	column.Portable = live.Portable
	return column
}

// load fills a temporary table with the lines that send writes.
func load(ctx context.Context, into conn.RowSet, send func(io.Writer) error) error {
	reader, writer := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := send(writer)
		writer.CloseWithError(err)
		sent <- err
	}()
	loaded := into.Load(ctx, reader)
	reader.CloseWithError(io.ErrClosedPipe)
	if err := <-sent; !errors.Is(err, io.ErrClosedPipe) {
		return cmp.Or(err, loaded)
	}
	return loaded
}

// indexes returns the statements that make a member's fetched rows quick to reach along the links.
func (l *lakeRestorer) indexes(member int, table *conn.Table) (statements []string) {
	c, f := l.job.plan.conn, l.job.plan.family
	for i, link := range f.forRestore(f.members).linksTo(member) {
		statements = append(statements, fmt.Sprintf("CREATE INDEX la_link_%d_%d ON %s (%s)", l.fetches, i, c.SQL.Name(table.Name), c.SQL.List(link.Columns)))
	}
	if c.Dialect.Analyze != "" {
		statements = append(statements, conn.Words(c.Dialect.Analyze, c.SQL.Name(table.Name)))
	}
	return statements
}

// chosen is true of the fetched rows of the root that are to go back.
func (l *lakeRestorer) chosen(root *conn.Table, periods []string) string {
	filter := l.wanted(root)
	if slices.ContainsFunc(periods, func(folder string) bool { return !l.choice.Period.days().covers(l.daysOfFolder(folder)) }) {
		filter = conn.And(filter, l.inPeriodAmong(root, list.Map(periods, periodOfFolder)...))
	}
	return filter
}

// wanted is chosen, whatever the period.
func (l *lakeRestorer) wanted(root *conn.Table) string {
	j, p := l.job, l.job.plan
	fetched := &archiveTable{Table: root, object: l.archives[0].object}
	filter := l.onArchive(p.conn, fetched, l.choice.Where)
	// The lake does not say whose a row is, so the rule's condition tells.
	if l.isShared(fetched) {
		filter = conn.And(filter, l.onArchive(p.conn, fetched, j.rule.Where))
	}
	return filter
}

// insert runs a walk through the fetched rows of the member first, as a transfer. Tables holds those of each member.
func (l *lakeRestorer) insert(ctx context.Context, stored []*offload.Stored, tables []*conn.Table, first int, k walk, rows int64) error {
	j, fetched := l.job, l.job.plan.family.forRestore(tables)
	if err := j.plan.tieRivalParents(ctx, j.plan.conn, fetched, slices.Collect(slices.Chunk(tables, 1))); err != nil {
		return err
	}
	chains := newChains(j.plan)
	k.batch = func(w *worker, s stretch) (*batch, error) {
		if err := chains.open(ctx, w.source, fetched); err != nil {
			return nil, err
		}
		return l.batch(ctx, w, fetched, search{member: first, where: k.rowsIn(s), unlocked: true, chains: chains})
	}
	if j.warehouse.DryRun {
		j.result().addChanges(Change{Verb: Restored, Table: j.plan.family.root().Name, Rows: rows})
	}
	_, err := j.transfer(ctx, l.archives, func() error {
		for member, a := range l.archives {
			if stored[member].Rows() == 0 || j.warehouse.DryRun {
				continue
			}
			if err := stored[member].Release(ctx, a.transfer); err != nil {
				return err
			}
		}
		return j.walker.walk(ctx, k, rows)
	})
	return err
}

// makePartitions makes the dropped partitions again that some of the chosen rows belong in.
func (l *lakeRestorer) makePartitions(ctx context.Context, k walk) error {
	for _, dropped := range l.archives[0].Partitions() {
		if b, ok := parseBounds(dropped.Bounds); ok {
			if err := l.job.partitions.makeRoomFor(ctx, dropped.Name, b, k); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepsOwnRows reports whether an entity has more rows than other rules can account for.
func (l *lakeRestorer) keepsOwnRows(a *lakeArchive) bool {
	own, others := l.job.account.shares(a.object, l.job.plan.owner())
	return own > 0 && a.Rows() > others
}

// checkNothingLeft fails if rows of this rule remain that the restore should have brought back, or could not look at.
func (l *lakeRestorer) checkNothingLeft(ctx context.Context) error {
	j, account, owner := l.job, l.job.account, l.job.plan.owner()
	if err := j.main.retry(ctx, func() error { return account.refresh(ctx) }); err != nil {
		return err
	}
	var left []error
	for archive, rows := range j.ownArchives() {
		if archive.Kind != books.KindLake {
			left = append(left, fmt.Errorf("%d rows of this rule are in %s, which it no longer uses; restore them with the mode that it had", rows, archive.Name))
		}
	}
	wantsAll := l.choice == (Choice{}) && !j.warehouse.DryRun
	for member, a := range l.archives {
		own, others := account.shares(a.object, owner)
		rules := strings.Join(account.rulesOf(a.object, func(other books.Owner) bool { return !owner.Includes(other) }), ", ")
		hasRetired := slices.ContainsFunc(account.entriesOf(a.object), func(e books.Entry) bool { return owner.Includes(e.Owner) })
		switch {
		case a.Rows() == 0:
		case wantsAll && l.keepsOwnRows(a):
			left = append(left, l.errRowsStay(a.object, a.Rows()-others))
		case wantsAll && own > 0: // the account still counts destroyed rows, and does not say whose they were
			j.result().note(fmt.Sprintf("entity %s keeps %d rows, and since some were expired or erased, the account cannot tell whether all are those of rule %s; "+
				"if rows stay once that rule too is restored, make them this rule's by running this in the source, and restore again:%s",
				a.Name, a.Rows(), rules, conn.Offer(j.books.Account().HandOver(a.object, owner))))
		case others > 0 && member == 0 && !hasRetired:
			left = append(left, fmt.Errorf("entity %s keeps rows that were offloaded by rule %s, and this rule has offloaded none; restore them under that name", a.Name, rules))
		case others > 0:
			j.result().note(fmt.Sprintf("entity %s keeps rows that were offloaded by rule %s", a.Name, rules))
		}
	}
	return errors.Join(append(left, l.otherRulesRows(list.Map(l.archives, func(a *lakeArchive) books.Object { return a.object }))...)...)
}
