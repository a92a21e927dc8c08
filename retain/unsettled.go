package retain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Rows are destroyed for good, so any other command that still needs them must come first.

// checkMerged refuses while a delta may hold a further row, or a correction after which a row would not be chosen.
// A destroyed row stays out whatever a delta says of it.
func (p *plan) checkMerged(opts Options) error {
	if opts.Unmerged == nil {
		return nil
	}
	s := p.snapshot
	waiting, err := opts.Unmerged(s, p.deltas)
	waiting = slices.DeleteFunc(waiting, func(e lake.Entry) bool { return e.Size == 0 })
	if err != nil || len(waiting) == 0 {
		return err
	}
	first := "run consolidate --entity " + s.Name
	if !s.State.Consolidated() {
		first = "let Synapse merge them, or " + first + ","
	}
	return fmt.Errorf("some deltas (%d), such as %s, have not been merged, and may hold further rows, or corrections after which rows would stay; "+
		"nothing was changed; first %s and then this command at once, with the export paused if it keeps overtaking you; "+
		"if a delta cannot be merged and corrects none of these rows, move it out of its folder meanwhile, "+
		"and repeat this command once it is merged, since it may add rows that should go too", len(waiting), waiting[0].Name, first)
}

// checkRemovedIsWhole refuses while a file of removed/ is away, since it would bring its rows back.
// The choice of rows must have opened all the others.
func (p *plan) checkRemovedIsWhole() error {
	s := p.snapshot
	short := s.State.Account.Removed
	for _, f := range p.removed {
		short -= f.Rows
	}
	if short <= 0 || s.State.Pending != nil {
		return nil
	}
	return fmt.Errorf("%s lacks %d rows that runs set aside, which may include some of these; nothing was changed; put the missing file back from soft delete or a backup; %s",
		s.Layout.Removed(""), short, entity.AcceptLossAdvice(s.Name))
}

// checkRepaired refuses to destroy a row that may be the only sign that a stored one was rolled back.
func (p *plan) checkRepaired(ctx context.Context, opts Options) error {
	if opts.Repairable == nil || p.columns != nil || p.Definition == nil || len(p.Definition.PrimaryKey()) == 0 {
		return nil
	}
	space := spill.NewSpace(rewrite.SpillBytes)
	defer space.Close()
	// Of the rows in removed/, verify pairs only deleted ones. Joined files name no reason.
	deleted := rewrite.Where(p.touched(p.removed), func(f *rewrite.File) bool { return f.Reason == entity.Deleted || f.Reason == "" })
	files := slices.Concat(p.stored, deleted)
	if repeats, err := rewrite.SourceOf(p.Source, files).MayRepeatAPrimaryKey(ctx, space); err != nil || !repeats {
		return err
	}
	if leaves, err := p.leavesOlderTwin(ctx, space, files); err != nil || !leaves {
		return err
	}
	// The twin may as well be a purged row whose number was used again.
	if rows, err := opts.Repairable(ctx, p.snapshot.Name); err != nil || rows == 0 {
		return err
	}
	return fmt.Errorf("an older row that stays has the primary key of one of these rows, as after a deadlock, and without that one it would pass for sound; "+
		"nothing was changed; run verify --entity %s --repair first", p.snapshot.Name)
}

// A numberedRow is sorted under the hash of its primary key.
type numberedRow struct {
	company   uint64
	key       keyindex.Key
	timestamp int64
	goes      bool
}

// leavesOlderTwin reports whether a stored row stays that has the primary key of one that goes,
// another systemId and a lower timestamp.
func (p *plan) leavesOlderTwin(ctx context.Context, space *spill.Space, files []*rewrite.File) (leaves bool, err error) {
	type item = spill.Item[numberedRow]
	rows, err := scan.SortRows(ctx, rewrite.SourceOf(p.Source, files), space, func(items []item, at scan.Place, row *scan.KeyedRow) ([]item, error) {
		f := files[at.File()]
		goes := f.Action(uint32(at.Row())) == rewrite.Drop
		if !goes && f.RemovedBy != "" {
			return items, nil
		}
		number, err := row.Resemblance(ctx, nil)
		return append(items, item{Hash: number.Hi, Value: numberedRow{number.Lo, row.Key, row.Timestamp, goes}}), err
	})
	defer rows.Free()
	if err != nil {
		return false, err
	}
	company := func(r *numberedRow) uint64 { return r.company }
	newestFirst := func(a, b *numberedRow) int { return cmp.Compare(b.timestamp, a.timestamp) }
	err = rows.Each(ctx, func(batch []item) error {
		for twins := range spill.ByKey(batch, company, newestFirst) {
			newest := twins[0].Value
			isLeft := func(t item) bool { return !t.Value.goes && t.Value.key != newest.key }
			leaves = leaves || newest.goes && slices.ContainsFunc(twins, isLeft)
		}
		return nil
	})
	return leaves, err
}
