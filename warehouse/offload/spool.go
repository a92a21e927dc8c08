package offload

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/spill"
)

const (
	// spoolMemory is how much of the spooled files stays in memory.
	spoolMemory = 4 << 20
	// waitingBytes is how much the batches that wait for their row groups may hold, for all tables together.
	waitingBytes = 32 << 20
	groupBytes   = 16 << 20
	fileBytes    = 128<<20 - groupBytes
)

// ErrWidened says that a value did not fit the type of its column. The entity has
// a wider one now, and the rows must be read again into a new spool.
var ErrWidened = errors.New("a column needs a wider type")

// Spool gathers the rows of one table in temporary Parquet files, a file for each
// period, so that the lake is locked only while they are copied into it.
type Spool struct {
	entity     *Entity
	definition definition
	hasher     rowHasher
	schema     *columnar.Schema
	space      *spill.Space
	room       int64

	mu      sync.Mutex // guards the next four, and the entity's definition
	files   []*spooledFile
	open    map[string]*spooledFile
	waiting int64
	widened bool

	// lastRows holds the size of the latest batch of each period. It has a lock of its own, since mu is held for long.
	lastRowsMu sync.Mutex
	lastRows   map[string]int
}

// spooledFile is one file on its way into the lake.
type spooledFile struct {
	period  Period
	log     *spill.Log
	writer  *columnar.Writer
	batches []arrowBatch
	waiting int64

	rows int64
	// checksum is made from the rows as the database sent them.
	checksum uint64
	summary  columnar.Summary
	// first is the number of its first row in the transfer.
	first int64
}

// NewSpool starts a spool, as one of so many that share the memory. It must be closed.
func (e *Entity) NewSpool(among int) *Spool {
	d := e.definition
	d.Columns = slices.Clone(d.Columns)
	return &Spool{
		entity: e, definition: d, hasher: d.rowHasher(), schema: d.schema(),
		space: spill.NewSpace(spoolMemory / int64(among)), room: waitingBytes / int64(among), open: map[string]*spooledFile{},
		lastRows: map[string]int{},
	}
}

// Close frees the temporary files.
func (s *Spool) Close() error { return s.space.Close() }

// Bytes is about how much temporary space is in use.
func (s *Spool) Bytes() int64 { return s.space.Spilled() }

func (s *Spool) widen(column int, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.widened = true
	s.entity.definition.Columns[column].widenFor(value)
}

func (s *Spool) spoiled() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.widened {
		return ErrWidened
	}
	return nil
}

// likelyRows is how many rows to make room for in the next batch of a period. Growing a batch is much of its cost.
func (s *Spool) likelyRows(period Period) int {
	s.lastRowsMu.Lock()
	defer s.lastRowsMu.Unlock()
	rows := s.lastRows[period.Name]
	return rows + rows/16
}

func (s *Spool) noteRows(period Period, rows int) {
	s.lastRowsMu.Lock()
	defer s.lastRowsMu.Unlock()
	s.lastRows[period.Name] = rows
}

// add gives a batch its place in the file of its period.
func (s *Spool) add(ctx context.Context, period Period, batch arrowBatch, hashes []byte) (piece, error) {
	s.noteRows(period, batch.rows)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.widened {
		return piece{}, nil
	}
	f := s.fileOf(period)
	where := piece{file: f, rows: Range{f.rows, f.rows + int64(batch.rows)}}
	for row := range batch.rows {
		f.checksum += weighted(binary.LittleEndian.Uint64(hashes[hashBytes*row:]), f.rows+int64(row))
	}
	f.batches, f.rows = append(f.batches, batch), where.rows.To
	f.waiting, s.waiting = f.waiting+batch.bytes, s.waiting+batch.bytes
	if s.waiting >= s.room {
		f = slices.MaxFunc(s.files, func(a, b *spooledFile) int { return int(a.waiting - b.waiting) })
	} else if f.waiting < groupBytes {
		return where, nil
	}
	if err := s.writeGroup(ctx, f); err != nil || f.log.Size() < fileBytes {
		return where, err
	}
	return where, s.closeFile(ctx, f)
}

func (s *Spool) fileOf(period Period) *spooledFile {
	if f := s.open[period.Name]; f != nil {
		return f
	}
	f := &spooledFile{period: period, log: s.space.NewLog()}
	s.open[period.Name], s.files = f, append(s.files, f)
	return f
}

// writeGroup writes the batches that wait for a file as one row group.
func (s *Spool) writeGroup(ctx context.Context, f *spooledFile) error {
	if f.writer == nil {
		var dst io.Writer = f.log
		if s.entity.options.Storage(s.entity.snapshot).Compression == entity.Zstd {
			dst = columnar.Zstd(dst)
		}
		f.writer = columnar.NewWriter(dst, s.schema)
	}
	batches, rows := f.batches, 0
	for _, batch := range batches {
		rows += batch.rows
	}
	picks := make([]columnar.Pick, 0, rows)
	for i, batch := range batches {
		for row := range batch.rows {
			picks = append(picks, columnar.Pick{Batch: uint32(i), Row: uint32(row)})
		}
	}
	s.waiting -= f.waiting
	f.batches, f.waiting = nil, 0
	return f.writer.WriteGroup(ctx, picks, func(column int) (vectors []columnar.Vector, err error) {
		vectors = make([]columnar.Vector, len(batches))
		for i := 0; i < len(batches) && err == nil; i++ {
			vectors[i], err = columnar.FromArrow(batches[i].columns[column])
		}
		return vectors, err
	})
}

func (s *Spool) closeFile(ctx context.Context, f *spooledFile) (err error) {
	delete(s.open, f.period.Name)
	if err := s.writeGroup(ctx, f); err != nil {
		return err
	}
	if f.summary, err = f.writer.Close(); err != nil {
		return err
	}
	return f.log.Seal()
}

// stage finishes the files, numbers their rows, and stages them on one side. No Copier may be under way.
func (s *Spool) stage(ctx context.Context, r *entity.Run, side entity.Side) ([]entity.File, error) {
	if s.widened {
		return nil, ErrWidened
	}
	var staged []entity.File
	first := int64(0)
	for _, f := range s.files {
		if s.open[f.period.Name] == f {
			if err := s.closeFile(ctx, f); err != nil {
				return nil, err
			}
		}
		f.first, first = first, first+f.rows
		files, err := r.StageIn(ctx, partitionOf(f.period.Name), func(outs []io.Writer) ([]columnar.Summary, error) {
			_, err := io.CopyBuffer(outs[0], io.NewSectionReader(f.log, 0, f.log.Size()), make([]byte, min(f.log.Size(), 1<<20)))
			return []columnar.Summary{f.summary}, err
		}, side)
		if err != nil {
			return nil, err
		}
		f.log.Free()
		staged = append(staged, files...)
	}
	return staged, nil
}

func partitionOf(period string) partition.Path {
	return partition.Of(partition.Field{Key: PeriodKey, Value: period})
}

func periodOf(f entity.File) string {
	if fields := f.Partition.Fields(); len(fields) == 1 && fields[0].Key == PeriodKey {
		return fields[0].Value
	}
	return ""
}
