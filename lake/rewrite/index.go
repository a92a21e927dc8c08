package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// Indexer keeps the key index in step with the files that a job writes.
type Indexer struct {
	// Index is nil unless [Job.Use] has loaded it.
	Index  *keyindex.Index
	reader *Reader
}

// contentID is how the key index knows a file. One that we wrote is known by its
// bytes, and so stays covered when it is moved. Both kinds survive a copy of the lake.
func contentID(f entity.File) string {
	if f.Hash != "" {
		return fmt.Sprintf("%s %d", f.Hash, f.Size)
	}
	return fmt.Sprintf("%s %d %s", f.Name, f.Size, f.Fingerprint)
}

func contentIDs(files []entity.File) []string {
	ids, seen := make([]string, len(files)), map[string]bool{}
	for i, f := range files {
		if seen[contentID(f)] {
			f.Hash = "" // two equal files must not pass for one
		}
		ids[i] = contentID(f)
		seen[ids[i]] = true
	}
	return ids
}

// Use gives the job a table, and loads the key index that goes with it. From
// then on the job keeps the index in step with the files that it writes.
func (j *Job) Use(ctx context.Context, t *Table) (err error) {
	j.Table = t
	j.forgetMatches()
	j.Index, err = keyindex.Load(ctx, j.Store, j.Snapshot.Layout.Index(), t.KeyColumns(), contentIDs(j.Snapshot.Files), j.Space)
	return err
}

// MayHold returns the data files that the key index does not rule out as holding
// a systemId, in whichever company.
func MayHold(ctx context.Context, st lake.Reader, s *entity.Snapshot, id string) (files []entity.File, err error) {
	t, err := ReadTable(ctx, st, s.Name)
	if errors.Is(err, ErrNoKey) {
		return s.Files, nil
	}
	if err != nil {
		return nil, err
	}
	err = Do(st, s, nil, SpillBytes, func(j *Job) error {
		if err := j.Use(ctx, t); err != nil {
			return err
		}
		hashes, holders := j.Index.HashesOf([]byte(id)), map[string]bool{}
		if err := j.Index.Holders(ctx, hashes, func(_ uint64, id string) { holders[id] = true }); err != nil {
			return err
		}
		for i, id := range contentIDs(s.Files) {
			// The index leaves out the rows whose systemId is all zeros, which gives no hash.
			if _, covered := j.Index.File(id); !covered || holders[id] || len(hashes) == 0 {
				files = append(files, s.Files[i])
			}
		}
		return nil
	})
	if errors.Is(err, keyindex.ErrDamaged) {
		return s.Files, nil
	}
	return files, err
}

// IgnoreTable undoes [Job.Use], so that files keep their own columns.
func (j *Job) IgnoreTable() {
	j.Table, j.Index = nil, nil
	j.forgetMatches()
}

// ID returns the name under which the key index knows a stored file.
func (f *File) ID() string { return f.id }

// Covered reports whether the key index holds the keys of a stored file.
func (x *Indexer) Covered(f *File) bool {
	_, covered := x.indexed(f)
	return covered
}

func (x *Indexer) indexed(f *File) (keyindex.File, bool) {
	if x.Index == nil || f.Fingerprint == "" {
		return keyindex.File{}, false
	}
	return x.Index.File(f.id)
}

// KeyBatch holds the keys of a run of rows. It is valid only in the call that gets it.
type KeyBatch struct {
	// First is the number of the first row.
	First uint32
	keyindex.Batch
	// More holds the further columns that were asked for.
	More []columnar.Vector
}

// ScanKeys passes the keys of f to fn, and with them any further columns.
func (r *Reader) ScanKeys(ctx context.Context, f *File, more []string, fn func(*KeyBatch) error) error {
	names := append(r.Table.KeyColumns(), more...)
	var b KeyBatch
	return r.Scan(ctx, f, names, func(first uint32, batch []columnar.Vector) error {
		var companies *columnar.Vector
		if r.Table.Company != "" {
			companies = &batch[1]
		}
		b.First, b.More = first, batch[len(names)-len(more):]
		b.Read(&batch[0], companies)
		return fn(&b)
	})
}

