package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// totals breaks some of the files down as they are stored.
func (s *subject) totals(ctx context.Context, files []entity.File) (*figures.Breakdown, error) {
	how := figures.Options{Rule: s.State.Rule, Dating: s.State.Rule, YearStart: s.yearStart()}
	if how.Rule == nil && s.opts.DateColumn != "" {
		column, err := s.source.With(files).FindColumn(ctx, s.opts.DateColumn)
		if err != nil {
			return nil, err
		}
		how.Dating = figures.DatingBy(column, s.opts.TimeZone)
	}
	b, err := figures.Of(ctx, s.Name, s.source.With(files), how)
	if err != nil {
		return nil, err
	}
	if p := s.State.Pending; p != nil {
		b.Warnings = append(b.Warnings, fmt.Sprintf("commit %s is unfinished, and the figures are those that it leads to", p.Run))
	}
	if unread := int64(len(s.Files) - len(files) + len(s.Missing)); unread > 0 {
		b.Warnings = append(b.Warnings, "the figures leave out "+count(unread, "missing or unreadable file"))
	}
	return b, nil
}

func (s *subject) yearStart() time.Time {
	return cmp.Or(s.opts.FiscalYear, &s.State.FiscalYear).FirstDay()
}

// Preview breaks an entity down as it would be after a split by rule, which
// takes out the files that are named in leaving.
func Preview(ctx context.Context, st lake.Reader, name string, rule rule.Rule, opts Options, leaving ...string) (*figures.Breakdown, error) {
	return steadily(ctx, st, name, opts, func(s *subject) (*figures.Breakdown, error) {
		sorted := slices.Sorted(slices.Values(leaving))
		staying := slices.DeleteFunc(slices.Clone(s.Files), func(f entity.File) bool {
			_, leaves := slices.BinarySearch(sorted, f.Name)
			return leaves
		})
		return figures.Of(ctx, name, s.source.With(staying), figures.Options{Rule: &rule, Dating: &rule, Preview: true, YearStart: s.yearStart()})
	})
}
