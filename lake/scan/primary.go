package scan

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// PrimaryKey says where the batches of a selection have the declared primary key.
type PrimaryKey struct {
	// Fields holds the positions of each field. Lake format 1 stored a new caption as a second
	// column, so a field may have several, of which the present caption is the first.
	Fields    [][]int
	isInteger []bool // by position
}

// AddPrimaryKey returns a key without fields unless one is declared and the file has all its fields.
func (sel *Selection) AddPrimaryKey() PrimaryKey {
	var key PrimaryKey
	for _, name := range sel.definition.PrimaryKey() {
		var positions []int
		for _, column := range rule.ColumnsFor(sel.File.Schema, name) {
			positions = append(positions, sel.Add(sel.File.Schema.Columns[column].Name))
		}
		if len(positions) == 0 || slices.Contains(positions, Absent) {
			return PrimaryKey{}
		}
		key.Fields = append(key.Fields, positions)
	}
	for position := range sel.Columns {
		key.isInteger = append(key.isInteger, sel.Column(position).Type.Kind == columnar.KindInt)
	}
	return key
}

// Of hashes a row's company and primary key to 128 bits. An integer counts by its
// value, whatever its width, and a null is the blank that was exported.
func (k *PrimaryKey) Of(b *Batch, row int, company keyindex.Company) keyindex.Key {
	var memory [64]byte
	text := binary.LittleEndian.AppendUint64(memory[:0], company.Tag())
	for _, captions := range k.Fields {
		position := captions[0]
		if len(captions) > 1 {
			position = b.FirstFilled(captions, row)
		}
		if v := &b.Vectors[position]; k.isInteger[position] {
			text = binary.LittleEndian.AppendUint64(text, uint64(v.Int(row)))
		} else {
			value := v.Bytes(row)
			text = append(binary.LittleEndian.AppendUint32(text, uint32(len(value))), value...)
		}
	}
	hash := xxh3.Hash128(text)
	return keyindex.Key{Hi: hash.Hi, Lo: hash.Lo}
}

// MayRepeatAPrimaryKey returns false only if no two rows of a company have the same primary key.
// It reads no other columns, and so spares most entities a sort of all their rows.
func (s Source) MayRepeatAPrimaryKey(ctx context.Context, space *spill.Space) (bool, error) {
	type reader struct {
		dealer    spill.Dealer
		evaluator columnar.Evaluator[keyindex.Company]
		companies []keyindex.Company
	}
	hashes, readers := spill.NewHashes(space), new(Workers[reader])
	err := s.EachFile(ctx, func(ctx context.Context, file int) error {
		f, err := s.Open(ctx, file)
		if err != nil {
			return err
		}
		sel := &Selection{File: f, definition: s.Definition}
		company, key := sel.AddSystem(manifest.Company), sel.AddPrimaryKey()
		if key.Fields == nil {
			return nil
		}
		return readers.EachGroup(ctx, f, func(r *reader, group int, firstRow int64) error {
			return sel.Scan(ctx, group, firstRow, func(b *Batch) error {
				r.companies = PerRow(&r.evaluator, r.companies, b, company, keyindex.CompanyOf)
				for row, company := range r.companies {
					r.dealer.Deal(key.Of(b, row, company).Hi)
				}
				return hashes.Add(&r.dealer)
			})
		})
	})
	if err != nil {
		return false, err
	}
	return hashes.AnyRepeated(ctx)
}
