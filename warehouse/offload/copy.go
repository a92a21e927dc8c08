package offload

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake/spill"
)

const (
	hashBytes = 8
	// batchBytes is how much a Copier holds before it hands its rows to the spool.
	batchBytes = 4 << 20
	// leastBatchRows is the least by which a batch grows.
	leastBatchRows = 64
	// valueOverhead is about what a value takes in memory beside its own bytes.
	valueOverhead = 4
	// maxValueBytes keeps a value within a Parquet page that we can read back.
	maxValueBytes = 256 << 20
)

// Period is one partition folder of an entity.
type Period struct {
	Name string
	// End is the first day after it.
	End time.Time
}

// Copy is the rows of one table that were read together, and are to be deleted together.
type Copy struct {
	Rows int64
	// pieces says where the rows lie, and hashes holds the hash of each, in the same order.
	pieces []piece
	hashes *spill.Log
	hasher rowHasher
}

// piece is a run of rows in one file.
type piece struct {
	file *spooledFile
	rows Range
}

// Copier takes exported lines, and spools them as one Copy.
type Copier struct {
	// Period is that of the rows that come next, unless DateBy was called.
	Period Period

	ctx      context.Context // of Write, which can take none
	spool    *Spool
	copy     *Copy
	lines    splitter
	builders map[string]*batchBuilder
	last     *batchBuilder
	bytes    int64

	dateColumn int
	periodOf   func(moment time.Time) Period
	// lastDate is the part of the last date that decides its period: up to the month of a day, and up to the minute of a timestamp.
	lastDate []byte
}

// NewCopier starts a Copy. Several may be under way at once.
func (s *Spool) NewCopier(ctx context.Context) *Copier {
	return &Copier{
		ctx: ctx, spool: s, copy: &Copy{hashes: s.space.NewLog(), hasher: s.hasher}, lines: splitter{width: len(s.definition.Columns)},
		builders: map[string]*batchBuilder{},
	}
}

// DateBy has each row go to the period of the date, timestamp or yyyymmdd number in one of its columns.
func (c *Copier) DateBy(name string, periodOf func(moment time.Time) Period) {
	c.dateColumn = slices.IndexFunc(c.spool.definition.Columns, func(own column) bool { return own.live.Name == name })
	c.periodOf = periodOf
}

func (c *Copier) Write(data []byte) (int, error) { return c.lines.each(data, c.add) }

func (c *Copier) add(values [][]byte) error {
	if c.periodOf != nil {
		if err := c.date(values[c.dateColumn]); err != nil {
			return err
		}
	}
	b := c.builder()
	if b.rows == b.room {
		b.makeRoom(max(leastBatchRows, b.rows))
	}
	size, scales := valueOverhead*len(b.columns), b.columns[len(values):]
	for i, plain := range values {
		column, into := &c.spool.definition.Columns[i], &b.columns[i]
		if len(plain) > maxValueBytes {
			return fmt.Errorf("a value in column %s has %d bytes, over the limit of %d; leave its row out with where", column.Name, len(plain), maxValueBytes)
		}
		if column.KeepsScales {
			scales[0].addScale(plain, b.rows)
			scales = scales[1:]
		}
		if plain == nil {
			into.addNull(b.rows)
			continue
		}
		data, fits := column.parse(into.data, plain)
		if !fits || column.losesScale(plain) {
			into.addNull(b.rows)
			c.spool.widen(i, plain) // which spoils all that it holds
			continue
		}
		size, into.data = size+len(data)-len(into.data), data
		into.endValue()
	}
	b.hashes, b.rows = binary.LittleEndian.AppendUint64(b.hashes, c.spool.hasher.hash(values)), b.rows+1
	b.bytes, c.bytes = b.bytes+int64(size), c.bytes+int64(size)
	if c.bytes < batchBytes {
		return nil
	}
	return c.handOver()
}

// builder returns that of the present period, which is mostly that of the last row.
func (c *Copier) builder() *batchBuilder {
	if c.last != nil && c.last.period.Name == c.Period.Name {
		return c.last
	}
	c.last = c.builders[c.Period.Name]
	if c.last == nil {
		c.last = newBatchBuilder(c.spool.definition, c.Period)
		c.last.makeRoom(c.spool.likelyRows(c.Period))
		c.builders[c.Period.Name] = c.last
	}
	return c.last
}

// date sets Period by a row's date.
func (c *Copier) date(plain []byte) error {
	const toMinute, toMonth = len("2006-01-02 15:04"), len("2006-01-")
	// An offset other than UTC's changes the meaning of the minute.
	hasOffset := len(plain) > len(time.DateTime) && slices.ContainsFunc(plain[len(time.DateTime):], func(b byte) bool { return b == '+' || b == '-' }) &&
		string(plain[len(plain)-len(utcSuffix):]) != utcSuffix
	minute := plain
	if !hasOffset {
		minute = plain[:min(len(plain), toMinute)]
	}
	deciding := minute
	if len(plain) == len(time.DateOnly) && plain[toMonth-1] == '-' {
		deciding = plain[:toMonth]
	}
	if len(deciding) > 0 && string(deciding) == string(c.lastDate) {
		return nil
	}
	moment, ok := momentOf(minute, hasOffset)
	if !ok {
		return fmt.Errorf("column %s: %q is not a date; correct that row", c.spool.definition.Columns[c.dateColumn].Name, plain)
	}
	c.lastDate, c.Period = append(c.lastDate[:0], deciding...), c.periodOf(moment)
	return nil
}

