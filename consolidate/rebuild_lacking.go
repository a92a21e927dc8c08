package consolidate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// A reset shows that rows have left the source, but not why. Under a delete window, a rebuild takes
// the old ones for purged, and asks where a compression, a backup or a migration would look the same.

// lackingRows holds rows from before a reset that it does not send again.
type lackingRows struct {
	// unexplained holds those of which the lake has seen no deletion.
	unexplained rowSet
	// justPurged holds those whose purge came with the reset or shortly before it, and purged the rest.
	justPurged, purged rowSet
}

// settleLacking decides about the old rows that the reset lacks.
func (r *rebuild) settleLacking(ctx context.Context, e *storedEntity, files sources) error {
	old, late, err := r.findOld(ctx, e, files)
	if err != nil || len(old) == 0 {
		return err
	}
	lacking, err := r.findLacking(ctx, e, files, old)
	if err != nil {
		return err
	}
	r.lacking = lacking
	if err := r.settleSummarised(ctx, e, files, lacking); err != nil {
		return err
	}
	if err := r.settleLate(ctx, e, files, late, lacking); err != nil {
		return err
	}
	isUnkeyed := len(e.primaryKey()) == 0
	isMissing := func(at place, c company) bool {
		// The export of a new name is a reset like any other, but a company that has none has sent nothing.
		return lacking.unexplained.has(at) && (isUnkeyed || r.replaces(c).dropped && len(r.memory.Companies[c.key].laterNames()) == 0)
	}
	return settleMissing(ctx, e, files, lacking.unexplained.holding(files), isMissing, func(at place, c company) { r.setAsideKept(files, at, c) })
}

// findOld returns the rows from before the reset that stay, or would by another column of the
// delete window. late holds those among them that were created within the window.
func (r *rebuild) findOld(ctx context.Context, e *storedEntity, files sources) (old, late rowSet, err error) {
	date, isOpen := e.otherWindowColumn(r.memory)
	if !isOpen {
		date = e.ages.column
	}
	old, late = rowSet{}, rowSet{}
	holders := rewrite.Where(files.all, func(f *rewrite.File) bool { return !f.Incoming || files.early[files.numbers[f]] != nil })
	return old, late, eachDated(ctx, e, files, holders, date, func(row datedRow) {
		f, c := files.at(row.at), r.replaces(*row.company)
		if c == nil || f.Incoming && !files.early.has(row.at) {
			return
		}
		isLate := !c.dropped && row.day < r.keepBefore && row.lateBy(0) && row.created >= r.keepBefore && (row.stays || isOpen)
		if isLate {
			late.add(row.at, f.Rows)
		}
		if isLate || row.stays {
			old.add(row.at, f.Rows)
		}
	})
}

// findLacking finds those of some rows whose key the reset does not send again.
func (r *rebuild) findLacking(ctx context.Context, e *storedEntity, files sources, among rowSet) (lackingRows, error) {
	lacking := lackingRows{rowSet{}, rowSet{}, rowSet{}}
	// This marks earlier tombstones as new, and finds them even if a rebuild has made them void.
	isEarlier := func(t keyindex.Tombstone) bool { return !r.recentPurges[t.Recorded] || t.Timestamp == keyindex.Void }
	all, err := withTombstones(ctx, e, files, among, isEarlier)
	defer all.Free()
	if err != nil {
		return lacking, err
	}
	if err := r.in.versions.Each(ctx, all.Add); err != nil {
		return lacking, err
	}
	return lacking, eachKey(ctx, all, func(h history) error {
		set, isUndone := lacking.unexplained, false
		for _, item := range slices.Backward(h) {
			switch v := &item.Value; {
			case v.origin == fromDelta && !r.in.byNumber[v.delta].early:
				return nil
			case v.undoesPurge() || isUndone && v.timestamp == keyindex.Void:
				isUndone = true
			case v.origin == fromTombstone && v.age == keyindex.SparesAll && v.isNew:
				set = lacking.purged
			case v.origin == fromDeletion || v.origin == fromTombstone && v.age == keyindex.SparesAll:
				set = lacking.justPurged
			}
		}
		for _, item := range h {
			if at := item.Value.at; item.Value.origin == fromLake {
				set.add(at, files.at(at).Rows)
			}
		}
		return nil
	})
}

