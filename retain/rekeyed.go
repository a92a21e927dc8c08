package retain

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// A rebuild after a migration or a rename leaves each row in removed/ under its former key.
// That is an older version of the row, though it need not meet the guards of an erasure.

// A tie returns what a row shares with its versions under other keys, and with some other
// rows too. Rows that also have the same proof are the same.
type tie func(ctx context.Context, row *scan.KeyedRow) (shared keyindex.Key, proof uint64, err error)

// tiedRow is sorted under the Hi of what its [tie] shares.
type tiedRow struct {
	lo, proof uint64
	key       keyindex.Key
	at        scan.Place
	// maybeRebuilt says that a rebuild may have set the row aside.
	isStored, maybeRebuilt, goes bool
}

// tieAcrossRename uses that a renamed company's rows keep their timestamps, and a copy's do not.
func tieAcrossRename(ctx context.Context, row *scan.KeyedRow) (keyindex.Key, uint64, error) {
	id, err := row.Alias(ctx, scan.Likeness{})
	return id, uint64(row.Timestamp), err
}

// tieAcrossMigration uses that a row that has used a primary key again was created at another time.
func tieAcrossMigration(created []string) tie {
	return func(ctx context.Context, row *scan.KeyedRow) (keyindex.Key, uint64, error) {
		number, err := row.Resemblance(ctx, nil)
		if err != nil {
			return number, 0, err
		}
		proof, err := row.Resemblance(ctx, created)
		return number, proof.Hi, err
	}
}

// maybeRebuilt is also true of the files of removed/ that name no reason: joined ones, and those of format 1.
func maybeRebuilt(f *rewrite.File) bool {
	return f.RemovedBy != "" && (f.Reason == entity.Rebuilt || f.Reason == "")
}

// markFormerKeys extends the plan to the rows of removed/ that are proved to be rows that go,
// under a former key. It notes those that only may be.
func (p *plan) markFormerKeys(ctx context.Context) error {
	if p.Definition == nil || !slices.ContainsFunc(p.removed, maybeRebuilt) {
		return nil
	}
	ties := []tie{tieAcrossRename}
	if len(p.Definition.PrimaryKey()) > 0 {
		ties = append(ties, tieAcrossMigration([]string{p.systemColumn(manifest.CreatedAt)}))
	}
	space := spill.NewSpace(rewrite.SpillBytes)
	defer space.Close()
	var unproved int64
	for _, by := range ties {
		rows, err := p.markTied(ctx, space, by)
		if err != nil {
			return err
		}
		unproved += rows
	}
	if unproved > 0 {
		p.notes = append(p.notes, fmt.Sprintf("some rows in removed/ (%d) have the primary key or the systemId of these rows, but may be other rows, so they stay; "+
			"if they are the same rows from before a migration or a rename, look them up with find, and erase them too", unproved))
	}
	return nil
}

// markTied marks the rows that a tie proves, and counts the others that it joins to a row that goes.
func (p *plan) markTied(ctx context.Context, space *spill.Space, by tie) (unproved int64, err error) {
	read := func(files []*rewrite.File, wanted func(hash uint64, goes bool) bool) (*spill.Sorter[tiedRow], error) {
		type item = spill.Item[tiedRow]
		return scan.SortRows(ctx, rewrite.SourceOf(p.Source, files), space, func(items []item, at scan.Place, row *scan.KeyedRow) ([]item, error) {
			f := files[at.File()]
			shared, proof, err := by(ctx, row)
			goes := f.Action(uint32(at.Row())) == rewrite.Drop
			if err != nil || !wanted(shared.Hi, goes) {
				return items, err
			}
			tied := tiedRow{lo: shared.Lo, proof: proof, key: row.Key, at: at, isStored: f.RemovedBy == "", maybeRebuilt: maybeRebuilt(f), goes: goes}
			return append(items, item{Hash: shared.Hi, Value: tied}), nil
		})
	}
	all := slices.Concat(p.stored, p.removed)
	going, err := read(p.touched(all), func(_ uint64, goes bool) bool { return goes })
	defer going.Free()
	if err != nil || going.Len() == 0 {
		return 0, err
	}
	sought := keyindex.NewFilter(going.Len())
	err = going.Each(ctx, func(batch []spill.Item[tiedRow]) error {
		for _, row := range batch {
			sought.Add(row.Hash)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	rows, err := read(all, func(hash uint64, _ bool) bool { return sought.MayHold(hash) })
	defer rows.Free()
	if err != nil {
		return 0, err
	}
	err = rows.Each(ctx, func(batch []spill.Item[tiedRow]) error {
		for group := range spill.ByKey(batch, func(r *tiedRow) uint64 { return r.lo }, func(_, _ *tiedRow) int { return 0 }) {
			unproved += judgeTied(group, func(at scan.Place) { all[at.File()].SetAction(uint32(at.Row()), rewrite.Drop) })
		}
		return nil
	})
	return unproved, err
}

// judgeTied calls drop with each rebuilt row of a group that is proved to be one that goes, and
// counts those that may be. A row that may as well be a stored one that stays is neither.
func judgeTied(group []spill.Item[tiedRow], drop func(scan.Place)) (unproved int64) {
	keyStays, proofStays := map[keyindex.Key]bool{}, map[uint64]bool{}
	for _, item := range group {
		if r := item.Value; r.isStored && !r.goes {
			keyStays[r.key], proofStays[r.proof] = true, true
		}
	}
	keyGoes, proofGoes := map[keyindex.Key]bool{}, map[uint64]bool{}
	for _, item := range group {
		if r := item.Value; r.goes && !keyStays[r.key] {
			keyGoes[r.key] = true
		}
	}
	for _, item := range group {
		if r := item.Value; keyGoes[r.key] {
			proofGoes[r.proof] = true
		}
	}
	for _, item := range group {
		switch r := item.Value; {
		case !r.maybeRebuilt || len(keyGoes) == 0 || keyGoes[r.key] || keyStays[r.key] || proofStays[r.proof]:
		case proofGoes[r.proof]:
			drop(r.at)
		default:
			unproved++
		}
	}
	return unproved
}
