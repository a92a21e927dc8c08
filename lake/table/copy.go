package table

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/retype"
)

// rewriteBytes is about what a task holds that writes a file again.
const rewriteBytes = 48 << 20

// makeCopies stores the files of the next version, and fills in their sizes.
func (s *syncer) makeCopies(ctx context.Context, copies []newCopy) error {
	var plain, rewritten []*newCopy
	for i := range copies {
		if copies[i].fit.rewritten == "" {
			plain = append(plain, &copies[i])
		} else {
			rewritten = append(rewritten, &copies[i])
		}
	}
	err := work.Requests(ctx, len(plain), func(ctx context.Context, i int) error { return s.copyPlain(ctx, plain[i]) })
	if err != nil {
		return err
	}
	return work.Tasks(ctx, len(rewritten), work.Holding(rewriteBytes), func(ctx context.Context, i int) error {
		return s.rewrite(ctx, rewritten[i])
	})
}

func (s *syncer) copyPlain(ctx context.Context, c *newCopy) error {
	if s.listed[c.name].Size == c.source.Size {
		c.add.Size = c.source.Size // an earlier attempt at this version made the copy
		return nil
	}
	to := lake.Target{Name: s.path(c.name), Tier: c.source.Tier, OwnBytes: c.source.Shared}
	copied, err := s.store.Copy(ctx, c.source.Entry, to)
	if errors.Is(err, lake.ErrConflict) {
		// An attempt that did not finish began the copy, or a stalled run has just made it.
		if copied, err = s.stat(ctx, c.name); err == nil && copied.Size != c.source.Size {
			to.Prev = copied.Version
			copied, err = s.store.Copy(ctx, c.source.Entry, to)
		}
	}
	if err == nil && copied.Size != c.source.Size {
		err = fmt.Errorf("copy %s: %s has %d bytes of %d", c.source.Name, to.Name, copied.Size, c.source.Size)
	}
	c.add.Size = copied.Size
	return err
}

// rewrite stores a file under the table's column names and types. If only names
// differ, its pages are copied as they are.
func (s *syncer) rewrite(ctx context.Context, c *newCopy) error {
	source, err := columnar.Open(ctx, s.st, c.source.Entry)
	if err != nil {
		return err
	}
	write := renameColumns
	if c.fit.converts {
		write = convertColumns
	}
	written, err := s.store.Put(ctx, lake.Target{Name: s.path(c.name), Tier: c.source.Tier}, func(w io.Writer) error {
		return write(ctx, w, source, c.fit)
	})
	if errors.Is(err, lake.ErrConflict) {
		// An earlier attempt at this version wrote it, and a Put is whole or absent.
		if earlier, statErr := s.stat(ctx, c.name); statErr != nil || earlier.Size > 0 {
			written, err = earlier, statErr
		}
	}
	c.add.Size = written.Size
	return err
}

func renameColumns(ctx context.Context, w io.Writer, source *columnar.File, to fit) error {
	fields, err := source.Schema.Fields()
	if err != nil {
		return err
	}
	names := make(map[string]string, len(fields))
	for i, field := range fields {
		names[field.Name] = to.columns[i].name
	}
	renamed, err := source.Renamed(names)
	if err == nil {
		_, err = renamed.CopyTo(ctx, w)
	}
	return err
}

// convertColumns writes a flat file again, one row group at a time.
func convertColumns(ctx context.Context, w io.Writer, source *columnar.File, to fit) error {
	columns := make([]columnar.Column, len(to.columns))
	for i, target := range to.columns {
		columns[i] = columnar.Column{Name: target.name, Type: source.Schema.Columns[i].Type}
		if target.convert {
			columns[i].Type = storedAs(target.kind)
		}
	}
	writer := columnar.NewWriter(w, columnar.NewSchema(columns, source.Schema))
	for group, g := range source.Groups {
		rows := make([]columnar.Pick, g.Rows)
		for i := range rows {
			rows[i].Row = uint32(i)
		}
		err := writer.WriteGroup(ctx, rows, func(column int) ([]columnar.Vector, error) {
			values, err := source.ReadColumn(ctx, group, column)
			if err == nil && to.columns[column].convert {
				values, err = convert(values, source, column, columns[column].Type)
			}
			return []columnar.Vector{values}, err
		})
		if err != nil {
			return err
		}
	}
	_, err := writer.Close()
	return err
}

