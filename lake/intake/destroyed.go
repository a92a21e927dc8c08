package intake

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// RememberExpiry has the commit of a dataset remember that the rows which archived
// accepts have expired, if they are dated before a day.
func RememberExpiry(r *entity.Run, archived rule.Rule, before calendar.Day) error {
	m, err := recall(r.Snapshot)
	if err != nil {
		return err
	}
	expired := archived
	expired.Before, expired.CompanyBefore = min(archived.Before, before), maps.Clone(archived.CompanyBefore)
	for company, cutoff := range expired.CompanyBefore {
		expired.CompanyBefore[company] = min(cutoff, before)
	}
	m.Expired = append(slices.DeleteFunc(m.Expired, expired.Covers), expired)
	return entity.Remember(r, memorySetting, m)
}

// RememberErasure has the commit of a dataset remember the partitions in which rows or
// values are erased, and the identified files that it rewrites or deletes there.
func RememberErasure(ctx context.Context, st lake.Reader, r *entity.Run, erasedIn []partition.Path, taken []entity.File) error {
	p := &Plan{snapshot: r.Snapshot}
	added := describeProduced(slices.Values(taken))
	for _, in := range erasedIn {
		added = append(added, erasureIn(in))
	}
	return p.remember(ctx, st, r, added)
}

// checkNoneExpired refuses new files with rows that an earlier expiry would have
// destroyed. They are not destroyed unasked, since they may be new rows with a wrong date.
func (p *Plan) checkNoneExpired(ctx context.Context, st lake.Reader, groups []*group) error {
	if len(p.memory.Expired) == 0 {
		return nil
	}
	var files []*file
	for _, g := range groups {
		files = append(files, p.incoming(g)...)
	}
	for _, expired := range p.memory.Expired {
		f, err := firstWithArchivedRows(ctx, st, files, expired)
		if err != nil {
			return err
		}
		if f != nil {
			return p.destroyedError(f.File, fmt.Sprintf("holds rows like those that have expired (%s)", expired), "expire", f.in.overwritten)
		}
	}
	return nil
}

// firstWithArchivedRows returns the first of files that has a row which the rule archives, or nil.
func firstWithArchivedRows(ctx context.Context, st lake.Reader, files []*file, archiving rule.Rule) (*file, error) {
	found := make([]bool, len(files))
	// Only the rule's columns are read, which are a small part of a file.
	bytes := func(i int) int64 { return min(files[i].Size/8, 4<<20) }
	err := work.Tasks(ctx, len(files), bytes, func(ctx context.Context, i int) error {
		opened, err := files[i].Open(ctx, st)
		if err != nil {
			return err
		}
		router, err := archiving.Bind(opened.Schema)
		if err != nil {
			return fmt.Errorf("read %s: %w", files[i].Name, err)
		}
		for group := 0; group < len(opened.Groups) && !found[i]; group++ {
			tally, err := router.Tally(ctx, opened, group)
			if err != nil {
				return err
			}
			found[i] = tally[entity.Archive].Rows > 0
		}
		return nil
	})
	if first := slices.Index(found, true); first >= 0 && err == nil {
		return files[first], nil
	}
	return nil, err
}

// incoming returns the new files of a partition that are to be taken in.
func (p *Plan) incoming(g *group) []*file {
	return slices.DeleteFunc(slices.Clone(g.new), func(f *file) bool { return p.Leaves(f.File) })
}

// checkNoneErased refuses all but plain additions to a partition in which rows were
// erased. A new version of an erased row, as with a later time of loading, has another hash.
func (j judge) checkNoneErased(groups []*group) error {
	for _, g := range groups {
		if !g.erased {
			continue
		}
		for _, f := range j.incoming(g) {
			if f.Rows > 0 && !j.isPlainAddition(f) {
				if err := j.checkErasedLookalike(j.register, f.File); err != nil {
					return err
				}
				return j.destroyedError(f.File, "may be a new version of a partition in which rows were erased", "erase", g.overwritten)
			}
		}
	}
	return nil
}

// isPlainAddition reports whether a new file replaces nothing, has neither the name nor
// the content of an earlier one, and could have been compared with stored rows.
func (j judge) isPlainAddition(f *file) bool {
	g := f.in
	_, named := j.earlier(f)
	replaces := g.overwritten || g.liveAnew || slices.ContainsFunc(g.stored, func(stored *file) bool { return j.Leaves(stored.File) })
	return !named && !replaces && !g.wasTaken(j.register, f.Fingerprint) && !f.repeatsStoredRows() && len(g.stored) > 0
}

// markRevived finds the partitions in which the producer has written all rows, or all live ones, anew.
// What was erased there is for the user to erase again, so the next such replacement is not stopped.
func (j judge) markRevived(groups []*group) {
	stays := func(f *file) bool { return !j.Leaves(f.File) && !j.isPartOfNewContent(f) }
	for _, g := range groups {
		switch {
		case !g.erased:
		case !slices.ContainsFunc(g.stored, stays):
			j.revived = append(j.revived, j.register.erasures(g.partition, j.Lookalikes().Codes())...)
		case g.liveAnew:
			for _, erasure := range j.register.erasures(g.partition, j.Lookalikes().Codes()) {
				erasure.LiveRenewed = true
				j.liveRenewed = append(j.liveRenewed, erasure)
			}
		}
	}
}

func (p *Plan) destroyedError(f entity.File, cause, destroyer string, overwrote bool) error {
	flags := "--allow-destroyed"
	if p.answers.Rewritten != "" {
		flags += " --rewritten " + string(p.answers.Rewritten)
	}
	var takeAway string
	switch {
	case overwrote || len(p.snapshot.Missing) > 0:
		takeAway = "it may hold the only copy of the live rows that it has overwritten, so "
	case p.answers.Rewritten == Replace: // without this file, the others would pass for the whole partition
		takeAway = "have the job write its partition again without them, or "
	case p.snapshot.Unknown(f): // a recorded file would count as lost
		takeAway = "take it away, or "
	}
	return lake.Mark(lake.Mark(fmt.Errorf("%s %s, so taking it in could bring destroyed rows back; %srun %s with %s and then %s again",
		f.Name, cause, takeAway, p.command(), flags, destroyer), ErrDestroyed), ErrRepeats)
}
