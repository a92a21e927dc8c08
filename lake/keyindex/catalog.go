package keyindex

import (
	"encoding/json"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

const (
	catalogFormat   = 3
	catalogName     = "catalog.json"
	maxCatalogBytes = 256 << 20
)

// catalog names the parts of an index and the files that each covers.
type catalog struct {
	KeyColumns []string            `json:"key_columns"`
	Layouts    [][]columnar.Column `json:"layouts"` // the distinct lists of columns
	// Companies holds the two halves of every Company that a covered key may have.
	Companies [][2]uint64   `json:"companies"`
	Parts     []catalogPart `json:"parts"`
}

type catalogPart struct {
	// Name is that of the part's file. A small part has none, and Table holds it.
	Name  string        `json:"name"`
	Table []byte        `json:"table,omitempty"`
	Files []catalogFile `json:"files"`
}

type catalogFile struct {
	File
	Layout int  `json:"layout"`
	Slot   Slot `json:"slot"`
}

type envelope struct {
	Format   int             `json:"format"`
	Checksum string          `json:"checksum"` // XXH3 of the bytes of Catalog
	Catalog  json.RawMessage `json:"catalog"`
}

func checksum(data []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(data)) }

func (c catalog) encode() ([]byte, error) {
	body, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Format: catalogFormat, Checksum: checksum(body), Catalog: body})
}

// decodeCatalog gives an empty catalog for anything but a sound one of this
// format: the index is then built again.
func decodeCatalog(data []byte) catalog {
	var (
		e envelope
		c catalog
	)
	if json.Unmarshal(data, &e) != nil || e.Format != catalogFormat || e.Checksum != checksum(e.Catalog) ||
		json.Unmarshal(e.Catalog, &c) != nil {
		return catalog{}
	}
	for _, part := range c.Parts {
		for i, file := range part.Files {
			if file.Layout < 0 || file.Layout >= len(c.Layouts) {
				return catalog{}
			}
			part.Files[i].Columns = c.Layouts[file.Layout]
		}
	}
	return c
}