// momentOf reads a date, a yyyymmdd number, a timestamp up to its minute, or a whole one with an offset.
func momentOf(plain []byte, hasOffset bool) (time.Time, bool) {
	layouts := []string{"20060102"}
	if hasOffset {
		layouts = []string{time.DateTime + "-07", time.DateTime + "-07:00"}
	} else if day, isDate := parseDate(plain[:min(len(plain), len(time.DateOnly))]); isDate {
		var hour, minute int64
		if clock := plain[len(time.DateOnly):]; len(clock) == len(" 15:04") {
			hour, _ = parseDigits(clock[1:3])
			minute, _ = parseDigits(clock[4:])
		}
		return time.Unix(day*secondsPerDay+(hour*60+minute)*60, 0).UTC(), true
	}
	for _, layout := range layouts {
		if moment, err := time.Parse(layout, string(plain)); err == nil {
			return moment.UTC(), true
		}
	}
	return time.Time{}, false
}

func (c *Copier) handOver() error {
	for _, name := range slices.Sorted(maps.Keys(c.builders)) {
		b := c.builders[name]
		where, err := c.spool.add(c.ctx, b.period, b.finish(), b.hashes)
		if err != nil {
			return err
		}
		if _, err := c.copy.hashes.Write(b.hashes); err != nil {
			return err
		}
		c.copy.pieces, c.copy.Rows = append(c.copy.pieces, where), c.copy.Rows+int64(b.rows)
	}
	clear(c.builders)
	c.bytes, c.last = 0, nil
	return nil
}

// Close returns the Copy. Rows of a Copier that is never closed may reach the
// lake, and leave it again when the transfer is settled.
func (c *Copier) Close() (*Copy, error) {
	if err := c.handOver(); err != nil {
		return nil, err
	}
	if err := c.spool.spoiled(); err != nil {
		return nil, err
	}
	return c.copy, c.copy.hashes.Seal()
}

// All returns the numbers of the rows in their transfer, which they have once the spool is committed.
func (c *Copy) All() (all Ranges) {
	for _, p := range c.pieces {
		all.Add(Range{p.file.first + p.rows.From, p.file.first + p.rows.To})
	}
	return all
}

// Comparison takes the lines of a table's rows as they are now, and pairs each
// with a row of a Copy that equals it. Equal rows pair off one to one.
type Comparison struct {
	// Strangers counts the rows that have no such copy.
	Strangers    int64
	strangerKeys []byte

	copy  *Copy
	lines splitter
	key   []int
	// unpaired leads from a hash to a row of the copy, and sameHash from there to the next. Both count rows from 1.
	unpaired map[uint64]int32
	sameHash []int32
	paired   []bool
}

// Compare starts a Comparison.
func (e *Entity) Compare(c *Copy) (*Comparison, error) {
	hashes := make([]byte, c.hashes.Size())
	if _, err := c.hashes.ReadAt(hashes, 0); err != nil {
		return nil, err
	}
	d := e.definition
	comparison := &Comparison{
		copy: c, lines: splitter{width: len(d.Columns)},
		unpaired: make(map[uint64]int32, c.Rows), sameHash: make([]int32, c.Rows), paired: make([]bool, c.Rows),
	}
	for _, name := range d.Key {
		comparison.key = append(comparison.key, slices.IndexFunc(d.Columns, func(own column) bool { return own.live.Name == name }))
	}
	for row := range int32(c.Rows) {
		hash := binary.LittleEndian.Uint64(hashes[hashBytes*int(row):])
		comparison.sameHash[row], comparison.unpaired[hash] = comparison.unpaired[hash], row+1
	}
	return comparison, nil
}

func (c *Comparison) Write(data []byte) (int, error) {
	return c.lines.each(data, func(values [][]byte) error {
		hash := c.copy.hasher.hash(values)
		if row := c.unpaired[hash]; row > 0 {
			c.paired[row-1], c.unpaired[hash] = true, c.sameHash[row-1]
			return nil
		}
		c.Strangers++
		for i, column := range c.key {
			end := byte('\t')
			if i == len(c.key)-1 {
				end = '\n'
			}
			c.strangerKeys = append(appendField(c.strangerKeys, values[column]), end)
		}
		return nil
	})
}

// StrangerKeys returns a line with the key of each row that has no copy.
func (c *Comparison) StrangerKeys() io.Reader { return bytes.NewReader(c.strangerKeys) }

// Paired returns the numbers of the copies that were paired.
func (c *Comparison) Paired() (paired Ranges) {
	next := 0
	for _, part := range c.copy.All() {
		for row := part.From; row < part.To; row++ {
			if c.paired[next] {
				paired.Add(Range{row, row + 1})
			}
			next++
		}
	}
	return paired
}
