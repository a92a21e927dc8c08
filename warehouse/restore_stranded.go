package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// A restore finds children through their retired parents. Children are stranded if those were
// lost, expired or erased. A restore of all rows brings them back last, and only if the user
// says so, since a live row with the key of their parent may be another row.

// strandedArchives returns the children's archives of one kind that keep rows of
// this rule, once a restore of all rows has left none of the root there.
func (r *restorer) strandedArchives(ctx context.Context, kind books.Kind) (stranded []books.Object, err error) {
	j := r.job
	if r.choice != (Choice{}) || j.warehouse.DryRun {
		return nil, nil
	}
	if err := j.main.retry(ctx, func() error { return j.account.refresh(ctx) }); err != nil {
		return nil, err
	}
	for archive := range j.ownArchives() {
		if archive.Kind != kind {
			continue
		}
		if archive.Origin.Table == j.plan.family.root().Name {
			return nil, nil
		}
		stranded = append(stranded, archive)
	}
	return stranded, nil
}

// askAboutStranded fails unless the user wants the rule's rows in these archives back.
func (r *restorer) askAboutStranded(ctx context.Context, stranded []books.Object) error {
	j, owner := r.job, r.job.plan.owner()
	var id string
	for _, archive := range stranded {
		// Only an archive table says whose a row is.
		if _, others := j.account.shares(archive, owner); others > 0 && archive.Kind != books.KindCopy {
			rules := j.account.rulesOf(archive, func(other books.Owner) bool { return !owner.Includes(other) })
			return fmt.Errorf("%s keeps rows of this rule whose parents are gone, among those of rule %s; restore all rows of that rule first; "+
				"if that too leaves rows there, make them all this rule's by running this in the source:%s",
				placeOf(archive), strings.Join(rules, ", "), conn.Offer(j.books.Account().HandOver(archive, owner)))
		}
		id += fmt.Sprintln("stranded", archive.Name, total(j.account.entriesOf(archive)))
	}
	giveUp := "delete them there, and accept that with sql verify --accept-loss REASON"
	if stranded[0].Kind == books.KindLake {
		giveUp = "erase or expire them too"
	}
	return j.requireYes(ctx, j.books.AreOwnChildren(id), fmt.Sprintf(
		"rows of this rule stay in %s, as their parents are gone; to give them up, %s; "+
			"to have the next restore bring them back, first insert again the parents that a foreign key requires, and if no other row has taken a parent's key",
		strings.Join(list.Map(stranded, placeOf), " and "), giveUp))
}

// isStranded is true of the retired rows in a member's archive that have no parent in the archives of the others.
func (f *family) isStranded(q conn.Syntax, member int, child *archiveTable, archives [][]*archiveTable) string {
	conditions := []string{child.retired(q)}
	for _, l := range f.linksTo(member) {
		for _, parents := range archives[l.parent] {
			isParent := q.Equal("la_parent", l.Referenced, q.Alias(child.Table), l.Columns)
			if parents.object.Kind == books.KindCopy {
				isParent = conn.And(isParent, "la_parent."+q.Quote(sealColumn)+" IS NOT NULL")
			}
			conditions = append(conditions, "NOT "+conn.Exists(q.Name(parents.Name)+" AS la_parent", isParent))
		}
	}
	return conn.And(conditions...)
}

// strandedSets returns a set for each of the stranded archives, parents first. All has the archives of every member.
func (r *restorer) strandedSets(holder *conn.Conn, stranded []books.Object, all restoreSet) (sets []restoreSet) {
	f := r.job.plan.family
	for member, archives := range all.archives {
		for _, archive := range archives {
			if !slices.ContainsFunc(stranded, func(o books.Object) bool { return o.Name == archive.Name }) {
				continue
			}
			set := all
			set.member, set.first, set.archives = member, archive, f.relativesOf(member, archive, all.archives)
			set.filter = f.isStranded(holder.SQL, member, archive, set.archives)
			if archive.object.Kind == books.KindCopy {
				set.filter = conn.And(set.filter, r.ownCopies(member, archive))
			}
			sets = append(sets, set)
		}
	}
	return sets
}

