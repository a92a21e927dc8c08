package retain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// MaxLimit is the most rows that [Find] returns.
const MaxLimit = 100_000

// Found is what [Find] found.
type Found struct {
	Entity string `json:"entity"`
	// Matches counts all rows that match, and Rows holds the first of them: live
	// ones, then archived ones, then those that were set aside.
	Matches int64            `json:"matches"`
	Rows    []scan.StoredRow `json:"rows"`
	// FilesRead counts the files that neither the index nor statistics ruled out.
	FilesRead int `json:"files_read"`
	// Warnings says why rows may be missing.
	Warnings []string `json:"warnings,omitempty"`
}

// Find returns up to limit of the rows that meet all guards. It takes no lock,
// and starts again if a run commits meanwhile. If the entity has no rule, zone gives
// the day of a timestamp.
func Find(ctx context.Context, st lake.Reader, name string, guards []rule.Guard, zone calendar.Zone, limit int) (*Found, error) {
	if limit < 1 || limit > MaxLimit {
		return nil, lake.Invalidf("the limit must be from 1 to %d rows", MaxLimit)
	}
	return entity.Steadily(ctx, st, name, entity.Load, func(snapshot *entity.Snapshot) (*Found, error) {
		for _, problem := range snapshot.Problems {
			if errors.Is(problem, entity.ErrTable) {
				return nil, problem
			}
		}
		h, err := readHoldings(ctx, st, snapshot, zone)
		if err != nil {
			return nil, err
		}
		s, err := h.newSearch(ctx, guards)
		if err != nil {
			return nil, err
		}
		return s.find(ctx, limit)
	})
}

func (s *search) find(ctx context.Context, limit int) (*Found, error) {
	files, err := s.likelyFiles(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(files, func(a, b entity.File) int { return cmp.Compare(rank(a), rank(b)) })
	var matches, read atomic.Int64
	firstRows := make([][]int64, len(files))
	err = s.With(files).EachFile(ctx, func(ctx context.Context, i int) error {
		f, err := files[i].Open(ctx, s.Store)
		if err != nil {
			return err
		}
		m, err := s.matcher(files[i], f)
		if err != nil {
			return err
		}
		var wasRead atomic.Bool
		byGroup := make([][]int64, len(f.Groups))
		err = eachMatch(ctx, m, f, true, func(group int, firstRow int64, found rule.Matches) {
			wasRead.Store(true)
			matches.Add(int64(len(found.Rows)))
			for _, row := range found.Rows[:min(len(found.Rows), limit)] {
				byGroup[group] = append(byGroup[group], firstRow+int64(row))
			}
		})
		if wasRead.Load() {
			read.Add(1)
		}
		rows := slices.Concat(byGroup...)
		firstRows[i] = slices.Clone(rows[:min(len(rows), limit)])
		return err
	})
	if err != nil {
		return nil, err
	}
	warnings, err := s.checkTypes(matches.Load() > 0)
	if err != nil {
		return nil, err
	}
	found := &Found{Entity: s.snapshot.Name, Matches: matches.Load(), FilesRead: int(read.Load()), Warnings: append(s.warnings(), warnings...)}
	if err := s.checkLookalikes(); err != nil {
		found.Warnings = append(found.Warnings, err.Error())
	}
	if err := s.checkSpellings(ctx, found.Matches > 0); errors.Is(err, lake.ErrInvalid) {
		found.Warnings = append(found.Warnings, err.Error())
	} else if err != nil {
		return nil, err
	}
	deltas, err := entity.ListDeltas(ctx, s.Store, s.snapshot.Name)
	if err != nil {
		return nil, err
	}
	if len(deltas) > 0 {
		found.Warnings = append(found.Warnings, fmt.Sprintf("the deltas in %s (%d) were not searched; consolidate merges any that are new", s.snapshot.Layout.Deltas(), len(deltas)))
	}
	found.Rows, err = s.readRows(ctx, files, firstRows, limit)
	return found, err
}

func rank(f entity.File) entity.Side {
	if f.RemovedBy != "" {
		return entity.RemovedLive
	}
	return f.Side
}

func (s *search) readRows(ctx context.Context, files []entity.File, numbers [][]int64, limit int) ([]scan.StoredRow, error) {
	var wanted []int
	for i := range files {
		numbers[i] = numbers[i][:min(len(numbers[i]), limit)]
		limit -= len(numbers[i])
		if len(numbers[i]) > 0 {
			wanted = append(wanted, i)
		}
	}
	rows := make([][]scan.StoredRow, len(wanted))
	err := work.Tasks(ctx, len(wanted), work.Holding(columnar.MaxHeldBytes), func(ctx context.Context, n int) error {
		file := files[wanted[n]]
		f, err := file.Open(ctx, s.Store)
		if err == nil {
			rows[n], err = scan.ReadRows(ctx, file, f, numbers[wanted[n]])
		}
		return err
	})
	return append([]scan.StoredRow{}, slices.Concat(rows...)...), err
}

// likelyFiles leaves out the files that the key index shows not to hold the
// systemId that a guard asks for.
func (s *search) likelyFiles(ctx context.Context) ([]entity.File, error) {
	at := slices.IndexFunc(s.conditions, func(c rule.Condition) bool {
		return c.Column == s.systemColumn(manifest.SystemID) && c.Op == rule.Equal && c.Value != ""
	})
	if at < 0 {
		return slices.Clone(s.Files), nil
	}
	stored, err := rewrite.MayHold(ctx, s.Store, s.snapshot, s.conditions[at].Value)
	return slices.Concat(stored, s.Files[len(s.snapshot.Files):]), err
}

func (s *search) warnings() (warnings []string) {
	if err := s.snapshot.CheckFiles(); err != nil {
		warnings = append(warnings, "some files are missing or were not searched; run lakearchive verify")
	}
	if p := s.snapshot.State.Pending; p != nil {
		warnings = append(warnings, fmt.Sprintf("commit %s is unfinished, so rows that it sets aside may not show yet", p.Run))
	}
	return warnings
}
