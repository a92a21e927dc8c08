package retain

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// A rebuild after a migration or a rename leaves each row in removed/ under its former key.
// That is an older version of the row, though it need not meet the guards of an erasure.

// A tie returns a hash that a row shares with its versions under other keys, and with some
// other rows too. Rows that also have the same proof are the same.
type tie func(ctx context.Context, row *scan.KeyedRow) (shared uint64, proof keyindex.Key, err error)

// tiedRow is sorted under what its [tie] shares.
type tiedRow struct {
	key, proof keyindex.Key
	// id stands for the systemId alone.
	id, company uint64
	at          scan.Place
	// maybeRebuilt says that a rebuild may have set the row aside.
	isStored, maybeRebuilt, goes bool
}

// tieAcrossRename uses that a renamed company's rows keep their timestamps, and a copy's do not.
func tieAcrossRename(_ context.Context, row *scan.KeyedRow) (uint64, keyindex.Key, error) {
	id := row.InAnyCompany()
	return id.Hi, keyindex.Key{Hi: id.Lo, Lo: uint64(row.Timestamp)}, nil
}

// tieAcrossMigration uses that a row that has used a primary key again was created at another
// time. If no primary key is marked, all of a row's own values take its place.
func (p *plan) tieAcrossMigration() tie {
	var values []string
	if len(p.Definition.PrimaryKey()) == 0 {
		values = p.Definition.OwnColumns()
	}
	created := append([]string{p.systemColumn(manifest.CreatedAt)}, values...)
	return func(ctx context.Context, row *scan.KeyedRow) (uint64, keyindex.Key, error) {
		number, err := row.Resemblance(ctx, values)
		if err != nil {
			return 0, number, err
		}
		proof, err := row.Resemblance(ctx, created)
		return number.Hi, proof, err
	}
}

// mayHoldRebuilt is also true of the files of removed/ that name no reason: joined ones, and those of format 1.
func mayHoldRebuilt(f *rewrite.File) bool {
	return f.RemovedBy != "" && (f.Reason == entity.Rebuilt || f.Reason == "")
}

// maybeRebuilt reports whether a rebuild may have set aside a row of f.
func maybeRebuilt(ctx context.Context, f *rewrite.File, row *scan.KeyedRow) (bool, error) {
	if !f.RolledUp() {
		return mayHoldRebuilt(f), nil
	}
	why, err := row.Value(ctx, entity.ReasonColumn)
	return len(why) == 0 || string(why) == string(entity.Rebuilt), err
}

// formerKeys is what the ties have found.
type formerKeys struct {
	// proved holds the rows of removed/ that go under a former key, and unproved those that only may be such rows.
	proved   []scan.Place
	unproved map[scan.Place]bool
	// outlived holds the keys of rows that go, though the same row stays under another company name.
	outlived map[keyindex.Key]bool
	// anyRebuilt says that a rebuild may have set aside a row that stays.
	anyRebuilt atomic.Bool
}

// markFormerKeys extends the plan to the rows of removed/ that are proved to be rows that go,
// under a former key. It notes those that only may be.
func (p *plan) markFormerKeys(ctx context.Context) error {
	if p.Definition == nil {
		return nil
	}
	if !slices.ContainsFunc(p.removed, mayHoldRebuilt) {
		return p.findOutlived(ctx)
	}
	all := slices.Concat(p.stored, p.removed)
	// A row that is proved may lead to a key that is older still.
	for {
		found, err := p.followTies(ctx, all, tieAcrossRename, p.tieAcrossMigration())
		if err != nil {
			return err
		}
		if len(found.proved) == 0 {
			p.outlived = found.outlived
			p.noteFormerKeys(found)
			return nil
		}
		for _, at := range found.proved {
			all[at.File()].SetAction(uint32(at.Row()), rewrite.Drop)
		}
	}
}

// findOutlived fills outlived. Unless the rows were chosen by more than their values, none can be so.
func (p *plan) findOutlived(ctx context.Context) error {
	if p.Definition == nil || !p.sparesCopies || p.systemColumn(manifest.Company) == "" {
		return nil
	}
	found, err := p.followTies(ctx, slices.Concat(p.stored, p.removed), tieAcrossRename)
	p.outlived = found.outlived
	return err
}

func (p *plan) noteFormerKeys(found *formerKeys) {
	const advice = "look them up with find, and erase them too"
	if (len(p.Definition.PrimaryKey()) == 0 || p.snapshot.State.KeyRetyped) && found.anyRebuilt.Load() {
		p.notes = append(p.notes, "no primary key is marked or its type has changed, so if a migration has changed the systemIds of these rows and other values too, "+
			"their earlier copies stay in removed/ unless they meet the guards; in that case, "+advice)
	}
	if len(found.unproved) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("some rows in removed/ (%d) have the primary key or the systemId of these rows, but may be other rows, so they stay; "+
			"if they are the same rows from before a migration or a rename, %s", len(found.unproved), advice))
	}
}

