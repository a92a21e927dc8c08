package scan

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// Row identifies one stored row to a person.
type Row struct {
	File string `json:"file"`
	// Number counts the file's rows from 1.
	Number     int64        `json:"number"`
	Company    string       `json:"company,omitempty"`
	PrimaryKey string       `json:"primary_key,omitempty"` // such as "EntryNo-1 = 17"
	SystemID   string       `json:"system_id,omitempty"`
	Date       calendar.Day `json:"date,omitempty"`
}

// Key is the primary key if there is one, and else the best that there is.
func (r Row) Key() string {
	switch {
	case r.PrimaryKey != "":
		return r.PrimaryKey
	case r.SystemID != "":
		return r.SystemID
	}
	return r.String()
}

// String gives all that is known of the row, on one line.
func (r Row) String() string {
	facts := slices.DeleteFunc([]string{r.PrimaryKey, r.Company, r.SystemID, string(r.Date)}, func(fact string) bool { return fact == "" })
	return strings.Join(append(facts, fmt.Sprintf("row %d of %s", r.Number, r.File)), ", ")
}

// Lookup describes a few rows of a source.
type Lookup struct {
	Source
	// Rule, if set, gives the rows their dates.
	Rule *rule.Rule
	// Brief leaves out the systemId, which is slow to read, where there is a primary key.
	Brief bool
}

// nameColumns holds the positions of the columns that name a row.
type nameColumns struct {
	id, company int
	primary     [][]int
}

var errFound = errors.New("found")

// Rows takes places that differ. It reads each file once, and only as far as its last row that is wanted.
func (l Lookup) Rows(ctx context.Context, places []Place) ([]Row, error) {
	rows, wanted := make([]Row, len(places)), map[int]map[int64]*Row{}
	for i, at := range places {
		if wanted[at.File()] == nil {
			wanted[at.File()] = map[int64]*Row{}
		}
		wanted[at.File()][at.Row()] = &rows[i]
	}
	files := slices.Collect(maps.Keys(wanted))
	return rows, work.Tasks(ctx, len(files), work.Holding(maxScanBytes), func(ctx context.Context, i int) error {
		return l.fill(ctx, files[i], wanted[files[i]])
	})
}

// fill takes each row out of wanted as it describes it.
func (l Lookup) fill(ctx context.Context, file int, wanted map[int64]*Row) error {
	f, err := l.Open(ctx, file)
	if err != nil {
		return err
	}
	sel, err := l.Select(f, l.Rule)
	if err != nil {
		return err
	}
	columns := nameColumns{id: Absent, company: sel.AddSystem(manifest.Company), primary: sel.AddPrimaryKey().Fields}
	if !l.Brief || columns.primary == nil {
		columns.id = sel.AddSystem(manifest.SystemID)
	}
	anyBefore := func(end int64) bool { return len(wanted) > 0 && slices.Min(slices.Collect(maps.Keys(wanted))) < end }
	var firstRow int64
	for group, g := range f.Groups {
		if end := firstRow + g.Rows; anyBefore(end) {
			err := sel.Scan(ctx, group, firstRow, func(b *Batch) error {
				for number, row := range wanted {
					if i := number - b.FirstRow; i < int64(b.Rows) {
						*row = describeRow(sel, columns, b, int(i))
						delete(wanted, number)
					}
				}
				if !anyBefore(end) {
					return errFound
				}
				return nil
			})
			if !errors.Is(err, errFound) {
				return err
			}
		}
		firstRow += g.Rows
	}
	return nil
}

func describeRow(sel *Selection, columns nameColumns, b *Batch, i int) Row {
	var key []string
	for _, captions := range columns.primary {
		position := b.FirstFilled(captions, i)
		column := sel.Column(position)
		key = append(key, column.Name+" = "+cmp.Or(Text(column.Type, b.Bytes(position, i)), "''"))
	}
	row := Row{
		File: sel.File.Entry.Name, Number: b.FirstRow + int64(i) + 1,
		Company: string(b.Bytes(columns.company, i)), SystemID: string(b.Bytes(columns.id, i)), PrimaryKey: strings.Join(key, ", "),
	}
	var routing rule.Routing
	if sel.Router != nil && sel.Route(b, &routing) == nil && routing.Days[i] != calendar.Blank {
		row.Date = calendar.DayAt(routing.Days[i])
	}
	return row
}

// Text writes a stored value exactly, as people and guards write it. A null is empty.
func Text(t columnar.Type, value []byte) string {
	switch {
	case len(value) == 0:
		return ""
	case t.Kind == columnar.KindInt || t.Kind == columnar.KindDecimal:
		var number columnar.Sum
		number.Add(t.Decimal(value))
		return number.Rat(t.Scale).FloatString(t.Scale)
	case t.Kind == columnar.KindUint:
		return strconv.FormatUint(t.Decimal(value).Lo&(math.MaxUint64>>(64-8*len(value))), 10)
	case t.Physical == columnar.Float:
		return strconv.FormatFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 'f', -1, 32)
	case t.Physical == columnar.Double:
		return strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(value)), 'f', -1, 64)
	case t.Kind == columnar.KindTime:
		return t.Time(value).Format("15:04:05.999999999")
	case t.Kind == columnar.KindDate:
		return t.Time(value).Format(time.DateOnly)
	case t.Kind == columnar.KindTimestamp:
		return t.Time(value).Format(time.RFC3339Nano)
	case t.Kind == columnar.KindBool:
		return strconv.FormatBool(value[0] != 0)
	case t.Physical == columnar.ByteArray && utf8.Valid(value):
		return string(value)
	}
	return fmt.Sprintf("0x%x", value)
}

// inFile names the file that err, which may be nil, is about.
func inFile(f *columnar.File, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read %s: %w", f.Entry.Name, err)
}
