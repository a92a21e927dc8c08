package retain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// Expire destroys the archived rows that are dated before a day, and their like in
// removed/. A file that holds only such rows is deleted whole. Its errors are those
// of [entity.Update].
func Expire(ctx context.Context, st lake.Store, name string, before calendar.Day, opts Options) (*Result, error) {
	opts.Command = "expire"
	return destroy(ctx, st, name, opts, func(ctx context.Context, p *plan) error {
		if err := p.checkExpiry(before, opts); err != nil {
			return err
		}
		older := rule.Rule{Column: p.dating.Column, TimeZone: p.dating.TimeZone, Before: before}
		p.why, p.rule, p.expiresBefore = entity.Expired, older.String(), before
		if p.Definition != nil {
			p.chosenBy = []string{older.Column}
		}
		if stored := p.snapshot.State.Rule; stored != nil && !stored.Covers(older) {
			p.sparesCopies = true // a copy of the row may be one of those that stay live
			p.notes = append(p.notes, fmt.Sprintf("only archived rows expire, so any row from before %s that the rule keeps live stays, also in removed/", before))
		}
		if p.snapshot.State.Source.Table != "" {
			p.notes = append(p.notes, fmt.Sprintf("offloaded rows are dated as they were when they left their table, here by %s", older.Column))
		}
		waits := func(f entity.File) bool { return !f.Placed }
		if p.Definition == nil && p.snapshot.State.Rule != nil && slices.ContainsFunc(p.snapshot.On(entity.Live), waits) {
			p.notes = append(p.notes, "only archived rows expire, and rows have come since the last split; run split, and then expire again")
		}
		if err := p.markExpired(ctx, slices.Concat(p.mayHoldOlder(before), p.removed), older); err != nil {
			return err
		}
		if err := p.findOutlived(ctx); err != nil {
			return err
		}
		if err := p.refuseOutdatedDates(ctx, st, opts); err != nil || !p.isFromAJob() || p.isEmpty() {
			return err
		}
		if err := p.noteHiddenColumns(ctx, strings.Split(older.Column, ",")); err != nil {
			return err
		}
		if err := p.markUnusedValues(ctx); err != nil {
			return err
		}
		p.keepNames(func(f *rewrite.File) bool { return p.leftovers[f] })
		return p.checkNewFiles(ctx, opts)
	})
}

// mayHoldOlder returns the archived files that may have rows from before a day.
func (p *plan) mayHoldOlder(before calendar.Day) []*rewrite.File {
	return rewrite.Where(p.stored, func(f *rewrite.File) bool {
		return f.Side == entity.Archive && (!f.Dates.Known || f.Dates.First != "" && f.Dates.First < before)
	})
}

// markExpired marks the rows of files that older accepts. It refuses if such a
// stored row has its date, or its place in the archive, by a value that may be outdated.
func (p *plan) markExpired(ctx context.Context, files []*rewrite.File, older rule.Rule) error {
	var storedInDoubt, removedInDoubt atomic.Int64
	err := eachOpened(ctx, files, func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		inDoubt, err := p.markOlder(ctx, f, opened, older)
		if f.RemovedBy == "" {
			storedInDoubt.Add(inDoubt)
		} else {
			removedInDoubt.Add(inDoubt)
		}
		return err
	})
	if err != nil {
		return err
	}
	if n := storedInDoubt.Load(); n > 0 {
		return fmt.Errorf("a field of the rule is stored under two captions, and some archived rows (%d) expire under only one, "+
			"which may be outdated; nothing was changed; reset the table in Business Central and run consolidate; "+
			"rows that Business Central no longer has must be looked up with find, and destroyed with erase", n)
	}
	if p.hasMigrated.Load() {
		p.notes = append(p.notes, "rows whose SystemCreatedAt is in 1900 were migrated, and do not expire since their age is unknown; "+
			"split by another date column to expire them")
	}
	if n := removedInDoubt.Load(); n > 0 {
		p.notes = append(p.notes, fmt.Sprintf("some rows in removed/ (%d) expire under only one of a field's two captions; "+
			"they go only as older versions of a row that expires, or by keep_removed", n))
	}
	return nil
}

func (p *plan) checkExpiry(before calendar.Day, opts Options) error {
	if _, err := before.Number(); err != nil {
		return lake.Invalid(err)
	}
	name, now := p.snapshot.Name, opts.Time().In(p.zone)
	retention := opts.RetentionOf(p.snapshot)
	switch {
	case before > calendar.DayOf(now):
		return lake.Invalidf("%s lies in the future, so every archived row would expire; nothing was changed", before)
	case before > retention.KeptFrom(now):
		return lake.Invalidf("%s retains its rows for %s, so only those from before %s may expire; nothing was changed",
			name, retention.Retain, retention.KeptFrom(now))
	case !p.snapshot.Split:
		return lake.Invalidf("%s has no archive, and only archived rows expire; split it first", name)
	case p.dating == nil:
		return lake.Invalidf("%s has no rule that dates its rows; give it a date_column in the config, or split it", name)
	}
	return nil
}

