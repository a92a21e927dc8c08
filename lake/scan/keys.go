package scan

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/manifest"
)

// KeyedRow is one of the exporter's rows, and what identifies it.
type KeyedRow struct {
	Key     keyindex.Key
	Company keyindex.Company
	// Number counts the file's rows from 0.
	Number int64
	// Timestamp is 0 if the row has none.
	Timestamp int64
	// LacksID says that the row has no systemId. Its timestamp and primary key then
	// take that place in Key.
	LacksID bool

	group *groupValues
	// naming is [Source.NamingColumns].
	naming []string
}

// Keys passes the rows of f to fn, in batches that are valid only in the call. It
// leaves out the rows that nothing identifies, and files without a systemId column.
func (s Source) Keys(ctx context.Context, f *columnar.File, fn func([]KeyedRow) error) error {
	sel := &Selection{File: f, definition: s.Definition}
	id := sel.AddSystem(manifest.SystemID)
	if id == Absent {
		return nil
	}
	var (
		company    = sel.AddSystem(manifest.Company)
		timestamp  = sel.AddSystem(manifest.Timestamp)
		evaluator  columnar.Evaluator[keyindex.Company]
		companies  []keyindex.Company
		rows       []KeyedRow
		firstRow   int64
		primaryKey = s.Definition.PrimaryKey()
	)
	naming := s.NamingColumns()
	isTimed := timestamp != Absent && sel.Column(timestamp).Type.Kind == columnar.KindInt
	for group, g := range f.Groups {
		values := &groupValues{file: f, group: group, firstRow: firstRow, byName: map[string]*columnValues{}}
		err := sel.Scan(ctx, group, firstRow, func(b *Batch) error {
			companies, rows = PerRow(&evaluator, companies, b, company, keyindex.CompanyOf), rows[:0]
			for row, company := range companies {
				key, hasID := keyindex.KeyOf(b.Bytes(id, row), company)
				keyed := KeyedRow{Key: key, Company: company, Number: b.FirstRow + int64(row), LacksID: !hasID, group: values, naming: naming}
				if isTimed {
					keyed.Timestamp = b.Vectors[timestamp].Int(row)
				}
				if !hasID && keyed.Timestamp == 0 && len(primaryKey) == 0 {
					continue
				}
				if !hasID {
					text, err := keyed.appendValues(ctx, strconv.AppendInt([]byte("row "), keyed.Timestamp, 10), primaryKey)
					if err != nil {
						return err
					}
					keyed.Key, _ = keyindex.KeyOf(text, company)
				}
				rows = append(rows, keyed)
			}
			return fn(rows)
		})
		if err != nil {
			return err
		}
		firstRow += g.Rows
	}
	return nil
}

// NamingColumns returns the columns by which a row is known under another systemId: the
// primary key, or SystemCreatedAt if the definition marks none.
func (s Source) NamingColumns() []string {
	if key := s.Definition.PrimaryKey(); len(key) > 0 {
		return key
	}
	return s.createdColumn()
}

// OriginColumns returns the columns that give a row its origin: the [KeyedRow.Resemblance] that
// holds when a migration changes the values by which the row was chosen. They are nil if no
// primary key is marked, since the rows of a posting share their SystemCreatedAt.
func (s Source) OriginColumns() []string {
	if len(s.Definition.PrimaryKey()) == 0 {
		return nil
	}
	return s.createdColumn()
}

// createdColumn returns the name of SystemCreatedAt, if there is such a column.
func (s Source) createdColumn() []string {
	if s.Definition == nil {
		return nil
	}
	if created, present := s.Definition.System(manifest.CreatedAt); present {
		return []string{created.Name}
	}
	return nil
}

// Resemblance returns a key whose Hi the row shares with all rows that have its values in
// [Source.NamingColumns] and in columns, whatever their systemId and company. Its Lo is the
// company's tag. It is stored in the lake, so this function must never change.
func (r *KeyedRow) Resemblance(ctx context.Context, columns []string) (keyindex.Key, error) {
	return r.resemblanceBy(ctx, r.naming, columns)
}

