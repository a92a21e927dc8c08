package consolidate

import (
	"context"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

const (
	// segmentRows is how many rows' links are loaded at a time.
	segmentRows = 1 << 18
	// visitBytes is the most memory that a visit holds: a page of every column.
	visitBytes = 24 << 20
)

// link says that some columns of a row matter to a row of another source.
type link struct {
	row    uint32
	set    columnSet
	other  place
	digest uint64
}

// links join rows of different files, however many there are: they are filed by
// the row that they start from, and met again when its file is scanned. A row
// has at most one.
type links struct {
	space *spill.Space

	mu      sync.Mutex
	sources []linkedSource // by number
}

// linkedSource holds the links that start from one file.
type linkedSource struct {
	segments []*spill.List[link]
	sets     []columnSet
}

func newLinks(space *spill.Space) *links { return &links{space: space} }

// add may be called concurrently, but not during a visit of the same links.
func (ls *links) add(from place, l link) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for len(ls.sources) <= int(from.source) {
		ls.sources = append(ls.sources, linkedSource{})
	}
	s, segment := &ls.sources[from.source], int(from.row/segmentRows)
	for len(s.segments) <= segment {
		s.segments = append(s.segments, spill.NewList[link](ls.space))
	}
	if !slices.Contains(s.sets, l.set) {
		s.sets = append(s.sets, l.set)
	}
	l.row = from.row
	return s.segments[segment].Append(l)
}

// linkedRows is a batch of a scan, and the links that start from it.
type linkedRows struct {
	source  uint32
	columns []string // those of the links' set
	vectors []columnar.Vector
	first   uint32 // the number of the vectors' first row
	links   []link // by row
}

// visit scans the linked columns of each source, and uses the links up. start is
// called once for each scan, and returns what to do with its batches.
func (ls *links) visit(ctx context.Context, j *rewrite.Job, files sources, sets *columnSets, start func() func(*linkedRows) error) error {
	var linked []uint32
	for number, s := range ls.sources {
		if len(s.sets) > 0 {
			linked = append(linked, uint32(number))
		}
	}
	held := func(i int) int64 { return min(4*files.all[linked[i]].Size, visitBytes) }
	err := work.Tasks(ctx, len(linked), held, func(ctx context.Context, i int) error {
		for _, set := range ls.sources[linked[i]].sets {
			rows := linkedRows{source: linked[i], columns: sets.names[set]}
			if err := ls.scan(ctx, j, files.all[linked[i]], rows, set, start()); err != nil {
				return err
			}
		}
		return nil
	})
	for _, s := range ls.sources {
		for _, segment := range s.segments {
			segment.Free()
		}
	}
	return err
}

func (ls *links) scan(ctx context.Context, j *rewrite.Job, f *rewrite.File, rows linkedRows, set columnSet, fn func(*linkedRows) error) error {
	var (
		loaded  []link
		atRow   = make([]uint32, min(f.Rows, segmentRows)) // an index into loaded, plus one
		segment = ^uint32(0)
	)
	return j.ScanExactly(ctx, f, rows.columns, func(first uint32, batch []columnar.Vector) (err error) {
		rows.vectors, rows.first, rows.links = batch, first, slices.Grow(rows.links[:0], batch[0].Len())
		for row := first; row < first+uint32(batch[0].Len()); row++ {
			if row/segmentRows != segment {
				segment = row / segmentRows
				if loaded, err = ls.sources[rows.source].load(segment, set, loaded, atRow); err != nil {
					return err
				}
			}
			if i := atRow[row%segmentRows]; i > 0 {
				rows.links = append(rows.links, loaded[i-1])
			}
		}
		if len(rows.links) == 0 {
			return nil
		}
		return fn(&rows)
	})
}

// load reads a segment, and points atRow at its links of one set.
func (s *linkedSource) load(segment uint32, set columnSet, buffer []link, atRow []uint32) ([]link, error) {
	clear(atRow)
	if int(segment) >= len(s.segments) {
		return buffer, nil
	}
	loaded, err := s.segments[segment].Load(buffer)
	if err != nil {
		return nil, err
	}
	for i, l := range loaded {
		if l.set == set {
			atRow[l.row%segmentRows] = uint32(i + 1)
		}
	}
	return loaded, nil
}