// Cover starts to index a stored file. The caller passes all its keys to the
// function that it returns.
func (x *Indexer) Cover(f *File) func(*KeyBatch) error {
	slot := x.Index.Add(keyindex.File{ID: f.id, Rows: f.Rows, Columns: f.columns.own})
	return x.keyAdder(func(uint32) (keyindex.Slot, bool) { return slot, true })
}

// IndexNew indexes a staged file that holds the rows of sources that stay, and
// returns its ID.
func (x *Indexer) IndexNew(ctx context.Context, staged entity.File, schema *columnar.Schema, sources []*File) (string, error) {
	entry := indexEntry(staged, schema)
	slot := x.Index.Add(entry)
	return entry.ID, Each(ctx, sources, func(ctx context.Context, f *File) error {
		return x.indexRows(ctx, f, func(row uint32) (keyindex.Slot, bool) { return slot, f.Action(row).Stays() })
	})
}

// Replaced drops a stored file whose rows have been staged elsewhere.
func (j *Job) Replaced(f *File) {
	j.Run.Drop(f.File)
	j.forget(f)
}

func (x *Indexer) forget(f *File) {
	if x.Index != nil && !f.Incoming {
		x.Index.Forget(f.id)
	}
}

// reindex covers the staged files that hold the rows of f from now on.
func (x *Indexer) reindex(ctx context.Context, f *File, schema *columnar.Schema, staged []entity.File) error {
	if x.Index == nil {
		return nil
	}
	if !f.Incoming && len(staged) == 1 {
		x.Index.Replace(f.id, indexEntry(staged[0], schema))
		return nil
	}
	wasCovered := f.Incoming || x.Covered(f)
	x.forget(f)
	if len(staged) == 0 || !wasCovered {
		return nil
	}
	var slots [actions]keyindex.Slot
	for _, file := range staged {
		slots[file.Side] = x.Index.Add(indexEntry(file, schema))
	}
	return x.indexRows(ctx, f, func(row uint32) (keyindex.Slot, bool) {
		action := f.Action(row)
		return slots[action], action.Stays()
	})
}

func indexEntry(f entity.File, schema *columnar.Schema) keyindex.File {
	return keyindex.File{ID: contentID(f), Rows: f.Rows, Columns: schema.Stored().Columns}
}

// slotOf gives a row its slot in the index, or false if it is to have none.
type slotOf func(row uint32) (keyindex.Slot, bool)

func (x *Indexer) keyAdder(slot slotOf) func(*KeyBatch) error {
	var entries []spill.Item[keyindex.Slot]
	return func(b *KeyBatch) error {
		entries = slices.Grow(entries[:0], len(b.Keys))
		for i, key := range b.Keys {
			if slot, ok := slot(b.First + uint32(i)); ok && b.Keyed[i] {
				entries = append(entries, spill.Item[keyindex.Slot]{Hash: key.Hi, Value: slot})
			}
		}
		x.Index.AddCompanies(b.Companies()...)
		return x.Index.AddKeys(entries)
	}
}

func (x *Indexer) indexRows(ctx context.Context, f *File, slot slotOf) error {
	if f.Hashes == nil {
		return x.reader.ScanKeys(ctx, f, nil, x.keyAdder(slot))
	}
	defer f.Hashes.Free()
	hashes, err := f.Hashes.Load(nil)
	if err != nil {
		return err
	}
	entries := make([]spill.Item[keyindex.Slot], 0, min(len(hashes), 4096))
	for row, hash := range hashes {
		if slot, ok := slot(uint32(row)); ok {
			entries = append(entries, spill.Item[keyindex.Slot]{Hash: hash, Value: slot})
		}
		if len(entries) == cap(entries) || row == len(hashes)-1 {
			if err := x.Index.AddKeys(entries); err != nil {
				return err
			}
			entries = entries[:0]
		}
	}
	return nil
}
