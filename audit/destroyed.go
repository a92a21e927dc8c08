package audit

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// checkDestroyed looks for expired and erased rows and values in the files that were put back
// or added, and that consolidate has not checked yet.
func (v *Verdict) checkDestroyed(ctx context.Context, space *spill.Space) error {
	s := v.subject
	var unchecked []entity.File
	for i, f := range s.Files {
		if f.Unchecked && v.files[i].problem == nil {
			unchecked = append(unchecked, f)
		}
	}
	if len(unchecked) == 0 || s.State.Pending != nil || len(s.AuxiliaryIn(s.Layout.Destroyed())) == 0 {
		return nil
	}
	rows, err := s.countDestroyed(ctx, s.source.With(unchecked), space)
	if errors.Is(err, keyindex.ErrDamaged) {
		return nil // checkAuxiliary has reported it
	}
	if rows > 0 {
		remedy := "run that expire or erase again"
		if v.exported {
			remedy = s.command("consolidate") + ", or " + remedy
		}
		v.Problems = append(v.Problems, Problem{
			Kind: DestroyedRows, Rows: rows, Remedy: remedy,
			Detail: "files that were put back or added hold " + count(rows, "row") + " that had expired or been erased",
		})
	}
	return err
}

// countDestroyed counts the rows of source that were destroyed, or that have a value
// which was blanked.
func (s *subject) countDestroyed(ctx context.Context, source scan.Source, space *spill.Space) (int64, error) {
	destroyed, err := keyindex.OpenDestroyed(ctx, s.st, s.Layout.Destroyed())
	if err != nil {
		return 0, err
	}
	// found is by [keyindex.DestroyedKey.Blanked], so its first set holds whole rows.
	found, anyBlanked := make([]scan.RowSet, 1+len(s.State.Blanked)), false
	err = source.FindDestroyed(ctx, space, destroyed, s.State.ErasedBy, func(row scan.DestroyedRow) {
		if row.Match == scan.SameRow && int(row.Blanked) < len(found) && !found[row.Blanked].Has(row.At) {
			found[row.Blanked].Add(row.At)
			anyBlanked = anyBlanked || row.Blanked > 0
		}
	})
	if err != nil || !anyBlanked {
		return found[0].Size, err
	}
	var withValues atomic.Int64
	err = source.EachFile(ctx, func(ctx context.Context, file int) error {
		f, err := source.Open(ctx, file)
		if err != nil {
			return err
		}
		blankedIn := rewrite.BlankedIn(f.Schema, s.State.Blanked)
		return source.Keys(ctx, f, func(rows []scan.KeyedRow) error {
			for _, row := range rows {
				at := scan.PlaceOf(file, row.Number)
				has, err := hasBlankedValue(ctx, row, at, blankedIn, found)
				if err != nil {
					return err
				}
				if has && !found[0].Has(at) {
					withValues.Add(1)
				}
			}
			return nil
		})
	})
	return found[0].Size + withValues.Load(), err
}

// hasBlankedValue takes, for each column, the numbers in found of the rows in which it was blanked.
func hasBlankedValue(ctx context.Context, row scan.KeyedRow, at scan.Place, blankedIn map[string][]uint32, found []scan.RowSet) (bool, error) {
	for column, lists := range blankedIn {
		if !slices.ContainsFunc(lists, func(list uint32) bool { return found[list].Has(at) }) {
			continue
		}
		if value, err := row.Value(ctx, column); len(value) > 0 || err != nil {
			return len(value) > 0, err
		}
	}
	return false, nil
}
