package consolidate

import (
	"context"
	"math/bits"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// decisions is what follows from the history of each key, besides the action
// that each row has been given.
type decisions struct {
	counts keyCounts
	// leaving counts the stored rows that leave each side, by reason.
	leaving [2]map[entity.Reason]int64
	// arriving says why incoming rows come, where that is not the usual reason.
	arriving map[entity.Reason]rowSet

	tombstones *spill.Sorter[keyindex.Tombstone]
	sets       *columnSets
	resends    resends
	// fills lead from a row to the newer version that takes values from it.
	fills *links
	// destroyed holds the rows that are dropped again, or lose their erased values again.
	destroyed destroyedRows
	// destroyedKeys holds the keys that those have now, or is nil.
	destroyedKeys *spill.Sorter[keyindex.DestroyedKey]
	// chosenBy holds rows by the place, in [entity.Memory.ErasedBy], of the columns in which
	// they resemble a destroyed one.
	chosenBy destroyedRows
	// stray holds the deletions that may be from before a rebuild. See [resolver.noteStray].
	stray *versions
	// purged holds the rows that this run has spared from a deletion, or brought back after one.
	purged rowSet
	// leftovers holds the rows that a restore brings back although the source sent no deletion of them.
	leftovers rowSet
	// outdated holds the stored rows of which a newer version is stored too.
	outdated rowSet
}

// keyCounts counts keys by what became of them. See [Result].
type keyCounts struct {
	inserted, updated, deleted, purged       int64
	duplicates, deletedAgain                 int64
	alreadyStored, deletedSince, oldVersions int64
	summarised                               int64
	// archivedChanged counts the archived rows that were updated or deleted.
	archivedChanged int64
	// purgesUndone counts the deletions of earlier runs that a date compression has made apply.
	purgesUndone int64
	// destroyed and blanked count rows, not keys.
	destroyed, blanked int64
	// allowedLookalikes counts the keys that [Options.AllowDestroyed] has let in, though they resemble destroyed rows.
	allowedLookalikes int64
}

// rowSet holds one bit for each row, by source.
type rowSet map[uint32][]uint64

func (s rowSet) add(at place, rows int64) {
	if s[at.source] == nil {
		s[at.source] = make([]uint64, (rows+63)/64)
	}
	s[at.source][at.row/64] |= 1 << (at.row % 64)
}

func (s rowSet) has(at place) bool {
	words := s[at.source]
	return words != nil && words[at.row/64]>>(at.row%64)&1 == 1
}

// each calls fn with every row of the set.
func (s rowSet) each(fn func(at place)) {
	for source, words := range s {
		for i, word := range words {
			for ; word != 0; word &= word - 1 {
				fn(place{source, uint32(64*i + bits.TrailingZeros64(word))})
			}
		}
	}
}

// resolver decides what becomes of the versions of one key after another.
type resolver struct {
	*decisions
	files sources
	in    *incoming
	// run is the counter of this run, which new tombstones carry.
	run int64
	// unseen holds the files that expire and erase cannot have searched.
	unseen []*rewrite.File
	// recognised holds the rows that have a destroyed key.
	recognised destroyedRows
	// resembling holds the rows that share less with a destroyed one.
	resembling map[scan.Match]destroyedRows
	lookalikes lookalikes
	// rereadsPurges is the answer of mayRereadPurges.
	rereadsPurges bool
	compressed    compression
}

func newResolver(e *storedEntity, files sources, in *incoming) *resolver {
	return &resolver{
		files: files, in: in, run: e.Snapshot.State.Epoch, recognised: destroyedRows{},
		decisions: &decisions{
			leaving: [2]map[entity.Reason]int64{{}, {}}, arriving: map[entity.Reason]rowSet{entity.Updated: {}, entity.Rebuilt: {}},
			tombstones: spill.NewSorter[keyindex.Tombstone](e.Space), sets: newColumnSets(e.Table, in.headers),
			resends: resends{newLinks(e.Space), newLinks(e.Space)}, fills: newLinks(e.Space), destroyed: destroyedRows{}, purged: rowSet{},
			chosenBy: destroyedRows{}, stray: spill.NewSorter[version](e.Space), leftovers: rowSet{}, outdated: rowSet{},
		},
	}
}

// resolve gives each row that has a version its action. reset is nil unless
// companies are being rebuilt.
func resolve(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, reset *rebuild, compressed compression) (*decisions, error) {
	defer in.versions.Free()
	r := newResolver(e, files, in)
	r.compressed = compressed
	if err := r.findDestroyed(ctx, e, m, slices.Concat(in.files, e.adopted())); err != nil {
		return nil, err
	}
	var err error
	if r.rereadsPurges, err = mayRereadPurges(ctx, e, in); err != nil {
		return nil, err
	}
	for side, rows := range rebuiltRows(e.stored) {
		r.leaving[side][entity.Rebuilt] += rows
	}
	err = eachKey(ctx, in.versions, func(h history) error {
		h = r.withoutDestroyed(h)
		outrankPutBack(h, e.putBack)
		if reset != nil && reset.takes(h) {
			return reset.resolveKey(r, h)
		}
		if r.dropIfOnlyReread(h) {
			return nil
		}
		if len(h) == 1 && h[0].Value.origin == fromDelta {
			r.counts.inserted++
			r.noteChange(&h[0].Value, nil)
			return nil
		}
		if err := r.noteStray(h, e.rebuilt); err != nil {
			return err
		}
		r.outrankOldHistory(h, e.rebuilt)
		r.compareWithStored(h)
		winner, err := r.resolveKey(h)
		r.noteChange(winner, h)
		return err
	})
	if err != nil {
		return nil, err
	}
	r.counts.allowedLookalikes, err = r.lookalikes.checkAnswered(ctx, e, files)
	return r.decisions, err
}

// dropIfOnlyReread drops the rows of a key that only merged deltas hold, which a rebuild reads again
// for the sake of other companies. An earlier run has replaced that key by another.
func (r *resolver) dropIfOnlyReread(h history) bool {
	for i := range h {
		if v := &h[i].Value; v.isNew || v.origin != fromDelta || !r.in.byNumber[v.delta].wasRead() {
			return false
		}
	}
	for i := range h {
		r.files.set(h[i].Value.at, rewrite.Drop)
	}
	return true
}

// noteChange marks the delta of a key's winner, if that is new and no stored row among others is its equal.
func (r *resolver) noteChange(winner *version, others history) {
	if winner == nil || winner.origin != fromDelta || !winner.isNew {
		return
	}
	isEqual := func(item spill.Item[version]) bool {
		return item.Value.origin == fromLake && item.Value.timestamp == winner.timestamp
	}
	if !slices.ContainsFunc(others, isEqual) {
		r.in.byNumber[winner.delta].share(winner.company).changes = true
	}
}

// compareWithStored counts, for each delta, the new rows and deletions that are
// no newer than what the lake knew of their key.
func (r *resolver) compareWithStored(h history) {
	known := slices.IndexFunc(h, func(item spill.Item[version]) bool {
		v := &item.Value
		return v.origin == fromLake || v.origin == fromTombstone && v.age <= keyindex.RowAwaited
	})
	if known < 0 {
		return
	}
	stored := &h[known].Value
	// Deltas that lead up to the stored row are its history, which Synapse may have kept.
	caughtUp := -1
	for i := range h {
		v := &h[i].Value
		if v.cameInDelta() && v.timestamp == stored.timestamp {
			caughtUp = max(caughtUp, int(v.delta))
		}
		if !v.isNew || !v.cameInDelta() || v.timestamp < stored.timestamp && int(v.delta) < caughtUp {
			continue
		}
		switch share := r.in.byNumber[v.delta].share(v.company); {
		case v.timestamp < stored.timestamp:
			share.older++
		case v.timestamp == stored.timestamp && v.isRow():
			share.equal++
		}
	}
}

// resolveKey gives each row of h its action, and returns the one that stays, if any.
func (r *resolver) resolveKey(h history) (*version, error) {
	barrier, err := r.applyDeletions(h)
	if err != nil {
		return nil, err
	}
	byTombstone := barrier < len(h) && h[barrier].Value.origin == fromTombstone
	// A stored row under a tombstone is there on purpose, unless its file has come
	// from outside since: earlier releases recorded no restore.
	isAlive := func(i int) bool {
		v := &h[i].Value
		return i < barrier || byTombstone && v.origin == fromLake && !r.files.at(v.at).Unchecked
	}

	// winner is the newest row that is alive, and last the newest that is not.
	var winner, last, stored *version
	var winnerFill, lastFill filling
	storedAlive := false
	for i := range h {
		v := &h[i].Value
		if !v.isRow() {
			continue
		}
		if v.origin == fromLake && stored != nil {
			r.counts.duplicates++
			if v.timestamp < stored.timestamp {
				r.outdated.add(v.at, r.files.at(v.at).Rows)
			}
			r.leave(v, rewrite.AsDuplicate, entity.Duplicate)
			continue
		}
		if v.origin == fromLake {
			stored, storedAlive = v, isAlive(i)
		}
		newest, fill := &last, &lastFill
		if isAlive(i) {
			newest, fill = &winner, &winnerFill
		}
		if *newest == nil {
			*newest, *fill = v, r.startFilling(v)
			continue
		}
		if v.origin == fromDelta {
			r.files.set(v.at, rewrite.Drop)
		}
		if err := r.offer(fill, v); err != nil {
			return nil, err
		}
	}

	if stored != nil && !storedAlive && last.timestamp == stored.timestamp && last != stored && !last.isNew {
		r.files.set(last.at, rewrite.Drop) // it is the stored row, read again
		last = stored
	}
	if last != nil && last.origin == fromDelta {
		// Under an old tombstone, the last version has mostly been set aside already.
		action := rewrite.Drop
		if !byTombstone || last.isNew && winner == nil && h[barrier].Value.age != keyindex.SparesNone {
			action = rewrite.AsDeleted
		}
		r.files.set(last.at, action)
	}
	o := outcome{storedAlive: storedAlive, byTombstone: byTombstone, storedIsLast: stored == last, mayRepeat: !winnerFill.fromDeltas}
	if byTombstone && stored != nil {
		// A tombstone that spares none followed the last version, and has its timestamp plus one.
		tombstone := &h[barrier].Value
		o.storedIsLast = tombstone.age != keyindex.SparesNone || stored.timestamp+1 >= tombstone.timestamp
	}
	return winner, r.settle(winner, stored, o)
}

// outcome describes how the stored row of a key fared.
type outcome struct {
	storedAlive bool
	// If it is not alive: a tombstone, not a new deletion, deleted it; and it is the
	// last version that the key had before.
	byTombstone, storedIsLast bool
	// mayRepeat says that the winner can differ from it only in the columns of the
	// winner's own delta.
	mayRepeat bool
}

// settle takes the stored row out unless it is the winner, and counts the key.
func (r *resolver) settle(winner, stored *version, o outcome) error {
	if stored == nil && winner != nil {
		r.counts.inserted++
	}
	if stored == nil || stored == winner {
		return nil
	}
	side := r.files.at(stored.at).Side
	action := rewrite.Drop
	switch {
	case !o.storedAlive && o.storedIsLast:
		action = rewrite.AsDeleted
	case !o.storedAlive && o.byTombstone:
		action = rewrite.AsUpdated // a restore must not bring it back in place of the last version
	case side == entity.Archive:
		action = rewrite.AsUpdated // the lake may hold the only record of what a closed year said
	}
	if side == entity.Archive {
		r.counts.archivedChanged++
	}
	switch {
	case !o.storedAlive && o.byTombstone:
		r.counts.deletedAgain++
		r.leave(stored, action, entity.Deleted)
		return r.settle(winner, nil, o)
	case winner == nil:
		r.counts.deleted++
		r.leave(stored, action, entity.Deleted)
		return nil
	}
	r.counts.updated++
	r.leave(stored, action, entity.Updated)
	r.arrive(winner, entity.Updated)
	if side == entity.Archive {
		r.files.set(winner.at, rewrite.ToArchive) // until a rule says otherwise
	}
	if o.storedAlive && o.mayRepeat && winner.timestamp == stored.timestamp {
		return r.resends.add(winner, stored, r.sets.compared[r.headerOf(winner).number])
	}
	return nil
}

func (r *resolver) headerOf(v *version) *header { return r.in.byNumber[v.delta].header }

// leave takes a stored row out of the entity.
func (r *resolver) leave(stored *version, action rewrite.Action, why entity.Reason) {
	r.files.set(stored.at, action)
	r.leaving[r.files.at(stored.at).Side][why]++
}

func (r *resolver) arrive(v *version, why entity.Reason) {
	r.arriving[why].add(v.at, r.files.at(v.at).Rows)
}
