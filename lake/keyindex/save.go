package keyindex

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/google/uuid"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// smallEntries is the size under which all tables count as equally small.
const smallEntries = 4096

// Save stores the index, after which x must not be used. It may come before the
// commit of the files that it covers, since an ID that no file has is ignored.
// After an error the stored index is sound, but may cover fewer files.
func (x *Index) Save(ctx context.Context, st lake.Store) error {
	if !x.changed {
		return nil
	}
	x.parts = slices.DeleteFunc(x.parts, func(p *part) bool { return len(p.files) == 0 })
	if err := x.absorb(ctx); err != nil {
		return err
	}
	if len(x.fresh.files) > 0 {
		if err := x.saveFresh(ctx, st); err != nil {
			return err
		}
	}

	data, err := x.catalog().encode()
	if err != nil {
		return err
	}
	old, _ := x.listed(catalogName)
	_, err = lake.WriteFile(ctx, st, lake.Target{Name: path.Join(x.folder, catalogName), Prev: old.Version}, data)
	if err != nil {
		return fmt.Errorf("write %s: %w", path.Join(x.folder, catalogName), err)
	}

	for _, entry := range x.listing {
		used := slices.ContainsFunc(x.parts, func(p *part) bool { return p.table.file.Name == entry.Name })
		if !used && path.Ext(entry.Name) == ".keys" {
			if err := st.Delete(ctx, entry.Name, entry.Version); err != nil {
				return fmt.Errorf("delete %s: %w", entry.Name, err)
			}
		}
	}
	return nil
}

// saveFresh adds the new part. A small one travels in the catalog, which spares
// this run a write and each later one a read.
func (x *Index) saveFresh(ctx context.Context, st lake.Store) error {
	write := func(w io.Writer) error { return partKind().write(ctx, w, x.space, x.freshKeys) }
	x.fresh.table, x.parts = &table[Slot]{}, append(x.parts, x.fresh)
	if x.freshKeys.Len() < smallEntries {
		var small bytes.Buffer
		err := write(&small)
		x.fresh.table.whole = small.Bytes()
		return err
	}
	to := lake.Target{Name: path.Join(x.folder, uuid.NewString()+".keys")}
	entry, err := st.Put(ctx, to, write)
	if err != nil {
		return fmt.Errorf("write %s: %w", to.Name, err)
	}
	x.fresh.table.file = entry
	return nil
}

// absorb moves into the new part the part that was in the catalog, those parts that
// have piled up, and those in which many entries are left over from files that are
// gone. Their keys are mostly still stored, so each update would read them in vain.
func (x *Index) absorb(ctx context.Context) error {
	due := Crowded(x.parts, func(p *part) int64 { return p.table.entries }, smallEntries, x.freshKeys.Len())
	for _, p := range x.parts {
		var used int64
		for _, file := range p.files {
			used += file.Entries
		}
		if (p.isInCatalog() || p.table.entries > used+used/4+smallEntries) && !slices.Contains(due, p) {
			due = append(due, p)
		}
	}
	for _, p := range due {
		slots := make(map[Slot]Slot, len(p.files))
		for old, file := range p.files {
			slots[old] = x.Add(file)
		}
		err := p.table.copyTo(ctx, x.freshKeys, func(slot *Slot) (ok bool) {
			*slot, ok = slots[*slot]
			return ok
		})
		if errors.Is(err, ErrDamaged) {
			for _, file := range p.files {
				x.Forget(file.ID)
			}
		} else if err != nil {
			return err
		}
	}
	x.parts = slices.DeleteFunc(x.parts, func(p *part) bool { return slices.Contains(due, p) })
	return nil
}

func (x *Index) catalog() catalog {
	c := catalog{KeyColumns: x.keyColumns}
	for company := range x.companies {
		c.Companies = append(c.Companies, [2]uint64{company.hi, company.lo})
	}
	slices.SortFunc(c.Companies, func(a, b [2]uint64) int { return slices.Compare(a[:], b[:]) })
	for _, p := range x.parts {
		listed := catalogPart{Name: path.Base(p.table.file.Name)}
		if p.isInCatalog() {
			listed = catalogPart{Table: p.table.whole}
		}
		for _, slot := range slices.Sorted(maps.Keys(p.files)) {
			file := p.files[slot]
			layout := slices.IndexFunc(c.Layouts, func(columns []columnar.Column) bool { return slices.Equal(columns, file.Columns) })
			if layout < 0 {
				layout, c.Layouts = len(c.Layouts), append(c.Layouts, file.Columns)
			}
			listed.Files = append(listed.Files, catalogFile{File: file, Layout: layout, Slot: slot})
		}
		c.Parts = append(c.Parts, listed)
	}
	return c
}
