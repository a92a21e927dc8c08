package keyindex

import (
	"context"
	"encoding/binary"
	"errors"
	"path"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// File is what the index knows of one data file.
type File struct {
	// ID stands for the file's content, whatever its name.
	ID   string `json:"id"`
	Rows int64  `json:"rows"`
	// Entries is how many rows the file had when it was indexed. The index sets it.
	Entries int64 `json:"entries"`
	// Columns spare a run opening the file only to learn them.
	Columns []columnar.Column `json:"-"`
}

// Slot stands for a file in the entries of one part.
type Slot uint32

func partKind() kind[Slot] {
	return kind[Slot]{
		magic: "LAKI", valueBytes: 4,
		encode: func(dst []byte, slot Slot) []byte { return binary.LittleEndian.AppendUint32(dst, uint32(slot)) },
		decode: func(src []byte) Slot { return Slot(binary.LittleEndian.Uint32(src)) },
	}
}

// part is a table and the files that its slots stand for. Entries of other
// slots are left over from files that are gone.
type part struct {
	table *table[Slot] // nil until the part is saved
	files map[Slot]File
}

// isInCatalog reports whether a saved part has no file of its own.
func (p *part) isInCatalog() bool { return p.table.file.Name == "" }

type place struct {
	part *part
	slot Slot
}

// Index is the key index of one entity, and the changes to it that Save will
// store. Add, AddKeys, Replace and Forget may be called concurrently.
type Index struct {
	folder     string
	keyColumns []string
	listing    []lake.Entry // the folder, as last seen
	space      *spill.Space

	mu        sync.Mutex
	parts     []*part
	places    map[string]place
	fresh     *part
	freshKeys *spill.Sorter[Slot]
	nextSlot  Slot
	changed   bool
	companies map[Company]bool
}

// Load reads the index in folder. Of what it covers, it keeps the files that
// have an ID in current. Whatever is missing, damaged or made from other key columns
// is left out, so that its files count as not covered.
func Load(ctx context.Context, st lake.Reader, folder string, keyColumns, current []string, space *spill.Space) (*Index, error) {
	listing, err := lake.ListAll(ctx, st, folder+"/")
	if err != nil {
		return nil, err
	}
	x := &Index{folder: folder, keyColumns: keyColumns, listing: listing, space: space, companies: map[Company]bool{}}
	x.Clear()
	x.changed = false
	if stored, ok := x.listed(catalogName); !ok || stored.Size > maxCatalogBytes {
		return x, nil
	}
	data, _, err := lake.ReadFile(ctx, st, path.Join(folder, catalogName), maxCatalogBytes)
	if err != nil {
		return nil, err
	}
	c := decodeCatalog(data)
	if !slices.Equal(c.KeyColumns, keyColumns) {
		return x, nil
	}
	for _, halves := range c.Companies {
		x.companies[Company{halves[0], halves[1]}] = true
	}
	tables, err := x.openParts(ctx, st, c.Parts)
	if err != nil {
		return nil, err
	}

	stored := make(map[string]bool, len(current))
	for _, id := range current {
		stored[id] = true
	}
	for i, listed := range c.Parts {
		p := &part{table: tables[i], files: map[Slot]File{}}
		for _, file := range listed.Files {
			if p.table != nil && stored[file.ID] {
				x.put(place{p, file.Slot}, file.File)
			}
		}
		if len(p.files) > 0 {
			x.parts = append(x.parts, p)
		}
	}
	return x, nil
}

// openParts gives nil for each part that is missing or damaged.
func (x *Index) openParts(ctx context.Context, st lake.Reader, parts []catalogPart) ([]*table[Slot], error) {
	tables := make([]*table[Slot], len(parts))
	return tables, work.Requests(ctx, len(parts), func(ctx context.Context, i int) (err error) {
		if entry, ok := x.listed(parts[i].Name); ok {
			tables[i], err = partKind().open(ctx, st, entry)
		} else if parts[i].Table != nil {
			tables[i], err = partKind().parse(ctx, parts[i].Table)
		}
		if errors.Is(err, ErrDamaged) {
			return nil
		}
		return err
	})
}

func (x *Index) listed(base string) (lake.Entry, bool) {
	name := path.Join(x.folder, base)
	if i := slices.IndexFunc(x.listing, func(e lake.Entry) bool { return e.Name == name }); i >= 0 {
		return x.listing[i], true
	}
	return lake.Entry{}, false
}

func (x *Index) put(at place, file File) {
	at.part.files[at.slot], x.places[file.ID] = file, at
}

// Clear forgets every file.
func (x *Index) Clear() {
	x.parts, x.places, x.changed = nil, map[string]place{}, true
	if x.freshKeys != nil {
		x.freshKeys.Free()
	}
	x.fresh, x.freshKeys, x.nextSlot = &part{files: map[Slot]File{}}, spill.NewSorter[Slot](x.space), 0
}

// File returns what is known of a covered file.
func (x *Index) File(id string) (File, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	at, ok := x.places[id]
	if !ok {
		return File{}, false
	}
	return at.part.files[at.slot], true
}

// Add starts to cover a file. All of its keys must reach AddKeys before Save.
func (x *Index) Add(file File) Slot {
	x.mu.Lock()
	defer x.mu.Unlock()
	file.Entries = max(file.Entries, file.Rows)
	slot := x.nextSlot
	x.nextSlot, x.changed = slot+1, true
	x.put(place{x.fresh, slot}, file)
	return slot
}

// AddCompanies records the companies that added keys may have, so that a systemId
// can be looked up without its company.
func (x *Index) AddCompanies(companies ...Company) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, c := range companies {
		x.companies[c] = true
	}
}

// HasCompany reports whether the index has covered, or been told of, any row of a company.
func (x *Index) HasCompany(c Company) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.companies[c]
}

// CountCompanies counts those for which [Index.HasCompany] is true.
func (x *Index) CountCompanies() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.companies)
}

// HashesOf returns, in ascending order, the hash that a systemId has in each company.
func (x *Index) HashesOf(id []byte) (hashes []uint64) {
	for company := range x.companies {
		if key, ok := KeyOf(id, company); ok {
			hashes = append(hashes, key.Hi)
		}
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// AddKeys records keys, each as its Hi and the Slot that Add gave its file.
func (x *Index) AddKeys(keys []spill.Item[Slot]) error { return x.freshKeys.Add(keys) }

// Replace hands the entries of a covered file on to one that holds no other keys.
func (x *Index) Replace(id string, successor File) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if at, ok := x.places[id]; ok {
		delete(x.places, id)
		successor.Entries = at.part.files[at.slot].Entries
		x.put(at, successor)
		x.changed = true
	}
}

// Forget stops covering a file.
func (x *Index) Forget(id string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if at, ok := x.places[id]; ok {
		delete(x.places, id)
		delete(at.part.files, at.slot)
		x.changed = true
	}
}