func (r *KeyedRow) resemblanceBy(ctx context.Context, naming, columns []string) (keyindex.Key, error) {
	var memory [64]byte
	text, err := r.appendValues(ctx, memory[:0], naming)
	if err == nil {
		text, err = r.appendValues(ctx, text, columns)
	}
	return keyindex.Key{Hi: xxh3.Hash(text), Lo: r.Company.Tag()}, err
}

// Alias returns the key that the row has in common with the rows of any company that have its
// systemId, its timestamp and its values in columns. A renamed company's rows keep their timestamps,
// and a copy's do not. All aliases of a systemId have the same Hi, so one look-up finds them. They
// are stored in the lake, so this function must never change.
func (r *KeyedRow) Alias(ctx context.Context, columns []string) (keyindex.Key, error) {
	key := r.InAnyCompany()
	var memory [64]byte
	text, err := r.appendValues(ctx, binary.LittleEndian.AppendUint64(append(memory[:0], 't'), uint64(r.Timestamp)), columns)
	key.Lo = xxh3.HashSeed(text, key.Lo)
	return key, err
}

// InAnyCompany returns the key that stands for the row's systemId alone.
func (r *KeyedRow) InAnyCompany() keyindex.Key { return r.Key.Moved(r.Company, keyindex.AnyCompany()) }

// Value returns the row's stored bytes in a column, which are empty if it has no value there.
func (r *KeyedRow) Value(ctx context.Context, column string) ([]byte, error) {
	_, value, err := r.group.at(ctx, column, r.Number)
	return value, err
}

// appendValues writes values so that a new caption or a wider type changes nothing.
func (r *KeyedRow) appendValues(ctx context.Context, dst []byte, columns []string) ([]byte, error) {
	for _, name := range columns {
		t, value, err := r.group.at(ctx, name, r.Number)
		if err != nil {
			return nil, err
		}
		dst = append(dst, 0)
		switch { // numbers and dates as Text writes them, but without allocating
		case len(value) == 0:
		case t.Kind == columnar.KindInt:
			dst = strconv.AppendInt(dst, int64(t.Decimal(value).Lo), 10)
		case t.Kind == columnar.KindDate:
			dst = t.Time(value).AppendFormat(dst, time.DateOnly)
		case t.Kind == columnar.KindDecimal && t.Scale > 0:
			dst = append(dst, strings.TrimSuffix(strings.TrimRight(Text(t, value), "0"), ".")...)
		default:
			dst = append(dst, Text(t, value)...)
		}
	}
	return dst, nil
}

// groupValues reads a column of a row group when a row first asks for it, which few do.
type groupValues struct {
	file     *columnar.File
	group    int
	firstRow int64
	byName   map[string]*columnValues // nil for a column that the file lacks
}

type columnValues struct {
	typ    columnar.Type
	vector columnar.Vector
}

// at returns a row's value in a column, under whichever caption the file has it.
func (g *groupValues) at(ctx context.Context, name string, row int64) (columnar.Type, []byte, error) {
	values, known := g.byName[name]
	if !known {
		columns := g.file.Schema.Columns
		column, found := g.file.Schema.Index(name)
		if !found {
			column = slices.IndexFunc(columns, func(c columnar.Column) bool { return manifest.SameField(c.Name, name) })
			found = column >= 0
		}
		if found && !columns[column].Nested {
			vector, err := g.file.ReadColumn(ctx, g.group, column)
			if err != nil {
				return columnar.Type{}, nil, err
			}
			values = &columnValues{columns[column].Type, vector}
		}
		g.byName[name] = values
	}
	if values == nil {
		return columnar.Type{}, nil, nil
	}
	return values.typ, values.vector.Bytes(int(row - g.firstRow)), nil
}
