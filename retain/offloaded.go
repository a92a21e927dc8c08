package retain

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// SQLDating is how an offload rule dates rows now. Column and Via are as in [entity.Dating].
type SQLDating struct {
	Rule, Column, Via, TimeZone string
}

// reads reports whether d goes by the same column as rows once left by, in whatever zone.
func (d SQLDating) reads(earlier entity.Dating) bool {
	return strings.EqualFold(d.Column, earlier.Column) && strings.EqualFold(d.Via, earlier.Via)
}

// refuseOutdatedDates fails if some offloaded rows that would expire are not as old
// by the column and zone that the rules of their table go by now.
// Children have no date of their own, so their parents are asked.
func (p *plan) refuseOutdatedDates(ctx context.Context, st lake.Store, opts Options) error {
	if opts.SQLDatings == nil || p.isEmpty() {
		return nil
	}
	for _, earlier := range p.snapshot.State.Source.DatedBy {
		present, err := opts.SQLDatings(ctx, earlier.Table)
		if err != nil {
			return fmt.Errorf("read the rules that date %s: %w", earlier.Table, err)
		}
		if len(present) == 0 {
			continue
		}
		younger, err := countYounger(ctx, st, earlier, p.expiresBefore, present)
		if err != nil {
			return err
		}
		if younger > 0 {
			return fmt.Errorf("rows of %s were offloaded by %s, but rule %s now goes by %s in %s, which does not show some of them (%d) to be from before %s; "+
				"nothing was changed; to date them anew, run sql restore --rule %[3]s with --all, or with --where for just those rows, and then sql run; "+
				"to go by the earlier dates, set the rule back while you expire",
				earlier.Table, describeDating(earlier.Column, earlier.Via), present[0].Rule, describeDating(present[0].Column, present[0].Via),
				present[0].TimeZone, younger, p.expiresBefore)
		}
	}
	return nil
}

func describeDating(column, via string) string {
	if via == "" {
		return column
	}
	return column + " via " + via
}

// countYounger counts the rows of a rule's own table that would expire, but that no present rule dates before the day.
func countYounger(ctx context.Context, st lake.Store, earlier entity.Dating, before calendar.Day, present []SQLDating) (int64, error) {
	s, err := entity.LoadChecked(ctx, st, earlier.Entity)
	if err != nil || s.State.Rule == nil {
		return 0, err
	}
	// The parents are only read, so the plan is made without the checks of newPlan.
	h, err := readHoldings(ctx, st, s, calendar.Zone{})
	if err != nil {
		return 0, err
	}
	p := &plan{holdings: h}
	for _, f := range h.Files[:len(s.Files)] {
		p.stored = append(p.stored, rewrite.NewFile(st, f))
	}
	inQuestion := []rule.Rule{{Column: s.State.Rule.Column, TimeZone: s.State.Rule.TimeZone, Before: before}}
	// Under the same column only the zone can differ, which matters only to rows that have a timestamp there.
	sameColumn := slices.ContainsFunc(present, func(d SQLDating) bool { return d.reads(earlier) })
	if sameColumn {
		inQuestion = append(inQuestion, rule.Rule{Column: earlier.Column, Before: "9999-12-31"})
	}
	var younger atomic.Int64
	err = eachOpened(ctx, p.mayHoldOlder(before), func(ctx context.Context, _ *rewrite.File, opened *columnar.File) error {
		if sameColumn && !p.hasDates(opened, earlier.Column, earlier.Via, columnar.KindTimestamp) {
			return nil
		}
		for group := range opened.Groups {
			sides, err := p.archivedByAll(ctx, opened, group, inQuestion)
			if err != nil {
				return err
			}
			for _, d := range present {
				if err := p.clearOlder(ctx, opened, group, d, before, sides); err != nil {
					return err
				}
			}
			younger.Add(int64(bytes.Count(sides, []byte{byte(entity.Archive)})))
		}
		return nil
	})
	return younger.Load(), err
}

// clearOlder sets the side of a row to live if d dates it before a day. Only a column of dates in the file can show that.
func (p *plan) clearOlder(ctx context.Context, f *columnar.File, group int, d SQLDating, before calendar.Day, sides []byte) error {
	if !p.hasDates(f, d.Column, d.Via, columnar.KindDate, columnar.KindTimestamp) {
		return nil
	}
	older, err := p.archivedByAll(ctx, f, group, []rule.Rule{{Column: d.Column, TimeZone: d.TimeZone, Before: before}})
	for row, side := range older {
		if side == byte(entity.Archive) {
			sides[row] = byte(entity.Live)
		}
	}
	return err
}

// hasDates reports whether the file itself holds a rule's date column, as one of these kinds.
func (p *plan) hasDates(f *columnar.File, column, via string, kinds ...columnar.Kind) bool {
	at, found := f.Schema.Index(p.nameIn(f.Schema, column))
	return found && via == "" && slices.Contains(kinds, f.Schema.Columns[at].Type.Kind)
}
