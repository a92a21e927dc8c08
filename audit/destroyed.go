package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// checkDestroyed looks for expired and erased rows and values in the files that were put back
// or added, and that consolidate has not checked yet, and in removed/, which it never checks.
func (v *Verdict) checkDestroyed(ctx context.Context, space *spill.Space) error {
	s := v.subject
	var unchecked []entity.File
	for i, f := range s.Files {
		if f.Unchecked && v.files[i].problem == nil {
			unchecked = append(unchecked, f)
		}
	}
	if s.State.Pending != nil || len(s.AuxiliaryIn(s.Layout.Destroyed())) == 0 {
		return nil
	}
	stored, storedErr := s.findDestroyed(ctx, s.source.With(unchecked), space)
	removed, removedErr := s.findDestroyed(ctx, v.removed, space)
	err := cmp.Or(storedErr, removedErr)
	if errors.Is(err, keyindex.ErrDamaged) {
		return nil // checkAuxiliary has reported it
	}
	if rows := stored.Size; rows > 0 {
		remedy := "run that expire or erase again"
		if v.exported {
			remedy = s.command("consolidate") + ", or " + remedy
		}
		v.Problems = append(v.Problems, Problem{
			Kind: DestroyedRows, Rows: rows, Remedy: remedy,
			Detail: "files that were put back or added hold " + count(rows, "row") + " that had expired or been erased",
		})
	}
	if removed.Size > 0 {
		file := v.removed.Files[removed.Files()[0]].Name
		v.Problems = append(v.Problems, Problem{
			Kind: DestroyedRows, File: file, Rows: removed.Size,
			Detail: fmt.Sprintf("%s holds %s that had expired or been erased, as in %s", s.Layout.Removed(""), count(removed.Size, "row"), file),
			Remedy: "run that expire or erase again; if the problem stays, move that file out of the lake",
		})
	}
	return err
}

// findDestroyed returns the rows of source that were destroyed, or that have a value
// which was blanked.
func (s *subject) findDestroyed(ctx context.Context, source scan.Source, space *spill.Space) (scan.RowSet, error) {
	if len(source.Files) == 0 {
		return scan.RowSet{}, nil
	}
	destroyed, err := keyindex.OpenDestroyed(ctx, s.st, s.Layout.Destroyed())
	if err != nil {
		return scan.RowSet{}, err
	}
	distinct, err := s.DistinctCompanies()
	if err != nil {
		return scan.RowSet{}, err
	}
	// found is by [keyindex.DestroyedKey.Blanked], so its first set holds whole rows.
	found, anyBlanked := make([]scan.RowSet, 1+len(s.State.Blanked)), false
	err = source.FindDestroyed(ctx, space, destroyed, s.State.ErasedBy, func(row scan.DestroyedRow) {
		if row.Match.IsCertain(distinct) && int(row.Blanked) < len(found) && !found[row.Blanked].Has(row.At) {
			found[row.Blanked].Add(row.At)
			anyBlanked = anyBlanked || row.Blanked > 0
		}
	})
	if err != nil || !anyBlanked {
		return found[0], err
	}
	var mu sync.Mutex // guards found[0], which no list of blanked columns names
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
				mu.Lock()
				if has && !found[0].Has(at) {
					found[0].Add(at)
				}
				mu.Unlock()
			}
			return nil
		})
	})
	return found[0], err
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