// markOlder marks the rows of f that older accepts. A row that was set aside from
// the live side must also be one that the entity's rule would archive. It leaves
// and counts the rows that would stay under another caption of the date or of a guard.
func (p *plan) markOlder(ctx context.Context, f *rewrite.File, opened *columnar.File, older rule.Rule) (inDoubt int64, err error) {
	rules := []rule.Rule{older}
	if f.Side == entity.Live {
		if p.snapshot.State.Rule == nil {
			return 0, nil
		}
		rules = append(rules, p.lookalikes.ApplyTo(*p.snapshot.State.Rule))
	}
	var otherCaptions []rule.Rule
	for i, column := range rule.ColumnsFor(opened.Schema, p.nameIn(opened.Schema, older.Column)) {
		if i > 0 {
			older.Column = opened.Schema.Columns[column].Name
			otherCaptions = append(otherCaptions, older)
		}
	}
	var firstRow uint32
	for group, g := range opened.Groups {
		goes, err := p.archivedByAll(ctx, opened, group, rules)
		if err != nil {
			return 0, err
		}
		agreed, err := p.archivedByAll(ctx, opened, group, otherCaptions)
		if err != nil {
			return 0, err
		}
		if err := p.spareByGuards(ctx, opened, group, agreed); err != nil {
			return 0, err
		}
		if err := p.spareMigrated(ctx, opened, group, goes); err != nil {
			return 0, err
		}
		for row, side := range goes {
			if side&agreed[row] == byte(entity.Archive) {
				f.SetAction(firstRow+uint32(row), rewrite.Drop)
			} else if side == byte(entity.Archive) {
				inDoubt++
			}
		}
		firstRow += uint32(g.Rows)
	}
	return inDoubt, nil
}

// spareMigrated sets the side of a row to live if it is dated by a SystemCreatedAt of 1900. Business
// Central gives that to every row that it took over from an older version, however young.
func (p *plan) spareMigrated(ctx context.Context, f *columnar.File, group int, sides []byte) error {
	created := p.systemColumn(manifest.CreatedAt)
	if created == "" || !manifest.SameField(p.dating.Column, created) {
		return nil
	}
	migrated, err := p.archivedByAll(ctx, f, group, []rule.Rule{{Column: created, Before: "1901-01-01"}})
	for row, side := range migrated {
		if side == byte(entity.Archive) {
			sides[row] = byte(entity.Live)
			p.hasMigrated.Store(true)
		}
	}
	return err
}

// spareByGuards sets the side of a row to live if a guard of the entity's rule has a
// field that f stores under several captions, and any of the row's values fails it.
func (p *plan) spareByGuards(ctx context.Context, f *columnar.File, group int, sides []byte) error {
	stored := p.snapshot.State.Rule
	if stored == nil {
		return nil
	}
	var conditions []rule.Condition
	for _, g := range stored.Where {
		if len(rule.ColumnsFor(f.Schema, g.Column)) > 1 {
			conditions = append(conditions, rule.Condition{Guard: g})
		}
	}
	if len(conditions) == 0 {
		return nil
	}
	m, err := rule.NewMatcher(conditions, f.Schema, p.zone)
	if err != nil {
		return fmt.Errorf("read %s: %w", f.Entry.Name, err)
	}
	found, err := m.Match(ctx, f, group)
	if err != nil {
		return err
	}
	for row := range sides {
		_, passes := slices.BinarySearch(found.Rows, uint32(row))
		_, alsoFails := slices.BinarySearch(found.InDoubt, uint32(row))
		if !passes || alsoFails {
			sides[row] = byte(entity.Live)
		}
	}
	return nil
}

// archivedByAll gives each row of a row group the archive as its side if all rules do.
func (p *plan) archivedByAll(ctx context.Context, f *columnar.File, group int, rules []rule.Rule) ([]byte, error) {
	agreed := slices.Repeat([]byte{byte(entity.Archive)}, int(f.Groups[group].Rows))
	for _, r := range rules {
		r.Column, r.Where = p.nameIn(f.Schema, r.Column), slices.Clone(r.Where)
		for n, g := range r.Where {
			r.Where[n].Column = p.nameIn(f.Schema, g.Column)
		}
		router, err := r.Bind(f.Schema)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", f.Entry.Name, err)
		}
		sides, err := router.Sides(ctx, f, group)
		if err != nil {
			return nil, err
		}
		for row, side := range sides {
			agreed[row] &= side
		}
	}
	return agreed, nil
}

// Due says which archived rows have outlived their retention.
type Due struct {
	Retain string       `json:"retain"`
	Before calendar.Day `json:"before"`
	// From AtLeast to AtMost rows are due. The two differ where a file holds younger
	// rows too, or its dates are not known without reading it.
	AtLeast int64 `json:"rows_at_least"`
	AtMost  int64 `json:"rows_at_most"`
}

// DueOf reads no file. It returns nil for an entity that has no retention period.
func DueOf(s *entity.Snapshot, opts entity.Options) *Due {
	retention := opts.RetentionOf(s)
	if retention.Retain == "" {
		return nil
	}
	zone := time.UTC
	if s.State.Rule != nil {
		zone, _ = s.State.Rule.Zone() // loading the state has checked it
	}
	due := &Due{Retain: retention.Retain, Before: retention.KeptFrom(opts.Time().In(zone))}
	for _, f := range s.On(entity.Archive) {
		if !f.Dates.Known || f.Dates.First != "" && f.Dates.First < due.Before {
			due.AtMost += f.Rows
		}
		if f.Dates.Known && f.Dates.Last != "" && f.Dates.Last < due.Before {
			due.AtLeast += f.Rows
		}
	}
	return due
}