// settleSummarised asks about the lacking rows that backdated ones may summarise, and sets them
// aside if they do. Rows whose purge is long past go only if the answer can mean no others.
func (r *rebuild) settleSummarised(ctx context.Context, e *storedEntity, files sources, lacking lackingRows) error {
	date, hasAmounts := e.compressionDate()
	if date.name == "" || !hasAmounts && len(r.compressed.from) == 0 {
		return nil
	}
	from, err := r.findSummaries(ctx, e, files, date)
	if err != nil {
		return err
	}
	orMigrated := maps.Clone(from)
	if len(lacking.unexplained) > 0 {
		if err := addMigrated(ctx, e, files, r.in.files, date, orMigrated); err != nil {
			return err
		}
	}
	if len(orMigrated) == 0 {
		return nil
	}
	eachCovered := func(rows rowSet, from backdatedByCompany, fn func(row datedRow, areSummaries, given bool)) error {
		return eachDated(ctx, e, files, rows.holding(files), date, func(row datedRow) {
			if summaries, found := from[row.company.key]; found && summaries.maySummarise(row) && rows.has(row.at) {
				areSummaries, given := r.opts.Backdated.about(*row.company)
				fn(row, areSummaries, given)
			}
		})
	}
	open, explained := openQuestions{}, map[string]bool{}
	settle := func(row datedRow, areSummaries, given bool) {
		switch {
		case areSummaries:
			explained[row.company.key] = true
			r.setAsideKept(files, row.at, *row.company)
		case !given && row.stays:
			open[row.company.name]++
		}
	}
	if err := errors.Join(eachCovered(lacking.unexplained, orMigrated, settle), eachCovered(lacking.justPurged, from, settle)); err != nil {
		return err
	}
	if len(open) > 0 {
		return e.askAboutSummaries(open)
	}
	return eachCovered(lacking.purged, from, func(row datedRow, areSummaries, _ bool) {
		// The summaries under a name that has changed hands may be those of another name's rows.
		isExplained := explained[row.company.key] || len(explained) > 0 && r.isRenamed(row.company.key)
		if areSummaries && !isExplained {
			r.setAsideKept(files, row.at, *row.company)
		}
	})
}

// addMigrated adds the rows that a migration has left without a time of creation, since any may be a summary.
func addMigrated(ctx context.Context, e *storedEntity, files sources, among []*rewrite.File, date dateColumn, to backdatedByCompany) error {
	return eachDated(ctx, e, files, among, date, func(row datedRow) {
		if row.created < migratedBefore && !files.early.has(row.at) {
			to.add(row.company.key, backdatedRows{from: row.periodStart(), lastCreated: math.MaxInt64})
		}
	})
}

// findSummaries describes the rows that may be summaries for each company that is replaced.
// Those of a dropped or renamed company have its new name.
func (r *rebuild) findSummaries(ctx context.Context, e *storedEntity, files sources, date dateColumn) (backdatedByCompany, error) {
	backdated, err := findBackdated(ctx, e, files, files.all, date, func(row datedRow) bool {
		return r.replaces(*row.company) == nil || files.at(row.at).Incoming && !files.early.has(row.at)
	})
	found := backdatedByCompany{}
	for key, c := range r.companies {
		if from, isAnswered := r.compressed.from[key]; isAnswered && !c.dropped {
			found.add(key, backdatedRows{from: from, lastCreated: math.MaxInt64})
		}
		for other, rows := range backdated {
			isNewName := slices.Contains(r.memory.Companies[key].Became, laterName{other, e.Snapshot.State.Epoch})
			if other == key || isNewName || c.dropped && r.memory.cameAfter(company{key: other}, newCompany([]byte(c.name))) {
				found.add(key, rows)
			}
		}
	}
	return found, err
}

// settleLate asks about the unexplained rows among late. A purge by date and a backup both take such rows.
func (r *rebuild) settleLate(ctx context.Context, e *storedEntity, files sources, late rowSet, lacking lackingRows) error {
	date, isOpen := e.otherWindowColumn(r.memory)
	migrated := rowSet{}
	if isOpen && len(late) > 0 && len(lacking.unexplained) > 0 {
		if err := r.addSentUnderNewIDs(ctx, e, files, migrated); err != nil {
			return err
		}
	}
	open := openQuestions{}
	err := eachDated(ctx, e, files, late.holding(files), e.ages.column, func(row datedRow) {
		if !late.has(row.at) || !lacking.unexplained.has(row.at) || r.compressed.rows.has(row.at) || !row.stays && (!isOpen || migrated.has(row.at)) {
			return
		}
		switch isGone, given := e.missing.about(*row.company); {
		case !given || isGone && isOpen:
			open[row.company.name]++
		case !isGone:
			r.setAsideKept(files, row.at, *row.company)
		}
	})
	if err != nil || len(open) == 0 {
		return err
	}
	name, others := open.first()
	keep := Missing().flagFor(name, true)
	if isOpen {
		keep = fmt.Sprintf("%s --delete-window-column %s", keep, shellWord(date.name))
	}
	return askf("the reset has not sent %d rows%s again that are dated before the delete window, but were created within it; "+
		"if a backup, a migration or a user has taken them away, run the command again with %s to leave them in removed/; "+
		"if Business Central has purged them, give %s to keep them in the data%s",
		open[name], ofCompany(name), Missing().flagFor(name, false), keep, others)
}

// addSentUnderNewIDs adds the rows from before the reset that it sends with all their values under another systemId.
func (r *rebuild) addSentUnderNewIDs(ctx context.Context, e *storedEntity, files sources, to rowSet) error {
	by := likeness{columns: e.ownColumns(), withinCompany: true, allValues: true, withReplaced: true}
	_, err := eachAlike(ctx, e, files, r.tags, by, func(group []twin, _ likeness) (isUnclear bool) {
		if stored, sent := divideTwins(group); len(stored) == 1 && haveOneID(sent) && sent[0].id != stored[0].id {
			to.add(stored[0].at, files.at(stored[0].at).Rows)
		}
		return false
	})
	return err
}