func (p *plan) followTies(ctx context.Context, all []*rewrite.File, ties ...tie) (*formerKeys, error) {
	space := spill.NewSpace(rewrite.SpillBytes)
	defer space.Close()
	found := &formerKeys{unproved: map[scan.Place]bool{}, outlived: map[keyindex.Key]bool{}}
	for _, by := range ties {
		if err := p.followTie(ctx, space, all, by, found); err != nil {
			return found, err
		}
	}
	return found, nil
}

// followTie adds to found the rows of all that a tie joins to a row that goes.
func (p *plan) followTie(ctx context.Context, space *spill.Space, all []*rewrite.File, by tie, found *formerKeys) error {
	read := func(files []*rewrite.File, wanted func(hash uint64, goes bool) bool) (*spill.Sorter[tiedRow], error) {
		type item = spill.Item[tiedRow]
		return scan.SortRows(ctx, rewrite.SourceOf(p.Source, files), space, func(items []item, at scan.Place, row *scan.KeyedRow) ([]item, error) {
			f := files[at.File()]
			goes := f.Action(uint32(at.Row())) == rewrite.Drop
			rebuilt, err := maybeRebuilt(ctx, f, row)
			if err != nil {
				return nil, err
			}
			if rebuilt && !goes {
				found.anyRebuilt.Store(true)
			}
			shared, proof, err := by(ctx, row)
			if err != nil || !wanted(shared, goes) {
				return items, err
			}
			tied := tiedRow{key: row.Key, proof: proof, id: row.InAnyCompany().Hi, company: row.Company.Tag(), at: at, isStored: f.RemovedBy == "", maybeRebuilt: rebuilt, goes: goes}
			return append(items, item{Hash: shared, Value: tied}), nil
		})
	}
	going, err := read(p.touched(all), func(_ uint64, goes bool) bool { return goes })
	defer going.Free()
	if err != nil || going.Len() == 0 {
		return err
	}
	sought := keyindex.NewFilter(going.Len())
	err = going.Each(ctx, func(batch []spill.Item[tiedRow]) error {
		for _, row := range batch {
			sought.Add(row.Hash)
		}
		return nil
	})
	if err != nil {
		return err
	}
	rows, err := read(all, func(hash uint64, _ bool) bool { return sought.MayHold(hash) })
	defer rows.Free()
	if err != nil {
		return err
	}
	return rows.Each(ctx, func(batch []spill.Item[tiedRow]) error {
		for group := range spill.ByKey(batch, func(*tiedRow) uint64 { return 0 }, func(_, _ *tiedRow) int { return 0 }) {
			if len(group) > 1 {
				found.judge(group)
			}
		}
		return nil
	})
}

// judge sorts the rebuilt rows of a group into those that are proved to be one that goes, and those
// that may be. A row that may as well be a stored one that stays is neither.
func (found *formerKeys) judge(group []spill.Item[tiedRow]) {
	keyStays, proofStays, companyStays := map[keyindex.Key]bool{}, map[keyindex.Key]bool{}, map[uint64]bool{}
	idStays, idGoes := map[uint64]bool{}, map[uint64]bool{}
	for _, item := range group {
		if r := item.Value; r.isStored && !r.goes {
			idStays[r.id] = true
			keyStays[r.key], proofStays[r.proof], companyStays[r.company] = true, true, true
		}
	}
	keyGoes, proofGoes, companyGoes := map[keyindex.Key]bool{}, map[keyindex.Key]bool{}, map[uint64]bool{}
	for _, item := range group {
		if r := item.Value; r.goes && !keyStays[r.key] {
			keyGoes[r.key], companyGoes[r.company], idGoes[r.id] = true, true, true
		}
	}
	for _, item := range group {
		if r := item.Value; keyGoes[r.key] {
			proofGoes[r.proof] = true
		}
	}
	for _, item := range group {
		switch r := item.Value; {
		case keyGoes[r.key] && proofStays[r.proof] && !companyStays[r.company]:
			found.outlived[r.key] = true
		case !r.maybeRebuilt || r.goes || len(keyGoes) == 0 || keyGoes[r.key] || keyStays[r.key] || proofStays[r.proof]:
		case proofGoes[r.proof]:
			found.proved = append(found.proved, r.at)
		case idStays[r.id] && !idGoes[r.id]: // it lives on under its company's new name
		case companyGoes[r.company] || !companyStays[r.company]: // the latter may be an old name
			found.unproved[r.at] = true
		}
	}
}