func convert(values columnar.Vector, source *columnar.File, column int, to columnar.Type) (columnar.Vector, error) {
	from, exact := source.Schema.Columns[column], true
	var word [8]byte
	switch {
	case from.Type.Physical == columnar.FixedBytes && from.Type.Kind == columnar.KindOther && to.Kind == columnar.KindOther:
		values = mapValues(values, to, values.Bytes)
	case from.Type.IsWideDecimal():
		digits := values
		values = mapValues(digits, to, func(row int) []byte { return []byte(decimalText(digits.Bytes(row), from.Type.Scale)) })
	case from.Type.Half:
		halves := values
		values = mapValues(halves, to, func(row int) []byte {
			value := halfFloat(binary.LittleEndian.Uint16(halves.Bytes(row)))
			if to.Physical == columnar.Float {
				return binary.LittleEndian.AppendUint32(word[:0], math.Float32bits(float32(value)))
			}
			return binary.LittleEndian.AppendUint64(word[:0], math.Float64bits(value))
		})
	case from.Type.Kind == columnar.KindInt && to.Physical == columnar.Double:
		const greatestExact = 1 << 53
		integers := values
		values = mapValues(integers, to, func(row int) []byte {
			n := integers.Int(row)
			exact = exact && -greatestExact <= n && n <= greatestExact
			return binary.LittleEndian.AppendUint64(word[:0], math.Float64bits(float64(n)))
		})
	default:
		if from.Type.Kind == columnar.KindTimestamp && from.Type.Unit == time.Nanosecond {
			// Delta's timestamps end at the microsecond, and delta-rs fails on one that does not.
			nanos := values
			values = mapValues(nanos, from.Type, func(row int) []byte {
				micros := time.Unix(0, nanos.Int(row)).UnixMicro()
				return binary.LittleEndian.AppendUint64(word[:0], uint64(micros))
			})
			from.Type.Unit = time.Microsecond
		}
		opts := retype.ConvertOptions{TimeOfDay: from.Type.Kind == columnar.KindTime, Calendar: source.Schema.Calendar()}
		var misfits columnar.Vector
		values, misfits = retype.Convert(values, from.Type, to, opts)
		exact = misfits.Len() == 0
	}
	if !exact {
		return columnar.Vector{}, stoppedf("column %q of %s holds values that would change as %s, the type that the table needs; "+
			"write the entity's files again with one type for it", from.Name, source.Entry.Name, to)
	}
	return values, nil
}

// decimalText spells a decimal that is stored as a big-endian integer in two's complement.
func decimalText(stored []byte, scale int) string {
	digits := new(big.Int).SetBytes(stored)
	if len(stored) > 0 && stored[0] >= 0x80 {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
	}
	return new(big.Rat).SetFrac(digits, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
}

// halfFloat reads IEEE 754's binary16: a sign, five bits of exponent and ten of fraction.
func halfFloat(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// mapValues returns a vector of type t that has valueOf's bytes in each row that is not null.
func mapValues(values columnar.Vector, t columnar.Type, valueOf func(row int) []byte) columnar.Vector {
	b := columnar.NewBuilder(t)
	for row := range values.Len() {
		if values.IsNull(row) {
			b.AppendNull()
		} else {
			b.Append(valueOf(row))
		}
	}
	return b.Vector()
}

// Retier gives the copies of one side's files another tier.
func (l *Log) Retier(ctx context.Context, st lake.Store, settings Settings, side string, tier lake.Tier) error {
	return work.Requests(ctx, len(l.Files), func(ctx context.Context, i int) error {
		name := nameOf(l.Files[i].Path)
		if !strings.HasPrefix(name, SideColumn+"="+side+"/") {
			return nil
		}
		// A copy that is gone is for Sync or verify to notice.
		if err := st.SetTier(ctx, settings.Folder()+"/"+name, tier); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}
