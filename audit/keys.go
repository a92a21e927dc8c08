package audit

import (
	"bytes"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// keyColumns holds the positions of the columns that identify a row.
type keyColumns struct {
	id, company, timestamp int
	primary                scan.PrimaryKey
	isInteger              []bool // by position
}

func (s *subject) selectKeys(sel *scan.Selection) keyColumns {
	if !s.hasKeys {
		return keyColumns{id: scan.Absent, company: scan.Absent, timestamp: scan.Absent}
	}
	k := keyColumns{id: sel.AddSystem(manifest.SystemID), company: sel.AddSystem(manifest.Company), timestamp: sel.AddSystem(manifest.Timestamp), primary: sel.AddPrimaryKey()}
	for position := range sel.Columns {
		k.isInteger = append(k.isInteger, sel.Column(position).Type.Kind == columnar.KindInt)
	}
	return k
}

// timestampOf is 0 for a row that has none.
func (k keyColumns) timestampOf(b *scan.Batch, row int) int64 {
	if k.timestamp == scan.Absent || !k.isInteger[k.timestamp] {
		return 0
	}
	return b.Vectors[k.timestamp].Int(row)
}

// captionsDisagree reports whether a row's primary key depends on which caption it was
// last sent under. A null may be a blank that was sent, but an integer is never blank.
func (k keyColumns) captionsDisagree(b *scan.Batch, row int) bool {
	for _, captions := range k.primary.Fields {
		used := b.FirstFilled(captions, row)
		for _, other := range captions {
			if !k.isInteger[used] || !k.isInteger[other] {
				if !bytes.Equal(b.Bytes(used, row), b.Bytes(other, row)) {
					return true
				}
			} else if v := &b.Vectors[other]; !v.IsNull(row) && v.Int(row) != b.Vectors[used].Int(row) {
				return true
			}
		}
	}
	return false
}

// A keyedRow is a row with a systemId. Both of its keys include the company.
type keyedRow struct {
	key, primary keyindex.Key
	at           scan.Place
}

// A keyReader is the memory for reading the keys of a batch.
type keyReader struct {
	companies []keyindex.Company
	rows      []keyedRow
	// noCompany is that of a blank name.
	noCompany keyindex.Company

	companiesOfValues columnar.Evaluator[keyindex.Company]
}

// read returns the rows of a batch that have a systemId, until the next call.
func (r *keyReader) read(k keyColumns, b *scan.Batch, file int) []keyedRow {
	r.companies, r.rows = scan.PerRow(&r.companiesOfValues, r.companies, b, k.company, keyindex.CompanyOf), r.rows[:0]
	r.noCompany = keyindex.CompanyOf(nil)
	for row, company := range r.companies {
		key, ok := keyindex.KeyOf(b.Bytes(k.id, row), company)
		if !ok {
			continue
		}
		keyed := keyedRow{key: key, at: scan.PlaceOf(file, b.FirstRow+int64(row))}
		if k.primary.Fields != nil {
			keyed.primary = k.primary.Of(b, row, company)
		}
		r.rows = append(r.rows, keyed)
	}
	return r.rows
}