// restoreStrandedSets asks, and then brings the sets back from the database that holds them.
func (r *restorer) restoreStrandedSets(ctx context.Context, holder *conn.Conn, sets []restoreSet) error {
	var hasAny bool
	for _, set := range sets {
		rows, err := r.job.walker.count(ctx, walk{table: set.first.Table, filter: set.filter, inTarget: set.first.object.Kind == books.KindCopy})
		if err != nil {
			return err
		}
		hasAny = hasAny || rows > 0
	}
	if !hasAny {
		return nil
	}
	archives := list.Map(sets, func(set restoreSet) *archiveTable { return set.first })
	if err := r.checkContent(ctx, holder, archives); err != nil {
		return err
	}
	// A parent that the user inserts again has an old date.
	if err := r.reopenLive(ctx); err != nil {
		return err
	}
	if err := r.askAboutStranded(ctx, list.Map(archives, func(a *archiveTable) books.Object { return a.object })); err != nil {
		return err
	}
	var chosen []chosenRows
	for _, set := range sets {
		chosen = append(chosen, r.job.plan.family.chosenIn(holder, set)...)
	}
	if err := r.refuseOtherParents(ctx, chosen); err != nil {
		return err
	}
	for _, set := range sets {
		if err := r.restoreRows(ctx, set); err != nil {
			return err
		}
	}
	return nil
}

// restoreStrandedCopies is for ModeArchive.
func (r *restorer) restoreStrandedCopies(ctx context.Context, a *archive) error {
	c := r.job.main.target
	stranded, err := r.strandedArchives(ctx, books.KindCopy)
	if err != nil {
		return err
	}
	return r.restoreStrandedSets(ctx, c, r.strandedSets(c, stranded, r.setOfCopies(a)))
}

// restoreStrandedInPeriods is for ModeMove.
func (r *restorer) restoreStrandedInPeriods(ctx context.Context) error {
	p := r.job.plan
	stranded, err := r.strandedArchives(ctx, books.KindPeriod)
	if err != nil || len(stranded) == 0 {
		return err
	}
	all, err := r.openPeriods(ctx)
	if err != nil {
		return err
	}
	sets := r.strandedSets(p.conn, stranded, restoreSet{family: p.family.forRestore(p.family.members), archives: all})
	if err := r.restoreStrandedSets(ctx, p.conn, sets); err != nil {
		return err
	}
	return r.dropEmptied(ctx, sets)
}

// restoreStranded is for ModeOffload. The account still counts the rows that were destroyed, so the entities tell what is left.
func (l *lakeRestorer) restoreStranded(ctx context.Context) error {
	j := l.job
	if l.choice != (Choice{}) || j.warehouse.DryRun {
		return nil
	}
	if err := j.main.retry(ctx, func() error { return j.account.refresh(ctx) }); err != nil {
		return err
	}
	stranded := list.Filter(l.archives, l.keepsOwnRows)
	if len(stranded) == 0 || stranded[0] == l.archives[0] {
		return nil
	}
	if err := j.conform(ctx, l.archives); err != nil {
		return err
	}
	// The answer lapses with the first rows that come back, so it is read only once.
	ask := sync.OnceValue(func() error {
		return l.askAboutStranded(ctx, list.Map(stranded, func(a *lakeArchive) books.Object { return a.object }))
	})
	for _, a := range stranded {
		for _, periods := range l.inGroups(a.Periods()) {
			if err := l.restoreStrandedOf(ctx, slices.Index(l.archives, a), periods, ask); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreStrandedOf brings back a member's stranded rows of some periods, with their children, unless ask fails.
func (l *lakeRestorer) restoreStrandedOf(ctx context.Context, member int, periods []string, ask func() error) error {
	f, c := l.job.plan.family, l.job.plan.conn
	stored := list.Map(l.archives, func(a *lakeArchive) *offload.Stored { return a.In(periods) })
	tables, err := l.fetchFrom(ctx, 0, stored)
	if err != nil {
		return err
	}
	set := restoreSet{member: member, archives: l.asArchives(tables)}
	set.filter = f.isStranded(c.SQL, member, set.archives[member][0], set.archives)
	k := walk{step: "restore rows of " + l.archives[member].Name, table: tables[member], filter: set.filter, alone: true}
	rows, err := l.job.walker.count(ctx, k)
	if err != nil {
		return err
	}
	if rows == 0 {
		return l.drop(ctx, tables...)
	}
	if err := ask(); err != nil {
		return err
	}
	if err := l.refuseOtherParents(ctx, f.chosenIn(c, set)); err != nil {
		return err
	}
	if err := l.insert(ctx, stored, tables, member, k, rows); err != nil {
		return err
	}
	return l.drop(ctx, tables...)
}
